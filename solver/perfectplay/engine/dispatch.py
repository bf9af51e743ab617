"""Solves a graph a component at a time, successors first, each by the quickest algorithm that is sound for it."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from perfectplay.cores import one_blas_thread
from perfectplay.engine.arithmetic import FLOATS, Arithmetic, Needs, candidates, in_first_that_works
from perfectplay.engine.effort import Effort
from perfectplay.engine.kernels.backward import back_up_run
from perfectplay.engine.kernels.policy_iteration import SMALL
from perfectplay.engine.order import CYCLE_WEIGHT, Order, solving_order
from perfectplay.engine.results import GraphResults, Show, Terms, as_floats, blank_arrays, terms_of
from perfectplay.errors import too_large_for_floats
from perfectplay.graph import MOST_EDGES, Graph, first_edges, has_choice, work_of
from perfectplay.jit import Array
from perfectplay.memory import RESERVE, free_memory, require_memory
from perfectplay.progress import Monitor
from perfectplay.rules.numbers import Exactness

if TYPE_CHECKING:
    from perfectplay.engine.general.solver import GeneralSolver
    from perfectplay.engine.in_floats import FloatSolver


_COMPILED_CHUNK, _INTERPRETED_CHUNK = 1 << 19, 256  # The states between two reports of progress.
_OFFER_BYTES, _INTERPRETED_OFFER_BYTES = 80, 300


def solve_graph(graph: Graph, exact: Exactness, monitor: Monitor, show: Show) -> tuple[GraphResults, Order]:
    monitor.tick("solving", 0, len(graph), need=12 * len(graph))
    order = solving_order(first_edges(graph.edges), graph.edges.target)
    payments = len(graph) + 1 if len(graph.edges.reward) else 1
    needs = Needs(
        has_chance=graph.has_chance,
        is_rounded=not graph.numbers.exact,
        denominator=1 if graph.has_chance else graph.numbers.common_denominator(),
        largest_total=0 if graph.has_chance else graph.numbers.ceiling() * payments,
        has_penalty=bool(graph.endless_signs),
        operations=graph.work * graph.players * (CYCLE_WEIGHT if order.has_cycles else 2),
    )

    def solve_in(arithmetic: Arithmetic) -> GraphResults:
        effort = Effort(monitor, arithmetic.most_effort)
        effort.spend(needs.operations)
        results = GraphResults(blank_arrays(len(graph), graph.players, arithmetic.dtype), arithmetic.scale)
        solve_components(graph, order, results, effort, show)
        return results

    return in_first_that_works(candidates(exact, needs), solve_in, monitor), order


def require_opposed(graph: Graph, show: Show, monitor: Monitor) -> None:
    """For a graph of simultaneous moves. It raises the RulesError that solving would."""
    from perfectplay.engine.discounting import undiscounted
    from perfectplay.engine.matrices.opposed import opposed_sums
    from perfectplay.engine.matrices.subgames import Subgame

    graph, results = undiscounted(graph, GraphResults(blank_arrays(len(graph), graph.players, FLOATS.dtype)))
    order = solving_order(first_edges(graph.edges), graph.edges.target)
    opposed_sums(Subgame(graph, results, show), order, solve_components, Effort(monitor))


def solve_components(graph: Graph, order: Order, results: GraphResults, effort: Effort, show: Show) -> None:
    """Fills in the results of the graph's own states. Those of its boundary are there already."""
    if graph.discount != 1:
        _solve_discounted(graph, order, results, effort, show)
        return
    if graph.simultaneous:
        from perfectplay.engine.matrices.solver import solve_simultaneous

        solve_simultaneous(graph, order, results, effort, show, solve_components)
        return

    def solve_another(other: Graph, its_results: GraphResults) -> None:
        _solve_plain(other, solving_order(first_edges(other.edges), other.edges.target), its_results, effort, show)

    if graph.endless_signs and (order.has_cycles or results.unbounded):
        from perfectplay.engine.must_end import solve_to_an_end

        solve_to_an_end(graph, results, solve_another)
        return
    if results.in_floats and len(graph.edges.reward) and order.size.max(initial=0) > SMALL:
        from perfectplay.engine.dead_ends import solved_without_dead_ends

        if solved_without_dead_ends(graph, results, solve_another):
            return
    _solve_plain(graph, order, results, effort, show)


def _solve_discounted(graph: Graph, order: Order, results: GraphResults, effort: Effort, show: Show) -> None:
    from perfectplay.engine.discounting import undiscounted

    (plain, found), count = undiscounted(graph, results), len(graph)
    if graph.alternating or graph.discount == 0:
        order = solving_order(first_edges(plain.edges), plain.edges.target)
    solve_components(plain, order, found, effort, lambda index: show(index % count))
    for array, filled in zip(results.arrays, found.arrays, strict=True):
        array[:count] = filled[:count]
    results.mixed, results.unbounded, results.cycle_mixes = found.mixed, found.unbounded, found.cycle_mixes


def _solve_plain(graph: Graph, order: Order, results: GraphResults, effort: Effort, show: Show) -> None:
    kernels, fallback = _Kernels(graph, order, results, effort), _Fallback(graph, order, results, effort, show)
    place, effort.total = 0, len(graph)
    while place < len(graph):
        in_fractions, first = results.in_fractions, place
        end = min(len(graph), first + (_INTERPRETED_CHUNK if in_fractions else _COMPILED_CHUNK))
        place = kernels.solve(first, end)
        if place < end:
            place = fallback.solve(place)
        effort.done = place
        if in_fractions:
            longest = max(results.arrays.value[order.states[place - 1]], key=lambda each: each.denominator.bit_length())
            effort.spend((place - first) * graph.work / len(graph) * graph.players, sample=longest)
        else:
            effort.tick()
    arrays = results.arrays
    if results.in_floats and not (np.isfinite(arrays.error).all() and np.isfinite(arrays.value).all()):
        raise too_large_for_floats()


class _Kernels:
    """Runs the kernel that suits the graph and the arithmetic."""

    def __init__(self, graph: Graph, order: Order, results: GraphResults, effort: Effort) -> None:
        self._graph, self._order, self.results, self._effort = graph, order, results, effort
        self._terms: Terms | None = None

    def solve(self, first: int, end: int) -> int:
        """Solves from the place `first` until it passes `end`, or meets a component that it cannot. Gives where."""
        graph, order, arrays = self._graph, self._order, self.results.arrays
        if self.results.in_floats:
            return self._in_floats.solve(first, end)
        terms, has_unbounded = self._current_terms(), bool(self.results.unbounded)
        work = 0 if self.results.in_fractions else graph.work  # Fractions can only be interpreted.
        if order.has_cycles and not graph.has_chance:
            from perfectplay.engine.kernels.retrograde import retrograde_run

            run = retrograde_run.sized(work)
            return int(run(graph.edges, terms, arrays, order, first, end, has_unbounded, self._most_offers))
        # Unsigned indices spare machine code the test for negative ones.
        edges = graph.edges._replace(target=_unsigned(graph.edges.target), first_move=_unsigned(graph.edges.first_move))
        order, has_remoteness = order._replace(states=_unsigned(order.states)), not graph.has_chance
        return int(back_up_run.sized(work)(edges, terms, arrays, order, first, end, has_remoteness, has_unbounded))

    @functools.cached_property
    def _in_floats(self) -> "FloatSolver":
        from perfectplay.engine.in_floats import FloatSolver

        return FloatSolver(self._graph, self._order, self.results, self._effort)

    @functools.cached_property
    def _most_offers(self) -> int:
        """As many as fit in the memory that retrograde analysis leaves free."""
        each = _INTERPRETED_OFFER_BYTES if self.results.in_fractions else _OFFER_BYTES
        if self._graph.work * each < RESERVE / 2:
            return MOST_EDGES
        largest = self._order.component_at(int(self._order.size.argmax()))
        arrays = 8 * work_of(self._graph, largest) + 24 * len(largest) + sum(a.nbytes for a in self.results.arrays)
        require_memory(arrays)
        return (free_memory() - arrays - RESERVE) // each

    def _current_terms(self) -> Terms:
        """A mixed equilibrium turns ints into fractions on the way."""
        dtype = self.results.arrays.value.dtype
        if self._terms is None or self._terms.vectors.dtype != dtype:
            self._terms = terms_of(self._graph, dtype, self.results.scale)
        return self._terms


def _unsigned(indices: Array) -> Array:
    return indices.view(np.uint32)


class _Fallback:
    """Gives a component to the general method. Floats choose its first policy, so all arithmetics agree."""

    def __init__(self, graph: Graph, order: Order, results: GraphResults, effort: Effort, show: Show) -> None:
        self._graph, self._order, self._results, self._effort, self._show = graph, order, results, effort, show
        self._copied = 0  # The places whose values the floats have been given.

    def solve(self, place: int) -> int:
        """Solves the component that begins at this place, and gives the next place."""
        states = self._order.component_at(place)
        is_cyclic = self._order.has_cycles and self._order.size[place] > 0
        with one_blas_thread():
            self._solver.solve(states, self._first_choice(place, states), is_cyclic=bool(is_cyclic))
        return place + len(states)

    @functools.cached_property
    def _solver(self) -> "GeneralSolver":
        from perfectplay.engine.general.solver import GeneralSolver

        return GeneralSolver(self._graph, self._results, self._effort, self._show)

    @functools.cached_property
    def _in_floats(self) -> _Kernels:
        graph, values = self._graph, self._results.arrays.value
        arrays = blank_arrays(len(values), graph.players, FLOATS.dtype)
        arrays.value[len(graph) :] = as_floats(values[len(graph) :])
        return _Kernels(graph, self._order, GraphResults(arrays, self._results.scale), self._effort)

    def _first_choice(self, place: int, states: Array) -> Array:
        if self._results.in_floats:
            return self._results.arrays.choice[states]
        if not self._order.has_cycles or not has_choice(self._graph, states):
            return np.zeros(len(states), int)
        floats, known = self._in_floats.results.arrays, self._order.states[self._copied : place]
        floats.value[known] = as_floats(self._results.arrays.value[known])
        self._copied = place
        self._in_floats.solve(place, place + 1)
        return floats.choice[states]
