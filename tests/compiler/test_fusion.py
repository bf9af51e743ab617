"""A list comprehension that a rule returns gives its items straight to the expansion, with no list."""

import pytest

import perfectplay as pp
from perfectplay.compiler.llvm import Context
from perfectplay.compiler.unsupported import CompileLimit
from perfectplay.rules.views import view_of
from perfectplay.statespace.expander import Expander


class Heap(pp.ImpartialGame):
    def start(self):
        return 40


class Direct(Heap):
    def moves(self, n):
        return [n - take for take in range(1, n + 1) if take % 3]


class OrNothing(Heap):
    def moves(self, n):
        if n == 7:
            return ()
        return [n - a - b for a in range(1, 4) for b in range(a)] if n > 5 else []


class Sorted(Heap):
    def moves(self, n):
        return sorted([n - take for take in range(1, n + 1) if take % 3])


@pytest.mark.quick_cases("OrNothing-False")
@pytest.mark.parametrize(("game", "makes_a_list"), [(Direct, False), (OrNothing, False), (Sorted, True)])
def test_the_moves_are_the_interpreters_with_or_without_a_list(game, makes_a_list):
    view = view_of(game())
    rules = Expander.with_fitted_layout(view, [40], CompileLimit(), lambda expander: expander.new_blocks(view, 1))
    for state in range(41):
        rules.check(state)
    context = rules.workspace.context
    assert (context[Context.ARENA_NEXT] > context[Context.ARENA]) == makes_a_list


class Walk(pp.Game):
    players = 1

    def start(self):
        return 40

    def moves(self, n):
        return [1] if n > 0 else []

    def payoffs(self, n):
        return (n,)


def stepped(pair):
    pair[1] -= 1
    return pair


class ReturnsOnePair(Walk):
    def transitions(self, n, move):
        pair = [0.5, n]
        return [stepped(pair) for _ in range(2)]


class YieldsOnePair(Walk):
    def transitions(self, n, move):
        pair = [0.5, n]
        for _ in range(2):
            yield stepped(pair)


@pytest.mark.quick_cases("ReturnsOnePair")
@pytest.mark.parametrize("game", [ReturnsOnePair, YieldsOnePair])
def test_a_list_that_is_given_twice_is_read_after_its_last_change(game):
    solution = pp.solve(game(), backend="compiled")
    assert sorted(solution.states()) == list(range(0, 41, 2))


@pytest.mark.slow
def test_a_fault_in_a_later_item_is_still_reported():
    class Divides(Heap):
        def start(self):
            return 9000

        def moves(self, n):
            return [n - take + 0 // (n + take - 13) for take in (1, 3) if take <= n]

    with pytest.raises(pp.RulesError, match=r"moves\(1[02]\) raised ZeroDivisionError"):
        pp.solve(Divides(), backend="compiled")
