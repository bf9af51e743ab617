"""A simultaneous game in which one player or both follow strategies. What is left is a game of turns."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.numbers import Exact
from perfectplay.rules.strategies import Choose, Played, Strategy, Weights, is_pure_choice
from perfectplay.rules.subset import listed
from perfectplay.rules.views.base import Expansion, Methods, Option, View
from perfectplay.rules.views.simultaneous import SimultaneousView, joint_weights, pair_of
from perfectplay.rules.wrappers.fixed import FixedView
from perfectplay.rules.wrappers.following import exactly

_NOBODY = -1


class Reply(NamedTuple):
    """A move of the free player's, against whatever the other's strategy plays."""

    move: Move


def fixed_view(view: View, strategies: Sequence[Strategy | None]) -> FixedView:
    """For any kind of game."""
    return PairedView(view, strategies) if view.simultaneous else FixedView(view, strategies)


class PairedView(FixedView):
    """Where the free player has moves, its own are `Reply`s. Any pair can be made too."""

    inner: SimultaneousView

    def __init__(self, view: View, strategies: Sequence[Strategy | None]) -> None:
        super().__init__(view, [strategy and strategy.in_seat(seat) for seat, strategy in enumerate(strategies)])
        self.free = self.strategies.index(None) if None in self.strategies else _NOBODY

    def turn(self, state: State) -> int:
        return CHANCE if self.inner.is_chance(state) else max(self.free, 0)

    def own_weights(self, state: State, player: int) -> Weights:
        """What that player's strategy plays, in a state that is not chance's. It is empty if they have no moves."""
        strategy, moves = self.strategies[player], self.inner.listed_moves(state, player)
        assert strategy
        return strategy.weights(state, moves, self.numbers) if moves else {}

    def weights(self, state: State) -> Weights | None:
        if self.turn(state) == CHANCE or self._replies(state):
            return None
        return joint_weights(*({} if seat == self.free else self.own_weights(state, seat) for seat in (0, 1))) or None

    def against(self, state: State, reply: Reply) -> Weights:
        """The pairs that it may be part of."""
        return self._paired(reply, self.own_weights(state, 1 - self.free))

    def moves(self, state: State) -> tuple[Move, ...]:
        return self._replies(state) or self.inner.moves(state)

    def option(self, state: State, move: Move) -> Option:
        if not isinstance(move, Reply):
            return self.inner.option(state, move)
        return self.mixed_option(state, self.against(state, move))._replace(move=move)

    def expand(self, state: State) -> Expansion:
        """It asks each strategy just once."""
        mover = self.turn(state)
        if mover != CHANCE and (replies := self._replies(state)):
            others = self.own_weights(state, 1 - self.free)
            options = [self.mixed_option(state, self._paired(each, others))._replace(move=each) for each in replies]
            return Expansion(mover, options, 0)
        return super().expand(state)._replace(mover=mover)

    def describe(self, state: State, move: Move) -> str:
        return self.inner.describe_own(state, move.move) if isinstance(move, Reply) else super().describe(state, move)

    def _replies(self, state: State) -> tuple[Reply, ...]:
        return () if self.free == _NOBODY else tuple(map(Reply, self.inner.listed_moves(state, self.free)))

    def _paired(self, reply: Reply, others: Weights) -> Weights:
        return {pair_of(self.free, reply.move, other): weight for other, weight in (others or {None: 1}).items()}

    # The same in the compiled subset.

    def choose_in_subset(self) -> Choose:
        """For two strategies."""
        first, second = self._own_choice(0), self._own_choice(1)

        def choose(state: State, pairs: Sequence[Move]) -> Played:
            rows, columns = first(state), second(state)
            return tuple(((row, column), one * other) for row, one in rows for column, other in columns)

        return choose

    def choices_in_subset(self, inner: Methods) -> Callable[[State], Iterator[Played]]:
        if self.free == _NOBODY:
            return super().choices_in_subset(inner)
        free, own_moves, rival = self.free, self.game.moves, self._own_choice(1 - self.free)

        def choices(state: State) -> Iterator[Played]:
            own, others = listed(own_moves, state, free), rival(state)
            for move in own:
                yield tuple((pair_of(free, move, other), weight) for other, weight in others)
            if not own and listed(own_moves, state, 1 - free):
                yield tuple((pair_of(free, None, other), weight) for other, weight in others)

        return choices

    def turn_in_subset(self, inner: Methods) -> Callable[[State], int]:
        game, mover = self.inner.game, max(self.free, 0)
        return lambda state: CHANCE if game.is_chance(state) else mover

    def _own_choice(self, player: int) -> Callable[[State], tuple[tuple[Move, Exact], ...]]:
        strategy, own_moves = self.strategies[player], self.game.moves
        assert strategy

        def choice(state: State) -> tuple[tuple[Move, Exact], ...]:
            legal = listed(own_moves, state, player)
            if not legal:
                return ((None, 1),)
            played = strategy.in_subset(state, legal)
            if is_pure_choice(played):
                return ((played[0][0], 1),)
            weights = exactly(tuple(weight for _, weight in played))
            return tuple((played[place][0], weight) for place, weight in enumerate(weights))

        return choice
