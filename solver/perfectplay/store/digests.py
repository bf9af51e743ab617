"""Hashes any data by its contents, alike in every process. It takes objects apart as `copy` does."""

import functools
import hashlib
import numbers
from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import chain
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from perfectplay.rules.records import attributes_of
from perfectplay.standard_library import is_standard_module

_PACKAGES = {"perfectplay", "attr", "attrs", "sympy", "mpmath", "numpy", "networkx", "gmpy2"}
_ATOMS = {type(None), bool, int, float, complex, str, bytes, range, type(...)}
_ATOMS_PER_STEP, _DEEPEST_TABLE = 20, 5


class OpaqueError(Exception):
    """There is no telling all that an object holds, or depends on."""


class Digester:
    """A subclass says what counts of code: of functions, classes and modules."""

    def __init__(self, most_steps: float) -> None:
        self._steps_left = most_steps
        self._enclosing: dict[int, int] = {}  # The depth of each object that is being taken apart, by its id.

    def of(self, thing: object) -> str:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise OpaqueError
        if id(thing) in self._enclosing:
            return f"^{self._enclosing[id(thing)]}"
        self._enclosing[id(thing)] = len(self._enclosing)
        try:
            return self._text_of(thing)
        finally:
            del self._enclosing[id(thing)]

    def of_each(self, label: str, things: Iterable[object], ordered: bool = True) -> str:
        digests = list(map(self.of, things))
        return hashed([label, *(digests if ordered else sorted(digests))])

    def _of_code(self, thing: type | FunctionType | BuiltinFunctionType | ModuleType) -> str:
        raise NotImplementedError

    def _text_of(self, thing: object) -> str:
        cls = type(thing)
        if cls in _ATOMS:
            return hex(thing) if type(thing) is int else repr(thing)
        if isinstance(thing, tuple | list) and cls in (tuple, list):
            if (atoms := _count_atoms(thing, _ATOMS_PER_STEP * self._steps_left)) is not None:
                self._steps_left -= atoms / _ATOMS_PER_STEP
                return hashed([repr(thing)])
            return self.of_each(cls.__name__, thing)
        if isinstance(thing, dict | MappingProxyType) and cls in (dict, MappingProxyType):
            return self.of_each("dict", (list(thing), list(thing.values())))
        if isinstance(thing, set | frozenset) and cls in (set, frozenset):
            return self.of_each(cls.__name__, thing, ordered=False)
        if type(thing) is np.ndarray and not thing.dtype.hasobject:
            return self.of_each("array", (thing.dtype.descr, thing.shape, hashlib.sha256(thing.tobytes()).digest()))
        is_bound = isinstance(thing, BuiltinFunctionType) and not isinstance(thing.__self__, ModuleType | None)
        if isinstance(thing, type | FunctionType | BuiltinFunctionType | ModuleType) and not is_bound:
            return self._of_code(thing)
        return self.of_each("object", (cls, *self._parts_of(thing)))

    def _parts_of(self, thing: object) -> Iterable[object]:
        if isinstance(thing, property):
            return (thing.fget,)
        if isinstance(thing, functools.cached_property):
            return (thing.func,)
        if isinstance(thing, staticmethod | classmethod | functools._lru_cache_wrapper):
            return (thing.__wrapped__,)
        if isinstance(thing, MethodType):
            return thing.__func__, thing.__self__
        if isinstance(thing, Enum):
            return thing.name, thing.value, {k: v for k, v in attributes_of(thing).items() if not k.endswith("_")}
        if isinstance(thing, numbers.Rational) and is_from_library(type(thing)):
            return int(thing.numerator), int(thing.denominator)
        return _reduced(thing)


def hashed(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="surrogatepass")).hexdigest()


def is_from_library(thing: object) -> bool:
    """Of a class or a function: whether it is Python's own, or from a package that games are built on."""
    return is_library(getattr(thing, "__module__", None) or "builtins")


def is_library(module: str) -> bool:
    return module.partition(".")[0] in _PACKAGES or is_standard_module(module)


def _count_atoms(table: Sequence[Any], most: float) -> int | None:
    """For a table of numbers and text, which is quick to hash by its `repr`; None for anything else."""
    count = 0
    for _ in range(_DEEPEST_TABLE):
        count, kinds = count + len(table), set(map(type, table))
        if kinds <= _ATOMS:
            return count
        if not kinds <= {tuple, list} or count + sum(map(len, table)) > most:
            break
        table = list(chain.from_iterable(table))
    return None


def _reduced(thing: object) -> list[object]:
    """What it would take to make the object again."""
    cls = type(thing)
    try:
        recipe = thing.__reduce_ex__(4)
    except MemoryError:
        raise
    except Exception:
        raise OpaqueError from None
    if isinstance(recipe, str):  # The name of something that there is one of.
        if not is_from_library(cls):
            raise OpaqueError
        return [recipe, getattr(thing, "__module__", None)]
    maker, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    if isinstance(thing, set | frozenset):
        arguments = frozenset(thing)
    is_plain = all(getattr(cls, name) is getattr(object, name) for name in ("__reduce__", "__getstate__"))
    parts = [
        None if maker is getattr else maker,
        arguments,
        None if is_plain else state,
        list(items or ()),
        list(pairs or ()),
    ]
    return [*parts, attributes_of(thing)] if is_plain or not is_from_library(cls) else parts
