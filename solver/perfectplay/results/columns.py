"""Columns of many values, such as the fields of many states, and ways to find and to code their distinct values."""

import numbers
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np

from perfectplay.rules.base import State
from perfectplay.runtime.formatting import exact_text
from perfectplay.runtime.introspection import field_names
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import pulsing
from perfectplay.statespace.graph import offsets

Columns = dict[str, Array]

WHOLE_STATE = "state"  # The column of a state that has no fields.

_ARRAY_TYPES = {int: np.int64, bool: np.bool_, float: np.float64}
_NARROW_RANGE = 1 << 16


class Coded(NamedTuple):
    """Many values, of which few may differ, as codes. Arrays of numbers are far quicker than those of objects."""

    codes: Array  # Places in `distinct`.
    distinct: Array  # Objects.

    def objects(self) -> Array:
        """Return the values as an array of objects."""
        return self.distinct.take(self.codes)

    def tolist(self) -> list[Any]:
        """Return the values as a list."""
        values: list[Any] = self.objects().tolist()
        return values

    def mapped(self, function: Callable[[Any], object]) -> "Coded":
        """Return what a function gives for each value, calling it once for each code."""
        return Coded(self.codes, object_array(map(function, self.distinct)))

    def at(self, places: Array) -> "Coded":
        """Return the values at these places, and keep no others."""
        firsts, codes = distinct_rows((kept := self.codes[places])[:, None])
        return Coded(codes, self.distinct.take(kept.take(firsts)))

    @staticmethod
    def of(items: Iterable[object]) -> "Coded":
        """Return these items with a code each, without looking for repeats."""
        objects = object_array(items)
        return Coded(np.arange(len(objects), dtype=np.int32), objects)

    @staticmethod
    def joined(chunks: Sequence["Coded"]) -> "Coded":
        """Return the values of all these pieces, in turn."""
        firsts = offsets(np.array([len(chunk.distinct) for chunk in chunks]))
        codes = [chunk.codes + first for chunk, first in zip(chunks, firsts, strict=False)]
        return Coded(np.concatenate(codes), np.concatenate([chunk.distinct for chunk in chunks]))


class Numbering(dict[Any, int]):
    """A dict that gives each value a number when it first meets it."""

    def of(self, values: Iterable[object]) -> Array:
        """Return the number of each value."""
        return np.fromiter((self.setdefault(value, len(self)) for value in values), np.int64)

    def of_column(self, column: Array) -> Array:
        """Return the number of each value in an array."""
        if column.dtype == object:
            return self.of(column)
        distinct, places = np.unique(column, return_inverse=True)
        return self.of(None if value != value else value for value in distinct.tolist()).take(places)  # NaN is None.


def object_array(items: Iterable[object]) -> Array:
    """Return an array with one entry for each item, even if the items are tuples."""
    return np.fromiter(items, object)


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Return where each distinct row of a matrix of ints occurs, and for each row its place among the distinct ones."""
    codes, count = _ranks(rows[:, 0])
    for column in rows.T[1:]:
        ranks, kinds = _ranks(column)
        if kinds > 1:
            codes, count = _ranks(codes * kinds + ranks)
    places = np.empty(count, np.intp)
    places[codes] = np.arange(len(rows))
    return places, codes


def _ranks(ints: Array) -> tuple[Array, int]:
    """Return the rank of each int among the distinct ones, and how many those are."""
    if len(ints) and int(ints.max()) - int(least := ints.min()) < _NARROW_RANGE:  # Counting is quicker than sorting.
        excess = ints.astype(np.int64, copy=False) - least
        counts = np.cumsum(np.bincount(excess) > 0)
        return counts.take(excess) - 1, int(counts[-1])
    distinct, ranks = np.unique(ints, return_inverse=True)
    return ranks, len(distinct)


def fields_of(state: State) -> dict[str, object]:
    """Return a state's fields by name. A state that has none is its own single field."""
    if isinstance(state, tuple):
        return dict(zip(tuple_names(type(state), len(state)), state, strict=True))
    names = field_names(type(state))
    return {WHOLE_STATE: state} if names is None else {name: getattr(state, name) for name in names}


def field_text(value: object) -> str:
    """Return a field's value as text for a table or a label."""
    if type(value) in (tuple, str):  # These are common, and the test for a number is slow.
        return str(value)
    if isinstance(value, Enum):
        return str(value.name)
    return exact_text(value) if isinstance(value, numbers.Rational) and not isinstance(value, bool) else str(value)


def tuple_names(cls: type, length: int) -> Sequence[str]:
    """Return the names of the fields of a tuple that has this class and this length."""
    return getattr(cls, "_fields", None) or [f"{WHOLE_STATE}_{place}" for place in range(length)]


def columns_of_states(states: Sequence[State]) -> Columns:
    """Return a column for each field of these states, with None where a state lacks the field."""
    if len(set(map(type, states))) == 1 and isinstance(first := states[0], tuple):
        tuples = cast("Sequence[tuple[object, ...]]", states)
        if len(set(map(len, tuples))) == 1:
            named = enumerate(tuple_names(type(first), len(first)))
            return {name: narrowed(object_array(map(itemgetter(place), tuples))) for place, name in named}
    fields = list(map(fields_of, pulsing(states)))
    names = dict.fromkeys(name for each in fields for name in each)
    return {name: narrowed(object_array(each.get(name) for each in fields)) for name in names}


def narrowed(column: Array) -> Array:
    """Return a column as an array of ints, bools or floats, if all its objects are one of those, and fit."""
    if column.dtype != object or len(classes := set(map(type, column))) != 1:
        return column
    try:
        return column.astype(_ARRAY_TYPES.get(classes.pop(), object), copy=False)
    except OverflowError:
        return column


def joined_columns(chunks: Sequence[Columns], sizes: Sequence[int]) -> Columns:
    """Return the rows of these chunks in turn, with None where a chunk lacks a column."""
    return {
        name: joined(
            [chunk[name] if name in chunk else np.full(size, None) for chunk, size in zip(chunks, sizes, strict=True)]
        )
        for name in dict.fromkeys(name for chunk in chunks for name in chunk)
    }


def joined(pieces: Sequence[Array]) -> Array:
    """Return one column from its pieces. It holds objects, unless the pieces that have rows are of one type."""
    pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    return np.concatenate(pieces, dtype=None if len({piece.dtype for piece in pieces}) == 1 else object)
