"""Compiles a function of two ints by itself, so that its results can be compared with Python's."""

from contextlib import contextmanager

import numpy as np

from perfectplay.compiler.llvm import NEW_BRANCH, OUT_OF_SPACE, AliasClass, Context
from perfectplay.compiler.program import Program, Workspace
from perfectplay.compiler.reuse import KeptBuild
from perfectplay.compiler.types.constants import constant
from perfectplay.compiler.types.ints import Int, int_value, is_integer_class
from perfectplay.compiler.unsupported import CompileLimit


@contextmanager
def _any_class_of_int():
    check, Int.require_one_class = Int.require_one_class, lambda _: None
    try:
        yield
    finally:
        Int.require_one_class = check


class Compiled:
    """Making or calling it raises NotCompilableError where the compiler refuses."""

    def __init__(self, function, new_trace=lambda: None):
        self._function = function
        program = Program(self._write, CompileLimit(), new_trace)
        program.optimise()
        self._workspace = Workspace(program)
        self._env = None

    def borrow(self):
        """Go on with the kept form of the code, and return True, if a replay of its trace agrees."""
        self._env = self._workspace.build.env
        program = KeptBuild(self._workspace.program).program_for(self._function)
        self._workspace = program and Workspace(program)
        return program is not None

    def _write(self, builder, address):
        builder.unit.rules.add(self._function.__code__)
        arguments = [int_value(builder.load(address, index)) for index in (0, 1)]
        result = builder.call(constant(self._function), arguments, {})
        self._type, cursor = result.type, builder.slot(builder.context(Context.OUTPUT))

        def put(word):
            at = builder.load_slot(cursor)
            builder.exit_unless(builder.icmp(at, "<", builder.context(Context.OUTPUT_END)), OUT_OF_SPACE)
            builder.store(at, 0, word, AliasClass.OUTPUT)
            builder.store_slot(cursor, builder.offset(at, 1))

        with _any_class_of_int():
            result.type.flatten(builder, result, put)

    def __call__(self, a, b):
        workspace, words = self._workspace, np.array([a, b], np.int64)
        while (status := workspace.run(words.ctypes.data)) not in (0, NEW_BRANCH):
            workspace.recover(status, f"with {a}, {b}")
        return self._type.unflatten(self._env or workspace.build.env, map(int, workspace.output))


def same(a, b):
    """Equal, in their classes and their order too. Compiled code may know only that a number is some integer."""
    if type(a) is int and is_integer_class(type(b)):
        return a == b
    if type(a) is not type(b):
        return False
    if isinstance(a, dict):
        return same(list(a.items()), list(b.items()))
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(same, a, b))
    return repr(a) == repr(b) if isinstance(a, float) else a == b
