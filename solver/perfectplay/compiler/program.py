"""Translates until every kind has settled, and has Numba make the machine code."""

import itertools
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from perfectplay.compiler import code
from perfectplay.compiler.kinds import Kinds, UnsupportedError
from perfectplay.compiler.statements import Function
from perfectplay.compiler.values import Constants, Machine
from perfectplay.errors import NotCompilableError
from perfectplay.jit import Array

_MOST_PASSES = 40
_MOST_SPACE = 1 << 27
_serial = itertools.count()


class Program:
    """A compiled function of a context and one more word. `write` writes its body, and gives its result."""

    def __init__(self, write: Callable[[Function], code.Word]) -> None:
        from numba.core.compiler_lock import global_compiler_lock
        from numba.core.registry import cpu_target

        name = f"perfectplay_rules_{next(_serial)}"
        self._constants = Constants()
        machine = _translate(name, write, self._constants)
        self._reasons = machine.reasons
        with global_compiler_lock:
            self._library = cpu_target.target_context.codegen().create_library(name)
            module, model = machine.finish(), self._library.create_ir_module(name)
            module.triple, module.data_layout = model.triple, model.data_layout
            try:
                self._library.add_ir_module(module)
            except RuntimeError:  # LLVM's verifier found a value in use where it is not defined.
                raise NotCompilableError("it uses a function or generator after the block that made it") from None
            self.address: int = self._library.get_pointer_to_function(name)

    def reason(self, status: int) -> str:
        """Why the code bailed out."""
        return self._reasons[code.BAILED - status]


class Workspace:
    """The memory in which one thread runs a program: scratch space, and a tape for its output."""

    def __init__(self) -> None:
        self.context = np.zeros(5, np.int64)
        self._allocate(1 << 14)

    def grow(self) -> None:
        if len(self.tape) >= _MOST_SPACE:
            raise NotCompilableError("one state needs more than a gigabyte of working space")
        self._allocate(4 * len(self.tape))

    def stop(self) -> None:
        """Makes a program that is running here bail out."""
        self.context[code.STOP] = 1

    def _allocate(self, words: int) -> None:
        self._arena: Array = np.empty(words, np.int64)
        self.tape: Array = np.empty(words, np.int64)
        for index, array in ((code.ARENA, self._arena), (code.TAPE, self.tape)):
            self.context[index : index + 2] = array.ctypes.data, array.ctypes.data + array.nbytes


def _translate(name: str, write: Callable[[Function], code.Word], constants: Constants) -> Machine:
    kinds = Kinds()
    for _ in range(_MOST_PASSES):
        kinds.begin_pass()
        machine = Machine(name, kinds, constants)
        try:
            with suppress(code.Unreachable):
                machine.builder.ret(code.word(write(Function(machine))))
        except UnsupportedError as error:
            if kinds.settled:  # Else the fault may lie with a kind that has yet to widen.
                raise NotCompilableError(
                    f"it uses {error}" + (f" ({machine.place})" if machine.place else "")
                ) from None
        except RecursionError:
            raise NotCompilableError("its calls are nested too deeply") from None
        if kinds.settled:
            return machine
    raise NotCompilableError("it has a variable whose type keeps changing")
