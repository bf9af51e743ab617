"""The table of solving methods, and what a solution says of how it was made."""

import math
from fractions import Fraction as F

import attrs
import pytest

import perfectplay as pp
from benchmarks.programs.worlds import Cube
from perfectplay.solvers import methods
from perfectplay.store.layers import forward, schedule
from perfectplay_games import Domineering, Duel, Goofspiel, GrundysGame, Kayles, Nim, TicTacToe
from support.partizan import random_tokens
from support.simultaneous import DoubleScissors
from support.stored import LayeredTable
from support.tables import Token, random_game, table

BACKWARD = "backward induction"
RETRY = table(1, [[0, {1: F(1, 2), 2: F(1, 2)}], [0, {0: F(1, 2), 3: F(1, 2)}, 2], (0,), (1,)])


class Tokens(pp.ImpartialGame):
    """A sum of rows, from one of which a move takes one or two tokens."""

    def start(self):
        return (4, 5)

    def parts(self, rows):
        return [(row,) for row in rows]

    def moves(self, rows):
        for index in range(len(rows)):
            for taken in range(1, min(rows[index], 2) + 1):
                yield rows[:index] + (rows[index] - taken,) + rows[index + 1 :]


@pytest.mark.parametrize(
    ("game", "exact", "expected"),
    [
        (TicTacToe(), True, (BACKWARD,)),
        (table(1, [[0, {1: F(1, 2), 2: F(1, 2)}], (0,), (1,)]), False, (BACKWARD,)),
        (Token(((1, 2), (0,), ())), True, (BACKWARD, "retrograde analysis")),
        (Token(((1,), (0,))), True, ("retrograde analysis",)),
        (RETRY, False, (BACKWARD, "policy iteration")),
        (RETRY, True, (BACKWARD, "strategy iteration")),
        # Retrograde analysis is tried, and gives up on three players.
        (table(3, [[0, 1, 2], [1, 0], (1, 0, 0)]), True, (BACKWARD, "strategy iteration")),
        (pp.discounted(RETRY, 0.5), False, ("reduction of discounting to stopping", BACKWARD, "policy iteration")),
        (
            table(1, [[0, 1, 2], [0, 0], (-1,)], endless=(-math.inf,)),
            True,
            ("stochastic shortest path reduction", BACKWARD, "retrograde analysis"),
        ),
        (
            random_game(409, players=2, cycles=True, chance=True, rewards=True, size=9),
            True,
            (BACKWARD, "strategy iteration", "equilibrium search"),
        ),
        (Goofspiel(cards=3), True, ("simplex method", BACKWARD)),
        (DoubleScissors(), False, ("simplex method", "Newton's method", BACKWARD)),
        (Tokens(), True, ("Sprague-Grundy theorem",)),
        (Nim(heaps=(3, 4)), True, ("Bouton's theorem",)),
        (GrundysGame(heaps=(9,)), True, ("Sprague-Grundy theorem",)),
        (Kayles(heaps=(1000,)), True, ("Sprague-Grundy theorem", "Guy-Smith periodicity theorem")),
        (Domineering(rows=2, columns=3), True, ("canonical forms",)),
    ],
)
def test_a_solution_names_the_methods_that_found_it(game, exact, expected):
    assert pp.solve(game, exact=exact).methods == expected


def test_the_documented_names_are_those_of_the_table():
    names = {name for row in methods.METHODS for name in (row.name, *row.calls_on)}
    documented = " ".join(pp.Solution.methods.__doc__.split())
    places = [documented.index(f'"{name}"') for name in methods.in_table_order(names)]
    assert places == sorted(places)


def test_a_new_row_is_all_that_a_method_needs(monkeypatch):
    def give_seven(task):
        task.results.arrays.value[task.order.component_at(task.place)] = 7
        return task.place + task.size

    rows = [
        methods.Method("giving up", lambda task: True, lambda task: task.place),
        methods.Method("sevens", lambda task: task.size == 2, give_seven),
    ]
    monkeypatch.setattr(methods, "METHODS", (*methods.METHODS[:-1], *rows, methods.METHODS[-1]))
    solution = pp.solve(table(1, [[0, 1, {2: F(1, 2), 3: F(1, 2)}], [0, 0], (0,), (1,)]))  # Play may stay in its cycle.
    assert (solution.value(), solution.methods) == ((7,), (BACKWARD, "sevens"))


def test_many_tiny_components_take_one_pass_down_the_table(monkeypatch):
    passes, go_down = [], methods._go_down
    monkeypatch.setattr(methods, "_go_down", lambda *arguments: passes.append(1) or go_down(*arguments))
    solution = pp.solve(Duel(n=3), exact=False)
    assert solution.methods == (BACKWARD, "policy iteration") and len(passes) == 1


@pytest.mark.slow
def test_policy_iteration_is_named_if_it_runs_only_between_components_of_value_iteration():
    """Policy iteration gives up on many cycles in which play can stay for ever, and then solves one more."""
    count = methods.FEW_LEFT_OVER + 5
    states = [[0, {1: F(1, 2), 2: F(1, 2)}], [0, {0: F(1, 2), 2: F(1, 2)}]]
    for first in range(2, 2 + 2 * count, 2):
        states += [[0, first + 1], [0, first, first + 2]]
    solution = pp.solve(table(1, [*states, (1,)]), exact=False)
    assert solution.methods == (BACKWARD, "policy iteration", "value iteration", "strategy iteration")


def test_a_best_response_names_its_methods():
    response = pp.best_response(TicTacToe(), 0, ["random", "random"])
    assert response.methods == (BACKWARD,) and response.backend is not None


@pytest.mark.parametrize("backend", ["python", "compiled"])
@pytest.mark.parametrize(
    "game",
    [RETRY, Goofspiel(cards=3), Tokens(), Kayles(heaps=(40,)), GrundysGame(heaps=(40,)), random_tokens(1)],
    ids=lambda game: type(game).__name__,
)
def test_a_solution_says_how_its_rules_were_run(game, backend):
    assert pp.solve(game, backend=backend).backend == backend


def test_auto_says_what_it_chose():
    assert pp.solve(RETRY).backend == "python"


def test_a_store_does_not_record_how_it_was_solved(tmp_path):
    solved = pp.solve(RETRY, store=tmp_path)
    solved.verify()
    assert (solved.methods, solved.backend) == ((BACKWARD, "strategy iteration"), "python")
    for opened in (pp.solve(RETRY, store=tmp_path), pp.load(tmp_path, RETRY)):
        assert (opened.methods, opened.backend) == ((), None)


def in_layers(game, *layers):
    return LayeredTable(*attrs.astuple(game, recurse=False), layers)


def test_a_resumed_solve_names_only_what_ran_since(monkeypatch, tmp_path):
    game = in_layers(table(1, [[0, 1], [0, {1: F(1, 2), 2: F(1, 2)}], (1,)]), 0, 1, 2)
    whole = pp.solve(game, store=tmp_path / "whole")
    assert (whole.methods, whole.backend) == ((BACKWARD, "strategy iteration"), "compiled")

    def stop_at_the_first_layer(self, layer, *others):
        if layer.layer == 0:
            self._commit(always=True)
            raise KeyboardInterrupt
        solve_layer(self, layer, *others)

    solve_layer = schedule._Schedule._solve_layer
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(schedule._Schedule, "_solve_layer", stop_at_the_first_layer)
        pp.solve(game, store=tmp_path / "resumed")
    resumed = pp.solve(game, store=tmp_path / "resumed")
    assert (resumed.value(), resumed.methods, resumed.backend) == ((1,), (BACKWARD,), "compiled")


@pytest.mark.parametrize(
    ("step", "expected"),
    [(lambda after: {after: F(1, 2), 12: F(1, 2)}, "value iteration"), (lambda after: after, "retrograde analysis")],
    ids=["chance", "none"],
)
def test_a_layer_that_is_solved_by_rounds_names_its_method(step, expected, monkeypatch, tmp_path):
    ring = [[0, step((state + 1) % 12), 12] for state in range(12)]
    monkeypatch.setattr(schedule, "CYCLIC_SHARDS", forward.ShardSizes(2, 10**6, 4))
    solution = pp.solve(in_layers(table(1, [*ring, (1,)]), *[0] * 13), exact=False, store=tmp_path)
    assert solution.methods == (expected,)


@pytest.mark.slow
def test_a_large_component_goes_on_to_elimination_only_if_sweeps_are_slow():
    assert pp.solve(Cube(15), exact=False).methods == (BACKWARD, "value iteration")
    walk = table(1, [[0, {max(state - 1, 0): 0.5, state + 1: 0.5}] for state in range(3000)] + [(1,)])
    assert pp.solve(walk, exact=False).methods == (BACKWARD, "policy iteration")
