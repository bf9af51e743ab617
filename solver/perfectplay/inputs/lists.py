"""Splits lists and rows as people type and save them. What could mean two things is refused."""

import csv
import re
import warnings

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs.numbers import is_number

_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")  # Not a spreadsheet's error, such as #DIV/0!.
_BRACKETS = {"[": "]", "(": ")", "{": "}"}


def unbracketed(text: str) -> str:
    text = text.strip()
    if text[:1] in _BRACKETS and text[-1:] == _BRACKETS[text[0]]:
        depths = [0]
        for character in text:
            depths.append(depths[-1] + (character in "[({") - (character in "])}"))
        if 0 not in depths[1:-1]:
            return text[1:-1].strip()
    return text


def split_nested(text: str) -> list[str]:
    """The bracketed groups of `[1, 2], [3, 4]`, or the rows of `1,2;3,4`."""
    text = unbracketed(text)
    groups, depth, start = [], 0, 0
    if text[:1] not in _BRACKETS:
        return [row for row in re.split(r"[;\n]", text) if row.strip()]
    for index, character in enumerate(text):
        start = index if depth == 0 else start
        depth += (character in "[({") - (character in "])}")
        if depth == 0 and start < index:
            groups.append(text[start : index + 1])
        elif depth <= 0 and character not in ",; \t\n":
            raise ParameterError(f"{brief(text)} has {character!r} outside its brackets")
    if depth:
        raise ParameterError(f"{brief(text)} has a bracket that is not closed")
    return groups


def split_list(text: str, numeric: bool) -> list[str]:
    """The items of `1,3,4`, `1 3 4` or `[1, 3, 4]`."""
    return [cell for _, cells in rows_of(unbracketed(text), numeric) for cell in cells]


def list_in_file(text: str, numeric: bool) -> list[str]:
    """The items of a file: one row, or one column, or rows to be read on. Numbers may have headings above them."""
    if text.lstrip()[:1] in _BRACKETS and unbracketed(text) != text.strip():
        return split_list(text, numeric)
    rows = rows_of(text, numeric, headed=True)
    if numeric and len(rows) > 1 and {len(cells) for _, cells in rows} <= {1, 2} and any(len(c) == 2 for _, c in rows):
        line, cells = next(row for row in rows if len(row[1]) == 2)
        raise ParameterError(
            f"line {line} has the two items {cells[0]} and {cells[1]}, which may be a decimal comma, thousands or a "
            "second column; put one number on each line, or all on one line, with points for decimals"
        )
    return [cell for _, cells in rows for cell in cells]


def rows_of(text: str, numeric: bool, headed: bool = False) -> list[tuple[int, list[str]]]:
    """Each line's number and cells, without blank lines and # comments, nor headings above numbers if `headed`."""
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line.strip(",;\t \"'") and not _COMMENT.match(line)]
    if numeric and headed:
        heading = None
        while len(lines) > 1 and _is_heading(lines[0][1]):
            heading = lines.pop(0)
        if heading and any(map(is_number, heading[1].split())):
            warnings.warn(f"line {heading[0]}, {brief(heading[1])}, was skipped as a title", stacklevel=2)
    separator = next((mark for mark in "\t;," if any(mark in line for _, line in lines)), " ")
    rows = []
    for number, line in lines:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise ParameterError(f"line {number} cannot be read: {error}") from None
        cells = [cell.strip().strip("'") for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        while headed and cells and not cells[0]:
            del cells[0]
        if "" in cells:
            raise ParameterError(f"{f'line {number}' if headed else brief(line)} has an empty item")
        if (numeric and separator == " " and re.search(r"[0-9] 0[0-9]{2}\b", line)) or (
            numeric and separator == "," and re.search(r"[0-9],0[0-9]", line)
        ):
            raise ParameterError(f"{brief(line)} may hold thousands or decimal commas; write 1_000 or 0.05")
        rows.append((number, cells))
    return rows


def _is_heading(line: str) -> bool:
    """A line that starts with a word. One that goes on with numbers alone is a row with a label, or a slip."""
    cells = [cell for cell in re.split(r"[,;\t]", line) if cell.strip(" \"'")]
    starts_with_word = re.match(r"(?!#)\W*[^\W\d]", line) and not re.fullmatch(
        r"\W*(nan|inf|n/a)\W*", line, re.IGNORECASE
    )
    return bool(starts_with_word) and not (len(cells) > 1 and all(is_number(cell.strip(" \"'")) for cell in cells[1:]))
