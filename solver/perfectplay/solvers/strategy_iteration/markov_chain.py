"""Policy evaluation: the Markov chain that a policy makes of a component, and the linear systems that value it.

Discount by a small rate, and let it vanish. The value is then the Laurent series

    gain / rate + total + rate * delay + ...

The gain is the long-run reward per move, and is 0 wherever the total is finite; elsewhere `total` is the bias. Ranking
moves by those three terms, as in sensitive discount optimality, gives optimal totals with rewards of either sign and
with endless play.
"""

import functools
import heapq
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from perfectplay.runtime.kernels import Array, interruptibly
from perfectplay.runtime.numbers import Exact, fraction
from perfectplay.runtime.progress import pulse
from perfectplay.runtime.resources import RESERVE, free_memory, hold_new_blas, require_memory
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.components import component_labels
from perfectplay.solvers.results import FALLS, RISES, SWINGS, TINY, as_floats
from perfectplay.solvers.strategy_iteration.component import Component, Policy
from perfectplay.statespace.graph import offsets

if TYPE_CHECKING:
    from sympy.polys.matrices import DomainMatrix

Solver = Callable[[Array], Array]

WORK_PER_UNKNOWN = 8  # The operations that an exact solve is reckoned to take.

_SMALLEST_CORE = 24
_LARGEST_DENSE = 64
_WIDEST_BAND = 1000
_ITERATION_BYTES = 600  # For each state: LGMRES keeps some 70 vectors.
_ROUNDING_TIES = 2**17  # This many times the gap that is a tie covers the rounding in a sum of 2**24 branches.


class Chain:
    """The Markov chain of a policy on a component, with its values by state and player.

    `total` is counted from the endless payoff. `gain` is None if it is 0 for everyone. `closed` labels the closed
    classes.
    """

    def __init__(self, component: Component, policy: Policy, work_limit: WorkLimit) -> None:
        self.component, self.policy = component, policy
        self._branches, counts = component.branches(policy.moves)
        self._source = np.repeat(component.owner[policy.moves], counts)
        self._after = component.after[self._branches]
        self._probability = component.probability[self._branches]
        if policy.weights is not None:
            self._probability = self._probability * np.repeat(policy.weights, counts)
        self._first = offsets(np.bincount(self._source, minlength=component.size))
        self.closed = self._closed_classes()
        # Each closed class has a reference state, and play there is measured from one return to it to the next.
        labels, references = np.unique(self.closed, return_index=True)
        self._references = references[labels >= 0]
        free = ~np.isin(self._source, self._references) if len(self._references) else slice(None)
        self._solver = self._factor(self._source[free], self._after[free], self._probability[free], work_limit)
        paid = self._mean(component.paid[self._branches])
        self.gain: Array | None = None
        if component.gain_beyond is not None:
            self.gain = self._until_reference(self._mean(component.gain_beyond[self._branches]))
        if len(self._references) and (rates := self._per_move(paid)).any():
            self.gain = self._from_references(rates) + (0 if self.gain is None else self.gain)
        self.total = self._centred(paid if self.gain is None else paid - self.gain)

    @functools.cached_property
    def delay(self) -> Array:
        """The third term of the Laurent series, by state and player."""
        return self._centred(-self.total)

    @property
    def value(self) -> Array:
        """The total by state and player, with the endless payoff added back."""
        return self.total + self.component.endless if self.component.endless.any() else self.total

    @functools.cached_property
    def is_played(self) -> Array:
        """Whether the policy plays each move."""
        is_played = np.zeros(len(self.component.owner), bool)
        is_played[self.policy.moves] = True
        return is_played

    @functools.cached_property
    def contenders(self) -> Array:
        """The unplayed moves, except those that floats prove worse for their mover, since fractions are slow to add."""
        component = self.component
        moves = np.flatnonzero(~self.is_played)
        if not component.exact or self.gain is not None or not len(moves):
            return moves
        total, paid = as_floats(self.total), as_floats(component.paid)
        with np.errstate(all="ignore"):  # An overflow proves nothing, and keeps the move.
            gain, tie = component.floats.advantage(moves, component.move_mover[moves], total, paid)
            return moves[~(gain < -_ROUNDING_TIES * tie - TINY * (1 + abs(total).max() + abs(paid).max()))]  # type: ignore[no-any-return]

    @functools.cached_property
    def drift(self) -> Array:
        """The flags RISES, FALLS and SWINGS by state and player, for what play from there may do to the total."""
        component = self.component
        drift = np.zeros(self.total.shape, np.uint8)
        if len(self._references):
            paying = (component.reward[self._branches] != 0) & (self.closed[self._source] >= 0)[:, None]
            gain = np.zeros(drift.shape) if self.gain is None else self.gain
            kinds = np.where(gain > 0, RISES, np.where(gain < 0, FALLS, SWINGS)).astype(np.uint8)
            drift |= np.logical_or.reduceat(paying, self._first[:-1]) * kinds
        if component.drift_beyond is not None:
            drift |= np.bitwise_or.reduceat(component.drift_beyond[self._branches], self._first[:-1])
        if drift.any():
            pending = np.flatnonzero(drift.any(axis=1)).tolist()
            for state in pending:
                for source in self._sources[state]:
                    if (drift[state] & ~drift[source]).any():
                        drift[source] |= drift[state]
                        pending.append(source)
        return drift

    @functools.cached_property
    def distance(self) -> Array:
        """The fewest moves from each state in which play may leave, or reach a closed class."""
        steps = dict.fromkeys([-1, *np.flatnonzero(self.closed >= 0).tolist()], 0)
        for state in (pending := list(steps)):
            for source in self._sources[state]:
                if source not in steps:
                    steps[source] = steps[state] + 1
                    pending.append(source)
        return np.array([steps[state] for state in range(self.component.size)])

    @functools.cached_property
    def _sources(self) -> list[list[int]]:
        """The states that lead to each state and, last, those that leave."""
        sources: list[list[int]] = [[] for _ in range(self.component.size + 1)]
        for source, after in zip(self._source.tolist(), self._after.tolist(), strict=True):
            sources[after].append(source)
        return sources

    def moves_left(self) -> Array:
        """Return by state the expected number of moves until play leaves, or settles in a closed class."""
        return self._until_reference((self.closed < 0).astype(float)[:, None])[:, 0]

    def branches_from(self, state: int) -> Array:
        """Return the branches of the moves that the policy plays in a state."""
        return self._branches[self._first[state] : self._first[state + 1]]

    def _factor(self, source: Array, after: Array, probability: Array, work_limit: WorkLimit) -> Solver:
        """Factor the chain's linear system. A subclass with other numbers, such as formulas, overrides this."""
        return factor(self.component.size, source, after, probability, work_limit)

    def _closed_classes(self) -> Array:
        """Return by state a label of its closed class, or -1 if it is transient."""
        labels = component_labels(self._first, self._after)
        leaving = (self._after < 0) | (labels[self._after] != labels[self._source])
        is_open = np.zeros(len(labels) + 1, bool)
        is_open[labels[self._source[leaving]]] = True
        return np.where(is_open[labels], -1, labels)

    def _mean(self, by_branch: Array) -> Array:
        return np.add.reduceat(self._probability[:, None] * by_branch, self._first[:-1])

    def _until_reference(self, by_state: Array) -> Array:
        """Return the expected sum of these rewards until play leaves, or reaches a reference state."""
        by_state = by_state.copy()
        by_state[self._references] = 0
        return self._solver(by_state)

    def _from_references(self, by_reference: Array) -> Array:
        """Return the expected entry of the reference state that play reaches, counting 0 if it leaves."""
        spread = np.zeros((self.component.size, by_reference.shape[1]), by_reference.dtype)
        spread[self._references] = by_reference
        return self._solver(spread)

    def _per_move(self, by_state: Array) -> Array:
        """Return the long-run mean reward in each closed class: the sum over a return, divided by its length."""
        both = np.column_stack([by_state, np.ones(len(by_state), by_state.dtype)])
        rounds = (both + self._mean(self._until_reference(both)[self._after]))[self._references]
        if self.component.exact:
            rounds = rounds * fraction(1)  # Ints would divide to floats.
        return rounds[:, :-1] / rounds[:, -1:]  # type: ignore[no-any-return]

    def _centred(self, by_state: Array) -> Array:
        """Return the expected sum of these rewards for ever, taken so that its long-run mean is 0."""
        total = self._until_reference(by_state)
        if len(self._references) and (means := self._per_move(total)).any():
            total = total - self._from_references(means)
        return total


# Linear systems.


def factor(
    size: int, source: Array, after: Array, probability: Array, work_limit: WorkLimit, transposed: bool = False
) -> Solver:
    """Return a function that solves x = b + P x, exactly or in floats, for a Markov chain that is sure to leave.

    P has these entries, which may repeat. Those whose `after` is -1 leave, and a row with none is all zeros. If
    `transposed`, it solves x = b + x P instead, and no `after` may be -1.
    """
    if probability.dtype == object:
        source, after = (after, source) if transposed else (source, after)
        return Elimination(size, source, after, probability, work_limit).solve
    work_limit.tick()
    moved, within = source != after, (source != after) & (after >= 0)
    pivots = np.where(np.bincount(source, minlength=size), np.bincount(source[moved], probability[moved], size), 1.0)
    source, after = (after, source) if transposed else (source, after)
    if size <= _LARGEST_DENSE:
        dense = np.diag(pivots)
        np.subtract.at(dense, (source[within], after[within]), probability[within])
        return lambda b: np.linalg.solve(dense, b)
    return _sparse(pivots, source[within], after[within], probability[within])


def _has_room_for_factors(size: int, band: float) -> bool:
    """Return whether the LU factors of a matrix with this bandwidth are likely to fit in memory.

    SuperLU cannot be stopped, so its fill is guessed, a little above what grids of two and three dimensions have.
    """
    memory = 24 * size * min(2 * band + 4, 20 + 8 * math.sqrt(band) + band**2 / math.sqrt(size) / 16)
    return memory < RESERVE / 2 or memory + RESERVE < free_memory()


def _sparse(pivots: Array, rows: Array, columns: Array, entries: Array) -> Solver:
    """Return a solver by sparse LU with one step of refinement; or by LGMRES, if the factors would be too large."""
    from scipy import sparse
    from scipy.sparse import csgraph, linalg

    size = len(pivots)
    hold_new_blas()
    matrix = (sparse.diags_array(pivots) - sparse.coo_array((entries, (rows, columns)), (size, size))).tocsc()
    place = np.argsort(csgraph.reverse_cuthill_mckee(matrix))
    band = float(np.median(abs(place[rows] - place[columns]))) if len(rows) else 0
    # A well-mixed chain fills its factors in, but is just the kind on which iteration is quick.
    if band > _WIDEST_BAND or not _has_room_for_factors(size, band):
        require_memory(_ITERATION_BYTES * size)

        def iterated(b: Array) -> Array:
            x = np.zeros_like(b)
            for k in range(b.shape[1]):
                for _ in range(3):
                    pulse()
                    residual = b[:, k] - matrix @ x[:, k]
                    x[:, k] += linalg.lgmres(matrix, residual, rtol=1e-7, maxiter=200)[0]
            return x

        return iterated
    try:
        factors = linalg.splu(matrix)  # Not `interruptibly`: SciPy frees factors only on the thread that made them.
    except RuntimeError as error:
        raise np.linalg.LinAlgError from error

    def refined(b: Array) -> Array:
        x = factors.solve(b)
        return np.asarray(x + factors.solve(b - matrix @ x))

    return refined


class Elimination:
    """An exact factorisation of I - P by state elimination.

    It takes out the least connected state first (the Markowitz rule), and leaves a dense core to SymPy.
    """

    def __init__(self, size: int, source: Array, after: Array, probability: Array, work_limit: WorkLimit) -> None:
        self._work_limit = work_limit
        require_memory(500 * size + 200 * len(source))
        rows: list[dict[int, Exact]] = [{} for _ in range(size)]
        users: list[set[int]] = [set() for _ in range(size)]
        for state, target, chance in zip(source.tolist(), after.tolist(), probability.tolist(), strict=True):
            if target >= 0:
                rows[state][target] = rows[state][target] + chance if target in rows[state] else chance
                users[target].add(state)
        # Each step: the state, what its row was scaled by, and the share of it that each remaining row took.
        self._steps: list[tuple[int, Exact, list[tuple[int, Exact]]]] = []
        self._rows, one, operations = rows, fraction(1), 0
        heap = [len(rows[state]) * len(users[state]) * size + state for state in range(size)]
        heapq.heapify(heap)
        while heap:
            listed, state = divmod(heapq.heappop(heap), size)
            row, readers = rows[state], users[state]
            cost = len(row) * len(readers)
            if cost > listed:
                heapq.heappush(heap, cost * size + state)
                continue
            if len(heap) >= _SMALLEST_CORE and 2 * cost > len(heap) ** 2:
                heap.append(state)
                break
            scale = None
            if state in row:
                scale = one / (one - row.pop(state))
                readers.remove(state)
                for target in row:
                    row[target] *= scale
            shares = [(reader, rows[reader].pop(state)) for reader in readers]
            for target, chance in row.items():
                users[target].remove(state)
                users[target] |= readers
                for reader, share in shares:
                    other = rows[reader]
                    other[target] = other[target] + share * chance if target in other else share * chance
            self._steps.append((state, scale, shares))
            operations += 2 * cost + 4
            if operations > 20_000:
                work_limit.spend(operations, next(iter(row.values()), 0))
                operations = 0
        self._core = [key % size for key in heap]

    def solve(self, b: Array) -> Array:
        """Return the x for which x = b + P x, with a column for each column of `b`."""
        columns = b.T.tolist()
        self.solve_in_place(columns)
        for x in columns:
            self._work_limit.spend(WORK_PER_UNKNOWN * len(x), x[0])
        return np.array(columns, object).T

    def solve_in_place(self, columns: list[list[Exact]]) -> None:
        """Replace each b in the list by the x for which x = b + P x. The caller is to count the work."""
        for x in columns:
            self._forward(x)
        if self._core and columns:
            self._solve_core(columns)
        for x in columns:
            for state, _, _ in reversed(self._steps):
                total = x[state]
                for target, chance in self._rows[state].items():
                    if x[target]:
                        total = total + chance * x[target]
                x[state] = total

    def determinant(self) -> Exact:
        """Return the determinant of I - P."""
        determinant = fraction(1) / math.prod(scale for _, scale, _ in self._steps if scale)
        if self._core:
            matrix, scales = self._whole_core()
            determinant *= fraction(int(interruptibly(matrix.det)), math.prod(scales))
        return determinant

    def _forward(self, x: list[Exact]) -> None:
        for state, scale, shares in self._steps:
            if x[state]:
                if scale:
                    x[state] *= scale
                for reader, share in shares:
                    x[reader] += share * x[state]

    def _whole_core(self) -> tuple["DomainMatrix", list[int]]:
        """Return the core's matrix in whole numbers, and each row's multiplier. Its elimination is counted as work."""
        core, size = self._core, len(self._core)
        require_memory(400 * size**2)
        rows = [[(state == other) - self._rows[state].get(other, 0) for other in core] for state in core]
        scales = [math.lcm(*(int(entry.denominator) for entry in row)) for row in rows]
        self._work_limit.spend(size**3 / 4, fraction(1 << size * max(scales).bit_length() // 4))
        return _in_integers(rows, scales), scales

    def _solve_core(self, columns: list[list[Exact]]) -> None:
        core, (matrix, scales) = self._core, self._whole_core()
        common = math.lcm(*(int(x[state].denominator) for x in columns for state in core))
        right = _in_integers([[x[state] for x in columns] for state in core], [scale * common for scale in scales])
        tops, bottom = interruptibly(lambda: matrix.solve_den(right))
        for state, row in zip(core, tops.to_list(), strict=True):
            for x, top in zip(columns, row, strict=True):
                x[state] = fraction(int(top), int(bottom) * common)


def _in_integers(rows: list[list[Exact]], scales: list[int]) -> "DomainMatrix":
    from sympy import ZZ
    from sympy.polys.matrices import DomainMatrix

    entries = [[ZZ(int(entry * scale)) for entry in row] for row, scale in zip(rows, scales, strict=True)]
    return DomainMatrix(entries, (len(rows), len(rows[0])), ZZ)
