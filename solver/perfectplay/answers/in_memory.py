"""Solves a game state by state, in memory."""

from attrs import evolve, frozen

from perfectplay.answers.oracle import TableOracle
from perfectplay.answers.table import GraphTable, require_any_order
from perfectplay.engine.dispatch import Exactness, solve_graph
from perfectplay.errors import NotCompilableError
from perfectplay.explore.backends import Backend, explore, fall_back
from perfectplay.explore.exploration import Exploration, Limits
from perfectplay.rules.base import State
from perfectplay.rules.model import Model


@frozen
class Settings:
    exact: Exactness
    backend: Backend
    limits: Limits


def solve_in_memory(model: Model, starts: list[State], settings: Settings) -> TableOracle:
    return solve_explored(model, starts, explore(model, starts, settings.backend, settings.limits), settings)


def solve_explored(model: Model, starts: list[State], explored: Exploration, settings: Settings) -> TableOracle:
    graph, states = explored.graph, explored.states
    solved, order = solve_graph(graph, settings.exact, settings.limits.monitor, lambda index: model.show(states[index]))
    table = GraphTable(graph, states, order, solved, keeps_order=not explored.has_unordered_moves)
    if explored.has_unordered_moves:
        try:
            require_any_order(table.uniqueness.unique, model.players, len(order.size) > 0)
        except NotCompilableError as error:
            fall_back(model, settings.backend, error)
            return solve_in_memory(model, starts, evolve(settings, backend="python"))
    return TableOracle(model, starts, bool(settings.exact) and model.numbers.exact, table)
