"""Solves a game under any number of strategy profiles, which share one explored graph where that pays.

A profile's graph is induced on the game's whole graph, if there is one. Perfect play may have left it behind, and
otherwise it is explored once that costs little beside the work so far. Until then, and in a game that is too large or
endless, the profile's `FixedView` is explored, which visits only the states that play reaches. If that view does
not compile, the rules may yet compile by themselves, so that only the strategies need the interpreter.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

import numpy as np
from attrs import evolve

from perfectplay.analysis.choices import UNASKED
from perfectplay.analysis.context import AnalysisContext, OptimalStrategy, has_move_indices, move_indices
from perfectplay.analysis.induced_graph import WholeGraph
from perfectplay.errors import LimitError, NotCompilableError, RulesError
from perfectplay.results.in_memory import Settings, solve_explored
from perfectplay.results.oracle import Oracle, may_hold_a_set
from perfectplay.results.table import GraphTable
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.builtin_strategies import any_move, first_move
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.snapshots import Snapshot
from perfectplay.rules.views.base import View
from perfectplay.rules.views.choices import Strategy
from perfectplay.rules.views.strategies import ConcreteView, FixedView, MarkedView, StrategyView
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import UserNumber, for_users
from perfectplay.runtime.progress import pulsing
from perfectplay.solving import solve_by_states
from perfectplay.statespace.backends import Mode, explore
from perfectplay.statespace.checks import RuleChecks, check_endings
from perfectplay.statespace.exploration import Exploration, StateList, States
from perfectplay.statespace.graph import Graph
from perfectplay.statespace.interpreted import InterpretedExplorer

if TYPE_CHECKING:
    from perfectplay.statespace.compiled import StateRows

R = TypeVar("R")

# Amounts of work, in states and branches.
LITTLE_WORK = 2_000  # A first profile that reaches less is not worth exploring the whole game for.
COMPILING_WORK = 2_000_000  # Machine code explores this much in the time that compiling a profile takes.
_WORK_PER_STATE = 4  # A guess, for a table that has no graph.
WHOLE_FACTOR = 4  # The whole graph may take this many times the work that has been done without it.
_WORK_TO_SPARE_THE_INTERPRETER = 8_000_000  # What it may take in machine code, if a large profile does not compile.
_MOST_WORK = 100_000_000  # Beyond this, a profile is better solved by layers or in a dense table.


class ProfileValue(NamedTuple):
    """Each player's expected total from the start, in users' numbers."""

    value: tuple[UserNumber, ...]
    exact: bool
    error_bound: float


class ProfileSolver:
    """A solver of one game under strategy profiles, each of which is given as its `FixedView`.

    On the whole graph, a `Strategy` is asked about each state at most once, in however many profiles it plays.
    """

    def __init__(self, context: AnalysisContext) -> None:
        self._context, self._settings = context, context.settings_for_strategies
        self._whole: WholeGraph | None = None
        self._work_done, self._work_tried = 0, 0  # On profiles by themselves, and in vain on the whole graph.
        self._is_own_view = not (context.view.alternating or context.view.methods.canonical)
        self._equal_states_matter = False  # Whether a strategy has come that may tell equal states apart.
        self._rules_may_compile = True

    def value(self, view: FixedView | None) -> ProfileValue:
        """Return the value of a profile, or with None that of perfect play. Raise if a total is not finite."""
        oracle: Oracle = self.solve(view) if view else self._context.optimum
        is_exact = oracle.exact and bool(self._settings.exact)
        value = for_users(oracle.value((view or self._context.view).start()), is_exact)
        return ProfileValue(value, is_exact, 0 if is_exact else oracle.float_error)

    def solve(self, view: FixedView) -> TableOracle:
        """Solve every state that play reaches under a profile."""
        found = self._explored_or(view, lambda settings: solve_by_states(view, [view.start()], settings))
        if isinstance(found, Exploration):
            return solve_explored(view, [view.start()], found, self._settings)
        self._work_done += _work_of(found) + COMPILING_WORK * (found.backend == "compiled")
        return found

    def explore(self, view: FixedView | MarkedView) -> Exploration:
        """Return the states that play reaches in a view, with their graph."""
        return self._explored_or(
            view, lambda settings: explore(view, [view.start()], settings.backend, settings.limits)
        )

    def explore_in_order(self, view: FixedView | MarkedView) -> Exploration:
        """Return what `explore` does, with the moves in the interpreter's order."""
        return self._in_order(view, self.explore(view))

    def explore_every_move(self) -> Exploration:
        """Return all the concrete states, breadth first from the start, with the moves in the interpreter's order."""
        if self._context.given_solution is None:  # A solution that is given may have other starts.
            self._whole = self._solved_graph()
        self._whole = self._whole or self._explored_graph(_MOST_WORK, "quiet")
        if self._whole:
            return Exploration(self._whole.graph, self._whole.states)
        view = ConcreteView(self._context.view)
        return self._in_order(view, explore(view, [view.start()], "quiet", self._settings.limits))

    def _in_order(self, view: View, explored: Exploration) -> Exploration:
        if not explored.has_unordered_moves:
            return explored
        return explore(view, [view.start()], "python", self._settings.limits)

    def _explored_or(self, view: StrategyView, by_itself: Callable[[Settings], R]) -> Exploration | R:
        """Return a view's exploration if the whole graph helps, and otherwise the result of treating it as any game."""
        # Only an explorer tests whether a strategy that draws numbers, or writes, depends on the state alone.
        functions = [strategy.as_given for strategy in view.profile if type(strategy) is Strategy]
        reached = Dependencies(view.game, (), functions)
        if reached.written or reached.may_vary:
            return by_itself(self._settings)
        is_built_in = all(function is any_move or function is first_move for function in functions)
        if not (is_built_in or self._equal_states_matter) and view.dependencies.tells_equal_values_apart:
            self._equal_states_matter, self._whole, self._work_tried = True, None, 0
        before = Snapshot.of(reached)
        explored = self._explored_cheaply(view)
        if not explored and self._rules_may_compile and 2 * self._work_tried < _WORK_TO_SPARE_THE_INTERPRETER:
            if not self._plays_by_parts(view):
                with suppress(NotCompilableError):
                    return by_itself(evolve(self._settings, backend="strict"))
            self._whole = self._explored_graph(_WORK_TO_SPARE_THE_INTERPRETER, "strict")
            explored = self._induced(view)
        return explored if explored and not before.changes() else by_itself(self._settings)

    def _plays_by_parts(self, view: StrategyView) -> bool:
        """Return whether a profile has "optimal" in a sum, whose policy only the interpreter can give."""
        optimum = self._context.known_optimum
        return bool(optimum and optimum.is_by_parts) and any(type(each) is OptimalStrategy for each in view.profile)

    def _explored_cheaply(self, view: StrategyView) -> Exploration | None:
        """Return a view's exploration, if the whole graph is at hand or costs little."""
        self._whole = self._whole or self._solved_graph()
        uses_optimum = self._context.known_optimum or any(type(each) is OptimalStrategy for each in view.profile)
        is_first = not self._whole and not self._work_done
        if is_first and uses_optimum and (explored := self._explored_if_small(view)):
            return explored
        self._whole = self._whole or self._solved_graph() or self._explored_graph(self._affordable_work(view), "quiet")
        return self._induced(view)

    def _explored_if_small(self, view: StrategyView) -> Exploration | None:
        """Interpret a profile's first states, and return its exploration if those are all.

        If "optimal" meets a choice in them, it solves the game.
        """
        explorer = InterpretedExplorer(view, [view.start()], self._settings.limits)
        checks, is_done = RuleChecks(explorer), explorer.run(LITTLE_WORK)
        checks.run()
        self._work_done += explorer.work
        return check_endings(view, explorer.finish()) if is_done else None

    def _induced(self, view: StrategyView) -> Exploration | None:
        try:
            return self._whole.induced_by(view, self._settings.limits) if self._whole else None
        except MemoryError:  # By itself, the profile may take less, or go by layers.
            self._whole, self._work_tried = None, _MOST_WORK
            return None

    def _solved_graph(self) -> WholeGraph | None:
        """Return the graph in which perfect play was found, if it has been kept and its states are concrete."""
        optimum = self._context.optimum_in_same_order
        if not self._is_own_view or not optimum or not isinstance(table := optimum.table, GraphTable):
            return None
        if self._equal_states_matter and not self._context.view.dependencies.tells_equal_values_apart:
            return None  # Its explorer did not look for equal states that differ.
        return self._whole_graph(table.graph, table.states)

    def _explored_graph(self, most_work: int, mode: Mode) -> WholeGraph | None:
        """Explore the whole game, unless that takes more work than this, or fails."""
        optimum, limits = self._context.known_optimum, self._settings.limits
        if most_work <= max(2 * self._work_tried, _work_of(optimum) if isinstance(optimum, TableOracle) else 0):
            return None
        view = self._context.view.for_another_thread()  # Numbers that play never meets must not count as its own.
        view.dependencies = self._context.view.dependencies
        if self._equal_states_matter or not self._is_own_view:
            view = ConcreteView(view)
            view.dependencies.tells_equal_values_apart |= self._equal_states_matter
        limits = evolve(limits, max_states=min(limits.max_states or most_work, most_work), max_edges=most_work)
        tried, self._work_tried = self._work_tried, _MOST_WORK
        try:
            explored = explore(view, [view.start()], mode, limits)
        except LimitError:
            self._work_tried = most_work
        except NotCompilableError:
            self._work_tried, self._rules_may_compile = tried, False
        except RulesError:  # A fault is raised again if play gets there.
            pass
        else:
            if not explored.has_unordered_moves and view.numbers.exact == self._context.view.numbers.exact:
                return self._whole_graph(explored.graph, explored.states)
        return None

    def _affordable_work(self, view: StrategyView) -> int:
        """Return the work that the whole graph may take, beside what has been done and what this profile would take."""
        if isinstance(view, MarkedView):
            return _MOST_WORK
        optimum = self._context.known_optimum
        will_compile = isinstance(optimum, TableOracle) and optimum.backend == "compiled"
        reaches_all = all(strategy is None or strategy.as_given is any_move for strategy in view.profile)
        return min(WHOLE_FACTOR * (self._work_done + COMPILING_WORK * (will_compile or reaches_all)), _MOST_WORK)

    def _whole_graph(self, graph: Graph, states: States) -> WholeGraph | None:
        """Return the graph for profiles to share, unless it has merged states that a strategy may tell apart."""
        if self._equal_states_matter and cast("StateList | StateRows", states).has_merged:
            return None
        graph = _in_numbers_of(self._context.view, graph)
        return WholeGraph(graph, states, lambda strategy: self._policy_among(states, strategy))

    def _policy_among(self, states: States, strategy: Strategy) -> Array | None:
        """Return the choices of "optimal" in these states, if they can be read from the table of perfect play."""
        optimum, view = self._context.optimum_in_same_order, self._context.view
        if type(strategy) is not OptimalStrategy or not self._is_own_view or view.simultaneous:
            return None
        if not has_move_indices(optimum):
            return None
        if isinstance(states, StateList):  # The policy breaks ties in an order of its own, where equal states differ.
            may_reorder = view.dependencies.tells_equal_values_apart or any(map(may_hold_a_set, pulsing(states)))
            return move_indices(optimum) if states is optimum.states and not may_reorder else None
        rows = cast("StateRows", states)
        if rows is optimum.states:
            return move_indices(optimum)
        if optimum.table.layout != rows.layout:
            return None
        numbers = cast("StateRows", optimum.table.rows()).numbers_of(rows.table.matrix())
        return np.where(numbers < 0, UNASKED, move_indices(optimum).take(numbers))


def _work_of(oracle: TableOracle) -> int:
    return oracle.table.graph.work if isinstance(oracle.table, GraphTable) else _WORK_PER_STATE * len(oracle.states)


def _in_numbers_of(view: View, graph: Graph) -> Graph:
    """Return a graph of the same game whose edges index the view's numbers."""
    theirs, ours, edges = graph.numbers, view.numbers, graph.edges
    if theirs is ours:
        return graph
    ours.exact &= theirs.exact
    vectors = np.array(list(map(ours.vector_id, pulsing(theirs.vectors))), np.int32)
    probabilities = np.array(list(map(ours.exact_probabilities_id, pulsing(theirs.probabilities))), np.int32)
    edges = edges._replace(
        payoff=vectors[edges.payoff], probabilities=probabilities[edges.probabilities], reward=vectors[edges.reward]
    )
    return evolve(graph, edges=edges, numbers=ours, endless=view.endless)
