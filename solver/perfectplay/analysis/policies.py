"""Strategies that are read from a solution's table: a `Solution`, and "optimal"."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from perfectplay.answers.oracle import Oracle, TableOracle
from perfectplay.errors import NotCompilableError, ParameterError
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.numbers import Number, Numbers
from perfectplay.rules.strategies import Strategy, StrategyFunction, Weights
from perfectplay.rules.subset import interpreted, listed

if TYPE_CHECKING:
    from perfectplay.analysis.study import Study

_MOST_STATES_INDEXED = 1 << 24  # A larger table would take longer to read whole than most questions do.
_MIXED = -1

_lock = threading.RLock()  # An oracle files numbers and keeps solutions, so only one thread may ask it at a time.


class PolicyStrategy(Strategy):
    def __init__(self, game: AnyRules, name: str, oracle: Oracle) -> None:
        super().__init__(game, name, self._function)
        self.oracle = oracle

    def _function(self, game: AnyRules, state: State) -> dict[Move, Number]:
        with _lock:
            return self.oracle.play(self.oracle.located(state))

    def function_in_subset(self) -> StrategyFunction:
        return _reading_the_table(self.oracle, self.function)

    def in_seat(self, player: int) -> Strategy:
        if not self.oracle.is_simultaneous:
            raise ParameterError(f"the solution is of {type(self.oracle.view.game).__name__}, not of this game")
        return _MixStrategy(self, player)


class OptimalStrategy(Strategy):
    """It solves the game only once it meets a choice, so a process of pure chance may have endless states."""

    def __init__(self, game: AnyRules, name: str, study: "Study") -> None:
        super().__init__(game, name, self._function)
        self._study = study

    def _function(self, game: AnyRules, state: State) -> dict[Move, Number]:
        with _lock:
            return self._study.optimum.play(state)

    def weights(self, state: State, moves: Sequence[Move], numbers: Numbers) -> Weights:
        if len(moves) == 1:
            return {moves[0]: 1}
        with _lock:
            _ = self._study.optimum  # An error in solving is not the strategy's fault.
        return super().weights(state, moves, numbers)

    def function_in_subset(self) -> StrategyFunction:
        """The game may still be unsolved, and is then solved by the first question."""
        moves_of, policy = self._study.view.methods.moves, _reading_the_table(self._study.known_optimum, self.function)

        def optimal(game: AnyRules, state: State) -> object:
            moves = listed(moves_of, state)
            return moves[0] if len(moves) == 1 else policy(game, state)

        return optimal

    def in_seat(self, player: int) -> Strategy:
        return _MixStrategy(self, player)

    @property
    def oracle(self) -> Oracle:
        return self._study.optimum


class _MixStrategy(Strategy):
    """One player's part of a policy in a simultaneous game."""

    def __init__(self, whole: PolicyStrategy | OptimalStrategy, player: int) -> None:
        super().__init__(whole.game, whole.name, self._function, may_draw=True)  # So it is asked just once.
        self._whole, self._player = whole, player

    def _function(self, game: AnyRules, state: State) -> object:
        with _lock:
            oracle = self._whole.oracle
            return oracle.mixes(oracle.located(state))[self._player]

    def weights(self, state: State, moves: Sequence[Move], numbers: Numbers) -> Weights:
        if len(moves) == 1:
            return {moves[0]: 1}
        with _lock:  # An error in solving is not the strategy's fault.
            if not self._whole.oracle.exact and numbers.wanted is not True:
                numbers.exact = False
        return super().weights(state, moves, numbers)

    def function_in_subset(self) -> StrategyFunction:
        raise NotCompilableError("a solution's mixes are found by the interpreter")


def _reading_the_table(oracle: Oracle | None, function: StrategyFunction) -> StrategyFunction:
    """In the compiled subset. In a canonical state it reads the move's place, and elsewhere it asks `function`.

    States that hold sets need no more care: rows keep their order only if no set's order could change that of moves.
    """

    def ask(game: AnyRules, state: State) -> object:
        return interpreted(function, game, state)

    if not isinstance(oracle, TableOracle) or not _has_places(oracle) or (states := oracle.table.rows()) is None:
        return ask
    from perfectplay.explore import lookup  # noqa: F401  It lets `states.find` compile.

    methods, results = oracle.view.methods, oracle.table.all_results()
    places = results.arrays.choice.copy()
    places[np.fromiter(results.mixed, int)] = _MIXED

    def policy(game: AnyRules, state: State) -> object:
        number = states.find(state) if methods.key(state) == state else None
        if number is None or places[number] == _MIXED:
            return ask(game, state)
        return listed(methods.moves, state)[places[number]]

    return policy


def _has_places(oracle: TableOracle) -> bool:
    """Whether the table's places of moves hold for canonical states, and it is small enough to read whole."""
    return oracle.is_perfect_play and oracle.table.keeps_order and len(oracle.states) <= _MOST_STATES_INDEXED
