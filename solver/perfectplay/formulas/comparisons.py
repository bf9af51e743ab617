"""Finds the numbers at which the rules' tests of equality on the symbol come true, and answers them at one number."""

import dis
import functools
import math
import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from types import CodeType, FrameType

import sympy
from attrs import evolve

from perfectplay.errors import RulesError, brief
from perfectplay.formulas.functions import Symbolic, as_function, value_at
from perfectplay.formulas.intercepting import listening
from perfectplay.formulas.points import Point, roots_between
from perfectplay.formulas.reading import FunctionNumbers, Variable
from perfectplay.formulas.surroundings import Surroundings
from perfectplay.rules.adjusted import adjustments_of
from perfectplay.rules.base import AnyRules
from perfectplay.rules.numbers import Exact, NumberError

USE_SWEEP = "For a parameter that is counted or compared, use sweep"
_AS_A_KEY = "they use it as a key of a dict or an item of a set{}; compare it with == instead"


class Comparisons:
    """Watches the rules of a game, and some strategies.

    With no `number`, they get SymPy's answers, which hold everywhere but at `points`. With one, they get the answers
    that hold there. A look-up by hash shows nothing of the keys that it might have met, so that is refused.
    """

    def __init__(
        self, variable: Variable, game: AnyRules, strategies: object = None, number: Exact | None = None
    ) -> None:
        listed = strategies if isinstance(strategies, list | tuple) else [strategies]
        self._variable, self._number, self._surroundings = (
            variable,
            number,
            Surroundings(adjustments_of(game).game, listed),
        )
        self._numbers = FunctionNumbers(1, evolve(variable))
        self._asked: set[tuple[sympy.Expr, object]] = set()
        self._unread: list[tuple[sympy.Expr, object]] = []  # Until it is known which symbol is the formula's.
        # What the rules do with each symbol that cannot be followed.
        self._refused = dict.fromkeys(self._surroundings.symbols_in_keys, _AS_A_KEY.format("")) | {
            symbol: f"it was compared as their module was loaded, to set {name}; make that test in a rule instead"
            for symbol, name in self._surroundings.compared_on_loading.items()
        }
        self._fault: str | None = None
        self.points: list[Point] = []  # In rising order, within the interval or at its ends.
        self._surroundings.empty_caches()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Raises RulesError for a test that cannot be followed, in place of any error that the test led to."""
        self._surroundings.note_dicts()
        try:
            with listening(self):
                yield
        except Exception:
            self._settle()
            raise
        self._settle()

    def are_equal(self, expression: sympy.Expr, other: object) -> bool | None:
        if not isinstance(other, sympy.Expr | numbers.Real | Decimal) or not _is_finite(other):
            return None
        symbols = _symbols_in(expression, other)
        if self._number is None:
            if symbols and (expression, other) not in self._asked:
                self._asked.add((expression, other))
                self._unread.append((expression, other))
            return None
        if symbols - {self._variable.symbol}:
            return None
        # The number may stand in the symbol's place, and SymPy does not take 1/2 for 0.5.
        difference = self._difference(expression, other, must_be_read=bool(symbols))
        return None if difference is None else not value_at(difference, self._number)

    def note_hash(self, expression: sympy.Expr, asker: FrameType) -> None:
        if expression.free_symbols and _callee(asker.f_code, asker.f_lasti) not in self._surroundings.cache_names:
            for symbol in expression.free_symbols:
                place = f", in {asker.f_code.co_qualname} at line {asker.f_lineno}"
                self._refused.setdefault(symbol, _AS_A_KEY.format(place))

    def note_unanswerable(self, expression: sympy.Basic, test: str) -> None:
        for symbol in expression.free_symbols:
            self._refused.setdefault(symbol, f"{test}; only ==, != and `in` on a tuple can be followed")

    def _settle(self) -> None:
        variable = self._variable
        if self._asked or self._number is not None:
            # What the rules remember holds only for the answers that they were given.
            self._surroundings.empty_caches()
            self._surroundings.undo_writes()
        if variable.symbol is None:
            against_numbers = [pair for pair in self._unread if not all(map(_symbols_in, pair))]
            met = set(self._refused).union(*(_symbols_in(*pair) for pair in against_numbers))
            if len(met) != 1:
                return
            variable.meet(met)
        while self._unread:
            pair = self._unread.pop()
            if _symbols_in(*pair) == {variable.symbol} and (difference := self._difference(*pair, must_be_read=True)):
                self._add_roots_of(difference)
        self._fault = self._refused.get(variable.symbol, self._fault)
        if self._fault:
            raise RulesError(f"the rules branch on the symbol {variable.symbol}: {self._fault}. {USE_SWEEP}")

    def _difference(self, first: sympy.Expr, second: object, must_be_read: bool) -> Symbolic | None:
        try:
            return self._numbers.read(first) - self._numbers.read(second)
        except NumberError as error:
            if must_be_read:
                self._fault = f"to compare {brief(first)} with {brief(second)}, they use {error}"
            return None

    def _add_roots_of(self, difference: Symbolic) -> None:
        low, high, top = self._variable.low, self._variable.high, as_function(difference).top
        ends = [end for end in (low, high) if abs(end.low) < math.inf and end.is_root_of(top)]
        for root in (*ends, *roots_between(top, low, high)):
            if root not in self.points:
                self.points.append(root)
        self.points.sort()


def _symbols_in(*things: object) -> set[sympy.Symbol]:
    return {symbol for each in things if isinstance(each, sympy.Expr) for symbol in each.free_symbols}


def _is_finite(number: object) -> bool:
    if isinstance(number, sympy.Expr):
        return not number.is_Number or bool(number.is_finite)
    return isinstance(number, numbers.Rational) or math.isfinite(number)  # type: ignore[arg-type]


@functools.lru_cache(1024)
def _callee(code: CodeType, offset: int) -> object:
    """Return the last name in the expression that is called at this offset, as `get` in `a.b.get(c)`; or None."""
    *earlier, call = (step for step in dis.get_instructions(code) if step.offset <= offset)
    if "CALL" not in call.opname or not (whole := call.positions):
        return None
    beginning = whole.lineno, whole.col_offset
    names = (
        step.argval
        for step in reversed(earlier)
        if step.opname.startswith("LOAD_") and step.positions and (step.positions[0], step.positions[2]) == beginning
    )
    return next(names, None)
