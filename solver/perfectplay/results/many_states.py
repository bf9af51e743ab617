"""Answers one question for many states that a user gives, from a table's arrays where that is possible.

The arrays answer only for states that were solved themselves, and have finite totals. Any other state is put to the
single query, which finds an equivalent one or raises the error.
"""

from collections.abc import Callable, Iterable, Sized
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from perfectplay.errors import ParameterError, brief
from perfectplay.results.batch import OUTCOMES, Batch
from perfectplay.results.columns import object_array
from perfectplay.results.oracle import Oracle
from perfectplay.results.table_batch import batch_maker
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.base import State, is_hashable
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import for_users
from perfectplay.runtime.progress import Monitor, pulsing

T = TypeVar("T")

WORTH_ARRAYS = 1_000  # States.
_AT_ONCE = 1 << 15


def values_in(batch: Batch) -> Array:
    """Return what `Solution.value` gives for each state of a batch that has a finite total."""
    return batch.vectors.mapped(lambda vector: for_users(vector, batch.oracle.exact)).objects()


def outcomes_in(batch: Batch) -> Array:
    """Return what `Solution.outcome` gives for each state of a batch that has a finite total."""
    return object_array(OUTCOMES).take(batch.outcomes) if batch.oracle.has_outcomes else np.full(len(batch), None)


def answers(
    oracle: Oracle,
    states: Iterable[State],
    query: Callable[[State], T],
    of_batch: Callable[[Batch], Array],
    monitor: Monitor,
) -> list[T]:
    """Return what a query gives for each state. `of_batch` gives the same for a whole batch."""
    try:
        rest = iter(states)
    except TypeError:
        raise ParameterError(f"states must be an iterable, such as a list, not {brief(states)}") from None
    total = len(states) if isinstance(states, Sized) else None
    of_table = oracle if isinstance(oracle, TableOracle) and oracle.is_perfect_play else None
    batch_of = of_table and batch_maker(oracle, monitor)
    found: list[T] = []
    while some := list(islice(rest, _AT_ONCE)):
        monitor.tick("looking up", len(found), total)
        if of_table and batch_of and len(some) >= WORTH_ARRAYS and is_hashable(tuple(some)):
            found += _from_arrays(some, _numbers_of(of_table, some), query, batch_of, of_batch)
        else:
            found += map(query, pulsing(some))
    return found


def _from_arrays(
    states: list[State],
    numbers: Array,
    query: Callable[[State], T],
    batch_of: Callable[[Array], Batch],
    of_batch: Callable[[Batch], Array],
) -> list[T]:
    """Return the answers for states that have these numbers, which are -1 for those that were not solved themselves."""
    query(states[0])  # It checks its other arguments, and that the rules are unchanged.
    found, is_answered = np.empty(len(states), object), numbers >= 0
    if is_answered.any():
        distinct, places = np.unique(numbers[is_answered], return_inverse=True)
        batch = batch_of(distinct)
        found[is_answered] = of_batch(batch).take(places)
        is_answered[is_answered.copy()] = batch.values.is_finite.take(places)
    listed: list[T] = found.tolist()
    for place in pulsing(np.flatnonzero(~is_answered).tolist()):
        listed[place] = query(states[place])
    return listed


def _numbers_of(oracle: TableOracle, keys: list[State]) -> Array:
    """Return the number of each of these hashable states, or -1 for one that was not solved itself."""
    states: Any = oracle.states
    find = oracle.number_of if oracle.needs_identical_states else states.find
    is_packed = hasattr(states, "numbers_of") and not oracle.needs_identical_states
    if is_packed and (rows := states.layout.rows_of(keys)) is not None:
        return states.numbers_of(rows)  # type: ignore[no-any-return]
    return np.array([-1 if number is None else number for number in map(find, pulsing(keys))], np.int64)
