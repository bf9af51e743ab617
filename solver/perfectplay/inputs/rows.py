"""Splits text into rows of cells, alike for every kind of list and file."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs.file_options import FileOptions
from perfectplay.inputs.numbers import is_number
from perfectplay.memory import require_memory

_BYTES_PER_CHARACTER = 150  # Once it is read into rows and numbers, in a file of short lines.
_SAMPLE = 1000  # Lines, from which the separator is chosen.
_SEPARATORS = "\t;,"  # Of those that are on as many lines, the first is taken.
# A spreadsheet's errors, such as #DIV/0!, are no comments; nor is a header that begins with the cell #.
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A|NV\b|[,;\t])")
_BLANK = re.compile(r"""[\s;,"']*|```\w*\s*""")
_QUOTED = re.compile(r'(?<![^\s,;])"(?:[^"]|"")*"')
_DECLARED_SEPARATOR = re.compile(r'"?sep=([\t;,|])"?[;, ]*', re.IGNORECASE)  # Excel's first line.


class Row(NamedTuple):
    number: int  # Of the line on which it begins.
    text: str
    cells: list[str]  # Without empty ones at the end.
    blank_above: str | None = None  # The line above, if that is blank and does not merely set off a comment.

    def error(self, problem: str) -> ParameterError:
        """Return an error that names this line, and goes on with the problem."""
        return ParameterError(f"line {self.number}, {brief(self.text.strip(), 60)}, {problem}")


class Table(NamedTuple):
    rows: list[Row]
    comments: list[Row]
    separator: str
    options: FileOptions
    header: Row | None = None


def split_table(text: str, options: FileOptions) -> Table:
    """Split a file into its rows and its comments. Blank lines are left out."""
    require_memory(_BYTES_PER_CHARACTER * len(text))
    texts, skip = text.split("\n"), options.skip
    declared = _DECLARED_SEPARATOR.fullmatch(texts[0])
    skip = max(skip, bool(declared))
    separator = declared[1] if declared else _separator_of(texts[skip:], options)
    table, lines = Table([], [], separator, options), enumerate(texts[skip:], skip + 1)
    blank, is_after_comment = None, False
    for number, line in lines:
        if _BLANK.fullmatch(line):
            blank = None if is_after_comment else line
        elif options.comments is not False and is_comment(line):
            table.comments.append(Row(number, line, _cells(number, line, separator, None)))
            blank, is_after_comment = None, True
        elif cells := _cells(number, line, separator, lines):
            table.rows.append(Row(number, line, cells, blank))
            blank, is_after_comment = None, False
    return table


def is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


def require_true_comments(table: Table, could_be_data: Callable[[Row], bool]) -> None:
    """Refuse a line that starts with # if it would also pass for a row."""
    for row in filter(could_be_data, table.comments if table.options.comments is None else ()):
        raise row.error(
            "could be a comment or data; add :comments to the file's name to skip such lines, or :no-comments to "
            "read them; or put a cell that starts with # in double quotes"
        )


def require_one_separator(table: Table) -> None:
    """Refuse a comma or a semicolon among cells that spaces separate, since it would become part of a name."""
    for row in table.rows if table.separator == " " else ():
        if ("," in row.text or ";" in row.text) and re.search("[,;]", _QUOTED.sub("", row.text).rstrip("; \t")):
            raise row.error("has a separator that the other lines lack; use one kind, or put the cell in double quotes")


def without_margin(table: Table) -> Table:
    """Drop the columns that are empty on the left of every row, but for titles, which need not keep to them."""
    rows = table.rows
    if all(row.cells[0] for row in rows):
        return table
    own = [next(place for place, cell in enumerate(row.cells) if cell) for row in rows]
    margin = min((each for each, row in zip(own, rows, strict=True) if len(row.cells) > 1), default=0)
    return table._replace(
        rows=[row._replace(cells=row.cells[min(margin, each) :]) for each, row in zip(own, rows, strict=True)]
    )


def _separator_of(lines: list[str], options: FileOptions) -> str:
    """Return the mark that is on the most lines, if it is on half of them or on the last; or else the space."""
    filled = list(itertools.islice((line for line in lines if not _BLANK.fullmatch(line)), _SAMPLE))
    sample = [line for line in filled if options.comments is False or not is_comment(line)] or filled
    bare = [line.strip().rstrip(";") for line in _QUOTED.sub("_", "\n".join(sample)).split("\n")]
    counts = {mark: sum(mark in line for line in bare) for mark in _SEPARATORS if mark != options.decimal}
    mark = max(counts, key=counts.__getitem__)
    return mark if 2 * counts[mark] >= len(bare) or mark in bare[-1] else " "


def _cells(number: int, line: str, separator: str, later: Iterator[tuple[int, str]] | None) -> list[str]:
    """Split a line. A quoted cell goes on into the `later` lines, which are then used up."""
    line = (line.replace("\t", " ").strip() if separator == " " else line.rstrip()).rstrip(";")
    if '"' not in line:
        cells = line.split(None if separator == " " else separator)
    else:
        cells = _quoted_cells(Row(number, line, []), separator, later)
    cells = list(map(str.strip, cells))
    if "'" in line:
        cells = list(map(_without_apostrophes, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _quoted_cells(row: Row, separator: str, later: Iterator[tuple[int, str]] | None) -> list[str]:
    lines, again = itertools.tee(itertools.chain([row.text], (line.rstrip() for _, line in later or ())))

    def first_row(source: Iterator[str], strict: bool) -> list[str]:
        ended = (line + "\n" for line in source)
        return next(csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict))

    try:
        cells = first_row(lines, strict=False)
        if later is None or not any("\n" in cell for cell in cells):
            return cells
        # Two stray quotation marks would join the rows between them, so such a row must be flawless CSV.
        if not any(cell.startswith(separator) and "\n" in cell for cell in cells):
            return first_row(again, strict=True)
    except csv.Error:
        pass
    raise row.error("has a quotation mark that is not closed; close it, or double it inside a quoted cell")


def _without_apostrophes(cell: str) -> str:
    """Strip apostrophes round a cell, or a spreadsheet's mark before a number. Any other is part of a name."""
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == "'"
    return cell.strip("'") if is_quoted or (cell[:1] == "'" and is_number(cell[1:])) else cell
