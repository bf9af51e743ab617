"""Stand-ins for ints, fractions and floats."""

import math
from typing import Any

from perfectplay.compiler.kinds import IS_FLOAT, IS_INT
from perfectplay.compiler.prelude.primitives import (
    count_bits,
    floating,
    has_int_kind,
    highest_bit,
    number,
    split,
    stands_for,
)

_EXACT_IN_FLOAT = 2**53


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
