"""Strategy iteration in whole numbers, on a stack of tiny cycles of one size at once.

Every policy must be sure to leave its cycle. A policy's values are then a fixed combination of what its moves get by
leaving, and the combination takes only small numbers to find.
"""

from typing import NamedTuple

import numpy as np

from perfectplay.runtime.kernels import Array
from perfectplay.solvers.results import are_highest
from perfectplay.statespace.graph import owners, runs


class Stack(NamedTuple):
    """Cycles with the same number of states, which are numbered one cycle after another."""

    mover: Array  # By state.
    first_move: Array
    inner: Array  # By move and state of its cycle: the probability of going there, times `divisor`.
    divisor: int


class StackValues(NamedTuple):
    """A policy on a stack, and what it gets for one player."""

    chosen: Array  # By state: a move.
    tops: Array  # By cycle and state of it.
    bottom: Array  # By cycle: the denominator of its `tops`.


def solve_stack(stack: Stack, exits: Array) -> StackValues:
    """Return the values of perfect play and the first best moves, given by move its mean reward and value of leaving.

    Player 0 wants the most of that, and player 1 the least. Player 1 responds in full before player 0 switches.
    """
    size, first_move, owner_of = stack.inner.shape[1], stack.first_move, owners(stack.first_move)
    count, has_choice = len(stack.mover) // size, np.diff(first_move) > 1
    chosen, tops, bottom = first_move[:-1].copy(), np.empty((count, size), object), np.empty(count, object)
    cycles = np.arange(count)
    while len(cycles):
        states = cycles[:, None] * size + np.arange(size)
        visits, bottom[cycles] = _visits(stack.inner[chosen[states]], stack.divisor)
        tops[cycles] = (exits[chosen[states]][:, None] * visits).sum(axis=2)
        if not len(states := states[has_choice[states]]):
            break
        moves = runs(first_move[states], first_move[states + 1])
        owner = owner_of[moves]
        sign, cycle = 1 - 2 * stack.mover[owner], owner // size
        staying = (tops[cycle] * (stack.inner[moves] * sign[:, None])).sum(axis=1)
        best = moves[are_highest(exits[moves] * (bottom[cycle] * stack.divisor * sign) + staying, owner)]
        beaten, last = states[~np.isin(chosen[states], best)], np.full(count, -1)
        np.maximum.at(last, beaten // size, stack.mover[beaten])
        switching = states[stack.mover[states] >= last[states // size]]
        chosen[switching] = best[owner_of[best].searchsorted(switching)]
        cycles = np.flatnonzero(last >= 0)
    return StackValues(chosen, tops, bottom)


def _visits(inner: Array, divisor: int) -> tuple[Array, Array]:
    """Return the inverse of I - P for each P that is `inner / divisor`, as whole numbers and their denominator.

    This is Gauss-Jordan elimination without fractions (Bareiss, "Sylvester's identity and multistep integer-preserving
    Gaussian elimination", 1968). No pivot is 0, since each chain is sure to leave.
    """
    size = inner.shape[1]
    dtype = np.int64 if (2 * divisor + 1) ** (2 * size) < 2**62 else object  # It bounds a product of two minors.
    identity = np.broadcast_to(np.eye(size, dtype=int).astype(dtype), inner.shape)
    table = np.concatenate([identity * divisor - inner.astype(dtype), identity], axis=2)
    pivot = np.ones(1, dtype)
    for place in range(size):
        row, last_pivot, pivot = table[:, place, None], pivot, table[:, place, place, None, None]
        table = (table * pivot - table[:, :, place, None] * row) // last_pivot
        table[:, place, None] = row
    tops, bottom = table[:, :, size:] * divisor, table[:, 0, 0]
    factor = np.gcd(np.gcd.reduce(tops.reshape(len(tops), -1), axis=1), bottom)
    return tops // factor[:, None, None], bottom // factor
