"""The layout of the kernel's stack and registers, and the two steps that differ when they are compiled.

A thread's stack has a frame for each state on its path. Each frame is followed by a record for each child:

    | root's record | frame | child | child | child | frame | child | child | ...
                        |               ^              |
                        +--- CURRENT ---+---- NODE ----+

The offsets of words are the fields of named tuples, which are quicker to read than an enum's members.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from perfectplay.runtime.jit.primitives import call_program, is_compiled
from perfectplay.runtime.kernels import helper

Words: TypeAlias = Any
"""A list in the interpreter, and an array for compiled code."""

NONE = -1
NOTHING_OPEN = 1 << 60
NEVER = 1 << 27  # The number of moves to an end that a player cannot force.
LIST, RATE = range(2)
FULL_DEPTH, ATTACKER, DEFENDER = 0, 1, -1

MOST_REPLIES = 255
MOST_ROW_BYTES = 32  # That ordering learns from.
MOST_FEATURES = 2 + MOST_ROW_BYTES
MOVE_MASK = (1 << 62) - 1
RATING_SHIFT = 24  # A rating is the bits of a float, in an order that sorts as ints do, without this many low ones.


class _FrameFields(NamedTuple):
    # What the expansion of the state is asked,
    TASK: int = 0  # To LIST the children, or to RATE them by the hint.
    ROW_BEHIND: int = 1  # How many words before the frame the state's row is.
    CAPACITY: int = 2  # How many words from the frame on may be written.
    MOVER: int = 3
    GOAL: int = 4  # A move that ends the game with this margin for the mover ends the expansion too.
    ONLY: int = 5  # If not NONE, the only move to expand.
    # and what it answers.
    COUNT: int = 6  # The number of children.
    FINISHED: int = 7  # Whether the last of them ends the game, and meets the goal.
    # The rest is the kernel's.
    NODE: int = 8  # Where the state's own record is, among its parent's children.
    PARENT: int = 9
    DEPTH: int = 10
    THRESHOLD: int = 11
    ROLE: int = 12  # Of the mover: FULL_DEPTH, ATTACKER or DEFENDER.
    BEST: int = 13  # The highest bound that a child has given.
    CURRENT: int = 14  # The child that is being searched, or that has met the threshold.
    TRIED: int = 15  # Not 0 once some thread has begun a child; above 1 once it has begun a second.
    BEGAN: int = 16  # How many states had been visited before this one.
    PAID: int = 17  # Both players' rewards on the path, added up.
    KILLER: int = 18  # The latest reply to a child that has finished the game, or NONE.
    FIRST_OPEN: int = 19  # Where the open states begin that this one has led to, itself included.
    LOW_LINK: int = 20  # The earliest open state on whose result BEST depends, or NOTHING_OPEN.
    JOINED: int = 21  # Whether another thread was in this state when it was entered.
    CHILDREN: int = 22


class _Child(NamedTuple):
    # An expansion that lists fills in these, and the rows.
    MOVER: int = 0
    REPLIES: int = 1  # How many moves there are, up to MOST_REPLIES. With none, the game is over.
    GAIN: int = 2  # The margin of the move's rewards, and of the payoffs if it is over, for whoever made the move.
    TOTAL: int = 3  # Both players' shares of those, added up.
    MOVE: int = 4  # A hash of the move, which is not negative. The kernel knows moves only by this.
    # The rest is the kernel's, but an expansion that rates puts a rating in the first.
    RANK: int = 5  # The highest is searched first.
    HASH: int = 6  # Of the key.
    LABEL: int = 7  # Under which the move's ordering is learnt.
    WORK: int = 8  # How many states its search has visited.
    # The concrete state's row; the canonical one's, if that may differ; and a word for a depth-bounded search's goal.
    # In the interpreter, a row is the state itself.
    ROW: int = 9


class _Register(NamedTuple):
    FRAME: int = 0  # The one that is to be expanded next.
    VISITED: int = 1
    BUDGET: int = 2  # The thread pauses when VISITED has come to this.
    STORED: int = 3  # How often it has written to the table.
    OPEN_END: int = 4  # Of the open states.
    REPETITIONS: int = 5  # How often it has met an open state again.
    HAS_PAYING_CYCLE: int = 6  # If so, its results are not to be used.
    LEAST_TOTAL: int = 7  # Of both players together, over the whole plays that it has seen.
    GREATEST_TOTAL: int = 8
    FIRST_MOVE: int = 9  # A move that is tried first at the root of a depth-bounded search.
    LABELS_USED: int = 10
    HAS_TOO_LARGE_WIN: int = 11  # Whether an ending has paid more than the largest win that has a mate score.
    FEATURES: int = 12  # Scratch space for ordering.


Frame, Child, Register = _FrameFields(), _Child(), _Register()
REGISTERS = Register.FEATURES + MOST_FEATURES


class ChildShape(NamedTuple):
    """The sizes of one game's child records, in words."""

    width: int  # The words in a row.
    key: int  # Where the key's row begins.
    stride: int
    row_bytes: int  # How many of a row's bytes ordering learns from.


def shape_of(width: int, has_keys: bool, row_bytes: int = 0) -> ChildShape:
    """Return the shape of child records for rows of this width, with a second row if states have canonical forms."""
    key = Child.ROW + width * has_keys
    return ChildShape(width, key, key + width + 1, min(row_bytes, MOST_ROW_BYTES))


GOLDEN = 0x9E3779B97F4A7C15


@helper
def run_expansion(expansion: Any, context: int, stack: Words, frame: int) -> int:
    """Call the rules on a frame, and return 0 or their status. `expansion` is a function or a program's address."""
    if is_compiled():
        return call_program(expansion, context, stack.ctypes.data + 8 * frame)
    return int(expansion(stack, frame))


@helper
def hash_of(words: Words, start: int, width: int) -> int:
    """Return a 32-bit hash of some words, which in the interpreter may be states."""
    if not is_compiled():
        return hash(tuple(words[start : start + width])) * GOLDEN >> 32 & 0xFFFFFFFF
    mixed = np.uint64(0)
    for index in range(width):
        mixed = (mixed ^ words[start + index]) * GOLDEN
        mixed ^= mixed >> 32
    return int(mixed * GOLDEN >> 32)
