"""The backward pass, which solves the marked states by backward induction, expanding each again as it goes.

A cursor sweeps down the bitmap, and every state that it has passed is solved or on a stack. If a state has successors
that are not yet solved, they go on the stack above it, and it is expanded once more after them. That is depth-first
search, which suits any acyclic game and finds any cycle. A game whose moves all raise the cell needs no stack.

Along a run, as `forward` defines it, each successor's number just falls by 1. A state that repeats the one before it
leaves records that serve for that one too, which is then not expanded.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from perfectplay.compiler.expansion import HEAD
from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.dense import floats, ints
from perfectplay.solvers.dense.bitmap import DenseStates, Ranks, is_marked, previous_marked, rank_of
from perfectplay.solvers.dense.box import cell_at, row_in
from perfectplay.solvers.dense.forward import (
    BATCH,
    FINISHED,
    FIRST_STACK,
    GO_ON,
    STACK_FULL,
    TOO_NARROW,
    UNREAD,
    UNSUITED,
    GuardedCalls,
    Runs,
    SuccessorFunction,
    UnsuitedError,
    expand,
    longer_stack,
)
from perfectplay.solvers.dense.numbers import LARGEST, PAYOFFS, REWARDS, MemoKeeper, read_vector
from perfectplay.solvers.dense.table import Form, Table, mapped_ahead
from perfectplay.solvers.results import CYCLIC, GraphResults, ResultArrays

# Marks that last only until the cursor passes. An open state waits for its successors, and an early one is solved.
_OPEN, _EARLY = 64, 128
_WAITING = UNSUITED + 1  # A status that only the kernel sees: the state's unsolved successors are on the stack.
_MISSES_IN_A_BATCH = 1000
# A graph reads numbers in bulk, so it is the quicker if many states have new ones. But a huge graph may not fit.
FREE_MISSES, _STATES_PER_MISS, _MOST_FOR_A_GRAPH = 10_000, 32, 1 << 23

# The words that the kernel keeps between calls. The cursor is a cell, and `_FRONT` is the number of its state.
_CURSOR, _FRONT, _DEPTH = range(3)


@functools.cache
def _kernel_for(form: Form) -> Callable[..., int]:
    """Return the kernel that solves a batch of states in a game of this form, and returns a status."""
    back_up = floats.back_up if form.probability_at else ints.back_up

    @Kernel
    def solve_marked(
        function: SuccessorFunction, ranks: Ranks, runs: Runs, table: Table, stack: Array, search: Array
    ) -> int:
        cursor, front, marks, work, status = search[_CURSOR], search[_FRONT], table.marks, 0, GO_ON
        while work < BATCH and status == GO_ON:
            depth = search[_DEPTH]
            if depth:
                cell = stack[depth - 1]
                state = rank_of(ranks, cell)
                if marks[state] & _EARLY:
                    search[_DEPTH] -= 1
                    continue
            elif front == 0:
                status = FINISHED
                break
            else:
                cursor, front = previous_marked(ranks.bitmap, cursor), front - 1
                cell, state = cursor, front
                if marks[state]:
                    marks[state] &= ~_EARLY
                    continue
            status = expand(function, row_in(ranks.indexing, cell))
            end = HEAD + table.output[1] * form.stride
            work += 1 + table.output[1]
            if status == GO_ON:
                status = _link(form, ranks, table, stack, search, front, state, end)
            while status == GO_ON:
                status = back_up(form, table, state, end)
                if status != GO_ON or depth or not is_marked(runs.continues, cell) or marks[state - 1]:
                    break
                cursor, front = cell, state = cell - 1, state - 1
                _step_back(form, table, state, end)
                if not is_marked(runs.repeats, cell + 1):
                    status = expand(function, row_in(ranks.indexing, cell))
                    status = _relink(form, table, end) if status == GO_ON else status
                work += 1 + table.output[1]
            if status != GO_ON:
                if depth == 0:
                    stack[0], search[_DEPTH] = cell, max(search[_DEPTH], 1)
                marks[state] |= _OPEN
                status = GO_ON if status == _WAITING else status
            elif depth:
                marks[state] = marks[state] & ~_OPEN | (_EARLY if state < front else 0)
                search[_DEPTH] -= 1
        search[_CURSOR], search[_FRONT] = cursor, front
        return status

    return solve_marked.compiled


@helper
def _link(form: Form, ranks: Ranks, table: Table, stack: Array, search: Array, front: int, state: int, end: int) -> int:
    """Link a state's records, and put its unsolved successors on the stack. Return a status.

    The bottom of the stack is left for the state at the cursor.
    """
    output, status, at, in_floats = table.output, GO_ON, HEAD, form.probability_at > 0
    if end == HEAD and not read_vector(table.memo, output, table.as_floats, PAYOFFS, HEAD, form.players, in_floats):
        return UNREAD
    while at < end:
        cell = cell_at(ranks.indexing, output[at + 1] - ranks.indexing.corner)
        after = output[at + 1] = rank_of(ranks, cell)
        if after <= front and not table.marks[after] & _EARLY:
            depth = max(search[_DEPTH], 1)
            if after == state and in_floats:
                table.marks[state] |= CYCLIC
            elif after == state or table.marks[after] & _OPEN:
                return UNSUITED
            elif depth == len(stack):
                return STACK_FULL
            else:
                stack[depth], search[_DEPTH], status = cell, depth + 1, _WAITING
        if not _read_rewards(form, table, at):
            return UNREAD
        at += form.stride
    return status


@helper
def _read_rewards(form: Form, table: Table, at: int) -> bool:
    """Read the rewards of the record at `at`, if it has any, or return False on a miss."""
    if form.rewards_at == 0:
        return True
    first, in_floats = at + form.rewards_at, form.probability_at > 0
    return read_vector(table.memo, table.output, table.as_floats, REWARDS, first, form.players, in_floats)


@helper
def _step_back(form: Form, table: Table, state: int, end: int) -> None:
    """Link the records of the next state in a run to this state's successors, and keep those numbers."""
    at, record = HEAD, 0
    while at < end:
        table.successors[record] = table.output[at + 1] = table.output[at + 1] - 1
        at, record = at + form.stride, record + 1
    if form.probability_at and table.marks[state + 1] & CYCLIC:
        table.marks[state] = CYCLIC


@helper
def _relink(form: Form, table: Table, end: int) -> int:
    """Link new records to the successors that `_step_back` has kept, and return a status."""
    if HEAD + table.output[1] * form.stride != end:  # The rules are impure.
        return UNSUITED
    at, record = HEAD, 0
    while at < end:
        table.output[at + 1] = table.successors[record]
        if not _read_rewards(form, table, at):
            return UNREAD
        at, record = at + form.stride, record + 1
    return GO_ON


class BackwardPass:
    """The solving of the marked states. Ints start narrow, and are widened as needed."""

    def __init__(self, calls: GuardedCalls, states: DenseStates, runs: Runs, most_branches: int) -> None:
        view, form = calls.rules.view, Form.of(calls.rules.view, states.layout)
        in_floats, count = bool(form.probability_at), len(states) + 1  # Even impure rules give no rank beyond this.
        self._calls, self._states, self._runs, self._form = calls, states, runs, form
        self.keeper = MemoKeeper(view.numbers, in_floats, most_branches)
        self._misses_left = FREE_MISSES + count // _STATES_PER_MISS if count < _MOST_FOR_A_GRAPH else math.inf
        value_type = np.dtype(np.float64 if in_floats else np.int32 if form.rewards_at else np.int8)
        place_type = np.dtype(np.uint8 if most_branches < 256 else np.int32)
        require_memory(count * (form.players * value_type.itemsize + 2 * place_type.itemsize + 5 + 4 * in_floats))
        output = calls.function.output
        self._table = Table(
            value=np.zeros(count * form.players, value_type),
            length=np.zeros(count, np.int32),
            choice=np.zeros(count, place_type),
            marks=np.zeros(count, np.uint8),
            error=np.zeros(count * in_floats),
            nim=np.zeros(count * form.has_nim_values, place_type),
            movers=np.zeros((count // 64 + 1) * (form.players == 2 and not form.flip and not in_floats), np.int64),
            largest=_largest_of(value_type),
            output=output,
            as_floats=output.view(np.float64),
            memo=self.keeper.memo,
            successors=np.empty(most_branches, np.int64),
            seen=np.full(most_branches + 2, -1, np.int32),
            measures=np.empty(floats.MEASURES * form.players * most_branches * in_floats),
        )
        self._stack = np.empty(FIRST_STACK, np.int64)
        self._search = np.array([states.cell_of(len(states) - 1) + 1, len(states), 0], np.int64)

    def run(self, monitor: Monitor) -> tuple[GraphResults, Array, Array]:
        """Return the results, nim-values and movers. Raise UnsuitedError at a cycle, or if the numbers do not suit."""
        count, table = len(self._states), self._table
        filled = [table.error] if self._form.probability_at else [table.length, table.nim]
        with mapped_ahead([table.value, *filled], lambda: self._search[_FRONT] / count):
            while (status := self._calls.run(self._solve_some)) != FINISHED:
                if status == STACK_FULL:
                    self._stack = longer_stack(self._stack, self._search[_DEPTH])
                elif status == TOO_NARROW:
                    self._widen(self._table.largest + 1)
                monitor.tick("solving", count - int(self._search[_FRONT]), count)
        table = self._table._replace(value=self._table.value.reshape(-1, self._form.players))
        arrays = ResultArrays(*(getattr(table, name)[:count] for name in ResultArrays._fields))
        return GraphResults(arrays, self.keeper.memo.scale), table.nim[:count], table.movers

    def _solve_some(self, function: SuccessorFunction) -> int:
        """Run the kernel for about a batch, reading the numbers that it misses."""
        kernel, output = _kernel_for(self._form), function.output
        self._table = self._table._replace(output=output, as_floats=output.view(np.float64))
        for _ in range(_MISSES_IN_A_BATCH):
            table = self._table._replace(memo=self.keeper.memo)
            status = kernel(function, self._states.ranks, self._runs, table, self._stack, self._search)
            if status != UNREAD:
                return status
            self._misses_left -= 1
            if self._misses_left < 0:
                raise UnsuitedError
            self.keeper.read_missed(output)
            if (factor := self.keeper.memo.scale // table.memo.scale) > 1:
                self._widen(factor * max(int(table.value.max()), -int(table.value.min()), 1))
                self._table.value[:] *= factor
        return UNREAD

    def _widen(self, largest: int) -> None:
        """Give the values a type that holds this number."""
        if largest > LARGEST:
            raise UnsuitedError
        if largest > (table := self._table).largest:
            dtype = np.dtype(np.int32 if largest < 2**31 else np.int64)
            require_memory(len(table.value) * dtype.itemsize)
            self._table = table._replace(value=table.value.astype(dtype), largest=_largest_of(dtype))


def _largest_of(dtype: np.dtype[np.generic]) -> int:
    return min((1 << 8 * dtype.itemsize - 1) - 1, LARGEST)
