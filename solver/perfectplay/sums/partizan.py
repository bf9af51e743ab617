"""Partizan games: each part gets its form once, and a whole state's form is their sum."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Self, cast

import numpy as np

from perfectplay.answers.oracle import Oracle
from perfectplay.answers.settings import Settings
from perfectplay.engine.order import Order, labels_in, solving_order
from perfectplay.errors import Error, UnknownStateError, UnsolvableError, brief
from perfectplay.explore.backends import explore
from perfectplay.explore.exploration import Exploration, States, describe_path, shortened
from perfectplay.explore.state_list import StateList
from perfectplay.graph import Edges, first_edges
from perfectplay.progress import Monitor
from perfectplay.rules.base import State, is_hashable
from perfectplay.rules.numbers import Vector
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.partizan import OptionsView, PartizanView, Turn, as_turn, without_turn
from perfectplay.sums.forms.arithmetic import plus, total
from perfectplay.sums.forms.canonical import ZERO, Canonical, NumberUpStar, of_number_up_star
from perfectplay.sums.forms.form import Form, as_form
from perfectplay.sums.forms.order import wins_moving_first
from perfectplay.sums.forms.simplifying import of_options
from perfectplay.sums.forms.writing import cut_text_of
from perfectplay.sums.unsplit import PartsOracle

SWAPS_THE_PLAYERS = "a symmetry that swaps the players negates the value, so keep to those that leave Left as Left"

_PARTS_SPOT_CHECKED, _MOVES_SPOT_CHECKED = 40, 5000
_LONGEST_FORM_IN_AN_ERROR = 200


class PartizanOracle(PartsOracle):
    """Its queries take turns. Values have Left first."""

    view: PartizanView

    def __init__(
        self, view: PartizanView, starts: list[State], settings: Settings, parts: States, forms: Sequence[Canonical]
    ) -> None:
        super().__init__(view, starts, settings)
        self.parts, self._forms = parts, forms
        self._options = OptionsView(view.game, by_parts=True)
        self.unit = "part" if self._options.methods.parts else "state"

    @property
    def states(self) -> States:
        return _BothTurns(self.parts)

    @property
    def listed_states(self) -> States:
        return self.parts

    def for_view(self, view: View) -> Self:
        twin = super().for_view(view)
        twin._options = OptionsView(twin.view.game, by_parts=True)
        return twin

    def own_form(self, state: State) -> State:
        own, player = as_turn(state)
        number = self.parts.find(own) if isinstance(own, tuple) and is_hashable(own) else None
        return Turn(own if number is None else self.parts[number], player)

    def form(self, state: State) -> Canonical:
        """Of a state, or of a turn."""
        state = without_turn(state)
        try:
            hash(state)
            numbers = [self.parts.find(self._options.key(part)) for part in self._options.parts(state)]
        except (TypeError, Error) as error:
            raise UnknownStateError(f"{brief(state)} is not a state of this game: {error}") from error.__cause__
        if None in numbers:
            raise self.unknown(state)
        return total(self._forms[number] for number in cast("list[int]", numbers))

    def value(self, state: State) -> Vector:
        mover = self.view.turn(state)
        winner = mover if wins_moving_first(self.form(state), mover) else 1 - mover
        return (-1, 1) if winner else (1, -1)

    def worth(self, option: Option) -> Vector:
        return self.value(option.states[0])

    def grundy(self, state: State, if_quick: bool = False) -> None:
        self.require_solved(state)

    def require_follows_from_moves(self, state: State) -> None:
        """Raises RulesError unless `parts` and `canonical` give a state the same form as its moves do."""
        view, options = self.view, self._options
        turns = Turn(state, 0), Turn(state, 1)
        by_moves = of_options(*([self.form(each.states[0]) for each in view.expand(turn).options] for turn in turns))
        if (as_solved := self.form(state)) is by_moves:
            return
        solved, true = (cut_text_of(form, _LONGEST_FORM_IN_AN_ERROR) for form in (as_solved, by_moves))
        parts = options.parts(state)
        if parts != [state]:
            for part in parts:
                if options.parts(part) == [part]:  # The fault may be that of `canonical`, in this part.
                    with suppress(UnknownStateError):
                        self.require_follows_from_moves(part)
            problem = (
                f"gave {brief(parts)}, whose values add to {solved}, but the state's moves give {true}; "
                "each move must change just one part, and no part may be left out"
            )
            raise options.calls.breach("parts", (state,), problem)
        is_negative = plus(as_solved, by_moves) is ZERO
        fix = SWAPS_THE_PLAYERS if is_negative else "keep in the result all that affects play"
        problem = f"gave {brief(options.key(state))}, whose value is {solved}, but the state's moves give {true}; {fix}"
        raise options.calls.breach("canonical", (state,), problem)


class _BothTurns:
    """Each part twice: with Left to move, and then with Right."""

    def __init__(self, parts: States) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return 2 * len(self._parts)

    def __getitem__(self, index: int, /) -> State:
        return Turn(self._parts[index // 2], index % 2)

    def find(self, key: State, /) -> int | None:
        state, player = as_turn(key)
        return None if (number := self._parts.find(state)) is None else 2 * number + player


def form_of(oracle: Oracle, state: State) -> Form | None:
    """Of a state in any kind of solution."""
    if isinstance(oracle, PartizanOracle):
        return as_form(oracle.form(state))
    nim_value = oracle.grundy(state)
    return None if nim_value is None else as_form(of_number_up_star(NumberUpStar(0, 0, nim_value)))


def solve_partizan(view: PartizanView, starts: list[State], settings: Settings) -> PartizanOracle:
    """`starts` are states or turns."""
    options, turns = OptionsView(view.game, by_parts=True), [cast("State", as_turn(start)) for start in starts]
    parts = [part for start in starts for part in options.parts(without_turn(start))]
    if not parts:
        return PartizanOracle(view, turns, settings, StateList(), [])
    explored = explore(options, parts, settings.backend, settings.limits)
    edges = explored.graph.edges
    order = solving_order(first_edges(edges), edges.target)
    if order.has_cycles:
        raise _loopy(options, explored, order)
    oracle = PartizanOracle(view, turns, settings, explored.states, _forms_in(edges, order, settings.monitor))
    if options.methods.parts or options.methods.canonical:
        _spot_check(oracle, [explored.states[number] for number in order.states[:_PARTS_SPOT_CHECKED].tolist()])
    return oracle


def _forms_in(edges: Edges, order: Order, monitor: Monitor) -> list[Canonical]:
    """By state, in a graph of an `OptionsView`."""
    forms = [ZERO] * len(order.states)
    left_moves, first_move, first_branch, target = (
        column.data for column in (edges.mover, edges.first_move, edges.first_branch, edges.target)
    )

    def form_after(move: int) -> Canonical:
        if not first_branch:
            return forms[target[move]]
        first, end = first_branch[move], first_branch[move + 1]
        form = forms[target[first]] if first < end else ZERO
        for branch in range(first + 1, end):
            form = plus(form, forms[target[branch]])
        return form

    for done, state in enumerate(order.states.data):
        first, end = first_move[state], first_move[state + 1]
        middle = first + left_moves[state]
        forms[state] = of_options(map(form_after, range(first, middle)), map(form_after, range(middle, end)))
        monitor.tick("finding forms", done, len(forms))
    return forms


def _spot_check(oracle: PartizanOracle, small_parts: list[State]) -> None:
    """The usual faults of `parts` and `canonical` show in the smallest real states, and would go unseen otherwise."""
    whole, moves = OptionsView(oracle.view.game, by_parts=False), 0
    for state in dict.fromkeys(option.states[0] for part in small_parts for option in whole.expand(part).options):
        if (moves := moves + len(whole.moves(state))) > _MOVES_SPOT_CHECKED:
            return
        with suppress(UnknownStateError):  # A state may lead to others than its representative does.
            oracle.require_follows_from_moves(state)


def _loopy(view: OptionsView, explored: Exploration, order: Order) -> UnsolvableError:
    edges, labels = explored.graph.edges, labels_in(order)
    first_edge, number, places = first_edges(edges), int(np.flatnonzero(labels >= 0)[0]), dict[int, int]()
    while number not in places:
        places[number] = len(places)
        targets = edges.target[first_edge[number] : first_edge[number + 1]]
        number = int(targets[labels[targets] == labels[number]].min())
    cycle = [explored.states[each] for each in list(places)[places[number] :]]
    moves = describe_path(view, cycle[0], [*cycle[1:], cycle[0]])
    return UnsolvableError(
        f"{type(view.game).__name__} has no form, since a state can come round again. To solve it with draws, "
        "derive it from pp.Game, and keep the turn in the state."
        f"\nThe cycle: {shortened(list(map(view.show_in_a_line, cycle)))}\nIts moves: {shortened(moves)}"
    )
