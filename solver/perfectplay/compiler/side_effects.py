"""Watches a function that Python runs for the compiler, to see that it changes nothing which outlives the call.

Its result is kept, and compiled code holds copies of the globals and parameters, so a change would make both stale.
"""

from __future__ import annotations

import dis
import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from threading import Lock
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from perfectplay.compiler.kinds.constants import identity
from perfectplay.compiler.obstacles import Obstacle, Place, refusal
from perfectplay.rules.bytecode import nested_codes
from perfectplay.rules.dependencies import ABSENT, Dependencies, Variable, own_attribute
from perfectplay.rules.snapshots import Snapshot

if TYPE_CHECKING:
    from perfectplay.compiler.machine import Machine

_SMALL = 2000  # Items. So few are compared after every call, whatever the code looks like.
_ITEMS_PER_CONTAINER = 20  # What comparing one costs, besides its items.
_SETTERS = {"setattr", "__setattr__", "vars", "__dict__"}
_MUTATORS = {
    *("append", "appendleft", "extend", "extendleft", "insert", "remove", "pop", "popleft", "popitem", "clear"),
    *("add", "discard", "update", "setdefault", "subtract", "sort", "reverse", "rotate", "move_to_end"),
    *("difference_update", "intersection_update", "symmetric_difference_update", "fill", "put", "copyto"),
    *("heappush", "heappop", "heapify", "heapreplace", "heappushpop", "insort", "insort_left", "insort_right"),
    *("add_node", "add_edge", "remove_node", "remove_edge", "add_edges_from", "remove_edges_from"),
    *("add_nodes_from", "remove_nodes_from", "setitem", "__setitem__"),
}


def watch_for(machine: Machine, function: Any, given: Sequence[Any], attributes: Sequence[str] = ()) -> Watch:
    """Return the watch on a function that is given these objects, and may look up these attributes of theirs."""
    key = ("watch", identity(function), *map(identity, given), *attributes)
    lock = machine.translation.remember("lock for helpers", Lock)
    return machine.translation.remember(key, lambda: Watch(function, given, attributes, lock))


class Watch:
    """Holds a snapshot of all that a call can reach."""

    def __init__(self, function: Any, given: Sequence[Any], attributes: Sequence[str], lock: Lock) -> None:
        self._lock = lock
        self._roots, self._attributes, self._calls = [function, *given], attributes, 0
        self._name = getattr(function, "__name__", type(function).__name__)
        self._take_snapshot()

    def _take_snapshot(self) -> None:
        reach = Dependencies(None, self._attributes, self._roots)
        self.may_vary = reach.may_vary
        names = {self._name}.union(*(usage.globals | usage.attributes for usage in reach.usages))
        self._stores = _note_targets(reach) or not _MUTATORS.isdisjoint(names)
        containers = [each.value for each in reach.containers.values()]
        self.defaultdicts = [each for each in containers if isinstance(each, defaultdict)]
        self._lengths = list(map(len, self.defaultdicts))
        self._unfilled = [each for each in reach.cached_properties if own_attribute(each.owner, each.name) is ABSENT]
        size = len(reach.variables) + sum(_ITEMS_PER_CONTAINER + _size(each) for each in containers)
        self._is_small, self._snapshot = size <= _SMALL, Snapshot.of(reach)

    @contextmanager
    def one_call(self, place: Place | None) -> Iterator[None]:
        """Raise NotCompilableError if the block changes anything, since no part of the game may then be compiled."""
        # A function may change something and put it back, which another thread must not see.
        with self._lock if self._stores else nullcontext():
            try:
                yield
            finally:
                self._require_unchanged(place)

    def _require_unchanged(self, place: Place | None) -> None:
        """Large tables are compared at ever longer intervals, if the code has no statement or call that writes."""
        self._calls += 1
        changed = ["a defaultdict"] if list(map(len, self.defaultdicts)) != self._lengths else []
        if self._stores or self._is_small or self._calls.bit_count() == 1:
            changed += [
                f"`{name}`" if name.isidentifier() else "a lasting container"
                for name in self._snapshot.changes().values()
            ]
        if changed:
            advice = "have it give a new value instead, and keep results with functools.cache"
            raise refusal([Obstacle(f"{self._name}(), which changes {changed[0]} for later calls", advice, place)])
        if any(own_attribute(each.owner, each.name) is not ABSENT for each in self._unfilled):
            self._take_snapshot()


def _size(container: Any) -> int:
    return int(container.size) if hasattr(container, "ndim") else len(container)


def _note_targets(reach: Dependencies) -> bool:
    """Add the variables that the code sets, which it may never read. Return whether it has any such statement."""
    by_name = [usage for usage in reach.usages if not _SETTERS.isdisjoint(usage.globals | usage.attributes)]
    attributes = {text for usage in by_name for text in usage.texts if text.isidentifier()}
    stores = bool(by_name) or any(usage.written for usage in reach.usages)
    for function in (each for each in reach.objects.values() if isinstance(each, FunctionType)):
        if (id(function), "") in reach.variables:  # It is the user's.
            namespace, targets = function.__globals__, _targets(function.__code__)
            for name in targets["GLOBAL"]:
                reach.variables[id(namespace), name] = Variable(name, functools.partial(namespace.get, name, ABSENT))
            attributes.update(targets["ATTR"])
            stores |= any(targets.values())
    holders = [each for each in reach.objects.values() if attributes and _may_have_attributes(each)]
    for holder in holders:
        for name in attributes:
            reach.variables[id(holder), name] = Variable(name, functools.partial(own_attribute, holder, name))
    return stores


def _may_have_attributes(thing: object) -> bool:
    return isinstance(thing, ModuleType) or bool(type(thing).__dictoffset__) or hasattr(type(thing), "__slots__")


@functools.lru_cache(maxsize=1024)
def _targets(code: CodeType) -> dict[str, set[Any]]:
    """Return the operands of the instructions that set or delete a global, an attribute, an item or a slice."""
    steps = [step for each in nested_codes(code) for step in dis.get_instructions(each)]
    return {
        kind: {step.argval for step in steps if step.opname in (f"STORE_{kind}", f"DELETE_{kind}")}
        for kind in ("GLOBAL", "ATTR", "SUBSCR", "SLICE")
    }
