"""Loops over what a rule gives, in the order in which a view lists it: a set is sorted first."""

from collections.abc import Iterable

from perfectplay.compiler.folding import fold
from perfectplay.compiler.kinds.base import Body, Value
from perfectplay.compiler.kinds.constants import NONE
from perfectplay.compiler.kinds.ints import INT
from perfectplay.compiler.kinds.masks import Mask
from perfectplay.compiler.machine import Machine
from perfectplay.rules.calls import in_order


def each_listed(machine: Machine, items: Value, body: Body) -> None:
    def of_one_class(each: Value) -> Value:
        if each.kind.cls in (set, frozenset):
            each = fold(machine, _in_order, [each]) or each
        if isinstance(each.kind, Mask) and len(each.kind.item.members()) == 1:
            each.kind.each_as_it_lies(machine, each, body)
        elif each.kind.cls in (set, frozenset) and list(each.kind.parts(machine.facts)) == [INT]:
            machine.each(machine.apply(sorted, each), body)
        else:
            machine.each(each, body)
        return NONE

    if items.kind.classes.isdisjoint((set, frozenset)):
        machine.each(items, body)
    else:
        machine.dispatch(items, of_one_class)


def _in_order(items: Iterable[object]) -> tuple[object, ...]:
    return tuple(in_order(items))
