"""The table of cases: its order, the half that is held out, and the values of terms in many cases at once."""

import random
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from perfectplay.analysis.patterns.terms import HEAPS, OPERATORS, Row, Term, evaluate, field, make, number_bits
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import pulse

_NARROW = 2**31  # No operator overflows 64 bits on numbers below this. Larger ones are held as Python ints.
_SMALLEST, _OF_EACH_KIND = 64, 80  # The cases in a sample.
_FIRST_BLOCK, _BLOCK = 2048, 32768  # The cases that are checked at once.

_ON_ARRAYS: dict[str, Any] = {
    **{op: OPERATORS[op].function for op in ("+", "-", "*", "//", "%", "^", "&", "|", "abs", "and", "or")},
    **{op: OPERATORS[op].function for op in ("==", "!=", "<=", "<", ">=", ">", "even", "odd", "reversed")},
    **{"min": np.minimum, "max": np.maximum, "gcd": np.gcd, "if": np.where},
    **{"not": np.logical_not, "loses": np.logical_not, "wins": np.asarray},
}


class Cases(NamedTuple):
    """Distinct rows of ints, and the nim-value of each or, if `is_outcome`, 0 for a loss and another int for a win.

    A row has one int for each name. If `is_tuple`, there is one name, for the whole row, and rows may differ in length.
    """

    names: Sequence[str]
    rows: Sequence[Row]
    values: Sequence[int]
    is_outcome: bool
    is_tuple: bool = False


def _narrowed(numbers: Array) -> Array:
    """Return numbers as 64-bit ints if they are small enough to compute with, and otherwise as Python ints."""
    if numbers.dtype == bool:
        return numbers
    return numbers.astype(np.int64 if np.abs(numbers).max() < _NARROW else object, copy=False)


def _array(items: Sequence[Any]) -> Array:
    if isinstance(items[0], bool):
        return np.array(items, bool)
    held = np.fromiter(items, object, len(items))
    return _narrowed(held) if isinstance(items[0], int) else held


def apply(op: str, *columns: Array) -> Array:
    """Return an operator's exact values, given those of its operands. Raise ZeroDivisionError if it lacks one."""
    if op in ("//", "%") and not columns[1].all():
        raise ZeroDivisionError
    if op in _ON_ARRAYS:
        return _narrowed(_ON_ARRAYS[op](*columns))
    function = OPERATORS[op].function
    if len(columns) == 1 and columns[0].dtype != object and op != "tuple":
        distinct, places = np.unique(columns[0], return_inverse=True)
        return _array([function(number) for number in distinct.tolist()])[places]
    return _array(list(map(function, *(column.tolist() for column in columns))))


def fingerprint(column: Array) -> object:
    """Return a hashable value that equal columns share."""
    return tuple(column.tolist()) if column.dtype == object else column.tobytes()


class CaseBlock:
    """Some cases, in order of size, of which the first `fitted` may be used to choose a rule's constants."""

    def __init__(self, rows: Sequence[Row], target: Array, fitted: int = 0) -> None:
        self.rows, self.target, self.fitted = rows, target, fitted
        self._columns: dict[Term, Array] = {}

    def column(self, term: Term) -> Array:
        """Return a term's value in each case."""
        if term not in self._columns:
            self._columns[term] = self._compute(term)
        return self._columns[term]

    def _compute(self, term: Term) -> Array:
        if term.op == "constant":
            return np.repeat(_array([term.data]), len(self.rows))
        if term.op == "each":
            body = cache(lambda heap: evaluate(term.data, (heap,)))
            return _array([tuple(map(body, heaps)) for heaps in self.column(term.args[0])])
        if term.op == "except":
            exceptions = dict(term.data)
            usual, keys = (self.column(arg).tolist() for arg in term.args)
            return _array([int(exceptions.get(key, value)) for key, value in zip(keys, usual, strict=True)])
        if term.op in OPERATORS:
            return apply(term.op, *map(self.column, term.args))
        return _array([evaluate(term, row) for row in self.rows])


class CaseTable:
    """All the cases, in order of size. A rule is fitted on the smaller half, and the larger half is held out."""

    def __init__(self, cases: Cases) -> None:
        self.is_outcome, self.is_tuple = cases.is_outcome, cases.is_tuple
        ordered = sorted(zip(cases.rows, cases.values, strict=True), key=lambda case: _size(case[0]))
        self.rows = [row for row, _ in ordered]
        self.target = _array([int(bool(value) if self.is_outcome else value) for _, value in ordered])
        self.fitted = len(self.rows) // 2
        self.is_ragged = len(set(map(len, self.rows))) > 1
        columns = () if self.is_ragged else zip(*self.rows, strict=True)
        varying = [index for index, column in enumerate(columns) if min(column) < max(column)]
        self.fields = [field(index, len(varying)) for index in varying]
        """The terms for the numbers that vary among the rows."""

    def sample(self, skipped: int) -> CaseBlock:
        """Return a few hundred cases, past the `skipped` smallest, with zeros and other values from both halves."""
        chosen = set(range(skipped, min(skipped + _SMALLEST, len(self.rows))))
        generator = random.Random(0)
        for start, stop in (skipped, self.fitted), (self.fitted, len(self.rows)):
            is_zero = self.target[start:stop] == 0
            for is_of_kind in is_zero, ~is_zero:
                kind = (start + np.flatnonzero(is_of_kind)).tolist()
                chosen.update(generator.sample(kind, min(len(kind), _OF_EACH_KIND)))
        places = sorted(chosen)
        fitted = sum(place < self.fitted for place in places)
        return CaseBlock([self.rows[place] for place in places], self.target[places], fitted)

    @cached_property
    def _first_block(self) -> CaseBlock:
        """The cases in which most wrong rules fail, which keep the values of the terms that rules share."""
        return CaseBlock(self.rows[:_FIRST_BLOCK], self.target[:_FIRST_BLOCK])

    def misses(self, term: Term, most: int) -> list[int]:
        """Return the places of the cases that a rule gets wrong, stopping once there are more than `most`."""
        found: list[int] = []
        start = 0
        while start < len(self.rows) and len(found) <= most:
            places = slice(start, start + _BLOCK)
            block = CaseBlock(self.rows[places], self.target[places]) if start else self._first_block
            found += (start + np.flatnonzero(block.column(term) != block.target)[: most + 1]).tolist()
            start += len(block.rows)
            pulse()
        return found

    def with_exceptions(self, term: Term, places: Sequence[int]) -> Term:
        """Return a rule that gives the true values in the cases at these places, and is otherwise `term`."""
        if not places:
            return term
        key = HEAPS if self.is_tuple else self.fields[0] if len(self.fields) == 1 else make("tuple", *self.fields)
        exceptions = tuple((evaluate(key, self.rows[place]), int(self.target[place])) for place in places)
        bits = sum(3 + number_bits(place) for place in places)
        if not self.is_outcome:
            bits += sum(number_bits(value) for _, value in exceptions)
        return Term("except", (term, key), exceptions, term.bits + bits)


def _size(row: Row) -> tuple[int, int, Row]:
    return max(map(abs, row), default=0), sum(map(abs, row)), row
