"""Sums and negatives of forms."""

import functools
from collections.abc import Generator, Iterable
from typing import TypeAlias

from perfectplay.sums.forms.canonical import ZERO, Canonical, of_canonical_options, of_number_up_star
from perfectplay.sums.forms.recursion import Recursion, each_result
from perfectplay.sums.forms.simplifying import of_options

_Pair: TypeAlias = tuple[Canonical, Canonical]


@Recursion
def negative(form: Canonical) -> Generator[Canonical, Canonical, Canonical]:
    if form.number_up_star:
        return of_number_up_star(form.number_up_star.negated())
    left: list[Canonical] = yield from each_result(list(form.right))
    right: list[Canonical] = yield from each_result(list(form.left))
    return of_canonical_options(left, right)


def total(forms: Iterable[Canonical]) -> Canonical:
    """Simple terms are added first, since they often cancel."""
    return functools.reduce(plus, sorted(forms, key=lambda form: form.rank), ZERO)


def plus(one: Canonical, other: Canonical) -> Canonical:
    return _sum_of(_pair(one, other))


def _pair(one: Canonical, other: Canonical) -> _Pair:
    """The same in either order. A number comes first."""
    is_in_order = one.is_number if one.is_number != other.is_number else one.serial < other.serial
    return (one, other) if is_in_order else (other, one)


@Recursion
def _sum_of(pair: _Pair) -> Generator[_Pair, Canonical, Canonical]:
    one, other = pair
    if one is ZERO:
        return other
    if one.number_up_star and other.number_up_star:
        return of_number_up_star(one.number_up_star.plus(other.number_up_star))
    if (one.depth, one.left_stop) == (other.depth, -other.right_stop) and negative(one) is other:
        return ZERO
    left: list[Canonical] = yield from each_result([_pair(one, option) for option in other.left])
    right: list[Canonical] = yield from each_result([_pair(one, option) for option in other.right])
    if one.is_number:  # By the number translation theorem, nobody moves in it.
        return of_canonical_options(left, right)
    left += yield from each_result([_pair(option, other) for option in one.left])
    right += yield from each_result([_pair(option, other) for option in one.right])
    return of_options(left, right)
