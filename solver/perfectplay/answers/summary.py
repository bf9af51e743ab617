"""A solution as a notebook shows it."""

from collections.abc import Sequence

from perfectplay.answers.oracle import Oracle
from perfectplay.answers.ratings import MOST_MOVES_VALUED, ratings_in
from perfectplay.answers.wording import player_names, size_text, winner_text
from perfectplay.formatting import short_text
from perfectplay.report import Report, Sheet
from perfectplay.rules.base import Move, State
from perfectplay.rules.numbers import Number, to_float
from perfectplay.rules.views.simultaneous import with_stand_in

_MOST_COLUMNS = 13


class Summary(Report):
    def __init__(self, oracle: Oracle) -> None:
        self._oracle, self._view, self._start = oracle, oracle.view, oracle.starts[0]
        self._players = [] if self._view.alternating else player_names(self._view)

    def _sheets(self, most_rows: int) -> list[Sheet]:
        if self._oracle.is_simultaneous:
            return [self._verdict(), *matrix_sheets(self._oracle, self._start, most_rows)]
        has_moves = 0 < self._oracle.move_count(self._start) <= MOST_MOVES_VALUED
        return [self._verdict(), self._moves(most_rows)] if has_moves else [self._verdict()]

    def _verdict(self) -> Sheet:
        oracle, view, start = self._oracle, self._view, self._start
        value = oracle.as_users_see(start, oracle.value(start))
        caption = f"{type(view.game).__name__}: {size_text(oracle)}."
        if outcome := oracle.outcome(start):
            caption += f" {winner_text(view, view.turn(start), outcome, oracle.remoteness(start, if_quick=True))}."
        numbers = [number if oracle.exact else to_float(number) for number in value[: len(self._players)]]
        return Sheet(caption, ["start", *self._players], [[view.show(start), *numbers]])

    def _moves(self, most_rows: int) -> Sheet:
        ratings = ratings_in(self._oracle, self._start)
        results = ["outcome", "remoteness"] if self._oracle.has_outcomes else []
        rows = [
            [
                "*" if rating.is_best else "",
                self._view.describe(self._start, rating.move),
                *rating.value[: len(self._players)],
                *(rating.outcome, rating.remoteness)[: len(results)],
            ]
            for rating in ratings[:most_rows]
        ]
        return Sheet("Moves (* marks the best)", ["", "move", *self._players, *results], rows, len(ratings) - len(rows))


def matrix_sheets(oracle: Oracle, state: State, most_rows: int) -> list[Sheet]:
    """In a simultaneous game: each player's mix, and as much of the matrix as fits."""
    view, mixes, sheets = oracle.view, oracle.mixes(state), []

    def shown(number: Number) -> Number:
        return number if oracle.exact else to_float(number)

    def names(moves: Sequence[Move]) -> list[str]:
        return [view.describe_own(state, move) for move in moves] or ["(no move)"]

    for player in (0, 1):
        if rows := oracle.shown_mix(state, player):
            sheets.append(
                Sheet(f"Player {player + 1}'s mix:", ["move", "probability"], rows[:most_rows], len(rows[most_rows:]))
            )
    if not sheets:
        return []
    caption = "Player 1's value after each pair, with player 1's moves as the rows"
    matrix = oracle.matrix(state)
    for sides, note in ((matrix.sides, ""), ((tuple(mixes[0]), tuple(mixes[1])), " (only moves that are played)")):
        if len(sides[0]) <= most_rows and len(sides[1]) <= _MOST_COLUMNS:
            first, second = map(with_stand_in, sides)
            cells = [[short_text(shown(matrix.values[row, column][0])) for column in second] for row in first]
            body = [[name, *line] for name, line in zip(names(sides[0]), cells, strict=True)]
            return [*sheets, Sheet(f"{caption}{note}:", ["", *names(sides[1])], body)]
    size = " by ".join(f"{len(with_stand_in(side)):,}" for side in matrix.sides)
    return [*sheets, Sheet(f"The matrix is {size}, which is too large to show.", [], [])]
