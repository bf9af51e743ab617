"""Where a solution looks up a state's results."""

import functools
from typing import Any, NamedTuple, Protocol

import numpy as np

from perfectplay.answers.signatures import signature_in
from perfectplay.engine.general.linear import Effort
from perfectplay.engine.kernels import grundy
from perfectplay.engine.order import Order
from perfectplay.engine.results import EPSILON, TIED, UNBOUNDED, GraphResults, Unbounded
from perfectplay.errors import NotCompilableError
from perfectplay.explore.exploration import States
from perfectplay.graph import Graph
from perfectplay.progress import Monitor
from perfectplay.rules.numbers import Vector, fraction, to_float


class StateResult(NamedTuple):
    value: Vector
    length: int
    moves: dict[int, Any]  # The policy: from a move's place in the list to its probability.
    marks: int
    error: float
    unbounded: Unbounded | None


class Uniqueness(NamedTuple):
    unique: bool | None
    state: int | None = None  # Where a tie, or else a second equilibrium, was found.
    tie: bool = False


class ResultTable(Protocol):
    """Results by a state's number."""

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

    def signatures(self, index: int) -> list[int] | None:
        """Of the policy's moves; None if the table knows only their places."""

    def may_be_endless(self) -> bool: ...
    def record(self, index: int) -> StateResult: ...
    def nim_value(self, index: int) -> int | None:
        """`grundy.NO_VALUE` where there is no finite one; None if the table does not have them."""


class GraphTable:
    """A graph in memory, and its results."""

    def __init__(self, graph: Graph, states: States, order: Order, solved: GraphResults, keeps_order: bool) -> None:
        self.graph, self.states, self.order, self.solved = graph, states, order, solved
        self.keeps_order = keeps_order
        self.has_chance, self.in_floats = graph.has_chance, solved.in_floats

    def record(self, index: int) -> StateResult:
        return record_of(self.solved, index)

    def signatures(self, index: int) -> list[int]:
        first = int(self.graph.edges.first_move[index])
        return [signature_in(self.graph, first + place) for place in self.record(index).moves]

    @functools.cached_property
    def has_only_costs(self) -> bool:
        return all(max(self.graph.numbers.vectors[index]) <= 0 for index in _used(self.graph.edges.reward))

    def may_be_endless(self) -> bool:
        from perfectplay.engine.equilibria.uniqueness import can_last

        return len(self.order.size) > 0 and can_last(self.graph)

    def nim_value(self, index: int) -> int:
        return int(self.nim_values[index])

    @functools.cached_property
    def nim_values(self) -> Any:
        return grundy.nim_values(self.graph.edges, self.order)

    @functools.cached_property
    def float_error(self) -> float:
        return float_error_of(self.solved)

    @functools.cached_property
    def uniqueness(self) -> Uniqueness:
        graph = self.graph
        sums = constant_sums(graph) if graph.players == 2 else None
        endless = sum(graph.numbers.vectors[graph.endless])
        opposed = sums is not None and len(sums) <= 1 and (sums <= {endless} or not self.may_be_endless())
        return uniqueness_of(graph, self.order, self.solved, opposed)


def record_of(solved: GraphResults, index: int) -> StateResult:
    results = solved.results
    value, marks = results.value[index].tolist(), int(results.marks[index])
    unbounded = solved.unbounded[index] if marks & UNBOUNDED else None
    if unbounded:
        value = unbounded.bias
    if solved.scale != 1:
        value = [fraction(number) / solved.scale for number in value]
    moves = solved.mixed.get(index) or {int(results.choice[index]): 1}
    error = float(results.error[index]) if solved.in_floats else 0.0
    return StateResult(tuple(value), int(results.length[index]), moves, marks, error, unbounded)


def float_error_of(solved: GraphResults) -> float:
    if solved.in_floats:
        return float(solved.results.error.max())
    value = solved.results.value
    largest = max(to_float(value.max()), -to_float(value.min()))
    if value.dtype != object and largest <= 2**53 and solved.scale.bit_count() == 1:
        return 0.0
    return EPSILON * largest / solved.scale


def constant_sums(graph: Graph) -> set[Any] | None:
    """What the players' final payoffs add up to; None if some reward does not add up to 0."""
    vectors, ends = graph.numbers.vectors, graph.edges.first_move[1:] == graph.edges.first_move[:-1]
    if any(sum(vectors[index]) for index in _used(graph.edges.reward)):
        return None
    return {sum(vectors[index]) for index in _used(graph.edges.payoff[ends])}


def uniqueness_of(graph: Graph, order: Order, solved: GraphResults, opposed: bool) -> Uniqueness:
    """Values are unique for one player, and for two whose interests are `opposed`."""
    cyclic = len(order.size) > 0
    if opposed or graph.players == 1:
        return Uniqueness(True)
    if len(tied := np.flatnonzero(solved.results.marks[: len(graph)] & TIED)):
        return Uniqueness(False, int(tied[0]), tie=True)
    if not cyclic:
        return Uniqueness(True)
    from perfectplay.engine.equilibria.uniqueness import search_cycles
    from perfectplay.engine.general.solver import GeneralSolver

    return Uniqueness(*search_cycles(GeneralSolver(graph, solved, Effort(Monitor()), str), order))


def require_any_order(unique: bool | None, players: int, has_cycles: bool) -> None:
    """For moves that were listed in an order of the compiler's own: no value may depend on which of them came first."""
    if unique is not True and (players > 2 or has_cycles):
        raise NotCompilableError(
            "its moves come in the order of a set, and which of the tied ones comes first may change a value; "
            "loop over sorted(...) of the set instead"
        )


def _used(indices: Any) -> list[int]:
    seen = np.zeros(indices.max(initial=0) + 1, bool)
    seen[indices] = True
    return np.flatnonzero(seen).tolist()
