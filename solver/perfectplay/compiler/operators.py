"""Chooses the code for an operator from the kinds of its operands."""

import operator
from collections.abc import Callable
from enum import Enum
from typing import Any, Protocol

from perfectplay.compiler import arithmetic, prelude, sequences
from perfectplay.compiler.kinds import (
    BOOL,
    INT,
    NONE,
    NUMBER,
    SYMBOL,
    Constant,
    Maybe,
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
    require_plain,
)
from perfectplay.compiler.values import Machine

_FLOAT_INSTRUCTIONS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LONGEST_RECORD = 64


class Caller(Protocol):
    machine: Machine

    def apply(self, function: Callable[..., Any], *arguments: Value) -> Value:
        """Inlines a call."""


def folded(machine: Machine, function: Callable[..., Any], *arguments: Value, **named: Value) -> Value:
    """Calls a pure function now, on constants."""
    try:
        return constant(function(*(known(a.kind) for a in arguments), **{k: known(v.kind) for k, v in named.items()}))
    except Exception as error:
        raise machine.bail(f"{type(error).__name__}: {error}") from None


def is_fixed(*values: Value) -> bool:
    """Whether these are all plain constants, so that Python itself can work on them."""
    return all(is_known(v.kind) and getattr(python_class(v.kind), "__module__", "") not in _INTERNAL for v in values)


_INTERNAL = (sequences.__name__, f"{__package__}.frames", f"{__package__}.calls")


def is_whole(value: Value) -> bool:
    return general(value.kind) in (INT, BOOL)


def binary(caller: Caller, name: str, a: Value, b: Value) -> Value:
    """`name` is the operator's name in the `operator` module."""
    machine = caller.machine
    a, b = machine.present(a), machine.present(b)
    if is_fixed(a, b) and list not in (python_class(a.kind), python_class(b.kind)):
        return folded(machine, getattr(operator, name), a, b)
    if _family(a) in (tuple, list) or _family(b) in (tuple, list):
        return _on_sequences(caller, name, a, b)
    if name == "pow":
        return caller.apply(prelude.power, a, b)
    if name == "truediv" or (name in _FLOAT_INSTRUCTIONS and not (is_whole(a) and is_whole(b))):
        return caller.apply(prelude.on_numbers, constant(_FLOAT_INSTRUCTIONS[name]), a, b)
    result = arithmetic.on_integers(machine, name, machine.integer(a), machine.integer(b))
    return Value(INT, (result,))


def _on_sequences(caller: Caller, name: str, a: Value, b: Value) -> Value:
    if name == "mul" and _family(a) is int:
        a, b = b, a
    if name == "add" and _family(a) is _family(b):
        left, right = fields(a), fields(b)
        if _family(a) is tuple and left is not None and right is not None and len(left + right) <= _LONGEST_RECORD:
            return record(left + right)
        items = caller.apply(prelude.joined, a, b)
    elif name == "mul":
        items = caller.apply(prelude.repeated, a, b)
    else:
        raise UnsupportedError(f"the operator {name} on {describe(a.kind)} and {describe(b.kind)}")
    return (sequences.as_tuple if _family(a) is tuple else sequences.collect)(caller.machine, items)


def unary(caller: Caller, name: str, operand: int, value: Value) -> Value:
    """-x, +x and ~x, as a product or an exclusive or with a constant."""
    if _family(caller.machine.present(value)) is not int:
        raise UnsupportedError(f"a sign or ~ on {describe(value.kind)}")
    return binary(caller, name, value, constant(operand))


def negation(machine: Machine, value: Value) -> Value:
    truth = machine.truth(value)
    return machine.flag(not truth if isinstance(truth, bool) else machine.builder.not_(truth))


def compare(caller: Caller, relation: str, a: Value, b: Value) -> Value:
    machine = caller.machine
    if relation in ("!=", "is not", "not in"):
        return negation(machine, compare(caller, {"!=": "==", "is not": "is", "not in": "in"}[relation], a, b))
    if relation == "is":
        return _identical(caller, a, b)
    if relation == "==":
        return _equal(caller, a, b)
    if relation == "in":
        if is_fixed(a, b):
            return folded(machine, operator.contains, b, a)
        if python_class(b.kind) in (str, bytes):
            raise UnsupportedError("a search in a string")
        return caller.apply(prelude.contains, b, a)
    a, b = machine.present(a), machine.present(b)
    if is_fixed(a, b):
        return folded(machine, _RELATIONS[relation], a, b)
    if _family(a) in (tuple, list) and _family(a) is _family(b):
        a, b = caller.apply(prelude.order_sequences, a, b), constant(0)
    elif not (is_whole(a) and is_whole(b)):
        a, b = caller.apply(prelude.order_numbers, a, b), constant(0)
    return machine.flag(machine.test(machine.integer(a), relation, machine.integer(b)))


def _identical(caller: Caller, a: Value, b: Value) -> Value:
    if isinstance(a.kind, Constant) and isinstance(b.kind, Constant):
        return constant(a.kind.value is b.kind.value)
    for single, other in ((a, b), (b, a)):
        if isinstance(single.kind, Constant):
            value = single.kind.value
            if value is None or isinstance(value, Enum) or (isinstance(value, bool) and other.kind is BOOL):
                return _equal(caller, a, b)
            if type(value) is object:
                return constant(False)
    raise UnsupportedError("`is` on anything but None or an enum member")


def _equal(caller: Caller, a: Value, b: Value) -> Value:
    machine = caller.machine
    if is_fixed(a, b):
        return folded(machine, operator.eq, a, b)
    for maybe, other in ((a, b), (b, a)):
        if isinstance(maybe.kind, Maybe):
            return _equal_or_none(caller, maybe, other)
    if NONE in (a.kind, b.kind):
        return constant(False)
    family = _family(a)
    if family is None or _family(b) is None:
        raise UnsupportedError(f"== on {describe(a.kind)} and {describe(b.kind)}")
    if family is not _family(b):
        return constant(False)
    if family is str:
        return machine.flag(
            machine.test(machine.convert(a, SYMBOL).words[0], "==", machine.convert(b, SYMBOL).words[0])
        )
    if family is int:
        if not (is_whole(a) and is_whole(b)):
            a, b = caller.apply(prelude.order_numbers, a, b), constant(0)
        return machine.flag(machine.test(machine.integer(a), "==", machine.integer(b)))
    left, right = fields(a), fields(b)
    if left is None or right is None:
        return caller.apply(prelude.equal_sequences, a, b)
    result = constant(len(left) == len(right))
    for pair in zip(left, right, strict=False):
        result = binary(caller, "and_", result, _equal(caller, *pair))
    return machine.flag(machine.truth(result))


def _equal_or_none(caller: Caller, maybe: Value, other: Value) -> Value:
    there = caller.machine.test(maybe.words[0], "!=", 0)
    inner = Value(maybe.kind.inner, maybe.words[1:])
    return caller.machine.choose(
        there, lambda: _equal(caller, inner, other), lambda: _equal(caller, constant(None), other)
    )


def _family(value: Value) -> type | None:
    """What a value can be equal to: int stands for all numbers, and str for all symbols."""
    cls = python_class(value.kind)
    if cls is not None and issubclass(cls, tuple | list):
        require_plain(cls)
        return list if issubclass(cls, list) else tuple
    kind = general(value.kind)
    return int if kind in (INT, BOOL, NUMBER) else str if kind is SYMBOL else None
