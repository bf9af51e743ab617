"""The strategies that suit every game. They are a plugin like any other."""

from collections.abc import Callable
from typing import Any

from perfectplay.plugins.hooks import hookimpl
from perfectplay.rules.base import AnyRules, State
from perfectplay.rules.model import in_order
from perfectplay.rules.numbers import fraction


class Optimal:
    """Perfect play: the policy of the game's solution."""

    def __call__(self, game: AnyRules, state: State) -> Any:
        raise TypeError("an analysis puts its own solution of the game in this strategy's place")


def random() -> Callable[[AnyRules, State], Any]:
    """Each legal move with equal chance."""

    def choose(game: AnyRules, state: State) -> Any:
        moves = dict.fromkeys(game.moves(state))
        return dict.fromkeys(moves, fraction(1, len(moves)))

    return choose


def first() -> Callable[[AnyRules, State], Any]:
    """The first listed move."""
    return lambda game, state: next(iter(in_order(game.moves(state))))


@hookimpl
def perfectplay_strategies() -> dict[str, Callable[..., Any]]:
    return {"optimal": Optimal, "random": random, "first": first}
