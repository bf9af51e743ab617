"""Finds the residues that all the cases share, as when play reaches only even heaps.

A rule says nothing of other residues: taking 2 or 4 loses when n % 3 == 0 from an even heap, but not from an odd one.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from attrs import frozen

_MOST_PAIRED = 6  # With more fields, only each one and the sum of all are looked at.


@frozen
class Residue:
    """The remainder that a field, or a weighted sum of fields, has in every case."""

    weights: dict[int, int]  # By the field's place in a row.
    modulus: int
    remainder: int

    def holds(self, row: Sequence[int]) -> bool:
        """Return whether a row has this remainder too."""
        return _total(self.weights, row) % self.modulus == self.remainder

    def text(self, names: Sequence[str]) -> str:
        """Return the condition in Python's notation, given the name of each field."""
        total = sum_text((weight, names[place]) for place, weight in self.weights.items())
        return f"{f'({total})' if len(self.weights) > 1 else total} % {self.modulus} == {self.remainder}"


def sum_text(terms: Iterable[tuple[int, str]]) -> str:
    """Return a weighted sum in Python's notation, given each weight with its name."""
    signed = (
        f"{'+' if weight > 0 else '-'} {f'{abs(weight)} * ' * (abs(weight) > 1)}{name}"
        for weight, name in terms
        if weight
    )
    return " ".join(signed).removeprefix("+ ")


def shared_residues(rows: Sequence[Sequence[int]]) -> list[Residue]:
    """Return the residues that the rows share, with weights other than 1 and -1 only where those do not suffice."""
    plain = list(_plain_residues(rows))
    return plain + list(_weighted_residues(rows, plain)) if len(rows[0]) <= _MOST_PAIRED else plain


def _weighted_residues(rows: Sequence[Sequence[int]], known: list[Residue]) -> Iterator[Residue]:
    """Yield the residues that, with the known ones, define the lattice of the differences among the rows.

    They are the columns of the inverse of the lattice's basis. A conserved sum leaves it without one.
    """
    places = range(len(rows[0]))
    basis = [[0] * len(places) for _ in places]
    for row in rows:
        if _extend(basis, [row[place] - rows[0][place] for place in places]) and _volume(basis) == 1:
            return
    if not (scale := _volume(basis)):
        return
    implied = [[scale * (place == other) for other in places] for place in places]
    for residue in known:
        _extend(implied, [residue.weights.get(place, 0) * scale // residue.modulus for place in places])
    for target in places:
        column = [0] * len(places)
        for place in reversed(places):
            rest = sum(basis[place][other] * column[other] for other in places)
            column[place] = (scale * (place == target) - rest) // basis[place][place]
        column = min([each % scale for each in column], [-each % scale for each in column], key=sum)
        divisor = math.gcd(scale, *column)
        weights = {place: each // divisor for place, each in enumerate(column) if each}
        if _extend(implied, column) and len({_total(weights, row) for row in rows}) > 2:
            yield Residue(weights, scale // divisor, _total(weights, rows[0]) % (scale // divisor))


def _extend(basis: list[list[int]], vector: list[int]) -> bool:
    """Add a vector to a lattice's triangular basis by Euclid's algorithm, and return whether the lattice grew."""
    has_grown = False
    for place in range(len(basis)):
        while vector[place]:
            times = vector[place] // basis[place][place] if basis[place][place] else 0
            vector = [own - times * other for own, other in zip(vector, basis[place], strict=True)]
            if vector[place]:
                basis[place], vector, has_grown = vector, basis[place], True
    return has_grown


def _volume(basis: list[list[int]]) -> int:
    return abs(math.prod(row[place] for place, row in enumerate(basis)))


def _plain_residues(rows: Sequence[Sequence[int]]) -> Iterator[Residue]:
    """Yield the residues of each field, of the sum of all, and of pairs, but none that the earlier ones imply."""
    places = range(len(rows[0]))
    candidates = [{place: 1} for place in places] + [dict.fromkeys(places, 1)]
    if len(places) <= _MOST_PAIRED:
        candidates += [{first: 1, second: sign} for first, second in combinations(places, 2) for sign in (1, -1)]
    steps = [_step(row[place] for row in rows) for place in places]
    seen = set()
    for weights in candidates:
        modulus = _step(_total(weights, row) for row in rows)
        implied = math.gcd(*(steps[place] for place in weights)) if len(weights) > 1 else 1
        key = (tuple(weights), modulus)
        # Any two values, such as movers called 1 and -1, share a residue.
        if modulus > implied and key not in seen and len({_total(weights, row) for row in rows}) > 2:
            seen.add(key)
            yield Residue(weights, modulus, _total(weights, rows[0]) % modulus)


def _total(weights: dict[int, int], row: Sequence[int]) -> int:
    return sum(weight * row[place] for place, weight in weights.items())


def _step(ints: Iterable[int]) -> int:
    """Return the greatest common divisor of the differences among some ints."""
    rest = iter(ints)
    first, step = next(rest), 0
    for each in rest:
        if (step := math.gcd(step, each - first)) == 1:
            break
    return step
