"""Values the moves of many states at once, from their edges and a table of results."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from perfectplay.results.batch import UNKNOWN, Values
from perfectplay.results.oracle import limit_of
from perfectplay.results.table import ResultTable
from perfectplay.rules.views.base import View
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact
from perfectplay.solvers.results import (
    CYCLIC,
    ENDLESS,
    FALLS,
    RISES,
    SWINGS,
    UNBOUNDED,
    GraphResults,
    number_array,
    tie_width,
)
from perfectplay.statespace.graph import Edges, first_branches, offsets, owners, runs, simplified, used_indices


class MoveValues(NamedTuple):
    """The value of each move of some states. The entries for chance's turns mean nothing."""

    owner: Array  # The state's place among them.
    scaled: Array  # By move and player, times the results' scale.
    scale: int
    drift: Array  # By move and player: 0, unless the total does not converge.
    length: Array  # The moves to the end after it, and itself. It means nothing with chance.

    def for_users(self) -> Array:
        """Return the values by move and player in users' numbers. A total that does not converge gets its limit."""
        values = Values(self.scaled, self.scale, np.ones(len(self.scaled), bool)).for_users()
        if not self.drift.any():
            return values
        limits = np.array([limit_of(drift) for drift in range((RISES | FALLS | SWINGS) + 1)])
        return np.where(self.drift, limits[self.drift], values)

    def are_best(self, movers: Array, own: GraphResults) -> Array:
        """Return whether each move achieves its state's value. `movers` and the results `own` are by state."""
        movers = np.maximum(movers, 0)
        least = _of_player(own.arrays.value, movers)
        if own.in_floats:
            least = least - tie_width(own.arrays.error, least)
        mover = movers.take(self.owner)
        is_best: Array = _of_player(self.scaled, mover) >= least.take(self.owner)
        return is_best & (_of_player(self.drift, mover) == 0) if self.drift.any() else is_best

    def chosen(self, movers: Array, own: GraphResults, has_outcomes: bool, is_in_order: bool) -> Array:
        """Return each state's only best move; or the first with its own results, where `policy_in` takes that.

        Any other state gets UNKNOWN. `is_in_order` says whether the moves are in the order that the interpreter gives.
        """
        arrays, owner, count = own.arrays, self.owner, len(movers)
        is_candidate = self.are_best(movers, own)
        takes_first = np.zeros(count, bool)
        if not own.in_floats:
            is_known_by_results = arrays.marks & CYCLIC == 0
            has_results = (self.scaled == arrays.value.take(owner, axis=0)).all(axis=1) & ~self.drift.any(axis=1)
            if has_outcomes:
                ours, theirs = _of_player(arrays.value, movers), _of_player(arrays.value, 1 - movers)
                is_decisive = (ours != theirs) & (arrays.marks & UNBOUNDED == 0)
                is_known_by_results |= is_decisive & (ours > theirs) & (arrays.length != ENDLESS)
                has_results &= ~is_decisive.take(owner) | (self.length == arrays.length.take(owner))
            is_candidate &= has_results | ~is_known_by_results.take(owner)
            takes_first = is_known_by_results & is_in_order
        candidates = np.flatnonzero(is_candidate)
        first = np.full(count, UNKNOWN)
        first[owner[candidates[::-1]]] = candidates[::-1]  # The last to be written stays.
        return np.where(takes_first | (np.bincount(owner[candidates], minlength=count) == 1), first, UNKNOWN)


def _of_player(by_player: Array, players: Array) -> Array:
    """Return one entry of each row: the one in the column that `players` gives for that row."""
    return by_player.take(np.arange(0, by_player.size, by_player.shape[1]) + players)


def _entries(listed: Sequence[tuple[Exact, ...]], indices: Array, dtype: DTypeLike, scale: int = 1) -> Array:
    """Return the tuples with these indices end to end, times `scale`. The many that may be unused are not read."""
    used = used_indices(indices)
    sizes = np.zeros(used[-1] + 1, np.int32)
    sizes[used] = [len(listed[index]) for index in used]
    first, numbers = offsets(sizes), [number * scale for index in used for number in listed[index]]
    return number_array(numbers, dtype).take(runs(first.take(indices), first.take(indices + 1)))


def _sums(by_branch: Array, first_branch: Array) -> Array:
    """Add up each move's rows. Floats are added in order, to round as in a query; `reduceat` adds them pairwise."""
    if by_branch.dtype != float:
        return np.add.reduceat(by_branch, first_branch[:-1])
    move = owners(first_branch)
    return np.column_stack([np.bincount(move, column, len(first_branch) - 1) for column in by_branch.T])


def move_values_of(view: View, edges: Edges, table: ResultTable) -> MoveValues:
    """Return the value of each move, as `TableOracle.worth` does for one.

    The targets of the edges are numbers in the table, and their other indices are into the view's numbers.
    """
    edges = simplified(edges)
    if table.has_chance and not table.in_floats:  # Each fraction is to be reduced just once.
        distinct, places = np.unique(edges.target, return_inverse=True)
        after = table.results_at(distinct)
        after.reduce()
        after = after.of_states(places)
    else:
        after = table.results_at(edges.target)
    players, paid = view.seat_order(moves_made=1), after.arrays.value
    dtype = np.int64 if paid.dtype.kind == "i" else paid.dtype
    first = first_branches(edges, np.arange(edges.first_move[-1]))

    paid = paid[:, players].astype(dtype, copy=False)
    if view.discount != 1:
        paid = number_array([view.discount], dtype) * paid
    if len(edges.reward):
        paid = _entries(view.numbers.vectors, edges.reward, dtype, after.scale).reshape(paid.shape) + paid
    if len(edges.probabilities):
        chances = _entries(view.numbers.probabilities, edges.probabilities, dtype)
        paid = _sums(chances[:, None] * paid, edges.first_branch)
    if after.in_floats:
        paid = paid + 0.0  # A sum that begins at 0 is never -0.0.

    drift = np.zeros(paid.shape, np.uint8)
    if after.unbounded and view.discount:
        by_branch = np.zeros(after.arrays.value.shape, np.uint8)
        by_branch[list(after.unbounded)] = [total.drift for total in after.unbounded.values()]
        drift = np.bitwise_or.reduceat(by_branch[:, players], first)
    length = np.minimum(after.arrays.length.take(first), ENDLESS - 1) + 1
    return MoveValues(owners(edges.first_move), paid, after.scale, drift, length)
