"""Finds a strategy by what is typed for it: `random`, `hold-at:20` or `./file.py:function`."""

import inspect
from collections.abc import Callable

from perfectplay.errors import Error, ParameterError, brief
from perfectplay.plugins.files import find_function, is_file_reference
from perfectplay.plugins.registry import installed
from perfectplay.rules.strategies import StrategyFunction


def find_strategy(text: str) -> StrategyFunction:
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


def _accepts(function: Callable[..., object], *arguments: str) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    return True
