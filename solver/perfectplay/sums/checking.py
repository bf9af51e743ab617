"""Tests a solved sum on whole states. A wrong `parts` or `canonical` shows as a value that the moves do not give."""

from collections.abc import Callable
from contextlib import suppress

from perfectplay.errors import LimitError, UnknownStateError
from perfectplay.explore.samples import random_play
from perfectplay.explore.walk import Walk
from perfectplay.progress import pulsing
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View

SMALL_PARTS = 40  # So many of the parts nearest the end have their moves tested.

_SMALL = 10_000  # A game with no more whole states and moves than this has all of them tested.
_TERMS = 1500  # For each sample of a larger one, the parts that are looked up and added.
_LONGEST_SUM = 6  # Longer sums of hot games are slow to add.


def check_sum(
    whole: View, by_parts: View, starts: list[State], small_parts: list[State], test: Callable[[State], None]
) -> None:
    """Apply `test` to every whole state of a small game, or to a spread of those of a large one."""
    with suppress(LimitError):  # A state with too many moves to list can still be solved by its parts.
        for state in pulsing(_all_states(whole, starts) or _spread(whole, by_parts, starts, small_parts)):
            with suppress(UnknownStateError):  # A state may lead to others than its representative does.
                test(state)


def _all_states(view: View, starts: list[State]) -> list[State]:
    """Return the real states, the latest first, or none if they promise to be too many."""
    walk, work = Walk(view, starts, merged=False), 0
    for number in walk.numbers():
        work += 1 + view.count_moves(walk.states[number], _SMALL)
        if work > _SMALL or (work > _TERMS and work * len(walk.states) > 2 * _SMALL * (number + 1)):
            return []
        walk.visit(number)
    return walk.states[::-1]


def _spread(whole: View, by_parts: View, starts: list[State], small_parts: list[State]) -> list[State]:
    splits = [whole.option(part, move).states[0] for part in small_parts for move in whole.moves(part)[:SMALL_PARTS]]
    firsts = [*starts, *(part for start in starts for part in by_parts.parts(start))]
    played = random_play(whole, starts[0], _TERMS)[::-1] if whole.count_moves(starts[0], _SMALL) < _SMALL else []
    chosen = []
    for sample in (splits, firsts, played):
        terms_left = _TERMS
        for state in dict.fromkeys(sample):
            parts = len(by_parts.parts(state))
            is_short = parts <= _LONGEST_SUM or whole.alternating
            if is_short and (terms := whole.count_moves(state, _TERMS + 1) * max(parts, 1)) <= terms_left:
                terms_left -= terms
                chosen.append(state)
            elif terms_left < SMALL_PARTS:
                break
    return chosen
