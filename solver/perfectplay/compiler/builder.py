"""The IR builder for typed values. It hands each operation to the type that implements it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from perfectplay.compiler import calls, operators, routines
from perfectplay.compiler.effects import ERRORS, Effect, Event
from perfectplay.compiler.flow import FlowBuilder
from perfectplay.compiler.folding import CONTAINERS, UNFOLDED, fold
from perfectplay.compiler.llvm import OVERFLOW, Condition, Unreachable, Word
from perfectplay.compiler.routines import BailOutReason, TranslationUnit
from perfectplay.compiler.source import Definition
from perfectplay.compiler.types.base import NEVER, Body, Keywords, NotRepresentableError, Type, Value, encode
from perfectplay.compiler.types.composites import Composite
from perfectplay.compiler.types.constants import NONE, Columns, Constant, constant, identity, origins
from perfectplay.compiler.types.ints import BOOL, INT, int_value
from perfectplay.compiler.types.lists import List, collect
from perfectplay.compiler.types.parameters import Parameter
from perfectplay.compiler.types.sequences import Indexed
from perfectplay.compiler.types.tuples import Record
from perfectplay.compiler.types.unions import OneOf, TaggedUnion
from perfectplay.compiler.unsupported import Location, UnsupportedError

_UNSETTLED = "a variable that has no value yet, or whose type does not settle"

Operation = Callable[[Value], Value | None]


class Builder(FlowBuilder):
    """The builder of one routine's IR. Types, overloads and the translation of syntax all emit code through it."""

    def __init__(self, unit: TranslationUnit, path: int) -> None:
        super().__init__(unit, path, self._status)
        self.location: Location | None = None  # The line of the user's code that is being translated.
        self.origin: Hashable = ("origin", path)  # The site of the expression that is being translated.
        self.call_stack: tuple[Definition, ...] = ()  # The functions whose calls lead here.
        self.events: set[Event] = set()
        self.copies = 1  # How many copies of this code unrolling makes.
        self.is_for_effect = False  # Whether the result of the current call is unused.

    def _status(self, what: str) -> int:
        if what != OVERFLOW:  # Python's ints do not overflow.
            self.note_effect(ERRORS, Effect.READ)
        return self.unit.status(BailOutReason(what, self.location))

    # Conversion and dispatch.

    def convert(self, value: Value, typ: Type) -> Value:
        """Convert a value to a type that subsumes its own."""
        if value.type == typ:
            return value
        if typ.absorbs:
            return Value(typ)
        if value.type is NEVER:
            raise self.bail_out("an item of an empty collection")
        if isinstance(value.type, Constant):
            return self.item_of_table([value.type.value], typ, 0)
        if isinstance(value.type, Parameter) and not isinstance(typ, Parameter | TaggedUnion):
            return self.convert(self.lowered(value), typ)
        return typ.coerce(self, value)

    def lowered(self, value: Value) -> Value:
        """Return the value in the type that implements its operations. Constants, symbols and parameters change."""
        return value.type.lowered(self, self.usable(value))  # type: ignore[no-any-return]

    def generalised(self, value: Value) -> Value:
        """Return the value with its constants moved into words, so that its code serves other values too."""
        return self.convert(value, value.type.general(self.env))

    def storable(self, typ: Type) -> Type:
        """Return the type in which a container stores such values. Raise UnsupportedError if none can."""
        if typ.holds_compile_time_only(self.env):
            raise UnsupportedError("a generator or a local function as an item", "make a list of it, or call it, first")
        return typ.general(self.env)

    def usable(self, value: Value) -> Value:
        """Return a value that is about to be used, or raise its error if it is a poison value."""
        if value.type.absorbs:
            raise value.type.error_on_use(self)
        return value

    def dispatch(self, value: Value, then: Operation) -> Value:
        """Emit `then` once for each member of a tagged union, and each class of symbol, and join the results."""
        typ = self.usable(value).type
        if isinstance(typ, TaggedUnion):
            return typ.dispatch(self, value, lambda member: self.dispatch(member, then))
        if isinstance(typ, Parameter):
            return self.dispatch(self.lowered(value), then)
        return typ.by_class(self, value, then) if isinstance(typ, OneOf) else then(value) or NONE

    def dispatch_pair(self, a: Value, b: Value, then: Callable[[Value, Value], Value]) -> Value:
        """Emit `then` once for each combination of the types that two values may have."""
        return self.dispatch(a, lambda first: self.dispatch(b, lambda second: then(first, second)))

    def for_each_member(self, value: Value, then: Operation) -> Value:
        """Emit `then` for each member of a tagged union, without splitting symbols by class or loading parameters."""
        typ = self.usable(value).type
        return typ.dispatch(self, value, then) if isinstance(typ, TaggedUnion) else then(value) or NONE

    # Constants in memory.

    def _columns(self, objects: Sequence[Any], typ: Type) -> Columns:
        layout = tuple((each, *each.parts(self.env)) for each in typ.nested(self.env))
        key = ("columns", layout, *map(identity, objects))
        try:
            # The objects are kept too, since the key holds only their identities.
            return self.unit.remember(key, lambda: (encode(typ, self.unit.memory, objects), objects))[0]
        except OverflowError:
            raise self.bail_out(OVERFLOW) from None
        except NotRepresentableError as error:
            raise self.bail_out(str(error) or "a constant that compiled code cannot hold") from None

    def item_of_table(self, objects: Sequence[Any], typ: Type, index: Word) -> Value:
        """Emit `objects[index]` for a table of constants, all of which have this type."""
        words = tuple(self.table_lookup(column, index) for column in self._columns(objects, typ))
        return self.usable(Value(typ, words))

    def table(self, objects: Sequence[Any], typ: Type) -> Word:
        """Return the address of these constants, which are stored one after another in the constant pool."""
        columns = self._columns(objects, typ)
        return self.unit.remember(("rows", id(columns)), lambda: self.unit.memory.place_rows(columns))

    def table_lookup(self, words: Sequence[int], index: Word) -> Word:
        """Emit `words[index]`. A short table becomes arithmetic, which LLVM can optimise."""
        if isinstance(index, int) or len(set(words)) == 1:
            return words[index if isinstance(index, int) else 0]
        least = min(words)
        if list(words) == list(range(least, least + len(words))):
            return self.op("add", index, least)
        if len(words) == 2:
            return self.select(self.icmp(index, "==", 0), *words)
        if (bits := (max(words) - least).bit_length()) * len(words) < 64:
            packed = sum(word - least << bits * position for position, word in enumerate(words))
            shifted = self.op("lshr", packed, self.op("mul", index, bits))
            return self.op("add", self.op("and", shifted, (1 << bits) - 1), least)
        return self.load(self.unit.remember(("words", *words), lambda: self.unit.memory.place(words)), index)

    # Operations on values of any type.

    def bool_value(self, condition: Condition) -> Value:
        """Convert a condition to a value of type bool."""
        return constant(condition) if isinstance(condition, bool) else Value(BOOL, (self.zext(condition),))

    def _protocol(self, value: Value, in_python: Callable[[Any], Any], compiled: Operation) -> Value:
        """Fold a built-in such as `len` if possible, and otherwise emit it for each type of the value."""
        return fold(self, in_python, [value]) or self.dispatch(
            value, lambda each: fold(self, in_python, [each]) or compiled(self.lowered(each))
        )

    def truth(self, value: Value) -> Condition:
        """Emit `bool(value)`, as a condition."""
        flag = value
        if value.type != BOOL:
            flag = self._protocol(value, bool, lambda each: self.bool_value(each.type.truth(self, each)))
        return bool(flag.type.value) if isinstance(flag.type, Constant) else self.icmp(flag.words[0], "!=", 0)

    def integer(self, value: Value) -> Word:
        """Emit `operator.index(value)`, as a word."""
        if value.type == INT:
            return value.words[0]
        number = self._protocol(value, operator.index, lambda each: int_value(each.type.integer(self, each)))
        return self.lowered(number).words[0]

    def length(self, value: Value) -> Word:
        """Emit `len(value)`, as a word."""
        number = self._protocol(value, len, lambda each: int_value(each.type.length(self, each)))
        return self.lowered(number).words[0]

    def hash(self, value: Value) -> Word:
        """Emit a hash that equal values share. It is not the one that Python's `hash` gives."""

        def of_one_class(each: Value) -> Value:
            each = self.lowered(each)
            each = self.generalised(each) if isinstance(each.type, Constant) else each
            return int_value(each.type.hash(self, each))

        return self.dispatch(value, of_one_class).words[0]

    def require_hashable(self, value: Value) -> None:
        """Bail out if Python could not hash the value."""
        if not all(typ.hashable for typ in value.type.general(self.env).nested(self.env)):
            self.hash(value)

    def for_each(self, value: Value, body: Body) -> None:
        """Emit `for item in value: body(item)`."""
        if isinstance(value.type, TaggedUnion) and all(map(self._is_plain_sequence, value.type.types)):
            self.for_range(lambda: self.length(value), lambda index: body(self.at(value, index)))
        else:
            self.dispatch(value, lambda each: self._each(each, body))

    def _is_plain_sequence(self, typ: Type) -> bool:
        """Return whether a loop over the indices is right for this type, so that one body serves."""
        return isinstance(typ, Indexed) and not (
            isinstance(typ, List) and (typ.cls is not list or typ.may_be_unordered(self))
        )

    def _each(self, value: Value, body: Body) -> None:
        cls = value.type.cls
        if value.type.possible_values() and issubclass(cls, Iterator):
            raise UnsupportedError("an iterator that outlives the call", "keep a tuple of its items instead")
        # Python iterates over a constant now, in its own order, unless the body might change it.
        may_change = issubclass(cls, CONTAINERS) and origins(self.env, [value])
        if isinstance(value.type, Constant | OneOf) and cls is not range and not may_change:
            value = fold(self, tuple, [value]) or value
        value = self.lowered(value)
        value.type.for_each(self, value, body)

    def at(self, sequence: Value, index: Word) -> Value:
        """Emit `sequence[index]` for an index that is known to be in range."""

        def item(each: Value) -> Value:
            each = self.lowered(each)
            if not isinstance(each.type, Indexed):
                raise each.type.type_error(self, "a sequence")
            return each.type.at(self, each, index)

        return self.dispatch(sequence, item)

    def unrolled(self, items: Sequence[Value], body: Body) -> None:
        """Emit a copy of a loop's body for each item."""
        copies, self.copies = self.copies, self.copies * len(items)
        try:
            for index, item in enumerate(items):
                with self.inside(index):
                    body(self.usable(item))
        finally:
            self.copies = copies

    def unpack(self, value: Value, count: int, reason: str = "") -> list[Value]:
        """Emit `a, b, c = value` for `count` targets. Any other length bails out with this reason."""

        def as_record(each: Value) -> Value:
            each = self.lowered(each)
            if not isinstance(each.type, Indexed):
                each = collect(self, each)
            length = each.type.length(self, each)
            self.guard(self.icmp(length, "==", count), reason or f"a sequence that does not have {count} items")
            return Record(tuple).of([each.type.at(self, each, index) for index in range(count)])

        record = self.dispatch(value, as_record)
        assert isinstance(record.type, Composite)
        return record.type.items(record)

    def binary(self, name: str, a: Value, b: Value) -> Value:
        """Emit a binary operator, which is named as its special method is: "add" for `__add__`."""
        return operators.binary(self, name, a, b)

    def compare(self, relation: str, a: Value, b: Value) -> Value:
        """Emit a comparison, which is named by its symbol, such as "<="."""
        return operators.compare(self, relation, a, b)

    def equal(self, a: Value, b: Value) -> Condition:
        """Emit `a == b`, as a condition."""
        return self.truth(self.compare("==", a, b))

    # Calls.

    def call(self, callee: Value, arguments: list[Value], named: Keywords) -> Value:
        """Emit a call of a value, with positional and keyword arguments."""
        return calls.call(self, callee, arguments, named)

    def apply(self, function: Any, *arguments: Value) -> Value:
        """Emit a call of a Python function or an overload that is known at compile time."""
        with self.inside(id(function)), self.for_effect(False):
            return calls.call(self, constant(function), list(arguments), {})

    def call_method(self, owner: Value, name: str, /, *arguments: Value, **named: Value) -> Value:
        """Emit `owner.name(*arguments, **named)`."""
        with self.inside(name):
            return self.dispatch(
                owner, lambda each: self.call(operators.attribute(self, each, name), list(arguments), named)
            )

    def call_routine(
        self, key: Hashable, write: routines.Writer, arguments: Sequence[Value], rare: bool = False
    ) -> Value:
        """Emit a call of a routine whose body `write` emits, once for each tuple of argument types.

        A `rare` routine is never inlined.
        """
        routine = routines.routine_for(self.unit, (key, *(each.type for each in arguments)), rare=rare)
        return routines.call(self, routine, write, arguments)

    def call_interpreter(self, function: Any, arguments: list[Value], named: Keywords) -> Value:
        """Emit an interpreter callback that calls a pure function at run time."""
        return calls.call_interpreter(self, function, arguments, named)

    @contextmanager
    def for_effect(self, is_for_effect: bool = True) -> Iterator[None]:
        """Mark the calls in the block as made for their side effects, which rules out folding and callbacks."""
        outer, self.is_for_effect = self.is_for_effect, is_for_effect
        try:
            yield
        finally:
            self.is_for_effect = outer

    # Speculation, flags and effects.

    def speculate(self, condition: Condition, contrary: str) -> bool:
        """Guard on a condition, and return whether the code may assume that it holds.

        If the guard ever fails, the program is deoptimised, and this returns False from then on. `contrary` describes
        the failure.
        """
        reason = BailOutReason(contrary, self.location)
        self.env.read(reason)
        if condition is not True and (condition is False or reason in self.unit.feedback.failed_assumptions):
            return False
        self.unit.assumptions.add(reason)
        self.guard(condition, contrary)
        return True

    def retranslate_with(self, site: Hashable, flag: Hashable) -> Unreachable:
        """Add a flag that this routine needed earlier, so that it will be translated again.

        Return the exception that abandons the current path.
        """
        self.env.read(site)  # This makes the routine depend on the flags as they were.
        self.env.add_flags(site, flag)
        return self.bail_out(_UNSETTLED)

    def unfold(self, origins: Iterable[Hashable]) -> None:
        """Disable constant folding for these expressions, so that each makes a fresh result at run time.

        If one was folded until now, the routine is translated again.
        """
        folded = [origin for origin in origins if UNFOLDED not in self.env.read(origin).flags]
        for origin in folded:
            self.env.add_flags(origin, UNFOLDED)
        if folded:
            raise self.bail_out("a change to a constant")

    def note_effect(self, obj: Hashable, effect: Hashable, is_variable: bool = False) -> None:
        """Record that the code reads or changes a variable or a site, for the analysis in `effects`."""
        self.events.add(Event(obj, effect, is_variable))

    @contextmanager
    def recording(self, apart: bool = False) -> Iterator[set[Event]]:
        """Collect the events of the code in the block. With `apart`, enclosing recordings do not get them."""
        outer, self.events = self.events, set()
        try:
            yield self.events
        finally:
            outer |= set() if apart else self.events
            self.events = outer
