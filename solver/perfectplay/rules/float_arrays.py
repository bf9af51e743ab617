"""Reads many floats at once, such as the cells of a large matrix.

Nearly every float that comes from a measurement or a random draw means no fraction. NumPy proves that of most of them,
and only the rest are read one by one.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from perfectplay.rules.numbers import COINCIDENCE, DECIMAL_DIGITS, LARGEST_TERM, ROUNDING, Numbers
from perfectplay.runtime.kernels import Array

LEAST_NEW_VECTORS = 100  # Fewer are quicker to read one by one.
_LEAST, _LARGEST = 1e-9, 1e9  # Beyond these, other rules apply, such as that for sums of money.


def vector_ids(numbers: Numbers, given: list[tuple[Any, ...]]) -> list[int]:
    """Return the `vector_id` of each vector. If one is wrong, raise NumberError or TypeError."""
    has_floats = any(isinstance(number, float) for vector in given[:: len(given) // 8 + 1] for number in vector)
    if has_floats and type(numbers) is Numbers and numbers.wanted is not True:  # Others read floats in their own ways.
        new = numbers.new_vectors(given)
        if len(new) >= LEAST_NEW_VECTORS and set(map(len, new)) == {numbers.players}:
            read = iter(_read_all(numbers, list(itertools.chain.from_iterable(new))))
            numbers.add_vectors(new, zip(*[read] * numbers.players, strict=True))
    return list(map(numbers.vector_id, given))


def _read_all(numbers: Numbers, given: list[Any]) -> list[Any]:
    import gmpy2

    floats = _floats_among(given)
    sizes, places = np.unique(abs(floats), return_inverse=True)  # A zero-sum game has each size twice.
    may_mean = may_mean_a_fraction(sizes)
    ratios = map(float.as_integer_ratio, np.where(may_mean, 0, sizes).tolist())  # GMP reads these quicker than floats.
    exact = np.fromiter(itertools.starmap(gmpy2.mpq, ratios), object, len(sizes))[places]
    read: list[Any] = np.negative(exact, out=exact, where=floats < 0).tolist()
    is_doubtful = may_mean[places]
    for place in np.flatnonzero(is_doubtful).tolist():
        read[place] = numbers.read(given[place])
    numbers.exact &= bool(is_doubtful.all())
    return read


def places_to_read(given: Sequence[Any]) -> list[int]:
    """Return the places of all the numbers but those floats that surely mean no fraction."""
    places: list[int] = np.flatnonzero(may_mean_a_fraction(abs(_floats_among(given)))).tolist()
    return places


def _floats_among(given: Sequence[Any]) -> Array:
    """Return the numbers as an array, with NaN in place of any that is not a float."""
    return np.array([number if isinstance(number, float) else math.nan for number in given])


def may_mean_a_fraction(sizes: Array) -> Array:
    """Return for each float, none of which is negative, False if `meant_by` surely finds no fraction for it."""
    may_mean: Array = ~((sizes > _LEAST) & (sizes < _LARGEST))
    places: Array = np.flatnonzero(~may_mean)
    size = sizes[places]
    in_last_digits = size * 10.0 ** (DECIMAL_DIGITS - 1 - np.floor(np.log10(size)))
    may_mean[places] = abs(in_last_digits - in_last_digits.round()) < 2 * ROUNDING * in_last_digits
    # Euclid's algorithm is exact in floats. Each remainder is q times the distance to a convergent p/q.
    most_q = np.maximum(LARGEST_TERM, 2 * np.sqrt(COINCIDENCE / np.spacing(size)))
    slack, (earlier_q, q) = 2 * ROUNDING * np.maximum(size, 1), (np.zeros_like(size), np.ones_like(size))
    divisor, rest = np.ones_like(size), size % 1
    while len(places):
        is_near = (rest <= q * slack) & (rest * q <= 2.0**-11)
        may_mean[places[is_near]] = True
        with np.errstate(all="ignore"):
            whole, later_rest = np.divmod(divisor, rest)
        later_q = whole * q + earlier_q
        kept = np.flatnonzero(~is_near & (later_q <= most_q))
        columns: tuple[Array, ...] = places, most_q, slack, q, later_q, rest, later_rest
        places, most_q, slack, earlier_q, q, divisor, rest = (column[kept] for column in columns)
    return may_mean
