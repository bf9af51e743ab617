"""Refuses a list that is longer than its parameter allows, before the work of reading it."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from perfectplay.errors import ParameterError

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


class Limit(NamedTuple):
    """The most items that a parameter may have."""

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
