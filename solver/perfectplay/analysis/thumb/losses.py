"""What a policy loses against perfect opponents, and what each move would add to that, on the whole graph in floats.

A move's *regret* is what it gives up if play is perfect afterwards. By the performance difference lemma, a policy loses
the sum of its moves' regrets, each times the expected visits to its state. Play that never ends may have no regret at
any move, so it is charged apart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from perfectplay.analysis.context import AnalysisContext
from perfectplay.analysis.visits import Visits
from perfectplay.errors import LimitError
from perfectplay.results.batch import Values
from perfectplay.results.in_memory import solve_explored
from perfectplay.results.move_values import move_values_of
from perfectplay.results.table import GraphTable
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.views.strategies import ConcreteView
from perfectplay.runtime.kernels import Array
from perfectplay.solvers.results import number_array, number_arrays_of
from perfectplay.statespace.exploration import Exploration
from perfectplay.statespace.graph import first_branches, owners, runs

_INFINITE = 1_000  # An infinite loss counts as this many times the largest value, so that less of it is better.
_LARGEST = 1e200
_TIED = 1e-11  # As a share of the largest value.


class Assessment(NamedTuple):
    """What a policy comes to, as a mean over the seats."""

    loss: float
    may_never_end: bool
    costs: Array  # By move: what playing it would lose, if its state were visited as often as now.


class Losses:
    """An evaluator of policies that take each of some seats in turn, while the others play perfectly.

    Attributes:
        regrets: By move.
        perfect: By move, the probability that perfect play gives it.
        tie: Losses that differ by less than this are equal, but for rounding.
    """

    def __init__(self, context: AnalysisContext, explored: Exploration, seats: Sequence[int]) -> None:
        self._graph = graph = explored.graph
        self._seats, self._visits = seats, Visits(graph, context.settings.monitor)
        view, oracle = ConcreteView(context.view), context.optimum
        is_solved = isinstance(oracle, TableOracle) and oracle.states is explored.states
        if not (is_solved and isinstance(oracle, TableOracle) and isinstance(oracle.table, GraphTable)):
            oracle = solve_explored(view, [view.start()], explored, context.settings_for_strategies)
        edges, results = graph.edges, oracle.table.all_results()
        self._owner = owners(edges.first_move)
        self._mover = edges.mover.take(self._owner)

        self.perfect = np.zeros(len(self._owner))
        self.perfect[(edges.first_move[:-1] + results.arrays.choice)[np.diff(edges.first_move) > 0]] = 1
        for state, mixed in results.mixed.items():
            self.perfect[edges.first_move[state] : edges.first_move[state + 1]] = 0
            self.perfect[edges.first_move[state] + list(mixed)] = number_array(list(mixed.values()), np.float64)

        self._values = Values(results.arrays.value, results.scale, np.ones(len(graph), bool)).for_users().astype(float)
        largest = abs(self._values).max() or 1.0
        if not largest < _LARGEST:
            raise LimitError("a rule of thumb is found in floats, and these values are too large; scale them down")
        self._infinite, self.tie = _INFINITE * largest, _TIED * largest
        player = np.maximum(self._mover, 0)
        worths = move_values_of(view, edges, oracle.table).for_users()[np.arange(len(player)), player]
        best = self._values[self._owner, player]
        for state in results.unbounded:  # Their totals are not in the array.
            moves = slice(edges.first_move[state], edges.first_move[state + 1])
            best[moves] = np.fmax.reduce(worths[moves])
        with np.errstate(invalid="ignore"):
            regrets = np.where(worths == best, 0, best - worths)
        regrets = np.nan_to_num(regrets, nan=self._infinite, posinf=self._infinite)
        self.regrets = np.where(regrets > self.tie, regrets, 0)

    def of(self, policy: Array) -> Assessment:
        """Assess a policy, which is given as the probability of each move."""
        costs, may_never_end = np.zeros(len(policy)), False
        loss = 0.0
        for seat in self._seats:
            is_own = self._mover == seat
            weights = np.where(is_own, policy, self.perfect)
            visits = self._visits.under(weights)
            if (is_closed := np.isinf(visits)).any():
                may_never_end, is_inside = True, is_closed.take(self._owner)
                visits = self._visits.under(weights * ~is_inside)  # Play now stops where it enters a closed class.
                stalling = visits[is_closed] @ self._endless_losses(seat, is_closed, is_inside * weights)
                loss += stalling
                costs += max(stalling, self.tie) * (is_inside & is_own) * policy * (1 - self.perfect)
                visits[is_closed] = visits[is_closed].sum()
                weights = weights * ~is_inside
            own_costs = visits.take(self._owner) * self.regrets * is_own
            loss += (own_costs * weights).sum()
            costs += own_costs
        return Assessment(float(loss) / len(self._seats), may_never_end, costs / len(self._seats))

    def _endless_losses(self, seat: int, is_closed: Array, weights: Array) -> Array:
        """Return what a seat loses from each closed state, if moves of these weights go on there for ever."""
        graph, moves = self._graph, np.flatnonzero(weights)
        paid = number_arrays_of(graph, np.float64).vectors[:, seat]
        is_infinite = bool(graph.endless_signs) and graph.endless_signs[seat] < 0
        if len(graph.edges.reward):
            branches = runs(first_branches(graph.edges, moves), first_branches(graph.edges, moves + 1))
            is_infinite |= bool(paid.take(graph.edges.reward.take(branches)).any())
        losses: Array = self._values[is_closed, seat] - paid[graph.endless] + self._infinite * is_infinite
        return losses
