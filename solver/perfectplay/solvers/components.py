"""Strongly connected components, and maximal end components.

Components are found, successors first, by Tarjan's algorithm without recursion, in the form of Pearce ("A
space-efficient algorithm for finding strongly connected components", 2016).

An end component is a set of states in which some moves can keep play for ever, and take it from each state to every
other. The maximal ones are found by splitting into components and dropping the moves that leave theirs, until none does
(de Alfaro, "Formal verification of probabilistic systems", 1997).
"""

from typing import NamedTuple

import numpy as np

from perfectplay.rules.base import CHANCE
from perfectplay.runtime.jit.primitives import empty_list
from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.runtime.resources import require_memory
from perfectplay.statespace.graph import Edges, Graph, first_edges, owners

CYCLE_WEIGHT = 8  # Cycles take several passes over each edge.
WORTH_SORTING = 10_000  # States in a component.
# Finding components peels just one small end component off a chain of them. So after this many rounds of it, sets of
# up to this many states are peeled off as they come loose.
_PLAIN_ROUNDS, _SMALL_SET = 3, 32


class Order(NamedTuple):
    """A graph's states, grouped into strongly connected components with successors first. A place is an index here."""

    states: Array  # Each component is a run of these.
    size: Array  # At the first place of a component with a cycle, its size; else 0. Empty if there is no cycle.
    place: Array  # The inverse of `states`, where there are cycles.

    @property
    def has_cycles(self) -> bool:
        return len(self.size) > 0

    def component_at(self, place: int) -> Array:
        """Return the states, in rising order, of the component that begins at this place."""
        size = max(int(self.size[place]), 1) if self.has_cycles else 1
        return np.sort(self.states[place : place + size])


def acyclic_order(states: Array) -> Order:
    """Return the `Order` of states that are on no cycle, and are already listed with successors first."""
    nothing = np.empty(0, np.int32)
    return Order(states, nothing, nothing)


def order_of(graph: Graph, has_inner_moves: bool = True) -> Order:
    """Return a graph's strongly connected components, successors first.

    Without `has_inner_moves`, every move is known to lead to a boundary state, so no search is needed.
    """
    if not has_inner_moves:
        return acyclic_order(np.arange(len(graph), dtype=np.int32))
    order = solving_order(first_edges(graph.edges), graph.edges.target)
    # Retrograde analysis passes over a component many times, which is twice as quick in the order of the arrays.
    for first in () if graph.has_chance else np.flatnonzero(order.size >= WORTH_SORTING).tolist():
        end = first + int(order.size[first])
        order.states[first:end].sort()
        order.place[order.states[first:end]] = np.arange(first, end, dtype=np.int32)
    return order


def solving_order(first_edge: Array, target: Array) -> Order:
    """Return the strongly connected components of the graph that has these adjacency arrays, successors first.

    Targets that are negative or past the last state are ignored.
    """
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
    """Return by state a number that its strongly connected component shares, or -1 if it lies on no cycle."""
    return labels_in(solving_order(first_edge.astype(np.int32), target.astype(np.int32)))


def labels_in(order: Order) -> Array:
    """Return by state the place at which its component begins in the order, or -1 if it lies on no cycle."""
    labels = np.full(len(order.states), -1)
    if order.has_cycles:
        places = np.arange(len(labels))
        first = np.maximum.accumulate(np.where(order.size > 0, places, 0))
        labels[order.states] = np.where(places < first + order.size[first], first, -1)
    return labels


@helper
def inside(order: Order, first: int, size: int, state: int) -> int:
    """Return a state's index in the component of `size` states at the place `first`, or -1 if it is not there."""
    index = order.place[state] - first if state < len(order.place) else -1
    return index if 0 <= index < size else -1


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
    """Fill in `states` and `size`, as in `Order`. The other arrays are scratch space, and all begin as zeros."""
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


# End components.


class MoveGraph(NamedTuple):
    """A graph's moves in the order of their states, with an index of the moves that lead to each state."""

    owner: Array  # By move.
    first_branch: Array
    after: Array  # By branch: the next state. One that is out of range leaves.
    first_way_in: Array  # By state, and one more.
    way_in: Array  # The moves that may lead to each state, once for each branch.


class EndComponents(NamedTuple):
    """The maximal end components of a graph."""

    labels: Array  # By state: one of the states of its set, or -1.
    staying: Array  # By move: whether it keeps play in its set.


def branch_offsets(edges: Edges) -> Array:
    """Return `edges.first_branch`, written out in full if it was left empty."""
    return edges.first_branch if len(edges.first_branch) else np.arange(len(edges.target) + 1, dtype=np.int32)


def can_last(graph: Graph) -> bool:
    """Return whether any way of playing goes on for ever. Under a discount, only chance may move in such play."""
    edges = graph.edges
    is_undiscounted = np.repeat((edges.mover == CHANCE) | (graph.discount == 1), np.diff(edges.first_move))
    return bool(lasting_moves(graph, is_undiscounted).any())


def lasting_moves(graph: Graph, allowed: Array) -> Array:
    """Return by move whether, after it, some choice of the `allowed` moves is sure to go on for ever."""
    edges = graph.edges
    require_memory(20 * graph.work)
    first_branch, owner = branch_offsets(edges), owners(edges.first_move)
    staying: Array = allowed & np.logical_and.reduceat(edges.target < len(graph), first_branch[:-1])
    _prune.sized(graph.work)(len(graph), owner, first_branch, edges.target, staying)
    return staying


def end_components(states: int, owner: Array, first_branch: Array, after: Array, allowed: Array) -> EndComponents:
    """Return the maximal end components of the `allowed` moves.

    `owner` has each move's state, and `after` has each branch's next state, or -1 if it leaves.
    """
    staying = allowed & np.logical_and.reduceat(after >= 0, first_branch[:-1])
    owner, first_branch, after = (array.astype(np.int32, copy=False) for array in (owner, first_branch, after))
    return EndComponents(_label.sized(4 * len(after))(states, owner, first_branch, after, staying), staying)


@Kernel
def _prune(states: int, owner: Array, first_branch: Array, after: Array, staying: Array) -> None:
    keep_lasting(with_ways_in(states, owner, first_branch, after), staying)


@Kernel
def _label(states: int, owner: Array, first_branch: Array, after: Array, staying: Array) -> Array:
    return label_end_components(with_ways_in(states, owner, first_branch, after), staying)


@helper
def with_ways_in(states: int, owner: Array, first_branch: Array, after: Array) -> MoveGraph:
    """Return the `MoveGraph` of these moves, by a counting sort of their branches."""
    first = np.zeros(states + 2, np.int32)
    for target in after:
        if 0 <= target < states:
            first[target + 2] += 1
    for state in range(states):
        first[state + 2] += first[state + 1]
    way_in = np.empty(first[states + 1], np.int32)
    for move in range(len(owner)):
        for branch in range(first_branch[move], first_branch[move + 1]):
            if 0 <= after[branch] < states:
                way_in[first[after[branch] + 1]] = move
                first[after[branch] + 1] += 1
    return MoveGraph(owner, first_branch, after, first[:-1], way_in)


@helper
def keep_lasting(moves: MoveGraph, staying: Array) -> bool:
    """Drop the `staying` moves that may lead to a state with none, until none does. Return whether any is left.

    No staying move may leave the graph.
    """
    states = len(moves.first_way_in) - 1
    left, stuck, count = np.zeros(states, np.int32), np.empty(states, np.int32), 0
    for move in range(len(staying)):
        left[moves.owner[move]] += staying[move]
    for state in range(states):
        if left[state] == 0:
            stuck[count] = state
            count += 1
    for head in range(states):
        if head == count:
            return True
        for way in range(moves.first_way_in[stuck[head]], moves.first_way_in[stuck[head] + 1]):
            move = moves.way_in[way]
            if staying[move]:
                staying[move] = False
                left[moves.owner[move]] -= 1
                if left[moves.owner[move]] == 0:
                    stuck[count] = moves.owner[move]
                    count += 1
    return False


@helper
def label_end_components(moves: MoveGraph, staying: Array) -> Array:
    """Return the labels of `EndComponents`, and narrow `staying` to the moves that keep play in theirs.

    No staying move may leave the graph.
    """
    states, rounds = len(moves.first_way_in) - 1, 0
    first_move = np.zeros(states + 1, np.int32)
    for owner in moves.owner:
        first_move[owner + 1] += 1
    for state in range(states):
        first_move[state + 1] += first_move[state]
    while keep_lasting(moves, staying):
        labels, losers = _components(moves, first_move, staying), empty_list(0)
        for move in range(len(staying)):
            for branch in range(moves.first_branch[move], moves.first_branch[move + 1]):
                if staying[move] and labels[moves.after[branch]] != labels[moves.owner[move]]:
                    staying[move] = False
                    losers.append(moves.owner[move])
        if not losers:
            return labels
        rounds += 1
        if rounds > _PLAIN_ROUNDS:
            _peel(moves, first_move, staying, losers)
    return np.full(states, -1, np.int32)


@helper
def _components(moves: MoveGraph, first_move: Array, staying: Array) -> Array:
    """Return by state a member of its component under the staying moves, or -1 if it is on no cycle of them."""
    states = len(first_move) - 1
    first_edge, target, count = np.zeros(states + 1, np.int32), np.empty(len(moves.after), np.int32), 0
    for state in range(states):
        for move in range(first_move[state], first_move[state + 1]):
            for branch in range(moves.first_branch[move], moves.first_branch[move + 1] if staying[move] else 0):
                target[count] = moves.after[branch]
                count += 1
        first_edge[state + 1] = count
    work = np.zeros((5, states), np.int32)
    members, size, labels = work[0], work[1], np.full(states, -1, np.int32)
    tarjan(first_edge, target, members, size, work[2], work[3], work[4], np.zeros(states, np.uint8))
    for place in range(states):
        for member in range(place, place + size[place]):
            labels[members[member]] = members[place]
    return labels


@helper
def _peel(moves: MoveGraph, first_move: Array, staying: Array, losers: list[int]) -> None:
    """Drop the moves into each small set that a state in `losers`, which have lost moves, can no longer leave."""
    is_reached, reached = np.zeros(len(first_move) - 1, np.bool_), np.empty(_SMALL_SET, np.int32)
    while losers:
        reached[0] = losers.pop()
        count = _reach(moves, first_move, staying, reached, is_reached)
        for state in reached[: count if count < _SMALL_SET else 0]:
            for move in moves.way_in[moves.first_way_in[state] : moves.first_way_in[state + 1]]:
                if staying[move] and not is_reached[moves.owner[move]]:
                    staying[move] = False
                    losers.append(moves.owner[move])
        for state in reached[:count]:
            is_reached[state] = False


@helper
def _reach(moves: MoveGraph, first_move: Array, staying: Array, reached: Array, is_reached: Array) -> int:
    """List the states that staying moves reach from `reached[0]`, until the list is full. Return their number."""
    head, count, is_reached[reached[0]] = 0, 1, True
    while head < count:
        for move in range(first_move[reached[head]], first_move[reached[head] + 1]):
            for branch in range(moves.first_branch[move], moves.first_branch[move + 1] if staying[move] else 0):
                if not is_reached[moves.after[branch]]:
                    reached[count], is_reached[moves.after[branch]] = moves.after[branch], True
                    count += 1
                    if count == len(reached):
                        return count
        head += 1
    return count
