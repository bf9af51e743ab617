"""Sums of impartial games, solved a part at a time by the Sprague-Grundy theorem."""

from collections.abc import Callable
from typing import Self

from perfectplay.answers.settings import Settings
from perfectplay.engine.kernels.grundy import nim_values
from perfectplay.engine.nimbers import mex, nim_sum
from perfectplay.engine.order import solving_order
from perfectplay.errors import RulesError, UnknownStateError, brief
from perfectplay.explore.backends import explore
from perfectplay.explore.exploration import States
from perfectplay.explore.state_list import StateList
from perfectplay.graph import first_edges
from perfectplay.rules.base import State
from perfectplay.rules.numbers import Vector
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.impartial import ImpartialView, PartsView
from perfectplay.sums.checking import SMALL_PARTS, check_sum
from perfectplay.sums.unsplit import PartsOracle


class SumOracle(PartsOracle):
    """Nim-values decide everything but remoteness."""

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

    def own_form(self, state: State) -> State:
        return state

    def grundy(self, state: State, if_quick: bool = False) -> int | None:
        self.key(state)
        try:
            parts = self._parts_view.parts(state)
        except RulesError as error:
            raise UnknownStateError(f"{brief(state)} is not a state of this game: {error}") from error.__cause__
        numbers = [number for part in parts if (number := self.parts.find(self.key(part))) is not None]
        if len(numbers) < len(parts):
            raise self.unknown(state)
        return nim_sum(map(self.nim_value, numbers))

    def wins(self, state: State) -> bool:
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
        if (parts := self._parts_view.parts(state)) == [state] and view.key(state) != state:
            method, given = "canonical", f"{brief(view.key(state))}, whose nim-value is {as_solved}"
            fix = "keep in the result all that affects play"
        else:
            method, given = "parts", f"{brief(parts)}, whose nim-values add to {as_solved}"
            fix = "each move must change just one part, and no part may be left out"
        raise view.calls.breach(method, (state,), f"gave {given}, but the state's moves give {by_moves}; {fix}")


def solve_by_parts(view: ImpartialView, starts: list[State], settings: Settings) -> SumOracle | None:
    """None if some part can come round again, for then nim-values do not simply add."""
    parts_view = PartsView(view)
    parts = [part for start in starts for part in parts_view.parts(start)]
    oracle, small_parts = SumOracle(view, starts, settings, StateList(), int), []
    if parts:
        explored = explore(parts_view, parts, settings.backend, settings.limits)
        edges = explored.graph.edges
        order = solving_order(first_edges(edges), edges.target)
        if order.has_cycles:
            return None
        oracle = SumOracle(view, starts, settings, explored.states, nim_values(edges, order).item)
        small_parts = [explored.states[number] for number in order.states[:SMALL_PARTS].tolist()]
    check_sum(view, parts_view, starts, small_parts, oracle.require_follows_from_moves)
    return oracle
