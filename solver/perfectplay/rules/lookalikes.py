"""Finds members of a game that look meant for the engine, but that it would never use."""

import functools
import inspect
import numbers
import re
import warnings
from collections.abc import Iterator

from perfectplay.errors import RulesError
from perfectplay.progress import SlowWorkWarning
from perfectplay.rules.base import AnyRules, Game, SimultaneousGame, defines
from perfectplay.rules.bytecode import CONSTRUCTORS, count_loads
from perfectplay.rules.dependencies import ALL_RULES, Dependencies
from perfectplay.rules.hints import is_hint, name_of_hint
from perfectplay.rules.records import field_names

# What other frameworks call each member. Misspellings are found without being listed.
_SYNONYMS = {
    "play": ("apply", "apply_move", "apply_action", "make_move", "do_move", "play_move", "next_state", "step"),
    "transitions": ("outcomes", "chance_outcomes", "probabilities"),
    "misere": ("misère", "is_misere", "misery"),
    "payoffs": ("utility", "utilities", "returns", "result", "score", "scores", "scoring", "winner", "outcome"),
    "rewards": ("cost", "costs"),
    "endless_payoffs": (),
    "canonical": ("canonicalize", "canonicalise"),
    "layer": (),
    "parts": (),
}
_OF_PLAY, _OF_VALUES = ("play", "transitions"), ("misere", "payoffs", "rewards", "endless_payoffs")
_OF_SPEED = ("canonical", "layer", "parts")
_ENDINGS = ("is_terminal", "terminal", "is_over", "game_over", "is_game_over", "is_done", "is_finished", "is_end")
_DISCOUNTS = ("discount", "discount_factor", "gamma")
_SHORTEST_MISSPELT = 6  # Shorter names are a letter away from other words: `player` from `layer`.
_RENAME = "If it is for your own use, begin its name with an underscore"


def check_unused_members(game: AnyRules) -> None:
    """Raise RulesError for a lookalike that would change how play goes. One that would only save time is advice."""
    for name, meant in _lookalikes(game, _OF_PLAY + _OF_SPEED):
        if meant in _OF_PLAY:
            raise _never_used(game, name, meant)
        message = f"{type(game).__name__}.{name}() is never called; as {meant}(), it would make solving quicker"
        warnings.warn(message, SlowWorkWarning, stacklevel=2)


def check_unused_values(game: AnyRules, is_discounted: bool) -> None:
    """Raise RulesError for a lookalike that would change what play is worth."""
    for name, meant in _lookalikes(game, _OF_VALUES):
        raise _never_used(game, name, meant)
    for name in () if is_discounted else _DISCOUNTS:
        factor = getattr(game, name, None)
        is_factor = isinstance(factor, numbers.Real) and 0 < float(factor) < 1
        if (is_factor or (name == "discount" and callable(factor))) and _is_unused(game, name):
            raise RulesError(
                f"{type(game).__name__}.{name} is never read, so nothing would be discounted; "
                f"solve pp.discounted(game, factor), or give --discount. {_RENAME}"
            )


def unused_endings(game: AnyRules) -> list[str]:
    """Return the methods such as `is_terminal` that no rule calls. They do no harm if `moves` agrees with them."""
    return [name for name in _ENDINGS if inspect.ismethod(getattr(game, name, None)) and _is_unused(game, name)]


def _never_used(game: AnyRules, name: str, meant: str) -> RulesError:
    verb, brackets = ("read", "") if meant == "misere" else ("called", "()")
    return RulesError(
        f"{type(game).__name__}.{name}{brackets} is never {verb}; did you mean {meant}{brackets}? {_RENAME}"
    )


def _lookalikes(game: AnyRules, members: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yield each unused name of the author's, with the member that it is likely to stand for."""
    cls = type(game)
    own = {name: each for base in cls.__mro__[::-1] if _is_authors(base) for name, each in vars(base).items()}
    own |= getattr(game, "__dict__", {})
    names = [name for name in own if not name.startswith("_") and name not in ALL_RULES]
    for meant in members if names else ():
        if not hasattr(cls, meant) or meant in own or _makes_needless(game, meant, "transitions"):
            continue
        # A game that pays in one way may well have a helper such as `score` for showing it.
        synonyms = () if _makes_needless(game, meant, "rewards", "payoffs") else _SYNONYMS[meant]
        for name in names:
            if name in synonyms or _is_misspelling(name, meant):
                is_method = inspect.isfunction(getattr(own[name], "__func__", own[name])) and not is_hint(own[name])
                if (getattr(game, name) is True if meant == "misere" else is_method) and _is_unused(game, name):
                    yield name, meant


def _makes_needless(game: AnyRules, meant: str, *defined: str) -> bool:
    """Return whether one of the `defined` methods does the work of the one that is `meant`."""
    replaced = {"transitions": ("play",), "rewards": ("payoffs",), "payoffs": ("rewards",)}
    is_paying = isinstance(game, Game | SimultaneousGame)
    return is_paying and any(meant in replaced[name] and defines(game, name) for name in defined)


@functools.lru_cache(maxsize=1024)
def _is_misspelling(name: str, meant: str) -> bool:
    """Allow for case, a prefix, a plural, and one letter that is added, dropped, changed or swapped."""
    name = re.sub(r"^(get|final|terminal)_|_|s$", "", name.lower())
    meant = meant.replace("_", "").removesuffix("s")
    if name == meant or len(meant) < _SHORTEST_MISSPELT:
        return name == meant
    shortened = [{word, *(word[:place] + word[place + 1 :] for place in range(len(word)))} for word in (name, meant)]
    return name[:1] == meant[0] and not shortened[0].isdisjoint(shortened[1])


def _is_authors(cls: type) -> bool:
    return not cls.__module__.startswith(("perfectplay.", "builtins", "typing"))


def _is_unused(game: AnyRules, name: str) -> bool:
    """Return whether nothing uses a member: no rule, no text for people, no hint and no constructor."""
    cls = type(game)
    makers = [vars(base).get(each) for base in filter(_is_authors, cls.__mro__) for each in CONSTRUCTORS]
    written = [maker for maker in makers if inspect.isfunction(maker) and not _sets_fields(cls, maker.__name__)]
    reached = Dependencies(game, (*ALL_RULES, "show", "describe", name_of_hint(game) or "show"), written)
    if name in reached.attributes or any(name in usage.texts for usage in reached.usages):
        return False
    # A constructor that loads its argument once only stores it.
    return all(count_loads(maker.__code__, name) <= 1 for maker in written)


def _sets_fields(cls: type, constructor: str) -> bool:
    """Return whether attrs or `dataclass` wrote this constructor."""
    return constructor == "__init__" and field_names(cls) is not None
