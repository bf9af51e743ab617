"""The canonical form of a game, from those of its options."""

from collections.abc import Callable, Collection, Iterable
from operator import attrgetter

from perfectplay.engine.nimbers import mex
from perfectplay.rules.numbers import Exact
from perfectplay.sums.forms.canonical import (
    Canonical,
    NumberUpStar,
    of_canonical_options,
    of_number_up_star,
    require_listable,
)
from perfectplay.sums.forms.dyadics import simplest_between
from perfectplay.sums.forms.order import is_at_most

IsNoBetter = Callable[[Canonical, Canonical], bool]
"""Whether the first is no better than the second, for one of the players."""

_MOST_STAR_BYPASSED = 2000  # All of that nimber's options become the game's, and are compared in pairs.
_left_stop, _right_stop = attrgetter("left_stop"), attrgetter("right_stop")


def of_options(left: Iterable[Canonical], right: Iterable[Canonical]) -> Canonical:
    lefts, rights = set(left), set(right)
    if lefts == rights and (value := _by_mex(lefts)):
        return of_number_up_star(value)
    low, high = max(map(_right_stop, lefts), default=None), min(map(_left_stop, rights), default=None)
    if (number := _number_between(lefts, rights, low, high)) is not None:
        return of_number_up_star(NumberUpStar(number))
    assert low is not None and high is not None
    # Most options are dominated by their stops alone.
    lefts = {option for option in lefts if option.left_stop >= low}
    rights = {option for option in rights if option.right_stop <= high}
    game = Canonical(low, high)  # It is not canonical yet, but it can be compared.
    game.left, game.right = tuple(_undominated(lefts, is_at_most)), tuple(_undominated(rights, _is_at_least))
    return of_canonical_options(
        _bypassed(game, attrgetter("left"), attrgetter("right"), is_at_most),
        _bypassed(game, attrgetter("right"), attrgetter("left"), _is_at_least),
    )


def _is_at_least(high: Canonical, low: Canonical) -> bool:
    return is_at_most(low, high)


def _by_mex(options: set[Canonical]) -> NumberUpStar | None:
    """Where both players have these options: the value, if they are one number plus nimbers, and it is among them."""
    values = [option.number_up_star for option in options if option.number_up_star]
    if not values or len(values) < len(options) or any(each.ups or each.number != values[0].number for each in values):
        return None
    star = mex({each.star for each in values})
    return NumberUpStar(values[0].number, 0, star) if star else None


def _number_between(
    lefts: set[Canonical], rights: set[Canonical], low: Exact | None, high: Exact | None
) -> Exact | None:
    """The simplest number that no left option is at least, and no right option is at most. That is then the value.

    Any number strictly between `low` and `high` is such a one, and none outside them is.
    """
    if low is not None and high is not None and low > high:
        return None
    allows_low = low is not None and _is_beyond_all(low, lefts, is_at_most)
    allows_high = high is not None and _is_beyond_all(high, rights, _is_at_least)
    if low is not None and low == high:
        return low if allows_low and allows_high else None
    return simplest_between(low, high, allows_low=allows_low, allows_high=allows_high)


def _is_beyond_all(number: Exact, options: set[Canonical], is_no_better: IsNoBetter) -> bool:
    form = of_number_up_star(NumberUpStar(number))
    return not any(is_no_better(form, option) for option in options)


def _undominated(options: Iterable[Canonical], is_no_better: IsNoBetter) -> list[Canonical]:
    best: list[Canonical] = []
    for option in options:
        for rival in best:
            if is_no_better(option, rival):
                break
        else:
            best = [rival for rival in best if not is_no_better(rival, option)]
            best.append(option)
    return best


def _bypassed(
    game: Canonical,
    own_options: Callable[[Canonical], Collection[Canonical]],
    replies_to: Callable[[Canonical], Collection[Canonical]],
    is_no_better: IsNoBetter,
) -> list[Canonical]:
    """One player's options. One that has a reply no better than the game itself gives way to that reply's options."""
    waiting = list(own_options(game))
    seen, kept, has_bypassed = set(waiting), [], False
    while waiting:
        option = waiting.pop()
        # A hot game's own large nimber has replies that all stop beyond the game, so they need not be listed.
        is_irreversible = option.large_star and game.left_stop > game.right_stop and option in own_options(game)
        for reply in () if is_irreversible else replies_to(option):
            if is_no_better(reply, game):
                require_listable(reply.large_star, _MOST_STAR_BYPASSED)
                waiting += [each for each in own_options(reply) if each not in seen]
                seen.update(own_options(reply))
                has_bypassed = True
                break
        else:
            kept.append(option)
    return _undominated(kept, is_no_better) if has_bypassed else kept
