"""Floats that rules give are read as they were meant, and messages show them as they were written."""

import math
import random
import warnings
from fractions import Fraction

import numpy as np
import pytest

import perfectplay as pp
from perfectplay.rules.numbers import NumberError, Numbers, meant_by

backends = pytest.mark.parametrize("backend", ["python", "compiled"])


def lottery(probabilities, prizes=(1, 2, 3, 4)):
    class Lottery(pp.Game):
        players = 1

        def start(self):
            return -1

        def moves(self, n):
            return ["draw"] if n < 0 else []

        def transitions(self, n, move):
            return [(chance, place) for place, chance in enumerate(probabilities)]

        def payoffs(self, n):
            return (prizes[n],)

    return Lottery()


@backends
@pytest.mark.parametrize("exact", [True, False])
def test_a_remainder_just_below_zero_is_no_branch(backend, exact):
    solution = pp.solve(lottery((0.8, 0.1, 0.1, 1 - 0.8 - 0.1 - 0.1)), exact=exact, backend=backend)
    assert (float(solution.value()[0]), len(solution)) == (pytest.approx(1.3), 4)


def test_a_strategy_with_such_a_remainder():
    game, probabilities = pp.make("subtraction", n=4, takes="1,2,3,4"), (0.8, 0.1, 0.1, 1 - 0.8 - 0.1 - 0.1)

    def mixed(game, heaps):
        moves = list(game.moves(heaps))
        return dict(zip(moves, probabilities, strict=True)) if len(moves) == 4 else moves[-1]

    assert pp.evaluate(game, [mixed, mixed]) == (-1, 1)


@pytest.mark.parametrize("negative", [-1e-9, pp.Rational(-1, 10**20)])
def test_other_negative_probabilities(negative):
    with pytest.raises(pp.RulesError, match="negative probability"):
        pp.solve(lottery((pp.Rational(1, 2), pp.Rational(1, 2) - negative, negative)), exact=False)


@pytest.mark.parametrize("store", [False, True])
@pytest.mark.parametrize("kind", [tuple, np.array])
def test_float32_is_read_as_it_prints(kind, store, tmp_path):
    game = lottery(kind([np.float32(0.1), np.float32(0.2), np.float32(0.7)]))
    type(game).layer = lambda self, n: n >= 0  # With a store, it is compiled if it can be.
    with warnings.catch_warnings(action="ignore"):
        assert pp.solve(game, store=tmp_path if store else None).value() == (pp.Rational(13, 5),)


def test_float32_keeps_a_binary_value_that_prints_long():
    probabilities, prizes = np.float32([2**-13, 1 - 2**-13]), np.float32([2**40, 0])
    assert pp.solve(lottery(probabilities, prizes)).value() == (2**27,)
    with pytest.raises(pp.RulesError, match="neither a short decimal"):
        pp.solve(lottery((1,), (np.sqrt(np.float32(2)),)))


def test_advice_to_use_floats_can_be_followed():
    game = lottery((np.float32(1 / 3),) * 3)
    with pytest.raises(pp.RulesError, match="exact=False"):
        pp.solve(game)
    assert pp.solve(game, exact=False).value() == (pytest.approx(2),)


@pytest.mark.parametrize("exact", [True, False])
def test_a_wrong_total_of_floats(exact):
    with pytest.raises(pp.RulesError, match=r"total is 0\.9997, not 1 \(they are 0\.3333333333333333, 0\.66636"):
        pp.solve(lottery((1 / 3, 0.9997 - 1 / 3)), exact=exact)
    with pytest.raises(pp.RulesError, match=r"total is 0\.9997, not 1 \(they are 0\.5, 0\.4997\)"):
        pp.solve(lottery((0.5, 0.4997)), exact=exact)


HALF, SIXTH = Fraction(1, 2), Fraction(1, 6)
MEANT = [
    (1 - 1e-12, 1 - Fraction(1, 10**12)),
    (0.73397850948, Fraction("0.73397850948")),
    (87859 / 286930, Fraction(87859, 286930)),
    (-971939 / 77202, Fraction(-971939, 77202)),
    (81.99 - 61.24, Fraction(83, 4)),
    (100 * (1 - 0.8), 20),
    (0.5**30, HALF**30),
    (12345678901.23, Fraction("12345678901.23")),
    (-1234567890123.45, Fraction("-1234567890123.45")),
    (123456.789, Fraction("123456.789")),
    (1e15 + 1, 10**15 + 1),
    (2.0**60, 2**60),
    (1 / 6, SIXTH),
    (1 - 0.9, Fraction(1, 10)),
    (1.1 * 100, 110),
    (1 - 0.7 - 0.175, Fraction(1, 8)),
    ((1 / 6) ** 3, SIXTH**3),
    (1 / 52 * 1 / 51, Fraction(1, 2652)),
    (math.comb(10, 3) / 6**10, 120 * SIXTH**10),
    (1 - 1 / 270725, Fraction(270724, 270725)),
    (1 / math.comb(49, 6), Fraction(1, 13983816)),
]


@pytest.mark.parametrize("backend", ["python", pytest.param("compiled", marks=pytest.mark.slow)])
def test_floats_are_read_as_they_were_meant(backend):
    floats, meant = zip(*MEANT, strict=True)
    solution = pp.solve(lottery([Fraction(1, len(floats))] * len(floats), floats), backend=backend)
    assert [solution.value(place)[0] for place in range(len(floats))] == list(meant)


@pytest.mark.parametrize(
    "number",
    [8.2 - 7.2, 1 - 0.5**52, 0.5**53 - 1, 1 + 0.5**50, 2 - 0.5**52, 1 - 1e-15, 1 - 0.5**35, 3.0**40, math.sqrt(639)],
)
def test_a_float_in_doubt_is_never_exact(number):
    with pytest.raises(pp.RulesError, match=r"pp\.Rational, or solve with exact=False"):
        pp.solve(lottery((1,), (number,)))
    solution = pp.solve(lottery((1,), (number,)), exact="auto")
    assert not solution.exact and solution.value() == (number,)


def test_no_square_root_is_taken_for_a_fraction():
    assert [n for n in range(10_000) if meant_by(-math.sqrt(n)) is not None] == [n * n for n in range(100)]


def test_other_irrational_numbers_are_seldom_taken_for_fractions():
    others = [n for n in range(2, 3000) if math.isqrt(n) ** 2 != n]
    functions = (math.log, math.sin, lambda n: n**-0.5, lambda n: 1000 * math.sqrt(n))
    assert sum(meant_by(function(n)) is not None for function in functions for n in others) <= 2  # Of 11,780.


def test_extreme_floats():
    assert [meant_by(each) for each in (1e-300 / 3, 1e300 / 3, 3 / 7e9)] == [None, None, Fraction(3, 7 * 10**9)]


def test_ratios_and_typed_decimals_are_read_exactly():
    draw = random.Random(0).randrange
    pairs = [(draw(1, 10**6), draw(1, 10**6)) for _ in range(1000)] + [(draw(10**12), 10**12) for _ in range(1000)]
    assert [(a, b) for a, b in pairs if meant_by(a / b) != Fraction(a, b)] == []


def test_differences_and_discounts_are_exact_but_next_to_1_and_2():
    for a in range(1, 80, 3):
        for b in range(1, 80):
            for number, meant in [
                (a / 10 - b / 10, Fraction(a - b, 10)),
                (10 * a * (1 - b / 100), Fraction(a * (100 - b), 10)),
            ]:
                assert meant_by(number) == meant or (abs(meant) in (1, 2) and meant_by(number) is None)


@pytest.mark.parametrize(
    ("probabilities", "first"),
    [
        ((0.7 + 0.2 + 0.1,), 1),
        ((1 - 0.5**50, 0.5**50), 1 - HALF**50),
        ((1 - 0.5**40, 0.5**41, 0.5**41), 1 - HALF**40),
        ((1 - 1e-15, 1e-15), 1 - Fraction(1, 10**15)),
        ((1 - 87859 / 286930, 87859 / 286930), Fraction(199071, 286930)),
        (tuple(math.comb(3, k) * 0.07**k * (1 - 0.07) ** (3 - k) for k in range(4)), Fraction(93, 100) ** 3),
        ((0.5**50, 1 - 0.5**50), HALF**50),
        ((1 - 1 / 13983816, 1 / 13983816), Fraction(13983815, 13983816)),
        ((0.5000000000000003, 0.4999999999999998), HALF),
    ],
)
def test_the_total_settles_probabilities_in_doubt(probabilities, first):
    assert pp.solve(lottery(probabilities, (1, 0, 0, 0))).value() == (first,)


@pytest.mark.parametrize("small", [math.sqrt(0.2), 0.5**52])
def test_the_total_does_not_settle_a_pair_that_is_all_in_doubt(small):
    with pytest.raises(pp.RulesError, match="exact=False"):
        pp.solve(lottery((small, 1 - small)))


@pytest.mark.parametrize("wanted", [True, False])
def test_many_distributions_are_read_as_each_would_be_alone(wanted):
    doubtful = math.sqrt(0.5)
    distributions = [
        *((top / 7, 1 - top / 7) for top in range(1, 7)),
        *((Fraction(1, 3), Fraction(2, 3)), (1 / 3, 2 / 3), (Fraction(0.1), 1 - Fraction(0.1)), (0.1, 0.9), (1.0,)),
        *((1.5, -0.5), (2, -1), (0.5, 0.4), (0.5, math.nan), (doubtful, 1 - doubtful), (0.5**40, 1 - 0.5**40)),
    ]

    def read(numbers, probabilities_id):
        found = []
        for given in distributions * 2:
            try:
                found.append(probabilities_id(given))
            except NumberError as error:
                found.append(str(error))
        return found, numbers.probabilities, numbers.exact

    alone, together = Numbers(1, wanted), Numbers(1, wanted)
    assert read(together, together.probabilities_reader()) == read(alone, alone.probabilities_id)
