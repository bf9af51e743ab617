"""Attributes, and calls of what has no source: built-ins, classes and the prelude's primitives."""

import inspect
import math
import numbers
import operator
from types import FunctionType
from typing import Any

from perfectplay.compiler import arithmetic, operators, prelude, sequences
from perfectplay.compiler.kinds import (
    INT,
    NUMBER,
    Constant,
    Record,
    UnsupportedError,
    Value,
    constant,
    describe,
    fields,
    python_class,
    record,
)
from perfectplay.compiler.operators import Caller, folded, is_fixed
from perfectplay.compiler.values import Machine

_PURE = {
    abs,
    all,
    any,
    bool,
    dict,
    divmod,
    float,
    frozenset,
    int,
    isinstance,
    len,
    max,
    min,
    pow,
    range,
    round,
    sum,
    tuple,
}
_PURE_METHODS = {"bit_count", "bit_length", "count", "get", "index", "items", "keys", "values"}
_OPERATORS = {getattr(operator, name): name for name in ("add", "sub", "mul", "and_", "or_", "xor")}
_METHOD = type("Method", (tuple,), {})
_REPLACE = prelude.Primitive("replace")


def attribute(caller: Caller, owner: Value, name: str) -> Value:
    machine = caller.machine
    owner = machine.present(owner)
    cls = python_class(owner.kind)
    if name == "_replace" and hasattr(cls, "_fields"):
        return _method(_REPLACE, owner)
    if isinstance(owner.kind, Constant) and not (
        isinstance(owner.kind.value, tuple | list) and name in prelude.METHODS
    ):
        return folded(machine, getattr, owner, constant(name))
    if name in getattr(cls, "_fields", ()):
        return sequences.item_at(machine, owner, constant(cls._fields.index(name)))  # type: ignore[union-attr]
    member = inspect.getattr_static(cls, name, None) if hasattr(cls, "_fields") else None
    if isinstance(member, property) and member.fget:
        return caller.apply(member.fget, owner)
    if isinstance(member, FunctionType):
        return _method(member, owner)
    if name in prelude.METHODS:
        return _method(prelude.METHODS[name], owner)
    raise UnsupportedError(f"the attribute .{name} of {describe(owner.kind)}")


def _method(function: Any, owner: Value) -> Value:
    return record([constant(function), owner], _METHOD)


def unbound(callee: Value) -> tuple[Any, list[Value]]:
    """What is called, and the arguments that come bound to it."""
    if isinstance(callee.kind, Record) and callee.kind.cls is _METHOD:
        function, owner = fields(callee) or []
        return function.kind.value, [owner]
    if not isinstance(callee.kind, Constant):
        raise UnsupportedError(f"a call of {describe(callee.kind)}")
    function = callee.kind.value
    return (function.__func__, [constant(function.__self__)]) if inspect.ismethod(function) else (function, [])


def is_pure(function: Any) -> bool:
    """Whether Python may make this call once, while compiling, if its arguments are constants."""
    if hasattr(function, "cache_info") or _is_fraction_class(function):
        return True
    owner = getattr(function, "__self__", None)
    if inspect.isbuiltin(function) and isinstance(owner, int | dict | frozenset):
        return function.__name__ in _PURE_METHODS
    return owner is math or ((isinstance(function, type) or inspect.isbuiltin(function)) and function in _PURE)


def stand_in(function: Any) -> Any:
    """The function whose source does this one's work, or the function itself."""
    if _is_fraction_class(function):
        return prelude.ratio
    if hasattr(function, "cache_info"):
        return function.__wrapped__
    return prelude.FUNCTIONS.get(function, function) if function.__hash__ else function


def call_built_in(caller: Caller, function: Any, arguments: list[Value], named: dict[str, Value]) -> Value:
    machine = caller.machine
    if function is _REPLACE:
        cls: Any = python_class(arguments[0].kind)
        return _named_tuple(machine, cls, [], dict(zip(cls._fields, fields(arguments[0]) or [], strict=True)) | named)
    if isinstance(function, prelude.Primitive):
        return _primitive(machine, function.name, *arguments)
    if isinstance(function, type) and issubclass(function, tuple) and "_fields" in vars(function):
        return _named_tuple(machine, function, arguments, named)
    if function is range and not named and 1 <= len(arguments) <= 3:
        bounds = [constant(0), *arguments] if len(arguments) == 1 else arguments
        start, stop, step = (Value(INT, (machine.integer(bound),)) for bound in [*bounds, constant(1)][:3])
        machine.require(machine.test(step.words[0], "!=", 0), "a range with a step of 0")
        return record([start, stop, step], range)
    if function in (len, tuple, list) and not named and len(arguments) <= 1:
        argument = arguments[0] if arguments else constant(())
        if function is len:
            return machine.length(argument)
        return (sequences.as_tuple if function is tuple else sequences.collect)(machine, argument)
    if inspect.isbuiltin(function) and type(table := function.__self__) is dict and function.__name__ == "get":
        return caller.apply(prelude.look_up_or, constant(list(table)), constant(list(table.values())), *arguments)
    if inspect.isbuiltin(function) and function in _OPERATORS and len(arguments) == 2:
        return operators.binary(caller, _OPERATORS[function], *arguments)
    raise UnsupportedError(f"a call of {getattr(function, '__name__', type(function).__name__)}()")


def subscript(caller: Caller, owner: Value, index: Value) -> Value:
    if python_class(owner.kind) in (dict, str, bytes, range) and is_fixed(owner, index):
        return folded(caller.machine, operator.getitem, owner, index)
    if isinstance(owner.kind, Constant) and type(owner.kind.value) is dict:
        table = owner.kind.value
        return caller.apply(prelude.look_up, constant(list(table)), constant(list(table.values())), index)
    return sequences.item_at(caller.machine, owner, index)


def _is_fraction_class(function: Any) -> bool:
    return (
        isinstance(function, type)
        and issubclass(function, numbers.Rational)
        and function.__name__ in ("Rational", "Fraction")
    )


def _named_tuple(machine: Machine, cls: Any, arguments: list[Value], named: dict[str, Value]) -> Value:
    try:
        items = cls(*arguments, **named)
    except TypeError as error:
        raise machine.bail(f"TypeError: {error}") from None
    return record([item if isinstance(item, Value) else constant(item) for item in items], cls)


def _primitive(machine: Machine, name: str, first: Value, *rest: Value) -> Value:
    if name == "split":
        return record([Value(INT, (item,)) for item in machine.number(first).words])
    if name == "number":
        return Value(NUMBER, (machine.integer(first), machine.integer(*rest)))
    if name == "floating":
        return Value(INT, (arithmetic.on_floats(machine, first.kind.value, *map(machine.integer, rest)),))
    if name == "present":
        return machine.present(first)
    if name == "indexable":
        return first if python_class(machine.present(first).kind) is list else sequences.as_tuple(machine, first)
    if name == "has_int_kind":
        return constant(operators.is_whole(machine.present(first)))
    if name in ("count_bits", "highest_bit"):
        return Value(INT, (getattr(arithmetic, name)(machine, machine.integer(first)),))
    getattr(sequences, name)(machine, machine.present(first), *rest)
    return constant(None)
