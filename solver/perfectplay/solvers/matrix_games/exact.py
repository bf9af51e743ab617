"""Solves one matrix game exactly, and gives its mixed strategies as fractions.

A small matrix is solved by the simplex method on whole numbers, with the tableau of `simplex.py`. In a larger one,
floats go first, and what they suggest is accepted only if no move gains against it in exact numbers.
"""

from typing import NamedTuple

import gmpy2
import numpy as np

from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, fraction
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.matrix_games.lifting import solve_for_ones
from perfectplay.solvers.matrix_games.simplex import LARGE_MATRIX, Shapes, Tableau, approximate, workspace_for
from perfectplay.solvers.results import MixedProfile, as_fractions

MOST_UNGUIDED = 30  # Cells. In a larger matrix, floats first pick the rows and columns that are likely to be played.
_WORK_PER_ENTRY = 3  # Of a tableau, at each pivot.


def optimal_strategies(matrix: Array, work_limit: WorkLimit, is_frequent: bool = False) -> MixedProfile:
    """Return an optimal mixed strategy for each player of a matrix game, by the places of their moves.

    For a matrix of floats, they are within `allowed_gap` of optimal, but for their own rounding. `is_frequent` is as
    for `approximate`.
    """
    if matrix.dtype == object:
        return solve_exactly(matrix, work_limit).profile
    optima = approximate(Shapes.of_one(matrix), matrix.ravel(), is_frequent)
    if optima.is_close[0]:
        return exact_profile(optima.row_strategy, optima.column_strategy)
    return rounded_profile(solve_exactly(as_fractions(matrix), work_limit).profile)


def exact_profile(row_strategy: Array, column_strategy: Array) -> MixedProfile:
    """Return both players' mixed strategies as fractions, given each move's probability as a float."""
    first, second = (exact_distribution(dict(enumerate(each.tolist()))) for each in (row_strategy, column_strategy))
    return first, second


def rounded_profile(profile: MixedProfile) -> MixedProfile:
    """Return the mixed strategies with their probabilities as short as floats, and still adding up to exactly 1."""
    first, second = (exact_distribution({place: float(weight) for place, weight in each.items()}) for each in profile)
    return first, second


def exact_distribution(weights: dict[int, float]) -> dict[int, Exact]:
    """Return floats that add up to about 1 as fractions that add up to exactly 1, without those that are 0."""
    return topped_up({place: fraction(weight) for place, weight in weights.items() if weight > 0})


def topped_up(distribution: dict[int, Exact]) -> dict[int, Exact]:
    """Return the weights with the largest one changed so that they add up to 1."""
    largest = max(distribution, key=distribution.__getitem__)
    return distribution | {largest: distribution[largest] + 1 - sum(distribution.values())}


class ExactOptimum(NamedTuple):
    """The exact value of a matrix game, with an optimal strategy for each player."""

    value: Exact
    profile: MixedProfile  # By place, in rising order.


def solve_exactly(matrix: Array, work_limit: WorkLimit) -> ExactOptimum:
    """Solve a matrix game whose entries are exact numbers. If it has a saddle point, the first one is chosen."""
    worst_in_row, worst_in_column = matrix.min(axis=1), matrix.max(axis=0)
    row, column = int(worst_in_row.argmax()), int(worst_in_column.argmin())
    if worst_in_row[row] == worst_in_column[column]:
        return ExactOptimum(worst_in_row[row], ({row: 1}, {column: 1}))
    least, scale = worst_in_row.min(), int(gmpy2.lcm(*{entry.denominator for entry in matrix.flat}))
    whole = np.frompyfunc(int, 1, 1)(matrix * scale) - int(least * scale - 1)
    value, profile = _by_pivoting(whole, work_limit) if matrix.size <= MOST_UNGUIDED else _guided(whole, work_limit)
    return ExactOptimum((value - 1) / scale + least, profile)


def _guided(matrix: Array, work_limit: WorkLimit) -> ExactOptimum:
    """Solve a matrix of positive whole numbers, beginning from its solution in floats."""
    space = workspace_for(*np.array(matrix.shape)[:, None])
    guess = approximate(Shapes.of_one(matrix), (matrix.ravel() / matrix.max()).astype(float), space=space)
    if matrix.size >= LARGE_MATRIX and (optimum := _at_basis(matrix, space, work_limit)):
        return optimum
    rows, columns = (
        {int(distribution.argmax()), *np.flatnonzero(distribution).tolist()}
        for distribution in (guess.row_strategy, guess.column_strategy)
    )
    return _by_growing(matrix, rows, columns, work_limit)


def _at_basis(matrix: Array, space: Tableau, work_limit: WorkLimit) -> ExactOptimum | None:
    """Return the exact solution at the basis where floats ended, or None if it is not optimal."""
    rows, columns = np.sort(~space.free[space.free < 0]).tolist(), np.sort(space.basic[space.basic >= 0]).tolist()
    if not rows:  # Floats saw a saddle point, and made no tableau.
        return None
    weights = solve_for_ones(matrix[np.ix_(rows, columns)], work_limit)
    if weights is None or min(map(min, weights)) < 0:
        return None
    row_strategy, column_strategy = (
        {move: weight for move, weight in zip(moves, own * fraction(1, own.sum()), strict=True) if weight}
        for moves, own in zip((rows, columns), weights, strict=True)
    )
    value = fraction(matrix[rows[0], columns] @ weights[1], weights[1].sum())
    if _gains(matrix, column_strategy, value).max() > 0 or _gains(matrix.T, row_strategy, value).min() < 0:
        return None
    return ExactOptimum(value, (row_strategy, column_strategy))


def _by_growing(matrix: Array, rows: set[int], columns: set[int], work_limit: WorkLimit) -> ExactOptimum:
    """Solve a submatrix, and add best responses to it until neither player has one that gains (double oracle)."""
    while True:
        places = sorted(rows), sorted(columns)
        value, in_part = _by_pivoting(matrix[np.ix_(*places)], work_limit)
        row_strategy, column_strategy = (
            {moves[at]: weight for at, weight in distribution.items()}
            for moves, distribution in zip(places, in_part, strict=True)
        )
        row_gains, column_gains = _gains(matrix, column_strategy, value), -_gains(matrix.T, row_strategy, value)
        if max(row_gains.max(), column_gains.max()) == 0:
            return ExactOptimum(value, (row_strategy, column_strategy))
        rows.add(int(row_gains.argmax()))
        columns.add(int(column_gains.argmax()))


def _gains(matrix: Array, column_strategy: dict[int, Exact], value: Exact) -> Array:
    """Return by row a multiple of how much more than the value it gets against the column player's strategy."""
    scale = gmpy2.lcm(value.denominator, *(weight.denominator for weight in column_strategy.values()))
    weights = np.array([gmpy2.mpz(weight * scale) for weight in column_strategy.values()], object)
    gains: Array = matrix[:, list(column_strategy)] @ weights - gmpy2.mpz(value * scale)
    return gains


def _by_pivoting(matrix: Array, work_limit: WorkLimit) -> ExactOptimum:
    """Solve a matrix of positive whole numbers by integer pivoting, which keeps the tableau times the last pivot."""
    rows, columns = matrix.shape
    tableau = np.ones((rows + 1, columns + 1), object)
    tableau[:-1, :-1], tableau[-1, :-1], tableau[-1, -1] = matrix * gmpy2.mpz(1), -1, 0
    basic, free, divisor, degenerate = [~row for row in range(rows)], list(range(columns)), gmpy2.mpz(1), 0
    while len(gaining := np.flatnonzero(tableau[-1, :-1] < 0)):
        # The steepest column is quick, and Bland's rule of the least label cannot go round.
        column = min(gaining, key=tableau[-1].__getitem__ if degenerate < rows + columns else free.__getitem__)
        row = _first_to_bind(tableau[:-1, column].tolist(), tableau[:-1, -1].tolist(), basic)
        degenerate = 0 if tableau[row, -1] else degenerate + 1
        pivot, leading, factors = tableau[row, column], tableau[row], tableau[:, column]
        tableau = (tableau * pivot - np.outer(factors, leading)) // divisor
        tableau[row], tableau[:, column], tableau[row, column] = leading, -factors, divisor
        basic[row], free[column], divisor = free[column], basic[row], pivot
        work_limit.spend(_WORK_PER_ENTRY * tableau.size, sample=pivot)
    total = tableau[-1, -1]
    duals, primals = zip(free, tableau[-1, :-1], strict=True), zip(basic, tableau[:-1, -1], strict=True)
    row_strategy = sorted((~label, fraction(weight) / total) for label, weight in duals if label < 0 and weight)
    column_strategy = sorted((label, fraction(weight) / total) for label, weight in primals if label >= 0 and weight)
    return ExactOptimum(fraction(divisor) / total, (dict(row_strategy), dict(column_strategy)))


def _first_to_bind(pivots: list[int], margins: list[int], labels: list[int]) -> int:
    """Return the line with the least ratio of margin to positive pivot; of several, the one with the least label."""
    best, *others = (row for row, pivot in enumerate(pivots) if pivot > 0)
    for row in others:
        if (margins[row] * pivots[best], labels[row]) < (margins[best] * pivots[row], labels[best]):
            best = row
    return best
