"""Solves a partizan game by giving each part its canonical form, and a whole state the sum of those."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

import numpy as np

from perfectplay.cgt.canonical_forms import (
    ZERO,
    CanonicalForm,
    NumberUpStar,
    of_number_up_star,
    outcome_class,
    wins_moving_first,
)
from perfectplay.cgt.form import Form, as_form, cut_text_of, text_of
from perfectplay.cgt.form_arithmetic import of_options, plus, thermograph, total
from perfectplay.cgt.sums import SMALL_PARTS, PartsOracle, check_sum
from perfectplay.errors import Error, UnknownStateError, UnsolvableError, brief
from perfectplay.results.in_memory import Settings, backend_of
from perfectplay.results.oracle import Oracle
from perfectplay.rules.base import State, is_hashable
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.partizan import OptionsView, PartizanView, Turn, as_turn, without_turn
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Vector, to_text
from perfectplay.runtime.progress import Monitor
from perfectplay.solvers.components import Order, labels_in, solving_order
from perfectplay.statespace.backends import explore
from perfectplay.statespace.bisimulation import SWAPS_THE_PLAYERS
from perfectplay.statespace.exploration import StateList, States, describe_cycle
from perfectplay.statespace.graph import Edges, first_edges

_LONGEST_FORM_IN_AN_ERROR = 200
_SUMS_KEPT = 100_000  # The size of a cache in front of the memo of `plus`, which is slower to reach.


class PartizanOracle(PartsOracle):
    """An oracle for a partizan game. Its queries take a state with the player to move, and values list Left first."""

    view: PartizanView
    has_forms = True

    def __init__(
        self, view: PartizanView, starts: list[State], settings: Settings, parts: States, forms: Sequence[CanonicalForm]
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

    def solved_anew(self) -> "PartizanOracle | None":
        anew = solve_partizan(self.view, self.starts, self.settings)
        old, new = ({each.parts[number]: form for number, form in enumerate(each._forms)} for each in (self, anew))
        return anew if old == new else None

    def own_form(self, state: State) -> State:
        own, player = as_turn(state)
        number = self.parts.find(own) if isinstance(own, tuple) and is_hashable(own) else None
        given, solved = Turn(own, player), Turn(own if number is None else self.parts[number], player)
        may_differ = self.view.dependencies.tells_equal_values_apart
        return given if may_differ and self.is_distinct(given, solved, self._canonical_parts) else solved

    def _canonical_parts(self, state: State) -> tuple[State, ...]:
        return tuple(map(self._options.canonical_state, self._options.parts(without_turn(state))))

    def form(self, state: State) -> CanonicalForm:
        """Return the canonical form of a state, which may come with a player to move."""
        state = without_turn(state)
        try:
            hash(state)
            numbers = list(map(self.parts.find, self._canonical_parts(state)))
        except (TypeError, Error) as error:
            raise UnknownStateError(f"{brief(state)} is not a state of this game: {error}") from error.__cause__
        if None in numbers:
            raise self.unknown(state)
        return total(self._forms[number] for number in cast("list[int]", numbers))

    def described_form(self, state: State) -> "_DescribedForm":
        return _DescribedForm(self, state)

    def value(self, state: State) -> Vector:
        mover = self.view.turn(state)
        winner = mover if wins_moving_first(self.form(state), mover) else 1 - mover
        return (-1, 1) if winner else (1, -1)

    def worth(self, option: Option) -> Vector:
        return self.value(option.states[0])

    def grundy(self, state: State, if_quick: bool = False) -> None:
        self.require_solved(state)

    def require_follows_from_moves(self, state: State) -> None:
        """Raise RulesError unless `parts` and `canonical` give a state the same form as its moves do."""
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
                "each move must change just one part, and no part may be left out, here or after any move"
            )
            raise options.calls.breach("parts", (state,), problem)
        is_negative = plus(as_solved, by_moves) is ZERO
        fix = SWAPS_THE_PLAYERS if is_negative else "keep in the result all that affects play"
        given = brief(options.canonical_state(state))
        problem = f"gave {given}, whose value is {solved}, but the state's moves give {true}; {fix}"
        raise options.calls.breach("canonical", (state,), problem)


class _DescribedForm:
    """A state's canonical form as text, as JSON or as a `Form`. It is computed only when one of those is asked for."""

    def __init__(self, oracle: PartizanOracle, state: State) -> None:
        self._form = functools.partial(oracle.form, state)

    def text(self, longest: int | None = None) -> str:
        return text_of(self._form()) if longest is None else cut_text_of(self._form(), longest)

    def json(self, longest: int | None = None) -> dict[str, str]:
        _, _, temperature, mean = thermograph(form := self._form())
        facts = {"temperature": to_text(temperature), "mean": to_text(mean), "winner": outcome_class(form)}
        return {"form": self.text(longest), **facts}

    def for_users(self) -> Form:
        return as_form(self._form())


class _BothTurns:
    """A list of states that has each part twice: with Left to move, and then with Right."""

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
    """Return a state's value as a `Form`: its own in a partizan game, *n for the nim-value n, or else None."""
    if described := oracle.described_form(state):
        return cast("Form", described.for_users())
    nim_value = oracle.grundy(state)
    return None if nim_value is None else as_form(of_number_up_star(NumberUpStar(0, 0, nim_value)))


def solve_partizan(view: PartizanView, starts: list[State], settings: Settings) -> PartizanOracle:
    """Solve a short partizan game by finding each reachable part's canonical form, options first.

    Each start is a state, with or without a player to move. Raise UnsolvableError if the game is loopy.
    """
    options, turns = OptionsView(view.game, by_parts=True), [cast("State", as_turn(start)) for start in starts]
    options.dependencies = view.dependencies
    parts = [part for start in starts for part in options.parts(without_turn(start))]
    oracle, small_parts = PartizanOracle(view, turns, settings, StateList(), []), []
    if parts:
        explored = explore(options, parts, settings.backend, settings.limits)
        edges = explored.graph.edges
        order = order_without_cycles(options, explored.states, first_edges(edges), edges.target)
        oracle = PartizanOracle(view, turns, settings, explored.states, _forms_in(edges, order, settings.monitor))
        small_parts = [explored.states[number] for number in order.states[:SMALL_PARTS].tolist()]
    if options.methods.parts or options.methods.canonical or view.dependencies.tells_equal_values_apart:
        whole = OptionsView(view.game, by_parts=False)
        whole.dependencies = view.dependencies
        check_sum(whole, options, list(map(without_turn, starts)), small_parts, oracle.require_follows_from_moves)
    return oracle.solved_by(("canonical forms",), backend_of(oracle.parts))


def _forms_in(edges: Edges, order: Order, monitor: Monitor) -> list[CanonicalForm]:
    """Return the canonical form of each state in the graph of an `OptionsView`, where Left's moves come first."""
    forms, added = [ZERO] * len(order.states), functools.lru_cache(_SUMS_KEPT)(plus)
    left_moves, first_move, first_branch, target = (
        column.data for column in (edges.mover, edges.first_move, edges.first_branch, edges.target)
    )

    def form_after(move: int) -> CanonicalForm:
        if not first_branch:
            return forms[target[move]]
        first, end = first_branch[move], first_branch[move + 1]
        form = forms[target[first]] if first < end else ZERO
        for branch in range(first + 1, end):
            form = added(form, forms[target[branch]])
        return form

    for done, state in enumerate(order.states.data):
        first, end = first_move[state], first_move[state + 1]
        middle = first + left_moves[state]
        forms[state] = of_options(map(form_after, range(first, middle)), map(form_after, range(middle, end)))
        monitor.tick("finding forms", done, len(forms))
    return forms


def order_without_cycles(view: View, states: States, first_edge: Array, target: Array) -> Order:
    """Return a graph's states with successors first, or raise UnsolvableError with one of its cycles.

    Targets that are beyond the graph's own states are ignored.
    """
    order = solving_order(first_edge, target)
    if not order.has_cycles:
        return order
    labels, places = labels_in(order), dict[int, int]()
    number = int(np.flatnonzero(labels >= 0)[0])
    while number not in places:
        places[number] = len(places)
        targets = target[first_edge[number] : first_edge[number + 1]].tolist()
        number = min(each for each in targets if each < len(labels) and labels[each] == labels[number])
    cycle = [states[each] for each in list(places)[places[number] :]]
    raise UnsolvableError(
        f"{type(view.game).__name__} has no form, since a state can come round again. To solve it with draws, "
        f"derive it from pp.Game, and keep the turn in the state.\n{describe_cycle(view, cycle)}"
    )
