"""Finds where the policy's move and the best moves lie in the lists of moves of many states, by arrays.

A move's *place* is its index in the list that the rules give. Unlike a listing, this never makes the moves themselves,
so it needs only edges: those of the solved graph, or else those that machine code writes.
"""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from perfectplay.results.batch import UNKNOWN
from perfectplay.results.move_values import MoveValues, move_values_of
from perfectplay.results.oracle import may_hold_a_set
from perfectplay.results.table import GraphTable
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.views.base import View
from perfectplay.runtime.kernels import Array
from perfectplay.solvers.results import UNBOUNDED, GraphResults
from perfectplay.statespace.backends import CompilePolicy
from perfectplay.statespace.expander import Expander
from perfectplay.statespace.exploration import StateList
from perfectplay.statespace.graph import Edges, edges_of, offsets, work_of

if TYPE_CHECKING:
    from perfectplay.solvers.dense.bitmap import DenseStates
    from perfectplay.statespace.compiled import StateRows

WORTH_COMPILING = 3_000  # Questions.
MOST_HASHED_WORDS = 1 << 22  # In the rows of a store that is put in a hash table. Each takes up to 25 bytes there.
_HASHED_PER_QUESTION = 256  # So many take about as long as a question does.
_MOST_WORK = 1 << 17  # The states and branches of a graph that are valued at a time.


class BestPlaces(NamedTuple):
    """Which moves of some states are best. A state that arrays cannot answer for is given no moves."""

    first_move: memoryview  # By state, and one more.
    is_best: bytes  # By move.

    @property
    def nbytes(self) -> int:
        return self.first_move.nbytes + len(self.is_best)


class _Valued(NamedTuple):
    """Some states, with their results and the values of their moves."""

    edges: Edges
    own: GraphResults
    by_move: MoveValues


class PlaceFinder:
    """A finder of places in one table. Its methods return None if it has no edges in the order of the rules' moves.

    Attributes:
        questions: How many the oracle has answered in blocks that were then due. It tells whether compiling pays.
    """

    def __init__(self, oracle: TableOracle) -> None:
        self._oracle, self._table, self._view = oracle, oracle.table, oracle.view
        self._expander, self.questions = oracle.table.expander, 0
        break_even = max(WORTH_COMPILING, len(oracle.states) // _HASHED_PER_QUESTION)
        self._policy = CompilePolicy(oracle.view, "silent", break_even)

    def chosen(self, numbers: Array) -> memoryview | None:
        """Return the place of the policy's move in each state, or UNKNOWN where it takes the oracle to find it."""
        if self._table.keeps_order:
            own = self._table.results_at(numbers)
            places = np.where(self._are_plain(numbers, own), own.choice, UNKNOWN)
            places[list(own.mixed)] = UNKNOWN
            return places.astype(np.int32).data
        parts = []
        for edges, own, by_move in self._valued(numbers):
            chosen = by_move.chosen(edges.mover, own, self._oracle.has_outcomes, is_in_order=True)
            places = np.where(chosen == UNKNOWN, UNKNOWN, chosen - edges.first_move[:-1])
            places[np.diff(edges.first_move) == 0] = 0
            places[[*own.mixed, *own.unbounded]] = UNKNOWN
            parts.append(places)
        return np.concatenate(parts).astype(np.int32).data if sum(map(len, parts)) == len(numbers) else None

    def best(self, numbers: Array) -> BestPlaces | None:
        """Return which moves are best in each state. The flag of chance's one move means nothing."""
        counts, flags, done = [], [], 0
        for edges, own, by_move in self._valued(numbers):
            is_plain = self._are_plain(numbers[done : done + len(edges.mover)], own)
            is_best = by_move.are_best(edges.mover, own)
            counts.append(np.diff(edges.first_move) * is_plain)
            flags.append((is_best if is_plain.all() else is_best[is_plain.take(by_move.owner)]).tobytes())
            done += len(edges.mover)
        return BestPlaces(offsets(np.concatenate(counts)).data, b"".join(flags)) if done == len(numbers) else None

    def _are_plain(self, numbers: Array, own: GraphResults) -> Array:
        """Return whether each state has a finite total, and is sure to list its moves in the order of the edges.

        Machine code tells if a set could change that order. The interpreter does not.
        """
        is_plain: Array = own.marks & UNBOUNDED == 0
        if isinstance(states := self._table.states, StateList):
            is_plain &= ~np.fromiter(map(may_hold_a_set, map(states.__getitem__, numbers.tolist())), bool)
        return is_plain

    def _valued(self, numbers: Array) -> Iterator[_Valued]:
        """Yield the states a part at a time. Stop early if their edges cannot be had."""
        table, done = self._table, 0
        parts = self._solved_edges(table, numbers) if isinstance(table, GraphTable) and table.keeps_order else None
        for view, edges in parts or self._compiled_edges(numbers):
            own = table.results_at(numbers[done : done + len(edges.mover)])
            yield _Valued(edges, own, move_values_of(view, edges, table))
            done += len(edges.mover)

    def _solved_edges(self, table: GraphTable, numbers: Array) -> Iterator[tuple[View, Edges]]:
        for part in np.array_split(numbers, min(work_of(table.graph, numbers) // _MOST_WORK + 1, len(numbers))):
            yield self._view, edges_of(table.graph.edges, part)

    @functools.cached_property
    def _hashed(self) -> "StateRows | DenseStates":
        """The table's states, in a form that finds many rows at once."""
        return cast("StateRows | DenseStates", self._table.states if self._table.expander else self._table.rows())

    def _compiled_edges(self, numbers: Array) -> Iterator[tuple[View, Edges]]:
        """Yield edges from machine code. After any failure, yield none again."""
        table, policy = self._table, self._policy
        fits = table.layout is not None and len(table.states) * table.layout.width <= MOST_HASHED_WORDS
        if not (policy.may_compile and (self._expander or (fits and policy.pays(self.questions)))):
            return
        policy.may_compile = False  # Unless all goes well.
        expander = self._expander = self._expander or Expander(self._view, table.layout).compile()
        if expander.has_callbacks:  # A block could then take far longer than the questions that it saves.
            return
        for edges, successors, _ in expander.expand_rows(table.rows_at(numbers)):
            targets = self._hashed.numbers_of(successors)
            if expander.has_unordered_moves or targets.min(initial=0) < 0:
                return
            yield expander.thread_view, edges._replace(target=targets)
        policy.may_compile = True
