"""Layouts, which pack a state into the bits of a row of 64-bit words.

Two rows are equal exactly when their states are.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from attrs import astuple

from perfectplay.compiler.inference import TypeEnv, TypeInference, forget_classes
from perfectplay.compiler.llvm import AliasClass, Word, signed
from perfectplay.compiler.types.base import NotRepresentableError, Value
from perfectplay.compiler.unsupported import CompileLimit, UnsupportedConstruct, UnsupportedError, compile_error
from perfectplay.errors import NotCompilableError
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.resources import garbage_collection_paused

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

LAYOUT_MISMATCH = "a state of another shape than the first ones"
MISFITS = NotRepresentableError, TypeError, ValueError, OverflowError

_WIDEST_ROW = 4096
_WIDENINGS_WITH_TABLES = 3  # After so many, strings and set items are no longer assumed to come from a fixed table.
_MEMO_BYTES, _BYTES_PER_ENTRY = 1 << 21, 100  # For all the fields of one layout; and for an entry, besides its bits.


class Layout:
    """The base class of layouts, each of which packs values of one shape into a fixed number of bits.

    A subclass is an attrs class whose fields are layouts, classes, constants and tuples of those, so that a store can
    save it.
    """

    __slots__ = ()

    by_name: ClassVar[dict[str, type[Layout]]] = {}
    """Stores name layouts by their classes, and their fields by name, so neither may be renamed."""

    def __init_subclass__(cls) -> None:
        Layout.by_name[cls.__name__] = cls

    @property
    def bits(self) -> int:
        raise NotImplementedError

    @property
    def cls(self) -> type:
        """The class of the objects. A layout for several classes overrides `holds` instead."""
        raise NotImplementedError

    def widened(self, bits: int, in_sequences: bool) -> Layout:
        """Return a copy with so many more bits for each int. Items of sequences get them only with `in_sequences`."""
        return self.with_parts(lambda part: part.widened(bits, in_sequences))

    def lengthened(self, share: float) -> Layout:
        """Return a copy in which the capacity of each variable-length sequence is greater by this share."""
        return self.with_parts(lambda part: part.lengthened(share))

    def with_parts(self, change: Callable[[Layout], Layout]) -> Layout:
        """Return a copy in which `change` is applied to each layout that this one holds."""

        def changed(field: Any) -> Any:
            if isinstance(field, tuple) and field and isinstance(field[0], Layout):
                return tuple(map(change, field))
            return change(field) if isinstance(field, Layout) else field

        return type(self)(*map(changed, astuple(self, recurse=False)))  # type: ignore[arg-type]

    def holds(self, cls: type) -> bool:
        """Return whether this is a layout for objects of that class."""
        return cls is self.cls

    def code_of(self, obj: Any) -> int:
        """Return the bits of an object, or of anything equal to it. Raise one of `MISFITS` if it does not fit.

        A subclass may make this a cached closure, which is quicker than a method.
        """
        raise NotImplementedError

    def object_of(self, code: int) -> Any:
        """Return the object that these bits encode. Higher bits are ignored."""
        raise NotImplementedError

    def pack(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        """Emit code that writes a value into a row of zeros, from bit `at` on, or bails out if it does not fit.

        The value is not a tagged union.
        """
        builder.guard(self.holds(value.type.cls), LAYOUT_MISMATCH)
        self.pack_lowered(builder, row, at, builder.lowered(value))

    def pack_lowered(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        """Emit `pack` for a lowered value of a class that the layout holds."""
        raise NotImplementedError

    def unpack(self, builder: Builder, row: RowBits, at: Word) -> Value:
        """Emit code that reads a value from a row, from bit `at` on."""
        raise NotImplementedError

    def pack_any(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        """Emit `pack` for a value that may be a tagged union."""
        builder.dispatch(value, lambda member: self.pack(builder, row, at, member))

    # Whole rows.

    @property
    def width(self) -> int:
        """The number of words in a row."""
        return max(1, -(-self.bits // 64))

    def row_of(self, state: Any) -> list[int]:
        """Return the row of a state. Raise NotRepresentableError if it does not fit."""
        try:
            code = self.code_of(state)
        except MISFITS:
            raise NotRepresentableError from None
        return [signed(code)] if self.bits <= 64 else [signed(code >> at) for at in range(0, self.bits, 64)]

    def rows_of(self, states: Sequence[Any]) -> Array | None:
        """Return a matrix with the row of each state, or None if some state does not fit."""
        width = self.width
        try:
            codes = map(self.code_of, states)
            if width == 1:
                return np.fromiter(codes, np.uint64, len(states)).view(np.int64)[:, None]
            packed = bytearray().join([code.to_bytes(8 * width, "little") for code in codes])
        except MISFITS:
            return None
        return np.frombuffer(packed, "<i8").reshape(-1, width)

    def state_of(self, row: Sequence[int]) -> Any:
        """Return the state that a row encodes."""
        return self.object_of(code_in(row))


def code_in(row: Sequence[int]) -> int:
    """Return the bits of a row as one number."""
    return row[0] % 2**64 if len(row) == 1 else sum(word % 2**64 << 64 * index for index, word in enumerate(row))


class _FieldCodes(dict[Any, int]):
    """A memo of the bits that items have in one field, shifted into place. It keeps the first `capacity` of them."""

    __slots__ = ("_at", "_capacity", "_code_of")

    def __init__(self, layout: Layout, at: int, capacity: int) -> None:
        self._code_of, self._at, self._capacity = layout.code_of, at, capacity

    def __missing__(self, item: Any) -> int:
        code = self._code_of(item) << self._at
        if len(self) < self._capacity:
            self[item] = code
        return code


def field_memos(fields: Sequence[Layout], first_bit: int = 0) -> list[dict[Any, int]]:
    """Return, for each of some consecutive fields, a dict that gives the bits of any item, shifted into place.

    Equal items have the same bits, so the dicts remember them, and known items are packed with no loop in Python.
    """
    *firsts, end = accumulate((field.bits for field in fields), initial=first_bit)
    capacity = _MEMO_BYTES // (max(len(fields), 1) * (_BYTES_PER_ENTRY + end // 8))
    return [_FieldCodes(field, at, capacity) for field, at in zip(fields, firsts, strict=True)]


class RowBits:
    """An emitter of accesses to the bit fields of a row in memory.

    Bit `i` of the row is bit `i % 64` of its word `i // 64`, and a field may span two words.
    """

    def __init__(self, builder: Builder, address: Word, width: int) -> None:
        self._builder, self._address, self._width = builder, address, width

    def clear(self) -> None:
        builder = self._builder
        builder.for_short_range(self._width, lambda index: builder.store(self._address, index, 0, AliasClass.OUTPUT))

    def put(self, at: Word, bits: int, code: Word) -> None:
        """Write `code` into a zeroed field of at most 64 bits, from bit `at` on. It must fit the field."""
        if bits == 0:
            return
        builder = self._builder
        index, shift, spans = self._locate(at, bits)
        self._combine(index, builder.op("shl", code, shift))
        if spans:
            self._combine(self._after(index), builder.op("lshr", builder.op("lshr", code, 1), self._rest(shift)))

    def get(self, at: Word, bits: int) -> Word:
        """Read a field of at most 64 bits, from bit `at` on."""
        if bits == 0:
            return 0
        builder = self._builder
        index, shift, spans = self._locate(at, bits)
        code = builder.op("lshr", builder.load(self._address, index, AliasClass.OUTPUT), shift)
        if spans:
            high = builder.load(self._address, self._after(index), AliasClass.OUTPUT)
            code = builder.op("or", code, builder.op("shl", builder.op("shl", high, 1), self._rest(shift)))
        return builder.op("and", code, signed((1 << bits) - 1))

    def _locate(self, at: Word, bits: int) -> tuple[Word, Word, bool]:
        """Return a field's word, its first bit within that word, and whether it may continue in the next word."""
        if isinstance(at, int):
            return at // 64, at % 64, at % 64 + bits > 64
        if self._width == 1:
            return 0, at, False
        return self._builder.op("lshr", at, 6), self._builder.op("and", at, 63), bits > 1

    def _after(self, index: Word) -> Word:
        """Return the next word's index, or the last word's own, in which no field continues."""
        builder = self._builder
        return builder.op("add", index, builder.zext(builder.icmp(index, "<", self._width - 1)))

    def _rest(self, shift: Word) -> Word:
        """Return one less than the number of bits from `shift` to the word's end, since a shift by 64 is undefined."""
        return self._builder.op("sub", 63, shift)

    def _combine(self, index: Word, word: Word) -> None:
        builder = self._builder
        old = builder.load(self._address, index, AliasClass.OUTPUT)
        builder.store(self._address, index, builder.op("or", old, word), AliasClass.OUTPUT)


def bits_for(count: int) -> int:
    """Return the number of bits that distinguish this many values."""
    return max(count - 1, 0).bit_length()


# Choosing a game's layout.


@garbage_collection_paused()
def layout_for(samples: Sequence[Any], widenings: int = 0, limit: CompileLimit | None = None) -> Layout:
    """Choose a layout for states like these samples, and spread the spare bits of its words over its fields.

    `widenings` counts the earlier layouts that proved too narrow, and each makes this one wider. Raise
    NotCompilableError if the states have no layout, and PostponedError if looking at them takes more than the `limit`.
    """
    forget_classes()  # Every compilation begins here.
    env = TypeEnv(limit)
    inference = TypeInference(env, complete=False, tables=widenings <= _WIDENINGS_WITH_TABLES, universes={})
    try:
        typ = inference.type_of(samples)
        if inference.universes:  # The universes are complete only after a first pass.
            typ = inference.type_of(samples)
        layout = typ.layout(samples).widened(2**widenings - 1, in_sequences=True).lengthened(widenings / 2)
    except UnsupportedError as error:
        raise compile_error([UnsupportedConstruct(error.what, error.advice, None)]) from None
    except RecursionError:
        raise NotCompilableError("its states are nested too deeply") from None
    if layout.width > _WIDEST_ROW:
        raise NotCompilableError(f"a state takes more than {_WIDEST_ROW} words")
    # Counters come first, since they are the likeliest to grow.
    layout = _filled(layout, lambda narrow: narrow.widened(1, in_sequences=False))
    layout = _filled(layout, lambda narrow: narrow.lengthened(0.01))
    return _filled(layout, lambda narrow: narrow.widened(1, in_sequences=True))


def round_trips(layout: Layout, state: Any) -> bool:
    """Return whether a state that fits comes back from its row with the same classes, and not merely equal."""
    return _classes(layout.state_of(layout.row_of(state))) == _classes(state)


def _classes(obj: Any) -> Hashable:
    """Return the classes within an object. Integers count as one, since code that could tell them apart is refused."""
    from perfectplay.compiler.folding import contents
    from perfectplay.compiler.types.ints import is_integer_class

    if is_integer_class(type(obj)):
        return int
    if isinstance(obj, frozenset):
        return type(obj), frozenset((item, _classes(item)) for item in obj)
    return type(obj), *map(_classes, contents(obj))


def _filled(layout: Layout, grown: Callable[[Layout], Layout]) -> Layout:
    """Grow a layout repeatedly, for as long as that takes no more words."""
    while (wider := grown(layout)).width == layout.width and wider.bits > layout.bits:
        layout = wider
    return layout
