"""Results that show as tables: in a terminal, in a notebook and in CSV."""

import numbers
from collections.abc import Sequence
from typing import NamedTuple

from perfectplay.formatting import aligned, exact_text, number_text, printable

_MOST_ROWS_SHOWN = 60
_LONGEST_FRACTION = 15


class Sheet(NamedTuple):
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    omitted: int = 0

    def cells(self, in_full: bool = False) -> list[list[str]]:
        """The heading and the rows, as text."""
        return [[_text(cell, in_full) for cell in row] for row in (self.columns, *self.rows)]

    def footer(self) -> str:
        return f"... and {self.omitted:,} more" if self.omitted else ""


def _text(cell: object, in_full: bool) -> str:
    if isinstance(cell, numbers.Real) and not isinstance(cell, bool):
        return exact_text(cell) if in_full else number_text(cell, _LONGEST_FRACTION)
    return "" if cell is None else str(cell)


class Report:
    def _sheets(self, most_rows: int) -> list[Sheet]:
        raise NotImplementedError

    def __str__(self) -> str:
        return sheets_text(self._sheets(_MOST_ROWS_SHOWN))

    def _repr_html_(self) -> str:
        tables = []
        for sheet in self._sheets(_MOST_ROWS_SHOWN):
            head, *body = ([_escaped(cell) for cell in row] for row in sheet.cells())
            rows = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in body)
            heading = "".join(f"<th>{cell}</th>" for cell in head)
            caption = f"<caption>{_escaped(sheet.caption)}</caption>"
            # The classes keep a notebook from reading dollar signs as mathematics.
            opening = '<table class="tex2jax_ignore mathjax_ignore">'
            tables.append(
                f"{opening}{caption}<thead><tr>{heading}</tr></thead><tbody>{rows}</tbody></table>{sheet.footer()}"
            )
        return "\n".join(tables)


def sheets_of(report: Report, most_rows: int) -> list[Sheet]:
    return report._sheets(most_rows)


def sheets_text(sheets: list[Sheet]) -> str:
    blocks = (
        [printable(sheet.caption), *(aligned(sheet.cells()) if sheet.rows else ()), sheet.footer()] for sheet in sheets
    )
    return "\n\n".join("\n".join(filter(None, lines)) for lines in blocks)


def _escaped(text: str) -> str:
    import html

    escaped = html.escape(printable(text, lines=True))
    return f"<pre>{escaped}</pre>" if "\n" in escaped else escaped
