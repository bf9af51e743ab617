"""Remembers the memos that rules have written to, so that they can be tried without those once their data changes."""

from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from types import CellType
from typing import Any, NamedTuple

import numpy as np

from perfectplay.rules.dependencies import ABSENT, Dependencies, Variable
from perfectplay.rules.snapshots import Snapshot

_REFILLABLE = (dict, set, list, deque)
_COPYABLE = (*_REFILLABLE, bytearray, np.ndarray)


class Memo(NamedTuple):
    """What the rules of a game wrote to, with its values from before they first did."""

    game: object
    first_values: dict[Hashable, Any]  # By key in `Dependencies`. Of a dict, only the entries that were written.
    inputs: Snapshot  # All else that they read.


# A record keeps its memo alive, so few are kept of those that would otherwise go with their game.
_of_games: deque[Memo] = deque(maxlen=8)
_shared: deque[Memo] = deque(maxlen=1000)


def note_memos(game: object, dependencies: Dependencies, before: Snapshot, changed: set[Hashable]) -> None:
    """Remember what the rules have just written to."""
    containers = {key: each.value for key, each in dependencies.containers.items() if key in changed}
    if not changed or not all(isinstance(each, _REFILLABLE) for each in containers.values()):
        return
    first_values = {key: before.recorded(key) for key in changed}
    for key, now in containers.items():
        if isinstance(now, dict):
            old = first_values[key]
            first_values[key] = {each: old.get(each, ABSENT) for each in now if old.get(each, ABSENT) is not now[each]}
    for memo in (*_of_games, *_shared):
        for known in memo.first_values.keys() & first_values.keys():
            if isinstance(written := first_values.pop(known), dict) and known in containers:
                memo.first_values[known] = written | memo.first_values[known]
    if first_values:
        of_the_class = Dependencies(type(game))
        is_shared = first_values.keys() <= of_the_class.variables.keys() | of_the_class.containers.keys()
        (_shared if is_shared else _of_games).append(Memo(game, first_values, Snapshot.of_inputs(dependencies)))


def doubtful_memos(game: object, dependencies: Dependencies) -> dict[Hashable, Any]:
    """Return the first values of what these rules wrote to earlier, if that was for another game or other data."""
    if not (_of_games or _shared) or not can_be_put_back(dependencies):
        return {}
    reached = dependencies.variables.keys() | dependencies.containers.keys()
    memos = [memo for memo in (*_of_games, *_shared) if not reached.isdisjoint(memo.first_values)]
    if all(memo.game is game and not memo.inputs.changes() for memo in memos):
        return {}
    return {key: value for memo in memos for key, value in memo.first_values.items() if key in reached}


def can_be_put_back(dependencies: Dependencies) -> bool:
    """Return whether the rules reach only plain data, so that whatever they write can be undone."""
    is_plain = all(isinstance(each.value, _COPYABLE) for each in dependencies.containers.values())
    return is_plain and not (dependencies.has_library_objects or dependencies.cached_functions or dependencies.may_draw)


@contextmanager
def as_at_first(dependencies: Dependencies, first_values: dict[Hashable, Any]) -> Iterator[None]:
    """Give memos their first values for a while, and then undo every change. This needs `can_be_put_back`."""
    present, containers = Snapshot.of(dependencies), {key: each.value for key, each in dependencies.containers.items()}
    copies = {key: dict(each) if isinstance(each, dict) else each.copy() for key, each in containers.items()}

    def put(key: Any, value: Any) -> None:
        _refill(containers[key], value) if key in containers else _assign(dependencies.variables[key], value)

    try:
        for key, first in first_values.items():
            if key in present.names:
                put(key, _unwritten(first, containers[key]) if key in containers else first)
        yield
    finally:
        for key in present.changes().keys() | (first_values.keys() & present.names.keys()):
            put(key, copies[key] if key in copies else present.recorded(key))


def _unwritten(first: Any, container: Any) -> Any:
    """Return a container's contents without what the rules wrote. A dict keeps what the user has put in it."""
    if not isinstance(container, dict):
        return first
    return {key: old for key, now in container.items() if (old := first.get(key, now)) is not ABSENT}


def _assign(variable: Variable, value: object) -> None:
    holder = variable.holder
    name = "cell_contents" if isinstance(holder, CellType) else variable.name
    if holder is None or variable.read() is value:
        return
    if isinstance(holder, dict):
        holder.pop(name) if value is ABSENT else holder.update({name: value})
    elif isinstance(holder, type):
        delattr(holder, name) if value is ABSENT else setattr(holder, name, value)
    else:
        object.__delattr__(holder, name) if value is ABSENT else object.__setattr__(holder, name, value)


def _refill(container: Any, contents: Any) -> None:
    if isinstance(container, list | bytearray | np.ndarray):
        container[:] = contents
        return
    container.clear()
    if isinstance(container, dict):
        for key, value in contents.items():  # A Counter's `update` would add.
            container[key] = value
    else:
        (container.update if isinstance(container, set) else container.extend)(contents)
