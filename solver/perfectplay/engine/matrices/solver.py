"""Solves a graph of simultaneous moves, successors first, in *waves* of cycles that do not lead to each other."""

import numpy as np
from attrs import evolve

from perfectplay.cores import one_blas_thread
from perfectplay.engine.effort import Effort
from perfectplay.engine.matrices.backward import Induction
from perfectplay.engine.matrices.opposed import opposed_sums
from perfectplay.engine.matrices.subgames import (
    SolveComponents,
    Subgame,
    as_zero_sum,
    not_finite,
    solved_as_turns,
    subgame_of,
)
from perfectplay.engine.order import Order, labels_in
from perfectplay.engine.results import EPSILON, GraphResults, Show
from perfectplay.graph import LEAST_COLUMNS, Graph, first_edges, owners
from perfectplay.jit import Array, Kernel


def solve_simultaneous(
    graph: Graph, order: Order, results: GraphResults, effort: Effort, show: Show, solve: SolveComponents
) -> None:
    """Fills in the results of the graph's own states."""
    whole, count = Subgame(graph, results, show), len(graph)
    has_matrix = bool((graph.edges.mover >= LEAST_COLUMNS).any())
    if has_matrix and results.unbounded:
        branch = (graph.edges.target == min(results.unbounded)).argmax()
        raise not_finite(show(int(owners(first_edges(graph.edges))[branch])))
    sums = opposed_sums(whole, order, solve, effort)
    if not has_matrix:
        solve(evolve(graph, simultaneous=False), order, results, effort, show)
    elif not np.any(sums.total) and not np.any(sums.doubt) and not any(map(sum, graph.numbers.vectors)):
        _solve_zero_sum(whole, order, solve, effort)
    else:
        zero_sum = as_zero_sum(whole)
        _solve_zero_sum(zero_sum, order, solve, effort)
        _copy_results(zero_sum.results, results, np.arange(count))
        value, error = results.arrays.value[:count], results.arrays.error[:count]
        value[:, 1] += sums.total
        if results.in_floats:
            error += 2 * sums.doubt + 2 * EPSILON * (abs(value).sum(axis=1) + error)


def _solve_zero_sum(whole: Subgame, order: Order, solve: SolveComponents, effort: Effort) -> None:
    graph, induction = whole.graph, Induction(whole.graph, whole.results, effort)
    effort.done, effort.total = 0, len(graph)
    if not order.has_cycles:
        induction.solve(order.states)
        return
    from perfectplay.engine.matrices.cycle_solver import solve_cycles

    labels, wave = labels_in(order), np.zeros(len(graph), np.int32)
    _number_waves.sized(graph.work)(first_edges(graph.edges), graph.edges.target, order, wave)
    has_matrix = on_matrix_cycles(graph, labels)
    by_wave = order.states[np.argsort(wave[order.states], kind="stable")]
    for states in np.split(by_wave, np.cumsum(np.bincount(wave))[:-1]):
        cyclic = np.sort(states[labels[states] >= 0])
        if len(members := cyclic[~has_matrix[cyclic]]):
            subgame = subgame_of(whole, members)
            found = solved_as_turns(subgame, subgame.graph, solve, effort)
            if found.unbounded:
                raise not_finite(subgame.show(min(found.unbounded)))
            _copy_results(found, whole.results, members)
        if len(members := cyclic[has_matrix[cyclic]]):
            subgame = subgame_of(whole, members)
            with one_blas_thread():
                solve_cycles(subgame, labels[members], solve, effort)
            _copy_results(subgame.results, whole.results, members)
        effort.done += len(cyclic)
        induction.solve(states[labels[states] < 0])


def on_matrix_cycles(graph: Graph, labels: Array) -> Array:
    """By state: whether it is in a component that has a cycle and a matrix. `labels` are from `labels_in`."""
    flags: Array = (labels >= 0) & np.isin(labels, labels[graph.edges.mover >= LEAST_COLUMNS])
    return flags


@Kernel
def _number_waves(first_edge: Array, target: Array, order: Order, wave: Array) -> None:
    """By state: the most cycles that play from there can pass through."""
    place = 0
    while place < len(wave):
        members, latest = order.states[place : place + max(order.size[place], 1)], 0
        for state in members:
            for after in target[first_edge[state] : first_edge[state + 1]]:
                if after < len(wave):
                    latest = max(latest, wave[after])
        for state in members:
            wave[state] = latest + min(order.size[place], 1)
        place += len(members)


def _copy_results(found: GraphResults, into: GraphResults, states: Array) -> None:
    """Those of the first states, which have these numbers there."""
    for array, filled in zip(into.arrays, found.arrays, strict=True):
        if len(array):
            array[states] = filled[: len(states)]
    into.cycle_mixes |= {int(states[state]): mixes for state, mixes in found.cycle_mixes.items()}
