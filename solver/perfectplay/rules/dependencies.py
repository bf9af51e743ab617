"""Finds the code and the data that a game's rules depend on, by following the names in their bytecode.

Attributes are matched by name alone, so the result may hold more than the rules really read. It stops at libraries.
The walk through the code of a game's class is kept, and taken up again for as long as nothing that it read has changed.
"""

import array
import functools
import numbers
import random
import sys
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from decimal import Decimal
from enum import Enum
from itertools import chain, islice
from operator import call, is_
from types import (
    BuiltinFunctionType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple, TypeAlias, cast

from perfectplay.rules.adjusted import START
from perfectplay.rules.base import Rules
from perfectplay.rules.heaps import HeapGame
from perfectplay.runtime.introspection import (
    CONSTRUCTORS,
    LIBRARIES,
    Usage,
    all_cached_properties,
    cached_properties,
    field_names,
    format_attributes,
    holds_a_format,
    is_array,
    is_frozen,
    is_generated,
    is_standard_module,
    numpy_class,
    slot_names,
    usage_of,
)

# The members that a query calls: for a state's value, for its outcome, for its moves, and in all.
LOOKUP_RULES = ("canonical", "parts", "layer")
OUTCOME_RULES = (*LOOKUP_RULES, "turn")
PLAY_RULES = (
    *OUTCOME_RULES,
    *("is_chance", "moves", "play", "transitions", "rewards", "payoffs", "players", "misere", "options"),
)
ALL_RULES = (*PLAY_RULES, "start", "endless_payoffs")

ABSENT = object()  # The value of a variable that is not set.

MANY_ROWS = 500  # Items in one level of a table, from which its lists and sets are taken as `Rows`.
_MOST_KEYS = 1000  # Keys cannot change, so they matter only for their classes.
_CLASSES_KEPT = 16  # Each keeps alive the data that its code read.
_MOST_MOVE_NAMES = 100  # A dict with more keys is no table of moves.
_RANDOM_MODULES = {"random", "_random", "secrets", "uuid", "os", "posix", "nt"}
_CLOCK_MODULES = {"time", "datetime"}
_LIBRARIES = LIBRARIES | {"scipy", "pandas"}
_BY_COMPUTED_NAME = frozenset({"getattr", "vars", "attrgetter", "methodcaller", "__dict__", "asdict", "astuple"})
_MUTABLE = (list, dict, set, deque, bytearray, array.array)
_COLLECTIONS = (tuple, frozenset, list, dict, set, deque, MappingProxyType)
_FOLLOWED = (
    *(*_MUTABLE, *_COLLECTIONS, MethodType, BuiltinFunctionType, MemberDescriptorType, property),
    *(MethodWrapperType, Enum, staticmethod, classmethod, functools.partial, functools.cached_property),
)
_UNWRITTEN_PACKAGES = {"logging", "re", "typing", "operator"}  # What rules do with their objects changes no data.
_METHODS = {FunctionType, staticmethod, classmethod}
_NEVER_RULES = {"__repr__", "__annotate__", "__annotate_func__", "__init_subclass__", "__class_getitem__"}


class Variable(NamedTuple):
    """A global, an attribute or a closure's cell."""

    name: str
    read: Callable[[], object]
    holder: object = None  # The namespace, object or cell, if the variable can be assigned to.


class EntryReader(functools.partial[object]):
    """The `read` of a variable that is an entry in a namespace. It calls the namespace's `get`."""

    @property
    def entries(self) -> Any:
        """The namespace."""
        return self.func.__self__  # type: ignore[attr-defined]


class CodeReader(functools.partial[object]):
    """The `read` of a function's code. It calls `getattr`, and its first argument is the function."""


class Container(NamedTuple):
    """A collection that can be changed in place."""

    name: str  # That of the variable which holds it, at any depth.
    value: Any


class Rows(tuple[Collection[object], ...]):
    """The lists and sets within one large table, which are watched together as if they were one container."""

    @property
    def size(self) -> int:
        return len(self) + sum(map(len, self))


class CachedProperty(NamedTuple):
    """A `functools.cached_property` of one object, with the function that computes it."""

    owner: object
    name: str
    function: Callable[..., object]


_Note: TypeAlias = "Callable[[Dependencies, str], None]"  # Takes an attribute into a walk.
# The members that are code. Of these, only a function can be changed in place.
_CODE = {*_METHODS, property, MemberDescriptorType, type(vars(Variable)["name"])}


class Dependencies:
    """The code and data that a game's `rules` can reach, and that any further `roots`, such as strategies, can."""

    def __init__(self, game: object, rules: Iterable[str] = ALL_RULES, roots: Collection[object] = ()) -> None:
        self.roots = roots
        self.variables: dict[tuple[int, str], Variable] = {}  # By the id of what holds it, and its name.
        self.containers: dict[int, Container] = {}  # By id. `Rows` go by minus the id of their table.
        self.usages: list[Usage] = []
        self.attributes = set(rules)  # The names that are looked up on any object.
        self.written: set[str] = set()  # The names of the variables that the code itself changes.
        self.seen_to_change: set[Hashable] = set()  # The keys of variables and containers that changed as it ran.
        self.settings: dict[int, list[str]] = {}  # Of the dicts among those, the keys whose values stayed.
        self.classes: list[type] = []  # Those that users wrote.
        self.cached_functions: list[Any] = []
        self.cached_properties: list[CachedProperty] = []
        self.generators: list[Any] = []  # Of random numbers.
        self.may_draw = False  # Whether it reaches random numbers, or an iterator.
        self.reads_a_clock = False
        self.has_library_objects = False  # Whether it reaches any whose insides are not all followed.

        self.objects: dict[int, object] = {}  # All that it reaches, by id. They are kept alive, so no id is used twice.
        self._pending: list[tuple[object, str]] = []
        self._unread: dict[str, tuple[_Note, ...]] = {}  # Attributes that nothing names yet.
        self._reads_all = self._reaches_a_format = False
        makers = (*type(game).__mro__, *roots)
        self._packages = {_package(getattr(maker, "__module__", None)) for maker in makers} - _LIBRARIES
        if isinstance(game, Rules):
            self._take_up(_class_code(type(game), frozenset(self.attributes)))
        self._pending += [(root, "a state") for root in (*roots, game) if root is not START]
        self._walk()

    def _take_up(self, code: "_ClassCode") -> None:
        """Go on from the walk through the game's class, unless a root makes more packages count as the user's."""
        if any(map(_is_installed, self._packages - code._packages)):
            return
        self.variables, self.objects, self._unread = dict(code.variables), dict(code.objects), dict(code._unread)
        self.usages, self.classes, self._pending = list(code.usages), list(code.classes), list(code.data)
        self.attributes, self.written, self._reads_all = set(code.attributes), set(code.written), code._reads_all
        self.may_draw, self.reads_a_clock = code.may_draw, code.reads_a_clock
        self.has_library_objects, self._reaches_a_format = code.has_library_objects, code._reaches_a_format

    def _walk(self) -> None:
        while self._pending:
            self._visit(*self._pending.pop())
        self._unread = {}

    @property
    def may_vary(self) -> bool:
        """Whether the code may give different results though no variable changes."""
        return self.may_draw or self.reads_a_clock

    @property
    def may_meet_a_set(self) -> bool:
        """Whether the user's code makes or reaches a set, whose order can differ from one process to another."""
        if any(usage.makes_a_set for usage in self.usages):
            return True
        return any(not isinstance(table, dict) for table in self.keyed_tables())

    @functools.cached_property
    def tells_equal_values_apart(self) -> bool:
        """Whether two states or moves might compare equal, and yet play differently."""
        if any(usage.inspects_types for usage in self.usages) or any(map(self._hides_a_difference, self.classes)):
            return True
        if self._reaches_a_format:
            return True
        return sum(issubclass(cls, tuple | int | str | float | frozenset) for cls in self.classes) > 1

    def _hides_a_difference(self, cls: type) -> bool:
        """Return whether instances may compare equal though they differ in something that the code reads."""
        if issubclass(cls, Rules | Enum):
            return False
        if is_written_by_hand(vars(cls).get("__eq__")):
            return True
        if (names := field_names(cls)) is None:
            return issubclass(cls, tuple | int | str | float | frozenset) and bool(cls.__dictoffset__)
        hidden = set(names).difference(field_names(cls, compared=True) or ())
        hidden.update(field.name for field in getattr(cls, "__attrs_attrs__", ()) if field.eq_key)
        return bool(hidden and (self._reads_all or hidden & self.attributes))

    def keyed_tables(self) -> list[Collection[object]]:
        """Return the dicts and sets that the code reaches."""
        rows = (row for _, table in self.containers.values() if isinstance(table, Rows) for row in table)
        return [each for each in chain(self.objects.values(), rows) if isinstance(each, dict | set | frozenset)]

    def texts(self) -> set[str]:
        """Return the strings that the code has as constants, or reads from a variable, or finds among keys."""
        values = [variable.read() for variable in self.variables.values()]
        for _, table in self.containers.values():
            values += table if isinstance(table, dict) and len(table) < _MOST_MOVE_NAMES else ()
        return {value for value in values if type(value) is str}.union(*(usage.texts for usage in self.usages))

    def _visit(self, thing: Any, name: str) -> None:
        if type(thing) in (str, bytes):
            self._reaches_a_format |= holds_a_format([thing])
        if type(thing) is str and "{" in thing:
            self._name_attributes(format_attributes(thing))
        if id(thing) in self.objects or _is_atom(cls := cast("type", type(thing))):
            return
        self.objects[id(thing)] = thing
        if isinstance(thing, FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, type):
            self._visit_class(thing)
        elif isinstance(thing, ModuleType):
            self._visit_module(thing)
        else:
            self._visit_contents(thing, name)
            if isinstance(thing, (SimpleNamespace, Rules)) or self.is_users(cls.__module__):
                self._visit_instance(thing)
            elif cls not in _COLLECTIONS:
                self._pending += ((part, name) for part in self._parts_of(thing, name))

    def _visit_function(self, function: FunctionType) -> None:
        namespace, code = function.__globals__, function.__code__
        cells = list(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if not self.is_users(namespace.get("__name__")):
            self._note_module(function.__module__)
            if function.__module__ == HeapGame.__module__:
                self._name_attributes(usage_of(code).attributes)
            elif "<locals>" in code.co_qualname:  # A decorator's wrapper holds the user's function.
                self._pending += ((_in_cell(cell), name) for name, cell in cells)
            return
        usage = usage_of(code)
        self.usages.append(usage)
        self.written |= usage.written
        self.may_draw |= "random" in usage.attributes
        for name in usage.globals:
            self._note_entry(namespace, namespace, name)
        for name, cell in cells:
            self._note(cell, name, functools.partial(_in_cell, cell))
        self.variables[id(function), ""] = Variable(code.co_name, CodeReader(getattr, function, "__code__"))
        for module in usage.imports:
            self._note_module(module)
            self._pending.append((sys.modules.get(module), module))
        for defaults in filter(None, (function.__defaults__, function.__kwdefaults__)):
            self._pending.append((defaults, f"a default of {code.co_name}"))
        self._offer(vars(function), lambda walk, name: walk._note_entry(function, vars(function), name))
        self._reads_all |= not _BY_COMPUTED_NAME.isdisjoint(usage.globals | usage.attributes)
        self._name_attributes(list(self._unread) if self._reads_all else usage.attributes)

    def _visit_class(self, cls: type) -> None:
        if not self.is_users(cls.__module__):
            self._note_module(cls.__module__)
            if cls is HeapGame:  # Its methods call the author's.
                self._offer(vars(cls), lambda walk, name: walk._pending.append((vars(cls)[name], name)))
            return
        self.classes.append(cls)
        members, cached = vars(cls), cached_properties(cls)
        self._pending += ((base, "") for base in cls.__bases__)
        self._offer(_member_names(cls), lambda walk, name: walk._note_entry(cls, members, name))
        self._offer(cached, lambda walk, name: walk._pending.append((cached[name], name)))
        if positional := members.get("__match_args__"):  # The attributes that `case Board(3)` reads.
            self._offer(["__match_args__"], lambda walk, _: walk._name_attributes(positional))
        skipped = _NEVER_RULES.union(CONSTRUCTORS) if issubclass(cls, Rules) else _NEVER_RULES
        for name, member in members.items():
            if type(member) in _METHODS and name[:2] == "__" and name not in skipped and is_written_by_hand(member):
                self._note_entry(cls, members, name)

    def _visit_module(self, module: ModuleType) -> None:
        self._note_module(module.__name__)
        if self.is_users(module.__name__):
            self._offer(vars(module), lambda walk, name: walk._note_entry(vars(module), vars(module), name))

    def _visit_instance(self, thing: object) -> None:
        cls: type = type(thing)
        self._pending.append((cls, ""))
        if isinstance(thing, Enum):
            self._pending.append((thing.value, thing.name))
            return
        own, slots = getattr(thing, "__dict__", None), slot_names(cls)
        cached = all_cached_properties(cls)
        is_fixed = field_names(cls) is not None and is_frozen(cls)

        def note(walk: Dependencies, name: str) -> None:
            read = functools.partial(own_attribute, thing, name)
            if name in cached:
                walk.cached_properties.append(CachedProperty(thing, name, cached[name]))
            if is_fixed or (name in cached and read() is ABSENT):
                walk._pending.append((read(), name))
            elif own is None or name in slots:
                walk._note(thing, name, read)
            else:
                walk._note_entry(thing, own, name)

        # An attribute that is set later may hide a member of the class.
        hideable = () if own is None or is_fixed else _member_names(cls)
        self._offer({*(own or ()), *slots, *cached, *hideable}, note)

    def _visit_contents(self, thing: Any, name: str) -> None:
        if thing.flags.writeable if is_array(thing) else isinstance(thing, _MUTABLE):
            self.containers[id(thing)] = Container(name, thing)
        if isinstance(thing, dict | MappingProxyType):
            factory = getattr(thing, "default_factory", None)
            items: Collection[object] = [*islice(thing, _MOST_KEYS), *thing.values(), factory]
        elif is_array(thing):
            items = thing.ravel().tolist() if thing.dtype.hasobject else ()
        else:
            items = thing if isinstance(thing, _COLLECTIONS) else ()
        # Tables are large, so whole levels of numbers and tuples are passed over at once, as are many lists or sets.
        rows: dict[int, Any] = {}
        while classes := set(map(type, items)):
            if str in classes or bytes in classes:
                self._reaches_a_format |= holds_a_format(items)
            kinds = {kind for kind in classes if not _is_atom(kind)}
            nested = {kind for kind in kinds if issubclass(kind, tuple) and not kind.__dictoffset__}
            self._pending += ((kind, "") for kind in nested - {tuple})
            inner: dict[int, Any] = {id(item): item for item in items if type(item) in nested} if nested else {}
            if len(items) >= MANY_ROWS and (mutable := kinds & {list, set}):
                new = {id(item): item for item in items if type(item) in mutable and id(item) not in rows}
                rows, inner, nested = rows | new, inner | new, nested | mutable
            if others := kinds - nested:
                self._pending += ((item, name) for item in items if type(item) in others)
            items = list(chain.from_iterable(inner.values()))
        if rows:  # Later walks must find the same key, so a walk never wraps what it meets in a tuple of its own.
            self.containers[-id(thing)] = Container(name, Rows(rows.values()))

    def _parts_of(self, thing: Any, name: str) -> Iterable[object]:
        """Return what an object of a library's class holds, for the classes that rules are built from."""
        package = _package(type(thing).__module__)
        is_followed = isinstance(thing, _FOLLOWED) or is_array(thing)
        self.has_library_objects |= not is_followed and package not in _UNWRITTEN_PACKAGES
        if isinstance(thing, random.Random) or type(thing).__module__.startswith("numpy.random"):
            self.generators.append(thing)
            self.may_draw = True
        elif isinstance(thing, MethodType):
            return thing.__func__, thing.__self__
        elif isinstance(thing, BuiltinFunctionType | MethodWrapperType):
            return (thing.__self__,)
        elif isinstance(thing, property):
            return (thing.fget,)
        elif isinstance(thing, functools.partial | functools.partialmethod):
            return thing.func, thing.args, *thing.keywords.values()
        elif isinstance(thing, staticmethod | classmethod):
            return (thing.__func__,)
        elif isinstance(thing, functools._lru_cache_wrapper):
            self.cached_functions.append(thing)
            return (thing.__wrapped__,)
        elif package == "networkx":
            return [vars(thing).get(part) for part in ("_adj", "_node", "graph")]
        elif package in ("scipy", "collections") or isinstance(thing, numpy_class("vectorize")):
            parts = getattr(thing, "__dict__", {})
            return [parts[part] for part in ("data", "indices", "indptr", "rows", "maps", "pyfunc") if part in parts]
        elif package == "pandas" and hasattr(thing, "to_numpy"):
            self.containers[id(thing)] = Container(name, thing)
        elif package == "argparse" and hasattr(thing, "__dict__"):
            self._visit_instance(thing)
        self.may_draw |= isinstance(thing, Iterator)
        return ()

    def _note_module(self, module: str | None) -> None:
        self.may_draw |= _package(module) in _RANDOM_MODULES or "random" in (module or "").split(".")
        self.reads_a_clock |= _package(module) in _CLOCK_MODULES

    def _offer(self, names: Iterable[str], note: _Note) -> None:
        """Have each of these attributes noted, once some code names it."""
        for name in list(names):
            if name in self.attributes or (self._reads_all and not name.startswith("__")):
                self.attributes.add(name)
                note(self, name)
            elif not name.startswith("__") or name == "__match_args__":
                self._unread[name] = (*self._unread.get(name, ()), note)

    def _name_attributes(self, names: Iterable[str]) -> None:
        for name in names:
            self.attributes.add(name)
            for note in self._unread.pop(name, ()):
                note(self, name)

    def _note_entry(self, holder: object, entries: Any, name: str) -> None:
        self._note(holder, name, EntryReader(entries.get, name, ABSENT))

    def _note(self, holder: object, name: str, read: Callable[[], object]) -> None:
        self.variables[id(holder), name] = Variable(name, read, holder)
        self._pending.append((read(), name))

    def is_users(self, module: str | None) -> bool:
        """Return whether a module is a user's. An installed one is not, unless the game or a root comes from it."""
        package = _package(module)
        return not _is_standard_or_known(package) and (package in self._packages or not _is_installed(package))


class _ClassCode(Dependencies):
    """A walk through just the code that a class reaches. It lists the `data` that it meets, for each game to follow."""

    def __init__(self, cls: type, rules: frozenset[str]) -> None:
        self.data: list[tuple[object, str]] = []
        super().__init__(None, rules, cls.__mro__)
        self._reads = [variable.read for variable in self.variables.values()]
        self._functions = [each for each in self.objects.values() if isinstance(each, FunctionType)]
        self._imports = [module for usage in self.usages for module in usage.imports]
        self._as_walked = self._all_that_was_read()

    def _walk(self) -> None:
        while self._pending:
            thing, name = self._pending.pop()
            if type(thing) in _CODE or isinstance(thing, type) or _is_atom(cast("type", type(thing))):
                self._visit(thing, name)
            else:
                self.data.append((thing, name))

    def is_current(self) -> bool:
        """Return whether a new walk would meet the very same objects."""
        now = self._all_that_was_read()
        return len(now) == len(self._as_walked) and all(map(is_, now, self._as_walked))

    def _all_that_was_read(self) -> list[object]:
        found = [*map(call, self._reads), *map(sys.modules.get, self._imports)]
        for cls in self.classes:
            found += (cls.__mro__, *vars(cls), *vars(cls).values())
        for function in self._functions:
            found += (function.__code__, function.__defaults__, function.__kwdefaults__, *vars(function))
            if function.__closure__:
                found += map(_in_cell, function.__closure__)
        return found


_walked = functools.lru_cache(_CLASSES_KEPT)(_ClassCode)


def _class_code(cls: type, rules: frozenset[str]) -> _ClassCode:
    if not (code := _walked(cls, rules)).is_current():
        _walked.cache_clear()
        return _walked(cls, rules)
    return code


def own_attribute(thing: object, name: str) -> object:
    """Return what an instance itself holds under a name, or ABSENT. No cached property is worked out."""
    cls: type = type(thing)
    if name not in slot_names(cls):
        return getattr(thing, "__dict__", {}).get(name, ABSENT)
    try:
        return object.__getattribute__(thing, name)
    except AttributeError:
        return ABSENT


def _in_cell(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def _member_names(cls: type) -> set[str]:
    return {name for base in cls.__mro__[:-1] for name in vars(base) if name[:2] != "__"}


def is_written_by_hand(member: object) -> bool:
    """Return whether a member is a function that a user wrote, and not one that a library has or generated."""
    function = getattr(member, "__func__", member)
    if not isinstance(function, FunctionType):
        return False
    return not (is_generated(function) or _is_standard_or_known(_package(function.__globals__.get("__name__"))))


@functools.lru_cache(maxsize=1024)
def _is_atom(cls: type) -> bool:
    """Return whether instances hold nothing that could change, and have no code of a user's."""
    plain = (numbers.Number, str, bytes, range, Decimal, numpy_class("generic"), type(None))
    return cls is object or (issubclass(cls, plain) and _is_standard_or_known(_package(cls.__module__)))


@functools.lru_cache(maxsize=1024)
def _package(module: str | None) -> str:
    return (module or "__main__").partition(".")[0]


def _is_standard_or_known(package: str) -> bool:
    return package in _LIBRARIES or is_standard_module(package)


def _is_installed(package: str) -> bool:
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package != "__main__" and ("site-packages" in file or "dist-packages" in file)
