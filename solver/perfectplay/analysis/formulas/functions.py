"""Rational functions of one symbol, which mix with the solvers' exact numbers."""

import functools
import math
from collections.abc import Iterable
from typing import TypeAlias, Union

from gmpy2 import mpq

from perfectplay.analysis.formulas.polynomials import (
    Polynomial,
    added,
    gcd_and_cofactors,
    polynomial_at,
    product,
    scaled,
)
from perfectplay.analysis.formulas.roots import Point, first_root, number_between
from perfectplay.runtime.numbers import Exact
from perfectplay.runtime.progress import pulse
from perfectplay.solvers.results import compared

Symbolic: TypeAlias = Union[Exact, "RationalFunction"]


class RationalFunction:
    """A quotient of integer polynomials.

    Arithmetic does not cancel common factors, since that is slow and seldom needed. `reduced` does.
    """

    __slots__ = ("denom", "numer")

    def __init__(self, numer: Polynomial, denom: Polynomial) -> None:
        self.numer, self.denom = numer, denom

    def __add__(self, other: Symbolic) -> "RationalFunction":
        if not other:
            return self
        other = as_function(other)
        if self.denom == other.denom:
            return RationalFunction(added(self.numer, other.numer), self.denom)
        pulse()
        own, others = _cofactors(self.denom, other.denom)
        numer = added(product(self.numer, others), product(other.numer, own))
        return RationalFunction(numer, product(self.denom, others))

    def __mul__(self, other: Symbolic) -> "RationalFunction":
        pulse()
        other = as_function(other)
        numer = product(self.numer, other.numer)
        return RationalFunction(numer, product(self.denom, other.denom) if numer else (1,))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "RationalFunction":
        return RationalFunction(scaled(self.numer, -1), self.denom)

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
        power, base = as_function(1), self if exponent >= 0 else RationalFunction(self.denom, self.numer)
        for bit in f"{abs(exponent):b}":
            power = power * power * (base if bit == "1" else 1)
        return power

    def __bool__(self) -> bool:
        return bool(self.numer)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RationalFunction | int | mpq):
            return NotImplemented
        other = as_function(other)
        if self.denom == other.denom:
            return self.numer == other.numer
        return product(self.numer, other.denom) == product(other.numer, self.denom)

    def __hash__(self) -> int:
        lowest = reduced(self)
        return hash((lowest.numer, lowest.denom) if isinstance(lowest, RationalFunction) else lowest)


SYMBOL = RationalFunction((1, 0), (1,))


def as_function(number: Symbolic) -> RationalFunction:
    """Return the number as a rational function, even if it is a constant."""
    if isinstance(number, RationalFunction):
        return number
    return RationalFunction((int(number.numerator),) if number else (), (int(number.denominator),))


def reduced(number: Symbolic) -> Symbolic:
    """Return the function in lowest terms, or a plain number if it is constant."""
    if not isinstance(number, RationalFunction):
        return number
    _, numer, denom = gcd_and_cofactors(number.numer, number.denom)
    if len(numer) <= 1 and len(denom) == 1:
        return mpq(numer[0], denom[0]) if numer else 0
    if denom[0] < 0:
        numer, denom = scaled(numer, -1), scaled(denom, -1)
    return RationalFunction(numer, denom)


def value_at(number: Symbolic, point: Exact) -> Exact:
    """Evaluate a function or a constant at an exact number. Raise ZeroDivisionError at a pole."""
    if not isinstance(number, RationalFunction):
        return number
    return polynomial_at(number.numer, point) / polynomial_at(number.denom, point)


def over_common_denominator(numbers: Iterable[Symbolic]) -> tuple[list[Polynomial], Polynomial]:
    """Put the functions over one denominator, and return their numerators and that denominator."""
    functions = list(map(as_function, numbers))
    denoms = dict.fromkeys(function.denom for function in functions)
    common = functools.reduce(lambda a, b: product(a, _cofactors(a, b)[1]), denoms) if denoms else (1,)
    if len(denoms) <= 1:
        return [function.numer for function in functions], common
    return [product(function.numer, _quotient(common, function.denom)) for function in functions], common


def _quotient(multiple: Polynomial, divisor: Polynomial) -> Polynomial:
    quotient, unit = _cofactors(multiple, divisor)
    return product(quotient, unit)


@functools.lru_cache(1024)  # A game has few denominators.
def _cofactors(first: Polynomial, second: Polynomial) -> tuple[Polynomial, Polynomial]:
    return gcd_and_cofactors(first, second)[1:]


def sign_at(number: Symbolic, point: Point) -> int:
    """Return the function's sign, as -1, 0 or 1, at a point that is not a pole."""
    function = as_function(number)
    if not function or point.is_root_of(function.numer):
        return 0
    same_until = first_root((function.numer, function.denom), point, Point(math.inf))
    return compared(value_at(function, number_between(point, same_until)), 0)
