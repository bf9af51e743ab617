"""The graph of a game in which nobody chooses: whole, or as far as play is at all likely to go.

The second is for games whose states have no end, as when they count the moves.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from perfectplay.analysis.markov.absorption import Absorber
from perfectplay.analysis.markov.links import UNEXPLORED, links_of
from perfectplay.analysis.markov.totals import TAIL
from perfectplay.answers.settings import Settings
from perfectplay.engine.arithmetic import FLOATS
from perfectplay.engine.effort import Effort
from perfectplay.errors import RulesError
from perfectplay.explore.backends import explore
from perfectplay.explore.exploration import assemble
from perfectplay.explore.merging import MergeTest
from perfectplay.explore.state_list import StateList
from perfectplay.graph import Graph, joined_edges
from perfectplay.progress import Monitor
from perfectplay.rules.wrappers.fixed import FixedView
from perfectplay.verifying.pieces import interpreted

SIZES = tuple(1000 << doublings for doublings in range(8))  # In states, of the beginnings that are tried.
ALWAYS_WHOLE = 8000

_FIRST_FALL, _LATER_FALL = 0.999, 0.9  # The chance of going beyond a beginning must fall so, for the next to be tried.


class Reach(NamedTuple):
    graph: Graph
    states: int  # With those of its boundary, which are not explored.


def reach_of(view: FixedView, settings: Settings) -> Reach:
    most_beyond = _FIRST_FALL
    with suppress(RulesError, np.linalg.LinAlgError):  # Exploring meets a fault too, and knows the way there.
        for reach in _beginnings(view, settings.monitor):
            if reach.states == len(reach.graph):
                return reach
            beyond = _chance_beyond(reach, settings.monitor)
            if beyond < TAIL / 20 and len(reach.graph) >= ALWAYS_WHOLE:
                return reach
            if beyond > max(most_beyond, TAIL / 20):
                break
            most_beyond = beyond * _LATER_FALL
    whole = explore(view, [view.start()], settings.backend, settings.limits).graph
    return Reach(whole, len(whole))


def _beginnings(view: FixedView, monitor: Monitor) -> Iterator[Reach]:
    states, parts, done = StateList(), [], 0
    add = MergeTest(view, states).add
    add(view.start())
    for size in SIZES:
        while waiting := states[done:size]:
            edges, successors = interpreted(view, waiting, lambda: monitor.tick("exploring", len(states)))
            edges.target[:] = list(map(add, successors))
            parts.append(edges)
            done += len(waiting)
        parts = [joined_edges(parts)]
        yield Reach(assemble(view, parts[0]), len(states))


def _chance_beyond(reach: Reach, monitor: Monitor) -> float:
    """An estimate. What is really lost there is counted when the law is found."""
    links, start = links_of(reach.graph, reach.states, FLOATS.dtype), np.zeros(reach.states)
    start[0] = 1
    visits, _ = Absorber(reach.states, links.source, links.after, links.probability, Effort(monitor)).visits(start)
    return float(abs(visits[links.end == UNEXPLORED]).sum())
