"""Reads a file of rows that hold only numbers, such as a payoff table, with or without labels round them."""

import itertools
import re
import warnings

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs import lists
from perfectplay.inputs.numbers import is_number
from perfectplay.inputs.rows import InputWarning, Row, is_word, lines_of, rows_of

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average)\W*", re.IGNORECASE)
_LEAST_COUNTED = 3  # Columns, or rows: in a smaller grid, numbers that count up are no sign of labels.


def grid_in_file(text: str) -> list[str] | list[list[str]]:
    """As `lists.table_in_file`."""
    lines = lines_of(text)
    if lines and re.match(r"""[\s,;"']*[^\W\d]""", lines[-1].text) and (cells := _inside_labels(rows_of(lines))):
        return cells
    rows = lists.table_in_file(text, has_numbers=True, has_text=False)
    _warn_of_counting([row for row in rows if isinstance(row, list)], has_header=len(rows) < len(lines))
    return rows


def _inside_labels(rows: list[Row]) -> list[list[str]] | None:
    """None unless the last rows each have a word, and then numbers."""
    rows = [row._replace(cells=list(itertools.dropwhile(lambda cell: not cell, row.cells))) for row in rows]
    labelled = list(itertools.takewhile(_is_labelled, reversed(rows)))[::-1]
    if not labelled:
        return None
    header, first = rows[-len(labelled) - 1].cells if len(labelled) < len(rows) else [], labelled[0]
    # Without a header of words, the first of these rows might be one of numbers.
    if len(first.cells) - len(header) not in (0, 1) or not header or any(map(is_number, header)):
        raise ParameterError(
            f"line {first.line.number} begins with the label {brief(first.cells[0])}; remove the labels, or give "
            "every row a label and every column a header, in words"
        )
    for label in filter(_SUMMARY.fullmatch, (labelled[-1].cells[0], header[-1])):
        raise ParameterError(f"the last row or column, {brief(label)}, may only sum up the others; remove or rename it")
    return [row.filled()[1:] for row in labelled]


def _is_labelled(row: Row) -> bool:
    return len(row.cells) > 1 and is_word(row.cells[0]) and any(map(is_number, row.cells[1:]))


def _warn_of_counting(rows: list[list[str]], has_header: bool) -> None:
    """Numbers may be labels too, and nothing tells them from entries."""
    if has_header and len(rows) > 1 and len(rows[0]) >= _LEAST_COUNTED and _counts_up([row[0] for row in rows]):
        what = "first column"
    elif not has_header and len(rows) >= _LEAST_COUNTED and len(rows[0]) > 1 and _counts_up(rows[0]):
        what = "first row"
    else:
        return
    warnings.warn(
        f"the {what} counts up, and was read as entries; if it holds labels, remove it", InputWarning, stacklevel=2
    )


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(first + place) for place in range(len(cells))] for first in (0, 1))
