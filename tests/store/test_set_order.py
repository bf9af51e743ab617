"""A policy does not depend on the order in which a set lists its items."""

import os
import subprocess
import sys

import pytest
from attrs import frozen

import perfectplay as pp

backends = pytest.mark.parametrize("backend", ["python", "compiled"])


@frozen
class Steps(pp.Game):
    steps: frozenset = frozenset({1, 8})
    players = 1

    def start(self):
        return 20

    def moves(self, n):
        return self.steps if n == 20 else ()

    def play(self, n, step):
        return n - step

    def payoffs(self, n):
        return (n,)


@backends
def test_moves_in_a_set(backend):
    assert pp.solve(Steps(), backend=backend).policy() == {1: 1}


@frozen
class Draft(pp.Game):
    """Players take numbers in turn. The last may be indifferent, and pick who else gains."""

    players: int = 1

    def start(self):
        return frozenset([0, 8, 16, 24])

    def turn(self, left):
        return len(left) % self.players

    def moves(self, left):
        return list(left)

    def play(self, left, number):
        return left - {number}

    def rewards(self, left, number, after):
        return [number * len(left), 0, -number][: self.players]


@backends
def test_equal_states_that_list_otherwise(backend):
    solution = pp.solve(Draft(), backend=backend)
    rising, falling = frozenset([0, 8, 16]), frozenset([16, 8, 0])
    assert list(rising) != list(falling)
    assert solution.policy(rising) == solution.policy(falling) == {16: 1}


def test_an_order_that_would_change_a_value_is_left_to_the_interpreter():
    with pytest.raises(pp.RulesError, match=r"order of a set.*sorted"):
        pp.solve(Draft(3), backend="compiled")


WORDS = """
import sys, perfectplay as pp
class Words(pp.Game):
    players = 1
    def start(self): return frozenset(["a", "bb", "ccc", "dddd", "eeeee"])
    def layer(self, left): return -len(left)
    def moves(self, left): return [word for word in left]
    def rewards(self, left, word, after): return (len(word) * len(left) * (after != left),)
    def transitions(self, left, word):
        return [(1 - {stay}, left - {{word}}), ({stay}, left)]
solution = pp.solve(Words(), exact={exact}, backend="{backend}", store=sys.argv[1])
assert all(list(solution.policy(left)) == [max(left, key=len)] for left in solution.states() if left)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "stay", "exact"), [("python", 0.5, True), ("compiled", 0.5, False), ("auto", 0, True)]
)
def test_a_store_in_a_process_with_other_hashes(tmp_path, backend, stay, exact):
    (tmp_path / "words.py").write_text(WORDS.format(backend=backend, stay=stay, exact=exact))
    for seed in "12":
        command = [sys.executable, tmp_path / "words.py", tmp_path / "store"]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)


class Forced(pp.ImpartialGame):
    """It takes the first step that Python's set happens to list."""

    def start(self):
        return 3000

    def moves(self, n):
        for step in {1, 2 + 6 * (n == 1234)}:
            if step <= n:
                yield n - step
                break


class ForcedHeap(pp.HeapGame):
    def options(self, heap):
        for step in {1, 1 + 7 * (heap > 100)}:
            yield (heap - step,)
            return


def test_a_rule_that_lists_only_the_first_of_a_set():
    with pytest.raises(pp.RulesError, match="order of a set"):
        pp.solve(Forced(), backend="compiled")
    with pytest.raises(pp.RulesError, match="order of a set"):
        pp.nim_values(ForcedHeap(), 200, backend="compiled")
