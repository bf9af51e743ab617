"""Solves a game state by state, in memory."""

from attrs import evolve

from perfectplay.answers.oracle import TableOracle
from perfectplay.answers.settings import Settings
from perfectplay.answers.table import GraphTable
from perfectplay.engine.dispatch import solve_graph
from perfectplay.engine.uniqueness import require_any_order
from perfectplay.errors import NotCompilableError
from perfectplay.explore.backends import explore, fall_back
from perfectplay.explore.exploration import Exploration
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View


def solve_in_memory(view: View, starts: list[State], settings: Settings) -> TableOracle:
    return solve_explored(view, starts, explore(view, starts, settings.backend, settings.limits), settings)


def solve_explored(view: View, starts: list[State], explored: Exploration, settings: Settings) -> TableOracle:
    graph, states = explored.graph, explored.states
    results, order = solve_graph(graph, settings.exact, settings.monitor, lambda index: view.show(states[index]))
    table = GraphTable(graph, states, order, results, keeps_order=not explored.has_unordered_moves)
    if explored.has_unordered_moves:
        try:
            require_any_order(table.uniqueness, view.players, order.has_cycles)
        except NotCompilableError as error:
            fall_back(view, settings.backend, error)
            return solve_in_memory(view, starts, evolve(settings, backend="python"))
    return TableOracle(view, starts, bool(settings.exact) and view.numbers.exact, table)
