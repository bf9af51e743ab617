"""A solution as a networkx graph."""

from collections import defaultdict

import networkx as nx

from perfectplay.answers.oracle import Oracle
from perfectplay.answers.wording import mover_name
from perfectplay.errors import UnsolvableError
from perfectplay.explore.walk import Visit, Walk
from perfectplay.progress import Monitor
from perfectplay.rules.base import CHANCE, State
from perfectplay.rules.numbers import Exact, for_users
from perfectplay.rules.views.partizan import turn_note


def state_graph(oracle: Oracle, depth: int | None, most_states: int | None, monitor: Monitor) -> nx.DiGraph:
    """The states within `depth` moves of the starts, or within as many moves as keep to `most_states`."""
    walk = Walk(oracle.view, oracle.starts, merged=True)
    visits = _whole_levels(walk, depth, most_states, monitor)
    is_cut = len(visits) < len(walk.states)
    graph = nx.DiGraph(cut_at=walk.depth(visits[-1].number) if is_cut else None)
    for visit in visits:
        graph.add_node(_node(visit.state), **_facts(oracle, visit.state), depth=walk.depth(visit.number))
        monitor.tick("building the graph", len(graph), len(visits))
    for visit in visits:
        _add_edges(graph, oracle, visit, visits)
    return graph


def _whole_levels(walk: Walk, depth: int | None, most_states: int | None, monitor: Monitor) -> list[Visit]:
    visits: list[Visit] = []
    while True:
        for number in range(len(visits), len(walk.states)):
            visits.append(walk.visit(number))
            monitor.tick("exploring", number)
        is_crowded = most_states is not None and len(walk.states) > most_states
        if len(visits) == len(walk.states) or walk.depth(len(visits) - 1) == depth or is_crowded:
            return visits


def _add_edges(graph: nx.DiGraph, oracle: Oracle, visit: Visit, kept: list[Visit]) -> None:
    view, node = oracle.view, _node(visit.state)
    by_move = {
        option.move: (option, targets) for option, targets in zip(visit.expansion.options, visit.targets, strict=True)
    }
    for move, (option, targets) in by_move.items():
        chances: dict[int, Exact] = defaultdict(int)
        for probability, target in zip(view.numbers.odds[option.odds], targets, strict=True):
            chances[target] += probability
        for target, probability in chances.items():
            if target >= len(kept):
                graph.nodes[node]["cut"] = True
                continue
            after = _node(kept[target].state)
            if not graph.has_edge(node, after):
                graph.add_edge(node, after, moves={}, labels=[], best=False)
            edge = graph.edges[node, after]
            edge["moves"][move] = for_users((probability,), oracle.exact)[0]
            edge["labels"].append(view.describe(visit.state, move))
            edge["best"] |= move in graph.nodes[node]["best_moves"]


def _node(state: State) -> State:
    return "None" if state is None else state  # networkx has no node None.


def _facts(oracle: Oracle, state: State) -> dict[str, object]:
    mover = oracle.view.turn(state)
    label = oracle.view.show(state) + turn_note(state)
    facts = {"label": label, "mover": CHANCE if mover == CHANCE else mover_name(mover), "cut": False}
    try:
        return facts | {
            "value": for_users(oracle.value(state), oracle.exact),
            "outcome": oracle.outcome(state),
            "remoteness": oracle.remoteness(state, if_quick=True),
            "grundy": oracle.grundy(state),
            "best_moves": oracle.best_moves(state),
        }
    except UnsolvableError:
        return facts | {"value": None, "outcome": None, "remoteness": None, "grundy": None, "best_moves": []}
