"""Where an oracle looks up a state's results."""

import copy
import functools
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from perfectplay.answers.colours import colouring_in
from perfectplay.answers.signatures import signature_in
from perfectplay.engine.end_components import can_last
from perfectplay.engine.kernels import grundy
from perfectplay.engine.order import Order
from perfectplay.engine.results import GraphResults, Mixes, StateResult, Terms, number_array, terms_of
from perfectplay.engine.uniqueness import UNIQUE, Uniqueness, endless_sums, final_sums, has_one_value, search_uniqueness
from perfectplay.explore.exploration import States
from perfectplay.explore.state_list import StateList
from perfectplay.graph import Graph, edges_of, owners, runs, used_indices
from perfectplay.jit import Array

if TYPE_CHECKING:
    from perfectplay.compiler.kinds.layout import Layout
    from perfectplay.explore.compiled import StateRows


class ResultTable(Protocol):
    """Results by a state's number: in memory, or in a store's shards."""

    @property
    def states(self) -> States: ...
    @property
    def has_chance(self) -> bool: ...
    @property
    def in_floats(self) -> bool: ...
    @property
    def float_error(self) -> float:
        """A bound on the error of every value, once it is a float."""

    @property
    def uniqueness(self) -> Uniqueness: ...
    @property
    def keeps_order(self) -> bool:
        """Whether a move's place is the one that the rules would give it now, but for the order of a state's sets."""

    @property
    def has_only_costs(self) -> bool:
        """True only if no reward is positive."""

    @property
    def may_be_of_other_code(self) -> bool:
        """Whether the rules may have been rewritten since, so that a move can have another signature."""

    def for_other_code(self) -> "ResultTable":
        """A copy that does not count on the rules being written as they were."""

    def signatures(self, index: int) -> list[int] | None:
        """Of the policy's moves; None if the table knows only their places."""

    def mixes(self, index: int) -> Mixes | None:
        """By colour, for a state on a cycle that has a matrix; else None."""

    def may_be_endless(self) -> bool: ...
    def result(self, index: int) -> StateResult: ...
    def all_results(self) -> GraphResults: ...
    def results_at(self, numbers: Array) -> GraphResults:
        """The numbers are distinct, here and in `rows_at`."""

    @property
    def layout(self) -> "Layout | None":
        """None if the states are not kept as rows."""

    def rows_at(self, numbers: Array) -> Array: ...
    def rows(self) -> "StateRows | None":
        """The states in a hash table that machine code can read; None if they are not kept as rows."""

    def nim_value(self, index: int) -> int | None:
        """`grundy.NO_VALUE` where there is no finite one; None if the table does not have them."""

    def nim_values_at(self, numbers: Array) -> Array | None: ...


class GraphTable:
    """A graph in memory, and its results."""

    may_be_of_other_code = False

    def __init__(self, graph: Graph, states: States, order: Order, results: GraphResults, keeps_order: bool) -> None:
        self.graph, self.states, self.order, self.results = graph, states, order, results
        self.keeps_order = keeps_order
        self.has_chance, self.in_floats = graph.has_chance, results.in_floats

    def __getstate__(self) -> dict[str, object]:
        """In another process, a set of texts lists its items in another order."""
        return vars(self) | {"keeps_order": False}

    def for_other_code(self) -> "GraphTable":
        twin = copy.copy(self)
        twin.keeps_order, twin.may_be_of_other_code = False, True
        return twin

    def result(self, index: int) -> StateResult:
        return self.results.of_state(index)

    def all_results(self) -> GraphResults:
        return self.results

    def results_at(self, numbers: Array) -> GraphResults:
        return self.results.of_states(numbers)

    @property
    def layout(self) -> "Layout | None":
        return None if (rows := self.rows()) is None else rows.layout

    def rows_at(self, numbers: Array) -> Array:
        return cast("StateRows", self.states).table.matrix().take(numbers, axis=0)

    def rows(self) -> "StateRows | None":
        return None if isinstance(self.states, StateList) else cast("StateRows", self.states)

    def signatures(self, index: int) -> list[int]:
        first = int(self.graph.edges.first_move[index])
        return [signature_in(self.graph, first + place) for place in self.result(index).moves]

    def mixes(self, index: int) -> Mixes | None:
        by_place = self.results.cycle_mixes.get(index)
        return by_place and colouring_in(self.graph, index).by_colour(by_place)

    def worths(self, index: int) -> Array:
        """By move and player, where a player moves in a game with chance: `TableOracle.worth`, bit for bit."""
        edges, terms, values = edges_of(self.graph.edges, np.array([index])), self._terms, self.results.arrays.value
        first, discount = terms.first_probability[edges.odds], number_array([self.graph.discount], values.dtype)
        probability = terms.probability[runs(first, first + np.diff(edges.first_branch)), None]
        worths = np.zeros((len(edges.odds), self.graph.players), values.dtype)
        np.add.at(
            worths,
            owners(edges.first_branch),
            probability * (terms.vectors[edges.reward] + discount * values[edges.target]),
        )
        return worths

    @functools.cached_property
    def _terms(self) -> Terms:
        return terms_of(self.graph, self.results.arrays.value.dtype)

    @functools.cached_property
    def has_only_costs(self) -> bool:
        return all(max(self.graph.numbers.vectors[index]) <= 0 for index in used_indices(self.graph.edges.reward))

    def may_be_endless(self) -> bool:
        return self.order.has_cycles and can_last(self.graph)

    def nim_value(self, index: int) -> int:
        return int(self.nim_values[index])

    def nim_values_at(self, numbers: Array) -> Array:
        return self.nim_values.take(numbers)

    @functools.cached_property
    def nim_values(self) -> Array:
        return grundy.nim_values(self.graph.edges, self.order)

    @functools.cached_property
    def float_error(self) -> float:
        return self.results.float_error()

    @functools.cached_property
    def uniqueness(self) -> Uniqueness:
        graph = self.graph
        sums = final_sums(graph) if graph.players == 2 else None
        endless = endless_sums(graph.numbers.vectors[graph.endless], graph.endless_signs)
        if sums and not endless <= sums and self.may_be_endless():
            sums |= endless
        return UNIQUE if has_one_value(graph.players, sums) else search_uniqueness(graph, self.order, self.results)
