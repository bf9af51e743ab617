"""Polynomials with integer coefficients.

Long ones are multiplied by Kronecker substitution: a polynomial whose coefficients are below half of 2^k is known by
its value at 2^k, of which they are the digits. So one operation on long integers does the work of a double loop.
"""

import itertools
import math
import operator
from collections.abc import Iterable
from typing import TypeAlias

import gmpy2

from perfectplay.runtime.numbers import Exact

Polynomial: TypeAlias = tuple[int, ...]
"""The coefficients, leading one first, as SymPy's dense algorithms take them. Zero has none."""

LONGEST_TERMWISE = 6  # Coefficients, in the shorter factor of a product.


def added(first: Polynomial, second: Polynomial) -> Polynomial:
    """Add two polynomials."""
    short, long = (first, second) if len(first) <= len(second) else (second, first)
    extra = len(long) - len(short)
    total = long[:extra] + tuple(map(operator.add, long[extra:], short))
    return total if not total or total[0] else _stripped(total)


def scaled(polynomial: Polynomial, factor: int) -> Polynomial:
    """Multiply a polynomial by an integer other than 0."""
    return polynomial if factor == 1 else tuple([factor * each for each in polynomial])


def product(first: Polynomial, second: Polynomial) -> Polynomial:
    """Multiply two polynomials."""
    short, long = (first, second) if len(first) <= len(second) else (second, first)
    if not short:
        return ()
    if len(short) > LONGEST_TERMWISE:
        bits = (norm(short) * norm(long)).bit_length() + 1
        return digits(packed(short, bits) * packed(long, bits), bits)
    total = scaled(long, short[0])
    for coefficient in short[1:]:
        total = added((*total, 0), scaled(long, coefficient)) if coefficient else (*total, 0)
    return total


def derivative(polynomial: Polynomial) -> Polynomial:
    """Differentiate a polynomial."""
    return tuple(map(operator.mul, polynomial, range(len(polynomial) - 1, 0, -1)))


def norm(polynomial: Polynomial) -> int:
    """Return the sum of the absolute values of the coefficients."""
    return sum(map(abs, polynomial))


def polynomial_at(polynomial: Polynomial, point: Exact) -> Exact:
    """Evaluate a polynomial at an exact number."""
    degree = max(len(polynomial) - 1, 0)
    return gmpy2.mpq(homogeneous_at(polynomial, point.numerator, point.denominator), point.denominator**degree)


def homogeneous_at(polynomial: Polynomial, numer: int, denom: int) -> int:
    """Return the value at a fraction, times its denominator to the degree. Horner's rule then needs no gcd."""
    total, power = 0, 1
    for coefficient in polynomial:
        total = total * numer + coefficient * power
        power *= denom
    return total


def packed(polynomial: Polynomial, bits: int) -> int:
    """Return the value at 2^bits, of a polynomial whose coefficients are below half of that in size."""
    half = 1 << bits - 1
    raised = gmpy2.pack([each + half for each in reversed(polynomial)], bits)
    return raised - gmpy2.pack([half] * len(polynomial), bits)  # type: ignore[no-any-return]


def digits(whole: int, bits: int) -> Polynomial:
    """Return an integer's digits in base 2^bits, each of either sign, as a polynomial. This undoes `packed`."""
    half, count = 1 << bits - 1, whole.bit_length() // bits + 2
    raised = gmpy2.unpack(whole + gmpy2.pack([half] * count, bits), bits)
    return _stripped([int(digit) - half for digit in reversed(raised)])


def _stripped(coefficients: Iterable[int]) -> Polynomial:
    return tuple(itertools.dropwhile(operator.not_, coefficients))


def gcd_and_cofactors(first: Polynomial, second: Polynomial) -> tuple[Polynomial, Polynomial, Polynomial]:
    """Return the greatest common divisor of two polynomials, and each divided by it. The second must not be 0.

    This is the heuristic of Char, Geddes and Gonnet ("GCDHEU", 1989). The gcd of the values at a large number is the
    value of a multiple of the gcd. If its primitive part divides both polynomials, it is proved to be the greatest.
    """
    if not first:
        return second, (), (1,)
    content = math.gcd(*second, *first)
    first, second = _divided(first, content), _divided(second, content)
    if len(first) == 1 or len(second) == 1:
        return (content,), first, second
    bits = max(norm(first), norm(second)).bit_length() + 8
    while True:
        values = packed(first, bits), packed(second, bits)
        multiple = digits(gmpy2.gcd(*values), bits)
        if len(multiple) == 1:
            return (content,), first, second
        common = _divided(multiple, math.gcd(*multiple))
        one, other = (digits(value // packed(common, bits), bits) for value in values)
        if product(common, one) == first and product(common, other) == second:
            return scaled(common, content), one, other
        bits *= 2


def _divided(polynomial: Polynomial, divisor: int) -> Polynomial:
    return polynomial if divisor == 1 else tuple([each // divisor for each in polynomial])


def sign_variations(polynomial: Polynomial, low: int, high: int, unit: int) -> int:
    """Return Descartes' bound on the roots between low/unit and high/unit. A bound of 0 or 1 is their exact count.

    The substitution x = (low t + high) / (unit (t + 1)) maps the positive t onto that interval.
    """
    bits = norm(polynomial).bit_length() + (len(polynomial) - 1) * (2 * max(-low, high, unit)).bit_length() + 1
    total, power = gmpy2.mpz(0), gmpy2.mpz(1)
    for coefficient in polynomial:
        total = (total * low << bits) + total * high + coefficient * power
        power = ((power << bits) + power) * unit
    signs = [each > 0 for each in digits(total, bits) if each]
    return sum(map(operator.ne, signs, signs[1:]))
