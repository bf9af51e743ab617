"""Nim-sequences of impartial games whose state is one int."""

from collections.abc import Callable

import pytest
from attrs import frozen

import perfectplay as pp


@frozen
class Ints(pp.ImpartialGame):
    rule: Callable
    first: int = 20
    misere: bool = False

    def start(self):
        return self.first

    def moves(self, n):
        return self.rule(n)


def test_divisor_has_the_ruler_sequence_beyond_its_start():
    assert pp.nim_values(pp.make("divisor"), 300).tolist()[1:] == [(n & -n).bit_length() - 1 for n in range(1, 301)]


@pytest.mark.parametrize(
    "rule", [lambda n: [n - 1] if 1 // n == 0 else [], lambda n: [] if n == 1 else [n - 1]], ids=["raises", "endless"]
)
def test_zero_need_not_be_a_state(rule):
    assert pp.nim_values(Ints(rule), 30).tolist() == [-1] + [0, 1] * 15


def test_moves_may_go_up():
    race = Ints(lambda n: [n + k for k in (1, 2) if n + k <= 10], 0)
    assert pp.nim_values(race, 10).tolist() == [(10 - n) % 3 for n in range(11)]


def test_only_reached_states_have_values_if_others_lead_on_for_ever():
    evens = Ints(lambda n: [] if n == 6 else [n + 2], 0)
    assert pp.nim_values(evens, 6).tolist() == [1, -1, 0, -1, 1, -1, 0]
    with pytest.raises(pp.ParameterError, match="no state above 6"):
        pp.nim_values(evens, 7)


def test_a_cycle_may_leave_no_finite_value():
    assert pp.nim_values(Ints(lambda n: {1: [0], 2: [3], 3: [2]}.get(n, []), 1), 4).tolist() == [0, 1, -1, -1, 0]


def test_a_period_is_only_observed_and_a_huge_start_is_not_solved():
    game = Ints(lambda n: [n - k for k in (1, 2) if k <= n], 10**18)
    assert pp.period(game) == pp.Period(3, 0, proved=False)


def test_other_games_are_refused():
    with pytest.raises(pp.ParameterError, match="misere"):
        pp.nim_values(Ints(range, misere=True), 5)
    with pytest.raises(pp.ParameterError, match="not single ints"):
        pp.nim_values(Ints(lambda state: [], (1, 2)), 5)
    with pytest.raises(pp.LimitError, match="10,000,000"):
        pp.nim_values(pp.make("divisor"), 10**8)
