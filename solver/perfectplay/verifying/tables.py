"""Checks a game that was solved state by state."""

from typing import TYPE_CHECKING

from perfectplay.answers.oracle import TableOracle
from perfectplay.answers.signatures import chosen_signatures
from perfectplay.answers.table import GraphTable, ResultTable
from perfectplay.graph import Edges
from perfectplay.jit import Array
from perfectplay.progress import Monitor
from perfectplay.store.table import Columns, ShardedStates, ShardedTable
from perfectplay.verifying.failures import StaleError, StalePolicyError, missing_start
from perfectplay.verifying.findings import Findings, amend, findings_of
from perfectplay.verifying.inspector import Inspector
from perfectplay.verifying.pieces import Piece
from perfectplay.verifying.reach import breadth_first, by_layers
from perfectplay.verifying.rebuilding import compiled_job, is_worth_layers, whole
from perfectplay.verifying.resolving import Resolution
from perfectplay.verifying.sampling import evenly

if TYPE_CHECKING:
    from perfectplay.compiler.kinds.layout import Layout
    from perfectplay.explore.compiled import StateRows
    from perfectplay.layers.job import Job

FIRST_SAMPLE = 40


class MendedTable(GraphTable):
    """Fresh results for a store's states."""

    states: ShardedStates

    def rows(self) -> "StateRows | None":
        return self.states.rows()

    @property
    def layout(self) -> "Layout | None":
        return self.states.layout

    def rows_at(self, numbers: Array) -> Array:
        return self.states.rows_at(numbers)


class TableCheck:
    """Checks the results of a table against the rules.

    mends: whether a policy that no longer achieves the right values is replaced, in memory, by one that does.
    are_rules_edited: whether the rules are taken to be other code than was solved. If so, another equilibrium than a
        fresh solve's is a sign of a change.
    """

    def __init__(self, oracle: TableOracle, *, mends: bool, are_rules_edited: bool) -> None:
        self._mends, self._are_rules_edited = mends, are_rules_edited
        self._edges: Edges | None = None  # Of the whole graph, if that was rebuilt.
        self._oracle, self._view, self._table = oracle, oracle.view, oracle.table
        self._inspector = Inspector(oracle, excuses_ties=not are_rules_edited)

    def check_a_few(self) -> None:
        self._inspector.require_players(0)
        for start in self._oracle.starts:
            if self._table.states.find(self._view.key(start)) is None:
                raise missing_start(self._view, start)
        for number in evenly(len(self._table.states), FIRST_SAMPLE):
            self._inspector.check(number)

    def check_all(self, monitor: Monitor) -> None:
        table = self._table
        findings = self._findings(monitor)
        if findings and table.has_chance and not findings.has_chance and self._view.players == 2:
            raise StaleError("the game had chance, and has none now, so its outcomes and remoteness are not stored")
        if findings and isinstance(table, ShardedTable):
            amend(table.summary, findings, self._view.players, are_rules_edited=self._are_rules_edited)

    def has_unreachable_states(self, monitor: Monitor) -> bool:
        states, view, starts = self._table.states, self._view, self._oracle.starts
        if self._edges is not None:
            return len(breadth_first(self._edges, states, view, starts)) < len(states)
        assert isinstance(states, ShardedStates)
        return sum(map(len, by_layers(states, view, starts, compiled_job(view, states), monitor))) < len(states)

    def _findings(self, monitor: Monitor) -> Findings | None:
        table, job = self._table, compiled_job(self._view, self._table.states)
        if isinstance(table, ShardedTable) and is_worth_layers(table.states, is_compiled=job is not None):
            from perfectplay.verifying.layers import check_layers

            try:
                return check_layers(table.states, self._inspector, job, monitor).findings
            except StalePolicyError:
                if not self._mends:
                    raise
            job = compiled_job(self._view, table.states)  # Mending takes the whole graph.
        return self._check_whole(job, monitor)

    def _check_whole(self, job: "Job | None", monitor: Monitor) -> Findings | None:
        table = self._table
        view, piece = whole(self._view, table.states, job, monitor)
        self._edges = piece.edges
        resolution = Resolution(self._inspector.with_view(view), piece, _columns_of(table, piece), monitor)
        try:
            findings = findings_of(resolution, 0, ())
        except StalePolicyError:
            if not self._mends or not resolution.fresh:
                raise
            self._oracle.table = _fresh_table(MendedTable, resolution, table)
            return None
        if type(table) is GraphTable and findings.is_as_solved:  # It works out the rest from its own graph.
            self._oracle.table = _fresh_table(GraphTable, resolution, table)
        return findings


def _fresh_table(kind: type[GraphTable], resolution: Resolution, old: ResultTable) -> GraphTable:
    assert resolution.fresh
    return kind(resolution.graph, old.states, resolution.order, resolution.fresh, keeps_order=False)


def _columns_of(table: ResultTable, whole_game: Piece) -> Columns:
    if isinstance(table, ShardedTable):
        return table.columns(whole_game.numbers())
    assert isinstance(table, GraphTable)
    signatures = chosen_signatures(table.graph, table.results.arrays.choice) if table.order.has_cycles else None
    return Columns(table.results, table.nim_values if table.graph.alternating else None, signatures)
