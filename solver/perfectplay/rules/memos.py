"""Remembers the memos that rules have written to, so that they can be tried without those once their data changes."""

from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from types import CellType
from typing import Any, NamedTuple

import numpy as np

from perfectplay.rules.caches import clear_caches
from perfectplay.rules.dependencies import ABSENT, Dependencies, Variable
from perfectplay.rules.snapshots import Snapshot

_REFILLABLE = (dict, set, list, deque)


class Memo(NamedTuple):
    """What the rules of a game wrote to, with its values from before they first did."""

    game: object
    first_values: dict[
        Hashable, Any
    ]  # By key in `Dependencies`. A dict has ABSENT for each value that they left alone.
    inputs: Snapshot  # All else that they read.


# A record keeps its memo alive, so few are kept of those that would otherwise go with their game.
_of_games: deque[Memo] = deque(maxlen=8)
_shared: deque[Memo] = deque(maxlen=1000)


def note_memos(game: object, dependencies: Dependencies, before: Snapshot, changed: set[Hashable]) -> None:
    """Remember what the rules have just written to, unless that is known already, or could not be put back."""
    new = changed and changed.difference(*(memo.first_values for memo in (*_of_games, *_shared)))
    containers = {key: each.value for key, each in dependencies.containers.items() if key in new} if new else {}
    if not new or not all(isinstance(each, _REFILLABLE) for each in containers.values()):
        return
    first_values = {key: before.recorded(key) for key in new}
    for key, now in containers.items():
        if isinstance(now, dict):
            first_values[key] = {
                name: ABSENT if now.get(name) is old else old for name, old in first_values[key].items()
            }
    of_the_class = Dependencies(type(game))
    is_shared = new <= of_the_class.variables.keys() | of_the_class.containers.keys()
    (_shared if is_shared else _of_games).append(Memo(game, first_values, Snapshot.of_inputs(dependencies)))


def doubtful_memos(game: object, dependencies: Dependencies) -> dict[Hashable, Any]:
    """Return the first values of what these rules wrote to earlier, if that was for another game or other data."""
    if dependencies.may_vary or not (_of_games or _shared):
        return {}
    reached = dependencies.variables.keys() | dependencies.containers.keys()
    memos = [memo for memo in (*_of_games, *_shared) if not reached.isdisjoint(memo.first_values)]
    if all(memo.game is game and not memo.inputs.changes() for memo in memos):
        return {}
    return {key: value for memo in memos for key, value in memo.first_values.items() if key in reached}


@contextmanager
def as_at_first(dependencies: Dependencies, first_values: dict[Hashable, Any]) -> Iterator[None]:
    """Give memos their first values for a while. Afterwards, all that the rules can reach is as it was before."""
    present, containers = Snapshot.of(dependencies), {key: each.value for key, each in dependencies.containers.items()}
    copies = {
        key: dict(each) if isinstance(each, dict) else each.copy()
        for key, each in containers.items()
        if isinstance(each, (*_REFILLABLE, bytearray, np.ndarray))
    }

    def put(key: Any, value: Any) -> None:
        _refill(containers[key], value) if key in containers else _assign(dependencies.variables[key], value)

    try:
        for key, first in first_values.items():
            if key in present.names:
                put(key, _with_present_values(first, containers[key]) if key in containers else first)
        clear_caches(dependencies)
        yield
    finally:
        for key in present.changes().keys() | (first_values.keys() & present.names.keys()):
            if key in copies or key not in containers:
                put(key, copies[key] if key in copies else present.recorded(key))
        clear_caches(dependencies)


def _with_present_values(first: Any, container: Any) -> Any:
    """The user may have changed an entry that the rules left alone, such as a base case or a setting."""
    if not isinstance(container, dict):
        return first
    return {key: container[key] if old is ABSENT else old for key, old in first.items() if key in container}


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
