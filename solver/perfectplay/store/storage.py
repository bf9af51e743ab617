"""Where bundles of arrays are kept: in memory, in a folder, or in one zip file.

A bundle is 8 bytes that give the length of a JSON header, the header, and then each array's bytes at a multiple
of 64. Whoever puts one gets a receipt, which holds its name, its size and its CRC-32, and is needed to get it.
"""

import errno
import json
import mmap
import os
import struct
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

import numpy as np

from perfectplay.errors import LimitError, StoreError
from perfectplay.formatting import Json
from perfectplay.jit import Array
from perfectplay.store.codec import dumps
from perfectplay.store.records import Receipt

Bundle: TypeAlias = dict[str, Array]

_ALIGNMENT, _CHUNK = 64, 1 << 22


class Extent(NamedTuple):
    """Where a bundle lies."""

    file: Path
    offset: int
    size: int


class Storage:
    """In memory."""

    def __init__(self) -> None:
        self._bundles: dict[str, Bundle] = {}

    def put(self, name: str, bundle: Bundle) -> Receipt:
        self._bundles[name] = bundle
        return Receipt(name, sum(array.nbytes for array in bundle.values()), 0)

    def get(self, receipt: Receipt) -> Bundle:
        return self._bundles[receipt.name]

    def drop(self, receipt: Receipt) -> None:
        del self._bundles[receipt.name]


class FolderStorage(Storage):
    """Bundles are mapped, not read, and each is checked against its receipt when this process first gets it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._checked: set[Receipt] = set()

    def locate(self, name: str) -> Extent:
        return Extent(self.path / name, 0, (self.path / name).stat().st_size)

    def put(self, name: str, bundle: Bundle) -> Receipt:
        with replacing(self.path / name) as file:
            receipt = write_bundle(file, name, bundle)
        self._checked.add(receipt)
        return receipt

    def get(self, receipt: Receipt) -> Bundle:
        path, offset, size = self.check(receipt, thoroughly=True)
        with path.open("rb") as file:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[offset : offset + size]
        (length,) = struct.unpack_from("<Q", data)
        bundle, at = {}, 8 + length
        for name, kind, shape in json.loads(bytes(data[8:at])):
            dtype = np.dtype(
                kind if isinstance(kind, str) else [(field, each, tuple(size)) for field, each, size in kind]
            )
            at += -at % _ALIGNMENT
            bundle[name] = np.frombuffer(data, dtype, int(np.prod(shape)), at).reshape(shape)
            at += bundle[name].nbytes
        return bundle

    def drop(self, receipt: Receipt) -> None:
        (self.path / receipt.name).unlink(missing_ok=True)

    def check(self, receipt: Receipt, thoroughly: bool) -> Extent:
        name, size, crc = receipt
        try:
            path, offset, found = self.locate(Path(name).name)
        except (FileNotFoundError, KeyError):
            raise StoreError(f"{self.path} is damaged: {name} is missing") from None
        if found != size:
            raise StoreError(f"{self.path} is damaged: {name} is truncated or altered ({found:,} bytes, not {size:,})")
        if thoroughly and receipt not in self._checked:
            with path.open("rb") as file:
                file.seek(offset)
                total = 0
                for at in range(0, size, _CHUNK):
                    total = zlib.crc32(file.read(min(_CHUNK, size - at)), total)
            if total != crc:
                raise StoreError(f"{self.path} is damaged: {name} is corrupt (its checksum is wrong)")
            self._checked.add(receipt)
        return Extent(path, offset, size)


class ZipStorage(FolderStorage):
    """Read only. Its members are not compressed, so they too can be mapped."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with zipfile.ZipFile(path) as archive:
            self._members = {member.filename: member for member in archive.infolist()}

    def locate(self, name: str) -> Extent:
        member = self._members[name]
        with self.path.open("rb") as file:
            file.seek(member.header_offset + 26)
            name_and_extra = sum(struct.unpack("<HH", file.read(4).ljust(4)))
        return Extent(self.path, member.header_offset + 30 + name_and_extra, member.file_size)


def write_bundle(file: IO[bytes], name: str, bundle: Bundle) -> Receipt:
    arrays = {key: np.ascontiguousarray(array, array.dtype.newbyteorder("<")) for key, array in bundle.items()}
    header = dumps([[key, _type_to_json(array.dtype), array.shape] for key, array in arrays.items()])
    pieces = [memoryview(struct.pack("<Q", len(header)) + header)]
    pieces += [array.reshape(-1).view(np.uint8).data for array in arrays.values()]
    size = crc = 0
    for piece in pieces:
        for part in (bytes(-size % _ALIGNMENT), piece):
            file.write(part)
            size, crc = size + len(part), zlib.crc32(part, crc)
    return Receipt(name, size, crc)


def _type_to_json(dtype: np.dtype[np.void]) -> Json:
    return [[name, dtype[name].base.str, dtype[name].shape] for name in dtype.names] if dtype.names else dtype.str


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's place only once it is whole."""
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        with draft.open("xb") as file:
            yield file
        os.replace(draft, path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise LimitError(
                f"the disk is full at {path.parent}; free some space and run again, and a solve will resume"
            ) from None
        raise StoreError(f"{path} cannot be written: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
