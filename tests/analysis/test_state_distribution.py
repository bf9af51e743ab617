"""The distribution of the state, against a naive solver in fractions, which also checks the bounds on floats."""

import math
import random
from collections import defaultdict
from fractions import Fraction
from importlib import import_module

import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.analysis import markov_chain, markov_exploration, markov_moves, markov_steps
from perfectplay.analysis.induced_graph import WholeGraph
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.statespace import backends
from support.naive import exactly
from support.tables import table

HALF = Fraction(1, 2)


def random_chain(seed, size=9):
    """A game for one, with many turns of chance or none, and with cycles, loops and traps or without."""
    rng = random.Random(seed)
    count, chance, back = rng.randint(1, size), rng.choice((0, 0.3, 0.6)), rng.choice((-1, 0, 1, size))

    def move(state):
        targets = range(max(state - back, 0), min(state + 4, count + 2))
        weights = {
            after: rng.choice((1, 2, 3, 50)) for after in rng.sample(targets, min(rng.randint(1, 3), len(targets)))
        }
        return {after: Fraction(weight, sum(weights.values())) for after, weight in weights.items()}

    def inner(state):
        return (
            [pp.CHANCE, move(state)] if rng.random() < chance else [0, *(move(state) for _ in range(rng.randint(1, 2)))]
        )

    return table(1, [*map(inner, range(count)), (0,), (0,)])


def turn_from(game, state):
    row = defaultdict(Fraction)
    for option in game.options[state]:
        for chance, after, _ in option:
            row[after] += Fraction(chance) / len(game.options[state])
    return dict(row)


def reachable(rows, start):
    reached = [start]
    for state in reached:
        reached += [after for after in rows.get(state, ()) if after not in reached]
    return reached


def absorbed(rows, first):
    """Where the probabilities `first` stop, if they go on by these rows, in breadth-first order; by elimination."""
    rows = {state: dict(row) for state, row in rows.items() if row} | {"first": dict(first)}
    order = reachable(rows, "first")
    for state in [each for each in order[1:] if each in rows]:
        row = rows.pop(state)
        leaving = 1 - row.pop(state, 0)
        for other in rows.values():
            share = other.pop(state, 0)
            for after, chance in row.items() if share else ():
                other[after] = other.get(after, 0) + share * chance / leaving
    return {state: rows["first"][state] for state in order if state in rows["first"]}


def naive(game, steps):
    """The distribution under `random`, in the order in which states are met; or None if chance may keep the turn."""
    rows = {state: turn_from(game, state) for state in range(len(game.options))}
    if steps is None:
        return absorbed(rows, {0: 1})
    chance = {state: row for state, row in rows.items() if game.movers[state] == pp.CHANCE}
    moves = {state: absorbed(chance, row or {state: 1}) for state, row in rows.items() if state not in chance}
    moves["start"] = absorbed(chance, {0: 1})
    if steps == math.inf:
        return naive_long_run(moves, reachable(rows, 0))
    spread = {"start": 1}
    for _ in range(steps + 1):
        before, spread = spread, defaultdict(Fraction)
        for state, share in before.items():
            for after, probability in moves[state].items():
                spread[after] += share * probability
    return (
        {state: spread[state] for state in reachable(moves, "start") if state in spread}
        if sum(spread.values()) == 1
        else None
    )


def naive_long_run(moves, order):
    if any(sum(moves[state].values()) < 1 for state in reachable(moves, "start")):
        return None
    shares = {}
    for state in order:
        if state in moves and all(state in reachable(moves, each) for each in reachable(moves, state)):
            others = {each: row for each, row in moves.items() if each != state}
            # Two states have shares in the ratio of their chances of reaching each other before a return.
            length = 1
            for other in reachable(moves, state)[1:]:
                rest = {each: row for each, row in others.items() if each != other}
                length += absorbed(rest, moves[state])[other] / absorbed(rest, moves[other])[state]
            shares[state] = absorbed(others, moves["start"])[state] / Fraction(length)
    return shares


@pytest.fixture
def bounds(monkeypatch):
    """The error bound of each call."""
    found = []
    monkeypatch.setattr(import_module("perfectplay.analysis.distribution"), "warn_if_imprecise", found.append)
    return found


def spy(monkeypatch, owner, name):
    """Return a list that gets the result of each call of this function."""
    results, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: results.append(function(*given)) or results[-1])
    return results


def check(game, steps, bounds):
    wanted = naive(game, steps)
    for exact in (True, False):
        if wanted is None:
            with pytest.raises(pp.UnsolvableError, match="keep the turn"):
                pp.distribution(game, ["random"], steps, exact=exact)
            continue
        found = pp.distribution(game, ["random"], steps, exact=exact)
        if exact:
            assert [(state, exactly(each)) for state, each in found.items()] == list(wanted.items())
        else:
            assert list(found) == [state for state in wanted if state in found or wanted[state] > 1e-300]
            assert sum(abs(Fraction(found.get(state, 0)) - wanted[state]) for state in wanted) <= bounds[-1] < 1e-7


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize("steps", [None, math.inf, 0, 1, 4, 40])
def test_random_chains(monkeypatch, bounds, steps, in_pieces):
    if in_pieces:
        monkeypatch.setattr(markov_chain, "BLOCK", 2)
        monkeypatch.setattr(markov_moves, "BATCH", 3)
        monkeypatch.setattr(markov_steps, "FIRST_HORIZON", 1)
        monkeypatch.setattr(markov_moves._unfold, "sized", lambda work: markov_moves._unfold.interpreted)
    for seed in range(20 * in_pieces, 20 * in_pieces + 20):
        check(random_chain(seed), steps, bounds)


@pytest.mark.slow
@pytest.mark.parametrize("steps", [None, 0, 3, 12])
def test_random_chains_in_machine_code(monkeypatch, bounds, steps):
    monkeypatch.setattr(backends, "LARGE", 1)
    monkeypatch.setattr(backends, "SAMPLE", 4)
    monkeypatch.setattr(backends, "_ALWAYS_WORTH", math.inf)
    monkeypatch.setattr(markov_exploration, "NARROWEST_COMPILED", 0)
    monkeypatch.setattr(markov_exploration, "_FREE_CALLBACK_SECONDS", math.inf)
    monkeypatch.setattr(backends, "_FREE_CALLBACK_SECONDS", math.inf)
    read = spy(monkeypatch, markov_exploration, "ExploredChain")
    for seed in (5, 11, 17):
        check(random_chain(seed, size=40), steps, bounds)
    assert any(not isinstance(explored.states, list) for explored in read)


@pytest.mark.parametrize("method", ["power_in_fixed_point", "power_in_floats"])
def test_repeated_squaring(monkeypatch, bounds, method):
    for name in ("BRIEF", "_FIXED_POINT_COST", "_FLOAT_COST", "_FRACTION_COST"):
        monkeypatch.setattr(markov_steps, name, 0)
    monkeypatch.setattr(markov_steps, "MOST_IN_FIXED_POINT", 128 * (method == "power_in_fixed_point"))
    monkeypatch.setattr(markov_moves, "BATCH", 3)
    calls = [spy(monkeypatch, markov_steps, name) for name in (method, "power_in_fractions")]
    for seed in range(8):
        check(random_chain(seed, size=3), 501, bounds)
    assert all(calls)


@frozen
class Process(pp.Game):
    step: object
    players = 1

    def start(self):
        return 0

    def moves(self, state):
        return ["next"] if self.step(state) else []

    def transitions(self, state, move):
        return self.step(state)


@pytest.mark.parametrize(
    ("size", "up", "down"),
    [
        (3000, Fraction(1, 3), Fraction(1, 3)),
        (1500, Fraction(1, 7), HALF),
        (5, Fraction(1, 10**13), Fraction(3, 10**13)),
    ],
    ids=["long", "underflowing", "seldom moving"],
)
def test_the_long_run_of_a_chain_that_mixes_slowly_has_a_tight_bound(bounds, size, up, down):
    walk = Process(lambda n: [(up, min(n + 1, size - 1)), (down, max(n - 1, 0)), (1 - up - down, n)])
    weights = [(up / down) ** n for n in range(size)]
    found, total = pp.distribution(walk, steps=math.inf, exact=False), sum(weights)
    assert sum(abs(found.get(n, 0) - float(weights[n] / total)) for n in range(size)) <= bounds[-1] < 1e-11


def test_nothing_is_asked_beyond_the_horizon_however_many_turns_chance_takes():
    class Detour(pp.Game):
        """A state is the moves that have been made, and the turns that chance has yet to take."""

        players = 1

        def start(self):
            return 0, 0

        def turn(self, state):
            return pp.CHANCE if state[1] else 0

        def moves(self, state):
            assert state[0] < 3
            return ["next"]

        def transitions(self, state, move):
            made, turns = state
            return [(1, (made, turns - 1))] if turns else [(HALF, (made + 1, 0)), (HALF, (made + 1, 20))]

    assert pp.distribution(Detour(), steps=3) == {(3, 0): 1}
    with pytest.raises(pp.RulesError, match="AssertionError"):
        pp.distribution(Detour(), steps=4)


def test_an_infinite_chain_is_built_a_few_times_and_only_as_far_as_floats_reach(monkeypatch):
    monkeypatch.setattr(markov_steps, "FIRST_HORIZON", 1)
    built = spy(monkeypatch, markov_steps, "move_matrix")
    waiting = Process(lambda rolls: [(0.999, -1), (0.001, rolls + 1)] if rolls >= 0 else [])
    assert pp.distribution(waiting, steps=10**30, exact=False) == pytest.approx({-1: 1})
    assert [len(matrix.states) - 3 for matrix in built] == [2**power for power in range(8)]


def test_denominators_that_have_little_in_common(monkeypatch):
    """Each state is left with a probability of its own, so a common denominator would be far too long."""
    bottoms = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37]
    waits = [[0, {state: Fraction(1, bottom), 13: 1 - Fraction(1, bottom)}] for state, bottom in enumerate(bottoms, 1)]
    game = table(1, [[0, *range(1, 13)], *waits, (0,)])
    cancelled = spy(monkeypatch, markov_steps, "cancel")
    assert {state: exactly(each) for state, each in pp.distribution(game, ["random"], 90).items()} == naive(game, 90)
    assert cancelled[0][1] and not cancelled[-1][1]
    counter = Process(lambda n: [(Fraction(n + 1, n + 2), n + 1), (Fraction(1, n + 2), -1)] if n >= 0 else [])
    assert pp.distribution(counter, steps=600) == {-1: Fraction(600, 601), 600: Fraction(1, 601)}


def test_very_many_steps_of_a_chain_that_repeats_or_ends():
    assert pp.distribution(Process(lambda n: [(1, (n + 1) % 97)]), steps=10**30) == {10**30 % 97: 1}
    shift = Process(lambda bits: [(HALF, 2 * bits % 256), (HALF, 2 * bits % 256 + 1)])
    assert pp.distribution(shift, steps=10**30) == dict.fromkeys(range(256), Fraction(1, 256))
    assert pp.distribution(Process(lambda n: [(1, n + 1)] if n < 200 else []), steps=10**400, exact=False) == {200: 1}


@pytest.mark.parametrize(
    ("step", "steps"),
    [
        (lambda n: [(HALF, 0), (HALF, min(n + 1, 200))], 10**6),
        (lambda n: [(HALF, (n + 1) % 200), (HALF, (n + 7) % 200)], 10**8),
    ],
    ids=["the same bound", "play cannot end"],
)
def test_squaring_is_not_put_off_for_nothing(monkeypatch, bounds, step, steps):
    steppers = spy(monkeypatch, markov_steps, "stepper_for")
    assert sum(pp.distribution(Process(step), steps=steps, exact=False).values()) == pytest.approx(1)
    assert steppers[-1].done < 1000


def test_fractions_that_will_outgrow_the_limit_are_given_up_while_short(monkeypatch):
    costs, floors = spy(monkeypatch, WorkLimit, "cost_of"), pp.make("floors", n=5)
    monkeypatch.setattr(WorkLimit, "cost_of", staticmethod(WorkLimit.cost_of))
    assert pp.distribution(floors, steps=10**18, exact="auto") == {1: 0.25, 3: 0.5, 5: 0.25}
    with pytest.raises(pp.LimitError, match="too many digits"):
        pp.distribution(floors, steps=10**400)
    assert 0 < sum(costs) < 10_000
    streak = Process(lambda n: [(HALF, 0), (HALF, min(n + 1, 70))])  # Its fractions grow for just 70 moves.
    assert pp.distribution(streak, steps=10**400) == {n: HALF ** min(n + 1, 70) for n in range(71)}


def test_too_many_steps(monkeypatch):
    monkeypatch.setattr(markov_steps, "BRIEF", 0)
    with pytest.raises(pp.LimitError, match="swamp the probabilities after so many steps"):
        pp.distribution(pp.make("floors", n=130), steps=10**400, exact=False)
    monkeypatch.setattr(markov_steps, "MOST_IN_FLOATS", 129)
    with pytest.raises(pp.LimitError, match="matrix of all 130 states"):
        pp.distribution(pp.make("floors", n=130), steps=10**18, exact=False)
    monkeypatch.setattr(import_module("perfectplay.analysis.distribution"), "_MOST_EXACT_WORK", 1000)
    with pytest.raises(pp.LimitError, match="too many digits"):
        pp.distribution(pp.make("floors", n=130), steps=100)


def test_random_play_is_read_off_the_whole_graph(monkeypatch):
    induced = spy(monkeypatch, WholeGraph, "induced_by")
    game = random_chain(5)
    assert (pp.distribution(game, ["random"]), len(induced)) == (naive(game, None), 1)


def test_symmetric_states_are_kept_apart():
    found = pp.distribution(pp.make("tic-tac-toe"), ["random"] * 2, 1)
    assert list(found.values()) == [Fraction(1, 9)] * 9


@pytest.mark.slow
@pytest.mark.parametrize("steps", [None, 30])
def test_moves_from_a_set_keep_the_interpreters_order(monkeypatch, steps):
    class Hops(pp.Game):
        players = 1

        def start(self):
            return 0

        def moves(self, place):
            return {17, 8, 3} if place < 300 and place % 50 != 49 else set()

        def play(self, place, hop):
            return place + hop

    wanted = list(pp.distribution(Hops(), ["random"], steps).items())
    monkeypatch.setattr(backends, "LARGE", 1)
    monkeypatch.setattr(backends, "SAMPLE", 4)
    monkeypatch.setattr(markov_exploration, "NARROWEST_COMPILED", 0)
    assert list(pp.distribution(Hops(), ["random"], steps).items()) == wanted


@pytest.mark.parametrize("least", [1, 3])
def test_exact_products_on_whole_arrays(monkeypatch, bounds, least):
    games = [random_chain(seed) for seed in range(20) if naive(random_chain(seed), 1) is not None]

    def lengths():
        found = [pp.distribution(game, ["random"], of="length") for game in games]
        return [(list(each.items()), each.cut, each.endless) for each in found]

    products = spy(monkeypatch, markov_steps._ExactStepper, "_multiplied_in_arrays")
    by_loops = lengths()
    assert not products
    monkeypatch.setattr(markov_steps, "_WORTH_ARRAYS", least)
    assert lengths() == by_loops
    assert any(sunk.any() for sunk, _ in products)
    monkeypatch.setattr(markov_steps, "FIRST_HORIZON", 1)
    for game in games:
        check(game, 20, bounds)
