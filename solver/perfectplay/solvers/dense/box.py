"""Indexes one-word states by their place in a bounding box, and numbers those that are marked in a bitmap.

Each field of the row is an axis of the box, whose length is a power of two. A state's *cell* is its coordinates put end
to end. The axes are ordered and directed so that moves lead to higher cells, as far as the game allows.

A state's number is its cell's rank: the count of marked cells below it. So a cell that holds no state costs under two
bits, and the arrays of results have no gaps.
"""

import bisect
import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from attrs import evolve, frozen

from perfectplay.compiler.llvm import signed
from perfectplay.compiler.types.base import NotRepresentableError
from perfectplay.compiler.types.composites import FieldsLayout
from perfectplay.compiler.types.layout import Layout, bits_for
from perfectplay.compiler.types.tuples import RunLayout
from perfectplay.compiler.types.unions import UnionLayout
from perfectplay.rules.base import State
from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.runtime.resources import require_memory
from perfectplay.statespace.compiled import StateRows
from perfectplay.statespace.hash_table import table_of


class Indexing(NamedTuple):
    """A box as the kernels take it. A row's *offset* is the row less `corner`, with wrap-around."""

    corner: int  # The row whose fields are all at their least.
    outside: int  # The bits that are zero in the offset of every row in the box.
    reversed: int  # The bits of a cell that count down.
    axes: tuple[tuple[int, int, int], ...]  # The first bit in an offset, a mask, and the first bit in a cell.


@helper
def cell_at(indexing: Indexing, offset: int) -> int:
    """Return the cell of the row that has this offset, which must lie in the box."""
    cell = 0
    for in_row, mask, in_cell in indexing.axes:
        cell |= (offset >> in_row & mask) << in_cell
    return cell ^ indexing.reversed


@helper
def row_in(indexing: Indexing, cell: int) -> int:
    """Return the row of a cell."""
    row, coordinates = indexing.corner, cell ^ indexing.reversed
    for in_row, mask, in_cell in indexing.axes:
        row += (coordinates >> in_cell & mask) << in_row
    return row


class Axis(NamedTuple):
    """One field of a row, with the range that a box gives it."""

    first_bit: int
    width: int  # In bits.
    least: int = 0
    bits: int = 0  # The range holds 2**bits values.
    falls: bool = False

    def of(self, rows: Array) -> Array:
        """Return the field's value in each row."""
        return rows >> self.first_bit & signed((1 << self.width) - 1)


@frozen
class Box:
    """A bounding box of rows. Its axes begin with the least significant."""

    axes: tuple[Axis, ...]

    @classmethod
    def around(cls, layout: Layout, rows: Array, before: Array, after: Array) -> Self:
        """Return the least box that holds these rows, arranged for moves such as those from `before` to `after`."""
        axes = []
        for axis in _arranged(_fields(layout), before, after):
            least, most = int(axis.of(rows).min()), int(axis.of(rows).max())
            bits = (most - least).bit_length()
            axes.append(axis._replace(least=most + 1 - (1 << bits) if axis.falls else least, bits=bits))
        return cls(tuple(axes))

    @property
    def cells(self) -> int:
        return 1 << sum(axis.bits for axis in self.axes)

    @property
    def words(self) -> int:
        """The length of a bitmap of the cells."""
        return max(self.cells // 64, 1)

    @property
    def indexing(self) -> Indexing:
        corner = inside = reversed_bits = in_cell = 0
        axes = []
        for axis in self.axes:
            mask = (1 << axis.bits) - 1
            axes.append((axis.first_bit, mask, in_cell))
            corner += axis.least << axis.first_bit
            inside |= mask << axis.first_bit
            reversed_bits |= mask * axis.falls << in_cell
            in_cell += axis.bits
        # The kernels are compiled for each count of axes, so the counts are kept few.
        axes += [(0, 0, 0)] * ((1 << bits_for(len(axes))) - len(axes)) * (len(axes) > 4)
        return Indexing(signed(corner), signed(~inside), reversed_bits, tuple(axes))

    def doubled_towards(self, row: int) -> "Doubling | None":
        """Double the first axis on which a row lies outside the box. Return None if the row is inside."""
        indexing = self.indexing
        if not (excess := signed(row - indexing.corner) & indexing.outside):
            return None
        # A field that is too low borrows from the later ones, so only the first that is outside is sure to be.
        axis = min((each for each in self.axes if each.of(np.array(excess))), key=lambda each: each.first_bit)
        place, is_lower = self.axes.index(axis), bool(axis.of(np.array(row)) < axis.least)
        longer = axis._replace(least=axis.least - (is_lower << axis.bits), bits=axis.bits + 1)
        box = evolve(self, axes=(*self.axes[:place], longer, *self.axes[place + 1 :]))
        return Doubling(box, sum(each.bits for each in self.axes[: place + 1]), int(is_lower != axis.falls))


class Doubling(NamedTuple):
    """A box that has grown by one bit. Its old cells keep their order, and have the bit `side` inserted at `place`."""

    box: Box
    place: int
    side: int

    def moved(self, cells: Array) -> Array:
        """Return what some cells of the old box have become."""
        low = cells & (1 << self.place) - 1
        moved: Array = (cells - low) << 1 | self.side << self.place | low
        return moved

    def bitmap(self, old: Array) -> Array:
        """Return the bitmap that marks the same states as one of the old box."""
        require_memory(2 * old.nbytes)
        if self.place >= 3:
            octets = self._spread(old.view(np.uint8), 1 << self.place - 3)
        else:
            bits = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little")
            by_octet = np.packbits(self._spread(bits, 1 << self.place), bitorder="little").view(np.uint16)
            octets = by_octet[old.view(np.uint8)]
        return octets.view(np.int64)[: self.box.words]

    def _spread(self, items: Array, run: int) -> Array:
        """Put a run of zeros before or after each run of items."""
        spread = np.zeros((len(items) // run, 2, run), np.uint8)
        spread[:, self.side] = items.reshape(-1, run)
        return spread.reshape(-1)


def _fields(layout: Layout) -> list[Axis]:
    """Cut a word into a layout's fields. Any cuts give a correct index, and these give a compact one."""
    firsts = sorted({0, *np.cumsum(_widths(layout)).tolist()} - {layout.bits}) or [0]
    return [Axis(first, end - first) for first, end in zip(firsts, [*firsts[1:], 64], strict=True)]


def _widths(layout: Layout) -> list[int]:
    parts: Sequence[Layout] = ()
    if isinstance(layout, FieldsLayout):
        parts = layout.fields
    elif isinstance(layout, RunLayout):
        parts = [layout.item] * layout.capacity
    elif isinstance(layout, UnionLayout):
        parts = [max(layout.layouts, key=lambda member: member.bits)]
    # A length or a tag comes before the parts.
    return [layout.bits - sum(part.bits for part in parts), *(width for part in parts for width in _widths(part))]


def _arranged(fields: list[Axis], before: Array, after: Array) -> list[Axis]:
    """Order and direct the fields so that few of these moves lower the cell, and return the least significant first.

    The most significant field is one that the fewest moves take backwards, and then that the most take forwards. The
    rest are chosen in the same way, for the moves that leave it as it is.
    """
    steps = {field: np.sign(field.of(after) - field.of(before)).astype(np.int8) for field in fields}
    is_open, arranged = np.ones(len(before), bool), []

    def merit(axis: Axis) -> tuple[float, int, int]:
        signs = steps[axis._replace(falls=False)] * (-1 if axis.falls else 1)
        forwards, backwards = (int(np.count_nonzero(is_open & (signs == sign))) for sign in (1, -1))
        return -backwards / max(forwards + backwards, 1), forwards, int(signs.sum())

    while steps:
        arranged.append(max((field._replace(falls=falls) for field in steps for falls in (False, True)), key=merit))
        is_open &= steps.pop(arranged[-1]._replace(falls=False)) == 0
    return arranged[::-1]


# Bitmaps.


@helper
def is_marked(bitmap: Array, cell: int) -> bool:
    """Return whether a cell of the box is marked."""
    return bitmap[cell >> 6] >> (cell & 63) & 1 != 0  # type: ignore[no-any-return]


@helper
def next_marked(bitmap: Array, cell: int) -> int:
    """Return the first marked cell after this one, or -1."""
    cell += 1
    index = cell >> 6
    if index == len(bitmap):
        return -1
    if is_marked(bitmap, cell):  # The processor can predict this, and need not wait for the last state's marks.
        return cell
    word: int = bitmap[index] & -1 << (cell & 63)
    while word == 0:
        index += 1
        if index == len(bitmap):
            return -1
        word = bitmap[index]
    return 64 * index + (~word & word - 1).bit_count()


@helper
def previous_marked(bitmap: Array, cell: int) -> int:
    """Return the last marked cell before this one. There must be one."""
    cell -= 1
    if is_marked(bitmap, cell):
        return cell
    index = cell >> 6
    word: int = bitmap[index] & ~(-1 << (cell & 63))
    while word == 0:
        index -= 1
        word = bitmap[index]
    return 64 * index + (63 if word < 0 else word.bit_length() - 1)


class Ranks(NamedTuple):
    """A finished bitmap of states, with what it takes to number them."""

    indexing: Indexing
    bitmap: Array
    earlier: Array  # By word of the bitmap: the marked cells in the words before it.


@helper
def rank_of(ranks: Ranks, cell: int) -> int:
    """Return the number of the state in a marked cell."""
    lower: int = ranks.bitmap[cell >> 6] & ~(-1 << (cell & 63))
    return int(ranks.earlier[cell >> 6]) + lower.bit_count()


@helper
def number_at(ranks: Ranks, offset: int) -> int:
    """Return the number of the state whose row has this offset, or -1 if it is not marked."""
    if offset & ranks.indexing.outside:
        return -1
    cell = cell_at(ranks.indexing, offset)
    return rank_of(ranks, cell) if is_marked(ranks.bitmap, cell) else -1


@Kernel
def _list_rows(ranks: Ranks, rows: Array) -> None:
    cell = -1
    for number in range(len(rows)):
        cell = next_marked(ranks.bitmap, cell)
        rows[number] = row_in(ranks.indexing, cell)


class DenseStates:
    """The canonical states that are marked in a bitmap, numbered by their ranks."""

    def __init__(self, layout: Layout, indexing: Indexing, bitmap: Array) -> None:
        require_memory(bitmap.nbytes)
        earlier = np.zeros(len(bitmap) + 1, np.int32)
        np.cumsum(np.bitwise_count(bitmap.view(np.uint64)), dtype=np.int32, out=earlier[1:])
        self.layout, self.ranks = layout, Ranks(indexing, bitmap, earlier)
        self._rows: Array | None = None
        self._hashed: StateRows | None = None

    def __getstate__(self) -> dict[str, object]:
        return {"layout": self.layout, "ranks": self.ranks, "_rows": None, "_hashed": None}

    @functools.cached_property
    def _viewed(self) -> Ranks:
        """The ranks as memoryviews, which the interpreter indexes faster, and which give Python's ints."""
        indexing, bitmap, earlier = self.ranks
        return Ranks(indexing, bitmap.data, earlier.data)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return int(self.ranks.earlier[-1])

    def __getitem__(self, index: int, /) -> State:
        row = row_in(self.ranks.indexing, self.cell_of(int(index))) if self._rows is None else int(self._rows[index])
        state: State = self.layout.state_of((row,))
        return state

    def cell_of(self, number: int) -> int:
        """Return the cell of the state with this number."""
        _, bitmap, earlier = self._viewed
        index = bisect.bisect_right(earlier, number) - 1
        word, lower = bitmap[index], number - earlier[index]
        bit = bisect.bisect_right(range(64), lower, key=lambda last: (word & (2 << last) - 1).bit_count())
        return 64 * index + bit

    def find(self, key: State, /) -> int | None:
        """Return a canonical state's number, or None if it is not there."""
        try:
            (row,) = self.layout.row_of(key)
        except NotRepresentableError:
            return None
        number = number_at(self._viewed, signed(row - self.ranks.indexing.corner))
        return None if number < 0 else number

    def all_rows(self) -> Array:
        """Return the word of each state, by number. The array is made on the first call, and then kept."""
        if self._rows is None:
            require_memory(8 * len(self))
            rows = np.empty(len(self), np.int64)
            _list_rows.machine_code(len(rows))(self.ranks, rows)
            self._rows = rows
        return self._rows

    def rows(self) -> StateRows:
        """Return the same states in a hash table, which other machine code can read. That is kept too."""
        if self._hashed is None:
            require_memory(24 * len(self))
            self._hashed = StateRows(self.layout, table_of(self.all_rows()[:, None]))
        return self._hashed
