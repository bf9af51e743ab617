"""Measures the memory and the cores that this process may use, so that work can stop before memory runs out.

It heeds the limits of a Linux container's control groups, of version 1 or 2, as well as those of the machine.
"""

import functools
import gc
import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from perfectplay.errors import OutOfMemoryError

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_MEMBERSHIPS, _ROOT = "/proc/self/cgroup", "/sys/fs/cgroup"
_NO_LIMIT = (OSError, ValueError, LookupError)  # Its file is not there, or says "max".

RESERVE = 200 << 20  # Bytes that are always left free.
_ALWAYS_FITS = RESERVE // 16

_reserved: dict[object, float] = {}  # For steps that are under way on some thread, and may not have taken it yet.
_ceilings: dict[object, int] = {}  # On this process's resident memory, from the tasks that are under way.

_blas_lock, _blas_limits = threading.Lock(), ExitStack()
_blas_users: set[object] = set()
_blas_limited: set[bool] = set()  # For each limit, whether SciPy, which has a BLAS of its own, was loaded at the time.


def require_memory(need: float) -> None:
    """Raise MemoryError unless `need` more bytes fit, with some to spare. A small need is not checked."""
    if need > _ALWAYS_FITS:
        check_free_memory(need)


@contextmanager
def reserving_memory(need: float) -> Iterator[None]:
    """Raise MemoryError unless `need` more bytes fit, and keep other threads from counting on them during the block."""
    require_memory(need)
    step = object()
    _reserved[step] = need
    try:
        yield
    finally:
        del _reserved[step]


@contextmanager
def within_resident_memory(ceiling: int | None) -> Iterator[None]:
    """Count as free only what keeps the whole process under this many bytes, as a cluster asks of its worker."""
    task = object()
    if ceiling:
        _ceilings[task] = ceiling
    try:
        yield
    finally:
        _ceilings.pop(task, None)


def check_free_memory(need: float) -> None:
    """Raise MemoryError unless `need` more bytes fit, however few they are. This is for work that grows gradually."""
    if need + RESERVE + sum(list(_reserved.values())) > free_memory():
        raise OutOfMemoryError


def free_memory() -> int:
    """Return the bytes left under the tightest of the machine's, the container's and the process's limits."""
    import psutil

    machine, held = psutil.virtual_memory(), psutil.Process().memory_info().rss
    available = machine.available
    if sys.platform == "darwin":  # It makes room by compressing other programs' active pages, to about half.
        available += max(machine.active - held, 0) // 2
    # The margin is for errors in the estimates of what work needs, so it is small while the work is.
    margin = min(machine.total // 20, held)
    # A ceiling lies some way below the limit at which the process is killed, so the reserve may lie above it.
    under_ceilings = [ceiling + RESERVE - held for ceiling in list(_ceilings.values())]
    return int(min(available - margin, free_addresses(), *bytes_left(), *under_ceilings))


def free_addresses() -> float:
    """Return the bytes of address space left under the process's own limit, against which mapped files count too."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return math.inf
    import psutil

    return int(limit - psutil.Process().memory_info().vms)


class _Group(NamedTuple):
    folder: Path
    is_version_2: bool

    def words(self, name: str) -> list[str]:
        return (self.folder / name).read_text().split()


def bytes_left() -> Iterator[int]:
    """Yield the bytes left under each control group's memory limit. Cached files count as free, since they can go."""
    for group in _groups("memory"):
        limit = "memory.max" if group.is_version_2 else "memory.limit_in_bytes"
        held = ("anon", "shmem") if group.is_version_2 else ("total_rss", "total_shmem")
        with suppress(*_NO_LIMIT):
            most, words = int(group.words(limit)[0]), group.words("memory.stat")
            usage = dict(zip(words[::2], words[1::2], strict=True))
            yield most - sum(int(usage.get(kind, 0)) for kind in held)


def cpu_quotas() -> Iterator[float]:
    """Yield each control group's limit on processor time, in cores."""
    for group in _groups("cpu"):
        with suppress(*_NO_LIMIT):
            if group.is_version_2:
                quota, period = group.words("cpu.max")
            else:
                quota, period = group.words("cpu.cfs_quota_us") + group.words("cpu.cfs_period_us")
            if int(quota) > 0:
                yield int(quota) / int(period)


def _groups(controller: str) -> Iterator[_Group]:
    """Yield the process's control groups and all their ancestors. In a container, only the outermost may be there."""
    try:
        memberships = Path(_MEMBERSHIPS).read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if not controllers or controller in controllers.split(","):
            for level in (Path(group), *Path(group).parents):
                yield _Group(Path(_ROOT, controller if controllers else "", *level.parts[1:]), not controllers)


def usable_cores() -> int:
    """Return the number of cores that the process may run on, or fewer if its container has a quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *map(math.ceil, cpu_quotas())])


@functools.cache
def _controller(has_scipy: bool) -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Pause Python's collector of cycles while very many objects are made to last, which it would scan many times.

    It is not for a block that calls a game's rules many times, since their garbage could fill the memory.
    """
    if not gc.isenabled():  # Disabling it again could outlast another thread's pause.
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread within the block.

    More gain nothing on our matrices, and they wait in a busy loop when other work has their cores. The limit applies
    to the whole process, so it is lifted only when its last user leaves.
    """
    user = object()
    try:
        with _blas_lock:  # Finding the libraries takes long enough for Ctrl-C to come in the middle.
            _blas_users.add(user)
            if (has_scipy := "scipy.linalg" in sys.modules) not in _blas_limited:
                _blas_limits.enter_context(_controller(has_scipy).limit(limits=1, user_api="blas"))
                _blas_limited.add(has_scipy)
        yield
    finally:
        with _blas_lock:
            _blas_users.discard(user)
            if not _blas_users:
                _blas_limited.clear()
                _blas_limits.close()


def hold_new_blas() -> None:
    """Extend an enclosing `one_blas_thread` to SciPy's own BLAS, just after SciPy has been imported."""
    with one_blas_thread():
        pass
