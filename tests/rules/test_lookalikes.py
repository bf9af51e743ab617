"""A newcomer's slips are named, and do not pass as another game."""

import functools
import random
import warnings

import pytest
from attrs import frozen

import perfectplay as pp


class Race(pp.Game):
    players = 1

    def start(self):
        return 0

    def moves(self, place):
        return [place + 1, place + 2] if place < 4 else []


@pytest.mark.parametrize(
    ("method", "advice"), [("payoff", "mean payoffs"), ("reward", "mean rewards"), ("is_terminal", "gives none")]
)
def test_a_method_that_is_never_called(method, advice):
    with pytest.warns(UserWarning, match=advice):
        pp.solve(type("Slip", (Race,), {method: lambda *_: (1,)})())


def test_a_helper_of_such_a_name_is_fine():
    class Helped(Race):
        def moves(self, place):
            return [after for after in (place + 1,) if not self.is_over(place)]

        def is_over(self, place):
            return place > 3

    with warnings.catch_warnings(action="error"):
        assert len(pp.solve(Helped())) == 5


@pytest.mark.parametrize(
    ("moves", "advice"),
    [(lambda _, n: [k for k in (1, 2) if k <= n], "no play"), (lambda _, n: "roll" * (n == 7), "each letter")],
)
def test_check_warns(moves, advice):
    with pytest.warns(UserWarning, match=advice):
        pp.check(type("Slip", (pp.ImpartialGame,), {"start": lambda _: 7, "moves": moves})())


def test_a_strategy_that_draws_its_own_random_numbers():
    source = random.Random(1)

    def fickle(game, place):
        return source.choice(game.moves(place))

    for analysis in (pp.audit, pp.evaluate):
        with pytest.raises(pp.RulesError, match=r"'fickle'.*move: probability"):
            analysis(Race(), fickle)
    assert pp.simulate(Race(), fickle, games=5).means == (0,)


@pytest.mark.parametrize("decorate", [frozen, lambda cls: cls])
def test_a_store_notices_data_behind_a_cached_property(tmp_path, decorate):
    @decorate
    class Prize(pp.Game):
        players = 1

        @functools.cached_property
        def prize(self):
            return int((tmp_path / "prize").read_text())

        @functools.cached_property
        def memo(self):
            return {}

        def start(self):
            return 0

        def moves(self, place):
            return self.memo.setdefault(place, [place + 1] if place < 13_000 else [])

        def payoffs(self, place):
            return (self.prize,)

    (tmp_path / "prize").write_text("1")
    pp.solve(Prize(), backend="python").save(tmp_path / "saved")
    assert pp.load(tmp_path / "saved", Prize()).value() == (1,)
    (tmp_path / "prize").write_text("9")
    with pytest.raises(pp.Error, match="other rules"):
        pp.load(tmp_path / "saved", Prize())
