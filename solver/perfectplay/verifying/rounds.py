"""Checks a large layer with moves inside it as it was solved: by rounds, without ever holding its whole graph."""

import functools
import operator

import numpy as np
from attrs import evolve

from perfectplay.engine.arithmetic import Arithmetic
from perfectplay.engine.uniqueness import UNIQUE, endless_sums, has_one_value, weaker
from perfectplay.explore.exploration import assemble
from perfectplay.jit import Array
from perfectplay.layers.backward import SolvedShard
from perfectplay.layers.cycles.methods import solve_by_rounds
from perfectplay.layers.cycles.rounds import Rounds
from perfectplay.layers.forward import facts_of_graph, facts_of_numbers
from perfectplay.layers.job import Job
from perfectplay.layers.linking import Plan
from perfectplay.layers.workers import Workers
from perfectplay.progress import Monitor
from perfectplay.rules.numbers import to_text
from perfectplay.store import shards
from perfectplay.store.bundles import Bundle
from perfectplay.store.records import GameFacts, Layer, Receipt
from perfectplay.store.storage import Storage
from perfectplay.store.table import ShardedStates
from perfectplay.verifying.failures import STAGE, StaleError
from perfectplay.verifying.findings import Findings
from perfectplay.verifying.inspector import Inspector
from perfectplay.verifying.row_pieces import Rebuilder

_MOST_TRIED_FOR_A_CAUSE = 200


class _Scratch(Storage):
    """Reads a store's bundles, and keeps new ones in memory."""

    def __init__(self, store: Storage) -> None:
        super().__init__()
        self._store, self._own = store, set[Receipt]()

    def put(self, name: str, bundle: Bundle) -> Receipt:
        self._own.add(receipt := super().put(f"fresh_{name}", bundle))
        return receipt

    def get(self, receipt: Receipt) -> Bundle:
        return super().get(receipt) if receipt in self._own else self._store.get(receipt)


class _NoCheckpoints:
    def saved(self) -> list[Receipt]:
        return []

    def is_due(self) -> bool:
        return False

    def save(self, receipts: list[Receipt]) -> None:
        raise NotImplementedError


def facts_of_shard(states: ShardedStates, job: Job, layer: Layer, shard: int) -> GameFacts:
    """Return what the rules now show of a shard. Raise StaleError if a move leads to a state that is not stored."""
    rebuilder, facts = Rebuilder(states.view, job.layout, job, job.monitor()), GameFacts()
    for edges in rebuilder.closed_edges(states, layer, shard):
        facts |= facts_of_graph(assemble(rebuilder.view, edges))
    return facts | facts_of_numbers(rebuilder.view.numbers, rebuilder.has_unordered_moves)


def check_by_rounds(
    states: ShardedStates, inspector: Inspector, workers: Workers, layer: Layer, seen: GameFacts, monitor: Monitor
) -> Findings | None:
    """Solve the layer anew from the later ones, and compare. Return None if it must be checked as one graph.

    `seen` is what the rules now show of its shards.
    """
    view, manifest, job = states.view, states.manifest, workers.job
    facts, summary = manifest.facts | seen, manifest.summary
    assert summary
    in_floats = inspector.oracle.in_floats
    fits_ints = summary.arithmetic != "object" and summary.scale % seen.scale == 0 and seen.largest < 2**31
    if seen.has_chance > summary.has_chance or not (in_floats or fits_ints):
        return None
    arithmetic = Arithmetic("float64" if in_floats else "int64", summary.scale)
    endless = set(map(to_text, endless_sums(view.numbers.vectors[view.endless], view.endless_signs)))
    record = shards.record_type(
        view.players,
        arithmetic.dtype,
        longest=None if summary.has_chance else 2**31,
        most_moves=facts.most_moves,
        has_marks=True,
        has_nim_values=False,
    )
    has_other_values = [not has_one_value(view.players, {*facts.sums, *more}) for more in ((), endless)]
    plan = Plan(arithmetic, summary.has_chance, record, *has_other_values)
    unsolved = evolve(layer, shards=[evolve(shard, results=None) for shard in layer.shards])
    around = {each.layer: each.shards for each in (*manifest.layers, unsolved) if each.layer in layer.leads_to}
    report = functools.partial(monitor.tick, STAGE, len(states) - layer.shards[-1].number, len(states))
    job.storage = _Scratch(states.storage)
    try:
        rounds = Rounds(workers, unsolved, around, plan, _NoCheckpoints(), lambda _: report())
        if (solved := solve_by_rounds(rounds, view, facts)) is None:
            return None
        comparison = _Comparison(states, inspector, job.storage, facts)
        gaps = list(map(comparison.gap, states.shards_in(layer.layer), solved))
    finally:
        job.storage = Storage()
        job.forget_moves()
    if None in gaps:
        return None
    found = [each.findings for each in solved]
    may_be_endless = any(each.may_be_endless for each in found)
    return Findings(
        has_chance=seen.has_chance,
        may_be_endless=may_be_endless,
        sums=frozenset({*seen.sums, *(endless if may_be_endless else ())} if view.players == 2 else ()),
        uniqueness=functools.reduce(weaker, map(operator.attrgetter("uniqueness"), found), UNIQUE),
        float_gap=max(filter(None, gaps), default=0.0),
        float_error=max(each.float_error for each in found) if in_floats else 0.0,
    )


class _Comparison:
    def __init__(self, states: ShardedStates, inspector: Inspector, scratch: Storage, facts: GameFacts) -> None:
        self._states, self._inspector, self._scratch = states, inspector, scratch
        view, self._in_floats = states.view, inspector.oracle.in_floats
        self._has_lengths = view.players == 2 and not self._in_floats
        # Whether play cannot be trapped by any choice of best moves, so that a query may take another than was stored.
        draws_if_endless = self._has_lengths and len(set(view.numbers.vectors[view.endless])) == 1
        self._any_best_will_do = self._in_floats or facts.rewards or draws_if_endless

    def gap(self, shard: int, solved: SolvedShard) -> float | None:
        """Return how far the stored values are from the fresh ones; or None, if the whole graph must decide."""
        ours, theirs = self._scratch.get(solved.results)["records"], self._states.results_of(shard)["records"]
        gaps = abs(ours["value"] - theirs["value"]).max(axis=1)
        differs = ~(gaps <= ours["error"] + theirs["error"]) if self._in_floats else gaps != 0
        if differs.any():
            if self._inspector.oracle.uniqueness.unique:
                raise self._other_value(self._states.first_of(shard) + np.flatnonzero(differs))
            return None
        is_decisive = ours["value"][:, 0] != ours["value"][:, -1]
        if self._has_lengths and (is_decisive & (ours["length"] != theirs["length"])).any():
            return None
        has_signatures = "signature" in (theirs.dtype.names or ())
        if self._any_best_will_do or (has_signatures and np.array_equal(ours["signature"], theirs["signature"])):
            return float(gaps.max())
        return None

    def _other_value(self, numbers: Array) -> StaleError:
        """The plain check says more, if it can see the cause."""
        for number in numbers[:_MOST_TRIED_FOR_A_CAUSE].tolist():
            self._inspector.check(number)
        state = self._states[int(numbers[0])]
        return StaleError.in_state(self._states.view, state, "the value is no longer the one that is stored")
