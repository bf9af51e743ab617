"""Sums of impartial games, solved a part at a time by the Sprague-Grundy theorem."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from attrs import evolve

from perfectplay.answers.in_memory import Settings, solve_in_memory
from perfectplay.answers.oracle import Oracle, TableOracle
from perfectplay.engine.kernels.grundy import nim_values
from perfectplay.engine.order import solving_order
from perfectplay.errors import LimitError, RulesError, UnknownStateError, brief
from perfectplay.explore.backends import explore
from perfectplay.explore.exploration import Limits, States
from perfectplay.explore.state_list import StateList
from perfectplay.graph import first_edges
from perfectplay.progress import monitoring
from perfectplay.rules.base import State
from perfectplay.rules.model import Model, Option, PartsModel
from perfectplay.rules.numbers import Vector

# The most whole states that are explored for a remoteness that nobody asked for, and for a policy.
GLANCE, POLICY = 4_000, 2_000_000
_MOVES_PER_STATE = 20


class SumOracle(Oracle):
    """Nim-values decide everything but remoteness, for which the whole sum is explored when it is asked for."""

    unit = "part"

    def __init__(
        self, model: Model, starts: list[State], settings: Settings, parts: States, nim_value: Callable[[int], int]
    ) -> None:
        super().__init__(model, starts, bool(settings.exact))
        self.settings, self.parts, self.nim_value = settings, parts, nim_value
        self._splitter = PartsModel(model.game)
        self._wholes: list[tuple[TableOracle, float]] = []
        self._too_large: set[tuple[State, int | None]] = set()

    @property
    def states(self) -> States:
        return self.parts

    def own_form(self, state: State) -> State:
        return state

    def grundy(self, state: State) -> int | None:
        self.key(state)
        try:
            numbers = [self.parts.find(self.key(part)) for part in self._splitter.parts(state)]
        except RulesError as error:
            raise UnknownStateError(f"{brief(state)} is not a state of this game: {error}") from error.__cause__
        if None in numbers:
            raise self.unknown(state)
        return functools.reduce(operator.xor, map(self.nim_value, numbers), 0)  # type: ignore[arg-type]

    def wins(self, state: State) -> bool:
        return self.grundy(state) != 0

    def value(self, state: State) -> Vector:
        return (1, -1) if self.wins(state) else (-1, 1)

    def worth(self, option: Option) -> Vector:
        return self.value(option.states[0])[::-1]

    def remoteness(self, state: State, if_quick: bool = False) -> int | None:
        whole = self.whole(state, GLANCE if if_quick else None)
        return whole.remoteness(state) if whole else None

    def policy(self, state: State) -> dict[Any, Any]:
        best = self.best_moves(state)
        whole = len(best) > 1 and self.whole(state, POLICY)
        return whole.policy(state) if whole else dict.fromkeys(best[:1], 1)

    def whole(self, state: State, most: int | None) -> TableOracle | None:
        """A solution by whole states that includes this one; None if that takes more than `most` of them."""
        self.value(state)
        key = self.key(state)
        for known, explored_within in self._wholes:
            # What was explored with a higher limit is not used, so that no answer depends on earlier questions.
            if explored_within <= (most or math.inf) and known.states.find(key) is not None:
                return known
        from_start = key != self.key(self.starts[0]) and self.whole(self.starts[0], GLANCE)
        if from_start and from_start.states.find(key) is not None:
            return from_start
        if (key, most) in self._too_large:
            return None
        try:
            with monitoring(None) as monitor:
                limits = Limits(
                    self.allowance(state, most) or self.settings.limits.max_states,
                    monitor,
                    most and most * _MOVES_PER_STATE,
                )
                found = solve_in_memory(self.model, [state], evolve(self.settings, limits=limits))
        except LimitError:
            if most is None:
                raise
            self._too_large.add((key, most))
            return None
        self._wholes = sorted([(found, most or math.inf), *self._wholes[:3]], key=lambda each: -len(each[0].states))
        return found

    def allowance(self, state: State, most: int | None) -> int | None:
        """The whole states that may be explored. Raises LimitError if trying would be a waste."""
        return most


def solve_by_parts(model: Model, starts: list[State], settings: Settings) -> SumOracle | None:
    """None if some part can come round again, for then nim-values do not simply add."""
    splitter = PartsModel(model.game)
    parts = [part for start in starts for part in splitter.parts(start)]
    if not parts:
        return SumOracle(model, starts, settings, StateList(), int)
    explored = explore(splitter, parts, settings.backend, settings.limits)
    edges = explored.graph.edges
    order = solving_order(first_edges(edges), edges.target)
    if len(order.size):
        return None
    return SumOracle(model, starts, settings, explored.states, nim_values(edges, order).item)
