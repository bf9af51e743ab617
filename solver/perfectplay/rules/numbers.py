"""Reads the numbers that rules give, as the exact numbers that their author meant.

`meant_by` finds the fraction that a float stands for. `Numbers` checks and indexes a game's payoffs and probabilities.
`wrap_sympy_comparisons` has a float mean the same fraction where the rules compare it with a SymPy number.
"""

import copy
import functools
import itertools
import math
import numbers
import sys
from collections.abc import Callable, Iterable, Mapping, Set
from decimal import Decimal
from itertools import chain
from types import FrameType
from typing import Any

from perfectplay.errors import brief
from perfectplay.runtime.numbers import Exact, Exactness, fraction, nearest_fraction, to_float, to_text

FLOAT_SUM_TOLERANCE, _FLOAT32_SUM_TOLERANCE = 1e-12, 1e-6
_FLOAT32_DIGITS = 6

DECIMAL_DIGITS = 12
LARGEST_TERM = 2**20  # The largest numerator or denominator of a quotient.
ROUNDING = 1e-15  # What a few operations on numbers up to 1 may leave.
_MONEY_DIGITS, _MONEY_PLACES = 15, 2
COINCIDENCE = 1e-5  # Fractions with denominators up to q are about 1/q^2 apart. A match must be this much closer.
_HALVINGS = frozenset(0.5**k for k in range(1, 51))  # Smaller ones are too often what rounding leaves of 0.

_SEQUENCES, _NO_VECTORS = (list, tuple), (str, bytes, Mapping, Set)

_HOLDS_OF_EQUALS = {"__eq__": True, "__le__": True, "__ge__": True, "__lt__": False, "__gt__": False}
_PASSING_ON = {*_HOLDS_OF_EQUALS, "__ne__", "compared"}  # Methods that hand their caller's question on.


class NumberError(ValueError):
    """A rule gave a wrong number. The message is written to follow the words "the method gave"."""


@functools.lru_cache(4096)
def meant_by(number: float) -> Exact | None:
    """Return the fraction that a person meant by a float, or None if that is in doubt.

    The first of these that fits is taken, unless the float just misses 1 or is an irrational square root:

    1. a whole number, or a short decimal, as it was typed;
    2. a quotient of two whole numbers up to 2^20, whose division gives this very float;
    3. a simple fraction that rounding has just missed.
    """
    if just_misses_one(number) or _is_square_root(number):
        return None
    typed = _as_typed(number)
    return typed if typed is not None else _as_simple_fraction(number)


def just_misses_one(number: float) -> bool:
    """Return whether a float is within rounding of 1, or just below 2, whatever its sign.

    There rounding cannot be told from intent: `8.2 - 7.2` is `1 - 0.5**50`, and `2.3 - 0.3` is a sum of halves.
    """
    return 0 < abs(abs(number) - 1) <= ROUNDING or 0 < 2 - abs(number) <= 2 * ROUNDING


def _is_square_root(number: float) -> bool:
    """Return whether a float is the irrational root of a whole number up to 2^20, which may pass for a fraction."""
    square = number * number
    return 1 < square < LARGEST_TERM and math.sqrt(round(square)) == abs(number) and number % 1 > 0


def _as_typed(number: float) -> Exact | None:
    """Return the decimal that a float prints as, if it is short or a sum of money; or a whole number that it holds."""
    if _has_at_most(_MONEY_DIGITS, number) and (
        _has_at_most(DECIMAL_DIGITS, number) or round(number, _MONEY_PLACES) == number
    ):
        return fraction(*Decimal(repr(number)).as_integer_ratio())
    is_whole = number.is_integer() and (abs(number) <= 2**53 or int(number).bit_count() == 1)
    return int(number) if is_whole else None


def _has_at_most(digits: int, number: float) -> bool:
    """Return whether a float prints with at most so many significant digits, which may be up to 15."""
    return float(format(number, f".{digits}g")) == number


def _as_simple_fraction(number: float) -> Exact | None:
    """Return a fraction other than 0 whose division gives a float, or that is too simple to be so near it by chance."""
    step = math.ulp(number)
    # Euclid's algorithm is exact in floats. Each remainder is q times the distance to a convergent p/q.
    earlier_q, q, divisor, rest = 0.0, 1.0, 1.0, abs(number) % 1
    while q <= LARGEST_TERM or (q <= 1 / ROUNDING and q * q * step <= COINCIDENCE):
        # Both kinds of fraction lie much nearer than 1/(4096 q^2).
        if rest * q <= 2.0**-12 and (p := round(number * q)):
            gap = rest / q
            is_quotient = max(abs(p), q) <= LARGEST_TERM and p / q == number
            is_rounded = gap <= ROUNDING * max(1.0, abs(number)) and q * q * max(gap, step) <= COINCIDENCE
            if is_quotient or is_rounded:
                return fraction(p, int(q))
        if not rest:
            break
        earlier_q, q, divisor, rest = q, earlier_q + divisor // rest * q, rest, divisor % rest
    return None


def _settled_by_total(given: tuple[Any, ...], known: list[Exact | None]) -> tuple[Exact, ...] | None:
    """Return the probabilities if their total of 1 settles those that are in doubt, which `known` has as None.

    Such a float may be a power of 1/2, a fraction over the denominator of the others, or what the others leave.
    """
    probabilities = {place: each for place, each in enumerate(known) if each is not None}
    if not all(isinstance(each, numbers.Rational) for each in probabilities.values()):  # Some have a symbol.
        return None
    doubtful = {place: float(given[place]) for place in range(len(given)) if place not in probabilities}
    bottom = min(math.lcm(*(int(each.denominator) for each in probabilities.values())), LARGEST_TERM)
    for place, number in doubtful.items():
        near = fraction(number) if number in _HALVINGS else fraction(round(fraction(number) * bottom), bottom)
        if 0 < near < 1 and _rounds_to(near, number):
            probabilities[place] = near
    left = [place for place in doubtful if place not in probabilities]
    if len(left) == 1 and _rounds_to(rest := 1 - sum(probabilities.values()), doubtful[left[0]]):
        probabilities[left[0]] = rest
    if len(probabilities) < len(given) or sum(probabilities.values()) != 1:
        return None
    return tuple(probabilities[place] for place in sorted(probabilities))


def _rounds_to(probability: Exact, number: float) -> bool:
    """Return whether a float is within rounding error of a probability."""
    return bool(abs(fraction(number) - probability) < min(ROUNDING, fraction(probability) / LARGEST_TERM))


def is_possible(probability: Any) -> bool:
    """Return whether a probability is neither 0 nor a float just below it. This is in the compiled subset."""
    if isinstance(probability, float):
        return not -FLOAT_SUM_TOLERANCE < probability <= 0
    return bool(probability != 0)


def has_symbol(given: object) -> bool:
    """Return whether a value is a SymPy expression with a symbol in it."""
    return bool(getattr(given, "free_symbols", None))


def as_vector(given: object) -> tuple[object, ...]:
    """Return payoffs or rewards as a tuple, without reading its numbers. Raise NumberError if they have no order."""
    if isinstance(given, _SEQUENCES) or (isinstance(given, Iterable) and not isinstance(given, _NO_VECTORS)):
        return tuple(given)
    raise NumberError(f"{brief(given)}, but must give a tuple with a number for each player")


def _widened(number: numbers.Real) -> float:
    """Convert a number to a float. A short float32 means the decimal that it prints as, such as 0.1."""
    if _is_float32(number) and _has_at_most(_FLOAT32_DIGITS, printed := float(str(number))):
        return printed
    return float(number)


def _is_float32(number: object) -> bool:
    return type(number).__module__ == "numpy" and type(number).__name__ == "float32"


class Numbers:
    """A table of the distinct payoff vectors of one game, and of the distinct probabilities of its moves' branches.

    Each is checked once, and then known by its index. Vector 0 is all zeros, and probabilities 0 are those of a certain
    move. A float that means no fraction is an error if `wanted` is True, which asks for exact results. Otherwise it is
    taken at its binary value, and `exact` turns false.
    """

    is_possible = staticmethod(is_possible)

    def __init__(self, players: int, wanted: Exactness) -> None:
        self.players = players
        self.wanted = wanted
        self.exact = True
        self.vectors: list[tuple[Exact, ...]] = [(0,) * players]
        self.probabilities: list[tuple[Exact, ...]] = [(1,)]
        self._vector_ids: dict[tuple[object, ...], int] = {self.vectors[0]: 0}
        self._probabilities_ids: dict[tuple[object, ...], int] = {self.probabilities[0]: 0}

    def meant_by(self, number: float) -> Exact | None:
        """Return the fraction that a float stands for, or None if that is in doubt."""
        return meant_by(number)

    def copy(self) -> "Numbers":
        """Return a copy with the same indices, which can grow independently."""
        twin = copy.copy(self)
        twin.vectors, twin._vector_ids = list(self.vectors), dict(self._vector_ids)
        twin.probabilities, twin._probabilities_ids = list(self.probabilities), dict(self._probabilities_ids)
        return twin

    def mapped(self, function: Callable[[Any], Exact]) -> "Numbers":
        """Return a table with the same indices, in which each number is replaced by this function of it."""
        other = Numbers(self.players, wanted=True)
        other.vectors = [tuple(other.read(function(number)) for number in vector) for vector in self.vectors]
        other.probabilities = [tuple(map(function, probabilities)) for probabilities in self.probabilities]
        return other

    def for_players(self, players: int) -> "Numbers":
        """Return a new table for vectors of another length, which shares these probabilities."""
        other = Numbers(players, self.wanted)
        other.exact = self.exact
        other.probabilities, other._probabilities_ids = self.probabilities, self._probabilities_ids
        return other

    def vector_id(self, given: object) -> int:
        """Return the index of a vector of payoffs or rewards, and check and add it if it is new."""
        if type(given) is not tuple:
            given = as_vector(given)
        try:
            if (index := self._vector_ids.get(given)) is not None:
                return index
        except TypeError:
            pass
        if len(given) != self.players:
            raise NumberError(f"{brief(given)}, but must give {self.players} numbers: one for each player")
        self.vectors.append(tuple(map(self.read, given)))
        return self._vector_ids.setdefault(given, len(self.vectors) - 1)

    def new_vectors(self, given: Iterable[tuple[object, ...]]) -> list[tuple[object, ...]]:
        """Return the distinct vectors among these that have no index yet."""
        return list(itertools.filterfalse(self._vector_ids.__contains__, dict.fromkeys(given)))

    def add_vectors(self, given: list[tuple[object, ...]], read: Iterable[tuple[Exact, ...]]) -> None:
        """Add distinct new vectors that have been checked, as they were given and as they were read."""
        self._vector_ids.update(zip(given, itertools.count(len(self.vectors))))
        self.vectors += read

    @property
    def known_probabilities(self) -> Callable[[tuple[object, ...]], int | None]:
        """The function that gives the index of probabilities that have been checked, and None for any others."""
        return self._probabilities_ids.get

    def probabilities_id(self, given: tuple[object, ...]) -> int:
        """Return the index of a move's probabilities, none of which is zero, and check and add them if new."""
        try:
            return self._probabilities_ids[given]
        except (KeyError, TypeError):
            pass
        return self._add_probabilities(given, self.checked_probabilities(given))

    def probabilities_reader(self) -> Callable[[tuple[object, ...]], int]:
        """Return a quicker `probabilities_id` for many new distributions, which reads each distinct number once."""

        @functools.lru_cache(None, typed=True)
        def read_alone(given: object) -> Exact:
            number = self.meant_by(given) if isinstance(given, float) and math.isfinite(given) else self.read(given)
            # One that is in doubt or negative spoils the total, so that its distribution gets the full checks.
            return 2 if number is None or number < 0 else number

        def probabilities_id(given: tuple[object, ...]) -> int:
            if given not in self._probabilities_ids and sum(probabilities := tuple(map(read_alone, given))) == 1:
                return self._add_probabilities(given, probabilities)
            return self.probabilities_id(given)

        return probabilities_id

    def checked_probabilities(self, given: tuple[object, ...]) -> tuple[Exact, ...]:
        """Read a move's probabilities as fractions that add up to 1, or raise NumberError."""
        probabilities = self._read_probabilities(given)
        total = sum(probabilities)
        if min(probabilities, default=0) < 0:
            raise NumberError(f"a negative probability ({_listed(given)}, with a total of {_total_text(given, total)})")
        if total != 1:
            is_rounding = abs(total - 1) <= _tolerance_of(given)
            if self.wanted is True or not is_rounding:
                advice = "; floats that come so near are accepted with exact=False (--float)" if is_rounding else ""
                total_text = _total_text(given, total)
                raise NumberError(f"probabilities whose total is {total_text}, not 1 ({_listed(given)}){advice}")
            self.exact = False
            probabilities = tuple(fraction(probability) / total for probability in probabilities)
        return probabilities

    def _read_probabilities(self, given: tuple[object, ...]) -> tuple[Exact, ...]:
        known = [
            self.meant_by(float(each)) if isinstance(each, float) and math.isfinite(each) else self.read(each)
            for each in given
        ]
        if len(sure := [each for each in known if each is not None]) == len(known):
            return tuple(sure)
        return tuple(map(self.read, _settled_by_total(given, known) or given))

    def exact_probabilities_id(self, probabilities: tuple[Exact, ...]) -> int:
        """Return the index of exact probabilities that we computed ourselves, which need no check."""
        index = self._probabilities_ids.get(probabilities)
        return self._add_probabilities(probabilities, probabilities) if index is None else index

    def _add_probabilities(self, given: tuple[object, ...], probabilities: tuple[Exact, ...]) -> int:
        if len(probabilities) == 1:
            return self._probabilities_ids.setdefault(given, 0)
        self.probabilities.append(probabilities)
        return self._probabilities_ids.setdefault(given, len(self.probabilities) - 1)

    def common_denominator(self) -> int:
        """Return the least common denominator of all the vectors, or 2**62 if it is larger."""
        scale = 1
        for denominator in {number.denominator for vector in self.vectors for number in vector}:
            scale = min(math.lcm(scale, int(denominator)), 2**62)
        return scale

    def ceiling(self) -> int:
        """Return the least int that bounds the absolute value of every number in the vectors."""
        return int(-(-max(map(abs, chain.from_iterable(self.vectors))) // 1))

    def read(self, given: Any) -> Exact:
        """Return a number that the rules gave as an int or a fraction, or raise NumberError."""
        if type(given) is int:
            return given
        if type(given) is float and math.isfinite(given):  # The tests against abstract classes are slow.
            number = self._read_float(given)
        elif type(given).__name__ == "mpq":
            number = given
        elif type(given).__module__ == "sympy.core.numbers" and given.is_Rational:
            number = fraction(given.p, given.q)
        elif isinstance(given, numbers.Integral):
            return int(given)
        elif isinstance(given, numbers.Rational):
            number = fraction(int(given.numerator), int(given.denominator))
        elif isinstance(given, Decimal) and given.is_finite():
            number = fraction(*given.as_integer_ratio())
        elif isinstance(given, numbers.Real) and math.isfinite(given):
            number = self._read_float(_widened(given))
        elif has_symbol(given):
            raise NumberError(f"{brief(given)}, which has a symbol; give it a value, or ask for a formula")
        else:
            raise NumberError(f"{brief(given)}, which is not a finite int, fraction or float")
        return int(number) if number.denominator == 1 else number

    def _read_float(self, given: float) -> Exact:
        if (meant := self.meant_by(given)) is not None:
            return meant
        if self.wanted is True:
            doubt = "is neither a short decimal nor a simple fraction"
            if just_misses_one(given):
                doubt = f"may or may not mean {round(given)}"
            raise NumberError(
                f"the float {given!r}, which {doubt}; give it as a pp.Rational, or solve with exact=False (--float)"
            )
        self.exact = False
        return fraction(*given.as_integer_ratio())  # GMP reads these quicker than a float.


def _tolerance_of(probabilities: tuple[object, ...]) -> float:
    """Return how far from 1 rounding may have put the total of these probabilities."""
    if any(map(_is_float32, probabilities)):
        return _FLOAT32_SUM_TOLERANCE
    return 0 if _are_exact(probabilities) else FLOAT_SUM_TOLERANCE


def _are_exact(given: tuple[object, ...]) -> bool:
    return all(isinstance(number, numbers.Rational) for number in given)


def _listed(given: tuple[object, ...]) -> str:
    texts = (to_text(number) if isinstance(number, int) else str(number) for number in given)
    return "they are " + (brief(", ".join(texts)).strip("'") or "none")


def _total_text(given: tuple[object, ...], total: Exact) -> str:
    """Return a total as text. One of floats is shown without its rounding error, unless that is all that is wrong."""
    if _are_exact(given):
        return to_text(total)
    text = f"{to_float(total):.12g}"
    return f"1 {'+' if total > 1 else '-'} {to_float(abs(total - 1)):.2g}" if text == "1" and total != 1 else text


def exact_probabilities(probabilities: tuple[object, ...]) -> tuple[Exact, ...]:
    """Read a move's probabilities as fractions. Raise NumberError unless they are exact and add up to 1."""
    return tuple(map(fraction, Numbers(1, wanted=True).checked_probabilities(probabilities)))


class EarlierNumbers(Numbers):
    """A table that reads floats as the releases did whose stores have no `edition`, in order to verify those stores.

    A float is a short decimal, or else any fraction with a denominator up to 2^20 that is within rounding of it.
    """

    def __init__(self, players: int, wanted: Exactness) -> None:
        super().__init__(players, wanted)
        self.changed: dict[float, Exact] = {}  # The floats that are now read otherwise, with what they were taken for.

    @property
    def misread(self) -> dict[float, Exact]:
        """The changed floats whose earlier reading is unsound. To take `8.2 - 7.2` for 1 is sound."""
        return {number: taken for number, taken in self.changed.items() if not just_misses_one(number)}

    def meant_by(self, number: float) -> Exact | None:
        taken: Exact | None = fraction(repr(number))
        if not _has_at_most(DECIMAL_DIGITS, number):
            near = nearest_fraction(number, LARGEST_TERM)
            taken = near if near and abs(near - fraction(number)) <= ROUNDING * max(1.0, abs(number)) else None
        if taken != meant_by(number):
            self.changed[number] = fraction(number) if taken is None else taken
        return taken


def wrap_sympy_comparisons() -> None:
    """Make the rules' comparisons of a SymPy number with a float read the float as the fraction that it means.

    To SymPy, `Rational(1, 2) == 0.5` is false, and so is `Rational(1, 10) >= 0.1`. Rules can hold or make such numbers
    anywhere, so SymPy's own comparisons are wrapped, once. An answer changes only where the two numbers mean the same,
    and only below a game's method or this package. SymPy itself, and the rest of the program, get the usual answers.

    This does nothing until SymPy is loaded, so call it wherever rules may be about to run.
    """
    if hasattr(sys.modules.get("sympy"), "Rational"):
        _wrap()


@functools.cache
def _wrap() -> None:
    import sympy

    inexact = {float, Decimal, sympy.Float}
    for cls in sympy.Rational, sympy.Float:
        for name, holds in _HOLDS_OF_EQUALS.items():
            answer = holds if name == "__eq__" else sympy.sympify(holds)
            plain = {int, bool, sympy.Rational, sympy.Integer} if cls is sympy.Rational else inexact
            setattr(cls, name, _comparison(getattr(cls, name), answer, frozenset(plain)))


def _comparison(usual: Callable[[Any, Any], Any], if_equal: object, plain: frozenset[type]) -> Callable[..., Any]:
    """Return the wrapped method. SymPy is right about an operand whose class is `plain`."""

    @functools.wraps(usual)
    def compared(self: Any, other: object) -> Any:
        if type(other) is float and self.is_Rational and (meant := _terms_meant_by(other)):
            if meant == (self.p, self.q) and _is_in_the_rules(sys._getframe(1)):  # The usual case, kept quick.
                return if_equal
        elif type(other) not in plain:
            exact, inexact = (self, other) if self.is_Rational else (other, self)
            if _is_inexact(inexact) and means(inexact, exact) and _is_in_the_rules(sys._getframe(1)):
                return if_equal
        return usual(self, other)

    return compared


def _is_inexact(number: object) -> bool:
    return isinstance(number, float | Decimal) or type(number).__name__ in ("Float", "float32")


def means(inexact: Any, exact: Any) -> bool:
    """Return whether a float means this fraction. One whose meaning is in doubt means any that rounds to it."""
    if not hasattr(exact, "denominator") or str(inexact) == "sNaN" or not math.isfinite(number := float(inexact)):
        return False
    top, bottom, meant = int(exact.numerator), int(exact.denominator), _terms_meant_by(number)
    if meant is None:
        return top.bit_length() - bottom.bit_length() < 1000 and top / bottom == number
    return meant == (top, bottom)


@functools.lru_cache(4096)
def _terms_meant_by(number: float) -> tuple[int, int] | None:
    meant = meant_by(number) if math.isfinite(number) else None
    return None if meant is None else (int(meant.numerator), int(meant.denominator))


def _is_in_the_rules(frame: FrameType | None) -> bool:
    while frame and frame.f_code.co_name in _PASSING_ON and _package(frame) in ("sympy", "perfectplay"):
        frame = frame.f_back
    if frame and _package(frame) == "sympy":
        return False
    while frame:
        if _package(frame) == "perfectplay" or _is_a_games_method(frame):
            return True
        frame = frame.f_back
    return False


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_a_games_method(frame: FrameType) -> bool:
    code = frame.f_code
    receiver = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
    return any(base.__module__ == "perfectplay.rules.base" for base in type(receiver).__mro__)
