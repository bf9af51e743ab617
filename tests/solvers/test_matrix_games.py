"""Matrix games, alone and in graphs, beside HiGHS and a naive best response."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import perfectplay as pp
from perfectplay.runtime import kernels
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solution import oracle_of
from perfectplay.solvers.matrix_games import solver, stochastic_games
from perfectplay.solvers.matrix_games.exact import optimal_strategies, solve_exactly
from perfectplay.solvers.matrix_games.simplex import Shapes, allowed_gap, approximate
from perfectplay.solvers.results import as_fractions
from support import tables
from support.layered import attempt
from support.naive import NEGLIGIBLE, exactly
from support.simultaneous import (
    HideOrRun,
    InTurns,
    Listed,
    Race,
    gains_against,
    guaranteed,
    guarantees,
    highs_value,
    matrix_of_shape,
    random_game,
    shapley_value,
)

seeds = st.integers(0, 10**9)


def random_matrix(seed, largest):
    return matrix_of_shape(seed, np.random.default_rng(seed).integers(1, largest + 1, 2))


@given(seeds)
def test_one_matrix(seed):
    matrix = random_matrix(seed, 9)  # On both sides of MOST_UNGUIDED.
    value, profile = solve_exactly(as_fractions(matrix), WorkLimit(Monitor()))
    assert guaranteed(matrix, profile) == (value, value)
    assert float(value) == pytest.approx(highs_value(matrix), abs=1e-6 * abs(matrix).max())
    low, high = guaranteed(matrix, optimal_strategies(matrix, WorkLimit(Monitor())))
    assert high - low <= 1.5 * allowed_gap(*matrix.shape, abs(matrix).max())


@pytest.mark.parametrize("seed", range(16))
def test_large_matrices_in_floats(seed):
    matrix = random_matrix(seed, 60)
    low, high = guaranteed(matrix, optimal_strategies(matrix, WorkLimit(Monitor())))
    assert high - low <= 1.5 * allowed_gap(*matrix.shape, abs(matrix).max())
    assert float(low) == pytest.approx(highs_value(matrix), abs=1e-6 * abs(matrix).max())


def test_the_kernel_is_the_same_when_compiled(monkeypatch):
    for matrix in (random_matrix(seed, 8) for seed in range(40)):
        shapes = Shapes.of_one(matrix)
        compiled = approximate(shapes, matrix.ravel(), is_frequent=True)
        with monkeypatch.context() as patch:
            patch.setattr(kernels.Kernel, "sized", lambda kernel, _: kernel.interpreted)
            plain = approximate(shapes, matrix.ravel())
        assert all(np.array_equal(a, b) for a, b in zip(plain, compiled, strict=True))


def test_where_the_kernel_falls_short_the_matrix_is_solved_exactly(monkeypatch):
    game = pp.make("goofspiel", cards=3)
    known = pp.solve(game)
    monkeypatch.setattr(solver, "solve_matrix", lambda *_: (math.nan, False))
    monkeypatch.setattr(solver._float_run, "sized", lambda _: solver._float_run.interpreted)
    solution = pp.solve(game, exact=False)
    assert all(
        abs(solution.value(state)[0] - known.value(state)[0]) <= solution.error_bound for state in known.states()
    )


def assert_fixed_point(game, solution, discount=1):
    for state in solution.states():
        value = solution.value(state)
        found = shapley_value(game, state, lambda after: solution.value(after)[0], discount)
        assert float(value[0]) == pytest.approx(found, abs=1e-7 + solution.deviation_bound)
        assert abs(sum(value) - game.total) <= solution.deviation_bound


@given(seeds)
def test_games_without_cycles(seed):
    game = random_game(seed)
    precise, rounded = pp.solve(game), pp.solve(game, exact=False)
    assert_fixed_point(game, precise)
    assert rounded.error_bound < 1e-11
    for state in precise.states():
        assert all(
            abs(a - exactly(b)) <= rounded.error_bound
            for a, b in zip(precise.value(state), rounded.value(state), strict=True)
        )
        assert all(set(precise.policy(state, each)) <= set(precise.best_moves(state, each)) for each in (0, 1))
    assert gains_against(game, precise, exact=True) == [0, 0]
    assert max(gains_against(game, rounded, exact=True)) <= rounded.deviation_bound


@given(seeds)
def test_discounted_games_with_cycles(seed):
    game = evolve(random_game(seed, cycles=True), total=0)
    discount = random.Random(seed).choice([0, 0.5, 0.9, 0.999])
    solution = attempt(lambda: pp.solve(pp.discounted(game, discount), exact=False))
    if solution is None or solution.stats().unbounded:  # Chance may keep the turn, and be paid, for ever.
        by_chance = {state for state in range(len(game.states)) if game.is_chance(state)}
        for _ in game.states:
            by_chance = {
                each for each in by_chance if {after for _, after in game.transitions(each, None)} <= by_chance
            }
        assert by_chance
        return
    assert solution.error_bound < 1e-8
    assert_fixed_point(game, solution, discount)
    assert max(gains_against(pp.discounted(game, discount), solution, exact=True)) <= solution.deviation_bound


@given(seeds, st.sampled_from([False, "auto"]))
def test_games_with_cycles_beside_a_naive_best_response(seed, exactness):
    game = random_game(seed, size=3, cycles=True, rewards=False, widest=3)
    try:
        solution = pp.solve(game, exact=exactness)
    except pp.UnsolvableError as error:
        assert "value is between" in str(error)
        return
    assert_fixed_point(game, solution)
    # The naive solver is given the mixed strategies as users are, rounded.
    slack = NEGLIGIBLE if solution.exact else solution.error_bound + 1e-14
    for player in (0, 1):
        for state, least in guarantees(game, solution, player).items():
            assert least >= exactly(solution.value(state)[player]) - slack


@given(seeds, st.booleans(), st.booleans(), st.booleans())
def test_a_game_of_turns_has_the_same_values_in_this_class(seed, has_cycles, chance, rewards):
    game = tables.random_game(seed, players=2, cycles=has_cycles, chance=chance, rewards=rewards, zero_sum=True)
    in_turns, at_once = attempt(lambda: pp.solve(game)), attempt(lambda: pp.solve(InTurns(game)))
    assert (in_turns is None) == (at_once is None)
    for state in in_turns.states() if in_turns else ():
        assert attempt(lambda: at_once.value(state)) == attempt(lambda: in_turns.value(state))  # noqa: B023


@pytest.mark.parametrize("seed", range(6))
def test_the_back_ends_agree(seed):
    game = pp.discounted(evolve(random_game(seed, 12, cycles=seed % 2), total=0), 0.9)
    plain, compiled = (pp.solve(game, exact=False, backend=backend) for backend in ("python", "compiled"))
    for state in plain.states():
        assert (plain.value(state), plain.policy(state, 1)) == (compiled.value(state), compiled.policy(state, 1))


@given(seeds, st.booleans())
def test_a_matrix_from_the_graph_is_that_from_the_rules(seed, exactness):
    oracle = oracle_of(pp.solve(pp.discounted(evolve(random_game(seed), total=0), 0.7), exact=exactness))
    for state in oracle.each_state():
        cells = map(tuple, oracle.matrix(state).values.reshape(-1, 2).tolist())
        assert list(cells) == list(oracle.move_values(state).values())


def test_dense_and_sparse_steps_agree(monkeypatch):
    game = random_game(3, 30, cycles=True, rewards=False)
    dense = pp.solve(game, exact=False)
    monkeypatch.setattr(stochastic_games, "LARGEST_DENSE", 0)
    assert pp.solve(game, exact=False).value() == pytest.approx(dense.value(), abs=1e-10)


def loop(*cells, end=0):
    """One 2 by 2 state. A cell is (the chance of coming back, the reward)."""
    branches = tuple(tuple((p, after, paid) for p, after in ((back, 0), (1 - back, 1)) if p) for back, paid in cells)
    return Listed(((2, 2, branches, 0), (0, 0, (), end)))


def test_a_rational_value_with_more_digits_than_floats_have():
    back, prize = Fraction(10**20 + 39, 3 * 10**20), Fraction(7**30, 11**23)
    game = loop((back, prize), (back, 0), (back, 0), (back, 2 * prize))
    assert pp.solve(game).value()[0] == prize * Fraction(2, 3) / (1 - back)
    # Here the strategies depend on the value, v = (v/2 + a) a / (v/2 + 2a), which is irrational.
    with pytest.raises(pp.UnsolvableError, match="irrational"):
        pp.solve(loop((Fraction(1, 2), prize), (0, 0), (0, 0), (0, prize)))


def test_rational_strategies_with_more_digits_than_floats_have():
    first, second = Fraction(10**25 + 13, 10**25), Fraction(3**50, 2**79)
    game = loop((Fraction(1, 3), first), (Fraction(1, 3), 0), (Fraction(1, 3), 0), (Fraction(1, 3), second))
    assert pp.solve(game).policy()[0] == second / (first + second)


def test_of_equally_good_strategies_on_a_cycle_the_limit_of_the_discounted_ones_is_given():
    """Player 0 is sure to win with any strategy that may play the first row. A discount would reward the quickest."""
    game = loop((0, 0), (Fraction(1, 3), 0), (1, 0), (0, 0), end=2)
    for solution in (pp.solve(game, exact=False), pp.solve(pp.discounted(game, 1 - 1e-6), exact=False)):
        assert solution.policy(0, 0) == pytest.approx({0: 3 / 4, 1: 1 / 4}, abs=1e-4)
        assert solution.policy(0, 1) == pytest.approx({0: 1 / 4, 1: 3 / 4}, abs=1e-4)


def test_a_replayed_tie_is_exact():
    solution = pp.solve(Race(goal=4, bonus=Fraction(0)))
    assert (solution.value((3, 2, 0))[0], solution.policy()) == (
        Fraction(1, 2),
        dict.fromkeys((1, 2, 0), Fraction(1, 3)),
    )


def test_costs_that_either_player_could_keep_up_but_need_not():
    """A search: each try costs 1, and succeeds if the two pick the same place."""
    game = loop((0, -1), (1, -1), (1, -1), (0, -1))
    assert pp.solve(game).value() == (-2, 2)

    class MustEnd(Listed):
        def endless_payoffs(self):
            return -math.inf, math.inf

    assert pp.solve(MustEnd(game.states)).value() == (-2, 2)


@pytest.mark.parametrize("exactness", [True, False])
@pytest.mark.parametrize("rewards", [(1, 0, 0, 1), (1, -1, -1, 1)])
def test_rewards_that_never_stop_are_an_error(exactness, rewards):
    with pytest.raises(pp.UnsolvableError, match=r"state 0.*(infinite|undefined).*discount"):
        pp.solve(loop(*((1, paid) for paid in rewards)), exact=exactness)


def test_a_bracket_that_is_too_wide_is_an_error(monkeypatch):
    monkeypatch.setattr(stochastic_games, "TOO_WIDE", 1e-9)
    with pytest.raises(pp.UnsolvableError, match=r"state hidden, player 0's value is between 0\.9999\d+ and 1"):
        pp.solve(HideOrRun(), exact=False)


def test_a_cycle_that_pays_nothing_at_all():
    assert pp.solve(loop((1, 0), (0, 0), (0, 0), (1, 0)), exact=False).value() == (0, 0)


def test_few_random_games_have_a_bracket_that_is_too_wide():
    games = (random_game(seed, size=3, cycles=True, rewards=False, widest=3) for seed in range(100))
    assert sum(attempt(lambda: pp.solve(game, exact=False)) is None for game in games) <= 1  # noqa: B023


class Reversed(Listed):
    def moves(self, state, player):
        return super().moves(state, player)[::-1]


@pytest.mark.parametrize("seed", [49, 103])
def test_exact_values_are_found_in_either_order_of_moves(seed):
    game = random_game(seed, size=4, cycles=True, rewards=False, widest=3)
    assert pp.solve(Reversed(game.states, game.endless, game.total)).value() == pp.solve(game).value()


@pytest.mark.parametrize("penalty", [10**6, 10**12, 10**30])
def test_a_penalty_for_a_forbidden_move_on_a_cycle(penalty):
    half = Fraction(1, 2)
    cells = tuple(((half, 0, 0), (half, 1, paid)) for paid in (2, -3, -3, 4, -penalty, -penalty))
    solution = pp.solve(Listed(((3, 2, cells, 0), (0, 0, (), 0))), exact=False)
    assert abs(solution.value()[0] + 1 / 12) <= solution.error_bound < 1e-9
    assert solution.policy() == pytest.approx({0: 7 / 12, 1: 5 / 12})


@pytest.mark.parametrize("exactness", [True, False])
def test_numbers_beyond_floats_on_a_cycle(exactness):
    with pytest.raises(pp.UnsolvableError, match="too large for floats"):
        pp.solve(loop((1, 0), (0, 10**400), (0, 10**400), (0, 0)), exact=exactness)


@pytest.mark.parametrize(("seed", "size", "discount"), [(466716, 6, 0.999), (8, 11, 0.99999)])
def test_games_in_which_newtons_steps_go_round(seed, size, discount):
    game = pp.discounted(evolve(random_game(seed, size, cycles=True), total=0), discount)
    solution = pp.solve(game, exact=False)
    assert max(gains_against(game, solution, exact=True)) <= solution.deviation_bound < 1e-9 / (1 - discount)
