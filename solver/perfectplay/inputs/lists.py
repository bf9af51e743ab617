"""Splits lists and rows as people type and save them. What could mean two things is refused."""

import re
import warnings

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs.rows import (
    InputWarning,
    Line,
    Row,
    below_titles,
    is_comment,
    lines_of,
    rows_of,
    separator_of,
    without_margin,
)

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
        return [row for row in re.split(r"[;\r\n]", text) if row.strip()]
    for index, character in enumerate(text):
        start = index if depth == 0 else start
        depth += (character in "[({") - (character in "])}")
        if depth == 0 and start < index:
            groups.append(text[start : index + 1])
        elif depth <= 0 and character not in ",; \t\r\n":
            raise ParameterError(f"{brief(text)} has {character!r} outside its brackets")
    if depth:
        raise ParameterError(f"{brief(text)} has a bracket that is not closed")
    return groups


def split_list(text: str, numeric: bool) -> list[str]:
    """The items of `1,3,4`, `1 3 4` or `[1, 3, 4]`."""
    rows = _unambiguous_rows(lines_of(unbracketed(text), in_file=False), numeric)
    return [cell for row in rows for cell in row.filled(in_file=False)]


def list_in_file(text: str, numeric: bool) -> list[str]:
    """The items of a file: one row, or one column, or rows to be read on. Numbers may have titles above them."""
    lines = _data_lines(text, has_numbers=numeric, has_text=not numeric)
    if (bracketed := _in_brackets(lines)) is not None:
        return split_list(bracketed, numeric)
    rows = [row.filled() for row in without_margin(_unambiguous_rows(lines, numeric))]
    if numeric and len(rows) > 1 and max(map(len, rows)) == 2:
        line, cells = next(pair for pair in zip(lines, rows, strict=True) if len(pair[1]) == 2)
        raise ParameterError(
            f"line {line.number} has the two items {cells[0]} and {cells[1]}, which may be a decimal comma, thousands "
            "or a second column; put one number on each line, or all on one line, with points for decimals"
        )
    return [cell for cells in rows for cell in cells]


def only_item_in_file(text: str) -> str:
    """The one number of a file. If there is more, it is given whole, so that the error shows it."""
    lines = _data_lines(text, has_numbers=True, has_text=False)
    rows = without_margin(rows_of(lines))
    return rows[0].cells[0] if [len(row.cells) for row in rows] == [1] else "\n".join(line.text for line in lines)


def table_in_file(text: str, has_numbers: bool, has_text: bool) -> list[str] | list[list[str]]:
    """A row on each line, as its cells; or, if they are written as they would be typed, each row's text."""
    lines = _data_lines(text, has_numbers, has_text)
    if lines and lines[0].text.lstrip()[0] in _BRACKETS:
        return split_nested("\n".join(line.text for line in lines))
    # One line such as 1,2;3,4.
    if len(lines) == 1 and separator_of(lines) == ";" and re.search(r"[^\s;]\s*[,\s]\s*[^\s;]", lines[0].text):
        return split_nested(lines[0].text)
    rows = _unambiguous_rows(lines, has_numbers and not has_text)
    return [row.filled() for row in (without_margin(rows) if has_numbers else rows)]


def _data_lines(text: str, has_numbers: bool, has_text: bool) -> list[Line]:
    lines = lines_of(text)
    if has_text:
        _warn_if_a_maze_lost_a_row(text, {len(line.text) for line in lines})
    is_bracketed = bool(lines) and lines[0].text.lstrip()[0] in _BRACKETS and has_text
    return below_titles(lines, with_text=has_text) if has_numbers and not is_bracketed else lines


def _warn_if_a_maze_lost_a_row(text: str, widths: set[int]) -> None:
    for line in lines_of(text, in_file=False):
        has_words = re.search(r"[^\W\d]{3}", line.text)
        if is_comment(line.text) and len(line.text) > 1 and (not has_words or len(line.text) in widths):
            message = (
                f"line {line.number}, {brief(line.text)}, was skipped as a comment; if it is not, put it in quotes"
            )
            warnings.warn(message, InputWarning, stacklevel=2)
            return


def _in_brackets(lines: list[Line]) -> str | None:
    text = "\n".join(line.text for line in lines).strip()
    return text if unbracketed(text) != text else None


def _unambiguous_rows(lines: list[Line], numeric: bool) -> list[Row]:
    """Refuses numbers whose separators may be marks of thousands or decimals."""
    separator = separator_of(lines)
    doubtful = {" ": r"[0-9] 0[0-9]{2}\b", ",": r"[0-9],0[0-9]"}.get(separator) if numeric else None
    for line in lines:
        if doubtful and re.search(doubtful, line.text):
            raise ParameterError(f"{brief(line.text)} may hold thousands or decimal commas; write 1_000 or 0.05")
    return rows_of(lines)
