"""Turns what users give as strategies into checked choices."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from perfectplay.answers.oracle import Oracle
from perfectplay.engine.dispatch import Exactness
from perfectplay.errors import Error, ParameterError, RulesError, brief
from perfectplay.plugins.builtin import Optimal
from perfectplay.plugins.files import find_function, is_file_reference
from perfectplay.plugins.registry import installed
from perfectplay.progress import Monitor
from perfectplay.rules.base import AnyRules, State
from perfectplay.rules.model import Model
from perfectplay.rules.numbers import Exact, NumberError
from perfectplay.solution import Solution, answers_of
from perfectplay.solving import checked_settings, solve_model

Strategy: TypeAlias = str | Callable[[Any, Any], Any] | Solution
"""A function of (game, state) that gives a move or {move: probability}; a name; or a solution, for its policy."""

_FIRST_CHECKED = 200  # The choices that are all asked for again, in case the strategy draws random numbers.


class Study:
    """One game under analysis. It is solved when that is first needed, and only once.

    If `sampling`, games are played out, so a strategy may draw its own random numbers.
    """

    def __init__(
        self,
        game: AnyRules,
        exact: Exactness,
        monitor: Monitor,
        solution: Solution | None = None,
        sampling: bool = False,
    ) -> None:
        self.sampling = sampling
        self.model = Model(game, strict=exact is True)
        self.settings = checked_settings(exact, monitor)
        if solution is not None:
            if answers_of(solution).model.game != game:
                raise ParameterError(f"the solution is of {brief(answers_of(solution).model.game)}, not of this game")
            if not answers_of(solution).model.compilable:
                raise ParameterError("the solution is a best response, and not perfect play")
            self.optimum = answers_of(solution)

    @functools.cached_property
    def optimum(self) -> Oracle:
        return solve_model(self.model, [self.model.start()], self.settings)

    def chooser(self, strategy: Strategy, name: str | None = None) -> "Chooser":
        function = _named(strategy) if isinstance(strategy, str) else strategy
        if isinstance(function, Solution):
            return Chooser(self.model, name or "solution", lambda _, state: function.policy(state))
        if not callable(function):
            raise ParameterError(f"a strategy is a function of (game, state) or a name, not {brief(strategy)}")
        name = name or (strategy if isinstance(strategy, str) else getattr(function, "__name__", brief(function)))
        if isinstance(function, Optimal):
            return _Perfect(self, name)
        return Chooser(self.model, name, function, must_repeat=not self.sampling)

    def seats(self, strategies: Sequence[Strategy | None] | None, free: int | None = None) -> list["Chooser | None"]:
        """A chooser for each player, except the free one."""
        players = self.model.players
        listed = ["optimal"] * players if strategies is None else strategies
        if isinstance(listed, str | Solution) or callable(listed):
            listed = [listed]
        if not isinstance(listed, Iterable) or isinstance(listed, Mapping):
            raise ParameterError(f"strategies must be a list with one for each player, not {brief(strategies)}")
        if len(listed := list(listed)) != players:
            raise ParameterError(f"the game needs {players} strategies, one for each player, but got {len(listed)}")
        return [None if seat == free else self.chooser(strategy) for seat, strategy in enumerate(listed)]  # type: ignore[arg-type]

    def checked_player(self, player: int) -> int:
        if player not in range(self.model.players):
            raise ParameterError(f"player must be from 0 to {self.model.players - 1}, not {brief(player)}")
        return int(player)


class Chooser:
    def __init__(self, model: Model, name: str, function: Callable[[Any, Any], Any], must_repeat: bool = False) -> None:
        self.model, self.name, self._function = model, name, function
        self.must_repeat, self._calls = must_repeat, 0

    def __call__(self, state: State, moves: Sequence[Any]) -> dict[Any, Exact]:
        """The moves that are played, in listed order, with their probabilities."""
        weights = self._weights(state, moves)
        self._calls += len(moves) > 1
        checked = self.must_repeat and len(moves) > 1 and (self._calls < _FIRST_CHECKED or self._calls % 32 == 0)
        for _ in range((20 if self._calls < 10 else 1) * checked):
            if (again := self._weights(state, moves)) != weights:
                raise self._fault(
                    state,
                    f"gave {brief(list(weights))} and then {brief(list(again))}; it must depend on the state alone, "
                    "so to mix moves, return {move: probability}",
                )
        return weights

    def _weights(self, state: State, moves: Sequence[Any]) -> dict[Any, Exact]:
        try:
            given = self._function(self.model.game, state)
        except (ParameterError, MemoryError):
            raise
        except Exception as error:
            raise self._fault(state, f"raised {type(error).__name__}: {error}") from error
        try:
            weights = {m: w for m, w in given.items() if w != 0} if isinstance(given, Mapping) else {given: 1}
        except TypeError:
            weights = {}
        played = [move for move in dict.fromkeys(moves) if move in weights]
        if len(played) < len(weights) or not (weights or isinstance(given, Mapping)):
            illegal = next((move for move in weights if move not in played), given)
            raise self._fault(
                state, f"gave the illegal move {brief(illegal)}; the legal moves are {brief(list(moves))}"
            )
        try:
            odds = self.model.numbers.odds_id(tuple(weights[move] for move in played))
        except NumberError as error:
            raise self._fault(state, f"gave {error}") from None
        return dict(zip(played, self.model.numbers.odds[odds], strict=True))

    def _fault(self, state: State, problem: str) -> RulesError:
        return RulesError(f"the strategy {self.name!r}, in the state {brief(state)}, {problem}")


class _Perfect(Chooser):
    """It solves the game only once it meets a choice, so a process of pure chance may have endless states."""

    def __init__(self, study: Study, name: str) -> None:
        super().__init__(study.model, name, lambda _, state: study.optimum.play(state))
        self._study = study

    def __call__(self, state: State, moves: Sequence[Any]) -> dict[Any, Exact]:
        if len(moves) == 1:
            return {moves[0]: 1}
        _ = self._study.optimum  # An error in solving is not the strategy's fault.
        return super().__call__(state, moves)


def _named(text: str) -> Any:
    if is_file_reference(text):
        return find_function(text)
    name, colon, argument = text.partition(":")
    factory = installed().strategies.find(name)
    try:
        if not colon and _accepts(factory):
            return factory()
        if not _accepts(factory) and not _accepts(factory, argument):
            raise ParameterError(f"the plugin's entry for {name!r} must make a strategy, as `lambda: my_function` does")
        if not _accepts(factory, argument):
            raise ParameterError(f"the strategy {name!r} takes nothing after a colon")
        return factory(argument)
    except Error:
        raise
    except Exception as error:
        raise ParameterError(f"the strategy {brief(text)} cannot be made: {type(error).__name__}: {error}") from None


def _accepts(function: Callable[..., Any], *arguments: str) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    return True
