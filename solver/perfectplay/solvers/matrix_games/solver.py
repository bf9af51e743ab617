"""The solver for a graph of simultaneous moves, and its check that the game is constant-sum.

The check is that, from each state, no choice can change what the two totals add up to. The graph is then solved as a
zero-sum game, successors first. Cycles at the same level, which cannot lead to each other, are solved together.

States off cycles are solved by backward induction through their matrices. Mixed strategies are kept only for a large
matrix, and only in memory: otherwise a query solves the matrix again. So in floats, a state's bound allows for any
strategies that are within `allowed_gap` of optimal, in a matrix whose entries may have been rounded in another way.
"""

from typing import NamedTuple

import numpy as np
from attrs import evolve

from perfectplay.errors import RulesError, too_large_for_floats
from perfectplay.runtime.formatting import number_text
from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.runtime.numbers import Number, to_float
from perfectplay.runtime.resources import one_blas_thread
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.backward_induction import back_up, back_up_alone, measures, worth
from perfectplay.solvers.components import Order, can_last, labels_in
from perfectplay.solvers.matrix_games.exact import exact_profile, rounded_profile, solve_exactly
from perfectplay.solvers.matrix_games.simplex import (
    LARGE_MATRIX,
    Tableau,
    allowed_gap,
    solve_matrix,
    work_for,
    workspace_for,
)
from perfectplay.solvers.matrix_games.subgames import (
    SolveComponents,
    Subgame,
    as_zero_sum,
    not_finite,
    repaid,
    solved_as_turns,
    subgame_of,
)
from perfectplay.solvers.results import (
    EPSILON,
    FALLS,
    UNBOUNDED,
    GraphResults,
    NumberArrays,
    ResultArrays,
    Show,
    as_fractions,
    move_worths,
    number_arrays_of,
)
from perfectplay.solvers.uniqueness import endless_sums
from perfectplay.statespace.graph import LEAST_COLUMNS, Edges, Graph, branch_start, final_sums, first_edges, source_of

_ROUNDING = 1e-12  # As a share of the largest value: how far apart sums in floats may be.
_CHUNK = 1 << 13  # The states between two reports of progress, in floats.
_WORK_PER_BRANCH = 30


def solve_simultaneous(
    graph: Graph, order: Order, results: GraphResults, work_limit: WorkLimit, show: Show, solve: SolveComponents
) -> bool:
    """Fill in the results of a graph of simultaneous moves, or raise RulesError if it is not constant-sum.

    Return False, with nothing filled in, if no state has a matrix. It is then a game of turns.
    """
    whole, count = Subgame(graph, results, show), len(graph)
    has_matrix = bool((graph.edges.mover >= LEAST_COLUMNS).any())
    if has_matrix and results.unbounded:
        branch = (graph.edges.target == min(results.unbounded)).argmax()
        raise not_finite(show(source_of(graph.edges, branch)))
    sums = constant_sums(whole, order, solve, work_limit)
    if not has_matrix:
        return False
    if not np.any(sums.total) and not np.any(sums.spread) and not any(map(sum, graph.numbers.vectors)):
        _solve_zero_sum(whole, order, solve, work_limit)
    else:
        zero_sum = as_zero_sum(whole)
        _solve_zero_sum(zero_sum, order, solve, work_limit)
        _copy_results(zero_sum.results, results, np.arange(count))
        value, error = results.arrays.value[:count], results.arrays.error[:count]
        value[:, 1] += sums.total
        if results.in_floats:
            error += 2 * sums.spread + 2 * EPSILON * (abs(value).sum(axis=1) + error)
    return True


def _solve_zero_sum(whole: Subgame, order: Order, solve: SolveComponents, work_limit: WorkLimit) -> None:
    graph, induction = whole.graph, Induction(whole.graph, whole.results, work_limit)
    work_limit.done, work_limit.total = 0, len(graph)
    if not order.has_cycles:
        induction.solve(order.states)
        return
    from perfectplay.solvers.matrix_games.stochastic_games import solve_cycles

    labels, level = labels_in(order), np.zeros(len(graph), np.int32)
    _number_levels.sized(graph.work)(first_edges(graph.edges), graph.edges.target, order, level)
    has_matrix = on_matrix_cycles(graph, labels)
    by_level = order.states[np.argsort(level[order.states], kind="stable")]
    for states in np.split(by_level, np.cumsum(np.bincount(level))[:-1]):
        cyclic = np.sort(states[labels[states] >= 0])
        if len(members := cyclic[~has_matrix[cyclic]]):
            subgame = subgame_of(whole, members)
            found = solved_as_turns(subgame, subgame.graph, solve, work_limit)
            if found.unbounded:
                raise not_finite(subgame.show(min(found.unbounded)))
            _copy_results(found, whole.results, members)
        if len(members := cyclic[has_matrix[cyclic]]):
            subgame = subgame_of(whole, members)
            with one_blas_thread():
                solve_cycles(subgame, labels[members], solve, work_limit)
            _copy_results(subgame.results, whole.results, members)
        work_limit.done += len(cyclic)
        induction.solve(states[labels[states] < 0])


def on_matrix_cycles(graph: Graph, labels: Array) -> Array:
    """Return by state whether its component has a cycle and a matrix. `labels` are from `labels_in`."""
    flags: Array = (labels >= 0) & np.isin(labels, labels[graph.edges.mover >= LEAST_COLUMNS])
    return flags


@Kernel
def _number_levels(first_edge: Array, target: Array, order: Order, level: Array) -> None:
    """Write each state's level, which is the most cycles that play from there can pass through."""
    place = 0
    while place < len(level):
        members, latest = order.states[place : place + max(order.size[place], 1)], 0
        for state in members:
            for after in target[first_edge[state] : first_edge[state + 1]]:
                if after < len(level):
                    latest = max(latest, level[after])
        for state in members:
            level[state] = latest + min(order.size[place], 1)
        place += len(members)


def _copy_results(found: GraphResults, into: GraphResults, states: Array) -> None:
    """Copy the results of a subgame's first states into those of the whole graph, where their numbers are `states`."""
    for array, filled in zip(into.arrays, found.arrays, strict=True):
        if len(array):
            array[states] = filled[: len(states)]
    into.cycle_strategies |= {int(states[state]): profile for state, profile in found.cycle_strategies.items()}
    into.large_strategies |= {int(states[state]): profile for state, profile in found.large_strategies.items()}
    into.methods |= found.methods


# Checking that the game is constant-sum.


class Sums(NamedTuple):
    """The sum of the two players' totals. Each member is by state, or is one number for them all."""

    total: Array | Number
    spread: Array | float = 0.0  # In floats, how far from that any play's sum may be.


def constant_sums(subgame: Subgame, order: Order, solve: SolveComponents, work_limit: WorkLimit) -> Sums:
    """Return what the two totals add up to from each state. Raise RulesError, with a state, if play can change that."""
    graph = subgame.graph
    lasts = order.has_cycles and can_last(graph)
    endless = endless_sums(graph.numbers.vectors[graph.endless], graph.endless_signs) if lasts else set()
    if lasts and graph.endless_signs and endless:
        problem = "endless play is worth minus infinity to one player, and not plus infinity to the other"
        raise _not_constant_sum(subgame, int(order.states[order.size.argmax()]), problem)
    return _common_sum(subgame, endless) or _sums_by_state(subgame, order, solve, work_limit, endless)


def _common_sum(subgame: Subgame, endless: set[Number]) -> Sums | None:
    """Return the sum in the usual case, where rewards add up to 0 and all ends to the same number; or else None."""
    at_ends = final_sums(subgame.graph)
    if at_ends is None or len(known := at_ends | endless) > 1:
        return None
    arrays, count = subgame.results.arrays, len(subgame.graph)
    values = arrays.value[count:]
    if subgame.results.unbounded:
        values = values[arrays.marks[count:] & UNBOUNDED == 0]
    beyond = values[:, 0] + values[:, 1]
    total = known.pop() if known else beyond[0] if len(beyond) else 0
    if not subgame.results.in_floats:
        return Sums(total) if (beyond == total).all() else None
    spread = float(abs(beyond - to_float(total)).max(initial=0))
    return Sums(to_float(total), spread) if not spread or spread <= _ROUNDING * abs(values).max() else None


def _sums_by_state(
    subgame: Subgame, order: Order, solve: SolveComponents, work_limit: WorkLimit, endless: set[Number]
) -> Sums:
    """Find each state's largest and least sum, as two games in which one player makes all the choices, and compare."""
    count, in_floats = len(subgame.graph), subgame.results.in_floats
    largest, least = (_largest_sum(subgame, sign, solve, work_limit) for sign in (1, -1))
    high, low = largest.arrays.value[:count, 0], -least.arrays.value[:count, 0]
    error = largest.arrays.error[:count] + least.arrays.error[:count] if in_floats else 0
    scale = max(abs(largest.arrays.value).max(), abs(subgame.results.arrays.value).max()) if in_floats else 0
    differs = high - low > error + _ROUNDING * scale if in_floats else high != low
    unbounded = [*largest.unbounded.items(), *least.unbounded.items()]
    # Between opposite infinities, a state in which play cannot be made to end has no sum to compare.
    drifting = {state for state, total in unbounded if total.drift != (FALLS,) or not subgame.graph.endless_signs}
    differs[list(drifting)] = True
    if not differs.any():
        return Sums(high, abs(high - low) + error) if in_floats else Sums(high)
    state = int(order.states[differs[order.states].argmax()])
    if state in drifting:
        raise _not_constant_sum(subgame, state, "play can make the sum of the two totals grow or fall without end")
    problem = f"the sum of the two totals depends on the moves: it may be {_text(low[state])} or {_text(high[state])}"
    if endless:
        problem += f" (play that never ends pays {_text(*endless)} in all; endless_payoffs() sets that)"
    raise _not_constant_sum(subgame, state, problem)


def _largest_sum(subgame: Subgame, sign: int, solve: SolveComponents, work_limit: WorkLimit) -> GraphResults:
    """Solve for the largest sum times the sign. Opposite infinities suit any sum, so only play that ends counts."""
    alone = repaid(subgame, lambda first, second: (sign * (first + second),))
    alone.results.arrays.error[:] = 0  # A sum on the boundary is not in doubt as its terms are.
    edges = alone.graph.edges._replace(mover=np.minimum(alone.graph.edges.mover, 0))
    signs = (-1,) if subgame.graph.endless_signs else ()
    return solved_as_turns(alone, evolve(alone.graph, edges=edges, endless_signs=signs), solve, work_limit)


def _text(number: Number) -> str:
    return f"{number + 0.0:.15g}" if isinstance(number, float) else number_text(number)


def _not_constant_sum(subgame: Subgame, state: int, problem: str) -> RulesError:
    message = (
        f"the game is not zero-sum or constant-sum: from the state {subgame.show(state)}, {problem}. "
        "Simultaneous moves are solved only where one player's gain is the other's loss"
    )
    if not subgame.graph.numbers.exact:
        message += "; if rounding in floats is the cause, pay (x, -x), or use exact numbers"
    return RulesError(message)


# Backward induction through matrix games.


class Induction:
    """Backward induction on a zero-sum graph, which solves a matrix game wherever both players choose."""

    def __init__(self, graph: Graph, results: GraphResults, work_limit: WorkLimit) -> None:
        self._graph, self._edges, self._results, self._work_limit = graph, graph.edges, results, work_limit
        self._numbers = number_arrays_of(graph, results.arrays.value.dtype)
        is_matrix = graph.edges.mover >= LEAST_COLUMNS
        columns = graph.edges.mover[is_matrix].astype(int)
        rows = np.diff(graph.edges.first_move)[is_matrix] // columns
        self._space, self._work = workspace_for(rows, columns), graph.work + work_for(rows, columns)
        self._is_large = is_matrix & (np.diff(graph.edges.first_move) >= LARGE_MATRIX)  # By state.

    def solve(self, states: Array) -> None:
        """Solve these states, which are on no cycle, in this order."""
        if self._results.in_floats:
            self._in_floats(states)
        else:
            for state in states.tolist():
                self._exactly(state)

    def _exactly(self, state: int) -> None:
        edges, numbers, arrays = self._edges, self._numbers, self._results.arrays
        first, end = edges.first_move[state : state + 2].tolist()
        branches = branch_start(edges, end) - branch_start(edges, first)
        work = _WORK_PER_BRANCH * branches
        self._work_limit.spend(work)  # This comes first, so that a matrix that is beyond the limit is never begun.
        if edges.mover[state] < LEAST_COLUMNS:
            back_up(edges, numbers, arrays, state, False)
        else:
            if self._is_large[state]:
                cells = move_worths(self._graph, numbers, arrays.value, state, 0)
            else:
                cells = np.array([worth(edges, numbers, arrays, move, 0) for move in range(first, end)], object)
            value, profile = solve_exactly(cells.reshape(-1, edges.mover[state]), self._work_limit)
            arrays.value[state] = value, -value
            if self._is_large[state]:
                self._results.large_strategies[state] = profile
        self._work_limit.done += 1
        # Long numbers cost more. A large matrix has a long value even if its cells are short, so it is no sample.
        sample = 0 if self._is_large[state] else arrays.value[state, 0]
        self._work_limit.spend(WorkLimit.cost_of(work, sample) - work)

    def _in_floats(self, states: Array) -> None:
        edges, arrays, run = self._edges, self._results.arrays, _float_run.sized(self._work)
        while len(chunk := states[:_CHUNK]):
            if (is_large := self._is_large[chunk]).any():  # It goes last, so that it stays in the workspace.
                chunk = chunk[: is_large.argmax() + 1]
            with np.errstate(all="ignore"):
                done = int(run(edges, self._numbers, arrays, chunk, self._space))
            if done < len(chunk):
                self._finish(int(chunk[done]))
                done += 1
            elif is_large.any():
                self._keep_strategies(int(chunk[-1]))
            states = states[done:]
            self._work_limit.done += done
            self._work_limit.tick()

    def _keep_strategies(self, state: int) -> None:
        """Keep the mixed strategies of the state whose matrix the kernel has solved last."""
        space, columns = self._space, int(self._edges.mover[state])
        rows = int(self._edges.first_move[state + 1] - self._edges.first_move[state]) // columns
        profile = exact_profile(space.row_strategy[:rows], space.column_strategy[:columns])
        self._results.large_strategies[state] = profile

    def _finish(self, state: int) -> None:
        """Solve exactly the matrix of a state that the kernel has given up on, and has left in the workspace."""
        edges, arrays = self._edges, self._results.arrays
        cells = self._space.matrix[: edges.first_move[state + 1] - edges.first_move[state]]
        if not np.isfinite(cells).all():
            raise too_large_for_floats()
        value, profile = solve_exactly(as_fractions(cells).reshape(-1, edges.mover[state]), self._work_limit)
        arrays.value[state] = float(value), 0.0 - float(value)
        if self._is_large[state]:
            self._results.large_strategies[state] = rounded_profile(profile)


@Kernel
def _float_run(edges: Edges, numbers: NumberArrays, results: ResultArrays, states: Array, space: Tableau) -> int:
    """Solve the states in floats, and return how many it solved. The next, if there is one, lacks only its value."""
    for place in range(len(states)):
        state = states[place]
        if edges.mover[state] < LEAST_COLUMNS:
            back_up_alone(edges, numbers, results, state, False)
        elif not _back_up_matrix(edges, numbers, results, state, space):
            return place
    return len(states)


@helper
def _back_up_matrix(edges: Edges, numbers: NumberArrays, results: ResultArrays, state: int, space: Tableau) -> bool:
    first, end, columns = edges.first_move[state], edges.first_move[state + 1], int(edges.mover[state])
    rows, error, largest = (end - first) // columns, 0.0, 0.0
    for move in range(first, end):
        space.matrix[move - first], size, cell_error = measures(edges, numbers, results, move, 0)
        rounding = (branch_start(edges, move + 1) - branch_start(edges, move) + 4) * EPSILON * size
        error, largest = max(error, cell_error + 3 * rounding), max(largest, size)
    # There is a gap here and one in a query, and less than that is lost in measuring each.
    results.error[state] = (error + 3 * allowed_gap(rows, columns, largest)) * (1 + 4 * EPSILON)
    value, is_close = solve_matrix(space, rows, columns)
    results.value[state, 0], results.value[state, 1] = value, 0.0 - value
    return is_close
