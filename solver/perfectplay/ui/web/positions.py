"""The JSON document of each position, as the page reads it. Positions are concrete states, numbered as they are met.

A request names a position by its path from the start, which has a step for each turn, with dots between them. A step
is a move's place in the list of moves, from 0. If the move has several outcomes, a dash and the outcome's place
follow: `4.0-2.1`. Chance's turn has one move.
"""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from perfectplay.cgt.sums import PartsOracle
from perfectplay.errors import Error, LimitError, brief
from perfectplay.results.oracle import Oracle, with_sets_rebuilt
from perfectplay.results.output import Document, number_keys, value_keys
from perfectplay.results.reports import (
    LONGEST_FORM,
    LONGEST_FORM_IN_A_CELL,
    MoveReport,
    StateReport,
    full_report,
    mover_name,
    size_text,
)
from perfectplay.rules.base import CHANCE, AnyRules, Move, State
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.choices import Strategy
from perfectplay.runtime.formatting import exact_text, printable
from perfectplay.runtime.numbers import Exact, to_float
from perfectplay.runtime.progress import Monitor
from perfectplay.statespace.backends import Backend
from perfectplay.statespace.exploration import StateList
from perfectplay.ui.web.boards import Board, BoardReader, Cell, cells_of_moves

MOST_STEPS, MOST_MOVES = 5000, 5000

_STEP = re.compile(r"([0-9]{1,7})(?:-([0-9]{1,7}))?")
_POSITIONS_KEPT, _BOARDS_SAMPLED = 20_000, 50
_USUAL_SECONDS = 10.0


class Evaluator(Protocol):
    """The source of the page's values: a solution, or a search of each position."""

    view: View  # No other thread uses it.
    is_slow: bool  # If so, the page shows a position before it asks for its results.

    def facts(self) -> Document:
        """Return `about`, `exact`, `error_bound`, and `measure`, which is "value", "margin" or "outcome"."""

    def report(self, state: State) -> StateReport:
        """Return the report of a state, with its moves best first."""


class SolutionEvaluator:
    """An evaluator that reads a solution. If it `reports_all` the states of a sum, it solves them together first."""

    is_slow = False

    def __init__(self, oracle: Oracle, reports_all: bool = False) -> None:
        self._oracle, self.view = oracle, oracle.view
        if reports_all and isinstance(oracle, PartsOracle):
            oracle.make_all_answers_quick()

    def facts(self) -> Document:
        oracle = self._oracle
        about = size_text(oracle) + ("" if oracle.is_unique() else "; this is one equilibrium, and there may be others")
        return {"about": about, "exact": oracle.exact, "error_bound": oracle.error_bound, "measure": "value"}

    def report(self, state: State) -> StateReport:
        return full_report(self._oracle, state)


class SearchEvaluator:
    """An evaluator that searches. With rewards it proves margins, since a state's own outcome is not the game's."""

    is_slow = True

    def __init__(self, game: AnyRules, backend: Backend, seconds: float | None) -> None:
        from perfectplay.alphabeta.search import checked_seconds, prover_for

        self._seconds = checked_seconds(_USUAL_SECONDS if seconds is None else seconds)
        self._prover = prover_for(view_of(game, "auto"), backend=backend)
        self.view = view_of(game, "auto")

    def facts(self) -> Document:
        about = f"proved by search, for up to {self._seconds:g} s at a time"
        measure = "margin" if self.view.methods.has_rewards else "outcome"
        return {"about": about, "exact": True, "error_bound": 0, "measure": measure}

    def report(self, state: State) -> StateReport:
        from perfectplay.analysis.root_search import RootSearch

        search = RootSearch(self._prover, self.view.methods.has_rewards, wants_moves=True, state=state)
        search.run(self._seconds, Monitor())
        return search.full_report()


class PathError(Error):
    """A request's path is malformed, or leads nowhere."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status  # The HTTP status to answer with.


class PathStep(NamedTuple):
    """One turn of a path: the place of the move, and that of its outcome if it has several."""

    move: int
    outcome: int | None


def steps_in(path: str) -> list[PathStep]:
    """Parse a path, or raise PathError."""
    if path.count(".") >= MOST_STEPS:
        raise PathError(f"a path has at most {MOST_STEPS:,} steps", 414)
    steps = []
    for number, text in enumerate(path.split(".") if path else (), 1):
        if not (found := _STEP.fullmatch(text)):
            raise PathError(
                f"step {number} of the path is not a move's place, such as 3, or 3-1 with an outcome's", 400
            )
        steps.append(PathStep(int(found[1]), None if found[2] is None else int(found[2])))
    return steps


class PositionBranch(NamedTuple):
    """One outcome of a move."""

    after: int  # A position's number.
    probability: Exact
    reward: int  # An index into `Numbers.vectors`.


class Positions:
    """The positions that a page has met, and their documents. Only one thread may use it."""

    def __init__(self, view: View, strategies: Mapping[str, Strategy]) -> None:
        self._view, self._strategies = view, strategies
        self.states = StateList()
        self.states.add(with_sets_rebuilt(view.start()))
        self.branches = functools.lru_cache(_POSITIONS_KEPT)(self._branches)
        self._text = functools.lru_cache(_POSITIONS_KEPT)(self._shown)
        self._board = functools.lru_cache(_POSITIONS_KEPT)(lambda position: self._boards.board_in(self._text(position)))
        self._seated = functools.cache(lambda player: {name: each.in_seat(player) for name, each in strategies.items()})

    @functools.cached_property
    def _boards(self) -> BoardReader:
        next_positions = [branch.after for each in self.branches(0).values() for branch in each]
        return BoardReader(list(map(self._text, [0, *next_positions[:_BOARDS_SAMPLED]])))

    def reached_by(self, steps: Iterable[PathStep]) -> int:
        """Return the number of the position that a path leads to, or raise PathError."""
        position = 0
        for number, (move, outcome) in enumerate(steps, 1):
            moves = list(self.branches(position).values())
            if move >= len(moves):
                problem = f"its moves go from 0 to {len(moves) - 1}" if moves else "the game is over"
                raise PathError(f"step {number} of the path is move {move}, but {problem}", 404)
            if (outcome or 0) >= len(moves[move]) or (outcome is None and len(moves[move]) > 1):
                raise PathError(f"step {number} of the path needs an outcome from 0 to {len(moves[move]) - 1}", 404)
            position = moves[move][outcome or 0].after
        return position

    def _branches(self, position: int) -> dict[Move, list[PositionBranch]]:
        view, state = self._view, self.states[position]
        if view.has_more_moves_than(state, MOST_MOVES):
            raise LimitError(f"the state {brief(state)} has over {MOST_MOVES:,} moves, which is too many for the page")
        moves = dict.fromkeys(view.moves_of(view.turn(state), state))
        return {move: self._merged(view.option(state, move)) for move in moves}

    def _merged(self, option: Option) -> list[PositionBranch]:
        """Return a move's branches, with one for each distinct next state."""
        merged: dict[int, PositionBranch] = {}
        for place, probability in enumerate(self._view.numbers.probabilities[option.probabilities]):
            after = self.states.add(with_sets_rebuilt(option.states[place]))
            earlier = merged[after].probability if after in merged else 0
            merged[after] = PositionBranch(after, earlier + probability, option.rewards[place] if option.rewards else 0)
        return list(merged.values())

    def document(self, position: int, report: StateReport | None) -> Document:
        """Return the JSON that the page shows for a position: its state, its moves and what is known of them.

        `complete` is false while a search has more to prove. Without a report it is null, and moves are unranked.
        """
        view, state, branches = self._view, self.states[position], self.branches(position)
        text, mover = self._text(position), view.turn(state)
        board = self._board(position)
        by_player = report.moves_by_player if report else ()
        has_a_mover = bool(branches) and mover != CHANCE and not by_player
        filled = self._cells(board, branches.values()) if board and has_a_mover else [None] * len(branches)
        played_by = self._played_by(self._strategies if has_a_mover else {}, state, list(branches))
        results = {each.move: _move_keys(each) for each in report.moves} if report else {}
        moves = {
            move: {
                "place": place,
                "move": printable(view.describe(state, move), lines=True),
                "cell": filled[place],
                "outcomes": [self._outcome(branch, len(each) > 1) for branch in each],
                "played_by": played_by[move],
                **results.get(move, {}),
            }
            for place, (move, each) in enumerate(branches.items())
        }
        own_moves = [self._own_moves(state, player, each) for player, each in enumerate(by_player)]
        return {
            **(_state_keys(report) if report else {"complete": None}),
            "id": position,
            "state": text,
            "board": board and board._asdict(),
            "mover": mover_name(mover),
            "payoffs": None if branches else self._vector(view.payoff(state)),
            "moves": [moves[move] for move in dict.fromkeys([*results, *moves])],
            **({"player_moves": own_moves} if any(own_moves) else {}),
        }

    def _cells(self, board: Board, moves: Iterable[list[PositionBranch]]) -> list[Cell | None]:
        """Return the cell that stands for each move, if any does. A move with several outcomes has none."""
        afters = [self._board(each[0].after) if len(each) == 1 else None for each in moves]
        return cells_of_moves(board, afters)

    def _own_moves(self, state: State, player: int, moves: Sequence[MoveReport]) -> list[Document]:
        """Return the documents of one player's moves in a simultaneous game."""
        played_by = self._played_by(self._seated(player) if moves else {}, state, [each.move for each in moves])
        return [
            {
                "move": printable(each.text, lines=True),
                "played_by": played_by[each.move],
                "best": each.is_best,
                "optimal": to_float(each.probability),
                "probability": exact_text(each.probability),
            }
            for each in moves
        ]

    def _played_by(self, strategies: Mapping[str, Strategy], state: State, moves: list[Move]) -> dict[Move, Document]:
        """Return, for each move, the probability with which each of these strategies plays it."""
        weights = {name: each.weights(state, moves, self._view.numbers) for name, each in strategies.items()}
        return {move: {name: to_float(each[move]) for name, each in weights.items() if move in each} for move in moves}

    def _outcome(self, branch: PositionBranch, is_by_chance: bool) -> Document:
        return {
            "id": branch.after,
            **({"rewards": self._vector(branch.reward)} if branch.reward else {}),
            **({"state": self._text(branch.after)} if is_by_chance else {}),
            **(number_keys("probability", branch.probability) if is_by_chance else {}),
        }

    def _vector(self, index: int) -> list[str]:
        return list(map(exact_text, self._view.numbers.vectors[index]))

    def _shown(self, position: int) -> str:
        return printable(self._view.show(self.states[position]).replace("\r\n", "\n").expandtabs(), lines=True)


def _state_keys(report: StateReport) -> Document:
    return {**report.json(), "complete": report.is_complete, **(report.form.json(LONGEST_FORM) if report.form else {})}


def _move_keys(report: MoveReport) -> Document:
    return {
        **value_keys(report.value),
        "outcome": report.outcome,
        "remoteness": report.remoteness,
        "best": report.is_best,
        "optimal": to_float(report.probability),
        **({"form": report.form.text(LONGEST_FORM_IN_A_CELL)} if report.form else {}),
    }
