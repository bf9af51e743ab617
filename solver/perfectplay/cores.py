"""How many threads are worth running."""

import math
import os

from perfectplay import container


def usable_cores() -> int:
    """Those that the process may run on, or fewer if its container has a quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *map(math.ceil, container.cpu_quotas())])
