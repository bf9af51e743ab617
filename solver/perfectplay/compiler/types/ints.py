"""Ints, bools and NumPy's integers, in one signed word. Arithmetic that would overflow bails out."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve, frozen

from perfectplay.compiler.inference import TypeEnv, TypeInference, recognises
from perfectplay.compiler.llvm import INT64_MAX, INT64_MIN, OVERFLOW, Condition, IRBuilder, Word, signed
from perfectplay.compiler.overloads import Intrinsic, overloads
from perfectplay.compiler.types.base import NotRepresentableError, Type, Value
from perfectplay.compiler.types.layout import LAYOUT_MISMATCH, Layout, RowBits, bits_for
from perfectplay.compiler.unsupported import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder
    from perfectplay.compiler.types.constants import Columns, ConstantPool

IS_FLOAT, IS_INT, IS_PARAMETER = 0, -1, -2
"""A number in the output buffer is two words. The second is a fraction's denominator, or one of these tags."""

_WRAPS = "a NumPy integer that would wrap round"


def is_integer_class(cls: type) -> bool:
    """Return whether a class is int, bool, or one of NumPy's integers or bools."""
    return cls in (int, bool, np.bool_) or (issubclass(cls, np.integer) and not issubclass(cls, np.timedelta64))


@frozen(cache_hash=True)
class Int(Type):
    """The type of an integer of any of the `possible` classes.

    Its word does not say which, so only the operations on which all the classes agree are compiled.
    """

    possible: frozenset[type]

    @property
    def cls(self) -> type:
        return int if len(self.possible) > 1 else next(iter(self.possible))

    @property
    def classes(self) -> frozenset[type]:
        return self.possible

    @property
    def is_numpy(self) -> bool:
        return not self.possible <= {int, bool}

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        return Int(self.possible | other.possible) if isinstance(other, Int) else None

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        words = objects if self.possible == {int} else list(map(int, objects))
        if min(words) < INT64_MIN or max(words) > INT64_MAX:
            raise OverflowError
        return [words]

    def flatten(self, builder: Builder, value: Value, put: Callable[[Word], None]) -> None:
        self.require_one_class()
        put(value.words[0])

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return self.cls(next(words))

    def require_one_class(self) -> None:
        """Raise UnsupportedError if a value's class is not known."""
        if len(self.possible) > 1:
            raise UnsupportedError(f"the class of a value that may be {self}", "make it one of them, as with int(...)")

    def layout(self, samples: Sequence[Any]) -> Layout:
        least, most = int(min(samples, default=0)), int(max(samples, default=0))
        if least < INT64_MIN or most > INT64_MAX:
            raise UnsupportedError(f"states that hold {OVERFLOW}", "split it into a tuple of smaller ones")
        classes = tuple(sorted(self.possible, key=str))
        if self.possible <= {bool, np.bool_}:
            return IntLayout(classes, 0, 1)
        if least < 0:
            return IntLayout(classes, -1, 1).widened(max(~least, most).bit_length(), True)
        return IntLayout(classes, 0, max(1, bits_for(most + 1)))

    def truth(self, builder: Builder, value: Value) -> Condition:
        return builder.icmp(value.words[0], "!=", 0)

    def integer(self, builder: Builder, value: Value) -> Word:
        return super().integer(builder, value) if np.bool_ in self.possible else value.words[0]

    def number(self, builder: Builder, value: Value) -> tuple[Word, Word]:
        return self.integer(builder, value), IS_INT

    def hash(self, builder: Builder, value: Value) -> Word:
        return value.words[0]

    def field(self, builder: Builder, value: Value, name: str) -> Value | None:
        if self.is_numpy and len(self.possible) > 1:
            self.require_one_class()
        parts = {"numerator": int_value(value.words[0]), "denominator": int_value(1)}
        return None if self.is_numpy else parts.get(name)

    def unary(self, builder: Builder, name: str, value: Value) -> Value | None:
        word = value.words[0]
        if name == "invert" and self.possible == {np.bool_}:
            return Value(self, (builder.op("xor", word, 1),))
        if (typ := _result_type(name, self)) is None:
            return None
        if name == "abs":
            word = builder.checked("mul", word, builder.select(builder.icmp(word, "<", 0), -1, 1))
        elif name != "pos":
            word = builder.checked("sub", 0, word) if name == "neg" else builder.op("xor", word, -1)
        return _within(builder, typ, word)

    def binary(self, builder: Builder, name: str, a: Value, b: Value) -> Value | None:
        from perfectplay.compiler.types import floats

        if not isinstance(a.type, Int) or not isinstance(b.type, Int):
            return None
        if name == "truediv":
            return floats.FLOAT.binary(builder, name, a, b)
        if (typ := _result_type(name, a.type, b.type)) is None:
            return None
        x, y = (_within(builder, typ, operand.words[0]).words[0] for operand in (a, b))
        if name != "pow":
            return _within(builder, typ, on_integers(builder, name, x, y))

        def whole() -> Value:
            return _within(builder, typ, builder.integer(builder.apply(_power, int_value(x), int_value(y))))

        natural = builder.icmp(y, ">=", 0)
        if typ.is_numpy:
            builder.guard(natural, "a NumPy integer to a negative power")
        elif not builder.speculate(natural, "an int to a negative power"):
            return builder.if_else(natural, whole, lambda: floats.power(builder, a, b))
        return whole()

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        if not isinstance(a.type, Int) or not isinstance(b.type, Int):
            return None
        return comparison_result(builder, builder.icmp(a.words[0], relation, b.words[0]), a.type, b.type)


INT, BOOL = Int(frozenset([int])), Int(frozenset([bool]))


def int_value(word: Word) -> Value:
    """Return a word as a value of type int."""
    return Value(INT, (word,))


def comparison_result(builder: Builder, condition: Condition, *compared: Type) -> Value:
    """Return the result of comparing two numbers: a bool, or NumPy's bool if either number is NumPy's."""
    from_numpy = [{cls.__module__ == "numpy" for cls in typ.classes} for typ in compared]
    classes = {np.bool_ if a or b else bool for a in from_numpy[0] for b in from_numpy[1]}
    if classes == {bool}:
        return builder.bool_value(condition)
    return Value(Int(frozenset(classes)), (builder.zext(condition),))


@recognises(is_integer_class)
def _infer(inference: TypeInference, objects: Sequence[Any]) -> Type:
    return Int(frozenset([type(objects[0])]))


@functools.cache
def _result_type(name: str, *operands: Int) -> Int | None:
    """Return the type of an operation's result, by trying it in Python, or None if it may not be an integer."""
    operation = getattr(operator, f"__{name}__", None)
    try:
        cases = itertools.product(*(operand.possible for operand in operands))
        with np.errstate(all="ignore"):
            classes = {type(operation(*(cls(1) for cls in case))) for case in cases}  # type: ignore[misc]
    except (TypeError, DeprecationWarning):
        return None
    return Int(frozenset(classes)) if all(map(is_integer_class, classes)) else None


def _within(builder: Builder, typ: Int, word: Word) -> Value:
    """Return the word as a value of this type, and bail out where NumPy would wrap it round or reject it."""
    for cls in sorted(typ.possible - {bool}, key=str):
        _require_range(builder, cls, word, _WRAPS)
    return Value(typ, (word,))


def _require_range(builder: Builder, cls: type, word: Word, reason: str) -> None:
    if cls not in (int, np.int64):
        least, most = (0, 1) if cls in (bool, np.bool_) else (np.iinfo(cls).min, min(np.iinfo(cls).max, INT64_MAX))
        builder.guard(builder.and_(builder.icmp(word, ">=", least), builder.icmp(word, "<=", most)), reason)


def on_integers(code: IRBuilder, name: str, a: Word, b: Word) -> Word:
    """Emit the named binary operator on two words, with Python's semantics."""
    if name in ("add", "sub", "mul"):
        return code.checked(name, a, b)
    if name in ("and", "or", "xor"):
        return code.op(name, a, b)
    if name in ("lshift", "rshift"):
        code.guard(code.icmp(b, ">=", 0), "a negative shift")
        fits = code.icmp(b, "<", 64)
        count = code.select(fits, b, 63)
        if name == "rshift":
            return code.op("ashr", a, count)
        shifted = code.op("shl", a, count)
        restored = code.select(fits, code.op("ashr", shifted, count), 0)
        code.guard(code.icmp(restored, "==", a), OVERFLOW)
        return shifted
    code.guard(code.icmp(b, "!=", 0), "a division by zero")
    code.guard(code.or_(code.icmp(a, "!=", INT64_MIN), code.icmp(b, "!=", -1)), OVERFLOW)
    if isinstance(b, int) and b > 0 and b.bit_count() == 1:
        return code.op("and", a, b - 1) if name == "mod" else code.op("ashr", a, b.bit_length() - 1)
    quotient, rest = code.op("sdiv", a, b), code.op("srem", a, b)
    # The processor rounds towards zero, and Python downwards.
    adjust = code.and_(code.icmp(rest, "!=", 0), code.icmp(code.op("xor", rest, b), "<", 0))
    if name == "mod":
        return code.select(adjust, code.op("add", rest, b), rest)
    return code.select(adjust, code.op("sub", quotient, 1), quotient)


def _power(base: Any, exponent: Any) -> Any:
    result = 1
    while exponent:
        if exponent & 1:
            result *= base
        exponent >>= 1
        if exponent:
            base *= base
    return result


def _magnitude(builder: Builder, number: Value) -> Word:
    """Emit the absolute value as an unsigned word, which cannot overflow."""
    word = builder.integer(number)
    return builder.select(builder.icmp(word, "<", 0), builder.op("sub", 0, word), word)


@overloads(int.bit_count)
@Intrinsic
def _bit_count(builder: Builder, number: Value) -> Value:
    return int_value(builder.emit(f"call i64 @llvm.ctpop.i64(i64 {_magnitude(builder, number)})"))


@overloads(int.bit_length)
@Intrinsic
def _bit_length(builder: Builder, number: Value) -> Value:
    zeros = builder.emit(f"call i64 @llvm.ctlz.i64(i64 {_magnitude(builder, number)}, i1 false)")
    return int_value(builder.op("sub", 64, zeros))


_NUMPY_INTEGERS = [np.dtype(code).type for code in np.typecodes["AllInteger"]]


@overloads(int.__int__, int.__trunc__, int.__floor__, int.__ceil__, int.__round__)
@overloads(np.bool_.__int__, *(cls.__int__ for cls in _NUMPY_INTEGERS))
@Intrinsic
def _as_int(builder: Builder, number: Value) -> Value | None:
    number = builder.lowered(number)
    return Value(INT, number.words) if isinstance(number.type, Int) else None


@overloads(np.generic.item)
@Intrinsic
def _item(builder: Builder, number: Value) -> Value | None:
    number = builder.lowered(number)
    return Value(BOOL if number.type.cls is np.bool_ else INT, number.words) if isinstance(number.type, Int) else None


@overloads(math.gcd)
def gcd(a: Any, b: Any) -> Any:
    """Return the greatest common divisor, by Euclid's algorithm."""
    a, b = operator.index(a), operator.index(b)
    while b:
        a, b = b, a % b
    return abs(a)


@frozen
class IntLayout(Layout):
    """The layout of an integer, as its excess over `low` in `size` bits.

    With 64 bits, it holds any word as it is. If it has several classes, it decodes to int.
    """

    classes: tuple[type, ...]
    low: int
    size: int

    @property
    def bits(self) -> int:
        return self.size

    def widened(self, bits: int, in_sequences: bool) -> Layout:
        size = min(self.size + bits, 64)
        if set(self.classes) <= {bool, np.bool_}:
            return self
        return evolve(self, size=size, low=0 if size == 64 or not self.low else -(1 << size - 1))

    def holds(self, cls: type) -> bool:
        return is_integer_class(cls)

    @functools.cached_property
    def code_of(self) -> Callable[[Any], int]:
        low = self.low
        least, most = (INT64_MIN, INT64_MAX) if self.size == 64 else (low, low + (1 << self.size) - 1)
        if self.classes == (bool,):
            least, most = max(least, 0), min(most, 1)

        def code_of(obj: Any) -> int:
            number = obj if type(obj) is int else int(obj)
            if not least <= number <= most or number != obj:
                raise NotRepresentableError
            return number - low & 2**64 - 1

        return code_of

    def object_of(self, code: int) -> Any:
        number = signed(code) if self.size == 64 else code % (1 << self.size) + self.low
        return self.classes[0](number) if len(self.classes) == 1 else number

    def pack_lowered(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        # Unpacking gives every class that was ever packed, so that no rule can rely on the samples' class.
        builder.env.widen(self, value.type)
        builder.unit.merges_classes |= len(value.type.classes.union(self.classes)) > 1
        if len(self.classes) == 1 and value.type.classes != set(self.classes):
            _require_range(builder, self.classes[0], value.words[0], LAYOUT_MISMATCH)
        code = builder.op("sub", value.words[0], self.low)
        if self.size < 64:
            builder.guard(builder.icmp(builder.op("lshr", code, self.size), "==", 0), LAYOUT_MISMATCH)
        row.put(at, self.size, code)

    def unpack(self, builder: Builder, row: RowBits, at: Word) -> Value:
        builder.env.widen(self, Int(frozenset(self.classes)))
        return Value(builder.env.read(self).type, (builder.op("add", row.get(at, self.size), self.low),))
