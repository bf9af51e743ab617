"""Emits the built-ins, the primitives and the attributes that kernels use."""

import ast
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from perfectplay.runtime.jit import arithmetic, memory, primitives
from perfectplay.runtime.jit.emitter import NOTHING, Emitter, Operand, Typed, lowered, number, packed
from perfectplay.runtime.jit.types import BOOL, INT, ArrayType, ListType, Scalar, Static, TupleType

DECLARATIONS = """
declare i64 @llvm.ctlz.i64(i64, i1)
declare i64 @llvm.ctpop.i64(i64)
declare double @llvm.fabs.f64(double)
declare i64 @llvm.fptosi.sat.i64.f64(double)
declare i64 @llvm.smax.i64(i64, i64)
declare i64 @llvm.smin.i64(i64, i64)
declare void @llvm.prefetch.p0(ptr, i32, i32, i32)
"""
_CLASSES: dict[type, type] = {ArrayType: np.ndarray, ListType: list, Scalar: int}
_FLOAT64 = Typed(Static(float))


def known(value: Typed) -> Any:
    """Return the object that a value is known to be. Raise TypeError if it is known only at run time."""
    if not isinstance(value.type, Static):
        raise TypeError(f"a constant is needed, not {value.type!r}")
    return value.type.value


def truth(emitter: Emitter, value: Typed) -> Operand:
    """Emit `bool(value)`, as a condition."""
    if isinstance(value.type, Static):
        return lowered(Typed(Static(bool(value.type.value)))).word
    is_sized = isinstance(value.type, ListType | TupleType)
    return arithmetic.cast(emitter, bool, memory.length(emitter, value) if is_sized else value).word


def attribute(emitter: Emitter, owner: Typed, name: str) -> Typed:
    """Emit `owner.name`, where that is not a method."""
    match owner.type, name:
        case Static(ModuleType() | type() | tuple() as value), _:
            return Typed(Static(getattr(value, name)))
        case TupleType(_, cls), _ if name in getattr(cls, "_fields", ()):
            return owner.items[int(cls._fields.index(name))]
        case ArrayType(dtype), "dtype":
            return Typed(Static(np.dtype(dtype)))
        case ArrayType(_, dimensions), "shape":
            return packed(number(INT, length) for length in owner.words[1 : 1 + dimensions])
        case ArrayType(), "size":
            size = number(INT, 1)
            for length in attribute(emitter, owner, "shape").items:
                size = arithmetic.binary(emitter, ast.Mult, size, length)
            return size
        case (ArrayType(_, 1), "flat") | (ArrayType(), "ctypes"):
            return owner
        case ArrayType(dtype, _, True), "flat":
            return Typed(ArrayType(dtype, 1), (owner.word, attribute(emitter, owner, "size").word))
        case ArrayType(), "data":  # As in `array.ctypes.data`.
            return number(INT, emitter.emit(f"ptrtoint ptr {owner.word} to i64"))
    raise TypeError(f"{owner.type!r} has no attribute {name} in a kernel")


def method(owner: Typed, name: str) -> Any:
    """Return the function that `owner.name(...)` calls with the owner first, or None if that is not a method."""
    if name == "_replace":
        return _replace
    return getattr(_CLASSES.get(type(lowered(owner).type)), name, None)


def _replace(emitter: Emitter, record: Typed, /, **changes: Typed) -> Typed:
    record = lowered(record)
    assert isinstance(record.type, TupleType)
    return packed(record.type.cls(*record.items)._replace(**changes), record.type.cls)


def _word_at(emitter: Emitter, words: Typed, index: Typed) -> Operand:
    if words.type != ArrayType("int64", 1):
        raise TypeError(f"threads can share only an array of int64, not {words.type!r}")
    return memory.view(emitter, words, [index]).word


def _call_program(emitter: Emitter, address: Typed, context: Typed, argument: Typed) -> Typed:
    program = emitter.emit(f"inttoptr i64 {emitter.integer(address)} to ptr")
    arguments = f"i64 {emitter.integer(context)}, i64 {emitter.integer(argument)}"
    return number(INT, emitter.emit(f"call i64 {program}({arguments})"))


def _prefetch(emitter: Emitter, array: Typed, index: Typed) -> Typed:
    emitter.do(f"call void @llvm.prefetch.p0(ptr {memory.view(emitter, array, [index]).word}, i32 0, i32 3, i32 1)")
    return NOTHING


def _read_shared(emitter: Emitter, words: Typed, index: Typed) -> Typed:
    emitter.do("fence acquire")
    return number(INT, emitter.emit(f"load atomic i64, ptr {_word_at(emitter, words, index)} acquire, align 8"))


def _write_shared(emitter: Emitter, words: Typed, index: Typed, word: Typed) -> Typed:
    emitter.do(f"store atomic i64 {emitter.integer(word)}, ptr {_word_at(emitter, words, index)} release, align 8")
    return NOTHING


def _swap_if(emitter: Emitter, words: Typed, index: Typed, expected: Typed, word: Typed) -> Typed:
    operands = f"ptr {_word_at(emitter, words, index)}, i64 {emitter.integer(expected)}, i64 {emitter.integer(word)}"
    outcome = emitter.emit(f"cmpxchg {operands} acq_rel acquire")
    emitter.do("fence release")
    return number(BOOL, emitter.emit(f"extractvalue {{i64, i1}} {outcome}, 1"))


BUILT_INS: dict[Any, Callable[..., Typed]] = {
    abs: arithmetic.absolute,
    bool: lambda emitter, value: number(BOOL, truth(emitter, value)),
    len: memory.length,
    max: lambda emitter, *values: arithmetic.extreme(emitter, ast.Gt, *values),
    min: lambda emitter, *values: arithmetic.extreme(emitter, ast.Lt, *values),
    type: lambda _, value: Typed(Static((bool, int, np.uint64, float)[arithmetic.kind_of(value)])),
    int.bit_count: arithmetic.bit_count,
    int.bit_length: arithmetic.bit_length,
    list.append: memory.append,
    list.pop: memory.pop,
    np.empty: lambda emitter, shape, dtype=_FLOAT64: memory.new_array(emitter, shape, known(dtype), False),
    np.zeros: lambda emitter, shape, dtype=_FLOAT64: memory.new_array(emitter, shape, known(dtype), True),
    _replace: _replace,
    primitives.is_compiled: lambda _: Typed(Static(True)),
    primitives.empty_list: memory.new_list,
    primitives.call_program: _call_program,
    primitives.prefetch: _prefetch,
    primitives.read_shared: _read_shared,
    primitives.write_shared: _write_shared,
    primitives.swap_if: _swap_if,
}
"""The functions that emit each call, given the emitter and the arguments."""


def construct(emitter: Emitter, cls: Any, arguments: list[Typed], named: dict[str, Typed]) -> Typed:
    """Emit a call of a class of numbers, or of a NamedTuple."""
    if not issubclass(cls, tuple):
        return arithmetic.cast(emitter, cls, *arguments)
    fields = cls(*arguments, **named)
    return packed((each if isinstance(each, Typed) else Typed(Static(each)) for each in fields), cls)
