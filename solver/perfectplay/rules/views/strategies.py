"""Views of a game in which some players follow strategies.

`FixedView` turns those players' choices into chance, which leaves a game that is solved like any other.
`FixedSimultaneousView` does so for simultaneous moves. `MarkedView` keeps every move, and marks the strategies'
choices, for an audit. `ConcreteView` has the states of all these, whatever the strategies.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.calls import interpreted, listed
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.numbers import exact_probabilities
from perfectplay.rules.views.base import Expansion, Methods, Option, View
from perfectplay.rules.views.choices import Choose, Played, Strategy, Weights, is_pure_choice
from perfectplay.rules.views.turns import SimultaneousView, joint_move, joint_weights
from perfectplay.rules.views.wrappers import Wrapper, with_seats
from perfectplay.runtime.numbers import Exact, Number, fraction

_MOST_DESCRIBED = 3
_NOBODY = -1

Marked = tuple[Move, Number]
"""In the compiled subset, a move comes with its weight."""


def fixed_view(view: View, strategies: Sequence[Strategy | None]) -> "FixedView":
    """Return the view, for any kind of game, in which the players with these strategies follow them."""
    return FixedSimultaneousView(view, strategies) if view.simultaneous else FixedView(view, strategies)


class StrategyView(Wrapper):
    """The base of the views with strategies.

    Attributes:
        profile: A strategy for each seat, or None for a player who chooses.
        strategies: The same, but each takes just the game and a state, even in a simultaneous game.
    """

    def __init__(self, view: View, strategies: Sequence[Strategy | None]) -> None:
        super().__init__(with_seats(view))
        self.strategies = self.profile = tuple(strategies)

    @functools.cached_property
    def dependencies(self) -> Dependencies:
        functions = [strategy.as_given for strategy in self.strategies if strategy]
        return Dependencies(self.game, roots=[*self.inner.dependencies.roots, *functions])

    def canonical_state(self, state: State) -> State:
        """Return the state itself. Symmetric states are not merged, since a strategy need not be symmetric."""
        return state

    def layer(self, state: State) -> int:
        """Return the layer of the state's canonical state, for which alone the game's `layer` need make sense."""
        return self.inner.layer(self.inner.canonical_state(state))

    def weights(self, state: State) -> Weights | None:
        """Return what the mover's strategy plays, as {move: probability}, or None if no strategy moves here."""
        mover = self.turn(state)
        strategy = None if mover == CHANCE else self.strategies[mover]
        if strategy is None or not (moves := self.moves(state)):
            return None
        return strategy.weights(self.game_state(state), moves, self.numbers)

    def choose_in_subset(self) -> Choose:
        """Return a function in the compiled subset that gives the mover's choice, or () if they have no strategy."""
        inner = self.inner.methods
        by_seat = tuple(strategy or _FreePlayer for strategy in self.strategies)

        def choose(state: State, moves: Sequence[Move]) -> Played:
            mover = inner.mover(state)
            if mover < 0:
                raise ValueError("a wrong turn")
            return by_seat[mover].in_subset(inner.unwrapped(state), moves)

        return choose


class ConcreteView(StrategyView):
    """A view in which every player is free. It is the game itself, with seats, and without merging any states."""

    def __init__(self, view: View) -> None:
        super().__init__(view, [None] * view.players)
        self.simultaneous = view.simultaneous

    @property
    def mover_limit(self) -> int:
        return self.inner.mover_limit

    def expand(self, state: State) -> Expansion:
        return self.inner.expand(state)

    def methods_around(self, inner: Methods) -> Methods:
        return inner._replace(canonical=None, layer=None)


class _FreePlayer:
    """What takes the place of a strategy for a player who has none."""

    @staticmethod
    def in_subset(state: State, moves: Sequence[Move]) -> Played:
        return ()


def exactly(probabilities: tuple[Number, ...]) -> tuple[Exact, ...]:
    """Check probabilities and return them as fractions. This is in the compiled subset."""
    return interpreted(exact_probabilities, probabilities, like=((fraction(1),), (fraction(1, 2),) * 2))


class Mixture(NamedTuple):
    """The one move of a state in which a mixed strategy plays any of these moves."""

    moves: tuple[Move, ...]


class _Arrival(NamedTuple):
    """A next state, with the move that led to it, on which the rewards depend."""

    state: State
    move: Move


class FixedView(StrategyView):
    """A view in which the choices of the players who follow strategies have become chance."""

    def expand(self, state: State) -> Expansion:
        weights = self.weights(state)
        if weights is None:
            return self.inner.expand(state)
        return Expansion(self.turn(state), [self.mixed_option(state, weights)], 0)

    def mixed_option(self, state: State, weights: Weights) -> Option:
        """Return one option that has the branches of all these moves, each weighted by its move's probability."""
        options = [self.inner.option(state, move) for move in weights]
        if len(options) == 1:
            return options[0]
        probabilities = tuple(
            weights[option.move] * chance
            for option in options
            for chance in self.numbers.probabilities[option.probabilities]
        )
        states = [after for option in options for after in option.states]
        rewards = [reward for option in options for reward in option.rewards]
        return Option(Mixture(tuple(weights)), self.numbers.probabilities_id(probabilities), states, rewards)

    def describe(self, state: State, move: Move) -> str:
        if not isinstance(move, Mixture):
            return super().describe(state, move)
        texts = [self.describe(state, each) for each in move.moves[:_MOST_DESCRIBED]]
        return " or ".join([*texts, "..."] if len(move.moves) > _MOST_DESCRIBED else texts)

    def choices_in_subset(self, inner: Methods) -> Callable[[State], Iterator[Played]]:
        """Return this view's `moves` in the compiled subset. Each move is some inner moves with probabilities."""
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
        """Return this view's `turn` in the compiled subset."""
        return inner.mover

    def methods_around(self, inner: Methods) -> Methods:
        """Return this view's rules in the compiled subset, given those of the inner view.

        Their transitions lead to `_Arrival`s, which only their `canonical` turns into states. So these methods suit
        the compiler, and cannot be wrapped again.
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
                probabilities = exactly(tuple(chance for chance, _ in branches)) if inner.transitions else (1,)
                for branch, (_, after) in enumerate(branches):
                    yield weight * probabilities[branch], _Arrival(after, move)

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


class MarkedView(StrategyView):
    """A view with all the game's moves, each marked with the probability that the mover's strategy gives it.

    The mark is one more entry in the move's rewards, after the players'. A move that is listed twice is marked at its
    first place. Nothing is paid at the end.
    """

    def __init__(self, view: View, strategies: Sequence[Strategy | None]) -> None:
        super().__init__(view, strategies)
        self.players, self.endless, self.endless_signs = view.players + 1, 0, ()
        self.numbers = view.numbers.for_players(self.players)

    def for_another_thread(self) -> Self:
        return type(self)(self.inner.for_another_thread(), self.strategies)

    def payoff(self, state: State) -> int:
        return 0

    def option(self, state: State, move: Move) -> Option:
        return self._marked(self.inner.option(state, move), (self.weights(state) or {}).get(move, 0))

    def expand(self, state: State) -> Expansion:
        """Return a state's mover and marked options, and ask the strategy only once for them all."""
        mover, options, _ = self.inner.expand(state)
        weights = self.weights(state) or {}
        return Expansion(mover, [self._marked(option, weights.pop(option.move, 0)) for option in options], 0)

    def _marked(self, option: Option, weight: Exact) -> Option:
        paid = (self.inner.numbers.vectors[reward] for reward in option.rewards or [0] * len(option.states))
        return option._replace(rewards=[self.numbers.vector_id((*vector, weight)) for vector in paid])

    def methods_around(self, inner: Methods) -> Methods:
        choose, nothing = self.choose_in_subset(), (0,) * self.inner.players

        def moves(state: State) -> Iterator[Marked]:
            legal = listed(inner.moves, state)
            played = choose(state, legal) if legal else ()
            is_mixed = len(played) > 0 and not is_pure_choice(played)
            weights = exactly(tuple(weight for _, weight in played)) if is_mixed else (1,)
            marked = 0
            for move in legal:
                if marked < len(played) and played[marked][0] == move:
                    yield move, weights[marked]
                    marked += 1
                else:
                    yield move, 0

        def play(state: State, marked: Marked) -> State:
            return inner.play(state, marked[0]) if inner.play else marked[0]

        def transitions(state: State, marked: Marked | None) -> Sequence[tuple[Number, State]]:
            return inner.branches(state, None if marked is None else marked[0])

        def rewards(state: State, marked: Marked | None, after: State) -> Sequence[Number]:
            move, weight = (None, 0) if marked is None else marked
            return (*(inner.rewards(state, move, after) if inner.rewards else nothing), weight)

        def payoffs(state: State) -> Sequence[Number]:
            return (*nothing, 0)

        return Methods(
            moves,
            payoffs,
            turn=inner.mover,
            play=play,
            transitions=transitions if inner.has_probabilities else None,
            rewards=rewards,
            game_state=inner.game_state,
        )


def weight_in(marked: tuple[Exact, ...]) -> Exact:
    """Return the strategy's probability of a move, from one of a `MarkedView`'s reward vectors."""
    return marked[-1]


def rewards_in(marked: tuple[Exact, ...]) -> tuple[Exact, ...]:
    """Return the players' own rewards, from one of a `MarkedView`'s reward vectors."""
    return marked[:-1]


class Response(NamedTuple):
    """A move of the player who has no strategy, made against whatever the other's strategy plays."""

    move: Move


class FixedSimultaneousView(FixedView):
    """A view of a simultaneous game in which one player or both follow strategies, which leaves a game of turns.

    The moves of the `free` player, who has no strategy, are `Response`s. `option` also takes any joint move.
    """

    inner: SimultaneousView

    def __init__(self, view: View, strategies: Sequence[Strategy | None]) -> None:
        super().__init__(view, [strategy and strategy.in_seat(seat) for seat, strategy in enumerate(strategies)])
        self.profile, self.free = tuple(strategies), strategies.index(None) if None in strategies else _NOBODY

    def turn(self, state: State) -> int:
        return CHANCE if self.inner.is_chance(state) else max(self.free, 0)

    def own_weights(self, state: State, player: int) -> Weights:
        """Return the mixed strategy of a player in a state that is not chance's. It is empty if they have no moves."""
        strategy, moves = self.strategies[player], self.inner.listed_moves(state, player)
        assert strategy
        return strategy.weights(state, moves, self.numbers) if moves else {}

    def weights(self, state: State) -> Weights | None:
        if self.turn(state) == CHANCE or self._responses(state):
            return None
        return joint_weights(*({} if seat == self.free else self.own_weights(state, seat) for seat in (0, 1))) or None

    def against(self, state: State, response: Response) -> Weights:
        """Return the joint moves that the free player's move may become, with their probabilities."""
        return self._joint_with(response, self.own_weights(state, 1 - self.free))

    def moves(self, state: State) -> tuple[Move, ...]:
        return self._responses(state) or self.inner.moves(state)

    def option(self, state: State, move: Move) -> Option:
        if not isinstance(move, Response):
            return self.inner.option(state, move)
        return self.mixed_option(state, self.against(state, move))._replace(move=move)

    def expand(self, state: State) -> Expansion:
        """Return a state's mover and options, and ask each strategy only once for them all."""
        mover = self.turn(state)
        if mover != CHANCE and (responses := self._responses(state)):
            others = self.own_weights(state, 1 - self.free)
            options = [
                self.mixed_option(state, self._joint_with(each, others))._replace(move=each) for each in responses
            ]
            return Expansion(mover, options, 0)
        return super().expand(state)._replace(mover=mover)

    def describe(self, state: State, move: Move) -> str:
        if isinstance(move, Response):
            return self.inner.describe_own(state, move.move)
        return super().describe(state, move)

    def _responses(self, state: State) -> tuple[Response, ...]:
        return () if self.free == _NOBODY else tuple(map(Response, self.inner.listed_moves(state, self.free)))

    def _joint_with(self, response: Response, others: Weights) -> Weights:
        return {joint_move(self.free, response.move, other): weight for other, weight in (others or {None: 1}).items()}

    # The same in the compiled subset.

    def choose_in_subset(self) -> Choose:
        """Return a function in the compiled subset that gives the joint moves of two strategies, with weights."""
        first, second = self._own_choice(0), self._own_choice(1)

        def choose(state: State, joint_moves: Sequence[Move]) -> Played:
            rows, columns = first(state), second(state)
            return tuple(((row, column), one * other) for row, one in rows for column, other in columns)

        return choose

    def choices_in_subset(self, inner: Methods) -> Callable[[State], Iterator[Played]]:
        if self.free == _NOBODY:
            return super().choices_in_subset(inner)
        free, own_moves, opponent = self.free, self.game.moves, self._own_choice(1 - self.free)

        def choices(state: State) -> Iterator[Played]:
            own, others = listed(own_moves, state, free), opponent(state)
            for move in own:
                yield tuple((joint_move(free, move, other), weight) for other, weight in others)
            if not own and listed(own_moves, state, 1 - free):
                yield tuple((joint_move(free, None, other), weight) for other, weight in others)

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
