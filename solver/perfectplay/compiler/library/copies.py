"""The `copy` module, for the containers that compiled code holds."""

from __future__ import annotations

import copy
from collections import deque
from typing import TYPE_CHECKING, Any

from perfectplay.compiler.folding import CONTAINERS
from perfectplay.compiler.kinds.base import Value
from perfectplay.compiler.kinds.composites import Composite
from perfectplay.compiler.kinds.hash_tables import address_of
from perfectplay.compiler.standins import Intrinsic, stands_for

if TYPE_CHECKING:
    from perfectplay.compiler.machine import Machine


@Intrinsic
def _is_plain(machine: Machine, thing: Value) -> Value:
    """Whether all that it holds is built in, so that a copy of it could only be told apart by changing a container."""
    kinds = thing.kind.general(machine.facts).nested(machine.facts)
    classes = {cls for kind in kinds for cls in kind.classes}
    return machine.flag(all(cls.__module__ in ("builtins", "collections") and cls is not object for cls in classes))


@stands_for(copy.copy)
def _copy(x: Any) -> Any:
    if not _is_plain(x):
        return NotImplemented
    return x.copy() if isinstance(x, CONTAINERS) else x


@stands_for(copy.deepcopy)
def _copy_deeply(x: Any) -> Any:
    return _copied(x, []) if _is_plain(x) else NotImplemented


def deep_copy(thing: Any) -> Any:
    """Of something in which no container stands twice."""
    return _copied(thing, None)


def require_no_aliases(thing: Any) -> Any:
    """Bails out if a container stands twice in it, which a plain copy would lose."""
    _copied(thing, [])


@Intrinsic
def _copied(machine: Machine, thing: Value, seen: Value) -> Value:
    def of_one_class(each: Value) -> Value:
        if not any(kind.sites() for kind in each.kind.general(machine.facts).nested(machine.facts)):
            return each
        each = machine.lowered(each)
        if not isinstance(each.kind, Composite):
            return machine.apply(_copied_container, each, seen)
        items = []
        for place, item in enumerate(each.kind.items(each)):
            with machine.inside(place):
                items.append(machine.apply(_copied, item, seen))
        return each.kind.of(items)

    return machine.dispatch(thing, of_one_class)


def _copied_container(items: Any, seen: Any) -> Any:
    if isinstance(items, tuple):
        return tuple(_copied(item, seen) for item in items)
    if seen is not None:
        if address_of(items) in seen:
            raise ValueError("one list, set or dict in two places of a value that is copied")
        seen.append(address_of(items))
    if isinstance(items, list | deque):
        return type(items)(_copied(item, seen) for item in items)
    if type(items) is dict:
        return {key: _copied(value, seen) for key, value in items.items()}
    copied = items.copy()
    for key in items if isinstance(items, dict) else ():
        copied[key] = _copied(items[key], seen)
    return copied
