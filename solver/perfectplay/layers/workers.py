"""Where the work on shards runs: on local threads, or through an executor such as a Dask client."""

import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Union

from perfectplay.compiler import source
from perfectplay.compiler.kinds.layout import Layout
from perfectplay.compiler.obstacles import Budget
from perfectplay.compiler.program import Program
from perfectplay.cores import usable_cores
from perfectplay.errors import ParameterError, StoreError
from perfectplay.explore.probe import compile_expansion
from perfectplay.explore.runner import Runner
from perfectplay.progress import Monitor
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import View
from perfectplay.store.storage import FolderStorage, Storage

if TYPE_CHECKING:
    from distributed import Client

R = TypeVar("R")
Executor: TypeAlias = Union[ThreadPoolExecutor, "Client"]

_ROOM = 3 << 17  # The words of successors that a thread expands at a time.
_RETRIES = 2

_latest: dict[str, "Job"] = {}  # On a remote worker: the job that it has compiled.
_lock = threading.Lock()


class Job:
    """What every task of one solve shares within a process."""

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


class Workers:
    def __init__(self, job: Job, pool: Executor) -> None:
        self.job, self._pool = job, pool
        self._runs_here = isinstance(pool, ThreadPoolExecutor)
        self._parcel = None if self._runs_here else _parcel(job)
        # Dask does the scheduling. Tasks write files, so it must not take two equal ones for the same.
        self._options = {"pure": False, "retries": _RETRIES} if hasattr(pool, "scheduler_info") else {}

    def map(self, task: Callable[..., R], calls: Sequence[tuple[object, ...]], tick: Callable[[], None]) -> list[R]:
        """Runs `task(job, *arguments)` for each tuple of arguments, and calls `tick` now and then while it waits."""
        call: tuple[Any, ...] = (task, self.job) if self._runs_here else (_remotely, self._parcel, task)
        futures: list[Future[R]] = [self._pool.submit(*call, *arguments, **self._options) for arguments in calls]
        results = []
        try:
            for future in futures:
                while not _finishes(future):
                    tick()
                results.append(future.result())
        except BaseException:
            for future in futures:
                future.cancel()
            raise
        return results


@contextmanager
def workers_for(job: Job, executor: Executor | None) -> Iterator[Workers]:
    """By default, a thread for each core."""
    own_pool = ThreadPoolExecutor(usable_cores())  # It starts no thread until it is given a task.
    try:
        yield Workers(job, executor or own_pool)
    finally:
        job.stop()
        own_pool.shutdown(cancel_futures=True)


def _finishes(future: "Future[R]") -> bool:
    with suppress(TimeoutError):
        future.exception(timeout=0.1)
    return bool(future.done())


def _parcel(job: Job) -> tuple[str, bytes]:
    """The job, for another process. A game from a loose file goes by value, for a worker cannot import it."""
    import cloudpickle

    if not isinstance(job.storage, FolderStorage):
        raise ParameterError("an executor's workers share their results through files, so give store= (--store) too")
    module = sys.modules.get(type(job.view.game).__module__)
    loose = (
        module
        and not module.__package__
        and "site-packages" not in (getattr(module, "__file__", None) or "site-packages")
    )
    if loose:
        cloudpickle.register_pickle_by_value(module)
    try:
        contents = (job.view.game, job.view.numbers.strict, job.layout, job.storage.path.resolve(), source.known_texts)
        return uuid.uuid4().hex, cloudpickle.dumps(contents)
    finally:
        if loose:
            cloudpickle.unregister_pickle_by_value(module)


def _remotely(parcel: tuple[str, bytes], task: Callable[..., R], *arguments: object) -> R:
    import cloudpickle

    name, message = parcel
    with _lock:
        if name not in _latest:
            game, strict, layout, folder, texts = cloudpickle.loads(message)
            source.known_texts.update(texts)
            if not Path(folder).is_dir():
                raise StoreError(
                    f"a worker cannot see {folder}; the store must be on a file system that all workers share"
                )
            _latest.clear()
            _latest[name] = Job(view_of(game, strict), layout, FolderStorage(folder))
        job = _latest[name]
    return task(job, *arguments)
