"""Lists and deques, which are dynamic arrays in the arena. Their item type is inferred for each allocation site.

A tuple that is made from an unordered list (see `effects`) keeps the list's representation.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import frozen

from perfectplay.compiler.effects import ORDER, Effect, OrderFlag, for_each_unordered
from perfectplay.compiler.inference import Site, TypeEnv, TypeInference, recognises
from perfectplay.compiler.llvm import AliasClass, Condition, Context, Word
from perfectplay.compiler.overloads import Intrinsic, overloads
from perfectplay.compiler.types.base import Body, Type, Value
from perfectplay.compiler.types.constants import NONE, Columns, Constant, ConstantPool
from perfectplay.compiler.types.ints import int_value
from perfectplay.compiler.types.sequences import (
    Indexed,
    Slice,
    Span,
    VarTuple,
    concatenated,
    copy_items,
    encode_spans,
    position,
    read,
    write,
)
from perfectplay.compiler.types.tuples import EMPTY, Record, record
from perfectplay.compiler.unsupported import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

ADDRESS, LENGTH, CAPACITY, IS_SORTED = range(4)  # The words of the header. The capacity is in words.
HEADER = 4
_INITIAL_CAPACITY = 20

# The flags of a site whose lists or sets may be made in the call, and of one whose containers Python would then keep.
FRESH, KEPT = "fresh", "kept"


class ConstantSite(NamedTuple):
    """The flag of a site whose containers may be constants, with this `Constant.origin`."""

    site: Hashable


@frozen(cache_hash=True)
class List(Indexed):
    """The type of the lists that are allocated at one site. Its word is the address of a header."""

    site: Site
    cls: type = list

    @property
    def hashable(self) -> bool:  # type: ignore[override]
        return self.cls is tuple

    def parts(self, env: TypeEnv) -> Iterable[Type]:
        return (env.read(self.site).type,)

    def sites(self) -> Iterable[Site]:
        return (self.site,)

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        if not isinstance(other, List) or other.cls is not self.cls:
            return None
        env.unify(self.site, other.site)
        return self

    def admits(self, obj: Any) -> bool:
        return type(obj) is self.cls is not tuple and getattr(obj, "maxlen", None) is None

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        first = memory.place_rows(self.headers(memory, objects))
        return [range(first, first + 8 * HEADER * len(objects), 8 * HEADER)]

    def headers(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        """Store the items of these constant lists in the pool, and return the words of their headers."""
        spans = encode_spans(memory, memory.env.peek(self.site).type, objects)
        return [*spans, [0] * len(objects), [1] * len(objects)]

    def flatten(self, builder: Builder, value: Value, put: Callable[[Word], None]) -> None:
        span = self.span(builder, value)
        span.type.flatten(builder, span, put)

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return self.cls(VarTuple(env.peek(self.site).type).unflatten(env, words))

    def hash(self, builder: Builder, value: Value) -> Word:
        return builder.hash(self.span(builder, value)) if self.hashable else Type.hash(self, builder, value)

    def length(self, builder: Builder, value: Value) -> Word:
        builder.note_effect(self.site, Effect.READ)
        return builder.load(value.words[0], LENGTH, AliasClass.HEADER)

    def stored(self, builder: Builder, value: Value) -> Value:
        """Return the items as a `VarTuple` in storage order, with no check that this is Python's order."""
        address = builder.load(value.words[0], ADDRESS, AliasClass.HEADER)
        return Value(VarTuple(builder.env.read(self.site).type), (address, self.length(builder, value)))

    def may_be_unordered(self, builder: Builder) -> bool:
        """Return whether the order may differ from Python's.

        A list that is sorted anywhere is instead checked at run time, by `in_order`.
        """
        flags = builder.env.read(self.site).flags
        return OrderFlag.UNORDERED in flags and OrderFlag.SORTED not in flags

    def in_order(self, builder: Builder, value: Value) -> Condition:
        """Emit the condition that the items are in Python's order."""
        if OrderFlag.UNORDERED not in builder.env.read(self.site).flags:
            return True
        is_sorted = builder.icmp(builder.load(value.words[0], IS_SORTED, AliasClass.HEADER), "!=", 0)
        return builder.or_(is_sorted, builder.icmp(self.length(builder, value), "<=", 1))

    def span(self, builder: Builder, value: Value) -> Value:
        builder.guard(self.in_order(builder, value), ORDER)
        return self.stored(builder, value)

    def from_span(self, builder: Builder, span: Value) -> Value:
        return Indexed.from_span(self, builder, span) if self.cls is tuple else list_of_span(builder, span, self.cls)

    def for_each(self, builder: Builder, value: Value, body: Body) -> None:
        length = self.length(builder, value)

        def with_index(index: Value) -> None:
            body(read(builder, self.stored(builder, value), index.words[0]))
            if self.cls is deque:
                builder.guard(builder.icmp(self.length(builder, value), "==", length), "a deque that changes in a loop")

        self.for_each_index(builder, value, with_index)

    def for_each_index(self, builder: Builder, value: Value, body: Body) -> None:
        """Emit a loop over the indices, which is analysed for its effects if the list may be unordered."""

        def iterate(then: Body) -> None:
            # The list may grow or shrink during the loop.
            builder.for_range(lambda: self.length(builder, value), lambda index: then(int_value(index)))

        if self.may_be_unordered(builder):
            for_each_unordered(builder, iterate, body, lambda: self.in_order(builder, value))
        else:
            builder.guard(self.in_order(builder, value), ORDER)
            iterate(body)


def infer_items(inference: TypeInference, objects: Iterable[Iterable[Any]], part: str, cls: type = list) -> List:
    """Return the type of lists that hold these constants."""
    typ = List((inference.site, part), cls)
    inference.env.add_flags(typ.site, ConstantSite(inference.origin))
    inference.env.widen(typ.site, inference.type_of(list(chain.from_iterable(objects)), part))
    return typ


@recognises(lambda cls: cls in (list, deque))
def _infer(inference: TypeInference, objects: Sequence[Any]) -> Type:
    cls = type(objects[0])
    if cls is deque and any(each.maxlen is not None for each in objects):
        raise UnsupportedError("a deque with a maxlen", "use a slice of a tuple")
    return infer_items(inference, objects, cls.__name__, cls)


# Making and changing lists.


def start_list(builder: Builder, header: Word, capacity: Word) -> None:
    """Initialise the header of an empty list, and allocate this many words for its items."""
    address = builder.allocate(capacity)
    for word, content in enumerate((address, 0, capacity, 0)):
        builder.store(header, word, content, AliasClass.HEADER)


def fresh_site(builder: Builder, kind: str) -> Site:
    """Return the site of the containers of this kind that are allocated at the current path."""
    builder.env.add_flags(site := (builder.path, kind), FRESH)
    return site


def new_list(builder: Builder, cls: type = list, capacity: Word = _INITIAL_CAPACITY) -> Value:
    """Allocate an empty list, whose site is the current path."""
    start_list(builder, header := builder.allocate(HEADER), capacity)
    return Value(List(fresh_site(builder, "list"), cls), (header,))


def list_of_span(builder: Builder, span: Value, cls: type = list) -> Value:
    """Allocate a list with a copy of a span's items."""
    site = fresh_site(builder, "list")
    builder.env.widen(site, span.type.item)
    item = builder.env.read(site).type
    made = new_list(builder, cls, builder.op("mul", builder.op("add", span.words[1], 2), item.width))
    copy_items(builder, builder.load(made.words[0], ADDRESS, AliasClass.HEADER), span, item)
    builder.store(made.words[0], LENGTH, span.words[1], AliasClass.HEADER)
    return made


def prepare_mutation(
    builder: Builder, target: Value, effect: Hashable, item: Value | None = None
) -> tuple[Value, Type]:
    """Record that a list is about to be mutated, perhaps by storing this item. Return it and its item type."""
    target, env = builder.lowered(target), builder.env
    site = target.type.site
    if item is not None:
        env.widen(site, builder.storable(item.type))
    info = env.read(site)
    origins = {flag.site for flag in info.flags if isinstance(flag, ConstantSite)}
    if None in origins and not _is_fresh(builder, target, info.flags):
        raise UnsupportedError(
            "a change to a list, set or dict that outlives the call", "change a copy, or use functools.cache"
        )
    builder.unfold(origins - {None})
    builder.note_effect(site, effect)
    if OrderFlag.UNORDERED in info.flags:
        builder.store(target.words[0], IS_SORTED, 0, AliasClass.HEADER)
    return target, info.type


def _is_fresh(builder: Builder, target: Value, flags: frozenset[Hashable]) -> bool:
    """Return whether code may assume that a list was made in this call, though it shares its site with constants.

    They share one wherever they meet, as in `row if ... else [...]`. Only a fresh list lies in the arena.
    """
    if FRESH not in flags or KEPT in flags:
        return False
    start, end = builder.context(Context.ARENA), builder.context(Context.ARENA_END)
    is_in_arena = builder.in_range(builder.op("sub", target.words[0], start), builder.op("sub", end, start))
    return builder.speculate(is_in_arena, "a change to a constant list or set")


def _reserve(builder: Builder, header: Word, words: Word) -> None:
    def grow(inner: Builder, header: Value, words: Value) -> Value:
        capacity = inner.op("add", inner.op("mul", words.words[0], 2), 8)
        address, old = inner.allocate(capacity), header.words[0]
        items, old_capacity = (inner.load(old, word, AliasClass.HEADER) for word in (ADDRESS, CAPACITY))
        inner.memmove(address, items, old_capacity)
        inner.store(old, ADDRESS, address, AliasClass.HEADER)
        inner.store(old, CAPACITY, capacity, AliasClass.HEADER)
        return NONE

    full = builder.icmp(words, ">", builder.load(header, CAPACITY, AliasClass.HEADER))
    builder.if_then(full, lambda: builder.call_routine("grow", grow, [int_value(header), int_value(words)], rare=True))


def append(builder: Builder, target: Value, item: Value, /) -> Value:
    """Emit `target.append(item)`."""
    target, typ = prepare_mutation(builder, target, Effect.APPEND, item)
    item, (header,) = builder.convert(item, typ), target.words
    length = builder.load(header, LENGTH, AliasClass.HEADER)
    longer = builder.op("add", length, 1)
    _reserve(builder, header, builder.op("mul", longer, typ.width))
    write(builder, builder.load(header, ADDRESS, AliasClass.HEADER), length, item)
    builder.store(header, LENGTH, longer, AliasClass.HEADER)
    return NONE


overloads(list.append, deque.append, mutates=True)(Intrinsic(append))


@Intrinsic
def splice(builder: Builder, target: Value, start: Value, count: Value, items: Value) -> Value:
    """Replace `count` items of a list, from `start` on, by those of a tuple. The caller must check the list's order."""
    items = builder.lowered(items)
    span = items.type.span(builder, items)
    target, typ = prepare_mutation(builder, target, Effect.CHANGE, Value(span.type.item))
    (header,), first, dropped = target.words, builder.integer(start), builder.integer(count)
    length = builder.load(header, LENGTH, AliasClass.HEADER)
    new_length = builder.op("add", builder.op("sub", length, dropped), span.words[1])
    if span.words[1] != 0:
        _reserve(builder, header, builder.op("mul", new_length, typ.width))
    gap = builder.offset(builder.load(header, ADDRESS, AliasClass.HEADER), builder.op("mul", first, typ.width))
    new_rest, rest = (builder.offset(gap, builder.op("mul", n, typ.width)) for n in (span.words[1], dropped))
    rest_length = builder.op("sub", builder.op("sub", length, first), dropped)
    builder.memmove(new_rest, rest, builder.op("mul", rest_length, typ.width))
    copy_items(builder, gap, span, typ)
    builder.store(header, LENGTH, new_length, AliasClass.HEADER)
    return NONE


@Intrinsic
def stored(builder: Builder, items: Value) -> Value:
    """Return a list's items in storage order, without a copy. The list must not change while they are in use."""
    items = builder.lowered(items)
    return items.type.stored(builder, items)  # type: ignore[no-any-return]


def _put(builder: Builder, target: Value, index: Word, item: Value, effect: Hashable = Effect.CHANGE) -> Value:
    target, typ = prepare_mutation(builder, target, effect, item)
    write(builder, builder.load(target.words[0], ADDRESS, AliasClass.HEADER), index, builder.convert(item, typ))
    return NONE


put_at = Intrinsic(lambda builder, target, index, item: _put(builder, target, builder.integer(index), item))


@overloads(list.__setitem__, deque.__setitem__, mutates=True)
@Intrinsic
def _set_item(builder: Builder, target: Value, index: Value, item: Value) -> Value:
    target = builder.lowered(target)
    if index.type.cls is slice and target.type.cls is list:
        items = builder.apply(tuple, item)
        start, step, count = Slice.indices(builder, index, target.type.span(builder, target).words[1])
        return builder.apply(_set_slice, target, int_value(start), int_value(step), int_value(count), items)
    builder.guard(target.type.in_order(builder, target), ORDER)
    at = position(builder, index, builder.load(target.words[0], LENGTH, AliasClass.HEADER))
    # Setting items to one constant commutes.
    return _put(builder, target, at, item, item.type if isinstance(item.type, Constant) else Effect.CHANGE)


def _set_slice(target: Any, start: Any, step: Any, count: Any, items: Any) -> Any:
    if step == 1:
        splice(target, start, count, items[:])
    elif len(items) != count:
        raise ValueError("a slice with a step, given the wrong number of items")
    else:
        for i in range(count):
            put_at(target, start + i * step, items[i])


@overloads(list.__delitem__, mutates=True)
@Intrinsic
def _delete_item(builder: Builder, target: Value, index: Value) -> Value:
    if index.type.cls is slice:
        return builder.call_method(target, "__setitem__", index, EMPTY)
    builder.call_method(target, "pop", index)
    return NONE


def collect(builder: Builder, items: Value = EMPTY, /, cls: type = list) -> Value:
    """Emit `list(items)`, or `deque(items)`."""
    lowered = builder.lowered(items)
    if isinstance(lowered.type, Span | Record):
        span = lowered.type.span(builder, lowered)
        return new_list(builder, cls) if span.words[1] == 0 else list_of_span(builder, span, cls)
    if isinstance(items.type, List) and not items.type.may_be_unordered(builder):
        return list_of_span(builder, items.type.span(builder, items), cls)
    with builder.inside("collect"):
        made = new_list(builder, cls)
    builder.apply(_append_all, made, items)
    return made


overloads(list, list.copy)(Intrinsic(lambda builder, items=EMPTY, /: collect(builder, items)))
overloads(deque, deque.copy)(Intrinsic(lambda builder, items=EMPTY, /: collect(builder, items, cls=deque)))


@overloads(tuple)
@Intrinsic
def _as_tuple(builder: Builder, items: Value = EMPTY, /) -> Value:
    def of_one_type(each: Value) -> Value:
        each = builder.lowered(each)
        if isinstance(each.type, Record):
            return record(each.type.items(each))
        if isinstance(each.type, Span):
            return Value(VarTuple(each.type.item), each.words)
        if isinstance(each.type, List) and not each.type.may_be_unordered(builder):
            return concatenated(builder, [each.type.span(builder, each)])
        made = collect(builder, each)
        if made.type.may_be_unordered(builder):
            return Value(List(made.type.site, tuple), made.words)
        return made.type.span(builder, made)  # type: ignore[no-any-return]

    return builder.dispatch(items, of_one_type)


def _append_all(items: Any, more: Any) -> Any:
    for item in more:
        items.append(item)


@overloads(list.extend, deque.extend, mutates=True)
def _extend(items: Any, more: Any, /) -> Any:
    _append_all(items, more.copy() if isinstance(more, list | deque) else more)  # It may be the list itself.


@overloads(list.__iadd__, mutates=True)
def _add_in_place(items: Any, more: Any) -> Any:
    items.extend(more)
    return items


@overloads(list.__imul__, mutates=True)
def _multiply_in_place(items: Any, times: Any) -> Any:
    items[:] = items * times
    return items


@overloads(list.pop, deque.pop, mutates=True)
def _pop(items: Any, index: Any = -1, /) -> Any:
    item = items[index]
    if index == 0:
        _drop_first(items)
    else:
        splice(items, index + len(items) if index < 0 else index, 1, ())
    return item


@Intrinsic
def _drop_first(builder: Builder, target: Value) -> Value:
    """Remove the first item in constant time, as a queue needs."""
    target, typ = prepare_mutation(builder, target, Effect.CHANGE)
    for word, change in ((ADDRESS, 8 * typ.width), (LENGTH, -1), (CAPACITY, -typ.width)):
        old = builder.load(target.words[0], word, AliasClass.HEADER)
        builder.store(target.words[0], word, builder.op("add", old, change), AliasClass.HEADER)
    return NONE


@overloads(deque.popleft, mutates=True)
def _pop_left(items: Any) -> Any:
    return _pop(items, 0)


@overloads(list.insert, mutates=True)
def _insert(items: Any, index: Any, item: Any, /) -> Any:
    splice(items, len(items[:index]), 0, (item,))


@overloads(deque.appendleft, mutates=True)
def _append_left(items: Any, item: Any, /) -> Any:
    splice(items, 0, 0, (item,))


@overloads(list.remove, deque.remove, mutates=True)
def _remove(items: Any, item: Any, /) -> Any:
    splice(items, stored(items).index(item), 1, ())


@overloads(list.clear, deque.clear, mutates=True)
def _clear(items: Any) -> Any:
    splice(items, 0, len(items), ())


@overloads(list.reverse, deque.reverse, mutates=True)
def _reverse(items: Any) -> Any:
    splice(items, 0, len(items), stored(items)[::-1])
