"""How many moves play takes."""

import math
from collections.abc import Sequence

import numpy as np
from attrs import evolve

from perfectplay.analysis.study import GivenStrategy, Study, note_bound
from perfectplay.engine.dispatch import solve_graph
from perfectplay.engine.end_components import can_last
from perfectplay.explore.backends import explore
from perfectplay.graph import Graph, first_edges
from perfectplay.progress import Progress, monitoring
from perfectplay.rules.base import CHANCE, AnyRules
from perfectplay.rules.numbers import Exactness, UserNumber, for_users


def expected_length(
    game: AnyRules,
    strategies: Sequence[GivenStrategy] | None = None,
    *,
    exact: Exactness = True,
    progress: Progress | bool | None = None,
) -> UserNumber:
    """The expected number of moves, not counting chance's turns; infinity if play may not end."""
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor, needs_values=False)
        view, settings = study.following(strategies), study.settings_for_strategies
        graph = evolve(explore(view, [view.start()], settings.backend, settings.limits).graph, discount=1)
        if len(graph.edges.target) and can_last(graph):
            return for_users((math.inf,), bool(exact))[0]
        results, _ = solve_graph(_paying_for_each_move(graph), exact, monitor, str)
    note_bound(results.float_error() if results.in_floats else 0)
    return for_users(results.of_state(0).value, bool(exact) and not results.in_floats)[0]


def _paying_for_each_move(graph: Graph) -> Graph:
    """The same Markov chain, as a game for one player who gets 1 for each move and nothing else."""
    edges, numbers = graph.edges, graph.numbers.for_players(1)
    is_move = np.repeat(edges.mover != CHANCE, np.diff(first_edges(edges)))
    reward = is_move * np.int32(numbers.vector_id((1,)))
    edges = edges._replace(mover=np.zeros_like(edges.mover), payoff=np.zeros_like(edges.payoff), reward=reward)
    return evolve(graph, edges=edges, numbers=numbers, endless=0, endless_signs=())
