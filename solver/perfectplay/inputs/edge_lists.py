"""Reads the edges of a graph from a file with one on each line."""

import re
import unicodedata
from contextlib import suppress

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs import columns
from perfectplay.inputs.edge_headers import WHOLE, node_columns, with_edge_header
from perfectplay.inputs.file_options import FileOptions
from perfectplay.inputs.headers import MISSING, looks_numeric
from perfectplay.inputs.numbers import is_number, read_number
from perfectplay.inputs.rows import (
    Row,
    Table,
    require_one_separator,
    require_true_comments,
    split_table,
    without_margin,
)
from perfectplay.inputs.totals import TOTAL

_ATTRIBUTES = re.compile(r"[ \t]+\{(.*:.*)?\}[ \t]*$", re.MULTILINE)  # As networkx writes them after an edge.
_ARROW = re.compile(r"(<-+>|-+>|<-+|(?<!\S)--(?!\S))")
_LINK = re.compile(r"[-=~:|<>\u2013\u2014\u2190-\u21ff]+")
_AS_A_FLOAT = re.compile(r"(?<![\w.])[0-9]{1,18}(\.00?|(\.[0-9]{1,20})?[eE]\+[0-9]{2})(?![\w.])")
_NO_NODE = re.compile(r"NaN|NULL|#?N/A|n/a|#[A-Z/0]+[!?]")
_ONE_WAY, _BOTH_WAYS = ("directed", "oneway", "forward"), ("undirected", "mutual", "both", "bidirectional", "twoway")
_TRUTH = {"true": True, "yes": True, "y": True, "1": True, "false": False, "no": False, "n": False, "0": False}


def edges_in_file(text: str, options: FileOptions) -> list[tuple[str, str]]:
    """Return the directed edges. An undirected one is listed both ways.

    If every node is a whole number, 2.0 and 2E+00 are the node 2, since programs save it in those ways.
    """
    if not options.text and (plain := _AS_A_FLOAT.sub(_as_an_int, text)) != text:
        with suppress(ParameterError):
            edges = _edges(plain, options)
            if all(WHOLE.fullmatch(node) for edge in edges for node in edge):
                return edges
    return _edges(text, options)


def _as_an_int(match: re.Match[str]) -> str:
    number = read_number(match[0])
    return str(number) if isinstance(number, int) else match[0]


def _edges(text: str, options: FileOptions) -> list[tuple[str, str]]:
    table = without_margin(split_table(_ATTRIBUTES.sub("", text), options))
    table, both_ways = _without_arrows(table)
    table = _with_hashed_nodes(table)
    if not options.text:  # These lines are no titles, and must not be taken for a header.
        linked = [row for row in table.rows if any(map(_ARROW.fullmatch, row.cells)) and "--" not in row.cells]
        _require_known_notation(linked + table.rows[-1:])
    table = with_edge_header(table)
    if not options.text:
        _require_known_notation(table.rows)
    if not table.rows:
        raise ParameterError("the file has no edges")
    both_ways |= _undirected_lines(table, text)
    table = _node_cells(table)
    require_one_separator(table)
    if not options.text:
        _require_plain_nodes(table.rows)
    _require_no_total(table)
    edges = []
    for row in table.rows:
        source, target = row.cells
        edges.append((source, target))
        if options.directed is False or (options.directed is None and row.number in both_ways):
            edges.append((target, source))
    return edges


def _without_arrows(table: Table) -> tuple[Table, set[int]]:
    """Split rows at their arrows, and return too the lines on which those point both ways.

    An arrow joins two nodes where nothing else parts them. Inside a cell of a CSV file it is part of a name.
    """
    arrows = sum(_ARROW.search(row.text) is not None for row in table.rows)
    both_ways = set()

    def split(row: Row) -> Row:
        is_loose = any(_ARROW.match(cell) or cell.endswith(("->", "<-")) for cell in row.cells)
        is_joining = table.separator == " " and (is_loose or arrows >= len(table.rows) - 1 > 0) and '"' not in row.text
        cells = row.cells
        if is_joining or len(cells) == 1:
            cells = [name for cell in cells for piece in _ARROW.split(cell) if (name := piece.strip().strip('"'))]
        found = [cell for cell in cells if _ARROW.fullmatch(cell)]
        names = [cell for cell in cells if cell not in found]
        if len(found) != 1 or len(names) < 2 or (len(names) > 2 and not _is_arrow_with_weights(cells)):
            return row
        if found[0].startswith("<") == found[0].endswith(">"):
            both_ways.add(row.number)
        elif found[0].startswith("<"):
            names[:2] = names[1::-1]
        return row._replace(cells=names)

    if arrows or any("--" in row.cells for row in table.rows):
        table = table._replace(rows=list(map(split, table.rows)), comments=list(map(split, table.comments)))
    return table, both_ways


def _is_arrow_with_weights(cells: list[str]) -> bool:
    return _ARROW.fullmatch(cells[1]) is not None and all(map(is_number, cells[3:]))


def _require_known_notation(rows: list[Row]) -> None:
    """Refuse edges such as `(a, b)`, `a: b`, `a - b` or `a -> b -> c`, whose marks would be taken for names."""
    for row in rows:
        first, last = row.cells[0], row.cells[-1]
        is_bracketed = first.startswith(("(", "[")) and last.endswith((")", "]")) and not re.search(r"[)\]]", first)
        is_linked = len(row.cells) > 2 and any(map(_LINK.fullmatch, row.cells[1:-1]))
        is_spaced = not re.search(r"[,\t]|;.", row.text.strip())
        if is_bracketed or (is_spaced and (is_linked or first.endswith(":"))):
            raise row.error(
                "is not a plain edge; write one on each line, as a,b or a -> b, or as a -- b if it goes both ways, "
                "with double quotes round a name that holds spaces"
            )


def _with_hashed_nodes(table: Table) -> Table:
    """Read a line that starts with # as an edge if its first cell is a node of another line."""
    if not table.comments or table.options.comments:
        return table
    width = len(table.rows[-1].cells) if table.rows else 2
    nodes = {cell for row in table.rows for cell in row.cells}
    are_numbers = len(table.rows) > 1 and all(WHOLE.fullmatch(cell) for row in table.rows[1:] for cell in row.cells[:2])
    edges, comments = [], []
    for row in table.comments:
        if len(row.cells) == width and row.cells[0] in nodes:
            edges.append(row)
            nodes.update(row.cells)
        else:
            comments.append(row)

    def could_be_an_edge(row: Row) -> bool:
        if len(row.cells) != width or node_columns(row):
            return False
        is_remark = re.match(r"#+(\s|$)", row.cells[0]) or (are_numbers and not WHOLE.fullmatch(row.cells[-1]))
        return row.cells[0] in nodes or not is_remark

    table = table._replace(rows=sorted(table.rows + edges), comments=comments)
    require_true_comments(table, could_be_an_edge)
    return table


def _undirected_lines(table: Table, text: str) -> set[int]:
    """Return the lines whose edges a further column marks as going both ways."""
    if table.options.directed is not None:
        return set()
    advice = "add :undirected to the file's name if every edge goes both ways, or :directed if none does"
    header, lines = table.header, set()
    heads = [re.sub(r"[\W_]|^is", "", cell.lower()) for cell in header.cells] if header else []
    further = [at for at in range(len(heads)) if header and at not in (node_columns(header) or (0, 1))]
    has_directions = False
    for at in further:
        words = [re.sub(r"[\W_]", "", "".join(row.cells[at : at + 1]).lower()) for row in table.rows]
        meanings = dict.fromkeys(_ONE_WAY, False) | dict.fromkeys(_BOTH_WAYS, True)
        if heads[at] in meanings:
            meanings |= {word: truth == meanings[heads[at]] for word, truth in _TRUTH.items()}
        elif heads[at] != "direction" and not any(word in (*_BOTH_WAYS, "directed") for word in words):
            continue
        has_directions = True
        for row, word in zip(table.rows, words, strict=True):
            if word not in meanings:
                raise row.error(f"does not say whether its edge is Directed or Undirected; write that, or {advice}")
            if meanings[word]:
                lines.add(row.number)
    for number, line in enumerate(text.split("\n", table.rows[0].number - 1)[:-1], 1):
        if not has_directions and re.search(r"\bundirected\b", line, re.IGNORECASE):
            raise Row(number, line, []).error(f"says that the graph is undirected; {advice}")
    return lines


def _node_cells(table: Table) -> Table:
    """Keep the source and the target of each row."""
    options, header = table.options, table.header
    if options.columns:
        if len(options.columns) != 2:
            raise ParameterError("an edge is two nodes, so name two columns, as in :columns=from,to")
        table = columns.with_stated_columns(table)
    else:
        known = node_columns(header) if header else None
        places = known or ((1, 2) if options.labels or columns.has_blank_corner(table) else (0, 1))
        width = len(header.cells) if header and known else places[1] + 1
        for row in table.rows:
            if not max(places) < len(row.cells) <= width:
                raise ParameterError(
                    f"line {row.number} has {brief(row.cells)}, but an edge is two nodes; put double quotes "
                    "round a name that holds the separator. Above columns that are not nodes, put a header such as "
                    "source,target,weight, or add :columns=1,2 to the file's name" + columns.advice(table, row)
                )
        table = table if places == (0, 1) and width == 2 else columns.with_places(table, places)
    for row in table.rows:
        if "" in row.cells:
            raise ParameterError(f"line {row.number} has no {'target' if row.cells[0] else 'source'} for its edge")
    return table


def _require_plain_nodes(rows: list[Row]) -> None:
    """Refuse a node that could be a missing value, a mistyped number, or another node spelled otherwise."""
    advice = "or add :text to the file's name to take every node as it is written"
    nodes = {node: row for row in reversed(rows) for node in row.cells}
    others = [node for node in nodes if not WHOLE.fullmatch(node)]
    spellings: dict[object, str] = {}
    for node in nodes if others else ():
        if (other := spellings.setdefault(_meaning(node), node)) != node:
            raise ParameterError(
                f"the nodes {brief(node)} and {brief(other)} could be one or two; write each in one way, {advice}"
            )
    are_numbers = 2 * len(others) <= len(nodes)
    for node in others:
        is_slip = MISSING.fullmatch(node) or (looks_numeric(node) and not is_number(node)) or re.search(r"\s\d+$", node)
        if _NO_NODE.fullmatch(node) or " # " in node or (are_numbers and is_slip and not re.fullmatch(r"#\d+", node)):
            raise nodes[node].error(f"has the node {brief(node)}, which could be a slip; correct it, {advice}")


def _meaning(node: str) -> object:
    """Return what two spellings of a node share, such as 2 and 2.0, or Park and park. A and a stay apart."""
    if WHOLE.fullmatch(node):
        return int(node)
    is_whole = looks_numeric(node) and not re.fullmatch(r"0\d+", node) and is_number(node)
    if is_whole and isinstance(number := read_number(node), int):
        return number
    name = " ".join(unicodedata.normalize("NFKC", node).split())
    is_words = len(set(name.lower())) > 2 and (name.istitle() or name.isupper() or name == name.capitalize())
    return name.lower() if is_words else name


def _require_no_total(table: Table) -> None:
    *rows, last = table.rows
    is_total = TOTAL.fullmatch(last.cells[0]) and looks_numeric(last.cells[1]) and table.options.totals is None
    if is_total and rows and not any(last.cells[0] in row.cells for row in rows):
        raise last.error("could be a total; remove it, or add :no-totals to the file's name if it is an edge")
