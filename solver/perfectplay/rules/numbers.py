"""Reads the numbers that rules give, as the exact numbers that their author meant.

Inside, an exact number is an int or a gmpy2 `mpq`, the type behind SymPy's `QQ`. Outside, it is a SymPy number.
"""

import copy
import math
import numbers
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from typing import TYPE_CHECKING, TypeAlias, Union

from perfectplay.errors import brief

if TYPE_CHECKING:
    import sympy
    from gmpy2 import mpq

Exact: TypeAlias = Union[int, "mpq"]
Number: TypeAlias = Exact | float
Vector: TypeAlias = tuple[Number, ...]
"""A number for each player."""
UserNumber: TypeAlias = Union["sympy.Number", float]

_MOST_DIGITS = 12
_LARGEST_DENOMINATOR = 2**20
_FLOAT_SUM_TOLERANCE = 1e-12


class NumberError(ValueError):
    """A number breaks the contract. The message continues "the method gave ..."."""


def fraction(numerator: Number | str, denominator: int = 1) -> "mpq":
    from gmpy2 import mpq

    return mpq(numerator) if denominator == 1 else mpq(numerator, denominator)


def to_sympy(number: Number) -> "sympy.Number":
    import sympy

    if isinstance(number, float):  # An infinite or undefined total.
        return sympy.sympify(number)
    return sympy.Rational.from_coprime_ints(int(number.numerator), int(number.denominator))


def to_float(number: Number | UserNumber) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def for_users(numbers: Vector, exact: bool) -> tuple[UserNumber, ...]:
    return tuple(map(to_sympy, numbers) if exact else map(to_float, numbers))


def to_text(number: Number) -> str:
    """All the digits, however many: `str` refuses long ints."""
    return str(fraction(number)) if isinstance(number, int) and number.bit_length() > 2000 else str(number)


def nearest_fraction(number: float, largest_denominator: int) -> Exact:
    """The last convergent of the number's continued fraction whose denominator is small enough."""
    top, bottom = number.as_integer_ratio()
    before, last = (0, 1), (1, 0)
    while bottom:
        whole, rest = divmod(top, bottom)
        following = (before[0] + whole * last[0], before[1] + whole * last[1])
        if following[1] > largest_denominator:
            break
        before, last, top, bottom = last, following, bottom, rest
    return fraction(*last)


def meant_by(number: float) -> Exact | None:
    """The fraction that a person meant by a float: a short decimal, or else a simple fraction near it."""
    decimal = Decimal(repr(number))
    if len(decimal.normalize().as_tuple().digits) <= _MOST_DIGITS:
        return fraction(*decimal.as_integer_ratio())
    nearest = nearest_fraction(number, _LARGEST_DENOMINATOR)
    if nearest and abs(nearest - fraction(number)) <= 1e-15 * max(1.0, abs(number)):
        return nearest
    return None


class Numbers:
    """The distinct vectors (a number per player) and odds (a probability per branch) of one game.

    Each is checked once, and then known by its index. Vector 0 is all zeros, and odds 0 are certainty.
    Unless `strict`, a float that means no fraction is taken at its binary value, and `exact` turns false.
    """

    def __init__(self, players: int, strict: bool) -> None:
        self.players = players
        self.strict = strict
        self.exact = True
        self.vectors: list[tuple[Exact, ...]] = [(0,) * players]
        self.odds: list[tuple[Exact, ...]] = [(1,)]
        self._vector_ids: dict[tuple[object, ...], int] = {self.vectors[0]: 0}
        self._odds_ids: dict[tuple[object, ...], int] = {self.odds[0]: 0}

    def copy(self) -> "Numbers":
        twin = copy.copy(self)
        twin.vectors, twin._vector_ids = list(self.vectors), dict(self._vector_ids)
        twin.odds, twin._odds_ids = list(self.odds), dict(self._odds_ids)
        return twin

    def for_players(self, players: int) -> "Numbers":
        """Numbers with vectors of their own, of another length, that share these odds."""
        other = Numbers(players, self.strict)
        other.exact, other.odds, other._odds_ids = self.exact, self.odds, self._odds_ids
        return other

    def vector_id(self, given: object) -> int:
        """The index of these payoffs or rewards."""
        if type(given) is not tuple:
            if not isinstance(given, Iterable) or isinstance(given, str | bytes | Mapping | Set):
                raise NumberError(f"{brief(given)}, but must give a tuple with a number for each player")
            given = tuple(given)
        try:
            return self._vector_ids[given]
        except (KeyError, TypeError):
            pass
        if len(given) != self.players:
            raise NumberError(f"{brief(given)}, but must give {self.players} numbers: one for each player")
        self.vectors.append(tuple(map(self.read, given)))
        return self._vector_ids.setdefault(given, len(self.vectors) - 1)

    def odds_id(self, given: tuple[object, ...]) -> int:
        """The index of these probabilities, none of which is zero."""
        try:
            return self._odds_ids[given]
        except (KeyError, TypeError):
            pass
        odds = tuple(map(self.read, given))
        total = sum(odds)
        listed = brief(", ".join(map(to_text, odds))).strip("'") or "none"
        if any(probability < 0 for probability in odds):
            raise NumberError(f"a negative probability (they are {listed}, with a total of {to_text(total)})")
        if total != 1:
            rounded = not all(isinstance(probability, numbers.Rational) for probability in given)
            if self.strict or not rounded or abs(total - 1) > _FLOAT_SUM_TOLERANCE:
                raise NumberError(f"probabilities whose total is {to_text(total)}, not 1 (they are {listed})")
            self.exact = False
            odds = tuple(fraction(probability) / total for probability in odds)
        if len(odds) == 1:
            return self._odds_ids.setdefault(given, 0)
        self.odds.append(odds)
        return self._odds_ids.setdefault(given, len(self.odds) - 1)

    def common_denominator(self) -> int:
        """Of all the vectors, or 2**62 if it is larger."""
        scale = 1
        for denominator in {int(number.denominator) for vector in self.vectors for number in vector}:
            scale = min(math.lcm(scale, denominator), 2**62)
        return scale

    def ceiling(self) -> int:
        """No number in a vector is further from 0."""
        return int(-min(-abs(number) // 1 for vector in self.vectors for number in vector))

    def read(self, given: object) -> Exact:
        if isinstance(given, numbers.Integral):
            return int(given)
        if isinstance(given, numbers.Rational):
            number = fraction(int(given.numerator), int(given.denominator))
        elif isinstance(given, Decimal) and given.is_finite():
            number = fraction(*given.as_integer_ratio())
        elif isinstance(given, numbers.Real) and math.isfinite(given):
            number = self._read_float(float(given))
        else:
            raise NumberError(f"{brief(given)}, which is not a finite int, fraction or float")
        return int(number) if number.denominator == 1 else number

    def _read_float(self, given: float) -> Exact:
        meant = meant_by(given)
        if meant is not None:
            return meant
        if self.strict:
            raise NumberError(
                f"the float {given!r}, which is neither a short decimal nor a simple fraction; "
                "give it as a pp.Rational, or solve with exact=False (--float)"
            )
        self.exact = False
        return fraction(given)


def exact_odds(probabilities: tuple[object, ...]) -> tuple[Exact, ...]:
    """Each as a fraction. Raises NumberError unless they are the exact odds of a move."""
    known = Numbers(1, strict=True)
    return tuple(map(fraction, known.odds[known.odds_id(probabilities)]))
