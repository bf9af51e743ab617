"""Policy iteration in floats, as one kernel: the fast path for a cycle with chance.

With several players it is strategy iteration (Hoffman and Karp, "On nonterminating stochastic games", 1966). Each
policy is evaluated by sparse Gaussian elimination, and the last one gets a proved error bound.

It needs play to leave the component under every policy that it meets, and under every tied move. Otherwise it gives up,
and its last policy is where `strategy_iteration` starts. No step depends on how states are numbered.
"""

from typing import NamedTuple

import numpy as np

from perfectplay.runtime.jit.primitives import is_compiled, prefetch
from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.solvers.backward_induction import back_up_alone, meets_unbounded
from perfectplay.solvers.components import Order, inside
from perfectplay.solvers.results import (
    CYCLIC,
    EPSILON,
    NOTICEABLE,
    SMALL,
    TIE,
    TIED,
    TINY,
    NumberArrays,
    ResultArrays,
    compared_within,
    is_preferred,
    largest,
    probability_shift,
    tie_matters,
)
from perfectplay.statespace.graph import Edges, branch_start

_FREE_ROUNDS = 6  # In these all players switch at once, which is quicker but may go round in circles.
_BOUND_ROUNDS = 30
_AHEAD = 4  # The states between two stages of prefetching.


class LocalComponent(NamedTuple):
    """A copy of one component, with its states numbered from 0.

    Each branch that leaves has a row of its own in `value` and `error`, after those of the states.
    """

    size: int
    mover: Array
    first_move: Array
    first_branch: Array
    probability: Array
    after: Array
    reward: Array
    vectors: Array
    value: Array  # By row and player.
    error: Array  # By row, in one column.


class Scratch(NamedTuple):
    """The working arrays of Gaussian elimination."""

    sequence: Array  # States, each after those that it leads to, as far as cycles allow.
    rank: Array
    stack: Array
    cursor: Array
    first_entry: Array  # The rows of the eliminated system, by rank. Each refers only to later ranks.
    column: Array
    entry: Array
    exit_probability: Array
    weight: Array


@Kernel
def float_run(
    edges: Edges,
    numbers: NumberArrays,
    results: ResultArrays,
    order: Order,
    first: int,
    end: int,
    has_unbounded: bool,
    most_states: int,
) -> int:
    """Solve components in floats from the place `first` until one passes `end` or fails. Return the next place.

    A state off cycles is solved by backward induction. A component of more than `most_states` is not tried.
    """
    place = first
    while place < end:
        size = order.size[place] if len(order.size) else 0
        for member in range(place, place + max(size, 1) if has_unbounded else 0):
            if meets_unbounded(edges, results, order.states[member]):
                return place
        for member in range(place, min(place + max(size, 1), end - 3 * _AHEAD) if is_compiled() else 0):
            _prefetch_edges(edges, order, member)
        is_solved = size <= 1 and back_up_alone(edges, numbers, results, order.states[place], size == 1)
        if not is_solved and (size > most_states or not iterate(edges, numbers, results, order, place, size)):
            return place
        place += max(size, 1)
    return place


@helper
def _prefetch_edges(edges: Edges, order: Order, place: int) -> None:
    """Start loading the edges of states that come after a place. Each stage reads what an earlier call has loaded."""
    state = order.states[place + 3 * _AHEAD]
    prefetch(edges.first_move, state)
    prefetch(edges.mover, state)
    prefetch(order.place, state)
    move = edges.first_move[order.states[place + 2 * _AHEAD]]
    prefetch(edges.first_branch, move)
    prefetch(edges.probabilities, move)
    branch = branch_start(edges, edges.first_move[order.states[place + _AHEAD]])
    prefetch(edges.target, branch)
    prefetch(edges.reward, branch)


@helper
def iterate(edges: Edges, numbers: NumberArrays, results: ResultArrays, order: Order, first: int, size: int) -> bool:
    """Run policy iteration on one component, and return whether it proved a bound.

    It always writes the choices, and writes the other results if it succeeds.
    """
    local, scratch = copy_out(edges, numbers, results, order, first, size)
    choice, marks = _towards_exits(local), np.zeros(size, np.uint8)
    solved = _improve(local, scratch, choice, marks) and _bound(local, scratch, choice)
    for index in range(size):
        state = order.states[first + index]
        results.choice[state] = choice[index] - local.first_move[index]
        if solved:
            results.error[state], results.marks[state] = local.error[index, 0], CYCLIC | marks[index]
            for player in range(numbers.players):
                results.value[state, player] = local.value[index, player]
    return solved


@helper
def _advantage(local: LocalComponent, state: int, move: int, player: int) -> tuple[float, float, float]:
    """Return what one use of the move adds to the player's value, the gap that is a tie, and a bound on rounding."""
    here = local.value[state, player]
    total = size = spread = 0.0
    for branch in range(local.first_branch[move], local.first_branch[move + 1]):
        probability, after = local.probability[branch], local.value[local.after[branch], player]
        paid = local.vectors[local.reward[branch], player]
        total += probability * (paid + (after - here))
        spread += probability * (abs(paid) + abs(after - here))
        size += probability * (abs(paid) + (abs(after) + abs(here) if local.after[branch] != state else 0.0))
    return total, TIE * size, (local.first_branch[move + 1] - local.first_branch[move] + 4) * EPSILON * spread + TINY


@helper
def _towards_exits(local: LocalComponent) -> Array:
    """Return a first policy, which has in each state the best-looking move that may come nearer to an exit."""
    size = local.size
    newest, older = np.full(len(local.value), -1, np.int32), np.empty(len(local.after), np.int32)
    source, queue, count = np.empty(len(local.after), np.int32), np.empty(size, np.int32), 0
    distance = np.zeros(len(local.value), np.int32)
    for state in range(size):
        distance[state] = size + 1
        first, end = local.first_move[state], local.first_move[state + 1]
        for branch in range(local.first_branch[first], local.first_branch[end]):
            source[branch], older[branch], newest[local.after[branch]] = state, newest[local.after[branch]], branch
            if local.after[branch] >= size and distance[state] > 1:
                distance[state], queue[count] = 1, state
                count += 1
    for head in range(size):
        branch = newest[queue[head]] if head < count else -1
        while branch >= 0:
            if distance[source[branch]] > size:
                distance[source[branch]], queue[count] = distance[queue[head]] + 1, source[branch]
                count += 1
            branch = older[branch]
    choice = local.first_move[:size].copy()
    for state in range(size):
        most = -np.inf
        for move in range(local.first_move[state], local.first_move[state + 1]):
            nearer = False
            for branch in range(local.first_branch[move], local.first_branch[move + 1]):
                nearer = nearer or distance[local.after[branch]] < distance[state]
            gain, tie, _ = _advantage(local, state, move, local.mover[state])
            if nearer and gain > most + tie:
                choice[state], most = move, gain
    return choice


@helper
def _improve(local: LocalComponent, scratch: Scratch, choice: Array, marks: Array) -> bool:
    """Improve the policy `choice` in place, and return whether it came to rest.

    Later players respond in full before an earlier one switches. Ties are settled last.
    """
    players = local.value.shape[1]
    wanted, strict = choice.copy(), np.zeros(local.size, np.bool_)
    seen, horizon = choice.copy(), 2 * _FREE_ROUNDS
    for turn in range(1000 + 4 * local.size):
        for state in range(local.size):
            for player in range(players):
                local.value[state, player] = 0.0
                for branch in range(local.first_branch[choice[state]], local.first_branch[choice[state] + 1]):
                    if local.reward[branch]:
                        paid = local.vectors[local.reward[branch], player]
                        local.value[state, player] += local.probability[branch] * paid
        if not evaluate(local, scratch, choice, local.value):
            return False
        last = -1
        for state in range(local.size):
            wanted[state], strict[state], marks[state] = _preferred(local, state, choice[state])
            last = max(last, local.mover[state] if strict[state] else -1)
        changed, repeated = False, turn > 2 * _FREE_ROUNDS
        for state in range(local.size):
            if last < 0 or (strict[state] and (turn < _FREE_ROUNDS or local.mover[state] == last)):
                changed = changed or choice[state] != wanted[state]
                choice[state] = wanted[state]
            repeated = repeated and choice[state] == seen[state]
        if repeated or not changed:
            return not changed
        if turn == horizon:  # Brent's cycle detection.
            seen, horizon = choice.copy(), 2 * horizon
    return False


@helper
def _preferred(local: LocalComponent, state: int, chosen: int) -> tuple[int, bool, int]:
    """Return the mover's best move, whether it beats the chosen one, and TIED if a tie matters to other players."""
    mover, players, first = local.mover[state], local.value.shape[1], local.first_move[state]
    best, best_gain, best_tie, tied = first, -np.inf, 0.0, False
    for move in range(first, local.first_move[state + 1]):
        gain, tie, _ = (0.0, 0.0, 0.0) if move == chosen else _advantage(local, state, move, mover)
        for_mover, for_others = compared_within(gain, best_gain, tie + best_tie), 0
        for player in range(players if for_mover == 0 else 0):
            if player != mover and for_others == 0:
                this, this_tie, _ = _advantage(local, state, move, player)
                that, that_tie, _ = _advantage(local, state, best, player)
                for_others = compared_within(this, that, this_tie + that_tie)
        tied = tie_matters(tied, for_mover, for_others != 0)
        if is_preferred(for_mover, for_others if players == 2 else 0, 0):
            best, best_gain, best_tie = move, gain, tie
    return best, best_gain > best_tie, TIED if tied else 0


@helper
def _bound(local: LocalComponent, scratch: Scratch, choice: Array) -> bool:
    """Find errors that strictly satisfy the inequalities in `backward_induction.py`, and return whether it did.

    Strictness also rules out endless play. On a small component, a loose bound counts as a failure.
    """
    size, error = local.size, local.error
    residual, leaving = np.empty(len(local.first_branch) - 1), np.zeros(len(local.first_branch) - 1)
    inherited, slack, scale = largest(error[:, 0]), 0.0, 1.0
    for state in range(size):
        for move in range(local.first_move[state], local.first_move[state + 1]):
            for branch in range(local.first_branch[move], local.first_branch[move + 1]):
                leaving[move] += local.probability[branch] if local.after[branch] != state else 0.0
            gain, _, rounding = _advantage(local, state, move, local.mover[state])
            residual[move] = gain + rounding
        for player in range(local.value.shape[1]):
            gain, _, rounding = _advantage(local, state, choice[state], player)
            residual[choice[state]] = max(residual[choice[state]], abs(gain) + rounding)
            scale = max(scale, abs(local.value[state, player]))
        slack = max(slack, residual[choice[state]] / leaving[choice[state]])
    slack = slack / 4 + 2.0**-40 * inherited
    worst = choice.copy()
    for _ in range(_BOUND_ROUNDS):
        for state in range(size):
            error[state, 0] = residual[worst[state]] + slack * leaving[worst[state]]
        if not evaluate(local, scratch, worst, error):
            return False
        holds = True
        for state in range(size):
            for move in range(local.first_move[state], local.first_move[state + 1]):
                total, spread = residual[move], abs(residual[move])
                for branch in range(local.first_branch[move], local.first_branch[move + 1]):
                    step = local.probability[branch] * (error[local.after[branch], 0] - error[state, 0])
                    total += step
                    spread += abs(step)
                if not total + (local.first_branch[move + 1] - local.first_branch[move] + 4) * EPSILON * spread < 0:
                    holds, worst[state] = False, move
        if holds:
            return size > SMALL or bool(largest(error[:, 0]) - inherited <= NOTICEABLE * scale)
    return False


# Evaluating a policy.


@helper
def copy_out(
    edges: Edges, numbers: NumberArrays, results: ResultArrays, order: Order, first: int, size: int
) -> tuple[LocalComponent, Scratch]:
    """Copy the component at the place `first` out of the graph, and allocate the arrays for its elimination."""
    states = order.states[first : first + size]
    moves = branches = 0
    for state in states:
        moves += edges.first_move[state + 1] - edges.first_move[state]
        branches += branch_start(edges, edges.first_move[state + 1]) - branch_start(edges, edges.first_move[state])
    # Arrays share their allocations, which are much of the cost of a small component.
    by_state, by_branch = np.zeros((7, size + 1), np.int32), np.zeros((2, branches), np.int32)
    local = LocalComponent(
        size, by_state[0], by_state[1], np.zeros(moves + 1, np.int32),
        np.empty(branches), by_branch[0], by_branch[1], numbers.vectors,
        np.zeros((size + branches, numbers.players)), np.zeros((size + branches, 1)),
    )  # fmt: skip
    moves, branches, rows = 0, 0, size
    for index in range(size):
        state = states[index]
        for move in range(edges.first_move[state], edges.first_move[state + 1]):
            shift = probability_shift(edges, numbers, move)
            for branch in range(branch_start(edges, move), branch_start(edges, move + 1)):
                after = inside(order, first, size, edges.target[branch])
                if after < 0:
                    after = rows
                    rows += 1
                    local.error[after, 0] = results.error[edges.target[branch]]
                    for player in range(numbers.players):
                        local.value[after, player] = results.value[edges.target[branch], player]
                local.probability[branches], local.after[branches] = numbers.probability[shift + branch], after
                if len(edges.reward):
                    local.reward[branches] = edges.reward[branch]
                branches += 1
            moves += 1
            local.first_branch[moves] = branches
        local.mover[index], local.first_move[index + 1] = max(edges.mover[state], 0), moves
    fill, weights = min(_most_fill(branches), size * size), np.zeros((2, size))
    scratch = Scratch(
        by_state[2], by_state[3], by_state[4], by_state[5], by_state[6],
        np.empty(fill, np.int32), np.empty(fill), weights[0], weights[1],
    )  # fmt: skip
    return local, scratch


@helper
def _most_fill(branches: int) -> int:
    """Return how many entries the elimination of a component with so many branches may make."""
    return 8 * branches + 1024


@helper
def _arrange(local: LocalComponent, scratch: Scratch, choice: Array) -> None:
    """Order the states as a depth-first search finishes them, so that only the edges that close cycles cause fill."""
    rank, stack, cursor, placed = scratch.rank, scratch.stack, scratch.cursor, 0
    for state in range(local.size):
        rank[state] = -1
    for origin in range(local.size):
        if rank[origin] >= 0:
            continue
        depth = 0
        stack[0], cursor[0], rank[origin] = origin, local.first_branch[choice[origin]], 0
        while depth >= 0:
            state = stack[depth]
            if cursor[depth] == local.first_branch[choice[state] + 1]:
                rank[state], scratch.sequence[placed] = placed, state
                placed += 1
                depth -= 1
                continue
            after = local.after[cursor[depth]]
            cursor[depth] += 1
            if after < local.size and rank[after] < 0:
                depth += 1
                stack[depth], cursor[depth], rank[after] = after, local.first_branch[choice[after]], 0


@helper
def evaluate(local: LocalComponent, scratch: Scratch, choice: Array, table: Array) -> bool:
    """Solve x = b + P x in place, for the policy `choice`. Return False if play can stay for ever, or fill is large.

    `table` holds b for each state, and x for each row that leaves. A pivot is the sum of the probabilities of leaving,
    never 1 minus that of staying, so nothing cancels (Grassmann, Taksar and Heyman, "Regenerative analysis and steady
    state distributions for Markov chains", 1985).
    """
    _arrange(local, scratch, choice)
    sequence, pending, weight, width = scratch.sequence, scratch.stack, scratch.weight, table.shape[1]
    work_left, entries = 32 * _most_fill(len(local.after)), 0
    for row in range(local.size):
        state, count, exit_probability = sequence[row], 0, 0.0
        for branch in range(local.first_branch[choice[state]], local.first_branch[choice[state] + 1]):
            after, probability = local.after[branch], local.probability[branch]
            if after >= local.size:
                exit_probability += probability
                for k in range(width):
                    table[state, k] += probability * table[after, k]
            elif after != state:
                count = _gather(scratch, count, scratch.rank[after], probability)
        while count:
            least = 0
            for index in range(1, count):
                least = index if pending[index] < pending[least] else least
            earlier = pending[least]
            if earlier > row:
                break
            work_left -= count + scratch.first_entry[earlier + 1] - scratch.first_entry[earlier]
            count -= 1
            share, weight[earlier], pending[least] = weight[earlier], 0.0, pending[count]
            exit_probability += share * scratch.exit_probability[earlier]
            for k in range(width):
                table[state, k] += share * table[sequence[earlier], k]
            for entry in range(scratch.first_entry[earlier], scratch.first_entry[earlier + 1]):
                if scratch.column[entry] != row:
                    count = _gather(scratch, count, scratch.column[entry], share * scratch.entry[entry])
        pivot = exit_probability
        for index in range(count):
            pivot += weight[pending[index]]
        if pivot == 0 or work_left < 0 or entries + count > len(scratch.entry):
            return False
        for index in range(count):
            scratch.column[entries], scratch.entry[entries] = pending[index], weight[pending[index]] / pivot
            weight[pending[index]] = 0.0
            entries += 1
        scratch.first_entry[row + 1], scratch.exit_probability[row] = entries, exit_probability / pivot
        for k in range(width):
            table[state, k] /= pivot
    for row in range(local.size - 1, -1, -1):
        for entry in range(scratch.first_entry[row], scratch.first_entry[row + 1]):
            for k in range(width):
                table[sequence[row], k] += scratch.entry[entry] * table[sequence[scratch.column[entry]], k]
    return True


@helper
def _gather(scratch: Scratch, count: int, column: int, amount: float) -> int:
    """Add to an entry of the row being built, whose `count` columns are listed in the stack. Return the new count."""
    if scratch.weight[column] == 0 and amount > 0:
        scratch.stack[count] = column
        count += 1
    scratch.weight[column] += amount
    return count
