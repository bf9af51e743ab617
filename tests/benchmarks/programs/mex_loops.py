"""Plain mex loops, which print the sum of the nim-values. Arguments: grundy, 0.16, kayles or cgt, and the last heap.

The first two are compiled by Numba and cached, `kayles` is interpreted, and `cgt` is Grundy's game with cgt-py's mex.
"""

import sys


def grundys_game(values, seen):
    for heap in range(3, len(values)):
        for part in range(1, (heap + 1) // 2):
            seen[values[part] ^ values[heap - part]] = heap
        while seen[values[heap]] == heap:
            values[heap] += 1


def octal_16(values, seen):
    values[1] = 1
    for heap in range(3, len(values)):
        for part in range((heap - 2) // 2 + 1):
            seen[values[part] ^ values[heap - 2 - part]] = heap
        while seen[values[heap]] == heap:
            values[heap] += 1


def kayles(last):
    values = [0]
    for heap in range(1, last + 1):
        seen = {values[part] ^ values[left - part] for left in (heap - 1, heap - 2) for part in range(left // 2 + 1)}
        values.append(min(set(range(len(seen) + 1)) - seen))
    return values


def with_cgt(last):
    from cgt_py import Nimber, mex

    values = [Nimber(0)]
    for heap in range(1, last + 1):
        values.append(mex([values[part] + values[heap - part] for part in range(1, (heap + 1) // 2)]))
    return [int("".join(filter(str.isdigit, repr(value))) or 1) for value in values]


name, last = sys.argv[1], int(sys.argv[2])
if name in ("kayles", "cgt"):
    print(sum((kayles if name == "kayles" else with_cgt)(last)))
else:
    import numba
    import numpy as np

    values = np.zeros(last + 1, np.uint32)
    numba.njit(grundys_game if name == "grundy" else octal_16, cache=True)(values, np.zeros(1024, np.int32))
    print(values.sum())
