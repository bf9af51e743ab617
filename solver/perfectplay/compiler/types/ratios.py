"""Rational numbers of Python, SymPy and gmpy2: a numerator and a positive denominator, in lowest terms."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen

from perfectplay.compiler.inference import TypeEnv, TypeInference, recognises
from perfectplay.compiler.llvm import Condition, Word
from perfectplay.compiler.overloads import Intrinsic, finds_overloads, not_inlined, overloads
from perfectplay.compiler.types.base import NotRepresentableError, Type, Value
from perfectplay.compiler.types.constants import Columns, ConstantPool, constant
from perfectplay.compiler.types.floats import FLOAT
from perfectplay.compiler.types.ints import INT, Int, gcd, int_value
from perfectplay.compiler.types.layout import Layout, RowBits
from perfectplay.compiler.types.unions import OneOf
from perfectplay.runtime.numbers import fraction

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder


def _family(cls: type) -> Any:
    """Return `Fraction`, `mpq` or `sympy.Rational` for that class or one of SymPy's subclasses, and otherwise None."""
    if cls.__module__ == "sympy.core.numbers" and issubclass(cls, numbers.Rational):
        return sys.modules["sympy"].Rational
    return cls if (cls.__module__, cls.__name__) in (("fractions", "Fraction"), ("gmpy2", "mpq")) else None


@frozen(cache_hash=True)
class Ratio(Type):
    """The type of a rational number of one library's class."""

    cls: type
    width = 2
    is_flat = True

    @property
    def is_sympy(self) -> bool:
        return self.cls.__name__ == "Rational"

    @property
    def is_gmpy(self) -> bool:
        """Whether the class is gmpy2's, whose numerator, denominator and arithmetic with floats are left to Python."""
        return self.cls.__name__ == "mpq"

    @property
    def classes(self) -> frozenset[type]:
        return frozenset(type(self.cls(*case)) for case in ((0, 1), (1, 1), (-1, 1), (2, 1), (1, 2), (1, 3)))

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        parts = [int(each.numerator) for each in objects], [int(each.denominator) for each in objects]
        return [INT.encode(memory, part)[0] for part in parts]

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return self.cls(next(words), next(words))

    def layout(self, samples: Sequence[Any]) -> Layout:
        parts = [each.numerator for each in samples], [each.denominator for each in samples]
        return RatioLayout(self.cls, *map(INT.layout, parts))

    def truth(self, builder: Builder, value: Value) -> Condition:
        return builder.icmp(value.words[0], "!=", 0)

    def integer(self, builder: Builder, value: Value) -> Word:
        builder.guard(self.is_sympy and builder.icmp(value.words[1], "==", 1), "a fraction in place of an int")
        return value.words[0]

    def number(self, builder: Builder, value: Value) -> tuple[Word, Word]:
        return value.words[0], value.words[1]

    def hash(self, builder: Builder, value: Value) -> Word:
        return builder.op("sdiv", *value.words)

    def field(self, builder: Builder, value: Value, name: str) -> Value | None:
        names = ("numerator", "denominator", *(("p", "q") if self.is_sympy else ()))
        return int_value(value.words[names.index(name) % 2]) if name in names and not self.is_gmpy else None

    def unary(self, builder: Builder, name: str, value: Value) -> Value | None:
        top = None if name == "invert" else INT.unary(builder, name, int_value(value.words[0]))
        return top and Value(self, (*top.words, value.words[1]))

    def _terms(self, operand: Value) -> list[Value] | None:
        if isinstance(operand.type, Int) and not operand.type.is_numpy:
            return [int_value(operand.words[0]), int_value(1)]
        return list(map(int_value, operand.words)) if operand.type == self else None

    def binary(self, builder: Builder, name: str, a: Value, b: Value) -> Value | None:
        if FLOAT in (a.type, b.type) and not (self.is_sympy or self.is_gmpy):
            return FLOAT.binary(builder, name, *(builder.apply(float, each) for each in (a, b)))
        left, right = self._terms(a), self._terms(b)
        if left is None or right is None:
            return None
        if name == "pow" and isinstance(b.type, Int):
            return self.of(builder, builder.apply(_power, *left, right[0]))
        if name not in ("add", "sub", "mul", "truediv"):
            return None
        if name in ("add", "sub") and a.type != b.type:
            return self.of(builder, builder.apply(_shifted, constant(name), *left, *right))
        return self.of(builder, builder.apply(_combined, constant(name), *left, *right))

    def of(self, builder: Builder, pair: Value) -> Value:
        """Return the ratio whose numerator and denominator, in lowest terms, are this pair."""
        return Value(self, tuple(map(builder.integer, builder.unpack(pair, 2))))

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        left, right = self._terms(a), self._terms(b)
        if left is None or right is None:
            return None
        (p, q), (r, s) = ([term.words[0] for term in terms] for terms in (left, right))
        if relation == "==":
            return builder.bool_value(builder.and_(builder.icmp(p, "==", r), builder.icmp(q, "==", s)))
        holds = builder.icmp(builder.checked("mul", p, s), relation, builder.checked("mul", r, q))
        if not self.is_sympy:
            return builder.bool_value(holds)
        sympy = sys.modules["sympy"]  # SymPy's truth values are not bools.
        return Value(OneOf((sympy.false, sympy.true)), (builder.zext(holds),))


@recognises(lambda cls: _family(cls) is not None)
def _infer(inference: TypeInference, objects: Sequence[Any]) -> Type:
    return Ratio(_family(type(objects[0])))


@not_inlined
def _reduced(top: Any, bottom: Any) -> Any:
    if bottom == 0:
        raise ZeroDivisionError("a division by zero")
    common = gcd(top, bottom) if bottom > 0 else -gcd(top, bottom)
    return top // common, bottom // common


def _combined(name: Any, p: Any, q: Any, r: Any, s: Any) -> Any:
    if name == "mul":
        return _reduced(p * r, q * s)
    if name == "truediv":
        return _reduced(p * s, q * r)
    return _reduced(p * s + r * q if name == "add" else p * s - r * q, q * s)


def _shifted(name: Any, p: Any, q: Any, r: Any, s: Any) -> Any:
    """Add or subtract two ratios, one of which is whole. The result is in lowest terms already."""
    return p * s + r * q if name == "add" else p * s - r * q, q * s


def _power(top: Any, bottom: Any, exponent: Any) -> Any:
    top, bottom = top ** abs(exponent), bottom ** abs(exponent)
    return _reduced(top, bottom) if exponent >= 0 else _reduced(bottom, top)


def _truncated(ratio: Any) -> Any:
    return ratio.numerator // ratio.denominator if ratio.numerator >= 0 else -(-ratio.numerator // ratio.denominator)


def _as_float(ratio: Any) -> Any:
    return ratio.numerator / ratio.denominator


def _floor(ratio: Any) -> Any:
    return _whole(ratio, ratio.numerator // ratio.denominator)


def _ceil(ratio: Any) -> Any:
    return _whole(ratio, -(-ratio.numerator // ratio.denominator))


@Intrinsic
def _whole(builder: Builder, ratio: Value, number: Value) -> Value:
    """Return an integer as the floor or ceiling of this ratio, which for SymPy is one of SymPy's numbers."""
    typ = builder.lowered(ratio).type
    return Value(typ, (builder.integer(number), 1)) if typ.is_sympy else number


_METHODS = {"__int__": _truncated, "__float__": _as_float, "__floor__": _floor, "__ceil__": _ceil}


@overloads(fraction)
@Intrinsic
def _fraction(builder: Builder, *terms: Value) -> Value:
    return builder.apply(type(fraction(1)), *terms)


@finds_overloads
def _find(function: Any) -> Callable[..., Any] | None:
    """Return the overload of a rational class or its method. The classes are loaded only if the game uses them."""
    if isinstance(function, type):
        return _constructor(Ratio(function)) if _family(function) is function else None
    for module, name in (("fractions", "Fraction"), ("sympy", "Rational")):
        cls = getattr(sys.modules.get(module), name, None)
        for method, overload in _METHODS.items():
            if cls and getattr(cls, method, None) is function:
                return overload
    return None


def _constructor(typ: Ratio) -> Intrinsic:
    def term(builder: Builder, given: Value) -> Value:
        """Treat a NumPy int64 as an int. A Fraction would keep its class, but that shows only on overflow."""
        given = builder.lowered(given)
        return Value(INT, given.words) if given.type.classes == {np.int64} else given

    def construct(builder: Builder, top: Value, /, *bottom: Value) -> Value | None:
        def divide(a: Value, b: Value) -> Value:
            terms = term(builder, a), term(builder, b)
            quotient = None if FLOAT in (each.type for each in terms) else typ.binary(builder, "truediv", *terms)
            return quotient or builder.call_interpreter(typ.cls, [a, b] if bottom else [a], {})

        return builder.dispatch_pair(top, bottom[0] if bottom else constant(1), divide) if len(bottom) <= 1 else None

    return Intrinsic(construct)


@frozen
class RatioLayout(Layout):
    """The layout of a rational number: its numerator, and then its denominator."""

    family: Any
    top: Layout
    bottom: Layout

    @property
    def bits(self) -> int:
        return self.top.bits + self.bottom.bits

    def holds(self, cls: type) -> bool:
        return _family(cls) is self.family

    def code_of(self, obj: Any) -> int:
        if not isinstance(obj, numbers.Rational | float):
            raise NotRepresentableError
        top, bottom = obj.as_integer_ratio() if isinstance(obj, float) else (obj.numerator, obj.denominator)
        return self.top.code_of(top) | self.bottom.code_of(bottom) << self.top.bits

    def object_of(self, code: int) -> Any:
        return self.family(self.top.object_of(code), self.bottom.object_of(code >> self.top.bits))

    def pack_lowered(self, builder: Builder, row: RowBits, at: Word, value: Value) -> None:
        top, bottom = map(int_value, value.words)
        self.top.pack(builder, row, at, top)
        self.bottom.pack(builder, row, builder.op("add", at, self.top.bits), bottom)

    def unpack(self, builder: Builder, row: RowBits, at: Word) -> Value:
        top = self.top.unpack(builder, row, at)
        bottom = self.bottom.unpack(builder, row, builder.op("add", at, self.top.bits))
        return Value(Ratio(self.family), top.words + bottom.words)
