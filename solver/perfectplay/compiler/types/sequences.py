"""What tuples, strings and lists share: indexing, slicing, searching and comparison. Ranges are here too."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any

from attrs import frozen

from perfectplay.compiler.inference import TypeEnv, TypeInference, recognises
from perfectplay.compiler.llvm import Condition, Word
from perfectplay.compiler.overloads import Intrinsic, not_inlined, overloads
from perfectplay.compiler.types.base import NEVER, Body, Type, Value, encode, join, join_all
from perfectplay.compiler.types.composites import Composite, hash_combine
from perfectplay.compiler.types.constants import NONE, Columns, ConstantPool, constant
from perfectplay.compiler.types.ints import INT, int_value
from perfectplay.compiler.unsupported import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

OUT_OF_RANGE = "an index out of range"
LONGEST = 2**32  # Counted loops do not poll for Ctrl-C, so the longest must end within seconds.


class Indexed(Type):
    """The base class of sequence types."""

    __slots__ = ()

    def at(self, builder: Builder, value: Value, index: Word) -> Value:
        """Emit `value[index]` for an index that is known to be in range."""
        return read(builder, self.span(builder, value), index)

    def span(self, builder: Builder, value: Value) -> Value:
        """Return the current items as a `Span`. A list is not copied."""
        raise NotImplementedError

    def from_span(self, builder: Builder, span: Value) -> Value:
        """Return a slice of such a sequence, given its items, which may still be in a list's own memory."""
        return Value(VarTuple(span.type.item), span.words)

    def sliced(self, builder: Builder, value: Value, part: Value) -> Value:
        """Emit `value[part]` for a slice."""
        span = self.span(builder, value)
        start, step, count = Slice.indices(builder, part, span.words[1])
        width = span.type.item.width
        if step == 1:
            address = builder.offset(span.words[0], builder.op("mul", start, width))
        else:
            address = builder.allocate(builder.op("mul", count, width))

            def copy_item(index: Word) -> None:
                item = read(builder, span, builder.op("add", start, builder.op("mul", index, step)))
                write(builder, address, index, item)

            builder.for_range(count, copy_item)
        return self.from_span(builder, Value(span.type, (address, count)))

    def for_each(self, builder: Builder, value: Value, body: Body) -> None:
        builder.for_range(self.length(builder, value), lambda index: body(self.at(builder, value, index)))

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        family = next((cls for cls in (tuple, list, str, deque) if issubclass(self.cls, cls)), None)
        if not family or not issubclass(a.type.cls, family) or not issubclass(b.type.cls, family):
            return None
        if not isinstance(a.type, Indexed) or not isinstance(b.type, Indexed):
            return None
        a, b = (each.type.span(builder, each) for each in (a, b))
        return builder.apply(_equal, a, b) if relation == "==" else builder.apply(_ordered, constant(relation), a, b)


class Span(Indexed):
    """The base class of immutable, contiguous sequences. Their two words are an address and a length."""

    __slots__ = ()
    width = 2

    @property
    def item(self) -> Type:
        raise NotImplementedError

    def parts(self, env: TypeEnv) -> Iterable[Type]:
        return (self.item,)

    def length(self, builder: Builder, value: Value) -> Word:
        return value.words[1]

    def span(self, builder: Builder, value: Value) -> Value:
        return value

    def coerce(self, builder: Builder, value: Value) -> Value:
        span = value.type.span(builder, value)
        return Value(self, (span if span.type.item == self.item else concatenated(builder, [span], self.item)).words)

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        return encode_spans(memory, self.item, objects)

    def flatten(self, builder: Builder, value: Value, put: Callable[[Word], None]) -> None:
        put(value.words[1])
        self.for_each(builder, value, lambda item: item.type.flatten(builder, item, put))

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return tuple(self.item.unflatten(env, words) for _ in range(next(words)))

    def hash(self, builder: Builder, value: Value) -> Word:
        total = builder.slot(0)

        def add(item: Value) -> None:
            builder.store_slot(total, hash_combine(builder, builder.load_slot(total), builder.hash(item)))

        self.for_each(builder, value, add)
        return builder.load_slot(total)


@frozen(cache_hash=True)
class VarTuple(Span):
    """The type of a tuple whose length is known only at run time."""

    item: Type
    cls = tuple

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        return VarTuple(join(env, self.item, other.item)) if isinstance(other, VarTuple) else None

    def layout(self, samples: Sequence[Any]) -> Any:
        from perfectplay.compiler.types.tuples import RunLayout

        return RunLayout.fitted(self.item, samples)


def encode_spans(memory: ConstantPool, item: Type, objects: Sequence[Any]) -> Columns:
    """Store the items of these sequences in the pool, and return a column of addresses and one of lengths."""
    return spans_at(memory.place_rows(encode(item, memory, list(chain.from_iterable(objects)))), item, objects)


def spans_at(first: int, item: Type, objects: Sequence[Any]) -> Columns:
    """Return the addresses and the lengths of sequences whose items are stored end to end from the address `first`."""
    lengths = list(map(len, objects))
    return [[first + 8 * item.width * before for before in accumulate(lengths[:-1], initial=0)], lengths]


def read(builder: Builder, span: Value, index: Word) -> Value:
    """Load an item of a span, at an index that is known to be in range."""
    typ = span.type.item
    if typ is NEVER:
        raise builder.bail_out(OUT_OF_RANGE)
    first = builder.op("mul", index, typ.width)
    words = tuple(builder.load(span.words[0], builder.op("add", first, i)) for i in range(typ.width))
    return builder.usable(Value(typ, words))


def write(builder: Builder, address: Word, index: Word, item: Value) -> None:
    """Store an item at this index of the array at an address."""
    first = builder.op("mul", index, len(item.words))
    for i, word in enumerate(item.words):
        builder.store(address, builder.op("add", first, i), word)


def spilled(builder: Builder, items: Sequence[Value]) -> Value:
    """Store these values in memory, and return them as a `VarTuple`."""
    typ = join_all(builder.env, (builder.storable(item.type) for item in items))
    known = [item.type.possible_values() if not item.words else None for item in items]
    if items and all(known):
        return Value(VarTuple(typ), (builder.table([each[0] for each in known if each], typ), len(items)))
    address = builder.allocate(len(items) * typ.width)
    for index, item in enumerate(items):
        write(builder, address, index, builder.convert(item, typ))
    return Value(VarTuple(typ), (address, len(items)))


def concatenated(builder: Builder, spans: Sequence[Value], item: Type | None = None) -> Value:
    """Return a new `VarTuple` with the items of all these spans."""
    item = item or join_all(builder.env, (span.type.item for span in spans))
    total: Word = 0
    for span in spans:
        total = builder.op("add", total, span.words[1])
    start = target = builder.allocate(builder.op("mul", total, item.width))
    for span in spans:
        copy_items(builder, target, span, item)
        target = builder.offset(target, builder.op("mul", span.words[1], item.width))
    return Value(VarTuple(item), (start, total))


def copy_items(builder: Builder, target: Word, span: Value, item: Type) -> None:
    """Copy the items of a span to an address, and convert them to this type."""
    if span.type.item == item:
        builder.memmove(target, span.words[0], builder.op("mul", span.words[1], item.width))
    elif span.type.item is not NEVER:
        builder.for_short_range(
            span.words[1], lambda i: write(builder, target, i, builder.convert(read(builder, span, i), item))
        )


def position(builder: Builder, index: Value, length: Word) -> Word:
    """Emit the position that an index refers to, which counts from the end if negative.

    Bail out if it is out of range.
    """
    word = builder.integer(index)
    at = builder.select(builder.icmp(word, "<", 0), builder.op("add", word, length), word)
    builder.guard(builder.in_range(at, length), OUT_OF_RANGE)
    return at


@frozen(cache_hash=True)
class Slice(Composite):
    """The type of a slice object. Its fields are the start, the stop and the step."""

    hashable = False

    def split(self, obj: Any) -> Sequence[Any]:
        return obj.start, obj.stop, obj.step

    def build(self, items: Sequence[Any]) -> Any:
        return slice(*items)

    @staticmethod
    def indices(builder: Builder, part: Value, length: Word) -> tuple[Word, Word, Word]:
        """Emit the first index, the step and the number of items of a slice of a sequence of this length."""
        if not isinstance(part.type, Slice):
            part = Slice(slice).of([constant(bound) for bound in Slice(slice).split(part.type.value)])
        low, high, given = part.type.items(part)
        step = _unless_none(builder, given, 1, lambda word: word)
        builder.guard(builder.and_(builder.icmp(step, "!=", 0), builder.icmp(step, ">", -LONGEST)), "a slice's step")
        backward: Condition = builder.icmp(step, "<", 0)
        least, most = builder.select(backward, -1, 0), builder.op("sub", length, builder.zext(backward))

        def clamped(word: Word) -> Word:
            index = builder.select(builder.icmp(word, "<", 0), builder.op("add", word, length), word)
            index = builder.select(builder.icmp(index, "<", least), least, index)
            return builder.select(builder.icmp(index, ">", most), most, index)

        start = _unless_none(builder, low, builder.select(backward, most, least), clamped)
        stop = _unless_none(builder, high, builder.select(backward, least, most), clamped)
        return start, step, steps_between(builder, start, stop, step)


def _unless_none(builder: Builder, bound: Value, default: Word, then: Callable[[Word], Word]) -> Word:
    def word(each: Value) -> Value:
        return int_value(default if each == NONE else then(builder.integer(each)))

    return builder.dispatch(bound, word).words[0]


def steps_between(builder: Builder, start: Word, stop: Word, step: Word) -> Word:
    """Emit `len(range(start, stop, step))`."""
    rising = builder.icmp(step, ">", 0)
    ahead, behind = builder.select(rising, stop, start), builder.select(rising, start, stop)
    distance = steps = ahead if behind == 0 else builder.checked("sub", ahead, behind)
    if step not in (1, -1):
        stride = builder.select(rising, step, builder.op("sub", 0, step))
        steps = builder.op("add", builder.op("udiv", builder.op("sub", distance, 1), stride), 1)
    return builder.select(builder.icmp(distance, ">", 0), steps, 0)


@overloads(*(cls.__getitem__ for cls in (tuple, list, str, range, deque)))
@Intrinsic
def _subscript(builder: Builder, owner: Value, index: Value) -> Value:
    owner = builder.lowered(owner)
    if index.type.cls is slice and owner.type.cls is not deque:
        return owner.type.sliced(builder, owner, index)  # type: ignore[no-any-return]
    return owner.type.at(builder, owner, position(builder, index, owner.type.length(builder, owner)))  # type: ignore[no-any-return]


@Intrinsic
def item_at(builder: Builder, owner: Value, index: Value) -> Value:
    """Return `owner[index]` for an index that is known to be in range."""
    return builder.dispatch(
        owner, lambda each: (lowered := builder.lowered(each)).type.at(builder, lowered, builder.integer(index))
    )


@overloads(tuple.__add__, str.__add__, list.__add__)
@Intrinsic
def _add(builder: Builder, a: Value, b: Value) -> Value:
    from perfectplay.compiler.types.lists import List
    from perfectplay.compiler.types.tuples import Record, record

    a, b = builder.lowered(a), builder.lowered(b)
    if not issubclass(b.type.cls, tuple if issubclass(a.type.cls, tuple) else a.type.cls):
        return constant(NotImplemented)
    if isinstance(a.type, Record) and isinstance(b.type, Record) and len(a.type.fields + b.type.fields) <= 16:
        return record(a.type.items(a) + b.type.items(b))
    if isinstance(a.type, List) or isinstance(b.type, List):
        return builder.apply(_joined, a, b)
    return a.type.from_span(builder, concatenated(builder, [each.type.span(builder, each) for each in (a, b)]))  # type: ignore[no-any-return]


def _joined(a: Any, b: Any) -> Any:
    items = list(a)
    items.extend(b)
    return items if isinstance(a, list) else tuple(items)


@overloads(*(getattr(cls, name) for cls in (tuple, list, str) for name in ("__mul__", "__rmul__")))
@Intrinsic
def _repeated(builder: Builder, owner: Value, times: Value) -> Value:
    owner, wanted = builder.lowered(owner), builder.integer(times)
    span, copies = owner.type.span(builder, owner), builder.select(builder.icmp(wanted, "<", 0), 0, wanted)
    builder.guard(builder.in_range(copies, LONGEST >> 4), "a sequence that is repeated too often")
    item, length = span.type.item, builder.op("mul", span.words[1], copies)
    address = builder.allocate(builder.op("mul", length, item.width))
    stride = builder.op("mul", span.words[1], item.width)
    builder.for_range(
        copies, lambda i: copy_items(builder, builder.offset(address, builder.op("mul", i, stride)), span, item)
    )
    return owner.type.from_span(builder, Value(span.type, (address, length)))  # type: ignore[no-any-return]


@not_inlined
def _equal(a: Any, b: Any) -> Any:
    if len(a) != len(b):
        return False
    for i in range(len(a)):
        if not item_at(a, i) == item_at(b, i):  # noqa: SIM201
            return False
    return True


@not_inlined
def _ordered(relation: Any, a: Any, b: Any) -> Any:
    for i in range(min(len(a), len(b))):
        if not item_at(a, i) == item_at(b, i):  # noqa: SIM201
            return _related(relation, item_at(a, i), item_at(b, i))
    return _related(relation, len(a), len(b))


@Intrinsic
def _related(builder: Builder, relation: Value, a: Value, b: Value) -> Value:
    return builder.compare(relation.type.value, a, b)


@overloads(tuple.__contains__, list.__contains__, deque.__contains__)
def contains(items: Any, wanted: Any) -> Any:
    """Return `wanted in items`, by a linear search."""
    for item in items:
        if item == wanted:
            return True
    return False


@overloads(tuple.count, list.count, deque.count)
def _count(items: Any, wanted: Any, /) -> Any:
    total = 0
    for item in items:
        total += bool(item == wanted)
    return total


@overloads(tuple.index, list.index, deque.index)
def _index(items: Any, wanted: Any, start: Any = 0, stop: Any = LONGEST, /) -> Any:
    start = max(start + len(items), 0) if start < 0 else start
    for i in range(start, stop + len(items) if stop < 0 else min(stop, len(items))):
        if item_at(items, i) == wanted:
            return i
    raise ValueError("index() of an item that is not there")


# Ranges.


@frozen(cache_hash=True)
class Range(Composite, Indexed):
    """The type of a range. Its fields are the start, the stop and the step."""

    def split(self, obj: Any) -> Sequence[Any]:
        return obj.start, obj.stop, obj.step

    def build(self, items: Sequence[Any]) -> Any:
        return range(*items)

    def _bounds(self, builder: Builder, value: Value) -> list[Word]:
        return list(map(builder.integer, self.items(value)))

    def field(self, builder: Builder, value: Value, name: str) -> Value | None:
        return dict(zip(("start", "stop", "step"), self.items(value), strict=True)).get(name)

    def length(self, builder: Builder, value: Value) -> Word:
        return steps_between(builder, *self._bounds(builder, value))

    def at(self, builder: Builder, value: Value, index: Word) -> Value:
        start, _, step = self._bounds(builder, value)
        return int_value(builder.op("add", start, builder.op("mul", index, step)))

    def for_each(self, builder: Builder, value: Value, body: Body) -> None:
        length = self.length(builder, value)
        builder.guard(builder.in_range(length, LONGEST), "a range of more than 2**32 numbers")
        builder.for_range(length, lambda index: body(self.at(builder, value, index)))

    def sliced(self, builder: Builder, value: Value, part: Value) -> Value:
        first, stride, count = Slice.indices(builder, part, self.length(builder, value))
        start, _, step = self._bounds(builder, value)
        start = builder.checked("add", start, builder.checked("mul", first, step))
        step = builder.checked("mul", step, stride)
        # Python may pick another stop for the same numbers, so it must not be seen.
        stop = builder.checked("add", start, builder.checked("mul", count, step))
        return _SlicedRange(range).of([int_value(start), int_value(stop), int_value(step)])

    def hash(self, builder: Builder, value: Value) -> Word:
        raise UnsupportedError("a range in a set or as a key", "make a tuple of it")

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        if relation != "==" or a.type.cls is not b.type.cls:
            return None
        return builder.compare("==", builder.apply(tuple, a), builder.apply(tuple, b))


@frozen(cache_hash=True)
class _SlicedRange(Range):
    """The type of a slice of a range, whose `stop` may differ from Python's and so may not be read."""

    def field(self, builder: Builder, value: Value, name: str) -> Value | None:
        if name == "stop":
            raise UnsupportedError("the stop of a slice of a range")
        return Range.field(self, builder, value, name)


@recognises(lambda cls: cls is range)
def _infer(inference: TypeInference, objects: Sequence[Any]) -> Type:
    return Range(range, (INT, INT, INT))


@overloads(range)
@Intrinsic
def _range(builder: Builder, first: Value, second: Value | None = None, step: Value = constant(1), /) -> Value:  # noqa: B008
    given = (constant(0), first, step) if second is None else (first, second, step)
    words = list(map(builder.integer, given))
    builder.guard(builder.icmp(words[2], "!=", 0), "a range with a step of 0")
    return Range(range).of([constant(word) if isinstance(word, int) else int_value(word) for word in words])


@overloads(range.__contains__)
def _contains(numbers: Any, wanted: Any) -> Any:
    if not isinstance(wanted, int):
        return contains(numbers, wanted)
    index, rest = divmod(wanted - numbers.start, numbers.step)
    return rest == 0 and 0 <= index < len(numbers)
