"""Puts a discounted graph as a plain one: after each player's move, play stops with the chance that is taken off."""

import numpy as np
from attrs import evolve

from perfectplay.engine.results import GraphResults, ResultArrays
from perfectplay.graph import Edges, Graph, first_branches, joined_edges, offsets, used_indices
from perfectplay.jit import Array
from perfectplay.memory import require_memory
from perfectplay.rules.base import CHANCE
from perfectplay.rules.numbers import fraction

_BYTES_PER_EDGE = 60


def undiscounted(graph: Graph, results: GraphResults) -> tuple[Graph, GraphResults]:
    """A graph with the same values, and a copy of the results for it. Its first states and moves are the same.

    The last state of its boundary is where play stops, and is worth 0.
    """
    if graph.discount == 1:
        return graph, results
    require_memory(
        (_BYTES_PER_EDGE * graph.work + sum(each.nbytes for each in results.arrays)) * (1 + graph.alternating)
    )
    if graph.alternating:
        graph, results = _with_seats(graph, results)
    arrays = (np.concatenate([each, np.zeros_like(each[:1])]) for each in results.arrays)
    with_stop = GraphResults(ResultArrays(*arrays), results.scale, dict(results.mixed), dict(results.unbounded))
    return with_stops(graph, stop=len(results.arrays.marks)), with_stop


def with_stops(graph: Graph, stop: int) -> Graph:
    """Each player's move gets a last branch, to `stop`. The others pay more, so that the mean reward is the same."""
    edges, numbers, discount = graph.edges, graph.numbers.copy(), graph.discount
    first_branch = first_branches(edges, np.arange(edges.first_move[-1] + 1, dtype=np.int32))
    is_counted, sizes = np.repeat(edges.mover != CHANCE, np.diff(edges.first_move)), np.diff(first_branch)
    if discount == 0:
        edges = edges._replace(target=np.where(np.repeat(is_counted, sizes), np.int32(stop), edges.target))
        return evolve(graph, edges=edges, discount=1)
    odds = edges.odds if len(edges.odds) else np.zeros(len(is_counted), np.int32)
    stopping, raised = np.zeros(len(numbers.odds), np.int32), np.zeros(len(numbers.vectors), np.int32)
    for index in used_indices(odds):
        stopping[index] = numbers.odds_id((*(discount * chance for chance in numbers.odds[index]), 1 - discount))
    for index in used_indices(edges.reward):
        raised[index] = numbers.vector_id(tuple(paid / fraction(discount) for paid in numbers.vectors[index]))
    ends, reward = first_branch[1:][is_counted], edges.reward
    if len(reward):
        reward = np.insert(np.where(np.repeat(is_counted, sizes), raised[reward], reward), ends, 0)
    edges = edges._replace(
        first_branch=offsets(sizes + is_counted),
        odds=np.where(is_counted, stopping[odds], odds),
        target=np.insert(edges.target, ends, stop),
        reward=reward,
    )
    return evolve(graph, edges=edges, numbers=numbers, discount=1)


def _with_seats(graph: Graph, results: GraphResults) -> tuple[Graph, GraphResults]:
    """An alternating graph as one of turns: its states with seat 0 to move, then with seat 1; and so its boundary."""
    edges, numbers, count, rows = graph.edges, graph.numbers.copy(), len(graph), len(results.arrays.marks)
    swapped = np.array([numbers.vector_id(vector[::-1]) for vector in graph.numbers.vectors], np.int32)

    def targets_in(seat: int) -> Array:
        return edges.target + np.where(edges.target < count, seat * count, count + seat * (rows - count)).astype(
            np.int32
        )

    def seated(array: Array) -> Array:
        other = array[:, ::-1] if array.ndim == 2 else array
        return np.concatenate([array[:count], other[:count], array[count:], other[count:]])

    second = edges._replace(mover=np.ones_like(edges.mover), payoff=swapped[edges.payoff], target=targets_in(0))
    both: Edges = joined_edges([edges._replace(target=targets_in(1)), second])
    graph = evolve(graph, edges=both, numbers=numbers, alternating=False)
    return graph, GraphResults(ResultArrays(*map(seated, results.arrays)), results.scale)
