"""Moves values about: between kinds, into memory and variables, and across branches."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from perfectplay.compiler.code import OVERFLOW, WORD, Code, Unreachable, Word, word
from perfectplay.compiler.kinds import (
    BOOL,
    INT,
    IS_FLOAT,
    IS_INT,
    NONE,
    NOTHING,
    NUMBER,
    SYMBOL,
    Constant,
    Kind,
    Kinds,
    List,
    Maybe,
    Record,
    Run,
    UnsupportedError,
    Value,
    constant,
    describe,
    fields,
    general,
    is_known,
    known,
    python_class,
    record,
)


class Constants:
    """Data that compiled code points into. It must live as long as the code."""

    def __init__(self) -> None:
        self._symbols: dict[Any, int] = {}
        self._tables: dict[tuple[int, ...], Any] = {}

    def words(self, value: Any, kind: Kind) -> list[int]:
        """Lays out a Python object. Raises OverflowError if an int in it is too large."""
        if isinstance(kind, Constant):
            return []
        if isinstance(kind, Maybe):
            return [0] * kind.width if value is None else [1, *self.words(value, kind.inner)]
        if isinstance(kind, Record):
            items = (value.start, value.stop, value.step) if isinstance(value, range) else value
            return [w for item, field in zip(items, kind.fields, strict=True) for w in self.words(item, field)]
        if isinstance(kind, Run):
            data = tuple(w for item in value for w in self.words(item, kind.item))
            return [self._tables.setdefault(data, np.array(data, np.int64)).ctypes.data, len(value)]
        if kind is SYMBOL:
            return [self._symbols.setdefault(value, len(self._symbols))]
        if isinstance(value, float):
            return [struct.unpack("q", struct.pack("d", value))[0], IS_FLOAT]
        words = [int(value.numerator), IS_INT if isinstance(value, int) else int(value.denominator)]
        if not all(-(2**63) <= w < 2**63 for w in words):
            raise OverflowError
        return words[: kind.width]


class Machine(Code):
    """Code that deals in values. `path` tells apart the inlined copies of one piece of source."""

    def __init__(self, name: str, kinds: Kinds, constants: Constants) -> None:
        super().__init__(name)
        self.kinds = kinds
        self.constants = constants
        self.path: tuple[int, ...] = ()

    @contextmanager
    def inside(self, step: int) -> Iterator[None]:
        outer, self.path = self.path, (*self.path, step)
        try:
            yield
        finally:
            self.path = outer

    def convert(self, value: Value, kind: Kind) -> Value:
        """The same value in a kind that holds it."""
        source = value.kind
        if source == kind:
            return value
        if is_known(source) and isinstance(kind, Run) and not _holds_lists(kind):
            source = Constant(known(source))
        if isinstance(source, Constant) and not _holds_lists(kind):
            try:
                return Value(kind, tuple(map(word, self.constants.words(source.value, kind))))
            except OverflowError:
                raise self.bail(OVERFLOW) from None
        if isinstance(kind, Maybe):
            absent = Value(kind, (WORD(0),) * kind.width)
            if not isinstance(source, Maybe):
                return absent if source == NONE else Value(kind, (WORD(1), *self.convert(value, kind.inner).words))
            inner = Value(source.inner, value.words[1:])
            return self.choose(self.test(value.words[0], "!=", 0), lambda: self.convert(inner, kind), lambda: absent)
        if isinstance(kind, Record):
            plain = Value(Record(tuple, source.fields), value.words) if isinstance(source, Record) else value
            items = fields(plain) or []
            return record(list(map(self.convert, items, kind.fields)), kind.cls)
        if isinstance(kind, Run):
            return Value(kind, self._run_of(value, kind.item))
        if isinstance(kind, List):
            self.kinds.join(source, kind)
        return Value(kind, (*value.words, WORD(IS_INT)) if kind is NUMBER else value.words)

    def _run_of(self, value: Value, item: Kind) -> tuple[Any, Any]:
        items = fields(value)
        if items is not None:
            address = self.allocate(len(items) * item.width)
            for index, field in enumerate(items):
                self.write(address, index, self.convert(field, item))
            return address, WORD(len(items))
        length = value.words[1]
        address = self.allocate(self.op("mul", length, item.width))
        self.count(lambda: length, lambda i: self.write(address, i, self.convert(self.read(value, i), item)))
        return address, length

    def present(self, value: Value) -> Value:
        """The value itself, bailing out where Python would trip over None."""
        if value.kind == NONE:
            raise self.bail("None in place of a value")
        if not isinstance(value.kind, Maybe):
            return value
        self.require(self.test(value.words[0], "!=", 0), "None in place of a value")
        return Value(value.kind.inner, value.words[1:])

    def integer(self, value: Value) -> Any:
        value = self.present(value)
        if value.kind is NUMBER:
            self.require(self.test(value.words[1], "==", IS_INT), "a fraction or float in place of an int")
        elif general(value.kind) not in (INT, BOOL):
            raise UnsupportedError(f"{describe(value.kind)} in place of an int")
        return value.words[0] if value.words else self.convert(value, INT).words[0]

    def number(self, value: Value) -> Value:
        value = self.present(value)
        if general(value.kind) not in (INT, BOOL, NUMBER):
            raise UnsupportedError(f"{describe(value.kind)} in place of a number")
        return self.convert(value, NUMBER)

    def flag(self, condition: Any) -> Value:
        if isinstance(condition, bool):
            return constant(condition)
        return Value(BOOL, (self.builder.zext(condition, WORD),))

    def truth(self, value: Value) -> Any:
        """An LLVM condition, or a Python bool if it is known already."""
        kind = value.kind
        if is_known(kind):
            return bool(known(kind))
        if isinstance(kind, Maybe):
            inner = Value(kind.inner, value.words[1:])
            there = self.test(value.words[0], "!=", 0)
            return self.truth(self.choose(there, lambda: self.flag(self.truth(inner)), lambda: constant(False)))
        if kind is NUMBER:
            top, bottom = value.words
            return self.test(self.select(self.test(bottom, "==", IS_FLOAT), self.op("shl", top, 1), top), "!=", 0)
        if kind is SYMBOL:
            return self.test(value.words[0], "!=", self.constants.words("", SYMBOL)[0])
        return self.test(value.words[0] if kind in (INT, BOOL) else self.integer(self.length(value)), "!=", 0)

    def length(self, value: Value) -> Value:
        value = self.present(value)
        if isinstance(value.kind, Record) and value.kind.cls is range:
            start, stop, step = self.convert(value, general(value.kind)).words
            rising = self.test(step, ">", 0)
            span = self.checked("sub", self.select(rising, stop, start), self.select(rising, start, stop))
            stride = self.select(rising, step, self.op("sub", 0, step))
            steps = self.op("add", self.op("udiv", self.op("sub", span, 1), stride), 1)
            return Value(INT, (self.select(self.test(span, ">", 0), steps, 0),))
        items = fields(value)
        return Value(INT, (self.as_run(value).words[1],)) if items is None else constant(len(items))

    def as_run(self, value: Value) -> Value:
        """A tuple or list as an address and a length. A list is not copied."""
        value = self.present(value)
        if isinstance(value.kind, Run):
            return value
        if isinstance(value.kind, List):
            header = value.words[0]
            return Value(Run(list, self.kinds.get(value.kind.site)), (self.load(header, 0), self.load(header, 1)))
        items = fields(value)
        if items is None:
            raise UnsupportedError(f"{describe(value.kind)} in place of a tuple or list")
        cls = list if python_class(value.kind) is list else tuple
        return self.convert(value, Run(cls, self.kinds.join_all(general(item.kind) for item in items)))

    def read(self, run: Value, index: Word) -> Value:
        kind = run.kind.item
        if kind is NOTHING:
            raise self.bail("an item of an empty sequence")
        first = self.op("mul", index, kind.width)
        return Value(kind, tuple(self.load(run.words[0], self.op("add", first, i)) for i in range(kind.width)))

    def write(self, address: Word, index: Word, value: Value) -> None:
        first = self.op("mul", index, len(value.words))
        for i, item in enumerate(value.words):
            self.store(address, self.op("add", first, i), item)

    def choose(self, condition: Any, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        merge = Merge(self)
        with suppress(Unreachable):
            self.fork(condition, lambda: merge.give(then()), lambda: merge.give(otherwise()))
        return merge.result()


class Merge:
    """Where several ways through the code meet, each with a value."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._arrivals: list[tuple[Any, Value]] = []

    def give(self, value: Value) -> None:
        # The block stays open until the kind that they all share is known.
        self._arrivals.append((self._machine.builder.block, value))
        raise Unreachable

    def result(self) -> Value:
        machine, builder = self._machine, self._machine.builder
        if len(self._arrivals) == 1:
            builder.position_at_end(self._arrivals[0][0])
            return self._arrivals[0][1]
        kind = machine.kinds.join_all(value.kind for _, value in self._arrivals)
        converted = []
        for block, value in self._arrivals:
            builder.position_at_end(block)
            with suppress(Unreachable):
                converted.append((machine.convert(value, kind).words, builder.block))
        if not converted:
            raise Unreachable
        meeting = machine.block()
        for _, block in converted:
            builder.position_at_end(block)
            builder.branch(meeting)
        builder.position_at_end(meeting)
        phis = tuple(builder.phi(WORD) for _ in range(kind.width))
        for words, block in converted:
            for phi, item in zip(phis, words, strict=True):
                phi.add_incoming(item, block)
        return Value(kind, phis)


class Variable:
    """A local name that statements assign."""

    def __init__(self, machine: Machine, site: Any) -> None:
        self._machine = machine
        self._site = site
        self._bound = machine.variable()
        self._words: list[Any] = []
        machine.set(self._bound, 0)

    def store(self, value: Value) -> None:
        machine = self._machine
        value = machine.convert(value, machine.kinds.widen(self._site, value.kind))
        for variable, item in zip(self._variables(value.kind), value.words, strict=True):
            machine.set(variable, item)
        machine.set(self._bound, 1)

    def load(self) -> Value:
        machine, unbound = self._machine, "a variable that has no value yet"
        kind = machine.kinds.get(self._site)
        if kind is NOTHING:
            raise machine.bail(unbound)
        machine.require(machine.test(machine.get(self._bound), "!=", 0), unbound)
        return Value(kind, tuple(map(machine.get, self._variables(kind))))

    def _variables(self, kind: Kind) -> list[Any]:
        self._words += [self._machine.variable() for _ in range(kind.width - len(self._words))]
        return self._words[: kind.width]


def _holds_lists(kind: Kind) -> bool:
    if isinstance(kind, Record):
        return any(map(_holds_lists, kind.fields))
    if isinstance(kind, Run | Maybe):
        return _holds_lists(kind.item if isinstance(kind, Run) else kind.inner)
    return isinstance(kind, List)
