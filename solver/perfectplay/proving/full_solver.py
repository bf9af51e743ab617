"""Solves every state that a search can reach: the best way through many cycles, and the only one through some."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from perfectplay.answers.oracle import Oracle
from perfectplay.answers.settings import Settings
from perfectplay.engine.order import component_labels
from perfectplay.errors import LimitError, StoreError
from perfectplay.explore.backends import Mode, explore
from perfectplay.explore.limits import Limits
from perfectplay.progress import monitoring
from perfectplay.proving.clock import Clock
from perfectplay.proving.headway import Goal
from perfectplay.proving.proof import Findings, margin_in
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.rules.wrappers.rescored import GoalView, MarginView
from perfectplay.solving import solve_by_states, solve_view

WORTH_SOLVING = 10_000  # States visited. A solve is then tried with as many, and again at each fourfold.

_BYTES_PER_STATE, _STATES_IN_ANY_MEMORY = 100, 1_000_000
_LEAST_SECONDS = 1.0


class FullSolver:
    """Its methods add to the findings. They raise LimitError beyond `max_states`; with None, once memory runs out."""

    def __init__(self, view: View, findings: Findings, mode: Mode, clock: Clock, memory: float) -> None:
        self._view, self._findings, self._clock = view, findings, clock
        self._mode: Mode = "python" if mode == "python" else "quiet"
        self.affordable_states = max(_STATES_IN_ANY_MEMORY, int(memory / _BYTES_PER_STATE))
        self._due_at: float = WORTH_SOLVING

    def try_if_due(self, visited: int, solve: Callable[[int], None]) -> None:
        """A try gets about as many states, and as much time, as the search has had. Beyond either, it is dropped."""
        if visited < self._due_at:
            return
        self._due_at = 4 * visited
        try:
            with self._clock.for_at_most(_LEAST_SECONDS + self._clock.seconds_used):
                solve(min(visited, self.affordable_states))
        except LimitError:
            if visited >= self.affordable_states:
                self._due_at = math.inf

    def find_margin(self, max_states: int | None) -> None:
        """In an impartial game every win is alike, so the policy's move is also the quickest."""
        view, findings, state = self._view, self._findings, self._findings.state
        if view.alternating:
            oracle = self._solved(view, max_states)
            findings.note_exactly(margin_in(oracle.value(state), view.turn(state)))
        else:
            oracle = self._solved(MarginView(view), max_states)
            findings.note_exactly(oracle.value(state)[view.turn(state)])
        self._note_move(oracle, makes_progress=view.alternating)
        findings.is_solved = True
        findings.is_exact &= view.numbers.exact

    def find_quickest_move(self, goal: Goal, max_states: int | None) -> None:
        view, state = self._view, self._findings.state
        scored = view if view.alternating else GoalView(view, view.turn(state), *goal)
        self._note_move(self._solved(scored, max_states), makes_progress=True)

    def find_agreed_move(self, max_states: int | None) -> None:
        """A move of one policy, which the searches from all the states of a cycle agree on.

        Which of tied moves a solve picks on a cycle may depend on where it began. So all begin at the same state.
        """
        view = MarginView(self._view)
        with self._settings(max_states) as settings:
            component = _component_of(self._findings.state, view, settings)
            if not component and (self._findings.is_solved or not self._view.endless_signs):
                self._findings.makes_progress = True
                return
            oracle = solve_by_states(view, [_least(component) if component else self._findings.state], settings)
        self._findings.visited += len(oracle.states)
        self._note_move(oracle, makes_progress=True)

    def _note_move(self, oracle: Oracle, makes_progress: bool) -> None:
        self._findings.note_move(next(iter(oracle.policy(self._findings.state))), makes_progress)

    def _solved(self, view: View, max_states: int | None) -> Oracle:
        with self._settings(max_states) as settings:
            oracle = solve_view(view, [self._findings.state], settings)
        self._findings.visited += len(oracle.states)
        return oracle

    @contextmanager
    def _settings(self, max_states: int | None) -> Iterator[Settings]:
        """For exact work that stops when the search's time is up."""
        with monitoring(self._clock.tick) as monitor:
            yield Settings(exact=True, backend=self._mode, limits=Limits(max_states, monitor))


def _component_of(state: State, view: View, settings: Settings) -> list[State]:
    """The keys of the states on cycles through this one; empty if there is no such cycle."""
    explored = explore(view, [state], settings.backend, settings.limits)
    labels = component_labels(explored.graph.edges.first_move, explored.graph.edges.target)
    label = labels[explored.states.find(view.key(state))]
    return [explored.states[index] for index in np.flatnonzero(labels == label).tolist()] if label >= 0 else []


def _least(states: list[State]) -> State:
    """By an order that is the same in every process, or for states that cannot be saved, at least in this one."""
    from perfectplay.store.codec import digest

    try:
        return min(states, key=digest)
    except StoreError:
        return min(states, key=hash)
