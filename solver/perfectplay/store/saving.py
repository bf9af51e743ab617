"""Turns a solution into a manifest and bundles."""

import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from attrs import evolve

from perfectplay.answers.oracle import Oracle, TableOracle
from perfectplay.answers.table import GraphTable
from perfectplay.errors import StoreError
from perfectplay.explore.exploration import States
from perfectplay.explore.state_list import StateList
from perfectplay.output_files import replacing
from perfectplay.store import shards
from perfectplay.store.bundles import Bundle, write_bundle
from perfectplay.store.identity import blank_manifest
from perfectplay.store.layouts import layout_to_json
from perfectplay.store.manifest import MANIFEST, commit, manifest_bytes, writing
from perfectplay.store.provenance import Origin, provenance_of
from perfectplay.store.records import Layer, Manifest, Receipt, Shard, Summary
from perfectplay.store.storage import FolderStorage
from perfectplay.store.table import ShardedStates
from perfectplay.sums.heaps import HeapOracle
from perfectplay.sums.parts import SumOracle

Put = Callable[[str, Bundle], Receipt]

_KEYS, _RESULTS = "keys_all.bin", "results_all.bin"


def save(oracle: Oracle, origin: Origin | None, path: Path) -> None:
    """Writes one zip file, or fills a folder. Without an origin, the rules may have changed since the solve."""
    provenance = origin.provenance if origin else provenance_of(oracle.view.game)
    blank = blank_manifest(oracle.view, oracle.all_starts, provenance, must_verify=origin is None)
    blank.has_unreachable_states = oracle.reach is not None and oracle.reach.has_unreachable_states
    if path.is_dir():
        with writing(path):
            if (path / MANIFEST).exists():
                raise StoreError(f"{path} holds a store already; give a new or empty folder, or a file's name")
            save_in_folder(oracle, blank, path)
        return
    with replacing(path, StoreError) as file, zipfile.ZipFile(file, "w") as archive:

        def put(name: str, bundle: Bundle) -> Receipt:
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                return write_bundle(member, name, bundle)

        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest_bytes(_packed(oracle, blank, put)))


def save_in_folder(oracle: Oracle, blank: Manifest, folder: Path) -> None:
    if not (folder / MANIFEST).exists():  # Bundles without a manifest would be taken for somebody's own files.
        commit(folder, blank)
    commit(folder, _packed(oracle, blank, FolderStorage(folder).put))


def _packed(oracle: Oracle, blank: Manifest, put: Put) -> Manifest:
    """Puts the bundles, and gives their manifest."""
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
        assert isinstance(oracle, TableOracle) and isinstance(oracle.table, GraphTable)
        manifest.summary = _summary_of(oracle.table)
        keys, results = _put_keys(states, manifest, put), _results_of(oracle.table, oracle.view.has_nim_values)
    manifest.layers = [Layer(None, [Shard(len(states), keys, put(_RESULTS, results))])]
    return manifest


def _copied(states: ShardedStates, manifest: Manifest, put: Put) -> Manifest:
    """For results that are in shards already."""

    def copy(receipt: Receipt | None) -> Receipt | None:
        return put(receipt.name, states.storage.get(receipt)) if receipt else None

    source = states.manifest
    layers = [
        evolve(layer, shards=[evolve(each, keys=copy(each.keys), results=copy(each.results)) for each in layer.shards])
        for layer in source.layers
    ]
    shape = layout_to_json(states.layout) if states.layout else None
    return evolve(manifest, kind=source.kind, shape=shape, layers=layers, facts=source.facts, summary=source.summary)


def _put_keys(states: States, manifest: Manifest, put: Put) -> Receipt:
    """If they are rows, the manifest gets their layout."""
    if isinstance(states, StateList):
        return put(_KEYS, shards.pack_states(states))
    from perfectplay.explore.compiled import StateRows

    assert isinstance(states, StateRows)
    manifest.shape = layout_to_json(states.layout)
    return put(_KEYS, shards.pack_rows(states.table.matrix()))


def _results_of(table: GraphTable, with_nim_values: bool) -> Bundle:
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


def _summary_of(table: GraphTable) -> Summary:
    return Summary(
        arithmetic=table.results.arrays.value.dtype.name,
        scale=table.results.scale,
        has_chance=table.has_chance,
        float_error=table.float_error,
        unique=table.uniqueness,
        may_be_endless=table.may_be_endless(),
    )
