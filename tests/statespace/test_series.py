"""A series of solves of one class reuses machine code and graphs, and gives just what fresh solves give."""

import contextlib
import dataclasses
import functools
import gc
import random
import weakref
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from attrs import frozen

import perfectplay as pp
from benchmarks.programs import everyday_games
from perfectplay.solution import oracle_of
from perfectplay.statespace import backends, compiled, expander, guards, series, shared_code


@frozen
class Race(everyday_games.Race):
    n: int = 6
    p: object = Fraction(1, 3)
    prize: object = 1

    def payoffs(self, state):
        return (self.prize, 0) if state[0] == 1 else (0, self.prize)


class Counts:
    """How many programs have been compiled, and how many explorations have run machine code."""

    compiles = explorations = 0

    def of(self, games, **options):
        """Solve the games in turn, compare each with a fresh solve, and return the two counts for them."""
        before = self.compiles, self.explorations
        for game in games:
            assert outcome(game, **{"backend": "compiled"} | options) == outcome(
                game, **options | {"backend": "python"}
            )
        return self.compiles - before[0], self.explorations - before[1]


@pytest.fixture
def counts(monkeypatch):
    counted = Counts()

    def count(owner, name, counter):
        original = getattr(owner, name)

        def counting(*arguments):
            setattr(counted, counter, getattr(counted, counter) + 1)
            return original(*arguments)

        monkeypatch.setattr(owner, name, counting)

    count(guards, "compile_expansion", "compiles")
    count(compiled.CompiledExplorer, "finish", "explorations")
    monkeypatch.setattr(expander, "SHARED_SECONDS", 1000)
    monkeypatch.setattr(series, "SECONDS_PER_WORK", 1000)
    return counted


def outcome(game, **options):
    """Return all that a solve says of every state, or else its error."""
    try:
        solution = pp.solve(game, **options)
    except pp.Error as error:
        return type(error), str(error)
    states = oracle_of(solution).states
    listed = [states[number] for number in range(len(states))]
    facts = [(repr(state), solution.value(state), solution.policy(state)) for state in listed]
    return solution.exact, solution.error_bound, facts


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.quick_cases("False")
def test_probabilities_share_code_and_a_graph(counts, exact):
    assert counts.of([Race(p=Fraction(k, 10)) for k in (1, 2, 3, 8)], exact=exact) == (2, 4)
    # One half makes two moves' probabilities equal, which changes the view's indices of them.
    assert counts.of([Race(p=Fraction(k, 10)) for k in (4, 5, 6, 9)], exact=exact) == (0, 0)
    assert counts.of([Race(n, Fraction(k, 10)) for k in (4, 7, 2) for n in (3, 9)], exact=exact) == (0, 4)


@frozen
class Maze(pp.Game):
    """A seeded random game with cycles. Its parameters are a probability, a cost and a prize."""

    p: object
    cost: object
    prize: object
    seed: int

    def start(self):
        return 1

    def turn(self, cell):
        return cell % 2

    def moves(self, cell):
        return range(1 + (cell + self.seed) % 3) if cell % 7 else ()

    def transitions(self, cell, move):
        after = (cell * (3 + move) + self.seed) % 41
        return [(self.p * self.p, after), (self.p * (1 - self.p), (after + cell) % 41), (1 - self.p, cell + 1)]

    def rewards(self, cell, move, after):
        return (-self.cost, self.cost) if move == 1 else (0, 0)

    def payoffs(self, cell):
        return (self.prize, -self.prize) if cell % 2 else (-1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("exact", [True, False])
def test_random_games_with_cycles_share_their_graphs(counts, exact):
    rng = random.Random(0)

    def game(seed):
        return Maze(Fraction(rng.randint(1, 29), 31), rng.randint(-50, 50), Fraction(rng.randint(1, 99), 7), seed)

    counts.of(map(game, range(1, 5)), exact=exact)
    for seed in range(5, 9):
        games = [game(seed) for _ in range(5)]
        assert counts.of([*games, pp.discounted(games[0], Fraction(9, 10))], exact=exact) == (0, 2)


def test_settings_that_change_the_graph_or_are_wrong(counts):
    counts.of([Race(p=Fraction(k, 10)) for k in (1, 2, 3, 8)])
    assert counts.of([Race(p=Fraction(3, 2)), Race(p=Fraction(-1, 2))]) == (0, 0)
    assert counts.of([Race(p=Fraction(0)), Race(p=Fraction(1))]) == (2, 2)
    assert counts.of([Race(p=Fraction(4, 5))], max_states=20) == (0, 0)
    assert counts.of([Race(p=Fraction(4, 5))]) == (0, 0)


@pytest.mark.slow
def test_equal_values_of_other_classes_and_long_ints(counts):
    assert counts.of([Race(prize=prize) for prize in (2, 3, 4, 5, -6)]) == (2, 4)
    counts.of([Race(prize=prize) for prize in (1, 1.0, True, Fraction(1), np.int8(1), 0.1, 2**0.5, "1", None, 1)])
    counts.of([Race(prize=2**70), Race(p=Fraction(1, 2**70)), Race(prize=float("nan"))], backend="auto")


@pytest.mark.slow
def test_floats_that_mean_no_fraction_concern_only_their_own_setting(counts):
    games = [Race(p=p) for p in (0.1, 0.2, 0.3, 0.7, 0.5**0.5, 0.4, 1 / 3)]
    assert counts.of(games, exact="auto") == (2, 4)
    assert counts.of(games[-2:] + games[:3], exact=True) == (0, 0)
    assert outcome(games[4], backend="compiled") == outcome(games[4], backend="python")


class Picking(pp.Game):
    """A plain class, with a list that is indexed, and numbers that are derived from it in three ways."""

    def __init__(self, values):
        self.values, self.size = values, len(values)

    @functools.cached_property
    def mean(self):
        return Fraction(sum(self.values), self.size)

    @property
    def bonus(self):
        return max(self.values) - min(self.values)

    def start(self):
        return 0, self.size

    def turn(self, row):
        return (self.size - row[1] + row[0]) % 2

    def moves(self, row):
        return (0, 1)[: row[1] - row[0]]

    def play(self, row, end):
        return row[0] + 1 - end, row[1] - end

    def rewards(self, row, end, after):
        taken = self.values[row[1] - 1 if end else row[0]]
        taken += self.bonus if taken > self.mean else 0
        return (0, taken) if self.turn(row) else (taken, 0)


def rows(kind, count):
    rng = random.Random(count)
    return [kind([rng.randint(1, 99) for _ in range(size)]) for size in [3, 7, *rng.choices(range(2, 12), k=count - 2)]]


@pytest.mark.parametrize("kind", [list, tuple])
@pytest.mark.quick_cases("list")
def test_rows_of_any_length_share_code(counts, kind):
    assert counts.of(map(Picking, rows(kind, 12))) == (2, 12)


def test_a_list_that_is_changed_between_solves(counts):
    game = Picking([4, 9, 2, 7])
    assert counts.of([game] * 4) == (1, 3)
    for place in range(4):
        game.values[place] += 20 * place + 10
        assert counts.of([game]) == (place == 0, 1)


@pytest.mark.slow
def test_the_bundled_interval_game(counts):
    assert counts.of([pp.make("interval", values=row) for row in rows(tuple, 40)]) == (2, 40)


TAKES = [1, 2]
SETTINGS = {"least": 0}
SCALE = 1


def allowed(n, take, margin=0):
    return n - take * SCALE >= SETTINGS["least"] + margin


@dataclasses.dataclass
class Heap(pp.ImpartialGame):
    n: int = 20
    extra = (5,)

    def start(self):
        return self.n

    def moves(self, n):
        return [n - take for take in (*TAKES, *self.extra) if allowed(n, take)]


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda patch: patch.setitem(globals(), "SCALE", 2), id="global"),
        pytest.param(lambda patch: patch.setitem(SETTINGS, "least", 3), id="dict"),
        pytest.param(lambda patch: patch.setitem(globals(), "TAKES", [1, 3]), id="list"),
        pytest.param(lambda patch: patch.setitem(globals(), "allowed", lambda n, take: n > take), id="helper"),
        pytest.param(lambda patch: patch.setattr(allowed, "__defaults__", (2,)), id="default"),
        pytest.param(lambda patch: patch.setattr(Heap, "extra", (6,)), id="class attribute"),
        pytest.param(lambda patch: patch.setattr(Heap, "moves", lambda self, n: range(n)), id="method"),
        pytest.param(lambda patch: patch.setattr(Heap, "misere", True, raising=False), id="misere"),
    ],
)
@pytest.mark.quick_cases("dict", "default")
def test_whatever_was_folded_is_checked(counts, monkeypatch, change):
    assert counts.of([Heap(20), Heap(21)]) == (1, 2)
    before = outcome(Heap(21), backend="python")
    change(monkeypatch)
    assert outcome(Heap(21), backend="python") != before
    assert counts.of([Heap(21)]) == (1, 1)


class Classes(pp.ImpartialGame):
    """Its moves depend on the classes of equal numbers, in a parameter and in the state."""

    def __init__(self, steps, first=9):
        self.steps, self.first = steps, first

    def start(self):
        return self.first

    def moves(self, n):
        most = 2 if isinstance(self.steps[0], int) else 3
        return [n - take for take in range(1, most + isinstance(n, bool)) if n - take > -4]


@pytest.mark.slow
def test_rules_that_tell_equal_values_apart(counts):
    counts.of([Classes([1]), Classes([2]), Classes([1]), Classes([1.0]), Classes([Fraction(1)]), Classes([1], 1)])
    counts.of([Classes([1], True), Classes([1], 1.0)], backend="auto")


class Helped(pp.ImpartialGame):
    """Its helper is left to the interpreter, which alone reads `modulus`."""

    def __init__(self, modulus, ballast=None):
        self.modulus, self.ballast = modulus, ballast

    def start(self):
        return 30

    def takes(self, n):
        with contextlib.nullcontext():
            return [1, 2 + n % self.modulus]

    def moves(self, n):
        return [n - take for take in self.takes(n) if take <= n]


def test_callbacks_belong_to_their_own_game(counts):
    assert counts.of(map(Helped, (2, 3, 4, 3))) == (1, 4)
    assert shared_code._codes[0].build._callbacks


@pytest.mark.parametrize("make", [lambda k: Helped(k, np.zeros(1000)), lambda k: Race(prize=k)])
@pytest.mark.slow
def test_no_game_is_kept_alive(counts, make):
    games = [make(k) for k in range(2, 6)]
    assert counts.of(games)[0] <= 2
    references = list(map(weakref.ref, games))
    del games
    gc.collect()
    assert not any(reference() for reference in references)


@frozen
class Mirrored(pp.ImpartialGame):
    """Its `canonical` is right only if the two heaps have the same rule."""

    second_take: int

    def start(self):
        return 9, 9

    def moves(self, heaps):
        a, b = heaps
        return [each for each in ((a - 1, b), (a, b - self.second_take)) if min(each) >= 0]

    def canonical(self, heaps):
        return min(heaps), max(heaps)


@pytest.mark.slow
def test_merged_states_are_tested_in_each_setting(counts):
    assert counts.of([Mirrored(1), Mirrored(1), Mirrored(2)]) == (1, 2)
    assert issubclass(outcome(Mirrored(2), backend="compiled")[0], pp.RulesError)


def test_the_guards_go_on_in_each_setting(counts, monkeypatch):
    counts.of([Race(p=Fraction(k, 10)) for k in (1, 2, 3, 8)])
    # The interpreter pays otherwise at the end, in a way that no trace can see.
    view = type(oracle_of(pp.solve(Race(1), backend="python")).view)
    numbers = type(view(Race(), True).numbers)
    original = shared_code.flat_expander

    def faulty(view):
        def expand(state, is_careful):
            mover, payoff, *rest = original(view)(state, is_careful)
            return mover, payoff and numbers.vector_id(view.numbers, (7, 7)), *rest

        return expand

    monkeypatch.setattr(shared_code, "flat_expander", faulty)
    assert counts.of([Race(p=Fraction(k, 10)) for k in (4, 6, 7)]) == (0, 3)


def test_small_games_are_compiled_once_their_total_work_pays(counts, monkeypatch):
    work = oracle_of(pp.solve(Race(16), backend="python")).table.graph.work
    assert work > series.LEAST_WORK
    series.forget_all()
    monkeypatch.setattr(series, "WORTH_SHARING", 2 * work)
    monkeypatch.setattr(backends, "_ALWAYS_WORTH", 1000)
    ways = [pp.solve(Race(16, Fraction(k, 20)), exact=False).backend[0] for k in range(1, 12)]
    assert "".join(ways) == "ppccccccccc"
    assert counts.compiles == 2
    assert [pp.solve(Race(1)).backend for _ in range(3)][1:] == ["python"] * 2


class Tabled(pp.Game):
    players = 1

    def __init__(self, table):
        self.table = table

    def start(self):
        return 999

    def moves(self, n):
        return [n - 1] if n else []

    def rewards(self, n, move, after):
        return (self.table[n],)


@pytest.mark.parametrize(("size", "backend"), [(1000, "compiled"), (20_000, "python")])
@pytest.mark.parametrize("prizes", [[0.5], [0.5, 1.5]], ids=["constant", "parameter"])
@pytest.mark.quick_cases("constant")
def test_a_game_is_interpreted_if_reading_its_tables_would_take_longer(counts, size, backend, prizes):
    games = [Tabled([prize] * size) for prize in prizes]
    assert counts.of(games)[0] == len(games)
    assert [pp.solve(games[-1]).backend for _ in range(2)][-1] == backend


def test_tiny_games_are_never_compiled(counts, monkeypatch):
    monkeypatch.setattr(series, "WORTH_SHARING", 100)
    assert counts.of([Race(3, Fraction(k, 10)) for k in range(1, 9)], backend="auto") == (0, 0)


@pytest.mark.slow
def test_a_long_solve_goes_on_in_code_of_its_own(counts, monkeypatch):
    counts.of([Race(p=Fraction(k, 10)) for k in (1, 2)])
    original = compiled.CompiledExplorer._explore_batch

    def in_short_batches(self, most_states, most_work):
        if self.done and not self.expander.program.is_specialised:
            self.expander._sharing_ends = 0
        original(self, len(self.states), most_work)

    monkeypatch.setattr(compiled.CompiledExplorer, "_explore_batch", in_short_batches)
    assert counts.of([Race(9, Fraction(k, 10)) for k in (3, 4)]) == (2, 2)


@pytest.mark.slow
def test_threads_share_code_and_graphs(counts):
    games = [Race(5 + k % 3, Fraction(k, 61)) for k in range(1, 61)]
    counts.of(games[:2])
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(functools.partial(outcome, backend="compiled"), games))
    assert found == [outcome(game, backend="python") for game in games]
    assert counts.compiles == 2


def test_the_kept_graphs_are_bounded(counts, monkeypatch):
    counts.of([Race(p=Fraction(k, 10)) for k in (1, 2, 3, 8)])
    graphs = shared_code._codes[0].graphs
    monkeypatch.setattr(shared_code, "MOST_GRAPH_BYTES", most := int(2.5 * graphs[0].size))
    assert counts.of([Race(n) for n in (2, 2, 3, 3, 4, 4, 4, 2)]) == (0, 7)
    assert sum(graph.size for graph in graphs) <= most


@pytest.mark.slow
def test_a_sweep_reuses_its_graph(counts):
    chances = [Fraction(k, 12) for k in range(1, 12)]
    settings = pp.sweep(Race, n=150, p=chances[:1], exact=False) + pp.sweep(Race, n=60, p=chances, exact=False)
    assert counts.explorations <= 4
    for setting in settings[1::5]:
        plain = pp.solve(Race(60, setting.parameters["p"]), exact=False, backend="python")
        assert (setting.value, setting.error_bound) == (plain.value(), plain.error_bound)


@pytest.mark.parametrize(
    "game", [Race(7), Picking([3, 1, 4, 1, 5, 9, 2, 6, 5]), Heap(40)], ids=lambda game: type(game).__name__
)
@pytest.mark.quick_cases("Race")
def test_machine_code_goes_on_from_the_interpreters_states(counts, monkeypatch, game):
    resumed, original = [], compiled.CompiledExplorer.take_over

    def take_over(self, explorer):
        original(self, explorer)
        resumed.append(self.done)

    monkeypatch.setattr(compiled.CompiledExplorer, "take_over", take_over)
    monkeypatch.setattr(backends, "LARGE", 15)
    monkeypatch.setattr(backends, "_ALWAYS_WORTH", 1000)
    for seconds in (0, 1000):
        series.forget_all()
        monkeypatch.setattr(compiled, "PACKING_SECONDS", seconds)
        counts.of([game], backend="auto")
    assert 0 == resumed[1] < resumed[0] < len(pp.solve(game, backend="python"))


@frozen
class Endless(pp.Game):
    """It never ends, and its probabilities are wrong from the state 50 on unless `p` is one half."""

    p: Fraction
    end: int
    players = 1

    def start(self):
        return 0

    def moves(self, n):
        return ["go"] if n != self.end else []

    def transitions(self, n, move):
        return [(Fraction(1, 2) if n < 50 else self.p, n + 1), (Fraction(1, 2), n + 1)]


@pytest.mark.slow
@pytest.mark.parametrize("max_states", [5_000, 10**8])
def test_a_fault_is_found_before_the_game_proves_too_large(counts, max_states):
    counts.of([Endless(Fraction(1, 2), 10), Endless(Fraction(1, 3), 20)])
    with pytest.raises(pp.RulesError, match="total is 5/6"):
        pp.solve(Endless(Fraction(1, 3), -1), backend="compiled", max_states=max_states, progress=below(10**7))
    assert counts.compiles == 2


def below(most):
    def progress(stage, done, total):
        assert done < most

    return progress


@frozen
class Rerolls(pp.Game):
    """A move may stay in its state, which a dense table solves in closed form."""

    stay: Fraction
    players = 1

    def start(self):
        return 400

    def moves(self, n):
        return (1, 2) if n > 1 else ()

    def transitions(self, n, step):
        return [(self.stay, n), (Fraction(1, 7), n - step), (Fraction(6, 7) - self.stay, n - 1)]

    def rewards(self, n, step, after):
        return (n % 5 * step,)


@pytest.mark.slow
@pytest.mark.parametrize(("stay", "keeps_a_graph"), [(Fraction(1, 3), False), (Fraction(0), True)])
def test_a_kept_graph_replaces_a_dense_table_only_if_the_floats_are_the_same(monkeypatch, stay, keeps_a_graph):
    monkeypatch.setattr("perfectplay.solvers.dense.solver.SAMPLE_WORK", 200)
    first, *later = [outcome(Rerolls(stay), backend="compiled", exact=False) for _ in range(4)]
    assert [facts for _, _, facts in later] == [first[2]] * 3
    assert bool(shared_code._codes[0].graphs) == keeps_a_graph
