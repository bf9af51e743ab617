"""Solves a graph a component at a time, successors first, each by the quickest algorithm that is sound for it."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from perfectplay.engine.general.linear import Effort
from perfectplay.engine.kernels.backward import back_up_run
from perfectplay.engine.order import Order, solving_order
from perfectplay.engine.results import GraphResults, as_floats, blank_results, terms_of, whole_type
from perfectplay.errors import NotExactError, UnsolvableError
from perfectplay.graph import Graph, first_edges
from perfectplay.jit import Array
from perfectplay.progress import Monitor

Exactness = bool | Literal["auto"]
Show = Callable[[int], str]

QUICK = 1e7  # The effort, a few seconds' worth, that exact="auto" may spend.

_COMPILED_CHUNK, _INTERPRETED_CHUNK = 1 << 19, 256
_CYCLE_WEIGHT = 8  # Cycles take several passes over each edge.


def solve_graph(graph: Graph, exact: Exactness, monitor: Monitor, show: Show) -> tuple[GraphResults, Order]:
    """A game without chance is solved exactly even where floats are asked for: ints are as quick."""
    order = solving_order(first_edges(graph.edges), graph.edges.target)
    effort = Effort(monitor, QUICK if exact == "auto" and graph.has_chance else np.inf)

    def attempt(dtype: Any, scale: int = 1) -> tuple[GraphResults, Order]:
        solved = GraphResults(blank_results(len(graph), graph.players, dtype), scale)
        sweep(graph, order, solved, effort, show)
        return solved, order

    try:
        if not graph.has_chance:
            largest = graph.numbers.ceiling() * (len(graph) + 1 if len(graph.edges.reward) else 1)
            return attempt(*whole_type(graph.numbers.common_denominator(), largest))
        if exact and graph.numbers.exact:
            effort.spend(graph.work * graph.players * (_CYCLE_WEIGHT if len(order.size) else 2))
            return attempt(object)
    except NotExactError:
        if exact is True:
            raise
    effort = Effort(monitor)
    return attempt(np.float64)


def sweep(graph: Graph, order: Order, solved: GraphResults, effort: Effort, show: Show) -> None:
    """Fills in the results of the graph's own states. Those of its boundary are there already."""
    run, careful, guess = _Run(graph, order, solved), None, None
    place, effort.total = 0, len(graph)
    while place < len(graph):
        interpreted = solved.results.value.dtype == object
        end = min(len(graph), place + (_INTERPRETED_CHUNK if interpreted else _COMPILED_CHUNK))
        began, place = place, run(place, end)
        if place < end:
            from perfectplay.engine.general.solver import GeneralSolver

            careful = careful or GeneralSolver(graph, solved, effort, show)
            guess = guess or _Guess(graph, order, solved)
            size = int(order.size[place]) if len(order.size) else 0
            states = np.sort(order.states[place : place + max(size, 1)])
            careful.solve(states, guess(place, states), size > 0)
            place += len(states)
        effort.done = place
        sample = max(solved.results.value[order.states[place - 1]], key=_bits) if interpreted else 0
        effort.spend((place - began) * graph.work / len(graph) * graph.players * interpreted, sample)
    if solved.in_floats and not (np.isfinite(solved.results.error).all() and np.isfinite(solved.results.value).all()):
        raise UnsolvableError("the game's numbers are too large for floats; solve with exact=True (--exact)")


def _unsigned(indices: Array) -> Array:
    return indices.view(np.uint32)


def _bits(number: Any) -> int:
    return int(number.denominator.bit_length())


class _Run:
    """The kernel that suits the graph and the arithmetic."""

    def __init__(self, graph: Graph, order: Order, solved: GraphResults) -> None:
        self.graph, self.order, self.solved = graph, order, solved
        self._terms: Any = None

    def __call__(self, first: int, end: int) -> int:
        graph, order, results = self.graph, self.order, self.solved.results
        dtype, wary = results.value.dtype, bool(self.solved.unbounded)
        if self._terms is None or self._terms.vectors.dtype != dtype:
            self._terms = terms_of(graph, object if dtype == object else dtype, self.solved.scale)
        arguments = (graph.edges, self._terms, results, order, first, end)
        work = 0 if dtype == object else graph.work * (_CYCLE_WEIGHT if len(order.size) and graph.has_chance else 1)
        if self.solved.in_floats:
            from perfectplay.engine.kernels.floats import float_run

            with np.errstate(all="ignore"):
                return int(float_run.sized(work)(*arguments, wary))
        if len(order.size) and not graph.has_chance:
            from perfectplay.engine.kernels.retrograde import retrograde_run

            return int(retrograde_run.sized(work)(*arguments, wary))
        # Unsigned indices spare machine code the test for negative ones.
        edges = graph.edges._replace(target=_unsigned(graph.edges.target), first_move=_unsigned(graph.edges.first_move))
        arguments = (edges, self._terms, results, order._replace(states=_unsigned(order.states)), first, end)
        return int(back_up_run.sized(work)(*arguments, not graph.has_chance, wary))


class _Guess:
    """Lets floats choose a component's first policy. So all arithmetics also pick the same equilibrium."""

    def __init__(self, graph: Graph, order: Order, solved: GraphResults) -> None:
        self.graph, self.order, self.solved = graph, order, solved
        self._shadow: _Run | None = None
        self._copied = 0

    def __call__(self, place: int, states: Array) -> Array:
        graph, solved, first_move = self.graph, self.solved, self.graph.edges.first_move
        if solved.in_floats:
            return solved.results.choice[states]
        if not len(self.order.size) or (first_move[states + 1] - first_move[states]).max() == 1:
            return np.zeros(len(states), int)
        known = self.order.states[self._copied : place]
        if self._shadow is None:
            count = len(solved.results.value)
            self._shadow = _Run(
                graph, self.order, GraphResults(blank_results(count, graph.players, np.float64), solved.scale)
            )
            known = np.concatenate([known, np.arange(len(graph), count)])
        results, self._copied = self._shadow.solved.results, place
        results.value[known] = as_floats(solved.results.value[known])
        self._shadow(place, place + 1)
        return results.choice[states]
