"""Search in games with cycles: proving that a move makes progress, and solving every state where search cannot.

A move that keeps a win may yet go round a cycle for ever. Each search chooses its move alone, so two proofs that meet
no cycle may still send play to each other. A move is therefore taken as it is only if play is proved never to come back
from it. All other moves go by one rule: the quickest way to the goal where `is_quickest_enough`, and otherwise the
policy of `FullSolver.find_agreed_move`. Every move on a loop would then go by that rule, which has no loops.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, cast

import numpy as np

from perfectplay.alphabeta.kernel.words import NEVER
from perfectplay.alphabeta.proof import ProvedBounds, margin_in
from perfectplay.errors import LimitError, RulesError, StoreError
from perfectplay.results.in_memory import Settings
from perfectplay.results.oracle import LOSS, WIN, Oracle
from perfectplay.rules.base import Move, State
from perfectplay.rules.views.base import View
from perfectplay.rules.views.wrappers import GoalView, MarginView
from perfectplay.runtime.numbers import Exact
from perfectplay.runtime.progress import monitoring
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.components import component_labels
from perfectplay.solving import solve_by_states, solve_view
from perfectplay.statespace.backends import Mode, explore
from perfectplay.statespace.exploration import Limits

# In moves. A walk within one layer is likely to end, so it may go on for longer.
_LONGEST_WALK, _LONGEST_WALK_IN_A_LAYER = 4_000, 100_000

WORTH_SOLVING = 10_000  # States visited. A solve is then tried with as many, and again at each fourfold.

_BYTES_PER_STATE, _STATES_IN_ANY_MEMORY = 100, 1_000_000
_LEAST_SECONDS = 1.0


class Goal(NamedTuple):
    """The margin with which the mover must end the game: at least this, or more than this."""

    margin: Exact
    must_exceed: bool


def needs_margin(view: View, proved: ProvedBounds) -> bool:
    """Return whether the margin must be proved.

    With rewards, keeping only its sign may give back earlier gains. Remoteness counts only the play that keeps it.
    """
    return proved.wants_margin or proved.wants_remoteness or view.methods.has_rewards


def is_quickest_enough(view: View) -> bool:
    """Return whether the only way to do better than endless play is to end the game."""
    return not view.methods.has_rewards and not view.endless_signs


def goal_to_reach(view: View, proved: ProvedBounds) -> Goal | None:
    """Return what the mover must make progress to, or None if endless play would do as well."""
    is_for_margin = needs_margin(view, proved)
    if proved.outcome == LOSS and not is_for_margin and not view.endless_signs:
        return None
    goal = Goal(cast("Exact", proved.low), False) if is_for_margin else Goal(0, proved.outcome == WIN)
    return None if _is_met_by_endless_play(goal, view, proved) else goal


def _is_met_by_endless_play(goal: Goal, view: View, proved: ProvedBounds) -> bool:
    may_pay_on_the_way = view.methods.has_rewards and proved.is_solved  # A cycle that pays is always solved.
    if view.endless_signs or may_pay_on_the_way:
        return False
    endless = margin_in(view.numbers.vectors[view.endless], view.turn(proved.state))
    return endless > goal.margin if goal.must_exceed else endless >= goal.margin


def longest_forced_loss(view: View, state: State, margin: Exact) -> int:
    """Return a bound on the moves that the opponent needs to force an end below this margin, if they can at all.

    It matters only where endless play is below the margin too, since they may then have no way to force an end.
    The quickest way repeats no state, so the bound is the number of states; or NEVER, if they are too many to count.
    """
    if margin_in(view.numbers.vectors[view.endless], view.turn(state)) >= margin:
        return NEVER
    seen, queue, moves_left = {view.canonical_state(state)}, deque([state]), _LONGEST_WALK
    with suppress(RulesError):
        while queue:
            for move in view.moves(before := queue.popleft()):
                if (moves_left := moves_left - 1) < 0:
                    return NEVER
                (after,) = view.option(before, move).states
                if (key := view.canonical_state(after)) not in seen:
                    seen.add(key)
                    queue.append(after)
        return len(seen)
    return NEVER


def can_come_back(view: View, proved: ProvedBounds, limit: WorkLimit) -> bool | None:
    """Return whether any play leads back to the state after the chosen move, or None if a short walk cannot tell.

    The walk is breadth first. Layers never fall, so it stops wherever one rises.
    """
    has_layers, home = view.methods.has_layers, view.canonical_state(proved.state)
    layer, moves_left = (view.layer(home), _LONGEST_WALK_IN_A_LAYER) if has_layers else (0, _LONGEST_WALK)
    seen, queue = set(), deque[tuple[State, tuple[Move, ...]]]([(proved.state, (proved.move,))])
    with suppress(RulesError):  # A fault in a state that the proof does not need is no fault in the proof.
        while queue:
            state, moves = queue.popleft()
            for move in moves or view.moves(state):
                if (moves_left := moves_left - 1) < 0:
                    return None
                (after,) = view.option(state, move).states
                if (key := view.canonical_state(after)) == home:
                    return True
                if key in seen and view.endless_signs:  # Any other cycle would matter too, and this may be one.
                    return None
                if key not in seen and not (has_layers and view.layer(key) > layer):
                    seen.add(key)
                    queue.append((after, ()))
            if queue:
                limit.report("searching", proved.visited)
        return False
    return None


class FullSolver:
    """A solver of every state that a search can reach, which is the best way through many cycles.

    Its methods add to `proved`. They raise LimitError beyond `max_states` or, if that is None, once memory runs out.
    """

    def __init__(self, view: View, proved: ProvedBounds, mode: Mode, limit: WorkLimit, memory: float) -> None:
        self._view, self._proved, self._limit = view, proved, limit
        self._mode: Mode = "python" if mode == "python" else "quiet"
        self.affordable_states = max(_STATES_IN_ANY_MEMORY, int(memory / _BYTES_PER_STATE))
        self._due_at: float = WORTH_SOLVING

    def try_if_due(self, visited: int, solve: Callable[[int], None]) -> None:
        """Try a solve if one is due, with about as many states and as much time as the search has had."""
        if visited < self._due_at:
            return
        self._due_at = 4 * visited
        try:
            with self._limit.for_at_most(_LEAST_SECONDS + self._limit.seconds_used):
                solve(min(visited, self.affordable_states))
        except LimitError:
            if visited >= self.affordable_states:
                self._due_at = math.inf

    def find_margin(self, max_states: int | None) -> None:
        """Prove the margin and the remoteness by solving. In an impartial game the move is also the quickest."""
        view, proved, state = self._view, self._proved, self._proved.state
        if view.alternating:
            oracle = self._solved(view, max_states)
            proved.note_exactly(margin_in(oracle.value(state), view.turn(state)))
        else:
            oracle = self._solved(MarginView(view), max_states)
            proved.note_exactly(oracle.value(state)[view.turn(state)])
        if proved.wants_remoteness:
            proved.length = oracle.length(state) or math.inf
        self._note_move(oracle, makes_progress=view.alternating or proved.remoteness is not None)
        proved.is_solved = True
        proved.is_exact &= view.numbers.exact

    def find_quickest_move(self, goal: Goal, max_states: int | None) -> None:
        """Find the move that reaches a goal soonest, by solving the game that is won by reaching it."""
        view, state = self._view, self._proved.state
        scored = view if view.alternating else GoalView(view, view.turn(state), *goal)
        self._note_move(self._solved(scored, max_states), makes_progress=True)

    def find_agreed_move(self, max_states: int | None) -> None:
        """Take the move of one policy on which the searches from all the states of a cycle agree.

        Which of tied moves a solve picks on a cycle may depend on where it began, so all begin at the same state.
        """
        view = MarginView(self._view)
        with self._settings(max_states) as settings:
            component = _component_of(self._proved.state, view, settings)
            if not component and (self._proved.is_solved or not self._view.endless_signs):
                self._proved.makes_progress = True
                return
            oracle = solve_by_states(view, [_least(component) if component else self._proved.state], settings)
        self._proved.visited += len(oracle.states)
        self._note_move(oracle, makes_progress=True)

    def _note_move(self, oracle: Oracle, makes_progress: bool) -> None:
        self._proved.note_move(next(iter(oracle.policy(self._proved.state))), makes_progress)

    def _solved(self, view: View, max_states: int | None) -> Oracle:
        with self._settings(max_states) as settings:
            solve = solve_by_states if self._proved.wants_remoteness else solve_view  # A sum's parts give no length.
            oracle = solve(view, [self._proved.state], settings)
        self._proved.visited += len(oracle.states)
        return oracle

    @contextmanager
    def _settings(self, max_states: int | None) -> Iterator[Settings]:
        """Give the settings of an exact solve that stops when the search's time is up."""
        with monitoring(self._limit.report) as monitor:
            yield Settings(exact=True, backend=self._mode, limits=Limits(max_states, monitor))


def _component_of(state: State, view: View, settings: Settings) -> list[State]:
    """Return the canonical states on cycles through a state, or an empty list if there is no such cycle."""
    explored = explore(view, [state], settings.backend, settings.limits)
    labels = component_labels(explored.graph.edges.first_move, explored.graph.edges.target)
    label = labels[explored.states.find(view.canonical_state(state))]
    return [explored.states[index] for index in np.flatnonzero(labels == label).tolist()] if label >= 0 else []


def _least(states: list[State]) -> State:
    """Return the least state in an order that every process shares. States that cannot be saved go by their hash."""
    from perfectplay.store.codec import digest

    try:
        return min(states, key=digest)
    except StoreError:
        return min(states, key=hash)
