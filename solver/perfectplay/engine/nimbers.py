"""The two operations on nim-values: their sum, and the mex rule in a general and a fast form."""

import functools
import operator
from collections.abc import Container, Iterable
from itertools import count

from perfectplay.jit import Array, helper


def nim_sum(values: Iterable[int]) -> int:
    return functools.reduce(operator.xor, values, 0)


def mex(reached: Container[int | None]) -> int:
    """The least value that is not reached."""
    return next(value for value in count() if value not in reached)


@helper
def mex_of_stamps(seen: Array, stamp: int, least: int) -> int:
    """The mex, from `least` up, where `seen[value] == stamp` says that a value is reached."""
    while seen[least] == stamp:
        least += 1
    return least
