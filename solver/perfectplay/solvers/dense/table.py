"""The two arguments of the backward pass's helpers: the form of the game, and the arrays that they work on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import numpy as np

from perfectplay.compiler.expansion import record_width
from perfectplay.compiler.types.layout import Layout
from perfectplay.rules.views.base import View
from perfectplay.runtime.jit.primitives import swap_if
from perfectplay.runtime.kernels import Array, Kernel
from perfectplay.runtime.resources import usable_cores
from perfectplay.solvers.dense.box import PAGE_WORDS
from perfectplay.solvers.dense.numbers import Memo

WORTH_MAPPING = 1 << 25  # Bytes.
_PARTS, _LEAD = 64, 4  # An array is touched in so many parts, and at least so many ahead of where it is being filled.


class Form(NamedTuple):
    """The facts about a game that are constants of the backward kernel, which is compiled once for each form."""

    players: int
    flip: int  # 1 if values swap across a move. They then add up to 0.
    has_nim_values: bool
    stride: int  # The words in a record of the output.
    probability_at: int  # These two are places in a record, or 0 if it has none.
    rewards_at: int

    @classmethod
    def of(cls, view: View, layout: Layout) -> Self:
        methods = view.methods
        numbers_at = 1 + layout.width + methods.has_layers
        return cls(
            players=view.players,
            flip=int(view.alternating),
            has_nim_values=view.has_nim_values,
            stride=record_width(view, layout),
            probability_at=numbers_at * methods.has_probabilities,
            rewards_at=(numbers_at + 2 * methods.has_probabilities) * methods.has_rewards,
        )


class Table(NamedTuple):
    """The results by state, as in `ResultArrays`, and the working space for one state.

    The arrays start as zeros, and a page of zeros takes no memory. So a choice or a mark of 0 is not written.

    A state's records in `output` are *linked* before it is backed up: each has its successor's number in place of its
    row, and its rewards as `numbers.read_vector` leaves them.
    """

    value: Array  # By state, and then by player.
    length: Array
    choice: Array
    marks: Array
    error: Array
    nim: Array
    movers: Array  # A bitmap of the states in which player 1 moves. Empty unless outcomes depend on that.
    largest: int  # Of the ints that `value` may hold.
    output: Array
    as_floats: Array  # A view of the output.
    memo: Memo
    successors: Array  # By record: their numbers, which outlast the next expansion.
    seen: Array  # By nim-value: the last state that had a move to it.
    measures: Array  # In floats, by move and player: its worth, the size of its terms, and a bound on its error.


@contextmanager
def mapped_ahead(arrays: list[Array], share_left: Callable[[], float]) -> Iterator[None]:
    """Have another core touch the pages of new arrays, last first, while the block fills them in that order.

    The first write to a page waits for the system to supply it, which can take as long as solving its states does.
    If the block catches up, as `share_left` tells, some pages are left to it, so that both cores do not wait for one.
    """
    as_words = [array.view(np.uint8)[: array.nbytes // 8 * 8].view(np.int64) for array in arrays]
    is_over = threading.Event()

    def touch() -> None:
        split, part = [np.array_split(words, _PARTS) for words in as_words], _PARTS
        while not is_over.is_set() and (part := min(part - 1, int(share_left() * _PARTS) - _LEAD)) >= 0:
            for parts in split:
                _touch_pages.compiled(parts[part])

    if sum(array.nbytes for array in arrays) >= WORTH_MAPPING and usable_cores() > 1:
        threading.Thread(target=touch, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


@Kernel
def _touch_pages(words: Array) -> None:
    for index in range(len(words) - 1, -1, -PAGE_WORDS):
        swap_if(words, index, 0, 0)  # It is atomic, so it cannot undo another thread's write.
