"""Reads a directed graph from GraphML or an edge list, for parameters that are networkx digraphs."""

import re
import warnings

import networkx as nx

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs.edge_headers import WHOLE, Columns, below_header
from perfectplay.inputs.numbers import is_number, read_number
from perfectplay.inputs.rows import MISSING_NUMBER, InputWarning, Row, lines_of, rows_of, separator_of, without_margin
from perfectplay.inputs.text_files import read_file
from perfectplay.rules.numbers import Exact

_ATTRIBUTES = re.compile(r"""[ \t]+\{(.*:.*)?\}$""")  # As networkx writes them after an edge.
_ARROW = "->"


def read_graph(path: str) -> nx.DiGraph:
    """Nodes are ints if all of them are written as ints, and else text. An undirected edge goes both ways."""
    text = read_file(path)
    graph = _from_graphml(text) if re.match(r"\s*<(\?xml|graphml|!--|!DOCTYPE)", text) else nx.DiGraph(_edges(text))
    if all(WHOLE.fullmatch(node) for node in graph):
        graph = nx.relabel_nodes(graph, int)
    graph.name = str(path)
    return graph


def _from_graphml(text: str) -> nx.DiGraph:
    if "<!ENTITY" in text:
        raise ParameterError("GraphML with entity declarations is not read")
    try:
        return nx.DiGraph(nx.parse_graphml(text.lstrip()))
    except Exception as error:
        raise ParameterError(f"the file is not valid GraphML: {error}") from None


def _edges(text: str) -> list[tuple[str, str]]:
    lines = [line._replace(text=_ATTRIBUTES.sub("", line.text.rstrip())) for line in lines_of(text)]
    rows, columns = below_header(_without_arrows(without_margin(rows_of(lines)), separator_of(lines)))
    if not rows:
        raise ParameterError("the file has no edges")
    edges = [_edge_in(row, columns) for row in rows]
    _require_one_spelling(edges)
    _warn_of_missing_numbers(rows, edges)
    return edges


def _require_one_spelling(edges: list[tuple[str, str]]) -> None:
    spellings: dict[Exact, str] = {}
    for node in dict.fromkeys(node for edge in edges for node in edge):
        whole = is_number(node) and isinstance(number := read_number(node), int) and not re.fullmatch(r"0\d+", node)
        if whole and (other := spellings.setdefault(number, node)) != node:
            raise ParameterError(f"the nodes {other} and {node} may be one or two; write each node in one way")


def _warn_of_missing_numbers(rows: list[Row], edges: list[tuple[str, str]]) -> None:
    if any(WHOLE.fullmatch(node) for edge in edges for node in edge):
        for row, edge in zip(rows, edges, strict=True):
            if odd := [
                node for node in edge if MISSING_NUMBER.fullmatch(node) or (node.isdigit() and not node.isascii())
            ]:
                message = f"line {row.line.number} has the node {odd[0]!r} among numbers, so all were read as text"
                warnings.warn(message, InputWarning, stacklevel=2)
                break


def _edge_in(row: Row, columns: Columns) -> tuple[str, str]:
    if not max(columns.source, columns.target) < len(row.cells) <= columns.width:
        raise ParameterError(
            f"line {row.line.number} has {brief(row.cells)}, but an edge is two nodes; start a title with #, "
            "and put a header such as source,target,weight above further columns"
        )
    source, target = row.cells[columns.source], row.cells[columns.target]
    if not source or not target:
        raise ParameterError(f"line {row.line.number} has no {'target' if source else 'source'} for its edge")
    return source, target


def _without_arrows(rows: list[Row], separator: str) -> list[Row]:
    """An arrow joins two nodes where nothing else parts them. Inside a cell of a CSV file it is part of a name."""
    arrows = sum(_ARROW in row.line.text for row in rows)

    def cells_of(row: Row) -> list[str]:
        is_loose = any(cell.startswith(_ARROW) or cell.endswith(_ARROW) for cell in row.cells)
        is_joining = separator == " " and (is_loose or arrows >= len(rows) - 1 > 0) and '"' not in row.line.text
        if is_joining or len(row.cells) == 1:
            return [name for cell in row.cells for piece in re.split("-+>", cell) if (name := piece.strip().strip('"'))]
        return [cell for cell in row.cells if cell != _ARROW]

    return [row._replace(cells=cells_of(row)) for row in rows] if arrows else rows
