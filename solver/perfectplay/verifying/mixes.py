"""Checks the stored mixes of cycles that have a matrix."""

import numpy as np

from perfectplay.answers.colours import colouring_in
from perfectplay.answers.table import ResultTable
from perfectplay.engine.dispatch import solve_components
from perfectplay.engine.effort import Effort
from perfectplay.engine.matrices.bracket import falling_short
from perfectplay.engine.results import CYCLIC, GraphResults, Mixes
from perfectplay.graph import Graph
from perfectplay.jit import Array


def state_with_stale_mixes(
    table: ResultTable,
    graph: Graph,
    numbers: Array,
    stored: GraphResults,
    fresh: GraphResults,
    cycles: Array,
    effort: Effort,
) -> int | None:
    """For a piece whose values are right. `numbers` are its states' in the table, and `cycles` those on such cycles."""
    by_place: dict[int, Mixes] = {}
    are_fresh = True
    for state in np.flatnonzero((fresh.arrays.marks | stored.arrays.marks)[: len(graph)] & CYCLIC).tolist():
        by_colour = table.mixes(int(numbers[state]))
        if (by_colour is None) != (state not in fresh.cycle_mixes):
            return int(state)
        if by_colour is not None:
            colouring = colouring_in(graph, state, numbers)
            if (placed := colouring.by_place(by_colour)) is None:
                return int(state)
            by_place[state] = placed
            are_fresh &= by_colour == colouring.by_colour(fresh.cycle_mixes[state])
        effort.tick()
    return None if are_fresh else falling_short(graph, stored, cycles, by_place, solve_components, effort)
