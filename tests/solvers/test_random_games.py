"""The solvers against naive solvers, on seeded random games."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import perfectplay as pp
from perfectplay.runtime import kernels
from perfectplay.solvers import components, policy_iteration, retrograde
from support import naive
from support.tables import Token, random_game, random_successors, table

seeds = st.integers(0, 2**32)


def finite_states(solution):
    states = []
    for state in solution.states():
        try:
            solution.value(state)
        except pp.UnsolvableError:
            continue
        states.append(state)
    return states


def everything(solution):
    queries = (solution.value, solution.remoteness, solution.policy, solution.best_moves)
    return list(solution.states()), [[query(state) for query in queries] for state in finite_states(solution)]


def solved(game, **options):
    try:
        return pp.solve(game, starts=range(len(game.options)), **options)
    except pp.UnsolvableError:
        return None


def assert_equilibrium(game, solution):
    """Following the policy achieves the value, and nobody gains by deviating."""
    policy = naive.policy_of(solution)
    achieved = naive.evaluate(game, policy)
    for player in range(game.players):
        best = naive.best_deviation(game, policy, player)
        for state in solution.states():
            value = naive.exactly(solution.value(state)[player])
            assert abs(achieved[state][player] - value) <= solution.error_bound + naive.NEGLIGIBLE
            assert best[state] - achieved[state][player] <= solution.deviation_bound + naive.NEGLIGIBLE


@given(seeds, st.integers(1, 4), st.booleans(), st.booleans())
def test_games_without_cycles_match_backward_induction(seed, players, chance, rewards):
    game = random_game(seed, players=players, cycles=False, chance=chance, rewards=rewards, size=10)
    exact, rounded, value = pp.solve(game), pp.solve(game, exact=False), naive.backward_induction(game)
    for state in exact.states():
        assert tuple(map(naive.exactly, exact.value(state))) == value(state)
        assert all(
            abs(naive.exactly(a) - b) <= rounded.error_bound
            for a, b in zip(rounded.value(state), value(state), strict=True)
        )
        assert rounded.policy(state).keys() == exact.policy(state).keys()


@settings(max_examples=4 * settings().max_examples)
@given(seeds, st.booleans(), st.booleans(), st.booleans())
def test_one_player_and_zero_sum_games_get_the_optimum(seed, zero_sum, chance, rewards):
    game = random_game(seed, players=1 + zero_sum, zero_sum=zero_sum, cycles=True, chance=chance, rewards=rewards)
    exact, rounded = solved(game), solved(game, exact=False)
    assert (exact is None) == (rounded is None)
    if exact is None or len(finite_states(exact)) < len(exact):
        assert rewards
        return
    assert exact.unique is True
    assert rounded.error_bound <= 1e-9
    assert_equilibrium(game, exact)
    assert_equilibrium(game, rounded)
    for state in exact.states():
        assert abs(naive.exactly(rounded.value(state)[0]) - naive.exactly(exact.value(state)[0])) <= rounded.error_bound
        assert set(exact.policy(state)) <= set(exact.best_moves(state)) <= set(rounded.best_moves(state))


@given(seeds)
def test_a_total_is_refused_only_if_the_optimum_is_not_finite(seed):
    game = random_game(seed, players=1, cycles=True, chance=True, rewards=True, size=5)
    best = naive.best_deviation(game, {}, 0)[0] if 0 in game.movers else None
    try:
        (value,) = pp.solve(game).value()
    except pp.UnsolvableError as error:
        assert abs(best) > 10**20 or "undefined" in str(error)
    else:
        assert abs(naive.exactly(value) - best) <= naive.NEGLIGIBLE


@settings(max_examples=2 * settings().max_examples)
@given(seeds, st.integers(2, 3), st.booleans(), st.booleans())
def test_a_general_sum_game_gets_an_equilibrium_or_has_no_pure_one(seed, players, chance, exact):
    game = random_game(seed, players=players, cycles=True, chance=chance)
    if solution := solved(game, exact=exact):
        assert_equilibrium(game, solution)
    else:
        assert not naive.pure_equilibrium_values(game)


def has_a_tie_that_matters(game, values):
    for state, moves in enumerate(game.options):
        mover, players = game.movers[state], range(game.players)
        worths = {tuple(sum(p * values[after][i] for p, after, _ in move) for i in players) for move in moves}
        if mover != pp.CHANCE and sum(worth[mover] == values[state][mover] for worth in worths) > 1:
            return True
    return False


@pytest.mark.quick_cases("False")
@pytest.mark.parametrize("cycles", [False, True])
def test_unique_against_every_pure_profile(cycles):
    """On a cycle, a tie may lead to another equilibrium that is mixed, and a proof may fail."""
    verdicts = Counter()
    for seed in range(300):
        game = random_game(seed, players=2 + seed % 2, cycles=cycles, chance=seed % 3 == 0, size=5)
        if solution := solved(game):
            ours = [[naive.exactly(number) for number in solution.value(state)] for state in range(len(game.options))]
            others = [values for values in naive.pure_equilibrium_values(game) if not naive.are_close(values, ours)]
            if others:
                assert solution.unique is False, seed
            elif not cycles:
                assert solution.unique is True, seed
            elif solution.unique is False:
                assert has_a_tie_that_matters(game, ours), seed
            verdicts[solution.unique] += 1
    assert verdicts[True] > 100
    assert verdicts[False] > 20


@given(seeds, st.booleans(), st.booleans())
def test_impartial_games_match_labelling_by_rounds(seed, cycles, misere):
    successors = random_successors(seed, cycles)
    solution, known = pp.solve(Token(successors, misere)), naive.outcomes(successors, misere)
    for node in solution.states():
        outcome, remoteness = known.get(node, ("draw", None))
        assert (solution.outcome(node), solution.remoteness(node)) == (outcome, remoteness)
        assert solution.grundy(node) == (None if misere else naive.generalised_nim_value(successors, node))
        answer = {
            "win": ("loss", (remoteness or 0) - 1),
            "loss": ("win", (remoteness or 0) - 1),
            "draw": ("draw", None),
        }
        fitting = [after for after in successors[node] if known.get(after, ("draw", None)) == answer[outcome]]
        assert list(solution.policy(node)) == fitting[:1]


@settings(max_examples=settings().max_examples // 2)
@given(seeds, st.integers(1, 3), st.booleans(), st.booleans(), st.booleans())
def test_back_ends_agree(seed, players, cycles, chance, exact):
    game = random_game(seed, players=players, cycles=cycles, chance=chance, rewards=seed % 2)
    plain, fast = (solved(game, exact=exact, backend=backend) for backend in ("python", "compiled"))
    assert (plain and everything(plain)) == (fast and everything(fast))


@given(seeds, st.integers(1, 3), st.booleans(), st.booleans())
def test_kernels_give_the_same_compiled_and_interpreted(seed, players, cycles, chance):
    game = random_game(
        seed, players=players, zero_sum=players == 2, cycles=cycles, chance=chance, rewards=seed % 2, size=12
    )
    results = []
    for threshold in (0, 10**9):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(kernels, "WORTH_LOADING", threshold or 1)
            patch.setattr(kernels, "WORTH_CALLING", threshold or 1)
            solution = solved(game, exact=False, backend="python")
            results.append(solution and (everything(solution), solution.error_bound))
    assert results[0] == results[1]


@given(seeds, st.integers(1, 2), st.booleans())
def test_retrograde_analysis_takes_moves_together_as_it_would_one_by_one(seed, players, rewards):
    game = random_game(
        seed, players=players, zero_sum=players == 2, cycles=True, chance=False, rewards=rewards, size=25
    )
    together = solved(game)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "WORTH_CALLING", 10**9)
        patch.setattr(retrograde, "_end_alike", lambda *_: False)
        singly = solved(game)
    assert (together and everything(together)) == (singly and everything(singly))


@pytest.mark.parametrize("endless", [(1, -1), (-1, 1)])
def test_the_first_of_several_endless_wins_or_losses_is_chosen(endless):
    game = table(2, [[0, {0: 1}, {1: 1}, {2: 1}], [1, {1: 1}], [1, {2: 1}]], endless)
    assert pp.solve(game).policy() == {0: 1}


@given(seeds, st.integers(1, 2))
def test_sorting_a_component_changes_no_result(seed, players):
    game = random_game(seed, players=players, zero_sum=players == 2, cycles=True, chance=False, size=25)
    plain = solved(game)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(components, "WORTH_SORTING", 2)
        assert everything(solved(game)) == everything(plain)


@given(seeds, st.booleans(), st.booleans())
def test_fast_paths_match_the_general_one(seed, zero_sum, chance):
    game = random_game(seed, players=1 + zero_sum, zero_sum=zero_sum, cycles=True, chance=chance, size=25)
    fast = solved(game, exact=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "WORTH_CALLING", 10**9)
        patch.setattr(policy_iteration, "iterate", lambda *_: False)
        patch.setattr(retrograde, "_solve", lambda *_: False)
        general = solved(game, exact=False)
    for state in fast.states():
        assert abs(fast.value(state)[0] - general.value(state)[0]) <= fast.error_bound + general.error_bound
        if not any(game.endless):
            assert fast.remoteness(state) == general.remoteness(state)
