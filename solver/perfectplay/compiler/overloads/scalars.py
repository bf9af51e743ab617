"""Overloads of the built-ins that take single values, and of the modules `math`, `operator` and `copy`."""

from __future__ import annotations

import copy
import functools
import math
import operator
import typing
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from perfectplay.compiler import operators
from perfectplay.compiler.folding import CONTAINERS, look_up
from perfectplay.compiler.functions import bound
from perfectplay.compiler.llvm import RELATIONS
from perfectplay.compiler.overloads import Intrinsic, finds_overloads, overload_for, overloads
from perfectplay.compiler.types.base import Value
from perfectplay.compiler.types.composites import Composite
from perfectplay.compiler.types.constants import Constant, constant
from perfectplay.compiler.types.floats import square_root
from perfectplay.compiler.types.hash_tables import address_of
from perfectplay.compiler.types.ints import INT, gcd, int_value
from perfectplay.compiler.types.text import int_of_digits
from perfectplay.compiler.types.tuples import record
from perfectplay.compiler.unsupported import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

_LARGEST_MODULUS = 2**31  # The product of two residues then fits in a word.


def _known(word: Any) -> Value:
    return constant(word) if isinstance(word, int) else int_value(word)


overloads(len)(Intrinsic(lambda builder, items, /: _known(builder.length(items))))
overloads(operator.index)(Intrinsic(lambda builder, number, /: int_value(builder.integer(number))))
overloads(bool, operator.truth)(Intrinsic(lambda builder, obj, /: builder.bool_value(builder.truth(obj))))
overloads(operator.not_)(Intrinsic(lambda builder, obj, /: operators.negation(builder, obj)))
overloads(operator.getitem)(Intrinsic(lambda builder, owner, index, /: operators.subscript(builder, owner, index)))
overloads(operator.contains)(Intrinsic(lambda builder, items, item, /: operators.contains(builder, items, item)))
overloads(typing.cast)(lambda _, obj: obj)
overloads(functools.partial)(Intrinsic(lambda builder, function, /, *first: bound(function, *first)))


def _register_operators() -> None:
    def binary(name: str) -> Intrinsic:
        return Intrinsic(lambda builder, a, b, /: operators.binary(builder, name, a, b))

    def unary(name: str) -> Intrinsic:
        return Intrinsic(lambda builder, a, /: operators.unary(builder, name, a))

    def relation(symbol: str) -> Intrinsic:
        return Intrinsic(lambda builder, a, b, /: operators.compare(builder, symbol, a, b))

    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"):
        overloads(getattr(operator, f"__{name}__"))(binary(name))
    for name in ("neg", "pos", "invert", "abs"):
        overloads(getattr(operator, name))(unary(name))
    for symbol, function in RELATIONS.items():
        overloads(function)(relation(symbol))
    overloads(abs)(unary("abs"))


_register_operators()


@finds_overloads
def _find_getter(function: Any) -> Callable[..., Any] | None:
    if type(function) not in (operator.itemgetter, operator.attrgetter):
        return None
    keys = function.__reduce__()[1]

    def part(builder: Builder, owner: Value, key: Any) -> Value:
        if type(function) is operator.itemgetter:
            return operators.subscript(builder, owner, constant(key))
        return functools.reduce(functools.partial(operators.attribute, builder), key.split("."), owner)

    def get(builder: Builder, owner: Value, /) -> Value:
        parts = [part(builder, owner, key) for key in keys]
        return parts[0] if len(parts) == 1 else record(parts)

    return Intrinsic(get)


def _getter_maker(cls: type) -> Intrinsic:
    def make(builder: Builder, /, *keys: Value) -> Value | None:
        if not all(isinstance(key.type, Constant) for key in keys):
            return None
        return constant(builder.unit.remember((cls, keys), lambda: cls(*(key.type.value for key in keys))))

    return Intrinsic(make)


overloads(operator.itemgetter)(_getter_maker(operator.itemgetter))
overloads(operator.attrgetter)(_getter_maker(operator.attrgetter))


def _by_method(original: Any) -> Intrinsic:
    """Return the overload of a built-in that calls the special method of its name, or else the interpreter."""
    method = f"__{original.__name__}__"

    def call(builder: Builder, obj: Value, /) -> Value:
        def of_one_class(each: Value) -> Value:
            if original is int and each.type.cls is str:
                number = builder.apply(int_of_digits, each)
                is_plain = builder.icmp(builder.integer(number), ">=", 0)
                if builder.speculate(is_plain, "int() of more than digits"):
                    return number
                return builder.call_interpreter(int, [each], {})
            has_overload = all(overload_for(operators.member_of(cls, method)) for cls in each.type.classes)
            if not has_overload and each.type.cls is not type(None):
                return builder.call_interpreter(original, [each], {})
            has_several_classes = len(each.type.classes) > 1 and each.type.cls is int
            return builder.call_method(int_value(each.words[0]) if has_several_classes else each, method)

        return builder.dispatch(obj, of_one_class)

    return Intrinsic(call)


for _original in (int, float, round, math.floor, math.ceil):
    overloads(_original)(_by_method(_original))


@overloads(isinstance)
@Intrinsic
def _is_instance(builder: Builder, obj: Value, wanted: Value, /) -> Value:
    classes = wanted.type.possible_values()
    if not classes or len(classes) > 1:
        raise UnsupportedError("isinstance() with a class that is not fixed")

    def of_one_class(each: Value) -> Value:
        results = {look_up(builder, issubclass, cls, classes[0]) for cls in each.type.classes}
        if len(results) > 1:
            raise UnsupportedError(f"the class of a value that may be {each.type}", "make it one of them")
        return results.pop()

    return builder.dispatch(obj, of_one_class)


@overloads(type)
@Intrinsic
def _type(builder: Builder, obj: Value, /) -> Value:
    def of_one_class(each: Value) -> Value:
        if len(each.type.classes) > 1 or each.type.compile_time_only:
            raise UnsupportedError(f"the class of a value that may be {each.type}", "make it one of them")
        return constant(each.type.cls)

    return builder.dispatch(obj, of_one_class)


@overloads(getattr)
@Intrinsic
def _get_attribute(builder: Builder, owner: Value, name: Value, /) -> Value | None:
    names = name.type.possible_values()
    if not names or name.type.classes != {str}:
        return None
    arms = [lambda each=each: operators.attribute(builder, owner, each) for each in names]
    return builder.switch(name.type.value_index(builder, name), arms)


@overloads(divmod)
def _divmod(a: Any, b: Any, /) -> Any:
    return a // b, a % b


@overloads(pow)
@Intrinsic
def _pow(builder: Builder, base: Value, exponent: Value, /, *modulus: Value) -> Value | None:
    if not modulus:
        return operators.binary(builder, "pow", base, exponent)
    terms = [builder.lowered(each) for each in (base, exponent, *modulus)]
    if [each.type for each in terms] != [INT] * 3:
        return None
    is_small = builder.in_range(builder.op("sub", terms[2].words[0], 1), _LARGEST_MODULUS)
    is_usual = builder.and_(is_small, builder.icmp(terms[1].words[0], ">=", 0))
    return builder.apply(_modular_power, *terms) if builder.speculate(is_usual, "an unusual pow()") else None


def _modular_power(base: Any, exponent: Any, modulus: Any) -> Any:
    result, base = 1 % modulus, base % modulus
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base, exponent = base * base % modulus, exponent >> 1
    return result


@overloads(math.sqrt)
def _sqrt(number: Any, /) -> Any:
    return NotImplemented if isinstance(number, str) else square_root(float(number))


@overloads(math.isqrt)
def _isqrt(number: Any, /) -> Any:
    number = operator.index(number)
    root = int(square_root(float(number >> 12) * 4096 if number >> 52 else float(number)))
    while root * root > number:
        root -= 1
    while number - root * root > 2 * root:
        root += 1
    return root


@overloads(math.lcm)
def _lcm(a: Any, b: Any, /) -> Any:
    return abs(operator.index(a) // (gcd(a, b) or 1) * operator.index(b))


@overloads(math.comb)
def _comb(n: Any, k: Any, /) -> Any:
    n, k, result = operator.index(n), operator.index(k), 1
    if n < 0 or k < 0:
        raise ValueError("a negative argument of comb")
    for i in range(min(k, n - k)):
        result = result * (n - i) // (i + 1)
    return result if k <= n else 0


# Copying.


@Intrinsic
def _is_plain(builder: Builder, obj: Value) -> Value:
    """Return whether a value holds only built-in classes, so that only mutation could tell a copy from it."""
    types = obj.type.general(builder.env).nested(builder.env)
    classes = {cls for typ in types for cls in typ.classes}
    is_plain = all(cls.__module__ in ("builtins", "collections") and cls is not object for cls in classes)
    return builder.bool_value(is_plain)


@overloads(copy.copy)
def _copy(x: Any) -> Any:
    if not _is_plain(x):
        return NotImplemented
    return x.copy() if isinstance(x, CONTAINERS) else x


@overloads(copy.deepcopy)
def _copy_deeply(x: Any) -> Any:
    return _copied(x, []) if _is_plain(x) else NotImplemented


def deep_copy(obj: Any) -> Any:
    """Return a deep copy of a value in which no container occurs twice."""
    return _copied(obj, None)


def require_no_aliases(obj: Any) -> Any:
    """Bail out if a container occurs twice in a value, since a plain copy would lose that sharing."""
    _copied(obj, [])


@Intrinsic
def _copied(builder: Builder, obj: Value, seen: Value) -> Value:
    def of_one_class(each: Value) -> Value:
        if not any(typ.sites() for typ in each.type.general(builder.env).nested(builder.env)):
            return each
        each = builder.lowered(each)
        if not isinstance(each.type, Composite):
            return builder.apply(_copied_container, each, seen)
        items = []
        for index, item in enumerate(each.type.items(each)):
            with builder.inside(index):
                items.append(builder.apply(_copied, item, seen))
        return each.type.of(items)

    return builder.dispatch(obj, of_one_class)


def _copied_container(items: Any, seen: Any) -> Any:
    if isinstance(items, tuple):
        return tuple(_copied(item, seen) for item in items)
    if seen is not None:
        if address_of(items) in seen:
            raise ValueError("one list, set or dict in two places of a value that is copied")
        seen.append(address_of(items))
    if isinstance(items, list | deque):
        return type(items)(_copied(item, seen) for item in items)
    if type(items) is dict:
        return {key: _copied(value, seen) for key, value in items.items()}
    copied = items.copy()
    for key in items if isinstance(items, dict) else ():
        copied[key] = _copied(items[key], seen)
    return copied
