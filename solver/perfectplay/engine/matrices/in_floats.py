"""Solves many matrix games in floats, and tells where that has fallen short."""

from typing import NamedTuple

import numpy as np

from perfectplay.engine.matrices.simplex import Workspace, solve_matrix, workspace_for
from perfectplay.graph import offsets
from perfectplay.jit import WORTH_LOADING, Array, Kernel


class Shapes(NamedTuple):
    """Of matrices whose cells, rows and columns are each put end to end. The arrays are by matrix, and one more."""

    first_cell: Array
    first_row: Array
    first_column: Array

    @classmethod
    def of(cls, rows: Array, columns: Array) -> "Shapes":
        return cls(offsets(rows * columns), offsets(rows), offsets(columns))

    @classmethod
    def of_one(cls, matrix: Array) -> "Shapes":
        rows, columns = matrix.shape
        return cls.of(np.array([rows]), np.array([columns]))

    def matrix(self, cells: Array, index: int) -> Array:
        rows = self.first_row[index + 1] - self.first_row[index]
        return cells[self.first_cell[index] : self.first_cell[index + 1]].reshape(rows, -1)


class Optima(NamedTuple):
    row_mix: Array  # By row.
    column_mix: Array
    is_close: Array  # By matrix: whether its mixes are within `allowed_gap` of optimal.


def work_for(rows: Array, columns: Array) -> int:
    """As for a kernel."""
    return int((rows.astype(np.int64) * columns * (2 + np.minimum(rows, columns))).sum()) // 4


def approximate(shapes: Shapes, cells: Array, is_frequent: bool = False) -> Optima:
    """If the call `is_frequent`, machine code is worth loading, however small the matrices are."""
    rows, columns = np.diff(shapes.first_row), np.diff(shapes.first_column)
    optima = Optima(np.zeros(shapes.first_row[-1]), np.zeros(shapes.first_column[-1]), np.zeros(len(rows), bool))
    work = max(work_for(rows, columns), WORTH_LOADING * is_frequent)
    _solve_all.sized(work)(shapes, cells, workspace_for(rows, columns), optima)
    return optima


@Kernel
def _solve_all(shapes: Shapes, cells: Array, space: Workspace, optima: Optima) -> None:
    for index in range(len(optima.is_close)):
        first_row, first_column = shapes.first_row[index], shapes.first_column[index]
        rows, columns = shapes.first_row[index + 1] - first_row, shapes.first_column[index + 1] - first_column
        for cell in range(rows * columns):
            space.matrix[cell] = cells[shapes.first_cell[index] + cell]
        _, optima.is_close[index] = solve_matrix(space, rows, columns)
        for row in range(rows):
            optima.row_mix[first_row + row] = space.row_mix[row]
        for column in range(columns):
            optima.column_mix[first_column + column] = space.column_mix[column]
