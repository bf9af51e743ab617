"""The distribution of the state of a Markov chain after some moves, by products with a sparse matrix.

A product visits only the states that have probability. The chain is explored to a horizon, which is doubled whenever
probability reaches it, so it may have infinitely many states. Once the probability has stopped spreading, very many
moves are left to repeated squaring.

In floats, a move never magnifies earlier errors, since it only shares each among the next states. So it is enough to
add up what each product rounds, and the errors in the rows that it uses.
"""

from typing import NamedTuple

import numpy as np
from gmpy2 import mpz

from perfectplay.analysis.markov_chain import StateDistribution
from perfectplay.analysis.markov_exploration import ExploredChain, HorizonExplorer
from perfectplay.analysis.markov_moves import (
    LEAST_NORMAL,
    MoveMatrix,
    error_in_floats,
    move_matrix,
    power_in_fixed_point,
    power_in_floats,
    power_in_fractions,
)
from perfectplay.errors import LimitError
from perfectplay.runtime.kernels import Array, Kernel
from perfectplay.runtime.numbers import fraction
from perfectplay.runtime.resources import require_memory
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.arithmetic import FRACTIONS
from perfectplay.solvers.exact.denominators import cancel, common_multiple, has_grown
from perfectplay.solvers.results import EPSILON, as_fractions
from perfectplay.statespace.graph import runs

USELESS_BOUND = 1e-3
FIRST_HORIZON = 4096  # Moves.
MOST_IN_FIXED_POINT, MOST_IN_FLOATS = 128, 4000  # The states of a matrix that is squared.
_FIRST_CHECK = 16  # Moves.
_CALLS_PER_DOUBLING = 256  # Each call of the kernel adds about this small a share to the moves so far.
_WORTH_ARRAYS = 64  # The entries of a row of whole numbers, from which NumPy multiplies it sooner than a loop.
_NEGLIGIBLE = 1e-10  # An error that is not worth squaring in fixed point to avoid.
_MUCH_LOOSER = 10  # Squaring must save more than `BRIEF` work if it gives this many times the error bound.

# Amounts of work, in the entries of a sparse product. Each takes about 2 ns in floats, and 200 in whole numbers.
_FLOATS_AT_A_TIME, _EXACT_AT_A_TIME = 20_000_000, 100_000
BRIEF, _MOST_WITHOUT_SQUARING = 10**9, 10**11
# What a term of a dense product costs, in that unit.
_FIXED_POINT_COST, _FLOAT_COST, _FRACTION_COST = 100, 0.05, 2
_BITS_PER_OPERATION = 4000  # Whole numbers this long take twice the time of short ones to add.


def after_moves(
    horizon: HorizonExplorer, moves: int, dtype: np.dtype[np.generic], work_limit: WorkLimit
) -> tuple[ExploredChain, StateDistribution]:
    """Return as much of the chain as was needed, and the distribution over its states after this many moves."""
    # The columns keep their numbers as the horizon grows. Leaving column 0 is not counted as a move.
    current, done, depth = before_the_start(dtype), -1, FIRST_HORIZON
    while done < moves:
        explored, depth = horizon.within(min(depth, moves)), 2 * depth
        matrix = move_matrix(explored.arrays(dtype), work_limit)
        stepper = stepper_for(matrix, current, done, work_limit)
        if stepper.run(moves):
            current, done = stepper.distribution(), stepper.done
        else:
            current, done = _by_squaring(explored, matrix, moves, work_limit), moves
    return explored, current._replace(states=matrix.states[current.states])


def before_the_start(dtype: np.dtype[np.generic]) -> StateDistribution:
    """Return the distribution that is certain to be in a matrix's column 0."""
    return StateDistribution(np.zeros(1, int), np.ones(1, dtype), 0.0)


def stepper_for(
    matrix: MoveMatrix, start: StateDistribution, done: int, work_limit: WorkLimit, sinks: int = 0
) -> "Stepper":
    """Return a stepper in the matrix's kind of numbers."""
    return (_ExactStepper if matrix.probability.dtype == object else _FloatStepper)(
        matrix, start, done, work_limit, sinks
    )


def _by_squaring(explored: ExploredChain, matrix: MoveMatrix, moves: int, work_limit: WorkLimit) -> StateDistribution:
    if matrix.probability.dtype == object:
        return power_in_fractions(matrix, moves, work_limit)
    size = len(matrix.states) - 1
    if size > MOST_IN_FLOATS or not matrix.is_whole:
        states = f"{'all' if matrix.is_whole else 'at least'} {size:,} states"
        raise LimitError(f"so many steps need a matrix of {states}, and the limit is {MOST_IN_FLOATS:,}")
    if size <= MOST_IN_FIXED_POINT:
        return power_in_fixed_point(move_matrix(explored.arrays(FRACTIONS.dtype), work_limit), moves, work_limit)
    if error_in_floats(matrix, moves) > USELESS_BOUND:
        raise LimitError("rounding would swamp the probabilities after so many steps")
    return power_in_floats(matrix, moves, work_limit)


class _SparseRow(NamedTuple):
    """A sparse row vector, with the scratch space for its product with a matrix. Each array has a spare item."""

    columns: Array
    amounts: Array  # For each of `columns`.
    reached: Array  # The columns of the product so far.
    sums: Array  # By column. These two are all zeros between products.
    is_reached: Array


@Kernel
def _multiply(
    matrix: MoveMatrix, row: _SparseRow, count: int, sunk: Array, most_work: int, least: float
) -> tuple[int, int, int, int, float]:
    """Multiply a row of `count` entries by the matrix, and write each product's last columns to a line of `sunk`.

    Stop when `sunk` is full, after about `most_work` terms, at the frontier, or when no entry is left. For floats,
    `least` is the smallest entry to keep; otherwise it is 0.

    Return the new count, the products and the terms that were done, the highest column, and a bound on the error.
    """
    first, target, probability, row_error, _ = matrix
    columns, amounts, reached, sums, is_reached = row
    done, work, highest, rounded, error = 0, 0, 0, 0.0, 0.0
    while count > 0 and done < len(sunk) and work < most_work and highest < len(row_error):
        found = 0
        for index in range(count):
            source, amount = columns[index], amounts[index]
            for entry in range(first[source], first[source + 1]):
                column = target[entry]
                reached[found] = column
                found += 1 - is_reached[column]
                is_reached[column] = 1
                sums[column] = total = sums[column] + amount * probability[entry]
                if least > 0:
                    rounded += total
            work += first[source + 1] - first[source]
            if least > 0:  # Each entry of the matrix has been rounded, and so has each product.
                error += amount * (row_error[source] + 2 * EPSILON)
        for sink in range(sunk.shape[1]):
            sunk[done, sink] = sums[len(row_error) - sunk.shape[1] + sink]
        count = 0
        for column in reached[:found]:
            if sums[column] >= least:
                columns[count], amounts[count] = column, sums[column]
                count, highest = count + 1, max(highest, column)
            sums[column], is_reached[column] = 0, 0
        done += 1
    return count, done, work, highest, error + EPSILON * rounded


class Stepper:
    """A distribution over a matrix's columns, which goes on a move at a time after the `done` that it has made.

    The matrix's last columns may be `sinks`, which have empty rows. What each move brings to those is reported.
    """

    def __init__(
        self, matrix: MoveMatrix, start: StateDistribution, done: int, work_limit: WorkLimit, sinks: int
    ) -> None:
        self._matrix, self._work_limit, self.done, self._error = matrix, work_limit, done, start.error
        size, dtype = len(matrix.states) + 1, matrix.probability.dtype
        require_memory(32 * size)
        self._row = _SparseRow(*(np.zeros(size, each) for each in (np.int32, dtype, np.int32, dtype, np.uint8)))
        self._sinks = sinks
        self._count = count = len(start.states)
        self._row.columns[:count], self._row.amounts[:count] = start.states, start.probability
        self._work, self._highest, self._pace = 0, 0, 1  # The last is the work of a recent move.

    def run(self, moves: int) -> bool:
        """Go on until this many moves are done or the frontier is reached. Return False if squaring is to do them."""
        check_at, earlier_highest = self.done + _FIRST_CHECK, -1
        while self.done < moves and self._highest < len(self._matrix.error):
            self._work_limit.done, self._work_limit.total = max(self.done, 0), moves
            self._work_limit.tick()
            self.advance(moves - self.done)
            if self.done >= check_at and self._highest < len(self._matrix.error):
                if period := self._period():
                    self.done = moves - (moves - self.done) % period
                is_many = moves - self.done > len(self._matrix.states) * (moves.bit_length() + 64)
                if is_many and self._highest == earlier_highest and self._should_square(moves):
                    return False
                check_at, earlier_highest = 2 * self.done, self._highest
        return True

    def distribution(self) -> StateDistribution:
        """Return the distribution now, in the order of the columns."""
        order = self._row.columns[: self._count].argsort()
        return StateDistribution(self._row.columns[order], self._row.amounts[order], self._error)

    @property
    def is_empty(self) -> bool:
        return not self._count

    def _multiplied(self, most: int, most_work: int, least: float) -> tuple[Array, int]:
        """Do as `advance` does, in the matrix's own numbers, and also return the work. Only floats have a `least`."""
        times = min(most, 1 + max(self.done, 0) // _CALLS_PER_DOUBLING, most_work)
        sunk = np.zeros((times, self._sinks), self._row.sums.dtype)
        multiply = _multiply.sized(min(times * self._pace, most_work) if least else 0)
        self._count, done, work, highest, error = multiply(self._matrix, self._row, self._count, sunk, most_work, least)
        self.done, self._work, self._error = self.done + done, self._work + work, self._error + error
        self._highest, self._pace = max(self._highest, highest), work // done
        return sunk[:done], work

    def _squaring_work(self, moves: int, cost: float) -> float:
        return moves.bit_length() * len(self._matrix.states) ** 3 * cost

    def advance(self, most: int) -> Array:
        """Make at least one move, and at most this many. Return by move and sink the probability that arrived there."""
        raise NotImplementedError

    def total(self) -> float:
        """Return the sum of the probabilities, which falls as they leave the sinks."""
        raise NotImplementedError

    def _period(self) -> int:
        """Return a number of moves after which the distribution is sure to repeat itself, or 0 if none is known."""
        raise NotImplementedError

    def _should_square(self, moves: int) -> bool:
        """Return whether to give up single moves, when the probability has stopped spreading and many are left."""
        raise NotImplementedError


class _FloatStepper(Stepper):
    def advance(self, most: int) -> Array:
        return self._multiplied(most, _FLOATS_AT_A_TIME, LEAST_NORMAL)[0]

    def total(self) -> float:
        return float(self._row.amounts[: self._count].sum())

    def _period(self) -> int:
        """Return 1 if no state with probability is ever left. Floats may also stop changing by rounding alone."""
        return int(self._are_absorbing(self._row.columns[: self._count]).all())

    def _are_absorbing(self, columns: Array) -> Array:
        first, target = self._matrix.first, self._matrix.target
        stays: Array = (first[columns + 1] - first[columns] == 1) & (target[first[columns]] == columns)
        return stays

    def _should_square(self, moves: int) -> bool:
        size, left = len(self._matrix.states) - 1, (moves - self.done) * self._pace
        if size > MOST_IN_FLOATS or not self._matrix.is_whole:
            return left > _MOST_WITHOUT_SQUARING and self._work > BRIEF  # By then, play may well have ended.
        if size <= MOST_IN_FIXED_POINT:
            return left > self._squaring_work(moves, _FIXED_POINT_COST) or moves > _NEGLIGIBLE * self.done / self._error
        squaring = self._squaring_work(moves, _FLOAT_COST)
        is_looser = error_in_floats(self._matrix, self.done) > _MUCH_LOOSER * self._error
        may_end = bool(self._are_absorbing(np.arange(size + 1)).any())  # Then single moves get a brief chance.
        return left > squaring + BRIEF * is_looser and self._work > min(squaring, BRIEF) * may_end


class _ExactStepper(Stepper):
    """A stepper in whole numbers over one denominator, which need no reducing; or in fractions, if that is too long."""

    def __init__(
        self, matrix: MoveMatrix, start: StateDistribution, done: int, work_limit: WorkLimit, sinks: int
    ) -> None:
        super().__init__(matrix, start, done, work_limit, sinks)
        self._in_fractions, self._earlier, self._earlier_done = matrix, start, done
        self._scale = common_multiple(entry.denominator for entry in matrix.probability)
        self._denominator = self._scale and common_multiple(each.denominator for each in start.probability)
        if self._scale and self._denominator:
            whole = np.frompyfunc(mpz, 1, 1)
            self._matrix = matrix._replace(probability=whole(matrix.probability * self._scale))
            self._row.amounts[: self._count] = whole(start.probability * self._denominator)
        self._checked_bits = 0

    def distribution(self) -> StateDistribution:
        found = super().distribution()
        return found._replace(probability=as_fractions(found.probability) / (self._denominator or 1))

    def total(self) -> float:
        amounts = self._row.amounts[: self._count]
        return float(fraction(amounts.sum(), self._denominator) if self._denominator else amounts.astype(float).sum())

    def advance(self, most: int) -> Array:
        is_wide = self._denominator and self._count >= _WORTH_ARRAYS
        sunk, work = self._multiplied_in_arrays() if is_wide else self._multiplied(most, _EXACT_AT_A_TIME, 0)
        if not (self._scale and self._denominator):
            self._work_limit.spend(work, self._row.amounts[0])
            return sunk
        for moves, sink in np.argwhere(sunk).tolist():
            sunk[moves, sink] = fraction(sunk[moves, sink], self._denominator * self._scale ** (moves + 1))
            self._work_limit.spend(1, sunk[moves, sink])
        self._denominator *= self._scale ** len(sunk)
        self._work_limit.spend(work * (1 + self._denominator.bit_length() / _BITS_PER_OPERATION))
        if has_grown(self._denominator, self._checked_bits):
            amounts = self._row.amounts[: self._count]
            self._denominator, is_short = cancel(amounts, self._denominator)
            self._checked_bits = self._denominator.bit_length()
            if not is_short:
                amounts[:] = amounts * fraction(1, self._denominator)
                self._matrix, self._denominator = self._in_fractions, None
        return sunk

    def _multiplied_in_arrays(self) -> tuple[Array, int]:
        """Do as `_multiplied` does for one move, but on whole arrays, since long numbers keep a kernel interpreted."""
        matrix, (columns, amounts, _, sums, _) = self._matrix, self._row
        first, end = matrix.first[columns[: self._count]], matrix.first[columns[: self._count] + 1]
        entries = runs(first, end)
        target = matrix.target[entries]
        np.add.at(sums, target, amounts[: self._count].repeat(end - first) * matrix.probability[entries])
        sunk = sums[len(matrix.error) - self._sinks : len(matrix.error)].copy()
        reached = np.unique(target)
        self._count, self._highest = len(reached), int(reached.max(initial=self._highest))
        columns[: self._count], amounts[: self._count] = reached, sums[reached]
        sums[reached] = 0
        self.done, self._work, self._pace = self.done + 1, self._work + len(entries), len(entries)
        return sunk[None], len(entries)

    def _period(self) -> int:
        """Return the moves since this was last asked, if the distribution is as it was then."""
        earlier, period = self._earlier, self.done - self._earlier_done
        self._earlier, self._earlier_done = self.distribution(), self.done
        is_alike = np.array_equal(earlier.states, self._earlier.states)
        return period if is_alike and (earlier.probability == self._earlier.probability).all() else 0

    def _should_square(self, moves: int) -> bool:
        # Fractions that do not grow mostly come from powers that stay sparse, whose squares cost little.
        is_growing = 4 * max(each.denominator for each in self._earlier.probability).bit_length() > self.done
        return not is_growing or (moves - self.done) * self._pace > self._squaring_work(moves, _FRACTION_COST)
