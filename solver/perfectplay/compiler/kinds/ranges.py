"""Ranges: a start, a stop and a step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from attrs import frozen

from perfectplay.compiler.code import Word
from perfectplay.compiler.kinds.base import Body, Kind, Value
from perfectplay.compiler.kinds.composites import Composite
from perfectplay.compiler.kinds.constants import constant
from perfectplay.compiler.kinds.ints import INT, int_value
from perfectplay.compiler.kinds.sequences import LONGEST, Indexed, Slice, contains, steps_between
from perfectplay.compiler.kinds.survey import Survey, recognises
from perfectplay.compiler.obstacles import UnsupportedError
from perfectplay.compiler.standins import Intrinsic, stands_for

if TYPE_CHECKING:
    from perfectplay.compiler.machine import Machine


@frozen(cache_hash=True)
class Range(Composite, Indexed):
    def split(self, thing: Any) -> Sequence[Any]:
        return thing.start, thing.stop, thing.step

    def build(self, items: Sequence[Any]) -> Any:
        return range(*items)

    def _bounds(self, machine: Machine, value: Value) -> list[Word]:
        return list(map(machine.integer, self.items(value)))

    def field(self, machine: Machine, value: Value, name: str) -> Value | None:
        return dict(zip(("start", "stop", "step"), self.items(value), strict=True)).get(name)

    def length(self, machine: Machine, value: Value) -> Word:
        return steps_between(machine, *self._bounds(machine, value))

    def at(self, machine: Machine, value: Value, index: Word) -> Value:
        start, _, step = self._bounds(machine, value)
        return int_value(machine.op("add", start, machine.op("mul", index, step)))

    def each(self, machine: Machine, value: Value, body: Body) -> None:
        length = self.length(machine, value)
        machine.require(machine.below(length, LONGEST), "a range of more than 2**32 numbers")
        machine.count(length, lambda index: body(self.at(machine, value, index)))

    def sliced(self, machine: Machine, value: Value, part: Value) -> Value:
        first, stride, count = Slice.indices(machine, part, self.length(machine, value))
        start, _, step = self._bounds(machine, value)
        start, step = (
            machine.checked("add", start, machine.checked("mul", first, step)),
            machine.checked("mul", step, stride),
        )
        # Python may pick another stop for the same numbers, so it must not be seen.
        stop = machine.checked("add", start, machine.checked("mul", count, step))
        return _SlicedRange(range).of([int_value(start), int_value(stop), int_value(step)])

    def hash(self, machine: Machine, value: Value) -> Word:
        raise UnsupportedError("a range in a set or as a key", "make a tuple of it")

    def compare(self, machine: Machine, relation: str, a: Value, b: Value) -> Value | None:
        if relation != "==" or a.kind.cls is not b.kind.cls:
            return None
        return machine.compare("==", machine.apply(tuple, a), machine.apply(tuple, b))


@frozen(cache_hash=True)
class _SlicedRange(Range):
    def field(self, machine: Machine, value: Value, name: str) -> Value | None:
        if name == "stop":
            raise UnsupportedError("the stop of a slice of a range")
        return Range.field(self, machine, value, name)


@recognises(lambda cls: cls is range)
def _infer(survey: Survey, objects: Sequence[Any]) -> Kind:
    return Range(range, (INT, INT, INT))


@stands_for(range)
@Intrinsic
def _range(machine: Machine, first: Value, second: Value | None = None, step: Value = constant(1), /) -> Value:  # noqa: B008
    given = (constant(0), first, step) if second is None else (first, second, step)
    words = list(map(machine.integer, given))
    machine.require(machine.test(words[2], "!=", 0), "a range with a step of 0")
    return Range(range).of([constant(word) if isinstance(word, int) else int_value(word) for word in words])


@stands_for(range.__contains__)
def _contains(numbers: Any, wanted: Any) -> Any:
    if not isinstance(wanted, int):
        return contains(numbers, wanted)
    place, rest = divmod(wanted - numbers.start, numbers.step)
    return rest == 0 and 0 <= place < len(numbers)
