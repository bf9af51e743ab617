"""Sums and negatives of forms."""

import functools
from collections.abc import Generator, Iterable
from typing import TypeAlias

from perfectplay.errors import LimitError
from perfectplay.sums.forms.canonical import ZERO, Canonical, NumberUpStar, of_canonical_options, of_number_up_star
from perfectplay.sums.forms.recursion import Recursion, each_result
from perfectplay.sums.forms.simplifying import of_options

_Pair: TypeAlias = tuple[Canonical, Canonical]

# In a sum that is worked out option by option. The work grows as the cube of a nimber, and in step with the ups.
MOST_STAR_IN_A_SUM, MOST_UPS_IN_A_SUM = 127, 100_000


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
    for simple, rest in (pair, pair[::-1]):
        if simple.number_up_star and not simple.is_number:
            if _is_a_switch(rest):
                return _shifted_switch(rest, simple.number_up_star)
            _require_few_options(simple.number_up_star)
    if (one.depth, one.left_stop) == (other.depth, -other.right_stop) and negative(one) is other:
        return ZERO
    left: list[Canonical] = yield from each_result([_pair(one, option) for option in other.left])
    right: list[Canonical] = yield from each_result([_pair(one, option) for option in other.right])
    if one.is_number:  # By the number translation theorem, nobody moves in it.
        return of_canonical_options(left, right)
    left += yield from each_result([_pair(option, other) for option in one.left])
    right += yield from each_result([_pair(option, other) for option in one.right])
    return of_options(left, right)


def _is_a_switch(form: Canonical) -> bool:
    """Return whether it is {a+x|b+x}, for numbers a > b and any x that is ups plus a nimber."""
    options = [option.number_up_star for option in form.left + form.right]
    shifts = {(each.ups, each.star) for each in options if each}
    return form.depth == 1 and form.left_stop > form.right_stop and len(options) == 2 and len(shifts) == 1


def _shifted_switch(switch: Canonical, shift: NumberUpStar) -> Canonical:
    """Return {a|b} + x as {a+x|b+x}, since a move in a switch dominates every move in x."""
    options = (option.number_up_star for option in switch.left + switch.right)
    return of_canonical_options(*([of_number_up_star(shift.plus(each))] for each in options if each))


def _require_few_options(term: NumberUpStar) -> None:
    if term.star > MOST_STAR_IN_A_SUM or abs(term.ups) > MOST_UPS_IN_A_SUM:
        raise LimitError(
            f"this sum would take too long: a nimber above *{MOST_STAR_IN_A_SUM}, or more than {MOST_UPS_IN_A_SUM:,} "
            "ups, can be added only to numbers, ups, nimbers and switches. To learn who wins a + b, compare a with -b"
        )
