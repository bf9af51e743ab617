"""Splits text into rows of cells, alike for every kind of list and file; and finds the titles above numbers."""

import csv
import re
import warnings
from typing import NamedTuple

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs.numbers import is_number
from perfectplay.memory import require_memory

_BYTES_PER_CHARACTER = 150  # Once it is read into rows and numbers, in a file of short lines.
_SEPARATORS = "\t;,"  # Of those that are on as many lines, the first is taken. With none of them, it is the space.
# A spreadsheet puts quotes round a comment that holds a separator. Its errors, such as #DIV/0!, are no comments.
_COMMENT = re.compile(r'\s*(#(?![A-Z/0]+[!?]|N/A)|"# \w\w)')
_BLANK = re.compile(r"""[\s;,"']*""")
_QUOTED = re.compile(r'"[^"]*"')
MISSING_NUMBER = re.compile(r"\W*(nan|inf|n/?a|null)\W*|#[A-Z/0]+[!?]|-+|\?", re.IGNORECASE)
_LOOKS_LIKE_DIGITS = str.maketrans("lIOo", "1100")


class InputWarning(UserWarning):
    """Part of a file was read in one of two ways that it might be meant."""


class Line(NamedTuple):
    number: int
    text: str


class Row(NamedTuple):
    line: Line
    cells: list[str]  # Without empty ones at the end.

    def filled(self, in_file: bool = True) -> list[str]:
        """The cells, of which none may be empty."""
        if "" in self.cells:
            where = f"line {self.line.number}" if in_file else brief(self.line.text)
            raise ParameterError(f"{where} has an empty item")
        return self.cells


def lines_of(text: str, in_file: bool = True) -> list[Line]:
    """Those that are not blank, nor a file's comments. A line of separators alone is blank."""
    require_memory(_BYTES_PER_CHARACTER * len(text))
    lines = (Line(number, line.rstrip().lstrip(" ")) for number, line in enumerate(text.splitlines(), 1))
    return [line for line in lines if not _BLANK.fullmatch(line.text) and not (in_file and is_comment(line.text))]


def is_comment(text: str) -> bool:
    return _COMMENT.match(text) is not None


def separator_of(lines: list[Line]) -> str:
    bare = [_QUOTED.sub("", line.text.strip()).rstrip(";") for line in lines]
    counts = {mark: sum(mark in text for text in bare) for mark in _SEPARATORS}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else " "


def rows_of(lines: list[Line]) -> list[Row]:
    separator = separator_of(lines)
    texts = (line.text if separator == "\t" else line.text.strip() for line in lines)
    reader = csv.reader((text.rstrip(";") + "\n" for text in texts), delimiter=separator, skipinitialspace=True)
    rows = []
    while (first := reader.line_num) < len(lines):
        try:
            cells = [_unquoted(cell.strip()) for cell in next(reader)]
        except csv.Error as error:
            raise ParameterError(f"line {lines[first].number} cannot be read: {error}") from None
        if reader.line_num > first + 1:
            raise ParameterError(f"line {lines[first].number} has a quotation mark that is not closed")
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(lines[first], cells))
    return rows


def _unquoted(cell: str) -> str:
    """One apostrophe is part of a name, but before a number it is a spreadsheet's mark."""
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == "'"
    return cell.strip("'") if is_quoted or (cell[:1] == "'" and is_number(cell[1:])) else cell


def without_margin(rows: list[Row]) -> list[Row]:
    """Drops the columns that are empty on the left of every row, but for titles, which need not keep to it."""
    margins = [(next(place for place, cell in enumerate(row.cells) if cell), len(row.cells)) for row in rows]
    margin = min((margin for margin, length in margins if length > 1), default=0)
    return [Row(row.line, row.cells[min(margin, own) :]) for row, (own, _) in zip(rows, margins, strict=True)]


def below_titles(lines: list[Line], with_text: bool = False) -> list[Line]:
    """The lines of numbers, without the titles and headers above them. If rows are `with_text`, they mix the two."""
    count = 0
    while count < len(lines) - 1 and _is_title(lines[count].text, with_text):
        count += 1
    for line in lines[:count]:
        is_last = line is lines[count - 1]
        if _may_be_a_slip(line.text, is_last) or (with_text and is_last and _may_be_a_row(lines[: count + 1])):
            warnings.warn(f"line {line.number}, {brief(line.text)}, was skipped as a title", InputWarning, stacklevel=2)
    if count and lines[count - 1].text[0] in _SEPARATORS and lines[count].text[0] not in _SEPARATORS:
        raise ParameterError(
            f"line {lines[count - 1].number} has no header for the first column, which may only number the rows; "
            "remove that column, or give it a header"
        )
    return lines[count:]


def is_word(cell: str) -> bool:
    """It begins with a letter, and cannot be a number that is missing or mistyped."""
    return (
        cell[:1].isalpha() and not MISSING_NUMBER.fullmatch(cell) and not is_number(cell.translate(_LOOKS_LIKE_DIGITS))
    )


def _cells_of(text: str) -> list[str]:
    return [cell for each in re.split(f"[{_SEPARATORS}]", text) if (cell := each.strip(" \"'"))]


def _is_title(text: str, with_text: bool) -> bool:
    """A line that starts with a word. One that goes on with numbers alone is a row with a label, or a slip."""
    if not re.match(r"(?!#)\W*[^\W\d]", text) or MISSING_NUMBER.fullmatch(text):
        return False
    cells = _cells_of(text)
    if with_text:
        return not any(map(is_number, [*cells, *text.split()]))
    return not (len(cells) > 1 and all(map(is_number, cells[1:])))


def _may_be_a_row(lines: list[Line]) -> bool:
    """Whether the last title, which is the last line but one, may be a row of a table that also holds text."""
    *above, cells, below = (_cells_of(line.text) for line in lines[-3:])
    has_digits = any(is_number(cell.translate(_LOOKS_LIKE_DIGITS)) or re.search(r"\d", cell) for cell in cells[1:])
    return has_digits or len(cells) != len(below) or any(len(each) > 1 for each in above)


def _may_be_a_slip(text: str, is_last: bool) -> bool:
    """Whether a title might be numbers with a slip in them. Only the last is in doubt for merely holding a number."""
    cells = _cells_of(text)
    if all(is_number(cell.translate(_LOOKS_LIKE_DIGITS)) for cell in cells):
        return True
    has_a_number = any(map(is_number, [*cells, *text.split()])) or any(map(MISSING_NUMBER.fullmatch, cells))
    return is_last and (has_a_number or (len(cells) == 1 and is_number(cells[0][1:])))
