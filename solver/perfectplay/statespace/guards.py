"""Runs machine code under guards, in case the rules are not pure or the compiler is wrong.

The interpreter repeats the first input that takes each branch of the code, and a sample of the others. `CompiledRules`
guards a game's expansion in this way, and `CompiledLoop` any other loop over the rules.
"""

import functools
import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, islice, repeat
from typing import NamedTuple, Protocol

import numpy as np

from perfectplay.compiler import llvm
from perfectplay.compiler.builder import Builder
from perfectplay.compiler.expansion import EMPTY_MOVE, HEAD, SAME_MOVE, record_width, write_expansion
from perfectplay.compiler.flow import Label
from perfectplay.compiler.llvm import Context, Word
from perfectplay.compiler.program import Program, Workspace
from perfectplay.compiler.trace import Trace
from perfectplay.compiler.types.base import NotRepresentableError, Value
from perfectplay.compiler.types.floats import float_of
from perfectplay.compiler.types.ints import IS_FLOAT, int_value
from perfectplay.compiler.types.layout import LAYOUT_MISMATCH, Layout
from perfectplay.compiler.unsupported import CompileLimit
from perfectplay.errors import DisagreementError, Error, NotCompilableError, brief
from perfectplay.rules.base import State
from perfectplay.rules.numbers import NumberError
from perfectplay.rules.views.base import View
from perfectplay.rules.views.flat import flat_expander
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number, Vector, fraction
from perfectplay.statespace.exploration import LayoutTooNarrowError

_FREE_SECONDS, _SHARE_OF_TIME = 0.03, 0.005  # What checking a sample may take: this long, and this share of the time.
_TRIAL_STATES, _TRIAL_SECONDS = 150, 0.1
_NEXT, _END, _FIRST_ARGUMENT = range(3)  # The words at the argument of a loop's program.

WriteItem = Callable[..., llvm.Condition]
"""Writes the code for one item, given the builder, its number and each argument. Returns whether to stop after it."""


def compile_expansion(
    view: View, layout: Layout, limit: CompileLimit, samples: Sequence[State], new_trace: Callable[[], Trace | None]
) -> Program:
    """Compile the program that expands a row, try it on the sample states, and optimise it."""
    program = Program(functools.partial(write_expansion, view, layout), limit, new_trace)
    try_out_and_optimise(CompiledRules(view, layout, program), samples)
    return program


def try_out_and_optimise(rules: "CompiledRules", samples: Sequence[State]) -> None:
    """Run unoptimised code on some of the samples, so that its usual branches are checked, and then optimise it."""
    try:
        rules.workspace.interruptibly(lambda: _trial(rules, samples[:: len(samples) // _TRIAL_STATES + 1]))
    except Error as error:
        # A fault in the rules is left for exploring to meet, since that knows the way there.
        if isinstance(error, NotCompilableError):
            raise
    rules.workspace.program.optimise()


def _trial(rules: "CompiledRules", states: Sequence[State]) -> None:
    """Run the program on these states, until a short while after it was last recompiled."""
    build, deadline = rules.workspace.build, time.monotonic() + _TRIAL_SECONDS
    for state in states:
        rules.expand(state)
        if rules.workspace.has_new_branch:
            rules.check(state)
        if build is not rules.workspace.build:
            build, deadline = rules.workspace.build, time.monotonic() + _TRIAL_SECONDS
        elif time.monotonic() > deadline:
            return


class CompiledRules:
    """One thread's guarded use of a game's compiled expansion, a state at a time."""

    def __init__(self, view: View, layout: Layout, program: Program) -> None:
        self.view, self.layout, self.workspace = view, layout, Workspace(program)
        self.sampler = Sampler()

    def expand(self, state: State) -> None:
        """Write one state's expansion to the workspace's output."""
        row = np.array(self.layout.row_of(state), np.int64)
        while (status := self.workspace.run(row.ctypes.data)) not in (0, llvm.NEW_BRANCH):
            self.recover(status, state)

    def check(self, state: State) -> None:
        """Raise DisagreementError unless the interpreter expands the state as the machine code does."""
        self.expand(state)
        if self.workspace.has_new_branch:
            self.workspace.program.witnesses.append(self.layout.row_of(state))
        if not self._agrees(state):
            raise DisagreementError(f"it treats the state {brief(state, 60)} otherwise when compiled", state)
        self.workspace.note_checked()

    def _agrees(self, state: State) -> bool:
        in_order = not self.workspace.program.has_unordered_moves
        return agrees(self.view, self.layout, state, self.workspace.output, in_order)

    def _successors(self, state: State) -> list[State]:
        """Return all the states that the program packs into rows. Raises RulesError if the rules are at fault here."""
        return [
            self.view.canonical_state(after) for option in self.view.expand(state).options for after in option.states
        ]

    def sample(self, state: State) -> None:
        """Check the state against the interpreter, if checks have not used up their share of the time."""
        self.sampler.offer(lambda: self.check(state))

    def recover(self, status: int, state: State) -> None:
        """Get the program past a state in which it stopped with this status, or raise what is wrong.

        Raises LayoutTooNarrowError if a successor does not fit the layout.
        """
        if status == llvm.NEW_BRANCH:
            self.check(state)
            return
        if not self.workspace.needs_only_retry(status):
            reason, successors = self.workspace.reason(status), self._successors(state)
            if (reason and reason.what == LAYOUT_MISMATCH) or not all(map(self._fits, successors)):
                raise LayoutTooNarrowError([state, *successors])
        self.workspace.recover(status, f"in the state {brief(state, 60)}")

    def _fits(self, state: State) -> bool:
        try:
            self.layout.row_of(state)
        except NotRepresentableError:
            return False
        return True


class LoopItems(Protocol):
    """The interpreter's counterpart of a compiled loop."""

    def check(self, item: int) -> None:
        """Repeat the item that was just done, and raise DisagreementError if it comes out otherwise."""

    def explain(self, item: int) -> str:
        """Return a phrase that names an item at which the code bailed out, or raise the rules' own error there."""


class CompiledLoop:
    """A guarded loop in machine code over numbered items, such as heaps or simulated games.

    It starts unoptimised, so that the caller can try it on a few items before calling `optimise`.
    """

    def __init__(self, write_item: WriteItem, arguments: int, limit: CompileLimit) -> None:
        self._write_item, self._arguments, self._sampler = write_item, arguments, Sampler()
        self._program = Program(self._write, limit)
        self.workspace = Workspace(self._program)

    def optimise(self) -> None:
        """Compile the loop again with optimisation."""
        self._program.optimise()
        self.workspace = Workspace(self._program)  # A workspace keeps to the build that it was made for.

    def run(self, items: LoopItems, first: int, end: int, *arguments: Array | int) -> int:
        """Do the items from `first` until `end` or a pause, and return the next. Arrays are passed as addresses."""
        given = (each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments)
        words = np.array([first, end, *given], np.int64)

        def work(_kept: object = arguments) -> int:  # After Ctrl-C, this thread still needs their memory.
            return self.workspace.run(words.ctypes.data)

        status = self.workspace.interruptibly(work)
        following = int(words[_NEXT])
        if status == llvm.NEW_BRANCH:
            items.check(following - 1)
            self.workspace.note_checked()
        elif status:
            where = "here" if self.workspace.needs_only_retry(status) else items.explain(following)
            self.workspace.recover(status, where)
        else:
            self._sampler.offer(lambda: items.check(following - 1))
        return following

    def _write(self, builder: Builder, words: Word) -> None:
        def write_item(inner: Builder, *arguments: Value) -> Value:
            return inner.bool_value(self._write_item(inner, *(each.words[0] for each in arguments)))

        def one_item(done: Label) -> None:
            item = builder.load(words, _NEXT)
            builder.if_then(builder.icmp(item, ">=", builder.load(words, _END)), done.jump)
            builder.poll()
            builder.set_context(Context.ARENA_NEXT, builder.context(Context.ARENA))
            arguments = [builder.load(words, _FIRST_ARGUMENT + index) for index in range(self._arguments)]
            stops = builder.call_routine("item", write_item, list(map(int_value, [item, *arguments])), rare=True)
            builder.store(words, _NEXT, builder.op("add", item, 1))
            has_new_branch = builder.icmp(builder.context(Context.NEW_BRANCH), "!=", 0)
            builder.if_then(builder.or_(builder.truth(stops), has_new_branch), done.jump)

        builder.loop(one_item)


class Sampler:
    """A time allowance for checks, which keeps them to a small share of the running time."""

    def __init__(self) -> None:
        self._began, self._seconds = time.monotonic(), 0.0

    def offer(self, check: Callable[[], object]) -> None:
        """Run the check, unless the allowance is used up."""
        now = time.monotonic()
        if self._seconds < _FREE_SECONDS + _SHARE_OF_TIME * (now - self._began):
            check()
            self._seconds += time.monotonic() - now


_SeenBranch = tuple[State, int, Number, Vector]  # The next state, its layer, the probability and the rewards.


class _SeenState(NamedTuple):
    """A state's expansion, in a form that can be compared between the two back ends."""

    mover: int
    layer: int
    payoffs: Vector | None
    moves: list[list[_SeenBranch]]

    def in_any_order(self) -> object:
        return self._replace(moves=Counter(frozenset(Counter(move).items()) for move in self.moves))  # type: ignore[arg-type]


def agrees(view: View, layout: Layout, state: State, output: Array, in_order: bool) -> bool:
    """Return whether a program's output for a state is the interpreter's expansion of it.

    Moves are compared as a multiset unless `in_order`. Raises RulesError if the rules are at fault in this state.
    """
    interpreted = _interpreted(view, state)
    try:
        compiled = _from_output(view, layout, output)
    except (NumberError, LookupError, ValueError, OverflowError):  # No state or number has these words.
        return False
    if interpreted == compiled:
        return True
    if in_order:  # Even so, the branches of a move may come from a set.
        pairs = zip(interpreted.moves, compiled.moves, strict=False)
        if any(Counter(a) != Counter(b) for a, b in pairs):
            return False
    return interpreted.in_any_order() == compiled.in_any_order()


def _interpreted(view: View, state: State) -> _SeenState:
    mover, payoff, successors, paid, sizes, distributions = flat_expander(view)(state, True)
    methods, numbers = view.methods, view.numbers
    keys = list(map(view.canonical_state, successors))
    layers = map(view.layer, keys) if methods.has_layers else repeat(0)
    chances = chain.from_iterable(numbers.probabilities[each] for each in distributions)
    rewards = map(numbers.vectors.__getitem__, paid) if paid else repeat(())
    branches = zip(keys, layers, chances if methods.has_probabilities else repeat(1), rewards, strict=False)
    moves: list[list[_SeenBranch]] = [list(islice(branches, size)) for size in sizes or repeat(1, len(keys))]
    payoffs = None if moves else numbers.vectors[payoff]
    return _SeenState(mover, view.layer(state) if methods.has_layers else 0, payoffs, moves)


def _from_output(view: View, layout: Layout, output: Array) -> _SeenState:
    (mover, count, layer), stride, numbers = output[:HEAD].tolist(), record_width(view, layout), view.numbers

    @functools.cache
    def vector(*words: int) -> Vector:
        return numbers.vectors[numbers.vector_id(numbers_of(words))]

    methods, records = view.methods, output[HEAD : HEAD + count * stride].reshape(-1, stride)
    is_branch, begins_move = records[:, 0] != EMPTY_MOVE, records[:, 0] != SAME_MOVE
    bounds = (np.cumsum(is_branch) - is_branch)[begins_move].tolist()  # Each move's first branch.
    columns = iter(records[is_branch, 1:].T.tolist())
    states = list(map(functools.cache(lambda *row: layout.state_of(row)), *islice(columns, layout.width)))
    layers = next(columns) if methods.has_layers else [0] * len(states)
    given = list(map(number_of, next(columns), next(columns))) if methods.has_probabilities else [1] * len(states)
    rewards = list(map(vector, *columns)) if methods.has_rewards else [()] * len(states)
    moves = []
    for span in map(slice, bounds, [*bounds[1:], len(states)]):
        probabilities = tuple(given[span])
        if methods.has_probabilities:
            probabilities = numbers.probabilities[numbers.probabilities_id(probabilities)]
        moves.append(list(zip(states[span], layers[span], probabilities, rewards[span], strict=True)))
    payoffs = None if count else vector(*output[HEAD : HEAD + 2 * view.players].tolist())
    return _SeenState(mover, layer if view.methods.has_layers else 0, payoffs, moves)


def number_of(top: int, bottom: int) -> Number:
    """Decode the two words of a number in a program's output."""
    return float_of(top) if bottom == IS_FLOAT else top if abs(bottom) == 1 else fraction(top, bottom)


def numbers_of(words: Sequence[int]) -> Vector:
    """Decode words of a program's output, two for each number."""
    return tuple(map(number_of, words[::2], words[1::2]))
