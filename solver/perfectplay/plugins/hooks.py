"""The hooks that a plugin may implement."""

from collections.abc import Callable, Mapping

import pluggy

PROJECT = "perfectplay"
hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def perfectplay_games() -> Mapping[str, type]:  # type: ignore[empty-body]
    """{name: game class}."""


@_hookspec
def perfectplay_strategies() -> Mapping[str, Callable[..., object]]:  # type: ignore[empty-body]
    """{name: factory}. `hold-at:20` calls the factory with "20", and a bare name calls it with nothing."""
