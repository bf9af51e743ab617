"""Follows the tests of equality that the rules make on the symbol, and refuses the tests that cannot be followed.

`sympy_hooks.py` reports the tests as the rules run, and `EqualityTests` finds the numbers at which they come true.
Comparisons that a module made when it was imported, before anything could listen, are found by reading its source.
"""

import ast
import dis
import functools
import linecache
import math
import numbers
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from operator import is_
from types import CodeType, FrameType, FunctionType
from typing import Any

import sympy
from attrs import evolve

from perfectplay.analysis.formulas.functions import Symbolic, as_function, value_at
from perfectplay.analysis.formulas.reading import FunctionNumbers, SymbolRange
from perfectplay.analysis.formulas.roots import Point, roots_between
from perfectplay.analysis.formulas.sympy_hooks import listening
from perfectplay.errors import RulesError, brief
from perfectplay.rules.adjusted import adjustments_of
from perfectplay.rules.base import AnyRules, Rules
from perfectplay.rules.dependencies import ABSENT, Dependencies, own_attribute
from perfectplay.rules.numbers import NumberError
from perfectplay.rules.snapshots import clear_caches
from perfectplay.runtime.introspection import field_names, usage_of
from perfectplay.runtime.numbers import Exact

_EQUALITIES = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_ATOMS = {type(None), bool, int, float, str, bytes}
USE_SWEEP = "For a parameter that is counted or compared, use sweep"
_AS_A_KEY = "they use it as a key of a dict or an item of a set{}; compare it with == instead"


class EqualityTests:
    """A listener that follows the tests of equality which a game's rules, and some strategies, make on the symbol.

    With no `number`, the rules get SymPy's answers, which hold everywhere except at `points`. With a number, they get
    the answers that hold there. A look-up by hash does not show which keys it might have matched, so it is refused.
    """

    def __init__(
        self, variable: SymbolRange, game: AnyRules, strategies: object = None, number: Exact | None = None
    ) -> None:
        listed = strategies if isinstance(strategies, list | tuple) else [strategies]
        self._variable, self._number = variable, number
        self._data = _ReachableData(adjustments_of(game).game, listed)
        self._numbers = FunctionNumbers(1, evolve(variable))
        self._tested: set[tuple[sympy.Expr, object]] = set()
        self._pending: list[tuple[sympy.Expr, object]] = []  # Until it is known which symbol is the formula's.
        # What the rules do with each symbol that cannot be followed.
        self._refused = dict.fromkeys(self._data.symbols_in_keys, _AS_A_KEY.format("")) | {
            symbol: f"it was compared as their module was loaded, to set {name}; make that test in a rule instead"
            for symbol, name in self._data.compared_on_import.items()
        }
        self._fault: str | None = None
        self.points: list[Point] = []  # In rising order, within the interval or at its ends.
        self._data.empty_caches()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Listen while the rules run. An unsupported test raises RulesError, in place of any error it led to."""
        self._data.note_dicts()
        try:
            with listening(self):
                yield
        except Exception:
            self._finish()
            raise
        self._finish()

    def are_equal(self, expression: sympy.Expr, other: object) -> bool | None:
        if not isinstance(other, sympy.Expr | numbers.Real | Decimal) or not _is_finite(other):
            return None
        symbols = _symbols_in(expression, other)
        if self._number is None:
            if symbols and (expression, other) not in self._tested:
                self._tested.add((expression, other))
                self._pending.append((expression, other))
            return None
        if symbols - {self._variable.symbol}:
            return None
        # The number may stand in the symbol's place, and SymPy does not take 1/2 for 0.5.
        difference = self._difference(expression, other, must_be_read=bool(symbols))
        return None if difference is None else not value_at(difference, self._number)

    def note_hash(self, expression: sympy.Expr, caller: FrameType) -> None:
        if expression.free_symbols and _callee(caller.f_code, caller.f_lasti) not in self._data.cache_names:
            for symbol in expression.free_symbols:
                place = f", in {caller.f_code.co_qualname} at line {caller.f_lineno}"
                self._refused.setdefault(symbol, _AS_A_KEY.format(place))

    def note_unsupported(self, expression: sympy.Basic, test: str) -> None:
        for symbol in expression.free_symbols:
            self._refused.setdefault(symbol, f"{test}; only ==, != and `in` on a tuple can be followed")

    def _finish(self) -> None:
        """Clear what the rules have memoised, add the roots of their tests to `points`, and raise any fault."""
        variable = self._variable
        if self._tested or self._number is not None:
            # What the rules remember holds only for the answers that they were given.
            self._data.empty_caches()
            self._data.undo_writes()
        if variable.symbol is None:
            against_numbers = [pair for pair in self._pending if not all(map(_symbols_in, pair))]
            met = set(self._refused).union(*(_symbols_in(*pair) for pair in against_numbers))
            if len(met) != 1:
                return
            variable.meet(met)
        while self._pending:
            pair = self._pending.pop()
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
        low, high, numer = self._variable.low, self._variable.high, as_function(difference).numer
        ends = [end for end in (low, high) if abs(end.low) < math.inf and end.is_root_of(numer)]
        for root in (*ends, *roots_between(numer, low, high)):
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


class _ReachableData:
    """The caches, dicts and sets that a game and some strategies can reach."""

    def __init__(self, game: AnyRules, strategies: Collection[object]) -> None:
        self._reached = reached = Dependencies(game, roots=strategies)
        things = reached.objects.values()
        keys = (key for table in reached.keyed_tables() for key in table)
        self.symbols_in_keys = set[sympy.Symbol]().union(*map(_symbols_in_key, keys))
        # The names that `functools` caches go by.
        self.cache_names = {name for name, read, _ in reached.variables.values() if _is_cached(read())}
        self.compared_on_import = _compared_on_import(reached)
        self._dicts = [thing for thing in things if isinstance(thing, dict)]
        self._instances = [vars(each) for each in things if type(each) in reached.classes and hasattr(each, "__dict__")]
        self._copies: dict[int, dict[Any, Any]] = {}  # By the id of the dict.
        self._unfilled = [each for each in reached.cached_properties if own_attribute(each.owner, each.name) is ABSENT]

    def empty_caches(self) -> None:
        """Empty the `functools` caches, and the cached properties that have been filled since this was made."""
        clear_caches(self._reached)
        for owner, name, _ in self._unfilled:
            if own_attribute(owner, name) is not ABSENT:
                object.__delattr__(owner, name)

    def note_dicts(self) -> None:
        """Record the entries of each dict and instance. Call it just before the rules run."""
        self._copies = {id(each): dict(each) for each in (*self._dicts, *self._instances)}

    def undo_writes(self) -> None:
        """Put back the entries that have changed since `note_dicts`. Call it just after the rules have run.

        Rules are pure, so what they write is a memo, which they can work out again. Left in place, it would carry an
        answer for one value of the symbol to another, and into the user's own data. No other entry is touched.
        """
        for entries in self._dicts:
            earlier = self._copies[id(entries)]
            if len(entries) != len(earlier) or not all(map(is_, entries.values(), earlier.values())):
                _put_back(entries, earlier, [*(earlier | dict(entries))])
        # The rules cannot have set an attribute that they never name.
        named = self._reached.attributes | self._reached.written
        for entries in self._instances:
            _put_back(entries, self._copies[id(entries)], named)


def _put_back(entries: dict[Any, Any], earlier: dict[Any, Any], keys: Collection[object]) -> None:
    for key in keys:
        if key not in earlier:
            entries.pop(key, None)
        elif entries.get(key, ABSENT) is not earlier[key]:
            entries[key] = earlier[key]


def _is_cached(member: object) -> bool:
    return isinstance(getattr(member, "__func__", member), functools._lru_cache_wrapper)


def _symbols_in_key(key: object) -> set[sympy.Symbol]:
    if isinstance(key, sympy.Expr):
        return set(key.free_symbols)
    if type(key) in _ATOMS or isinstance(key, Rules):  # A whole game is a key only of a memo.
        return set()
    names = field_names(type(key)) or ()
    parts = key if isinstance(key, tuple | frozenset) else (getattr(key, name, None) for name in names)
    return set().union(*map(_symbols_in_key, parts))


def _compared_on_import(reached: Dependencies) -> dict[sympy.Symbol, str]:
    """Return each symbol that was compared in order to set a global that the rules read, with that global's name."""
    found = {}
    for function in (each for each in reached.objects.values() if isinstance(each, FunctionType)):
        if (id(function), "") not in reached.variables:  # It is a library's.
            continue
        namespace, code = function.__globals__, function.__code__
        for target, operand in _comparisons_in("".join(linecache.getlines(code.co_filename))):
            if target in usage_of(code).globals and isinstance(value := namespace.get(operand), sympy.Expr):
                found.update(dict.fromkeys(value.free_symbols, target))
    return found


@functools.lru_cache(16)
def _comparisons_in(source: str) -> list[tuple[str, str]]:
    """Return pairs of a global that the module sets, and a global that it compares in order to do so."""
    pairs: list[tuple[str, str]] = []
    with suppress(SyntaxError):  # A notebook's cell may not be plain Python.
        for statement in ast.parse(source).body:
            nodes = list(_run_on_import(statement))
            for node in nodes:
                if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.If):
                    cause = node.test if isinstance(node, ast.If) else node
                    operands = set(_compared_names(cause)) - _loop_variables(nodes)
                    pairs += ((target, operand) for operand in operands for target in _targets(node))
    return pairs


def _run_on_import(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the node and those inside it, except for functions and classes."""
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _run_on_import(child)


def _loop_variables(nodes: list[ast.AST]) -> set[str]:
    return {name for node in nodes if isinstance(node, ast.For | ast.comprehension) for name in _targets(node.target)}


def _targets(statement: ast.AST) -> Iterator[str]:
    for node in _run_on_import(statement):
        if isinstance(node, ast.Name | ast.Subscript) and isinstance(node.ctx, ast.Store):
            yield from _names(node.value if isinstance(node, ast.Subscript) else node)


def _compared_names(statement: ast.AST) -> Iterator[str]:
    for node in _run_on_import(statement):
        if isinstance(node, ast.Compare) and any(isinstance(each, _EQUALITIES) for each in node.ops):
            for operand in node.left, *node.comparators:
                yield from _names(operand)


def _names(node: ast.AST) -> Iterator[str]:
    """Yield the names in a sum, a product or a tuple, but not those in a call."""
    if isinstance(node, ast.Name):
        yield node.id
    elif isinstance(node, ast.BinOp | ast.UnaryOp | ast.Tuple | ast.List):
        for child in ast.iter_child_nodes(node):
            yield from _names(child)
