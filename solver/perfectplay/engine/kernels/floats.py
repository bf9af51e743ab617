"""Expectimax in floats, with a running bound on the error.

The bound `d` of a state with values `v` satisfies, after allowing for rounding:

    d >= |what the policy's move is worth - v| + the mean of d after it, for every player
    d >= (what any move is worth - v) + the mean of d after it, for the mover

So the policy's true value is within `d` of `v`, and nobody can get more than `v + d` by deviating.
"""

from perfectplay.engine.kernels.backward import meets_unbounded, worth
from perfectplay.engine.kernels.iteration import iterate
from perfectplay.engine.order import Order
from perfectplay.engine.results import EPSILON, TIE, TIED, TINY, ResultArrays, Terms
from perfectplay.graph import Edges, branch_start
from perfectplay.jit import Kernel, helper


@Kernel
def float_run(edges: Edges, terms: Terms, results: ResultArrays, order: Order, first: int, end: int, wary: bool) -> int:
    """Solves components from `first` until it passes `end`, or meets one that it cannot. Gives the next place."""
    place = first
    while place < end:
        size = order.size[place] if len(order.size) else 0
        for member in range(place, place + max(size, 1)):
            if wary and meets_unbounded(edges, results, order.states[member]):
                return place
        if size == 0:
            _back_up(edges, terms, results, order.states[place])
        elif not iterate(edges, terms, results, order, place, size):
            return place
        place += max(size, 1)
    return place


@helper
def _measures(edges: Edges, terms: Terms, results: ResultArrays, move: int, player: int) -> tuple[float, float]:
    """The size of the terms in a move's worth, and a bound on that worth's error."""
    first, end = branch_start(edges, move), branch_start(edges, move + 1)
    odds = terms.first_probability[edges.odds[move] if len(edges.odds) else 0] - first
    size = paid = error = 0.0
    for branch in range(first, end):
        probability, after = terms.probability[odds + branch], edges.target[branch]
        size += probability * abs(results.value[after, player])
        error += probability * results.error[after]
        if len(edges.reward):
            paid += probability * abs(terms.vectors[edges.reward[branch], player])
    if end - first > 1 or paid:
        error += (end - first + 4) * EPSILON * (size + paid + error) + TINY
    return size + paid, error


@helper
def _gap(edges: Edges, terms: Terms, results: ResultArrays, move: int, other: int, player: int) -> float:
    """How much more one move is worth than another; 0 if they are tied."""
    gap: float = worth(edges, terms, results, move, player) - worth(edges, terms, results, other, player)
    size = _measures(edges, terms, results, move, player)[0] + _measures(edges, terms, results, other, player)[0]
    return 0.0 if abs(gap) <= TIE * size else gap


@helper
def _back_up(edges: Edges, terms: Terms, results: ResultArrays, state: int) -> None:
    first, end, players = edges.first_move[state], edges.first_move[state + 1], terms.players
    error = 0.0
    if first == end:
        for player in range(players):
            results.value[state, player] = terms.vectors[edges.payoff[state], player]
            error = max(error, EPSILON * abs(results.value[state, player]) + TINY)
        results.error[state] = error
        return
    mover, best, tied = max(edges.mover[state], 0), first, False
    for move in range(first + 1, end):
        gap = _gap(edges, terms, results, move, best, mover)
        if gap > 0:
            best, tied = move, False
        for player in range(players if gap == 0 else 0):
            other = _gap(edges, terms, results, move, best, player) if player != mover else 0.0
            tied = tied or other != 0
            if players == 2 and other < 0:
                best = move
    for player in range(players):
        results.value[state, player] = worth(edges, terms, results, best, player)
        error = max(error, _measures(edges, terms, results, best, player)[1])
    for move in range(first, end):
        if move != best:
            excess = worth(edges, terms, results, move, mover) - results.value[state, mover]
            error = max(error, excess + EPSILON * abs(excess) + _measures(edges, terms, results, move, mover)[1])
    results.error[state] = error * (1 + 2 * EPSILON)
    results.choice[state] = best - first
    results.marks[state] = TIED if tied else 0
