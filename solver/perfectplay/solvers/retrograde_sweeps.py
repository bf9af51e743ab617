"""Retrograde analysis by forward sweeps, which keep one int for each state, and no index of predecessors.

It is for layers without chance that are solved out of core. A *score* says how good a result is for player 0, as a mate
score does in chess. It is 0 for endless play. Each better value has an interval of `SPAN` scores above that, in which
quicker play scores more; worse ones lie below 0 in the same way. So a move takes a score one step nearer to 0. From all
zeros, sweeps in any order only move scores outwards, and come to rest at the right ones, unless play is so long that a
score slips into the next interval. None can have, if each is in the outer half of its own.

In a puzzle whose moves cost, a score is simply the total, and begins as `UNREACHED`. The sweeps are then the
Bellman-Ford algorithm.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from attrs import frozen

from perfectplay.runtime.kernels import Array, Kernel, helper
from perfectplay.solvers.results import ENDLESS, ResultArrays
from perfectplay.solvers.value_iteration.bounds import RowRange

SPAN, MOST_VALUES, UNREACHED = 1 << 23, 120, -(1 << 30)
NO_LIMITS = -(1 << 31), 1 << 31

Values = tuple[int, ...]  # By player, multiplied by the scale.


class Choices(NamedTuple):
    """Some states and their moves, in the form that the sweeps read. A finished game has one move, which leaves."""

    sign: Array  # By state: 1 if its mover wants a high score, and -1 for a low one.
    first_move: Array
    target: Array  # By move: a row of the scores, or else `~place` in `given`.
    given: Array  # What each move that leaves scores.
    cost: Array  # By move, in a puzzle; else empty.
    flip: int  # -1 if player 0 is whoever moves; else 1.


@frozen(eq=False)
class ScoreCode:
    """The correspondence between scores and the results of a game without rewards.

    `values` has the game's values from worst to best. The rank of one is its index less `below`, which is 0 for endless
    play.
    """

    values: Array
    below: int

    @classmethod
    def of(cls, payoffs: Collection[Values], endless: Values) -> "ScoreCode | None":
        """Return the code for these payoffs, or None if there is none.

        The players must rank all values in opposite orders, and it must always be the winner who hurries.
        """
        others = set(payoffs) - {endless}
        ranked = sorted({*others, endless}, key=lambda value: (value[0], -value[-1]))
        place = ranked.index(endless)
        worse, better = ranked[:place], ranked[place + 1 :]
        if len(endless) == 2:
            is_zero_sum = ranked == sorted(ranked, key=lambda value: (value[1], -value[0]), reverse=True)
            if not is_zero_sum or any(_lead(each) >= 0 for each in worse) or any(_lead(each) <= 0 for each in better):
                return None
            # Where endless play is a win, the winner would still rather end it.
            worse, better = worse + [endless] * (_lead(endless) < 0), [endless] * (_lead(endless) > 0) + better
        if max(len(worse), len(better)) > MOST_VALUES:
            return None
        return cls(np.array([*worse, endless, *better], np.int64), len(worse))

    def final_beyond(self, sweeps: int) -> tuple[int, int]:
        """Return the scores at or beyond which none can change after so many sweeps.

        They are those of the worst and the best result, in no more moves than that.
        """
        worst, best = -self.below * SPAN, (len(self.values) - 1 - self.below) * SPAN
        return worst + sweeps if worst else NO_LIMITS[0], best - sweeps if best else NO_LIMITS[1]

    def scores(self, value: Array, length: Array) -> Array | None:
        """Return the score of each value with its length of play, or None if one of them has none."""
        rank, is_known, is_endless = np.zeros(len(value), np.int32), np.zeros(len(value), bool), length == ENDLESS
        if self.values.shape[1] == 1:  # The length of play is not kept.
            length, is_endless = np.zeros_like(length), np.zeros_like(is_endless)
        for number, each in enumerate(self.values, -self.below):
            matches = (value[:, 0] == each[0]) & (value[:, -1] == each[-1])
            if number:
                matches &= ~is_endless & (length < SPAN // 2)
                rank[matches] = number
            is_known |= matches
        return rank * SPAN - np.sign(rank) * length if is_known.all() else None

    def write(self, scores: Array, into: ResultArrays) -> None:
        """Decode the scores, and write their values and lengths of play."""
        rank = np.sign(scores) * -(-abs(scores) // SPAN)
        for player, column in enumerate(self.values.T):
            into.value[:, player] = column.astype(into.value.dtype)[rank + self.below]
        into.length[:] = np.where(scores == 0, ENDLESS, abs(rank * SPAN - scores))


def are_decodable(scores: Array) -> bool:
    """Return whether every score is in the outer half of its interval, and so cannot have slipped from another."""
    return bool((-abs(scores) % SPAN < SPAN // 2).all())


def _lead(value: Values) -> int:
    return value[0] - value[1]


@helper
def _worth(choices: Choices, move: int, score: int) -> int:
    """Return the score of a move to a state that has this score."""
    if len(choices.cost):
        return int(max(score - choices.cost[move], UNREACHED))
    return choices.flip * (score - (score > 0) + (score < 0))


@Kernel
def sweep_scores(choices: Choices, block: RowRange, old: Array, new: Array, lowest: int, highest: int) -> int:
    """Update a block's scores in `new`, reading other blocks from `old`, and return the number that changed.

    A score that has reached `lowest` or `highest` is final.
    """
    low, high, changes = block.first_row, block.first_row + block.end, 0
    for each in range(low, high if old is not new else low):
        new[each] = old[each]
    for step in range(block.end):
        state = block.end - 1 - step if block.backwards else step
        if not lowest < new[low + state] < highest:
            continue
        sign, best = choices.sign[state], -(1 << 31)
        for move in range(choices.first_move[state], choices.first_move[state + 1]):
            target = choices.target[move]
            if target < 0:
                worth = choices.given[~target]
            else:
                worth = _worth(choices, move, new[target] if low <= target < high else old[target])
            best = max(best, sign * worth)
        if new[low + state] != sign * best:
            new[low + state] = sign * best
            changes += 1
    return changes


@Kernel
def choose_by_scores(choices: Choices, first_row: int, scores: Array, choice: Array) -> None:
    """Write in `choice` each state's first move that gives its score."""
    for state in range(len(choices.sign)):
        for move in range(choices.first_move[state], choices.first_move[state + 1]):
            target = choices.target[move]
            worth = choices.given[~target] if target < 0 else _worth(choices, move, scores[target])
            if worth == scores[first_row + state]:
                choice[state] = move - choices.first_move[state]
                break
