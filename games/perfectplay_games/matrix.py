from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from attrs import Attribute, field, frozen

import perfectplay as pp
from perfectplay_games._fields import numbers

Table = tuple[tuple[Any, ...], ...]

_MOST_CELLS = 1_000_000


def _table(given: Any) -> Table:
    rows = given.to_numpy().tolist() if hasattr(given, "to_numpy") else list(given)  # A pandas table lists its names.
    if isinstance(given, Mapping) or any(isinstance(row, Mapping) for row in rows):
        raise ValueError("the table must be a list of rows of numbers, and not a mapping")
    return tuple(map(numbers, rows))


def _is_rectangular(game: object, attribute: Attribute[Any], table: Table) -> None:
    if not table or not table[0]:
        raise ValueError("the table is empty")
    for number, row in enumerate(table, 1):
        if len(row) != len(table[0]):
            raise ValueError(f"in the table, row {number} has length {len(row)}, but row 1 has length {len(table[0])}")
    if len(table) * len(table[0]) > _MOST_CELLS:
        raise ValueError(f"the table may have up to {_MOST_CELLS:,} cells")


@frozen
class Matrix(pp.SimultaneousGame[bool, int]):
    """One player picks a row while the other picks a column, and the second pays the first that entry.

    A state is whether they have picked; a move is a row or a column, counted from 0.
    """

    table: tuple[tuple[int | pp.Rational, ...], ...] = field(
        default=((2, -3), (-3, 4)),
        converter=_table,
        validator=_is_rectangular,
        metadata={"help": "what the rows' player gets, as in '2,-3;-3,4', or @file with a row on each line"},
    )

    def start(self) -> bool:
        return False

    def moves(self, is_over: bool, player: int, /) -> range:
        return range(0 if is_over else len(self.table[0]) if player else len(self.table))

    def play(self, is_over: bool, cell: tuple[int, int], /) -> bool:
        return True

    def rewards(self, is_over: bool, cell: tuple[int, int], after: bool, /) -> tuple[Any, Any]:
        entry = self.table[cell[0]][cell[1]]
        return entry, -entry

    def show(self, is_over: bool, /) -> str:
        return "both have picked" if is_over else f"a table of {len(self.table)} by {len(self.table[0])}"

    def describe(self, is_over: bool, place: int, /) -> str:
        return f"option {place + 1}"
