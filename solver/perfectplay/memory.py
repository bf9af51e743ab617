"""How much memory is left, so that work can stop before it runs out."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from perfectplay import container
from perfectplay.errors import OutOfMemoryError

RESERVE = 200 << 20  # Bytes that are always left free.
_ALWAYS_FITS = RESERVE // 16


_reserved: dict[object, float] = {}  # For steps that are under way on some thread, and may not have taken it yet.
_ceilings: dict[object, int] = {}  # On this process's resident memory, from the tasks that are under way.


def require_memory(need: float) -> None:
    """Raises MemoryError unless this many more bytes fit, with some to spare. A small need is not looked into."""
    if need > _ALWAYS_FITS:
        check_free_memory(need)


@contextmanager
def reserving_memory(need: float) -> Iterator[None]:
    """`require_memory`, for a step beside which other threads may be about to ask for the same."""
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
    """`require_memory` however small the need, for work that grows a little at a time."""
    if need + RESERVE + sum(list(_reserved.values())) > free_memory():
        raise OutOfMemoryError


def free_memory() -> int:
    """The bytes left under the tightest of the machine's, the container's and the process's limits."""
    import psutil

    machine, held = psutil.virtual_memory(), psutil.Process().memory_info().rss
    available = machine.available
    if sys.platform == "darwin":  # It makes room by compressing other programs' active pages, to about half.
        available += max(machine.active - held, 0) // 2
    # The margin is for errors in the estimates of what work needs, so it is small while the work is.
    margin = min(machine.total // 20, held)
    # A ceiling lies some way below the limit at which the process is killed, so the reserve may lie above it.
    under_ceilings = [ceiling + RESERVE - held for ceiling in list(_ceilings.values())]
    return int(min(available - margin, free_addresses(), *container.bytes_left(), *under_ceilings))


def free_addresses() -> float:
    """The bytes left under the process's own limit, against which mapped files count too."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return math.inf
    import psutil

    return int(limit - psutil.Process().memory_info().vms)
