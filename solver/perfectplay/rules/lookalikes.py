"""Warns of methods that look meant for the engine, but that it will never call."""

import functools
import inspect
import warnings
from types import CodeType

from perfectplay.rules.base import AnyRules, defines

_LOOKALIKES = {
    "payoffs": ("payoff", "utility", "utilities", "returns", "result", "score", "scores", "winner"),
    "rewards": ("reward",),
    "transitions": ("transition", "outcomes", "chance_outcomes"),
    "endless_payoffs": ("endless_payoff",),
    "play": ("apply", "apply_move", "make_move", "next_state"),
    "canonical": ("canonicalize", "canonicalise"),
    "layer": ("layers",),
    "parts": ("part",),
}
_ENDINGS = ("is_terminal", "terminal", "is_over", "game_over", "is_game_over", "is_done", "is_finished")


class SuspectRulesWarning(UserWarning):
    """The rules are valid, but are unlikely to be what their author meant."""


def warn_of_unused_methods(game: AnyRules) -> None:
    cls: type = type(game)
    unused, name = _unused_methods(cls), cls.__name__
    for hook, lookalikes in _LOOKALIKES.items():
        paid_otherwise = hook == "payoffs" and defines(game, "rewards")
        if hasattr(game, hook) and not defines(game, hook):
            for method in sorted(unused.intersection(lookalikes[:1] if paid_otherwise else lookalikes)):
                warnings.warn(
                    f"{name}.{method}() is never called; did you mean {hook}()?", SuspectRulesWarning, stacklevel=2
                )
    for method in sorted(unused.intersection(_ENDINGS)):
        message = f"{name}.{method}() is never called; a game is over when moves() gives none"
        warnings.warn(message, SuspectRulesWarning, stacklevel=2)


@functools.lru_cache(maxsize=64)
def _unused_methods(cls: type) -> frozenset[str]:
    """The author's methods that none of their others names."""
    own = [base for base in cls.__mro__ if not base.__module__.startswith(__package__)]
    methods = {(name, member) for base in own for name, member in vars(base).items() if inspect.isfunction(member)}
    codes = [member.__code__ for _, member in methods]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return frozenset(name for name, _ in methods).difference(*(code.co_names for code in codes))
