"""Looks up states and their results in a store's shards, without reading whole files."""

import bisect
import itertools
import json
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from perfectplay.compiler.types.base import NotRepresentableError
from perfectplay.compiler.types.layout import Layout
from perfectplay.errors import Error, StoreError
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Vector
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.arithmetic import FLOATS
from perfectplay.solvers.results import GraphResults, MixedProfile, StateResult, blank_arrays, unscaled
from perfectplay.solvers.uniqueness import Uniqueness
from perfectplay.store import codec, shards
from perfectplay.store.records import Manifest
from perfectplay.store.storage import NamedArrays, Storage

if TYPE_CHECKING:
    from perfectplay.statespace.compiled import StateRows

_LAYERS_COMPARED = 50
_FIRST_ROW = operator.attrgetter("first")


class Columns(NamedTuple):
    """All the stored results of some states, as arrays. A column is None if the store does not keep it."""

    results: GraphResults
    nim_values: Array | None
    signatures: Array | None


class ShardedStates:
    """The states of a store, numbered through its layers and through the shards of each."""

    def __init__(
        self, view: View, manifest: Manifest, storage: Storage, reader: codec.StateReader, layout: Layout | None
    ) -> None:
        self.view, self.manifest, self.storage, self._reader, self.layout = view, manifest, storage, reader, layout
        self.shards = list(manifest.shards())
        self._first = [0, *itertools.accumulate(shard.count for shard in self.shards)]
        ends = itertools.accumulate(len(layer.shards) for layer in manifest.layers)
        self._shards_in = {
            layer.layer: range(end - len(layer.shards), end) for layer, end in zip(manifest.layers, ends, strict=True)
        }
        self.goes_by_layer = None not in self._shards_in  # Whether a state's `layer` tells where to look for it.

    def __len__(self) -> int:
        return self._first[-1]

    def keys_of(self, shard: int) -> NamedArrays:
        entry = self.shards[shard].keys
        assert entry
        return self.storage.get(entry)

    def results_of(self, shard: int) -> NamedArrays:
        entry = self.shards[shard].results
        assert entry
        return self.storage.get(entry)

    def first_of(self, shard: int) -> int:
        """Return the number of a shard's first state."""
        return self._first[shard]

    def shards_in(self, layer: int | None) -> range:
        """Return the numbers of a layer's shards."""
        return self._shards_in.get(layer, range(0))

    def rows_at(self, numbers: Array) -> Array:
        """Return the rows of the states with these numbers."""
        rising, places = _in_order(numbers)
        groups = self.by_shard(rising)
        rows = np.concatenate([self.keys_of(shard)["rows"].take(within, axis=0) for shard, within, _ in groups])
        return rows if places is None else rows.take(places, axis=0)

    def rows(self) -> "StateRows | None":
        """Load all the states into a hash table. Return None if they are not stored as rows."""
        from perfectplay.statespace.compiled import StateRows
        from perfectplay.statespace.hash_table import table_of

        if self.layout is None:
            return None
        require_memory(len(self) * (8 * self.layout.width + 16))
        rows = np.concatenate([self.keys_of(number)["rows"] for number in range(len(self.shards))])
        return StateRows(self.layout, table_of(rows))

    def compare_layers(self) -> None:
        """Stop using the rules' `layer` for look-ups if a sample shows that it has changed.

        Rules that number their layers otherwise than when they were solved are still the same game.
        """
        if self.layout and self.goes_by_layer:
            layers = self.manifest.layers[:: len(self.manifest.layers) // _LAYERS_COMPARED + 1]
            firsts = ((self.layout.state_of(shard.first), each.layer) for each in layers for shard in each.shards)
            self.goes_by_layer = all(self.view.layer(s) == n for s, n in firsts)

    def by_shard(self, numbers: Array) -> Iterator[tuple[int, Array, int]]:
        """Group rising state numbers by shard. Yield each shard, the places in it, and the group's offset."""
        at = 0
        while at < len(numbers):
            shard, _ = self.place_of(int(numbers[at]))
            end = int(numbers.searchsorted(self._first[shard + 1]))
            yield shard, numbers[at:end] - self._first[shard], at
            at = end

    def place_of(self, index: int) -> tuple[int, int]:
        """Return the shard that holds a state, and the state's place in it."""
        shard = bisect.bisect_right(self._first, index) - 1
        return shard, index - self._first[shard]

    def __getitem__(self, index: int, /) -> State:
        shard, place = self.place_of(index)
        keys = self.keys_of(shard)
        if self.layout is None:
            return cast("State", self._reader.state(json.loads(shards.text_at(keys, place))))
        try:
            return cast("State", self.layout.state_of(keys["rows"][place].tolist()))
        except (TypeError, ValueError) as error:
            raise StoreError(f"the stored states no longer fit their classes: {error}") from None

    def find(self, key: State, /) -> int | None:
        """Return the number of a canonical state, by binary search, or None if it is not stored."""
        if self.layout is None:
            return self._find_by_digest(key)
        try:
            row = self.layout.row_of(key)
            layers = [self.view.layer(self.layout.state_of(row))] if self.goes_by_layer else self._shards_in
        except (NotRepresentableError, Error):
            return None
        for layer in layers:
            if not (among := self._shards_in.get(layer)):
                continue
            shard = bisect.bisect_right(self.shards, row, among.start + 1, among.stop, key=_FIRST_ROW) - 1
            if (place := shards.find_row(self.keys_of(shard), row)) is not None:
                return self._first[shard] + place
        return None

    def _find_by_digest(self, key: State) -> int | None:
        try:
            digest = codec.digest(key)
        except StoreError:
            return None
        keys = self.keys_of(0)
        ranks = range(bisect.bisect_left(keys["digests"], digest), bisect.bisect_right(keys["digests"], digest))
        return next((place for place in keys["by_key"][ranks].tolist() if self[place] == key), None)


class ShardedTable:
    """A table of results that reads a store's shards on demand."""

    has_only_costs = False
    may_be_of_other_code = True
    listed = expander = None

    def __init__(self, states: ShardedStates, keeps_order: bool = False) -> None:
        assert states.manifest.summary
        self.states, self.keeps_order, self.summary = states, keeps_order, states.manifest.summary
        self.in_floats = self.summary.arithmetic == FLOATS.name
        self._known_extras: dict[int, shards.Extras] = {}

    def __getstate__(self) -> dict[str, object]:
        """Pickle without trust in the order of moves, since sets iterate differently in another process."""
        return vars(self) | {"keeps_order": False}

    @property
    def has_chance(self) -> bool:
        return self.summary.has_chance

    @property
    def float_error(self) -> float:
        return self.summary.float_error

    @property
    def uniqueness(self) -> Uniqueness:
        return self.summary.unique

    def for_other_code(self) -> "ShardedTable":
        return ShardedTable(self.states, keeps_order=False)

    def is_as_solved(self, view: View, state: State, index: int) -> bool:
        return False

    def may_be_endless(self) -> bool:
        return self.summary.may_be_endless

    def value_at(self, index: int) -> Vector | None:
        shard, place = self.states.place_of(index)
        if place in self._extras(shard).unbounded:
            return None
        return unscaled(shards.value_at(self.states.results_of(shard), place), self.summary.scale)

    def mover_at(self, index: int) -> None:
        return None

    def movers_at(self, numbers: Array) -> None:
        return None

    def result(self, index: int) -> StateResult:
        shard, place = self.states.place_of(index)
        arrays, extras = self.states.results_of(shard), self._extras(shard)
        record = dict(zip(arrays["records"].dtype.names or (), arrays["records"].item(place), strict=True))
        unbounded = extras.unbounded.get(place)
        value = unscaled(unbounded.bias if unbounded else shards.value_at(arrays, place), self.summary.scale)
        moves = extras.mixed.get(place) or {record["choice"]: 1}
        length, marks, error = record.get("length", 0), record.get("marks", 0), record.get("error", 0.0)
        return StateResult(value, length, moves, marks, error, unbounded)

    def all_results(self) -> GraphResults:
        return self.results_at(np.arange(len(self.states)))

    def results_at(self, numbers: Array) -> GraphResults:
        rising, places = _in_order(numbers)
        results = self.columns(rising).results
        return results if places is None else results.of_states(places)

    def nim_values_at(self, numbers: Array) -> Array | None:
        rising, places = _in_order(numbers)
        values = self.columns(rising).nim_values
        return values if values is None or places is None else values.take(places)

    @property
    def layout(self) -> Layout | None:
        return self.states.layout

    def rows_at(self, numbers: Array) -> Array:
        return self.states.rows_at(numbers)

    def columns(self, numbers: Array, boundary: Array | None = None) -> Columns:
        """Return the results of some states, followed by those of `boundary`. Each array must be rising."""
        boundary = numbers[:0] if boundary is None else boundary
        results = self._blank(len(numbers) + len(boundary))
        nim_values, signatures = np.empty(len(results.arrays.marks), np.int32), np.empty(len(numbers), np.uint64)
        kept = {"nim", "signature"}
        for group, group_begins in ((numbers, 0), (boundary, len(numbers))):
            for shard, places, begins in self.states.by_shard(group):
                arrays, at = self.states.results_of(shard), group_begins + begins
                shards.unpack_results(arrays, places, results.arrays, at)
                self._copy_extras(shard, places, results, at)
                kept &= set(arrays["records"].dtype.names or ())
                if "nim" in kept:
                    nim_values[at : at + len(places)] = arrays["records"]["nim"][places]
                if "signature" in kept and group is numbers:
                    signatures[at : at + len(places)] = arrays["records"]["signature"][places]
        return Columns(results, nim_values if "nim" in kept else None, signatures if "signature" in kept else None)

    def _copy_extras(self, shard: int, places: Array, results: GraphResults, at: int) -> None:
        extras = self._extras(shard)
        if extras.mixed or extras.unbounded:
            for index in np.flatnonzero(np.isin(places, [*extras.mixed, *extras.unbounded])).tolist():
                place = int(places[index])
                if place in extras.mixed:
                    results.mixed[at + index] = extras.mixed[place]
                if place in extras.unbounded:
                    results.unbounded[at + index] = extras.unbounded[place]

    def _extras(self, shard: int) -> shards.Extras:
        if shard not in self._known_extras:
            self._known_extras[shard] = shards.extras_of(self.states.results_of(shard))
        return self._known_extras[shard]

    def rows(self) -> "StateRows | None":
        return self.states.rows()

    def players_at(self, index: int) -> int:
        """Return how many players' values are stored for a state."""
        shard, place = self.states.place_of(index)
        return len(shards.value_at(self.states.results_of(shard), place))

    def signatures(self, index: int) -> list[int] | None:
        signature = self._column("signature", index)
        shard, place = self.states.place_of(index)
        return None if signature is None else self._extras(shard).signatures.get(place) or [signature]

    def mixed_strategies(self, index: int) -> MixedProfile | None:
        shard, place = self.states.place_of(index)
        return self._extras(shard).profiles.get(place)

    def nim_value(self, index: int) -> int | None:
        return self._column("nim", index)

    def _column(self, name: str, index: int) -> int | None:
        """Return one field of a state's record, or None if the store does not keep that field."""
        shard, place = self.states.place_of(index)
        records = self.states.results_of(shard)["records"]
        return int(records[name][place]) if name in (records.dtype.names or ()) else None

    def _blank(self, states: int) -> GraphResults:
        arrays = blank_arrays(states, self.states.view.players, np.dtype(self.summary.arithmetic))
        return GraphResults(arrays, self.summary.scale)


def _in_order(numbers: Array) -> tuple[Array, Array | None]:
    """Return the distinct numbers in rising order, with the place of each in that order, or None if none has moved."""
    if (numbers[:-1] < numbers[1:]).all():
        return numbers, None
    return np.unique(numbers, return_inverse=True)
