"""Rational functions of one symbol, which mix with the engine's exact numbers."""

import functools
from collections.abc import Iterable
from typing import Any, TypeAlias, Union

from gmpy2 import mpq, mpz
from sympy import ZZ
from sympy.polys.densearith import dup_add, dup_mul, dup_mul_ground, dup_neg, dup_pow
from sympy.polys.euclidtools import dup_inner_gcd

from perfectplay.progress import pulse
from perfectplay.rules.numbers import Exact

Polynomial: TypeAlias = tuple[Any, ...]
"""Whole coefficients, the leading one first, as SymPy's dense algorithms take them. Zero has none."""

Symbolic: TypeAlias = Union[Exact, "RationalFunction"]


class RationalFunction:
    """A quotient of polynomials. Arithmetic does not cancel, since that is slow and seldom needed: `reduced` does."""

    __slots__ = ("bottom", "top")

    def __init__(self, top: Iterable[Any], bottom: Iterable[Any]) -> None:
        self.top: Polynomial = tuple(top)
        self.bottom: Polynomial = tuple(bottom)

    def __add__(self, other: Symbolic) -> "RationalFunction":
        if not other:
            return self
        pulse()
        (first, second), bottom = over_common_denominator((self, other))
        return RationalFunction(dup_add(list(first), list(second), ZZ), bottom)

    def __mul__(self, other: Symbolic) -> "RationalFunction":
        pulse()
        other = as_function(other)
        top = product(self.top, other.top)
        return RationalFunction(top, product(self.bottom, other.bottom) if top else (ZZ(1),))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "RationalFunction":
        return RationalFunction(dup_neg(self.top, ZZ), self.bottom)

    def __sub__(self, other: Symbolic) -> "RationalFunction":
        return self + -other

    def __rsub__(self, other: Symbolic) -> "RationalFunction":
        return -self + other

    def __truediv__(self, other: Symbolic) -> "RationalFunction":
        return self * as_function(other) ** -1

    def __rtruediv__(self, other: Symbolic) -> "RationalFunction":
        return self**-1 * other

    def __pow__(self, exponent: int) -> "RationalFunction":
        if exponent < 0 and not self:
            raise ZeroDivisionError
        top, bottom = (dup_pow(list(each), abs(exponent), ZZ) for each in (self.top, self.bottom))
        return RationalFunction(top, bottom) if exponent >= 0 else RationalFunction(bottom, top)

    def __bool__(self) -> bool:
        return bool(self.top)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RationalFunction | int | mpq):
            return NotImplemented
        other = as_function(other)
        if self.bottom == other.bottom:
            return self.top == other.top
        return product(self.top, other.bottom) == product(other.top, self.bottom)

    def __hash__(self) -> int:
        lowest = reduced(self)
        return hash((lowest.top, lowest.bottom) if isinstance(lowest, RationalFunction) else lowest)


SYMBOL = RationalFunction((ZZ(1), ZZ(0)), (ZZ(1),))


def as_function(number: Symbolic) -> RationalFunction:
    if isinstance(number, RationalFunction):
        return number
    return RationalFunction((ZZ(int(number.numerator)),) if number else (), (ZZ(int(number.denominator)),))


def reduced(number: Symbolic) -> Symbolic:
    """In lowest terms. A constant becomes a plain number."""
    if not isinstance(number, RationalFunction):
        return number
    top, bottom = _without_common_factor(number.top, number.bottom)
    if len(top) <= 1 and len(bottom) == 1:
        return mpq(int(top[0]), int(bottom[0])) if top else 0
    if bottom[0] < 0:
        top, bottom = dup_neg(top, ZZ), dup_neg(bottom, ZZ)
    return RationalFunction(top, bottom)


def value_at(number: Symbolic, point: Exact) -> Exact:
    if not isinstance(number, RationalFunction):
        return number
    return polynomial_at(number.top, point) / polynomial_at(number.bottom, point)


def polynomial_at(polynomial: Polynomial, point: Exact) -> Exact:
    """Horner's rule in whole numbers, which spares a gcd at each step."""
    top, bottom, total, power = point.numerator, point.denominator, mpz(0), mpz(1)
    for coefficient in polynomial:
        total = total * top + int(coefficient) * power
        power *= bottom
    return mpq(total * bottom, power)


def product(first: Polynomial, second: Polynomial) -> Polynomial:
    short, long = (first, second) if len(first) <= len(second) else (second, first)
    if len(short) == 1:
        return long if short[0] == 1 else tuple(dup_mul_ground(long, short[0], ZZ))
    return tuple(dup_mul(list(short), list(long), ZZ))


def over_common_denominator(numbers: Iterable[Symbolic]) -> tuple[list[Polynomial], Polynomial]:
    """Their numerators, and that denominator."""
    functions = list(map(as_function, numbers))
    bottoms = dict.fromkeys(function.bottom for function in functions)
    common = functools.reduce(lambda a, b: product(a, _cofactors(a, b)[1]), bottoms) if bottoms else (ZZ(1),)
    if len(bottoms) <= 1:
        return [function.top for function in functions], common
    return [product(function.top, _quotient(common, function.bottom)) for function in functions], common


def _quotient(multiple: Polynomial, divisor: Polynomial) -> Polynomial:
    quotient, unit = _cofactors(multiple, divisor)
    return product(quotient, unit)


def _without_common_factor(first: Polynomial, second: Polynomial) -> tuple[Polynomial, Polynomial]:
    if len(first) == 1 or len(second) == 1:
        divisor = functools.reduce(ZZ.gcd, first + second)
        return tuple(each // divisor for each in first), tuple(each // divisor for each in second)
    _, first_cofactor, second_cofactor = dup_inner_gcd(list(first), list(second), ZZ)
    return tuple(first_cofactor), tuple(second_cofactor)


_cofactors = functools.lru_cache(1024)(_without_common_factor)  # A game has few denominators.
