"""Dicts, defaultdicts and Counters, which are hash tables in insertion order, and their views."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from attrs import evolve, frozen

from perfectplay.compiler.effects import ORDER, Effect, unordered_loop_depth
from perfectplay.compiler.inference import Site, TypeEnv, TypeInference, recognises
from perfectplay.compiler.llvm import Word
from perfectplay.compiler.overloads import Intrinsic, overloads
from perfectplay.compiler.types.base import Body, Type, Value
from perfectplay.compiler.types.constants import NONE, Columns, Constant, ConstantPool, constant, origins
from perfectplay.compiler.types.hash_tables import (
    HashTable,
    add_key,
    commuting,
    drop_keys,
    encode_tables,
    find,
    new_header,
    unchanged_during,
)
from perfectplay.compiler.types.lists import HEADER, KEPT, ConstantSite, List, infer_items, put_at, splice, stored
from perfectplay.compiler.types.sequences import contains, item_at, read
from perfectplay.compiler.types.tuples import record
from perfectplay.compiler.unsupported import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

_KEYS: Any = type({}.keys())
_VALUES: Any = type({}.values())
_ITEMS: Any = type({}.items())
_MISSING = object()
_KEYS_ARE_READ = "keys are read"


@frozen(cache_hash=True)
class Dict(HashTable):
    """The type of a dict. Its word is the address of a header with a list of keys and a list of values."""

    cls: type
    key_list: List
    value_list: List
    factory: Constant = NONE.type  # The default factory of a defaultdict.
    hashable = False

    def parts(self, env: TypeEnv) -> Iterable[Type]:
        return (*self.key_list.parts(env), *self.value_list.parts(env))

    def sites(self) -> Iterable[Site]:
        return self.key_list.site, self.value_list.site

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        if not isinstance(other, Dict) or (other.cls, other.factory) != (self.cls, self.factory):
            return None
        self.key_list.merged(env, other.key_list)
        self.value_list.merged(env, other.value_list)
        return self

    def admits(self, obj: Any) -> bool:
        return type(obj) is self.cls and self.factory.admits(getattr(obj, "default_factory", None))

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        values = self.value_list.headers(memory, [each.values() for each in objects])
        return encode_tables(memory, self.key_list.headers(memory, objects), values)

    def outlives_call(self, env: TypeEnv) -> bool:
        """Return whether the dict may have existed before the call, as a global or a parameter does."""
        return ConstantSite(None) in env.read(self.key_list.site).flags

    def _note_use(self, env: TypeEnv) -> None:
        # Any constant counts, since a folded one, such as `tuple(TABLES)`, may hold a dict that outlives the call.
        if self.cls is defaultdict and any(
            isinstance(flag, ConstantSite) for flag in env.read(self.key_list.site).flags
        ):
            note_keys_read(env, self.factory.value)

    def lists(self, builder: Builder, value: Value) -> tuple[Value, Value]:
        """Return the list of the keys and the list of the values."""
        self._note_use(builder.env)
        return Value(self.key_list, value.words), Value(self.value_list, (builder.offset(value.words[0], HEADER),))

    def keys(self, builder: Builder, value: Value) -> Value:
        self._note_use(builder.env)
        return self.key_list.stored(builder, value)

    def flatten(self, builder: Builder, value: Value, put: Callable[[Word], None]) -> None:
        builder.guard(self.key_list.in_order(builder, value), ORDER)
        for each in self.lists(builder, value):
            span = each.type.stored(builder, each)
            span.type.flatten(builder, span, put)

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        pairs = dict(zip(self.key_list.unflatten(env, words), self.value_list.unflatten(env, words), strict=True))
        return defaultdict(self.factory.value, pairs) if self.cls is defaultdict else self.cls(pairs)

    def for_each(self, builder: Builder, value: Value, body: Body) -> None:
        DictView(_KEYS, self).for_each(builder, value, body)

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        if not isinstance(a.type, Dict) or not isinstance(b.type, Dict):
            return None
        if a.type.cls is b.type.cls is Counter:
            return builder.apply(_counts_agree, constant(relation), a, b) if relation in ("==", "<=", ">=") else None
        return builder.apply(_equal, a, b) if relation == "==" else None


@frozen(cache_hash=True)
class DictView(Type):
    """The type of a dict's keys, values or items."""

    cls: type
    table: Dict
    hashable = totally_ordered = False

    def parts(self, env: TypeEnv) -> Iterable[Type]:
        return (self.table,)

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        is_alike = isinstance(other, DictView) and other.cls is self.cls and self.table.merged(env, other.table)
        return self if is_alike else None

    def length(self, builder: Builder, value: Value) -> Word:
        return self.table.length(builder, value)

    def for_each(self, builder: Builder, value: Value, body: Body) -> None:
        keys, values = self.table.lists(builder, value)
        wanted = {_KEYS: [keys], _VALUES: [values], _ITEMS: [keys, values]}[self.cls]

        def with_index(index: Value) -> None:
            parts = [read(builder, each.type.stored(builder, each), index.words[0]) for each in wanted]
            body(record(parts) if self.cls is _ITEMS else parts[0])

        keys.type.for_each_index(builder, keys, unchanged_during(builder, value.words[0], with_index))

    def binary(self, builder: Builder, name: str, a: Value, b: Value) -> Value | None:
        if self.cls is not _KEYS or name not in ("and", "or", "sub", "xor"):
            return None
        return builder.binary(name, builder.apply(set, a), builder.apply(set, b))

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        raise UnsupportedError("a comparison with a view of a dict", "make a set or a list of it first")


@recognises(lambda cls: cls in (dict, defaultdict, Counter))
def _infer(inference: TypeInference, objects: Sequence[Any]) -> Type:
    cls, factories = type(objects[0]), {Constant(getattr(each, "default_factory", None)) for each in objects}
    if len(factories) > 1:
        raise UnsupportedError("a table of defaultdicts with different factories", "use plain dicts")
    values = infer_items(inference, [each.values() for each in objects], f"{cls.__name__} values")
    return Dict(cls, infer_items(inference, objects, f"{cls.__name__} keys"), values, factories.pop())


@Intrinsic
def _new_dict(builder: Builder, cls: Value, factory: Value = NONE) -> Value:
    if not isinstance(factory.type, Constant):
        raise UnsupportedError("a defaultdict whose factory is made in the rules", "use dict.setdefault or dict.get")
    typ = Dict(cls.type.value, List((builder.path, "keys")), List((builder.path, "values")), factory.type)
    return Value(typ, (new_header(builder, has_values=True),))


@Intrinsic
def _lists(builder: Builder, table: Value) -> Value:
    table = builder.lowered(table)
    return record(table.type.lists(builder, table))


@Intrinsic
def _factory(builder: Builder, table: Value) -> Value:
    return Value(builder.lowered(table).type.factory)


def note_keys_read(env: TypeEnv, factory: object) -> None:
    """Record that code may see which keys a defaultdict has that outlives the call.

    One defaultdict may be reached through several sites, so the flag is stored under its factory.
    """
    env.add_flags((defaultdict, Constant(factory)), _KEYS_ARE_READ)


def are_keys_read(env: TypeEnv, factory: object) -> bool:
    """Return whether any code may see the keys of a defaultdict that has this factory and outlives the call."""
    return _KEYS_ARE_READ in env.read((defaultdict, Constant(factory))).flags


@Intrinsic
def _keys_are_read(builder: Builder, table: Value) -> Value:
    return builder.bool_value(are_keys_read(builder.env, builder.lowered(table).type.factory.value))


@Intrinsic
def _outlives_call(builder: Builder, table: Value) -> Value:
    return builder.bool_value(builder.lowered(table).type.outlives_call(builder.env))


@Intrinsic
def _as_plain_dict(builder: Builder, table: Value) -> Value:
    table = builder.lowered(table)
    return Value(evolve(table.type, cls=dict, factory=NONE.type), table.words)


@Intrinsic
def as_read_only(builder: Builder, value: Value) -> Value:
    """Return the value, marked as one that Python would keep for later calls, so that no code may mutate it."""
    builder.unfold(origins(builder.env, [value]))
    for typ in value.type.nested(builder.env):
        for site in typ.sites():
            builder.env.add_flags(site, ConstantSite(None), KEPT)
    return value


def _view(cls: type) -> Intrinsic:
    def view(builder: Builder, table: Value) -> Value:
        table = builder.lowered(table)
        return Value(DictView(cls, table.type), table.words)

    return Intrinsic(view)


overloads(dict.keys)(_view(_KEYS))
overloads(dict.values)(_view(_VALUES))
overloads(dict.items)(_view(_ITEMS))
overloads(_ITEMS.__contains__)(contains)
_viewed = Intrinsic(lambda builder, view: Value(view.type.table, view.words))


@overloads(dict.__contains__)
def _contains(table: Any, key: Any, /) -> Any:
    return find(table, key) >= 0


overloads(_KEYS.__contains__)(lambda view, key: key in _viewed(view))


def _value_at(table: Any, index: Any) -> Any:
    return item_at(stored(_lists(table)[1]), index)


@overloads(dict.get)
def _get(table: Any, key: Any, default: Any = None, /) -> Any:
    index = find(table, key)
    return default if index < 0 else _value_at(table, index)


@overloads(dict.__getitem__)
def _item(table: Any, key: Any, /) -> Any:
    index = find(_as_plain_dict(table), key)
    if index >= 0:
        return _value_at(_as_plain_dict(table), index)
    if isinstance(table, Counter):
        return 0
    if _factory(table) is None:
        raise KeyError("a key that is not there")
    value = _factory(table)()
    if not _outlives_call(table):
        _append(table, key, value)
        return value
    # Python adds the key. Leaving it out makes no difference so long as no code can see which keys there are.
    if _keys_are_read(table):
        raise KeyError("a look-up that adds a key to a defaultdict whose keys the rules also read; use .get(key, ...)")
    return as_read_only(value)


def _append(table: Any, key: Any, value: Any) -> Any:
    keys, values = _lists(table)
    add_key(table, keys, key)
    values.append(value)


@overloads(dict.__setitem__, mutates=True)
def _set_item(table: Any, key: Any, value: Any, /) -> Any:
    index = find(table, key)
    if index < 0:
        _append(table, key, value)
    else:
        put_at(_lists(table)[1], index, value)


@overloads(dict.setdefault, mutates=True)
def _set_default(table: Any, key: Any, default: Any = None, /) -> Any:
    if key not in table:
        _append(table, key, default)
    return table[key]


@overloads(dict.pop, mutates=True)
def _pop(table: Any, key: Any, default: Any = _MISSING, /) -> Any:
    index = find(table, key)
    if index < 0:
        if default is _MISSING:
            raise KeyError("a key that is not there")
        return default
    value = _value_at(table, index)
    keys, values = _lists(table)
    drop_keys(table, keys, index, 1)
    splice(values, index, 1, ())
    return value


@overloads(dict.__delitem__, mutates=True)
def _delete(table: Any, key: Any, /) -> Any:
    table.pop(key)


@overloads(Counter.__delitem__, mutates=True)
def _delete_count(table: Any, key: Any, /) -> Any:
    table.pop(key, 0)


def _append_new(table: Any, key: Any, value: Any) -> Any:
    if key not in table:
        _append(table, key, value)
    elif table[key] != value:
        raise ValueError("a key that gets two values in a loop over a set")


@overloads(dict.update, mutates=True)
def _update(table: Any, pairs: Any, /) -> Any:
    before = unordered_loop_depth()
    for key, value in pairs.items() if isinstance(pairs, dict) else pairs:
        if unordered_loop_depth() > before:
            commuting(Effect.INSERT, _append_new, table, key, value)
        else:
            _set_item(table, key, value)


def _filled(table: Any, pairs: Any) -> Any:
    _update(table, pairs)
    return table


overloads(dict)(lambda pairs=(), /: _filled(_new_dict(dict), pairs))
overloads(defaultdict)(lambda factory, pairs=(), /: _filled(_new_dict(defaultdict, factory), pairs))
overloads(dict.copy, defaultdict.copy, Counter.copy)(
    lambda table: _filled(_new_dict(type(table), _factory(table)), table)
)
overloads(dict.fromkeys)(lambda keys, value=None, /: {key: value for key in keys})  # noqa: C420


@overloads(dict.__or__)
def _merged(a: Any, b: Any) -> Any:
    return _filled(dict(a), b) if type(b) is dict else NotImplemented


def _equal(a: Any, b: Any) -> Any:
    return len(a) == len(b) and all(key in b and b[key] == value for key, value in a.items())


# Counters.


@overloads(Counter.update, mutates=True)
def _count_items(counts: Any, items: Any, /) -> Any:
    if isinstance(items, dict):
        for key, count in items.items():
            counts[key] += count
    else:
        for item in items:
            counts[item] += 1


@overloads(Counter)
def _counter(items: Any = (), /) -> Any:
    counts = _new_dict(Counter)
    (_update if isinstance(items, dict) else _count_items)(counts, items)
    return counts


@overloads(Counter.subtract, mutates=True)
def _subtract(counts: Any, items: Any, /) -> Any:
    for key, count in Counter(items).items():
        counts[key] -= count


@overloads(Counter.most_common)
def _most_common(counts: Any, n: Any = None) -> Any:
    return sorted(counts.items(), key=lambda pair: pair[1], reverse=True)[: None if n is None else max(n, 0)]


overloads(Counter.total)(lambda counts: sum(counts.values()))
overloads(Counter.elements)(lambda counts: (key for key, count in counts.items() for _ in range(count)))


def _counts_agree(relation: Any, a: Any, b: Any) -> Any:
    if relation == "==":
        return all(a[key] == b[key] for key in a) and all(a[key] == b[key] for key in b)
    low, high = (a, b) if relation == "<=" else (b, a)
    return all(low[key] <= high[key] for key in a) and all(low[key] <= high[key] for key in b)


def _counter_operator(sign: int) -> Callable[..., Any]:
    def operate(a: Any, b: Any) -> Any:
        if not isinstance(b, Counter):
            return NotImplemented
        return Counter({key: a[key] + sign * b[key] for key in (*a, *b) if a[key] + sign * b[key] > 0})

    return operate


def _counter_update(sign: int) -> Callable[..., Any]:
    def update(a: Any, b: Any) -> Any:
        for key, count in list(b.items()):
            a[key] += sign * count
        for key in [key for key, count in a.items() if not count > 0]:
            del a[key]
        return a

    return update


overloads(Counter.__iadd__, mutates=True)(_counter_update(1))
overloads(Counter.__isub__, mutates=True)(_counter_update(-1))
overloads(Counter.__add__)(_counter_operator(1))
overloads(Counter.__sub__)(_counter_operator(-1))
