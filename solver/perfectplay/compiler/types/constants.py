"""Compile-time constants, and the constant pool that holds them when compiled code needs them in memory."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from itertools import chain
from types import BuiltinFunctionType, MethodType
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from perfectplay.compiler.inference import TypeEnv
from perfectplay.compiler.types.base import NotRepresentableError, Type, Value

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder


Columns = list[Sequence[int]]
"""Encoded objects of one type: for each of the type's words, that word of every object."""

ATOMS = {int, bool, float, str, bytes, type(None), range}
"""The classes whose objects are immutable and hold no other objects."""

_LONGEST_COMPARED = 16

constant_observer: ContextVar[Callable[[Any], None] | None] = ContextVar("constant_observer", default=None)
"""A function that is shown each object that becomes a constant, so that a trace misses none."""


def identity(obj: Any) -> Any:
    """Return a key that two objects share only if no code could tell them apart. The object must outlive the key."""
    cls = type(obj)
    if cls in (int, str, bytes, bool):
        return cls, obj
    if cls in (float, range):
        return cls, repr(obj)
    if cls is tuple and len(obj) <= _LONGEST_COMPARED:
        return tuple(map(identity, obj))
    if cls is MethodType or (cls is BuiltinFunctionType and obj.__self__ is not None):
        return cls, id(obj.__self__), id(getattr(obj, "__func__", None)), getattr(obj, "__name__", None)
    return id(obj)


@frozen(cache_hash=True)
class Constant(Type):
    """The type of one Python object that is known at compile time, and so takes no words.

    `origin` concerns the lists, sets and dicts in the object. It is None if they existed before the call, and so may
    never be mutated. Otherwise it is the site of the folded expression, which Python would evaluate afresh each time.
    If one of them is mutated, that expression is flagged, and is compiled instead.
    """

    value: Any = field(eq=identity, repr=False)
    origin: Hashable = None
    width = 0
    is_flat = True

    @property
    def cls(self) -> type:
        return type(self.value)

    def possible_values(self) -> Sequence[Any]:
        return (self.value,)

    def general(self, env: TypeEnv) -> Type:
        return env.type_of_constant(self)

    def lowered(self, builder: Builder, value: Value) -> Value:
        """Convert the constant to its run-time type. A short tuple or a record keeps its items as constants."""
        from perfectplay.compiler.types.composites import Composite
        from perfectplay.compiler.types.tuples import SHORT, record

        if self.cls is tuple and len(self.value) <= SHORT:
            return record([constant(item, self.origin) for item in self.value])
        typ = self.general(builder.env)
        if isinstance(typ, Composite):
            return typ.of([constant(item, self.origin) for item in typ.split(self.value)])
        if len(typ.possible_values() or ()) == 1:
            return typ.lowered(builder, Value(typ, (0,))) if isinstance(self.value, str | int) else value
        return builder.convert(value, typ)

    def admits(self, obj: Any) -> bool:
        return bool(identity(obj) == identity(self.value))

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        if not all(map(self.admits, objects)):
            raise NotRepresentableError
        return []

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return self.value


def constant(obj: Any, origin: Hashable = None) -> Value:
    """Return the value that stands for a Python object at compile time."""
    if type(obj) in ATOMS:
        return Value(Constant(obj))
    if observe := constant_observer.get():
        observe(obj)
    return Value(Constant(obj, origin))


def origins(env: TypeEnv, values: Iterable[Value]) -> set[Hashable]:
    """Return the sites of the folded expressions from which the constants within these values came."""
    types = (typ for value in values for typ in value.type.nested(env))
    return {typ.origin for typ in types if isinstance(typ, Constant)} - {None}


class ConstantPool:
    """The memory that compiled code points into: tables of constants, or the results of callbacks.

    It must live as long as that code. `env` gives the item type of each list.
    """

    def __init__(self, env: TypeEnv) -> None:
        self.env = env
        self.words = 0
        self.arrays: list[array[int]] = []

    def place(self, words: Iterable[int] | bytes) -> int:
        """Copy words, or their bytes, into the pool, and return their address. Raise OverflowError for a large one."""
        self.arrays.append(data := array("q", words))
        self.words += len(data) + 16
        return data.buffer_info()[0]

    def place_rows(self, columns: Columns) -> int:
        """Store encoded objects one after another, and return the address of the first."""
        return self.place(columns[0] if len(columns) == 1 else chain.from_iterable(zip(*columns, strict=True)))


class _Unbound:
    """The class of the marker that an unassigned variable holds."""


NONE, TRUE, FALSE, NOT_IMPLEMENTED, UNBOUND = map(constant, (None, True, False, NotImplemented, _Unbound()))
