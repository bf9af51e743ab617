"""The trace of a translation: all that it read of the game, so that its machine code can serve another game.

The compiler learns of a game only by folding calls, by loading globals and closures' variables, and by looking inside
the constants that those give. A trace has a step for each. To *replay* it is to take the same steps from another game.
If each gives an object that the compiler could not tell from the recorded one, translating would give the same code.

A step whose result is a *run-time parameter* need only give a value of the same type, which the code reads from memory.

A trace holds descriptions in place of objects, so it keeps no game alive. Only the sorts of object that `Findings`
lists have a description. A translation that meets any other is not kept, so the next game is compiled afresh.
"""

import functools
import gc
import numbers
import operator
import sys
from abc import ABCMeta
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, EnumType
from types import (
    BuiltinFunctionType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    UnionType,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

import numpy as np
from attrs import Factory, define

from perfectplay.compiler.inference import inference_rule
from perfectplay.compiler.overloads import is_overload
from perfectplay.compiler.types.base import Type
from perfectplay.compiler.types.composites import have_other_attributes
from perfectplay.compiler.types.constants import ATOMS, constant_observer
from perfectplay.rules.base import Rules
from perfectplay.runtime.introspection import field_names, is_frozen, is_library

_MOST_ITEMS = 200_000  # In all the objects that one trace looks into.
ITEMS_PER_WORK, _PLAIN_ITEMS_PER_WORK = 2, 32  # How many are read in the time that it takes to interpret one branch.
_MOST_BITS = 1 << 20  # In a power that is folded.
_MADE_ON_DEMAND = {"__slotnames__", "__annotations__", "__annotations_cache__"}  # Python adds these to a class.
_HEAP_TYPE = 1 << 9  # The flag of a class that is not built in.
_EQUAL_ONLY_IF_SAME = {int, str, bytes, type(None)}
_NUMPY_FUNCTIONS = np.ufunc, type(np.sum)

# The parts of the objects that the compiler takes apart, other than data.
_PARTS: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    FunctionType: lambda function: (function.__module__, function.__defaults__, function.__kwdefaults__),
    MethodType: lambda method: (method.__func__, method.__self__),
    BuiltinFunctionType: lambda method: (method.__name__, method.__self__),
    MethodWrapperType: lambda method: (method.__name__, method.__self__),
    functools.partial: lambda partial: (partial.func, partial.args, partial.keywords),
    functools._lru_cache_wrapper: lambda cached: (cached.__wrapped__,),
    operator.itemgetter: lambda getter: getter.__reduce__()[1],
    UnionType: lambda union: union.__args__,
    slice: lambda part: (part.start, part.stop, part.step),
    super: lambda proxy: (proxy.__thisclass__, proxy.__self__),
}


class UntraceableError(Exception):
    """An error for an object that is too large to describe, or is not of a sort that `Findings` lists."""


class Failure(NamedTuple):
    """The result of a folded call that raised an exception."""

    message: str


class Slot(NamedTuple):
    """The number of a run-time parameter, as an argument of a step."""

    number: int


class Findings:
    """The objects that a trace or a replay has met, numbered in that order, and the values of its parameters.

    It describes only plain values, rational numbers, NumPy's real numbers and arrays of them, built-in containers,
    frozen records, enums, games, functions, modules and sentinels, the classes of those, and classes of exceptions.
    """

    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.numbers: dict[int, int] = {}  # By id.
        self.parameters: list[Any] = []
        self.identified: list[Any] = []  # The objects that a description names by id, such as the members of classes.
        self.work = 0  # The cost of describing containers, in states and branches that could be interpreted instead.
        self._items_left = _MOST_ITEMS

    def describe(self, obj: Any) -> Hashable:
        """Return a value that is equal for two objects only if the compiler reads the same in them.

        An object that was met before is described by its number, so shared objects must be shared alike.
        """
        cls: Any = type(obj)
        if cls in ATOMS:
            return cls, repr(obj) if cls in (float, range) else obj
        if cls is tuple or cls is frozenset:
            return cls, self._items(obj)
        if id(obj) in self.numbers:
            return self.numbers[id(obj)]
        if cls is Failure:
            return ()
        if _is_fixed_leaf(obj):
            return cls, obj.tobytes() if isinstance(obj, np.generic) else obj
        self.numbers[id(obj)] = len(self.objects)
        self.objects.append(obj)
        return self.describe(cls), self._insides(obj)

    def spend(self, items: int) -> None:
        """Count these items, and raise UntraceableError if there have been too many."""
        self._items_left -= items
        if self._items_left < 0:
            raise UntraceableError

    def _items(self, items: Any) -> Hashable:
        self.spend(len(items))
        are_plain = _EQUAL_ONLY_IF_SAME.issuperset(map(type, items))
        self.work += len(items) // (_PLAIN_ITEMS_PER_WORK if are_plain else ITEMS_PER_WORK)
        return are_plain, tuple(items if are_plain else map(self.describe, items))

    def _insides(self, obj: Any) -> Hashable:
        """Describe what an object holds. Raise UntraceableError unless it is of one of the sorts that are listed."""
        cls: Any = type(obj)
        if cls in _PARTS:
            return cls is FunctionType and obj.__code__, self._items(_PARTS[cls](obj))
        if cls in (list, set, deque):
            return self._items(obj), getattr(obj, "maxlen", None)
        if cls is dict:
            return self._items(obj), self._items(obj.values())
        if cls is np.ndarray and obj.dtype.kind in "biuf":
            self.spend(obj.size)
            return obj.dtype.str, obj.shape, obj.tobytes()
        if _is_frozen_record(cls) and not have_other_attributes([obj]):
            return self._items(obj if isinstance(obj, tuple) else [getattr(obj, n) for n in field_names(cls) or ()])
        if _is_game(cls):
            return _hidden_methods(obj)  # Its attributes are read by steps.
        if cls in (ModuleType, object) or (_is_plain_enum(cls) and not _hidden_methods(obj)):
            self.identified.append(obj)
            return id(obj)
        if cls in (type, ABCMeta, EnumType) and _is_ordinary_class(obj):
            return self._class(obj)
        raise UntraceableError

    def _class(self, cls: type) -> Hashable:
        """Describe a class by the identities of its bases, its members and the default values of its fields."""
        bases = [base for base in cls.__mro__ if not _is_fixed_leaf(base)]
        members = [item for base in bases for item in vars(base).items() if item[0] not in _MADE_ON_DEMAND]
        held = [*bases, *(member for _, member in members)]
        for constructor in (cls.__new__, cls.__init__):  # type: ignore[misc]
            if isinstance(constructor, FunctionType):
                held += [*(constructor.__defaults__ or ()), *(constructor.__kwdefaults__ or {}).values()]
        self.identified += held
        return tuple(name for name, _ in members), tuple(map(id, held))


def _is_frozen_record(cls: Any) -> bool:
    """Return whether a class is a NamedTuple, or a frozen dataclass or attrs class, that is held by value."""
    is_record = issubclass(cls, tuple) or (field_names(cls) is not None and is_frozen(cls))
    return is_record and inference_rule(cls) is not None


def _is_game(cls: Any) -> bool:
    """Return whether a class is an author's game, and is not also a container or a number."""
    return issubclass(cls, Rules) and cls.__new__ is object.__new__ and not _is_library(cls.__module__)


def _is_plain_enum(cls: Any) -> bool:
    return issubclass(cls, Enum) and not isinstance(cls.__eq__, FunctionType)


def _is_ordinary_class(cls: Any) -> bool:
    return _is_game(cls) or _is_frozen_record(cls) or _is_plain_enum(cls) or issubclass(cls, Exception)


def _hidden_methods(obj: Any) -> tuple[str, ...]:
    """Return the names of the methods that an instance hides by attributes of its own, which no step reads."""
    return tuple(name for name in getattr(obj, "__dict__", ()) if callable(getattr(type(obj), name, None)))


def _is_fixed_leaf(obj: Any) -> bool:
    """Return whether an object is a number, or code of a library or of this package, and holds nothing of a game's.

    A user's code may have a library's `__module__`, if it was wrapped or generated. So that alone does not decide.
    """
    if isinstance(obj, FunctionType):
        module = obj.__globals__.get("__name__") or "__main__"
        return is_overload(obj) or (obj.__closure__ is None and _is_library(module))
    if isinstance(obj, BuiltinFunctionType):
        is_free = obj.__self__ is None or isinstance(obj.__self__, ModuleType) or _is_fixed_leaf(obj.__self__)
        return is_free and _is_library(obj.__module__)
    if isinstance(obj, type):
        if not _is_library(obj.__module__):
            return False
        return not obj.__flags__ & _HEAP_TYPE or getattr(sys.modules.get(obj.__module__), obj.__name__, None) is obj
    if isinstance(obj, _NUMPY_FUNCTIONS):
        return getattr(np, obj.__name__, None) is obj
    cls: Any = type(obj)
    return _has_fixed_instances(cls)


@functools.lru_cache(maxsize=256)
def _has_fixed_instances(cls: Any) -> bool:
    is_number = issubclass(cls, numbers.Rational | np.floating | np.bool_) and cls is not np.timedelta64
    is_built_in = cls in (MethodDescriptorType, WrapperDescriptorType, type(NotImplemented))
    return is_overload(cls) or is_built_in or (is_number and _is_fixed_leaf(cls))


@functools.lru_cache(maxsize=256)
def _is_library(module: str | None) -> bool:
    return is_library(module or "builtins")


Source = Callable[[Findings], Any]
"""A function that returns the object which takes the place of a recorded one, in a replay."""


class Step(NamedTuple):
    """A call, and the description of its result, which is None for a run-time parameter."""

    function: Source
    arguments: list[Source]
    names: tuple[str, ...]  # The keywords of the last arguments.
    description: Hashable


class Recording(NamedTuple):
    """A finished trace, which any number of threads may replay."""

    root: Hashable
    steps: list[Step]
    held: list[Any]  # The objects that are named by id, so that no other takes such an id.

    def replay(self, root: object) -> Findings | None:
        """Take the steps from another root. Return what they found, or None if something differs.

        Play may never reach a step. So one that NumPy would warn of gives None too, with no warning.
        """
        found, faults = Findings(), []
        noted: Any = {kind: "call" for kind, response in np.geterr().items() if response == "warn"}
        try:
            with np.errstate(call=lambda kind, _: faults.append(kind), **noted):
                agrees = self._agrees(root, found)
        except Exception:  # A fresh translation will meet it too, if it matters.
            return None
        return found if agrees and not faults else None

    def _agrees(self, root: object, found: Findings) -> bool:
        if found.describe(root) != self.root:
            return False
        for function, arguments, names, description in self.steps:
            result = _result_of(function(found), [source(found) for source in arguments], names)
            if description is None and type(result) is not Failure:
                found.parameters.append(result)
            elif found.describe(result) != description:
                return False
        return True


def is_huge_power(function: Any, arguments: Sequence[Any]) -> bool:
    """Return whether a call is a power or a shift that is too large to work out before play is known to need it."""
    is_shift = function is operator.lshift
    if not (is_shift or function is operator.pow or function is pow) or len(arguments) != 2:
        return False
    base, exponent = arguments
    if not isinstance(base, numbers.Rational) or isinstance(base, np.generic) or type(exponent) is not int:
        return False
    bits_each = 1 if is_shift else max(abs(int(base.numerator)), int(base.denominator)).bit_length() - 1
    return bits_each * abs(exponent) > _MOST_BITS


def _result_of(function: Any, arguments: list[Any], names: tuple[str, ...]) -> Any:
    if is_huge_power(function, arguments):
        raise UntraceableError
    first_named = len(arguments) - len(names)
    try:
        return function(*arguments[:first_named], **dict(zip(names, arguments[first_named:], strict=True)))
    except Exception as error:
        return Failure(str(error))


@define
class Variation:
    """What the translations of one class of games have read, by which to guess which results vary between games.

    A call is known here only by a rough label. A wrong guess costs time, and changes no result.
    """

    hashes: dict[Hashable, set[int]] = Factory(dict)  # Of the results in the latest translation, by label.
    varying: set[Hashable] = Factory(set)


class Trace:
    """The steps that one translation takes from its `root`, which is what the code is written for.

    `given` has any other objects that the code depends on. Results that differ from earlier ones are noted in
    `variation`. If the code `has_parameters`, those become run-time parameters, and otherwise they stay constants.
    """

    def __init__(self, root: object, given: Iterable[object], variation: Variation, has_parameters: bool) -> None:
        self.found, self.is_whole = Findings(), True
        self.hashes: dict[Hashable, set[int]] = {}
        self.types: list[Type] = []  # Those of the parameters.
        self.loaded: set[int] = set()  # The parameters that the code computes with, and does not only pass on.
        self._variation, self._has_parameters, self._steps = variation, has_parameters, list[Step]()
        self._fixed: dict[int, tuple[bool, object]] = {}  # By id. The object is kept, so that no id is used twice.
        self._adopted: dict[int, Source] = {}
        with self._tracing():
            self._root = self.found.describe(root)
        self._given = list(given)
        for obj in self._given:
            self.note(obj)

    @contextmanager
    def observing(self) -> Iterator[None]:
        """Note each constant that this thread makes within the block."""
        outer = constant_observer.set(self.note)
        try:
            yield
        finally:
            constant_observer.reset(outer)

    def note(self, obj: object) -> None:
        """Have replays check an object that the compiler may look into, if no step gave it."""
        if self.is_whole and id(obj) not in self.found.numbers:
            with self._tracing():
                self.source(obj)

    def record(self, function: Any, arguments: Sequence[Any], names: tuple[str, ...], result: Any) -> None:
        """Add the step of a call whose result the code depends on."""
        if self.is_whole:
            with self._tracing():
                sources = self.source(function), list(map(self.source, arguments))
                self._steps.append(Step(*sources, names, self.found.describe(result)))

    def add_parameter(
        self, function: Any, arguments: Sequence[Any], names: tuple[str, ...], result: Any, typ: Type
    ) -> int:
        """Add the step of a call whose result the code reads at run time, and return that parameter's number."""
        if self.is_whole:
            with self._tracing():
                Findings().describe(result)  # This only checks its sort.
                self._steps.append(Step(self.source(function), list(map(self.source, arguments)), names, None))
        self.found.parameters.append(result)
        self.types.append(typ)
        return len(self.types) - 1

    def varies(self, label: Hashable, results: list[Any]) -> bool:
        """Note the results of a call with this label, and return whether they vary and are to be parameters."""
        if not self.is_whole:
            return False
        try:
            hashed = hash(Findings().describe(tuple(results)))
        except (UntraceableError, RecursionError):
            return False
        self.hashes.setdefault(label, set()).add(hashed)
        if hashed not in self._variation.hashes.get(label, (hashed,)):
            self._variation.varying.add(label)
        return self._has_parameters and label in self._variation.varying

    def needs_step(self, objects: Iterable[Any]) -> bool:
        """Return whether a call that involves these objects could give another result in a replay."""
        with self._tracing():
            return self.is_whole and not all(map(self.is_fixed, objects))
        return False

    def is_fixed(self, obj: Any) -> bool:
        """Return whether an object can never change, and holds nothing of a game's but plain values."""
        if type(obj) in ATOMS:
            return True
        if id(obj) not in self._fixed:
            if type(obj) in (tuple, frozenset):
                self.found.spend(len(obj))
                is_fixed = ATOMS.issuperset(map(type, obj)) or all(map(self.is_fixed, obj))
            else:
                is_fixed = _is_fixed_leaf(obj)
            self._fixed[id(obj)] = is_fixed, obj
        return self._fixed[id(obj)][0]

    def source(self, obj: Any) -> Source:
        """Return the source of an object. One that no step gave, such as a default argument, stands for itself."""
        if type(obj) is Slot:
            return lambda found: found.parameters[obj.number]
        if id(obj) in self.found.numbers:
            return functools.partial(_numbered, self.found.numbers[id(obj)])
        if self.is_fixed(obj):
            return lambda _: obj
        if id(obj) not in self._adopted:
            if type(obj) is tuple:
                self._adopted[id(obj)] = functools.partial(_tuple_from, list(map(self.source, obj)))
            else:
                self._adopted[id(obj)] = lambda _: obj
                self._steps.append(_step_to(obj, self.found.describe(obj)))
        return self._adopted[id(obj)]

    def recording(self) -> Recording:
        """Return the steps so far. Raise UntraceableError if some are missing.

        The compiler takes what a class or the layout holds without a step. If a step gave such an object too, the code
        does not tell the two uses apart, so a replay has to find that very object.
        """
        if not self.is_whole:
            raise UntraceableError
        found = self.found
        shared = (obj for obj in _reachable([*found.identified, *self._given]) if id(obj) in found.numbers)
        steps = [*self._steps, *(_step_to(obj, found.numbers[id(obj)]) for obj in shared)]
        return Recording(self._root, steps, list(found.identified))

    @contextmanager
    def _tracing(self) -> Iterator[None]:
        """Give the trace up if the block meets an object that it cannot describe. Translation goes on."""
        try:
            yield
        except (UntraceableError, RecursionError, AttributeError):
            self.is_whole = False


def _step_to(obj: Any, description: Hashable) -> Step:
    """Return a step that gives this very object in every replay."""
    return Step(lambda _: lambda: obj, [], (), description)


def _reachable(objects: list[Any]) -> Iterable[Any]:
    """Return these objects and all that they hold, except by way of a class, a module or an object that has parts."""
    reached: dict[int, Any] = {}
    while new := {id(obj): obj for obj in objects if type(obj) not in ATOMS and id(obj) not in reached}:
        reached |= new
        holders = (obj for obj in new.values() if type(obj) not in _PARTS and not isinstance(obj, type | ModuleType))
        objects = gc.get_referents(*holders)
    return reached.values()


def _numbered(number: int, found: Findings) -> Any:
    return found.objects[number]


def _tuple_from(sources: list[Source], found: Findings) -> tuple[Any, ...]:
    return tuple(source(found) for source in sources)
