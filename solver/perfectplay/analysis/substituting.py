"""Solves a game that has a symbol plainly, at one number: for `Formula.at`, and to catch rules that branch on it."""

import functools
import math

from attrs import evolve, frozen

from perfectplay.analysis.study import Lineup, Study
from perfectplay.answers.in_memory import solve_in_memory
from perfectplay.errors import Error, RulesError
from perfectplay.formatting import exact_text
from perfectplay.formulas.cap import ExactMonitor
from perfectplay.formulas.covering import Stretch
from perfectplay.formulas.functions import value_at
from perfectplay.formulas.parameters import game_at, symbols_of
from perfectplay.formulas.reading import NumbersAt, RoundedError, Variable
from perfectplay.progress import Monitor
from perfectplay.rules.base import AnyRules
from perfectplay.rules.numbers import Exact, Vector

_WHOLE_NUMBERS_TRIED = 3


@frozen
class PlainSolver:
    game: AnyRules
    strategies: Lineup
    variable: Variable

    def solved_at(self, number: Exact, monitor: Monitor | None = None) -> Vector:
        """The rules get the number, so that `if self.p == 1` sees it; but they keep the symbol if they would round."""
        try:
            return self._solved(game_at(self.game, number), number, monitor, refuses_floats=True)
        except RoundedError:
            return self._solved(self.game, number, monitor)

    def confirm(self, stretch: Stretch, monitor: Monitor) -> None:
        if tuple(value_at(each, stretch.sample) for each in stretch.value) != self.solved_at(stretch.sample, monitor):
            raise self._branches_at(stretch.sample)

    def confirm_whole_numbers(self, monitor: Monitor) -> None:
        """A rule such as `count == self.goal` is false of a symbol, and of nearly every sample."""
        for number in self._whole_numbers() if symbols_of(self.game) else ():
            try:
                agrees = self.solved_at(number, monitor) == self._solved(self.game, number, monitor)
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

    def _solved(self, game: AnyRules, number: Exact, monitor: Monitor | None, refuses_floats: bool = False) -> Vector:
        numbers = functools.partial(NumbersAt, variable=self.variable, point=number, refuses_floats=refuses_floats)
        study = Study(game, True, monitor or ExactMonitor(), numbers=numbers)
        study.settings = evolve(study.settings, backend="python")
        view = study.view if self.strategies is None else study.following(self.strategies)
        return solve_in_memory(view, [view.start()], study.settings).value(view.start())

    def _branches_at(self, number: Exact) -> RulesError:
        return RulesError(
            f"the rules branch on the symbol {self.variable.symbol}: with {exact_text(number)} in its place, they give "
            "another value than with the symbol itself. For a parameter that is counted or compared, use sweep"
        )
