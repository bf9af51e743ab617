"""Looks inside Python code and objects, without running them.

It tells the standard library from other code, reads from bytecode which names a function uses and how, and takes apart
and rebuilds instances of attrs classes, dataclasses and plain classes. It needs no source file.
"""

import dataclasses
import dis
import functools
import os
import re
import sys
import sysconfig
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path
from types import CodeType, FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

import attrs

# Stored hashes of parameters leave out the objects of these packages, so a change here would refuse some stores.
LIBRARIES = {"perfectplay", "attr", "attrs", "sympy", "mpmath", "numpy", "networkx", "gmpy2"}
_FOLDERS_OF_PACKAGES = {"site-packages", "dist-packages"}

CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__attrs_post_init__")

_LOADS_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME")
_LOADS_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_ASSIGNS = ("STORE_GLOBAL", "STORE_ATTR")
# What these change counts as the rules' own memo, which is not watched. So only sure signs of one belong here.
_MUTATORS = {"append", "add", "setdefault", "update", "extend", "insert", "appendleft"}
_MUTATORS |= {"remove", "discard", "pop", "popleft", "popitem", "clear"}
# With these, code can tell apart two values that compare equal, such as True and 1.
_SETTERS = {"setattr", "__setattr__", "vars", "globals", "__dict__"}
_TYPE_NAMES = {"isinstance", "type", "str", "repr", "ascii", "format", "hasattr", "getattr", "dumps", "__class__"}
_SIGN_NAMES = {"copysign", "signbit", "atan2", "arctan2", "cmath", "struct"}  # These tell -0.0 from 0.0.
# In the `repr` of a text that `%` could format. One that ends at its quote may be completed as the rules run.
_CONVERSION = re.compile(r"%(\(\w+\))?[-+ #*0-9.]*[srafegFEG']")
_TYPE_OPERATIONS = ("MATCH_CLASS", "FORMAT_VALUE", "FORMAT_SIMPLE", "FORMAT_WITH_SPEC")

_CACHES = ("__dict__", "__weakref__", "__networkx_cache__", "_attrs_cached_hash")


def is_library(module: str) -> bool:
    """Return whether a module is Python's own, or is in a package that games are built on."""
    return module.partition(".")[0] in LIBRARIES or is_standard_module(module)


def is_from_library(thing: object) -> bool:
    """Return whether a class or a function is Python's own, or is from a package that games are built on."""
    return is_library(getattr(thing, "__module__", None) or "builtins")


def is_standard_module(name: str) -> bool:
    """Return whether a module is part of the standard library. A user's file with the name of one is not."""
    package = name.partition(".")[0]
    if package not in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or is_standard_file(file)


@functools.cache
def is_standard_file(file: str) -> bool:
    """Return whether a module's `__file__`, or a code object's `co_filename`, is part of the standard library."""
    if file.startswith("<"):
        return file.startswith("<frozen ")
    # Homebrew links the whole folder, while some package managers link each file in it.
    places = _real(file), _real(os.path.dirname(file))
    return any(
        place.is_relative_to(folder) and _FOLDERS_OF_PACKAGES.isdisjoint(place.relative_to(folder).parts)
        for place in places
        for folder in _folders()
    )


def _folders() -> list[Path]:
    base = {"installed_base": sys.base_prefix, "platbase": sys.base_exec_prefix}  # Not a virtual environment's.
    folders = [sysconfig.get_path(name, vars=dict(base)) for name in ("stdlib", "platstdlib")]
    return [*map(_real, folders), _real(os.path.join(sys.base_exec_prefix, "DLLs"))]


def _real(path: str) -> Path:
    return Path(os.path.realpath(path))


class Usage(NamedTuple):
    """The names and constants that a piece of code uses, together with the functions and comprehensions inside it."""

    globals: frozenset[str]
    attributes: frozenset[str]
    methods: frozenset[str]  # The attributes that it calls at once, or takes from `self`.
    imports: frozenset[str]
    written: frozenset[str]  # The variables, other than local ones, that it assigns to or adds to.
    assigned: frozenset[str]  # The globals, and the attributes of any object, that it assigns to.
    used_beyond_updates: frozenset[str]  # The names that it loads more often than it stores, as `+=` does not.
    texts: frozenset[str]  # Its string constants.
    compared_texts: frozenset[str]  # Those on the right of a comparison.
    inspects_types: bool  # Whether it may tell apart values that compare equal.
    looks_up: bool  # Whether it indexes anything, or calls `get`.
    makes_a_set: bool  # Whether it may make one, other than a constant after `in`.

    @property
    def may_set_by_name(self) -> bool:
        """Whether it may assign to a variable whose name is given as a string, as `setattr` does."""
        return not _SETTERS.isdisjoint(self.globals | self.attributes)


@functools.lru_cache(maxsize=4096)
def usage_of(code: CodeType) -> Usage:
    """Read a code object's bytecode, and return what it uses."""
    bodies = {each: instructions_of(each) for each in nested_codes(code)}
    steps = [step for body in bodies.values() for step in body]
    names = frozenset(step.argval for step in steps if step.opname in _LOADS_GLOBAL)
    texts = frozenset(text for each in bodies for text in _texts(each.co_consts))
    loaded = (step.argval for step in steps if step.opname in _LOADS_ATTRIBUTE)
    attributes = frozenset(chain(loaded, _in_patterns(steps), *map(format_attributes, texts)))
    writing = [] if code.co_name in CONSTRUCTORS else bodies.values()
    is_method = "." in code.co_qualname.rpartition("<locals>.")[2]
    receiver = code.co_varnames[0] if is_method and code.co_argcount else "self"
    tests = [(before.argval, step.opname) for before, step in pairwise(steps) if before.opname == "LOAD_CONST"]
    tests_identity = sum(step.opname == "IS_OP" for step in steps) > tests.count((None, "IS_OP"))
    has_type_operation = any(step.opname in _TYPE_OPERATIONS for step in steps)
    has_type_operation |= holds_a_format(chain(texts, *(each.co_consts for each in bodies)))
    has_set_display = any(
        step.opname == "BUILD_SET" or (type(step.argval) is frozenset and after.opname != "CONTAINS_OP")
        for step, after in pairwise(steps)
    )
    return Usage(
        globals=names,
        attributes=attributes,
        methods=frozenset(
            step.argval
            for before, step in pairwise(steps)
            if step.opname in _LOADS_ATTRIBUTE and (_loads_a_method(step) or receiver in _operands(before))
        ),
        imports=frozenset(step.argval for step in steps if step.opname == "IMPORT_NAME"),
        written=frozenset(name for body in writing for name in _written(body, code.co_freevars, receiver)),
        assigned=frozenset(step.argval for body in writing for step in body if step.opname in _ASSIGNS),
        used_beyond_updates=frozenset(
            _count(steps, ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_DEREF")) - _count(steps, (*_ASSIGNS, "STORE_DEREF"))
        ),
        texts=texts,
        compared_texts=frozenset(text for text, opname in tests if opname == "COMPARE_OP" and type(text) is str),
        looks_up="get" in attributes or any(step.opname == "BINARY_SUBSCR" or step.argrepr == "[]" for step in steps),
        inspects_types=tests_identity or has_type_operation or bool((_TYPE_NAMES | _SIGN_NAMES) & (names | attributes)),
        makes_a_set=has_set_display or bool({"set", "frozenset", "keys"} & (names | attributes)),
    )


def holds_a_format(items: Iterable[object]) -> bool:
    """Return whether any item is a text that `%` could format."""
    return bool(_CONVERSION.search(repr([item for item in items if type(item) in (str, bytes)])))


def nested_codes(code: CodeType) -> list[CodeType]:
    """Return the code, and all that is defined inside it."""
    codes = [code]
    for each in codes:
        codes += [inner for inner in each.co_consts if isinstance(inner, CodeType)]
    return codes


@functools.lru_cache(maxsize=256)
def count_loads(code: CodeType, variable: str) -> int:
    """Count the places where a function reads one of its local variables."""
    loads = (step for step in instructions_of(code) if "LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF")
    return sum(variable in _operands(step) for step in loads) + (variable in code.co_cellvars)


def computes_with(code: CodeType, name: str) -> bool:
    """Return whether code uses a variable or an attribute for more than to compare it, format it or store it."""
    steps = [step for each in nested_codes(code) for step in instructions_of(each)]
    for place, step in enumerate(steps):
        if step.opname.startswith("LOAD_") and step.opname != "LOAD_CONST" and name in _operands(step):
            user = next(each.opname for each in steps[place:] if not each.opname.startswith("LOAD_"))
            if not user.startswith(("COMPARE_OP", "SWAP", "STORE_ATTR", "FORMAT_")):
                return True
    return False


def _in_patterns(steps: Sequence[dis.Instruction]) -> Iterator[str]:
    """Yield the attributes that patterns read: `size` in `case Board(size=3)`, `__match_args__` in `case Board(3)`."""
    for keywords, step in pairwise(steps):
        if step.opname == "MATCH_CLASS":
            yield from keywords.argval
            if step.arg:
                yield "__match_args__"


def format_attributes(text: str) -> list[str]:
    """Return the attributes that a text reads as a template for `format`: `size` for `{0.size}`."""
    return [name for field in re.findall(r"\{[^{}!:]*", text) for name in re.findall(r"\.(\w+)", field)]


def _count(steps: Sequence[dis.Instruction], opnames: Sequence[str]) -> Counter[str]:
    return Counter(step.argval for step in steps if step.opname in opnames)


def _loads_a_method(step: dis.Instruction) -> bool:
    return step.opname == "LOAD_METHOD" or "NULL|self" in step.argrepr


def is_generated(function: FunctionType) -> bool:
    """Return whether attrs, `dataclass` or `namedtuple` wrote a function."""
    code = function.__code__
    return (
        code.co_filename.startswith("<attrs generated")
        or code.co_qualname.startswith("__create_fn__")
        or (function.__globals__.get("__name__") or "").startswith("namedtuple_")
    )


@functools.lru_cache(maxsize=1024)
def instructions_of(code: CodeType) -> list[dis.Instruction]:
    """Return a code object's instructions, without the prefixes that only extend an argument."""
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def _operands(step: dis.Instruction) -> tuple[object, ...]:
    """Return an instruction's operands as a tuple, since newer Pythons load two local variables at once."""
    return step.argval if isinstance(step.argval, tuple) else (step.argval,)


def _texts(constants: object) -> Iterator[str]:
    if isinstance(constants, str):
        yield constants
    elif isinstance(constants, tuple | frozenset):
        for constant in constants:
            yield from _texts(constant)


def _written(body: Sequence[dis.Instruction], free: Sequence[str], receiver: str) -> Iterator[str]:
    """Yield the names that code writes to, such as `calls` in `self.calls += 1`, or `MEMO` in `MEMO[key] = value`.

    The instructions that load a target such as `self.memo` begin at the same place in the source as the one that
    writes to it.
    """
    paths: dict[object, list[str]] = defaultdict(list)
    for step in body:
        opname, name = step.opname, step.argval
        path = paths[step.positions and (step.positions.lineno, step.positions.col_offset)]
        if opname == "STORE_GLOBAL" or (opname == "STORE_DEREF" and name in free):
            yield name
        elif opname in _LOADS_GLOBAL or ("LOAD" in opname and (receiver in _operands(step) or name in free)):
            path.append(name if isinstance(name, str) else receiver)
        elif path and opname == "STORE_ATTR":
            yield name
        elif path and (
            opname in ("STORE_SUBSCR", "DELETE_SUBSCR") or (opname in _LOADS_ATTRIBUTE and name in _MUTATORS)
        ):
            yield path[-1]
        elif path and opname in _LOADS_ATTRIBUTE:
            path.append(name)


def numpy_class(name: str) -> Any:
    """Return a class of NumPy's for `isinstance`, without importing it. Until NumPy is loaded, nothing matches."""
    return getattr(sys.modules.get("numpy"), name, ())


def is_array(thing: object) -> bool:
    return isinstance(thing, numpy_class("ndarray"))


def field_names(cls: type, compared: bool = False) -> list[str] | None:
    """Return the fields of an attrs class or a dataclass, or just the `compared` ones. Any other class gives None."""
    if attrs.has(cls):
        return [field.name for field in attrs.fields(cls) if field.eq or not compared]
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if field.compare or not compared]
    return None


def is_frozen(cls: Any) -> bool:
    """Return whether an attrs class or a dataclass is frozen."""
    return bool(cls.__setattr__.__name__ == "_frozen_setattrs" if attrs.has(cls) else cls.__dataclass_params__.frozen)


def build_record(cls: type, items: Iterable[object]) -> object:
    """Make an instance of an attrs class or a dataclass from its fields' values, without running any of its code."""
    record: object = object.__new__(cls)
    for name, item in zip(field_names(cls) or (), items, strict=True):
        object.__setattr__(record, name, item)
    with suppress(AttributeError):  # Only classes that cache their hash need this, or have room for it.
        if "_attrs_cached_hash" in getattr(getattr(cls.__hash__, "__code__", None), "co_names", ()):
            object.__setattr__(record, "_attrs_cached_hash", None)
    return record


def attributes_of(thing: object) -> dict[str, object]:
    """Return what an instance holds. Cached properties are left out, since they follow from the rest."""
    cls: type = type(thing)
    names = {*getattr(thing, "__dict__", ()), *slot_names(cls)}.difference(_CACHES, all_cached_properties(cls))
    return {name: getattr(thing, name, None) for name in sorted(names)}


@functools.lru_cache(maxsize=256)
def slot_names(cls: type) -> frozenset[str]:
    """Return the names of the slots that a class has or inherits."""
    members = (item for base in cls.__mro__ for item in vars(base).items())
    return frozenset(name for name, member in members if isinstance(member, MemberDescriptorType))


def cached_properties(cls: type) -> dict[str, Callable[..., object]]:
    """Return the functions of the class's own cached properties, by name."""
    # attrs moves those of a slotted class into a default argument of its `__getattr__`.
    defaults = getattr(vars(cls).get("__getattr__"), "__defaults__", None) or ()
    moved = next((each for each in defaults if isinstance(each, dict)), {})
    return moved | {name: each.func for name, each in vars(cls).items() if isinstance(each, functools.cached_property)}


@functools.lru_cache(maxsize=256)
def all_cached_properties(cls: type) -> dict[str, Callable[..., object]]:
    """Return the cached properties that a class has or inherits."""
    return {name: each for base in reversed(cls.__mro__) for name, each in cached_properties(base).items()}
