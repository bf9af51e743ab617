"""Indexes one-word states by their place in a bounding box, which can grow.

Each field of the row is an axis of the box, whose length is a power of two. A state's *cell* is its coordinates put end
to end. The axes are ordered and directed so that moves lead to higher cells, as far as the game allows.
"""

import mmap
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from attrs import evolve, frozen
from numpy.typing import DTypeLike

from perfectplay.compiler.llvm import signed
from perfectplay.compiler.types.composites import FieldsLayout
from perfectplay.compiler.types.layout import Layout
from perfectplay.compiler.types.tuples import RunLayout
from perfectplay.compiler.types.unions import UnionLayout
from perfectplay.runtime.kernels import Array, helper
from perfectplay.runtime.resources import require_memory

PAGE_WORDS = 512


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


@helper
def cells_to_edge(indexing: Indexing, cell: int) -> int:
    """Return how many cells follow this one along the least significant axis that has more than one."""
    for _, mask, _ in indexing.axes:
        if mask:
            return mask & ~cell
    return 0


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
        axes += [(0, 0, 0)] * (-len(axes) % 4 if len(axes) > 4 else 0)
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
        new = sparse_zeros(2 * len(old), np.int64)
        if self.place >= 6:  # Blocks of words stay together, and those that hold no state are left out.
            words = min(1 << self.place - 6, PAGE_WORDS)
            occupied = np.flatnonzero(old.reshape(-1, words).any(axis=1))
            new.reshape(-1, words)[self.moved(64 * words * occupied) // (64 * words)] = old.reshape(-1, words)[occupied]
        else:  # Each word becomes two.
            occupied = np.flatnonzero(old)
            require_memory(256 * len(occupied))
            runs = np.unpackbits(old[occupied].view(np.uint8), bitorder="little").reshape(-1, 1 << self.place)
            spread = np.zeros((len(runs), 2, 1 << self.place), np.uint8)
            spread[:, self.side] = runs
            new.reshape(-1, 2)[occupied] = np.packbits(spread, bitorder="little").view(np.int64).reshape(-1, 2)
        return new[: self.box.words]


def sparse_zeros(count: int, dtype: DTypeLike) -> Array:
    """Return zeros that take memory only near what is written. NumPy's own would ask the system for huge pages."""
    require_memory(size := count * np.dtype(dtype).itemsize)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype)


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
