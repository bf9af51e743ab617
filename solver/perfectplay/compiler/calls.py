"""Call resolution. A call is constant-folded, replaced by an overload, compiled, or left to the interpreter.

The first of these that applies is used.
"""

from __future__ import annotations

import functools
import inspect
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any

from perfectplay.compiler import callbacks, functions, source
from perfectplay.compiler.folding import domain_of, fold
from perfectplay.compiler.functions import Bound, Closure, Consumer
from perfectplay.compiler.overloads import Intrinsic, is_overload, mutating_builtins, overload_for
from perfectplay.compiler.purity import is_pure, is_user_code, may_vary
from perfectplay.compiler.types.base import Keywords, Value
from perfectplay.compiler.types.constants import NOT_IMPLEMENTED, Constant, constant, origins
from perfectplay.compiler.types.dicts import as_read_only
from perfectplay.compiler.types.tuples import record
from perfectplay.compiler.types.unions import OneOf
from perfectplay.compiler.unsupported import AlreadyReportedError, UnsupportedConstruct, UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder


def call(
    builder: Builder, callee: Value, arguments: list[Value], named: Keywords, consumer: Consumer | None = None
) -> Value:
    """Emit a call of any callable value, and return its result.

    If there is a `consumer`, it takes the result instead, once for each `return`. One `return` may then give a
    generator, and another a list.
    """
    typ = builder.usable(callee).type
    if isinstance(typ, Bound):
        function, *first = typ.items(callee)
        return call(builder, function, first + arguments, named, consumer)
    if isinstance(typ, Closure):
        return functions.call(builder, functions.Function.of_closure(callee), arguments, named, consumer)
    if isinstance(typ, Constant):
        return _call_object(builder, *_unwrapped(typ.value, arguments, named), consumer)
    if isinstance(typ, OneOf):
        arms = [lambda each=each: call(builder, constant(each), arguments, named) for each in typ.symbols]
        result = builder.switch(callee.words[0], arms)
    elif len(typ.members()) > 1:
        result = builder.dispatch(callee, lambda each: call(builder, each, arguments, named))
    else:
        result = builder.call_method(callee, "__call__", *arguments, **named)
    return functions.consumed(builder, result, consumer)


def _unwrapped(function: Any, arguments: list[Value], named: Keywords) -> tuple[Any, list[Value], Keywords]:
    """Unwrap bound methods, partials and callable objects into a plain function and all of its arguments."""
    while not isinstance(function, Intrinsic) and overload_for(function) is None:
        if isinstance(function, MethodType):
            function, arguments = function.__func__, [constant(function.__self__), *arguments]
        elif type(function) is functools.partial:
            named = {name: constant(each) for name, each in function.keywords.items()} | named
            function, arguments = function.func, [*map(constant, function.args), *arguments]
        elif _is_bound_built_in(function):
            owner = function.__self__
            function, arguments = getattr(type(owner), function.__name__), [constant(owner), *arguments]
        elif _has_users_call_method(type(function)):
            function, arguments = type(function).__call__, [constant(function), *arguments]
        else:
            break
    return function, arguments, named


def _has_users_call_method(cls: type) -> bool:
    method = getattr(cls, "__call__", None)  # noqa: B004
    return isinstance(method, FunctionType) and is_user_code(method)


def _is_bound_built_in(function: Any) -> bool:
    is_built_in = isinstance(function, BuiltinFunctionType | type(().__len__))
    return is_built_in and function.__self__ is not None and not isinstance(function.__self__, ModuleType | type)


def _call_object(
    builder: Builder, function: Any, arguments: list[Value], named: Keywords, consumer: Consumer | None
) -> Value:
    builder.guard(callable(function), f"a call of a {type(function).__name__}")
    if isinstance(function, Intrinsic) or (isinstance(function, FunctionType) and is_overload(function)):
        result = _call_overload(builder, function, arguments, named)
        return functions.consumed(builder, result or NOT_IMPLEMENTED, consumer)
    overload = overload_for(function)
    values = [*arguments, *named.values()]
    if _may_fold(builder, function, overload, values) and (folded := fold(builder, function, arguments, named)):
        result = folded
    elif overload:
        result = _call_built_in(builder, function, overload, arguments, named)
    elif isinstance(function, FunctionType) and is_user_code(function):
        return _call_helper(builder, function, arguments, named, consumer)
    elif _is_better_uncached(builder, function, arguments, named):
        builder.require_hashable(record(values))
        result = builder.apply(as_read_only, _call_helper(builder, function.__wrapped__, arguments, named, None))
    else:
        result = call_interpreter(builder, function, arguments, named)
    return functions.consumed(builder, result, consumer)


def _is_better_uncached(builder: Builder, function: Any, arguments: list[Value], named: Keywords) -> bool:
    """Return whether the function is a cached helper that is given a set, and should be compiled without its cache.

    Only compiling it can prove that it ignores the set's order. A recursive helper could take far longer without its
    cache, so its inner calls stay with the interpreter.
    """
    helper = getattr(function, "__wrapped__", None) if hasattr(function, "cache_parameters") else None
    if not isinstance(helper, FunctionType) or not is_user_code(helper):
        return False
    is_recursive = any(getattr(each, "name", "<lambda>") == helper.__code__.co_name for each in builder.call_stack)
    types = [each.type for each in (*arguments, *named.values())]
    return not is_recursive and callbacks.may_see_order(builder.env, function, types, list(named))


def _may_fold(builder: Builder, function: Any, overload: Any, arguments: list[Value]) -> bool:
    if not all(domain_of(builder, each) for each in arguments) or builder.is_for_effect or not is_pure(function):
        return False
    if overload and not is_user_code(function):
        return function not in mutating_builtins
    return not origins(builder.env, arguments)  # It might mutate a folded list, which stands for a fresh one.


def _call_overload(builder: Builder, overload: Any, arguments: list[Value], named: Keywords) -> Value | None:
    """Emit a call of an overload. Return None if it does not accept these arguments."""
    if not isinstance(overload, Intrinsic):
        function = functions.Function.of(overload, source.definition(overload))
        is_accepted = function.bind(arguments, named) is not None
        return functions.call(builder, function, arguments, named) if is_accepted else None
    try:
        return overload.write(builder, *arguments, **named)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:  # The error comes from the body, not the signature.
            raise
        return None


def _call_built_in(builder: Builder, function: Any, overload: Any, arguments: list[Value], named: Keywords) -> Value:
    """Emit a call of a built-in through its overload, or through the interpreter if the overload declines."""

    def on(given: list[Value]) -> Value:
        result = _call_overload(builder, overload, given, named)
        if result is None or result == NOT_IMPLEMENTED:
            return call_interpreter(builder, function, given, named)
        if NOT_IMPLEMENTED.type.cls in result.type.classes:
            raise UnsupportedError(f"a call of {function.__name__}() with arguments of several types")
        return result

    def on_owner(owner: Value) -> Value:
        is_method = issubclass(owner.type.cls, function.__objclass__)
        builder.guard(is_method, f"{function.__qualname__}() of a {owner.type}")
        return on([owner, *arguments[1:]])

    if hasattr(function, "__objclass__") and arguments:
        return builder.dispatch(arguments[0], on_owner)
    return on(arguments)


def _call_helper(
    builder: Builder, function: FunctionType, arguments: list[Value], named: Keywords, consumer: Consumer | None
) -> Value:
    """Emit a call of one of the user's functions, which is compiled unless it was left to the interpreter."""
    unit, code = builder.unit, function.__code__
    unsupported = unit.feedback.interpreted.get(code)
    if unsupported is None or code in unit.rules:
        try:
            definition = unit.remember(("definition", function), lambda: source.definition(function))
        except UnsupportedError as error:
            if code in unit.rules:
                raise
            unsupported = [UnsupportedConstruct(error.what, error.advice, builder.location)]
        else:
            if code in unit.rules:
                unit.rule_definitions.add(definition)
            return functions.call(builder, functions.Function.of(function, definition), arguments, named, consumer)
    try:
        result = call_interpreter(builder, function, arguments, named)
    except UnsupportedError:
        # Report what kept the helper from compiling, since that is what its author can change.
        for construct in unsupported:
            unit.unsupported.setdefault(construct, builder.location and builder.location.function)
        raise AlreadyReportedError from None
    return functions.consumed(builder, result, consumer)


def call_interpreter(builder: Builder, function: Any, arguments: list[Value], named: Keywords) -> Value:
    """Emit an interpreter callback. Raise UnsupportedError if the call may be impure, or is made for effect."""
    name = getattr(function, "__qualname__", None) or type(function).__name__
    if not is_pure(function) or may_vary(builder, function, [*arguments, *named.values()]):
        raise UnsupportedError(f"a call of {name}()", "rules must depend on their arguments alone, and change nothing")
    if builder.is_for_effect:
        raise UnsupportedError(f"a call of {name}() for what it changes", "have a helper give a new value instead")
    return callbacks.emit_callback(builder, function, list(map(builder.usable, arguments)), named)


def call_with_rest(builder: Builder, callee: Value, arguments: list[Value], rest: Value, named: Keywords) -> Value:
    """Emit `callee(*arguments, *rest)`, where the length of `rest` is not known at compile time."""
    from perfectplay.compiler.overloads.iterators import WITH_REST

    if isinstance(callee.type, Bound):
        function, *first = callee.type.items(callee)
        return call_with_rest(builder, function, first + arguments, rest, named)
    if isinstance(callee.type, Closure):
        return functions.call_with_rest(builder, functions.Function.of_closure(callee), arguments, rest, named)
    if isinstance(callee.type, Constant):
        function, arguments, named = _unwrapped(callee.type.value, arguments, named)
        if not arguments and (variant := next((WITH_REST[each] for each in WITH_REST if each is function), None)):
            return _call_built_in(builder, function, variant, [rest], named)
        written = overload_for(function) or function
        if isinstance(written, FunctionType) and is_user_code(written):
            known = functions.Function.of(written, source.definition(written))
            if known.definition.args.vararg:
                return functions.call_with_rest(builder, known, arguments, rest, named)
        if (count := _required(function, named)) is not None and count >= len(arguments):
            return call(builder, constant(function), arguments + builder.unpack(rest, count - len(arguments)), named)
        if is_pure(function):
            return builder.call_interpreter(_spread, [constant(function), rest, *arguments], named)
    raise UnsupportedError("a call with * of a sequence whose length may change", "unpack it into names first")


def _spread(function: Any, rest: Any, /, *arguments: Any, **named: Any) -> Any:
    return function(*arguments, *rest, **named)


def _required(function: Any, named: Keywords) -> int | None:
    """Return how many positional arguments the function takes, or None if that is not fixed."""
    try:
        parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    except Exception:  # It has no signature, or an annotation that cannot be evaluated.
        return None
    positional = [each for each in parameters if each.kind <= each.VAR_POSITIONAL and each.name not in named]
    is_fixed = all(each.kind != each.VAR_POSITIONAL and each.default is each.empty for each in positional)
    return len(positional) if is_fixed else None
