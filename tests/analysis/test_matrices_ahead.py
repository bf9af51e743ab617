"""Questions about a simultaneous game in floats get the same answers when its matrices are solved ahead in blocks."""

import math

import pytest

import perfectplay as pp
from perfectplay.analysis import profiles
from perfectplay.results import matrix_batch, table_oracle
from support.simultaneous import random_game

GAMES = [pp.make("goofspiel", cards=3), *(random_game(seed, 12, cycles=seed % 4 == 0) for seed in range(8))]


def answers(game):
    def or_error(question):
        try:
            return question()
        except pp.UnsolvableError as error:
            return str(error)

    questions = [
        lambda: pp.evaluate(game, ["random", "optimal"], exact=False),
        lambda: pp.expected_length(game, [pp.solve(game, exact=False), "random"], exact=False),
        lambda: pp.compare(game, ["optimal", "random"], exact=False),
        lambda: [(each.state, each.move, each.reply, each.loss) for each in pp.audit(game, "first", exact=False)],
    ]
    return list(map(or_error, questions))


@pytest.mark.slow
@pytest.mark.parametrize(("least", "share_alone"), [(1, 0.6), (matrix_batch.LEAST_AHEAD, 0.7)])
def test_answers_are_those_of_one_matrix_at_a_time(least, share_alone, monkeypatch):
    alone, worths = [], table_oracle._worths
    monkeypatch.setattr(table_oracle, "_worths", lambda *arguments: alone.append(1) or worths(*arguments))
    monkeypatch.setattr(profiles, "LITTLE_WORK", 0)
    monkeypatch.setattr(matrix_batch, "_BLOCK", 7)
    monkeypatch.setattr(matrix_batch, "LEAST_AHEAD", math.inf)
    plain = list(map(answers, GAMES))
    plain_count = len(alone)
    alone.clear()
    monkeypatch.setattr(matrix_batch, "LEAST_AHEAD", least)
    assert list(map(answers, GAMES)) == plain
    assert len(alone) < share_alone * plain_count
