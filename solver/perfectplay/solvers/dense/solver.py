"""Decides from the first states of a game whether to try a dense table, and fills it if the game suits one."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from perfectplay.errors import LimitError, NotCompilableError, RulesError
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exactness
from perfectplay.solvers.arithmetic import Needs, candidates
from perfectplay.solvers.components import solving_order
from perfectplay.solvers.dense.backward import BackwardPass
from perfectplay.solvers.dense.bitmap import DenseStates
from perfectplay.solvers.dense.box import Box
from perfectplay.solvers.dense.forward import ForwardPass, GuardedCalls, UnsuitedError
from perfectplay.solvers.methods import BACKWARD_INDUCTION, POLICY_ITERATION
from perfectplay.solvers.results import CYCLIC, TIED, GraphResults
from perfectplay.solvers.uniqueness import has_one_value
from perfectplay.statespace.compiled import CompiledExplorer, states_to_repeat
from perfectplay.statespace.graph import MOST_EDGES, first_edges, owners

# The graph is explored until it has this many states and branches, as a sample. A game that has fewer keeps its graph.
SAMPLE_WORK = 100_000
MOST_PLAYERS = 4  # The kernels are compiled for each number of players.
# A box may have this many cells for each state that is known. While it grows, it may always have `FREE_CELLS`.
CELLS_PER_STATE, FREE_CELLS = 2048, 1 << 28
# About what a graph costs for a branch, and ten times that for a state. Slower rules are better run once than twice.
SLOW_RULES_SECONDS = 20e-9

_MOVES_COMPARED = 5_000
_UNTIMED_SECONDS, _TIMED_WORK = 0.02, 1 << 24


class DenseResults(NamedTuple):
    """The results of a game by the ranks of its states."""

    states: DenseStates
    results: GraphResults
    nim_values: Array  # Empty unless the game has them.
    movers: Array  # As in `Table`.
    has_ties: bool  # Whether some tie changes a value.


def dense_results(explorer: CompiledExplorer, exact: Exactness, most_states: int) -> DenseResults | None:
    """Return a game's results; or None, with the explorer able to go on, if the game does not suit a dense table."""
    view = explorer.view
    if view.simultaneous or view.discount != 1 or view.players > MOST_PLAYERS:
        return None
    if explorer.expander.layout.width > 1 or (view.alternating and not view.methods.is_plain):
        return None
    if view.methods.has_probabilities and (exact is True or explorer.expander.has_unordered_moves):
        return None
    if (box := _box_from_sample(explorer, most_states)) is None:
        return None
    try:
        return _solved(explorer, box, exact)
    except (UnsuitedError, MemoryError):
        return None
    except RulesError as error:
        if not isinstance(error, NotCompilableError):
            with suppress(LimitError):
                explorer.finish()  # The explorer meets the same fault, and can report the path to it.
        raise


def _box_from_sample(explorer: CompiledExplorer, most_states: int) -> Box | None:
    """Explore until the states fill enough of their box, and return it; or None, if they end or do not suit one."""
    has_chance = explorer.view.methods.has_probabilities
    # A graph that a series of games would keep serves them more quickly still, if they differ only in their numbers.
    work = SAMPLE_WORK if explorer.view.methods.is_plain else max(SAMPLE_WORK, explorer.most_work_to_copy)
    while not explorer.run(most_states, work) and explorer.done:
        edges, rows = explorer.edges_so_far(), explorer.states.table.matrix()[:, 0]
        first_edge = first_edges(edges)
        sources = owners(first_edge)
        if has_chance and len(edges.target) == edges.first_move[-1]:  # Chance may never come, and then ints are due.
            return None
        picks = np.arange(0, len(sources), len(sources) // _MOVES_COMPARED + 1 | 1)
        box = Box.around(explorer.expander.layout, rows, rows[sources[picks]], rows[edges.target[picks]])
        if box.cells > CELLS_PER_STATE * most_states:
            return None
        targets = np.where(edges.target == sources, -1, edges.target) if has_chance else edges.target
        if solving_order(first_edge, targets).has_cycles:
            return None
        if box.cells <= CELLS_PER_STATE * len(rows):
            return box
        work = 2 * max(work, len(edges.target) + len(edges.mover))
    return None


def _solved(explorer: CompiledExplorer, box: Box, exact: Exactness) -> DenseResults:
    view, calls, monitor = explorer.view, GuardedCalls(explorer.blocks), explorer.limits.monitor
    in_floats = view.methods.has_probabilities
    forward = _all_found(explorer, ForwardPass(calls, box, explorer.states.table.matrix()[: explorer.roots, 0]))
    needs = Needs(in_floats, not view.numbers.exact, operations=2 * forward.work * view.players)
    if in_floats and not candidates(exact, needs)[0].is_float:
        raise UnsuitedError
    states = forward.states()
    for number in sorted(states_to_repeat(explorer.blocks.workspace.program, states.find_row, len(states))):
        explorer.blocks.sample(states[number])
    backward = BackwardPass(calls, states, forward.runs, forward.most_branches)
    results, nim_values, movers = backward.run(monitor)
    marks = int(np.bitwise_or.reduce(results.arrays.marks))
    # In ints, a constant-sum game has no ties that matter. In floats, rounding can make it seem to.
    has_ties = bool(marks & TIED) and not (in_floats and has_one_value(view.players, backward.keeper.final_sums()))
    if explorer.expander.has_unordered_moves and (in_floats or (has_ties and view.players > 2)):
        raise UnsuitedError  # The policy could not be told by its results alone.
    explorer.has_own_rounding = in_floats and bool(marks & CYCLIC or backward.keeper.memo.reads_itself)
    results.methods |= {BACKWARD_INDUCTION, POLICY_ITERATION} if marks & CYCLIC else {BACKWARD_INDUCTION}
    return DenseResults(states, results, nim_values, movers, has_ties)


def _all_found(explorer: CompiledExplorer, forward: ForwardPass) -> ForwardPass:
    """Run the forward pass to its end. Past a limit, leave the game to the graph, which reports that with samples."""
    limits, is_done = explorer.limits, False
    while not is_done:
        is_done = forward.advance(max(FREE_CELLS, CELLS_PER_STATE * max(forward.found, len(explorer.states))))
        graph_seconds = SLOW_RULES_SECONDS * (forward.work + 10 * forward.found)
        is_slow = forward.seconds > _UNTIMED_SECONDS + graph_seconds and forward.work < _TIMED_WORK
        is_too_large = forward.found > min(limits.max_states or MOST_EDGES, MOST_EDGES)
        if is_slow or is_too_large:
            raise UnsuitedError
        explorer.check_callbacks(explorer.blocks.workspace, forward.work)
        limits.monitor.tick("exploring", forward.found, need=forward.found * (explorer.view.players + 6))
    return forward
