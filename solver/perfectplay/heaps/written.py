"""Nim-values from a game's own `options`, compiled."""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir

from perfectplay.compiler import calls, code, sequences
from perfectplay.compiler.kinds import INT, Value, constant
from perfectplay.compiler.program import Program, Workspace
from perfectplay.compiler.statements import Function
from perfectplay.errors import NotCompilableError
from perfectplay.jit import Array, interruptibly
from perfectplay.rules.model import Model

_VALUES, _SEEN, _HEAP, _END, _WIDTH = range(5)  # The words of the program's argument.


class CompiledOptions:
    """The mex loop, with the game's `options` written into it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._program = Program(lambda frame: _write(frame, model))
        self._function = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)(self._program.address)
        self._workspace = Workspace()

    def fill(self, values: Array, first: int, end: int, width: int) -> int:
        """Goes on until `end`, or a value of half the `width` or more. Gives the next heap."""
        seen = np.zeros(width, np.int32)
        words = np.array([values.ctypes.data, seen.ctypes.data, first, end, width], np.int64)

        def run(_kept: Any = (values, seen)) -> int:  # After Ctrl-C, this thread still needs their memory.
            return int(self._function(self._workspace.context.ctypes.data, words.ctypes.data))

        try:
            status = interruptibly(run)
        except KeyboardInterrupt:
            self._workspace.stop()
            raise
        heap = int(words[_HEAP])
        if status == code.OUT_OF_SPACE:
            self._workspace.grow()
        elif status:
            self._model.heap_options(heap)
            raise NotCompilableError(f"at the heap {heap} it meets {self._program.reason(status)}")
        return heap


def _write(frame: Function, model: Model) -> int:
    machine, argument = frame.machine, frame.machine.argument
    builder, half = machine.builder, ir.IntType(32)
    values, seen = (builder.inttoptr(machine.load(argument, word), half.as_pointer()) for word in (_VALUES, _SEEN))
    total, least = machine.variable(), machine.variable()

    def read(array: Any, index: Any) -> Any:
        return builder.zext(builder.load(builder.gep(array, [index])), code.WORD)

    def write(array: Any, index: Any, word: Any) -> None:
        builder.store(builder.trunc(word, half), builder.gep(array, [index]))

    def one_heap(done: code.Label) -> None:
        heap = machine.load(argument, _HEAP)
        machine.when(machine.test(heap, ">=", machine.load(argument, _END)), done.jump)
        machine.require(machine.below(heap, 2**31), "a heap that is too large")
        machine.poll()
        machine.reset_arena()

        def part(size: Value) -> None:
            word = machine.integer(size)
            machine.require(machine.below(word, heap), "an option that does not shrink")
            machine.set(total, machine.op("xor", machine.get(total), read(values, word)))

        def option(parts: Value) -> None:
            machine.set(total, 0)
            sequences.each(machine, parts, part)
            write(seen, machine.get(total), heap)

        def next_value(found: code.Label) -> None:
            machine.when(machine.test(read(seen, machine.get(least)), "!=", heap), found.jump)
            machine.set(least, machine.op("add", machine.get(least), 1))

        frame.call(calls.attribute(frame, constant(model.game), "options"), [Value(INT, (heap,))], {}, option)
        machine.set(least, 0)
        machine.loop(next_value)
        write(values, heap, machine.get(least))
        machine.store(argument, _HEAP, machine.op("add", heap, 1))
        machine.when(
            machine.test(machine.op("shl", machine.get(least), 1), ">=", machine.load(argument, _WIDTH)), done.jump
        )

    machine.loop(one_heap)
    return 0
