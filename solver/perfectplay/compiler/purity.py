"""Purity: which functions may be folded or memoised, and a check at run time that they have no side effects.

The result of a folded call or a callback is reused, and compiled code holds copies of the globals and of the game's
parameters. A side effect that outlives the call would make both stale.
"""

from __future__ import annotations

import ast
import dataclasses
import dis
import functools
import inspect
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from enum import Enum
from threading import Lock
from types import CodeType, FunctionType, ModuleType, UnionType
from typing import TYPE_CHECKING, Any

import attrs

from perfectplay.compiler.inference import inference_rule
from perfectplay.compiler.types.base import Value
from perfectplay.compiler.types.constants import identity
from perfectplay.compiler.unsupported import Location, UnsupportedConstruct, compile_error
from perfectplay.rules.dependencies import ABSENT, Dependencies, Rows, Variable, own_attribute
from perfectplay.rules.purity import PLAIN_MODULES
from perfectplay.rules.snapshots import Snapshot
from perfectplay.runtime.introspection import is_standard_module, nested_codes

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder


_IMPURE = ast.Lambda(ast.arguments([], [], None, [], [], None, []), ast.Constant(None))
"""The marker that `impure` pushes on `Builder.call_stack`."""

_PACKAGES = {"numpy", "sympy", "networkx", "scipy", "gmpy2", "attr", "attrs"}
# Nothing in these modules draws random numbers, except what has "rand" in its name.
_PLAIN_MODULES = PLAIN_MODULES | {"builtins", "numpy", "gmpy2"}
_PURE_MODULES = _PLAIN_MODULES | _PACKAGES | {"statistics"}
_IMPURE_NAMES = {
    *("print", "input", "open", "id", "next", "setattr", "delattr", "__setattr__", "__delattr__", "__next__"),
    *("exec", "eval", "globals", "locals", "vars", "dir", "breakpoint", "super", "__import__"),
}

_SMALL = 2000  # So few items are compared after every call, whatever the code looks like.
_ITEMS_PER_CONTAINER = 20  # The cost of comparing a container, besides its items, counted in items.
_MUTATORS = {
    *("append", "appendleft", "extend", "extendleft", "insert", "remove", "pop", "popleft", "popitem", "clear"),
    *("add", "discard", "update", "setdefault", "subtract", "sort", "reverse", "rotate", "move_to_end"),
    *("difference_update", "intersection_update", "symmetric_difference_update", "fill", "put", "copyto"),
    *("heappush", "heappop", "heapify", "heapreplace", "heappushpop", "insort", "insort_left", "insort_right"),
    *("add_node", "add_edge", "remove_node", "remove_edge", "add_edges_from", "remove_edges_from"),
    *("add_nodes_from", "remove_nodes_from", "setitem", "__setitem__"),
}


def _module_of(function: Any) -> str:
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    if owner is not None and not isinstance(owner, ModuleType):
        return (owner if isinstance(owner, type) else type(owner)).__module__
    return getattr(function, "__module__", None) or type(function).__module__


def is_user_code(function: Any) -> bool:
    """Return whether a function or class comes from neither Python nor a library that games are built on."""
    return not _is_library(_module_of(function))


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _PACKAGES or is_standard_module(module)


def is_pure(function: Any) -> bool:
    """Return whether a function is known to be pure. The user's own are assumed to be, as the rules' contract says."""
    module, name = _module_of(function), getattr(function, "__name__", "")
    is_known = module.partition(".")[0].lstrip("_") in _PURE_MODULES and "random" not in module + name
    return (is_known and name not in _IMPURE_NAMES) or is_user_code(function)


@contextmanager
def impure(builder: Builder) -> Iterator[None]:
    """Compile the code in the block as possibly impure, so that its calls are neither folded nor memoised.

    Such code compiles whole or not at all. The game's rules, and library functions that are known to be repeatable, are
    exempt.
    """
    outer, builder.call_stack = builder.call_stack, (*builder.call_stack, _IMPURE)
    try:
        yield
    finally:
        builder.call_stack = outer


def may_vary(builder: Builder, function: Any, arguments: Iterable[Value]) -> bool:
    """Return whether a call is within `impure`, and is not known to give the same result each time."""
    if _IMPURE not in builder.call_stack:
        return False
    if not builder.unit.rule_definitions.isdisjoint(builder.call_stack[builder.call_stack.index(_IMPURE) :]):
        return False  # The call has led back into the game's rules, which are pure by their contract.
    objects = [value.type.possible_values() or () for value in arguments]
    if function is getattr and all(objects):
        members = (inspect.getattr_static(owner, name, None) for owner in objects[0] for name in objects[1])
        return any(member is None or isinstance(member, property) for member in members)
    if function in (bool, operator.not_) and all(map(inspect.isroutine, objects[0])):
        return False
    given = (obj for options in objects for obj in options if not isinstance(obj, type | UnionType))
    return not all(map(_is_repeatable, (function, *given)))


def _is_repeatable(obj: Any) -> bool:
    """Return whether a function, or any method of an object, is known to give the same result each time."""
    if isinstance(obj, Iterator):
        return False
    if isinstance(obj, functools.partial):
        return all(map(_is_repeatable, (obj.func, *obj.args, *obj.keywords.values())))
    if hasattr(obj, "cache_parameters"):
        return obj.cache_parameters()["maxsize"] is None
    if isinstance(obj, type) and (issubclass(obj, Enum) or inference_rule(obj) is not None):
        return not has_hooks(obj)
    if not callable(obj):
        return _is_repeatable(type(obj))
    module, name = _module_of(obj), getattr(obj, "__name__", "")
    return module.partition(".")[0].lstrip("_") in _PLAIN_MODULES and "rand" not in module + name and is_pure(obj)


def has_hooks(cls: type) -> bool:
    """Return whether creating an instance of the class, or applying an operator to one, may run the user's code."""
    special = (member for base in cls.__mro__ for name, member in vars(base).items() if name.endswith("__"))
    if any(isinstance(member, FunctionType) and _is_written_by_a_user(member) for member in special):
        return True
    if attrs.has(cls):
        return any(each.converter or type(each.default) is attrs.Factory for each in attrs.fields(cls))
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return any(each.default_factory is not dataclasses.MISSING for each in fields)


def _is_written_by_a_user(function: FunctionType) -> bool:
    """Return whether a user wrote the method, and not a library, attrs, dataclasses or NamedTuple."""
    is_generated = function.__code__.co_filename.startswith(("<string>", "<attrs generated"))
    return not is_generated and not _is_library(function.__globals__.get("__name__", ""))


# Checking calls for side effects.


def monitor_for(
    builder: Builder, function: Any, given: Sequence[Any], attributes: Sequence[str] = ()
) -> SideEffectMonitor:
    """Return the monitor of a function that is given these objects, and may look up these attributes of theirs."""
    key = ("monitor", identity(function), *map(identity, given), *attributes)
    lock = builder.unit.remember("lock for helpers", Lock)
    return builder.unit.remember(key, lambda: SideEffectMonitor(function, given, attributes, lock))


class SideEffectMonitor:
    """A snapshot of everything that a function can reach, against which its calls are checked."""

    def __init__(self, function: Any, given: Sequence[Any], attributes: Sequence[str], lock: Lock) -> None:
        self._lock = lock
        self._function, self.given, self.attributes, self._calls = function, given, attributes, 0
        self._name = getattr(function, "__name__", type(function).__name__)
        self._take_snapshot()

    def _take_snapshot(self) -> None:
        reach = Dependencies(None, self.attributes, [self._function, *self.given])
        self.may_vary = reach.may_vary
        names = {self._name}.union(*(usage.globals | usage.attributes for usage in reach.usages))
        self._stores = _note_targets(reach) or not _MUTATORS.isdisjoint(names)
        containers = [each.value for each in reach.containers.values()]
        self.defaultdicts = [each for each in containers if isinstance(each, defaultdict)]
        self._lengths = list(map(len, self.defaultdicts))
        self._unfilled = [each for each in reach.cached_properties if own_attribute(each.owner, each.name) is ABSENT]
        size = len(reach.variables) + sum(_ITEMS_PER_CONTAINER + _size(each) for each in containers)
        self._is_small, self._snapshot = size <= _SMALL, Snapshot.of(reach)

    @contextmanager
    def one_call(self, location: Location | None) -> Iterator[None]:
        """Raise NotCompilableError if the block has a side effect, since nothing may then be compiled."""
        # A function may change something and put it back, which another thread must not see.
        with self._lock if self._stores else nullcontext():
            try:
                yield
            finally:
                self._require_unchanged(location)

    def _require_unchanged(self, location: Location | None) -> None:
        """Raise NotCompilableError if anything differs from the snapshot.

        Large tables are compared at doubling intervals, if the code has no statement or call that writes.
        """
        self._calls += 1
        changed = ["a defaultdict"] if list(map(len, self.defaultdicts)) != self._lengths else []
        if self._stores or self._is_small or self._calls.bit_count() == 1:
            names = self._snapshot.changes().values()
            changed += [f"`{name}`" if name.isidentifier() else "a lasting container" for name in names]
        if changed:
            advice = "have it give a new value instead, and keep results with functools.cache"
            what = f"{self._name}(), which changes {changed[0]} for later calls"
            raise compile_error([UnsupportedConstruct(what, advice, location)])
        if any(own_attribute(each.owner, each.name) is not ABSENT for each in self._unfilled):
            self._take_snapshot()


def _size(container: Any) -> int:
    return int(container.size) if hasattr(container, "ndim") or isinstance(container, Rows) else len(container)


def _note_targets(reach: Dependencies) -> bool:
    """Add the variables that the code sets, which it may never read. Return whether it has any such statement."""
    by_name = [usage for usage in reach.usages if usage.may_set_by_name]
    attributes = {text for usage in by_name for text in usage.texts if text.isidentifier()}
    stores = bool(by_name) or any(usage.written for usage in reach.usages)
    for function in (each for each in reach.objects.values() if isinstance(each, FunctionType)):
        if (id(function), "") in reach.variables:  # It is the user's.
            namespace, targets = function.__globals__, _targets(function.__code__)
            for name in targets["GLOBAL"]:
                reach.variables[id(namespace), name] = Variable(name, functools.partial(namespace.get, name, ABSENT))
            attributes.update(targets["ATTR"])
            stores |= any(targets.values())
    holders = [each for each in reach.objects.values() if attributes and _may_have_attributes(each)]
    for holder in holders:
        for name in attributes:
            reach.variables[id(holder), name] = Variable(name, functools.partial(own_attribute, holder, name))
    return stores


def _may_have_attributes(obj: object) -> bool:
    return isinstance(obj, ModuleType) or bool(type(obj).__dictoffset__) or hasattr(type(obj), "__slots__")


@functools.lru_cache(maxsize=1024)
def _targets(code: CodeType) -> dict[str, set[Any]]:
    """Return the operands of the instructions that set or delete a global, an attribute, an item or a slice."""
    steps = [step for each in nested_codes(code) for step in dis.get_instructions(each)]
    return {
        target: {step.argval for step in steps if step.opname in (f"STORE_{target}", f"DELETE_{target}")}
        for target in ("GLOBAL", "ATTR", "SUBSCR", "SLICE")
    }
