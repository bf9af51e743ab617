"""Scores that count the moves to the end, as the mate scores of chess programs do, for a search of the remoteness.

A player who can force their largest win in n moves scores its margin plus `NEVER - n`. Any other score is the margin.
So a probe of the margin also bounds the remoteness, and a threshold beyond the largest win limits the depth of a probe.
The two kinds of probe share one transposition table.
"""

from perfectplay.alphabeta.kernel.words import NEVER, Child, Frame, Register
from perfectplay.alphabeta.kernel.worker import Worker
from perfectplay.runtime.kernels import helper


@helper
def _margins_of(worker: Worker, mover: int) -> tuple[int, int]:
    """Return the margins of a mover's largest loss and largest win."""
    first, second = worker.constants.first_largest_win, worker.constants.second_largest_win
    return (-first, second) if mover else (-second, first)


@helper
def of_ending(worker: Worker, frame: int, margin: int) -> int:
    """Return the score of a move that ends the game with this margin, and note one that is beyond the largest."""
    loss, win = _margins_of(worker, worker.stack[frame + Frame.MOVER])
    if margin > win or margin < loss:
        worker.registers[Register.HAS_TOO_LARGE_WIN] = 1
    return margin + (NEVER - 1) * (int(margin >= win) - int(margin <= loss))


@helper
def a_move_earlier(worker: Worker, frame: int, score: int) -> int:
    """Return what a frame's mover scores by a move after which they have this score."""
    loss, win = _margins_of(worker, worker.stack[frame + Frame.MOVER])
    return score - int(score > win) + int(score < loss)


@helper
def threshold_a_move_later(worker: Worker, frame: int, threshold: int) -> int:
    """Return the score that a frame's mover needs after a move, so as to meet this threshold before it."""
    loss, win = _margins_of(worker, worker.stack[frame + Frame.MOVER])
    return threshold + int(threshold > win) - int(threshold <= loss)


@helper
def extremes(worker: Worker, child: int) -> tuple[int, int]:
    """Return the least and the greatest score of a child that has moves. These give mate-distance pruning."""
    loss, win = _margins_of(worker, worker.stack[child + Child.MOVER])
    return loss - (NEVER - 1), win + (NEVER - 1)
