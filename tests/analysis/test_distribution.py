"""The distributions of length and of totals, against a naive count of every way that play can go."""

import math
from collections import defaultdict
from fractions import Fraction
from importlib import import_module

import pytest
from attrs import frozen
from hypothesis import given, settings
from hypothesis import strategies as st

import perfectplay as pp
from perfectplay import Rational
from perfectplay.analysis import markov_exploration, markov_lengths, markov_rewards
from support.naive import exactly
from support.tables import random_game, table

HALF = Rational(1, 2)


def naive_distributions(game, turns, discount=1):
    """Of the games under `random` that end within so many turns; and the probability of the others."""
    lengths, by_totals, playing = defaultdict(int), defaultdict(int), {(0, 0, (0,) * game.players): Fraction(1)}
    for _ in range(turns):
        before, playing = playing, defaultdict(int)
        for (state, moves, paid), probability in before.items():
            options, weight = game.options[state], discount**moves
            if not options:
                lengths[moves] += probability
                by_totals[tuple(a + weight * b for a, b in zip(paid, game.ends[state], strict=True))] += probability
            for chance, after, rewards in (branch for option in options for branch in option):
                more = tuple(a + weight * b for a, b in zip(paid, rewards, strict=True))
                playing[after, moves + (game.movers[state] != pp.CHANCE), more] += probability * chance / len(options)
    return lengths, by_totals, sum(playing.values())


def plain(result):
    return {tuple(map(exactly, key)) if isinstance(key, tuple) else key: exactly(each) for key, each in result.items()}


@given(st.integers(0, 2**32), st.integers(1, 3), st.sampled_from([1, Fraction(1, 2)]))
def test_without_cycles(seed, players, discount):
    game = random_game(seed, players=players, cycles=False, chance=True, rewards=True)
    lengths, by_totals, rest = naive_distributions(game, 10, discount)
    for of, wanted in (("length", lengths), ("total", by_totals)):
        result = pp.distribution(pp.discounted(game, discount), ["random"] * players, of=of)
        assert (plain(result), list(result), result.cut, result.endless, rest) == (wanted, sorted(result), 0, 0, 0)


@settings(max_examples=settings().max_examples // 2)
@given(st.integers(0, 2**32), st.booleans(), st.booleans())
def test_with_cycles(seed, rewards, exact):
    game = random_game(seed, players=1, cycles=True, chance=True, rewards=rewards, size=4)
    lengths, by_totals, rest = naive_distributions(game, 25)
    means = {"length": lambda: pp.expected_length(game, ["random"]), "total": lambda: pp.evaluate(game, ["random"])[0]}
    for of, least in (("length", lengths), ("total", by_totals)):
        result, slack = pp.distribution(game, ["random"], of=of, exact=exact), 0 if exact else 1e-11
        assert abs(sum(result.values()) + result.cut + result.endless - 1) <= slack and result.cut < 1e-12
        found = defaultdict(int, plain(result))
        assert all(-1e-11 <= found[key] - least[key] <= rest + 1e-11 for key in {*found, *least})
        if not result.endless:
            mean = sum((key[0] if of == "total" else key) * chance for key, chance in result.items())
            assert float(mean) == pytest.approx(float(means[of]()), abs=1e-7)


@pytest.mark.parametrize("of", ["length", "total"])
def test_floats_are_within_their_bound(monkeypatch, of):
    bounds = []
    monkeypatch.setattr(import_module("perfectplay.analysis.distribution"), "warn_if_imprecise", bounds.append)
    for seed in range(12):
        game = random_game(seed, players=1, cycles=True, chance=True, rewards=seed % 2, size=4)
        exact, floats = (pp.distribution(game, ["random"], of=of, exact=each) for each in (True, False))
        errors = [
            abs(Fraction(rough) - exactly(true)) for rough, true in zip(floats.values(), exact.values(), strict=True)
        ]
        assert sum(errors) <= bounds[-1] < 1e-12


def test_cycles_that_pay_nothing_in_all_are_summed_exactly():
    result = pp.distribution(pp.make("duel"), of="total")
    assert (result, result.cut) == (
        {(0, 0, 1): Rational(2, 9), (0, 1, 0): Rational(8, 21), (1, 0, 0): Rational(25, 63)},
        0,
    )
    result = pp.distribution(Ruin(), of="total")
    assert (result, result.cut) == ({(-3,): Rational(7, 10), (7,): Rational(3, 10)}, 0)


class Ruin(pp.Game):
    players = 1

    def start(self):
        return 3

    def moves(self, purse):
        return ["bet"] if 0 < purse < 10 else []

    def transitions(self, purse, move):
        return [(HALF, purse - 1), (HALF, purse + 1)]

    def rewards(self, purse, move, after):
        return (after - purse,)


@frozen
class Waiting(pp.Game):
    """Roll until a six. The state counts the rolls, so there may be no last one."""

    most: float
    players = 1

    def start(self):
        return 0

    def moves(self, rolls):
        return ["roll"] if 0 <= rolls < self.most else []

    def transitions(self, rolls, move):
        return [(1 / 6, -1), (5 / 6, rolls + 1)]


def test_the_geometric_distribution_over_infinitely_many_states(monkeypatch):
    monkeypatch.setattr(markov_exploration, "ALWAYS_WHOLE", 1000)
    result = pp.distribution(Waiting(math.inf), of="length")
    assert result == {n: Rational(5, 6) ** (n - 1) / 6 for n in range(1, len(result) + 1)}
    assert 5e-13 < result.cut == Rational(5, 6) ** len(result) < 1e-12
    assert "cut: " in repr(result)


def test_a_tail_that_ends_is_kept():
    result = pp.distribution(Waiting(300), of="length")
    assert (result[300], result.cut) == (Rational(5, 6) ** 299, 0)


def test_a_game_that_is_too_large_to_truncate():
    game = pp.make("pig", goal=25)
    result = pp.distribution(game, ["hold-at:10"] * 2, of="length", exact=False)
    mean = pp.expected_length(game, ["hold-at:10"] * 2, exact=False)
    assert sum(moves * chance for moves, chance in result.items()) == pytest.approx(mean, abs=1e-8)


ROLLS_FIRST = table(1, [[pp.CHANCE, {1: HALF, 2: HALF}], [0, 0, 3], [0, 1, 3], (1,)])


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    "game", [ROLLS_FIRST, *(random_game(seed, players=1, cycles=True, chance=True) for seed in range(12))]
)
def test_matrix_products_agree_with_paying_for_each_move(monkeypatch, game, exact):
    by_matrix, paid = pp.distribution(game, ["random"], of="length", exact=exact), []
    pay = markov_lengths.reward_distribution
    monkeypatch.setattr(markov_lengths, "reward_distribution", lambda *given: paid.append(1) or pay(*given))
    monkeypatch.setattr(markov_lengths, "MOST_FILL_IN", -1)
    found = pp.distribution(game, ["random"], of="length", exact=exact)
    assert paid or game is not ROLLS_FIRST
    if exact:
        assert (found, found.cut, found.endless) == (by_matrix, by_matrix.cut, by_matrix.endless)
    else:
        assert found == pytest.approx(by_matrix, rel=1e-11, abs=0)
        assert (found.cut, found.endless) == pytest.approx((by_matrix.cut, by_matrix.endless), rel=1e-11, abs=0)


@pytest.mark.parametrize("exact", [True, False])
def test_unpaid_paths_are_solved_once_they_prove_long(monkeypatch, exact):
    solves, solve = [], markov_rewards._TransientAnalysis._by_solving
    monkeypatch.setattr(
        markov_rewards._TransientAnalysis, "_by_solving", lambda *given: solves.append(1) or solve(*given)
    )
    monkeypatch.setattr(markov_rewards, "SOLVE_COST", -math.inf)
    for seed in range(15):
        game = random_game(seed, players=1, cycles=False, chance=True, rewards=True)
        found = plain(pp.distribution(game, ["random"], of="total", exact=exact))
        assert found == pytest.approx(naive_distributions(game, 10)[1], rel=0 if exact else 1e-13, abs=0)
    assert solves


def test_play_that_never_ends():
    def trapped(reward, endless):
        return table(1, [[0, ({1: HALF, 2: HALF}, (1,))], (5,), [0, (2, (reward,))]], endless=(endless,))

    result = pp.distribution(trapped(0, 3), of="length")
    assert (result, result.endless) == ({1: HALF}, HALF)
    assert pp.distribution(trapped(0, 3), of="total") == {(4,): HALF, (6,): HALF}
    assert pp.distribution(trapped(0, -math.inf), of="total", exact=False) == {(-math.inf,): 0.5, (6,): 0.5}
    assert pp.distribution(pp.discounted(trapped(0, 3), HALF), of="total") == {(1,): HALF, (Rational(7, 2),): HALF}
    result = pp.distribution(trapped(1, 3), of="total")
    assert (result, result.endless) == ({(6,): HALF}, HALF)
    with pytest.raises(pp.UnsolvableError, match="pays rewards for ever"):
        pp.distribution(pp.discounted(trapped(1, 3), HALF), of="total")


def test_an_impartial_game_pays_by_seat():
    assert pp.distribution(pp.make("divisor", n=9), of="total") == {(-1, 1): 1}
    assert pp.distribution(pp.make("divisor", n=1), of="length") == {0: 1}


def test_a_tail_that_is_too_long():
    game = table(1, [[0, {0: 1 - Rational(1, 10**7), 1: Rational(1, 10**7)}], (1,)])
    with pytest.raises(pp.LimitError, match="tail is too long"):
        pp.distribution(game, of="length", exact=False)


def test_wrong_arguments():
    with pytest.raises(pp.ParameterError, match="of must be"):
        pp.distribution(Ruin(), of="moves")
    with pytest.raises(pp.ParameterError, match="takes no steps"):
        pp.distribution(Ruin(), steps=2, of="total")


def test_the_command(cli, tmp_path):
    found = cli(f"distribution duel accuracies=1/2,1/2 --of length --store {tmp_path / 'store'} --json").json
    assert [(row["length"], row["probability"]) for row in found["rows"][:2]] == [(1, "1/2"), (2, "1/4")]
    assert found["cut"]["probability"] == f"1/{2 ** len(found['rows'])}"
    run = cli("distribution duel accuracies=1/2,1/2 --of length --csv")
    assert run.out.startswith("moves,probability\n1,1/2\n") and "The tail is cut" in run.err
    assert "Play never ends, with probability 1." in cli("distribution floors --of length").out
    assert "--plot needs --of" in cli("distribution duel --plot a.png").err
