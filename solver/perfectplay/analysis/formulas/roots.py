"""Real algebraic numbers, and real root isolation.

A root is held as a polynomial with an isolating interval, so roots are compared exactly.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator

from gmpy2 import mpq

from perfectplay.analysis.formulas.polynomials import (
    Polynomial,
    derivative,
    gcd_and_cofactors,
    homogeneous_at,
    scaled,
    sign_variations,
)
from perfectplay.runtime.numbers import Exact, Number, to_float
from perfectplay.runtime.progress import pulse
from perfectplay.solvers.results import compared

_FLOAT_BITS = 70  # So many more than a float has that the nearest one is all but certain.
_ENCLOSURE_STEPS = 64  # An interval is widened to a grid that has about so many steps in it.
_HALVINGS_BEFORE_SQUARE_FREE = 5
_HALVINGS_BEFORE_GCD = 12  # Most roots that differ are told apart by then.
_GRID_PRIME = 1009  # Every sample point has this prime in its denominator, as breakpoints and poles seldom do.


@functools.total_ordering
class Point:
    """A real algebraic number, or an infinity.

    It is the one root of a polynomial strictly between `low` and `high`, which is a simple root; or if those are equal,
    that number. Comparing two points refines their isolating intervals.
    """

    def __init__(self, low: Number, high: Number | None = None, polynomial: Polynomial = ()) -> None:
        self.low, self.high, self.polynomial = low, low if high is None else high, polynomial

    @property
    def is_exact(self) -> bool:
        """Whether the isolating interval has shrunk to the number itself."""
        return bool(self.low == self.high)

    def refine(self, at: Exact | None = None) -> None:
        """Shrink the isolating interval by splitting it at this number, or by default in the middle."""
        if self.is_exact:
            return
        at = mpq(self.low + self.high) / 2 if at is None else at
        sign = _sign_of(self.polynomial, at)
        if sign != -self._sign_before:
            self.low = at
        if sign != self._sign_before:
            self.high = at

    def approximation(self, bits: int = 60) -> Number:
        """Return a number that differs from this one by at most 2^-bits of its size."""
        if self.low < 0 < self.high:  # Bisection may never come to a root at 0, which only 0 approximates.
            self.refine(0)
        while not self.is_exact and (self.high - self.low) * 2**bits > abs(self.low):
            self.refine()
        return self.low

    def fraction(self) -> Number | None:
        """Return the number itself, or None if it is irrational."""
        if not self.is_exact:
            unit = abs(self.polynomial[0])  # The denominator of a rational root divides it.
            while (self.high - self.low) * unit > 1:
                self.refine()
            if (candidate := mpq(math.floor(self.low * unit) + 1, unit)) < self.high:
                self.refine(candidate)
        return self.low if self.is_exact else None

    def __float__(self) -> float:
        return to_float(self.approximation(_FLOAT_BITS))

    def __str__(self) -> str:
        return f"{float(self):.6g}"

    def is_root_of(self, polynomial: Polynomial) -> bool:
        """Return whether the polynomial is exactly 0 at this point."""
        if self.is_exact:
            return not _sign_of(polynomial, self.low)
        return _changes_sign(gcd_and_cofactors(polynomial, self.polynomial)[0], self.low, self.high)

    @functools.cached_property
    def _sign_before(self) -> int:
        return _sign_beside(self.polynomial, self.low, side=1)

    def _compared(self, other: "Point") -> int:
        for halvings in itertools.count():
            if self is other or self.low == self.high == other.low == other.high:
                break
            if self.high <= other.low or other.high <= self.low:
                return -1 if self.high <= other.low else 1
            if self.is_exact or other.is_exact:
                self.refine(other.low)
                other.refine(self.low if self.is_exact else None)
            elif halvings == _HALVINGS_BEFORE_GCD and self._is_the_same_root(other):
                break
            else:
                self.refine()
                other.refine()
        return 0

    def _is_the_same_root(self, other: "Point") -> bool:
        common = gcd_and_cofactors(self.polynomial, other.polynomial)[0]
        return _changes_sign(common, max(self.low, other.low), min(self.high, other.high))

    def __lt__(self, other: "Point") -> bool:
        return self._compared(other) < 0

    def __gt__(self, other: "Point") -> bool:
        return self._compared(other) > 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Point) and self._compared(other) == 0


def roots_between(polynomial: Polynomial, low: Point, high: Point) -> Iterator[Point]:
    """Yield the polynomial's distinct real roots strictly between two points, in rising order."""
    if len(polynomial) <= 1:
        return
    for root in _isolated(polynomial, *_enclosure(polynomial, low.low, high.high)):
        if not root < high:
            return
        if low < root:
            yield root


def _enclosure(polynomial: Polynomial, low: Number, high: Number) -> tuple[int, int, int]:
    """Return an interval with short ends that holds all the roots between two numbers, as (low, high, denominator)."""
    if isinstance(low, float) or isinstance(high, float):
        bound = 2 + max(map(abs, polynomial)) // abs(polynomial[0])  # Cauchy's.
        low, high = max(low, -bound), min(high, bound)
    unit = 1 << int(_ENCLOSURE_STEPS // (high - low)).bit_length() if low < high else 1
    return int(low * unit // 1), int(-(-high * unit // 1)), unit


def _isolated(polynomial: Polynomial, low: int, high: int, unit: int) -> Iterator[Point]:
    """Yield the roots between low/unit and high/unit in rising order, bisecting only as far as they are asked for.

    This is the Descartes method (Collins and Akritas, "Polynomial real root isolation using Descartes' rule of signs",
    1976). An interval that waits has a depth, and is a single number if its ends are equal.
    """
    waiting, is_square_free = [(low, high, 0)] if low < high else [], False
    while waiting:
        low, high, depth = waiting.pop()
        if low == high:
            if not homogeneous_at(polynomial, low, unit << depth):
                yield Point(mpq(low, unit << depth))
            continue
        if depth == _HALVINGS_BEFORE_SQUARE_FREE and not is_square_free:  # Bisection never isolates a multiple root.
            polynomial, is_square_free = gcd_and_cofactors(polynomial, derivative(polynomial))[1], True
        count = sign_variations(polynomial, low, high, unit << depth)
        if count == 1:
            yield Point(mpq(low, unit << depth), mpq(high, unit << depth), polynomial)
        elif count:
            pulse()
            middle = low + high
            waiting += (middle, 2 * high, depth + 1), (middle, middle, depth + 1), (2 * low, middle, depth + 1)


def first_root(polynomials: Iterable[Polynomial], low: Point, high: Point) -> Point:
    """Return the least root of any of the polynomials between the two points, or `high` if there is none."""
    for polynomial in polynomials:
        high = next(roots_between(polynomial, low, high), high)
    return high


def number_between(low: Point, high: Point, within: Number = math.inf) -> Exact:
    """Return a short fraction between two different points, no further than about `within` from the lower."""
    if low.low == -math.inf:
        return mpq(math.floor(min(high.low, 0)) * _GRID_PRIME - 1, _GRID_PRIME)
    while low.high >= high.low or low.high - low.low > within:
        low.refine()
        high.refine()
    width, step = min(high.low - low.high, within, 1 + abs(low.high)), mpq(1, _GRID_PRIME)
    while 4 * step > width:
        step /= 2
    steps = math.floor((low.high + mpq(width) / 2) / step)
    return step * (steps if steps % _GRID_PRIME else steps + 1)


def _changes_sign(polynomial: Polynomial, low: Exact, high: Exact) -> bool:
    return _sign_beside(polynomial, low, side=1) != _sign_beside(polynomial, high, side=-1)


def _sign_beside(polynomial: Polynomial, point: Exact, side: int) -> int:
    """Return the sign of a polynomial other than 0: just above the point if `side` is 1, and just below if it is -1."""
    while not (sign := _sign_of(polynomial, point)):
        polynomial = scaled(derivative(polynomial), side)
    return sign


def _sign_of(polynomial: Polynomial, point: Exact) -> int:
    return compared(homogeneous_at(polynomial, point.numerator, point.denominator), 0)
