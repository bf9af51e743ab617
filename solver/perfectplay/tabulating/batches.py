"""Goes through a solution in batches, of the quickest kind that suits it."""

import functools
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

import numpy as np

from perfectplay.answers.oracle import Oracle, TableOracle
from perfectplay.jit import Array
from perfectplay.progress import Monitor
from perfectplay.rules.base import Move, State
from perfectplay.rules.numbers import Number
from perfectplay.sums.unsplit import PartsOracle, UnsplitParts
from perfectplay.tabulating.batch import UNKNOWN, Batch, MoveRows, Values
from perfectplay.tabulating.decoding import Coded, object_array
from perfectplay.tabulating.table_batch import MachineCode, TableBatch

BATCH_SIZE = 1 << 16
_AHEAD = 2


class NoRemotenessWarning(UserWarning):
    """A sum's parts lead to too many whole states."""


def batches(oracle: Oracle, monitor: Monitor, fields_only: bool = False) -> Iterator[Batch]:
    """In the order in which states are listed. There is at least one, though it may be empty."""
    selection, batch_of = oracle.selection(), _maker(oracle, monitor, fields_only)
    count = len(oracle.states if selection is None else selection)
    for first in range(0, max(count, 1), BATCH_SIZE):
        monitor.tick(f"reading {oracle.unit}s", first, count)
        end = min(first + BATCH_SIZE, count)
        yield batch_of(np.arange(first, end) if selection is None else selection.numbers[first:end])


def listed_batches(oracle: Oracle, monitor: Monitor, for_values: bool) -> Iterator[Batch]:
    """`batches`, whose moves are listed on another thread while the one before is in use."""
    with ThreadPoolExecutor(1) as helper:
        waiting: deque[tuple[Batch, Future[None]]] = deque()
        for batch in chain(batches(oracle, monitor), [None] * _AHEAD):
            if batch is not None:
                waiting.append((batch, helper.submit(batch.list_ahead, for_values)))
            if waiting and (batch is None or len(waiting) > _AHEAD):
                ready, listing = waiting.popleft()
                listing.result()
                yield ready


def _maker(oracle: Oracle, monitor: Monitor, fields_only: bool) -> Callable[[Array], Batch]:
    if isinstance(oracle, TableOracle) and oracle.is_perfect_play:
        return functools.partial(TableBatch, oracle, code=MachineCode(oracle))
    if fields_only or not isinstance(oracle, PartsOracle) or not len(oracle.listed_states):
        return functools.partial(Batch, oracle)
    if unsplit := oracle.unsplit_parts(monitor):
        return functools.partial(_UnsplitBatch, oracle, unsplit=unsplit, code=MachineCode(unsplit.oracle))
    return functools.partial(_PartsBatch, oracle)


class _PartsBatch(Batch):
    """Of parts whose whole states are too many to solve, so that only their nim-values or forms tell of them."""

    @functools.cached_property
    def remoteness(self) -> Array:
        message = "remoteness is left out, since the parts of this sum lead to too many whole states"
        warnings.warn(message, NoRemotenessWarning, stacklevel=5)
        return np.full(len(self), UNKNOWN)

    def _weights(self, state: State) -> dict[Move, Number]:
        return dict.fromkeys(self.oracle.best_moves(state)[:1], 1)


class _UnsplitBatch(Batch):
    """Of parts that were also solved as whole states."""

    def __init__(self, oracle: Oracle, numbers: Array, unsplit: UnsplitParts, code: MachineCode) -> None:
        super().__init__(oracle, numbers)
        self._unsplit, self._code = unsplit, code

    @functools.cached_property
    def _whole(self) -> Batch:
        selection = self.oracle.selection()
        places = self.numbers if selection is None else selection.places_of(self.numbers)
        return TableBatch(self._unsplit.oracle, places, self._code)

    @functools.cached_property
    def values(self) -> Values:
        return self._whole.values

    @functools.cached_property
    def outcomes(self) -> Array:
        return self._whole.outcomes

    @functools.cached_property
    def remoteness(self) -> Array:
        return self._whole.remoteness

    @functools.cached_property
    def nim_values(self) -> Array:
        return self._whole.nim_values

    @functools.cached_property
    def policy(self) -> Coded:
        policy = self._whole.policy
        return policy._replace(distinct=self._own(policy.distinct))

    @functools.cached_property
    def moves(self) -> MoveRows:
        rows = self._whole.moves
        return rows._replace(move=self._own(rows.move))

    def _own(self, moves: Array) -> Array:
        own_move = self._unsplit.own_move
        return moves if own_move is None else object_array(None if move is None else own_move(move) for move in moves)
