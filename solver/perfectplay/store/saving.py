"""Saves a solution as a store, and opens a store as an oracle. Verification decides whether that can be trusted."""

import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from attrs import evolve

from perfectplay.cgt.heaps import HeapOracle
from perfectplay.cgt.nim_sequence import NimSequence
from perfectplay.cgt.octal_games import Period
from perfectplay.cgt.sums import SumOracle
from perfectplay.compiler.types.layout import Layout
from perfectplay.errors import Error, StoreError
from perfectplay.results.in_memory import Settings
from perfectplay.results.oracle import Oracle
from perfectplay.results.table import GraphTable, ResultTable
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import State, defines
from perfectplay.rules.views.base import View
from perfectplay.rules.views.impartial import HeapView, ImpartialView
from perfectplay.runtime.files import replacing
from perfectplay.solvers.results import GraphResults
from perfectplay.solvers.uniqueness import Uniqueness
from perfectplay.statespace.exploration import StateList, States, random_states
from perfectplay.statespace.interpreted import Walk
from perfectplay.store import codec, shards
from perfectplay.store.codec import layout_from_json, layout_to_json
from perfectplay.store.manifest import (
    MANIFEST,
    blank_manifest,
    commit,
    manifest_bytes,
    open_store,
    require_same_game,
    require_storable,
    writing,
)
from perfectplay.store.provenance import Provenance, provenance_of
from perfectplay.store.records import FileEntry, Layer, Manifest, Shard, StoredTotals
from perfectplay.store.storage import FolderStorage, NamedArrays, write_arrays
from perfectplay.store.table import ShardedStates, ShardedTable

Put = Callable[[str, NamedArrays], FileEntry]

_KEYS, _RESULTS = "keys_all.bin", "results_all.bin"
_SAMPLES_FOR_CLASSES = 500


def save(oracle: Oracle, source: Provenance | None, path: Path) -> None:
    """Write a solution to one zip file, or into `path` if that is a folder.

    Without a `source`, the rules may have changed since the solve, so the store is marked to be verified when it is
    opened.
    """
    provenance = source.provenance if source else provenance_of(oracle.view.game)
    blank = blank_manifest(oracle.view, oracle.all_starts, provenance, must_verify=source is None)
    blank.has_unreachable_states = oracle.reach is not None and oracle.reach.has_unreachable_states
    if path.is_dir():
        with writing(path):
            if (path / MANIFEST).exists():
                raise StoreError(f"{path} holds a store already; give a new or empty folder, or a file's name")
            save_in_folder(oracle, blank, path)
        return
    with replacing(path, StoreError) as file, zipfile.ZipFile(file, "w") as archive:

        def put(name: str, arrays: NamedArrays) -> FileEntry:
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                return write_arrays(member, name, arrays)

        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest_bytes(_packed(oracle, blank, put)))


def save_in_folder(oracle: Oracle, blank: Manifest, folder: Path) -> None:
    """Write a solution into a locked folder, and commit it under a manifest that extends `blank`."""
    if not (folder / MANIFEST).exists():  # Files without a manifest would be taken for somebody's own.
        commit(folder, blank)
    commit(folder, _packed(oracle, blank, FolderStorage(folder).put))


def _packed(oracle: Oracle, blank: Manifest, put: Put) -> Manifest:
    """Write a solution's states and results with `put`, and return the finished manifest."""
    manifest, states = evolve(blank, finished=True, exact=oracle.exact), oracle.states
    if isinstance(states, ShardedStates):
        return _copied(states, manifest, put)
    if isinstance(oracle, HeapOracle):
        proved = oracle.sequence.proved
        manifest.kind, manifest.period = "heaps", (proved.period, proved.preperiod) if proved else None
        keys, results = None, {"nim": oracle.sequence.values}
    elif isinstance(oracle, SumOracle):
        manifest.kind = "parts"
        keys = _put_keys(states, manifest, put)
        results = {"nim": np.array(list(map(oracle.nim_value, range(len(states)))), np.int32)}
    else:
        assert isinstance(oracle, TableOracle)
        if isinstance(table := oracle.table, GraphTable):
            manifest.summary = _summary_of(table, table.results, table.uniqueness)
            keys, results = _put_keys(states, manifest, put), _results_of(table, oracle.view.has_nim_values)
        else:
            keys, results = _put_listed(table, manifest, put)
    manifest.layers = [Layer(None, [Shard(len(states), keys, put(_RESULTS, results))])]
    return manifest


def _copied(states: ShardedStates, manifest: Manifest, put: Put) -> Manifest:
    """Copy the files of a solution that is in shards already, and return their manifest."""

    def copy(entry: FileEntry | None) -> FileEntry | None:
        return put(entry.name, states.storage.get(entry)) if entry else None

    source = states.manifest
    layers = [
        evolve(layer, shards=[evolve(each, keys=copy(each.keys), results=copy(each.results)) for each in layer.shards])
        for layer in source.layers
    ]
    shape = layout_to_json(states.layout) if states.layout else None
    return evolve(manifest, kind=source.kind, shape=shape, layers=layers, facts=source.facts, summary=source.summary)


def _put_keys(states: States, manifest: Manifest, put: Put) -> FileEntry:
    """Write the states as rows or as JSON. If they are rows, record their layout in the manifest."""
    if isinstance(states, StateList):
        return put(_KEYS, shards.pack_states(states))
    from perfectplay.statespace.compiled import StateRows

    assert isinstance(states, StateRows)
    manifest.shape = layout_to_json(states.layout)
    return put(_KEYS, shards.pack_rows(states.table.matrix()))


def _results_of(table: GraphTable, with_nim_values: bool) -> NamedArrays:
    arrays = table.results.arrays
    record = shards.record_type(
        table.graph.players,
        arrays.value.dtype,
        longest=int(arrays.length.max()),
        most_moves=int(np.diff(table.graph.edges.first_move).max()),
        has_marks=True,
        has_nim_values=with_nim_values,
    )
    return shards.pack_results(table.graph, table.results, record, table.nim_values if with_nim_values else None)


def _put_listed(table: ResultTable, manifest: Manifest, put: Put) -> tuple[FileEntry, NamedArrays]:
    """Write the rows of a table that has no graph, in listed order. Return their file, and their results to write."""
    assert table.listed and table.layout
    numbers, unique = table.listed.numbers, table.uniqueness
    results, nim = table.results_at(numbers), table.nim_values_at(numbers)
    if unique.state is not None:
        unique = unique._replace(state=table.listed.place_of(unique.state))
    manifest.summary, manifest.shape = _summary_of(table, results, unique), layout_to_json(table.layout)
    return put(_KEYS, shards.pack_rows(table.rows_at(numbers))), shards.pack_without_signatures(results, nim)


def _summary_of(table: ResultTable, results: GraphResults, unique: Uniqueness) -> StoredTotals:
    return StoredTotals(
        arithmetic=results.arrays.value.dtype.name,
        scale=results.scale,
        has_chance=table.has_chance,
        float_error=table.float_error,
        unique=unique,
        may_be_endless=table.may_be_endless(),
    )


class OpenStore:
    """A store that was opened for a game. One that was made for another game or other parameters raises StoreError.

    Its `view` starts from the store's own origin. Its results have not been verified.
    """

    def __init__(self, view: View, path: Path) -> None:
        require_storable(view)
        self.path = path
        self.manifest, self.storage = open_store(path)
        require_same_game(view, self.manifest, str(path))
        self._reader = codec.StateReader([] if isinstance(view, HeapView) else _some_states(view))
        has_origin = self.manifest.has_origin or not defines(view.game, "start")
        self.view = view = view.starting_at(self._reader.state(self.manifest.starts[0]) if has_origin else START)
        self.starts: list[State] = [view.start(), *map(self._reader.state, self.manifest.starts[1:])]
        self.layout: Layout | None = None
        if self.manifest.shape:
            self.layout = layout_from_json(self.manifest.shape, self._reader)

    def states(self, view: View) -> ShardedStates:
        """Return the stored states, looked up through this view of the game."""
        return ShardedStates(view, self.manifest, self.storage, self._reader, self.layout)

    def oracle(self, settings: Settings) -> Oracle:
        """Return an oracle for a finished store. It is exact if the store is, unless the settings ask for floats."""
        view, manifest, states = self.view, self.manifest, self.states(self.view)
        if manifest.kind == "states":
            states.compare_layers()
            return TableOracle(view, self.starts, bool(settings.exact) and manifest.exact, ShardedTable(states))
        nim_values = states.results_of(0)["nim"].copy()
        if manifest.kind == "parts" and isinstance(view, ImpartialView):
            return SumOracle(view, self.starts, settings, states, nim_values.item)
        if manifest.kind == "heaps" and isinstance(view, HeapView):
            sequence = NimSequence(view, settings.backend, settings.monitor)
            sequence.values = nim_values
            sequence.proved = Period(*manifest.period, proved=True) if manifest.period else None
            return HeapOracle(view, self.starts, settings, sequence)
        raise StoreError(f"{self.path} was made with other rules: {manifest.game} was then a sum of {manifest.kind}")


def open_for_solve(view: View, starts: list[State], settings: Settings, folder: Path) -> OpenStore:
    """Open the store that a solve was given, or raise StoreError if it has other starts, or is not exact enough."""
    store = OpenStore(view, folder)
    if not set(starts[1:]) <= set(store.starts):
        raise StoreError(f"{folder} was made with other starts")
    if not store.manifest.finished and starts[0] != store.starts[0]:
        raise StoreError(f"{folder} was begun from another origin")
    if store.manifest.finished and settings.exact is True and not store.manifest.exact:
        raise StoreError(f"{folder} holds floats; open it with exact=False, or solve exactly into another folder")
    return store


def _some_states(view: View) -> list[State]:
    """Return states near the start and far from it, to show which classes the game's states are made of."""
    starts = [] if view.origin is START else [view.origin]
    starts += [view.starting_at(START).start()] if defines(view.game, "start") else []
    walk = Walk(view, starts, merged=True)
    with suppress(Error):  # Checking the store will meet the fault too.
        for visit in walk:
            if max(len(walk.states), visit.number) > _SAMPLES_FOR_CLASSES:
                break
    far = random_states(view, walk.states[: len(starts)], _SAMPLES_FOR_CLASSES) if starts else []
    return [*starts, *walk.states[:_SAMPLES_FOR_CLASSES], *far]
