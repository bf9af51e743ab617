"""The steps of value iteration around the sweeps: setting a component up, choosing a policy, and writing results.

The policy has the first of the best moves, unless play would then never achieve the values. Where a value is above the
endless payoff, player 0 has to force play out of each end component of best moves, whichever of them player 1 makes.
Below it, player 1 has to. If that cannot be done, the values solve the equations but are wrong.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.solvers.components import keep_lasting, label_end_components
from perfectplay.solvers.results import CYCLIC, EPSILON, TIE, NumberArrays, ResultArrays, largest
from perfectplay.solvers.value_iteration.equations import (
    WAITS,
    ZERO_REWARD,
    Equations,
    Merged,
    Objective,
    Structure,
    blank_equations,
    copy_out,
    gain_of,
    grouped,
    has_choice,
    moves_of,
    nearest_exits_first,
    objective_of,
    zero_reward_moves,
)
from perfectplay.statespace.graph import Edges, branch_start

P = ParamSpec("P")
R = TypeVar("R")

MOST_STAYING_ROUNDS = 20  # Rounds in which a player is found to gain by staying in an end component.

_NEVER = 2**31 - 1
_LEVEL = 2**6 * TIE  # As a share of the largest value: how near to the endless payoff counts as equal to it.
_SINGLE_REPAIRS, _REPAIR_WORK = 100, 10**6  # As in `strategy_iteration/improvement.py`.

_kernels: dict[object, Kernel[Any, Any]] = {}


def kernel_of(step: Callable[P, R]) -> Kernel[P, R]:
    """Return one step of value iteration as a kernel of its own, for a caller that is interpreted."""
    return _kernels.setdefault(step, Kernel(step))


# Setting up.


class Problem(NamedTuple):
    """A component that is set up for value iteration."""

    structure: Structure
    states: Array  # Of the graph, in the order of the equations.
    depth: int  # The most moves that a way out takes.
    objective: Objective
    is_zero_sum: bool  # If not, or if it leads to a total that is not finite, this method does not apply.


@helper
def problem_of(edges: Edges, numbers: NumberArrays, results: ResultArrays, states: Array, row_of: Array) -> Problem:
    """Set up the component that has these states.

    `row_of` is scratch space, by state of the graph. It is all -1 before and after.
    """
    _number(states, row_of)
    total = _total_at_an_exit(edges, numbers, results, states, row_of)
    objective = objective_of(numbers.vectors[numbers.endless], total)
    ordered, depth, has_end_components = _survey(edges, numbers, results, objective, states, row_of)
    _number(ordered, row_of)
    equations = copy_out(edges, numbers, results, objective, ordered, 0, row_of)
    for state in states:
        row_of[state] = -1
    moves = moves_of(equations if has_end_components else blank_equations(0, 0, 0))
    is_zero_sum = holds_every_move(equations) and not (has_end_components and objective.endless_excess > 0)
    return Problem(Structure(equations, moves, has_end_components), ordered, depth, objective, is_zero_sum)


@helper
def _number(states: Array, row_of: Array) -> None:
    for row in range(len(states)):
        row_of[states[row]] = row


@helper
def _survey(
    edges: Edges, numbers: NumberArrays, results: ResultArrays, objective: Objective, states: Array, row_of: Array
) -> tuple[Array, int, bool]:
    """Return the states in the order for a sweep, their depth, and whether they have a zero-reward end component."""
    equations = copy_out(edges, numbers, results, objective, states, 0, row_of)
    moves = moves_of(equations)
    sequence, depth = nearest_exits_first(equations, moves)
    for row in range(len(sequence)):
        sequence[row] = states[sequence[row]]
    return sequence, depth, keep_lasting(moves, zero_reward_moves(equations))


@helper
def holds_every_move(equations: Equations) -> bool:
    """Return whether the equations could express every move, so that none is marked NaN."""
    for paid in equations.paid:
        if np.isnan(paid):
            return False
    return True


@helper
def _total_at_an_exit(
    edges: Edges, numbers: NumberArrays, results: ResultArrays, states: Array, row_of: Array
) -> float:
    """Return the sum of two players' values at some exit; or of the endless payoffs, if only rounding differs."""
    if numbers.players == 1:
        return 0.0
    endless_total = numbers.vectors[numbers.endless, 0] + numbers.vectors[numbers.endless, 1]
    for state in states:
        first, end = edges.first_move[state], edges.first_move[state + 1]
        for branch in range(branch_start(edges, first), branch_start(edges, end)):
            after = edges.target[branch]
            if after >= len(row_of) or row_of[after] < 0:
                total = results.value[after, 0] + results.value[after, 1]
                return float(endless_total if abs(total - endless_total) <= 4 * results.error[after] else total)
    return float(endless_total)


@helper
def first_values(problem: Problem) -> Array:
    """Return a guess at values below the true ones. Any would do, but sweeps rise from low ones quickly.

    The best move then leads to a state that has just been raised, so one sweep carries a good exit a long way.
    """
    equations, lowest, cost = problem.structure.equations, problem.objective.endless, 0.0
    for move in range(len(equations.paid)):
        if equations.exit_probability[move] == 0:
            cost = max(cost, -equations.paid[move])
        elif abs(equations.paid[move]) < np.inf:
            lowest = min(lowest, equations.paid[move] / max(equations.exit_probability[move], 2.0**-10))
    for sign in equations.sign:
        cost = cost if sign > 0 else 0.0  # Player 1 would cling to values that are too low.
    return np.full(len(equations.sign), lowest - 2 * problem.depth * cost)


@helper
def by_row(game: Merged, value: Array) -> Array:
    """Return the values of the merged equations' rows, given those of the original states."""
    rows = np.empty(len(game.equations.sign))
    for state in range(len(value)):
        rows[game.row_of[state]] = value[state]
    return rows


@helper
def by_state(game: Merged, rows: Array) -> Array:
    """Return the values of the original states, given those of the merged equations' rows."""
    value = np.empty(len(game.row_of))
    for state in range(len(value)):
        value[state] = rows[game.row_of[state]]
    return value


# Reading a policy off the values.


class Ties(NamedTuple):
    """The best moves under some values, and the end components that they form."""

    is_best: Array  # By move, like the next.
    is_inner: Array  # Whether it belongs to an end component of best moves that somebody has to force play out of.
    must_leave: Array  # By state: the sign of who has to, or 0.
    distance: Array  # By state: the moves in which they may. It is 0 outside those end components.


@helper
def best_moves(equations: Equations, value: Array, first_row: int) -> Array:
    """Return by move whether it is tied for the best in its state."""
    is_best = np.ones(len(equations.paid), np.bool_)
    for state in range(len(equations.sign)):
        first, end = equations.first_move[state], equations.first_move[state + 1]
        if end - first == 1:
            continue
        sign, most, tie = equations.sign[state], -np.inf, 0.0
        for move in range(first, end):
            gain, size = gain_of(equations, value, first_row, state, move)
            if sign * gain > most:
                most, tie = sign * gain, TIE * (size + 2 * abs(value[first_row + state]))
        for move in range(first, end):
            gain, _ = gain_of(equations, value, first_row, state, move)
            is_best[move] = sign * gain >= most - tie
    return is_best


@helper
def first_best_moves(equations: Equations, value: Array, first_row: int) -> Array:
    """Return each state's first best move. That is a sound policy if there is no zero-reward end component."""
    return _first_of(equations, best_moves(equations, value, first_row))


@helper
def _first_of(equations: Equations, is_best: Array) -> Array:
    choice = equations.first_move[:-1].copy()
    for state in range(len(choice)):
        for move in range(equations.first_move[state + 1] - 1, equations.first_move[state] - 1, -1):
            choice[state] = move if is_best[move] else choice[state]
    return choice


@helper
def ties_of(structure: Structure, value: Array, is_best: Array, endless: float) -> Ties:
    """Find the end components of the moves in `is_best`, who must force play out of each, and how soon they can."""
    equations, moves = structure.equations, structure.moves
    is_inner, must_leave = np.zeros(len(is_best), np.bool_), np.zeros(len(value), np.int8)
    if not structure.has_end_components:
        return Ties(is_best, is_inner, must_leave, np.zeros(len(value), np.int32))
    tolerance = _LEVEL * largest(value)
    for move in range(len(is_best)):
        is_level = abs(value[moves.owner[move]] - endless) <= tolerance
        is_inner[move] = is_best[move] and equations.kind[move] == ZERO_REWARD and not is_level
    labels = label_end_components(moves, is_inner)
    for state in range(len(value)):
        if labels[state] >= 0:
            must_leave[state] = 1 if value[labels[state]] > endless else -1
    return Ties(is_best, is_inner, must_leave, _distances(structure, is_best, is_inner, must_leave))


@helper
def _distances(structure: Structure, is_best: Array, is_inner: Array, must_leave: Array) -> Array:
    """Return each state's distance from a way out of its end component, by the attractor construction.

    One best move must come nearer for the player who must leave, and all of them for the other.
    """
    equations, moves, states = structure.equations, structure.moves, len(must_leave)
    distance, lacking = np.zeros(states, np.int32), np.zeros(states, np.int32)
    queue, count, is_seen = np.empty(states, np.int32), 0, np.zeros(len(is_best), np.bool_)
    for state in range(states):
        inner = best = 0
        for move in range(equations.first_move[state], equations.first_move[state + 1] if must_leave[state] else 0):
            inner, best = inner + is_inner[move], best + is_best[move]
        lacking[state] = int(inner == best) if equations.sign[state] == must_leave[state] else inner
        if must_leave[state]:
            distance[state] = _NEVER if lacking[state] else 1
        if distance[state] == 1:
            queue[count] = state
            count += 1
    head = 0
    while head < count:
        state, head = queue[head], head + 1
        for move in moves.way_in[moves.first_way_in[state] : moves.first_way_in[state + 1]]:
            if is_inner[move] and not is_seen[move]:
                is_seen[move], source = True, moves.owner[move]
                lacking[source] -= 1
                if lacking[source] == 0:
                    queue[count], distance[source] = source, distance[state] + 1
                    count += 1
    return distance


@helper
def who_gains_by_staying(ties: Ties) -> int:
    """Return the sign of a player who gains by keeping play in an end component for ever, or 0 if neither does."""
    for state in range(len(ties.distance)):
        if ties.distance[state] == _NEVER:
            return -int(ties.must_leave[state])
    return 0


@helper
def with_staying(structure: Structure, ties: Ties, sign: int, endless: float) -> Merged:
    """Return the game in which the player with this sign stays in an end component wherever that gains.

    Its values are a step towards the right ones.
    """
    equations, owner = structure.equations, structure.moves.owner
    staying, is_kept = np.empty(len(owner), np.bool_), np.empty(len(owner), np.bool_)
    for move in range(len(owner)):
        state = owner[move]
        staying[move] = ties.is_inner[move] and ties.distance[state] == _NEVER and ties.must_leave[state] != sign
    labels = label_end_components(structure.moves, staying)
    for move in range(len(owner)):
        is_kept[move] = labels[owner[move]] < 0 or not (staying[move] or equations.sign[owner[move]] == sign)
    game = grouped(equations, labels, is_kept, endless)
    for state in range(len(labels)):
        if labels[state] >= 0:
            game.equations.sign[game.row_of[state]] = -sign
    return game


@helper
def clear_residues(value: Array, endless: float) -> bool:
    """Round to 0 the values that are nearly 0 beside the largest or the endless payoff. Return whether any changed.

    Ties are relative to a state's own value. Where that only tends to 0, tied moves never count as tied, and the end
    components of best moves come out wrong. So this is worth a second try, if the first gave no tight bound. A value
    that really is tiny is rounded too. That is safe, since the result is only where the next sweeps begin.
    """
    tolerance, is_changed = _LEVEL * max(largest(value), abs(endless)), False
    for state in range(len(value)):
        if 0 < abs(value[state]) <= tolerance:
            value[state], is_changed = 0.0, True
    return is_changed


@helper
def preferred_policy(structure: Structure, ties: Ties) -> Array:
    """Return each state's move. Where the first best moves would trap play, those nearest the way out are changed."""
    equations, owner = structure.equations, structure.moves.owner
    choice = _first_of(equations, ties.is_best)
    single_repairs = min(_SINGLE_REPAIRS, _REPAIR_WORK // len(equations.paid))
    for repair in range(single_repairs + 1 if structure.has_end_components else 0):
        staying = np.empty(len(owner), np.bool_)
        for move in range(len(owner)):
            is_leaver = equations.sign[owner[move]] == ties.must_leave[owner[move]]
            staying[move] = ties.is_inner[move] and (choice[owner[move]] == move or not is_leaver)
        traps = label_end_components(structure.moves, staying)
        nearest, is_trapped = np.full(len(choice), _NEVER, np.int32), False
        for state in range(len(choice)):
            if traps[state] >= 0:
                nearest[traps[state]], is_trapped = min(nearest[traps[state]], ties.distance[state]), True
        if not is_trapped:
            break
        for state in range(len(choice)):
            is_nearest = traps[state] >= 0 and ties.distance[state] == nearest[traps[state]]
            is_blamed = is_nearest or repair == single_repairs
            if is_blamed and equations.sign[state] == ties.must_leave[state] and has_choice(equations, state):
                choice[state] = _way_out(equations, ties, state, choice[state])
    return choice


@helper
def _way_out(equations: Equations, ties: Ties, state: int, otherwise: int) -> int:
    """Return, of the best moves that may come nearer to a way out, the one that comes nearest on average."""
    chosen, least = otherwise, np.inf
    for move in range(equations.first_move[state], equations.first_move[state + 1]):
        mean, is_nearer = 0.0, ties.is_best[move] and not ties.is_inner[move]
        end = equations.first_branch[move + 1] if ties.is_inner[move] else 0
        for branch in range(equations.first_branch[move], end):
            mean += equations.probability[branch] * ties.distance[equations.target[branch]]
            is_nearer = is_nearer or ties.distance[equations.target[branch]] < ties.distance[state]
        if is_nearer and mean < least * (1 - TIE):
            chosen, least = move, mean
    return chosen


@helper
def ties_at(problem: Problem, value: Array) -> Ties:
    """Return the best moves under these values, with their end components."""
    is_best = best_moves(problem.structure.equations, value, 0)
    return ties_of(problem.structure, value, is_best, problem.objective.endless)


@helper
def stays_zero_sum(problem: Problem, choice: Array) -> bool:
    """Return whether the policy avoids endless play, if the endless payoffs add up to less than the others."""
    equations = problem.structure.equations
    if problem.objective.endless_excess == 0:
        return True
    staying = np.zeros(len(equations.paid), np.bool_)
    for move in choice:
        if equations.kind[move] == WAITS:
            return False
        staying[move] = equations.kind[move] == ZERO_REWARD
    return not (problem.structure.has_end_components and keep_lasting(problem.structure.moves, staying))


@helper
def write_results(
    equations: Equations,
    objective: Objective,
    value: Array,
    error: Array,
    choice: Array,
    states: Array,
    results: ResultArrays,
) -> None:
    """Write each row's value, error and move as the results of its state, for both players."""
    for row in range(len(states)):
        state, rest = states[row], objective.total - value[row]
        results.value[state, 0], results.error[state] = value[row], error[row]
        if results.value.shape[1] == 2:
            results.value[state, 1] = rest
            results.error[state] = (error[row] + EPSILON * abs(rest)) * (1 + 2 * EPSILON)
        results.choice[state], results.marks[state] = choice[row] - equations.first_move[row], CYCLIC
