"""Views, which put every kind of game in one checked form: turns, moves, branches and payoffs.

`view_of` checks a game's class, and picks its view from `KINDS`. `base` has what all views share, and `turns`,
`impartial` and `partizan` have those of the base classes. `wrappers` and `strategies` make another game out of a view,
and `choices` checks what a strategy returns. `flat` is the quick way through a view, by which the interpreter explores.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, cast

import attrs

from perfectplay.errors import ParameterError, RulesError, brief
from perfectplay.rules.adjusted import START, adjustments_of, is_partizan, starting_at
from perfectplay.rules.base import (
    AnyRules,
    Game,
    ImpartialGame,
    PartizanGame,
    SimultaneousGame,
    State,
    defines,
    not_a_game,
)
from perfectplay.rules.calls import takes
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.heaps import HeapGame
from perfectplay.rules.numbers import Numbers
from perfectplay.rules.snapshots import drop_stale_caches
from perfectplay.rules.static_checks import check_unused_members, watch_float_keys
from perfectplay.rules.views.base import View, check_start
from perfectplay.rules.views.impartial import HeapView, ImpartialView
from perfectplay.rules.views.partizan import PartizanView, Turn, without_turn
from perfectplay.rules.views.turns import SimultaneousView, TurnView
from perfectplay.runtime.numbers import Exactness


class GameKind(NamedTuple):
    """A base class of games, with its view."""

    base: type
    view: Callable[..., View]  # Takes the game, and whether exact results are wanted.
    members: tuple[str, ...]  # The names that are an error in a game of another kind.
    moves_take_a_player: bool = False


# A base class comes after those that it derives from.
KINDS = (
    GameKind(Game, TurnView, ("players", "turn", "transitions", "payoffs", "rewards", "endless_payoffs")),
    GameKind(SimultaneousGame, SimultaneousView, (), moves_take_a_player=True),
    GameKind(ImpartialGame, ImpartialView, ("misere", "parts")),
    GameKind(HeapGame, HeapView, ()),
    GameKind(PartizanGame, PartizanView, (), moves_take_a_player=True),
)


def view_of(game: AnyRules, exact: Exactness = False, numbers: Callable[[int], Numbers] | None = None) -> View:
    """Check a game's class, and return its view, with any discount and origin that the game has.

    `exact` says whether exact results are wanted. `numbers` makes another table of numbers, given the number of
    players.
    """
    game, factor, origin = adjustments_of(game)
    kind = _kind_of(game)
    _check_members(game, kind)
    check_unused_members(game)
    if not defines(game, "moves") and not defines(game, "transitions"):
        raise _missing_moves(game, kind)
    dependencies = Dependencies(game, roots=[origin])
    drop_stale_caches(dependencies)
    watch_float_keys(dependencies)
    view = kind.view(game, exact)
    view.dependencies = dependencies
    if numbers:
        view.numbers = numbers(view.players)
    view.enter_constants()
    if origin is START and dependencies.may_vary:
        check_start(view)
    if factor != 1:
        view.apply_discount(factor)
    return view if origin is START else view.starting_at(_like_the_start(view, origin))


def with_first_player(game: AnyRules, player: int | None) -> AnyRules:
    """Return a partizan game in which this player moves first. With None, return any game as it is."""
    if player is None:
        return game
    if not is_partizan(game):
        raise ParameterError("only a partizan game is told who moves first; in this one, the rules say")
    if player not in (0, 1):
        raise ParameterError(f"player must be 0 or 1, not {brief(player)}")
    return starting_at(game, Turn(without_turn(view_of(game).start()), int(player)))


def _like_the_start(view: View, origin: State) -> State:
    """Convert an origin that is a plain tuple to the NamedTuple class of the game's start, if that fits."""
    if type(origin) is tuple and defines(view.game, "start"):
        start = without_turn(view.start())
        if isinstance(start, tuple) and hasattr(start, "_make") and len(start) == len(origin):
            return cast("State", start._make(origin))
    return origin


def _kind_of(game: object) -> GameKind:
    for kind in KINDS[::-1]:
        if isinstance(game, kind.base):
            return kind
    raise not_a_game(game)


def _missing_moves(game: AnyRules, kind: GameKind) -> RulesError:
    arguments = "state, player" if kind.moves_take_a_player else "state"
    message = f"{type(game).__name__} must define moves({arguments})"
    for name in ("options", "octal_code", "subtraction_set", "take_any"):
        if hasattr(game, name):
            return RulesError(f"{message}; or, if `{name}` is the rule for one heap, derive from pp.HeapGame")
    return RulesError(message)


def _check_members(game: AnyRules, kind: GameKind) -> None:
    """Raise RulesError if the members of a game's class do not fit its base class."""
    _check_no_method_is_hidden(game, kind)
    if not kind.moves_take_a_player and takes(game.moves, 2) and not takes(game.moves, 1):
        raise RulesError(
            f"{type(game).__name__}.moves takes a player, but in a pp.{kind.base.__name__} it is given only the state; "
            "if two players move at the same time, derive from pp.SimultaneousGame; "
            "if they alternate, and whoever cannot move loses, from pp.PartizanGame"
        )
    for other in KINDS:
        if not isinstance(game, other.base):
            _check_has_no_members_of(other, game, kind)
    _check_no_value_is_a_method(game, kind)


def _check_no_method_is_hidden(game: AnyRules, kind: GameKind) -> None:
    cls = type(game)
    fields = attrs.fields_dict(cls) if attrs.has(cls) else getattr(game, "__dict__", {})
    for name in _public_names(kind.base, are_methods=True):
        if name in fields or not callable(getattr(game, name)):
            raise RulesError(
                f"{cls.__name__}.{name} is a field or a value, and hides the method {name}(); "
                "make it a method if it is meant as that one, and otherwise rename it"
            )


@functools.cache
def _public_names(base: type, are_methods: bool) -> list[str]:
    return [name for name in dir(base) if not name.startswith("_") and callable(getattr(base, name)) == are_methods]


def _check_has_no_members_of(other: GameKind, game: AnyRules, kind: GameKind) -> None:
    for name in other.members:
        if hasattr(game, name) and not hasattr(kind.base, name):
            raise RulesError(
                f"{type(game).__name__} has `{name}`, which belongs to pp.{other.base.__name__} and means nothing in "
                f"a pp.{kind.base.__name__}; derive from pp.{other.base.__name__}, or rename it"
            )


def _check_no_value_is_a_method(game: AnyRules, kind: GameKind) -> None:
    for name in _public_names(kind.base, are_methods=False):
        if callable(getattr(game, name)):
            raise RulesError(
                f"{type(game).__name__}.{name} must be a class attribute, a field or a property, not a method"
            )
