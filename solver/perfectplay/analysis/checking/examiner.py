"""The checks of every kind of game."""

import copy
import warnings
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from perfectplay.answers.matrices import colouring_of
from perfectplay.answers.policy import effect
from perfectplay.answers.settings import checked_settings
from perfectplay.compiler.obstacles import Budget
from perfectplay.engine.dispatch import require_opposed
from perfectplay.engine.nimbers import mex
from perfectplay.errors import DisagreementError, LimitError, NotCompilableError, RulesError, brief
from perfectplay.explore.backends import explore
from perfectplay.explore.exploration import Exploration, layer_fault, shortened
from perfectplay.explore.interpreted import check_repeatable
from perfectplay.explore.limits import Limits
from perfectplay.explore.samples import random_states
from perfectplay.explore.state_list import StateList
from perfectplay.explore.walk import Walk
from perfectplay.progress import Monitor
from perfectplay.rules.base import CHANCE, Move, PartizanGame, SimultaneousGame, State, defines
from perfectplay.rules.lookalikes import SuspectRulesWarning, warn_of_unread_discount
from perfectplay.rules.records import field_names
from perfectplay.rules.views.base import Expansion, View
from perfectplay.rules.views.heaps import HeapView
from perfectplay.rules.views.impartial import ImpartialView
from perfectplay.rules.views.simultaneous import simultaneous_view
from perfectplay.sums.parts import solve_by_parts

if TYPE_CHECKING:
    from perfectplay.compiler.kinds.layout import Layout
    from perfectplay.compiler.program import Program

_BRANCHES_PER_STATE = 20  # A game with very many moves has fewer states checked.
_STEPS_SAMPLED, _ORIGINS_TRIED = 200, 20


class Findings(NamedTuple):
    states: int
    complete: bool
    not_compiled: str | None  # Why the rules run interpreted, if they must.


class Examiner:
    """It walks the real states, breadth first."""

    def __init__(self, view: View, start: State, monitor: Monitor) -> None:
        self.view, self.monitor = view, monitor
        self.solved_view = view  # The one that solving compiles.
        self.walk = Walk(view, [start], merged=False)
        self.states = self.walk.states
        self.expansions: list[Expansion] = []
        self.warned: set[str] = set()

    def run(self, max_states: int) -> Findings:
        view, branches = self.view, 0
        for number in self.walk.numbers():
            if number >= max_states or branches > _BRANCHES_PER_STATE * max_states:
                break
            try:
                self.expansions.append(self._examined(number))
            except RulesError as error:
                raise self._located(error, number) from error.__cause__
            branches += sum(len(option.states) for option in self.expansions[-1].options)
            self.monitor.tick("checking", number)
        self._warn_if_chance_never_ends()
        if view.discount == 1:
            warn_of_unread_discount(view.game)
        self._check_results(max_states)
        return Findings(len(self.expansions), self._is_complete, self._check_compiled())

    def _check_results(self, max_states: int) -> None:
        """What only solving shows."""
        view = self.view
        if isinstance(view, ImpartialView) and view.is_a_sum and not isinstance(view, HeapView):
            self._check_parts(view, max_states)
        if view.simultaneous:
            self._check_opposed(max_states)

    def _examined(self, number: int) -> Expansion:
        view, state = self.view, self.states[number]
        if mutable := _mutable(state):
            fix = "make it a NamedTuple or a @frozen attrs class, and hold tuples in it"
            raise RulesError(f"the state {brief(state)} holds a {mutable}, which can be changed; {fix}")
        before = (hash(state), brief(state, 10**6))
        expansion = self.walk.visit(number).expansion
        if before != (hash(state), brief(state, 10**6)):
            raise RulesError(f"the rules changed the state {before[1][:120]} in place; make a new state instead")
        check_repeatable(view, state)
        if view.expand(state) != expansion:
            raise RulesError(
                f"in the state {brief(state)}, the turn, moves, probabilities or payoffs differ from one call to the "
                "next; rules must give the same result every time, and chance belongs in transitions()"
            )
        self._warn_if_suspect(state, expansion)
        view.show(state)
        for option in expansion.options[:_BRANCHES_PER_STATE]:
            view.describe(state, option.move)
        if view.methods.canonical:
            self._check_canonical(state, expansion)
        if view.methods.has_layers and (fault := layer_fault(view, view.key(state))):
            raise fault
        return expansion

    def _warn_if_suspect(self, state: State, expansion: Expansion) -> None:
        view, moves = self.view, [option.move for option in expansion.options]
        player = [0] if isinstance(view.game, SimultaneousGame | PartizanGame) else []
        if view.methods.is_plain and not view.methods.play and state in moves:
            sign = "has no play(), so each move is the next state, and one leads back to its own state"
        elif len(moves) > 1 and isinstance(view.calls.unchecked("moves", state, *player), str):
            sign = "gives text from moves(), so each letter is a move"
        else:
            return
        if sign not in self.warned:
            self.warned.add(sign)
            warnings.warn(f"{type(view.game).__name__} {sign}: see {brief(state)}", SuspectRulesWarning, stacklevel=2)

    def _warn_if_chance_never_ends(self) -> None:
        view, pays_at_the_end = self.view, defines(self.view.game, "payoffs")
        turns = [
            (state, each) for state, each in zip(self.states, self.expansions, strict=False) if each.mover == CHANCE
        ]
        stuck = [state for state, each in turns if pays_at_the_end and set(each.options[0].states) == {state}]
        if len(turns) == len(self.expansions):
            stuck += islice((state for state, _ in turns if self._has_no_moves(state)), 1)
            stuck += self.states[-1:] if pays_at_the_end and len(turns) == len(self.states) else []
        if stuck:
            fix = "is_chance() be false" if view.simultaneous else "turn() give a player"
            message = (
                f"{type(view.game).__name__} gives the turn to chance in the state {brief(stuck[0])}, so play does not "
                f"end there; moves() is not asked on chance's turn, so to end the game, have {fix} too"
            )
            warnings.warn(message, SuspectRulesWarning, stacklevel=2)

    def _has_no_moves(self, state: State) -> bool:
        try:
            return not self.view.moves(state)
        except RulesError:  # It need not be defined on chance's turn.
            return False

    def _check_canonical(self, state: State, expansion: Expansion) -> None:
        view, key = self.view, self.view.key(state)
        if view.key(key) != key:
            problem = (
                f"gave {brief(key)}, and for that it gives {brief(view.key(key))}; a representative must be its own"
            )
            raise view.calls.breach("canonical", (state,), problem)
        if key != state and (difference := self._difference(state, expansion, key)):
            problem = f"wrongly merges the states {brief(state)} and {brief(key)}: {difference}"
            raise view.calls.breach("canonical", (state,), problem)

    def _difference(self, state: State, expansion: Expansion, key: State) -> str | None:
        """Between a state and its representative, with the fix."""
        view = self.view
        other, vectors = view.expand(key), view.numbers.vectors
        if view.simultaneous and not self._are_alike(state, key):
            difference = "their matrices do not match"
        elif not view.simultaneous and other.mover != expansion.mover and (other.options or view.players == 2):
            difference = f"player {expansion.mover} moves in one, and player {other.mover} in the other"
        elif vectors[other.payoff] != vectors[expansion.payoff]:
            difference = "their payoffs differ"
        elif {effect(view, o) for o in other.options} != {effect(view, o) for o in expansion.options}:
            difference = "their moves do not match"
        else:
            return None
        return f"{difference}; keep in the result all that affects play"

    def _are_alike(self, state: State, other: State) -> bool:
        """Whether they have the same matrix, but for the order of moves. So do any two in which nobody moves."""
        view, keys = simultaneous_view(self.view), StateList()
        if not any(view.sides(state)) or not any(view.sides(other)):
            return view.sides(state) == view.sides(other) and view.is_chance(state) == view.is_chance(other)
        first, second = (colouring_of(view, each, lambda after: keys.add(view.key(after))) for each in (state, other))
        return first.is_like(second)

    @property
    def _is_complete(self) -> bool:
        return len(self.expansions) == len(self.states)

    def _deeper_origins(self, max_states: int) -> tuple[list[State], int]:
        """For a game that is too large to solve from its start: states to try, and how many each may lead to."""
        deeper = random_states(self.view, self.states[:1], _STEPS_SAMPLED)
        return deeper[:: -(len(deeper) // _ORIGINS_TRIED + 1)], max_states // _ORIGINS_TRIED + 1

    def _check_opposed(self, max_states: int) -> None:
        origins, room = (self.states[:1], len(self.states)) if self._is_complete else self._deeper_origins(max_states)
        for origin in origins:
            with suppress(LimitError):
                self._require_opposed(explore(self.view, [origin], "python", Limits(room, self.monitor)))

    def _require_opposed(self, explored: Exploration) -> None:
        require_opposed(explored.graph, lambda index: self.view.show(explored.states[index]), self.monitor)

    def _check_parts(self, view: ImpartialView, max_states: int) -> None:
        """The nim-values that the parts give must obey the mex rule in every whole state."""
        settings = checked_settings(True, self.monitor, "python", 10 * max(max_states, len(self.states)))
        try:
            oracle = solve_by_parts(view, list(self.states), settings)
        except LimitError:
            return
        if oracle is None:
            return
        for number, expansion in enumerate(self.expansions):
            state = self.states[number]
            by_moves = mex({oracle.grundy(option.states[0]) for option in expansion.options})
            if oracle.grundy(state) != by_moves:
                problem = (
                    f"gave {brief(list(view.game.parts(state)))}, whose nim-values add to "
                    f"{oracle.grundy(state)}, but the state's moves give {by_moves}; "
                    "each move must change just one part, and no part may be left out"
                )
                raise self._located(view.calls.breach("parts", (state,), problem), number)

    def _check_compiled(self) -> str | None:
        from perfectplay.explore.probe import Probe, with_program

        keys = [self.view.key(state) for state in self.states]

        def compare(layout: "Layout", program: "Program") -> None:
            probe = Probe(self.solved_view, layout, program)
            for number, key in enumerate(dict.fromkeys(keys[: len(self.expansions)])):
                probe.check(key)
                self.monitor.tick("checking the compiled rules", number)

        try:
            with_program(self.solved_view, keys, Budget(), compare)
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
        moves = [self._described(state, move) for state, move in self.walk.path_to(number)]
        note = f"Moves from the start: {shortened(moves)}" if moves else "This is the start."
        return RulesError(f"{error}\n{note}")

    def _described(self, state: State, move: Move) -> str:
        try:
            return self.view.describe(state, move)
        except RulesError:
            return brief(move)


def _mutable(state: object) -> str | None:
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
