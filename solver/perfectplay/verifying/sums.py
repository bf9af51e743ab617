"""Checks the nim-values of parts, and of heaps, by the mex rule."""

import numpy as np

from perfectplay.engine.kernels.grundy import nim_values
from perfectplay.engine.nimbers import mex, nim_sum
from perfectplay.engine.order import solving_order
from perfectplay.explore.exploration import assemble
from perfectplay.graph import Edges, first_edges
from perfectplay.progress import Monitor
from perfectplay.rules.base import State
from perfectplay.rules.heaps import declared_digits, is_declared
from perfectplay.rules.views.base import View
from perfectplay.rules.views.impartial import PartsView
from perfectplay.sums.heaps import HeapOracle
from perfectplay.sums.nim_sequence import NimSequence, reached_values
from perfectplay.sums.parts import SumOracle
from perfectplay.sums.periods import find_period
from perfectplay.verifying.failures import StaleError, missing_start, wrong_nim_value
from perfectplay.verifying.pieces import not_stored
from perfectplay.verifying.reach import breadth_first, roots_of
from perfectplay.verifying.rebuilding import compiled_job, whole
from perfectplay.verifying.resolving import require_nim_values
from perfectplay.verifying.sampling import evenly
from perfectplay.verifying.tables import FIRST_SAMPLE


class PartsCheck:
    def __init__(self, oracle: SumOracle) -> None:
        self._oracle, self._view, self._parts = oracle, PartsView(oracle.view), oracle.parts
        self._edges: Edges | None = None

    def check_a_few(self) -> None:
        _require_normal_play(self._view)
        for start in self._oracle.starts:
            if any(self._parts.find(self._view.key(part)) is None for part in self._view.parts(start)):
                raise missing_start(self._view, start)
        for number in evenly(len(self._parts), FIRST_SAMPLE):
            self._check(number)

    def check_all(self, monitor: Monitor) -> None:
        if not len(self._parts):
            return
        view, piece = whole(self._view, self._parts, compiled_job(self._view, self._parts), monitor)
        edges = self._edges = assemble(view, piece.edges).edges
        order = solving_order(first_edges(edges), edges.target)
        if order.has_cycles:
            part = self._parts[int(order.states[order.size.argmax()])]
            raise StaleError.in_state(view, part, "play can come round again, so nim-values no longer add")
        stored = np.fromiter(map(self._oracle.nim_value, range(len(self._parts))), np.int32)
        require_nim_values(view, self._parts.__getitem__, order, nim_values(edges, order), stored)

    def has_unreachable_states(self, monitor: Monitor) -> bool:
        if self._edges is None:
            return False
        return len(breadth_first(self._edges, self._parts, *roots_of(self._oracle))) < len(self._parts)

    def _check(self, number: int) -> None:
        part = self._parts[number]

        def value_of(after: State) -> int:
            if (found := self._parts.find(self._view.key(after))) is None:
                raise not_stored(self._view, part, after)
            return self._oracle.nim_value(found)

        found = mex({nim_sum(map(value_of, option.states)) for option in self._view.expand(part).options})
        if found != self._oracle.nim_value(number):
            raise wrong_nim_value(self._view, part, found, self._oracle.nim_value(number))


class HeapsCheck:
    """Nim's own rule reads no table."""

    def __init__(self, oracle: HeapOracle) -> None:
        self._oracle, self._view, self._sequence = oracle, oracle.view, oracle.sequence
        self._is_nim = bool(self._view.heap_game.take_any)
        self._last = 0 if self._is_nim else len(self._sequence.values) - 1

    def check_a_few(self) -> None:
        if self._is_nim:
            return
        _require_normal_play(self._view)
        for heap in range(1, min(self._last, FIRST_SAMPLE) + 1):
            self._check(heap)
        sequence, game = self._sequence, self._view.heap_game
        if sequence.proved and not (
            is_declared(game) and find_period(sequence.values, declared_digits(game)) == sequence.proved
        ):
            sequence.proved = None
        if self._oracle.largest > self._last and not sequence.proved:
            raise StaleError(f"it has no nim-value for a heap of {self._oracle.largest:,}, nor a period that is proved")

    def check_all(self, monitor: Monitor) -> None:
        if not self._last:
            return
        fresh = NimSequence(self._view, "auto", monitor)
        fresh.search(self._last, float("inf"))
        found, stored = fresh.up_to(self._last), self._sequence.values
        for heap in np.flatnonzero(found != stored)[:1].tolist():
            raise wrong_nim_value(self._view, (heap,), found[heap], stored[heap])

    def has_unreachable_states(self, monitor: Monitor) -> bool:
        return False  # The heaps that are listed follow from the starts.

    def _check(self, heap: int) -> None:
        values = self._sequence.values
        if (found := mex(reached_values(values, self._view.heap_options(heap)))) != values[heap]:
            raise wrong_nim_value(self._view, (heap,), found, values[heap])


def _require_normal_play(view: View) -> None:
    if not view.has_nim_values:
        raise StaleError("it holds nim-values, and the game is now misere")
