"""Keeps the object code of kernels on disk, under a hash of everything that it was compiled from.

So an edit to a helper or a constant in any file compiles a kernel again, and a new installation of the same source does
not. A file that is damaged, or that cannot be read or written, only costs a compilation.
"""

import functools
import hashlib
import json
import os
import pkgutil
import sys
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import platformdirs

from perfectplay.errors import Error
from perfectplay.runtime import jit
from perfectplay.runtime.files import replacing
from perfectplay.runtime.jit.backend import host
from perfectplay.runtime.jit.primitives import is_helper, outer_scope
from perfectplay.runtime.jit.types import TupleType, record_name


class ObjectCode(NamedTuple):
    """A compiled kernel, with the form of its result as `entry` gives it."""

    code: bytes
    form: Any


class CacheEntry:
    """The file for one kernel and one type of its arguments. It holds a checksum, a line of JSON and the object code.

    Attributes:
        records: the classes of tuples that the kernel can reach, by name.
    """

    def __init__(self, function: Any, arguments: TupleType) -> None:
        self.records: dict[str, Any] = {record_name(tuple): tuple}
        self._seen: dict[object, int] = {}
        python = sys.version, object.__basicsize__
        kernel = self._of_function(function), hasattr(function, "keeps_gil")
        sources = _translator_digest(), host(), python, kernel, self._described(arguments)
        root = os.environ.get("PERFECTPLAY_CACHE_DIR") or platformdirs.user_cache_path("perfectplay", False)
        self.path = Path(root, "kernels", f"{function.__name__}-{_hashed(repr(sources).encode())}")

    def read(self) -> ObjectCode | None:
        """Return what the file holds, or None if it is missing or damaged."""
        with suppress(OSError):
            checksum, _, contents = self.path.read_bytes().partition(b"\n")
            if checksum == self._checksum(contents):
                form, _, code = contents.partition(b"\n")
                return ObjectCode(code, json.loads(form))
        return None

    def write(self, compiled: ObjectCode) -> None:
        """Write the file atomically, if that is possible."""
        contents = json.dumps(compiled.form).encode() + b"\n" + compiled.code
        with suppress(OSError, Error):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self.path, syncs_folder=False, may_be_mapped=False) as file:
                file.write(self._checksum(contents) + b"\n" + contents)

    def _checksum(self, contents: bytes) -> bytes:
        return _hashed(self.path.name.encode() + contents).encode()

    def _of_function(self, function: Any) -> object:
        """Describe a function with the constants that it names, including members of modules and classes."""
        if function in self._seen:
            return self._seen[function]
        self._seen[function] = len(self._seen)
        code, scope = function.__code__, outer_scope(function)
        names = (*code.co_names, *code.co_freevars)
        named = [scope[name] for name in names if name in scope]
        owners = set()
        for value in named:
            if isinstance(value, ModuleType | type) and value not in owners:
                owners.add(value)
                members = vars(value) if isinstance(value, ModuleType) else dir(value)
                named += [getattr(value, name) for name in names if name in members]
        return self._described([code, function.__defaults__, sorted((function.__kwdefaults__ or {}).items()), named])

    def _described(self, value: Any) -> object:
        """Return something whose `repr` says all that translation can learn of a value, in any process."""
        if isinstance(value, int | float | str | slice | np.generic | np.dtype | None):
            return value
        if isinstance(value, tuple | list):
            return self._described(type(value)), [self._described(item) for item in value]
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_varnames, self._described(value.co_consts)
        if isinstance(value, type) and hasattr(value, "_field_defaults"):
            self.records[record_name(value)] = value
            return record_name(value), value._fields, self._described([*value._field_defaults.values()])  # type: ignore[attr-defined]
        if is_helper(value):
            return self._of_function(value)
        return getattr(value, "__name__", type(value).__name__)  # Its own `repr` might hold an address.


@functools.cache
def _translator_digest() -> str:
    """Return a hash of the translator's source, which may be in a zip file."""
    try:
        texts = [pkgutil.get_data(jit.__name__, f"{each.name}.py") for each in pkgutil.iter_modules(jit.__path__)]
    except OSError:
        raise Error("perfectplay compiles its solvers from its .py files, which this installation lacks") from None
    return _hashed(b"".join(filter(None, texts)))


def _hashed(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
