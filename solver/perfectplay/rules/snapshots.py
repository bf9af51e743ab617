"""Records the values that rules depend on, in order to tell later whether any has changed.

Snapshots also keep a game's own `functools` caches from answering for data that has changed since they were filled.
"""

import array
import functools
import weakref
import zlib
from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from contextlib import suppress
from itertools import chain
from operator import call, is_
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from perfectplay.errors import RulesError, brief
from perfectplay.rules.dependencies import (
    ABSENT,
    CachedProperty,
    CodeReader,
    Dependencies,
    EntryReader,
    Rows,
    Variable,
    own_attribute,
)
from perfectplay.rules.states import are_identical
from perfectplay.runtime.introspection import is_array

_MOST_SETTINGS = 100  # A dict with more entries is a table.

_CACHES_REMEMBERED = 256
_READS_FILES = frozenset({"open", "input", "read_text", "read_bytes", "load", "loadtxt", "read_csv"})

times_emptied = 0  # Of any cache. If it has grown, a solution's caches may have been filled for other values.


class _Entry(NamedTuple):
    name: str
    holder: Any  # The container.
    read: Callable[[], Any]
    value: Any


class Snapshot:
    """The values of variables, and shallow copies of containers, each under its key in `Dependencies`."""

    def __init__(self, variables: dict[Any, Variable], containers: dict[Hashable, _Entry]) -> None:
        self._variables, self._containers = variables, containers
        self._reads = [variable.read for variable in variables.values()]
        self._values: dict[Hashable, Any] = dict(zip(variables, map(call, self._reads), strict=True))
        self.is_empty = not variables and not containers

    @classmethod
    def of(cls, dependencies: Dependencies) -> "Snapshot":
        """Record all that the rules can reach."""
        return cls(
            dependencies.variables,
            {key: _Entry(name, each, *_contents(each)) for key, (name, each) in dependencies.containers.items()},
        )

    @classmethod
    def of_inputs(cls, dependencies: Dependencies, earlier: Dependencies | None = None) -> "Snapshot":
        """Record what the rules only read. What they write is known from these dependencies, or from `earlier` ones."""
        known = earlier or dependencies
        # Code shows only the name of a variable that it writes, while running it shows which one is meant.
        unplaced = known.written - {key[1] for key in known.seen_to_change if isinstance(key, tuple)}
        variables = dependencies.variables
        if unplaced or known.seen_to_change:
            unchanged = (item for item in variables.items() if item[0] not in known.seen_to_change)
            variables = {key: variable for key, variable in unchanged if variable.name not in unplaced}
        containers: dict[Hashable, _Entry] = {}
        for key, (name, each) in dependencies.containers.items():
            if name not in known.written:
                containers[key] = _Entry(name, each, *_contents(each))
            elif settings := known.settings.get(key):
                containers[key] = _Entry(name, each, read := functools.partial(_picked, each, settings), read())
        return cls(variables, containers)

    def within(self, dependencies: Dependencies) -> "Snapshot":
        """Return the part that these dependencies reach. It includes any change in the way to a value."""
        return self.only(dependencies.variables.keys() | dependencies.containers.keys())

    def only(self, keys: Container[Hashable]) -> "Snapshot":
        """Return the part that has these keys."""
        part = Snapshot(
            {key: variable for key, variable in self._variables.items() if key in keys},
            {key: entry for key, entry in self._containers.items() if key in keys},
        )
        part._values = {key: self._values[key] for key in part._variables}
        return part

    @functools.cached_property
    def names(self) -> dict[Hashable, str]:
        """The name of each variable and container, by its key."""
        return {key: entry.name for key, entry in (self._variables | self._containers).items()}

    @functools.cached_property
    def sizes(self) -> dict[Hashable, int]:
        """The number of items in each container, by its key."""
        return {key: getattr(entry.holder, "size", 0) or len(entry.holder) for key, entry in self._containers.items()}

    @functools.cached_property
    def is_untouched(self) -> Callable[[], bool]:
        """A test that is quicker than `changes` if it is repeated. It is true only if that would find none."""
        present, absent, codes, others = [], [], [], []
        for key, variable in self._variables.items():
            value, read = self._values[key], variable.read
            if isinstance(read, CodeReader):
                codes.append((read.args[0], value))
            elif not isinstance(read, EntryReader):
                others.append((read, value))
            elif value is ABSENT:
                absent.append((read.entries, variable.name))
            else:
                present.append((read.entries, variable.name, value))
        containers = [(entry.read, entry.value) for entry in self._containers.values()]

        def is_untouched() -> bool:
            try:
                for entries, name, value in present:
                    if entries[name] is not value:
                        return False
            except KeyError:
                return False
            for entries, name in absent:
                if name in entries:
                    return False
            for function, code in codes:
                if function.__code__ is not code:
                    return False
            for read, value in others:
                if read() is not value:
                    return False
            return not containers or all(_are_equal(read(), copy) for read, copy in containers)

        return is_untouched

    def changes(self) -> dict[Hashable, str]:
        """Return the names of what has changed, by key. A variable that was set to the same value again has not."""
        changed = {key: name for key, (name, _, read, copy) in self._containers.items() if not _are_equal(read(), copy)}
        if not all(map(is_, map(call, self._reads), self._values.values())):
            variables, old = self._variables.items(), self._values
            changed |= {key: name for key, (name, read, _) in variables if not _is_same(read(), old[key])}
        return changed

    def unchanged_settings(self, key: Hashable) -> list[str]:
        """Return the keys of a small dict whose values have stayed, such as settings beside a counter."""
        entry = self._containers.get(key)
        if not entry or type(entry.holder) is not dict or len(entry.holder) > _MOST_SETTINGS:
            return []
        before = self.recorded(key)
        if before.keys() != entry.holder.keys():
            return []
        return [name for name, value in before.items() if type(name) is str and entry.holder[name] is value]

    def recorded(self, key: Hashable) -> Any:
        """Return a variable's value, or a container's items. Those of a dict are given as a dict."""
        if key in self._variables:
            return self._values[key]
        _, holder, _, contents = self._containers[key]
        return dict(zip(*contents, strict=True)) if isinstance(holder, dict) else contents


def _picked(settings: dict[str, object], names: list[str]) -> list[object]:
    return [settings.get(name, ABSENT) for name in names]


def _contents(container: Any) -> tuple[Callable[[], object], object]:
    """Return a function that reads a container, and what that must equal for as long as nothing changes."""
    if isinstance(container, list | set | bytearray | array.array):
        return (lambda: container), (set(container) if isinstance(container, set) else container[:])
    read = functools.partial(_items, container)
    return read, read()


def _items(container: Any) -> object:
    """Return a copy or a checksum of a container's contents, which can be compared with a later one."""
    if isinstance(container, Rows):
        return list(map(len, container)), list(chain.from_iterable(container))
    if isinstance(container, defaultdict) and container.default_factory in (int, float, bool, str, list, tuple, set):
        default: object = container.default_factory()  # Looking a key up adds it, and that is no change.
        container = {key: value for key, value in container.items() if not _are_equal(value, default)}
    if isinstance(container, dict):
        return list(container), list(container.values())  # The order of keys may be that of moves.
    if hasattr(container, "to_numpy"):
        return [_items(each.to_numpy()) for each in (container, *getattr(container, "axes", ()))]
    if is_array(container):
        import numpy as np

        if container.dtype.hasobject:
            return container.tolist()
        return container.shape, zlib.crc32(np.ascontiguousarray(container).reshape(-1).view(np.uint8).data)
    return list(container)


def _are_equal(first: object, second: object) -> bool:
    try:
        return bool(first == second)
    except Exception:  # An array has no single truth value.
        return False


def _is_same(now: Any, before: Any) -> bool:
    """Return whether a variable's value is as it was, even if a notebook's cell has made an equal one anew."""
    if now is before:
        return True
    if isinstance(now, FunctionType) and isinstance(before, FunctionType):
        parts = [(each.__code__, each.__closure__, each.__defaults__, each.__kwdefaults__) for each in (now, before)]
        return now.__globals__ is before.__globals__ and _are_equal(*parts)
    if is_array(now) and is_array(before):
        import numpy as np

        return now.dtype == before.dtype and np.array_equal(now, before)
    return _are_equal(now, before) and are_identical(now, before)


# What each cache was filled under, by the id of its owner and its name. A cached function is its own owner.
_filled_under: dict[tuple[int, str], tuple["weakref.ref[Any]", Snapshot]] = {}


def drop_stale_caches(dependencies: Dependencies) -> None:
    """Empty each `functools` cache whose results may have come from data that has changed since."""
    for cached in dependencies.cached_functions:
        name = getattr(cached, "__name__", "")
        owners = [each for each in dependencies.objects.values() if _has_method(type(each), name, cached)]
        for owner in owners or [cached]:
            _refresh_function(cached, owner, f"{name} {id(cached)}")
    for each in dependencies.cached_properties:
        _refresh_property(each)


def clear_caches(dependencies: Dependencies) -> None:
    """Empty every `functools` cache, even of a file's contents, except where calling again would have an effect."""
    for cached in dependencies.cached_functions:
        is_suspect = dependencies.may_vary or dependencies.written
        if not (is_suspect and _has_effects(Dependencies(None, (), [cached.__wrapped__]))):
            cached.cache_clear()


def _has_method(cls: type, name: str, method: object) -> bool:
    return any(vars(base).get(name) is method for base in cls.__mro__)


def _refresh_function(cached: Any, owner: object, name: str) -> None:
    """Empty a function's cache unless its inputs are known to be unchanged, and record them."""
    global times_emptied
    earlier = _snapshot_for(owner, name)
    if earlier and not earlier.changes():
        return
    inputs = Dependencies(None if owner is cached else owner, (), [cached.__wrapped__])
    # A cache that is new to us is kept if calling again would have an effect or read a file.
    if earlier or not _is_unrepeatable(inputs):
        cached.cache_clear()
        times_emptied += 1
    _remember(owner, name, inputs)


def _refresh_property(cached: CachedProperty) -> None:
    """Drop a cached property's value if its inputs have changed, and record them."""
    global times_emptied
    owner, name, function = cached
    earlier = _snapshot_for(owner, name)
    if earlier and not earlier.changes():
        return
    inputs, value = Dependencies(owner, (), [function]), own_attribute(owner, name)
    if value is not ABSENT and earlier:
        object.__delattr__(owner, name)
        times_emptied += 1
    elif value is not ABSENT and _reads_data(inputs) and not _is_unrepeatable(inputs):
        _require_current(cached, value)
    _remember(owner, name, inputs)


def _snapshot_for(owner: object, name: str) -> Snapshot | None:
    reference, snapshot = _filled_under.get((id(owner), name), (None, None))
    return snapshot if reference and reference() is owner else None


def _remember(owner: object, name: str, inputs: Dependencies) -> None:
    with suppress(TypeError):  # It cannot be referred to weakly, so it stays unknown.
        _filled_under[id(owner), name] = weakref.ref(owner), Snapshot.of_inputs(inputs)
    if len(_filled_under) > _CACHES_REMEMBERED:
        _filled_under.pop(next(iter(_filled_under)), None)


def _reads_data(inputs: Dependencies) -> bool:
    code = (CodeType, ModuleType, property, functools.cached_property, MemberDescriptorType)
    values = [variable.read() for variable in inputs.variables.values()]
    data = [each for each in values if each is not ABSENT and not callable(each) and not isinstance(each, code)]
    return bool(data or inputs.containers)


def _has_effects(inputs: Dependencies) -> bool:
    """Return whether a function draws numbers, reads a clock or adds to a list, as one that numbers states does."""
    return inputs.may_vary or any(name in inputs.written for name, _ in inputs.containers.values())


def _is_unrepeatable(inputs: Dependencies) -> bool:
    return _has_effects(inputs) or any(_READS_FILES & (usage.globals | usage.attributes) for usage in inputs.usages)


def _require_current(cached: CachedProperty, value: object) -> None:
    """Raise RulesError if a value that was cached before we first saw it is stale.

    The value is not simply dropped, since it may have been assigned on purpose.
    """
    if not isinstance(value, int | float | str | tuple | frozenset | list | set | dict | range):
        return
    now = cached.function(cached.owner)
    is_a_memo = isinstance(now, dict) and isinstance(value, dict) and now.keys() < value.keys()
    with suppress(ValueError):  # It holds arrays, which have no single truth value.
        if not is_a_memo and now != value and now == cached.function(cached.owner):
            cls = type(cached.owner).__name__
            raise RulesError(
                f"the cached property {cls}.{cached.name} holds {brief(value)}, but its function now gives "
                f"{brief(now)}; make a new {cls} after changing what it is made from. To assign your own value, make "
                "it a plain attribute"
            )
