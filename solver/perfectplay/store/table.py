"""Looks states and results up in shards, without reading them whole."""

import bisect
import functools
import itertools
import json
from typing import TYPE_CHECKING, cast

import numpy as np

from perfectplay.compiler.kinds.base import MisfitError
from perfectplay.compiler.kinds.layout import Layout
from perfectplay.engine.arithmetic import FLOATS
from perfectplay.engine.results import GraphResults, StateResult, blank_arrays
from perfectplay.errors import Error, StoreError
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.store import codec, shards
from perfectplay.store.records import Manifest
from perfectplay.store.storage import Bundle, Storage

if TYPE_CHECKING:
    from perfectplay.explore.compiled import StateRows

_BUNDLES_KEPT_OPEN = 128


class ShardedStates:
    """States are numbered through the layers, and through the shards of each."""

    def __init__(
        self, view: View, manifest: Manifest, storage: Storage, reader: codec.Reader, layout: Layout | None
    ) -> None:
        self.view, self.manifest, self.storage, self._reader, self.layout = view, manifest, storage, reader, layout
        self.shards = list(manifest.shards())
        self._first = [0, *itertools.accumulate(shard.count for shard in self.shards)]
        ends = itertools.accumulate(len(layer.shards) for layer in manifest.layers)
        self._shards_in = {
            layer.layer: range(end - len(layer.shards), end) for layer, end in zip(manifest.layers, ends, strict=True)
        }
        self._bundle = functools.lru_cache(_BUNDLES_KEPT_OPEN)(storage.get)

    def __len__(self) -> int:
        return self._first[-1]

    def keys_of(self, shard: int) -> Bundle:
        return self._bundle(self.shards[shard].keys)

    def results_of(self, shard: int) -> Bundle:
        return self._bundle(self.shards[shard].results)

    def place_of(self, index: int) -> tuple[int, int]:
        """A state's shard, and its place there."""
        shard = bisect.bisect_right(self._first, index) - 1
        return shard, index - self._first[shard]

    def __getitem__(self, index: int, /) -> State:
        shard, place = self.place_of(index)
        keys = self.keys_of(shard)
        if self.layout is None:
            return cast("State", self._reader.state(json.loads(shards.text_at(keys, place))))
        return cast("State", self.layout.state_of(keys["rows"][place].tolist()))

    def find(self, key: State, /) -> int | None:
        if self.layout is None:
            return self._find_by_digest(key)
        try:
            row = self.layout.row_of(key)
            among = self._shards_in.get(None) or self._shards_in[self.view.layer(self.layout.state_of(row))]
        except (MisfitError, KeyError, Error):
            return None
        shard = bisect.bisect_right(self.shards, row, among.start + 1, among.stop, key=lambda shard: shard.first) - 1
        place = shards.find_row(self.keys_of(shard), row)
        return None if place is None else self._first[shard] + place

    def _find_by_digest(self, key: State) -> int | None:
        try:
            digest = codec.digest(key)
        except StoreError:
            return None
        keys = self.keys_of(0)
        ranks = range(bisect.bisect_left(keys["digests"], digest), bisect.bisect_right(keys["digests"], digest))
        return next((place for place in keys["by_key"][ranks].tolist() if self[place] == key), None)


class ShardedTable:
    has_only_costs = False

    def __init__(self, states: ShardedStates, keeps_order: bool = False) -> None:
        assert states.manifest.summary
        self.states, self.keeps_order, self._summary = states, keeps_order, states.manifest.summary
        self.has_chance, self.float_error = self._summary.has_chance, self._summary.float_error
        self.in_floats, self.uniqueness = self._summary.arithmetic == FLOATS.name, self._summary.unique
        self._extras = functools.lru_cache(_BUNDLES_KEPT_OPEN)(lambda shard: shards.extras_of(states.results_of(shard)))

    def may_be_endless(self) -> bool:
        return self._summary.may_be_endless

    def result(self, index: int) -> StateResult:
        shard, place = self.states.place_of(index)
        results, extras = self._blank(1), self._extras(shard)
        shards.unpack_results(self.states.results_of(shard), np.array([place]), results.arrays, 0)
        if place in extras.mixed:
            results.mixed[0] = extras.mixed[place]
        if place in extras.unbounded:
            results.unbounded[0] = extras.unbounded[place]
        return results.of_state(0)

    def all_results(self) -> GraphResults:
        results, first = self._blank(len(self.states)), 0
        for number, shard in enumerate(self.states.shards):
            shards.unpack_results(self.states.results_of(number), np.arange(shard.count), results.arrays, first)
            extras = self._extras(number)
            results.mixed |= {first + place: weights for place, weights in extras.mixed.items()}
            results.unbounded |= {first + place: total for place, total in extras.unbounded.items()}
            first += shard.count
        return results

    def rows(self) -> "StateRows | None":
        from perfectplay.explore.compiled import StateRows
        from perfectplay.explore.rows import table_of

        states = self.states
        if states.layout is None:
            return None
        rows = np.concatenate([states.keys_of(number)["rows"] for number in range(len(states.shards))])
        return StateRows(states.layout, table_of(rows))

    def signatures(self, index: int) -> list[int] | None:
        signature = self._column("signature", index)
        shard, place = self.states.place_of(index)
        return None if signature is None else self._extras(shard).signatures.get(place) or [signature]

    def nim_value(self, index: int) -> int | None:
        return self._column("nim", index)

    def _column(self, name: str, index: int) -> int | None:
        """None if the store does not have it."""
        shard, place = self.states.place_of(index)
        records = self.states.results_of(shard)["records"]
        return int(records[name][place]) if name in (records.dtype.names or ()) else None

    def _blank(self, states: int) -> GraphResults:
        arrays = blank_arrays(states, self.states.view.players, np.dtype(self._summary.arithmetic))
        return GraphResults(arrays, self._summary.scale)
