"""Tells the header and the titles of an edge list from its edges. Nodes may be any text, so doubts are said."""

import re
import warnings
from typing import NamedTuple

from perfectplay.errors import brief
from perfectplay.inputs.rows import InputWarning, Row

WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})")

_HEADER_WITHIN = 10  # Rows.
# The likelier labels come first. A pair of the first six is a header even where its words are nodes too.
_SOURCES = ("source", "from", "src", "tail", "parent", "node1", "start", "begin", "origin", "predecessor", "before")
_TARGETS = ("target", "to", "dst", "head", "child", "node2", "end", "dest", "destination", "successor", "after", "sink")
_USUAL_PAIRS = [{source, target} for source, target in zip(_SOURCES[:6], _TARGETS[:6], strict=True)]
_FILLER = re.compile(r"(node|vertex|state|position|^id|id$)(?![12])|[\W_]")
_ADVICE = "If it is a header, start it with #; if not, put the header from,to above it"


class Columns(NamedTuple):
    source: int = 0
    target: int = 1
    width: int = 2


def below_header(rows: list[Row]) -> tuple[list[Row], Columns]:
    """The rows of edges, and which of their cells are the nodes."""
    for place, row in enumerate(rows[:_HEADER_WITHIN]):
        columns = _labelled_columns(row.cells)
        below = [each for each in rows[place + 1 :] if each.cells != row.cells] if columns else []
        if columns and _is_the_header(row, rows[:place], below):
            _warn_of_any_edge(rows[:place], below)
            return below, columns
    titles = _count_titles(rows)
    edges = rows[titles:]
    _warn_of_any_edge([row for row in rows[:titles] if len(row.cells) == 1], edges)
    if len(edges) > 1 and all(len(row.cells) == 2 for row in edges) and not _are_numbers(edges[0]):
        if _labelled_columns(edges[0].cells):
            _warn(edges[0], f"looks like a header, but was read as an edge. {_ADVICE}")
        elif not _meets(edges[0], edges[1:]):
            _warn(edges[0], f"meets no other edge, but was read as one. {_ADVICE}")
    return edges, Columns()


def _labelled_columns(cells: list[str]) -> Columns | None:
    labels = [_FILLER.sub("", re.sub(r"[\s_]", "", cell.lower())) for cell in cells]
    source, target = (
        next((labels.index(each) for each in known if each in labels), None) for known in (_SOURCES, _TARGETS)
    )
    return None if source is None or target is None else Columns(source, target, len(cells))


def _is_the_header(row: Row, above: list[Row], below: list[Row]) -> bool:
    """Of a row that has a header's labels. With more than two cells it cannot be an edge."""
    pairs_above = [each for each in above if len(each.cells) == 2]
    if len(row.cells) > 2:
        return True
    if {cell.lower() for cell in row.cells} not in _USUAL_PAIRS:
        return bool(below) and not pairs_above and not _meets(row, below)
    if any(_meets(each, [row, *below]) for each in pairs_above):
        return False
    if _meets(row, below) or any(cell.lower() == "node3" for each in below for cell in each.cells):
        _warn(
            row, "was skipped as the header, though its labels look like nodes; if it is an edge, put a header above it"
        )
    return True


def _count_titles(rows: list[Row]) -> int:
    """Above nodes that are numbers, lines without any are titles, unless they join up. Above names, a lone cell is."""
    numeric = list(map(_are_numbers, rows))
    count = numeric.index(True) if True in numeric else 0
    pairs = [row for row in rows[: min(count, _HEADER_WITHIN + 1)] if len(row.cells) == 2]
    are_edges = any(any(map(WHOLE.fullmatch, row.cells)) or _meets(row, pairs[:at]) for at, row in enumerate(pairs))
    if are_edges or count > _HEADER_WITHIN or not all(numeric[count:]):
        count = 0
    while count < len(rows) - 1 and len(rows[count].cells) == 1:
        count += 1
    return count


def _warn_of_any_edge(titles: list[Row], edges: list[Row]) -> None:
    """A title may be an edge that has lost a node, or has another separator, or stands above the header."""
    for title in titles:
        words = title._replace(cells=" ".join(title.cells).split())
        is_csv_pair = len(title.cells) == 2 and len(title.line.text.split()) == 1
        if is_csv_pair or (len(words.cells) <= 2 and (_are_numbers(words) or _meets(words, edges))):
            _warn(title, "was skipped as a title")


def _are_numbers(row: Row) -> bool:
    return all(map(WHOLE.fullmatch, row.cells))


def _meets(row: Row, others: list[Row]) -> bool:
    names = set(row.cells)
    return any(not names.isdisjoint(other.cells) for other in others)


def _warn(row: Row, doubt: str) -> None:
    warnings.warn(f"line {row.line.number}, {brief(row.line.text)}, {doubt}", InputWarning, stacklevel=2)
