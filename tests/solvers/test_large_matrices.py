"""Large matrices: steepest-edge pivots, exact solutions by lifting, and mixed strategies that are kept."""

import math
from fractions import Fraction

import numpy as np
import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solution import oracle_of
from perfectplay.solvers.matrix_games import exact, lifting, solver
from perfectplay.solvers.matrix_games.simplex import LARGE_MATRIX, allowed_gap
from perfectplay.solvers.results import as_fractions
from support.simultaneous import guaranteed, matrix_of_shape

SHAPES = [(49, 51), (50, 50), (8, 400), (320, 9)]  # The first is just too small.


def unlimited():
    return WorkLimit(Monitor())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(8))
def test_floats_are_within_the_allowed_gap(seed, shape):
    matrix = matrix_of_shape(seed, shape)
    low, high = guaranteed(matrix, exact.optimal_strategies(matrix, unlimited()))
    assert high - low <= 1.5 * allowed_gap(*shape, abs(matrix).max())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 5])
def test_the_basis_from_floats_gives_the_exact_solution(seed, shape, monkeypatch):
    matrix, grown, by_growing = as_fractions(matrix_of_shape(seed, shape)), [], exact._by_growing
    monkeypatch.setattr(exact, "_by_growing", lambda *arguments: grown.append(True) or by_growing(*arguments))
    value, profile = exact.solve_exactly(matrix, unlimited())
    assert guaranteed(matrix, profile) == (value, value)
    assert all(list(strategy) == sorted(strategy) for strategy in profile)
    assert bool(grown) == (matrix.size < LARGE_MATRIX and len(profile[0]) > 1)


@pytest.mark.parametrize("seed", range(4))
def test_a_basis_that_floats_get_wrong_is_not_trusted(seed, monkeypatch):
    source, found, at_basis = np.random.default_rng(seed), [], exact._at_basis
    few = source.integers(-1, 2, (6, 6))[source.integers(0, 6, 50)][:, source.integers(0, 6, 50)]
    matrix = few.astype(object) * 10**40 + source.integers(0, 9, (50, 50)).astype(object)
    monkeypatch.setattr(exact, "_at_basis", lambda *arguments: found.append(at_basis(*arguments)) or found[0])
    value, profile = exact.solve_exactly(matrix, unlimited())
    assert found == [None]
    assert guaranteed(matrix, profile) == (value, value)


@pytest.mark.parametrize(("size", "bits"), [(1, 3), (1, 300), (7, 20), (7, 21), (40, 2), (12, 200)])
def test_lifting_solves_both_systems(size, bits):
    digits = np.random.default_rng(size).integers(0, 2, (size, size, bits)).astype(object)
    matrix = 1 + digits @ np.array([2**place for place in range(bits)], object)
    left, right = lifting.solve_for_ones(matrix, unlimited())
    for product in left @ matrix, matrix @ right:
        assert len(set(product)) == 1
        assert product[0] > 0


def test_lifting_tries_another_prime_and_refuses_a_singular_matrix():
    assert lifting.solve_for_ones(np.array([[1, 2], [2, 4]], object), unlimited()) is None
    _, right = lifting.solve_for_ones(np.array([[1, 1], [1, 1 + lifting.PRIMES[0]]], object), unlimited())
    assert right.tolist() == [1, 0]


@frozen
class Rounds(pp.SimultaneousGame):
    """A matrix in each round, with a payment in both outcomes of a coin."""

    sizes: tuple
    total: int = 0

    def start(self):
        return 0

    def moves(self, state, player):
        return range(self.sizes[state] + player if state < len(self.sizes) else 0)

    def transitions(self, state, cell):
        return [(Fraction(1, 3), state + 1), (Fraction(2, 3), min(state + 1 + sum(cell) % 2, len(self.sizes)))]

    def rewards(self, state, cell, after):
        paid = pow(3, 7 + 61 * cell[0] + cell[1] + state + after, 1009) % 19 - 9
        return paid, -paid

    def payoffs(self, state):
        return 0, self.total


@pytest.mark.parametrize("is_exact", [True, False])
@pytest.mark.parametrize("game", [Rounds((50, 3, 49, 51), total=1), pp.discounted(Rounds((2, 50)), 0.5)], ids=repr)
def test_a_large_matrix_is_not_solved_again_for_its_policy(game, is_exact, monkeypatch):
    solution, solved, optimal_strategies = pp.solve(game, exact=is_exact), [], exact.optimal_strategies
    oracle = oracle_of(solution)
    monkeypatch.setattr(exact, "optimal_strategies", lambda *a, **k: solved.append(a[0]) or optimal_strategies(*a, **k))
    for state in solution.states()[:]:
        if (matrix := oracle.matrix(state).values[..., 0]).size:
            count, profile = len(solved), oracle.mixed_strategies(state)
            assert (len(solved) == count) == (matrix.size >= LARGE_MATRIX)
            for bound in guaranteed(matrix, profile):
                assert abs(bound - oracle.value(state)[0]) <= (0 if is_exact else solution.error_bound)


@pytest.mark.slow
def test_kept_strategies_are_those_of_a_saved_solution(tmp_path):
    game = pp.make("matrix", table=matrix_of_shape(1, (50, 60)).astype(int))
    for is_exact in True, False:
        solution = pp.solve(game, exact=is_exact)
        solution.save(tmp_path / str(is_exact))
        loaded = pp.load(tmp_path / str(is_exact), game)
        assert [loaded.policy(player=each) for each in (0, 1)] == [solution.policy(player=each) for each in (0, 1)]
        loaded.verify()


def test_strategies_are_kept_where_the_kernel_falls_short(monkeypatch):
    game = pp.make("matrix", table=matrix_of_shape(1, (50, 50)).astype(int))
    known = pp.solve(game)
    monkeypatch.setattr(solver, "solve_matrix", lambda *_: (math.nan, False))
    monkeypatch.setattr(solver._float_run, "sized", lambda _: solver._float_run.interpreted)
    solution = pp.solve(game, exact=False)
    assert oracle_of(solution).table.results.large_strategies
    assert solution.policy() == pytest.approx({move: float(chance) for move, chance in known.policy().items()})
