"""Optimal mixes for the matrix of one state, whose entries are known."""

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
    optima = approximate(Shapes.of_one(matrix), matrix.ravel(), is_frequent)
    if optima.is_close[0]:
        first, second = (dict(enumerate(mix.tolist())) for mix in (optima.row_mix, optima.column_mix))
    else:
        mixes = solve_exactly(as_fractions(matrix), effort).mixes
        first, second = ({place: float(weight) for place, weight in mix.items()} for mix in mixes)
    return exact_mix(first), exact_mix(second)


def exact_mix(weights: dict[int, float]) -> dict[int, Exact]:
    """Floats that add up to about 1, as fractions that add up to just that."""
    return topped_up({place: fraction(weight) for place, weight in weights.items() if weight > 0})


def topped_up(mix: dict[int, Exact]) -> dict[int, Exact]:
    """With the largest weight changed so that they add up to 1."""
    largest = max(mix, key=mix.__getitem__)
    return mix | {largest: mix[largest] + 1 - sum(mix.values())}
