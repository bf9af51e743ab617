"""Writes values and tables for people and for other programs. Users' text always stays text."""

import csv
import io
import math
import numbers
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from itertools import chain, islice, repeat, zip_longest
from typing import Any, TypeAlias

from rich.cells import cell_len

from perfectplay.runtime.numbers import Number, UserNumber, fraction, to_float, to_text

Json: TypeAlias = Any
"""Whatever JSON can hold."""

Block: TypeAlias = Sequence[Sequence[str]]
"""One or more consecutive rows of a table, as columns of text."""

_LONGEST_PLAIN = 5  # Characters in a fraction that needs no decimal beside it.
_LONGEST_IN_A_CROWD = 7
_ROWS_MEASURED = 2000
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# The null character before a cell that begins with a sign, and is not just a negative number.
_FORMULA = re.compile(r"\0(?=\s*[-=+@])(?!-[0-9.]+(/[0-9]+|e[-+]?[0-9]+)?\0)")


def printable(text: str, lines: bool = False) -> str:
    """Return text with its control characters escaped, so that none can steer a terminal. `lines` keeps line breaks."""
    return _CONTROL.sub(lambda found: "\n" if lines and found[0] == "\n" else ascii(found[0])[1:-1], text)


def exact_text(number: Number | UserNumber) -> str:
    """Return a number, whether ours or SymPy's, as text with all its digits."""
    if isinstance(number, numbers.Rational) and not isinstance(number, int):
        return str(fraction(int(number.numerator), int(number.denominator)))
    return to_text(number)


def decimal_text(number: Number | UserNumber, digits: int = 10) -> str:
    """Return a number as a decimal with so many significant digits, even if it is beyond the range of floats."""
    rounded = to_float(number)
    if isinstance(number, numbers.Rational) and number and not 1e-300 < abs(rounded) < 1e300:
        import decimal

        context = decimal.Context(prec=digits, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
        return f"{context.divide(int(number.numerator), int(number.denominator)):g}"
    return f"{rounded + 0.0:.{digits}g}"


def number_text(number: Number | UserNumber, longest: float = 24) -> str:
    """Return a number as text for people. A long fraction gets a decimal beside it, or instead if over `longest`."""
    if not isinstance(number, numbers.Rational):
        return decimal_text(number)
    text = exact_text(number)
    if len(text) > longest:
        return f"~{decimal_text(number)}"
    return text if len(text) <= _LONGEST_PLAIN or "/" not in text else f"{text} ({decimal_text(number, 6)})"


def bound_text(bound: float) -> str:
    """Return a positive error bound as text, rounded up to two digits."""
    unit = 10 ** (math.floor(math.log10(bound)) - 1)
    return f"{math.ceil(bound / unit) * unit:.1e}"


def proved_text(number: Number | UserNumber, bound: float) -> str:
    """Return a number that is not negative as text, with only the digits that its error bound supports.

    The last of them is then off by at most one. A number with no such digit is given by an upper bound.
    """
    if not (isinstance(number, float) and 0 < number < math.inf and 0 < bound < math.inf):
        return number_text(number)
    digits = math.floor(math.log10(number)) - math.ceil(math.log10(2 * bound)) + 1
    return decimal_text(number, min(digits, 10)) if digits > 0 else f"at most {bound_text(number + bound)}"


def short_text(number: Number | UserNumber) -> str:
    """Return a number as text for a crowded table: a short fraction, or else four digits."""
    is_exact = isinstance(number, numbers.Rational)
    if is_exact and len(text := exact_text(number)) <= _LONGEST_IN_A_CROWD:
        return text
    return f"{'~' if is_exact else ''}{decimal_text(number, 4)}"


def json_float(number: Number | UserNumber) -> float | None:
    """Return a number as a float, or None if that is not finite, since JSON cannot hold it."""
    rounded = to_float(number)
    return rounded if math.isfinite(rounded) else None


def json_value(value: object) -> Json:
    """Convert the value of a game's parameter to one that JSON can hold."""
    if isinstance(value, Enum):
        return value.name
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, tuple | list):
        return [json_value(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(json_value, value), key=str)
    if hasattr(value, "adj") and (name := getattr(value, "name", None)):  # A graph, by its file's name.
        return str(name)
    return exact_text(value) if isinstance(value, numbers.Rational) else str(value)


def parameter_text(value: object, most_items: int | None = None) -> str:
    """Return the value of a game's parameter as it would be typed on the command line, with its lists cut if asked."""
    value = value if type(value) is tuple else json_value(value)
    if isinstance(value, tuple | list):
        separator = ";" if any(isinstance(item, tuple | list | set | frozenset) for item in value) else ","
        return separator.join(parameter_text(item, most_items) for item in value[:most_items])
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def clipped(text: str, longest: int) -> str:
    """Return text cut to at most `longest` characters, with three dots if it was cut."""
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 state" or "5,478 states"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_blocks(rows: Iterable[Sequence[str]]) -> Iterator[Block]:
    """Yield the rows of a table, some at a time, as columns."""
    rest = iter(rows)
    while some := list(islice(rest, _ROWS_MEASURED)):
        yield list(zip(*some, strict=True))


def aligned(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Yield rows as lines with their columns lined up."""
    return chain.from_iterable(aligned_blocks(in_blocks(rows)))


def aligned_blocks(blocks: Iterable[Block]) -> Iterator[list[str]]:
    """Yield the lines of each block, with columns lined up. The first lines set the widths, so a table can stream."""
    cleaned = ([_printable_cells(column) for column in _in_lines(block)] for block in blocks)
    first: list[Block] = []
    while sum(len(block[0]) for block in first) < _ROWS_MEASURED and (more := next(cleaned, None)):
        first.append(more)
    widths = [max(map(cell_len, islice(chain(*pieces), _ROWS_MEASURED))) for pieces in zip(*first, strict=True)]
    for block in chain(first, cleaned):
        yield list(map(str.rstrip, map("  ".join, zip(*map(_padded, block, widths), strict=True))))


def _in_lines(block: Block) -> Block:
    """Return a block that has a row for each line of this one."""
    if not any("\n" in "".join(column) for column in block):
        return block
    return list(zip(*chain.from_iterable(map(_lines_of, zip(*block, strict=True))), strict=True))


def _lines_of(row: Sequence[str]) -> list[Sequence[str]]:
    """Split a row into lines. One with a cell of several lines, such as a board, gets a blank line after it."""
    if "\n" not in "".join(row):
        return [row]
    columns = [cell.strip("\r\n").replace("\r\n", "\n").split("\n") for cell in row]
    lines: list[Sequence[str]] = list(zip_longest(*columns, fillvalue=""))
    return [*lines, [""] * len(row)] if len(lines) > 1 else lines


def _printable_cells(column: Sequence[str], lines: bool = False) -> Sequence[str]:
    """Return what `printable` gives for each cell. Nearly always it is enough to test the whole column once."""
    text = "".join(column)
    is_clean = (text.replace("\n", "") if lines else text).isprintable()
    return column if is_clean else [printable(cell, lines) for cell in column]


def _padded(column: Sequence[str], width: int) -> Iterable[str]:
    if "".join(column).isascii():
        return map(str.ljust, column, repeat(width))
    return (cell + " " * (width - cell_len(cell)) for cell in column)


def csv_text(block: Block) -> str:
    """Return a block as lines of CSV. A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    columns = (_without_formulas(_printable_cells(column, lines=True)) for column in block)
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue()


def _without_formulas(column: Sequence[str]) -> Sequence[str]:
    """Put an apostrophe before each formula in a column of printable cells, which therefore hold no null character."""
    text = "\0".join(["", *column, ""])
    return _FORMULA.sub("\0'", text).split("\0")[1:-1] if any(sign in text for sign in "=+-@") else column
