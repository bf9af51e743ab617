"""Calls the machine code of a kernel that suits its arguments, which is first loaded or compiled if need be."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from perfectplay.runtime.jit import backend
from perfectplay.runtime.jit.cache import CacheEntry, ObjectCode
from perfectplay.runtime.jit.types import TupleType, type_of
from perfectplay.runtime.progress import announce

_lock = threading.RLock()


class _Loaded(NamedTuple):
    """A kernel's machine code for one type of arguments. `entry.py` says what the entry takes and gives."""

    bind: Callable[[object], Callable[..., Any]]
    form: Any
    records: dict[str, Any]


class Dispatcher:
    """The machine code of one kernel, for each type of arguments that it has met."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._loaded: dict[TupleType, _Loaded] = {}
        self._latest: tuple[Any, object, Callable[..., Any]] = None, None, lambda *_: None

    def call(self, *arguments: Any) -> Any:
        """Run the kernel. The code that ran last checks whether it suits the arguments, and so is tried first."""
        loaded, classes, entry = self._latest
        result = entry(*arguments)
        if result is classes:
            loaded, classes = self._for(arguments), tuple(_classes_in(arguments))
            entry = loaded.bind(classes)
            self._latest = loaded, classes, entry
            result = entry(*arguments)
        return result if loaded.form is None else _Rebuilder(loaded, arguments, result[1]).value(loaded.form, result[0])

    def _for(self, arguments: tuple[Any, ...]) -> _Loaded:
        types = TupleType(tuple(map(type_of, arguments)))
        if types not in self._loaded:
            with _lock:
                self._loaded[types] = self._loaded.get(types) or self._load(types)
        return self._loaded[types]

    def _load(self, types: TupleType) -> _Loaded:
        file = CacheEntry(self._function, types)
        if (compiled := file.read()) is None:
            from perfectplay.runtime.jit.entry import translate

            announce("compiling the solver, for the first time only")
            text, form = translate(self._function, types)
            file.write(compiled := ObjectCode(backend.object_code(text), form))
        return _Loaded(backend.load(compiled.code), compiled.form, file.records)


def _objects_in(value: Any) -> Iterator[Any]:
    yield value
    for item in value if isinstance(value, tuple) else ():
        yield from _objects_in(item)


def _classes_in(arguments: tuple[Any, ...]) -> Iterator[object]:
    for each in _objects_in(arguments):
        yield type(each)
        if isinstance(each, np.ndarray):
            yield each.dtype


class _HeapBlock:
    """A block of a kernel's heap, as `memory.py` lays it out, which is freed with this object."""

    _free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))
    _Header = ctypes.c_uint64 * 2

    def __init__(self, start: int) -> None:
        self.start = start
        self.next, self.end = self._Header.from_address(start)

    def __del__(self) -> None:
        self._free(self.start)


class _ArraySource:
    """What NumPy makes an array of. That keeps this alive, and with it the owner of its memory."""

    def __init__(self, owner: object, dtype: str, address: int, shape: object, strides: object) -> None:
        self._owner = owner
        layout = {"typestr": np.dtype(dtype).str, "shape": shape, "strides": strides}
        self.__array_interface__ = {"version": 3, "data": (address, False), **layout}


class _Rebuilder:
    """Makes the arrays and NamedTuples of one call's result from their words."""

    def __init__(self, loaded: _Loaded, arguments: tuple[Any, ...], heap: int) -> None:
        self._records, self._arguments = loaded.records, arguments
        self._blocks: list[_HeapBlock] = []
        while heap:
            self._blocks.append(_HeapBlock(heap))
            heap = self._blocks[-1].next

    def value(self, form: Any, words: Any) -> Any:
        if form is None:
            return words
        if isinstance(form, str):
            return np.asarray(_ArraySource(self._owner_of(words[0]), form, *words))
        name, forms = form
        return tuple.__new__(self._records[name], map(self.value, forms, words))

    def _owner_of(self, address: int) -> object:
        """Return the new block that holds an address, or else the arguments that do."""
        for block in self._blocks:
            if block.start < address <= block.end:
                return block
        arrays = [each for each in _objects_in(self._arguments) if isinstance(each, np.ndarray)]
        bounds = map(np.lib.array_utils.byte_bounds, arrays)
        return [array for array, (start, end) in zip(arrays, bounds, strict=True) if start <= address <= end]
