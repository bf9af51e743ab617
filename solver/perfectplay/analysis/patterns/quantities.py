"""The numbers that the known rules of games speak of, as terms of a table's fields."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

from perfectplay.analysis.patterns.cases import CaseBlock, CaseTable, fingerprint
from perfectplay.analysis.patterns.terms import HEAPS, Term, each, field, fold, make, shifted

MOST_FIELDS = 6  # Of more fields than this, only the first are paired, and only some subsets are tried.
LARGEST_FACTORED = 10**7
BIT_TRICKS = ("bit length", "popcount", "lowest bit", "twos", "odd part")


def known_quantities(table: CaseTable, sample: CaseBlock) -> list[Term]:
    """Return the known quantities, shortest first, without those that are constant or the same as a shorter one."""
    fields = table.fields
    can_factor = max(map(abs, table.rows[-1]), default=0) <= LARGEST_FACTORED
    terms = [term for n in fields for term in _of_one(n, can_factor)]
    terms += [term for a, b in combinations(fields[:MOST_FIELDS], 2) for term in _of_two(a, b)]
    if len(fields) > 1:
        terms += _of_several(fields, can_factor)
    if table.is_tuple and (table.is_ragged or len(table.rows[0]) > 2):  # People name the two numbers of a pair.
        terms += _of_heaps(can_factor)
    return distinct(terms, sample)


def distinct(terms: Sequence[Term], sample: CaseBlock) -> list[Term]:
    """Return the shortest term for each column of values that is defined throughout the sample, and varies in it."""
    found: dict[object, Term] = {}
    for term in sorted(terms, key=lambda term: term.bits):
        try:
            column = sample.column(term)
        except (ZeroDivisionError, ValueError):
            continue
        if (column != column[0]).any():
            found.setdefault(fingerprint(column), term)
    return list(found.values())


def _of_one(n: Term, can_factor: bool) -> Iterator[Term]:
    yield from (shifted(n, amount) for amount in (0, 1, -1, 2, -2))
    yield from (make("//", shifted(n, amount), divisor) for amount in (0, 1, -1) for divisor in (2, 3, 4))
    yield from (make(op, shifted(n, amount)) for op in BIT_TRICKS for amount in (0, 1, -1))
    yield from (make("*", 2, n), make("isqrt", n), make("golden", n), make("^", n, make("//", n, 2)))
    if can_factor:
        yield from (make("factors", n), make("primes", n), make("factors", make("odd part", n)))


def _of_two(a: Term, b: Term) -> Iterator[Term]:
    least, most, gap = make("min", a, b), make("max", a, b), make("abs", make("-", a, b))
    yield from (make(op, a, b) for op in ("+", "*", "^", "&", "|", "gcd"))
    yield from (least, most, gap, make("golden", gap), make("//", most, least), make("%", most, least))
    yield make("twos", make("gcd", a, b))
    yield make("twos", shifted(make("|", a, b), 1))  # Delete Nim, and its form with heaps that are never empty.
    yield make("twos", shifted(make("|", shifted(a, -1), shifted(b, -1)), 1))
    yield make("//", make("*", gap, make("+", a, b)), make("*", a, b))  # The whole part of |a/b - b/a|.
    for x, y in (a, b), (b, a):
        yield from (make("-", x, y), make("golden", make("-", x, y)), make("+", x, make("*", 2, y)))
        for divisor in y, shifted(y, 1):
            yield from (make(op, shifted(x, amount), divisor) for op in ("%", "//") for amount in (0, -1))
        yield make("%", x, make("*", 2, y))


def _heap_values(heap: Term, can_factor: bool) -> Iterator[Term]:
    """Yield the nim-values that a heap commonly has."""
    yield from (heap, shifted(heap, -1), shifted(heap, 1), make("//", heap, 2))
    yield from (make("%", shifted(heap, amount), modulus) for amount in (0, -1) for modulus in range(2, 9))
    yield from (make(op, heap) for op in ("bit length", "lowest bit", "twos"))
    yield shifted(make("bit length", heap), -1)
    if can_factor:
        yield from (make("factors", heap), make("primes", heap))


def _as_whole(term: Term, bits: float) -> Term:
    """Return a term that treats many fields alike, with the length of saying so once."""
    return term._replace(bits=min(term.bits, bits))


def _of_several(fields: Sequence[Term], can_factor: bool) -> Iterator[Term]:
    yield from (_as_whole(fold(op, fields), 8) for op in ("+", "^", "min", "max", "gcd", "*"))
    for values in zip(*(_heap_values(heap, can_factor) for heap in fields), strict=True):
        yield _as_whole(fold("^", values), 6 + values[0].bits)
    subsets = [fields[::2], fields[1::2], fields[1:], fields[:-1]]
    if len(fields) <= MOST_FIELDS:
        subsets += [subset for size in range(3, len(fields)) for subset in combinations(fields, size)]
    yield from (_as_whole(fold(op, subset), 7 + len(fields)) for subset in subsets for op in ("^", "+"))
    for coins in fields, fields[::-1]:
        # Coins on a strip pair off from the far end, and the gaps within the pairs are heaps.
        for width, first in (1, 0), (1, 1), (0, 0):
            gaps = [shifted(make("-", coins[i], coins[i - 1]), -width) for i in range(len(coins) - 1, 0, -2)]
            yield _as_whole(fold("^", [shifted(coins[0], -first)] * (len(coins) % 2) + gaps[::-1]), 16)
    if 3 <= len(fields) <= MOST_FIELDS:
        for limit in fields:
            yield _as_whole(fold("^", [make("%", heap, shifted(limit, 1)) for heap in fields if heap != limit]), 18)
    if len(fields) == 3:
        yield from (make("%", n, make("+", a, b)) for n, a, b in permutations(fields))
        yield from (make("//", make("%", n, make("+", a, b)), a) for n, a, b in permutations(fields))


def _of_heaps(can_factor: bool) -> Iterator[Term]:
    yield from (make(op, HEAPS) for op in ("sum", "len", "least", "most", "common"))
    yield from (make("xor", each(value, HEAPS)) for value in _heap_values(field(0), can_factor))
    yield from (make("sum", each(make(op, field(0), 2), HEAPS)) for op in ("%", "//"))
    yield from (make("count", HEAPS, size) for size in (0, 1, 2, make("least", HEAPS), make("most", HEAPS)))
    yield from (
        make("-", make("len", HEAPS), make("count", HEAPS, 0)),
        make("-", make("sum", HEAPS), make("len", HEAPS)),
    )
    for heaps in HEAPS, make("sorted", HEAPS):
        yield from (make(op, make("alternate", heaps, first)) for op in ("xor", "sum") for first in (0, 1))
