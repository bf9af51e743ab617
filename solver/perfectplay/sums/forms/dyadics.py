"""The numbers of short games: fractions whose denominator is a power of 2."""

import math

from gmpy2 import mpq

from perfectplay.rules.numbers import Exact


def is_dyadic(number: Exact) -> bool:
    return int(number.denominator).bit_count() == 1


def normalised(number: Exact) -> Exact:
    """An int if it is whole, since those compare quickest."""
    return int(number) if number.denominator == 1 else number


def left_option(number: Exact) -> Exact | None:
    """Of its canonical form. Its right option is the mirror image."""
    if number.denominator == 1:
        return number - 1 if number > 0 else None
    return number - mpq(1, number.denominator)


def simplest_between(low: Exact | None, high: Exact | None, *, allows_low: bool, allows_high: bool) -> Exact:
    """The number that is born first in an interval that holds some. None is no bound."""
    # On a grid twice as fine as the ends, an open interval has a point too.
    scale = 2 * max((int(end.denominator) for end in (low, high) if end is not None), default=1)
    first = None if low is None else int(low * scale) + (not allows_low)
    last = None if high is None else int(high * scale) - (not allows_high)
    if first is not None and first > 0:
        return _simplest_positive(first, last, scale)
    if last is not None and last < 0:
        return -_simplest_positive(-last, None if first is None else -first, scale)
    return 0


def _simplest_positive(first: int, last: int | None, scale: int) -> Exact:
    """From `first / scale` to `last / scale`: the least whole number, or else the one with most trailing zero bits."""
    whole = math.ceil(mpq(first, scale))
    if last is None or whole * scale <= last:
        return int(whole)
    zeros = ((first - 1) ^ last).bit_length() - 1
    return mpq(last >> zeros << zeros, scale)
