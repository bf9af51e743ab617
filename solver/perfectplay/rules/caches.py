"""Keeps a game's own caches from answering for rules that have changed since they were filled."""

import functools
import weakref
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from types import CodeType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from perfectplay.errors import RulesError, brief
from perfectplay.rules.base import is_hashable
from perfectplay.rules.dependencies import ABSENT, CachedProperty, Dependencies, own_attribute
from perfectplay.rules.snapshots import Snapshot

_MOST_REMEMBERED = 256
_READS_FILES = frozenset({"open", "input", "read_text", "read_bytes", "load", "loadtxt", "read_csv"})

# What each cache was filled under. They are keyed by id, and the oldest are forgotten.
_filled_under: dict[tuple[int, str], tuple["weakref.ref[Any]", Snapshot]] = {}
_first_lengths: dict[tuple[int, str], int] = {}  # Of dicts that rules add to.
_cleared = [0]


def clearings() -> int:
    """Return how many times a cache has been emptied in this process."""
    return _cleared[0]


def drop_stale_caches(game: object, dependencies: Dependencies) -> None:
    """Empty each `functools` cache whose results may have come from data that has changed since."""
    for cached in dependencies.cached_functions:
        if (unchanged := _is_unchanged(cached, "")) is not True:
            is_method = "." in cached.__qualname__.rpartition("<locals>.")[2]
            inputs = Dependencies(game if is_method else None, (), [cached.__wrapped__])
            # A cache that is new to us is kept if calling again would draw another number or read a file.
            if unchanged is False or not _is_unrepeatable(inputs):
                cached.cache_clear()
                _cleared[0] += 1
            _remember(cached, "", inputs)
    for each in dependencies.cached_properties:
        if (unchanged := _is_unchanged(each.owner, each.name)) is not True:
            inputs = Dependencies(each.owner, (), [each.function])
            if (value := own_attribute(each.owner, each.name)) is not ABSENT:
                if unchanged is False:
                    object.__delattr__(each.owner, each.name)
                    _cleared[0] += 1
                elif _reads_data(inputs) and not _is_unrepeatable(inputs):
                    _require_current(each, value)
            _remember(each.owner, each.name, inputs)


def clear_caches(dependencies: Dependencies) -> None:
    """Empty every `functools` cache, even one of a file, but for those that keep a random draw."""
    for cached in dependencies.cached_functions:
        if not (dependencies.may_vary and Dependencies(None, (), [cached.__wrapped__]).may_vary):
            cached.cache_clear()


def _is_unchanged(cache: object, name: str) -> bool | None:
    """Return None for a cache that has not been seen before."""
    reference, snapshot = _filled_under.get((id(cache), name), (None, None))
    return not snapshot.changes() if reference and snapshot and reference() is cache else None


def _remember(cache: object, name: str, inputs: Dependencies) -> None:
    with suppress(TypeError):  # It cannot be referred to weakly, so it stays unknown.
        _filled_under[id(cache), name] = weakref.ref(cache), Snapshot.of(inputs, inputs.written)
    _forget_oldest(_filled_under)


def _forget_oldest(remembered: dict[tuple[int, str], Any]) -> None:
    if len(remembered) > _MOST_REMEMBERED:
        remembered.pop(next(iter(remembered)), None)


def _reads_data(inputs: Dependencies) -> bool:
    code = (CodeType, ModuleType, property, functools.cached_property, MemberDescriptorType)
    values = [variable.read() for variable in inputs.variables.values()]
    data = [each for each in values if each is not ABSENT and not callable(each) and not isinstance(each, code)]
    return bool(data or inputs.containers)


def _is_unrepeatable(inputs: Dependencies) -> bool:
    return inputs.may_vary or any(_READS_FILES & (usage.globals | usage.attributes) for usage in inputs.usages)


def _require_current(cached: CachedProperty, value: object) -> None:
    """Only a plain value can be judged: rules may add to a mutable one, and an object may equal only itself."""
    if not isinstance(value, int | float | str | tuple | frozenset) or not is_hashable(value):
        return
    if (now := cached.function(cached.owner)) != value and now == cached.function(cached.owner):
        raise RulesError(
            f"the cached property {type(cached.owner).__name__}.{cached.name} holds {brief(value)}, but its function "
            f"now gives {brief(now)}; make a new {type(cached.owner).__name__} after changing what it is made from"
        )


class Memo(NamedTuple):
    """A dict that the rules add to."""

    name: str
    entries: dict[Any, Any]
    first_length: int


def filled_memos(dependencies: Dependencies) -> list[Memo]:
    """Return the dicts that the rules have added to before, as in an earlier solve."""
    memos = []
    for key, (name, entries) in dependencies.containers.items():
        if isinstance(entries, dict) and len(entries) > (length := _first_lengths.get((key, name), len(entries))):
            memos.append(Memo(name, entries, length))
    return memos


def note_memos(dependencies: Dependencies, changed: Collection[str], before: Snapshot) -> None:
    """Remember how long each dict was `before` the rules first changed it."""
    for key, (name, entries) in dependencies.containers.items() if changed else ():
        if name in changed and type(entries) is dict and len(entries) > (length := before.length_of(key)):
            _first_lengths.setdefault((key, name), length)
            _forget_oldest(_first_lengths)


@contextmanager
def without_later_entries(memo: Memo) -> Iterator[None]:
    """Cut a memo back to its first entries, and put all of them back afterwards."""
    whole = dict(memo.entries)
    for key in islice(whole, memo.first_length, None):
        del memo.entries[key]
    try:
        yield
    finally:
        memo.entries.clear()
        memo.entries.update(whole)
