"""Monitors long work: reports its progress, and stops it before memory runs out."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from perfectplay.errors import LimitError
from perfectplay.memory import RESERVE, require_memory

if TYPE_CHECKING:
    from rich import progress

Progress = Callable[[str, int, int | None], None]
"""Called with the stage, the amount done, and the total if that is known."""

INTERVAL = 0.1

_displays: list["_Display"] = []


class Monitor:
    def __init__(self, progress: Progress | None = None) -> None:
        self._progress = progress
        self.due = time.monotonic() + INTERVAL

    def tick(self, stage: str, done: int, total: int | None = None, need: int = 0) -> None:
        """Reports if a report is due. `need` is the memory, in bytes, that the work has yet to take."""
        if time.monotonic() < self.due and need < RESERVE:
            return
        if self._progress:
            self._progress(stage, done, total)
        require_memory(need)
        self.due = time.monotonic() + INTERVAL


@contextmanager
def monitoring(progress: Progress | bool | None) -> Iterator[Monitor]:
    """A monitor for one job. With `progress=True` it draws on stderr, if that is a terminal."""
    display = _Display() if progress is True and sys.stderr.isatty() else None
    _displays.extend([display] if display else [])
    try:
        yield Monitor(progress if callable(progress) else display)
    except MemoryError:
        raise LimitError("the work does not fit in this machine's memory") from None
    finally:
        if display:
            _displays.remove(display)
            display.close()


def announce(stage: str) -> None:
    """Shows at once that long work has begun which cannot report on its way."""
    for display in _displays:
        display.announce(stage)


class _Display:
    """A progress bar that appears once the work has taken a second, and leaves nothing behind."""

    def __init__(self) -> None:
        self._visible_from = time.monotonic() + 1
        self._bar: progress.Progress | None = None
        self._stage = ""

    def announce(self, stage: str) -> None:
        self._visible_from = 0
        self(stage, 0, None)

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if time.monotonic() < self._visible_from:
            return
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
        if self._bar is not None:
            self._bar.stop()
