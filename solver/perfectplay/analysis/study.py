"""What the questions about one game share: its view, its perfect play, and the strategies that users name."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias, cast

from attrs import evolve

from perfectplay.analysis.policies import OptimalStrategy, PolicyStrategy
from perfectplay.answers.oracle import Oracle
from perfectplay.answers.settings import Settings, checked_settings
from perfectplay.errors import ParameterError, brief
from perfectplay.explore.checks import check_near_the_start
from perfectplay.plugins.builtin import Optimal, Search
from perfectplay.plugins.strategies import find_strategy
from perfectplay.progress import Monitor
from perfectplay.rules.adjusted import START, adjustments_of, copied
from perfectplay.rules.base import AnyRules
from perfectplay.rules.caches import drop_stale_caches
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.lookalikes import check_unused_values
from perfectplay.rules.numbers import Exactness, Numbers
from perfectplay.rules.strategies import Strategy, StrategyFunction
from perfectplay.rules.views import view_of
from perfectplay.rules.wrappers.fixed import FixedView
from perfectplay.rules.wrappers.paired import fixed_view
from perfectplay.solution import Solution, oracle_of
from perfectplay.solving import solve_view

GivenStrategy: TypeAlias = str | StrategyFunction | Solution
"""A function of (game, state) that gives a move or {move: probability}; a name; or a solution, for its policy.

In a simultaneous or a partizan game, the function takes (game, state, player).
"""

Lineup: TypeAlias = Sequence[GivenStrategy] | None
"""A strategy for each seat; or None, for perfect play."""

USUAL_BOUND = 1e-9


class RoundingWarning(UserWarning):
    """A result in floats has a proved bound that is larger than usual."""


class Study:
    """One game under analysis. It is solved when that is first needed, and only once.

    If `sampling`, games are played out, so a strategy may draw its own random numbers. If it
    `outlives_the_call`, its view is of a copy of the game, so that the caller may go on to set the game's attributes.
    `numbers` is as for `view_of`. Unless it `needs_values`, it asks only how play goes.
    """

    def __init__(
        self,
        game: AnyRules,
        exact: Exactness,
        monitor: Monitor,
        solution: Solution | None = None,
        *,
        sampling: bool = False,
        outlives_the_call: bool = False,
        needs_values: bool = True,
        numbers: Callable[[int], Numbers] | None = None,
    ) -> None:
        self._game = adjustments_of(game).game  # Strategies are handed the game inside.
        self.view = view_of(copied(game) if outlives_the_call else game, exact, numbers)
        self.settings = checked_settings(exact, monitor)
        if needs_values:
            check_unused_values(self._game, self.view.discount != 1)
        check_near_the_start(self.view)
        self.is_sampling = sampling
        self.known_optimum = None if solution is None else _perfect_play_of(game, solution)

    @property
    def optimum(self) -> Oracle:
        if self.known_optimum is None:
            self.known_optimum = solve_view(self.view, [self.view.start()], self.settings)
        return self.known_optimum

    @property
    def settings_for_strategies(self) -> Settings:
        return evolve(self.settings, backend="quiet")

    def strategy(self, given: GivenStrategy, name: str | None = None) -> Strategy:
        game = self._game
        if isinstance(given, Solution):
            return PolicyStrategy(game, name or "solution", oracle_of(given))
        function = find_strategy(given) if isinstance(given, str) else given
        if not callable(function):
            arguments = "game, state, player" if self.view.simultaneous or self.view.partizan else "game, state"
            raise ParameterError(f"a strategy is a function of ({arguments}) or a name, not {brief(given)}")
        name = name or (given if isinstance(given, str) else str(getattr(function, "__name__", brief(function))))
        if isinstance(function, Optimal):
            return OptimalStrategy(game, name, self)
        if isinstance(function, Search):
            from perfectplay.analysis.searching_strategy import SearchStrategy

            return SearchStrategy(game, name, self, function.seconds)
        drop_stale_caches(Dependencies(game, (), [function]))
        strategy = Strategy(game, name, function, may_draw=self.is_sampling)
        return strategy.on_turns() if self.view.partizan else strategy

    def following(self, strategies: Sequence[GivenStrategy | None] | None, free: int | None = None) -> FixedView:
        """The game in which each player but the `free` one follows a strategy: by default, the optimal one."""
        # A named strategy is made, and so compiled, just once; unless it may have random numbers of its own.
        made: dict[object, Strategy] = {}
        lineup: list[Strategy | None] = []
        for seat, given in enumerate(self._one_for_each_seat(strategies)):
            key = given if isinstance(given, str) and not self.is_sampling else seat
            if seat != free and key not in made:
                made[key] = self.strategy(given)
            lineup.append(None if seat == free else made[key])
        return fixed_view(self.view, lineup)

    def _one_for_each_seat(self, strategies: Sequence[GivenStrategy | None] | None) -> list[GivenStrategy]:
        players = self.view.players
        if strategies is None:
            return ["optimal"] * players
        if isinstance(strategies, str | Solution) or callable(strategies):
            strategies = [strategies]
        if not isinstance(strategies, Iterable) or isinstance(strategies, Mapping):
            raise ParameterError(f"strategies must be a list with one for each player, not {brief(strategies)}")
        listed = list(strategies)
        if len(listed) != players:
            raise ParameterError(f"the game needs {players} strategies, one for each player, but got {len(listed)}")
        return cast("list[GivenStrategy]", listed)

    def checked_player(self, player: int) -> int:
        if player not in range(self.view.players):
            raise ParameterError(f"player must be from 0 to {self.view.players - 1}, not {brief(player)}")
        return int(player)


def _perfect_play_of(game: AnyRules, solution: Solution) -> Oracle:
    oracle = oracle_of(solution)
    solved, wanted = adjustments_of(oracle.view.game_as_given), adjustments_of(game)
    if (solved.game, solved.factor) != (wanted.game, wanted.factor) or solved.origin not in (START, wanted.origin):
        raise ParameterError(f"the solution is of {brief(oracle.view.game_as_given)}, not of this game")
    if not oracle.is_perfect_play:
        raise ParameterError("the solution is a best response, and not perfect play")
    return oracle


def note_bound(bound: float) -> None:
    """For results that are bare numbers, with nowhere to state their bound."""
    if bound > USUAL_BOUND:
        message = f"this result is proved only to within {bound:.1e}; exact=True avoids rounding"
        warnings.warn(message, RoundingWarning, stacklevel=3)
