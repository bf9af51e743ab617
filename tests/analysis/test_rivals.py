"""The strategies "noisy", "lookahead" and "mcts"."""

import io
import math
import os
import pickle
import subprocess
import sys
from fractions import Fraction

import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.analysis import expectimax, induced_graph, playouts, profiles, simulate
from perfectplay.analysis.context import AnalysisContext
from perfectplay.runtime.progress import Monitor
from perfectplay.ui.cli import playing
from support.naive import exactly
from support.tables import Table, Token, random_game, random_successors, table

TIC_TAC_TOE = pp.make("tic-tac-toe")


def strategy_for(game, name):
    return AnalysisContext(game, True, Monitor()).strategy(name)


def move_in(game, name, state=0):
    return strategy_for(game, name).function(game, state)


def by_hand(game, noise):
    """Return "noisy" as a user would write it."""
    solution = pp.solve(game)

    def noisy(_, state, *player):
        moves = list(dict.fromkeys(game.moves(state, *player)))
        best = solution.policy(state)
        return {move: noise / len(moves) + (1 - noise) * exactly(best.get(move, 0)) for move in moves}

    return noisy


@pytest.mark.parametrize("seed", range(24))
def test_noisy_is_the_mixture_that_a_user_would_write(seed, monkeypatch):
    monkeypatch.setattr(profiles, "LITTLE_WORK", 2000 * (seed % 2))
    players = 1 + seed % 3
    game = random_game(seed, players=players, cycles=False, chance=seed % 4 > 0, rewards=True)
    for noise in (0, Fraction(1, 7), 1):
        assert pp.evaluate(game, [f"noisy:{noise}"] * players) == pp.evaluate(
            game, [by_hand(game, Fraction(noise))] * players
        )
    assert pp.evaluate(game, ["noisy:0"] * players) == pp.solve(game).value()


def test_noisy_is_made_from_arrays_on_a_shared_graph(monkeypatch):
    game, asked, ask = pp.make("pig", goal=12), [], induced_graph.Chooser.ask
    expected = pp.evaluate(game, [by_hand(game, Fraction(1, 10))] * 2, exact=False)
    monkeypatch.setattr(profiles, "LITTLE_WORK", 0)
    monkeypatch.setattr(induced_graph.Chooser, "ask", lambda *given: asked.append(1) or ask(*given))
    solution = pp.solve(game, exact=False)
    assert pp.evaluate(game, ["noisy", "noisy:10%"], exact=False, solution=solution) == pytest.approx(expected)
    assert not asked


def test_noisy_counts_a_repeated_move_once(monkeypatch):
    monkeypatch.setattr(profiles, "LITTLE_WORK", 0)
    game = Token(((1, 2, 2), (), (1,)))
    assert pp.evaluate(game, ["noisy:1/2", "first"]) == (pp.Rational(1, 2), pp.Rational(-1, 2))


def test_noisy_mixes_in_a_simultaneous_game():
    game = pp.make("goofspiel", cards=3)
    perfect, random, noisy = (
        pp.evaluate(pp.make("blotto"), [name, "first"])[0] for name in ("optimal", "random", "noisy:1/4")
    )
    assert noisy == (3 * perfect + random) / 4 != perfect
    assert pp.evaluate(game, ["noisy", "optimal"])[0] < 0


@pytest.mark.slow
@pytest.mark.parametrize("game", [pp.make("pig", goal=12), TIC_TAC_TOE, pp.make("subtraction", n=12)], ids=repr)
@pytest.mark.parametrize("rival", ["optimal", "lookahead:2", "mcts:5"])
def test_machine_code_plays_the_same_games(game, rival, monkeypatch):
    monkeypatch.setattr(simulate, "WORTH_COMPILING", math.inf)
    plain, batches, play = pp.simulate(game, ["noisy:0.3", rival], games=1500), [], playouts.CompiledPlayouts.play
    monkeypatch.setattr(simulate, "WORTH_COMPILING", 0)
    monkeypatch.setattr(simulate.CompilePolicy, "limit", lambda self, _, of=simulate.CompilePolicy.limit: of(self, 99))
    monkeypatch.setattr(playouts.CompiledPlayouts, "play", lambda *given: batches.append(1) or play(*given))
    assert pp.simulate(game, ["noisy:0.3", rival], games=1500) == plain
    assert batches


def naive_worth(game, state, move, depth, discount):
    """The expected totals of a `Table`'s move, with `depth` moves of the players after it."""
    return [
        sum(
            p * (paid[i] + discount * naive_value(game, after, depth, game.factor)[i])
            for p, after, paid in game.options[state][move]
        )
        for i in range(game.players)
    ]


def naive_value(game, state, depth, discount):
    mover = game.movers[state]
    if not game.options[state]:
        return game.ends[state]
    if mover == pp.CHANCE:
        return naive_worth(game, state, 0, depth, 1)
    if not depth:
        return game.at_horizon(state)
    worths = [naive_worth(game, state, move, depth - 1, discount) for move in game.moves(state)]
    return max(worths, key=lambda worth: (worth[mover], -worth[1 - mover] if game.players == 2 else 0))


@frozen
class Discounted(Table):
    factor: Fraction

    def at_horizon(self, state):
        return (0,) * self.players


class Hinted(Discounted):
    @pp.hint
    def guess(self, state):
        return (state * 7 % 5 - 2) / 4

    def at_horizon(self, state):
        return (Fraction(self.guess(state)), -Fraction(self.guess(state)))[: self.players]


@pytest.mark.parametrize("seed", range(60))
def test_lookahead_is_naive_expectimax(seed):
    players, chance, factor = 1 + seed % 3, seed % 2, Fraction(9, 10) if seed % 5 < 2 else 1
    cls = Hinted if players < 3 and seed % 4 < 2 else Discounted
    made = random_game(
        seed, players=players, cycles=not chance, chance=chance, rewards=True, zero_sum=players == 2, size=9
    )
    game = cls(made.players, made.movers, made.options, made.ends, made.endless, factor)
    for depth in (1, 2, 3):
        strategy = strategy_for(pp.discounted(game, factor) if factor < 1 else game, f"lookahead:{depth}")
        for state, options in enumerate(game.options):
            if options and game.movers[state] != pp.CHANCE:
                worth = naive_worth(game, state, strategy.function(game, state), depth - 1, factor)
                assert worth == naive_value(game, state, depth, factor)


@pytest.mark.parametrize("seed", range(30))
def test_lookahead_at_full_depth_is_perfect(seed):
    players = 1 + seed % 3
    game = random_game(seed, players=players, cycles=False, chance=seed % 2, rewards=seed % 5 < 3, size=12)
    assert pp.evaluate(game, ["lookahead:1000"] * players) == pp.solve(game).value()
    token = Token(random_successors(seed, cycles=True), misere=seed % 2 == 1)
    assert pp.compare(token, ["lookahead:30"]).losses == {"lookahead:30": (0, 0)}


@pytest.mark.parametrize("name", ["lookahead:9", "mcts:300", "noisy:0"])
def test_partizan_and_impartial_games(name):
    for game in (pp.make("domineering", rows=3, columns=3), pp.make("nim", heaps=(2, 3))):
        assert pp.evaluate(game, [name, "optimal"]) == pp.solve(game).value()


def test_lookahead_puts_a_win_above_any_hint():
    game = pp.make("connect-four", width=7, height=6)
    threatening = pp.starting_at(game, pp.position(game, "4,4,5,5,6,6"))
    assert pp.evaluate(threatening, ["lookahead:1", "first"]) == (1, -1)
    assert pp.expected_length(threatening, ["lookahead:1", "first"]) == 1
    assert pp.evaluate(game, ["first", "lookahead:2"]) == (-1, 1)


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize(("win", "draw", "loss"), [(1, 0, 0), (0, 0, -1), (3, 1, 0)])
def test_a_hint_stays_between_a_loss_and_a_win_whatever_a_draw_pays(win, draw, loss, place):
    class Opinionated(pp.Game):
        """Most random games are drawn. Player 0 may also lose at once from "dull", and win at once from "rosy"."""

        def start(self):
            return "start"

        def turn(self, state):
            return 0

        def moves(self, state):
            first = ["drawn", "tied", "level"]
            first.insert(place, "won")
            onward = {"start": first, "dull": ["lost", "bad"], "rosy": ["good", "won"]}
            return onward.get(state, ["drawn"] if state in ("bad", "good") else [])

        def payoffs(self, state):
            return {"won": (win, loss), "lost": (loss, win)}.get(state, (draw, draw))

        @pp.hint
        def promise(self, state):
            return 5 if state == "good" else -5

    assert [move_in(Opinionated(), "lookahead:1", state) for state in ("dull", "rosy")] == ["bad", "won"]


def test_a_hint_is_for_the_mover_in_an_impartial_game():
    class Takeaway(pp.ImpartialGame):
        def start(self):
            return 41

        def moves(self, tokens):
            return [tokens - take for take in (1, 2, 3) if take <= tokens]

        @pp.hint
        def promise(self, tokens):
            return math.inf if tokens % 4 else -math.inf

    assert pp.audit(Takeaway(), "lookahead:1") == pp.audit(Takeaway(), "lookahead:2") == []


def test_the_opponent_gets_the_rest_of_a_hint():
    pig = pp.make("pig", goal=10)
    solution = pp.solve(pig)

    class Informed(type(pig)):
        @pp.hint
        def chance_of_winning(self, scores):
            return solution.value(scores)[0]

    assert pp.audit(Informed(10), "lookahead:1") == []


def test_a_faulty_hint_is_named():
    class Wordy(Token):
        @pp.hint
        def promise(self, node):
            return "good"

    with pytest.raises(pp.RulesError, match=r"Wordy.promise\(1\) gave 'good'"):
        pp.evaluate(Wordy(((1, 2), (2,), ())), ["lookahead:1", "first"])


def test_lookahead_copes_with_depth_and_with_cycles_of_chance():
    assert move_in(Token(tuple((node + 1, node + 2) for node in range(999)) + ((), ())), "lookahead:1000") in (1, 2)
    half = Fraction(1, 2)
    assert move_in(table(1, [[0, 2, 1], [pp.CHANCE, {1: half, 3: half}], (1,), (2,)]), "lookahead:1") == 1


def test_lookahead_shares_its_work_between_states(monkeypatch):
    searched, search = [], expectimax.Expectimax._search
    monkeypatch.setattr(expectimax.Expectimax, "_search", lambda *given: searched.append(1) or search(*given))
    assert pp.audit(pp.make("subtraction", n=100, takes=(1, 2)), "lookahead:1000") == []
    assert 100 <= len(searched) <= 400


def test_lookahead_refuses_too_much_work(monkeypatch):
    monkeypatch.setattr(expectimax, "MOST_BRANCHES", 100)
    with pytest.raises(pp.LimitError, match="smaller depth"):
        pp.evaluate(TIC_TAC_TOE, ["lookahead:9", "first"])


def test_mcts_gets_stronger_with_more_playouts():
    few, more, most = (pp.evaluate(TIC_TAC_TOE, ["random", f"mcts:{count}"])[1] for count in (2, 15, 150))
    assert few < more < most


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (10**400, 0), (Fraction(1, 10**400), 0), (1, -(10**30))])
def test_mcts_takes_a_good_gamble_on_any_scale(unit, origin):
    gamble = {4: Fraction(1, 4), 5: Fraction(3, 4)}
    ends = [(origin + unit * paid,) for paid in (1, 2, 0, 4)]
    assert move_in(table(1, [[0, 2, 1, 3], [0, 4, gamble, 2], *ends]), "mcts:500") == 1


@pytest.mark.parametrize(("endless", "best"), [(-math.inf, 1), (-9, 1), (0, 0)])
def test_mcts_scores_endless_play(endless, best):
    assert move_in(table(1, [[0, 1, 2], [0, 1], (-5,)], (endless,)), "mcts:10") == best


def test_mcts_counts_rewards_and_discounts_for_each_player():
    game = table(3, [[2, (2, (0, 9, 2)), 1], [0, (2, (0, 0, 3))], (0, 0, 0)])
    assert (move_in(game, "mcts:10"), move_in(pp.discounted(game, 0.5), "mcts:10")) == (1, 0)


@pytest.mark.parametrize(("fault", "words"), [({3: 0.01}, "total is 0.01"), ((3, ("much",)), "gave 'much'")])
def test_mcts_names_a_fault_that_a_playout_meets(fault, words):
    with pytest.raises(pp.RulesError, match=words):
        move_in(table(1, [[0, 1, 3], [0, 2], [0, fault], (0,)]), "mcts:9")


_GAME_OF_SETS = """
import perfectplay as pp

import typing

class Cards(pp.Game):
    players = 1
    def start(self): return frozenset(["ace", "two", "six", "ten", "king"]), None
    def moves(self, state): return [card for card in state[0] if len(state[0]) > 1]
    def transitions(self, state, card):
        rest = state[0] - {card}
        return [(1 / len(rest), (rest - {lost}, lost)) for lost in rest]
    def rewards(self, state, card, after): return (ord(card[1]) * ord(after[1][0]) % 17,)

SUITS = {"clubs", "hearts", "spades"}

class Suits(pp.Game):
    players = 1
    def start(self): return 4, None
    def moves(self, state): return range(3 * (state[0] > 0))
    def transitions(self, state, guess): return [(1 / 3, (state[0] - 1, suit)) for suit in SUITS]
    def rewards(self, state, guess, after): return (ord(after[1][0]) * (guess + state[0]) % 17,)

class Displayed(pp.Game):
    players, start, moves, rewards = 1, Suits.start, Suits.moves, Suits.rewards
    def transitions(self, state, guess): return [(1 / 3, (state[0] - 1, rank)) for rank in {"ace", "two", "six"}]

class Hand(typing.NamedTuple):
    left: frozenset = frozenset(["ant", "bee", "cat", "dog"])
    score: int = 0

class Default(pp.Game):
    players = 1
    def start(self): return Hand()
    def moves(self, hand): return list(hand.left)
    def play(self, hand, card): return Hand(hand.left.difference([card]), (3 * hand.score + ord(card[0])) % 11)
    def payoffs(self, hand): return (hand.score,)

games = Cards, Suits, Displayed, Default
print([pp.evaluate(game(), [f"mcts:{count}"]) for game in games for count in range(3, 20)])
"""


@pytest.mark.slow
def test_mcts_is_the_same_whatever_the_hash_seed():
    def output(seed):
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        return subprocess.run([sys.executable, "-c", _GAME_OF_SETS], env=environment, capture_output=True, check=True)

    assert len({output(seed).stdout for seed in "123"}) == 1


@pytest.mark.parametrize("name", ["noisy:0.2", "lookahead:2", "mcts:9"])
def test_a_best_response_to_a_rival_pickles(name):
    response = pp.best_response(pp.make("subtraction", n=9), 0, [None, name])
    twin = pickle.loads(pickle.dumps(response))
    assert (twin.value(), twin.policy()) == (response.value(), response.policy())


@pytest.mark.parametrize(
    "name", ["noisy:1.5", "noisy:-1", "noisy:", "lookahead:0", "lookahead:2.5", "lookahead:10^9", "mcts:x", "mcts:1e9"]
)
def test_a_bad_argument_is_refused(name):
    with pytest.raises(pp.ParameterError, match=f"the strategy {name.partition(':')[0]} takes a"):
        pp.evaluate(TIC_TAC_TOE, [name, "first"])


@pytest.mark.parametrize("name", ["lookahead", "mcts"])
def test_simultaneous_moves_are_refused(name):
    with pytest.raises(pp.ParameterError, match=f"'{name}' does not apply to Goofspiel, which has simultaneous"):
        pp.evaluate(pp.make("goofspiel", cards=3), [name, "first"])


@pytest.mark.slow
def test_only_noisy_has_a_formula():
    from sympy import Symbol

    symbolic, numeric = (pp.make("duel", accuracies=(first, 0.5)) for first in (Symbol("p"), Fraction(1, 3)))
    formula = pp.formula(symbolic, strategies=["noisy", "first"])
    assert formula.value[0].subs(formula.symbol, pp.Rational(1, 3)) == pp.evaluate(numeric, ["noisy", "first"])[0]
    with pytest.raises(pp.ParameterError, match="'mcts' needs numbers"):
        pp.formula(symbolic, strategies=["mcts", "first"])


def test_play_uses_mcts_only_in_a_game_that_is_too_large(cli, monkeypatch):
    def dialogue(words=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO("roll\nhint\n" * 3))
        return cli(f"play pig goal=10 {words} --seed 1 --seat 2").out

    assert "mcts" not in dialogue()
    assert "With perfect play" in dialogue("mcts:5")
    monkeypatch.setattr(playing, "MOST_SOLVED", 100)
    assert all(words in dialogue() for words in ("(mcts:200)", "Player 1 plays: ", "what your rival would play"))
