"""What the two wrappers for strategies share."""

import functools
from collections.abc import Sequence

from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.numbers import Exact, Number, exact_odds, fraction
from perfectplay.rules.strategies import Choose, Played, Strategy, Weights
from perfectplay.rules.subset import interpreted
from perfectplay.rules.views.base import View
from perfectplay.rules.wrappers.base import Wrapper
from perfectplay.rules.wrappers.seats import with_seats


class FollowingView(Wrapper):
    """A game whose players keep their seats. `strategies` has one for each, or None for a player who is free."""

    def __init__(self, view: View, strategies: Sequence[Strategy | None]) -> None:
        super().__init__(with_seats(view))
        self.strategies = tuple(strategies)

    @functools.cached_property
    def dependencies(self) -> Dependencies:
        functions = [strategy.as_given for strategy in self.strategies if strategy]
        return Dependencies(self.game, roots=[*self.inner.dependencies.roots, *functions])

    def key(self, state: State) -> State:
        """States are not merged, for a strategy need not be symmetric."""
        return state

    def layer(self, state: State) -> int:
        """The game's `layer` need only make sense for canonical states."""
        return self.inner.layer(self.inner.key(state))

    def weights(self, state: State) -> Weights | None:
        """What the mover's strategy plays; None if nobody follows a strategy here."""
        mover = self.turn(state)
        strategy = None if mover == CHANCE else self.strategies[mover]
        if strategy is None or not (moves := self.moves(state)):
            return None
        return strategy.weights(self.game_state(state), moves, self.numbers)

    def choose_in_subset(self) -> Choose:
        """The choice of whoever moves. It is empty if that player is free."""
        inner = self.inner.methods
        by_seat = tuple(strategy or _FreePlayer for strategy in self.strategies)

        def choose(state: State, moves: Sequence[Move]) -> Played:
            mover = inner.mover(state)
            if mover < 0:
                raise ValueError("a wrong turn")
            return by_seat[mover].in_subset(inner.unwrapped(state), moves)

        return choose


class _FreePlayer:
    @staticmethod
    def in_subset(state: State, moves: Sequence[Move]) -> Played:
        return ()


def exactly(probabilities: tuple[Number, ...]) -> tuple[Exact, ...]:
    """Checks probabilities and reads them as fractions, in the compiled subset."""
    return interpreted(exact_odds, probabilities, like=((fraction(1),), (fraction(1, 2),) * 2))
