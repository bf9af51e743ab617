"""Strongly connected components, successors first (Tarjan's algorithm, without recursion), and end components."""

from typing import NamedTuple

import numpy as np

from perfectplay.graph import Graph, offsets
from perfectplay.jit import Array, Kernel
from perfectplay.memory import require_memory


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


class EndComponents(NamedTuple):
    """The largest sets of states in which some moves can keep play for ever."""

    labels: Array  # By state: a number that its set shares, or -1.
    staying: Array  # By move: whether it is one of those, and stays in its set.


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
    order = solving_order(first_edge.astype(np.int32), target.astype(np.int32))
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


@Kernel
def _tarjan(
    first_edge: Array,
    target: Array,
    states: Array,
    size: Array,
    low: Array,
    stack: Array,
    next_edge: Array,
    flags: Array,
) -> None:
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


def can_last(graph: Graph) -> bool:
    """Whether any way of playing goes on for ever."""
    edges = graph.edges
    require_memory(32 * graph.work)
    first_branch = edges.first_branch if len(edges.first_branch) else np.arange(len(edges.target) + 1)
    owner = np.repeat(np.arange(len(graph), dtype=np.int32), np.diff(edges.first_move))
    staying = np.logical_and.reduceat(edges.target < len(graph), first_branch[:-1])
    return bool(_without_dead_ends(len(graph), owner, first_branch, edges.target, staying).any())


def end_components(states: int, owner: Array, first_branch: Array, after: Array, allowed: Array) -> EndComponents:
    """Those of the `allowed` moves. `owner` has each move's state, and `after` each branch's next state or -1."""
    sizes, starts = np.diff(first_branch), first_branch[:-1]
    source = np.repeat(owner, sizes)
    staying = allowed & np.logical_and.reduceat(after >= 0, starts)
    while True:
        candidates = _without_dead_ends(states, owner, first_branch, after, staying)
        kept = np.repeat(candidates, sizes)
        labels = component_labels(offsets(np.bincount(source[kept], minlength=states)), after[kept])
        is_within = (labels[source] >= 0) & (labels[after] == labels[source])
        staying = candidates & np.logical_and.reduceat(is_within, starts)
        if (staying == candidates).all():
            return EndComponents(labels, staying)


def _without_dead_ends(states: int, owner: Array, first_branch: Array, after: Array, staying: Array) -> Array:
    """Drops the staying moves that may lead to a state with no staying move, until none does."""
    staying = staying.copy()
    left = np.bincount(owner[staying], minlength=states).astype(np.int32)
    tables = (array.astype(np.int32, copy=False) for array in (owner, first_branch, after))
    links = (np.full(size, -1, np.int32) for size in (states, len(after), len(after), states))
    _prune.sized(len(after))(staying, left, *tables, *links)
    return staying


@Kernel
def _prune(
    staying: Array, left: Array, owner: Array, first_branch: Array, after: Array,
    newest: Array, older: Array, move_of: Array, queue: Array,
) -> None:  # fmt: skip
    count = 0
    for move in range(len(staying)):
        for branch in range(first_branch[move], first_branch[move + 1] if staying[move] else 0):
            move_of[branch], older[branch], newest[after[branch]] = move, newest[after[branch]], branch
    for state in range(len(left)):
        if left[state] == 0:
            queue[count] = state
            count += 1
    while count:
        count -= 1
        branch = newest[queue[count]]
        while branch >= 0:
            move, branch = move_of[branch], older[branch]
            if staying[move]:
                staying[move] = False
                left[owner[move]] -= 1
                if left[owner[move]] == 0:
                    queue[count] = owner[move]
                    count += 1
