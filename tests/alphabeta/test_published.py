"""Search against published results, and the games that were bundled for it. Larger ones are in the benchmarks."""

import pytest

import perfectplay as pp
from benchmarks.programs.four_positions import DISTANCES, POSITIONS
from drafts.domineering import Domineering


@pytest.mark.quick_cases("parameters2")
@pytest.mark.parametrize(
    ("name", "parameters", "margin"),
    [
        ("othello", {"width": 4, "height": 4}, -8),  # Takeshita and others.
        ("othello", {"width": 6, "height": 4}, 16),
        ("kalah", {"pits": 4, "seeds": 3}, 8),  # Irving, Donkers and Uiterwijk.
        ("kalah", {"pits": 5, "seeds": 3}, 8),
        ("kalah", {"pits": 6, "seeds": 1}, 2),
        ("dots-and-boxes", {"width": 2, "height": 2}, 2),  # As solve gives.
        ("dots-and-boxes", {"width": 2, "height": 3}, -2),
    ],
)
def test_margins(name, parameters, margin):
    assert pp.search(pp.make(name, **parameters), margin=True).margin == margin


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "outcome"),
    [
        (pp.make("mnk", m=4, n=3, k=3), "win"),  # Uiterwijk and van den Herik.
        (pp.make("mnk", m=4, n=4, k=4), "draw"),
        (pp.make("hex", size=4), "win"),
        (pp.make("connect-four", width=6, height=4, mirror=True), "loss"),  # Tromp.
        (pp.make("connect-four", width=5, height=5), "draw"),
        (Domineering(5, 5), "loss"),  # Breuker, Uiterwijk and van den Herik.
        (Domineering(6, 6), "win"),
    ],
)
def test_outcomes_without_a_hint(game, outcome):
    assert pp.search(game, hint=False).outcome == outcome


@pytest.mark.slow
def test_connect_four_positions():
    game = pp.make("connect-four", width=7, height=6)
    for columns, outcome in POSITIONS.items():
        if len(columns) >= 15:
            assert pp.search(game, origin=pp.position(game, list(columns))).outcome == outcome


@pytest.mark.slow
def test_connect_four_distances():
    game = pp.make("connect-four", width=7, height=6)
    for columns, outcome in POSITIONS.items():
        proof = pp.search(game, origin=pp.position(game, list(columns)), remoteness=True)
        assert (proof.outcome, proof.remoteness) == (outcome, DISTANCES[columns])


@pytest.mark.parametrize("hint", [True, False])
def test_short_wins_are_quick(hint):
    game = pp.make("connect-four", width=7, height=6)
    in_one = pp.search(game, origin=pp.position(game, "1,7,1,7,1,7"), hint=hint)
    assert (in_one.outcome, in_one.best_move, in_one.visited) == ("win", 0, 1)
    in_three = pp.search(game, origin=pp.position(game, "2,2,3,3"), hint=hint)
    assert (in_three.outcome, in_three.best_move) == ("win", 3)
    assert in_three.visited < 1000


def test_small_boards_agree_with_what_is_known_of_them():
    assert len(pp.solve(pp.make("mnk", m=3, n=3, k=3))) == 5478
    game = pp.make("hex", size=3)
    assert [game.describe(game.start(), cell) for cell in pp.solve(game).best_moves()] == ["c1", "a2", "b2", "c2", "a3"]


def test_othello_has_the_known_numbers_of_openings():
    game = pp.make("othello", width=8, height=8)
    states, counts = [game.start()], []
    for _ in range(5):
        states = [game.play(state, move) for state in states for move in game.moves(state)]
        counts.append(len(states))
    assert counts == [4, 12, 56, 244, 1396]  # OEIS A124004.
    assert [game.describe(game.start(), move) for move in game.moves(game.start())] == ["d3", "c4", "f5", "e6"]
