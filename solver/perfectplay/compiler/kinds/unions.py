"""A value of one of several kinds: which one, then its words, then zeros."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from attrs import frozen

from perfectplay.compiler.code import Condition, Word
from perfectplay.compiler.kinds.base import Kind, MisfitError, Value, join, merge
from perfectplay.compiler.kinds.composites import Composite
from perfectplay.compiler.kinds.constants import FALSE
from perfectplay.compiler.kinds.ints import Int
from perfectplay.compiler.kinds.layout import MISFIT, Layout, RowBits, bits_for
from perfectplay.compiler.obstacles import UnsupportedError
from perfectplay.compiler.standins import Intrinsic

if TYPE_CHECKING:
    from perfectplay.compiler.facts import Facts
    from perfectplay.compiler.machine import Machine
    from perfectplay.compiler.memory import Columns, Memory


@frozen(cache_hash=True)
class Union(Kind):
    kinds: tuple[Kind, ...]

    @property
    def width(self) -> int:
        return 1 + max(kind.width for kind in self.kinds)

    @property
    def classes(self) -> frozenset[type]:
        return frozenset().union(*(kind.classes for kind in self.kinds))

    def members(self) -> tuple[Kind, ...]:
        return self.kinds

    def parts(self, facts: Facts) -> Iterable[Kind]:
        return self.kinds

    def dispatch(self, machine: Machine, value: Value, then: Callable[[Value], Value | None]) -> Value:
        members = [Value(kind, value.words[1 : 1 + kind.width]) for kind in self.kinds]
        return machine.switch(value.words[0], [lambda member=member: then(member) for member in members])

    def adopt(self, machine: Machine, value: Value) -> Value:
        if isinstance(value.kind, Union):
            if value.kind.kinds != self.kinds[: len(value.kind.kinds)]:
                return value.kind.dispatch(machine, value, lambda member: machine.convert(member, self))
            words = value.words
        else:
            tag = next(i for i, kind in enumerate(self.kinds) if merge(machine.facts, kind, value.kind) == kind)
            words = (tag, *machine.convert(value, self.kinds[tag]).words)
        return Value(self, words + (0,) * (self.width - len(words)))

    def _tag(self, thing: Any) -> int:
        for tag, kind in enumerate(self.kinds):
            if kind.admits(thing):
                return tag
        raise MisfitError

    def encode(self, memory: Memory, objects: Sequence[Any]) -> Columns:
        tags = list(map(self._tag, objects))
        columns = [[0] * len(objects) for _ in range(self.width - 1)]
        for tag in set(tags):
            places = [place for place, each in enumerate(tags) if each == tag]
            encoded = self.kinds[tag].encode(memory, [objects[place] for place in places])
            for column, words in zip(columns, encoded, strict=False):
                for place, word in zip(places, words, strict=True):
                    column[place] = word
        return [tags, *columns]

    def flatten(self, machine: Machine, value: Value, put: Callable[[Word], None]) -> None:
        put(value.words[0])
        machine.for_each_member(value, lambda member: member.kind.flatten(machine, member, put))

    def unflatten(self, facts: Facts, words: Iterator[int]) -> Any:
        return self.kinds[next(words)].unflatten(facts, words)

    @property
    def may_be_confused(self) -> bool:
        """Whether values of two of its members may be equal, as 1 and 1.0 are."""
        families = [family for kind in self.kinds for family in set(map(equality_family, kind.classes)) - {None}]
        return len(set(families)) < len(families)

    def layout(self, samples: Sequence[Any]) -> Layout:
        if self.may_be_confused:
            raise UnsupportedError(
                f"states that hold a {self} in one place, which may be equal", "keep to one of those classes there"
            )
        tags = list(map(self._tag, samples))
        groups = [[s for s, tag in zip(samples, tags, strict=True) if tag == i] for i in range(len(self.kinds))]
        return UnionLayout(tuple(kind.layout(group) for kind, group in zip(self.kinds, groups, strict=True)))


def equality_family(cls: type) -> type | None:
    """Objects of two classes may be equal only if the classes have the same family."""
    if issubclass(cls, numbers.Number) or cls.__module__ == "numpy":
        return numbers.Number
    return next((family for family in (str, tuple) if issubclass(cls, family)), None)


@Intrinsic
def may_differ_in_class(machine: Machine, a: Value, b: Value) -> Value:
    """Whether two values may be of different classes, if they are equal. Then the order of a set may not pick one."""
    both = join(machine.facts, a.kind.general(machine.facts), b.kind.general(machine.facts))
    if not any(isinstance(kind, Union) and kind.may_be_confused for kind in both.nested(machine.facts)):
        return FALSE

    def of_one_class(x: Value, y: Value) -> Value:
        x, y = machine.lowered(x), machine.lowered(y)
        if x.kind.classes.isdisjoint(y.kind.classes):
            return machine.flag(not isinstance(x.kind, Int) or not isinstance(y.kind, Int))
        if not isinstance(x.kind, Composite) or not isinstance(y.kind, Composite):
            return machine.flag(bool(x.kind.parts(machine.facts)))
        differs: Condition = False
        for place, pair in enumerate(zip(x.kind.items(x), y.kind.items(y), strict=False)):
            with machine.inside(place):
                differs = machine.either(differs, machine.truth(machine.apply(may_differ_in_class, *pair)))
        return machine.flag(differs)

    return machine.dispatch_pair(a, b, of_one_class)


@frozen
class UnionLayout(Layout):
    """Which member, and then that member's bits."""

    layouts: tuple[Layout, ...]

    @property
    def _tag_bits(self) -> int:
        return bits_for(len(self.layouts))

    @property
    def bits(self) -> int:
        return self._tag_bits + max(layout.bits for layout in self.layouts)

    def holds(self, cls: type) -> bool:
        return any(layout.holds(cls) for layout in self.layouts)

    def code_of(self, thing: Any) -> int:
        for tag, layout in enumerate(self.layouts):
            with suppress(MisfitError, TypeError, ValueError, OverflowError):
                return tag | layout.code_of(thing) << self._tag_bits
        raise MisfitError

    def object_of(self, code: int) -> Any:
        return self.layouts[code % (1 << self._tag_bits)].object_of(code >> self._tag_bits)

    def pack(self, machine: Machine, row: RowBits, at: Word, value: Value) -> None:
        tag = next((i for i, layout in enumerate(self.layouts) if layout.holds(value.kind.cls)), None)
        if tag is None:
            raise machine.bail(MISFIT)
        row.put(at, self._tag_bits, tag)
        self.layouts[tag].pack(machine, row, machine.op("add", at, self._tag_bits), value)

    def unpack(self, machine: Machine, row: RowBits, at: Word) -> Value:
        after_tag = machine.op("add", at, self._tag_bits)
        arms = [lambda layout=layout: layout.unpack(machine, row, after_tag) for layout in self.layouts]
        return machine.switch(row.get(at, self._tag_bits), arms)
