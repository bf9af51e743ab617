"""Which method, if any, can solve a game's layers by rounds."""

import math

from perfectplay.engine.iteration.equations import stakes_of
from perfectplay.engine.iteration.large import SWEEPS_PER_WIDTH
from perfectplay.engine.kernels.scores import Tiers
from perfectplay.engine.order import solving_order
from perfectplay.graph import Graph, used_indices
from perfectplay.layers.backward import SolvedShard
from perfectplay.layers.cycles.in_floats import solve_in_floats
from perfectplay.layers.cycles.in_scores import solve_in_scores
from perfectplay.layers.cycles.rounds import Rounds
from perfectplay.layers.forward import facts_of_graph
from perfectplay.rules.numbers import Exact, fraction, to_float
from perfectplay.rules.views.base import View
from perfectplay.store.records import GameFacts

SWEEPS_BEFORE_RETROGRADE = 400  # Where there is room for that.

_WHOLE_BYTES_PER_STATE = 600  # A guess at what a layer takes as one graph.
_LEAST_CYCLIC_SHARE = 0.001  # With fewer of its states on cycles, a game is quicker as one graph.
_SWEEPS_IF_NO_OTHER_WAY = 10**6


def solve_by_rounds(rounds: Rounds, view: View, facts: GameFacts) -> list[SolvedShard] | None:
    """None if the layer must be solved as one graph."""
    plan, fits_whole = rounds.plan, rounds.count * _WHOLE_BYTES_PER_STATE < rounds.workers.free_memory()
    # Rounds carry one machine number for each state, and take the best of its moves.
    if view.players > 2 or plan.arithmetic.dtype == object or view.simultaneous:
        return None
    if not plan.arithmetic.is_float:
        tiers = None if facts.rewards else tiers_of(view, facts, plan.arithmetic.scale)
        is_puzzle_with_costs = facts.rewards and view.players == 1
        if not (tiers or is_puzzle_with_costs):
            return None
        return solve_in_scores(rounds, tiers, SWEEPS_BEFORE_RETROGRADE if fits_whole else math.inf)
    if plan.may_have_other_values or view.alternating:  # The equations need opposed players with fixed numbers.
        return None
    endless = tuple(map(to_float, view.numbers.vectors[view.endless]))
    stakes = stakes_of(endless, _constant_sum(facts, endless))
    most_sweeps = SWEEPS_PER_WIDTH * math.sqrt(rounds.count) if fits_whole else _SWEEPS_IF_NO_OTHER_WAY
    must_be_sure_to_end = plan.may_have_other_values_if_endless or bool(view.endless_signs)
    return solve_in_floats(rounds, stakes, most_sweeps, must_be_sure_to_end=must_be_sure_to_end)


def _constant_sum(facts: GameFacts, endless: tuple[float, ...]) -> float:
    """What two players' payoffs add up to: at the ends, or in endless play if there are none."""
    if len(endless) == 1:
        return 0.0
    return to_float(fraction(facts.sums[0])) if facts.sums else sum(endless)


def suits_scores(view: View, graph: Graph) -> bool:
    """Whether a game without layers had better be one large layer, to judge by the graph of its first states."""
    edges, scale = graph.edges, graph.numbers.common_denominator()
    if graph.has_chance or view.players > 2 or scale * graph.numbers.ceiling() >= 2**31:
        return False
    if len(edges.reward):
        has_scores = view.players == 1 and all(
            graph.numbers.vectors[each][0] < 0 for each in used_indices(edges.reward)
        )
    else:
        has_scores = tiers_of(view, facts_of_graph(graph), scale) is not None
    return has_scores and solving_order(edges.first_move, edges.target).size.sum() > len(graph) * _LEAST_CYCLIC_SHARE


def tiers_of(view: View, facts: GameFacts, scale: int) -> Tiers | None:
    """For a game without chance or rewards."""

    def scaled(vector: tuple[Exact, ...]) -> tuple[int, ...]:
        return tuple(int(number * scale) for number in vector)

    if view.endless_signs or facts.payoffs is None or (view.players == 2 and view.methods.has_rewards):
        return None  # In the last case draws have a remoteness, though every reward be 0, and scores keep none.
    payoffs = {scaled(tuple(map(fraction, text.split()))) for text in facts.payoffs}
    if view.alternating:
        payoffs |= {each[::-1] for each in payoffs}
    return Tiers.of(payoffs, scaled(view.numbers.vectors[view.endless]))
