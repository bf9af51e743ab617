"""A bundle is named arrays in one file.

It is 8 bytes that give the length of a JSON header, the header, and then each array's bytes at a multiple of 64.
"""

import json
import math
import struct
import zlib
from typing import IO, TypeAlias

import numpy as np

from perfectplay.formatting import Json
from perfectplay.jit import Array
from perfectplay.store.codec import dumps
from perfectplay.store.records import Receipt

Bundle: TypeAlias = dict[str, Array]

_ALIGNMENT = 64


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


def read_bundle(content: memoryview) -> Bundle:
    """Its arrays are views of the content."""
    (length,) = struct.unpack_from("<Q", content)
    bundle, at = {}, 8 + length
    for name, kind, shape in json.loads(bytes(content[8:at])):
        at += -at % _ALIGNMENT
        bundle[name] = np.frombuffer(content, _type_from_json(kind), math.prod(shape), at).reshape(shape)
        at += bundle[name].nbytes
    return bundle


def _type_to_json(dtype: np.dtype[np.void]) -> Json:
    return [[name, dtype[name].base.str, dtype[name].shape] for name in dtype.names] if dtype.names else dtype.str


def _type_from_json(kind: Json) -> np.dtype[np.void]:
    return np.dtype(kind if isinstance(kind, str) else [(field, each, tuple(size)) for field, each, size in kind])
