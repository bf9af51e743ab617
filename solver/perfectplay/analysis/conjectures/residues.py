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
    """The remainder that a field, or a sum or difference of fields, has in every case."""

    signs: dict[int, int]  # 1 or -1, by the field's place in a row.
    modulus: int
    remainder: int

    def holds(self, row: Sequence[int]) -> bool:
        """Return whether a row has this remainder too."""
        return _total(self.signs, row) % self.modulus == self.remainder

    def text(self, names: Sequence[str]) -> str:
        """Return the condition in Python's notation, given the name of each field."""
        total = " ".join(f"{'+' if sign > 0 else '-'} {names[place]}" for place, sign in self.signs.items())[2:]
        return f"{f'({total})' if len(self.signs) > 1 else total} % {self.modulus} == {self.remainder}"


def shared_residues(rows: Sequence[Sequence[int]]) -> Iterator[Residue]:
    """Yield the residues of each field, of the sum of all, and of pairs, but none that the earlier ones imply."""
    places = range(len(rows[0]))
    candidates = [{place: 1} for place in places] + [dict.fromkeys(places, 1)]
    if len(places) <= _MOST_PAIRED:
        candidates += [{first: 1, second: sign} for first, second in combinations(places, 2) for sign in (1, -1)]
    steps = [_step(row[place] for row in rows) for place in places]
    seen = set()
    for signs in candidates:
        modulus = _step(_total(signs, row) for row in rows)
        implied = math.gcd(*(steps[place] for place in signs)) if len(signs) > 1 else 1
        key = (tuple(signs), modulus)
        # Any two values, such as movers called 1 and -1, share a residue.
        if modulus > implied and key not in seen and len({_total(signs, row) for row in rows}) > 2:
            seen.add(key)
            yield Residue(signs, modulus, _total(signs, rows[0]) % modulus)


def _total(signs: dict[int, int], row: Sequence[int]) -> int:
    return sum(sign * row[place] for place, sign in signs.items())


def _step(ints: Iterable[int]) -> int:
    """Return the greatest common divisor of the differences among some ints."""
    rest = iter(ints)
    first, step = next(rest), 0
    for each in rest:
        if (step := math.gcd(step, each - first)) == 1:
            break
    return step
