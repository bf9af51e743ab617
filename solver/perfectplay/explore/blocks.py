"""Runs a game's program over a block of states, and turns its tape into graph arrays.

These kernels are the same for every game, so Numba compiles them once and caches them.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from perfectplay.compiler.expansion import EMPTY_MOVE, HEAD, SAME_MOVE
from perfectplay.explore.rows import Rows, add, home_slot, prefetch_slot
from perfectplay.graph import Edges
from perfectplay.jit import Array, Kernel, helper

# Why a kernel stopped. A program's own statuses are negative.
DONE, FULL, LOWERED = range(3)
BLOCK = 256


class Expander(NamedTuple):
    """A program, and what one thread needs in order to run it."""

    address: int
    context: Array
    tape: Array
    width: int
    stride: int  # Of the tape's records.
    is_plain: bool  # These four are as in the view's `Methods`.
    has_layers: bool
    has_odds: bool
    has_rewards: bool
    vectors: Rows  # Payoffs and rewards, as the program wrote them.
    odds: Rows  # A move's probabilities, as a chain of (the row before or -1, top, bottom).
    successors: Array  # The rows that this block's branches lead to.
    layers: Array  # Their layers. Its length is the most branches in a block.
    filled: Array  # The moves and branches in the graph before this block, and then with it.


@intrinsic  # type: ignore[untyped-decorator]
def _call(_: Any, address: Any, context: Any, argument: Any) -> Any:
    def write(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        function = builder.inttoptr(arguments[0], ir.FunctionType(word, [word, word]).as_pointer())
        return builder.call(function, arguments[1:])

    return types.int64(types.int64, types.int64, types.int64), write


@helper
def _copy_plain(ex: Expander, branch: Any) -> bool:
    """Copies records that are a whole move each. False if one lowers the layer. Unsigned indices are the quickest."""
    tape, one, width, stride = ex.tape, np.uint64(1), np.uint64(ex.width), np.uint64(ex.stride)
    at, floor, kept = np.uint64(HEAD + 1), tape[2], True
    for _ in range(tape[1]):
        ex.successors[branch * width] = tape[at]
        for index in range(one, width):
            ex.successors[branch * width + index] = tape[at + index]
        if ex.has_layers:
            ex.layers[branch] = tape[at + width]
            kept &= tape[at + width] >= floor
        at, branch = at + stride, branch + one
    return kept


@helper
def _expand(ex: Expander, words: Array, first: int, end: int, edges: Edges) -> tuple[int, int]:
    """Expands states until `end`, filling in all but the targets. Gives the next state, and why it stopped."""
    tape, move, branch = ex.tape, ex.filled[0], ex.filled[1]
    base = branch
    for state in range(first, end):
        status = _call(ex.address, ex.context.ctypes.data, words.ctypes.data + 8 * state * ex.width)
        if status < 0:
            return state, status
        if max(move - ex.filled[0], branch - base) + tape[1] > len(ex.layers):
            return state, FULL
        payoff = 0
        if tape[1] == 0:
            payoff = add(ex.vectors, tape, HEAD, home_slot(ex.vectors, tape, HEAD))
        if ex.is_plain:
            if not _copy_plain(ex, np.uint64(branch - base)):
                return state, LOWERED
            move, branch = move + tape[1], branch + tape[1]
        for record in range(0 if ex.is_plain else tape[1]):
            at = HEAD + record * ex.stride
            mark = tape[at]
            move += mark != SAME_MOVE
            if mark != EMPTY_MOVE:
                for index in range(ex.width):
                    ex.successors[(branch - base) * ex.width + index] = tape[at + 1 + index]
                at += 1 + ex.width
                if ex.has_layers:
                    if tape[at] < tape[2]:
                        return state, LOWERED
                    ex.layers[branch - base] = tape[at]
                    at += 1
                if ex.has_odds:
                    tape[at - 1] = edges.odds[move - 1] if mark == SAME_MOVE else -1
                    edges.odds[move - 1] = add(ex.odds, tape, at - 1, home_slot(ex.odds, tape, at - 1))
                    at += 2
                if ex.has_rewards:
                    edges.reward[branch] = add(ex.vectors, tape, at, home_slot(ex.vectors, tape, at))
                branch += 1
            edges.first_branch[move] = branch
        edges.mover[state], edges.payoff[state], edges.first_move[state + 1] = tape[0], payoff, move
        ex.filled[2], ex.filled[3] = move, branch
    return end, DONE


@Kernel
def expand_block(ex: Expander, words: Array, count: int, edges: Edges) -> tuple[int, int]:
    """Expands the first rows, as many as fit, into a graph of their own."""
    for index in range(4):
        ex.filled[index] = 0
    stop, status = _expand(ex, words, 0, count, edges)
    ex.filled[0], ex.filled[1] = ex.filled[2], ex.filled[3]
    return stop, status


@Kernel
def explore_some(ex: Expander, table: Rows, done: int, edges: Edges, most: Array) -> tuple[int, int]:
    """Expands blocks and numbers their successors, while the tables and arrays stay within `most`.

    `most` bounds the states, the moves or branches, the vectors and the odds with which a block may begin.
    """
    while done < table.used[0] <= most[0] and max(ex.filled[0], ex.filled[1]) <= most[1]:
        if ex.vectors.used[0] > most[2] or ex.odds.used[0] > most[3]:
            break
        stop, status = _expand(ex, table.words, done, min(table.used[0], done + BLOCK), edges)
        base, count = ex.filled[1], ex.filled[3] - ex.filled[1]
        ex.filled[0], ex.filled[1] = ex.filled[2], ex.filled[3]
        for index in range(count):
            ex.layers[index] = prefetch_slot(table, ex.successors, index * ex.width)
        for index in range(count):
            edges.target[base + index] = add(table, ex.successors, index * ex.width, ex.layers[index])
        if status != DONE and (status != FULL or stop == done):
            return stop, status
        done = stop
    return done, DONE


@Kernel
def close_some(ex: Expander, table: Rows, done: int, edges: Edges, layer: int, most: Array) -> tuple[int, int]:
    """Adds to the table the successors that stay in the layer, and keeps no edges.

    `most` bounds the states, the vectors and the odds with which a block may begin.
    """
    while done < table.used[0] <= most[0] and ex.vectors.used[0] <= most[1] and ex.odds.used[0] <= most[2]:
        for index in range(4):
            ex.filled[index] = 0
        count = min(table.used[0] - done, BLOCK, len(ex.layers) // 2)
        stop, status = _expand(ex, table.words[done * ex.width :], 0, count, edges)
        for branch in range(ex.filled[3]):
            if ex.layers[branch] == layer:
                add(table, ex.successors, branch * ex.width, home_slot(table, ex.successors, branch * ex.width))
        done += stop
        if status != DONE and (status != FULL or stop == 0):
            return done, status
    return done, DONE
