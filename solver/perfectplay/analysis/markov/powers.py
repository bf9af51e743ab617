"""Very many moves at once, by squaring the matrix of a chain that is known whole."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from perfectplay.analysis.markov.chain import MarkovChain, Spread
from perfectplay.errors import LimitError
from perfectplay.jit import Array, interruptibly
from perfectplay.memory import require_memory
from perfectplay.rules.numbers import fraction

Row = TypeVar("Row")
Matrix = TypeVar("Matrix")

_MOST_IN_FIXED_POINT, _MOST_IN_FLOATS = 128, 4000  # States.


def after_many_moves(chain: MarkovChain, spread: Spread, moves: int) -> Spread:
    size = len(chain.known_moves)
    if chain.exact:
        return _exactly(chain, spread, moves)
    if size > _MOST_IN_FLOATS:
        raise LimitError(f"so many steps need a matrix of all {size:,} states, and the limit is {_MOST_IN_FLOATS:,}")
    return _in_fixed_point(chain, spread, moves) if size <= _MOST_IN_FIXED_POINT else _in_floats(chain, spread, moves)


def _times_power(
    row: Row, matrix: Matrix, exponent: int, times: Callable[[Row, Matrix], Row], squared: Callable[[Matrix], Matrix]
) -> Row:
    while exponent > 1:
        if exponent % 2:
            row = times(row, matrix)
        matrix, exponent = squared(matrix), exponent // 2
    return times(row, matrix)


def _exactly(chain: MarkovChain, spread: Spread, moves: int) -> Spread:
    def times(row: Spread, matrix: dict[int, Spread]) -> Spread:
        return chain.moved(row, matrix.__getitem__)

    def squared(matrix: dict[int, Spread]) -> dict[int, Spread]:
        return {number: times(row, matrix) for number, row in matrix.items()}

    return _times_power(spread, chain.known_moves, moves, times, squared)


def _in_floats(chain: MarkovChain, spread: Spread, moves: int) -> Spread:
    """Each squaring doubles the error in the matrix, so in all it rounds as much as the single moves would."""
    numbers = list(chain.known_moves)
    chain.error += moves * chain.error_of_a_move(len(numbers))

    def times(left: Array, right: Array) -> Array:
        chain.effort.tick()
        product: Array = interruptibly(lambda: left @ right)
        return product

    require_memory(24 * len(numbers) ** 2)
    places, matrix = {number: place for place, number in enumerate(numbers)}, np.zeros((len(numbers),) * 2)
    for place, number in enumerate(numbers):
        for after, chance in chain.move_from(number).items():
            matrix[place, places[after]] = chance
    row = np.array([spread.get(number, 0) for number in numbers], float)
    row = _times_power(row, matrix, moves, times, lambda matrix: times(matrix, matrix))
    return dict(zip(numbers, row.tolist(), strict=True))


def _in_fixed_point(chain: MarkovChain, spread: Spread, moves: int) -> Spread:
    """From the exact matrix, with a bit for each doubling of the error. At least 256 more leave nothing to count."""
    numbers, exact = list(chain.known_moves), chain.exactly()
    bits = moves.bit_length() + min(1100, 2**15 // len(numbers))

    def scaled(row: Spread) -> list[int]:
        return [int(fraction(row.get(number, 0)) * (1 << bits)) for number in numbers]

    def times(left: Array, right: Array) -> Array:
        chain.effort.tick()
        product: Array = left @ right >> bits
        return product

    matrix = np.array([scaled(exact.move_from(number)) for number in numbers], object)
    row = _times_power(np.array(scaled(spread), object), matrix, moves, times, lambda matrix: times(matrix, matrix))
    return {number: amount / (1 << bits) for number, amount in zip(numbers, row.tolist(), strict=True)}
