"""One component in floats, copied out of the graph, and the values of a policy on it by sparse elimination."""

from typing import NamedTuple

import numpy as np

from perfectplay.engine.kernels.retrograde import inside
from perfectplay.engine.order import Order
from perfectplay.engine.results import ResultArrays, Terms
from perfectplay.graph import Edges, branch_start
from perfectplay.jit import Array, allocating_helper, helper


class Local(NamedTuple):
    """States are numbered from 0. Each branch that leaves has a row of its own after them in `value`."""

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
    sequence: Array  # States, each after those that it leads to, as far as cycles allow.
    rank: Array
    stack: Array
    cursor: Array
    first_entry: Array  # The rows of the eliminated system, by rank. Each refers only to later ranks.
    column: Array
    entry: Array
    leak: Array
    weight: Array


@allocating_helper
def copy_out(
    edges: Edges, terms: Terms, results: ResultArrays, order: Order, first: int, size: int
) -> tuple[Local, Scratch]:
    states = order.states[first : first + size]
    moves = branches = 0
    for state in states:
        moves += edges.first_move[state + 1] - edges.first_move[state]
        branches += branch_start(edges, edges.first_move[state + 1]) - branch_start(edges, edges.first_move[state])
    local = Local(
        size, np.empty(size, np.int32), np.zeros(size + 1, np.int32), np.zeros(moves + 1, np.int32),
        np.empty(branches), np.empty(branches, np.int32), np.zeros(branches, np.int32), terms.vectors,
        np.zeros((size + branches, terms.players)), np.zeros((size + branches, 1)),
    )  # fmt: skip
    moves, branches, rows = 0, 0, size
    for index in range(size):
        state = states[index]
        for move in range(edges.first_move[state], edges.first_move[state + 1]):
            odds = terms.first_probability[edges.odds[move] if len(edges.odds) else 0] - branch_start(edges, move)
            for branch in range(branch_start(edges, move), branch_start(edges, move + 1)):
                after = inside(order, first, size, edges.target[branch])
                if after < 0:
                    after = rows
                    rows += 1
                    local.error[after, 0] = results.error[edges.target[branch]]
                    for player in range(terms.players):
                        local.value[after, player] = results.value[edges.target[branch], player]
                local.probability[branches], local.after[branches] = terms.probability[odds + branch], after
                if len(edges.reward):
                    local.reward[branches] = edges.reward[branch]
                branches += 1
            moves += 1
            local.first_branch[moves] = branches
        local.mover[index], local.first_move[index + 1] = max(edges.mover[state], 0), moves
    fill = 8 * branches + 1024
    scratch = Scratch(
        np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.int32),
        np.zeros(size + 1, np.int32), np.empty(fill, np.int32), np.empty(fill), np.empty(size), np.zeros(size),
    )  # fmt: skip
    return local, scratch


@helper
def _arrange(local: Local, scratch: Scratch, choice: Array) -> None:
    """Depth-first finishing order, in which only the edges that close cycles cause fill."""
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
def evaluate(local: Local, scratch: Scratch, choice: Array, table: Array) -> bool:
    """Solves x = b + P x in place: `table` holds b for each state, and x for each row that leaves.

    False if play can stay for ever, or if the fill is too large. A pivot is the sum of the chances of leaving,
    never 1 minus the chance of staying, so nothing cancels (Grassmann, Taksar and Heyman).
    """
    _arrange(local, scratch, choice)
    sequence, pending, weight, width = scratch.sequence, scratch.stack, scratch.weight, table.shape[1]
    budget, entries = 32 * len(scratch.entry), 0
    for row in range(local.size):
        state, count, leak = sequence[row], 0, 0.0
        for branch in range(local.first_branch[choice[state]], local.first_branch[choice[state] + 1]):
            after, probability = local.after[branch], local.probability[branch]
            if after >= local.size:
                leak += probability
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
            budget -= count + scratch.first_entry[earlier + 1] - scratch.first_entry[earlier]
            count -= 1
            share, weight[earlier], pending[least] = weight[earlier], 0.0, pending[count]
            leak += share * scratch.leak[earlier]
            for k in range(width):
                table[state, k] += share * table[sequence[earlier], k]
            for entry in range(scratch.first_entry[earlier], scratch.first_entry[earlier + 1]):
                if scratch.column[entry] != row:
                    count = _gather(scratch, count, scratch.column[entry], share * scratch.entry[entry])
        pivot = leak
        for index in range(count):
            pivot += weight[pending[index]]
        if pivot == 0 or budget < 0 or entries + count > len(scratch.entry):
            return False
        for index in range(count):
            scratch.column[entries], scratch.entry[entries] = pending[index], weight[pending[index]] / pivot
            weight[pending[index]] = 0.0
            entries += 1
        scratch.first_entry[row + 1], scratch.leak[row] = entries, leak / pivot
        for k in range(width):
            table[state, k] /= pivot
    for row in range(local.size - 1, -1, -1):
        for entry in range(scratch.first_entry[row], scratch.first_entry[row + 1]):
            for k in range(width):
                table[sequence[row], k] += scratch.entry[entry] * table[sequence[scratch.column[entry]], k]
    return True


@helper
def _gather(scratch: Scratch, count: int, column: int, amount: float) -> int:
    """Adds to the row being built, whose `count` columns are listed in the stack. Gives the new count."""
    if scratch.weight[column] == 0 and amount > 0:
        scratch.stack[count] = column
        count += 1
    scratch.weight[column] += amount
    return count
