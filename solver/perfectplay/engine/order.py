"""Strongly connected components, successors first (Tarjan's algorithm, without recursion)."""

from typing import NamedTuple

import numpy as np

from perfectplay.jit import Array, Kernel, helper
from perfectplay.memory import require_memory

CYCLE_WEIGHT = 8  # Cycles take several passes over each edge.


class Order(NamedTuple):
    states: Array  # Each component is a run of these.
    size: Array  # At the first place of a component with a cycle, its size; else 0. Empty if there is no cycle.
    place: Array  # The inverse of `states`, where there are cycles.

    @property
    def has_cycles(self) -> bool:
        return len(self.size) > 0

    def component_at(self, place: int) -> Array:
        """The states, in rising order, of the component that begins at this place."""
        size = max(int(self.size[place]), 1) if self.has_cycles else 1
        return np.sort(self.states[place : place + size])


def acyclic_order(states: Array) -> Order:
    nothing = np.empty(0, np.int32)
    return Order(states, nothing, nothing)


def solving_order(first_edge: Array, target: Array) -> Order:
    """Targets that are negative or past the last state are ignored."""
    count, work = len(first_edge) - 1, len(first_edge) + len(target)
    if _only_forward.sized(work)(first_edge, target):
        require_memory(4 * count)
        return acyclic_order(np.arange(count - 1, -1, -1, dtype=np.int32))
    require_memory(26 * count)
    states, size, low, stack, next_edge = (np.zeros(count, np.int32) for _ in range(5))
    _tarjan.sized(work)(first_edge, target, states, size, low, stack, next_edge, np.zeros(count, np.uint8))
    if not size.any():
        return acyclic_order(states)
    low[states] = np.arange(count, dtype=np.int32)
    return Order(states, size, low)


def component_labels(first_edge: Array, target: Array) -> Array:
    """For each state, a number that its component shares; -1 if it lies on no cycle."""
    return labels_in(solving_order(first_edge.astype(np.int32), target.astype(np.int32)))


def labels_in(order: Order) -> Array:
    """As `component_labels`."""
    labels = np.full(len(order.states), -1)
    if order.has_cycles:
        places = np.arange(len(labels))
        first = np.maximum.accumulate(np.where(order.size > 0, places, 0))
        labels[order.states] = np.where(places < first + order.size[first], first, -1)
    return labels


@Kernel
def _only_forward(first_edge: Array, target: Array) -> bool:
    for state in range(len(first_edge) - 1):
        for edge in range(first_edge[state], first_edge[state + 1]):
            if 0 <= target[edge] <= state:
                return False
    return True


@helper
def tarjan(
    first_edge: Array,
    target: Array,
    states: Array,
    size: Array,
    low: Array,
    stack: Array,
    next_edge: Array,
    flags: Array,
) -> None:
    """Fills in `states` and `size`, as in `Order`. The other arrays are scratch, and all begin as zeros."""
    # Pearce's form: `low` is a visit's number, lowered as cycles are found. The path grows from the front of
    # `stack`, and finished states that wait for their component's root grow from its back.
    not_root, loops, finished = 1, 2, 2**31 - 1
    count = len(low)
    visits, placed, waiting = 0, 0, count
    for origin in range(count):
        if low[origin]:
            continue
        visits += 1
        depth = 0
        stack[0], next_edge[0], low[origin] = origin, first_edge[origin], visits
        while depth >= 0:
            state, edge = stack[depth], next_edge[depth]
            if edge < first_edge[state + 1]:
                after = target[edge]
                if 0 <= after < count:
                    if not low[after]:
                        visits += 1
                        depth += 1
                        stack[depth], next_edge[depth], low[after] = after, first_edge[after], visits
                        continue
                    if low[after] < low[state]:
                        low[state] = low[after]
                        flags[state] |= not_root
                    elif after == state:
                        flags[state] |= loops
                next_edge[depth] += 1
                continue
            depth -= 1
            waiting -= 1
            stack[waiting] = state
            if not flags[state] & not_root:
                first, root = placed, low[state]
                while waiting < count and low[stack[waiting]] >= root:
                    states[placed] = stack[waiting]
                    low[stack[waiting]] = finished
                    placed += 1
                    waiting += 1
                if placed - first > 1 or flags[state] & loops:
                    size[first] = placed - first


_tarjan = Kernel(tarjan)
