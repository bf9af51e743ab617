"""Sum types: tagged unions, and symbols.

A symbol is one of a few objects that are known at compile time, such as enum members, strings, None or functions. It is
held as its index among them, and `folding` evaluates each operation on it for every case.
"""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from enum import Enum, Flag
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from perfectplay.compiler.inference import TypeEnv, TypeInference
from perfectplay.compiler.llvm import Condition, Word
from perfectplay.compiler.overloads import Intrinsic
from perfectplay.compiler.types.base import NotRepresentableError, Type, Value, join, merge
from perfectplay.compiler.types.composites import Composite
from perfectplay.compiler.types.constants import FALSE, NONE, Columns, ConstantPool, constant, identity
from perfectplay.compiler.types.ints import INT, Int
from perfectplay.compiler.types.layout import LAYOUT_MISMATCH, MISFITS, Layout, RowBits, bits_for
from perfectplay.compiler.unsupported import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder


_PLAIN_EQUALITIES = (object.__eq__, str.__eq__, bytes.__eq__, type(None).__eq__)


@frozen(cache_hash=True)
class TaggedUnion(Type):
    """The type of a value of any of several types. Its words are a tag, the member's words, and then zeros."""

    types: tuple[Type, ...]

    @property
    def width(self) -> int:
        return 1 + max(typ.width for typ in self.types)

    @property
    def classes(self) -> frozenset[type]:
        return frozenset().union(*(typ.classes for typ in self.types))

    def members(self) -> tuple[Type, ...]:
        return self.types

    def parts(self, env: TypeEnv) -> Iterable[Type]:
        return self.types

    def dispatch(self, builder: Builder, value: Value, then: Callable[[Value], Value | None]) -> Value:
        """Emit a switch on the tag, with `then` for each member."""
        members = [Value(typ, value.words[1 : 1 + typ.width]) for typ in self.types]
        return builder.switch(value.words[0], [lambda member=member: then(member) for member in members])

    def coerce(self, builder: Builder, value: Value) -> Value:
        if isinstance(value.type, TaggedUnion):
            if value.type.types != self.types[: len(value.type.types)]:
                return value.type.dispatch(builder, value, lambda member: builder.convert(member, self))
            words = value.words
        else:
            tag = next(i for i, typ in enumerate(self.types) if merge(builder.env, typ, value.type) == typ)
            words = (tag, *builder.convert(value, self.types[tag]).words)
        return Value(self, words + (0,) * (self.width - len(words)))

    def _tag(self, obj: Any) -> int:
        for tag, typ in enumerate(self.types):
            if typ.admits(obj):
                return tag
        raise NotRepresentableError

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        tags = list(map(self._tag, objects))
        columns = [[0] * len(objects) for _ in range(self.width - 1)]
        for tag in set(tags):
            indices = [index for index, each in enumerate(tags) if each == tag]
            encoded = self.types[tag].encode(memory, [objects[index] for index in indices])
            for column, words in zip(columns, encoded, strict=False):
                for index, word in zip(indices, words, strict=True):
                    column[index] = word
        return [tags, *columns]

    def flatten(self, builder: Builder, value: Value, put: Callable[[Word], None]) -> None:
        put(value.words[0])
        builder.for_each_member(value, lambda member: member.type.flatten(builder, member, put))

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return self.types[next(words)].unflatten(env, words)

    @property
    def may_be_confused(self) -> bool:
        """Whether values of two different members may be equal, as 1 and 1.0 are."""
        families = [family for typ in self.types for family in set(map(equality_family, typ.classes)) - {None}]
        return len(set(families)) < len(families)

    def layout(self, samples: Sequence[Any]) -> Layout:
        if self.may_be_confused:
            raise UnsupportedError(
                f"states that hold a {self} in one place, which may be equal", "keep to one of those classes there"
            )
        tags = list(map(self._tag, samples))
        groups = [[s for s, tag in zip(samples, tags, strict=True) if tag == i] for i in range(len(self.types))]
        return UnionLayout(tuple(typ.layout(group) for typ, group in zip(self.types, groups, strict=True)))


def equality_family(cls: type) -> type | None:
    """Return the family of a class, or None. Objects of two classes can be equal only within one family."""
    if issubclass(cls, numbers.Number) or cls.__module__ == "numpy":
        return numbers.Number
    return next((family for family in (str, tuple) if issubclass(cls, family)), None)


@Intrinsic
def may_differ_in_class(builder: Builder, a: Value, b: Value) -> Value:
    """Return whether two equal values may differ in class, so that a set's order must not choose one."""
    both = join(builder.env, a.type.general(builder.env), b.type.general(builder.env))
    if not any(isinstance(typ, TaggedUnion) and typ.may_be_confused for typ in both.nested(builder.env)):
        return FALSE

    def of_one_class(x: Value, y: Value) -> Value:
        x, y = builder.lowered(x), builder.lowered(y)
        if x.type.classes.isdisjoint(y.type.classes):
            return builder.bool_value(not isinstance(x.type, Int) or not isinstance(y.type, Int))
        if not isinstance(x.type, Composite) or not isinstance(y.type, Composite):
            return builder.bool_value(bool(x.type.parts(builder.env)))
        differs: Condition = False
        for index, pair in enumerate(zip(x.type.items(x), y.type.items(y), strict=False)):
            with builder.inside(index):
                differs = builder.or_(differs, builder.truth(builder.apply(may_differ_in_class, *pair)))
        return builder.bool_value(differs)

    return builder.dispatch_pair(a, b, of_one_class)


@frozen
class UnionLayout(Layout):
    """The layout of a tagged union: the tag, and then the member's bits."""

    layouts: tuple[Layout, ...]

    @functools.cached_property
    def _tag_bits(self) -> int:
        return bits_for(len(self.layouts))

    @functools.cached_property
    def bits(self) -> int:
        return self._tag_bits + max(layout.bits for layout in self.layouts)

    def holds(self, cls: type) -> bool:
        return any(layout.holds(cls) for layout in self.layouts)

    def code_of(self, obj: Any) -> int:
        for tag, layout in enumerate(self.layouts):
            try:
                return tag | layout.code_of(obj) << self._tag_bits
            except MISFITS:
                continue
        raise NotRepresentableError

    def object_of(self, code: int) -> Any:
        return self.layouts[code % (1 << self._tag_bits)].object_of(code >> self._tag_bits)

    def pack(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        tag = next((i for i, layout in enumerate(self.layouts) if layout.holds(value.type.cls)), None)
        if tag is None:
            raise builder.bail_out(LAYOUT_MISMATCH)
        row.put(at, self._tag_bits, tag)
        self.layouts[tag].pack(builder, row, builder.op("add", at, self._tag_bits), value)

    def unpack(self, builder: Builder, row: RowBits, at: Word) -> Value:
        after_tag = builder.op("add", at, self._tag_bits)
        arms = [lambda layout=layout: layout.unpack(builder, row, after_tag) for layout in self.layouts]
        return builder.switch(row.get(at, self._tag_bits), arms)


# Symbols.


def _identities(members: tuple[Any, ...]) -> Hashable:
    return tuple(map(identity, members))


@frozen(cache_hash=True)
class OneOf(Type):
    """The type of a symbol. Its word is an index into `symbols`."""

    symbols: tuple[Any, ...] = field(eq=_identities)
    _indices: dict[Hashable, int] = field(init=False, eq=False, repr=False)
    is_flat = True

    @_indices.default
    def _numbered(self) -> dict[Hashable, int]:
        return {identity(symbol): index for index, symbol in enumerate(self.symbols)}

    @property
    def cls(self) -> type:
        return type(self.symbols[0])

    @property
    def classes(self) -> frozenset[type]:
        return frozenset(map(type, self.symbols))

    @property
    def hashable(self) -> bool:  # type: ignore[override]
        return all(cls.__hash__ is not None for cls in self.classes)

    @property
    def totally_ordered(self) -> bool:  # type: ignore[override]
        return all(cls.__lt__ in (object.__lt__, int.__lt__, str.__lt__, bytes.__lt__) for cls in self.classes)  # type: ignore[operator]

    def possible_values(self) -> Sequence[Any]:
        return self.symbols

    def value_index(self, builder: Builder, value: Value) -> Word:
        return value.words[0]

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        if not isinstance(other, OneOf):
            return None
        new = [symbol for symbol in other.symbols if not self.admits(symbol)]
        return OneOf((*self.symbols, *new)) if new else self

    def coerce(self, builder: Builder, value: Value) -> Value:
        indices = [self._indices[identity(symbol)] for symbol in value.type.symbols]
        return Value(self, (builder.table_lookup(indices, value.words[0]),))

    def admits(self, obj: Any) -> bool:
        return identity(obj) in self._indices

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        try:
            return [[self._indices[identity(obj)] for obj in objects]]
        except KeyError:
            raise NotRepresentableError from None

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return self.symbols[next(words)]

    def layout(self, samples: Sequence[Any]) -> Layout:
        odd = [cls for cls in self.classes if not issubclass(cls, Enum) and cls.__eq__ not in _PLAIN_EQUALITIES]
        if odd:
            raise UnsupportedError(
                f"states that hold a {odd[0].__name__}",
                "use a NamedTuple, a dataclass or an attrs class that has no __eq__ or tuple methods of its own",
            )
        if len(set(self.symbols)) < len(self.symbols):
            raise UnsupportedError("states that hold equal values of two classes in one place", "keep to one class")
        return SymbolLayout(self.symbols)

    def by_class(self, builder: Builder, value: Value, then: Callable[[Value], Value | None]) -> Value:
        """Emit `then` once for each class among the symbols, with the value narrowed to that class."""
        groups: dict[type, list[Any]] = {}
        for symbol in self.symbols:
            groups.setdefault(type(symbol), []).append(symbol)
        if len(groups) == 1:
            return then(constant(self.symbols[0]) if len(self.symbols) == 1 else value) or NONE

        def arm(part: OneOf) -> Value:
            indices = [part._indices.get(identity(symbol), 0) for symbol in self.symbols]
            return part.by_class(builder, Value(part, (builder.table_lookup(indices, value.words[0]),)), then)

        numbers = [list(groups).index(type(symbol)) for symbol in self.symbols]
        arms = [lambda group=group: arm(OneOf(tuple(group))) for group in groups.values()]
        return builder.switch(builder.table_lookup(numbers, value.words[0]), arms)

    def lowered(self, builder: Builder, value: Value) -> Value:
        """Convert strings, and enums that are ints or strings, to plain strings or ints."""
        from perfectplay.compiler.types.text import CHAR, TEXT

        if len(self.classes) > 1:
            return value
        if issubclass(self.cls, str):
            texts = [str.__str__(symbol) for symbol in self.symbols]
            return builder.item_of_table(texts, CHAR if set(map(len, texts)) == {1} else TEXT, value.words[0])
        if issubclass(self.cls, int):
            return builder.item_of_table([int.__index__(symbol) for symbol in self.symbols], INT, value.words[0])
        return value

    def hash(self, builder: Builder, value: Value) -> Word:
        if not self.hashable:
            raise self.type_error(builder, "a hashable value")
        if self.cls.__eq__ not in _PLAIN_EQUALITIES:
            raise UnsupportedError(f"a {self}, whose __eq__ is its own, in a set or as a key")
        return builder.table_lookup([hash(symbol) for symbol in self.symbols], value.words[0])


def infer_symbols(inference: TypeInference, objects: Sequence[Any]) -> Type:
    """Return a symbol type for objects whose class has no inference rule.

    For a sample of an enum's members, it includes the others too.
    """
    cls = type(objects[0])
    others = cls if issubclass(cls, Enum) and not issubclass(cls, Flag) and not inference.complete else ()
    return OneOf(tuple({identity(obj): obj for obj in (*others, *objects)}.values()))


@frozen
class SymbolLayout(Layout):
    """The layout of a symbol, as its index."""

    symbols: tuple[Any, ...] = field(eq=_identities)

    @property
    def bits(self) -> int:
        return bits_for(len(self.symbols))

    def holds(self, cls: type) -> bool:
        return cls in map(type, self.symbols)

    @functools.cached_property
    def _indices(self) -> dict[Any, int]:
        return {symbol: index for index, symbol in reversed(list(enumerate(self.symbols)))}

    def code_of(self, obj: Any) -> int:
        if (index := self._indices.get(obj)) is None:
            raise NotRepresentableError
        return index

    def object_of(self, code: int) -> Any:
        return self.symbols[code % (1 << self.bits)]

    def pack(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        from perfectplay.compiler.types.hash_tables import index_among

        own = OneOf(self.symbols)
        if (options := value.type.possible_values()) is not None:
            indices = [own._indices.get(identity(option), -1) for option in options]
            index = builder.table_lookup(indices, value.type.value_index(builder, value))
        elif value.type.cls is str:
            # Other symbols are replaced by numbers, so that no enum member is taken for the string that it equals.
            texts = tuple(symbol if type(symbol) is str else i for i, symbol in enumerate(self.symbols))
            index = index_among(builder, texts, value)
        else:
            raise builder.bail_out(LAYOUT_MISMATCH)
        builder.guard(builder.icmp(index, ">=", 0), LAYOUT_MISMATCH)
        row.put(at, self.bits, index)

    def pack_any(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        builder.for_each_member(value, lambda member: self.pack(builder, row, at, member))

    def unpack(self, builder: Builder, row: RowBits, at: Word) -> Value:
        if len(self.symbols) == 1:
            return constant(self.symbols[0])
        return Value(OneOf(self.symbols), (row.get(at, self.bits),))
