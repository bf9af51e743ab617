"""Qualitative preprocessing: graph algorithms that settle where play can end, before any value is worked out.

- `almost_sure_reachability` finds the states from which play cannot be made to end with probability 1. They are
  *losing* for that objective, and the others are *winning*.
- `solve_as_shortest_paths` is the stochastic shortest path reduction, for endless play that is worth minus infinity.
- `solve_without_infinite_costs` takes out the losing states of a game in which going round can only cost.
- `undiscounted` turns a discount into a probability of stopping after each move.

The second and the third give the losing states an infinite total, and solve the rest without the moves that risk them.
What is left has a proper policy, as a stochastic shortest path problem must (Bertsekas and Tsitsiklis, "An analysis of
stochastic shortest path problems", 1991). End components are found in `components.py`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from attrs import evolve

from perfectplay.errors import UnsolvableError
from perfectplay.rules.base import CHANCE
from perfectplay.runtime.jit.primitives import empty_list
from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.runtime.numbers import Exact, fraction
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.arithmetic import NotWholeError
from perfectplay.solvers.components import MoveGraph, branch_offsets, lasting_moves, with_ways_in
from perfectplay.solvers.results import CYCLIC, ENDLESS, FALLS, RISES, UNBOUNDED, GraphResults, ResultArrays, Unbounded
from perfectplay.statespace.graph import (
    Edges,
    Graph,
    final_sums,
    first_branches,
    joined_edges,
    offsets,
    owners,
    runs,
    simplified,
    used_indices,
)

Solve = Callable[[Graph, GraphResults], None]
"""A function that fills in the results of a graph in which endless play has a finite payoff."""

# The roles: what the mover in a state does with the moves that are allowed.
SEEKS_THE_END, AVOIDS_THE_END, PLAYS_THEM_ALL = range(3)
WINNING = 0  # In place of a rank.

_REACHABILITY_BYTES, _DISCOUNT_BYTES = 40, 60  # For each state and branch.
_MOST_PENALTIES = 7  # Each is the square of the one before.


class LosingRegion(NamedTuple):
    """The states from which play cannot be made to end almost surely, and a strategy that keeps it so."""

    rank: Array  # By state: WINNING, or else when it was found to be losing, from 1.
    move: Array  # By losing state: a move that may lead to a losing state of no higher rank.
    is_risky: Array  # By move: whether it may lead to a losing state.


# The reductions for infinite totals.


def solve_as_shortest_paths(graph: Graph, results: GraphResults, solve: Solve) -> None:
    """Solve a graph in which endless play is worth minus infinity to some players, by one in which it is finite.

    If it is infinite for everybody, the losing states are taken out first. What is left is solved with a large finite
    penalty for endless play. That grows until nobody who cares infinitely could change, by deviating, whether play
    ends almost surely. Any other deviation is worth the same with the penalty as without.
    """
    signs = graph.endless_signs
    unavoidable = _losing_region(graph, results, signs, _all_moves(graph)) if all(signs) else None
    penalty = first_penalty(graph, results)
    for _ in range(_MOST_PENALTIES):
        _clear(graph, results)
        finite = with_penalty(graph, results, penalty)
        if unavoidable:
            _solve_winning_states(finite, results, unavoidable, signs, solve)
        else:
            solve(finite, results)
        if losing := _losing_under_the_policy(graph, results):
            _mark_infinite(graph, results, losing, signs)
            return
        if results.arrays.value.dtype.kind == "i":
            raise NotWholeError("the penalty for endless play is too large for ints")
        penalty = max(penalty, 16) ** 2
    raise UnsolvableError(
        "no equilibrium was found in which those who must make play end do all that they can for that"
    )


def solve_without_infinite_costs(graph: Graph, results: GraphResults, solve: Solve) -> bool:
    """Solve a graph in which going round can only cost, after taking out the states whose costs never end.

    Strategy iteration would find those too, but it could prove no bound in floats for the rest of their components.
    Return False, with nothing done, if there are none or the graph is of another kind.
    """
    edges, vectors = graph.edges, graph.numbers.vectors
    if not len(edges.reward) or graph.players > 2:
        return False
    lasting = lasting_moves(graph, _all_moves(graph))
    gains, costs = (
        lasting & _on_some_branch(graph, np.array([sign * vector[0] > 0 for vector in vectors])[edges.reward])
        for sign in (1, -1)
    )
    is_free = lasting_moves(graph, lasting & ~gains & ~costs)
    if graph.players == 1 and not gains.any():
        signs: tuple[int, ...] = (-1,)
    elif graph.players == 2 and final_sums(graph) is not None and not (is_free.any() or (gains.any() and costs.any())):
        signs = (1, -1) if gains.any() else (-1, 1)
    else:
        return False
    # A state in which play can go on for nothing is as good as an end.
    owner = owners(edges.first_move)
    losing = _losing_region(graph, results, signs, ~np.isin(owner, owner[is_free]))
    if not losing.is_risky.any():
        return False
    _solve_winning_states(graph, results, losing, signs, solve)
    return True


def roles_of(graph: Graph, signs: tuple[int, ...]) -> Array:
    """Return each state's role. `signs` has -1 for each player to whom endless play is worth minus infinity."""
    seeks = np.array(signs)[np.maximum(graph.edges.mover, 0)] < 0
    return np.where(seeks, SEEKS_THE_END, AVOIDS_THE_END).astype(np.int8)


def marked_as_losing(results: GraphResults, signs: tuple[int, ...]) -> Array:
    """Return by state, on the boundary too, whether its total is minus infinity for those who must make play end."""
    falls, player = np.zeros(len(results.arrays.marks), bool), signs.index(-1)
    falls[[state for state, total in results.unbounded.items() if total.drift[player] & FALLS]] = True
    return falls


def _losing_region(graph: Graph, results: GraphResults, signs: tuple[int, ...], is_allowed: Array) -> LosingRegion:
    is_losing_beyond = marked_as_losing(results, signs)[len(graph) :]
    return almost_sure_reachability(graph, roles_of(graph, signs), is_allowed, is_losing_beyond)


def _all_moves(graph: Graph) -> Array:
    return np.ones(graph.edges.first_move[-1], bool)


def _on_some_branch(graph: Graph, by_branch: Array) -> Array:
    """Return by move whether any of its branches has this flag."""
    return np.logical_or.reduceat(by_branch, branch_offsets(graph.edges)[:-1])


def _solve_winning_states(
    graph: Graph, results: GraphResults, losing: LosingRegion, signs: tuple[int, ...], solve: Solve
) -> None:
    """Solve the winning states without their risky moves, and mark the losing ones as infinite."""
    edges, is_losing = graph.edges, losing.rank != WINNING
    kept = np.flatnonzero(~losing.is_risky & ~is_losing[owners(edges.first_move)])
    first, end = first_branches(edges, kept), first_branches(edges, kept + 1)
    branches, first_move = runs(first, end), kept.searchsorted(edges.first_move).astype(np.int32)
    safe = Edges(
        mover=edges.mover,
        payoff=edges.payoff,
        first_move=first_move,
        first_branch=offsets(end - first),
        probabilities=edges.probabilities[kept] if len(edges.probabilities) else edges.probabilities,
        target=edges.target[branches],
        reward=edges.reward[branches] if len(edges.reward) else edges.reward,
    )
    solve(evolve(graph, edges=simplified(safe)), results)
    choice, moving = results.arrays.choice, np.flatnonzero(np.diff(first_move))
    choice[moving] = kept[first_move[moving] + choice[moving]] - edges.first_move[moving]
    for state, weights in results.mixed.items():
        places = kept[first_move[state] : first_move[state + 1]] - edges.first_move[state]
        results.mixed[state] = {int(places[place]): weight for place, weight in weights.items()}
    choice[: len(graph)][is_losing] = (losing.move - edges.first_move[:-1])[is_losing]
    _mark_infinite(graph, results, losing, signs)


def _mark_infinite(graph: Graph, results: GraphResults, losing: LosingRegion, signs: tuple[int, ...]) -> None:
    """Give each losing state an infinite total, with the cycle that play comes to from there."""
    drift = tuple({-1: FALLS, 0: 0, 1: RISES}[sign] for sign in signs)
    cycles = results.blamed_cycles(_successors(graph, results, losing, signs))
    for state, cycle in cycles.items():
        value = results.arrays.value[state].tolist()
        bias = tuple(0 * number if sign else number for sign, number in zip(signs, value, strict=True))
        results.unbounded[state] = Unbounded(signs, bias, drift, cycle)
    arrays, infinite = results.arrays, np.fromiter(cycles, int)
    arrays.value[infinite], arrays.length[infinite] = 0, ENDLESS
    arrays.marks[infinite] |= UNBOUNDED | CYCLIC


def _successors(graph: Graph, results: GraphResults, losing: LosingRegion, signs: tuple[int, ...]) -> dict[int, int]:
    """Return for each losing state the target of its move that has the lowest rank, and so leads to a losing cycle."""
    rank = np.append(losing.rank, -1 * marked_as_losing(results, signs)[len(graph) :]).astype(float)
    rank[rank == WINNING] = np.inf
    successors = {}
    for state in np.flatnonzero(losing.rank).tolist():
        first, end = first_branches(graph.edges, losing.move[state] + np.arange(2))
        targets = graph.edges.target[first:end]
        successors[state] = int(targets[rank[targets].argmin()])
    return successors


# The penalty that stands for infinity.


def first_penalty(graph: Graph, results: GraphResults) -> int:
    """Return a penalty for endless play that, without chance, is more than any two finite totals differ by."""
    beyond = results.arrays.value[len(graph) :]
    largest_beyond = int(max(beyond.max(), -beyond.min())) // results.scale + 1 if len(beyond) else 0
    payments = len(graph) + 1 if len(graph.edges.reward) else 1
    return 2 * (largest_beyond + graph.numbers.ceiling() * payments) + 1


def with_penalty(graph: Graph, results: GraphResults, penalty: int) -> Graph:
    """Return the graph with each infinite endless payoff replaced by the penalty, with its sign.

    A constant-sum game keeps its sum.
    """
    numbers, signs = graph.numbers.copy(), graph.endless_signs
    finite = numbers.vectors[graph.endless]
    payoffs = [sign * penalty if sign else paid for sign, paid in zip(signs, finite, strict=True)]
    if 1 in signs:
        payoffs[signs.index(1)] += _a_total(graph, results)
    return evolve(graph, numbers=numbers, endless=numbers.vector_id(tuple(payoffs)), endless_signs=())


def _a_total(graph: Graph, results: GraphResults) -> Exact:
    """Return what the players' values add up to, at some end or on the boundary."""
    if sums := final_sums(graph):
        return min(sums)
    finite = len(graph) + np.flatnonzero(results.arrays.marks[len(graph) :] & UNBOUNDED == 0)
    return sum(map(fraction, results.of_state(int(finite[0])).value)) if len(finite) else 0


def _losing_under_the_policy(graph: Graph, results: GraphResults) -> LosingRegion | None:
    """Return the states from which the policy may never end; or None, if somebody would deviate to change those."""
    edges, count, signs = graph.edges, len(graph), graph.endless_signs
    is_open = (results.arrays.marks[:count] & UNBOUNDED == 0) & (np.diff(edges.first_move) > 0)
    is_played = ~_all_moves(graph)
    is_played[(edges.first_move[:-1] + results.arrays.choice[:count])[is_open]] = True
    for state, weights in results.mixed.items():
        is_played[[edges.first_move[state] + place for place in weights if is_open[state]]] = True
    # A state that has no finite total already gets no moves. Whoever may come to it has been marked by the solve.
    role, beyond = np.full(count, PLAYS_THEM_ALL, np.int8), np.zeros(len(results.arrays.marks) - count, bool)
    losing = almost_sure_reachability(graph, role, is_played, beyond)
    leads_to_the_marked = _on_some_branch(graph, results.arrays.marks[edges.target] & UNBOUNDED > 0)
    for player in np.flatnonzero(signs).tolist():
        is_own = (edges.mover == player) & is_open
        own_role = np.where(is_own, AVOIDS_THE_END if signs[player] > 0 else SEEKS_THE_END, role).astype(np.int8)
        is_allowed = is_played | (is_own[owners(edges.first_move)] & ~leads_to_the_marked)
        deviating = almost_sure_reachability(graph, own_role, is_allowed, beyond)
        if ((deviating.rank == WINNING) != (losing.rank == WINNING)).any():
            return None
    return losing


def _clear(graph: Graph, results: GraphResults) -> None:
    """Forget all but the results of the boundary."""
    for array in results.arrays:
        array[: len(graph)] = 0
    results.mixed.clear()
    results.unbounded = {state: total for state, total in results.unbounded.items() if state >= len(graph)}


# Discounting.


def undiscounted(graph: Graph, results: GraphResults) -> tuple[Graph, GraphResults]:
    """Return a graph with no discount that has the same values, and a copy of the results for it.

    Its first states and moves are the same. The last state of its boundary is where play stops, and is worth 0.
    """
    if graph.discount == 1:
        return graph, results
    copies = 2 if graph.alternating else 1
    require_memory(copies * (_DISCOUNT_BYTES * graph.work + sum(each.nbytes for each in results.arrays)))
    if graph.alternating:
        graph, results = _with_seats(graph, results)
    arrays = (np.concatenate([each, np.zeros_like(each[:1])]) for each in results.arrays)
    with_stop = GraphResults(ResultArrays(*arrays), results.scale, dict(results.mixed), dict(results.unbounded))
    return with_stops(graph, stop=len(results.arrays.marks)), with_stop


def with_stops(graph: Graph, stop: int) -> Graph:
    """Return the graph with a last branch, to the state `stop`, added to each player's move in place of the discount.

    The other branches pay more, so that the mean reward is the same.
    """
    edges, numbers, discount = graph.edges, graph.numbers.copy(), graph.discount
    first_branch = branch_offsets(edges)
    is_counted, sizes = np.repeat(edges.mover != CHANCE, np.diff(edges.first_move)), np.diff(first_branch)
    if discount == 0:
        edges = edges._replace(target=np.where(np.repeat(is_counted, sizes), np.int32(stop), edges.target))
        return evolve(graph, edges=edges, discount=1)
    probabilities = edges.probabilities if len(edges.probabilities) else np.zeros(len(is_counted), np.int32)
    stopping, raised = np.zeros(len(numbers.probabilities), np.int32), np.zeros(len(numbers.vectors), np.int32)
    for index in used_indices(probabilities):
        going_on = [discount * chance for chance in numbers.probabilities[index]]
        stopping[index] = numbers.probabilities_id((*going_on, 1 - discount))
    for index in used_indices(edges.reward):
        raised[index] = numbers.vector_id(tuple(paid / fraction(discount) for paid in numbers.vectors[index]))
    ends, reward = first_branch[1:][is_counted], edges.reward
    if len(reward):
        reward = np.insert(np.where(np.repeat(is_counted, sizes), raised[reward], reward), ends, 0)
    edges = edges._replace(
        first_branch=offsets(sizes + is_counted),
        probabilities=np.where(is_counted, stopping[probabilities], probabilities),
        target=np.insert(edges.target, ends, stop),
        reward=reward,
    )
    return evolve(graph, edges=edges, numbers=numbers, discount=1)


def _with_seats(graph: Graph, results: GraphResults) -> tuple[Graph, GraphResults]:
    """Return an alternating graph as one of turns, and a copy of the results for it.

    It has the states with player 0 to move, and then with player 1. So has its boundary.
    """
    edges, numbers, count, rows = graph.edges, graph.numbers.copy(), len(graph), len(results.arrays.marks)
    swapped = np.array([numbers.vector_id(vector[::-1]) for vector in graph.numbers.vectors], np.int32)

    def targets_in(seat: int) -> Array:
        shift = np.where(edges.target < count, seat * count, count + seat * (rows - count))
        return edges.target + shift.astype(np.int32)

    def seated(array: Array) -> Array:
        other = array[:, ::-1] if array.ndim == 2 else array
        return np.concatenate([array[:count], other[:count], array[count:], other[count:]])

    second = edges._replace(mover=np.ones_like(edges.mover), payoff=swapped[edges.payoff], target=targets_in(0))
    both: Edges = joined_edges([edges._replace(target=targets_in(1)), second])
    graph = evolve(graph, edges=both, numbers=numbers, alternating=False)
    return graph, GraphResults(ResultArrays(*map(seated, results.arrays)), results.scale)


# Almost-sure reachability.


def almost_sure_reachability(graph: Graph, role: Array, is_allowed: Array, is_losing_beyond: Array) -> LosingRegion:
    """Return the states from which those who seek the end cannot make play end with probability 1.

    Play ends in a state with no allowed move, or in a state of the boundary that is not losing. This is the usual
    nested fixed point: remove the states that cannot reach an end at all, and then their attractor, until none is left.

    `role` is by state, `is_allowed` by move, and `is_losing_beyond` by state of the boundary.
    """
    require_memory(_REACHABILITY_BYTES * graph.work)
    edges, count = graph.edges, len(graph)
    first_branch, owner = branch_offsets(edges), owners(edges.first_move)
    losing = LosingRegion(np.zeros(count, np.int32), np.zeros(count, np.int32), np.zeros(len(owner), bool))
    _find_losing.sized(4 * graph.work)(owner, first_branch, edges.target, role, is_allowed, is_losing_beyond, losing)
    return losing


@Kernel
def _find_losing(
    owner: Array,
    first_branch: Array,
    after: Array,
    role: Array,
    is_allowed: Array,
    is_losing_beyond: Array,
    losing: LosingRegion,
) -> None:
    """Fill in `losing`, for `almost_sure_reachability`. A safe move is an allowed one that is not known to be risky."""
    count = len(role)
    moves, risky = with_ways_in(count, owner, first_branch, after), empty_list(0)
    safe_moves, leaves = np.zeros(count, np.int32), np.zeros(len(owner), np.bool_)
    for move in range(len(owner)):
        only_waits = True
        for branch in range(first_branch[move], first_branch[move + 1]):
            only_waits = only_waits and after[branch] == owner[move]
            leaves[move] |= after[branch] >= count
            if after[branch] >= count and is_losing_beyond[after[branch] - count]:
                risky.append(move)
        safe_moves[owner[move]] += is_allowed[move]
        if only_waits and is_allowed[move] and role[owner[move]] == SEEKS_THE_END:
            risky.append(move)  # It is of no use, and a chain of such states would take a round each.
    rank = 1
    while True:
        rank = _spread(moves, role, is_allowed, risky, safe_moves, rank, losing)
        if not _add_unreached(moves, role, is_allowed, leaves, safe_moves, risky, rank, losing):
            break
        rank += 1
    for move in range(len(owner)):
        losing.is_risky[move] = False
        for branch in range(first_branch[move], first_branch[move + 1]):
            target = after[branch]
            losing.is_risky[move] |= (
                is_losing_beyond[target - count] if target >= count else losing.rank[target] != WINNING
            )


@helper
def _spread(
    moves: MoveGraph,
    role: Array,
    is_allowed: Array,
    risky: list[int],
    safe_moves: Array,
    rank: int,
    losing: LosingRegion,
) -> int:
    """Add to the region the attractor of the moves in `risky`, and empty that list. Return the next rank."""
    while risky:
        move = risky.pop()
        state = moves.owner[move]
        if is_allowed[move] and not losing.is_risky[move] and losing.rank[state] == WINNING:
            losing.is_risky[move] = True
            safe_moves[state] -= 1
            if safe_moves[state] == 0 or role[state] != SEEKS_THE_END:
                _add_losing(moves, state, move, risky, rank, losing)
                rank += 1
    return rank


@helper
def _add_losing(moves: MoveGraph, state: int, move: int, risky: list[int], rank: int, losing: LosingRegion) -> None:
    losing.rank[state], losing.move[state] = rank, move
    for way in range(moves.first_way_in[state], moves.first_way_in[state + 1]):
        risky.append(moves.way_in[way])


@helper
def _add_unreached(
    moves: MoveGraph, role: Array, is_allowed: Array, leaves: Array,
    safe_moves: Array, risky: list[int], rank: int, losing: LosingRegion,
) -> bool:  # fmt: skip
    """Search back from the ends along safe moves, and add to the region what is not reached. Return whether any is."""
    count = len(role)
    lacking, queue, reached = np.zeros(count, np.int32), np.empty(count, np.int32), 0
    is_nearer = np.zeros(len(leaves), np.bool_)
    for state in range(count):
        lacking[state] = safe_moves[state] if role[state] == AVOIDS_THE_END else min(safe_moves[state], 1)
        if lacking[state] == 0 and losing.rank[state] == WINNING:
            queue[reached] = state
            reached += 1
    for move in range(len(leaves)):
        if leaves[move] and _comes_nearer(moves, move, is_allowed, is_nearer, lacking, losing):
            queue[reached] = moves.owner[move]
            reached += 1
    head = 0
    while head < reached:
        for way in range(moves.first_way_in[queue[head]], moves.first_way_in[queue[head] + 1]):
            if _comes_nearer(moves, moves.way_in[way], is_allowed, is_nearer, lacking, losing):
                queue[reached] = moves.owner[moves.way_in[way]]
                reached += 1
        head += 1
    is_any_stuck = False
    for move in range(len(leaves)):
        state = moves.owner[move]
        is_safe = is_allowed[move] and not losing.is_risky[move]
        if lacking[state] > 0 and losing.rank[state] == WINNING and is_safe and not is_nearer[move]:
            _add_losing(moves, state, move, risky, rank, losing)
            is_any_stuck = True
    return is_any_stuck


@helper
def _comes_nearer(
    moves: MoveGraph, move: int, is_allowed: Array, is_nearer: Array, lacking: Array, losing: LosingRegion
) -> bool:
    """Note that a move may come nearer to an end, and return whether that has just made its state reached."""
    state = moves.owner[move]
    if is_nearer[move] or not is_allowed[move] or losing.is_risky[move] or losing.rank[state] != WINNING:
        return False
    is_nearer[move] = True
    lacking[state] -= 1
    return bool(lacking[state] == 0)
