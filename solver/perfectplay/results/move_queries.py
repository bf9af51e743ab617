"""Answers `policy` and `best_moves` quickly, in a game of turns.

The states are taken in blocks of consecutive numbers. The oracle answers the first questions about a block. Once those
have cost about as much as it takes to find the places of the best moves in the whole block, that is done. From then on
a question is one look-up and one call of the game's `moves`, which goes unchecked, since the solve has checked it. If
anything is odd, the oracle is asked after all, and so it alone words the errors. It also answers for every state that
`canonical` has merged with another, since that may list its moves in another order.

A look-up alone costs more than simple rules do, so the first answers are remembered for when play comes back to them.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Generic, TypeGuard, TypeVar

import numpy as np

from perfectplay.errors import Error
from perfectplay.results.batch import UNKNOWN
from perfectplay.results.move_places import BestPlaces, PlaceFinder
from perfectplay.results.oracle import Oracle, with_sets_rebuilt
from perfectplay.results.table import GraphTable
from perfectplay.results.table_oracle import TableOracle, policy_at
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.states import are_identical
from perfectplay.rules.views.flat import first_items
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import UserNumber, for_users
from perfectplay.statespace.exploration import LayoutTooNarrowError

Policy = dict[Move, UserNumber]
Answer = TypeVar("Answer", Policy, list[Move])
Places = TypeVar("Places", memoryview, BestPlaces)

# So many questions cost the oracle about as much as it takes to value the moves of a block, in memory and in a store,
# or just to read the solver's choices.
QUESTIONS_PER_BLOCK, QUESTIONS_PER_STORED_BLOCK, QUESTIONS_PER_BLOCK_READ = 32, 64, 4
# The logarithm of a block's size. It is less where a state is more work: in a store, and most of all in fractions.
BLOCK_BITS, STORED_BLOCK_BITS, EXACT_BLOCK_BITS = 12, 11, 8
MOST_BYTES = 1 << 25  # Of places, for each kind of question. Beyond this, all are dropped.
MOST_ANSWERS = 1 << 15  # That are remembered, of each kind.

_MOST_MOVES_KEPT = 16  # In one answer.
_SCALARS = frozenset({int, str})


def has_quick_queries(oracle: Oracle) -> TypeGuard[TableOracle]:
    """Return whether `MoveQueries` can answer for an oracle."""
    is_of_turns = not oracle.is_simultaneous and not oracle.view.partizan
    return isinstance(oracle, TableOracle) and oracle.is_perfect_play and is_of_turns


class MoveQueries:
    """The quick forms of one solution's `policy` and `best_moves`.

    Each returns None for `START`, for a state that it finds odd, or if the rules fail the test `is_unchanged`.
    """

    def __init__(self, oracle: TableOracle, is_unchanged: Callable[[], bool]) -> None:
        finder = PlaceFinder(oracle)
        self.policy = _PolicyQuery(oracle, is_unchanged, finder).answer
        self.best_moves = _BestMovesQuery(oracle, is_unchanged, finder).answer


def _may_remember(state: State) -> bool:
    """Return whether this state gets the very same answer as any equal state that passes this test.

    Moves may carry along what `==` ignores, such as that 1 is True. A tuple is replaced by the one that was solved.
    """
    if isinstance(state, tuple) or type(state) in _SCALARS:
        return True
    return type(state) is frozenset and _SCALARS.issuperset(map(type, state))


class _MoveQuery(Generic[Answer, Places]):
    """One kind of question about moves, with the places and the answers that have been found for it."""

    def __init__(self, oracle: TableOracle, is_unchanged: Callable[[], bool], finder: PlaceFinder) -> None:
        view, table = oracle.view, oracle.table
        self._oracle, self._is_unchanged, self._finder, self._find = oracle, is_unchanged, finder, table.states.find
        self._moves_of = view.methods.moves if view.has_own_methods else view.moves
        self._turn = view.methods.turn if view.methods.has_probabilities else None
        self._tells_equal_values_apart = view.dependencies.tells_equal_values_apart
        self._replaces_tuples = not oracle.needs_identical_states  # By the equal ones that were solved.
        self._most_answers = MOST_ANSWERS if self._replaces_tuples else 0

        is_in_memory = isinstance(table, GraphTable) or table.expander is not None
        self._questions_per_block = QUESTIONS_PER_BLOCK if is_in_memory else QUESTIONS_PER_STORED_BLOCK
        self._bits = BLOCK_BITS if is_in_memory else STORED_BLOCK_BITS
        if table.has_chance and not table.in_floats:
            self._bits = EXACT_BLOCK_BITS
        self._mask = (1 << self._bits) - 1
        self._places: dict[int, Places] = {}  # By block.
        self._questions, self._bytes = Counter[int](), 0
        self._answers: dict[State, Answer] = {}

    def answer(self, given: State) -> Answer | None:
        """Return the answer for a state that a user gave, or None."""
        try:
            if given is START or not self._is_unchanged():
                return None
            if (known := self._answers.get(given)) is not None and _may_remember(given):
                return known.copy()
            if (index := self._find(given)) is None:
                state = with_sets_rebuilt(given)
                return self._ask_oracle(self._oracle.index(state), state, is_equal=False)
            may_differ = self._tells_equal_values_apart and not (self._replaces_tuples and isinstance(given, tuple))
            if may_differ and not are_identical(given, self._oracle.states[index]):
                return None
            state = given if type(given) in _SCALARS else self._oracle.own_form_at(index, given)
            places = self._places.get(index >> self._bits)
            answer = None if places is None else self._read(places, index & self._mask, self._moves(state))
        except Exception:
            return None
        if answer is None:
            answer = self._ask_oracle(index, state, is_equal=True)
            if places is None:
                self._count(index >> self._bits)
        if len(self._answers) < self._most_answers and len(answer) <= _MOST_MOVES_KEPT and _may_remember(given):
            self._answers[state] = answer.copy()
        return answer

    def _moves(self, state: State) -> Sequence[Move] | None:
        """Return a state's moves without checking them, or None on chance's turn."""
        if self._turn and self._turn(state) == CHANCE:
            return None
        moves = self._moves_of(state)
        return moves if type(moves) is list or type(moves) is tuple else first_items(moves)

    def _count(self, block: int) -> None:
        """Count a question that the oracle has answered, and find the places in its block if that is due."""
        self._questions[block] += 1
        if self._questions[block] % self._questions_per_block:
            return
        if self._bytes > MOST_BYTES:
            self._places, self._bytes = {}, 0
        self._finder.questions += self._questions_per_block
        numbers = np.arange(block << self._bits, min((block + 1) << self._bits, len(self._oracle.states)))
        with suppress(Error, LayoutTooNarrowError, MemoryError):  # The oracle will name any fault that matters.
            if (places := self._places_in(numbers)) is not None:
                self._places[block] = places
                self._bytes += places.nbytes

    def _places_in(self, numbers: Array) -> Places | None:
        """Return the places for the states of a block, or None if arrays cannot find them."""
        raise NotImplementedError

    def _read(self, places: Places, within: int, moves: Sequence[Move] | None) -> Answer | None:
        """Return the answer for one of a block's states, given its `_moves`; or None if it has no places."""
        raise NotImplementedError

    def _ask_oracle(self, index: int, state: State, is_equal: bool) -> Answer:
        """Return the oracle's answer, given what `look_up` says of the state."""
        raise NotImplementedError


class _PolicyQuery(_MoveQuery[Policy, memoryview]):
    def __init__(self, oracle: TableOracle, is_unchanged: Callable[[], bool], finder: PlaceFinder) -> None:
        super().__init__(oracle, is_unchanged, finder)
        if oracle.table.keeps_order:
            self._questions_per_block = QUESTIONS_PER_BLOCK_READ

    def _places_in(self, numbers: Array) -> memoryview | None:
        (self._one,) = for_users((1,), self._oracle.exact)  # Any sooner, and `best_moves` would load SymPy.
        return self._finder.chosen(numbers)

    def _read(self, places: memoryview, within: int, moves: Sequence[Move] | None) -> Policy | None:
        if (place := places[within]) == UNKNOWN:
            return None
        return {moves[place]: self._one} if moves else {}

    def _ask_oracle(self, index: int, state: State, is_equal: bool) -> Policy:
        oracle = self._oracle
        oracle.value_at(index, state)  # This refuses a total that is not finite.
        policy = policy_at(oracle, index, is_equal, state)
        return dict(zip(policy, for_users(tuple(policy.values()), oracle.exact), strict=True))


class _BestMovesQuery(_MoveQuery[list[Move], BestPlaces]):
    def _places_in(self, numbers: Array) -> BestPlaces | None:
        return self._finder.best(numbers)

    def _read(self, places: BestPlaces, within: int, moves: Sequence[Move] | None) -> list[Move] | None:
        first_move, flags = places
        is_best = flags[first_move[within] : first_move[within + 1]]
        if moves is None:
            return [] if is_best else None
        if len(moves) != len(is_best):
            return None
        best = [*compress(moves, is_best)]
        return [*dict.fromkeys(best)] if len(best) > 1 else best  # A repeated move counts once.

    def _ask_oracle(self, index: int, state: State, is_equal: bool) -> list[Move]:
        return self._oracle.best_moves_at(index, state)
