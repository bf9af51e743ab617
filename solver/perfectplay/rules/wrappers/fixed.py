"""A game in which some players follow strategies. Their choices become chance, and the engine does the rest."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from perfectplay.rules.base import Move, State
from perfectplay.rules.numbers import Number
from perfectplay.rules.strategies import Played, Weights, is_pure_choice
from perfectplay.rules.subset import listed
from perfectplay.rules.views.base import Expansion, Methods, Option
from perfectplay.rules.wrappers.following import FollowingView, exactly

_MOST_DESCRIBED = 3


class Mixture(NamedTuple):
    """The one move of a state in which a strategy mixes these."""

    moves: tuple[Move, ...]


class _Arrival(NamedTuple):
    """A next state, with the move that led to it, on which the rewards depend."""

    state: State
    move: Move


class FixedView(FollowingView):
    def expand(self, state: State) -> Expansion:
        weights = self.weights(state)
        if weights is None:
            return self.inner.expand(state)
        return Expansion(self.turn(state), [self.mixed_option(state, weights)], 0)

    def mixed_option(self, state: State, weights: Weights) -> Option:
        options = [self.inner.option(state, move) for move in weights]
        if len(options) == 1:
            return options[0]
        odds = tuple(weights[option.move] * chance for option in options for chance in self.numbers.odds[option.odds])
        states = [after for option in options for after in option.states]
        rewards = [reward for option in options for reward in option.rewards]
        return Option(Mixture(tuple(weights)), self.numbers.odds_id(odds), states, rewards)

    def describe(self, state: State, move: Move) -> str:
        if not isinstance(move, Mixture):
            return super().describe(state, move)
        texts = [self.describe(state, each) for each in move.moves[:_MOST_DESCRIBED]]
        return " or ".join([*texts, "..."] if len(move.moves) > _MOST_DESCRIBED else texts)

    def choices_in_subset(self, inner: Methods) -> Callable[[State], Iterator[Played]]:
        choose = self.choose_in_subset()

        def choices(state: State) -> Iterator[Played]:
            legal = listed(inner.moves, state)
            if played := choose(state, legal) if legal else ():
                yield played
            else:
                for move in legal:
                    yield ((move, 1),)

        return choices

    def turn_in_subset(self, inner: Methods) -> Callable[[State], int]:
        return inner.mover

    def methods_around(self, inner: Methods) -> Methods:
        """Each of its moves is some of the inner game's, with their weights.

        Its transitions lead to arrivals, which only its `canonical` makes states of. So these methods suit the
        compiler, and cannot be wrapped again.
        """
        pays = inner.rewards

        def transitions(state: State, played: Played | None) -> Iterator[tuple[Number, State]]:
            if played is None or is_pure_choice(played):
                move = None if played is None else played[0][0]
                for chance, after in inner.branches(state, move):
                    yield chance, _Arrival(after, move)
                return
            for index, weight in enumerate(exactly(tuple(weight for _, weight in played))):
                move = played[index][0]
                branches = inner.branches(state, move)
                odds = exactly(tuple(chance for chance, _ in branches)) if inner.transitions else (1,)
                for branch, (_, after) in enumerate(branches):
                    yield weight * odds[branch], _Arrival(after, move)

        def rewards(state: State, played: Played | None, arrival: _Arrival) -> Sequence[Number]:
            return pays(state, arrival.move, arrival.state) if pays else ()

        def canonical(arrival: _Arrival) -> State:
            return arrival.state

        return Methods(
            self.choices_in_subset(inner),
            inner.payoffs,
            turn=self.turn_in_subset(inner),
            transitions=transitions,
            rewards=rewards if inner.has_rewards else None,
            canonical=canonical,
            layer=inner.layer_of if inner.has_layers else None,
            game_state=inner.game_state,
        )
