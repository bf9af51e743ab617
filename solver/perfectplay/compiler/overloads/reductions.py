"""Overloads of the built-ins that consume a whole iterable: `sorted`, `list.sort`, `sum`, `min`, `max` and the like.

Both sorting algorithms are stable, so under a total order they agree with Python's.
"""

from __future__ import annotations

import bisect
import functools
import math
import operator
import sys
from numbers import Rational
from typing import TYPE_CHECKING, Any

from perfectplay.compiler.effects import OrderFlag, unordered_loop_depth
from perfectplay.compiler.functions import Stream
from perfectplay.compiler.llvm import AliasClass
from perfectplay.compiler.overloads import Intrinsic, not_inlined, order_independent, overloads
from perfectplay.compiler.types.base import Type, Value
from perfectplay.compiler.types.constants import NONE, constant
from perfectplay.compiler.types.lists import IS_SORTED, splice, stored
from perfectplay.compiler.types.sequences import item_at, read, write
from perfectplay.compiler.types.unions import equality_family, may_differ_in_class
from perfectplay.compiler.unsupported import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

_SHORT = 64

_MISSING = object()
_COMPENSATES = sys.version_info >= (3, 12)


# Sorting and searching.


@Intrinsic
def _may_be_unordered(builder: Builder, items: Value) -> Value:
    return builder.bool_value(OrderFlag.UNORDERED in builder.env.read(builder.lowered(items).type.site).flags)


def _partly_ordered(builder: Builder, sample: Value) -> Type | None:
    return next((typ for typ in sample.type.general(builder.env).nested(builder.env) if not typ.totally_ordered), None)


_is_totally_ordered = Intrinsic(lambda builder, sample: builder.bool_value(not _partly_ordered(builder, sample)))


@Intrinsic
def require_total_order(builder: Builder, sample: Value) -> Value:
    """Raise UnsupportedError unless `<` is a total order on such values.

    Under any other order, the result of sorting depends on which pairs are compared.
    """
    if typ := _partly_ordered(builder, sample):
        raise UnsupportedError(f"a sorting of {typ} values, which `<` may not put in one order", "give it a key")
    return NONE


@Intrinsic
def _is_short(builder: Builder, items: Value) -> Value:
    """Return whether a list is short. This speculates that it is, so that most programs need no merge sort."""
    is_short = builder.icmp(builder.length(items), "<=", _SHORT)
    return builder.bool_value(builder.speculate(is_short, "a long list to sort") or is_short)


@Intrinsic
def _sorted_by_python(builder: Builder, items: Value, reverse: Value) -> Value:
    return builder.call_interpreter(sorted, [items], {"reverse": reverse})


@Intrinsic
def _note_sorted(builder: Builder, items: Value) -> Value:
    items = builder.lowered(items)
    builder.env.add_flags(items.type.site, OrderFlag.SORTED)
    builder.store(items.words[0], IS_SORTED, 1, AliasClass.HEADER)
    return NONE


@Intrinsic
def _swap_with_next(builder: Builder, span: Value, index: Value) -> Value:
    """Swap two adjacent items in a list's memory. The caller must have recorded the mutation."""
    indices = builder.integer(index), builder.op("add", builder.integer(index), 1)
    items = [read(builder, span, each) for each in indices]
    for each, item in zip(indices, reversed(items), strict=True):
        write(builder, span.words[0], each, item)
    return NONE


def _precedes(keys: Any, later: Any, earlier: Any, descending: Any) -> Any:
    a, b = item_at(keys, later), item_at(keys, earlier)
    return b < a if descending else a < b


@not_inlined
def _insertion_sort(keys: Any, items: Any, descending: Any) -> Any:
    """Sort the keys in place by insertion, and move the items with them unless `items` is None."""
    for end in range(1, len(keys)):
        i = end - 1
        while i >= 0 and _precedes(keys, i + 1, i, descending):
            _swap_with_next(keys, i)
            if items is not None:
                _swap_with_next(items, i)
            i -= 1


@not_inlined
def _merge_sort(keys: Any, descending: Any) -> Any:
    """Return the indices of the keys in sorted order, by a bottom-up merge sort."""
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


def _sort_in_place(items: Any, key: Any, reverse: Any) -> Any:
    splice(items, len(items), 0, ())  # This changes nothing, but records the mutation.
    span = stored(items)
    keys = span if key is None else stored([key(item) for item in span])
    require_total_order(keys)
    if _is_short(span):
        _insertion_sort(keys, None if key is None else span, bool(reverse))
    else:
        order = _merge_sort(keys, bool(reverse))
        keys = stored([keys[i] for i in order])
        splice(items, 0, len(span), stored([span[i] for i in order]))
    if _may_be_unordered(items):
        for i in range(1, len(span)):
            a, b = item_at(span, i - 1), item_at(span, i)
            if (may_differ_in_class(a, b) or (key is not None and a != b)) and item_at(keys, i - 1) == item_at(keys, i):
                raise ValueError("a tie in sorting the items of a set; make the key end with the item itself")


@overloads(list.sort, mutates=True)
def _sort(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    _sort_in_place(items, key, reverse)
    _note_sorted(items)


@overloads(sorted)
def _sorted(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    result = list(items)
    if key is None and not _is_totally_ordered(result):
        return _sorted_by_python(result, reverse)
    _sort_in_place(result, key, reverse)
    return list(stored(result)) if _may_be_unordered(result) else result


def _bisected(items: Any, item: Any, low: Any, high: Any, key: Any, goes_right: Any) -> Any:
    """Search by halving, with the very comparisons that `bisect` makes, so that unsorted items give its result too."""
    low, high = operator.index(low), len(items) if high is None else operator.index(high)
    if low < 0 or high < 0 or isinstance(items, dict):
        raise ValueError("a bisection with a negative bound, or of a dict")
    while low < high:
        middle = (low + high) // 2
        met = items[middle] if key is None else key(items[middle])
        if not item < met if goes_right else met < item:
            low = middle + 1
        else:
            high = middle
    return low


@overloads(bisect.bisect_left)
def _bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _bisected(a, x, lo, hi, key, False)


@overloads(bisect.bisect_right)
def _bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _bisected(a, x, lo, hi, key, True)


# Reductions.

is_iterator = Intrinsic(lambda builder, obj: constant(isinstance(obj.type, Stream)))
_may_be_float = Intrinsic(lambda builder, number: constant(float in number.type.classes))


@Intrinsic
def _may_not_compare(builder: Builder, rank: Value) -> Value:
    """Return whether `<` may raise on just those pairs of such tuples or records whose first items tie."""
    typ = rank.type.general(builder.env)
    for part in typ.nested(builder.env) if typ.parts(builder.env) else ():
        families = {equality_family(cls) for cls in part.classes}
        if len(families) > 1 or (None in families and part is not typ):
            return constant(True)
    return constant(False)


@overloads(sum)
@order_independent
def _sum(items: Any, /, start: Any = 0) -> Any:
    if isinstance(start, str):
        raise TypeError("sum() of text")
    total, lost, loops = start, 0.0, unordered_loop_depth()
    for item in items:
        if unordered_loop_depth() > loops and not (isinstance(total, Rational) and isinstance(item, Rational)):
            raise ValueError("a sum that may depend on the order of a set; add up sorted(...) of it instead")
        if _COMPENSATES and _may_be_float(total) and type(total) is float:
            total, lost = _add_with_compensation(total, lost, item)
        else:
            was_int, total = isinstance(total, int), total + item
            if _COMPENSATES and _may_be_float(total) and type(total) is float and not was_int:
                raise ValueError("sum() of fractions and floats, whose rounding depends on the version of Python")
    return total + lost if _COMPENSATES and _may_be_float(total) and lost else total


def _add_with_compensation(total: Any, lost: Any, item: Any) -> Any:
    """Take one step of Neumaier's compensated summation, as Python's `sum` does for floats."""
    if type(item) is not float and (item or not isinstance(item, int)):
        raise ValueError("sum() of floats and other numbers, whose rounding depends on the version of Python")
    both = total + item
    return both, lost + ((total - both) + item if abs(total) >= abs(item) else (item - both) + total)


@overloads(math.prod)
def _product(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@overloads(functools.reduce)
def _reduce(function: Any, items: Any, initial: Any = _MISSING, /) -> Any:
    for item in items:
        initial = item if initial is _MISSING else function(initial, item)
    return _unless_missing(initial)


@Intrinsic
def _unless_missing(builder: Builder, obj: Value) -> Value:
    def present(each: Value) -> Value:
        builder.guard(each != constant(_MISSING), "an empty sequence, and no default")
        return each

    return builder.dispatch(obj, present)


@overloads(any)
def _any(items: Any, /) -> Any:
    for item in items:
        if item:
            return True
    return False


@overloads(all)
def _all(items: Any, /) -> Any:
    for item in items:
        if not item:
            return False
    return True


@order_independent
def _extreme(largest: Any, items: Any, key: Any, default: Any) -> Any:
    best, is_tied, loops = None, False, unordered_loop_depth()
    ranks: Any = None
    for item in items:
        rank = item if key is None else key(item)
        if unordered_loop_depth() > loops:
            require_total_order(rank)
            if _may_not_compare(rank):
                ranks = (rank,) if ranks is None else (*ranks, rank)
        if best is None or (rank > best[0] if largest else rank < best[0]):
            best, is_tied = (rank, item), False
        elif unordered_loop_depth() > loops:
            may_differ = may_differ_in_class(item, best[1]) or (key is not None and item != best[1])
            if may_differ and rank == best[0]:
                is_tied = True
    if ranks is not None:
        sorted(ranks)  # This meets a pair that cannot be compared, if any order of the set would.
    if is_tied:
        raise ValueError("a tie in min() or max() of a set; make the key end with the item itself")
    if default is not _MISSING and best is None:
        return default
    return best[1]  # type: ignore[index]


def _extreme_of(largest: Any, arguments: Any, key: Any, default: Any) -> Any:
    if len(arguments) == 1:
        return _extreme(largest, arguments[0], key, default)
    if default is not _MISSING:
        raise TypeError("a default with several arguments")
    if len(arguments) == 2 and key is None:
        a, b = arguments
        return b if (b > a if largest else b < a) else a
    return _extreme(largest, arguments, key, default)


@overloads(min)
def _min(*arguments: Any, key: Any = None, default: Any = _MISSING) -> Any:
    return _extreme_of(False, arguments, key, default)


@overloads(max)
def _max(*arguments: Any, key: Any = None, default: Any = _MISSING) -> Any:
    return _extreme_of(True, arguments, key, default)


@overloads(next)
def _next(items: Any, default: Any = _MISSING, /) -> Any:
    if not is_iterator(items):
        raise TypeError("next() of something that is no iterator")
    for item in items:
        return item
    return _unless_missing(default)
