"""A shard is some states' keys in one bundle, and their results in another. This file packs and unpacks both."""

import bisect
import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from perfectplay.answers.signatures import chosen_signatures, signature_in
from perfectplay.engine.results import GraphResults, ResultArrays, Unbounded
from perfectplay.graph import Graph
from perfectplay.jit import Array
from perfectplay.rules.base import State
from perfectplay.rules.numbers import to_text
from perfectplay.store import codec
from perfectplay.store.storage import Bundle


def record_type(players: int, value: Any, longest: int, most_moves: int, marks: bool, nim: bool) -> Any:
    """One state's results, in as few bytes as the game allows. Exact fractions are kept apart, as text."""
    fields: list[Any] = [] if np.dtype(value) == object else [("value", value, (players,))]
    fields += [("length", "i1" if longest < 127 else "<i4"), ("choice", "u1" if most_moves < 256 else "<i4")]
    fields += [("marks", "u1")] * marks + [("error", "<f8")] * (np.dtype(value) == np.float64)
    # Elsewhere, the policy's move is known by its results.
    fields += [("signature", "<u8")] * (marks or np.dtype(value) == np.float64)
    return np.dtype(fields + [("nim", "i1" if most_moves < 127 else "<i4")] * nim)


def pack_results(
    graph: Graph, solved: GraphResults, dtype: Any, nim: Array | None, numbers: Array | None = None
) -> Bundle:
    """The results of a graph's own states. `numbers` has each state's number in the whole store, if that differs."""
    count = len(graph)
    records = np.empty(count, dtype)
    columns: dict[str, Any] = solved.arrays._asdict() | {"nim": nim}
    if "signature" in dtype.names:
        columns["signature"] = chosen_signatures(graph, solved.arrays.choice, numbers)

    def number(state: int) -> int:
        """The cycles of boundary states are already numbered in the whole game, and are told apart by their sign."""
        return ~state if state < 0 else state if numbers is None else int(numbers[state])

    def entry(state: int, move: int, weight: Any) -> list[Any]:
        return [
            move,
            codec.number_to_json(weight),
            signature_in(graph, int(graph.edges.first_move[state]) + move, numbers),
        ]

    for name in dtype.names:
        _copy(records[name], columns[name][:count])
    bundle = {"records": records}
    if "value" not in dtype.names:
        bundle |= _texts(" ".join(map(to_text, row)).encode() for row in solved.arrays.value[:count].tolist())
    mixed = [[state, [entry(state, *pair) for pair in moves.items()]] for state, moves in solved.mixed.items()]
    unbounded = [
        [
            state,
            *([codec.number_to_json(x) for x in vector] for vector in each[:2]),
            each.drift,
            list(map(number, each.cycle)),
        ]
        for state, each in solved.unbounded.items()
        if state < count
    ]
    if mixed or unbounded:
        bundle["extras"] = np.frombuffer(codec.dumps({"mixed": mixed, "unbounded": unbounded}), np.uint8)
    return bundle


def joined_results(bundles: list[Bundle]) -> Bundle:
    """The results of several runs of states, as those of one."""
    if len(bundles) == 1:
        return bundles[0]
    joined = {
        "records": np.concatenate([bundle["records"].view(np.uint8) for bundle in bundles]).view(
            bundles[0]["records"].dtype
        )
    }
    if "text" in bundles[0]:
        joined |= _texts(text_at(bundle, place) for bundle in bundles for place in range(len(bundle["records"])))
    extras: dict[str, list[Any]] = {"mixed": [], "unbounded": []}
    for bundle, first in zip(
        bundles, np.cumsum([0, *(len(each["records"]) for each in bundles)]).tolist(), strict=False
    ):
        for kind, entries in json.loads(bundle["extras"].tobytes()).items() if "extras" in bundle else ():
            extras[kind] += [[first + place, *rest] for place, *rest in entries]
    return joined | ({"extras": np.frombuffer(codec.dumps(extras), np.uint8)} if any(extras.values()) else {})


def unpack_results(bundle: Bundle, places: Array, into: ResultArrays, at: int) -> None:
    """Copies the results at these places to consecutive states, from `at` on."""
    records, span = bundle["records"].take(places), slice(at, at + len(places))
    for name in records.dtype.names or ():
        if name in ResultArrays._fields:
            _copy(getattr(into, name)[span], records[name])
    if "text" in bundle:
        wanted, again = np.unique(places, return_inverse=True)
        rows = [
            [codec.number_from_json(word) for word in text_at(bundle, place).decode().split()]
            for place in wanted.tolist()
        ]
        into.value[span] = np.array(rows, object)[again]


def _copy(into: Array, source: Array) -> None:
    """A column at a time: NumPy is many times slower across short, strided rows."""
    for column, values in zip(np.atleast_2d(into.T), np.atleast_2d(source.T), strict=True):
        column[:] = values


class Extras(NamedTuple):
    """By place."""

    mixed: dict[int, dict[int, Any]]
    unbounded: dict[int, Unbounded]
    signatures: dict[int, list[int]]  # Of the moves that are mixed. Format 1 has none.


def extras_of(bundle: Bundle) -> Extras:
    if "extras" not in bundle:
        return Extras({}, {}, {})
    extras, read = json.loads(bundle["extras"].tobytes()), codec.number_from_json
    unbounded = {
        place: Unbounded(tuple(map(read, gain)), tuple(map(read, bias)), tuple(drift), tuple(cycle))
        for place, gain, bias, drift, cycle in extras["unbounded"]
    }
    mixed = {place: {move: read(weight) for move, weight, *_ in moves} for place, moves in extras["mixed"]}
    return Extras(
        mixed, unbounded, {place: [each for move in moves for each in move[2:]] for place, moves in extras["mixed"]}
    )


def pack_rows(rows: Array) -> Bundle:
    """Rows in any order. Sorted ones need no `by_key`."""
    return {"rows": rows, "by_key": np.lexsort(rows.T[::-1]).astype(np.int32)}


def pack_states(states: Iterable[State]) -> Bundle:
    listed = list(states)
    digests = np.array([codec.digest(state) for state in listed], np.int64)
    by_key = np.argsort(digests, kind="stable").astype(np.int32)
    return _texts(codec.dumps(codec.to_json(state)) for state in listed) | {
        "digests": digests[by_key],
        "by_key": by_key,
    }


def find_row(bundle: Bundle, row: list[int]) -> int | None:
    rows, by_key = bundle["rows"], bundle.get("by_key", range(len(bundle["rows"])))
    if len(row) == 1 and "by_key" not in bundle and rows.flags.aligned:
        rank = int(rows[:, 0].searchsorted(row[0]))
    else:
        rank = bisect.bisect_left(by_key, row, key=lambda place: rows[place].tolist())
    return int(by_key[rank]) if rank < len(rows) and rows[by_key[rank]].tolist() == row else None


def _texts(texts: Iterable[bytes]) -> Bundle:
    listed = list(texts)
    return {
        "text": np.frombuffer(b"".join(listed), np.uint8),
        "ends": np.cumsum([0, *map(len, listed)], dtype=np.int64),
    }


def text_at(bundle: Bundle, place: int) -> bytes:
    return bundle["text"][bundle["ends"][place] : bundle["ends"][place + 1]].tobytes()
