"""The quick `policy` and `best_moves` against the oracle's, and against values that naive solvers find."""

import json
import pickle
import random
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from attrs import field, frozen

import perfectplay as pp
from perfectplay import solution as solution_module
from perfectplay.results import move_places, move_queries
from perfectplay.results.dense_table import DenseTable
from perfectplay.results.oracle import Oracle
from perfectplay.results.table_oracle import TableOracle
from perfectplay.runtime.numbers import for_users
from support import naive
from support.arenas import random_arena
from support.tables import Table, Token, random_game, random_successors


@pytest.fixture
def eager(monkeypatch):
    """Makes blocks of four states, whose places are found at their first question, and keeps no answers."""
    monkeypatch.setattr(solution_module, "_FEW_QUESTIONS", 1)
    monkeypatch.setattr(move_places, "WORTH_COMPILING", 1)
    for name in ("QUESTIONS_PER_BLOCK", "QUESTIONS_PER_STORED_BLOCK", "QUESTIONS_PER_BLOCK_READ"):
        monkeypatch.setattr(move_queries, name, 1)
    monkeypatch.setattr(move_queries, "MOST_ANSWERS", 0)
    for name in ("BLOCK_BITS", "STORED_BLOCK_BITS", "EXACT_BLOCK_BITS"):
        monkeypatch.setattr(move_queries, name, 2)


@pytest.fixture
def asked(monkeypatch):
    """Records the states that the quick queries leave to the oracle, for `best_moves` and for `policy`."""
    states = {"best_moves": [], "policy": []}
    best_moves_at, policy_at = TableOracle.best_moves_at, move_queries.policy_at

    def noted(name, function):
        return lambda *arguments: states[name].append(arguments[-1]) or function(*arguments)

    monkeypatch.setattr(TableOracle, "best_moves_at", noted("best_moves", best_moves_at))
    monkeypatch.setattr(move_queries, "policy_at", noted("policy", policy_at))
    return states


def blocks_found(solution, name):
    return len(getattr(solution._quick, name).__self__._places)


def answer(query, state):
    try:
        return repr(query(state))
    except pp.Error as error:
        return type(error), str(error)


def plain_answers(solution, states):
    """The oracle's answers, with best moves by the form that every oracle has."""
    oracle = solution._oracle

    def policy(state):
        weights = oracle.policy(oracle.located(state))
        return dict(zip(weights, for_users(tuple(weights.values()), solution.exact), strict=True))

    def best_moves(state):
        return Oracle.best_moves(oracle, oracle.located(state))

    return [(answer(policy, state), answer(best_moves, state)) for state in states]


def compare(solution, asked, states=None):
    """Asks about each state twice, and leaves in `asked` what the oracle was needed for the second time."""
    states = list(solution.states()) if states is None else states
    expected = plain_answers(solution, states)
    solution.policy(next(state for state, (policy, _) in zip(states, expected, strict=True) if isinstance(policy, str)))
    for _ in range(2):
        for each in asked.values():
            each.clear()
        assert [(answer(solution.policy, state), answer(solution.best_moves, state)) for state in states] == expected
    assert solution._quick


NOTHING = {"best_moves": [], "policy": []}


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("players", [1, 2, 3])
@pytest.mark.parametrize("chance", [False, True])
def test_random_games_without_cycles_have_the_best_moves_of_a_naive_solver(eager, asked, exact, players, chance):
    for seed in range(6):
        game = random_game(seed, players=players, cycles=False, chance=chance, rewards=seed % 2, size=14)
        solution, value = pp.solve(game, exact=exact), naive.backward_induction(game)
        compare(solution, asked)
        assert asked == NOTHING
        for state in solution.states():
            mover, options = game.movers[state], game.options[state]
            worths = [
                sum(p * (paid[mover] + value(after)[mover]) for p, after, paid in move)
                for move in options * (mover >= 0)
            ]
            assert solution.best_moves(state) == [move for move, worth in enumerate(worths) if worth == max(worths)]


def with_a_trap(game):
    """Gives the first mover one more move, to a turn of chance that costs them for ever."""
    trap, mover = len(game.options), max(game.movers[0], 0)
    cost = tuple(-1 if player == mover else 1 for player in range(game.players))
    first = (*game.options[0], ((1, trap, cost),))
    options = (first, *game.options[1:], (((1, trap, cost),),))
    return Table(game.players, (mover, *game.movers[1:], pp.CHANCE), options, (*game.ends, cost), game.endless)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("chance", [False, True])
def test_random_games_with_cycles_discounts_and_infinite_totals(eager, asked, exact, chance):
    infinite = 0
    for seed in range(24):
        game = random_game(seed, players=1 + seed % 2, cycles=True, chance=chance, rewards=seed % 3, zero_sum=seed % 2)
        game = with_a_trap(game) if seed % 3 else game
        game = pp.discounted(game, Fraction(9, 10)) if seed % 5 == 0 else game
        try:
            solution = pp.solve(game, exact=exact)
        except pp.UnsolvableError:
            continue
        compare(solution, asked)
        assert not any(map(solution._oracle.is_finite, asked["best_moves"]))
        infinite += len(asked["best_moves"])
    assert infinite


def test_impartial_games_with_cycles_have_the_best_moves_of_a_naive_solver(eager, asked):
    for seed in range(20):
        successors, misere = random_successors(seed, cycles=True), bool(seed % 2)
        solution, known = pp.solve(Token(successors, misere)), naive.outcomes(successors, misere)
        compare(solution, asked)
        assert asked == NOTHING
        for state in solution.states():
            ranks = {after: ["loss", "draw", "win"].index(known.get(after, ["draw"])[0]) for after in successors[state]}
            assert solution.best_moves(state) == [after for after in ranks if ranks[after] == min(ranks.values())]


def test_a_merged_state_is_answered_in_its_own_moves(eager, asked):
    for seed in range(12):
        solution = pp.solve(random_arena(seed, cycles=seed % 2, rewards="onward" if seed % 3 else None))
        compare(solution, asked, [(node, bit) for node, _ in solution.states() for bit in (0, 1)])
        assert all(bit for _, bit in asked["best_moves"])


class Pair(NamedTuple):
    left: int
    right: int


@frozen
class Heaps(pp.ImpartialGame):
    """Its list of moves has a repeat."""

    n: int = 9

    def start(self):
        return Pair(self.n, self.n)

    def moves(self, pair):
        steps = (1, 0), (0, 1), (1, 1), (1, 0), (2, 0)
        return [Pair(pair.left - i, pair.right - j) for i, j in steps if i <= pair.left and j <= pair.right]


def test_an_equal_state_of_other_classes_gets_the_moves_of_the_solved_one(eager, asked):
    solution = pp.solve(Heaps())
    others = [(3, 4), (np.uint8(1), np.uint8(0)), (2.0, True), Pair(5.0, 5), (99, 0), [1, 2], "text", None]
    compare(solution, asked, [*solution.states(), *others])
    assert solution.best_moves((2, 2)) == list(dict.fromkeys(solution.best_moves((2, 2))))


@frozen
class Cards(pp.ImpartialGame):
    """The order of its moves is that of a set, whose items collide in its hash table."""

    def start(self):
        return frozenset((0, 8, 16, 24, 32, 40))

    def moves(self, hand):
        return list(hand)

    def play(self, hand, card):
        return frozenset(other for other in reversed(list(hand)) if other not in (card, card + 8))


def test_places_are_not_trusted_where_a_set_orders_the_moves(eager, asked):
    solution = pp.solve(Cards(), backend="python")
    compare(solution, asked)
    assert set(asked["best_moves"]) == set(solution.states()) - {frozenset()}


@frozen
class Walked:
    coins: int
    path: tuple = field(eq=False)


class Trail(pp.ImpartialGame):
    def start(self):
        return Walked(6, ())

    def moves(self, state):
        return [Walked(state.coins - k, (*state.path, k)) for k in (1, 2) if k <= state.coins]


def test_moves_carry_the_ignored_fields_of_the_state_that_was_given():
    solution = pp.solve(Trail())
    for number in range(100):
        assert [move.path for move in solution.best_moves(Walked(4, (number,)))] == [(number, 1)]


class Trails(pp.ImpartialGame):
    def start(self):
        return frozenset(Walked(coins, ()) for coins in range(3))

    def moves(self, walks):
        return sorted(walks, key=lambda walk: walk.coins)

    def play(self, walks, walk):
        return walks - {walk}


class TakeAll(pp.ImpartialGame):
    def start(self):
        return 1

    def moves(self, n):
        return [n] if n else []

    def play(self, n, taken):
        return n - taken


@pytest.mark.parametrize(
    ("game", "states", "moves"),
    [
        (TakeAll(), [True, 1, 1.0, np.int64(1)], [True, 1, 1.0, np.int64(1)]),
        (Trails(), [frozenset({Walked(1, (k,))}) for k in range(3)], [Walked(1, (k,)) for k in range(3)]),
    ],
)
def test_an_answer_does_not_depend_on_which_equal_state_was_asked_about_before(game, states, moves):
    solution = pp.solve(game)
    for state, move in [*zip(states, moves, strict=True)] * 50:
        assert repr((solution.best_moves(state), list(solution.policy(state)))) == repr(([move], [move]))
    assert solution._quick


TAKES = [1, 2]
SIZES = [1] * 3000


class Global(pp.ImpartialGame):
    def start(self):
        return 30

    def moves(self, n):
        return [n - k for k in TAKES if k <= n]


class LargeGlobal(Global):
    def moves(self, n):
        return [n - k for k in (SIZES[n], 2) if k <= n]


@pytest.mark.parametrize(("game", "data", "place"), [(Global(), TAKES, 0), (LargeGlobal(), SIZES, 7)])
def test_a_change_of_the_rules_is_noticed_after_many_questions(game, data, place):
    solution = pp.solve(game)
    for state in [*range(31)] * 4:
        solution.policy(state), solution.best_moves(state)
    assert bool(solution._quick) == (data is TAKES)
    data[place] = 3
    try:
        for query in (solution.policy, solution.best_moves):
            with pytest.raises(pp.RulesError, match="has changed since the solve"):
                query(7)
    finally:
        data[place] = 1
    assert solution.best_moves(7) == [6]


def test_by_default_places_are_found_after_some_questions_and_answers_are_the_callers_own(asked):
    solution = pp.solve(Heaps(14))
    compare(solution, asked)
    assert asked == NOTHING
    assert blocks_found(solution, "best_moves") and blocks_found(solution, "policy")
    state = Pair(3, 3)
    expected = plain_answers(solution, [state])
    solution.policy(state).clear(), solution.best_moves(state).clear()
    assert [(repr(solution.policy(state)), repr(solution.best_moves(state)))] == expected
    copy = pickle.loads(pickle.dumps(solution))
    assert copy._quick is None
    compare(copy, asked)


def test_the_memory_for_places_is_bounded(eager, asked, monkeypatch):
    monkeypatch.setattr(move_queries, "MOST_BYTES", 200)
    solution = pp.solve(Heaps())
    compare(solution, asked)
    assert 0 < blocks_found(solution, "best_moves") < 8


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_packed_and_stored_tables(eager, asked, tmp_path, seed):
    game = random_game(seed, players=2, cycles=seed % 2, chance=seed % 4 > 1, zero_sum=True, size=30)
    solution = pp.solve(game, exact=seed < 4, backend="compiled", starts=range(5))
    compare(solution, asked)
    assert asked["best_moves"] == []
    solution.save(tmp_path / "saved")
    loaded = pp.load(tmp_path / "saved", game)
    compare(loaded, asked)
    assert asked["best_moves"] == []
    assert len(asked["policy"]) < len(loaded)
    assert naive.policy_of(loaded) == naive.policy_of(solution)


@pytest.mark.slow
@pytest.mark.parametrize(
    "game",
    [Heaps(300), pp.make("interval", values=tuple(random.Random(0).choices(range(4), k=500))), pp.make("connect-four")],
)
def test_dense_tables_and_their_stores(asked, tmp_path, game):
    solution = pp.solve(game)
    assert isinstance(solution._oracle.table, DenseTable)
    states = [solution._oracle.states[number] for number in range(8192)]
    compare(solution, asked, states)
    assert asked == NOTHING
    assert solution._oracle.states._rows is None  # They would take eight bytes for every state.
    solution.save(tmp_path / "saved")
    loaded = pp.load(tmp_path / "saved", game)
    compare(loaded, asked, states)
    assert blocks_found(loaded, "best_moves") and blocks_found(loaded, "policy")
    assert list(map(loaded.policy, states)) == list(map(solution.policy, states))


@pytest.mark.slow
@pytest.mark.parametrize(("most_words", "is_hashed"), [(100, True), (99, False)])
def test_a_store_is_hashed_only_if_it_is_small_and_some_blocks_are_often_asked_about(
    eager, tmp_path, monkeypatch, most_words, is_hashed
):
    monkeypatch.setattr(move_places, "MOST_HASHED_WORDS", most_words)
    monkeypatch.setattr(move_places, "WORTH_COMPILING", 8)
    monkeypatch.setattr(move_queries, "QUESTIONS_PER_STORED_BLOCK", 4)
    solved = pp.solve(Heaps(), backend="compiled")
    solved.save(tmp_path / "saved")
    loaded = pp.load(tmp_path / "saved", Heaps())
    states = [loaded._oracle.states[number] for number in range(100)]
    for asked_about, has_places in ([*states[:5], *states[8::4]], False), (states, is_hashed):
        assert list(map(loaded.best_moves, asked_about)) == list(map(solved.best_moves, asked_about))
        assert bool(blocks_found(loaded, "best_moves")) == has_places


class Coins(pp.ImpartialGame):
    def start(self):
        return 40

    def moves(self, n):
        return [n - k for k in (1, 3, 4) if k <= n]


def moves_that_do_not_compile(self, n):
    return [n - k for k in json.loads("[4, 1, 3]") if k <= n]


@pytest.mark.slow
def test_a_store_whose_rules_no_longer_compile_is_left_to_the_oracle(eager, asked, tmp_path, monkeypatch):
    pp.solve(Coins(), backend="compiled").save(tmp_path / "saved")
    monkeypatch.setattr(Coins, "moves", moves_that_do_not_compile)
    loaded = pp.load(tmp_path / "saved", Coins())
    compare(loaded, asked)
    assert loaded._oracle.table.layout and not loaded._quick.policy.__self__._finder._policy.may_compile
    assert len(asked["best_moves"]) == len(loaded)


@pytest.mark.parametrize(
    "game",
    [
        pp.make("nim", heaps=(3, 5, 6)),
        pp.make("nim", heaps=(2, 4, 5), misere=True),
        pp.make("octal", heaps=(4, 7)),
        pp.make("grundys-game", heaps=(7, 9)),
    ],
)
def test_heaps_in_any_order_have_the_moves_that_whole_states_give(game):
    by_parts, whole, rng = pp.solve(game), pp.solve(naive.Whole(game)), random.Random(0)
    for state in whole.states():
        heaps = tuple(rng.sample([*state, 0], len(state) + 1))
        assert (by_parts.best_moves(heaps), by_parts.policy(heaps)) == (whole.best_moves(heaps), whole.policy(heaps))
