"""Asks a strategy for its choice in a state: with checks in the interpreter, and without in the compiled subset."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from attrs import frozen

from perfectplay.errors import ParameterError, RulesError, brief
from perfectplay.rules.base import AnyRules, Move, State, is_hashable
from perfectplay.rules.calls import takes
from perfectplay.rules.numbers import NumberError, Numbers, is_possible
from perfectplay.rules.views.partizan import Turn
from perfectplay.runtime.numbers import Exact, Number, fraction

StrategyFunction: TypeAlias = Callable[..., object]
"""A function from the game and a state, and the player if `moves` takes one, to a move or {move: probability}."""

Weights: TypeAlias = dict[Move, Exact]
"""The moves that are played, in listed order, with their probabilities."""

Played: TypeAlias = tuple[tuple[Move, Number], ...]
"""A choice in the compiled subset, as (move, probability) pairs whose probabilities are not yet checked."""

Choose: TypeAlias = Callable[[State, Sequence[Move]], Played]
"""A function from a state and its moves to a choice."""

# A strategy is asked again, in case it draws random numbers: many times at first, then once, and then seldom.
_FIRST_CHOICES, _FIRST_REPEATS, _EARLY_CHOICES, _LATER_INTERVAL = 10, 20, 200, 32
_PLAIN_MOVES = frozenset({int, str})  # An answer of these classes needs no check but that it is legal.


class Strategy:
    """A user's strategy function for one game, with its name, whose answers are checked.

    If it `may_draw`, it is used only to play games out, so it is free to draw random numbers of its own.
    """

    def __init__(self, game: AnyRules, name: str, function: StrategyFunction, may_draw: bool = False) -> None:
        self.game, self.name, self.function, self.may_draw = game, name, function, may_draw
        self._choices = 0

    @property
    def as_given(self) -> StrategyFunction:
        """The user's own function, without any adapter that supplies the player."""
        adapter = getattr(self.function, "__self__", None)
        return adapter.function if isinstance(adapter, _SeatedStrategy | _OnTurns) else self.function

    def in_seat(self, player: int) -> "Strategy":
        """Return this strategy as one player of a simultaneous game, who chooses among that player's own moves."""
        self._require_a_player("has simultaneous moves")
        return Strategy(self.game, self.name, _SeatedStrategy(self.function, player).choose, self.may_draw)

    def on_turns(self) -> "Strategy":
        """Return this strategy adapted to a partizan game's view, whose states hold the player."""
        self._require_a_player("is partizan")
        return Strategy(self.game, self.name, _OnTurns(self.function).choose, self.may_draw)

    def _require_a_player(self, reason: str) -> None:
        if not takes(self.function, 3):
            raise ParameterError(
                f"the strategy {self.name!r} does not apply to {type(self.game).__name__}, which {reason}; "
                "there, a strategy must take (game, state, player)"
            )

    def weights(self, state: State, moves: Sequence[Move], numbers: Numbers) -> Weights:
        """Return the strategy's choice among a state's moves, which must not be empty, as {move: probability}.

        Raise RulesError if the choice is illegal, or if the strategy does not give the same choice when asked again.
        """
        weights = self._checked_weights(state, moves, numbers)
        for _ in range(self._repeats() if len(moves) > 1 and not self.may_draw else 0):
            if (again := self._checked_weights(state, moves, numbers)) != weights:
                raise self._fault(
                    state,
                    f"gave {brief(list(weights))} and then {brief(list(again))}; it must depend on the state alone, "
                    "so for a mixed strategy, return {move: probability}",
                )
        return weights

    @functools.cached_property
    def in_subset(self) -> Choose:
        """The counterpart of `weights` in the compiled subset. It raises wherever that would, with no useful message.

        It is first read while compiling, so a small game never pays for making it.
        """
        game, function = self.game, self.function_in_subset()

        def choose(state: State, moves: Sequence[Move]) -> Played:
            return _played(function(game, state), moves)

        return choose

    def function_in_subset(self) -> StrategyFunction:
        """Return the form of the strategy's function that is to be compiled."""
        return self.function

    def gains_by_compiling(self) -> bool:
        """Return False if `function_in_subset` would only call back to the interpreter."""
        return True

    def __getstate__(self) -> dict[str, object]:
        return {name: member for name, member in vars(self).items() if name != "in_subset"}

    def _repeats(self) -> int:
        self._choices += 1
        if self._choices < _FIRST_CHOICES:
            return _FIRST_REPEATS
        return int(self._choices < _EARLY_CHOICES or self._choices % _LATER_INTERVAL == 0)

    def _checked_weights(self, state: State, moves: Sequence[Move], numbers: Numbers) -> Weights:
        try:
            given = self.function(self.game, state)
        except (ParameterError, MemoryError):
            raise
        except Exception as error:
            raise self._fault(state, f"raised {type(error).__name__}: {error}") from error
        if type(given) in _PLAIN_MOVES and given in moves:
            return {moves[moves.index(given)]: 1}
        if isinstance(given, Mapping):
            weights = {move: weight for move, weight in given.items() if numbers.is_possible(weight)}
        elif is_hashable(given):
            weights = {given: 1}
        else:
            raise self._illegal(state, given, moves)
        played = [move for move in dict.fromkeys(moves) if move in weights]
        if len(played) < len(weights):
            raise self._illegal(state, next(move for move in weights if move not in played), moves)
        try:
            probabilities = numbers.probabilities_id(tuple(weights[move] for move in played))
        except NumberError as error:
            raise self._fault(state, f"gave {error}") from None
        return dict(zip(played, numbers.probabilities[probabilities], strict=True))

    def _illegal(self, state: State, move: object, moves: Sequence[Move]) -> RulesError:
        return self._fault(state, f"gave the illegal move {brief(move)}; the legal moves are {brief(list(moves))}")

    def _fault(self, state: State, problem: str) -> RulesError:
        return RulesError(f"the strategy {self.name!r}, in the state {brief(state)}, {problem}")


@frozen
class _SeatedStrategy:
    function: StrategyFunction
    player: int

    def choose(self, game: AnyRules, state: State) -> object:
        return self.function(game, state, self.player)


@frozen
class _OnTurns:
    function: StrategyFunction

    def choose(self, game: AnyRules, turn: Turn) -> object:
        return self.function(game, turn.state, turn.player)


def with_noise(weights: Weights, moves: Sequence[Move], noise: Exact) -> Weights:
    """Return the mixed strategy that makes a random move with the chance `noise`, and otherwise follows `weights`."""
    if not noise:
        return weights
    distinct = dict.fromkeys(moves)
    share = fraction(noise) / len(distinct)
    return {move: share + (1 - noise) * weights[move] if move in weights else share for move in distinct}


def _played(given: object, moves: Sequence[Move]) -> Played:
    """Return a strategy's answer as (move, probability) pairs, in the game's own moves, which it need only equal."""
    if not isinstance(given, Mapping):
        equal = [move for move in moves if move == given]  # Unlike a place, this is the same in any order of a set.
        return ((equal[0], 1),)
    places = sorted(moves.index(move) for move, weight in given.items() if is_possible(weight))
    if not places:
        raise ValueError("a strategy that plays no move")
    return tuple((moves[place], given[moves[place]]) for place in places)


def is_pure_choice(played: tuple[tuple[object, Number], ...]) -> bool:
    """Return whether a choice is a single move with probability 1."""
    return len(played) == 1 and played[0][1] == 1
