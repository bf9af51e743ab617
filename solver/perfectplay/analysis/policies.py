"""Strategies that are read from a solution's table: a `Solution`, and "optimal"."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from perfectplay.answers.oracle import Oracle
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.numbers import Number, Numbers
from perfectplay.rules.strategies import Strategy, Weights

if TYPE_CHECKING:
    from perfectplay.analysis.study import Study


class PolicyStrategy(Strategy):
    def __init__(self, game: AnyRules, name: str, oracle: Oracle) -> None:
        super().__init__(game, name, self._policy)
        self._oracle = oracle

    def _policy(self, game: AnyRules, state: State) -> dict[Move, Number]:
        return self._oracle.play(self._oracle.located(state))


class OptimalStrategy(Strategy):
    """It solves the game only once it meets a choice, so a process of pure chance may have endless states."""

    def __init__(self, game: AnyRules, name: str, study: "Study") -> None:
        super().__init__(game, name, self._policy)
        self._study = study

    def _policy(self, game: AnyRules, state: State) -> dict[Move, Number]:
        return self._study.optimum.play(state)

    def weights(self, state: State, moves: Sequence[Move], numbers: Numbers) -> Weights:
        if len(moves) == 1:
            return {moves[0]: 1}
        _ = self._study.optimum  # An error in solving is not the strategy's fault.
        return super().weights(state, moves, numbers)
