"""Draws progress on a terminal."""

import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich import progress

_VISIBLE_AFTER = 1.0  # Seconds.


class Display:
    """A progress bar that appears once the work has taken a second, reports or none, and leaves nothing behind."""

    def __init__(self) -> None:
        self._bar: progress.Progress | None = None
        self._stage, self._is_visible, self._is_closed = "", False, False
        self._latest: tuple[str, int, int | None] = ("working", 0, None)
        self._lock, self._timer = threading.Lock(), threading.Timer(_VISIBLE_AFTER, self._appear)
        self._timer.daemon = True
        self._timer.start()

    def announce(self, stage: str) -> None:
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
