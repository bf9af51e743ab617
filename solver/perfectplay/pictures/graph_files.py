"""A solution's networkx graph as GraphML or DOT."""

import networkx as nx

from perfectplay.formatting import exact_text, number_text, printable
from perfectplay.pictures.canvas import GREY, INK
from perfectplay.rules.base import CHANCE

FILLS = {"win": "#B3DCF2", "loss": "#F8C9A0", "draw": "#E3E5E8", None: "#FFFFFF"}


def cut_note(graph: nx.DiGraph) -> str:
    depth = graph.graph["cut_at"]
    return "" if depth is None else f"cut at depth {depth}: play goes on from the dashed states"


def plain_graph(graph: nx.DiGraph) -> nx.DiGraph:
    """The graph with only text and numbers in it. Nodes are numbered, for two states may have the same text."""
    names = {state: f"s{number}" for number, state in enumerate(graph)}
    plain = nx.DiGraph(**({"note": cut_note(graph)} if cut_note(graph) else {}))
    for state, facts in graph.nodes.items():
        kept = {
            key: facts[key] for key in ("outcome", "remoteness", "grundy", "depth", "cut") if facts[key] is not None
        }
        value, mover = ", ".join(map(exact_text, facts["value"] or ())), facts["mover"]
        plain.add_node(
            names[state],
            label=printable(facts["label"], lines=True),
            value=value,
            mover="chance" if mover == CHANCE else str(mover),
            **kept,
        )
    for (state, after), facts in graph.edges.items():
        pairs = zip(facts["labels"], facts["moves"].values(), strict=True)
        label = "; ".join(text if chance == 1 else f"{text}: {number_text(chance, 5)}" for text, chance in pairs)
        plain.add_edge(names[state], names[after], label=printable(label), best=facts["best"])
    return plain


def graphml(graph: nx.DiGraph) -> str:
    return "\n".join(['<?xml version="1.0" encoding="utf-8"?>', *nx.generate_graphml(plain_graph(graph)), ""])


def dot(graph: nx.DiGraph) -> str:
    plain = plain_graph(graph)
    lines = [
        "digraph {",
        "  rankdir=LR;",
        '  node [shape=box, fontname="Helvetica"];',
        '  edge [fontname="Helvetica"];',
    ]
    if note := cut_note(graph):
        lines.append(f"  label={_quoted(note)};")
    for name, facts in plain.nodes.items():
        style = "rounded,filled,dashed" if facts["cut"] else "rounded,filled"
        fill, value = FILLS[facts.get("outcome")], _quoted(facts.get("outcome") or facts["value"])
        lines.append(
            f'  {name} [label={_quoted(facts["label"])}, tooltip={value}, style="{style}", fillcolor="{fill}"];'
        )
    for (name, after), facts in plain.edges.items():
        look = f'color="{INK}", penwidth=2.2' if facts["best"] else f'color="{GREY}"'
        lines.append(f"  {name} -> {after} [label={_quoted(facts['label'])}, {look}];")
    return "\n".join([*lines, "}", ""])


def _quoted(text: str) -> str:
    """Graphviz reads backslashes and HTML entities even in a quoted string."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n") + '"'
