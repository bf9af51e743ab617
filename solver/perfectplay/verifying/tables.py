"""Checks a game that was solved state by state."""

from enum import Enum
from typing import TYPE_CHECKING

from perfectplay.answers.oracle import TableOracle
from perfectplay.answers.signatures import chosen_signatures
from perfectplay.answers.table import GraphTable, ResultTable
from perfectplay.store.table import Columns, ShardedStates, ShardedTable
from perfectplay.verifying.failures import StaleError, StalePolicyError, missing_start
from perfectplay.verifying.findings import Findings, amend, findings_of
from perfectplay.verifying.inspector import Inspector
from perfectplay.verifying.patience import Patience
from perfectplay.verifying.pieces import Piece
from perfectplay.verifying.rebuilding import QUICK_WORK, compiled_job, whole
from perfectplay.verifying.resolving import Resolution
from perfectplay.verifying.sampling import evenly, from_every

if TYPE_CHECKING:
    from perfectplay.explore.compiled import StateRows
    from perfectplay.layers.job import Job

FIRST_SAMPLE = 40
LEAST_MEAN_LAYER = 500  # Layers that average fewer states are quicker to check as one graph.
_LARGEST_INTERPRETED_WHOLE = 1_000_000


class Occasion(Enum):
    OPENING_UNCHANGED, OPENING, REQUEST = range(3)


class MendedTable(GraphTable):
    """Fresh results for a store's states."""

    states: ShardedStates

    def rows(self) -> "StateRows | None":
        return self.states.rows()


class TableCheck:
    """On opening, a policy that no longer achieves the right values is replaced, in memory, by one that does."""

    def __init__(self, oracle: TableOracle, occasion: Occasion, excuses_ties: bool) -> None:
        self._occasion = occasion
        self._oracle, self._view, self._table = oracle, oracle.view, oracle.table
        self._inspector = Inspector(oracle, excuses_ties)

    def check_a_few(self) -> None:
        self._inspector.require_players(0)
        for start in self._oracle.starts:
            if self._table.states.find(self._view.key(start)) is None:
                raise missing_start(self._view, start)
        for number in evenly(len(self._table.states), FIRST_SAMPLE):
            self._inspector.check(number)

    def check_sample(self) -> None:
        states = self._table.states
        for number in from_every(states.layer_ranges() if isinstance(states, ShardedStates) else [range(len(states))]):
            self._inspector.check(number)

    def check_all(self, patience: Patience) -> None:
        table = self._table
        job = compiled_job(self._view, table.states, patience)
        if isinstance(table, ShardedTable) and _is_worth_layers(table.states, is_compiled=job is not None):
            from perfectplay.verifying.layers import check_layers

            findings: Findings | None = check_layers(table.states, self._inspector, job, patience).findings
        else:
            findings = self._check_whole(job, patience)
        if findings and table.has_chance and not findings.has_chance and self._view.players == 2:
            raise StaleError("the game had chance, and has none now, so its outcomes and remoteness are not stored")
        if findings and isinstance(table, ShardedTable):
            amend(table.summary, findings, self._view.players)

    def _check_whole(self, job: "Job | None", patience: Patience) -> Findings | None:
        table = self._table
        view, piece = whole(self._view, table.states, job, patience)
        resolution = Resolution(self._inspector.with_view(view), piece, _columns_of(table, piece), patience)
        try:
            if self._occasion is not Occasion.OPENING_UNCHANGED:
                findings = findings_of(resolution, 0, ())
                if type(table) is GraphTable and findings.is_as_solved:  # It works out the rest from its own graph.
                    self._oracle.table = _fresh_table(GraphTable, resolution, table)
                return findings
            resolution.check()  # To search for other equilibria again would be slow, and show nothing new.
        except StalePolicyError:
            if self._occasion is Occasion.REQUEST or not resolution.fresh:
                raise
            self._oracle.table = _fresh_table(MendedTable, resolution, table)
        return None


def _fresh_table(kind: type[GraphTable], resolution: Resolution, old: ResultTable) -> GraphTable:
    assert resolution.fresh
    return kind(resolution.graph, old.states, resolution.order, resolution.fresh, keeps_order=False)


def _is_worth_layers(states: ShardedStates, is_compiled: bool) -> bool:
    is_wide = len(states) >= LEAST_MEAN_LAYER * len(states.manifest.layers) or len(states) > QUICK_WORK
    return states.goes_by_layer and is_wide and (is_compiled or len(states) > _LARGEST_INTERPRETED_WHOLE)


def _columns_of(table: ResultTable, whole_game: Piece) -> Columns:
    if isinstance(table, ShardedTable):
        return table.columns(whole_game.numbers())
    assert isinstance(table, GraphTable)
    signatures = chosen_signatures(table.graph, table.results.arrays.choice) if table.order.has_cycles else None
    return Columns(table.results, table.nim_values if table.graph.alternating else None, signatures)
