"""The partial order of forms."""

from collections.abc import Iterator
from typing import Literal

from perfectplay.progress import pulse
from perfectplay.rules.numbers import Exact
from perfectplay.sums.forms.canonical import ZERO, Canonical, NumberUpStar, of_number_up_star, require_listable
from perfectplay.sums.forms.recursion import MOST_REMEMBERED

OutcomeClass = Literal["left", "right", "first", "second"]

_SERIAL_BITS = 48
_known: dict[int, bool] = {}  # By the two serials.
# By a form's serial, a number and a player: how many of that number's nimbers, from *0 up, are no refutation.
_nimbers_ruled_out: dict[tuple[int, Exact, int], int] = {}


def is_at_most(low: Canonical, high: Canonical) -> bool:
    """It holds unless some left option of `low` is at least `high`, or some right option of `high` is at most `low`."""
    if (holds := _at_a_glance(low, high)) is not None:
        return holds
    if len(_known) > 4 * MOST_REMEMBERED:
        _known.clear()
        _nimbers_ruled_out.clear()
    claims = [_claim(low, high)]  # Each but the first would refute the one before it.
    is_refuted = False  # Of the last claim.
    while claims:
        key, refutations = claims[-1]
        if not is_refuted and (refutation := next(refutations, None)):
            if (holds := _at_a_glance(*refutation)) is None:
                claims.append(_claim(*refutation))
            is_refuted = bool(holds)
        else:
            _known[key] = holds = not is_refuted
            claims.pop()
            is_refuted = holds
            if not len(_known) % 1024:
                pulse()
    return bool(holds)


def _claim(low: Canonical, high: Canonical) -> tuple[int, Iterator[tuple[Canonical, Canonical]]]:
    """That one is at most the other: its key in the memo, and the claims that would refute it."""
    return low.serial << _SERIAL_BITS | high.serial, _refutations(low, high)


def _at_a_glance(low: Canonical, high: Canonical) -> bool | None:
    """None if it takes a look at their options."""
    if low is high or low.left_stop < high.right_stop:
        return True
    if low.left_stop > high.left_stop or low.right_stop > high.right_stop:
        return False
    if low.number_up_star and high.number_up_star:
        return low.number_up_star.is_at_most(high.number_up_star)
    return _known.get(low.serial << _SERIAL_BITS | high.serial)


def _refutations(low: Canonical, high: Canonical) -> Iterator[tuple[Canonical, Canonical]]:
    """By the number avoidance theorem, the options of a number need not be tried."""
    if not low.is_number:
        for option in _untried(low, high, 0) if low.large_star else low.left:
            yield high, option
    if not high.is_number:
        for option in _untried(high, low, 1) if high.large_star else high.right:
            yield option, low


def _untried(nimber: Canonical, other: Canonical, player: int) -> Iterator[Canonical]:
    """Yield the options of a number plus a large nimber, until one refutes a claim about the other form.

    Each nimber has all the options of the smaller ones, so those that failed before are skipped. That makes a
    comparison linear in the nimber, and not quadratic.
    """
    require_listable(nimber.large_star)
    key = other.serial, nimber.left_stop, player
    while (star := _nimbers_ruled_out.get(key, 0)) < nimber.large_star:
        yield of_number_up_star(NumberUpStar(nimber.left_stop, 0, star))
        _nimbers_ruled_out[key] = star + 1


def wins_moving_first(form: Canonical, player: int) -> bool:
    return not (is_at_most(ZERO, form) if player else is_at_most(form, ZERO))


def outcome_class(form: Canonical) -> OutcomeClass:
    if wins_moving_first(form, 0):
        return "first" if wins_moving_first(form, 1) else "left"
    return "right" if wins_moving_first(form, 1) else "second"
