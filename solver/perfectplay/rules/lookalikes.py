"""Finds members of a game that look meant for the engine, but that it would never use."""

import functools
import inspect
import numbers
import re
import warnings
from collections.abc import Iterator
from typing import Any

from perfectplay.errors import RulesError
from perfectplay.progress import SlowWorkWarning
from perfectplay.rules.base import AnyRules
from perfectplay.rules.bytecode import CONSTRUCTORS, computes_with
from perfectplay.rules.calls import takes
from perfectplay.rules.dependencies import ALL_RULES, Dependencies, is_written_by_hand
from perfectplay.rules.hints import is_hint, name_of_hint
from perfectplay.rules.records import field_names

# What other frameworks call each member. Misspellings are found without being listed.
_SYNONYMS = {
    "play": "apply apply_move apply_action make_move do_move play_move next_state step",
    "transitions": "outcomes chance_outcomes probabilities",
    "misere": "misère is_misere misery",
    "payoffs": "utility utilities returns result score winner outcome payout value evaluate points winnings profit",
    "rewards": "cost",
    "canonical": "canonicalize canonicalise",
}
_ARGUMENT_COUNTS = {"play": (2,), "transitions": (2,), "payoffs": (1, 2), "rewards": (1, 2, 3), "endless_payoffs": (0,)}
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
    pays = "payoffs" in own or "rewards" in own
    for meant in members if names else ():
        if not hasattr(cls, meant) or meant in own or (meant == "play" and "transitions" in own):
            continue
        is_payment = meant in ("payoffs", "rewards")
        for name in names:
            # A game that pays in one way may well have a helper such as `score` for other uses.
            if not (_is_misspelling(name, meant) or (_is_synonym(name, meant) and not (is_payment and pays))):
                continue
            if _could_be(game, name, own[name], meant) and _is_unused(game, name, or_for_people=pays or not is_payment):
                yield name, meant


def _could_be(game: AnyRules, name: str, member: object, meant: str) -> bool:
    if meant == "misere":
        return getattr(game, name) is True
    if not inspect.isfunction(getattr(member, "__func__", member)) or is_hint(member):
        return False
    return any(takes(getattr(game, name), count) for count in _ARGUMENT_COUNTS.get(meant, (1,)))


def _stem(name: str) -> str:
    return re.sub(r"^(get|final|terminal)_|_|s$", "", name.lower())


@functools.lru_cache(maxsize=1024)
def _is_synonym(name: str, meant: str) -> bool:
    return _stem(name) in map(_stem, _SYNONYMS.get(meant, "").split())


@functools.lru_cache(maxsize=1024)
def _is_misspelling(name: str, meant: str) -> bool:
    """Allow for case, a prefix, a plural, and one letter that is added, dropped, changed or swapped."""
    name, meant = _stem(name), _stem(meant)
    if name == meant or len(meant) < _SHORTEST_MISSPELT:
        return name == meant
    shortened = [{word, *(word[:place] + word[place + 1 :] for place in range(len(word)))} for word in (name, meant)]
    return name[:1] == meant[0] and not shortened[0].isdisjoint(shortened[1])


def _is_authors(cls: type) -> bool:
    return not cls.__module__.startswith(("perfectplay.", "builtins", "typing"))


def _is_unused(game: AnyRules, name: str, or_for_people: bool = True) -> bool:
    """Return whether no rule or constructor uses a member; and, `or_for_people`, no hint or text for people either."""
    others = ("show", "describe", name_of_hint(game) or "show") if or_for_people else ()
    reached = Dependencies(game, (*ALL_RULES, *others))
    is_also_a_field = any(name in (*(field_names(cls) or ()), *getattr(cls, "_fields", ())) for cls in reached.classes)
    if is_also_a_field and callable(getattr(game, name)):
        return not any(name in usage.methods for usage in reached.usages)
    if name in reached.attributes or any(name in usage.texts for usage in reached.usages):
        return False
    makers = [vars(base).get(each) for base in type(game).__mro__ for each in CONSTRUCTORS]
    return not any(_maker_uses(game, maker, name) for maker in makers if is_written_by_hand(maker))


def _maker_uses(game: AnyRules, maker: Any, name: str) -> bool:
    """Return whether a constructor computes with a member, or calls something that names it."""
    code = getattr(maker, "__func__", maker).__code__
    return computes_with(code, name) or (
        name not in code.co_names and name in Dependencies(game, (), [maker]).attributes
    )
