"""The view of a `Game`, and what it shares with that of a `SimultaneousGame`."""

import math
import numbers
import operator
from typing import SupportsIndex, cast

from perfectplay.errors import RulesError, brief
from perfectplay.rules.base import CHANCE, Game, Move, State, defines
from perfectplay.rules.numbers import Exactness, NumberError, Numbers, as_vector
from perfectplay.rules.views.base import Methods, Option, View, own_methods

MOST_PLAYERS = 1000


class PayingView(View):
    """Of a game whose own methods give its payoffs, rewards and transitions."""

    def enter_constants(self) -> None:
        self.endless = self.calls.call("endless_payoffs", then=self._endless_id)

    def _endless_id(self, given: object) -> int:
        """It notes the signs of infinite payoffs. Plus infinity only makes sense as the other side of minus."""
        payoffs = as_vector(given)
        signs = tuple(-1 if paid == -math.inf else int(paid == math.inf and self.players == 2) for paid in payoffs)
        if -1 not in signs:
            return self.numbers.vector_id(payoffs)
        self.endless_signs = signs
        return self.numbers.vector_id(tuple(0 if sign else paid for sign, paid in zip(signs, payoffs, strict=True)))

    def payoff(self, state: State) -> int:
        return self._vector("payoffs", state)

    def option(self, state: State, move: Move) -> Option:
        if self.methods.transitions:
            odds, states = self._transitions(state, move)
        else:
            odds, states = 0, (self.calls.hashable("play", state, move),)
        rewards = [self._vector("rewards", state, move, after) for after in states] if self.methods.rewards else ()
        return Option(move, odds, states, rewards)

    def _vector(self, method: str, *arguments: object) -> int:
        return self.calls.call(method, *arguments, then=self.numbers.vector_id)

    def _transitions(self, state: State, move: Move) -> tuple[int, tuple[State, ...]]:
        """The odds and the next states, without those that have no chance."""
        pairs = cast("tuple[tuple[object, object], ...]", self.calls.listed("transitions", state, move))
        try:
            kept = [(probability, after) for probability, after in pairs if self.numbers.is_possible(probability)]
        except (TypeError, ValueError):
            problem = f"gave {brief(pairs)}, but must give pairs of (probability, next state)"
            raise self.calls.breach("transitions", (state, move), problem) from None
        probabilities, states = zip(*kept, strict=True) if kept else ((), ())
        try:
            odds = self.numbers.odds_id(probabilities)
        except NumberError as error:
            problem = f"gave {error}; each pair is (probability, next state)"
            raise self.calls.breach("transitions", (state, move), problem) from None
        for after in states:
            self.calls.require_hashable(after, "transitions", (state, move))
        return odds, states


class TurnView(PayingView):
    def __init__(self, game: Game[State, Move], exact: Exactness) -> None:
        _check_players(game)
        super().__init__(game, Numbers(int(game.players), exact))
        optional = own_methods(game, "turn", "play", "transitions", "rewards", "canonical", "layer")
        self.methods = Methods(game.moves, game.payoffs, **optional)

    def turn(self, state: State) -> int:
        given = self.calls.unchecked("turn", state)
        if hasattr(given, "__index__"):
            mover = operator.index(cast("SupportsIndex", given))
            if 0 <= mover < self.players or (mover == CHANCE and self.methods.has_odds):
                return int(mover)
            if mover == CHANCE:
                raise self.calls.breach("turn", (state,), "gave pp.CHANCE, so the game must define transitions()")
        if not self.moves(state):  # Nobody needs the turn once the game is over.
            return 0
        allowed = f"a player from 0 to {self.players - 1}, or pp.CHANCE"
        raise self.calls.breach("turn", (state,), f"gave {brief(given)}, but must give {allowed}")


def _check_players(game: Game[State, Move]) -> None:
    name, players = type(game).__name__, cast("object", game.players)
    if not isinstance(players, numbers.Integral) or not 1 <= int(players) <= MOST_PLAYERS:
        raise RulesError(f"{name}.players must be a whole number from 1 to {MOST_PLAYERS}, not {brief(players)}")
    if int(players) > 1 and not defines(game, "turn"):
        raise RulesError(f"{name} has {players} players, so it must define turn(state); or set players = 1")
