"""Bit sets: frozensets whose items come from a small universe that is known at compile time."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from attrs import evolve, field, frozen

from perfectplay.compiler.flow import Label
from perfectplay.compiler.inference import TypeEnv, TypeInference
from perfectplay.compiler.llvm import Condition, Word, signed
from perfectplay.compiler.types.base import Body, NotRepresentableError, Type, Value
from perfectplay.compiler.types.constants import Columns, Constant, ConstantPool
from perfectplay.compiler.types.hash_tables import index_among
from perfectplay.compiler.types.ints import int_value
from perfectplay.compiler.types.layout import LAYOUT_MISMATCH, Layout, RowBits
from perfectplay.compiler.types.sequences import read, spilled
from perfectplay.compiler.types.sets import AnySet, FrozenSet
from perfectplay.compiler.types.tuples import record
from perfectplay.compiler.types.unions import equality_family
from perfectplay.rules.calls import in_order

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

_LARGEST_UNIVERSE = 256
_OUTSIDE_UNIVERSE = "a set with an item that no state's set has held"


@frozen(cache_hash=True)
class BitSet(AnySet):
    """The type of a frozenset in which item `i` of the universe is bit `i % 64` of word `i // 64`.

    The universe is sorted in the same way as a set of moves.
    """

    universe: tuple[Any, ...] = field(repr=False, eq=lambda items: (items, repr(items)))  # True equals 1.
    item: Type = field(init=False, eq=False, repr=False)
    cls = frozenset
    is_flat = True

    @item.default
    def _infer_item(self) -> Type:
        return TypeInference().type_of(self.universe)

    @property
    def width(self) -> int:
        return max(1, -(-len(self.universe) // 64))

    def parts(self, env: TypeEnv) -> Iterable[Type]:
        return (self.item,)

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        if isinstance(other, Constant) and other.cls is frozenset and other.value.issubset(self.universe):
            return None if may_be_confused(env, self, other.general(env)) else self
        return FrozenSet(self.item).merged(env, other) if isinstance(other, BitSet) else None

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        codes = list(map(MaskLayout(self.universe).code_of, objects))
        return [[signed(code >> 64 * word) for code in codes] for word in range(self.width)]

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return MaskLayout(self.universe).state_of([next(words) for _ in range(self.width)])

    def layout(self, samples: Sequence[Any]) -> Layout:
        return MaskLayout(self.universe)

    def length(self, builder: Builder, value: Value) -> Word:
        total: Word = 0
        for word in value.words:
            total = builder.op("add", total, builder.emit(f"call i64 @llvm.ctpop.i64(i64 {word})"))
        return total

    def truth(self, builder: Builder, value: Value) -> Condition:
        return _any_bit(builder, value.words)

    def for_each_in_storage_order(self, builder: Builder, value: Value, body: Body) -> None:
        def each_bit(word: Word, first: Word) -> None:
            left = builder.slot(word)

            def step(done: Label) -> None:
                bits = builder.load_slot(left)
                builder.if_then(builder.icmp(bits, "==", 0), done.jump)
                builder.store_slot(left, builder.op("and", bits, builder.op("sub", bits, 1)))
                index = builder.op("add", first, builder.emit(f"call i64 @llvm.cttz.i64(i64 {bits}, i1 true)"))
                body(builder.item_of_table(self.universe, self.item, index))

            builder.loop(step)

        if self.width == 1:
            each_bit(value.words[0], 0)
        else:
            words = spilled(builder, list(map(int_value, value.words)))
            builder.for_range(
                self.width, lambda i: each_bit(read(builder, words, i).words[0], builder.op("mul", i, 64))
            )

    def _bit_of(self, builder: Builder, item: Value) -> tuple[list[Word], Condition]:
        """Emit the mask of one item, and whether the item is outside the universe, in which case the mask is empty."""
        builder.require_hashable(item)
        index = builder.dispatch(item, lambda each: int_value(index_among(builder, self.universe, each))).words[0]
        bit, word = builder.op("shl", 1, builder.op("and", index, 63)), builder.op("ashr", index, 6)
        mask = [builder.select(builder.icmp(word, "==", i), bit, 0) for i in range(self.width)]
        return mask, builder.icmp(index, "<", 0)

    def has(self, builder: Builder, value: Value, item: Value) -> Value:
        bit, _ = self._bit_of(builder, item)
        common = [builder.op("and", *pair) for pair in zip(value.words, bit, strict=True)]
        return builder.bool_value(_any_bit(builder, common))

    def of_set(self, builder: Builder, items: Value) -> tuple[Sequence[Word], Condition]:
        """Emit the mask of the items of any set that are in the universe, and whether the set has other items."""
        if items.type == self:
            return items.words, False

        def gather(inner: Builder, items: Value) -> Value:
            slots = [inner.slot(0) for _ in range(self.width + 1)]

            def add(item: Value) -> None:
                bit, is_outside = self._bit_of(inner, item)
                for slot, word in zip(slots, [*bit, inner.zext(is_outside)], strict=True):
                    inner.store_slot(slot, inner.op("or", inner.load_slot(slot), word))

            items.type.for_each_in_storage_order(inner, items, add)
            return record([int_value(inner.load_slot(slot)) for slot in slots])

        *words, outside = builder.call_routine(("mask", self), gather, [items]).words
        return words, builder.icmp(outside, "!=", 0)

    def binary(self, builder: Builder, name: str, a: Value, b: Value) -> Value | None:
        if a.type != self or not isinstance(b.type, AnySet) or name not in ("and", "or", "sub", "xor"):
            return None
        if name != "sub" and may_be_confused(builder.env, self, b.type):
            return None
        words, has_others = self.of_set(builder, b)
        if name in ("or", "xor") and not builder.speculate(builder.not_(has_others), _OUTSIDE_UNIVERSE):
            return None
        if name == "sub":
            name, words = "and", [builder.op("xor", word, -1) for word in words]
        return Value(self, tuple(builder.op(name, *pair) for pair in zip(a.words, words, strict=True)))

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        if a.type != b.type or relation != "==":
            return AnySet.compare(self, builder, relation, a, b)
        differences = [builder.op("xor", *pair) for pair in zip(a.words, b.words, strict=True)]
        return builder.bool_value(builder.not_(_any_bit(builder, differences)))


def _any_bit(builder: Builder, words: Sequence[Word]) -> Condition:
    total: Word = 0
    for word in words:
        total = builder.op("or", word, total)
    return builder.icmp(total, "!=", 0)


def may_be_confused(env: TypeEnv, *types: Type) -> bool:
    """Return whether these types hold values that may be equal and yet of two classes, as 1 and True are."""
    classes = {cls for typ in types for part in typ.nested(env) for cls in part.classes}
    families = [family for family in map(equality_family, classes) if family]
    return len(set(families)) < len(families)


def infer_bit_set(inference: TypeInference, sets: Sequence[frozenset[Any]]) -> BitSet | None:
    """Return a bit set type for these sets, or None if their items are too many or unsuitable.

    Sets of like items share a universe, so that they combine in one instruction. It grows as inference meets more of
    them.
    """
    if inference.universes is None or not inference.tables or not (items := set().union(*sets)):
        return None
    inner = evolve(inference, universes=None).type_of(list(itertools.chain.from_iterable(sets)))
    if may_be_confused(inference.env, inner) or any(not typ.hashable for typ in inner.nested(inference.env)):
        return None
    inner.layout(list(items))  # This raises for items that cannot be told apart.
    shared = inference.universes.setdefault(min(map(type, items), key=str), set())
    shared |= items
    fits_all = len(shared) <= max(64, 2 * len(items)) and not may_be_confused(
        inference.env, TypeInference().type_of([*shared, *items])
    )
    universe = _filled(shared if fits_all else items)
    return BitSet(tuple(in_order(universe))) if len(universe) <= _LARGEST_UNIVERSE else None


def _filled(items: set[Any]) -> set[Any]:
    """Return the items, with the rest of their range or grid if that is small, since those are likely to turn up."""
    classes, capacity = set(map(type, items)), max(64, 2 * len(items))
    if classes == {int} and max(items) - min(items) < capacity:
        return set(range(min(items), max(items) + 1))
    if classes == {tuple} and len(set(map(len, items))) == 1:
        columns = [_filled(set(column)) for column in zip(*items, strict=True)]
        if math.prod(map(len, columns)) <= capacity:
            return set(itertools.product(*columns))
    return items


@frozen
class MaskLayout(Layout):
    """The layout of a bit set, with one bit for each item of the universe."""

    universe: tuple[Any, ...]
    cls = frozenset

    @property
    def bits(self) -> int:
        return len(self.universe)

    @functools.cached_property
    def _bit_of(self) -> dict[Any, int]:
        return {item: 1 << index for index, item in enumerate(self.universe)}

    def code_of(self, obj: Any) -> int:
        if not isinstance(obj, frozenset):
            raise NotRepresentableError
        try:
            return sum(map(self._bit_of.__getitem__, obj))
        except KeyError:
            raise NotRepresentableError from None

    def object_of(self, code: int) -> Any:
        return frozenset(item for index, item in enumerate(self.universe) if code >> index & 1)

    def pack_lowered(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        typ = BitSet(self.universe)
        builder.guard(not may_be_confused(builder.env, typ, value.type), LAYOUT_MISMATCH)
        words, has_others = typ.of_set(builder, value)
        builder.guard(builder.not_(has_others), LAYOUT_MISMATCH)
        for index, word in enumerate(words):
            row.put(builder.op("add", at, 64 * index), min(64, self.bits - 64 * index), word)

    def unpack(self, builder: Builder, row: RowBits, at: Word) -> Value:
        starts = range(0, self.bits, 64)
        words = tuple(row.get(builder.op("add", at, start), min(64, self.bits - start)) for start in starts)
        return Value(BitSet(self.universe), words)
