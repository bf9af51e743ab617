"""Reads a form from text: what `writing` gives, and the spellings of books and of CGSuite that are nearest to it."""

import re

from attrs import Factory, define
from gmpy2 import mpq, mpz

from perfectplay.errors import ParameterError, brief
from perfectplay.rules.numbers import Exact
from perfectplay.sums.forms.arithmetic import negative, plus
from perfectplay.sums.forms.canonical import Canonical, NumberUpStar, of_number_up_star
from perfectplay.sums.forms.dyadics import is_dyadic
from perfectplay.sums.forms.simplifying import of_options

_TYPESET = str.maketrans("\N{MINUS SIGN}\N{ASTERISK OPERATOR}\N{UPWARDS ARROW}\N{DOWNWARDS ARROW}", "-*^v")
_NUMBER = r"[0-9]*\.[0-9]+|[0-9]+(?:\s*/\s*[0-9]+)?"
_SHORT_NAME = re.compile(
    rf"""(?:(?P<number>-?(?:{_NUMBER}))|(?P<minus>-)(?=[v^*]))?
    (?P<ups>\^[0-9]+|v[0-9]+|\^+|v+)?
    (?P<star>\*[0-9]*)?
    (?:\s*(?:\+-|\N{{PLUS-MINUS SIGN}})\s*(?P<switch>{_NUMBER})(?P<switch_star>\*[0-9]*)?)?""",
    re.VERBOSE,
)
_OPENING = re.compile(r"(?P<sign>\+-|\N{PLUS-MINUS SIGN}|-)?\s*\{")
_BARS = re.compile(r"\|+")
_MOST_BARS = 50  # In a run. Each length of run is a level of recursion.
_SHOWN_AFTER = 20  # Characters, from a fault on.


def form_in(text: str) -> Canonical:
    return _Reader(text).whole()


@define
class _Braces:
    """What has been read since an opening brace: lists of options, with runs of bars between them."""

    place: int
    sign: str | None
    lists: list[list[Canonical]] = Factory(lambda: [[]])
    bars: list[re.Match[str]] = Factory(list)


class _Reader:
    def __init__(self, text: str) -> None:
        self._given, self._text, self._place = text, text.translate(_TYPESET), 0
        self._open: list[_Braces] = []

    def whole(self) -> Canonical:
        form = self._next_name()
        while self._open:
            braces = self._open[-1]
            braces.lists[-1] += [form] if form else []
            if self._peek() == "}":
                form = _signed(braces.sign, self._joined(braces.lists, braces.bars))
                self._open.pop()
                self._place += 1
                continue
            if bars := _BARS.match(self._text, self._place):
                if len(bars.group()) > _MOST_BARS:
                    raise self._error(f"a run may have up to {_MOST_BARS} bars; use braces")
                braces.bars.append(bars)
                braces.lists.append([])
                self._place = bars.end()
            elif self._peek() == ",":
                self._place += 1
            else:
                raise self._error(f"a comma, a bar or the end of the brace at character {braces.place + 1} is expected")
            form = self._next_name()
        if form is None or self._peek():
            raise self._error("the form is complete, but the text goes on")
        return form

    def _peek(self) -> str:
        """Skips spaces, and gives the next character; or "" at the end."""
        while (character := self._text[self._place : self._place + 1]).isspace():
            self._place += 1
        return character

    def _next_name(self) -> Canonical | None:
        """Opens any braces, and reads the short name after them. None if a list of options is empty there."""
        while self._peek() and (opening := _OPENING.match(self._text, self._place)):
            self._open.append(_Braces(opening.end() - 1, opening["sign"]))
            self._place = opening.end()
        name = _SHORT_NAME.match(self._text, self._place)
        if name and name.group():
            form, self._place = self._named(name), name.end()
            return form
        if self._open and not self._open[-1].lists[-1] and self._peek() in ("|", "}"):
            return None
        raise self._error("a form is expected, such as 1/2, *3, ^ or {1|0}")

    def _named(self, name: re.Match[str]) -> Canonical:
        ups = _count(name["ups"]) * (-1 if ("v" in name.group()) != bool(name["minus"]) else 1)
        form = of_number_up_star(NumberUpStar(self._number(name, "number"), ups, _count(name["star"])))
        if name["switch"] is None:
            return form
        option = of_number_up_star(NumberUpStar(self._number(name, "switch"), 0, _count(name["switch_star"])))
        return plus(form, _signed("+-", option))

    def _number(self, name: re.Match[str], group: str) -> Exact:
        top, _, bottom = (name[group] or "0").partition("/")
        whole, _, decimals = top.strip().partition(".")
        denominator = mpz(bottom.strip() or "1", 10) * 10 ** len(decimals)
        if not denominator or not is_dyadic(number := mpq(mpz(whole + decimals, 10), denominator)):
            raise self._error("a number's denominator must be a power of 2", name.start(group))
        return number

    def _joined(self, lists: list[list[Canonical]], bars: list[re.Match[str]]) -> Canonical:
        """The longest run of bars parts Left from Right, so {2|0||0} is {{2|0}|0}."""
        if not bars:
            raise self._error("a bar is expected, between Left's options and Right's")
        longest = max(len(run.group()) for run in bars)
        middle, *others = (place for place, run in enumerate(bars) if len(run.group()) == longest)
        if others:
            raise self._error("it is not clear which bar parts Left from Right; add braces", bars[others[0]].start())
        sides = (lists[: middle + 1], bars[:middle]), (lists[middle + 1 :], bars[middle + 1 :])
        return of_options(*([self._joined(inner, runs)] if runs else inner[0] for inner, runs in sides))

    def _error(self, problem: str, place: int | None = None) -> ParameterError:
        place = self._place if place is None else place
        rest = self._given[place : place + _SHOWN_AFTER]
        where = f"at character {place + 1}, {rest!r}" if rest else "at its end"
        return ParameterError(f"{brief(self._given)} is not a form: {where}, {problem}")


def _signed(sign: str | None, form: Canonical) -> Canonical:
    if sign is None:
        return form
    return negative(form) if sign == "-" else of_options([form], [negative(form)])


def _count(multiple: str | None) -> int:
    """Of ups, downs or stars: the number after the sign, or else how many signs there are."""
    digits = (multiple or "").lstrip("^v*")
    return int(mpz(digits, 10)) if digits else len(multiple or "")
