"""The dense table gives what the interpreter's graph gives, and leaves to the graph whatever does not suit it."""

import enum
import math
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.compiler.llvm import signed
from perfectplay.compiler.types.layout import layout_for
from perfectplay.results.dense_table import DenseTable
from perfectplay.solution import oracle_of
from perfectplay.solvers.dense import backward, forward, numbers, solver, table
from perfectplay.solvers.dense.bitmap import DenseStates
from perfectplay.solvers.dense.box import Box, cell_at
from perfectplay.statespace import guards


@pytest.fixture(autouse=True)
def small_games_are_large(monkeypatch):
    monkeypatch.setattr(solver, "SAMPLE_WORK", 200)
    monkeypatch.setattr(solver, "SLOW_RULES_SECONDS", math.inf)
    for module in forward, backward:
        monkeypatch.setattr(module, "FIRST_STACK", 2)


def noise(*keys):
    mixed = 17
    for key in keys:
        mixed = (mixed * 7919 + key + 1000) % 1_000_003
        mixed = mixed * mixed % 1_000_003
    return mixed


@frozen
class Walk(pp.Game):
    """Two counters run down by random steps, and on below zero. With `swaps`, no order of the fields is monotone."""

    seed: int = 0
    players: int = 2
    swaps: bool = False
    prizes: tuple = (0, 1, 2)
    late_prizes: tuple = ()  # These are paid only near the end, and `prizes` only near the start.
    size: int = 30

    def start(self):
        return self.size, self.size + 3, 0

    def turn(self, state):
        return state[2]

    def moves(self, state):
        a, b, mover = state
        if min(a, b) < -6 or (a + b < self.size and noise(self.seed, a, b) % 19 == 0):
            return range(0)
        return range(2 + noise(self.seed, a, b, mover) % 3)

    def step(self, state, key):
        a, b, mover = state
        draw = noise(self.seed, a, b, mover, key)
        a, b = (a - 1 - draw // 2 % 3, b) if draw % 2 else (a, b - 1 - draw // 2 % 2)
        mover = draw // 6 % self.players
        return (b, a, mover) if self.swaps and draw // 24 % 2 else (a, b, mover)

    def play(self, state, move):
        return self.step(state, move)

    def paid(self, state, key):
        prizes = self.late_prizes if self.late_prizes and state[0] + state[1] < 0 else self.prizes
        return [prizes[noise(self.seed, state[0], state[1], key, seat) % len(prizes)] for seat in range(self.players)]

    def payoffs(self, state):
        return self.paid(state, -1)


@frozen
class PaidWalk(Walk):
    def rewards(self, state, move, after):
        return self.paid(state, after[0])


@frozen
class Gamble(pp.Game):
    """A walk with chance, whose probabilities are of this kind. With `stays`, some branches come back."""

    walk: Walk = Walk()
    kind: str = "few"
    stays: bool = False

    @property
    def players(self):
        return self.walk.players

    def start(self):
        return self.walk.start()

    def turn(self, state):
        return state[2] if state[0] % 5 or not self.moves(state) else pp.CHANCE

    def moves(self, state):
        return self.walk.moves(state)

    def transitions(self, state, move):
        key = 0 if move is None else move
        draw = noise(state[0], state[1], key)
        if self.kind == "few":
            p, q = (0.1, 1 / 3, 0.0)[draw % 3], 0.3
        elif self.kind == "floats":
            p, q = (1 + draw % 97) / 211, (1 + draw % 89) / 199
        else:
            p, q = Fraction(1 + draw % 97, 211), Fraction(1 + draw % 89, 199)
        yield p, self.walk.step(state, key)
        yield q, state if self.stays and draw % 2 else self.walk.step(state, key + 5)
        yield 1 - p - q, self.walk.step(state, key + 10)

    def rewards(self, state, move, after):
        return self.walk.paid(state, after[1])

    def payoffs(self, state):
        return self.walk.payoffs(state)


@frozen
class UnorderedGamble(Gamble):
    def moves(self, state):
        return [move for move in {state[0] % 2, 2, 3} if self.walk.moves(state)]


@frozen
class Duel(pp.Game):
    """A constant-sum race in which chances come so near to 1 that floats see ties for one player only."""

    prize: Fraction = Fraction(1, 3)

    def start(self):
        return 45, 45, 0

    def turn(self, state):
        return state[2]

    def moves(self, state):
        return (1, 2) if state[1] > 0 else ()

    def transitions(self, state, move):
        own, other, mover = state
        return [(0.999, (other, max(own - move, 0), 1 - mover)), (0.001, (other, max(own - 3, 0), 1 - mover))]

    def payoffs(self, state):
        return (1 - self.prize, self.prize) if state[0] == 7 else (state[2], 1 - state[2])


@frozen
class Subtraction(pp.ImpartialGame):
    n: int = 3000
    takes: tuple = (1, 3, 4)
    misere: bool = False

    def start(self):
        return self.n

    def moves(self, n):
        return [n - take for take in self.takes if take <= n]


class Side(enum.Enum):
    LEFT, RIGHT, MIDDLE = range(3)


@frozen
class Collection(pp.ImpartialGame):
    """Its states hold a set, an enum member and a bool, or are None."""

    def start(self):
        return frozenset(range(8)), Side.LEFT, False

    def moves(self, state):
        if state is None:
            return []
        left, side, flag = state
        after = [(left - {item}, other, item % 2 == 0) for item in sorted(left) for other in Side if other is not side]
        return after if left or flag else [None]


@frozen
class Symmetric(pp.ImpartialGame):
    """Its moves come from a set, and `canonical` merges states."""

    def start(self):
        return 50, 51

    def moves(self, heaps):
        a, b = heaps
        return {each for each in ((a - 1, b), (a, b - 1), (a - 3, b), (a, b - 3), (a - 1, b - 1)) if min(each) >= 0}

    def canonical(self, heaps):
        return min(heaps), max(heaps)


@frozen
class Bands(pp.Game):
    """Two counters run down by steps that are the same over bands of states. So is all else, over bands of its own."""

    seed: int = 0
    players: int = 2
    prize: int = 1
    pay_band: int = 23
    step_band: int = 37
    stride: int = 1  # Of the steps along a band. With 2, the states have gaps.

    def start(self):
        return 12, 300

    def turn(self, state):
        return noise(self.seed, state[0], state[1] // 53) % self.players

    def moves(self, state):
        return range(2 + noise(self.seed, state[0], state[1] // 71) % 2 if min(state) > 0 else 0)

    def step(self, state, key):
        a, b = state
        draw = noise(self.seed, a, b // self.step_band, key)
        if key == 0:
            return a, b - self.stride
        return a - 1 - draw % 2, b + self.stride * (draw // 2 % 9 - 4)

    def paid(self, state, key):
        draw = noise(self.seed, state[0], state[1] // self.pay_band, key)
        return [self.prize * (noise(draw, seat) % 3 - 1) for seat in range(self.players)]

    def payoffs(self, state):
        return self.paid(state, -1)


@frozen
class PaidBands(Bands):
    def play(self, state, move):
        return self.step(state, move)

    def rewards(self, state, move, after):
        return self.paid(state, move)


@frozen
class LayeredBands(PaidBands):
    lowers_at: int = -99

    def layer(self, state):
        return -state[0] - 5 * (state == (3, self.lowers_at))


@frozen
class ChanceBands(Bands):
    stays: bool = False

    def transitions(self, state, move):
        p = Fraction(1 + noise(self.seed, state[0], state[1] // 29, move) % 5, 7)
        return [(p, self.step(state, move)), (1 - p, state if self.stays and state[0] % 2 else self.step(state, 3))]

    def rewards(self, state, move, after):
        return self.paid(state, move)


def is_dense(solution):
    return isinstance(oracle_of(solution).table, DenseTable)


def both(game, backend="python", **options):
    """Return a game's dense solution, and that of its graph on this back end."""
    dense = pp.solve(game, backend="compiled", **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solver, "SAMPLE_WORK", math.inf)
        plain = pp.solve(game, backend=backend, **options)
    assert is_dense(dense) and not is_dense(plain)
    return dense, plain


def assert_alike(dense, plain, is_bit_for_bit=True):
    assert (len(dense), dense.exact, dense.unique) == (len(plain), plain.exact, plain.unique)
    assert list(dense.states()) == list(plain.states())
    found = oracle_of(dense).table
    listed = np.arange(len(dense)) if found.listed is None else found.listed.numbers
    ours, theirs = found.results_at(listed), oracle_of(plain).table.all_results()
    if not ours.in_floats:
        assert (
            ours.arrays.value.astype(object) * theirs.scale == theirs.arrays.value.astype(object) * ours.scale
        ).all()
        assert np.array_equal(ours.arrays.length, theirs.arrays.length)
    elif is_bit_for_bit:
        assert np.array_equal(ours.arrays.value, theirs.arrays.value)
        assert np.array_equal(ours.arrays.error, theirs.arrays.error)
    else:
        assert (
            abs(ours.arrays.value - theirs.arrays.value).max(axis=1) <= ours.arrays.error + theirs.arrays.error
        ).all()
    assert np.array_equal(ours.arrays.marks, theirs.arrays.marks)
    for state in random.Random(0).sample(list(plain.states()), 40):
        for query in "policy", "best_moves", "outcome", "remoteness", "grundy", *["value"] * is_bit_for_bit:
            assert getattr(dense, query)(state) == getattr(plain, query)(state), (query, state)
    if found.keeps_order:
        assert np.array_equal(ours.arrays.choice, theirs.arrays.choice)


WITHOUT_CHANCE = {
    "subtraction": Subtraction(),
    "misere": Subtraction(misere=True),
    "many moves": Subtraction(600, tuple(range(1, 300))),
    "set, enum and None": Collection(),
    "unordered and merged": Symmetric(),
    "payoffs": Walk(1),
    "three players": Walk(2, players=3, swaps=True),
    "one player": PaidWalk(3, players=1),
    "rewards and swaps": PaidWalk(4, swaps=True),
    "past int8": Walk(5, prizes=(0, 127, -128, 300)),
    "past int32": PaidWalk(6, prizes=(0, 2**29, -(2**30))),
    "fractions": PaidWalk(7, prizes=(Fraction(1, 3), Fraction(2)), late_prizes=(Fraction(1, 7), Fraction(5, 1001))),
    "rescaled bytes": Walk(8, prizes=(1, 0.25, 0.1), late_prizes=(0.001, 1)),
}
WITH_CHANCE = {
    "one player": Gamble(Walk(1, players=1)),
    "two players": Gamble(Walk(2, swaps=True, prizes=(0, 0.1, -1))),
    "three players": Gamble(Walk(3, players=3, prizes=(0, 0, 0, Fraction(1, 3)))),
    "many fractions": Gamble(Walk(4, players=1), "fractions"),
    "constant sum": Duel(),
}


@pytest.mark.quick_cases("subtraction", "rewards and swaps", "fractions")
@pytest.mark.parametrize("name", WITHOUT_CHANCE)
def test_games_without_chance_have_the_plain_results(name):
    dense, plain = both(WITHOUT_CHANCE[name], "compiled" if "unordered" in name else "python")
    assert_alike(dense, plain)
    assert dense.methods == plain.methods
    assert oracle_of(dense).uniqueness.tie == oracle_of(plain).uniqueness.tie


@pytest.mark.quick_cases("two players")
@pytest.mark.parametrize("name", WITH_CHANCE)
def test_floats_and_their_bounds_are_the_plain_ones_bit_for_bit(name):
    dense, plain = both(WITH_CHANCE[name], exact=False)
    assert_alike(dense, plain)
    assert (dense.error_bound, dense.methods) == (plain.error_bound, plain.methods)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_seeded_random_games_have_the_plain_results(seed):
    draw = random.Random(seed)
    prizes = tuple(draw.randint(-2, 2) for _ in range(3))
    settings = seed + 10, draw.randint(1, 4), draw.random() < 0.5, prizes
    assert_alike(*both(draw.choice([Walk, PaidWalk])(*settings)))
    assert_alike(*both(Gamble(Walk(*settings)), exact=False))


@pytest.mark.quick_cases("floats-True")
@pytest.mark.parametrize(("kind", "stays"), [("floats", False), ("floats", True), ("few", True), ("fractions", True)])
def test_the_bound_holds_for_loops_and_for_floats_that_are_used_as_given(kind, stays, monkeypatch):
    monkeypatch.setattr(numbers, "MOST_READ", 10)
    game = Gamble(Walk(5, players=1, size=20, prizes=(3, -1, 0.7)), kind, stays)
    dense, plain = both(game, exact=False)
    assert_alike(dense, plain, is_bit_for_bit=False)
    assert dense.methods == plain.methods
    assert 0 < dense.error_bound < 50 * plain.error_bound
    exact, ours = oracle_of(pp.solve(game, backend="python")), oracle_of(dense)
    for state in plain.states():
        result = ours.result(state)
        assert abs(Fraction(result.value[0]) - Fraction(str(exact.value(state)[0]))) <= result.error


WITH_RUNS = {
    "ints": PaidBands(1),
    "one player": PaidBands(2, players=1),
    "three players": PaidBands(3, players=3),
    "short bands": PaidBands(4, pay_band=3, step_band=11),
    "past int32": PaidBands(5, prize=2**25),
    "fractions": PaidBands(6, prize=Fraction(1, 3)),
    "layers": LayeredBands(7),
    "chance": ChanceBands(8),
    "chance and loops": ChanceBands(9, players=1, stays=True),
    "nim-values": Subtraction(),
}


@pytest.fixture
def in_runs(monkeypatch):
    """How many states continue a run, and how many repeat the one before, in the latest backward pass."""
    counts, usual = {}, solver.BackwardPass

    def counting(calls, states, runs, most_branches):
        counts.update({name: np.bitwise_count(bits.view(np.uint64)).sum() for name, bits in runs._asdict().items()})
        return usual(calls, states, runs, most_branches)

    monkeypatch.setattr(solver, "BackwardPass", counting)
    return counts


@pytest.mark.quick_cases("ints", "chance and loops")
@pytest.mark.parametrize("name", WITH_RUNS)
def test_runs_of_states_have_the_plain_results(name, in_runs):
    dense, plain = both(WITH_RUNS[name], exact="chance" not in name)
    assert_alike(dense, plain, is_bit_for_bit="loops" not in name)
    assert in_runs["continues"] >= in_runs["repeats"] > len(dense) / (50 if name == "short bands" else 8)


@pytest.mark.slow
@pytest.mark.parametrize(
    "game",
    [PaidBands(pay_band=1), PaidBands(pay_band=1, prize=Fraction(2**25, 3)), ChanceBands(pay_band=1, stays=True)],
)
def test_a_run_goes_on_through_states_with_other_numbers(game, in_runs):
    dense, plain = both(game, exact=isinstance(game, PaidBands))
    assert_alike(dense, plain, is_bit_for_bit=isinstance(game, PaidBands))
    assert in_runs["continues"] > len(dense) / 4 > 5 * in_runs["repeats"]


@pytest.mark.slow
def test_a_run_ends_at_a_gap(in_runs):
    assert_alike(*both(PaidBands(stride=2)))
    assert in_runs["continues"] == 0


@pytest.mark.slow
def test_a_layer_that_falls_within_a_run_is_reported():
    with pytest.raises(pp.RulesError, match="layer"):
        pp.solve(LayeredBands(lowers_at=100), backend="compiled")


@pytest.mark.parametrize("takes", [(1, 3, 4), (2, 5, 7)])
def test_the_remoteness_and_policy_of_a_lone_heap_come_from_a_dense_table(takes):
    game = pp.make("subtraction", n=3000, takes=takes)
    dense, plain = pp.solve(game, backend="compiled"), pp.solve(game, backend="python")
    for heap in 1500, 2999, *range(3000, 0, -97):
        assert (dense.remoteness((heap,)), dense.policy((heap,))) == (plain.remoteness((heap,)), plain.policy((heap,)))
        if heap == 1500:
            assert isinstance(oracle_of(dense)._lone_solution.table, DenseTable)


def test_only_reached_states_are_known():
    game = Subtraction(4000, (2, 6))
    dense, plain = both(game, starts=[5000, 21])
    assert list(dense.states()) == list(plain.states())
    assert 19 in dense.states() and dense.grundy(19) == plain.grundy(19)
    for state in 23, -2, 5002, 2**63 - 1, -(2**63), 2**70, "a", (2,):
        assert state not in dense.states()
        with pytest.raises(pp.UnknownStateError):
            dense.value(state)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "exact"),
    [
        (Subtraction(4000), True),
        (PaidWalk(4, swaps=True, prizes=(0, 1, 0.5)), True),
        (Symmetric(), True),
        (Gamble(Walk(2, swaps=True)), False),
    ],
)
def test_all_that_is_done_with_a_solution_comes_out_the_same(game, exact, tmp_path):
    dense, plain = both(game, "compiled", exact=exact)
    for moves in False, True:
        assert dense.frame(moves).equals(plain.frame(moves))
    assert str(dense.stats()) == str(plain.stats())
    assert dense.line() == plain.line()
    assert list(dense.graph(3).edges(data=True)) == list(plain.graph(3).edges(data=True))
    assert dense._repr_html_() == plain._repr_html_()
    strategies = [dense, "random"], [plain, "random"]
    assert len({pp.evaluate(game, each, exact=False) for each in strategies}) == 1
    dense.save(tmp_path / "saved.pp")
    copies = [pp.load(tmp_path / "saved.pp", game), pickle.loads(pickle.dumps(dense)), dense]
    for copy in copies:
        assert_alike(copy, plain)
        copy.verify()
        assert_alike(copy, plain)


@pytest.mark.slow
def test_a_store_with_loops_opens_and_verifies(tmp_path):
    game = Gamble(Walk(5, size=20), "floats", stays=True)
    dense = pp.solve(game, backend="compiled", exact=False)
    assert is_dense(dense)
    dense.save(tmp_path / "saved.pp")
    loaded = pp.load(tmp_path / "saved.pp", game)
    loaded.verify()
    assert all(loaded.policy(state) == dense.policy(state) for state in dense.states()[::20])


@pytest.mark.slow
def test_games_that_share_machine_code_keep_their_own_results_and_order():
    games = [Subtraction(3000 + take, (1, take, 9)) for take in range(2, 8)]
    solutions = [pp.solve(game, backend="compiled") for game in games]
    assert all(map(is_dense, solutions))
    assert not oracle_of(solutions[-1]).table.expander.program.is_specialised
    for game, dense in zip(games, solutions, strict=True):
        assert_alike(dense, pp.solve(game, backend="python"))


@pytest.mark.slow
def test_touching_pages_on_another_core_changes_no_result(monkeypatch):
    monkeypatch.setattr(table, "WORTH_MAPPING", 0)
    monkeypatch.setattr(table, "usable_cores", lambda: 2)
    assert_alike(*both(Subtraction(30_001)))


@pytest.mark.slow
def test_a_memo_that_overflows_is_emptied_and_read_again(monkeypatch):
    monkeypatch.setattr(numbers, "_FIRST_SLOTS", 8)
    assert_alike(*both(Gamble(Walk(4, prizes=(0.1, 0.2, 0.3, 0.7)), "fractions"), exact=False))


class Tabled(pp.ImpartialGame):
    def __init__(self):
        self.takes = [1 + n * n % 5 for n in range(3001)]

    def start(self):
        return 3000

    def moves(self, n):
        return [n - take for take in (1, self.takes[n]) if take <= n]


@pytest.mark.slow
def test_a_later_change_to_the_rules_is_noticed_and_spoils_no_result(tmp_path):
    game = Tabled()
    dense, plain = both(game)
    for _ in range(20):
        assert dense.best_moves(100) == plain.best_moves(100)
    game.takes[100] = 100
    assert dense.best_moves(200) == plain.best_moves(200)  # Its moves are as they were, so the list is not compared.
    with pytest.raises(pp.RulesError, match="has changed since the solve"):
        dense.best_moves(100)
    assert list(dense.states()) == list(plain.states())
    with pytest.raises(pp.StoreError):
        dense.verify()
    dense.save(tmp_path / "saved.pp")
    assert_alike(pp.load(tmp_path / "saved.pp", Tabled()), pp.solve(Tabled(), backend="python"))


@frozen
class Twist(pp.Game):
    """A long countdown, with something unusual near its end."""

    twist: str
    players = 1

    def start(self):
        return 3000

    def moves(self, n):
        if self.twist == "raises":
            return [1, 2][: 1 // (n - 50) + 2] if n > 0 else []
        return [1, 2] if 0 < n < 10**6 else []

    def play(self, n, move):
        if n == 50 and move == 2:
            return {"cycle": 60, "wait": 50, "far": 10**15}.get(self.twist, 0)
        return n - move

    def layer(self, n):
        return -1 if self.twist == "layer" and n == 20 else 0

    def payoffs(self, n):
        if self.twist == "number":
            return (math.sqrt(2 + n),)
        return (2**62 if self.twist == "huge" else n,)


@frozen
class Unfair(pp.Game):
    """Its probabilities depend on the state, and are wrong in one state only."""

    kind: str
    players = 1

    def start(self):
        return 0

    def moves(self, n):
        return ["go"] if n < 3000 else []

    def transitions(self, n, move):
        slip = int(n == 1500)
        if self.kind == "fraction":
            return [(Fraction(1, n + 2), n + 1), (Fraction(n + 1, n + 2) + Fraction(slip, 10**14), n + 2)]
        p = (1 / (n + 2), -0.5)[slip * (self.kind == "negative")]
        return [(p, n + 1), (1 - p + 1e-11 * slip * (self.kind == "float"), n + 2)]

    def payoffs(self, n):
        return (n,)


@pytest.fixture
def attempts(monkeypatch):
    """The boxes in which a dense solve was tried."""
    boxes, solved = [], solver._solved
    monkeypatch.setattr(solver, "_solved", lambda *given: boxes.append(given[1]) or solved(*given))
    return boxes


@pytest.mark.quick_cases("cycle")
@pytest.mark.parametrize("twist", ["cycle", "wait", "far", "huge"])
def test_what_does_not_suit_is_left_to_the_graph(twist, attempts):
    found, plain = (pp.solve(Twist(twist), backend=backend) for backend in ("compiled", "python"))
    assert attempts and not is_dense(found)
    assert (found.value(), len(found), found.policy(50)) == (plain.value(), len(plain), plain.policy(50))


@pytest.mark.quick_cases("raises", "fraction")
@pytest.mark.parametrize("fault", ["raises", "layer", "number", "fraction", "float", "negative"])
def test_a_late_fault_gives_the_plain_error(fault, attempts):
    game, exact = (Twist(fault), True) if fault in ("raises", "layer", "number") else (Unfair(fault), False)
    messages = set()
    for backend in "compiled", "python":
        with pytest.raises(pp.RulesError) as raised:
            pp.solve(game, backend=backend, exact=exact)
        messages.add(str(raised.value))
    assert attempts and len(messages) == 1


@pytest.mark.slow
def test_the_interpreter_checks_a_branch_that_only_the_dense_table_meets(attempts, monkeypatch):
    checked, agrees = [], guards.agrees
    monkeypatch.setattr(guards.Sampler, "offer", lambda *_: None)
    monkeypatch.setattr(guards, "agrees", lambda *given: checked.append(given[2]) or agrees(*given))
    assert is_dense(pp.solve(Twist("none"), backend="compiled"))
    assert 50 in checked


@pytest.mark.slow
def test_a_game_with_new_numbers_in_many_states_is_left_to_the_graph(attempts, monkeypatch):
    monkeypatch.setattr(backward, "FREE_MISSES", 0)
    assert is_dense(pp.solve(PaidWalk(3, players=1, prizes=(0.5, 0.25)), backend="compiled"))
    game = PaidWalk(3, players=1, prizes=tuple(cents / 100 for cents in range(500)))
    found, plain = (pp.solve(game, backend=backend) for backend in ("compiled", "python"))
    assert len(attempts) == 2 and not is_dense(found)
    assert (found.value(), found.line()) == (plain.value(), plain.line())


def test_max_states_is_exact(attempts):
    assert is_dense(pp.solve(Subtraction(), backend="compiled", max_states=3001))
    with pytest.raises(pp.LimitError, match="more than max_states=3,000"):
        pp.solve(Subtraction(), backend="compiled", max_states=3000)
    assert len(attempts) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "exact", "changes", "is_tried"),
    [
        (Subtraction(), True, {"SAMPLE_WORK": 13_000}, False),
        (Subtraction(3000 * 4096, (4096,)), True, {}, False),
        (Subtraction(), True, {"SLOW_RULES_SECONDS": -1}, True),
        (Walk(players=5), True, {}, False),
        (Gamble(), True, {}, False),
        (Gamble(), "auto", {}, True),
        (UnorderedGamble(Walk(players=1)), False, {}, False),
    ],
)
def test_each_threshold_keeps_the_graph(game, exact, changes, is_tried, attempts, monkeypatch):
    for name, value in changes.items():
        monkeypatch.setattr(solver, name, value)
    assert not is_dense(pp.solve(game, backend="compiled", exact=exact))
    assert bool(attempts) == is_tried


@pytest.mark.slow
def test_a_large_game_is_dense_by_default_and_can_be_interrupted(monkeypatch):
    monkeypatch.undo()
    assert is_dense(solution := pp.solve(Subtraction(2_000_000)))
    assert (len(solution), solution.grundy(), solution.grundy(1_999_998)) == (2_000_001, 0, 0)

    def interrupt(stage, done, total):
        if stage == "solving":
            raise KeyboardInterrupt

    monkeypatch.setattr(pp.runtime.progress, "INTERVAL", 0)
    with pytest.raises(KeyboardInterrupt):
        pp.solve(Subtraction(2_000_000), progress=interrupt)


@pytest.mark.parametrize("seed", range(20))
def test_a_box_keeps_its_states_and_their_order_as_it_grows(seed):
    draw, fields = random.Random(seed), 1 + seed % 4
    states = list({tuple(draw.randint(-9 * (seed % 2), 12) for _ in range(fields)): 0 for _ in range(60)})
    layout = layout_for(states)
    rows = np.array([layout.row_of(state)[0] for state in states])
    box = Box.around(layout, rows[:2], rows[:1], rows[1:2])
    bitmap, cells = np.zeros(box.words, np.int64), np.zeros(0, np.int64)
    for row in rows.tolist():
        while doubling := box.doubled_towards(row):
            box, bitmap, moved = doubling.box, doubling.bitmap(bitmap), doubling.moved(cells)
            assert np.array_equal(moved.argsort(), cells.argsort())
            cells = moved
        cell = cell_at(box.indexing, signed(row - box.indexing.corner))
        bitmap[cell >> 6] |= signed(1 << cell % 64)
        cells = np.append(cells, cell)
    found = DenseStates(layout, box.indexing, bitmap)
    assert [found.find(state) for state in states] == cells.argsort().argsort().tolist()
    assert [found[found.find(state)] for state in states] == states
    assert box.cells <= 64**fields
