"""What `==` does not show of a state: its classes and uncompared fields, and a partizan game's mover.

`are_identical` and `typed_key` tell apart values that compare equal, such as `True` and `1`, or `0.0` and `-0.0`.

`marked` makes a state remember that Right is to move, while it stays equal to the game's own. Users pass such a state
to their own rules and compare it with others, so a record of state and player would not do.
"""

import functools
import numbers
import types
from collections.abc import Hashable
from enum import Enum
from operator import is_
from typing import Any

from perfectplay.rules.base import State, is_hashable
from perfectplay.runtime.introspection import attributes_of

EQUAL_VALUES_ADVICE = (
    "compare every field that affects play, and give each kind of value a tag of its own, since Python takes True for "
    "1, and compares NamedTuples by their items alone"
)

_PLAIN = {int, str, bytes, type(None)}  # Each equals only values that are just like it, among these.
_DEEPEST = 8  # A state may link to the one before it, or to itself.
_DEPTH_OF_AN_OBJECT = 2

_BUILT_IN = (int, float, str, bytes, tuple, frozenset)
_PLAIN_ATTRIBUTE = "_plain_state"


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


def typed_key(value: Any, depth: int = _DEEPEST, signed_zeros: bool = True) -> Hashable:
    """Return a key that is equal only for identical values, as `lru_cache(typed=True)` makes one of its arguments."""
    cls: Any = type(value)
    if cls in _PLAIN:
        return value  # type: ignore[no-any-return]
    if signed_zeros and (isinstance(value, complex) or (isinstance(value, numbers.Number) and not value)):
        return cls, value, repr(value)
    if depth <= 0 or isinstance(value, numbers.Number | Enum | type) or callable(value):
        return cls, value if is_hashable(value) else None
    held: Hashable
    if isinstance(value, tuple | list | frozenset | set | dict):
        items = list(value.items()) if isinstance(value, dict) else value
        keys = (
            items
            if _PLAIN.issuperset(map(type, items))
            else (typed_key(item, depth - 1, signed_zeros) for item in items)
        )
        held = frozenset(keys) if isinstance(value, frozenset | set) else tuple(keys)
        if cls in (tuple, frozenset):
            return cls, held
    else:
        held = value if is_hashable(value) and cls.__eq__ is not object.__eq__ else None
    inner = depth - _DEPTH_OF_AN_OBJECT
    return cls, held, tuple((name, typed_key(each, inner, signed_zeros)) for name, each in attributes_of(value).items())


def identity_hashed(state: object) -> str | None:
    """Return the name of a class, in or of this state, whose instances equal only themselves."""
    cls = type(state)
    if isinstance(state, tuple | frozenset):
        return next(filter(None, map(identity_hashed, state)), None)
    if cls.__eq__ is object.__eq__:
        return cls.__name__ if cls.__hash__ is object.__hash__ and cls not in (object, type(None)) else None
    members = getattr(cls, "__slots__", None) or getattr(state, "__dict__", ())
    return identity_hashed(tuple(getattr(state, name, None) for name in members if not name.startswith("__")))


class _RightToMove:
    """A base for a subclass of a state's class. Attributes are the plain state's, so derived states have no mark."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        return cls.__bases__[1](*arguments, **keywords)

    def __getattribute__(self, name: str) -> Any:
        plain = unmarked(self)
        return (lambda _: (marked, (plain,))) if name == "__reduce_ex__" else getattr(plain, name)

    def __eq__(self, other: object) -> bool:
        return unmarked(self) == unmarked(other)

    def __ne__(self, other: object) -> bool:
        return unmarked(self) != unmarked(other)

    def __hash__(self) -> int:
        return hash(unmarked(self))

    def __repr__(self) -> str:
        return repr(unmarked(self))


@functools.lru_cache
def _subclass_of(cls: type) -> type:
    return types.new_class(cls.__name__, (_RightToMove, cls))


def marked(state: State) -> State:
    """Return an equal state with Right to move. Raise TypeError if its class, like an enum, allows no subclass."""
    base: Any = next((each for each in _BUILT_IN if isinstance(state, each)), None)
    subclass = _subclass_of(state.__class__)
    twin: State = base.__new__(subclass, state) if base else object.__new__(subclass)
    object.__setattr__(twin, _PLAIN_ATTRIBUTE, state)
    return twin


def is_marked(state: object) -> bool:
    """Return whether a state is marked as having Right to move."""
    return issubclass(type(state), _RightToMove)


def unmarked(state: Any) -> State:
    """Return the game's own state, without any mark that Right is to move."""
    plain: State = object.__getattribute__(state, _PLAIN_ATTRIBUTE) if is_marked(state) else state
    return plain
