"""Games and strategies in a user's own file: `./mygame.py`, or `./mygame.py:Name`."""

import functools
import importlib.util
import re
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from perfectplay.errors import Error, ParameterError, RulesError, unknown_name
from perfectplay.plugins.registry import game_class, is_game_class
from perfectplay.rules.base import AnyRules
from perfectplay.rules.views import base_classes

_REFERENCE = re.compile(r"(?P<path>.+\.py)(?::(?P<name>[^:/\\]*))?", re.DOTALL | re.IGNORECASE)


def is_file_reference(text: str) -> bool:
    return _REFERENCE.fullmatch(text) is not None


def find_game(text: str) -> type[AnyRules]:
    """A registered game, or one in a file."""
    if not is_file_reference(text):
        return game_class(text)
    module, name = _opened(text)
    games = {key: thing for key, thing in vars(module).items() if is_game_class(thing)}
    own = {key: thing for key, thing in games.items() if thing.__module__ == module.__name__}
    if name and name not in games:
        raise unknown_name("game class", name, own)
    if not name and len(set(own.values())) != 1:
        if not own:
            raise ParameterError(f"{text} defines no class derived from {base_classes()}")
        raise ParameterError(f"{text} defines several games; name one: {', '.join(f'{text}:{key}' for key in own)}")
    cls: type[AnyRules] = games[name] if name else next(iter(own.values()))
    return cls


def find_function(text: str) -> Callable[..., object]:
    module, name = _opened(text)
    functions: dict[str, Callable[..., object]] = {
        key: thing
        for key, thing in vars(module).items()
        if callable(thing) and not isinstance(thing, type) and key[0] != "_"
    }
    if not name:
        raise ParameterError(f"name a function in the file, as in {text}:{next(reversed(functions), 'my_strategy')}")
    if name not in functions:
        own = [key for key, each in functions.items() if getattr(each, "__module__", None) == module.__name__]
        raise unknown_name("function", name, own)
    return functions[name]


def _opened(text: str) -> tuple[ModuleType, str | None]:
    match = _REFERENCE.fullmatch(text)
    assert match
    path = Path(match["path"]).expanduser()
    if not path.is_file():
        raise ParameterError(f"there is no file {match['path']}")
    return _imported(path.resolve()), match["name"]


@functools.cache
def _imported(path: Path) -> ModuleType:
    """The file can import its neighbours, and be imported by them, but it hides no installed module."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    name = path.stem.replace(".", "_")
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]
    while name in sys.modules or getattr(importlib.util.find_spec(name), "origin", str(path)) != str(path):
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # Not through the loader: its cache misses an edit that keeps the size within the same second.
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    except Error:
        raise
    except Exception as error:
        del sys.modules[name]
        raise RulesError(f"{path.name} cannot be loaded: {type(error).__name__}: {error}") from error
    return module
