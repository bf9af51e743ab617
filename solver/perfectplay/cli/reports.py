"""What `compare`, `audit`, `sweep`, `length` and `distribution` print."""

import sys
import textwrap
from typing import Any

from perfectplay.analysis.audit import Audit
from perfectplay.analysis.compare import Comparison
from perfectplay.analysis.report import Report, Sheet, sheets_of, sheets_text
from perfectplay.analysis.sweep import Sweep
from perfectplay.cli.output import arithmetic, heading, numbers_json, print_json, say, say_labelled, title
from perfectplay.formatting import exact_text, json_float, json_value, number_text, write_csv
from perfectplay.rules.base import AnyRules
from perfectplay.rules.views import view_of

_ALL = 2**62


def print_comparison(name: str, game: AnyRules, comparison: Comparison, form: str) -> None:
    if form == "--json":
        pairings = [{"seats": names, **numbers_json(value)} for names, value in comparison.values.items()]
        ranking = [
            {
                "strategy": key,
                "score": exact_text(score),
                "approx": json_float(score),
                "loss": numbers_json(comparison.losses[key]),
            }
            for key, score in comparison.scores.items()
        ]
        bounds = {"exact": comparison.exact, "error_bound": comparison.error_bound}
        print_json(heading(name, game) | bounds | {"pairings": pairings, "ranking": ranking})
    elif form == "--csv":
        _print_csv(comparison)
    else:
        say(f"{title(name, game)}: {arithmetic(comparison.exact, comparison.error_bound)}\n\n{comparison}")


def print_audit(name: str, game: AnyRules, strategy: str, mistakes: Audit, limit: int | None, form: str) -> None:
    view, exact = view_of(game), not any(isinstance(mistake.loss, float) for mistake in mistakes[:1])
    if form == "--json":
        entries = [
            {"state": view.show(m.state), "move": view.describe(m.state, m.move)}
            | {"best_moves": [view.describe(m.state, move) for move in m.best_moves], "kind": m.kind}
            | {
                "loss": exact_text(m.loss),
                "approx": json_float(m.loss),
                "path": [view.describe(*step) for step in m.path],
            }
            for m in mistakes[:limit]
        ]
        print_json(heading(name, game) | {"strategy": strategy, "count": len(mistakes), "mistakes": entries})
    elif form == "--csv":
        _print_csv(mistakes, _ALL if limit is None else limit)
    else:
        (sheet,) = sheets_of(mistakes, 10 if limit is None else limit)
        say(f"{title(name, game)}, strategy {strategy}{'' if exact else ', in floats'}\n{sheet.caption}")
        for rank, (state, move, better, loss, kind, path) in enumerate(sheet.cells()[1:], 1):
            harm = "may never finish, which loses" if kind == "stall" else "loses"
            say()
            say_labelled(f"{rank}. ", state)
            for line in (
                f"   plays:      {move} ({harm} {loss})",
                f"   better:     {better}",
                *textwrap.wrap(path, 120, initial_indent="   reached by: ", subsequent_indent=" " * 15),
            ):
                say(line, lines=False)
        if sheet.omitted:
            say(f"\n{sheet.footer()} (--limit shows more)")


def print_sweep(name: str, sweep: Sweep, form: str) -> None:
    if form == "--json":
        keys = ("states", "exact", "error_bound", "unique", "outcome", "remoteness", "grundy", "best_moves")
        rows = [
            {"parameters": {key: json_value(value) for key, value in row.parameters.items()}, **numbers_json(row.value)}
            | {key: getattr(row, key) for key in keys}
            for row in sweep
        ]
        print_json({"game": name, "rows": rows})
    elif form == "--csv":
        _print_csv(sweep)
    else:
        say(sheets_text(sheets_of(sweep, _ALL)))


def print_length(name: str, game: AnyRules, length: Any, as_json: bool) -> None:
    exact, endless = not isinstance(length, float), json_float(length) is None
    if as_json:
        print_json(
            heading(name, game)
            | {"exact": exact, "length": "inf" if endless else exact_text(length), "approx": json_float(length)}
        )
    else:
        answer = "infinite, for play may never end" if endless else number_text(length, _ALL)
        say(f"{title(name, game)}: {'exact' if exact else 'in floats'}\nThe expected number of moves is {answer}.")


def print_distribution(name: str, game: AnyRules, spread: dict[Any, Any], steps: int | None, form: str) -> None:
    view, exact = view_of(game), not any(isinstance(probability, float) for probability in spread.values())
    sheet = Sheet(
        "", ["state", "probability"], [[view.show(state), probability] for state, probability in spread.items()]
    )
    if form == "--json":
        rows = [{"state": state, "probability": exact_text(p), "approx": json_float(p)} for state, p in sheet.rows]
        print_json(heading(name, game) | {"steps": steps, "exact": exact, "rows": rows})
    elif form == "--csv":
        write_csv(sheet.cells(in_full=True), sys.stdout)
    else:
        when = "at the end" if steps is None else f"after {steps:,} moves"
        say(f"{title(name, game)}: {when}, {'exact' if exact else 'in floats'}\n{sheets_text([sheet])}".rstrip())
        if (rest := 1 - sum(spread.values())) > (0 if exact else 1e-9):
            say(f"Play never ends, with probability {number_text(rest)}. Try --steps.")


def _print_csv(report: Report, most_rows: int = _ALL) -> None:
    write_csv(sheets_of(report, most_rows)[0].cells(in_full=True), sys.stdout)
