"""Files of named arrays, kept in memory, in a folder or in one zip file.

A file begins with 8 bytes that give the length of a JSON header. The header follows, and then each array's bytes at a
multiple of 64. Large files are memory-mapped through libc, because before Python 3.13 `mmap.mmap` holds a file
descriptor for each mapping, and a store may have thousands of files.
"""

import ctypes
import errno
import functools
import io
import json
import math
import mmap
import os
import struct
import sys
import weakref
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

import numpy as np

from perfectplay.errors import StoreError
from perfectplay.runtime.files import delete, replacing
from perfectplay.runtime.formatting import Json
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.resources import free_addresses
from perfectplay.store.codec import dumps
from perfectplay.store.records import FileEntry

NamedArrays: TypeAlias = dict[str, Array]

WORTH_MAPPING = 1 << 14  # Bytes. A smaller file is read, since a process can have only so many mappings.
READ_WHOLE = 32 << 20  # Bytes. A store up to this size is copied into memory, safe from changes to its files.
_MOST_MAPPINGS = 20_000
_FILES_KEPT_OPEN = 128  # More are kept, while they come to less than `_BYTES_KEPT_OPEN`.
_BYTES_KEPT_OPEN = 128 << 20
# Each read of a mapped file checks that it is unchanged. After so many checks, a store that is all kept open is copied.
CHECKS_WORTH_A_COPY = 20_000
_READS_PER_RELEASE = 100
_ALIGNMENT = 64
_MAP_FAILED = _INVALID_HANDLE = ctypes.c_void_p(-1).value
_GENERIC_READ, _SHARE_READ_WRITE_DELETE = 0x80000000, 0x7


class Storage:
    """A set of array files that is kept in memory. Its subclasses keep them on disk."""

    def __init__(self) -> None:
        self._files: dict[str, NamedArrays] = {}

    def put(self, name: str, arrays: NamedArrays) -> FileEntry:
        """Store arrays under a file name, and return the entry by which `get` finds them."""
        self._files[name] = arrays
        return FileEntry(name, sum(array.nbytes for array in arrays.values()), 0)

    def get(self, entry: FileEntry) -> NamedArrays:
        return self._files[entry.name]

    def drop(self, entry: FileEntry) -> None:
        del self._files[entry.name]

    def hold(self, entries: Iterable[FileEntry]) -> None:
        """Keep these files readable from now on, even if they are renamed, replaced or deleted."""

    def release(self) -> None:
        """Give back the memory that reading files has taken. Arrays that were already returned stay valid."""


class _FileVersion(NamedTuple):
    """The identity of a file's contents, which changes when the file is replaced or written to."""

    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, file: Path | int) -> "_FileVersion":
        facts = os.stat(file)
        return cls(facts.st_ino, facts.st_size, facts.st_mtime_ns)


class _File(NamedTuple):
    """The bytes of an open file, which are either mapped or copied."""

    content: memoryview
    version: _FileVersion | None  # None if the content is a copy.


class _RecentFile(NamedTuple):
    """A file that has been read, with what it takes to tell quickly that it is unchanged."""

    arrays: NamedArrays
    place: str
    version: _FileVersion | None  # That whose checksum was right; None if it is a copy, or has not been checked.


class FolderStorage(Storage):
    """A folder of array files. Each is mapped, and checked against its entry on first use and after a change."""

    def __init__(self, path: Path) -> None:
        self.path, self._name = path.absolute(), str(path)
        self._held: dict[Path, _File] = {}
        self._checked: dict[FileEntry, _FileVersion | None] = {}  # The version whose checksum was found to be right.
        # Recently read files. A solve keeps none, for they would count as its memory.
        self._recent: dict[FileEntry, _RecentFile] | None = None
        self._recent_bytes, self._checks_before_copying = 0, math.inf
        self._unchecked: set[FileEntry] | None = None  # The files that were read while checksums are skipped.
        self._gets = 0

    def put(self, name: str, arrays: NamedArrays) -> FileEntry:
        with replacing(self.path / name, StoreError, syncs_folder=False) as file:
            entry = write_arrays(file, name, arrays)
        self._checked[entry] = _FileVersion.of(self.path / name)
        return entry

    def get(self, entry: FileEntry) -> NamedArrays:
        if self._unchecked is not None:
            self._gets += 1
            if self._gets % _READS_PER_RELEASE == 0:
                self.release()  # To read one byte of a file may map megabytes of it.
        if (recent := self._recent) and (known := recent.get(entry)):
            arrays, place, version = known
            if version is None:
                return arrays
            if _version_now(place, version) is version:
                self._checks_before_copying -= 1
                if self._checks_before_copying >= 0:
                    return arrays
                copies = {name: array.copy() for name, array in arrays.items()}
                if _version_now(place, version) is version:
                    recent[entry] = _RecentFile(copies, place, None)
                    return copies
        if self._unchecked is not None:
            self._unchecked.add(entry)
        if len(self._recent or ()) >= _FILES_KEPT_OPEN and self._recent_bytes > _BYTES_KEPT_OPEN:
            self.release()
        arrays = read_arrays(self.content_of(entry, with_checksum=self._unchecked is None))
        if self._recent is not None:
            self._recent[entry] = _RecentFile(arrays, str(self._place_of(entry)), self._checked.get(entry))
            self._recent_bytes += max(entry.size, WORTH_MAPPING)
        return arrays

    def drop(self, entry: FileEntry) -> None:
        delete([self.path / entry.name])

    def hold(self, entries: Iterable[FileEntry]) -> None:
        """Copy or map these files, unless that is more than the process may map. Their loss is then an error."""
        listed = list(entries)
        size = sum(entry.size for entry in listed)
        if size <= READ_WHOLE or (len(listed) <= _MOST_MAPPINGS and 4 * size < free_addresses()):
            for each in listed:
                as_copy = size <= READ_WHOLE or each.size < WORTH_MAPPING
                self._held[self._place_of(each)] = self._file_of(each, as_copy)
        self._keep_recent(size)

    def _keep_recent(self, store_size: int) -> None:
        self._recent = {}
        self._checks_before_copying = CHECKS_WORTH_A_COPY if store_size <= _BYTES_KEPT_OPEN else math.inf

    def release(self) -> None:
        recent = list(self._recent or ())  # Other threads may be adding to it.
        for place in set(map(self._place_of, recent)) & self._held.keys():
            release_pages(self._held[place].content)
        self._recent, self._recent_bytes = self._recent and {}, 0

    @contextmanager
    def skipping_checksums(self) -> Iterator[None]:
        """Skip checksums within the block, for a spot check that should not read whole files.

        The block must give users no answers. If it raises, the files that it read are checked after all, since damage
        may be the cause.
        """
        self._unchecked = read = set[FileEntry]()
        try:
            yield
        except Exception:
            for entry in read:
                self.content_of(entry, with_checksum=True)
            raise
        finally:
            self.release()
            self._unchecked = None

    def content_of(self, entry: FileEntry, *, with_checksum: bool) -> memoryview:
        """Return a file's bytes. Raise StoreError if its size, or on request its checksum, is wrong."""
        name, size, crc = entry
        file = self._file_of(entry)
        content = self._part_of(file, name)
        if len(content) != size:
            raise self._damaged(f"{name} is truncated or altered ({len(content):,} bytes, not {size:,})")
        if with_checksum and self._checked.get(entry, False) != file.version:
            if zlib.crc32(content) != crc:
                raise self._damaged(f"{name} is corrupt (its checksum is wrong)")
            release_pages(content)
            self._checked[entry] = file.version
        return content

    def __getstate__(self) -> dict[str, object]:
        """Pickle the files that were copied. Another process finds the others by their paths."""
        copies = {place: bytes(file.content) for place, file in self._held.items() if file.version is None}
        return vars(self) | {"_held": copies, "_checked": {}, "_recent": {}, "_recent_bytes": 0}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._held = {place: _File(memoryview(content), None) for place, content in self._held.items()}  # type: ignore[arg-type]

    def _place_of(self, entry: FileEntry) -> Path:
        return self.path / os.path.basename(entry.name)

    def _part_of(self, file: _File, name: str) -> memoryview:
        return file.content

    def _file_of(self, entry: FileEntry, as_copy: bool = False) -> _File:
        place = self._place_of(entry)
        if (held := self._held.get(place)) is None:
            try:
                with place.open("rb") as handle:
                    return _read(handle, as_copy)
            except FileNotFoundError:
                raise self._damaged(f"{entry.name} is missing") from None
            except OSError as error:
                raise StoreError(f"{place} cannot be read: {error.strerror}") from None
        if held.version is None:
            return held
        version = _version_now(place, held.version)
        if version.size != held.version.size:  # To read past the end of a mapped file would kill the process.
            raise self._damaged(f"{place.name} was overwritten while it was open")
        return _File(held.content, version)

    def _damaged(self, problem: str) -> StoreError:
        return StoreError(f"{self._name} is damaged: {problem}")


class ZipStorage(FolderStorage):
    """A read-only zip file of array files. Its members are not compressed, so they can be mapped."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open("rb") as handle:
            file = self._held[self.path] = _read(handle, as_copy=_FileVersion.of(handle.fileno()).size <= READ_WHOLE)
            with zipfile.ZipFile(handle) as archive:
                self._members = {member.filename: _span_of(member, file.content) for member in archive.infolist()}

    def member(self, name: str) -> bytes:
        return bytes(self._held[self.path].content[self._members[name]])

    def hold(self, entries: Iterable[FileEntry]) -> None:
        self._keep_recent(sum(entry.size for entry in entries))

    def _place_of(self, entry: FileEntry) -> Path:
        return self.path

    def _part_of(self, file: _File, name: str) -> memoryview:
        if name not in self._members:
            raise self._damaged(f"{name} is missing")
        return file.content[self._members[name]]


def _version_now(place: Path | str, mapped_version: _FileVersion) -> _FileVersion:
    """Return the current version of a mapped file. That is `mapped_version` itself, unless it was written in place."""
    try:
        facts = os.stat(place)
    except OSError:
        return mapped_version
    now = facts.st_ino, facts.st_size, facts.st_mtime_ns
    return mapped_version if now == mapped_version or facts.st_ino != mapped_version.inode else _FileVersion(*now)


def _read(handle: io.BufferedReader, as_copy: bool) -> _File:
    if as_copy:
        return _File(memoryview(handle.read()), None)
    return _File(mapped(handle), _FileVersion.of(handle.fileno()))


def _span_of(member: zipfile.ZipInfo, archive: memoryview) -> slice:
    """Return where a member's bytes lie in a zip file.

    They follow a header of 30 bytes, and two more fields whose lengths are in the header's last four bytes.
    """
    lengths = bytes(archive[member.header_offset + 26 : member.header_offset + 30]).ljust(4)
    first = member.header_offset + 30 + sum(struct.unpack("<HH", lengths))
    return slice(first, first + member.compress_size)


def write_arrays(file: IO[bytes], name: str, arrays: NamedArrays) -> FileEntry:
    """Write named arrays to an open file, and return its entry for the manifest."""
    arrays = {key: np.ascontiguousarray(array, array.dtype.newbyteorder("<")) for key, array in arrays.items()}
    header = dumps([[key, _type_to_json(array.dtype), array.shape] for key, array in arrays.items()])
    chunks = [memoryview(struct.pack("<Q", len(header)) + header)]
    chunks += [array.reshape(-1).view(np.uint8).data for array in arrays.values()]
    size = crc = 0
    for chunk in chunks:
        for part in (bytes(-size % _ALIGNMENT), chunk):
            file.write(part)
            size, crc = size + len(part), zlib.crc32(part, crc)
    return FileEntry(name, size, crc)


def read_arrays(content: memoryview) -> NamedArrays:
    """Return the named arrays in a file's content, as views of that content."""
    (length,) = struct.unpack_from("<Q", content)
    arrays, at = {}, 8 + length
    for name, kind, shape in json.loads(bytes(content[8:at])):
        at += -at % _ALIGNMENT
        arrays[name] = np.frombuffer(content, _type_from_json(kind), math.prod(shape), at).reshape(shape)
        at += arrays[name].nbytes
    return arrays


def _type_to_json(dtype: np.dtype[np.void]) -> Json:
    return [[name, dtype[name].base.str, dtype[name].shape] for name in dtype.names] if dtype.names else dtype.str


def _type_from_json(kind: Json) -> np.dtype[np.void]:
    return np.dtype(kind if isinstance(kind, str) else [(field, each, tuple(size)) for field, each, size in kind])


def mapped(file: IO[bytes]) -> memoryview:
    """Map a whole file for reading, without keeping it open. The view outlives the file's deletion or replacement."""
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
    """Stop the pages of a mapped file from counting as this process's memory, until they are next read."""
    if isinstance(pages := content.obj, ctypes.Array):
        _libc().madvise(ctypes.addressof(pages), len(pages), mmap.MADV_DONTNEED)


def _reopened_as_movable(file: IO[bytes]) -> IO[bytes]:
    """Open the file again on Windows, so that others may rename it. A mapping keeps its handle's share mode."""
    if sys.platform == "win32":
        import msvcrt

        reopen = ctypes.WinDLL("kernel32", use_last_error=True).ReOpenFile
        handle, flags = ctypes.c_void_p, ctypes.c_uint32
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
