"""The commands that say who wins, and by how much."""

from typing import Annotated, Literal

from cyclopts import Parameter

import perfectplay as pp
from perfectplay.results.output import emit
from perfectplay.runtime.progress import monitoring
from perfectplay.ui.cli import options as opt
from perfectplay.ui.cli.options import (
    GAME_FLAGS,
    SOLVE_FLAGS,
    GameFlags,
    SolveFlags,
    count,
    one_of,
    request_for,
    text_flag,
    with_game,
)


def solve(
    game: opt.Game,
    /,
    *settings: opt.Settings,
    flags: SolveFlags = SOLVE_FLAGS,
    scheduler: Annotated[str | None, Parameter(help="Run on the Dask cluster at this address. Needs --store.")] = None,
    json: opt.Json = False,
) -> None:
    """Say who wins, or what each player gets, and what each move is worth.

    For a simultaneous game, this prints both players' mixed strategies and the payoff matrix. For a partizan game, it
    prints the canonical form, and who wins if each player starts.
    """
    from perfectplay.results.summary import summary_of

    request = flags.with_game(request_for(game, settings, json=json))
    emit(summary_of(flags.solved(request, scheduler)), request)


def search(
    game: opt.Game,
    /,
    *settings: opt.Settings,
    after: opt.After = None,
    first: opt.First = None,
    margin: Annotated[bool, Parameter(help="Also prove the margin: the mover's total less the other's.")] = False,
    remoteness: Annotated[bool, Parameter(help="Also prove the number of moves to the end.")] = False,
    moves: Annotated[bool, Parameter(help="Also prove the result of each move.")] = False,
    hint: Annotated[
        bool, Parameter(help="Order moves by the game's heuristic, if it has one.", negative="--no-hint")
    ] = True,
    seconds: Annotated[str | None, text_flag("Stop after this many seconds, and print what is proved.")] = None,
    memory: Annotated[
        str | None, text_flag("Limit the transposition table, as in 500MB. By default it takes up to 1.6GB.")
    ] = None,
    json: opt.Json = False,
    backend: opt.Backend = "auto",
) -> None:
    """Prove who wins from one state by alpha-beta search, without solving every state.

    The game must have two players who move in turns, and no chance. Ctrl-C prints what has been proved so far.
    """
    from perfectplay.alphabeta.search import checked_seconds, prover_for
    from perfectplay.analysis.root_search import RootSearch
    from perfectplay.rules.views import view_of

    most_seconds = checked_seconds(opt.seconds_in(seconds))
    request = with_game(request_for(game, settings, json=json), after, first=first)
    prover = prover_for(view_of(request.game, "auto"), hint, memory, backend)
    result = RootSearch(prover, margin, moves, wants_remoteness=remoteness)
    try:
        with monitoring(True) as monitor:
            result.run(most_seconds, monitor)
    except KeyboardInterrupt:
        emit(result, request)
        raise
    emit(result, request)


def sweep(
    game: opt.Game,
    /,
    *settings: opt.Settings,
    flags: GameFlags = GAME_FLAGS,
    csv: opt.Csv = False,
    json: opt.Json = False,
    plot: opt.Plot = None,
) -> None:
    """Solve a game at each of many settings of its parameters.

    A parameter is swept if it is given a range such as `n=2..8`, a range with a step such as `p=0..1..1/4`, or
    alternatives such as `'x=a|b'`.
    """
    from perfectplay.analysis.sweep import sweep_over

    request = request_for(game, settings, csv=csv, json=json, plot=plot)
    parameters, factor = opt.settings_of(settings), opt.factor_in(flags.discount)
    emit(sweep_over(game, parameters, flags.exactness, True, factor, flags.after), request)


def formula(
    game: opt.Game,
    /,
    *words: opt.Lineup,
    over: Annotated[str, text_flag("Let the letter cover this range. The default is 0..1.", "LOW..HIGH")] = "0..1",
    after: opt.After = None,
    discount: opt.Discount = None,
    seconds: Annotated[
        str, text_flag("Give up after this many seconds, and show the pieces found. The default is 60.")
    ] = "60",
    json: opt.Json = False,
    plot: opt.Plot = None,
) -> None:
    """Give each player's value as a formula in one parameter, and say where the best move changes.

    Write a letter in place of one number among the parameters, as in `formula duel accuracies=p,1`.
    """
    from perfectplay.analysis.formulas.formula import starting_after_with_symbol

    request = request_for(game, words, has_strategies=True, json=json, plot=plot)
    rules, opening = starting_after_with_symbol(with_game(request, None, discount, letters=True).game, after, over)
    result = pp.formula(rules, over, request.strategies or None, seconds=opt.seconds_in(seconds), progress=True)
    emit(result, request._replace(game=rules, opening=opening))


def conjecture(
    game: opt.Game,
    /,
    *settings: opt.Settings,
    of: Annotated[Literal["outcome", "grundy"], Parameter(help="Explain who wins, or the nim-value.")] = "outcome",
    at: Annotated[
        list[str] | None,
        text_flag("Apply the rule to a state such as 10^18 or 3,4,5, or to settings such as n=10^18,k=7.", "CASE"),
    ] = None,
    max_states: opt.MaxStates = None,
    json: opt.Json = False,
) -> None:
    """Find a short rule for who wins, or for the nim-value, which answers at any size.

    The rule is over the ints in the game's states or, if some are given ranges as in `sweep`, over its parameters. It
    is a conjecture, unless a theorem proves it.
    """
    from perfectplay.analysis.conjectures.answer import Finding
    from perfectplay.analysis.conjectures.fields import NoRuleError
    from perfectplay.analysis.conjectures.finding import MOST_STATES, find_conjecture

    request = request_for(game, settings, json=json)
    asked = {text: opt.settings_in([text]) if "=" in text else {} for text in at or ()}
    most = count("--max-states", max_states, 1) or MOST_STATES
    try:
        result = Finding.answering(of, find_conjecture(game, opt.settings_of(settings), of, most, True), asked)
    except NoRuleError as reason:
        result = Finding(of, None, {}, str(reason))
    emit(result, request)


def grundy(
    game: opt.Game,
    /,
    *settings: opt.Settings,
    to: Annotated[str | None, text_flag("Print the values up to this heap.")] = None,
    limit: Annotated[str | None, text_flag("Search for a period up to this heap.")] = None,
    explain: Annotated[str | None, text_flag("Show this heap's options, and the mex that they give.")] = None,
    csv: opt.Csv = False,
    b_file: Annotated[bool, Parameter(help="Print the values as an OEIS b-file.")] = False,
    json: opt.Json = False,
    plot: opt.Plot = None,
) -> None:
    """Print the nim-values (Sprague-Grundy values) of single heaps, their period and the losing heaps.

    The game is a heap game, or any impartial game whose state is one int.
    """
    from perfectplay.cgt.nim_sequence import sequence_of
    from perfectplay.cgt.nim_table import NimTable, explanation

    one_of(csv=csv, b_file=b_file, json=json, explain=explain)
    one_of(explain=explain, plot=plot)
    request = with_game(request_for(game, settings, csv=csv, json=json, plot=plot))
    heap, last, most = count("--explain", explain), count("--to", to), count("--limit", limit)
    with monitoring(True) as monitor:
        sequence = sequence_of(request.game, "auto", monitor)
        result = NimTable(sequence, last, most, b_file) if heap is None else explanation(sequence, heap)
    emit(result, request)
