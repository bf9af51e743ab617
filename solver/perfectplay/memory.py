"""How much memory is left, so that work can stop before it runs out."""

import math
import sys

from perfectplay import container

RESERVE = 200 << 20  # Bytes that are always left free.
_ALWAYS_FITS = RESERVE // 16


def require_memory(need: float) -> None:
    """Raises MemoryError unless this many more bytes fit, with some to spare."""
    if need + RESERVE > free_memory():
        raise MemoryError


def require_room_for(need: float) -> None:
    """`require_memory` for a step that may be one of very many small ones, which are not worth asking about."""
    if need > _ALWAYS_FITS:
        require_memory(need)


def free_memory() -> int:
    """The bytes left under the tightest of the machine's, the container's and the process's limits."""
    import psutil

    machine = psutil.virtual_memory()
    return int(min(machine.available - machine.total // 20, free_addresses(), *container.bytes_left()))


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
