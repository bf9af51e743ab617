"""Zero-sum stochastic games: cycles that have matrices (Shapley, "Stochastic games", 1953).

Newton's method on Shapley's equations looks for good strategies in floats (Pollatschek and Avi-Itzhak, "Algorithms for
stochastic games with geometrical interpretation", 1969). If play can last, the equations have many solutions, and
iteration may settle on a wrong one. With a probability of stopping after each move, which pays as endless play does,
they have just one. That solution is followed as the probability shrinks.

None of that is trusted. Each strategy is fixed in turn, and the other player's best response proves a bound. Values are
algebraic numbers, and need not be fractions. So for exact results, simple fractions are guessed near the floats, and
accepted only if the two bounds meet.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from perfectplay.errors import NotExactError, UnsolvableError
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, convergents, fraction
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.components import can_last
from perfectplay.solvers.matrix_games.exact import ExactOptimum, exact_distribution, solve_exactly, topped_up
from perfectplay.solvers.matrix_games.simplex import approximate
from perfectplay.solvers.matrix_games.subgames import (
    Bracket,
    Cycles,
    SolveComponents,
    StationaryStrategy,
    Subgame,
    as_zero_sum,
    guarantee,
    not_finite,
    subgame_of,
)
from perfectplay.solvers.preprocessing import undiscounted
from perfectplay.solvers.results import (
    CYCLIC,
    EPSILON,
    TIE,
    TINY,
    GraphResults,
    MixedProfile,
    as_floats,
    as_fractions,
)
from perfectplay.statespace.graph import Graph, owners

# As shares of a typical payment or of the values: a bracket that is not worth narrowing, and one too wide to give.
CLOSE, TOO_WIDE = 1e-11, 1e-4

_NEGLIGIBLE, _VANISHING = 1e-11, 1e-4  # Probabilities that a strategy is tried without.
_STOPPINGS_TRIED = 0.0, 1e-12, 1e-10, 1e-8, 1e-6
_LEAST_PAYMENT, _LARGEST_PAYMENT = 1e-200, 1e200
_OUTSIZE = 1e3  # A payment that is so many times a typical one may be just a penalty for a forbidden move.

# For Newton's method.
LARGEST_DENSE = 150  # States. More are solved by sparse elimination.
_FIRST_STOPPING, _LEAST_STOPPING = 0.25, 1e-14
_LONGEST_STRIDE, _SHORTEST_STRIDE = 3.0, 0.01  # In powers of ten.
_LEAST_STOPPING_TO_CLIMB = 1e-8  # Below this, steps fail by rounding.
_MOST_STRIDES, _MOST_STEPS, _MOST_CLIMBS = 200, 16, 512
_SETTLED_RESIDUAL, _NOISE_RESIDUAL = 64, 4  # In roundings.
_PENALTY = 1e4  # Stands for an infinite endless payoff, as a multiple of the largest payment.
_MANY_CELLS = 1000  # From so many on, machine code is worth loading.

# For guessing exact strategies.
MOST_SHARPENED = 100  # States in a component. In a larger one, only values that floats can tell are guessed.
_SIMPLE_DENOMINATOR, _NEAR = 10**4, 1e-10
_FLOAT_BITS, _MOST_BITS = 40, 2**15
_SPARE_BITS, _BITS_PER_GIVEN_BIT = 600, 12  # How far to look, beyond the size of the game's own numbers.


def solve_cycles(subgame: Subgame, labels: Array, solve: SolveComponents, work_limit: WorkLimit) -> None:
    """Fill in the results of a subgame of cycles. `labels` tells its components apart; none may lead to another."""
    cycles, component = Cycles(subgame, solve, work_limit), np.unique(labels, return_inverse=True)[1]
    arrays, count = subgame.results.arrays, cycles.size
    if subgame.results.in_floats:
        bracket = _narrowest(cycles, component)
        low, high = bracket.least[0], -bracket.least[1]
        value = _middle(bracket)
        arrays.error[:count] = np.maximum(high - value, value - low) + 2 * EPSILON * (abs(low) + abs(high)) + TINY
    else:
        bracket = _exact_bracket(cycles, component, _narrowest(cycles.in_floats(), component))
        value = bracket.least[0]
    arrays.value[:count], arrays.marks[:count] = np.column_stack([value, 0 - value]), CYCLIC
    subgame.results.cycle_strategies = cycles.profiles_by_state(*bracket.strategies)


def state_not_guaranteed(
    graph: Graph,
    results: GraphResults,
    states: Array,
    profile: dict[int, MixedProfile],
    solve: SolveComponents,
    work_limit: WorkLimit,
) -> int | None:
    """Return one of these states in which the strategies do not guarantee the given results, or None."""
    whole = Subgame(*undiscounted(graph, results), str)
    zero_sum, value, error = as_zero_sum(whole), results.arrays.value[:, 0], results.arrays.error
    zero_sum.results.arrays.value[: len(value)] = np.column_stack([value, -value])
    cycles = Cycles(subgame_of(zero_sum, states), solve, work_limit)
    slack = 2 * error[states] + TIE * abs(value[states]).max() if results.in_floats else 0
    for player, sign in enumerate((1, -1)):
        strategy = [profile[state][player] if state in profile else {0: 1} for state in states.tolist()]
        falls_short = guarantee(cycles, player, strategy) < sign * value[states] - slack
        if falls_short.any():
            return int(states[falls_short.argmax()])
    return None


def _middle(bracket: Bracket) -> Array:
    """Return the midpoint of each state's interval, in floats; or 0 where that is near, so that a fair game is fair."""
    low, high = bracket.least[0], -bracket.least[1]
    return np.where(abs(low + high) <= (high - low) / 2, 0.0, (low + high) / 2)


def _narrowest(cycles: Cycles, component: Array) -> Bracket:
    """Return the narrowest bracket that it finds in floats. Raise UnsolvableError if that is too wide to give."""
    bracket, sizes = Bracket(cycles, component), cycles.payment_sizes()
    sizes = np.maximum(sizes, _LEAST_PAYMENT) if len(sizes) else np.array([_LEAST_PAYMENT])
    largest, typical = sizes.max(), np.quantile(sizes, 0.25, method="lower")
    if not largest < _LARGEST_PAYMENT:
        raise UnsolvableError(
            f"the numbers on the cycle through the state {cycles.subgame.show(0)} are too large for floats, by which "
            "its mixed strategies are found; scale them down"
        )
    ceilings = [largest, _OUTSIZE * typical] if largest > _OUTSIZE * typical else [largest]
    inherited, scale = 2 * cycles.subgame.results.arrays.error[cycles.size :].max(initial=0), typical
    for player, strategy in (each for ceiling in ceilings for each in _candidates(cycles, ceiling)):
        bracket.offer(player, strategy)
        if np.isfinite(bracket.least).all():
            scale = max(typical, abs(bracket.least).min(axis=0).max())
            if bracket.width.max() - inherited <= CLOSE * scale:
                break
    if bracket.width.max() - inherited > max(TOO_WIDE * scale, TIE * largest):
        raise _too_wide(cycles, bracket)
    return bracket


def _candidates(cycles: Cycles, ceiling: float) -> Iterator[tuple[int, StationaryStrategy]]:
    """Yield players, each with a strategy that may be good for them.

    A probability that vanishes with that of stopping may be what makes play end. But for a player who would be content
    if it did not, that is a risk for which the other can wait. So each is tried both with them and without.
    """
    newton = Newton(cycles, ceiling)
    with np.errstate(all="ignore"):
        estimates = list(newton.estimates())
    for stopping in _STOPPINGS_TRIED:
        estimate = next((each for each in reversed(estimates) if each.stopping >= stopping), estimates[0])
        lead = estimate.value - newton.endless
        is_content = [sign * lead <= _VANISHING * abs(lead).max() for sign in (1, -1)]
        without_risks = [_VANISHING * each for each in is_content]
        for least_by_player in ([_NEGLIGIBLE] * 2, [_VANISHING] * 2, without_risks, [0.0] * 2):
            for player, least in enumerate(least_by_player):
                yield player, _strategy(cycles.first_own[player], estimate.profile[player], least)


def _strategy(first_own: Array, weights: Array, least: Array | float) -> StationaryStrategy:
    """Return the strategy with these weights, but without those below `least`, which may differ by state."""
    state = owners(first_own)
    is_kept = weights >= np.minimum(least, np.maximum.reduceat(weights, first_own[:-1]))[state]
    kept = weights * is_kept + TINY * (np.add.reduceat(weights, first_own[:-1]) == 0)[state]
    kept = (kept / np.add.reduceat(kept, first_own[:-1])[state]).tolist()
    return [
        exact_distribution(dict(enumerate(kept[first:end]))) for first, end in itertools.pairwise(first_own.tolist())
    ]


def _exact_bracket(cycles: Cycles, component: Array, in_floats: Bracket) -> Bracket:
    """Return an exact bracket of no width, by guessing from the one in floats. Raise NotExactError if none is found."""
    bracket, near = Bracket(cycles, component), _middle(in_floats)

    def guesses() -> Iterator[tuple[StationaryStrategy | None, StationaryStrategy | None]]:
        yield in_simple_fractions(in_floats.strategies[0]), in_simple_fractions(in_floats.strategies[1])
        for player in (0, 1):  # One strategy may give the values, and they the other strategy.
            if (abs(bracket.least[player]) != np.inf).all():
                value = (1 - 2 * player) * bracket.least[player]
                yield from _strategies_if_right(value, *_solved_matrices(cycles, value))
        yield from guessed_strategies(cycles, near, int(np.bincount(component).max()))

    for strategies in guesses():
        for player, strategy in enumerate(strategies):
            if strategy is not None:
                bracket.offer(player, strategy)
        if not bracket.width.any():
            return bracket
    unproved = np.flatnonzero(bracket.width)
    raise _not_exact(cycles, in_floats, int(unproved[in_floats.width[unproved].argmax()]))


def _not_exact(cycles: Cycles, in_floats: Bracket, state: int) -> NotExactError:
    (low, high), near = in_floats.least[:, state] * (1, -1), _middle(in_floats)
    if high - low > CLOSE * max(abs(near).max(), 1):
        finding = f"{_between(low, high)}; it may be irrational, or no strategy may quite achieve it"
    elif is_simple(near[state]):
        finding = f"about {near[state]:.12g}, but the strategies that achieve it, or values near it, may be irrational"
    else:
        finding = f"about {near[state]:.12g}, and may be irrational"
    return NotExactError(
        f"no exact value was found for the state {cycles.subgame.show(state)}, which lies on a cycle. Player 0's is "
        f"{finding}. Solve with exact=False (--float), which gives a proved bound"
    )


def _too_wide(cycles: Cycles, bracket: Bracket) -> UnsolvableError:
    state = int(bracket.width.argmax())
    low, high = bracket.least[:, state] * (1, -1)
    if low == np.inf or high == -np.inf:
        return not_finite(cycles.subgame.show(state))
    cause = "Near-optimal play there may need" if np.isfinite(high - low) else "The total may be undefined, or need"
    return UnsolvableError(
        f"in the state {cycles.subgame.show(state)}, player 0's value is {_between(low, high)}, and no strategies were "
        f"found that narrow that. {cause} probabilities that are too small for floats; "
        "pp.discounted (--discount) avoids that"
    )


def _between(low: float, high: float) -> str:
    return f"between {float(low)!r} and {float(high)!r}"


# Newton's method.


class Estimate(NamedTuple):
    """A solution of Shapley's equations in floats, for some probability of stopping."""

    stopping: float
    value: Array  # Player 0's, by state.
    profile: tuple[Array, Array]  # By player, and then by own move.


class Newton:
    """Newton's method on Shapley's equations, with continuation in the probability of stopping.

    Payments are taken to be no further from 0 than `ceiling`, so that a huge penalty does not swamp the rest.
    """

    def __init__(self, cycles: Cycles, ceiling: float) -> None:
        graph, edges = cycles.subgame.graph, cycles.edges
        self._cycles, self._lasts, self._probability = cycles, can_last(graph), as_floats(cycles.probability)
        self._reward = as_floats(cycles.reward).clip(-ceiling, ceiling)
        self._beyond = as_floats(cycles.beyond).clip(-ceiling, ceiling)
        self._state_of_branch, self._stays = cycles.state_of_cell[cycles.cell_of_branch], edges.target < cycles.size
        self._scale, self._is_large = ceiling, len(cycles.state_of_cell) >= _MANY_CELLS
        self.endless = min(max(cycles.endless, -ceiling), ceiling) if self._lasts else 0.0
        if graph.endless_signs and self._lasts:
            self.endless = graph.endless_signs[0] * _PENALTY * ceiling

    def estimates(self) -> Iterator[Estimate]:
        """Yield estimates with less and less stopping, as far as it can follow them. There is always one."""
        latest = self._settled(1.0, np.full(self._cycles.size, self.endless))
        assert latest
        yield latest
        stride = first_stride = -math.log10(_FIRST_STOPPING)
        for _ in range(_MOST_STRIDES):
            if not self._lasts and latest.stopping < 1 and (last := self._settled(0.0, latest.value)):
                yield last
                return
            found = self._settled(max(latest.stopping / 10**stride, _LEAST_STOPPING), latest.value)
            if not found and stride / 3 < _SHORTEST_STRIDE and latest.stopping > _LEAST_STOPPING_TO_CLIMB:
                stride = first_stride
                found = self._climbed(latest.stopping / 10**stride, latest.value)
                if not found:
                    return
            if found:
                yield (latest := found)
            stride = min(2 * stride, _LONGEST_STRIDE) if found else stride / 3
            if latest.stopping == _LEAST_STOPPING or stride < _SHORTEST_STRIDE:
                return

    def _settled(self, stopping: float, value: Array) -> Estimate | None:
        """Take Newton's steps from these values, and return the estimate at which they settle, or None."""
        cycles, settled = self._cycles, None
        for _ in range(_MOST_STEPS):
            cycles.work_limit.tick("finding mixed strategies")
            gains = self._gains(stopping, value)
            row_strategy, column_strategy, _ = approximate(cycles.shapes, gains, self._is_large)
            weight = row_strategy[cycles.own_of_cell[0]] * column_strategy[cycles.own_of_cell[1]]
            residual = np.add.reduceat(weight * gains, cycles.shapes.first_cell[:-1])
            rounding = EPSILON * max(self._scale, abs(value).max())
            if abs(residual).max() <= _SETTLED_RESIDUAL * rounding:
                is_final = settled or not residual.any()  # Otherwise one more step may make it more accurate.
                settled = Estimate(stopping, value, (row_strategy, column_strategy))
                if is_final:
                    break
            elif settled:
                break
            else:  # Where play lingers, a step would magnify mere rounding.
                residual[abs(residual) <= _NOISE_RESIDUAL * rounding] = 0
            value = value + self._step(stopping, weight, residual)
            if not np.isfinite(value).all():
                break
        return settled

    def _climbed(self, stopping: float, value: Array) -> Estimate | None:
        """Take Hoffman and Karp's steps until Newton's can settle, and return that estimate, or None.

        Newton's steps can go round at a kink. These are slower, but are sure to converge.
        """
        for climbs in range(1, _MOST_CLIMBS + 1):
            row_strategy = approximate(self._cycles.shapes, self._gains(stopping, value), self._is_large).row_strategy
            value = self._guaranteed_by(row_strategy, stopping, value)
            if not np.isfinite(value).all():
                break
            if climbs.bit_count() == 1 and (found := self._settled(stopping, value)):
                return found
        return None

    def _guaranteed_by(self, row_strategy: Array, stopping: float, value: Array) -> Array:
        """Return what the row strategy guarantees, by policy iteration over the columns from these values."""
        cycles, responses = self._cycles, None
        (row, column), first_column = cycles.own_of_cell, cycles.shapes.first_column
        for _ in range(_MOST_STEPS):
            cycles.work_limit.tick("finding mixed strategies")
            by_column = np.bincount(column, row_strategy[row] * self._gains(stopping, value))
            before, responses = responses, np.lexsort((by_column, owners(first_column)))[first_column[:-1]]
            if before is not None and (responses == before).all():
                break
            value = value + self._step(stopping, row_strategy[row] * np.isin(column, responses), by_column[responses])
        return value

    def _gains(self, stopping: float, value: Array) -> Array:
        """Return by cell its worth less its state's value. Taking differences first keeps small ones accurate."""
        cycles = self._cycles
        steps = np.concatenate([value, self._beyond])[cycles.edges.target] - value[self._state_of_branch]
        going_on = np.add.reduceat(self._probability * (self._reward + steps), cycles.edges.first_branch[:-1])
        gains: Array = (1 - stopping) * going_on + stopping * (self.endless - value[cycles.state_of_cell])
        return gains

    def _step(self, stopping: float, weight: Array, residual: Array) -> Array:
        """Return the change to the values that play has if the cells keep these weights, or NaN if there is none."""
        size, target, source = self._cycles.size, self._cycles.edges.target, self._state_of_branch
        flow = (1 - stopping) * weight[self._cycles.cell_of_branch] * self._probability * (target != source)
        inner, states = np.flatnonzero(self._stays & (flow > 0)), np.arange(size)
        entries = np.concatenate([stopping + np.bincount(source, flow, size), -flow[inner]])
        places = np.concatenate([states, source[inner]]), np.concatenate([states, target[inner]])
        try:
            if size <= LARGEST_DENSE:
                matrix = np.zeros((size, size))
                np.add.at(matrix, places, entries)
                return np.linalg.solve(matrix, residual)
            from scipy.sparse import csc_array
            from scipy.sparse.linalg import splu

            return np.asarray(splu(csc_array((entries, places), (size, size))).solve(residual))
        except (np.linalg.LinAlgError, RuntimeError):  # The matrix is singular.
            return np.full(size, np.nan)


# Guessing exact strategies.


def simplest_within(number: Exact, tolerance: Exact) -> Exact:
    """Return the first convergent of a number's continued fraction that is within the tolerance of it."""
    slack = tolerance.numerator * number.denominator
    return next(
        fraction(top, bottom)
        for top, bottom, rest in convergents(number.numerator, number.denominator)
        if rest * tolerance.denominator <= slack * bottom
    )


def is_simple(number: float) -> bool:
    """Return whether a float is very near to a fraction with a small denominator."""
    return bool(simplest_within(fraction(number), fraction(_NEAR / 100)).denominator <= _SIMPLE_DENOMINATOR)


def in_simple_fractions(strategy: StationaryStrategy) -> StationaryStrategy | None:
    """Return the strategy with fractions of small denominators for weights, or None unless all are very near."""
    simple = []
    for distribution in strategy:
        weights = {
            place: near for place, weight in distribution.items() if (near := simplest_within(weight, fraction(_NEAR)))
        }
        if sum(weights.values()) != 1 or max(weight.denominator for weight in weights.values()) > _SIMPLE_DENOMINATOR:
            return None
        simple.append(weights)
    return simple


def _strategies_if_right(
    value: Array, matrices: list[Array], optima: list[ExactOptimum]
) -> Iterator[tuple[StationaryStrategy, StationaryStrategy]]:
    """Yield strategies for both players that are optimal in each matrix, if these values solve Shapley's equations.

    Whether the strategies make progress is not known.
    """
    if any(optimum.value != own for optimum, own in zip(optima, value, strict=True)):
        return
    first, second = ([optimum.profile[player] for optimum in optima] for player in (0, 1))
    yield first, second
    wider_first = [_widened(first[state], matrix >= value[state]) for state, matrix in enumerate(matrices)]
    wider_second = [_widened(second[state], value[state] >= matrix.T) for state, matrix in enumerate(matrices)]
    yield wider_first, wider_second


def _widened(distribution: dict[int, Exact], is_as_good: Array) -> dict[int, Exact]:
    """Return the mixed strategy with a share for each move that is optimal by itself, as any may make progress."""
    safe = np.flatnonzero(is_as_good.all(axis=1)).tolist()
    return {
        place: fraction(distribution.get(place, 0) + (place in safe)) / (1 + len(safe))
        for place in sorted({*distribution, *safe})
    }


def _solved_matrices(cycles: Cycles, value: Array) -> tuple[list[Array], list[ExactOptimum]]:
    """Return each state's matrix with these values after it, and the exact solutions of the matrices."""
    cells = cycles.exact_cells(value)
    matrices = [cycles.shapes.matrix(cells, state) for state in range(cycles.size)]
    return matrices, [solve_exactly(matrix, cycles.work_limit) for matrix in matrices]


def guessed_strategies(
    cycles: Cycles, near: Array, largest_component: int
) -> Iterator[tuple[StationaryStrategy, StationaryStrategy]]:
    """Yield strategies for both players, for the simple fractions close to `near` that solve Shapley's equations.

    Between guesses, a step of Newton's method in fractions doubles the number of right digits.
    """
    value, bits = as_fractions(near), _FLOAT_BITS
    scale = max(abs(value).max(), abs(cycles.beyond).max(initial=0), abs(cycles.reward).max(), fraction(1, 2**1000))
    given = np.concatenate([cycles.beyond, cycles.reward, cycles.probability]).tolist()
    given_bits = max(number.numerator.bit_length() + number.denominator.bit_length() for number in given)
    while True:
        guess = np.array([simplest_within(number, scale * fraction(1, 2**bits)) for number in value], object)
        matrices, optima = _solved_matrices(cycles, guess)
        yield from _strategies_if_right(guess, matrices, optima)
        if largest_component > MOST_SHARPENED or bits > min(_MOST_BITS, _SPARE_BITS + _BITS_PER_GIVEN_BIT * given_bits):
            return
        bits += bits * 3 // 4
        first, second = (_rounded([optimum.profile[player] for optimum in optima], 2 * bits) for player in (0, 1))
        results = cycles.against(first, second)
        if results.unbounded:
            return
        value = results.arrays.value[: cycles.size, 0]


def _rounded(strategy: StationaryStrategy, bits: int) -> StationaryStrategy:
    return [
        topped_up({place: fraction(weight * 2**bits // 1, 2**bits) for place, weight in distribution.items()})
        for distribution in strategy
    ]
