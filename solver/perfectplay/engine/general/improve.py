"""Policy iteration that is sound with endless play, and the test for an equilibrium."""

from collections.abc import Iterable
from typing import NamedTuple, cast

from perfectplay.engine.effort import Effort
from perfectplay.engine.general.chain import Chain
from perfectplay.engine.general.component import Advantage, Component, Policy
from perfectplay.engine.results import TIE
from perfectplay.jit import Array

_CLEAR_GAIN = 2.0**10 * TIE


class Stabilised(NamedTuple):
    chain: Chain
    is_settled: bool  # Whether none of the players can improve it.


def stabilise(chain: Chain, effort: Effort, players: Iterable[int] | None = None) -> Stabilised:
    """Improves a pure policy until none of the players can.

    Later players reply in full before an earlier one switches. For one player, and for two with opposed
    interests (Hoffman and Karp), that ends at the optimum. Otherwise it may come back to a policy, and stops.
    """
    component, seen = chain.component, set()
    movers = sorted(set(component.mover.tolist() if players is None else players), reverse=True)
    for _ in range(1000 + 10 * len(component.owner)):
        choice = chain.policy.moves
        if (key := hash(choice.tobytes())) in seen:
            break
        seen.add(key)
        better = next((moves for mover in movers if len(moves := better_moves(chain, mover))), None)
        if better is None:
            return Stabilised(chain, is_settled=True)
        chain = Chain(component, Policy(component.switched(choice, better)), effort)
    return Stabilised(chain, is_settled=False)


def by_gain(chain: Chain, moves: Array, player: int | Array) -> Advantage:
    assert chain.gain is not None
    return chain.component.advantage(moves, player, chain.gain, chain.component.gain_beyond)


def by_total(chain: Chain, moves: Array, player: int | Array) -> Advantage:
    return chain.component.advantage(moves, player, chain.total, chain.component.paid, less=chain.gain)


def by_delay(chain: Chain, moves: Array, player: int | Array) -> Advantage:
    return chain.component.advantage(moves, player, chain.delay, None, less=chain.total)


def better_moves(chain: Chain, player: int, towards_stalls: bool = True) -> Array:
    """The player's best improvements in each state, by the first of a chain's three terms in which there are any.

    A move that is better only by the delay gains nothing by itself, but is a step towards a profitable stall.
    """
    component = chain.component
    moves: Array = chain.contenders[component.move_mover[chain.contenders] == player]
    for term in (by_total, by_delay) if chain.gain is None else (by_gain, by_total, by_delay):
        if term is by_delay and len(moves):
            may_stall = towards_stalls and (chain.total < 0).any()
            moves = moves[component.lasting[moves]] if may_stall else moves[:0]
        if not len(moves):
            break
        gain, tie = term(chain, moves, player)
        if (is_better := gain > tie).any():
            return component.best_of(
                moves[is_better], gain[is_better], tie if component.exact else cast(Array, tie)[is_better]
            )
        moves = moves[gain >= -tie]
    return moves[:0]


def tied_moves(chain: Chain) -> Array:
    """Whether each move is as good for its mover as the policy, at an equilibrium."""
    moves = chain.contenders
    for term in (by_total,) if chain.gain is None else (by_gain, by_total):
        if len(moves):
            gain, tie = term(chain, moves, chain.component.move_mover[moves])
            moves = moves[gain >= -tie]
    tied = chain.is_played.copy()
    tied[moves] = True
    return tied


def is_equilibrium(chain: Chain, effort: Effort) -> bool:
    """Whether no player's best response to a pure policy gets more than the policy does."""
    component = chain.component
    movers = set(component.mover.tolist())
    if any(len(better_moves(chain, mover, towards_stalls=False)) for mover in movers):
        return False
    for mover in movers:
        reply, is_settled = stabilise(chain, effort, [mover])
        if not is_settled or differ(component, reply.total[:, mover], chain.total[:, mover]):
            return False
    return True


def differ(component: Component, a: Array, b: Array) -> bool:
    """Whether two tables of values differ by more than rounding could explain."""
    gap = 0 if component.exact else _CLEAR_GAIN * max(abs(a).max(), abs(b).max())
    return bool((abs(a - b) > gap).any())
