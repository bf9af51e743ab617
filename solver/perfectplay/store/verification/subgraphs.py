"""Rebuilds the state graph over stored states, whole or in subgraphs, by the rules as they are now."""

import functools
import random
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from perfectplay.compiler.types.base import NotRepresentableError
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.resources import require_memory
from perfectplay.statespace.backends import CompilePolicy
from perfectplay.statespace.expander import INTERPRETED_BLOCK, ExpandedBlock, Expander, join_blocks
from perfectplay.statespace.exploration import LayoutTooNarrowError, States
from perfectplay.statespace.graph import Edges, joined_edges, source_of
from perfectplay.store.layers import sorting
from perfectplay.store.records import Layer
from perfectplay.store.table import ShardedStates
from perfectplay.store.verification.states import STAGE, StaleError, shown

QUICK_SECONDS = 0.25  # Compiling pays if the interpreter is forecast to take this long.
LEAST_MEAN_LAYER = 500  # Layers that average fewer states are quicker to check as one graph.

_LARGEST_INTERPRETED_WHOLE, _LARGEST_COMPILED_WHOLE = 1_000_000, 20_000_000
_TIMED_STATES, _TIMED_SECONDS = 200, 0.1
_BYTES_PER_OBJECT = 300  # A guess, for a state and its entry in a dict.


class StoredSubgraph(NamedTuple):
    """The graph of stored states with consecutive numbers. Their moves lead to each other, or to the boundary."""

    edges: Edges
    first: int  # The store's number for the first state.
    boundary: Array  # The store's numbers for the boundary states, in rising order.
    has_inner_moves: bool
    has_unordered_moves: bool

    def numbers(self) -> Array:
        """Return the store's numbers for the subgraph's own states."""
        return np.arange(self.first, self.first + len(self.edges.mover))


def expander_for(view: View, states: States) -> Expander:
    """Return an expander for the stored states, which is compiled if they are rows and compiling pays."""
    layout = getattr(states, "layout", None)
    expander, policy = Expander(view, layout), CompilePolicy(view, "silent", QUICK_SECONDS)
    if layout is not None and policy.pays(_forecast_seconds(expander, states)):
        with policy.attempt():
            expander.compile()
    return expander


def _forecast_seconds(expander: Expander, states: States) -> float:
    """Return the seconds that the interpreter would take to read and expand every state."""
    began, timed = time.perf_counter(), 0  # CPU time may not tick in so short a trial, as under `ulimit -t`.
    while timed < min(_TIMED_STATES, len(states)) and time.perf_counter() - began < _TIMED_SECONDS:
        block = [states[number] for number in random.Random(timed).choices(range(len(states)), k=10)]
        expander.expand_states(block, lambda: None)
        timed += len(block)
    return (time.perf_counter() - began) * len(states) / max(timed, 1)


def is_worth_layers(states: ShardedStates, is_compiled: bool) -> bool:
    """Return whether the graph is better rebuilt a shard at a time than whole."""
    is_wide = len(states) >= LEAST_MEAN_LAYER * len(states.manifest.layers) or len(states) > _LARGEST_COMPILED_WHOLE
    return states.goes_by_layer and is_wide and (is_compiled or len(states) > _LARGEST_INTERPRETED_WHOLE)


def whole(expander: Expander, states: States, monitor: Monitor) -> StoredSubgraph:
    """Rebuild the graph of all the states as one subgraph, or raise StaleError if a successor is not stored."""
    parts = list((_edges_of_rows if expander.is_compiled else _edges_of_objects)(expander, states, monitor))
    require_memory(2 * sum(array.nbytes for edges in parts for array in edges))
    edges, boundary = joined_edges(parts), np.arange(0)
    return StoredSubgraph(edges, 0, boundary, has_inner_moves=True, has_unordered_moves=expander.has_unordered_moves)


def _edges_of_objects(expander: Expander, states: States, monitor: Monitor) -> Iterator[Edges]:
    require_memory(_BYTES_PER_OBJECT * len(states))
    numbers: dict[State, int] = {}
    listed = []
    for number in range(len(states)):
        listed.append(states[number])
        numbers[listed[-1]] = number
        monitor.tick("reading states", number, len(states))
    for first in range(0, len(listed), INTERPRETED_BLOCK):
        block = listed[first : first + INTERPRETED_BLOCK]
        edges, successors = expander.expand_states(block, functools.partial(monitor.tick, STAGE, first, len(listed)))
        edges.target[:] = [numbers.get(after, -1) for after in successors]
        for branch in np.flatnonzero(edges.target < 0)[:1]:
            raise not_stored(expander.view, block[source_of(edges, branch)], successors[branch])
        yield edges


def _edges_of_rows(expander: Expander, states: States, monitor: Monitor) -> Iterator[Edges]:
    from perfectplay.statespace.compiled import StateRows
    from perfectplay.statespace.hash_table import find_all

    indexed = states.rows() if hasattr(states, "rows") else states
    assert isinstance(indexed, StateRows)
    rows = indexed.table.matrix()
    for block in _blocks(expander, rows, 0, len(rows), monitor):
        edges = Edges(*map(np.copy, block.edges))
        find_all.compiled(indexed.table, block.successors.reshape(-1), edges.target)
        _require_found(expander, edges.target, np.arange(len(edges.target)), block, rows)
        yield edges
        rows = rows[len(edges.mover) :]


def subgraphs_of_shard(
    expander: Expander, states: ShardedStates, layer: Layer, shard: int, monitor: Monitor
) -> Iterator[StoredSubgraph]:
    """Yield a shard's graph in subgraphs, each of which may reuse the last one's arrays.

    A layer with moves inside it is one subgraph, which has the states of all its shards.
    """
    rows, first = states.keys_of(shard)["rows"], states.first_of(shard)
    if layer.has_inner_moves and len(layer.shards) > 1:
        require_memory(sum(each.keys.size for each in layer.shards if each.keys))
        rows = np.concatenate([states.keys_of(each)["rows"] for each in states.shards_in(layer.layer)])
    blocks = _blocks(expander, rows, first, len(states), monitor)
    for block in [join_blocks(blocks)] if layer.has_inner_moves else blocks:
        count = len(block.edges.mover)
        boundary = _link(expander, block, states, layer, rows, first)
        yield StoredSubgraph(block.edges, first, boundary, layer.has_inner_moves, expander.has_unordered_moves)
        rows, first = rows[count:], first + count


def closed_edges(
    expander: Expander, states: ShardedStates, layer: Layer, shard: int, monitor: Monitor
) -> Iterator[Edges]:
    """Yield a shard's edges a block at a time, once it is seen that they lead only to stored states."""
    rows = states.keys_of(shard)["rows"]
    for block in _blocks(expander, rows, states.first_of(shard), len(states), monitor):
        _link(expander, block, states, layer, rows, first=states.first_of(states.shards_in(layer.layer)[0]))
        yield block.edges
        rows = rows[len(block.edges.mover) :]


def successor_numbers(expander: Expander, states: ShardedStates, rows: Array, monitor: Monitor) -> Iterator[Array]:
    """Yield the numbers of the stored states that these rows lead to, in arrays that are each in rising order."""
    for block in _blocks(expander, rows, 0, len(rows), monitor):
        for number, branches in block.by_layer():
            yield _numbers_in_layer(states, number, sorting.distinct(block.successors[branches].copy()))


def _blocks(expander: Expander, rows: Array, done: int, total: int, monitor: Monitor) -> Iterator[ExpandedBlock]:
    """Expand rows, and report progress from `done` on. A successor that does not fit the layout cannot be stored."""

    def tick() -> None:
        monitor.tick(STAGE, done, total)

    try:
        for block in expander.expand_rows_with_fallback(rows, tick):
            yield block
            done += len(block.edges.mover)
            tick()
    except LayoutTooNarrowError as error:
        raise not_stored(expander.view, *error.states) from None


def _link(
    expander: Expander, block: ExpandedBlock, states: ShardedStates, layer: Layer, rows: Array, first: int
) -> Array:
    """Fill in the block's targets, and return its boundary. `rows` begin with its own, numbered from `first`."""
    boundary, at = [np.arange(0)], len(block.edges.mover)
    for number, wanted, order in sorting.successors_by_layer(block):
        found = _numbers_in_layer(states, number, wanted)
        _require_found(expander, found, order, block, rows)
        if number not in layer.leads_to:
            problem = f"a move leads to layer {number}, as none of its own layer's did"
            raise StaleError.in_state(expander.view, expander.state_of(rows[source_of(block.edges, order[0])]), problem)
        if number == layer.layer:
            block.edges.target[order] = found - first
        else:
            block.edges.target[order] = np.arange(at, at + len(order), dtype=np.int32)
            boundary.append(found)
            at += len(order)
    return np.concatenate(boundary)


def _require_found(expander: Expander, found: Array, branches: Array, block: ExpandedBlock, rows: Array) -> None:
    if found.min(initial=0) < 0:
        branch = branches[found.argmin()]
        state, after = rows[source_of(block.edges, branch)], block.successors[branch]
        raise not_stored(expander.view, expander.state_of(state), expander.state_of(after))


def not_stored(view: View, state: State, after: State) -> StaleError:
    """Return the error for a move that leads to a state that is not stored."""
    return StaleError.in_state(view, state, f"a move leads to {shown(view, after)}, which is not stored")


def is_stored(states: ShardedStates, key: State) -> bool:
    """Return whether a canonical state is stored, or waits in a run of an unfinished store."""
    assert states.layout
    try:
        row = np.array([states.layout.row_of(key)], np.int64)
    except NotRepresentableError:
        return False
    return bool(_numbers_in_layer(states, states.view.layer(key), row)[0] >= 0)


def _numbers_in_layer(states: ShardedStates, layer: int, wanted: Array) -> Array:
    """Return the number of each of these sorted rows, or -1. One that still waits in a run has none, and gets 0."""
    numbers = np.full(len(wanted), -1)
    if shards := states.shards_in(layer):
        for index, begin, end in sorting.spans_by_shard(wanted, [states.shards[each] for each in shards]):
            places, is_there = _search(states.keys_of(shards[index])["rows"], wanted[begin:end])
            numbers[begin:end] = np.where(is_there, places + states.first_of(shards[index]), -1)
    for run in states.manifest.runs:
        if run.layer == layer:
            numbers[_search(states.storage.get(run.keys)["rows"], wanted)[1]] = 0
    return numbers


def _search(rows: Array, wanted: Array) -> tuple[Array, Array]:
    """Return where each wanted row belongs among the sorted rows, and whether it is there."""
    places = sorting.ranks(rows, wanted)
    is_equal = rows.take(places, axis=0, mode="clip") == wanted
    return places, is_equal[:, 0] if rows.shape[1] == 1 else is_equal.all(axis=1)
