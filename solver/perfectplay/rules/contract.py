"""Checks that a game's class is put together rightly, before any state is visited."""

import inspect
import numbers

import attrs

from perfectplay.errors import ParameterError, RulesError, brief
from perfectplay.rules.base import AnyRules, Game, ImpartialGame, defines
from perfectplay.rules.heaps import HeapGame, declared_digits, is_declared
from perfectplay.rules.lookalikes import warn_of_unused_methods

MOST_PLAYERS = 1000

_MEMBERS: dict[type, tuple[str, ...]] = {
    Game: ("players", "turn", "transitions", "payoffs", "rewards", "endless_payoffs"),
    ImpartialGame: ("misere", "parts"),
    HeapGame: ("options", "octal_code", "subtraction_set", "take_any"),
}


def check_class(game: AnyRules) -> None:
    if isinstance(game, type):
        raise ParameterError(f"{game.__name__} is a class; give a game, such as {game.__name__}()")
    if isinstance(game, str):
        raise ParameterError(f"{brief(game)} is text; give a game, such as pp.make({brief(game)})")
    if not isinstance(game, Game | ImpartialGame):
        raise ParameterError(f"{brief(game)} is not a game: derive it from pp.Game, pp.ImpartialGame or pp.HeapGame")
    _check_members(game)
    warn_of_unused_methods(game)
    if isinstance(game, HeapGame):
        _check_heap_game(game)
    elif not defines(game, "moves") and not defines(game, "transitions"):
        raise RulesError(f"{type(game).__name__} must define moves(state)")
    if isinstance(game, Game):
        _check_players(game)


def _check_members(game: AnyRules) -> None:
    cls = type(game)
    base = next(base for base in (HeapGame, ImpartialGame, Game) if isinstance(game, base))
    fields = attrs.fields_dict(cls) if attrs.has(cls) else getattr(game, "__dict__", {})
    for name, _ in inspect.getmembers(base, inspect.isfunction):
        if not name.startswith("_") and (name in fields or not callable(getattr(game, name))):
            raise RulesError(
                f"{cls.__name__}.{name} is a field or a value, and hides the method {name}(); "
                "make it a method if it is meant as that one, and otherwise rename it"
            )
    for owner, names in _MEMBERS.items():
        # `options` is too ordinary a name to keep from the helpers of games that write their own moves.
        if isinstance(game, owner) or (owner is HeapGame and defines(game, "moves")):
            continue
        for name in names:
            if hasattr(game, name):
                raise RulesError(
                    f"{cls.__name__} has `{name}`, which belongs to pp.{owner.__name__} and means nothing in "
                    f"a pp.{base.__name__}; derive from pp.{owner.__name__}, or rename it"
                )
    for name in ("players", "misere", "octal_code", "subtraction_set", "take_any"):
        if callable(getattr(game, name, None)) and hasattr(base, name):
            raise RulesError(f"{cls.__name__}.{name} must be a class attribute, a field or a property, not a method")


def _check_players(game: Game) -> None:  # type: ignore[type-arg]
    name, players = type(game).__name__, game.players
    if not isinstance(players, numbers.Integral) or not 1 <= players <= MOST_PLAYERS:
        raise RulesError(f"{name}.players must be a whole number from 1 to {MOST_PLAYERS}, not {brief(players)}")
    if players > 1 and not defines(game, "turn"):
        raise RulesError(f"{name} has {players} players, so it must define turn(state); or set players = 1")


def _check_heap_game(game: HeapGame) -> None:
    cls = type(game)
    for name in ("moves", "play", "parts", "canonical"):
        if getattr(cls, name) is not getattr(HeapGame, name):
            raise RulesError(
                f"{cls.__name__} defines {name}(), but a pp.HeapGame gets that from options(heap); "
                "derive from pp.ImpartialGame to write your own"
            )
    written = cls.options is not HeapGame.options
    if not written and not is_declared(game):
        raise RulesError(f"{cls.__name__} must define options(heap)")
    if written + (game.octal_code is not None) + (game.subtraction_set is not None) + bool(game.take_any) > 1:
        raise RulesError(
            f"{cls.__name__} gives its rule twice; keep just one of options(heap), octal_code, "
            "subtraction_set and take_any"
        )
    declared_digits(game)
