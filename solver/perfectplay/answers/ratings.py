"""A state's moves with their results, best first."""

import math
from typing import NamedTuple

from perfectplay.answers.oracle import DRAW, LOSS, Oracle, Outcome, TableOracle, outcome_of
from perfectplay.rules.base import Move, State
from perfectplay.rules.numbers import Number, Vector, to_float

MOST_MOVES_VALUED = 1000


class Rating(NamedTuple):
    move: Move
    value: Vector  # As `Solution.move_values` has it, but in the engine's numbers.
    outcome: Outcome | None  # For whoever makes the move.
    remoteness: int | None  # It counts the move itself.
    is_best: bool
    probability: Number  # With which the policy plays it.


def ratings_in(oracle: Oracle, state: State) -> list[Rating]:
    """Of a state with a finite total. Among equal moves the policy's come first; then quick wins, and slow losses."""
    mover, best, policy = max(oracle.view.turn(state), 0), set(oracle.best_moves(state)), oracle.play_quickly(state)
    # In a sum, if the state's own is too much work then so are those of most of its successors.
    has_lengths = oracle.has_outcomes and (isinstance(oracle, TableOracle) or oracle.length(state) is not None)
    ranked = []
    for option in oracle.choices(state):
        worth, is_best = oracle.worth(option), option.move in best
        outcome = _outcome(oracle, state, worth) if oracle.has_outcomes else None
        after = oracle.length(option.states[0]) if has_lengths and outcome not in (None, DRAW) else None
        remoteness = None if after is None else after + 1
        haste = (math.inf if remoteness is None else remoteness) * (-1 if outcome == LOSS else 1)
        shortfall = 0 if is_best else _badness(worth[mover])
        value = oracle.as_users_see(state, worth if oracle.exact else tuple(map(to_float, worth)))
        rating = Rating(option.move, value, outcome, remoteness, is_best, policy.get(option.move, 0))
        ranked.append(((not is_best, shortfall, -rating.probability, haste), rating))
    return [rating for _, rating in sorted(ranked, key=lambda pair: pair[0])]


def _badness(worth: Number) -> Number:
    """A total that is undefined ranks last."""
    return math.inf if isinstance(worth, float) and math.isnan(worth) else -worth


def _outcome(oracle: Oracle, state: State, worth: Vector) -> Outcome | None:
    """None if the move leads to a total that is not finite."""
    if any(isinstance(number, float) and not math.isfinite(number) for number in worth):
        return None
    mover = oracle.view.turn(state)
    return outcome_of(worth[mover] - worth[1 - mover], oracle.tolerance(state))
