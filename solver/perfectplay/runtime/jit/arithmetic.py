"""Emits operations on numbers. Ints wrap round at 64 bits, and floats follow IEEE 754 with no contraction."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from perfectplay.runtime.jit.emitter import FALSE, TRUE, Emitter, Operand, Typed, lowered, number
from perfectplay.runtime.jit.types import BOOL, FLOAT, INT, UINT, Scalar, Static, TupleType, scalar_of, word_types

# Each operator in Python, and its instructions for ints and for floats.
_BINARY: dict[type, tuple[Callable[[Any, Any], Any], str | None, str | None]] = {
    ast.Add: (operator.add, "add", "fadd"),
    ast.Sub: (operator.sub, "sub", "fsub"),
    ast.Mult: (operator.mul, "mul", "fmul"),
    ast.Div: (operator.truediv, None, "fdiv"),
    ast.FloorDiv: (operator.floordiv, "div", None),
    ast.Mod: (operator.mod, "rem", None),
    ast.Pow: (operator.pow, None, None),
    ast.LShift: (operator.lshift, "shl", None),
    ast.RShift: (operator.rshift, "shr", None),
    ast.BitAnd: (operator.and_, "and", None),
    ast.BitOr: (operator.or_, "or", None),
    ast.BitXor: (operator.xor, "xor", None),
}
_UNARY: dict[type, Callable[[Any], Any]] = {ast.USub: operator.neg, ast.Invert: operator.invert}
_PREDICATES: dict[type, str] = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}


def kind_of(*values: Typed) -> Scalar:
    """Return the widest kind of some numbers. Raise TypeError if one is not a number."""
    types = [lowered(value).type for value in values]
    kinds = [typ for typ in types if isinstance(typ, Scalar)]
    if len(kinds) < len(types):
        raise TypeError(f"numbers are needed, not {types}")
    return max(kinds)


def binary(emitter: Emitter, operation: type, a: Typed, b: Typed) -> Typed:
    """Emit a binary operator, which is named by its class in `ast`."""
    in_python, for_ints, for_floats = _BINARY[operation]
    if isinstance(a.type, Static) and isinstance(b.type, Static):
        return Typed(Static(in_python(a.type.value, b.type.value)))
    least = FLOAT if operation is ast.Div else BOOL if for_ints in ("and", "or", "xor") else INT
    kind = max(kind_of(a) if for_ints in ("shl", "shr") else kind_of(a, b), least)
    instruction = for_floats if kind is FLOAT else for_ints
    if instruction is None:
        raise TypeError(f"{in_python.__name__} cannot be compiled for {kind!r}")
    x, y = emitter.converted(a, kind).word, emitter.converted(b, kind).word
    if instruction in ("div", "rem"):
        return number(kind, _divided(emitter, instruction, kind, x, y))
    if instruction in ("shl", "shr"):
        y = emitter.emit(f"and i64 {y}, 63")  # LLVM leaves a longer shift undefined.
        instruction = "shl" if instruction == "shl" else "lshr" if kind is UINT else "ashr"
    return number(kind, emitter.emit(f"{instruction} {word_types(kind)[0]} {x}, {y}"))


def _divided(emitter: Emitter, instruction: str, kind: Scalar, x: Operand, y: Operand) -> Operand:
    """Emit the quotient or the remainder, rounding down as Python does. The divisor must not be 0."""
    emit = emitter.emit
    if kind is UINT:
        return emit(f"u{instruction} i64 {x}, {y}")
    if isinstance(y, int) and y > 0 and y.bit_count() == 1:
        return emit(f"ashr i64 {x}, {y.bit_length() - 1}" if instruction == "div" else f"and i64 {x}, {y - 1}")
    rest = emit(f"srem i64 {x}, {y}")
    signs_differ = emit(f"icmp slt i64 {emit(f'xor i64 {rest}, {y}')}, 0")
    was_rounded_up = emit(f"and i1 {signs_differ}, {emit(f'icmp ne i64 {rest}, 0')}")
    truncated, correction = (emit(f"sdiv i64 {x}, {y}"), -1) if instruction == "div" else (rest, y)
    return emit(f"add i64 {truncated}, {emit(f'select i1 {was_rounded_up}, i64 {correction}, i64 0')}")


def unary(emitter: Emitter, operation: type, a: Typed) -> Typed:
    """Emit `-a` or `~a`."""
    if isinstance(a.type, Static):
        return Typed(Static(_UNARY[operation](a.type.value)))
    if operation is ast.Invert:
        return binary(emitter, ast.BitXor, a, number(INT, -1))
    if a.type is FLOAT:
        return number(FLOAT, emitter.emit(f"fneg double {a.word}"))
    return binary(emitter, ast.Sub, number(INT, 0), a)


def negated(emitter: Emitter, condition: Operand) -> Operand:
    """Emit the opposite of a condition."""
    return FALSE if condition == TRUE else TRUE if condition == FALSE else emitter.emit(f"xor i1 {condition}, true")


def compare(emitter: Emitter, relation: type, a: Typed, b: Typed) -> Operand:
    """Emit a comparison, which is named by its class in `ast`, and return it as a condition."""
    a, b = lowered(a), lowered(b)
    if relation is ast.IsNot:
        return negated(emitter, compare(emitter, ast.Is, a, b))
    if relation is ast.Is:
        return _is_same(emitter, a, b)
    if isinstance(a.type, TupleType) and relation is ast.Lt:
        return _comes_before(emitter, a.items, b.items)
    kind, predicate = max(kind_of(a, b), INT), _PREDICATES[relation]
    x, y = emitter.converted(a, kind).word, emitter.converted(b, kind).word
    if kind is INT and isinstance(x, int) and isinstance(y, int):
        return TRUE if getattr(operator, predicate)(x, y) else FALSE
    if kind is FLOAT:
        return emitter.emit(f"fcmp {'u' if relation is ast.NotEq else 'o'}{predicate} double {x}, {y}")
    sign = "" if relation in (ast.Eq, ast.NotEq) else "u" if kind is UINT else "s"
    return emitter.emit(f"icmp {sign}{predicate} i64 {x}, {y}")


def _is_same(emitter: Emitter, a: Typed, b: Typed) -> Operand:
    """Emit `a is b`. Two arrays are the same if they have the same items in memory."""
    if isinstance(a.type, Static) and isinstance(b.type, Static):
        return TRUE if a.type.value is b.type.value else FALSE
    if a.type != b.type:
        return FALSE
    same = TRUE
    for operand, word in zip(a.operands, b.words, strict=True):
        same = emitter.emit(f"and i1 {same}, {emitter.emit(f'icmp eq {operand}, {word}')}")
    return same


def _comes_before(emitter: Emitter, these: list[Typed], those: list[Typed]) -> Operand:
    """Emit `these < those` for the items of two tuples of one length."""
    if not these and not those:
        return FALSE
    return emitter.choose(
        compare(emitter, ast.Eq, these[0], those[0]),
        lambda: number(BOOL, _comes_before(emitter, these[1:], those[1:])),
        lambda: number(BOOL, compare(emitter, ast.Lt, these[0], those[0])),
    ).word


def select(emitter: Emitter, condition: Operand, a: Typed, b: Typed) -> Typed:
    """Emit `a if condition else b` for two numbers, with no branch."""
    kind = kind_of(a, b)
    (x,), (y,) = emitter.converted(a, kind).operands, emitter.converted(b, kind).operands
    return number(kind, emitter.emit(f"select i1 {condition}, {x}, {y}"))


def extreme(emitter: Emitter, relation: type, best: Typed, second: Typed, *others: Typed) -> Typed:
    """Emit `min` for the relation `ast.Lt`, or `max` for `ast.Gt`. As in Python, the first wins a tie, or a NaN."""
    for other in (second, *others):
        best = select(emitter, compare(emitter, relation, other, best), other, best)
    return best


def absolute(emitter: Emitter, a: Typed) -> Typed:
    """Emit `abs(a)`."""
    if kind_of(a) is FLOAT:
        return number(FLOAT, emitter.emit(f"call double @llvm.fabs.f64(double {lowered(a).word})"))
    return select(emitter, compare(emitter, ast.Lt, a, number(INT, 0)), unary(emitter, ast.USub, a), a)


def bit_count(emitter: Emitter, a: Typed) -> Typed:
    """Emit `a.bit_count()`."""
    return number(INT, emitter.emit(f"call i64 @llvm.ctpop.i64(i64 {emitter.integer(absolute(emitter, a))})"))


def bit_length(emitter: Emitter, a: Typed) -> Typed:
    """Emit `a.bit_length()`."""
    zeros = emitter.emit(f"call i64 @llvm.ctlz.i64(i64 {emitter.integer(absolute(emitter, a))}, i1 false)")
    return number(INT, emitter.emit(f"sub i64 64, {zeros}"))


def cast(emitter: Emitter, dtype: Any, a: Typed) -> Typed:
    """Emit `dtype(a)` for a number, where the dtype is a class such as `int` or `np.uint32`."""
    kind, a = scalar_of(dtype), lowered(a)
    if kind is BOOL:
        return a if a.type is BOOL else number(BOOL, compare(emitter, ast.NotEq, a, number(INT, 0)))
    if kind is not FLOAT and a.type is FLOAT:
        a = number(INT, emitter.emit(f"call i64 @llvm.fptosi.sat.i64.f64(double {a.word})"))
    return widened(emitter, dtype, narrowed(emitter, dtype, a))


def item_type(dtype: Any) -> str:
    """Return the LLVM type of an item of this dtype in memory."""
    return "double" if scalar_of(dtype) is FLOAT else f"i{8 * np.dtype(dtype).itemsize}"


def narrowed(emitter: Emitter, dtype: Any, a: Typed) -> Operand:
    """Emit the item that holds a number in an array of this dtype."""
    kind, item = scalar_of(dtype), item_type(dtype)
    if kind is BOOL:
        return emitter.emit(f"zext i1 {cast(emitter, bool, a).word} to i8")
    word = emitter.converted(a, kind).word
    return word if item in word_types(kind) else emitter.emit(f"trunc i64 {word} to {item}")


def widened(emitter: Emitter, dtype: Any, word: Operand) -> Typed:
    """Emit the number that an item of this dtype holds."""
    kind, item = scalar_of(dtype), item_type(dtype)
    if kind is BOOL:
        word = emitter.emit(f"icmp ne i8 {word}, 0")
    elif item not in word_types(kind):
        word = emitter.emit(f"{'zext' if np.dtype(dtype).kind == 'u' else 'sext'} {item} {word} to i64")
    return number(kind, word)
