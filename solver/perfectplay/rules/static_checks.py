"""Checks that read the rules' code to find slips which would otherwise give a wrong answer without an error.

One finds members that look meant for the solver, but that it would never use, such as `apply_move` for `play`. The
other finds floats among the keys of a dict or a set, where a SymPy fraction would never match them.
"""

import dis
import functools
import importlib
import inspect
import numbers
import re
import sys
import warnings
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from types import CodeType, MethodType
from typing import Any

from perfectplay.errors import RulesError, SlowWorkWarning
from perfectplay.rules.base import AnyRules, is_hint, name_of_hint
from perfectplay.rules.calls import takes
from perfectplay.rules.dependencies import ALL_RULES, Dependencies, is_written_by_hand
from perfectplay.rules.numbers import means
from perfectplay.runtime.introspection import CONSTRUCTORS, computes_with, field_names, nested_codes

# What other frameworks call each member. Misspellings are found without being listed.
_SYNONYMS = {
    "play": "apply apply_move apply_action make_move do_move play_move next_state step",
    "transitions": "outcomes chance_outcomes probabilities",
    "misere": "misère is_misere misery",
    "payoffs": "utility utilities returns result score winner outcome payout value evaluate points winnings profit",
    "rewards": "cost",
    "canonical": "canonicalize canonicalise",
    "start": "strat init initial initial_state new_initial_state initial_position start_state start_position "
    "starting_state starting_position first_state reset root origin",
}
_ARGUMENT_COUNTS = {"play": (2,), "transitions": (2,), "payoffs": (1, 2), "rewards": (1, 2, 3), "endless_payoffs": (0,)}
_OF_PLAY, _OF_VALUES = ("play", "transitions"), ("misere", "payoffs", "rewards", "endless_payoffs")
_PAYMENTS = ("payoffs", "rewards")
_OF_SPEED = ("canonical", "layer", "parts")
_ENDINGS = ("is_terminal", "terminal", "is_over", "game_over", "is_game_over", "is_done", "is_finished", "is_end")
_DISCOUNTS = ("discount", "discount_factor", "gamma")
_SHORTEST_MISSPELT = 6  # Shorter names are a letter away from other words: `player` from `layer`.
_RENAME = "If it is for your own use, begin its name with an underscore"

_Span = tuple[tuple[int, int], tuple[int, int]]  # Where some source begins and ends, as lines and columns.

_MOST_KEYS = 10_000  # Of each table. Every question pays for this check, and a memo can be huge.

# For each function of such rules, the keys that those rules can reach, by their rounded values.
_keys_by_code: "weakref.WeakKeyDictionary[CodeType, dict[float, Any]]" = weakref.WeakKeyDictionary()


def check_unused_members(game: AnyRules) -> None:
    """Raise RulesError for an unused member that looks meant as `play` or `transitions`.

    One that looks meant as a method that only saves time, such as `canonical`, gets a warning.
    """
    for name, meant in _lookalikes(game, _OF_PLAY + _OF_SPEED):
        if meant in _OF_PLAY:
            raise _never_used(game, name, meant)
        message = f"{type(game).__name__}.{name}() is never called; as {meant}(), it would make solving quicker"
        warnings.warn(message, SlowWorkWarning, stacklevel=2)


def check_unused_values(game: AnyRules, is_discounted: bool) -> None:
    """Raise RulesError for an unused member that looks meant as a payoff, a reward, `misere` or a discount."""
    for name, meant in _lookalikes(game, _OF_VALUES):
        raise _never_used(game, name, meant)
    for name in () if is_discounted else _DISCOUNTS:
        factor = getattr(game, name, None)
        is_factor = factor is not None and isinstance(factor, numbers.Real) and 0 < float(factor) < 1
        if (is_factor or (name == "discount" and callable(factor))) and _is_unused(game, name):
            raise RulesError(
                f"{type(game).__name__}.{name} is never read, so nothing would be discounted; "
                f"solve pp.discounted(game, factor), or give --discount. {_RENAME}"
            )


def check_unused_start(game: AnyRules) -> None:
    """Raise RulesError for an unused member that looks meant as `start`, before another state is taken in its place."""
    for name, _ in _lookalikes(game, ("start",)):
        if not name.endswith("s"):  # A plural, such as `start_states`, is likely to be passed as `starts`.
            raise RulesError(f"{type(game).__name__}.{name} is never used; did you mean start()? {_RENAME}")


def unused_endings(game: AnyRules) -> list[str]:
    """Return the methods such as `is_terminal` that no rule calls. They do no harm if `moves` agrees with them."""
    return [name for name in _ENDINGS if type(getattr(game, name, None)) is MethodType and _is_unused(game, name)]


def _never_used(game: AnyRules, name: str, meant: str) -> RulesError:
    verb, brackets = ("read", "") if meant == "misere" else ("called", "()")
    return RulesError(
        f"{type(game).__name__}.{name}{brackets} is never {verb}; did you mean {meant}{brackets}? {_RENAME}"
    )


def _lookalikes(game: AnyRules, members: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yield each unused name of the author's, with the member that it is likely to stand for."""
    cls = type(game)
    own: dict[str, object] = {}
    for base in filter(_is_authors, reversed(cls.__mro__)):
        own |= vars(base).copy()
    own |= getattr(game, "__dict__", {})
    pays = not own.keys().isdisjoint(_PAYMENTS)
    for name, meant in _alike_names(tuple(own), members):
        is_for_people = pays or meant not in _PAYMENTS
        if hasattr(cls, meant) and _could_be(game, name, own[name], meant) and _is_unused(game, name, is_for_people):
            yield name, meant


@functools.lru_cache(maxsize=256)
def _alike_names(own: tuple[str, ...], members: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return each of the author's names that is like a member which the game lacks, with that member."""
    names = [name for name in own if not name.startswith("_") and name not in ALL_RULES]
    lacking = [meant for meant in members if meant not in own and not (meant == "play" and "transitions" in own)]
    pays = not set(own).isdisjoint(_PAYMENTS)  # Then it may well have a helper such as `score` for other uses.
    return [
        (name, meant)
        for meant in lacking
        for name in names
        if _is_misspelling(name, meant) or (_is_synonym(name, meant) and not (pays and meant in _PAYMENTS))
    ]


def _could_be(game: AnyRules, name: str, member: object, meant: str) -> bool:
    """Return whether a member has the right form to be the one that is `meant`."""
    if meant == "misere":
        return getattr(game, name) is True
    if meant == "start":  # It may be a value or a method.
        return True
    if not inspect.isfunction(getattr(member, "__func__", member)) or is_hint(member):
        return False
    return any(takes(getattr(game, name), count) for count in _ARGUMENT_COUNTS.get(meant, (1,)))


def _stem(name: str) -> str:
    return re.sub(r"^(get|final|terminal)_|_|s$", "", name.lower())


def _is_synonym(name: str, meant: str) -> bool:
    return _stem(name) in map(_stem, _SYNONYMS.get(meant, "").split())


def _is_misspelling(name: str, meant: str) -> bool:
    """Return whether two names differ only in case, a prefix, a plural, and one edited or swapped letter."""
    name, meant = _stem(name), _stem(meant)
    if name == meant or len(meant) < _SHORTEST_MISSPELT:
        return name == meant
    shortened = [{word, *(word[:place] + word[place + 1 :] for place in range(len(word)))} for word in (name, meant)]
    return name[:1] == meant[0] and not shortened[0].isdisjoint(shortened[1])


def _is_authors(cls: type) -> bool:
    return not cls.__module__.startswith(("perfectplay.", "builtins", "typing"))


def _is_unused(game: AnyRules, name: str, or_for_people: bool = True) -> bool:
    """Return whether no rule or constructor uses a member. With `or_for_people`, text and hints count as uses too."""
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


def watch_float_keys(reached: Dependencies) -> None:
    """Make these rules raise TypeError if they hash a SymPy fraction that is one of their keys in another form.

    SymPy hashes a fraction in its own way, so `Rational(1, 2) in {0.25, 0.5}` is false, and makes no comparison that
    `wrap_sympy_comparisons` could answer. So once some rules have floats or `Fraction`s as keys, SymPy's `hash` is
    wrapped.
    """
    if any("sympy" in usage.imports or "Rational" in usage.attributes for usage in reached.usages):
        importlib.import_module("sympy")  # The rules may load it only as they run, which is too late to wrap it.
    if "sympy" not in sys.modules:
        return
    codes: list[Any] = [variable.read() for (_, name), variable in reached.variables.items() if not name]
    found = [key for table in reached.keyed_tables() for key in _fractions_in(list(islice(table, _MOST_KEYS)))]
    found += chain.from_iterable(map(_all_written_keys, codes))
    if keys := {_rounded(key): key for key in found}:
        _wrap_hash()
    for code in codes if keys or _keys_by_code else ():
        _keys_by_code.update(dict.fromkeys(nested_codes(code), keys))


def _rounded(number: Any) -> float:
    return float(f"{float(number):.9g}")


def _fractions_in(keys: Iterable[Any]) -> Iterator[Any]:
    """Yield the floats and `Fraction`s that are not whole, among some keys or at any depth of tuples in them."""
    while kinds := set(map(type, keys)):
        if wanted := {kind for kind in kinds if issubclass(kind, float) or kind.__module__ == "fractions"}:
            yield from (key for key in keys if type(key) in wanted and abs(key) < 2**53 and key % 1)
        tuples = (key for key in keys if type(key) is tuple) if tuple in kinds else ()
        keys = list(chain.from_iterable(tuples))


@functools.lru_cache(4096)
def _all_written_keys(code: CodeType) -> list[Any]:
    return [key for each in nested_codes(code) for key in _written_keys(each)]


def _written_keys(code: CodeType) -> tuple[Any, ...]:
    """Return the floats that are written as keys of a dict, or items of a set."""
    sets = [key for each in code.co_consts if type(each) is frozenset for key in _fractions_in(each)]
    if not any(_fractions_in(code.co_consts)):
        return tuple(sets)
    steps = list(dis.get_instructions(code))
    inside = []
    for before, display in pairwise(steps):
        if display.opname == "BUILD_CONST_KEY_MAP":
            inside.append(before.argval)
        elif display.opname in ("BUILD_MAP", "BUILD_SET") and display.arg:
            items = _items_in(_span(display), steps)
            keys = items if display.opname == "BUILD_SET" else items[::2]
            constants = (step for step in steps if step.opname == "LOAD_CONST")
            inside += (step.argval for step in constants if any(_is_within(_span(step), key) for key in keys))
    return *sets, *_fractions_in(inside)


def _items_in(display: _Span, steps: list[dis.Instruction]) -> list[_Span]:
    """Return where each expression between a display's braces is written. In a dict, keys and values alternate."""
    spans = {span for span in map(_span, steps) if span != display and _is_within(span, display)}
    return sorted(span for span in spans if not any(span != other and _is_within(span, other) for other in spans))


def _is_within(inner: _Span, outer: _Span) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _span(step: dis.Instruction) -> _Span:
    line, end_line, column, end_column = (each or 0 for each in step.positions or (0, 0, 0, 0))
    return (line, column), (end_line, end_column)


@functools.cache
def _wrap_hash() -> None:
    """Make hashing a SymPy fraction raise TypeError in any function whose `_keys_by_code` hold it in another form."""
    import sympy

    usual = sympy.Rational.__hash__

    def __hash__(self: sympy.Rational) -> int:
        caller = sys._getframe(1)
        keys = _keys_by_code.get(caller.f_code) if caller.f_globals.get("__package__") != "sympy.core" else None
        key = keys.get(_rounded(self.p / self.q)) if keys and abs(self.p) < self.q << 53 else None
        is_key = key is not None and (key == self if isinstance(key, numbers.Rational) else means(key, self))
        if is_key and _may_look_up(caller.f_code, caller.f_lasti):
            raise TypeError(
                f"the pp.Rational {self} is used as a key of a dict or an item of a set, where it never matches "
                f"{key!r}; write that as pp.Rational({self.p}, {self.q}), or compare with == or `in` on a tuple"
            )
        return int(usual(self))

    sympy.Rational.__hash__ = __hash__


@functools.lru_cache(1024)
def _may_look_up(code: CodeType, offset: int) -> bool:
    """Return whether an instruction may look up a key, as opposed to hashing the arguments of a cached function."""
    *_, step = (each for each in dis.get_instructions(code) if each.offset <= offset)
    return "CALL" not in step.opname or not {"get", "pop", "set", "frozenset", "setdefault"}.isdisjoint(code.co_names)
