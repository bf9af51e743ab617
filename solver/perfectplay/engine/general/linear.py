"""Solves x = b + P x, where P is a Markov chain's matrix and the chain is sure to leave: exactly, or in floats."""

import heapq
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from perfectplay.cores import hold_new_blas
from perfectplay.engine.effort import Effort
from perfectplay.jit import Array, interruptibly
from perfectplay.memory import RESERVE, free_memory, require_memory
from perfectplay.progress import pulse
from perfectplay.rules.numbers import Exact, fraction

if TYPE_CHECKING:
    from sympy.polys.matrices import DomainMatrix

Solver = Callable[[Array], Array]

_SMALLEST_CORE = 24
_LARGEST_DENSE = 64
_WIDEST_BAND = 1000
_ITERATION_BYTES = 600  # For each state: LGMRES keeps some 70 vectors.


def factor(
    size: int, source: Array, after: Array, probability: Array, effort: Effort, transposed: bool = False
) -> Solver:
    """P has these entries, which may repeat. Those whose `after` is -1 leave; a row with none is all zeros.

    If `transposed`, it solves x = b + x P instead, and no `after` may be -1.
    """
    if probability.dtype == object:
        source, after = (after, source) if transposed else (source, after)
        return Elimination(size, source, after, probability, effort).solve
    effort.tick()
    moved, within = source != after, (source != after) & (after >= 0)
    pivots = np.where(np.bincount(source, minlength=size), np.bincount(source[moved], probability[moved], size), 1.0)
    source, after = (after, source) if transposed else (source, after)
    if size <= _LARGEST_DENSE:
        dense = np.diag(pivots)
        np.subtract.at(dense, (source[within], after[within]), probability[within])
        return lambda b: np.linalg.solve(dense, b)
    return _sparse(pivots, source[within], after[within], probability[within])


def _has_room_for_factors(size: int, band: float) -> bool:
    """SuperLU cannot be stopped, so its fill is guessed, a little above what grids of two and three dimensions have."""
    need = 24 * size * min(2 * band + 4, 20 + 8 * math.sqrt(band) + band**2 / math.sqrt(size) / 16)
    return need < RESERVE / 2 or need + RESERVE < free_memory()


def _sparse(pivots: Array, rows: Array, columns: Array, entries: Array) -> Solver:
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
    """Takes out states one by one, the least connected first (Markowitz), and leaves a dense core to SymPy."""

    def __init__(self, size: int, source: Array, after: Array, probability: Array, effort: Effort) -> None:
        self._effort = effort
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
                effort.spend(operations, next(iter(row.values()), 0))
                operations = 0
        self._core = [key % size for key in heap]

    def solve(self, b: Array) -> Array:
        columns = [self._forward(column) for column in b.T.tolist()]
        if self._core:
            self._solve_core(columns)
        for x in columns:
            for state, _, _ in reversed(self._steps):
                total = x[state]
                for target, chance in self._rows[state].items():
                    if x[target]:
                        total = total + chance * x[target]
                x[state] = total
            self._effort.spend(8 * len(x), x[0])
        return np.array(columns, object).T

    def determinant(self) -> Exact:
        """Of I - P."""
        determinant = fraction(1) / math.prod(scale for _, scale, _ in self._steps if scale)
        if self._core:
            matrix, scales = self._whole_core()
            determinant *= fraction(int(interruptibly(matrix.det)), math.prod(scales))
        return determinant

    def _forward(self, x: list[Exact]) -> list[Exact]:
        for state, scale, shares in self._steps:
            if x[state]:
                if scale:
                    x[state] *= scale
                for reader, share in shares:
                    x[reader] += share * x[state]
        return x

    def _whole_core(self) -> tuple["DomainMatrix", list[int]]:
        """The core's matrix in whole numbers, and what each row was multiplied by. Its elimination is paid for."""
        core, size = self._core, len(self._core)
        require_memory(400 * size**2)
        rows = [[(state == other) - self._rows[state].get(other, 0) for other in core] for state in core]
        scales = [math.lcm(*(int(entry.denominator) for entry in row)) for row in rows]
        self._effort.spend(size**3 / 4, fraction(1 << size * max(scales).bit_length() // 4))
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
