"""The batch of a best response, in which some players follow strategies."""

import functools
from collections.abc import Callable

import numpy as np

from perfectplay.results.batch import Batch, MoveRows, Values
from perfectplay.results.columns import Coded, Columns, object_array
from perfectplay.results.move_values import move_values_of
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.base import CHANCE, State
from perfectplay.rules.views.base import Option
from perfectplay.rules.views.strategies import FixedView
from perfectplay.rules.views.wrappers import SeatedView
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number
from perfectplay.runtime.progress import pulsing
from perfectplay.statespace.graph import Edges, offsets


class ResponseBatch(Batch):
    """A batch whose results are read from the table, by a batch that `table_batch` makes.

    The table has one move for a whole mixed strategy, so the moves come from the rules and the strategies.
    """

    oracle: TableOracle

    def __init__(self, oracle: TableOracle, numbers: Array, table_batch: Callable[[Array], Batch]) -> None:
        super().__init__(oracle, numbers)
        assert isinstance(oracle.view, FixedView)
        self._view, self._table_batch = oracle.view, table_batch
        self._is_impartial = isinstance(oracle.view.inner, SeatedView)

    @functools.cached_property
    def _solved(self) -> Batch:
        return self._table_batch(self.numbers)

    @functools.cached_property
    def states(self) -> list[State]:
        return self._solved.states

    @functools.cached_property
    def fields(self) -> Columns:
        return super().fields if self._is_impartial or self._view.partizan else self._solved.fields

    @functools.cached_property
    def movers(self) -> Array:
        return self._solved.movers

    @functools.cached_property
    def values(self) -> Values:
        values = self._solved.values
        return values._replace(scaled=self._as_users_see(values.scaled, np.arange(len(self))))

    def _as_users_see(self, values: Array, owner: Array) -> Array:
        """Put the mover's value first, in an impartial game. `owner` has the place of each row's state."""
        if not self._is_impartial:
            return values
        return np.where(self.movers.take(owner)[:, None] == 1, values[:, ::-1], values)

    @functools.cached_property
    def outcomes(self) -> Array:
        return self._solved.outcomes

    @functools.cached_property
    def remoteness(self) -> Array:
        return self._solved.remoteness

    @functools.cached_property
    def policy(self) -> Coded:
        if self.oracle.is_simultaneous:
            return super().policy
        free = [seat for seat, strategy in enumerate(self._view.strategies) if strategy is None]
        is_free = np.isin(self.movers, free)
        places = np.flatnonzero(is_free & self.chooses), np.flatnonzero(~is_free & self.chooses)
        fixed = (self._as_a_cell(self._weights(self.states[place])) for place in pulsing(places[1].tolist()))
        policy = Coded.joined([Coded.of([None]), self._table_batch(self.numbers[places[0]]).policy, Coded.of(fixed)])
        codes = np.zeros(len(self), np.int32)
        codes[np.concatenate(places)] = policy.codes[1:]
        return Coded(codes, policy.distinct)

    @functools.cached_property
    def chooses(self) -> Array:
        return self._solved.chooses

    @functools.cached_property
    def moves(self) -> MoveRows:
        if self.oracle.is_simultaneous or not self.values.is_finite.all() or not self.chooses.any():
            return super().moves
        view, table, counts = self._view, self.oracle.table, list[int]()
        options, weights = list[Option](), list[Number]()
        for state, mover, played in zip(self._each_state(), self.movers.tolist(), self._played, strict=True):
            is_free = mover != CHANCE and view.strategies[mover] is None
            moves = dict.fromkeys(view.moves(state)) if is_free else played
            options += [view.option(state, move) for move in moves]
            weights += [played.get(move, 0) for move in moves]
            counts.append(len(moves))
        values = move_values_of(view, self._edges(options, counts), table)
        return MoveRows(
            owner=values.owner,
            move=object_array(option.move for option in options),
            value=self._as_users_see(values.for_users(), values.owner),
            is_best=values.are_best(self.movers, table.results_at(self.numbers)),
            probability=np.array(weights, float),
        )

    def _edges(self, options: list[Option], counts: list[int]) -> Edges:
        """Return the edges of these options, given how many of them each state has."""
        index = self.oracle.index
        return Edges(
            mover=self.movers,
            payoff=np.zeros(len(self), np.int32),
            first_move=offsets(np.array(counts, int)),
            first_branch=offsets(np.array([len(option.states) for option in options], int)),
            probabilities=np.array([option.probabilities for option in options], np.int32),
            target=np.array([index(after) for option in options for after in option.states], np.int32),
            reward=np.array([reward for option in options for reward in option.rewards], np.int32),
        )
