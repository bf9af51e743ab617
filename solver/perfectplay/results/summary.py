"""The summary of a solution at its start, as `solve` prints it and as a notebook shows it."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from perfectplay.errors import UnsolvableError
from perfectplay.results.oracle import WIN, Oracle, Outcome, outcome_of
from perfectplay.results.output import (
    DisplayTable,
    Document,
    Message,
    Opening,
    Request,
    TabularResult,
    labelled,
    tables_text,
    value_keys,
)
from perfectplay.results.reports import (
    LONGEST_FORM,
    LONGEST_FORM_IN_A_CELL,
    MoveReport,
    SolutionResult,
    StateReport,
    informative_value_columns,
    move_reports,
    player_name,
    ranked_moves,
    size_text,
    start_report,
    strategy_keys,
    value_columns,
    winner_text,
)
from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import PLAYER_NAMES, Turn, without_turn
from perfectplay.rules.views.turns import moves_or_none
from perfectplay.runtime.formatting import aligned, number_text, plural, short_text
from perfectplay.runtime.numbers import Vector

_MOST_MOVES_VALUED = 1000
_MOST_MOVES_SHOWN, _MOST_BEST_SHOWN, _MOST_TIED_SHOWN = 40, 10, 4
_MOST_MATRIX_COLUMNS = 13


def summary_of(oracle: Oracle) -> "Summary":
    """Return the summary that suits the kind of game."""
    return PartizanSummary(oracle) if oracle.has_forms else Summary(oracle)


class Summary(SolutionResult, TabularResult):
    """The value of a solution's start, and that of each first move. A notebook shows its tables."""

    def _first_moves(self) -> list[MoveReport] | None:
        """Return the reports of the moves at the start, or None if there are too many to value."""
        start = self.oracle.starts[0]
        return None if self.oracle.move_count(start) > _MOST_MOVES_VALUED else move_reports(self.oracle, start)

    def _json(self, request: Request) -> Document:
        oracle, opening = self.oracle, request.opening
        start, moves = start_report(oracle, opening), self._first_moves()
        return {
            **request.heading(),
            **opening.paid_keys(),
            "states": oracle.quick_count(),
            "exact": oracle.exact,
            "error_bound": oracle.error_bound,
            "deviation_bound": oracle.deviation_bound,
            "unique": oracle.is_unique(),
            **value_keys(start.value),
            **opening.total_keys(start.value),
            "outcome": start.outcome,
            "remoteness": start.remoteness,
            "grundy": start.grundy,
            "best_moves": start.best_moves,
            "moves": None if moves is None else [{"move": each.text, **value_keys(each.value)} for each in moves],
            **strategy_keys(start.strategies),
        }

    def _text(self, request: Request) -> Iterator[str]:
        view, opening = self.view, request.opening
        start = start_report(self.oracle, opening)
        yield self._title(request, shows_origin=False)
        yield labelled("Start: ", start.text) + "\n"
        if start.outcome:
            nim_value = "" if start.grundy is None else f" The nim-value is {start.grundy}."
            yield f"{winner_text(view, start.mover, start.outcome, start.remoteness)}.{nim_value}"
        if informative_value_columns(view):
            yield from totals_text(view, start.value, opening)
        if any(start.strategies):
            if opening.changes_totals:
                yield "\nThe values below are those still to come."
            yield f"\n{tables_text(self._matrix_tables(start, _MOST_MOVES_SHOWN))}"
        elif start.best_moves:
            yield from self._moves_text(start, opening)
        elif start.mover == CHANCE:
            advice = " For the mixed strategies that follow, name its outcome with --after." if start.strategies else ""
            yield f"\nChance moves first.{advice}"
        if note := self._uniqueness_text():
            yield f"\n{note}"

    def _moves_text(self, start: StateReport, opening: Opening) -> Iterator[str]:
        """Yield the table of first moves, with the whole game's totals. Of many moves, it has only the best."""
        oracle, view, moves = self.oracle, self.view, self._first_moves()
        if moves is None:
            shown = [MoveReport(None, text, start.value, is_best=True) for text in start.best_moves[:_MOST_BEST_SHOWN]]
        elif len(moves) > _MOST_MOVES_SHOWN:
            shown = [each for each in moves if each.is_best][:_MOST_BEST_SHOWN]
        else:
            shown = moves
        policy = oracle.policy(start.state) if oracle.has_chance else {}
        chances = {view.describe(start.state, move): policy[move] for move in policy} if len(policy) > 1 else {}
        players = informative_value_columns(view)
        rows = [["", "move", *(players or ["result"])]]
        for move in shown:
            totals = opening.totals(move.value)
            cells = list(map(number_text, totals)) if players else [outcome_of(move.value[0] - move.value[1])]
            chance = f" (with probability {number_text(chances[move.text])})" if move.text in chances else ""
            rows.append(["*" if move.is_best else "", move.text + chance, *cells])
        yield ""
        yield from aligned(rows)
        whose = f" for player {start.mover + 1}" if players else ""
        yield f"* a best move{whose}{'' if shown is moves else '; other moves are not shown'}"

    def _uniqueness_text(self) -> str:
        """Return a warning that there are or may be equilibria with other values, or "" if there are none."""
        oracle, view = self.oracle, self.view
        if oracle.is_unique() is None:
            return "This is an equilibrium, but it was not proved to be the only one."
        _, number, is_tie = oracle.uniqueness
        if number is None:
            return ""
        state = oracle.states[number]
        text = view.show(state)
        if not is_tie:
            return f"Not unique: there is a second equilibrium, with other values, in the cycle through: {text}."
        try:
            tied = oracle.best_moves(state)[:_MOST_TIED_SHOWN]
        except UnsolvableError:
            tied = []
        moves = " and ".join(f'"{view.describe(state, move)}"' for move in tied) or "some moves"
        return (
            f"Not unique: a tie matters in the state: {text}.\n"
            f"There, {moves} are equally good for player {view.turn(state) + 1}, but not for the others."
        )

    def _tables(self, request: Request) -> list[DisplayTable]:
        view, start = self.view, start_report(self.oracle, request.opening)
        players, most_rows = informative_value_columns(view), request.limit or _MOST_MOVES_SHOWN
        caption = self._caption()
        if start.outcome:
            caption += f" {winner_text(view, start.mover, start.outcome, start.remoteness)}."
        tables = [DisplayTable(caption, ["start", *players], [[start.text, *start.value[: len(players)]]])]
        if any(start.strategies):
            tables += self._matrix_tables(start, most_rows)
        elif not start.strategies and 0 < self.oracle.move_count(start.state) <= _MOST_MOVES_VALUED:
            tables.append(self._ranking_table(start.state, players, most_rows))
        return tables

    def _caption(self) -> str:
        return f"{type(self.view.game).__name__}: {size_text(self.oracle)}."

    def _ranking_table(self, state: State, players: list[str], most_rows: int) -> DisplayTable:
        moves = ranked_moves(self.oracle, state)
        facts = ["outcome", "remoteness"] if self.oracle.has_outcomes else []
        rows = [
            ["*" if move.is_best else "", move.text, *move.value[: len(players)], *(getattr(move, f) for f in facts)]
            for move in moves[:most_rows]
        ]
        return DisplayTable("Moves (* marks the best)", ["", "move", *players, *facts], rows, len(moves) - len(rows))

    def _matrix_tables(self, start: StateReport, most_rows: int) -> list[DisplayTable]:
        """Return each player's mixed strategy, and as much of the payoff matrix as fits."""
        oracle, state = self.oracle, start.state
        tables = [
            DisplayTable(
                f"Player {player}'s mixed strategy:", ["move", "probability"], rows[:most_rows], len(rows[most_rows:])
            )
            for player, rows in enumerate(start.strategies, 1)
            if rows
        ]

        def names(moves: Sequence[Move]) -> list[str]:
            return [self.view.describe_own(state, move) for move in moves] or ["(no move)"]

        caption = "Player 1's value after each joint move, with player 1's moves as the rows"
        matrix, supports = oracle.matrix(state), map(tuple, oracle.mixed_strategies(state))
        for (rows, columns), note in ((matrix.moves, ""), (supports, " (only moves that are played)")):
            if len(rows) <= most_rows and len(columns) <= _MOST_MATRIX_COLUMNS:
                places = list(map(moves_or_none(matrix.moves[1]).index, moves_or_none(columns)))
                entries = matrix.lines(0, moves_or_none(rows))[:, places, 0].tolist()
                body = [
                    [name, *(short_text(oracle.shown(entry)) for entry in row)]
                    for name, row in zip(names(rows), entries, strict=True)
                ]
                return [*tables, DisplayTable(f"{caption}{note}:", ["", *names(columns)], body)]
        size = " by ".join(f"{len(moves_or_none(moves)):,}" for moves in matrix.moves)
        return [*tables, DisplayTable(f"The matrix is {size}, which is too large to show.")]


class PartizanSummary(Summary):
    """The canonical form of a partizan game's start, and how each player fares by moving first."""

    def _json(self, request: Request) -> Document:
        return super()._json(request) | partizan_keys(self.oracle, self.oracle.starts[0], with_moves=True)

    def _text(self, request: Request) -> Iterator[str]:
        yield self._title(request, shows_origin=False)
        yield labelled("Start: ", self.view.show(self.oracle.starts[0])) + "\n"
        yield from self._sentences()
        if request.opening.moves:
            yield f"After these moves, {player_name(self.view, self.view.turn(request.opening.state))} is to move."
        yield from (f"\n{table.text()}" for table in self._move_tables(_MOST_MOVES_SHOWN))

    def _tables(self, request: Request) -> list[DisplayTable]:
        caption, start = " ".join([self._caption(), *self._sentences()]), self.view.show(self.oracle.starts[0])
        return [DisplayTable(caption, ["start"], [[start]]), *self._move_tables(request.limit or _MOST_MOVES_SHOWN)]

    def _sentences(self) -> Iterator[str]:
        oracle, start = self.oracle, self.oracle.starts[0]
        facts = form_keys(oracle, start, LONGEST_FORM)
        yield f"The value is {facts['form']}, with temperature {facts['temperature']} and mean {facts['mean']}."
        for turn in _turns_in(start):
            winner = winner_text(self.view, turn.player, _outcome(oracle, turn), oracle.remoteness(turn, if_quick=True))
            yield f"If {PLAYER_NAMES[turn.player]} starts, {winner}."

    def _move_tables(self, most_rows: int) -> list[DisplayTable]:
        """Return the table of moves, if there are any. Where a player's do not all fit, the winning ones go first."""
        rows, count, most_each = list[list[object]](), 0, most_rows // 2
        for name, moves in zip(PLAYER_NAMES, partizan_moves(self.oracle, self.oracle.starts[0]), strict=True):
            count += len(moves)
            if len(moves) > most_each:
                moves = sorted(moves, key=lambda move: move.outcome != WIN)[:most_each]
            rows += [
                [name, move.text, move.form and move.form.text(LONGEST_FORM_IN_A_CELL), move.outcome] for move in moves
            ]
        return [DisplayTable("", ["player", "move", "value after", "result"], rows, count - len(rows))] if rows else []


def partizan_moves(oracle: Oracle, state: State) -> list[list[MoveReport]]:
    """Return the reports of Left's moves and of Right's, in a state of a partizan game."""
    return [move_reports(oracle, turn) for turn in _turns_in(state)]


def form_keys(oracle: Oracle, state: State, longest: int | None = None) -> Document:
    """Return the JSON keys of a state's canonical form, whose text is cut only if `longest` is given."""
    form = oracle.described_form(state)
    return form.json(longest) if form else {}


def partizan_keys(oracle: Oracle, state: State, with_moves: bool) -> Document:
    """Return the JSON keys of a partizan game's state: its form, and the results if Left starts and if Right does."""
    sides: list[Document] = []
    for turn, moves in zip(_turns_in(state), partizan_moves(oracle, state), strict=True):
        sides.append({"outcome": _outcome(oracle, turn), "best_moves": [move.text for move in moves if move.is_best]})
        if with_moves:
            sides[-1]["moves"] = [
                {"move": move.text, "form": move.form and move.form.text(), "outcome": move.outcome} for move in moves
            ]
    return {**form_keys(oracle, state), "sides": sides}


def _turns_in(state: State) -> list[Turn]:
    return [Turn(without_turn(state), player) for player in (0, 1)]


def _outcome(oracle: Oracle, turn: Turn) -> Outcome:
    return outcome_of(oracle.value(turn)[turn.player])


def totals_text(view: View, to_come: Vector, opening: Opening) -> Iterator[str]:
    """Yield each player's total in the whole game, and beside it what is still to come, if that differs."""
    yield from aligned(
        [
            f"{player.capitalize()}:",
            number_text(total, math.inf),
            *([f"(still to come: {number_text(more)})"] if opening.changes_totals else []),
        ]
        for player, total, more in zip(value_columns(view), opening.totals(to_come), to_come, strict=True)
    )
    if opening.changes_totals:
        yield opening.paid_text()


def verified_message(oracle: Oracle, store: Path, request: Request) -> Message:
    """Return the message that a store has passed verification."""
    request = request._replace(game=oracle.view.game_as_given)  # The store may have been solved from another origin.
    count = len(oracle.listed_states)
    return Message(
        f"{request.title()}: the results in {store} follow from the rules, in all {plural(count, oracle.unit)}.",
        {**request.heading(), "states": count, "verified": True},
    )
