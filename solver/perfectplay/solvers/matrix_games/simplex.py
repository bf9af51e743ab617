"""The simplex method for one matrix game, in floats and with a check.

With the entries made positive, the column player's weights `q` maximise their sum, while `matrix @ q <= 1`. The row
player's strategy is the dual solution. The tableau has a line for each basic variable and then the objective, and a
column for each other variable and then the right-hand side. A variable's label is its column of the matrix, or `~row`
for a row's slack.

The entries are moved into [1, 2]. Only the final check of what the two strategies guarantee is relied on.
"""

from typing import NamedTuple

import numpy as np

from perfectplay.runtime.kernels import WORTH_LOADING, Array, Kernel, helper
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.results import EPSILON, TINY
from perfectplay.statespace.graph import offsets

# From so many cells on, pivots follow the steepest edge, exact solutions come by lifting, and strategies are kept.
LARGE_MATRIX = 2_500
_NEGLIGIBLE = 8 * EPSILON  # A variable or a gain, in the tableau.
_LEAST_PIVOT = 1e-11
_REFINEMENTS, _PIVOTS_PER_LINE = 5, 20


class Tableau(NamedTuple):
    """The working arrays of the simplex method in floats, with room for any of the matrices that are to be solved."""

    matrix: Array  # Row by row.
    row_strategy: Array
    column_strategy: Array
    tableau: Array
    basic: Array  # Labels, by line of the tableau.
    free: Array  # Labels, by column of the tableau.


def workspace_for(rows: Array, columns: Array) -> Tableau:
    """Return working arrays that are large enough for matrices with each of these numbers of rows and columns."""
    cells, height, width = int(((rows + 1) * (columns + 1)).max()), int(rows.max()), int(columns.max())
    require_memory(16 * cells)
    floats = map(np.zeros, (cells, height, width, cells))
    return Tableau(*floats, np.zeros(height, np.int64), np.zeros(width, np.int64))  # type: ignore[call-arg]


class Shapes(NamedTuple):
    """The sizes of some matrices whose cells, rows and columns are each put end to end, as offsets by matrix."""

    first_cell: Array
    first_row: Array
    first_column: Array

    @classmethod
    def of(cls, rows: Array, columns: Array) -> "Shapes":
        """Return the offsets for matrices with these numbers of rows and columns."""
        return cls(offsets(rows * columns), offsets(rows), offsets(columns))

    @classmethod
    def of_one(cls, matrix: Array) -> "Shapes":
        """Return the offsets for just this matrix."""
        rows, columns = matrix.shape
        return cls.of(np.array([rows]), np.array([columns]))

    def matrix(self, cells: Array, index: int) -> Array:
        """Return the matrix with this index, out of the cells of them all."""
        rows = self.first_row[index + 1] - self.first_row[index]
        return cells[self.first_cell[index] : self.first_cell[index + 1]].reshape(rows, -1)


class Optima(NamedTuple):
    """The mixed strategies that floats found for some matrices, end to end."""

    row_strategy: Array  # By row.
    column_strategy: Array
    is_close: Array  # By matrix: whether its strategies are within `allowed_gap` of optimal.


def work_for(rows: Array, columns: Array) -> int:
    """Return about how much work it is to solve matrices of these sizes, in the units of `Kernel.sized`."""
    return int((rows.astype(np.int64) * columns * (2 + np.minimum(rows, columns))).sum()) // 4


def approximate(shapes: Shapes, cells: Array, is_frequent: bool = False, space: Tableau | None = None) -> Optima:
    """Solve many matrix games in floats, and say which results are within `allowed_gap` of optimal.

    If the call `is_frequent`, machine code is worth loading, however small the matrices are. A `space` that is given
    is left with the last matrix's basis.
    """
    rows, columns = np.diff(shapes.first_row), np.diff(shapes.first_column)
    optima = Optima(np.zeros(shapes.first_row[-1]), np.zeros(shapes.first_column[-1]), np.zeros(len(rows), bool))
    work = max(work_for(rows, columns), WORTH_LOADING * is_frequent)
    _solve_all.sized(work)(shapes, cells, space or workspace_for(rows, columns), optima)
    return optima


@Kernel
def _solve_all(shapes: Shapes, cells: Array, space: Tableau, optima: Optima) -> None:
    for index in range(len(optima.is_close)):
        first_row, first_column = shapes.first_row[index], shapes.first_column[index]
        rows, columns = shapes.first_row[index + 1] - first_row, shapes.first_column[index + 1] - first_column
        for cell in range(rows * columns):
            space.matrix[cell] = cells[shapes.first_cell[index] + cell]
        _, optima.is_close[index] = solve_matrix(space, rows, columns)
        for row in range(rows):
            optima.row_strategy[first_row + row] = space.row_strategy[row]
        for column in range(columns):
            optima.column_strategy[first_column + column] = space.column_strategy[column]


@helper
def allowed_gap(rows: int, columns: int, largest: float) -> float:
    """Return the duality gap that rounding may leave, if no entry is further from 0 than `largest`."""
    return 4 * (rows + columns + 8) * EPSILON * largest + TINY


@helper
def solve_matrix(space: Tableau, rows: int, columns: int) -> tuple[float, bool]:
    """Solve the matrix in `space`, and fill in its strategies. Return the value, and whether the gap is allowed."""
    least = most = space.matrix[0]
    for entry in space.matrix[: rows * columns]:
        least, most = min(least, entry), max(most, entry)
    gap = allowed_gap(rows, columns, max(most, -least))
    low, high = _safest_moves(space, rows, columns)
    if high - low > gap:
        _set_up(space, rows, columns, least, most - least)
        for attempt in range(_REFINEMENTS):
            if attempt:
                _refine(space, rows, columns, least, most - least)
            _optimise(space, rows, columns)
            low, high = _strategies_and_guarantees(space, rows, columns)
            if high - low <= (gap if attempt else gap / 16):
                break
    value = low / 2 + high / 2
    return 0.0 if abs(value) <= gap / 2 else value, high - low <= gap  # A fair game is given as one.


@helper
def _safest_moves(space: Tableau, rows: int, columns: int) -> tuple[float, float]:
    """Make each strategy the first move whose worst case is best, and return those maximin and minimax values."""
    low, high, safest_row, safest_column = -np.inf, np.inf, 0, 0
    for column in range(columns):
        space.column_strategy[column] = -np.inf  # For now, its largest entry.
    for row in range(rows):
        worst, entries = np.inf, space.matrix[row * columns : (row + 1) * columns]
        for column in range(len(entries)):
            worst = min(worst, entries[column])
            space.column_strategy[column] = max(space.column_strategy[column], entries[column])
        if worst > low:
            low, safest_row = worst, row
        space.row_strategy[row] = 0.0
    for column in range(columns):
        if space.column_strategy[column] < high:
            high, safest_column = space.column_strategy[column], column
        space.column_strategy[column] = 0.0
    space.row_strategy[safest_row] = space.column_strategy[safest_column] = 1.0
    return low, high


@helper
def _set_up(space: Tableau, rows: int, columns: int, least: float, span: float) -> None:
    tableau, width = space.tableau, columns + 1
    for row in range(rows):
        for column in range(columns):
            tableau[row * width + column] = 1 + (space.matrix[row * columns + column] - least) / span
        tableau[row * width + columns], space.basic[row] = 1.0, ~row
    for column in range(columns):
        tableau[rows * width + column], space.free[column] = -1.0, column
    tableau[rows * width + columns] = 0.0


@helper
def _optimise(space: Tableau, rows: int, columns: int) -> None:
    """Take primal simplex steps, and then dual ones where rounding has left a variable below 0."""
    tableau, width = space.tableau, columns + 1
    objective = rows * width
    for _ in range(_PIVOTS_PER_LINE * (rows + columns)):
        if rows * columns >= LARGE_MATRIX:
            column = _steepest_edge(space, rows, columns)
        else:
            column = _most_negative(tableau, objective, 1, columns)
        row = _ratio_test(tableau, column, columns, width, rows, 1.0) if column >= 0 else -1
        if row < 0:
            row = _most_negative(tableau, columns, width, rows)
            column = _ratio_test(tableau, row * width, objective, 1, columns, -1.0) if row >= 0 else -1
        if column < 0:
            return
        _pivot(tableau, rows + 1, width, row, column)
        space.basic[row], space.free[column] = space.free[column], space.basic[row]


@helper
def _most_negative(tableau: Array, first: int, stride: int, count: int) -> int:
    """Return the place of the most negative entry in a line or a column, or -1 if none is clearly negative."""
    found, least = -1, -_NEGLIGIBLE
    for place in range(count):
        if tableau[first + place * stride] < least:
            found, least = place, tableau[first + place * stride]
    return found


@helper
def _steepest_edge(space: Tableau, rows: int, columns: int) -> int:
    """Return the column that gains the most for the length of its edge, or -1 if none clearly gains.

    On a large matrix, this takes several times fewer pivots than the most negative column does.
    """
    width, squares = columns + 1, space.column_strategy[:columns]  # The strategy is not filled in yet.
    for column in range(len(squares)):
        squares[column] = 1.0
    for row in range(rows):
        line = space.tableau[row * width : row * width + columns]
        for column in range(len(squares)):
            squares[column] += line[column] * line[column]
    found, steepest = -1, 0.0
    for column in range(columns):
        cost = space.tableau[rows * width + column]
        if cost < -_NEGLIGIBLE and cost * cost > steepest * squares[column]:
            found, steepest = column, cost * cost / squares[column]
    return found


@helper
def _ratio_test(tableau: Array, pivots: int, margins: int, stride: int, count: int, sign: float) -> int:
    """Return the place of the largest pivot that keeps every margin from falling noticeably below 0, or -1.

    This is the ratio test of Harris ("Pivot selection methods of the Devex LP code", 1973).
    """
    longest = np.inf
    for place in range(count):
        pivot = sign * tableau[pivots + place * stride]
        if pivot > _LEAST_PIVOT:
            longest = min(longest, (max(tableau[margins + place * stride], 0.0) + _NEGLIGIBLE / 2) / pivot)
    found, largest = -1, _LEAST_PIVOT
    for place in range(count):
        pivot = sign * tableau[pivots + place * stride]
        if pivot > largest and tableau[margins + place * stride] <= longest * pivot:
            found, largest = place, pivot
    return found


@helper
def _pivot(tableau: Array, height: int, width: int, row: int, column: int) -> None:
    leading = tableau[row * width : (row + 1) * width]
    inverse, leading[column] = 1 / leading[column], 1.0
    for place in range(len(leading)):
        leading[place] *= inverse
    for other in range(height):
        line = tableau[other * width : (other + 1) * width]
        if other != row and line[column] != 0:
            factor, line[column] = line[column], 0.0
            for place in range(len(line)):
                line[place] -= factor * leading[place]


@helper
def _read_weights(space: Tableau, rows: int, columns: int) -> None:
    """Copy the tableau's primal and dual variables into the two strategies, without normalising them."""
    width = columns + 1
    for row in range(rows):
        space.row_strategy[row] = 0.0
    for column in range(columns):
        space.column_strategy[column] = 0.0
        if space.free[column] < 0:
            space.row_strategy[~space.free[column]] = space.tableau[rows * width + column]
    for row in range(rows):
        if space.basic[row] >= 0:
            space.column_strategy[space.basic[row]] = space.tableau[row * width + columns]


@helper
def _refine(space: Tableau, rows: int, columns: int, least: float, span: float) -> None:
    """Work out the right-hand side and the objective anew from the matrix, with the tableau as an inverse."""
    tableau, width = space.tableau, columns + 1
    objective = rows * width
    _read_weights(space, rows, columns)
    for row in range(rows):
        if space.basic[row] < 0:
            tableau[row * width + columns] = _slack_of(space, ~space.basic[row], columns, least, span)
    for column in range(columns):
        if space.free[column] >= 0:
            tableau[objective + column] = _excess_of(space, space.free[column], rows, columns, least, span)
    for column in range(columns):
        if space.free[column] < 0:
            slack = _slack_of(space, ~space.free[column], columns, least, span)
            for row in range(rows):
                tableau[row * width + columns] += tableau[row * width + column] * slack
    for row in range(rows):
        if space.basic[row] >= 0:
            excess = _excess_of(space, space.basic[row], rows, columns, least, span)
            for column in range(columns):
                tableau[objective + column] -= tableau[row * width + column] * excess


@helper
def _slack_of(space: Tableau, row: int, columns: int, least: float, span: float) -> float:
    """Return how far a row, moved into [1, 2] and weighted by the column player's variables, falls short of 1."""
    total = 0.0
    for column in range(columns):
        total += space.column_strategy[column] * (1 + (space.matrix[row * columns + column] - least) / span)
    return 1 - total


@helper
def _excess_of(space: Tableau, column: int, rows: int, columns: int, least: float, span: float) -> float:
    """Return how far a column, moved into [1, 2] and weighted by the row player's variables, exceeds 1."""
    total = 0.0
    for row in range(rows):
        total += space.row_strategy[row] * (1 + (space.matrix[row * columns + column] - least) / span)
    return total - 1


@helper
def _strategies_and_guarantees(space: Tableau, rows: int, columns: int) -> tuple[float, float]:
    """Fill in the strategies. Return the least that the row player's gets, and the most that the other's concedes."""
    _read_weights(space, rows, columns)
    row_strategy, column_strategy = space.row_strategy[:rows], space.column_strategy[:columns]
    if not (_normalise(row_strategy) and _normalise(column_strategy)):
        return -np.inf, np.inf
    low, high = np.inf, -np.inf
    for column in range(columns):
        low = min(low, _mean(space.matrix, column, columns, row_strategy))
    for row in range(rows):
        high = max(high, _mean(space.matrix, row * columns, 1, column_strategy))
    return low, high


@helper
def _normalise(weights: Array) -> bool:
    """Scale the weights in place to add up to 1, without the negligible ones. Return False if that cannot be done."""
    total = 0.0
    for place in range(len(weights)):
        if not weights[place] > _NEGLIGIBLE / 4:
            weights[place] = 0.0
        total += weights[place]
    if not 0 < total < np.inf:
        return False
    for place in range(len(weights)):
        weights[place] /= total
    return True


@helper
def _mean(matrix: Array, first: int, stride: int, distribution: Array) -> float:
    total = 0.0
    for place in range(len(distribution)):
        total += distribution[place] * matrix[first + place * stride]
    return total
