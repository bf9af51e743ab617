"""The checks for each kind of store: results by state, nim-values of parts, and nim-values of heaps.

Each has the methods `check_sample`, `check_all` and `has_unreachable_states`, which are called in that order. They
raise StaleError, and also update what the oracle says of the whole game, such as `unique` or a period.
"""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from perfectplay.cgt.heaps import HeapOracle
from perfectplay.cgt.nim_sequence import NimSequence, option_values
from perfectplay.cgt.octal_games import find_period
from perfectplay.cgt.sums import SumOracle
from perfectplay.results.oracle import Oracle
from perfectplay.results.table import GraphTable, ResultTable, chosen_signatures
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.base import State
from perfectplay.rules.heaps import declared_digits, is_declared
from perfectplay.rules.views.base import View
from perfectplay.rules.views.impartial import PartsView
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import Monitor
from perfectplay.solvers.components import order_of
from perfectplay.solvers.sprague_grundy import mex, nim_sum, nim_values
from perfectplay.statespace.expander import Expander
from perfectplay.statespace.exploration import assemble
from perfectplay.statespace.graph import Edges
from perfectplay.store.table import Columns, ShardedStates, ShardedTable
from perfectplay.store.verification.reach import breadth_first, reach_by_layers
from perfectplay.store.verification.resolving import SubgraphCheck, VerifiedFacts, require_nim_values, update_summary
from perfectplay.store.verification.states import (
    StaleError,
    StalePolicyError,
    StateChecker,
    missing_start,
    wrong_nim_value,
)
from perfectplay.store.verification.subgraphs import StoredSubgraph, expander_for, is_worth_layers, not_stored, whole

if TYPE_CHECKING:
    from perfectplay.compiler.types.layout import Layout
    from perfectplay.statespace.compiled import StateRows

StoreCheck: TypeAlias = "TableCheck | PartsCheck | HeapsCheck"

_SAMPLE_SIZE = 40


def check_for(oracle: Oracle, *, repairs: bool, are_rules_edited: bool) -> StoreCheck:
    """Return the check that suits an oracle's kind of results. The flags are those of `TableCheck`."""
    if isinstance(oracle, HeapOracle):
        return HeapsCheck(oracle)
    if isinstance(oracle, SumOracle):
        return PartsCheck(oracle)
    assert isinstance(oracle, TableOracle)
    return TableCheck(oracle, repairs=repairs, are_rules_edited=are_rules_edited)


class RepairedTable(GraphTable):
    """A table of freshly solved results for a store's states, in place of a stored policy that is stale."""

    states: ShardedStates

    def rows(self) -> "StateRows | None":
        return self.states.rows()

    @property
    def layout(self) -> "Layout | None":
        return self.states.layout

    def rows_at(self, numbers: Array) -> Array:
        return self.states.rows_at(numbers)


class TableCheck:
    """The check of a game that was solved state by state, which solves its graph again and compares.

    With `repairs`, a policy that no longer achieves the right values is replaced, in memory, by one that does. With
    `are_rules_edited`, the rules count as other code than was solved, so that a stored equilibrium that differs from a
    fresh solve's is a sign of a change.
    """

    def __init__(self, oracle: TableOracle, *, repairs: bool, are_rules_edited: bool) -> None:
        self._repairs, self._are_rules_edited = repairs, are_rules_edited
        self._edges: Edges | None = None  # The edges of the whole graph, if that was rebuilt.
        self._oracle, self._view, self._table = oracle, oracle.view, oracle.table
        self._checker = StateChecker(oracle, allows_other_equilibria=not are_rules_edited)

    def check_sample(self) -> None:
        self._checker.require_players(0)
        for start in self._oracle.starts:
            if self._table.states.find(self._view.canonical_state(start)) is None:
                raise missing_start(self._view, start)
        for number in _sample(len(self._table.states)):
            self._checker.check(number)

    def check_all(self, monitor: Monitor) -> None:
        table = self._table
        findings = self._findings(monitor)
        if findings and table.has_chance and not findings.has_chance and self._view.players == 2:
            raise StaleError("the game had chance, and has none now, so its outcomes and remoteness are not stored")
        if findings and isinstance(table, ShardedTable):
            update_summary(table.summary, findings, self._view.players, are_rules_edited=self._are_rules_edited)

    def has_unreachable_states(self, monitor: Monitor) -> bool:
        states, view, starts = self._table.states, self._view, self._oracle.starts
        if self._edges is not None:
            return len(breadth_first(self._edges, states, view, starts)) < len(states)
        assert isinstance(states, ShardedStates)
        return sum(map(len, reach_by_layers(expander_for(view, states), states, starts, monitor))) < len(states)

    def _findings(self, monitor: Monitor) -> VerifiedFacts | None:
        table, expander = self._table, expander_for(self._view, self._table.states)
        if isinstance(table, ShardedTable) and is_worth_layers(table.states, expander.is_compiled):
            from perfectplay.store.verification.layers import check_layers

            try:
                return check_layers(table.states, self._checker, expander, monitor).findings
            except StalePolicyError:
                if not self._repairs:
                    raise
            expander = expander_for(self._view, table.states)  # A repair takes the whole graph.
        return self._check_whole(expander, monitor)

    def _check_whole(self, expander: Expander, monitor: Monitor) -> VerifiedFacts | None:
        table = self._table
        view, subgraph = expander.thread_view, whole(expander, table.states, monitor)
        self._edges = subgraph.edges
        solved = SubgraphCheck(self._checker.with_view(view), subgraph, _columns_of(table, subgraph), monitor)
        try:
            findings = solved.verify()
        except StalePolicyError:
            if not self._repairs or not solved.fresh:
                raise
            self._oracle.table = _fresh_table(RepairedTable, solved, table)
            return None
        # A table in memory gives way to one that works out the rest from its own graph.
        if not isinstance(table, ShardedTable | RepairedTable) and findings.is_as_solved:
            self._oracle.table = _fresh_table(GraphTable, solved, table)
        return findings


def _fresh_table(kind: type[GraphTable], solved: SubgraphCheck, old: ResultTable) -> GraphTable:
    assert solved.fresh
    states = old.states if isinstance(old.states, ShardedStates) else old.rows() or old.states
    table = kind(solved.graph, states, solved.order, solved.fresh, keeps_order=False)
    table.listed = old.listed
    return table


def _columns_of(table: ResultTable, whole_game: StoredSubgraph) -> Columns:
    if isinstance(table, ShardedTable):
        return table.columns(whole_game.numbers())
    if not isinstance(table, GraphTable):
        return Columns(table.all_results(), table.nim_values_at(whole_game.numbers()), None)
    signatures = chosen_signatures(table.graph, table.results.arrays.choice) if table.order.has_cycles else None
    return Columns(table.results, table.nim_values if table.graph.alternating else None, signatures)


class PartsCheck:
    """The check of a sum's stored nim-values, by the mex rule on the graph of its parts."""

    def __init__(self, oracle: SumOracle) -> None:
        self._oracle, self._view, self._parts = oracle, PartsView(oracle.view), oracle.parts
        self._edges: Edges | None = None

    def check_sample(self) -> None:
        _require_normal_play(self._view)
        for start in self._oracle.starts:
            if any(self._parts.find(self._view.canonical_state(part)) is None for part in self._view.parts(start)):
                raise missing_start(self._view, start)
        for number in _sample(len(self._parts)):
            self._check(number)

    def check_all(self, monitor: Monitor) -> None:
        if not len(self._parts):
            return
        expander = expander_for(self._view, self._parts)
        view, subgraph = expander.thread_view, whole(expander, self._parts, monitor)
        graph = assemble(view, subgraph.edges)
        self._edges, order = graph.edges, order_of(graph)
        if order.has_cycles:
            part = self._parts[int(order.states[order.size.argmax()])]
            raise StaleError.in_state(view, part, "play can come round again, so nim-values no longer add")
        stored = np.fromiter(map(self._oracle.nim_value, range(len(self._parts))), np.int32)
        require_nim_values(view, self._parts.__getitem__, order, nim_values(graph.edges, order), stored)

    def has_unreachable_states(self, monitor: Monitor) -> bool:
        if self._edges is None:
            return False
        return len(breadth_first(self._edges, self._parts, *self._oracle.roots())) < len(self._parts)

    def _check(self, number: int) -> None:
        part = self._parts[number]

        def value_of(after: State) -> int:
            if (found := self._parts.find(self._view.canonical_state(after))) is None:
                raise not_stored(self._view, part, after)
            return self._oracle.nim_value(found)

        found = mex({nim_sum(map(value_of, option.states)) for option in self._view.expand(part).options})
        if found != self._oracle.nim_value(number):
            raise wrong_nim_value(self._view, part, found, self._oracle.nim_value(number))


class HeapsCheck:
    """The check of a stored nim-sequence, by computing it again. Nim itself reads no table, so it always passes."""

    def __init__(self, oracle: HeapOracle) -> None:
        self._oracle, self._view, self._sequence = oracle, oracle.view, oracle.sequence
        self._is_nim = bool(self._view.heap_game.take_any)
        self._last = 0 if self._is_nim else len(self._sequence.values) - 1

    def check_sample(self) -> None:
        if self._is_nim:
            return
        _require_normal_play(self._view)
        for heap in range(1, min(self._last, _SAMPLE_SIZE) + 1):
            self._check(heap)
        sequence, game = self._sequence, self._view.heap_game
        if sequence.proved and not (
            is_declared(game) and find_period(sequence.values, declared_digits(game)) == sequence.proved
        ):
            sequence.proved = None
        if self._oracle.largest > self._last and not sequence.proved:
            raise StaleError(f"it has no nim-value for a heap of {self._oracle.largest:,}, nor a period that is proved")

    def check_all(self, monitor: Monitor) -> None:
        if not self._last:
            return
        fresh = NimSequence(self._view, "auto", monitor)
        fresh.search(self._last, float("inf"))
        found, stored = fresh.up_to(self._last), self._sequence.values
        for heap in np.flatnonzero(found != stored)[:1].tolist():
            raise wrong_nim_value(self._view, (heap,), found[heap], stored[heap])

    def has_unreachable_states(self, monitor: Monitor) -> bool:
        return False  # The heaps that are listed follow from the starts.

    def _check(self, heap: int) -> None:
        values = self._sequence.values
        if (found := mex(option_values(values, self._view.heap_options(heap)))) != values[heap]:
            raise wrong_nim_value(self._view, (heap,), found, values[heap])


def _require_normal_play(view: View) -> None:
    if not view.has_nim_values:
        raise StaleError("it holds nim-values, and the game is now misere")


def _sample(count: int) -> list[int]:
    """Return evenly spaced numbers below the count, from the last down, since a game's ends are mostly stored last."""
    numbers = ((count - 1) * step // _SAMPLE_SIZE for step in range(_SAMPLE_SIZE, -1, -1))
    return list(dict.fromkeys(numbers)) if count else []
