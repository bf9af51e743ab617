"""The batches of a sum's parts, whose remoteness and quickest moves only whole states can give."""

import functools
import warnings
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from perfectplay.errors import NoRemotenessWarning
from perfectplay.results.batch import UNKNOWN, Batch, MoveRows, Values
from perfectplay.results.columns import Coded, object_array
from perfectplay.results.oracle import Oracle, WholeSumSolution
from perfectplay.rules.base import Move, State
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number


class QuickPartsBatch(Batch):
    """A batch of parts, each of which has its remoteness only if that is quick to find."""

    def __init__(self, oracle: Oracle, numbers: Array) -> None:
        super().__init__(oracle, numbers, if_quick=True)

    @functools.cached_property
    def remoteness(self) -> Array:
        # Parts tend to grow, so the last that is quick is solved early, and its solution serves those before it.
        if self.states and not self._is_slow(self.states[0]) and self._is_slow(self.states[-1]):
            bisect_left(self.states, True, key=self._is_slow)
        return super().remoteness

    def _is_slow(self, state: State) -> bool:
        return self.oracle.remoteness(state, if_quick=True) is None


class PartsBatch(Batch):
    """A batch of parts whose whole states are too many to solve, so that only nim-values or forms describe them."""

    @functools.cached_property
    def remoteness(self) -> Array:
        message = "remoteness is left out, since the parts of this sum lead to too many whole states"
        warnings.warn(message, NoRemotenessWarning, stacklevel=5)
        return np.full(len(self), UNKNOWN)

    def _weights(self, state: State) -> dict[Move, Number]:
        return dict.fromkeys(self.oracle.best_moves(state)[:1], 1)


class WholeSumBatch(Batch):
    """A batch of parts that were also solved as whole states."""

    def __init__(
        self, oracle: Oracle, numbers: Array, solution: WholeSumSolution, whole_batch: Callable[[Array], Batch]
    ) -> None:
        super().__init__(oracle, numbers)
        self._solution, self._whole_batch = solution, whole_batch

    @functools.cached_property
    def _whole(self) -> Batch:
        selection = self.oracle.selection()
        places = self.numbers if selection is None else selection.places_of(self.numbers)
        return self._whole_batch(places)

    @functools.cached_property
    def values(self) -> Values:
        return self._whole.values

    @functools.cached_property
    def outcomes(self) -> Array:
        return self._whole.outcomes

    @functools.cached_property
    def remoteness(self) -> Array:
        return self._whole.remoteness

    @functools.cached_property
    def nim_values(self) -> Array:
        return self._whole.nim_values

    @functools.cached_property
    def policy(self) -> Coded:
        policy = self._whole.policy
        return policy._replace(distinct=self._own(policy.distinct))

    @functools.cached_property
    def moves(self) -> MoveRows:
        rows = self._whole.moves
        return rows._replace(move=self._own(rows.move))

    def _own(self, moves: Array) -> Array:
        own_move = self._solution.own_move
        return moves if own_move is None else object_array(None if move is None else own_move(move) for move in moves)
