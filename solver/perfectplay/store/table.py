"""Looks states and results up in shards, without reading them whole."""

import bisect
import functools
import itertools
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from perfectplay.compiler.kinds.base import MisfitError
from perfectplay.compiler.kinds.layout import Layout
from perfectplay.engine.results import GraphResults, StateResult, blank_arrays
from perfectplay.engine.uniqueness import Uniqueness
from perfectplay.errors import Error, StoreError
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.store import codec, shards
from perfectplay.store.manifest import Manifest
from perfectplay.store.storage import Bundle, Storage

_BUNDLES_KEPT_OPEN = 128


class ShardedStates:
    """States are numbered through the layers, and through the shards of each."""

    def __init__(
        self, view: View, manifest: Manifest, storage: Storage, reader: codec.Reader, layout: Layout | None
    ) -> None:
        self.view, self.manifest, self.storage, self._reader, self.layout = view, manifest, storage, reader, layout
        self.shards = [shard for layer in manifest["layers"] for shard in layer["shards"]]
        self._first = [0, *itertools.accumulate(shard["count"] for shard in self.shards)]
        ends = itertools.accumulate(len(layer["shards"]) for layer in manifest["layers"])
        self._layers = {
            layer["layer"]: (end - len(layer["shards"]), end)
            for layer, end in zip(manifest["layers"], ends, strict=True)
        }
        listed = self.shards
        self.bundle: Callable[[int, str], Bundle] = functools.lru_cache(_BUNDLES_KEPT_OPEN)(
            lambda shard, part: storage.get(listed[shard][part])
        )

    def __len__(self) -> int:
        return self._first[-1]

    def place_of(self, index: int) -> tuple[int, int]:
        shard = bisect.bisect_right(self._first, index) - 1
        return shard, index - self._first[shard]

    def __getitem__(self, index: int, /) -> State:
        shard, place = self.place_of(index)
        keys = self.bundle(shard, "keys")
        state: Any = (
            self.layout.state_of(keys["rows"][place].tolist())
            if self.layout
            else self._reader.state(json.loads(shards.text_at(keys, place)))
        )
        return state  # type: ignore[no-any-return]

    def find(self, key: State, /) -> int | None:
        if not self.layout:
            return self._find_by_digest(key)
        try:
            row = self.layout.row_of(key)
            first, end = self._layers.get(None) or self._layers[self.view.layer(self.layout.state_of(row))]
        except (MisfitError, KeyError, Error):
            return None
        shard = bisect.bisect_right(self.shards, row, first + 1, end, key=lambda shard: shard["first"]) - 1
        place = shards.find_row(self.bundle(shard, "keys"), row)
        return None if place is None else self._first[shard] + place

    def _find_by_digest(self, key: State) -> int | None:
        try:
            digest = codec.digest(key)
        except StoreError:
            return None
        keys = self.bundle(0, "keys")
        ranks = range(bisect.bisect_left(keys["digests"], digest), bisect.bisect_right(keys["digests"], digest))
        return next((place for place in keys["by_key"][ranks].tolist() if self[place] == key), None)


class ShardedTable:
    has_only_costs = False

    def __init__(self, states: ShardedStates, keeps_order: bool = False) -> None:
        self.keeps_order = keeps_order
        summary = states.manifest["summary"]
        self.states, self._summary = states, summary
        self.has_chance, self.float_error = summary["has_chance"], summary["float_error"]
        self.in_floats, self.uniqueness = summary["arithmetic"] == "float64", Uniqueness(*summary["unique"])
        self._extras = functools.lru_cache(_BUNDLES_KEPT_OPEN)(
            lambda shard: shards.extras_of(states.bundle(shard, "results"))
        )

    def may_be_endless(self) -> bool:
        return bool(self._summary["may_be_endless"])

    def result(self, index: int) -> StateResult:
        shard, place = self.states.place_of(index)
        results = blank_arrays(1, self.states.view.players, np.dtype(self._summary["arithmetic"]))
        shards.unpack_results(self.states.bundle(shard, "results"), np.array([place]), results, 0)
        mixed, unbounded = ({0: each[place]} if place in each else {} for each in self._extras(shard)[:2])
        return GraphResults(results, self._summary["scale"], mixed, unbounded).of_state(0)  # type: ignore[arg-type]

    def signatures(self, index: int) -> list[int] | None:
        shard, place = self.states.place_of(index)
        records = self.states.bundle(shard, "results")["records"]
        if "signature" not in (records.dtype.names or ()):
            return None
        return self._extras(shard).signatures.get(place) or [int(records["signature"][place])]

    def nim_value(self, index: int) -> int | None:
        shard, place = self.states.place_of(index)
        records = self.states.bundle(shard, "results")["records"]
        return int(records["nim"][place]) if "nim" in (records.dtype.names or ()) else None
