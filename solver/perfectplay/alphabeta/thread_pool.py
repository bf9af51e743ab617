"""A pool of threads that run one null-window probe together, in short slices, with a shared transposition table."""

import math
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from perfectplay.alphabeta.kernel import null_window, ordering
from perfectplay.alphabeta.kernel.table import UNBOUNDED, WAYS, TranspositionTable, bucket_words, copy_entries
from perfectplay.alphabeta.kernel.words import FULL_DEPTH, NONE, REGISTERS, Child, Frame, Register
from perfectplay.alphabeta.kernel.worker import PATH_LENGTH, PATHS, STOP, Worker
from perfectplay.alphabeta.problem import NO_LARGEST_WINS, InterpretedBackend, InterpretedExpansion
from perfectplay.compiler.llvm import NEW_BRANCH, OUT_OF_SPACE
from perfectplay.errors import LimitError, brief
from perfectplay.rules.base import State
from perfectplay.runtime.kernels import interruptibly
from perfectplay.runtime.resources import require_memory

if TYPE_CHECKING:
    from perfectplay.alphabeta.compiled import CompiledBackend, CompiledExpansion
    from perfectplay.compiler.program import Workspace

Backend: TypeAlias = "InterpretedBackend | CompiledBackend"

WORTH_THREADS = 5_000  # States visited.
FIRST_STACK = 1 << 12  # Words.

_FIRST_SLICE, _SLICE_SECONDS = 8, 0.04
_FIRST_TABLE, _TABLE_GROWTH = 1 << 18, 8  # In bytes.
_OVERLOAD = 3  # Results for each entry, before it grows. Most took so little work that they are hardly missed.
_OVERLOAD_WITH_MATE_SCORES = 10  # A probe for another depth can use few of the earlier results.
_WORDS_PER_CHAIN = 4


class NullWindowProbe(NamedTuple):
    """The question whether the mover's score in a state is at least `threshold`.

    To full depth the score is the margin, and `goal` is the threshold again, unless that is a mate score. In a
    depth-bounded search the score counts the moves to an end that meets `goal`.
    """

    state: State
    threshold: int
    goal: int
    role: int = FULL_DEPTH


class ProbeResult(NamedTuple):
    """A proved bound on the score: a lower one if it meets the threshold, and otherwise an upper one."""

    bound: int
    after: State  # Where the move leads that has met the threshold, if one has.


class _Thread:
    def __init__(self, expansion: "InterpretedExpansion | CompiledExpansion", worker: Worker) -> None:
        self.expansion, self.worker, self.status = expansion, worker, null_window.PAUSED


class SearchPool:
    """Search threads and their shared transposition table, which grows as it fills.

    The table never takes more than `memory` bytes, even while it grows. Further threads start once a probe proves long.
    `largest_wins` has each player's largest margin, in units, if it is known and is to get mate scores.
    """

    def __init__(
        self,
        backend: Backend,
        memory: float,
        threads: int,
        is_depth_bounded: bool = False,
        largest_wins: tuple[int, int] = NO_LARGEST_WINS,
    ) -> None:
        self.backend, self._most_threads, self.largest_wins = backend, threads, largest_wins
        self._constants = backend.problem.constants(largest_wins)
        self._key_width = backend.shape.width + is_depth_bounded
        self._bucket_bytes = bucket_words(self._key_width) * backend.bytes_per_word
        largest = memory * _TABLE_GROWTH / (_TABLE_GROWTH + 1)
        self._sizes = [min(max(1, int(largest // self._bucket_bytes)), 2**31 - 1)]  # In buckets; the last comes next.
        while self._sizes[-1] * self._bucket_bytes >= _FIRST_TABLE * _TABLE_GROWTH:
            self._sizes.append(self._sizes[-1] // _TABLE_GROWTH + 1)
        self._table = self._new_table()
        self.seconds = 0.0  # The time that probes have taken.
        self._shared = backend.zeros(PATHS + threads * PATH_LENGTH)
        self._visited_before = 0  # When the current probe began.
        self._threads = [self._new_thread(0)]
        self._slice, self._probe = _FIRST_SLICE * (32 if backend.is_compiled else 1), NullWindowProbe(None, 0, 0)

    def _new_table(self) -> TranspositionTable:
        buckets, stride = self._sizes.pop(), bucket_words(self._key_width)
        require_memory(buckets * self._bucket_bytes)
        return TranspositionTable(self.backend.zeros(buckets * stride), buckets, self._key_width, stride)

    def _new_thread(self, number: int) -> _Thread:
        backend, expansion = self.backend, self.backend.new_expansion()
        own_registers = backend.zeros(REGISTERS)
        own_registers[Register.LEAST_TOTAL], own_registers[Register.GREATEST_TOTAL] = UNBOUNDED, -UNBOUNDED
        own_registers[Register.FIRST_MOVE] = NONE
        weight_count = 1 if self._constants.has_hint else ordering.weight_count(backend.shape.row_bytes)
        weights = backend.zeros(weight_count, is_short=True)
        labels = backend.zeros(ordering.LABEL_SLOTS, is_short=True)
        if number:  # It begins with what the first has learnt.
            leader = self._threads[0].worker
            weights[:], labels[:] = leader.weights, leader.labels
            own_registers[Register.LABELS_USED] = leader.registers[Register.LABELS_USED]
        worker = Worker(
            expansion.function,
            expansion.context,
            backend.shape,
            self._constants,
            self._table,
            own_registers,
            **self._stacks(FIRST_STACK + 2 * backend.shape.stride),
            weights=weights,
            labels=labels,
            shared=self._shared,
            thread=number,
            threads=1,
        )
        return _Thread(expansion, worker)

    def _stacks(self, size: int) -> dict[str, Any]:
        """Return new arrays for the fields of a worker that grow with the depth."""
        backend, chains = self.backend, 1 << (size // _WORDS_PER_CHAIN).bit_length()
        require_memory((size + size + chains) * (8 if backend.is_compiled else 24))
        heads = backend.zeros(chains)
        heads[:] = NONE if backend.is_compiled else [NONE] * chains
        stacks = {"stack": backend.zeros(size), "open_states": backend.zeros(size), "stack_size": size}
        return stacks | {"open_heads": heads, "head_mask": chains - 1}

    def _sum(self, register: int) -> int:
        return sum(int(thread.worker.registers[register]) for thread in self._threads)

    @property
    def visited(self) -> int:
        return self._sum(Register.VISITED)

    @property
    def has_met_repetition(self) -> bool:
        return self._sum(Register.REPETITIONS) > 0 or self.has_met_paying_cycle

    @property
    def has_met_paying_cycle(self) -> bool:
        return self._sum(Register.HAS_PAYING_CYCLE) > 0

    @property
    def has_met_too_large_win(self) -> bool:
        return self._sum(Register.HAS_TOO_LARGE_WIN) > 0

    @property
    def has_met_unequal_totals(self) -> bool:
        """Whether two plays from the latest root have paid the two players, together, different amounts."""
        own = [thread.worker.registers for thread in self._threads]
        least = min(each[Register.LEAST_TOTAL] for each in own)
        return bool(least < max(each[Register.GREATEST_TOTAL] for each in own))

    @property
    def depth(self) -> int:
        worker = self._threads[0].worker
        frame = worker.registers[Register.FRAME]
        return 0 if frame == NONE else int(worker.stack[frame + Frame.DEPTH])

    @property
    def current_move(self) -> int:
        """The hash of the move at the root that is being searched, or NONE."""
        stack = self._threads[0].worker.stack
        child = stack[self.backend.shape.stride + Frame.CURRENT]
        return NONE if child == NONE else int(stack[child + Child.MOVE])

    @property
    def workspace(self) -> "Workspace | None":
        """The first thread's workspace for machine code, or None if the rules are interpreted."""
        expansion = self._threads[0].expansion
        return None if isinstance(expansion, InterpretedExpansion) else expansion.workspace

    def try_first(self, move: int) -> None:
        """Have depth-bounded searches try the move with this hash first at the root."""
        self._threads[0].worker.registers[Register.FIRST_MOVE] = move

    def begin(self, probe: NullWindowProbe) -> None:
        """Start a probe, and drop the one that is under way."""
        if probe.state != self._probe.state:
            for thread in self._threads:
                own = thread.worker.registers
                own[Register.LEAST_TOTAL], own[Register.GREATEST_TOTAL] = UNBOUNDED, -UNBOUNDED
        self._probe, self._visited_before = probe, self.visited
        self.begin_again()

    def _begin_on(self, thread: _Thread) -> None:
        backend, (state, *bounds) = self.backend, self._probe
        view, shape, stack = backend.problem.view, backend.shape, thread.worker.stack
        stack[Child.MOVER] = view.turn(state)
        stack[Child.ROW : Child.ROW + shape.width] = backend.row_of(state)
        stack[shape.key : shape.key + shape.width] = backend.row_of(view.canonical_state(state))
        backend.form_of(null_window.begin)(thread.worker, *bounds)

    def begin_again(self) -> None:
        """Restart the probe, with the move ordering learnt so far. The table keeps what has been proved."""
        for thread in self._threads:
            self._begin_on(thread)

    def work(self, most: float = math.inf) -> ProbeResult | None:
        """Run one slice of the probe, of at most `most` states a thread. Return its result if it has ended."""
        self._make_ready()
        began, visited, budget = time.monotonic(), self.visited, max(1, int(min(self._slice, most)))
        self._shared[STOP] = 0
        for thread in self._threads:
            thread.worker = thread.worker._replace(
                expansion=thread.expansion.function, table=self._table, threads=len(self._threads)
            )
            thread.worker.registers[Register.BUDGET] = thread.worker.registers[Register.VISITED] + budget
        if self.backend.is_compiled:
            interruptibly(self._descend_together, on_leaving=self._stop)
        else:
            self._descend(self._threads[0])
        seconds = time.monotonic() - began
        self.seconds += seconds
        if seconds > 2 * _SLICE_SECONDS:
            self._slice = max(1, self._slice // 2)
        elif seconds < _SLICE_SECONDS and self.visited - visited >= self._slice:
            self._slice *= 2
        answered = [thread for thread in self._threads if thread.status == null_window.ANSWERED]
        answer = self._answer(answered[0].worker) if answered else None
        for thread in self._threads:
            # A new branch is checked even so, since only the first thread to take it reports that.
            if not answered or thread.status == NEW_BRANCH:
                self._attend_to(thread)
        return answer

    @property
    def _is_worth_threads(self) -> bool:
        return self.visited - self._visited_before >= WORTH_THREADS

    def _make_ready(self) -> None:
        """Grow the table if it is overloaded, and add threads if the probe has proved long."""
        overload = _OVERLOAD_WITH_MATE_SCORES if self._constants.has_mate_scores else _OVERLOAD
        if self._sizes and self._sum(Register.STORED) > overload * WAYS * self._table.buckets:
            try:
                larger = self._new_table()
                self.backend.form_of(copy_entries)(self._table, larger)
                self._table = larger
            except MemoryError:
                self._sizes.clear()
        while self.backend.is_compiled and len(self._threads) < self._most_threads and self._is_worth_threads:
            self._threads.append(self._new_thread(len(self._threads)))
            self._begin_on(self._threads[-1])

    def _descend(self, thread: _Thread) -> None:
        thread.status = self.backend.form_of(null_window.descend)(thread.worker)

    def _descend_together(self) -> None:
        helpers, is_worth_threads = [], self._is_worth_threads
        for thread in self._threads[1:]:
            thread.status = null_window.PAUSED
            if is_worth_threads:
                with suppress(RuntimeError):  # The system has no more threads to give.
                    (helper := threading.Thread(target=self._descend, args=[thread], daemon=True)).start()
                    helpers.append(helper)
        self._descend(self._threads[0])
        for helper in helpers:
            helper.join()

    def _stop(self) -> None:
        self._shared[STOP] = 1
        for thread in self._threads:
            if not isinstance(thread.expansion, InterpretedExpansion):
                thread.expansion.workspace.stop()

    def _state_at(self, worker: Worker, record: int) -> State:
        start = record + Child.ROW
        return self.backend.state_of(worker.stack[start : start + worker.shape.width])

    def _answer(self, worker: Worker) -> ProbeResult:
        root = worker.shape.stride
        after = self._state_at(worker, worker.stack[root + Frame.CURRENT])
        return ProbeResult(int(worker.stack[root + Frame.BEST]), after)

    def _attend_to(self, thread: _Thread) -> None:
        """Mend whatever stopped a thread, and now and then check the state that it has come to."""
        worker, status = thread.worker, thread.status
        frame = worker.registers[Register.FRAME]
        state = self._state_at(worker, worker.stack[frame + Frame.NODE])
        used = Frame.CHILDREN + int(worker.stack[frame + Frame.COUNT]) * worker.shape.stride
        if status == null_window.FULL or (status == OUT_OF_SPACE and used > worker.stack[frame + Frame.CAPACITY]):
            self._enlarge_stacks(thread, state)
        elif isinstance(thread.expansion, InterpretedExpansion):
            return
        elif status == null_window.PAUSED:
            thread.expansion.sample(state)
        else:
            thread.expansion.recover(status, state)

    def _enlarge_stacks(self, thread: _Thread, state: State) -> None:
        """Restart a thread with larger stacks."""
        try:
            stacks = self._stacks(4 * thread.worker.stack_size)
        except MemoryError:
            raise LimitError(
                f"the search does not fit in memory: one line of play has {self.depth:,} moves. "
                f"Does something in the state grow without end? It has come to {brief(state)}"
            ) from None
        thread.worker = thread.worker._replace(**stacks)
        thread.worker.registers[Register.OPEN_END] = 0
        self._begin_on(thread)
