"""Gives a solution's state graph as a networkx graph, and as GraphML, DOT or a picture."""

import functools
from collections.abc import Iterable, Iterator
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perfectplay.errors import ParameterError
from perfectplay.results.oracle import Oracle
from perfectplay.results.output import Request
from perfectplay.results.plots import FILLS, FORMATS, GREY, INK, require_drawable
from perfectplay.results.reports import SolutionResult, mover_name
from perfectplay.results.state_graph import StateGraph, state_graph
from perfectplay.rules.base import CHANCE
from perfectplay.runtime.files import write_text
from perfectplay.runtime.formatting import exact_text, number_text, printable
from perfectplay.runtime.numbers import Number, for_users
from perfectplay.runtime.progress import Monitor, monitoring, pulsing
from perfectplay.runtime.resources import garbage_collection_paused

if TYPE_CHECKING:
    import networkx as nx

_TEXT_FORMATS = (".graphml", ".dot", ".gv")
# The most states: by default, and when a depth is given.
_STATES_DRAWN, _STATES_WRITTEN = (60, 400), (10_000, None)
_LONGEST_QUOTED = 3_000  # Characters. Graphviz cannot read over 16,384 bytes between one pair of quotes.
_GRAPHML = "http://graphml.graphdrawing.org/xmlns"
_GRAPHML_TYPES = {"remoteness": "long", "grundy": "long", "depth": "long", "cut": "boolean", "best": "boolean"}


class GraphResult(SolutionResult):
    """The state graph as the `graph` command gives it, cut to the size that suits the file which it is for."""

    is_by_state = True

    def __init__(self, oracle: Oracle, depth: int | None, path: Path | None) -> None:
        super().__init__(oracle)
        suffix = path.suffix.lower() if path else ""
        usual, most = _STATES_DRAWN if suffix in FORMATS else _STATES_WRITTEN
        most_states = usual if depth is None else most
        with monitoring(True) as monitor:
            self._graph = state_graph(oracle, depth, most_states, monitor, with_remoteness=suffix == ".graphml")

    def _text(self, request: Request) -> Iterator[str]:
        if not request.output:
            yield "\n".join(_dot(self._graph, self.oracle))

    def _save(self, request: Request, path: Path) -> None:
        if path.suffix.lower() in FORMATS:
            from perfectplay.results.graph_drawing import draw

            title = "\n".join(filter(None, (printable(request.caption()), _cut_note(self._graph))))
            draw(as_networkx(self._graph, self.oracle.exact, Monitor()), title, path)
        else:
            lines_of = _graphml if path.suffix.lower() == ".graphml" else _dot
            write_text(path, "\n".join([*lines_of(self._graph, self.oracle), ""]))

    def _notes(self, request: Request) -> Iterator[str]:
        if note := _cut_note(self._graph):
            yield f"the graph is {note}; --depth changes that"
        yield from super()._notes(request)


def require_writable(path: Path | None) -> None:
    """Raise an error unless a graph can be written to this file, so that no long work is wasted."""
    if path and path.suffix.lower() not in _TEXT_FORMATS:
        if path.suffix.lower() not in FORMATS:
            raise ParameterError(
                f"the file's name must end in {', '.join([*_TEXT_FORMATS, *FORMATS])}, and {path} does not"
            )
        require_drawable(path)


def as_networkx(graph: StateGraph, exact: bool, monitor: Monitor) -> "nx.DiGraph":
    """Return a state graph as `Solution.graph` gives it, with SymPy's numbers if it is `exact`."""
    import networkx as nx

    nodes, edges = graph.nodes, graph.edges
    names = ["None" if state is None else state for state in nodes.states]  # networkx has no node None.
    values = nodes.values.mapped(lambda value: None if value is None else for_users(value, exact))
    movers = {mover: CHANCE if mover == CHANCE else mover_name(mover) for mover in set(nodes.movers)}
    columns: dict[str, Iterable[object]] = {
        "label": nodes.labels,
        "mover": map(movers.__getitem__, nodes.movers),
        "cut": nodes.is_cut,
        "value": values.tolist(),
        "outcome": nodes.outcomes,
        "remoteness": nodes.remoteness,
        "grundy": nodes.nim_values,
        "best_moves": nodes.best_moves,
        "depth": nodes.depths,
    }
    users_number = functools.cache(lambda number: for_users((number,), exact)[0])
    moves, labels, chances = edges.moves, edges.labels, list(map(users_number, edges.probabilities))

    def each_edge() -> Iterator[tuple[Any, Any, dict[str, object]]]:
        rows = zip(edges.sources, edges.targets, edges.is_best, pairwise(edges.first_move), strict=True)
        for source, target, is_best, (first, end) in pulsing(rows):
            if end - first == 1:
                by_move = {moves[first]: chances[first]}
            else:
                by_move = dict(zip(moves[first:end], chances[first:end], strict=True))
            yield names[source], names[target], {"moves": by_move, "labels": labels[first:end], "best": is_best}

    digraph = nx.DiGraph(cut_at=graph.cut_at)
    monitor.tick("building the graph", 0)
    with garbage_collection_paused():
        digraph.add_nodes_from(pulsing(names))
        for (_, attributes), facts in zip(digraph.nodes(data=True), zip(*columns.values(), strict=True), strict=True):
            attributes.update(zip(columns, facts, strict=True))
        digraph.add_edges_from(each_edge())
    return digraph


def _cut_note(graph: StateGraph) -> str:
    return "" if graph.cut_at is None else f"cut at depth {graph.cut_at}: play goes on from the dashed states"


def _value_texts(graph: StateGraph) -> list[str]:
    return graph.nodes.values.mapped(lambda value: ", ".join(map(exact_text, value or ()))).tolist()


def _edge_texts(graph: StateGraph, oracle: Oracle) -> Iterator[str]:
    """Yield each edge's moves as one text, with their probabilities wherever those are not 1."""

    @functools.cache
    def suffix(probability: Number) -> str:
        shown = oracle.shown(probability)
        return "" if shown == 1 else f": {number_text(shown, 5)}"

    edges = graph.edges
    texts = [label + suffix(chance) for label, chance in zip(edges.labels, edges.probabilities, strict=True)]
    return (printable("; ".join(texts[first:end])) for first, end in pairwise(edges.first_move))


def _graphml(graph: StateGraph, oracle: Oracle) -> list[str]:
    """Return the lines of a GraphML file. Nodes are numbered, since two states may have one text."""
    nodes, edges = graph.nodes, graph.edges
    keys: dict[tuple[str, str], int] = {}

    def data(owner: str, name: str, fact: object) -> str:
        key = keys.setdefault((owner, name), len(keys))
        text = _xml_text(fact) if isinstance(fact, str) else str(fact)
        return f'<data key="d{key}">{text}</data>' if text else f'<data key="d{key}" />'

    notes = [f"    {data('graph', 'note', note)}"] if (note := _cut_note(graph)) else []
    columns: dict[str, list[Any]] = {
        "label": [printable(label, lines=True) for label in nodes.labels],
        "value": _value_texts(graph),
        "mover": [str(mover_name(mover)) for mover in nodes.movers],
        "outcome": nodes.outcomes,
        "remoteness": nodes.remoteness,
        "grundy": nodes.nim_values,
        "depth": nodes.depths,
        "cut": nodes.is_cut,
    }
    body = []
    for number, facts in enumerate(zip(*columns.values(), strict=True)):
        known = [data("node", name, fact) for name, fact in zip(columns, facts, strict=True) if fact is not None]
        body.append("\n      ".join([f'    <node id="s{number}">', *known]) + "\n    </node>")
    rows = zip(edges.sources, edges.targets, _edge_texts(graph, oracle), edges.is_best, strict=True)
    body += (
        f'    <edge source="s{source}" target="s{target}">\n'
        f"      {data('edge', 'label', text)}\n      {data('edge', 'best', is_best)}\n    </edge>"
        for source, target, text, is_best in rows
    )
    return [
        '<?xml version="1.0" encoding="utf-8"?>',
        f'<graphml xmlns="{_GRAPHML}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:schemaLocation="{_GRAPHML} {_GRAPHML}/1.0/graphml.xsd">',
        *(
            f'  <key id="d{key}" for="{owner}" attr.name="{name}" attr.type="{_GRAPHML_TYPES.get(name, "string")}" />'
            for (owner, name), key in reversed(keys.items())
        ),
        '  <graph edgedefault="directed">',
        *body,
        *notes,
        "  </graph>",
        "</graphml>",
    ]


def _xml_text(text: str) -> str:
    """Return text as the content of an XML element, in ASCII."""
    return escape(text, quote=False).encode("ascii", "xmlcharrefreplace").decode()


def _dot(graph: StateGraph, oracle: Oracle) -> list[str]:
    """Return the lines of a DOT file. Nodes are numbered, since two states may have one text."""
    nodes, edges = graph.nodes, graph.edges
    lines = [
        "digraph {",
        "  rankdir=LR;",
        '  node [shape=box, fontname="Helvetica"];',
        '  edge [fontname="Helvetica"];',
    ]
    if note := _cut_note(graph):
        lines.append(f"  label={_quoted(note)};")
    facts = zip(nodes.labels, nodes.outcomes, _value_texts(graph), nodes.is_cut, strict=True)
    for number, (label, outcome, value, is_cut) in enumerate(facts):
        texts = f"label={_quoted(printable(label, lines=True))}, tooltip={_quoted(outcome or value)}"
        style = "rounded,filled,dashed" if is_cut else "rounded,filled"
        lines.append(f'  s{number} [{texts}, style="{style}", fillcolor="{FILLS[outcome]}"];')
    rows = zip(edges.sources, edges.targets, _edge_texts(graph, oracle), edges.is_best, strict=True)
    for source, target, text, is_best in rows:
        look = f'color="{INK}", penwidth=2.2' if is_best else f'color="{GREY}"'
        lines.append(f"  s{source} -> s{target} [label={_quoted(text)}, {look}];")
    return [*lines, "}"]


def _quoted(text: str) -> str:
    """Return text as a DOT string. Graphviz reads backslashes and HTML entities even inside quotes."""
    if len(text) > _LONGEST_QUOTED:
        return " + ".join(_quoted(text[at : at + _LONGEST_QUOTED]) for at in range(0, len(text), _LONGEST_QUOTED))
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n") + '"'
