"""Forecasts how much of a game a breadth-first exploration has yet to meet, from a few random walks ahead of it.

The forecast decides only when to compile, so a wrong one costs a fraction of a second and changes no result.
"""

import random
import time
from contextlib import suppress

from perfectplay.errors import Error
from perfectplay.rules.base import State
from perfectplay.rules.views.flat import flat_expander
from perfectplay.statespace.interpreted import InterpretedExplorer

_MOST_WORK = 1_500  # In states and branches, for all the walks of one forecast.
_MOST_SECONDS = 0.05  # Far ahead, states may be much larger and slower than any that exploring will reach.
_TAPER = 2  # A game narrows towards its end, so it has about this many times fewer states than its width times depth.
_LEAST_IF_DEEP = 3  # Times the work that is done.


def work_left(explorer: InterpretedExplorer) -> float:
    """Forecast the states and branches that an unfinished exploration has yet to expand.

    Each waiting state is taken to stand for one walk to an end. But where walks keep meeting states that are known, the
    share of those shows how few can be left, as in capture and recapture.
    """
    walks, known = _Walks(explorer), len(explorer.states)
    with suppress(Error):  # Exploring will meet the fault too, and knows the way there.
        while walks.may_go_on():
            walks.walk()
    waiting, work_of_a_state = known - explorer.done, explorer.work / max(explorer.done, 1)
    if walks.ended:
        by_depth = waiting * walks.work / (_TAPER * walks.ended)
    else:  # It is deeper than can be seen, so what is done is unlikely to be most of it.
        by_depth = max(2 * waiting * walks.work, _LEAST_IF_DEEP * explorer.work)
    unknown = known * walks.met_unknown / (walks.met_known + 1)
    return max(waiting * work_of_a_state, min(by_depth, (waiting + unknown) * work_of_a_state))


class _Walks:
    """Seeded random walks from the waiting states, which keep to unknown states and put off the end while they can."""

    def __init__(self, explorer: InterpretedExplorer) -> None:
        self._explorer, self._expand, self._rng = explorer, flat_expander(explorer.view), random.Random(0)
        self._most_work, self._deadline = min(_MOST_WORK, 1 + explorer.work // 2), time.thread_time() + _MOST_SECONDS
        self.work = self.ended = self.met_known = self.met_unknown = 0

    def may_go_on(self) -> bool:
        """Return whether there is work and time left for another step."""
        return self.work < self._most_work and time.thread_time() < self._deadline

    def walk(self) -> None:
        """Take one more walk, until it has nowhere to go or may not go on."""
        states, path = self._explorer.states, set[State]()
        options = [states[self._rng.randrange(self._explorer.done, len(states))]]
        while options and self.may_go_on():
            state = options.pop(self._rng.randrange(len(options)))
            _, _, successors, *_ = self._expand(state, True)
            self.work += 1 + len(successors)
            if successors:
                path.add(state)
                keys = map(self._explorer.view.canonical_state, successors)
                unknown = [key for key in keys if key not in states.numbers]
                self.met_known += len(successors) - len(unknown)
                self.met_unknown += len(unknown)
                options = [key for key in unknown if key not in path]
        self.ended += not options
