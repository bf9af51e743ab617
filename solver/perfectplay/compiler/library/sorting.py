"""`sorted` and `list.sort`. Both sorts are stable, so under a total order they agree with Python's own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from perfectplay.compiler.code import Space
from perfectplay.compiler.effects import Mark
from perfectplay.compiler.kinds.base import Kind, Value
from perfectplay.compiler.kinds.constants import NONE
from perfectplay.compiler.kinds.lists import IS_SORTED, splice, stored
from perfectplay.compiler.kinds.sequences import item_at, read, write
from perfectplay.compiler.kinds.unions import may_differ_in_class
from perfectplay.compiler.obstacles import UnsupportedError
from perfectplay.compiler.standins import Intrinsic, not_inlined, stands_for

if TYPE_CHECKING:
    from perfectplay.compiler.machine import Machine

_SHORT = 64


@Intrinsic
def _may_be_scrambled(machine: Machine, items: Value) -> Value:
    return machine.flag(Mark.SCRAMBLED in machine.facts.read(machine.lowered(items).kind.site).marks)


def _partly_ordered(machine: Machine, sample: Value) -> Kind | None:
    return next(
        (kind for kind in sample.kind.general(machine.facts).nested(machine.facts) if not kind.totally_ordered), None
    )


_is_totally_ordered = Intrinsic(lambda machine, sample: machine.flag(not _partly_ordered(machine, sample)))


@Intrinsic
def require_total_order(machine: Machine, sample: Value) -> Value:
    """Under any other order, the result would depend on which pairs are compared."""
    if kind := _partly_ordered(machine, sample):
        raise UnsupportedError(f"a sorting of {kind} values, which `<` may not put in one order", "give it a key")
    return NONE


@Intrinsic
def _is_short(machine: Machine, items: Value) -> Value:
    """True until some list is not, so that most programs need no merge sort."""
    is_short = machine.test(machine.length(items), "<=", _SHORT)
    return machine.flag(machine.assume(is_short, "a long list to sort") or is_short)


@Intrinsic
def _sorted_by_python(machine: Machine, items: Value, reverse: Value) -> Value:
    return machine.ask(sorted, [items], {"reverse": reverse})


@Intrinsic
def _note_sorted(machine: Machine, items: Value) -> Value:
    items = machine.lowered(items)
    machine.facts.mark(items.kind.site, Mark.SORTED)
    machine.store(items.words[0], IS_SORTED, 1, Space.HEADER)
    return NONE


@Intrinsic
def _swap_with_next(machine: Machine, run: Value, place: Value) -> Value:
    """In the memory of a list that the caller has changed already."""
    places = machine.integer(place), machine.op("add", machine.integer(place), 1)
    items = [read(machine, run, each) for each in places]
    for each, item in zip(places, reversed(items), strict=True):
        write(machine, run.words[0], each, item)
    return NONE


def _precedes(keys: Any, later: Any, earlier: Any, descending: Any) -> Any:
    a, b = item_at(keys, later), item_at(keys, earlier)
    return b < a if descending else a < b


@not_inlined
def _insertion_sort(keys: Any, items: Any, descending: Any) -> Any:
    """Sorts the keys, and the items with them unless they are None."""
    for end in range(1, len(keys)):
        i = end - 1
        while i >= 0 and _precedes(keys, i + 1, i, descending):
            _swap_with_next(keys, i)
            if items is not None:
                _swap_with_next(items, i)
            i -= 1


@not_inlined
def _merge_sort(keys: Any, descending: Any) -> Any:
    """The keys' places, in sorted order."""
    order, width = list(range(len(keys))), 1
    while width < len(keys):
        merged = []
        for first in range(0, len(keys), 2 * width):
            left, middle, end = first, min(first + width, len(keys)), min(first + 2 * width, len(keys))
            right = middle
            while left < middle or right < end:
                if left == middle or (right < end and _precedes(keys, order[right], order[left], descending)):
                    merged.append(order[right])
                    right += 1
                else:
                    merged.append(order[left])
                    left += 1
        order, width = merged, 2 * width
    return order


def _sort_as_it_lies(items: Any, key: Any, reverse: Any) -> Any:
    splice(items, len(items), 0, ())  # No change in itself, but it says that the list is being changed.
    run = stored(items)
    keys = run if key is None else stored([key(item) for item in run])
    require_total_order(keys)
    if _is_short(run):
        _insertion_sort(keys, None if key is None else run, bool(reverse))
    else:
        order = _merge_sort(keys, bool(reverse))
        keys = stored([keys[i] for i in order])
        splice(items, 0, len(run), stored([run[i] for i in order]))
    if _may_be_scrambled(items):
        for i in range(1, len(run)):
            a, b = item_at(run, i - 1), item_at(run, i)
            if (may_differ_in_class(a, b) or (key is not None and a != b)) and item_at(keys, i - 1) == item_at(keys, i):
                raise ValueError("a tie in sorting the items of a set; make the key end with the item itself")


@stands_for(list.sort, changes=True)
def _sort(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    _sort_as_it_lies(items, key, reverse)
    _note_sorted(items)


@stands_for(sorted)
def _sorted(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    result = list(items)
    if key is None and not _is_totally_ordered(result):
        return _sorted_by_python(result, reverse)
    _sort_as_it_lies(result, key, reverse)
    return list(stored(result)) if _may_be_scrambled(result) else result
