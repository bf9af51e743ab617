"""Solves a game state by state, in memory."""

from attrs import evolve, frozen

from perfectplay.answers.base import TableAnswers
from perfectplay.answers.table import GraphTable, require_any_order
from perfectplay.engine.sweep import Exactness, solve_graph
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


def solve_whole(model: Model, starts: list[State], settings: Settings) -> TableAnswers:
    return solve_explored(model, starts, explore(model, starts, settings.backend, settings.limits), settings)


def solve_explored(model: Model, starts: list[State], explored: Exploration, settings: Settings) -> TableAnswers:
    graph, states = explored.graph, explored.states
    solved, order = solve_graph(graph, settings.exact, settings.limits.watch, lambda index: model.show(states[index]))
    table = GraphTable(graph, states, order, solved, keeps_order=not explored.has_unordered_moves)
    if explored.has_unordered_moves:
        try:
            require_any_order(table.uniqueness.unique, model.players, len(order.size) > 0)
        except NotCompilableError as error:
            fall_back(model, settings.backend, error)
            return solve_whole(model, starts, evolve(settings, backend="python"))
    return TableAnswers(model, starts, bool(settings.exact) and model.numbers.exact, table)
