"""A compiled loop over numbered items, such as heaps or games, under the same guards as a game's expansion."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from perfectplay.compiler import code
from perfectplay.compiler.code import Context, Word
from perfectplay.compiler.flow import Label
from perfectplay.compiler.kinds.base import Value
from perfectplay.compiler.kinds.ints import int_value
from perfectplay.compiler.machine import Machine
from perfectplay.compiler.obstacles import Budget
from perfectplay.compiler.program import Program, Workspace
from perfectplay.explore.guards import Sampler
from perfectplay.jit import Array

_NEXT, _END, _FIRST_ARGUMENT = range(3)  # The words at the program's argument.

WriteItem = Callable[..., code.Condition]
"""Writes the work on one item, given the machine, its number and each argument. Gives whether to stop after it."""


class Items(Protocol):
    """The interpreter's side of a loop."""

    def check(self, item: int) -> None:
        """Repeats the item that was just done, and raises DisagreementError if it comes out otherwise."""

    def explain(self, item: int) -> str:
        """Of an item that made the code bail out: names it, unless it raises the rules' own error."""


class CompiledLoop:
    """It starts unoptimised, so that a trial can be made first (see `Program`)."""

    def __init__(self, write_item: WriteItem, arguments: int, budget: Budget) -> None:
        self._write_item, self._arguments, self._sampler = write_item, arguments, Sampler()
        self._program = Program(self._write, budget)
        self.workspace = Workspace(self._program)

    def optimise(self, while_importing: str | None = None) -> None:
        self._program.optimise(while_importing)
        self.workspace = Workspace(self._program)  # A workspace keeps to the build that it was made for.

    def run(self, items: Items, first: int, end: int, *arguments: Array | int) -> int:
        """Goes on until `end`, or a pause. Gives the next item. The code gets an array as its address."""
        given = (each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments)
        words = np.array([first, end, *given], np.int64)

        def work(_kept: object = arguments) -> int:  # After Ctrl-C, this thread still needs their memory.
            return self.workspace.run(words.ctypes.data)

        status = self.workspace.interruptibly(work)
        following = int(words[_NEXT])
        if status == code.NEW_BRANCH:
            items.check(following - 1)
            self.workspace.note_checked()
        elif status:
            where = "here" if self.workspace.needs_only_retry(status) else items.explain(following)
            self.workspace.recover(status, where)
        else:
            self._sampler.offer(lambda: items.check(following - 1))
        return following

    def _write(self, machine: Machine, words: Word) -> None:
        def write_item(inner: Machine, *arguments: Value) -> Value:
            return inner.flag(self._write_item(inner, *(each.words[0] for each in arguments)))

        def one_item(done: Label) -> None:
            item = machine.load(words, _NEXT)
            machine.when(machine.test(item, ">=", machine.load(words, _END)), done.jump)
            machine.poll()
            machine.set_context(Context.ARENA_NEXT, machine.context(Context.ARENA))
            arguments = [machine.load(words, _FIRST_ARGUMENT + index) for index in range(self._arguments)]
            stops = machine.call_routine("item", write_item, list(map(int_value, [item, *arguments])), rare=True)
            machine.store(words, _NEXT, machine.op("add", item, 1))
            has_new_branch = machine.test(machine.context(Context.NEW_BRANCH), "!=", 0)
            machine.when(machine.either(machine.truth(stops), has_new_branch), done.jump)

        machine.loop(one_item)
