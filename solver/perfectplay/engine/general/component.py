"""One component as a game of its own, in exact numbers or in floats, for the careful algorithms."""

import functools
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from perfectplay.engine.order import component_labels, without_dead_ends
from perfectplay.engine.results import TIE, UNBOUNDED, GraphResults, Terms, as_floats, as_fractions
from perfectplay.graph import Graph, offsets, runs
from perfectplay.jit import Array


class Policy(NamedTuple):
    moves: Array  # In rising order. A pure policy has one for each state.
    weights: Array | None = None


@frozen(eq=False, slots=False)
class Component:
    """Numbers are floats or, in arrays of objects, exact. Tables of them have a column for each player."""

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
    def paid(self) -> Array:
        """What each branch adds, with totals counted from the endless payoff, so that staying is worth 0."""
        paid, leaves = self.reward.copy(), self.after < 0
        paid[leaves] += self.beyond[leaves] - self.endless if self.endless.any() else self.beyond[leaves]
        return paid

    @functools.cached_property
    def quiet(self) -> Array:
        """Whether each move pays nothing to anybody."""
        return ~np.logical_or.reduceat((self.reward != 0).any(axis=1), self.first_branch[:-1])

    @functools.cached_property
    def lasting(self) -> Array:
        """Whether each move could be played again and again without leaving."""
        return self.end_components(np.ones(len(self.owner), bool))[1]

    @functools.cached_property
    def floats(self) -> "Component":
        tables = map(as_floats, (self.reward, self.beyond, self.endless))
        gain = None if self.gain_beyond is None else as_floats(self.gain_beyond)
        shape = (self.mover, self.first_move, self.first_branch, as_floats(self.probability), self.after)
        return Component(*shape, *tables, gain, self.drift_beyond)  # type: ignore[call-arg]

    def branches(self, moves: Array) -> tuple[Array, Array]:
        """The branches of these moves, and how many each has."""
        first, end = self.first_branch[moves], self.first_branch[moves + 1]
        return runs(first, end), end - first

    def advantage(
        self, moves: Array, player: Any, table: Array, paid: Array | None, drag: Any = ()
    ) -> tuple[Array, Any]:
        """For each move, `paid` plus the change in `table`, less the `drag` tables; and the gap that is a tie.

        `player` is one for all the moves, or one for each.
        """
        branches, counts = self.branches(moves)
        starts, owner, after = offsets(counts)[:-1], self.owner[moves], self.after[branches]
        column = np.repeat(player, counts) if np.ndim(player) else player
        there, here = np.where(after >= 0, table[after, column], 0), table[owner, player]
        extra = 0 if paid is None else paid[branches, column]
        cost: Any = sum(each[owner, player] for each in drag)
        probability = self.probability[branches]
        if self.exact:
            return np.add.reduceat(probability * (extra + there), starts) - here - cost, 0
        here, moved = np.repeat(here, counts), after != np.repeat(owner, counts)
        size = np.add.reduceat(probability * (abs(extra) + moved * (abs(there) + abs(here))), starts)
        return np.add.reduceat(probability * (extra + (there - here)), starts) - cost, TIE * (size + abs(cost))

    def best_of(self, moves: Array, score: Array, tie: Any = 0) -> Array:
        """Those of these moves, in order, that are tied for the highest score in their state."""
        starts = np.flatnonzero(np.diff(self.owner[moves], prepend=-1))
        highest = np.repeat(np.maximum.reduceat(score, starts), np.diff(starts, append=len(moves)))
        return moves[score >= highest - tie]  # type: ignore[no-any-return]

    def switched(self, choice: Array, moves: Array) -> Array:
        """The choice, with each state that has any of these moves changed to the first of them."""
        states, first = np.unique(self.owner[moves], return_index=True)
        choice = choice.copy()
        choice[states] = moves[first]
        return choice

    def end_components(self, allowed: Array) -> tuple[Array, Array]:
        """The largest sets in which the allowed moves can keep play for ever.

        Gives a label for each state, or -1, and whether each move stays in its set.
        """
        sizes, starts = np.diff(self.first_branch), self.first_branch[:-1]
        source = np.repeat(self.owner, sizes)
        staying = allowed & np.logical_and.reduceat(self.after >= 0, starts)
        while True:
            staying = without_dead_ends(self.size, self.owner, self.first_branch, self.after, staying)
            kept = np.repeat(staying, sizes)
            labels = component_labels(offsets(np.bincount(source[kept], minlength=self.size)), self.after[kept])
            within = (labels[source] >= 0) & (labels[self.after] == labels[source])
            before, staying = staying, staying & np.logical_and.reduceat(within, starts)
            if (staying == before).all():
                return labels, staying


def component_of(graph: Graph, terms: Terms, solved: GraphResults, states: Array) -> Component:
    """`states` are in rising order, and `terms` are floats or objects, as the component is to be."""
    edges, results, dtype = graph.edges, solved.results, terms.vectors.dtype
    first, end = edges.first_move[states], edges.first_move[states + 1]
    moves = runs(first, end)
    if len(edges.first_branch):
        sizes = edges.first_branch[moves + 1] - edges.first_branch[moves]
        branches, odds = (
            runs(edges.first_branch[moves], edges.first_branch[moves + 1]),
            terms.first_probability[edges.odds[moves]],
        )
        probability = terms.probability[runs(odds, odds + sizes)]
    else:
        sizes, branches, probability = np.ones(len(moves), int), moves, np.ones(len(moves), dtype)
    target = edges.target[branches]
    after = states.searchsorted(target)
    after[states[np.minimum(after, len(states) - 1)] != target] = -1
    reward = terms.vectors[edges.reward[branches] if len(edges.reward) else np.zeros(len(branches), int)]
    beyond, leaving = np.zeros_like(reward), np.flatnonzero(after < 0)
    values = results.value[target[leaving]]
    beyond[leaving] = as_fractions(values) if solved.in_floats and dtype == object else values.astype(dtype)
    gain = drift = None
    if len(strays := leaving[results.marks[target[leaving]] & UNBOUNDED > 0]):
        gain, drift = np.zeros_like(reward), np.zeros(reward.shape, np.uint8)
        for branch in strays:
            gain[branch], beyond[branch], drift[branch], _ = solved.unbounded[int(target[branch])]
    mover, endless = np.maximum(edges.mover[states], 0).astype(int), terms.vectors[terms.endless]
    return Component(
        mover, offsets(end - first), offsets(sizes), probability, after, reward, beyond, endless, gain, drift
    )
