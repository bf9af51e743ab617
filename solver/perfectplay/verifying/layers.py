"""Checks a store a shard at a time, on every core. It need not be finished."""

import functools
import operator
from contextlib import nullcontext
from typing import NamedTuple

from perfectplay.answers.oracle import TableOracle
from perfectplay.explore.exploration import assemble
from perfectplay.layers.forward import facts_of_graph, facts_of_numbers
from perfectplay.layers.job import Job
from perfectplay.layers.workers import Workers, workers_for
from perfectplay.progress import Monitor
from perfectplay.rules.base import State
from perfectplay.store.records import GameFacts, Layer
from perfectplay.store.table import ShardedStates, ShardedTable
from perfectplay.verifying.failures import STAGE, missing_start
from perfectplay.verifying.findings import Findings, amend, findings_of
from perfectplay.verifying.inspector import Inspector
from perfectplay.verifying.rebuilding import compiled_job
from perfectplay.verifying.resolving import Resolution
from perfectplay.verifying.row_pieces import Rebuilder, holds_key

_STATES_BETWEEN_RELEASES = 1 << 22


class Seen(NamedTuple):
    findings: Findings  # Of the shards that have results.
    facts: GameFacts  # Of all, if the store is unfinished.


def check_unfinished(states: ShardedStates, starts: list[State], monitor: Monitor, *, are_rules_edited: bool) -> None:
    """Check all that an unfinished store holds, and update the facts from which the rest will be solved."""
    view, manifest = states.view, states.manifest
    for start in starts:
        if not holds_key(states, view.key(start)):
            raise missing_start(view, start)
    inspector = None
    if manifest.summary and any(shard.results for shard in states.shards):
        oracle = TableOracle(view, starts, manifest.exact, ShardedTable(states))
        inspector = Inspector(oracle, excuses_ties=not are_rules_edited)
        inspector.require_players(len(states) - 1)
    findings, facts = check_layers(states, inspector, compiled_job(view, states), monitor)
    manifest.facts |= facts
    if inspector and manifest.summary:
        amend(manifest.summary, findings, view.players, are_rules_edited=are_rules_edited)


def check_layers(states: ShardedStates, inspector: Inspector | None, job: Job | None, monitor: Monitor) -> Seen:
    """From the last layer back, so that a fault is met where it begins. Without results there is no inspector."""
    check = functools.partial(_check_shard, states, inspector)
    findings, facts, done, released = Findings(), GameFacts(), 0, 0
    with workers_for(job, None) if job else nullcontext() as workers:
        for layer in reversed(states.manifest.layers):
            shards = states.shards_in(layer.layer)[: 1 if layer.has_inner_moves else None]  # The first stands for all.
            if not workers:
                parts = [check(job, monitor, layer, shard) for shard in shards]
            elif seen := _check_large_cycles(states, inspector, workers, layer, done, monitor):
                parts = [seen]
            else:
                tick = functools.partial(monitor.tick, STAGE, done, len(states))
                parts = workers.map(check, [(workers.job.monitor(), layer, each) for each in shards], tick)
            findings = functools.reduce(operator.or_, (part.findings for part in parts)).after(findings)
            facts = functools.reduce(operator.or_, (part.facts for part in parts), facts)
            done += sum(shard.count for shard in layer.shards)
            monitor.tick(STAGE, done, len(states))
            if done - released > _STATES_BETWEEN_RELEASES:
                states.storage.release()
                released = done
    return Seen(findings, facts)


def _check_large_cycles(
    states: ShardedStates, inspector: Inspector | None, workers: Workers, layer: Layer, done: int, monitor: Monitor
) -> Seen | None:
    """Check a layer of several shards that has moves inside it. Return None for any other, or if rounds cannot."""
    if not layer.has_inner_moves or len(layer.shards) == 1:
        return None
    from perfectplay.verifying.rounds import check_by_rounds, facts_of_shard

    tick = functools.partial(monitor.tick, STAGE, done, len(states))
    calls = [(layer, shard) for shard in states.shards_in(layer.layer)]
    facts = functools.reduce(operator.or_, workers.map(functools.partial(facts_of_shard, states), calls, tick))
    if not inspector or not layer.shards[0].results:
        return Seen(Findings(), facts)
    findings = check_by_rounds(states, inspector, workers, layer, facts, monitor)
    return Seen(findings, facts) if findings else None


def _check_shard(
    states: ShardedStates, inspector: Inspector | None, job: Job | None, monitor: Monitor, layer: Layer, shard: int
) -> Seen:
    assert states.layout
    rebuilder, manifest = Rebuilder(states.view, states.layout, job, monitor), states.manifest
    findings, facts = Findings(), GameFacts()
    for piece in rebuilder.pieces(states, layer, shard):
        if not manifest.finished:
            facts |= facts_of_graph(assemble(rebuilder.view, piece.edges))
        if inspector and states.shards[shard].results:
            stored = ShardedTable(states).columns(piece.numbers(), piece.boundary)
            resolution = Resolution(inspector.with_view(rebuilder.view), piece, stored, monitor)
            findings |= findings_of(resolution, piece.first, manifest.facts.sums)
    return Seen(findings, facts | facts_of_numbers(rebuilder.view.numbers, rebuilder.has_unordered_moves))
