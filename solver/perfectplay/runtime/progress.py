"""Monitors long work: reports its progress, draws that on a terminal, and stops the work before memory runs out."""

import math
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from perfectplay.errors import LimitError, OutOfMemoryError, SlowWorkWarning
from perfectplay.runtime.preloading import await_preloading
from perfectplay.runtime.resources import RESERVE, check_free_memory

if TYPE_CHECKING:
    from rich import progress

Progress = Callable[[str, int, int | None], None]
"""Called with the stage, the amount done, and the total if that is known."""

T = TypeVar("T")

INTERVAL = 0.1  # Seconds between reports.
LONG_LIST = 10_000  # The items that are worked through between calls of `pulse`.
_VISIBLE_AFTER, _ADVICE_AFTER = 1.0, 3.0  # Seconds.

_displays: list["Display"] = []
_current: ContextVar["Monitor | None"] = ContextVar("monitor", default=None)


class Monitor:
    """The monitor of one job, which passes its progress to a callback and checks free memory, ten times a second."""

    def __init__(self, progress: Progress | None = None) -> None:
        self._progress = progress
        self.due = time.monotonic() + INTERVAL
        self._latest: tuple[str, int, int | None] = ("exploring", 0, None)
        self._advice: str | None = None
        self._advice_due, self._seconds_to_advice = math.inf, _ADVICE_AFTER

    def __reduce__(self) -> tuple[object, ...]:
        """Leave the display behind when a solution is sent to another process."""
        return Monitor, ()

    def tick(self, stage: str, done: int, total: int | None = None, need: int = 0) -> None:
        """Record the progress of a stage, and report it if a report is due.

        `need` is the memory, in bytes, that the work has yet to take. Raise MemoryError if that is not free.
        """
        if stage == self._latest[0] == "exploring":  # The first states are found anew when the method changes.
            done = max(done, self._latest[1])
        self._latest = stage, done, total
        if time.monotonic() >= self.due or need >= RESERVE:
            self._report()
            check_free_memory(need)

    def pulse(self, may_stop: bool) -> None:
        """Repeat the latest report if one is due. If the work `may_stop`, raise MemoryError when memory is short."""
        if time.monotonic() >= self.due:
            self._report()
            if may_stop:
                check_free_memory(0)

    @contextmanager
    def advising(self, advice: str) -> Iterator[None]:
        """Issue this advice as a warning, once, if all the work in such blocks comes to a few seconds."""
        self._advice, self._advice_due = advice, time.monotonic() + self._seconds_to_advice
        try:
            yield
        finally:
            self._seconds_to_advice, self._advice_due = self._advice_due - time.monotonic(), math.inf

    def _report(self) -> None:
        if self._progress:
            await_preloading()
            self._progress(*self._latest)
        if self._advice and time.monotonic() > self._advice_due:
            self._advice_due = math.inf
            warnings.warn(self._advice, SlowWorkWarning, stacklevel=2)
        self.due = time.monotonic() + INTERVAL


@contextmanager
def monitoring(progress: Progress | bool | None) -> Iterator[Monitor]:
    """Yield the monitor of one job, and turn a MemoryError within the job into a LimitError.

    With `progress=True`, the monitor draws on stderr, if that is a terminal.
    """
    display = Display() if progress is True and sys.stderr.isatty() else None
    if display:
        _displays.append(display)
    monitor = Monitor(progress if callable(progress) else display)
    outer = _current.set(monitor if progress else _current.get() or monitor)
    try:
        yield monitor
    except MemoryError:
        raise LimitError(str(OutOfMemoryError())) from None
    finally:
        _current.reset(outer)
        if display:
            _displays.remove(display)
            display.close()


def pulse(*, may_stop: bool = True) -> None:
    """Repeat the latest report of this thread's job, from within a long step that has no monitor at hand.

    If the step `may_stop`, raise MemoryError when memory is short.
    """
    if monitor := _current.get():
        monitor.pulse(may_stop)


def pulsing(items: Iterable[T]) -> Iterator[T]:
    """Yield the items of what may be a very long iterable, and call `pulse` after each batch of them."""
    rest = iter(items)
    while batch := list(islice(rest, LONG_LIST)):
        yield from batch
        pulse()


def announce(stage: str) -> None:
    """Show at once, on any progress bar, that a long stage has begun which cannot report as it goes."""
    for display in _displays:
        display.announce(stage)


class Display:
    """A progress bar on stderr, which appears once the work has taken a second, and is erased when it is closed."""

    def __init__(self) -> None:
        self._bar: progress.Progress | None = None
        self._stage, self._is_visible, self._is_closed = "", False, False
        self._latest: tuple[str, int, int | None] = ("working", 0, None)
        self._lock, self._timer = threading.Lock(), threading.Timer(_VISIBLE_AFTER, self._appear)
        self._timer.daemon = True
        self._timer.start()

    def announce(self, stage: str) -> None:
        """Show at once that a stage has begun."""
        self._latest = stage, 0, None
        self._appear()

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        self._latest = stage, done, total
        if self._is_visible:
            self._appear()

    def _appear(self) -> None:
        with self._lock:
            self._is_visible = True
            if not self._is_closed:
                self._draw(*self._latest)

    def _draw(self, stage: str, done: int, total: int | None) -> None:
        if self._bar is None:
            from rich import console, progress

            columns = ("{task.description}", progress.BarColumn(), "{task.completed:,.0f}")
            self._bar = progress.Progress(
                *columns, progress.TimeElapsedColumn(), console=console.Console(stderr=True), transient=True
            )
            self._bar.start()
        if stage != self._stage:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._stage = stage
            self._bar.add_task(stage, total=total)
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)

    def close(self) -> None:
        self._timer.cancel()
        with self._lock:
            self._is_closed = True
            if self._bar is not None:
                self._bar.stop()
