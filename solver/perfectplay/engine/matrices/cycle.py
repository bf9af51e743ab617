"""Some cycles of a zero-sum graph, with every state as a matrix. One who has no choice has one row or column."""

import itertools
from typing import TypeAlias

import numpy as np
from attrs import evolve

from perfectplay.engine.effort import Effort
from perfectplay.engine.matrices.in_floats import Shapes
from perfectplay.engine.matrices.subgames import SolveComponents, Subgame, solved_as_turns
from perfectplay.engine.results import GraphResults, Mixes, as_floats, terms_of
from perfectplay.graph import Edges, Graph, odds_places, offsets, owners, shape_of
from perfectplay.jit import Array
from perfectplay.memory import require_memory
from perfectplay.rules.numbers import Exact, to_float

MixByState: TypeAlias = list[dict[int, Exact]]
"""One player's mix in each state, by place."""

_BYTES_PER_BRANCH = 700  # At most, with a game for one player and the general method on it.


class Cycles:
    """`subgame` is from `subgame_of`. Its moves are the cells."""

    def __init__(self, subgame: Subgame, solve: SolveComponents, effort: Effort) -> None:
        require_memory(_BYTES_PER_BRANCH * subgame.graph.work)
        self.subgame, self.effort, self._solve = subgame, effort, solve
        self.edges, self.size = subgame.graph.edges, len(subgame.graph)
        rows, columns = shape_of(self.edges.mover, np.diff(self.edges.first_move))
        self.shapes = Shapes.of(rows, columns)
        self.state_of_cell, self.cell_of_branch = owners(self.edges.first_move), owners(self.edges.first_branch)
        row, column = np.divmod(
            np.arange(len(self.state_of_cell)) - self.edges.first_move[self.state_of_cell], columns[self.state_of_cell]
        )
        # By player: where each state's own moves begin, and each cell's own move, among those of all the states.
        self.first_own = self.shapes.first_row, self.shapes.first_column
        self.own_of_cell = self.first_own[0][self.state_of_cell] + row, self.first_own[1][self.state_of_cell] + column
        # By branch, exactly. The reward is player 0's.
        terms = terms_of(subgame.graph, object)
        self.probability: Array = terms.probability[odds_places(self.edges, subgame.graph.numbers)]
        self.reward: Array = terms.vectors[self.edges.reward, 0]

    @property
    def beyond(self) -> Array:
        """Player 0's values on the boundary."""
        return self.subgame.results.arrays.value[self.size :, 0]

    @property
    def endless(self) -> float:
        """Player 0's payoff, if it is finite; else 0."""
        graph = self.subgame.graph
        return to_float(graph.numbers.vectors[graph.endless][0])

    def payment_sizes(self) -> Array:
        """Of the rewards, the endless payoff and the values that branches leave for, but for those that are 0."""
        leaving = self.edges.target[self.edges.target >= self.size] - self.size
        sizes: Array = abs(as_floats(np.concatenate([self.reward, self.beyond[leaving], [self.endless]])))
        return sizes.compress(sizes != 0)

    def exact_cells(self, value: Array) -> Array:
        """What each is worth to player 0, if the states have these values."""
        after = np.concatenate([value, self.beyond])[self.edges.target]
        return np.add.reduceat(self.probability * (self.reward + after), self.edges.first_branch[:-1])

    def in_floats(self) -> "Cycles":
        """The same, with its boundary rounded. That is not counted as an error."""
        arrays = self.subgame.results.arrays
        results = GraphResults(arrays._replace(value=as_floats(arrays.value), error=np.zeros(len(arrays.value))))
        return Cycles(self.subgame._replace(results=results), self._solve, self.effort)

    def mixes_by_state(self, first: MixByState, second: MixByState) -> dict[int, Mixes]:
        """Of the states in which somebody has a choice."""
        return {
            state: (first[state], second[state])
            for state in np.flatnonzero(np.diff(self.edges.first_move) > 1).tolist()
        }

    def against(self, first: MixByState | None, second: MixByState | None) -> GraphResults:
        """Solves what is left of the game if the players keep to these. One who has None replies as well as can be."""
        return solved_as_turns(self.subgame, self._fixed((first, second)), self._solve, self.effort)

    def _fixed(self, strategies: tuple[MixByState | None, MixByState | None]) -> Graph:
        edges, weight = self.edges, np.ones(len(self.state_of_cell), object)
        mover, first_move, move_of_cell = 0, np.arange(self.size + 1, dtype=np.int32), self.state_of_cell
        for player, strategy in enumerate(strategies):
            if strategy is None:
                mover, first_move, move_of_cell = player, self.first_own[player], self.own_of_cell[player]
            else:
                weight = weight * self._spread(player, strategy)[self.own_of_cell[player]]
        branches = np.flatnonzero((weight != 0)[self.cell_of_branch])
        branches = branches[np.argsort(move_of_cell[self.cell_of_branch[branches]], kind="stable")]
        cells = self.cell_of_branch[branches]
        first_branch = offsets(np.bincount(move_of_cell[cells]))
        chances, numbers = (weight[cells] * self.probability[branches]).tolist(), self.subgame.graph.numbers.copy()
        odds = [
            numbers.exact_odds_id(tuple(chances[first:end])) for first, end in itertools.pairwise(first_branch.tolist())
        ]
        fixed = Edges(
            np.full(self.size, mover, np.int16),
            edges.payoff,
            first_move,
            first_branch,
            np.array(odds, np.int32),
            edges.target[branches],
            edges.reward[branches],
        )
        return evolve(self.subgame.graph, edges=fixed, numbers=numbers)

    def _spread(self, player: int, strategy: MixByState) -> Array:
        """By own move."""
        weights = np.zeros(self.first_own[player][-1], object)
        for first, mix in zip(self.first_own[player].tolist(), strategy, strict=False):
            for place, weight in mix.items():
                weights[first + place] = weight
        return weights
