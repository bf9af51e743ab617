"""Runs a game's compiled expansion over blocks of rows, and turns its output into graph arrays.

This is the machine-code half of the `Expander`. The kernels call the game's program through a pointer, so they are the
same for every game, and are compiled once and cached.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from perfectplay.compiler.expansion import EMPTY_MOVE, HEAD, SAME_MOVE, record_width
from perfectplay.compiler.program import Program
from perfectplay.compiler.types.layout import Layout
from perfectplay.errors import NotCompilableError, brief
from perfectplay.rules.base import State
from perfectplay.rules.calls import MOST_MOVES
from perfectplay.rules.views.base import View
from perfectplay.runtime.jit.primitives import call_program
from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.statespace.exploration import layer_fault
from perfectplay.statespace.graph import Edges
from perfectplay.statespace.guards import CompiledRules
from perfectplay.statespace.hash_table import RowHashTable, add, home_slot, prefetch_slot
from perfectplay.statespace.number_tables import NumberTables, first_bad_number

# Why a kernel stopped. A program's own statuses are negative.
DONE, FULL, LOWERED = range(3)
BLOCK = 256  # The most states that a kernel expands before it numbers their successors.
_EDGE_TYPES = (np.int16, *[np.int32] * 6)  # Of the arrays of `Edges`.
NUMBERS_DIFFER = "its numbers come out differently when compiled"


class _Buffers(NamedTuple):
    """The address of a program, with all that the kernels need in order to run it on one thread."""

    address: int
    context: Array
    output: Array
    width: int
    stride: int  # The words in a record of the output.
    is_plain: bool  # These four are as in the view's `Methods`.
    has_layers: bool
    has_probabilities: bool
    has_rewards: bool
    vectors: RowHashTable  # These two are as in `NumberTables`.
    probabilities: RowHashTable
    successors: Array  # The rows that this block's branches lead to.
    layers: Array  # Their layers. Its length is the most branches in a block.
    filled: Array  # The moves and branches in the graph before this block, and then with it.


@helper
def _copy_plain(buffers: _Buffers, branch: int) -> bool:
    """Copy successors from records that are a whole move each, and return False if one lowers the layer."""
    output, width, stride = buffers.output, buffers.width, buffers.stride
    at, floor, kept = HEAD + 1, output[2], True
    for _ in range(output[1]):
        buffers.successors[branch * width] = output[at]
        for index in range(1, width):
            buffers.successors[branch * width + index] = output[at + index]
        if buffers.has_layers:
            buffers.layers[branch] = output[at + width]
            kept &= output[at + width] >= floor
        at, branch = at + stride, branch + 1
    return kept


@helper
def _expand(buffers: _Buffers, words: Array, first: int, end: int, edges: Edges) -> tuple[int, int]:
    """Expand rows `first` up to `end`, filling in all but the targets. Return the next row, and why it stopped."""
    output, move, branch = buffers.output, buffers.filled[0], buffers.filled[1]
    base = branch
    for state in range(first, end):
        status = call_program(
            buffers.address, buffers.context.ctypes.data, words.ctypes.data + 8 * state * buffers.width
        )
        if status < 0:
            return state, status
        if max(move - buffers.filled[0], branch - base) + output[1] > len(buffers.layers):
            return state, FULL
        payoff = 0
        if output[1] == 0:
            payoff = add(buffers.vectors, output, HEAD, home_slot(buffers.vectors, output, HEAD))
        if buffers.is_plain:
            if not _copy_plain(buffers, branch - base):
                return state, LOWERED
            move, branch = move + output[1], branch + output[1]
        for record in range(0 if buffers.is_plain else output[1]):
            at = HEAD + record * buffers.stride
            mark = output[at]
            move += mark != SAME_MOVE
            if mark != EMPTY_MOVE:
                for index in range(buffers.width):
                    buffers.successors[(branch - base) * buffers.width + index] = output[at + 1 + index]
                at += 1 + buffers.width
                if buffers.has_layers:
                    if output[at] < output[2]:
                        return state, LOWERED
                    buffers.layers[branch - base] = output[at]
                    at += 1
                if buffers.has_probabilities:
                    output[at - 1] = edges.probabilities[move - 1] if mark == SAME_MOVE else -1
                    edges.probabilities[move - 1] = add(
                        buffers.probabilities, output, at - 1, home_slot(buffers.probabilities, output, at - 1)
                    )
                    at += 2
                if buffers.has_rewards:
                    edges.reward[branch] = add(buffers.vectors, output, at, home_slot(buffers.vectors, output, at))
                branch += 1
            edges.first_branch[move] = branch
        edges.mover[state], edges.payoff[state], edges.first_move[state + 1] = output[0], payoff, move
        buffers.filled[2], buffers.filled[3] = move, branch
    return end, DONE


@Kernel
def _expand_block(buffers: _Buffers, words: Array, count: int, edges: Edges) -> tuple[int, int]:
    """Expand as many rows as fit into scratch edges, with no numbering of successors. Return the count and a status."""
    for index in range(4):
        buffers.filled[index] = 0
    stop, status = _expand(buffers, words, 0, count, edges)
    buffers.filled[0], buffers.filled[1] = buffers.filled[2], buffers.filled[3]
    return stop, status


@Kernel
def _explore_some(buffers: _Buffers, table: RowHashTable, done: int, edges: Edges, most: Array) -> tuple[int, int]:
    """Expand blocks and number their successors, while the tables and arrays stay within `most`.

    `most` bounds the states, the moves or branches, the payoff vectors and the probabilities when a block begins.
    """
    while done < table.used[0] <= most[0] and max(buffers.filled[0], buffers.filled[1]) <= most[1]:
        if buffers.vectors.used[0] > most[2] or buffers.probabilities.used[0] > most[3]:
            break
        stop, status = _expand(buffers, table.words, done, min(table.used[0], done + BLOCK), edges)
        base, count = buffers.filled[1], buffers.filled[3] - buffers.filled[1]
        buffers.filled[0], buffers.filled[1] = buffers.filled[2], buffers.filled[3]
        for index in range(count):
            buffers.layers[index] = prefetch_slot(table, buffers.successors, index * buffers.width)
        for index in range(count):
            edges.target[base + index] = add(table, buffers.successors, index * buffers.width, buffers.layers[index])
        if status != DONE and (status != FULL or stop == done):
            return stop, status
        done = stop
    return done, DONE


@Kernel
def _explore_layer(
    buffers: _Buffers, table: RowHashTable, done: int, edges: Edges, layer: int, most: Array
) -> tuple[int, int]:
    """Expand blocks, add to the table the successors that stay in the layer, and keep no edges.

    `most` bounds the states, the payoff vectors and the probabilities when a block begins.
    """
    while done < table.used[0] <= most[0]:
        if buffers.vectors.used[0] > most[1] or buffers.probabilities.used[0] > most[2]:
            break
        for index in range(4):
            buffers.filled[index] = 0
        count = min(table.used[0] - done, BLOCK, len(buffers.layers) // 2)
        stop, status = _expand(buffers, table.words[done * buffers.width :], 0, count, edges)
        for branch in range(buffers.filled[3]):
            if buffers.layers[branch] == layer:
                at = branch * buffers.width
                add(table, buffers.successors, at, home_slot(table, buffers.successors, at))
        done += stop
        if status != DONE and (status != FULL or stop == 0):
            return done, status
    return done, DONE


class BlockExpander(CompiledRules):
    """One thread's buffers for expanding blocks of rows in machine code. `capacity` is the most branches in a block.

    `best_program` gives the program to run, which may change in the course of a long job.
    """

    def __init__(self, view: View, layout: Layout, best_program: Callable[[], Program], capacity: int) -> None:
        super().__init__(view, layout, best_program())
        self.capacity, self._best_program, self._first_build = capacity, best_program, self.workspace.build
        self.number_tables = NumberTables(view.players, self._first_build.arguments.values)
        self.filled = np.zeros(4, np.int64)
        self._arrays: dict[str, Array] = {}
        self._is_stopped = False

    def expand_block(self, rows: Array) -> tuple[Edges, Array, Array] | None:
        """Expand as many of the first rows as fit in a block. Return their edges, successors and successors' layers.

        Return None if the program had to recover at the very first row, and is ready to try it again.
        """
        buffers, edges, count = self._for_kernels(), self._scratch_edges(), min(len(rows), self.capacity // 2)
        stop, status = _expand_block.compiled(buffers, rows.reshape(-1), count, edges)
        if status != DONE and (status != FULL or stop == 0):
            self.recover(status, self.layout.state_of(rows[stop].tolist()))
        elif stop:
            self.sample(self.layout.state_of(rows[stop // 2].tolist()))
        if not stop:
            return None
        edges = self.trimmed(edges, stop)
        self.number_tables.renumber(edges, self.view.numbers)
        if (faulty := first_bad_number(edges)) is not None:
            self.check(self.layout.state_of(rows[faulty].tolist()))
            raise NotCompilableError(NUMBERS_DIFFER)
        branches, width = len(edges.target), buffers.width
        return edges, buffers.successors[: branches * width].reshape(-1, width), buffers.layers[:branches]

    def explore(
        self, table: RowHashTable, done: int, edges: Edges, most_states: int, most_edges: int
    ) -> tuple[int, int]:
        """Expand the table's rows from `done` on, adding their successors to it and their edges to `edges`.

        The table and the arrays need space for one block beyond the two limits. Return how many rows are now expanded,
        and a status, which is for `recover` unless it is DONE.
        """
        buffers = self._for_kernels()
        spare = [known.used[0] + self.capacity - BLOCK for known in (buffers.vectors, buffers.probabilities)]
        most = np.array([most_states, most_edges, *spare], np.int64)
        # With slots in place of their values, the graph serves other games too. Another build has other slots.
        with self.workspace.naming_parameters(self.workspace.build is self._first_build):
            return self.workspace.interruptibly(lambda: _explore_some.compiled(buffers, table, done, edges, most))

    def explore_layer(self, table: RowHashTable, done: int, layer: int, most_states: int) -> int:
        """Expand the table's rows from `done` on, adding to it the successors in this layer, and keeping no edges.

        The table needs space for one block beyond `most_states`. Return how many rows are now expanded.
        """
        buffers = self._for_kernels()
        spare = [known.used[0] + self.capacity // 2 for known in (buffers.vectors, buffers.probabilities)]
        most = np.array([most_states, *spare], np.int64)
        done, status = _explore_layer.compiled(buffers, table, done, self._scratch_edges(), layer, most)
        if status != DONE:
            self.recover(status, self.layout.state_of(table.matrix()[done].tolist()))
        return done

    def stop(self) -> None:
        """Make the thread that uses these buffers leave its machine code and raise KeyboardInterrupt."""
        self._is_stopped = True
        self.workspace.stop()

    def refresh(self) -> None:
        """Go on with the best program. Call this between batches."""
        if (program := self._best_program()) is not self.workspace.program:
            self.workspace.switch_to(program)

    def _for_kernels(self) -> _Buffers:
        """Return the kernels' argument, with space for at least one block."""
        self.refresh()
        view, width, workspace, tables = self.view, self.layout.width, self.workspace, self.number_tables
        tables.vectors = tables.vectors.with_capacity(2 * self.capacity)
        tables.probabilities = tables.probabilities.with_capacity(2 * self.capacity)
        return _Buffers(
            address=workspace.address,
            context=workspace.context,
            output=workspace.output,
            width=width,
            stride=record_width(view, self.layout),
            is_plain=view.methods.is_plain,
            has_layers=view.methods.has_layers,
            has_probabilities=view.methods.has_probabilities,
            has_rewards=view.methods.has_rewards,
            vectors=tables.vectors,
            probabilities=tables.probabilities,
            successors=self._array("successors", self.capacity * width, np.int64),
            layers=self._array("layers", self.capacity, np.int64),
            filled=self.filled,
        )

    def _scratch_edges(self) -> Edges:
        """Return arrays for one block's edges, which the next block reuses."""
        lengths = self.lengths(self.capacity, self.capacity, self.capacity)
        return Edges(*map(self._array, Edges._fields, lengths, _EDGE_TYPES))

    def _array(self, name: str, size: int, dtype: DTypeLike) -> Array:
        if name not in self._arrays or len(self._arrays[name]) != size:
            self._arrays[name] = np.zeros(size, dtype)
        return self._arrays[name]

    def recover(self, status: int, state: State) -> None:
        """Get past a state in which the program or a kernel stopped with this status, or raise what is wrong."""
        if self._is_stopped:
            raise KeyboardInterrupt
        if status < 0:
            super().recover(status, state)
        elif status == FULL and self.capacity <= MOST_MOVES:
            self.capacity *= 4
        elif fault := layer_fault(self.view, state):
            raise fault
        else:
            self.check(state)
            raise NotCompilableError(f"the state {brief(state, 60)} has too many branches")

    def blank_edges(self) -> Edges:
        """Return the edges of a graph with no states."""
        return Edges(*map(np.zeros, self.lengths(0, 0, 0), _EDGE_TYPES))

    def lengths(self, states: int, moves: int, branches: int) -> tuple[int, ...]:
        """Return the length of each array of `Edges`, for a graph of this size."""
        methods = self.view.methods
        first_branch = 0 if methods.is_plain else moves + 1
        probabilities, reward = moves if methods.has_probabilities else 0, branches if methods.has_rewards else 0
        return (states, states, states + 1, first_branch, probabilities, branches, reward)

    def trimmed(self, edges: Edges, states: int) -> Edges:
        """Return the parts of the arrays that the kernels have filled, for this many states."""
        lengths = self.lengths(states, *self.filled[:2])
        return Edges(*(array[:length] for array, length in zip(edges, lengths, strict=True)))
