"""Maps a file into memory without keeping it open.

Before Python 3.13, `mmap.mmap` holds a file descriptor for each mapping, and a store may have thousands of files.
"""

import ctypes
import errno
import functools
import mmap
import os
import sys
import weakref
from typing import IO

_MAP_FAILED = _INVALID_HANDLE = ctypes.c_void_p(-1).value
_GENERIC_READ, _SHARE_READ_WRITE_DELETE = 0x80000000, 0x7
WORTH_MAPPING = 1 << 14  # Bytes. A smaller file is read, since a process can have only so many mappings.


def mapped(file: IO[bytes]) -> memoryview:
    """The whole file, to read. It stays as it is when the file is deleted, or another takes its name."""
    size = os.fstat(file.fileno()).st_size
    if size < WORTH_MAPPING:
        file.seek(0)
        return memoryview(file.read())
    if sys.platform == "win32":
        with _reopened_as_movable(file) as movable:
            return memoryview(mmap.mmap(movable.fileno(), 0, access=mmap.ACCESS_READ))
    address = _libc().mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)
    if address == _MAP_FAILED:
        number = ctypes.get_errno()
        raise MemoryError if number == errno.ENOMEM else OSError(number, os.strerror(number))
    pages = (ctypes.c_ubyte * size).from_address(address)
    weakref.finalize(pages, _libc().munmap, address, size).atexit = False
    return memoryview(pages).cast("B").toreadonly()


def release_pages(content: memoryview) -> None:
    """Stops the pages of a mapped file from counting as this process's memory, until they are next read."""
    if isinstance(pages := content.obj, ctypes.Array):
        _libc().madvise(ctypes.addressof(pages), len(pages), mmap.MADV_DONTNEED)


def _reopened_as_movable(file: IO[bytes]) -> IO[bytes]:
    """Open the file again on Windows, so that others may rename it. A mapping keeps its handle, and so its terms."""
    if sys.platform == "win32":
        import msvcrt

        reopen, handle, flags = (
            ctypes.WinDLL("kernel32", use_last_error=True).ReOpenFile,
            ctypes.c_void_p,
            ctypes.c_uint32,
        )
        reopen.argtypes, reopen.restype = (handle, flags, flags, flags), handle
        reopened = reopen(msvcrt.get_osfhandle(file.fileno()), _GENERIC_READ, _SHARE_READ_WRITE_DELETE, 0)
        if reopened != _INVALID_HANDLE:
            return open(msvcrt.open_osfhandle(reopened, os.O_RDONLY | os.O_NOINHERIT), "rb")
    return open(os.dup(file.fileno()), "rb")


@functools.cache
def _libc() -> ctypes.CDLL:
    libc, address, size, number = ctypes.CDLL(None, use_errno=True), ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    libc.mmap.argtypes, libc.mmap.restype = (address, size, number, number, number, ctypes.c_long), address
    libc.munmap.argtypes, libc.madvise.argtypes = (address, size), (address, size, number)
    return libc
