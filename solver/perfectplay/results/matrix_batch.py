"""Solves the matrix games of many states at once, in a simultaneous game whose graph was solved in floats."""

import functools
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from perfectplay.results.matrix import Matrix, SolvedMatrix
from perfectplay.results.move_values import move_values_of
from perfectplay.results.oracle import Oracle
from perfectplay.results.table import GraphTable
from perfectplay.results.table_oracle import MANY_STATES, TableOracle, strategies_by_move, table_with_cells
from perfectplay.rules.base import State
from perfectplay.rules.views.turns import simultaneous_view
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact
from perfectplay.runtime.progress import pulsing
from perfectplay.solvers.matrix_games.exact import exact_distribution
from perfectplay.solvers.matrix_games.simplex import Shapes, approximate
from perfectplay.statespace.exploration import States
from perfectplay.statespace.graph import LEAST_COLUMNS, edges_of, shape_of

_BLOCK = 512  # The states whose matrices are solved ahead at a time.
LEAST_AHEAD = 4  # Fewer are solved as quickly one by one.


def solving_ahead(oracle: Oracle | None, states: States, numbers: list[int]) -> Iterator[int]:
    """Yield these numbers of `states`, each while the oracle has that state's matrix game ready, if arrays solve it.

    It calls `pulse` itself, since `pulsing` would read on past the matrices that are ready.
    """
    if len(numbers) < LEAST_AHEAD or not (
        isinstance(oracle, TableOracle) and oracle.is_perfect_play and _graph_table(oracle)
    ):
        yield from pulsing(numbers)
        return
    try:
        for first in range(0, len(numbers), _BLOCK):
            block = numbers[first : first + _BLOCK]
            met = map(states.__getitem__, block)
            by_number = {number: state for state in met if (number := oracle.number_of(state)) is not None}
            own = np.fromiter(by_number, int)
            solved = solved_matrices(oracle, own, list(by_number.values()))
            oracle.solved_ahead = {own.item(place): each for place, each in solved.items()}
            yield from pulsing(block)
    finally:
        oracle.solved_ahead = {}


def _graph_table(oracle: TableOracle) -> GraphTable | None:
    """Return the oracle's table if it is in floats, and has a graph whose moves are in the order of the rules."""
    table = oracle.table
    return table if isinstance(table, GraphTable) and table.in_floats and table.keeps_order else None


def solved_matrices(oracle: TableOracle, numbers: Array, states: Sequence[State]) -> dict[int, SolvedMatrix]:
    """Return the matrix games of some states by their places. The oracle is to be asked about those that are missing.

    Exact numbers are left to it, since they take one matrix at a time in the solve too.
    """
    if (table := _graph_table(oracle)) is None:
        return {}
    view, results, moves_at = simultaneous_view(oracle.view), table.results, {}
    for place in pulsing(np.flatnonzero(table.movers_at(numbers) >= LEAST_COLUMNS).tolist()):
        state, number = states[place], numbers.item(place)
        is_kept = number in results.cycle_strategies or number in results.large_strategies
        if not is_kept and table_with_cells(oracle, state, number, by_player := view.moves_by_player(state)):
            moves_at[place] = by_player
    if not moves_at:
        return {}
    edges = edges_of(table.graph.edges, numbers.take(list(moves_at)))
    cells = move_values_of(view, edges, table).scaled
    shapes = Shapes.of(*shape_of(edges.mover, np.diff(edges.first_move)))
    optima = approximate(shapes, cells[:, 0].copy(), is_frequent=len(oracle.states) >= MANY_STATES)
    profiles = zip(
        _distributions(optima.row_strategy, shapes.first_row, optima.is_close),
        _distributions(optima.column_strategy, shapes.first_column, optima.is_close),
        strict=True,
    )
    found = zip(moves_at.items(), pairwise(shapes.first_cell.tolist()), profiles, strict=True)
    return {
        place: SolvedMatrix(Matrix.of(by_player, cells[first:end]), strategies_by_move(by_player, profile))
        for (place, by_player), (first, end), profile in pulsing(found)
        if all(profile)
    }


def _distributions(weights: Array, first: Array, is_close: Array) -> list[dict[int, Exact]]:
    """Return one player's mixed strategy in each matrix, by place. It is empty where floats came too far off."""

    @functools.cache
    def exactly(*floats: float) -> dict[int, Exact]:
        return exact_distribution(dict(enumerate(floats)))

    listed, runs = weights.tolist(), zip(pairwise(first.tolist()), is_close.tolist(), strict=True)
    return [exactly(*listed[begin:end]) if is_kept else {} for (begin, end), is_kept in pulsing(runs)]
