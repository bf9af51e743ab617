"""Turns the words of payoffs, rewards and probabilities into the scaled ints or the floats that the kernels add up.

A vector of ints needs no check. Any other, and any distribution, is looked up in a memo. On a miss the kernel stops,
and the view's `Numbers` checks and reads it, just as for a graph.

Where probabilities are worked out from the state, nearly every look-up would miss. So once the memo has `MOST_READ`
distributions, the kernel reads new ones itself, if they are sure to pass the checks. Fractions then give the same
floats as ever. Floats are used as they are, and the error bound covers whatever fractions they may mean. A move
that nearly always stays in its state would magnify that doubt, so its floats are still read by `Numbers`.
"""

import math
from typing import NamedTuple

import numpy as np

from perfectplay.compiler.types.ints import IS_FLOAT, IS_INT
from perfectplay.rules.numbers import FLOAT_SUM_TOLERANCE, ROUNDING, NumberError, Numbers
from perfectplay.runtime.kernels import Array, helper
from perfectplay.runtime.numbers import Number
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.dense.forward import UnsuitedError
from perfectplay.solvers.results import EPSILON, number_array
from perfectplay.statespace.guards import numbers_of

PAYOFFS, REWARDS, PROBABILITIES = range(3)  # The kinds of lists of numbers.
MOST_READ = 256
LARGEST = 2**61  # Of a scaled int, so that a sum of two cannot overflow.

RECENT = 16  # A move's distribution is first compared with the last one at its place in a list, modulo this.
_LARGEST_PLAIN = LARGEST // 2
_SHIFT = ROUNDING + EPSILON  # The furthest that a float below 1 is from the fraction that it means.
_NEARLY_SURE = 0.999
_FIRST_SLOTS = 1 << 14
_EXACT = 2**53  # Every int up to this is a float.
_MULTIPLIER = 0x2545F4914F6CDD1D


class Span(NamedTuple):
    """A list of numbers in a program's output, each of which is two words."""

    kind: int
    first: int
    length: int
    stride: int


class Memo(NamedTuple):
    """A hash table from lists of numbers, as words, to what they were read as.

    An *entry* is an index into both `keys` and `numbers`. Its key is a header, and then the words of its list. Its
    numbers are how far each may be from what `Numbers` would read, which is 0 unless they are floats as given, and then
    the list as it was read. Entry 0 is the last distribution that the kernel read itself.
    """

    slots: Array  # Entries, with linear probing, or 0.
    keys: Array
    numbers: Array
    recent: Array
    missed: Array  # The span that was last not found, and its slot.
    sums: Array  # Of two players' vectors of ints: the least and most total of payoffs, and whether rewards have any.
    reads_itself: bool
    scale: int  # What ints are multiplied by, which is a common denominator of the vectors so far.


@helper
def header_of(span: Span) -> int:
    """Return the first word of a list's key."""
    return 4 * span.length + span.kind


@helper
def _matches(memo: Memo, entry: int, output: Array, span: Span) -> bool:
    if memo.keys[entry] != header_of(span):
        return False
    differences = 0
    for index in range(span.length):
        at, key = span.first + index * span.stride, entry + 1 + 2 * index
        differences |= output[at] ^ memo.keys[key] | output[at + 1] ^ memo.keys[key + 1]
    return differences == 0


@helper
def _look_up(memo: Memo, output: Array, span: Span) -> int:
    """Return the entry of a list of numbers; or else note the miss, and return -1."""
    mixed = span.kind
    for index in range(span.length):
        at = span.first + index * span.stride
        mixed = (mixed ^ mixed >> 32 ^ output[at] + 1000003 * output[at + 1]) * _MULTIPLIER
    slot = (mixed ^ mixed >> 32) * _MULTIPLIER >> 32 & len(memo.slots) - 1
    while memo.slots[slot]:
        if _matches(memo, memo.slots[slot], output, span):
            return memo.slots[slot]  # type: ignore[no-any-return]
        slot = slot + 1 & len(memo.slots) - 1
    memo.missed[0], memo.missed[1], memo.missed[2], memo.missed[3] = span.kind, span.first, span.length, span.stride
    memo.missed[4] = slot
    return -1


@helper
def read_vector(
    memo: Memo, output: Array, as_floats: Array, kind: int, first: int, players: int, in_floats: bool
) -> bool:
    """Make each number of a vector in the output an int or a float that can be added, or return False on a miss.

    In ints, they are then all scaled. In floats, those that are not marked as ints are in `as_floats`.
    """
    tags, excess = IS_INT, 0  # Every bit of that tag is set.
    for at in range(first, first + 2 * players, 2):
        tags, excess = tags & output[at + 1], excess | output[at] + _LARGEST_PLAIN
    if tags == IS_INT and 0 <= excess < 2 * _LARGEST_PLAIN:
        if in_floats and players == 2:
            total = output[first] + output[first + 2]
            if kind == REWARDS:
                memo.sums[2] |= total
            else:
                memo.sums[0], memo.sums[1] = min(memo.sums[0], total), max(memo.sums[1], total)
        if in_floats or memo.scale == 1 or _scale_in_place(output, first, players, memo.scale):
            return True
    entry = _look_up(memo, output, Span(kind, first, players, 2))
    if entry < 0:
        return False
    for player in range(players):
        at = first + 2 * player
        if in_floats:
            as_floats[at], output[at + 1] = memo.numbers[entry + 1 + player], IS_FLOAT
        else:
            output[at] = int(memo.numbers[entry + 1 + player])
    return True


@helper
def _scale_in_place(output: Array, first: int, players: int, scale: int) -> bool:
    """Multiply a vector of ints by the scale, or return False if that may be out of range."""
    for at in range(first, first + 2 * players, 2):
        if float(abs(output[at])) * scale > _LARGEST_PLAIN:
            return False
    for at in range(first, first + 2 * players, 2):
        output[at] *= scale
    return True


@helper
def distribution(memo: Memo, output: Array, as_floats: Array, span: Span, has_loop: bool) -> int:
    """Return the entry for a move's probabilities, or -1 on a miss. `as_floats` is a view of the output."""
    entry = _look_up(memo, output, span)
    return 0 if entry < 0 and memo.reads_itself and _read_in_place(memo, output, as_floats, span, has_loop) else entry


@helper
def _read_in_place(memo: Memo, output: Array, as_floats: Array, span: Span, has_loop: bool) -> bool:
    """Make entry 0 of a distribution, and return True; or return False if it is to be left to `Numbers`."""
    memo.keys[0], total, highest, has_floats = 0, 0.0, 0.0, False
    for index in range(span.length):
        at = span.first + index * span.stride
        top, bottom = output[at], output[at + 1]
        memo.keys[1 + 2 * index], memo.keys[2 + 2 * index] = top, bottom
        if top <= 0 or bottom > _EXACT:
            return False
        probability = as_floats[at] if bottom == IS_FLOAT else top / abs(bottom)
        memo.numbers[1 + index] = probability
        total, highest, has_floats = total + probability, max(highest, probability), has_floats or bottom == IS_FLOAT
    if has_floats and has_loop and highest > _NEARLY_SURE:
        return False
    is_near_one = abs(total - 1) + span.length * _SHIFT < FLOAT_SUM_TOLERANCE
    if not is_near_one or not (has_floats or _add_up_to_one(output, span)):
        return False
    memo.keys[0], memo.numbers[0] = header_of(span), _SHIFT if has_floats else 0.0
    return True


@helper
def _add_up_to_one(output: Array, span: Span) -> bool:
    """Return True only if these positive fractions, whose total is near 1, add up to exactly 1."""
    total, common = 0, 1
    for index in range(span.length):
        top, bottom = output[span.first + index * span.stride], abs(output[span.first + index * span.stride + 1])
        divisor, rest = bottom, common % bottom
        while rest:
            divisor, rest = rest, divisor % rest
        factor = bottom // divisor
        if float(common) * factor > LARGEST:
            return False
        total, common = total * factor + top * (common // divisor), common * factor
    return total == common


class MemoKeeper:
    """The interpreter's side of a memo, which reads the numbers that the kernel misses."""

    def __init__(self, numbers: Numbers, in_floats: bool, most_branches: int) -> None:
        self._numbers, self._dtype = numbers, np.float64 if in_floats else np.int64
        self._sums: tuple[set[Number], set[Number]] = set(), set()  # Of the payoffs that were read, and of the rewards.
        self._int_sums = np.array([LARGEST, -LARGEST, 0], np.int64)
        # Entry 0 has room for any distribution. So has the end, since a kernel reads on past a guess that is too short.
        self._longest, self._distributions = 1 + 2 * most_branches * in_floats, 0
        scale = 1 if in_floats else _within_range(numbers.common_denominator())
        self._empty(_FIRST_SLOTS, 4 * self._longest + _FIRST_SLOTS, scale)

    def _empty(self, slots: int, words: int, scale: int) -> None:
        require_memory(8 * slots + 16 * words)
        entries, keys, recent, missed = (np.zeros(size, np.int64) for size in (slots, words, RECENT, 5))
        self.memo = Memo(entries, keys, np.zeros(words, self._dtype), recent, missed, self._int_sums, False, scale)
        self._entries, self._end = 0, self._longest

    def read_missed(self, output: Array) -> None:
        """Read the list that the kernel missed, and enter it. The memo is emptied if it is full, or if the scale grows.

        Raises UnsuitedError if the numbers are wrong, or are too large for ints.
        """
        memo, (*missed, slot) = self.memo, self.memo.missed.tolist()
        span = Span(*missed)
        words = [word for at in range(span.length) for word in output[span.first + at * span.stride :][:2].tolist()]
        (read, scale), first, end = self._read(span.kind, words), self._end + 1, self._end + 1 + len(words)
        is_crowded, is_full = 2 * self._entries > len(memo.slots), end + self._longest > len(memo.keys)
        if is_crowded or is_full or scale != memo.scale:
            self._empty(len(memo.slots) << 2 * is_crowded, len(memo.keys) << 2 * is_full, scale)
            return
        memo.slots[slot], memo.keys[self._end] = self._end, header_of(span)
        memo.keys[first:end], memo.numbers[first : first + span.length] = words, read
        self._entries, self._end = self._entries + 1, end
        self._distributions += span.kind == PROBABILITIES
        if self._distributions >= MOST_READ and not memo.reads_itself:
            self.memo = memo._replace(reads_itself=True)

    def _read(self, kind: int, words: list[int]) -> tuple[Array, int]:
        """Return the numbers that some words stand for, with the scale that they need."""
        numbers, given = self._numbers, numbers_of(words)
        try:
            if kind == PROBABILITIES:
                return number_array(numbers.probabilities[numbers.probabilities_id(given)], self._dtype), 1
            vector = numbers.vectors[numbers.vector_id(given)]
        except NumberError:
            raise UnsuitedError from None  # Exploring the graph meets the same fault, and knows the way there.
        if self._dtype is np.float64:
            self._sums[kind].add(sum(vector))
            return number_array(vector, self._dtype), 1
        scale = _within_range(math.lcm(self.memo.scale, *(int(number.denominator) for number in vector)))
        return np.array([_within_range(int(number * scale)) for number in vector], np.int64), scale

    def final_sums(self) -> set[Number] | None:
        """Return enough of what `graph.final_sums` would to tell whether a game of two with chance is constant-sum."""
        (payoffs, rewards), (least, most, of_rewards) = self._sums, self._int_sums.tolist()
        return None if of_rewards or any(rewards) else payoffs | ({least, most} if least <= most else set())


def _within_range(number: int) -> int:
    if abs(number) > LARGEST:
        raise UnsuitedError
    return number
