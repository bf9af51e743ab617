"""The length of perfect play in a game whose wins differ in size, by alpha-beta over the moves that keep the margin.

This is the tie rule of `solve`. Among the moves that keep the margin still to come, a mover who is ahead by it takes
the shortest play, one who is behind takes the longest, and one who is level takes the first that is listed in
the canonical state.
"""

import math
from collections.abc import Callable, Generator
from typing import NamedTuple

from perfectplay.alphabeta.problem import SearchProblem, Successor
from perfectplay.rules.base import Move, State


class PerfectPlayCycleError(Exception):
    """Moves that keep the margin go round a cycle, so its length takes a full solve."""


class _Question(NamedTuple):
    """The length of play from a state with this margin, in units. Outside the open window, a bound will do."""

    state: State
    margin: int
    least: float
    most: float


class LengthSearch:
    """A search for the length of perfect play. `keeps(mover, child, margin)` says if a move is sure of that margin."""

    def __init__(self, problem: SearchProblem, keeps: Callable[[int, Successor, int], bool]) -> None:
        self._problem, self._view, self._keeps = problem, problem.view, keeps
        self._bounds: dict[State, tuple[float, float]] = {}  # On the length, by canonical state.
        self._move: Move = None  # The best move of the state that was answered last.

    def length_and_move(self, state: State, margin: int) -> tuple[int, Move]:
        """Return the length of perfect play from a state that has moves and this margin, and a move that keeps it.

        If the margin is 0, the move is one of the canonical state's.
        """
        key = self._view.canonical_state(state)
        path = {key: self._length(_Question(state if margin else key, margin, 0, math.inf))}
        answer: int | None = None
        while path:
            try:
                question = next(reversed(path.values())).send(answer)  # type: ignore[arg-type]
            except StopIteration as finished:
                path.popitem()
                answer = finished.value
            else:
                if question.state in path:
                    raise PerfectPlayCycleError
                path[question.state], answer = self._length(question), None
        assert answer is not None
        return answer, self._move

    def _length(self, question: _Question) -> Generator[_Question, int, int]:
        """Answer a question with a fail-soft bound. Yield the questions about children, in place of recursing."""
        (state, margin, least, most), view = question, self._view
        key, mover = view.canonical_state(state), view.turn(state)
        low, high = self._bounds.get(key, (1, math.inf))
        if low == high or low >= most or high <= least:
            return int(high if high <= least else low)
        best, best_move = math.inf if margin > 0 else 0, None
        for move in view.moves(state):
            child = self._problem.child(state, mover, move)
            if not self._keeps(mover, child, margin):
                continue
            length, to_come = 1, margin - child.gain
            if child.replies:
                to_come = to_come if self._problem.keeps_turn(mover, child) else -to_come
                length += yield _Question(view.canonical_state(child.state), to_come, least - 1, most - 1)
            if length < best if margin > 0 else length > best:
                best, best_move = length, move
                least, most = (least, min(most, best)) if margin > 0 else (max(least, best), most)
            if margin == 0 or least >= most or most <= low:
                break
        self._bounds[key] = best if best > question.least else low, best if best < question.most else high
        self._move = best_move
        return int(best)
