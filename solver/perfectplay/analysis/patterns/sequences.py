"""The known families of rules about one number: periods, arithmetic periods and halving recurrences."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np

from perfectplay.analysis.patterns.cases import CaseTable
from perfectplay.analysis.patterns.conditions import REPEATS, has_residue
from perfectplay.analysis.patterns.terms import Term, constant, field, linear, literal, make, number_bits, shifted

_LONGEST_PERIOD, _MOST_EXCEPTIONS = 1000, 40
_SPARSEST = 16  # A period is sought if at least one in so many numbers of the range is a case.
_HALVING_BITS = 10


def sequence_rules(table: CaseTable) -> Iterator[Term]:
    """Yield the periodic and recursive rules that may fit a table, if just one number varies in it."""
    if len(table.fields) != 1:
        return
    n = table.fields[0]
    values = dict(sorted(zip((row[n.data] for row in table.rows), table.target.tolist(), strict=True)))
    for term in _periodic(n, values, table.is_outcome):
        misses = table.misses(term, _MOST_EXCEPTIONS)
        if len(misses) <= _MOST_EXCEPTIONS and all(place < table.fitted for place in misses):
            yield table.with_exceptions(term, misses)
    if not table.is_outcome and min(values) >= 0:
        yield from _halving(n, values, table.fitted)


def _periodic(n: Term, values: dict[int, int], is_outcome: bool) -> Iterator[Term]:
    """Yield rules for the shortest period that begins, and runs once, within the smaller half of the numbers."""
    numbers = list(values)
    span, middle = numbers[-1] - numbers[0] + 1, numbers[len(numbers) // 2]
    if span > _SPARSEST * len(numbers):
        return
    step = math.gcd(*(k - numbers[0] for k in numbers))
    for period in range(1, min(span // REPEATS, _LONGEST_PERIOD) + 1):
        earlier = (k for k in range(middle - period, numbers[-1]) if k in values and k + period in values)
        gains = (values[k + period] - values[k] for k in earlier)
        gain = next(gains, None)
        if gain is None or gain < 0 or (gain and is_outcome) or any(other != gain for other in gains):
            continue
        # The last of the smaller cases with each residue gives its entry.
        entries = {k % period: values[k] - gain * (k // period) for k in numbers if k < middle}
        if len(entries) < period // math.gcd(period, step):
            continue  # An entry would be made up, for a residue that numbers in these steps can have.
        yield from _outcome_rules(n, period, entries) if is_outcome else _value_rules(n, period, gain, entries)
        return


def _outcome_rules(n: Term, period: int, entries: dict[int, int]) -> Iterator[Term]:
    for value, verb in enumerate(("loses", "wins")):
        residues = [residue for residue, entry in entries.items() if entry == value]
        if len(residues) == len(entries):
            yield constant(value)
        elif residues:
            yield make(verb, has_residue(n, period, residues))


def _value_rules(n: Term, period: int, gain: int, entries: dict[int, int]) -> Iterator[Term]:
    row = [entries.get(residue, 0) for residue in range(period)]
    if period == 1:
        yield linear([(gain, n)], row[0])
        return
    if gain and gain % period == 0:
        slope = gain // period
        offsets = [entry - slope * residue for residue, entry in enumerate(row)]
        usual = Counter(offsets).most_common(1)[0][0]
        unusual = [residue for residue in range(period) if offsets[residue] != usual]
        multiple, listed = linear([(slope, n)], 0), _entry(offsets, n)
        if len(unusual) > 2:
            yield make("+", multiple, listed)
            return
        term = shifted(multiple, usual)
        for residue in reversed(unusual):
            term = make("if", has_residue(n, period, [residue]), shifted(multiple, offsets[residue]), term)
        yield term._replace(bits=min(term.bits, multiple.bits + listed.bits))  # It says the same, in plainer words.
    else:
        yield linear([(gain, make("//", n, period)), (1, _entry(row, n))], 0)


def _entry(row: list[int], n: Term) -> Term:
    """Return the term that takes the entries of a row in turn."""
    bits = len(row) * math.log2(np.ptp(np.array(row, object)) + 1)
    return make("at", literal(tuple(row), bits), make("%", n, len(row)))


def _halving(n: Term, values: dict[int, int], fitted: int) -> Iterator[Term]:
    """Yield the recurrences in which g(2k) and g(2k+1) are each linear in k and g(k)."""
    steps = []
    for parity in 0, 1:
        known = [(k // 2, values[k]) for k in list(values)[:fitted] if k > 1 and k % 2 == parity and k // 2 in values]
        fits = []
        for of_half, of_value in product((0, 1, 2), (0, 1, 2, -1)):
            offsets = {value - of_half * half - of_value * values[half] for half, value in known}
            if len(offsets) == 1:
                fits.append(linear([(of_half, field(0)), (of_value, field(1))], offsets.pop()))
        steps.append(fits)
    for first, even, odd in product((0, 1), *steps):
        if first in values:
            bits = _HALVING_BITS + first + number_bits(values[first]) + even.bits + odd.bits
            yield Term("halving", (n,), (first, values[first], even, odd), bits)
