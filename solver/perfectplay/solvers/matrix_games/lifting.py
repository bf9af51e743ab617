"""Solves a dense linear system of whole numbers exactly, by p-adic lifting.

The matrix is inverted once, modulo a prime. Each step then gives one more digit of the solution in the base of that
prime, for two products of a matrix and a vector, and the fractions are reconstructed from enough digits (Dixon, "Exact
solution of linear equations using p-adic expansions", 1982).
"""

import itertools

import gmpy2
import numpy as np

from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import convergents
from perfectplay.runtime.resources import one_blas_thread, require_memory
from perfectplay.runtime.work_limit import WorkLimit

# Digits have 20 bits, so a sum of up to 2^13 products of two is exact in floats. No matrix game has so many rows
# and also so many columns, because of `MOST_MOVES`.
_BITS = 20
PRIMES = 1_048_573, 1_048_571
_CELLS_PER_OPERATION = 500  # Of an array of machine numbers, in the time of one operation on small fractions.


def solve_for_ones(matrix: Array, work_limit: WorkLimit) -> tuple[Array, Array] | None:
    """Return whole multiples of the vectors y and x for which `y @ matrix` and `matrix @ x` are all ones.

    The matrix is square, and holds positive ints. Return None if it is singular modulo each of the `PRIMES`.
    """
    shifts = range(0, int(matrix.max()).bit_length(), _BITS)
    require_memory(8 * (len(shifts) + 8) * matrix.size)
    limbs = np.array([((matrix >> shift) % (1 << _BITS)).astype(float) for shift in shifts])
    for prime in PRIMES:
        if (inverse := _inverse_modulo(matrix, prime, work_limit)) is not None:
            with one_blas_thread():
                return (
                    _lifted(matrix.T, limbs.transpose(0, 2, 1), inverse.T, prime, work_limit),
                    _lifted(matrix, limbs, inverse, prime, work_limit),
                )
    return None


def _inverse_modulo(matrix: Array, prime: int, work_limit: WorkLimit) -> Array | None:
    """Return the inverse modulo a prime, as floats, by Gauss-Jordan elimination in place; or None if there is none.

    Only the pivot's row and column are reduced at each step, since an int64 has room for all that the rest gather.
    """
    table, order = (matrix % prime).astype(np.int64), np.arange(len(matrix))
    for place in range(len(table)):
        table[:, place] %= prime
        row = place + int(table[place:, place].argmax())
        if not table[row, place]:
            return None
        table[[place, row]], order[[place, row]] = table[[row, place]], order[[row, place]]
        factors = table[:, place].copy()
        table[:, place], table[place, place] = 0, 1
        leading = table[place] % prime * pow(int(factors[place]), -1, prime) % prime
        table -= np.outer(factors, leading)
        table[place] = leading
        work_limit.spend(2 * table.size / _CELLS_PER_OPERATION)
    inverse: Array = (table % prime)[:, order.argsort()].astype(float)
    return inverse


def _lifted(matrix: Array, limbs: Array, inverse: Array, prime: int, work_limit: WorkLimit) -> Array:
    """Return a whole multiple of the x for which `matrix @ x` is all ones. `limbs` are the matrix's digits."""
    units = np.array([1 << _BITS * place for place in range(len(limbs))], object)
    residual, known, modulus = np.ones(len(matrix), object), np.zeros(len(matrix), object), gmpy2.mpz(1)
    for steps in itertools.count(2):
        for _ in range(steps * steps):
            digits = inverse @ (residual % prime).astype(float) % prime
            residual = (residual - units @ _as_ints(limbs @ digits)) // prime
            known, modulus = known + _as_ints(digits) * modulus, modulus * prime
            work_limit.spend(len(matrix) * (len(limbs) + 1) + limbs.size / _CELLS_PER_OPERATION)
        if denominator := _common_denominator(known, modulus):
            numerators: Array = (known * denominator + modulus // 2) % modulus - modulus // 2
            if (matrix @ numerators == denominator).all():
                break
    return numerators


def _as_ints(floats: Array) -> Array:
    return floats.astype(np.int64).astype(object)


def _common_denominator(residues: Array, modulus: int) -> int | None:
    """Return a common denominator of short fractions that have these residues, or None if there are none."""
    bound, denominator = gmpy2.isqrt(modulus // 2), 1
    for residue in residues:
        denominator *= next(
            bottom for _, bottom, rest in convergents(residue * denominator % modulus, modulus) if rest <= bound
        )
        if denominator > bound:
            return None
    return denominator
