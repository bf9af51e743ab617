"""Refuses a row or a column that only sums up the others, as spreadsheets often have."""

import re
from collections.abc import Callable, Sequence

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs.headers import looks_numeric
from perfectplay.inputs.numbers import is_number, read_number
from perfectplay.inputs.rows import Table
from perfectplay.rules.numbers import Exact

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


def require_no_totals(table: Table, in_columns: bool = False) -> None:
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
