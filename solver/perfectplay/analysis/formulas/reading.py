"""Converts between SymPy's expressions and our rational functions and algebraic numbers.

It also reads the numbers of a game that has a symbol, either as functions or at one value of the symbol.
"""

import functools
import math
import operator
from typing import Any

import sympy
from attrs import define
from sympy.core.add import _unevaluated_Add
from sympy.core.evalf import PrecisionExhausted
from sympy.polys.polyroots import preprocess_roots

from perfectplay.analysis.formulas.functions import SYMBOL, RationalFunction, Symbolic, as_function, reduced, value_at
from perfectplay.analysis.formulas.polynomials import Polynomial
from perfectplay.analysis.formulas.roots import Point, number_between, roots_between
from perfectplay.errors import ParameterError, brief
from perfectplay.rules.numbers import NumberError, Numbers, has_symbol, is_possible
from perfectplay.rules.parameters.values import read_number
from perfectplay.runtime.formatting import exact_text
from perfectplay.runtime.numbers import Exact, fraction, to_sympy

_MOST_DEGREE_FACTORED = 16  # Beyond it, factors are slow to find, and no easier to read.
_MOST_DIGITS = 200
_MOST_EXPONENT = 10_000


def expression_of(function: Symbolic, symbol: sympy.Symbol, inside: Exact) -> sympy.Expr:
    """Return a function in lowest terms as a factored SymPy expression.

    Its factors are made positive at the number `inside`, so that a probability reads 1 - p, and not -(p - 1).
    """
    function, coefficient, factors = as_function(function), sympy.Integer(1), []
    for polynomial, side in (function.numer, 1), (function.denom, -1):
        content, powers = _factors(_poly(polynomial, symbol))
        coefficient *= content**side
        for factor, power in powers:
            sign = -1 if factor.degree() > 0 and factor.length() > 1 and factor(to_sympy(inside)) < 0 else 1
            coefficient *= sign**power
            factors.append(polynomial_expression(sign * factor) ** (side * power))
    rest = sympy.Mul(*factors)
    if rest.is_Add and coefficient.q != 1:  # SymPy would multiply it out.
        return sympy.Mul(coefficient, rest, evaluate=False)
    return coefficient * rest


def polynomial_expression(poly: sympy.Poly) -> sympy.Expr:
    """Return what `poly.as_expr()` does, but spare SymPy from deducing the properties of each term."""
    powers = ((coefficient, poly.gen**degree) for (degree,), coefficient in poly.terms())
    terms = (sympy.Mul(each, power, evaluate=sympy.S.One in (each, power)) for each, power in powers)
    return _unevaluated_Add(*terms)  # It sorts them, as `Add` does.


def number_of(point: Point, symbol: sympy.Symbol) -> sympy.Expr:
    """Return the point as a SymPy number: a rational, an expression in square roots, or a `CRootOf`."""
    if point.is_exact:
        return to_sympy(point.low)
    factors = (factor for factor, _ in _poly(point.polynomial, symbol).factor_list()[1])
    minimal = next(factor for factor in factors if point.is_root_of(_coefficients(factor)))
    if minimal.degree() == 1:
        return -minimal.TC() / minimal.LC()
    roots_below = len(list(roots_between(_coefficients(minimal), Point(-math.inf), Point(point.low))))
    minimal = minimal.replace(symbol, sympy.Symbol(symbol.name))
    if minimal.degree() == 2 or minimal.length() == 2:
        return sympy.rootof(minimal, roots_below, radicals=True)
    scale, minimal = preprocess_roots(minimal)  # As in `rootof`, which would also factor it again.
    return scale * sympy.CRootOf._new(minimal, roots_below)


def _coefficients(poly: sympy.Poly) -> Polynomial:
    return tuple(map(int, poly.rep.to_list()))


def _poly(polynomial: Polynomial, symbol: sympy.Symbol) -> sympy.Poly:
    return sympy.Poly(list(polynomial) or [0], symbol, domain=sympy.ZZ)


def _factors(poly: sympy.Poly) -> tuple[sympy.Integer, list[tuple[sympy.Poly, int]]]:
    if poly.degree() <= _MOST_DEGREE_FACTORED:
        return poly.factor_list()  # type: ignore[no-any-return]
    return poly.sqf_list()  # type: ignore[no-any-return]


def substituted(values: tuple[sympy.Expr, ...], symbol: sympy.Symbol, number: sympy.Expr) -> tuple[sympy.Expr, ...]:
    """Return the expressions, simplified, with a real number in place of the symbol."""
    found = (each.xreplace({symbol: number}).doit() for each in values)
    return tuple(each if each.has(sympy.CRootOf) else sympy.expand(sympy.radsimp(each)) for each in found)


def sign_of_difference(number: sympy.Expr, other: sympy.Expr) -> int:
    """Return the sign of `number - other`. Where digits cannot tell it from 0, its minimal polynomial decides."""
    difference = sympy.sympify(number - other)
    if difference.is_Number:
        return int(sympy.sign(difference))
    try:
        return int(sympy.sign(difference.evalf(strict=True, maxn=_MOST_DIGITS)))
    except PrecisionExhausted:
        if difference.is_algebraic and sympy.minimal_polynomial(difference).is_Symbol:
            return 0
        raise ParameterError(f"{brief(number)} cannot be told from {brief(other)}") from None


class _PolynomialPrinter(sympy.StrPrinter):  # type: ignore[misc]
    """SymPy's usual printer, but for a quick way through a long polynomial, which gives the same text."""

    def _print_Add(self, expr: sympy.Add, order: str | None = None) -> str:
        terms = [(coefficient, *power.as_base_exp()) for coefficient, power in (t.as_coeff_Mul() for t in expr.args)]
        is_polynomial = all(each.is_Integer and (base.is_Symbol or base is sympy.S.One) for each, base, _ in terms)
        if len(terms) <= 2 or not is_polynomial:
            return str(super()._print_Add(expr, order))
        texts: list[str] = []
        for coefficient, base, exponent in sorted(terms, key=lambda term: -term[2].p * term[1].is_Symbol):
            factors = [] if base.is_Symbol and abs(coefficient.p) == 1 else [exact_text(abs(coefficient.p))]
            factors += [self._print(base) + f"**{exponent.p}" * (exponent.p > 1)] if base.is_Symbol else []
            texts += "-" if coefficient.p < 0 else "+", "*".join(factors)
        return "-" * (texts[0] == "-") + " ".join(texts[1:])


def plain_text(expression: sympy.Expr) -> str:
    """Return what `str` would for one of a formula's expressions."""
    return str(_PolynomialPrinter({"order": None}).doprint(expression))


def text_of(expression: sympy.Expr) -> str:
    """Return the expression as text for people, with ^ for powers."""
    return plain_text(expression).replace("**", "^")


@define(eq=False)
class SymbolRange:
    """The symbol, once it has been met, and the open interval over which it runs."""

    low: Point
    high: Point
    symbol: sympy.Symbol | None = None
    is_in_a_number: bool = False  # Whether it has been met in a probability, a reward or a payoff.

    def meet(self, symbols: set[sympy.Symbol]) -> None:
        """Record the symbol. Raise if there is more than one, or if SymPy's assumptions on it do not fit the range."""
        if len(known := symbols | ({self.symbol} if self.symbol else set())) > 1:
            names = " and ".join(sorted(map(str, known)))
            why = ", which differ in their assumptions" if len({each.name for each in known}) == 1 else ""
            raise ParameterError(f"a formula has one symbol, but here are {names}{why}; give the others values")
        for symbol in known:
            if (symbol.is_nonnegative and self.low.low < 0) or (symbol.is_nonpositive and self.high.high > 0):
                raise ParameterError(f"the symbol {symbol} is assumed to have one sign, and `over` allows the other")
            self.symbol = symbol

    def text_of(self, function: Symbolic) -> str:
        """Return a function of the symbol as short text, for a message."""
        inside = number_between(self.low, self.high)
        return brief(expression_of(reduced(function), self.symbol, inside))


class FunctionNumbers(Numbers):
    """A reader of a game's numbers, which makes those that depend on the symbol rational functions in lowest terms."""

    def __init__(self, players: int, variable: SymbolRange) -> None:
        super().__init__(players, wanted=True)
        self._variable = variable
        self._known: dict[sympy.Expr, Symbolic] = {}
        self._in_range: set[Symbolic] = set()

    def is_possible(self, probability: Any) -> bool:
        if not has_symbol(probability):
            return is_possible(probability)
        try:
            return bool(self.read(probability))
        except NumberError:  # It is reported when the probabilities are read.
            return True

    def read(self, given: object) -> Symbolic:
        if isinstance(given, RationalFunction):
            return given
        if not isinstance(given, sympy.Expr) or given.is_Number:
            return super().read(given)
        if given not in self._known:
            try:
                self._variable.meet(given.free_symbols)
                self._known[given] = reduced(self._function(given, given))
            except ZeroDivisionError:
                raise NumberError(f"{brief(given)}, which divides by zero") from None
            except ParameterError as error:
                raise NumberError(f"{brief(given)}; {error}") from None
        return self._known[given]

    def _function(self, part: sympy.Expr, whole: sympy.Expr) -> RationalFunction:
        if part.is_Symbol:
            self._variable.is_in_a_number = True
            return SYMBOL
        if part.is_Number:
            return as_function(super().read(float(part) if part.is_Float else part))
        if part.is_Add or part.is_Mul:
            terms = (self._function(each, whole) for each in part.args)
            return functools.reduce(operator.add if part.is_Add else operator.mul, terms)
        if part.is_Pow and part.exp.is_Number and abs(part.exp) <= _MOST_EXPONENT and (part.exp % 1).is_zero:
            return self._function(part.base, whole) ** int(part.exp)
        if part.is_Pow and part.exp.is_Integer:
            raise NumberError(f"{brief(whole)}, which has a power above {_MOST_EXPONENT:,}")
        because = "" if part == whole else f", because of {brief(part)}"
        kind = f"a rational function of {self._variable.symbol}" if whole.free_symbols else "rational"
        raise NumberError(f"{brief(whole)}, which is not {kind}{because}")

    def checked_probabilities(self, given: tuple[object, ...]) -> tuple[Symbolic, ...]:
        probabilities = tuple(map(self.read, given))
        if not any(isinstance(each, RationalFunction) for each in probabilities):
            return super().checked_probabilities(probabilities)
        if (total := sum(probabilities)) != 1:
            raise NumberError(f"probabilities whose total is {self._variable.text_of(total)}, not 1")
        for probability in probabilities:
            if probability not in self._in_range:
                self._require_in_range(as_function(probability))
                self._in_range.add(probability)
        return probabilities

    def _require_in_range(self, probability: RationalFunction) -> None:
        """Raise if the probability leaves [0, 1]. It is tested between the points where it is 0, 1 or infinite."""
        variable, polynomials = self._variable, (probability.numer, (1 - probability).numer, probability.denom)
        cuts = [root for each in polynomials for root in roots_between(each, variable.low, variable.high)]
        low = variable.low
        for high in (*sorted(cuts), variable.high):
            sample = number_between(low, high)
            if not 0 <= value_at(probability, sample) <= 1:
                raise NumberError(
                    f"the probability {variable.text_of(probability)}, which leaves [0, 1] where {variable.symbol} is "
                    f"between {low} and {high}, and that is inside `over`"
                )
            low = high


class RoundedError(BaseException):
    """A signal that the rules have made a float of the fraction that they were given.

    It is not an `Exception`, so that it is not reported as a fault in the rules.
    """


class NumbersAt(Numbers):
    """A reader of a game's numbers, which puts an exact value in place of the symbol.

    If it `refuses_floats`, a SymPy float raises RoundedError.
    """

    def __init__(self, players: int, variable: SymbolRange, point: Exact, refuses_floats: bool = False) -> None:
        super().__init__(players, wanted=True)
        self._functions, self._point, self._refuses_floats = FunctionNumbers(players, variable), point, refuses_floats

    def is_possible(self, probability: Any) -> bool:
        try:
            return is_possible(self.read(probability) if has_symbol(probability) else probability)
        except NumberError:  # It is reported when the probabilities are read.
            return True

    def read(self, given: object) -> Exact:
        if self._refuses_floats and isinstance(given, sympy.Float):
            raise RoundedError
        try:
            return value_at(self._functions.read(given), self._point)
        except ZeroDivisionError:
            raise NumberError(f"{brief(given)}, which divides by zero at {exact_text(self._point)}") from None


def given_number(given: object) -> sympy.Expr:
    """Convert a user's real number, infinity or command-line text to an exact SymPy number."""
    if isinstance(given, str):
        word = given.strip().lower().removeprefix("+")
        return to_sympy(float(word) if word.removeprefix("-") == "inf" else read_number(given))
    if isinstance(given, sympy.Expr) and given.is_number and given.is_extended_real and not given.has(sympy.Float):
        return given
    try:
        return to_sympy(given if given in (math.inf, -math.inf) else Numbers(1, wanted=False).read(given))
    except NumberError:
        raise ParameterError(f"{brief(given)} is not a real number") from None


def variable_over(over: object) -> SymbolRange:
    """Parse the argument `over` of `formula`, which is two numbers or text such as "0..1"."""
    try:
        low, high = map(given_number, over.split("..") if isinstance(over, str) else over)  # type: ignore[call-overload]
    except (TypeError, ValueError):
        raise ParameterError(f"over must be two numbers, as in (0, 1) or --over 0..1, not {brief(over)}") from None
    if not (low.is_Number and high.is_Number and low < high):
        raise ParameterError(f"over must run upwards, between fractions or infinities, and not from {low} to {high}")
    first, last = (Point(fraction(end.p, end.q) if end.is_finite else float(end)) for end in (low, high))
    return SymbolRange(first, last)
