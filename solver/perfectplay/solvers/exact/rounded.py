"""The use of floats to spare exact arithmetic: they choose a first policy, and rule out moves that are clearly worse.

Each exact value is also kept rounded. So a move's worth in floats has only a few roundings, however long the game is.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from perfectplay.runtime.kernels import WORTH_LOADING, Array, Kernel
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.components import Order
from perfectplay.solvers.results import EPSILON, TINY, NumberArrays, ResultArrays, probability_shift
from perfectplay.statespace.graph import Edges, Graph, branch_start

LEAST_WORK = WORTH_LOADING  # Ruling moves out pays only in machine code, which a smaller graph does not load.


def needs_floats(graph: Graph, order: Order) -> bool:
    """Return whether a graph has choices, and has either moves to rule out or cycles that need a first policy."""
    is_of_use = graph.work >= LEAST_WORK or (order.has_cycles and order.size.max() > 1)
    return bool(is_of_use and np.diff(graph.edges.first_move).max() > 1)


class Rounded:
    """A game in floats, in which the values of solved states are the exact ones, rounded.

    Attributes:
        arrays: Its results.
        can_prune: Whether the graph is large enough for `prune`.
        solve: Runs policy iteration from one place until it passes another or gives up, and returns where it stopped.
    """

    def __init__(
        self, graph: Graph, order: Order, numbers: NumberArrays, arrays: ResultArrays, solve: Callable[[int, int], int]
    ) -> None:
        self.arrays, self.solve, self.can_prune = arrays, solve, graph.work >= LEAST_WORK
        first_move = graph.edges.first_move
        require_memory(4 * (len(graph) + int(first_move[-1])))
        kept, end = np.empty(first_move[-1], np.int32), np.empty(len(graph), np.int32)
        self._first_move, self._kept, self._end = first_move.data, kept.data, end.data
        most = np.empty(np.diff(first_move).max())
        self._arguments = graph.edges, numbers, arrays.value, order.states, most, kept, end

    def prune(self, first: int, size: int) -> None:
        """Find the contenders of so many states from the place `first` on, whose successors must have values."""
        _prune.compiled(*self._arguments, first, size)

    def contenders(self, state: int) -> Sequence[int]:
        """Return the moves of a state that `prune` did not prove worse for its mover than some other."""
        return self._kept[self._first_move[state] : self._end[state]]


@Kernel
def _prune(
    edges: Edges,
    numbers: NumberArrays,
    value: Array,
    states: Array,
    most: Array,
    kept: Array,
    end: Array,
    first: int,
    size: int,
) -> None:
    """List each state's contenders in `kept`, from the index of its first move up to its `end`."""
    for state in states[first : first + size]:
        first_move, mover, assured = edges.first_move[state], max(edges.mover[state], 0), -math.inf
        for move in range(first_move, edges.first_move[state + 1]):
            start, stop = branch_start(edges, move), branch_start(edges, move + 1)
            shift, total, terms = probability_shift(edges, numbers, move), 0.0, 0.0
            for branch in range(start, stop):
                probability, after = numbers.probability[shift + branch], value[edges.target[branch], mover]
                paid = numbers.vectors[edges.reward[branch], mover] if len(edges.reward) else 0.0
                total += probability * (after + paid)
                terms += (probability + TINY) * (abs(after) + abs(paid))
            error = (stop - start + 4) * (EPSILON * terms + TINY)
            most[move - first_move] = total + error
            if total - error > assured:
                assured = total - error
        end[state] = first_move
        for move in range(first_move, edges.first_move[state + 1]):
            if not most[move - first_move] < assured:  # An overflow gives NaN or infinity, and proves nothing.
                kept[end[state]] = move
                end[state] += 1
