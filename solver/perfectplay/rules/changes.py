"""Keeps results from being mixed with rules whose data has changed since they were computed.

`SolvedRules` refuses a query once something that the rules read has changed. The rest of the file tracks the memos that
rules have filled, so that the rules can be tried without them once their data changes.

A memo is a dict that the rules add to, or a variable that they set in place of None. Hiding one touches the user's own
data, so it is done only for rules that write to nothing else but counters, and that reach nothing but plain data.
"""

import math
import time
import warnings
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from types import CellType
from typing import Any, NamedTuple

from perfectplay.errors import RulesError, SlowWorkWarning
from perfectplay.rules import snapshots
from perfectplay.rules.base import State, defines, is_hashable
from perfectplay.rules.dependencies import ABSENT, LOOKUP_RULES, PLAY_RULES, Dependencies, Variable
from perfectplay.rules.snapshots import Snapshot
from perfectplay.rules.views.base import View

_DICTS = (dict, defaultdict, OrderedDict)

SLOW_SECONDS = 2.0

_FEW_QUERIES = 8
_LARGE = 2_000  # Items in a container. Comparing more takes longer than a query does.


class _Watched(NamedTuple):
    """The snapshots of what some rules read, split by whether they are quick to compare."""

    small: Snapshot
    large: Snapshot


_UNKNOWN: Any = object()  # In place of a `_Watched` that has not been worked out.


class SolvedRules:
    """A snapshot of the globals, attributes and closures that a view's rules read, which detects later changes.

    `verb` names the work, "solve" or "search", in the error.
    """

    def __init__(self, view: View, start: State, verb: str = "solve") -> None:
        self._arguments = view, start, verb
        view.solved_rules = watcher = _Watcher(view, start, verb)
        self.require_unchanged, self.quick_test = watcher.require_unchanged, watcher.quick_test
        self.test_for_look_ups = watcher.test_for_look_ups

    def __reduce__(self) -> tuple[object, ...]:
        """Have a copy, as in another process, take its own snapshot of the variables that are there."""
        self.require_unchanged()
        return SolvedRules, self._arguments


class _Watcher:
    """The part of `SolvedRules` that a view holds. It does not hold the view, which is then freed with its solution."""

    def __init__(self, view: View, start: State, verb: str) -> None:
        self._game, self._start, self._verb, self._dependencies = view.game, start, verb, view.dependencies
        if view.dependencies.cached_properties:  # They have values now.
            self._dependencies = Dependencies(view.game, roots=view.dependencies.roots)
        self._whole = Snapshot.of_inputs(self._dependencies, view.dependencies)
        self._watched: dict[tuple[str, ...], _Watched | None] = {}
        self._times_emptied, self._queries, self._seconds = snapshots.times_emptied, 0, 0.0

    def require_unchanged(
        self, rules: tuple[str, ...] = PLAY_RULES, is_as_solved: Callable[[State], bool] = bool, state: State = None
    ) -> None:
        """Raise RulesError if anything that these rules read has changed.

        Large containers are not compared if `is_as_solved(state)` shows that they cannot affect the query's answer.
        """
        if (watched := self._watched.get(rules, _UNKNOWN)) is None:
            return
        if watched is not _UNKNOWN:
            changes = None if watched.small.is_untouched() else watched.small.changes()
            if not changes and not watched.large.is_empty and not is_as_solved(state):
                changes = self._timed_changes(watched.large)
        else:
            # Finding what just these rules read pays only after several queries, or once something has changed.
            self._queries += 1
            if self._queries >= _FEW_QUERIES or (changes := self._whole.changes()):
                self._watched[rules] = self._read_by(rules)
                return self.require_unchanged(rules, is_as_solved, state)
        if changes:
            names = " and ".join(f"`{name}`" for name in dict.fromkeys(changes.values()))
            unless = " (or call verify(), if play is unchanged)" if self._verb == "solve" else ""
            raise RulesError(
                f"{names} has changed since the {self._verb}, and the rules of {type(self._game).__name__} read "
                f"it; {self._verb} again{unless}. To keep results for several values, make the value a parameter"
            )
        if self._times_emptied != snapshots.times_emptied:
            snapshots.drop_stale_caches(self._dependencies)
            self._times_emptied = snapshots.times_emptied

    def quick_test(self) -> Callable[[], bool] | None:
        """Return a test that is true only if `require_unchanged` has nothing to do for the rules of play.

        Return None if they read large containers, which no test is quick for.
        """
        if (watched := self._watched_for(PLAY_RULES)) is None:
            return True.__bool__
        if not watched.large.is_empty:
            return None
        is_untouched = watched.small.is_untouched
        return lambda: is_untouched() and self._times_emptied == snapshots.times_emptied

    def test_for_look_ups(self, rules: tuple[str, ...]) -> Callable[[], bool]:
        """Return a test that is true only if `require_unchanged` would pass a query that calls none of these rules."""
        return True.__bool__ if (watched := self._watched_for(rules)) is None else watched.small.is_untouched

    def _watched_for(self, rules: tuple[str, ...]) -> _Watched | None:
        if rules not in self._watched:
            self._watched[rules] = self._read_by(rules)
        return self._watched[rules]

    def _read_by(self, rules: tuple[str, ...]) -> _Watched | None:
        """Return the part of the snapshot that these rules read, or None if they read nothing that can change."""
        game, roots = self._game, [self._start]
        if "moves" in rules:
            reached = Dependencies(game, rules, [*roots, *self._dependencies.roots])
        else:  # A view skips a default, even if the game is given its own method later.
            own = [rule for rule in rules if defines(game, rule)]
            reached = Dependencies(game if own else None, own, roots)
        part = self._whole.within(reached)
        items = Counter[str]()  # The rows of a table go by its name, and count together.
        for key, size in part.sizes.items():
            items[part.names[key]] += 1 + size
        large = {key for key in part.sizes if items[part.names[key]] > _LARGE}
        return None if part.is_empty else _Watched(part.only(part.names.keys() - large), part.only(large))

    def _timed_changes(self, large: Snapshot) -> dict[Hashable, str]:
        began = time.monotonic()
        changes = large.changes()
        self._seconds += time.monotonic() - began
        if self._seconds > SLOW_SECONDS:
            self._seconds = -math.inf
            message = (
                f"each query checks that {' and '.join(set(large.names.values()))} has not changed, which is slow; "
                "a tuple, a frozenset, a types.MappingProxyType or a read-only array needs no check"
            )
            warnings.warn(message, SlowWorkWarning, stacklevel=5)
        return changes


class _WrittenData(NamedTuple):
    """A record of what the rules of a game wrote to, each item under its key in `Dependencies`."""

    game: object
    inputs: Snapshot  # All else that they read.
    added: dict[Hashable, dict[Hashable, object]]  # For each dict, the keys that they added, with fingerprints.
    filled: dict[Hashable, object]  # For each variable that was None, the fingerprint of what they gave it.
    others: set[Hashable]  # What they changed in any other way, but for counters.

    @property
    def places(self) -> set[Hashable]:
        return self.others.union(self.added, self.filled)


# A record keeps its memo alive, so few are kept of those that would otherwise go with their game.
_of_games: deque[_WrittenData] = deque(maxlen=8)
_shared: deque[_WrittenData] = deque(maxlen=1000)


def note_memos(game: object, dependencies: Dependencies, before: Snapshot, changed: set[Any]) -> None:
    """Record which memos the rules have just filled. `changed` has the keys of what differs from `before`."""
    if not changed:
        return
    earlier = _records_for(dependencies)
    record = earlier[0] if earlier else _WrittenData(game, Snapshot.of_inputs(dependencies), {}, {}, set())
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
    """Return a value, or its `repr` if it is mutable, by which to tell whether the user has since changed it."""
    return value if is_hashable(value) else repr(value)


def _keys_added(container: Any, before: Snapshot, key: Hashable) -> set[Hashable] | None:
    """Return the keys that a dict has gained, or None unless the container is a dict that has only grown."""
    if type(container) not in _DICTS:
        return None
    old = before.recorded(key)
    has_only_grown = all(container.get(each, ABSENT) is value for each, value in old.items())
    return container.keys() - old.keys() if has_only_grown else None


def _records_for(dependencies: Dependencies) -> list[_WrittenData]:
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


def _may_write_elsewhere(dependencies: Dependencies, records: list[_WrittenData]) -> bool:
    """Return whether the code assigns to a variable that it never reads, or adds to a list or a set."""
    names_read = {variable.name for variable in dependencies.variables.values()}
    filled = {key for record in records for key in record.filled}
    return any(usage.assigned - names_read for usage in dependencies.usages) or any(
        name in dependencies.written and key not in filled and isinstance(read(), list | set | deque)
        for key, (name, read, _) in dependencies.variables.items()
    )


@contextmanager
def memos_hidden(dependencies: Dependencies) -> Iterator[list[str]]:
    """Take the rules' own entries out of their memos, and yield the memos' names. Put everything back on exit.

    An entry that the user has since changed is left in place.
    """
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
