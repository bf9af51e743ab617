"""Unpacks many rows of a layout at once: into the objects that they hold, or into a column for each field."""

from itertools import repeat
from typing import Any

import numpy as np

from perfectplay.compiler.types.composites import FieldsLayout
from perfectplay.compiler.types.ints import IntLayout
from perfectplay.compiler.types.layout import Layout
from perfectplay.compiler.types.tuples import RecordLayout, RunLayout
from perfectplay.results.columns import (
    WHOLE_STATE,
    Coded,
    Columns,
    columns_of_states,
    distinct_rows,
    narrowed,
    object_array,
    tuple_names,
)
from perfectplay.runtime.introspection import field_names
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import pulsing
from perfectplay.runtime.resources import garbage_collection_paused


@garbage_collection_paused()
def states_of_rows(layout: Layout, rows: Array) -> list[Any]:
    """Return the objects that these rows hold, as `Layout.state_of` does for one."""
    if _holds_plain_ints(layout):
        return list(_decoded(layout, rows).tolist())
    if isinstance(layout, FieldsLayout) and layout.fields:
        items = zip(*(column.tolist() for column in _fields(layout, rows)), strict=True)
        if not isinstance(layout, RecordLayout):
            return list(map(layout.record_type.build, items))
        return list(items if layout.cls is tuple else map(tuple.__new__, repeat(layout.cls), items))
    if type(layout) is RunLayout and len(rows) > layout.capacity and (columns := _items(layout, rows)):
        items = zip(*(column.tolist() for column in columns), strict=True)
        if not layout.length_bits:
            return list(items)
        return [each[:length] for each, length in zip(items, _lengths(layout, rows).tolist(), strict=True)]
    return list(map(layout.state_of, pulsing(rows.tolist())))


def coded(layout: Layout, rows: Array) -> Coded:
    """Return the values that these rows hold, making each distinct one only once."""
    places, codes = distinct_rows(rows)
    return Coded(codes, object_array(states_of_rows(layout, rows.take(places, axis=0))))


def columns_of_rows(layout: Layout, rows: Array) -> Columns:
    """Return a column for each field of the states in these rows, without making the states if possible."""
    if isinstance(layout, FieldsLayout):
        is_tuple = issubclass(layout.cls, tuple)
        names = tuple_names(layout.cls, len(layout.fields)) if is_tuple else field_names(layout.cls)
        if names is not None:
            return dict(zip(names, map(narrowed, _fields(layout, rows)), strict=True))
    if type(layout) is RunLayout:
        items = _items(layout, rows)
        return dict(zip(tuple_names(tuple, len(items)), map(narrowed, items), strict=True))
    if _holds_plain_ints(layout):
        return {WHOLE_STATE: _decoded(layout, rows)}
    return columns_of_states(states_of_rows(layout, rows))


def _holds_plain_ints(layout: Layout) -> bool:
    return isinstance(layout, IntLayout) and layout.classes == (int,)


def _decoded(layout: Layout, rows: Array) -> Array:
    """Return the values that these rows hold: as an array of ints if that is what they are, and else of objects."""
    if isinstance(layout, IntLayout) and _holds_plain_ints(layout):
        return rows[:, 0] + layout.low
    return coded(layout, rows).objects()


def _fields(layout: FieldsLayout, rows: Array) -> list[Array]:
    """Return a column for each field of some records."""
    columns, first = [], 0
    for field in layout.fields:
        columns.append(_decoded(field, _bits_of(rows, first, field.bits)))
        first += field.bits
    return columns


def _lengths(layout: RunLayout, rows: Array) -> Array:
    return _bits_of(rows, 0, layout.length_bits)[:, 0] if layout.length_bits else np.full(len(rows), layout.capacity)


def _items(layout: RunLayout, rows: Array) -> list[Array]:
    """Return a column for each place in some sequences, with None where one is too short."""
    columns, item, lengths = [], layout.item, _lengths(layout, rows)
    for place in range(int(lengths.max(initial=0))):
        codes, has_item = _bits_of(rows, layout.length_bits + place * item.bits, item.bits), place < lengths
        if has_item.all():
            columns.append(_decoded(item, codes))
        else:
            columns.append(np.full(len(rows), None))
            columns[-1][has_item] = _decoded(item, codes[has_item])
    return columns


def _bits_of(rows: Array, first: int, count: int) -> Array:
    """Return new rows that hold `count` bits of these rows, from bit `first` on."""
    source = rows.view(np.uint64)
    cut = np.zeros((len(rows), max(1, -(-count // 64))), np.uint64)
    for place, done in enumerate(range(0, count, 64)):
        (word, shift), size = divmod(first + done, 64), min(count - done, 64)
        part = source[:, word] >> np.uint64(shift)
        if shift + size > 64:
            part |= source[:, word + 1] << np.uint64(64 - shift)
        cut[:, place] = part & np.uint64((1 << size) - 1)
    return cut.view(np.int64)
