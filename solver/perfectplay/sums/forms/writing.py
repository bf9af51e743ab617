"""Writes a form as text, with the usual short names."""

from collections.abc import Iterator

from perfectplay.errors import LimitError
from perfectplay.rules.numbers import to_text
from perfectplay.sums.forms.canonical import Canonical, NumberUpStar, Options

LONGEST_TEXT = 10_000_000  # Options are shared in memory but not in text, which can so be exponentially longer.
_CUT = "..."


def text_of(form: Canonical) -> str:
    if (text := cut_text_of(form, LONGEST_TEXT)).endswith(_CUT):
        raise LimitError(f"this form's text has more than {LONGEST_TEXT:,} characters")
    return text


def cut_text_of(form: Canonical, most: int) -> str:
    """Its first `most` characters and three dots, if it has more."""
    pieces, length = [], 0
    for piece in _pieces(form):
        pieces.append(piece)
        if (length := length + len(piece)) > most:
            return "".join(pieces)[:most] + _CUT
    return "".join(pieces)


def _pieces(form: Canonical) -> Iterator[str]:
    waiting: list[Canonical | str] = [form]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            yield item
        elif item.number_up_star:
            yield _short_name(item.number_up_star)
        elif _is_a_fair_switch(item):
            yield f"+-{to_text(item.left_stop)}"
        else:
            waiting += reversed(["{", *_with_commas(item.left), "|", *_with_commas(item.right), "}"])


def _with_commas(options: Options) -> list[Canonical | str]:
    return [item for option in options for item in (",", option)][1:]


def _is_a_fair_switch(form: Canonical) -> bool:
    options = (*form.left, *form.right)
    return len(options) == 2 and all(option.is_number for option in options) and form.left_stop == -form.right_stop


def _short_name(value: NumberUpStar) -> str:
    number, ups, star = value
    infinitesimal = _multiple("^" if ups > 0 else "v", abs(ups)) + _multiple("*", star)
    return infinitesimal if infinitesimal and not number else to_text(number) + infinitesimal


def _multiple(sign: str, count: int) -> str:
    return sign * count if count < 2 else sign + to_text(count)
