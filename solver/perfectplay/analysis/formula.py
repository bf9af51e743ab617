"""Each player's value as a formula in one symbol, piece by piece."""

import copy
import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from attrs import evolve

from perfectplay.analysis.position import starting_after
from perfectplay.analysis.study import GivenStrategy, Study
from perfectplay.answers.in_memory import solve_in_memory
from perfectplay.answers.oracle import TableOracle
from perfectplay.errors import Error, LimitError, ParameterError, RulesError, UnsolvableError
from perfectplay.formatting import clipped, exact_text
from perfectplay.formulas.answer import Formula, pieces_of, pieces_text
from perfectplay.formulas.cap import Cap, ExactMonitor, OutOfTimeError
from perfectplay.formulas.covering import Stretch, extend, stretches
from perfectplay.formulas.functions import Polynomial, value_at
from perfectplay.formulas.parameters import game_at, symbols_of
from perfectplay.formulas.parametric import ParametricGame
from perfectplay.formulas.points import Point, number_between
from perfectplay.formulas.reading import FunctionNumbers, NumbersAt, Variable, variable_over
from perfectplay.progress import Monitor, Progress, monitoring
from perfectplay.proving.searching import checked_seconds
from perfectplay.rules.adjusted import START, adjustments_of, starting_at
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.numbers import Exact, Vector
from perfectplay.rules.wrappers.fixed import FixedView

USUAL_SECONDS = 60
_MOST_PIECES_IN_AN_ERROR, _LONGEST_LINE = 8, 200

Lineup = Sequence[GivenStrategy] | None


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
    strategies = list(strategies) if isinstance(strategies, Iterator) else strategies
    with monitoring(progress) as shown:
        cap = Cap(shown, most_seconds)
        with monitoring(cap.report), _naming_the_symbol(variable):
            study, found = _ParametricStudy(game, strategies, variable, cap), list[Stretch]()
            solve_at = functools.partial(_value_at, game, strategies, variable)
            try:
                for stretch in stretches(variable, study.stretch):
                    if variable.symbol is None:
                        raise ParameterError("the game has no symbol; give it one, such as a letter for a probability")
                    extend(found, stretch)
                    is_sampled = found[-1] is stretch and len(found).bit_count() == 1
                    if is_sampled or stretch.high == variable.high:
                        _confirm(stretch, solve_at(stretch.sample, cap.monitor), variable)
                    cap.covered = _share_before(stretch.high, variable)
            except OutOfTimeError:
                problem = f"the formula was not finished in {seconds:g} seconds; allow more, or narrow the interval"
                raise _with_pieces(LimitError(problem), found, variable, study) from None
            except (UnsolvableError, LimitError) as error:
                raise _with_pieces(error, found, variable, study) from None
    return Formula(variable.symbol, found, study.singular, solve_at, study.describe)


def starting_after_with_symbol(game: AnyRules, moves: str | None, over: object) -> AnyRules:
    """As `starting_after`. The moves are played with some number in the symbol's place."""
    if not moves:
        return game
    variable = variable_over(over)
    numbered = starting_after(game_at(game, number_between(variable.low, variable.high)), moves)
    return starting_at(game, adjustments_of(numbered).origin)


class _ParametricStudy(Study):
    """Its view reads functions, and its optimum is perfect play at the latest sample."""

    def __init__(self, game: AnyRules, strategies: Lineup, variable: Variable, cap: Cap) -> None:
        numbers = functools.partial(FunctionNumbers, variable=variable)
        super().__init__(game, True, cap.monitor, numbers=numbers)
        variable.meet(symbols_of(game))
        self._strategies, self._variable, self._cap = strategies, variable, cap
        self._following: ParametricGame | None = None
        self._low, self._sample = variable.low, 0
        self.singular: set[Polynomial] = set()

    @functools.cached_property
    def _perfect(self) -> ParametricGame:
        return ParametricGame(self.view, self._variable, self._cap)

    @property
    def optimum(self) -> TableOracle:
        if not isinstance(self.known_optimum, TableOracle):
            view = copy.copy(self.view)
            view.numbers = NumbersAt(view.players, self._variable, self._sample)
            view.file_constants()
            self._table = self._perfect.solved_at(self._low, self._sample)
            self.known_optimum = TableOracle(view, [view.start()], True, self._table)
            self.known_optimum.value(view.start())  # It raises if the total is not finite.
        return self.known_optimum

    def stretch(self, low: Point, sample: Exact) -> Stretch:
        self._low, self._sample = low, sample
        has_asked_the_optimum, self.known_optimum = "_perfect" in vars(self), None
        if self._strategies is None:
            return self._of_perfect_play()
        if self._following is None or has_asked_the_optimum:
            self._following = ParametricGame(self.following(self._strategies), self._variable, self._cap)
        perfect = self._of_perfect_play() if self.known_optimum else None
        followed = self._of_strategies(self._following)
        if perfect is None:
            return followed
        high = min(perfect.high, followed.high)
        return perfect._replace(high=high, value=followed.value, best_moves=followed.best_moves)

    def _of_perfect_play(self) -> Stretch:
        game, optimum, low = self._perfect, self.optimum, self._low
        high = game.stretch(low, self._sample, self._table)
        self.singular |= game.singular
        best_moves, unique = optimum.best_moves(self.view.start()), game.uniqueness(self._table)
        return Stretch(low, high, self._sample, game.value, best_moves, unique, game.prefers_earlier(low))

    def _of_strategies(self, game: ParametricGame) -> Stretch:
        """Its best moves are those that the strategy plays."""
        view, table = game.view, game.solved_at(self._low, self._sample)
        TableOracle(view, [view.start()], True, table).value(view.start())
        high = game.stretch(self._low, self._sample, table)
        self.singular |= game.singular
        assert isinstance(view, FixedView)
        played = list(view.weights(view.start()) or ())
        return Stretch(self._low, high, self._sample, game.value, played, True, False)

    def describe(self, move: Move) -> str:
        return self.view.describe(self.view.start(), move)


def _value_at(
    game: AnyRules, strategies: Lineup, variable: Variable, number: Exact, monitor: Monitor | None = None
) -> Vector:
    """The game is given the number if that is exact, so that a rule such as `if self.p == 1` sees it."""
    numbers = functools.partial(NumbersAt, variable=variable, point=number)
    numbered = game if variable.has_met_floats else game_at(game, number)
    study = Study(numbered, True, monitor or ExactMonitor(), numbers=numbers)
    study.settings = evolve(study.settings, backend="python")
    view = study.view if strategies is None else study.following(strategies)
    return solve_in_memory(view, [view.start()], study.settings).value(view.start())


def _confirm(stretch: Stretch, solved: Vector, variable: Variable) -> None:
    """Against a plain solve. It is done for pieces 1, 2, 4 and so on, and for the last."""
    if tuple(value_at(each, stretch.sample) for each in stretch.value) != solved:
        raise RulesError(
            f"the rules branch on the symbol {variable.symbol}: with {exact_text(stretch.sample)} in its place, they "
            "give another value than with the symbol itself"
        )


@contextmanager
def _naming_the_symbol(variable: Variable) -> Iterator[None]:
    """Explains the errors by which SymPy refuses to treat a symbol as a number."""
    try:
        yield
    except RulesError as error:
        cause, symbol = str(error.__cause__) if isinstance(error.__cause__, TypeError) else "", variable.symbol or ""
        if "truth value of Relational" in cause:
            fault = f"branch on the symbol {symbol}".strip()
        elif "annot convert" in cause or "round" in cause or "Rational instance" in cause:
            fault = f"are not rational in the symbol {symbol}".strip()
        else:
            raise
        advice = "It may only be added, multiplied and divided, in probabilities, rewards and payoffs."
        raise RulesError(f"the rules {fault}: {error}\n{advice}") from error.__cause__


def _with_pieces(error: Error, found: list[Stretch], variable: Variable, study: _ParametricStudy) -> Error:
    pieces = pieces_of(found, variable.symbol)
    if pieces:
        more = len(pieces) - _MOST_PIECES_IN_AN_ERROR
        lines = pieces_text(pieces[:_MOST_PIECES_IN_AN_ERROR], variable.symbol, study.describe).splitlines()
        shown = "\n".join(clipped(line, _LONGEST_LINE) for line in lines)
        rest = f"\n\n... and {more:,} more" if more > 0 else ""
        error.args = (f"{error}\nThe pieces found, up to {variable.symbol} = {found[-1].high}:\n\n{shown}{rest}",)
    error.pieces = pieces  # type: ignore[attr-defined]
    return error


def _share_before(point: Point, variable: Variable) -> float:
    width = variable.high.low - variable.low.low
    return float((point.low - variable.low.low) / width) if width < math.inf else 0.0
