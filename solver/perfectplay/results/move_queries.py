"""Answers `policy` and `best_moves` quickly, in a game of turns.

The states are taken in blocks of consecutive numbers. The oracle answers the first questions about a block. Once those
have cost about as much as it takes to find the places of the best moves in the whole block, that is done. From then on
a question is one look-up and one call of the game's `moves`, which goes unchecked, since the solve has checked it. If
anything is odd, the oracle is asked after all, and so it alone words the errors. It also answers for every state that
`canonical` has merged with another, since that may list its moves in another order.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress
from typing import TypeGuard, TypeVar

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

Places = TypeVar("Places", memoryview, BestPlaces)

QUESTIONS_PER_BLOCK = 32  # So many are put to the oracle before a block's places are found.
# The logarithm of a block's size. It is less where a state is more work: in a store, and most of all in fractions.
BLOCK_BITS, STORED_BLOCK_BITS, EXACT_BLOCK_BITS = 12, 11, 8
MOST_BYTES = 1 << 26  # Of places. Beyond this, all are dropped.
MOST_ANSWERS = 1 << 15  # Of each kind. The first are kept, so that a repeated question needs no look-up.

_BY_CHANCE = [None]
_MOST_MOVES_KEPT = 16  # In one answer.
_SCALARS = frozenset({int, str})


def has_quick_queries(oracle: Oracle) -> TypeGuard[TableOracle]:
    """Return whether `MoveQueries` can answer for an oracle."""
    is_of_turns = not oracle.is_simultaneous and not oracle.view.partizan
    return isinstance(oracle, TableOracle) and oracle.is_perfect_play and is_of_turns


def _may_remember(state: State) -> bool:
    """Return whether this state gets the very same answer as any equal state that passes this test.

    Moves may carry along what `==` ignores, such as that 1 is True. A tuple is replaced by the one that was solved.
    """
    cls = type(state)
    return cls in _SCALARS or isinstance(state, tuple) or (cls is frozenset and _SCALARS.issuperset(map(type, state)))


class MoveQueries:
    """The quick answers of one solution, in users' numbers.

    A query returns None for `START`, for a state that it finds odd, or if the rules fail the test `is_unchanged`.
    """

    def __init__(self, oracle: TableOracle, is_unchanged: Callable[[], bool]) -> None:
        view, table = oracle.view, oracle.table
        self._oracle, self._is_unchanged, self._find = oracle, is_unchanged, table.states.find
        self._moves_of = view.methods.moves if view.has_own_methods else view.moves
        self._turn = view.methods.turn if view.methods.has_probabilities else None
        self._needs_own_form = view.dependencies.tells_equal_values_apart
        self._one: UserNumber = 1.0

        self._bits = BLOCK_BITS if isinstance(table, GraphTable) or table.expander else STORED_BLOCK_BITS
        if table.has_chance and not table.in_floats:
            self._bits = EXACT_BLOCK_BITS
        self._mask = (1 << self._bits) - 1
        self._finder = PlaceFinder(oracle)
        self._chosen: dict[int, memoryview] = {}
        self._best: dict[int, BestPlaces] = {}
        self._questions, self._questions_by_block, self._bytes = 0, Counter[tuple[int, bool]](), 0

        self._policies: dict[State, dict[Move, UserNumber]] = {}
        self._best_moves: dict[State, list[Move]] = {}

    def policy(self, given: State) -> dict[Move, UserNumber] | None:
        """Return what `Solution.policy` does, or None."""
        try:
            if given is START or not self._is_unchanged():
                return None
            if (known := self._policies.get(given)) is not None and _may_remember(given):
                return known.copy()
            policy = None
            if (index := self._find(given)) is None:
                return self._ask_for_policy(*self._merged(given), is_equal=False)
            state = given if type(given) is int and not self._needs_own_form else self._own_form(index, given)
            places = self._chosen.get(index >> self._bits)
            if places is not None and (place := places[index & self._mask]) != UNKNOWN:
                moves = self._moves(state)
                policy = {moves[place]: self._one} if moves and moves is not _BY_CHANCE else {}
        except Exception:
            return None
        if policy is None:
            policy = self._ask_for_policy(index, state, is_equal=True)
            self._count(index, self._chosen, self._finder.chosen)
        if len(self._policies) < MOST_ANSWERS and _may_remember(given):
            self._policies[state] = policy.copy()
        return policy

    def best_moves(self, given: State) -> list[Move] | None:
        """Return what `Solution.best_moves` does, or None."""
        try:
            if given is START or not self._is_unchanged():
                return None
            if (known := self._best_moves.get(given)) is not None and _may_remember(given):
                return known.copy()
            best = None
            if (index := self._find(given)) is None:
                return self._oracle.best_moves_at(*self._merged(given))
            state = given if type(given) is int and not self._needs_own_form else self._own_form(index, given)
            if (places := self._best.get(index >> self._bits)) is not None:
                (first_move, flags), within = places, index & self._mask
                is_best, moves = flags[first_move[within] : first_move[within + 1]], self._moves(state)
                if len(moves) == len(is_best):
                    best = [*compress(moves, is_best)]
                    if len(best) > 1:  # A repeated move counts once.
                        best = [*dict.fromkeys(best)]
        except Exception:
            return None
        if best is None:
            best = self._oracle.best_moves_at(index, state)
            self._count(index, self._best, self._finder.best)
        if len(self._best_moves) < MOST_ANSWERS and len(best) <= _MOST_MOVES_KEPT and _may_remember(given):
            self._best_moves[state] = best.copy()
        return best

    def _merged(self, given: State) -> tuple[int, State]:
        """Return the number of the state that `canonical` merged this one with, and this one as the rules take it."""
        state = with_sets_rebuilt(given)
        return self._oracle.index(state), state

    def _own_form(self, index: int, given: State) -> State:
        """Return a solved state in the form that the rules take. Raise TypeError if its form could change its moves."""
        must_be_identical = self._needs_own_form and not isinstance(given, tuple)  # A tuple is replaced.
        if must_be_identical and not are_identical(given, self._oracle.states[index]):
            raise TypeError
        return self._oracle.own_form_at(index, given)

    def _moves(self, state: State) -> Sequence[Move]:
        """Return a state's moves without checking them, or `_BY_CHANCE` on chance's turn."""
        if self._turn and self._turn(state) == CHANCE:
            return _BY_CHANCE
        moves = self._moves_of(state)
        return moves if type(moves) is list or type(moves) is tuple else first_items(moves)

    def _ask_for_policy(self, index: int, state: State, is_equal: bool) -> dict[Move, UserNumber]:
        oracle = self._oracle
        oracle.value_at(index, state)  # This refuses a total that is not finite.
        policy = policy_at(oracle, index, is_equal, state)
        self._one, *weights = for_users((1, *policy.values()), oracle.exact)
        return dict(zip(policy, weights, strict=True))

    def _count(self, index: int, known: dict[int, Places], find: Callable[[Array, int], Places | None]) -> None:
        """Count a question that the oracle has answered, and find the places in its block if that is due."""
        if (block := index >> self._bits) in known:
            return
        self._questions += 1
        self._questions_by_block[key := (block, known is self._best)] += 1
        if self._questions_by_block[key] % QUESTIONS_PER_BLOCK:
            return
        if self._bytes > MOST_BYTES:
            self._chosen.clear()
            self._best.clear()
            self._bytes = 0
        numbers = np.arange(block << self._bits, min((block + 1) << self._bits, len(self._oracle.states)))
        with suppress(Error, LayoutTooNarrowError, MemoryError):  # The oracle will name any fault that matters.
            if (places := find(numbers, self._questions)) is not None:
                known[block] = places
                self._bytes += places.nbytes
