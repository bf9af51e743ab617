"""The data that rules can reach, as far as it bears on comparisons with the symbol."""

import functools
from collections.abc import Collection
from operator import is_
from typing import Any

import sympy

from perfectplay.rules.base import AnyRules, Rules
from perfectplay.rules.caches import clear_caches
from perfectplay.rules.dependencies import ABSENT, Dependencies, own_attribute
from perfectplay.rules.records import field_names

_ATOMS = {type(None), bool, int, float, str, bytes}


class Surroundings:
    """The caches, dicts and sets that a game and some strategies can reach."""

    def __init__(self, game: AnyRules, strategies: Collection[object]) -> None:
        self._reached = reached = Dependencies(game, roots=strategies)
        things = reached.objects.values()
        keys = (key for thing in things if isinstance(thing, dict | set | frozenset) for key in thing)
        self.symbols_in_keys = set[sympy.Symbol]().union(*map(_symbols_in_key, keys))
        # The names that `functools` caches go by.
        self.cache_names = {name for name, read, _ in reached.variables.values() if _is_cached(read())}
        instances = (vars(thing) for thing in things if type(thing) in reached.classes and hasattr(thing, "__dict__"))
        dicts = [*(thing for thing in things if isinstance(thing, dict)), *instances]
        self._dicts: list[tuple[dict[Any, Any], dict[Any, Any]]] = [(each, dict(each)) for each in dicts]
        self._unfilled = [each for each in reached.cached_properties if own_attribute(each.owner, each.name) is ABSENT]

    def forget(self) -> None:
        """Empty the caches, and put every dict back as it was, so that the rules work their results out again."""
        clear_caches(self._reached)
        for owner, name, _ in self._unfilled:
            if own_attribute(owner, name) is not ABSENT:
                object.__delattr__(owner, name)
        for memo, earlier in self._dicts:
            if len(memo) != len(earlier) or not all(map(is_, memo.values(), earlier.values())):
                dict.clear(memo)
                for key, value in earlier.items():
                    memo[key] = value


def _is_cached(member: object) -> bool:
    return isinstance(getattr(member, "__func__", member), functools._lru_cache_wrapper)


def _symbols_in_key(key: object) -> set[sympy.Symbol]:
    if isinstance(key, sympy.Expr):
        return set(key.free_symbols)
    if type(key) in _ATOMS or isinstance(key, Rules):  # A whole game is a key only of a memo.
        return set()
    names = field_names(type(key)) or ()
    parts = key if isinstance(key, tuple | frozenset) else (getattr(key, name, None) for name in names)
    return set().union(*map(_symbols_in_key, parts))
