"""The strategies that suit every game, as a plugin like any other. `perfectplay list` shows their docstrings."""

from collections.abc import Callable

from perfectplay.errors import ParameterError, brief
from perfectplay.rules.base import AnyRules, State, hookimpl
from perfectplay.rules.calls import listed
from perfectplay.rules.parameters.values import is_number, read_number
from perfectplay.runtime.numbers import fraction, to_float


class Optimal:
    """Perfect play: the policy of the game's solution."""

    def __call__(self, game: AnyRules, state: State) -> object:
        raise TypeError("an analysis puts its own solution of the game in this strategy's place")


class Search:
    """Keeps a win or a draw wherever a search proves it in time: 5 seconds a move, or as many as in search:60."""

    def __init__(self, seconds: str = "5") -> None:
        self.seconds = to_float(read_number(seconds)) if is_number(seconds) else 0
        if not self.seconds > 0:
            raise ParameterError(f"the strategy search takes a number of seconds above 0, not {brief(seconds)}")

    def __call__(self, game: AnyRules, state: State) -> object:
        raise TypeError("an analysis puts its own search of the game in this strategy's place")


def random() -> Callable[..., object]:
    """Each legal move with equal chance."""
    return any_move


def first() -> Callable[..., object]:
    """The first listed move."""
    return first_move


# These are not closures, so that a result which holds one can be sent to another process.
def any_move(game: AnyRules, state: State, *player: int) -> object:
    """Play the strategy "random"."""
    moves = dict.fromkeys(listed(game.moves, state, *player))
    return dict.fromkeys(moves, fraction(1, len(moves)))


def first_move(game: AnyRules, state: State, *player: int) -> object:
    """Play the strategy "first"."""
    return listed(game.moves, state, *player)[0]


@hookimpl
def perfectplay_strategies() -> dict[str, Callable[..., Callable[..., object]]]:
    return {"optimal": Optimal, "random": random, "first": first, "search": Search}
