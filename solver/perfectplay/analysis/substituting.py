"""Solves a game that has a symbol plainly, at one number: for `Formula.at`, and to catch rules that branch on it."""

import functools
import math
from contextlib import suppress
from typing import NamedTuple

from attrs import evolve, frozen

from perfectplay.analysis.study import Lineup, Study
from perfectplay.answers.in_memory import solve_in_memory
from perfectplay.errors import Error, LimitError, RulesError
from perfectplay.formatting import exact_text
from perfectplay.formulas.cap import ExactMonitor
from perfectplay.formulas.comparisons import USE_SWEEP, Comparisons
from perfectplay.formulas.covering import Stretch
from perfectplay.formulas.functions import value_at
from perfectplay.formulas.parameters import game_at, symbols_of
from perfectplay.formulas.points import Point
from perfectplay.formulas.reading import NumbersAt, RoundedError, Variable
from perfectplay.progress import Monitor
from perfectplay.rules.adjusted import copied
from perfectplay.rules.base import AnyRules, Move
from perfectplay.rules.numbers import Exact, Vector

_WHOLE_NUMBERS_TRIED = 3


class _Answer(NamedTuple):
    value: Vector
    best_moves: list[Move] | None  # None under strategies.


@frozen
class PlainSolver:
    game: AnyRules
    strategies: Lineup
    variable: Variable
    barred: list[Point]  # Ends of the interval at which the game would have been made otherwise.

    def solved_at(self, number: Exact, monitor: Monitor | None = None) -> Vector:
        return self._answer_at(number, monitor).value

    def _answer_at(self, number: Exact, monitor: Monitor | None) -> _Answer:
        """The rules get the number, so that `if self.p == 1` sees it; but they keep the symbol if they would round."""
        if Point(number) in self.barred:
            raise made_otherwise(self.variable, Point(number))
        try:
            return self._solved(game_at(self.game, number), number, monitor, refuses_floats=True)
        except RoundedError:
            return self._solved(copied(self.game), number, monitor)

    def breakpoint_value(self, before: Stretch, after: Stretch, monitor: Monitor) -> Vector | None:
        """Return the value between two stretches; or None, if either holds there too; or (), if there is none."""
        if (number := after.low.fraction()) is None:
            return ()
        try:
            value, best_moves = self._answer_at(number, monitor)
        except LimitError:
            raise
        except Error:
            return ()
        for stretch in before, after:
            with suppress(ZeroDivisionError):
                if value == tuple(value_at(each, number) for each in stretch.value) and (
                    best_moves is None or all(move in best_moves for move in stretch.best_moves)
                ):
                    return None
        return value

    def confirm(self, stretch: Stretch, monitor: Monitor) -> None:
        if tuple(value_at(each, stretch.sample) for each in stretch.value) != self.solved_at(stretch.sample, monitor):
            raise self._branches_at(stretch.sample)

    def confirm_whole_numbers(self, monitor: Monitor) -> None:
        """A rule such as `self.goal.is_integer` is false of a symbol, and of every sample."""
        for number in self._whole_numbers() if symbols_of(self.game) else ():
            try:
                agrees = self.solved_at(number, monitor) == self._solved(copied(self.game), number, monitor).value
            except Error:  # A pole, or some other lone number without an answer.
                continue
            if not agrees:
                raise self._branches_at(number)

    def _whole_numbers(self) -> list[int]:
        """The nearest to 0 in the interval. Its ends count too if the rules have no other use for the symbol."""
        low, high = self.variable.low.low, self.variable.high.high
        nearest = math.floor(min(max(0, low), high))
        near = sorted(range(nearest - _WHOLE_NUMBERS_TRIED, nearest + _WHOLE_NUMBERS_TRIED + 1), key=abs)
        ends = () if self.variable.is_in_a_number else (low, high)
        return [number for number in near if low < number < high or number in ends][:_WHOLE_NUMBERS_TRIED]

    def _solved(self, game: AnyRules, number: Exact, monitor: Monitor | None, refuses_floats: bool = False) -> _Answer:
        numbers = functools.partial(NumbersAt, variable=self.variable, point=number, refuses_floats=refuses_floats)
        with Comparisons(self.variable, game, self.strategies, number).watching():
            study = Study(game, True, monitor or ExactMonitor(), numbers=numbers)
            study.settings = evolve(study.settings, backend="python")
            view = study.view if self.strategies is None else study.following(self.strategies)
            oracle = solve_in_memory(view, [start := view.start()], study.settings)
            return _Answer(oracle.value(start), oracle.best_moves(start) if self.strategies is None else None)

    def _branches_at(self, number: Exact) -> RulesError:
        return RulesError(
            f"the rules branch on the symbol {self.variable.symbol}: with {exact_text(number)} in its place, they give "
            f"another value than with the symbol itself. {USE_SWEEP}"
        )


def made_otherwise(variable: Variable, point: Point) -> RulesError:
    return RulesError(
        f"the rules branch on the symbol {variable.symbol}: they test whether it is {point} as the game is made, or on "
        f"the way to its first state. Leave that number out of `over`. {USE_SWEEP}"
    )
