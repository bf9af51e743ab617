"""Nim-values of an octal game or a subtraction game, by the sparse-space method.

A bit mask calls each nim-value rare or common by the parity of its masked bits, so that common ^ common is rare.
Only a split with a rare part can give a common value, and there are few of those. The other splits are scanned
just until the rare values below the first missing common one have all turned up. Any mask gives exact values.
"""

from typing import NamedTuple

import numpy as np

from perfectplay.engine.nimbers import mex_of_stamps
from perfectplay.jit import Array, Kernel, helper
from perfectplay.rules.heaps import LEAVES_NONE, LEAVES_ONE, LEAVES_TWO, Digits

_STRETCH = 16  # The fewest splits that are scanned before the mex is looked at again.


class Space(NamedTuple):
    common: Array  # By the parity of the heap, and by nim-value. Its width is a power of two above every value.
    rare: Array  # The heaps whose values are rare, in rising order, with room for more.
    counts: Array  # The rare heaps, and the steps taken.
    sparse: bool


def choose_space(values: Array, digits: Digits, room: int) -> Space:
    """The mask that makes the fewest of these values rare.

    If all splitting moves take numbers of one parity, the parity of the heap may join the mask.
    """
    width = 2 << int(values.max()).bit_length()
    parities = {taken % 2 for taken, digit in digits if digit & LEAVES_TWO}
    counts = np.zeros(2, np.int64)
    if not parities:
        return Space(np.zeros((2, width), np.bool_), np.zeros(0, np.int32), counts, False)
    twist = (np.arange(2) + min(parities)) % 2 * (len(parities) == 1)
    odd = np.arange(len(values)) % 2
    # After a Walsh-Hadamard transform, entry `mask` is the number of rare values less the number of common ones.
    balance = np.bincount((values + width * twist[odd])[1:], minlength=2 * width)
    for bit in range(width.bit_length()):
        pairs = balance.reshape(-1, 2, 1 << bit)
        balance = np.stack([pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]], axis=1).ravel()
    common = np.bitwise_count((np.arange(width) + width * twist[:, None]) & int(balance.argmin())) % 2 == 1
    rare = np.flatnonzero(~common[odd, values][1:]) + 1
    counts[0] = len(rare)
    return Space(
        common, np.concatenate([rare, np.empty(room, int)]).astype(np.int32), counts, 4 * len(rare) < len(values)
    )


@helper
def _mark_splits(values: Array, seen: Array, left: int, heap: int, after: int, last: int) -> None:
    for smaller in range(after + 1, min(last, left // 2) + 1):
        seen[np.uint32(values[np.uint32(smaller)] ^ values[np.uint32(left - smaller)])] = heap


@Kernel
def fill(
    values: Array, first: int, end: int, takes: Array, digits: Array, space: Space, seen: Array, steps: int
) -> int:
    """Goes on until `end`, about `steps` steps, or a value too large for the space. Gives the next heap."""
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
                    seen[np.uint32(values[np.uint32(part)] ^ values[np.uint32(left - part)])] = heap
                counts[1] += usable
        least = scanned = 0
        while True:
            least = mex_of_stamps(seen, heap, least)
            if not space.sparse or space.common[heap % 2, least] or scanned >= heap // 2:
                break
            stretch = _STRETCH + scanned // 4
            for index in range(len(takes)):  # The digits take turns, for a value may turn up under just one.
                if digits[index] & LEAVES_TWO:
                    _mark_splits(values, seen, heap - takes[index], heap, scanned, scanned + stretch)
                    counts[1] += stretch
            scanned += stretch
        values[heap] = least
        counts[1] += len(takes) + least
        if space.sparse and not space.common[heap % 2, least]:
            rare[counts[0]] = heap
            counts[0] += 1
        if 2 * least >= width or counts[1] > steps:
            return heap + 1
    return end
