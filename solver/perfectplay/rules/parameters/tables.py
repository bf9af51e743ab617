"""Finds the data in a table of text: drops its titles, header and labels, refuses totals, and reads the cells.

The header is the first full row of words. Lines above it that could not be rows are titles. Every other line is data,
so a slip in the first row is an error, as it is in any other.
"""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from perfectplay.errors import ParameterError, brief, unknown_name
from perfectplay.rules.parameters.rows import Row, TextTable, require_plain_numbers
from perfectplay.rules.parameters.values import is_letter, is_number, read_number
from perfectplay.runtime.numbers import Exact
from perfectplay.runtime.resources import garbage_collection_paused

HEADER_WITHIN = 12  # Rows.
HEADER_OR_NOT = "add :header to the file's name to skip it, or :no-header to read it"
MISSING = re.compile(r"\W*(nan|inf|n/?a|null|none|tbd|unknown|missing)\W*|#[A-Z/0]+[!?]|[-\u2013\u2014]+|\?+", re.I)
_USUAL_LABELS = ("name", "label", "item", "value", "number", "word", "id", "key")
_LOOKS_LIKE_DIGITS = str.maketrans("lIOo", "1100")
_DIGIT = re.compile(r"\d")

_WORD = re.compile(r"[^\W\d]{4}|[a-z]{3}")  # Longer than a currency's code.
_NUMBER_APART = re.compile(r"(?<!\w)\d")

_SPACED_NUMBERS = re.compile(r"[0-9] +[-+\u2212]?[0-9]")
INDEX = re.compile(r"(id|index|no|nr|row)\.?", re.IGNORECASE)
_NOTES = re.compile(r"(note|comment|remark|description)s?", re.IGNORECASE)
_WITH_DECIMAL_COMMA = re.compile(r"[-+\u2212]?([0-9]+|[0-9]{1,3}([. \u00a0\u202f][0-9]{3})+)(,[0-9]+)?([eE].*|%)?")
_THOUSANDS_POINT = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")

TOTAL = re.compile(
    r"\W*(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|итого|合計|合计|Σ)\W*", re.I
)
_MEAN = re.compile(r"\W*((row|col|column) )?(mean|average|avg)\W*", re.IGNORECASE)
_SUMMARIES: dict[str, Callable[[list[Exact]], Exact]] = {
    r"total|\bsum|gesamt|\b(over)?all\b": sum,
    r"\bmin(imum|ima)?\b": min,
    r"\bmax(imum|ima)?\b": max,
}
_LEAST_SUMMED = 3  # Rows, unless a label says so. With fewer, as in 1, 2, 3, equal sums may well be chance.


class _RowShape(NamedTuple):
    """The shape of a table's rows of data, with which its first lines are compared."""

    width: int
    numeric: set[int]  # The places of the columns of numbers.
    is_spaced: bool
    is_value: Callable[[str], bool]
    names: Collection[str]

    def is_header(self, row: Row) -> bool:
        """Return whether the row has a word above each column of numbers."""
        cells = [" ".join(row.cells)] if self.width == 1 else row.cells
        if len(cells) == self.width - 1 > 1:  # It has no cell above the rows' labels.
            cells = ["", *cells]
        if len(cells) < self.width or (self.is_spaced and len(cells) > self.width):
            return False
        may_have_digits = len(self.numeric) > 1 or (self.width > 1 and has_usual_label(row, self.names))
        return all(self._is_word(cells[at], may_have_digits) for at in self.numeric if at or cells[at])

    def _is_word(self, cell: str, may_have_digits: bool) -> bool:
        if not cell or MISSING.fullmatch(cell) or self.is_value(cell) or looks_numeric(cell):
            return False
        if not _DIGIT.search(cell):
            return self.width > 1 or not _is_mistyped(cell)
        # A lone "player1" is a word, but "about 12" and "USD12" are slips.
        return may_have_digits or bool(_WORD.search(cell) and not _NUMBER_APART.search(cell))

    def could_be_data(self, row: Row) -> bool:
        is_full = len(row.cells) == self.width or (len(row.cells) > self.width and not self.is_spaced)
        cells = [row.cells[at] for at in self.numeric] if is_full else []
        return any(looks_numeric(cell) or self.is_value(cell) for cell in cells) or all(map(is_number, row.cells))

    def is_title(self, row: Row, below: Row) -> bool:
        """Return whether a row that would pass for the header is a title, as the row below it shows."""
        is_set_off = below.blank_above is not None
        if len(row.cells) < self.width and (self.is_header(below) or (self.is_spaced and is_set_off)):
            return True
        if not self.is_header(below) or has_usual_label(row, self.names):
            return False
        is_all_numbers = len(self.numeric) == self.width
        is_sentence = len(row.text.split()) > 1 and (self.width == 1 or (self.is_spaced and is_all_numbers))
        return is_sentence or is_set_off or has_usual_label(below, self.names)

    def is_one_slip_from_data(self, row: Row) -> bool:
        """Return whether a header could be a name with a wrong number, as `Bob,abc` is above `Al,7`."""
        return len(self.numeric) == 1 < self.width and all(row.cells) and not has_usual_label(row, self.names)


def with_header_of_numbers(
    table: TextTable, is_value: Callable[[str], bool], names: Collection[str], least_width: int = 1
) -> TextTable:
    """Take the titles and the header off a table that holds numbers.

    `is_value` says whether the parameter can read a cell as a number. `names` are words that a header is likely to use.
    `least_width` is the number of cells that a row needs besides its label.
    """
    rows, stated = table.rows, table.options.header
    if (shape := _shape_of(table, is_value, names)) is None:
        return with_stated_header(table)
    above = 0
    for row, below in itertools.pairwise(rows[: HEADER_WITHIN + 1]):
        has_corner = least_width < len(row.cells) == shape.width and _has_empty_corner(rows[above:], is_value)
        if has_corner or (shape.is_header(row) and not shape.is_title(row, below)):
            if stated is False:
                return table._replace(rows=rows[above:])
            if stated is None and shape.is_one_slip_from_data(row):
                raise row.error(f"could be a header, or data with a slip; correct it, or {HEADER_OR_NOT}")
            return table._replace(header=row, rows=rows[above + 1 :])
        if shape.could_be_data(row):
            if stated is None and all(is_letter(cell) and is_value(cell) for cell in row.cells):
                raise row.error(f"could be a header or symbols; {HEADER_OR_NOT}")
            break
        above += 1
    return with_stated_header(_without_plain_titles(table, above, shape))


def _shape_of(table: TextTable, is_value: Callable[[str], bool], names: Collection[str]) -> _RowShape | None:
    """Return the commonest shape of the first rows that hold numbers, or None if none does."""
    sample = [row.cells for row in table.rows[: 4 * HEADER_WITHIN] if any(map(looks_numeric, row.cells))]
    if not sample:
        return None
    width = Counter(map(len, reversed(sample))).most_common(1)[0][0]
    numeric = {at for cells in sample if len(cells) == width for at, cell in enumerate(cells) if looks_numeric(cell)}
    return _RowShape(width, numeric, table.separator == " ", is_value, names)


def _has_empty_corner(rows: list[Row], is_value: Callable[[str], bool]) -> bool:
    """Return whether the first row is a header with an empty corner, and not a row that has lost its first cell.

    A header of numbers must rise, and so must labels below it that are numbers. A lone number must be pandas's 0.
    """
    (corner, *heads), labels = rows[0].cells, [row.cells[0] for row in rows[1 : 4 * HEADER_WITHIN]]
    if corner or not all(heads) or not labels[0]:
        return False

    def has_words(cells: list[str]) -> bool:
        return any(any(map(str.isalpha, cell)) and not is_value(cell) for cell in cells)

    def rise(cells: list[str]) -> bool:
        is_series = all(map(is_number, cells)) and (len(cells) > 1 or cells == ["0"])
        return is_series and all(a < b for a, b in itertools.pairwise(map(read_number, cells)))

    return has_words(heads) or (rise(heads) and (has_words(labels) or rise(labels)))


def _without_plain_titles(table: TextTable, most: int, shape: _RowShape) -> TextTable:
    """Drop the titles of a table with no header, if a blank line or a first column of numbers shows them to be such."""
    rows, titles = table.rows, 0
    is_set_off = rows[most].blank_above is not None
    while titles < most and shape.width > 1 and _is_plain_title(rows[titles]) and (is_set_off or 0 in shape.numeric):
        titles += 1
    if table.options.header and titles and not is_set_off and len(rows[titles - 1].cells) >= shape.width:
        titles -= 1
    return table._replace(rows=rows[titles:])


def with_header_of_text(table: TextTable, names: Collection[str]) -> TextTable:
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


def with_stated_header(table: TextTable) -> TextTable:
    """Take the first row for the header if the options say so."""
    if not table.options.header:
        return table
    if len(table.rows) < 2:
        raise ParameterError("the file has no rows below its header")
    return table._replace(header=table.rows[0], rows=table.rows[1:])


def commented_header(table: TextTable) -> Row | None:
    """Return the comment above the data, without its #, if it has as many cells. NumPy writes a header so."""
    above = [row for row in table.comments if table.rows and row.number < table.rows[0].number]
    if not above:
        return None
    cells = [above[-1].cells[0].lstrip("# "), *above[-1].cells[1:]]
    cells = cells if cells[0] else cells[1:]
    is_header = len(cells) == len(table.rows[0].cells) and not any(map(looks_numeric, cells))
    return above[-1]._replace(cells=cells) if is_header else None


def has_usual_label(row: Row, names: Collection[str]) -> bool:
    """Return whether a cell is one of the names, or a word such as `name` or `value`, with or without a unit."""
    known = [words_of(name) for name in (*names, *_USUAL_LABELS) if name]
    return any(words_of(re.split(r"[(\[]", cell)[0]) in known for cell in row.cells[:1000] if cell[:1].isalpha())


def words_of(name: str) -> list[str]:
    """Return the words of a name such as `unit_prices` or `UnitPrice`, in lower case and without a plural's s."""
    words = re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return [re.sub("(?<=.)s$", "", word) for word in words]


def looks_numeric(cell: str) -> bool:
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
    numbers = sum(map(looks_numeric, words))
    return (
        not looks_numeric(words[0])
        and not _is_mistyped(words[0])
        and not MISSING.fullmatch(words[0])
        and (numbers == 0 or (numbers == 1 and (is_spaced or not any(map(looks_numeric, row.cells)))))
    )


class CellType(NamedTuple):
    """The reader of a column's cells, as a parameter's type defines it."""

    read: Callable[[str], object]
    is_numeric: bool

    def accepts(self, cell: str) -> bool:
        try:
            self.read(cell)
        except ParameterError:
            return False
        return True


def with_places(table: TextTable, places: Sequence[int]) -> TextTable:
    """Keep these columns, counted from 0. A cell that a row lacks is empty."""

    def picked(row: Row) -> Row:
        return row._replace(cells=[row.cells[at] if at < len(row.cells) else "" for at in places])

    return table._replace(rows=list(map(picked, table.rows)), header=table.header and picked(table.header))


def with_stated_columns(table: TextTable) -> TextTable:
    """Keep the columns that the options name, by their headers or by their places from 1."""
    if not table.options.columns or not table.rows:
        return table
    heads = [cell.casefold() for cell in table.header.cells] if table.header else []
    width = max(len(row.cells) for row in table.rows)
    is_by_place = all(map(str.isdigit, table.options.columns)) and all(len(row.cells) == width for row in table.rows)
    if heads and len(heads) < width and not is_by_place:
        wide = next(row for row in table.rows if len(row.cells) == width)
        raise wide.error("has more cells than the header; give each column a header, and quote a cell with a comma")
    places = []
    for name in table.options.columns:
        if heads.count(name.casefold()) > 1:
            raise ParameterError(f"several columns are headed {brief(name)}; give its place, as in :columns=2")
        if name.casefold() in heads:
            places.append(heads.index(name.casefold()))
        elif re.fullmatch("[1-9][0-9]{0,8}", name) and int(name) <= width:
            places.append(int(name) - 1)
        else:
            raise unknown_name("column", name, [*filter(None, heads[:20]), *map(str, range(1, min(width, 20) + 1))])
    return with_places(table, places)


def without_first_column(table: TextTable) -> TextTable:
    """Drop the rows' labels, and the header's cell above them if it has one."""
    rows = [row._replace(cells=row.cells[1:] or [""]) for row in table.rows]
    header = table.header
    if header and rows and len(header.cells) >= len(table.rows[0].cells):
        header = header._replace(cells=header.cells[1:])
    return table._replace(rows=rows, header=header)


def without_notes(table: TextTable) -> TextTable:
    """Drop a last column that is headed as notes."""
    header = table.header
    if header is None or len(header.cells) < 2 or not _NOTES.fullmatch(header.cells[-1]):
        return table
    last = len(header.cells) - 1
    if any(len(row.cells) > last + 1 or re.fullmatch(r"[-+.\d]+", "".join(row.cells[last:])) for row in table.rows):
        return table
    rows = [row._replace(cells=row.cells[:last]) for row in table.rows]
    return table._replace(rows=rows, header=header._replace(cells=header.cells[:last]))


def has_blank_corner(table: TextTable) -> bool:
    """Return whether the header marks the first column as labels, by leaving its cell empty or by #."""
    return table.header is not None and table.header.cells[0] in ("", "#", "Unnamed: 0")


@garbage_collection_paused()
def read_cells(table: TextTable, columns: Sequence[CellType]) -> list[list[object]]:
    """Read every cell by its column's type. The last of the `columns` stands for any further ones."""
    is_numeric = all(column.is_numeric for column in columns)
    for row in table.rows if is_numeric else ():
        if table.separator == "," and '"' not in row.text and _SPACED_NUMBERS.search(",".join(row.cells)):
            raise row.error(
                "has both commas and spaces between its numbers; use one separator, write any pairs as (1, -1), "
                "or add :decimal=comma to the file's name if the commas are decimal commas"
            )
        if table.options.decimal is None:
            require_plain_numbers(row.text, table.separator, f"line {row.number}, ")
    if table.separator == ";" and table.options.decimal is None:
        _require_no_thousands_points(table, columns)
    readers = [
        _with_decimal_comma(column.read) if column.is_numeric and table.options.decimal == "," else column.read
        for column in columns
    ]
    values = []
    for row in table.rows:
        if "" in row.cells:
            raise ParameterError(
                f"line {row.number} has an empty item; fill it in, or remove the row{advice(table, row)}"
            )
        try:
            if len(readers) == 1:
                values.append(list(map(readers[0], row.cells)))
            else:
                values.append([read(cell) for read, cell in zip(readers, row.cells, strict=True)])
        except ParameterError as error:
            first, *rest = row.cells
            is_labelled = is_numeric and rest and not looks_numeric(first) and all(map(columns[-1].accepts, rest))
            labels = ". If the first cell is a label, add :labels to the file's name"
            remedy = labels if is_labelled and len(table.rows) == 1 else advice(table, row)
            raise ParameterError(f"line {row.number}: {error}{remedy}") from None
    return values


def advice(table: TextTable, row: Row) -> str:
    """Return the options that may help with a row that cannot be read, as a sentence to add to its error."""
    if table.options.decimal is None and any(re.fullmatch(r"-?[0-9. \u00a0]+,[0-9]+", cell) for cell in row.cells):
        return ". If the commas are decimal commas, add :decimal=comma to the file's name"
    if row is not table.rows[0] or row.number > table.options.skip + HEADER_WITHIN:
        return ""
    if table.header is None:
        return f". If the line is a header or a title, add :header or :skip={row.number} to the file's name"
    order = ", or if the columns are in another order, :columns=A,B" if len(row.cells) > 1 else ""
    return f". If the line is not data, add :skip={row.number} to the file's name{order}"


def _with_decimal_comma(read: Callable[[str], object]) -> Callable[[str], object]:
    def read_cell(cell: str) -> object:
        if _WITH_DECIMAL_COMMA.fullmatch(cell):
            return read(re.sub(r"[.\s]", "", cell).replace(",", "."))
        if "." in cell:
            raise ParameterError(f"{brief(cell)} has a point, but the file is read with decimal commas")
        return read(cell)

    return read_cell


def _require_no_thousands_points(table: TextTable, columns: Sequence[CellType]) -> None:
    """Refuse 1.200 among semicolons, which are usual where points mark thousands, unless another cell is like 1.5."""
    pointed = [
        (row, cell)
        for row in table.rows
        if "." in row.text
        for at, cell in enumerate(row.cells)
        if "." in cell and columns[min(at, len(columns) - 1)].is_numeric
    ]
    if pointed and all(_THOUSANDS_POINT.fullmatch(cell) for _, cell in pointed):
        row, cell = pointed[0]
        raise row.error(
            f"has {cell}, whose point could mark decimals or thousands; "
            "add :decimal=point or :decimal=comma to the file's name"
        )


def require_no_totals(table: TextTable, in_columns: bool = False) -> None:
    """Refuse a row that sums up the others; and with `in_columns`, also such a column."""
    if table.options.totals is False or not table.rows:
        return
    rows = [row.cells for row in table.rows]
    advice = "could sum up the others; remove it, or add :no-totals to the file's name if it is data"
    is_bare_list = table.header is None and (len(rows) == 1 or len(rows[-1]) == 1)
    if not is_bare_list and (place := _summary_in(rows)) is not None:
        raise table.rows[place].error(advice)
    if in_columns and not is_bare_list and len(set(map(len, rows))) == 1:
        heads = table.header.cells if table.header else []
        heads = [""] * (len(rows[0]) - len(heads)) + heads
        columns = [column for column in zip(heads, *rows, strict=False) if looks_numeric(column[1])]
        if (place := _summary_in(columns if table.header else [column[1:] for column in columns])) is not None:
            name = columns[place][0]
            raise ParameterError(f"the {f'column {brief(name)}' if name else 'last column'} {advice}")


def _summary_in(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the place of a row that seems to be a total or another summary of the others, or None."""
    for place, cells in enumerate(rows if len(rows) > 1 else ()):
        label = next((cell for cell in cells[:3] if cell and not looks_numeric(cell)), "")
        is_last = place == len(rows) - 1
        if TOTAL.fullmatch(label) or label.lower().startswith("subtotal") or (is_last and _MEAN.fullmatch(label)):
            return place
        if is_last and _sums_up(label if label or cells[0] else "total", cells, rows[:-1]):
            return place
    return None


def _sums_up(label: str, cells: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Return whether each number is its column's sum, or whatever else the label says that it is."""
    places = [at for at, cell in enumerate(cells) if is_number(cell)]
    summary = next((summary for word, summary in _SUMMARIES.items() if re.search(word, label, re.IGNORECASE)), None)
    if summary is None and len(others) < _LEAST_SUMMED:
        return False
    for at in places:
        if not all(at < len(row) and is_number(row[at]) for row in others):
            return False
        if (summary or sum)([read_number(row[at]) for row in others]) != read_number(cells[at]):
            return False
    return any(read_number(cells[at]) for at in places)
