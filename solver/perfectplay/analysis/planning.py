"""The base of the strategies that choose a move by looking ahead through the rules, without solving the game."""

import functools
import threading
from collections.abc import Callable, Sequence

from perfectplay.errors import ParameterError
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.calls import interpreted
from perfectplay.rules.numbers import Numbers
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import View
from perfectplay.rules.views.choices import Strategy, StrategyFunction, Weights

Planner = Callable[[State], Move]
"""A function from a state with two or more moves to one of them. It always gives the same move in the same state."""

_CHOICES_KEPT = 1 << 18

_lock = threading.RLock()  # A planner has caches, so only one thread may use it at a time.


class PlanningStrategy(Strategy):
    """A strategy that asks a planner for its moves, and remembers them.

    Args:
        make_planner: Takes a view of the game. The view is the planner's own, since numbers that play never meets must
            not decide whether a result is exact.
    """

    def __init__(self, game: AnyRules, name: str, view: View, make_planner: Callable[[View], Planner]) -> None:
        if view.simultaneous:
            raise ParameterError(
                f"the strategy {name!r} does not apply to {type(game).__name__}, which has simultaneous moves; "
                "for a rival that makes mistakes, use noisy:0.1"
            )
        super().__init__(game, name, self._function)
        self._view, self._make_planner = view_of(view.game_as_given), make_planner

    def __getstate__(self) -> dict[str, object]:
        """Leave out the planner with its caches, so that a copy makes its own."""
        return {name: member for name, member in super().__getstate__().items() if name != "_planner"}

    @functools.cached_property
    def _planner(self) -> Planner:
        return functools.lru_cache(_CHOICES_KEPT)(self._make_planner(self._view))

    def _function(self, game: AnyRules, state: State) -> Move:
        return self.choice(state, self._view.moves(state))

    def choice(self, state: State, moves: Sequence[Move]) -> Move:
        """Return the move that the strategy makes among a state's moves."""
        if len(moves) == 1:
            return moves[0]
        with _lock:
            return self._planner(state)

    def weights(self, state: State, moves: Sequence[Move], numbers: Numbers) -> Weights:
        """Return the chosen move with probability 1, without blaming the strategy for any error in the rules."""
        return {self.choice(state, moves): 1}

    def function_in_subset(self) -> StrategyFunction:
        function = self.function
        return lambda game, state: interpreted(function, game, state)

    def gains_by_compiling(self) -> bool:
        return False
