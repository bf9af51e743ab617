"""Reads floats as the releases did whose stores have no `edition`, so that those stores can be verified."""

from perfectplay.rules.numbers import (
    DECIMAL_DIGITS,
    LARGEST_TERM,
    ROUNDING,
    Exact,
    Exactness,
    Numbers,
    digits_of,
    fraction,
    just_misses_one,
    meant_by,
    nearest_fraction,
)


class EarlierNumbers(Numbers):
    """A float is a short decimal, or else any fraction with a denominator up to 2^20 that is within rounding of it."""

    def __init__(self, players: int, wanted: Exactness) -> None:
        super().__init__(players, wanted)
        self.changed: dict[float, Exact] = {}  # The floats that are now read otherwise, with what they were taken for.

    @property
    def misread(self) -> dict[float, Exact]:
        """Return the changed floats whose earlier reading is unsound. To take `8.2 - 7.2` for 1 is sound."""
        return {number: taken for number, taken in self.changed.items() if not just_misses_one(number)}

    def meant_by(self, number: float) -> Exact | None:
        taken: Exact | None = fraction(repr(number))
        if len(digits_of(number)) > DECIMAL_DIGITS:
            near = nearest_fraction(number, LARGEST_TERM)
            taken = near if near and abs(near - fraction(number)) <= ROUNDING * max(1.0, abs(number)) else None
        if taken != meant_by(number):
            self.changed[number] = fraction(number) if taken is None else taken
        return taken
