"""Picks states to check, and forecasts what checking them all would take."""

import random
import time

from perfectplay.explore.exploration import States
from perfectplay.rules.views.base import View
from perfectplay.verifying.pieces import interpreted

_TIMED_STATES, _TIMED_SECONDS = 200, 0.1


def evenly(count: int, picks: int) -> list[int]:
    """Numbers below the count, from the last to the first. A game's ends are mostly among the last."""
    return list(dict.fromkeys((count - 1) * step // picks for step in range(picks, -1, -1))) if count else []


def forecast(view: View, states: States) -> float:
    """Return the seconds that the interpreter would take to read and expand every state."""
    began, timed = time.process_time(), 0
    while timed < _TIMED_STATES and time.process_time() - began < _TIMED_SECONDS:
        block = [states[number] for number in random.Random(timed).choices(range(len(states)), k=10)]
        interpreted(view, block, lambda: None)
        timed += len(block)
    return (time.process_time() - began) * len(states) / timed
