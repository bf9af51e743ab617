"""Polynomial arithmetic, real roots and the text of long formulas, against SymPy's."""

import math
import random
from fractions import Fraction

import pytest
import sympy

import perfectplay as pp
from benchmarks.programs.everyday_games import Race
from perfectplay.analysis.formulas import answer, polynomials, reading
from perfectplay.analysis.formulas.roots import Point, roots_between
from support.symbolic import p


def random_poly(rng, length, size=10**30):
    coefficients = [rng.choice([0, 1, -1, rng.randint(-size, size)]) for _ in range(length - 1)]
    return sympy.Poly([rng.choice([-1, 1]) * rng.randint(1, size), *coefficients], p)


def own(poly):
    return tuple(map(int, poly.rep.to_list()))


@pytest.mark.parametrize("length", [1, 2, polynomials.LONGEST_TERMWISE, polynomials.LONGEST_TERMWISE + 1, 25])
@pytest.mark.parametrize("size", [1, 10**30])
def test_sums_products_and_gcds(length, size):
    rng = random.Random(length)
    for _ in range(10):
        first, second, common = (random_poly(rng, each, size) for each in (length, 9, rng.randint(1, 8)))
        assert polynomials.product(own(first), own(second)) == own(first * second)
        assert polynomials.added(own(first - second), own(second)) == own(first)
        assert polynomials.added(own(first), own(-first)) == ()
        found = polynomials.gcd_and_cofactors(own(first * common), own(second * common))
        assert found == tuple(map(own, (first * common).cofactors(second * common)))


@pytest.mark.parametrize("seed", range(10))
def test_roots_are_sympys_though_they_are_multiple_or_close(seed):
    rng = random.Random(seed)
    close = (p**7 - 2 * (50 * p - 1) ** 2) * p ** (seed % 3) * (2 * p - 1) ** (seed % 4) * (p**2 - 3) ** (seed % 3)
    poly = random_poly(rng, 5, 20) * sympy.Poly(close, p)
    found = list(roots_between(own(poly), Point(-math.inf), Point(math.inf)))
    expected = [root for root, _ in poly.real_roots(multiple=False)]
    assert list(map(float, found)) == pytest.approx(list(map(float, expected)), abs=1e-14)
    assert [reading.number_of(root, p) for root in found if root.fraction() is not None] == [
        root for root in expected if root.is_Rational
    ]
    assert list(roots_between(own(poly), found[0], found[-1])) == found[1:-1]


def test_a_root_at_zero_that_no_bisection_meets():
    assert float(Point(-1, 2, (1, 0))) == 0


@pytest.mark.parametrize("polynomial", [p**3 - 3 * p + 1, p**3 - 12 * p + 8, 7 * p**5 - 9 * p + 1, p**3 - 2, p**2 - 2])
def test_a_root_is_written_as_sympy_writes_it(polynomial):
    points = roots_between(own(sympy.Poly(polynomial * (p**2 + 1), p)), Point(-math.inf), Point(math.inf))
    for place, point in enumerate(points):
        number = reading.number_of(point, p)
        assert number == sympy.rootof(polynomial, place, radicals=True)
        if number.has(sympy.CRootOf):
            assert answer._exact_end_text(number) == f"a root of {reading.text_of(polynomial)}"


@pytest.mark.parametrize("seed", range(20))
def test_polynomials_are_built_and_printed_as_sympy_does_it(seed):
    rng = random.Random(seed)
    top, bottom = (random_poly(rng, rng.randint(1, 12), rng.choice([1, 99])) for _ in range(2))
    assert reading.polynomial_expression(top) == top.as_expr()
    for expression in top.as_expr(), top.as_expr() / 2, -3 * p * top.as_expr() ** 2 / bottom.as_expr():
        assert reading.plain_text(expression) == str(expression)


@pytest.mark.parametrize("n", [7, pytest.param(14, marks=pytest.mark.slow)])
def test_many_pieces_hold_inside_and_on_both_sides_of_each_breakpoint(n):
    rng, pieces = random.Random(n), pp.formula(Race(n, p)).pieces
    ends = [Fraction(str(end.evalf(30))) for end in (pieces[0].low, *(piece.high for piece in pieces))]
    assert len(pieces) > n
    for piece, low, high in zip(pieces, ends, ends[1:], strict=False):
        for share in Fraction(1, 10**12), Fraction(rng.random()), 1 - Fraction(1, 10**12):
            number = pp.Rational(low + share * (high - low))
            solution = pp.solve(Race(n, number))
            assert tuple(each.xreplace({p: number}).doit() for each in piece.value) == solution.value()
            assert piece.best_moves == solution.best_moves()
