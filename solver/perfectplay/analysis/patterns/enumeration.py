"""Builds terms bottom-up, for the rules that belong to no known family.

Terms that agree on the sample are merged, so that only the shortest is built upon.
"""

from collections.abc import Iterator
from itertools import count, islice, product

import numpy as np

from perfectplay.analysis.patterns.cases import CaseBlock, CaseTable, apply, fingerprint
from perfectplay.analysis.patterns.combining import linear_rules
from perfectplay.analysis.patterns.conditions import tightest_conditions
from perfectplay.analysis.patterns.quantities import BIT_TRICKS, MOST_FIELDS, known_quantities
from perfectplay.analysis.patterns.terms import HEAPS, Term, constant, make, subterms
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import Monitor

MOST_TERMS = 30_000
_LARGEST_SIZE = 9  # In operators and operands.
_SEEDS = 12  # The shortest known quantities of a whole tuple count as single operands.
_COMMUTING, _ORDERED = ("+", "*", "^", "&", "|", "min", "max", "gcd"), ("-", "%", "//")


def enumerated_rules(table: CaseTable, sample: CaseBlock, longest: float, monitor: Monitor) -> Iterator[Term]:
    """Yield rules that fit the sample, from terms of at most `longest` bits."""
    terms = list(_terms(table, sample, longest, monitor))
    if not table.is_outcome:
        yield from linear_rules(sorted(terms, key=lambda pair: pair[0].bits), sample.target)
        return
    kinds = ("loses", sample.target == 0), ("wins", sample.target != 0)
    for term, column in terms:
        # No test of a term fits if the term has one value at both a win and a loss.
        if set(column[kinds[0][1]].tolist()).isdisjoint(column[kinds[1][1]].tolist()):
            for verb, holds in kinds:
                tests = tightest_conditions(term, column, holds, sample.fitted)
                yield from (make(verb, test) for test, passes in tests if (passes == holds).all())
    yield from _tests_against_fields(terms, table, sample)


def _tests_against_fields(terms: list[tuple[Term, Array]], table: CaseTable, sample: CaseBlock) -> Iterator[Term]:
    """Yield the rules that fit by saying that a field divides a term, or has no bit in common with it."""
    terms = [(term, column) for term, column in terms if column.dtype != object]
    columns = np.array([column for _, column in terms])
    for field, op in product(table.fields[:MOST_FIELDS], ("%", "&")):
        try:
            is_zero = apply(op, columns, sample.column(field)) == 0
        except ZeroDivisionError:
            continue
        for verb, holds in ("loses", sample.target == 0), ("wins", sample.target != 0):
            for place in np.flatnonzero((is_zero == holds).all(axis=1)):
                yield make(verb, make("==", make(op, terms[place][0], field), 0))


def _terms(table: CaseTable, sample: CaseBlock, longest: float, monitor: Monitor) -> Iterator[tuple[Term, Array]]:
    """Yield distinct terms with their values, in order of size, until `MOST_TERMS` have been tried."""
    totals = [term for term in known_quantities(table, sample) if HEAPS in subterms(term)]
    seeds = [*table.fields, *totals[:_SEEDS]]
    columns = {term: sample.column(term) for term in [*seeds, *map(constant, (1, 2, 3))]}
    yield from columns.items()
    seen = set(map(fingerprint, columns.values()))
    by_size = {1: list(columns.items())}
    tried = count()
    for size in range(2, _LARGEST_SIZE + 1):
        by_size[size] = []
        for op, operands in islice(_applications(by_size, size), MOST_TERMS):
            if (done := next(tried)) >= MOST_TERMS:
                return
            monitor.tick("trying terms", done, MOST_TERMS)
            term = make(op, *(operand for operand, _ in operands))
            if term.bits > longest or all(operand.op == "constant" for operand in term.args):
                continue
            try:
                column = apply(op, *(values for _, values in operands))
            except ZeroDivisionError:
                continue
            if (key := fingerprint(column)) not in seen and (column != column[0]).any():
                seen.add(key)
                by_size[size].append((term, column))
                yield term, column


def _applications(
    by_size: dict[int, list[tuple[Term, Array]]], size: int
) -> Iterator[tuple[str, tuple[tuple[Term, Array], ...]]]:
    """Yield each operator with each choice of operands that makes a term of this size. A bit trick counts as two."""
    yield from ((op, (operand,)) for operand in by_size.get(size - 2, ()) for op in ("abs", *BIT_TRICKS))
    for left in range(size - 2, 0, -1):
        right = size - 1 - left
        for operands in product(by_size[left], by_size[right]):
            yield from ((op, operands) for op in (_COMMUTING + _ORDERED if left >= right else _ORDERED))
