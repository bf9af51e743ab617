"""The views of a `Game` and of a `SimultaneousGame`.

The moves of a simultaneous view are the joint moves: the cells of the state's matrix, row by row.
"""

import itertools
import math
import numbers
import operator
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, cast

from attrs import frozen

from perfectplay.errors import LimitError, RulesError, brief
from perfectplay.rules.base import BOTH, CHANCE, Game, Move, SimultaneousGame, State, defines
from perfectplay.rules.calls import MOST_MOVES, listed, takes
from perfectplay.rules.numbers import NumberError, Numbers, as_vector
from perfectplay.rules.views.base import Expansion, Methods, Option, View, own_methods
from perfectplay.runtime.numbers import Exact, Exactness

MOST_PLAYERS = 1000
MOST_COLUMNS = 2**15 - 1  # A state's mover is an int16.

JointMove: TypeAlias = tuple[Move, Move]
MovesByPlayer: TypeAlias = tuple[tuple[Move, ...], tuple[Move, ...]]
"""Each player's own moves."""


class PayoffView(View):
    """The base of the views of games whose own methods give their payoffs, rewards and transitions."""

    def enter_constants(self) -> None:
        self.endless = self.calls.call("endless_payoffs", then=self._endless_id)

    def _endless_id(self, given: object) -> int:
        """Return the index of the endless payoffs, and note the signs of any infinite ones.

        Plus infinity is allowed only as the opponent's counterpart of minus infinity.
        """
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
            probabilities, states = self._transitions(state, move)
        else:
            probabilities, states = 0, (self.calls.hashable("play", state, move),)
        rewards = [self._vector("rewards", state, move, after) for after in states] if self.methods.rewards else ()
        return Option(move, probabilities, states, rewards)

    def _vector(self, method: str, *arguments: object) -> int:
        return self.calls.call(method, *arguments, then=self.numbers.vector_id)

    def _transitions(self, state: State, move: Move) -> tuple[int, tuple[State, ...]]:
        """Return the index of a move's probabilities, and its next states, without those of probability zero."""
        pairs = cast("tuple[tuple[object, object], ...]", self.calls.listed("transitions", state, move))
        try:
            probabilities, states = zip(*pairs, strict=True)
            hash(states)
            if (known := self.numbers.known_probabilities(probabilities)) is not None:
                return known, states
            pairs = tuple(zip(probabilities, states, strict=True))  # A pair may have been an iterator.
        except (TypeError, ValueError):  # The checks below name the fault, if there is one.
            pass
        try:
            kept = [(probability, after) for probability, after in pairs if self.numbers.is_possible(probability)]
        except (TypeError, ValueError):
            problem = f"gave {brief(pairs)}, but must give pairs of (probability, next state)"
            raise self.calls.breach("transitions", (state, move), problem) from None
        probabilities, states = zip(*kept, strict=True) if kept else ((), ())
        try:
            index = self.numbers.probabilities_id(probabilities)
        except NumberError as error:
            problem = f"gave {error}; each pair is (probability, next state)"
            raise self.calls.breach("transitions", (state, move), problem) from None
        for after in states:
            self.calls.require_hashable(after, "transitions", (state, move))
        return index, states


class TurnView(PayoffView):
    """The view of a `Game`."""

    has_own_methods = True

    def __init__(self, game: Game[State, Move], exact: Exactness) -> None:
        _check_players(game)
        super().__init__(game, Numbers(int(game.players), exact))
        optional = own_methods(game, "turn", "play", "transitions", "rewards", "canonical", "layer")
        self.methods = Methods(game.moves, game.payoffs, **optional)

    def turn(self, state: State) -> int:
        given = self.calls.unchecked("turn", state)
        mover = as_mover(given)
        if 0 <= mover < self.players or (mover == CHANCE and self.methods.has_probabilities):
            return mover
        if mover == CHANCE:
            raise self.calls.breach("turn", (state,), "gave pp.CHANCE, so the game must define transitions()")
        if not self.moves(state):  # Nobody needs the turn once the game is over.
            return 0
        allowed = f"a player from 0 to {self.players - 1}, or pp.CHANCE"
        raise self.calls.breach("turn", (state,), f"gave {brief(given)}, but must give {allowed}")


def as_mover(given: Any) -> int:
    """Return what `turn` gave as an int, or -1, which stands for nobody, if it is no whole number."""
    try:
        return operator.index(given)
    except TypeError:
        return -1


def _check_players(game: Game[State, Move]) -> None:
    name, players = type(game).__name__, cast("object", game.players)
    if not isinstance(players, numbers.Integral) or not 1 <= int(players) <= MOST_PLAYERS:
        raise RulesError(f"{name}.players must be a whole number from 1 to {MOST_PLAYERS}, not {brief(players)}")
    if int(players) > 1 and not defines(game, "turn"):
        raise RulesError(f"{name} has {players} players, so it must define turn(state); or set players = 1")


def mover_for(rows: int, columns: int) -> int:
    """Return the mover to record for a matrix: the one player who has a choice, or else the number of columns.

    This is in the compiled subset.
    """
    if columns <= 1:
        return 0
    return 1 if rows <= 1 else columns


def moves_or_none(moves: Sequence[Move]) -> Sequence[Move]:
    """Return a player's moves as they appear in joint moves, where a player without any has the move None."""
    return moves or (None,)


def joint_moves(by_player: MovesByPlayer) -> list[Move]:
    """Return all the joint moves that each player's moves make, row by row."""
    return list(itertools.product(*map(moves_or_none, by_player))) if any(by_player) else []


def joint_move(player: int, own: Move, other: Move) -> JointMove:
    """Return the joint move in which `player` makes the move `own`, and their opponent makes `other`."""
    return (other, own) if player else (own, other)


def joint_weights(first: dict[Move, Exact], second: dict[Move, Exact]) -> dict[Move, Exact]:
    """Return the probabilities of the joint moves under two mixed strategies, either of which may be empty."""
    pairs = itertools.product((first or {None: 1}).items(), (second or {None: 1}).items())
    return {(row, column): one * other for (row, one), (column, other) in pairs} if first or second else {}


class SimultaneousView(PayoffView):
    """The view of a `SimultaneousGame`, whose moves are joint moves."""

    game: SimultaneousGame[State, Move]
    simultaneous = True

    def __init__(self, game: SimultaneousGame[State, Move], exact: Exactness) -> None:
        _check_class(game)
        super().__init__(game, Numbers(2, exact))
        joint = _JointMoves(game)
        optional = own_methods(game, "play", "transitions", "rewards", "canonical", "layer")
        self.methods = Methods(joint.moves, game.payoffs, turn=joint.mover, **optional)

    @property
    def mover_limit(self) -> int:
        return MOST_COLUMNS + 1

    def why_not_searchable(self) -> str:
        return f"{type(self.game).__name__} has simultaneous moves"

    def moves_by_player(self, state: State) -> MovesByPlayer:
        """Return each player's own moves, without repeats. Both are empty where chance moves."""
        first, second = ((), ()) if self.is_chance(state) else self._listed_by_player(state)
        return tuple(dict.fromkeys(first)), tuple(dict.fromkeys(second))

    def turn(self, state: State) -> int:
        return mover if (mover := self._mover(state)) < 2 else BOTH

    def moves(self, state: State) -> tuple[Move, ...]:
        first, second = self._listed_by_player(state)
        if len(first) * len(second) > MOST_MOVES or (len(first) > 1 and len(second) > MOST_COLUMNS):
            raise LimitError(
                f"in the state {brief(state)}, the players have {len(first):,} and {len(second):,} moves; a matrix may "
                f"have up to {MOST_MOVES:,} cells, and {MOST_COLUMNS:,} columns"
            )
        return tuple(joint_moves((first, second)))

    def has_more_moves_than(self, state: State, most: int) -> bool:
        return math.prod(len(moves) or 1 for moves in self.moves_by_player(state)) > most

    def expand(self, state: State) -> Expansion:
        expansion = super().expand(state)
        return expansion._replace(mover=self._mover(state)) if expansion.mover == BOTH else expansion

    def describe(self, state: State, move: Move) -> str:
        if move is None:
            return "chance"
        made = enumerate(cast("JointMove", move))  # None stands for a player without moves, but may be a move too.
        own_moves = (own for player, own in made if own is not None or self.listed_moves(state, player))
        return " vs ".join(self.describe_own(state, own) for own in own_moves)

    def _mover(self, state: State) -> int:
        return int(CHANCE) if self.is_chance(state) else mover_for(*map(len, self._listed_by_player(state)))

    def is_chance(self, state: State) -> bool:
        """Return whether chance moves in a state."""
        is_chance = self.calls.call("is_chance", state, then=bool)
        if is_chance and not self.methods.has_probabilities:
            raise self.calls.breach("is_chance", (state,), "is true, so the game must define transitions()")
        return is_chance

    def _listed_by_player(self, state: State) -> MovesByPlayer:
        return self.listed_moves(state, 0), self.listed_moves(state, 1)


def simultaneous_view(view: View) -> SimultaneousView:
    """Return a view that is known to be simultaneous, as that type."""
    assert isinstance(view, SimultaneousView)
    return view


@frozen
class _JointMoves:
    """The joint moves and the movers of a `SimultaneousView`, in the compiled subset."""

    game: SimultaneousGame[Any, Any]

    def mover(self, state: State) -> int:
        if self.game.is_chance(state):
            return CHANCE
        return mover_for(len(listed(self.game.moves, state, 0)), len(listed(self.game.moves, state, 1)))

    def moves(self, state: State) -> Iterator[JointMove]:
        rows, columns = listed(self.game.moves, state, 0), listed(self.game.moves, state, 1)
        if not rows:
            for column in columns:
                yield None, column
        elif not columns:
            for row in rows:
                yield row, None
        else:
            for row in rows:
                for column in columns:
                    yield row, column


def _check_class(game: SimultaneousGame[State, Move]) -> None:
    name, players = type(game).__name__, cast("object", game.players)
    if players != 2:
        where = f" from the state {brief(game.start())} on" if defines(game, "start") else ""
        raise RulesError(
            f"{name}.players is {brief(players)}{where}, but simultaneous moves are solved only for two players"
        )
    if not takes(game.moves, 2):
        raise RulesError(
            f"{name}.moves must take a state and a player in a pp.SimultaneousGame; "
            "if the players take turns, derive from pp.Game"
        )
