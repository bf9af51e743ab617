"""Chooses the columns of a table that hold the data, and reads their cells."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from perfectplay.errors import ParameterError, brief, unknown_name
from perfectplay.inputs.headers import HEADER_WITHIN, looks_numeric
from perfectplay.inputs.lists import require_plain_numbers
from perfectplay.inputs.rows import Row, Table

_SPACED_NUMBERS = re.compile(r"[0-9] +[-+\u2212]?[0-9]")
INDEX = re.compile(r"(id|index|no|nr|row)\.?", re.IGNORECASE)
_NOTES = re.compile(r"(note|comment|remark|description)s?", re.IGNORECASE)
_WITH_DECIMAL_COMMA = re.compile(r"[-+\u2212]?([0-9]+|[0-9]{1,3}([. \u00a0\u202f][0-9]{3})+)(,[0-9]+)?([eE].*|%)?")
_THOUSANDS_POINT = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


class Column(NamedTuple):
    """What a parameter's type asks of a cell."""

    read: Callable[[str], object]
    is_numeric: bool

    def accepts(self, cell: str) -> bool:
        try:
            self.read(cell)
        except ParameterError:
            return False
        return True


def with_places(table: Table, places: Sequence[int]) -> Table:
    """Keep these columns, counted from 0. A cell that a row lacks is empty."""

    def picked(row: Row) -> Row:
        return row._replace(cells=[row.cells[at] if at < len(row.cells) else "" for at in places])

    return table._replace(rows=list(map(picked, table.rows)), header=table.header and picked(table.header))


def with_stated_columns(table: Table) -> Table:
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


def without_first_column(table: Table) -> Table:
    """Drop the rows' labels, and the header's cell above them if it has one."""
    rows = [row._replace(cells=row.cells[1:] or [""]) for row in table.rows]
    header = table.header
    if header and rows and len(header.cells) >= len(table.rows[0].cells):
        header = header._replace(cells=header.cells[1:])
    return table._replace(rows=rows, header=header)


def without_notes(table: Table) -> Table:
    """Drop a last column that is headed as notes."""
    header = table.header
    if header is None or len(header.cells) < 2 or not _NOTES.fullmatch(header.cells[-1]):
        return table
    last = len(header.cells) - 1
    if any(len(row.cells) > last + 1 or re.fullmatch(r"[-+.\d]+", "".join(row.cells[last:])) for row in table.rows):
        return table
    rows = [row._replace(cells=row.cells[:last]) for row in table.rows]
    return table._replace(rows=rows, header=header._replace(cells=header.cells[:last]))


def has_blank_corner(table: Table) -> bool:
    """Return whether the header marks the first column as labels, by leaving its cell empty or by #."""
    return table.header is not None and table.header.cells[0] in ("", "#", "Unnamed: 0")


def read_cells(table: Table, columns: Sequence[Column]) -> list[list[object]]:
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


def advice(table: Table, row: Row) -> str:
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


def _require_no_thousands_points(table: Table, columns: Sequence[Column]) -> None:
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
