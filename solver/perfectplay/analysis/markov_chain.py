"""A Markov chain as flat arrays, and the distribution of its state at absorption and in the long run.

The numbers are exact, or floats with a proved bound on the sum of their errors.
"""

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from perfectplay.errors import UnsolvableError
from perfectplay.rules.base import CHANCE
from perfectplay.rules.numbers import Numbers
from perfectplay.runtime.kernels import Array, Kernel
from perfectplay.runtime.progress import pulse
from perfectplay.runtime.resources import require_memory
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.components import Order, component_labels, labels_in, solving_order
from perfectplay.solvers.results import EPSILON, TINY, as_fractions, number_array
from perfectplay.solvers.strategy_iteration.markov_chain import factor
from perfectplay.statespace.graph import Graph, first_edges, offsets, owners, probability_places, runs

# Codes that stand in `RewardChain.end` in place of a state's payoffs.
GOES_ON, NEVER_SETTLES, UNEXPLORED = -1, -2, -3

CHANCE_KEEPS_THE_TURN = "chance may keep the turn for ever, so there is no next move; give a Markov chain a move"
BLOCK = 4096  # About this many states of a linear system are solved at a time, unless a component has more.
_WARM_UP_TURNS = 200
_BYTES_PER_TRANSITION = 64


class StateDistribution(NamedTuple):
    """A distribution over states, with a bound on the sum of its errors."""

    states: Array  # Their numbers.
    probability: Array
    error: float


class RewardChain(NamedTuple):
    """A Markov reward process as flat arrays, with its transitions in order of source. It starts in state 0."""

    source: Array
    target: Array
    probability: Array
    reward: Array  # An index into `numbers.vectors`.
    is_move: Array  # False on chance's turns.
    end: Array  # By state: the index of its payoffs, or GOES_ON, NEVER_SETTLES or UNEXPLORED.
    numbers: Numbers

    def ending(self, states: Array, end: int) -> Self:
        """Return the chain with play stopped, with this `end`, in the states that the mask selects."""
        kept = ~states[self.source]
        arrays = {name: getattr(self, name)[kept] for name in ("source", "target", "probability", "reward", "is_move")}
        return self._replace(end=np.where(states, end, self.end), **arrays)

    def out_degrees(self) -> Array:
        return np.bincount(self.source, minlength=len(self.end))

    def is_chance(self) -> Array:
        """Mark the explored states in which it is chance's turn."""
        return np.bincount(self.source[~self.is_move], minlength=len(self.end)) > 0

    def staying_at_the_end(self) -> Self:
        """Return the chain with a move from each finished state to itself, which pays nothing."""
        ends = np.flatnonzero(self.end >= 0)
        added: dict[str, Any] = {"source": ends, "target": ends, "probability": 1, "reward": 0, "is_move": True}
        places = self.source.searchsorted(ends)
        arrays: dict[str, Any] = {name: np.insert(getattr(self, name), places, each) for name, each in added.items()}
        return self._replace(**arrays)

    def cycles(self, is_used: Array | slice = slice(None)) -> Array:
        """Label each state with its component under these transitions, or with -1 if it is on no cycle."""
        out_degrees = np.bincount(self.source[is_used], minlength=len(self.end))
        return component_labels(offsets(out_degrees), self.target[is_used])

    def inside(self, labels: Array) -> Array:
        """Mark the transitions whose source and target have the same label, other than -1."""
        is_inside: Array = (labels[self.source] >= 0) & (labels[self.source] == labels[self.target])
        return is_inside


def reward_chain_of(graph: Graph, states: int, dtype: np.dtype[np.generic]) -> RewardChain:
    """Convert a graph in which no state has two moves. `states` also counts its unexplored frontier."""
    edges, numbers = graph.edges, graph.numbers
    source = owners(first_edges(edges))
    if len(edges.probabilities):
        chances = number_array([chance for each in numbers.probabilities for chance in each], dtype)
        probability = chances[probability_places(edges, numbers)]
    else:
        probability = np.ones(len(source), dtype)
    end = np.full(states, UNEXPLORED)
    end[: len(graph)] = np.where(np.diff(edges.first_move) > 0, GOES_ON, edges.payoff)
    reward = edges.reward if len(edges.reward) else np.zeros(len(source), np.int32)
    return RewardChain(source, edges.target, probability, reward, edges.mover[source] != CHANCE, end, numbers.copy())


def at_the_end(chain: RewardChain, work_limit: WorkLimit) -> StateDistribution:
    """Return the probability of ending in each state that has no transitions."""
    absorbing = AbsorbingChain(len(chain.end), chain.source, chain.target, chain.probability, work_limit)
    start = np.zeros(len(chain.end), chain.probability.dtype)
    start[0] = 1
    visits, errors = absorbing.visits(start)
    return StateDistribution(
        np.flatnonzero(absorbing.is_absorbing), visits[absorbing.is_absorbing], float(errors.sum())
    )


class AbsorbingChain:
    """An absorbing Markov chain, whose matrix is factored once for any number of initial distributions.

    The expected visits `x` solve `x = start + x P`. A state without transitions is visited at most once, so its `x` is
    the probability of absorption there. If floats give an `x` with the residual `r`, it is exact for the initial
    distribution `start - r`. No more probability is absorbed than is put in, so the errors in the absorption
    probabilities add up to at most the sum of `|r|`.

    The system is block triangular, so it is solved a block at a time, and only blocks with cycles are factored. A state
    that leads back to itself counts as visited once until it is left. The transitions must be in order of source.
    """

    def __init__(self, size: int, source: Array, target: Array, probability: Array, work_limit: WorkLimit) -> None:
        require_memory(_BYTES_PER_TRANSITION * len(source))
        self._work_limit, out_degrees = work_limit, np.bincount(source, minlength=size)
        target = target.astype(np.int32, copy=False)
        order = solving_order(offsets(out_degrees), target)
        self.is_absorbing = out_degrees == 0
        self.is_closed = _closed(labels_in(order), source, target) >= 0  # Probability that gets there is lost.
        self._roundings = np.bincount(target, minlength=size) + out_degrees + 4
        if order.has_cycles:
            kept = ~self.is_closed[source]
            source, target, probability = _without_loops(size, source[kept], target[kept], probability[kept])
        self._source, self._target, self._probability = source, target, probability
        self._first = offsets(np.bincount(source, minlength=size))
        self._blocks, self._solvers = _blocks_of(order), dict[int, Callable[[Array], None]]()

    def visits(self, start: Array) -> tuple[Array, Array]:
        """Return the expected visits to each state, and a bound on its absolute residual, which in fractions is 0."""
        visits = start.copy()
        for number, (states, has_cycle) in enumerate(self._blocks):
            if not visits[states].any():
                continue
            if number not in self._solvers:
                self._solvers[number] = self._factored(states) if has_cycle else functools.partial(self._sweep, states)
            self._solvers[number](visits)
        return visits, np.zeros(len(start)) if start.dtype == object else self._residuals(visits, start)

    def errors_in(self, visits: Array, start: Array) -> Array:
        """Bound the error in each of these visits, which are floats and not negative. Give infinity if none is found.

        The errors are the visits that the residual would make as an initial distribution. So any `y` for which
        `y - y P` is at least the absolute residual is a bound. Solving for twice that leaves room to check it.
        """
        residuals = self._residuals(visits, start)
        residuals += EPSILON * residuals.max()  # This covers underflow, and leaves some room in every state.
        guess = np.maximum(self.visits(2 * residuals)[0], 0)
        return guess if (self._residuals(guess, 2 * residuals) < residuals).all() else np.full(len(guess), np.inf)

    def _sweep(self, states: Array, visits: Array) -> None:
        """Pass on the probability that has reached these states, which are on no cycle, and in topological order."""
        is_exact = visits.dtype == object
        pass_on = _pass_on.sized(0 if is_exact else len(states) * len(self._target) // len(visits))
        work, last = pass_on(self._first, self._target, self._probability, states, visits)
        self._work_limit.spend(work * is_exact, visits[last] if is_exact else 0)

    def _factored(self, states: Array) -> Callable[[Array], None]:
        """Return a function that turns what has reached these states into their visits, and passes on what leaves."""
        states = np.sort(states)
        first, end, size = self._first[states], self._first[states + 1], len(states)
        transitions, source = runs(first, end), owners(offsets(end - first))
        target, probability = self._target[transitions], self._probability[transitions]
        places = states.searchsorted(target)
        leaves = states[np.minimum(places, size - 1)] != target
        places[leaves] = size  # One more state stands for all the later ones.
        solve = factor(size + 1, source, places, probability, self._work_limit, transposed=True)
        source, target, probability = source[leaves], target[leaves], probability[leaves]

        def solve_block(visits: Array) -> None:
            visits[states] = own = solve(np.append(visits[states], 0)[:, None])[:size, 0]
            np.add.at(visits, target, own[source] * probability)

        return solve_block

    def _residuals(self, visits: Array, start: Array) -> Array:
        """Bound each absolute residual of `x = start + x P`, allowing for the rounding in P and in computing it."""
        size, flow = len(visits), visits[self._source] * self._probability
        arriving = np.bincount(self._target, flow, size)
        # A sum rounds once per term, and so may the one that divides a state's probabilities.
        rounding = EPSILON * self._roundings * (abs(arriving) + abs(visits) + start)
        residuals: Array = abs(start + arriving - visits) + rounding
        return residuals


@Kernel
def _pass_on(first: Array, target: Array, probability: Array, states: Array, visits: Array) -> tuple[int, int]:
    """Pass on each state's visits in turn. Return the number of transitions taken, and the last state with visits."""
    work, last = 0, 0
    for state in states:
        mass = visits[state]
        if mass != 0:
            for transition in range(first[state], first[state + 1]):
                visits[target[transition]] += mass * probability[transition]
            work, last = work + first[state + 1] - first[state], state
    return work, last


def _without_loops(size: int, source: Array, target: Array, probability: Array) -> tuple[Array, Array, Array]:
    """Drop each transition from a state to itself, and share its probability among that state's other transitions."""
    loops = source == target
    has_loop = np.bincount(source[loops], minlength=size) > 0
    source, target, probability = source[~loops], target[~loops], probability[~loops]
    scaled, leaving = has_loop[source], np.zeros(size, probability.dtype)
    np.add.at(leaving, source[scaled], probability[scaled])
    if probability.dtype != object and (leaving[source[scaled]] < TINY).any():
        raise np.linalg.LinAlgError
    probability[scaled] /= leaving[source[scaled]]
    return source, target, probability


def _blocks_of(order: Order) -> list[tuple[Array, bool]]:
    """Return blocks of whole components in topological order, each with whether it has a cycle other than a loop."""
    size = len(order.states)
    cuts = np.arange(0, size, BLOCK)
    if order.has_cycles:
        components = labels_in(order)[order.states[cuts]]
        cuts = np.where(components < 0, cuts, components)
    spans = [slice(*ends) for ends in pairwise(dict.fromkeys([*cuts.tolist(), size]))]
    return [(order.states[span][::-1].copy(), bool((order.size[span] > 1).any())) for span in reversed(spans)]


def closed_classes(out_degrees: Array, source: Array, target: Array) -> Array:
    """Label each state with its closed communicating class, or with -1 if it is transient or has no transitions."""
    return _closed(component_labels(offsets(out_degrees), target), source, target)


def _closed(components: Array, source: Array, target: Array) -> Array:
    """Keep the labels of just those components that no transition leaves."""
    if components.max() < 0:
        return components
    is_left, before = np.zeros(len(components) + 1, bool), components[source]
    is_left[before[before != components[target]]] = True
    return np.where(is_left[components], -1, components)


def in_the_long_run(chain: RewardChain, work_limit: WorkLimit) -> StateDistribution:
    """Return the long-run share of moves that are made from each state. Turns of chance do not count.

    The chain must be whole. Each closed class contributes its stationary distribution, weighted by the probability of
    entering it. A finished game stays where it is.
    """
    chain = chain.staying_at_the_end()
    size, dtype = len(chain.end), chain.probability.dtype
    labels = closed_classes(chain.out_degrees(), chain.source, chain.target)
    counted = np.flatnonzero((labels >= 0) & ~chain.is_chance())
    classes = np.unique(labels[counted])
    if len(classes) < len(np.unique(labels[labels >= 0])):
        raise UnsolvableError(CHANCE_KEEPS_THE_TURN)
    entered = at_the_end(chain.ending(labels >= 0, NEVER_SETTLES), work_limit)
    by_class, length = np.zeros(size, dtype), np.zeros(size, dtype)
    np.add.at(by_class, labels[entered.states], entered.probability)

    # The classes are solved by themselves, since they may have far fewer states than the way there.
    members, is_inner = entered.states, labels[chain.source] >= 0
    source, target = members.searchsorted(chain.source[is_inner]), members.searchsorted(chain.target[is_inner])
    closed = _ClosedClasses(labels[members], source, target, chain.probability[is_inner])
    by_member, errors = closed.visits(work_limit)
    visits = by_member[members.searchsorted(counted)]
    np.add.at(length, labels[counted], visits)
    error = 0.0
    if dtype == object:
        visits = as_fractions(visits)
    else:
        # Dividing a vector by its own sum at most doubles its relative error.
        relative = np.bincount(labels[members], errors, size)[classes] / length[classes]
        # For each state of a class, the sums round by up to EPSILON. The nearby chain's shares differ by as much again,
        # since by the Markov chain tree theorem they are sums of products with a probability from each state.
        largest = int(np.bincount(labels[members]).max())
        error = entered.error + 2 * float(abs(relative).max()) + 2 * (largest + 4) * EPSILON
    return StateDistribution(counted, by_class[labels[counted]] * visits / length[labels[counted]], error)


class _ClosedClasses:
    """The closed classes of a chain, whose stationary distributions are found by the regenerative method.

    One state of each class is its regeneration state. The stationary distribution is proportional to the expected
    visits in an excursion, which runs from that state until the first return to it. `labels` has each state's
    class, and no state is transient.
    """

    def __init__(self, labels: Array, source: Array, target: Array, probability: Array) -> None:
        self._labels, self._size = labels, len(labels)
        is_regeneration = self._regeneration_states(source, target, probability.astype(float))
        # A return to the regeneration state ends the excursion, so it leads to an extra, absorbing state.
        self._target = np.where(is_regeneration[target], self._size, target)
        self._source, self._probability = source, probability
        self._start = np.append(is_regeneration, False).astype(int).astype(probability.dtype)

    def _regeneration_states(self, source: Array, target: Array, probability: Array) -> Array:
        """Mark one often visited state in each class, since excursions from a rare state would be too long."""
        distribution = np.ones(self._size)
        for _ in range(_WARM_UP_TURNS):
            distribution = (distribution + np.bincount(target, distribution[source] * probability, self._size)) / 2
            pulse()
        likeliest_first = np.argsort(-distribution, kind="stable")
        _, places = np.unique(self._labels[likeliest_first], return_index=True)
        return np.isin(np.arange(self._size), likeliest_first[places])

    def visits(self, work_limit: WorkLimit) -> tuple[Array, Array]:
        """Return each state's expected visits in an excursion, and terms whose sum over a class bounds their errors.

        In floats, those are errors for a nearby chain: the one in which no flow, of visits times a probability, has
        been rounded. Its probabilities have relative errors of at most `EPSILON`.
        """
        size, source, target, probability = self._size + 1, self._source, self._target, self._probability
        solve = factor(size, source, target, probability, work_limit, transposed=True)
        visits = solve(self._start[:, None])[:, 0]
        if probability.dtype == object:
            return visits[:-1], np.zeros(self._size)
        source, target, probability = (each[source != target] for each in (source, target, probability))

        def net(flow: Array) -> Array:
            return np.bincount(target, flow, size) - np.bincount(source, flow, size)

        def gross(flow: Array) -> Array:
            return np.bincount(target, abs(flow), size) + np.bincount(source, abs(flow), size)

        # A step of iterative refinement, in extra precision: the flows' high parts have sums that are not rounded.
        flow = visits[source] * probability
        unit = np.spacing(4 * gross(flow).max())
        high = np.round(flow / unit) * unit
        low, imbalance = flow - high, self._start + net(high)
        correction = solve((imbalance + net(low))[:, None])[:, 0]
        added = correction[source] * probability
        rounding = EPSILON * (gross(np.ones(len(flow))) + 4) * (gross(low) + gross(added) + abs(imbalance))
        residual = abs(imbalance + net(low + added)) + rounding + TINY * abs(visits).max()
        # The residual acts as probability that is added or removed, and that counts for the rest of an excursion.
        visits = visits + correction
        return visits[:-1], (residual * self._most_turns_left(work_limit) + EPSILON * abs(visits))[:-1]

    def _most_turns_left(self, work_limit: WorkLimit) -> Array:
        """Bound the expected turns from each state until the excursion ends. Give infinity if no bound is found.

        Any nonnegative vector that falls by at least 1 on average in each turn is such a bound.
        """
        size, source, target, probability = self._size + 1, self._source, self._target, self._probability
        is_member = np.arange(size) < self._size
        guess = 2 * factor(size, source, target, probability, work_limit)(is_member[:, None].astype(float))[:, 0]
        falls = probability * (guess[source] - guess[target])
        rounding = (np.bincount(source, minlength=size) + 4) * EPSILON * np.bincount(source, abs(falls), size)
        holds = (np.bincount(source, falls, size) - rounding >= 1)[is_member].all() and guess.min() >= 0
        return guess if holds else np.full(size, np.inf)
