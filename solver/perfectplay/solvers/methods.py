"""The table of solving methods, and the dispatcher that goes by it.

A graph is solved one strongly connected component at a time, successors first. Each component goes to the first row of
`METHODS` that applies to it and does not give up. The rows for a whole graph come before that: they reduce it to a
plainer graph, which goes through the table in its turn. To add a method, add a row and the function that runs it.
What the methods share of a graph is its `GraphTask`, in `task.py`.

A method imports its code only when it runs, so that a small game loads little.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from perfectplay.errors import too_large_for_floats
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exactness
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.resources import one_blas_thread, require_memory
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.arithmetic import FLOATS, Arithmetic, Needs, candidates, in_first_that_works
from perfectplay.solvers.backward_induction import back_up_run
from perfectplay.solvers.components import CYCLE_WEIGHT, Order, order_of
from perfectplay.solvers.results import SMALL, GraphResults, Show, blank_arrays
from perfectplay.solvers.task import ELIMINATION_BYTES, MOST_STATES_FOR_ELIMINATION, GraphTask
from perfectplay.statespace.graph import Graph, has_choice, work_of

BACKWARD_INDUCTION, RETROGRADE_ANALYSIS = "backward induction", "retrograde analysis"
POLICY_ITERATION, VALUE_ITERATION, STRATEGY_ITERATION = "policy iteration", "value iteration", "strategy iteration"
DISCOUNT_REDUCTION = "reduction of discounting to stopping"
_NEWTON, _EQUILIBRIUM_SEARCH = "Newton's method", "equilibrium search"

FEW_LEFT_OVER = 100  # So many small components may go to strategy iteration, which spares loading another kernel.

_COMPILED_CHUNK, _INTERPRETED_CHUNK = 1 << 19, 256  # The states between two reports of progress.


def solve_graph(
    graph: Graph, exact: Exactness, monitor: Monitor, show: Show, order: Order | None = None
) -> tuple[GraphResults, Order]:
    """Solve a graph that has no boundary, in the quickest arithmetic that `exact` allows. Its `order` may be known."""
    monitor.tick("solving", 0, len(graph), need=12 * len(graph))
    order = order or order_of(graph)
    payments = len(graph) + 1 if len(graph.edges.reward) else 1
    needs = Needs(
        has_chance=graph.has_chance,
        is_rounded=not graph.numbers.exact,
        denominator=1 if graph.has_chance else graph.numbers.common_denominator(),
        largest_total=0 if graph.has_chance else graph.numbers.ceiling() * payments,
        has_penalty=bool(graph.endless_signs),
        operations=graph.work * graph.players * (CYCLE_WEIGHT if order.has_cycles else 2),
    )

    def solve_in(arithmetic: Arithmetic) -> GraphResults:
        work_limit = WorkLimit(monitor, arithmetic.most_work)
        work_limit.spend(needs.operations)
        results = GraphResults(blank_arrays(len(graph), graph.players, arithmetic.dtype), arithmetic.scale)
        solve_components(graph, order, results, work_limit, show)
        return results

    return in_first_that_works(candidates(exact, needs), solve_in, monitor), order


def solve_components(graph: Graph, order: Order, results: GraphResults, work_limit: WorkLimit, show: Show) -> None:
    """Fill in the results of a graph's own states, given those of its boundary, by the methods in `METHODS`."""
    task = GraphTask(graph, order, results, work_limit, show)
    for method in METHODS:
        if method.takes == "graph" and method.applies(task) and method.run(task) == len(graph):
            results.methods.add(method.name)
            return
    _solve_each_component(task)


def require_constant_sum(graph: Graph, show: Show, monitor: Monitor) -> None:
    """Raise the RulesError that solving would, if a graph of simultaneous moves is not constant-sum."""
    from perfectplay.solvers.matrix_games.solver import constant_sums
    from perfectplay.solvers.matrix_games.subgames import Subgame
    from perfectplay.solvers.preprocessing import undiscounted

    graph, results = undiscounted(graph, GraphResults(blank_arrays(len(graph), graph.players, FLOATS.dtype)))
    constant_sums(Subgame(graph, results, show), order_of(graph), solve_components, WorkLimit(monitor))


def in_table_order(names: Collection[str]) -> tuple[str, ...]:
    """Return these names of algorithms in the order in which `METHODS` last has them."""
    listed = [name for method in METHODS for name in (method.name, *method.calls_on)]
    places = {name: place for place, name in enumerate(listed)}
    return tuple(sorted(places.keys() & names, key=places.__getitem__))


class Method(NamedTuple):
    """A row of the table of solving methods.

    Attributes:
        name: The algorithm's textbook name, as `Solution.methods` gives it.
        applies: Says whether it is sound and worth trying, for the task's graph or its next component.
        run: Solves from the task's place on, and returns the place that it reached. That is the same if it gave up.
        takes: "graph" for all of a graph or nothing. "component" for the next component, and perhaps some more.
            "all it can" for a kernel that goes on until the task's `end`, through states off cycles too, so that
            millions of tiny components cost one call. Where that stops short, the rows below it take over.
        calls_on: The names of other algorithms that it may need. It notes them in the results if it does.
    """

    name: str
    applies: Callable[[GraphTask], bool]
    run: Callable[[GraphTask], int]
    takes: Literal["graph", "component", "all it can"] = "component"
    calls_on: tuple[str, ...] = ()


def _solve_each_component(task: GraphTask) -> None:
    """Go down the table again and again, until every state is solved."""
    graph, results, work_limit = task.graph, task.results, task.work_limit
    work_limit.total = len(graph)
    while task.place < len(graph):
        in_fractions, first = results.in_fractions, task.place
        task.end = min(len(graph), first + (_INTERPRETED_CHUNK if in_fractions else _COMPILED_CHUNK))
        _go_down(METHODS, task)
        work_limit.done = task.place
        if in_fractions and work_limit.limits_operations:
            _count_exact_work(task, first)
        else:
            work_limit.tick()
    if results.in_floats and not (np.isfinite(results.arrays.error).all() and np.isfinite(results.arrays.value).all()):
        raise too_large_for_floats()


def _count_exact_work(task: GraphTask, first: int) -> None:
    """Spend the work of the states from the place `first` to the task's own, by the length of a few of their values."""
    graph, states = task.graph, task.order.states[first : task.place][::-_INTERPRETED_CHUNK]
    operations = (task.place - first) / len(states) * graph.work / len(graph) * graph.players
    for value in task.results.values_at(states).tolist():
        task.work_limit.spend(operations, sample=max(value, key=lambda each: each.denominator.bit_length()))


def _go_down(methods: Sequence[Method], task: GraphTask) -> None:
    """Offer the next component to each row in turn, and move the task's place past what they solve."""
    for method in methods:
        if method.takes != "graph" and method.applies(task) and (reached := method.run(task)) > task.place:
            on_cycles = task.order.size[task.place : reached].sum()
            if on_cycles:
                task.results.methods.add(method.name)
            if on_cycles < reached - task.place:  # Every method does the same with a state that is on no cycle.
                task.results.methods.add(BACKWARD_INDUCTION)
            task.place = reached
            if reached >= task.end or method.takes == "component":
                break
    task.iteration = None


# The methods for a whole graph.


def _reduce_discount(task: GraphTask) -> int:
    from perfectplay.solvers.preprocessing import undiscounted

    graph, results, count = task.graph, task.results, len(task.graph)
    plain, found = undiscounted(graph, results)
    order = order_of(plain) if graph.alternating or graph.discount == 0 else task.order
    solve_components(plain, order, found, task.work_limit, lambda index: task.show(index % count))
    for array, filled in zip(results.arrays, found.arrays, strict=True):
        array[:count] = filled[:count]
    results.mixed, results.unbounded, results.cycle_strategies = found.mixed, found.unbounded, found.cycle_strategies
    results.large_strategies = found.large_strategies
    results.methods |= found.methods
    return count


def _solve_matrix_games(task: GraphTask) -> int:
    from perfectplay.solvers.matrix_games.solver import solve_simultaneous

    if not solve_simultaneous(task.graph, task.order, task.results, task.work_limit, task.show, solve_components):
        return task.place
    if task.order.size.sum() < len(task.graph):
        task.results.methods.add(BACKWARD_INDUCTION)
    if task.results.cycle_strategies:
        task.results.methods.add(_NEWTON)
    return len(task.graph)


def _solve_reduced(task: GraphTask, graph: Graph, results: GraphResults) -> None:
    """Solve a graph that a reduction has made of the task's, and that needs no more reducing."""
    _solve_each_component(GraphTask(graph, order_of(graph), results, task.work_limit, task.show))


def _reduce_to_shortest_paths(task: GraphTask) -> int:
    from perfectplay.solvers.preprocessing import solve_as_shortest_paths

    solve_as_shortest_paths(task.graph, task.results, functools.partial(_solve_reduced, task))
    return len(task.graph)


def _remove_infinite_values(task: GraphTask) -> int:
    from perfectplay.solvers.preprocessing import solve_without_infinite_costs

    is_solved = solve_without_infinite_costs(task.graph, task.results, functools.partial(_solve_reduced, task))
    return len(task.graph) if is_solved else task.place


# The methods for components.


def _back_up_by_levels(task: GraphTask) -> int:
    if task.levels is None:
        from perfectplay.solvers.exact.levels import LevelSolver, batches_of

        graph, results = task.graph, task.results
        if results.unbounded or not (batches := batches_of(graph, task.order, results.arrays.value[len(graph) :])):
            return task.place
        task.order, task.levels = batches.order, LevelSolver(graph, batches, task.numbers, results)
    if (reached := task.levels.solve_batch(task.place)) == task.place:
        task.levels = None
    return reached


def _solve_small_components(task: GraphTask) -> int:
    solver = task.component_solver
    if solver.rounded is None:
        return solver.run(task.place, task.end)
    floats = task.round_solved()
    floats.place = solver.run(task.place, task.end)  # It rounds the values that it finds.
    return floats.place


def _back_up_exactly(task: GraphTask) -> int:
    graph, results, run = task.graph, task.results, back_up_run.sized(task.exact_work)
    has_remoteness, has_unbounded = not graph.has_chance, bool(results.unbounded)
    places = task.order, task.place, task.end
    return int(run(graph.edges, task.numbers, results.arrays, *places, has_remoteness, has_unbounded))


def _analyse_retrograde(task: GraphTask) -> int:
    from perfectplay.solvers.retrograde import retrograde_run

    edges, arrays, has_unbounded = task.graph.edges, task.results.arrays, bool(task.results.unbounded)
    run = retrograde_run.sized(task.exact_work)
    return int(run(edges, task.numbers, arrays, task.order, task.place, task.end, has_unbounded, task.most_queued))


def _iterate_large_policy(task: GraphTask) -> int:
    work = work_of(task.graph, task.order.component_at(task.place))
    require_memory(ELIMINATION_BYTES * work)
    return task.run_in_floats(task.place + 1, task.size, work * (CYCLE_WEIGHT if task.graph.has_chance else 1))


def _iterate_small_values(task: GraphTask) -> int:
    task.left_over += 1
    if task.left_over <= FEW_LEFT_OVER:
        return task.place
    from perfectplay.solvers.value_iteration.solver import small_run

    edges, arrays, run = task.graph.edges, task.results.arrays, small_run.machine_code(task.float_work)
    reached, has_iterated_policies = run(edges, task.numbers, arrays, task.order, task.place, task.end, task.row_of)
    if has_iterated_policies:
        task.results.methods.add(POLICY_ITERATION)
    return int(reached)


def _iterate_large_values(task: GraphTask) -> int:
    from perfectplay.solvers.value_iteration.solver import LargeComponent

    task.work_limit.done, states = task.place, task.order.component_at(task.place)
    component = LargeComponent(task.graph, task.numbers, task.results.arrays, states, task.row_of, task.work_limit)
    if not component.is_zero_sum:
        return task.place
    task.iteration = component
    return task.place + task.size * component.solve_by_sweeps()


def _iterate_strategies_by_lu(task: GraphTask) -> int:
    from perfectplay.solvers.strategy_iteration.solver import solve_equations

    assert task.iteration
    return task.place + task.size * task.iteration.solve_by_elimination(solve_equations)


def _finish_large_values(task: GraphTask) -> int:
    assert task.iteration
    return task.place + task.size * task.iteration.solve_as_last_resort()


def _iterate_strategies(task: GraphTask) -> int:
    states = task.order.component_at(task.place)
    with one_blas_thread():
        task.general_solver.solve(states, _first_choice(task, states), is_cyclic=task.size > 0)
    if task.general_solver.has_searched:
        task.results.methods.add(_EQUILIBRIUM_SEARCH)
    return task.place + len(states)


def _first_choice(task: GraphTask, states: Array) -> Array:
    """Return the policy from which strategy iteration starts. Floats choose it, so that all arithmetics agree."""
    if task.in_floats:
        return task.results.arrays.choice[states]
    if not task.order.has_cycles or not has_choice(task.graph, states):
        return np.zeros(len(states), int)
    floats = task.round_solved()
    floats.end = task.place + 1
    _go_down(METHODS[:-1], floats)  # The last row is strategy iteration itself.
    floats.place = task.place  # The exact values of this component are to replace the ones that were just found.
    return floats.results.arrays.choice[states]


METHODS = (
    Method(
        DISCOUNT_REDUCTION,
        applies=lambda task: task.graph.discount != 1,
        run=_reduce_discount,
        takes="graph",
    ),
    # It gives up if no state has a matrix, once it has checked that the game is constant-sum.
    Method(
        "simplex method",
        applies=lambda task: task.graph.simultaneous,
        run=_solve_matrix_games,
        takes="graph",
        calls_on=(_NEWTON,),
    ),
    # Endless play is worth minus infinity to some player.
    Method(
        "stochastic shortest path reduction",
        applies=lambda task: bool(task.graph.endless_signs and (task.order.has_cycles or task.results.unbounded)),
        run=_reduce_to_shortest_paths,
        takes="graph",
    ),
    # Floats prove no bound on a large component in which some states pay costs for ever, so those are taken out.
    Method(
        "almost-sure reachability",
        applies=lambda task: (
            task.in_floats and len(task.graph.edges.reward) > 0 and task.order.size.max(initial=0) > SMALL
        ),
        run=_remove_infinite_values,
        takes="graph",
    ),
    # A wide graph with only tiny cycles, a batch at a time. Once it has given up, it takes no more.
    Method(
        STRATEGY_ITERATION,
        applies=lambda task: task.levels is not None or (task.place == 0 and task.may_go_by_levels),
        run=_back_up_by_levels,
    ),
    # It gives up on a large component, and where endless play matters.
    Method(
        STRATEGY_ITERATION,
        applies=lambda task: task.in_fractions_with_chance,
        run=_solve_small_components,
        takes="all it can",
    ),
    Method(
        BACKWARD_INDUCTION,
        applies=lambda task: not task.in_floats and not task.has_cycles_without_chance,
        run=_back_up_exactly,
        takes="all it can",
    ),
    Method(
        BACKWARD_INDUCTION,
        applies=lambda task: task.in_floats and task.size <= 1,
        run=lambda task: task.run_in_floats(task.end, 0, task.float_work),
        takes="all it can",
    ),
    Method(
        RETROGRADE_ANALYSIS,
        applies=lambda task: not task.in_floats and task.has_cycles_without_chance,
        run=_analyse_retrograde,
        takes="all it can",
    ),
    # It gives up where play can stay for ever, or where elimination causes much fill.
    Method(
        POLICY_ITERATION,
        applies=lambda task: task.in_floats and 0 < task.size <= MOST_STATES_FOR_ELIMINATION,
        run=lambda task: task.run_in_floats(task.end, MOST_STATES_FOR_ELIMINATION, task.float_work),
        takes="all it can",
    ),
    # Small components, for one player or a zero-sum game. It waits until the row above has given up on many.
    Method(
        VALUE_ITERATION,
        applies=lambda task: (
            task.in_floats and task.size <= SMALL and task.graph.players <= 2 and not task.results.unbounded
        ),
        run=_iterate_small_values,
        calls_on=(POLICY_ITERATION,),
    ),
    # A large component of such a game, on every core. It gives up if it converges slowly, or its bound is loose.
    Method(
        VALUE_ITERATION,
        applies=lambda task: task.in_floats and task.size > SMALL and task.graph.players <= 2,
        run=_iterate_large_values,
    ),
    Method(
        POLICY_ITERATION,
        applies=lambda task: task.in_floats and task.size > MOST_STATES_FOR_ELIMINATION,
        run=_iterate_large_policy,
    ),
    # By sparse LU, from the values that value iteration had reached.
    Method(
        STRATEGY_ITERATION,
        applies=lambda task: task.iteration is not None,
        run=_iterate_strategies_by_lu,
    ),
    # It accepts its loose bound after all, or goes on for much longer if the LU factors did not fit in memory.
    Method(
        VALUE_ITERATION,
        applies=lambda task: task.iteration is not None,
        run=_finish_large_values,
    ),
    # It is sound for any component, and raises an error where it cannot solve one. So it stays last.
    Method(
        STRATEGY_ITERATION,
        applies=lambda task: True,
        run=_iterate_strategies,
        calls_on=(_EQUILIBRIUM_SEARCH,),
    ),
)
