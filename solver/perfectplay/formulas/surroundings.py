"""The data that rules can reach, as far as it bears on comparisons with the symbol."""

import functools
from collections.abc import Collection
from operator import is_
from typing import Any

import sympy

from perfectplay.formulas.module_level import compared_on_loading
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
        self.compared_on_loading = compared_on_loading(reached)
        self._dicts = [thing for thing in things if isinstance(thing, dict)]
        self._instances = [vars(each) for each in things if type(each) in reached.classes and hasattr(each, "__dict__")]
        self._copies: dict[int, dict[Any, Any]] = {}  # By the id of the dict.
        self._unfilled = [each for each in reached.cached_properties if own_attribute(each.owner, each.name) is ABSENT]

    def empty_caches(self) -> None:
        """Empty the `functools` caches, and the cached properties that have been filled since this was made."""
        clear_caches(self._reached)
        for owner, name, _ in self._unfilled:
            if own_attribute(owner, name) is not ABSENT:
                object.__delattr__(owner, name)

    def note_dicts(self) -> None:
        """Record the entries of each dict and instance. Call it just before the rules run."""
        self._copies = {id(each): dict(each) for each in (*self._dicts, *self._instances)}

    def undo_writes(self) -> None:
        """Put back the entries that have changed since `note_dicts`. Call it just after the rules have run.

        Rules are pure, so what they write is a memo, which they can work out again. Left in place, it would carry an
        answer for one value of the symbol to another, and into the user's own data. No other entry is touched.
        """
        for entries in self._dicts:
            earlier = self._copies[id(entries)]
            if len(entries) != len(earlier) or not all(map(is_, entries.values(), earlier.values())):
                _put_back(entries, earlier, [*(earlier | dict(entries))])
        # The rules cannot have set an attribute that they never name.
        named = self._reached.attributes | self._reached.written
        for entries in self._instances:
            _put_back(entries, self._copies[id(entries)], named)


def _put_back(entries: dict[Any, Any], earlier: dict[Any, Any], keys: Collection[object]) -> None:
    for key in keys:
        if key not in earlier:
            entries.pop(key, None)
        elif entries.get(key, ABSENT) is not earlier[key]:
            entries[key] = earlier[key]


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
