"""The tables in which kernels index the payoffs and probabilities that machine code writes, and their reading."""

import functools
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from perfectplay.compiler.types.ints import IS_FLOAT, IS_INT, IS_PARAMETER
from perfectplay.rules.float_arrays import vector_ids
from perfectplay.rules.numbers import NumberError, Numbers
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number, Vector
from perfectplay.runtime.progress import LONG_LIST, pulse, pulsing
from perfectplay.runtime.resources import garbage_collection_paused
from perfectplay.statespace.graph import Edges, first_edges
from perfectplay.statespace.guards import number_of
from perfectplay.statespace.hash_table import RowHashTable, table_of

_BATCH = 1 << 21  # The indices that are renumbered at a time, to save memory.
_VECTOR_BATCH = 1 << 14  # The vectors that are read between two reports of progress.
_UNREAD = -2  # In place of the view's index of a distribution.


class NumberTables:
    """One thread's distinct payoff vectors and probabilities, as a program wrote them.

    A number may be written as the slot of a run-time parameter, and is then read from `parameters`.

    Attributes:
        vectors: the payoffs and rewards.
        probabilities: each move's probabilities, as a chain of rows: the row before or -1, and then a number's words.
    """

    def __init__(self, players: int, parameters: Sequence[Any]) -> None:
        self.vectors = table_of(np.array([[0, IS_INT] * players], np.int64))
        self.probabilities, self.parameters = RowHashTable.empty(3), parameters
        self._vector_ids: list[int] = []
        self._probability_ids = np.empty(0, np.int32)

    @garbage_collection_paused()
    def renumber(self, edges: Edges, numbers: Numbers) -> None:
        """Replace the kernels' indices of payoffs and probabilities by those in `numbers`. A bad one gets -1."""
        self._vector_ids += _vector_indices(numbers, self.read_vectors(len(self._vector_ids)))
        for indices in (edges.reward, edges.payoff):
            _renumber(indices, np.array(self._vector_ids, np.int32))
        count, known = int(self.probabilities.used[0]), self._probability_ids
        self._probability_ids = ids = np.concatenate([known, np.full(count - len(known), _UNREAD, np.int32)])
        is_used = np.zeros(count, bool)
        is_used[edges.probabilities] = True
        new, probabilities_id = np.flatnonzero(is_used & (ids == _UNREAD)), numbers.probabilities_reader()
        ids[new] = [index_of(probabilities_id, given) for given in pulsing(self.read_probabilities(new))]
        _renumber(edges.probabilities, ids)

    def read_vectors(self, first: int) -> list[Vector]:
        """Return the vectors from this index on."""
        numbers = iter(self._numbers_of(self.vectors.matrix()[first:].reshape(-1, 2)))
        return list(zip(*[numbers] * (self.vectors.width // 2), strict=True))

    def read_probabilities(self, lasts: Array) -> Iterator[Vector]:
        """Yield the probabilities of the chains that end in these rows. A batch of chains is followed at once."""
        chains = self.probabilities.matrix()
        for first in range(0, len(lasts), LONG_LIST):
            rows = lasts[first : first + LONG_LIST]
            owners, steps = np.arange(len(rows)), []
            while len(rows):
                steps.append((owners, rows))
                goes_on = (before := chains[rows, 0]) >= 0
                owners, rows = owners[goes_on], before[goes_on]
            owners, rows = map(np.concatenate, zip(*reversed(steps), strict=True))
            numbers = iter(self._numbers_of(chains[rows[owners.argsort(kind="stable")], 1:]))
            for size in np.bincount(owners).tolist():
                yield tuple(islice(numbers, size))

    def _numbers_of(self, pairs: Array) -> list[Number]:
        """Decode numbers from their two words. Ints and floats are decoded all at once."""
        top, bottom = pairs.T
        numbers, is_float = top.astype(object), bottom == IS_FLOAT
        numbers[is_float] = top[is_float].view(np.float64)
        others = np.flatnonzero(~is_float & (bottom != IS_INT))
        numbers[others] = np.fromiter(
            map(functools.cache(self._number), *pairs[others].T.tolist()), object, len(others)
        )
        decoded: list[Number] = numbers.tolist()
        return decoded

    def _number(self, top: int, bottom: int) -> Number:
        return self.parameters[top] if bottom == IS_PARAMETER else number_of(top, bottom)


def first_bad_number(edges: Edges) -> int | None:
    """Return the first state in which `NumberTables.renumber` found a bad payoff, reward or probability, or None."""
    if all(array.min(initial=0) >= 0 for array in (edges.payoff, edges.probabilities, edges.reward)):
        return None
    found = [*np.flatnonzero(edges.payoff < 0)[:1]]
    for array, starts in ((edges.probabilities, edges.first_move), (edges.reward, first_edges(edges))):
        found += [starts.searchsorted(index, "right") - 1 for index in np.flatnonzero(array < 0)[:1]]
    return int(min(found))


def index_of(file_under: Callable[[Vector], int], given: Vector) -> int:
    """Return the view's index of these numbers, or -1 if it refuses them."""
    try:
        return file_under(given)
    except NumberError:
        return -1


def _vector_indices(numbers: Numbers, vectors: list[Vector]) -> list[int]:
    """Return the view's index of each vector, or -1 for one that it refuses."""
    indices: list[int] = []
    for first in range(0, len(vectors), _VECTOR_BATCH):
        batch = vectors[first : first + _VECTOR_BATCH]
        try:
            indices += vector_ids(numbers, batch)
        except NumberError:
            indices += [index_of(numbers.vector_id, given) for given in batch]
        pulse()
    return indices


def _renumber(array: Array, numbers: Array) -> None:
    if (numbers != np.arange(len(numbers))).any():
        for at in range(0, len(array), _BATCH):
            array[at : at + _BATCH] = numbers[array[at : at + _BATCH]]
