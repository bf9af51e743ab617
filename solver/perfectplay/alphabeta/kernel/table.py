"""The shared transposition table, which keeps proved bounds under whole keys, so that no hash collision can mislead.

    bucket:  | version | bounds | key ... | bounds | key ... | bounds | key ... |
    bounds:  | log of the work | upper bound (29 bits) | lower bound (29 bits) |     0 if the entry is empty

Each bucket is a sequence lock: its version is odd while a thread writes, and a reader that sees it change takes the
bucket for empty. A new entry replaces the one that took the least work.
"""

from typing import NamedTuple

from perfectplay.alphabeta.kernel.words import Words, hash_of
from perfectplay.runtime.jit.primitives import prefetch, read_shared, swap_if, write_shared
from perfectplay.runtime.kernels import Kernel, helper

WAYS = 3
UNBOUNDED = 1 << 60

_BITS = 29
_MASK = (1 << _BITS) - 1  # As an upper bound this means none, and so does 0 as a lower one.
_BIAS = 1 << _BITS - 1
_MOST_LOG_WORK = 31
_LINE = 8  # The words in a cache line.


class TranspositionTable(NamedTuple):
    """The words of a transposition table, and the sizes of its parts."""

    words: Words
    buckets: int
    width: int  # Of a key.
    stride: int  # Of a bucket.


@helper
def bucket_words(width: int) -> int:
    return max(_LINE, 1 + WAYS * (1 + width))


@helper
def _bucket(table: TranspositionTable, hashed: int) -> int:
    return (hashed * table.buckets >> 32) * table.stride


@helper
def are_equal(first: Words, first_start: int, second: Words, second_start: int, width: int) -> bool:
    index = 0
    while first[first_start + index] == second[second_start + index]:
        index += 1
        if index == width:
            return True
    return False


@helper
def fetch_soon(table: TranspositionTable, hashed: int) -> None:
    bucket = _bucket(table, hashed)
    prefetch(table.words, bucket)
    if table.stride > _LINE:
        prefetch(table.words, bucket + table.stride - 1)


@helper
def bounds_of(table: TranspositionTable, words: Words, key: int, hashed: int) -> tuple[int, int]:
    """Return the lower and upper bounds that are stored for the key at `words[key]`."""
    bucket = _bucket(table, hashed)
    version, known = read_shared(table.words, bucket), 0
    for way in range(WAYS):
        entry = bucket + 1 + way * (1 + table.width)
        if are_equal(table.words, entry + 1, words, key, table.width):
            known = table.words[entry]
            break
    if known == 0 or version & 1 or read_shared(table.words, bucket) != version:
        return -UNBOUNDED, UNBOUNDED
    low, high = known & _MASK, known >> _BITS & _MASK
    return -UNBOUNDED if low == 0 else low - _BIAS, UNBOUNDED if high == _MASK else high - _BIAS


@helper
def keep_bound(
    table: TranspositionTable, words: Words, key: int, hashed: int, bound: int, is_lower: bool, work: int
) -> None:
    """Store a bound for the key at `words[key]`. One that is too large for its bits is weakened."""
    low = min(max(bound + _BIAS, 0), _MASK) if is_lower else 0
    high = _MASK if is_lower else min(max(bound + _BIAS, 1), _MASK)
    log_work = 0
    while work >> log_work and log_work < _MOST_LOG_WORK:
        log_work += 1
    _keep(table, words, key, hashed, low | high << _BITS | log_work << 2 * _BITS)


@helper
def _keep(table: TranspositionTable, words: Words, key: int, hashed: int, known: int) -> None:
    """Add bounds to the key's entry, or else replace the entry of its bucket that took the least work."""
    bucket = _bucket(table, hashed)
    version = read_shared(table.words, bucket)
    if version & 1 or not swap_if(table.words, bucket, version, version + 1):
        return
    place = bucket + 1
    for way in range(WAYS):
        entry = bucket + 1 + way * (1 + table.width)
        old = table.words[entry]
        if old != 0 and are_equal(table.words, entry + 1, words, key, table.width):
            low = max(old & _MASK, known & _MASK)
            high = min(old >> _BITS & _MASK, known >> _BITS & _MASK)
            place, known = entry, low | high << _BITS | max(old, known) >> 2 * _BITS << 2 * _BITS
            break
        if old < table.words[place]:
            place = entry
    table.words[place] = known
    for index in range(table.width):
        table.words[place + 1 + index] = words[key + index]
    write_shared(table.words, bucket, version + 2)


@Kernel
def copy_entries(source: TranspositionTable, target: TranspositionTable) -> None:
    """Copy every entry into a larger table."""
    words = source.words
    for bucket in range(source.buckets):
        for way in range(WAYS):
            entry = bucket * source.stride + 1 + way * (1 + source.width)
            if words[entry] != 0:
                _keep(target, words, entry + 1, hash_of(words, entry + 1, source.width), words[entry])
