"""A dense table's error bounds are true, and about as tight as a graph's, where moves may stay in their state."""

import math
from fractions import Fraction

import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.results.dense_table import DenseTable
from perfectplay.solution import oracle_of
from perfectplay.solvers.dense import numbers, solver

SIZE = 400


@frozen
class Collector(pp.Game):
    """Each try costs something and may fail. The probability of success is of this kind."""

    kind: str
    players = 1

    def start(self):
        return 0

    def moves(self, found):
        return (1, 2) if found < SIZE else ()

    def success(self, found):
        if self.kind == "fractions":
            return Fraction(1, 10**14 + found)
        return (SIZE - found) / SIZE if self.kind == "coupons" else 1 / (1000 + 7 * found * found)

    def transitions(self, found, move):
        p = self.success(found) / move
        return [(p, found + move), (1 - p, found)]

    def rewards(self, found, move, after):
        return (-8 - (move - 1) * (found % 3 - 1),)


def exact_values(game):
    values = dict.fromkeys([SIZE, SIZE + 1], 0)
    for found in reversed(range(SIZE)):
        p = game.success(found)
        p = p if game.kind == "fractions" else Fraction(p).limit_denominator(10**7)
        values[found] = max(game.rewards(found, move, None)[0] * move / p + values[found + move] for move in (1, 2))
    return values


@pytest.mark.quick_cases("rare")
@pytest.mark.parametrize("kind", ["coupons", "rare", "fractions"])
def test_moves_that_seldom_leave_have_true_and_tight_bounds(kind, monkeypatch):
    game = Collector(kind)
    plain = pp.solve(game, backend="python", exact=False)
    monkeypatch.setattr(solver, "SAMPLE_WORK", 200)
    monkeypatch.setattr(solver, "SLOW_RULES_SECONDS", math.inf)
    monkeypatch.setattr(numbers, "MOST_READ", 1)
    dense = pp.solve(game, backend="compiled", exact=False)
    assert isinstance(oracle_of(dense).table, DenseTable)
    assert dense.error_bound < 20 * plain.error_bound
    for found, value in exact_values(game).items():
        result = oracle_of(dense).result(found)
        assert abs(Fraction(result.value[0]) - value) <= result.error
        assert dense.best_moves(found) == plain.best_moves(found)
