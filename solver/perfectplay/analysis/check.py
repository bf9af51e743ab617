"""Checks that a game's rules keep their contract, in the real states nearest its start."""

import copy
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from perfectplay.answers.policy import effect
from perfectplay.compiler.obstacles import Budget
from perfectplay.errors import DisagreementError, LimitError, NotCompilableError, RulesError, brief
from perfectplay.explore.exploration import layer_fault, shortened
from perfectplay.explore.interpreted import check_repeatable, identity_hashed
from perfectplay.explore.state_list import StateList
from perfectplay.progress import Monitor, Progress, monitoring
from perfectplay.rules.base import AnyRules, State, defines
from perfectplay.rules.heaps import HeapGame
from perfectplay.rules.lookalikes import SuspectRulesWarning
from perfectplay.rules.model import Expansion, Model
from perfectplay.rules.records import field_names
from perfectplay.solving import checked_settings
from perfectplay.sums.parts import solve_by_parts

if TYPE_CHECKING:
    from perfectplay.compiler.kinds.layout import Layout
    from perfectplay.compiler.program import Program

_BRANCHES_PER_STATE = 20  # A game with very many moves has fewer states checked.


class Findings(NamedTuple):
    states: int
    complete: bool
    not_compiled: str | None  # Why the rules run interpreted, if they must.


def check(game: AnyRules, *, max_states: int = 10_000, progress: Progress | bool | None = None) -> None:
    """Raises RulesError, with a shortest way there and the fix, if the rules break their contract.

    It visits up to `max_states` states, nearest the start first.
    """
    examine(game, max_states, progress)


def examine(game: AnyRules, max_states: int, progress: Progress | bool | None) -> Findings:
    with monitoring(progress) as monitor:
        checked_settings(True, monitor, max_states=max_states)
        return _Examiner(Model(game), monitor).run(max_states)


class _Examiner:
    def __init__(self, model: Model, monitor: Monitor) -> None:
        self.model, self.monitor = model, monitor
        self.states = StateList()
        self.parents: dict[int, tuple[int, Any]] = {}
        self.expansions: list[Expansion] = []
        self.slips: set[str] = set()

    def run(self, max_states: int) -> Findings:
        model, start, branches = self.model, self.model.start(), 0
        if model.start() != start:
            culprit = identity_hashed(start)
            fix = (
                f"{culprit} is hashed by identity, so make it a NamedTuple or a @frozen attrs class" if culprit else ""
            )
            raise model.breach(
                "start", (), f"gave unequal states on two calls; {fix or 'chance belongs in transitions()'}"
            )
        self.states.add(start)
        for number, state in enumerate(self.states):
            if number >= max_states or branches > _BRANCHES_PER_STATE * max_states:
                break
            try:
                self.expansions.append(self._examined(state))
            except RulesError as error:
                raise self._located(error, number) from error.__cause__
            for option in self.expansions[-1].options:
                for after in option.states:
                    self.parents.setdefault(self.states.add(after), (number, option.move))
                    branches += 1
            self.monitor.tick("checking", number)
        if (
            model.alternating
            and defines(model.game, "parts")
            and not isinstance(model.game, HeapGame)
            and not model.game.misere
        ):
            self._check_parts(max_states)
        return Findings(len(self.expansions), len(self.expansions) == len(self.states), self._check_compiled())

    def _examined(self, state: State) -> Expansion:
        model = self.model
        if mutable := _mutable(state):
            fix = "make it a NamedTuple or a @frozen attrs class, and hold tuples in it"
            raise RulesError(f"the state {brief(state)} holds a {mutable}, which can be changed; {fix}")
        before = (hash(state), brief(state, 10**6))
        expansion = model.expand(state)
        if before != (hash(state), brief(state, 10**6)):
            raise RulesError(f"the rules changed the state {before[1][:120]} in place; make a new state instead")
        check_repeatable(model, state)
        if model.expand(state) != expansion:
            raise RulesError(
                f"in the state {brief(state)}, the turn, moves, probabilities or payoffs differ from one call to the "
                "next; rules must give the same result every time, and chance belongs in transitions()"
            )
        self._warn_of_slips(state, expansion)
        model.show(state)
        for option in expansion.options[:_BRANCHES_PER_STATE]:
            model.describe(state, option.move)
        if model.merges:
            self._check_canonical(state, expansion)
        if model.layered and (fault := layer_fault(model, model.key(state))):
            raise fault
        return expansion

    def _warn_of_slips(self, state: State, expansion: Expansion) -> None:
        model, moves = self.model, [option.move for option in expansion.options]
        if model.plain and not defines(model.game, "play") and state in moves:
            slip = "has no play(), so each move is the next state, and one leads back to its own state"
        elif len(moves) > 1 and isinstance(model.call("moves", state), str):
            slip = "gives text from moves(), so each letter is a move"
        else:
            return
        if slip not in self.slips:
            self.slips.add(slip)
            warnings.warn(f"{type(model.game).__name__} {slip}: see {brief(state)}", SuspectRulesWarning, stacklevel=2)

    def _check_canonical(self, state: State, expansion: Expansion) -> None:
        model, key = self.model, self.model.key(state)
        if model.key(key) != key:
            problem = (
                f"gave {brief(key)}, and for that it gives {brief(model.key(key))}; a representative must be its own"
            )
            raise model.breach("canonical", (state,), problem)
        if key == state:
            return
        other, vectors = model.expand(key), model.numbers.vectors
        if other.mover != expansion.mover and (other.options or model.players == 2):
            difference = f"player {expansion.mover} moves in one, and player {other.mover} in the other"
        elif vectors[other.payoff] != vectors[expansion.payoff]:
            difference = "their payoffs differ"
        elif {effect(model, o) for o in other.options} != {effect(model, o) for o in expansion.options}:
            difference = "their moves do not match"
        else:
            return
        fix = "keep in the result all that affects play"
        problem = f"wrongly merges the states {brief(state)} and {brief(key)}: {difference}; {fix}"
        raise model.breach("canonical", (state,), problem)

    def _check_parts(self, max_states: int) -> None:
        """The nim-values that the parts give must obey the mex rule in every whole state."""
        settings = checked_settings(True, self.monitor, "python", 10 * max(max_states, len(self.states)))
        oracle = None
        with suppress(LimitError):
            oracle = solve_by_parts(self.model, list(self.states), settings)
        for number, expansion in enumerate(self.expansions if oracle else ()):
            assert oracle
            state, reached = (self.states[number], {oracle.grundy(option.states[0]) for option in expansion.options})
            mex = next(value for value in range(len(reached) + 1) if value not in reached)
            if oracle.grundy(state) != mex:
                problem = (
                    f"gave {brief(list(self.model.game.parts(state)))}, whose nim-values add to "
                    f"{oracle.grundy(state)}, but the state's moves give {mex}; "
                    "each move must change just one part, and no part may be left out"
                )
                raise self._located(self.model.breach("parts", (state,), problem), number)

    def _check_compiled(self) -> str | None:
        from perfectplay.explore.probe import Probe, with_program

        keys = [self.model.key(state) for state in self.states]

        def compare(layout: "Layout", program: "Program") -> None:
            probe = Probe(self.model, layout, program)
            for number, key in enumerate(dict.fromkeys(keys[: len(self.expansions)])):
                probe.check(key)
                self.monitor.tick("checking the compiled rules", number)

        try:
            with_program(self.model, keys, Budget(), compare)
        except DisagreementError as disagreement:
            error = RulesError(
                f"the back ends disagree about the state {brief(disagreement.state)}; the rules may depend only on the "
                "state and on the game's parameters, and not on anything that changes while they run"
            )
            is_near = disagreement.state in keys
            raise (self._located(error, keys.index(disagreement.state)) if is_near else error) from None
        except NotCompilableError as obstacle:
            return str(obstacle)
        return None

    def _located(self, error: RulesError, number: int) -> RulesError:
        moves = []
        while number:
            number, move = self.parents[number]
            try:
                moves.append(self.model.describe(self.states[number], move))
            except RulesError:
                moves.append(brief(move))
        return RulesError(
            f"{error}\nMoves from the start: {shortened(moves[::-1])}" if moves else f"{error}\nThis is the start."
        )


def _mutable(state: Any) -> str | None:
    """The name of a class, in or of this state, whose instances can be changed."""
    cls = type(state)
    if isinstance(state, list | dict | set | bytearray):
        return cls.__name__
    if isinstance(state, tuple | frozenset):
        return next(filter(None, map(_mutable, state)), None)
    if (names := field_names(cls, compared=True)) is None:
        return None
    try:
        setattr(copy.copy(state), names[0], getattr(state, names[0]))
    except (AttributeError, IndexError):
        return _mutable(tuple(getattr(state, name) for name in names))
    return cls.__name__
