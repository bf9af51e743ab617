"""Backward induction: minimax, expectimax or max-n, according to the players and whether there is chance.

It needs a state's successors to be solved. In ints and fractions, the results are exact. In floats, each state also
gets a running bound `d` on the error of its values `v`. After allowing for rounding, that satisfies

    d >= |what the policy's move is worth - v| + the mean of d after it, for every player
    d >= (what any move is worth - v) + the mean of d after it, for the mover

So the policy's true value is within `d` of `v`, and nobody can get more than `v + d` by deviating.
"""

from perfectplay.runtime.kernels import Kernel, helper
from perfectplay.runtime.numbers import Number
from perfectplay.solvers.components import Order
from perfectplay.solvers.results import (
    CYCLIC,
    ENDLESS,
    EPSILON,
    TIE,
    TIED,
    TINY,
    UNBOUNDED,
    NumberArrays,
    ResultArrays,
    compared,
    compared_within,
    delay_of,
    is_preferred,
    probability_shift,
    tie_matters,
)
from perfectplay.statespace.graph import Edges, branch_start

# `TINY` covers the rounding of terms this small. To work it out would give subnormal floats, which are slow.
_NEGLIGIBLE = 1e-293


@Kernel
def back_up_run(
    edges: Edges,
    numbers: NumberArrays,
    results: ResultArrays,
    order: Order,
    first: int,
    end: int,
    has_remoteness: bool,
    has_unbounded: bool,
) -> int:
    """Solve the states at the places from `first` to `end` exactly, and return the first place that is not solved.

    It stops at a cycle, or at a state with a successor that has no finite total. But it can solve a state whose only
    cycles are moves that come straight back and pay nothing.
    """
    for place in range(first, end):
        state, size = order.states[place], order.size[place] if len(order.size) else 0
        if size > 1 or (has_unbounded and meets_unbounded(edges, results, state)):
            return place
        if size and not begin_waiting(edges, numbers, results, state):
            return place
        back_up(edges, numbers, results, state, has_remoteness)
        if size and not end_waiting(results, state):
            return place
    return end


@helper
def branch_worth(edges: Edges, numbers: NumberArrays, results: ResultArrays, branch: int, player: int) -> Number:
    """Return a branch's reward to a player, plus that player's value in the state that it leads to."""
    after = results.value[edges.target[branch], player ^ numbers.flip]
    if len(edges.reward) and edges.reward[branch]:
        return after + numbers.vectors[edges.reward[branch], player]
    return after


@helper
def worth(edges: Edges, numbers: NumberArrays, results: ResultArrays, move: int, player: int) -> Number:
    """Return what a move is worth to a player, as the mean over its branches."""
    first = branch_start(edges, move)
    total = branch_worth(edges, numbers, results, first, player)
    if len(edges.probabilities) and edges.probabilities[move]:
        shift = numbers.first_probability[edges.probabilities[move]] - first
        total *= numbers.probability[shift + first]
        for branch in range(first + 1, edges.first_branch[move + 1]):
            total += numbers.probability[shift + branch] * branch_worth(edges, numbers, results, branch, player)
    return total


@helper
def length_after(edges: Edges, results: ResultArrays, move: int) -> int:
    """Return the length of play that begins with this move. It means nothing in a game with chance."""
    return min(results.length[edges.target[branch_start(edges, move)]], ENDLESS - 1) + 1


@helper
def meets_unbounded(edges: Edges, results: ResultArrays, state: int) -> bool:
    """Return whether some successor of the state has no finite total."""
    first, end = edges.first_move[state], edges.first_move[state + 1]
    for branch in range(branch_start(edges, first), branch_start(edges, end)):
        if results.marks[edges.target[branch]] & UNBOUNDED:
            return True
    return False


@helper
def begin_waiting(edges: Edges, numbers: NumberArrays, results: ResultArrays, state: int) -> bool:
    """Prepare to back up a state whose loops are all moves that only wait. Return False if it has other loops.

    To wait is worth the endless payoff, so the state is given that value for now.
    """
    for move in range(edges.first_move[state], edges.first_move[state + 1]):
        first, end = branch_start(edges, move), branch_start(edges, move + 1)
        for branch in range(first, end):
            if edges.target[branch] == state and (end - first > 1 or (len(edges.reward) and edges.reward[branch])):
                return False
    for player in range(numbers.players):
        results.value[state, player] = numbers.vectors[numbers.endless, player]
    return True


@helper
def end_waiting(results: ResultArrays, state: int) -> bool:
    """Mark a state with a loop as cyclic, and return False if it has a tie that matters to another player.

    Strategy iteration settles those, since it knows when a move makes progress.
    """
    results.marks[state] |= CYCLIC
    return not results.marks[state] & TIED


@helper
def _back_up_two_players(edges: Edges, numbers: NumberArrays, results: ResultArrays, state: int, mover: int) -> None:
    """Back up a state of two players without chance, which is the commonest case and the only one with remoteness."""
    first, end = edges.first_move[state], edges.first_move[state + 1]
    best, best_delay, tied = first, ENDLESS + 1, False
    best_own = branch_worth(edges, numbers, results, first, mover)
    best_rival = branch_worth(edges, numbers, results, first, 1 - mover)
    for move in range(first, end):
        own = branch_worth(edges, numbers, results, move, mover)
        rival = branch_worth(edges, numbers, results, move, 1 - mover)
        delay = delay_of(own, rival, results.length[edges.target[move]])
        for_mover, for_rival = compared(own, best_own), compared(rival, best_rival)
        tied = tie_matters(tied, for_mover, for_rival != 0)
        if is_preferred(for_mover, for_rival, delay - best_delay):
            best, best_own, best_rival, best_delay = move, own, rival, delay
    results.value[state, mover], results.value[state, 1 - mover] = best_own, best_rival
    results.length[state] = length_after(edges, results, best)
    results.choice[state] = best - first
    results.marks[state] = TIED if tied else 0


@helper
def back_up(edges: Edges, numbers: NumberArrays, results: ResultArrays, state: int, has_remoteness: bool) -> None:
    """Work out a state's exact results from those of its successors."""
    first, end, players = edges.first_move[state], edges.first_move[state + 1], numbers.players
    if first == end:
        for player in range(players):
            results.value[state, player] = numbers.vectors[edges.payoff[state], player]
        return
    mover = max(edges.mover[state], 0)
    if has_remoteness and players == 2:
        _back_up_two_players(edges, numbers, results, state, mover)
        return
    best, best_own, tied = first, worth(edges, numbers, results, first, mover), False
    for move in range(first + 1, end):
        own = worth(edges, numbers, results, move, mover)
        for_mover, for_others = compared(own, best_own), 0
        for player in range(players if for_mover == 0 else 0):
            if player != mover and for_others == 0:
                this, that = worth(edges, numbers, results, move, player), worth(edges, numbers, results, best, player)
                for_others = compared(this, that)
        tied = tie_matters(tied, for_mover, for_others != 0)
        if is_preferred(for_mover, for_others if players == 2 else 0, 0):
            best, best_own = move, own
    for player in range(players):
        results.value[state, player] = best_own if player == mover else worth(edges, numbers, results, best, player)
    results.length[state] = length_after(edges, results, best)
    results.choice[state] = best - first
    results.marks[state] = TIED if tied else 0


# In floats.


@helper
def rounding_of(value: float) -> float:
    """Return a bound on the error of an exact number that was rounded once."""
    return EPSILON * abs(value) + TINY


@helper
def with_rounding(error: float, branches: int, size: float, paid: float) -> float:
    """Add the rounding of a move's worth to the mean error after it, given the mean sizes of its values and rewards."""
    if branches > 1 or paid:
        terms = size + paid + error
        return error + ((branches + 4) * EPSILON * (terms if terms > _NEGLIGIBLE else 0.0) + TINY)
    return error


@helper
def deviation_error(excess: float, error: float) -> float:
    """Return a bound on what a move gains, if it seems to gain `excess` and its worth has this error."""
    return excess + EPSILON * abs(excess) + error


@helper
def rounded_up(error: float) -> float:
    """Return a bound that allows for the rounding in working it out."""
    return error * (1 + 2 * EPSILON)


@helper
def back_up_alone(edges: Edges, numbers: NumberArrays, results: ResultArrays, state: int, has_loop: bool) -> bool:
    """Solve, in floats, a state that is a component by itself. Return False if its loops do more than wait."""
    if has_loop:
        if not begin_waiting(edges, numbers, results, state):
            return False
        results.error[state] = _rounding_of_values(results, state)
    _back_up_in_floats(edges, numbers, results, state)
    return not has_loop or end_waiting(results, state)


@helper
def _rounding_of_values(results: ResultArrays, state: int) -> float:
    """Return a bound on the error of a state's values, if they are exact numbers that were rounded once."""
    error = 0.0
    for player in range(results.value.shape[1]):
        error = max(error, rounding_of(results.value[state, player]))
    return error


@helper
def measures(
    edges: Edges, numbers: NumberArrays, results: ResultArrays, move: int, player: int
) -> tuple[float, float, float]:
    """Return a move's worth in floats, the size of the terms in that, and a bound on its error."""
    first, end = branch_start(edges, move), branch_start(edges, move + 1)
    shift = probability_shift(edges, numbers, move)
    total = size = paid = error = 0.0
    for branch in range(first, end):
        probability, after = numbers.probability[shift + branch], edges.target[branch]
        value = results.value[after, player ^ numbers.flip]
        size += probability * abs(value)
        error += probability * results.error[after]
        if len(edges.reward):
            reward = numbers.vectors[edges.reward[branch], player]
            value, paid = value + reward, paid + probability * abs(reward)
        total += probability * value
    return total, size + paid, with_rounding(error, end - first, size, paid)


@helper
def _compared_in_floats(this: tuple[float, float, float], that: tuple[float, float, float]) -> int:
    """Return 1, 0 or -1, as a move with these `measures` is worth more than another, is tied with it, or worth less."""
    return compared_within(this[0], that[0], TIE * (this[1] + that[1]))


@helper
def _back_up_in_floats(edges: Edges, numbers: NumberArrays, results: ResultArrays, state: int) -> None:
    first, end, players = edges.first_move[state], edges.first_move[state + 1], numbers.players
    if first == end:
        for player in range(players):
            results.value[state, player] = numbers.vectors[edges.payoff[state], player]
        results.error[state] = _rounding_of_values(results, state)
        return
    mover, best, loser, tied = max(edges.mover[state], 0), first, first, False
    of_best = of_loser = measures(edges, numbers, results, first, mover)  # The latest loser is not measured twice.
    for move in range(first + 1, end):
        loser, of_loser = move, measures(edges, numbers, results, move, mover)
        for_mover, for_others = _compared_in_floats(of_loser, of_best), 0
        for player in range(players if for_mover == 0 else 0):
            if player != mover and for_others == 0:
                this = measures(edges, numbers, results, move, player)
                for_others = _compared_in_floats(this, measures(edges, numbers, results, best, player))
        tied = tie_matters(tied, for_mover, for_others != 0)
        if is_preferred(for_mover, for_others if players == 2 else 0, 0):
            best, of_best, loser, of_loser = move, of_loser, best, of_best
    error = 0.0
    for move in range(first, end):
        if move != best:
            other, _, move_error = of_loser if move == loser else measures(edges, numbers, results, move, mover)
            error = max(error, deviation_error(other - of_best[0], move_error))
    for player in range(players):
        value, _, move_error = of_best if player == mover else measures(edges, numbers, results, best, player)
        results.value[state, player], error = value, max(error, move_error)
    results.error[state] = rounded_up(error)
    results.choice[state] = best - first
    results.marks[state] = TIED if tied else 0
