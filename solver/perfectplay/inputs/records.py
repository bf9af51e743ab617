"""Reads a file with a record on each row, such as a name, a weight and a price."""

import re
from collections.abc import Collection, Sequence

from perfectplay.errors import ParameterError
from perfectplay.inputs import columns
from perfectplay.inputs.columns import Column
from perfectplay.inputs.edge_headers import node_columns
from perfectplay.inputs.file_options import FileOptions
from perfectplay.inputs.headers import (
    HEADER_OR_NOT,
    commented_header,
    counts_up,
    looks_numeric,
    with_header_of_numbers,
    with_header_of_text,
    words_of,
)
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
        table = with_header_of_numbers(without_margin(table), numeric[0].accepts, [*names, *fields], len(kinds))
        require_no_totals(table)
    else:
        table = _with_header_of_text(table, [*names, *fields])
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
    table = columns.with_stated_columns(_with_header_of_text(table, names))
    require_one_separator(table)
    return columns.read_cells(columns.without_first_column(table) if options.labels else table, [kind])


def _with_header_of_text(table: Table, names: Collection[str]) -> Table:
    """Take a stated header off rows of text, counting labels such as `source,target` among the likely ones."""
    is_edge_header = table.rows and node_columns(table.rows[0])
    return with_header_of_text(table, [*names, *table.rows[0].cells] if is_edge_header else names)


def _could_be_a_record(comment: Row, table: Table, kinds: Sequence[Column]) -> bool:
    if not any(kind.is_numeric for kind in kinds):
        return len(comment.cells) == len(kinds) and could_be_text(comment)
    last = table.rows[-1].cells if table.rows else []
    if kinds[0].is_numeric and (not last or looks_numeric(last[0])):
        return False
    is_full = len(comment.cells) == len(last) or len(comment.cells) == len(kinds)
    is_sentence = table.separator == " " and comment.cells[0] == "#"
    is_short = table.separator != " " and not comment.cells[0].startswith("# ")  # A row that has lost a cell.
    return (is_full or is_short) and not is_sentence and any(map(looks_numeric, comment.cells[1:]))


def _data_columns(table: Table, width: int, fields: Sequence[str]) -> Table:
    """Keep the columns of the fields. A header must name them all, or all but one and in their order."""
    options = table.options
    if options.columns:
        return columns.with_stated_columns(table)
    if fields and table.header is None and options.header is None:
        table = _with_commented_fields(table, fields)
    if fields and table.header and None not in (places := _places(table.header, fields)):
        chosen = tuple(table.header.cells[at] for at in places if at is not None)
        return columns.with_stated_columns(table._replace(options=options._replace(columns=chosen)))
    is_wide = table.header is not None and len(table.header.cells) > width
    if options.labels or (options.labels is None and columns.has_blank_corner(table) and is_wide):
        table = columns.without_first_column(table)
    if table.header and len(table.header.cells) > width:
        table = columns.without_notes(table)
    if table.header:
        strays = [place for at, place in enumerate(_places(table.header, fields)) if place != at]
        if strays not in ([], [None]):
            raise _unnamed(table.header, fields)
    return table


def _with_commented_fields(table: Table, fields: Sequence[str]) -> Table:
    """Take a comment that names the fields for the header, and refuse any other that lists them out of order."""
    header = commented_header(table)
    if header and sum(at is not None for at in _places(header, fields)) >= min(2, len(fields)):
        return table._replace(header=header)
    for comment in (row for row in table.comments if row.number < table.rows[0].number):
        places = [at for at in _places(comment._replace(cells=words_of(comment.text)), fields) if at is not None]
        if places != sorted(places) and len(places) >= len(fields) - 1:
            raise _unnamed(comment, fields)
    return table


def _places(header: Row, fields: Sequence[str]) -> list[int | None]:
    """Return for each field the one column whose header is its name, with any unit in brackets; or None.

    If no column is to be left out, it is enough that a header has the name among its words. A rate is another quantity.
    """
    heads, places = list(map(words_of, header.cells)), []
    bare = [words_of(re.sub(r"[(\[].*[)\]]", "", cell)) for cell in header.cells]
    loose = [at for at, head in enumerate(heads) if "per" not in head]
    for words in map(words_of, fields):
        found = [at for at, head in enumerate(heads) if "".join(head) == "".join(words)]
        found = found or [at for at in loose if bare[at] == words]
        if not found and len(heads) == len(fields):
            found = [at for at in loose if set(words) <= set(heads[at])]
        places.append(found[0] if len(found) == 1 else None)
    return [at if places.count(at) == 1 else None for at in places]


def _unnamed(header: Row, fields: Sequence[str]) -> ParameterError:
    return header.error(
        f"does not say which columns are {', '.join(fields)}; head them so, or add :columns=A,B to the file's name "
        "with their headers or places in that order"
    )


def _require_no_header_of_numbers(table: Table, numeric: int) -> None:
    """Refuse the header that pandas gives to unnamed columns, and a first line that counts the records."""
    first, *rest = table.rows
    if table.header or table.options.header is not None or not rest:
        return
    is_text = numeric < len(first.cells) and not all(map(looks_numeric, rest[0].cells))
    if first.cells[0] == "0" and counts_up(first.cells) and (is_text or len(first.cells) > 2):
        raise first.error(f"could be a header that numbers the columns, or data; {HEADER_OR_NOT}")
    if numeric == len(first.cells) == 2 and len(rest) > 3 and first.cells[0] == str(len(rest)):
        raise first.error(f"could begin with the count of the rows below it, or be data; {HEADER_OR_NOT}")
