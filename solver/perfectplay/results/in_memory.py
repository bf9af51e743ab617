"""The settings of a solve, and the plain way to solve a game: state by state, in memory."""

import numbers
from typing import TYPE_CHECKING, Literal

from attrs import evolve, frozen

from perfectplay.errors import NotCompilableError, ParameterError, brief
from perfectplay.results.table import GraphTable
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.runtime.numbers import Exactness
from perfectplay.runtime.progress import Monitor
from perfectplay.solvers.components import Order
from perfectplay.solvers.methods import in_table_order, solve_graph
from perfectplay.solvers.uniqueness import require_any_order
from perfectplay.statespace.backends import Backend, CompilePolicy, Mode, check_backend, explore, explore_then
from perfectplay.statespace.exploration import Exploration, Limits, StateList, States

if TYPE_CHECKING:
    from perfectplay.statespace.compiled import CompiledExplorer

_MOST_SAMPLED = 2_000_000  # The states that are explored to tell whether a game suits a dense table.


@frozen
class Settings:
    """How a game is to be solved: in which numbers, on which back end, and within which limits."""

    exact: Exactness
    backend: Mode
    limits: Limits

    @property
    def monitor(self) -> Monitor:
        return self.limits.monitor

    def within(self, limits: Limits) -> "Settings":
        """Return a copy with other limits."""
        return evolve(self, limits=limits)


def checked_settings(
    exact: Exactness, monitor: Monitor, backend: Backend = "auto", max_states: int | None = None
) -> Settings:
    """Return the settings that a user's arguments ask for, or raise ParameterError."""
    if exact is not True and exact is not False and exact != "auto":
        raise ParameterError(f'exact must be True, False or "auto", not {brief(exact)}')
    check_backend(backend)
    if max_states is not None and not (isinstance(max_states, numbers.Real) and 1 <= max_states < 2**62):
        raise ParameterError(f"max_states must be a number from 1 up, not {brief(max_states)}")
    return Settings(exact, backend, Limits(None if max_states is None else int(max_states), monitor))


def solve_in_memory(view: View, starts: list[State], settings: Settings) -> TableOracle:
    """Explore every state that the starts lead to, and solve the graph. The starts get the first numbers."""
    return solve_explored(view, starts, explore(view, starts, settings.backend, settings.limits), settings)


def solve_densely_if_suited(view: View, starts: list[State], settings: Settings) -> TableOracle:
    """Solve every state that the starts lead to: in a dense table if the game suits one, and otherwise as a graph."""

    def continue_compiled(explorer: "CompiledExplorer") -> Exploration | TableOracle:
        from perfectplay.results.dense_table import solve_densely

        return solve_densely(explorer, settings.exact, _MOST_SAMPLED) or explorer.finish()

    found = explore_then(view, starts, settings.backend, settings.limits, continue_compiled)
    return solve_explored(view, starts, found, settings) if isinstance(found, Exploration) else found


def solve_explored(view: View, starts: list[State], explored: Exploration, settings: Settings) -> TableOracle:
    """Solve a graph that has been explored. If the order of moves was lost and matters, explore it again."""
    graph, states = explored.graph, explored.states
    known_order = explored.derived.get(Order)
    results, order = solve_graph(
        graph, settings.exact, settings.monitor, lambda index: view.show(states[index]), known_order
    )
    explored.derived[Order] = order
    table = GraphTable(graph, states, order, results, keeps_order=not explored.has_unordered_moves)
    if explored.has_unordered_moves:
        try:
            require_any_order(table.uniqueness, view.players, order.has_cycles)
        except NotCompilableError as error:
            CompilePolicy(view, settings.backend).report(error)
            return solve_in_memory(view, starts, evolve(settings, backend="python"))
    oracle = TableOracle(view, starts, bool(settings.exact) and view.numbers.exact, table)
    return oracle.solved_by(in_table_order(results.methods), backend_of(explored.states))


def backend_of(states: States) -> Literal["python", "compiled"]:
    """Return how the rules were run to explore these states. Only the interpreter keeps them as Python objects."""
    return "python" if isinstance(states, StateList) else "compiled"
