"""States of a partizan game that remember that Right is to move, and are otherwise the game's own.

Users pass such a state to their own rules and compare it with others, so a record of state and player would not do.
"""

import functools
import types
from typing import Any

from perfectplay.rules.base import State

_BUILT_IN = (int, float, str, bytes, tuple, frozenset)
_PLAIN = "_plain_state"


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
    """Return an equal state with the mark. Raise TypeError if its class allows no subclass, as an enum does not."""
    base: Any = next((each for each in _BUILT_IN if isinstance(state, each)), None)
    subclass = _subclass_of(state.__class__)
    twin: State = base.__new__(subclass, state) if base else object.__new__(subclass)
    object.__setattr__(twin, _PLAIN, state)
    return twin


def is_marked(state: object) -> bool:
    return issubclass(type(state), _RightToMove)


def unmarked(state: Any) -> State:
    plain: State = object.__getattribute__(state, _PLAIN) if is_marked(state) else state
    return plain
