"""Sums of heaps, solved from the nim-values of single heaps."""

import heapq
import math
from collections.abc import Iterable, Iterator
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from perfectplay.cgt.nim_sequence import MOST_HEAPS, NimSequence
from perfectplay.cgt.sums import SPRAGUE_GRUNDY, SumOracle, solve_by_parts
from perfectplay.errors import LimitError, UnknownStateError, brief
from perfectplay.results.in_memory import Settings, solve_densely_if_suited
from perfectplay.results.oracle import Oracle, WholeSumSolution
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.base import ImpartialGame, Move, State
from perfectplay.rules.heaps import (
    LEAVES_NONE,
    LEAVES_ONE,
    LEAVES_TWO,
    HeapGame,
    Heaps,
    is_declared,
    is_heaps,
    replaced,
)
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.impartial import MOST_COUNTED, HeapView
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number
from perfectplay.runtime.progress import Monitor, monitoring
from perfectplay.solvers.sprague_grundy import nim_sum
from perfectplay.statespace.exploration import Limits

# A larger heap has too many options to list, if it can be split or cut to any size.
LARGEST_LISTED = 100_000
_SPARSE_PARTS = 50_000  # The most heaps that are explored one by one, where a table of all would be too large.


class _SingleHeaps:
    """The states that consist of one heap, of each size from 1 to `count`."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int, /) -> State:
        return (index + 1,)

    def find(self, key: State, /) -> int | None:
        return int(key[0]) - 1 if is_heaps(key) and len(key) == 1 and 0 < key[0] <= self._count else None


@frozen
class _LoneHeap(ImpartialGame[int, int]):
    """One heap of a game that never splits it, as a plain int, which is much quicker to explore than a tuple."""

    game: HeapGame

    def moves(self, heap: int, /) -> Iterator[int]:
        if heap:
            for option in self.game.options(heap):
                yield sum(option)


def _as_heaps(lone_heap: Move) -> Move:
    return (lone_heap,) if lone_heap else ()


class HeapOracle(SumOracle):
    """An oracle for a heap game, which reads a nim-sequence. It answers for heaps up to the starts' `largest`."""

    view: HeapView

    def __init__(self, view: HeapView, starts: list[State], settings: Settings, sequence: NimSequence) -> None:
        self.sequence, self.largest = sequence, largest_heap(starts)
        first_few = LARGEST_LISTED if view.heap_game.take_any else len(sequence.values) - 1
        listed = self.largest if self.largest <= MOST_HEAPS else first_few
        super().__init__(view, starts, settings, _SingleHeaps(listed), int)
        self._lone_solution: TableOracle | None = None
        self._has_many_options = view.heap_game.take_any or sequence.splits
        self.has_quick_best_moves = bool(view.heap_game.take_any)

    def for_view(self, view: View) -> Self:
        assert isinstance(view, HeapView)
        sequence = NimSequence(view, self.settings.backend, self.settings.monitor)
        sequence.values, sequence.proved = self.sequence.values, self.sequence.proved
        return type(self)(view, [view.start(), *self.starts[1:]], self.settings, sequence)

    def known_reachable(self) -> Array:
        return np.arange(min(largest_heap(self.starts), len(self.states)))

    def grundy(self, state: State, if_quick: bool = False) -> int | None:
        total = self._nim_sum(self._heaps(state))
        return None if self.view.heap_game.misere else total

    def wins(self, state: State) -> bool:
        heaps = self._heaps(state)
        # Misere Nim is played as Nim until no heap has more than one token (Bouton, 1901).
        return (self._nim_sum(heaps) != 0) != (bool(self.view.heap_game.misere) and max(heaps, default=0) <= 1)

    def choices(self, state: State) -> list[Option]:
        if self._has_many_options and max(self._heaps(state), default=0) > LARGEST_LISTED:
            raise LimitError(f"a heap of more than {LARGEST_LISTED:,} has too many moves to list; ask for best_moves")
        return super().choices(state)

    def move_count(self, state: State) -> int:
        heaps = filter(None, self._heaps(state))
        return sum(heaps if self._has_many_options else map(self.sequence.view.count_options, heaps))

    def best_moves(self, state: State) -> list[Move]:
        heaps = self._heaps(state)
        total, is_misere = self._nim_sum(heaps), self.view.heap_game.misere
        is_won = self.wins(state) if is_misere else total != 0
        moves: dict[Move, None] = {}
        for index, heap in enumerate(heaps):
            options = self._options(heap, total, is_won) if heap else ()
            if is_won and not is_misere:  # A winning move leaves a nim-sum of 0.
                wanted = total ^ self.sequence.at(heap)
                options = [option for option in options if self._nim_sum(option) == wanted]
            for option in options:
                moves[replaced(heaps, index, option)] = None
        return [move for move in moves if not self.wins(move)] if is_won and is_misere else list(moves)

    def remoteness(self, state: State, if_quick: bool = False) -> int | None:
        heap = self._lone_heap(state)
        return super().remoteness(state, if_quick) if heap is None else self._lone_heap_solution(heap).remoteness(heap)

    def policy(self, state: State) -> dict[Move, Number]:
        heap = self._lone_heap(state)
        if heap is None:
            return super().policy(self._heaps(state))
        return {_as_heaps(left): 1 for left in self._lone_heap_solution(heap).policy(heap)}

    def play_quickly(self, state: State) -> dict[Move, Number]:
        return super().play_quickly(self._heaps(state)) if self._lone_heap(state) is None else self.policy(state)

    def finds_quickest_from(self, state: State) -> bool:
        return self._lone_heap(state) is not None or super().finds_quickest_from(state)

    def whole_sum_solution(self, monitor: Monitor) -> WholeSumSolution | None:
        if self._lone_heap((len(self.parts),)) is None:
            return super().whole_sum_solution(monitor)
        heaps: list[State] = list(range(1, len(self.parts) + 1))
        return self._solved_from(view_of(_LoneHeap(self.view.heap_game)), heaps, monitor, own_move=_as_heaps)

    def _lone_heap(self, state: State) -> int | None:
        """Return the state's only heap, if no move splits it and it is small enough to solve; or else None."""
        heaps = [heap for heap in self._heaps(state) if heap]
        lone = len(heaps) == 1 and self.sequence.declared and not self._has_many_options
        return heaps[0] if lone and heaps[0] * max(len(self.sequence.digits), 4) <= MOST_HEAPS else None

    def _lone_heap_solution(self, heap: int) -> TableOracle:
        """Return a state-by-state solution of the one-heap game that holds this heap."""
        if self._lone_solution is None or self._lone_solution.states.find(heap) is None:
            # A second question suggests many more, so it takes in all the heaps up to twice as far.
            starts: list[State] = [heap, *range(min(2 * heap + 100, self.largest) if self._lone_solution else 0)]
            with monitoring(None) as monitor:
                settings = self.settings.within(Limits(None, monitor))
                self._lone_solution = solve_densely_if_suited(view_of(_LoneHeap(self.view.heap_game)), starts, settings)
        return self._lone_solution

    def _likely_questions(self, state: State, most: int) -> list[State]:
        """Return the state with each size of its largest heap up to double, or none if those are over `most`."""
        *others, heap = sorted(self._heaps(state)) or [0]
        count = min(2 * heap, self.largest)
        return [(*others, size) for size in range(1, count + 1)] if count <= most else []

    def _refuse_if_too_large(self, state: State, most: int | None) -> None:
        heaps = [heap for heap in self._heaps(state) if heap]
        largest, game = max(heaps, default=0), self.view.heap_game
        at_least = math.prod(heap + 1 for heap in heaps) // math.factorial(len(heaps)) if game.take_any else largest
        is_too_large = at_least > (most if most and self._has_many_options else MOST_HEAPS)
        if is_too_large or (most and self._too_large and self._leaves_too_large_a_heap(largest, most)):
            raise LimitError(f"that needs every state of the whole sum {brief(state)}, and there are too many")

    def _leaves_too_large_a_heap(self, heap: int, most: int) -> bool:
        """Return whether an option of this heap leaves one that is already known to lead to over `most` states."""
        options = self.view.heap_options(heap) if heap else ()
        return any(((left,), most) in self._too_large for option in options for left in option)

    def _options(self, heap: int, total: int, is_won: bool) -> Iterable[Heaps]:
        """Return a heap's options, or at least some with each nim-value that could matter in a sum with this total."""
        game = self.view.heap_game
        if (heap > LARGEST_LISTED and self._has_many_options) or (is_won and game.take_any):
            return self._some_options(heap, total)
        return game.options(heap) if self.sequence.declared else self.view.heap_options(heap)

    def _some_options(self, heap: int, total: int) -> Iterator[Heaps]:
        """Yield some options of a heap that can be split or cut to any size, with each nim-value that could matter."""
        if self.view.heap_game.take_any:
            sizes = sorted({heap - 1, heap ^ total, (heap ^ total) ^ 1}, reverse=True)
            yield from ((left,) for left in sizes if left < heap)
        else:
            period = self.sequence.proved
            most = max(period.preperiod, 1) + period.period - 1 if period else heap
            for taken, digit in self.sequence.digits:
                left = heap - taken
                if (left == 0 and digit & LEAVES_NONE) or (left > 0 and digit & LEAVES_ONE):
                    yield (left,)
                if digit & LEAVES_TWO:
                    yield from ((smaller, left - smaller) for smaller in range(1, min(left // 2, most) + 1))

    def _nim_sum(self, heaps: Heaps) -> int:
        return nim_sum(map(self.sequence.at, heaps))

    def _heaps(self, state: State) -> Heaps:
        if not is_heaps(state):
            raise UnknownStateError(f"{brief(state)} is not a state of a heap game: those are tuples, such as (5,)")
        if max(state, default=0) > self.largest:
            raise self.unknown(state)
        return tuple(map(int, state))


def largest_heap(states: Iterable[State]) -> int:
    """Return the size of the largest heap in any of these states."""
    return max(max(cast("Heaps", state), default=0) for state in states)


def _is_dense(view: HeapView, heap: int) -> bool:
    """Return whether play from a huge heap seems to reach too many others, to judge by the largest that it reaches."""
    if view.count_options(heap) == MOST_COUNTED:
        return True
    seen, waiting, listed = {heap}, [-heap], 0
    while waiting and listed < 2 * _SPARSE_PARTS:
        options = view.heap_options(-heapq.heappop(waiting))
        listed += len(options)
        parts = {part for option in options for part in option if part} - seen
        seen |= parts
        for part in parts:
            heapq.heappush(waiting, -part)
    # Every heap above the next in line has been seen, and the rest are taken to lie as close together.
    return bool(waiting) and (len(seen) - len(waiting)) * heap > MOST_HEAPS * (heap + waiting[0])


def solve_heaps(view: HeapView, starts: list[State], settings: Settings) -> Oracle | None:
    """Solve a heap game from its nim-sequence. Return None if it must be solved state by state.

    That is so under misere play, where the Sprague-Grundy theorem does not hold, except for Nim itself.
    """
    game, largest, max_states = view.heap_game, largest_heap(starts), settings.limits.max_states
    if game.misere and not game.take_any:
        if largest > MOST_HEAPS and (is_declared(game) or (not max_states and _is_dense(view, largest))):
            raise LimitError(
                f"under misere play every state must be solved, and a heap of {largest:,} has too many; start from a "
                "smaller one"
            )
        return None
    sequence = NimSequence(view, settings.backend, settings.monitor)
    try:
        sequence.cover(int(largest), max_states)
    except LimitError as too_large:
        if is_declared(game) or max_states or view.count_options(largest) > 1000:
            raise
        try:  # Only a few heaps may be reachable, as when moves halve them.
            return solve_by_parts(view, starts, settings.within(evolve(settings.limits, max_states=_SPARSE_PARTS)))
        except LimitError:
            raise too_large from None
    methods: tuple[str, ...] = ("Bouton's theorem" if game.take_any else SPRAGUE_GRUNDY,)
    if sequence.proved:
        methods += ("Guy-Smith periodicity theorem",)
    oracle = HeapOracle(view, starts, settings, sequence)
    return oracle.solved_by(methods, "compiled" if sequence.ran_compiled else "python")
