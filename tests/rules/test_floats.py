"""Floats that rules give are read as they were meant, and messages show them as they were written."""

import math
import warnings

import numpy as np
import pytest

import perfectplay as pp

backends = pytest.mark.parametrize("backend", ["python", "compiled"])


def lottery(odds, prizes=(1, 2, 3, 4)):
    class Lottery(pp.Game):
        players = 1

        def start(self):
            return -1

        def moves(self, n):
            return ["draw"] if n < 0 else []

        def transitions(self, n, move):
            return [(chance, place) for place, chance in enumerate(odds)]

        def payoffs(self, n):
            return (prizes[n],)

    return Lottery()


@backends
@pytest.mark.parametrize("exact", [True, False])
def test_a_remainder_just_below_zero_is_no_branch(backend, exact):
    solution = pp.solve(lottery((0.8, 0.1, 0.1, 1 - 0.8 - 0.1 - 0.1)), exact=exact, backend=backend)
    assert (float(solution.value()[0]), len(solution)) == (pytest.approx(1.3), 4)


def test_a_strategy_with_such_a_remainder():
    game, odds = pp.make("subtraction", n=4, takes="1,2,3,4"), (0.8, 0.1, 0.1, 1 - 0.8 - 0.1 - 0.1)

    def mix(game, heaps):
        moves = list(game.moves(heaps))
        return dict(zip(moves, odds, strict=True)) if len(moves) == 4 else moves[-1]

    assert pp.evaluate(game, [mix, mix]) == (-1, 1)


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
    odds, prizes = np.float32([2**-13, 1 - 2**-13]), np.float32([2**40, 0])
    assert pp.solve(lottery(odds, prizes)).value() == (2**27,)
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


def test_no_root_is_called_exact_in_silence():
    warned = 0
    for root in (math.sqrt(n) for n in range(3000) if math.isqrt(n) ** 2 != n):
        with pytest.raises((pp.RulesError, UserWarning)) as caught, warnings.catch_warnings(action="error"):
            pp.solve(lottery((1,), (root,)))
        warned += caught.type is not pp.RulesError
    assert warned > 10


@pytest.mark.filterwarnings("error")
def test_what_is_no_accident():
    for number in (1 / 3, 1 - 0.9, 1 / 46656, (1 / 6) ** 7, 1 / 270725, 1 - 1e-12, 123456.789, 1e15):
        assert pp.solve(lottery((1,), (number,))).exact
    pp.solve(lottery((1,), (math.sqrt(639),)), exact=False)
    with pytest.warns(UserWarning, match="taken for 24220799/958160"):
        pp.solve(lottery((1,), (math.sqrt(639),)), exact="auto")
