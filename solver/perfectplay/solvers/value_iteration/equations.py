"""The Bellman equations of some states, in one number each: player 0's value, which player 1 wants to be low.

    value(state) = the best, over its moves, of: paid + the sum of probability * value(target)

What is known already is in `paid`: rewards, and the values of the states that a move leaves for. A move that may come
straight back is repeated until it does not, and one that does nothing else is worth the endless payoff.

In a zero-reward end component the equations have many solutions, so `collapsed` makes one state of it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from perfectplay.runtime.kernels import Array, helper
from perfectplay.solvers.components import MoveGraph, label_end_components, with_ways_in
from perfectplay.solvers.results import EPSILON, TIE, TINY, UNBOUNDED, NumberArrays, ResultArrays, probability_shift
from perfectplay.statespace.graph import Edges, branch_start

# The kinds of move.
PLAIN = 0
ZERO_REWARD = 1  # It pays nothing and cannot leave, so it may be part of an end component.
WAITS = 2  # It pays nothing, and leads back to its own state.


class Equations(NamedTuple):
    """The Bellman equations of some states, as flat arrays by state, move and branch."""

    sign: Array  # By state: 1 if its mover wants a high value, and -1 for a low one.
    first_move: Array
    first_branch: Array
    target: Array  # By branch, like the next.
    probability: Array
    paid: Array  # By move, like all that follow. It is NaN if the equations cannot hold this move.
    exit_probability: Array  # Of leaving the states that the equations are for.
    rounding: Array  # A bound on the rounding in `paid`.
    kind: Array
    exit_error: Array  # One number: the largest error, for either player, in the value of a state that is left for.


class Merged(NamedTuple):
    """Equations that were made from others, by merging some of their states."""

    equations: Equations
    row_of: Array  # By state of the others.
    origin: Array  # By move: which of theirs it is, or -1 for staying for ever. Empty if nothing has changed.


class Objective(NamedTuple):
    """The way in which the equations' one number stands for each player's value."""

    total: float  # What two players' values add up to.
    endless: float  # The number for endless play.
    endless_excess: float  # What the endless payoffs add up to, less `total`. If it is 0, the sum is constant.


@helper
def objective_of(endless: Sequence[float], total: float) -> Objective:
    """Return the objective for these endless payoffs, in a game whose other payoffs add up to `total`.

    If the endless payoffs have another sum, the players share the difference.
    """
    if len(endless) == 1:
        return Objective(0.0, endless[0], 0.0)
    excess = endless[0] + endless[1] - total
    return Objective(total, endless[0] - excess / 2, excess)


@helper
def blank_equations(states: int, moves: int, branches: int) -> Equations:
    """Return equations with room for so many states, moves and branches."""
    return Equations(
        np.ones(states, np.int8), np.zeros(states + 1, np.int32), np.zeros(moves + 1, np.int32),
        np.empty(branches, np.int32), np.empty(branches),
        np.empty(moves), np.empty(moves), np.empty(moves), np.empty(moves, np.uint8), np.zeros(1),
    )  # fmt: skip


@helper
def trimmed(equations: Equations) -> Equations:
    """Return the equations without the room that was not used."""
    moves = equations.first_move[-1]
    branches = equations.first_branch[moves]
    return Equations(
        equations.sign, equations.first_move, equations.first_branch[: moves + 1],
        equations.target[:branches], equations.probability[:branches],
        equations.paid[:moves], equations.exit_probability[:moves], equations.rounding[:moves], equations.kind[:moves],
        equations.exit_error,
    )  # fmt: skip


@helper
def copy_out(
    edges: Edges,
    numbers: NumberArrays,
    results: ResultArrays,
    objective: Objective,
    states: Array,
    first_row: int,
    row_of: Array,
) -> Equations:
    """Return the equations of these states, whose rows count from `first_row`.

    `row_of` has each state's row, or -1 if its results are known, as are those of the states past its end. A finished
    game gets one move, which leaves.
    """
    moves = branches = 0
    for state in states:
        moves += max(edges.first_move[state + 1] - edges.first_move[state], 1)
        branches += branch_start(edges, edges.first_move[state + 1]) - branch_start(edges, edges.first_move[state])
    equations, count = blank_equations(len(states), moves, branches), 0
    for index in range(len(states)):
        state = states[index]
        equations.sign[index] = -1 if edges.mover[state] == 1 else 1
        if edges.first_move[state] == edges.first_move[state + 1]:
            _copy_ending(numbers, objective, edges.payoff[state], equations, count)
            count += 1
        for move in range(edges.first_move[state], edges.first_move[state + 1]):
            if not _copy_move(edges, numbers, results, objective, row_of, first_row + index, move, equations, count):
                _copy_loop(edges, numbers, objective, move, equations, count, equations.sign[index])
            count += 1
        equations.first_move[index + 1] = count
    return trimmed(equations)


@helper
def _imbalance(objective: Objective, table: Array, row: int, error: float) -> float:
    """Return how far two players' values may be from their constant sum, or NaN if their error cannot explain that."""
    if table.shape[1] == 1:
        return 0.0
    size = abs(table[row, 0]) + abs(table[row, 1])
    gap = abs(table[row, 0] + table[row, 1] - objective.total)
    return gap + EPSILON * size if gap <= 4 * error + TIE * size else np.nan


@helper
def _copy_ending(numbers: NumberArrays, objective: Objective, payoff: int, equations: Equations, move: int) -> None:
    paid = numbers.vectors[payoff, 0]
    rounding = EPSILON * abs(paid) + _imbalance(objective, numbers.vectors, payoff, 0.0)
    equations.first_branch[move + 1] = equations.first_branch[move]
    _set_move(equations, move, paid, 1.0, rounding, PLAIN)


@helper
def _set_move(
    equations: Equations, move: int, paid: float, exit_probability: float, rounding: float, kind: int
) -> None:
    equations.paid[move] = paid if rounding < np.inf else np.nan
    equations.exit_probability[move], equations.rounding[move], equations.kind[move] = exit_probability, rounding, kind


@helper
def _copy_move(
    edges: Edges, numbers: NumberArrays, results: ResultArrays, objective: Objective, row_of: Array,
    row: int, move: int, equations: Equations, place: int,
) -> bool:  # fmt: skip
    """Copy a move into the equations. Return False, with only its end written, if it only ever comes straight back.

    Branches that come straight back are left out, and the rest are scaled up by their total probability, `moving`.
    Those that leave the component add to `paid` and `exit_probability`. `size` is the sum of the terms' sizes, which
    bounds the rounding.
    """
    first, end = branch_start(edges, move), branch_start(edges, move + 1)
    shift = probability_shift(edges, numbers, move)
    count, is_zero_reward = equations.first_branch[place], True
    paid = size = rounding = moving = exit_probability = lost = 0.0
    for branch in range(first, end):
        probability, after = numbers.probability[shift + branch], edges.target[branch]
        if len(edges.reward) and edges.reward[branch]:
            reward, is_zero_reward = numbers.vectors[edges.reward[branch], 0], False
            paid, size = paid + probability * reward, size + probability * abs(reward)
            if numbers.players == 2 and numbers.vectors[edges.reward[branch], 1] != -reward:
                rounding = np.nan
        target = row_of[after] if after < len(row_of) else -1
        if target == row:
            continue
        moving += probability
        if probability < TINY:  # It may have underflowed, and no bound on rounding holds then.
            rounding = np.nan
        if target >= 0:
            equations.target[count], equations.probability[count] = target, probability
            count += 1
            continue
        value, error, is_zero_reward = results.value[after, 0], results.error[after], False
        paid, size = paid + probability * value, size + probability * abs(value)
        error += _imbalance(objective, results.value, after, error)
        if np.isnan(error) or results.marks[after] & UNBOUNDED:
            rounding = np.nan
        equations.exit_error[0] = max(equations.exit_error[0], error)
        # Kahan's sum, whose rounding does not grow with the number of branches.
        step = probability - lost
        lost, exit_probability = (exit_probability + step) - exit_probability - step, exit_probability + step
    equations.first_branch[place + 1] = count
    if moving == 0 and rounding == 0:
        return False
    scale = 1 / max(moving, TINY)
    for branch in range(equations.first_branch[place], count):
        equations.probability[branch] *= scale
    rounding += (end - first + 6) * EPSILON * size
    kind = ZERO_REWARD if is_zero_reward else PLAIN
    _set_move(equations, place, paid * scale, exit_probability * scale, rounding * scale, kind)
    return True


@helper
def _copy_loop(
    edges: Edges, numbers: NumberArrays, objective: Objective, move: int, equations: Equations, place: int, sign: int
) -> None:
    """Copy a move that only ever comes straight back. If it costs its mover, it is worth less than any other."""
    costs = earns = False
    for branch in range(branch_start(edges, move), branch_start(edges, move + 1) if len(edges.reward) else 0):
        reward = sign * numbers.vectors[edges.reward[branch], 0]
        costs, earns = costs or reward < 0, earns or (edges.reward[branch] != 0 and reward >= 0)
    if earns or costs:
        _set_move(equations, place, np.nan if earns else -sign * np.inf, 1.0, 0.0, PLAIN)
    else:
        paid = objective.endless if objective.endless_excess <= 0 else np.nan
        _set_move(equations, place, paid, 1.0, EPSILON * (abs(objective.endless) + abs(objective.total)), WAITS)


@helper
def merged(equations: Equations, row_of: Array, is_kept: Array, stay: Array) -> Merged:
    """Return the equations with states renumbered by `row_of`, which may merge them, and with only the kept moves.

    `stay` has, by new row, what a further move that ends play is worth there, or NaN for none. The result is only for
    iterating: it has no `rounding` or `kind`, and no proof rests on it.
    """
    rows, paid = len(stay), equations.paid
    newest, older = np.full(rows, -1, np.int32), np.empty(len(row_of), np.int32)
    for state in range(len(row_of)):
        older[state], newest[row_of[state]] = newest[row_of[state]], state
    result, moves, count = blank_equations(rows, len(paid) + rows, len(equations.target)), 0, 0
    origin = np.empty(len(paid) + rows, np.int32)
    for row in range(rows):
        state = newest[row]
        while state >= 0:
            if has_choice(equations, state):
                result.sign[row] = equations.sign[state]
            for move in range(equations.first_move[state], equations.first_move[state + 1]):
                if not is_kept[move]:
                    continue
                moving = equations.exit_probability[move]
                for branch in range(equations.first_branch[move], equations.first_branch[move + 1]):
                    if row_of[equations.target[branch]] != row:
                        result.target[count] = row_of[equations.target[branch]]
                        result.probability[count] = equations.probability[branch]
                        moving += equations.probability[branch]
                        count += 1
                scale = 1 / max(moving, TINY)
                for branch in range(result.first_branch[moves], count):
                    result.probability[branch] *= scale
                result.paid[moves] = paid[move] * scale
                result.exit_probability[moves] = equations.exit_probability[move] * scale
                origin[moves] = move
                moves += 1
                result.first_branch[moves] = count
            state = older[state]
        if not np.isnan(stay[row]):
            result.paid[moves], result.exit_probability[moves], origin[moves] = stay[row], 1.0, -1
            moves += 1
            result.first_branch[moves] = count
        result.first_move[row + 1] = moves
    return Merged(trimmed(result), row_of, origin[:moves])


@helper
def gain_of(equations: Equations, value: Array, first_row: int, state: int, move: int) -> tuple[float, float]:
    """Return a move's worth less its state's value, and the size of the terms in that. Equal values cancel exactly."""
    here = value[first_row + state]
    gain = equations.paid[move] - equations.exit_probability[move] * here
    size = abs(equations.paid[move]) + equations.exit_probability[move] * abs(here)
    for branch in range(equations.first_branch[move], equations.first_branch[move + 1]):
        step = equations.probability[branch] * (value[equations.target[branch]] - here)
        gain, size = gain + step, size + abs(step)
    return gain, size if size < np.inf else 0.0


@helper
def moves_of(equations: Equations) -> MoveGraph:
    """Return the graph of the equations' moves."""
    owner = np.empty(len(equations.paid), np.int32)
    for state in range(len(equations.sign)):
        for move in range(equations.first_move[state], equations.first_move[state + 1]):
            owner[move] = state
    return with_ways_in(len(equations.sign), owner, equations.first_branch, equations.target)


# End components.


class Structure(NamedTuple):
    """A component's equations, with what is worked out once about their end components."""

    equations: Equations
    moves: MoveGraph  # Empty unless it has such end components.
    has_end_components: bool  # Whether zero-reward moves can go on for ever.


@helper
def nearest_exits_first(equations: Equations, moves: MoveGraph) -> tuple[Array, int]:
    """Return a component's states in order of their distance from an exit, and the largest such distance."""
    states = len(equations.sign)
    sequence, distance, count = np.empty(states, np.int32), np.zeros(states, np.int32), 0
    for move in range(len(equations.paid) - 1, -1, -1):
        if equations.exit_probability[move] > 0 and distance[moves.owner[move]] == 0:
            sequence[count], distance[moves.owner[move]] = moves.owner[move], 1
            count += 1
    if count == 0:
        sequence[0], distance[0], count = 0, 1, 1
    for head in range(states):  # In a component, every state leads to the first.
        state = sequence[head]
        for move in moves.way_in[moves.first_way_in[state] : moves.first_way_in[state + 1]]:
            if distance[moves.owner[move]] == 0:
                sequence[count], distance[moves.owner[move]] = moves.owner[move], distance[state] + 1
                count += 1
    return sequence, int(distance[sequence[-1]])


@helper
def zero_reward_moves(equations: Equations) -> Array:
    """Return by move whether it pays nothing and cannot leave."""
    is_zero_reward = np.empty(len(equations.kind), np.bool_)
    for move in range(len(is_zero_reward)):
        is_zero_reward[move] = equations.kind[move] == ZERO_REWARD
    return is_zero_reward


@helper
def has_choice(equations: Equations, state: int) -> bool:
    """Return whether the state has more than one move."""
    return bool(equations.first_move[state + 1] - equations.first_move[state] > 1)


@helper
def grouped(equations: Equations, labels: Array, is_kept: Array, endless: float) -> Merged:
    """Return the equations with each labelled set as one state, in which play may also stay for ever."""
    row_of, stay, rows = np.full(len(labels), -1, np.int32), np.empty(len(labels)), 0
    for state in range(len(labels)):
        leader = labels[state] if labels[state] >= 0 else state
        if row_of[leader] < 0:
            row_of[leader], stay[rows] = rows, endless if labels[state] >= 0 else np.nan
            rows += 1
        row_of[state] = row_of[leader]
    return merged(equations, row_of, is_kept, stay[:rows])


@helper
def collapsed(structure: Structure, endless: float) -> Merged:
    """Return the equations with one state for each zero-reward end component in which just one player chooses.

    Such a set has one value, which is that of its best way out, or of staying.
    """
    equations, owner = structure.equations, structure.moves.owner
    if not structure.has_end_components:
        return Merged(equations, np.arange(len(equations.sign), dtype=np.int32), np.empty(0, np.int32))
    labels, is_kept = np.full(len(equations.sign), -1, np.int32), np.ones(len(owner), np.bool_)
    for sign in (1, -1):
        staying = zero_reward_moves(equations)
        for move in range(len(owner)):
            staying[move] &= equations.sign[owner[move]] == sign or not has_choice(equations, owner[move])
        found = label_end_components(structure.moves, staying)
        for move in range(len(owner)):
            if staying[move]:
                labels[owner[move]], is_kept[move] = found[owner[move]], False
    return grouped(equations, labels, is_kept, endless)
