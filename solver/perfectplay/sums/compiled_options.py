"""Nim-values from a game's own `options`, compiled."""

import functools
import operator
from collections.abc import Sequence

import numpy as np

from perfectplay.compiler import code
from perfectplay.compiler.code import Context, Word
from perfectplay.compiler.expansion import RuleCalls
from perfectplay.compiler.flow import Label
from perfectplay.compiler.kinds.base import Value
from perfectplay.compiler.kinds.constants import NONE
from perfectplay.compiler.kinds.ints import int_value
from perfectplay.compiler.machine import Machine
from perfectplay.compiler.obstacles import Budget
from perfectplay.compiler.program import Program, Workspace
from perfectplay.errors import DisagreementError
from perfectplay.explore.guards import Sampler
from perfectplay.jit import Array
from perfectplay.rules.model import Model

_VALUES, _SEEN, _HEAP, _END, _WIDTH = range(5)  # The words of the program's argument.
_TRIAL_HEAPS = 40


class CompiledOptions:
    """The mex loop, with the game's `options` written into it. `seen[value]` is the last heap with such an option."""

    def __init__(self, model: Model, budget: Budget, last: int) -> None:
        """Its trial is on small heaps, of which none is past `last`."""
        self._model, self._sampler = model, Sampler()
        program = Program(functools.partial(_write, model), budget)
        self.workspace = Workspace(program)
        values, heap = np.zeros(min(last, _TRIAL_HEAPS) + 1, np.int32), 1
        while heap < len(values):
            heap = self.fill(values, heap, len(values))
        program.optimise()
        self.workspace = Workspace(program)  # A workspace keeps to the build that it was made for.

    def fill(self, values: Array, first: int, end: int) -> int:
        """Goes on until `end`, or a value with more bits than any before, or a pause. Gives the next heap."""
        # Every exclusive or of the values so far is below half of this, and so their mex is at most that.
        width = 2 << int(values[:first].max()).bit_length()
        seen = np.zeros(width, np.int32)
        words = np.array([values.ctypes.data, seen.ctypes.data, first, end, width], np.int64)

        def run(_kept: Sequence[Array] = (values, seen)) -> int:  # After Ctrl-C, this thread still needs their memory.
            return self.workspace.run(words.ctypes.data)

        status = self.workspace.interruptibly(run)
        heap = int(words[_HEAP])
        if status == code.NEW_BRANCH:
            self._check(values, seen, heap - 1)
            self.workspace.note_checked()
        elif status:
            if not self.workspace.needs_only_retry(status):
                self._model.heap_options(heap)  # If the fault lies with the rules, this raises it.
            self.workspace.recover(status, f"at the heap {heap}")
        else:
            self._sampler.offer(lambda: self._check(values, seen, heap - 1))
        return heap

    def _check(self, values: Array, seen: Array, heap: int) -> None:
        """Has the interpreter repeat the last heap."""
        known = values.data
        reached = {
            functools.reduce(operator.xor, map(known.__getitem__, each), 0) for each in self._model.heap_options(heap)
        }
        if reached != set(np.flatnonzero(seen == heap).tolist()):
            raise DisagreementError(f"it treats the heap {heap} otherwise when compiled", (heap,))


def _write(model: Model, machine: Machine, argument: Word) -> None:
    def one_heap(done: Label) -> None:
        heap = machine.load(argument, _HEAP)
        machine.when(machine.test(heap, ">=", machine.load(argument, _END)), done.jump)
        machine.require(machine.below(heap, 2**31), "a heap that is too large")
        machine.poll()
        machine.set_context(Context.ARENA_NEXT, machine.context(Context.ARENA))
        arguments = [int_value(word) for word in (machine.load(argument, _VALUES), machine.load(argument, _SEEN), heap)]
        (value,) = machine.call_routine("mex", functools.partial(_write_mex, model), arguments, rare=True).words
        machine.store(argument, _HEAP, machine.op("add", heap, 1))
        is_large = machine.test(machine.op("shl", value, 1), ">=", machine.load(argument, _WIDTH))
        machine.when(machine.either(is_large, machine.test(machine.context(Context.NEW_BRANCH), "!=", 0)), done.jump)

    machine.loop(one_heap)


def _write_mex(model: Model, machine: Machine, *arguments: Value) -> Value:
    values, seen, heap = (argument.words[0] for argument in arguments)
    total, least = machine.cell(0), machine.cell(0)

    def read(array: Word, index: Word) -> Word:
        half = machine.emit(f"load i32, ptr {machine.pointer(array, index, 'i32')}")
        return machine.emit(f"zext i32 {half} to i64")

    def write(array: Word, index: Word, word: Word) -> None:
        half = machine.emit(f"trunc i64 {word} to i32")
        machine.block.lines.append(f"store i32 {half}, ptr {machine.pointer(array, index, 'i32')}")

    def part(size: Value) -> None:
        word = machine.integer(size)
        machine.require(machine.below(word, heap), "an option that does not shrink")
        machine.put(total, machine.op("xor", machine.get(total), read(values, word)))

    def of_one_class(parts: Value) -> Value:
        machine.require(issubclass(parts.kind.cls, tuple | list), "an option that is no tuple")
        machine.put(total, 0)
        machine.each(parts, part)
        write(seen, machine.get(total), heap)
        return NONE

    def next_value(found: Label) -> None:
        machine.when(machine.test(read(seen, machine.get(least)), "!=", heap), found.jump)
        machine.put(least, machine.op("add", machine.get(least), 1))

    RuleCalls(machine, model.game).each(
        "options", int_value(heap), body=lambda parts: machine.dispatch(parts, of_one_class)
    )
    machine.loop(next_value)
    write(values, heap, machine.get(least))
    return int_value(machine.get(least))
