"""Lets a listener hear and answer the questions that rules put to SymPy's expressions: `==`, its kin, and `hash`.

SymPy answers those by an expression's shape, so `n == 7` is false whatever n stands for. The symbol may be in any
global or closure, where it cannot be swapped for an object of ours. So while anyone listens, these methods of SymPy's
own classes are wrapped. They act as ever for other threads, for libraries and for the engine.
"""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any, Protocol

import sympy

from perfectplay.rules.base import Rules
from perfectplay.store.digests import is_library

_PASSING_ON = {"__eq__", "__ne__", "__hash__"}  # Methods that only put their caller's question to an object's parts.


class Listener(Protocol):
    def are_equal(self, expression: sympy.Expr, other: object) -> bool | None:
        """Return the answer, or None to leave it to SymPy."""

    def note_hash(self, expression: sympy.Expr, asker: FrameType) -> None: ...


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_lock = threading.Lock()
_users = 0
_replaced: list[tuple[type, str, object]] = []  # With each class's own member, or None if it had none.


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Wrapping takes milliseconds, so work that listens many times first does so with None, around them all."""
    global _users
    with _lock:
        if (_users := _users + 1) == 1:
            _wrap()
    outer = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(outer)
        with _lock:
            if (_users := _users - 1) == 0:
                _unwrap()


def _wrap() -> None:
    expr = sympy.Expr
    wrappers = [
        *((cls, "__eq__", _equality(cls.__eq__)) for cls in (expr, sympy.Rational, sympy.Float)),
        (expr, "equals", _equality(expr.equals)),
        (expr, "__hash__", _hash(expr.__hash__)),
        (expr, "__bool__", _truth),
        *((cls, "is_zero", _zeroness(cls.is_zero)) for cls in (sympy.Symbol, sympy.Add, sympy.Mul, sympy.Pow)),
    ]
    for cls, name, wrapper in wrappers:
        _replaced.append((cls, name, vars(cls).get(name)))
        setattr(cls, name, wrapper)


def _unwrap() -> None:
    while _replaced:
        cls, name, own = _replaced.pop()
        if own is None:
            delattr(cls, name)
        else:
            setattr(cls, name, own)


def _equality(usual: Callable[..., Any]) -> Callable[..., Any]:
    def equality(self: sympy.Expr, other: object, *more: Any, **options: Any) -> Any:
        listener = _listener.get()
        if listener and self is not other and _asker() and (answer := listener.are_equal(self, other)) is not None:
            return answer
        return usual(self, other, *more, **options)

    return equality


def _hash(usual: Callable[[sympy.Expr], int]) -> Callable[[sympy.Expr], int]:
    def hashed(self: sympy.Expr) -> int:
        if (listener := _listener.get()) and (asker := _asker()):
            listener.note_hash(self, asker)
        return usual(self)

    return hashed


def _zeroness(usual: property) -> property:
    def is_zero(self: sympy.Expr) -> Any:
        if (listener := _listener.get()) and _asker() and (answer := listener.are_equal(self, 0)) is not None:
            return answer
        return usual.__get__(self)

    return property(is_zero)


def _truth(self: sympy.Expr) -> bool:
    listener = _listener.get()
    return not (listener and not self.is_Number and _asker() and listener.are_equal(self, 0))


def _asker() -> FrameType | None:
    """Return the frame of the user's code that called the wrapper, directly or through containers; or else None."""
    frame: FrameType | None = sys._getframe(2)
    while frame:
        module = frame.f_globals.get("__name__") or "__main__"
        if frame.f_code.co_name in _PASSING_ON:
            if not _is_ours_or_sympys(module) and isinstance(frame.f_locals.get("self"), Rules):
                return None  # A whole game is a cache's key.
        elif _is_ours_or_sympys(module):
            return None
        elif not is_library(module):
            return frame
        frame = frame.f_back
    return None


@functools.cache
def _is_ours_or_sympys(module: str) -> bool:
    return module.partition(".")[0] in ("sympy", "perfectplay")
