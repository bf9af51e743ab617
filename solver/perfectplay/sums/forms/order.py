"""The partial order of forms."""

from collections.abc import Iterator
from typing import Literal

from perfectplay.progress import pulse
from perfectplay.sums.forms.canonical import ZERO, Canonical
from perfectplay.sums.forms.recursion import MOST_REMEMBERED

OutcomeClass = Literal["left", "right", "first", "second"]

_SERIAL_BITS = 48
_known: dict[int, bool] = {}  # By the two serials.


def is_at_most(low: Canonical, high: Canonical) -> bool:
    """It holds unless some left option of `low` is at least `high`, or some right option of `high` is at most `low`."""
    if (holds := _at_a_glance(low, high)) is not None:
        return holds
    if len(_known) > 4 * MOST_REMEMBERED:
        _known.clear()
    claims = [(low.serial << _SERIAL_BITS | high.serial, _refutations(low, high))]
    while claims:
        key, refutations = claims[-1]
        # Here `holds` tells of the refutation that was tried last.
        if not holds:
            for low, high in refutations:
                if (holds := _at_a_glance(low, high)) is not False:
                    break
            else:
                holds = False
        if holds is None:
            claims.append((low.serial << _SERIAL_BITS | high.serial, _refutations(low, high)))
            if not len(_known) % 1024:
                pulse()
        else:
            _known[key] = holds = not holds
            claims.pop()
    return bool(holds)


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
        for option in low.left:
            yield high, option
    if not high.is_number:
        for option in high.right:
            yield option, low


def wins_moving_first(form: Canonical, player: int) -> bool:
    return not (is_at_most(ZERO, form) if player else is_at_most(form, ZERO))


def outcome_class(form: Canonical) -> OutcomeClass:
    if wins_moving_first(form, 0):
        return "first" if wins_moving_first(form, 1) else "left"
    return "right" if wins_moving_first(form, 1) else "second"
