"""Canonical forms. Each value has one object, so equal values are the same object."""

import functools
import itertools
import threading
from collections.abc import Collection, Hashable
from operator import attrgetter
from typing import NamedTuple, TypeAlias
from weakref import WeakValueDictionary

from perfectplay.errors import LimitError
from perfectplay.rules.numbers import Exact
from perfectplay.sums.forms.dyadics import left_option, normalised

Options: TypeAlias = tuple["Canonical", ...]

MOST_STAR_OPTIONS = 100_000
_LARGE_STAR = 16

_serials = itertools.count()
_interned: "WeakValueDictionary[Hashable, Canonical]" = WeakValueDictionary()
_interning = threading.Lock()


def require_listable(star: int, most: int = MOST_STAR_OPTIONS) -> None:
    if star > most:
        raise LimitError(f"this needs the options of a nimber above *{most}, which are too many")


class NumberUpStar(NamedTuple):
    """A number, plus so many ups, plus a nimber. These add and compare without looking at options."""

    number: Exact
    ups: int = 0  # Negative for downs.
    star: int = 0

    def negated(self) -> "NumberUpStar":
        return NumberUpStar(-self.number, -self.ups, self.star)

    def plus(self, other: "NumberUpStar") -> "NumberUpStar":
        return NumberUpStar(self.number + other.number, self.ups + other.ups, self.star ^ other.star)

    def is_at_most(self, other: "NumberUpStar") -> bool:
        if self.number != other.number:
            return bool(self.number < other.number)
        ups, star = other.ups - self.ups, other.star ^ self.star
        return ups > 1 or (ups == 1 and star != 1) or (ups == 0 and star == 0)

    def left_options(self) -> "list[NumberUpStar]":
        """Of its canonical form."""
        number, ups, star = self
        if ups > 0:
            return [NumberUpStar(number), *([NumberUpStar(number, 0, 1)] if (ups, star) == (1, 1) else [])]
        if ups < 0:
            return [NumberUpStar(number, ups + 1, star ^ 1)]
        require_listable(star)
        if star:
            return [NumberUpStar(number, 0, smaller) for smaller in range(star)]
        return [] if (option := left_option(number)) is None else [NumberUpStar(option)]

    def right_options(self) -> "list[NumberUpStar]":
        return [option.negated() for option in self.negated().left_options()]


class Canonical:
    """Made only by `of_number_up_star` and `of_canonical_options`.

    A stop is the number that is reached if that player starts, and both play until the game is a number.
    """

    number_up_star: NumberUpStar | None = None
    is_number = False
    large_star = 0  # The nimber, if this is a number plus a large one.
    depth = 0  # The most moves until a number-up-star.
    digest = 0  # A hash of the value, which is alike in every process. A number has its usual one.

    def __init__(self, left_stop: Exact, right_stop: Exact) -> None:
        self.left_stop, self.right_stop = left_stop, right_stop
        self.serial = next(_serials)  # Never used again, so memos need not keep forms alive.

    # Any other form is given its options when it is made.

    @functools.cached_property
    def left(self) -> Options:
        assert self.number_up_star
        return tuple(map(of_number_up_star, self.number_up_star.left_options()))

    @functools.cached_property
    def right(self) -> Options:
        assert self.number_up_star
        return tuple(map(of_number_up_star, self.number_up_star.right_options()))

    @functools.cached_property
    def rank(self) -> tuple[object, ...]:
        """Its place among options: simple ones first, and in the same order in every process."""
        return self.depth, self.left_stop, self.right_stop, self.number_up_star or self.digest


def of_number_up_star(value: NumberUpStar) -> Canonical:
    if known := _interned.get(value):
        return known
    number = normalised(value.number)
    form = Canonical(number, number)
    form.number_up_star, form.is_number = value._replace(number=number), not (value.ups or value.star)
    if value.star >= _LARGE_STAR and not value.ups:
        form.large_star = value.star
    form.digest = hash(number if form.is_number else value)
    return _intern(value, form)


def of_canonical_options(left: Collection[Canonical], right: Collection[Canonical]) -> Canonical:
    """For options of which none is dominated or reversible, and whose value is no number."""
    key = frozenset(left), frozenset(right)
    if known := _interned.get(key):
        return known
    if value := _as_number_up_star(*key):
        return of_number_up_star(value)
    form = Canonical(max(option.right_stop for option in left), min(option.left_stop for option in right))
    form.left, form.right = (tuple(sorted(side, key=attrgetter("rank"))) for side in key)
    form.depth = 1 + max(form.left[-1].depth, form.right[-1].depth)
    form.digest = hash(tuple(frozenset(option.digest for option in side) for side in key))
    return _intern(key, form)


def _intern(key: Hashable, form: Canonical) -> Canonical:
    with _interning:
        return _interned.setdefault(key, form)


def _as_number_up_star(left: frozenset[Canonical], right: frozenset[Canonical]) -> NumberUpStar | None:
    """The one whose canonical options these are, if there is one."""
    lefts, rights = ({each.number_up_star for each in side if each.number_up_star} for side in (left, right))
    if len(lefts) + len(rights) < len(left) + len(right):
        return None
    one_left, one_right = min(lefts), min(rights)
    nimber = NumberUpStar(one_left.number, 0, len(lefts))
    one_up_more = one_right.plus(NumberUpStar(0, 1, 1))
    one_down_more = one_left.plus(NumberUpStar(0, -1, 1))
    for guess in (nimber, one_up_more, one_down_more):
        if (guess.ups or guess is nimber) and (set(guess.left_options()), set(guess.right_options())) == (
            lefts,
            rights,
        ):
            return guess
    return None


ZERO = of_number_up_star(NumberUpStar(0))
