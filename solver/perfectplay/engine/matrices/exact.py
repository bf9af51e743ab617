"""Solves one matrix game exactly, by the simplex method on whole numbers."""

from typing import NamedTuple

import gmpy2
import numpy as np

from perfectplay.engine.effort import Effort
from perfectplay.engine.matrices.in_floats import Shapes, approximate
from perfectplay.engine.results import Mixes, as_floats
from perfectplay.jit import Array
from perfectplay.rules.numbers import Exact, fraction

MOST_UNGUIDED = 30  # Cells. In a larger matrix, floats first pick the rows and columns that are likely to be played.

_EFFORT_PER_ENTRY = 3  # Of a tableau, at each pivot.


class Optimum(NamedTuple):
    value: Exact
    mixes: Mixes  # By place, in rising order.


def solve_exactly(matrix: Array, effort: Effort) -> Optimum:
    """Its entries are exact numbers. Where a pair of single moves is optimal, it is the first such."""
    worst_in_row, worst_in_column = matrix.min(axis=1), matrix.max(axis=0)
    row, column = int(worst_in_row.argmax()), int(worst_in_column.argmin())
    if worst_in_row[row] == worst_in_column[column]:
        return Optimum(worst_in_row[row], ({row: 1}, {column: 1}))
    least, scale = worst_in_row.min(), gmpy2.lcm(*(entry.denominator for entry in matrix.flat))

    whole = np.frompyfunc(gmpy2.mpz, 1, 1)((matrix - least) * scale) + 1
    value, mixes = _by_pivoting(whole, effort) if matrix.size <= MOST_UNGUIDED else _by_growing(whole, effort)
    return Optimum((value - 1) / scale + least, mixes)


def _by_growing(matrix: Array, effort: Effort) -> Optimum:
    """Solves a part of the matrix, and adds the best replies, until neither player has one that gains."""
    guess = approximate(Shapes.of_one(matrix), as_floats(matrix.ravel() * fraction(1, matrix.max())))
    rows, columns = ({int(mix.argmax()), *np.flatnonzero(mix).tolist()} for mix in (guess.row_mix, guess.column_mix))
    while True:
        places = sorted(rows), sorted(columns)
        value, in_part = _by_pivoting(matrix[np.ix_(*places)], effort)
        row_mix, column_mix = (
            {side[at]: weight for at, weight in mix.items()} for side, mix in zip(places, in_part, strict=True)
        )
        row_gains, column_gains = _gains(matrix, column_mix, value), -_gains(matrix.T, row_mix, value)
        if max(row_gains.max(), column_gains.max()) == 0:
            return Optimum(value, (row_mix, column_mix))
        rows.add(int(row_gains.argmax()))
        columns.add(int(column_gains.argmax()))


def _gains(matrix: Array, column_mix: dict[int, Exact], value: Exact) -> Array:
    """By row: a multiple of how much more than the value it gets against the mix."""
    scale = gmpy2.lcm(value.denominator, *(weight.denominator for weight in column_mix.values()))
    weights = np.array([gmpy2.mpz(weight * scale) for weight in column_mix.values()], object)
    gains: Array = matrix[:, list(column_mix)] @ weights - gmpy2.mpz(value * scale)
    return gains


def _by_pivoting(matrix: Array, effort: Effort) -> Optimum:
    """For positive whole entries. The tableau is as in `simplex.py`, times the last pivot, which keeps it whole."""
    rows, columns = matrix.shape
    tableau = np.ones((rows + 1, columns + 1), object)
    tableau[:-1, :-1], tableau[-1, :-1], tableau[-1, -1] = matrix, -1, 0
    basic, free, divisor, stalled = [~row for row in range(rows)], list(range(columns)), gmpy2.mpz(1), 0
    while len(gaining := np.flatnonzero(tableau[-1, :-1] < 0)):
        # The steepest column is quick, and Bland's rule of the least label cannot go round.
        column = min(gaining, key=tableau[-1].__getitem__ if stalled < rows + columns else free.__getitem__)
        row = _first_to_bind(tableau[:-1, column].tolist(), tableau[:-1, -1].tolist(), basic)
        stalled = 0 if tableau[row, -1] else stalled + 1
        pivot, leading, factors = tableau[row, column], tableau[row], tableau[:, column]
        tableau = (tableau * pivot - np.outer(factors, leading)) // divisor
        tableau[row], tableau[:, column], tableau[row, column] = leading, -factors, divisor
        basic[row], free[column], divisor = free[column], basic[row], pivot
        effort.spend(_EFFORT_PER_ENTRY * tableau.size, sample=pivot)
    total = tableau[-1, -1]
    row_mix = {
        ~label: fraction(weight) / total
        for label, weight in zip(free, tableau[-1], strict=False)
        if label < 0 and weight
    }
    column_mix = {
        label: fraction(weight) / total
        for label, weight in zip(basic, tableau[:, -1], strict=False)
        if label >= 0 and weight
    }
    return Optimum(fraction(divisor) / total, (dict(sorted(row_mix.items())), dict(sorted(column_mix.items()))))


def _first_to_bind(pivots: list[int], margins: list[int], labels: list[int]) -> int:
    """The line with the least ratio of margin to positive pivot; of several, that with the least label."""
    best, *others = (row for row, pivot in enumerate(pivots) if pivot > 0)
    for row in others:
        if (margins[row] * pivots[best], labels[row]) < (margins[best] * pivots[row], labels[best]):
            best = row
    return best
