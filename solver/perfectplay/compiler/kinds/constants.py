"""Any Python object that is known while compiling. It takes no words."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from types import BuiltinFunctionType, MethodType
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from perfectplay.compiler.kinds.base import Kind, MisfitError, Value

if TYPE_CHECKING:
    from perfectplay.compiler.code import Word
    from perfectplay.compiler.facts import Facts
    from perfectplay.compiler.machine import Machine
    from perfectplay.compiler.memory import Columns, Memory

ATOMS = {int, bool, float, str, bytes, type(None), range}
"""The classes whose objects hold nothing, and never change."""

_LONGEST_COMPARED = 16


def identity(thing: Any) -> Any:
    """A key that two objects share only if no code could tell them apart. The object must outlive it."""
    cls = type(thing)
    if cls in (int, str, bytes, bool):
        return cls, thing
    if cls in (float, range):
        return cls, repr(thing)
    if cls is tuple and len(thing) <= _LONGEST_COMPARED:
        return tuple(map(identity, thing))
    if cls is MethodType or (cls is BuiltinFunctionType and thing.__self__ is not None):
        return cls, id(thing.__self__), id(getattr(thing, "__func__", None)), getattr(thing, "__name__", None)
    return id(thing)


@frozen(cache_hash=True)
class Constant(Kind):
    """`origin` is for the lists, sets and dicts in it.

    It is None if they were there before, and so may never be changed. Otherwise it is the site of the expression that
    Python would evaluate afresh each time. If one of them is changed, that expression is marked, and is compiled.
    """

    value: Any = field(eq=identity, repr=False)
    origin: Hashable = None

    @property
    def width(self) -> int:
        return 0

    @property
    def cls(self) -> type:
        return type(self.value)

    def options(self) -> Sequence[Any]:
        return (self.value,)

    def general(self, facts: Facts) -> Kind:
        return facts.kind_of_constant(self)

    def lowered(self, machine: Machine, value: Value) -> Value:
        """A short tuple keeps its items as constants."""
        from perfectplay.compiler.kinds.composites import Composite
        from perfectplay.compiler.kinds.tuples import SHORT, record

        if self.cls is tuple and len(self.value) <= SHORT:
            return record([constant(item, self.origin) for item in self.value])
        kind = self.general(machine.facts)
        if isinstance(kind, Composite):
            return kind.of([constant(item, self.origin) for item in kind.split(self.value)])
        if len(kind.options() or ()) == 1:
            return kind.lowered(machine, Value(kind, (0,))) if isinstance(self.value, str | int) else value
        return machine.convert(value, kind)

    def admits(self, thing: Any) -> bool:
        return bool(identity(thing) == identity(self.value))

    def encode(self, memory: Memory, objects: Sequence[Any]) -> Columns:
        if not all(map(self.admits, objects)):
            raise MisfitError
        return []

    def flatten(self, machine: Machine, value: Value, put: Callable[[Word], None]) -> None:
        pass

    def unflatten(self, facts: Facts, words: Iterator[int]) -> Any:
        return self.value


def constant(thing: Any, origin: Hashable = None) -> Value:
    return Value(Constant(thing, None if type(thing) in ATOMS else origin))


def origins(facts: Facts, values: Iterable[Value]) -> set[Hashable]:
    """Of the constants within these values that stand for something made afresh."""
    kinds = (kind for value in values for kind in value.kind.nested(facts))
    return {kind.origin for kind in kinds if isinstance(kind, Constant)} - {None}


class _Unbound:
    """The value of a variable that has none."""


NONE, TRUE, FALSE, NOT_IMPLEMENTED, UNBOUND = map(constant, (None, True, False, NotImplemented, _Unbound()))
