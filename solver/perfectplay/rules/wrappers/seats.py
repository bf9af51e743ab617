"""An alternating game as a game of turns, whose states say who moves. Strategies keep to their seats."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from perfectplay.rules.base import Move, State
from perfectplay.rules.numbers import Number, Vector
from perfectplay.rules.subset import one_by_one
from perfectplay.rules.views.base import Methods, Option, View
from perfectplay.rules.wrappers.base import Wrapper


class Seated(NamedTuple):
    state: State
    seat: int


def with_seats(view: View) -> View:
    """The game with players who keep their numbers."""
    return SeatedView(view) if view.alternating else view


def by_seat(value: Vector, seat: int) -> Vector:
    """Swaps between a value that has the mover first, and one that has seat 0 first."""
    return value[::-1] if seat else value


class SeatedView(Wrapper):
    def __init__(self, inner: View) -> None:
        super().__init__(inner)
        self.alternating = self.has_nim_values = False

    def inner_state(self, state: State) -> State:
        return cast("Seated", state).state

    def start(self) -> State:
        return Seated(self.inner.start(), 0)

    def key(self, state: State) -> State:
        return Seated(self.inner.key(self.inner_state(state)), self.turn(state))

    def turn(self, state: State) -> int:
        return cast("Seated", state).seat

    def payoff(self, state: State) -> int:
        return self.numbers.vector_id(by_seat(self.numbers.vectors[super().payoff(state)], self.turn(state)))

    def option(self, state: State, move: Move) -> Option:
        option = self.inner.option(self.inner_state(state), move)
        return option._replace(states=[Seated(after, 1 - self.turn(state)) for after in option.states])

    def methods_around(self, inner: Methods) -> Methods:
        def moves(seated: Seated) -> Iterable[Move]:
            return one_by_one(inner.moves, seated.state)

        def payoffs(seated: Seated) -> Sequence[Number]:
            return by_seat(tuple(inner.payoffs(seated.state)), seated.seat)

        def turn(seated: Seated) -> int:
            return seated.seat

        def play(seated: Seated, move: Move) -> Seated:
            return Seated(inner.play(seated.state, move) if inner.play else move, 1 - seated.seat)

        def canonical(seated: Seated) -> Seated:
            return Seated(inner.canonical(seated.state) if inner.canonical else seated.state, seated.seat)

        def layer(seated: Seated) -> int:
            return inner.layer(seated.state) if inner.layer else 0

        def game_state(seated: Seated) -> State:
            return inner.game_state(seated.state) if inner.game_state else seated.state

        return Methods(
            moves,
            payoffs,
            turn=turn,
            play=play,
            canonical=canonical if inner.canonical else None,
            layer=layer if inner.layer else None,
            game_state=game_state,
        )
