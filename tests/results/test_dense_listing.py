"""A dense solution puts its states in order only when that is asked for, since it can cost more than the solve."""

import math

import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.errors import OutOfMemoryError
from perfectplay.results import dense_table, table_batch, unpacking
from perfectplay.solution import oracle_of
from perfectplay.solvers.dense import solver


@frozen
class Spite(pp.Game):
    """Whoever moves gains nothing by it, but may decide what the other gets."""

    def start(self):
        return 1000, 0

    def turn(self, state):
        return state[1]

    def moves(self, state):
        return [(state[0] - take, 1 - state[1]) for take in (2, 1) if state[0] > 1]

    def payoffs(self, state):
        return (state[0], 0) if state[1] == 0 else (0, state[0])


@frozen
class Subtracting(pp.ImpartialGame):
    def start(self):
        return 1000

    def moves(self, heap):
        return [heap - take for take in (4, 1, 3) if take <= heap]


@pytest.fixture
def solution(monkeypatch):
    monkeypatch.setattr(solver, "SAMPLE_WORK", 200)
    monkeypatch.setattr(solver, "SLOW_RULES_SECONDS", math.inf)
    found = pp.solve(Spite(), backend="compiled")
    assert isinstance(oracle_of(found).table, dense_table.DenseTable)
    return found


def without_memory_for_the_order(patch, error):
    def refuse(*_):
        raise error

    patch.setattr(dense_table, "BreadthFirstSearch", refuse)


def test_membership_and_the_ties_of_a_large_game_need_no_order(solution, monkeypatch):
    without_memory_for_the_order(monkeypatch, MemoryError)
    monkeypatch.setattr(dense_table, "MOST_ORDERED_FOR_A_TIE", 100)
    assert (500, 1) in solution.states() and (1000, 1) not in solution.states()
    assert solution.unique is False
    oracle = oracle_of(solution)
    tied = oracle.states[oracle.uniqueness.state]
    assert len({solution.move_values(tied)[move] for move in solution.best_moves(tied)}) == 2


@pytest.mark.parametrize("error", [MemoryError, OutOfMemoryError])
def test_an_order_that_does_not_fit_is_an_error_and_not_another_order(solution, error):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(pp.LimitError, match="memory"):
        without_memory_for_the_order(patch, error)
        solution.states()[1]
    assert solution.states()[:3] == [(1000, 0), (998, 1), (999, 1)]


def test_the_order_is_found_only_as_far_as_it_is_read(solution, monkeypatch):
    monkeypatch.setattr(dense_table, "_LEAST_ORDERED", 3)
    expected, listed = list(pp.solve(Spite(), backend="python").states()), oracle_of(solution).selection()
    assert solution.states()[:40] == expected[:40] and len(listed._known) < 60
    assert [solution.states()[place] for place in range(len(solution))] == expected


def test_the_order_begins_again_after_an_interruption(solution, monkeypatch):
    def interrupted(search, count):
        search._met[:] = -1
        raise KeyboardInterrupt

    monkeypatch.setattr(dense_table, "_LEAST_ORDERED", 3)
    assert solution.states()[1] == (998, 1)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(dense_table.BreadthFirstSearch, "first_numbers", interrupted)
        solution.states()[100]
    assert list(solution.states()) == list(pp.solve(Spite(), backend="python").states())


def test_states_keep_their_places_if_the_rest_cannot_be_put_in_order(solution, monkeypatch):
    def unsuited(search, count):
        raise dense_table.UnsuitedError

    monkeypatch.setattr(dense_table, "_LEAST_ORDERED", 3)
    first = solution.states()[:20]
    monkeypatch.setattr(dense_table.BreadthFirstSearch, "first_numbers", unsuited)
    states = list(solution.states())
    assert states[:20] == first and sorted(states) == sorted(pp.solve(Spite(), backend="python").states())


def test_statistics_put_states_in_order_only_until_their_ties_are_broken(solution, monkeypatch):
    monkeypatch.setattr(dense_table, "_LEAST_ORDERED", 3)
    monkeypatch.setattr(table_batch, "BATCH_SIZE", 50)
    game = Subtracting()
    dense = pp.solve(game, backend="compiled")
    assert dense.stats() == pp.solve(game, backend="python").stats()
    assert 0 < len(oracle_of(dense).selection()._known) < 100
    assert solution.stats() == pp.solve(Spite(), backend="python").stats()


def test_states_are_unpacked_in_bulk(solution, monkeypatch):
    expected, sizes, unpack = pp.solve(Spite(), backend="python"), [], unpacking.states_of_rows
    monkeypatch.setattr(unpacking, "states_of_rows", lambda *given: sizes.append(len(given[1])) or unpack(*given))
    assert list(solution.states()) == list(expected.states()) and sizes[:3] == [128, 256, 512]
    assert list(solution.states(outcome="draw")) == list(expected.states(outcome="draw"))
