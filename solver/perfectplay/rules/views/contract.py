"""Checks that a game's class is put together rightly, before any state is visited."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs

from perfectplay.errors import RulesError
from perfectplay.rules.base import AnyRules, defines
from perfectplay.rules.calls import takes
from perfectplay.rules.equality import identity_hashed
from perfectplay.rules.views.base import View

_STARTS_COMPARED = 30


class GameKind(NamedTuple):
    """A base class of games, and its view."""

    base: type
    view: Callable[..., View]  # Takes the game, and whether exact results are wanted.
    members: tuple[str, ...]  # Those that mean nothing in a game of another kind.
    # Whether those names are too ordinary to keep from the helpers of games that write their own moves.
    shares_names: bool = False
    moves_take_a_player: bool = False


def check_members(game: AnyRules, kind: GameKind, all_kinds: Sequence[GameKind]) -> None:
    _check_no_method_is_hidden(game, kind)
    if not kind.moves_take_a_player and takes(game.moves, 2) and not takes(game.moves, 1):
        raise RulesError(
            f"{type(game).__name__}.moves takes a player, but in a pp.{kind.base.__name__} it is given only the state; "
            "if two players move at the same time, derive from pp.SimultaneousGame; "
            "if they alternate, and whoever cannot move loses, from pp.PartizanGame"
        )
    for other in all_kinds:
        if not isinstance(game, other.base) and not (other.shares_names and defines(game, "moves")):
            _check_has_no_members_of(other, game, kind)
    _check_no_value_is_a_method(game, kind, all_kinds)


def _check_no_method_is_hidden(game: AnyRules, kind: GameKind) -> None:
    cls = type(game)
    fields = attrs.fields_dict(cls) if attrs.has(cls) else getattr(game, "__dict__", {})
    for name in _method_names(kind.base):
        if name in fields or not callable(getattr(game, name)):
            raise RulesError(
                f"{cls.__name__}.{name} is a field or a value, and hides the method {name}(); "
                "make it a method if it is meant as that one, and otherwise rename it"
            )


@functools.cache
def _method_names(base: type) -> list[str]:
    return [name for name, _ in inspect.getmembers(base, inspect.isfunction) if not name.startswith("_")]


def _check_has_no_members_of(other: GameKind, game: AnyRules, kind: GameKind) -> None:
    for name in other.members:
        if hasattr(game, name) and not hasattr(kind.base, name):
            raise RulesError(
                f"{type(game).__name__} has `{name}`, which belongs to pp.{other.base.__name__} and means nothing in "
                f"a pp.{kind.base.__name__}; derive from pp.{other.base.__name__}, or rename it"
            )


def _check_no_value_is_a_method(game: AnyRules, kind: GameKind, all_kinds: Sequence[GameKind]) -> None:
    for name in (name for each in all_kinds for name in each.members if hasattr(kind.base, name)):
        if not callable(getattr(kind.base, name)) and callable(getattr(game, name)):
            raise RulesError(
                f"{type(game).__name__}.{name} must be a class attribute, a field or a property, not a method"
            )


def check_start(view: View) -> None:
    """Raise RulesError unless `start` gives the same state every time."""
    if not defines(view.game, "start"):
        return
    start = view.start()
    if all(view.start() == start for _ in range(_STARTS_COMPARED)):
        return
    if culprit := identity_hashed(start):
        fix = f"{culprit} is hashed by identity, so make it a NamedTuple or a @frozen attrs class"
    else:
        fix = "chance belongs in transitions(); or draw the start once, and give it as a parameter"
    raise view.calls.breach("start", (), f"gave unequal states on two calls; {fix}")
