"""A solved state of a simultaneous game: its matrix, and each player's mix and best replies."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from perfectplay.answers.colours import Colouring, cell_colour
from perfectplay.answers.policy import may_hold_a_set, mismatch, policy_in, with_sets_rebuilt
from perfectplay.answers.table import GraphTable
from perfectplay.engine.effort import Effort
from perfectplay.engine.results import Mixes
from perfectplay.errors import StoreError, brief
from perfectplay.jit import Array
from perfectplay.progress import monitoring
from perfectplay.rules.base import BOTH, Move, State
from perfectplay.rules.numbers import Exact, Number, Vector, to_float
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.simultaneous import Sides, pair_of, pairs_of, simultaneous_view, with_stand_in

if TYPE_CHECKING:
    from perfectplay.answers.oracle import TableOracle

_MANY_STATES = 2_000  # In a solution of so many, machine code finds the mixes.

Mix = dict[Move, Exact]
"""One player's own moves, in listed order. Even among floats, its probabilities are exact, and add up to 1."""


class Matrix(NamedTuple):
    sides: Sides
    values: dict[Move, Vector]  # By pair.

    def mean(self, player: int, mix: Mix, reply: Move) -> Vector:
        """The value of that player's mix against one move of the other's."""
        cells = [(weight, self.values[pair_of(player, move, reply)]) for move, weight in (mix or {None: 1}).items()]
        return tuple(sum(_weighted(weight, value[seat]) for weight, value in cells) for seat in (0, 1))

    def best_replies(self, player: int, mixes: tuple[Mix, Mix], tolerance: float) -> tuple[Move, ...]:
        """To the other's mix. The player's own has only such moves, though rounding may hide that."""
        worths = {move: self.mean(1 - player, mixes[1 - player], move)[player] for move in self.sides[player]}
        least = max(worths.values(), default=0) - tolerance
        return tuple(move for move, worth in worths.items() if worth >= least or move in mixes[player])


def _weighted(weight: Exact, worth: Number) -> Number:
    return to_float(weight) * worth if isinstance(worth, float) else weight * worth


def cells_of(view: View, state: State, sides: Sides) -> list[Option]:
    """Row by row."""
    return [view.option(state, pair) for pair in pairs_of(sides)]


def colouring_of(view: View, state: State, number_of: Callable[[State], int]) -> Colouring:
    """Of a state with moves. `number_of` is given the real states that they lead to."""
    sides = simultaneous_view(view).sides(state)
    cells = [
        cell_colour(view.numbers, cell.odds, map(number_of, cell.states), cell.rewards)
        for cell in cells_of(view, state, sides)
    ]
    return Colouring.of(cells, len(with_stand_in(sides[1])))


def mixes_in(oracle: "TableOracle", state: State) -> tuple[Mix, Mix]:
    """Each player's optimal one. It is empty for a player who has no moves."""
    view, index, state = simultaneous_view(oracle.view), oracle.index(state), with_sets_rebuilt(state)
    sides = view.sides(state)
    if (stored := oracle.table.mixes(index)) is not None and any(sides):
        by_place = _placed(oracle, state, stored)
    elif view.turn(state) == BOTH:
        from perfectplay.engine.matrices.mixes import optimal_mixes

        entries = _worths(oracle, state, sides)[:, 0].reshape(len(sides[0]), -1)
        with monitoring(None) as monitor:
            by_place = optimal_mixes(entries, Effort(monitor), is_frequent=len(oracle.states) >= _MANY_STATES)
    else:
        (pair,) = policy_in(oracle, state) or [(None, None)]
        return {pair[0]: 1} if sides[0] else {}, {pair[1]: 1} if sides[1] else {}  # type: ignore[index]
    first, second = (
        {side[place]: weight for place, weight in mix.items() if side}
        for side, mix in zip(sides, by_place, strict=True)
    )
    return first, second


def matrix_in(oracle: "TableOracle", state: State) -> Matrix:
    sides = simultaneous_view(oracle.view).sides(state)
    return Matrix(sides, dict(zip(pairs_of(sides), map(tuple, _worths(oracle, state, sides).tolist()), strict=True)))


def _worths(oracle: "TableOracle", state: State, sides: Sides) -> Array:
    """By cell and player. The graph gives the same numbers as the rules, and far sooner, if it has these very cells."""
    table, index = oracle.table, oracle.index(state)
    is_as_solved = table.keeps_order and oracle.key(state) == state and not may_hold_a_set(state)
    if is_as_solved and isinstance(table, GraphTable) and all(sides) and not table.results.unbounded:
        worths = table.worths(index)
        if len(worths) == len(sides[0]) * len(sides[1]):  # No move is repeated.
            return worths
    listed = list(map(oracle.worth, cells_of(oracle.view, state, sides)))
    return np.array(listed, float if oracle.in_floats else object)


def _placed(oracle: "TableOracle", state: State, by_colour: Mixes) -> Mixes:
    if mixes := colouring_of(oracle.view, state, oracle.index).by_place(by_colour):
        return mixes
    if oracle.table.may_be_of_other_code and oracle.key(state) == state:
        raise StoreError(f"the moves of {brief(state)} are not those that were stored; solve anew")
    raise mismatch(oracle, state)
