"""Checks that interests are opposed: that from each state, no choice can change what the two totals add up to."""

from typing import NamedTuple

import numpy as np
from attrs import evolve

from perfectplay.engine.effort import Effort
from perfectplay.engine.end_components import can_last
from perfectplay.engine.matrices.pieces import Piece, SolveComponents, repaid, solved_as_turns
from perfectplay.engine.order import Order
from perfectplay.engine.results import UNBOUNDED
from perfectplay.engine.uniqueness import endless_sums, final_sums
from perfectplay.errors import RulesError
from perfectplay.formatting import number_text
from perfectplay.jit import Array
from perfectplay.rules.numbers import Number, to_float

_ROUNDING = 1e-12  # As a share of the largest value: how far apart sums in floats may be.


class Sums(NamedTuple):
    """Of the two players' totals. Each member is by state, or is one number for them all."""

    total: Array | Number
    doubt: Array | float = 0.0  # In floats, how far from that any play's sum may be.


def opposed_sums(piece: Piece, order: Order, solve: SolveComponents, effort: Effort) -> Sums:
    """Raises RulesError, with a state, if interests are not opposed."""
    graph = piece.graph
    lasts = order.has_cycles and can_last(graph)
    endless = endless_sums(graph.numbers.vectors[graph.endless], graph.endless_signs) if lasts else set()
    if lasts and graph.endless_signs and endless:
        raise _not_opposed(
            piece.show(int(order.states[order.size.argmax()])),
            "endless play is worth minus infinity to one player, and not plus infinity to the other",
        )
    return _constant_sum(piece, endless) or _sums_by_state(piece, order, solve, effort, endless)


def _constant_sum(piece: Piece, endless: set[Number]) -> Sums | None:
    """The usual case: rewards add up to 0, and all ends to the same."""
    at_ends = final_sums(piece.graph)
    if at_ends is None or len(known := at_ends | endless) > 1:
        return None
    values = piece.results.arrays.value[len(piece.graph) :]
    beyond = values[:, 0] + values[:, 1]
    total = known.pop() if known else beyond[0] if len(beyond) else 0
    if not piece.results.in_floats:
        return Sums(total) if (beyond == total).all() else None
    doubt = float(abs(beyond - to_float(total)).max(initial=0))
    return Sums(to_float(total), doubt) if not doubt or doubt <= _ROUNDING * abs(values).max() else None


def _sums_by_state(piece: Piece, order: Order, solve: SolveComponents, effort: Effort, endless: set[Number]) -> Sums:
    """Two games for one player, who makes all the choices: for the largest sum, and for the least."""
    count, in_floats, extremes = len(piece.graph), piece.results.in_floats, []
    for sign in (1, -1):
        alone = repaid(piece, lambda first, second: (sign * (first + second),))  # noqa: B023
        alone.results.arrays.error[:] = 0  # A sum on the boundary is not in doubt as its terms are.
        edges = alone.graph.edges._replace(mover=np.minimum(alone.graph.edges.mover, 0))
        extremes.append(
            solved_as_turns(alone, evolve(alone.graph, edges=edges, endless_signs=()), solve, effort).arrays
        )
    largest, least = extremes
    high, low = largest.value[:count, 0], -least.value[:count, 0]
    is_unbounded = (largest.marks | least.marks)[:count] & UNBOUNDED > 0
    error = largest.error[:count] + least.error[:count] if in_floats else 0
    scale = max(abs(largest.value).max(), abs(piece.results.arrays.value).max()) if in_floats else 0
    differs = is_unbounded | (high - low > error + _ROUNDING * scale if in_floats else high != low)
    for state in order.states[differs[order.states]][:1].tolist():
        if is_unbounded[state]:
            raise _not_opposed(piece.show(state), "play can make the sum of the two totals grow or fall without end")
        problem = (
            f"the sum of the two totals depends on the moves: it may be {_text(low[state])} or {_text(high[state])}"
        )
        advice = (
            f" (play that never ends pays {_text(*endless)} in all; endless_payoffs() sets that)" if endless else ""
        )
        raise _not_opposed(piece.show(state), problem + advice)
    return Sums(high, abs(high - low) + error) if in_floats else Sums(high)


def _text(number: Number) -> str:
    return f"{number + 0.0:.15g}" if isinstance(number, float) else number_text(number)


def _not_opposed(state: str, problem: str) -> RulesError:
    return RulesError(
        f"the players' interests are not opposed: from the state {state}, {problem}. "
        "Simultaneous moves are solved only where one player's gain is the other's loss"
    )
