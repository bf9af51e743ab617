"""Finds the period of a nim-sequence, and proves it where a theorem applies."""

import numpy as np
from attrs import frozen

from perfectplay.jit import Array, Kernel
from perfectplay.rules.heaps import LEAVES_TWO, Digits


@frozen
class Period:
    """G(n + period) = G(n) for every n >= preperiod, and both are least. Unless `proved`, it was only observed."""

    period: int
    preperiod: int
    proved: bool


def find_period(values: Array, digits: Digits | None) -> Period | None:
    """`digits` is the declared rule, if there is one.

    Let the last digit be at place t, and n0 = max(preperiod, 1). Then 2 n0 + 2 period + t values prove the period
    of an octal game (Guy and Smith). If no move splits a heap, each value follows from the t before it, so
    n0 + period + t values do. A period is observed if it holds over 2 n0 + 2 period values.
    """
    count = len(values)
    matched = np.zeros(count, np.int32)
    _matches.sized(count)(values[::-1].copy(), matched)
    periods = np.arange(1, count)
    preperiods = count - periods - matched[1:]
    span = np.maximum(preperiods, 1) + periods
    tests = [(False, 2 * span)]
    if digits is not None:
        splits = any(digit & LEAVES_TWO for _, digit in digits)
        tests.insert(0, (True, span * (1 + splits) + min(max(digits, default=(0, 0))[0], count)))
    for proved, needed in tests:
        for index in np.flatnonzero(needed <= count)[:1]:
            return Period(int(periods[index]), int(preperiods[index]), proved)
    return None


@Kernel
def _matches(text: Array, matched: Array) -> None:
    """For each shift, how long the text goes on matching itself (the Z algorithm)."""
    start = end = 0
    for shift in range(1, len(text)):
        length = min(end - shift, matched[shift - start]) if shift < end else 0
        while shift + length < len(text) and text[length] == text[shift + length]:
            length += 1
        matched[shift] = length
        if shift + length > end:
            start, end = shift, shift + length
