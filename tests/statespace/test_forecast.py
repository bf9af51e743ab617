"""A game is compiled as soon as it is forecast to be large, and not if it is about to end."""

import pytest

import perfectplay as pp
from benchmarks.programs.everyday_games import Coins
from perfectplay.rules.views import view_of
from perfectplay.runtime.progress import Monitor
from perfectplay.statespace import backends
from perfectplay.statespace.exploration import Limits
from perfectplay.statespace.forecast import work_left
from perfectplay.statespace.interpreted import InterpretedExplorer


class Corner(pp.ImpartialGame):
    def __init__(self, side):
        self.side = side

    def start(self):
        return self.side, self.side

    def moves(self, cell):
        return [(x, y) for x, y in ((cell[0] - 1, cell[1]), (cell[0], cell[1] - 1)) if min(x, y) >= 0]


class Mirrored(Corner):
    def canonical(self, cell):
        return min(cell), max(cell)


class Tangle(Corner):
    def start(self):
        return 1

    def moves(self, n):
        return [(n * k + k * k) % self.side for k in (2, 3, 5)]


class FaultyAhead(Corner):
    def moves(self, cell):
        return super().moves(cell) if sum(cell) > 100 else 1 / 0


class Squaring(pp.ImpartialGame):
    """The game never ends, and a walk of a hundred moves would reach numbers that fit in no memory."""

    def start(self):
        return 2

    def moves(self, n):
        if n.bit_length() > 2 * 10**7:
            raise SystemExit("the walk went on for far too long")
        return [n + 1, 3 * n, n * n]


class CompilingError(Exception):
    pass


def work_before_compiling(game, monkeypatch):
    """The states and branches that are interpreted first, or None if the interpreter finishes the game."""

    def refuse(job, *_, **__):
        raise CompilingError(job._explorer.work)

    monkeypatch.setattr(backends, "LARGE_SECONDS", 1000)
    monkeypatch.setattr(backends, "_ALWAYS_WORTH", 1000)
    monkeypatch.setattr(backends._ExplorationJob, "with_new_code", refuse)
    try:
        backends.explore(view_of(game), [game.start()], "auto", Limits(None, Monitor()))
    except CompilingError as error:
        return error.args[0]
    return None


@pytest.mark.parametrize("game", [Corner(60), Corner(150), Tangle(15_013), Coins(9000)])
def test_a_game_that_ends_soon_is_left_to_the_interpreter(game, monkeypatch):
    assert work_before_compiling(game, monkeypatch) is None


@pytest.mark.parametrize("game", [Corner(2000), Tangle(1_000_003)])
def test_a_wide_game_is_compiled_early(game, monkeypatch):
    assert work_before_compiling(game, monkeypatch) < backends.LARGE / 4


@pytest.mark.parametrize("game", [Coins(10**6), Mirrored(2000)])
def test_a_narrow_game_or_one_that_needs_checks_is_compiled_once_it_is_large(game, monkeypatch):
    assert work_before_compiling(game, monkeypatch) == pytest.approx(backends.LARGE, rel=0.1)


def test_a_game_that_outlasts_its_forecasts_is_compiled(monkeypatch):
    monkeypatch.setattr(backends, "work_left", lambda _: 0)
    assert work_before_compiling(Corner(2000), monkeypatch) == pytest.approx(3 * backends.LARGE, rel=0.1)


def test_a_fault_ahead_is_left_for_exploring_to_report():
    game = FaultyAhead(100)
    explorer = InterpretedExplorer(view_of(game), [game.start()], Limits(None, Monitor()))
    explorer.run(1000)
    assert work_left(explorer) > 0
    with pytest.raises(pp.RulesError, match="Moves from the start"):
        explorer.run()


def test_a_walk_stops_where_states_grow_without_end():
    with pytest.raises(pp.LimitError, match="grow without end"):
        pp.solve(Squaring(), max_states=20_000)


class Branching(pp.ImpartialGame):
    """The game never ends, and a long play gives a state with more parts than could ever be looked at."""

    def start(self):
        return 0

    def moves(self, tree):
        return [(tree, 0), (tree, 1), (tree, tree)]


@pytest.mark.slow
def test_choosing_a_layout_stops_where_states_grow_without_end():
    with pytest.raises(pp.LimitError, match="10,000"):
        pp.solve(Branching(), max_states=10_000)


class Flagged(pp.ImpartialGame):
    """On one diagonal, states that hold `True` are ends, though they equal states that hold 1."""

    def start(self):
        return 2000, 2000, 1

    def moves(self, state):
        x, y, flag = state
        return [] if flag is True else [(x - 1, y, 1), (x, y - 1, True if x + y == 3900 else 1)]


def test_a_game_that_fails_to_compile_early_has_its_first_states_checked():
    with pytest.raises(pp.RulesError, match="compare equal"):
        pp.solve(Flagged(), max_states=30_000)
