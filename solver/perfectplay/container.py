"""What a Linux container's control groups, of version 1 or 2, allow this process."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_MEMBERSHIPS, _ROOT = "/proc/self/cgroup", "/sys/fs/cgroup"
_NO_LIMIT = (OSError, ValueError, LookupError)  # Its file is not there, or says "max".


class _Group(NamedTuple):
    folder: Path
    is_version_2: bool

    def words(self, name: str) -> list[str]:
        return (self.folder / name).read_text().split()


def bytes_left() -> Iterator[int]:
    """Under each limit on memory. Files that are cached do not count, since the system drops them at need."""
    for group in _groups("memory"):
        limit = "memory.max" if group.is_version_2 else "memory.limit_in_bytes"
        held = ("anon", "shmem") if group.is_version_2 else ("total_rss", "total_shmem")
        with suppress(*_NO_LIMIT):
            most, words = int(group.words(limit)[0]), group.words("memory.stat")
            usage = dict(zip(words[::2], words[1::2], strict=True))
            yield most - sum(int(usage.get(kind, 0)) for kind in held)


def cpu_quotas() -> Iterator[float]:
    """Each limit on processor time, in cores."""
    for group in _groups("cpu"):
        with suppress(*_NO_LIMIT):
            if group.is_version_2:
                quota, period = group.words("cpu.max")
            else:
                quota, period = group.words("cpu.cfs_quota_us") + group.words("cpu.cfs_period_us")
            if int(quota) > 0:
                yield int(quota) / int(period)


def _groups(controller: str) -> Iterator[_Group]:
    """The process's own groups and all that hold them. Inside a container, only the outermost may be there."""
    try:
        memberships = Path(_MEMBERSHIPS).read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if not controllers or controller in controllers.split(","):
            for level in (Path(group), *Path(group).parents):
                yield _Group(Path(_ROOT, controller if controllers else "", *level.parts[1:]), not controllers)
