"""Picks states to check, and forecasts what checking them all would take."""

import random
import time
from collections.abc import Iterator
from typing import NamedTuple

from perfectplay.explore.exploration import States
from perfectplay.rules.views.base import View
from perfectplay.verifying.pieces import interpreted

_SAMPLE_SECONDS = 0.4
_MOST_ROUNDS = 5000
_TIMED_STATES, _TIMED_SECONDS = 200, 0.1


class Forecast(NamedTuple):
    seconds: float  # For the interpreter to read and expand every state.
    work: float  # States and branches.


def evenly(count: int, picks: int) -> list[int]:
    """Numbers below the count, from the last to the first. A game's ends are mostly among the last."""
    return list(dict.fromkeys((count - 1) * step // picks for step in range(picks, -1, -1))) if count else []


def from_every(layers: list[range]) -> Iterator[int]:
    """The last state of every layer. Then, for a short while, others from each in turn, the same on every run."""
    yield from (layer[-1] for layer in reversed(layers))
    dice, deadline = random.Random(0), time.monotonic() + _SAMPLE_SECONDS
    for _ in range(_MOST_ROUNDS):
        for layer in reversed(layers):
            if time.monotonic() > deadline:
                return
            yield dice.choice(layer)


def forecast(view: View, states: States) -> Forecast:
    began, timed, branches = time.process_time(), 0, 0
    while timed < _TIMED_STATES and time.process_time() - began < _TIMED_SECONDS:
        block = [states[number] for number in random.Random(timed).choices(range(len(states)), k=10)]
        _, successors = interpreted(view, block, lambda: None)
        timed, branches = timed + len(block), branches + len(successors)
    return Forecast((time.process_time() - began) * len(states) / timed, (timed + branches) * len(states) / timed)
