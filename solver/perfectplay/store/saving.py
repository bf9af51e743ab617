"""Turns a solution into a manifest and bundles, and back."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from attrs import astuple

from perfectplay.answers.oracle import Oracle, TableOracle
from perfectplay.answers.settings import Settings
from perfectplay.answers.table import GraphTable
from perfectplay.errors import StoreError
from perfectplay.explore.exploration import States
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.rules.views.heaps import HeapView
from perfectplay.rules.views.impartial import ImpartialView
from perfectplay.store import codec, shards
from perfectplay.store.fingerprint import Identity
from perfectplay.store.layouts import layout_from_json, layout_to_json
from perfectplay.store.manifest import MANIFEST, Manifest, commit, manifest_bytes, open_store, writing
from perfectplay.store.storage import Bundle, FolderStorage, Receipt, Storage, replacing, write_bundle
from perfectplay.store.table import ShardedStates, ShardedTable
from perfectplay.sums.heaps import HeapOracle, largest_heap
from perfectplay.sums.nim_sequence import NimSequence
from perfectplay.sums.parts import SumOracle
from perfectplay.sums.periods import Period

Put = Callable[[str, Bundle], Receipt]


def blank_manifest(identity: dict[str, Any], starts: list[State]) -> Manifest:
    return identity | {
        "starts": [codec.to_json(start) for start in starts],
        "kind": "states",
        "finished": False,
        "shape": None,
        "layers": [],
    }


def save(oracle: Oracle, path: Path) -> None:
    """Writes one zip file, or fills a folder. Only a store of the same game is replaced."""
    if not oracle.is_perfect_play:
        raise StoreError("a best response cannot be saved, for it depends on the other strategies")
    identity = Identity(oracle.view.game, oracle.starts)
    if path.is_dir():
        with writing(path):
            if (path / MANIFEST).exists():
                raise StoreError(f"{path} holds a store already; give a new or empty folder, or a file's name")
            save_in_folder(oracle, identity, path)
        return
    if path.exists() and path.stat().st_size:
        try:
            identity.require_same(open_store(path)[0], str(path))
        except StoreError as error:
            raise StoreError(f"{error}; it was not overwritten") from None
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:

        def put(name: str, bundle: Bundle) -> Receipt:
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                return write_bundle(member, name, bundle)

        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest_bytes(_packed(oracle, identity, put)))


def save_in_folder(oracle: Oracle, identity: Identity, folder: Path) -> None:
    commit(folder, blank_manifest(identity.record, oracle.starts))
    commit(folder, _packed(oracle, identity, FolderStorage(folder).put))


def _packed(oracle: Oracle, identity: Identity, put: Put) -> Manifest:
    manifest = blank_manifest(identity.record, oracle.starts) | {"finished": True, "exact": oracle.exact}
    table, states = getattr(oracle, "table", None), oracle.states
    if isinstance(states, ShardedStates):
        copied = [
            layer
            | {
                "shards": [
                    shard | {part: put(shard[part][0], states.storage.get(shard[part])) for part in ("keys", "results")}
                    for shard in layer["shards"]
                ]
            }
            for layer in states.manifest["layers"]
        ]
        kept = {"kind": states.manifest["kind"], "shape": states.layout and layout_to_json(states.layout)}
        return states.manifest | manifest | kept | {"layers": copied}
    if isinstance(oracle, HeapOracle):
        proved, keys, results = oracle.sequence.proved, None, {"nim": oracle.sequence.values}
        manifest |= {"kind": "heaps", "period": proved and astuple(proved)[:2]}
    elif isinstance(oracle, SumOracle):
        manifest["kind"] = "parts"
        keys, results = (
            _keys(states, manifest),
            {"nim": np.array([oracle.nim_value(i) for i in range(len(states))], np.int32)},
        )
    else:
        assert isinstance(table, GraphTable)
        solved, view = table.results, oracle.view
        nim = table.nim_values if view.has_nim_values else None
        longest, most_moves = (int(solved.arrays.length.max()), int(np.diff(table.graph.edges.first_move).max()))
        dtype = shards.record_type(view.players, solved.arrays.value.dtype, longest, most_moves, True, nim is not None)
        keys, results = _keys(states, manifest), shards.pack_results(table.graph, solved, dtype, nim)
        manifest["summary"] = {
            "arithmetic": solved.arrays.value.dtype.name,
            "scale": solved.scale,
            "has_chance": table.has_chance,
            "float_error": table.float_error,
            "unique": table.uniqueness,
            "may_be_endless": table.may_be_endless(),
        }
    shard = {
        "count": len(states),
        "keys": keys and put("keys_all.bin", keys),
        "results": put("results_all.bin", results),
    }
    return manifest | {"layers": [{"layer": None, "shards": [shard]}]}


def _keys(states: States, manifest: Manifest) -> Bundle:
    if not hasattr(states, "table"):
        return shards.pack_states(states[index] for index in range(len(states)))
    manifest["shape"] = layout_to_json(states.layout)  # type: ignore[attr-defined]
    return shards.pack_rows(states.table.matrix())


def opened(view: View, path: Path) -> tuple[Manifest, FolderStorage, codec.Reader]:
    """A store that was made with this game."""
    manifest, storage = open_store(path)
    identity = Identity(view.game, [view.start()] * len(manifest["starts"]))
    identity.require_same(manifest, str(path))
    return manifest, storage, codec.Reader([view.start(), *identity.samples[:2000]])


def unpacked(view: View, manifest: Manifest, storage: Storage, reader: codec.Reader, settings: Settings) -> Oracle:
    """The answers of a finished store: exact if it is, unless the settings ask for floats."""
    starts: list[Any] = [view.start(), *map(reader.state, manifest["starts"][1:])]
    states = ShardedStates(
        view, manifest, storage, reader, manifest["shape"] and layout_from_json(manifest["shape"], reader)
    )
    if manifest["kind"] == "states":
        return TableOracle(view, starts, bool(settings.exact) and manifest["exact"], ShardedTable(states))
    nim = states.bundle(0, "results")["nim"]
    if manifest["kind"] == "parts":
        assert isinstance(view, ImpartialView)
        return SumOracle(view, starts, settings, states, nim.item)
    assert isinstance(view, HeapView)
    sequence = NimSequence(view, settings.backend, settings.monitor)
    sequence.values, sequence.proved = nim, manifest["period"] and Period(*manifest["period"], proved=True)  # type: ignore[misc]
    return HeapOracle(view, starts, settings, sequence, largest_heap(starts))
