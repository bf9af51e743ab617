"""The Markov chain that a policy makes of a component, and what it is worth.

Discount by a little, and let the discount vanish: the value is gain / discount + total + discount * delay + ...
Ranking moves by those three terms gives optimal totals with rewards of either sign and with endless play
(Puterman, Markov Decision Processes, chapter 10). The gain is 0 wherever the total is finite.
"""

import functools

import numpy as np

from perfectplay.engine.effort import Effort
from perfectplay.engine.general.component import Component, Policy
from perfectplay.engine.general.linear import Solver, factor
from perfectplay.engine.order import component_labels
from perfectplay.engine.results import FALLS, RISES, SWINGS, TINY, as_floats
from perfectplay.graph import offsets
from perfectplay.jit import Array
from perfectplay.rules.numbers import fraction

_ROUNDING_TIES = 2**17  # This many times the gap that is a tie covers the rounding in a sum of 2**24 branches.


class Chain:
    """`total` is counted from the endless payoff. `gain` is None where it is 0 for everyone."""

    def __init__(self, component: Component, policy: Policy, effort: Effort) -> None:
        self.component, self.policy = component, policy
        self._branches, counts = component.branches(policy.moves)
        self._source = np.repeat(component.owner[policy.moves], counts)
        self._after = component.after[self._branches]
        self._probability = component.probability[self._branches]
        if policy.weights is not None:
            self._probability = self._probability * np.repeat(policy.weights, counts)
        self._first = offsets(np.bincount(self._source, minlength=component.size))
        self.closed = self._closed_classes()
        # Play in a closed class is measured in rounds, from one visit to the class's pin to the next.
        labels, pins = np.unique(self.closed, return_index=True)
        self._pins = pins[labels >= 0]
        free = ~np.isin(self._source, self._pins) if len(self._pins) else slice(None)
        self._solver = self._factor(self._source[free], self._after[free], self._probability[free], effort)
        paid = self._mean(component.paid[self._branches])
        self.gain: Array | None = None
        if component.gain_beyond is not None:
            self.gain = self._until_pin(self._mean(component.gain_beyond[self._branches]))
        if len(self._pins) and (rates := self._per_move(paid)).any():
            self.gain = self._from_pins(rates) + (0 if self.gain is None else self.gain)
        self.total = self._centred(paid if self.gain is None else paid - self.gain)

    @functools.cached_property
    def delay(self) -> Array:
        return self._centred(-self.total)

    @property
    def value(self) -> Array:
        return self.total + self.component.endless if self.component.endless.any() else self.total

    @functools.cached_property
    def is_played(self) -> Array:
        """By move."""
        is_played = np.zeros(len(self.component.owner), bool)
        is_played[self.policy.moves] = True
        return is_played

    @functools.cached_property
    def contenders(self) -> Array:
        """The unplayed moves, except those that floats prove worse for their mover: fractions are slow to add."""
        component = self.component
        moves = np.flatnonzero(~self.is_played)
        if not component.exact or self.gain is not None or not len(moves):
            return moves
        total, paid = as_floats(self.total), as_floats(component.paid)
        with np.errstate(all="ignore"):  # An overflow proves nothing, and keeps the move.
            gain, tie = component.floats.advantage(moves, component.move_mover[moves], total, paid)
            return moves[~(gain < -_ROUNDING_TIES * tie - TINY * (1 + abs(total).max() + abs(paid).max()))]  # type: ignore[no-any-return]

    @functools.cached_property
    def drift(self) -> Array:
        """By state and player: RISES, FALLS and SWINGS, for what play from there may do to the total."""
        component = self.component
        drift = np.zeros(self.total.shape, np.uint8)
        if len(self._pins):
            paying = (component.reward[self._branches] != 0) & (self.closed[self._source] >= 0)[:, None]
            gain = np.zeros(drift.shape) if self.gain is None else self.gain
            kinds = np.where(gain > 0, RISES, np.where(gain < 0, FALLS, SWINGS)).astype(np.uint8)
            drift |= np.logical_or.reduceat(paying, self._first[:-1]) * kinds
        if component.drift_beyond is not None:
            drift |= np.bitwise_or.reduceat(component.drift_beyond[self._branches], self._first[:-1])
        if drift.any():
            pending = np.flatnonzero(drift.any(axis=1)).tolist()
            for state in pending:
                for source in self._sources[state]:
                    if (drift[state] & ~drift[source]).any():
                        drift[source] |= drift[state]
                        pending.append(source)
        return drift

    @functools.cached_property
    def distance(self) -> Array:
        """By state: the fewest moves in which play may leave, or reach a closed class."""
        steps = dict.fromkeys([-1, *np.flatnonzero(self.closed >= 0).tolist()], 0)
        for state in (pending := list(steps)):
            for source in self._sources[state]:
                if source not in steps:
                    steps[source] = steps[state] + 1
                    pending.append(source)
        return np.array([steps[state] for state in range(self.component.size)])

    @functools.cached_property
    def _sources(self) -> list[list[int]]:
        """The states that lead to each state and, last, those that leave."""
        sources: list[list[int]] = [[] for _ in range(self.component.size + 1)]
        for source, after in zip(self._source.tolist(), self._after.tolist(), strict=True):
            sources[after].append(source)
        return sources

    def moves_left(self) -> Array:
        """By state: the expected number until play leaves, or settles in a closed class."""
        return self._until_pin((self.closed < 0).astype(float)[:, None])[:, 0]

    def branches_from(self, state: int) -> Array:
        return self._branches[self._first[state] : self._first[state + 1]]

    def _factor(self, source: Array, after: Array, probability: Array, effort: Effort) -> Solver:
        return factor(self.component.size, source, after, probability, effort)

    def _closed_classes(self) -> Array:
        """A label for each state that play never leaves behind, else -1."""
        labels = component_labels(self._first, self._after)
        leaving = (self._after < 0) | (labels[self._after] != labels[self._source])
        is_open = np.zeros(len(labels) + 1, bool)
        is_open[labels[self._source[leaving]]] = True
        return np.where(is_open[labels], -1, labels)

    def _mean(self, by_branch: Array) -> Array:
        return np.add.reduceat(self._probability[:, None] * by_branch, self._first[:-1])

    def _until_pin(self, by_state: Array) -> Array:
        """The expected sum until play leaves or reaches a pin."""
        by_state = by_state.copy()
        by_state[self._pins] = 0
        return self._solver(by_state)

    def _from_pins(self, by_pin: Array) -> Array:
        """The expected entry of the pin that play reaches, or 0 if it leaves."""
        spread = np.zeros((self.component.size, by_pin.shape[1]), by_pin.dtype)
        spread[self._pins] = by_pin
        return self._solver(spread)

    def _per_move(self, by_state: Array) -> Array:
        """The long-run mean in each closed class: the sum over a round, by the length of a round."""
        both = np.column_stack([by_state, np.ones(len(by_state), by_state.dtype)])
        rounds = (both + self._mean(self._until_pin(both)[self._after]))[self._pins]
        if self.component.exact:
            rounds = rounds * fraction(1)  # Ints would divide to floats.
        return rounds[:, :-1] / rounds[:, -1:]  # type: ignore[no-any-return]

    def _centred(self, by_state: Array) -> Array:
        """The expected sum for ever, taken so that its long-run mean is 0."""
        total = self._until_pin(by_state)
        if len(self._pins) and (means := self._per_move(total)).any():
            total = total - self._from_pins(means)
        return total
