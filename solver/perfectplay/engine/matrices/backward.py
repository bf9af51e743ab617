"""Backward induction through matrix games, for states that lie on no cycle.

Only values are kept: a query solves the state's matrix again for its mixes. So in floats, a state's bound allows for
any mixes that are within `allowed_gap` of optimal, in a matrix whose entries may have been rounded in another way.
"""

import numpy as np

from perfectplay.engine.effort import Effort
from perfectplay.engine.kernels.backward import back_up, worth
from perfectplay.engine.kernels.floats import back_up_alone, measures
from perfectplay.engine.matrices.exact import solve_exactly
from perfectplay.engine.matrices.in_floats import work_for
from perfectplay.engine.matrices.simplex import Workspace, allowed_gap, solve_matrix, workspace_for
from perfectplay.engine.results import EPSILON, GraphResults, ResultArrays, Terms, as_fractions, terms_of
from perfectplay.errors import too_large_for_floats
from perfectplay.graph import LEAST_COLUMNS, Edges, Graph, branch_start
from perfectplay.jit import Array, Kernel, helper

_CHUNK = 1 << 13  # The states between two reports of progress, in floats.
_EFFORT_PER_BRANCH = 30


class Induction:
    """For a zero-sum graph."""

    def __init__(self, graph: Graph, results: GraphResults, effort: Effort) -> None:
        self._edges, self._results, self._effort = graph.edges, results, effort
        self._terms = terms_of(graph, results.arrays.value.dtype)
        is_matrix = graph.edges.mover >= LEAST_COLUMNS
        columns = graph.edges.mover[is_matrix].astype(int)
        rows = np.diff(graph.edges.first_move)[is_matrix] // columns
        self._space, self._work = workspace_for(rows, columns), graph.work + work_for(rows, columns)

    def solve(self, states: Array) -> None:
        """In this order."""
        if self._results.in_floats:
            self._in_floats(states)
        else:
            for state in states.tolist():
                self._exactly(state)

    def _exactly(self, state: int) -> None:
        edges, terms, arrays = self._edges, self._terms, self._results.arrays
        first, end = edges.first_move[state : state + 2].tolist()
        if edges.mover[state] < LEAST_COLUMNS:
            back_up(edges, terms, arrays, state, False)
        else:
            cells = np.array([worth(edges, terms, arrays, move, 0) for move in range(first, end)], object)
            value = solve_exactly(cells.reshape(-1, edges.mover[state]), self._effort).value
            arrays.value[state] = value, -value
        self._effort.done += 1
        branches = branch_start(edges, end) - branch_start(edges, first)
        self._effort.spend(_EFFORT_PER_BRANCH * branches, sample=arrays.value[state, 0])

    def _in_floats(self, states: Array) -> None:
        edges, arrays, run = self._edges, self._results.arrays, _float_run.sized(self._work)
        while len(chunk := states[:_CHUNK]):
            with np.errstate(all="ignore"):
                done = int(run(edges, self._terms, arrays, chunk, self._space))
            if done < len(chunk):
                self._finish(int(chunk[done]))
                done += 1
            states = states[done:]
            self._effort.done += done
            self._effort.tick()

    def _finish(self, state: int) -> None:
        """Of a state whose matrix the kernel has left in the workspace."""
        edges, arrays = self._edges, self._results.arrays
        cells = self._space.matrix[: edges.first_move[state + 1] - edges.first_move[state]]
        if not np.isfinite(cells).all():
            raise too_large_for_floats()
        value = float(solve_exactly(as_fractions(cells).reshape(-1, edges.mover[state]), self._effort).value)
        arrays.value[state] = value, 0.0 - value


@Kernel
def _float_run(edges: Edges, terms: Terms, results: ResultArrays, states: Array, space: Workspace) -> int:
    """Gives how many it has solved. The next, if there is one, lacks only its value."""
    for place in range(len(states)):
        state = states[place]
        if edges.mover[state] < LEAST_COLUMNS:
            back_up_alone(edges, terms, results, state, False)
        elif not _back_up_matrix(edges, terms, results, state, space):
            return place
    return len(states)


@helper
def _back_up_matrix(edges: Edges, terms: Terms, results: ResultArrays, state: int, space: Workspace) -> bool:
    first, end, columns = edges.first_move[state], edges.first_move[state + 1], int(edges.mover[state])
    rows, error, largest = (end - first) // columns, 0.0, 0.0
    for move in range(first, end):
        space.matrix[move - first] = worth(edges, terms, results, move, 0)
        size, cell_error = measures(edges, terms, results, move, 0)
        rounding = (branch_start(edges, move + 1) - branch_start(edges, move) + 4) * EPSILON * size
        error, largest = max(error, cell_error + 3 * rounding), max(largest, size)
    # There is a gap here and one in a query, and less than that is lost in measuring each.
    results.error[state] = (error + 3 * allowed_gap(rows, columns, largest)) * (1 + 4 * EPSILON)
    value, is_close = solve_matrix(space, rows, columns)
    results.value[state, 0], results.value[state, 1] = value, 0.0 - value
    return is_close
