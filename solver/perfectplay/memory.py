"""How much memory is left, so that work can stop before it runs out."""

import sys
from collections.abc import Iterator
from pathlib import Path

RESERVE = 200 << 20  # Bytes that are always left free.


def require_memory(need: int) -> None:
    """Raises MemoryError unless this many more bytes fit, with some to spare."""
    if need + RESERVE > free_memory():
        raise MemoryError


def free_memory() -> int:
    """The bytes left under the tightest of the machine's, the container's and the process's limits."""
    import psutil

    machine = psutil.virtual_memory()
    free = [machine.available - machine.total // 20, *_free_in_container()]
    if sys.platform != "win32":
        import resource

        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        if limit != resource.RLIM_INFINITY:
            free.append(limit - psutil.Process().memory_info().vms)
    return int(min(free))


def _free_in_container() -> Iterator[int]:
    try:
        memberships = Path("/proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        limit, held = ("memory.limit_in_bytes", "total_rss") if controllers else ("memory.max", "anon")
        for level in (Path(group), *Path(group).parents):
            folder = Path("/sys/fs/cgroup", controllers, *level.parts[1:])
            try:
                usage = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                yield int((folder / limit).read_text()) - int(usage[held])
            except (OSError, ValueError, KeyError):  # No limit at this level.
                continue
