"""Exact backward induction on many states at once, for games with chance or with numbers too long for a word.

A component's *level* is the most components that play from it can go on to. Those of one level depend only on lower
ones. So they are solved in batches, by operations on arrays of GMP's numbers, and no Python code runs for each branch.

The probabilities of a move are kept as whole *weights*, whose sum is the move's *divisor*. A move with a *loop*, a
branch that comes straight back, is worth as much as if it were repeated until it leaves. That only takes the loop's
weight off the divisor. A batch of larger cycles is a stack, for `stacks.py`.
"""

from operator import attrgetter
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq, mpz

from perfectplay.runtime.kernels import Array, Kernel
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.components import Order, can_last
from perfectplay.solvers.exact.denominators import Pool, common_multiple
from perfectplay.solvers.exact.stacks import Stack, solve_stack
from perfectplay.solvers.results import CYCLIC, ENDLESS, TIED, GraphResults, NumberArrays, are_highest, constant_sum
from perfectplay.statespace.graph import Edges, Graph, edges_of, first_edges, has_choice, offsets, owners, runs

LEAST_WORK, LEAST_WORK_PER_LEVEL = 2_000, 200  # In states and branches. With less, NumPy's overhead would not pay.
BATCH = 8_192  # The branches of a batch, unless one component has more.
LARGEST_CYCLE = 6  # The work on a stack grows with the square of its cycles' size.


class Batches(NamedTuple):
    """A graph's states in order of level, and the places at which batches of them end."""

    order: Order
    ends: Array


def batches_of(graph: Graph, order: Order, beyond: Array) -> Batches | None:
    """Return a graph's batches, given the values of its boundary.

    Return None if it is small or narrow, has a large cycle, or lets play go on for ever. Do so too if a choice on a
    cycle could lead to several equilibria, since the one that is found would then depend on the first policy.
    """
    if graph.work < LEAST_WORK or order.size.max(initial=0) > LARGEST_CYCLE:
        return None
    require_memory(64 * len(graph))
    first_edge, level, rank = first_edges(graph.edges), np.zeros(len(graph), np.int32), np.zeros(len(graph), np.int64)
    _rank.sized(graph.work)(first_edge, graph.edges.target, order, level, rank)
    if graph.work < LEAST_WORK_PER_LEVEL * int(level.max()) or (order.has_cycles and can_last(graph)):
        return None
    places = rank.argsort(kind="stable")
    states, rank = order.states[places], rank[places]
    size = rank % (LARGEST_CYCLE + 1)
    stacked = states[size > 1]
    if len(stacked) and graph.players > 1 and has_choice(graph, stacked) and constant_sum(graph, beyond) is None:
        return None
    # A batch has one rank, and is cut short, between two components, after so many branches.
    starts = np.flatnonzero(np.diff(rank, prepend=-1))
    cuts = np.flatnonzero(np.diff(np.cumsum(np.diff(first_edge)[states]) // BATCH)) + 1
    cuts -= (cuts - starts[starts.searchsorted(cuts, "right") - 1]) % size[cuts]
    ends = np.sort(np.concatenate([starts, cuts, [len(graph)]]))
    if not order.has_cycles:
        return Batches(order._replace(states=states), ends)
    place = np.empty_like(states)
    place[states] = np.arange(len(states))
    return Batches(Order(states, order.size[places], place), ends)


@Kernel
def _rank(first_edge: Array, target: Array, order: Order, level: Array, rank: Array) -> None:
    """Fill in each state's level. Give each place a rank, which sorts by level and then by the size of a component."""
    first = 0
    while first < len(level):
        size, highest = max(order.size[first], 1) if len(order.size) else 1, 0
        for place in range(first, first + size):
            state = order.states[place]
            for edge in range(first_edge[state], first_edge[state + 1]):
                highest = max(highest, level[target[edge]] + 1 if target[edge] < len(level) else 1)
        for place in range(first, first + size):
            level[order.states[place]], rank[place] = highest, highest * (LARGEST_CYCLE + 1) + size
        first += size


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


class _Solved(NamedTuple):
    """The results of a batch, by state."""

    chosen: Array  # A move of the batch.
    values: Array
    denominator: "mpz"  # Of all the values.
    is_tied: Array | bool = False


class LevelSolver:
    """A solver of a graph's batches: in whole numbers for as long as that pays, and then in fractions."""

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
        """Solve the batch that begins at this place, and return the next place. It gives up on a stack in fractions."""
        order, arrays, graph = self._batches.order, self._arrays, self._graph
        end = int(self._batches.ends[self._batches.ends.searchsorted(first, "right")])
        states = order.states[first:end].astype(np.intp)  # NumPy would convert them for each use.
        if graph.edges.first_move[states[0]] == graph.edges.first_move[states[0] + 1]:
            arrays.value[states] = self._vectors[graph.edges.payoff[states]]
            return end
        edges, size = edges_of(graph.edges, states), int(order.size[first]) if order.has_cycles else 0
        cyclic = states if size > 1 else states[order.size[first:end].nonzero()]
        arrays.value[cyclic] = 0  # So a branch that stays on a cycle adds only its reward.
        solved = self._solve_cycles(edges, first, size) if size > 1 else self._back_up(edges, states, len(cyclic) > 0)
        if solved is None:
            return first
        chosen, values, denominator, is_tied = solved
        is_short = self._pool is None or self._pool.share(states, values, denominator)
        arrays.value[states] = values
        arrays.choice[states], arrays.marks[states] = chosen - edges.first_move[:-1], TIED * is_tied
        arrays.length[states] = np.minimum(arrays.length[edges.target[edges.first_branch[chosen]]], ENDLESS - 1) + 1
        if len(cyclic):
            arrays.length[cyclic] = ENDLESS
            arrays.marks[cyclic] |= CYCLIC
        if not is_short:
            self._change_to_fractions()
        return end

    def _change_to_fractions(self) -> None:
        self._results.reduce()
        self._pool, self._vectors = None, self._numbers.vectors

    def _weights_of(self, edges: Edges) -> tuple[Array, Array]:
        """Return the weight of each branch, and the divisor of each move."""
        first, sizes = self._numbers.first_probability[edges.probabilities], np.diff(edges.first_branch)
        return self._weight[runs(first, first + sizes)], self._divisor[edges.probabilities]

    def _linear_forms(self, edges: Edges, weight: Array, divisor: Array) -> tuple[_Moves, "mpz"]:
        """Return a batch's moves, and the denominator of their worths."""
        if self._pool:
            indices = self._pool.denominators.index_of[edges.target]
            divisors = np.repeat(divisor, np.diff(edges.first_branch))
            if edges.reward.any():
                indices, divisors = np.append(indices, np.zeros(len(divisor), int)), np.append(divisors, divisor)
            if found := self._pool.multipliers(indices, divisors):
                denominator, multiplier = found
                coefficient = multiplier[: len(weight)]
                if len(coefficient) < len(weight) or (weight != 1).any():
                    coefficient = coefficient * weight
                scale = multiplier[-len(divisor) :] if len(multiplier) > 1 else multiplier.repeat(len(divisor))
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

    def _rest_of_sum(self, values: Array, denominator: "mpz") -> Array:
        """Return the other player's values in a constant-sum game."""
        assert self._sum is not None
        rest: Array = (mpz(self._sum * denominator) if self._pool else self._sum) - values
        return rest

    def _back_up(self, edges: Edges, states: Array, has_loops: bool) -> _Solved:
        """Solve states that are each a component, by the tie rule."""
        weight, divisor = self._weights_of(edges)
        if has_loops:
            is_loop = edges.target == np.repeat(states, np.diff(first_edges(edges)))
            divisor = divisor - np.add.reduceat(weight * is_loop, edges.first_branch[:-1])
        moves, denominator = self._linear_forms(edges, weight, divisor)
        players, mover, owner = self._graph.players, np.maximum(edges.mover, 0), owners(edges.first_move)
        own = self._worths(moves, mover[owner])
        if players == 1 and len(own) == len(mover):
            return _Solved(owner, own[:, None], denominator)
        best = np.flatnonzero(are_highest(own, owner)) if len(owner) > len(mover) else owner
        owner, rows = owner[best], np.arange(len(mover))
        kept, preferred, is_tied = np.arange(len(best)), owner.searchsorted(rows), np.zeros(len(mover), bool)
        values = np.empty((len(mover), players), object)
        values[rows, mover] = own[best[preferred]]
        if self._sum is not None:
            values[rows, 1 - mover] = self._rest_of_sum(values[rows, mover], denominator)
        elif players > 1:
            moves = moves.only(best)
            for seats_on in range(1, players):
                worths = self._worths(moves, (mover[owner] + seats_on) % players)
                if len(best) > len(mover):
                    is_tied[owner[worths != worths[preferred[owner]]]] = True
                    if players == 2:
                        kept = np.flatnonzero(are_highest(-worths, owner))
                        preferred = kept[owner[kept].searchsorted(rows)]
                values[rows, (mover + seats_on) % players] = worths[preferred]
        if players == 2 and len(kept) > len(mover) and not self._graph.has_chance:  # The winner hurries.
            lead = np.sign(values[rows, mover] - values[rows, 1 - mover]).astype(int)
            delay = lead[owner[kept]] * self._arrays.length[edges.target[best[kept]]]
            kept = kept[are_highest(-delay, owner[kept])]
            preferred = kept[owner[kept].searchsorted(rows)]
        return _Solved(best[preferred], values, denominator, is_tied)

    def _solve_cycles(self, edges: Edges, first: int, size: int) -> _Solved | None:
        """Solve the cycles of this size from the place `first` on, or return None if whole numbers would not pay."""
        weight, divisor = self._weights_of(edges)
        moves, denominator = self._linear_forms(edges, weight, divisor)
        if self._pool is None or (common := common_multiple(divisor.tolist())) is None:
            return None
        move, place = owners(edges.first_branch), self._batches.order.place
        after = place[np.minimum(edges.target, len(place) - 1)] - first
        stays = (after >= 0) & (edges.target < len(place))  # Any other state of the graph has an earlier place.
        inner = np.zeros((len(divisor), size), np.int64 if common < 2**31 else object)
        chance = weight.astype(inner.dtype) * (int(common) // divisor.astype(inner.dtype))[move]
        np.add.at(inner, (move[stays], after[stays] % size), chance[stays])
        stack = Stack(np.maximum(edges.mover, 0), edges.first_move, inner, int(common))
        players = range(self._graph.players if self._sum is None else 1)
        columns = [solve_stack(stack, self._worths(moves, np.full(len(divisor), player))) for player in players]
        if (bottom := common_multiple(columns[0].bottom)) is None:
            return None
        values = np.column_stack([(each.tops * (bottom // each.bottom)[:, None]).ravel() for each in columns])
        if self._sum is not None:
            values = np.column_stack([values, self._rest_of_sum(values, denominator * bottom)])
        return _Solved(columns[0].chosen, values, denominator * bottom)


def _weights(numbers: NumberArrays) -> tuple[Array, Array]:
    """Return each probability as a whole weight, and the divisor of each distribution. They are int64 if small."""
    top, bottom = (
        np.fromiter(map(int, map(attrgetter(part), numbers.probability)), object)
        for part in ("numerator", "denominator")
    )
    divisor = np.lcm.reduceat(bottom, numbers.first_probability[:-1])
    weight = top * (np.repeat(divisor, np.diff(numbers.first_probability)) // bottom)
    return (weight.astype(np.int64), divisor.astype(np.int64)) if divisor.max() < 2**31 else (weight, divisor)
