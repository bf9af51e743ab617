"""Draws a state graph from left to right, as a layered drawing in which no edge runs through a node or a label.

Nodes take the even columns. An edge has a *slot* of its own in each column that it crosses, and its label stands in
the first of those, just above it. It runs level through its slots, and bends only in the gaps between columns, where
nothing stands. An edge between nodes of one column goes out to its label, and turns back under it. Lengths are in
inches.
"""

import math
import textwrap
from collections.abc import Hashable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import networkx as nx
import numpy as np
from attrs import Factory, define
from scipy.optimize import isotonic_regression

from perfectplay.results.plots import BLUE, FILLS, GREY, INK, figure
from perfectplay.rules.base import CHANCE
from perfectplay.runtime.formatting import clipped, exact_text, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

Point = tuple[float, float]
Edge = tuple[Hashable, Hashable]

_NODE_SPACING, _LANE_SPACING, _LABEL_LIFT, _TURN = 0.16, 0.07, 0.035, 0.1
_LEAST_GAP, _MOST_GAP, _GAP_PER_RISE = 0.28, 1.4, 0.16
_SWEEPS = 8
_MOST_NAMED_EDGES = 45  # Beyond so many, only those with a probability have labels.
_WIDEST_LINE, _MOST_LINES, _MOST_VALUES, _LONGEST_FRACTION = 24, 8, 4, 7
_PADDING, _MARGIN, _ARROWHEAD = 0.08, 0.15, 0.09
_OUTCOMES = {"win": "the player to move wins", "loss": "the player to move loses", "draw": "a draw"}
_PLAIN_VALUES = ((1, -1), (0, 0), (-1, 1))  # An outcome says all of these.
_BEST, _OTHER, _BY_CHANCE = "a best move", "another move", "chance's turn"
_DARK_GREY = "#5F6368"  # For the labels of grey lines.
_LINES: dict[str, dict[str, Any]] = {
    _BEST: {"color": INK, "linewidth": 1.7, "zorder": 3},
    _OTHER: {"color": GREY, "linewidth": 0.9, "zorder": 2},
    _BY_CHANCE: {"color": BLUE, "linewidth": 1.1, "linestyle": (0, (4, 1.5)), "zorder": 2},
}


class Size(NamedTuple):
    width: float
    height: float


class Route(NamedTuple):
    """The curve of one edge, and the place of its label."""

    points: list[Point]  # A start, and then three for each cubic curve.
    label: Point  # The middle of its lower side.
    heading: int  # At its end: 1 for rightwards, and -1 for leftwards.


class Placing(NamedTuple):
    """The place of every node, and the route of every edge."""

    centres: dict[Hashable, Point]
    routes: dict[Edge, Route]


@define(eq=False)
class _Slot:
    """The space that a node or an edge takes in a column, above and below the level at which edges run."""

    column: int
    width: float
    above: float
    below: float
    y: float = 0
    neighbours: list["_Slot"] = Factory(list)


def draw(graph: nx.DiGraph, title: str, path: Path) -> None:
    """Draw a graph that `graphs.as_networkx` made, in a file."""
    with figure(path, 1, 1) as drawing:
        drawing.set_layout_engine("none")
        axes = drawing.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        has_scores = any(value not in _PLAIN_VALUES for _, value in graph.nodes("value") if value)
        texts = {state: _write_state(axes, facts, has_scores) for state, facts in graph.nodes.items()}
        labels = {edge: label for edge in graph.edges if (label := _write_label(axes, graph, edge))}
        boxes = {state: _box_for(text) for state, text in texts.items()}
        label_sizes = {edge: _size_of(label) for edge, label in labels.items()}
        placing = _placed(graph, boxes, label_sizes)
        for state, facts in graph.nodes.items():
            texts[state].set_position(placing.centres[state])
            _draw_box(axes, placing.centres[state], boxes[state], facts)
        for edge, route in placing.routes.items():
            _draw_edge(axes, route, _LINES[_kind_of(graph, edge)])
            if edge in labels:
                labels[edge].set_position(route.label)
        _fit(axes, placing, boxes, label_sizes)
        _draw_legend(axes, graph)
        axes.set_title(title, loc="center")


def _placed(graph: nx.DiGraph, nodes: Mapping[Hashable, Size], labels: Mapping[Edge, Size]) -> Placing:
    """Lay out a graph whose nodes and edge labels have these sizes."""
    ranks = _ranks(graph)
    boxes = {
        name: _Slot(2 * ranks[name], width, (height + _NODE_SPACING) / 2, (height + _NODE_SPACING) / 2)
        for name, (width, height) in nodes.items()
    }
    chains = {edge: _chain(boxes[edge[0]], boxes[edge[1]], labels.get(edge)) for edge in graph.edges}
    slots = [*boxes.values(), *(slot for chain in chains.values() for slot in chain[1:-1])]
    columns: list[list[_Slot]] = [[] for _ in range(max(slot.column for slot in slots) + 1)]
    for slot in slots:
        columns[slot.column].append(slot)
    _arrange(columns)
    spans = _spans(columns)
    ports = _ports(list(chains.values()))
    return Placing(
        {name: (sum(spans[box.column]) / 2, box.y) for name, box in boxes.items()},
        {edge: _route(chain, spans, *ends) for (edge, chain), ends in zip(chains.items(), ports, strict=True)},
    )


def _ranks(graph: nx.DiGraph) -> dict[Hashable, int]:
    """Return each node's rank. An edge on no cycle goes to a later one, and on a cycle ranks go by distance."""
    components, order = nx.condensation(graph), {name: place for place, name in enumerate(graph)}
    ranks: dict[Hashable, int] = {}
    for component in nx.topological_sort(components):
        members = components.nodes[component]["members"]
        distances = nx.shortest_path_length(graph.subgraph(members), min(members, key=order.__getitem__))
        entries = (
            ranks[before] + 1 - distances[name] for name in members for before in graph.pred[name] if before in ranks
        )
        first = max(entries, default=0)
        ranks |= {name: first + distance for name, distance in distances.items()}
    return ranks


def _chain(source: _Slot, target: _Slot, label: Size | None) -> list[_Slot]:
    """Return the slots that an edge passes through, with those at its ends."""
    step = 1 if target.column >= source.column else -1
    crossed = range(source.column + step, target.column, step) or [source.column + 1]
    lanes = [_Slot(column, 0, _LANE_SPACING / 2, _LANE_SPACING / 2) for column in crossed]
    if label:
        lanes[0].width, lanes[0].above = label.width, lanes[0].above + label.height + 2 * _LABEL_LIFT
    if source.column == target.column:
        lanes[0].width, lanes[0].below = max(lanes[0].width, 2 * _TURN), lanes[0].below + _TURN
    chain = [source, *lanes, target]
    for first, second in pairwise(chain):
        first.neighbours.append(second)
        second.neighbours.append(first)
    return chain


def _arrange(columns: list[list[_Slot]]) -> None:
    """Order and space the slots by the barycentre heuristic: each goes near the mean of its neighbours."""
    for sweep in range(2 * _SWEEPS + 1):
        side = 1 if sweep % 2 else -1  # Where the neighbours lie that count.
        is_settling = sweep > _SWEEPS  # Then all count, and the order stays.
        for column in filter(None, columns[::-side]):
            wanted = {}
            for slot in column:
                near = [each.y for each in slot.neighbours if is_settling or each.column == slot.column + side]
                wanted[slot] = sum(near) / len(near) if near else slot.y
            if not is_settling:
                column.sort(key=lambda slot: -wanted[slot])
            _stack(column, [wanted[slot] for slot in column])


def _stack(column: list[_Slot], wanted: list[float]) -> None:
    """Place a column's slots from the top down, with the least sum of squared distances from the wanted levels."""
    drops = np.cumsum([0, *(upper.below + lower.above for upper, lower in pairwise(column))])
    levels = isotonic_regression(wanted + drops, increasing=False).x - drops
    for slot, level in zip(column, levels.tolist(), strict=True):
        slot.y = level


def _spans(columns: list[list[_Slot]]) -> list[tuple[float, float]]:
    """Return each column's left and right. The gap after a column is wider where edges rise or fall far."""
    spans, left = [], 0.0
    for column in columns:
        right = left + max((slot.width for slot in column), default=0)
        rises = (abs(slot.y - each.y) for slot in column for each in slot.neighbours if each.column > slot.column)
        spans.append((left, right))
        left = right + min(_LEAST_GAP + _GAP_PER_RISE * max(rises, default=0), _MOST_GAP)
    return spans


def _ports(chains: list[list[_Slot]]) -> Iterator[tuple[float, float]]:
    """Return the levels at which each edge leaves and arrives. At a node, edges keep the order of their lanes."""
    sides: dict[tuple[_Slot, int], list[tuple[float, int, int]]] = {}
    for number, chain in enumerate(chains):
        for end, box, lane in ((0, chain[0], chain[1]), (1, chain[-1], chain[-2])):
            sides.setdefault((box, lane.column), []).append((-lane.y, number, end))
    levels = {}
    for (box, _), ends in sides.items():
        room = min(2 * box.above - _NODE_SPACING - 0.1, 0.11 * (len(ends) - 1))
        for place, (_, number, end) in enumerate(sorted(ends)):
            levels[number, end] = box.y + room * (0.5 - place / max(len(ends) - 1, 1))
    return ((levels[number, 0], levels[number, 1]) for number in range(len(chains)))


def _route(chain: list[_Slot], spans: list[tuple[float, float]], leaving: float, arriving: float) -> Route:
    source, first, *_, target = chain
    way = 1 if first.column > source.column else -1

    def level(slot: _Slot, y: float, way: int) -> list[Point]:
        return [(x, y) for x in spans[slot.column][::way]]

    def side(box: _Slot, y: float, way: int) -> Point:
        return sum(spans[box.column]) / 2 + way * box.width / 2, y

    points = [side(source, leaving, way)]
    _extend(points, level(source, leaving, way)[1:])
    for lane in chain[1:-1]:
        _extend(points, level(lane, lane.y, way))
    if source.column == target.column:
        (right, y), way = points[-1], -1
        points += [(right + _TURN * 0.7, y), (right + _TURN * 0.7, y - _TURN), (right, y - _TURN)]
        _extend(points, level(first, y - _TURN, way)[1:])
    _extend(points, [level(target, arriving, way)[0], side(target, arriving, -way)])
    return Route(points, (sum(spans[first.column]) / 2, first.y + _LABEL_LIFT), way)


def _extend(points: list[Point], stops: list[Point]) -> None:
    """Extend a route through these stops, with curves that are level at both ends."""
    for x, y in stops:
        last_x, last_y = points[-1]
        if math.dist((x, y), points[-1]) > 1e-9:
            points += [((last_x + x) / 2, last_y), ((last_x + x) / 2, y), (x, y)]


def _kind_of(graph: nx.DiGraph, edge: Edge) -> str:
    if graph.nodes[edge[0]]["mover"] == CHANCE:
        return _BY_CHANCE
    return _BEST if graph.edges[edge]["best"] else _OTHER


def _write_state(axes: "Axes", facts: dict[str, Any], has_scores: bool) -> "Text":
    rows = printable(facts["label"], lines=True).strip("\n").split("\n")
    is_board = len(rows) > 1
    lines = [row[: 2 * _WIDEST_LINE] for row in rows] if is_board else textwrap.wrap(rows[0], _WIDEST_LINE)
    lines = lines[:_MOST_LINES]
    if (facts["outcome"] is None or has_scores) and facts["value"]:
        lines.append(f"({', '.join(f'{float(number):.3g}' for number in facts['value'][:_MOST_VALUES])})")
    text = "\n".join(lines)
    style: dict[str, Any] = {"family": "monospace", "multialignment": "left"} if is_board else {}
    return axes.text(0, 0, text, ha="center", va="center", size=12 if len(text) <= 3 else 9, zorder=5, **style)


def _write_label(axes: "Axes", graph: nx.DiGraph, edge: Edge) -> "Text | None":
    """Write an edge's label, with a line for each move. However it is shortened, it keeps its probability."""
    facts, lines = graph.edges[edge], []
    best = set(graph.nodes[edge[0]]["best_moves"]) & set(facts["moves"])
    for description, (move, chance) in zip(facts["labels"], facts["moves"].items(), strict=True):
        name = clipped(printable(description), _WIDEST_LINE)
        name += " (best)" if move in best and len(best) < len(facts["moves"]) else ""
        probability = exact_text(chance)
        probability = f"~{float(chance):.3g}" if len(probability) > _LONGEST_FRACTION else probability
        if graph.nodes[edge[0]]["mover"] == CHANCE:
            lines.append(probability)
        elif chance != 1:
            lines.append(f"{name}: {probability}")
        elif len(graph.edges) <= _MOST_NAMED_EDGES:
            lines.append(name)
    if not lines:
        return None
    lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    kind = _kind_of(graph, edge)
    colour = _DARK_GREY if kind == _OTHER else _LINES[kind]["color"]
    return axes.text(0, 0, "\n".join(lines), ha="center", va="bottom", size=8, color=colour, zorder=5)


def _size_of(text: "Text") -> Size:
    """Return a text's size with a little to spare, since letters take another width at another resolution."""
    extent, drawing = text.get_window_extent(), text.figure
    return Size(1.04 * extent.width / drawing.dpi, 1.04 * extent.height / drawing.dpi)


def _box_for(text: "Text") -> Size:
    width, height = (length + 2 * _PADDING for length in _size_of(text))
    return Size(max(width, 0.36), max(height, 0.3))


def _draw_box(axes: "Axes", centre: Point, size: Size, facts: dict[str, Any]) -> None:
    from matplotlib.patches import FancyBboxPatch

    corner = centre[0] - size.width / 2, centre[1] - size.height / 2
    style = {"facecolor": FILLS[facts["outcome"]], "edgecolor": INK, "linestyle": "--" if facts["cut"] else "-"}
    axes.add_artist(FancyBboxPatch(corner, *size, boxstyle="round,pad=0,rounding_size=0.06", zorder=4, **style))  # type: ignore[arg-type]


def _draw_edge(axes: "Axes", route: Route, style: dict[str, Any]) -> None:
    from matplotlib.patches import PathPatch, Polygon
    from matplotlib.path import Path as Curve

    (x, y), limit = route.points[-1], min if route.heading > 0 else max
    base = x - route.heading * _ARROWHEAD  # The line stops there.
    points = [*route.points[:-4], *((limit(each_x, base), each_y) for each_x, each_y in route.points[-4:])]
    curve = Curve(points, [Curve.MOVETO, *[Curve.CURVE4] * (len(points) - 1)])
    axes.add_artist(PathPatch(curve, fill=False, **style))
    head = [(x, y), (base, y + 0.4 * _ARROWHEAD), (base, y - 0.4 * _ARROWHEAD)]
    axes.add_artist(Polygon(head, color=style["color"], linewidth=0, zorder=style["zorder"]))


def _fit(axes: "Axes", placing: Placing, boxes: dict[Hashable, Size], labels: dict[Edge, Size]) -> None:
    """Make the figure as large as what is placed, so that a unit is an inch."""
    points = [point for route in placing.routes.values() for point in route.points]
    for state, (x, y) in placing.centres.items():
        points += [(x + way * boxes[state].width / 2, y + way * boxes[state].height / 2) for way in (-1, 1)]
    points += [
        (placing.routes[edge].label[0], placing.routes[edge].label[1] + size.height) for edge, size in labels.items()
    ]
    (left, right), (low, high) = ((min(each) - _MARGIN, max(each) + _MARGIN) for each in zip(*points, strict=True))
    axes.set(xlim=(left, right), ylim=(low, high))
    drawing = cast("Figure", axes.figure)
    drawing.set_size_inches(right - left, high - low)


def _draw_legend(axes: "Axes", graph: nx.DiGraph) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    outcomes = set(nx.get_node_attributes(graph, "outcome").values())
    kinds = {_kind_of(graph, edge) for edge in graph.edges}
    keys = [
        *(Patch(fc=FILLS[outcome], ec=INK, label=text) for outcome, text in _OUTCOMES.items() if outcome in outcomes),
        *(Line2D([], [], label=kind, **style) for kind, style in _LINES.items() if kind in kinds),
    ]
    if keys:
        axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=len(keys))
