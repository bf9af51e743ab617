"""What sums of every kind share: their parts say who wins, and only whole states say how soon."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

from perfectplay.answers.in_memory import solve_in_memory
from perfectplay.answers.oracle import Oracle, TableOracle
from perfectplay.answers.settings import Settings
from perfectplay.errors import LimitError
from perfectplay.explore.limits import Limits
from perfectplay.progress import Monitor, monitoring
from perfectplay.rules.base import Move, State
from perfectplay.rules.numbers import Number
from perfectplay.rules.views.base import View

# The most whole states that are explored for a remoteness that nobody asked for, and for a policy.
GLANCE, POLICY = 4_000, 2_000_000
_MOST_BESIDE_PARTS = 200_000  # The most that are explored for a table of the parts.
_MOVES_PER_STATE = 20


class UnsplitParts(NamedTuple):
    """A solution by whole states, of which the first are a sum's parts, in order."""

    oracle: TableOracle
    own_move: Callable[[Move], Move] | None  # Gives the sum's move for one of that solution's, if they differ.


class PartsOracle(Oracle):
    """The whole sum is explored when a remoteness or a policy is asked for."""

    unit = "part"

    def __init__(self, view: View, starts: list[State], settings: Settings) -> None:
        super().__init__(view, starts, bool(settings.exact))
        self.settings = settings
        self._unsplit_solutions: list[tuple[TableOracle, float]] = []
        self._too_large: set[tuple[State, int | None]] = set()

    def for_view(self, view: View) -> Self:
        twin = super().for_view(view)
        twin._unsplit_solutions, twin._too_large = [], set()
        return twin

    def remoteness(self, state: State, if_quick: bool = False) -> int | None:
        unsplit = self._unsplit(state, GLANCE if if_quick else None)
        return unsplit.remoteness(state) if unsplit else None

    def policy(self, state: State) -> dict[Move, Number]:
        return self._policy_within(state, POLICY)

    def play_quickly(self, state: State) -> dict[Move, Number]:
        return self._policy_within(state, GLANCE)

    def finds_quickest_from(self, state: State) -> bool:
        return self._unsplit(state, POLICY) is not None

    def _policy_within(self, state: State, most: int) -> dict[Move, Number]:
        best = self.best_moves(state)
        unsplit = self._unsplit(state, most) if len(best) > 1 else None
        return unsplit.policy(state) if unsplit else dict.fromkeys(best[:1], 1)

    def unsplit_parts(self, monitor: Monitor) -> UnsplitParts | None:
        """None if they lead to too many whole states."""
        return self._solved_from(self.view, list(self.each_state()), monitor, own_move=None)

    def _solved_from(
        self, view: View, parts: list[State], monitor: Monitor, own_move: Callable[[Move], Move] | None
    ) -> UnsplitParts | None:
        most = _MOST_BESIDE_PARTS + len(parts)
        settings = self.settings.within(Limits(most, monitor, max_edges=most * _MOVES_PER_STATE))
        try:
            return UnsplitParts(solve_in_memory(view, parts, settings), own_move) if parts else None
        except LimitError:
            return None

    def _unsplit(self, state: State, most: int | None) -> TableOracle | None:
        """A solution by whole states that includes this one; None if that takes more than `most` of them."""
        self.require_solved(state)
        key = self.key(state)
        for known, explored_within in self._unsplit_solutions:
            # What was explored with a higher limit is not used, so that no answer depends on earlier questions.
            if explored_within <= (most or math.inf) and known.states.find(key) is not None:
                return known
        from_start = None if key == self.key(self.starts[0]) else self._unsplit(self.starts[0], GLANCE)
        if from_start and from_start.states.find(key) is not None:
            return from_start
        return None if (key, most) in self._too_large else self._solve_unsplit(state, most)

    def _solve_unsplit(self, state: State, most: int | None) -> TableOracle | None:
        try:
            with monitoring(None) as monitor:
                most_states = self.allowance(state, most) or self.settings.limits.max_states
                limits = Limits(most_states, monitor, max_edges=None if most is None else most * _MOVES_PER_STATE)
                found = solve_in_memory(self.view, [state], self.settings.within(limits))
        except LimitError:
            if most is None:
                raise
            self._too_large.add((self.key(state), most))
            return None
        kept = [(found, most or math.inf), *self._unsplit_solutions[:3]]
        self._unsplit_solutions = sorted(kept, key=lambda each: -len(each[0].states))
        return found

    def allowance(self, state: State, most: int | None) -> int | None:
        """The whole states that may be explored. Raises LimitError if trying would be a waste."""
        return most
