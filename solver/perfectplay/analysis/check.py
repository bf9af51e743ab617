"""Checks that a game's rules keep their contract, in the concrete states nearest its start."""

import copy
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from perfectplay.cgt.partizan import PartizanOracle, order_without_cycles, solve_partizan
from perfectplay.cgt.sums import solve_by_parts
from perfectplay.compiler.unsupported import CompileLimit
from perfectplay.errors import (
    DisagreementError,
    LimitError,
    NotCompilableError,
    RulesError,
    UnknownStateError,
    UnsolvableError,
    brief,
)
from perfectplay.results.in_memory import checked_settings
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.static_checks import check_unused_values
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import Expansion, View, check_start
from perfectplay.rules.views.flat import flat_expander, flattened
from perfectplay.rules.views.impartial import HeapView, ImpartialView
from perfectplay.rules.views.partizan import OptionsView, PartizanView, without_turn
from perfectplay.runtime.introspection import field_names
from perfectplay.runtime.progress import Monitor, Progress, monitoring
from perfectplay.solvers.methods import require_constant_sum
from perfectplay.statespace.backends import explore
from perfectplay.statespace.bisimulation import MergeTest
from perfectplay.statespace.checks import check_absorbing, check_within
from perfectplay.statespace.expander import Expander
from perfectplay.statespace.exploration import Exploration, Limits, StateList, layer_fault, random_states, shortened
from perfectplay.statespace.graph import offsets
from perfectplay.statespace.interpreted import Walk, check_repeatable

_BRANCHES_PER_STATE = 20  # A game with very many moves has fewer states checked.
_RANDOM_STEPS, _ORIGINS_TRIED = 200, 20
_PARTS_PER_STATE = 10


class CheckResult(NamedTuple):
    """How many states a check has covered, whether those are all, and whether the rules compile."""

    states: int
    complete: bool
    not_compiled: str | None  # Why the rules run interpreted, if they must.


def check(game: AnyRules, *, max_states: int = 10_000, progress: Progress | bool | None = None) -> None:
    """Check that a game's rules keep their contract, and raise an error if they do not.

    This visits the states nearest the start, breadth first. It tests that states are immutable, that the rules give the
    same results each time, that states which `canonical` merges play alike, that layers are in order, and that machine
    code agrees with the interpreter. It also tests that a sum's parts give the right values, and that a simultaneous
    game is constant-sum.

    Args:
        game: The rules.
        max_states: The most states to visit. A game with very many moves has fewer visited.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).

    Raises:
        RulesError: The rules break their contract. The message gives the fix, and a shortest way to the state.

    Example:
        >>> class Countdown(pp.ImpartialGame):
        ...     def start(self):
        ...         return 3
        ...     def moves(self, n):
        ...         return [n - 1] if n else None
        >>> try:
        ...     pp.check(Countdown())
        ... except pp.RulesError as error:
        ...     print(error)
        Countdown.moves(0) gave None, but must give something to iterate over, such as a list
        Moves from the start: 2, 1, 0
    """
    check_rules(game, max_states, progress)


def check_rules(game: AnyRules, max_states: int, progress: Progress | bool | None) -> CheckResult:
    """Do the work of `check`, and return how much it has covered."""
    with monitoring(progress) as monitor:
        checked_settings(True, monitor, max_states=max_states)
        view = view_of(game)
        check_unused_values(view.game, view.discount != 1)
        check_start(view)
        if isinstance(view, PartizanView):
            return _PartizanChecker(view, monitor).run(max_states)
        return _RulesChecker(view, view.start(), monitor).run(max_states)


class _RulesChecker:
    """A breadth-first walk over a game's concrete states, which checks the rules in each."""

    def __init__(self, view: View, start: State, monitor: Monitor) -> None:
        self.view, self.monitor = view, monitor
        self.solved_view = view  # The view that a solve would compile.
        self.walk = Walk(view, [start], merged=False)
        self.states = self.walk.states
        self.expansions: list[Expansion] = []
        self._merges = MergeTest(view, StateList())

    def run(self, max_states: int) -> CheckResult:
        """Check up to this many states, and then the game as a whole. Raise RulesError at the first fault."""
        branches = 0
        for number in self.walk.numbers():
            if number >= max_states or branches > _BRANCHES_PER_STATE * max_states:
                break
            try:
                self.expansions.append(self._checked_expansion(number))
            except RulesError as error:
                if self._merges.culprit not in (None, self.states[number]):
                    raise
                raise self._located(error, number) from error.__cause__
            branches += sum(len(option.states) for option in self.expansions[-1].options)
            self.monitor.tick("checking", number)
        self._check_as_solving_does(branches)
        self._check_results(max_states)
        return CheckResult(len(self.expansions), self._is_complete, self._check_compiled())

    def _check_as_solving_does(self, branches: int) -> None:
        if self._is_complete:
            explore(self.view, self.states[:1], "python", Limits(None, self.monitor))
        else:
            check_within(self.view, branches)
            check_absorbing(self.view, self.states[: len(self.expansions)])

    def _check_results(self, max_states: int) -> None:
        """Make the checks that need the game, or a part of it, to be solved."""
        view = self.view
        if isinstance(view, ImpartialView) and view.is_a_sum and not isinstance(view, HeapView):
            self._check_parts(view, max_states)
        if view.simultaneous:
            self._check_constant_sum(max_states)

    def _checked_expansion(self, number: int) -> Expansion:
        view, state = self.view, self.states[number]
        if mutable := _mutable_class_in(state):
            fix = "make it a NamedTuple or a @frozen attrs class, and hold tuples in it"
            raise RulesError(f"the state {brief(state)} holds a {mutable}, which can be changed; {fix}")
        before = (hash(state), brief(state, 10**6))
        expansion = self.walk.visit(number).expansion
        if before != (hash(state), brief(state, 10**6)):
            raise RulesError(f"the rules changed the state {before[1][:120]} in place; make a new state instead")
        check_repeatable(view, state, flattened(view, expansion), flat_expander(view))
        if view.expand(state) != expansion:
            raise RulesError(
                f"in the state {brief(state)}, the turn, moves, probabilities or payoffs differ from one call to the "
                "next; rules must give the same result every time, and chance belongs in transitions()"
            )
        view.show(state)
        for option in expansion.options[:_BRANCHES_PER_STATE]:
            view.describe(state, option.move)
        if view.methods.canonical:
            self._merges.require_alike(state)
        if view.methods.has_layers and (fault := layer_fault(view, view.canonical_state(state))):
            raise fault
        return expansion

    @property
    def _is_complete(self) -> bool:
        return len(self.expansions) == len(self.states)

    def _deeper_origins(self, max_states: int) -> tuple[list[State], int]:
        """Return random later states of a game too large to solve from its start, and a state limit for each."""
        deeper = random_states(self.view, self.states[:1], _RANDOM_STEPS)
        return deeper[:: -(len(deeper) // _ORIGINS_TRIED + 1)], max_states // _ORIGINS_TRIED + 1

    def _check_constant_sum(self, max_states: int) -> None:
        origins, most_states = self.states[:1], len(self.states)
        if not self._is_complete:
            origins, most_states = self._deeper_origins(max_states)
        for origin in origins:
            with suppress(LimitError):
                self._require_constant_sum(explore(self.view, [origin], "python", Limits(most_states, self.monitor)))

    def _require_constant_sum(self, explored: Exploration) -> None:
        require_constant_sum(explored.graph, lambda index: self.view.show(explored.states[index]), self.monitor)

    def _check_parts(self, view: ImpartialView, max_states: int) -> None:
        """Check that the nim-values which the parts give obey the mex rule in every whole state."""
        settings = checked_settings(True, self.monitor, "python", 10 * max(max_states, len(self.states)))
        try:
            oracle = solve_by_parts(view, list(self.states), settings)
        except LimitError:
            return
        if oracle is None:
            return
        for number in range(len(self.expansions)):
            try:
                oracle.require_follows_from_moves(self.states[number])
            except RulesError as error:
                raise self._located(error, number) from error.__cause__

    def _check_compiled(self) -> str | None:
        """Check that machine code agrees with the interpreter. Return why the rules do not compile, if they do not."""
        keys = [self.view.canonical_state(state) for state in self.states]

        def compare(expander: Expander) -> None:
            expanded = dict.fromkeys(keys[: len(self.expansions)])
            expander.check_against_interpreter(expanded, lambda n: self.monitor.tick("checking the compiled rules", n))

        try:
            Expander.with_fitted_layout(self.solved_view, keys, CompileLimit(), compare)
        except DisagreementError as disagreement:
            error = RulesError(
                f"the back ends disagree about the state {brief(disagreement.state)}; the rules may depend only on the "
                "state and on the game's parameters, and not on anything that changes while they run"
            )
            is_near = disagreement.state in keys
            raise (self._located(error, keys.index(disagreement.state)) if is_near else error) from None
        except NotCompilableError as unsupported:
            return str(unsupported)
        return None

    def _located(self, error: RulesError, number: int) -> RulesError:
        """Return the error with a shortest way from the start to this state added to its message."""
        moves = [self._described(state, move) for state, move in self.walk.path_to(number)]
        note = f"Moves from the start: {shortened(moves)}" if moves else "This is the start."
        return RulesError(f"{error}\n{note}")

    def _described(self, state: State, move: Move) -> str:
        try:
            return self.view.describe(state, move)
        except RulesError:
            return brief(move)


class _PartizanChecker(_RulesChecker):
    """A checker for a partizan game. Its walk lets either player move in every state, as they may in a sum."""

    def __init__(self, view: PartizanView, monitor: Monitor) -> None:
        super().__init__(OptionsView(view.game, by_parts=False), without_turn(view.start()), monitor)
        self._turns, self.solved_view = view, OptionsView(view.game, by_parts=True)

    def run(self, max_states: int) -> CheckResult:
        try:
            # With a cycle of parts, whole states may grow without end. Any other fault is best reported by the walk.
            with suppress(LimitError, RulesError):
                self._solved(self.states[:1], max_states // _PARTS_PER_STATE + 1)
            return super().run(max_states)
        except UnsolvableError as cycle:
            raise RulesError(str(cycle)) from None

    def _check_results(self, max_states: int) -> None:
        """Check that there is no cycle, and that each state's canonical form is the one that its moves give."""
        checked = self.states[: len(self.expansions)]
        self._require_no_cycle()
        if self._is_complete:
            self._check_forms(checked, checked, _PARTS_PER_STATE * max(max_states, len(checked)))
        elif not self._check_forms(checked[:1], checked, max_states):
            origins, most_states = self._deeper_origins(max_states)
            for origin in origins:
                walk = Walk(self.view, [origin], merged=False)
                if all(len(walk.states) <= most_states for _ in walk):
                    self._check_forms(walk.states, walk.states, _PARTS_PER_STATE * most_states)

    def _require_no_cycle(self) -> None:
        """Raise if the states that have been checked hold a cycle."""
        first_edge = offsets(np.array([len(each.options) for each in self.expansions]))
        targets = [self.states.find(option.states[0]) for each in self.expansions for option in each.options]
        order_without_cycles(self.view, self.states, first_edge, np.array(targets, np.int32))

    def _solved(self, starts: list[State], most_parts: int) -> PartizanOracle:
        return solve_partizan(self._turns, starts, checked_settings(True, self.monitor, "python", most_parts))

    def _check_forms(self, starts: list[State], states: list[State], most_parts: int) -> bool:
        """Solve from `starts`, and check the forms of those `states` that it reaches.

        Return False if that solution would have more than `most_parts` parts.
        """
        try:
            oracle = self._solved(starts, most_parts)
        except LimitError:
            return False
        for done, state in enumerate(reversed(states)):  # Small states first, since they show a fault most plainly.
            try:
                with suppress(UnknownStateError):
                    oracle.require_follows_from_moves(state)
            except RulesError as error:
                number = self.states.find(state)
                raise (error if number is None else self._located(error, number)) from error.__cause__
            self.monitor.tick("checking forms", done, len(states))
        return True


def _mutable_class_in(state: object) -> str | None:
    """Return the name of a mutable class that the state is or holds an instance of, or None."""
    cls = type(state)
    if isinstance(state, list | dict | set | bytearray):
        return cls.__name__
    if isinstance(state, tuple | frozenset):
        return next(filter(None, map(_mutable_class_in, state)), None)
    if (names := field_names(cls, compared=True)) is None:
        return None
    try:
        setattr(copy.copy(state), names[0], getattr(state, names[0]))
    except (AttributeError, IndexError):
        return _mutable_class_in(tuple(getattr(state, name) for name in names))
    return cls.__name__
