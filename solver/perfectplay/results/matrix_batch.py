"""Solves the matrix games of many states at once, in a simultaneous game whose graph was solved in floats."""

import functools
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from perfectplay.results.matrix import Matrix, MixedStrategy
from perfectplay.results.move_values import move_values_of
from perfectplay.results.table import GraphTable
from perfectplay.results.table_oracle import MANY_STATES, TableOracle, strategies_by_move, table_with_cells
from perfectplay.rules.base import State
from perfectplay.rules.views.turns import simultaneous_view
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact
from perfectplay.runtime.progress import pulsing
from perfectplay.solvers.matrix_games.exact import exact_distribution
from perfectplay.solvers.matrix_games.simplex import Shapes, approximate
from perfectplay.statespace.graph import LEAST_COLUMNS, edges_of, shape_of


class SolvedMatrix(NamedTuple):
    """What an oracle's `matrix` and `mixed_strategies` give for one state."""

    matrix: Matrix
    strategies: tuple[MixedStrategy, MixedStrategy]


def solved_matrices(oracle: TableOracle, numbers: Array, states: Sequence[State]) -> dict[int, SolvedMatrix]:
    """Return the matrix games of some states by their places. The oracle is to be asked about those that are missing.

    Exact numbers are left to it, since they take one matrix at a time in the solve too.
    """
    table, view = oracle.table, simultaneous_view(oracle.view)
    if not (isinstance(table, GraphTable) and table.in_floats and table.keeps_order):
        return {}
    moves_at, kept = {}, table.results.cycle_strategies.keys() | table.results.large_strategies.keys()
    for place in pulsing(np.flatnonzero(table.movers_at(numbers) >= LEAST_COLUMNS).tolist()):
        state, number = states[place], numbers.item(place)
        if number not in kept and table_with_cells(oracle, state, number, by_player := view.moves_by_player(state)):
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
