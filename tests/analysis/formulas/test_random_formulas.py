"""Formulas against `solve` and against naive solvers, on seeded random games."""

import math
import random
from itertools import pairwise

import numpy as np
import pytest
import sympy
from attrs import evolve
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import perfectplay as pp
from perfectplay.analysis.formulas import functions, policy_values, roots
from perfectplay.rules.adjusted import adjustments_of
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.work_limit import WorkLimit
from support import naive
from support.symbolic import p, table_at, with_symbol
from support.tables import random_game

seeds = st.integers(0, 2**32)
NEAR = pp.Rational(1, 10**12)


def pieces_of(game, **options):
    """With whether they cover the interval. Those that were found before an error must hold too."""
    try:
        return pp.formula(game, **options).pieces, True
    except pp.UnsolvableError as error:
        return error.pieces, False
    except pp.ParameterError as error:
        assert "no symbol" in str(error)
        assert table_at(adjustments_of(game).game, 0) == table_at(adjustments_of(game).game, 1)
        return [], True


SIMPLE = [pp.Rational(*each) for each in ((1, 2), (1, 3), (2, 3), (1, 4), (3, 4))]


def fraction_near(number):
    return number if number.is_Rational else pp.Rational(str(number.evalf(30)))


def probes(pieces, seed):
    """Each piece, with a point just inside either end, random ones, and simple ones, where coincidences lie."""
    rng = random.Random(seed)
    for piece in pieces:
        low, high = fraction_near(piece.low), fraction_near(piece.high)
        shares = [NEAR, 1 - NEAR, *(pp.Rational(rng.randrange(1, 10007), 10007) for _ in range(3))]
        yield from ((piece, low + share * (high - low)) for share in shares)
        yield from ((piece, each) for each in SIMPLE if low < each < high)


def just_past(pieces):
    return (fraction_near(pieces[-1].high) if pieces else 0) + NEAR


def value_of(piece, number):
    return tuple(each.subs(p, number).doit() for each in piece.value)


def assert_agrees_with_solve(game, seed, wrap=lambda game: game):
    pieces, is_whole = pieces_of(wrap(game))
    for piece, number in probes(pieces, seed):
        solution = pp.solve(wrap(table_at(game, number)))
        best = [move for move in solution.best_moves() if number not in SIMPLE or move in piece.best_moves]
        assert (value_of(piece, number), piece.best_moves) == (
            solution.value(),
            best,
        )  # More may tie at an isolated point.
    if not is_whole:
        with pytest.raises(pp.UnsolvableError):
            pp.solve(wrap(table_at(game, just_past(pieces))))


@given(seeds, st.integers(1, 4), st.booleans(), st.booleans())
def test_games_without_cycles(seed, players, chance, rewards):
    game = random_game(seed, players=players, cycles=False, chance=chance, rewards=rewards, size=8)
    assert_agrees_with_solve(with_symbol(game, seed), seed)


@given(seeds, st.booleans(), st.booleans(), st.booleans())
def test_one_player_and_zero_sum_games_with_cycles(seed, zero_sum, chance, rewards):
    game = random_game(seed, players=1 + zero_sum, zero_sum=zero_sum, cycles=True, chance=chance, rewards=rewards)
    assert_agrees_with_solve(with_symbol(game, seed, zero_sum), seed)


@settings(max_examples=settings().max_examples // 2)
@given(seeds, st.booleans(), st.booleans())
def test_stochastic_shortest_paths_and_discounts(seed, zero_sum, is_shortest_path):
    game = random_game(seed, players=1 + zero_sum, zero_sum=zero_sum, cycles=True, chance=True, rewards=True)
    game = with_symbol(game, seed, zero_sum)
    if is_shortest_path:
        assert_agrees_with_solve(evolve(game, endless=(-math.inf, math.inf)[: game.players]), seed)
    else:
        assert_agrees_with_solve(game, seed, lambda game: pp.discounted(game, 0.75))


@settings(max_examples=settings().max_examples // 2)
@given(seeds, st.integers(2, 3), st.booleans())
def test_general_sum_cycles_get_an_equilibrium(seed, players, chance):
    game = with_symbol(random_game(seed, players=players, cycles=True, chance=chance, size=4), seed)
    pieces, is_whole = pieces_of(game)
    if not is_whole:  # A formula needs pure play.
        assert not naive.pure_equilibrium_values(table_at(game, just_past(pieces)))
    for piece, number in probes(pieces, seed):
        plain = table_at(game, number)
        solution, value = pp.solve(plain), value_of(piece, number)
        if value != solution.value():
            assert not solution.unique
            starts = [table[:1] for table in naive.pure_equilibrium_values(plain)]
            assert any(naive.are_close(start, [tuple(map(naive.exactly, value))]) for start in starts)


@settings(max_examples=settings().max_examples // 2)
@given(seeds, st.booleans(), st.lists(st.sampled_from(["optimal", "random", "first"]), min_size=2, max_size=2))
def test_strategies_agree_with_evaluate(seed, cycles, lineup):
    game = with_symbol(random_game(seed, players=2, cycles=cycles, chance=True, zero_sum=cycles), seed, cycles)
    pieces, is_whole = pieces_of(game, strategies=lineup)
    if not is_whole:
        with pytest.raises(pp.UnsolvableError):
            pp.evaluate(table_at(game, just_past(pieces)), lineup)
    for piece, number in probes(pieces, seed):
        assert value_of(piece, number) == pp.evaluate(table_at(game, number), lineup)


@settings(max_examples=settings().max_examples // 2)
@given(seeds, st.integers(1, 3))
def test_at_and_the_piecewise_value_hold_at_breakpoints_and_ends(seed, players):
    game = with_symbol(random_game(seed, players=players, cycles=players == 1, chance=True), seed)
    assume(pieces_of(game)[0])
    answer = pp.formula(game)
    for point in (0, 1, *(piece.low for piece in answer.pieces[1:] if piece.low.is_Rational)):
        assert answer.at(point) == pp.solve(table_at(game, point)).value()
        if 0 < point < 1:
            assert tuple(each.subs(p, point).doit() for each in answer.value) == answer.at(point)


@pytest.mark.parametrize("size", [3, 23, 30])
def test_dense_equations_on_both_sides_of_the_fraction_free_core(size):
    rng = random.Random(size)
    source, after = np.divmod(np.arange(size * size), size)
    chances = [(rng.randint(0, 3) + functions.SYMBOL * rng.randint(0, 3)) / (7 * size) for _ in source]
    b = np.array([[rng.randint(-5, 5) / (functions.SYMBOL + rng.randint(1, 2))] for _ in range(size)], object)
    x = policy_values._PolynomialSystem(size, source, after, np.array(chances, object), WorkLimit(Monitor())).solve(b)
    assert (b + np.array(chances, object).reshape(size, size) @ x == x).all()


polynomials = st.lists(st.lists(st.integers(-4, 4), min_size=2, max_size=4), min_size=1, max_size=3)


@given(polynomials, polynomials)
@example([[1, 2, -4]], [[1, 1]])  # SymPy writes this root in two ways.
def test_roots_are_ordered_as_sympy_orders_them(first, second):
    found, expected = [], []
    for factors in first, second + first[:1]:
        poly = math.prod(sympy.Poly(each, p) for each in factors)
        if poly.degree() > 0:
            ends = roots.Point(-1), roots.Point(2)
            found += roots.roots_between(tuple(map(int, poly.all_coeffs())), *ends)
            expected += [root for root in set(poly.real_roots(radicals=False)) if -1 < root < 2]
    found, expected = sorted(found), sorted(root.evalf(50) for root in expected)
    assert [a == b for a, b in pairwise(found)] == [abs(a - b) < 1e-40 for a, b in pairwise(expected)]
    assert [float(root.approximation()) for root in found] == pytest.approx(list(map(float, expected)), abs=1e-12)
