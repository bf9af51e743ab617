"""Covers an interval with stretches, from left to right, and merges those that give the same answer."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from perfectplay.errors import UnsolvableError
from perfectplay.formatting import decimal_text
from perfectplay.formulas.functions import Symbolic, reduced, value_at
from perfectplay.formulas.parametric import ShortStretchError
from perfectplay.formulas.points import Point, number_between
from perfectplay.formulas.reading import Variable
from perfectplay.rules.base import Move
from perfectplay.rules.numbers import Exact, Number, Vector

_NEARER = 16  # A sample is this many times nearer to the stretch's beginning than the last stretch was wide.
_MOST_FAILURES = 10


class Stretch(NamedTuple):
    low: Point
    high: Point
    sample: Exact
    value: tuple[Symbolic, ...]
    best_moves: list[Move]
    unique: bool | None
    prefers_earlier: bool  # Whether at `low` itself, ties go to the policy of the stretch before.
    # The value at `low` itself, where the formulas beside it may not give that. It is empty if none can be given.
    breakpoint_value: Vector | None = None


FindStretch = Callable[[Point, Exact], Stretch]
"""Takes where it begins, and a sample that it is hoped to hold. Raises ShortStretchError if it does not."""


def stretches(variable: Variable, find: FindStretch) -> Iterator[Stretch]:
    low, within = variable.low, math.inf
    while low < variable.high:
        found = _first_stretch(variable, low, within, find)
        yield found
        if found.high < variable.high:
            width = found.high.approximation() - low.approximation()
            within = width / _NEARER if width > 0 else within
        low = found.high


def _first_stretch(variable: Variable, low: Point, within: Number, find: FindStretch) -> Stretch:
    """A sample that has no answer may lie beyond the stretch, so nearer ones are tried before that is an error."""
    high, failures = variable.high, 0
    while True:
        sample = number_between(low, high, within)
        try:
            return find(low, sample)
        except ShortStretchError as short:
            high = short.change
        except UnsolvableError as error:
            failures += 1
            if failures == _MOST_FAILURES:
                where = f"just above {low}" if low.low > -math.inf else f"as low as {decimal_text(sample, 6)}"
                raise UnsolvableError(f"where {variable.symbol} is {where}, {error}") from None
            if low.low == -math.inf:
                high = Point(_NEARER * (sample - 1))
            else:
                high, within = Point(sample), (sample - low.low) / _NEARER


def cut_at(stretch: Stretch, points: Iterable[Point]) -> list[Stretch]:
    """Return the stretch in parts, which meet at those of these rising points that lie inside it."""
    ends = [stretch.low, *(point for point in points if stretch.low < point < stretch.high), stretch.high]
    if len(ends) == 2:
        return [stretch]
    return [
        stretch._replace(low=low, high=high, sample=number_between(low, high)) for low, high in itertools.pairwise(ends)
    ]


def with_totals(stretch: Stretch, totals: Callable[[Sequence[Symbolic]], Sequence[Symbolic]]) -> Stretch:
    """Return the stretch with each of its values, as what is still to come, turned into a whole game's totals."""
    if (breakpoint_value := stretch.breakpoint_value) and (number := stretch.low.fraction()) is not None:
        try:
            breakpoint_value = tuple(value_at(each, number) for each in totals(breakpoint_value))
        except ZeroDivisionError:
            breakpoint_value = ()
    return stretch._replace(value=tuple(map(reduced, totals(stretch.value))), breakpoint_value=breakpoint_value)


def are_alike(first: Stretch, second: Stretch) -> bool:
    return (first.value, first.best_moves) == (second.value, second.best_moves)


def extend(merged: list[Stretch], stretch: Stretch) -> None:
    """Add the next stretch: as part of the last one, if they are alike, and so is the point between them."""
    if merged and are_alike(merged[-1], stretch) and stretch.breakpoint_value is None:
        verdicts = merged[-1].unique, stretch.unique
        merged[-1] = merged[-1]._replace(high=stretch.high, unique=least_unique(verdicts))
    else:
        merged.append(stretch)


def least_unique(verdicts: "tuple[bool | None, ...]") -> bool | None:
    return min(verdicts, key=(False, None, True).index)
