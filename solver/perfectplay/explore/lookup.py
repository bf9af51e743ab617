"""Finds states among `StateRows` from machine code: inside a strategy, or for all the states of an exploration."""

from collections.abc import Callable

import numpy as np
from attrs import frozen

from perfectplay.compiler.code import Condition, Space, Word, signed
from perfectplay.compiler.expansion import RuleCalls, require_compiled
from perfectplay.compiler.flow import Label
from perfectplay.compiler.kinds.base import Value
from perfectplay.compiler.kinds.constants import NONE
from perfectplay.compiler.kinds.ints import int_value
from perfectplay.compiler.kinds.layout import RowBits
from perfectplay.compiler.machine import Machine
from perfectplay.compiler.obstacles import Budget
from perfectplay.compiler.standins import Intrinsic, stands_for
from perfectplay.errors import DisagreementError, brief
from perfectplay.explore.compiled import StateRows
from perfectplay.explore.loops import CompiledLoop
from perfectplay.explore.rows import GOLDEN, Rows
from perfectplay.jit import Array
from perfectplay.progress import Monitor
from perfectplay.rules.base import AnyRules, State

_BATCH, _TRIAL = 1 << 20, 200


@stands_for(StateRows.find)
@Intrinsic
def _find(machine: Machine, states: Value, key: Value) -> Value:
    """A key that does not fit the layout bails out."""
    layout, table = states.kind.value.layout, states.kind.value.table
    row = machine.emit(f"ptrtoint ptr {machine.cells(table.width)} to i64")
    bits = RowBits(machine, row, table.width)
    bits.clear()
    layout.pack_any(machine, bits, 0, key)
    slot, found = machine.cell(_home_slot(machine, table, row)), Label(machine)

    def probe(_: Label) -> None:
        number = machine.op("sub", machine.load_half(table.slots.ctypes.data, machine.get(slot)), 1)
        machine.when(machine.test(number, "<", 0), lambda: found.jump(NONE))
        machine.when(_is_row(machine, table, number, row), lambda: found.jump(int_value(number)))
        machine.put(slot, machine.op("and", machine.op("add", machine.get(slot), 1), len(table.slots) - 1))

    with found.after():
        machine.loop(probe)
    return found.land()


def _home_slot(machine: Machine, table: Rows, row: Word) -> Word:
    """`rows.home_slot`, bit for bit."""
    mixed, golden = machine.cell(0), signed(int(GOLDEN))

    def mix_in(index: Word) -> None:
        word = machine.op("mul", machine.op("xor", machine.get(mixed), machine.load(row, index, Space.TAPE)), golden)
        machine.put(mixed, machine.op("xor", word, machine.op("lshr", word, 32)))

    machine.repeat(table.width, mix_in)
    return machine.op(
        "and", machine.op("lshr", machine.op("mul", machine.get(mixed), golden), 32), len(table.slots) - 1
    )


def _is_row(machine: Machine, table: Rows, number: Word, row: Word) -> Condition:
    theirs = machine.offset(table.words.ctypes.data, machine.op("mul", number, table.width))
    differences = machine.cell(0)

    def compare(index: Word) -> None:
        difference = machine.op("xor", machine.load(theirs, index), machine.load(row, index, Space.TAPE))
        machine.put(differences, machine.op("or", machine.get(differences), difference))

    machine.repeat(table.width, compare)
    return machine.test(machine.get(differences), "==", 0)


def compiled_map(game: AnyRules, function: Callable[[State], int], states: StateRows, monitor: Monitor) -> Array:
    """`function` of each state, as int32. Raises NotCompilableError."""
    work, layout = _Mapping(function, states, np.empty(len(states), np.int32)), states.layout

    def write_item(machine: Machine, index: Word, words: Word, results: Word) -> Condition:
        require_compiled(machine, game, function)
        row = RowBits(machine, machine.offset(words, machine.op("mul", index, layout.width)), layout.width)
        result = RuleCalls(machine, work).call("function", layout.unpack(machine, row, 0))
        machine.store_half(results, index, machine.integer(result))
        return False

    loop, done = CompiledLoop(write_item, 2, Budget()), 0
    for end in (min(_TRIAL, len(states)), len(states)):
        if done:
            loop.optimise()
        while done < end:
            done = loop.run(work, done, min(end, done + _BATCH), states.table.words, work.results)
            monitor.tick("looking states up", done, len(states))
    return work.results


@frozen
class _Mapping:
    function: Callable[[State], int]
    states: StateRows
    results: Array

    def check(self, index: int) -> None:
        state = self.states[index]
        if self.function(state) != self.results[index]:
            raise DisagreementError(f"it treats the state {brief(state, 60)} otherwise when compiled", state)

    def explain(self, index: int) -> str:
        return f"in the state {brief(self.states[index], 60)}"
