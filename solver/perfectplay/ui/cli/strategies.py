"""The commands that say how good a strategy is, and how play goes."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import perfectplay as pp
from perfectplay.results.output import Request, emit
from perfectplay.ui.cli import options as opt
from perfectplay.ui.cli.options import GAME_FLAGS, GameFlags, request_for, require, text_flag


def compare(
    game: opt.Game,
    /,
    *words: Annotated[str, Parameter(help="The game's `NAME=VALUE` parameters, and the strategies to compare.")],
    flags: GameFlags = GAME_FLAGS,
    csv: opt.Csv = False,
    json: opt.Json = False,
    plot: opt.Plot = None,
    max_states: opt.MaxStates = None,
    store: opt.Store = None,
) -> None:
    """Play strategies against each other in every seat, and rank them.

    By default, the strategies are `optimal`, `random` and `first`.
    """
    request = flags.with_game(request_for(game, words, has_strategies=True, csv=csv, json=json, plot=plot))
    strategies = request.strategies or ["optimal", "random", "first"]
    emit(pp.compare(request.game, strategies, **_keywords(request, flags, max_states, store)), request)


def audit(
    game: opt.Game,
    /,
    *words: Annotated[
        str, Parameter(help="The game's `NAME=VALUE` parameters, and one strategy: a name, or `./file.py:function`.")
    ],
    seat: Annotated[str | None, text_flag("Audit only this seat, counted from 1.")] = None,
    by: Annotated[
        Literal["loss", "cost"],
        Parameter(
            help="Sort by loss (the default), or by cost: the loss times the expected visits against perfect play."
        ),
    ] = "loss",
    limit: Annotated[
        str | None, text_flag("Show this many mistakes. The default is 10, or all in CSV and JSON.")
    ] = None,
    flags: GameFlags = GAME_FLAGS,
    csv: opt.Csv = False,
    json: opt.Json = False,
    store: opt.Store = None,
) -> None:
    """Show a strategy's worst mistakes, each with a better move and a way to reach it."""
    request = request_for(game, words, has_strategies=True, csv=csv, json=json, limit=limit)
    given = len(request.strategies)
    require(given == 1, f"audit takes one strategy, as in `audit duel n=6 parity`, but got {given}")
    request, exact = flags.with_game(request), flags.exactness
    player, solution = opt.player_in(seat, request), flags.stored(request, store)
    found = pp.audit(request.game, request.strategies[0], player, by=by, exact=exact, solution=solution, progress=True)
    emit(found, request)


def rule_of_thumb(
    game: opt.Game,
    /,
    *settings: opt.Settings,
    leaves: Annotated[str | None, text_flag("Allow the rule this many cases. The default is 4.")] = None,
    feature: Annotated[
        list[str] | None,
        Parameter(help="Let the rule also test this function of the state, as in `./file.py:function`. Repeatable."),
    ] = None,
    seat: Annotated[str | None, text_flag("Find a rule for only this seat, counted from 1.")] = None,
    flags: GameFlags = GAME_FLAGS,
    json: opt.Json = False,
    max_states: opt.MaxStates = None,
    store: opt.Store = None,
) -> None:
    """Find a short rule that loses little against perfect play, and say what it loses."""
    from perfectplay.rules.registry import find_function, is_file_reference

    require(all(map(is_file_reference, feature or ())), "--feature takes a function in a file, as ./file.py:function")
    features = {text.rpartition(":")[2]: find_function(text) for text in feature or ()}
    most = opt.count("--leaves", leaves, 1) or 4
    request = flags.with_game(request_for(game, settings, json=json))
    player, keywords = opt.player_in(seat, request), _keywords(request, flags, max_states, store)
    emit(pp.rule_of_thumb(request.game, leaves=most, features=features, player=player, **keywords), request)


def length(
    game: opt.Game,
    /,
    *words: opt.Lineup,
    flags: GameFlags = GAME_FLAGS,
    json: opt.Json = False,
    max_states: opt.MaxStates = None,
    store: opt.Store = None,
) -> None:
    """Print the expected number of moves, not counting chance's turns."""
    from perfectplay.analysis.evaluate import length_message

    request = flags.with_game(request_for(game, words, has_strategies=True, json=json))
    moves = pp.expected_length(request.game, request.strategies or None, **_keywords(request, flags, max_states, store))
    emit(length_message(moves, request), request)


def _keywords(request: Request, flags: GameFlags, max_states: str | None, store: Path | None) -> dict[str, Any]:
    """Return the keyword arguments that the flags of `compare`, `rule-of-thumb` and `length` stand for."""
    most = opt.count("--max-states", max_states, 1)
    solution = flags.stored(request, store, most)
    return {"exact": flags.exactness, "solution": solution, "max_states": most, "progress": True}


def distribution(
    game: opt.Game,
    /,
    *words: opt.Lineup,
    steps: Annotated[
        str | None, text_flag("Give the distribution after this many moves, or with `inf` in the long run.")
    ] = None,
    of: Annotated[
        Literal["state", "length", "total"],
        Parameter(help="Give the distribution of the state (the default), the number of moves, or the totals."),
    ] = "state",
    flags: GameFlags = GAME_FLAGS,
    csv: opt.Csv = False,
    json: opt.Json = False,
    plot: opt.Plot = None,
    store: opt.Store = None,
) -> None:
    """Print the probability of each state, of each length of play, or of each total.

    By default, this gives the distribution of the state in which play ends. `--plot` needs `--of length` or
    `--of total`.
    """
    from perfectplay.analysis.distribution import distribution_result

    require(not plot or of != "state", "--plot needs --of length, or --of total")
    moves = opt.steps_in(steps)
    request = flags.with_game(request_for(game, words, has_strategies=True, csv=csv, json=json, plot=plot))
    emit(distribution_result(request, of, moves, flags.exactness, flags.stored(request, store)), request)
