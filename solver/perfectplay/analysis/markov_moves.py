"""The transition matrix of whole moves, and its powers by repeated squaring.

A turn is one step of the rules. A move is a player's turn, with the turns of chance that follow it. So the matrix is
that of the censored chain, which is watched only when it is not chance's turn.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from perfectplay.analysis.markov_chain import (
    CHANCE_KEEPS_THE_TURN,
    UNEXPLORED,
    AbsorbingChain,
    RewardChain,
    StateDistribution,
)
from perfectplay.errors import UnsolvableError
from perfectplay.runtime.jit.primitives import empty_list
from perfectplay.runtime.kernels import Array, Kernel, interruptibly
from perfectplay.runtime.resources import require_memory
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.exact.denominators import common_multiple
from perfectplay.solvers.results import EPSILON
from perfectplay.statespace.graph import offsets, owners, runs

LEAST_NORMAL = 2.0**-1022  # Smaller floats take a hundred times as long to multiply, so they are dropped.
BATCH = 1 << 18  # The transitions, or the products of fractions, that are worked on at a time.
_BYTES_PER_ENTRY = 100

Matrix = TypeVar("Matrix")


class MoveMatrix(NamedTuple):
    """A sparse matrix in compressed row form, in which a column may occur twice in a row.

    Row 0 stands for the time before the start, and leads through any turns of chance that open the game. The others
    are the states in which it is not chance's turn, in the order in which moves first reach them. A finished game stays
    where it is. The frontier comes last, and has columns but no rows.
    """

    first: Array
    target: Array
    probability: Array
    error: Array  # By row: a bound on the sum of its errors, beyond one rounding of each entry.
    states: Array  # By column: the state's number in the chain.

    @property
    def is_whole(self) -> bool:
        return len(self.error) == len(self.states)


class FillInError(Exception):
    """A signal that many moves share their turns of chance, so that the matrix is much larger than the chain."""


def move_matrix(chain: RewardChain, work_limit: WorkLimit, most_fill_in: float = math.inf) -> MoveMatrix:
    """Return the matrix of a chain's moves. Raise UnsolvableError if chance may keep the turn for ever.

    Raise FillInError if the work is unfinished after it has used the average transition `most_fill_in` times.
    """
    chain, size = chain.staying_at_the_end(), len(chain.end) + 1
    first = offsets(np.append(1, chain.out_degrees()))
    target, probability = np.insert(chain.target, 0, 0).astype(np.int32) + 1, np.insert(chain.probability, 0, 1)
    if chain.is_move.all():
        rows = size - np.count_nonzero(chain.end == UNEXPLORED)
        return MoveMatrix(first[: rows + 1], target, probability, np.zeros(rows), np.arange(-1, size - 1))
    search = _Search(first, target, np.append(False, chain.is_chance()), *(np.zeros(size, np.int32) for _ in range(3)))
    parts, done, count, work = [], 0, 1, 0
    while done < count and np.diff(first[search.order[done] :][:2]).any():
        if work > most_fill_in * len(target):
            raise FillInError
        nodes, transitions, reached = _unfold.sized(min(len(target), BATCH))(search, done, count)
        (row, state), (source, after, transition) = nodes, transitions
        search.node[state] = 0
        absorbing = AbsorbingChain(len(row), source, after, probability[transition], work_limit)
        if absorbing.is_closed.any():
            raise UnsolvableError(CHANCE_KEEPS_THE_TURN)
        visits, residuals = absorbing.visits((np.diff(row, prepend=-1) > 0).astype(int).astype(probability.dtype))
        ends, row = absorbing.is_absorbing, row - done
        parts.append((np.bincount(row[ends]), search.column[state[ends]], visits[ends], np.bincount(row, residuals)))
        done, count, work = done + int(row[-1]) + 1, reached, work + len(source)
    sizes, columns, entries, error = map(np.concatenate, zip(*parts, strict=True))
    return MoveMatrix(offsets(sizes), columns, entries, error, search.order[:count] - 1)


class _Search(NamedTuple):
    """A chain's transitions, with the arrays of a breadth-first search of its moves from state 0."""

    first: Array
    target: Array
    is_chance: Array
    order: Array  # By column: its state.
    column: Array  # By state, or 0 if it has none yet.
    node: Array  # By state: its latest copy in this batch, or 0.


@Kernel
def _unfold(search: _Search, row: int, count: int) -> tuple[Array, Array, int]:
    """Make an absorbing chain in which each of a batch of rows has its own copy of the states on the way of its move.

    Return each copy's row and state; each transition's source, target and original; and the new `count` of columns.
    """
    first, nodes, transitions = search.first, empty_list((0, 0)), empty_list((0, 0, 0))
    while row < count and len(transitions) < BATCH and first[search.order[row]] < first[search.order[row] + 1]:
        root = node = len(nodes)
        nodes.append((row, search.order[row]))
        while node < len(nodes):
            state = nodes[node][1]
            for transition in range(first[state], first[state + 1] if node == root or search.is_chance[state] else 0):
                after = search.target[transition]
                if search.node[after] <= root:
                    search.node[after] = len(nodes)
                    nodes.append((row, after))
                if not search.is_chance[after] and not search.column[after]:
                    search.column[after], search.order[count] = count, after
                    count += 1
                transitions.append((node, search.node[after], transition))
            node += 1
        row += 1
    by_node, by_transition = np.empty((2, len(nodes)), np.int32), np.empty((3, len(transitions)), np.int32)
    for index in range(len(nodes)):
        by_node[0, index], by_node[1, index] = nodes[index]
    for index in range(len(transitions)):
        by_transition[0, index], by_transition[1, index], by_transition[2, index] = transitions[index]
    return by_node, by_transition, count


# Each of these gives the distribution over the columns of a whole matrix, after the opening and so many moves.


def power_in_fractions(matrix: MoveMatrix, moves: int, work_limit: WorkLimit) -> StateDistribution:
    """Square in fractions. The matrix is kept sparse, as it may stay so if the fractions stay short.

    If they do, each power is a sum of whole multiples of the first `size` powers (Fatou's lemma on rational series),
    which limits its denominators. Any bits beyond that limit double with each squaring, so their cost can be foreseen.
    """
    size, scale = len(matrix.states), common_multiple(entry.denominator for entry in matrix.probability)
    squarings_left = moves.bit_length() - 1

    def times(left: _Entries, right: _Entries) -> _Entries:
        nonlocal squarings_left
        squarings_left -= left is right
        first, parts = offsets(np.bincount(right.row, minlength=size)), []
        sizes = np.diff(first)[left.column]
        batches = (sizes.cumsum() // BATCH)[left.row.searchsorted(left.row)]  # A row is never split.
        for batch in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(batches)) + 1):
            own, other = batch.repeat(sizes[batch]), runs(first[left.column[batch]], first[left.column[batch] + 1])
            longest = max(right.value[other[:: len(other) // 16 + 1]], key=lambda entry: entry.denominator)
            if scale and (excess := longest.denominator.bit_length() - size * scale.bit_length()) > 0:
                work_limit.foresee(len(own), excess << min(squarings_left, 64))
            work_limit.spend(len(own), longest * longest)
            require_memory(len(own) * (_BYTES_PER_ENTRY + longest.denominator.bit_length()))
            keys, places = np.unique(left.row[own] * size + right.column[other], return_inverse=True)
            sums = np.zeros(len(keys), object)
            np.add.at(sums, places, left.value[own] * right.value[other])
            parts.append((keys // size, keys % size, sums))
        return _Entries(*map(np.concatenate, zip(*parts, strict=True)))

    entries = _Entries(owners(matrix.first).astype(np.int64), matrix.target, matrix.probability)
    row = _times_power(_Entries(*(each[: matrix.first[1]] for each in entries)), entries, moves, times)
    return StateDistribution(row.column, row.value, 0.0)


class _Entries(NamedTuple):
    """A sparse matrix, as its entries in the order of their rows."""

    row: Array
    column: Array
    value: Array


def power_in_floats(matrix: MoveMatrix, moves: int, work_limit: WorkLimit) -> StateDistribution:
    """Square in floats."""

    def times(left: Array, right: Array) -> Array:
        work_limit.tick()
        product: Array = interruptibly(lambda: left @ right)
        product[product < LEAST_NORMAL] = 0
        return product

    dense = _dense(matrix)
    row = _times_power(dense[0], dense, moves, times)
    return StateDistribution(np.arange(len(row)), row, error_in_floats(matrix, moves))


def error_in_floats(matrix: MoveMatrix, moves: int) -> float:
    """Bound the error of `power_in_floats`. Each squaring doubles the matrix's, so it rounds as single moves would."""
    terms = max(len(matrix.states), int(np.diff(matrix.first).max()))
    return float(min(moves + 1, 2**64) * ((terms + 2) * EPSILON + matrix.error[1:].max()) + matrix.error[0])


def power_in_fixed_point(exact: MoveMatrix, moves: int, work_limit: WorkLimit) -> StateDistribution:
    """Square an exact matrix in fixed point, and return floats.

    There is a bit for each doubling of the error, and at least 250 more, so only the last rounding is left to count.
    """
    bits = moves.bit_length() + min(1100, 2**15 // len(exact.states))

    def times(left: Array, right: Array) -> Array:
        work_limit.tick()
        product: Array = left @ right >> bits
        return product

    dense = np.frompyfunc(int, 1, 1)(_dense(exact) * (1 << bits))
    row = _times_power(dense[0], dense, moves, times)
    return StateDistribution(np.arange(len(row)), (row / (1 << bits)).astype(float), EPSILON)


def _dense(matrix: MoveMatrix) -> Array:
    size = len(matrix.states)
    require_memory(32 * size**2)
    dense = np.zeros((size, size), matrix.probability.dtype)
    np.add.at(dense, (owners(matrix.first), matrix.target), matrix.probability)
    return dense


def _times_power(row: Matrix, matrix: Matrix, exponent: int, times: Callable[[Matrix, Matrix], Matrix]) -> Matrix:
    """Multiply a row by a positive power of a matrix, by repeated squaring."""
    while exponent > 1:
        if exponent % 2:
            row = times(row, matrix)
        matrix, exponent = times(matrix, matrix), exponent // 2
    return times(row, matrix)
