"""Lets the engine's own code in the compiled subset read a NumPy array where it lies."""

from attrs import frozen

from perfectplay.compiler.kinds.base import Value
from perfectplay.compiler.kinds.ints import int_value
from perfectplay.compiler.machine import Machine
from perfectplay.compiler.standins import Intrinsic


@Intrinsic
def _load_half(machine: Machine, address: Value, index: Value) -> Value:
    return int_value(machine.load_half(machine.integer(address), machine.integer(index)))


@frozen
class Int32s:
    """An array by its address. No index is checked."""

    address: int

    def __getitem__(self, index: int) -> int:
        item: int = _load_half(self.address, index)
        return item
