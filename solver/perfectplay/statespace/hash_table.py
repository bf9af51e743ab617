"""A hash table that numbers rows of words in the order that they are first seen."""

from typing import NamedTuple

import numpy as np

from perfectplay.runtime.jit.primitives import prefetch
from perfectplay.runtime.kernels import Array, Kernel, helper, keeps_gil

GOLDEN = np.uint64(0x9E3779B97F4A7C15)

_BATCH = 512
_SIGN_BIT = -(2**63)
_WORDS = np.dtype("<i8")


class RowHashTable(NamedTuple):
    """A hash table of rows, with linear probing. It never grows by itself: call `with_capacity` before adding."""

    words: Array  # Row `i` is `words[i * width : (i + 1) * width]`.
    slots: Array  # Open addressing, at most half full: a row's number plus 1, or 0.
    used: Array  # Holds the number of rows.
    width: int

    @classmethod
    def empty(cls, width: int) -> "RowHashTable":
        return cls(np.empty(0, np.int64), np.zeros(2, np.int32), np.zeros(1, np.int64), width)

    def growth(self, more: int) -> int:
        """Return the most bytes that `with_capacity(more)` would allocate."""
        rows = int(self.used[0]) + more
        return 16 * rows * (2 * rows > len(self.slots)) + 8 * rows * self.width * (rows * self.width > len(self.words))

    def with_capacity(self, more: int) -> "RowHashTable":
        """Return a table of the same rows with space for `more`. It may share this one's arrays, and replaces it."""
        count = int(self.used[0])
        table = self._replace(words=enlarged(self.words, count * self.width, (count + more) * self.width))
        if 2 * (count + more) > len(self.slots):
            table = table._replace(slots=np.zeros(1 << (2 * (count + more) - 1).bit_length(), np.int32))
            if count:
                _rehash.machine_code(count)(table)
        return table

    def matrix(self) -> Array:
        """Return a view of the rows, in the order of their numbers."""
        return self.words[: self.used[0] * self.width].reshape(-1, self.width)

    def number_of(self, code: int) -> int | None:
        """Return the number of the row that has these bits, or None if it is not there."""
        if self.width == 1:
            number = _find_word.compiled(self, code - 2**63)
        else:
            number = _find.compiled(self, np.frombuffer(code.to_bytes(8 * self.width, "little"), _WORDS))
        return None if number < 0 else number


def enlarged(array: Array, used: int, wanted: int) -> Array:
    """Return the array if it has `wanted` items, or else a longer copy of its first `used`.

    Pages that are not yet written take no memory.
    """
    if wanted <= len(array):
        return array
    longer = np.empty(2 * wanted, array.dtype)
    longer[:used] = array[:used]
    return longer


@helper
def home_slot(table: RowHashTable, words: Array, at: int) -> int:
    """Return the first slot to probe for the row at `words[at:]`."""
    mixed = np.uint64(0)
    for index in range(at, at + table.width):
        mixed = (mixed ^ words[index]) * GOLDEN
        mixed ^= mixed >> 32
    return int(mixed * GOLDEN >> 32) & (len(table.slots) - 1)


@helper
def prefetch_slot(table: RowHashTable, words: Array, at: int) -> int:
    """Return the home slot of the row at `words[at:]`, and start loading it into the processor's cache."""
    slot = home_slot(table, words, at)
    prefetch(table.slots, slot)
    return slot


@helper
def prefetch_all(table: RowHashTable, words: Array, first: int, end: int, slots: Array) -> None:
    """Write the home slots of rows `first` up to `end`, and start loading those slots and the rows that they hold."""
    for index in range(first, end):
        slots[index] = prefetch_slot(table, words, index * table.width)
    for index in range(first, end):
        prefetch(table.words, max(table.slots[slots[index]] - 1, 0) * table.width)


@helper
def probe(table: RowHashTable, words: Array, at: int, slot: int) -> int:
    """Return the slot that holds the row at `words[at:]`, or the empty one where it belongs, searching from `slot`."""
    while table.slots[slot]:
        first, same = (table.slots[slot] - 1) * table.width, 0
        while same < table.width and table.words[first + same] == words[at + same]:
            same += 1
        if same == table.width:
            break
        slot = (slot + 1) & (len(table.slots) - 1)
    return slot


@helper
def add(table: RowHashTable, words: Array, at: int, slot: int) -> int:
    """Return the number of the row at `words[at:]`, whose home is `slot`. A new row is added, and must have space."""
    slot = probe(table, words, at, slot)
    if not table.slots[slot]:
        for index in range(table.width):
            table.words[table.used[0] * table.width + index] = words[at + index]
        table.used[0] += 1
        table.slots[slot] = table.used[0]
    return table.slots[slot] - 1  # type: ignore[no-any-return]


@Kernel
@keeps_gil
def _find(table: RowHashTable, row: Array) -> int:
    """Return a row's number, or -1."""
    return table.slots[probe(table, row, 0, home_slot(table, row, 0))] - 1  # type: ignore[no-any-return]


@Kernel
@keeps_gil
def _find_word(table: RowHashTable, centred: int) -> int:
    """Return the number of a row of one word, or -1, given its bits less 2**63. That spares Python an array."""
    row = np.full(1, centred ^ _SIGN_BIT, np.int64)
    return table.slots[probe(table, row, 0, home_slot(table, row, 0))] - 1  # type: ignore[no-any-return]


@Kernel
def find_all(table: RowHashTable, words: Array, numbers: Array) -> None:
    """Write the number of each row in `words` to `numbers`, or -1 if it is not in the table."""
    for first in range(0, len(numbers), _BATCH):
        end = min(first + _BATCH, len(numbers))
        prefetch_all(table, words, first, end, numbers)
        for index in range(first, end):
            numbers[index] = table.slots[probe(table, words, index * table.width, numbers[index])] - 1


@Kernel
def add_all(table: RowHashTable, words: Array) -> None:
    """Add the rows in `words` that are new. There must be space for them."""
    slots = np.empty(len(words) // table.width, np.int64)
    for first in range(0, len(slots), _BATCH):
        end = min(first + _BATCH, len(slots))
        prefetch_all(table, words, first, end, slots)
        for index in range(first, end):
            add(table, words, index * table.width, slots[index])


@Kernel
def _rehash(table: RowHashTable) -> None:
    count = table.used[0]
    for number in range(count):
        prefetch_slot(table, table.words, min(number + 16, count - 1) * table.width)
        slot = home_slot(table, table.words, number * table.width)
        while table.slots[slot]:
            slot = (slot + 1) & (len(table.slots) - 1)
        table.slots[slot] = number + 1


def table_of(matrix: Array) -> RowHashTable:
    """Return a hash table of rows that are all different, numbered in their given order."""
    count, width = matrix.shape
    table = RowHashTable.empty(width)._replace(words=matrix.ravel(), used=np.array([count], np.int64))
    return table.with_capacity(1)
