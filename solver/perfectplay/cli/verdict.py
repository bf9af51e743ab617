"""What `solve` and `table` print."""

import math
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

from perfectplay.answers.oracle import DRAW, Oracle
from perfectplay.cli.output import arithmetic, heading, numbers_json, print_json, print_table, say, say_labelled, title
from perfectplay.errors import UnsolvableError
from perfectplay.formatting import exact_text, number_text, plural, write_csv
from perfectplay.rules.base import CHANCE, State
from perfectplay.rules.numbers import Vector, to_float
from perfectplay.solution import Solution, oracle_of

_MOST_MOVES_SHOWN, _MOST_BEST_SHOWN, _MOST_MOVES_VALUED = 40, 10, 1000


def print_verdict(name: str, solution: Solution, as_json: bool) -> None:
    oracle = oracle_of(solution)
    view, start = oracle.view, oracle.starts[0]
    value, outcome = _shown(oracle, oracle.value(start)), oracle.outcome(start)
    remoteness, grundy, best = (
        oracle.remoteness(start, if_quick=True),
        oracle.grundy(start),
        oracle.best_moves(start),
    )
    moves = None if oracle.move_count(start) > _MOST_MOVES_VALUED else oracle.move_values(start)
    if as_json:
        print_json(
            heading(name, view.game)
            | {"states": len(solution), "exact": solution.exact, "error_bound": solution.error_bound}
            | {"deviation_bound": solution.deviation_bound, "unique": solution.unique, **numbers_json(value)}
            | {"outcome": outcome, "remoteness": remoteness, "grundy": grundy}
            | {"best_moves": [view.describe(start, move) for move in best]}
            | {
                "moves": None
                if moves is None
                else [{"move": view.describe(start, m), **numbers_json(_shown(oracle, v))} for m, v in moves.items()]
            }
        )
        return
    size = plural(len(solution), oracle.unit)
    say(f"{title(name, view.game)}: {size}, {arithmetic(solution.exact, solution.error_bound)}")
    say_labelled("Start: ", view.show(start))
    say()
    mover = view.turn(start)
    if outcome:
        who = "The first player" if view.alternating or mover == 0 else "The second player"
        moves_left = "" if remoteness is None else f" in {plural(remoteness, 'move')}"
        verdict = "A draw." if outcome == DRAW else f"{who} {'wins' if outcome == 'win' else 'loses'}{moves_left}."
        say(verdict + ("" if grundy is None else f" The nim-value is {grundy}."))
    if not view.alternating:
        labels = _players(oracle)
        print_table(
            [label.capitalize() + ":", number_text(number, math.inf)]
            for label, number in zip(labels, value, strict=True)
        )
    if best:
        _print_moves(oracle, start, best, moves)
    elif mover == CHANCE:
        say("\nChance moves first.")
    if note := uniqueness_note(oracle):
        say(f"\n{note}")


def _print_moves(oracle: Oracle, start: State, best: list[Any], moves: dict[Any, Vector] | None) -> None:
    view, chosen = oracle.view, set(best)
    listed = list(moves) if moves is not None and len(moves) <= _MOST_MOVES_SHOWN else best[:_MOST_BEST_SHOWN]
    weights = oracle.policy(start) if oracle.has_chance else {}
    rows = [["", "move", *(["result"] if view.alternating else _players(oracle))]]
    for move in listed:
        value = _shown(oracle, oracle.value(start) if moves is None else moves[move])
        cells = [("loss", "draw", "win")[int(value[0]) + 1]] if view.alternating else list(map(number_text, value))
        share = f" (with probability {number_text(weights[move])})" if len(weights) > 1 and move in weights else ""
        rows.append(["*" if move in chosen else "", view.describe(start, move) + share, *cells])
    say()
    print_table(rows)
    complete = moves is not None and len(listed) == len(moves)
    say(
        "* a best move"
        + ("" if view.alternating else f" for player {view.turn(start) + 1}")
        + ("" if complete else "; other moves are not shown")
    )


def uniqueness_note(oracle: Oracle) -> str:
    unique, index, tie = oracle.uniqueness
    if unique is None:
        return "This is an equilibrium, but it was not proved to be the only one."
    if unique or index is None:
        return ""
    view, state = oracle.view, oracle.states[index]
    if not tie:
        return (
            f"Not unique: there is a second equilibrium, with other values, in the cycle through: {view.show(state)}."
        )
    try:
        moves = " and ".join(f'"{view.describe(state, move)}"' for move in oracle.best_moves(state)[:4])
    except UnsolvableError:
        moves = "some moves"
    return (
        f"Not unique: a tie matters in the state: {view.show(state)}.\n"
        f"There, {moves} are equally good for player {view.turn(state) + 1}, but not for the others."
    )


def print_states(name: str, solution: Solution, limit: int | None, as_csv: bool, as_json: bool) -> None:
    oracle = oracle_of(solution)
    view, entries = oracle.view, islice(_entries(oracle), limit)
    if as_json:
        rows = [entry | numbers_json(entry["value"]) for entry in entries]
        print_json(
            heading(name, view.game) | {"exact": solution.exact, "error_bound": solution.error_bound, "rows": rows}
        )
        return
    decided = view.players == 2 and not oracle.has_chance
    extras = ["outcome", "remoteness"] * decided + ["grundy"] * (view.has_nim_values)
    players = [] if view.alternating and not as_csv else _players(oracle, int(not as_csv))

    def table() -> Iterator[list[str]]:
        yield ["state", *["mover"] * (not view.alternating), *players, *extras, "best moves"]
        for entry in entries:
            value = map(exact_text if as_csv else number_text, entry["value"][: len(players)])
            mover = entry["mover"] if as_csv or entry["mover"] == "chance" else entry["mover"] + 1
            cells = [entry["state"], *[mover] * (not view.alternating), *value, *map(entry.get, extras)]
            yield ["" if cell is None else str(cell) for cell in (*cells, "; ".join(entry["best_moves"]))]

    if as_csv:
        write_csv(table(), sys.stdout)
        return
    print_table(table())
    shown = min(len(solution), len(solution) if limit is None else limit)
    say(f"\n{shown:,} of {plural(len(solution), oracle.unit)}, {arithmetic(solution.exact, solution.error_bound)}")


def _entries(oracle: Oracle) -> Iterator[dict[str, Any]]:
    view = oracle.view
    for state in oracle.each_state():
        mover = view.turn(state)
        entry: dict[str, Any] = {"state": view.show(state), "mover": "chance" if mover == CHANCE else mover}
        try:
            entry["value"] = _shown(oracle, oracle.value(state))
        except UnsolvableError:
            yield entry | {"value": (math.nan,) * view.players, "best_moves": ["(no finite total)"]}
            continue
        entry |= {"outcome": oracle.outcome(state), "remoteness": oracle.remoteness(state, if_quick=True)}
        best = [view.describe(state, move) for move in oracle.best_moves(state)]
        yield entry | {"grundy": oracle.grundy(state), "best_moves": best}


def _players(oracle: Oracle, first: int = 1) -> list[str]:
    """People count players from 1, and programs from 0."""
    return (
        [f"player {player + first}" for player in range(oracle.view.players)] if oracle.view.players > 1 else ["value"]
    )


def _shown(oracle: Oracle, value: Vector) -> Vector:
    return value if oracle.exact else tuple(map(to_float, value))
