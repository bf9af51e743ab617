"""Computes a game's provenance: a hash of all the source files and data that its rules can depend on.

The provenance is None whenever that is not certain, as it is not if the rules might read a file, the environment or a
clock, or reach an object that cannot be taken apart. It never refuses a store. It only tells whether one must be
verified before it answers.

`rules.dependencies` also follows the names in the rules' bytecode, and both read them with `runtime.introspection`. The
walks are separate because they must err in opposite directions. That one runs before every solve and must accept any
game, so it passes over what it cannot see into, samples a dict's keys, and returns live variables in no fixed order.
This one must miss nothing, so it reads every value and source file in a reproducible order, or else gives up.
"""

import builtins
import decimal
import functools
import hashlib
import importlib.util
import inspect
import numbers
import re
import sys
from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import chain
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from perfectplay.compiler import source
from perfectplay.rules.base import AnyRules, Rules
from perfectplay.rules.views import KINDS
from perfectplay.runtime.introspection import (
    attributes_of,
    cached_properties,
    field_names,
    instructions_of,
    is_from_library,
    is_generated,
    is_library,
    nested_codes,
    usage_of,
)

Cache: TypeAlias = "functools._lru_cache_wrapper[object]"

STEPS_A_SECOND = 400_000  # A step takes one object apart.
_ATOMS = {type(None), bool, int, float, complex, str, bytes, range, type(...)}
_ATOMS_PER_STEP, _DEEPEST_TABLE = 20, 5

# Packages whose results depend on their arguments alone, but for the two kinds of exception that follow.
_PURE = re.compile(
    r"_?(abc|array|attrs?|bisect|builtins|c?math|collections|copy|copyreg|dataclasses|decimal|enum|fractions|functools"
    r"|gmpy2|heapq|itertools|mpmath|networkx|numbers|numpy|operator|perfectplay|re|statistics|string|struct|sympy|types"
    r"|typing)"
)
_IMPURE_BUILTINS = {"input", "eval", "exec", "globals", "id", "hash", "__import__"}  # `open` is in the package `io`.
_IMPURE_MEMBER = re.compile(r"load(txt)?|fromfile|genfromtxt|fromregex|memmap|random|getcontext|make|read_\w+")
_HAVE_IMPURE_MEMBERS = ("numpy", "networkx", "decimal", "perfectplay")

_BY_COMPUTED_NAME = {"getattr", "hasattr", "vars", "attrgetter", "methodcaller", "__dict__", "__getattribute__"}
_BY_COMPUTED_NAME |= {"format", "format_map", "vformat"}  # A template such as "{0.size}" may come from anywhere.
_BEYOND_REACH = {"__subclasses__", "__globals__", "__builtins__", "__code__", "__closure__"}
_FOR_PEOPLE = {"show", "describe"}
# Where a library writes these methods for a class, they hold its defaults.
_HOLDING_DEFAULTS = ("__init__", "__new__", "__getattr__")


class Provenance(NamedTuple):
    """The rules and the store that a solution came from."""

    provenance: str | None  # The hash of the rules that all its results are known to follow from.
    place: Path | None = None  # The path of its store, if it has one.


def steps_for(states: int) -> float:
    """Return the steps that a provenance is worth, where without one so many states must be verified."""
    return max(STEPS_A_SECOND, states / 10)


def provenance_of(game: AnyRules, most_steps: float = STEPS_A_SECOND) -> str | None:
    """Return the hash of a game's rules and data, or None if it is uncertain or takes over `most_steps` steps."""
    try:
        return _RulesHasher(most_steps).of_all(game)
    except Exception:  # Besides _OpaqueError: users' objects may raise anything when they are taken apart.
        return None


def strict_provenance_of(
    game: AnyRules, most_steps: float, more_methods: Iterable[str], cached_values: Sequence[object]
) -> str | None:
    """Return a game's provenance, but trust no cache: return None if the rules reach one.

    The game's own cached properties are allowed, and the caller gives their `cached_values` to be hashed.
    `more_methods` names further methods to count among the rules.
    """
    try:
        hasher = _RulesHasher(most_steps, more_methods)
        provenance = hasher.of_all((game, cached_values))
    except Exception:
        return None
    return None if hasher.caches or any(holder is not game for holder in hasher.cache_holders) else provenance


class _OpaqueError(Exception):
    """Raised where there is no telling all that an object holds, or depends on."""


class _RulesHasher:
    """A hasher of data and code by their contents, alike in every process. It takes objects apart as `copy` does.

    It follows code to its source files, and to the globals and attributes that it names. Functions, classes and modules
    are numbered as they are met, and what they hold is followed afterwards. Of a game's class or a user's module, only
    the members that some code names are followed.
    """

    def __init__(self, most_steps: float, more_methods: Iterable[str] = ()) -> None:
        self._steps_left = most_steps
        self._enclosing: dict[int, int] = {}  # The depth of each object that is being taken apart, by its id.
        self._texts: dict[str, int] = {}
        self._functions: dict[tuple[CodeType, int], int] = {}  # By their code, and the id of their globals.
        self._annotated: list[FunctionType] = []  # Functions whose annotations have not been followed.
        self._namespaces: list[type | ModuleType] = []
        self._engine_names = {name for kind in KINDS for name in dir(kind.base)} - _FOR_PEOPLE  # Called from outside.
        self._names = set(more_methods)  # Every name in the code that has been reached.
        self.caches: set[Cache] = set()
        self.cache_holders: list[object] = []  # Objects with cached properties that a user wrote.
        self._packages: set[str] = set()  # Libraries that are used as a whole, so that any member is within reach.
        self._computes_names = False
        self._fraction_classes: dict[type, str] = {}
        self._pending: list[object] = []

    def of_all(self, root: object) -> str:
        """Return the hash of all that can be reached from `root`, or raise _OpaqueError."""
        digests, followed = [self.of(root)], set[tuple[int, str]]()
        while self._pending or self._finds_members(followed):
            digests.append(self.of(self._pending.pop()))
        may_be_impure = self._computes_names or any(map(_IMPURE_MEMBER.fullmatch, self._names))
        if self._names & _BEYOND_REACH or (may_be_impure and self._packages.intersection(_HAVE_IMPURE_MEMBERS)):
            raise _OpaqueError
        context = decimal.getcontext()
        return _hashed([*digests, *self._texts, f"{context.prec} {context.rounding}"])

    # Data.

    def of(self, thing: object) -> str:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise _OpaqueError
        if id(thing) in self._enclosing:
            return f"^{self._enclosing[id(thing)]}"
        self._enclosing[id(thing)] = len(self._enclosing)
        try:
            return self._text_of(thing)
        finally:
            del self._enclosing[id(thing)]

    def of_each(self, label: str, things: Iterable[object], ordered: bool = True) -> str:
        digests = list(map(self.of, things))
        return _hashed([label, *(digests if ordered else sorted(digests))])

    def _text_of(self, thing: object) -> str:
        cls = type(thing)
        if cls in _ATOMS:
            return hex(thing) if type(thing) is int else repr(thing)
        if cls in self._fraction_classes or (isinstance(thing, numbers.Rational) and _is_a_librarys_number(thing)):
            return self._of_fraction(thing)
        if isinstance(thing, tuple | list) and cls in (tuple, list):
            if (atoms := _count_atoms(thing, _ATOMS_PER_STEP * self._steps_left)) is not None:
                self._steps_left -= atoms / _ATOMS_PER_STEP
                return _hashed([repr(thing)])
            return self.of_each(cls.__name__, thing)
        if isinstance(thing, dict | MappingProxyType) and cls in (dict, MappingProxyType):
            return self.of_each("dict", (list(thing), list(thing.values())))
        if isinstance(thing, set | frozenset) and cls in (set, frozenset):
            return self.of_each(cls.__name__, thing, ordered=False)
        if type(thing) is np.ndarray and not thing.dtype.hasobject:
            return self.of_each("array", (thing.dtype.descr, thing.shape, hashlib.sha256(thing.tobytes()).digest()))
        is_bound = isinstance(thing, BuiltinFunctionType) and not isinstance(thing.__self__, ModuleType | None)
        if isinstance(thing, type | FunctionType | BuiltinFunctionType | ModuleType) and not is_bound:
            return self._of_code(thing)
        return self.of_each("object", (cls, *self._parts_of(thing)))

    def _of_fraction(self, number: Any) -> str:
        """Return the text of a library's rational number. Tables hold many, so each class is taken apart only once."""
        if (cls := type(number)) not in self._fraction_classes:
            self._fraction_classes[cls] = self.of(cls)
        return _hashed(["object", self._fraction_classes[cls], hex(number.numerator), hex(number.denominator)])

    def _parts_of(self, thing: object) -> Iterable[object]:
        """Return what an object holds, and record its caches and whether it may compute names."""
        if isinstance(thing, functools._lru_cache_wrapper):
            self.caches.add(thing)
        if any(cached_properties(cls) for cls in type(thing).__mro__ if not is_from_library(cls)):
            self.cache_holders.append(thing)
        if inspect.isroutine(thing):  # Such as `"{0.size}".format`, kept in a variable.
            self._computes_names |= getattr(thing, "__name__", None) in _BY_COMPUTED_NAME
        if isinstance(thing, property):
            return (thing.fget,)
        if isinstance(thing, functools.cached_property):
            return (thing.func,)
        if isinstance(thing, staticmethod | classmethod | functools._lru_cache_wrapper):
            return (thing.__wrapped__,)
        if isinstance(thing, MethodType):
            return thing.__func__, thing.__self__
        if isinstance(thing, Enum):
            return thing.name, thing.value, {k: v for k, v in attributes_of(thing).items() if not k.endswith("_")}
        return _reduced(thing)

    # Code.

    def _finds_members(self, followed: set[tuple[int, str]]) -> bool:
        """Queue the members of classes and modules that may be used, and return whether any were new."""
        for number, namespace in enumerate(self._namespaces):
            is_whole = self._computes_names or (isinstance(namespace, type) and not issubclass(namespace, Rules))
            for name, member in sorted(vars(namespace).items()):
                may_be_used = is_whole or name in self._engine_names or name.startswith("__")
                is_followed = name in self._names or (may_be_used and not _is_bookkeeping(name, member))
                if is_followed and (number, name) not in followed and not _is_storage(member):
                    followed.add((number, name))
                    self._pending.append((number, name, member))
                    if name == "__match_args__":  # It names the attributes that `case Board(3)` reads.
                        self._names.update(member)
        if "__annotations__" in self._names:
            self._pending += [function.__annotations__ for function in self._annotated]
            self._annotated.clear()
        return bool(self._pending)

    def _of_code(self, thing: type | FunctionType | BuiltinFunctionType | ModuleType) -> str:
        if isinstance(thing, FunctionType):
            return self._of_function(thing)
        if isinstance(thing, ModuleType) and is_library(thing.__name__):
            return self._of_package(thing.__name__)
        if not isinstance(thing, ModuleType) and is_library(thing.__module__ or "builtins") and not _is_made(thing):
            return self._of_library_member(thing.__module__ or "builtins", thing.__name__)
        if isinstance(thing, BuiltinFunctionType):
            raise _OpaqueError
        if thing not in self._namespaces:
            self._namespaces.append(thing)
            self._texts.setdefault(_source_of(thing), len(self._texts))
            if isinstance(thing, type):
                facts = thing.__name__, thing.__qualname__, thing.__bases__, type(thing), _fields_of(thing)
                self._pending.append(facts)
        return f"namespace {self._namespaces.index(thing)}"

    def _of_package(self, module: str) -> str:
        if module == "builtins":
            raise _OpaqueError
        self._packages.add(_pure_package(module))
        return module

    def _of_library_member(self, module: str, name: str) -> str:
        if name in _IMPURE_BUILTINS and module == "builtins":
            raise _OpaqueError
        self._computes_names |= name in _BY_COMPUTED_NAME
        return f"{_pure_package(f'{module}.{name}')}.{name}"

    def _of_function(self, function: FunctionType) -> str:
        code, cells = function.__code__, [cell.cell_contents for cell in function.__closure__ or ()]
        held = (cells, function.__defaults__, function.__kwdefaults__)
        if is_generated(function):
            return self.of_each(code.co_name, held)
        if is_library(module := function.__globals__.get("__name__", "")):
            if "<locals>" in code.co_qualname:  # It was made at run time, and may hold the user's own.
                return self.of_each(code.co_qualname, (*held, getattr(function, "__wrapped__", None)))
            return self._of_library_member(module, code.co_name)
        key = code, id(function.__globals__)
        if key not in self._functions:
            self._functions[key] = len(self._functions)
            text, node = source.text_and_definition(function)  # It raises unless the file has the code that runs.
            file = self._texts.setdefault(text, len(self._texts))
            self._pending.append((file, node.lineno, node.col_offset, self._globals_of(function)))
            self._annotated.append(function)
        labels = (function.__name__, function.__qualname__, function.__doc__)
        return self.of_each(f"function {self._functions[key]}", (*held, vars(function), labels))

    def _globals_of(self, function: FunctionType) -> dict[str, object]:
        """Return the globals that a function reads, and record its other names and its imports."""
        usage = usage_of(function.__code__)
        self._names |= usage.attributes
        if not _BY_COMPUTED_NAME.isdisjoint(usage.globals | usage.attributes):
            self._names |= usage.texts  # As in `getattr(cls, "__doc__")`, which is otherwise passed over.
        for code in nested_codes(function.__code__):
            self._names.update(code.co_names)
            self._computes_names |= not _BY_COMPUTED_NAME.isdisjoint(code.co_names)
            steps = instructions_of(code)
            for place, step in enumerate(steps):
                if step.opname == "IMPORT_NAME":
                    if steps[place - 2].argval != 0:  # The level of a relative import, which is of the user's own code.
                        raise _OpaqueError
                    self._of_package(step.argval)
        return {name: function.__globals__.get(name, getattr(builtins, name, None)) for name in sorted(usage.globals)}


def _pure_package(path: str) -> str:
    """Return the package of a dotted name, or raise _OpaqueError unless what it names is pure."""
    package, *rest = path.split(".")
    is_excepted = package in _HAVE_IMPURE_MEMBERS and any(map(_IMPURE_MEMBER.fullmatch, rest))
    if is_excepted or not _PURE.fullmatch(package) or not is_library(package):
        raise _OpaqueError
    return package.lstrip("_")


def _is_made(thing: object) -> bool:
    """Return whether this is a class that a library made for the user, as `make_dataclass` does, in its own module."""
    if not isinstance(thing, type) or thing.__module__ not in ("types", "abc", "enum", "attr._make"):
        return False
    return all(thing is not member for member in vars(sys.modules[thing.__module__]).values())


def _source_of(namespace: type | ModuleType) -> str:
    """Return the source of a module, or of a class's module: "" if it has no file. Raise unless that is Python."""
    module = sys.modules.get(namespace.__module__) if isinstance(namespace, type) else namespace
    file = getattr(module, "__file__", None)
    if file is None:
        return ""
    if not file.endswith(".py"):
        raise _OpaqueError
    return importlib.util.decode_source(Path(file).read_bytes())


def _is_storage(member: object) -> bool:
    """Return whether a member is a slot, whose contents are hashed with each instance."""
    return isinstance(member, MemberDescriptorType | GetSetDescriptorType)


def _is_bookkeeping(name: str, member: object) -> bool:
    """Return whether Python or a library put this member in a class or a module, for its own use."""
    if name.startswith(("_abc_", "__annotate")):
        return True
    if not (name.startswith("_") and name.endswith("_")):
        return False
    function = getattr(member, "__func__", member)
    if not isinstance(function, FunctionType):
        return not hasattr(function, "__wrapped__")
    is_users = not is_generated(function) and not is_library(function.__globals__.get("__name__", ""))
    return not (is_users or name in _HOLDING_DEFAULTS or hasattr(function, "__wrapped__"))


def _fields_of(cls: type) -> list[object]:
    """Return the order of a class's fields or enum members, and what attrs calls to make or compare instances."""
    hooks = [(each.default, each.converter, each.eq_key) for each in attrs.fields(cls)] if attrs.has(cls) else []
    return [field_names(cls), field_names(cls, compared=True), list(getattr(cls, "__members__", ())), hooks]


def _is_a_librarys_number(number: object) -> bool:
    return is_from_library(type(number)) and not isinstance(number, Enum)


def _hashed(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="surrogatepass")).hexdigest()


def _count_atoms(table: Sequence[Any], most: float) -> int | None:
    """Count the entries of a nested table of numbers and text, which is quick to hash by its `repr`.

    Return None for any other table, and for one with more than about `most` entries.
    """
    count = 0
    for _ in range(_DEEPEST_TABLE):
        count, kinds = count + len(table), set(map(type, table))
        if kinds <= _ATOMS:
            return count
        if not kinds <= {tuple, list} or count + sum(map(len, table)) > most:
            break
        table = list(chain.from_iterable(table))
    return None


def _reduced(thing: object) -> list[object]:
    """Return the parts from which an object could be made again, by the protocol that `copy` uses."""
    cls = type(thing)
    try:
        recipe = thing.__reduce_ex__(4)
    except MemoryError:
        raise
    except Exception:
        raise _OpaqueError from None
    if isinstance(recipe, str):  # The name of something that there is one of.
        if not is_from_library(cls):
            raise _OpaqueError
        return [recipe, getattr(thing, "__module__", None)]
    maker, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    if isinstance(thing, set | frozenset):
        arguments = frozenset(thing)
    is_plain = all(getattr(cls, name) is getattr(object, name) for name in ("__reduce__", "__getstate__"))
    maker, state = None if maker is getattr else maker, None if is_plain else state
    parts = [maker, arguments, state, list(items or ()), list(pairs or ())]
    return [*parts, attributes_of(thing)] if is_plain or not is_from_library(cls) else parts
