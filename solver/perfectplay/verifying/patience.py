"""Gives up on checking every state, where opening a store would take too long."""

import math

from perfectplay.progress import INTERVAL, Monitor

STAGE = "verifying"
_LARGEST_QUICK_CYCLE = 20_000  # With chance. Solving one cannot be stopped midway.


class TooSlowError(Exception):
    """To check every state would take longer than opening a store may."""


class Patience:
    """How long a check may go on. Its monitor raises TooSlowError after that.

    It counts reports of progress, and not the clock, so that the first compiling of a kernel is not held against it.
    """

    def __init__(self, monitor: Monitor, seconds: float = math.inf) -> None:
        self.monitor, self._outer, self._reports_left = Monitor(self._report), monitor, seconds / INTERVAL

    @property
    def is_limited(self) -> bool:
        return self._reports_left < math.inf

    def give_up_if_limited(self) -> None:
        """Before work that is known to be long."""
        if self.is_limited:
            raise TooSlowError

    def give_up_on_large_cycle(self, states: int) -> None:
        if states > _LARGEST_QUICK_CYCLE:
            self.give_up_if_limited()

    def lift_limit(self) -> None:
        """Once a difference is found, it must be settled."""
        self._reports_left = math.inf

    def _report(self, _: str, done: int, total: int | None) -> None:
        self._outer.tick(STAGE, done, total)
        self._reports_left -= 1
        if self._reports_left < 0:
            raise TooSlowError
