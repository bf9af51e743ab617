"""The two drivers of value iteration, which are made of the same steps.

`LargeComponent` sweeps one component on every core, and can go on by elimination where sweeps converge slowly.
`small_run` is the whole method in one kernel, for games with very many small components. It gives up on slow ones.
"""

import itertools
import math
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple, ParamSpec, TypeVar

import numpy as np

from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.runtime.resources import require_memory, usable_cores
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.backward_induction import back_up_alone
from perfectplay.solvers.components import Order
from perfectplay.solvers.policy_iteration import iterate
from perfectplay.solvers.results import EPSILON, NOTICEABLE, SMALL, TINY, NumberArrays, ResultArrays, largest
from perfectplay.solvers.value_iteration import steps
from perfectplay.solvers.value_iteration.bounds import (
    Convergence,
    RowRange,
    allow_for_staying,
    note_error,
    slack_for,
    sweep,
    widen,
)
from perfectplay.solvers.value_iteration.equations import Equations, Merged, collapsed
from perfectplay.statespace.graph import Edges, Graph, work_of

P = ParamSpec("P")
R = TypeVar("R")
Eliminate = Callable[[Equations, float, Array, WorkLimit], tuple[Array, Array, Array] | None]
"""A function like `strategy_iteration.solver.solve_equations`."""

BLOCK = 1 << 17  # The fewest branches that are worth a thread. The blocks do not depend on the number of cores.
SWEEPS_PER_WIDTH = 30  # Elimination costs about this many sweeps for each state in a cross-section of the component.

_MOST_BLOCKS = 32
_BYTES_PER_EDGE = 90  # For each state and branch, at most.
_CLOSE = 1e-9  # A bound that adds no more than this share of the largest value is not worth another try.
_MOST_MOVES_LEFT = 1e7  # Where play seems longer, a bound is first sought without a head start.
_SWEEPS_IF_NO_OTHER_WAY = 10**7
# A proof for values that sweeps did not find may take this many passes, or this many for each sweep that is allowed.
_LEAST_PASSES, _PASSES_PER_SWEEP = 4000, 4
_MOST_SWEEPS = 2000  # On a small component.


class _Solved(NamedTuple):
    value: Array
    choice: Array
    error: Array


class LargeComponent:
    """Value iteration on one large component. It keeps the best results whose bound it has proved.

    `row_of` is scratch space, as for `steps.problem_of`.
    """

    def __init__(
        self,
        graph: Graph,
        numbers: NumberArrays,
        results: ResultArrays,
        states: Array,
        row_of: Array,
        work_limit: WorkLimit,
    ) -> None:
        self._results, self._work, self._work_limit = results, work_of(graph, states), work_limit
        require_memory(_BYTES_PER_EDGE * self._work)
        self._problem = self._compiled(steps.problem_of)(graph.edges, numbers, results, states, row_of)
        self._structure, self._endless = self._problem.structure, self._problem.objective.endless
        self._allowance = SWEEPS_PER_WIDTH * min(len(states) / self._problem.depth, math.sqrt(len(states)))
        self._value = self._compiled(steps.first_values)(self._problem)
        self._best: _Solved | None = None
        self._has_settled = False  # In the latest sweeps.
        self._lacks_memory = False  # For elimination.

    @property
    def is_zero_sum(self) -> bool:
        """Whether the method applies: the component is zero-sum, and leads to no total that is not finite."""
        return bool(self._problem.is_zero_sum)

    def solve_by_sweeps(self) -> bool:
        """Iterate, and write the results if that soon gives a tight bound. Return whether it did."""
        return (self._by_sweeps() or self._by_sweeps_without_residues()) and self._write_best()

    def solve_by_elimination(self, eliminate: Eliminate) -> bool:
        """Go on with `eliminate`, and write its results if they beat those of the sweeps. Return whether they do."""
        by_sweeps = self._best
        try:
            self._by_elimination(eliminate)
        except MemoryError:
            self._lacks_memory = True
            return False
        return self._best is not by_sweeps and self._write_best()

    def solve_as_last_resort(self) -> bool:
        """Write the best results that have a proved bound, however loose it is. Return False if there are none.

        If elimination ran out of memory, it first iterates for much longer.
        """
        if self._lacks_memory:
            self._allowance = _SWEEPS_IF_NO_OTHER_WAY
            self._by_sweeps()
        return self._write_best()

    def _write_best(self) -> bool:
        if self._best is None:
            return False
        (value, choice, error), problem = self._best, self._problem
        write = self._compiled(steps.write_results)
        write(self._structure.equations, problem.objective, value, error, choice, problem.states, self._results)
        return True

    def error_of(self, choice: Array) -> float:
        """Return a proved bound for the values in the results with this policy, or infinity if none is found.

        `choice` is by state of the graph.
        """
        states, first_move = self._problem.states, self._structure.equations.first_move[:-1]
        self._value, self._best = self._results.value[states, 0], None
        policy = (first_move + choice[states]).astype(first_move.dtype)
        self._try_policy(policy, self._head_start_from_costs(), self._generous_passes)
        return float(self._best.error.max()) if self._best else math.inf

    def _compiled(self, step: Callable[P, R]) -> Callable[P, R]:
        return steps.kernel_of(step).machine_code(self._work)

    # By sweeps.

    def _by_sweeps(self) -> bool:
        """Iterate and prove a bound. Return whether that gave an answer that is not worth improving."""
        structure, game = self._structure, self._collapsed()
        if not structure.has_end_components:
            if not self._settle(game):
                return False
            return self._try_policy(self._preferred(), self._head_start_from_costs(), self._allowance)
        for _ in range(steps.MOST_STAYING_ROUNDS):
            if not self._settle(game):
                return False
            ties = self._compiled(steps.ties_at)(self._problem, self._value)
            if not (sign := self._compiled(steps.who_gains_by_staying)(ties)):
                del game
                return self._try_policy(self._preferred(ties), 0.0, self._allowance)
            if not self._settle(self._compiled(steps.with_staying)(structure, ties, sign, self._endless)):
                return False
        return False

    def _by_sweeps_without_residues(self) -> bool:
        """Try once more after `steps.clear_residues`, if the first try settled and there are end components."""
        if not (self._has_settled and self._structure.has_end_components):
            return False
        self._value = self._value.copy()  # The best results so far may share the array.
        return self._compiled(steps.clear_residues)(self._value, self._endless) and self._by_sweeps()

    def _collapsed(self) -> Merged:
        if not self._structure.has_end_components:
            return Merged(self._structure.equations, np.arange(len(self._value)), np.empty(0))
        return self._compiled(collapsed)(self._structure, self._endless)

    def _settle(self, game: Merged) -> bool:
        """Sweep these equations from the current values, and return whether they settled within the allowance."""
        rows, convergence = self._rows_of(game), Convergence()
        with closing(_passes(steps.kernel_of(sweep).compiled, game.equations, rows)) as passes:
            while not (convergence.has_settled or convergence.is_hopeless(self._allowance)):
                convergence.note(next(passes))
                self._work_limit.tick(convergence.stage)
        if np.isfinite(rows).all():
            self._value = rows[game.row_of]
        self._has_settled = convergence.has_settled
        return self._has_settled

    def _head_start_from_costs(self) -> Array | float:
        """Return how far to widen a bound at once. If every move costs, the values show about how many are left."""
        equations, value = self._structure.equations, self._value
        least_cost = -equations.paid.max(initial=-np.inf, where=equations.exit_probability == 0)
        if not 0 < least_cost < np.inf:
            return 0.0
        moves_left = (value.max() - value) / least_cost + 1
        return _head_start(value, moves_left) if moves_left.max() <= len(value) else 0.0

    def _rows_of(self, game: Merged) -> Array:
        rows = np.empty(len(game.equations.sign))
        rows[game.row_of] = self._value
        return rows

    # By elimination.

    def _by_elimination(self, eliminate: Eliminate) -> None:
        game = self._collapsed()
        if (optimum := eliminate(game.equations, self._endless, self._first_policy(game), self._work_limit)) is None:
            return
        value, found, moves_left = optimum
        self._value, moves_left = value[game.row_of], moves_left[game.row_of]
        # The first of the tied moves may linger, and lose a little each time. The policy that was found does not.
        preferred = self._preferred()
        head_starts: list[Array | float] = [0.0]
        is_slight = moves_left.min() >= 0 and moves_left.max() <= _MOST_MOVES_LEFT
        head_starts.insert(0 if is_slight else 1, _head_start(self._value, moves_left))
        for head_start, choice in itertools.product(head_starts, (preferred, self._unmerged(game, found))):
            if self._try_policy(choice, head_start, self._generous_passes):
                return

    def _first_policy(self, game: Merged) -> Array:
        """Return a first policy for elimination, which goes on wherever that is tied with stopping.

        Policy iteration would learn that a state at a time.
        """
        equations, rows, best = game.equations, self._rows_of(game), self._compiled(steps.first_best_moves)
        choice, nudge = best(equations, rows, 0), _CLOSE * (abs(rows).max() or 1.0)
        stops = np.diff(equations.first_branch)[choice] == 0
        for sign in np.unique(equations.sign[stops]):
            choice = np.where(stops & (equations.sign == sign), best(equations, rows + sign * nudge, 0), choice)
        return choice

    def _unmerged(self, game: Merged, choice: Array) -> Array:
        """Return a policy that makes the merged game's chosen moves, and goes to them through its end components."""
        if not len(game.origin):
            return choice
        is_allowed, chosen = np.ones(len(self._structure.equations.paid), bool), game.origin[choice]
        is_allowed[game.origin[game.origin >= 0]] = False
        is_allowed[chosen[chosen >= 0]] = True
        ties = self._compiled(steps.ties_of)(self._structure, self._value, is_allowed, self._endless)
        return self._preferred(ties)

    # The proof.

    @property
    def _generous_passes(self) -> float:
        return max(_PASSES_PER_SWEEP * self._allowance, _LEAST_PASSES)

    def _preferred(self, ties: steps.Ties | None = None) -> Array:
        if not self._structure.has_end_components:
            return self._compiled(steps.first_best_moves)(self._structure.equations, self._value, 0)
        ties = ties or self._compiled(steps.ties_at)(self._problem, self._value)
        return self._compiled(steps.preferred_policy)(self._structure, ties)

    def _try_policy(self, choice: Array, head_start: Array | float, most_passes: float) -> bool:
        """Prove a bound for the policy, and keep it if it is the best so far. Return whether the bound is tight."""
        equations, value, error = self._structure.equations, self._value, np.zeros(len(choice))
        if self._problem.objective.endless_excess and not self._compiled(steps.stays_zero_sum)(self._problem, choice):
            return False
        for direction in (-1, 1):
            bound = value + direction * head_start
            if not self._widen(bound, choice, direction, most_passes):
                return False
            if not self._compiled(note_error)(equations, value, bound, error):
                return False
        if self._best is None or error.max() < self._best.error.max():
            self._best = _Solved(value, choice, error)
        return bool(error.max() - equations.exit_error[0] <= _CLOSE * max(abs(value).max(), 1.0))

    def _widen(self, bound: Array, choice: Array, direction: int, most_passes: float) -> bool:
        """Widen `bound` in place, and return whether it became a true bound within so many passes."""
        slack, allow = slack_for(abs(self._value).max()), self._compiled(allow_for_staying)
        structure, passes_left, kernel = self._structure, math.ceil(most_passes), steps.kernel_of(widen).compiled
        while passes_left:
            with closing(_passes(kernel, structure.equations, bound, choice, direction, slack)) as passes:
                while any(next(passes)):
                    if not (passes_left := passes_left - 1):
                        return False
                    self._work_limit.tick("proving the bound")
            if not (structure.has_end_components and allow(structure, bound, choice, direction, self._endless)):
                return True
        return False


def _head_start(value: Array, moves_left: Array) -> Array:
    """Return how far to widen a bound at once. Otherwise that takes about as many passes as play takes moves."""
    return 2 * slack_for(abs(value).max()) * moves_left


def _passes(
    kernel: Callable[..., R], equations: Equations, rows: Array, *arguments: object
) -> Generator[list[R], None, None]:
    """Run a kernel like `sweep` on every block, again and again, and yield what each pass returns.

    Once the generator is closed, `rows` has the latest values.
    """
    count = min(len(equations.target) // BLOCK + 1, _MOST_BLOCKS, len(rows))
    blocks = list(itertools.starmap(RowRange, itertools.pairwise(len(rows) * cut // count for cut in range(count + 1))))
    old, new = rows, rows.copy() if count > 1 else rows

    def run_on(block: RowRange) -> R:
        return kernel(equations, block, old, new, *arguments)

    with ThreadPoolExecutor(usable_cores()) as threads:
        try:
            while True:
                outcomes = list(threads.map(run_on, blocks)) if count > 1 else [run_on(blocks[0])]
                old, new = new, old
                yield outcomes
        finally:
            rows[:] = old


# Small components.


@Kernel
def small_run(
    edges: Edges, numbers: NumberArrays, results: ResultArrays, order: Order, first: int, end: int, row_of: Array
) -> tuple[int, bool]:
    """Solve small components as `float_run` does, but by value iteration where policy iteration gives up.

    Return the first place that is not solved, and whether policy iteration solved any. No successor may be marked
    UNBOUNDED.
    """
    place, has_iterated_policies = first, False
    while place < end and order.size[place] <= SMALL:
        size = order.size[place]
        if size <= 1 and back_up_alone(edges, numbers, results, order.states[place], size == 1):
            size = 1
        elif iterate(edges, numbers, results, order, place, size):
            has_iterated_policies = True
        elif not solve_component(edges, numbers, results, order.states[place : place + size], row_of):
            break
        place += size
    return place, has_iterated_policies


@helper
def solve_component(edges: Edges, numbers: NumberArrays, results: ResultArrays, states: Array, row_of: Array) -> bool:
    """Solve one small component by value iteration. Return False, with nothing written, unless its bound is tight."""
    problem = steps.problem_of(edges, numbers, results, states, row_of)
    if not problem.is_zero_sum:
        return False
    value = steps.first_values(problem)
    for _ in range(2):
        value, choice = _values_and_policy(problem, value)
        error = np.zeros(len(value))
        if _has_tight_bound(problem, value, choice, error):
            equations = problem.structure.equations
            steps.write_results(equations, problem.objective, value, error, choice, problem.states, results)
            return True
        if not steps.clear_residues(value, problem.objective.endless):
            break
    return False


@helper
def _values_and_policy(problem: steps.Problem, value: Array) -> tuple[Array, Array]:
    structure, endless = problem.structure, problem.objective.endless
    game, rounds = collapsed(structure, endless), 0
    while True:
        value = _settled(game, value)
        ties = steps.ties_at(problem, value)
        sign, rounds = steps.who_gains_by_staying(ties), rounds + 1
        if sign != 0:
            value = _settled(steps.with_staying(structure, ties, sign, endless), value)
        if sign == 0 or rounds == steps.MOST_STAYING_ROUNDS:
            return value, steps.preferred_policy(structure, ties)


@helper
def _has_tight_bound(problem: steps.Problem, value: Array, choice: Array, error: Array) -> bool:
    for direction in (1, -1):
        if not _prove(problem, value, choice, direction, error):
            return False
    is_close = largest(error) - problem.structure.equations.exit_error[0] <= NOTICEABLE * max(largest(value), 1.0)
    return is_close and steps.stays_zero_sum(problem, choice)


@helper
def _settled(game: Merged, value: Array) -> Array:
    rows = steps.by_row(game, value)
    for _ in range(_MOST_SWEEPS):
        change, size = sweep(game.equations, RowRange(0, len(rows), 0, False), rows, rows)
        if change <= max(EPSILON * size / 2, TINY):
            break
    return steps.by_state(game, rows)


@helper
def _prove(problem: steps.Problem, value: Array, choice: Array, direction: int, error: Array) -> bool:
    structure, bound, slack = problem.structure, value.copy(), slack_for(largest(value))
    block = RowRange(0, len(bound), 0, False)
    for _ in range(_MOST_SWEEPS):
        is_broken = widen(structure.equations, block, bound, bound, choice, direction, slack) > 0
        if not is_broken and not allow_for_staying(structure, bound, choice, direction, problem.objective.endless):
            return note_error(structure.equations, value, bound, error)
    return False
