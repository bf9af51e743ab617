"""Rules of thumb, beside `evaluate`, brute force over small trees, and their own printed text."""

import itertools
import math
import pickle
import random
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest

import perfectplay as pp
from perfectplay.analysis.thumb import learning
from perfectplay.analysis.thumb.trees import Split, TreeSearch, leaf_count, nodes
from support.tables import Token, random_game, random_successors, table


def loss_of(game, strategy, player=None, exact=True):
    players = getattr(game, "players", 2)
    seats, perfect = range(players) if player is None else [player], pp.evaluate(game, exact=exact)
    profiles = {seat: [strategy if each == seat else "optimal" for each in range(players)] for seat in seats}
    return sum(perfect[seat] - pp.evaluate(game, profiles[seat], exact=exact)[seat] for seat in seats) / len(seats)


def least_loss_of_two_leaves(game):
    """Try every tree of at most two leaves over a table's state, in which an illegal move stands for the first."""
    counts, losses = [len(moves) for moves in game.options], []
    policies = {
        tuple(
            move if (move := high if state >= threshold else low) < count else 0 for state, count in enumerate(counts)
        )
        for threshold, low, high in itertools.product(range(len(counts)), range(3), range(3))
    }
    for policy in policies:
        try:
            losses.append(loss_of(game, lambda game, state, policy=policy: policy[state]))
        except pp.UnsolvableError:
            losses.append(math.inf)
    return min(losses)


def check_against_brute_force(seed):
    rng = random.Random(seed)
    kinds = {name: rng.random() < 0.5 for name in ("cycles", "chance", "rewards")}
    game = random_game(seed, players=rng.choice((1, 1, 2, 3)), size=10, **kinds)
    game = pp.discounted(game, Fraction(9, 10)) if seed % 5 == 4 else game
    try:
        pp.evaluate(game)
        rule = pp.rule_of_thumb(game, leaves=2, exact=True)
    except (pp.UnsolvableError, pp.ParameterError):  # No total is finite, or nobody has a choice.
        return False
    assert rule.leaves <= 2
    assert rule.loss == loss_of(game, rule)
    assert seed % 5 == 4 or rule.loss <= least_loss_of_two_leaves(game)
    return True


@pytest.mark.parametrize("seeds", [range(10), pytest.param(range(10, 150), marks=pytest.mark.slow)])
def test_no_tree_of_two_leaves_loses_less(seeds):
    assert sum(map(check_against_brute_force, seeds)) > len(seeds) / 2


@pytest.mark.parametrize("seed", range(8))
def test_the_search_finds_the_cheapest_tree_of_three_leaves(seed):
    rng = np.random.default_rng(seed)
    values, costs, rows = rng.integers(0, 4, (2, 30)).astype(float), rng.random((3, 30)), np.arange(30)

    def cost(tree):
        found = nodes(tree, rows, lambda feature, rows: values[feature, rows])
        return sum(costs[node, reaching].sum() for _, node, reaching in found if not isinstance(node, Split))

    def least(leaves, rows):
        sides = [(rows[column[rows] < limit], rows[column[rows] >= limit]) for column in values for limit in (1, 2, 3)]
        splits = [least(some, low) + least(leaves - some, high) for some in range(1, leaves) for low, high in sides]
        return min([costs[:, rows].sum(axis=1).min(), *splits])

    tree = TreeSearch(values, costs, 3, random.Random(seed)).best(0, 100)
    assert leaf_count(tree) <= 3
    assert cost(tree) == pytest.approx(least(3, rows))


def test_a_sample_keeps_the_heavy_rows_and_the_total():
    stakes = np.concatenate([np.full(5, 1e3), np.ones(10_000)])
    rows, weights = learning._sample(stakes, 1_000, np.random.default_rng(0))
    assert (len(rows), rows[:5].tolist(), weights[:5].tolist()) == (1_000, [0, 1, 2, 3, 4], [1] * 5)
    assert stakes[rows] @ weights == pytest.approx(stakes.sum(), rel=0.1)


def test_spare_leaves_mend_states_that_play_does_not_meet_though_rows_are_sampled(monkeypatch):
    monkeypatch.setattr(learning, "_CELLS", 0)
    game = pp.make("subtraction", n=3_001, takes=(1, 3, 4))
    assert pp.audit(game, pp.rule_of_thumb(game, features={"residue": lambda heaps: sum(heaps) % 7})) == []


def test_one_costly_state_outweighs_many_cheap_ones():
    win, lose = 5, 6
    start = [pp.CHANCE, {1: Fraction(7, 10), **dict.fromkeys((2, 3, 4), Fraction(1, 10))}]
    game = table(1, [start, [0, lose, win], *[[0, win, lose]] * 3, (1,), (0,)])
    rule = pp.rule_of_thumb(game, leaves=1)
    assert (rule(game, 2), rule.loss) == (1, Fraction(3, 10))


def test_a_move_that_keeps_the_win_but_never_ends_the_game_is_not_taken():
    game = table(1, [[0, 0, 1], [0, 1, 2], (1,)])
    rule = pp.rule_of_thumb(game, leaves=1)
    assert (rule(game, 0), rule.loss, rule.may_never_end) == (1, 0, False)


def test_a_rule_that_never_ends_says_so_or_is_refused():
    game = table(1, [[0, 0, 1, 0], [0, 2, 1, 1], (1,)])
    rule = pp.rule_of_thumb(game, leaves=1)
    assert (rule.loss, rule.may_never_end) == (1, True)
    assert "Play may never end" in str(rule)
    paid = table(1, [[0, (0, (-1,)), 1, (0, (-1,))], [0, 2, (1, (-1,)), (1, (-1,))], (1,)])
    with pytest.raises(pp.UnsolvableError, match=r"never end.*more leaves"):
        pp.rule_of_thumb(paid, leaves=1)
    assert pp.rule_of_thumb(paid, leaves=2).loss == 0


@pytest.mark.parametrize("seed", [0, 5, 9])
def test_moves_that_are_next_states(seed):
    game = Token(random_successors(seed, cycles=seed % 2))
    for player in (None, 1):
        rule = pp.rule_of_thumb(game, leaves=2, player=player)
        assert rule.loss == loss_of(game, rule, player)


def nim_sum(heaps):
    return int(np.bitwise_xor.reduce([0, *heaps]))


def test_a_rule_is_a_strategy_like_any_other():
    game = pp.make("nim", heaps=(2, 3, 4))
    rule = pickle.loads(pickle.dumps(pp.rule_of_thumb(game, leaves=1, features={"the nim-sum": nim_sum})))
    assert str(rule).startswith("always: make the nim-sum as small as you can\n")
    assert pp.audit(pp.make("nim", heaps=(1, 4, 6, 2)), rule) == []
    assert pp.compare(game, [rule, "first"]).ranking == ["rule of 1 leaf", "first"]
    assert pp.simulate(game, [rule, "random"], games=20).means == (1, -1)
    assert "<td>always</td>" in rule._repr_html_()


def test_a_partizan_game():
    game = pp.make("toads-and-frogs")
    rule = pp.rule_of_thumb(game, leaves=2, features={"gap": lambda strip: strip.index(".")})
    assert rule.loss == loss_of(game, rule)


class Pair(NamedTuple):
    own: int = 0
    other: int = 0
    is_dealt: bool = False
    bet: str | None = None


class Lead(pp.Game):
    """Two numbers are dealt. Bet on whether the first is at least `margin` more than the second."""

    players = 1

    def __init__(self, margin):
        self.margin = margin

    def start(self):
        return Pair()

    def turn(self, pair):
        return 0 if pair.is_dealt else pp.CHANCE

    def moves(self, pair):
        return [] if pair.bet else ["<yes>", "no"]

    def transitions(self, pair, move):
        if move:
            return [(1, pair._replace(bet=move))]
        return [(Fraction(1, 36), Pair(own, other, True)) for own in range(6) for other in range(6)]

    def payoffs(self, pair):
        return [int((pair.own - pair.other >= self.margin) == (pair.bet != "no"))]


@pytest.mark.parametrize(("margin", "words"), [(2, "own - other >= 2"), (0, "own >= other"), (-1, "other - own <= 1")])
def test_differences_are_features(margin, words):
    rule = pp.rule_of_thumb(Lead(margin))
    assert str(rule) == f"if {words}: <yes>\nelse: no\n\nAgainst perfect play, this rule loses 0 a game."
    assert "&lt;yes&gt;" in rule._repr_html_()


@pytest.mark.parametrize(
    ("name", "keywords", "words"),
    [
        ("toads-and-frogs", {}, "has none; give some as features="),
        ("matrix", {}, "simultaneous moves.*use `solve`"),
        ("divisor", {"features": {"f": lambda n: 1 / 0}}, "feature 'f', in the state .*raised ZeroDivisionError"),
        ("divisor", {"features": {"f": str}}, "feature 'f'.*gave '.*returns a number"),
        ("divisor", {"features": {"f": lambda n: math.nan}}, "gave nan"),
        ("divisor", {"features": [abs]}, "features must be"),
        ("divisor", {"leaves": 0}, "from 1 to 32"),
        ("divisor", {"leaves": 33}, "from 1 to 32"),
        ("divisor", {"player": 2}, "player must be"),
    ],
)
def test_bad_input(name, keywords, words):
    with pytest.raises(pp.ParameterError, match=words):
        pp.rule_of_thumb(pp.make(name), **keywords)


def test_a_game_without_a_choice_or_too_large():
    with pytest.raises(pp.ParameterError, match="no player ever has a choice"):
        pp.rule_of_thumb(table(1, [[0, 1], (1,)]))
    with pytest.raises(pp.LimitError):
        pp.rule_of_thumb(pp.make("tic-tac-toe"), max_states=100)
    with pytest.raises(pp.LimitError, match="scale them down"):
        pp.rule_of_thumb(table(1, [[0, 1, 2], (10**400,), (1,)]))


def test_a_discount_does_not_end_the_game():
    rule = pp.rule_of_thumb(pp.discounted(table(1, [[0, (0, (1,)), 1], (1,)]), Fraction(9, 10)))
    assert (rule.loss, rule.may_never_end) == (0, True)


class Choice(pp.Game):
    """One move leads from the start to any of some states, each of which has its payoff."""

    players = 1

    def __init__(self, first, ends):
        self.first, self.ends = first, ends

    def start(self):
        return self.first

    def moves(self, state):
        return list(self.ends) if state == self.first else []

    def payoffs(self, state):
        return [self.ends[state]]


@pytest.mark.parametrize(
    ("ends", "text"),
    [
        ({3: 0, 2: 1, 4: 0}, "always: make state as small as you can"),
        ({3: 0, 2: 1, None: 0}, "always: make state as small as you can while it exists"),
        (
            {(3, 0): 0, (2, 1): 1, (2, 2): 0},
            "always: make state[0] as small as you can\nIf several moves do that, play the first listed of them.",
        ),
    ],
)
def test_the_text_says_which_of_several_moves_is_meant(ends, text):
    first = (9, 9) if (3, 0) in ends else 9
    assert str(pp.rule_of_thumb(Choice(first, ends))).startswith(f"{text}\n\n")


def test_words_that_also_mean_another_move_are_not_used():
    class Described(pp.Game):
        players = 1

        def start(self):
            return 0

        def moves(self, state):
            return {0: [10, 1, 11], 1: [13, 12, 14]}.get(state, [])

        def describe(self, state, move):
            return ["left", "middle", "right"][self.moves(state).index(move)]

        def payoffs(self, state):
            return [int(state == 13)]

    described = Described()
    rule = pp.rule_of_thumb(described, leaves=1, features={"state": lambda state: 0})
    assert (rule(described, 0), rule(described, 1)) == (1, 13)
    assert str(rule).startswith("always: move to 1, if you can\n")


class Doors(pp.Game):
    """The middle one of three doors pays, in each of many rooms. In one room, the doors' labels are moved along."""

    players = 1

    def __init__(self, odd_room):
        self.odd_room = odd_room

    def start(self):
        return 0

    def moves(self, room):
        return [0, 1, 2] if room < 1500 else []

    def play(self, room, door):
        return room + 1

    def rewards(self, room, door, after):
        return [int(door == 1)]

    def describe(self, room, door):
        return f"door {door + (room != self.odd_room)}"


@pytest.mark.parametrize(("odd_room", "text"), [(None, "door 2"), (701, "play what moves() lists as 1")])
def test_words_that_mislead_in_one_state_of_many_are_not_used(odd_room, text):
    assert str(pp.rule_of_thumb(Doors(odd_room), leaves=1)).startswith(f"always: {text}\n")


class Tenths(Lead):
    def transitions(self, pair, move):
        dealt = super().transitions(pair, move)
        return (
            dealt
            if move
            else [(p, Pair(Fraction(own, 10), Fraction(other, 10), True)) for p, (own, other, *_) in dealt]
        )


def test_equal_differences_of_fractions_are_equal():
    rule = pp.rule_of_thumb(Tenths(Fraction(2, 10)))
    assert (str(rule).split(":")[0], rule.leaves, rule.loss) == ("if own - other >= 0.2", 2, 0)


@pytest.mark.filterwarnings("error")
def test_a_feature_may_be_infinite_in_a_game_of_heaps():
    features = {"n % 3": lambda heaps: sum(heaps) % 3 if sum(heaps) < 6 else math.inf}
    rule = pp.rule_of_thumb(pp.make("subtraction", n=7, takes=(1, 2)), features=features)
    assert (rule.loss, rule.mistakes) == (0, 0)


def test_a_tiny_change_is_not_taken_for_none():
    tiny = Fraction(1, 10**12)
    game = Choice(5 * tiny, {tiny: 0, 3 * tiny: 1, 4 * tiny: 0})
    assert str(pp.rule_of_thumb(game)).startswith("always: lower state by 2e-12\n")


def test_numbers_that_floats_cannot_tell_apart_are_not_tested():
    huge = 2**60
    with pytest.raises(pp.ParameterError, match=r"within 2\*\*52.*give some"):
        pp.rule_of_thumb(Choice(huge, {huge + 3: 0, huge + 1: 1, huge + 2: 0}))
    with pytest.raises(pp.ParameterError, match=r"feature 'f'.*scale it down"):
        pp.rule_of_thumb(pp.make("divisor"), features={"f": lambda n: huge + n})
    rule = pp.rule_of_thumb(Choice((huge, 0), {(huge + 1, 3): 1, (huge, 1): 0}))
    assert str(rule).startswith("always: make state[1] as large as you can\n")


@pytest.mark.parametrize(("n", "player"), [(21, None), (20, 0)])
def test_a_rule_that_loses_nothing_is_not_shown_as_perfect_unless_it_is(n, player):
    game = pp.make("subtraction", n=n, takes=(1, 2, 3))
    rule = pp.rule_of_thumb(game, player=player)
    assert rule.loss == 0
    assert rule.mistakes == len(pp.audit(game, rule, player)) > 0
    assert f"not perfect: it makes a mistake in {rule.mistakes} of" in str(rule)
    rule = pp.rule_of_thumb(game, player=player, features={"rest": lambda heaps: sum(heaps) % 4})
    assert str(rule).startswith("always: make rest as small as you can\n")
    assert (rule.mistakes, "mistake" in str(rule)) == (0, False)


def test_a_stall_is_a_mistake_and_a_move_in_a_hopeless_state_is_not():
    rule = pp.rule_of_thumb(table(1, [[0, 3, 1, 2], [0, 1, 3, 1], [0, 2, 2, 3], (1,)]), leaves=1)
    assert (rule.loss, rule.mistakes) == (0, 2)
    rule = pp.rule_of_thumb(table(1, [[0, 1, 2], [0, (1, (-1,)), (1, (-2,))], (1,)]))
    assert (rule.loss, rule.mistakes) == (0, 0)


def test_the_command(cli, tmp_path):
    (tmp_path / "extra.py").write_text("def residue(heaps):\n    return sum(heaps) % 3\n")
    call = f"rule-of-thumb subtraction n=20 takes=1,2 --leaves 1 --seat 1 --feature {tmp_path}/extra.py:residue --json"
    document = cli(call).json
    assert document["leaves"] == [{"when": [], "play": "make residue as small as you can"}]
    assert document["loss"] == "0"


@pytest.mark.slow
def test_pig_to_100():
    pig = pp.make("pig")
    solution = pp.solve(pig, exact=False)
    rule = pp.rule_of_thumb(pig, leaves=8, exact=False, solution=solution)
    first, second = (
        pp.evaluate(pig, seats, exact=False, solution=solution) for seats in ([rule, "optimal"], ["optimal", rule])
    )
    assert rule.leaves <= 8
    assert (first[0] + second[1]) / 2 >= 0.49
    assert rule.loss == pytest.approx(0.5 - (first[0] + second[1]) / 2, abs=1e-9)
