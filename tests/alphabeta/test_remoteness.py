"""The remoteness that search proves, against that of the full solver."""

import json
import math
from collections import Counter

import pytest
from attrs import evolve, fields
from hypothesis import given, settings
from hypothesis import strategies as st

import perfectplay as pp
from perfectplay.alphabeta import cycles, driver, problem, search, thread_pool
from perfectplay.alphabeta.payoff_range import greatest_margin
from perfectplay.alphabeta.proof import Proof, ProvedBounds
from perfectplay.alphabeta.search import prover_for
from perfectplay.results.reports import ranked_moves
from perfectplay.rules.views import view_of
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.work_limit import OutOfTimeError
from perfectplay.ui.cli import who_wins
from support.arenas import Arena, PayingArena, random_arena, worst_case
from support.tables import Token, random_successors

seeds = st.integers(0, 10**9)
memories = st.sampled_from([1, 3000, 10**5])
some = settings(max_examples=settings().max_examples // 4)


class EvenWins(Arena):
    def payoffs(self, state):
        end = self.ends[state[0]]
        return (1, -1) if end > 0 else (-1, 1) if end < 0 else (0, 0)


class UnevenWins(Arena):
    def payoffs(self, state):
        won = (-1.5, -1.5, -1.5, -1, 0, 0.5, 1, 1, 1)[self.ends[state[0]] + 4]
        return won, -won


def arena(seed, kind, **options):
    game = random_arena(seed, rewards="onward" if kind == "rewards" else None, **options)
    return game if isinstance(kind, str) else kind(*(getattr(game, field.name) for field in fields(Arena)))


def check_every_state(game, prove):
    states = [(node, node % 2) for node in range(len(game.edges))]
    proofs = {state: prove(state) for state in states}
    for state, proof in proofs.items():
        solution = pp.solve(game, origin=state)
        assert (proof.outcome, proof.remoteness) == (solution.outcome(), solution.remoteness())
        if proof.remoteness:
            after = game.play(state, proof.best_move)
            assert proof.best_move in solution.best_moves()
            assert solution.outcome(after) == "draw" or solution.remoteness(after) == proof.remoteness - 1
    return proofs


@some
@given(seeds, st.sampled_from([EvenWins, UnevenWins, "margins", "rewards"]), st.booleans(), memories, st.booleans())
def test_games_of_turns(seed, kind, has_cycles, memory, hint):
    game = arena(seed, kind, cycles=has_cycles)

    def prove(state):
        return pp.search(game, origin=state, remoteness=True, hint=hint, memory=memory)

    proof, value = check_every_state(game, prove)[0, 0], pp.solve(game).value()
    if proof.outcome != "draw":
        mover = game.turn((0, 0))
        assert worst_case(game, (0, 0), lambda state: prove(state).best_move) == value[mover] - value[1 - mover]


@some
@given(seeds, st.booleans(), st.booleans(), memories)
def test_impartial_games(seed, has_cycles, misere, memory):
    game = Token(random_successors(seed, has_cycles), misere)
    solution = pp.solve(game, starts=range(len(game.successors)))
    for node in range(len(game.successors)):
        proof = pp.search(game, origin=node, remoteness=True, memory=memory)
        assert (proof.outcome, proof.remoteness) == (solution.outcome(node), solution.remoteness(node))
        assert not proof.remoteness or solution.remoteness(proof.best_move) == proof.remoteness - 1


@pytest.mark.slow
@pytest.mark.parametrize("has_cycles", [False, True])
@pytest.mark.parametrize("kind", [EvenWins, UnevenWins, "rewards"])
def test_compiled_on_threads(monkeypatch, kind, has_cycles):
    monkeypatch.setattr(search, "usable_cores", lambda: 3)
    monkeypatch.setattr(thread_pool, "WORTH_THREADS", 0)
    monkeypatch.setattr(driver.ProbeDriver, "_owed_to_deepening", lambda self: 0)
    game = evolve(arena(7, kind, cycles=has_cycles, size=40, islands=8), endless=0)
    prover = prover_for(view_of(game, "auto"), has_cycles, 10**5, "compiled")

    def prove(state):
        prover.prove(proved := ProvedBounds(state, wants_remoteness=True), math.inf, Monitor())
        return Proof(proved)

    check_every_state(game, prove)


@pytest.fixture
def ways(monkeypatch):
    """Count the ways in which a remoteness is looked for."""
    counts = Counter()
    monkeypatch.setattr(cycles, "WORTH_SOLVING", math.inf)

    def count(owner, name):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: counts.update([name]) or method(*given))

    count(driver.ProbeDriver, "_narrow_mate_score")
    count(driver.ProbeDriver, "_follow_perfect_play")
    count(cycles.FullSolver, "find_margin")
    return counts


class Race(pp.PartizanGame):
    def start(self):
        return 17

    def moves(self, n, player):
        return [n - take for take in ((1, 4), (1, 2, 3))[player] if take <= n]


@pytest.mark.parametrize(
    ("game", "way"),
    [
        (pp.make("subtraction", n=21, takes=(1, 3, 4)), "_narrow_mate_score"),
        (pp.make("subtraction", n=401, takes=(1, 2, 3)), "_narrow_mate_score"),
        (pp.starting_at(Token(((1,), (2,), ()), True), 0), "_narrow_mate_score"),
        (Race(), "_narrow_mate_score"),
        (pp.make("kalah", pits=2, seeds=3), "_follow_perfect_play"),
    ],
)
def test_each_kind_of_game_takes_its_way(ways, game, way):
    assert pp.search(game, remoteness=True).remoteness == pp.solve(game).remoteness() > 0
    assert set(ways) == {way}


def test_a_loser_does_not_delay_by_losing_more():
    game = UnevenWins((1, 0, 0, 0, 0), (((1, 0), (2, 0)), (), ((3, 0),), ((4, 0),), ()), (0, 1, 0, 0, 4))
    proof = pp.search(game, remoteness=True)
    assert (proof.outcome, proof.remoteness, proof.best_move) == ("loss", 1, 0)


def test_level_play_after_a_reward_goes_by_the_canonical_state():
    edges = (((4, 0), (1, 1)), ((4, 0), (2, 0)), ((3, 0),), ((4, 0),), ())
    game, after = PayingArena((0,) * 5, edges, (0,) * 5), ProvedBounds((1, 1), wants_move=False, wants_remoteness=True)
    after.lead = 2
    prover_for(view_of(game, "auto")).prove(after, math.inf, Monitor())
    assert after.remoteness + 1 == pp.solve(game).remoteness() == 2


def test_inexact_numbers():
    game = Arena((0, 0), (((1, 0),), ()), (0, math.pi))
    assert pp.search(game, remoteness=True).remoteness == pp.solve(game, exact=False).remoteness() == 1


def test_there_is_none_unless_asked():
    assert pp.search(pp.make("divisor", n=6)).remoteness is None
    with pytest.raises(pp.ParameterError, match="remoteness must be True or False"):
        pp.search(pp.make("divisor"), remoteness="yes")


def command(capsys, *settings, **flags):
    who_wins.search(*settings, remoteness=True, **flags)
    return capsys.readouterr().out


def test_one_that_is_not_proved_in_time_is_not_given(monkeypatch, capsys):
    def run_out_of_time(self, win):
        raise OutOfTimeError

    monkeypatch.setattr(driver.ProbeDriver, "_narrow_mate_score", run_out_of_time)
    proof = pp.search(pp.make("subtraction", n=21, takes=(1, 2, 3)), remoteness=True, seconds=60)
    assert (proof.outcome, proof.remoteness) == ("win", None)
    assert "The remoteness is not proved.\nA move that keeps" in command(capsys, "subtraction", "n=21", "takes=1,2,3")
    found = json.loads(command(capsys, "subtraction", "n=21", "takes=1,2,3", json=True))
    assert [found[key] for key in ("outcome", "remoteness", "best_move", "complete")] == ["win", None, None, False]


@pytest.mark.parametrize(("name", "settings"), [("kalah", {"pits": 2, "seeds": 3}), ("divisor", {"n": 24})])
def test_each_move_has_its_remoteness(capsys, name, settings):
    game, words = pp.make(name, **settings), [f"{key}={value}" for key, value in settings.items()]
    solution, found = pp.solve(game), json.loads(command(capsys, name, *words, moves=True, json=True))
    expected = {move.text: move.remoteness for move in ranked_moves(solution._oracle, game.start())}
    assert {move["move"]: move["remoteness"] for move in found["moves"]} == expected
    assert (found["remoteness"], found["complete"]) == (solution.remoteness(), True)


PRIZE = 7
__STAKE, _Payoffs__STAKE = 1, 9


def sign(number):
    return (number > 0) - (number < 0)


class Payoffs(pp.Game):
    stake = 3

    def turn(self, state):
        return 0

    def moves(self, state):
        return []

    def winner(self, state):
        if state:
            return 1 if state > 5 else -1
        return None

    def by_a_helper(self, state):
        won = self.winner(state) or 0
        return won * self.stake, -won * self.stake

    def by_a_function(self, state):
        return sign(state), PRIZE * sign(state)

    def by_a_table(self, state):
        return {"X": (2, 0), "O": (0, 1)}[state]

    def by_the_state(self, state):
        return (state, 0) if state else (1, 0)

    def by_a_loop(self, state):
        won = 0
        for _ in range(state):
            won = won + 1
        return won, 0

    def by_adding_in_place(self, state):
        won = 0
        won += state
        return won, 0

    def by_unpacking(self, state):
        won = 0
        if state:
            won, _ = state
        return won, 0

    def by_a_list(self, state):
        paid = [0, 0]
        paid[0] = state
        return paid

    def by_a_shadowed_global(self, PRIZE):
        return PRIZE, 0

    def by_a_mangled_name(self, state):
        return __STAKE, 0

    def by_recursion(self, state):
        return (self.by_recursion(state - 1)[0] + 1, 0) if state else (0, 0)


@pytest.mark.parametrize("name", [name for name in vars(Payoffs) if name.startswith("by_")])
def test_the_largest_win_is_read_only_where_the_source_shows_it(name):
    game = type("Paying", (Payoffs,), {"payoffs": getattr(Payoffs, name)})()
    expected = {"by_a_helper": 6, "by_a_function": 8, "by_a_table": 2}.get(name, math.inf)
    assert greatest_margin(view_of(game, "auto"), 0) == expected


SCORE = 0


def count_into_a_global(state):
    global SCORE
    SCORE = state


class Tallied(pp.Game):
    """One move wins 10 at once, and three win 20. The score is left in a variable, and then read from there."""

    def __init__(self):
        self.score, self.scores = 0, [0]

    def start(self):
        return 0

    def turn(self, state):
        return 0

    def moves(self, state):
        return {0: [1, 10], 1: [2], 2: [20]}.get(state, [])

    @property
    def latest(self):
        return self.scores[0]

    def in_a_global(self, state):
        count_into_a_global(state)
        return SCORE, -SCORE

    def in_an_attribute(self, state):
        self.score = state
        return self.score, -self.score

    def in_a_dict(self, state):
        vars(self)["score"] = state
        return self.score, -self.score

    def in_a_list(self, state):
        self.scores[0] = state
        return self.latest, -self.latest


@pytest.mark.parametrize("name", [name for name in vars(Tallied) if name.startswith("in_")])
def test_a_variable_that_the_rules_change_is_no_bound_on_the_win(name):
    proof = pp.search(type("Paying", (Tallied,), {"payoffs": getattr(Tallied, name)})(), margin=True, remoteness=True)
    assert (proof.margin, proof.remoteness, proof.best_move) == (40, 3, 1)


@pytest.mark.parametrize("backend", ["python", pytest.param("compiled", marks=pytest.mark.slow)])
@pytest.mark.parametrize("end", [2, -2])
def test_a_win_beyond_the_bound_is_an_error(monkeypatch, backend, end):
    monkeypatch.setattr(problem, "greatest_margin", lambda view, player: 3)
    game = Arena((0, 1, 0), (((1, 0),), ((2, 0),), ()), (0, 0, end))
    with pytest.raises(pp.RulesError, match="larger win than its source shows"):
        pp.search(game, remoteness=True, backend=backend)


class Points(Arena):
    def payoffs(self, state):
        return self.ends[state[0]]

    def endless_payoffs(self):
        return self.endless


@pytest.mark.parametrize("walk", [0, 1000])
def test_a_game_that_is_not_constant_sum_is_refused(monkeypatch, walk):
    monkeypatch.setattr(search, "_WALK_FOR_REMOTENESS", walk)
    game = Points((0, 0, 0), (((1, 0), (2, 0)), (), ()), ((0, 0), (0, 1), (5, 9)), (0, 0))
    with pytest.raises(pp.ParameterError, match=r"only in a constant-sum game.*use solve"):
        pp.search(game, remoteness=True)


@pytest.mark.parametrize("endless", [(0, 0), (-math.inf, -math.inf)])
def test_endless_play_must_pay_the_same_total_only_where_there_is_a_cycle(endless):
    game = Points((0, 0), (((1, 0),), ()), ((0, 0), (1, 0)), endless)
    assert pp.search(game, remoteness=True).remoteness == 1
    with pytest.raises(pp.ParameterError, match="only in a constant-sum game"):
        pp.search(evolve(game, edges=(((1, 0), (0, 0)), ())), remoteness=True)
