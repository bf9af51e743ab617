"""Stops a game that is too large, with an error that shows what grows."""

from attrs import frozen

from perfectplay.errors import LimitError, brief
from perfectplay.explore.exploration import States
from perfectplay.graph import MOST_EDGES
from perfectplay.progress import Monitor
from perfectplay.rules.views.base import View


@frozen
class Limits:
    max_states: int | None
    monitor: Monitor
    max_edges: int | None = None

    def check(self, view: View, states: States, edges: int, need: int = 0) -> None:
        """Raises LimitError if the game is too large. `need` is what exploring is about to allocate."""
        if self.max_states is not None and len(states) > self.max_states:
            raise too_large(f"the game has more than max_states={self.max_states:,} states", states)
        if edges > (most_edges := self.max_edges or MOST_EDGES):
            raise too_large(f"the game has more than {most_edges:,} moves; give it a layer(state)", states)
        # Solving will take a value per player and some bookkeeping for each state.
        self.monitor.tick("exploring", len(states), need=need + len(states) * (8 * view.players + 32))


def too_large(cause: str, states: States) -> LimitError:
    count = len(states)
    picks = dict.fromkeys(min(count - 1, count * step // 4) for step in range(5))
    samples = "".join(f"\n  {brief(states[index])}" for index in picks)
    return LimitError(f"{cause}. Does something in the state grow without end? Samples, from first to last:{samples}")


def out_of_memory(states: States) -> LimitError:
    return too_large(f"the game does not fit in memory: it has more than {len(states):,} states", states)
