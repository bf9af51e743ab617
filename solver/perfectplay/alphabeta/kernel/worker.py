"""The state of one search thread, and the way that threads share a tree, which is after Weill's ABDADA.

All threads start at the root, and each publishes the path that it is on. A thread follows another into the first child
of a state, since that is often the only one needed. It defers any later child that another is in. The paths only order
the work: results come through the transposition table.
"""

from typing import Any, NamedTuple

from perfectplay.alphabeta.kernel.table import TranspositionTable
from perfectplay.alphabeta.kernel.words import FULL_DEPTH, Child, ChildShape, Frame, Register, Words
from perfectplay.runtime.kernels import helper

# The words that threads share. After STOP and the rest of its cache line come their paths.
STOP, PATHS = 0, 16
PATH_LENGTH = 256
FREE, DEFER, FOLLOW = 0, -1, 1

_WORTH_SHARING = 64  # States visited.


class GameConstants(NamedTuple):
    """What the kernel knows of a game, with its numbers in whole units."""

    endless_margin: int  # For player 0.
    endless_total: int
    is_alternating: bool
    has_rewards: bool
    has_hint: bool
    has_mate_scores: bool
    first_largest_win: int  # The margins that get mate scores, for each player.
    second_largest_win: int


class Worker(NamedTuple):
    """All that one search thread works with."""

    expansion: Any  # As `run_expansion` takes it, with its context.
    context: int
    shape: ChildShape
    constants: GameConstants
    table: TranspositionTable
    registers: Words
    stack: Words
    stack_size: int  # And that of `open_states`.
    open_states: Words  # These three are explained in `repetitions.py`,
    open_heads: Words
    head_mask: int
    weights: Words  # and these two in `ordering.py`.
    labels: Words
    shared: Words
    thread: int
    threads: int


@helper
def role_in(worker: Worker, frame: int) -> int:
    """Return the role of a frame's mover. Only a depth-bounded search has keys that are wider than a row."""
    return FULL_DEPTH if worker.table.width == worker.shape.width else int(worker.stack[frame + Frame.ROLE])


@helper
def child_at(worker: Worker, frame: int, index: int) -> int:
    return frame + Frame.CHILDREN + index * worker.shape.stride


@helper
def next_frame(worker: Worker, frame: int) -> int:
    """Return where the frame of whichever child is searched lies."""
    return child_at(worker, frame, worker.stack[frame + Frame.COUNT])


@helper
def keeps_turn(worker: Worker, frame: int, child: int) -> bool:
    return not worker.constants.is_alternating and bool(
        worker.stack[child + Child.MOVER] == worker.stack[frame + Frame.MOVER]
    )


@helper
def show_path(worker: Worker, frame: int) -> None:
    """Publish the current child at a frame's depth: its hash, and a bit that says whether it is the first."""
    stack, depth = worker.stack, worker.stack[frame + Frame.DEPTH]
    if depth < PATH_LENGTH:
        step = 2 * stack[stack[frame + Frame.CURRENT] + Child.HASH] + int(stack[frame + Frame.TRIED] == 0)
        worker.shared[PATHS + worker.thread * PATH_LENGTH + depth] = step


@helper
def may_be_shared(worker: Worker, frame: int) -> bool:
    """Return whether to look for other threads in a frame's children. That slows them, so small subtrees skip it."""
    stack = worker.stack
    is_large = (
        stack[frame + Frame.JOINED] != 0
        or worker.registers[Register.VISITED] - stack[frame + Frame.BEGAN] >= _WORTH_SHARING
    )
    return bool(worker.threads > 1 and is_large and stack[frame + Frame.DEPTH] < PATH_LENGTH)


@helper
def traffic_in(worker: Worker, frame: int, child: int) -> int:
    """Return FREE if no other thread is in a child, and otherwise DEFER or FOLLOW."""
    for thread in range(worker.threads):
        step = worker.shared[PATHS + thread * PATH_LENGTH + worker.stack[frame + Frame.DEPTH]]
        if thread != worker.thread and step >> 1 == worker.stack[child + Child.HASH]:
            return FOLLOW if step & 1 else DEFER
    return FREE
