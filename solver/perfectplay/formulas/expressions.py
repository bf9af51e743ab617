"""Rational functions and exact points, as the SymPy expressions that users get."""

import sympy
from sympy.core.evalf import PrecisionExhausted

from perfectplay.errors import ParameterError, brief
from perfectplay.formulas.functions import Polynomial, Symbolic, as_function
from perfectplay.formulas.points import Point
from perfectplay.rules.numbers import Exact, to_sympy

_MOST_DEGREE_FACTORED = 16  # Beyond it, factors are slow to find, and no easier to read.
_MOST_DIGITS = 200


def expression_of(function: Symbolic, symbol: sympy.Symbol, inside: Exact) -> sympy.Expr:
    """Of a function in lowest terms. Its factors are positive at the number `inside`: 1 - p, and not -(p - 1)."""
    function, coefficient, factors = as_function(function), sympy.Integer(1), []
    for polynomial, side in (function.top, 1), (function.bottom, -1):
        content, powers = _factors(_poly(polynomial, symbol))
        coefficient *= content**side
        for factor, power in powers:
            sign = -1 if factor.degree() > 0 and factor.length() > 1 and factor(to_sympy(inside)) < 0 else 1
            coefficient *= sign**power
            factors.append((sign * factor).as_expr() ** (side * power))
    rest = sympy.Mul(*factors)
    if rest.is_Add and coefficient.q != 1:  # SymPy would multiply it out.
        return sympy.Mul(coefficient, rest, evaluate=False)
    return coefficient * rest


def number_of(point: Point, symbol: sympy.Symbol) -> sympy.Expr:
    """A rational, a number in square roots, or a `CRootOf`."""
    if point.is_known:
        return to_sympy(point.low)
    factors = (factor for factor, _ in _poly(point.polynomial, symbol).factor_list()[1])
    minimal = next(factor for factor in factors if point.is_root_of(tuple(factor.rep.to_list())))
    if minimal.degree() == 1:
        return -minimal.TC() / minimal.LC()
    roots_below = minimal.count_roots(sup=to_sympy(point.low))
    return sympy.rootof(minimal.replace(symbol, sympy.Symbol(symbol.name)), roots_below, radicals=True)


def _poly(polynomial: Polynomial, symbol: sympy.Symbol) -> sympy.Poly:
    return sympy.Poly(list(polynomial) or [0], symbol, domain=sympy.ZZ)


def _factors(poly: sympy.Poly) -> tuple[sympy.Integer, list[tuple[sympy.Poly, int]]]:
    if poly.degree() <= _MOST_DEGREE_FACTORED:
        return poly.factor_list()  # type: ignore[no-any-return]
    return poly.sqf_list()  # type: ignore[no-any-return]


def substituted(values: tuple[sympy.Expr, ...], symbol: sympy.Symbol, number: sympy.Expr) -> tuple[sympy.Expr, ...]:
    found = (each.xreplace({symbol: number}).doit() for each in values)
    return tuple(each if each.has(sympy.CRootOf) else sympy.expand(sympy.radsimp(each)) for each in found)


def sign_of_difference(number: sympy.Expr, other: sympy.Expr) -> int:
    """Where digits cannot tell it from 0, algebra does."""
    difference = sympy.sympify(number - other)
    if difference.is_Number:
        return int(sympy.sign(difference))
    try:
        return int(sympy.sign(difference.evalf(strict=True, maxn=_MOST_DIGITS)))
    except PrecisionExhausted:
        if difference.is_algebraic and sympy.minimal_polynomial(difference).is_Symbol:
            return 0
        raise ParameterError(f"{brief(number)} cannot be told from {brief(other)}") from None


def text_of(expression: sympy.Expr) -> str:
    """For people."""
    return str(expression).replace("**", "^")
