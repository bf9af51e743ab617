"""Answers `value` and `outcome` quickly for the states that were solved themselves, from a table in memory.

A question is one test of the rules' variables, one look-up and one read of the array of values. Every call of a Python
function counts at this scale, so the queries are closures. Whatever is unusual is left to the oracle, which alone words
the errors.
"""

import functools
import struct
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeVar

from perfectplay.results.oracle import DRAW, LOSS, WIN, Outcome
from perfectplay.results.table_values import TableValues
from perfectplay.rules.base import State
from perfectplay.runtime.numbers import UserNumber, for_users, fraction, to_sympy
from perfectplay.solvers.results import GraphResults

T = TypeVar("T")
QuickQuery: TypeAlias = Callable[[State], T | Literal[False]]
"""A query that returns False if the oracle must be asked."""

MOST_NUMBERS = 1 << 16  # That one solution remembers in SymPy's types, which are slow to make.


def readable_results(oracle: TableValues) -> GraphResults | None:
    """Return the results if they are in memory, and give each solved state's value and outcome without the rules."""
    results: GraphResults | None = getattr(oracle.table, "results", None)  # A store's table has none.
    return results if oracle.is_perfect_play and oracle.needs_no_turn else None


def quick_value(
    oracle: TableValues, results: GraphResults, is_unchanged: Callable[[], bool]
) -> QuickQuery[tuple[UserNumber, ...]]:
    """Return a quick form of `Solution.value`, given an oracle's `readable_results` and a test of the rules."""
    value_at, exact = results.value_at, oracle.exact
    if (read := _scaled_reader(results)) is None or (not exact and not results.in_floats):
        return _query(oracle, is_unchanged, lambda index: for_users(value_at(index) or (), exact) or False)
    if results.in_floats:
        return _query(oracle, is_unchanged, read)
    numbers = _ExactNumbers(results.scale)
    if oracle.view.players != 2:
        return _query(oracle, is_unchanged, lambda index: tuple(map(numbers.__getitem__, read(index))))

    def pair_at(index: int) -> tuple[UserNumber, ...]:
        first, second = read(index)
        return numbers[first], numbers[second]

    return _query(oracle, is_unchanged, pair_at)


def quick_outcome(
    oracle: TableValues, results: GraphResults, is_unchanged: Callable[[], bool]
) -> QuickQuery[Outcome | None]:
    """Return a quick form of `Solution.outcome`, given an oracle's `readable_results` and a test of the rules."""
    unbounded = results.unbounded
    if not oracle.has_outcomes:
        return _query(oracle, is_unchanged, lambda index: False if index in unbounded else None)
    if results.in_floats or (read := _scaled_reader(results)) is None:
        general = functools.partial(oracle.outcome_at, state=None, is_equal=True)  # It will not need the state.
        return _query(oracle, is_unchanged, lambda index: False if index in unbounded else general(index))
    mover_at = oracle.table.mover_at if oracle.view.methods.turn else None

    def outcome_at(index: int) -> Outcome:
        first, second = read(index)
        if first == second:
            return DRAW
        return WIN if (second > first if mover_at and mover_at(index) else first > second) else LOSS

    return _query(oracle, is_unchanged, outcome_at)


def _query(
    oracle: TableValues, is_unchanged: Callable[[], bool], answer: Callable[[int], T | Literal[False]]
) -> QuickQuery[T]:
    """Return a query of states, given the answer for each state's number."""
    find = oracle.number_of if oracle.needs_identical_states else oracle.states.find

    def query(state: State) -> T | Literal[False]:
        try:
            hash(state)
        except TypeError:
            return False
        return answer(index) if is_unchanged() and (index := find(state)) is not None else False

    return query


def _scaled_reader(results: GraphResults) -> Callable[[int], tuple[Any, ...]] | None:
    """Return a function from a state's number to its scaled value; or None, unless all are finite machine numbers."""
    if results.in_fractions or results.unbounded or not (values := results.arrays.value).flags.c_contiguous:
        return None
    row = struct.Struct(f"{values.shape[1]}{values.dtype.char}")
    unpack, memory, size = row.unpack_from, values.data, row.size
    return lambda index: unpack(memory, size * index)


class _ExactNumbers(dict[int, UserNumber]):
    """A memo from a number that was multiplied by `scale` to the SymPy number that it stands for."""

    __slots__ = ("_scale",)

    def __init__(self, scale: int) -> None:
        self._scale = scale

    def __missing__(self, scaled: int) -> UserNumber:
        number = to_sympy(scaled if self._scale == 1 else fraction(scaled, self._scale))
        if len(self) < MOST_NUMBERS:
            self[scaled] = number
        return number
