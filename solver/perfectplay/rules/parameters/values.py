"""The parts of reading a parameter that need no file.

They read a number exactly, tell what shape an annotation describes, and refuse a list that is too long before the work
of reading it.
"""

import collections.abc
import itertools
import numbers
import re
import types
import typing
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from perfectplay.errors import ParameterError, brief
from perfectplay.runtime.numbers import Exact, fraction

if TYPE_CHECKING:
    import sympy

MOST_DIGITS = 1000
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_DECIMAL = re.compile(rf"(?P<whole>{_DIGITS})?(?:\.(?P<part>{_DIGITS})?)?(?:[eE](?P<exponent>[-+]?[0-9]+))?")
# A number as programs print it, which a library can read at once.
_AS_PRINTED = re.compile(r"-?[0-9]{1,99}(?:\.[0-9]{1,99}(?:e[-+][0-9]{2})?|/[1-9][0-9]{0,99})?")
_POWER = re.compile(r"\^|\*\*")

Annotation: TypeAlias = Any
"""Whatever a field may be annotated with."""

SETS = (set, frozenset, collections.abc.Set)
SEQUENCES = (tuple, list, collections.abc.Sequence, collections.abc.Iterable, *SETS)

# The group is set for what counts. Comments are matched only to be passed over.
_UNITS = {
    "numbers": re.compile(r"[#0-9](?:(?<=#)[^\n]*|[^\s,;]*())"),
    "cells": re.compile(r"#[^\n]*|[^\s,;][^\n\t,;]*()"),
    "lines": re.compile(r"#[^\n]*|[^\s,;][^\n]*()"),
}
_NUMBER, _PAIRED = re.compile(r"[0-9][^\s,;]*"), re.compile(r'[(\["\t;]')
_UNITS_PER_ITEM = 3  # At most, as in a pair of numbers with a label.
_LINES_PER_ITEM = 20
_SPARE_UNITS = 1000  # For titles and the header.


def read_number(text: str) -> Exact:
    """Read text such as 12, -0.3, 1/3, 30%, 1e6, 10^18 or 1_000 as an exact number, or raise ParameterError."""
    if _AS_PRINTED.fullmatch(text):
        number = int(text) if text.lstrip("-").isdigit() else fraction(text)
        return int(number) if number.denominator == 1 else number
    body = text.strip().replace("\N{MINUS SIGN}", "-")
    scale = fraction(-1) if body.startswith("-") else 1
    body = body[1:] if body.startswith(("-", "+")) else body
    if body.endswith("%"):
        body, scale = body[:-1], fraction(1, 100) * scale
    top, slash, bottom = body.partition("/")
    number = _power(top, text) * scale
    if slash:
        if not (divisor := _power(bottom, text)):
            raise ParameterError(f"{brief(text)} divides by zero")
        number = fraction(number) / divisor
    return int(number) if number.denominator == 1 else number


def _power(part: str, text: str) -> Exact:
    base, *exponents = _POWER.split(part)
    number = _decimal(base, text)
    if not exponents:
        return number
    if len(exponents) > 1 or not re.fullmatch(r"\s*-?[0-9]{1,9}\s*", exponents[0]):
        raise _not_a_number(text)
    exponent = int(exponents[0])
    if abs(exponent) * (max(number.numerator, number.denominator).bit_length() - 1) > MOST_DIGITS * 10 // 3:
        raise _too_long(text)
    if not number and exponent < 0:
        raise ParameterError(f"{brief(text)} divides by zero")
    return fraction(number) ** exponent


def _decimal(part: str, text: str) -> Exact:
    match = _DECIMAL.fullmatch(part.strip())
    if not match or not (match["whole"] or match["part"]):
        raise _not_a_number(text)
    if len(part) > MOST_DIGITS or abs(int(match["exponent"] or 0)) > MOST_DIGITS:
        raise _too_long(text)
    whole, places = ((match[name] or "").replace("_", "") for name in ("whole", "part"))
    digits, shift = int(whole + places), int(match["exponent"] or 0) - len(places)
    return digits * 10**shift if shift >= 0 else fraction(digits, 10**-shift)


def _not_a_number(text: str) -> ParameterError:
    has_separator = re.search(r"[0-9][,' \u00a0\u202f][0-9]", text)
    advice = "; write decimals with a point, and thousands as 1_000" if has_separator else ""
    return ParameterError(f"{brief(text)} is not a number (such as 12, 0.3, 1/3, 30%, 1e6 or 10^18){advice}")


def _too_long(text: str) -> ParameterError:
    return ParameterError(f"{brief(text, 40)} has more than {MOST_DIGITS} digits")


def is_number(text: str) -> bool:
    """Return whether `read_number` accepts the text."""
    try:
        read_number(text)
    except ParameterError:
        return False
    return True


def is_letter(text: str) -> bool:
    return len(text.strip()) == 1 and text.strip().isalpha()


def read_symbol(text: str) -> "sympy.Symbol":
    """Read one bare letter as a SymPy symbol, or raise ParameterError."""
    import sympy

    if not is_letter(text):
        raise ParameterError(f"{brief(text)} is neither a number (such as 0.3 or 1/3) nor one bare letter (such as p)")
    return sympy.Symbol(text.strip())


def origin_of(kind: Annotation) -> Annotation:
    """Return a type without what is in its brackets."""
    return typing.get_origin(kind) or kind


def fields_of(kind: Annotation) -> tuple[str, ...]:
    """Return the fields of a NamedTuple. Any other type has none."""
    return getattr(kind, "_fields", ()) if isinstance(kind, type) and issubclass(kind, tuple) else ()


def arguments_of(kind: Annotation) -> tuple[Annotation, ...]:
    """Return the types in a type's brackets, or those of a NamedTuple's fields."""
    if not fields_of(kind):
        return typing.get_args(kind)
    try:
        hints = typing.get_type_hints(kind)
    except NameError:  # A name that exists only for type checkers.
        hints = {}
    return tuple(hints.get(name, Any) for name in kind._fields)


def is_a_sequence(kind: Annotation) -> bool:
    """Return whether the type is a list, a tuple, a set or a NamedTuple."""
    return origin_of(kind) in SEQUENCES or bool(fields_of(kind))


def is_a_record(kind: Annotation) -> bool:
    """Return whether the type is a tuple of a fixed length."""
    arguments = arguments_of(kind)
    return bool(fields_of(kind)) or (origin_of(kind) is tuple and bool(arguments) and arguments[-1] is not ...)


def _choices(kind: Annotation) -> tuple[Annotation, ...]:
    return typing.get_args(kind) if origin_of(kind) in (typing.Union, types.UnionType) else (kind,)


def choices_in_order(kind: Annotation) -> list[Annotation]:
    """Return the types that a value is tried as, but not None. An exact type goes before float, which would round."""
    choices = (each for each in _choices(kind) if each is not type(None))
    return sorted(choices, key=lambda each: (each is str, each is float))


def is_a_row_of_numbers(kind: Annotation) -> bool:
    """Return whether the type is a row of any length whose cells can be numbers, and cannot be just any text."""
    if not is_a_sequence(kind) or is_a_record(kind) or not (arguments := typing.get_args(kind)):
        return False
    choices = _choices(arguments[0])
    return any(is_numeric(each) and not is_a_sequence(each) for each in choices) and not {str, Any} & set(choices)


def takes_pairs(row: Annotation) -> bool:
    """Return whether a cell of this type of row may be a pair, such as two players' payoffs."""
    return any(is_a_record(each) and len(arguments_of(each)) == 2 for each in _choices(typing.get_args(row)[0]))


def leaves(kind: Annotation) -> list[Annotation]:
    """Return the types of the single items in a type, however deep they lie."""
    if len(choices := _choices(kind)) > 1 and any(map(is_a_sequence, choices)):
        return [leaf for each in choices for leaf in leaves(each)]
    if not is_a_sequence(kind):
        return [kind]
    return [leaf for each in arguments_of(kind) if each is not ... for leaf in leaves(each)] or [Any]


def is_numeric(kind: Annotation) -> bool:
    """Return whether the type, or one in its brackets, is a number other than a bool."""
    kind = getattr(kind, "__value__", getattr(kind, "__supertype__", kind))
    kinds = (kind, *typing.get_args(kind))
    return any(each is not bool and isinstance(each, type) and issubclass(each, numbers.Number) for each in kinds)


def common_kind(kinds: tuple[Annotation, ...]) -> Annotation:
    """Return a type under which a file's items can be read before each is given its own."""
    if is_a_sequence(kinds[0]):
        return tuple[common_kind(tuple(leaf for kind in kinds for leaf in leaves(kind))), ...]  # type: ignore[misc]
    return numbers.Rational if all(map(is_numeric, kinds)) else str


class Limit(NamedTuple):
    """The most items that a parameter may have, with checks that raise ParameterError beyond that."""

    most: int | None = None
    counts_cells: bool = True  # In a grid. Otherwise it counts the rows.

    def check_length(self, count: int) -> None:
        if self.most is not None and count > self.most:
            raise ParameterError(f"it has more than the limit of {self.most:,} item{'s' * (self.most != 1)}")

    def check_cells(self, count: int) -> None:
        if self.counts_cells:
            self.check_length(count)

    def check_rows(self, rows: list[str]) -> None:
        """Refuse rows of numbers that surely have too many cells. Brackets or quotes within a row may hold pairs."""
        if self.most is not None and sum(map(len, rows)) > self.most:
            self.check_cells(
                sum(len(_NUMBER.findall(row)) // (2 if _PAIRED.search(row.strip(), 1) else 1) for row in rows)
            )

    def check_text(self, text: str, unit: Literal["numbers", "cells", "lines"], is_grid: bool) -> None:
        """Refuse text that surely has too many items. It is scanned only until that is clear."""
        if self.most is None or len(text) <= self.most + _SPARE_UNITS:
            return
        # Only quotes and brackets spread an item over several lines.
        lines_per_item = _LINES_PER_ITEM if any(mark in text for mark in '"[(') else 1
        is_too_long = text.count("\n") > self.most and _has_more(text, "lines", lines_per_item * self.most)
        has_units = unit != "lines" and (self.counts_cells or not is_grid)
        if is_too_long or (has_units and _has_more(text, unit, _UNITS_PER_ITEM * self.most)):
            self.check_length(self.most + 1)


NO_LIMIT = Limit()


def limit_of(field: Any) -> Limit:
    """Return an attrs field's `max_items`; or else its `max_len`, unless a converter may shorten the list first."""
    if "max_items" in field.metadata:
        return Limit(field.metadata["max_items"])
    return Limit(None if field.converter else min(_max_lengths(field.validator), default=None), counts_cells=False)


def _has_more(text: str, unit: str, count: int) -> bool:
    matches = (match for match in _UNITS[unit].finditer(text) if match.lastindex)
    return next(itertools.islice(matches, count + _SPARE_UNITS, None), None) is not None


def _max_lengths(validator: object) -> Iterator[int]:
    if isinstance(length := getattr(validator, "max_length", None), int):
        yield length
    inner = [getattr(validator, name, None) for name in ("validator", "iterable_validator")]
    for each in filter(None, [*inner, *getattr(validator, "_validators", ())]):
        yield from _max_lengths(each)
