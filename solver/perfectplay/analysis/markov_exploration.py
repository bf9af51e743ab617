"""Explores the Markov chain of some strategies: in full, to a truncation, or as far as a number of moves can reach.

A chain may have infinitely many states, as when they count the moves. The last two ways allow for that.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from perfectplay.analysis.context import AnalysisContext
from perfectplay.analysis.markov_chain import UNEXPLORED, RewardChain, at_the_end, reward_chain_of
from perfectplay.analysis.profiles import ProfileSolver
from perfectplay.errors import NotCompilableError, RulesError
from perfectplay.results.in_memory import Settings
from perfectplay.rules.base import CHANCE, State
from perfectplay.rules.views.base import View
from perfectplay.rules.views.strategies import FixedView
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import Monitor, pulsing
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.arithmetic import FLOATS
from perfectplay.statespace import backends, hash_table
from perfectplay.statespace.backends import CompilePolicy
from perfectplay.statespace.bisimulation import MergeTest
from perfectplay.statespace.expander import Expander
from perfectplay.statespace.exploration import (
    StateList,
    States,
    assemble,
    out_of_memory,
)
from perfectplay.statespace.graph import Edges, Graph, first_edges, joined_edges, offsets

if TYPE_CHECKING:
    from perfectplay.statespace.compiled import StateRows

TAIL = 1e-12
SIZES = tuple(1000 << doublings for doublings in range(8))  # The sizes of the truncations that are tried.
ALWAYS_WHOLE = 8000  # A chain with fewer states is never truncated.
# A larger truncation is tried only while the probability of leaving keeps falling by these factors.
_FIRST_FALL, _LATER_FALL = 0.999, 0.9
_FREE_CALLBACK_SECONDS = 0.15
# Multiples of the interpreter's work so far: the most that is forecast, and what the limit on compiling allows for.
_MOST_FORECAST, _LONGEST_COMPILING = 3, 10
NARROWEST_COMPILED = 16  # With fewer states waiting, a call of machine code for each turn costs too much.


class ExploredChain(NamedTuple):
    """The graph of a Markov chain, which is either whole or truncated. It starts in state 0."""

    graph: Graph
    states: States  # These include the frontier, whose states are not explored, and come last in the graph.
    indices: Array | None = None  # Where each state of the graph is among `states`, if not at its own number.

    def arrays(self, dtype: np.dtype[np.generic]) -> RewardChain:
        return reward_chain_of(self.graph, len(self.states), dtype)

    def states_at(self, numbers: Array) -> list[State]:
        """Return the states that have these numbers in the graph."""
        return _states_at(self.states, numbers if self.indices is None else self.indices[numbers])


def _states_at(states: States, indices: Array) -> list[State]:
    if isinstance(states, StateList):
        return [states[index] for index in indices.tolist()]
    from perfectplay.results.unpacking import states_of_rows

    rows = cast("StateRows", states)
    return states_of_rows(rows.layout, rows.table.matrix()[indices])


def explore_whole(view: FixedView, context: AnalysisContext) -> ExploredChain:
    """Explore the whole chain, and number its states in the order in which the interpreter meets them."""
    whole = ProfileSolver(context).explore_in_order(view)
    return ExploredChain(whole.graph, whole.states)


def explore_chain(view: FixedView, context: AnalysisContext) -> ExploredChain:
    """Explore the chain: to a truncation that play is very unlikely to leave, if one is found, and else in full."""
    most_beyond, monitor = _FIRST_FALL, context.settings.monitor
    with suppress(RulesError, np.linalg.LinAlgError):  # A full exploration reports a fault with its path.
        for truncation in _truncations(view, monitor):
            if len(truncation.states) == len(truncation.graph):
                return truncation
            beyond = _exit_probability(truncation, monitor)
            if beyond < TAIL / 20 and len(truncation.graph) >= ALWAYS_WHOLE:
                return truncation
            if beyond > max(most_beyond, TAIL / 20):
                break
            most_beyond = beyond * _LATER_FALL
    whole = ProfileSolver(context).explore(view)
    return ExploredChain(whole.graph, whole.states)


def _truncations(view: FixedView, monitor: Monitor) -> Iterator[ExploredChain]:
    """Yield ever larger breadth-first truncations of the chain."""
    states, parts, done = StateList(), [], 0
    add = MergeTest(view, states).add
    add(view.start())
    for size in SIZES:
        while waiting := states[done:size]:
            edges, successors = Expander(view).expand_states(waiting, lambda: monitor.tick("exploring", len(states)))
            edges.target[:] = list(map(add, successors))
            parts.append(edges)
            done += len(waiting)
        parts = [joined_edges(parts)]
        yield ExploredChain(assemble(view, parts[0]), states)


def _exit_probability(truncation: ExploredChain, monitor: Monitor) -> float:
    """Estimate the probability of leaving the truncation. What is really lost is counted in the tail later."""
    chain = truncation.arrays(FLOATS.dtype)
    ends = at_the_end(chain, WorkLimit(monitor))
    return float(abs(ends.probability[chain.end[ends.states] == UNEXPLORED]).sum())


class HorizonExplorer:
    """An exploration of just those states that play reaches within some number of moves, which may be raised later.

    The rules and the strategies are never asked for a move beyond that horizon. Each move is followed through the turns
    of chance after it before the next is made, so this is a breadth-first search in which those turns cost nothing.
    """

    def __init__(self, view: FixedView, settings: Settings) -> None:
        self._view, self._limits, self._states = view, settings.limits, StateList()
        self._policy = CompilePolicy(view, settings.backend, 2 * backends.LARGE, _FREE_CALLBACK_SECONDS)
        self._add = MergeTest(view, self._states).add
        # The states that wait: those of chance, and the others, each with the fewest moves that reach it.
        self._chance, self._waiting = deque[int](), deque[tuple[int, int]]()
        self._expanded: list[int] = []
        self._movers: list[int] = []
        self._sizes: list[int] = []
        self._probabilities: list[int] = []
        self._targets: list[int] = []
        self._depth, self._seconds = 0, 0.0
        self._latest: tuple[int, ExploredChain] | None = None
        self._number_of(view.start())

    def within(self, moves: int) -> ExploredChain:
        """Return the chain, without its payments, as far as at least this many moves and the chance after them."""
        if self._latest is None or self._latest[0] < moves:
            try:
                self._latest = moves, self._explored(moves)
            except MemoryError:
                raise out_of_memory(self._states) from None
        return self._latest[1]

    def _explored(self, moves: int) -> ExploredChain:
        policy, states = self._policy, self._states
        while self._has_more(moves):
            if policy.pays(self._work_saved(moves), seconds := self._seconds):
                with policy.attempt(seconds):
                    samples = [*states[: backends.SAMPLE], *states[-backends.SAMPLE :]]
                    limit = policy.limit(_LONGEST_COMPILING * seconds)
                    return Expander.with_fitted_layout(self._view, samples, limit, partial(self._compiled, moves))
            self._interpret(moves, backends.SAMPLE)
        sizes, nothing = np.array(self._sizes, np.int32), np.empty(0, np.int32)
        edges = Edges(
            mover=np.array(self._movers, np.int16),
            payoff=np.zeros_like(sizes),
            first_move=offsets(sizes > 0),
            first_branch=offsets(sizes[sizes > 0]),
            probabilities=np.array(self._probabilities, np.int32),
            target=np.array(self._targets, np.int32),
            reward=nothing,
        )
        return _with_frontier_last(self._view, edges, np.array(self._expanded, int), states)

    def _work_saved(self, moves: int) -> float:
        """Forecast the states and branches that machine code would spare the interpreter, if no move widens the chain.

        The chain may end at any move, so this is at most a few times the work that has been done.
        """
        done, moves_left = len(self._expanded), moves - self._depth
        width = len(self._chance) + (len(self._waiting) if moves_left or not self._chance else 0)
        if width < NARROWEST_COMPILED or not done:
            return 0
        return (done + len(self._targets)) * min(width * (moves_left + 1) / done, _MOST_FORECAST)

    def _has_more(self, moves: int) -> bool:
        return bool(self._chance or (self._waiting and self._waiting[0][1] < moves))

    def _interpret(self, moves: int, most_work: int) -> None:
        """Expand the next states within the horizon, until about this many of them and their branches are done."""
        began = time.monotonic()
        while most_work > 0 and self._has_more(moves):
            if self._chance:
                number = self._chance.popleft()
            else:
                number, depth = self._waiting.popleft()
                self._depth = depth + 1
            mover, options, _ = self._view.expand(self._states[number])
            successors = options[0].states if options else ()
            self._expanded.append(number)
            self._movers.append(mover)
            self._sizes.append(len(successors))
            self._probabilities += [option.probabilities for option in options]
            self._targets += map(self._number_of, successors)
            self._limits.check(self._view, self._states, len(self._targets), need=60 * len(self._states))
            most_work -= 1 + len(successors)
        self._seconds += time.monotonic() - began

    def _number_of(self, state: State) -> int:
        """Return a state's number. If it is new, it joins those that wait."""
        count = len(self._states)
        if (number := self._add(state)) == count:
            if self._view.turn(state) == CHANCE:
                self._chance.append(number)
            else:
                self._waiting.append((number, self._depth))
        return number

    def _compiled(self, moves: int, expander: Expander) -> ExploredChain:
        """Explore from the start again in machine code, with a call for each move and each turn of chance after it."""
        from perfectplay.statespace.compiled import StateRows

        view, layout, pace = self._view, expander.layout, self._seconds / (1 + len(self._expanded) + len(self._targets))
        states = StateRows(layout, hash_table.table_of(np.array([layout.row_of(view.start())], np.int64)))
        parts: list[Edges] = []
        expanded: list[Array] = []
        is_expanded, branches = np.zeros(0, bool), 0
        reached, later = np.zeros(1, np.int64), list[Array]()  # By this many moves, and by one more.
        for depth in range(moves + 1):
            while len(reached):
                if len(is_expanded) < len(states):
                    is_expanded = np.append(is_expanded, np.zeros(len(states), bool))
                new = np.unique(reached[~is_expanded[reached]])
                if depth == moves:
                    new = new[[view.turn(state) == CHANCE for state in pulsing(_states_at(states, new))]]
                is_expanded[new], by_chance = True, [reached[:0]]
                expanded.append(new)
                for edges in _numbered_edges(expander, states, new):
                    is_chance = (edges.mover == CHANCE).repeat(np.diff(first_edges(edges)))
                    by_chance.append(edges.target[is_chance])
                    later.append(edges.target[~is_chance])
                    parts.append(edges)
                    branches += len(edges.target)
                    self._limits.check(view, states, branches, need=16 * branches)
                    self._policy.require_few_callbacks(
                        expander.thread_blocks.workspace, pace * (len(states) + branches)
                    )
                    if expander.has_unordered_moves:
                        raise NotCompilableError("it would list the states in another order")
                reached = np.concatenate(by_chance)
            if not later:
                break
            reached, later = np.concatenate(later), []
        return _with_frontier_last(expander.thread_view, joined_edges(parts), np.concatenate(expanded), states)


def _numbered_edges(expander: Expander, states: "StateRows", chosen: Array) -> Iterator[Edges]:
    """Expand these states in machine code, add their successors to the others, and yield their edges in blocks."""
    for block in expander.expand_rows(states.table.matrix()[chosen]):
        successors, edges = block.successors, Edges(*map(np.copy, block.edges))
        states.table = states.table.with_capacity(len(successors))
        hash_table.add_all.compiled(states.table, successors.ravel())
        edges.target[:] = states.numbers_of(successors)
        yield edges


def _with_frontier_last(view: View, edges: Edges, expanded: Array, states: States) -> ExploredChain:
    """Return the chain whose graph has the `expanded` states in that order, and then the others."""
    is_frontier = np.ones(len(states), bool)
    is_frontier[expanded] = False
    indices, numbers = np.append(expanded, np.flatnonzero(is_frontier)), np.empty(len(states), np.int32)
    numbers[indices] = np.arange(len(states))
    return ExploredChain(assemble(view, edges._replace(target=numbers[edges.target])), states, indices)
