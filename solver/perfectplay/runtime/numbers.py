"""The exact numbers that the package works in, and their conversion for users.

Inside, an exact number is an int or a gmpy2 `mpq`, the type behind SymPy's `QQ`. Outside, it is a SymPy number.
"""

import functools
import inspect
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Literal, TypeAlias, Union

if TYPE_CHECKING:
    import sympy
    from gmpy2 import mpq

Exact: TypeAlias = Union[int, "mpq"]
Number: TypeAlias = Exact | float
Vector: TypeAlias = tuple[Number, ...]
"""A number for each player."""
UserNumber: TypeAlias = Union["sympy.Number", float]
Exactness: TypeAlias = bool | Literal["auto"]

# Longer vectors, and fractions with larger denominators, seldom recur and are slow to hash.
_MOST_PLAYERS_REMEMBERED, _SMALL_DENOMINATOR = 8, 1 << 30


def fraction(numerator: Number | str, denominator: int = 1) -> "mpq":
    """Return the exact quotient of two numbers, or one number or its text as an exact fraction."""
    import gmpy2  # In a function, this form of import is by far the quicker one.

    return gmpy2.mpq(numerator) if denominator == 1 else gmpy2.mpq(numerator, denominator)


def to_sympy(number: Number) -> "sympy.Number":
    """Convert a number to SymPy's type."""
    if type(number) is int:
        return _integer_maker()(number)
    import sympy

    if isinstance(number, float):  # An infinite or undefined total.
        return sympy.sympify(number)
    return sympy.Rational.from_coprime_ints(int(number.numerator), int(number.denominator))


@functools.cache
def _integer_maker() -> Callable[[int], "sympy.Number"]:
    """Return SymPy's `Integer` without its cache, which takes most of the time for a number that is not in it."""
    import sympy

    return functools.partial(inspect.unwrap(sympy.Integer.__new__), sympy.Integer)


def to_float(number: Number | UserNumber) -> float:
    """Convert a number to a float, which is infinite if the number is too large."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def for_users(numbers: Vector, exact: bool) -> tuple[UserNumber, ...]:
    """Convert a payoff vector to the numbers that users get: SymPy's if `exact`, and otherwise floats."""
    if not exact:
        return tuple(map(to_float, numbers))
    first = numbers[0] if 0 < len(numbers) <= _MOST_PLAYERS_REMEMBERED else math.nan
    if type(first) is int or (not isinstance(first, float) and first.denominator < _SMALL_DENOMINATOR):
        return _remembered_vector(numbers)
    return tuple(map(to_sympy, numbers))


# SymPy's numbers are slow to make. Most games have few values, and the others often have few numbers in them.
_remembered_number = functools.lru_cache(maxsize=1 << 15, typed=True)(to_sympy)


@functools.lru_cache(maxsize=1 << 10)
def _remembered_vector(numbers: Vector) -> tuple["sympy.Number", ...]:
    return tuple(map(_remembered_number, numbers))


def to_text(number: Number) -> str:
    """Return a number as text with all its digits, even an int that is too long for `str`."""
    return str(fraction(number)) if isinstance(number, int) and number.bit_length() > 2000 else str(number)


def convergents(top: int, bottom: int) -> Iterator[tuple[int, int, int]]:
    """Yield the convergents p/q of the continued fraction of top/bottom, as (p, q, rest).

    Each lies rest/(q * bottom) from the number.
    """
    earlier_p, earlier_q, p, q = 0, 1, 1, 0
    while bottom:
        whole, rest = divmod(top, bottom)
        earlier_p, p = p, earlier_p + whole * p
        earlier_q, q = q, earlier_q + whole * q
        yield p, q, rest
        top, bottom = bottom, rest


def nearest_fraction(number: float, largest_denominator: int) -> Exact:
    """Return the last convergent of a float's continued fraction whose denominator is small enough."""
    nearest = 1, 0
    for top, bottom, _ in convergents(*number.as_integer_ratio()):
        if bottom > largest_denominator:
            break
        nearest = top, bottom
    return fraction(*nearest)
