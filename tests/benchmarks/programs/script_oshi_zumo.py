"""Oshi-Zumo by a cache script, with HiGHS for each matrix that has no saddle point. Argument: COINS.

It prints the value after bids of 1 and 2.
"""

import functools
import sys

import highspy
import numpy as np

highs = highspy.Highs()
highs.setOptionValue("output_flag", False)
highs.setOptionValue("presolve", "off")


def matrix_value(matrix):
    if (floor := matrix.min(axis=1).max()) == matrix.max(axis=0).min():
        return floor
    rows, columns = matrix.shape
    program = highspy.HighsLp()
    program.num_row_, program.num_col_ = rows, columns
    program.col_cost_, program.col_lower_, program.col_upper_ = -np.ones(columns), np.zeros(columns), np.ones(columns)
    program.row_lower_, program.row_upper_ = np.full(rows, -highspy.kHighsInf), np.ones(rows)
    program.a_matrix_.start_ = np.arange(0, matrix.size + 1, rows)
    program.a_matrix_.index_ = np.tile(np.arange(rows), columns)
    program.a_matrix_.value_ = (matrix + 2).T.ravel()
    highs.passModel(program)
    highs.run()
    return -1 / highs.getObjectiveValue() - 2


@functools.cache
def value(first, second, wrestler):
    if abs(wrestler) > 3 or first == second == 0:
        return (wrestler > 0) - (wrestler < 0)
    rows, columns = (range(min(1, coins), coins + 1) for coins in (first, second))
    cells = [[value(first - a, second - b, wrestler + (a > b) - (a < b)) for b in columns] for a in rows]
    return matrix_value(np.array(cells, float))


coins = int(sys.argv[1])
value(coins, coins, 0)
print(value(coins - 1, coins - 2, -1))
