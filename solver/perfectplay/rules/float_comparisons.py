"""Makes a comparison of a SymPy number with a float in the rules read the float as the fraction that it means.

To SymPy, `Rational(1, 2) == 0.5` is false, and so is `Rational(1, 10) >= 0.1`. Rules can hold or make such numbers
anywhere, so SymPy's own comparisons are wrapped. An answer changes only where the two numbers mean the same, and
only below a game's method or the engine. SymPy itself, and the rest of the program, get the usual answers.
"""

import functools
import math
import sys
from collections.abc import Callable
from decimal import Decimal
from types import FrameType
from typing import Any

from perfectplay.rules.numbers import meant_by

_HOLDS_OF_EQUALS = {"__eq__": True, "__le__": True, "__ge__": True, "__lt__": False, "__gt__": False}
_PASSING_ON = {*_HOLDS_OF_EQUALS, "__ne__", "compared"}  # Methods that hand their caller's question on.


def wrap_sympy_comparisons() -> None:
    """Wrap them once and for all, if SymPy is loaded. Call it wherever rules may be about to run."""
    if hasattr(sys.modules.get("sympy"), "Rational"):
        _wrap()


@functools.cache
def _wrap() -> None:
    import sympy

    inexact = {float, Decimal, sympy.Float}
    for cls in sympy.Rational, sympy.Float:
        for name, holds in _HOLDS_OF_EQUALS.items():
            answer = holds if name == "__eq__" else sympy.sympify(holds)
            plain = {int, bool, sympy.Rational, sympy.Integer} if cls is sympy.Rational else inexact
            setattr(cls, name, _comparison(getattr(cls, name), answer, frozenset(plain)))


def _comparison(usual: Callable[[Any, Any], Any], if_equal: object, plain: frozenset[type]) -> Callable[..., Any]:
    """Return the wrapped method. SymPy is right about an operand whose class is `plain`."""

    @functools.wraps(usual)
    def compared(self: Any, other: object) -> Any:
        if type(other) is float and self.is_Rational and (meant := _terms_meant_by(other)):
            if meant == (self.p, self.q) and _is_in_the_rules(sys._getframe(1)):  # The usual case, kept quick.
                return if_equal
        elif type(other) not in plain:
            exact, inexact = (self, other) if self.is_Rational else (other, self)
            if _is_inexact(inexact) and means(inexact, exact) and _is_in_the_rules(sys._getframe(1)):
                return if_equal
        return usual(self, other)

    return compared


def _is_inexact(number: object) -> bool:
    return isinstance(number, float | Decimal) or type(number).__name__ in ("Float", "float32")


def means(inexact: Any, exact: Any) -> bool:
    """Return whether a float means this fraction. One whose meaning is in doubt means any that rounds to it."""
    if not hasattr(exact, "denominator") or str(inexact) == "sNaN" or not math.isfinite(number := float(inexact)):
        return False
    top, bottom, meant = int(exact.numerator), int(exact.denominator), _terms_meant_by(number)
    if meant is None:
        return top.bit_length() - bottom.bit_length() < 1000 and top / bottom == number
    return meant == (top, bottom)


@functools.lru_cache(4096)
def _terms_meant_by(number: float) -> tuple[int, int] | None:
    meant = meant_by(number) if math.isfinite(number) else None
    return None if meant is None else (int(meant.numerator), int(meant.denominator))


def _is_in_the_rules(frame: FrameType | None) -> bool:
    while frame and frame.f_code.co_name in _PASSING_ON and _package(frame) in ("sympy", "perfectplay"):
        frame = frame.f_back
    if frame and _package(frame) == "sympy":
        return False
    while frame:
        if _package(frame) == "perfectplay" or _is_a_games_method(frame):
            return True
        frame = frame.f_back
    return False


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_a_games_method(frame: FrameType) -> bool:
    code = frame.f_code
    receiver = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
    return any(base.__module__ == "perfectplay.rules.base" for base in type(receiver).__mro__)
