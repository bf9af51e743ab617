"""A state of a partizan game in people's words: its form, and how each player fares by starting."""

from typing import NamedTuple

from perfectplay.answers.oracle import LOSS, WIN, Outcome
from perfectplay.answers.wording import size_text, winner_text
from perfectplay.report import Report, Sheet
from perfectplay.rules.base import State
from perfectplay.rules.numbers import to_text
from perfectplay.rules.views.partizan import PLAYER_NAMES, Turn, without_turn
from perfectplay.sums.forms.canonical import Canonical
from perfectplay.sums.forms.order import wins_moving_first
from perfectplay.sums.forms.thermographs import thermograph
from perfectplay.sums.forms.writing import cut_text_of
from perfectplay.sums.partizan import PartizanOracle

LONGEST_IN_A_SENTENCE, LONGEST_IN_A_CELL = 2000, 60  # Of a form's text, for people.


class ValuedMove(NamedTuple):
    move: str
    form: Canonical  # Of the state that it leaves.
    outcome: Outcome  # For whoever makes it.


class Side(NamedTuple):
    """If this player starts."""

    outcome: Outcome
    moves: list[ValuedMove]

    @property
    def best_moves(self) -> list[ValuedMove]:
        """For a loser, all of them."""
        return [move for move in self.moves if move.outcome == self.outcome]


class Standing(NamedTuple):
    state: str
    form: Canonical
    sides: list[Side]  # Left's, and Right's.


def standing_of(oracle: PartizanOracle, state: State) -> Standing:
    """Of a state, or of a turn."""
    form, sides = oracle.form(state), []
    for player in (0, 1):
        turn, moves = Turn(without_turn(state), player), []
        for option in oracle.choices(turn):
            after = oracle.form(option.states[0])
            outcome: Outcome = LOSS if wins_moving_first(after, 1 - player) else WIN
            moves.append(ValuedMove(oracle.view.describe(turn, option.move), after, outcome))
        sides.append(Side(WIN if wins_moving_first(form, player) else LOSS, moves))
    return Standing(oracle.view.show(state), form, sides)


def verdict_lines(oracle: PartizanOracle) -> list[str]:
    """Of the start: its value, and who wins with each side starting."""
    form, view = oracle.form(oracle.starts[0]), oracle.view
    _, _, temperature, mean = thermograph(form)
    text = cut_text_of(form, LONGEST_IN_A_SENTENCE)
    lines = [f"The value is {text}, with temperature {to_text(temperature)} and mean {to_text(mean)}."]
    for player, name in enumerate(PLAYER_NAMES):
        turn = Turn(without_turn(oracle.starts[0]), player)
        winner = winner_text(view, player, str(oracle.outcome(turn)), oracle.remoteness(turn, if_quick=True))
        lines.append(f"If {name} starts, {winner}.")
    return lines


def moves_sheet(standing: Standing, most_rows: int) -> Sheet:
    """If a player has more moves than their half of the rows, the winning ones go first."""
    rows = []
    for name, side in zip(PLAYER_NAMES, standing.sides, strict=True):
        fits = len(side.moves) <= most_rows // 2
        shown = side.moves if fits else sorted(side.moves, key=lambda each: each.outcome != WIN)[: most_rows // 2]
        rows += [[name, move, cut_text_of(form, LONGEST_IN_A_CELL), outcome] for move, form, outcome in shown]
    omitted = sum(len(side.moves) for side in standing.sides) - len(rows)
    return Sheet("", ["player", "move", "value after", "result"], rows, omitted)


class PartizanSummary(Report):
    """A solution as a notebook shows it."""

    def __init__(self, oracle: PartizanOracle) -> None:
        self._oracle = oracle

    def _sheets(self, most_rows: int) -> list[Sheet]:
        oracle = self._oracle
        standing = standing_of(oracle, oracle.starts[0])
        caption = " ".join([f"{type(oracle.view.game).__name__}: {size_text(oracle)}.", *verdict_lines(oracle)])
        moves = moves_sheet(standing, most_rows)
        return [Sheet(caption, ["start"], [[standing.state]]), *([moves] if moves.rows else [])]
