"""A solution as a networkx graph."""

from typing import Any

import networkx as nx

from perfectplay.answers.oracle import Oracle
from perfectplay.errors import UnsolvableError
from perfectplay.progress import Monitor
from perfectplay.rules.base import CHANCE, State
from perfectplay.rules.numbers import for_users


def state_graph(oracle: Oracle, depth: int | None, most_states: int | None, monitor: Monitor) -> Any:
    """The states within `depth` moves of the starts, or within as many moves as keep to `most_states`."""
    model, graph = oracle.model, nx.DiGraph(cut_at=None)
    level = list(dict.fromkeys(map(oracle.key, oracle.starts)))
    for state in level:
        graph.add_node(_node(state), **_facts(oracle, state), depth=0)
    reached = 0
    while level:
        options = {state: model.expand(state).options for state in level}
        targets = (model.key(after) for each in options.values() for option in each for after in option.states)
        level = [state for state in dict.fromkeys(targets) if _node(state) not in graph]
        crowded = most_states is not None and len(graph) + len(level) > most_states
        if level and (reached == depth or crowded):
            graph.graph["cut_at"], level = reached, []
        reached += 1
        for state in level:
            graph.add_node(_node(state), **_facts(oracle, state), depth=reached)
            monitor.tick("building the graph", len(graph))
        for state, each in options.items():
            best = graph.nodes[_node(state)]["best_moves"]
            for option in {option.move: option for option in each}.values():
                chances: dict[State, Any] = {}
                for probability, after in zip(
                    model.numbers.odds[option.odds], map(model.key, option.states), strict=True
                ):
                    chances[after] = chances.get(after, 0) + probability
                for after, probability in chances.items():
                    if _node(after) not in graph:
                        graph.nodes[_node(state)]["cut"] = True
                        continue
                    if not graph.has_edge(_node(state), _node(after)):
                        graph.add_edge(_node(state), _node(after), moves={}, labels=[], best=False)
                    edge = graph.edges[_node(state), _node(after)]
                    edge["moves"][option.move] = for_users((probability,), oracle.exact)[0]
                    edge["labels"].append(model.describe(state, option.move))
                    edge["best"] |= option.move in best
    return graph


def _node(state: State) -> State:
    return "None" if state is None else state  # networkx has no node None.


def _facts(oracle: Oracle, state: State) -> dict[str, Any]:
    mover = oracle.model.turn(state)
    facts = {"label": oracle.model.show(state), "mover": CHANCE if mover == CHANCE else mover, "cut": False}
    try:
        return facts | {
            "value": for_users(oracle.value(state), oracle.exact),
            "outcome": oracle.outcome(state),
            "remoteness": oracle.remoteness(state, if_quick=True),
            "grundy": oracle.grundy(state),
            "best_moves": oracle.best_moves(state),
        }
    except UnsolvableError:
        return facts | dict.fromkeys(("value", "outcome", "remoteness", "grundy")) | {"best_moves": []}
