"""Disjunctive sums: what all kinds share, and the solution of impartial ones by the Sprague-Grundy theorem.

The values of a sum's parts say who wins, but only whole states say how soon. They are right only if the game's `parts`
and `canonical` are, so `check_sum` tests them against the moves of whole states.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from attrs import evolve

from perfectplay.errors import LimitError, RulesError, UnknownStateError, brief
from perfectplay.results.in_memory import Settings, backend_of, solve_in_memory
from perfectplay.results.oracle import Oracle, WholeSumSolution
from perfectplay.results.table_oracle import TableOracle, quickest_among
from perfectplay.rules.base import Move, State
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.impartial import HeapView, ImpartialView, PartsView
from perfectplay.runtime.numbers import Number, Vector
from perfectplay.runtime.progress import Monitor, monitoring, pulsing
from perfectplay.solvers.components import order_of
from perfectplay.solvers.sprague_grundy import mex, nim_sum, nim_values
from perfectplay.statespace.backends import explore
from perfectplay.statespace.exploration import Limits, StateList, States, random_play
from perfectplay.statespace.interpreted import Walk

SPRAGUE_GRUNDY = "Sprague-Grundy theorem"  # As `Solution.methods` names it.
SMALL_PARTS = 40  # So many of the parts nearest the end have their moves tested.

_SMALL = 10_000  # A game with no more whole states and moves than this has all of them tested.
_TERMS = 1500  # For each sample of a larger one, the parts that are looked up and added.
_LONGEST_SUM = 6  # Longer sums of hot games are slow to add.

# The most whole states that are explored for a remoteness that nobody asked for, and for a policy.
_MOST_FOR_A_QUICK_ANSWER, _MOST_FOR_A_POLICY = 4_000, 2_000_000
_MOST_BESIDE_SHOWN = 200_000  # The most that are explored for a table or a graph, besides the states that it shows.
_MOVES_PER_STATE = 20


class PartsOracle(Oracle):
    """An oracle for a sum that was solved part by part. It solves whole states on demand, for remoteness."""

    unit, is_by_parts = "part", True
    has_quick_best_moves = False  # Whether they are found without making every move.

    def __init__(self, view: View, starts: list[State], settings: Settings) -> None:
        super().__init__(view, starts, bool(settings.exact))
        self.settings = settings
        self._whole_solutions: list[tuple[TableOracle, float]] = []
        self._too_large: set[tuple[State, int | None]] = set()
        self._states_solved = 0  # The whole states of all solves so far, counting repeats.
        self._solves_ahead_from = 1  # How many of those it takes before `_solve_ahead` tries.

    def for_view(self, view: View) -> Self:
        twin = super().for_view(view)
        twin._whole_solutions, twin._too_large = [], set()
        return twin

    def remoteness(self, state: State, if_quick: bool = False) -> int | None:
        whole = self._whole_solution(state, _MOST_FOR_A_QUICK_ANSWER if if_quick else None)
        return whole.remoteness(state) if whole else None

    def policy(self, state: State) -> dict[Move, Number]:
        return self._policy_within(state, _MOST_FOR_A_POLICY)

    def play_quickly(self, state: State) -> dict[Move, Number]:
        return self._policy_within(state, _MOST_FOR_A_QUICK_ANSWER)

    def finds_quickest_from(self, state: State) -> bool:
        return self._whole_solution(state, _MOST_FOR_A_POLICY) is not None

    def _policy_within(self, state: State, most: int) -> dict[Move, Number]:
        """Return the quickest best move if `most` whole states suffice to find it, or else the first."""
        if not self.has_quick_best_moves:
            self.require_solved(state)
            if whole := self._known_whole_solution(self.canonical_state(state), most):
                return whole.play(state)
        best = self.best_moves(state)
        whole = self._whole_solution(state, most) if len(best) > 1 else None
        return {quickest_among(whole, state, best): 1} if whole else dict.fromkeys(best[:1], 1)

    def whole_sum_solution(self, monitor: Monitor) -> WholeSumSolution | None:
        """Solve the whole states that follow from every part. Return None if they are too many."""
        return self._solved_from(self.view, list(self.each_state()), monitor, own_move=None)

    def _solved_from(
        self, view: View, parts: list[State], monitor: Monitor, own_move: Callable[[Move], Move] | None
    ) -> WholeSumSolution | None:
        most = _MOST_BESIDE_SHOWN + len(parts)
        settings = self.settings.within(Limits(most, monitor, max_edges=most * _MOVES_PER_STATE))
        try:
            return WholeSumSolution(solve_in_memory(view, parts, settings), own_move) if parts else None
        except LimitError:
            return None

    def remoteness_of_all(self, states: list[State], are_all: bool, monitor: Monitor) -> list[int | None] | None:
        if all(self.remoteness(start, if_quick=True) is not None for start in self.starts):
            return [self.remoteness(state, if_quick=True) for state in pulsing(states)]
        most = None if are_all else _MOST_BESIDE_SHOWN + len(states)
        limits = Limits(most, monitor, max_edges=most and most * _MOVES_PER_STATE)
        try:
            for start in self.starts:
                self._refuse_if_too_large(start, most)
            whole = solve_in_memory(self.view, self.starts, self.settings.within(limits))
        except LimitError:
            return None
        return list(map(whole.remoteness, pulsing(states)))

    def make_all_answers_quick(self) -> None:
        """Solve the whole states that follow from the start, for a caller who is about to ask about each of them."""
        if whole := self._whole_solution(self.starts[0], _MOST_FOR_A_POLICY):
            self._whole_solutions = [(whole, _MOST_FOR_A_QUICK_ANSWER)]

    def _whole_solution(self, state: State, most: int | None) -> TableOracle | None:
        """Return a solution by whole states that holds this one, or None if it needs over `most`."""
        self.require_solved(state)
        key = self.canonical_state(state)
        if known := self._known_whole_solution(key, most):
            return known
        if key != self.canonical_state(self.starts[0]):
            from_start = self._whole_solution(self.starts[0], _MOST_FOR_A_QUICK_ANSWER)
            if from_start and from_start.states.find(key) is not None:
                return from_start
        return None if (key, most) in self._too_large else self._solve_whole(state, most)

    def _known_whole_solution(self, key: State, most: int | None) -> TableOracle | None:
        """Return a solution by whole states that has been kept, and that holds this canonical state; or else None."""
        for known, explored_within in self._whole_solutions:
            # What was explored with a higher limit is not used, so that no answer depends on earlier questions.
            if explored_within <= (most or math.inf) and known.states.find(key) is not None:
                return known
        return None

    def _solve_whole(self, state: State, most: int | None) -> TableOracle | None:
        try:
            self._refuse_if_too_large(state, most)
            most_states = most or self.settings.limits.max_states
            found = self._solve_ahead(state, most, most_states) or self._solve_within([state], most, most_states)
        except LimitError:
            if most is None:
                raise
            self._too_large.add((self.canonical_state(state), most))
            return None
        self._states_solved += len(found.states)
        kept = [(found, most or math.inf), *self._whole_solutions[:3]]
        self._whole_solutions = sorted(kept, key=lambda each: -len(each[0].states))
        return found

    def _solve_ahead(self, state: State, most: int | None, most_states: int | None) -> TableOracle | None:
        """Solve a state with those that may be asked about next, or return None if earlier questions do not justify it.

        It explores at most twice as many states as have been solved, and after a failure waits until those have
        quadrupled. So what is wasted stays in proportion to what was needed.
        """
        if most == _MOST_FOR_A_QUICK_ANSWER or self._states_solved < self._solves_ahead_from:
            return None
        allowed = int(min(2 * self._states_solved, most_states or math.inf))
        if others := self._likely_questions(state, allowed):
            try:
                return self._solve_within([state, *others], most, allowed)
            except (LimitError, RulesError):  # The fault may lie in a state that does not follow from this one.
                self._solves_ahead_from = 4 * self._states_solved
        return None

    def _likely_questions(self, state: State, most: int) -> list[State]:
        """Return states from which those that are asked about next may follow, or none if they are over `most`."""
        if self.states.find(self.canonical_state(state)) is None:
            return self.starts if len(self.starts) <= most else []
        return list(self.each_state()) if len(self.states) <= most else []

    def _solve_within(self, starts: list[State], most: int | None, most_states: int | None) -> TableOracle:
        """Solve up to `most_states` whole states, with the moves that `most` allows, or raise LimitError."""
        with monitoring(None) as monitor:
            limits = Limits(most_states, monitor, max_edges=None if most is None else most * _MOVES_PER_STATE)
            settings = self.settings.within(limits)
            if most == _MOST_FOR_A_QUICK_ANSWER and isinstance(self.view, HeapView):
                settings = evolve(settings, backend="python")  # Tuples of heaps take longer than this to compile.
            return solve_in_memory(self.view, starts, settings)

    def _refuse_if_too_large(self, state: State, most: int | None) -> None:
        """Raise LimitError if it is plain, without exploring, that too many whole states follow from this one."""


class SumOracle(PartsOracle):
    """An oracle for a sum of impartial games. A state's nim-value is the nim-sum of those of its parts."""

    view: ImpartialView

    def __init__(
        self,
        view: ImpartialView,
        starts: list[State],
        settings: Settings,
        parts: States,
        nim_value: Callable[[int], int],
    ) -> None:
        super().__init__(view, starts, settings)
        self.parts, self.nim_value = parts, nim_value
        self._parts_view = PartsView(view)

    @property
    def states(self) -> States:
        return self.parts

    def for_view(self, view: View) -> Self:
        twin = super().for_view(view)
        twin._parts_view = PartsView(twin.view)
        return twin

    def roots(self) -> tuple[View, list[State]]:
        view = PartsView(self.view)
        return view, [part for start in self.starts for part in view.parts(start)]

    def own_form(self, state: State) -> State:
        return state

    def grundy(self, state: State, if_quick: bool = False) -> int | None:
        self.canonical_state(state)
        try:
            parts = self._parts_view.parts(state)
        except RulesError as error:
            raise UnknownStateError(f"{brief(state)} is not a state of this game: {error}") from error.__cause__
        numbers = [number for part in parts if (number := self.parts.find(self.canonical_state(part))) is not None]
        if len(numbers) < len(parts):
            raise self.unknown(state)
        return nim_sum(map(self.nim_value, numbers))

    def wins(self, state: State) -> bool:
        """Return whether the player to move wins."""
        return self.grundy(state) != 0

    def value(self, state: State) -> Vector:
        return (1, -1) if self.wins(state) else (-1, 1)

    def worth(self, option: Option) -> Vector:
        return self.value(option.states[0])[::-1]

    def require_follows_from_moves(self, state: State) -> None:
        """Raise RulesError unless `parts` and `canonical` give a state the mex of the nim-values of its moves."""
        view = self.view
        by_moves = mex({self.grundy(option.states[0]) for option in view.expand(state).options})
        if (as_solved := self.grundy(state)) == by_moves:
            return
        if (parts := self._parts_view.parts(state)) == [state] and view.canonical_state(state) != state:
            method, given = "canonical", f"{brief(view.canonical_state(state))}, whose nim-value is {as_solved}"
            fix = "keep in the result all that affects play"
        else:
            method, given = "parts", f"{brief(parts)}, whose nim-values add to {as_solved}"
            fix = "each move must change just one part, and no part may be left out"
        raise view.calls.breach(method, (state,), f"gave {given}, but the state's moves give {by_moves}; {fix}")


def solve_by_parts(view: ImpartialView, starts: list[State], settings: Settings) -> SumOracle | None:
    """Solve a sum of impartial games under normal play, by the Sprague-Grundy theorem.

    Each part's nim-value is the mex (the least excluded value) of those of its options. The mover loses a sum exactly
    when the nim-sum of its parts' values is 0. The theorem needs play to be finite, so return None if a part lies on a
    cycle.
    """
    parts_view = PartsView(view)
    parts = [part for start in starts for part in parts_view.parts(start)]
    oracle, small_parts = SumOracle(view, starts, settings, StateList(), int), []
    if parts:
        explored = explore(parts_view, parts, settings.backend, settings.limits)
        order = order_of(explored.graph)
        if order.has_cycles:
            return None
        oracle = SumOracle(view, starts, settings, explored.states, nim_values(explored.graph.edges, order).item)
        small_parts = [explored.states[number] for number in order.states[:SMALL_PARTS].tolist()]
    check_sum(view, parts_view, starts, small_parts, oracle.require_follows_from_moves)
    return oracle.solved_by((SPRAGUE_GRUNDY,), backend_of(oracle.parts))


def check_sum(
    whole: View, by_parts: View, starts: list[State], small_parts: list[State], test: Callable[[State], None]
) -> None:
    """Apply `test` to every whole state of a small game, or to a sample of those of a large one."""
    with suppress(LimitError):  # A state with too many moves to list can still be solved by its parts.
        for state in pulsing(_all_states(whole, starts) or _sample_states(whole, by_parts, starts, small_parts)):
            with suppress(UnknownStateError):  # A state may lead to others than its representative does.
                test(state)


def _all_states(view: View, starts: list[State]) -> list[State]:
    """Return the concrete states, the latest first, or none if they promise to be too many."""
    walk, work = Walk(view, starts, merged=False), 0
    for number in walk.numbers():
        work += 1 + view.count_moves(walk.states[number], _SMALL)
        if work > _SMALL or (work > _TERMS and work * len(walk.states) > 2 * _SMALL * (number + 1)):
            return []
        walk.visit(number)
    return walk.states[::-1]


def _sample_states(whole: View, by_parts: View, starts: list[State], small_parts: list[State]) -> list[State]:
    """Return whole states that are cheap to test: options of small parts, starts, and states of random play."""
    splits = [whole.option(part, move).states[0] for part in small_parts for move in whole.moves(part)[:SMALL_PARTS]]
    firsts = [*starts, *(part for start in starts for part in by_parts.parts(start))]
    played = random_play(whole, starts[0], _TERMS)[::-1] if whole.count_moves(starts[0], _SMALL) < _SMALL else []
    chosen = []
    for sample in (splits, firsts, played):
        terms_left = _TERMS
        for state in dict.fromkeys(sample):
            parts = len(by_parts.parts(state))
            is_short = parts <= _LONGEST_SUM or whole.alternating
            if is_short and (terms := whole.count_moves(state, _TERMS + 1) * max(parts, 1)) <= terms_left:
                terms_left -= terms
                chosen.append(state)
            elif terms_left < SMALL_PARTS:
                break
    return chosen
