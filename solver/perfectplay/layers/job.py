"""What the tasks of one solve by layers share."""

import threading

from perfectplay.compiler.kinds.layout import Layout
from perfectplay.compiler.obstacles import Budget
from perfectplay.compiler.program import Program
from perfectplay.explore.probe import compile_expansion
from perfectplay.explore.runner import Runner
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
