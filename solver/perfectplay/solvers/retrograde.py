"""Retrograde analysis, for cycles without chance and with one player or two.

It works back from the exits, as for an endgame tablebase (Thompson, "Retrograde analysis of certain endgames", 1986).
Whoever gains by ending the game decides a state with the first such move that is known; a mover who loses by it holds
out until all their moves are known. The best endings go first, and among equals the shortest. What is left is endless
play. Moves inside the component must pay nothing, except in a puzzle where all of them cost: it is then Dijkstra's
algorithm.

Moves that end alike and as soon are taken together. The next such moves usually follow from the last ones, so they wait
in a plain list, and only the others need a heap.

The result is checked against every move, so it is exact. A component that fails is left to `strategy_iteration`.
"""

import heapq
from typing import NamedTuple

import numpy as np

from perfectplay.runtime.jit.primitives import empty_list, is_compiled, prefetch
from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.runtime.numbers import Number
from perfectplay.solvers.backward_induction import back_up, branch_worth, length_after, meets_unbounded
from perfectplay.solvers.components import Order, inside
from perfectplay.solvers.results import (
    CYCLIC,
    ENDLESS,
    TIED,
    NumberArrays,
    ResultArrays,
    compared,
    delay_of,
    is_preferred,
    tie_matters,
)
from perfectplay.statespace.graph import Edges

_AHEAD = 4  # The states between two stages of prefetching.

# A move out of a state: minus what it gives the player who wants it; what it gives the other; the length of play;
# the state, within the component; the move; and whether it is the mover who wants it. So it sorts by the tie rule.
_QueuedMove = tuple[Number, Number, int, int, int, bool]


class _Queue(NamedTuple):
    """The moves whose results are known, and whose states have yet to hear of them."""

    alike: list[_QueuedMove]  # Some moves that have the same `_ending`.
    heap: list[_QueuedMove]  # All the others.


@Kernel
def retrograde_run(
    edges: Edges,
    numbers: NumberArrays,
    results: ResultArrays,
    order: Order,
    first: int,
    end: int,
    has_unbounded: bool,
    most_queued: int,
) -> int:
    """Solve components from the place `first` until one passes `end` or fails. Return the next place.

    A state off cycles is solved by backward induction. It raises MemoryError if more than `most_queued` moves wait in
    its queue.
    """
    place = first
    while place < end:
        size = order.size[place]
        for member in range(place, place + max(size, 1)):
            if has_unbounded and meets_unbounded(edges, results, order.states[member]):
                return place
        if size == 0:
            back_up(edges, numbers, results, order.states[place], True)
        elif numbers.players > 2 or not _solve(edges, numbers, results, order, place, size, most_queued):
            return place
        place += max(size, 1)
    return place


@helper
def _worth_to_both(
    edges: Edges, numbers: NumberArrays, results: ResultArrays, state: int, move: int
) -> tuple[Number, Number]:
    """Return what a move is worth to the mover and to the opponent. The move -1 stands for endless play."""
    mover = edges.mover[state]
    other = numbers.players - 1 - mover
    if move < 0:
        own, rival = numbers.vectors[numbers.endless, mover], numbers.vectors[numbers.endless, other]
    else:
        own = branch_worth(edges, numbers, results, move, mover)
        rival = branch_worth(edges, numbers, results, move, other)
    return own, rival * (numbers.players - 1)


@helper
def _ways_in(edges: Edges, order: Order, first: int, size: int) -> tuple[Array, Array, Array]:
    """Return the moves into each state from within the component: where each state's begin, the moves, their owners."""
    start = np.zeros(size + 2, np.int32)
    for state in order.states[first : first + size]:
        for move in range(edges.first_move[state], edges.first_move[state + 1]):
            after = inside(order, first, size, edges.target[move])
            start[after + 2] += after >= 0
    for index in range(size):
        start[index + 2] += start[index + 1]
    moves, owners = np.empty(start[size + 1], np.int32), np.empty(start[size + 1], np.int32)
    for index in range(size):
        state = order.states[first + index]
        for move in range(edges.first_move[state], edges.first_move[state + 1]):
            after = inside(order, first, size, edges.target[move])
            if after >= 0:
                moves[start[after + 1]], owners[start[after + 1]] = move, index
                start[after + 1] += 1
    return start, moves, owners


@helper
def _enqueue(
    queue: _Queue,
    edges: Edges,
    numbers: NumberArrays,
    results: ResultArrays,
    state: int,
    index: int,
    move: int,
    costly: bool,
) -> None:
    """Queue a move whose result is known, if either player prefers that to endless play."""
    own, rival = _worth_to_both(edges, numbers, results, state, move)
    idle, idle_rival = _worth_to_both(edges, numbers, results, state, -1)
    for_mover, for_rival = compared(own, idle), compared(rival, idle_rival)
    length = length_after(edges, results, move)
    delay = delay_of(own, rival, -1) if numbers.players == 2 and length < ENDLESS else 0  # An end is sooner than none.
    if costly or is_preferred(for_mover, for_rival, delay):
        _push(queue, (-own, rival, length, index, move, True))
    elif numbers.players == 2 and is_preferred(-for_mover, -for_rival, -delay):
        _push(queue, (-rival, own, length, index, move, False))


@helper
def _ending(queued: _QueuedMove) -> tuple[Number, Number, int]:
    return queued[0], queued[1], queued[2]


@helper
def _end_alike(one: _QueuedMove, other: _QueuedMove) -> bool:
    return one[0] == other[0] and one[1] == other[1] and one[2] == other[2]


@helper
def _push(queue: _Queue, queued: _QueuedMove) -> None:
    if not queue.alike or _end_alike(queued, queue.alike[0]):
        queue.alike.append(queued)
    else:
        heapq.heappush(queue.heap, queued)


@helper
def _gather_best(queue: _Queue) -> None:
    """Make `queue.alike` hold the best move and all that end alike, and no others."""
    alike, heap = queue
    while alike and heap and _ending(heap[0]) < _ending(alike[0]):
        heapq.heappush(heap, alike.pop())
    while heap and (not alike or _end_alike(heap[0], alike[0])):
        alike.append(heapq.heappop(heap))


@helper
def _decide(
    alike: list[_QueuedMove], undecided: Array, is_wanted: Array, choice: Array, decided: Array, count: int
) -> int:
    """Tell the states of these moves, and empty the list. Return how many states `decided` now has.

    A state is decided by the first of the moves that its mover wants, or else by the last of all. Its count of
    `undecided` moves is then 0, which the caller is to lower.
    """
    for _, _, _, index, move, wanted in alike:
        if undecided[index] > 0:
            undecided[index] = 0 if wanted else undecided[index] - 1
            if undecided[index] == 0:
                decided[count], is_wanted[index], choice[index] = index, wanted, move
                count += 1
    while alike:
        _, _, _, index, move, wanted = alike.pop()
        if undecided[index] == 0 and wanted == is_wanted[index]:
            choice[index] = min(choice[index], move) if wanted else max(choice[index], move)
    return count


@helper
def _prefetch_ways(
    edges: Edges, states: Array, undecided: Array, start: Array, moves: Array, owners: Array, coming: Array
) -> None:
    """Start loading the moves into the states that are `coming`. Each stage reads what an earlier call has loaded."""
    prefetch(start, coming[3 * _AHEAD])
    prefetch(owners, start[coming[2 * _AHEAD]])
    prefetch(moves, start[coming[2 * _AHEAD]])
    for way in range(start[coming[_AHEAD]], start[coming[_AHEAD] + 1]):
        prefetch(undecided, owners[way])
        prefetch(states, owners[way])
        prefetch(edges.target, moves[way])


@helper
def _solve(
    edges: Edges, numbers: NumberArrays, results: ResultArrays, order: Order, first: int, size: int, most_queued: int
) -> bool:
    """Solve one component, and return whether its results passed the check."""
    states = order.states[first : first + size]
    start, moves, owners = _ways_in(edges, order, first, size)
    paying = costing = 0
    for way in range(len(moves) if len(edges.reward) else 0):
        paying += edges.reward[moves[way]] != 0
        costing += numbers.vectors[edges.reward[moves[way]], 0] < 0
    # Where every move costs, endless play is worst of all, and this is Dijkstra's algorithm.
    costly = numbers.players == 1 and costing == len(moves)
    if paying and not costly:
        return False
    own, rival = _worth_to_both(edges, numbers, results, states[0], -1)
    example = -own, rival, 0, 0, 0, True
    queue = _Queue(empty_list(example), empty_list(example))
    undecided, decided, count = np.empty(size, np.int32), np.empty(size, np.int32), 0
    is_wanted, choice = np.empty(size, np.bool_), np.empty(size, np.int32)
    for index in range(size):
        state = states[index]
        undecided[index] = edges.first_move[state + 1] - edges.first_move[state]
        results.length[state] = ENDLESS
        for player in range(numbers.players):
            results.value[state, player] = numbers.vectors[numbers.endless, player]
        for move in range(edges.first_move[state], edges.first_move[state + 1]):
            if inside(order, first, size, edges.target[move]) < 0:
                _enqueue(queue, edges, numbers, results, state, index, move, costly)
        if len(queue.alike) + len(queue.heap) > most_queued:
            raise MemoryError
    while queue.alike or queue.heap:
        _gather_best(queue)
        (gain, other, length), earlier = _ending(queue.alike[0]), count
        count = _decide(queue.alike, undecided, is_wanted, choice, decided, count)
        if count > earlier and numbers.players == 2 and -gain <= other:  # The one who hurries is not the winner.
            return False
        for index in decided[earlier:count]:
            state, undecided[index] = states[index], -1
            for player in range(numbers.players):
                results.value[state, player] = branch_worth(edges, numbers, results, choice[index], player)
            results.length[state], results.choice[state] = length, choice[index] - edges.first_move[state]
        for turn in range(earlier, count):
            if is_compiled() and turn + 3 * _AHEAD < count:
                _prefetch_ways(edges, states, undecided, start, moves, owners, decided[turn:])
            for way in range(start[decided[turn]], start[decided[turn] + 1]):
                if undecided[owners[way]] > 0:
                    _enqueue(queue, edges, numbers, results, states[owners[way]], owners[way], moves[way], costly)
            if len(queue.alike) + len(queue.heap) > most_queued:
                raise MemoryError
        if numbers.players == 2 and length != ENDLESS:  # Their choices lower their remoteness, so cannot trap them.
            count = earlier
    if (costly and count < size) or not _choose(edges, numbers, results, states, undecided, choice):
        return False
    _follow(edges, results, order, first, size, start, moves, owners, decided[:count], choice)
    return True


@helper
def _choose(
    edges: Edges, numbers: NumberArrays, results: ResultArrays, states: Array, undecided: Array, choice: Array
) -> bool:
    """Find each state's first move that gives its value and its remoteness. Return False if any move gives more."""
    for index in range(len(states)):
        state = states[index]
        mover, length = edges.mover[state], results.length[state]
        value = results.value[state, mover]
        rival_value = results.value[state, numbers.players - 1 - mover] * (numbers.players - 1)
        has_remoteness, tied = numbers.players == 2 and value != rival_value, False
        choice[index] = -1
        if has_remoteness and undecided[index] <= 0 and length == ENDLESS:
            choice[index] = edges.first_move[state] + results.choice[state]
        for move in range(edges.first_move[state], edges.first_move[state + 1]):
            own, rival = _worth_to_both(edges, numbers, results, state, move)
            for_mover, for_rival = compared(own, value), compared(rival, rival_value)
            if is_preferred(for_mover, for_rival, 0):
                return False
            tied = tie_matters(tied, for_mover, for_rival != 0)
            is_as_long = not has_remoteness or length_after(edges, results, move) == length
            if choice[index] < 0 and for_mover == 0 and for_rival == 0 and is_as_long:
                choice[index] = move
        results.marks[state] = CYCLIC | TIED if tied else CYCLIC
        if choice[index] < 0:
            return False
    return True


@helper
def _follow(
    edges: Edges, results: ResultArrays, order: Order, first: int, size: int,
    start: Array, moves: Array, owners: Array, decided: Array, choice: Array,
) -> None:  # fmt: skip
    """Write the choices and the length of play along them.

    A decided state that they would trap goes back to the move that decided it.
    """
    states = order.states[first : first + size]
    ends, queue, count = np.zeros(size, np.bool_), np.empty(size, np.int32), 0
    for index in range(size):
        if results.value.shape[1] == 2 and results.length[states[index]] != ENDLESS:
            ends[index] = True  # Its remoteness is already the length of play.
        elif inside(order, first, size, edges.target[choice[index]]) < 0:
            ends[index], queue[count] = True, index
            count += 1
    head, lengths = 0, np.empty(len(decided), np.int32)
    for turn in range(len(decided)):
        lengths[turn] = results.length[states[decided[turn]]]
    for turn in range(len(decided) + 1):
        # States that were decided alike go back together, so that their numbering does not matter.
        alike = 0 < turn < len(decided) and lengths[turn] == lengths[turn - 1]
        alike = alike and results.value[states[decided[turn]], 0] == results.value[states[decided[turn - 1]], 0]
        while head < count and not alike:
            index = queue[head]
            head += 1
            results.length[states[index]] = length_after(edges, results, choice[index])
            for way in range(start[index], start[index + 1]):
                if choice[owners[way]] == moves[way] and not ends[owners[way]]:
                    ends[owners[way]], queue[count] = True, owners[way]
                    count += 1
        if turn < len(decided) and not ends[decided[turn]]:
            index = decided[turn]
            choice[index] = edges.first_move[states[index]] + results.choice[states[index]]
            ends[index], queue[count] = True, index
            count += 1
    for index in range(size):
        results.choice[states[index]] = choice[index] - edges.first_move[states[index]]
