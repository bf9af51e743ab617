"""Colour refinement: names the rows and columns of a matrix by what they hold, whatever their order."""

from collections.abc import Iterable, Sequence

Line = tuple[int, ...]


def digest(items: Iterable[object]) -> int:
    """Hash texts, ints and tuples of them, in any order. This is part of the store's format."""
    import hashlib  # It loads OpenSSL, which most solves do without.

    return int.from_bytes(hashlib.blake2b(" ".join(sorted(map(repr, items))).encode(), digest_size=6).digest())


def lines_of(cells: Sequence[int], columns: int) -> tuple[list[Line], list[Line]]:
    """Return the rows, and the columns of the distinct rows. `cells` are listed row by row."""
    rows = [tuple(cells[first : first + columns]) for first in range(0, len(cells), columns)]
    return rows, list(zip(*dict.fromkeys(rows), strict=True))


def refined_colours(all_rows: list[Line], all_columns: list[Line]) -> tuple[list[int], list[int]]:
    """Return a colour for each row and each column. Two matrices with the same sets of colours are the same game."""
    rows, columns = list(dict.fromkeys(all_rows)), list(dict.fromkeys(all_columns))
    across = list(zip(*columns, strict=True))
    first, second, kinds = [0] * len(rows), [0] * len(columns), 0
    while kinds < (kinds := len(set(first)) + len(set(second))):
        first, second = _refined(first, across, second), _refined(second, columns, first)
    by_row, by_column = dict(zip(rows, first, strict=True)), dict(zip(columns, second, strict=True))
    return [by_row[row] for row in all_rows], [by_column[column] for column in all_columns]


def _refined(own: list[int], lines: list[Line], others: list[int]) -> list[int]:
    return [digest([colour, *zip(line, others, strict=True)]) for colour, line in zip(own, lines, strict=True)]
