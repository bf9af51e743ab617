"""The distribution of the total reward of a Markov reward process, by transient analysis.

Probability is carried forward over pairs of a state and the reward accrued so far. In each step it follows zero-reward
transitions as far as it can, and then takes one transition that pays or discounts. So the steps come to an end, unless
a cycle has such a transition, in which case the tail is cut once it is below `TAIL`.

In floats, nothing is subtracted except in solving for zero-reward transitions, which bounds its own error. So the error
bound need only add up what each sum rounds.

A chain may have infinitely many states, as when they count the moves. It is then truncated where play is very unlikely
to go, and the probability of leaving is counted in the tail.
"""

import functools
import math
import operator
from collections import defaultdict
from typing import NamedTuple, cast

import numpy as np

from perfectplay.analysis.markov_chain import (
    GOES_ON,
    NEVER_SETTLES,
    UNEXPLORED,
    AbsorbingChain,
    RewardChain,
    closed_classes,
)
from perfectplay.analysis.markov_exploration import TAIL
from perfectplay.errors import LimitError, UnsolvableError
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, Number, Vector, fraction
from perfectplay.runtime.resources import require_memory
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.results import EPSILON
from perfectplay.statespace.graph import (
    offsets,
    runs,
    used_indices,
)

MOST_STEPS, MOST_TOTALS = 1_000_000, 1_000_000
CUT_BELOW = 0.9 * TAIL  # This leaves room for the probability of leaving a truncation.
# Amounts of work, in entries of a distribution: for each pass over one, and for each transition in a linear solve.
_PASS_IN_FLOATS, _PASS_IN_FRACTIONS, SOLVE_COST = 1500, 100, 0.25
_FIRST_FORECAST = 1 << 12  # Steps.
_BYTES_PER_ENTRY = 100


def with_closed_classes_ended(chain: RewardChain) -> RewardChain:
    """Return the chain with play stopped, and given no total, in every class that it never leaves."""
    return chain.ending(closed_classes(chain.out_degrees(), chain.source, chain.target) >= 0, NEVER_SETTLES)


def with_endless_play_ended(chain: RewardChain, endless: int, is_discounted: bool) -> RewardChain:
    """Stop play in each closed class: with the endless payoffs, or with no total if the class pays rewards."""
    labels = closed_classes(chain.out_degrees(), chain.source, chain.target)
    is_paying = (labels >= 0) & np.isin(labels, labels[chain.source[chain.reward != 0]])
    if is_discounted and is_paying.any():
        raise UnsolvableError(
            "play may go round a cycle that pays rewards for ever, so the discounted totals cannot be listed; "
            "evaluate gives their mean"
        )
    return chain.ending(labels >= 0, 0 if is_discounted else endless).ending(is_paying, NEVER_SETTLES)


def with_cycle_rewards_removed(chain: RewardChain) -> tuple[RewardChain, Vector]:
    """Move the rewards out of each component whose every cycle pays 0 in all, leaving the totals as they were.

    This is potential-based reward shaping (Ng, Harada and Russell, "Policy invariance under reward transformations",
    1999). Each state of such a component gets a potential, whose differences are the rewards inside it. That is paid on
    leaving and taken back on entering. Return the new chain, and what is to be paid before the start.
    """
    numbers, labels = chain.numbers, chain.cycles()
    inner = np.flatnonzero(chain.inside(labels))
    by_player = list(zip(*(numbers.vectors[each] for each in used_indices(chain.reward[inner])), strict=True))
    if not any(min(paid) < 0 < max(paid) for paid in by_player):
        return chain, numbers.vectors[0]
    potentials = _potentials(chain, labels, inner)
    reward, zero = chain.reward.copy(), numbers.vectors[0]
    has_potential = np.isin(np.arange(len(chain.end)), list(potentials))
    for transition in np.flatnonzero(has_potential[chain.source] | has_potential[chain.target]).tolist():
        before, later = (potentials.get(int(ends[transition]), zero) for ends in (chain.source, chain.target))
        reward[transition] = numbers.vector_id(_minus(_plus(before, numbers.vectors[reward[transition]]), later))
    return chain._replace(reward=reward), _minus(zero, potentials.get(0, zero))


def _potentials(chain: RewardChain, labels: Array, inner: Array) -> dict[int, Vector]:
    """Return, for each state of a component whose cycles all pay 0, what is paid on the way from its first state."""
    successors: dict[int, list[tuple[int, Vector]]] = {}
    sources, targets = chain.source[inner].tolist(), chain.target[inner].tolist()
    for source, target, reward in zip(sources, targets, chain.reward[inner], strict=True):
        successors.setdefault(source, []).append((target, chain.numbers.vectors[reward]))
    potentials: dict[int, Vector] = {}
    unbalanced = set()
    for first in successors:
        reached = [] if first in potentials else [first]
        potentials.setdefault(first, chain.numbers.vectors[0])
        for state in reached:
            for target, paid in successors[state]:
                reached += [] if target in potentials else [target]
                if potentials.setdefault(target, total := _plus(potentials[state], paid)) != total:
                    unbalanced.add(labels[state])
    return {state: potential for state, potential in potentials.items() if labels[state] not in unbalanced}


def _plus(first: Vector, second: Vector) -> Vector:
    return tuple(map(operator.add, first, second))


def _minus(first: Vector, second: Vector) -> Vector:
    return tuple(map(operator.sub, first, second))


class _Accrued(NamedTuple):
    """The reward that has been paid so far, with the discount on what comes next."""

    totals: Vector
    weight: Exact  # Of what is paid next, under a discount.


class RewardDistribution(NamedTuple):
    """The distribution of the totals, with the probabilities of having none and of the tail that was cut."""

    probabilities: dict[tuple[Vector, int], Number]  # By the totals, and the index of the final payoffs in them.
    never_settles: Number
    cut: Number
    error: float  # A bound on the sum of the errors.


class Tail:
    """The probability that play goes on, in a chain whose steps are the transitions that `counts` marks.

    Attributes:
        exists: Whether there may be no last step, so that the tail has to be cut.
    """

    def __init__(self, chain: RewardChain, counts: Array) -> None:
        self.exists = bool((chain.inside(chain.cycles()) & counts).any() or (chain.end == UNEXPLORED).any())
        self._first_forecast, self._left_at_halfway = max(_FIRST_FORECAST, 2 * len(chain.end)), 1.0

    def is_cut(self, steps: int, left: float) -> bool:
        """Return whether to stop with this probability left. It must be asked whenever the steps are a power of 2.

        Raise LimitError if the tail is too long to list, judging by its fall over the latter half of the steps.
        """
        if self.exists and steps.bit_count() == 1:
            if steps >= self._first_forecast and left > TAIL:
                fall = math.log(self._left_at_halfway / left)
                if fall * (MOST_STEPS - steps) < math.log(left / TAIL) * steps / 2:
                    raise LimitError(
                        f"the tail is too long to list: after {steps:,} moves that count, play still goes on with a "
                        f"probability of {left:.3g}"
                    )
            self._left_at_halfway = left
        return self.exists and left < CUT_BELOW


class _Mass(NamedTuple):
    """A sparse distribution over pairs of an accrued reward and a state, as parallel arrays, which merging sorts."""

    accrued: Array  # The number of an `_Accrued`.
    place: Array  # A state; or, in the middle of a step, the transition that is about to be taken.
    probability: Array

    def only(self, kept: Array) -> "_Mass":
        return _Mass(*(array[kept] for array in self))


def reward_distribution(
    chain: RewardChain, initial: Vector, discount: Exact, work_limit: WorkLimit
) -> RewardDistribution:
    """Return the distribution of the totals, with `initial` paid before the start. No class may be closed."""
    return _TransientAnalysis(chain, discount, work_limit).run(_Accrued(initial, 1))


class _TransientAnalysis:
    """A forward propagation of probability over pairs of a state and an accrued reward, until nearly all has ended."""

    def __init__(self, chain: RewardChain, discount: Exact, work_limit: WorkLimit) -> None:
        self._chain, self._discount, self._work_limit, self._states = chain, discount, work_limit, len(chain.end)
        self._is_exact, self._first = chain.probability.dtype == object, offsets(chain.out_degrees())
        self._is_discounted = chain.is_move & (discount != 1)
        self._is_zero_reward = is_zero_reward = (chain.reward == 0) & ~self._is_discounted
        self._has_zero_reward_cycle = is_zero_reward.any() and (chain.cycles(is_zero_reward) >= 0).any()
        self._tail = Tail(chain, ~is_zero_reward)
        # Each transition's reward, and whether it discounts, as one number.
        self._payment = 2 * chain.reward.astype(np.int64) + self._is_discounted
        self._accruals: list[_Accrued] = []
        self._accrual_numbers: dict[_Accrued, int] = {}
        self._ended: dict[tuple[int, int], Number] = defaultdict(int)  # By accrued reward and end.
        self._error = 0.0

    def run(self, initial: _Accrued) -> RewardDistribution:
        """Propagate all the probability from state 0, and return where it ends."""
        certain = np.array([fraction(1) if self._is_exact else 1.0], self._chain.probability.dtype)
        mass, steps = _Mass(np.array([self._number_of(initial)]), np.array([0]), certain), 0
        to_next_payment = self._by_solving if self._has_zero_reward_cycle else self._through_zero_rewards
        while len(mass.place) and not self._tail.is_cut(steps, float(mass.probability.astype(float).sum())):
            mass, steps = self._paid(to_next_payment(mass)), steps + 1
        return self._totals(cut=mass.probability.sum())

    def _through_zero_rewards(self, mass: _Mass) -> _Mass:
        """Follow acyclic zero-reward transitions. Record what ends, and return the rest at its next transition.

        Paths of many lengths pass through the same states again and again. So once this has cost as much as solving
        would, the rest is solved.
        """
        chain, waiting, work = self._chain, [], 0
        overhead = _PASS_IN_FRACTIONS if self._is_exact else _PASS_IN_FLOATS
        while len(mass.place):
            self._end(mass.only(chain.end[mass.place] != GOES_ON))
            first, last = self._first[mass.place], self._first[mass.place + 1]
            require_memory(_BYTES_PER_ENTRY * int((last - first).sum()))
            taken, sizes = runs(first, last), last - first
            moved = _Mass(mass.accrued.repeat(sizes), taken, mass.probability.repeat(sizes) * chain.probability[taken])
            self._spend(moved)
            is_zero_reward = self._is_zero_reward[taken]
            if not is_zero_reward.any():
                waiting.append(moved)
                break
            waiting.append(moved.only(~is_zero_reward))
            mass = self._merged(moved._replace(place=chain.target[taken]).only(is_zero_reward))
            work, solves = work + overhead + len(taken), np.count_nonzero(np.diff(mass.accrued, prepend=-1))
            if solves and work > solves * (2 * overhead + SOLVE_COST * len(chain.source)):
                waiting.append(self._by_solving(mass))
                break
        return _joined(waiting)

    def _by_solving(self, mass: _Mass) -> _Mass:
        """Follow zero-reward transitions, which may have cycles, by one linear solve for each accrued reward."""
        absorbing, exits = self._absorbing_chain
        settled = []
        for entries in np.split(np.arange(len(mass.place)), np.flatnonzero(np.diff(mass.accrued)) + 1):
            own, accrued = mass.only(entries), mass.accrued[entries[0]]
            start = np.zeros(self._states + len(exits), mass.probability.dtype)
            start[own.place] = own.probability
            visits, residuals = absorbing.visits(start)
            self._error += float(residuals.sum())
            places = np.flatnonzero(absorbing.is_absorbing & (visits > 0))
            absorbed = _Mass(np.full(len(places), accrued), places, visits[places])
            self._spend(absorbed)
            self._end(absorbed.only(places < self._states))
            leaving = absorbed.only(places >= self._states)
            settled.append(leaving._replace(place=exits[leaving.place - self._states]))
        return _joined(settled)

    @functools.cached_property
    def _absorbing_chain(self) -> tuple[AbsorbingChain, Array]:
        """The chain in which each paying transition leads to an absorbing state of its own, and those transitions."""
        chain, exits = self._chain, np.flatnonzero(~self._is_zero_reward)
        target = chain.target.astype(np.int64)
        target[exits] = self._states + np.arange(len(exits))
        size = self._states + len(exits)
        return AbsorbingChain(size, chain.source, target, chain.probability, self._work_limit), exits

    def _paid(self, mass: _Mass) -> _Mass:
        """Take each entry through its transition, and add the reward to what it has accrued."""
        payments = 2 * len(self._chain.numbers.vectors)
        pairs, places = _distinct(mass.accrued * payments + self._payment[mass.place])
        accrued_numbers = np.array([self._after_payment(*divmod(pair, payments)) for pair in pairs.tolist()], np.int64)
        return self._merged(_Mass(accrued_numbers[places], self._chain.target[mass.place], mass.probability))

    def _after_payment(self, accrued: int, payment: int) -> int:
        (_, weight), (reward, is_discounted) = self._accruals[accrued], divmod(payment, 2)
        next_weight = weight * self._discount if is_discounted else weight
        return self._number_of(_Accrued(self._totals_with(accrued, reward), next_weight))

    def _totals_with(self, accrued: int, vector: int) -> Vector:
        totals, weight = self._accruals[accrued]
        return _plus(totals, tuple(weight * number for number in self._chain.numbers.vectors[vector]))

    def _number_of(self, accrued: _Accrued) -> int:
        if accrued not in self._accrual_numbers:
            if len(self._accruals) > MOST_TOTALS + self._states:
                raise LimitError(f"play can have over {MOST_TOTALS:,} different totals; simulate can sample them")
            self._accrual_numbers[accrued] = len(self._accruals)
            self._accruals.append(accrued)
        return self._accrual_numbers[accrued]

    def _merged(self, mass: _Mass, places: int | None = None) -> _Mass:
        """Add up the entries with the same accrued reward and place. There are `places` places, or one per state."""
        places = places or self._states
        keys, groups = _distinct(mass.accrued * places + mass.place)
        if self._is_exact:
            sums = np.zeros(len(keys), object)
            np.add.at(sums, groups, mass.probability)
        else:
            sums = np.bincount(groups, mass.probability, len(keys))
            self._error += EPSILON * float(np.bincount(groups, minlength=len(keys)) @ sums)
        return _Mass(keys // places, keys % places, sums).only(sums > 0)

    def _end(self, mass: _Mass) -> None:
        if len(mass.place):
            ends = mass._replace(place=self._chain.end[mass.place] - UNEXPLORED)
            merged = self._merged(ends, places=len(self._chain.numbers.vectors) - UNEXPLORED)
            for accrued, end, probability in zip(*(array.tolist() for array in merged), strict=True):
                self._ended[accrued, end + UNEXPLORED] += probability
                self._error += 0 if self._is_exact else EPSILON * float(self._ended[accrued, end + UNEXPLORED])

    def _spend(self, mass: _Mass) -> None:
        """Count the work on these entries, and their rounding: each is one product of a rounded probability."""
        has_digits = self._is_exact and len(mass.place)
        self._work_limit.spend(len(mass.place), cast("Exact", mass.probability[-1]) if has_digits else 0)
        self._error += 0 if self._is_exact else 2 * EPSILON * float(mass.probability.sum())

    def _totals(self, cut: Number) -> RewardDistribution:
        shares: dict[object, list[Number]] = defaultdict(list, {UNEXPLORED: [cut]})
        for (accrued, end), probability in self._ended.items():
            shares[(self._totals_with(accrued, end), end) if end >= 0 else end].append(probability)
        sums = {key: sum(each) if self._is_exact else math.fsum(each) for key, each in shares.items()}
        never_settles, cut = sums.pop(NEVER_SETTLES, 0), sums.pop(UNEXPLORED)
        probabilities = cast("dict[tuple[Vector, int], Number]", sums)
        return RewardDistribution(probabilities, never_settles, cut, 0.0 if self._is_exact else self._error + EPSILON)


def _joined(parts: list[_Mass]) -> _Mass:
    return parts[0] if len(parts) == 1 else _Mass(*map(np.concatenate, zip(*parts, strict=True)))


def _distinct(keys: Array) -> tuple[Array, Array]:
    """Return the distinct keys in order, and each key's index among them. Keys that lie close need no sorting."""
    if not len(keys) or np.ptp(keys) > 16 * len(keys):
        return np.unique(keys, return_inverse=True)
    low = keys.min()
    is_used = np.zeros(np.ptp(keys) + 1, bool)
    is_used[keys - low] = True
    return np.flatnonzero(is_used) + low, (np.cumsum(is_used, dtype=np.int32) - 1)[keys - low]
