"""How many threads are worth running."""

import functools
import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from perfectplay import container

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController


def usable_cores() -> int:
    """Those that the process may run on, or fewer if its container has a quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *map(math.ceil, container.cpu_quotas())])


class _BlasLimits:
    """The setting is the whole process's, so it is given back only when the last user of it is done."""

    def __init__(self) -> None:
        self._lock, self._users, self._held = threading.Lock(), 0, ExitStack()
        self._limited: set[bool] = set()  # Whether SciPy, which has a BLAS of its own, was loaded at the time.

    def enter(self) -> None:
        with self._lock:
            self._users += 1
            if (has_scipy := "scipy.linalg" in sys.modules) not in self._limited:
                self._limited.add(has_scipy)
                self._held.enter_context(_controller(has_scipy).limit(limits=1, user_api="blas"))

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._held.close()
                self._limited.clear()


_limits = _BlasLimits()


@functools.cache
def _controller(has_scipy: bool) -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's threads gain nothing on our matrices, and wait in a busy loop when other work has their cores."""
    _limits.enter()
    try:
        yield
    finally:
        _limits.leave()


def hold_new_blas() -> None:
    """For code that has just imported SciPy, within `one_blas_thread`."""
    _limits.enter()
    _limits.leave()
