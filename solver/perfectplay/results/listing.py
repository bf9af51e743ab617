"""Lists the moves of many states in machine code, since a table of results keeps no moves.

The expander records only successors. So it is given a wrapper of the game whose states also hold the move that led to
them.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from perfectplay.compiler.types.ints import IntLayout
from perfectplay.compiler.types.layout import Layout, layout_for
from perfectplay.compiler.types.tuples import RecordLayout
from perfectplay.compiler.unsupported import CompileLimit
from perfectplay.errors import StoreError
from perfectplay.results.batch import Coded, coded
from perfectplay.rules.base import Move, State
from perfectplay.rules.views.base import View
from perfectplay.rules.views.wrappers import Detail, Recorded, RecordingView
from perfectplay.runtime.kernels import Array
from perfectplay.statespace import hash_table as row_tables
from perfectplay.statespace.backends import CompilePolicy
from perfectplay.statespace.compiled import StateRows
from perfectplay.statespace.expander import Expander, join_blocks, widen_until_fit
from perfectplay.statespace.exploration import States
from perfectplay.statespace.graph import Edges, first_branches

_STATES_SAMPLED = 200


class Listing(NamedTuple):
    """The edges of some states, with each branch's next state and move. The targets of the edges are not filled in."""

    edges: Edges
    view: View  # Whose numbers the edges use.
    arrivals: Array  # By branch: the row of the next state, and then that of the move.
    state_width: int
    move_layout: Layout
    has_unordered_moves: bool

    def successors(self) -> Array:
        """Return the row of each branch's next state."""
        return np.ascontiguousarray(self.arrivals[:, : self.state_width])

    def linked(self, states: StateRows) -> Edges:
        """Return the edges, with the numbers that the next states have among these states as their targets."""
        row_tables.find_all.compiled(states.table, self.successors().reshape(-1), self.edges.target)
        if self.edges.target.min(initial=0) < 0:
            raise StoreError("a move leads to a state that was not solved, so the rules have changed; solve anew")
        return self.edges

    def moves(self, places: Array) -> Coded:
        """Return the moves with these indices in the edges. Chance's move is None."""
        rows = self.arrivals[:, self.state_width :]
        return coded(self.move_layout, rows.take(first_branches(self.edges, places), axis=0))


class MoveLister:
    """A maker of listings. It chooses a layout for moves from a sample of states, and widens it as needed."""

    def __init__(self, view: View, states: States, layout: Layout, detail: Detail, policy: CompilePolicy) -> None:
        self._view, self._layout, self._policy = RecordingView(view, detail), layout, policy
        self._known_moves: list[Move] = []
        for number in range(0, len(states), len(states) // _STATES_SAMPLED + 1):
            sample = Recorded(states[number], 0, None)
            self._known_moves += self._view.moves_of(self._view.turn(sample), sample)
        self._widenings = 0
        self._expander: Expander | None = None

    def listing(self, rows: Array) -> Listing | None:
        """Return the moves of the states with these rows, or None if machine code cannot list or hold them."""
        with self._policy.attempt():
            return widen_until_fit(functools.partial(self._listed, rows), [], CompileLimit(), self._widenings)
        return None

    def _listed(self, rows: Array, unfit: Sequence[State], widenings: int, limit: CompileLimit) -> Listing:
        self._known_moves += [each.move for each in unfit if isinstance(each, Recorded)]
        moves, width = self._known_moves or [None], self._layout.width
        if self._expander is None or widenings > self._widenings:
            self._move_layout, self._widenings = layout_for(moves, widenings), widenings
            padding = IntLayout((int,), 0, 64 * width - self._layout.bits)
            layout = RecordLayout(Recorded, (self._layout, padding, self._move_layout))
            self._expander = Expander(self._view, layout).compile(limit)
        expander = self._expander
        asked = np.empty((len(rows), expander.layout.width), np.int64)
        asked[:, :width] = rows
        asked[:, width:] = self._move_layout.row_of(moves[0])[: expander.layout.width - width]  # Any move will do.
        edges, arrivals, _ = join_blocks(expander.expand_rows(asked))
        return Listing(edges, expander.thread_view, arrivals, width, self._move_layout, expander.has_unordered_moves)
