"""Exact values as whole numbers over denominators that many states share.

To reduce a fraction takes a greatest common divisor, which costs tens of times as much as the sum that made it. Over a
common denominator, a mean takes only sums and products by small weights. But that denominator may outgrow those of the
reduced values, without limit. So it is cancelled as far as it can be whenever it has grown, and is given up if it is
still much the longer.
"""

from collections.abc import Iterable

import numpy as np
from gmpy2 import divexact, gcd, lcm, mpz

from perfectplay.runtime.kernels import Array
from perfectplay.solvers.results import Denominators

# A common denominator may have this many times the bits of the ones that it stands for, and some more.
_EXCESS, _SPARE_BITS = 3, 512
_GROWTH = 1.25  # A denominator is cancelled once it has this many times the bits that the last cancelling left,
_MOST_UNCHECKED = 32  # or else after this many batches.
_SAMPLE = 32
_FEW_MULTIPLIERS, _TERMS_PER_MULTIPLIER = 64, 4  # Any more would take longer to work out than they save.


def common_multiple(denominators: Iterable[int]) -> "mpz | None":
    """Return the least common multiple of some denominators, or None if it is far longer than any of them."""
    distinct, common = set(denominators), mpz(1)
    most_bits = _EXCESS * max(distinct).bit_length() + _SPARE_BITS
    for denominator in distinct:
        common = lcm(common, denominator)
        if common.bit_length() > most_bits:
            return None
    return common


def has_grown(denominator: "mpz", checked_bits: int) -> bool:
    """Return whether it is time to cancel a denominator, which had this many bits after the last cancelling."""
    return bool(denominator.bit_length() > _GROWTH * checked_bits + 64)


def cancel(numerators: Array, denominator: "mpz") -> tuple["mpz", bool]:
    """Cancel the numerators in place. Return their new denominator, and whether it is short enough to go on with."""
    nonzero = numerators[numerators.astype(bool)]
    if (factor := gcd(denominator, *nonzero)) > 1:
        numerators //= factor
    sample = nonzero[:: len(nonzero) // _SAMPLE + 1]
    reduced_bits = [(denominator // gcd(denominator, each)).bit_length() for each in sample] or [0]
    denominator //= factor
    return denominator, denominator.bit_length() <= _EXCESS * sum(reduced_bits) / len(reduced_bits) + _SPARE_BITS


class Pool:
    """The denominators of a solve so far. The first is that of all payoffs and rewards."""

    def __init__(self, states: int, first: "mpz") -> None:
        self.denominators = Denominators(np.zeros(states, np.int32), [first])
        self._indices = {first: 0}
        self._checked_bits = self._unchecked = 0

    def multipliers(self, indices: Array, divisors: Array) -> tuple["mpz", Array] | None:
        """Return a common denominator for some terms, and what to multiply each by; or None if that would not pay.

        Each term is a numerator over the denominator with its index, and is also to be divided by its divisor.
        """
        known = self.denominators.distinct
        if (indices == indices[0]).all() and (divisors == divisors[0]).all():
            return known[indices[0]] * int(divisors[0]), np.ones(1, int)
        keys, inverse = np.unique(divisors * len(known) + indices, return_inverse=True)
        if len(keys) > _FEW_MULTIPLIERS + len(indices) // _TERMS_PER_MULTIPLIER:
            return None
        bottoms = [known[key % len(known)] * (key // len(known)) for key in keys.tolist()]
        if (common := common_multiple(bottoms)) is None:
            return None
        return common, np.fromiter((divexact(common, bottom) for bottom in bottoms), object)[inverse]

    def share(self, states: Array, numerators: Array, denominator: "mpz") -> bool:
        """Give these states one denominator, which may be cancelled in place against their numerators.

        Return whether it is short enough to go on with.
        """
        self._unchecked += 1
        is_short = True
        if has_grown(denominator, self._checked_bits) or self._unchecked > _MOST_UNCHECKED:
            denominator, is_short = cancel(numerators, denominator)
            self._checked_bits, self._unchecked = denominator.bit_length(), 0
        index = self._indices.setdefault(denominator, len(self._indices))
        if index == len(self.denominators.distinct):
            self.denominators.distinct.append(denominator)
        self.denominators.index_of[states] = index
        return is_short
