"""Conjectures from end to end: from a game's rules to an answer at a larger size."""

import pickle
from collections.abc import Callable
from typing import NamedTuple

import pytest
from attrs import frozen

import perfectplay as pp
from support import patterns


def function_in(rule, name):
    names = {}
    exec(rule.source, names)
    return names[name]


def assert_holds(rule, game, of="outcome"):
    solution = pp.solve(game)
    states = list(solution.states())
    assert [rule(state) for state in states] == [getattr(solution, of)(state) for state in states]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "of", "larger"),
    [
        (patterns.PowersOfTwo(), "grundy", patterns.PowersOfTwo(2000)),
        (patterns.UpToHalf(), "outcome", patterns.UpToHalf(3000)),
        (patterns.UpToHalf(), "grundy", patterns.UpToHalf(3000)),
        (patterns.AtLeastHalf(), "grundy", patterns.AtLeastHalf(6000)),
        (patterns.ThreeHeaps(), "outcome", patterns.ThreeHeaps(40)),
        (patterns.ThreeHeaps(misere=True), "outcome", patterns.ThreeHeaps(40, misere=True)),
        (patterns.Staircase(), "grundy", patterns.Staircase(8)),
        (patterns.Queen(), "outcome", patterns.Queen(200)),
        (patterns.EmptyAndDivide(), "outcome", patterns.EmptyAndDivide(200)),
        (patterns.Lasker(), "grundy", patterns.Lasker(1200)),
        (patterns.Lasker(), "outcome", patterns.Lasker(1200)),
    ],
    ids=str,
)
def test_a_rule_over_states_holds_in_a_larger_game(game, of, larger):
    rule = pp.conjecture(game, of=of)
    assert not rule.proved
    assert_holds(rule, larger, of)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cls", "swept", "larger"),
    [
        (patterns.Bachet, {"n": range(60), "k": range(1, 9)}, {"n": range(590, 600), "k": [3, 58, 84]}),
        (patterns.FibonacciNim, {"n": range(2, 101)}, {"n": [232, 233, 377, 986, 987]}),
        (patterns.Euclid, {"a": range(1, 31), "b": range(1, 31)}, {"a": [100, 185, 186], "b": [161, 162, 300]}),
    ],
)
def test_a_rule_over_parameters_holds_at_larger_settings(cls, swept, larger):
    rule = pp.conjecture(cls, **swept)
    for setting in pp.sweep(cls, **larger):
        assert rule(**setting.parameters) == function_in(rule, "outcome")(**setting.parameters) == setting.outcome


@pytest.mark.slow
def test_squares_has_no_short_rule():
    with pytest.warns(pp.PerfectPlayWarning, match="no short rule fits all 2,001 cases"):
        assert pp.conjecture(patterns.Squares()) is None


def test_too_few_cases():
    with pytest.warns(pp.PerfectPlayWarning, match=r"too few.*larger, as with n=50"):
        assert pp.conjecture(pp.make("divisor", n=5)) is None
    with pytest.warns(pp.PerfectPlayWarning, match=r"too few.*wider ranges"):
        assert pp.conjecture("divisor", n=range(1, 6)) is None


def test_divisor_is_won_when_even():
    rule = pickle.loads(pickle.dumps(pp.conjecture("divisor", n=200)))
    assert str(rule) == "the mover wins exactly when n is even"
    assert (rule(10**18), rule(n=10**18 + 1), rule.checked, rule.proved) == ("win", "loss", 200, False)
    assert all(words in repr(rule) and words in rule._repr_html_() for words in ("200 states", "conjecture"))
    for state in (0, (3, 4), "four", 2.5):
        with pytest.raises(pp.UnknownStateError):
            rule(state)


@pytest.mark.parametrize("takes", [(1, 2, 3), (1, 3, 4), (2, 4, 7)])
def test_subtraction_is_proved_and_answers_for_sums(takes):
    rule = pp.conjecture(pp.make("subtraction", takes=takes))
    assert rule.proved
    assert "%" in str(rule)
    for heaps in [(10**18 + more, *others) for more in range(8) for others in [(), (5,), (1, 6)]]:
        assert rule(heaps) == pp.solve(pp.make("subtraction", n=heaps, takes=takes)).outcome()


@pytest.mark.slow
@pytest.mark.parametrize("code", ["0.77", "0.05"])
def test_an_octal_game_is_proved(code):
    rule = pp.conjecture(pp.make("octal", code=code))
    assert rule.proved
    for heaps in [(10**18, small) for small in range(80)]:
        expected = pp.solve(pp.make("octal", code=code, heaps=heaps)).outcome()
        assert rule(heaps) == function_in(rule, "outcome")(heaps) == expected


@pytest.mark.parametrize("misere", [False, True])
def test_nim_is_proved(misere):
    rule = pp.conjecture(pp.make("nim", misere=misere))
    assert rule.proved
    for heaps in [(), (1, 1), (1, 1, 1), (10**18, 10**18), (10**18, 3, 4, 5)]:
        expected = pp.solve(pp.make("nim", heaps=heaps or (0,), misere=misere)).outcome()
        assert rule(heaps) == function_in(rule, "outcome")(heaps) == expected


def test_a_misere_heap_is_not_proved_and_says_nothing_of_sums():
    rule = pp.conjecture(pp.make("subtraction", n=100, misere=True))
    assert (rule(10**18 + 1), rule((10**18,)), rule(()), rule.proved) == ("loss", "win", "win", False)
    with pytest.raises(pp.UnknownStateError, match="single heap"):
        rule((4, 5))


class Seated(NamedTuple):
    left: int
    mover: object
    most: int


@frozen
class Nested:
    pile: tuple
    mover: object


@frozen
class TakeTwo(pp.Game):
    """Take one or two tokens. `pack` makes a state of the tokens and the mover, and `unpack` undoes that."""

    pack: Callable
    unpack: Callable
    players = 2

    def start(self):
        return self.pack(90, 0)

    def turn(self, state):
        return self.unpack(state)[1]

    def moves(self, state):
        left, mover = self.unpack(state)
        return [self.pack(left - take, 1 - mover) for take in (1, 2) if take <= left]

    def payoffs(self, state):
        return (1, -1) if self.turn(state) else (-1, 1)


@pytest.mark.parametrize(
    ("pack", "unpack", "name"),
    [
        (lambda left, mover: (left, mover), lambda state: state, "n"),
        (lambda left, mover: Seated(left, "AB"[mover], 2), lambda s: (s.left, "AB".index(s.mover)), "left"),
        (lambda left, mover: Nested((left,), bool(mover)), lambda s: (s.pile[0], int(s.mover)), "pile"),
    ],
)
def test_a_mover_that_does_not_matter_is_left_out(pack, unpack, name):
    rule = pp.conjecture(TakeTwo(pack, unpack))
    assert str(rule) == f"the mover loses exactly when {name} % 3 == 0"
    assert [rule(pack(10**18 + more, 1)) for more in range(3)] == ["win", "win", "loss"]


def test_a_field_that_never_varied_must_stay_the_same():
    rule = pp.conjecture(TakeTwo(lambda left, mover: Seated(left, mover, 2), lambda state: state[:2]))
    assert rule(left=300, mover=0, most=2) == rule((300, 0, 2)) == "loss"
    with pytest.raises(pp.UnknownStateError, match="only where most is 2"):
        rule(Seated(300, 0, 3))


class SortedNim(pp.ImpartialGame):
    def start(self):
        return (7, 7, 7, 7)

    def moves(self, heaps):
        return [(*heaps[:i], left, *heaps[i + 1 :]) for i, heap in enumerate(heaps) for left in range(heap)]

    def canonical(self, heaps):
        return tuple(sorted(filter(None, heaps)))


def test_tuples_of_varying_length_are_made_canonical():
    rule = pp.conjecture(SortedNim())
    assert (rule((10**18, 0, 1, 2, 3, 10**18)), rule((0, 9, 8))) == ("loss", "win")


class NimInPairs(SortedNim):
    def start(self):
        return (16, 16, 16)

    def moves(self, heaps):
        return [after for after in super().moves(heaps) if sum(after) % 2 == sum(heaps) % 2]


def test_a_rule_covers_only_the_residues_of_a_tuple_of_varying_length():
    rule = pp.conjecture(NimInPairs())
    assert str(rule).startswith("where each of heaps % 2 == 0, ")
    assert rule((10**18, 2, 4, 6, 10**18)) == "loss"
    with pytest.raises(pp.UnknownStateError, match="checked only where"):
        rule((3, 2))


class Rows(pp.ImpartialGame):
    def start(self):
        return (100, 99)

    def moves(self, rows):
        return [(*rows[:i], row - k, *rows[i + 1 :]) for i, row in enumerate(rows) for k in (1, 2) if k <= row]

    def parts(self, rows):
        return [(row,) for row in rows if row]


def test_a_sum_is_answered_from_its_parts():
    rule = pp.conjecture(Rows())
    assert (rule((10**18, 1)), rule((10**18, 2, 3))) == ("loss", "win")


class Unequal(pp.PartizanGame):
    def start(self):
        return 150

    def moves(self, n, player):
        return [n - take for take in ((1, 2), (1, 3))[player] if take <= n]


def test_a_partizan_rule_is_for_left():
    rule = pp.conjecture(Unequal())
    assert "Left to move" in repr(rule)
    assert [rule(n) for n in range(300, 306)] == [pp.solve(Unequal(), origin=n).outcome() for n in range(300, 306)]


def test_parameters_that_were_not_swept_must_stay_the_same():
    rule = pp.conjecture(patterns.Bachet, n="0..60", k=2)
    assert rule(n=3 * 10**18) == rule(n=30, k=2) == "loss"
    with pytest.raises(pp.UnknownStateError, match="sweep k too"):
        rule(n=30, k=3)
    with pytest.raises(pp.ParameterError, match="by name: n="):
        rule(30)


@frozen
class Steps(pp.ImpartialGame):
    """Add one of the `steps` to a point, and keep each coordinate from 0 to `most`."""

    first: tuple
    steps: tuple
    most: int = 1000

    def start(self):
        return self.first

    def moves(self, point):
        after = [tuple(map(sum, zip(point, step, strict=True))) for step in self.steps]
        return [each for each in after if min(each) >= 0 and max(each) <= self.most]


@pytest.mark.parametrize(
    ("game", "condition", "like", "unlike"),
    [
        (Steps((300,), ((-2,), (-4,))), "% 2 == 0", (900,), (7,)),
        (Steps((20, 20), ((-1, -1), (-2, 0), (0, -2))), "(point[0] + point[1]) % 2 == 0", (41, 43), (1, 0)),
        (Steps((24, 24), ((1, -3), (-3, 0))), "% 9 == 6", (33, 33), (34, 33)),
    ],
)
def test_a_rule_covers_only_the_residues_that_play_reaches(game, condition, like, unlike):
    rule = pp.conjecture(game)
    assert f"{condition}, the mover" in str(rule)
    assert rule(like) == pp.solve(game, origin=like).outcome()
    with pytest.raises(pp.UnknownStateError, match="checked only where"):
        rule(unlike)


def test_a_rule_covers_only_the_residues_that_were_swept():
    rule = pp.conjecture(patterns.Bachet, n=range(0, 240, 4))
    assert (str(rule), rule(n=10**18)) == ("where n % 4 == 0, the mover always loses", "loss")
    with pytest.raises(pp.UnknownStateError, match="steps of 1"):
        rule(n=7)


def test_a_race_has_no_states_beyond_its_goal():
    rule = pp.conjecture(Steps((0,), ((1,), (2,), (3,)), most=100))
    assert (rule((96,)), rule((99,))) == ("loss", "win")
    with pytest.raises(pp.UnknownStateError, match="no further than 100"):
        rule((101,))


def test_a_rule_is_not_carried_beyond_a_few_values():
    rule = pp.conjecture(patterns.Bachet, n=range(80), k=[3, 7])  # n & k == 0 fits, and is wrong for other k.
    assert str(rule).startswith("where k is 3 or 7, ")
    assert rule(n=10**18, k=7) == "loss"
    with pytest.raises(pp.UnknownStateError, match="only where k is 3 or 7"):
        rule(n=12, k=5)


class Coins(pp.ImpartialGame):
    """Slide one of two coins to the left. They may not meet."""

    def start(self):
        return (24, 25)

    def moves(self, coins):
        a, b = coins
        return [(left, b) for left in range(a)] + [(a, left) for left in range(a + 1, b)]


class Splits(pp.ImpartialGame):
    def start(self):
        return (14,)

    def moves(self, heaps):
        splits = [(i, k) for i, heap in enumerate(heaps) for k in range(1, heap)]
        return [tuple(sorted((*heaps[:i], k, heaps[i] - k, *heaps[i + 1 :]))) for i, k in splits]


@frozen
class Overshoot(pp.ImpartialGame):
    """Move 1 or 2 towards 0, which may be passed."""

    n: int

    def start(self):
        return self.n

    def moves(self, n):
        sign = 1 if self.n > 0 else -1
        return [n - sign, n - 2 * sign] if n * sign > 0 else []


@pytest.mark.parametrize(
    ("game", "scope", "like", "unlike"),
    [
        (Coins(), "coins[0] < coins[1]", (50, 51), (9, 4)),
        (Steps((100, 0), ((-1, 1), (-2, 2))), "point[0] + point[1] == 100", (30, 70), (30, 71)),
        (Steps((100, 0), ((-1, 2), (-2, 4))), "2 * point[0] + point[1] == 200", (30, 140), (31, 140)),
        (Splits(), "sum(heaps) == 14", (3, 11), (3, 12)),
        (Splits(), "each of heaps is <= the next", (3, 11), (11, 3)),
        (Overshoot(200), "n >= -1", 900, -5),
        (Overshoot(-200), "n <= 1", -900, 5),
    ],
)
def test_a_rule_covers_only_the_region_of_its_cases(game, scope, like, unlike):
    rule = pp.conjecture(game)
    assert scope in " ".join(function_in(rule, "outcome").__doc__.split())
    assert rule(like) == pp.solve(game, origin=like).outcome()
    with pytest.raises(pp.UnknownStateError):
        rule(unlike)


class Wary(Steps):
    def moves(self, point):
        if point == (3, 1):
            raise ValueError("no such point")
        return super().moves(point)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::perfectplay.errors.NoConjectureWarning")
@pytest.mark.parametrize("cls", [Steps, Wary])
def test_no_rule_is_given_that_fails_where_play_does_not_reach(cls):
    game = cls((24, 24), ((-1, -2), (-4, 1), (-2, 0)))
    rule = pp.conjecture(game)
    assert rule is None or rule((1, 1)) == pp.solve(game, origin=(1, 1)).outcome()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::perfectplay.errors.NoConjectureWarning")
def test_no_rule_is_given_that_fails_just_beyond_cases_with_gaps():
    game = Steps((30, 20), ((1, -2), (-4, 0)))
    rule = pp.conjecture(game)
    assert rule is None or rule((0, 24)) == pp.solve(game, origin=(0, 24)).outcome()


def test_states_off_the_board_do_not_refute_a_rule():
    assert "and on 3 more that play does not reach" in repr(pp.conjecture(Steps((100,), ((-3,), (-4,)), most=100)))


def test_a_rule_says_that_it_was_checked_in_the_gaps():
    rule = pp.conjecture(Steps((100,), ((-3,), (-4,))))  # Play misses 99, 98 and 95, and the 50 states from 101 up.
    assert rule.checked == 98
    assert "and on 53 more that play does not reach" in repr(rule)


def test_gaps_are_not_drawn_from_far_into_a_sparse_range():
    asked = set()

    class Leap(pp.ImpartialGame):
        def start(self):
            return 2**40

        def moves(self, n):
            asked.add(n)
            return [99] if n == 2**40 else [n - take for take in (1, 2) if take <= n]

    assert pp.conjecture(Leap())(10**18 - 1) == "loss"
    assert max(asked - {2**40}) < 10_000


class SilverDollar(pp.ImpartialGame):
    def start(self):
        return (2, 5, 8, 11)

    def moves(self, coins):
        lows = (0, *(coin + 1 for coin in coins))
        return [(*coins[:i], left, *coins[i + 1 :]) for i in range(4) for left in range(lows[i], coins[i])]


@pytest.mark.slow
def test_coins_that_have_crossed_are_no_gap():
    rule = pp.conjecture(SilverDollar())
    assert (rule((3, 9, 14, 20)), rule((3, 9, 14, 21))) == ("loss", "win")
    with pytest.raises(pp.UnknownStateError, match="checked only where"):
        rule((2, 1, 5, 6))


def test_ranges_that_do_not_meet_are_no_order():
    assert pp.conjecture(patterns.Bachet, n=range(10, 70), k=range(1, 9))(n=20, k=50) == "win"


class Words(pp.ImpartialGame):
    def start(self):
        return "abc"

    def moves(self, word):
        return [word[1:]] if word else []


@pytest.mark.parametrize(
    ("game", "arguments", "words"),
    [
        (Words(), {}, "give the state int fields"),
        ("pig", {"goal": 5}, "no wins and losses"),
        ("duel", {"n": [2, 3]}, "no wins and losses"),
        ("tic-tac-toe", {}, "is a draw at"),
        ("nim", {"misere": True, "of": "grundy"}, "no nim-values"),
        ("nim", {"of": "value"}, "of must be"),
        (Words(), {"n": [1, 2]}, "name or its class"),
    ],
)
def test_bad_input(game, arguments, words):
    with pytest.raises(pp.ParameterError, match=words):
        pp.conjecture(game, **arguments)


def test_work_is_capped():
    with pytest.raises(pp.LimitError, match="smaller game"):
        pp.conjecture("divisor", n=1000, max_states=100)


def test_the_command(cli):
    document = cli("conjecture divisor n=1..60 --at n=10^18 --json").json
    assert (document["checked"], document["answers"]) == (60, [{"at": "n=10^18", "answer": "win"}])
    assert "At 10^18,4: a loss for the mover." in cli("conjecture subtraction --at 10^18,4").out
    assert "too few" in cli("conjecture divisor n=5 --json").json["reason"]
