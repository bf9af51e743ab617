"""One thread's use of a game's program: it keeps the buffers, and makes sense of what the kernels report."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from perfectplay.compiler.expansion import record_width
from perfectplay.compiler.kinds.ints import IS_INT
from perfectplay.compiler.kinds.layout import Layout
from perfectplay.compiler.program import Program
from perfectplay.errors import NotCompilableError, brief
from perfectplay.explore import blocks, guards, rows
from perfectplay.explore.exploration import layer_fault
from perfectplay.explore.probe import Probe
from perfectplay.explore.rows import Rows
from perfectplay.graph import Edges, first_edges
from perfectplay.jit import Array
from perfectplay.rules.base import State
from perfectplay.rules.calls import MOST_MOVES
from perfectplay.rules.numbers import NumberError, Vector
from perfectplay.rules.views.base import View

_BATCH = 1 << 21


class Runner(Probe):
    def __init__(self, view: View, layout: Layout, program: Program, room: int) -> None:
        super().__init__(view, layout, program)
        self.room = room
        self.vectors = rows.table_of(np.array([[0, IS_INT] * view.players], np.int64))
        self.odds = Rows.empty(3)
        self.filled = np.zeros(4, np.int64)
        self._buffers: dict[str, Array] = {}
        self._vector_ids: list[int] = []
        self._odds_ids: dict[int, int] = {}

    def expander(self) -> blocks.Expander:
        """The kernels' view, with space for at least one block."""
        view, width, workspace = self.view, self.layout.width, self.workspace
        self.vectors, self.odds = self.vectors.with_room(2 * self.room), self.odds.with_room(2 * self.room)
        return blocks.Expander(
            address=workspace.address,
            context=workspace.context,
            tape=workspace.tape,
            width=width,
            stride=record_width(view, self.layout),
            is_plain=view.methods.is_plain,
            has_layers=view.methods.has_layers,
            has_odds=view.methods.has_odds,
            has_rewards=view.methods.has_rewards,
            vectors=self.vectors,
            odds=self.odds,
            successors=self._buffer("successors", self.room * width, np.int64),
            layers=self._buffer("layers", self.room, np.int64),
            filled=self.filled,
        )

    def scratch_edges(self) -> Edges:
        """Arrays for one block, which the next will reuse."""
        sizes = zip(Edges._fields, self.lengths(self.room, self.room, self.room), strict=True)
        return Edges(*(self._buffer(name, size, np.int16 if name == "mover" else np.int32) for name, size in sizes))

    def _buffer(self, name: str, size: int, dtype: DTypeLike) -> Array:
        if name not in self._buffers or len(self._buffers[name]) != size:
            self._buffers[name] = np.zeros(size, dtype)
        return self._buffers[name]

    def recover(self, status: int, state: State) -> None:
        """The status may be a kernel's too."""
        if status < 0:
            super().recover(status, state)
        elif status == blocks.FULL and self.room <= MOST_MOVES:
            self.room *= 4
        elif fault := layer_fault(self.view, state):
            raise fault
        else:
            self.check(state)
            raise NotCompilableError(f"the state {brief(state, 60)} has too many branches")

    def numbered(self, edges: Edges) -> Edges:
        """Puts the view's indices of vectors and odds in place of the tables' own. A bad one becomes -1."""
        numbers = self.view.numbers
        for words in self.vectors.matrix()[len(self._vector_ids) :].tolist():
            self._vector_ids.append(_checked(numbers.vector_id, words))
        _renumber(edges.reward, self._vector_ids)
        _renumber(edges.payoff, self._vector_ids)
        chains = self.odds.matrix()
        used = np.zeros(len(chains), bool)
        used[edges.odds] = True
        for last in set(np.flatnonzero(used).tolist()) - self._odds_ids.keys():
            words, link = [], last
            while link >= 0:
                link, *number = chains[link].tolist()
                words[:0] = number
            self._odds_ids[last] = _checked(numbers.odds_id, words)
        _renumber(edges.odds, [self._odds_ids.get(last, 0) for last in range(len(chains))])
        return edges

    def blank_edges(self) -> Edges:
        first_branch = np.zeros(0 if self.view.methods.is_plain else 1, np.int32)
        payoff, odds, target, reward = (np.empty(0, np.int32) for _ in range(4))
        return Edges(np.empty(0, np.int16), payoff, np.zeros(1, np.int32), first_branch, odds, target, reward)

    def lengths(self, states: int, moves: int, branches: int) -> tuple[int, ...]:
        """The length of each of a graph's arrays."""
        methods = self.view.methods
        first_branch = 0 if methods.is_plain else moves + 1
        odds, reward = moves if methods.has_odds else 0, branches if methods.has_rewards else 0
        return (states, states, states + 1, first_branch, odds, branches, reward)

    def trimmed(self, edges: Edges, states: int) -> Edges:
        return Edges(
            *(array[:length] for array, length in zip(edges, self.lengths(states, *self.filled[:2]), strict=True))
        )


def first_faulty(edges: Edges) -> int | None:
    """The first state that `Runner.numbered` found a bad number in."""
    found = [*np.flatnonzero(edges.payoff < 0)[:1]]
    for array, starts in ((edges.odds, edges.first_move), (edges.reward, first_edges(edges))):
        found += [starts.searchsorted(index, "right") - 1 for index in np.flatnonzero(array < 0)[:1]]
    return int(min(found)) if found else None


def _checked(file_under: Callable[[Vector], int], words: list[int]) -> int:
    try:
        return file_under(guards.numbers_of(words))
    except NumberError:
        return -1


def _renumber(array: Array, numbers: list[int]) -> None:
    if numbers != list(range(len(numbers))):
        table = np.array(numbers, np.int32)
        for at in range(0, len(array), _BATCH):
            array[at : at + _BATCH] = table[array[at : at + _BATCH]]
