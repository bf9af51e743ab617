"""Strategies, tables and commands in simultaneous games."""

import functools
import importlib
import itertools
import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfectplay as pp
from perfectplay.analysis.profiles import ProfileSolver
from perfectplay.statespace import backends
from support.simultaneous import DoubleScissors, HideOrRun, Morra, Race, random_game

GOOFSPIEL, RING = pp.make("goofspiel", cards=3), pp.make("oshi-zumo", coins=6, size=1)


def lopsided(game, state, player):
    moves = list(game.moves(state, player))
    return {moves[0]: Fraction(1, 3), moves[-1]: Fraction(2, 3)} if len(moves) > 1 else moves[0]


def naive_value(game, free=None):
    """Player 0's, without cycles, where each player but the free one is lopsided."""

    def mixed(state, player):
        chosen = lopsided(game, state, player) if game.moves(state, player) else None
        return chosen if isinstance(chosen, dict) else {chosen: 1}

    def worth(state, joint_move):
        return sum(
            p * (game.rewards(state, joint_move, after)[0] + value(after))
            for p, after in game.transitions(state, joint_move)
        )

    @functools.cache
    def value(state):
        if game.is_chance(state):
            return worth(state, None)
        if not game.moves(state, 0) and not game.moves(state, 1):
            return game.payoffs(state)[0]
        choices = [
            [{move: 1} for move in game.moves(state, seat) or [None]] if seat == free else [mixed(state, seat)]
            for seat in (0, 1)
        ]
        means = [sum(x[a] * y[b] * worth(state, (a, b)) for a in x for b in y) for x, y in itertools.product(*choices)]
        return min(means) if free else max(means)

    return value(0)


@given(st.integers(0, 10**9))
def test_strategies_beside_a_naive_solver(seed):
    game, both = random_game(seed), [lopsided, lopsided]
    value, least, most = pp.solve(game).value()[0], naive_value(game, 1), naive_value(game, 0)
    assert pp.evaluate(game, both)[0] == naive_value(game)
    assert [pp.best_response(game, seat, both).value()[0] for seat in (1, 0)] == [least, most]
    mistakes = pp.audit(game, lopsided)
    assert mistakes.exploitability == {0: value - least, 1: most - value}
    assert all(any(each.player == seat for each in mistakes) for seat, loss in mistakes.exploitability.items() if loss)
    assert pp.audit(game, "optimal") == pp.audit(game, "optimal", exact=False) == []


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("game", [GOOFSPIEL, RING, random_game(5), random_game(9)], ids=range(4))
def test_compiled_strategies_agree_with_interpreted_ones(game, monkeypatch):
    def results():
        return (
            pp.evaluate(game, ["random", lopsided]),
            pp.evaluate(game, ["optimal", "first"]),
            pp.best_response(game, 1, [lopsided, None]).value(),
            pp.simulate(game, [lopsided, "random"], games=300).means,
        )

    simulate, causes = importlib.import_module("perfectplay.analysis.simulate"), []
    monkeypatch.setattr(simulate, "WORTH_COMPILING", math.inf)
    interpreted = results()
    monkeypatch.setattr(simulate, "WORTH_COMPILING", 0)
    monkeypatch.setattr(simulate, "_SAMPLE_SECONDS", 0)
    monkeypatch.setattr(ProfileSolver, "_explored_or", lambda self, view, by_itself: by_itself(self._settings))
    monkeypatch.setattr(backends, "LARGE", 0)
    monkeypatch.setattr(backends, "_ALWAYS_WORTH", math.inf)
    monkeypatch.setattr(backends.CompilePolicy, "is_urgent", lambda *_: True)
    monkeypatch.setattr(backends.CompilePolicy, "report", lambda *cause: causes.append(str(cause[-1])))
    assert results() == interpreted
    assert ["mixed strategies" in cause for cause in causes] == [True]  # Only "optimal" is left to the interpreter.


def test_a_best_response_is_a_solution_and_a_strategy():
    response = pp.best_response(Morra(), 1, ["first", None])
    assert (response.value(), response.policy(), response.policy(player=0)) == ((-3, 3), {2: 1}, {1: 1})
    assert (response.best_moves(), response.move_values()) == ([2], {(1, 1): (2, -2), (1, 2): (-3, 3)})
    assert response.line() == [(None, (1, 2)), ((1, 2), None)]
    assert pp.evaluate(Morra(), ["first", response]) == (-3, 3)
    assert response.frame().policy_1[0] == 2


def test_a_mixed_strategy_in_floats_does_not_give_an_exact_result():
    assert pp.evaluate(DoubleScissors(), ["optimal", "optimal"], exact="auto") == pytest.approx((0.5, 0.5), abs=1e-12)
    assert not pp.compare(DoubleScissors(), ["optimal", "random"], exact="auto").exact


def test_compare_and_the_distributions_of_play():
    assert pp.compare(Morra(), ["optimal", "random"]).losses == {
        "optimal": (0, 0),
        "random": (Fraction(5, 12), Fraction(7, 12)),
    }
    assert pp.distribution(Morra())[1, 1] == Fraction(49, 144)
    assert pp.distribution(Morra(), ["random", "first"], of="total") == {
        (-3, 3): Fraction(1, 2),
        (2, -2): Fraction(1, 2),
    }
    assert pp.expected_length(Race(goal=1), ["random", "random"]) == Fraction(3, 2)
    low, high = pp.simulate(Morra(), games=4000, confidence=0.999).intervals[0]
    assert low < -1 / 12 < high


def test_an_audit_names_the_best_response():
    (mistake,) = mistakes = pp.audit(Morra(), "first", 0)
    assert (mistake.player, mistake.move, mistake.reply, mistake.best_moves) == (0, 1, 2, [1, 2])
    assert (mistake.loss, mistake.kind, mistake.path) == (Fraction(35, 12), "value", [])
    assert mistakes.exploitability == {0: Fraction(35, 12)}


def test_an_audit_finds_endless_play():
    (stall,) = mistakes = pp.audit(HideOrRun(), "first", 0, exact=False)
    assert (stall.move, stall.reply, stall.kind) == ("hide", "wait", "stall")
    assert stall.loss == mistakes.exploitability[0] == pytest.approx(1, abs=1e-6)


def test_equivalent_states_get_mixed_strategies_in_their_own_moves():
    solution = pp.solve(Race(), exact=False)
    for player, turned in itertools.product((0, 1), (1, 2)):
        assert solution.policy((1, 0, turned), player) == solution.policy((1, 0, 0), player)
    assert len(set(solution.policy((1, 0, 1)).values())) == 3


def test_frames_charts_and_graphs():
    solution = pp.solve(RING)
    frame, joint_moves = solution.frame(), solution.frame(moves=True)
    assert list(frame) == ["first", "second", "wrestler", "value_0", "value_1", "policy_0", "policy_1"]
    assert (frame.policy_0[0], frame.policy_1[0]) == (solution.policy(), solution.policy(player=1))
    at_the_start = joint_moves[joint_moves["first"] == 6]
    assert (len(at_the_start), at_the_start.policy.sum()) == (36, pytest.approx(1))
    assert solution.graph(1).nodes[RING.start()]["mover"] == "both"
    assert solution.plot("first", "second", color="policy_1", where={"wrestler": 0}).get_title().count("player 2")
    assert "Player 2&#x27;s mix" in solution._repr_html_()


@pytest.mark.slow
def test_commands(cli):
    solved = cli("solve matrix --json").json
    assert [[share["probability"] for share in mixed] for mixed in solved["mixes"]] == [["7/12", "5/12"]] * 2
    assert [each["value"][0] for each in solved["moves"]] == ["2", "-3", "-3", "4"]
    assert cli("table matrix --csv").out.splitlines()[:2] == [
        "state,player 0,player 1,mix 0,mix 1",
        "a table of 2 by 2,-1/12,1/12,option 1 (7/12); option 2 (5/12),option 1 (7/12); option 2 (5/12)",
    ]
    assert cli("table matrix --json").json["rows"][0]["mover"] == "both"
    assert [row["value"][0] for row in cli("sweep blotto units=5,4|6,5 --json").json["rows"]] == ["1/2", "4/9"]
    assert cli("line oshi-zumo coins=2,1 --json").json["steps"][0]["move"].count(" vs ") == 1
    assert "too large to show" in cli("solve blotto units=14 --float").out
    audited = cli("audit matrix first --seat 2 --json").json
    assert (audited["mistakes"][0]["reply"], audited["exploitability"][0]["loss"]) == ("option 1", "25/12")


def test_play_hides_the_rival_until_you_have_chosen(cli, monkeypatch):
    typed = iter(["hint", "2", "undo", "1"])
    monkeypatch.setattr("builtins.input", lambda _: print("> ...") or next(typed, "quit"))
    lines = cli("play matrix first --seat 2 --seed 0").out.splitlines()
    assert lines.index("Player 1 plays: option 1") == lines.index("You play: option 2") + 1
    assert "Hint: option 1 (7/12); option 2 (5/12). With perfect play this is worth 1/12 for you." in lines
    assert "Game over. You win. Totals: -3, 3." in lines
