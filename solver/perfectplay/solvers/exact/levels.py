"""Exact backward induction with chance, on many states at once.

A state's *level* is the most moves that play from it can take, not counting *loops*, which are branches that come
straight back. The states of a level depend only on lower ones. So they are backed up in batches, by operations on
arrays of GMP's numbers, and no Python code runs for each branch.

The probabilities of a move are kept as whole *weights*, whose sum is the move's *divisor*. A move with a loop is worth
as much as if it were repeated until it leaves. That only takes the loop's weight off the divisor.
"""

from operator import attrgetter
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq, mpz

from perfectplay.runtime.kernels import Array, Kernel
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.components import Order
from perfectplay.solvers.exact.denominators import Pool, common_multiple
from perfectplay.solvers.results import CYCLIC, ENDLESS, TIED, GraphResults, NumberArrays, are_highest, constant_sum
from perfectplay.statespace.graph import Edges, Graph, branch_start, edges_of, first_edges, offsets, owners, runs

LEAST_WORK, LEAST_WORK_PER_LEVEL = 2_000, 200  # In states and branches. With less, NumPy's overhead would not pay.
BATCH = 8_192  # The branches of a batch, unless one state has more.


class Batches(NamedTuple):
    """A graph's states in order of level, and the places at which batches of them end. The first has no moves."""

    order: Order
    ends: Array


def batches_of(graph: Graph, order: Order) -> Batches | None:
    """Return a graph's batches; or None if it is narrow, has a cycle of several states, or lets a move only wait."""
    if graph.work < LEAST_WORK or order.size.max(initial=0) > 1:
        return None
    require_memory(48 * len(graph))
    level = np.zeros(len(graph), np.int32)
    if not _find_levels.sized(graph.work)(graph.edges, order.states, level):
        return None
    if graph.work < LEAST_WORK_PER_LEVEL * int(level.max()):
        return None
    states = level.argsort(kind="stable").astype(np.int32)
    parts = np.cumsum(np.diff(first_edges(graph.edges))[states]) // BATCH
    ends = np.flatnonzero(np.diff(level[states], append=-1) | np.diff(parts, append=-1)) + 1
    if not order.has_cycles:
        return Batches(order._replace(states=states), ends)
    place = np.empty_like(states)
    place[states] = np.arange(len(states))
    return Batches(Order(states, order.size[order.place[states]], place), ends)


@Kernel
def _find_levels(edges: Edges, states: Array, level: Array) -> bool:
    """Fill in the levels of states that are listed successors first. Return False if some move has only loops."""
    for state in states:
        highest = 0
        for move in range(edges.first_move[state], edges.first_move[state + 1]):
            leaves = False
            for branch in range(branch_start(edges, move), branch_start(edges, move + 1)):
                after = edges.target[branch]
                if after != state:
                    leaves = True
                    highest = max(highest, level[after] + 1 if after < len(level) else 1)
            if not leaves:
                return False
        level[state] = highest
    return True


class _Moves(NamedTuple):
    """Some moves, as linear forms in the values of their targets and in their rewards."""

    first_branch: Array
    target: Array  # By branch, like the next three.
    reward: Array
    weight: Array  # Of the reward.
    coefficient: Array  # Of the target's value.
    scale: Array  # By move. In fractions it scales the whole form, and in whole numbers only the rewards.

    def only(self, moves: Array) -> "_Moves":
        """Return just these moves, which are in rising order."""
        if len(moves) == len(self.scale):
            return self
        first, end = self.first_branch[moves], self.first_branch[moves + 1]
        branches = runs(first, end)
        target, reward, weight, coefficient = (by_branch[branches] for by_branch in self[1:5])
        return _Moves(offsets(end - first), target, reward, weight, coefficient, self.scale[moves])


class LevelSolver:
    """Backward induction on a graph's batches: in whole numbers for as long as that pays, and then in fractions."""

    def __init__(self, graph: Graph, batches: Batches, numbers: NumberArrays, results: GraphResults) -> None:
        self._graph, self._batches, self._results, self._arrays = graph, batches, results, results.arrays
        self._numbers, self._vectors = numbers, numbers.vectors
        self._weight, self._divisor = _weights(numbers)
        beyond = self._arrays.value[len(graph) :]
        self._sum = constant_sum(graph, beyond)
        self._pool: Pool | None = None
        # The values of a boundary are reduced already, and so have no denominator in common.
        if not beyond.any() and (common := common_multiple(map(attrgetter("denominator"), numbers.vectors.flat))):
            self._pool = Pool(len(self._arrays.value), common)
            self._vectors = np.frompyfunc(mpz, 1, 1)(numbers.vectors * common)
            results.denominators = self._pool.denominators

    def solve_batch(self, first: int) -> int:
        """Solve the batch that begins at this place, and return the place at which it ends."""
        order, arrays, graph = self._batches.order, self._arrays, self._graph
        end = int(self._batches.ends[self._batches.ends.searchsorted(first, "right")])
        states = order.states[first:end]
        if graph.edges.first_move[states[0]] == graph.edges.first_move[states[0] + 1]:
            arrays.value[states] = self._vectors[graph.edges.payoff[states]]
            return end
        edges, looping = edges_of(graph.edges, states), states[np.flatnonzero(order.size[first:end])]
        arrays.value[looping] = 0  # So a loop adds only its reward.
        moves, denominator = self._linear_forms(edges, states if len(looping) else None)
        chosen, values, is_tied = self._best_moves(edges, moves, denominator)
        is_short = self._pool is None or self._pool.share(states, values, denominator)
        arrays.value[states] = values
        arrays.choice[states], arrays.marks[states] = chosen - edges.first_move[:-1], TIED * is_tied
        arrays.length[states] = np.minimum(arrays.length[edges.target[edges.first_branch[chosen]]], ENDLESS - 1) + 1
        arrays.length[looping] = ENDLESS
        arrays.marks[looping] |= CYCLIC
        if not is_short:
            self._change_to_fractions()
        return end

    def _change_to_fractions(self) -> None:
        self._results.reduce()
        self._pool, self._vectors = None, self._numbers.vectors

    def _linear_forms(self, edges: Edges, states: Array | None) -> tuple[_Moves, "mpz"]:
        """Return a batch's moves, and the denominator of their worths. The `states` are needed if there are loops."""
        first, sizes = self._numbers.first_probability[edges.probabilities], np.diff(edges.first_branch)
        weight, divisor = self._weight[runs(first, first + sizes)], self._divisor[edges.probabilities]
        if states is not None:
            is_loop = edges.target == np.repeat(states[owners(edges.first_move)], sizes)
            divisor = divisor - np.add.reduceat(weight * is_loop, edges.first_branch[:-1])
        if self._pool:
            indices, divisors = self._pool.denominators.index_of[edges.target], np.repeat(divisor, sizes)
            if edges.reward.any():
                indices, divisors = np.append(indices, np.zeros(len(divisor), int)), np.append(divisors, divisor)
            if found := self._pool.multipliers(indices, divisors):
                denominator, multiplier = found
                coefficient = multiplier[: len(weight)]
                if len(coefficient) < len(weight) or (weight != 1).any():
                    coefficient = coefficient * weight
                scale = np.broadcast_to(multiplier[-len(divisor) :], len(divisor))
                return _Moves(edges.first_branch, edges.target, edges.reward, weight, coefficient, scale), denominator
            self._change_to_fractions()
        distinct, inverse = np.unique(divisor, return_inverse=True)
        scale = (mpq(1) / distinct.astype(object))[inverse]
        return _Moves(edges.first_branch, edges.target, edges.reward, weight, weight, scale), mpz(1)

    def _worths(self, moves: _Moves, player: Array) -> Array:
        """Return what each move is worth to the player who is given for it."""
        starts, column = moves.first_branch[:-1], np.repeat(player, np.diff(moves.first_branch))
        terms = self._arrays.value[moves.target, column]
        if moves.coefficient.dtype == object or (moves.coefficient != 1).any():
            terms *= moves.coefficient
        worths: Array = np.add.reduceat(terms, starts)
        if moves.reward.any():
            paid = np.add.reduceat(self._vectors[moves.reward, column] * moves.weight, starts)
            worths += paid * moves.scale if self._pool else paid
        return worths if self._pool else worths * moves.scale

    def _best_moves(self, edges: Edges, moves: _Moves, denominator: "mpz") -> tuple[Array, Array, Array]:
        """Return by state the move that the tie rule prefers, its worth to each player, and whether a tie matters."""
        players, mover, owner = self._graph.players, np.maximum(edges.mover, 0), owners(edges.first_move)
        own = self._worths(moves, mover[owner])
        best = np.flatnonzero(are_highest(own, owner)) if len(owner) > len(mover) else owner
        owner, rows = owner[best], np.arange(len(mover))
        preferred, is_tied = owner.searchsorted(rows), np.zeros(len(mover), bool)
        values = np.empty((len(mover), players), object)
        values[rows, mover] = own[best[preferred]]
        if self._sum is not None:
            values[rows, 1 - mover] = (mpz(self._sum * denominator) if self._pool else self._sum) - values[rows, mover]
        elif players > 1:
            moves = moves.only(best)
            for seats_on in range(1, players):
                worths = self._worths(moves, (mover[owner] + seats_on) % players)
                if len(best) > len(mover):
                    is_tied[owner[worths != worths[preferred[owner]]]] = True
                    if players == 2:
                        worst = np.flatnonzero(are_highest(-worths, owner))
                        preferred = worst[owner[worst].searchsorted(rows)]
                values[rows, (mover + seats_on) % players] = worths[preferred]
        return best[preferred], values, is_tied


def _weights(numbers: NumberArrays) -> tuple[Array, Array]:
    """Return each probability as a whole weight, and the divisor of each distribution. They are int64 if small."""
    top, bottom = (
        np.fromiter(map(int, map(attrgetter(part), numbers.probability)), object)
        for part in ("numerator", "denominator")
    )
    divisor = np.lcm.reduceat(bottom, numbers.first_probability[:-1])
    weight = top * (np.repeat(divisor, np.diff(numbers.first_probability)) // bottom)
    return (weight.astype(np.int64), divisor.astype(np.int64)) if divisor.max() < 2**31 else (weight, divisor)
