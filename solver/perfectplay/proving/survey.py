"""A short walk through a game, for what a proof need not come upon: interests that are not opposed."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from perfectplay.errors import Error
from perfectplay.rules.base import State
from perfectplay.rules.numbers import Exact
from perfectplay.rules.views.base import View


class Survey:
    def __init__(self, view: View, origin: State) -> None:
        self._view, self._totals = view, set[Exact]()
        self._steps = self._walk(origin)

    @property
    def has_unequal_totals(self) -> bool:
        """Whether two plays pay the two players, together, different amounts."""
        return len(self._totals) > 1

    def go_on(self, moves: int) -> None:
        with suppress(Error):  # A fault in a state that the proof does not need is no fault in the proof.
            for _ in islice(self._steps, moves):
                pass

    def _total(self, vector: int) -> Exact:
        return sum(self._view.numbers.vectors[vector])

    def _walk(self, origin: State) -> Iterator[None]:
        """Depth first, so it soon reaches some ends. It yields for each move."""
        view = self._view
        seen = {view.key(origin)}
        path = [(origin, iter(view.moves(origin)), 0)]
        while path:
            state, moves, paid = path[-1]
            for move in moves:
                yield
                option = view.option(state, move)
                (after,), total = option.states, paid + sum(map(self._total, option.rewards))
                if not (replies := view.moves(after)):
                    self._totals.add(total + self._total(view.payoff(after)))
                elif (key := view.key(after)) not in seen:
                    seen.add(key)
                    path.append((after, iter(replies), total))
                    break
            else:
                path.pop()
