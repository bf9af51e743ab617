"""The batches and graphs of simultaneous games, against a query of each state."""

import math

import numpy as np
import pytest

import perfectplay as pp
from perfectplay.results import matrix_batch, state_graph, table_batch
from perfectplay.results.batch import Batch
from perfectplay.runtime.progress import Monitor
from perfectplay.solution import oracle_of
from support.simultaneous import random_game


def assert_as_queried(solution, monkeypatch):
    """Return how many matrices were solved together."""
    oracle = oracle_of(solution)
    (batch,) = table_batch.batches(oracle, Monitor())
    plain = Batch(oracle, batch.numbers)
    assert repr(batch.strategies) == repr(list(map(oracle.mixed_strategies, batch.states)))
    assert batch.responses == list(map(oracle.best_responses, batch.states))
    assert (batch.movers == plain.movers).all() and (batch.chooses == plain.chooses).all()
    for ours, theirs in zip(batch.moves, plain.moves, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    graphs = []
    for most in (0, math.inf):
        monkeypatch.setattr(state_graph, "ALWAYS_WALKED", most)
        graph = solution.graph()
        graphs.append(repr([*graph.nodes.items(), *graph.edges.items()]))
    assert graphs[0] == graphs[1]
    return len(batch._matrices)


def test_random_games(monkeypatch):
    together = 0
    for seed in range(24):
        game = random_game(seed, size=7, cycles=seed % 6 == 5, rewards=seed % 2)
        game = pp.discounted(game, pp.Rational(1, 2)) if seed % 3 == 2 and not game.total else game
        together += assert_as_queried(pp.solve(game, exact="auto" if seed % 4 == 0 else False), monkeypatch)
    assert together > 20


@pytest.mark.slow
def test_a_compiled_game(monkeypatch):
    solution = pp.solve(pp.make("goofspiel", cards=5), exact=False, backend="compiled")
    assert assert_as_queried(solution, monkeypatch) > 2_000


def test_a_matrix_that_floats_fail_on_is_left_to_the_oracle(monkeypatch):
    approximate = matrix_batch.approximate

    def failing(*given, **named):
        optima = approximate(*given, **named)
        optima.is_close[0], optima.row_strategy[0] = False, 7
        return optima

    solution = pp.solve(pp.make("goofspiel", cards=3), exact=False)
    together = assert_as_queried(solution, monkeypatch)
    monkeypatch.setattr(matrix_batch, "approximate", failing)
    assert assert_as_queried(solution, monkeypatch) == together - 1
