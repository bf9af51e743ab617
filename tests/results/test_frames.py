"""Frames and statistics against a query of each state, by every way that they have of reading a solution."""

import dataclasses
import enum
import math
import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from attrs import frozen
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import perfectplay as pp
from perfectplay.results import table_batch
from perfectplay.results.batch import Batch
from perfectplay.results.response_batch import ResponseBatch
from perfectplay.runtime.progress import Monitor
from perfectplay.solution import oracle_of
from support.tables import Token, random_game, random_successors, table

seeds = st.integers(0, 2**32)


def is_finite(solution, state):
    try:
        solution.value(state)
    except pp.UnsolvableError:
        return False
    return True


def plain(cell):
    return None if cell is pd.NA or (isinstance(cell, float) and math.isnan(cell)) else cell


def values_in(row, players):
    return [row[name] for name in (["value"] if players == 1 else (f"value_{each}" for each in range(players)))]


def approx(value):
    return pytest.approx(list(map(float, value)), rel=1e-12, abs=1e-12, nan_ok=True)


def assert_as_queried(solution, game):
    players, states = len(solution.value()), list(solution.states())
    move_rows = iter(solution.frame(moves=True).to_dict("records"))
    for state, row in zip(states, solution.frame().to_dict("records"), strict=True):
        mover = game.turn(state) if isinstance(game, pp.Game) else 0
        moves = [] if mover == pp.CHANCE else list(dict.fromkeys(game.moves(state)))
        own = {(each := next(move_rows))["move"]: each for _ in moves}
        assert set(own) == set(moves)
        if not is_finite(solution, state):
            assert {plain(cell) for cell in (*values_in(row, players), row["policy"], row.get("outcome"))} == {None}
            assert not any(each["best"] or each["policy"] for each in own.values())
            continue
        policy = solution.policy(state)
        assert values_in(row, players) == approx(solution.value(state))
        assert row["policy"] == (policy if len(policy) > 1 else next(iter(policy), None))
        assert plain(row.get("mover", 0)) == (None if mover == pp.CHANCE else mover)
        for query in ("outcome", "remoteness", "grundy"):
            assert plain(row.get(query)) == getattr(solution, query)(state)
        for move, value in solution.move_values(state).items():
            assert values_in(own[move], players) == approx(value)
            assert own[move]["best"] == (move in solution.best_moves(state))
            assert own[move]["policy"] == float(policy.get(move, 0))
    assert next(move_rows, None) is None
    assert_stats_as_queried(solution)


def assert_stats_as_queried(solution):
    stats, states = solution.stats(), [state for state in solution.states() if is_finite(solution, state)]
    results = {state: (solution.outcome(state), solution.remoteness(state)) for state in states}
    assert stats.outcomes == Counter(outcome for outcome, _ in results.values() if outcome)
    counts = {(outcome, moves): count for outcome, each in stats.remoteness.items() for moves, count in each.items()}
    assert counts == Counter(result for result in results.values() if result[1] is not None)
    wins = {state: moves for state, (outcome, moves) in results.items() if outcome == "win" and moves is not None}
    assert stats.longest == max(wins, key=wins.get, default=None)
    assert [stats.lowest, stats.highest] == [pick(states, key=lambda s: solution.value(s)[0]) for pick in (min, max)]
    assert stats.unbounded == len(solution) - len(states)


def random_solution(seed, players, chance, exact):
    game = random_game(
        seed, players=players, cycles=seed % 3 > 0, chance=chance, rewards=seed % 2, zero_sum=players == 2
    )
    try:
        return game, pp.solve(game, starts=range(len(game.options)), exact=exact)
    except pp.UnsolvableError:
        reject()


@given(seeds, st.integers(1, 3), st.booleans(), st.booleans())
def test_random_games(seed, players, chance, exact):
    game, solution = random_solution(seed, players, chance, exact)
    assert_as_queried(solution, game)


@given(seeds, st.booleans(), st.booleans())
@settings(max_examples=settings().max_examples // 4)
def test_random_impartial_games(seed, cycles, misere):
    game = Token(random_successors(seed, cycles), misere)
    assert_as_queried(pp.solve(game), game)


@pytest.fixture
def always_compiled(monkeypatch):
    """Gives the sizes of the batches whose moves were left to the interpreter."""
    monkeypatch.setattr(table_batch, "WORTH_COMPILING", 1)
    monkeypatch.setattr(table_batch, "BATCH_SIZE", 50)
    unlisted, listing = [], table_batch.MachineCode.listing

    def noted(code, numbers, detail):
        if (found := listing(code, numbers, detail)) is None:
            unlisted.append(len(numbers))
        return found

    monkeypatch.setattr(table_batch.MachineCode, "listing", noted)
    return unlisted


class Spot(NamedTuple):
    place: int
    mover: int


class Names(pp.Game):
    """Its moves are texts, some repeated, and a late one is longer than any sample."""

    def start(self):
        return Spot(0, 0)

    def turn(self, spot):
        return spot.mover

    def moves(self, spot):
        return [] if spot.place > 600 else ["a", "bb", "a", "c" * 9] if spot.place == 302 else ["a", "bb", "a"]

    def play(self, spot, move):
        return Spot(spot.place + len(move), 1 - spot.mover)

    def payoffs(self, spot):
        return (pp.Rational(1, 2), 0) if (spot.place + spot.mover) % 3 else (0, pp.Rational(1, 2))


COMPILED = {
    "by layers": (pp.make("connect-four", width=3, height=3, mirror=True), True),
    "cycles": (pp.make("chopsticks"), True),
    "floats": (pp.make("pig", goal=7), False),
    "fractions": (pp.make("duel", n=4), True),
    "mixed": (pp.make("duel", accuracies="1/2,11/20,3/5,4/5,1"), False),
    "rewards": (pp.make("dots-and-boxes", width=2, height=1), True),
    "texts": (Names(), True),
    "a cycle of nim-values": (Token(random_successors(12, cycles=True, size=60)), True),
    "no finite total": (table(1, [[0, 1, 3], [0, (1, (-1,)), (2, (-2,))], [0, (2, (-1,))], (1,)]), True),
}


@pytest.mark.quick_cases("by layers")
@pytest.mark.parametrize("name", COMPILED)
def test_machine_code_in_memory_and_on_a_store(always_compiled, tmp_path, name):
    game, exact = COMPILED[name]
    solution = pp.solve(game, exact=exact, backend="compiled", store=tmp_path / "store")
    assert_as_queried(solution, game)
    stored = pp.load(tmp_path / "store", game)
    for moves in (False, True):
        pd.testing.assert_frame_equal(stored.frame(moves), solution.frame(moves))
    assert stored.stats() == solution.stats()
    assert always_compiled == []


def test_machine_code_with_a_discount(always_compiled):
    game = pp.make("divisor", n=30)
    assert_as_queried(pp.solve(pp.discounted(game, pp.Rational(1, 2)), backend="compiled"), game)
    assert always_compiled == []


def test_a_large_table_asks_about_no_state(monkeypatch, tmp_path):
    game = pp.make("connect-four", width=4, height=4)
    solution = pp.solve(game, store=tmp_path / "store")
    stored = pp.load(tmp_path / "store", game)
    monkeypatch.setattr(Batch, "states", property(lambda batch: pytest.fail("it made states") if batch else []))
    frame, stats = solution.frame(), stored.stats()
    assert (len(frame), sum(stats.outcomes.values())) == (161_029, 161_029)  # As John Tromp counts them.
    assert frame.outcome.value_counts().to_dict() == stats.outcomes
    assert frame.equals(stored.frame())


def test_published_counts():
    """Of tic-tac-toe's 5,478 positions, 958 are final: 626 won by X, 316 by O, and 16 drawn."""
    frame = pp.solve(pp.make("tic-tac-toe")).frame()
    assert list(frame.columns[:9]) == [f"state_{cell}" for cell in range(9)]
    assert frame[frame.policy.isna()].value_0.value_counts().to_dict() == {1: 626, -1: 316, 0: 16}


@pytest.mark.parametrize("name", ["subtraction", "kayles", "nim"])
def test_a_sum_has_a_row_for_each_part(name):
    game = pp.make(name)
    assert_as_queried(pp.solve(game), game)


def test_parts_with_too_many_whole_states():
    solution = pp.solve(pp.make("nim", heaps=(10_000,)))
    with pytest.warns(UserWarning, match="remoteness is left out"):
        stats = solution.stats()
    assert (stats.outcomes, stats.remoteness, stats.longest) == ({"win": 10_000}, {}, None)


def test_a_best_response():
    solution = pp.best_response(pp.make("duel"), 0, [None, "random", "first"])
    frame = solution.frame()
    assert list(frame.value_0) == approx(solution.value(state)[0] for state in solution.states())
    policies = map(solution.policy, solution.states())
    assert list(frame.policy) == [each if len(each) > 1 else next(iter(each), None) for each in policies]
    assert any(isinstance(each, dict) for each in frame.policy)
    assert_stats_as_queried(solution)


def assert_as_the_plain_batch(response):
    oracle = oracle_of(response)
    (batch,) = table_batch.batches(oracle, Monitor())
    plain_batch = Batch(oracle, batch.numbers)
    assert isinstance(batch, ResponseBatch) and batch.states == plain_batch.states
    for name in ("movers", "chooses", *(["outcomes", "remoteness"] if oracle.has_outcomes else [])):
        assert getattr(batch, name).tolist() == getattr(plain_batch, name).tolist()
    assert repr(batch.fields) == repr(plain_batch.fields)
    assert batch.policy.tolist() == plain_batch.policy.tolist()
    arrays = (batch.values.for_users(), *batch.moves), (plain_batch.values.for_users(), *plain_batch.moves)
    for ours, theirs in zip(*arrays, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=ours.dtype.kind != "i")


@pytest.mark.parametrize("seed", range(48))
def test_best_responses_in_random_games(seed):
    if seed % 4:
        players = 1 + seed % 3
        game = random_game(seed, players=players, cycles=False, chance=seed % 5 > 1, rewards=seed % 2, size=9)
    else:
        players, game = 2, Token(random_successors(seed, cycles=seed % 8), seed % 3 == 0)
    strategies = ["random" if seed % 7 > 2 else "first"] * players
    assert_as_the_plain_batch(pp.best_response(game, seed // 4 % players, strategies, exact=seed % 11 > 3))


@pytest.mark.slow
@pytest.mark.parametrize(
    "game",
    [pp.make("pig", goal=25), pp.make("subtraction", n=30_000, misere=True), pp.make("domineering", rows=3)],
    ids=["chance", "impartial", "partizan"],
)
def test_larger_best_responses(game):
    assert_as_the_plain_batch(pp.best_response(game, 1, ["random", None], exact=False))


@pytest.mark.slow
@pytest.mark.parametrize("free", [0, 1])
@pytest.mark.parametrize(
    "game",
    [
        pp.make("pig", goal=6),
        pp.make("connect-four", width=4, height=4, mirror=True),
        pp.make("subtraction", n=12_000, misere=True),
    ],
    ids=["chance", "symmetric", "impartial"],
)
def test_the_free_players_policy_is_listed_in_machine_code(game, free, monkeypatch):
    solution = pp.solve(game, exact=False, backend="compiled")
    response = pp.best_response(game, free, ["random", "random"], exact=False, solution=solution)
    monkeypatch.setattr(table_batch, "WORTH_COMPILING", 1)
    listings, listing = [], table_batch.MachineCode.listing
    monkeypatch.setattr(table_batch.MachineCode, "listing", lambda *to: listings.append(listing(*to)) or listings[-1])
    oracle = oracle_of(response)
    numbers = np.arange(0, len(oracle.states), len(oracle.states) // 2_000 | 1)
    assert table_batch.batch_maker(oracle, Monitor())(numbers).policy.tolist() == Batch(oracle, numbers).policy.tolist()
    assert any(listings)


def test_the_policy_of_an_interpreted_game_is_read_from_its_choices(monkeypatch):
    solution = pp.solve(pp.make("tic-tac-toe", symmetry=True), backend="python")
    expected = [next(iter(solution.policy(state)), None) for state in solution.states()]
    monkeypatch.setattr(Batch, "_weights", None)
    assert list(solution.frame().policy) == expected


class Colour(enum.Enum):
    RED, BLUE = 1, 2


@dataclasses.dataclass(frozen=True)
class Data:
    value: int
    colour: Colour
    rest: tuple


@frozen
class Attrs:
    wide: int
    flag: bool
    word: str | None


@frozen
class Through(pp.Game):
    """It goes through these states in turn."""

    states: tuple
    players = 1

    def start(self):
        return self.states[0]

    def moves(self, state):
        return self.states[self.states.index(state) + 1 :][:1]


SHAPES = [
    (
        (Data(-3, Colour.RED, (1, 2)), Data(4, Colour.BLUE, ())),
        {"value": [-3, 4], "colour": [Colour.RED, Colour.BLUE], "rest": [(1, 2), ()], "value_": [0, 0]},
    ),
    (
        (Attrs(2**62, True, "a"), Attrs(-(2**62), False, None)),
        {"wide": [2**62, -(2**62)], "flag": [True, False], "word": ["a", None]},
    ),
    (((1, 2, 3), (4,), ()), {"state_0": [1, 4, None], "state_1": [2, None, None], "state_2": [3, None, None]}),
    ((Spot(1, 2), "end"), {"place": [1, None], "mover": [2, None], "state": [None, "end"]}),
    (("ab", "c"), {"state": ["ab", "c"]}),
    ((frozenset({1}), frozenset()), {"state": [{1}, set()]}),
    ((tuple(range(40)), tuple(range(40, 0, -1))), {f"state_{n}": [n, 40 - n] for n in range(40)}),
]


@pytest.mark.parametrize("backend", ["python", "compiled"])
@pytest.mark.parametrize(("states", "columns"), SHAPES)
def test_fields(monkeypatch, states, columns, backend):
    monkeypatch.setattr(table_batch, "BATCH_SIZE", 2 if len(states) > 2 else 1)
    frame = pp.solve(Through(states), backend=backend).frame().to_dict("list")
    assert {name: frame[name] for name in columns} == columns
    assert set(frame) - set(columns) <= {"value", "policy"}


def test_without_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    solution = pp.solve(pp.make("divisor"))
    with pytest.raises(pp.Error, match=r"needs pandas.*`frames` extra"):
        solution.frame()
    assert solution.stats().outcomes == {"win": 4, "loss": 5}


def test_the_extremes_of_a_best_response_are_as_queried():
    response = pp.best_response(pp.make("divisor", n=10), 0, ["first"] * 2)
    stats = response.stats()
    assert response.remoteness(stats.longest) == max(stats.remoteness["win"])
    assert sum(stats.outcomes.values()) == len(set(response.states()))


@pytest.mark.filterwarnings("error")
def test_an_empty_sum():
    solution = pp.solve(pp.make("nim", heaps="0"))
    assert (solution.stats().outcomes, len(solution.frame())) == ({}, 0)
