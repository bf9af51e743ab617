"""Octal games and subtraction games: proofs of their periods, and the sparse-space method for their nim-values.

The method is from Berlekamp, Conway and Guy, Winning Ways for Your Mathematical Plays (1982), chapter 4. A bit mask
classes each nim-value as rare or common by the parity of its masked bits, so that the nim-sum of two common values is
rare. Only a split with a rare part can give a common value, and there are few of those. The other splits are scanned
just until the rare values below the first missing common one have all turned up. Any mask gives exact values, and a
good one makes the time about linear in the number of heaps.
"""

from typing import NamedTuple

import numpy as np
from attrs import frozen

from perfectplay.rules.heaps import LEAVES_NONE, LEAVES_ONE, LEAVES_TWO, Digits
from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.solvers.sprague_grundy import mex_of_stamps

_LEAST_SCANNED = 16  # The fewest splits that are scanned before the mex is tested again.


@frozen
class Period:
    """The period of a heap game's nim-values G, such that G(n + period) = G(n) for every n >= preperiod.

    Attributes:
        period: The least period.
        preperiod: The least heap from which the values repeat.
        proved: True if a periodicity theorem carries the period to all heaps, and False if it was only observed.

    Example:
        >>> found = pp.period(pp.make("kayles"))
        >>> found.period, found.preperiod, found.proved
        (12, 71, True)
    """

    period: int
    preperiod: int
    proved: bool


def can_split(digits: Digits) -> bool:
    """Return whether some move of a declared rule may leave two heaps."""
    return any(digit & LEAVES_TWO for _, digit in digits)


def find_period(values: Array, digits: Digits | None) -> Period | None:
    """Return the least period of a nim-sequence that is proved, or else observed, or None if there is neither.

    A proof needs `digits`, the declared rule. Let its last digit be at place t, and let n0 = max(preperiod, 1). By the
    octal periodicity theorem (Guy and Smith, The G-values of various games, 1956), 2 n0 + 2 period + t values prove the
    period. If no move splits a heap, each value follows from the t before it, so n0 + period + t values do. A period is
    observed if it holds over 2 n0 + 2 period values.
    """
    count = len(values)
    matched = np.zeros(count, np.int32)
    _z_array.sized(count)(values[::-1].copy(), matched)
    periods = np.arange(1, count)
    preperiods = count - periods - matched[1:]
    span = np.maximum(preperiods, 1) + periods
    tests = [(False, 2 * span)]
    if digits is not None:
        last_place = min(max(digits, default=(0, 0))[0], count)
        tests.insert(0, (True, span * (1 + can_split(digits)) + last_place))
    for proved, needed in tests:
        for index in np.flatnonzero(needed <= count)[:1]:
            return Period(int(periods[index]), int(preperiods[index]), proved)
    return None


@Kernel
def _z_array(text: Array, matched: Array) -> None:
    """Set `matched[shift]` to the length of the common prefix of `text` and `text[shift:]` (the Z algorithm)."""
    start = end = 0
    for shift in range(1, len(text)):
        length = min(end - shift, matched[shift - start]) if shift < end else 0
        while shift + length < len(text) and text[length] == text[shift + length]:
            length += 1
        matched[shift] = length
        if shift + length > end:
            start, end = shift, shift + length


class SparseSpace(NamedTuple):
    """A division of nim-values into rare and common ones, with the heaps that have rare values."""

    common: Array  # Indexed by the heap's parity and the nim-value. Its width is a power of 2 above every value.
    rare: Array  # The heaps whose values are rare, in rising order, with room for more.
    counts: Array  # Two counters: of the rare heaps, and of the steps taken.
    sparse: bool  # Whether rare values are few enough for the method to pay.


def choose_space(values: Array, digits: Digits, room: int) -> SparseSpace:
    """Return the sparse space whose mask makes the fewest of these values rare, with `room` for more heaps.

    If all splitting moves take numbers of one parity, the parity of the heap may join the mask.
    """
    width = 2 << int(values.max()).bit_length()
    parities = {taken % 2 for taken, digit in digits if digit & LEAVES_TWO}
    counts = np.zeros(2, np.int64)
    if not parities:
        return SparseSpace(np.zeros((2, width), np.bool_), np.zeros(0, np.int32), counts, False)
    parity_bit = (np.arange(2) + min(parities)) % 2 * (len(parities) == 1)
    odd = np.arange(len(values)) % 2
    # After a Walsh-Hadamard transform, entry `mask` is the number of rare values less the number of common ones.
    balance = np.bincount((values + width * parity_bit[odd])[1:], minlength=2 * width)
    for bit in range(width.bit_length()):
        pairs = balance.reshape(-1, 2, 1 << bit)
        balance = np.stack([pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]], axis=1).ravel()
    common = np.bitwise_count((np.arange(width) + width * parity_bit[:, None]) & int(balance.argmin())) % 2 == 1
    rare = np.flatnonzero(~common[odd, values][1:]) + 1
    counts[0] = len(rare)
    with_room = np.concatenate([rare, np.empty(room, int)]).astype(np.int32)
    return SparseSpace(common, with_room, counts, sparse=4 * len(rare) < len(values))


@helper
def _mark_splits(values: Array, seen: Array, left: int, heap: int, after: int, last: int) -> None:
    """Stamp with `heap` the nim-sum of each split of `left` tokens whose smaller part is in (`after`, `last`]."""
    for smaller in range(after + 1, min(last, left // 2) + 1):
        seen[values[smaller] ^ values[left - smaller]] = heap


@Kernel
def fill_sparse(
    values: Array, first: int, end: int, takes: Array, digits: Array, space: SparseSpace, seen: Array, steps: int
) -> int:
    """Compute the nim-values of the heaps from `first` by the sparse-space method, and return the next heap to do.

    It stops at `end`, after about `steps` steps, or at a value that is too large for the space.
    """
    width, rare, counts = len(seen), space.rare, space.counts
    for heap in range(first, end):
        for index in range(len(takes)):
            left, digit = heap - takes[index], digits[index]
            if left < 0:
                break
            if (left == 0 and digit & LEAVES_NONE) or (left > 0 and digit & LEAVES_ONE):
                seen[values[left]] = heap
            if digit & LEAVES_TWO and not space.sparse:
                _mark_splits(values, seen, left, heap, 0, left)
                counts[1] += left // 2
            elif digit & LEAVES_TWO:
                usable = counts[0]
                while usable and rare[usable - 1] >= left:
                    usable -= 1
                for part in rare[:usable]:
                    seen[values[part] ^ values[left - part]] = heap
                counts[1] += usable
        least = scanned = 0
        while True:
            least = mex_of_stamps(seen, heap, least)
            if not space.sparse or space.common[heap % 2, least] or scanned >= heap // 2:
                break
            batch = _LEAST_SCANNED + scanned // 4
            for index in range(len(takes)):  # The digits take turns, for a value may turn up under just one.
                if digits[index] & LEAVES_TWO:
                    _mark_splits(values, seen, heap - takes[index], heap, scanned, scanned + batch)
                    counts[1] += batch
            scanned += batch
        values[heap] = least
        counts[1] += len(takes) + least
        if space.sparse and not space.common[heap % 2, least]:
            rare[counts[0]] = heap
            counts[0] += 1
        if 2 * least >= width or counts[1] > steps:
            return heap + 1
    return end
