"""Floats, which are held as their bits. A result that is not finite bails out, so only a constant can be NaN."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen

from perfectplay.compiler import llvm
from perfectplay.compiler.inference import TypeEnv, TypeInference, recognises
from perfectplay.compiler.llvm import INT64_MAX, INT64_MIN, Condition, Word, signed
from perfectplay.compiler.overloads import Intrinsic, overloads
from perfectplay.compiler.types.base import NotRepresentableError, Type, Value
from perfectplay.compiler.types.ints import IS_FLOAT, Int, comparison_result, int_value
from perfectplay.compiler.types.layout import Layout, RowBits

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder
    from perfectplay.compiler.types.constants import Columns, ConstantPool

_EXACT = 2**53  # Every int up to this is a float.
_INFINITY = 0x7FF << 52
_INSTRUCTIONS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
_PREDICATES = {"==": "oeq", "<": "olt", "<=": "ole", ">": "ogt", ">=": "oge"}


def bits_of(number: float) -> int:
    """Return the bits of a float as a signed word."""
    return int(struct.unpack("q", struct.pack("d", number))[0])


def float_of(bits: int) -> float:
    """Return the float that has these bits."""
    return float(struct.unpack("d", struct.pack("q", bits))[0])


@frozen(cache_hash=True)
class Float(Type):
    """The type of Python's or NumPy's 64-bit float."""

    cls: type
    is_flat = True

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        numbers = np.array(objects, np.float64)
        if np.isnan(numbers).any():  # Containers find a NaN by its identity.
            raise NotRepresentableError("a float that is not a number")
        return [numbers.view(np.int64).tolist()]

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return self.cls(float_of(next(words)))

    def layout(self, samples: Sequence[Any]) -> Layout:
        return FloatLayout(self.cls)

    def truth(self, builder: Builder, value: Value) -> Condition:
        return builder.icmp(builder.op("shl", value.words[0], 1), "!=", 0)

    def number(self, builder: Builder, value: Value) -> tuple[Word, Word]:
        return value.words[0], IS_FLOAT

    def hash(self, builder: Builder, value: Value) -> Word:
        return builder.emit(f"call i64 @llvm.fptosi.sat.i64.f64(double {_double(builder, value)})")

    def unary(self, builder: Builder, name: str, value: Value) -> Value | None:
        change = {"neg": ("xor", INT64_MIN), "abs": ("and", INT64_MAX), "pos": ("or", 0)}.get(name)
        return change and Value(self, (builder.op(change[0], value.words[0], change[1]),))

    def binary(self, builder: Builder, name: str, a: Value, b: Value) -> Value | None:
        if (typ := _result_type(a.type, b.type)) is None:
            return None
        if name == "pow" and typ == FLOAT:
            return power(builder, a, b)
        if name not in _INSTRUCTIONS:
            return None
        if name == "truediv":
            builder.guard(b.type.truth(builder, b), "a division by zero")
        operands = _double(builder, a), _double(builder, b)
        return _finite(builder, typ, builder.emit(f"{_INSTRUCTIONS[name]} double {operands[0]}, {operands[1]}"))

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        if not isinstance(a.type, Int | Float) or not isinstance(b.type, Int | Float):
            return None
        operands = _double(builder, a), _double(builder, b)
        holds = builder.emit(f"fcmp {_PREDICATES[relation]} double {operands[0]}, {operands[1]}")
        return comparison_result(builder, holds, a.type, b.type)


FLOAT, NUMPY_FLOAT = Float(float), Float(np.float64)


@recognises(lambda cls: cls in (float, np.float64))
def _infer(inference: TypeInference, objects: Sequence[Any]) -> Type:
    return Float(type(objects[0]))


def _result_type(a: Type, b: Type) -> Float | None:
    """Return the float type of an arithmetic result, or None if its class is not known."""
    if not isinstance(a, Int | Float) or not isinstance(b, Int | Float):
        return None
    from_numpy = [{cls.__module__ == "numpy" for cls in typ.classes} for typ in (a, b)]
    if {True} in from_numpy:
        return NUMPY_FLOAT
    return FLOAT if from_numpy == [{False}, {False}] else None


def _double(builder: Builder, number: Value) -> str:
    word = number.words[0]
    if isinstance(number.type, Float):
        return builder.emit(f"bitcast i64 {word} to double")
    builder.guard(builder.in_range(builder.op("add", word, _EXACT), 2 * _EXACT), "a float made from an int past 2**53")
    return builder.emit(f"sitofp i64 {word} to double")


def _finite(builder: Builder, typ: Float, double: str) -> Value:
    bits = builder.emit(f"bitcast double {double} to i64")
    builder.guard(builder.icmp(builder.op("and", bits, INT64_MAX), "<", _INFINITY), "a float that is not finite")
    return Value(typ, (bits,))


def _by_c_library(builder: Builder, address: int, *doubles: str) -> Value:
    """Emit a call of a function of the C library that Python uses. LLVM's own would round differently."""
    arguments = ", ".join(f"double {each}" for each in doubles)
    return _finite(builder, FLOAT, builder.emit(f"call double {builder.pointer(address)}({arguments}) nounwind"))


def power(builder: Builder, a: Value, b: Value) -> Value:
    """Emit `a ** b`."""
    if (address := llvm.address_of("pow")) is None:
        return builder.call_interpreter(pow, [a, b], {})
    return _by_c_library(builder, address, _double(builder, a), _double(builder, b))


def _elementary(name: str) -> Intrinsic:
    """Return the overload of a function of `math` that only passes one int or float to its namesake in C."""

    def call(builder: Builder, number: Value, /) -> Value | None:
        number, address = builder.lowered(number), llvm.address_of(name)
        if address is None or not isinstance(number.type, Int | Float):
            return None
        if isinstance(number.type, Int):  # Python too rounds a large int to the nearest float.
            return _by_c_library(builder, address, builder.emit(f"sitofp i64 {number.words[0]} to double"))
        return _by_c_library(builder, address, _double(builder, number))

    return Intrinsic(call)


for _name in ("exp", "log2", "log10"):
    overloads(getattr(math, _name))(_elementary(_name))


@overloads(math.log)
@Intrinsic
def _log(builder: Builder, number: Value, /, *base: Value) -> Value | None:
    logarithms = [_elementary("log").write(builder, each) for each in (number, *base)]
    match logarithms:
        case [Value() as top, Value() as bottom]:
            return builder.binary("truediv", top, bottom)
        case [natural]:
            return natural
    return None


@overloads(int.__float__, float.__float__, np.float64.__float__, np.int64.__float__)
@Intrinsic
def _as_float(builder: Builder, number: Value) -> Value:
    return Value(FLOAT, (builder.emit(f"bitcast double {_double(builder, builder.lowered(number))} to i64"),))


@overloads(float.__int__, float.__trunc__, np.float64.__int__)
@Intrinsic
def _truncated(builder: Builder, number: Value) -> Value:
    number = builder.lowered(number)
    small = builder.icmp(builder.op("and", number.words[0], INT64_MAX), "<", bits_of(_EXACT))
    builder.guard(small, "an int made from a float past 2**53")
    return int_value(builder.emit(f"fptosi double {_double(builder, number)} to i64"))


@overloads(float.__floor__)
def _floor(number: Any) -> Any:
    return int(number) - bool(number < int(number))


@overloads(float.__ceil__)
def _ceil(number: Any) -> Any:
    return int(number) + bool(number > int(number))


@overloads(float.__round__)
def _round(number: Any) -> Any:
    whole = math.floor(number)
    return whole + (number - whole > 0.5 or (number - whole == 0.5 and whole % 2 == 1))


@Intrinsic
def square_root(builder: Builder, number: Value) -> Value:
    """Return the square root of an int or a float."""
    double = _double(builder, builder.lowered(number))
    return _finite(builder, FLOAT, builder.emit(f"call double @llvm.sqrt.f64(double {double})"))


@frozen
class FloatLayout(Layout):
    """The layout of a float, in 64 bits. -0.0 does not fit, since it equals 0.0 but has other bits."""

    cls: type
    bits = 64

    def code_of(self, obj: Any) -> int:
        if float(obj) != obj:
            raise NotRepresentableError
        return bits_of(float(obj) + 0.0) % 2**64

    def object_of(self, code: int) -> Any:
        return self.cls(float_of(signed(code)))

    def pack_lowered(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        (bits,) = value.words
        builder.guard(builder.icmp(bits, "!=", INT64_MIN), "a state that holds -0.0")
        row.put(at, 64, bits)

    def unpack(self, builder: Builder, row: RowBits, at: Word) -> Value:
        return Value(Float(self.cls), (row.get(at, 64),))
