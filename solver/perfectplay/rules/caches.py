"""Keeps a game's own caches from answering for rules that have changed since they were filled."""

import functools
import weakref
from contextlib import suppress
from types import CodeType, MemberDescriptorType, ModuleType
from typing import Any

from perfectplay.errors import RulesError, brief
from perfectplay.rules.dependencies import ABSENT, CachedProperty, Dependencies, own_attribute
from perfectplay.rules.snapshots import Snapshot

_CACHES_REMEMBERED = 256
_READS_FILES = frozenset({"open", "input", "read_text", "read_bytes", "load", "loadtxt", "read_csv"})


# What each cache was filled under, by the id of its owner and its name. A cached function is its own owner.
_filled_under: dict[tuple[int, str], tuple["weakref.ref[Any]", Snapshot]] = {}

times_emptied = 0  # By this, a solution can tell that its caches may since have been filled for other values.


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
    """Empty every `functools` cache, even one of a file, but for those whose functions would not do the same again."""
    for cached in dependencies.cached_functions:
        is_suspect = dependencies.may_vary or dependencies.written
        if not (is_suspect and _has_effects(Dependencies(None, (), [cached.__wrapped__]))):
            cached.cache_clear()


def _has_method(cls: type, name: str, method: object) -> bool:
    return any(vars(base).get(name) is method for base in cls.__mro__)


def _refresh_function(cached: Any, owner: object, name: str) -> None:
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
    """Judge a value that was cached before we saw it. It is not dropped, since it may have been assigned on purpose."""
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
