"""Built-ins that make one value of many."""

from __future__ import annotations

import functools
import math
import sys
from numbers import Rational
from typing import Any

from perfectplay.compiler.effects import loops_in_any_order
from perfectplay.compiler.kinds.constants import constant
from perfectplay.compiler.kinds.functions import Stream
from perfectplay.compiler.kinds.unions import equality_family, may_differ_in_class
from perfectplay.compiler.library.sorting import require_total_order
from perfectplay.compiler.standins import Intrinsic, in_any_order, stands_for

_MISSING = object()
_COMPENSATES = sys.version_info >= (3, 12)

is_iterator = Intrinsic(lambda machine, thing: constant(isinstance(thing.kind, Stream)))
_may_be_float = Intrinsic(lambda machine, number: constant(float in number.kind.classes))


@Intrinsic
def _may_not_compare(machine: Any, rank: Any) -> Any:
    """Whether `<` may raise for some pairs of such tuples or records only, which agree in their first items."""
    kind = rank.kind.general(machine.facts)
    for part in kind.nested(machine.facts) if kind.parts(machine.facts) else ():
        families = {equality_family(cls) for cls in part.classes}
        if len(families) > 1 or (None in families and part is not kind):
            return constant(True)
    return constant(False)


@stands_for(sum)
@in_any_order
def _sum(items: Any, /, start: Any = 0) -> Any:
    if isinstance(start, str):
        raise TypeError("sum() of text")
    total, lost, loops = start, 0.0, loops_in_any_order()
    for item in items:
        if loops_in_any_order() > loops and not (isinstance(total, Rational) and isinstance(item, Rational)):
            raise ValueError("a sum that may depend on the order of a set; add up sorted(...) of it instead")
        if _COMPENSATES and _may_be_float(total) and type(total) is float:
            total, lost = _add_with_compensation(total, lost, item)
        else:
            was_int, total = isinstance(total, int), total + item
            if _COMPENSATES and _may_be_float(total) and type(total) is float and not was_int:
                raise ValueError("sum() of fractions and floats, whose rounding depends on the version of Python")
    return total + lost if _COMPENSATES and _may_be_float(total) and lost else total


def _add_with_compensation(total: Any, lost: Any, item: Any) -> Any:
    """Neumaier's step, as Python takes it between floats."""
    if type(item) is not float and (item or not isinstance(item, int)):
        raise ValueError("sum() of floats and other numbers, whose rounding depends on the version of Python")
    both = total + item
    return both, lost + ((total - both) + item if abs(total) >= abs(item) else (item - both) + total)


@stands_for(math.prod)
def _product(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@stands_for(functools.reduce)
def _reduce(function: Any, items: Any, initial: Any = _MISSING, /) -> Any:
    for item in items:
        initial = item if initial is _MISSING else function(initial, item)
    return _unless_missing(initial)


@Intrinsic
def _unless_missing(machine: Any, thing: Any) -> Any:
    def present(each: Any) -> Any:
        machine.require(each != constant(_MISSING), "an empty sequence, and no default")
        return each

    return machine.dispatch(thing, present)


@stands_for(any)
def _any(items: Any, /) -> Any:
    for item in items:
        if item:
            return True
    return False


@stands_for(all)
def _all(items: Any, /) -> Any:
    for item in items:
        if not item:
            return False
    return True


@in_any_order
def _extreme(largest: Any, items: Any, key: Any, default: Any) -> Any:
    best, is_tied, loops = None, False, loops_in_any_order()
    ranks: Any = None
    for item in items:
        rank = item if key is None else key(item)
        if loops_in_any_order() > loops:
            require_total_order(rank)
            if _may_not_compare(rank):
                ranks = (rank,) if ranks is None else (*ranks, rank)
        if best is None or (rank > best[0] if largest else rank < best[0]):
            best, is_tied = (rank, item), False
        elif loops_in_any_order() > loops:
            may_differ = may_differ_in_class(item, best[1]) or (key is not None and item != best[1])
            if may_differ and rank == best[0]:
                is_tied = True
    if ranks is not None:
        sorted(ranks)  # It meets a pair that cannot be compared, if any order of the set would.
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


@stands_for(min)
def _min(*arguments: Any, key: Any = None, default: Any = _MISSING) -> Any:
    return _extreme_of(False, arguments, key, default)


@stands_for(max)
def _max(*arguments: Any, key: Any = None, default: Any = _MISSING) -> Any:
    return _extreme_of(True, arguments, key, default)


@stands_for(next)
def _next(items: Any, default: Any = _MISSING, /) -> Any:
    if not is_iterator(items):
        raise TypeError("next() of something that is no iterator")
    for item in items:
        return item
    return _unless_missing(default)
