"""The `Expander`, which turns states into graph arrays, in the interpreter or in machine code.

Exploring in machine code, solving by layers, verifying a store and listing moves all expand states through it. Only the
interpreted explorer writes such arrays itself, since it numbers states as it goes. The compiler and LLVM are imported
only when something is compiled, so that small games never load them.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

import numpy as np

from perfectplay.compiler.unsupported import CompileLimit
from perfectplay.errors import NotCompilableError
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.resources import require_memory
from perfectplay.statespace.exploration import LayoutTooNarrowError, random_states
from perfectplay.statespace.graph import Edges, joined_edges, offsets, source_of

if TYPE_CHECKING:
    from perfectplay.compiler.program import Program
    from perfectplay.compiler.trace import Trace
    from perfectplay.compiler.types.layout import Layout
    from perfectplay.statespace.blocks import BlockExpander

R = TypeVar("R")

NewTrace = Callable[[View, "Layout"], "Trace | None"]
"""A function that makes the trace by which a view's machine code may be reused."""

INTERPRETED_BLOCK = 500  # The states that the interpreter expands at a time.
_BLOCK_WORDS = 3 << 17  # The words of successors that machine code writes at a time, on each thread.
_COPIES_WHILE_LINKING = 3
_MOST_WIDENINGS = 12
_PLAYOUT_STEPS, _PLAYOUT_STEPS_FOR_INTS = 1000, 100  # An int has a whole word, so only the trial needs its samples.
# Code that serves several games is replaced by one game's own after this long, or this many times its compile time.
SHARED_SECONDS, _SHARED_PER_COMPILE = 0.5, 5
_NO_ONE_SHAPE = "its states do not keep one shape"


class ExpandedBlock(NamedTuple):
    """The edges of some consecutive rows, whose targets are for the caller to fill in."""

    edges: Edges
    successors: Array  # By branch: the row of the next canonical state.
    layers: Array  # By branch: that state's layer, if the game has layers.

    def by_layer(self) -> Iterator[tuple[int, Array | slice]]:
        """Yield each layer that the block leads to, with an index of the branches that lead there."""
        layers = self.layers
        if len(layers) and layers.min() == layers.max():
            yield int(layers[0]), slice(None)
        elif len(layers):
            rises = layers - layers.min()
            if 0 <= rises.min() <= rises.max() < 1 << 16:
                rises = rises.astype(np.uint16)  # NumPy sorts these by radix.
            order = np.argsort(rises, kind="stable")
            for branches in np.split(order, np.flatnonzero(np.diff(rises[order])) + 1):
                yield int(layers[branches[0]]), branches


class Expander:
    """Turns a view's states, given as objects or as rows of a layout, into their moves, branches and successors.

    It interprets the rules until `compile` is called. From then on rows are expanded in machine code, under the guards
    of `guards.py`, and any number of threads may use it at once. `with_fitted_layout` also chooses the layout.
    """

    def __init__(self, view: View, layout: "Layout | None" = None, program: "Program | None" = None) -> None:
        self.view, self._layout, self._program = view, layout, program
        self._sharing_ends, self._origins, self._lock = math.inf, list[State](), threading.Lock()
        self._by_thread: dict[int, BlockExpander] = {}
        self._is_stopped = False

    @classmethod
    def with_fitted_layout(
        cls,
        view: View,
        samples: Sequence[State],
        limit: CompileLimit,
        work: Callable[[Self], R],
        new_trace: NewTrace | None = None,
    ) -> R:
        """Call `work` with a compiled expander whose layout fits the sample states, and return its result.

        Whenever a state does not fit, the layout is widened, the rules are compiled again, and `work` begins anew.
        Raises NotCompilableError if the rules do not compile, or if no layout holds all the states.
        """
        from perfectplay.compiler.types.layout import layout_for

        known, tried = list(samples), list["Layout"]()

        def attempt(origins: Sequence[State], widenings: int, limit: CompileLimit) -> R:
            known.extend(origins if widenings else ())
            steps = _PLAYOUT_STEPS_FOR_INTS if set(map(type, known)) == {int} else _PLAYOUT_STEPS
            known.extend(deep := random_states(view, origins, steps))
            if (layout := layout_for(known, widenings, limit)) in tried:
                raise NotCompilableError(_NO_ONE_SHAPE)
            tried.append(layout)
            return work(cls(view, layout).compile(limit, [*origins[:1], *deep], new_trace))

        return widen_until_fit(attempt, samples[:1], limit)

    def compile(
        self, limit: CompileLimit | None = None, trial_states: Sequence[State] = (), new_trace: NewTrace | None = None
    ) -> Self:
        """Compile the rules for the layout, and return this expander. Raises NotCompilableError if they do not compile.

        The code is first tried on `trial_states`, so that its usual branches are checked before it is optimised.
        """
        from perfectplay.statespace import guards

        view, layout, limit = self.view, self.layout, limit or CompileLimit()
        self._program = guards.compile_expansion(
            view, layout, limit, trial_states, lambda: new_trace and new_trace(view, layout)
        )
        return self

    @property
    def program(self) -> "Program":
        """The latest machine code, which exists once the rules are compiled."""
        assert self._program
        return self._program

    @contextmanager
    def specialising(self, start: State) -> Iterator[None]:
        """Replace code that serves several games by this game's own, which is quicker, if the block takes long."""
        if not self.program.is_specialised:
            seconds = max(SHARED_SECONDS, _SHARED_PER_COMPILE * self.program.seconds)
            self._sharing_ends, self._origins = time.monotonic() + seconds, [start]
        try:
            yield
        finally:
            self._sharing_ends = math.inf

    def _best_program(self) -> "Program":
        """Return the program for the next batch of states, and first compile this game's own if that is due."""
        with self._lock, suppress(NotCompilableError, LayoutTooNarrowError):
            if time.monotonic() >= self._sharing_ends:
                self._sharing_ends, shared = math.inf, self.program
                self.compile(trial_states=random_states(self.view, self._origins, _PLAYOUT_STEPS))
                self.program.has_unordered_moves |= shared.has_unordered_moves
        return self.program

    @property
    def layout(self) -> "Layout":
        """The layout of the rows. An expander that has none can expand only objects."""
        assert self._layout is not None
        return self._layout

    @property
    def is_compiled(self) -> bool:
        return self._program is not None

    @property
    def has_callbacks(self) -> bool:
        """Whether the machine code leaves some calls to the interpreter."""
        return bool(self.thread_blocks.workspace.build.callbacks)

    @property
    def has_unordered_moves(self) -> bool:
        """Whether moves may be listed in another order than the interpreter's, because they come from a set."""
        return self._program is not None and self._program.has_unordered_moves

    @property
    def thread_view(self) -> View:
        """The view whose `numbers` are indexed by the edges that the calling thread is given."""
        return self.thread_blocks.view if self.is_compiled else self.view

    @property
    def thread_blocks(self) -> "BlockExpander":
        """The calling thread's buffers for the machine code."""
        self.raise_if_stopped()
        thread = threading.get_ident()
        if thread not in self._by_thread:
            capacity = max(_BLOCK_WORDS // self.layout.width, _BLOCK_WORDS // 16)
            self._by_thread[thread] = self.new_blocks(self.view.for_another_thread(), capacity)
        return self._by_thread[thread]

    def drop_thread_blocks(self) -> None:
        """Let go of the calling thread's buffers, and of the numbers that they have added to its view."""
        self._by_thread.pop(threading.get_ident(), None)

    def new_blocks(self, view: View, capacity: int) -> "BlockExpander":
        """Return buffers for blocks of this many branches, which `stop` does not affect. `view` files their numbers."""
        from perfectplay.statespace.blocks import BlockExpander

        return BlockExpander(view, self.layout, self._best_program, capacity)

    def expand_states(self, states: Iterable[State], tick: Callable[[], None]) -> tuple[Edges, list[State]]:
        """Interpret the rules in these states, and return their edges and each branch's next canonical state.

        The arrays are those that machine code would write, with the targets unset. `tick` is called for each state.
        """
        view, methods = self.thread_view, self.view.methods
        movers, payoffs, sizes, options = [], [], [], []
        for state in states:
            expansion = view.expand(state)
            movers.append(expansion.mover)
            payoffs.append(expansion.payoff)
            sizes.append(len(expansion.options))
            options += expansion.options
            tick()
        successors = [view.canonical_state(after) for option in options for after in option.states]
        first_branch = offsets(np.array([len(option.states) for option in options], np.int32))
        edges = Edges(
            mover=np.array(movers, np.int16),
            payoff=np.array(payoffs, np.int32),
            first_move=offsets(np.array(sizes, np.int32)),
            first_branch=first_branch[:0] if methods.is_plain else first_branch,
            probabilities=np.array([option.probabilities for option in options if methods.has_probabilities], np.int32),
            target=np.empty(len(successors), np.int32),
            reward=np.array([reward for option in options for reward in option.rewards], np.int32),
        )
        return edges, successors

    def expand_rows(self, rows: Array) -> Iterator[ExpandedBlock]:
        """Expand rows in machine code, and yield them a block at a time. Each block reuses the last one's arrays.

        Raises LayoutTooNarrowError if a successor does not fit the layout, and NotCompilableError if a guard fails.
        """
        left = np.ascontiguousarray(rows)
        while len(left):
            if expanded := self.thread_blocks.expand_block(left):
                yield (block := ExpandedBlock(*expanded))
                left = left[len(block.edges.mover) :]

    def expand_rows_with_fallback(self, rows: Array, tick: Callable[[], None]) -> Iterator[ExpandedBlock]:
        """Yield blocks as `expand_rows` does, but interpret the rows that machine code cannot expand, or all of them.

        If a successor does not fit the layout, the LayoutTooNarrowError holds just its predecessor and it.
        """
        with suppress(LayoutTooNarrowError, NotCompilableError):
            for block in self.expand_rows(rows) if self.is_compiled else ():
                yield block
                rows = rows[len(block.edges.mover) :]
        for first in range(0, len(rows), INTERPRETED_BLOCK):
            yield self._interpret_rows(rows[first : first + INTERPRETED_BLOCK], tick)

    def _interpret_rows(self, rows: Array, tick: Callable[[], None]) -> ExpandedBlock:
        from perfectplay.compiler.types.base import NotRepresentableError

        layout, packed = self.layout, []
        states = list(map(self.state_of, rows))
        edges, successors = self.expand_states(states, tick)
        for branch, after in enumerate(successors):
            try:
                packed.append(layout.row_of(after))
            except NotRepresentableError:
                raise LayoutTooNarrowError([states[source_of(edges, branch)], after]) from None
        layers = np.array(list(map(self.thread_view.layer, successors)), np.int64)
        return ExpandedBlock(edges, np.array(packed, np.int64).reshape(-1, layout.width), layers)

    def state_of(self, row: Array) -> State:
        """Return the state that a row holds."""
        state: State = self.layout.state_of(row.tolist())
        return state

    def check_against_interpreter(self, states: Iterable[State], tick: Callable[[int], None]) -> None:
        """Raise DisagreementError if machine code and the interpreter expand any of these states differently."""
        from perfectplay.statespace.guards import CompiledRules

        rules = CompiledRules(self.view, self.layout, self.program)
        for number, state in enumerate(states):
            rules.check(state)
            tick(number)

    def stop(self) -> None:
        """Make every thread that is expanding, or that begins to, raise KeyboardInterrupt."""
        self._is_stopped = True
        for blocks in list(self._by_thread.values()):
            blocks.stop()

    def raise_if_stopped(self) -> None:
        """Raise KeyboardInterrupt if `stop` has been called."""
        if self._is_stopped:
            raise KeyboardInterrupt


def widen_until_fit(
    attempt: Callable[[Sequence[State], int, CompileLimit], R],
    origins: Sequence[State],
    limit: CompileLimit,
    widenings: int = 0,
) -> R:
    """Return the result of `attempt(origins, widenings, limit)`, calling it again whenever its layout is too narrow.

    An attempt chooses a layout, compiles for it, and uses the code. Each later one is given the states that did not
    fit, one more widening, and no time limit, since compiling has by then proved worth while.
    """
    for count in range(widenings, _MOST_WIDENINGS):
        try:
            return attempt(origins, count, limit)
        except LayoutTooNarrowError as error:
            origins, limit = error.states, CompileLimit()
    raise NotCompilableError(_NO_ONE_SHAPE)


def join_blocks(blocks: Iterable[ExpandedBlock]) -> ExpandedBlock:
    """Copy blocks into one. Raises MemoryError unless there is also the memory to link that into a graph."""
    copies, size = [], 0
    for block in blocks:
        copies.append(ExpandedBlock(Edges(*map(np.copy, block.edges)), block.successors.copy(), block.layers.copy()))
        size += sum(array.nbytes for array in (*block.edges, block.successors, block.layers))
        require_memory(_COPIES_WHILE_LINKING * size)
    if len(copies) == 1:
        return copies[0]
    edges, successors, layers = zip(*copies, strict=True)
    return ExpandedBlock(joined_edges(list(edges)), np.concatenate(successors), np.concatenate(layers))
