"""Finds the orders and the conserved sums that all the cases keep to, as when one coin never passes another.

A rule says nothing of other regions: where a + b is always 100, a rule about a fits as well as one about b.
"""

import math
import operator
from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations

from attrs import frozen

from perfectplay.analysis.conjectures.residues import sum_text

_SLACK = 2  # An order may be off by so much, as in a <= b + 2. A looser one mostly reflects the size of the start.
_COMPARISONS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}


@frozen
class Order:
    """A bound on one quantity by another: `lower` + `gap` <= `upper`, where each is a place in a row."""

    lower: int
    upper: int
    gap: int

    def holds(self, row: Sequence[int]) -> bool:
        """Return whether a row is in this order too."""
        return row[self.lower] + self.gap <= row[self.upper]

    def text(self, names: Sequence[str]) -> str:
        """Return the condition in Python's notation, given the name of each quantity."""
        slack = f" + {-self.gap}" if self.gap < 0 else ""
        return f"{names[self.lower]} {'<' if self.gap > 0 else '<='} {names[self.upper]}{slack}"


@frozen
class ConservedSum:
    """A weighted sum of quantities that is the same in every case."""

    weights: tuple[int, ...]
    total: int

    def holds(self, row: Sequence[int]) -> bool:
        """Return whether a row has this sum too."""
        return _dot(self.weights, row) == self.total

    def text(self, names: Sequence[str]) -> str:
        """Return the condition in Python's notation, given the name of each quantity."""
        return f"{sum_text(zip(self.weights, names, strict=True))} == {self.total}"


def conserved_sums(rows: Sequence[Sequence[int]]) -> list[ConservedSum]:
    """Return a basis of the linear equations that all the rows satisfy, by elimination in ints."""
    first, places = rows[0], range(len(rows[0]))
    sums = [_sum_at(first, [int(place == other) for other in places]) for place in places]
    for row in rows:
        if broken := next((each for each in sums if not each.holds(row)), None):
            sums.remove(broken)
            pivot = _dot(broken.weights, row) - broken.total
            for place, each in enumerate(sums):
                error = _dot(each.weights, row) - each.total
                pairs = zip(each.weights, broken.weights, strict=True)
                sums[place] = _sum_at(first, [own * pivot - other * error for own, other in pairs])
        if not sums:
            break
    return sums


def shared_orders(rows: Sequence[Sequence[int]], places: Sequence[int]) -> Iterator[Order]:
    """Yield the orders among these places, but none that their ranges all but imply, or that two others do."""
    lowest = {place: min(row[place] for row in rows) for place in places}
    highest = {place: max(row[place] for row in rows) for place in places}
    gaps = {}
    for lower, upper in permutations(places, 2):
        if all(row[upper] - row[lower] >= -_SLACK for row in rows):
            gap = min(1, *(row[upper] - row[lower] for row in rows))
            # A strict order among ranges that meet at all is no accident of the start.
            if highest[lower] + gap - lowest[upper] > (0 if gap == 1 else _SLACK):
                gaps[lower, upper] = gap
    for (lower, upper), gap in list(gaps.items()):
        if any(gaps.get((lower, via), -math.inf) + gaps.get((via, upper), -math.inf) >= gap for via in places):
            del gaps[lower, upper]
        else:
            yield Order(lower, upper, gap)


def shared_comparison(tuples: Sequence[Sequence[int]]) -> str | None:
    """Return the strictest comparison of each item with the next that holds in all the tuples, if there is one."""
    if all(len(items) < 2 for items in tuples):
        return None
    return next((sign for sign in _COMPARISONS if all(is_ordered(items, sign) for items in tuples)), None)


def is_ordered(items: Sequence[int], sign: str) -> bool:
    """Return whether each item compares with the next as `sign` says."""
    return all(_COMPARISONS[sign](*pair) for pair in pairwise(items))


def _sum_at(row: Sequence[int], weights: list[int]) -> ConservedSum:
    """Return the sum that a row has, with the weights in lowest terms and the first of them positive."""
    divisor = math.gcd(*weights) * (1 if next(filter(None, weights)) > 0 else -1)
    reduced = tuple(weight // divisor for weight in weights)
    return ConservedSum(reduced, _dot(reduced, row))


def _dot(weights: Sequence[int], row: Sequence[int]) -> int:
    return sum(map(operator.mul, weights, row))
