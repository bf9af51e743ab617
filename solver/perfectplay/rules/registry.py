"""Finds games and strategies by name: those that plugins offer, and those in a user's own file.

A game is typed as `nim`, `./mygame.py` or `./mygame.py:Name`, and a strategy as `random`, `hold-at:20` or
`./file.py:function`.
"""

import functools
import importlib.util
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from importlib import metadata
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import pluggy

from perfectplay.errors import Error, ParameterError, PluginWarning, RulesError, brief, unknown_name
from perfectplay.rules import base
from perfectplay.rules.base import AnyRules, Rules
from perfectplay.rules.calls import takes
from perfectplay.rules.parameters.fields import build

if TYPE_CHECKING:
    from perfectplay.rules.views.choices import StrategyFunction
from perfectplay.runtime.resources import garbage_collection_paused

G = TypeVar("G", bound=type)
T = TypeVar("T")
StrategyFactory = Callable[..., "StrategyFunction"]

_BUNDLED = ("perfectplay.rules.builtin_strategies", "perfectplay_games")

_REFERENCE = re.compile(r"(?P<path>.+\.py)(?::(?P<name>[^:/\\]*))?", re.DOTALL | re.IGNORECASE)


def make(name: str, /, **parameters: object) -> AnyRules:
    """Build a game by its name: a bundled game, a plugin's, or one that was given to `register`.

    Args:
        name: The game's name, as `perfectplay list` shows it.
        **parameters: The game's parameters. Each is a value, or text as on the command line, such as "1/3", "3,4,5" or
            "@heaps.csv".

    Returns:
        An instance of the game's class.

    Raises:
        ParameterError: If the name is unknown, or if a parameter is unknown, missing or wrong.

    Example:
        >>> pp.make("nim", heaps="3,4,5") == pp.make("nim", heaps=(3, 4, 5))
        True
    """
    return build(game_class(name), parameters)


def register(cls: G, name: str | None = None) -> G:
    """Give a game class a name in this process, so that `make` and `sweep` can find it.

    It takes the place of any game that has the name already. To name a game for the command line, publish a plugin.

    Args:
        cls: A class that derives from one of the base classes, such as `Game`.
        name: The name. By default, it is made from that of the class, so that `MyGame` is "my-game".

    Returns:
        The class itself, so this function can be used as a decorator.

    Raises:
        ParameterError: If `cls` is not a game class.

    Example:
        >>> @pp.register
        ... class CountDown(pp.ImpartialGame):
        ...     def start(self):
        ...         return 3
        ...     def moves(self, n):
        ...         return range(n)
        >>> pp.solve(pp.make("count-down")).outcome()
        'win'
    """
    if not is_game_class(cls):
        raise ParameterError(f"register takes a class derived from {base.BASE_CLASSES}, not {brief(cls)}")
    name = name or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", cls.__name__).lower()
    installed().games.claims[name] = [("pp.register", cls)]
    return cls


class Catalogue(Generic[T]):
    """The games, or the strategies, by name, each with the plugins that offer it."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.claims: dict[str, list[tuple[str, T]]] = {}
        self.replacing: dict[str, str] = {}  # The plugin that has taken each name from a bundled one.

    def claim(self, name: str, plugin: str, thing: T, is_bundled: bool = False) -> None:
        """Enter a plugin's item under a name. Bundled items are entered last, and give way to any other."""
        claims = self.claims.setdefault(name, [])
        if is_bundled and claims:
            self.replacing.update((name, owner) for owner, other in claims if other is not thing)
        elif all(thing is not other for _, other in claims):
            claims.append((plugin, thing))

    def find(self, name: str, others: tuple[str, ...] = ()) -> T:
        """Return the one item with this name, or raise ParameterError. `others` are further names to suggest."""
        if name not in self.claims:
            raise unknown_name(self.kind, name, [*self.claims, *others])
        if len(self.claims[name]) > 1:
            plugins = " and ".join(plugin for plugin, _ in self.claims[name])
            raise ParameterError(f"the {self.kind} {name!r} is claimed by the plugins {plugins}; uninstall one")
        return self.claims[name][0][1]


class Registry:
    """The games and strategies of the plugins at some entry points. A broken plugin is skipped with a warning."""

    def __init__(self, entry_points: Iterable[metadata.EntryPoint]) -> None:
        self.games = Catalogue[type[AnyRules]]("game")
        self.strategies = Catalogue[StrategyFactory]("strategy")
        for entry in sorted(entry_points, key=lambda entry: (entry.value in _BUNDLED, entry.name, entry.value)):
            label = f"{entry.name!r} ({entry.value})"
            try:
                games, strategies = _offers(entry.load())
            except (Exception, SystemExit) as error:
                warnings.warn(
                    f"the plugin {label} was skipped: {type(error).__name__}: {error}", PluginWarning, stacklevel=2
                )
                continue
            for name, cls in games.items():
                self.games.claim(name, label, cls, entry.value in _BUNDLED)
            for name, factory in strategies.items():
                self.strategies.claim(name, label, factory, entry.value in _BUNDLED)


def _offers(plugin: object) -> tuple[Mapping[str, type[AnyRules]], Mapping[str, StrategyFactory]]:
    """Return a plugin's games and strategies. It gets its own manager, so that it cannot affect another plugin."""
    manager = pluggy.PluginManager(base.PROJECT)
    manager.add_hookspecs(base)
    manager.register(plugin, "plugin")
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise TypeError("it implements no hook; mark perfectplay_games() with @pp.hookimpl")
    games = _offer(manager.hook.perfectplay_games, "game class", is_game_class)
    return games, _offer(manager.hook.perfectplay_strategies, "factory", callable)


def _offer(hook: pluggy.HookCaller, kind: str, is_valid: Callable[[object], bool]) -> Mapping[str, Any]:
    offer: object = next(iter(hook()), {})
    if isinstance(offer, Mapping) and all(isinstance(name, str) and is_valid(each) for name, each in offer.items()):
        return offer
    raise TypeError(f"{hook.name}() must give {{name: {kind}}}, not {brief(offer)}")


@functools.cache
@garbage_collection_paused()
def installed() -> Registry:
    """Return the registry of the installed plugins, which are loaded on the first call."""
    return Registry(metadata.entry_points(group=base.PROJECT))


def is_game_class(thing: object) -> bool:
    return isinstance(thing, type) and issubclass(thing, Rules)


def game_class(name: str) -> type[AnyRules]:
    """Return the class of the registered game with this name."""
    if not isinstance(name, str):
        raise ParameterError(f"a game's name is text, not {brief(name)}")
    return installed().games.find(name)


def is_file_reference(text: str) -> bool:
    """Return whether text names a Python file, with or without a name after a colon."""
    return _REFERENCE.fullmatch(text) is not None


def find_game(text: str) -> type[AnyRules]:
    """Return the game class that text names: a registered game, or one in a file."""
    if not is_file_reference(text):
        return game_class(text)
    module, name = _opened(text)
    games = {key: thing for key, thing in vars(module).items() if is_game_class(thing)}
    own = {key: thing for key, thing in games.items() if thing.__module__ == module.__name__}
    if name and name not in games:
        raise unknown_name("game class", name, own)
    if not name and len(set(own.values())) != 1:
        if not own:
            raise ParameterError(f"{text} defines no class derived from {base.BASE_CLASSES}")
        raise ParameterError(f"{text} defines several games; name one: {', '.join(f'{text}:{key}' for key in own)}")
    cls: type[AnyRules] = games[name] if name else next(iter(own.values()))
    return cls


def find_function(text: str) -> Callable[..., object]:
    """Return the function that text such as `./file.py:name` names."""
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
    """Import a file, so that it can import its neighbours and be imported by them, but hides no installed module."""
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


def find_strategy(text: str) -> "StrategyFunction":
    """Return the strategy that text names: a registered one, with any argument after a colon, or one in a file."""
    if is_file_reference(text):
        return find_function(text)
    name, colon, argument = text.partition(":")
    factory = installed().strategies.find(name)
    takes_nothing, takes_text = (takes(factory, count, follow_wrapped=True) for count in (0, 1))
    try:
        if not colon and takes_nothing:
            return factory()
        if not takes_nothing and not takes_text:
            raise ParameterError(f"the plugin's entry for {name!r} must make a strategy, as `lambda: my_function` does")
        if not takes_text:
            raise ParameterError(f"the strategy {name!r} takes nothing after a colon")
        return factory(argument)
    except Error:
        raise
    except Exception as error:
        raise ParameterError(f"the strategy {brief(text)} cannot be made: {type(error).__name__}: {error}") from None
