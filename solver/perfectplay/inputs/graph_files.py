"""Reads a directed graph from GraphML or an edge list, for parameters that are networkx digraphs."""

import re
from xml.etree import ElementTree

import networkx as nx

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs.edge_headers import WHOLE
from perfectplay.inputs.edge_lists import edges_in_file
from perfectplay.inputs.file_options import FileOptions, path_and_options, require_no_layout
from perfectplay.inputs.text_files import read_file

_IS_DIRECTED = {"directed": True, "true": True, "1": True, "undirected": False, "false": False, "0": False}


def read_graph(reference: str) -> nx.DiGraph:
    """Read a file, whose name may have options. Nodes are ints if all of them are written as ints, and else text."""
    path, options = path_and_options(reference)
    text = read_file(path)
    if match := re.match(r"\s*(?:```\w*\s*)?(?=<(\?xml|(\w+:)?graphml|!--|!DOCTYPE))", text):
        graph = _from_graphml(text[match.end() :].rstrip().removesuffix("```"), options)
    else:
        graph = nx.DiGraph(edges_in_file(text, options))
    if not options.text and all(WHOLE.fullmatch(node) for node in graph):
        graph = nx.relabel_nodes(graph, int)
    graph.name = path
    return graph


def _from_graphml(text: str, options: FileOptions) -> nx.DiGraph:
    require_no_layout(options, "GraphML")
    if "<!ENTITY" in text:
        raise ParameterError("GraphML with entity declarations is not read")
    try:
        root = ElementTree.fromstring(text)
        directions = _directions_taken_from(root)
        graph = nx.DiGraph(nx.parse_graphml(ElementTree.tostring(root, "unicode")))
    except Exception as error:
        raise ParameterError(f"the file is not valid GraphML: {error}") from None
    _require_read_whole(root, graph)
    for source, target, direction in directions:
        is_directed = _IS_DIRECTED.get(direction) if options.directed is None else options.directed
        if is_directed is None:
            raise ParameterError(
                'the GraphML has no edgedefault="directed" or "undirected", or an edge whose "directed" is neither '
                "true nor false; correct it, or add :directed or :undirected to its name"
            )
        if not is_directed and not graph.has_edge(target, source):
            graph.add_edges_from([(target, source, graph.edges[source, target])])
    return graph


def _directions_taken_from(root: ElementTree.Element) -> list[tuple[str, str, str]]:
    """Return each edge's ends and stated direction, and make all edges directed, since networkx refuses a mixture."""
    directions = []
    for graph in root.iterfind(".//{*}graph"):
        for edge in graph.iterfind("{*}edge"):
            direction = edge.attrib.pop("directed", graph.get("edgedefault", ""))
            directions.append((edge.get("source", ""), edge.get("target", ""), direction.strip().lower()))
        graph.set("edgedefault", "directed")
    return directions


def _require_read_whole(root: ElementTree.Element, graph: nx.Graph) -> None:
    """Refuse what networkx passes over: further graphs, nested ones, and edges to nodes that are not declared."""
    if len(root.findall("{*}graph")) > 1:
        raise ParameterError("the GraphML holds several graphs; keep one of them in the file")
    declared = {node.get("id") for node in root.iterfind(".//{*}node")}
    for edge in root.iterfind(".//{*}edge"):
        ends = edge.get("source"), edge.get("target")
        if None in ends or (declared and not declared.issuperset(ends)):
            raise ParameterError(
                f"the GraphML has an edge from {brief(ends[0])} to {brief(ends[1])}, which are not both among its "
                "nodes; correct the edge, or declare the node"
            )
        if not graph.has_edge(*ends):
            raise ParameterError("the GraphML has edges in a nested graph; move them to the outer graph")
