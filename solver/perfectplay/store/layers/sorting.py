"""Sorts and searches rows of words. Where they fit, rows are packed into single words, which sort far quicker."""

import itertools
from collections.abc import Iterator

import numpy as np

from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.runtime.resources import reserving_memory
from perfectplay.statespace.expander import ExpandedBlock
from perfectplay.store.records import Shard

_COPIES_WHILE_SORTING = 3
_RADIX_BITS = 10


class _Packing:
    """A packing of some rows into one word each, which keeps their order. It is usable if `bits` add up to under 64."""

    def __init__(self, rows: Array) -> None:
        columns = [rows[:, index] for index in range(rows.shape[1])]
        self.least = [int(column.min()) for column in columns]
        self.bits = [
            (int(column.max()) - least).bit_length() for column, least in zip(columns, self.least, strict=True)
        ]

    def pack(self, rows: Array) -> Array:
        words = rows[:, 0] - self.least[0]
        for index in range(1, rows.shape[1]):
            words <<= self.bits[index]
            words += rows[:, index] - self.least[index]
        return words

    def unpack(self, words: Array) -> Array:
        """Return the rows that the words stand for, overwriting the words."""
        rest = []
        for bits, least in zip(self.bits[:0:-1], self.least[:0:-1], strict=True):
            rest.append((words & (1 << bits) - 1) + least)
            words >>= bits
        words += self.least[0]
        return np.column_stack([words, *rest[::-1]]) if rest else words[:, None]


def merged(pieces: list[Array]) -> Array:
    """Return the distinct rows of all the pieces, sorted."""
    with reserving_memory(_COPIES_WHILE_SORTING * sum(piece.nbytes for piece in pieces)):
        return distinct(np.concatenate(pieces))


def distinct(rows: Array) -> Array:
    """Return the distinct rows, sorted. The given array may be overwritten."""
    if not len(rows):
        return rows
    if rows.shape[1] == 1:
        return _distinct_words(rows[:, 0])[:, None]
    if sum((packing := _Packing(rows)).bits) < 64:
        return packing.unpack(_distinct_words(packing.pack(rows)))
    rows = rows[np.lexsort(rows.T[::-1])]
    return np.delete(rows, np.flatnonzero((rows[1:] == rows[:-1]).all(axis=1)), axis=0)


def _distinct_words(words: Array) -> Array:
    least = words.min()
    if int(words.max()) - int(least) < 2**32:  # Half the bytes sort in half the time.
        halves = np.subtract(words, least, out=np.empty(len(words), np.uint32), casting="unsafe")
        halves.sort()
        return np.add(halves[: _squeeze.compiled(halves)], least)  # type: ignore[no-any-return]
    words = np.ascontiguousarray(words)
    words.sort()
    return words[: _squeeze.compiled(words)].copy()


def with_order(rows: Array) -> tuple[Array, Array]:
    """Return the rows sorted, and the index that each had before."""
    packing, bits = _Packing(rows), len(rows).bit_length()
    if sum(packing.bits) + bits < 64:
        words = packing.pack(rows)
        words <<= bits
        words |= np.arange(len(rows))
        words.sort()
        order = words & (1 << bits) - 1
        words >>= bits
        return packing.unpack(words), order
    if sum(packing.bits) < 64:
        words, order = _radix_sorted.compiled(packing.pack(rows))
        return packing.unpack(words), order
    order = np.lexsort(rows.T[::-1])
    return rows[order], order


def ranks(rows: Array, wanted: Array) -> Array:
    """Return how many of the rows come before each wanted row. Both arrays must be sorted."""
    found = np.empty(len(wanted), np.int64)
    _gallop.compiled(rows.ravel(), wanted.ravel(), rows.shape[1], found)
    return found


@Kernel
def _radix_sorted(words: Array) -> tuple[Array, Array]:
    """Radix-sort words that are not negative, overwriting them. Return them sorted, and the index that each had.

    This is several times as quick as NumPy's `argsort`.
    """
    order, varying = np.arange(len(words), dtype=np.int32), 0
    spare_words, spare_order, mask, shift = np.empty_like(words), np.empty_like(order), (1 << _RADIX_BITS) - 1, 0
    for word in words:
        varying |= word ^ words[0]
    while shift < 63 and varying >> shift:
        if not varying >> shift & 1:
            shift += 1
            continue
        first = np.zeros(mask + 2, np.uint32)
        for word in words:
            first[(word >> shift & mask) + 1] += 1
        for digit in range(mask):
            first[digit + 1] += first[digit]
        for index in range(len(words)):
            digit = words[index] >> shift & mask
            spare_words[first[digit]], spare_order[first[digit]] = words[index], order[index]
            first[digit] += 1
        words, spare_words, order, spare_order = spare_words, words, spare_order, order
        shift += _RADIX_BITS
    return words, order


@Kernel
def _squeeze(words: Array) -> int:
    """Move the distinct words of a sorted array, which is not empty, to its front, and return their number."""
    count, last = 1, words[0]
    for word in words[1:]:
        words[count] = word
        count += word != last
        last = word
    return count


@helper
def _before(rows: Array, row: int, wanted: Array, other: int, width: int) -> bool:
    for index in range(width - 1):
        if rows[row * width + index] != wanted[other * width + index]:
            return rows[row * width + index] < wanted[other * width + index]  # type: ignore[no-any-return]
    return rows[row * width + width - 1] < wanted[other * width + width - 1]  # type: ignore[no-any-return]


@Kernel
def _gallop(rows: Array, wanted: Array, width: int, found: Array) -> None:
    """Write each wanted row's rank to `found`, by exponential search from the rank of the one before."""
    count, low = len(rows) // width, 0
    for other in range(len(found)):
        if width == 1 and low + 4 <= count:  # Most are a step or two on, and this finds them without a branch.
            ahead = 0
            for step in range(4):
                ahead += rows[low + step] < wanted[other]
            low += ahead
            if ahead < 4:
                found[other] = low
                continue
        high, step = low, 1
        while high < count and _before(rows, high, wanted, other, width):
            low, high, step = high + 1, high + step, 2 * step
        high = min(high, count)
        while low < high:
            middle = (low + high) // 2
            if _before(rows, middle, wanted, other, width):
                low = middle + 1
            else:
                high = middle
        found[other] = low


def successors_by_layer(block: ExpandedBlock) -> Iterator[tuple[int, Array, Array]]:
    """Yield each layer that a block leads to, with its successors there as sorted rows, and the branch of each."""
    for layer, branches in block.by_layer():
        rows, order = with_order(block.successors[branches])
        yield layer, rows, order if isinstance(branches, slice) else branches[order]


def spans_by_shard(rows: Array, shards: list[Shard]) -> Iterator[tuple[int, int, int]]:
    """Divide sorted rows among a layer's shards. For each shard that has some, yield its index and their span."""
    cuts = [*ranks(rows, np.array([shard.first for shard in shards])).tolist(), len(rows)]
    for index, (begin, end) in enumerate(itertools.pairwise(cuts)):
        if begin < end:
            yield index, begin, end
