"""The arguments and flags that commands share, and how they are read into a `Request`."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from attrs import frozen
from cyclopts import Parameter

import perfectplay as pp
from perfectplay.errors import ParameterError, brief, missing_extra
from perfectplay.results.output import Request
from perfectplay.rules.adjusted import discounted
from perfectplay.rules.parameters.fields import build, convert
from perfectplay.rules.parameters.values import read_number
from perfectplay.rules.registry import find_game
from perfectplay.rules.views import with_first_player
from perfectplay.runtime.numbers import Exactness, to_float

if TYPE_CHECKING:
    from distributed import Client

    from perfectplay.results.oracle import Oracle


def text_flag(about: str, metavar: str = "N") -> Parameter:
    """Return a flag whose value is read later, since our errors explain a negative number better than the parser's."""
    return Parameter(help=about, allow_leading_hyphen=True, metavar=metavar)


Game = Annotated[str, Parameter(help="The game: a name from `list`, or `./file.py`, or `./file.py:Class`.")]
Settings = Annotated[str, Parameter(help="The game's parameters, each written as `NAME=VALUE`.")]
Lineup = Annotated[
    str, Parameter(help="The game's `NAME=VALUE` parameters, and a strategy for each seat. The default is `optimal`.")
]
After = Annotated[str | None, text_flag('Start after these moves, given in the game\'s own words: "4,4,5".', "MOVES")]
Discount = Annotated[str | None, text_flag("Multiply later payments by this factor for each move, as in 0.9.")]
First = Annotated[
    Literal["left", "right"] | None, Parameter(help="Choose who starts a partizan game. The default is Left.")
]
Json = Annotated[bool, Parameter(help="Print JSON.")]
Csv = Annotated[bool, Parameter(help="Print CSV.")]
Plot = Annotated[Path | None, Parameter(help="Also draw a picture, in this .png, .svg or .pdf file.")]
Backend = Annotated[
    Literal["auto", "python", "compiled"], Parameter(help="Choose how the rules are run. This changes no result.")
]
MaxStates = Annotated[str | None, text_flag("Give up if the game has more than this many states.")]
Store = Annotated[
    Path | None, Parameter(help="Solve into this folder. If it already holds a store, resume or open that.")
]


@Parameter(name="*")
@frozen
class GameFlags:
    """The flags of every command that solves a game in numbers."""

    after: After = None
    discount: Discount = None
    exact: Annotated[bool, Parameter(help="Use exact fractions. By default they are used where that is quick.")] = False
    floats: Annotated[bool, Parameter(name="--float", help="Use floats, with a proved error bound.")] = False

    @property
    def exactness(self) -> Exactness:
        """The `exact` argument that these flags stand for."""
        return self.exact if one_of(exact=self.exact, float=self.floats) else "auto"

    def with_game(self, request: Request, first: str | None = None) -> Request:
        """Return the request with its game, which is discounted and started as these flags say."""
        return with_game(request, self.after, self.discount, first)

    def stored(self, request: Request, store: Path | None, max_states: int | None = None) -> "pp.Solution | None":
        """Return the game's solution in this store, or None if no store is given."""
        if not store:
            return None
        return pp.solve(request.game, exact=self.exactness, max_states=max_states, store=store, progress=True)


@frozen
class SolveFlags(GameFlags):
    """The flags of every command that reads a whole solution."""

    backend: Backend = "auto"
    max_states: MaxStates = None
    store: Store = None

    def solved(self, request: Request, scheduler: str | None = None) -> "Oracle":
        """Solve the request's game as these flags say, and return the oracle of its solution."""
        from perfectplay.solution import oracle_of

        require(self.store or not scheduler, "--scheduler needs --store, on a file system that the workers share")
        exact, most = self.exactness, count("--max-states", self.max_states, 1)
        with _client(scheduler) if scheduler else nullcontext() as executor:
            solution = pp.solve(
                request.game,
                exact=exact,
                backend=self.backend,
                max_states=most,
                progress=True,
                store=self.store,
                executor=executor,
            )
        return oracle_of(solution)


GAME_FLAGS, SOLVE_FLAGS = GameFlags(), SolveFlags()  # The defaults.


def request_for(
    name: str,
    words: Sequence[str],
    *,
    has_strategies: bool = False,
    csv: bool = False,
    json: bool = False,
    limit: str | None = None,
    plot: Path | None = None,
) -> Request:
    """Return the request that a command's words and output flags make. It has no game until `with_game` adds one."""
    one_of(csv=csv, json=json)
    if plot:
        from perfectplay.results.plots import require_drawable

        require_drawable(plot)
    return Request(
        name,
        words,
        strategies=[word for word in words if has_strategies and not re.match(r"[\w-]+=", word)],
        format="csv" if csv else "json" if json else "text",
        limit=count("--limit", limit),
        output=plot,
    )


def with_game(
    request: Request,
    after: str | None = None,
    discount: str | None = None,
    first: str | None = None,
    letters: bool = False,
) -> Request:
    """Return the request with the game that it names. With `letters`, a letter may stand for a number."""
    words = [word for word in request.words if word not in request.strategies]
    game = discounted(build(find_game(request.name), settings_of(words), letters=letters), factor_in(discount))
    game = with_first_player(game, ("left", "right").index(first) if first else None)
    if after is None:
        return request._replace(game=game)
    from perfectplay.analysis.position import starting_after

    game, opening = starting_after(game, after)
    return request._replace(game=game, opening=opening)


def one_of(**flags: object) -> str:
    """Return the flag that is set, or "" if none is. Raise ParameterError if several are."""
    given = [f"--{name.replace('_', '-')}" for name, value in flags.items() if value is not None and value is not False]
    if len(given) > 1:
        raise ParameterError(f"{' and '.join(given)} cannot be used together")
    return given[0] if given else ""


def require(condition: object, problem: str) -> None:
    """Raise ParameterError with this message, unless the condition holds."""
    if not condition:
        raise ParameterError(problem)


@contextmanager
def _reading(flag: str) -> Iterator[None]:
    """Name this flag in any ParameterError that the block raises."""
    try:
        yield
    except ParameterError as error:
        raise ParameterError(f"{flag}: {error}") from None


def count(flag: str, text: str | None, least: int = 0) -> int | None:
    """Read a flag's whole number, which may be written in any way that a parameter can be."""
    with _reading(flag):
        number: int | None = None if text is None else convert(text, int)
    require(number is None or number >= least, f"{flag} must be at least {least}, not {number}")
    return number


def settings_of(words: Sequence[str]) -> dict[str, str]:
    """Read words of the form NAME=VALUE."""
    settings: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        require(equals and name, f"{brief(word)} is not NAME=VALUE; put quotes round a value that has spaces")
        require(name not in settings, f"{name} is given twice")
        settings[name] = value
    return settings


def settings_in(lists: Sequence[str]) -> dict[str, str]:
    """Read texts that each hold one or more settings of the form NAME=VALUE, with commas between them."""
    return settings_of([word.strip() for text in lists for word in re.split(r",(?=\s*\w+=)", text)])


def seconds_in(text: str | None) -> float | None:
    """Read the value of --seconds."""
    with _reading("--seconds"):
        return None if text is None else to_float(read_number(text))


def factor_in(discount: str | None) -> object:
    """Read the value of --discount, which is 1 by default."""
    with _reading("--discount"):
        return 1 if discount is None else read_number(discount)


def steps_in(steps: str | None) -> float | None:
    """Read the value of --steps, which may be infinite."""
    return math.inf if steps and steps.strip().lower() in ("inf", "infinity", "∞") else count("--steps", steps)


def player_in(seat: str | None, request: Request) -> int | None:
    """Read the value of --seat, which counts from 1, as a player's number, which counts from 0."""
    number, players = count("--seat", seat, 1), getattr(request.game, "players", 2)
    require(number is None or number <= players, f"--seat must be from 1 to {players}, not {number}")
    return None if number is None else number - 1


def _client(address: str) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("--scheduler needs Dask", "cluster") from None
    import logging

    for name in ("distributed", "distributed.client"):  # They would print tracebacks beside our own error.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout="10s")
    except (OSError, ValueError) as error:
        raise pp.Error(f"no Dask scheduler answers at {address}: {error}") from None
