"""Graphs that are made from another: some of its states, or the same states with other payments."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from attrs import evolve

from perfectplay.engine.effort import Effort
from perfectplay.engine.order import Order, solving_order
from perfectplay.engine.results import GraphResults, ResultArrays, Show, blank_arrays
from perfectplay.errors import UnsolvableError
from perfectplay.graph import Graph, edges_of, first_edges, simplified
from perfectplay.jit import Array
from perfectplay.memory import require_memory
from perfectplay.rules.numbers import Exact

SolveComponents = Callable[[Graph, Order, GraphResults, Effort, Show], None]
"""The engine's own method, which is handed the games of turns that come up here."""


class Subgame(NamedTuple):
    graph: Graph
    results: GraphResults  # Those of the boundary are given.
    show: Show


def subgame_of(whole: Subgame, states: Array) -> Subgame:
    """These states, which are in rising order, with those that they lead to as the boundary."""
    edges = edges_of(whole.graph.edges, states)
    place = states.searchsorted(edges.target)
    leaves = states[np.minimum(place, len(states) - 1)] != edges.target
    boundary, place_there = np.unique(edges.target[leaves], return_inverse=True)
    place[leaves] = len(states) + place_there
    numbers = np.concatenate([states, boundary])
    arrays = ResultArrays(*(array[numbers] if len(array) else array for array in whole.results.arrays))
    graph = evolve(whole.graph, edges=edges._replace(target=place.astype(np.int32)))
    return Subgame(graph, GraphResults(arrays), lambda index: whole.show(int(numbers[index])))


def solved_as_turns(subgame: Subgame, graph: Graph, solve: SolveComponents, effort: Effort) -> GraphResults:
    """For a graph with no matrix, over the same states and boundary as the subgame."""
    graph = evolve(graph, edges=simplified(graph.edges), simultaneous=False)
    results = GraphResults(ResultArrays(*map(np.copy, subgame.results.arrays)))
    for array in results.arrays:
        array[: len(graph)] = 0
    with effort.aside():
        solve(graph, solving_order(first_edges(graph.edges), graph.edges.target), results, effort, subgame.show)
    return results


def repaid(subgame: Subgame, payments: Callable[[Exact, Exact], tuple[Exact, ...]]) -> Subgame:
    """With a linear function of each pair of payments in its place, and of each value on the boundary."""
    graph, given = subgame.graph, subgame.results.arrays
    players = len(payments(0, 0))
    numbers = graph.numbers.for_players(players)
    index = np.array([numbers.vector_id(payments(*vector)) for vector in graph.numbers.vectors], np.int32)
    require_memory(4 * graph.work)
    edges = graph.edges._replace(payoff=index[graph.edges.payoff], reward=index[graph.edges.reward])
    arrays = blank_arrays(len(given.value), players, given.value.dtype)
    arrays.value[len(graph) :] = np.column_stack(payments(*given.value[len(graph) :].T))
    arrays.error[:] = given.error
    return Subgame(
        evolve(graph, edges=edges, numbers=numbers, endless=int(index[graph.endless])),
        GraphResults(arrays),
        subgame.show,
    )


def as_zero_sum(subgame: Subgame) -> Subgame:
    """Player 1 pays whatever player 0 gets."""
    return repaid(subgame, lambda first, _: (first, -first))


def not_finite(state: str) -> UnsolvableError:
    return UnsolvableError(
        f"from the state {state}, play may come to a total that is infinite or undefined; with simultaneous moves, "
        "every state must have a finite one, as it has with pp.discounted (--discount)"
    )
