"""Writes a solution's networkx graph as GraphML, DOT or a picture."""

import sys
import textwrap
from pathlib import Path
from typing import Any

import networkx as nx

from perfectplay.answers.network import state_graph
from perfectplay.errors import ParameterError
from perfectplay.formatting import exact_text, number_text, printable
from perfectplay.pictures.canvas import FORMATS, GREY, INK, figure, require_drawable
from perfectplay.progress import monitoring
from perfectplay.rules.base import CHANCE
from perfectplay.solution import Solution, oracle_of

_FILLS = {"win": "#B3DCF2", "loss": "#F8C9A0", "draw": "#E3E5E8", None: "#FFFFFF"}
_MOST_LABELLED_EDGES = 45
_WRITERS = (".graphml", ".dot", ".gv")
# The most states: by default, and when a depth is given.
_STATES_DRAWN, _STATES_WRITTEN = (60, 400), (10_000, None)


def require_writable(path: Path | None) -> None:
    if path and path.suffix.lower() not in (*_WRITERS, *FORMATS):
        raise ParameterError(f"the file's name must end in {', '.join([*_WRITERS, *FORMATS])}, and {path} does not")
    require_drawable(path if path and path.suffix.lower() in FORMATS else None)


def write(solution: Solution, depth: int | None, title: str, path: Path | None) -> str:
    """Prints DOT if there is no path. Gives a note if the graph was cut."""
    suffix = path.suffix.lower() if path else ".dot"
    usual, most = _STATES_DRAWN if suffix in FORMATS else _STATES_WRITTEN
    with monitoring(True) as monitor:
        graph = state_graph(oracle_of(solution), depth, usual if depth is None else most, monitor)
    if path is None:
        sys.stdout.write(dot(graph))
    elif suffix in FORMATS:
        draw(graph, title, path)
    else:
        path.write_text((graphml if suffix == ".graphml" else dot)(graph), encoding="utf-8")
    return cut_note(graph)


def cut_note(graph: Any) -> str:
    depth = graph.graph["cut_at"]
    return "" if depth is None else f"cut at depth {depth}: play goes on from the dashed states"


def _plain(graph: Any) -> Any:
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


def graphml(graph: Any) -> str:
    return "\n".join(['<?xml version="1.0" encoding="utf-8"?>', *nx.generate_graphml(_plain(graph)), ""])


def dot(graph: Any) -> str:
    plain = _plain(graph)
    lines = [
        "digraph {",
        "  rankdir=LR;",
        '  node [shape=box, fontname="Helvetica"];',
        '  edge [fontname="Helvetica"];',
    ]
    lines += [f"  label={_quoted(cut_note(graph))};"] * bool(cut_note(graph))
    for name, facts in plain.nodes.items():
        style = "rounded,filled" + ",dashed" * facts["cut"]
        fill, value = _FILLS[facts.get("outcome")], _quoted(facts.get("outcome") or facts["value"])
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


def _layers(graph: Any) -> list[list[str]]:
    """Without cycles, every move goes to a later layer. Each is ordered to keep states near their parents."""
    if nx.is_directed_acyclic_graph(graph):
        layers = [list(layer) for layer in nx.topological_generations(graph)]
    else:
        depths = nx.get_node_attributes(graph, "depth")
        layers = [[name for name in graph if depths[name] == depth] for depth in range(max(depths.values()) + 1)]
    heights: dict[str, float] = {}
    for layer in layers:
        parents = {
            name: [heights[parent] for parent in graph.pred[name] if parent in heights] or [0.0] for name in layer
        }
        layer.sort(key=lambda name: sum(parents[name]) / len(parents[name]))
        heights |= {name: index - (len(layer) - 1) / 2 for index, name in enumerate(layer)}
    return layers


def draw(graph: Any, title: str, path: Path) -> None:
    plain = _plain(graph)
    layers, labelled = _layers(plain), len(plain.edges) <= _MOST_LABELLED_EDGES
    texts = {}
    for name, facts in zip(plain, graph.nodes.values(), strict=True):
        lines = [part for line in plain.nodes[name]["label"].split("\n") for part in textwrap.wrap(line, 24) or [""]][
            :8
        ]
        value = ", ".join(f"{float(number):.3g}" for number in (facts["value"] or ())[:4])
        texts[name] = "\n".join(lines + [f"({value})"] * (facts["outcome"] is None))
    widest = max(len(line) for text in texts.values() for line in text.split("\n"))
    longest = max((len(label) for *_, label in plain.edges(data="label")), default=0) if labelled else 8
    # In inches.
    step_x = 0.085 * widest + 0.06 * min(longest, 24) + 0.8
    step_y = 0.19 * max(text.count("\n") + 1 for text in texts.values()) + (0.6 if labelled else 0.25)
    place = {
        name: (x * step_x, ((len(layer) - 1) / 2 - y) * step_y)
        for x, layer in enumerate(layers)
        for y, name in enumerate(layer)
    }
    spans = {(a, b): round((place[b][0] - place[a][0]) / step_x) for a, b in plain.edges}
    # A move that skips layers arches over them; sources take each side in turn.
    arching = [name for layer in layers for name in layer if any(spans[name, after] > 1 for after in plain.succ[name])]
    sides = {name: 1 if index % 2 else -1 for index, name in enumerate(arching)}
    bends = {
        edge: 0.15 * plain.has_edge(*edge[::-1]) if span == 1 else 0.42 * (sides[edge[0]] if span > 1 else 1)
        for edge, span in spans.items()
    }
    middles = {edge: _middle(place[edge[0]], place[edge[1]], bend, step_y) for edge, bend in bends.items()}
    xs, ys = zip(*place.values(), *middles.values(), strict=True)
    left, right, low, high = (
        min(xs) - 0.045 * widest - 0.4,
        max(xs) + 0.045 * widest + 0.4,
        min(ys) - step_y / 2,
        max(ys) + step_y / 2,
    )
    with figure(path, right - left, high - low) as drawing:
        from matplotlib.lines import Line2D
        from matplotlib.patches import Patch

        drawing.set_layout_engine("none")
        axes = drawing.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(low, high))
        axes.set_axis_off()
        boxes = {}
        for name, facts in plain.nodes.items():
            shape = "circle,pad=0.45" if widest <= 3 and "\n" not in texts[name] else "round,pad=0.4"
            box = {
                "boxstyle": shape,
                "fc": _FILLS[facts.get("outcome")],
                "ec": INK,
                "ls": "--" if facts["cut"] else "-",
            }
            boxes[name] = axes.text(
                *place[name],
                texts[name],
                ha="center",
                va="center",
                bbox=box,
                zorder=4,
                size=12 if widest <= 3 else 9,
                **({"family": "monospace", "ma": "left"} if "\n" in facts["label"] else {}),
            )
        # Arrows are drawn after the boxes, for they stop at the outlines that drawing a box works out.
        for (a, b), facts in plain.edges.items():
            colour, (x, y) = INK if facts["best"] else GREY, place[a]
            arrow = {
                "arrowstyle": "-|>",
                "color": colour,
                "lw": 1.9 if facts["best"] else 1.0,
                "shrinkA": 1,
                "shrinkB": 1,
            }
            arrow |= {"patchA": boxes[a].get_bbox_patch(), "patchB": boxes[b].get_bbox_patch()}
            arrow["connectionstyle"] = f"arc3,rad={bends[a, b] if a != b else -step_y * 5}"
            ends = ((x + 0.1, y), (x - 0.1, y)) if a == b else (place[b], place[a])
            axes.annotate("", *ends, arrowprops=arrow, zorder=5 + facts["best"])
            if labelled:
                paper = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none"}
                label = textwrap.fill(facts["label"], 24, max_lines=3, placeholder=" ...")
                axes.text(
                    *middles[a, b],
                    label,
                    ha="center",
                    va="center",
                    size=8,
                    color=INK if facts["best"] else "#5F6368",
                    bbox=paper,
                    zorder=7,
                )
        words = {"win": "the player to move wins", "loss": "the player to move loses", "draw": "a draw"}
        outcomes = set(nx.get_node_attributes(plain, "outcome").values())
        keys: list[Any] = [
            Patch(fc=_FILLS[outcome], ec=INK, label=text) for outcome, text in words.items() if outcome in outcomes
        ]
        keys += [
            Line2D([], [], color=INK, lw=1.9, label="a best move"),
            Line2D([], [], color=GREY, lw=1, label="another move"),
        ]
        axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=len(keys))
        axes.set_title("\n".join(filter(None, (printable(title), cut_note(graph)))), loc="center")


def _middle(a: tuple[float, float], b: tuple[float, float], bend: float, loop: float) -> tuple[float, float]:
    """The midpoint of the arc that Matplotlib draws."""
    if a == b:
        return a[0], a[1] + loop * 0.55
    return (a[0] + b[0]) / 2 + bend * (b[1] - a[1]) / 2, (a[1] + b[1]) / 2 - bend * (b[0] - a[0]) / 2
