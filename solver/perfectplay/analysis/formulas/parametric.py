"""Partitions the range of one parameter into intervals, on each of which one pure policy is optimal.

The game is solved exactly at a rational sample point, and that policy is then evaluated over rational functions.
Whether it is an equilibrium, and how ties are broken, depends only on which probabilities are 0, and on the signs of
some advantages and totals, which are called its conditions. So it stays optimal up to the next root of a condition,
which root isolation finds exactly. The next interval begins there.

This needs a finite graph that does not depend on the parameter, and optimal play in pure strategies.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from attrs import Factory, define, evolve

from perfectplay.analysis.formulas.functions import RationalFunction, Symbolic, reduced, sign_at, value_at
from perfectplay.analysis.formulas.policy_values import PolicyValues
from perfectplay.analysis.formulas.reading import SymbolRange
from perfectplay.analysis.formulas.roots import Point, first_root, number_between, roots_between
from perfectplay.errors import NotExactError, ParameterError, UnsolvableError
from perfectplay.results.table import GraphTable
from perfectplay.rules.base import Move
from perfectplay.rules.views.base import View
from perfectplay.runtime.formatting import decimal_text
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, Number, Vector
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.components import can_last, lasting_moves, solving_order
from perfectplay.solvers.methods import solve_graph
from perfectplay.solvers.preprocessing import with_stops
from perfectplay.solvers.results import compared, is_preferred
from perfectplay.solvers.uniqueness import endless_sums, has_one_value
from perfectplay.statespace.backends import explore
from perfectplay.statespace.exploration import Limits
from perfectplay.statespace.graph import Graph, final_sums, first_edges, has_choice, owners, used_indices

_SAMPLE_STEP = 16  # The last interval's width, divided by this, is how far into the next the sample point may lie.
_MOST_FAILURES = 10


class PolicyInterval(NamedTuple):
    """An open interval of the symbol, with the values and best moves at the start, which hold throughout it."""

    low: Point
    high: Point
    sample: Exact
    value: tuple[Symbolic, ...]
    best_moves: list[Move]
    unique: bool | None
    prefers_earlier: bool  # Whether at `low` itself, ties go to the policy of the interval before.
    # The value at `low` itself, where the formulas beside it may not give that. It is empty if none can be given.
    breakpoint_value: Vector | None = None


class EarlyBreakpointError(Exception):
    """A signal that the interval ends at `point`, which is not beyond its sample point, so a nearer one is needed."""

    def __init__(self, point: Point) -> None:
        self.point = point


@define(eq=False)
class _CachedComponent:
    """A component's last evaluation, which is kept while its moves and the totals at its exits stay the same."""

    states: Array
    is_cyclic: bool
    exits: list[int] = Factory(list)
    predecessors: list[int] = Factory(list)  # The components that lead here.
    end: Point | None = None  # The next root of a condition, if there is one.


class ParametricGame:
    """A game's graph with rational functions for its numbers.

    It finds the open intervals on which one policy is optimal, and must be asked for them from left to right.
    """

    def __init__(self, view: View, variable: SymbolRange, work_limit: WorkLimit) -> None:
        self.view, self._variable, self._work_limit = view, variable, work_limit
        explored = explore(view, [view.start()], "python", Limits(None, work_limit.monitor))
        graph = self._graph = explored.graph
        self._states = explored.states
        probabilities, payments = _functions_in(view.numbers.probabilities), _functions_in(view.numbers.vectors)
        self._has_symbol = bool(probabilities or payments)
        if self._has_symbol and view.simultaneous:
            raise ParameterError(
                "simultaneous moves need mixing, and a formula is for pure play; give each player a strategy other "
                "than optimal, or sweep over values of the symbol"
            )
        # At their roots a branch vanishes, or a number is infinite.
        self._denominators = {each.denom for each in probabilities | payments}
        singular = {each.numer for each in probabilities} | self._denominators
        self._singular_points = sorted(
            root for each in singular for root in roots_between(each, variable.low, variable.high)
        )
        plain = with_stops(graph, stop=len(graph)) if self._has_symbol and graph.discount != 1 else graph
        self._values = PolicyValues(plain, work_limit)
        self._components, self._component_of, self._is_entry = _components_of(graph)
        self._stale = set(range(len(self._components)))
        self._choice = self._earlier_choice = np.zeros(len(graph), np.int32)
        self._low = variable.low
        self.value: tuple[Symbolic, ...] = ()  # At the start, over the latest interval.

    def solved_at(self, low: Point, sample: Exact) -> GraphTable:
        """Solve the graph as `solve` would, at a sample point of the interval that begins at `low`."""
        if (end := self._next_singular(low)) <= Point(sample):
            raise EarlyBreakpointError(end)
        graph = evolve(self._graph, numbers=self._graph.numbers.mapped(lambda number: value_at(number, sample)))
        try:
            results, order = solve_graph(graph, True, self._work_limit.monitor, self._show)
        except NotExactError as error:
            problem = str(error).partition("; solve with")[0]  # A formula cannot follow the advice to use floats.
            raise UnsolvableError(f"best play needs mixing: {problem}") from None
        except UnsolvableError as error:
            raise UnsolvableError(f"best play needs mixing, if it exists: {error}") from None
        if results.mixed and self._has_symbol:
            raise UnsolvableError(f"best play needs mixing in the state {self._show(min(results.mixed))}")
        return GraphTable(graph, self._states, order, results, keeps_order=True)

    def interval_end(self, low: Point, sample: Exact, solved: GraphTable) -> Point:
        """Return the point up to which the policy that was found at the sample point is sure to stay optimal.

        This also sets `value`.
        """
        if not self._has_symbol:
            self.value = solved.result(0).value
            return self._variable.high
        if low is not self._low:
            self._low, self._earlier_choice = low, self._choice
        choice, end = solved.results.arrays.choice, self._next_singular(low)
        self._stale.update(self._component_of[choice != self._choice].tolist())
        self._choice, tried = choice, Point(sample)
        for place, component in enumerate(self._components):
            if place in self._stale or (component.end and component.end <= low):
                self._evaluate(place, low, sample)
            if component.end and component.end < end:
                end = component.end
                if end <= tried:
                    self._stale.add(place)  # Its conditions may be those from beyond the breakpoint.
                    raise EarlyBreakpointError(end)
        self.value = self._values.totals[0].value
        return end

    def _evaluate(self, place: int, low: Point, sample: Exact) -> None:
        component, values = self._components[place], self._values
        self._work_limit.tick()
        states = component.states
        if component.is_cyclic or any(values.totals[state].gain for state in component.exits):
            totals, conditions = values.of_component(states, self._choice[states], sample)
        else:
            totals, conditions = values.of_state(int(states[0]), int(self._choice[states[0]]))
        for state, total in zip(states.tolist(), totals, strict=True):
            if self._is_entry[state] and (total := total.in_lowest_terms()) != values.totals[state]:
                self._stale.update(component.predecessors)
            values.record(state, total)
        polynomials = {each.numer for each in conditions if isinstance(each, RationalFunction)}
        end = first_root(polynomials, low, self._variable.high)
        component.end = None if end is self._variable.high else end
        self._stale.discard(place)

    def prefers_earlier(self, low: Point) -> bool:
        """Return whether the tie rule keeps the previous interval's policy at `low`, where the latest one begins.

        The rule is applied to the last state of play in which the two policies differ.
        """
        differing = np.flatnonzero(self._choice != self._earlier_choice)
        if not len(differing) or low is self._variable.low or low in self._singular_points:
            return False
        state, edges = int(differing[self._component_of[differing].argmin()]), self._graph.edges
        earlier, later = (int(edges.first_move[state] + each[state]) for each in (self._earlier_choice, self._choice))
        for_opponent = 0
        if self._graph.players == 2:
            opponent = 1 - int(edges.mover[state])
            for_opponent = sign_at(self._values.worth(earlier, opponent) - self._values.worth(later, opponent), low)
        return bool(is_preferred(0, for_opponent, compared(earlier, later)))

    def may_jump_at(self, point: Point) -> bool:
        """Return whether a policy's value at this point may be other than its limit there.

        It may where a number is infinite; and with cycles, where a branch vanishes or going round may pay nothing.
        """
        if point in self._singular_points:
            return any(each.is_cyclic for each in self._components) or any(map(point.is_root_of, self._denominators))
        signs = ({sign_at(reward, point) for reward in rewards} for rewards in self._rewards_of_endless_play)
        return any(0 in each or len(each) > 1 for each in signs)

    @functools.cached_property
    def _rewards_of_endless_play(self) -> list[set[Symbolic]]:
        """Each player's nonzero rewards on the moves after which play can go on for ever."""
        graph, edges = self._graph, self._graph.edges
        if not len(edges.reward) or not any(each.is_cyclic for each in self._components) or not can_last(graph):
            return []
        is_lasting = lasting_moves(graph, np.ones(int(edges.first_move[-1]), bool))
        by_branch = is_lasting[owners(edges.first_branch)] if len(edges.first_branch) else is_lasting
        vectors = [graph.numbers.vectors[index] for index in used_indices(edges.reward[by_branch])]
        return [set(filter(None, rewards)) for rewards in zip(*vectors, strict=True)]

    def uniqueness(self, solved: GraphTable) -> bool | None:
        """Return whether the values are unique over the latest interval, or None if that is not known.

        A search for a second equilibrium at one sample point proves nothing about the other points.
        """
        if self.has_one_value or not self._has_symbol:
            return self.has_one_value or solved.uniqueness.unique
        return solved.uniqueness.unique and (None if solved.order.has_cycles else True)

    @functools.cached_property
    def has_one_value(self) -> bool:
        """Whether the game's form makes its value unique: nobody chooses, it has one player, or it is constant-sum."""
        graph = self._graph
        sums = final_sums(graph) if graph.players == 2 else None
        if sums and any(component.is_cyclic for component in self._components) and can_last(graph):
            sums |= endless_sums(graph.numbers.vectors[graph.endless], graph.endless_signs)
        return has_one_value(graph.players, sums) or not has_choice(graph, np.arange(len(graph)))

    def _next_singular(self, low: Point) -> Point:
        return next((point for point in self._singular_points if low < point), self._variable.high)

    def _show(self, state: int) -> str:
        return self.view.show_in_a_line(self._states[state])


def _functions_in(rows: Iterable[Iterable[Symbolic]]) -> set[RationalFunction]:
    return {number for row in rows for number in row if isinstance(number, RationalFunction)}


def _components_of(graph: Graph) -> tuple[list[_CachedComponent], Array, Array]:
    """Return the strongly connected components, successors first, and two arrays by state.

    The first has the index of the state's component. The second says whether the state is the start, or is entered from
    another component.
    """
    first_edge, target = first_edges(graph.edges), graph.edges.target
    order, components = solving_order(first_edge, target), list[_CachedComponent]()
    component_of, first = np.zeros(len(graph), int), 0
    while first < len(graph):
        states = order.component_at(first)
        component_of[states] = len(components)
        components.append(_CachedComponent(states, is_cyclic=bool(order.has_cycles and order.size[first])))
        first += len(states)
    source = component_of[owners(first_edge)]
    leaves, is_entry = source != component_of[target], np.arange(len(graph)) == 0
    is_entry[target[leaves]] = True
    for place, state in set(zip(source[leaves].tolist(), target[leaves].tolist(), strict=True)):
        components[place].exits.append(state)
        components[component_of[state]].predecessors.append(place)
    return components, component_of, is_entry


FindInterval = Callable[[Point, Exact], PolicyInterval]
"""A function from an interval's lower end and a sample point to that interval.

It raises EarlyBreakpointError if the interval ends before the sample point.
"""


def partition(variable: SymbolRange, find: FindInterval) -> Iterator[PolicyInterval]:
    """Yield intervals that partition the symbol's range, from left to right."""
    low, within = variable.low, math.inf
    while low < variable.high:
        found = _interval_from(variable, low, within, find)
        yield found
        if found.high < variable.high:
            width = found.high.approximation() - low.approximation()
            within = width / _SAMPLE_STEP if width > 0 else within
        low = found.high


def _interval_from(variable: SymbolRange, low: Point, within: Number, find: FindInterval) -> PolicyInterval:
    """Return the interval that begins at `low`, trying nearer sample points until one lies inside it.

    A sample point at which the game has no solution may lie beyond the interval, so that too is tried again.
    """
    high, failures = variable.high, 0
    while True:
        sample = number_between(low, high, within)
        try:
            return find(low, sample)
        except EarlyBreakpointError as early:
            high = early.point
        except UnsolvableError as error:
            failures += 1
            if failures == _MOST_FAILURES:
                where = f"just above {low}" if low.low > -math.inf else f"as low as {decimal_text(sample, 6)}"
                raise UnsolvableError(f"where {variable.symbol} is {where}, {error}") from None
            if low.low == -math.inf:
                high = Point(_SAMPLE_STEP * (sample - 1))
            else:
                high, within = Point(sample), (sample - low.low) / _SAMPLE_STEP


def split_at(interval: PolicyInterval, points: Iterable[Point]) -> list[PolicyInterval]:
    """Split the interval at those of the points that lie inside it. The points must be in rising order."""
    ends = [interval.low, *(point for point in points if interval.low < point < interval.high), interval.high]
    if len(ends) == 2:
        return [interval]
    return [
        interval._replace(low=low, high=high, sample=number_between(low, high))
        for low, high in itertools.pairwise(ends)
    ]


def with_totals(interval: PolicyInterval, totals: Callable[[Sequence[Symbolic]], Sequence[Symbolic]]) -> PolicyInterval:
    """Return the interval with its values, which are what is still to come, turned into a whole game's totals."""
    if (breakpoint_value := interval.breakpoint_value) and (number := interval.low.fraction()) is not None:
        try:
            breakpoint_value = tuple(value_at(each, number) for each in totals(breakpoint_value))
        except ZeroDivisionError:
            breakpoint_value = ()
    return interval._replace(value=tuple(map(reduced, totals(interval.value))), breakpoint_value=breakpoint_value)


def are_alike(first: PolicyInterval, second: PolicyInterval) -> bool:
    """Return whether two intervals have the same values and best moves at the start."""
    return (first.value, first.best_moves) == (second.value, second.best_moves)


def append_merged(merged: list[PolicyInterval], interval: PolicyInterval) -> None:
    """Append the next interval, or merge it into the last if they are alike and so is the point between them."""
    if merged and are_alike(merged[-1], interval) and interval.breakpoint_value is None:
        verdicts = merged[-1].unique, interval.unique
        merged[-1] = merged[-1]._replace(high=interval.high, unique=least_unique(verdicts))
    else:
        merged.append(interval)


def least_unique(verdicts: Iterable[bool | None]) -> bool | None:
    """Return False if any verdict on uniqueness is False, else None if any is unknown, and else True."""
    return min(verdicts, key=(False, None, True).index)
