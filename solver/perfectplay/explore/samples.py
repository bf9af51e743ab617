"""Finds states from deep in a game, so that a layout can be chosen that all of them will fit."""

import random
import time
from collections.abc import Sequence
from contextlib import suppress

from perfectplay.errors import Error
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View

_LONGEST_PLAYOUT, _MOST_SECONDS = 250, 0.08
_BRANCHES_KEPT = 4


class ReshapeError(Exception):
    """These states do not fit the layout, so the work must begin again with a wider one."""

    def __init__(self, states: list[State]) -> None:
        super().__init__(states)
        self.states = states


def random_states(view: View, origins: Sequence[State], steps: int) -> list[State]:
    """The canonical states on some random plays from these."""
    dice, deadline = random.Random(0), time.monotonic() + _MOST_SECONDS
    found: list[State] = []
    state, length = origins[0], 0
    for _ in range(steps):
        successors: list[State] = []
        with suppress(Error):  # Exploring will meet the fault too, and knows the way there.
            moves = view.moves_of(view.turn(state), state)
            branches = view.option(state, dice.choice(moves)).states if moves else ()
            successors = [view.key(each) for each in dice.sample(branches, min(len(branches), _BRANCHES_KEPT))]
        found += successors
        if time.monotonic() > deadline:
            break
        if successors and length < _LONGEST_PLAYOUT:
            state, length = successors[0], length + 1
        else:
            state, length = dice.choice(origins), 0
    return found


def random_play(view: View, start: State, most_work: int) -> list[State]:
    """Return the real states of some seeded random plays, in which about this many moves are listed in all."""
    dice, states, work, length = random.Random(0), [start], 0, 0
    with suppress(Error):  # Exploring will meet the fault too, and knows the way there.
        while work < most_work:
            moves = view.moves_of(view.turn(states[-1]), states[-1])
            branches = view.option(states[-1], dice.choice(moves)).states if moves and length < _LONGEST_PLAYOUT else ()
            states.append(dice.choice(branches) if branches else start)
            work, length = work + 1 + len(moves) + len(branches), (length + 1) * bool(branches)
    return states
