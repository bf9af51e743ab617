"""Fits the known quantities and conditions to a sample of cases: alone, together, by cases, and through a table.

A set of the sample's cases is an int, with a bit for each.
"""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations, product

import numpy as np

from perfectplay.analysis.patterns.cases import CaseBlock, CaseTable, apply, fingerprint
from perfectplay.analysis.patterns.conditions import known_conditions, moduli, span, tightest_conditions
from perfectplay.analysis.patterns.quantities import distinct, known_quantities
from perfectplay.analysis.patterns.terms import (
    Term,
    constant,
    fields_in,
    fold,
    linear,
    literal,
    make,
    negated,
    shifted,
    subterms,
)
from perfectplay.runtime.kernels import Array

# Only so many of the shortest terms take each part.
_CONJUNCTS, _GUARDS, _REDUCED, _KEYS = 200, 120, 60, 40
_MOST_CONJUNCTS, _LARGEST_TABLE = 5, 36

Sets = dict[int, Term]
"""The shortest term for each set of cases, shortest first."""


def known_rules(table: CaseTable, sample: CaseBlock) -> Iterator[Term]:
    """Yield the rules of the known families that fit the whole sample."""
    if (sample.target == sample.target[0]).all():
        yield constant(sample.target[0])
        return
    quantities = known_quantities(table, sample)
    conditions = _by_set(_evaluated(known_conditions(quantities, table, sample), sample))
    residues = [make("%", term, m) for term in quantities[:_REDUCED] for m in moduli(sample.column(term), 8)]
    with_residues = distinct(quantities + residues, sample)
    if table.is_outcome:
        yield from _outcome_rules(quantities, conditions, sample)
    else:
        yield from _value_rules(with_residues, conditions, sample)
    keys = [term for term in with_residues if term.op == "%" and term.args[1].op == "constant"]
    yield from _table_rules(keys[:_KEYS], sample, table.is_outcome)


def _evaluated(terms: Iterable[Term], sample: CaseBlock) -> Iterator[tuple[Term, Array]]:
    for term in terms:
        try:
            yield term, sample.column(term)
        except ZeroDivisionError:
            continue


def _as_set(holds: Array) -> int:
    return int.from_bytes(np.packbits(holds, bitorder="little").tobytes(), "little")


def _by_set(terms: Iterable[tuple[Term, Array]]) -> Sets:
    found: Sets = {}
    for term, holds in sorted(terms, key=lambda pair: pair[0].bits):
        if holds.any() and not holds.all():
            found.setdefault(_as_set(holds), term)
    return found


def _outcome_rules(quantities: Sequence[Term], conditions: Sets, sample: CaseBlock) -> Iterator[Term]:
    everything = (1 << len(sample.rows)) - 1
    for verb, opposite, holds in ("loses", "wins", sample.target == 0), ("wins", "loses", sample.target != 0):
        goal = _as_set(holds)
        tests = [
            test for term in quantities for test in tightest_conditions(term, sample.column(term), holds, sample.fitted)
        ]
        needed = [*conditions.items(), *_by_set(tests).items()]
        needed = [(cases, term) for cases, term in needed if cases & goal == goal]
        for parts in _conjunctions(sorted(needed, key=lambda pair: pair[1].bits), goal):
            yield make(verb, fold("and", parts))
            yield make(opposite, fold("or", [negated(part) for part in parts]))
        yield from (make(verb, term) for term in _alike(needed, goal))
        for cases, guard in conditions.items():
            if (main := conditions.get(cases ^ goal)) and cases.bit_count() <= (cases ^ goal).bit_count():
                yield make(verb, make("reversed", main, guard))
        agreements = {everything ^ cases ^ goal: term for cases, term in conditions.items()}
        for guard, then, other in _by_cases(conditions, agreements, everything):
            yield make(verb, make("if", guard, then, other))
        yield from (make(verb, term) for term in _alternatives(conditions, goal))


def _conjunctions(needed: Sequence[tuple[int, Term]], goal: int) -> Iterator[list[Term]]:
    """Yield lists of conditions that together hold in just the `goal`, given those that hold throughout it."""
    yield from ([term] for cases, term in needed if cases == goal)
    loose = [(cases, term) for cases, term in needed if cases != goal][:_CONJUNCTS]
    yield from (_in_order([a, b]) for (first, a), (second, b) in combinations(loose, 2) if first & second == goal)
    # For more than two, add whichever rules out the most cases for its length.
    left = -1
    parts: list[Term] = []
    while loose and left != goal and len(parts) < _MOST_CONJUNCTS:
        known = left if parts else (1 << max(cases for cases, _ in loose).bit_length()) - 1
        cases, term = max(loose, key=lambda pair: (known & ~pair[0]).bit_count() / pair[1].bits ** 2)
        left &= cases
        parts.append(term)
    if left == goal:
        yield _in_order(parts)


def _alike(needed: Sequence[tuple[int, Term]], goal: int) -> Iterator[Term]:
    """Yield the conditions that put one test to several fields, as in "a and b are both odd", and hold in the `goal`.

    The test is said once, so that these come before the likes of "a * b is odd".
    """
    groups: dict[object, dict[Term, tuple[int, Term]]] = {}
    for cases, term in needed:
        if len(fields := fields_in(term)) == 1:
            test = tuple((part.op, part.data) for part in subterms(term) if part.op != "field")
            groups.setdefault(test, {})[fields.pop()] = cases, term
    for group in groups.values():
        sets, parts = zip(*(group[field] for field in sorted(group)), strict=True)
        if len(parts) > 1 and reduce(operator.and_, sets) == goal:
            yield fold("and", parts)._replace(bits=parts[0].bits + len(parts))


def _in_order(parts: list[Term]) -> list[Term]:
    """Return conditions with those on earlier fields first."""
    return sorted(parts, key=lambda part: repr(part.args[0]))


def _alternatives(conditions: Sets, goal: int) -> Iterator[Term]:
    """Yield conditions of the form "A, or both B and C" that hold in just the `goal`."""
    shortest = list(conditions.items())[: 5 * _CONJUNCTS]
    for covered, first in [(cases, term) for cases, term in shortest if not cases & ~goal][:_KEYS]:
        rest = goal & ~covered
        loose = [(cases, term) for cases, term in shortest if cases & rest == rest][:_KEYS] if rest else []
        for (one, a), (two, b) in combinations(loose, 2):
            if one & two | covered == goal:
                yield make("or", first, make("and", a, b))
                break


def _by_cases(conditions: Sets, agreements: Sets, everything: int) -> Iterator[tuple[Term, Term, Term]]:
    """Yield a guard, a term that is right where it holds, and one that is right in the other, more numerous, cases.

    `agreements` has the cases in which each term is right.
    """
    mostly_right = {
        cases: term for cases, term in agreements.items() if 2 * cases.bit_count() >= everything.bit_count()
    }
    for inside, guard in list(conditions.items())[:_GUARDS]:
        outside = everything ^ inside
        other = next((term for cases, term in mostly_right.items() if cases & outside == outside), None)
        if other:
            then = next((term for cases, term in agreements.items() if cases & inside == inside), None)
            if then and then != other:
                yield guard, then, other


def _value_rules(quantities: Sequence[Term], conditions: Sets, sample: CaseBlock) -> Iterator[Term]:
    yield from linear_rules([(term, sample.column(term)) for term in quantities], sample.target)
    branches = [shifted(term, amount) for term in quantities for amount in (0, 1, -1)]
    branches += [constant(value) for value in range(4)]
    agreements = _by_set((term, sample.column(term) == sample.target) for term in branches)
    for guard, then, other in _by_cases(conditions, agreements, (1 << len(sample.rows)) - 1):
        yield make("if", guard, then, other)


def linear_rules(terms: Sequence[tuple[Term, Array]], target: Array) -> Iterator[Term]:
    """Yield the rules that give the target as a term, or the sum, difference or xor of two, given their values."""

    def shape(column: Array) -> object:
        return fingerprint(apply("-", column, column[:1]))

    shapes = {shape(column): (term, int(column[0])) for term, column in reversed(terms)}
    exact = {fingerprint(column): term for term, column in reversed(terms)}
    wanted = int(target[0])
    for sign, column in (1, target), (-1, -target):
        if match := shapes.get(shape(column)):
            yield linear([(sign, match[0])], wanted - sign * match[1])
    for term, column in terms[: 5 * _CONJUNCTS]:
        for factor in 1, 2, -1:
            rest = apply("-", target, factor * column)
            for sign in 1, -1:
                if match := shapes.get(shape(sign * rest)):
                    yield linear([(factor, term), (sign, match[0])], int(rest[0]) - sign * match[1])
        if other := exact.get(fingerprint(apply("^", target, column))):
            yield make("^", term, other)


def _table_rules(keys: Sequence[Term], sample: CaseBlock, is_outcome: bool) -> Iterator[Term]:
    """Yield the rules that look the answer up by one residue or by two."""
    target = sample.target.tolist()
    for chosen in [*combinations(keys, 1), *combinations(keys, 2)]:
        sizes = [key.args[1].data for key in chosen]
        if math.prod(sizes) > _LARGEST_TABLE:
            continue
        entries: dict[tuple[int, ...], int] = {}
        cells = zip(*(sample.column(key).tolist() for key in chosen), strict=True)
        for place, (cell, value) in enumerate(zip(cells, target, strict=True)):
            if (entries.setdefault(cell, value) if place < sample.fitted else entries.get(cell)) != value:
                break
        else:
            if len(entries) < math.prod(sizes):
                continue  # An entry would be made up.
            bits = math.prod(sizes) * math.log2(span(sample.target))
            if not is_outcome:
                flat = tuple(entries[cell] for cell in product(*map(range, sizes)))
                rows = tuple(flat[start : start + sizes[-1]] for start in range(0, len(flat), sizes[-1]))
                yield fold("at", [literal(rows if len(chosen) == 2 else flat, bits), *chosen])
            elif len(chosen) == 2:
                losses = frozenset(cell for cell, value in entries.items() if not value)
                yield make("loses", make("in", make("tuple", *chosen), literal(losses, bits + 2)))
