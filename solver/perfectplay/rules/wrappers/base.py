"""A view that leaves to another whatever it does not change."""

import functools
from typing import Self

from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.views.base import Methods, Option, View


class Wrapper(View):
    """Its checked methods call the inner view's, so errors name the game's own method and state.

    One that adds to the states overrides `inner_state`, and the three methods that give states: `start`, `key` and
    `option`.
    """

    def __init__(self, inner: View) -> None:
        super().__init__(inner.game, inner.numbers)
        self.inner, self.discount = inner, inner.discount
        self.endless, self.endless_signs = inner.endless, inner.endless_signs
        self.alternating, self.has_nim_values = inner.alternating, inner.has_nim_values
        self.partizan = inner.partizan

    @functools.cached_property
    def methods(self) -> Methods:  # type: ignore[override]
        return self.methods_around(self.inner.methods)

    @functools.cached_property
    def dependencies(self) -> Dependencies:
        return self.inner.dependencies

    def methods_around(self, inner: Methods) -> Methods:
        """Its rules, written in the compiled subset."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, object]:
        """Its methods are closures, so a copy makes its own."""
        return {name: member for name, member in super().__getstate__().items() if name != "methods"}

    def for_another_thread(self) -> Self:
        twin = super().for_another_thread()
        twin.inner = self.inner.for_another_thread()
        twin.numbers = twin.inner.numbers
        return twin

    @property
    def game_as_given(self) -> AnyRules:
        return self.inner.game_as_given

    def inner_state(self, state: State) -> State:
        return state

    def game_state(self, state: State) -> State:
        return self.inner.game_state(self.inner_state(state))

    def start(self) -> State:
        return self.inner.start()

    def key(self, state: State) -> State:
        return self.inner.key(state)

    def layer(self, state: State) -> int:
        return self.inner.layer(self.inner_state(state))

    def show(self, state: State) -> str:
        return self.inner.show(self.inner_state(state))

    def describe(self, state: State, move: Move) -> str:
        return self.inner.describe(self.inner_state(state), move)

    def turn(self, state: State) -> int:
        return self.inner.turn(self.inner_state(state))

    def payoff(self, state: State) -> int:
        return self.inner.payoff(self.inner_state(state))

    def moves(self, state: State) -> tuple[Move, ...]:
        return self.inner.moves(self.inner_state(state))

    def option(self, state: State, move: Move) -> Option:
        return self.inner.option(state, move)
