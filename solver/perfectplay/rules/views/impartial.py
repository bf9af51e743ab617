"""The views of an `ImpartialGame`: by whole states, and by parts."""

from perfectplay.rules.base import ImpartialGame, Move, State, defines
from perfectplay.rules.numbers import Exactness, Numbers
from perfectplay.rules.views.base import Methods, Option, View, own_methods


class ImpartialView(View):
    """Player 0 is whoever moves. A win is worth 1, and a loss -1."""

    game: ImpartialGame[State, Move]
    alternating = True

    def __init__(self, game: ImpartialGame[State, Move], exact: Exactness = False) -> None:
        super().__init__(game, Numbers(2, exact))
        self.has_nim_values = not game.misere
        payoffs = _stuck_player_wins if game.misere else _stuck_player_loses
        self.methods = Methods(game.moves, payoffs, **own_methods(game, "play", "canonical", "layer"))

    def enter_constants(self) -> None:
        self._final = self.numbers.vector_id(self.methods.payoffs(None))

    def turn(self, state: State) -> int:
        return 0

    def payoff(self, state: State) -> int:
        return self._final

    @property
    def is_a_sum(self) -> bool:
        """Whether its states have parts whose nim-values add."""
        return self.has_nim_values and defines(self.game, "parts")


class PartsView(ImpartialView):
    """Its states are parts, and a move's branches are all the parts that it leaves."""

    def __init__(self, whole: ImpartialView) -> None:
        super().__init__(whole.game)
        self._whole, self.dependencies = whole, whole.dependencies
        self.methods = whole.methods._replace(parts=whole.game.parts, layer=None)
        self.enter_constants()  # For the other views, `view_of` does.

    def moves(self, state: State) -> tuple[Move, ...]:
        return self._whole.moves(state)

    def option(self, state: State, move: Move) -> Option:
        (after,) = self._whole.option(state, move).states
        return Option(move, 0, self.parts(after), ())


def _stuck_player_wins(state: State) -> tuple[int, int]:
    return (1, -1)


def _stuck_player_loses(state: State) -> tuple[int, int]:
    return (-1, 1)
