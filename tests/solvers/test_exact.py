"""The quick ways to solve in fractions, against plain backward induction and strategy iteration."""

import math
import pickle
import random
from collections import Counter
from fractions import Fraction as F

import numpy as np
import pytest
from attrs import evolve

import perfectplay as pp
from perfectplay.errors import NotExactError
from perfectplay.rules.views import view_of
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers import arithmetic, methods, results
from perfectplay.solvers.components import order_of
from perfectplay.solvers.exact import denominators, levels, rounded, small_components
from perfectplay.solvers.strategy_iteration.solver import GeneralSolver
from perfectplay.statespace.backends import explore
from perfectplay.statespace.exploration import Limits
from perfectplay.statespace.graph import edges_of
from perfectplay_games import CoinToss, Duel, Pig
from support.tables import random_game, table

QUICK_ROWS = (methods._back_up_by_levels, methods._solve_small_components)


def graph_of(game, starts=None):
    return explore(view_of(game), starts or [game.start()], "python", Limits(None, Monitor())).graph


def solved(graph, exact=True):
    return methods.solve_graph(graph, exact, Monitor(), str)[0]


def everything(graph):
    """Return all that a solve finds, read first in the ways that leave values unreduced."""
    try:
        found = solved(graph)
    except (pp.UnsolvableError, NotExactError) as error:
        return str(error)
    states = np.arange(len(graph))
    unreduced = found.float_error(), list(map(found.of_state, states)), found.of_states(states).arrays.value.tolist()
    return *unreduced, found.arrays.value.tolist(), found.methods


@pytest.fixture
def compare(monkeypatch):
    """Return a function that checks a graph against the plain methods, and counts the calls of each quick one."""
    calls = Counter()

    def count(owner, name, label):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **named: calls.update([label]) or function(*args, **named))

    count(denominators.Pool, "share", "whole numbers")
    count(levels.LevelSolver, "solve_batch", "batches")
    count(levels, "solve_stack", "stacks")
    count(levels.LevelSolver, "_change_to_fractions", "changes")
    count(small_components.ComponentSolver, "_back_up", "states")
    count(small_components.ComponentSolver, "_back_up_loop", "loops")
    count(small_components.ComponentSolver, "_iterate", "cycles")
    count(rounded.Rounded, "prune", "prunings")
    count(GeneralSolver, "solve", "left over")

    def check(graph):
        with monkeypatch.context() as patch:
            patch.setattr(methods, "METHODS", [row for row in methods.METHODS if row.run not in QUICK_ROWS])
            expected = everything(graph)
        calls.clear()
        assert everything(graph) == expected
        return calls.copy()

    return check


def layered_game(seed, *, players, width=8, depth=6, loops=False, zero_sum=False, rewards=False, most_weight=2):
    """Return a game whose moves lead one or two layers on, with few distinct numbers, so that ties are common."""
    rng, count = random.Random(seed), width * depth

    def vector(total=0):
        numbers = [F(rng.randint(-1, 1), rng.choice((1, 1, 1, 3))) for _ in range(players)]
        return (numbers[0], total - numbers[0]) if zero_sum else tuple(numbers)

    def move(state):
        first = (state // width + 1) * width
        targets = rng.sample(range(first, min(first + 2 * width, count + width)), rng.choice((1, 1, 2, 3)))
        weights = {after: rng.randint(1, most_weight) for after in targets + [state] * (loops and rng.random() < 0.3)}
        chances = {after: F(weight, sum(weights.values())) for after, weight in weights.items()}
        return (chances, vector()) if rewards and rng.random() < 0.3 else chances

    inner = [[rng.randrange(players), *(move(state) for _ in range(rng.randint(1, 4)))] for state in range(count)]
    return table(players, [*inner, *(vector(F(1, 3)) for _ in range(width))])


def whole_graph(game):
    return graph_of(game, list(range(len(game.options))))


KINDS = [(1, False), (2, True), (2, False), (3, False)]


@pytest.mark.parametrize(("players", "zero_sum"), KINDS)
@pytest.mark.parametrize("way", ["whole numbers", "changes", "states", "prunings"])
def test_games_with_at_most_loops_get_the_plain_results(compare, monkeypatch, players, zero_sum, way):
    is_by_levels = way in ("whole numbers", "changes")
    if way == "prunings":
        monkeypatch.setattr(rounded, "LEAST_WORK", 0)
    if is_by_levels:
        monkeypatch.setattr(levels, "LEAST_WORK", 0)
        monkeypatch.setattr(levels, "LEAST_WORK_PER_LEVEL", 0)
        monkeypatch.setattr(levels, "BATCH", 25)
        monkeypatch.setattr(denominators, "_MOST_UNCHECKED", 1)
        monkeypatch.setattr(denominators, "_TERMS_PER_MULTIPLIER", 1 if way == "whole numbers" else 99)
        monkeypatch.setattr(denominators, "_FEW_MULTIPLIERS", 64 if way == "whole numbers" else 6)
    calls = Counter()
    for seed in range(8):
        options = {"loops": seed % 2, "rewards": seed % 4 > 1, "most_weight": 2**40 if seed == 7 else 2}
        game = layered_game(seed, players=players, zero_sum=zero_sum, **options)
        calls += compare(graph_of(pp.discounted(game, 0.5), list(range(8))) if seed == 3 else whole_graph(game))
    assert calls[way] >= 4 and not calls["left over"] and bool(calls["batches"]) == is_by_levels


@pytest.mark.parametrize(("players", "zero_sum"), KINDS)
@pytest.mark.parametrize("unit", [2**70, F(1, 3**50)])
def test_long_numbers_without_chance_get_the_plain_results(compare, monkeypatch, players, zero_sum, unit):
    monkeypatch.setattr(levels, "LEAST_WORK", 0)
    monkeypatch.setattr(levels, "LEAST_WORK_PER_LEVEL", 0)
    for seed in range(10):
        rng = random.Random(seed)

        def vector(rng=rng):
            numbers = [rng.randint(-1, 1) * unit for _ in range(players)]
            return (numbers[0], -numbers[0]) if zero_sum else tuple(numbers)

        def move(state, rng=rng, has_rewards=seed % 2):
            chances = {rng.randint(state + 1, min(state + 20, 69)): 1}
            return (chances, vector()) if has_rewards and rng.random() < 0.2 else chances

        inner = [[rng.randrange(players), *(move(state) for _ in range(rng.randint(1, 4)))] for state in range(60)]
        assert compare(whole_graph(table(players, [*inner, *(vector() for _ in range(10))])))["whole numbers"]


@pytest.mark.parametrize(("players", "zero_sum"), KINDS)
@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 500), marks=pytest.mark.slow)])
def test_games_with_cycles_get_the_plain_results(compare, monkeypatch, players, zero_sum, seeds):
    calls = Counter()
    for seed in seeds:
        monkeypatch.setattr(rounded, "LEAST_WORK", math.inf if seed % 2 else 0)
        game = random_game(seed, players=players, zero_sum=zero_sum, cycles=True, chance=True, rewards=seed % 3 == 0)
        calls += compare(whole_graph(game))
    assert calls["loops"] and calls["prunings"] and 0 < calls["left over"] < calls["cycles"]


def ringed_game(seed, *, players, zero_sum=False, sizes=(1, 2, 2, 3), most_moves=3, most_weight=2):
    """Return a game of many small cycles, which every policy is sure to leave. Some of its moves pay rewards."""
    rng = random.Random(seed)
    rings = [rng.choice(sizes) for _ in range(16)]
    count = sum(rings)

    def vector(total=0):
        numbers = [rng.randint(0, 2) for _ in range(players)]
        return (numbers[0], total - numbers[0]) if zero_sum else tuple(numbers)

    def move(state, first, end):
        inner = {first + (state + 1 - first) % (end - first), rng.randrange(first, end)}
        exits = [rng.randrange(min(end + 8, count), count + 3)] * (state == first or rng.random() < 0.7)
        weights = {after: rng.randint(1, most_weight) for after in [*inner, *exits]}
        chances = {after: F(weight, sum(weights.values())) for after, weight in weights.items()}
        return (chances, vector()) if seed % 2 and rng.random() < 0.3 else chances

    states = []
    for size in rings:
        first, end = len(states), len(states) + size
        for state in range(first, end):
            moves = [move(state, first, end) for _ in range(rng.randint(1, most_moves))]
            states.append([rng.randrange(players), *moves])
    return table(players, [*states, *(vector(F(5, 2)) for _ in range(3))])


@pytest.mark.parametrize(
    ("options", "ways"),
    [
        ({"players": 1}, {"stacks"}),
        ({"players": 2, "zero_sum": True}, {"stacks"}),
        ({"players": 2, "zero_sum": True, "most_weight": 60}, {"stacks"}),
        ({"players": 1, "most_weight": 2**40, "sizes": [2], "most_moves": 2}, {"stacks"}),
        ({"players": 1, "most_weight": 2**80}, {"stacks", "cycles"}),  # The common denominator grows too long.
        ({"players": 3, "most_moves": 1}, {"stacks"}),
        ({"players": 3}, {"cycles"}),
        ({"players": 1, "sizes": [levels.LARGEST_CYCLE], "most_moves": 2}, {"stacks"}),
        ({"players": 1, "sizes": [levels.LARGEST_CYCLE + 1], "most_moves": 2}, {"cycles"}),
    ],
)
def test_stacks_of_tiny_cycles_get_the_plain_results(compare, monkeypatch, options, ways):
    monkeypatch.setattr(levels, "LEAST_WORK", 0)
    monkeypatch.setattr(levels, "LEAST_WORK_PER_LEVEL", 0)
    monkeypatch.setattr(levels, "BATCH", 40)
    calls = sum((compare(whole_graph(ringed_game(seed, **options))) for seed in range(3)), Counter())
    assert calls.keys() & {"stacks", "cycles"} == ways


@pytest.mark.parametrize("least_work", [0, math.inf])
@pytest.mark.parametrize(("players", "zero_sum"), KINDS)
def test_a_piece_of_a_graph_is_solved_from_its_boundary(monkeypatch, players, zero_sum, least_work):
    options = {"players": players, "zero_sum": zero_sum}
    for game in (layered_game(1, loops=True, rewards=True, **options), ringed_game(1, sizes=[2], **options)):
        whole, count = whole_graph(game), 16
        expected, piece = solved(whole), evolve(whole, edges=edges_of(whole.edges, np.arange(count)))
        found = expected.of_states(np.arange(len(whole)))
        for array in found.arrays:
            array[:count] = 0
        with monkeypatch.context() as patch:
            patch.setattr(levels, "LEAST_WORK", least_work)
            patch.setattr(levels, "LEAST_WORK_PER_LEVEL", 0)
            methods.solve_components(piece, order_of(piece), found, WorkLimit(Monitor()), str)
        assert list(map(found.of_state, range(count))) == list(map(expected.of_state, range(count)))


@pytest.mark.parametrize("game", [Duel(n=5), Duel(accuracies=(0.5, 0.5, 0.5, 1)), Pig(goal=7)])
def test_bundled_games_get_the_plain_results(compare, game):
    calls = compare(graph_of(game))
    assert calls["cycles"] > 2 * calls["left over"]


@pytest.mark.parametrize(("size", "left_over"), [(results.SMALL, 0), (results.SMALL + 1, 1)])
def test_a_large_cycle_is_left_to_strategy_iteration(compare, size, left_over):
    ring = [[0, {(state + 1) % size: F(1, 2), size + state % 2: F(1, 2)}] for state in range(size)]
    assert compare(graph_of(table(1, [*ring, (0,), (1,)])))["left over"] == left_over


@pytest.mark.parametrize("gap", [F(1, 10**30), F(1, 10**400)])
@pytest.mark.parametrize("scale", [1, 10**400, F(1, 10**400)])
def test_moves_that_floats_cannot_tell_apart_are_compared_exactly(compare, monkeypatch, gap, scale):
    monkeypatch.setattr(rounded, "LEAST_WORK", 0)
    half, ends = F(1, 2), [(scale,), (scale * (1 + gap),), (0,)]
    plain = table(1, [[0, {1: half, 3: half}, {2: half, 3: half}], *ends])
    cyclic = table(1, [[0, {1: half, 2: half}, {1: half, 3: half}], [0, {0: half, 4: half}], *ends])
    for game in (plain, cyclic):
        calls = compare(graph_of(game))
        assert calls["prunings"] and not calls["left over"]
        assert pp.solve(game).best_moves() == [1] == list(pp.solve(game).policy())


@pytest.mark.parametrize(("width", "depth", "is_by_levels"), [(20, 4, False), (10, 50, False), (60, 8, True)])
def test_only_a_large_and_wide_graph_goes_by_levels(compare, width, depth, is_by_levels):
    calls = compare(whole_graph(layered_game(0, players=2, width=width, depth=depth)))
    assert (bool(calls["batches"]), bool(calls["states"])) == (is_by_levels, not is_by_levels)


def test_a_move_that_only_waits_keeps_a_graph_off_levels(compare, monkeypatch):
    monkeypatch.setattr(levels, "LEAST_WORK", 0)
    monkeypatch.setattr(levels, "LEAST_WORK_PER_LEVEL", 0)
    game = table(1, [[0, 0, {1: F(1, 2), 2: F(1, 2)}], (-1,), (-2,)])
    assert not compare(graph_of(game))["batches"] and pp.solve(game).value() == (0,)


class Cards(pp.Game):
    """Draw every card of a deck. The value is the chance that the red ones run out first."""

    players = 1

    def start(self):
        return 150, 150

    def moves(self, deck):
        return ["draw"] if min(deck) else []

    def transitions(self, deck, move):
        red, black = deck
        return [(F(red, red + black), (red - 1, black)), (F(black, red + black), (red, black - 1))]

    def payoffs(self, deck):
        return (int(deck[0] == 0),)


def test_a_common_denominator_is_cancelled_as_it_grows():
    found = solved(graph_of(Cards()))
    assert found.of_state(0).value == (F(1, 2),)
    assert max(found.denominators.distinct) < 2**200 < math.factorial(300)


@pytest.mark.parametrize("width", [100, 1000])
def test_denominators_with_nothing_in_common_are_not_shared(compare, width):
    """Each column of states has a denominator of its own, so a common one would be some `width` times as long."""
    count = 12_000 if width == 100 else 2000
    chances = [F(1, 1000 + state % width) for state in range(count)]
    inner = [[0, {min(state + width, count): p, count + 1: 1 - p}] for state, p in enumerate(chances)]
    calls = compare(graph_of(table(1, [*inner, (1,), (0,)]), list(range(width))))
    assert calls["changes"] == 1 and calls["whole numbers"] < 5 < calls["batches"] + 3


def test_one_long_denominator_is_not_forced_on_its_neighbours(compare):
    width, count = 100, 3000
    chances = [F(1, 2 if state % width else 2**99) for state in range(count)]
    inner = [[0, {min(state + width, count): p, count + 1: 1 - p}] for state, p in enumerate(chances)]
    assert compare(graph_of(table(1, [*inner, (1,), (0,)]), list(range(width))))["changes"] == 1


TOSS = CoinToss(probabilities=[F(1 + k % 9, 10) for k in range(140)], heads=70)


@pytest.mark.slow
def test_values_are_reduced_only_when_they_are_read(tmp_path):
    solution, counts = pp.solve(TOSS), [1]
    for p in TOSS.probabilities:
        counts = [tail * (1 - p) + head * p for tail, head in zip([*counts, 0], [0, *counts], strict=True)]
    assert solution.value() == (counts[70],) and solution.unique and str(solution)
    assert solution._oracle.table.results.denominators
    assert pickle.loads(pickle.dumps(solution)).value() == solution.value()
    solution.save(tmp_path / "toss.pp")
    opened = pp.load(tmp_path / "toss.pp", TOSS)
    opened.verify()
    assert opened.value() == solution.value() == (counts[70],)


def test_reducing_can_be_interrupted(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    graph = graph_of(TOSS)
    found, expected = solved(graph), solved(graph)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(results, "pulse", interrupt)
        found.reduce()
    assert found.of_state(0) == expected.of_state(0) and found.float_error() == expected.float_error()
    assert (found.arrays.value == expected.arrays.value).all()


def test_auto_counts_the_length_of_numbers_on_levels(monkeypatch):
    graph = graph_of(CoinToss(probabilities=[F(1, 3**200)] * 140, heads=70))
    monkeypatch.setattr(arithmetic, "QUICK", 5 * graph.work)
    assert solved(graph, "auto").in_floats and not solved(graph_of(TOSS), "auto").in_floats
