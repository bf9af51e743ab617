"""What the tasks of one solve by layers share."""

import threading
from concurrent.futures import ThreadPoolExecutor

from perfectplay.compiler.kinds.layout import Layout
from perfectplay.compiler.obstacles import Budget
from perfectplay.compiler.program import Program
from perfectplay.cores import usable_cores
from perfectplay.explore.probe import compile_expansion
from perfectplay.explore.runner import Runner
from perfectplay.jit import Array
from perfectplay.progress import Monitor
from perfectplay.rules.views.base import View
from perfectplay.store.storage import Storage

_ROOM = 3 << 17  # The words of successors that a thread expands at a time.


class Job:
    """There is one in each process."""

    def __init__(self, view: View, layout: Layout, storage: Storage, program: Program | None = None) -> None:
        self.view, self.layout, self.storage = view, layout, storage
        self._program = program or compile_expansion(view, layout, Budget(), [])
        self._runners: dict[int, Runner] = {}
        self._stopped = False
        # What the tasks on a layer with moves inside it keep from round to round: each shard's moves, and the values.
        self.kept: dict[str, object] = {}
        self.vectors: dict[object, Array] = {}
        self.lock = threading.Lock()
        self.states_found = 0  # So far, by the task that is finding a layer with moves inside it.
        self.helpers = ThreadPoolExecutor(usable_cores())  # For a task that is the only one. They start when needed.

    def forget_moves(self, except_of_layer: int | None = None) -> None:
        with self.lock:
            for name in [name for name in list(self.kept) if not name.startswith(f"{except_of_layer}_")]:
                del self.kept[name]

    @property
    def runner(self) -> Runner:
        """This thread's."""
        self._end_if_stopped()
        thread = threading.get_ident()
        if thread not in self._runners:
            room = max(_ROOM // self.layout.width, _ROOM // 16)
            self._runners[thread] = Runner(self.view.for_another_thread(), self.layout, self._program, room)
        return self._runners[thread]

    def monitor(self) -> Monitor:
        """One that ends a task once the job is stopped."""
        return Monitor(lambda *_: self._end_if_stopped())

    def _end_if_stopped(self) -> None:
        if self._stopped:
            raise KeyboardInterrupt

    def stop(self) -> None:
        self._stopped = True
        for runner in list(self._runners.values()):
            runner.workspace.stop()
        self.helpers.shutdown(wait=False)
        self.kept.clear()
