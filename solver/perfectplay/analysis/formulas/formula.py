"""Finds each player's value as a piecewise rational function of one symbol.

The intervals come from `parametric.py`. Here the game is also instantiated and solved at single numbers: for
`Formula.at`, for breakpoints, and to catch rules that branch on the symbol.
"""

import copy
import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import NamedTuple, cast

import attrs
import sympy
from attrs import evolve, frozen

from perfectplay.alphabeta.search import checked_seconds
from perfectplay.analysis.context import AnalysisContext, GivenStrategy, StrategyProfile
from perfectplay.analysis.formulas.answer import Formula, pieces_of, pieces_text
from perfectplay.analysis.formulas.equality import USE_SWEEP, EqualityTests
from perfectplay.analysis.formulas.functions import value_at
from perfectplay.analysis.formulas.parametric import (
    ParametricGame,
    PolicyInterval,
    append_merged,
    are_alike,
    partition,
    split_at,
)
from perfectplay.analysis.formulas.reading import FunctionNumbers, NumbersAt, RoundedError, SymbolRange, variable_over
from perfectplay.analysis.formulas.roots import Point
from perfectplay.analysis.formulas.sympy_hooks import listening
from perfectplay.analysis.planning import PlanningStrategy
from perfectplay.analysis.position import starting_after
from perfectplay.errors import Error, LimitError, ParameterError, RulesError, UnsolvableError
from perfectplay.results.in_memory import solve_in_memory
from perfectplay.results.output import Opening
from perfectplay.results.table import GraphTable
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.adjusted import START, adjustments_of, copied, starting_at
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.changes import SolvedRules
from perfectplay.rules.dependencies import ALL_RULES
from perfectplay.rules.numbers import has_symbol
from perfectplay.rules.parameters.fields import parameters_of, values_of
from perfectplay.rules.views.choices import Strategy
from perfectplay.rules.views.strategies import FixedView
from perfectplay.runtime.formatting import clipped, exact_text
from perfectplay.runtime.introspection import field_names
from perfectplay.runtime.numbers import Exact, Vector, to_sympy
from perfectplay.runtime.progress import Monitor, Progress, monitoring
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.arithmetic import QUICK

USUAL_SECONDS = 60

_WORK_PER_SECOND = QUICK
_WHOLE_NUMBERS_TRIED = 3
_MOST_PIECES_IN_AN_ERROR, _LONGEST_LINE = 8, 200
_NOT_A_NUMBER = ("annot convert", "round", "Rational instance", "as an integer", "invalid input")  # In a TypeError.


def formula(
    game: AnyRules,
    over: tuple[object, object] | str = (0, 1),
    strategies: StrategyProfile = None,
    *,
    origin: State = START,
    seconds: float | None = USUAL_SECONDS,
    progress: Progress | bool | None = None,
) -> Formula:
    """Return each player's value as a piecewise rational function of the one SymPy symbol in the game's numbers.

    The symbol may appear in probabilities, rewards and payoffs, and in the probabilities of a mixed strategy. The rules
    may add, subtract, multiply and divide it, and test it for equality. They run in the interpreter, and the game is
    solved again wherever the best play changes, so this suits small games.

    Args:
        game: The rules, usually with a `sympy.Symbol` as one of their parameters.
        over: The range of the symbol, as (low, high) or as text such as `"0..1"`. Its ends are fractions, or infinite.
        strategies: A list with a strategy for each player, as for `evaluate`. By default, all play optimally.
        origin: A state to start from, in place of `game.start()`.
        seconds: Give up after this long, or never if it is `None`.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).

    Returns:
        A `Formula`, with the values and the best first moves on each piece of the range.

    Raises:
        ParameterError: The game has no symbol or several, `over` is not a range, or optimal play is asked for with
            simultaneous moves.
        RulesError: The rules branch on the symbol or are not rational in it, or a probability leaves [0, 1].
        UnsolvableError: On some interval, optimal play needs a mixed strategy or a total is infinite. The error's
            attribute `pieces` has the pieces that were found before it.
        LimitError: The work took more than `seconds`. This error has `pieces` too.

    Example:
        >>> import sympy
        >>> p = sympy.Symbol("p")
        >>> pp.formula(pp.make("duel", accuracies=(p, 0.5))).value
        (2*p/(p + 1), (1 - p)/(p + 1))
    """
    game, variable, most_seconds = starting_at(game, origin), variable_over(over), checked_seconds(seconds)
    game = copied(game)  # `at` solves it again later, by when the caller may have set its attributes.
    strategies = list(strategies) if isinstance(strategies, Iterator) else strategies
    with monitoring(progress) as shown:
        limit = FormulaTimeLimit(shown, most_seconds)
        with monitoring(limit.report), _explaining_sympy_errors(variable), listening(None):
            context, found = _ParametricContext(game, strategies, variable, limit), list[PolicyInterval]()
            with _watching_construction(game, variable) as excluded:
                _construct_again(game)
            instances = _InstanceSolver(game, strategies, variable, excluded)
            try:
                for interval in partition(variable, context.interval_from):
                    for part in split_at(interval, context.tests.points):
                        if found and context.needs_solving_at(part.low, are_alike(found[-1], part)):
                            between = instances.breakpoint_value(found[-1], part, limit.monitor)
                            part = part._replace(breakpoint_value=between)
                        append_merged(found, part)
                        # To confirm every piece would double the work, so it is pieces 1, 2, 4 and so on, and the last.
                        if (found[-1] is part and len(found).bit_count() == 1) or part.high == variable.high:
                            instances.confirm(part, limit.monitor)
                    limit.covered = _share_before(interval.high, variable)
                instances.confirm_whole_numbers(limit.monitor)
            except FormulaTimeoutError:
                problem = f"the formula was not finished in {seconds:g} seconds; allow more, or narrow the interval"
                raise _with_pieces(LimitError(problem), found, variable, context) from None
            except (UnsolvableError, LimitError) as error:
                raise _with_pieces(error, found, variable, context) from None
            view = context.view if strategies is None else context.following(strategies)
            rules = SolvedRules(view, view.start())
    return Formula(variable.symbol, found, functools.partial(_solved_at, instances, rules), context.describe)


def starting_after_with_symbol(game: AnyRules, moves: str | None, over: object) -> tuple[AnyRules, Opening]:
    """Return the game that starts where these moves lead, and a summary of them, for a game that has a symbol."""
    variable = variable_over(over)
    with _explaining_sympy_errors(variable), _watching_construction(game, variable) if moves else nullcontext():
        return starting_after(game, moves, functools.partial(FunctionNumbers, variable=variable))


class FormulaTimeoutError(BaseException):
    """A signal that a formula's time is up.

    It is not an `Exception`, so that it is not reported as a fault in the rules.
    """


class ExactMonitor(Monitor):
    """A monitor that never advises floats, which are no use to a formula."""

    @contextmanager
    def advising(self, advice: str) -> Iterator[None]:
        yield


class FormulaTimeLimit(WorkLimit):
    """The time limit of a formula. It reports how much of the range is done, whatever step is under way."""

    def __init__(self, shown: Monitor, seconds: float) -> None:
        super().__init__(ExactMonitor(self.report), seconds=seconds)
        self._shown_on = shown
        self.covered = 0.0  # The share of the symbol's range that has its formulas.

    def report(self, stage: str, done: int, total: int | None = None) -> None:
        if self.seconds_left < 0:
            raise FormulaTimeoutError
        if stage == "exploring":
            self._shown_on.tick(stage, done, total)
        else:
            self._shown_on.tick("finding formulas", round(1000 * self.covered), 1000)

    def spend(self, operations: float, sample: Exact = 0) -> None:
        """Raise FormulaTimeoutError before a step that cannot be interrupted, if it is sure to take too long."""
        if self.cost_of(operations, sample) > _WORK_PER_SECOND * max(1.0, self.seconds_left):
            raise FormulaTimeoutError
        self.tick()


def _symbols_of(game: AnyRules) -> set[sympy.Symbol]:
    return {symbol for value in _attributes(adjustments_of(game).game).values() for symbol in _symbols_in(value)}


def _game_at(game: AnyRules, number: Exact) -> AnyRules:
    """Return a copy of the game with the number in place of the symbol.

    Symbols that its attributes do not hold, or hold inside anything but tuples, lists and dicts, are left.
    """
    instance = copied(game)
    for name, value in _attributes(adjustments_of(game).game).items():
        if any(_symbols_in(value)):
            object.__setattr__(adjustments_of(instance).game, name, _substituted(value, to_sympy(number)))
    return instance


def _construct_again(game: AnyRules) -> None:
    """Compute again whatever a game holds besides its parameters, so that a listener sees how that was done."""
    game = adjustments_of(game).game
    with suppress(Exception), attrs.validators.disabled():  # Not every class can be made from its attributes.
        names = _attributes(game).keys() - {each.attribute for each in parameters_of(type(game))}
        if names:
            again = type(game)(**values_of(game))
            for name in names:
                getattr(again, name, None)  # It may be a cached property.


def _attributes(game: AnyRules) -> dict[str, object]:
    fields = field_names(type(game)) or ()
    return {name: getattr(game, name, None) for name in fields} | getattr(game, "__dict__", {})


def _symbols_in(value: object) -> Iterator[sympy.Symbol]:
    if isinstance(value, sympy.Expr):
        yield from value.free_symbols
    elif isinstance(value, tuple) or type(value) in (list, dict):
        for item in value.values() if isinstance(value, dict) else value:  # type: ignore[attr-defined]
            yield from _symbols_in(item)


def _substituted(value: object, number: sympy.Rational) -> object:
    if isinstance(value, sympy.Expr) and has_symbol(value):
        return value.xreplace(dict.fromkeys(value.free_symbols, number))
    if type(value) is dict:
        return {key: _substituted(item, number) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_substituted(item, number) for item in value)
    if type(value) is tuple or type(value) is list:
        return type(value)(_substituted(item, number) for item in value)
    return value


class _InstanceResult(NamedTuple):
    value: Vector
    best_moves: list[Move] | None  # None under strategies.


@frozen
class _InstanceSolver:
    """A solver of the game's instances, each of which has one number in place of the symbol."""

    game: AnyRules
    strategies: StrategyProfile
    variable: SymbolRange
    excluded: list[Point]  # Ends of the range at which the game would have been constructed differently.

    def solved_at(self, number: Exact, monitor: Monitor | None = None) -> Vector:
        """Return each player's exact value in the instance at this number."""
        return self._answer_at(number, monitor).value

    def _answer_at(self, number: Exact, monitor: Monitor | None) -> _InstanceResult:
        """Solve the instance at this number.

        The rules are given the number, so that `if self.p == 1` sees it. If they would round it, they keep the symbol.
        """
        if Point(number) in self.excluded:
            raise _construction_error(self.variable, Point(number))
        try:
            return self._solved(_game_at(self.game, number), number, monitor, refuses_floats=True)
        except RoundedError:
            return self._solved(copied(self.game), number, monitor)

    def breakpoint_value(self, before: PolicyInterval, after: PolicyInterval, monitor: Monitor) -> Vector | None:
        """Return the value at the point between two intervals.

        Return None if either interval's formula holds there too, and () if no value can be given.
        """
        if (number := after.low.fraction()) is None:
            return ()
        try:
            value, best_moves = self._answer_at(number, monitor)
        except LimitError:
            raise
        except Error:
            return ()
        for interval in before, after:
            with suppress(ZeroDivisionError):
                if value == tuple(value_at(each, number) for each in interval.value) and (
                    best_moves is None or all(move in best_moves for move in interval.best_moves)
                ):
                    return None
        return value

    def confirm(self, interval: PolicyInterval, monitor: Monitor) -> None:
        """Raise RulesError unless the instance at the interval's sample point has the value of its formula."""
        expected = tuple(value_at(each, interval.sample) for each in interval.value)
        if self.solved_at(interval.sample, monitor) != expected:
            raise self._branches_at(interval.sample)

    def confirm_whole_numbers(self, monitor: Monitor) -> None:
        """Raise RulesError if the rules behave differently at a few whole numbers than with the symbol.

        A test such as `self.goal.is_integer` is false of a symbol and of every sample point, so `confirm` misses it.
        """
        for number in self._whole_numbers() if _symbols_of(self.game) else ():
            try:
                agrees = self.solved_at(number, monitor) == self._solved(copied(self.game), number, monitor).value
            except Error:  # A pole, or some other isolated number without an answer.
                continue
            if not agrees:
                raise self._branches_at(number)

    def _whole_numbers(self) -> list[int]:
        """Return the whole numbers in the range that are nearest to 0.

        The range's ends count too, if the symbol is in no probability, reward or payoff.
        """
        low, high = self.variable.low.low, self.variable.high.high
        nearest = math.floor(min(max(0, low), high))
        near = sorted(range(nearest - _WHOLE_NUMBERS_TRIED, nearest + _WHOLE_NUMBERS_TRIED + 1), key=abs)
        ends = () if self.variable.is_in_a_number else (low, high)
        return [number for number in near if low < number < high or number in ends][:_WHOLE_NUMBERS_TRIED]

    def _solved(
        self, game: AnyRules, number: Exact, monitor: Monitor | None, refuses_floats: bool = False
    ) -> _InstanceResult:
        numbers = functools.partial(NumbersAt, variable=self.variable, point=number, refuses_floats=refuses_floats)
        with EqualityTests(self.variable, game, self.strategies, number).watching():
            context = AnalysisContext(game, True, monitor or ExactMonitor(), numbers=numbers)
            context.settings = evolve(context.settings, backend="python")
            view = context.view if self.strategies is None else context.following(self.strategies)
            oracle = solve_in_memory(view, [start := view.start()], context.settings)
            return _InstanceResult(oracle.value(start), oracle.best_moves(start) if self.strategies is None else None)

    def _branches_at(self, number: Exact) -> RulesError:
        return RulesError(
            f"the rules branch on the symbol {self.variable.symbol}: with {exact_text(number)} in its place, they give "
            f"another value than with the symbol itself. {USE_SWEEP}"
        )


def _construction_error(variable: SymbolRange, point: Point) -> RulesError:
    return RulesError(
        f"the rules branch on the symbol {variable.symbol}: they test whether it is {point} as the game is made, or on "
        f"the way to its first state. Leave that number out of `over`. {USE_SWEEP}"
    )


def _solved_at(instances: _InstanceSolver, rules: SolvedRules, number: Exact) -> Vector:
    rules.require_unchanged(ALL_RULES)
    return instances.solved_at(number)


@contextmanager
def _watching_construction(game: AnyRules, variable: SymbolRange) -> Iterator[list[Point]]:
    """Listen to work that is not repeated for each instance. Yield the ends of the range at which it would differ."""
    variable.meet(_symbols_of(game))
    tests = EqualityTests(variable, game)
    with tests.watching():
        yield tests.points
    for point in tests.points:
        if variable.low < point < variable.high:
            raise _construction_error(variable, point)


class _ParametricContext(AnalysisContext):
    """A context whose view reads rational functions, and whose optimum is perfect play at the latest sample point."""

    def __init__(
        self, game: AnyRules, strategies: StrategyProfile, variable: SymbolRange, limit: FormulaTimeLimit
    ) -> None:
        numbers = functools.partial(FunctionNumbers, variable=variable)
        self.tests = EqualityTests(variable, game, strategies)
        with self.tests.watching():
            super().__init__(game, True, limit.monitor, numbers=numbers)
            variable.meet(_symbols_of(game))
        self._strategies, self._variable, self._limit = strategies, variable, limit
        self._following: ParametricGame | None = None
        self._low, self._sample = variable.low, 0
        self._needs_perfect_play = False  # If a strategy does, its moves change from one sample point to the next.
        self._in_use: list[ParametricGame] = []  # For the latest interval.
        self._used_before: list[ParametricGame] = []

    def __getstate__(self) -> dict[str, object]:
        """Leave `tests` out of a copy. A finished formula does not need them, and they hold modules."""
        return {name: value for name, value in vars(self).items() if name != "tests"}

    @functools.cached_property
    def _perfect(self) -> ParametricGame:
        return ParametricGame(self.view, self._variable, self._limit)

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

    def strategy(self, given: GivenStrategy, name: str | None = None) -> Strategy:
        strategy = super().strategy(given, name)
        if isinstance(strategy, PlanningStrategy):
            raise ParameterError(f"the strategy {strategy.name!r} needs numbers to choose by, so it has no formula")
        return strategy

    def interval_from(self, low: Point, sample: Exact) -> PolicyInterval:
        """Return the interval that begins at `low` and holds the sample point.

        With strategies, it also ends wherever any perfect play that they consult changes.
        """
        if low is not self._low:
            self._used_before = self._in_use
        self._low, self._sample, self.known_optimum, self._in_use = low, sample, None, []
        with self.tests.watching():
            found = self._find_interval()
        if (symbol := self._variable.symbol) is None:
            raise ParameterError("the game has no symbol; give it one, such as a letter for a probability")
        if self.tests.points and not self._variable.is_in_a_number:
            point = self.tests.points[0]
            raise RulesError(f"the rules branch on the symbol {symbol}: they test whether it is {point}. {USE_SWEEP}")
        return found

    def needs_solving_at(self, point: Point, is_between_alike: bool) -> bool:
        """Return whether the value at this point of the latest interval may differ from the formulas beside it."""
        if point in self.tests.points:
            return True
        if any(game.may_jump_at(point) for game in {*self._used_before, *self._in_use}):
            return True
        # At an irrational point, any of the tied moves is perfect play. At a fraction, it must be `solve`'s.
        ties_matter = self._needs_perfect_play and (self._strategies is not None or not self._perfect.has_one_value)
        return is_between_alike and ties_matter and point.fraction() is not None

    def _find_interval(self) -> PolicyInterval:
        if self._strategies is None:
            return self._of_perfect_play()
        if self._following is None or self._needs_perfect_play:
            self._following = ParametricGame(self.following(self._strategies), self._variable, self._limit)
        perfect = self._of_perfect_play() if self.known_optimum else None
        followed = self._of_strategies(self._following)
        if perfect is None:
            return followed
        high = min(perfect.high, followed.high)
        return perfect._replace(high=high, value=followed.value, best_moves=followed.best_moves)

    def _of_perfect_play(self) -> PolicyInterval:
        game, optimum, low = self._perfect, self.optimum, self._low
        table = cast("GraphTable", optimum.table)
        high = game.interval_end(low, self._sample, table)
        self._in_use.append(game)
        best_moves, unique = optimum.best_moves(self.view.start()), game.uniqueness(table)
        return PolicyInterval(low, high, self._sample, game.value, best_moves, unique, game.prefers_earlier(low))

    def _of_strategies(self, game: ParametricGame) -> PolicyInterval:
        """Return the interval for the fixed strategies. Its best moves are those that they play at the start."""
        view, table = game.view, game.solved_at(self._low, self._sample)
        TableOracle(view, [view.start()], True, table).value(view.start())
        high = game.interval_end(self._low, self._sample, table)
        self._in_use.append(game)
        assert isinstance(view, FixedView)
        played = list(view.weights(view.start()) or ())
        return PolicyInterval(self._low, high, self._sample, game.value, played, True, False)

    def describe(self, move: Move) -> str:
        return self.view.describe(self.view.start(), move)


@contextmanager
def _explaining_sympy_errors(variable: SymbolRange) -> Iterator[None]:
    """Turn the errors by which SymPy refuses to treat a symbol as a number into a RulesError with advice."""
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


def _with_pieces(
    error: Error, found: list[PolicyInterval], variable: SymbolRange, context: _ParametricContext
) -> Error:
    """Add the pieces that have been found to the error's message and to its attribute `pieces`, and return it."""
    with monitoring(lambda stage, done, total: None):  # A monitor of its own, since the time may be up.
        pieces = pieces_of(found, variable.symbol)
    if pieces:
        more = len(pieces) - _MOST_PIECES_IN_AN_ERROR
        lines = pieces_text(pieces[:_MOST_PIECES_IN_AN_ERROR], found, variable.symbol, context.describe).splitlines()
        shown = "\n".join(clipped(line, _LONGEST_LINE) for line in lines)
        rest = f"\n\n... and {more:,} more" if more > 0 else ""
        error.args = (f"{error}\nThe pieces found, up to {variable.symbol} = {found[-1].high}:\n\n{shown}{rest}",)
    error.pieces = pieces  # type: ignore[attr-defined]
    return error


def _share_before(point: Point, variable: SymbolRange) -> float:
    """Return the share of the range that lies below the point, or 0 if the range is unbounded."""
    width = variable.high.low - variable.low.low
    return float((point.low - variable.low.low) / width) if width < math.inf else 0.0
