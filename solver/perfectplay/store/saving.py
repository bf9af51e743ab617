"""Turns a solution into a manifest and bundles, and back."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from attrs import astuple

from perfectplay.answers.base import Answers, TableAnswers
from perfectplay.answers.heap_sums import HeapAnswers
from perfectplay.answers.sums import SumAnswers
from perfectplay.answers.table import GraphTable
from perfectplay.answers.whole import Settings
from perfectplay.errors import StoreError
from perfectplay.explore.exploration import States
from perfectplay.heaps.periods import Period
from perfectplay.heaps.sequence import NimSequence
from perfectplay.rules.base import State
from perfectplay.rules.model import Model
from perfectplay.store import codec, shards
from perfectplay.store.fingerprint import Identity
from perfectplay.store.layouts import layout_from_json, layout_to_json
from perfectplay.store.manifest import MANIFEST, Manifest, commit, manifest_bytes, open_store, writing
from perfectplay.store.shelves import Bundle, FileShelf, Receipt, Shelf, replacing, write_bundle
from perfectplay.store.table import ShardedStates, ShardedTable

Put = Callable[[str, Bundle], Receipt]


def blank_manifest(identity: dict[str, Any], starts: list[State]) -> Manifest:
    return identity | {
        "starts": [codec.to_json(start) for start in starts],
        "kind": "states",
        "finished": False,
        "shape": None,
        "layers": [],
    }


def save(answers: Answers, path: Path) -> None:
    """Writes one zip file, or fills a folder. Only a store of the same game is replaced."""
    if not answers.model.compilable:
        raise StoreError("a best response cannot be saved, for it depends on the other strategies")
    identity = Identity(answers.model.game, answers.starts)
    if path.is_dir():
        with writing(path):
            if (path / MANIFEST).exists():
                raise StoreError(f"{path} holds a store already; give a new or empty folder, or a file's name")
            save_in_folder(answers, identity, path)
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

        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest_bytes(_packed(answers, identity, put)))


def save_in_folder(answers: Answers, identity: Identity, folder: Path) -> None:
    commit(folder, blank_manifest(identity.record, answers.starts))
    commit(folder, _packed(answers, identity, FileShelf(folder).put))


def _packed(answers: Answers, identity: Identity, put: Put) -> Manifest:
    manifest = blank_manifest(identity.record, answers.starts) | {"finished": True, "exact": answers.exact}
    table, states = getattr(answers, "table", None), answers.states
    if isinstance(states, ShardedStates):
        copied = [
            layer
            | {
                "shards": [
                    shard | {part: put(shard[part][0], states.shelf.get(shard[part])) for part in ("keys", "results")}
                    for shard in layer["shards"]
                ]
            }
            for layer in states.manifest["layers"]
        ]
        kept = {"kind": states.manifest["kind"], "shape": states.layout and layout_to_json(states.layout)}
        return states.manifest | manifest | kept | {"layers": copied}
    if isinstance(answers, HeapAnswers):
        proved, keys, results = answers.sequence.proved, None, {"nim": answers.sequence.values}
        manifest |= {"kind": "heaps", "period": proved and astuple(proved)[:2]}
    elif isinstance(answers, SumAnswers):
        manifest["kind"] = "parts"
        keys, results = (
            _keys(states, manifest),
            {"nim": np.array([answers.nim_value(i) for i in range(len(states))], np.int32)},
        )
    else:
        assert isinstance(table, GraphTable)
        solved, model = table.solved, answers.model
        nim = table.nim_values if model.alternating and not model.game.misere else None
        longest, most_moves = (int(solved.results.length.max()), int(np.diff(table.graph.edges.first_move).max()))
        dtype = shards.record_type(
            model.players, solved.results.value.dtype, longest, most_moves, True, nim is not None
        )
        keys, results = _keys(states, manifest), shards.pack_results(table.graph, solved, dtype, nim)
        manifest["summary"] = {
            "arithmetic": solved.results.value.dtype.name,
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


def opened(model: Model, path: Path) -> tuple[Manifest, FileShelf, codec.Reader]:
    """A store that was made with this game."""
    manifest, shelf = open_store(path)
    identity = Identity(model.game, [model.start()] * len(manifest["starts"]))
    identity.require_same(manifest, str(path))
    return manifest, shelf, codec.Reader([model.start(), *identity.samples[:2000]])


def unpacked(model: Model, manifest: Manifest, shelf: Shelf, reader: codec.Reader, settings: Settings) -> Answers:
    """The answers of a finished store: exact if it is, unless the settings ask for floats."""
    starts: list[Any] = [model.start(), *map(reader.state, manifest["starts"][1:])]
    states = ShardedStates(
        model, manifest, shelf, reader, manifest["shape"] and layout_from_json(manifest["shape"], reader)
    )
    if manifest["kind"] == "states":
        return TableAnswers(model, starts, bool(settings.exact) and manifest["exact"], ShardedTable(states))
    nim = states.bundle(0, "results")["nim"]
    if manifest["kind"] == "parts":
        return SumAnswers(model, starts, settings, states, nim.item)
    sequence = NimSequence(model, settings.backend, settings.limits.watch)
    sequence.values, sequence.proved = nim, manifest["period"] and Period(*manifest["period"], proved=True)  # type: ignore[misc]
    return HeapAnswers(model, starts, settings, sequence, max(max(start, default=0) for start in starts))
