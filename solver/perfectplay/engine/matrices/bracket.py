"""Proves bounds on the values of cycles: a strategy is fixed, and the other player's best reply is solved for."""

import numpy as np

from perfectplay.engine.discounting import undiscounted
from perfectplay.engine.effort import Effort
from perfectplay.engine.matrices.cycle import Cycles, MixByState
from perfectplay.engine.matrices.subgames import SolveComponents, Subgame, as_zero_sum, subgame_of
from perfectplay.engine.results import EPSILON, RISES, TIE, GraphResults, Mixes
from perfectplay.errors import NotExactError, UnsolvableError
from perfectplay.graph import Graph
from perfectplay.jit import Array


def guarantee(cycles: Cycles, player: int, strategy: MixByState) -> Array:
    """By state: a proved bound on the least that the strategy gets for its player. It may be infinite."""
    try:
        results = cycles.against(*((strategy, None) if player == 0 else (None, strategy)))
    except NotExactError:
        raise
    except UnsolvableError:  # Floats proved no bound.
        return np.full(cycles.size, -np.inf)
    least: Array = results.arrays.value[: cycles.size, player]
    if results.in_floats:
        error = results.arrays.error[: cycles.size]
        least = least - error - EPSILON * (abs(least) + error)
    for state, total in results.unbounded.items():
        least[state] = np.inf if total.drift[player] == RISES else -np.inf
    return least


def falling_short(
    graph: Graph, results: GraphResults, states: Array, mixes: dict[int, Mixes], solve: SolveComponents, effort: Effort
) -> int | None:
    """One of these states in which the mixes do not guarantee the given results, if there is one."""
    whole = Subgame(*undiscounted(graph, results), str)
    zero_sum, value, error = as_zero_sum(whole), results.arrays.value[:, 0], results.arrays.error
    zero_sum.results.arrays.value[: len(value)] = np.column_stack([value, -value])
    cycles = Cycles(subgame_of(zero_sum, states), solve, effort)
    slack = 2 * error[states] + TIE * abs(value[states]).max() if results.in_floats else 0
    for player, sign in enumerate((1, -1)):
        strategy: MixByState = [mixes[state][player] if state in mixes else {0: 1} for state in states.tolist()]
        for state in states[guarantee(cycles, player, strategy) < sign * value[states] - slack][:1].tolist():
            return int(state)
    return None


class Bracket:
    """Keeps each player's best strategy so far, in each component. `component` numbers those from 0, by state."""

    def __init__(self, cycles: Cycles, component: Array) -> None:
        self._cycles, self._component = cycles, component
        self.strategies: tuple[MixByState, MixByState] = [{0: 1}] * cycles.size, [{0: 1}] * cycles.size
        self.least = np.full((2, cycles.size), -np.inf, cycles.beyond.dtype)  # By player and state.
        self._tried: tuple[list[MixByState], list[MixByState]] = [], []

    @property
    def width(self) -> Array:
        """By state. It is infinite if either bound is."""
        with np.errstate(invalid="ignore"):
            width = -(self.least[0] + self.least[1])
        return np.where((abs(self.least) == np.inf).any(axis=0), np.inf, width)

    def offer(self, player: int, strategy: MixByState) -> None:
        if strategy in self._tried[player]:
            return
        self._tried[player].append(strategy)
        least, before = guarantee(self._cycles, player, strategy), self.least[player]
        changed = np.flatnonzero(least != before)
        gain = np.zeros(len(least), least.dtype)
        gain[changed] = least[changed] - before[changed]
        # It is better in a component if its largest gain there is more than its largest loss.
        largest = np.zeros((2, self._component.max() + 1), least.dtype)
        np.maximum.at(largest[0], self._component, gain)
        np.maximum.at(largest[1], self._component, -gain)
        for state in np.flatnonzero((largest[0] > largest[1])[self._component]).tolist():
            before[state], self.strategies[player][state] = least[state], strategy[state]
