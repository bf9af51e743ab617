"""The arguments and flags that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from perfectplay.errors import ParameterError, brief
from perfectplay.plugins.files import find_game
from perfectplay.plugins.parameters import build, convert
from perfectplay.rules.base import AnyRules


class BackendName(StrEnum):
    auto = "auto"
    python = "python"
    compiled = "compiled"


GameName = Annotated[str, Argument(metavar="GAME", help="A name from `list`, or ./file.py, or ./file.py:Class.")]
Settings = Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...", help="The game's parameters.")]
Exact = Annotated[bool, Option("--exact", help="Use exact fractions. By default they are used where that is quick.")]
Float = Annotated[bool, Option("--float", help="Use floats, with a proved error bound.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV.")]
Plot = Annotated[Path | None, Option("--plot", metavar="FILE", help="Draw a picture: .png, .svg or .pdf.")]
Backend = Annotated[BackendName, Option("--backend", help="How to run the rules. It never changes a result.")]
MaxStates = Annotated[str | None, Option("--max-states", metavar="N", help="Give up beyond this many states.")]


def exactness(exact: bool, floats: bool) -> bool | Literal["auto"]:
    return {"--exact": True, "--float": False, "": "auto"}[one_of(exact=exact, float=floats)]  # type: ignore[return-value]


def one_of(**flags: Any) -> str:
    """The flag that is set, if any."""
    given = [f"--{name.replace('_', '-')}" for name, value in flags.items() if value is not None and value is not False]
    if len(given) > 1:
        raise ParameterError(f"{' and '.join(given)} cannot be used together")
    return given[0] if given else ""


def count(flag: str, text: str | None, least: int = 0) -> int | None:
    """A whole number, written in any way that a parameter can be."""
    try:
        number: int | None = None if text is None else convert(text, int)
    except ParameterError as error:
        raise ParameterError(f"{flag}: {error}") from None
    if number is not None and number < least:
        raise ParameterError(f"{flag} must be at least {least}, not {number}")
    return number


def settings_of(words: list[str] | None) -> dict[str, str]:
    settings: dict[str, str] = {}
    for word in words or ():
        name, equals, value = word.partition("=")
        if not equals or not name:
            raise ParameterError(f"{brief(word)} is not NAME=VALUE; put quotes round a value that has spaces")
        if name in settings:
            raise ParameterError(f"{name} is given twice")
        settings[name] = value
    return settings


def game_from(name: str, words: list[str] | None) -> AnyRules:
    return build(find_game(name), settings_of(words))
