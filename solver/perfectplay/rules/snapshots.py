"""Records the values that rules depend on, in order to tell later whether any has changed."""

import array
import functools
import zlib
from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from operator import call, is_
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from perfectplay.rules.dependencies import ABSENT, Dependencies
from perfectplay.rules.equality import are_identical

_MOST_SETTINGS = 100  # A dict with more entries is a table.


class _Entry(NamedTuple):
    name: str
    holder: Any  # A container; or what a variable belongs to.
    read: Callable[[], Any]
    value: Any


class Snapshot:
    """The values of variables, and shallow copies of containers, each under its key in `Dependencies`."""

    def __init__(self, variables: dict[Hashable, _Entry], containers: dict[Hashable, _Entry]) -> None:
        self._variables, self._containers = variables, containers
        self._reads = [entry.read for entry in variables.values()]
        self._values = [entry.value for entry in variables.values()]
        self.is_empty = not variables and not containers

    @classmethod
    def of(cls, dependencies: Dependencies) -> "Snapshot":
        """Record all that the rules can reach."""
        variables = dependencies.variables.items()
        return cls(
            {key: _Entry(name, holder, read, read()) for key, (name, read, holder) in variables},
            {key: _Entry(name, each, *_contents(each)) for key, (name, each) in dependencies.containers.items()},
        )

    @classmethod
    def of_inputs(cls, dependencies: Dependencies, earlier: Dependencies | None = None) -> "Snapshot":
        """Record what the rules only read. What they write is known from these dependencies, or from `earlier` ones."""
        known = earlier or dependencies
        # Code shows only the name of a variable that it writes, while running it shows which one is meant.
        unplaced = known.written - {key[1] for key in known.seen_to_change if isinstance(key, tuple)}
        variables: dict[Hashable, _Entry] = {
            key: _Entry(name, holder, read, read())
            for key, (name, read, holder) in dependencies.variables.items()
            if name not in unplaced and key not in known.seen_to_change
        }
        containers: dict[Hashable, _Entry] = {}
        for key, (name, each) in dependencies.containers.items():
            if name not in known.written:
                containers[key] = _Entry(name, each, *_contents(each))
            elif settings := known.settings.get(key):
                containers[key] = _Entry(name, each, read := functools.partial(_picked, each, settings), read())
        return cls(variables, containers)

    def within(self, dependencies: Dependencies) -> "Snapshot":
        """Return the part that concerns these. If the way to a value has changed, that change is in the part."""
        return self.only(dependencies.variables.keys() | dependencies.containers.keys())

    def only(self, keys: Container[Hashable]) -> "Snapshot":
        return Snapshot(
            {key: entry for key, entry in self._variables.items() if key in keys},
            {key: entry for key, entry in self._containers.items() if key in keys},
        )

    @functools.cached_property
    def names(self) -> dict[Hashable, str]:
        """The name of each variable and container, by its key."""
        return {key: entry.name for key, entry in (self._variables | self._containers).items()}

    @functools.cached_property
    def sizes(self) -> dict[Hashable, int]:
        """The number of items in each container, by its key."""
        return {key: getattr(entry.holder, "size", 0) or len(entry.holder) for key, entry in self._containers.items()}

    def changes(self) -> dict[Hashable, str]:
        """Return the names of what has changed, by key. A variable that was set to the same value again has not."""
        changed = {key: name for key, (name, _, read, copy) in self._containers.items() if not _are_equal(read(), copy)}
        if not all(map(is_, map(call, self._reads), self._values)):
            changed |= {key: name for key, (name, _, read, old) in self._variables.items() if not _is_same(read(), old)}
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
            return self._variables[key].value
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
    if isinstance(container, defaultdict) and container.default_factory in (int, float, bool, str, list, tuple, set):
        default: object = container.default_factory()  # Looking a key up adds it, and that is no change.
        container = {key: value for key, value in container.items() if not _are_equal(value, default)}
    if isinstance(container, dict):
        return list(container), list(container.values())  # The order of keys may be that of moves.
    if hasattr(container, "to_numpy"):
        return [_items(each.to_numpy()) for each in (container, *getattr(container, "axes", ()))]
    if isinstance(container, np.ndarray):
        if container.dtype.hasobject:
            return container.tolist()
        return container.shape, zlib.crc32(np.ascontiguousarray(container).reshape(-1).view(np.uint8).data)
    return list(container)


def _are_equal(first: object, second: object) -> bool:
    try:
        return bool(first == second)
    except Exception:  # An array has no single truth value.
        return False


def _is_same(now: object, before: object) -> bool:
    """Running a notebook's cell again makes equal values and functions anew."""
    if now is before:
        return True
    if isinstance(now, FunctionType) and isinstance(before, FunctionType):
        parts = [(each.__code__, each.__closure__, each.__defaults__, each.__kwdefaults__) for each in (now, before)]
        return now.__globals__ is before.__globals__ and _are_equal(*parts)
    if isinstance(now, np.ndarray) and isinstance(before, np.ndarray):
        return now.dtype == before.dtype and np.array_equal(now, before)
    return _are_equal(now, before) and are_identical(now, before)
