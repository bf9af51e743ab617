"""Packs and unpacks the two files of a shard: one with its states, and one with their results.

Most results are fixed-width records. The rest are "extras", a JSON document with up to three lists of entries. Each
entry is a list that begins with its state's place in the shard, and goes on as follows.

- `mixed`, for a policy that mixes moves: a list with each move's place, weight and, from format 2 on, signature.
- `unbounded`, for a state with no finite total: the fields of `Unbounded`.
- `mixes`, for a state on a cycle with simultaneous moves: for each player, a list of colour classes with weights.
"""

import bisect
import json
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from perfectplay.results.table import chosen_signatures, colouring_in, signature_in
from perfectplay.rules.base import State
from perfectplay.runtime.formatting import Json
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, Number, Vector, to_text
from perfectplay.runtime.progress import pulsing
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.results import GraphResults, MixedProfile, ResultArrays, Unbounded
from perfectplay.statespace.graph import Graph
from perfectplay.store import codec
from perfectplay.store.storage import NamedArrays

_Entries: TypeAlias = dict[str, list[Json]]


class Extras(NamedTuple):
    """The decoded extras of a shard, each keyed by its state's place in the shard."""

    mixed: dict[int, dict[int, Number]]
    unbounded: dict[int, Unbounded]
    signatures: dict[int, list[int]]  # The signatures of the moves that a mixed policy plays.
    profiles: dict[int, MixedProfile]  # Both players' mixed strategies, by colour class.


def record_type(
    players: int,
    value: np.dtype[np.generic],
    *,
    longest: int | None,
    most_moves: int,
    has_marks: bool,
    has_nim_values: bool,
) -> np.dtype[np.void]:
    """Return the NumPy type of one state's results, in as few bytes as the game allows.

    Exact fractions are left out, and are stored as text. `longest` is None where the length of play means nothing.
    """
    in_floats = value == np.float64
    columns = {
        "value": None if value == object else (value, (players,)),
        "length": None if longest is None else "i1" if longest < 127 else "<i4",
        "choice": "u1" if most_moves < 256 else "<i4",
        "marks": "u1" if has_marks else None,
        "error": "<f8" if in_floats else None,
        "signature": "<u8" if has_marks or in_floats else None,  # Elsewhere, the policy's move is known by its results.
        "nim": ("i1" if most_moves < 127 else "<i4") if has_nim_values else None,
    }
    return np.dtype([(name, kind) for name, kind in columns.items() if kind])


def pack_results(
    graph: Graph, results: GraphResults, record: np.dtype[np.void], nim: Array | None, numbers: Array | None = None
) -> NamedArrays:
    """Pack the results of a graph's states, other than its boundary states, as the arrays of a results file.

    `numbers` has each state's number in the whole store, if that differs from its number in the graph.
    """
    count, names = len(graph), record.names or ()
    require_memory(count * (record.itemsize if "value" in names else record.itemsize + 200 * graph.players))
    columns = results.arrays._asdict()
    if nim is not None:
        columns["nim"] = nim
    if "signature" in names:
        columns["signature"] = chosen_signatures(graph, results.arrays.choice, numbers)
    arrays = {"records": records_of(record, count, columns)}
    if "value" not in names:
        arrays |= _texts(" ".join(map(to_text, row)).encode() for row in results.arrays.value[:count].tolist())
    mixed = [_mixed_entry(graph, state, weights, numbers) for state, weights in results.mixed.items()]
    unbounded = [_unbounded_entry(state, total, numbers) for state, total in results.unbounded.items() if state < count]
    profiles = [_profile_entry(graph, state, by_place, numbers) for state, by_place in results.cycle_strategies.items()]
    return arrays | _packed_extras({"mixed": mixed, "unbounded": unbounded, "mixes": profiles})


def pack_without_signatures(results: GraphResults, nim: Array | None) -> NamedArrays:
    """Pack results in ints or floats that have no extras, and whose moves are known only by their places."""
    arrays, count = results.arrays, len(results.arrays.marks)
    record = record_type(
        arrays.value.shape[1],
        arrays.value.dtype,
        longest=int(arrays.length.max()),
        most_moves=max(int(arrays.choice.max()), 0 if nim is None else int(nim.max())),
        has_marks=True,
        has_nim_values=nim is not None,
    )
    record = np.dtype([(name, record[name]) for name in record.names or () if name != "signature"])
    require_memory(count * record.itemsize)
    return {"records": records_of(record, count, arrays._asdict() | ({} if nim is None else {"nim": nim}))}


def records_of(record: np.dtype[np.void], count: int, columns: dict[str, Array]) -> Array:
    """Gather the first `count` items of the columns that a record type names into an array of records."""
    records = np.empty(count, record)
    for name in record.names or ():
        _copy(records[name], columns[name][:count])
    return records


def _mixed_entry(graph: Graph, state: int, weights: dict[int, Number], numbers: Array | None) -> Json:
    first = int(graph.edges.first_move[state])
    moves = [
        [move, codec.number_to_json(weight), signature_in(graph, first + move, numbers)]
        for move, weight in weights.items()
    ]
    return [state, moves]


def _unbounded_entry(state: int, total: Unbounded, numbers: Array | None) -> Json:
    # The cycles of boundary states are already numbered in the whole game, and are told apart by their sign.
    cycle = [~each if each < 0 else each if numbers is None else int(numbers[each]) for each in total.cycle]
    gain, bias = (list(map(codec.number_to_json, vector)) for vector in (total.gain, total.bias))
    return [state, gain, bias, list(total.drift), cycle]


def _profile_entry(graph: Graph, state: int, by_place: MixedProfile, numbers: Array | None) -> Json:
    by_colour = colouring_in(graph, state, numbers).by_colour(by_place)
    first, second = ([[colour, codec.number_to_json(weight)] for colour, weight in own.items()] for own in by_colour)
    return [state, first, second]


def _packed_extras(entries: _Entries) -> NamedArrays:
    if not any(entries.values()):
        return {}
    document = {name: listed for name, listed in entries.items() if listed or name != "mixes"}
    return {"extras": np.frombuffer(codec.dumps(document), np.uint8)}


def _entries_of(arrays: NamedArrays) -> _Entries:
    document = json.loads(arrays["extras"].tobytes()) if "extras" in arrays else {}
    return {name: document.get(name, []) for name in ("mixed", "unbounded", "mixes")}


def extras_of(arrays: NamedArrays) -> Extras:
    """Decode the extras of a results file."""
    mixed, unbounded, profiles = _entries_of(arrays).values()
    read = codec.number_from_json

    def weights(pairs: list[Json]) -> dict[int, Exact]:
        return {colour: read(weight) for colour, weight in pairs}

    return Extras(
        mixed={place: {move: read(weight) for move, weight, *_ in moves} for place, moves in mixed},
        unbounded={
            place: Unbounded(tuple(map(read, gain)), tuple(map(read, bias)), tuple(drift), tuple(cycle))
            for place, gain, bias, drift, cycle in unbounded
        },
        signatures={place: [signature for _, _, *rest in moves for signature in rest] for place, moves in mixed},
        profiles={place: (weights(first), weights(second)) for place, first, second in profiles},
    )


def joined_results(files: list[NamedArrays]) -> NamedArrays:
    """Concatenate the packed results of several runs of states."""
    if len(files) == 1:
        return files[0]
    require_memory(sum(array.nbytes for arrays in files for array in arrays.values()))
    raw = np.concatenate([arrays["records"].view(np.uint8) for arrays in files])  # Far quicker than by fields.
    joined = {"records": raw.view(files[0]["records"].dtype)}
    if "text" in files[0]:
        joined |= _texts(text_at(arrays, place) for arrays in files for place in range(len(arrays["records"])))
    entries, first = _entries_of({}), 0
    for arrays in files:
        for name, listed in _entries_of(arrays).items():
            entries[name] += [[first + place, *rest] for place, *rest in listed]
        first += len(arrays["records"])
    return joined | _packed_extras(entries)


def unpack_results(arrays: NamedArrays, places: Array, into: ResultArrays, at: int) -> None:
    """Copy the results at these places of a file to consecutive states of `into`, from `at` on."""
    records, span = arrays["records"].take(places), slice(at, at + len(places))
    for name in records.dtype.names or ():
        if name in ResultArrays._fields:
            _copy(getattr(into, name)[span], records[name])
    if "text" in arrays:
        wanted, again = np.unique(places, return_inverse=True)
        into.value[span] = np.array([value_at(arrays, place) for place in wanted.tolist()], object)[again]


def value_at(arrays: NamedArrays, place: int) -> Vector:
    """Return the value at one place of a results file, still scaled."""
    if "text" in arrays:
        return tuple(map(codec.number_from_json, text_at(arrays, place).decode().split()))
    return tuple(arrays["records"]["value"][place].tolist())


def _copy(into: Array, source: Array) -> None:
    """Copy an array one column at a time, since NumPy is many times slower across short, strided rows."""
    for column, values in zip(np.atleast_2d(into.T), np.atleast_2d(source.T), strict=True):
        column[:] = values


def pack_rows(rows: Array) -> NamedArrays:
    """Pack rows that are in any order, with an index for binary search. Sorted rows need no such index."""
    require_memory(32 * len(rows))
    return {"rows": rows, "by_key": np.lexsort(rows.T[::-1]).astype(np.int32)}


def pack_states(states: Iterable[State]) -> NamedArrays:
    """Pack states as JSON texts, with an index of their sorted digests."""
    listed = list(states)
    digests = np.array([codec.digest(state) for state in pulsing(listed)], np.int64)
    by_key = np.argsort(digests, kind="stable").astype(np.int32)
    texts = _texts(codec.dumps(codec.to_json(state)) for state in listed)
    return texts | {"digests": digests[by_key], "by_key": by_key}


def find_row(arrays: NamedArrays, row: list[int]) -> int | None:
    """Return the place of a row in a file of states, by binary search, or None if it is not there."""
    rows = arrays["rows"]
    if len(row) == 1 and "by_key" not in arrays and rows.flags.aligned:
        words = rows.ravel().data  # A memoryview gives Python's ints, and quickly.
        place = bisect.bisect_left(words, row[0])
        return place if place < len(words) and words[place] == row[0] else None
    by_key = arrays["by_key"] if "by_key" in arrays else range(len(rows))
    key, wanted = (rows.item, row[0]) if len(row) == 1 else (lambda place: rows[place].tolist(), row)
    rank = bisect.bisect_left(by_key, wanted, key=key)
    return int(by_key[rank]) if rank < len(rows) and key(by_key[rank]) == wanted else None


def _texts(texts: Iterable[bytes]) -> NamedArrays:
    listed = list(pulsing(texts))
    require_memory(sum(map(len, listed)) + 24 * len(listed))
    return {
        "text": np.frombuffer(b"".join(listed), np.uint8),
        "ends": np.cumsum([0, *map(len, listed)], dtype=np.int64),
    }


def text_at(arrays: NamedArrays, place: int) -> bytes:
    """Return one of the texts that a file holds end to end."""
    return arrays["text"][arrays["ends"][place] : arrays["ends"][place + 1]].tobytes()
