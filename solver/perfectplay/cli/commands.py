"""The commands and their flags. Each loads what it needs when it runs, so that small jobs start quickly."""

from typing import Annotated

import typer
from typer import Argument, Option

import perfectplay as pp
from perfectplay.cli import options as flags
from perfectplay.cli.options import BackendName, count, exactness, game_from, one_of

app = typer.Typer(
    help="Solves games. Name a game from `list`, or give the Python file that holds its rules.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command("list")
def list_(
    game: Annotated[str | None, Argument(metavar="[GAME]", help="Describe just this game.")] = None,
    as_json: flags.Json = False,
) -> None:
    """List the games, with their parameters and defaults, and the strategies."""
    from perfectplay.cli import listing

    listing.show(game, as_json)


@app.command()
def solve(
    game: flags.GameName,
    settings: flags.Settings = None,
    exact: flags.Exact = False,
    floats: flags.Float = False,
    as_json: flags.Json = False,
    backend: flags.Backend = BackendName.auto,
    max_states: flags.MaxStates = None,
) -> None:
    """Say who wins, or what each player gets, and what each move is worth."""
    from perfectplay.cli.verdict import print_verdict

    print_verdict(game, _solved(game, settings, exact, floats, backend, max_states), as_json)


@app.command()
def table(
    game: flags.GameName,
    settings: flags.Settings = None,
    exact: flags.Exact = False,
    floats: flags.Float = False,
    as_csv: flags.Csv = False,
    as_json: flags.Json = False,
    limit: Annotated[str | None, Option(metavar="N", help="Print only the first states.")] = None,
    backend: flags.Backend = BackendName.auto,
    max_states: flags.MaxStates = None,
) -> None:
    """Print the value and the best moves of every state."""
    from perfectplay.cli.verdict import print_states

    one_of(csv=as_csv, json=as_json)
    rows = count("--limit", limit)
    print_states(game, _solved(game, settings, exact, floats, backend, max_states), rows, as_csv, as_json)


def _solved(
    game: str, settings: list[str] | None, exact: bool, floats: bool, backend: BackendName, max_states: str | None
) -> "pp.Solution":
    return pp.solve(
        game_from(game, settings),
        exact=exactness(exact, floats),
        backend=backend.value,  # type: ignore[arg-type]
        max_states=count("--max-states", max_states, 1),
        progress=True,
    )


@app.command()
def grundy(
    game: flags.GameName,
    settings: flags.Settings = None,
    to: Annotated[str | None, Option(metavar="N", help="The last heap to print.")] = None,
    limit: Annotated[str | None, Option(metavar="N", help="The last heap to search for a period.")] = None,
    explain: Annotated[str | None, Option(metavar="N", help="Show one heap's options, and their mex.")] = None,
    as_csv: flags.Csv = False,
    b_file: Annotated[bool, Option("--b-file", help="Print an OEIS b-file.")] = False,
    as_json: flags.Json = False,
    plot: flags.Plot = None,
) -> None:
    """Print a heap game's nim-values, their period and the losing heaps."""
    from perfectplay.cli import nimbers
    from perfectplay.heaps.sequence import sequence_of
    from perfectplay.watch import watching

    form = one_of(csv=as_csv, b_file=b_file, json=as_json, explain=explain)
    with watching(True) as watch:
        sequence = sequence_of(game_from(game, settings), "auto", watch)  # type: ignore[arg-type]
        if (heap := count("--explain", explain)) is not None:
            nimbers.explain(sequence, heap)
            return
        values, found = nimbers.survey(sequence, count("--to", to), count("--limit", limit))
    if plot:
        nimbers.plot(" ".join([game, *(settings or ())]), sequence, values, found, plot)
    nimbers.print_sequence(game, settings or [], sequence, values, found, form)
