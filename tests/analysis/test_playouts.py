"""The interpreter keeps the states that simulated games reach, and yet plays each game as if it were the first."""

import dataclasses
import enum
import functools
import importlib
import itertools
import math
import random
import statistics
import sys
from fractions import Fraction
from types import SimpleNamespace

import networkx as nx
import pytest
from attrs import field, frozen
from scipy.stats import bernoulli

import perfectplay as pp
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.purity import may_hide_a_draw
from support.tables import random_game

GAMES, MAX_MOVES = 60, 12


@pytest.fixture(autouse=True)
def _interpreted(monkeypatch):
    monkeypatch.setattr(importlib.import_module("perfectplay.analysis.simulate"), "WORTH_COMPILING", math.inf)


def drawn(source, pairs):
    draw = source.random() if len(pairs) > 1 else 0
    return next((item for weight, item in pairs if (draw := draw - float(weight)) < 0), pairs[-1][1])


def plain_totals(game, strategies, source):
    state, paid = game.start(), []
    for turn in range(MAX_MOVES + 1):
        if not game.moves(state) or turn == MAX_MOVES:
            last = game.endless_payoffs() if game.moves(state) else game.payoffs(state)
            return [float(sum(own)) for own in zip(*paid, last, strict=True)]
        mover, move = game.turn(state), None
        if mover != pp.CHANCE:
            move = drawn(source, [(weight, move) for move, weight in strategies[mover](game, state).items()])
        after = drawn(source, list(game.transitions(state, move)))
        paid.append(game.rewards(state, move, after))
        state = after


def any_move(game, state):
    return dict.fromkeys(game.moves(state), Fraction(1, len(game.moves(state))))


def fickle():
    own = random.Random(5)
    return lambda game, state: {own.choice(game.moves(state)): 1}


@pytest.mark.parametrize("seed", range(12))
def test_random_games_are_played_as_plainly(seed):
    game = random_game(seed, players=3, cycles=seed % 2, chance=seed % 3, rewards=True, size=12)
    source, plain = random.Random(seed), [any_move, fickle(), lambda game, state: {0: 1}]
    totals = [plain_totals(game, plain, source) for _ in range(GAMES)]
    found = pp.simulate(game, ["random", fickle(), "first"], games=GAMES, seed=seed, max_moves=MAX_MOVES)
    assert found.means == tuple(map(statistics.fmean, zip(*totals, strict=True)))


class TrueOrOne(pp.Game):
    players = 1

    def start(self):
        return "start"

    def moves(self, state):
        return ["true", "one"] if state == "start" else []

    def play(self, state, move):
        return True if move == "true" else 1

    def payoffs(self, state):
        return (int(state is True),)


def test_equal_states_that_differ_are_kept_apart():
    assert 0.4 < pp.simulate(TrueOrOne(), ["random"], games=400).means[0] < 0.6


def test_a_simultaneous_strategy_may_draw_in_either_seat():
    own = random.Random(1)
    strategies = ["first", lambda game, state, player: own.choice((0, 1))]
    assert abs(pp.simulate(pp.make("matrix", table=((1, -1), (0, 0))), strategies, games=400).means[0]) < 0.2


@pytest.mark.parametrize("reward", [2**40, 2**62, Fraction(1, 3)])
def test_totals_are_added_exactly(reward):
    game = pp.make("interval", values=(reward,) * 6)
    assert pp.simulate(game, ["first", "first"], games=3).means == (float(3 * reward),) * 2


@frozen
class Linked:
    turns: int
    move: int = field(default=0, eq=False)
    before: "Linked | None" = field(default=None, eq=False, repr=False)


@frozen
class FirstMovePays(pp.Game):
    """Only the links to earlier states, which are not compared, remember the one choice."""

    turns: int
    players = 1

    def start(self):
        return Linked(0)

    def moves(self, state):
        return [] if state.turns == self.turns else [0] if state.turns else [0, 1]

    def play(self, state, move):
        return Linked(state.turns + 1, move, state)

    def payoffs(self, state):
        while state.turns > 1:
            state = state.before
        return (state.move,)


@pytest.mark.parametrize("turns", [2, 4, 5, 6, 30, 1500])
def test_states_that_differ_only_far_back_are_kept_apart(turns):
    source = random.Random(0)
    expected = statistics.fmean(source.random() >= 0.5 for _ in range(20))
    assert pp.simulate(FirstMovePays(turns), ["random"], games=20).means == (expected,)


@frozen
class Rare(pp.Game):
    """A game of one move, which pays 1 if `happens` says so."""

    happens: object
    players = 1

    def start(self):
        return -1

    def moves(self, state):
        return [0] if state < 0 else []

    def play(self, state, move):
        return int(self.happens())

    def payoffs(self, state):
        return (state,)


@pytest.mark.parametrize("worth_compiling", [0, math.inf])
def test_a_rare_draw_in_a_library_is_made_anew_in_each_game(worth_compiling, monkeypatch):
    monkeypatch.setattr(importlib.import_module("perfectplay.analysis.simulate"), "WORTH_COMPILING", worth_compiling)
    monkeypatch.setattr(bernoulli, "random_state", 1)
    assert 0.002 < pp.simulate(Rare(lambda: bernoulli.rvs(0.005)), ["first"], games=2000).means[0] < 0.01


def test_a_rare_random_graph_is_not_remembered_by_machine_code(monkeypatch):
    monkeypatch.setattr(importlib.import_module("perfectplay.analysis.simulate"), "WORTH_COMPILING", 0)
    monkeypatch.setattr(random, "_inst", random.Random(1))  # NetworkX draws from this.
    game = Rare(lambda: nx.erdos_renyi_graph(2, 0.002).number_of_edges())
    assert 0.001 < pp.simulate(game, ["first"], games=10_000).means[0] < 0.003


def imports_late():
    from scipy import stats

    return stats.bernoulli.rvs(0)


def reads_a_file():
    with open(__file__) as file:
        return not file.read()


@pytest.mark.parametrize(
    ("happens", "is_pure"),
    [
        (lambda: math.isqrt(4) == Fraction(1, 2), True),
        (lambda: bernoulli.rvs(0), False),
        (bernoulli.rvs, False),
        (lambda: statistics.NormalDist().samples(1)[0] > 9, False),
        (lambda: sys.getrefcount(0) < 0, False),
        (input, False),
        (imports_late, False),
        (reads_a_file, False),
    ],
)
def test_only_plain_code_is_sure_to_hide_no_draw(happens, is_pure):
    assert may_hide_a_draw(Dependencies(Rare(happens))) != is_pure


class Ticket:
    issued = 0

    def __init__(self):
        Ticket.issued += 1
        self.number = Ticket.issued


@functools.cache
def alternation():
    return itertools.cycle([0, 1])


def count_calls(counter=SimpleNamespace()):  # noqa: B008
    counter.calls = getattr(counter, "calls", 0) + 1
    return counter.calls


@dataclasses.dataclass
class Coin:
    side: int = dataclasses.field(default_factory=lambda: random.randrange(2))


@frozen
class Die:
    face: int = field(converter=random.randrange)


class Tossing(type):
    def __call__(cls):
        return random.randrange(2)


class Toss(metaclass=Tossing):
    pass


class Token(enum.Enum):
    PENNY = 1

    @enum.property
    def side(self):
        return random.randrange(2)


class Round:
    def __init__(self):
        self.number = getattr(self, "number", 0) + 1


def next_round(current=Round()):  # noqa: B008
    current.__init__()
    return current.number


@pytest.mark.parametrize(
    "happens",
    [
        lambda: Ticket().number % 2,
        lambda: next(alternation()),
        lambda: count_calls() % 2,
        lambda: Coin().side,
        lambda: Die(2).face,
        lambda: Toss(),
        lambda: Token.PENNY.side,
        lambda: next_round() % 2,
    ],
)
def test_rules_that_vary_out_of_sight_are_asked_in_each_game(happens):
    assert 0.3 < pp.simulate(Rare(happens), ["first"], games=300).means[0] < 0.7


def test_rules_are_asked_again_if_a_strategy_changes_what_they_read():
    games = 0

    def count(game, state):
        nonlocal games
        games += 1
        return 0

    assert pp.simulate(Rare(lambda: games == 77), [count], games=100).means == (0.01,)
