"""Profiles that are solved on one shared graph give what each gives when it is explored by itself, and naively."""

import functools
import itertools
import pickle
import random
from collections import Counter
from contextlib import contextmanager
from fractions import Fraction

import pytest
from attrs import field, frozen
from hypothesis import given, settings
from hypothesis import strategies as st

import perfectplay as pp
from benchmarks.programs.everyday_games import Race
from drafts import domineering
from perfectplay.analysis import choices, induced_graph, profiles
from perfectplay.analysis.choices import Chooser
from perfectplay.analysis.context import AnalysisContext
from perfectplay.errors import NotCompilableError
from perfectplay.rules.views import view_of
from perfectplay.rules.views.choices import Strategy
from perfectplay.rules.views.strategies import ConcreteView, fixed_view
from perfectplay.runtime.progress import monitoring
from perfectplay.statespace import backends, series
from perfectplay.statespace.interpreted import InterpretedExplorer, Walk
from perfectplay.statespace.shared_code import KeptGraph
from support import naive
from support.simultaneous import random_game as random_simultaneous_game
from support.tables import Token, random_game, random_successors, table

seeds = st.integers(0, 2**32)
PIG = pp.make("pig", goal=10)


@contextmanager
def counting(owner, name):
    """Gives a list that gets the arguments of each call."""
    calls, function = [], getattr(owner, name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, lambda *arguments: calls.append(arguments) or function(*arguments))
        yield calls


@contextmanager
def shared():
    """Has every profile use the whole graph, and gives a list with an item for each that does."""
    with pytest.MonkeyPatch.context() as patch, counting(induced_graph.WholeGraph, "induced_by") as calls:
        patch.setattr(profiles, "LITTLE_WORK", 0)
        patch.setattr(profiles.ProfileSolver, "_affordable_work", lambda *_: 10**6)
        yield calls


@contextmanager
def separately():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(profiles.ProfileSolver, "_explored_or", lambda self, view, by_itself: by_itself(self._settings))
        yield


@contextmanager
def compiled():
    """Compiles the rules and the strategies at once, and gives a list with an item for each run of a strategy."""
    with pytest.MonkeyPatch.context() as patch, counting(Chooser, "review") as calls:
        patch.setattr(backends, "LARGE", 1)
        patch.setattr(backends, "_ALWAYS_WORTH", 1000)
        patch.setattr(choices, "WORTH_COMPILING", 1)
        patch.setattr(choices, "_FREE_CALLBACK_SECONDS", 1000)
        patch.setattr(induced_graph, "_BATCH", 50)
        patch.setattr(induced_graph, "_SHORT_STEP", 0)
        yield calls


def answer_to(question):
    try:
        return question()
    except pp.UnsolvableError as error:
        return str(error)


def assert_alike(question):
    with separately():
        plain = answer_to(question)
    with shared() as induced:
        assert answer_to(question) == plain
    assert induced or isinstance(plain, str)


def everything(solution):
    def about(state):
        return solution.value(state), solution.policy(state), solution.move_values(state)

    return solution.exact, [(state, answer_to(functools.partial(about, state))) for state in solution.states()]


def all_questions(game, strategies, **options):
    seats = [strategies[seat % len(strategies)] for seat in range(getattr(game, "players", 2))]
    return [
        lambda: pp.compare(game, strategies, **options),
        lambda: pp.expected_length(game, seats, **options),
        *(lambda seat=seat: everything(pp.best_response(game, seat, seats, **options)) for seat in range(len(seats))),
    ]


def last(game, state, *player):
    return list(game.moves(state, *player))[-1]


def ends(game, state, *player):
    moves = list(game.moves(state, *player))
    return moves[0] if moves[0] == moves[-1] else {moves[-1]: 0.1, moves[0]: 0.9}


def hold_at_4(game, scores):
    return "hold" if scores.points >= 4 else "roll"


@given(seeds, st.integers(1, 3), st.booleans(), st.booleans())
def test_a_tournament_matches_naive_evaluation(seed, players, cycles, chance):
    game = random_game(seed, players=players, cycles=cycles, chance=chance, rewards=not cycles, zero_sum=players == 2)
    rng, policies = random.Random(seed), {"pure": {}, "mixed": {}}
    for state, moves in enumerate(game.options):
        if moves:
            weights = [rng.randint(1, 3), *(rng.randint(0, 3) for _ in moves[1:])]
            policies["pure"][state] = {rng.randrange(len(moves)): 1}
            policies["mixed"][state] = {move: Fraction(w, sum(weights)) for move, w in enumerate(weights) if w}
    with shared() as induced:
        found = pp.compare(game, {name: lambda _, state, own=own: own[state] for name, own in policies.items()})
    assert len(induced) >= len(found.values)
    for names, value in found.values.items():
        policy = {state: policies[names[max(game.movers[state], 0)]][state] for state in policies["pure"]}
        pairs = zip(value, naive.evaluate(game, policy)[0], strict=True)
        assert all(abs(naive.exactly(ours) - theirs) < naive.NEGLIGIBLE for ours, theirs in pairs)
    if players != 2:
        gain = naive.best_deviation(game, policies["mixed"], 0)[0] - naive.evaluate(game, policies["mixed"])[0][0]
        assert abs(naive.exactly(found.losses["mixed"][0]) - gain) < 2 * naive.NEGLIGIBLE


@settings(max_examples=settings().max_examples // 2)
@given(seeds, st.integers(1, 3), st.booleans(), st.booleans(), st.booleans(), st.sampled_from([1, 1, 0.5]))
def test_random_games_of_turns(seed, players, cycles, chance, exact, discount):
    rewards = players < 3 and seed % 2
    game = random_game(seed, players=players, cycles=cycles, chance=chance, rewards=rewards, zero_sum=players == 2)
    for question in all_questions(pp.discounted(game, discount), ["random", ends, "optimal", "first"], exact=exact):
        assert_alike(question)


@settings(max_examples=settings().max_examples // 4)
@given(seeds, st.booleans())
def test_random_impartial_games_with_repeated_moves(seed, cycles):
    game = Token(tuple(moves + moves[: node % 2] for node, moves in enumerate(random_successors(seed, cycles))))
    for question in all_questions(game, ["random", "optimal", ends]):
        assert_alike(question)


@settings(max_examples=settings().max_examples // 4)
@given(seeds)
def test_random_simultaneous_games(seed):
    for question in all_questions(random_simultaneous_game(seed, cycles=False), [ends, "random", "optimal", "first"]):
        assert_alike(question)


GAMES = [
    PIG,
    pp.make("tic-tac-toe", symmetry=True),
    pp.make("subtraction", n=30),
    pp.make("duel", n=3),
    pp.make("goofspiel", cards=3),
]


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES, ids=lambda game: type(game).__name__)
def test_strategies_in_machine_code(game):
    for question in all_questions(game, [ends, last, "optimal", "random"], exact="auto"):
        with separately():
            plain = question()
        series.forget_all()  # A later game of a class is interpreted if it is tiny.
        with shared(), compiled() as runs:
            assert question() == plain
        assert runs
        assert all(chooser.workspace for chooser, *_ in runs)


def test_moves_in_the_order_of_a_set():
    game, seats = domineering.Domineering(3, 3), ["first", "random"]
    with separately():
        plain = pp.evaluate(game, seats)
    with shared(), compiled():
        assert pp.evaluate(game, seats) == plain


def test_a_tournament_explores_once_and_asks_each_strategy_once():
    with counting(InterpretedExplorer, "finish") as explorations, counting(Chooser, "ask") as asked:
        pp.compare(pp.make("interval", values=(3, 1, 4, 1, 5, 9)), ["optimal", "random", "first", last])
    assert len(explorations) == 1
    assert len({chooser for chooser, _ in asked if chooser._strategy.name in ("optimal", "first", "last")}) == 1
    assert max(Counter(asked).values()) == 1


def test_a_solution_saves_exploring():
    solution, seats = pp.solve(PIG, exact=False), ["optimal", hold_at_4]
    plain = [question() for question in all_questions(PIG, seats, exact=False)]
    with counting(InterpretedExplorer, "finish") as explorations:
        assert [question() for question in all_questions(PIG, seats, exact=False, solution=solution)] == plain
    assert not explorations


@pytest.mark.parametrize("in_machine_code", [False, True])
def test_a_strategy_is_not_asked_where_play_does_not_go(in_machine_code):
    def wary(game, scores):
        assert scores.points <= 9
        return hold_at_4(game, scores)

    game = pp.make("pig", goal=12)
    with separately():
        plain = pp.compare(game, [hold_at_4], exact=False).losses["hold_at_4"]
    with shared() as induced, compiled() if in_machine_code else counting(Chooser, "ask") as runs:
        assert pp.compare(game, [wary], exact=False).losses["wary"] == plain
    assert induced
    assert runs


@pytest.mark.parametrize("in_machine_code", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("fault", [lambda: "fold", lambda: {"roll": 0.5, "hold": 0.25}, dict, lambda: 1 // 0])
def test_a_fault_is_reported_with_the_way_there(fault, in_machine_code):
    def strategy(game, scores):
        return fault() if scores[1:] == (4, 5, 2) else hold_at_4(game, scores)

    with separately(), pytest.raises(pp.RulesError, match="Moves from the start") as plain:
        pp.evaluate(PIG, [strategy, "random"], exact=False)
    with shared() as induced, compiled() if in_machine_code else shared(), pytest.raises(pp.RulesError) as found:
        pp.evaluate(PIG, [strategy, "random"], exact=False)
    assert induced
    assert (str(found.value), type(found.value.__cause__)) == (str(plain.value), type(plain.value.__cause__))


def test_a_strategy_that_seldom_varies_is_refused():
    source, seen = random.Random(0), [0]

    def drawing(game, scores):
        return "roll" if source.random() < 1e-9 else hold_at_4(game, scores)

    def tiring(game, scores):
        alias = seen
        alias[0] += 1
        return "hold" if alias[0] % 1000 > 700 and scores.points else hold_at_4(game, scores)

    for strategy in (drawing, tiring):
        with shared(), pytest.raises(pp.RulesError, match="strateg"):
            pp.compare(PIG, [strategy], exact=False)


@frozen
class Climb(pp.Game):
    """Three players climb for as long as they like, or as long as the rules hold out."""

    broken_from: int = 10**18
    players = 3

    def start(self):
        return 0, False

    def turn(self, state):
        return state[0] % 3

    def moves(self, state):
        assert state[0] < self.broken_from
        return [] if state[1] else [(state[0] + 1, False), (state[0], True)]

    def payoffs(self, state):
        return state[0], 1, 1


@pytest.mark.parametrize("game", [Climb(), Climb(broken_from=20)])
def test_a_game_that_cannot_be_explored_whole(game):
    def to_nine(game, state):
        return game.moves(state)[state[0] >= 9]

    assert pp.evaluate(game, [to_nine] * 3, max_states=11) == (9, 1, 1)
    assert pp.compare(game, [to_nine]).losses == {"to_nine": (1, 0, 0)}
    with pytest.raises(pp.LimitError, match="max_states=10 "):
        pp.evaluate(game, [to_nine] * 3, max_states=10)


def test_max_states_counts_on_a_solution_too():
    solution, seats = pp.solve(PIG, exact=False), ["random", "first"]
    reached = len(pp.best_response(PIG, 0, seats, exact=False))
    pp.best_response(PIG, 0, seats, exact=False, solution=solution, max_states=reached)
    with pytest.raises(pp.LimitError, match="max_states"):
        pp.best_response(PIG, 0, seats, exact=False, solution=solution, max_states=reached - 1)
    with pytest.raises(pp.LimitError, match="max_states"):
        pp.compare(PIG, seats, exact=False, max_states=len(solution) - 1)


def test_a_solution_from_elsewhere(tmp_path):
    game, seats = pp.make("interval", values=(3, 1, 4, 1, 5, 9)), ["optimal", "random"]
    later = pp.starting_at(game, pp.solve(game).states()[2])
    solutions = [pp.solve(game), pickle.loads(pickle.dumps(pp.solve(game))), pp.solve(game, store=tmp_path)]
    for solution, exact in itertools.product(solutions, (True, False)):
        for strategies in (seats, None):
            found = pp.evaluate(later, strategies, exact=exact, solution=solution)
            assert repr(found) == repr(pp.evaluate(later, strategies, exact=exact))
        assert pp.compare(later, seats, exact=exact, solution=solution) == pp.compare(later, seats, exact=exact)


GAMBLE = table(1, [[0, {1: 0.5, 2: 0.5}, 2], (1,), (0,), [0, 1, 2]])


@pytest.mark.parametrize(
    ("game", "solution", "message"),
    [
        (GAMBLE, lambda: pp.solve(pp.make("nim")), "not of this game"),
        (GAMBLE, lambda: pp.solve(table(1, [[0, 1, 2], (1,), (0,)])), "not of this game"),
        (GAMBLE, lambda: pp.solve(pp.discounted(GAMBLE, 0.5)), "not of this game"),
        (GAMBLE, lambda: pp.solve(GAMBLE, origin=3), "not of this game"),
        (pp.starting_at(GAMBLE, 3), lambda: pp.solve(GAMBLE), "does not hold 3"),
        (GAMBLE, lambda: pp.solve(GAMBLE, exact=False), "in floats"),
        (GAMBLE, lambda: pp.best_response(GAMBLE, 0), "best response"),
        (GAMBLE, lambda: "gamble.pp", "solve or load"),
    ],
)
def test_a_solution_that_does_not_suit(game, solution, message):
    for question in all_questions(game, ["first"], solution=solution()):
        with pytest.raises(pp.ParameterError, match=message):
            question()


def test_the_commands_use_a_store(cli, tmp_path):
    for call in ("compare interval values=3,1,4,1,5 optimal greedy", "length interval values=3,1,4,1,5"):
        assert cli(f"{call} --json --store {tmp_path}").json == cli(f"{call} --json").json
        assert any(tmp_path.iterdir())


def test_a_strategy_that_tells_equal_states_apart_is_refused():
    class Mixed(pp.Game):
        players = 1

        def start(self):
            return 0

        def moves(self, state):
            return [[1, 2], [3, 4], [1.0], [], []][int(state)]

        def payoffs(self, state):
            return (state,)

    def by_class(game, state):
        return {1: 0.5, 2: 0.5} if state == 0 else game.moves(state)[-isinstance(state, float)]

    with pytest.raises(pp.RulesError, match="equal"):
        pp.compare(Mixed(), [by_class])


@frozen
class Pile:
    left: int
    mover: int
    last_take: int = field(default=1, eq=False)


@frozen
class Takes(pp.Game):
    takes: frozenset

    def start(self):
        return Pile(20, 0)

    def turn(self, pile):
        return pile.mover

    def moves(self, pile):
        return [take for take in self.takes if take <= pile.left]

    def play(self, pile, take):
        return Pile(pile.left - take, 1 - pile.mover, take)

    def payoffs(self, pile):
        return (1, -1) if pile.mover else (-1, 1)

    def rewards(self, pile, take, after):
        return (-take, take) if pile.mover else (take, -take)


def test_a_strategy_that_reads_a_field_which_is_not_compared_is_refused():
    def copycat(game, pile):
        return min(pile.last_take, pile.left)

    with pytest.raises(pp.RulesError, match="compare equal"):
        pp.compare(Takes(frozenset([1, 2, 3])), ["random", copycat])


def test_a_solution_of_an_equal_game_that_lists_its_moves_in_another_order():
    def greedy(game, pile):
        return max(game.moves(pile))

    game, twin = Takes(frozenset([1, 9])), Takes(frozenset([9, 1]))
    assert game.moves(game.start()) != twin.moves(game.start())
    with shared():
        assert pp.evaluate(game, [greedy, "first"], solution=pp.solve(twin)) == pp.evaluate(game, [greedy, "first"])
        assert pp.evaluate(game, [greedy, greedy], solution=pp.solve(twin)) == (-1, 1)


@frozen
class Descent(pp.Game):
    """Steps of 2 from an even height pass through `twin`, and a step of 1 leads to the int that equals it."""

    height: int
    twin: object
    players = 1

    def start(self):
        return self.height

    def moves(self, state):
        if state == self.twin:
            return [-1, -2]
        return [
            self.twin if after == self.twin == state - 2 else after for after in (state - 1, state - 2) if after > 0
        ]

    def payoffs(self, state):
        return (state,)


@pytest.mark.parametrize(
    ("game", "in_machine_code"),
    [
        (Descent(3_000, 4.0), False),
        pytest.param(Descent(3_000, 4.0), True, marks=pytest.mark.slow),
        pytest.param(Descent(3_001, True), True, marks=pytest.mark.slow),
    ],
)
def test_a_strategy_is_asked_about_the_equal_state_that_it_reaches(game, in_machine_code):
    def by_class(game, state):
        if state == game.twin:
            return -2 if type(state) is int else -1
        return game.moves(state)[0 if state == game.twin + 2 or state == game.twin + 1 else -1]

    def skipping(game, state):
        return by_class(game, state) if state == game.twin else game.moves(state)[-1]

    with shared(), compiled() if in_machine_code else shared():
        assert pp.compare(game, [by_class, skipping]).scores == {"skipping": -1, "by_class": -2}


@pytest.mark.slow
def test_a_graph_that_is_kept_from_another_game_still_shows_that_it_has_merged_states():
    @frozen
    class Corridor(pp.Game):
        prize: int
        players = 1

        def start(self):
            return 0, 0

        def moves(self, state):
            return [0, 1] if state[0] < 20_000 else []

        def play(self, state, move):
            if state[0] == 1:
                return (2, True) if move else (2, 1)
            return state[0] + 1, move if state[0] == 2 else int(state[1])

        def payoffs(self, state):
            return (self.prize,) if state[1] else (0,)

    def by_class(game, state):
        return int(state[0] != 2 or state[1] is True)

    with shared(), counting(KeptGraph, "for_game") as reuses:
        for prize in range(2, 10):
            assert pp.evaluate(Corridor(prize), [by_class]) == (prize,)
    assert any(isinstance(view, ConcreteView) for _, view, *_ in reuses)


def test_a_strategy_that_could_tell_equal_states_apart_shares_a_graph_that_has_none():
    def careful(game, scores):
        assert isinstance(scores, tuple), f"{scores} is no tuple"
        return hold_at_4(game, scores)

    with counting(InterpretedExplorer, "finish") as explorations:
        found = pp.compare(PIG, [careful, "random"], exact=False)
    assert len(explorations) <= 4
    assert found.losses["careful"] == pp.compare(PIG, [hold_at_4], exact=False).losses["hold_at_4"]


@pytest.mark.slow
def test_a_deep_game_with_one_strategy_that_does_not_compile():
    class Uncompiled(Strategy):
        def function_in_subset(self):
            raise NotCompilableError("it is not meant to")

    def explored():
        with monitoring(None) as monitor:
            context = AnalysisContext(game, False, monitor)
            view = fixed_view(context.view, [context.strategy(ends), Uncompiled(game, "last", last)])
            return profiles.ProfileSolver(context).value(view)

    game = pp.make("subtraction", n=3_000)
    with separately():
        plain = explored()
    with shared(), compiled() as runs, pytest.MonkeyPatch.context() as patch:
        patch.setattr(induced_graph, "_BATCH", 1_000)
        patch.setattr(induced_graph, "_SHORT_STEP", 100)
        assert explored() == plain
    assert 0 < len(runs) < 200


@pytest.mark.slow
def test_a_large_tournament_with_the_usual_thresholds():
    game = Race(250)
    series.forget_all()
    with counting(induced_graph.WholeGraph, "induced_by") as induced, counting(Chooser, "ask") as asked:
        found = pp.compare(game, ["optimal", "random", ends], exact=False)
    assert len(induced) == 15
    assert len(asked) < len(induced[0][0].states) / 2
    with separately():
        plain = pp.evaluate(game, [ends, "optimal"], exact=False)
    assert found.values["ends", "optimal"] == pytest.approx(plain, rel=0, abs=2 * found.error_bound)


def test_a_profile_is_explored_by_itself_if_memory_is_short(monkeypatch):
    def refuse(_):
        raise MemoryError

    plain = pp.compare(PIG, [hold_at_4], exact=False)
    monkeypatch.setattr(induced_graph, "require_memory", refuse)
    with shared() as induced:
        assert pp.compare(PIG, [hold_at_4], exact=False) == plain
    assert induced


def listed_audit(game, strategy, player=None, **options):
    found = pp.audit(game, strategy, player, **options)
    return str(found), [(repr(mistake), mistake.path) for mistake in found], found.exploitability


@given(seeds, st.integers(1, 3), st.booleans(), st.booleans(), st.booleans())
def test_audits_of_random_games_of_turns(seed, players, cycles, chance, exact):
    rewards = players < 3 and seed % 2
    game = random_game(seed, players=players, cycles=cycles, chance=chance, rewards=rewards, zero_sum=players == 2)
    for strategy, player in (ends, None), ("random", players - 1), ("optimal", None):
        assert_alike(functools.partial(listed_audit, game, strategy, player, exact=exact))


@settings(max_examples=settings().max_examples // 4)
@given(seeds, st.booleans())
def test_audits_of_impartial_games_with_repeated_moves(seed, cycles):
    game = Token(tuple(moves + moves[: node % 2] for node, moves in enumerate(random_successors(seed, cycles))))
    for strategy in ends, "random", "optimal":
        assert_alike(functools.partial(listed_audit, game, strategy))


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES[:3], ids=lambda game: type(game).__name__)
def test_an_audit_in_machine_code(game):
    with separately():
        plain = listed_audit(game, ends, exact="auto")
    series.forget_all()
    with shared(), compiled() as runs:
        assert listed_audit(game, ends, exact="auto") == plain
    assert runs


@pytest.mark.slow
@pytest.mark.parametrize("most_work", [100, 10**6])
def test_the_rules_compile_though_a_strategy_does_not(most_work, monkeypatch):
    def refuse(_):
        raise NotCompilableError("it is not meant to")

    seats = [ends, hold_at_4]
    plain = pp.evaluate(PIG, seats, exact=False)
    series.forget_all()
    monkeypatch.setattr(Strategy, "function_in_subset", refuse)
    monkeypatch.setattr(profiles, "_WORK_TO_SPARE_THE_INTERPRETER", most_work)
    with compiled(), counting(induced_graph.WholeGraph, "induced_by") as induced:
        assert pp.evaluate(PIG, seats, exact=False) == pytest.approx(plain, abs=1e-9)
    assert [type(whole.states).__name__ for whole, *_ in induced] == ["StateRows"] * (most_work > 100)


@settings(max_examples=settings().max_examples // 4)
@given(seeds)
def test_the_paths_of_a_simultaneous_audit_are_those_of_a_plain_walk(seed):
    game = random_simultaneous_game(seed, cycles=False)
    view = view_of(game)
    walk = Walk(view, [view.start()], merged=False)
    list(walk)
    for options in {}, {"solution": pp.solve(game)}:
        for mistake in pp.audit(game, ends, **options):
            assert mistake.path == walk.path_to(walk.states.find(mistake.state))
