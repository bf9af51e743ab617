"""Stand-ins for reductions, iterators and sequences."""

import functools
import itertools
import math
from typing import Any

from perfectplay.compiler.kinds import IS_FLOAT
from perfectplay.compiler.prelude.primitives import (
    append,
    drop_last,
    has_int_kind,
    indexable,
    present,
    split,
    stands_for,
)

_MISSING = object()


# Reductions.


@stands_for(sum)
def _sum(items: Any, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    if not has_int_kind(start) and split(start)[1] == IS_FLOAT:
        raise ValueError("sum() of floats, whose rounding depends on the version of Python")
    return start


@stands_for(math.prod)
def _prod(items: Any, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@stands_for(functools.reduce)
def _reduce(function: Any, items: Any, initial: Any = None) -> Any:
    for item in items:
        initial = present(item) if initial is None else present(function(present(initial), item))
    return present(initial)


@stands_for(any)
def _any(items: Any) -> Any:
    for item in items:
        if item:
            return True
    return False


@stands_for(all)
def _all(items: Any) -> Any:
    for item in items:
        if not item:
            return False
    return True


def _extreme(largest: Any, arguments: Any, key: Any, default: Any) -> Any:
    best = None
    for item in arguments[0] if len(arguments) == 1 else arguments:
        rank = item if key is None else key(item)
        if best is None or (rank > best[0] if largest else rank < best[0]):
            best = (rank, item)
    if default is not _MISSING and best is None:
        return default
    return present(best)[1]


@stands_for(min)
def _min(*arguments: Any, key: Any = None, default: Any = _MISSING) -> Any:
    if len(arguments) == 2 and key is None:
        return arguments[1] if arguments[1] < arguments[0] else arguments[0]
    return _extreme(False, arguments, key, default)


@stands_for(max)
def _max(*arguments: Any, key: Any = None, default: Any = _MISSING) -> Any:
    if len(arguments) == 2 and key is None:
        return arguments[1] if arguments[1] > arguments[0] else arguments[0]
    return _extreme(True, arguments, key, default)


@stands_for(next)
def _next(items: Any, default: Any = _MISSING) -> Any:
    for item in items:
        return item
    if default is _MISSING:
        raise ValueError("next() of an empty generator")
    return default


# Iterators.


@stands_for(enumerate)
def _enumerate(items: Any, start: Any = 0) -> Any:
    for item in items:
        yield start, item
        start += 1


@stands_for(zip)
def _zip(first: Any, second: Any, third: Any = None, *, strict: Any = False) -> Any:
    a, b = indexable(first), indexable(second)
    c = a if third is None else indexable(third)
    i = 0
    while i < len(a) and i < len(b) and i < len(c):
        yield (a[i], b[i]) if third is None else (a[i], b[i], c[i])
        i += 1
    if strict and not len(a) == len(b) == len(c):
        raise ValueError("zip() of unequal lengths")


def transposed(rows: Any, *, strict: Any = False) -> Any:
    """`zip(*rows)`."""
    i = 0
    while len(rows) > 0 and all(i < len(row) for row in rows):
        yield tuple(row[i] for row in rows)
        i += 1
    if strict and any(len(row) != i for row in rows):
        raise ValueError("zip() of unequal lengths")


@stands_for(reversed)
def _reversed(items: Any) -> Any:
    row = indexable(items)
    return (row[i] for i in range(len(row) - 1, -1, -1))


@stands_for(map)
def _map(function: Any, items: Any) -> Any:
    return (function(item) for item in items)


@stands_for(filter)
def _filter(function: Any, items: Any) -> Any:
    return (item for item in items if (item if function is None else function(item)))


@stands_for(itertools.product)
def _product(first: Any, second: Any = None, *, repeat: Any = 1) -> Any:
    if repeat != (2 if second is None else 1):
        raise ValueError("a product that is not of two")
    outer = tuple(first)
    inner = outer if second is None else tuple(second)
    return ((a, b) for a in outer for b in inner)


@stands_for(itertools.pairwise)
def _pairwise(items: Any) -> Any:
    before = None
    for item in items:
        if before is not None:
            yield before[0], item
        before = (item,)


@stands_for(itertools.combinations)
def _combinations(items: Any, size: Any) -> Any:
    pool, picks = tuple(items), list(range(size))
    place = size - 1 if size <= len(pool) else -1
    if size < 1:
        raise ValueError("combinations of less than one item")
    while place >= 0:
        yield tuple(pool[pick] for pick in picks)
        place = size - 1
        while place >= 0 and picks[place] == place + len(pool) - size:
            place -= 1
        for later in range(size - 1, place - 1, -1) if place >= 0 else ():
            picks[later] = picks[place] + 1 + later - place


@stands_for(itertools.chain)
def _chain(*iterables: Any) -> Any:
    for items in iterables:
        yield from items


# Sequences.


def equal_sequences(a: Any, b: Any) -> Any:
    return len(a) == len(b) and all(a[i] == b[i] for i in range(len(a)))


def order_sequences(a: Any, b: Any) -> Any:
    for i in range(min(len(a), len(b))):
        if a[i] != b[i]:
            return -1 if a[i] < b[i] else 1
    return len(a) - len(b)


def contains(items: Any, wanted: Any) -> Any:
    return any(item == wanted for item in items)


def look_up(keys: Any, values: Any, key: Any) -> Any:
    return values[_index(keys, key)]


def look_up_or(keys: Any, values: Any, key: Any, default: Any = None) -> Any:
    return look_up(keys, values, key) if contains(keys, key) else default


def joined(a: Any, b: Any) -> Any:
    yield from a
    yield from b


def repeated(items: Any, times: Any) -> Any:
    return (item for _ in range(times) for item in items)


def stepped(items: Any, step: Any) -> Any:
    return (items[i] for i in range(0 if step > 0 else len(items) - 1, len(items) if step > 0 else -1, step))


@stands_for("index")
def _index(items: Any, wanted: Any) -> Any:
    return next(i for i, item in enumerate(items) if item == wanted)


@stands_for("count")
def _count(items: Any, wanted: Any) -> Any:
    return sum(item == wanted for item in items)


@stands_for("copy")
def _copy(items: Any) -> Any:
    return items[:]


@stands_for("extend")
def extend(items: Any, more: Any) -> Any:
    for item in tuple(more):
        append(items, item)


@stands_for("pop")
def _pop(items: Any, index: Any = -1) -> Any:
    item = items[index]
    for i in range(index % len(items), len(items) - 1):
        items[i] = items[i + 1]
    drop_last(items)
    return item


@stands_for("insert")
def _insert(items: Any, index: Any, item: Any) -> Any:
    place = min(index, len(items)) if index >= 0 else max(index + len(items), 0)
    append(items, item)
    for i in range(len(items) - 1, place, -1):
        items[i], items[i - 1] = items[i - 1], items[i]


@stands_for("remove")
def _remove(items: Any, item: Any) -> Any:
    _pop(items, _index(items, item))


@stands_for("reverse")
def _reverse(items: Any) -> Any:
    for i in range(len(items) // 2):
        items[i], items[~i] = items[~i], items[i]


@stands_for("sort")
def _sort(items: Any, *, key: Any = None, reverse: Any = False) -> Any:
    for i in range(1, len(items)):
        item, j = items[i], i
        while j > 0:
            this, other = (item, items[j - 1]) if key is None else (key(item), key(items[j - 1]))
            if not (other < this if reverse else this < other):
                break
            items[j] = items[j - 1]
            j -= 1
        items[j] = item


@stands_for(sorted)
def _sorted(items: Any, *, key: Any = None, reverse: Any = False) -> Any:
    result = list(items)
    _sort(result, key=key, reverse=reverse)
    return result
