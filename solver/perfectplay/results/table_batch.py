"""Goes through a solution in batches, which are read from its table's arrays wherever that is possible."""

import functools
import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from perfectplay.results.batch import (
    DRAWN,
    LOST,
    UNKNOWN,
    WON,
    Batch,
    Branches,
    Choices,
    MoveRows,
    Moves,
    Values,
    coded_vectors,
)
from perfectplay.results.columns import Coded, Columns
from perfectplay.results.matrix import MixedStrategy
from perfectplay.results.move_values import MoveValues, move_values_of
from perfectplay.results.oracle import Oracle, Selection, may_hold_a_set
from perfectplay.results.response_batch import ResponseBatch
from perfectplay.results.sum_batch import PartsBatch, QuickPartsBatch, WholeSumBatch
from perfectplay.results.table import GraphTable, ResultTable
from perfectplay.results.table_oracle import TableOracle
from perfectplay.results.valued_moves import ValuedMoves, moves_as_recorded, moves_in_graph, moves_relisted
from perfectplay.rules.base import BOTH, CHANCE, State
from perfectplay.rules.views.base import View
from perfectplay.rules.views.strategies import ConcreteView, StrategyView
from perfectplay.rules.views.turns import MovesByPlayer, joint_moves
from perfectplay.rules.views.wrappers import Detail
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import Monitor, pulsing
from perfectplay.solvers.results import ENDLESS, UNBOUNDED, GraphResults, tie_width
from perfectplay.statespace.backends import CompilePolicy
from perfectplay.statespace.exploration import States
from perfectplay.statespace.graph import LEAST_COLUMNS, first_branches

if TYPE_CHECKING:
    from perfectplay.results.listing import Listing, MoveLister
    from perfectplay.results.matrix import SolvedMatrix
    from perfectplay.statespace.compiled import StateRows

WORTH_COMPILING = 3_000  # States that have a usual number of branches.
BATCH_SIZE = 1 << 16
_USUAL_BRANCHES = 4
_GAIN_FROM_A_GRAPH = 10  # How many times quicker the interpreter is if it need only name the moves of a graph.
_HASHED_PER_STATE = 500  # The states that can be put in a hash table while the interpreter values one state's moves.
_MOST_VECTORS_COPIED = 50_000  # Machine code would keep its own copies of a game's distinct payoffs and rewards.
_STATES_SAMPLED, _STATES_WEIGHED = 3, 1_000  # To size a streamed batch, so many are sampled among so many.
_FIRST_STREAMED, _MOST_STREAMED = 1 << 7, 1 << 14  # States in a batch.
_AHEAD = 2  # The batches whose moves are listed before they are needed.


def batches(oracle: Oracle, monitor: Monitor, if_quick: bool = False, in_any_order: bool = False) -> Iterator[Batch]:
    """Yield a solution's states in batches, in listed order. There is at least one, though it may be empty.

    `if_quick` is as in `Batch`. With `in_any_order`, the listed order is not worked out if all the states are listed.
    """
    selection, batch_of = oracle.selection(), batch_maker(oracle, monitor, if_quick)
    count = len(oracle.states if selection is None else selection)
    if in_any_order and count == len(oracle.states):
        selection = None
    for first in range(0, max(count, 1), BATCH_SIZE):
        monitor.tick(f"reading {oracle.unit}s", first, count)
        yield batch_of(_numbers(selection, first, min(first + BATCH_SIZE, count)))


def streamed_batches(oracle: Oracle, monitor: Monitor, if_quick: bool = True) -> Iterator[Batch]:
    """Yield the states as `batches` does, for a reader who keeps none of them, and may stop early.

    The first batches are small, so that they come at once. Later ones grow as far as their moves take little memory.
    """
    selection, batch_of = oracle.selection(), batch_maker(oracle, monitor, if_quick)
    count = len(oracle.states if selection is None else selection)
    first, size = 0, _FIRST_STREAMED
    while first < count:
        numbers = _numbers(selection, first, min(first + size, count))
        if isinstance(oracle, TableOracle):
            numbers = _within_a_batch(oracle, numbers)
            size = min(2 * len(numbers), _MOST_STREAMED)
        yield batch_of(numbers)
        first += len(numbers)


def _within_a_batch(oracle: TableOracle, numbers: Array) -> Array:
    """Return as many of these numbers, from the first on, as have no more branches than the largest usual batch."""
    room: float = _MOST_STREAMED
    for first in range(0, len(numbers), _STATES_WEIGHED):  # The branching may change sharply from layer to layer.
        weight = _weight(oracle.view, oracle.table, piece := numbers[first : first + _STATES_WEIGHED])
        if weight * len(piece) >= room:
            return numbers[: first + math.ceil(room / weight)]
        room -= weight * len(piece)
    return numbers


def unpacked(oracle: TableOracle, states: States) -> Iterator[State]:
    """Iterate over a table's states, or over a selection of them. All but the first few are unpacked in bulk."""
    yield from map(states.__getitem__, range(done := min(_FIRST_STREAMED, len(states))))
    selection, batch_of = states if isinstance(states, Selection) else None, batch_maker(oracle, Monitor())
    while done < len(states):
        end = min(done + min(done, _MOST_STREAMED), len(states))
        yield from batch_of(_numbers(selection, done, end)).states
        done = end


def _numbers(selection: Selection | None, first: int, end: int) -> Array:
    return np.arange(first, end) if selection is None else selection.first_numbers(end)[first:]


def _weight(view: View, table: ResultTable, numbers: Array) -> float:
    """Estimate how many times the usual number of branches the states with these numbers have. It is at least 1."""
    if isinstance(table, GraphTable):
        edges = table.graph.edges
        first, end = (first_branches(edges, edges.first_move.take(each)) for each in (numbers, numbers + 1))
        branches = float((end - first).mean())
    else:
        sample = numbers[len(numbers) // (2 * _STATES_SAMPLED) :: len(numbers) // _STATES_SAMPLED + 1].tolist()
        options = (option for number in sample for option in view.expand(table.states[number]).options)
        branches = sum(len(option.states) for option in options) / len(sample)
    return max(branches / _USUAL_BRANCHES, 1)


def listed_batches(oracle: Oracle, monitor: Monitor, for_values: bool) -> Iterator[Batch]:
    """Yield the same as `batches`, with the moves of each listed on another thread while the last is in use."""
    with ThreadPoolExecutor(1) as pool:
        waiting: deque[Future[Batch]] = deque()
        for batch in batches(oracle, monitor):
            waiting.append(pool.submit(batch.listed_ahead, for_values))
            if len(waiting) > _AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def batch_maker(oracle: Oracle, monitor: Monitor, if_quick: bool = False) -> Callable[[Array], Batch]:
    """Return a function from distinct state numbers to a batch of the quickest kind that suits an oracle."""
    if isinstance(oracle, TableOracle):
        table_batch = functools.partial(TableBatch, oracle, code=MachineCode(oracle), if_quick=if_quick)
        if oracle.is_perfect_play:
            return table_batch
        return functools.partial(ResponseBatch, oracle, table_batch=table_batch)
    if not oracle.is_by_parts or not len(oracle.listed_states):
        return functools.partial(Batch, oracle, if_quick=if_quick)
    if if_quick:
        return functools.partial(QuickPartsBatch, oracle)
    if whole := oracle.whole_sum_solution(monitor):
        whole_batch = batch_maker(whole.oracle, monitor)
        return functools.partial(WholeSumBatch, oracle, solution=whole, whole_batch=whole_batch)
    return functools.partial(PartsBatch, oracle)


class MachineCode:
    """The compiled code that the batches of one table share. Each part is made once enough has been asked of it."""

    def __init__(self, oracle: TableOracle) -> None:
        # Of a best response, only the moves of the free player are listed, which are the game's own.
        view = ConcreteView(oracle.view.inner) if isinstance(oracle.view, StrategyView) else oracle.view
        self._oracle, self._view = oracle, view.for_another_thread()
        self._listers: dict[Detail, MoveLister] = {}
        self._policies = {detail: CompilePolicy(self._view, "silent", WORTH_COMPILING) for detail in Detail}
        self._work = dict.fromkeys(Detail, 0.0)

    def listing(self, numbers: Array, detail: Detail) -> "Listing | None":
        """Return the moves of the states with these numbers, or None if the interpreter is to list them."""
        table, policy = self._oracle.table, self._policies[detail]
        if table.layout is None or self._oracle.is_simultaneous or not len(numbers) or not policy.may_compile:
            return None
        if detail not in self._listers:
            self._work[detail] += len(numbers) * (_weight(self._view, table, numbers) if detail > Detail.MOVERS else 1)
            if not policy.pays(self._work[detail] - (self._hashing if detail == Detail.SUCCESSORS else 0)):
                return None
            from perfectplay.results.listing import MoveLister

            view = self._view.for_another_thread()
            self._listers[detail] = MoveLister(view, table.states, table.layout, detail, policy)
        return self._listers[detail].listing(table.rows_at(numbers))

    @property
    def _hashing(self) -> float:
        """The work of making `numbers_of`, in states that the interpreter could list meanwhile."""
        return 0 if hasattr(self._oracle.states, "numbers_of") else len(self._oracle.states) / _HASHED_PER_STATE

    @functools.cached_property
    def numbers_of(self) -> Callable[[Array], Array] | None:
        """A function from rows to state numbers; or None for a store whose states do not fit in memory."""
        try:
            states = self._oracle.table.rows() if self._hashing else self._oracle.states
        except MemoryError:
            return None
        return cast("StateRows", states).numbers_of


class TableBatch(Batch):
    """A batch that is read from a table's arrays. It asks the oracle only what they cannot tell."""

    oracle: TableOracle

    def __init__(self, oracle: TableOracle, numbers: Array, code: MachineCode, if_quick: bool) -> None:
        super().__init__(oracle, numbers, if_quick)
        self._table, self._code = oracle.table, code

    @functools.cached_property
    def _results(self) -> GraphResults:
        return self._table.results_at(self.numbers)

    @functools.cached_property
    def _listings(self) -> "dict[Detail, Listing | None]":
        return {}

    def _listing(self, detail: Detail) -> "Listing | None":
        """Return a listing of the batch's moves, with at least this much detail."""
        for known, listing in self._listings.items():
            if known == detail or (listing and known > detail):
                return listing
        return self._listings.setdefault(detail, self._code.listing(self.numbers, detail))

    def listed_ahead(self, for_values: bool) -> Self:
        self._listing(Detail.SUCCESSORS if for_values or not self._table.keeps_order else Detail.MOVES)
        return self

    @functools.cached_property
    def _valued_listing(self) -> "tuple[Listing, MoveValues] | None":
        listing = self._listing(Detail.SUCCESSORS)
        if listing is None or self._code.numbers_of is None:
            return None
        return listing, move_values_of(listing.view, listing.linked(self._code.numbers_of), self._table)

    @functools.cached_property
    def fields(self) -> Columns:
        if (layout := self._table.layout) is None:
            return super().fields
        from perfectplay.results.unpacking import columns_of_rows

        return columns_of_rows(layout, self._table.rows_at(self.numbers))

    @functools.cached_property
    def states(self) -> list[State]:
        if (layout := self._table.layout) is not None and len(self):
            from perfectplay.results.unpacking import states_of_rows

            with suppress(TypeError, ValueError):  # A store explains why its states no longer fit their classes.
                return states_of_rows(layout, self._table.rows_at(self.numbers))
        return super().states

    @functools.cached_property
    def movers(self) -> Array:
        if self.oracle.is_simultaneous:
            if not isinstance(self._table, GraphTable):
                return super().movers
            recorded = self._table.movers_at(self.numbers)
            return np.where(recorded >= LEAST_COLUMNS, np.int16(BOTH), recorded)
        if self.oracle.view.methods.turn is None:
            return np.zeros(len(self), np.int16)
        if (movers := self._table.movers_at(self.numbers)) is not None:
            return movers
        listing = self._listing(Detail.MOVERS)
        return listing.edges.mover if listing else super().movers

    @functools.cached_property
    def values(self) -> Values:
        arrays = self._results.arrays
        return Values(arrays.value, self._results.scale, arrays.marks & UNBOUNDED == 0)

    @functools.cached_property
    def outcomes(self) -> Array:
        arrays, is_second = self._results.arrays, self.movers == 1
        first, second = arrays.value.T
        if self._results.in_floats:
            is_draw = abs(first - second) <= tie_width(arrays.error, np.where(is_second, second, first))
        else:
            is_draw = first == second
        outcomes = np.where((first > second) == is_second, np.int8(LOST), np.int8(WON))
        outcomes[is_draw] = DRAWN
        outcomes[~self.values.is_finite] = UNKNOWN
        return outcomes

    @functools.cached_property
    def remoteness(self) -> Array:
        length = self._results.arrays.length
        return np.where(self._is_decisive & (length != ENDLESS) & (not self._results.in_floats), length, UNKNOWN)

    @property
    def _is_decisive(self) -> Array:
        if not self.oracle.has_outcomes:
            return np.zeros(len(self), bool)
        is_decisive: Array = (self.outcomes == WON) | (self.outcomes == LOST)
        return is_decisive

    @functools.cached_property
    def nim_values(self) -> Array:
        values = self._table.nim_values_at(self.numbers)
        return super().nim_values if values is None else values

    @functools.cached_property
    def policy(self) -> Coded:
        choice = self._results.arrays.choice
        listing = self._listing(Detail.MOVES) if self._table.keeps_order else None
        if listing and not listing.has_unordered_moves:
            chosen = listing.edges.first_move[:-1] + choice
            return self._policy_from(self.chooses, lambda known: listing.moves(chosen.take(known)))
        if self._valued_listing:
            valued, by_move = self._valued_listing
            is_in_order = not valued.has_unordered_moves
            chosen = by_move.chosen(valued.edges.mover, self._results, self.oracle.has_outcomes, is_in_order)
            return self._policy_from(chosen != UNKNOWN, lambda known: valued.moves(chosen.take(known)))
        if not self._table.keeps_order or self.oracle.is_simultaneous:
            return super().policy

        def interpreted(known: Array) -> Coded:
            states, moves = self.states, self.oracle.view.moves
            pairs = zip(known.tolist(), choice.take(known).tolist(), strict=True)
            return Coded.of(moves(states[at])[place] for at, place in pulsing(pairs))

        return self._policy_from(~np.fromiter(map(may_hold_a_set, pulsing(self.states)), bool), interpreted)

    def _policy_from(self, is_known: Array, moves_of: Callable[[Array], Coded]) -> Coded:
        """Return the policy. `moves_of` gives it for the states that are known, and the oracle for the others."""
        is_known = is_known & self.chooses
        is_known[list(self._results.mixed)] = False
        known, asked = np.flatnonzero(is_known), np.flatnonzero(self.chooses & ~is_known)
        answers = Batch(self.oracle, self.numbers[asked]).policy
        found = Coded.joined([Coded.of([None]), moves_of(known), answers])
        codes = np.zeros(len(self), np.int32)
        codes[np.concatenate([known, asked])] = found.codes[1:]
        return Coded(codes, found.distinct)

    @functools.cached_property
    def chooses(self) -> Array:
        if isinstance(self._table, GraphTable):
            first_move = self._table.graph.edges.first_move
            counts = first_move.take(self.numbers + 1) - first_move.take(self.numbers)
        elif listing := self._listing(Detail.MOVES):
            counts = np.diff(listing.edges.first_move)
        else:
            return super().chooses
        chooses: Array = (counts > 0) & (self.movers != CHANCE) & self.values.is_finite
        return chooses

    @functools.cached_property
    def _valued_moves(self) -> ValuedMoves | None:
        """The moves, from machine code or from the solved graph; or None if the oracle is to be asked for them."""
        table, view = self._table, self.oracle.view
        if not len(self):
            return None
        if isinstance(table, GraphTable) and table.keeps_order:
            is_small = len(table.graph.edges.target) < _GAIN_FROM_A_GRAPH * _USUAL_BRANCHES * WORTH_COMPILING
            prefers_graph = is_small or len(view.numbers.vectors) > _MOST_VECTORS_COPIED
            if prefers_graph or not self._valued_listing or not self._valued_listing[0].has_moves_as_listed:
                return moves_in_graph(view, table, self.numbers, self.states)
        if self._valued_listing is None:
            return None
        listing, values = self._valued_listing
        if listing.has_moves_as_listed:
            return moves_as_recorded(listing, values)
        return moves_relisted(view, listing, values, self.states)

    @functools.cached_property
    def _matrices(self) -> "dict[int, SolvedMatrix]":
        from perfectplay.results.matrix_batch import solved_matrices

        return solved_matrices(self.oracle, self.numbers, self.states)

    def _strategies_at(self, place: int) -> tuple[MixedStrategy, MixedStrategy]:
        return solved.strategies if (solved := self._matrices.get(place)) else super()._strategies_at(place)

    def _responses_at(self, place: int) -> MovesByPlayer:
        if (solved := self._matrices.get(place)) is None:
            return super()._responses_at(place)
        arrays = self._results.arrays
        tolerance = tie_width(arrays.error.item(place), arrays.value.item(place, 0))
        first, second = (solved.matrix.best_responses(player, solved.strategies, tolerance) for player in (0, 1))
        return first, second

    def _are_best(self, valued: ValuedMoves) -> Array:
        if self.oracle.is_simultaneous:
            moves = valued.moves_at(np.arange(len(valued.places))).tolist()
            best = [set(joint_moves(each)) for each in self.responses]
            return np.array([move in best[at] for at, move in zip(valued.owners().tolist(), moves, strict=True)], bool)
        is_best = valued.values.are_best(valued.edges.mover, self._results).take(valued.places)
        return is_best & self.values.is_finite.take(valued.owners())

    @functools.cached_property
    def best_moves(self) -> Moves:
        if (valued := self._valued_moves) is None:
            return super().best_moves
        is_best = self._are_best(valued)
        return Moves(valued.owners()[is_best], valued.moves_at(is_best))

    @functools.cached_property
    def choices(self) -> Choices:
        if (valued := self._valued_moves) is None:
            return super().choices
        return Choices(valued.owners(), valued.moves_at(np.arange(len(valued.places))), self._are_best(valued))

    @functools.cached_property
    def choice_vectors(self) -> Coded:
        if (valued := self._valued_moves) is None:
            return super().choice_vectors
        values, places = valued.values, valued.places
        return coded_vectors(values.scaled[places], values.scale, values.drift[places], self.oracle.exact)

    @functools.cached_property
    def branches(self) -> Branches:
        return super().branches if self._valued_moves is None else self._valued_moves.branches()

    @functools.cached_property
    def moves(self) -> MoveRows:
        if (valued := self._valued_moves) is None:
            return super().moves
        (owner, moves, is_best), values = self.choices, valued.values.for_users()[valued.places]
        move, is_finite = moves.objects(), self.values.is_finite[owner]
        values = values if is_finite.all() else np.where(is_finite[:, None], values, np.nan)
        return MoveRows(owner, move, values, is_best, self._probabilities(owner, move) * is_finite)

    def _probabilities(self, owner: Array, move: Array) -> Array:
        if self.oracle.is_simultaneous or self._valued_moves is None:
            return super()._probabilities(owner, move)
        policy = self.policy.objects().take(owner)
        probabilities: Array = (policy == move).astype(float)
        for row in np.flatnonzero(np.isin(owner, list(self._results.mixed))).tolist():
            if isinstance(policy[row], dict):
                probabilities[row] = policy[row].get(move[row], 0)
        return probabilities
