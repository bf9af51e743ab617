"""Which functions give the same result every time, so that a call may be folded, or its answer kept."""

import ast
import dataclasses
import functools
import inspect
import operator
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Enum
from types import FunctionType, ModuleType, UnionType
from typing import TYPE_CHECKING, Any

import attrs

from perfectplay.compiler.kinds.base import Value
from perfectplay.compiler.kinds.survey import inference_for
from perfectplay.standard_library import is_standard_module

if TYPE_CHECKING:
    from perfectplay.compiler.machine import Machine

_IMPURE = ast.Lambda(ast.arguments([], [], None, [], [], None, []), ast.Constant(None))
"""Stands for `impure` in `Machine.chain`."""

_PACKAGES = {"numpy", "sympy", "networkx", "scipy", "gmpy2", "attr", "attrs"}
# Nothing in these draws random numbers, but for what has "rand" in its name.
_PLAIN_MODULES = {
    *("builtins", "math", "cmath", "operator", "itertools", "functools", "collections", "heapq", "bisect", "copy"),
    *("fractions", "decimal", "numbers", "enum", "dataclasses", "re", "string", "textwrap", "unicodedata"),
    *("numpy", "gmpy2", "attr", "attrs"),
}
_PURE_MODULES = _PLAIN_MODULES | _PACKAGES | {"statistics"}
_IMPURE_NAMES = {
    *("print", "input", "open", "id", "next", "setattr", "delattr", "__setattr__", "__delattr__", "__next__"),
    *("exec", "eval", "globals", "locals", "vars", "dir", "breakpoint", "super", "__import__"),
}


def _module_of(function: Any) -> str:
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    if owner is not None and not isinstance(owner, ModuleType):
        return (owner if isinstance(owner, type) else type(owner)).__module__
    return getattr(function, "__module__", None) or type(function).__module__


def is_users(function: Any) -> bool:
    """Whether it is neither Python's own, nor from one of the libraries that games are built on."""
    return not _is_library(_module_of(function))


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _PACKAGES or is_standard_module(module)


def is_pure(function: Any) -> bool:
    """The user's own functions are taken to be, as the rules' contract says."""
    module, name = _module_of(function), getattr(function, "__name__", "")
    is_known = module.partition(".")[0].lstrip("_") in _PURE_MODULES and "random" not in module + name
    return (is_known and name not in _IMPURE_NAMES) or is_users(function)


@contextmanager
def impure(machine: "Machine") -> Iterator[None]:
    """For code that need not give the same each time. It compiles whole or not at all: nothing is folded or asked."""
    outer, machine.chain = machine.chain, (*machine.chain, _IMPURE)
    try:
        yield
    finally:
        machine.chain = outer


def may_vary(machine: "Machine", function: Any, arguments: Iterable[Value]) -> bool:
    """Whether this call is within `impure`, and is not known to give the same each time."""
    if _IMPURE not in machine.chain:
        return False
    if not machine.translation.rule_definitions.isdisjoint(machine.chain[machine.chain.index(_IMPURE) :]):
        return False  # It has led back into the game's rules, which are pure by their contract.
    things = [value.kind.options() or () for value in arguments]
    if function is getattr and all(things):
        members = (inspect.getattr_static(owner, name, None) for owner in things[0] for name in things[1])
        return any(member is None or isinstance(member, property) for member in members)
    if function in (bool, operator.not_) and all(map(inspect.isroutine, things[0])):
        return False
    given = (thing for options in things for thing in options if not isinstance(thing, type | UnionType))
    return not all(map(_is_repeatable, (function, *given)))


def _is_repeatable(thing: Any) -> bool:
    """Of a function, or of an object whose methods one may call."""
    if isinstance(thing, Iterator):
        return False
    if isinstance(thing, functools.partial):
        return all(map(_is_repeatable, (thing.func, *thing.args, *thing.keywords.values())))
    if hasattr(thing, "cache_parameters"):
        return thing.cache_parameters()["maxsize"] is None
    if isinstance(thing, type) and (issubclass(thing, Enum) or inference_for(thing) is not None):
        return not has_hooks(thing)
    if not callable(thing):
        return _is_repeatable(type(thing))
    module, name = _module_of(thing), getattr(thing, "__name__", "")
    return module.partition(".")[0].lstrip("_") in _PLAIN_MODULES and "rand" not in module + name and is_pure(thing)


def has_hooks(cls: type) -> bool:
    """Whether making its objects, or using an operator on them, may run code of the user's."""
    special = (member for base in cls.__mro__ for name, member in vars(base).items() if name.endswith("__"))
    if any(isinstance(member, FunctionType) and _is_written_by_a_user(member) for member in special):
        return True
    if attrs.has(cls):
        return any(each.converter or type(each.default) is attrs.Factory for each in attrs.fields(cls))
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return any(each.default_factory is not dataclasses.MISSING for each in fields)


def _is_written_by_a_user(function: FunctionType) -> bool:
    """Unlike the methods that attrs, dataclasses and NamedTuples generate."""
    is_generated = function.__code__.co_filename.startswith(("<string>", "<attrs generated"))
    return not is_generated and not _is_library(function.__globals__.get("__name__", ""))
