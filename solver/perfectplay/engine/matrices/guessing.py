"""Guesses exact strategies on cycles from floats. Values there are algebraic numbers, and need not be fractions."""

from collections.abc import Iterator

import numpy as np

from perfectplay.engine.matrices.cycle import Cycles, MixByState
from perfectplay.engine.matrices.exact import Optimum, solve_exactly
from perfectplay.engine.matrices.mixes import topped_up
from perfectplay.engine.results import as_fractions
from perfectplay.jit import Array
from perfectplay.rules.numbers import Exact, convergents, fraction

MOST_SHARPENED = 100  # States in a component. In a larger one, only values that floats can tell are guessed.

_SIMPLE_DENOMINATOR, _NEAR = 10**4, 1e-10
_FLOAT_BITS, _MOST_BITS = 40, 2**15
_SPARE_BITS, _BITS_PER_GIVEN_BIT = 600, 12  # How far to look, beyond the size of the game's own numbers.


def simplest_within(number: Exact, tolerance: Exact) -> Exact:
    """The first convergent of its continued fraction that is so near."""
    slack = tolerance.numerator * number.denominator
    return next(
        fraction(top, bottom)
        for top, bottom, rest in convergents(number.numerator, number.denominator)
        if rest * tolerance.denominator <= slack * bottom
    )


def is_simple(number: float) -> bool:
    """Whether it is very near to a fraction with a small denominator."""
    return bool(simplest_within(fraction(number), fraction(_NEAR / 100)).denominator <= _SIMPLE_DENOMINATOR)


def in_simple_fractions(strategy: MixByState) -> MixByState | None:
    """None unless every weight is very near to such a fraction."""
    simple = []
    for mix in strategy:
        weights = {place: near for place, weight in mix.items() if (near := simplest_within(weight, fraction(_NEAR)))}
        if sum(weights.values()) != 1 or max(weight.denominator for weight in weights.values()) > _SIMPLE_DENOMINATOR:
            return None
        simple.append(weights)
    return simple


def strategies_if_right(cycles: Cycles, value: Array) -> Iterator[tuple[MixByState, MixByState]]:
    """Optimal mixes, if each of these values is that of its state's matrix. Whether they make progress is not known."""
    return _strategies_from(value, *_solved_matrices(cycles, value))


def _strategies_from(
    value: Array, matrices: list[Array], optima: list[Optimum]
) -> Iterator[tuple[MixByState, MixByState]]:
    if all(optimum.value == own for optimum, own in zip(optima, value, strict=True)):
        first, second = ([optimum.mixes[player] for optimum in optima] for player in (0, 1))
        yield first, second
        yield (
            [_widened(mix, matrix >= own) for mix, matrix, own in zip(first, matrices, value, strict=True)],
            [_widened(mix, own >= matrix.T) for mix, matrix, own in zip(second, matrices, value, strict=True)],
        )


def _widened(mix: dict[int, Exact], is_as_good: Array) -> dict[int, Exact]:
    """With a share for each move that is optimal by itself, since any of them may be the one that makes progress."""
    safe = np.flatnonzero(is_as_good.all(axis=1)).tolist()
    return {place: fraction(mix.get(place, 0) + (place in safe)) / (1 + len(safe)) for place in sorted({*mix, *safe})}


def _solved_matrices(cycles: Cycles, value: Array) -> tuple[list[Array], list[Optimum]]:
    """Each state's, with these values after it."""
    cells = cycles.exact_cells(value)
    matrices = [cycles.shapes.matrix(cells, state) for state in range(cycles.size)]
    return matrices, [solve_exactly(matrix, cycles.effort) for matrix in matrices]


def guessed_strategies(cycles: Cycles, near: Array, largest_component: int) -> Iterator[tuple[MixByState, MixByState]]:
    """Those for simple values close to `near`, if each of these is the value of its state's matrix.

    Between guesses, a step of Newton's method in fractions doubles the number of right digits.
    """
    value, bits = as_fractions(near), _FLOAT_BITS
    scale = max(abs(value).max(), abs(cycles.beyond).max(initial=0), abs(cycles.reward).max(), fraction(1, 2**1000))
    given = np.concatenate([cycles.beyond, cycles.reward, cycles.probability]).tolist()
    given_bits = max(number.numerator.bit_length() + number.denominator.bit_length() for number in given)
    while True:
        guess = np.array([simplest_within(number, scale * fraction(1, 2**bits)) for number in value], object)
        matrices, optima = _solved_matrices(cycles, guess)
        yield from _strategies_from(guess, matrices, optima)
        if largest_component > MOST_SHARPENED or bits > min(_MOST_BITS, _SPARE_BITS + _BITS_PER_GIVEN_BIT * given_bits):
            return
        bits += bits * 3 // 4
        first, second = (_rounded([optimum.mixes[player] for optimum in optima], 2 * bits) for player in (0, 1))
        results = cycles.against(first, second)
        if results.unbounded:
            return
        value = results.arrays.value[: cycles.size, 0]


def _rounded(strategy: MixByState, bits: int) -> MixByState:
    return [
        topped_up({place: fraction(weight * 2**bits // 1, 2**bits) for place, weight in mix.items()})
        for mix in strategy
    ]
