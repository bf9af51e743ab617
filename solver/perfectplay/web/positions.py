"""The document of each position, as the page reads it. Positions are real states, numbered as they are met."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from perfectplay.analysis import documents
from perfectplay.analysis.documents import Document
from perfectplay.answers.policy import with_sets_rebuilt
from perfectplay.answers.wording import mover_name
from perfectplay.errors import LimitError, brief
from perfectplay.explore.state_list import StateList
from perfectplay.formatting import exact_text, printable
from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.numbers import Exact, to_float
from perfectplay.rules.strategies import Strategy
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.heaps import HeapView
from perfectplay.rules.views.simultaneous import SimultaneousView
from perfectplay.web.boards import BoardReader, cells_of_moves
from perfectplay.web.guides import Results
from perfectplay.web.paths import PathError, PathStep

MOST_MOVES = 5000

_POSITIONS_KEPT, _BOARDS_SAMPLED = 20_000, 50


class Branch(NamedTuple):
    after: int  # A position's number.
    probability: Exact
    reward: int  # An index into `Numbers.vectors`.


class Positions:
    """For one thread."""

    def __init__(self, view: View, strategies: Mapping[str, Strategy]) -> None:
        self._view, self._strategies = view, strategies
        self.states = StateList()
        self.states.add(with_sets_rebuilt(view.start()))
        self.branches = functools.lru_cache(_POSITIONS_KEPT)(self._branches)

    @functools.cached_property
    def _boards(self) -> BoardReader:
        next_positions = [branch.after for each in self.branches(0).values() for branch in each]
        return BoardReader(list(map(self._text, [0, *next_positions[:_BOARDS_SAMPLED]])))

    def reached_by(self, steps: Iterable[PathStep]) -> int:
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

    def _branches(self, position: int) -> dict[Move, list[Branch]]:
        view, state = self._view, self.states[position]
        if self._has_too_many_moves(state):
            raise LimitError(f"the state {brief(state)} has over {MOST_MOVES:,} moves, which is too many for the page")
        moves = dict.fromkeys(view.moves_of(view.turn(state), state))
        return {move: self._merged(view.option(state, move)) for move in moves}

    def _has_too_many_moves(self, state: State) -> bool:
        view = self._view
        if isinstance(view, HeapView) and isinstance(state, tuple):  # Counting options takes no memory.
            return sum(view.count_options(heap, MOST_MOVES + 1) for heap in state if heap) > MOST_MOVES
        if isinstance(view, SimultaneousView):
            return math.prod(len(side) or 1 for side in view.sides(state)) > MOST_MOVES
        return view.turn(state) != CHANCE and view.count_moves(state, MOST_MOVES + 1) > MOST_MOVES

    def _merged(self, option: Option) -> list[Branch]:
        """One for each next state."""
        merged: dict[int, Branch] = {}
        for place, probability in enumerate(self._view.numbers.odds[option.odds]):
            after = self.states.add(with_sets_rebuilt(option.states[place]))
            earlier = merged[after].probability if after in merged else 0
            merged[after] = Branch(after, earlier + probability, option.rewards[place] if option.rewards else 0)
        return list(merged.values())

    def document(self, position: int, results: Results | None) -> Document:
        """Without results, `complete` is null, and the moves are in listed order."""
        view, state, branches = self._view, self.states[position], self.branches(position)
        text, mover = self._text(position), view.turn(state)
        board, cells = self._boards.board_in(text), [None] * len(branches)
        afters = (
            self._boards.board_in(self._text(each[0].after)) if len(each) == 1 else None for each in branches.values()
        )
        has_a_mover = bool(branches) and mover != CHANCE and not view.simultaneous
        filled = cells_of_moves(board, list(afters)) if board and has_a_mover else cells
        shares = self._shares(state, list(branches)) if has_a_mover else {}
        moves = {
            move: {
                "place": place,
                "move": printable(view.describe(state, move), lines=True),
                "cell": filled[place],
                "outcomes": [self._outcome(branch, len(each) > 1) for branch in each],
                "played_by": _played_by(shares, move),
                **(results.of_moves.get(move, {}) if results else {}),
            }
            for place, (move, each) in enumerate(branches.items())
        }
        return {
            **(results.of_state if results else {"complete": None}),
            "id": position,
            "state": text,
            "board": board and board._asdict(),
            "mover": mover_name(mover),
            "payoffs": None if branches else self._vector(view.payoff(state)),
            "moves": [moves[move] for move in dict.fromkeys([*(results.of_moves if results else ()), *moves])],
            **({"sides": self._sides(state, results.of_sides)} if results and any(results.of_sides) else {}),
        }

    def _sides(self, state: State, results: Sequence[dict[Move, Document]]) -> list[list[Document]]:
        """Each player's own moves, in a simultaneous game."""
        view, sides = self._view, []
        for player, side in enumerate(results):
            seated = {name: each.in_seat(player) for name, each in self._strategies.items() if side}
            shares = {name: each.weights(state, list(side), view.numbers) for name, each in seated.items()}
            sides.append(
                [
                    {
                        "move": printable(view.describe_own(state, move), lines=True),
                        "played_by": _played_by(shares, move),
                        **keys,
                    }
                    for move, keys in side.items()
                ]
            )
        return sides

    def _shares(self, state: State, moves: list[Move]) -> dict[str, dict[Move, Exact]]:
        return {name: each.weights(state, moves, self._view.numbers) for name, each in self._strategies.items()}

    def _outcome(self, branch: Branch, is_by_chance: bool) -> Document:
        return {
            "id": branch.after,
            **({"rewards": self._vector(branch.reward)} if branch.reward else {}),
            **({"state": self._text(branch.after)} if is_by_chance else {}),
            **(documents.number_keys("probability", branch.probability) if is_by_chance else {}),
        }

    def _vector(self, index: int) -> list[str]:
        return list(map(exact_text, self._view.numbers.vectors[index]))

    def _text(self, position: int) -> str:
        return printable(self._view.show(self.states[position]).replace("\r\n", "\n").expandtabs(), lines=True)


def _played_by(shares: dict[str, dict[Move, Exact]], move: Move) -> dict[str, float]:
    return {name: to_float(weights[move]) for name, weights in shares.items() if move in weights}
