"""A limit on a job's work, in operations or in seconds."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from perfectplay.errors import NotExactError
from perfectplay.runtime.numbers import Exact
from perfectplay.runtime.progress import Monitor

_TOO_LONG = "exact arithmetic would take too long"


class OutOfTimeError(Exception):
    """A job has used up its seconds."""


def _cost_at(bits: int) -> float:
    """Return how many operations on small fractions take as long as one on fractions of so many bits."""
    return float(1 + (bits / 2000) ** 1.4)


class WorkLimit:
    """The work that a job may still do, and the monitor to which the job reports its progress.

    `operations` limits exact arithmetic, whose numbers may grow without bound. Its unit is one operation on small
    fractions, so that, unlike a time, it falls at the same point on every run. `spend` enforces it, and `report`
    enforces `seconds`.
    """

    def __init__(self, monitor: Monitor, operations: float = math.inf, seconds: float = math.inf) -> None:
        self.monitor, self._operations_left = monitor, operations
        self._began = monotonic()
        self._deadline = self._began + seconds
        self.done, self.total = 0, 0  # The counts of states that `tick` reports.
        self._frozen_counts: tuple[int, int] | None = None

    @property
    def limits_operations(self) -> bool:
        return self._operations_left < math.inf

    @property
    def seconds_used(self) -> float:
        return monotonic() - self._began

    @property
    def seconds_left(self) -> float:
        return self._deadline - monotonic()

    def spend(self, operations: float, sample: Exact = 0) -> None:
        """Count operations on numbers the size of `sample`, and raise NotExactError if they pass the limit."""
        self._operations_left -= self.cost_of(operations, sample)
        if self._operations_left < 0:
            raise NotExactError(_TOO_LONG)
        self.tick()

    def foresee(self, operations: float, bits: int) -> None:
        """Raise NotExactError now if these later operations, on fractions of so many bits, will pass the limit."""
        if operations * _cost_at(bits) > self._operations_left:
            raise NotExactError(_TOO_LONG)

    @staticmethod
    def cost_of(operations: float, sample: Exact) -> float:
        """Return how many operations on small fractions take as long as these on numbers the size of `sample`."""
        return float(operations * _cost_at(sample.numerator.bit_length() + sample.denominator.bit_length()))

    def tick(self, stage: str = "solving") -> None:
        """Pass the counts of states to the monitor."""
        done, total = self._frozen_counts or (self.done, self.total)
        if total:
            self.monitor.tick(stage, done, total)
        else:  # The job counts no states of its own, so the latest report stands.
            self.monitor.pulse(may_stop=True)

    def report(self, stage: str, done: int, total: int | None = None) -> None:
        """Pass some progress to the monitor, and raise OutOfTimeError if the time is up."""
        self.monitor.tick(stage, done, total)
        if self.seconds_left <= 0:
            raise OutOfTimeError

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Keep the counts of states as they are while a block works on another graph."""
        counts = self.done, self.total
        self._frozen_counts, outer = self._frozen_counts or counts, self._frozen_counts
        try:
            yield
        finally:
            (self.done, self.total), self._frozen_counts = counts, outer

    @contextmanager
    def for_at_most(self, seconds: float) -> Iterator[None]:
        """Give a block a shorter time limit. If that runs out, the block is abandoned and the job goes on."""
        deadline, self._deadline = self._deadline, min(self._deadline, monotonic() + seconds)
        try:
            with suppress(OutOfTimeError):
                yield
        finally:
            self._deadline = deadline
