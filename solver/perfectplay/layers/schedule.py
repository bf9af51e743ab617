"""Explores forward and solves backward, a layer at a time. The manifest holds all that a later run needs to go on."""

import functools
import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from perfectplay.answers.oracle import TableOracle
from perfectplay.answers.settings import Settings
from perfectplay.compiler.program import Program
from perfectplay.engine.arithmetic import Arithmetic, Needs, candidates, in_first_that_works
from perfectplay.engine.uniqueness import Uniqueness, require_any_order
from perfectplay.errors import LimitError
from perfectplay.explore.compiled import Explorer
from perfectplay.explore.exploration import too_large
from perfectplay.explore.probe import ReshapeError
from perfectplay.layers import backward, forward, sorting
from perfectplay.layers.workers import Gather, Job, workers
from perfectplay.rules.numbers import to_text
from perfectplay.store import codec
from perfectplay.store.layouts import layout_from_json, layout_to_json
from perfectplay.store.manifest import Manifest, commit
from perfectplay.store.saving import blank_manifest
from perfectplay.store.storage import FolderStorage, Storage
from perfectplay.store.table import ShardedStates, ShardedTable

SMALLEST_SHARD, LARGEST_SHARD, SHARDS_PER_LAYER = 1 << 16, 1 << 22, 16  # In rows of the runs that are merged.


def solve_in_layers(
    explorer: Explorer, settings: Settings, executor: Any, folder: Path | None, manifest: Manifest | None
) -> TableOracle:
    """The explorer has the game's program, and has seen its first states. `manifest` is the folder's."""
    view, layout = explorer.view, explorer.states.layout
    manifest = manifest or blank_manifest({}, [])
    reader, storage = (
        codec.Reader(explorer.states[index] for index in range(min(len(explorer.states), 100))),
        FolderStorage(folder) if folder else Storage(),
    )
    program: Program | None = explorer.runner.workspace.program
    if manifest["shape"] and (stored := layout_from_json(manifest["shape"], reader)) != layout:
        layout, program = stored, None
    job = Job(view, layout, storage, program)
    with workers(job, executor) as gather:
        schedule = _Schedule(explorer, settings, job, gather, folder, manifest, reader)
        try:
            schedule.explore()
        except ReshapeError:
            manifest |= {"shape": None, "layers": [], "runs": []}
            raise
        except MemoryError:
            raise too_large(
                "the game does not fit in memory" + ", but store= (--store) would keep it on disk" * (not folder),
                schedule.states(),
            ) from None
        schedule.solve()
    table = ShardedTable(schedule.states(), keeps_order=not folder and not manifest["facts"]["unordered"])
    return TableOracle(view, list(explorer.starts), bool(settings.exact) and manifest["exact"], table)


class _Schedule:
    def __init__(
        self,
        explorer: Explorer,
        settings: Settings,
        job: Job,
        gather: Gather,
        folder: Path | None,
        manifest: Manifest,
        reader: codec.Reader,
    ) -> None:
        self.view, self.starts, self.settings, self.job = explorer.view, explorer.starts, settings, job
        self.gather, self.folder, self.manifest, self.reader = gather, folder, manifest, reader
        self.count = sum(shard["count"] for layer in manifest["layers"] for shard in layer["shards"])
        self._commit_due = 0.0

    def states(self) -> ShardedStates:
        return ShardedStates(self.view, self.manifest, self.job.storage, self.reader, self.job.layout)

    def explore(self) -> None:
        manifest, job, limits = self.manifest, self.job, self.settings.limits
        if not manifest["shape"]:
            self._begin()
        while manifest["runs"]:
            layer = min(run["layer"] for run in manifest["runs"])
            runs = [run for run in manifest["runs"] if run["layer"] == layer]
            rows = sum(run["count"] for run in runs)
            need = 0 if self.folder else 32 * rows * job.layout.width + 8 * self.count
            limits.monitor.tick("exploring", self.count, need=need)
            entry, found, facts = self._explored(layer, [run["keys"] for run in runs], rows)
            for shard in entry["shards"]:
                shard["number"], self.count = self.count, self.count + shard["count"]
            manifest["layers"].append(entry)
            manifest["runs"] = [run for run in manifest["runs"] if run["layer"] != layer] + found
            manifest["facts"] = functools.reduce(forward.merged_facts, facts, manifest["facts"])
            self._commit(always=not manifest["runs"])
            if limits.max_states is not None and self.count > limits.max_states:
                raise too_large(f"the game has more than max_states={limits.max_states:,} states", self.states())

    def _begin(self) -> None:
        view, job = self.view, self.job
        roots: dict[int, list[list[int]]] = {}
        for key in map(view.key, self.starts):
            roots.setdefault(view.layer(key), []).append(job.layout.row_of(key))
        self.manifest["runs"] = []
        self._commit(always=True)
        runs = [
            forward.put_run(job, f"start_{layer}", layer, sorting.distinct(np.array(rows)))
            for layer, rows in roots.items()
        ]
        # Without a folder it is never read back, and may hold what cannot be saved.
        shape = layout_to_json(job.layout) if self.folder else True
        self.manifest |= {"shape": shape, "runs": runs, "facts": forward.NO_FACTS}

    def _explored(
        self, layer: int, runs: list[Any], rows: int
    ) -> tuple[dict[str, Any], list[Any], list[forward.Facts]]:
        """The layer's entry in the manifest, the runs that it leaves, and facts about its numbers."""
        tick = functools.partial(self.settings.monitor.tick, "exploring", self.count)
        cuts = forward.boundaries(
            self.job, runs, math.ceil(rows / min(max(rows / SHARDS_PER_LAYER, SMALLEST_SHARD), LARGEST_SHARD))
        )
        calls = [(f"{layer}_{index}", runs, *cuts[index : index + 2]) for index in range(len(cuts) - 1)]
        shards = list(filter(None, self.gather(forward.merge, calls, tick)))
        self._drop(runs)
        results = self.gather(
            forward.expand, [(f"{layer}_{index}", shard["keys"]) for index, shard in enumerate(shards)], tick
        )
        found, facts = [run for each, _ in results for run in each], [each for _, each in results]
        leads_to = {run["layer"] for run in found}
        if layer in leads_to:
            ((shard, others, fact),) = self.gather(forward.close, [(layer, [shard["keys"] for shard in shards])], tick)
            self._drop([each["keys"] for each in (*shards, *found)])
            shards, found, facts = [shard], others, [fact]
        return (
            {"layer": layer, "shards": shards, "leads_to": sorted(leads_to | {run["layer"] for run in found})},
            found,
            facts,
        )

    def _drop(self, receipts: list[Any]) -> None:
        for receipt in () if self.folder else receipts:  # A folder loses them at the next commit, and not before.
            self.job.storage.drop(receipt)

    def solve(self) -> None:
        facts, exact = self.manifest["facts"], self.settings.exact
        if facts["rounded"] and exact is True:
            raise LimitError(
                "the store was begun in floats, and its numbers have no exact meaning; solve with exact=False"
            )
        longest = self.count if self._has_inner_moves() else len(self.manifest["layers"])
        needs = Needs(
            has_chance=facts["has_chance"],
            is_rounded=facts["rounded"],
            denominator=facts["scale"],
            largest_total=facts["largest"] * (longest + 1 if facts["rewards"] else 1),
            operations=self.count * facts["most_moves"] * self.view.players * 16,
        )
        choices = candidates(exact, needs)
        begun, names = self.manifest.get("summary", {}).get("arithmetic"), [each.name for each in choices]
        in_first_that_works(choices[names.index(begun) :] if begun in names else choices, self._solve_with)

    def _has_inner_moves(self) -> bool:
        return any(layer["layer"] in layer["leads_to"] for layer in self.manifest["layers"])

    def _solve_with(self, chosen: Arithmetic) -> None:
        arithmetic, scale = chosen.name, chosen.scale
        manifest, view, facts = self.manifest, self.view, self.manifest["facts"]
        layers = {layer["layer"]: layer["shards"] for layer in manifest["layers"]}
        if manifest.get("summary", {}).get("arithmetic") != arithmetic:
            manifest["summary"] = {"arithmetic": arithmetic, "scale": scale, "has_chance": facts["has_chance"]}
            manifest["summary"] |= {"float_error": 0.0, "unique": [True, None, False], "may_be_endless": False}
            for shard in (shard for shards in layers.values() for shard in shards):
                shard.pop("results", None)
            self._commit(always=True)
        summary, joined = manifest["summary"], self._has_inner_moves()
        sums, endless = set(facts["sums"]), to_text(sum(view.numbers.vectors[view.endless]))
        plan = summary | {
            "longest": 2**31 if joined or arithmetic == "float64" else len(layers),
            "most_moves": facts["most_moves"],
            "marks": joined,
            "nim": view.has_nim_values and not joined,
            "general": view.players > 2 or (view.players == 2 and len(sums) > 1),
            "general_if_endless": view.players == 2 and len(sums | {endless}) > 1,
            "effort": chosen.most_effort,
        }
        for layer in reversed(manifest["layers"]):
            number, shards = layer["layer"], layer["shards"]
            if "results" in shards[0]:
                continue
            tick = functools.partial(
                self.settings.monitor.tick, "solving", self.count - shards[-1]["number"], self.count
            )
            later = {each: layers[each] for each in layer["leads_to"]}
            calls = [(f"{number}_{index}", number, shard, later, plan) for index, shard in enumerate(shards)]
            for shard, result in zip(shards, self.gather(backward.solve, calls, tick), strict=True):
                shard["results"] = result["results"]
                summary["float_error"] = max(summary["float_error"], result["float_error"])
                summary["may_be_endless"] |= result["lasts"]
                summary["unique"] = list(
                    min(result["unique"], summary["unique"], key=lambda each: (False, None, True).index(each[0]))
                )
            plan["general"] &= summary["unique"][0] is not False
            self._commit()
            tick()
        if facts.get("unordered"):
            require_any_order(Uniqueness(*summary["unique"]), view.players, joined)
        manifest |= {"finished": True, "exact": arithmetic != "float64" and not facts["rounded"]}
        self._commit(always=True)

    def _commit(self, always: bool = False) -> None:
        """After each layer, unless layers are so small that it would take a tenth of the time."""
        began = time.monotonic()
        if self.folder and (always or began >= self._commit_due):
            commit(self.folder, self.manifest)
            self._commit_due = time.monotonic() + 9 * (time.monotonic() - began)
