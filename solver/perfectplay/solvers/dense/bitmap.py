"""Finds and numbers the states that are marked in a bitmap of a box's cells.

A state's number is its cell's rank: the count of marked cells below it. So a cell that holds no state costs under two
bits, and the arrays of results have no gaps.
"""

import bisect
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from perfectplay.compiler.llvm import INT64_MIN, signed
from perfectplay.compiler.types.layout import MISFITS, Layout
from perfectplay.rules.base import State
from perfectplay.runtime.kernels import Array, Kernel, helper, keeps_gil
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.dense.box import Indexing, cell_at, row_in, sparse_zeros
from perfectplay.statespace.compiled import StateRows
from perfectplay.statespace.graph import offsets
from perfectplay.statespace.hash_table import table_of

_WORTH_MACHINE_CODE = 2_000  # The searches that are interpreted before a kernel is loaded for the rest.


@helper
def is_marked(bitmap: Array, cell: int) -> bool:
    """Return whether a cell of the box is marked."""
    return bitmap[cell >> 6] >> (cell & 63) & 1 != 0  # type: ignore[no-any-return]


@helper
def mark_range(bitmap: Array, first: int, count: int) -> int:
    """Mark so many consecutive cells, and return how many of them were not marked before."""
    new, end = 0, first + count
    while first < end:
        index, bits = first >> 6, -1 << (first & 63)
        first = 64 * index + 64
        if first > end:
            bits &= ~(-1 << (end & 63))
        new += int(np.uint64(bits & ~bitmap[index]).bit_count())
        bitmap[index] |= bits
    return new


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
    earlier: Array  # By word of the bitmap: the marked cells before it, or 0 if it has none itself.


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
@keeps_gil
def _find(ranks: Ranks, centred: int) -> int:
    """Return the number of a state, or -1, given its bits less 2**63. That fits a signed word."""
    return number_at(ranks, (centred ^ INT64_MIN) - ranks.indexing.corner)


@Kernel
def _find_all(ranks: Ranks, rows: Array, numbers: Array) -> None:
    for index in range(len(rows)):
        numbers[index] = number_at(ranks, rows[index] - ranks.indexing.corner)


@Kernel
def _list_rows(ranks: Ranks, first_cell: int, rows: Array) -> None:
    cell = first_cell - 1
    for number in range(len(rows)):
        cell = next_marked(ranks.bitmap, cell)
        rows[number] = row_in(ranks.indexing, cell)


class DenseStates:
    """The canonical states that are marked in a bitmap, numbered by their ranks."""

    def __init__(self, layout: Layout, indexing: Indexing, bitmap: Array) -> None:
        self._occupied, earlier = np.flatnonzero(bitmap), sparse_zeros(len(bitmap), np.int32)
        self._firsts = offsets(np.bitwise_count(bitmap[self._occupied].view(np.uint64)).astype(np.int32))
        earlier[self._occupied] = self._firsts[:-1]
        self.layout, self.ranks = layout, Ranks(indexing, bitmap, earlier)
        self._rows: Array | None = None
        self._hashed: StateRows | None = None
        self._code_of, self._interpreted_left = layout.code_of, _WORTH_MACHINE_CODE

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle only the words of the bitmap that are not zero."""
        indexing, bitmap, _ = self.ranks
        return _unpickled, (self.layout, indexing, len(bitmap), self._occupied, bitmap[self._occupied])

    @functools.cached_property
    def _viewed(self) -> Ranks:
        """The ranks as memoryviews, which the interpreter indexes faster, and which give Python's ints."""
        indexing, bitmap, earlier = self.ranks
        return Ranks(indexing, bitmap.data, earlier.data)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __getitem__(self, index: int, /) -> State:
        row = row_in(self.ranks.indexing, self.cell_of(int(index))) if self._rows is None else int(self._rows[index])
        state: State = self.layout.state_of((row,))
        return state

    def cell_of(self, number: int) -> int:
        """Return the cell of the state with this number."""
        _, bitmap, earlier = self._viewed
        index = int(self._occupied[bisect.bisect_right(self._firsts.data, number) - 1])
        word, lower = bitmap[index], number - earlier[index]
        bit = bisect.bisect_right(range(64), lower, key=lambda last: (word & (2 << last) - 1).bit_count())
        return 64 * index + bit

    def find(self, key: State, /) -> int | None:
        """Return a canonical state's number, or None if it is not there."""
        try:
            code = self._code_of(key)
        except MISFITS:
            return None
        if self._interpreted_left > 0:
            self._interpreted_left -= 1
            return self.find_row((code,))
        number = _find.compiled(self.ranks, code - 2**63)
        return None if number < 0 else number

    def find_row(self, row: Sequence[int]) -> int | None:
        """Return the number of the state that has this row, or None if it is not there."""
        number = number_at(self._viewed, signed(row[0] - self.ranks.indexing.corner))
        return None if number < 0 else number

    def numbers_of(self, rows: Array) -> Array:
        """Return the number of the state that has each row, or -1 where there is none."""
        numbers = np.empty(len(rows), np.int64)
        _find_all.machine_code(len(rows))(self.ranks, rows.ravel(), numbers)
        return numbers

    def rows_at(self, numbers: Array) -> Array:
        """Return the word of each of these states. Consecutive ones are found without making `all_rows`."""
        if self._rows is not None or not len(numbers) or (np.diff(numbers) != 1).any():
            return self.all_rows().take(numbers)
        rows = np.empty(len(numbers), np.int64)
        _list_rows.machine_code(len(rows))(self.ranks, self.cell_of(int(numbers[0])), rows)
        return rows

    def all_rows(self) -> Array:
        """Return the word of each state, by number. The array is made on the first call, and then kept."""
        if self._rows is None:
            require_memory(8 * len(self))
            rows = np.empty(len(self), np.int64)
            _list_rows.machine_code(len(rows))(self.ranks, 0, rows)
            self._rows = rows
        return self._rows

    def rows(self) -> StateRows:
        """Return the same states in a hash table, which other machine code can read. That is kept too."""
        if self._hashed is None:
            require_memory(24 * len(self))
            self._hashed = StateRows(self.layout, table_of(self.all_rows()[:, None]))
        return self._hashed


def _unpickled(layout: Layout, indexing: Indexing, length: int, occupied: Array, words: Array) -> DenseStates:
    bitmap = sparse_zeros(length, np.int64)
    bitmap[occupied] = words
    return DenseStates(layout, indexing, bitmap)
