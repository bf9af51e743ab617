"""Reads a file with a record on each row, such as a name, a weight and a price."""

import re
from collections.abc import Collection, Sequence

from perfectplay.inputs import columns
from perfectplay.inputs.columns import Column
from perfectplay.inputs.file_options import FileOptions
from perfectplay.inputs.headers import HEADER_OR_NOT, counts_up, is_figure, with_header_of_numbers, with_header_of_text
from perfectplay.inputs.list_files import could_be_text
from perfectplay.inputs.rows import (
    Row,
    Table,
    require_one_separator,
    require_true_comments,
    split_table,
    without_margin,
)
from perfectplay.inputs.totals import require_no_totals


def records_in_file(
    text: str, options: FileOptions, kinds: Sequence[Column], fields: Sequence[str], names: Collection[str]
) -> list[list[object]]:
    """Return rows that have a cell for each of the `kinds`. If they have `fields`, the header says which is where."""
    table, numeric = split_table(text, options), [kind for kind in kinds if kind.is_numeric]
    require_true_comments(table, lambda row: _could_be_a_record(row, table, kinds))
    if numeric:
        table = with_header_of_numbers(without_margin(table), numeric[0].accepts, [*names, *fields])
        require_no_totals(table)
    else:
        table = with_header_of_text(table, [*names, *fields])
    if not table.rows:
        return []
    table = _data_columns(table, len(kinds), fields)
    for row in table.rows:
        if len(row.cells) != len(kinds):
            remedy = (
                "fill in the rest" if len(row.cells) < len(kinds) else "add :columns=A,B to the file's name to choose"
            )
            raise row.error(
                f"must have {len(kinds)} items, not {len(row.cells)}; {remedy}, and put a cell that holds the "
                f"separator in double quotes{columns.advice(table, row)}"
            )
    if len(numeric) < len(kinds):
        require_one_separator(table)
    _require_no_header_of_numbers(table, len(numeric))
    return columns.read_cells(table, kinds)


def text_rows_in_file(text: str, options: FileOptions, kind: Column, names: Collection[str]) -> list[list[object]]:
    """Return rows of any length whose cells need not be numbers."""
    table = split_table(text, options)
    require_true_comments(table, could_be_text)
    table = columns.with_stated_columns(with_header_of_text(table, names))
    require_one_separator(table)
    return columns.read_cells(columns.without_first_column(table) if options.labels else table, [kind])


def _could_be_a_record(comment: Row, table: Table, kinds: Sequence[Column]) -> bool:
    if not any(kind.is_numeric for kind in kinds):
        return len(comment.cells) == len(kinds) and could_be_text(comment)
    last = table.rows[-1].cells if table.rows else []
    if kinds[0].is_numeric and (not last or is_figure(last[0])):
        return False
    is_full = len(comment.cells) == len(last) or len(comment.cells) == len(kinds)
    is_sentence = table.separator == " " and comment.cells[0] == "#"
    is_short = table.separator != " " and not comment.cells[0].startswith("# ")  # A row that has lost a cell.
    return (is_full or is_short) and not is_sentence and any(map(is_figure, comment.cells[1:]))


def _data_columns(table: Table, width: int, fields: Sequence[str]) -> Table:
    header, options = table.header, table.options
    if options.columns:
        return columns.with_stated_columns(table)
    heads = [_plain(cell) for cell in header.cells] if header else []
    places = [heads.index(name) if heads.count(name) == 1 else None for name in map(_plain, fields)]
    if header and fields and None not in places:
        chosen = tuple(header.cells[at] for at in places if at is not None)
        return columns.with_stated_columns(table._replace(options=options._replace(columns=chosen)))
    if options.labels or (options.labels is None and columns.has_blank_corner(table) and len(heads) > width):
        table = columns.without_first_column(table)
    if table.header and len(table.header.cells) > width:
        table = columns.without_notes(table)
    heads = [_plain(cell) for cell in table.header.cells] if table.header else []
    if table.header and any(name in heads and heads.index(name) != at for at, name in enumerate(map(_plain, fields))):
        raise table.header.error(
            f"does not name the columns {', '.join(fields)}; rename them, or add :columns=A,B to the file's name"
        )
    return table


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _require_no_header_of_numbers(table: Table, numeric: int) -> None:
    """Refuse the header that pandas gives to unnamed columns, and a first line that counts the records."""
    first, *rest = table.rows
    if table.header or table.options.header is not None or not rest:
        return
    is_text = numeric < len(first.cells) and not all(map(is_figure, rest[0].cells))
    if first.cells[0] == "0" and counts_up(first.cells) and (is_text or len(first.cells) > 2):
        raise first.error(f"could be a header that numbers the columns, or data; {HEADER_OR_NOT}")
    if numeric == len(first.cells) == 2 and len(rest) > 3 and first.cells[0] == str(len(rest)):
        raise first.error(f"could begin with the count of the rows below it, or be data; {HEADER_OR_NOT}")
