"""Reads a directed graph from GraphML or an edge list, for parameters that are networkx digraphs."""

import re

import networkx as nx

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs.lists import rows_of
from perfectplay.inputs.numbers import is_number, read_number
from perfectplay.inputs.text_files import read_file
from perfectplay.rules.numbers import Exact

_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_HEADINGS = {
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("tail", "head"),
    ("parent", "child"),
    ("node1", "node2"),
}


def read_graph(path: str) -> nx.DiGraph:
    """Nodes are ints if all of them are written as ints, and else text. An undirected edge goes both ways."""
    text = read_file(path)
    graph = _from_graphml(text) if re.match(r"\s*<(\?xml|graphml|!--|!DOCTYPE)", text) else nx.DiGraph(_edges(text))
    if all(_WHOLE.fullmatch(node) for node in graph):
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
    text = re.sub(r"[ \t]+\{.*\}[ \t]*(?=\r|$)", "", text, flags=re.MULTILINE).replace("->", " ")
    rows, width, step = rows_of(text, numeric=False, headed=True), 2, 1
    for index, (_, cells) in enumerate(rows[:10]):
        names = tuple(cell.lower() for cell in cells[:2])
        if names in _HEADINGS or names[::-1] in _HEADINGS:
            rows, width, step = rows[index + 1 :], len(cells), 1 if names in _HEADINGS else -1
            break
    else:
        # Above nodes that are numbers, lines without any are titles. Above names, only a lone cell can be one.
        numeric = [all(map(_WHOLE.fullmatch, cells)) for _, cells in rows]
        first = numeric.index(True) if True in numeric else 0
        if all(numeric[first:]) and not any(
            len(cells) == 2 and any(map(_WHOLE.fullmatch, cells)) for _, cells in rows[:first]
        ):
            rows = rows[first:]
        while len(rows) > 1 and len(rows[0][1]) == 1:
            del rows[0]
    for line, cells in rows:
        if not 2 <= len(cells) <= width:
            raise ParameterError(
                f"line {line} has {brief(cells)}, but an edge is two nodes; start a title with #, "
                "and put a heading such as source,target,weight above further columns"
            )
    if not rows:
        raise ParameterError("the file has no edges")
    edges = [cells[:2][::step] for _, cells in rows]
    spellings: dict[Exact, str] = {}
    for node in dict.fromkeys(node for edge in edges for node in edge):
        whole = is_number(node) and isinstance(number := read_number(node), int) and not re.fullmatch(r"0\d+", node)
        if whole and (other := spellings.setdefault(number, node)) != node:
            raise ParameterError(f"the nodes {other} and {node} may be one or two; write each node in one way")
    return [(source, target) for source, target in edges]
