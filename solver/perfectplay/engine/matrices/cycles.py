"""Solves cycles that have matrices: `newton.py` finds mixes, and `bracket.py` proves what they guarantee."""

import itertools
from collections.abc import Iterator

import numpy as np

from perfectplay.engine.effort import Effort
from perfectplay.engine.matrices.bracket import Bracket
from perfectplay.engine.matrices.cycle import Cycles, Strategy
from perfectplay.engine.matrices.guessing import guessed_strategies, in_simple_fractions, optimal_at
from perfectplay.engine.matrices.mixes import exact_mix
from perfectplay.engine.matrices.newton import Estimate, Newton
from perfectplay.engine.matrices.pieces import Piece, SolveComponents, not_finite
from perfectplay.engine.results import CYCLIC, EPSILON, TINY
from perfectplay.errors import NotExactError, UnsolvableError
from perfectplay.graph import owners
from perfectplay.jit import Array

# As shares of the largest payment or value: a bracket that is not worth narrowing, and one that is too wide to give.
CLOSE, TOO_WIDE = 1e-11, 1e-4

_NOISE, _VANISHING = 1e-11, 1e-4  # Probabilities.
_STOPPINGS_TRIED = 0.0, 1e-12, 1e-10, 1e-8, 1e-6


def solve_cycles(piece: Piece, labels: Array, solve: SolveComponents, effort: Effort) -> None:
    """Fills in the piece's results. `labels` tells its components apart, and none of them leads to another."""
    cycles, component = Cycles(piece, solve, effort), np.unique(labels, return_inverse=True)[1]
    arrays, count = piece.results.arrays, cycles.size
    if piece.results.in_floats:
        bracket = _narrowest(cycles, component)
        low, high = bracket.least[0], -bracket.least[1]
        value = np.where(abs(low + high) <= (high - low) / 2, 0.0, (low + high) / 2)  # A fair game is given as one.
        arrays.error[:count] = np.maximum(high - value, value - low) + 2 * EPSILON * (abs(low) + abs(high)) + TINY
    else:
        bracket = _closed(cycles, component, _narrowest(cycles.in_floats(), component))
        value = bracket.least[0]
    arrays.value[:count], arrays.marks[:count] = np.column_stack([value, 0 - value]), CYCLIC
    piece.results.mixes = cycles.mixes_by_state(*bracket.strategies)


def _narrowest(cycles: Cycles, component: Array) -> Bracket:
    """In floats."""
    newton, bracket = Newton(cycles), Bracket(cycles, component)
    with np.errstate(all="ignore"):
        estimates = list(newton.estimates())
    inherited, scale = 2 * cycles.piece.results.arrays.error[cycles.size :].max(initial=0), newton.scale
    for player, strategy in _candidates(cycles, estimates, newton.endless):
        bracket.offer(player, strategy)
        if np.isfinite(bracket.least).all():
            scale = max(newton.scale, abs(bracket.least).max())
            if bracket.width.max() - inherited <= CLOSE * scale:
                break
    if bracket.width.max() - inherited > TOO_WIDE * scale:
        raise _too_wide(cycles, bracket)
    return bracket


def _candidates(cycles: Cycles, estimates: list[Estimate], endless: float) -> Iterator[tuple[int, Strategy]]:
    """Players, with strategies that may be good for them.

    A probability that vanishes with the stopping chance may be what makes play end. But for a player who would be
    content if it did not, that is a risk for which the other can wait. So each is tried both with them and without.
    """
    for stopping in _STOPPINGS_TRIED:
        estimate = next((each for each in reversed(estimates) if each.stopping >= stopping), estimates[0])
        for kind, player in itertools.product(range(4), (0, 1)):
            is_content = (1 - 2 * player) * (estimate.value - endless) <= _VANISHING * abs(
                estimate.value - endless
            ).max()
            least = (_NOISE, _VANISHING, np.where(is_content, _VANISHING, 0), 0)[kind]
            yield (
                player,
                _strategy(cycles.first_own[player], estimate.mixes[player], np.broadcast_to(least, cycles.size)),
            )


def _strategy(first_own: Array, weights: Array, least: Array) -> Strategy:
    """Without the weights that are below their state's `least`."""
    state = owners(first_own)
    is_kept = weights >= np.minimum(least, np.maximum.reduceat(weights, first_own[:-1]))[state]
    kept = weights * is_kept + TINY * (np.add.reduceat(weights, first_own[:-1]) == 0)[state]
    kept = (kept / np.add.reduceat(kept, first_own[:-1])[state]).tolist()
    return [exact_mix(dict(enumerate(kept[first:end]))) for first, end in itertools.pairwise(first_own.tolist())]


def _closed(cycles: Cycles, component: Array, in_floats: Bracket) -> Bracket:
    """Exactly, with no width."""
    bracket, near = Bracket(cycles, component), (in_floats.least[0] - in_floats.least[1]) / 2

    def guesses() -> Iterator[tuple[Strategy | None, Strategy | None]]:
        yield in_simple_fractions(in_floats.strategies[0]), in_simple_fractions(in_floats.strategies[1])
        for player in (0, 1):  # One strategy may give the values, and they the other strategy.
            if (abs(bracket.least[player]) != np.inf).all():
                yield optimal_at(cycles, (1 - 2 * player) * bracket.least[player])[1:]
        yield from guessed_strategies(cycles, near, int(np.bincount(component).max()))

    for strategies in guesses():
        for player, strategy in enumerate(strategies):
            if strategy is not None:
                bracket.offer(player, strategy)
        if not bracket.width.any():
            return bracket
    unproved = np.flatnonzero(bracket.width)
    state = int(unproved[in_floats.width[unproved].argmax()])
    low, high = in_floats.least[:, state] * (1, -1)
    is_close = high - low <= CLOSE * max(abs(near).max(), 1)
    raise NotExactError(
        f"no exact value was found for the state {cycles.piece.show(state)}, which lies on a cycle. Player 0's is "
        + (
            f"about {near[state]:.12g}, and may be irrational"
            if is_close
            else f"{_between(low, high)}; it may be irrational, or no strategy may quite achieve it"
        )
        + ". Solve with exact=False (--float), which gives a proved bound"
    )


def _too_wide(cycles: Cycles, bracket: Bracket) -> UnsolvableError:
    state = int(bracket.width.argmax())
    low, high = bracket.least[:, state] * (1, -1)
    if low == np.inf or high == -np.inf:
        return not_finite(cycles.piece.show(state))
    cause = "Near-optimal play there may need" if np.isfinite(high - low) else "The total may be undefined, or need"
    return UnsolvableError(
        f"in the state {cycles.piece.show(state)}, player 0's value is {_between(low, high)}, and no strategies were "
        f"found that narrow that. {cause} probabilities that are too small for floats; "
        "pp.discounted (--discount) avoids that"
    )


def _between(low: float, high: float) -> str:
    return f"between {float(low)!r} and {float(high)!r}"
