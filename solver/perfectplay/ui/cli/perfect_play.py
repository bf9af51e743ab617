"""The commands that show what perfect play looks like."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from perfectplay.results.output import emit
from perfectplay.ui.cli import options as opt
from perfectplay.ui.cli.options import (
    GAME_FLAGS,
    SOLVE_FLAGS,
    GameFlags,
    SolveFlags,
    count,
    one_of,
    request_for,
    require,
    text_flag,
)

Where = Annotated[
    tuple[str, ...],
    Parameter(help="Keep only the states with `COLUMN=VALUE`, `COLUMN=2..8` or `'COLUMN=a|b'`. It may be repeated."),
]


def line(
    game: opt.Game,
    /,
    *settings: opt.Settings,
    seed: Annotated[
        str, text_flag("Draw chance's outcomes and mixed strategies from this seed. The default is 0.")
    ] = "0",
    first: opt.First = None,
    flags: SolveFlags = SOLVE_FLAGS,
    json: opt.Json = False,
) -> None:
    """Print one game of perfect play, with the value of each state on the way.

    If perfect play cannot end, the line stops at the first state that comes again.
    """
    from perfectplay.results.line import Line

    number, request = count("--seed", seed) or 0, flags.with_game(request_for(game, settings, json=json), first)
    emit(Line(flags.solved(request), number), request)


def table(
    game: opt.Game,
    /,
    *settings: opt.Settings,
    flags: SolveFlags = SOLVE_FLAGS,
    csv: opt.Csv = False,
    wide: Annotated[
        bool, Parameter(help="With --csv, add a column for each field of the state, and for the value of each move.")
    ] = False,
    json: opt.Json = False,
    where: Where = (),
    limit: Annotated[str | None, text_flag("Print only this many states.")] = None,
) -> None:
    """Print the value and the best moves of every state.

    CSV keeps exact numbers in full. A partizan game gets each part's canonical form, and cannot use `--wide`.
    """
    from perfectplay.results.conditions import typed_conditions
    from perfectplay.results.state_table import table_of
    from perfectplay.rules.adjusted import is_partizan

    conditions = typed_conditions(opt.settings_in(where))
    request = flags.with_game(request_for(game, settings, csv=csv, json=json, limit=limit))
    require(csv or not wide, "--wide needs --csv")
    require(
        not (wide and is_partizan(request.game)),
        "--wide is not for partizan games; Solution.frame() has their fields and moves",
    )
    emit(table_of(flags.solved(request), conditions, wide), request)


def stats(
    game: opt.Game,
    /,
    *settings: opt.Settings,
    plot: Annotated[
        Path | None, Parameter(help="Also draw the histogram of remoteness, in this .png, .svg or .pdf file.")
    ] = None,
    flags: SolveFlags = SOLVE_FLAGS,
    json: opt.Json = False,
) -> None:
    """Count the states by outcome and remoteness, and show the extreme ones."""
    from perfectplay.results.frames import StatsSummary

    request = flags.with_game(request_for(game, settings, json=json, plot=plot))
    emit(StatsSummary(flags.solved(request)), request)


def chart(
    game: opt.Game,
    /,
    *settings: opt.Settings,
    x: Annotated[str, Parameter(alias="-x", help="Put this column across. It is usually a field of the state.")],
    y: Annotated[str, Parameter(alias="-y", help="Put this column upwards.")],
    color: Annotated[
        str, Parameter(help="Fill the cells with `policy` (the default), `value`, `outcome`, `remoteness` or `grundy`.")
    ] = "policy",
    where: Where = (),
    output: Annotated[
        Path | None, Parameter(alias="-o", help="Draw the chart in this .png, .svg or .pdf file, and print no text.")
    ] = None,
    flags: SolveFlags = SOLVE_FLAGS,
    json: opt.Json = False,
) -> None:
    """Chart the policy, or the value, over two fields of the state.

    A cell is marked as mixed if its states disagree, or if the policy is a mixed strategy there.
    """
    from perfectplay.results.chart import ChartResult
    from perfectplay.results.conditions import typed_conditions

    conditions = typed_conditions(opt.settings_in(where))
    request = flags.with_game(request_for(game, settings, json=json, plot=output))
    emit(ChartResult(flags.solved(request), x, y, color, conditions), request)


def graph(
    game: opt.Game,
    /,
    *settings: opt.Settings,
    output: Annotated[
        Path | None,
        Parameter(alias="-o", help="Write this .graphml, .dot, .png, .svg or .pdf file, and print nothing."),
    ] = None,
    depth: Annotated[str | None, text_flag("Keep only the states within this many moves of the start.")] = None,
    flags: GameFlags = GAME_FLAGS,
) -> None:
    """Print the state graph as DOT, or write or draw it, with outcomes and best moves.

    Without `--depth`, a picture is cut at the depth that keeps it to 60 states, and other output at 10,000, and a note
    says so. With it, a picture has at most 400 states. An edge shows its probability wherever that is not 1. In a
    picture with over 45 edges, only those with a probability are labelled.
    """
    from perfectplay.results.graphs import GraphResult, require_writable

    require_writable(output)
    moves, request = count("--depth", depth), flags.with_game(request_for(game, settings))._replace(output=output)
    emit(GraphResult(SolveFlags(exact=flags.exact, floats=flags.floats).solved(request), moves, output), request)


def explore(
    game: opt.Game,
    /,
    *words: Annotated[
        str, Parameter(help="The game's `NAME=VALUE` parameters, and any more strategies to play against.")
    ],
    output: Annotated[
        Path | None, Parameter(alias="-o", help="Write the page as this one .html file, which needs no server.")
    ] = None,
    port: Annotated[str | None, text_flag("Serve on this port. The default is 8642, or else any free one.")] = None,
    browser: Annotated[bool, Parameter(help="Open a browser, if run in a terminal.", negative="--no-browser")] = True,
    search: Annotated[
        bool, Parameter(help="Solve nothing, and prove each position by search when it is shown.")
    ] = False,
    seconds: Annotated[
        str | None, text_flag("With --search, spend up to this many seconds on each position. The default is 10.")
    ] = None,
    first: opt.First = None,
    flags: SolveFlags = SOLVE_FLAGS,
    json: opt.Json = False,
) -> None:
    """Open a page in the browser, on which to walk through the game and play it.

    Serving the page needs the `web` extra. The rivals `optimal`, `random` and `first` are always offered.
    """
    from perfectplay.ui import web
    from perfectplay.ui.web.positions import Evaluator, SearchEvaluator, SolutionEvaluator

    one_of(output=output, port=port)
    for name, given in (("output", output), ("store", flags.store), ("max_states", flags.max_states)):
        one_of(search=search, **{name: given})
    one_of(search=search, exact=flags.exact, float=flags.floats)
    require(search or seconds is None, "--seconds needs --search")
    request = flags.with_game(request_for(game, words, has_strategies=True, json=json), first)
    number, most_seconds = count("--port", port), opt.seconds_in(seconds)

    def evaluator() -> Evaluator:
        if search:
            return SearchEvaluator(request.game, flags.backend, most_seconds)
        return SolutionEvaluator(flags.solved(request), reports_all=bool(output))

    if output:
        emit(web.write_page(request, flags.exactness, evaluator, output), request)
    else:
        web.require_server()
        from perfectplay.ui.web.server import serve

        serve(request, flags.exactness, evaluator, number, browser)


def play(
    game: opt.Game,
    /,
    *words: Annotated[
        str,
        Parameter(help="The game's `NAME=VALUE` parameters, and one strategy for all your rivals, or one for each."),
    ],
    seat: Annotated[str, text_flag("Take this seat, counted from 1. In a partizan game, 1 is Left.")] = "1",
    seed: Annotated[str | None, text_flag("Draw chance from this seed, so that a game can be repeated.")] = None,
    first: opt.First = None,
    flags: GameFlags = GAME_FLAGS,
    store: opt.Store = None,
) -> None:
    """Play against a strategy in the terminal, with hints and undo.

    Type a move, or whole words of it that fit no other, or its number on the menu; or type `hint`, `undo` or `quit`.
    Where the moves have numbers of their own, as `3` or `column 3` does, a bare number means that move, and the menu's
    numbers go in brackets: `[2]`. The rival is `optimal` by default. In a game that is too large to solve at once, it
    is `search`, or `mcts` if the game has chance, a discount or more than two players.
    """
    from perfectplay.ui.cli.playing import play_game

    request = flags.with_game(request_for(game, words, has_strategies=True), first)
    player, number = opt.player_in(seat, request) or 0, count("--seed", seed)
    play_game(request, player, number, flags.exactness, flags.stored(request, store))
