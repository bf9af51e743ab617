"""A game's graph with functions for its numbers: solved at one number, and then as far as that solution holds."""

import functools
from collections.abc import Iterable

import numpy as np
from attrs import Factory, define, evolve

from perfectplay.answers.table import GraphTable
from perfectplay.engine.discounting import with_stops
from perfectplay.engine.dispatch import solve_graph
from perfectplay.engine.effort import Effort
from perfectplay.engine.end_components import can_last, lasting_moves
from perfectplay.engine.order import solving_order
from perfectplay.engine.ties import compared, is_preferred
from perfectplay.engine.uniqueness import endless_sums, final_sums, has_one_value
from perfectplay.errors import NotExactError, ParameterError, UnsolvableError
from perfectplay.explore.backends import explore
from perfectplay.explore.limits import Limits
from perfectplay.formulas.functions import RationalFunction, Symbolic, value_at
from perfectplay.formulas.points import Point, first_root, roots_between, sign_at
from perfectplay.formulas.policy_values import PolicyValues
from perfectplay.formulas.reading import Variable
from perfectplay.graph import Graph, first_edges, has_choice, owners, used_indices
from perfectplay.jit import Array
from perfectplay.rules.numbers import Exact
from perfectplay.rules.views.base import View


class ShortStretchError(Exception):
    """Something changes at the sample or before it, so the stretch that is asked for needs a nearer sample."""

    def __init__(self, change: Point) -> None:
        self.change = change


@define(eq=False)
class _Component:
    """What was last worked out for some states. It is kept while their moves and their exits' totals stay the same."""

    states: Array
    is_cyclic: bool
    exits: list[int] = Factory(list)
    readers: list[int] = Factory(list)  # The components that lead here.
    end: Point | None = None  # The next root of a condition, if there is one.


class ParametricGame:
    """A *stretch* is an open interval over which one policy is perfect play. They are found from left to right."""

    def __init__(self, view: View, variable: Variable, effort: Effort) -> None:
        self.view, self._variable, self._effort = view, variable, effort
        explored = explore(view, [view.start()], "python", Limits(None, effort.monitor))
        graph = self._graph = explored.graph
        self._states = explored.states
        chances, payments = _functions_in(view.numbers.odds), _functions_in(view.numbers.vectors)
        self._has_symbol = bool(chances or payments)
        if self._has_symbol and view.simultaneous:
            raise ParameterError(
                "simultaneous moves need mixing, and a formula is for pure play; give each player a strategy other "
                "than optimal, or sweep over values of the symbol"
            )
        # At their roots a branch vanishes, or a number is infinite.
        self._denominators = {each.bottom for each in chances | payments}
        singular = {each.top for each in chances} | self._denominators
        self._singular_points = sorted(
            root for each in singular for root in roots_between(each, variable.low, variable.high)
        )
        plain = with_stops(graph, stop=len(graph)) if self._has_symbol and graph.discount != 1 else graph
        self._values = PolicyValues(plain, effort)
        self._components, self._component_of, self._is_entry = _components_of(graph)
        self._stale = set(range(len(self._components)))
        self._choice = self._earlier_choice = np.zeros(len(graph), np.int32)
        self._low = variable.low
        self.value: tuple[Symbolic, ...] = ()  # At the start, over the latest stretch.

    def solved_at(self, low: Point, sample: Exact) -> GraphTable:
        """As `solve` would, at a sample of the stretch that begins at `low`."""
        if (end := self._next_singular(low)) <= Point(sample):
            raise ShortStretchError(end)
        graph = evolve(self._graph, numbers=self._graph.numbers.mapped(lambda number: value_at(number, sample)))
        try:
            results, order = solve_graph(graph, True, self._effort.monitor, self._show)
        except NotExactError as error:
            raise UnsolvableError(f"best play needs mixing: {_without_advice(error)}") from None
        except UnsolvableError as error:
            raise UnsolvableError(f"best play needs mixing, if it exists: {error}") from None
        if results.mixed and self._has_symbol:
            raise UnsolvableError(f"best play needs mixing in the state {self._show(min(results.mixed))}")
        return GraphTable(graph, self._states, order, results, keeps_order=True)

    def stretch(self, low: Point, sample: Exact, solved: GraphTable) -> Point:
        """Where the policy that was found at the sample stops being perfect play."""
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
                    self._stale.add(place)  # Its conditions may be those of the wrong side.
                    raise ShortStretchError(end)
        self.value = self._values.totals[0].value
        return end

    def _evaluate(self, place: int, low: Point, sample: Exact) -> None:
        component, values = self._components[place], self._values
        self._effort.tick()
        states = component.states
        if component.is_cyclic or any(values.totals[state].gain for state in component.exits):
            totals, conditions = values.of_component(states, self._choice[states], sample)
        else:
            totals, conditions = values.of_state(int(states[0]), int(self._choice[states[0]]))
        for state, total in zip(states.tolist(), totals, strict=True):
            if self._is_entry[state] and (total := total.in_lowest_terms()) != values.totals[state]:
                self._stale.update(component.readers)
            values.record(state, total)
        polynomials = {each.top for each in conditions if isinstance(each, RationalFunction)}
        end = first_root(polynomials, low, self._variable.high)
        component.end = None if end is self._variable.high else end
        self._stale.discard(place)

    def prefers_earlier(self, low: Point) -> bool:
        """Whether, where the latest stretch begins, the tie rule keeps the policy of the one before.

        It is asked of the last state in which the two differ.
        """
        differing = np.flatnonzero(self._choice != self._earlier_choice)
        if not len(differing) or low is self._variable.low or low in self._singular_points:
            return False
        state, edges = int(differing[self._component_of[differing].argmin()]), self._graph.edges
        earlier, later = (int(edges.first_move[state] + each[state]) for each in (self._earlier_choice, self._choice))
        for_rival = 0
        if self._graph.players == 2:
            rival = 1 - int(edges.mover[state])
            for_rival = sign_at(self._values.worth(earlier, rival) - self._values.worth(later, rival), low)
        return bool(is_preferred(0, for_rival, compared(earlier, later)))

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
        """By player: the rewards, other than 0, of the moves after which play can go on for ever."""
        graph, edges = self._graph, self._graph.edges
        if not len(edges.reward) or not any(each.is_cyclic for each in self._components) or not can_last(graph):
            return []
        is_lasting = lasting_moves(graph, np.ones(int(edges.first_move[-1]), bool))
        by_branch = is_lasting[owners(edges.first_branch)] if len(edges.first_branch) else is_lasting
        vectors = [graph.numbers.vectors[index] for index in used_indices(edges.reward[by_branch])]
        return [set(filter(None, rewards)) for rewards in zip(*vectors, strict=True)]

    def uniqueness(self, solved: GraphTable) -> bool | None:
        """Over the latest stretch. A search for a second equilibrium at one sample proves nothing of the others."""
        if self.has_one_value or not self._has_symbol:
            return self.has_one_value or solved.uniqueness.unique
        return solved.uniqueness.unique and (None if solved.order.has_cycles else True)

    @functools.cached_property
    def has_one_value(self) -> bool:
        """Whether nobody chooses, or one player, or two with opposed interests."""
        graph = self._graph
        sums = final_sums(graph) if graph.players == 2 else None
        if sums and any(component.is_cyclic for component in self._components) and can_last(graph):
            sums |= endless_sums(graph.numbers.vectors[graph.endless], graph.endless_signs)
        return has_one_value(graph.players, sums) or not has_choice(graph, np.arange(len(graph)))

    def _next_singular(self, low: Point) -> Point:
        return next((point for point in self._singular_points if low < point), self._variable.high)

    def _show(self, state: int) -> str:
        return self.view.show_in_a_line(self._states[state])


def _without_advice(error: UnsolvableError) -> str:
    """Floats are no way out for a formula."""
    return str(error).partition("; solve with")[0]


def _functions_in(rows: Iterable[Iterable[Symbolic]]) -> set[RationalFunction]:
    return {number for row in rows for number in row if isinstance(number, RationalFunction)}


def _components_of(graph: Graph) -> tuple[list[_Component], Array, Array]:
    """Successors first. Then by state: its component's place, and whether it is the start, or is entered there."""
    first_edge, target = first_edges(graph.edges), graph.edges.target
    order, components = solving_order(first_edge, target), list[_Component]()
    component_of, first = np.zeros(len(graph), int), 0
    while first < len(graph):
        states = order.component_at(first)
        component_of[states] = len(components)
        components.append(_Component(states, is_cyclic=bool(order.has_cycles and order.size[first])))
        first += len(states)
    reader = component_of[owners(first_edge)]
    leaves, is_entry = reader != component_of[target], np.arange(len(graph)) == 0
    is_entry[target[leaves]] = True
    for place, state in set(zip(reader[leaves].tolist(), target[leaves].tolist(), strict=True)):
        components[place].exits.append(state)
        components[component_of[state]].readers.append(place)
    return components, component_of, is_entry
