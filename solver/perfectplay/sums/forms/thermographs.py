"""Temperature and mean, from thermographs: the stops of a game in which each move is taxed."""

import bisect
import functools
import itertools
from collections.abc import Callable, Generator
from typing import NamedTuple, TypeAlias

from gmpy2 import mpq

from perfectplay.rules.numbers import Exact
from perfectplay.sums.forms.canonical import Canonical
from perfectplay.sums.forms.recursion import Recursion, each_result

Wall: TypeAlias = list[tuple[Exact, Exact]]
"""The corners of a stop's graph, as (tax, stop), from a tax of 0 up. Past the last, the stop stays the same."""


class Thermograph(NamedTuple):
    left: Wall
    right: Wall
    temperature: Exact  # The tax at which the walls meet. By convention, -1/d for a number with the denominator d.
    mean: Exact  # Where they meet.


@Recursion
def thermograph(form: Canonical) -> Generator[Canonical, Thermograph, Thermograph]:
    if form.number_up_star:
        number = form.left_stop
        return Thermograph([(0, number)], [(0, number)], mpq(-1, number.denominator) if form.is_number else 0, number)
    lefts: list[Thermograph] = yield from each_result(list(form.left))
    rights: list[Thermograph] = yield from each_result(list(form.right))
    after_left = functools.reduce(functools.partial(_envelope, max), [each.right for each in lefts])
    after_right = functools.reduce(functools.partial(_envelope, min), [each.left for each in rights])
    temperature = _meeting(after_left, after_right)
    left, right = _taxed(after_left, -1, temperature), _taxed(after_right, 1, temperature)
    return Thermograph(left, right, temperature, left[-1][1])


def _stop_at(wall: Wall, tax: Exact) -> Exact:
    place = bisect.bisect_right(wall, tax, key=lambda corner: corner[0])
    if place == len(wall):
        return wall[-1][1]
    return wall[place - 1][1] + _slope(wall[place - 1], wall[place]) * (tax - wall[place - 1][0])


def _slope(lower: tuple[Exact, Exact], upper: tuple[Exact, Exact]) -> Exact:
    return mpq(upper[1] - lower[1]) / (upper[0] - lower[0])


def _gaps(one: Wall, other: Wall) -> Wall:
    """The first less the second, at the corners of both."""
    return [(tax, _stop_at(one, tax) - _stop_at(other, tax)) for tax in sorted({tax for tax, _ in (*one, *other)})]


def _root(lower: tuple[Exact, Exact], upper: tuple[Exact, Exact]) -> Exact:
    return lower[0] - lower[1] / _slope(lower, upper)


def _envelope(better: Callable[[Exact, Exact], Exact], one: Wall, other: Wall) -> Wall:
    gaps = _gaps(one, other)
    crossings = [_root(lower, upper) for lower, upper in itertools.pairwise(gaps) if lower[1] * upper[1] < 0]
    taxes = sorted([*(tax for tax, _ in gaps), *crossings])
    return _only_corners([(tax, better(_stop_at(one, tax), _stop_at(other, tax))) for tax in taxes])


def _only_corners(points: Wall) -> Wall:
    slopes = [*itertools.starmap(_slope, itertools.pairwise(points)), 0]
    return [point for place, point in enumerate(points) if not place or slopes[place - 1] != slopes[place]]


def _meeting(after_left: Wall, after_right: Wall) -> Exact:
    """The least tax at which it no longer pays to move first."""
    gains = [(tax, gap - 2 * tax) for tax, gap in _gaps(after_left, after_right)]
    for lower, upper in itertools.pairwise(gains):
        if upper[1] <= 0 < lower[1]:
            return _root(lower, upper)
    return 0 if gains[0][1] == 0 else gains[-1][0] + mpq(gains[-1][1], 2)


def _taxed(wall: Wall, sign: int, temperature: Exact) -> Wall:
    taxes = [*(tax for tax, _ in wall if tax < temperature), temperature]
    return _only_corners([(tax, _stop_at(wall, tax) + sign * tax) for tax in taxes])
