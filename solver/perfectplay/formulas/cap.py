"""Stops the work on a formula once its time is up."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from perfectplay.engine.arithmetic import QUICK
from perfectplay.engine.effort import Effort
from perfectplay.progress import Monitor
from perfectplay.rules.numbers import Exact

_EFFORT_A_SECOND = QUICK


class OutOfTimeError(BaseException):
    """It is no Exception, lest a rule be blamed for it while its numbers are read."""


class ExactMonitor(Monitor):
    """It never advises floats, which are no use to a formula."""

    @contextmanager
    def advising(self, advice: str) -> Iterator[None]:
        yield


class Cap(Effort):
    """Its monitor reports how many thousandths of the interval are covered, whatever step is under way."""

    def __init__(self, shown: Monitor, seconds: float) -> None:
        super().__init__(ExactMonitor(self.report))
        self._shown_on, self._deadline = shown, monotonic() + seconds
        self.covered = 0.0  # As a share.

    def report(self, stage: str, done: int, total: int | None) -> None:
        if monotonic() > self._deadline:
            raise OutOfTimeError
        if stage == "exploring":
            self._shown_on.tick(stage, done, total)
        else:
            self._shown_on.tick("finding formulas", round(1000 * self.covered), 1000)

    def spend(self, operations: float, sample: Exact = 0) -> None:
        """A step that cannot be stopped is paid for first, and is not begun if it is sure to take too long."""
        if self.cost_of(operations, sample) > _EFFORT_A_SECOND * max(1.0, self._deadline - monotonic()):
            raise OutOfTimeError
        self.tick()
