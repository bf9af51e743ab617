"""Reads a file that holds a list: one row, or one column."""

import re
from collections.abc import Collection

from perfectplay.errors import ParameterError
from perfectplay.inputs import columns
from perfectplay.inputs.columns import Column
from perfectplay.inputs.file_options import FileOptions
from perfectplay.inputs.headers import (
    HEADER_OR_NOT,
    MISSING,
    has_usual_label,
    looks_numeric,
    with_header_of_numbers,
    with_header_of_text,
    with_stated_header,
)
from perfectplay.inputs.rows import (
    Row,
    Table,
    require_one_separator,
    require_true_comments,
    split_table,
    without_margin,
)
from perfectplay.inputs.totals import require_no_totals

_LEAST_COUNT = 4  # A shorter list often begins with the length of the rest by chance.


def list_in_file(text: str, options: FileOptions, column: Column, names: Collection[str]) -> list[object]:
    """Return the items of a file. `names` are words that its header is likely to use."""
    if options.text:
        table = _whole_lines(text, options)
    elif column.is_numeric:
        table = _numbers(split_table(text, options), column, names)
    else:
        table = _texts(split_table(text, options), names)
    return [item for row in columns.read_cells(table, [column]) for item in row]


def could_be_text(comment: Row) -> bool:
    """Return whether a line that starts with # could be text such as a maze's row, and not words after a space."""
    line = comment.text.strip()
    return line != "#" and not (re.match(r"#+\s", line) and re.search(r"[^\W\d]{3}|\d{4}", line))


def _whole_lines(text: str, options: FileOptions) -> Table:
    lines = list(enumerate(text.split("\n"), 1))[options.skip :]
    return with_stated_header(Table([Row(at, line, [line]) for at, line in lines if line.strip()], [], "\n", options))


def _texts(table: Table, names: Collection[str]) -> Table:
    require_true_comments(table, could_be_text)
    table = columns.with_stated_columns(with_header_of_text(table, names))
    if not table.rows:
        return table
    if table.options.labels:
        table = columns.without_first_column(table)
    _require_one_row_or_column(table, ":text if each line is one item")
    require_one_separator(table)
    return table


def _numbers(table: Table, column: Column, names: Collection[str]) -> Table:
    numbered = {row.number for row in table.rows if looks_numeric(row.cells[-1])} if table.comments else set()

    def could_be_data(row: Row) -> bool:
        if re.fullmatch("##+", row.text.strip()):  # A spreadsheet shows this for a number that is too wide.
            return row.number - 1 in numbered
        is_labelled = table.separator != " " and table.rows and len(table.rows[-1].cells) == len(row.cells) > 1
        return bool(
            is_labelled and any(map(looks_numeric, row.cells[1:])) and not looks_numeric(table.rows[-1].cells[0])
        )

    require_true_comments(table, could_be_data)
    table = with_header_of_numbers(without_margin(table), column.accepts, names)
    if not table.rows:
        return table
    require_no_totals(table, in_columns=len(table.rows) == 1)
    table = _data_column(table, column)
    if table.separator == " " and len(table.rows) > 1:  # A line such as "about 12" is one item, and a wrong one.
        table = table._replace(rows=[_joined(row, column) if len(row.cells) > 1 else row for row in table.rows])
    _require_one_row_or_column(table, ":decimal=comma if the commas are decimal commas")
    if not table.options.flat:
        _require_no_blank_cells(table, column, names)
    first = table.rows[0]
    is_count = first.cells == [str(len(table.rows) - 1)] and len(table.rows) > _LEAST_COUNT
    if is_count and table.header is None and table.options.header is None:
        raise first.error(f"could be the count of the numbers below it, or the first of them; {HEADER_OR_NOT}")
    return table


def _joined(row: Row, column: Column) -> Row:
    return row if all(map(column.accepts, row.cells)) else row._replace(cells=[" ".join(row.cells)])


def _data_column(table: Table, column: Column) -> Table:
    """Drop the labels. Under a header, columns of words without any digit are labels too."""
    options, header = table.options, table.header
    if options.columns:
        return columns.with_stated_columns(table)
    if options.labels or (options.labels is None and columns.has_blank_corner(table)):
        table = columns.without_first_column(table)
        header = table.header
    if header is None or table.separator == " " or any(len(row.cells) > len(header.cells) for row in table.rows):
        return table
    if len(table.rows) == 1 and len(header.cells) > 1 and columns.INDEX.fullmatch(header.cells[0]) and not options.flat:
        raise header.error(
            "heads a table, and not a list; add :columns=NAME to the file's name, or :flat to read it all"
        )

    def holds_data(at: int) -> bool:
        cells = (row.cells[at] for row in table.rows if at < len(row.cells))
        return any(re.search(r"\d", cell) or MISSING.fullmatch(cell) or column.accepts(cell) for cell in cells)

    places = list(filter(holds_data, range(len(header.cells)))) if len(table.rows) > 1 else []
    return columns.with_places(table, places) if len(places) == 1 < len(header.cells) else table


def _require_one_row_or_column(table: Table, other_option: str) -> None:
    wide = next((row for row in table.rows if len(row.cells) > 1), None)
    if wide is None or len(table.rows) == 1 or table.options.flat:
        return
    raise wide.error(
        f"has {len(wide.cells)} items, but a list is one row or one column; add :columns=NAME or :columns=2 to the "
        f"file's name to choose a column, :flat to read every row in turn, or {other_option}"
    )


def _require_no_blank_cells(table: Table, column: Column, names: Collection[str]) -> None:
    """Refuse a blank line inside a column, since a spreadsheet saves an empty cell as just that."""
    header, first = table.header, table.rows[0]
    is_below_header = header is not None and (
        has_usual_label(header, names) or (len(header.text.split()) == 1 and first.blank_above == '""')
    )
    if (
        not column.accepts(first.cells[0]) and table.options.decimal is None
    ):  # That is the first fault, and has its own error.
        return
    for row in table.rows[0 if is_below_header else 1 :]:
        # A table of several columns shows an empty cell within its row, so its blank lines hide nothing.
        if row.blank_above is not None and len(row.cells) == 1 and table.separator not in row.text.strip(" \t;,"):
            raise ParameterError(
                f"line {row.number - 1} is blank, and could be a missing number; fill it in or remove it, "
                "or add :flat to the file's name to skip blank lines"
            )
