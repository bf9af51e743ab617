"""The moves before an origin, and the results of the whole game that they begin."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

from perfectplay.answers.oracle import Oracle, Outcome, outcome_of
from perfectplay.proving.proof import margin_in
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import State
from perfectplay.rules.numbers import Number, UserNumber, Vector, for_users, fraction, to_float


class Opening(NamedTuple):
    """Where some moves lead, and what they leave behind."""

    state: State = START
    moves: int = 0  # Without chance's turns.
    paid: Vector = ()  # Empty before the first turn.
    weight: Number = 1  # Of what is paid next, under a discount.
    is_exact: bool = True  # False if a float that means no fraction has been paid.

    @property
    def changes_totals(self) -> bool:
        """Return whether the whole game's totals differ from what is still to come."""
        return any(each != 0 for each in self.paid) or self.weight != 1

    def paid_with(self, rewards: Sequence[Any]) -> Vector:
        """Return what has been paid once these later rewards are added. Fractions stay exact."""
        if not self.paid:
            return tuple(rewards)
        sums = (paid + self.weight * more for paid, more in zip(self.paid, rewards, strict=True))
        # A fraction and a float add up to gmpy2's own kind of float.
        return tuple(float(each) if isinstance(more, float) else each for each, more in zip(sums, rewards, strict=True))

    def totals(self, to_come: Sequence[Any] = ()) -> tuple[Any, ...]:
        """Return the whole game's totals, if `to_come` is paid from here on; by default, nothing is.

        They are floats if anything in them is inexact. Otherwise SymPy's numbers give SymPy's, and ours give ours.
        """
        is_sympy = any(type(each).__module__.startswith("sympy.") for each in to_come)
        own = [_own_number(each) for each in to_come] if is_sympy else to_come
        totals = self.paid_with(own) if own else self.paid
        is_exact = self.is_exact and not any(isinstance(each, float) and math.isfinite(each) for each in to_come)
        return totals if is_exact and not is_sympy else for_users(totals, is_exact)

    def lead(self, player: int) -> Number:
        """Return how much more this player has been paid than the other, in a game of two."""
        return margin_in(self.paid, player) if self.paid else 0

    def result(self, oracle: Oracle, state: State) -> tuple[Outcome | None, int | None]:
        """Return the mover's outcome in the whole game, and the remoteness if that belongs to the same outcome."""
        from_here, mover = oracle.outcome(state), oracle.view.turn(state)
        outcome = from_here
        if from_here and (lead := self.lead(mover)):
            margin = margin_in(oracle.value(state), mover)
            outcome = outcome_of((to_float(lead) if oracle.in_floats else lead) + margin, oracle.tolerance(state))
        return outcome, oracle.remoteness(state, if_quick=True) if outcome == from_here else None

    def proved_outcome(self, mover: int, from_here: Outcome | None, low: Number, high: Number) -> Outcome | None:
        """Return the mover's outcome in the whole game, if these bounds on the margin still to come settle it."""
        if not (lead := self.lead(mover)):
            return from_here
        return outcome_of(lead + low) if outcome_of(lead + low) == outcome_of(lead + high) else None


def _own_number(number: UserNumber) -> Number:
    if isinstance(number, numbers.Rational):
        return fraction(int(number.numerator), int(number.denominator))
    return float(number)
