"""Backward induction in exact arithmetic: a state's results from its successors'. With chance, expectimax."""

from typing import Any

from perfectplay.engine.order import Order
from perfectplay.engine.results import ENDLESS, TIED, UNBOUNDED, ResultArrays, Terms
from perfectplay.graph import Edges, branch_start
from perfectplay.jit import Kernel, helper


@helper
def branch_worth(edges: Edges, terms: Terms, results: ResultArrays, branch: int, player: int) -> Any:
    after = results.value[edges.target[branch], player ^ terms.flip]
    if len(edges.reward) and edges.reward[branch]:
        return after + terms.vectors[edges.reward[branch], player]
    return after


@helper
def worth(edges: Edges, terms: Terms, results: ResultArrays, move: int, player: int) -> Any:
    """What a move is worth to a player."""
    first = branch_start(edges, move)
    total = branch_worth(edges, terms, results, first, player)
    if len(edges.odds) and edges.odds[move]:
        odds = terms.first_probability[edges.odds[move]] - first
        total *= terms.probability[odds + first]
        for branch in range(first + 1, edges.first_branch[move + 1]):
            total += terms.probability[odds + branch] * branch_worth(edges, terms, results, branch, player)
    return total


@helper
def length_after(edges: Edges, results: ResultArrays, move: int) -> int:
    """The length of play that begins with this move. It means nothing in a game with chance."""
    return min(results.length[edges.target[branch_start(edges, move)]], ENDLESS - 1) + 1


@helper
def meets_unbounded(edges: Edges, results: ResultArrays, state: int) -> bool:
    first, end = edges.first_move[state], edges.first_move[state + 1]
    for branch in range(branch_start(edges, first), branch_start(edges, end)):
        if results.marks[edges.target[branch]] & UNBOUNDED:
            return True
    return False


@helper
def _back_up_timed(edges: Edges, terms: Terms, results: ResultArrays, state: int, mover: int) -> None:
    """Two players and no chance. Which move is best cannot be foreseen, so it is chosen without branching."""
    first, end = edges.first_move[state] + 0, edges.first_move[state + 1]
    best, pace, tied = first, ENDLESS + 1, False
    most, least = (
        branch_worth(edges, terms, results, first, mover),
        branch_worth(edges, terms, results, first, 1 - mover),
    )
    for move in range(first, end):
        own, rival = (
            branch_worth(edges, terms, results, move, mover),
            branch_worth(edges, terms, results, move, 1 - mover),
        )
        delay = results.length[edges.target[move]] * (int(own > rival) - int(own < rival))
        better = (own > most) | (own == most) & ((rival < least) | (rival == least) & (delay < pace))
        tied = (own <= most) & (tied | (own == most) & (rival != least))
        best, most, least, pace = (move, own, rival, delay) if better else (best, most, least, pace)
    results.value[state, mover], results.value[state, 1 - mover] = most, least
    results.length[state] = length_after(edges, results, best)
    results.choice[state] = best - first
    results.marks[state] = TIED * tied


@helper
def back_up(edges: Edges, terms: Terms, results: ResultArrays, state: int, timed: bool) -> None:
    """Ties go against the opponent; then, if `timed`, the winner hurries and the loser delays; then to the first."""
    first, end, players = edges.first_move[state], edges.first_move[state + 1], terms.players
    if first == end:
        for player in range(players):
            results.value[state, player] = terms.vectors[edges.payoff[state], player]
        return
    mover = max(edges.mover[state], 0)
    if timed and players == 2:
        _back_up_timed(edges, terms, results, state, mover)
        return
    best, most, tied = first + 0, worth(edges, terms, results, first + 0, mover), False
    for move in range(first + 1, end):
        own = worth(edges, terms, results, move, mover)
        if own > most:
            best, most, tied = move, own, False
            continue
        for player in range(players if own == most else 0):
            if player != mover:
                this, that = worth(edges, terms, results, move, player), worth(edges, terms, results, best, player)
                tied = tied or this != that
                best = move if players == 2 and this < that else best
    for player in range(players):
        results.value[state, player] = most if player == mover else worth(edges, terms, results, best, player)
    results.length[state] = length_after(edges, results, best)
    results.choice[state] = best - first
    results.marks[state] = TIED if tied else 0


@Kernel
def back_up_run(
    edges: Edges, terms: Terms, results: ResultArrays, order: Order, first: int, end: int, timed: bool, wary: bool
) -> int:
    """Solves the states at these places, up to a cycle or, if `wary`, an unbounded successor. Gives the next place."""
    for place in range(first, end):
        state = order.states[place]
        if (len(order.size) and order.size[place]) or (wary and meets_unbounded(edges, results, state)):
            return place
        back_up(edges, terms, results, state, timed)
    return end
