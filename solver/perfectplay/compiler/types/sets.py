"""Sets and frozensets, as hash tables. A state's frozenset is a `BitSet` instead, if its items are few and known."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count
from typing import TYPE_CHECKING, Any

from attrs import evolve, frozen

from perfectplay.compiler.effects import for_each_unordered, unordered_loop_depth
from perfectplay.compiler.inference import Site, TypeEnv, TypeInference, recognises
from perfectplay.compiler.llvm import AliasClass, Word
from perfectplay.compiler.overloads import Intrinsic, not_inlined, overloads
from perfectplay.compiler.types.base import Body, Type, Value, join
from perfectplay.compiler.types.composites import hash_combine
from perfectplay.compiler.types.constants import NONE, Columns, ConstantPool, constant
from perfectplay.compiler.types.hash_tables import (
    HashTable,
    add_key,
    commuting,
    drop_keys,
    encode_tables,
    find,
    new_header,
    swap_out_key,
    unchanged_during,
)
from perfectplay.compiler.types.ints import INT, int_value
from perfectplay.compiler.types.layout import Layout, RowBits
from perfectplay.compiler.types.lists import ADDRESS, LENGTH, List, append, fresh_site, infer_items, new_list, stored
from perfectplay.compiler.types.sequences import VarTuple, encode_spans, item_at, read
from perfectplay.compiler.types.tuples import RunLayout
from perfectplay.compiler.types.unions import may_differ_in_class
from perfectplay.compiler.unsupported import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

_SET_CLASSES = (set, frozenset)
_WIDEST_ITEM = 63  # The most bits of an item in a state's set that is not a bit set.


class AnySet(Type):
    """The base class of set types, whose storage order may differ from Python's order."""

    __slots__ = ()
    totally_ordered = False

    def for_each_in_storage_order(self, builder: Builder, value: Value, body: Body) -> None:
        """Emit a loop over the items, for a body that is known not to depend on their order."""
        raise NotImplementedError

    def has(self, builder: Builder, value: Value, item: Value) -> Value:
        """Emit `item in value`."""
        return builder.bool_value(builder.icmp(builder.integer(builder.apply(find, value, item)), ">=", 0))

    def for_each(self, builder: Builder, value: Value, body: Body) -> None:
        def is_tiny() -> Any:
            return builder.icmp(self.length(builder, value), "<=", 1)

        for_each_unordered(builder, lambda then: self.for_each_in_storage_order(builder, value, then), body, is_tiny)

    def hash(self, builder: Builder, value: Value) -> Word:
        if not self.hashable:
            return Type.hash(self, builder, value)
        total = builder.slot(0)

        def add(item: Value) -> None:
            word = hash_combine(builder, 0, builder.hash(item))
            word = builder.op("xor", word, builder.op("lshr", word, 29))
            builder.store_slot(total, builder.op("add", builder.load_slot(total), word))

        self.for_each_in_storage_order(builder, value, add)
        return builder.load_slot(total)

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        if not isinstance(a.type, AnySet) or not isinstance(b.type, AnySet):
            return None
        if relation.startswith(">"):
            relation, a, b = relation.replace(">", "<"), b, a
        sizes = builder.icmp(a.type.length(builder, a), relation, b.type.length(builder, b))
        return builder.if_else(sizes, lambda: builder.apply(_is_within, a, b), lambda: constant(False))


class _TableSet(AnySet, HashTable):
    __slots__ = ()

    def for_each_in_storage_order(self, builder: Builder, value: Value, body: Body) -> None:
        keys = self.keys(builder, value)
        keys.type.for_each(builder, keys, body if self.hashable else unchanged_during(builder, value.words[0], body))

    def flatten(self, builder: Builder, value: Value, put: Callable[[Word], None]) -> None:
        keys = self.keys(builder, value)
        keys.type.flatten(builder, keys, put)


@frozen(cache_hash=True)
class Set(_TableSet):
    """The type of a mutable set. Its item type is that of the list of its keys."""

    items: List
    cls = set
    hashable = False

    def parts(self, env: TypeEnv) -> Iterable[Type]:
        return self.items.parts(env)

    def sites(self) -> Iterable[Site]:
        return self.items.sites()

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        return self if isinstance(other, Set) and self.items.merged(env, other.items) else None

    def keys(self, builder: Builder, value: Value) -> Value:
        return self.items.stored(builder, value)

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        return encode_tables(memory, self.items.headers(memory, objects), None)

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return set(self.items.unflatten(env, words))


@frozen(cache_hash=True)
class FrozenSet(_TableSet):
    """The type of a frozenset that is stored as a hash table."""

    item: Type
    cls = frozenset

    def parts(self, env: TypeEnv) -> Iterable[Type]:
        return (self.item,)

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        if not isinstance(other, AnySet) or other.cls is not frozenset:
            return None
        (item,) = other.parts(env)
        return FrozenSet(join(env, self.item, item))

    def coerce(self, builder: Builder, value: Value) -> Value:
        return self.of(builder, lambda add: value.type.for_each_in_storage_order(builder, value, add))

    def of(self, builder: Builder, iterate: Callable[[Body], object]) -> Value:
        """Build a frozenset from the distinct items that `iterate` loops over."""
        with builder.inside(self):
            made = _new_set.write(builder)
            assert made
            builder.env.widen(made.type.items.site, self.item)
            iterate(lambda item: append(builder, Value(made.type.items, made.words), builder.convert(item, self.item)))
        return Value(self, made.words)

    def keys(self, builder: Builder, value: Value) -> Value:
        words = tuple(builder.load(value.words[0], word, AliasClass.HEADER) for word in (ADDRESS, LENGTH))
        return Value(VarTuple(self.item), words)

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        zeros = [0] * len(objects)
        return encode_tables(memory, [*encode_spans(memory, self.item, objects), zeros, zeros], None)

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return frozenset(VarTuple(self.item).unflatten(env, words))

    def layout(self, samples: Sequence[Any]) -> Layout:
        layout = SortedSetLayout.fitted(self.item, samples)
        if layout.item.bits > _WIDEST_ITEM:
            raise UnsupportedError("states with a large set of large items", "use a sorted tuple")
        return layout


@recognises(lambda cls: cls in _SET_CLASSES)
def _infer(inference: TypeInference, objects: Sequence[Any]) -> Type:
    from perfectplay.compiler.types.bit_sets import infer_bit_set

    if type(objects[0]) is set:
        return Set(infer_items(inference, objects, "set"))
    if bit_set := infer_bit_set(inference, objects):
        return bit_set
    return FrozenSet(inference.type_of(list(chain.from_iterable(objects)), "frozenset"))


@frozen
class SortedSetLayout(RunLayout):
    """The layout of a frozenset as a sequence of its items, sorted by their bits."""

    cls = frozenset

    def widened(self, bits: int, in_sequences: bool) -> Layout:
        wider = RunLayout.widened(self, bits, in_sequences)
        return wider if isinstance(wider, RunLayout) and wider.item.bits <= _WIDEST_ITEM else self

    def lengthened(self, share: float) -> Layout:
        wider = RunLayout.lengthened(self, share)
        assert isinstance(wider, RunLayout)
        return wider if wider.item.bits <= _WIDEST_ITEM else evolve(wider, item=self.item)

    def item_packer(self) -> Callable[[Any], int]:
        code_of, first, bits = self.item.code_of, self.length_bits, self.item.bits
        return lambda items: sum(map(operator.lshift, sorted(map(code_of, items)), count(first, bits)))

    def object_of(self, code: int) -> Any:
        return frozenset(RunLayout.object_of(self, code))

    def pack_lowered(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        bits = self.item.bits
        with builder.inside("codes"):
            codes, scratch = new_list(builder), RowBits(builder, builder.allocate(1), 1)
        builder.env.widen(codes.type.site, INT)

        def add_code(item: Value) -> None:
            scratch.clear()
            self.item.pack_any(builder, scratch, 0, item)
            append(builder, codes, int_value(scratch.get(0, bits)))

        value.type.for_each_in_storage_order(builder, value, add_code)
        builder.call_method(codes, "sort")
        span = codes.type.stored(builder, codes)
        length = self.pack_length(builder, row, at, span.words[1])
        builder.for_range(length, lambda i: row.put(self.bit_of(builder, at, i), bits, read(builder, span, i).words[0]))

    def unpack(self, builder: Builder, row: RowBits, at: Word) -> Value:
        span = RunLayout.unpack(self, builder, row, at)
        return FrozenSet(span.type.item).of(builder, lambda add: span.type.for_each(builder, span, add))


@Intrinsic
def _new_set(builder: Builder) -> Value:
    return Value(Set(List(fresh_site(builder, "set"))), (new_header(builder, has_values=False),))


@Intrinsic
def _items(builder: Builder, items: Value) -> Value:
    """Return the list in which a set stores its items."""
    items = builder.lowered(items)
    return Value(items.type.items, items.words)


@Intrinsic
def _in_storage_order(builder: Builder, items: Value) -> Value:
    """Return an iterator over a set's items, for a loop that is known not to depend on their order."""
    from perfectplay.compiler.functions import stream

    items = builder.lowered(items)
    return stream(builder, lambda body: items.type.for_each_in_storage_order(builder, items, body))


@Intrinsic
def _like(builder: Builder, model: Value, made: Value) -> Value:
    """Return a new set, to which nothing else refers, as a frozenset if the model is one."""
    return Value(FrozenSet(*made.type.parts(builder.env)), made.words) if model.type.cls is frozenset else made


@overloads(set.__contains__, frozenset.__contains__)
@Intrinsic
def _contains(builder: Builder, items: Value, item: Value) -> Value:
    items = builder.lowered(items)
    return items.type.has(builder, items, item)  # type: ignore[no-any-return]


def _add_if_new(items: Any, item: Any) -> Any:
    index = find(items, item)
    if index < 0:
        add_key(items, _items(items), item)
    elif unordered_loop_depth() and may_differ_in_class(item_at(stored(_items(items)), index), item):
        raise ValueError("equal items of two classes in a loop over a set; keep to one class")


def _discard_if_there(items: Any, item: Any, must_be_there: Any) -> Any:
    index = find(items, item)
    if index >= 0:
        swap_out_key(items, _items(items), index)
    elif must_be_there:
        raise KeyError("remove() of an item that is not there")


@overloads(set.add, mutates=True)
def _add(items: Any, item: Any, /) -> Any:
    commuting("add", _add_if_new, items, item)


@overloads(set.discard, mutates=True)
def _discard(items: Any, item: Any, /) -> Any:
    commuting("discard", _discard_if_there, items, item, False)


@overloads(set.remove, mutates=True)
def _remove(items: Any, item: Any, /) -> Any:
    commuting("discard", _discard_if_there, items, item, True)


@overloads(set.pop, mutates=True)
def _pop(items: Any) -> Any:
    if len(items) > 1:
        raise ValueError("pop() of a set, whose order is Python's own; take min(...) of it, and remove that")
    (item,) = items
    items.clear()
    return item


@overloads(set.clear, mutates=True)
def _clear(items: Any) -> Any:
    drop_keys(items, _items(items), 0, len(items))


def _selected(items: Any, others: Any, wanted: Any) -> Any:
    """Return a new set of the items for which `item in others` is `wanted`, or of all if `others` is None."""
    made = _new_set()
    for item in _in_storage_order(items):
        if others is None or (item in others) == wanted:
            _items(made).append(item)
    return made


@overloads(set, set.copy)
def _set(items: Any = (), /) -> Any:
    if isinstance(items, _SET_CLASSES):
        return _selected(items, None, True)
    made = _new_set()
    for item in items:
        made.add(item)
    return made


@overloads(frozenset, frozenset.copy)
def _frozenset(items: Any = (), /) -> Any:
    return items if isinstance(items, frozenset) else _like(_EMPTY, _set(items))


_EMPTY: frozenset[Any] = frozenset()


def _as_set(items: Any) -> Any:
    return items if isinstance(items, _SET_CLASSES) else set(items)


@not_inlined
def _is_within(items: Any, others: Any) -> Any:
    for item in _in_storage_order(items):
        if item not in others:
            return False
    return True


def _combined(name: Any, a: Any, b: Any) -> Any:
    if name == "and":
        _require_alike(a, b)  # Python keeps the smaller set's items.
        return _selected(a, b, True)
    made = _selected(a, None if name == "or" else b, False)
    if name != "sub":
        for item in _in_storage_order(b):
            if item not in a:
                _items(made).append(item)
    return made


@Intrinsic
def _require_alike(builder: Builder, a: Value, b: Value) -> Value:
    from perfectplay.compiler.types.bit_sets import may_be_confused

    if may_be_confused(builder.env, builder.lowered(a).type, builder.lowered(b).type):
        raise UnsupportedError("an intersection of sets whose equal items may be of two classes", "keep to one class")
    return NONE


def _operator(name: str) -> Callable[..., Any]:
    def operate(a: Any, b: Any) -> Any:
        return _like(a, _combined(name, a, b)) if isinstance(b, _SET_CLASSES) else NotImplemented

    return operate


def _method(operation: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def combine(items: Any, /, *others: Any) -> Any:
        for other in others:
            items = operation(items, _as_set(other))
        return items if others else items.copy()

    return combine


@overloads(set.update, mutates=True)
def _update(items: Any, /, *others: Any) -> Any:
    for other in others:
        for item in other:
            items.add(item)


@overloads(set.difference_update, mutates=True)
def _difference_update(items: Any, /, *others: Any) -> Any:
    for other in others:
        for item in set(other):
            items.discard(item)


def _replace_items(items: Any, others: Any) -> Any:
    items.clear()
    items.update(others)


def _in_place(update: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def operate(a: Any, b: Any) -> Any:
        if not isinstance(b, _SET_CLASSES):
            return NotImplemented
        update(a, b)
        return a

    return operate


def _register() -> None:
    methods = {"or": "union", "and": "intersection", "sub": "difference", "xor": "symmetric_difference"}
    for name, method in methods.items():
        overloads(*(getattr(cls, f"__{name}__") for cls in _SET_CLASSES))(_operator(name))
        overloads(*(getattr(cls, method) for cls in _SET_CLASSES))(_method(getattr(operator, f"__{name}__")))
    overloads(set.intersection_update, mutates=True)(lambda a, b, /: _replace_items(a, a.intersection(b)))
    overloads(set.symmetric_difference_update, mutates=True)(lambda a, b, /: _replace_items(a, a ^ _as_set(b)))
    updates = {"or": set.update, "sub": set.difference_update, "and": set.intersection_update}
    for name, update in (updates | {"xor": set.symmetric_difference_update}).items():
        overloads(getattr(set, f"__i{name}__"), mutates=True)(_in_place(update))
    overloads(set.issubset, frozenset.issubset)(lambda a, b, /: a <= _as_set(b))
    overloads(set.issuperset, frozenset.issuperset)(lambda a, b, /: all(item in a for item in b))
    overloads(set.isdisjoint, frozenset.isdisjoint)(lambda a, b, /: not any(item in a for item in b))


_register()
