"""A graph that is being solved, with what the methods in `methods.py` share of it."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from perfectplay.runtime.kernels import WORTH_A_THREAD, Array
from perfectplay.runtime.resources import RESERVE, free_memory, require_memory
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.arithmetic import FLOATS
from perfectplay.solvers.components import CYCLE_WEIGHT, Order
from perfectplay.solvers.results import (
    SMALL,
    GraphResults,
    NumberArrays,
    Show,
    as_floats,
    blank_arrays,
    number_arrays_of,
)
from perfectplay.statespace.graph import MOST_EDGES, Graph, work_of

if TYPE_CHECKING:
    from perfectplay.solvers.exact.levels import LevelSolver
    from perfectplay.solvers.exact.small_components import ComponentSolver
    from perfectplay.solvers.strategy_iteration.solver import GeneralSolver
    from perfectplay.solvers.value_iteration.solver import LargeComponent

MOST_STATES_FOR_ELIMINATION = 2_000  # In floats, a component of more states than this goes to value iteration first.

_QUEUED_BYTES, _INTERPRETED_QUEUED_BYTES = 80, 300  # For each move in the queue of retrograde analysis.
ELIMINATION_BYTES = 170  # For each state and branch of a component, at most.


class GraphTask:
    """A graph that is being solved, how far that has come, and what its methods keep from one call to the next."""

    def __init__(self, graph: Graph, order: Order, results: GraphResults, work_limit: WorkLimit, show: Show) -> None:
        self.graph, self.order, self.results, self.work_limit, self.show = graph, order, results, work_limit, show
        self.place = 0  # In the order: where the next component begins.
        self.end = len(graph)  # A kernel returns once it passes this place, so that progress can be reported.
        self.left_over = 0  # The small components that policy iteration has given up on.
        self.iteration: LargeComponent | None = None  # The next component, if value iteration has begun it.
        self.levels: LevelSolver | None = None  # While the graph is solved by levels. It changes `order` to suit.
        self._numbers: NumberArrays | None = None

    @property
    def size(self) -> int:
        """The number of states in the next component, or 0 if it is one state with no cycle."""
        return int(self.order.size[self.place]) if self.order.has_cycles else 0

    @property
    def in_floats(self) -> bool:
        return self.results.in_floats

    @property
    def in_fractions_with_chance(self) -> bool:
        return self.results.in_fractions and self.graph.has_chance and not self.graph.alternating

    @property
    def may_go_by_levels(self) -> bool:
        return self.results.in_fractions and not self.graph.alternating and not self.has_cycles_without_chance

    @property
    def has_cycles_without_chance(self) -> bool:
        return self.order.has_cycles and not self.graph.has_chance

    @property
    def numbers(self) -> NumberArrays:
        """The game's numbers in the arithmetic of the results, which a mixed equilibrium may change to fractions."""
        dtype = self.results.arrays.value.dtype
        if self._numbers is None or self._numbers.vectors.dtype != dtype:
            self._numbers = number_arrays_of(self.graph, dtype, self.results.scale)
        return self._numbers

    @functools.cached_property
    def float_work(self) -> int:
        """About how much work the states outside large components are in floats. Memory for them is checked too."""
        graph, order = self.graph, self.order
        if order.has_cycles:
            most_branches = MOST_STATES_FOR_ELIMINATION * graph.work // len(graph)  # A guess.
            require_memory(sum(array.nbytes for array in self.results.arrays) + ELIMINATION_BYTES * most_branches)
        weight = CYCLE_WEIGHT if order.has_cycles and graph.has_chance else 1
        iterated = int(order.size.sum(where=order.size > MOST_STATES_FOR_ELIMINATION))
        return weight * graph.work * (len(graph) - iterated) // len(graph)

    @property
    def exact_work(self) -> int:
        """The estimate of work that decides whether to compile an exact kernel. Fractions are always interpreted."""
        return 0 if self.results.in_fractions else self.graph.work

    @functools.cached_property
    def most_queued(self) -> int:
        """The number of moves for which the queue of retrograde analysis has memory."""
        each = _INTERPRETED_QUEUED_BYTES if self.results.in_fractions else _QUEUED_BYTES
        if self.graph.work * each < RESERVE / 2:
            return MOST_EDGES
        largest = self.order.component_at(int(self.order.size.argmax()))
        arrays = 8 * work_of(self.graph, largest) + 24 * len(largest) + sum(a.nbytes for a in self.results.arrays)
        require_memory(arrays)
        return (free_memory() - arrays - RESERVE) // each

    @functools.cached_property
    def row_of(self) -> Array:
        """Scratch space for value iteration, by state."""
        require_memory(4 * len(self.graph))
        return np.full(len(self.graph), -1, np.int32)

    @functools.cached_property
    def general_solver(self) -> "GeneralSolver":
        from perfectplay.solvers.strategy_iteration.solver import GeneralSolver

        return GeneralSolver(self.graph, self.results, self.work_limit, self.show)

    @functools.cached_property
    def component_solver(self) -> "ComponentSolver":
        from perfectplay.solvers.exact.rounded import Rounded, needs_floats
        from perfectplay.solvers.exact.small_components import ComponentSolver

        rounded = None
        if needs_floats(self.graph, self.order):
            floats = self.float_copy
            rounded = Rounded(self.graph, self.order, floats.numbers, floats.results.arrays, floats._run_ahead)
        return ComponentSolver(self.graph, self.order, self.results, rounded, self.work_limit)

    @functools.cached_property
    def float_copy(self) -> "GraphTask":
        """The same task in floats. Its values before its own `place` are this task's, rounded."""
        graph, values = self.graph, self.results.arrays.value
        arrays = blank_arrays(len(values), graph.players, FLOATS.dtype)
        arrays.value[len(graph) :] = as_floats(values[len(graph) :])
        return GraphTask(graph, self.order, GraphResults(arrays, self.results.scale), self.work_limit, self.show)

    def round_solved(self) -> "GraphTask":
        """Bring the float copy up to this task's place, and return it."""
        floats = self.float_copy
        if floats.place < self.place:
            known = self.order.states[floats.place : self.place]
            floats.results.arrays.value[known] = as_floats(self.results.arrays.value[known])
        floats.place = self.place
        return floats

    def run_in_floats(self, end: int, most_states: int, work: int) -> int:
        """Run backward induction, and policy iteration on the components that have at most `most_states`."""
        from perfectplay.solvers.policy_iteration import float_run

        edges, arrays, has_unbounded = self.graph.edges, self.results.arrays, bool(self.results.unbounded)
        run = float_run.sized(work)
        with np.errstate(all="ignore"):
            return int(run(edges, self.numbers, arrays, self.order, self.place, end, has_unbounded, most_states))

    def _run_ahead(self, first: int, end: int) -> int:
        """Solve a few small components in floats. That is too brief for a thread, however large the graph is."""
        self.place = first
        return self.run_in_floats(end, SMALL, min(self.float_work, WORTH_A_THREAD - 1))
