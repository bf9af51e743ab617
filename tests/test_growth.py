"""Questions whose work once grew faster than their jobs, measured in calls and not in time."""

import random

import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.cgt import sums
from perfectplay.results.batch import UNKNOWN
from perfectplay.results.table_batch import streamed_batches
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import View
from perfectplay.rules.views.choices import Strategy
from perfectplay.runtime.progress import Monitor
from perfectplay.solution import oracle_of
from perfectplay.statespace.expander import Expander
from support import naive


@frozen
class Wide(pp.SimultaneousGame):
    """Each player names a number or None, and then player 1 moves alone."""

    size: int

    def start(self):
        return 2

    def moves(self, left, player):
        return [None, *range(self.size)] if left > 1 - player else []

    def play(self, left, moves):
        return left - 1

    def payoffs(self, left):
        return (0, 0)


@pytest.fixture
def listings(monkeypatch):
    calls, listed_moves = [], View.listed_moves
    monkeypatch.setattr(View, "listed_moves", lambda *arguments: calls.append(1) or listed_moves(*arguments))
    return calls


def test_a_matrix_is_verified_without_listing_the_moves_for_each_cell(listings):
    counts = []
    for size in (2, 20):
        solution = pp.solve(Wide(size))
        listings.clear()
        solution.verify()
        counts.append(len(listings))
    assert counts[0] == counts[1] > 0


def test_a_joint_move_is_described_without_listing_the_moves(listings):
    view = view_of(Wide(3))
    listings.clear()
    assert (view.describe(2, (0, 1)), listings) == ("0 vs 1", [])
    assert (view.describe(2, (None, 1)), view.describe(1, (None, 1))) == ("None vs 1", "1")


def test_a_page_asks_a_rival_about_each_matrix_only_a_few_times(cli, tmp_path, monkeypatch):
    calls, checked_weights = [], Strategy._checked_weights
    monkeypatch.setattr(Strategy, "_checked_weights", lambda *arguments: calls.append(1) or checked_weights(*arguments))
    cli(f"explore goofspiel cards=3 -o {tmp_path}/page.html")
    assert 0 < len(calls) < 1500


def test_a_summary_of_heaps_compiles_nothing_to_look_for_a_remoteness(monkeypatch):
    solution = pp.solve(pp.make("kayles", heaps=(200,)))
    monkeypatch.setattr(Expander, "compile", lambda *_: pytest.fail("it compiled"))
    assert "win" in solution._repr_html_()


def test_optimal_play_of_a_sum_solves_its_whole_states_once(monkeypatch):
    game, solves, solve = pp.make("kayles", heaps=(9,)), [], sums.solve_in_memory
    monkeypatch.setattr(sums, "_MOST_FOR_A_QUICK_ANSWER", 5)
    expected = pp.simulate(game, ["random", pp.solve(game)], games=100)
    monkeypatch.setattr(sums, "solve_in_memory", lambda *arguments: solves.append(1) or solve(*arguments))
    assert pp.simulate(game, ["random", "optimal"], games=100) == expected
    assert len(solves) == 1


@pytest.mark.parametrize("game", ["kayles heaps=9", "domineering rows=3 columns=3"])
def test_a_saved_page_of_a_sum_solves_its_whole_states_once(game, cli, tmp_path, monkeypatch):
    solves, solve, page = [], sums.solve_in_memory, tmp_path / "page.html"
    cli(f"explore {game} -o {page}")
    expected = page.read_text()
    page.unlink()
    monkeypatch.setattr(sums, "_MOST_FOR_A_QUICK_ANSWER", 5)
    monkeypatch.setattr(sums, "solve_in_memory", lambda *arguments: solves.append(1) or solve(*arguments))
    cli(f"explore {game} -o {page}")
    assert page.read_text() == expected
    assert len(solves) == 1


@frozen
class Takes(pp.HeapGame):
    """Take one of some amounts from a heap."""

    amounts: tuple
    heaps: tuple

    def start(self):
        return self.heaps

    def options(self, heap):
        return [(heap - amount,) for amount in self.amounts if amount <= heap]


@pytest.mark.parametrize("query", ["remoteness", "policy"])
@pytest.mark.parametrize("seed", range(3))
def test_questions_about_rising_heaps_share_a_few_solves(query, seed, monkeypatch):
    game = Takes((1, *random.Random(seed).sample(range(2, 12), 3)), (2, 150))
    whole, solves, solve = pp.solve(naive.Whole(game), backend="python"), [], sums.solve_in_memory
    monkeypatch.setattr(sums, "_MOST_FOR_A_QUICK_ANSWER", 5)
    monkeypatch.setattr(sums, "solve_in_memory", lambda *arguments: solves.append(1) or solve(*arguments))
    states = [(heap,) for heap in range(1, 151)]
    assert list(map(getattr(pp.solve(game), query), states)) == list(map(getattr(whole, query), states))
    assert len(solves) < 15


@pytest.mark.parametrize("seed", range(3))
def test_a_table_of_rising_heaps_shares_a_few_solves(seed, monkeypatch):
    game = Takes((1, *random.Random(seed).sample(range(2, 12), 3)), (2, 300))
    whole, solves, solve = pp.solve(naive.Whole(game), backend="python"), [], sums.solve_in_memory
    monkeypatch.setattr(sums, "_MOST_FOR_A_QUICK_ANSWER", 100)
    monkeypatch.setattr(sums, "solve_in_memory", lambda *arguments: solves.append(1) or solve(*arguments))
    listed = streamed_batches(oracle_of(pp.solve(game)), Monitor())
    found = [remoteness for batch in listed for remoteness in batch.remoteness]
    assert found == [whole.remoteness((heap,)) if heap < 100 else UNKNOWN for heap in range(1, 301)]
    assert len(solves) < 30


class Slip(pp.ImpartialGame):
    """Take a token from one of two rows. The rules raise in one whole state, far from the start and the ends."""

    def start(self):
        return (120, 120)

    def moves(self, rows):
        if rows == (20, 60):
            raise ValueError("a slip")
        return range(len(rows))

    def play(self, rows, row):
        return tuple(left for place, size in enumerate(rows) if (left := size - (place == row)))

    def parts(self, rows):
        return [(size,) for size in rows]


def test_an_error_in_a_state_that_is_only_solved_ahead_spoils_no_answer(monkeypatch):
    monkeypatch.setattr(sums, "_MOST_FOR_A_QUICK_ANSWER", 5)
    solution = pp.solve(Slip(), backend="python")
    states = [(120, 59), (19, 120), (3, 3, 3)]
    assert list(map(solution.remoteness, states)) == list(map(sum, states))
    with pytest.raises(pp.RulesError, match="a slip"):
        solution.remoteness((20, 61))
