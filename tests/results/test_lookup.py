"""Single queries and those of many states give what a plain recursion does, in every layout and kind of table."""

import dataclasses
import enum
import functools
import math
import os
import pickle
import random
import re
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.compiler.types import layout as layouts
from perfectplay.compiler.types.ints import IntLayout
from perfectplay.compiler.types.tuples import RecordLayout, RunLayout
from perfectplay.results import many_states, value_queries
from perfectplay.runtime.jit.entry import translate
from perfectplay.runtime.jit.types import type_of
from perfectplay.solution import oracle_of
from perfectplay.solvers.dense import bitmap, solver
from perfectplay.statespace import exploration, hash_table
from perfectplay.store import storage

FAR = 2**50


class Named(NamedTuple):
    a: int
    b: int
    who: int


@frozen
class Record:
    a: int
    b: int
    who: int


@frozen
class Heaps(pp.Game):
    """Steps take from two heaps. A subclass says how a state holds the heaps and the mover."""

    steps: tuple[tuple[int, int], ...]
    prizes: tuple[Fraction, ...]

    def state(self, a, b, who):
        return a, b, who

    def fields(self, state):
        return state

    def start(self):
        return self.state(14, 12, 0)

    def turn(self, state):
        return self.fields(state)[2]

    def moves(self, state):
        a, b, who = self.fields(state)
        return [self.state(a - i, b - j, 1 - who) for i, j in self.steps if i <= a and j <= b]

    def payoffs(self, state):
        a, b, who = self.fields(state)
        prize = self.prizes[(a + 2 * b + who) % len(self.prizes)]
        return prize, -prize


class AsInt(Heaps):
    def state(self, a, b, who):
        return a * 32 + b * 2 + who - 100

    def fields(self, state):
        return (state + 100) // 32, (state + 100) // 2 % 16, state % 2


class AsNamed(Heaps):
    def state(self, a, b, who):
        return Named(a, b, who)

    def turn(self, state):
        return state.who


class AsRecord(Heaps):
    def state(self, a, b, who):
        return Record(a, b, who)

    def fields(self, state):
        return state.a, state.b, state.who


class AsNested(Heaps):
    def state(self, a, b, who):
        return (a, b), "LR"[who]

    def fields(self, state):
        return state[0][0], state[0][1], int(state[1] == "R")


class AsText(Heaps):
    def state(self, a, b, who):
        return "a" * a + "b" * b + "w" * who

    def fields(self, state):
        return state.count("a"), state.count("b"), state.count("w")


class AsSet(Heaps):
    def state(self, a, b, who):
        return frozenset([a, 16 + b, 32 + who])

    def fields(self, state):
        return min(state), sum(state) - min(state) - max(state) - 16, max(state) - 32


class AsWords(Heaps):
    def state(self, a, b, who):
        return FAR + a, -FAR + b, who

    def fields(self, state):
        return state[0] - FAR, state[1] + FAR, state[2]


class Merged(Heaps):
    """All the ends with one prize are merged, whoever is to move there. An end's `b` is then its prize's place."""

    def payoffs(self, state):
        return Heaps.payoffs(self, (0, 0, state[1]) if state[0] < 0 else state)

    def canonical(self, state):
        a, b, who = state
        return state if a < 0 or self.moves(state) else (-1, (a + 2 * b + who) % len(self.prizes), 0)


def drawn(cls, seed):
    draw = random.Random(seed)
    steps = draw.sample([(i, j) for i in range(4) for j in range(4) if i + j > 1], 3)
    prizes = [Fraction(each, 1 + seed % 2) for each in (-1, 1, 0, draw.randint(-300, 300))]
    return cls(tuple(steps), tuple(draw.sample(prizes, 4)))


def by_recursion(game):
    """Return each state's value, outcome and remoteness."""
    found = {}

    @functools.cache
    def results(state):
        mover = game.turn(state)
        options = [results(after) for after in game.moves(state)]
        value = max((each[0] for each in options), key=lambda each: each[mover], default=game.payoffs(state))
        outcome = "draw" if not value[0] else "win" if value[mover] > 0 else "loss"
        lengths = [each[1] + 1 for each in options if each[0] == value] or [0]
        length = min(lengths) if outcome == "win" else max(lengths)
        found[state] = value, outcome, None if outcome == "draw" else length
        return value, length

    results(game.start())
    return found


@pytest.fixture
def solved(monkeypatch, tmp_path):
    """A function that solves a game in some kind of table, and checks that the kind is the one asked for."""

    def solved(game, kind, **settings):
        if kind == "sealed":
            monkeypatch.setattr(exploration, "_WORTH_SEALING", 1)
        if kind == "dense":
            monkeypatch.setattr(solver, "SAMPLE_WORK", 30)
            monkeypatch.setattr(solver, "SLOW_RULES_SECONDS", math.inf)
            monkeypatch.setattr(bitmap, "_WORTH_MACHINE_CODE", 50)
        solution = pp.solve(game, backend="python" if kind in ("list", "sealed") else "compiled", **settings)
        if kind == "file":
            monkeypatch.setattr(storage, "READ_WHOLE", 0)
            solution.save(tmp_path / "saved")
            solution = pp.load(tmp_path / "saved", game)
        classes = {"rows": "StateRows", "dense": "DenseStates", "file": "ShardedStates"}
        assert type(oracle_of(solution).states).__name__ == classes.get(kind, "StateList")
        return solution

    return solved


@pytest.fixture
def batches(monkeypatch):
    """The lengths of the lists of states that were answered from arrays, which ten states are now worth."""
    lengths, usual = [], many_states._from_arrays
    monkeypatch.setattr(many_states, "WORTH_ARRAYS", 10)
    monkeypatch.setattr(many_states, "_AT_ONCE", 40)
    monkeypatch.setattr(many_states, "_from_arrays", lambda *given: lengths.append(len(given[0])) or usual(*given))
    return lengths


def assert_many_as_single(solution, states, **player):
    for many, single in ((solution.values, solution.value), (solution.outcomes, solution.outcome)):
        expected = [single(state, **player) for state in states]
        assert repr(many(iter(states), **player)) == repr(expected)


CLASSES = Heaps, AsInt, AsNamed, AsRecord, AsNested, AsText, AsSet, AsWords, Merged
QUICK = {
    (AsNamed, "dense"),
    (AsNamed, "file"),
    (AsWords, "rows"),
    (Merged, "list"),
    (AsSet, "sealed"),
    (AsInt, "sealed"),
}
CASES = [
    pytest.param(cls, kind, marks=() if (cls, kind) in QUICK else pytest.mark.slow)
    for cls in CLASSES
    for kind in ("list", "sealed", "rows", "dense", "file")
    if kind != "dense" or cls in (Heaps, AsInt, AsNamed, AsRecord, AsNested)
]


@pytest.mark.parametrize(("cls", "kind"), CASES)
def test_queries_agree_with_a_recursion(solved, batches, cls, kind):
    game = drawn(cls, CLASSES.index(cls) * 7 + len(kind))
    solution, expected = solved(game, kind), by_recursion(game)
    states = random.Random(0).choices(list(expected), k=125)
    for state in (*expected, *states):
        assert (solution.value(state), solution.outcome(state), solution.remoteness(state)) == expected[state]
    assert_many_as_single(solution, states)
    assert batches == [40, 40, 40] * 2
    listed = solution.states()
    for state in (game.state(a, b, who) for a in range(15) for b in range(13) for who in (0, 1)):
        assert (state in listed) == (state in expected and (cls is not Merged or bool(game.moves(state))))
    assert pickle.loads(pickle.dumps(solution)).outcomes(states) == solution.outcomes(states)


@pytest.mark.parametrize("kind", ["sealed", "rows", "dense", "file"])
def test_equal_states_are_found_and_all_others_refused(solved, batches, kind):
    game = drawn(AsNamed, 3)
    solution, expected = solved(game, kind), by_recursion(game)
    for state in expected:
        a, b, who = state
        for twin in ((a, b, who), (float(a), Fraction(b), bool(who)), Named(*np.array(state, np.uint8)), state):
            assert solution.outcome(twin) == expected[state][1]
            assert repr(oracle_of(solution).own_form_at(oracle_of(solution).index(twin), twin)) == repr(state)
    a, b, who = start = game.start()
    aliases = [(a + (1 << bits), b - 1, who) for bits in range(70)] + [
        (a - (1 << bits), b, who) for bits in range(4, 70)
    ]
    others = [[a, b, who], (a, b), (a, b, who, 0), (a + 0.5, b, who), (str(a), b, who), (a, [b], who), None, "abc", 14]
    for state in (*aliases, *others, (math.nan, b, who), (math.inf, b, who), np.array(start), Record(*start)):
        assert state not in solution.states()
        with pytest.raises(pp.UnknownStateError) as single:
            solution.value(state)
        with pytest.raises(pp.UnknownStateError, match=re.escape(str(single.value))):
            solution.outcomes([*[start] * 12, state, (99, 99, 0)])
    assert batches


@dataclasses.dataclass(frozen=True)
class Pile:
    size: int
    taken: int = dataclasses.field(default=0, compare=False)


class TakesLate(pp.ImpartialGame):
    def start(self):
        return Pile(5)

    def moves(self, pile):
        return [Pile(pile.size - pile.taken, 1)] if pile.size > pile.taken else []

    def canonical(self, pile):
        return Pile(pile.size - pile.taken)


class End(enum.IntEnum):
    RESIGNED = 1


class Resigns(pp.ImpartialGame):
    def start(self):
        return 5

    def moves(self, n):
        return [] if n is End.RESIGNED or n == 0 else [n - 1, End.RESIGNED] if n == 5 else [n - 1]

    def canonical(self, n):
        return 0 if n is End.RESIGNED else n


@pytest.mark.parametrize(("game", "won", "lost"), [(TakesLate(), Pile(5), Pile(5, 1)), (Resigns(), 1, End.RESIGNED)])
def test_a_state_that_canonical_tells_from_an_equal_one(batches, game, won, lost):
    solution = pp.solve(game)
    for _ in range(40):
        assert won == lost and (solution.outcome(won), solution.outcome(lost)) == ("win", "loss")
        assert solution.value(lost) == (-1, 1) and solution.grundy(lost) == 0
        assert solution.policy(lost) == dict.fromkeys(game.moves(lost), 1)
    assert solution.outcomes([won, lost] * 10) == ["win", "loss"] * 10 and batches


class Kept(NamedTuple):
    first: int
    second: int


class Swapped(NamedTuple):
    first: int
    second: int


SPELLINGS = {  # Two ways to write a pair as equal tuples, and the test for the second.
    "two classes": (Kept, Swapped, lambda state: isinstance(state, Swapped)),
    "plain": (Kept, lambda a, b: (a, b), lambda state: type(state) is tuple),
    "bool": (lambda a, b: (a, b, 1), lambda a, b: (a, b, True), lambda state: state[2] is True),
}


def two_spellings(spelling, base=pp.ImpartialGame):
    """Return a game on two unlike heaps. Play spells them in one order, and `canonical` in the other."""
    kept, swapped, is_swapped = SPELLINGS[spelling]

    class TwoSpellings(base):
        def start(self):
            return swapped(6, 6)

        def moves(self, state, player=0):
            steps = [(1, 0), (2, 0), (0, 1)] if player == 0 else [(1, 0), (0, 2)]
            if is_swapped(state):
                steps = [(b, a) for a, b in steps]
            return [(a, b) for a, b in steps if a <= state[0] and b <= state[1]]

        def play(self, state, move):
            a, b = state[0] - move[0], state[1] - move[1]
            return swapped(a, b) if is_swapped(state) else swapped(b, a)

        def canonical(self, state):
            return kept(state[1], state[0]) if is_swapped(state) else state

    return TwoSpellings(), [spell(a, b) for a in range(6) for b in range(6) for spell in (kept, swapped)]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("is_stored", [False, True])
def test_a_tuple_that_canonical_tells_from_an_equal_one(batches, tmp_path, spelling, is_stored):
    game, states = two_spellings(spelling)
    solution = pp.solve(game, store=tmp_path / "store" if is_stored else None)
    is_swapped = SPELLINGS[spelling][2]

    def wins(state):
        a, b = (state[1], state[0]) if is_swapped(state) else state[:2]
        return a % 3 != b % 2

    outcomes = ["win" if wins(state) else "loss" for state in states]
    assert solution.outcomes(states) == outcomes and batches
    for state, outcome in [*zip(states, outcomes, strict=True)] * 3:
        best = [move for move in game.moves(state) if outcome == "loss" or not wins(game.play(state, move))]
        assert solution.outcome(state) == outcome and solution.value(state)[0] == (1 if wins(state) else -1)
        assert solution.best_moves(state) == best and set(solution.policy(state)) <= set(best)
        assert list(solution.move_values(state)) == game.moves(state)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_partizan_tuple_that_canonical_tells_from_an_equal_one(spelling):
    game, states = two_spellings(spelling, pp.PartizanGame)
    solution = pp.solve(game)
    for state in states:
        assert solution.form(state) == solution.form(game.canonical(state))
        assert list(solution.move_values(state, player=1)) == game.moves(state, 1)


def test_mixed_strategies_of_a_tuple_that_canonical_tells_from_an_equal_one():
    def stakes(state):
        return state[::-1] if isinstance(state, Swapped) else state

    class Guess(pp.SimultaneousGame):
        """Player 0 wins a stake if both name it. A finished game is the amount won."""

        def start(self):
            return Swapped(1, 3)

        def moves(self, state, player):
            return [0, 1] if isinstance(state, tuple) else []

        def play(self, state, moves):
            return stakes(state)[moves[0]] if moves[0] == moves[1] else 0

        def payoffs(self, won):
            return won, -won

        def canonical(self, state):
            return Kept(*sorted(state)) if isinstance(state, tuple) else state

    solution = pp.solve(Guess())
    for state in (Kept(1, 3), Swapped(1, 3), Swapped(3, 1), Kept(3, 1)):
        assert solution.policy(state, player=0) == {move: Fraction(stakes(state)[1 - move], 4) for move in (0, 1)}


@pytest.mark.parametrize("canonical", [lambda state: Kept(state.first, 0), lambda state: Kept(state[0], 0)])
def test_a_plain_tuple_that_the_rules_cannot_play_stands_for_a_solved_one(canonical):
    class Countdown(pp.Game):
        def start(self):
            return Kept(5, 0)

        def turn(self, state):
            return state.first % 2

        def moves(self, state):
            return [Kept(state.first - 1, 1)] if isinstance(state, Kept) and state.first else []

        def payoffs(self, state):
            return 1, -1

        def canonical(self, state):
            return canonical(state)

    solution = pp.solve(Countdown())
    for _ in range(40):
        assert solution.outcome((3, 0)) == "loss" and solution.policy((3, 0)) == {Kept(2, 1): 1}


class Dice(Heaps):
    def transitions(self, state, after):
        a, b, who = after
        return [(Fraction(2, 7), after), (Fraction(5, 7), (max(a - 1, 0), b, who))]


@pytest.mark.parametrize(("kind", "exact"), [("list", True), ("rows", True), ("dense", False), ("file", True)])
def test_values_with_chance(solved, batches, kind, exact):
    game = drawn(Dice, 5)

    @functools.cache
    def value(state):
        worths = [sum(p * value(to) for p, to in game.transitions(state, move)) for move in game.moves(state)]
        return (max, min)[state[2]](worths, default=game.payoffs(state)[0])

    solution = solved(game, kind, exact=exact)
    states = list(solution.states())
    assert all(abs(solution.value(state)[0] - value(state)) <= solution.error_bound for state in states)
    assert_many_as_single(solution, states)
    assert batches and solution.outcomes(states[:20]) == [None] * 20


class Trio(Heaps):
    players = 3

    def payoffs(self, state):
        return *Heaps.payoffs(self, state), state[0] + 2**40


class Huge(Heaps):
    def payoffs(self, state):
        return tuple(prize * 10**30 for prize in Heaps.payoffs(self, state))


@pytest.mark.parametrize(
    ("cls", "seed", "kind", "exact"),
    [
        (Heaps, 0, "dense", True),
        (Heaps, 1, "rows", True),
        (Heaps, 3, "list", False),
        (Trio, 1, "list", True),
        (Huge, 0, "list", True),
        (Dice, 5, "list", True),
        (Dice, 5, "list", False),
    ],
)
def test_quick_queries_give_what_the_oracle_does(monkeypatch, solved, cls, seed, kind, exact):
    monkeypatch.setattr(value_queries, "MOST_NUMBERS", 3)
    solution = solved(drawn(cls, seed), kind, exact=exact)
    states = list(solution.states())

    def answers():
        return repr([(solution.value(state), solution.outcome(state)) for state in states])

    with monkeypatch.context() as patch:
        patch.setattr("perfectplay.solution._FEW_QUESTIONS", 0)
        expected = answers()
    solution = pickle.loads(pickle.dumps(solution)) if kind == "list" else solved(drawn(cls, seed), kind, exact=exact)
    assert answers() == expected
    with pytest.raises(pp.ParameterError, match="the state says who moves"):
        solution.value(states[0], player=1)
    assert pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(solution)))).value() == solution.value()
    monkeypatch.setattr(pp.Solution, "_state", None)  # Only the quick queries can do without it.
    assert answers() == expected


def test_many_states_of_other_solutions(batches):
    nim = pp.make("nim", heaps=(3, 4))
    heaps = [(a, b) for a in range(4) for b in range(5)]
    assert_many_as_single(pp.solve(nim), heaps)
    partizan = pp.solve(pp.make("domineering", rows=2, columns=3))
    for player in (None, 0, 1):
        assert_many_as_single(partizan, list(partizan.states()) * 3, player=player)
    response = pp.best_response(pp.make("divisor", n=30), 0, ["optimal", "random"])
    assert_many_as_single(response, list(response.states()))
    with pytest.raises(pp.UnknownStateError, match=r"^\[3\] is not a state"):
        response.value([3])
    assert not batches
    simultaneous = pp.solve(pp.make("goofspiel"))
    assert_many_as_single(simultaneous, list(simultaneous.states())[:50])
    assert batches


def test_the_arguments_of_many_states(batches):
    solution = pp.solve(pp.make("divisor", n=30))
    assert solution.values([]) == [] and solution.outcomes(np.arange(1, 31)) == ["loss", "win"] * 15
    with pytest.raises(pp.ParameterError, match="the state says who moves"):
        solution.values(range(1, 31), player=1)
    with pytest.raises(pp.ParameterError, match="must be an iterable"):
        solution.values(6)
    with pytest.raises(pp.UnknownStateError, match="is not a state"):
        solution.values([*range(1, 31), np.array(5)])


class Fountain(pp.Game):
    players = 1

    def start(self):
        return 20

    def moves(self, n):
        return [] if n == 0 else [n - 1, n] if n == 15 else [n - 1]

    def rewards(self, n, move, after):
        return (1,)


@pytest.mark.parametrize("kind", ["list", "file"])
def test_a_total_that_is_not_finite_among_many(solved, batches, kind):
    solution = solved(pp.starting_at(Fountain(), 14), kind, starts=[20])
    assert solution.values(range(15)) == [(n,) for n in range(15)]
    with pytest.raises(pp.UnsolvableError, match="from the state 15, the total is infinite"):
        solution.values(range(22))
    assert batches == [15, 22]
    assert [solution.outcome(n % 15) for n in range(20)] == [None] * 20
    for query in (solution.value, solution.outcome):
        with pytest.raises(pp.UnsolvableError, match="from the state 16, the total is infinite"):
            query(16)


FIRST = 0


class Reads(Heaps):
    def turn(self, state):
        return abs(state[2] - FIRST)


@pytest.mark.parametrize("change", ["global", "deletion", "built-in", "method", "code"])
def test_a_change_is_noticed_after_many_queries(monkeypatch, batches, change):
    solution = pp.solve(drawn(Reads, 0))
    states = list(solution.states())
    assert_many_as_single(solution, states)
    match change:
        case "global":
            monkeypatch.setitem(globals(), "FIRST", 1)
        case "deletion":
            monkeypatch.delitem(globals(), "FIRST")
        case "built-in":
            monkeypatch.setitem(globals(), "abs", int)
        case "method":
            monkeypatch.setattr(Reads, "turn", Heaps.turn)
        case "code":
            monkeypatch.setattr(Reads.turn, "__code__", Heaps.turn.__code__)
    for query in (lambda: solution.outcome(states[1]), lambda: solution.outcomes(states)):
        with pytest.raises(pp.RulesError, match="has changed since the solve"):
            query()


@pytest.mark.parametrize(
    ("checks", "bytes_kept", "is_copied"), [(10**6, 10**6, False), (9, 0, False), (9, 10**6, True)]
)
def test_a_mapped_file_that_is_cut_short_between_queries(monkeypatch, solved, tmp_path, checks, bytes_kept, is_copied):
    monkeypatch.setattr(storage, "WORTH_MAPPING", 0)
    monkeypatch.setattr(storage, "CHECKS_WORTH_A_COPY", checks)
    monkeypatch.setattr(storage, "_BYTES_KEPT_OPEN", bytes_kept)
    game = drawn(Heaps, 0)
    solution = solved(game, "file")
    solution.values([game.start()] * 20)
    os.truncate(tmp_path / "saved", 10)
    if is_copied:
        assert all(solution.value(state) == value for state, (value, _, _) in by_recursion(game).items())
    else:
        with pytest.raises(pp.StoreError, match="overwritten while it was open"):
            solution.value()


def test_a_large_table_that_only_turn_reads_is_not_compared_for_a_solved_state():
    owners = [0, 1] * 2000

    class Owned(Heaps):
        def turn(self, state):
            return owners[state[2]]

    solution = pp.solve(drawn(Owned, 0), backend="python")
    states = list(solution.states())
    before = solution.outcomes(states)
    owners.reverse()
    assert solution.outcomes(states) == before
    with pytest.raises(pp.RulesError, match="`owners` has changed"):
        solution.outcome((99, 99, 0))


@pytest.mark.parametrize("memo_bytes", [0, 1000, 1 << 21])
def test_packing_does_not_depend_on_what_is_remembered(monkeypatch, memo_bytes):
    monkeypatch.setattr(layouts, "_MEMO_BYTES", memo_bytes)
    draw, number = random.Random(memo_bytes), IntLayout((int,), -8, 4)
    layout = RecordLayout(tuple, (number, RunLayout(number, 20, 5)))
    states = [(draw.randrange(-8, 8), tuple(draw.choices(range(-8, 8), k=draw.randrange(21)))) for _ in range(200)]
    for first, rest in states * 2:
        items = sum(item + 8 << 9 + 4 * place for place, item in enumerate(rest))
        assert layout.code_of((first, rest)) == first + 8 + (len(rest) << 4) + items
    assert layout.rows_of(states).tolist() == list(map(layout.row_of, states))
    assert layout.rows_of([*states, (0, (8,))]) is layout.rows_of([(0, (0,) * 21)]) is None


def test_only_the_search_for_one_row_keeps_the_gil():
    words = np.arange(3)
    table = hash_table.table_of(words[:, None])
    for kernel, arguments, releases in (
        (hash_table._find_word, (0,), False),
        (hash_table.find_all, (words, words), True),
    ):
        text, _ = translate(kernel._function, type_of((table, *arguments)))
        assert ("call ptr @PyEval_SaveThread" in text) == releases


def test_rows_of_one_word_are_found_whatever_their_sign():
    words = np.random.default_rng(0).integers(-(2**63), 2**63, 2000)
    table = hash_table.table_of(words[:1000, None])
    assert [table.number_of(word % 2**64) for word in words.tolist()] == [*range(1000), *[None] * 1000]
