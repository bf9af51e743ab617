"""Gauss-Seidel value iteration, and the proof of an upper or a lower bound on its values.

The `direction` of a bound is 1 if it limits what player 0 can get while player 1 keeps to a policy, and -1 for the
reverse. A vector is such a bound if each move that may then be played

- is worth strictly less to the free player than its state's bound, in spite of rounding; or
- is *flat*: it is a zero-reward move, and leads only to states whose bounds are no better for that player,

and if flat moves can go on for ever only where the bound is at least the endless payoff. For then the bound, plus what
has been paid, is a supermartingale. The two bounds enclose both the policy's value and the game's.

A bound begins as the values, and is widened wherever a move breaks it. A zero-reward move never widens it beyond the
best state that it leads to. So where play can linger, in an end component or among near-ties that take astronomically
long to leave, the bound comes to rest as a plateau.
"""

import math
from typing import NamedTuple

import numpy as np

from perfectplay.runtime.kernels import Array, helper
from perfectplay.solvers.components import keep_lasting
from perfectplay.solvers.results import EPSILON, TINY
from perfectplay.solvers.value_iteration.equations import ZERO_REWARD, Equations, Structure

SETTLED = 2.0**-46  # Values have settled when a sweep changes none by more than this share of the largest.

_SHORTEST_WINDOW = 4
_LONGEST_TRY = 5000  # In sweeps. A total that grows for ever never shows itself in any other way.
_SAMPLED_EDGES = 10_000


class RowRange(NamedTuple):
    """A block of consecutive states of the equations, which one thread sweeps."""

    first: int
    end: int
    first_row: int = 0  # Where the equations' first state is, among the values.
    backwards: bool = False

    @classmethod
    def of_shard(cls, first_row: int, first_edge: Array, target: Array) -> "RowRange":
        """Return all of a shard's states, to be swept against the way that most edges point.

        Targets below 0 are ignored.
        """
        count = len(first_edge) - 1
        sample = np.arange(0, len(target), len(target) // _SAMPLED_EDGES + 1, dtype=np.int32)
        after = target[sample].astype(np.int64) - first_row
        steps = (after - (first_edge.searchsorted(sample, "right") - 1))[(after >= 0) & (after < count)]
        return cls(0, count, first_row, backwards=bool(np.sign(steps).sum() > 0))


@helper
def sweep(equations: Equations, block: RowRange, old: Array, new: Array) -> tuple[float, float]:
    """Update a block's values in `new`, reading other blocks from `old`. Return the largest change and value.

    So blocks can be swept at the same time, with a result that does not depend on the threads. The two arrays may be
    the same if there is one block.
    """
    low, high = block.first_row + block.first, block.first_row + block.end
    for each in range(low, high):
        new[each] = old[each]
    change = largest = 0.0
    for step in range(block.first, block.end):
        state = block.first + block.end - 1 - step if block.backwards else step
        sign, best = float(equations.sign[state]), -np.inf
        for move in range(equations.first_move[state], equations.first_move[state + 1]):
            worth = equations.paid[move]
            for branch in range(equations.first_branch[move], equations.first_branch[move + 1]):
                target = equations.target[branch]
                worth += equations.probability[branch] * (new[target] if low <= target < high else old[target])
            best = max(best, sign * worth)
        row = block.first_row + state
        change, largest = max(change, abs(sign * best - new[row])), max(largest, abs(best))
        new[row] = sign * best
    return change, largest


@helper
def narrow_lasting(
    equations: Equations, block: RowRange, old: Array, new: Array, only_zero_reward: bool
) -> tuple[int, int]:
    """Make one sweep towards the greatest set of states that can avoid ending, whose flags begin all true.

    A flag is cleared if every move of its state may lead to an end. The arrays are as for `sweep`. Return how many
    flags it has cleared, and how many are left.
    """
    low, high, cleared, left = block.first_row + block.first, block.first_row + block.end, 0, 0
    for each in range(low, high):
        new[each] = old[each]
    for step in range(block.first, block.end):
        state, lasts = block.first + block.end - 1 - step if block.backwards else step, False
        if not new[block.first_row + state]:
            continue
        for move in range(equations.first_move[state], equations.first_move[state + 1]):
            stays = equations.kind[move] == ZERO_REWARD if only_zero_reward else equations.exit_probability[move] == 0
            if not stays:
                continue
            for branch in range(equations.first_branch[move], equations.first_branch[move + 1]):
                target = equations.target[branch]
                stays = stays and (new[target] if low <= target < high else old[target])
            lasts = lasts or stays
        cleared, left = cleared + (not lasts), left + lasts
        new[block.first_row + state] = lasts
    return cleared, left


class Convergence:
    """A record of the changes that sweeps make, with forecasts from it. The forecasts prove nothing."""

    def __init__(self) -> None:
        self.largest = 0.0  # Of the values.
        self._changes: list[float] = []

    def note(self, blocks: list[tuple[float, float]]) -> None:
        """Record one sweep, given what `sweep` returned for each block."""
        changes, sizes = zip(*blocks, strict=True)
        self._changes.append(max(changes) if math.isfinite(sum(sizes)) else math.inf)
        self.largest = max(sizes)

    @property
    def _goal(self) -> float:
        return SETTLED * self.largest

    @property
    def sweeps(self) -> int:
        return len(self._changes)

    @property
    def change(self) -> float:
        """The largest change that the latest sweep made to a value."""
        return self._changes[-1] if self._changes else math.inf

    @property
    def has_settled(self) -> bool:
        return self.change <= self._goal and not self.has_overflowed

    @property
    def has_overflowed(self) -> bool:
        return self.sweeps > 0 and self.change == math.inf

    @property
    def _decay(self) -> float:
        """The logarithm of the factor by which a sweep has lately divided the change."""
        window = max(self.sweeps // 4, _SHORTEST_WINDOW)
        if self.sweeps <= window or not 0 < self.change < math.inf:
            return 0.0
        return max(math.log(self._changes[-1 - window] / self.change) / window, 0.0)

    @property
    def sweeps_to_go(self) -> float:
        """A forecast of how many more sweeps the values need to settle."""
        if self.has_settled:
            return 0
        return math.log(self.change / self._goal) / self._decay if self._decay and self._goal else math.inf

    @property
    def error(self) -> float:
        """An estimate of how far the values may yet move."""
        return self.change / math.expm1(self._decay) if self._decay else math.inf

    @property
    def stage(self) -> str:
        """The text for a display of progress."""
        return f"iterating, to within about {self.error:.0e}" if self.error < math.inf else "iterating"

    def is_hopeless(self, allowance: float) -> bool:
        """Return whether it has overflowed, or has had a fair try and will need more than this many sweeps in all."""
        is_crawling = self.sweeps > min(allowance / 8, _LONGEST_TRY) and self.sweeps + self.sweeps_to_go > allowance
        return is_crawling or self.has_overflowed


@helper
def slack_for(largest: float) -> float:
    """Return the extra amount by which a bound is widened, so that small changes die out.

    `largest` is the size of the largest value.
    """
    return SETTLED / 2 * largest + 2**10 * TINY


@helper
def widen(
    equations: Equations, block: RowRange, old: Array, new: Array, choice: Array, direction: int, slack: float
) -> int:
    """Widen the bound wherever a move of the block breaks it, and return the number of such moves.

    The arrays are as for `sweep`. The player whom the bound does not limit keeps to the policy `choice`.
    """
    low, high, broken = block.first_row + block.first, block.first_row + block.end, 0
    for each in range(low, high):
        new[each] = old[each]
    for step in range(block.first, block.end):
        state = block.first + block.end - 1 - step if block.backwards else step
        row, first, end = block.first_row + state, choice[state], choice[state] + 1
        if equations.sign[state] == direction:
            first, end = equations.first_move[state], equations.first_move[state + 1]
        # Sums are taken relative to `here`, so their rounding is small where the bound is nearly level.
        here, wider = direction * new[row], 0.0
        for move in range(first, end):
            gain = direction * equations.paid[move] - equations.exit_probability[move] * here
            magnitude, highest = abs(equations.paid[move]) + equations.exit_probability[move] * abs(here), -np.inf
            first_branch, end_branch = equations.first_branch[move], equations.first_branch[move + 1]
            for branch in range(first_branch, end_branch):
                target = equations.target[branch]
                rise = direction * (new[target] if low <= target < high else old[target]) - here
                gain += equations.probability[branch] * rise
                magnitude, highest = magnitude + equations.probability[branch] * abs(rise), max(highest, rise)
            # Each addition rounds once, and each term a few times on its way here.
            rounding = (end_branch - first_branch + 8) * EPSILON * magnitude
            excess = gain + rounding + equations.rounding[move] + TINY
            is_zero_reward = equations.kind[move] == ZERO_REWARD
            is_flat, is_minus_infinity = is_zero_reward and highest <= 0, direction * equations.paid[move] == -np.inf
            if not (excess < 0 or is_flat or is_minus_infinity):
                # Any margin is sound. This one outweighs the next pass's rounding, so that the passes come to rest.
                margin = slack + 4 * EPSILON * abs(here) + 16 * equations.rounding[move]
                wider = max(wider, min(excess + margin, highest) if is_zero_reward else excess + margin)
                broken += 1
        new[row] = direction * (here + wider)
    return broken


@helper
def allow_for_staying(structure: Structure, bound: Array, choice: Array, direction: int, endless: float) -> bool:
    """Widen the bound to the endless payoff wherever flat moves can go on for ever. Return whether it had to."""
    if not structure.has_end_components:
        return False
    equations, owner = structure.equations, structure.moves.owner
    endless += direction * (2 * EPSILON * abs(endless))  # It has been rounded.
    is_flat = np.empty(len(owner), np.bool_)
    for move in range(len(owner)):
        state = owner[move]
        may_be_played = equations.sign[state] == direction or choice[state] == move
        is_flat[move] = (
            may_be_played and equations.kind[move] == ZERO_REWARD and direction * bound[state] < direction * endless
        )
        for target in equations.target[equations.first_branch[move] : equations.first_branch[move + 1]]:
            is_flat[move] &= direction * bound[target] <= direction * bound[state]
    can_stay = keep_lasting(structure.moves, is_flat)
    for move in range(len(owner)):
        if is_flat[move]:
            bound[owner[move]] = endless
    return can_stay


@helper
def note_error(equations: Equations, value: Array, bound: Array, error: Array) -> bool:
    """Raise each state's error to its distance from the bound, plus that of the exits. Return whether it is finite."""
    for state in range(len(error)):
        gap = (abs(bound[state] - value[state]) + equations.exit_error[0]) * (1 + 2 * EPSILON)
        if not gap < np.inf:
            return False
        error[state] = max(error[state], gap)
    return True
