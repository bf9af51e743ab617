"""The moves before an origin, and the results of the whole game that they begin."""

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

    def totals(self, to_come: Sequence[Any]) -> Vector:
        """Return the whole game's totals, if this is paid from here on."""
        if not self.paid:
            return tuple(to_come)
        totals = (paid + self.weight * more for paid, more in zip(self.paid, to_come, strict=True))
        # A fraction and a float add up to gmpy2's own kind of float.
        return tuple(
            float(each) if isinstance(more, float) else each for each, more in zip(totals, to_come, strict=True)
        )

    def totals_for_users(self, to_come: Sequence[UserNumber]) -> tuple[UserNumber, ...]:
        """Return the whole game's totals as SymPy numbers; or as floats, if anything in them is inexact."""
        own = [
            fraction(int(each.numerator), int(each.denominator)) if isinstance(each, numbers.Rational) else float(each)
            for each in to_come
        ]
        return for_users(self.totals(own), self.is_exact and not any(isinstance(each, float) for each in to_come))

    def shown(self, totals: Vector) -> Vector:
        """Return the totals in floats if the opening's payments are inexact, and else as they are."""
        return totals if self.is_exact else tuple(map(to_float, totals))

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
