"""Product types, whose words are those of their fields: the base of fixed-length tuples, ranges and record classes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

from attrs import evolve, frozen

from perfectplay.compiler.llvm import Word, signed
from perfectplay.compiler.types.base import NotRepresentableError, Type, Value, encode, join
from perfectplay.compiler.types.layout import LAYOUT_MISMATCH, Layout, RowBits
from perfectplay.runtime.introspection import all_cached_properties, field_names

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder
    from perfectplay.compiler.inference import TypeEnv
    from perfectplay.compiler.types.constants import Columns, ConstantPool

_GOLDEN = signed(0x9E3779B97F4A7C15)


def hash_combine(builder: Builder, so_far: Word, item: Word) -> Word:
    """Emit one step of hashing a sequence, whose hash starts from 0."""
    return builder.op("mul", builder.op("add", builder.op("add", so_far, item), 1), _GOLDEN)


def have_other_attributes(objects: Sequence[Any]) -> bool:
    """Return whether any of these records, all of one class, has an attribute besides its fields."""
    cls: type = type(objects[0])
    if not cls.__dictoffset__:
        return False
    allowed = {*(field_names(cls) or ()), *all_cached_properties(cls), "_attrs_cached_hash"}
    return not all(allowed.issuperset(vars(obj)) for obj in objects)


@frozen(cache_hash=True)
class Composite(Type):
    """The base class of types whose values are a fixed number of fields, one after another."""

    cls: type
    fields: tuple[Type, ...] = ()

    def split(self, obj: Any) -> Sequence[Any]:
        """Return the fields of a Python object."""
        raise NotImplementedError

    def build(self, items: Sequence[Any]) -> Any:
        """Return the Python object that has these fields."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        return sum(field.width for field in self.fields)

    def of(self, items: Sequence[Value]) -> Value:
        """Return a value of the same class that has these fields."""
        return Value(self._with(item.type for item in items), tuple(word for item in items for word in item.words))

    def items(self, value: Value) -> list[Value]:
        """Return the fields of a value."""
        items, at = [], 0
        for field in self.fields:
            items.append(Value(field, value.words[at : at + field.width]))
            at += field.width
        return items

    def _with(self, fields: Iterable[Type]) -> Self:
        return evolve(self, fields=tuple(fields))

    def parts(self, env: TypeEnv) -> Iterable[Type]:
        return self.fields

    def possible_values(self) -> Sequence[Any] | None:
        if self.width:
            return None
        known = [field.possible_values() for field in self.fields]
        return (self.build([each[0] for each in known if each]),) if all(known) else None

    def general(self, env: TypeEnv) -> Type:
        return self._with(field.general(env) for field in self.fields)

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        if type(other) is not type(self) or other.cls is not self.cls:
            return None
        assert isinstance(other, Composite)
        if len(other.fields) != len(self.fields):
            return None
        return self._with(join(env, a, b) for a, b in zip(self.fields, other.fields, strict=True))

    def coerce(self, builder: Builder, value: Value) -> Value:
        return self.of(list(map(builder.convert, value.type.items(value), self.fields)))

    def columns(self, objects: Sequence[Any]) -> list[Sequence[Any]]:
        """Return a column for each field, with that field of every object."""
        rows = objects if isinstance(objects[0], tuple) else list(map(self.split, objects))
        if set(map(len, rows)) != {len(self.fields)}:
            raise NotRepresentableError
        return list(zip(*rows, strict=True))

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        if have_other_attributes(objects):
            raise NotRepresentableError
        pairs = zip(self.fields, self.columns(objects), strict=True)
        return [column for field, items in pairs for column in encode(field, memory, items)]

    def flatten(self, builder: Builder, value: Value, put: Callable[[Word], None]) -> None:
        for item in self.items(value):
            item.type.flatten(builder, item, put)

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return self.build([field.unflatten(env, words) for field in self.fields])

    def field_layouts(self, samples: Sequence[Any]) -> tuple[Layout, ...]:
        """Return a layout for each field, fitted to these sample objects."""
        return tuple(field.layout(items) for field, items in zip(self.fields, self.columns(samples), strict=True))

    def hash(self, builder: Builder, value: Value) -> Word:
        total: Word = 0
        for item in self.items(value):
            total = hash_combine(builder, total, builder.hash(item))
        return total


@frozen
class FieldsLayout(Layout):
    """The base class of layouts that pack their fields one after another, from the low bits up."""

    cls: type
    fields: tuple[Layout, ...]

    @property
    def record_type(self) -> Composite:
        """The composite type that takes the objects apart and builds them."""
        raise NotImplementedError

    @functools.cached_property
    def bits(self) -> int:
        return sum(field.bits for field in self.fields)

    def object_of(self, code: int) -> Any:
        items = []
        for field in self.fields:
            items.append(field.object_of(code))
            code >>= field.bits
        return self.record_type.build(items)

    def pack_lowered(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        if isinstance(value.type, Composite):
            items = value.type.items(value)
            builder.guard(len(items) == len(self.fields), LAYOUT_MISMATCH)
        else:
            items = builder.unpack(value, len(self.fields), LAYOUT_MISMATCH)
        for field, item in zip(self.fields, items, strict=True):
            field.pack_any(builder, row, at, item)
            at = builder.op("add", at, field.bits)

    def unpack(self, builder: Builder, row: RowBits, at: Word) -> Value:
        items = []
        for field in self.fields:
            items.append(field.unpack(builder, row, at))
            at = builder.op("add", at, field.bits)
        return self.record_type.of(items)
