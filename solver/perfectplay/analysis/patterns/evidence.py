"""Decides whether the cases are enough to believe a rule that holds in all of them.

If the values were shuffled among the cases, a given rule would fit with a chance of 2**-e, where e is the logarithm of
the number of distinct shuffles. That is the evidence, in bits. It is small when one outcome is rare. Values are
shuffled only among cases of about the same size, so that a rule earns nothing by saying that losses thin out.

There are roughly 2**b rules of b bits, so all the cases together must give more than the rule's own bits, by a margin.
The held-out cases must give some of their own, which grows with the number of rules that were tested on them.
"""

import math

import numpy as np

from perfectplay.analysis.patterns.cases import Cases, CaseTable
from perfectplay.analysis.patterns.terms import Term, subterms
from perfectplay.runtime.kernels import Array

MARGIN = 10  # Bits, beyond the rule's own.
_HELD_OUT_MARGIN, _HELD_OUT_SHARE = 4, 1 / 8  # Bits, and the share of the rule's own.
_SMALLEST_GROUP = 10  # So few cases are shuffled together, whatever their sizes.
_SETTLED_CASES, _SETTLED_BITS = 50, 40


class TooFewCasesError(ValueError):
    """The cases are too few, or one outcome is too rare among them, to tell a rule from chance."""


def evidence(values: Array) -> float:
    """Return the bits of evidence in values that are in order of their cases' size."""
    total = 0.0
    while len(values) > _SMALLEST_GROUP:
        half = len(values) // 2
        total, values = total + _shuffles(values[half:]), values[:half]
    return total + _shuffles(values)


def _shuffles(values: Array) -> float:
    """Return the logarithm, to base 2, of the number of distinct orders of the values."""
    counts = np.unique(values, return_counts=True)[1].tolist()
    return (math.lgamma(len(values) + 1) - sum(math.lgamma(count + 1) for count in counts)) / math.log(2)


def is_supported(term: Term, table: CaseTable, tested: int) -> bool:
    """Return whether to believe a rule that holds in every case, given how many were `tested` on the held-out ones."""
    table = _projected(term, table)
    if _is_settled(table.target):
        return term.bits <= _SETTLED_BITS
    needed = _HELD_OUT_MARGIN + _HELD_OUT_SHARE * term.bits + math.log2(tested)
    return evidence(table.target) >= term.bits + MARGIN and _shuffles(table.target[table.fitted :]) >= needed


def _projected(term: Term, table: CaseTable) -> CaseTable:
    """Return the table without the fields that a rule ignores, since cases that differ only in those test it once."""
    used = sorted({part.data for part in subterms(term) if part.op == "field"})
    if len(used) in (0, len(table.fields)) or any(part.op == "heaps" for part in subterms(term)):
        return table
    values = {tuple(row[i] for i in used): value for row, value in zip(table.rows, table.target.tolist(), strict=True)}
    return CaseTable(Cases((), list(values), list(values.values()), table.is_outcome))


def _is_settled(values: Array) -> bool:
    """Return whether many cases have one value, but for an opening run or a few of the very smallest.

    Such a table gives almost no evidence by shuffling. Other values that come any later may only be getting sparse.
    """
    others = np.flatnonzero(values != values[-1])
    if len(values) < _SETTLED_CASES or not len(others):
        return len(values) >= _SETTLED_CASES
    is_run = others[-1] - others[0] + 1 == len(others) and others[0] <= 1
    return bool(others[-1] < len(values) / 8 if is_run else len(others) <= 3 and others[-1] < len(values) / 32)
