"""Tells apart values that compare equal, such as `True` and `1`, or two NamedTuples of different classes."""

import numbers
from collections.abc import Hashable
from enum import Enum
from operator import is_
from typing import Any

from perfectplay.rules.base import is_hashable
from perfectplay.rules.records import attributes_of

EQUAL_VALUES_ADVICE = (
    "compare every field that affects play, and give each kind of value a tag of its own, since Python takes True for "
    "1, and compares NamedTuples by their items alone"
)

_PLAIN = {int, str, bytes, type(None)}  # Each equals only values that are just like it, among these.
_DEEPEST = 8  # A state may link to the one before it, or to itself.
_DEPTH_OF_AN_OBJECT = 2


def are_identical(first: Any, second: Any) -> bool:
    """Return whether two equal values also have the same classes throughout, and the same uncompared fields."""
    cls: Any = type(first)
    if cls is not type(second):
        return False
    if cls in _PLAIN or first is second:
        return True
    if issubclass(cls, tuple) and cls.__eq__ == tuple.__eq__ and not cls.__dictoffset__:
        return all(map(is_, first, second)) or all(map(are_identical, first, second))
    return typed_key(first) == typed_key(second)


def typed_key(value: Any, depth: int = _DEEPEST) -> Hashable:
    """Return a key that is equal only for identical values, as `lru_cache(typed=True)` makes one of its arguments."""
    cls: Any = type(value)
    if cls in _PLAIN:
        return value  # type: ignore[no-any-return]
    if depth <= 0 or isinstance(value, numbers.Number | Enum | type) or callable(value):
        return cls, value if is_hashable(value) else None
    held: Hashable
    if isinstance(value, tuple | list | frozenset | set | dict):
        items = list(value.items()) if isinstance(value, dict) else value
        keys = items if _PLAIN.issuperset(map(type, items)) else (typed_key(item, depth - 1) for item in items)
        held = frozenset(keys) if isinstance(value, frozenset | set) else tuple(keys)
        if cls in (tuple, frozenset):
            return cls, held
    else:
        held = value if is_hashable(value) and cls.__eq__ is not object.__eq__ else None
    inner = depth - _DEPTH_OF_AN_OBJECT
    return cls, held, tuple((name, typed_key(each, inner)) for name, each in attributes_of(value).items())


def identity_hashed(state: object) -> str | None:
    """Return the name of a class, in or of this state, whose instances equal only themselves."""
    cls = type(state)
    if isinstance(state, tuple | frozenset):
        return next(filter(None, map(identity_hashed, state)), None)
    if cls.__eq__ is object.__eq__:
        return cls.__name__ if cls.__hash__ is object.__hash__ and cls not in (object, type(None)) else None
    members = getattr(cls, "__slots__", None) or getattr(state, "__dict__", ())
    return identity_hashed(tuple(getattr(state, name, None) for name in members if not name.startswith("__")))
