"""The strategies that suit every game, as a plugin like any other. `perfectplay list` shows their docstrings."""

from collections.abc import Callable

from perfectplay.errors import ParameterError, brief
from perfectplay.rules.base import AnyRules, State, hookimpl
from perfectplay.rules.calls import listed
from perfectplay.rules.parameters.values import is_number, read_number
from perfectplay.runtime.numbers import fraction, to_float

MOST_DEPTH, MOST_PLAYOUTS = 1_000, 1_000_000


class _Marker:
    """The base of the strategies that need the engine, which an analysis replaces with its own."""

    def __call__(self, game: AnyRules, state: State) -> object:
        raise TypeError("this strategy cannot be called; give it to an analysis, such as evaluate")


class Optimal(_Marker):
    """Perfect play: the policy of the game's solution."""


class Noisy(_Marker):
    """A random move with chance 0.1, or as in noisy:0.25, and otherwise perfect play."""

    def __init__(self, chance: str = "0.1") -> None:
        self.chance = read_number(chance) if is_number(chance) else -1
        if not 0 <= self.chance <= 1:
            raise ParameterError(f"the strategy noisy takes a chance from 0 to 1, as in noisy:0.1, not {brief(chance)}")


class Lookahead(_Marker):
    """Expectimax to a depth of 3 moves, or as in lookahead:5, with the game's hint, or 0, at the horizon."""

    def __init__(self, depth: str = "3") -> None:
        self.depth = _count(depth, MOST_DEPTH, "lookahead takes a depth")


class MonteCarlo(_Marker):
    """Monte Carlo tree search with 200 playouts a move, or as in mcts:1000, seeded by the state."""

    def __init__(self, playouts: str = "200") -> None:
        self.playouts = _count(playouts, MOST_PLAYOUTS, "mcts takes a number of playouts")


def _count(text: str, most: int, usage: str) -> int:
    number = read_number(text) if is_number(text) else None
    if not isinstance(number, int) or not 1 <= number <= most:
        raise ParameterError(f"the strategy {usage}, which is a whole number from 1 to {most:,}, not {brief(text)}")
    return number


class Search(_Marker):
    """Keeps a win or a draw wherever a search proves it in time: 5 seconds a move, or as many as in search:60."""

    def __init__(self, seconds: str = "5") -> None:
        self.seconds = to_float(read_number(seconds)) if is_number(seconds) else 0
        if not self.seconds > 0:
            raise ParameterError(f"the strategy search takes a number of seconds above 0, not {brief(seconds)}")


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
    return {
        "optimal": Optimal,
        "random": random,
        "first": first,
        "search": Search,
        "noisy": Noisy,
        "lookahead": Lookahead,
        "mcts": MonteCarlo,
    }
