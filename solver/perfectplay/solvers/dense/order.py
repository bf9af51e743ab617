"""Puts the states of a dense table in breadth-first order, which is the order in which a graph numbers them."""

import numpy as np

from perfectplay.compiler.expansion import HEAD
from perfectplay.runtime.kernels import Array, Kernel
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.dense.bitmap import DenseStates, Ranks, is_marked, rank_of
from perfectplay.solvers.dense.box import Indexing, cell_at, row_in, sparse_zeros
from perfectplay.solvers.dense.forward import (
    BATCH,
    FINISHED,
    GO_ON,
    UNSUITED,
    GuardedCalls,
    SuccessorFunction,
    UnsuitedError,
    expand,
)


class BreadthFirstSearch:
    """A search from the roots' rows, which goes only as far as it is asked to. After an error it cannot go on."""

    def __init__(self, calls: GuardedCalls, states: DenseStates, roots: Array) -> None:
        self._calls, self._ranks, indexing = calls, states.ranks, states.ranks.indexing
        self._queue, self._numbers = np.empty(len(states), np.int64), np.empty(len(states), np.int32)
        self._met, self._numbered = sparse_zeros(len(states.ranks.bitmap), np.int64), 0
        self._queue[: len(roots)] = cell_at(indexing, roots - indexing.corner)  # type: ignore[arg-type]
        cells = self._queue[: len(roots)]
        np.bitwise_or.at(self._met, cells >> 6, 1 << (cells & 63))
        self._ends = np.array([0, len(roots)], np.int64)

    def first_numbers(self, count: int) -> Array:
        """Return the numbers of the first states, of which there are at least `count`.

        Raises UnsuitedError if the rules no longer lead to just these states.
        """
        require_memory(13 * (count - self._numbered))
        search = self._ranks.indexing, self._queue, self._met, self._ends, count
        while self._calls.run(lambda function: _visit.compiled(function, *search)) != FINISHED:
            pass
        first, end = self._numbered, int(self._ends[1])
        if not _number_cells.machine_code(end - first)(self._ranks, self._queue[first:end], self._numbers[first:end]):
            raise UnsuitedError
        self._numbered = end
        return self._numbers[:end]


@Kernel
def _visit(function: SuccessorFunction, indexing: Indexing, queue: Array, met: Array, ends: Array, wanted: int) -> int:
    """Go on with the search for one batch, or until `wanted` cells are met. `ends` has the queue's head and tail."""
    output, work = function.output, 0
    while work < BATCH and ends[0] < ends[1] < wanted:
        status: int = expand(function, row_in(indexing, queue[ends[0]]))
        if status != GO_ON:
            return status
        for record in range(output[1]):
            offset = output[HEAD + record * function.stride + 1] - indexing.corner
            if offset & indexing.outside:
                return UNSUITED
            after = cell_at(indexing, offset)
            if not is_marked(met, after):
                if ends[1] == len(queue):
                    return UNSUITED
                met[after >> 6] |= 1 << (after & 63)
                queue[ends[1]] = after
                ends[1] += 1
        ends[0] += 1
        work += 1 + output[1]
    if ends[1] >= wanted:
        return FINISHED
    return GO_ON if ends[0] < ends[1] else UNSUITED


@Kernel
def _number_cells(ranks: Ranks, cells: Array, numbers: Array) -> bool:
    """Fill in the numbers of the states in these cells, or return False if one holds none."""
    for place in range(len(cells)):
        if not is_marked(ranks.bitmap, cells[place]):
            return False
        numbers[place] = rank_of(ranks, cells[place])
    return True
