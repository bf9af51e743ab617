"""Records the values that rules depend on, in order to tell later whether any has changed."""

import array
import functools
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from operator import call, is_
from types import FunctionType
from typing import Any, NamedTuple, cast

import numpy as np

from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.equality import are_identical


class _Entry(NamedTuple):
    name: str
    read: Callable[[], object]
    value: object


class Snapshot:
    """The values of variables, and shallow copies of containers, each under its key in `Dependencies`."""

    def __init__(self, variables: dict[Hashable, _Entry], containers: dict[Hashable, _Entry]) -> None:
        self._variables, self._containers = variables, containers
        self._reads = [entry.read for entry in variables.values()]
        self._values = [entry.value for entry in variables.values()]
        self.is_empty = not variables and not containers
        self.container_names = list(dict.fromkeys(entry.name for entry in containers.values()))

    @classmethod
    def of(cls, dependencies: Dependencies, ignored: Collection[str] = ()) -> "Snapshot":
        """Record all but the variables with the `ignored` names, and what they hold."""
        variables: dict[Hashable, _Entry] = {
            key: _Entry(name, read, read())
            for key, (name, read) in dependencies.variables.items()
            if name not in ignored
        }
        containers: dict[Hashable, _Entry] = {
            key: _Entry(name, *_contents(value))
            for key, (name, value) in dependencies.containers.items()
            if name not in ignored
        }
        return cls(variables, containers)

    def within(self, dependencies: Dependencies) -> "Snapshot":
        """Return the part that concerns these. If the way to a value has changed, that change is in the part."""
        return Snapshot(
            {key: entry for key, entry in self._variables.items() if key in dependencies.variables},
            {key: entry for key, entry in self._containers.items() if key in dependencies.containers},
        )

    def length_of(self, key: Hashable) -> int:
        """Return how many entries a plain dict had."""
        keys, _ = cast("tuple[list[object], list[object]]", self._containers[key].value)
        return len(keys)

    def changes(self) -> list[str]:
        """Return the names of what has changed. A variable that was set to the same value again has not."""
        names = [name for name, read, copy in self._containers.values() if not _are_equal(read(), copy)]
        if not all(map(is_, map(call, self._reads), self._values)):
            names += [name for name, read, value in self._variables.values() if not _is_same(read(), value)]
        return list(dict.fromkeys(names)) if names else names


def _contents(container: Any) -> tuple[Callable[[], object], object]:
    """Return a function that reads a container, and what that must equal for as long as nothing changes."""
    if isinstance(container, list | set | bytearray | array.array):
        return (lambda: container), (set(container) if isinstance(container, set) else container[:])
    read = functools.partial(_items, container)
    return read, read()


def _items(container: Any) -> object:
    if isinstance(container, defaultdict) and container.default_factory in (int, float, bool, str, list, tuple, set):
        default: object = container.default_factory()  # Looking a key up adds it, and that is no change.
        return [item for item in container.items() if not _are_equal(item[1], default)]
    if isinstance(container, dict):
        return list(container), list(container.values())  # The order of keys may be that of moves.
    if hasattr(container, "to_numpy"):
        return _items(container.to_numpy())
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
