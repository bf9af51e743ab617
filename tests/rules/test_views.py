"""A new kind of game needs a base class and its view, and nothing in any other package."""

import gc
import weakref

import pytest

import perfectplay as pp
from perfectplay.rules import views
from perfectplay.rules.numbers import Numbers
from perfectplay.rules.views.base import Methods, Option, View


class Maze(pp.Rules):
    """A kind for one player, who pays for each step. Its author writes `moves` and `cost`."""


class MazeView(View):
    def __init__(self, game, strict):
        super().__init__(game, Numbers(1, strict))
        self.methods = Methods(game.moves, lambda _: (0,), rewards=lambda here, there, _: (-game.cost(here, there),))

    def turn(self, state):
        return 0

    def payoff(self, state):
        return 0

    def option(self, state, move):
        cost = self.calls.call("cost", state, move, then=self.numbers.read)
        return Option(move, 0, [move], [self.numbers.vector_id((-cost,))])


class Steps(Maze):
    def start(self):
        return 0

    def moves(self, place):
        return [after for after in (place + 1, place + 3) if after <= 10]

    def cost(self, place, after):
        return 1 if after == place + 1 else 2


@pytest.fixture(autouse=True)
def with_mazes(monkeypatch):
    monkeypatch.setattr(views, "KINDS", (*views.KINDS, views.GameKind(Maze, MazeView, ("cost",))))


@pytest.mark.parametrize("backend", ["python", "compiled"])
def test_it_is_solved_and_stored(backend, tmp_path):
    pp.solve(Steps(), backend=backend).save(tmp_path / "steps")
    solution = pp.load(tmp_path / "steps", Steps())
    assert (solution.value(), solution.best_moves(7), len(solution.graph())) == ((-7,), [10], 11)


def test_a_rule_for_one_heap_points_to_its_base_class():
    class Kayles(pp.ImpartialGame):
        octal_code = "0.77"

    with pytest.raises(pp.RulesError, match=r"must define moves.*`octal_code`.*pp.HeapGame"):
        pp.solve(Kayles())


def test_it_is_checked_and_analysed():
    pp.check(Steps())
    assert pp.evaluate(Steps(), ["first"]) == (-10,)
    assert pp.simulate(Steps(), ["first"], games=2).means == (-10,)
    assert [mistake.state for mistake in pp.audit(Steps(), "first")] == [1, 4, 7]


def test_a_game_is_freed_with_its_solution_without_the_cycle_collector():
    class Once(pp.ImpartialGame):
        def start(self):
            return 1

        def moves(self, left):
            return range(left)

    gc.disable()
    try:
        solution = pp.solve(game := Once())
        reference = weakref.ref(game)
        del game, solution
        assert reference() is None
    finally:
        gc.enable()
