"""Finds the graph of a solution's states, with their results, as columns that every format of `graphs` reads.

The moves come from a `Walk` through the rules, which costs only what it visits. Where that would be much of a large
table, they come from the table's batches.
"""

import math
import warnings
from collections.abc import Callable, Sized
from typing import Any, NamedTuple, cast

import numpy as np

from perfectplay.errors import NoRemotenessWarning
from perfectplay.results.batch import GRUNDY, OUTCOME, REMOTENESS, UNKNOWN, Batch, Branches, Choices, result_columns
from perfectplay.results.columns import Coded, object_array
from perfectplay.results.oracle import Oracle, Outcome, may_hold_a_set
from perfectplay.results.table import GraphTable
from perfectplay.results.table_batch import batch_maker
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.views.partizan import turn_note
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact
from perfectplay.runtime.progress import Monitor, pulsing
from perfectplay.runtime.resources import garbage_collection_paused
from perfectplay.statespace.graph import offsets, runs
from perfectplay.statespace.interpreted import Walk

ALWAYS_WALKED = 3_000  # A table of fewer states is not read in batches.
_WALKED_SHARE = 1 / 8  # To walk through this share of a table takes about as long as to read all of it.
_BYTES_PER_STATE = 500  # For a state with a few moves, while a table is read.


class Nodes(NamedTuple):
    """Columns with a row for each canonical state, in breadth-first order."""

    states: list[State]
    labels: list[str]
    movers: list[int]
    is_cut: list[bool]  # Whether play goes on to a state that is left out.
    values: Coded  # Of vectors, with None for a total that is not finite.
    outcomes: list[Outcome | None]
    remoteness: list[int | None]
    nim_values: list[int | None]
    best_moves: list[list[Move]]
    depths: list[int]


class Arcs(NamedTuple):
    """Columns with a row for each pair of nodes that a move joins, and a run of rows for the moves that join them."""

    sources: list[int]
    targets: list[int]
    is_best: list[bool]  # Whether any of its moves is a best move.
    first_move: list[int]  # By edge, and one more: where its run begins in the columns below.
    moves: list[Move]
    labels: list[str]
    probabilities: list[Exact]


class StateGraph(NamedTuple):
    """The states within some moves of a solution's starts, and the moves between them."""

    nodes: Nodes
    edges: Arcs
    cut_at: int | None  # The greatest depth, if some states are left out.


class _Explored(NamedTuple):
    """The states that a graph keeps, with their moves."""

    batch: Batch
    places: Array  # By node: the state's place in the batch.
    level_sizes: list[int]
    best_moves: list[list[Move]]  # By node.
    choices: Choices  # Their owners are places in the batch.
    branches: Branches  # Their owners and targets are nodes, but a target past the last is a state that is left out.


class _Extent(NamedTuple):
    """How much of a graph is wanted."""

    depth: int | None
    most_states: float

    def level_sizes(self, found: Sized, visit: Callable[[int], object], most_visits: float = math.inf) -> list[int]:
        """Visit states breadth first, a level at a time, up to the depth or until the next level has too many.

        `visit` takes a state's place in `found`, and adds to that the new states which it leads to. Return how many
        states each visited level has, or an empty list if they would be more than `most_visits` in all.
        """
        sizes, done = list[int](), 0
        while (end := len(found)) <= most_visits:
            for place in range(done, end):
                visit(place)
            sizes.append(end - done)
            if len(found) == end or len(sizes) - 1 == self.depth or len(found) > self.most_states:
                return sizes
            done = end
        return []


def state_graph(
    oracle: Oracle, depth: int | None, most_states: int | None, monitor: Monitor, with_remoteness: bool = True
) -> StateGraph:
    """Return the graph of the states within `depth` moves of the starts, cut sooner to keep to `most_states`."""
    explored = _explored(oracle, _Extent(depth, most_states or math.inf), monitor)
    remoteness = _remoteness_of(explored, monitor) if with_remoteness else None
    monitor.tick("building the graph", 0)
    nodes = _nodes_of(explored, remoteness)
    return StateGraph(nodes, _edges_of(explored), nodes.depths[-1] if any(nodes.is_cut) else None)


def _explored(oracle: Oracle, extent: _Extent, monitor: Monitor) -> _Explored:
    """Find the states and their moves in whichever way is quicker."""
    # A best response has one move for a whole mixed strategy, and machine code does not list joint moves.
    has_arrays = isinstance(oracle, TableOracle) and oracle.is_perfect_play
    if isinstance(oracle, TableOracle) and oracle.is_simultaneous:
        has_arrays &= isinstance(oracle.table, GraphTable) and oracle.table.keeps_order
    explored = None
    if has_arrays and (count := len(oracle.states)) > ALWAYS_WALKED:
        is_whole = extent.depth is None and extent.most_states >= count and oracle.quick_count() is not None
        explored = _walked(oracle, extent, monitor, most_visits=0 if is_whole else count * _WALKED_SHARE)
        explored = explored or _read(cast("TableOracle", oracle), extent, monitor)
    explored = explored or _walked(oracle, extent, monitor)
    assert explored is not None
    return explored


def _walked(oracle: Oracle, extent: _Extent, monitor: Monitor, most_visits: float = math.inf) -> _Explored | None:
    """Find the states and their moves by the rules, or return None if that takes more than `most_visits`."""
    walk, distributions = Walk(oracle.view, oracle.starts, merged=True), oracle.view.numbers.probabilities
    owners, moves = list[int](), list[Move]()  # By choice.
    sources, choices, targets, probabilities = list[int](), list[int](), list[int](), list[Exact]()  # By branch.

    def visit(number: int) -> None:
        _, _, (mover, options, _), by_option = walk.visit(number)
        distinct = {option.move: (option, reached) for option, reached in zip(options, by_option, strict=True)}
        for move, (option, reached) in distinct.items():
            sources.extend([number] * len(reached))
            choices.extend([UNKNOWN if mover == CHANCE else len(moves)] * len(reached))
            targets.extend(reached)
            probabilities.extend(distributions[option.probabilities])
            if mover != CHANCE:
                owners.append(number)
                moves.append(move)
        monitor.tick("exploring", number)

    if not (level_sizes := extent.level_sizes(walk.states, visit, most_visits)):
        return None
    batch = _batch_of(oracle, walk.states[: sum(level_sizes)], monitor)
    best_moves = []
    for state, is_finite in zip(batch.states, batch.values.is_finite.tolist(), strict=True):
        best_moves.append(oracle.best_moves(state) if is_finite else [])
        monitor.tick("finding the best moves", len(best_moves), len(batch))
    best_sets = list(map(set, best_moves))
    is_best = np.array([move in best_sets[owner] for owner, move in zip(owners, moves, strict=True)], bool)
    return _Explored(
        batch,
        np.arange(len(batch)),
        level_sizes,
        best_moves,
        Choices(np.array(owners, int), Coded.of(moves), is_best),
        Branches(np.array(sources, int), np.array(choices, int), np.array(targets, int), Coded.of(probabilities)),
    )


def _batch_of(oracle: Oracle, states: list[State], monitor: Monitor) -> Batch:
    """Return a batch of these very states, in which sets keep their order."""
    if isinstance(oracle, TableOracle):
        batch = batch_maker(oracle, monitor)(np.fromiter(map(oracle.index, pulsing(states)), int))
    else:  # The whole states of a sum have no numbers.
        batch = Batch(oracle, np.arange(len(states)))
    batch.states = states
    batch.movers = np.fromiter(map(oracle.view.turn, states), np.int16)  # A dense table would list all its rows.
    return batch


def _read(oracle: TableOracle, extent: _Extent, monitor: Monitor) -> _Explored | None:
    """Find the states and their moves in one batch of the whole table.

    Return None if they hold sets, which would be shown in another order than the rules gave them.
    """
    selection, count = oracle.selection(), len(oracle.states)
    numbers = np.arange(count) if selection is None or len(selection) == count else np.sort(selection.numbers)
    monitor.tick("reading states", 0, len(numbers), need=_BYTES_PER_STATE * len(numbers))
    batch = batch_maker(oracle, monitor)(numbers)
    if any(map(may_hold_a_set, pulsing(batch.states))) or any(map(may_hold_a_set, batch.choices.move.distinct)):
        return None
    choices, (owner, choice, target, probability) = batch.choices, batch.branches
    target, first = numbers.searchsorted(target), offsets(np.bincount(owner, minlength=len(batch)))
    roots = numbers.searchsorted(list(map(oracle.index, oracle.starts)))
    found, level_sizes = _breadth_first(roots.tolist(), first.tolist(), target.tolist(), extent)
    places, ranks = found[: sum(level_sizes)], np.empty(len(batch), int)
    ranks[found] = np.arange(len(found))

    rows = runs(first[places], first[places + 1])
    branches = Branches(ranks[owner[rows]], choice[rows], ranks[target[rows]], probability.at(rows))

    best = choices.move.at(choices.is_best).tolist()
    first_best = offsets(np.bincount(choices.owner[choices.is_best], minlength=len(batch))).tolist()
    with garbage_collection_paused():
        best_moves = [best[first_best[place] : first_best[place + 1]] for place in places.tolist()]
    return _Explored(batch, places, level_sizes, best_moves, choices, branches)


def _breadth_first(roots: list[int], first: list[int], targets: list[int], extent: _Extent) -> tuple[Array, list[int]]:
    """Return the states that a search meets, in order, and the sizes of the levels that it visits.

    A state's successors are the targets from its entry in `first` up to the next state's.
    """
    found, is_found = list(dict.fromkeys(roots)), bytearray(len(first))
    for root in roots:
        is_found[root] = True

    def visit(place: int) -> None:
        state = found[place]
        for target in targets[first[state] : first[state + 1]]:
            if not is_found[target]:
                is_found[target] = True
                found.append(target)

    level_sizes = extent.level_sizes(found, visit)
    return np.array(found), level_sizes


def _column(explored: _Explored, name: str) -> list[Any]:
    """Return a result of each node, with None where a query would give that."""
    batch, places = explored.batch, explored.places
    column = result_columns(batch.oracle).get(name)
    return list(column.for_users(batch)[places].tolist()) if column else [None] * len(places)


def _remoteness_of(explored: _Explored, monitor: Monitor) -> list[int | None] | None:
    """Return the remoteness of every node; or warn and return None, if that needs too many whole states of a sum."""
    batch = explored.batch
    if not batch.oracle.is_by_parts:
        return _column(explored, REMOTENESS)
    are_all = bool((explored.branches.target < len(batch)).all())
    if (remoteness := batch.oracle.remoteness_of_all(batch.states, are_all, monitor)) is None:
        message = "remoteness is left out, since this sum has too many whole states"
        warnings.warn(message, NoRemotenessWarning, stacklevel=4)
    return remoteness


def _nodes_of(explored: _Explored, remoteness: list[int | None] | None) -> Nodes:
    batch, places, level_sizes, best_moves, _, branches = explored
    states, labels = (object_array(each)[places].tolist() for each in (batch.states, batch.texts))
    if batch.oracle.view.partizan:
        labels = [label + turn_note(state) for label, state in zip(labels, states, strict=True)]
    is_cut = np.zeros(len(places), bool)
    is_cut[branches.owner[branches.target >= len(places)]] = True
    return Nodes(
        states=states,
        labels=labels,
        movers=batch.movers[places].tolist(),
        is_cut=is_cut.tolist(),
        values=_values_of(batch).at(places),
        outcomes=_column(explored, OUTCOME),
        remoteness=remoteness or [None] * len(places),
        nim_values=_column(explored, GRUNDY),
        best_moves=best_moves,
        depths=np.repeat(np.arange(len(level_sizes)), level_sizes).tolist(),
    )


def _values_of(batch: Batch) -> Coded:
    """Return the states' values, with None for a total that is not finite."""
    oracle, is_finite = batch.oracle, batch.values.is_finite
    if not oracle.is_perfect_play:  # A node says who moves, so its value is by seat, where a batch has the mover first.
        pairs = zip(pulsing(batch.states), is_finite.tolist(), strict=True)
        return Coded.of(tuple(map(oracle.shown, oracle.value(state))) if has_one else None for state, has_one in pairs)
    codes, vectors = batch.vectors
    return Coded(np.where(is_finite, codes, len(vectors)), object_array([*vectors, None]))


def _edges_of(explored: _Explored) -> Arcs:
    """Gather the branches between kept states into edges, in the order of their first branches."""
    batch, places, _, _, choices, (source, choice, target, probability) = explored
    rows = np.flatnonzero(target < len(places))
    pairs = source[rows] * np.int64(len(places)) + target[rows]
    _, firsts, pair_codes = np.unique(pairs, return_index=True, return_inverse=True)
    order = np.argsort(firsts[pair_codes], kind="stable")
    rows, begins_edge = rows[order], np.diff(pairs[order], prepend=-1) != 0

    # Several branches of one move may lead to one state. They are now side by side, and count as one.
    move_starts = np.flatnonzero(begins_edge | (np.diff(choice[rows], prepend=UNKNOWN) != 0))
    probabilities = np.add.reduceat(probability.at(rows).objects(), move_starts)
    rows, edge_starts = rows[move_starts], np.flatnonzero(begins_edge[move_starts])

    moves, labels, is_best = np.full(len(rows), None), np.full(len(rows), "chance", object), np.zeros(len(rows), bool)
    is_choice = choice[rows] != UNKNOWN
    chosen = choice[rows[is_choice]]
    moves[is_choice], is_best[is_choice] = choices.move.at(chosen).objects(), choices.is_best[chosen]
    labels[is_choice] = object_array(batch.described(choices.owner[chosen], choices.move.at(chosen)))
    return Arcs(
        sources=source[rows[edge_starts]].tolist(),
        targets=target[rows[edge_starts]].tolist(),
        is_best=np.logical_or.reduceat(is_best, edge_starts).tolist(),
        first_move=[*edge_starts.tolist(), len(rows)],
        moves=moves.tolist(),
        labels=labels.tolist(),
        probabilities=probabilities.tolist(),
    )
