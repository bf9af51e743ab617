"""The hash table behind sets and dicts: a list of keys in insertion order, and an index into it by linear probing.

A table's header is the list header of its keys, the list header of its values, and then the four words that are named
below. A short table is searched linearly. A longer one gets its index when it is first searched.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from perfectplay.compiler.effects import Event
from perfectplay.compiler.llvm import AliasClass, Word
from perfectplay.compiler.overloads import Intrinsic, not_inlined
from perfectplay.compiler.types.base import Type, Value
from perfectplay.compiler.types.composites import hash_combine
from perfectplay.compiler.types.constants import NONE, Columns, Constant, ConstantPool, constant
from perfectplay.compiler.types.ints import INT, int_value
from perfectplay.compiler.types.lists import HEADER, put_at, splice, start_list, stored
from perfectplay.compiler.types.sequences import item_at
from perfectplay.compiler.types.text import CHAR
from perfectplay.compiler.types.tuples import Record, is_plain_tuple
from perfectplay.rules.base import is_hashable

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

# A slot holds a key's index plus 1, or 0 if it is empty. The version changes whenever the keys do.
SLOTS, MASK, INDEXED, VERSION = range(2 * HEADER, 2 * HEADER + 4)
_TABLE = 2 * HEADER + 4
_SHORT = 8
_INITIAL_CAPACITY = 32
_WIDEST_DIRECT = 4096


class HashTable(Type):
    """The base class of the types that are stored as hash tables."""

    __slots__ = ()

    def keys(self, builder: Builder, value: Value) -> Value:
        """Return the keys as a `VarTuple`, in storage order."""
        raise NotImplementedError

    def length(self, builder: Builder, value: Value) -> Word:
        return self.keys(builder, value).words[1]


def new_header(builder: Builder, has_values: bool) -> Word:
    """Allocate an empty table in the arena, and return the address of its header."""
    header = builder.allocate(_TABLE)
    start_list(builder, header, _INITIAL_CAPACITY)
    if has_values:
        start_list(builder, builder.offset(header, HEADER), _INITIAL_CAPACITY)
    for word in (MASK, INDEXED, VERSION):
        builder.store(header, word, 0, AliasClass.HEADER)
    return header


def encode_tables(memory: ConstantPool, keys: Columns, values: Columns | None) -> Columns:
    """Encode constant tables, given their lists' headers. Their slots are allocated now, and not in the arena."""
    count = len(keys[0])
    sizes = [0 if length <= _SHORT else 1 << (2 * length).bit_length() for length in keys[1]]
    slots = memory.place(bytes(8 * sum(sizes)))
    addresses = [slots + 8 * before for before in itertools.accumulate(sizes[:-1], initial=0)]
    zeros = [0] * count
    first = memory.place_rows([*keys, *(values or [zeros] * HEADER), addresses, [n - 1 for n in sizes], zeros, zeros])
    return [range(first, first + 8 * _TABLE * count, 8 * _TABLE)]


def unchanged_during(builder: Builder, header: Word, body: Callable[[Value], object]) -> Callable[[Value], None]:
    """Wrap the body of a loop over a table, so that it bails out if the table's keys change."""
    version = builder.load(header, VERSION, AliasClass.HEADER)

    def checked(item: Value) -> None:
        body(item)
        same = builder.icmp(builder.load(header, VERSION, AliasClass.HEADER), "==", version)
        builder.guard(same, "a set or dict that changes during a loop over it")

    return checked


@Intrinsic
def find(builder: Builder, table: Value, key: Value) -> Value:
    """Return the index of a key in a table, or -1."""
    table = builder.lowered(table)
    builder.require_hashable(key)
    return builder.apply(_find, table.type.keys(builder, table), int_value(table.words[0]), builder.generalised(key))


def index_among(builder: Builder, objects: tuple[Any, ...], key: Value) -> Word:
    """Emit the index of a key among these distinct constants, or -1. Keys from a small range need no hashing."""
    if (options := key.type.possible_values()) is not None and is_hashable(tuple(options)):
        indices = _traced(builder, _indices_among, objects, tuple(options))
        return builder.table_lookup(indices, key.type.value_index(builder, key))
    classes = set(map(type, objects))
    if key.type == CHAR and classes <= {str, int}:
        words = {ord(obj): index for index, obj in enumerate(objects) if type(obj) is str and len(obj) == 1}
        found = _index_of_word(builder, words, key.words[0])
    elif key.type == INT and classes == {int}:
        found = _index_of_word(builder, {obj: index for index, obj in enumerate(objects)}, key.words[0])
    elif isinstance(key.type, Record) and all(map(is_plain_tuple, classes)):
        found = _index_of_tuple(builder, objects, key.type.items(key))
    else:
        found = None
    if found is not None:
        return found
    table = builder.unit.remember(("indices", constant(objects).type), lambda: dict.fromkeys(objects))
    return builder.integer(builder.apply(find, constant(table), key))


def _traced(builder: Builder, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function that compares constants. Replays repeat the call, since their `__eq__` may read anything."""

    def call() -> Any:
        result, trace = function(*arguments), builder.unit.trace
        if trace and trace.needs_step(arguments):
            trace.record(function, arguments, (), result)
        return result

    return builder.unit.remember((function, *map(Constant, arguments)), call)


def _indices_among(objects: tuple[Any, ...], keys: Iterable[Any]) -> tuple[int, ...]:
    indices = {obj: index for index, obj in enumerate(objects)}
    return tuple(indices.get(key, -1) for key in keys)


def _columns_and_table(objects: tuple[Any, ...], length: int) -> tuple[Any, ...] | None:
    """Return the distinct items at each place of the tuples of this length, and the index of each combination."""
    rows = [obj for obj in objects if len(obj) == length]
    columns = tuple(tuple(dict.fromkeys(column)) for column in zip(*rows, strict=True))
    if not columns or math.prod(map(len, columns)) > _WIDEST_DIRECT:
        return None
    return columns, _indices_among(objects, itertools.product(*columns))


def _index_of_word(builder: Builder, indices: dict[int, int], word: Word) -> Word | None:
    least, most = min(indices, default=0), max(indices, default=0)
    if most - least > _WIDEST_DIRECT or max(most, -least) > 2**62:
        return None
    table = [indices.get(each, -1) for each in range(least, most + 1)]
    offset = builder.op("sub", word, least)
    is_inside = builder.in_range(offset, len(table))
    return builder.select(is_inside, builder.table_lookup(table, builder.select(is_inside, offset, 0)), -1)


def _index_of_tuple(builder: Builder, objects: tuple[Any, ...], items: list[Value]) -> Word | None:
    """Emit the index of a tuple among constants, or return None if that needs too large a table.

    The positions of its items in their columns are the digits of a mixed-radix index into the table.
    """
    if (found := _traced(builder, _columns_and_table, objects, len(items))) is None:
        return None
    columns, table = found
    index: Word = 0
    missing: Word = 0
    for number, (column, item) in enumerate(zip(columns, items, strict=True)):
        with builder.inside(number):
            (digit,) = builder.dispatch(item, lambda each: int_value(index_among(builder, column, each))).words  # noqa: B023
        index = builder.op("add", builder.op("mul", index, len(column)), digit)
        missing = builder.op("or", digit, missing)
    is_found = builder.icmp(missing, ">=", 0)
    return builder.select(is_found, builder.table_lookup(table, builder.select(is_found, index, 0)), -1)


@not_inlined
def _find(keys: Any, header: Any, key: Any) -> Any:
    if len(keys) <= _SHORT:
        for index in range(len(keys)):
            if item_at(keys, index) == key:
                return index
        return -1
    if _indexed(header) < len(keys):
        _update_index(keys, header)
    slots, mask = peek(header, SLOTS), peek(header, MASK)
    slot = mixed_hash(key) & mask
    while entry := peek(slots, slot):
        if item_at(keys, entry - 1) == key:
            return entry - 1
        slot = (slot + 1) & mask
    return -1


@not_inlined
def _update_index(keys: Any, header: Any) -> Any:
    """Add the newest keys to the index.

    Several threads may index one constant table at once, since each writes the same entries in the same slots.
    """
    first = _indexed(header)
    if 2 * len(keys) > peek(header, MASK):
        size = 4 << len(keys).bit_length()
        poke(header, SLOTS, _zeros(size))
        poke(header, MASK, size - 1)
        first = 0
    slots, mask = peek(header, SLOTS), peek(header, MASK)
    for index in range(first, len(keys)):
        slot = mixed_hash(item_at(keys, index)) & mask
        while (entry := peek(slots, slot)) and entry != index + 1:
            slot = (slot + 1) & mask
        poke(slots, slot, index + 1)
    _set_indexed(header, len(keys))


def add_key(table: Any, keys: Any, key: Any) -> Any:
    """Append a key that is not yet in the table."""
    keys.append(key)
    poke(address_of(table), VERSION, peek(address_of(table), VERSION) + 1)


def drop_keys(table: Any, keys: Any, index: Any, count: Any) -> Any:
    """Remove `count` keys from `index` on, keep the order of the others, and discard the table's index."""
    splice(keys, index, count, ())
    poke(address_of(table), VERSION, peek(address_of(table), VERSION) + 1)
    poke(address_of(table), MASK, 0)
    poke(address_of(table), INDEXED, 0)


def swap_out_key(table: Any, keys: Any, index: Any) -> Any:
    """Remove the key that `find` has just found, in constant time, by moving the last key into its position."""
    header, last = address_of(table), len(keys) - 1
    if last < _SHORT:
        drop_keys(table, keys, index, 1)
        return
    splice(keys, last, 0, ())  # This changes nothing, but bails out at a constant before its index is touched.
    _unindex(stored(keys), header, index)
    put_at(keys, index, item_at(stored(keys), last))
    splice(keys, last, 1, ())
    poke(header, VERSION, peek(header, VERSION) + 1)


def _slot_of(keys: Any, header: Any, index: Any) -> Any:
    slot = mixed_hash(item_at(keys, index)) & peek(header, MASK)
    while peek(peek(header, SLOTS), slot) != index + 1:
        slot = (slot + 1) & peek(header, MASK)
    return slot


@not_inlined
def _unindex(keys: Any, header: Any, index: Any) -> Any:
    slots, mask, last = peek(header, SLOTS), peek(header, MASK), len(keys) - 1
    gap = slot = _slot_of(keys, header, index)
    # Each later entry of the cluster moves back into the gap, unless that would put it before its home slot.
    while entry := peek(slots, slot := (slot + 1) & mask):
        if (slot - mixed_hash(item_at(keys, entry - 1))) & mask >= (slot - gap) & mask:
            poke(slots, gap, entry)
            gap = slot
    poke(slots, gap, 0)
    if index != last:
        poke(slots, _slot_of(keys, header, last), index + 1)
    poke(header, INDEXED, last)


@Intrinsic
def address_of(builder: Builder, container: Value) -> Value:
    """Return the address of a container's header."""
    return int_value(builder.lowered(container).words[0])


@Intrinsic
def peek(builder: Builder, address: Value, index: Value) -> Value:
    """Load a word of a header or an index."""
    return int_value(builder.load(builder.integer(address), builder.integer(index), AliasClass.HEADER))


@Intrinsic
def poke(builder: Builder, address: Value, index: Value, word: Value) -> Value:
    """Store a word of a header or an index."""
    builder.store(builder.integer(address), builder.integer(index), builder.integer(word), AliasClass.HEADER)
    return NONE


@Intrinsic
def _indexed(builder: Builder, header: Value) -> Value:
    return int_value(builder.emit(f"load atomic i64, ptr {builder.pointer(header.words[0], INDEXED)} acquire, align 8"))


@Intrinsic
def _set_indexed(builder: Builder, header: Value, count: Value) -> Value:
    pointer = builder.pointer(header.words[0], INDEXED)
    builder.block.lines.append(f"store atomic i64 {builder.integer(count)}, ptr {pointer} release, align 8")
    return NONE


@Intrinsic
def _zeros(builder: Builder, words: Value) -> Value:
    address = builder.allocate(words.words[0])
    builder.for_range(words.words[0], lambda index: builder.store(address, index, 0, AliasClass.HEADER))
    return int_value(address)


@Intrinsic
def mixed_hash(builder: Builder, key: Value) -> Value:
    """Return a hash of the key whose low bits are well mixed."""
    word = hash_combine(builder, 0, builder.hash(key))
    word = hash_combine(builder, 0, builder.op("xor", word, builder.op("lshr", word, 32)))
    return int_value(builder.op("lshr", word, 32))


def as_one_change(builder: Builder, container: Value, effect: Hashable, events: Sequence[Event] | set[Event]) -> None:
    """Record these events, and count all that they do to the container as this one commutative effect."""
    own = {builder.env.read(site).site for typ in container.type.general(builder.env).members() for site in typ.sites()}
    for event in events:
        is_own = not event.is_variable and builder.env.read(event.target).site in own
        builder.events.add(event._replace(effect=effect) if is_own else event)


@Intrinsic
def commuting(builder: Builder, effect: Value, change: Value, container: Value, *arguments: Value) -> Value:
    """Call `change(container, *arguments)`, and declare that it commutes with other calls that name this effect."""
    with builder.recording(apart=True) as events:
        result = builder.call(change, [container, *arguments], {})
    as_one_change(builder, container, effect.type.value, events)
    return result
