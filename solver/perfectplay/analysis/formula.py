"""Each player's value as a formula in one symbol, piece by piece."""

import copy
import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import cast

from perfectplay.analysis.opening import Opening
from perfectplay.analysis.position import starting_after
from perfectplay.analysis.study import Lineup, Study
from perfectplay.analysis.substituting import PlainSolver, made_otherwise
from perfectplay.answers.oracle import TableOracle
from perfectplay.answers.table import GraphTable
from perfectplay.errors import Error, LimitError, ParameterError, RulesError, UnsolvableError
from perfectplay.formatting import clipped
from perfectplay.formulas.answer import Formula, pieces_of, pieces_text
from perfectplay.formulas.cap import Cap, OutOfTimeError
from perfectplay.formulas.comparisons import USE_SWEEP, Comparisons
from perfectplay.formulas.covering import Stretch, are_alike, cut_at, extend, stretches
from perfectplay.formulas.intercepting import listening
from perfectplay.formulas.parameters import repeat_making, symbols_of
from perfectplay.formulas.parametric import ParametricGame
from perfectplay.formulas.points import Point
from perfectplay.formulas.reading import FunctionNumbers, NumbersAt, Variable, variable_over
from perfectplay.progress import Progress, monitoring
from perfectplay.proving.searching import checked_seconds
from perfectplay.rules.adjusted import START, copied, starting_at
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.dependencies import ALL_RULES
from perfectplay.rules.numbers import Exact, Vector
from perfectplay.rules.solved_rules import SolvedRules
from perfectplay.rules.wrappers.fixed import FixedView

USUAL_SECONDS = 60
_MOST_PIECES_IN_AN_ERROR, _LONGEST_LINE = 8, 200
_NOT_A_NUMBER = ("annot convert", "round", "Rational instance", "as an integer", "invalid input")  # In a TypeError.


def formula(
    game: AnyRules,
    over: tuple[object, object] | str = (0, 1),
    strategies: Lineup = None,
    *,
    origin: State = START,
    seconds: float | None = USUAL_SECONDS,
    progress: Progress | bool | None = None,
) -> Formula:
    """Each player's value as a rational function of the one SymPy symbol in the game's numbers.

    over: the interval in which the symbol lies. Its ends are fractions, or infinite.
    strategies: one for each seat, as for `evaluate`. By default, all play perfectly.
    origin: a state to start from, in place of `game.start()`.
    seconds: raise LimitError after this long, or never if it is None.

    A LimitError or an UnsolvableError has the `pieces` that were found before it.
    """
    game, variable, most_seconds = starting_at(game, origin), variable_over(over), checked_seconds(seconds)
    game = copied(game)  # `at` solves it again later, by when the caller may have set its attributes.
    strategies = list(strategies) if isinstance(strategies, Iterator) else strategies
    with monitoring(progress) as shown:
        cap = Cap(shown, most_seconds)
        with monitoring(cap.report), _naming_the_symbol(variable), listening(None):
            study, found = _ParametricStudy(game, strategies, variable, cap), list[Stretch]()
            with _making(game, variable) as barred:
                repeat_making(game)
            plain = PlainSolver(game, strategies, variable, barred)
            try:
                for stretch in stretches(variable, study.stretch):
                    for part in cut_at(stretch, study.comparisons.points):
                        if found and study.needs_solving_at(part.low, are_alike(found[-1], part)):
                            part = part._replace(breakpoint_value=plain.breakpoint_value(found[-1], part, cap.monitor))
                        extend(found, part)
                        # To confirm every piece would double the work, so it is pieces 1, 2, 4 and so on, and the last.
                        if (found[-1] is part and len(found).bit_count() == 1) or part.high == variable.high:
                            plain.confirm(part, cap.monitor)
                    cap.covered = _share_before(stretch.high, variable)
                plain.confirm_whole_numbers(cap.monitor)
            except OutOfTimeError:
                problem = f"the formula was not finished in {seconds:g} seconds; allow more, or narrow the interval"
                raise _with_pieces(LimitError(problem), found, variable, study) from None
            except (UnsolvableError, LimitError) as error:
                raise _with_pieces(error, found, variable, study) from None
            view = study.view if strategies is None else study.following(strategies)
            rules = SolvedRules(view, view.start())
    return Formula(variable.symbol, found, functools.partial(_solved_at, plain, rules), study.describe)


def _solved_at(plain: PlainSolver, rules: SolvedRules, number: Exact) -> Vector:
    rules.require_unchanged(ALL_RULES)
    return plain.solved_at(number)


def starting_after_with_symbol(game: AnyRules, moves: str | None, over: object) -> tuple[AnyRules, Opening]:
    """As `starting_after`. The state that the moves lead to may hold the symbol."""
    variable = variable_over(over)
    with _naming_the_symbol(variable), _making(game, variable) if moves else nullcontext():
        return starting_after(game, moves, functools.partial(FunctionNumbers, variable=variable))


@contextmanager
def _making(game: AnyRules, variable: Variable) -> Iterator[list[Point]]:
    """Watch work that is not done again at each number. Yield the ends of the interval at which it would differ."""
    variable.meet(symbols_of(game))
    comparisons = Comparisons(variable, game)
    with comparisons.watching():
        yield comparisons.points
    for point in comparisons.points:
        if variable.low < point < variable.high:
            raise made_otherwise(variable, point)


class _ParametricStudy(Study):
    """Its view reads functions, and its optimum is perfect play at the latest sample."""

    def __init__(self, game: AnyRules, strategies: Lineup, variable: Variable, cap: Cap) -> None:
        numbers = functools.partial(FunctionNumbers, variable=variable)
        self.comparisons = Comparisons(variable, game, strategies)
        with self.comparisons.watching():
            super().__init__(game, True, cap.monitor, numbers=numbers)
            variable.meet(symbols_of(game))
        self._strategies, self._variable, self._cap = strategies, variable, cap
        self._following: ParametricGame | None = None
        self._low, self._sample = variable.low, 0
        self._needs_perfect_play = False  # If a strategy does, its moves change from one sample to the next.
        self._in_use: list[ParametricGame] = []  # For the latest stretch, and for the one before.
        self._used_before: list[ParametricGame] = []

    @functools.cached_property
    def _perfect(self) -> ParametricGame:
        return ParametricGame(self.view, self._variable, self._cap)

    @property
    def optimum(self) -> TableOracle:
        if not isinstance(self.known_optimum, TableOracle):
            self._needs_perfect_play = True
            table, view = self._perfect.solved_at(self._low, self._sample), copy.copy(self.view)
            view.numbers = NumbersAt(view.players, self._variable, self._sample)
            view.enter_constants()
            self.known_optimum = TableOracle(view, [view.start()], True, table)
            self.known_optimum.value(view.start())  # It raises if the total is not finite.
        return self.known_optimum

    def stretch(self, low: Point, sample: Exact) -> Stretch:
        """With strategies, it also ends where any perfect play that they consult changes."""
        if low is not self._low:
            self._used_before = self._in_use
        self._low, self._sample, self.known_optimum, self._in_use = low, sample, None, []
        with self.comparisons.watching():
            found = self._stretch()
        if (symbol := self._variable.symbol) is None:
            raise ParameterError("the game has no symbol; give it one, such as a letter for a probability")
        if self.comparisons.points and not self._variable.is_in_a_number:
            point = self.comparisons.points[0]
            raise RulesError(f"the rules branch on the symbol {symbol}: they test whether it is {point}. {USE_SWEEP}")
        return found

    def needs_solving_at(self, point: Point, is_between_alike: bool) -> bool:
        """Return whether the value at this point of the latest stretch may be one that no formula beside it gives."""
        if point in self.comparisons.points:
            return True
        if any(game.may_jump_at(point) for game in {*self._used_before, *self._in_use}):
            return True
        # At an irrational point, any of the tied moves is perfect play. At a fraction, it must be `solve`'s.
        ties_matter = self._needs_perfect_play and (self._strategies is not None or not self._perfect.has_one_value)
        return is_between_alike and ties_matter and point.fraction() is not None

    def _stretch(self) -> Stretch:
        if self._strategies is None:
            return self._of_perfect_play()
        if self._following is None or self._needs_perfect_play:
            self._following = ParametricGame(self.following(self._strategies), self._variable, self._cap)
        perfect = self._of_perfect_play() if self.known_optimum else None
        followed = self._of_strategies(self._following)
        if perfect is None:
            return followed
        high = min(perfect.high, followed.high)
        return perfect._replace(high=high, value=followed.value, best_moves=followed.best_moves)

    def _of_perfect_play(self) -> Stretch:
        game, optimum, low = self._perfect, self.optimum, self._low
        table = cast("GraphTable", optimum.table)
        high = game.stretch(low, self._sample, table)
        self._in_use.append(game)
        best_moves, unique = optimum.best_moves(self.view.start()), game.uniqueness(table)
        return Stretch(low, high, self._sample, game.value, best_moves, unique, game.prefers_earlier(low))

    def _of_strategies(self, game: ParametricGame) -> Stretch:
        """Its best moves are those that the strategy plays."""
        view, table = game.view, game.solved_at(self._low, self._sample)
        TableOracle(view, [view.start()], True, table).value(view.start())
        high = game.stretch(self._low, self._sample, table)
        self._in_use.append(game)
        assert isinstance(view, FixedView)
        played = list(view.weights(view.start()) or ())
        return Stretch(self._low, high, self._sample, game.value, played, True, False)

    def describe(self, move: Move) -> str:
        return self.view.describe(self.view.start(), move)


@contextmanager
def _naming_the_symbol(variable: Variable) -> Iterator[None]:
    """Explains the errors by which SymPy refuses to treat a symbol as a number."""
    try:
        yield
    except (RulesError, TypeError) as error:  # The second comes from a property, such as `players`.
        fault_in_rules = error if isinstance(error, TypeError) else error.__cause__
        cause, symbol = str(fault_in_rules) if isinstance(fault_in_rules, TypeError) else "", variable.symbol or ""
        if "truth value of Relational" in cause:
            fault = f"branch on the symbol {symbol}".strip()
        elif any(words in cause for words in _NOT_A_NUMBER):
            fault = f"are not rational in the symbol {symbol}".strip()
        else:
            error.args = (str(error).replace(", or solve with exact=False (--float)", ""),)  # A formula is exact.
            raise
        advice = "It may only be added, multiplied and divided, in probabilities, rewards and payoffs."
        raise RulesError(f"the rules {fault}: {error}\n{advice}") from fault_in_rules


def _with_pieces(error: Error, found: list[Stretch], variable: Variable, study: _ParametricStudy) -> Error:
    pieces = pieces_of(found, variable.symbol)
    if pieces:
        more = len(pieces) - _MOST_PIECES_IN_AN_ERROR
        lines = pieces_text(pieces[:_MOST_PIECES_IN_AN_ERROR], found, variable.symbol, study.describe).splitlines()
        shown = "\n".join(clipped(line, _LONGEST_LINE) for line in lines)
        rest = f"\n\n... and {more:,} more" if more > 0 else ""
        error.args = (f"{error}\nThe pieces found, up to {variable.symbol} = {found[-1].high}:\n\n{shown}{rest}",)
    error.pieces = pieces  # type: ignore[attr-defined]
    return error


def _share_before(point: Point, variable: Variable) -> float:
    width = variable.high.low - variable.low.low
    return float((point.low - variable.low.low) / width) if width < math.inf else 0.0
