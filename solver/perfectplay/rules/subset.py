"""Calls that mean something more to the compiler, for the parts of the engine that are written in the compiled subset.

`compiler/library/subset.py` has their stand-ins.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

from perfectplay.rules.calls import in_order

T = TypeVar("T")


def one_by_one(method: Callable[..., Iterable[T]], *arguments: object) -> Iterable[T]:
    """What a rule gives, in the order in which a view lists it."""
    return in_order(method(*arguments))


def listed(method: Callable[..., Iterable[T]], *arguments: object) -> tuple[T, ...]:
    return tuple(one_by_one(method, *arguments))


def interpreted(function: Callable[..., T], *arguments: object, like: tuple[T, ...] = ()) -> T:
    """A call that is left to the interpreter, once for each distinct list of arguments.

    `function` is a global or a closure's variable. `like` has examples of the result, which save learning its kind.
    """
    return function(*arguments)
