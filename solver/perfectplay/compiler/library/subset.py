"""Stand-ins for the calls in `rules/subset.py`, with which wrappers and playouts are written."""

from perfectplay.compiler import asking, calls
from perfectplay.compiler.kinds.base import Body, Value
from perfectplay.compiler.kinds.constants import NONE
from perfectplay.compiler.kinds.functions import stream
from perfectplay.compiler.listing import each_listed
from perfectplay.compiler.machine import Machine
from perfectplay.compiler.standins import Intrinsic, stands_for
from perfectplay.rules import subset


@stands_for(subset.one_by_one)
@Intrinsic
def _one_by_one(machine: Machine, method: Value, *arguments: Value) -> Value:
    def feed(body: Body) -> None:
        calls.call(machine, method, list(arguments), {}, lambda items: each_listed(machine, items, body))

    return stream(machine, feed)


@stands_for(subset.listed)
@Intrinsic
def _listed(machine: Machine, method: Value, *arguments: Value) -> Value:
    return machine.apply(tuple, machine.apply(_one_by_one, method, *arguments))


@stands_for(subset.interpreted)
@Intrinsic
def _interpreted(machine: Machine, function: Value, *arguments: Value, like: Value = NONE) -> Value:
    examples = like.kind.options()[0] or ()
    return asking.ask(machine, function.kind.value, list(map(machine.usable, arguments)), {}, examples)
