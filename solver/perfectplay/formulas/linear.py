"""Solves a Markov chain's equations over rational functions, by one exact solve at a very large number.

With denominators cleared, each unknown is a quotient of two determinants (Cramer), which are polynomials. If their
coefficients are below half of 2^k, they are the digits, in base 2^k, of their values at 2^k (Kronecker). So the
engine's elimination, with SymPy's fraction-free one for its dense core, does all the work in integers.
"""

import math

import gmpy2
import numpy as np
from sympy import ZZ
from sympy.polys.densebasic import dup_strip

from perfectplay.engine.effort import Effort
from perfectplay.engine.general.chain import Chain
from perfectplay.engine.general.linear import Elimination, Solver
from perfectplay.formulas.functions import (
    Polynomial,
    RationalFunction,
    Symbolic,
    over_common_denominator,
    polynomial_at,
    product,
    value_at,
)
from perfectplay.jit import Array
from perfectplay.memory import require_memory
from perfectplay.rules.numbers import Exact

_COPIES = 16  # About how many numbers of a determinant's size are held for each state.


def values_at(numbers: Array, point: Exact) -> Array:
    return np.asarray(np.frompyfunc(value_at, 2, 1)(numbers, point))


class _Equations:
    """x = b + P x, with P as for the engine's `factor`."""

    def __init__(self, size: int, source: Array, after: Array, probability: Array, effort: Effort) -> None:
        inside = after >= 0
        self._size, self._effort = size, effort
        self._source, self._after, self._probability = source[inside], after[inside], probability[inside]
        rows: list[list[Symbolic]] = [[1] for _ in range(size)]
        for state, chance in zip(self._source.tolist(), self._probability, strict=True):
            rows[state].append(chance)
        cleared = list(map(over_common_denominator, rows))
        self._row_scales = [scale for _, scale in cleared]
        # No minor has a greater degree than the rows' in all, or a greater norm than the product of theirs.
        self._degree = sum(max(map(len, entries)) - 1 for entries, _ in cleared)
        self._norm = math.prod(sum(map(_norm, entries)) for entries, _ in cleared)

    def solve(self, b: Array) -> Array:
        tops, bottom = over_common_denominator(b.flat)
        bits = (self._norm * (1 + sum(map(_norm, tops)))).bit_length() + 2
        require_memory(_COPIES * self._size * bits * (self._degree + max(map(len, tops)) + 1) // 8)
        base = gmpy2.mpz(1) << bits
        chances = values_at(self._probability, base)
        elimination = Elimination(self._size, self._source, self._after, chances, self._effort)
        x = elimination.solve(np.array([polynomial_at(top, base) for top in tops], object).reshape(b.shape))
        determinant = elimination.determinant() * math.prod(polynomial_at(each, base) for each in self._row_scales)
        denominator = product(_digits(determinant, bits), bottom)

        def function(number: Exact) -> RationalFunction:
            self._effort.tick()
            return RationalFunction(_digits(number * determinant, bits), denominator)

        return np.asarray(np.frompyfunc(function, 1, 1)(x))


class SymbolicChain(Chain):
    """Of a component whose numbers may be rational functions. Only its gain, total and delay make sense."""

    def _factor(self, source: Array, after: Array, probability: Array, effort: Effort) -> Solver:
        return _Equations(self.component.size, source, after, probability, effort).solve


def _norm(polynomial: Polynomial) -> int:
    return int(sum(map(abs, polynomial)))


def _digits(whole: Exact, bits: int) -> Polynomial:
    """In base 2^bits, with digits of either sign."""
    assert whole.denominator == 1
    half, count = 1 << bits - 1, whole.numerator.bit_length() // bits + 2
    raised = gmpy2.unpack(whole.numerator + gmpy2.pack([half] * count, bits), bits)
    return tuple(dup_strip([ZZ(int(digit - half)) for digit in reversed(raised)]))
