"""Whether every equilibrium of a solved game has the same values.

That is so for one player, and for a constant-sum game of two. In any other game, ties and cycles are searched.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from perfectplay.errors import NotCompilableError
from perfectplay.runtime.numbers import Exact, Number
from perfectplay.solvers.components import Order
from perfectplay.solvers.results import TIED, GraphResults
from perfectplay.statespace.graph import Graph


class Uniqueness(NamedTuple):
    """What is known of whether a game's values are unique."""

    unique: bool | None  # None if it was neither proved nor disproved.
    state: int | None = None  # Where a tie, or else a second equilibrium, was found.
    tie: bool = False


UNIQUE = Uniqueness(True)


def weaker(first: Uniqueness, second: Uniqueness) -> Uniqueness:
    """Return what holds of two pieces of a game together. If they agree, that is the first."""
    return min(first, second, key=lambda each: (False, None, True).index(each.unique))


def endless_sums(payoffs: tuple[Exact, ...], signs: tuple[int, ...]) -> set[Number]:
    """Return the sum of the endless payoffs, as a set. It is empty for opposite infinities, which suit any sum."""
    if not signs:
        return {sum(payoffs)}
    return set() if 1 in signs else {-math.inf}


def has_one_value(players: int, sums: Collection[object] | None) -> bool:
    """Return whether there is one player, or two in a constant-sum game. The values are then unique.

    `sums` are as from `graph.final_sums`, with that of the endless payoffs among them if play can last for ever.
    """
    return players == 1 or (players == 2 and sums is not None and len(sums) <= 1)


def search_uniqueness(graph: Graph, order: Order, results: GraphResults) -> Uniqueness:
    """Look in a general-sum game for a tie that matters, and then for a second equilibrium in a cycle."""
    if graph.simultaneous:  # It was solved, so it is constant-sum.
        return UNIQUE
    if len(tied := np.flatnonzero(results.marks[: len(graph)] & TIED)):
        return Uniqueness(False, int(tied[0]), tie=True)
    if not order.has_cycles:
        return UNIQUE
    if graph.endless_signs:
        return Uniqueness(None)
    from perfectplay.solvers.strategy_iteration.equilibria import search_cycles

    if graph.discount != 1:
        from perfectplay.solvers.preprocessing import undiscounted

        graph, results = undiscounted(graph, results)
    return Uniqueness(*search_cycles(graph, order, results))


def require_any_order(uniqueness: Uniqueness, players: int, has_cycles: bool) -> None:
    """Raise NotCompilableError if a value may depend on the order of moves, which the compiler has not kept."""
    if uniqueness.unique is not True and (players > 2 or has_cycles):
        raise NotCompilableError(
            "its moves come in the order of a set, and which of the tied ones comes first may change a value; "
            "loop over sorted(...) of the set instead"
        )
