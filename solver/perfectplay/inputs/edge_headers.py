"""Tells the header and the titles of an edge list from its edges. Nodes may be any text, so doubts are refused."""

import re

from perfectplay.inputs.columns import with_places
from perfectplay.inputs.headers import (
    HEADER_OR_NOT,
    HEADER_WITHIN,
    MISSING,
    commented_header,
    counts_up,
    with_stated_header,
)
from perfectplay.inputs.numbers import is_number
from perfectplay.inputs.rows import Row, Table, require_one_separator

WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})")

# The likelier labels come first.
_SOURCES = ("source", "from", "src", "tail", "parent", "node1", "start", "begin", "origin", "predecessor", "before")
_TARGETS = ("target", "to", "dst", "head", "child", "node2", "end", "dest", "destination", "successor", "after", "sink")
_USUAL_PAIRS = [{source, target} for source, target in zip(_SOURCES[:6], _TARGETS[:6], strict=True)]
_FILLER = re.compile(r"(node|vertex|state|position|^id|id$)(?![12])|[\W_]")


def with_edge_header(table: Table) -> Table:
    """Take the titles and the header off an edge list."""
    rows, stated = table.rows, table.options.header
    for place, row in enumerate(rows[:HEADER_WITHIN] if stated is not False else ()):
        below = [each for each in rows[place + 1 :] if each.cells != row.cells] if node_columns(row) else None
        if below is not None and _is_the_header(row, rows[:place], below, table):
            return table._replace(header=row, rows=below)
    rows = rows[_count_titles(table) :]
    table = table._replace(rows=rows)
    if stated is not None:
        return with_stated_header(table)
    if (comment := commented_header(table)) and node_columns(comment):
        return table._replace(header=comment)
    if len(rows) < 2:
        return table
    first, *rest = rows
    if any(len(row.cells) != len(first.cells) for row in rest) and not table.options.columns:
        return table
    if _is_above_numbers(first, rest) and (_shares_a_node(first, rest) or any(map(MISSING.fullmatch, first.cells))):
        raise first.error(f"could be a header, or an edge with a slip; correct it, or {HEADER_OR_NOT}")
    if _is_above_numbers(first, rest) or (first.cells[0] == "" and counts_up(first.cells[1:])):
        return table._replace(header=first, rows=rest)
    places = [int(name) - 1 for name in table.options.columns if re.fullmatch("[1-9][0-9]{0,8}", name)]
    places = places or ([1, 2] if table.options.labels else [0, 1] if len(first.cells) == 2 else [])
    if len(places) == 2:
        require_one_separator(table)
        first, *rest = with_places(table, places).rows
        _require_an_edge(first, rest)
    return table


def _is_above_numbers(first: Row, rest: list[Row]) -> bool:
    """Return whether a row has no number, though the nodes below it are numbers, or a further column is."""
    if len(first.cells) < 2 or any(map(is_number, first.cells)):
        return False
    further = range(2, len(first.cells))
    return all(map(_are_numbers, rest)) or any(
        all(is_number("".join(row.cells[at : at + 1])) for row in rest) for at in further
    )


def node_columns(header: Row) -> tuple[int, int] | None:
    """Return the places of the source and the target, if the header's labels are known."""
    labels = [_FILLER.sub("", re.sub(r"[\s_]", "", cell.lower())) for cell in header.cells]
    source, target = (
        next((labels.index(each) for each in known if each in labels), None) for known in (_SOURCES, _TARGETS)
    )
    return None if source is None or target is None else (source, target)


def _is_the_header(row: Row, above: list[Row], below: list[Row], table: Table) -> bool:
    """Return whether a row with a header's labels is the header, or refuse it if it could as well be an edge."""
    if len(row.cells) > 2:
        # A sentence such as "Roads from home to school" is a title.
        if table.separator == " " and below and len(below[-1].cells) == 2:
            return False
    elif any(len(each.cells) == 2 and _shares_a_node(each, [row, *below]) for each in above):
        return False
    is_usual = {cell.lower() for cell in row.cells} in _USUAL_PAIRS or len(row.cells) > 2
    for each in above if row.blank_above is None else ():
        if len(each.cells) == len(row.cells) and not is_usual:
            return False
        if len(each.cells) == len(row.cells) and (" " not in each.text.strip() or _are_numbers(each)):
            raise each.error(f"is above the header, but could be an edge; move it, or add :skip={each.number}")
    is_numbered = any(cell.lower() == "node3" for each in below for cell in each.cells)
    if len(row.cells) == 2 and table.options.header is None and (_shares_a_node(row, below) or is_numbered):
        raise row.error(f"could be a header, or an edge between nodes with those names; {HEADER_OR_NOT}")
    return True


def _count_titles(table: Table) -> int:
    """Count the first lines that cannot be edges."""
    rows, count = table.rows, 0
    while count < min(HEADER_WITHIN, len(rows) - 1) and _is_title(rows[count], rows[count + 1 :]):
        count += 1
    return count


def _is_title(row: Row, below: list[Row]) -> bool:
    """Return whether a line is words that begin with no node, and that a blank line or numbers show to be no edge."""
    words = re.findall(r"[^\s,;]+", " ".join(row.cells))
    if not re.match(r"[^\w%#]*[^\W\d]", row.text) or "->" in row.text or "#" in row.text:
        return False
    if _shares_a_node(row._replace(cells=[*row.cells[:1], *words[:2]]), below):
        return False
    is_set_off, is_above_numbers = below[0].blank_above is not None, _are_numbers(below[-1])
    if len(row.cells) != len(below[-1].cells):
        is_an_edge = len(words) <= 3 and _shares_a_node(row._replace(cells=words), below)
        return not is_an_edge and (is_set_off or is_above_numbers)
    # It is as wide as an edge, so it is a title only above a header, above numbers.
    is_above_header = len(below) > 1 and not any(map(WHOLE.fullmatch, row.cells + below[0].cells))
    return (
        is_above_header
        and " " in row.text.strip()
        and not _shares_a_node(row, below)
        and all(map(_are_numbers, below[1:]))
    )


def _require_an_edge(first: Row, rest: list[Row]) -> None:
    """Refuse a first line that could be a header in other words, or the counts of the nodes and the edges."""
    nodes = {cell for row in rest for cell in row.cells}
    if _are_numbers(first):
        left, right = map(int, first.cells)
        if (right == len(rest) and left >= len(nodes)) or (left == len(rest) > 2 and right >= len(nodes)):
            raise first.error(f"could be the counts of the nodes and the edges, or an edge; {HEADER_OR_NOT}")
        if first.cells != ["0", "1"] and all(map(WHOLE.fullmatch, nodes)):
            return
    if nodes.isdisjoint(first.cells):
        raise first.error(f"shares no node with another edge, so it could be a header; {HEADER_OR_NOT}")


def _are_numbers(row: Row) -> bool:
    return all(map(WHOLE.fullmatch, row.cells))


def _shares_a_node(row: Row, others: list[Row]) -> bool:
    names = set(row.cells)
    return any(not names.isdisjoint(other.cells) for other in others)
