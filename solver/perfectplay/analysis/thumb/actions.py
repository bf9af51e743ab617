"""What a leaf of a rule of thumb may say to play.

An action scores each legal move, and the first move with the highest score is played. So it always gives a legal move.
`Change` and `Extreme` are for games whose moves are next states, where the same move is seldom legal twice.
"""

import math
from typing import TypeAlias

from attrs import frozen

from perfectplay.analysis.thumb.features import Feature, rounded
from perfectplay.rules.base import Move, State
from perfectplay.rules.views.partizan import Turn


def _after(state: State, move: Move) -> State:
    """Return a move that is a next state, in the form that features take."""
    return Turn(move, 1 - state.player) if isinstance(state, Turn) else move


def plain_number(number: float) -> str:
    """Return a float in full, but without a point if it is whole."""
    return str(int(number)) if number.is_integer() else repr(number)


@frozen
class Named:
    """One move. Its words depend on the states in which it is played, so `Decisions.words_for` finds them."""

    move: Move

    def score(self, state: State, move: Move, place: int) -> float:
        return move == self.move


@frozen
class Listed:
    """The first listed move, or with a `sign` of 1 the last."""

    sign: int

    @property
    def text(self) -> str:
        return f"the {'last' if self.sign > 0 else 'first'} listed move"

    def score(self, state: State, move: Move, place: int) -> float:
        return self.sign * place


@frozen
class Change:
    """A move that adds this amount to a feature."""

    feature: Feature
    amount: float

    @property
    def text(self) -> str:
        if not self.amount:
            return f"keep {self.feature.name} as it is"
        return f"{'raise' if self.amount > 0 else 'lower'} {self.feature.name} by {plain_number(abs(self.amount))}"

    def score(self, state: State, move: Move, place: int) -> float:
        return bool(rounded(self.feature(_after(state, move)) - self.feature(state)) == self.amount)


@frozen
class Extreme:
    """The move that leaves a feature greatest, or with a `sign` of -1 least."""

    feature: Feature
    sign: int

    @property
    def text(self) -> str:
        if self.feature.is_flag:
            return f"make {self.feature.name} {'true' if self.sign > 0 else 'false'} if you can"
        return f"make {self.feature.name} as {'large' if self.sign > 0 else 'small'} as you can"

    def score(self, state: State, move: Move, place: int) -> float:
        value = self.feature(_after(state, move))
        return -math.inf if math.isnan(value) else self.sign * value


Action: TypeAlias = Named | Listed | Change | Extreme
