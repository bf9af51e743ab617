"""Policy iteration that is sound with endless play, and the test for an equilibrium."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from perfectplay.engine.general.chain import Chain
from perfectplay.engine.general.component import Component, Policy
from perfectplay.engine.general.linear import Effort
from perfectplay.engine.results import TIE
from perfectplay.jit import Array

_CLEAR_GAIN = 2.0**10 * TIE


def stabilise(chain: Chain, effort: Effort, players: Iterable[int] | None = None) -> tuple[Chain, bool]:
    """Improves a pure policy until none of the players can, and says whether it got there.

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
            return chain, True
        chain = Chain(component, Policy(component.switched(choice, better)), effort)
    return chain, False


def levels(chain: Chain) -> Iterator[tuple[Array, Array | None, list[Array]]]:
    """The arguments of `Component.advantage` that rank moves: by gain, then by total."""
    component = chain.component
    if chain.gain is not None:
        yield chain.gain, component.gain_beyond, []
    yield chain.total, component.paid, [] if chain.gain is None else [chain.gain]


def unplayed(chain: Chain) -> Array:
    mask = np.ones(len(chain.component.owner), bool)
    mask[chain.policy.moves] = False
    return mask


def better_moves(chain: Chain, player: int, patient: bool = True) -> Array:
    """The player's best improvements in each state. If `patient`, steps towards a profitable stall count too."""
    component = chain.component
    moves: Array = chain.contenders[component.mover[component.owner[chain.contenders]] == player]

    def all_levels() -> Iterator[tuple[Array, Array | None, list[Array]]]:
        nonlocal moves
        yield from levels(chain)
        if patient and len(moves) and (chain.total < 0).any():
            moves = moves[component.lasting[moves]]
            if len(moves):
                yield chain.delay, None, [chain.total]

    for level in all_levels():
        if not len(moves):
            break
        gain, tie = component.advantage(moves, player, *level)
        if (up := gain > tie).any():
            return component.best_of(moves[up], gain[up])
        moves = moves[gain >= -tie]
    return moves[:0]


def tied_moves(chain: Chain) -> Array:
    """Whether each move is as good for its mover as the policy, at an equilibrium."""
    component, moves = chain.component, chain.contenders
    for level in levels(chain):
        if len(moves):
            gain, tie = component.advantage(moves, component.mover[component.owner[moves]], *level)
            moves = moves[gain >= -tie]
    tied = ~unplayed(chain)
    tied[moves] = True
    return tied


def is_equilibrium(chain: Chain, effort: Effort) -> bool:
    """Whether no player's best response to a pure policy gets more than the policy does."""
    component = chain.component
    movers = set(component.mover.tolist())
    if any(len(better_moves(chain, mover, patient=False)) for mover in movers):
        return False
    for mover in movers:
        reply, settled = stabilise(chain, effort, [mover])
        if not settled or differ(component, reply.total[:, mover], chain.total[:, mover]):
            return False
    return True


def differ(component: Component, a: Array, b: Array) -> bool:
    """Whether two tables of values differ by more than rounding could explain."""
    gap: Any = 0 if component.exact else _CLEAR_GAIN * max(abs(a).max(), abs(b).max())
    return bool((abs(a - b) > gap).any())
