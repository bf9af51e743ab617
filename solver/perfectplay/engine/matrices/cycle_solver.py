"""Solves cycles that have matrices: `newton.py` finds mixes, and `bracket.py` proves what they guarantee."""

import itertools
from collections.abc import Iterator

import numpy as np

from perfectplay.engine.effort import Effort
from perfectplay.engine.matrices.bracket import Bracket
from perfectplay.engine.matrices.cycle import Cycles, MixByState
from perfectplay.engine.matrices.guessing import guessed_strategies, in_simple_fractions, is_simple, strategies_if_right
from perfectplay.engine.matrices.mixes import exact_mix
from perfectplay.engine.matrices.newton import Newton
from perfectplay.engine.matrices.subgames import SolveComponents, Subgame, not_finite
from perfectplay.engine.results import CYCLIC, EPSILON, TIE, TINY
from perfectplay.errors import NotExactError, UnsolvableError
from perfectplay.graph import owners
from perfectplay.jit import Array

# As shares of a typical payment or of the values: a bracket that is not worth narrowing, and one too wide to give.
CLOSE, TOO_WIDE = 1e-11, 1e-4

_NOISE, _VANISHING = 1e-11, 1e-4  # Probabilities.
_STOPPINGS_TRIED = 0.0, 1e-12, 1e-10, 1e-8, 1e-6
_LEAST_PAYMENT, _LARGEST_PAYMENT = 1e-200, 1e200
_OUTSIZE = 1e3  # A payment that is so many times a typical one may be just a penalty for a forbidden move.


def solve_cycles(subgame: Subgame, labels: Array, solve: SolveComponents, effort: Effort) -> None:
    """Fills in the subgame's results. `labels` tells its components apart, and none of them leads to another."""
    cycles, component = Cycles(subgame, solve, effort), np.unique(labels, return_inverse=True)[1]
    arrays, count = subgame.results.arrays, cycles.size
    if subgame.results.in_floats:
        bracket = _narrowest(cycles, component)
        low, high = bracket.least[0], -bracket.least[1]
        value = _middle(bracket)
        arrays.error[:count] = np.maximum(high - value, value - low) + 2 * EPSILON * (abs(low) + abs(high)) + TINY
    else:
        bracket = _closed(cycles, component, _narrowest(cycles.in_floats(), component))
        value = bracket.least[0]
    arrays.value[:count], arrays.marks[:count] = np.column_stack([value, 0 - value]), CYCLIC
    subgame.results.cycle_mixes = cycles.mixes_by_state(*bracket.strategies)


def _middle(bracket: Bracket) -> Array:
    """In floats. A fair game is given as one."""
    low, high = bracket.least[0], -bracket.least[1]
    return np.where(abs(low + high) <= (high - low) / 2, 0.0, (low + high) / 2)


def _narrowest(cycles: Cycles, component: Array) -> Bracket:
    """In floats."""
    bracket, sizes = Bracket(cycles, component), cycles.payment_sizes()
    sizes = np.maximum(sizes, _LEAST_PAYMENT) if len(sizes) else np.array([_LEAST_PAYMENT])
    largest, typical = sizes.max(), np.quantile(sizes, 0.25, method="lower")
    if not largest < _LARGEST_PAYMENT:
        raise UnsolvableError(
            f"the numbers on the cycle through the state {cycles.subgame.show(0)} are too large for floats, by which "
            "its mixes are found; scale them down"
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


def _candidates(cycles: Cycles, ceiling: float) -> Iterator[tuple[int, MixByState]]:
    """Players, with strategies that may be good for them.

    A probability that vanishes with the stopping chance may be what makes play end. But for a player who would be
    content if it did not, that is a risk for which the other can wait. So each is tried both with them and without.
    """
    newton = Newton(cycles, ceiling)
    with np.errstate(all="ignore"):
        estimates = list(newton.estimates())
    everywhere = np.ones(cycles.size)
    for stopping in _STOPPINGS_TRIED:
        estimate = next((each for each in reversed(estimates) if each.stopping >= stopping), estimates[0])
        lead = estimate.value - newton.endless
        is_content = [side * lead <= _VANISHING * abs(lead).max() for side in (1, -1)]
        without_noise, without_vanishing, as_found = ([least * everywhere] * 2 for least in (_NOISE, _VANISHING, 0))
        without_risks = [_VANISHING * each for each in is_content]
        for least_by_player in (without_noise, without_vanishing, without_risks, as_found):
            for player, least in enumerate(least_by_player):
                yield player, _strategy(cycles.first_own[player], estimate.mixes[player], least)


def _strategy(first_own: Array, weights: Array, least: Array) -> MixByState:
    """Without the weights that are below their state's `least`."""
    state = owners(first_own)
    is_kept = weights >= np.minimum(least, np.maximum.reduceat(weights, first_own[:-1]))[state]
    kept = weights * is_kept + TINY * (np.add.reduceat(weights, first_own[:-1]) == 0)[state]
    kept = (kept / np.add.reduceat(kept, first_own[:-1])[state]).tolist()
    return [exact_mix(dict(enumerate(kept[first:end]))) for first, end in itertools.pairwise(first_own.tolist())]


def _closed(cycles: Cycles, component: Array, in_floats: Bracket) -> Bracket:
    """Exactly, with no width."""
    bracket, near = Bracket(cycles, component), _middle(in_floats)

    def guesses() -> Iterator[tuple[MixByState | None, MixByState | None]]:
        yield in_simple_fractions(in_floats.strategies[0]), in_simple_fractions(in_floats.strategies[1])
        for player in (0, 1):  # One strategy may give the values, and they the other strategy.
            if (abs(bracket.least[player]) != np.inf).all():
                yield from strategies_if_right(cycles, (1 - 2 * player) * bracket.least[player])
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
        finding = f"about {near[state]:.12g}, but the mixes that achieve it, or values near it, may be irrational"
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
