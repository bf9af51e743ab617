"""The data that rules can reach, as far as it bears on comparisons with the symbol."""

import collections
import functools
import gc
import types
from collections.abc import Iterable, Iterator
from typing import Any

import sympy

from perfectplay.rules.base import Rules
from perfectplay.rules.bytecode import nested_codes
from perfectplay.rules.records import field_names
from perfectplay.store.digests import is_from_library, is_library

_HOLDERS = (
    *(tuple, list, dict, set, frozenset, collections.deque, types.MappingProxyType, types.SimpleNamespace),
    *(functools.partial, functools.cached_property, property, staticmethod, classmethod),
    *(types.MethodType, types.BuiltinMethodType, types.CellType),
)
_ATOMS = {type(None), bool, int, float, str, bytes}


class Surroundings:
    """A survey of all that some games and strategies hold, and of the globals that their code names."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.symbols_in_keys: set[sympy.Symbol] = set()  # In the keys of a dict, or the items of a set.
        self.cache_names: set[str] = set()  # Those that `functools` caches go by.
        self._caches: list[Any] = []
        self._dicts: list[tuple[dict[Any, Any], dict[Any, Any]]] = []  # Each with a copy of it as it was found.
        pending, seen = list(roots), dict[int, object]()
        while pending:
            if type(thing := pending.pop()) not in _ATOMS and id(thing) not in seen:
                seen[id(thing)] = thing
                pending += self._held_by(thing)

    def forget(self) -> None:
        """Empty the caches, and put every dict back as it was, so that the rules work their results out again."""
        for cache in self._caches:
            cache.cache_clear()
        for memo, earlier in self._dicts:
            if len(memo) != len(earlier) or any(
                a is not b for a, b in zip(memo.values(), earlier.values(), strict=True)
            ):
                dict.clear(memo)
                for key, value in earlier.items():
                    memo[key] = value

    def _held_by(self, thing: Any) -> Iterator[object]:
        if isinstance(thing, functools._lru_cache_wrapper):
            if not is_from_library(thing):
                self._caches.append(thing)
                self.cache_names.add(getattr(thing, "__name__", ""))
                yield thing.__wrapped__
        elif isinstance(thing, types.FunctionType):
            yield from thing.__closure__ or ()
            if not is_library(thing.__globals__.get("__name__", "")):
                yield from (thing.__defaults__, thing.__kwdefaults__, vars(thing), *self._named_in(thing))
        elif isinstance(thing, type):
            for cls in thing.__mro__:
                yield from () if is_from_library(cls) else self._members(vars(cls), vars(cls))
        elif isinstance(thing, _HOLDERS) or not (is_from_library(type(thing)) or isinstance(thing, sympy.Basic)):
            if isinstance(thing, dict | set | frozenset):
                self.symbols_in_keys.update(*map(_symbols_in_key, thing))
            if isinstance(thing, dict):
                self._dicts.append((thing, dict(thing)))
                self._members(thing, thing)
            yield from (type(thing), getattr(thing, "__dict__", None), *gc.get_referents(thing))

    def _named_in(self, function: types.FunctionType) -> list[object]:
        names = {name for code in nested_codes(function.__code__) for name in code.co_names}
        found = self._members(function.__globals__, names)
        for module in found:  # It grows as it is gone through.
            if isinstance(module, types.ModuleType) and not is_library(module.__name__):
                found += [each for each in self._members(vars(module), names) if all(each is not x for x in found)]
        return found

    def _members(self, namespace: Any, names: Iterable[Any]) -> list[object]:
        members = {name: namespace[name] for name in names if isinstance(name, str) and name in namespace}
        for name, member in members.items():
            if isinstance(getattr(member, "__func__", member), functools._lru_cache_wrapper):
                self.cache_names.add(name)
        return list(members.values())


def _symbols_in_key(key: object) -> set[sympy.Symbol]:
    if isinstance(key, sympy.Expr):
        return set(key.free_symbols)
    if type(key) in _ATOMS or isinstance(key, Rules):  # A whole game is a key only of a memo.
        return set()
    names = field_names(type(key)) or ()
    parts = key if isinstance(key, tuple | frozenset) else (getattr(key, name, None) for name in names)
    return set().union(*map(_symbols_in_key, parts))
