"""The symbols among a game's parameters, and the game with a number in their place."""

from collections.abc import Iterator
from contextlib import suppress

import attrs
import sympy

from perfectplay.inputs.parameters import parameters_of, values_of
from perfectplay.rules.adjusted import adjustments_of, copied
from perfectplay.rules.base import AnyRules
from perfectplay.rules.numbers import Exact, has_symbol, to_sympy
from perfectplay.rules.records import field_names


def symbols_of(game: AnyRules) -> set[sympy.Symbol]:
    return {symbol for value in _attributes(adjustments_of(game).game).values() for symbol in _symbols_in(value)}


def game_at(game: AnyRules, number: Exact) -> AnyRules:
    """A copy. Symbols that its attributes do not hold, or hold inside objects of other kinds, are left."""
    twin = copied(game)
    for name, value in _attributes(adjustments_of(game).game).items():
        if any(_symbols_in(value)):
            object.__setattr__(adjustments_of(twin).game, name, _substituted(value, to_sympy(number)))
    return twin


def repeat_making(game: AnyRules) -> None:
    """Work out again whatever a game holds besides its parameters, so that a watcher sees how that was done."""
    game = adjustments_of(game).game
    with suppress(Exception), attrs.validators.disabled():  # Not every class can be made from its attributes.
        names = _attributes(game).keys() - {each.attribute for each in parameters_of(type(game))}
        if names:
            again = type(game)(**values_of(game))
            for name in names:
                getattr(again, name, None)  # It may be a cached property.


def _attributes(game: AnyRules) -> dict[str, object]:
    fields = field_names(type(game)) or ()
    return {name: getattr(game, name, None) for name in fields} | getattr(game, "__dict__", {})


def _symbols_in(value: object) -> Iterator[sympy.Symbol]:
    if isinstance(value, sympy.Expr):
        yield from value.free_symbols
    elif isinstance(value, tuple) or type(value) in (list, dict):
        for item in value.values() if isinstance(value, dict) else value:  # type: ignore[attr-defined]
            yield from _symbols_in(item)


def _substituted(value: object, number: sympy.Rational) -> object:
    if isinstance(value, sympy.Expr) and has_symbol(value):
        return value.xreplace(dict.fromkeys(value.free_symbols, number))
    if type(value) is dict:
        return {key: _substituted(item, number) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_substituted(item, number) for item in value)
    if type(value) is tuple or type(value) is list:
        return type(value)(_substituted(item, number) for item in value)
    return value
