"""Lists the moves of many states in machine code, since a table of results keeps no moves.

The expander records only successors. So it is given a wrapper of the game whose states also hold the move that led to
them.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from perfectplay.compiler.inference import TypeEnv
from perfectplay.compiler.types.composites import FieldsLayout
from perfectplay.compiler.types.ints import IntLayout
from perfectplay.compiler.types.layout import Layout, layout_for
from perfectplay.compiler.types.text import TextLayout
from perfectplay.compiler.types.tuples import RecordLayout, RunLayout
from perfectplay.compiler.types.unions import SymbolLayout, UnionLayout
from perfectplay.compiler.unsupported import CompileLimit
from perfectplay.errors import StoreError
from perfectplay.results.columns import Coded
from perfectplay.results.unpacking import coded
from perfectplay.rules.base import Move, State
from perfectplay.rules.numbers import Numbers
from perfectplay.rules.views.base import View
from perfectplay.rules.views.wrappers import Detail, Recorded, RecordingView
from perfectplay.runtime.kernels import Array
from perfectplay.statespace.backends import CompilePolicy
from perfectplay.statespace.expander import Expander, join_blocks, widen_until_fit
from perfectplay.statespace.exploration import States
from perfectplay.statespace.graph import Edges, first_branches

_STATES_SAMPLED = 200
_MOST_NEW_NUMBERS = 20_000  # The rewards and probabilities that an expander may gather before it drops them.


class Listing(NamedTuple):
    """The edges of some states, with each branch's next state and move. The targets of the edges are not filled in."""

    edges: Edges
    view: View  # Whose numbers the edges use.
    arrivals: Array  # By branch: the row of the next state, and then that of the move.
    state_width: int
    move_layout: Layout
    has_unordered_moves: bool
    has_moves_as_listed: bool  # Whether the moves are in the interpreter's order, and print as its own would.

    def successors(self) -> Array:
        """Return the row of each branch's next state."""
        return np.ascontiguousarray(self.arrivals[:, : self.state_width])

    def linked(self, numbers_of: Callable[[Array], Array]) -> Edges:
        """Return the edges, with their targets filled in by a function from rows to state numbers."""
        self.edges.target[:] = numbers_of(self.successors())
        if self.edges.target.min(initial=0) < 0:
            raise StoreError("a move leads to a state that was not solved, so the rules have changed; solve anew")
        return self.edges

    def moves(self, places: Array) -> Coded:
        """Return the moves with these indices in the edges. Chance's move is None."""
        return coded(self.move_layout, self.move_rows(places))

    def move_rows(self, places: Array) -> Array:
        """Return the rows of the moves with these indices in the edges."""
        return self.arrivals[:, self.state_width :].take(first_branches(self.edges, places), axis=0)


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
        elif _size(self._expander.thread_view.numbers) > _size(self._view.numbers) + _MOST_NEW_NUMBERS:
            self._expander.drop_thread_blocks()
        expander = self._expander
        asked = np.empty((len(rows), expander.layout.width), np.int64)
        asked[:, :width] = rows
        asked[:, width:] = self._move_layout.row_of(moves[0])[: expander.layout.width - width]  # Any move will do.
        edges, arrivals, _ = join_blocks(expander.expand_rows(asked))
        is_unordered = expander.has_unordered_moves
        is_as_listed = not is_unordered and _keeps_form(self._move_layout, expander.program.build.env)
        return Listing(edges, expander.thread_view, arrivals, width, self._move_layout, is_unordered, is_as_listed)


def _size(numbers: Numbers) -> int:
    return len(numbers.vectors) + len(numbers.probabilities)


def _keeps_form(layout: Layout, env: TypeEnv) -> bool:
    """Return whether what some code packs in a layout is unpacked as it was, and not as an equal value.

    True may come back as 1, a set may list its items in another order, and 1.0 and 1 may have different rows.
    """
    if isinstance(layout, IntLayout):
        return len(env.peek(layout).type.classes | set(layout.classes)) == 1
    if isinstance(layout, FieldsLayout):
        return all(_keeps_form(field, env) for field in layout.fields)
    if isinstance(layout, UnionLayout):
        return all(_keeps_form(member, env) for member in layout.layouts)
    if type(layout) is RunLayout:
        return _keeps_form(layout.item, env)
    return isinstance(layout, SymbolLayout | TextLayout)
