"""The columns that tell of a state's results, beside those of its fields."""

from collections.abc import Callable, Container
from typing import NamedTuple

import numpy as np

from perfectplay.answers.oracle import Oracle
from perfectplay.jit import Array
from perfectplay.rules.base import CHANCE
from perfectplay.tabulating.batch import OUTCOMES, UNKNOWN, Batch
from perfectplay.tabulating.decoding import object_array

MOVER, VALUE, OUTCOME, REMOTENESS, GRUNDY, POLICY = "mover", "value", "outcome", "remoteness", "grundy", "policy"


class Column(NamedTuple):
    """Of numbers."""

    read: Callable[[Batch], Array]
    gap: int | None = None  # What stands where the query would give None, and for chance as a mover.
    labels: tuple[str, ...] = ()  # If there are any, its numbers are places among them.

    def for_users(self, batch: Batch) -> Array:
        numbers = self.read(batch)
        if self.labels:
            return np.where(numbers == self.gap, np.array(None), object_array(self.labels).take(numbers))
        if self.gap is None or not (numbers == self.gap).any():
            return numbers
        return np.where(numbers == self.gap, np.array(None), numbers.astype(object))


def value_names(players: int) -> list[str]:
    return [f"{VALUE}_{player}" for player in range(players)] if players > 1 else [VALUE]


def policy_names(oracle: Oracle) -> list[str]:
    return [f"{POLICY}_{player}" for player in (0, 1)] if oracle.is_simultaneous else [POLICY]


def result_columns(oracle: Oracle) -> dict[str, Column]:
    """Those that this solution has, in order. The policy's, which holds moves, comes after them."""
    view, columns = oracle.view, {}
    if not view.alternating and not oracle.is_simultaneous and (view.players > 1 or view.methods.turn is not None):
        columns[MOVER] = Column(lambda batch: batch.movers, gap=int(CHANCE))
    for player, name in enumerate(value_names(view.players)):
        columns[name] = _values_of(player)
    if oracle.has_outcomes:
        columns[OUTCOME] = Column(lambda batch: batch.outcomes, gap=UNKNOWN, labels=OUTCOMES)
        columns[REMOTENESS] = Column(lambda batch: batch.remoteness, gap=UNKNOWN)
    if view.has_nim_values:
        columns[GRUNDY] = Column(lambda batch: batch.nim_values, gap=UNKNOWN)
    return columns


def _values_of(player: int) -> Column:
    return Column(lambda batch: batch.values.for_users()[:, player])


def beside(fields: Container[str], name: str) -> str:
    """A result's column, with underscores after its name if a field has that name."""
    while name in fields:
        name += "_"
    return name
