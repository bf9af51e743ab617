"""The table in which an oracle looks up a state's results, and the names that it keeps for the policy's moves.

A move's place in its list may change, since equal sets can list in different orders. So a move is also named by its
*signature*: the sum, over its branches, of a hash of the next state's number, the probability and the rewards.

An equivalent state may also list a matrix's rows and columns in another order. So those are sorted into classes by
colour refinement. Moves in one class can be swapped or averaged, and a mixed strategy still guarantees as much. So a
mixed strategy is kept as the probability of each class. Signatures and classes are both stored on disk.
"""

import copy
import functools
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from perfectplay.rules.base import State
from perfectplay.rules.numbers import Numbers
from perfectplay.rules.views.base import View
from perfectplay.rules.views.flat import flattened
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, Vector, fraction, to_text
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers import sprague_grundy
from perfectplay.solvers.components import Order, can_last
from perfectplay.solvers.results import (
    GraphResults,
    MixedProfile,
    NumberArrays,
    StateResult,
    move_worths,
    number_arrays_of,
)
from perfectplay.solvers.uniqueness import UNIQUE, Uniqueness, endless_sums, has_one_value, search_uniqueness
from perfectplay.statespace.bisimulation import digest, lines_of, refined_colours
from perfectplay.statespace.exploration import StateList, States, is_as_recorded
from perfectplay.statespace.graph import Graph, final_sums, offsets, runs, shape_of, used_indices

if TYPE_CHECKING:
    from perfectplay.compiler.types.layout import Layout
    from perfectplay.results.oracle import Selection
    from perfectplay.statespace.compiled import StateRows
    from perfectplay.statespace.expander import Expander

Words = TypeVar("Words", int, Array)  # The arrays are of uint64.

_MULTIPLIERS = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


class ResultTable(Protocol):
    """A table of results by the state's number, which lies in memory or in a store's shards."""

    @property
    def states(self) -> States: ...
    @property
    def has_chance(self) -> bool: ...
    @property
    def in_floats(self) -> bool: ...
    @property
    def float_error(self) -> float:
        """A bound on the error of every value, once it is a float."""

    @property
    def uniqueness(self) -> Uniqueness: ...
    @property
    def keeps_order(self) -> bool:
        """Whether a move's place is the one that the rules would give it now, but for the order of a state's sets."""

    @property
    def has_only_costs(self) -> bool:
        """Whether it is certain that no reward is positive."""

    @property
    def may_be_of_other_code(self) -> bool:
        """Whether the rules may have been rewritten since, so that a move can have another signature."""

    @property
    def listed(self) -> "Selection | None":
        """The states in the order in which users are told of them, or None if that is the order of their numbers."""

    @property
    def expander(self) -> "Expander | None":
        """The machine code that solved the game, if the table keeps that in place of a graph."""

    def for_other_code(self) -> "ResultTable":
        """Return a copy that does not count on the rules being written as they were."""

    def is_as_solved(self, view: View, state: State, index: int) -> bool:
        """Return True only if the rules now give a state just the moves that were solved for this number."""

    def signatures(self, index: int) -> list[int] | None:
        """Return the signatures of the policy's moves in a state, or None if the table knows only their places."""

    def mixed_strategies(self, index: int) -> MixedProfile | None:
        """Return the mixed strategies by colour class, for a state on a cycle that has a matrix; or else None."""

    def value_at(self, index: int) -> Vector | None:
        """Return a state's value, or None if its total is not finite. This is quicker than `result`."""

    def mover_at(self, index: int) -> int | None:
        """Return a state's mover, as `Expansion` has it, or None if only the rules can tell."""

    def movers_at(self, numbers: Array) -> Array | None: ...
    def may_be_endless(self) -> bool: ...
    def result(self, index: int) -> StateResult: ...
    def all_results(self) -> GraphResults: ...
    def results_at(self, numbers: Array) -> GraphResults:
        """Return the results of the states with these numbers, in that order."""

    @property
    def layout(self) -> "Layout | None":
        """The layout of the states, or None if they are not kept as rows."""

    def rows_at(self, numbers: Array) -> Array: ...
    def rows(self) -> "StateRows | None":
        """Return the states in a hash table that machine code can read, or None if they are not kept as rows."""

    def nim_value(self, index: int) -> int | None:
        """Return a state's nim-value, or `NO_VALUE` if it is not finite, or None if the table has none."""

    def nim_values_at(self, numbers: Array) -> Array | None: ...


class GraphTable:
    """The `ResultTable` of a state graph that was solved in memory."""

    may_be_of_other_code = False
    listed: "Selection | None" = None
    expander = None

    def __init__(self, graph: Graph, states: States, order: Order, results: GraphResults, keeps_order: bool) -> None:
        self.graph, self.states, self.order, self.results = graph, states, order, results
        self.keeps_order, self.value_at = keeps_order, results.value_at
        self.has_chance, self.in_floats = graph.has_chance, results.in_floats

    def __getstate__(self) -> dict[str, object]:
        """Distrust the order of moves after pickling, since another process lists a set of texts differently."""
        return vars(self) | {"keeps_order": False}

    def for_other_code(self) -> "GraphTable":
        twin = copy.copy(self)
        twin.keeps_order, twin.may_be_of_other_code = False, True
        return twin

    def is_as_solved(self, view: View, state: State, index: int) -> bool:
        return is_as_recorded(flattened(view, view.expand(state)), view, self.graph.edges, self.states, index)

    def mover_at(self, index: int) -> int | None:
        return None if self.may_be_of_other_code else self.graph.edges.mover.item(index)

    def movers_at(self, numbers: Array) -> Array:
        return self.graph.edges.mover.take(numbers)

    def result(self, index: int) -> StateResult:
        return self.results.of_state(index)

    def all_results(self) -> GraphResults:
        return self.results

    def results_at(self, numbers: Array) -> GraphResults:
        return self.results.of_states(numbers)

    @property
    def layout(self) -> "Layout | None":
        return None if (rows := self.rows()) is None else rows.layout

    def rows_at(self, numbers: Array) -> Array:
        return cast("StateRows", self.states).table.matrix().take(numbers, axis=0)

    def rows(self) -> "StateRows | None":
        return None if isinstance(self.states, StateList) else cast("StateRows", self.states)

    def signatures(self, index: int) -> list[int]:
        first = int(self.graph.edges.first_move[index])
        return [signature_in(self.graph, first + place) for place in self.result(index).moves]

    def mixed_strategies(self, index: int) -> MixedProfile | None:
        by_place = self.results.cycle_strategies.get(index)
        return by_place and colouring_in(self.graph, index).by_colour(by_place)

    def worths(self, index: int) -> Array:
        """Return the values of a state's moves, by move and player, exactly as the oracle would from the rules.

        The game must have chance, and a player must move in the state.
        """
        values, players = self.results.arrays.value, range(self.graph.players)
        return np.column_stack([move_worths(self.graph, self._terms, values, index, player) for player in players])

    @functools.cached_property
    def _terms(self) -> NumberArrays:
        return number_arrays_of(self.graph, self.results.arrays.value.dtype)

    @functools.cached_property
    def has_only_costs(self) -> bool:
        return all(max(self.graph.numbers.vectors[index]) <= 0 for index in used_indices(self.graph.edges.reward))

    def may_be_endless(self) -> bool:
        return self.order.has_cycles and can_last(self.graph)

    def nim_value(self, index: int) -> int:
        return int(self.nim_values[index])

    def nim_values_at(self, numbers: Array) -> Array:
        return self.nim_values.take(numbers)

    @functools.cached_property
    def nim_values(self) -> Array:
        return sprague_grundy.nim_values(self.graph.edges, self.order)

    @functools.cached_property
    def float_error(self) -> float:
        return self.results.float_error()

    @functools.cached_property
    def uniqueness(self) -> Uniqueness:
        graph = self.graph
        sums = final_sums(graph) if graph.players == 2 else None
        endless = endless_sums(graph.numbers.vectors[graph.endless], graph.endless_signs)
        if sums and not endless <= sums and self.may_be_endless():
            sums |= endless
        return UNIQUE if has_one_value(graph.players, sums) else search_uniqueness(graph, self.order, self.results)


def _checksum(numbers: Vector) -> int:
    return zlib.crc32(" ".join(map(to_text, numbers)).encode())


def _hashed(state: Words, probability: Words, rewards: Words) -> Words:
    word = state * 0
    for part, multiplier in zip((state, probability, rewards), _MULTIPLIERS, strict=True):
        word = ((word + part + 1) * multiplier) & (2**64 - 1)
        word = word ^ (word >> 32)
    return word


def signature(numbers: Numbers, probabilities: int, states: Iterable[int], rewards: Iterable[int]) -> int:
    """Return a move's signature: a hash of its branches, by which it is recognised in any order of moves.

    `rewards` is empty if nothing is paid.
    """
    chances = numbers.probabilities[probabilities]
    paid = [numbers.vectors[reward] for reward in rewards] or [numbers.vectors[0]] * len(chances)
    branches = zip(states, chances, paid, strict=True)
    total = sum(_hashed(state, _checksum((chance,)), _checksum(vector)) for state, chance, vector in branches)
    return int(total % 2**64)


def signature_in(graph: Graph, move: int, state_numbers: Array | None = None) -> int:
    """Return the signature of a graph's move. `state_numbers` maps its states to those of the whole game."""
    return signature(graph.numbers, *_branches_in(graph, move, state_numbers))


def _branches_in(graph: Graph, move: int, state_numbers: Array | None) -> tuple[int, list[int], list[int]]:
    """Return the index of a move's probabilities, its next states and its rewards."""
    edges = graph.edges
    branches = slice(*edges.first_branch[move : move + 2]) if len(edges.first_branch) else slice(move, move + 1)
    states = edges.target[branches] if state_numbers is None else state_numbers[edges.target[branches]]
    probabilities = int(edges.probabilities[move]) if len(edges.probabilities) else 0
    return probabilities, states.tolist(), edges.reward[branches].tolist()


def certain_signatures(numbers: Numbers, states: Array, rewards: Array) -> Array:
    """Return the signatures of many moves that have one branch each."""
    paid = np.array(list(map(_checksum, numbers.vectors)), np.uint64)[rewards]
    return _hashed(states.astype(np.uint64), np.full(len(states), _checksum((1,)), np.uint64), paid)


def chosen_signatures(graph: Graph, choice: Array, state_numbers: Array | None = None) -> Array:
    """Return the signature of the move that each state chooses, or 0 where it has none."""
    require_memory(48 * len(graph))
    edges, numbers, found = graph.edges, graph.numbers, np.zeros(len(graph), np.uint64)
    states = np.flatnonzero(np.diff(edges.first_move))
    moves = edges.first_move[states] + choice[states]
    first, end = (edges.first_branch[moves + step] if len(edges.first_branch) else moves + step for step in (0, 1))
    require_memory(72 * int((end - first).sum()))
    branches = runs(first, end)
    probabilities = edges.probabilities[moves] if len(edges.probabilities) else np.zeros(len(moves), np.int32)
    chances = np.array([_checksum((chance,)) for each in numbers.probabilities for chance in each], np.uint64)
    starts = offsets(np.array(list(map(len, numbers.probabilities))))[probabilities]
    rewards = edges.reward[branches] if len(edges.reward) else np.zeros(len(branches), np.int32)
    targets = edges.target[branches] if state_numbers is None else state_numbers[edges.target[branches]]
    paid = np.array(list(map(_checksum, numbers.vectors)), np.uint64)[rewards]
    if len(states):
        words = _hashed(targets.astype(np.uint64), chances[runs(starts, starts + end - first)], paid)
        found[states] = np.add.reduceat(words, offsets(end - first)[:-1])
    return found


def cell_colour(numbers: Numbers, probabilities: int, states: Iterable[int], rewards: Sequence[int]) -> int:
    """Return a joint move's first colour: a hash of the probability of each next state with each reward."""
    chances: dict[tuple[int, str], Exact] = defaultdict(int)
    for branch, (state, chance) in enumerate(zip(states, numbers.probabilities[probabilities], strict=True)):
        chances[state, " ".join(map(to_text, numbers.vectors[rewards[branch] if rewards else 0]))] += chance
    return digest((*outcome, to_text(chance)) for outcome, chance in chances.items())


class Colouring(NamedTuple):
    """The colour class of each row and column of a matrix. Each member is indexed by player, and then by place."""

    colours: tuple[list[int], list[int]]
    is_first: tuple[list[bool], list[bool]]  # False for a move that does just what an earlier one does.

    @classmethod
    def of(cls, cells: Sequence[int], columns: int) -> "Colouring":
        """Return the classes that colour refinement gives, from the first colours of the cells, row by row."""
        rows, lines = lines_of(cells, columns)
        return cls(refined_colours(rows, lines), (_are_first(rows), _are_first(lines)))

    def by_colour(self, strategies: MixedProfile) -> MixedProfile:
        """Return mixed strategies by colour class, given them by the places of moves."""
        gathered: MixedProfile = {}, {}
        for colours, strategy, into in zip(self.colours, strategies, gathered, strict=True):
            for place, weight in strategy.items():
                into[colours[place]] = into.get(colours[place], 0) + weight
        return gathered

    def by_place(self, strategies: MixedProfile) -> MixedProfile | None:
        """Return mixed strategies by place, sharing each class's probability evenly; or None if a class has no move."""
        spread: MixedProfile = {}, {}
        for player, strategy in enumerate(strategies):
            distinct = {
                place: colour for place, colour in enumerate(self.colours[player]) if self.is_first[player][place]
            }
            sizes = Counter(distinct.values())
            if not strategy.keys() <= sizes.keys():
                return None
            spread[player].update(
                (place, fraction(strategy[colour]) / sizes[colour])
                for place, colour in distinct.items()
                if colour in strategy
            )
        return spread


def _are_first(lines: list[tuple[int, ...]]) -> list[bool]:
    first = {line: place for place, line in reversed(list(enumerate(lines)))}
    return [first[line] == place for place, line in enumerate(lines)]


def colouring_in(graph: Graph, state: int, state_numbers: Array | None = None) -> Colouring:
    """Return the colour classes of a graph's state. `state_numbers` maps its states to those of the whole game."""
    moves = range(*graph.edges.first_move[state : state + 2])
    cells = [cell_colour(graph.numbers, *_branches_in(graph, move, state_numbers)) for move in moves]
    return Colouring.of(cells, int(shape_of(graph.edges.mover[state], len(cells))[1]))
