"""Solves a game state by state, in memory."""

from attrs import frozen

from perfectplay.answers.base import TableAnswers
from perfectplay.answers.table import GraphTable
from perfectplay.engine.sweep import Exactness, solve_graph
from perfectplay.explore.backends import Backend, explore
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
    table = GraphTable(graph, states, order, solved)
    return TableAnswers(model, starts, bool(settings.exact) and model.numbers.exact, table)
