"""What the algorithms read besides the graph, and what they write."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import Factory, define

from perfectplay.graph import Graph, offsets
from perfectplay.jit import Array
from perfectplay.rules.numbers import Exact, Vector, fraction, to_float

ENDLESS = 2**31 - 1  # The length of play that does not end.

# A state's marks.
CYCLIC = 1  # It lies on a cycle.
TIED = 2  # Its mover has best moves that differ for somebody else.
UNBOUNDED = 4  # Its total is infinite or undefined.

# What play may do to a player's total.
RISES, FALLS, SWINGS = 1, 2, 4

EPSILON = 2.0**-52  # Twice the unit of rounding, which leaves room for second-order terms.
TINY = 1e-300  # More than any loss to underflow.
TIE = 2.0**-44  # Floats this close, relative to the terms that made them, are tied.


class Terms(NamedTuple):
    """A game's numbers, in the arithmetic in use."""

    vectors: Array  # By vector and player.
    probability: Array  # All the odds, end to end.
    first_probability: Array
    endless: int
    flip: int  # 1 if values swap across a move.
    players: int


class ResultArrays(NamedTuple):
    """By state, boundary states included."""

    value: Array  # By state and player.
    length: Array  # The moves that the policy takes to the end, in a game without chance.
    choice: Array  # The policy's move, counted from the state's first.
    marks: Array
    error: Array  # In floats, a bound on the value's error and on half of what a deviation gains. Else empty.


class Unbounded(NamedTuple):
    """A total that does not converge, as the limit of light discounting: `gain` per move, and `bias` once."""

    gain: Vector
    bias: Vector
    drift: tuple[int, ...]  # RISES, FALLS and SWINGS, by player.
    cycle: tuple[int, ...]  # States of a cycle that is to blame.


@define(eq=False)
class GraphResults:
    """Values are `results.value / scale`."""

    results: ResultArrays
    scale: int = 1
    mixed: dict[int, dict[int, Any]] = Factory(dict)  # State, then move, to probability.
    unbounded: dict[int, Unbounded] = Factory(dict)

    @property
    def in_floats(self) -> bool:
        return len(self.results.error) > 0


def blank_results(states: int, players: int, dtype: Any) -> ResultArrays:
    error = np.zeros(states if dtype == np.float64 else 0)
    columns = (np.zeros(states, kind) for kind in (np.int32, np.int32, np.uint8))
    return ResultArrays(np.zeros((states, players), dtype), *columns, error)  # type: ignore[call-arg]


def whole_type(scale: int, largest: int) -> tuple[Any, int]:
    """The dtype and the scale for totals up to `largest`, all multiples of 1 / scale."""
    bound = scale * max(largest, 1)
    return (np.int8, scale) if bound < 2**7 else (np.int64, scale) if bound < 2**62 else (object, 1)


def terms_of(graph: Graph, dtype: Any, scale: int = 1) -> Terms:
    numbers = graph.numbers
    vectors = [number * scale if scale > 1 else number for vector in numbers.vectors for number in vector]
    odds = [probability for each in numbers.odds for probability in each] if graph.has_chance else [1]
    first = offsets(np.array([len(each) for each in numbers.odds]))
    table = _array(vectors, dtype).reshape(-1, graph.players)
    return Terms(table, _array(odds, dtype), first, graph.endless, int(graph.alternating), graph.players)


def _array(numbers: Sequence[Exact], dtype: Any) -> Array:
    convert: Any = to_float if dtype == np.float64 else (lambda number: number) if np.dtype(dtype) == object else int
    return np.array([convert(number) for number in numbers], dtype)


def as_floats(numbers: Array) -> Array:
    try:
        return numbers.astype(float)
    except OverflowError:
        return np.array(np.frompyfunc(to_float, 1, 1)(numbers), float)


def as_fractions(numbers: Array) -> Array:
    """Floats are taken at their binary values."""
    return np.asarray(np.frompyfunc(fraction, 1, 1)(numbers.astype(object)))
