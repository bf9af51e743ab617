"""Reads a file of rows that hold only numbers, such as a payoff table, with or without labels round them."""

import itertools
import re
import string
from collections.abc import Callable, Collection

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs import columns
from perfectplay.inputs.columns import Column
from perfectplay.inputs.file_options import FileOptions
from perfectplay.inputs.headers import (
    HEADER_OR_NOT,
    MISSING,
    commented_header,
    counts_up,
    looks_numeric,
    with_header_of_numbers,
)
from perfectplay.inputs.rows import Row, Table, require_true_comments, split_table, without_margin
from perfectplay.inputs.totals import require_no_totals

_LABELS_OR_NOT = "add :labels to the file's name to skip it, or :no-labels to read it"
_PAIR = r"\(\s*([^\s,;()\"]+)\s*[,;]\s*([^\s,;()\"]+)\s*\)"
_DECIMAL_COMMA = re.compile(r"[-\u2212]?[0-9]+(,[0-9]+)?")


def grid_in_file(
    text: str, options: FileOptions, kind: Column, names: Collection[str], check_size: Callable[[int], None]
) -> list[list[object]]:
    """Return the rows of numbers. `check_size` is given their count before any of them is read."""
    table = split_table(text, options)
    require_true_comments(table, lambda row: _could_be_a_labelled_row(row, table))
    table = with_header_of_numbers(without_margin(table), kind.accepts, names)
    if not table.rows:
        return []
    table = _with_rows_between_semicolons(table)
    if options.header is None and table.header and table.separator == " ":  # That header may be a title.
        _require_no_header_of_numbers(table)
    labelled = table = table if options.columns else columns.without_notes(table)
    if options.columns:
        table = columns.with_stated_columns(table)
    elif _has_labels(table, kind):
        table = columns.without_first_column(table)
    if table.header and max(len(row.cells) for row in table.rows) < len(table.header.cells):
        raise table.header.error(
            f"heads a last column that is empty; fill it in or remove it, or add :skip={table.header.number} to the "
            "file's name"
        )
    check_size(sum(len(row.cells) for row in table.rows))
    _require_one_table(table)
    require_no_totals(labelled, in_columns=not options.columns)
    if options.header is None and table.header is None:
        _require_no_header_of_numbers(table)
    _require_no_decimal_commas(table, kind)
    return columns.read_cells(table, [kind])


def with_pairs_quoted(text: str) -> str | None:
    """Return rows such as `(1, -1) (0, 0)` with each pair as a quoted cell, or None if they are not such rows.

    One pair on each line is a row of two numbers, and so is each pair of a single line or of a list in brackets.
    """
    if "(" not in text or re.search(r"^[ \t]*(\[|\(\s*\()", text, re.MULTILINE):
        return None
    rows = re.split(r"(?<=\))\s*;\s*(?=\()", text) if "\n" not in text.strip() else text.split("\n")
    if sum(len(re.findall(_PAIR, row)) > 1 for row in rows) < (2 if text.lstrip().startswith("(") else 1):
        return None
    return re.sub(f'"?{_PAIR}"?', r'"\1, \2"', "\n".join(rows))


def _could_be_a_labelled_row(comment: Row, table: Table) -> bool:
    last = table.rows[-1].cells if table.rows else []
    is_sentence = table.separator == " " and comment.cells[0] == "#"
    is_labelled = not last or not looks_numeric(last[0]) or last[0].startswith("#")
    return is_labelled and not is_sentence and len(comment.cells) > 1 and all(map(looks_numeric, comment.cells[1:]))


def _with_rows_between_semicolons(table: Table) -> Table:
    """Read one line such as `2,-3;-3,4` as it would be read if it were typed."""
    row = table.rows[0]
    if len(table.rows) > 1 or table.header or table.separator != ";" or table.options.decimal == "," or '"' in row.text:
        return table
    if not any(re.search(r"[,\s]", cell) for cell in row.cells):
        return table
    if table.options.decimal is None and all(map(_DECIMAL_COMMA.fullmatch, row.cells)):
        raise row.error(
            "could be one row with decimal commas, or several rows; add :decimal=comma or :decimal=point to the "
            "file's name, or put each row on its own line"
        )
    parted = split_table("\n".join(row.cells), FileOptions(comments=False))
    rows = [each._replace(number=row.number) for each in parted.rows]
    return Table(rows, [], parted.separator, table.options._replace(header=False))


def _has_labels(table: Table, kind: Column) -> bool:
    """Return whether the first column holds labels, or refuse the file if that is in doubt."""
    options, rows = table.options, table.rows
    if options.labels is not None:
        return options.labels
    if columns.has_blank_corner(table):
        return True
    firsts = [row.cells[0] for row in rows]

    def is_label(cell: str) -> bool:
        return bool(cell) and not kind.accepts(cell) and not (looks_numeric(cell) and not re.search(r"[^\W\d]|#", cell))

    words = [cell for cell in firsts if not looks_numeric(cell) and not MISSING.fullmatch(cell)] or [
        cell for cell in firsts if cell.startswith("#")
    ]
    if words and len(rows[0].cells) > 1 and all(map(is_label, firsts)):
        if table.header is None and options.header is None:
            raise rows[0].error(
                f"begins with the label {brief(firsts[0])}, so it could be a header or data; {HEADER_OR_NOT}"
            )
        return True
    if len(rows) > 1 and all(
        len(row.cells) > 1 and row.cells[-1].isalpha() and is_label(row.cells[-1]) for row in rows
    ):
        raise rows[0].error("ends with a word; put the labels first, or add :columns=A,B to the file's name")
    header = table.header or (commented_header(table) if table.separator != " " else None)
    if header and all(map(looks_numeric, firsts)) and _could_be_labels(header.cells, [row.cells for row in rows]):
        raise header.error(f"heads a first column that could be labels or entries; {_LABELS_OR_NOT}")
    return False


def _could_be_labels(heads: list[str], rows: list[list[str]]) -> bool:
    """Return whether a first column of numbers could be labels.

    It could if they all differ, unless the headers are one series, or the table is symmetric as matching pennies is.
    Labels beside a single column would leave one player no choice.
    """
    firsts = [cells[0] for cells in rows]
    if len(set(firsts)) < len(firsts) or len(rows[0]) <= 2 or len(heads) > len(rows[0]):
        return False
    if len(heads) < len(rows[0]) or looks_numeric(heads[0]):
        return len(heads) < len(rows[0]) or counts_up(firsts)
    heads, sizes = [head.lower() for head in heads], [cell.lstrip("-") for cell in firsts]
    return not (
        (len(letters := "".join(heads)) == len(heads) and letters in string.ascii_lowercase)
        or len({re.sub(r"\d+", "0", head) for head in heads}) == 1
        or (heads[0], heads[-1]) in (("l", "r"), ("left", "right"))
        or (sizes != firsts and sizes == [cell.lstrip("-") for cell in rows[0]])
    )


def _require_one_table(table: Table) -> None:
    """Refuse rows that blank lines or comments part into blocks of one height, such as a table for each player."""
    steps = [below.number - row.number for row, below in itertools.pairwise(table.rows)]
    least = min(steps, default=1)
    starts = [at for at, step in enumerate(steps, 1) if step > least]
    heights = {end - start for start, end in itertools.pairwise([0, *starts, len(table.rows)])}
    if starts and len(heights) == 1 and not table.options.flat:
        raise table.rows[starts[0]].error(
            "could begin a second table; keep one table in the file, or add :flat to its name if the rows are all one"
        )


def _require_no_header_of_numbers(table: Table) -> None:
    """Refuse a first row that numbers the columns, or that gives the size of the rest."""
    first, *rest = table.rows
    if len(rest) < 2:
        return
    option = ":header" if table.header else ":no-header"
    advice = f"add :skip={first.number} to the file's name to skip it, or {option} to read it"
    if len(first.cells) > 1 and counts_up(first.cells) and not counts_up(first.cells + rest[0].cells):
        advice = advice if table.header else HEADER_OR_NOT
        raise first.error(f"could be a header that numbers the columns, or data; {advice}")
    is_square = all(len(row.cells) == len(rest) for row in rest)
    if first.cells == [str(len(rest)), str(len(rest[0].cells))] or (is_square and first.cells == [str(len(rest))]):
        raise first.error(f"could be the size of the table below it, or data; {advice}")


def _require_no_decimal_commas(table: Table, kind: Column) -> None:
    """Refuse cells such as `0,5` where a pair is allowed, unless others, such as `1,-1`, can only be pairs."""
    if table.options.decimal or not kind.accepts("0, 0"):
        return
    cells = [(row, cell) for row in table.rows if "," in row.text for cell in row.cells if "," in cell]
    if cells and all(re.fullmatch(r"\S*[0-9],[0-9]\S*", cell) for _, cell in cells):
        row, cell = cells[0]
        raise ParameterError(
            f"line {row.number} has {brief(cell)}, which could be one number or two; write decimals with a point and "
            "thousands as 1_000, or add :decimal=comma to the file's name; for pairs, add :decimal=point"
        )
