"""The forward pass, which marks the reachable states in a bitmap, and the guarded calls that all the passes make.

A cursor sweeps up the bitmap, and expands each marked state that it meets. A new state behind the cursor goes on a
stack, and is expanded at once. So any game is explored, and one whose moves all raise the cell reads memory in order.

A *run* is a line of consecutive cells in which each state has the successors of the one before, each moved on by one
cell. They are marked a word at a time. A state of a run *repeats* the one before if its mover, probabilities and
rewards are the same too. Both facts are kept, as `Runs`, since they save the backward pass work.
"""

import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from perfectplay.compiler.expansion import HEAD, record_width
from perfectplay.runtime.jit.primitives import call_program
from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.dense.bitmap import DenseStates, is_marked, mark_range, next_marked
from perfectplay.solvers.dense.box import Box, Indexing, cell_at, cells_to_edge, row_in, sparse_zeros
from perfectplay.statespace.blocks import BlockExpander
from perfectplay.statespace.hash_table import enlarged

# Why a kernel stopped. A program's own statuses are negative.
GO_ON, FINISHED, STACK_FULL, OUTSIDE, UNREAD, TOO_NARROW, UNSUITED = range(7)

BATCH = 1 << 22  # The most states and branches between two checks of the limits.
FIRST_STACK = 1 << 12
_LONG_RUN, _LONGEST_PAUSE = 8, 255  # In states.

_CURSOR, _DEPTH, _FOUND, _WORK, _WIDEST, _STRAY = range(6)  # The words that the forward kernel keeps between calls.


class UnsuitedError(Exception):
    """Raised when a game proves not to suit a dense table, so that it is left to the state graph."""


class SuccessorFunction(NamedTuple):
    """A game's compiled expansion, with the memory in which it runs."""

    address: int
    context: int
    row: Array  # The one word of the state that was expanded last.
    output: Array
    stride: int  # The words in a record of the output.


@helper
def expand(function: SuccessorFunction, row: int) -> int:
    """Write a state's expansion to the output, and return the program's status."""
    function.row[0] = row
    return call_program(function.address, function.context, function.row.ctypes.data)


class GuardedCalls:
    """Runs kernels that call a game's expansion, so that Ctrl-C stops them and the interpreter checks their work."""

    def __init__(self, rules: BlockExpander, is_sampled: bool = True) -> None:
        self.rules, self._is_sampled, self._row = rules, is_sampled, np.zeros(1, np.int64)

    @property
    def function(self) -> SuccessorFunction:
        """The expansion as it is now. Recovering from a stop may change it."""
        view, workspace = self.rules.view, self.rules.workspace
        stride, context = record_width(view, self.rules.layout), workspace.context.ctypes.data
        return SuccessorFunction(workspace.address, context, self._row, workspace.output, stride)

    def run(self, work: Callable[[SuccessorFunction], int]) -> int:
        """Return the status of a kernel's work, or GO_ON after getting the program past a state in which it stopped."""
        self.rules.refresh()
        status = self.rules.workspace.interruptibly(lambda: work(self.function))
        if status == UNSUITED:
            raise UnsuitedError
        state = self.rules.layout.state_of(self._row.tolist())
        if status < 0:
            self.rules.recover(status, state)
        elif status in (GO_ON, FINISHED) and self._is_sampled:
            self.rules.sample(state)
        return max(status, GO_ON)


def longer_stack(stack: Array, depth: int) -> Array:
    """Return a longer stack with the same first `depth` items."""
    require_memory(4 * stack.nbytes)
    return enlarged(stack, depth, len(stack) + 1)


class Runs(NamedTuple):
    """Two bitmaps of the states that are known to continue the run of the cell before, and to repeat its state."""

    continues: Array
    repeats: Array

    @classmethod
    def none_in(cls, box: Box) -> "Runs":
        return cls(sparse_zeros(box.words, np.int64), sparse_zeros(box.words, np.int64))


class ForwardPass:
    """A search for the states that can be reached from some rows, which goes on a batch at a time.

    Attributes:
        runs: the runs that it has found.
        seconds: the processor time that the search has spent on expanding states.
    """

    def __init__(self, calls: GuardedCalls, box: Box, roots: Array) -> None:
        self._calls, self._box, self._bitmap = calls, box, sparse_zeros(box.words, np.int64)
        self.runs = Runs.none_in(box)
        self._stack = np.empty(FIRST_STACK, np.int64)
        self._search = np.zeros(_STRAY + 1, np.int64)
        cells = cell_at(box.indexing, roots - box.indexing.corner)  # type: ignore[arg-type]
        np.bitwise_or.at(self._bitmap, cells >> 6, 1 << (cells & 63))
        self._search[[_CURSOR, _FOUND]] = -1, len(roots)
        self.seconds = 0.0
        self._mark(calls.function, 0)  # Loading the kernel is no part of the time.
        self.seconds = 0.0

    @property
    def found(self) -> int:
        """The number of states so far."""
        return int(self._search[_FOUND])

    @property
    def work(self) -> int:
        """The number of expanded states plus the number of their branches."""
        return int(self._search[_WORK])

    @property
    def most_branches(self) -> int:
        """The most branches that one state has."""
        return int(self._search[_WIDEST])

    def advance(self, most_cells: int) -> bool:
        """Do a batch, and return whether it was the last. Raise UnsuitedError if the box outgrows `most_cells`."""
        status = self._calls.run(lambda function: self._mark(function, min(BATCH, self.work + BATCH // 64)))
        if status == STACK_FULL:
            self._stack = longer_stack(self._stack, self._search[_DEPTH])
        elif status == OUTSIDE:
            self._grow(int(self._search[_STRAY]), most_cells)
        return status == FINISHED

    def states(self) -> DenseStates:
        """Return the states, once they have all been found."""
        return DenseStates(self._calls.rules.layout, self._box.indexing, self._bitmap)

    def _mark(self, function: SuccessorFunction, budget: int) -> int:
        kernel, began = _kernel_for(function.stride, self._calls.rules.view.methods.has_layers), time.thread_time()
        marks = _Marks(self._box.indexing, self._bitmap, self.runs, np.empty_like(function.output))
        status = kernel(function, marks, self._stack, self._search, budget)
        self.seconds += time.thread_time() - began
        return status

    def _grow(self, row: int, most_cells: int) -> None:
        doublings, box = [], self._box
        while doubling := box.doubled_towards(row):
            doublings.append(doubling)
            if (box := doubling.box).cells > most_cells:
                raise UnsuitedError
        self._box = box
        for doubling in doublings:
            self._bitmap = doubling.bitmap(self._bitmap)
            # A new lowest bit comes between the cells of every run.
            self.runs = Runs(*map(doubling.bitmap, self.runs)) if doubling.place else Runs.none_in(doubling.box)
            for cells in self._stack[: self._search[_DEPTH]], self._search[_CURSOR : _CURSOR + 1]:
                cells[:] = doubling.moved(cells)


class _Marks(NamedTuple):
    """What the forward kernel reads and writes besides its stack."""

    indexing: Indexing
    bitmap: Array
    runs: Runs
    model: Array  # The expansion of the first state in a run.


class _Line(NamedTuple):
    """The cells that a run may take."""

    cell: int
    row: int
    step: int  # From one row to the next.
    most: int  # The cells after the first.
    nearest: int  # From this far on, the run's own moves reach each cell.


@functools.cache
def _kernel_for(stride: int, has_layers: bool) -> Callable[..., int]:
    """Return the kernel that expands about `budget` states and branches, and returns a status."""

    @Kernel
    def mark_reachable(function: SuccessorFunction, marks: _Marks, stack: Array, search: Array, budget: int) -> int:
        indexing, bitmap, output = marks.indexing, marks.bitmap, function.output
        cursor, depth, found, widest = search[_CURSOR], search[_DEPTH], 0, search[_WIDEST]
        status, work, pause, wait = GO_ON, 0, 0, 0
        while work < budget and status == GO_ON:
            if depth:
                depth -= 1
                cell = stack[depth]
            else:
                cell = next_marked(bitmap, cursor)
                if cell < 0:
                    status = FINISHED
                    break
                cursor = cell
            status = expand(function, row_in(indexing, cell))
            branches = output[1]
            if status == GO_ON and depth + branches >= len(stack):
                status = STACK_FULL
            at, end = HEAD, HEAD + branches * stride if status == GO_ON else HEAD
            while at < end:
                offset = output[at + 1] - indexing.corner
                if offset & indexing.outside:
                    status, search[_STRAY] = OUTSIDE, output[at + 1]
                    break
                if has_layers and output[at + 2] < output[2]:
                    status = UNSUITED
                    break
                after = cell_at(indexing, offset)
                if not is_marked(bitmap, after):
                    bitmap[after >> 6] |= 1 << (after & 63)
                    found += 1
                    if after < cursor:
                        stack[depth] = after
                        depth += 1
                at += stride
            if status != GO_ON:  # The unfinished state goes on the stack.
                stack[depth] = cell
                depth += 1
                break
            work, widest, wait = work + 1 + branches, max(widest, branches), wait - 1
            if wait < 0 and cell == cursor and depth == 0 and branches:
                most = (budget - work) // (1 + branches)
                status, length, new = _follow_run(function, marks, stride, has_layers, cell, most)
                cursor, found, work = cursor + length, found + new, work + length * (1 + branches)
                # Looking for runs costs little where there are none, since it is done ever more seldom.
                wait = pause = 0 if length >= _LONG_RUN else min(2 * pause + 1, _LONGEST_PAUSE)
        search[_CURSOR], search[_DEPTH], search[_WIDEST] = cursor, depth, widest
        search[_FOUND] += found
        search[_WORK] += work
        return status

    return mark_reachable.compiled


@helper
def _follow_run(
    function: SuccessorFunction, marks: _Marks, stride: int, has_layers: bool, cell: int, most: int
) -> tuple[int, int, int]:
    """Expand at most so many more states of the run that begins at the cursor, whose state is in the output.

    Return a status, the number of states that were done, and the number of new ones that they lead to.
    """
    indexing, bitmap, runs, model = marks
    output, end = function.output, HEAD + function.output[1] * stride
    most = min(most, cells_to_edge(indexing, cell))
    nearest = most + 1
    for at in range(HEAD, end, stride):
        after = cell_at(indexing, output[at + 1] - indexing.corner)
        most = min(most, cells_to_edge(indexing, after))
        if after < cell or most <= 0:
            return GO_ON, 0, 0
        if after > cell:
            nearest = min(nearest, after - cell)
    for at in range(end):
        model[at] = output[at]
    line = _Line(cell, row_in(indexing, cell), row_in(indexing, cell + 1) - row_in(indexing, cell), most, nearest)
    status, length = _extend(function, marks, stride, line, 0, True)
    mark_range(runs.repeats, cell + 1, length)
    # Layers that differ have to be checked. After many repeats, the next state most likely begins many more.
    if status == GO_ON and length < _LONG_RUN and not has_layers:
        status, length = _extend(function, marks, stride, line, length, False)
    mark_range(runs.continues, cell + 1, length)
    new = 0
    for at in range(HEAD, end, stride):
        new += mark_range(bitmap, cell_at(indexing, model[at + 1] - indexing.corner) + 1, length)
    return status, length, new


@helper
def _extend(
    function: SuccessorFunction, marks: _Marks, stride: int, line: _Line, length: int, must_repeat: bool
) -> tuple[int, int]:
    """Go on with a run that has so many states after its first. Return a status, and how many it then has."""
    output, model = function.output, marks.model
    branches, shift = model[1], length * line.step
    while length < line.most and (length + 1 >= line.nearest or is_marked(marks.bitmap, line.cell + length + 1)):
        shift += line.step
        status = expand(function, line.row + shift)
        if status != GO_ON or output[1] != branches:
            return status, length
        differences, at = output[0] ^ model[0] | output[2] ^ model[2] if must_repeat else 0, HEAD
        while at < HEAD + branches * stride:
            differences |= output[at + 1] ^ model[at + 1] + shift
            for word in range(stride if must_repeat else 0):
                if word != 1:
                    differences |= output[at + word] ^ model[at + word]
            at += stride
        if differences:
            break
        length += 1
    return GO_ON, length
