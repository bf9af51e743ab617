"""Compiled tuples, lists, ranges and generators: iterating, indexing, slicing and changing them."""

from collections.abc import Callable, Collection
from typing import Any

from perfectplay.compiler.code import WORD, Word
from perfectplay.compiler.kinds import (
    INT,
    NONE,
    Constant,
    List,
    Run,
    UnsupportedError,
    Value,
    alike,
    constant,
    describe,
    fields,
    general,
    is_known,
    known,
    python_class,
    record,
)
from perfectplay.compiler.values import Machine

Body = Callable[[Value], object]

_MOST_UNROLLED = 4
# Counted loops do not listen for Ctrl-C, so the longest must end within seconds.
_LONGEST_RANGE = 2**32
_OUT_OF_RANGE = "an index out of range"


class Stream:
    """A generator. It never exists at run time: the loop that reads it is written into it, at each `yield`."""

    def __init__(self, machine: Machine, feed: Callable[[Body], object]) -> None:
        self.feed = feed
        self.depth = machine.loop_depth
        self.used = False


def each(machine: Machine, value: Value, body: Body) -> None:
    """Writes `for item in value: body(item)`."""
    value = machine.present(value)
    source = value.kind.value if isinstance(value.kind, Constant) else None
    if isinstance(source, Stream):
        if source.used or source.depth != machine.loop_depth:
            raise UnsupportedError("a generator that may be read more than once")
        source.used = True
        source.feed(body)
        return
    if isinstance(source, Collection) and not isinstance(source, tuple | list | range):
        value = constant(tuple(source))
    items = fields(value)
    if items is not None and (len(items) <= _MOST_UNROLLED or not alike(general(item.kind) for item in items)):
        for index, item in enumerate(items):
            with machine.inside(index):
                body(item)
    elif python_class(value.kind) is range:
        value = machine.convert(value, general(value.kind))
        (start, _, step), length = value.words, machine.integer(machine.length(value))
        machine.require(machine.below(length, _LONGEST_RANGE), "a range of more than 2**32 numbers")
        machine.count(
            lambda: length, lambda i: body(Value(INT, (machine.op("add", start, machine.op("mul", i, step)),)))
        )
    else:
        # A list may grow while it is read.
        run = value if isinstance(value.kind, List) else machine.as_run(value)
        machine.count(lambda: machine.as_run(run).words[1], lambda i: body(machine.read(machine.as_run(run), i)))


def unpack(machine: Machine, value: Value, count: int) -> list[Value]:
    value = machine.present(value)
    items, wrong = fields(value), f"a sequence that does not have {count} items"
    if items is None:
        run = machine.as_run(value if isinstance(value.kind, Run | List) else collect(machine, value))
        machine.require(machine.test(run.words[1], "==", count), wrong)
        return [machine.read(run, index) for index in range(count)]
    if len(items) != count:
        raise machine.bail(wrong)
    return items


def item_at(machine: Machine, value: Value, index: Value) -> Value:
    value = machine.present(value)
    items = fields(value)
    if items is not None and isinstance(index.kind, Constant) and isinstance(index.kind.value, int):
        if not -len(items) <= index.kind.value < len(items):
            raise machine.bail(_OUT_OF_RANGE)
        return items[index.kind.value]
    if isinstance(value.kind, Constant) and isinstance(value.kind.value, str | bytes | range):
        value = constant(tuple(value.kind.value))
    run = machine.as_run(value)
    return machine.read(run, _position(machine, index, run.words[1]))


def sliced(machine: Machine, value: Value, low: Value, high: Value) -> Value:
    """`value[low:high]`."""
    value = machine.present(value)
    items = fields(value)
    if items is not None and is_known(low.kind) and is_known(high.kind) and python_class(value.kind) is not list:
        return record(items[known(low.kind) : known(high.kind)])
    run = machine.as_run(value)
    address, length = run.words

    def clamped(bound: Value, default: Word) -> Any:
        if bound.kind == NONE:
            return default
        at = _from_the_front(machine, machine.integer(bound), length)
        return machine.select(machine.test(at, "<", 0), 0, machine.select(machine.test(at, ">", length), length, at))

    first, last = clamped(low, 0), clamped(high, length)
    size = machine.select(machine.test(last, ">", first), machine.op("sub", last, first), 0)
    view = Value(run.kind, (machine.offset(address, machine.op("mul", first, run.kind.item.width)), size))
    return collect(machine, view) if run.kind.cls is list else view


def new_list(machine: Machine) -> Value:
    header = machine.allocate(3)
    for index in range(3):
        machine.store(header, index, 0)
    return Value(List((machine.path, "list")), (header,))


def collect(machine: Machine, value: Value) -> Value:
    """`list(value)`."""
    with machine.inside(-1):
        result = new_list(machine)
    each(machine, value, lambda item: append(machine, result, item))
    return result


def as_tuple(machine: Machine, value: Value) -> Value:
    """`tuple(value)`."""
    if isinstance(value.kind, Constant) and isinstance(value.kind.value, tuple | list):
        return constant(tuple(value.kind.value))
    if (items := fields(value)) is not None:
        return record(items)
    return value if python_class(value.kind) is tuple else sealed(machine, collect(machine, value))


def sealed(machine: Machine, items: Value) -> Value:
    """A list that nothing else refers to, as a tuple."""
    run = machine.as_run(items)
    return Value(Run(tuple, run.kind.item), run.words)


def append(machine: Machine, target: Value, item: Value) -> None:
    item = _as_item(machine, target, item)
    header, width = target.words[0], item.kind.width
    length = machine.load(header, 1)

    def grow() -> None:
        capacity = machine.op("add", machine.op("shl", length, 1), 16)
        old, new = machine.load(header, 0), machine.allocate(machine.op("mul", capacity, width))
        machine.count(lambda: machine.op("mul", length, width), lambda i: machine.store(new, i, machine.load(old, i)))
        machine.store(header, 0, new)
        machine.store(header, 2, capacity)

    machine.when(machine.test(length, "==", machine.load(header, 2)), grow)
    machine.write(machine.load(header, 0), length, item)
    machine.store(header, 1, machine.op("add", length, 1))


def set_item(machine: Machine, target: Value, index: Value, item: Value) -> None:
    target = machine.present(target)
    item = _as_item(machine, target, item)
    address, length = machine.as_run(target).words
    machine.write(address, _position(machine, index, length), item)


def drop_last(machine: Machine, target: Value) -> None:
    header = _changeable(target).words[0]
    machine.store(header, 1, machine.op("sub", machine.load(header, 1), WORD(1)))


def _changeable(target: Value) -> Value:
    if not isinstance(target.kind, List):
        raise UnsupportedError(f"a change to {describe(target.kind)}; only a list made in the method can change")
    return target


def _as_item(machine: Machine, target: Value, item: Value) -> Value:
    return machine.convert(item, machine.kinds.widen(_changeable(target).kind.site, general(item.kind)))


def _from_the_front(machine: Machine, index: Any, length: Any) -> Any:
    return machine.select(machine.test(index, "<", 0), machine.op("add", index, length), index)


def _position(machine: Machine, index: Value, length: Any) -> Any:
    at = _from_the_front(machine, machine.integer(index), length)
    machine.require(machine.below(at, length), _OUT_OF_RANGE)
    return at
