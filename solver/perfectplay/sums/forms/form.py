"""A game value, as users hold it."""

import math
import numbers
from collections.abc import Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from gmpy2 import mpq

from perfectplay.errors import ParameterError, brief
from perfectplay.rules.numbers import Exact, to_sympy
from perfectplay.sums.forms.arithmetic import negative, plus
from perfectplay.sums.forms.canonical import ZERO, Canonical, NumberUpStar, of_canonical_options, of_number_up_star
from perfectplay.sums.forms.dyadics import is_dyadic
from perfectplay.sums.forms.order import is_at_most, outcome_class
from perfectplay.sums.forms.reading import form_in
from perfectplay.sums.forms.simplifying import of_options
from perfectplay.sums.forms.thermographs import thermograph
from perfectplay.sums.forms.writing import cut_text_of, text_of

if TYPE_CHECKING:
    import sympy

_Row: TypeAlias = NumberUpStar | tuple[list[int], list[int]]
"""One form in a flat list. Its options are the places of earlier rows."""

_LONGEST_REPR = 10_000


class Form:
    """The value of a partizan game, in canonical form. Left is player 0, and likes it high.

    It is made from text, as in `Form("{1|-1}")`; or from a number whose denominator is a power of 2; or from options,
    as in `Form(left=[1], right=["*"])`. The order is partial: `not a <= b` does not mean `a > b`.
    """

    __slots__ = ("_canonical",)

    def __init__(self, value: Any = ..., /, *, left: Iterable[Any] = (), right: Iterable[Any] = ()) -> None:
        lefts, rights = _options("left", left), _options("right", right)
        if value is not ... and (lefts or rights):
            raise ParameterError("a form is made from a value or from options, and not from both")
        self._canonical = of_options(lefts, rights) if value is ... else _given(value)

    @property
    def left(self) -> tuple["Form", ...]:
        """Left's options in the canonical form. A game with this value may have other moves."""
        return tuple(map(as_form, self._canonical.left))

    @property
    def right(self) -> tuple["Form", ...]:
        return tuple(map(as_form, self._canonical.right))

    @property
    def outcome(self) -> Literal["left", "right", "first", "second"]:
        """Who wins: Left or Right whoever starts, or the first player, or the second."""
        return outcome_class(self._canonical)

    @property
    def temperature(self) -> "sympy.Number":
        """The tax on each move at which nobody is keen to move. A number with the denominator d has -1/d."""
        return to_sympy(thermograph(self._canonical).temperature)

    @property
    def mean(self) -> "sympy.Number":
        """What each of many copies of the game is worth."""
        return to_sympy(thermograph(self._canonical).mean)

    def __neg__(self) -> "Form":
        return as_form(negative(self._canonical))

    def __add__(self, other: Any) -> "Form":
        return as_form(plus(self._canonical, _given(other))) if _is_operand(other) else NotImplemented

    __radd__ = __add__

    def __sub__(self, other: Any) -> "Form":
        return self + -Form(other) if _is_operand(other) else NotImplemented

    def __rsub__(self, other: Any) -> "Form":
        return (-self).__add__(other)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Form):
            return self._canonical is other._canonical
        if not _is_operand(other):
            return NotImplemented
        return self._canonical.is_number and bool(self._canonical.left_stop == _fraction_of(other))

    def __le__(self, other: Any) -> bool:
        return is_at_most(self._canonical, _given(other)) if _is_operand(other) else NotImplemented

    def __ge__(self, other: Any) -> bool:
        return is_at_most(_given(other), self._canonical) if _is_operand(other) else NotImplemented

    def __lt__(self, other: Any) -> bool:
        return self != other and self <= other if _is_operand(other) else NotImplemented

    def __gt__(self, other: Any) -> bool:
        return self != other and self >= other if _is_operand(other) else NotImplemented

    def __bool__(self) -> bool:
        return self._canonical is not ZERO

    def __hash__(self) -> int:
        return self._canonical.digest

    def __str__(self) -> str:
        return text_of(self._canonical)

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)

    def __repr__(self) -> str:
        return f"Form({cut_text_of(self._canonical, _LONGEST_REPR)!r})"

    def __reduce__(self) -> tuple[object, ...]:
        """A copy must be interned too, and pickling its options in turn would recurse."""
        return _of_rows, (_rows_of(self._canonical),)


def as_form(canonical: Canonical) -> Form:
    form = Form.__new__(Form)
    form._canonical = canonical
    return form


def _is_operand(thing: object) -> bool:
    return isinstance(thing, Form | numbers.Rational | float | Decimal)


def _given(value: object) -> Canonical:
    if isinstance(value, Form):
        return value._canonical
    if isinstance(value, str):
        return form_in(value)
    if not _is_operand(value):
        raise ParameterError(f"a form is made from text or from a number, not from {brief(value)}")
    if (number := _fraction_of(value)) is None or not is_dyadic(number) or _is_rounded(value):
        raise ParameterError(f"{brief(value)} is not a form: a number's denominator must be a power of 2")
    return of_number_up_star(NumberUpStar(number))


def _fraction_of(number: Any) -> Exact | None:
    """None if it is not finite."""
    if isinstance(number, numbers.Rational):
        return mpq(int(number.numerator), int(number.denominator))
    return mpq(*number.as_integer_ratio()) if math.isfinite(number) else None


def _is_rounded(number: object) -> bool:
    """Whether it is a float, such as 0.1, whose bits go on so long that it must stand for some other fraction."""
    return isinstance(number, float) and not number.is_integer() and abs(number.as_integer_ratio()[0]) >> 40 > 0


def _options(name: str, given: object) -> list[Canonical]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ParameterError(f"{name} must be a list of options, not {brief(given)}")
    return list(map(_given, given))


def _rows_of(form: Canonical) -> list[_Row]:
    """Options before the forms that have them, and so this form last."""
    found, waiting = {form}, [form]
    while waiting:
        if not (each := waiting.pop()).number_up_star:
            waiting += (options := {*each.left, *each.right} - found)
            found |= options
    places = {each: place for place, each in enumerate(sorted(found, key=lambda each: each.rank))}
    return [
        each.number_up_star or ([places[option] for option in each.left], [places[option] for option in each.right])
        for each in places
    ]


def _of_rows(rows: list[_Row]) -> Form:
    forms: list[Canonical] = []
    for row in rows:
        if isinstance(row, NumberUpStar):
            forms.append(of_number_up_star(row))
        else:
            forms.append(of_canonical_options(*([forms[place] for place in side] for side in row)))
    return as_form(forms[-1])
