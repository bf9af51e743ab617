"""Python's built-ins, written in the subset. They are compiled like a game's helpers, and never run as they stand.

Whatever raises here makes the compiled code bail out, so a case that is hard to match exactly may just raise.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

from perfectplay.compiler.kinds import IS_FLOAT, IS_INT

Stand = Callable[..., Any]
FUNCTIONS: dict[Any, Stand] = {}
METHODS: dict[str, Stand] = {}

_EXACT_IN_FLOAT = 2**53
_MISSING = object()


class Primitive:
    """A function whose code the compiler writes directly."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"{self.name} exists only in compiled code")


split = Primitive("split")  # A number's (top, bottom).
number = Primitive("number")  # The reverse.
floating = Primitive("floating")  # `arithmetic.on_floats`.
present = Primitive("present")  # Its argument, which is not None.
indexable = Primitive("indexable")  # A list itself, since Python reads it live; anything else as a tuple.
has_int_kind = Primitive("has_int_kind")
count_bits = Primitive("count_bits")
highest_bit = Primitive("highest_bit")
append = METHODS["append"] = Primitive("append")
drop_last = Primitive("drop_last")


def stands_for(original: Any) -> Callable[[Stand], Stand]:
    """Registers a function in place of a built-in, or of the method that has this name."""
    return lambda function: (METHODS if isinstance(original, str) else FUNCTIONS).setdefault(original, function)


# Fractions and floats.


def ratio(top: Any, bottom: Any = None) -> Any:
    if bottom is None:
        if split(top)[1] == IS_FLOAT:
            raise ValueError("a fraction made from a float")
        return number(split(top)[0], abs(split(top)[1]))
    if bottom == 0:
        raise ZeroDivisionError("a division by zero")
    common = _gcd(top, bottom) if bottom > 0 else -_gcd(top, bottom)
    return number(top // common, bottom // common)


def _bits(top: Any, bottom: Any) -> Any:
    if bottom == IS_FLOAT:
        return top
    if bottom != IS_INT or not -_EXACT_IN_FLOAT <= top <= _EXACT_IN_FLOAT:
        raise ValueError("a float mixed with a fraction or with an int past 2**53")
    return floating("sitofp", top)


def on_numbers(name: Any, a: Any, b: Any) -> Any:
    p, q = split(a)
    r, s = split(b)
    if q == IS_FLOAT or s == IS_FLOAT or (name == "fdiv" and q == s == IS_INT):
        return number(floating(name, _bits(p, q), _bits(r, s)), IS_FLOAT)
    if name == "fmul":
        top, bottom = p * r, abs(q * s)
    elif name == "fdiv":
        top, bottom = p * abs(s), abs(q) * r
    else:
        top, bottom = p * abs(s) + (r if name == "fadd" else -r) * abs(q), abs(q * s)
    return number(top, IS_INT) if q == s == IS_INT else ratio(top, bottom)


def order_numbers(a: Any, b: Any) -> Any:
    p, q = split(a)
    r, s = split(b)
    if q == IS_FLOAT or s == IS_FLOAT:
        return floating("order", _bits(p, q), _bits(r, s))
    left, right = p * abs(s), r * abs(q)
    return (left > right) - (left < right)


def _whole_power(base: Any, exponent: Any) -> Any:
    if exponent < 0:
        raise ValueError("an int to a negative power")
    result = 1
    while exponent:
        if exponent & 1:
            result *= base
        exponent >>= 1
        if exponent:
            base *= base
    return result


@stands_for(pow)
def power(base: Any, exponent: Any) -> Any:
    if has_int_kind(base) and has_int_kind(exponent):
        return _whole_power(base, exponent)
    p, q = split(base)
    r, s = split(exponent)
    if q == IS_FLOAT or s != IS_INT or (q == IS_INT and r < 0):
        return number(floating("pow", _bits(p, q), _bits(r, s)), IS_FLOAT)
    top, bottom = _whole_power(p, abs(r)), _whole_power(abs(q), abs(r))
    return number(top, IS_INT) if q == IS_INT else ratio(top if r >= 0 else bottom, bottom if r >= 0 else top)


@stands_for(int)
def _int(x: Any) -> Any:
    if has_int_kind(x):
        return x + 0
    top, bottom = split(x)
    if bottom != IS_FLOAT:
        return top // abs(bottom) if top >= 0 else -(-top // abs(bottom))
    if not -_EXACT_IN_FLOAT < x < _EXACT_IN_FLOAT:
        raise ValueError("an int made from a float past 2**53")
    return floating("fptosi", top)


@stands_for(float)
def _float(x: Any) -> Any:
    top, bottom = split(x)
    return x if bottom == IS_FLOAT else top / abs(bottom)


@stands_for(math.floor)
def _floor(x: Any) -> Any:
    return int(x) - (x < int(x))


@stands_for(math.ceil)
def _ceil(x: Any) -> Any:
    return int(x) + (x > int(x))


@stands_for(math.sqrt)
def _sqrt(x: Any) -> Any:
    return number(floating("sqrt", _bits(*split(x))), IS_FLOAT)


@stands_for(abs)
def _abs(x: Any) -> Any:
    return -x if x < 0 else x


# Ints.


@stands_for(math.gcd)
def _gcd(a: Any, b: Any) -> Any:
    while b:
        a, b = b, a % b
    return abs(a)


@stands_for(math.isqrt)
def _isqrt(n: Any) -> Any:
    root = floating("fptosi", floating("sqrt", floating("sitofp", n)))
    while root * root > n:
        root -= 1
    while n - root * root > 2 * root:
        root += 1
    return root


@stands_for(math.comb)
def _comb(n: Any, k: Any) -> Any:
    if n < 0 or k < 0:
        raise ValueError("a negative argument of comb")
    result = int(k <= n)
    for i in range(min(k, n - k)):
        result = result * (n - i) // (i + 1)
    return result


@stands_for(divmod)
def _divmod(a: Any, b: Any) -> Any:
    return a // b, a % b


@stands_for(bool)
def _bool(x: Any) -> Any:
    return not not x  # noqa: SIM208


@stands_for("bit_count")
def _bit_count(n: Any) -> Any:
    return count_bits(abs(n))


@stands_for("bit_length")
def _bit_length(n: Any) -> Any:
    return highest_bit(abs(n))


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
def _product(first: Any, second: Any) -> Any:
    inner = tuple(second)
    return ((a, b) for a in tuple(first) for b in inner)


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
