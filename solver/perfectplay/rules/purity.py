"""Tells whether rules are sure to repeat their answers, by a list of what they may reach. Anything else is in doubt."""

import dataclasses
import functools
import sys
from collections.abc import Collection
from types import BuiltinFunctionType, DynamicClassAttribute, FunctionType, ModuleType, WrapperDescriptorType

import attrs

from perfectplay.rules.adjusted import adjustments_of
from perfectplay.rules.base import AnyRules, Rules
from perfectplay.rules.dependencies import Dependencies, is_written_by_hand
from perfectplay.runtime.introspection import is_from_library

# Nothing in these modules draws random numbers, or reads anything from outside the program.
PLAIN_MODULES = {
    *("math", "cmath", "operator", "itertools", "functools", "collections", "heapq", "bisect", "copy", "fractions"),
    *("decimal", "numbers", "enum", "dataclasses", "re", "string", "textwrap", "unicodedata", "attr", "attrs"),
}
_ALWAYS_ALLOWED = PLAIN_MODULES | {"builtins", "abc", "array", "types", "typing", "perfectplay"}
_HIDDEN_WRITES = {"setattr", "__setattr__", "__init__", "delattr", "vars", "__dict__", "globals", "exec", "eval"}
_HIDDEN_READS = {"open", "input", "id", "__import__"}


def are_surely_pure(game: AnyRules, strategies: Collection[object]) -> bool:
    """Return whether the rules reach only plain code, and data that neither they nor these functions can change."""
    game, _, origin = adjustments_of(game)
    rules = Dependencies(game, roots=[origin])
    if rules.containers or rules.cached_functions or rules.cached_properties:  # A cache may hold a list or an iterator.
        return False
    if may_hide_a_draw(rules) or any(map(_has_unfollowed_code, rules.classes)):
        return False
    if any("hash" in usage.globals for usage in rules.usages):  # It may give an object's address.
        return False
    return not any(
        usage.sets_variables or (usage.globals | usage.attributes) & _HIDDEN_WRITES
        for usage in (*rules.usages, *Dependencies(game, (), strategies).usages)
    )


def _has_unfollowed_code(cls: type) -> bool:
    """Return whether using a class may run code of the user's that `Dependencies` does not follow."""
    for member in vars(cls).values():
        if isinstance(member, functools.singledispatchmethod) or (isinstance(member, property) and member.fset):
            return True
        if isinstance(member, DynamicClassAttribute) and is_written_by_hand(member.fget):  # Such as `enum.property`.
            return True
    if issubclass(cls, Rules):  # The game has been made already.
        return False
    if not is_from_library(type(cls)) or is_written_by_hand(vars(cls).get("__repr__")):
        return True
    if attrs.has(cls):
        fields = attrs.fields(cls)
        return any(each.converter or each.validator or type(each.default) is attrs.Factory for each in fields)
    if dataclasses.is_dataclass(cls):
        return any(each.default_factory is not dataclasses.MISSING for each in dataclasses.fields(cls))
    return False


def may_hide_a_draw(rules: Dependencies, trusted: Collection[str] = ()) -> bool:
    """Return whether rules reach any code but the user's own Python, the plain modules and the `trusted` ones."""
    allowed = tuple(f"{module}." for module in _ALWAYS_ALLOWED.union(trusted))

    def is_allowed(module: str | None) -> bool:
        return f"{module}.".lstrip("_").startswith(allowed)

    def is_known(thing: object) -> bool:
        if isinstance(thing, ModuleType):
            is_in_python = str(getattr(thing, "__file__", None) or ".py").endswith(".py")
            return is_allowed(thing.__name__) or (rules.is_users(thing.__name__) and is_in_python)
        if isinstance(thing, FunctionType):
            return rules.is_users(module := thing.__globals__.get("__name__")) or is_allowed(module)
        if isinstance(thing, BuiltinFunctionType):  # A method has no module, but its object is reached too.
            return is_allowed(thing.__module__ or "builtins") and thing.__name__ not in _HIDDEN_READS
        cls = thing if isinstance(thing, type) else type(thing)
        return is_allowed(cls.__module__) or (cls in rules.classes and not _is_written_in_c(cls))

    imports = (module for usage in rules.usages for module in usage.imports)
    return (
        rules.may_vary
        or any(usage.globals & _HIDDEN_READS for usage in rules.usages)
        or not all(id(sys.modules.get(module)) in rules.objects or is_allowed(module) for module in imports)
        or not all(map(is_known, rules.objects.values()))
    )


def _is_written_in_c(cls: type) -> bool:
    return any(isinstance(each, WrapperDescriptorType) and each.__objclass__ is cls for each in vars(cls).values())
