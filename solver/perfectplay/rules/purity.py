"""Tells whether rules reach a library that may draw random numbers, by a list of the modules that do not."""

import sys
from collections.abc import Collection
from types import BuiltinFunctionType, FunctionType, ModuleType, WrapperDescriptorType

from perfectplay.rules.dependencies import Dependencies

# Nothing in these modules draws random numbers, or reads anything from outside the program.
PLAIN_MODULES = {
    *("math", "cmath", "operator", "itertools", "functools", "collections", "heapq", "bisect", "copy", "fractions"),
    *("decimal", "numbers", "enum", "dataclasses", "re", "string", "textwrap", "unicodedata", "attr", "attrs"),
}
_ALWAYS_ALLOWED = PLAIN_MODULES | {"builtins", "abc", "array", "types", "typing", "perfectplay"}
_HIDDEN_READS = {"open", "input", "id", "__import__"}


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
