"""The matrix game of one solved state, and what mixed strategies are worth in it."""

import math
import numbers
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from perfectplay.rules.base import Move
from perfectplay.rules.views.turns import MovesByPlayer, moves_or_none
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, Number, fraction, to_float

MixedStrategy = dict[Move, Exact]
"""One player's moves in listed order, with probabilities that are exact and add up to 1, even among floats."""


class Matrix(NamedTuple):
    """The matrix game that is played in one state of a simultaneous game. A player without moves has the move None."""

    moves: MovesByPlayer
    values: Array  # By row, column and player.

    @classmethod
    def of(cls, moves: MovesByPlayer, values: Array) -> "Matrix":
        """Return the matrix that has these values, which are by joint move and player."""
        return cls(moves, values.reshape(len(moves_or_none(moves[0])), -1, 2))

    def lines(self, player: int, moves: Iterable[Move]) -> Array:
        """Return the values of some of a player's moves, by move, reply and player."""
        places = {move: place for place, move in enumerate(moves_or_none(self.moves[player]))}
        lines: Array = self.values.swapaxes(0, player)[[places[move] for move in moves]]
        return lines

    def means(self, player: int, strategy: MixedStrategy, seat: int) -> list[Number]:
        """Return what one player's mixed strategy is worth to a seat, against each move of the other player."""
        weights = strategy or {None: 1}
        lines = self.lines(player, weights)[..., seat]
        if lines.dtype != object:
            terms = (to_float(weight) * line for weight, line in zip(weights.values(), lines, strict=True))
            return list(map(float, sum(terms, np.zeros(lines.shape[1]))))
        # A common denominator spares reducing a long fraction at each term. A value that is not finite stays a float.
        scale = math.lcm(*(int(weight.denominator) for weight in weights.values()))
        totals = [fraction(weight * scale).numerator for weight in weights.values()] @ lines
        return [total / fraction(scale) if isinstance(total, numbers.Rational) else float(total) for total in totals]

    def best_responses(
        self, player: int, strategies: tuple[MixedStrategy, MixedStrategy], tolerance: float
    ) -> tuple[Move, ...]:
        """Return a player's best responses to the other's strategy. Their own support counts, despite rounding."""
        if not self.moves[player]:
            return ()
        worths = dict(zip(self.moves[player], self.means(1 - player, strategies[1 - player], player), strict=True))
        least = max(worths.values()) - tolerance
        return tuple(move for move, worth in worths.items() if worth >= least or move in strategies[player])


class SolvedMatrix(NamedTuple):
    """What an oracle's `matrix` and `mixed_strategies` give for one state."""

    matrix: Matrix
    strategies: tuple[MixedStrategy, MixedStrategy]
