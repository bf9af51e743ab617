"""How the kernel runs a game's rules as machine code, under the interpreter's eye."""

import mmap
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

import numpy as np

from perfectplay.compiler.code import GREATEST, NEW_BRANCH
from perfectplay.compiler.kinds.base import MisfitError
from perfectplay.compiler.obstacles import Budget
from perfectplay.compiler.program import Program
from perfectplay.compiler.rows import is_restored, layout_for
from perfectplay.errors import Error
from perfectplay.explore.guards import Sampler
from perfectplay.explore.probe import Probe, try_out_and_optimise
from perfectplay.explore.samples import ReshapeError, random_states
from perfectplay.jit import Array, Kernel
from perfectplay.proving.compiled_look import LookWriter
from perfectplay.proving.contest import Contest, Successor
from perfectplay.proving.kernel import words
from perfectplay.proving.kernel.words import Child, Frame, Words, shape_of
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View

P = ParamSpec("P")
R = TypeVar("R")

_PLAYOUT_STEPS, _MOST_REAL_SAMPLES = 1000, 100


def samples_from(view: View, origins: Sequence[State]) -> list[State]:
    """States that a layout should fit: real ones, and keys."""
    keys, real = random_states(view, origins, _PLAYOUT_STEPS), list[State]()
    for key in keys[:: len(keys) // _MOST_REAL_SAMPLES + 1] if view.methods.canonical else ():
        with suppress(Error):  # If the search meets the fault too, it says so.
            real += [view.option(key, move).states[0] for move in view.moves(key)[:2]]
    return [*origins, *map(view.key, origins), *keys, *real]


class Compiled:
    """`misfits` is how many layouts have proved too narrow."""

    is_compiled = True
    bytes_per_word = 8

    def __init__(self, contest: Contest, samples: Sequence[State], misfits: int, budget: Budget) -> None:
        self.contest, self.samples, self.misfits = contest, samples, misfits
        # A narrow key is worth one more try: the table then holds more, and is quicker.
        self.layout = layout = layout_for(samples, max(0, misfits - 1))
        row_bytes = -(-layout.bits // 8)
        self.shape = shape_of(layout.width, contest.view.methods.canonical is not None, row_bytes)
        self.sampler = Sampler()
        self.program = Program(LookWriter(contest, layout, self.shape), budget)
        try_out_and_optimise(self.new_look(), samples)

    def new_look(self) -> "CompiledLook":
        return CompiledLook(self)

    def zeros(self, count: int, is_short: bool = False) -> Words:
        """They begin a page, and take no memory until they are used. Large pages make a large table much quicker."""
        kind = np.dtype(np.int16 if is_short else np.int64)
        try:
            pages = mmap.mmap(-1, count * kind.itemsize, access=mmap.ACCESS_COPY)
        except OSError as error:
            raise MemoryError from error
        with suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
        return np.frombuffer(pages, kind)

    def row_of(self, state: State) -> Sequence[Any]:
        with suppress(MisfitError):
            if is_restored(self.layout, state):
                return self.layout.row_of(state)
        raise ReshapeError([state])

    def state_of(self, row: Words) -> State:
        return self.layout.state_of(row.tolist())  # type: ignore[no-any-return]

    def form_of(self, kernel: Kernel[P, R]) -> Callable[P, R]:
        from perfectplay.proving.kernel import native  # noqa: F401

        return kernel.compiled


class CompiledLook(Probe):
    """One thread's use of the program. To check a state, it looks at it in a frame of its own, on the tape."""

    def __init__(self, backend: Compiled) -> None:
        super().__init__(backend.contest.view, backend.layout, backend.program)
        self._backend, self._contest, self._shape = backend, backend.contest, backend.shape
        self._sampler = backend.sampler

    @property
    def function(self) -> int:
        return self.workspace.address

    @property
    def context(self) -> int:
        return int(self.workspace.context.ctypes.data)

    def _frame(self) -> Array:
        return self.workspace.tape[self._shape.width :]

    def expand(self, state: State) -> None:
        while (status := self._look_at(state)) not in (0, NEW_BRANCH):
            self.recover(status, state)

    def _look_at(self, state: State) -> int:
        frame, width = self._frame(), self._shape.width
        self.workspace.tape[:width] = self._backend.row_of(state)
        frame[[Frame.TASK, Frame.ROW_BEHIND, Frame.ROOM]] = words.LIST, width, len(frame)
        frame[[Frame.MOVER, Frame.GOAL, Frame.ONLY]] = self.view.turn(state), GREATEST, words.NONE
        status = self.workspace.run(frame.ctypes.data)
        if status not in (0, NEW_BRANCH) or self._contest.hint is None:
            return status
        frame[Frame.TASK] = words.RATE
        return self.workspace.run(frame.ctypes.data)

    def _agrees(self, state: State) -> bool:
        """Ratings are not compared, since they change no result."""
        view, shape, frame = self.view, self._shape, self._frame()
        children = [self._contest.child(state, view.turn(state), move) for move in view.moves(state)]
        self._ask_hint(children)
        interpreted = Counter((child, view.key(child.state) if child.replies else None) for child in children)
        records = frame[Frame.CHILDREN :][: frame[Frame.COUNT] * shape.stride].reshape(-1, shape.stride)
        try:
            return interpreted == Counter(map(self._child_and_key, records))
        except (LookupError, ValueError, OverflowError):  # No state has these words.
            return False

    def _child_and_key(self, record: Array) -> tuple[Successor, State]:
        def state_at(start: int) -> State:
            return self._backend.state_of(record[start : start + self._shape.width])

        child = Successor(state_at(Child.ROW), *record[Child.MOVER : Child.MOVE].tolist())
        return child, state_at(self._shape.key) if child.replies else None

    def _successors(self, state: State) -> list[State]:
        children = self._contest.children(state).values()
        going_on = [child for child in children if child.replies]
        self._ask_hint(going_on)
        return [*(child.state for child in children), *(self.view.key(child.state) for child in going_on)]

    def _ask_hint(self, children: list[Successor]) -> None:
        """Raises if the hint is at fault."""
        for child in children:
            if child.replies and self._contest.hint:
                self._contest.rating(child.state, 0, 0)
