"""Operators, subscripts and attributes, which are resolved by the classes of their operands, as in Python."""

from __future__ import annotations

import functools
import numbers
import operator
from collections.abc import Callable
from enum import Enum
from types import FunctionType, MethodDescriptorType, WrapperDescriptorType
from typing import TYPE_CHECKING, Any

import numpy as np

from perfectplay.compiler.folding import fold
from perfectplay.compiler.functions import bound
from perfectplay.compiler.inference import inference_rule
from perfectplay.compiler.llvm import RELATIONS
from perfectplay.compiler.overloads import overload_for
from perfectplay.compiler.purity import is_user_code
from perfectplay.compiler.types.base import Value
from perfectplay.compiler.types.constants import FALSE, NOT_IMPLEMENTED, Constant, constant, origins
from perfectplay.compiler.types.hash_tables import index_among
from perfectplay.compiler.types.ints import BOOL, Int
from perfectplay.compiler.types.parameters import Parameter
from perfectplay.compiler.types.sequences import contains as search
from perfectplay.compiler.unsupported import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

_MISSING = object()
_METHODS = (FunctionType, MethodDescriptorType, WrapperDescriptorType, type(functools.cache(len)))
_COMPARISONS = {"==": ("eq", "eq"), "<": ("lt", "gt"), "<=": ("le", "ge"), ">": ("gt", "lt"), ">=": ("ge", "le")}
_MOST_INDEXED = 4096  # A larger set is searched as it is.
_SHORT = 8


def member_of(cls: type, name: str) -> Any:
    """Return a class's attribute as it was defined, without invoking a descriptor, or `_MISSING`."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), _MISSING)


def _is_overridden(value: Value, name: str) -> bool:
    """Return whether the value's class defines this special method in Python, in place of the type's own."""
    cls = value.type.cls
    is_ratio = issubclass(cls, numbers.Rational) and inference_rule(cls) is not None
    return isinstance(member_of(cls, name), FunctionType) and not is_ratio


def _is_opaque(value: Value) -> bool:
    """Return whether only the interpreter can operate on the value, as on an enum that is also a tuple."""
    cls = value.type.cls
    if value.type.possible_values() is None or inference_rule(cls) is not None:
        return False
    if issubclass(cls, Enum):
        return cls.__eq__ not in (object.__eq__, int.__eq__, str.__eq__)
    return not _is_singleton(value)


def _is_singleton(value: Value) -> bool:
    """Return whether the value is equal only to itself, so that `is` can be decided."""
    cls = value.type.cls
    if issubclass(cls, Enum) or cls is type(None):
        return True
    return cls.__eq__ is object.__eq__ and value.type.possible_values() is not None


def _special(builder: Builder, name: str, owner: Value, *others: Value) -> Value | None:
    """Emit a call of a special method. Return None if there is none, or if it returns NotImplemented."""
    member = member_of(owner.type.cls, name)
    if not callable(member):
        return None
    with builder.inside(name), builder.for_effect(False):
        if overload := overload_for(member):
            result = builder.call(constant(overload), [owner, *others], {})
        elif _is_overridden(owner, name) or _is_opaque(owner):
            result = builder.call(constant(member), [owner, *others], {})
        else:
            return None
    if result != NOT_IMPLEMENTED and NOT_IMPLEMENTED.type.cls in result.type.classes:
        raise UnsupportedError(f"a {name} that may give NotImplemented")
    return None if result == NOT_IMPLEMENTED else result


def _mismatch(builder: Builder, symbol: str, *operands: Value) -> Exception:
    return builder.bail_out(f"the operator {symbol} on {' and '.join(str(each.type) for each in operands)}")


def _reject_numpy_with_sequence(a: Value, b: Value) -> None:
    """Raise UnsupportedError for a NumPy scalar and a sequence, of which NumPy would make an array."""
    for scalar, other in ((a, b), (b, a)):
        is_numpy = any(issubclass(cls, np.generic) for cls in scalar.type.classes)
        if is_numpy and issubclass(other.type.cls, tuple | list | range):
            raise UnsupportedError(f"an operator on a NumPy number and a {other.type}", "use int(...) of the number")


def unary(builder: Builder, name: str, value: Value) -> Value:
    """Emit a unary operator, which is named as its special method is: "neg" for `__neg__`."""
    function = getattr(operator, name)

    def of_one_class(each: Value) -> Value:
        result = fold(builder, function, [each])
        if result is None and not _is_overridden(each, f"__{name}__"):
            result = (lowered := builder.lowered(each)).type.unary(builder, name, lowered)
        if result := result or _special(builder, f"__{name}__", each):
            return result
        if issubclass(each.type.cls, numbers.Number):
            return builder.call_interpreter(function, [each], {})
        raise _mismatch(builder, name, each)

    return fold(builder, function, [value]) or builder.dispatch(value, of_one_class)


def binary(builder: Builder, name: str, a: Value, b: Value) -> Value:
    """Emit a binary operator, which is named as its special method is: "add" for `__add__`."""
    function = getattr(operator, f"__{name}__")

    def of_one_class(x: Value, y: Value) -> Value:
        if result := fold(builder, function, [x, y]):
            return result
        ways = [(f"__{name}__", x, y), (f"__r{name}__", y, x)]
        if name != "mul":
            _reject_numpy_with_sequence(x, y)
        if not any(_is_overridden(owner, method) for method, owner, _ in ways):
            p, q = builder.lowered(x), builder.lowered(y)
            if result := p.type.binary(builder, name, p, q) or q.type.binary(builder, name, p, q):
                return result  # type: ignore[no-any-return]
        elif _is_overridden(y, ways[1][0]):
            return builder.call_interpreter(function, [x, y], {})  # Python decides which operand's method goes first.
        for method, owner, other in ways:
            if result := _special(builder, method, owner, other):
                return result
        if all(issubclass(each.type.cls, numbers.Number) for each in (x, y)) or (name == "mod" and x.type.cls is str):
            return builder.call_interpreter(function, [x, y], {})
        raise _mismatch(builder, name, x, y)

    return fold(builder, function, [a, b]) or builder.dispatch_pair(a, b, of_one_class)


def in_place(builder: Builder, name: str, a: Value, b: Value) -> Value:
    """Emit an augmented assignment's operator, such as `+=` for "add", and return the result."""
    method = f"__i{name}__"
    if all(member_of(cls, method) is _MISSING for cls in a.type.classes):
        return binary(builder, name, a, b)

    def of_one_class(x: Value, y: Value) -> Value:
        member = member_of(x.type.cls, method)
        if member is _MISSING:
            return binary(builder, name, x, y)
        if overload_for(member) is None:
            raise UnsupportedError(f"a change in place to a {x.type}", "write it as `x = x + y`, with its operator")
        return _special(builder, method, x, y) or binary(builder, name, x, y)

    return builder.dispatch_pair(a, b, of_one_class)


def negation(builder: Builder, value: Value) -> Value:
    """Emit `not value`."""
    return builder.bool_value(builder.not_(builder.truth(value)))


def compare(builder: Builder, relation: str, a: Value, b: Value) -> Value:
    """Emit a comparison, which is named by its symbol, such as "<="."""
    function: Callable[..., Any] = RELATIONS[relation]

    def of_one_class(x: Value, y: Value) -> Value:
        if result := fold(builder, function, [x, y]):
            return result
        if any(_is_opaque(each) for each in (x, y)):
            return builder.call_interpreter(function, [x, y], {})
        if relation == "!=":
            equal = compare(builder, "==", x, y)
            is_numpy = isinstance(equal.type, Int) and equal.type.is_numpy
            return Value(equal.type, (builder.op("xor", equal.words[0], 1),)) if is_numpy else negation(builder, equal)
        _reject_numpy_with_sequence(x, y)
        forward, backward = (f"__{name}__" for name in _COMPARISONS[relation])
        ways = (x, forward), (y, backward)
        if not any(issubclass(each.type.cls, Enum) and _is_overridden(each, name) for each, name in ways):
            p, q = builder.lowered(x), builder.lowered(y)
            if result := p.type.compare(builder, relation, p, q) or q.type.compare(builder, relation, p, q):
                return result  # type: ignore[no-any-return]
        if x.type.possible_values() and y.type.possible_values():
            return builder.call_interpreter(function, [x, y], {})
        if all(issubclass(each.type.cls, numbers.Number | np.bool_) for each in (x, y)):
            return builder.call_interpreter(function, [x, y], {})
        if relation == "==":
            return FALSE
        if result := _special(builder, forward, x, y) or _special(builder, backward, y, x):
            return result
        raise _mismatch(builder, relation, x, y)

    return fold(builder, function, [a, b]) or builder.dispatch_pair(a, b, of_one_class)


def identical(builder: Builder, a: Value, b: Value) -> Value:
    """Emit `a is b`."""

    def of_one_class(x: Value, y: Value) -> Value:
        if x.type.classes.isdisjoint(y.type.classes):
            return FALSE
        if _is_singleton(x) or all(_is_opaque(each) for each in (x, y)):
            if result := fold(builder, operator.is_, [x, y]):
                return result
            return builder.call_interpreter(operator.is_, [x, y], {})
        if x.type.classes == y.type.classes == BOOL.classes:
            return compare(builder, "==", x, y)
        raise UnsupportedError(f"`is` on a {x.type} and a {y.type}", "compare them with ==")

    has_singleton = any(len(each.type.classes) == 1 and _is_singleton(each) for each in (a, b))
    return (has_singleton and fold(builder, operator.is_, [a, b])) or builder.dispatch_pair(a, b, of_one_class)


def contains(builder: Builder, container: Value, item: Value) -> Value:
    """Emit `item in container`."""

    def of_one_class(each: Value) -> Value:
        if result := fold(builder, operator.contains, [each, item]):
            return result
        if (objects := _indexable(builder, each, item)) is not None:
            return builder.dispatch(
                item, lambda key: builder.bool_value(builder.icmp(index_among(builder, objects, key), ">=", 0))
            )
        if result := _special(builder, "__contains__", each, item):
            return builder.bool_value(builder.truth(result))
        if each.type.cls is np.ndarray:
            raise UnsupportedError("`in` on a NumPy array", "use a set of its items")
        return builder.apply(search, each, item)

    return fold(builder, operator.contains, [container, item]) or builder.dispatch(container, of_one_class)


def _indexable(builder: Builder, container: Value, item: Value) -> tuple[Any, ...] | None:
    """Return the items of a constant container, if a table of them can find this item in one step."""
    typ, env = container.type, builder.env
    if not isinstance(typ, Constant) or typ.cls not in (tuple, list, set, frozenset):
        return None
    if typ.cls in (tuple, list):
        types = [each for value in (container, item) for each in value.type.general(env).nested(env)]
        plain = all(
            cls in (int, bool, str, tuple) or issubclass(cls, Enum) for each in types[1:] for cls in each.classes
        )
        if len(typ.value) <= _SHORT or not plain:
            return None
    elif not 0 < len(typ.value) <= _MOST_INDEXED:
        return None
    return builder.unit.remember(("items", typ), lambda: tuple(dict.fromkeys(typ.value)))


def subscript(builder: Builder, owner: Value, index: Value) -> Value:
    """Emit `owner[index]`."""

    def of_one_class(each: Value) -> Value:
        # Looking in a defaultdict may change it.
        may_change = hasattr(each.type.cls, "default_factory") and origins(builder.env, [each])
        if not may_change and (result := fold(builder, operator.getitem, [each, index])):
            return result
        if result := _special(builder, "__getitem__", each, index):
            return result
        if issubclass(each.type.cls, type):
            return builder.call_interpreter(operator.getitem, [each, index], {})
        raise each.type.type_error(builder, "something to index")

    if isinstance(owner.type, Parameter) and (result := fold(builder, operator.getitem, [owner, index])):
        return result
    return builder.dispatch(owner, of_one_class)


def change_item(builder: Builder, method: str, owner: Value, *arguments: Value) -> None:
    """Emit an assignment to an item, or its deletion. `method` is "__setitem__" or "__delitem__"."""

    def of_one_class(each: Value) -> Value:
        member = member_of(each.type.cls, method)
        if member is _MISSING:
            raise each.type.type_error(builder, "something that can be changed")
        if overload_for(member) is None:
            raise UnsupportedError(f"a change to an item of a {each.type}", "use a list or a dict")
        with builder.for_effect():
            return builder.call(constant(member), [each, *arguments], {})

    builder.dispatch(owner, of_one_class)


def attribute(builder: Builder, owner: Value, name: str) -> Value:
    """Emit `owner.name`."""

    def of_one_class(each: Value) -> Value:
        cls, options = each.type.cls, each.type.possible_values()
        member = member_of(cls, name)
        is_hidden = any(isinstance(obj, type) or name in getattr(obj, "__dict__", ()) for obj in options or ())
        if isinstance(member, _METHODS) and not is_hidden and not _is_field(each, name):
            if isinstance(each.type, Int) and each.type.is_numpy:
                each.type.require_one_class()
            return bound(constant(member), each)
        if result := fold(builder, getattr, [each, constant(name)]):
            return result
        lowered = builder.lowered(each)
        if result := lowered.type.field(builder, lowered, name):
            return result  # type: ignore[no-any-return]
        return _from_class(builder, each, name, member)

    if isinstance(owner.type, Parameter) and (result := fold(builder, getattr, [owner, constant(name)])):
        return result
    return builder.dispatch(owner, of_one_class)


def _is_field(owner: Value, name: str) -> bool:
    """Return whether the name is a field of a record.

    A dataclass keeps a field's default among the class's attributes, where a function would look like a method.
    """
    return name in getattr(owner.type, "names", ())


def _from_class(builder: Builder, owner: Value, name: str, member: Any) -> Value:
    cls = owner.type.cls
    getter = member.fget if isinstance(member, property) else None
    if isinstance(member, functools.cached_property):
        getter = member.func
    if getter and is_user_code(getter):
        return builder.apply(getter, owner)
    if isinstance(member, staticmethod | classmethod) or (member is not _MISSING and not hasattr(member, "__get__")):
        return constant(getattr(cls, name))
    if member is _MISSING and not hasattr(cls, "__getattr__") and owner.type.possible_values() is None:
        raise builder.bail_out(f"the attribute .{name}, which a {owner.type} does not have")
    with builder.for_effect(False):
        return builder.call_interpreter(getattr, [owner, constant(name)], {})
