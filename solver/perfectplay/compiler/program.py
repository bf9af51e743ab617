"""A compiled program, the memory in which each thread runs it, and its deoptimisation after a bail-out."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from types import CodeType
from typing import NamedTuple, TypeVar

import numpy as np

from perfectplay.compiler import routines
from perfectplay.compiler.builder import Builder
from perfectplay.compiler.callbacks import Callback, CallbackError, CallbackHandler, UnexpectedResult
from perfectplay.compiler.inference import TypeEnv
from perfectplay.compiler.llvm import OUT_OF_SPACE, PAUSED, Context, NativeCode, Word
from perfectplay.compiler.overloads import iterators, reductions, scalars  # noqa: F401  # Importing registers them.
from perfectplay.compiler.routines import BailOutReason, Feedback, TranslationUnit
from perfectplay.compiler.statements import skips_unsupported
from perfectplay.compiler.trace import Trace
from perfectplay.compiler.types.base import Value
from perfectplay.compiler.types.constants import NONE
from perfectplay.compiler.types.ints import INT
from perfectplay.compiler.types.parameters import Arguments
from perfectplay.compiler.unsupported import CompileLimit, PostponedError, UnsupportedConstruct, compile_error
from perfectplay.errors import NotCompilableError
from perfectplay.runtime.kernels import Array, interruptibly
from perfectplay.runtime.preloading import start_preloading
from perfectplay.runtime.resources import garbage_collection_paused

R = TypeVar("R")

COMPILER_FAULT = "it meets a fault in perfectplay's own compiler"

_MOST_BUILDS = 40
_PADDING = 16  # The padding on each side of a context, in words.
_MOST_SPACE = 1 << 27
_SECONDS_PER_LINE = 6e-5  # Roughly what LLVM takes for a line of IR.


class Build(NamedTuple):
    """One version of a program's machine code, with everything that it points into."""

    native: NativeCode
    unit: TranslationUnit
    env: TypeEnv
    callbacks: list[Callback]
    arguments: Arguments


class Program:
    """A compiled function of a context and one word, whose body `write` emits.

    It is rebuilt when it is deoptimised. The first build is not optimised. A trial on a few inputs then gives the
    result types of the callbacks, and covers the common branches, so that the code that `optimise` builds need not
    instrument those. `new_trace` makes a trace for each translation, by which the code may be reused.
    """

    def __init__(
        self,
        write: Callable[[Builder, Word], object],
        limit: CompileLimit,
        new_trace: Callable[[], Trace | None] = lambda: None,
    ) -> None:
        self._write, self._limit, self._feedback, self._new_trace = write, limit, Feedback(), new_trace
        self._translation = TranslationUnit(self._feedback, limit, new_trace())
        self.witnesses: list[list[int]] = []  # The first input through each branch, for callers that keep them.
        self.seconds = 0.0  # All that building it has taken.
        self._lock, self._builds = threading.Lock(), 0
        self._is_optimised = self.has_unordered_moves = self.merges_classes = False
        self._rebuild()

    def optimise(self) -> None:
        """Rebuild with LLVM's optimisations."""
        self._translation.env.limit = self._limit = CompileLimit()
        self._is_optimised = True
        start_preloading()
        self._rebuild()

    def _rebuild(self) -> None:
        self._builds, began = self._builds + 1, time.monotonic()
        if self._builds > _MOST_BUILDS:
            raise NotCompilableError("the helpers that it leaves to the interpreter give values of ever new types")
        try:
            linked, unit = self._translated(), self._translation
            parameters = (unit.trace.types, unit.trace.found.parameters) if unit.trace else ((), ())
            arguments = Arguments(env := unit.env.snapshot(), *parameters)
            self._limit.require(linked.lines * _SECONDS_PER_LINE)
            native = NativeCode(linked.text, self._is_optimised)
        except (NotCompilableError, PostponedError, MemoryError):
            raise
        except Exception as error:  # The interpreter can still solve the game.
            raise NotCompilableError(f"{COMPILER_FAULT} ({type(error).__name__}: {error})") from error
        self.build = Build(native, unit, env, list(unit.callbacks), arguments)
        self.has_unordered_moves |= unit.has_unordered_moves
        self.merges_classes |= unit.merges_classes
        self.seconds += time.monotonic() - began

    @garbage_collection_paused()
    def _translated(self) -> routines.Linker:
        """Translate and link the program.

        Helpers with unsupported constructs are left to the interpreter, from the innermost outwards.
        """
        while True:
            unit = self._translation
            root = routines.routine_for(unit, "root")
            try:
                with unit.trace.observing() if unit.trace else nullcontext():
                    routines.translate_to_fixed_point(unit, root, self._write_root, [INT])
            except RecursionError:
                raise NotCompilableError("its calls are nested too deeply") from None
            if not unit.unsupported:
                linked = routines.Linker(unit, root)
                stale = [r for r in linked.reached if r.text is None or not unit.env.are_current(r.dependencies)]
                if not stale:
                    return linked
                for routine in linked.reached:
                    routine.text = None
            elif not self._leave_to_interpreter(unit.unsupported.items()):
                raise compile_error(unit.unsupported)

    def _write_root(self, builder: Builder, argument: Value) -> Value:
        builder.set_context(Context.DEPTH, 0)
        builder.set_context(Context.ARENA_NEXT, builder.context(Context.ARENA))
        skips_unsupported(builder, lambda: self._write(builder, argument.words[0]))
        return NONE

    def _leave_to_interpreter(self, unsupported: Iterable[tuple[UnsupportedConstruct, CodeType | None]]) -> bool:
        """Turn the calls of these functions into callbacks. Return whether that was possible for any."""
        interpreted, rules = self._feedback.interpreted, self._translation.rules
        blamed = [(o, f) for o, f in unsupported if f is not None and f not in rules and f not in interpreted]
        for construct, function in blamed:
            interpreted.setdefault(function, []).append(construct)
        if blamed:
            self._translation = TranslationUnit(self._feedback, self._limit, self._new_trace())
        return bool(blamed)

    def deoptimise(self, build: Build, cause: UnexpectedResult | BailOutReason) -> bool:
        """Rebuild the program so that this cause no longer stops it, and return whether that was possible.

        A callback's result type is widened, a failed assumption is dropped, or a helper is left to the interpreter.
        """
        with self._lock:
            if build is not self.build:  # Another thread has deoptimised it, perhaps for the same cause.
                return True
            if isinstance(cause, UnexpectedResult):
                samples = self._feedback.result_samples.setdefault(cause.callback.key, [])
                if any(repr(sample) == repr(cause.sample) for sample in samples):
                    problem = "gives a value that compiled code cannot hold"
                    cause = BailOutReason(str(CallbackError(cause.callback, problem)), cause.callback.location)
                else:
                    samples.append(cause.sample)
                    self._translation.env.add_flags(cause.callback.key, len(samples))
            if isinstance(cause, BailOutReason):
                if cause in self._translation.assumptions and cause not in self._feedback.failed_assumptions:
                    self._feedback.failed_assumptions.add(cause)
                    self._translation.env.add_flags(cause, "failed")
                elif not self._leave_to_interpreter(
                    [(cause.as_unsupported(), cause.location and cause.location.function)]
                ):
                    return False
            self._rebuild()
            return True

    @property
    def is_specialised(self) -> bool:
        """Whether the code was compiled for this very game, with all its parameters as constants."""
        return not self.build.arguments.values

    def causes(self, callback: Callback) -> list[UnsupportedConstruct]:
        """Return the constructs that kept a callback's function from compiling, if it is one of the game's helpers."""
        return self._feedback.interpreted.get(getattr(callback.function, "__code__", None), [])  # type: ignore[arg-type]


class Workspace:
    """One thread's state for running a program: its context, arena, output buffer and memoised callback results."""

    def __init__(self, program: Program) -> None:
        self.program = program
        # The context is written for each state, so it is padded against false sharing between threads.
        self.context = np.zeros(len(Context) + 2 * _PADDING, np.int64)[_PADDING:-_PADDING]
        self._earlier_callback_seconds = 0.0
        self._take_latest_build()
        self._allocate(1 << 14)

    def _take_latest_build(self) -> None:
        self.build = self.program.build
        self._handler = CallbackHandler(self.build.callbacks, self.build.env, self.context)
        self.context[Context.PARAMETERS] = self.build.arguments.address

    @contextmanager
    def naming_parameters(self, names_them: bool) -> Iterator[None]:
        """Have the program write a parameter's slot, within the block, where it would just pass the value on."""
        self.context[Context.NAMES_PARAMETERS] = names_them
        try:
            yield
        finally:
            self.context[Context.NAMES_PARAMETERS] = False

    def switch_to(self, program: Program) -> None:
        """Go on with the latest build of this program, which must compute the same function."""
        self.program, self._earlier_callback_seconds = program, self.seconds_in_callbacks
        self._take_latest_build()

    @property
    def address(self) -> int:
        """The address of the program's entry point."""
        return self.build.native.address

    @property
    def seconds_in_callbacks(self) -> float:
        return self._earlier_callback_seconds + self._handler.seconds

    def run(self, argument: int) -> int:
        """Run the program on one argument, and return its status, which is 0 for success."""
        return self.build.native.run(self.context.ctypes.data, argument)

    def interruptibly(self, work: Callable[[], R]) -> R:
        """Call `work`, which runs the program, in such a way that Ctrl-C stops it."""
        return interruptibly(work, on_leaving=self.stop)

    def stop(self) -> None:
        """Make the program bail out, if it is running in this workspace."""
        self.context[Context.STOP] = 1

    @property
    def has_new_branch(self) -> bool:
        """Whether an input has taken a new branch, and the interpreter has yet to check it."""
        return bool(self.context[Context.NEW_BRANCH])

    def note_checked(self) -> None:
        """Record that the interpreter has checked the input that took a new branch."""
        self.context[Context.NEW_BRANCH] = 0

    def needs_only_retry(self, status: int) -> bool:
        """Return whether the status only means that the program needs more space, or made a regular pause."""
        return status == OUT_OF_SPACE or (status == PAUSED and self._handler.pause_cause is None)

    def reason(self, status: int) -> BailOutReason | None:
        """Return why the program bailed out with this status, or None if the status is not a bail-out."""
        return None if status >= PAUSED else self.build.unit.reason(status)

    def recover(self, status: int, where: str) -> None:
        """Prepare to retry the input that ended with this status, by allocating more space or by deoptimising.

        Raise NotCompilableError if neither helps. `where` describes the input in its message.
        """
        pause_cause = self._handler.pause_cause
        self._handler.resume()
        if self.context[Context.STOP]:
            raise KeyboardInterrupt
        if status == OUT_OF_SPACE:
            if len(self.output) >= _MOST_SPACE:
                raise NotCompilableError(f"{where} it needs more than a gigabyte of working space")
            self._allocate(4 * len(self.output))
        elif status != PAUSED or pause_cause is not None:
            self._deoptimise(self.reason(status) or pause_cause, where)

    def _deoptimise(self, pause_cause: BailOutReason | UnexpectedResult | BaseException | None, where: str) -> None:
        if isinstance(pause_cause, BaseException) and not isinstance(pause_cause, CallbackError):
            raise pause_cause
        assert pause_cause is not None
        if isinstance(pause_cause, CallbackError):
            cause: BailOutReason | UnexpectedResult = BailOutReason(str(pause_cause), pause_cause.callback.location)
        else:
            cause = pause_cause
        if not self.program.deoptimise(self.build, cause):
            if not isinstance(pause_cause, BailOutReason) and (causes := self.program.causes(pause_cause.callback)):
                raise compile_error(causes)
            if isinstance(cause, UnexpectedResult):
                problem = f"a result of {cause.callback.name} that compiled code cannot hold"
                cause = BailOutReason(problem, cause.callback.location)
            raise NotCompilableError(f"{where} it meets {cause.as_unsupported()}")
        self.switch_to(self.program)

    def too_many_callbacks(self) -> NotCompilableError:
        """Return the error for a program whose callbacks make it slower than the interpreter."""
        callback = self._handler.most_called()
        advice = "it is called with ever new arguments, so compile it or call it on less"
        return compile_error(
            self.program.causes(callback)
            or [UnsupportedConstruct(f"{callback.name}, which is not compiled", advice, callback.location)]
        )

    def _allocate(self, words: int) -> None:
        self._arena: Array = np.empty(words, np.int64)
        self.output: Array = np.empty(words, np.int64)
        for start, end, array in (
            (Context.ARENA, Context.ARENA_END, self._arena),
            (Context.OUTPUT, Context.OUTPUT_END, self.output),
        ):
            self.context[[start, end]] = array.ctypes.data, array.ctypes.data + array.nbytes
