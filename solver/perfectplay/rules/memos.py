"""Remembers the memos that rules have filled, so that they can be tried without those once their data changes.

A memo is a dict that the rules add to, or a variable that they set in place of None. Hiding one touches the user's own
data, so it is done only for rules that write to nothing else but counters, and that reach nothing but plain data.
"""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from types import CellType
from typing import Any, NamedTuple

from perfectplay.rules.base import is_hashable
from perfectplay.rules.dependencies import ABSENT, LOOKUP_RULES, Dependencies, Variable
from perfectplay.rules.snapshots import Snapshot

_DICTS = (dict, defaultdict, OrderedDict)


class _Record(NamedTuple):
    """What the rules of a game wrote to, each under its key in `Dependencies`."""

    game: object
    inputs: Snapshot  # All else that they read.
    added: dict[Hashable, dict[Hashable, object]]  # For each dict, the keys that they added, with fingerprints.
    filled: dict[Hashable, object]  # For each variable that was None, the fingerprint of what they gave it.
    others: set[Hashable]  # What they changed in any other way, but for counters.

    @property
    def places(self) -> set[Hashable]:
        return self.others.union(self.added, self.filled)


# A record keeps its memo alive, so few are kept of those that would otherwise go with their game.
_of_games: deque[_Record] = deque(maxlen=8)
_shared: deque[_Record] = deque(maxlen=1000)


def note_memos(game: object, dependencies: Dependencies, before: Snapshot, changed: set[Any]) -> None:
    """Remember what the rules have just written to."""
    if not changed:
        return
    earlier = _records_for(dependencies)
    record = earlier[0] if earlier else _Record(game, Snapshot.of_inputs(dependencies), {}, {}, set())
    for key in changed:
        if key in dependencies.variables:
            old, now = before.recorded(key), dependencies.variables[key].read()
            if old is None:
                record.filled[key] = _fingerprint(now)
            elif not _is_a_counter(dependencies, key[1], old, now):
                record.others.add(key)
        elif (added := _keys_added(dependencies.containers[key].value, before, key)) is not None:
            values = dependencies.containers[key].value
            record.added.setdefault(key, {}).update((each, _fingerprint(values[each])) for each in added)
        else:
            record.others.add(key)
    if not earlier and record.places:
        of_the_class = Dependencies(type(game))
        is_shared = record.places <= of_the_class.variables.keys() | of_the_class.containers.keys()
        (_shared if is_shared else _of_games).append(record)


def _is_a_counter(dependencies: Dependencies, name: str, *values: object) -> bool:
    """Return whether a variable holds numbers, and is read only in order to update it."""
    is_used = any(name in usage.used_beyond_updates for usage in dependencies.usages)
    return not is_used and all(type(value) in (int, float) for value in values)


def _fingerprint(value: object) -> object:
    """Return what tells whether the user has replaced or edited a value that the rules stored."""
    return value if is_hashable(value) else repr(value)


def _keys_added(container: Any, before: Snapshot, key: Hashable) -> set[Hashable] | None:
    """Return None unless the container is a dict that has only grown."""
    if type(container) not in _DICTS:
        return None
    old = before.recorded(key)
    has_only_grown = all(container.get(each, ABSENT) is value for each, value in old.items())
    return container.keys() - old.keys() if has_only_grown else None


def _records_for(dependencies: Dependencies) -> list[_Record]:
    reached = dependencies.variables.keys() | dependencies.containers.keys()
    return [record for record in (*_of_games, *_shared) if not reached.isdisjoint(record.places)]


def has_doubtful_memos(game: object, dependencies: Dependencies) -> bool:
    """Return whether the rules reach a memo that was filled for another game, or for other data."""
    records = _records_for(dependencies) if _of_games or _shared else ()
    return any(record.game is not game or record.inputs.changes() for record in records)


def can_hide_memos(game: object, dependencies: Dependencies) -> bool:
    """Return whether all that the rules write without their memos can be undone, and leaves the same graph."""
    if dependencies.has_library_objects or dependencies.cached_functions or dependencies.may_draw:
        return False
    records = _records_for(dependencies)
    if any(record.others for record in records) or _may_write_elsewhere(dependencies, records):
        return False
    if Dependencies(game, LOOKUP_RULES).written:  # A `canonical` that keeps the first state it meets orders the moves.
        return False
    # Two dicts that map states to numbers and back would give some numbers twice.
    numbers_by_length = any("len" in usage.globals and len(usage.written) > 1 for usage in dependencies.usages)
    return not (numbers_by_length and sum(len(record.added) for record in records) > 1)


def _may_write_elsewhere(dependencies: Dependencies, records: list[_Record]) -> bool:
    """Return whether the code assigns to a variable that it never reads, or adds to a list or a set."""
    names_read = {variable.name for variable in dependencies.variables.values()}
    filled = {key for record in records for key in record.filled}
    return any(usage.assigned - names_read for usage in dependencies.usages) or any(
        name in dependencies.written and key not in filled and isinstance(read(), list | set | deque)
        for key, (name, read, _) in dependencies.variables.items()
    )


@contextmanager
def memos_hidden(dependencies: Dependencies) -> Iterator[list[str]]:
    """Take out what the rules stored and the user has not changed, and yield the memos' names. Then put all back."""
    records, present = _records_for(dependencies), Snapshot.of(dependencies)
    variables, containers = dependencies.variables, dependencies.containers
    dicts = {key: dict(each.value) for key, each in containers.items() if type(each.value) in _DICTS}
    hidden: set[Any] = set()
    try:
        for record in records:
            for key in dicts.keys() & record.added.keys():
                hidden.add(key)
                for entry, stored in record.added[key].items():
                    if entry in dicts[key] and _fingerprint(dicts[key][entry]) == stored:
                        del containers[key].value[entry]
            for name in variables.keys() & record.filled.keys():
                if _fingerprint(variables[name].read()) == record.filled[name]:
                    hidden.add(name)
                    _assign(variables[name], None)
        yield sorted({present.names[key] for key in hidden})
    finally:
        for place in hidden.union(present.changes()):
            if place in variables:
                _assign(variables[place], present.recorded(place))
            elif place in dicts:
                containers[place].value.clear()
                containers[place].value.update(dicts[place])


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
