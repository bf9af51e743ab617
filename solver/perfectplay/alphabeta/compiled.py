"""The back end that runs a search's rules as machine code, with the interpreter checking samples.

Search compiles one program for a game. Given the address of a frame, it lists the state's children on the stack, or
rates them by the move-ordering heuristic. `kernel/words.py` draws the frame.
"""

import mmap
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

import numpy as np

from perfectplay.alphabeta.kernel import words
from perfectplay.alphabeta.kernel.words import Child, ChildShape, Frame, Words, shape_of
from perfectplay.alphabeta.problem import MOST_RATING, MOST_UNITS, SearchProblem, Successor
from perfectplay.compiler.builder import Builder
from perfectplay.compiler.effects import OUTPUT, Effect
from perfectplay.compiler.expansion import RuleCalls, require_compiled
from perfectplay.compiler.llvm import INT64_MAX, NEW_BRANCH, OUT_OF_SPACE, AliasClass, Word
from perfectplay.compiler.program import Program
from perfectplay.compiler.statements import skips_unsupported
from perfectplay.compiler.types.base import UNKNOWN, NotRepresentableError, Value
from perfectplay.compiler.types.constants import NONE
from perfectplay.compiler.types.ints import int_value
from perfectplay.compiler.types.layout import Layout, RowBits, layout_for, round_trips
from perfectplay.compiler.unsupported import CompileLimit
from perfectplay.errors import Error
from perfectplay.rules.base import Move, State
from perfectplay.rules.calls import interpreted
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import Turn
from perfectplay.runtime.kernels import Array, Kernel, P, R
from perfectplay.statespace.exploration import LayoutTooNarrowError, random_states
from perfectplay.statespace.guards import CompiledRules, Sampler, try_out_and_optimise

_PLAYOUT_STEPS, _MOST_CONCRETE_SAMPLES = 1000, 100


def samples_from(view: View, origins: Sequence[State]) -> list[State]:
    """Return sample states, both concrete and canonical, that a layout for a search from these origins should fit."""
    keys, concrete = random_states(view, origins, _PLAYOUT_STEPS), list[State]()
    for key in keys[:: len(keys) // _MOST_CONCRETE_SAMPLES + 1] if view.methods.canonical else ():
        with suppress(Error):  # If the search meets the fault too, it says so.
            concrete += [view.option(key, move).states[0] for move in view.moves(key)[:2]]
    return [*origins, *map(view.canonical_state, origins), *keys, *concrete]


class CompiledBackend:
    """The back end that runs the kernel and the rules as machine code. `widenings` counts the layouts outgrown."""

    is_compiled = True
    bytes_per_word = 8

    def __init__(self, problem: SearchProblem, samples: Sequence[State], widenings: int, limit: CompileLimit) -> None:
        self.problem, self.samples, self.widenings = problem, samples, widenings
        # A narrow key is worth one more try: the table then holds more, and is quicker.
        self.layout = layout = layout_for(samples, max(0, widenings - 1), limit)
        row_bytes = -(-layout.bits // 8)
        self.shape = shape_of(layout.width, problem.view.methods.canonical is not None, row_bytes)
        self.sampler = Sampler()
        self.program = Program(ExpansionWriter(problem, layout, self.shape), limit)
        try_out_and_optimise(self.new_expansion(), samples)

    def new_expansion(self) -> "CompiledExpansion":
        return CompiledExpansion(self)

    def zeros(self, count: int, is_short: bool = False) -> Words:
        """Return a page-aligned array of zeros, which takes no memory until used. Huge pages speed up a large table."""
        kind = np.dtype(np.int16 if is_short else np.int64)
        try:
            pages = mmap.mmap(-1, count * kind.itemsize, access=mmap.ACCESS_COPY)
        except OSError as error:
            raise MemoryError from error
        with suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
        return np.frombuffer(pages, kind)

    def row_of(self, state: State) -> Sequence[Any]:
        with suppress(NotRepresentableError):
            if round_trips(self.layout, state):
                return self.layout.row_of(state)
        raise LayoutTooNarrowError([state])

    def state_of(self, row: Words) -> State:
        return self.layout.state_of(row.tolist())  # type: ignore[no-any-return]

    def form_of(self, kernel: Kernel[P, R]) -> Callable[P, R]:
        return kernel.compiled


class CompiledExpansion(CompiledRules):
    """One thread's use of the expansion program. To check a state, it expands it in a frame of its own."""

    def __init__(self, backend: CompiledBackend) -> None:
        super().__init__(backend.problem.view, backend.layout, backend.program)
        self._backend, self._problem, self._shape = backend, backend.problem, backend.shape
        self.sampler = backend.sampler

    @property
    def function(self) -> int:
        return self.workspace.address

    @property
    def context(self) -> int:
        return int(self.workspace.context.ctypes.data)

    def _frame(self) -> Array:
        return self.workspace.output[self._shape.width :]

    def expand(self, state: State) -> None:
        while (status := self._run_on(state)) not in (0, NEW_BRANCH):
            self.recover(status, state)

    def _run_on(self, state: State) -> int:
        frame, width = self._frame(), self._shape.width
        self.workspace.output[:width] = self._backend.row_of(state)
        frame[[Frame.TASK, Frame.ROW_BEHIND, Frame.CAPACITY]] = words.LIST, width, len(frame)
        frame[[Frame.MOVER, Frame.GOAL, Frame.ONLY]] = self.view.turn(state), INT64_MAX, words.NONE
        status = self.workspace.run(frame.ctypes.data)
        if status not in (0, NEW_BRANCH) or self._problem.hint is None:
            return status
        frame[Frame.TASK] = words.RATE
        return self.workspace.run(frame.ctypes.data)

    def _agrees(self, state: State) -> bool:
        """Return whether machine code and the interpreter list the same children. Ratings change no result."""
        view, shape, frame = self.view, self._shape, self._frame()
        children = [self._problem.child(state, view.turn(state), move) for move in view.moves(state)]
        self._check_hint(children)
        interpreted = Counter(
            (child, view.canonical_state(child.state) if child.replies else None) for child in children
        )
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
        children = self._problem.children(state).values()
        going_on = [child for child in children if child.replies]
        self._check_hint(going_on)
        return [*(child.state for child in children), *(self.view.canonical_state(child.state) for child in going_on)]

    def _check_hint(self, children: list[Successor]) -> None:
        """Call the heuristic on some children in the interpreter, so that a fault in it is raised."""
        for child in children:
            if child.replies and self._problem.hint:
                self._problem.rating(child.state, 0, 0)


class _Measures(NamedTuple):
    """Functions in the compiled subset. The first two give a margin and a total, as `Units.counted` does."""

    payoffs: Callable[[State], tuple[int, int]]
    rewards: Callable[[State, Move, State], tuple[int, int]]
    replies: Callable[[State], int]
    rating: Callable[[State, int, int], float]


def _measures_of(problem: SearchProblem) -> _Measures:
    methods, count_slowly, scale = problem.view.methods, problem.units.counted, problem.units.scale
    hint, rewards_of = problem.hint and getattr(problem.view.game, problem.hint), methods.rewards
    most, has_turns = MOST_UNITS // (2 * scale), problem.view.partizan

    def counted(first: object, second: object) -> tuple[int, int]:
        if isinstance(first, int) and isinstance(second, int) and -most <= first <= most and -most <= second <= most:
            return (first - second) * scale, (first + second) * scale
        return interpreted(count_slowly, first, second, like=((0, 0),))

    def payoffs(state: State) -> tuple[int, int]:
        first, second = methods.payoffs(state)
        return counted(first, second)

    def rewards(state: State, move: Move, after: State) -> tuple[int, int]:
        assert rewards_of is not None
        first, second = rewards_of(state, move, after)
        return counted(first, second)

    def replies(state: State) -> int:
        return min(sum(1 for _ in methods.moves(state)), words.MOST_REPLIES)

    def rating(after: State, side: int, gain: int) -> float:
        assert callable(hint)
        hinted = hint(cast("Turn", after).state if has_turns else after)
        return side * min(max(float(hinted), -MOST_RATING), MOST_RATING) + gain / scale

    return _Measures(payoffs, rewards, replies, rating)


class ExpansionWriter:
    """The generator of a game's expansion program, which `Program` calls with a builder."""

    def __init__(self, problem: SearchProblem, layout: Layout, shape: ChildShape) -> None:
        self.problem, self.layout, self.shape, self.measures = problem, layout, shape, _measures_of(problem)

    def __call__(self, builder: Builder, frame: Word) -> None:
        view, hint = self.problem.view, self.problem.hint
        require_compiled(builder, view.game, *view.methods, *self.measures, hint and getattr(view.game, hint))
        routine = _RoutineWriter(self, builder, frame)
        is_rating = hint is not None and builder.icmp(routine.header_word(Frame.TASK), "==", words.RATE)
        builder.if_else(is_rating, lambda: routine.for_each_unfinished(routine.rate), routine.list_children)


class _RoutineWriter:
    """The generator of one routine of the expansion program. What the routines share stays in the frame."""

    def __init__(self, expansion: ExpansionWriter, builder: Builder, frame: Word) -> None:
        self._expansion, self._builder, self._frame, self._view = expansion, builder, frame, expansion.problem.view
        self._rules, self._measures = RuleCalls(builder, self._view.methods), RuleCalls(builder, expansion.measures)

    def header_word(self, word: int) -> Word:
        """Emit a load from the frame's header, which has its own alias class so that LLVM keeps it in registers."""
        return self._builder.load(self._frame, word, AliasClass.CONTEXT)

    def _answer(self, word: int, answer: Word) -> None:
        self._builder.store(self._frame, word, answer, AliasClass.CONTEXT)

    def _get(self, record: Word, word: int) -> Word:
        return self._builder.load(record, word, AliasClass.OUTPUT)

    def _put(self, record: Word, word: int, value: Word) -> None:
        self._builder.store(record, word, value, AliasClass.OUTPUT)

    def _place_of(self, index: Word) -> Word:
        """Emit the offset of a child's record from the frame, in words."""
        return self._builder.op("add", self._builder.op("mul", index, self._expansion.shape.stride), Frame.CHILDREN)

    def _row(self, address: Word, offset: Word) -> RowBits:
        return RowBits(self._builder, self._builder.offset(address, offset), self._expansion.layout.width)

    def _unpack(self, address: Word, offset: Word) -> Value:
        return self._expansion.layout.unpack(self._builder, self._row(address, offset), 0)

    def _pack(self, record: Word, offset: int, state: Value) -> None:
        builder, row = self._builder, self._row(record, offset)
        row.clear()
        skips_unsupported(builder, lambda: self._expansion.layout.pack_any(builder, row, 0, state))

    def _integer(self, value: Value) -> Word:
        """Emit a value as an integer word. After an unsupported construct, any unknown word stands in for it."""
        return self.header_word(Frame.COUNT) if value.type is UNKNOWN else self._builder.integer(value)

    def _counted(self, measure: str, *arguments: Value) -> list[Word]:
        pair = self._measures.call(measure, *arguments)
        return list(map(self._integer, [pair, pair] if pair.type is UNKNOWN else self._builder.unpack(pair, 2)))

    def _side(self) -> Word:
        """Emit 1 if player 0's margin in a child is the mover's, and otherwise -1."""
        if self._view.alternating:
            return -1
        return self._builder.op("sub", 1, self._builder.op("mul", 2, self.header_word(Frame.MOVER)))

    def for_each_unfinished(self, write: Callable[[Word], None]) -> None:
        """Emit a loop over the records of the children in which the game is not over."""
        builder = self._builder

        def child(index: Word) -> None:
            record = builder.offset(self._frame, self._place_of(index))
            builder.if_then(builder.icmp(self._get(record, Child.REPLIES), "!=", 0), lambda: write(record))

        builder.for_range(self.header_word(Frame.COUNT), child)

    def list_children(self) -> None:
        builder = self._builder
        self._answer(Frame.COUNT, 0)
        self._answer(Frame.FINISHED, 0)
        state = self._unpack(self._frame, builder.op("sub", 0, self.header_word(Frame.ROW_BEHIND)))
        self._rules.for_each("moves", state, body=lambda move: self._consider(state, move))
        if self._view.methods.canonical:
            needs_keys = builder.icmp(self.header_word(Frame.FINISHED), "==", 0)
            builder.if_then(needs_keys, lambda: self.for_each_unfinished(self._store_key))

    def _consider(self, state: Value, move: Value) -> None:
        builder = self._builder
        builder.storable(move.type)
        hashed = self._integer(move) if move.type is UNKNOWN else builder.op("and", builder.hash(move), words.MOVE_MASK)
        only = self.header_word(Frame.ONLY)
        is_wanted = builder.or_(builder.icmp(only, "==", words.NONE), builder.icmp(only, "==", hashed))

        def play(inner: Builder, frame: Value, *arguments: Value) -> Value:
            skips_unsupported(inner, lambda: _RoutineWriter(self._expansion, inner, frame.words[0])._play(*arguments))
            return NONE

        builder.if_then(
            builder.and_(is_wanted, builder.icmp(self.header_word(Frame.FINISHED), "==", 0)),
            lambda: builder.call_routine(
                _RoutineWriter._play, play, [int_value(self._frame), state, move, int_value(hashed)]
            ),
        )

    def _play(self, *arguments: Value) -> None:
        builder, methods, (state, move, hashed) = self._builder, self._view.methods, arguments
        builder.note_effect(OUTPUT, Effect.APPEND)
        place = self._place_of(self.header_word(Frame.COUNT))
        self._answer(Frame.COUNT, builder.op("add", self.header_word(Frame.COUNT), 1))
        end = builder.op("add", place, self._expansion.shape.stride)
        builder.exit_unless(builder.icmp(end, "<=", self.header_word(Frame.CAPACITY)), OUT_OF_SPACE)
        record = builder.offset(self._frame, place)

        after = self._rules.call("play", state, move) if methods.play else move
        builder.require_hashable(after)
        self._pack(record, Child.ROW, after)
        margin, total = self._counted("rewards", state, move, after) if methods.has_rewards else (0, 0)
        replies = self._integer(self._measures.call("replies", after))
        self._put(record, Child.MOVE, hashed.words[0])
        self._put(record, Child.REPLIES, replies)

        def fill_in(mover: Word, margin: Word, total: Word) -> None:
            self._put(record, Child.MOVER, mover)
            self._put(record, Child.GAIN, builder.op("mul", margin, self._side()))
            self._put(record, Child.TOTAL, total)

        def goes_on() -> None:
            mover = self._integer(self._rules.call("turn", after)) if methods.turn else 0
            builder.guard(builder.in_range(mover, 2), "a wrong turn")
            fill_in(mover, margin, total)

        def is_over() -> None:
            final_margin, final_total = self._counted("payoffs", after)
            fill_in(0, builder.op("add", margin, final_margin), builder.op("add", total, final_total))
            meets_goal = builder.icmp(self._get(record, Child.GAIN), ">=", self.header_word(Frame.GOAL))
            self._answer(Frame.FINISHED, builder.zext(meets_goal))

        builder.if_else(builder.icmp(replies, "==", 0), is_over, goes_on, noted=True)

    def _store_key(self, record: Word) -> None:
        self._pack(record, self._expansion.shape.key, self._rules.call("canonical", self._unpack(record, Child.ROW)))

    def rate(self, record: Word) -> None:
        builder, after = self._builder, self._unpack(record, Child.ROW)
        gain = self._get(record, Child.GAIN) if self._view.methods.has_rewards else 0
        rating = self._measures.call("rating", after, int_value(self._side()), int_value(gain))
        if rating.type is not UNKNOWN:
            bits = builder.generalised(rating).words[0]
            ordered = builder.op("xor", bits, builder.op("and", builder.op("ashr", bits, 63), INT64_MAX))
            self._put(record, Child.RANK, builder.op("ashr", ordered, words.RATING_SHIFT))
