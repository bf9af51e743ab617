"""The state of a game that is played at the terminal, a turn at a time."""

import operator
import random
from typing import NamedTuple

from perfectplay.analysis.playouts import MOVED, drawn_place
from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.views.base import Option
from perfectplay.rules.views.choices import Weights
from perfectplay.rules.views.strategies import FixedSimultaneousView, FixedView, Response
from perfectplay.runtime.numbers import Vector


class _UndoPoint(NamedTuple):
    state: State
    payments: int
    dice: tuple[object, ...]


class Match:
    """One game in which a person plays. Undoing restores the dice too, so it cannot be used to roll again."""

    def __init__(self, view: FixedView, seed: int) -> None:
        self.view, self._source = view, random.Random(seed)
        self._history: list[_UndoPoint] = []
        self.state = view.start()
        self.paid: list[int] = []  # The rewards so far, as indices into `Numbers.vectors`, with MOVED among them.

    @property
    def mover(self) -> int:
        return self.view.turn(self.state)

    @property
    def is_over(self) -> bool:
        return not self.view.moves_of(self.mover, self.state)

    def weights(self) -> Weights | None:
        """Return the probabilities of the mover's moves, or None if the game is over or the mover has no strategy."""
        return {None: 1} if self.mover == CHANCE else self.view.weights(self.state)

    def drawn(self, weights: Weights) -> Move:
        """Draw a move with these probabilities."""
        return list(weights)[drawn_place(self._source.random, weights.values())]

    def make(self, move: Move) -> Option:
        """Make the move, draw its outcome, and return the move's option."""
        option = self.view.option(self.state, move)
        branch = drawn_place(self._source.random, self.view.numbers.probabilities[option.probabilities])
        if option.rewards:
            self.paid.append(option.rewards[branch])
        if self.view.discount != 1 and self.mover != CHANCE:
            self.paid.append(MOVED)
        self.state = option.states[branch]
        return option

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def make_own(self, move: Move) -> Option:
        """Make the person's move, and remember the position before it for `undo`."""
        self._history.append(_UndoPoint(self.state, len(self.paid), self._source.getstate()))
        if isinstance(self.view, FixedSimultaneousView) and isinstance(move, Response):
            move = self.drawn(self.view.against(self.state, move))  # Only now is the other's move drawn.
        return self.make(move)

    def undo(self) -> None:
        """Go back to just before the person's latest move."""
        self.state, payments, dice = self._history.pop()
        del self.paid[payments:]
        self._source.setstate(dice)

    def rewards_so_far(self) -> Vector:
        """Return each player's sum of rewards so far. The game must have no discount."""
        return tuple(map(sum, zip(*(self.view.numbers.vectors[index] for index in self.paid), strict=True)))

    def final_totals(self) -> Vector:
        """Return each player's discounted total, with the final payoffs, once the game is over."""
        totals: Vector = (0,) * self.view.players
        for index in reversed([*self.paid, self.view.payoff(self.state)]):
            if index == MOVED:
                totals = tuple(self.view.discount * total for total in totals)
            else:
                totals = tuple(map(operator.add, totals, self.view.numbers.vectors[index]))
        return totals
