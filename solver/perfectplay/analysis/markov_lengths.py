"""The distribution of the number of moves in a Markov chain, by products with its matrix of moves."""

import math

import numpy as np

from perfectplay.analysis.markov_chain import GOES_ON, NEVER_SETTLES, UNEXPLORED, RewardChain
from perfectplay.analysis.markov_moves import FillInError, MoveMatrix, move_matrix
from perfectplay.analysis.markov_rewards import CUT_BELOW, RewardDistribution, Tail, reward_distribution
from perfectplay.analysis.markov_steps import before_the_start, stepper_for
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number, Vector
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.results import EPSILON

MOST_FILL_IN = 8  # Making the matrix may go through each transition this many times on average.
_SINKS = 3
_FINISHED, _ENDLESS, _BEYOND = range(_SINKS)


def length_distribution(chain: RewardChain, work_limit: WorkLimit) -> RewardDistribution:
    """Return the distribution of the number of moves, as totals for one player. No class may be closed."""
    try:
        stopping = chain._replace(end=np.where(chain.end == GOES_ON, GOES_ON, 0))
        matrix = _with_sinks(move_matrix(stopping, work_limit, MOST_FILL_IN), chain.end)
    except FillInError:
        numbers = chain.numbers.for_players(1)
        reward = chain.is_move * numbers.vector_id((1,))
        paying = chain._replace(reward=reward, end=np.minimum(chain.end, 0), numbers=numbers)
        return reward_distribution(paying, (0,), 1, work_limit)
    stepper = stepper_for(matrix, before_the_start(chain.probability.dtype), -1, work_limit, _SINKS)
    tail, parts = Tail(chain, chain.is_move), [stepper.advance(1)]
    while not stepper.is_empty and not tail.is_cut(stepper.done, stepper.total()):
        work_limit.tick()
        parts.append(stepper.advance((1 << stepper.done.bit_length()) - stepper.done))  # To the next power of 2.
    ended, last = np.concatenate(parts), stepper.distribution()
    playing = last.probability[last.states < len(matrix.states) - _SINKS]
    # The last products may have gone past the cut.
    at_least = ended.astype(float).sum(axis=1)[::-1].cumsum() + float(playing.sum())
    listed = np.count_nonzero(at_least >= CUT_BELOW) if tail.exists else len(ended)
    by_length: dict[tuple[Vector, int], Number] = {
        ((moves,), 0): each for moves, each in enumerate(ended[:listed, _FINISHED].tolist()) if each > 0
    }
    total = sum if ended.dtype == object else math.fsum
    cut = total([*playing, *ended[listed:].flat, *ended[:listed, _BEYOND]])
    error = 0.0 if ended.dtype == object else last.error + EPSILON
    return RewardDistribution(by_length, total(ended[:listed, _ENDLESS]), cut, error)


def _with_sinks(matrix: MoveMatrix, end: Array) -> MoveMatrix:
    """Return the matrix with a column and an empty row for each way that play stops, in place of the states for it."""
    size, ends = len(matrix.states), end[matrix.states[matrix.target]]
    ways = [ends >= 0, ends == NEVER_SETTLES, ends == UNEXPLORED]
    target = np.select(ways, [size + _FINISHED, size + _ENDLESS, size + _BEYOND], matrix.target).astype(np.int32)
    first, error, states = (np.pad(each, (0, _SINKS), "edge") for each in (matrix.first, matrix.error, matrix.states))
    return MoveMatrix(first, target, matrix.probability, error, states)
