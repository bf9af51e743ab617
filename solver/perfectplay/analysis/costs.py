"""Shares out a strategy's whole loss among its mistakes.

Fix the strategy in one seat, and perfect play in the others. By the performance difference lemma, the game's value to
that seat, less what the strategy gets, is the sum over states of the expected visits times the loss in one visit. If
play may go on for ever, there is one more term: the chance of entering each closed class, times what endless play gives
up there. That is charged to the first stall that play meets in the class.

The Markov chain is also solved as `evaluate` solves it. That tells whether its total is finite, and in floats it bounds
the error in the sum of the costs, including any losses that are too small to be told from ties. Visits in floats
have bounds of their own, and are counted again in fractions if those are loose.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from attrs import evolve

from perfectplay.analysis.context import AnalysisContext
from perfectplay.analysis.profiles import ProfileSolver
from perfectplay.analysis.visits import Visits
from perfectplay.errors import LimitError, NotExactError, UnsolvableError
from perfectplay.results.in_memory import solve_explored
from perfectplay.rules.views.choices import Strategy
from perfectplay.rules.views.strategies import FixedView
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number, UserNumber, for_users, to_float
from perfectplay.runtime.progress import pulsing
from perfectplay.solvers.arithmetic import QUICK, Arithmetic, Needs, candidates, in_first_that_works
from perfectplay.solvers.results import EPSILON, FALLS, TINY, as_floats, as_fractions
from perfectplay.statespace.exploration import StateList, States

if TYPE_CHECKING:
    from perfectplay.statespace.compiled import StateRows

_RELATIVE_ERROR, _ABSOLUTE_ERROR = 1e-6, 1e-12
_NO_VISITS = (
    "play with this strategy can last so long that floats cannot count the visits to its mistakes; "
    'use exact=True (--exact), or audit it with by="loss" (--by loss)'
)
_NO_TOTAL = (
    "against perfect opponents, the strategy reaches states where some player's total is not finite, so its loss "
    'cannot be shared out among its mistakes; audit it with by="loss" (--by loss), or with a discount (--discount)'
)


def error_allowed_in(visits: Any) -> Any:
    """Return the bound to within which a float count of visits, or an array of them, must be proved."""
    return np.maximum(_RELATIVE_ERROR * visits, _ABSOLUTE_ERROR)


class MistakeArrays(NamedTuple):
    """The mistakes whose costs are wanted, as parallel arrays."""

    states: Array  # Their numbers among the audited states.
    players: Array
    loss: Array  # Multiplied by `scale`.
    infinite: Array  # 0, or the infinity or NaN that stands for the loss.
    is_stall: Array
    scale: int


class Costs(NamedTuple):
    """The expected visits and the cost of each mistake, with the totals in users' numbers."""

    visits: Array
    cost: Array
    total: UserNumber
    by_player: dict[int, UserNumber]
    error_bound: float  # On each of the totals, and on each mistake's cost.

    def merged(self, groups: Array, kept: Array) -> "Costs":
        """Return the costs of the `kept` mistakes, each added up over those that have the same number in `groups`."""

        def sums(numbers: Array) -> Array:
            by_group, met = np.zeros(groups.max(initial=0) + 1, numbers.dtype), np.flatnonzero(self.visits)
            np.add.at(by_group, groups[met], numbers[met])
            return by_group.take(groups[kept])

        return self._replace(visits=sums(self.visits), cost=sums(self.cost))

    def ordered(self, order: Array) -> "Costs":
        return self._replace(visits=self.visits[order], cost=self.cost[order])

    def of(self, index: int) -> tuple[UserNumber, ...]:
        """Return one mistake's visits and cost in users' numbers."""
        return for_users((self.visits.item(index), self.cost.item(index)), self.cost.dtype == object)


def costs_of(
    context: AnalysisContext,
    solver: ProfileSolver,
    strategy: Strategy,
    players: Sequence[int],
    states: States,
    mistakes: MistakeArrays,
) -> Costs:
    """Return what these mistakes cost, when the strategy takes each of these seats in turn against perfect play."""
    optimal = context.strategy("optimal")
    seats = [_Seat(context, solver, player, strategy, optimal) for player in players]
    places = [seat.places_of(states, mistakes) for seat in seats]

    def found_in(arithmetic: Arithmetic) -> Costs:
        visits, cost = np.zeros((2, len(mistakes.states)), arithmetic.dtype)
        totals, bound = dict[int, Number](), 0.0
        for seat, (own, numbers) in zip(seats, places, strict=True):
            visits[own], errors = seat.visits(numbers, mistakes.is_stall[own], arithmetic)
            is_met = visits[own] != 0
            met = own[is_met]
            cost[met] = _products(visits[met], mistakes, met)
            totals[seat.player] = _sum(cost[met])
            in_each = seat.error_in_each(cost[met], visits[met], errors[is_met]) if arithmetic.is_float else 0
            bound += max(seat.error_in(totals[seat.player], arithmetic), in_each)
        whole = _sum(np.array(list(totals.values()), arithmetic.dtype))
        total, *by_player = for_users((whole, *totals.values()), not arithmetic.is_float)
        return Costs(visits, cost, total, dict(zip(players, by_player, strict=True)), bound)

    exact = all(seat.is_exact for seat in seats) and context.settings.exact
    return in_first_that_works(candidates(exact, Needs(has_chance=True)), found_in, context.settings.monitor)


class _Seat:
    """The Markov chain of play when one player follows the strategy, and the others play perfectly."""

    def __init__(
        self, context: AnalysisContext, solver: ProfileSolver, player: int, strategy: Strategy, optimal: Strategy
    ) -> None:
        optimum, settings = context.optimum, context.settings_for_strategies
        best = optimum.value(context.view.start())[player]
        view = FixedView(
            context.view, [strategy if seat == player else optimal for seat in range(context.view.players)]
        )
        self.player, self._monitor, self._chain = player, settings.monitor, solver.explore(view)
        solved = solve_explored(
            view, [view.start()], self._chain, evolve(settings, exact=optimum.exact and settings.exact)
        )
        result = solved.table.result(solved.index(view.start()))
        if result.unbounded and result.unbounded.drift[player] != FALLS:
            raise UnsolvableError(_NO_TOTAL)
        self.is_exact, got = solved.exact, -math.inf if result.unbounded else result.value[player]
        self._loss = best - got if self.is_exact and not result.unbounded else to_float(best) - to_float(got)
        self._optimum_error, self._values_error = optimum.float_error, optimum.float_error + solved.float_error
        self._fractions = Arithmetic("object", most_work=math.inf if context.settings.exact is True else QUICK)

    def places_of(self, states: States, mistakes: MistakeArrays) -> tuple[Array, Array]:
        """Return the indices of the player's mistakes that the chain has, and their states' numbers in it."""
        own = np.flatnonzero(mistakes.players == self.player)
        numbers = _numbers_among(self._chain.states, states, mistakes.states[own])
        return own[numbers >= 0], numbers[numbers >= 0]

    def visits(self, numbers: Array, is_stall: Array, arithmetic: Arithmetic) -> tuple[Array, Array]:
        """Return these states' expected visits; or for a stall, the chance that endless play meets it before others.

        Also return their error bounds. Raise LimitError if floats give loose ones, and fractions are too slow.
        """
        visits, errors = self._counted(numbers, is_stall, arithmetic)
        if not arithmetic.is_float or (errors < error_allowed_in(visits)).all():
            return visits, errors
        try:
            exact, _ = self._counted(numbers, is_stall, self._fractions)
        except NotExactError:
            raise LimitError(_NO_VISITS) from None
        visits = np.where(exact == 0, 0, np.maximum(as_floats(exact), TINY))
        if (np.isinf(visits) & (exact != math.inf)).any():
            raise LimitError(_NO_VISITS)
        return visits, EPSILON * visits + TINY

    def _counted(self, numbers: Array, is_stall: Array, arithmetic: Arithmetic) -> tuple[Array, Array]:
        graph = self._chain.graph
        if not len(numbers):
            return np.zeros(0, arithmetic.dtype), np.zeros(0)
        self._monitor.tick("counting visits", 0, len(graph))
        counter, weights = Visits(graph, self._monitor, arithmetic), np.ones(graph.edges.first_move[-1], np.int8)
        visits, errors = (each[numbers] for each in counter.with_errors(weights))
        if np.isinf(errors).any():  # Floats cannot even tell which visits are endless.
            return visits, errors
        is_endless = is_stall & (visits == math.inf)
        visits[is_stall] = errors[is_stall] = 0
        if is_endless.any():
            weights[graph.edges.first_move[numbers[is_endless]]] = 0
            visits[is_endless], errors[is_endless] = (x[numbers[is_endless]] for x in counter.with_errors(weights))
        return visits, errors

    def error_in_each(self, cost: Array, visits: Array, errors: Array) -> float:
        """Bound the error in any one finite cost, given the bounds on its visits. A loss is a gap of two values."""
        cost, visits, errors = (each[np.isfinite(cost)] for each in (cost, visits, errors))
        bounds = cost * (errors / visits + 4 * EPSILON) + 2 * self._optimum_error * (visits + errors)
        return float(bounds.max(initial=0))

    def error_in(self, total: Number, arithmetic: Arithmetic) -> float:
        """Bound the distance from a sum of costs to the whole loss. Raise UnsolvableError if it cannot be that loss."""
        if arithmetic.is_float and math.isfinite(total) and math.isfinite(loss := to_float(self._loss)):
            return abs(total - loss) + self._values_error + 4 * EPSILON * (abs(total) + abs(loss))
        if total != self._loss:  # Play reaches states with no finite value, which an audit passes over.
            raise UnsolvableError(_NO_TOTAL)
        return 0


def _numbers_among(chain: States, states: States, numbers: Array) -> Array:
    """Return the number in `chain` of each of these `states`, or -1 for one that is not there."""
    if not isinstance(chain, StateList) and not isinstance(states, StateList):
        ours, theirs = cast("StateRows", chain), cast("StateRows", states)
        if ours.layout == theirs.layout:
            return ours.numbers_of(theirs.table.matrix().take(numbers, axis=0))
    found = (chain.find(states[number]) for number in pulsing(numbers.tolist()))
    return np.fromiter((-1 if number is None else number for number in found), np.int64, len(numbers))


def _products(visits: Array, mistakes: MistakeArrays, places: Array) -> Array:
    """Multiply some visits, none of which is 0, by the losses of the mistakes at these places."""
    loss, infinite = mistakes.loss[places], mistakes.infinite[places]
    loss = (loss if loss.dtype == float else as_fractions(loss)) / mistakes.scale
    is_finite, products = (infinite == 0) & (visits != math.inf), np.full(len(visits), math.inf, visits.dtype)
    products[is_finite] = visits[is_finite] * (loss if visits.dtype == object else as_floats(loss))[is_finite]
    return products


def _sum(costs: Array) -> Number:
    if (costs == math.inf).any():
        return math.inf
    return cast("Number", sum(costs) if costs.dtype == object else math.fsum(costs))
