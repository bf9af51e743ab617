"""The method with which a game tells search which moves to try first."""

from collections.abc import Callable
from typing import Any, TypeVar

from perfectplay.errors import ParameterError, RulesError, brief
from perfectplay.rules.base import AnyRules

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "_is_perfectplay_hint"


def hint(method: F) -> F:
    """Marks a method `(self, state)` that says, as a number, how good a state looks for player 0.

    In an impartial game, that is whoever moves; in a partizan one, Left. A hint only orders the moves that `search`
    tries, so a bad one costs time and never changes a result.
    """
    if not callable(method) or not hasattr(method, "__dict__"):
        raise ParameterError(f"@pp.hint goes above a method (self, state), not above {brief(method)}")
    setattr(method, _MARK, True)
    return method


def is_hint(member: object) -> bool:
    return getattr(getattr(member, "__func__", None), _MARK, None) is True or getattr(member, _MARK, None) is True


def name_of_hint(game: AnyRules) -> str | None:
    """A class's own hint takes the place of one that it inherits."""
    for cls in type(game).__mro__:
        names = [name for name, member in vars(cls).items() if is_hint(member)]
        if len(names) > 1:
            raise RulesError(f"{cls.__name__} marks {' and '.join(names)} with @pp.hint, but may have only one hint")
        if names:
            return names[0]
    return None
