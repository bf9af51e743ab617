"""Tuples and NamedTuples. One whose length is known at compile time is a `Record`, and any other is a `VarTuple`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar

from attrs import evolve, frozen

from perfectplay.compiler.inference import TypeEnv, TypeInference, recognises
from perfectplay.compiler.llvm import Word
from perfectplay.compiler.overloads import Intrinsic, finds_overloads
from perfectplay.compiler.types.base import NEVER, Body, NotRepresentableError, Type, Value, join_all
from perfectplay.compiler.types.composites import Composite, FieldsLayout, have_other_attributes
from perfectplay.compiler.types.constants import FALSE, TRUE, constant
from perfectplay.compiler.types.ints import INT
from perfectplay.compiler.types.layout import LAYOUT_MISMATCH, Layout, RowBits, bits_for, field_memos
from perfectplay.compiler.types.sequences import Indexed, VarTuple, read, spilled, write
from perfectplay.compiler.types.unions import TaggedUnion, infer_symbols

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

SHORT = 4  # A longer tuple of like items is a `VarTuple`.
_LONGEST_RECORD = 16
_MOST_COPIES = 8  # The most copies that unrolling makes of any code, except for tuples of unlike items.
_MOST_SELECTED = 12  # The most words among which an item is selected without going through memory.

# A NamedTuple is treated as a tuple, so it may not override these.
_TUPLE_METHODS = {
    *("__new__", "__init__", "__len__", "__iter__", "__getitem__", "__contains__", "__reversed__", "__bool__"),
    *("__eq__", "__ne__", "__hash__", "__getattr__", "__getattribute__", "__lt__", "__le__", "__gt__", "__ge__"),
}


def is_plain_tuple(cls: type) -> bool:
    """Return whether a class is tuple, or a NamedTuple that overrides none of a tuple's behaviour."""
    if cls is tuple or not issubclass(cls, tuple) or not hasattr(cls, "_fields"):
        return cls is tuple
    own = (base for base in cls.__mro__ if base.__module__ not in ("builtins", "typing"))
    return all(_TUPLE_METHODS.intersection(vars(b)) <= ({"__new__"} if "_fields" in vars(b) else set()) for b in own)


@frozen(cache_hash=True)
class Record(Composite, Indexed):
    """The type of a tuple or NamedTuple of a fixed length, with a type for each item."""

    def split(self, obj: Any) -> Sequence[Any]:
        return tuple(obj)

    def build(self, items: Sequence[Any]) -> Any:
        return tuple.__new__(self.cls, items)

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        if (alike := Composite.merged(self, env, other)) or self.cls is not tuple or other.cls is not tuple:
            return alike
        if not isinstance(other, Record | VarTuple):
            return None
        # The `VarTuple`'s own items go first, so that its type stays as it is if it can.
        items = (other.item, *self.fields) if isinstance(other, VarTuple) else (*self.fields, *other.fields)
        return VarTuple(join_all(env, (item.general(env) for item in items)))

    def layout(self, samples: Sequence[Any]) -> Layout:
        return RecordLayout(self.cls, self.field_layouts(samples))

    def length(self, builder: Builder, value: Value) -> Word:
        return len(self.fields)

    def field(self, builder: Builder, value: Value, name: str) -> Value | None:
        names = getattr(self.cls, "_fields", ())
        is_own = name in names and type(getattr(self.cls, name)).__name__ == "_tuplegetter"
        return self.items(value)[names.index(name)] if is_own else None

    def span(self, builder: Builder, value: Value) -> Value:
        return spilled(builder, self.items(value))

    def at(self, builder: Builder, value: Value, index: Word) -> Value:
        items = self.items(value)
        if isinstance(index, int):
            return items[index]
        if not 0 < self.width <= _MOST_SELECTED:
            return read(builder, self.span(builder, value), index)
        typ = join_all(builder.env, self.fields)
        words = builder.convert(items[0], typ).words
        for position, item in enumerate(items[1:], 1):
            chosen = builder.icmp(index, "==", position)
            pairs = zip(builder.convert(item, typ).words, words, strict=True)
            words = tuple(builder.select(chosen, *pair) for pair in pairs)
        return builder.usable(Value(typ, words))

    def sliced(self, builder: Builder, value: Value, part: Value) -> Value:
        for known in part.type.possible_values() or ():
            is_plain = all(type(bound) in (int, type(None)) for bound in (known.start, known.stop, known.step))
            if is_plain and known.step != 0:
                return record(self.items(value)[known])
        return Indexed.sliced(self, builder, value, part)

    def for_each(self, builder: Builder, value: Value, body: Body) -> None:
        items, env = self.items(value), builder.env
        if len(items) > SHORT or builder.copies * len(items) > _MOST_COPIES:
            storable = not self.holds_compile_time_only(env)
            if len(items) > 1 and storable and not isinstance(join_all(env, self.general(env).parts(env)), TaggedUnion):
                span = self.span(builder, value)
                span.type.for_each(builder, span, body)
                return
        builder.unrolled(items, body)

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        if not isinstance(a.type, Record) or not isinstance(b.type, Record):
            return Indexed.compare(self, builder, relation, a, b)
        left, right = a.type.items(a), b.type.items(b)
        if relation == "==" and len(left) != len(right):
            return FALSE

        def from_index(index: int) -> Value:
            if index == min(len(left), len(right)):
                return builder.compare(relation, constant(len(left)), constant(len(right)))
            same = builder.equal(left[index], right[index])

            def decided() -> Value:
                return FALSE if relation == "==" else builder.compare(relation, left[index], right[index])

            return builder.if_else(same, lambda: from_index(index + 1), decided)

        return from_index(0) if left or relation != "==" else TRUE


def record(items: Sequence[Value], cls: type = tuple) -> Value:
    """Return the tuple of these values."""
    return Record(cls).of(items)


EMPTY = record([])


@recognises(is_plain_tuple)
def _infer(inference: TypeInference, objects: Sequence[Any]) -> Type:
    if have_other_attributes(objects):
        return infer_symbols(inference, objects)
    cls, lengths = type(objects[0]), set(map(len, objects))
    length = max(lengths)
    if cls is not tuple or (len(lengths) == 1 and length <= _LONGEST_RECORD):
        columns = list(zip(*objects, strict=True))
        if cls is not tuple or not _is_board(columns):
            return Record(cls, tuple(inference.type_of(column, index) for index, column in enumerate(columns)))
    return VarTuple(inference.type_of(list(chain.from_iterable(objects))))


def _is_board(columns: Sequence[Sequence[Any]]) -> bool:
    """Return whether tuples of one length hold like items, and so many that they are likely to be indexed."""
    classes = [set(map(type, column)) for column in columns]
    if not columns or not set.intersection(*classes):
        return False
    if classes.count({tuple}) == len(columns):
        return len(columns) > 2
    return len(columns) > SHORT


@finds_overloads
def _find(function: Any) -> Callable[..., Any] | None:
    """Return the overload of a NamedTuple's constructor, `_make` or `_replace`, of which each class has its own."""
    if isinstance(function, type):
        return _constructor(function) if function is not tuple and is_plain_tuple(function) else None
    if getattr(getattr(function, "__code__", None), "co_qualname", "").startswith("namedtuple."):
        return {"_replace": _replace, "_make": _make}.get(function.__code__.co_name)
    return None


def _constructor(cls: Any) -> Intrinsic:
    def construct(builder: Builder, /, *arguments: Value, **named: Value) -> Value:
        try:
            items = cls(*arguments, **named)
        except TypeError as error:
            raise builder.bail_out(f"TypeError: {error}") from None
        return record([item if isinstance(item, Value) else constant(item) for item in items], cls)

    return Intrinsic(construct)


@Intrinsic
def _replace(builder: Builder, owner: Value, /, **changes: Value) -> Value | None:
    owner = builder.lowered(owner)
    if not isinstance(owner.type, Record):
        return None
    fields = dict(zip(owner.type.cls._fields, owner.type.items(owner), strict=True)) | changes  # type: ignore[attr-defined]
    builder.guard(len(fields) == len(owner.type.fields), "_replace() of a field that is not there")
    return owner.type.of(list(fields.values()))


@Intrinsic
def _make(builder: Builder, cls: Value, items: Value) -> Value | None:
    own = cls.type.value
    return record(builder.unpack(items, len(own._fields)), own) if is_plain_tuple(own) else None


@frozen
class RecordLayout(FieldsLayout):
    """The layout of a tuple or NamedTuple of a fixed length."""

    @functools.cached_property
    def record_type(self) -> Composite:
        return Record(self.cls)

    @functools.cached_property
    def code_of(self) -> Callable[[Any], int]:
        length, memos, code_in = len(self.fields), field_memos(self.fields), dict.__getitem__

        def code_of(obj: Any) -> int:
            if not isinstance(obj, tuple) or len(obj) != length:
                raise NotRepresentableError
            return sum(map(code_in, memos, obj))

        return code_of


@frozen
class RunLayout(Layout):
    """The layout of a sequence of like items: its length in `length_bits`, then the items, then zeros.

    If `length_bits` is 0, the length always equals the capacity.
    """

    item: Layout
    capacity: int
    length_bits: int
    cls: ClassVar[type] = tuple

    @classmethod
    def fitted(cls, item: Type, samples: Sequence[Any]) -> RunLayout:
        """Return the narrowest such layout that holds the samples."""
        lengths = set(map(len, samples))
        layout = (INT if item is NEVER else item).layout(list(chain.from_iterable(samples)))
        longest = max(lengths, default=0)
        return cls(layout, longest, 0 if len(lengths) <= 1 else bits_for(longest + 1))

    @functools.cached_property
    def bits(self) -> int:
        return self.length_bits + self.capacity * self.item.bits

    def widened(self, bits: int, in_sequences: bool) -> Layout:
        return evolve(self, item=self.item.widened(bits, in_sequences)) if in_sequences else self

    def lengthened(self, share: float) -> Layout:
        capacity = self.capacity + int(self.capacity * share + 0.9) * bool(self.length_bits)
        length_bits = self.length_bits and bits_for(capacity + 1)
        return evolve(self, item=self.item.lengthened(share), capacity=capacity, length_bits=length_bits)

    def item_packer(self) -> Callable[[Any], int]:
        """Return a function that packs the items of an object, which are not too many, after the bits of its length."""
        memos, code_in = field_memos([self.item] * self.capacity, self.length_bits), dict.__getitem__
        return lambda items: sum(map(code_in, memos, items))

    @functools.cached_property
    def code_of(self) -> Callable[[Any], int]:
        cls: Any = self.cls
        capacity, is_fixed, packed = self.capacity, not self.length_bits, self.item_packer()

        def code_of(obj: Any) -> int:
            if not isinstance(obj, cls) or (len(obj) != capacity if is_fixed else len(obj) > capacity):
                raise NotRepresentableError
            return packed(obj) if is_fixed else packed(obj) | len(obj)

        return code_of

    def object_of(self, code: int) -> Any:
        length, bits = code % (1 << self.length_bits) if self.length_bits else self.capacity, self.item.bits
        object_of, code = self.item.object_of, code >> self.length_bits
        return tuple([object_of(code >> index * bits) for index in range(length)])

    def pack_lowered(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        length = self.pack_length(builder, row, at, value.type.length(builder, value))
        if isinstance(value.type, Record):
            for index, item in enumerate(value.type.items(value)):
                self.item.pack_any(builder, row, self.bit_of(builder, at, index), item)
            return
        span = value.type.span(builder, value)
        builder.for_range(
            length, lambda i: self.item.pack_any(builder, row, self.bit_of(builder, at, i), read(builder, span, i))
        )

    def pack_length(self, builder: Builder, row: RowBits, at: Word, length: Word) -> Word:
        """Emit code that writes the length, or bails out if it does not fit. Return it, as a constant if fixed."""
        builder.guard(builder.icmp(length, "<=" if self.length_bits else "==", self.capacity), LAYOUT_MISMATCH)
        row.put(at, self.length_bits, length)
        return length if self.length_bits else self.capacity

    def bit_of(self, builder: Builder, at: Word, index: Word) -> Word:
        """Emit the first bit of the item at this index, in a sequence that starts at bit `at`."""
        return builder.op("add", builder.op("add", at, self.length_bits), builder.op("mul", index, self.item.bits))

    def unpack(self, builder: Builder, row: RowBits, at: Word) -> Value:
        length = row.get(at, self.length_bits) if self.length_bits else self.capacity
        # The first item is unpacked only to find its type.
        roll_back, names = builder.checkpoint(), dict(builder.variables)
        typ = builder.storable(self.item.unpack(builder, row, 0).type)
        roll_back()
        builder.variables = names
        address = builder.allocate(self.capacity * typ.width)

        def unpack_item(index: Word) -> None:
            item = self.item.unpack(builder, row, self.bit_of(builder, at, index))
            write(builder, address, index, builder.convert(item, typ))

        builder.for_range(length, unpack_item)
        return Value(VarTuple(typ), (address, length))
