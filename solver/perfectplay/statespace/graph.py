"""The state graph: flat arrays that exploration writes and every algorithm reads.

A state has moves, a move has branches, and a branch leads to a state. Each level is a run of the next:
state `s` owns moves `first_move[s]` up to `first_move[s + 1]`, in the order that the rules list them.
"""

from typing import NamedTuple

import numpy as np
from attrs import frozen

from perfectplay.rules.numbers import Numbers
from perfectplay.runtime.kernels import Array, helper
from perfectplay.runtime.numbers import Exact, Number

MOST_EDGES = 2**31 - 2**26  # Indices are int32, and a batch of moves may pass the limit before it is checked.
LEAST_COLUMNS = 2  # In a graph of simultaneous moves, a mover from this up is the number of columns of a matrix.


class Edges(NamedTuple):
    """The arrays of a graph. All are int32, except `mover`.

    A target past the last state is a boundary state: it has no moves here, and its results are given.
    """

    mover: Array  # By state: a player or CHANCE, or the number of columns of a matrix (int16).
    payoff: Array  # By state: an index into `Numbers.vectors`; 0 unless the game is over.
    first_move: Array  # By state, and one more.
    first_branch: Array  # By move, and one more. Empty if move `m` has just the branch `m`.
    probabilities: Array  # By move: an index into `Numbers.probabilities`. Empty if every move is certain.
    target: Array  # By branch: the next state.
    reward: Array  # By branch: an index into `Numbers.vectors`. Empty if nothing is paid.


@helper
def branch_start(edges: Edges, move: int) -> int:
    """Return the first branch of a move, which is also the end of the move before it."""
    return edges.first_branch[move] if len(edges.first_branch) else move


@frozen(eq=False)
class Graph:
    """A game's state graph: its edges, the numbers that they index, and what the solvers must know of the game."""

    edges: Edges
    numbers: Numbers
    endless: int  # The endless payoffs, as an index into `numbers.vectors`.
    alternating: bool  # Player 0 is whoever moves, so the two values swap across each move.
    has_chance: bool  # A discount counts as chance, and so do simultaneous moves.
    discount: Exact = 1
    endless_signs: tuple[int, ...] = ()  # As in `View`.
    simultaneous: bool = False  # Whether a state may be a matrix, with its moves as the cells.

    def __len__(self) -> int:
        return len(self.edges.mover)

    @property
    def work(self) -> int:
        """The number of states plus the number of branches."""
        return len(self) + len(self.edges.target)

    @property
    def players(self) -> int:
        return self.numbers.players


def first_edges(edges: Edges) -> Array:
    """Return the offset of each state's first branch, and then the end of the last state's."""
    return first_branches(edges, edges.first_move)


def spans_of(edges: Edges, state: int) -> tuple[slice, slice]:
    """Return the slices of a state's moves and of its branches."""
    first, end = edges.first_move[state : state + 2]
    return slice(first, end), slice(branch_start(edges, first), branch_start(edges, end))


def source_of(edges: Edges, branch: int | np.integer) -> int:
    """Return the state that a branch leaves."""
    return int(first_edges(edges).searchsorted(branch, "right")) - 1


def has_choice(graph: Graph, states: Array) -> bool:
    """Return whether any of these states has more than one move."""
    return bool((graph.edges.first_move[states + 1] - graph.edges.first_move[states]).max() > 1)


def shape_of(mover: Array, moves: Array | int) -> tuple[Array, Array]:
    """Return the numbers of rows and columns in simultaneous states' matrices. A player with no choice has one."""
    columns = np.where(mover == 1, moves, np.maximum(mover, 1)).astype(int)
    return moves // columns, columns


def work_of(graph: Graph, states: Array) -> int:
    """Return the number of these states plus the number of their branches."""
    first, end = (first_branches(graph.edges, graph.edges.first_move[each]) for each in (states, states + 1))
    return len(states) + int((end - first).sum())


def first_branches(edges: Edges, moves: Array) -> Array:
    """Return the first branch of each of these moves, as `branch_start` does for one."""
    return edges.first_branch[moves] if len(edges.first_branch) else moves


def probability_places(edges: Edges, numbers: Numbers) -> Array:
    """Return each branch's index into all of `numbers.probabilities` put end to end. The edges must have chance."""
    firsts = offsets(np.array(list(map(len, numbers.probabilities))))[edges.probabilities]
    return runs(firsts, firsts + np.diff(edges.first_branch))


def edges_of(edges: Edges, states: Array) -> Edges:
    """Return the edges of just these states, with their targets unchanged, and with no optional array left empty."""
    first_move, end_move = edges.first_move[states], edges.first_move[states + 1]
    moves = runs(first_move, end_move)
    first_branch, end_branch = first_branches(edges, moves), first_branches(edges, moves + 1)
    branches = runs(first_branch, end_branch)
    return Edges(
        mover=edges.mover[states],
        payoff=edges.payoff[states],
        first_move=offsets(end_move - first_move),
        first_branch=offsets(end_branch - first_branch),
        probabilities=edges.probabilities[moves] if len(edges.probabilities) else np.zeros(len(moves), np.int32),
        target=edges.target[branches],
        reward=edges.reward[branches] if len(edges.reward) else np.zeros(len(branches), np.int32),
    )


def used_indices(indices: Array) -> list[int]:
    """Return the distinct indices in rising order. For small indices this is quicker than sorting."""
    is_used = np.zeros(indices.max(initial=0) + 1, bool)
    is_used[indices] = True
    return np.flatnonzero(is_used).tolist()


def simplified(edges: Edges) -> Edges:
    """Return the edges with empty arrays in place of those that say nothing, such as rewards that are all zero."""
    nothing = np.empty(0, np.int32)
    if len(edges.first_branch) + len(edges.probabilities) and not edges.probabilities.any():
        edges = edges._replace(probabilities=nothing)
        if (np.diff(edges.first_branch) == 1).all():
            edges = edges._replace(first_branch=nothing)
    return edges if np.count_nonzero(edges.reward) else edges._replace(reward=nothing)


def joined_edges(parts: list[Edges]) -> Edges:
    """Concatenate the edges of several lists of states, with their targets unchanged."""
    columns = []
    for name, arrays in zip(Edges._fields, zip(*parts, strict=True), strict=True):
        is_offsets = name.startswith("first") and len(arrays[0]) > 0
        columns.append(offsets(np.concatenate(list(map(np.diff, arrays)))) if is_offsets else np.concatenate(arrays))
    return Edges(*columns)


def runs(starts: Array, ends: Array) -> Array:
    """Return the concatenation of the ranges from `starts[i]` up to `ends[i]`."""
    sizes = ends - starts
    shifts = (ends - sizes.cumsum()).repeat(sizes)
    indices: Array = np.arange(len(shifts)) + shifts
    return indices


def offsets(sizes: Array) -> Array:
    """Return where each of some consecutive runs of these sizes starts, and then where the last one ends."""
    return np.concatenate(([0], np.cumsum(sizes))).astype(np.int32)


def owners(first: Array) -> Array:
    """Return the index of the run that each item is in, given the runs' offsets: for example, each move's state."""
    return np.repeat(np.arange(len(first) - 1, dtype=np.int32), np.diff(first))


def final_sums(graph: Graph) -> set[Number] | None:
    """Return the different sums of the players' final payoffs, or None if some reward is not zero-sum."""
    vectors, is_over = graph.numbers.vectors, graph.edges.first_move[1:] == graph.edges.first_move[:-1]
    if any(sum(vectors[index]) for index in used_indices(graph.edges.reward)):
        return None
    sums: set[Number] = {sum(vectors[index]) for index in used_indices(graph.edges.payoff[is_over])}
    return sums if graph.discount == 1 else sums | {0}  # A discount takes any other sum nearer to 0.
