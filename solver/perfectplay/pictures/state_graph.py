"""Draws a solution's networkx graph, from left to right. Lengths are in inches."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import networkx as nx

from perfectplay.formatting import printable
from perfectplay.pictures.canvas import GREY, INK, figure
from perfectplay.pictures.graph_files import FILLS, cut_note, plain_graph

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Text

Point = tuple[float, float]

_MOST_LABELLED_EDGES = 45
_WIDEST_LINE, _MOST_LINES, _MOST_VALUES = 24, 8, 4
_OUTCOMES = {"win": "the player to move wins", "loss": "the player to move loses", "draw": "a draw"}


def draw(graph: nx.DiGraph, title: str, path: Path) -> None:
    picture = _Picture(graph)
    (left, right), (low, high) = picture.bounds()
    with figure(path, right - left, high - low) as drawing:
        drawing.set_layout_engine("none")
        axes = drawing.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(low, high))
        axes.set_axis_off()
        # Arrows are drawn after the boxes, for they stop at the outlines that drawing a box works out.
        boxes = {name: picture.draw_state(axes, name) for name in picture.plain}
        for source, target in picture.plain.edges:
            picture.draw_edge(axes, source, target, boxes)
        picture.draw_legend(axes)
        axes.set_title("\n".join(filter(None, (printable(title), cut_note(graph)))), loc="center")


class _Picture:
    def __init__(self, graph: nx.DiGraph) -> None:
        self.plain = plain = plain_graph(graph)
        self._has_edge_labels = len(plain.edges) <= _MOST_LABELLED_EDGES
        self._texts = {
            name: _state_text(plain.nodes[name]["label"], facts["value"] or (), with_value=facts["outcome"] is None)
            for name, facts in zip(plain, graph.nodes.values(), strict=True)
        }
        self._widest = max(len(line) for text in self._texts.values() for line in text.split("\n"))
        tallest = max(text.count("\n") + 1 for text in self._texts.values())
        longest = (
            max((len(label) for *_, label in plain.edges(data="label")), default=0) if self._has_edge_labels else 8
        )
        step_x = 0.085 * self._widest + 0.06 * min(longest, _WIDEST_LINE) + 0.8
        self._step_y = 0.19 * tallest + (0.6 if self._has_edge_labels else 0.25)
        layers = _layers(plain)
        self._places = {
            name: (x * step_x, ((len(layer) - 1) / 2 - y) * self._step_y)
            for x, layer in enumerate(layers)
            for y, name in enumerate(layer)
        }
        self._bends = _bends(plain, layers)

    def bounds(self) -> tuple[Point, Point]:
        """Across, and upwards."""
        xs, ys = zip(*self._places.values(), *(self._middle(*edge) for edge in self._bends), strict=True)
        margin = 0.045 * self._widest + 0.4
        return (min(xs) - margin, max(xs) + margin), (min(ys) - self._step_y / 2, max(ys) + self._step_y / 2)

    def draw_state(self, axes: "Axes", name: str) -> "Text":
        facts, text, is_short = self.plain.nodes[name], self._texts[name], self._widest <= 3
        box = {
            "boxstyle": "circle,pad=0.45" if is_short and "\n" not in text else "round,pad=0.4",
            "fc": FILLS[facts.get("outcome")],
            "ec": INK,
            "ls": "--" if facts["cut"] else "-",
        }
        drawn = axes.text(
            *self._places[name], text, ha="center", va="center", bbox=box, zorder=4, size=12 if is_short else 9
        )
        if "\n" in facts["label"]:  # A board.
            drawn.set(family="monospace", multialignment="left")
        return drawn

    def draw_edge(self, axes: "Axes", source: str, target: str, boxes: dict[str, "Text"]) -> None:
        facts, (x, y), is_loop = self.plain.edges[source, target], self._places[source], source == target
        arrow = {
            "arrowstyle": "-|>",
            "color": INK if facts["best"] else GREY,
            "lw": 1.9 if facts["best"] else 1.0,
            "shrinkA": 1,
            "shrinkB": 1,
            "patchA": boxes[source].get_bbox_patch(),
            "patchB": boxes[target].get_bbox_patch(),
            "connectionstyle": f"arc3,rad={-self._step_y * 5 if is_loop else self._bends[source, target]}",
        }
        head, tail = ((x + 0.1, y), (x - 0.1, y)) if is_loop else (self._places[target], (x, y))
        axes.annotate("", head, tail, arrowprops=arrow, zorder=6 if facts["best"] else 5)
        if self._has_edge_labels:
            label = textwrap.fill(facts["label"], _WIDEST_LINE, max_lines=3, placeholder=" ...")
            paper, colour = (
                {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none"},
                INK if facts["best"] else "#5F6368",
            )
            axes.text(
                *self._middle(source, target),
                label,
                ha="center",
                va="center",
                size=8,
                color=colour,
                bbox=paper,
                zorder=7,
            )

    def draw_legend(self, axes: "Axes") -> None:
        from matplotlib.lines import Line2D
        from matplotlib.patches import Patch

        shown = set(nx.get_node_attributes(self.plain, "outcome").values())
        keys = [
            *(Patch(fc=FILLS[outcome], ec=INK, label=text) for outcome, text in _OUTCOMES.items() if outcome in shown),
            Line2D([], [], color=INK, lw=1.9, label="a best move"),
            Line2D([], [], color=GREY, lw=1, label="another move"),
        ]
        axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=len(keys))

    def _middle(self, source: str, target: str) -> Point:
        """The midpoint of the arc that Matplotlib draws."""
        (x, y), (end_x, end_y), bend = self._places[source], self._places[target], self._bends[source, target]
        if source == target:
            return x, y + self._step_y * 0.55
        return (x + end_x) / 2 + bend * (end_y - y) / 2, (y + end_y) / 2 - bend * (end_x - x) / 2


def _state_text(label: str, value: tuple[float, ...], with_value: bool) -> str:
    lines = [part for line in label.split("\n") for part in textwrap.wrap(line, _WIDEST_LINE) or [""]][:_MOST_LINES]
    if with_value:
        lines.append(f"({', '.join(f'{float(number):.3g}' for number in value[:_MOST_VALUES])})")
    return "\n".join(lines)


def _bends(graph: nx.DiGraph, layers: list[list[str]]) -> dict[tuple[str, str], float]:
    """A move that skips layers arches over them, and its sources take each side in turn."""
    column = {name: x for x, layer in enumerate(layers) for name in layer}
    arching = [name for name in column if any(column[after] - column[name] > 1 for after in graph.succ[name])]
    sides = {name: 1 if index % 2 else -1 for index, name in enumerate(arching)}

    def bend(source: str, target: str) -> float:
        span = column[target] - column[source]
        if span == 1:
            return 0.15 if graph.has_edge(target, source) else 0
        return 0.42 * (sides[source] if span > 1 else 1)

    return {(source, target): bend(source, target) for source, target in graph.edges}


def _layers(graph: nx.DiGraph) -> list[list[str]]:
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
