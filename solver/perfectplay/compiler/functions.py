"""Functions that have source: their calls, their variables, and the types of closures and generators.

A generator or a nested function exists only at compile time, and is inlined. Any other function becomes one routine for
each tuple of argument types, unless it is recursive: then one routine serves all its calls.
"""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from types import FunctionType, GeneratorType, MethodType
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import define, frozen

from perfectplay.compiler import routines
from perfectplay.compiler.effects import Effect
from perfectplay.compiler.flow import Loop, Variable
from perfectplay.compiler.folding import look_up
from perfectplay.compiler.inference import TypeEnv
from perfectplay.compiler.llvm import Context
from perfectplay.compiler.overloads import is_overload, order_independent_overloads, outlined_overloads
from perfectplay.compiler.source import Definition, Scope, bindings, outer_names, positional_parameters
from perfectplay.compiler.types.base import Body, Keywords, Type, Value
from perfectplay.compiler.types.composites import Composite
from perfectplay.compiler.types.constants import NONE, UNBOUND, Constant, constant
from perfectplay.compiler.types.lists import append, new_list
from perfectplay.compiler.types.tuples import record
from perfectplay.compiler.types.unions import OneOf, TaggedUnion
from perfectplay.compiler.unsupported import Location, UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder


Consumer = Callable[[Value], object]
"""A function that emits the code that uses a call's result. It may be called once for each `return`."""


@frozen
class FusedConsumer:
    """A consumer that loops over every item, and makes its own list of them if they are mutable.

    So it may take the items of a list comprehension as they are made, with no list (loop fusion).
    """

    consumer: Consumer

    def __call__(self, items: Value) -> object:
        return self.consumer(items)


_MOST_VARIANTS = 6  # How many specialisations of one function there may be, for different constant numbers.
_DEEPEST_CALL_STACK = 60
_DEEPEST_RECURSION = 1000
_FRAMES_A_CALL = 4  # How much of Python's recursion limit one call may use, with its comprehensions.

_UNBOUND = "a variable that has no value yet"


class _CallFlag(Enum):
    """A flag of a function's definition that decides how its calls are compiled."""

    RECURSIVE = auto()
    INLINED = auto()  # The function returns a generator or a nested function.


class Function(NamedTuple):
    """A function to be compiled: its syntax tree, the scope around it, and its default arguments."""

    definition: Definition
    py_func: Any  # The Python function whose globals and cells it sees.
    outer: Scope | None  # The scope that defined it, if that is being compiled too.
    defaults: Keywords

    @classmethod
    def of(cls, function: FunctionType, definition: Definition) -> Function:
        names = positional_parameters(definition)
        defaults = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
        defaults |= function.__kwdefaults__ or {}
        return cls(definition, function, None, {name: constant(each) for name, each in defaults.items()})

    @classmethod
    def of_closure(cls, closure: Value) -> Function:
        typ: Closure = closure.type
        defaults = dict(zip(typ.defaulted, typ.items(closure), strict=True))
        return cls(typ.definition, typ.scope.py_func, typ.scope, defaults)

    @property
    def positional(self) -> list[str]:
        return positional_parameters(self.definition)

    def bind(self, arguments: list[Value], named: Keywords) -> Keywords | None:
        """Return the value of each parameter, in order, or None where Python would raise TypeError."""
        signature, positional = self.definition.args, self.positional
        if signature.kwarg:
            raise UnsupportedError(f"a function that takes **{signature.kwarg.arg}", "name its parameters")
        given, extra = dict(zip(positional, arguments, strict=False)), arguments[len(positional) :]
        nameable = {each.arg for each in signature.args + signature.kwonlyargs} - given.keys()
        values, wanted = self.defaults | given | named, positional + [each.arg for each in signature.kwonlyargs]
        if not nameable.issuperset(named) or len(values) < len(wanted) or (extra and not signature.vararg):
            return None
        rest = {signature.vararg.arg: record(extra)} if signature.vararg else {}
        return {name: values[name] for name in wanted} | rest

    def inline(
        self, builder: Builder, values: Keywords, on_yield: Body | None = None, consumer: Consumer | None = None
    ) -> Value:
        """Emit the function's body at the current point. A generator passes each item to `on_yield`."""
        from perfectplay.compiler.statements import Statements

        if len(builder.call_stack) > _DEEPEST_CALL_STACK:
            raise UnsupportedError("calls or values that are nested too deeply")
        with builder.inside(id(self.definition)), builder.for_effect(False):
            scope = Scope(builder.path, self.definition, self.py_func, self.outer)
            return Statements(builder, scope, on_yield, consumer).translate(values)


def call(
    builder: Builder, function: Function, arguments: list[Value], named: Keywords, consumer: Consumer | None = None
) -> Value:
    """Emit a call of a function that has source. Arguments that do not match its signature bail out."""
    values = function.bind(arguments, named)
    if values is None:
        raise builder.bail_out(f"a call of {getattr(function.definition, 'name', 'a lambda')} with the wrong arguments")
    return _call(builder, function, values, consumer)


def call_with_rest(builder: Builder, function: Function, arguments: list[Value], rest: Value, named: Keywords) -> Value:
    """Emit `function(*arguments, *rest)`, where the length of `rest` is not known at compile time."""
    vararg, lacking = function.definition.args.vararg, len(function.positional) - len(arguments)
    if vararg and lacking <= 0 and (values := function.bind(arguments, named)):
        return _call(builder, function, values | {vararg.arg: builder.binary("add", values[vararg.arg], rest)}, None)
    if vararg or function.defaults or lacking < len(named):
        raise UnsupportedError("a call with * of a sequence whose length may change", "unpack it into names first")
    return call(builder, function, arguments + builder.unpack(rest, lacking - len(named)), named)


def _call(builder: Builder, function: Function, values: Keywords, consumer: Consumer | None) -> Value:
    env, definition, is_own = builder.env, function.definition, is_overload(function.py_func)
    flags = frozenset() if is_own else env.read(definition).flags
    if not is_own and definition in builder.call_stack and _CallFlag.RECURSIVE not in flags:
        raise builder.retranslate_with(definition, _CallFlag.RECURSIVE)
    if _CallFlag.RECURSIVE in flags:
        result = _call_recursive(builder, function, values)
    elif bindings(definition).is_generator:
        result = _generator(builder, function, values)
    elif (
        function.outer
        or _CallFlag.INLINED in flags
        or (isinstance(consumer, FusedConsumer) and _returns_a_comprehension(definition))
        or (is_own and function.py_func not in outlined_overloads)
        or _are_compile_time_only(builder, values.values())
    ):
        return function.inline(builder, values, consumer=consumer)
    else:
        result = _call_routine(builder, function, values)
    return consumed(builder, result, consumer)


def consumed(builder: Builder, result: Value, consumer: Consumer | None) -> Value:
    """Return a call's result, or pass it to the consumer if there is one."""
    if consumer is None:
        return builder.usable(result)
    with builder.for_effect(False):
        consumer(builder.usable(result))
    return NONE


def _returns_a_comprehension(definition: Definition) -> bool:
    """Return whether a function returns one list comprehension, and otherwise only empty lists or tuples."""
    results = [node.value for node in ast.walk(definition) if isinstance(node, ast.Return)]
    for node in results:
        results += (node.body, node.orelse) if isinstance(node, ast.IfExp) else ()
    full = [node for node in results if not isinstance(node, ast.IfExp) and getattr(node, "elts", None) != []]
    return len(full) == 1 and isinstance(full[0], ast.ListComp)


def _are_compile_time_only(builder: Builder, values: Iterable[Value]) -> bool:
    return any(value.type.holds_compile_time_only(builder.env) for value in values)


def _generator(builder: Builder, function: Function, values: Keywords) -> Value:
    call_stack = builder.call_stack

    def feed(body: Body) -> None:
        consumers_stack, builder.call_stack = builder.call_stack, call_stack
        function.inline(builder, values, on_yield=body)
        builder.call_stack = consumers_stack

    return stream(builder, feed)


def _call_routine(builder: Builder, function: Function, values: Keywords) -> Value:
    """Emit a call of a routine that is specialised to the argument types, and at first to their constants."""

    def write(inner: Builder, *arguments: Value) -> Value:
        result = function.inline(inner, dict(zip(values, arguments, strict=True)))
        if result.type.holds_compile_time_only(inner.env):
            raise inner.retranslate_with(function.definition, _CallFlag.INLINED)
        return result

    arguments = list(values.values())
    variants: set[object] = builder.unit.remember(("variants", function.py_func), set)
    if len(variants) < _MOST_VARIANTS and not is_overload(function.py_func):
        variants.add(tuple(each.type for each in arguments))
    if tuple(each.type for each in arguments) not in variants:
        arguments = [builder.generalised(each) if _is_plain_data(each) else each for each in arguments]
    return builder.call_routine(function.py_func, write, arguments)


def _is_plain_data(value: Value) -> bool:
    typ = value.type
    if isinstance(typ, Constant):
        return typ.cls is int or (typ.cls is tuple and all(type(each) is int for each in typ.value))
    return typ.cls is tuple


def _call_recursive(builder: Builder, function: Function, values: Keywords) -> Value:
    """Emit a call of a recursive function, all of whose calls share one routine.

    The routine takes the captured variables as arguments, and returns those that it assigns (lambda lifting).
    """
    read, assigned = _captured(builder, function)
    seen = [builder.usable(builder.variables.get(name, UNBOUND)) for name in read]
    is_generator, env = bindings(function.definition).is_generator, builder.env
    within = [typ for value in (*values.values(), *seen) for typ in value.type.nested(env)]
    if _are_compile_time_only(builder, values.values()) or any(
        typ.compile_time_only and not isinstance(typ, Closure) for typ in within
    ):
        raise UnsupportedError("a recursive function that is given a generator or a local function")
    if is_generator and (assigned or any(typ.sites() for typ in within)):
        # The generator runs eagerly, which is observable only if it shares something mutable.
        raise UnsupportedError(
            "a recursive generator that is given a list, set or dict", "give it tuples and frozensets"
        )

    def write(inner: Builder, *arguments: Value) -> Value:
        inner.variables = dict(zip(read, arguments[len(values) :], strict=True))
        own = dict(zip(values, arguments, strict=False))
        if is_generator:
            result = new_list(inner)
            inner.variables[inner.path, "yielded"] = result
            function.inline(inner, own, on_yield=lambda item: append(inner, result, item))
        else:
            result = function.inline(inner, own)
        inner.storable(result.type)
        return record([result, *(inner.variables[name] for name in assigned)])

    depth = builder.context(Context.DEPTH)
    deepest = min(sys.getrecursionlimit() // _FRAMES_A_CALL, _DEEPEST_RECURSION)
    builder.guard(builder.icmp(depth, "<", deepest), "deep recursion")
    builder.poll()
    builder.set_context(Context.DEPTH, builder.op("add", depth, 1))
    key = (function.definition, function.py_func, function.outer)
    routine = routines.routine_for(builder.unit, key, recursive=True)
    returned = builder.usable(routines.call(builder, routine, write, [*values.values(), *seen]))
    builder.set_context(Context.DEPTH, depth)
    result, *changed = returned.type.items(returned)
    builder.variables.update(zip(assigned, changed, strict=True))
    for name in read:
        builder.note_effect(name, Effect.CHANGE if name in assigned else Effect.READ, is_variable=True)
    return stream(builder, lambda body: builder.for_each(result, body)) if is_generator else result


def _captured(builder: Builder, function: Function) -> tuple[list[Variable], list[Variable]]:
    """Return the outer variables that a nested function, or one that it calls, may read, and those it may assign."""
    read: dict[Variable, None] = {}
    assigned: dict[Variable, None] = {}
    pending = [(function.definition, function.outer)]
    for definition, scope in pending:
        names, nonlocals = outer_names(definition) if scope else ([], set())
        for name in names:
            if scope and (owner := scope.owner_of(name)):
                read[variable := (owner.path, name)] = None
                if name in nonlocals:
                    assigned[variable] = None
                inner = builder.variables.get(variable, UNBOUND).type.nested(builder.env)
                pending += {(k.definition, k.scope) for k in inner if isinstance(k, Closure)}.difference(pending)
    return sorted(read), sorted(assigned)


# The types of functions and iterators.


class _Callable(Composite):
    __slots__ = ()

    def possible_values(self) -> Sequence[Any] | None:
        return None

    def flatten(self, builder: Builder, value: Value, put: Callable[[Any], None]) -> None:
        Type.flatten(self, builder, value, put)

    def hash(self, builder: Builder, value: Value) -> Any:
        raise UnsupportedError("a method or a local function in a set or as a key")

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        if not all("__call__" in dir(cls) for cls in (a.type.cls, b.type.cls)):
            return None
        raise UnsupportedError("a comparison of methods or local functions")


@frozen(cache_hash=True)
class Bound(_Callable):
    """The type of a bound method or a partial application. Its fields are the function and its first arguments."""

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        is_same_function = isinstance(other, Bound) and other.fields[0] == self.fields[0]
        return Composite.merged(self, env, other) if is_same_function else None


def bound(function: Value, *arguments: Value) -> Value:
    """Return the partial application of a function to its first arguments."""
    return Bound(MethodType).of([function, *arguments])


@frozen(cache_hash=True, kw_only=True)
class Closure(_Callable):
    """The type of a nested function or lambda. Its fields are its default arguments, which `defaulted` names."""

    cls: type = FunctionType
    definition: Definition
    scope: Scope
    defaulted: tuple[str, ...]
    compile_time_only = True

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        return None


@define(eq=False)
class Stream(Type):
    """The type of an iterator. The body of the loop that reads it is inlined at each point where it yields."""

    feed: Callable[[Body], object]
    loops: list[Loop]  # The loops within which it was created.
    used: bool = False
    cls = GeneratorType
    width = 0
    compile_time_only = True

    def __str__(self) -> str:
        return "generator"

    def for_each(self, builder: Builder, value: Value, body: Body) -> None:
        if self.used or builder.loops != self.loops[: len(builder.loops)]:
            raise UnsupportedError("a generator that may be read more than once", "make a list of it first")
        self.used = True
        self.feed(body)


def stream(builder: Builder, feed: Callable[[Body], object]) -> Value:
    """Return an iterator whose loop `feed` emits, given the loop's body."""
    return Value(Stream(feed, list(builder.loops)))


# Variables.


def _outer_variable(function: FunctionType, name: str) -> Any:
    """Return what a function sees under a name that is not local. Raise ValueError or AttributeError if nothing."""
    if name in function.__code__.co_freevars:
        return (function.__closure__ or ())[function.__code__.co_freevars.index(name)].cell_contents
    return function.__globals__[name] if name in function.__globals__ else getattr(builtins, name)


class Frame:
    """The variables of one call or comprehension that is being translated."""

    def __init__(self, builder: Builder, scope: Scope) -> None:
        self.builder, self.scope = builder, scope
        self.is_user_code = not is_overload(scope.py_func)
        self.call_stack, self.callers_location = builder.call_stack, builder.location

    def locate(self, node: ast.stmt | ast.expr) -> None:
        """Record the node that is being translated. Restore the call stack too, since a generator may have resumed."""
        builder = self.builder
        builder.call_stack, builder.origin = self.call_stack, node
        builder.location = (
            Location(self.scope.py_func.__code__, node.lineno) if self.is_user_code else self.callers_location
        )

    def load(self, name: str, is_recorded: bool = True) -> Value:
        """Return the value of a name. With `is_recorded`, the read counts in the effect analysis."""
        builder, owner = self.builder, self.scope.owner_of(name)
        if owner is None:
            return self._load_outer(name)
        if is_recorded and owner.py_func not in order_independent_overloads:
            builder.note_effect((owner.path, name), Effect.READ, is_variable=True)
        value = builder.variables.get((owner.path, name))
        if value is None:  # Some path to here does not assign it, so from now on it starts as `UNBOUND`.
            raise builder.retranslate_with(owner.node, name)
        if isinstance(value.type, TaggedUnion | OneOf | Constant) and UNBOUND.type.cls in value.type.classes:
            return builder.dispatch(value, self._unless_unbound)
        return builder.usable(value)

    def _unless_unbound(self, value: Value) -> Value:
        self.builder.guard(value.type.cls is not UNBOUND.type.cls, _UNBOUND)
        return value

    def _load_outer(self, name: str) -> Value:
        try:
            _outer_variable(self.scope.py_func, name)
        except (ValueError, AttributeError):
            raise self.builder.bail_out(f"the undefined name {name}") from None
        return look_up(self.builder, _outer_variable, self.scope.py_func, name)

    def store(self, name: str, value: Value, effect: object = Effect.CHANGE, scope: Scope | None = None) -> None:
        """Bind a name to a value, and record this effect on it."""
        builder, owner = self.builder, (scope or self.scope).owner_of(name)
        if owner is None:
            raise UnsupportedError(f"an assignment to `{name}`, which outlives the call", "keep it in the state")
        if effect is Effect.CHANGE and isinstance(value.type, Constant):
            effect = value.type  # Setting it to one constant commutes.
        if owner.py_func not in order_independent_overloads:
            builder.note_effect((owner.path, name), effect, is_variable=True)
        builder.variables[owner.path, name] = value
