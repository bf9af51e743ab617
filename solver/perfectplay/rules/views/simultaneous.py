"""The view of a `SimultaneousGame`. Its moves are the pairs: the cells of a matrix, row by row."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, cast

from attrs import frozen

from perfectplay.errors import LimitError, RulesError, brief
from perfectplay.rules.base import BOTH, CHANCE, Move, SimultaneousGame, State, defines
from perfectplay.rules.calls import MOST_MOVES, takes
from perfectplay.rules.numbers import Exact, Exactness, Numbers
from perfectplay.rules.subset import listed
from perfectplay.rules.views.base import Expansion, Methods, View, own_methods
from perfectplay.rules.views.turns import PayingView

Pair: TypeAlias = tuple[Move, Move]
Sides: TypeAlias = tuple[tuple[Move, ...], tuple[Move, ...]]
"""Each player's own moves."""

MOST_COLUMNS = 2**15 - 1  # A state's mover is an int16.


def mover_for(rows: int, columns: int) -> int:
    """The one player who has a choice; or if both have, the number of columns. This is in the compiled subset."""
    if columns <= 1:
        return 0
    return 1 if rows <= 1 else columns


def with_stand_in(moves: Sequence[Move]) -> Sequence[Move]:
    """A player's part of the pairs, which is None for one who has no moves."""
    return moves or (None,)


def pairs_of(sides: Sides) -> list[Move]:
    """Row by row."""
    return list(itertools.product(*map(with_stand_in, sides))) if any(sides) else []


def pair_of(player: int, own: Move, other: Move) -> Pair:
    return (other, own) if player else (own, other)


def joint_weights(first: dict[Move, Exact], second: dict[Move, Exact]) -> dict[Move, Exact]:
    """Of the pairs, from each player's own. Those of a player who has no moves are empty."""
    pairs = itertools.product((first or {None: 1}).items(), (second or {None: 1}).items())
    return {(row, column): one * other for (row, one), (column, other) in pairs} if first or second else {}


class SimultaneousView(PayingView):
    game: SimultaneousGame[State, Move]
    simultaneous = True

    def __init__(self, game: SimultaneousGame[State, Move], exact: Exactness) -> None:
        _check_class(game)
        super().__init__(game, Numbers(2, exact))
        pairing, optional = _Pairing(game), own_methods(game, "play", "transitions", "rewards", "canonical", "layer")
        self.methods = Methods(pairing.pairs, game.payoffs, turn=pairing.mover, **optional)

    @property
    def mover_limit(self) -> int:
        return MOST_COLUMNS + 1

    def obstacle_to_search(self) -> str:
        return f"{type(self.game).__name__} has simultaneous moves"

    def sides(self, state: State) -> Sides:
        """Without repeats. Both are empty where chance moves."""
        first, second = ((), ()) if self.is_chance(state) else self._listed_sides(state)
        return tuple(dict.fromkeys(first)), tuple(dict.fromkeys(second))

    def turn(self, state: State) -> int:
        return mover if (mover := self._mover(state)) < 2 else BOTH

    def moves(self, state: State) -> tuple[Move, ...]:
        first, second = self._listed_sides(state)
        if len(first) * len(second) > MOST_MOVES or (len(first) > 1 and len(second) > MOST_COLUMNS):
            raise LimitError(
                f"in the state {brief(state)}, the players have {len(first):,} and {len(second):,} moves; a matrix may "
                f"have up to {MOST_MOVES:,} cells, and {MOST_COLUMNS:,} columns"
            )
        return tuple(pairs_of((first, second)))

    def expand(self, state: State) -> Expansion:
        expansion = super().expand(state)
        return expansion._replace(mover=self._mover(state)) if expansion.mover == BOTH else expansion

    def describe(self, state: State, move: Move) -> str:
        if move is None:
            return "chance"
        made = zip(cast("Pair", move), self._listed_sides(state), strict=True)
        return " vs ".join(self.describe_own(state, own) for own, side in made if side)

    def _mover(self, state: State) -> int:
        return int(CHANCE) if self.is_chance(state) else mover_for(*map(len, self._listed_sides(state)))

    def is_chance(self, state: State) -> bool:
        is_chance = self.calls.call("is_chance", state, then=bool)
        if is_chance and not self.methods.has_odds:
            raise self.calls.breach("is_chance", (state,), "is true, so the game must define transitions()")
        return is_chance

    def _listed_sides(self, state: State) -> Sides:
        return self.listed_moves(state, 0), self.listed_moves(state, 1)


def simultaneous_view(view: View) -> SimultaneousView:
    assert isinstance(view, SimultaneousView)
    return view


@frozen
class _Pairing:
    """The view's moves and movers, in the compiled subset."""

    game: SimultaneousGame[Any, Any]

    def mover(self, state: State) -> int:
        if self.game.is_chance(state):
            return CHANCE
        return mover_for(len(listed(self.game.moves, state, 0)), len(listed(self.game.moves, state, 1)))

    def pairs(self, state: State) -> Iterator[Pair]:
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
