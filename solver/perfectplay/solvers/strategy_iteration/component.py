"""One component of a graph as a game of its own, in exact numbers or in floats."""

import functools
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from perfectplay.runtime.kernels import Array
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.components import EndComponents, end_components
from perfectplay.solvers.results import (
    TIE,
    UNBOUNDED,
    GraphResults,
    NumberArrays,
    are_highest,
    as_floats,
    as_fractions,
    number_arrays_of,
)
from perfectplay.statespace.graph import Graph, edges_of, first_branches, offsets, runs, work_of

# About what strategy iteration takes, besides its factors: for each branch, and each player's float or fraction there.
_BYTES_PER_BRANCH, _BYTES_PER_NUMBER = 300, {False: 50, True: 550}
_CONSTANT_SUM = 2**8 * TIE  # As a share of the largest payment: how far floats may be from a constant sum.


def require_room_for(branches: int, players: int, exact: bool) -> None:
    """Raise MemoryError unless there is memory for strategy iteration on a component of this size."""
    require_memory(branches * (_BYTES_PER_BRANCH + _BYTES_PER_NUMBER[exact] * players))


class Policy(NamedTuple):
    """The moves that are played in a component, with their probabilities if the policy is mixed."""

    moves: Array  # In rising order. A pure policy has one for each state.
    weights: Array | None = None


class Advantage(NamedTuple):
    """What each of some moves gains over its state's value."""

    gain: Array
    tie: Array | int  # A gain that is no further from 0 may be rounding.


@frozen(eq=False, slots=False)
class Component:
    """A component's moves and branches as flat arrays, with the values of its exits filled in.

    Its numbers are floats or, in arrays of objects, exact. Tables of them have a column for each player.
    """

    mover: Array  # By state.
    first_move: Array
    first_branch: Array
    probability: Array  # By branch, like all that follow.
    after: Array  # The next state, or -1 for a branch that leaves.
    reward: Array
    beyond: Array  # The value, or the bias, of the state that a branch leaves for; else 0.
    endless: Array
    gain_beyond: Array | None = None  # None if every way out has a finite total.
    drift_beyond: Array | None = None

    @property
    def size(self) -> int:
        return len(self.mover)

    @property
    def players(self) -> int:
        return len(self.endless)

    @property
    def exact(self) -> bool:
        return bool(self.probability.dtype == object)

    @functools.cached_property
    def owner(self) -> Array:
        """The state of each move."""
        return np.repeat(np.arange(self.size), np.diff(self.first_move))

    @functools.cached_property
    def move_mover(self) -> Array:
        """The player who makes each move."""
        return self.mover[self.owner]

    @functools.cached_property
    def paid(self) -> Array:
        """What each branch adds, with totals counted from the endless payoff, so that staying is worth 0."""
        paid, leaves = self.reward.copy(), self.after < 0
        paid[leaves] += self.beyond[leaves] - self.endless if self.endless.any() else self.beyond[leaves]
        return paid

    @functools.cached_property
    def is_zero_reward(self) -> Array:
        """Whether each move pays nothing to anybody."""
        return ~np.logical_or.reduceat((self.reward != 0).any(axis=1), self.first_branch[:-1])

    @functools.cached_property
    def lasting(self) -> Array:
        """Whether each move could be played again and again without leaving."""
        return self.end_components(np.ones(len(self.owner), bool)).staying

    @functools.cached_property
    def has_an_optimum(self) -> bool:
        """Whether at most one player chooses, or two in a constant-sum game. Best responses then cannot go round."""
        if len(set(self.mover[np.diff(self.first_move) > 1].tolist())) <= 1:
            return True
        if self.players != 2 or self.gain_beyond is not None:
            return False
        sums, leaves = self.paid.sum(axis=1), self.after < 0
        rounding = 0 if self.exact else _CONSTANT_SUM * abs(self.paid).max()
        exit_sum = 0 if self.lasting.any() else sums[leaves][0]
        return bool((abs(sums - np.where(leaves, exit_sum, 0)) <= rounding).all())

    @functools.cached_property
    def floats(self) -> "Component":
        """The same component in floats."""
        return evolve(
            self,
            probability=as_floats(self.probability),
            reward=as_floats(self.reward),
            beyond=as_floats(self.beyond),
            endless=as_floats(self.endless),
            gain_beyond=None if self.gain_beyond is None else as_floats(self.gain_beyond),
        )

    def branches(self, moves: Array) -> tuple[Array, Array]:
        """Return the branches of these moves, and how many each has."""
        first, end = self.first_branch[moves], self.first_branch[moves + 1]
        return runs(first, end), end - first

    def advantage(
        self, moves: Array, player: int | Array, table: Array, paid: Array | None, less: Array | None = None
    ) -> Advantage:
        """Return for each move the mean of `paid`, plus the mean change in `table`, minus its state's `less`.

        `player` is one for all the moves, or one for each.
        """
        branches, counts = self.branches(moves)
        starts, owner, after = offsets(counts)[:-1], self.owner[moves], self.after[branches]
        column = np.repeat(player, counts) if np.ndim(player) else player
        there, here = np.where(after >= 0, table[after, column], 0), table[owner, player]
        extra = 0 if paid is None else paid[branches, column]
        cost = 0 if less is None else less[owner, player]
        probability = self.probability[branches]
        if self.exact:
            return Advantage(np.add.reduceat(probability * (extra + there), starts) - here - cost, 0)
        here, moved = np.repeat(here, counts), after != np.repeat(owner, counts)
        size = np.add.reduceat(probability * (abs(extra) + moved * (abs(there) + abs(here))), starts)
        gain = np.add.reduceat(probability * (extra + (there - here)), starts) - cost
        return Advantage(gain, TIE * (size + abs(cost)))

    def best_of(self, moves: Array, score: Array, tie: Array | int = 0) -> Array:
        """Return those of these moves, which are in order, that are tied for the highest score in their state."""
        return moves[are_highest(score, self.owner[moves], tie)]

    def switched(self, choice: Array, moves: Array) -> Array:
        """Return a copy of `choice` in which each state that has any of these moves plays the first of them."""
        states, first = np.unique(self.owner[moves], return_index=True)
        choice = choice.copy()
        choice[states] = moves[first]
        return choice

    def end_components(self, allowed: Array) -> EndComponents:
        """Return the maximal end components of the `allowed` moves."""
        return end_components(self.size, self.owner, self.first_branch, self.after, allowed)


class Components:
    """A copier of a graph's components, each of which can be copied out once its successors are solved."""

    def __init__(self, graph: Graph, results: GraphResults) -> None:
        self._graph, self._results = graph, results
        self._numbers: dict[bool, NumberArrays] = {}

    def targets(self, states: Array) -> Array:
        """Return, by branch of these states, the next state as the graph numbers it."""
        edges = self._graph.edges
        first, end = (first_branches(edges, edges.first_move[each]) for each in (states, states + 1))
        return edges.target[runs(first, end)]

    def of(self, states: Array, exact: bool) -> Component:
        """Return the component that has these states, which are in rising order."""
        if exact not in self._numbers:
            self._numbers[exact] = number_arrays_of(self._graph, object if exact else np.float64, self._results.scale)
        require_room_for(work_of(self._graph, states), self._graph.players, exact)
        edges, numbers = edges_of(self._graph.edges, states), self._numbers[exact]
        probabilities, sizes = numbers.first_probability[edges.probabilities], np.diff(edges.first_branch)
        after = states.searchsorted(edges.target)
        after[states[np.minimum(after, len(states) - 1)] != edges.target] = -1
        reward = numbers.vectors[edges.reward]
        component = Component(
            mover=np.maximum(edges.mover, 0).astype(int),
            first_move=edges.first_move,
            first_branch=edges.first_branch,
            probability=numbers.probability[runs(probabilities, probabilities + sizes)],
            after=after,
            reward=reward,
            beyond=np.zeros_like(reward),
            endless=numbers.vectors[numbers.endless],
        )
        return self._with_exits(component, edges.target)

    def _with_exits(self, component: Component, target: Array) -> Component:
        """Fill in the results of the states that the component's branches leave for, and return it."""
        results, beyond, leaving = self._results, component.beyond, np.flatnonzero(component.after < 0)
        values = results.arrays.value[target[leaving]]
        beyond[leaving] = as_fractions(values) if results.in_floats and component.exact else values.astype(beyond.dtype)
        to_unbounded = leaving[results.arrays.marks[target[leaving]] & UNBOUNDED > 0]
        if not len(to_unbounded):
            return component
        gain, drift = np.zeros_like(beyond), np.zeros(beyond.shape, np.uint8)
        for branch in to_unbounded:
            total = results.unbounded[int(target[branch])]
            numbers = np.array([total.gain, total.bias], object)
            gain[branch], beyond[branch] = as_fractions(numbers) if component.exact and results.in_floats else numbers
            drift[branch] = total.drift
        return evolve(component, gain_beyond=gain, drift_beyond=drift)
