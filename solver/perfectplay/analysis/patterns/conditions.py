"""The known tests of quantities: parity, residues, bounds, named sets, comparisons and the golden ratio."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, permutations

import numpy as np

from perfectplay.analysis.patterns.cases import CaseBlock, CaseTable
from perfectplay.analysis.patterns.quantities import LARGEST_FACTORED, MOST_FIELDS
from perfectplay.analysis.patterns.terms import (
    HEAPS,
    Term,
    fields_in,
    fold,
    literal,
    make,
    negated,
    number_bits,
    shifted,
)
from perfectplay.runtime.kernels import Array

REPEATS = 3  # A quantity must range over so many times a modulus or a period.
_LARGEST_MODULUS, _LARGEST_SET = 12, 4
_NAMED_SPAN = 16  # Over a narrower range, the named sets are hard to tell apart.
_NAMED, _COMPARED = 24, 40  # The shortest quantities, that are tested for named sets and compared with each other.


def span(column: Array) -> int:
    """Return how many whole numbers lie within a column's range."""
    return int(column.max()) - int(column.min()) + 1


def moduli(column: Array, largest: int = _LARGEST_MODULUS) -> range:
    """Return the moduli that a column's range can support."""
    return range(2, min(max(span(column) // REPEATS, 2 * (span(column) > 3)), largest) + 1)


def has_residue(term: Term, modulus: int, residues: Collection[int]) -> Term:
    """Return the condition that a term leaves one of these remainders."""
    if modulus == 2 and term.op == "//" and term.args[1].op == "constant":
        # People say that n % 4 is in {0, 1}, and not that n // 2 is even.
        width = term.args[1].data
        return has_residue(term.args[0], 2 * width, [k for k in range(2 * width) if k // width in residues])
    if modulus == 2:
        return make("odd" if 1 in residues else "even", term)
    remainder = make("%", term, modulus)
    if len(residues) == 1:
        return make("==", remainder, *residues)
    if len(residues) > _LARGEST_SET and (run := _as_run(remainder, modulus, sorted(residues))):
        return run
    bits = math.log2(modulus * math.comb(modulus, len(residues)))
    return make("in", remainder, literal(frozenset(residues), bits))


def _as_run(remainder: Term, modulus: int, residues: list[int]) -> Term | None:
    """Return the condition that a remainder is one of these residues, by their bounds, if they are evenly spaced."""
    first, last, step = residues[0], residues[-1], residues[1] - residues[0]
    if residues != list(range(first, last + 1, step)):
        return None
    parts = [has_residue(remainder, step, [first % step])] if step > 1 else []
    if first >= step:
        parts.append(make(">=", remainder, first))
    if last + step < modulus:
        parts.append(make("<", remainder, last + 1))
    return fold("and", parts) if parts else None


def tightest_conditions(term: Term, column: Array, holds: Array, fitted: int) -> Iterator[tuple[Term, Array]]:
    """Yield the tightest tests of a term's value, range and residues that pass the fitted cases for which `holds`.

    Each comes with its values. One is left out if it fails a later case for which `holds`, or if it fails no case.
    """
    seen = column[:fitted][holds[:fitted]]
    if not len(seen):
        return
    later = column[fitted:][holds[fitted:]]
    values = sorted(set(seen.tolist()))
    if len(values) == 1:
        yield make("==", term, values[0]), column == values[0]
    elif len(values) <= _LARGEST_SET:
        yield make("in", term, literal(frozenset(values), sum(map(number_bits, values)))), np.isin(column, values)
    if values[-1] < column.max() and (later <= values[-1]).all():
        yield make("<=", term, values[-1]), column <= values[-1]
    if values[0] > column.min() and (later >= values[0]).all():
        yield make(">", term, values[0] - 1), column >= values[0]
    for modulus in moduli(column):
        residues = {value % modulus for value in values}
        if len(residues) < modulus:
            is_residue = np.array([residue in residues for residue in range(modulus)])
            passes = is_residue[(column % modulus).astype(np.int64)]
            if passes[holds].all():
                yield has_residue(term, modulus, residues), passes


def known_conditions(quantities: Sequence[Term], table: CaseTable, sample: CaseBlock) -> list[Term]:
    """Return the tests whose constants need no fitting, and their opposites."""
    found = []
    for rank, term in enumerate(quantities):
        column = sample.column(term)
        found += [make("==", term, 0), make("==", term, 1), make("<=", term, 1)]
        if moduli(column):
            found.append(has_residue(term, 2, [0]))
        if rank < _NAMED or term.op == "+":
            found += [make("==", term, 2), make("<=", term, 2)]
            found += [has_residue(term, m, [residue]) for m in moduli(column, 4)[1:] for residue in range(m)]
            found += _named_sets(term, column)
    for a, b in combinations(quantities[:_COMPARED], 2):
        # To compare two quantities of one number is only ever an obscure way to say something simpler.
        if len(fields_in(a) | fields_in(b)) != 1:
            found += [make(op, a, b) for op in ("==", "<", "<=")]
    for a, b in combinations(table.fields[:MOST_FIELDS], 2):
        found += _of_pair(a, b)
    if len(table.fields) == 3:  # A heap, with the least and the most that a move takes.
        found += [make("<", make("%", n, make("+", *sorted([a, b]))), a) for n, a, b in permutations(table.fields)]
    found += _moore(table)
    return found + [negated(condition) for condition in found]


def _named_sets(term: Term, column: Array) -> Iterator[Term]:
    if span(column) >= _NAMED_SPAN:
        yield from (make("power", term, base) for base in (2, 3, 4))
        yield from (make(name, term) for name in ("square", "triangular", "fibonacci", "wythoff"))
        if column.max() <= LARGEST_FACTORED:
            yield make("prime", term)


def _of_pair(a: Term, b: Term) -> Iterator[Term]:
    least, most = make("min", a, b), make("max", a, b)
    yield make("==", least, make("golden", make("abs", make("-", a, b))))
    yield from (make("==", make(op, a), make(op, b)) for op in ("bit length", "twos", "popcount"))
    for x, y in (a, b), (b, a), (most, least):
        yield make("below golden", x, y)
        yield make("==", y, make("golden", make("-", x, y)))
        for op in "lowest bit", "zeckendorf":  # Games in which the last move limits the next.
            yield make("<", y, make(op, x))
        for factor in 2, 3:
            yield from (make(op, x, make("*", factor, y)) for op in ("==", "<", "<="))
        for amount in 0, 1:  # One number is the other, doubled any number of times.
            upper, lower = shifted(x, amount), shifted(y, amount)
            yield make("==", make("odd part", upper), make("odd part", lower))


def _moore(table: CaseTable) -> Iterator[Term]:
    """Yield the conditions of Moore's Nim, in which a move takes from up to k heaps."""
    fields = table.fields
    if table.is_tuple or len(fields) > 2:
        heaps = HEAPS if table.is_tuple else make("tuple", *fields)._replace(bits=4)
        yield from (make("balanced", heaps, modulus) for modulus in (3, 4, 5))
    if 3 < len(fields) <= MOST_FIELDS:
        for k in fields:
            yield make("balanced", make("tuple", *(heap for heap in fields if heap != k)), shifted(k, 1))
