"""Tells the titles and the header of a table from its data.

The header is the first full row of words. Lines above it that could not be rows are titles. Every other line is data,
so a slip in the first row is an error, as it is in any other.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection

from perfectplay.errors import ParameterError
from perfectplay.inputs.numbers import is_letter, is_number
from perfectplay.inputs.rows import Row, Table

HEADER_WITHIN = 12  # Rows.
HEADER_OR_NOT = "add :header to the file's name to skip it, or :no-header to read it"
MISSING = re.compile(r"\W*(nan|inf|n/?a|null|none|tbd|unknown|missing)\W*|#[A-Z/0]+[!?]|[-\u2013\u2014]+|\?+", re.I)
_USUAL_LABEL = re.compile(r"(name|label|item|value|number|word|id|key)s?", re.IGNORECASE)
_LOOKS_LIKE_DIGITS = str.maketrans("lIOo", "1100")
_DIGIT = re.compile(r"\d")


def with_header_of_numbers(table: Table, is_value: Callable[[str], bool], names: Collection[str]) -> Table:
    """Take the titles and the header off a table that holds numbers.

    `is_value` says whether the parameter can read a cell as a number. `names` are words that a header is likely to use.
    """
    rows, is_spaced = table.rows, table.separator == " "
    sample = [row for row in rows[: 4 * HEADER_WITHIN] if any(map(is_figure, row.cells))]
    if not sample:
        return with_stated_header(table)
    width = Counter(len(row.cells) for row in reversed(sample)).most_common(1)[0][0]
    places = {at for row in sample if len(row.cells) == width for at, cell in enumerate(row.cells) if is_figure(cell)}
    allows_digits = len(places) > 1 and all(map(is_figure, sample[-1].cells[1:]))  # As in x1, x2.

    def is_header(row: Row) -> bool:
        cells = [" ".join(row.cells)] if width == 1 else row.cells
        if len(cells) == width - 1 > 1:  # It has no cell above the rows' labels.
            cells = ["", *cells]
        if len(cells) < width or (is_spaced and len(cells) > width):
            return False
        heads = [cells[at] for at in places if at or cells[at]]
        if not all(heads) or all(map(MISSING.fullmatch, heads)) or any(map(is_value, heads)):
            return False
        has_digits = any(map(_DIGIT.search, heads)) or (width == 1 and _is_mistyped(cells[0]))
        return not any(map(is_figure, heads)) and (
            not has_digits or allows_digits or (width > 1 and has_usual_label(row, names))
        )

    def could_be_data(row: Row) -> bool:
        is_full = len(row.cells) == width or (len(row.cells) > width and not is_spaced)
        figures = [is_figure(cell) or is_value(cell) for cell in row.cells]
        return (is_full and any(figures[at] for at in places)) or all(map(is_number, row.cells))

    def is_above_the_header(row: Row, below: Row) -> bool:
        if not is_header(below) or has_usual_label(row, names):
            return False
        is_sentence = len(row.text.split()) > 1 and (width == 1 or (is_spaced and len(places) == width))
        return is_sentence or below.blank_above is not None or has_usual_label(below, names)

    count = 0
    while count < min(len(rows) - 1, HEADER_WITHIN):
        row, below = rows[count : count + 2]
        is_short = len(row.cells) < width and (is_header(below) or (is_spaced and below.blank_above is not None))
        if is_header(row) and not is_short and not is_above_the_header(row, below):
            if table.options.header is False:
                return table._replace(rows=rows[count:])
            return table._replace(header=row, rows=rows[count + 1 :])
        if could_be_data(row):
            if table.options.header is None and all(is_letter(cell) and is_value(cell) for cell in row.cells):
                raise row.error(f"could be a header or symbols; {HEADER_OR_NOT}")
            break
        count += 1
    # With no header below them, only plain titles are skipped.
    is_set_off = rows[count].blank_above is not None
    titles = 0
    while titles < count and width > 1 and _is_plain_title(rows[titles]) and (is_set_off or 0 in places):
        titles += 1
    if table.options.header and titles and not is_set_off and len(rows[titles - 1].cells) >= width:
        titles -= 1
    return with_stated_header(table._replace(rows=rows[titles:]))


def with_header_of_text(table: Table, names: Collection[str]) -> Table:
    """Take a stated header off a table of text. Nothing else tells it from data, so a likely one is refused."""
    rows = table.rows
    if table.options.header is None and len(rows) > 1:
        first, below = rows[0], rows[1 : 4 * HEADER_WITHIN]
        is_set_off = [row.blank_above is not None for row in below]
        is_above_numbers = any(
            not is_number(cell) and all(at < len(row.cells) and is_number(row.cells[at]) for row in below)
            for at, cell in enumerate(first.cells)
        )
        if has_usual_label(first, names) or is_above_numbers:
            raise first.error(f"could be a header or data; {HEADER_OR_NOT}")
        if (is_set_off[0] and len(below) > 1 and not any(is_set_off[1:])) or has_usual_label(below[0], names):
            raise first.error("could be a title or data; add :skip=N to the file's name to skip N lines, or :no-header")
    return with_stated_header(table)


def with_stated_header(table: Table) -> Table:
    """Take the first row for the header if the options say so."""
    if not table.options.header:
        return table
    if len(table.rows) < 2:
        raise ParameterError("the file has no rows below its header")
    return table._replace(header=table.rows[0], rows=table.rows[1:])


def commented_header(table: Table) -> Row | None:
    """Return the comment above the data, without its #, if it has as many cells. NumPy writes a header so."""
    above = [row for row in table.comments if table.rows and row.number < table.rows[0].number]
    if not above:
        return None
    cells = [above[-1].cells[0].lstrip("# "), *above[-1].cells[1:]]
    cells = cells if cells[0] else cells[1:]
    is_header = len(cells) == len(table.rows[0].cells) and not any(map(is_figure, cells))
    return above[-1]._replace(cells=cells) if is_header else None


def has_usual_label(row: Row, names: Collection[str]) -> bool:
    """Return whether a cell is one of the names, or a word such as `name` or `value`."""
    known = {name.lower().replace("_", " ").removesuffix("s") for name in names}
    return any(
        _USUAL_LABEL.fullmatch(cell) or cell.lower().replace("_", " ").removesuffix("s") in known
        for cell in row.cells[:1000]
    )


def is_figure(cell: str) -> bool:
    """Return whether a cell is meant as a number, even if it cannot be read: 12, $5, 1,5 or l2."""
    return _DIGIT.search(cell) is not None and (not cell[0].isalpha() or _is_mistyped(cell))


def counts_up(cells: list[str]) -> bool:
    """Return whether the cells are 0, 1, 2 and so on, or 1, 2, 3 and so on."""
    return cells[:1] in (["0"], ["1"]) and all(cell == str(count) for count, cell in enumerate(cells, int(cells[0])))


def _is_mistyped(cell: str) -> bool:
    return is_number(cell.translate(_LOOKS_LIKE_DIGITS))


def _is_plain_title(row: Row) -> bool:
    """Return whether a line is words, with at most one number, such as a year, and not in a cell of its own."""
    words = re.findall(r"""[^\s,;"']+""", row.text)
    is_spaced = not re.search("[,;\t]", row.text.strip(",;\t "))
    numbers = sum(map(is_figure, words))
    return (
        not is_figure(words[0])
        and not _is_mistyped(words[0])
        and not MISSING.fullmatch(words[0])
        and (numbers == 0 or (numbers == 1 and (is_spaced or not any(map(is_figure, row.cells)))))
    )
