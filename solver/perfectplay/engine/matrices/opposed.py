"""Checks that interests are opposed: that from each state, no choice can change what the two totals add up to."""

from typing import NamedTuple

import numpy as np
from attrs import evolve

from perfectplay.engine.effort import Effort
from perfectplay.engine.end_components import can_last
from perfectplay.engine.matrices.subgames import SolveComponents, Subgame, repaid, solved_as_turns
from perfectplay.engine.order import Order
from perfectplay.engine.results import FALLS, UNBOUNDED, GraphResults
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


def opposed_sums(subgame: Subgame, order: Order, solve: SolveComponents, effort: Effort) -> Sums:
    """Raises RulesError, with a state, if interests are not opposed."""
    graph = subgame.graph
    lasts = order.has_cycles and can_last(graph)
    endless = endless_sums(graph.numbers.vectors[graph.endless], graph.endless_signs) if lasts else set()
    if lasts and graph.endless_signs and endless:
        raise _not_opposed(
            subgame,
            int(order.states[order.size.argmax()]),
            "endless play is worth minus infinity to one player, and not plus infinity to the other",
        )
    return _constant_sum(subgame, endless) or _sums_by_state(subgame, order, solve, effort, endless)


def _constant_sum(subgame: Subgame, endless: set[Number]) -> Sums | None:
    """The usual case: rewards add up to 0, and all ends to the same."""
    at_ends = final_sums(subgame.graph)
    if at_ends is None or len(known := at_ends | endless) > 1:
        return None
    arrays, count = subgame.results.arrays, len(subgame.graph)
    values = arrays.value[count:]
    if subgame.results.unbounded:
        values = values[arrays.marks[count:] & UNBOUNDED == 0]
    beyond = values[:, 0] + values[:, 1]
    total = known.pop() if known else beyond[0] if len(beyond) else 0
    if not subgame.results.in_floats:
        return Sums(total) if (beyond == total).all() else None
    doubt = float(abs(beyond - to_float(total)).max(initial=0))
    return Sums(to_float(total), doubt) if not doubt or doubt <= _ROUNDING * abs(values).max() else None


def _sums_by_state(
    subgame: Subgame, order: Order, solve: SolveComponents, effort: Effort, endless: set[Number]
) -> Sums:
    """Two games for one player, who makes all the choices: for the largest sum, and for the least."""
    count, in_floats = len(subgame.graph), subgame.results.in_floats
    largest, least = (_largest_sum(subgame, sign, solve, effort) for sign in (1, -1))
    high, low = largest.arrays.value[:count, 0], -least.arrays.value[:count, 0]
    error = largest.arrays.error[:count] + least.arrays.error[:count] if in_floats else 0
    scale = max(abs(largest.arrays.value).max(), abs(subgame.results.arrays.value).max()) if in_floats else 0
    differs = high - low > error + _ROUNDING * scale if in_floats else high != low
    unbounded = [*largest.unbounded.items(), *least.unbounded.items()]
    # Between opposed infinities, a state in which play cannot be made to end has no sum to compare.
    drifting = {state for state, total in unbounded if total.drift != (FALLS,) or not subgame.graph.endless_signs}
    differs[list(drifting)] = True
    for state in order.states[differs[order.states]][:1].tolist():
        if state in drifting:
            raise _not_opposed(subgame, state, "play can make the sum of the two totals grow or fall without end")
        problem = (
            f"the sum of the two totals depends on the moves: it may be {_text(low[state])} or {_text(high[state])}"
        )
        if endless:
            problem += f" (play that never ends pays {_text(*endless)} in all; endless_payoffs() sets that)"
        raise _not_opposed(subgame, state, problem)
    return Sums(high, abs(high - low) + error) if in_floats else Sums(high)


def _largest_sum(subgame: Subgame, sign: int, solve: SolveComponents, effort: Effort) -> GraphResults:
    """Times the sign. Opposed infinities suit any sum, so with those only play that ends counts."""
    alone = repaid(subgame, lambda first, second: (sign * (first + second),))
    alone.results.arrays.error[:] = 0  # A sum on the boundary is not in doubt as its terms are.
    edges = alone.graph.edges._replace(mover=np.minimum(alone.graph.edges.mover, 0))
    signs = (-1,) if subgame.graph.endless_signs else ()
    return solved_as_turns(alone, evolve(alone.graph, edges=edges, endless_signs=signs), solve, effort)


def _text(number: Number) -> str:
    return f"{number + 0.0:.15g}" if isinstance(number, float) else number_text(number)


def _not_opposed(subgame: Subgame, state: int, problem: str) -> RulesError:
    message = (
        f"the players' interests are not opposed: from the state {subgame.show(state)}, {problem}. "
        "Simultaneous moves are solved only where one player's gain is the other's loss"
    )
    if not subgame.graph.numbers.exact:
        message += "; if rounding in floats is the cause, pay (x, -x), or use exact numbers"
    return RulesError(message)
