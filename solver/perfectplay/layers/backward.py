"""The task that solves a shard: it rebuilds a piece of the state graph, and hands that to the engine.

Each branch that leaves the piece gets a boundary state of its own, whose results are read from a later layer.
"""

from typing import Any

import numpy as np

from perfectplay.engine.arithmetic import NotWholeError
from perfectplay.engine.dispatch import solve_components
from perfectplay.engine.effort import Effort
from perfectplay.engine.kernels import grundy
from perfectplay.engine.order import Order, can_last, solving_order
from perfectplay.engine.results import UNBOUNDED, GraphResults, blank_arrays
from perfectplay.engine.uniqueness import Uniqueness, search_uniqueness
from perfectplay.explore.exploration import assemble
from perfectplay.graph import Edges, first_edges
from perfectplay.jit import Array
from perfectplay.layers import sorting
from perfectplay.layers.forward import Block, by_layer, expanded
from perfectplay.layers.workers import Job
from perfectplay.store import shards
from perfectplay.store.storage import Bundle


def solve(
    job: Job, name: str, layer: int, shard: dict[str, Any], later: dict[int, Any], plan: dict[str, Any]
) -> dict[str, Any]:
    """`later` has the shards of each layer that this one leads to, and `plan` says how results are kept."""
    keys, solver = job.storage.get(shard["keys"])["rows"], _Solver(job, layer, later, plan)
    pieces = expanded(job, keys)
    if layer in later:
        pieces = iter(
            [
                _joined(
                    [Block(Edges(*(a.copy() for a in b.edges)), b.successors.copy(), b.layers.copy()) for b in pieces]
                )
            ]
        )
    bundles, done = [], 0
    for block in pieces:
        bundles.append(solver.solve(block, keys[done:], shard["number"] + done))
        done += len(block.edges.mover)
    results = job.storage.put(f"results_{name}.bin", shards.joined_results(bundles))
    return {"results": results, "float_error": solver.float_error, "unique": solver.uniqueness, "lasts": solver.lasts}


def _joined(blocks: list[Block]) -> Block:
    columns = []
    for name, arrays in zip(Edges._fields, zip(*(block.edges for block in blocks), strict=True), strict=True):
        offsets = name.startswith("first") and len(arrays[0])
        columns.append(
            np.cumsum(np.concatenate([[0], *map(np.diff, arrays)]), dtype=np.int32)
            if offsets
            else np.concatenate(arrays)
        )
    return Block(
        Edges(*columns), np.concatenate([b.successors for b in blocks]), np.concatenate([b.layers for b in blocks])
    )


class _Solver:
    def __init__(self, job: Job, layer: int, later: dict[int, Any], plan: dict[str, Any]) -> None:
        self.job, self.layer, self.later, self.plan = job, layer, later, plan
        self.float_error, self.uniqueness, self.lasts = 0.0, Uniqueness(True), False
        self._effort = Effort(job.monitor(), plan["effort"])
        self._bundles: dict[str, Bundle] = {}

    def solve(self, block: Block, keys: Array, number: int) -> Bundle:
        """`number` is the first state's, in the whole game."""
        view, plan, count = self.job.runner.view, self.plan, len(block.edges.mover)
        dtype, joined = np.dtype(plan["arithmetic"]), self.layer in self.later
        size = count + int((block.layers != self.layer).sum() if joined else len(block.layers))
        solved, nim = (
            GraphResults(blank_arrays(size, view.players, dtype), plan["scale"]),
            np.zeros(size * plan["nim"], np.int32),
        )
        # Each state's number in the whole game, where the results need that.
        numbers = np.arange(number, number + size) if plan["marks"] or dtype == np.float64 else None
        at = count
        for layer, branches in by_layer(block):
            wanted, order = sorting.with_order(block.successors[branches])
            order = order if isinstance(branches, slice) else branches[order]
            if layer == self.layer:
                block.edges.target[order] = sorting.ranks(keys, wanted)
            else:
                block.edges.target[order] = np.arange(at, at + len(order), dtype=np.int32)
                self._fetch(layer, wanted, solved, nim, numbers, at)
                at += len(order)
        graph = assemble(view, block.edges, plan["has_chance"])
        nothing = np.empty(0, np.int32)
        ordering = (
            solving_order(first_edges(graph.edges), graph.edges.target)
            if joined
            else Order(np.arange(count, dtype=np.int32), nothing, nothing)
        )
        solve_components(
            graph,
            ordering,
            solved,
            self._effort,
            lambda index: view.show(self.job.layout.state_of(keys[index].tolist())),
        )
        if solved.arrays.value.dtype != dtype:
            raise NotWholeError("a mixed equilibrium has values that are not whole")
        self.float_error = max(self.float_error, solved.float_error())
        lasts = len(ordering.size) > 0 and can_last(graph)
        self.lasts |= lasts
        if self.uniqueness.unique is not False and (plan["general"] or (lasts and plan["general_if_endless"])):
            unique, state, tie = search_uniqueness(graph, ordering, solved)
            self.uniqueness = (
                Uniqueness(unique, state if state is None else number + state, tie) if not unique else self.uniqueness
            )
        values = grundy.nim_values(graph.edges, ordering, nim[count:]) if plan["nim"] else None
        record = shards.record_type(
            view.players, dtype, plan["longest"], plan["most_moves"], plan["marks"], plan["nim"]
        )
        return shards.pack_results(graph, solved, record, values, numbers)

    def _fetch(
        self, layer: int, wanted: Array, solved: GraphResults, nim: Array, numbers: Array | None, at: int
    ) -> None:
        """Gives boundary states from `at` on the results of these rows, which are in order."""
        listed = self.later[layer]
        cuts = [*sorting.ranks(wanted, np.array([shard["first"] for shard in listed])).tolist(), len(wanted)]
        for shard, first, end in zip(listed, cuts, cuts[1:], strict=False):
            if first == end:
                continue
            places, results = (
                sorting.ranks(self._get(shard["keys"])["rows"], wanted[first:end]),
                self._get(shard["results"]),
            )
            shards.unpack_results(results, places, solved.arrays, at + first)
            if numbers is not None:
                numbers[at + first : at + end] = shard["number"] + places
            if len(nim):
                nim[at + first : at + end] = results["records"]["nim"][places]
            if "extras" in results:
                unbounded = shards.extras_of(results).unbounded
                for index in np.flatnonzero(solved.arrays.marks[at + first : at + end] & UNBOUNDED).tolist():
                    each = unbounded[int(places[index])]
                    solved.unbounded[at + first + index] = each._replace(cycle=tuple(~state for state in each.cycle))

    def _get(self, receipt: list[Any]) -> Bundle:
        if receipt[0] not in self._bundles:
            self._bundles[receipt[0]] = self.job.storage.get(receipt)
        return self._bundles[receipt[0]]
