"""Small games that break solvers: chance, cycles, endless play and many players."""

import math
from fractions import Fraction as F

import pytest
from attrs import frozen

import perfectplay as pp
from support.arenas import Arena, worst_case
from support.tables import table

R = pp.Rational
both = pytest.mark.parametrize("exact", [True, False])


def close(solution, expected, state=0):
    return all(abs(R(a) - b) <= solution.error_bound for a, b in zip(solution.value(state), expected, strict=True))


@both
@pytest.mark.parametrize("toss", [0, 1])
def test_the_policy_makes_progress(exact, toss):
    moves = [0]
    moves.insert(toss, {1: F(1, 2), 2: F(1, 2)})
    solution = pp.solve(table(1, [[0, *moves], (1,), (0,)]), exact=exact)
    assert close(solution, [R(1, 2)])
    assert solution.policy() == {toss: 1}
    assert solution.best_moves() == [0, 1]


@both
def test_a_tiny_exit_probability(exact):
    leave = F(1, 10**7)
    solution = pp.solve(table(1, [[0, {0: 1 - leave, 1: leave * 3 / 4, 2: leave / 4}], (1,), (0,)]), exact=exact)
    assert close(solution, [R(3, 4)])
    assert solution.error_bound <= 1e-9


@both
def test_a_cost_at_each_step(exact):
    assert close(pp.solve(table(1, [[0, ({0: 0.9, 1: 0.1}, (-10,))], (0,)]), exact=exact), [-100])


@both
def test_an_infinite_total_shows_its_cycle(exact):
    with pytest.raises(pp.UnsolvableError, match=r"(?s)infinite.*The cycle: 0\nIts moves: 0"):
        pp.solve(table(1, [[0, (0, (1,)), 1], (0,)]), exact=exact)
    assert pp.solve(table(1, [[0, (0, (-1,)), 1], (0,)]), exact=exact).value() == (0,)


@both
def test_a_trap_matters_only_to_play_that_enters_it(exact):
    solution = pp.solve(table(1, [[0, {1: 0.5, 0: 0.5}, (2, (-1,))], [0, (1, (-1,))], (5,)]), exact=exact)
    assert close(solution, [4])
    assert solution.move_values()[0] == (-math.inf,)
    with pytest.raises(pp.UnsolvableError, match="minus infinity"):
        solution.value(1)


def test_a_total_that_swings_is_undefined():
    with pytest.raises(pp.UnsolvableError, match="undefined"):
        pp.solve(table(1, [[0, (1, (1,))], [0, (0, (-1,))]]))


@both
def test_no_play_and_endless_play(exact):
    assert pp.solve(table(2, [(3, -2)]), exact=exact).value() == (3, -2)
    assert pp.solve(table(2, [[0, 1], [1, 0]], endless=(5, 7)), exact=exact).value() == (5, 7)


@both
def test_no_equilibrium(exact):
    with pytest.raises(pp.UnsolvableError, match="no stationary equilibrium"):
        pp.solve(table(2, [[0, 1, 2], [1, 0, 3], (-1, 2), (-2, 1)]), exact=exact)


def test_the_search_for_equilibria_gives_up_on_numbers_beyond_floats():
    huge = 10**400
    solution = pp.solve(table(2, [[0, {1: F(1, 2), 2: F(1, 2)}, 3], [1, 0, 2], (huge, -huge), (-huge, 0)]))
    assert solution.value() == (huge, -huge) and solution.unique is not False
    with pytest.raises(pp.UnsolvableError, match="no stationary equilibrium"):
        pp.solve(table(2, [[0, 1, 2], [1, 0, 3], (-huge, 2 * huge), (-2 * huge, huge)]))


def test_a_kingmaker_is_not_unique():
    @frozen
    class ThreeNim(pp.Game):
        players = 3

        def start(self):
            return (1, 2, 0)

        def turn(self, state):
            return state[2]

        def moves(self, state):
            a, b, turn = state
            return [(k, b, (turn + 1) % 3) for k in range(a)] + [(a, k, (turn + 1) % 3) for k in range(b)]

        def payoffs(self, state):
            return [int((player + 1) % 3 == state[2]) for player in range(3)]

    solution = pp.solve(ThreeNim())
    assert solution.value()[0] == 0
    assert solution.unique is False


@frozen
class Walk(pp.Game):
    top: int
    players = 1

    def start(self):
        return self.top // 4

    def moves(self, place):
        return ("step",) if 0 < place < self.top else ()

    def transitions(self, place, move):
        return ((0.5, place - 1), (0.5, place + 1))

    def payoffs(self, place):
        return (place == self.top,)


@pytest.mark.slow
def test_a_long_walk_exactly():
    assert pp.solve(Walk(100_000)).value() == (R(1, 4),)


def test_a_longer_walk_owns_up_to_its_rounding():
    solution = pp.solve(Walk(1_000_000), exact=False)
    assert abs(solution.value()[0] - 0.25) <= solution.error_bound < 1e-3


@frozen
class Lake(pp.Game):
    """Reach the far corner over ice. Walls allow endless play, and so tie many moves."""

    side: int
    players = 1

    def start(self):
        return (0, 0)

    def moves(self, cell):
        over = cell == (self.side - 1, self.side - 1) or (cell[0] * 7 + cell[1] * 13) % 11 == 5
        return () if over else ((0, 1), (1, 0), (0, -1), (-1, 0))

    def transitions(self, cell, step):
        for dx, dy in (step, step[::-1], (-step[1], -step[0])):
            yield 1 / 3, (min(max(cell[0] + dx, 0), self.side - 1), min(max(cell[1] + dy, 0), self.side - 1))

    def payoffs(self, cell):
        return (cell == (self.side - 1, self.side - 1),)


@pytest.mark.slow_cases("22")
@pytest.mark.parametrize("side", [8, 22])
def test_end_components_in_floats_match_exact_numbers(side):
    exact, rounded = pp.solve(Lake(side)), pp.solve(Lake(side), exact=False)
    assert rounded.error_bound <= 1e-9
    assert all(close(rounded, exact.value(cell), cell) for cell in exact.states())


def test_a_dense_core_is_solved_exactly():
    size = 40
    states = [[0, {after: F(1, size + 2) for after in range(size + 2)}] for _ in range(size)]
    assert pp.solve(table(1, [*states, (1,), (0,)])).value() == (R(1, 2),)


def test_a_maze_that_costs_one_a_move():
    @frozen
    class Maze(pp.Game):
        players = 1

        def start(self):
            return (0, 0)

        def moves(self, cell):
            x, y = cell
            near = ((x - 1, y), (x, y - 1), (x + 1, y), (x, y + 1))
            return [] if cell == (199, 199) else [(a, b) for a, b in near if 0 <= a < 200 and 0 <= b < 200]

        def rewards(self, cell, move, after):
            return (-1,)

    assert pp.solve(Maze()).value() == (-398,)


@pytest.mark.slow
def test_auto_is_exact_only_where_that_is_quick():
    assert pp.solve(pp.make("duel", n=4), exact="auto").exact
    assert not pp.solve(pp.make("pig", goal=70), exact="auto").exact


@pytest.mark.parametrize("unit", [1, F(1, 10**400), 10**400])
def test_a_gain_too_small_for_floats_on_a_cycle(unit):
    """Floats sort out the clearly worse moves first, and must not take this one for such."""

    class Close(pp.Game):
        players = 1

        def start(self):
            return None

        def moves(self, prize):
            return [unit, unit * (1 + F(1, 10**40)), F(unit, 2)] if prize is None else []

        def transitions(self, _, prize):
            return [(F(1, 3), None), (F(2, 3), prize)]

        def payoffs(self, prize):
            return (prize,)

    assert pp.solve(Close()).value() == (unit * (1 + F(1, 10**40)),)


def test_a_mixed_strategy_that_its_mover_would_leave_is_no_second_equilibrium():
    """Any mixture of waiting and leaving does leave in the end, so no single move gains. Waiting for ever does."""
    solution = pp.solve(table(3, [[1, 1, 0], (2, -2, 1)], endless=(1, 1, -1)))
    assert solution.value() == (1, 1, -1)
    assert solution.unique is not False


def test_a_loser_does_not_let_the_winner_stay_in_a_state_that_is_not_canonical():
    """Endless play pays player 0 more than any end. From node 1, a move to 3 is as slow as one to 2, but comes back."""
    successors = ((3,), (2, 3, 9), (10,), (7, 11), (3, 10), (10,), (3, 5, 11), (8, 1, 5), (7, 8), (), (), ())
    edges = tuple(tuple((after, 0) for after in row) for row in successors)
    game = Arena((1, 1, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1), edges, (1,) * 12, endless=2)
    solution = pp.solve(game)
    assert worst_case(game, (1, 1), lambda state: next(iter(solution.policy(state)))) == -2
