"""Optimal mixes for the matrix of one state, whose entries are known."""

import numpy as np

from perfectplay.engine.effort import Effort
from perfectplay.engine.matrices.exact import solve_exactly
from perfectplay.engine.matrices.in_floats import Shapes, approximate
from perfectplay.engine.results import Mixes, as_fractions
from perfectplay.jit import Array
from perfectplay.rules.numbers import Exact, fraction


def optimal_mixes(matrix: Array, effort: Effort, is_frequent: bool = False) -> Mixes:
    """By place. For a matrix of floats, they are within `allowed_gap` of optimal, but for their own rounding."""
    if matrix.dtype == object:
        return solve_exactly(matrix, effort).mixes
    optima = approximate(Shapes.of(*np.array(matrix.shape)[:, None]), matrix.ravel(), is_frequent)
    if optima.is_close[0]:
        return exact_mix(dict(enumerate(optima.row_mix.tolist()))), exact_mix(
            dict(enumerate(optima.column_mix.tolist()))
        )
    first, second = (
        {place: float(weight) for place, weight in mix.items()}
        for mix in solve_exactly(as_fractions(matrix), effort).mixes
    )
    return exact_mix(first), exact_mix(second)


def exact_mix(weights: dict[int, float]) -> dict[int, Exact]:
    """Floats that add up to about 1, as fractions that add up to just that. The largest makes up the difference."""
    mix: dict[int, Exact] = {place: fraction(weight) for place, weight in weights.items() if weight > 0}
    mix[max(mix, key=mix.__getitem__)] += 1 - sum(mix.values())
    return mix
