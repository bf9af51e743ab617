"""Each analysis gives the same in machine code as in the interpreter, and the same as a plain one."""

import functools
import importlib
import itertools
import random
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import perfectplay as pp
from drafts import domineering, dots, ur
from perfectplay import solving
from perfectplay.analysis import auditor, context, profiles
from perfectplay.results import table_oracle
from perfectplay.statespace import backends
from perfectplay.store.layers import schedule
from support import naive
from support.tables import Token, random_game, random_successors

simulation = importlib.import_module("perfectplay.analysis.simulate")
seeds = st.integers(0, 2**32)
PIG = pp.make("pig", goal=12)


@contextmanager
def in_machine_code(must_compile=True):
    """Compiles however small the work is. Unless told otherwise, falling back on the interpreter is an error."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("error", backends.InterpretedWarning)
        patch.setattr(backends, "LARGE", 1)
        patch.setattr(backends, "_ALWAYS_WORTH", 1000)
        patch.setattr(profiles.ProfileSolver, "_explored_cheaply", lambda *_: None)  # A shared graph has its own tests.
        patch.setattr(auditor, "WORTH_COMPILING", 0)
        patch.setattr(simulation, "WORTH_COMPILING", 0)
        patch.setattr(simulation, "_SAMPLE_SECONDS", 0)
        if must_compile:
            patch.setattr(backends.CompilePolicy, "is_urgent", lambda *_: True)
        yield patch


@contextmanager
def interpreted():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "LARGE", 10**12)
        patch.setattr(backends, "LARGE_SECONDS", 10**6)
        patch.setattr(simulation, "WORTH_COMPILING", 10**9)
        yield


def assert_alike(question):
    with interpreted():
        plain = question()
    with in_machine_code():
        assert question() == plain


def hold_at_5(game, scores):
    return "hold" if scores.points >= 5 else "roll"


def hesitant(game, scores):
    return {"hold": 0.25, "roll": 0.75} if scores.points else {"roll": 1, "hold": 0}


def last(game, state):
    return list(game.moves(state))[-1]


def lowest(game, state):
    return min(game.moves(state))


LINEUPS = [
    (PIG, [hesitant, "hold-at:4"]),
    (pp.make("duel", n=3), ["parity", "random", "weakest"]),
    (pp.make("subtraction", n=20), ["greedy", "random"]),
    (pp.make("chopsticks"), ["random", "first"]),
    (pp.make("tic-tac-toe", symmetry=True), ["random", last]),
    (ur.Ur(1), ["random", "first"]),
    (dots.Dots(1, 2), ["random", "first"]),
]
each_lineup = pytest.mark.parametrize(("game", "seats"), LINEUPS, ids=lambda each: type(each).__name__)


def everything(solution):
    return [(state, solution.value(state), solution.policy(state)) for state in solution.states()]


def mistakes_of(game, strategy, player=None, **options):
    mistakes = pp.audit(game, strategy, player, **options)
    return str(mistakes).splitlines()[0], [(m.state, m.move, m.best_moves, m.loss, m.kind, m.path) for m in mistakes]


@pytest.mark.quick_cases("Subtraction")
@each_lineup
def test_best_response(game, seats):
    assert_alike(lambda: everything(pp.best_response(game, 1, seats, exact=False)))


@pytest.mark.quick_cases("Subtraction")
@each_lineup
def test_audit(game, seats):
    assert_alike(lambda: mistakes_of(game, seats[0], exact=False))


@pytest.mark.quick_cases("Chopsticks")
@each_lineup
def test_simulate(game, seats):
    assert_alike(lambda: pp.simulate(game, seats, games=300, seed=4))


def test_moves_in_the_order_of_a_set():
    game = domineering.Domineering(3, 4)
    assert_alike(lambda: (pp.best_response(game, 0, [None, lowest]).value(), pp.simulate(game, [lowest] * 2, games=9)))
    with in_machine_code(must_compile=False):
        found = {(mistake.state, mistake.move) for mistake in pp.audit(game, lowest)}
    with interpreted():
        assert found == {(mistake.state, mistake.move) for mistake in pp.audit(game, lowest)}


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 10)
@given(seeds, st.booleans(), st.booleans(), st.sampled_from([last, "random"]))
def test_random_games(seed, cycles, chance, strategy):
    game = random_game(seed, players=2, zero_sum=True, cycles=cycles, chance=chance, rewards=not cycles, size=9)
    seats = [strategy, "optimal"]

    def simulated():
        return pp.simulate(game, seats, games=60, max_moves=7, seed=seed)

    assert_alike(lambda: (pp.evaluate(game, seats), mistakes_of(game, strategy), simulated()))


@pytest.mark.slow
def test_by_layers():
    game, seats, solves = pp.make("connect-four", width=4, height=3), ["random", None], []
    with interpreted():
        plain = pp.best_response(game, 1, seats)
    with in_machine_code() as patch:
        patch.setattr("perfectplay.solvers.dense.solver.CELLS_PER_STATE", 0)
        patch.setattr(solving, "WORTH_LAYERS", 50)
        patch.setattr(solving, "WIDE_LAYER", 1)
        solve = schedule.solve_in_layers
        patch.setattr(schedule, "solve_in_layers", lambda *arguments: solves.append(1) or solve(*arguments))
        layered = pp.best_response(game, 1, seats)
        assert len(solves) == 1
        assert pp.evaluate(game, ["random", "optimal"])[1] <= layered.value()[1]
        assert len(solves) == 3
    assert sorted(everything(layered))[::7] == sorted(everything(plain))[::7]


def test_a_fault_by_layers_says_the_way_there():
    def strategy(game, board):
        return -1 if game.layer(board) == 9 else last(game, board)

    with in_machine_code(must_compile=False) as patch, pytest.raises(pp.RulesError, match="Moves from the start: col"):
        patch.setattr(solving, "WORTH_LAYERS", 20)
        patch.setattr(solving, "WIDE_LAYER", 1)
        pp.best_response(pp.make("connect-four", width=4, height=3), 0, [None, strategy])


@pytest.mark.quick_cases("True-True")
@pytest.mark.parametrize("is_indexed", [True, False])
@pytest.mark.parametrize("is_given", [True, False])
def test_a_policy_is_read_from_its_table(is_given, is_indexed):
    solution, asked = pp.solve(PIG, exact=False, backend="compiled"), set()
    seats = [solution if is_given else "optimal", "random"]
    with interpreted():
        plain = pp.evaluate(PIG, seats, exact=False)
    with in_machine_code() as patch:
        patch.setattr(context, "_MOST_STATES_INDEXED", len(solution) if is_indexed else len(solution) - 1)
        patch.setattr(backends, "LARGE", 100)
        patch.setattr("perfectplay.statespace.expander._PLAYOUT_STEPS", 5)
        patch.setattr("perfectplay.statespace.backends._FREE_CALLBACK_SECONDS", 1000)
        policy_in = table_oracle.policy_in
        patch.setattr(table_oracle, "policy_in", lambda table, state: asked.add(state) or policy_in(table, state))
        assert pp.evaluate(PIG, seats, exact=False) == plain
    assert (len(asked) < 50) == is_indexed


def test_an_audit_with_a_stored_solution(tmp_path):
    game = pp.make("connect-four", width=3, height=4, mirror=True)
    stored = pp.solve(game, store=tmp_path)
    with interpreted():
        plain = mistakes_of(game, "random", 1)
    with in_machine_code() as patch:
        patch.setattr("perfectplay.statespace.compiled._MAP_BATCH", 500)
        assert mistakes_of(game, "random", 1, solution=stored) == plain


@given(seeds, st.integers(1, 3), st.booleans(), st.booleans())
def test_an_audit_matches_backward_induction(seed, players, chance, exact):
    game = random_game(seed, players=players, cycles=False, chance=chance, rewards=True, size=8)
    value, expected = naive.backward_induction(game), {}
    for state in pp.solve(game).states():
        moves, mover = game.options[state], game.movers[state]
        if moves and mover != pp.CHANCE:
            worths = [sum(p * (paid[mover] + value(after)[mover]) for p, after, paid in move) for move in moves]
            if loss := value(state)[mover] - Fraction(sum(worths), len(worths)):
                expected[state] = loss
    mistakes = pp.audit(game, "random", exact=exact)
    assert {m.state: naive.exactly(m.loss) for m in mistakes} == (expected if exact else pytest.approx(expected))
    assert all(a.loss >= b.loss for a, b in itertools.pairwise(mistakes))
    for mistake in mistakes:
        states = [*(state for state, _ in mistake.path), mistake.state]
        for (state, move), after in zip(mistake.path, states[1:], strict=True):
            assert after in [target for _, target, _ in game.options[state][move or 0]]


@given(seeds, st.booleans())
def test_an_impartial_audit_names_each_state_once(seed, cycles):
    successors = random_successors(seed, cycles)
    known, game = naive.outcomes(successors, misere=False), Token(successors)
    score = {node: {"win": 1, "loss": -1, "draw": 0}[known.get(node, ["draw"])[0]] for node in range(len(successors))}
    losses = {node: score[node] + score[successors[node][0]] for node in pp.solve(game).states() if successors[node]}
    found = [(mistake.state, mistake.loss) for mistake in pp.audit(game, "first") if mistake.kind == "value"]
    assert sorted(found) == sorted((node, loss) for node, loss in losses.items() if loss)


@pytest.mark.parametrize(
    ("game", "seats", "means"),
    [
        (pp.make("pig"), ["hold-at:20", "hold-at:25"], (0.5225, 0.4775)),
        (pp.make("interval"), ["random", "greedy"], (65.07, 180.93)),
    ],
)
def test_a_seed_gives_what_it_gave_in_the_first_release(game, seats, means):
    with in_machine_code():
        assert pp.simulate(game, seats, games=2000, seed=7).means == means


def test_games_that_outgrow_the_buffers():
    with interpreted():
        plain = pp.simulate(PIG, [hold_at_5, hesitant], games=400)
    for must_compile, longest in ((True, 200), (False, 9)):
        with in_machine_code(must_compile) as patch:
            patch.setattr("perfectplay.analysis.playouts._BUFFER", 30)
            patch.setattr("perfectplay.analysis.playouts._LONGEST_GAME", longest)
            assert pp.simulate(PIG, [hold_at_5, hesitant], games=400) == plain


def drawing_strategies():
    """Each seldom departs from its rule, so that repeating a few calls would not give it away."""
    source, calls = random.Random(3), itertools.count()
    np.random.seed(3)
    sympy.core.random.seed(3)

    def is_distracted():
        return source.random() < 0.002

    @functools.lru_cache(maxsize=1)
    def forgetful(points):
        return is_distracted()

    @dataclass(frozen=True)
    class Throw:
        luck: float = field(default_factory=source.random)

    @dataclass
    class Mood:
        is_distracted: bool = False

        def __post_init__(self):
            self.is_distracted = is_distracted()

    @dataclass(frozen=True)
    class Whim:
        def __bool__(self):
            return is_distracted()

    whim = Whim()

    def noise(choice):
        return choice * is_distracted()

    class Moody:
        @property
        def is_distracted(self):
            return is_distracted()

        def __call__(self, game, scores):
            return "roll" if self.is_distracted else hold_at_5(game, scores)

    return [
        lambda game, scores: "roll" if is_distracted() else hold_at_5(game, scores),
        lambda game, scores: "roll" if next(calls) % 100 == 99 else hold_at_5(game, scores),
        lambda game, scores: "roll" if max((0, 1), key=noise) else hold_at_5(game, scores),
        Moody(),
        lambda game, scores: "roll" if Throw().luck < 0.002 else hold_at_5(game, scores),
        lambda game, scores: "roll" if Mood().is_distracted else hold_at_5(game, scores),
        lambda game, scores: "roll" if whim else hold_at_5(game, scores),
        lambda game, scores: "roll" if stats.bernoulli.rvs(0.002) else hold_at_5(game, scores),
        lambda game, scores: "roll" if np.random.random() < 0.002 else hold_at_5(game, scores),
        lambda game, scores: "roll" if sympy.randprime(2, 2000) == 2 else hold_at_5(game, scores),
        lambda game, scores: "roll" if min(map(source.randrange, (500, 900))) == 0 else hold_at_5(game, scores),
        lambda game, scores: "roll" if sum(itertools.islice(calls, 1)) % 100 == 99 else hold_at_5(game, scores),
        lambda game, scores: "roll" if forgetful(scores.points) else hold_at_5(game, scores),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("which", range(13))
def test_a_strategy_that_draws_its_own_numbers_keeps_drawing(which):
    with interpreted():
        plain = pp.simulate(PIG, [drawing_strategies()[which], hold_at_5], games=1500)
    with in_machine_code(must_compile=False):
        assert pp.simulate(PIG, [drawing_strategies()[which], hold_at_5], games=1500) == plain
    assert plain != pp.simulate(PIG, [hold_at_5, hold_at_5], games=1500)


@pytest.mark.slow
def test_a_strategy_outside_the_subset():
    def careless(game, scores):
        try:
            return ["roll", "roll", "roll"][scores.points]
        except IndexError:
            return "hold"

    with interpreted():
        plain = pp.compare(PIG, [careless], exact=False), mistakes_of(PIG, careless, exact=False)
    with in_machine_code(must_compile=False):
        assert (pp.compare(PIG, [careless], exact=False), mistakes_of(PIG, careless, exact=False)) == plain


@pytest.mark.quick_cases("negative")
@pytest.mark.parametrize(
    "analysis", [pp.evaluate, pp.simulate, lambda game, seats: pp.audit(game, seats[0], exact=False)]
)
@pytest.mark.parametrize(
    ("rare_choice", "message"),
    [
        (lambda: "fold", "illegal move 'fold'"),
        (lambda: {"roll": 0.5, "hold": 0.25}, "total is 0.75"),
        (lambda: {"roll": 0.5}, "total is 0.5"),
        (lambda: {"roll": 1.5, "hold": -0.5}, "negative"),
        (lambda: {}, "total is 0"),
        (lambda: 1 // 0, "raised ZeroDivisionError"),
    ],
)
def test_a_fault_that_only_machine_code_meets(analysis, rare_choice, message):
    def strategy(game, scores):
        return rare_choice() if scores[1:] == (7, 6, 2) else hold_at_5(game, scores)

    with (
        in_machine_code(must_compile=False),
        pytest.raises(pp.RulesError, match=f"'strategy', in the state .*{message}"),
    ):
        analysis(PIG, [strategy, hold_at_5])
