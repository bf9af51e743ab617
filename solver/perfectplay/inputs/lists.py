"""Splits lists as people type them, with or without brackets."""

import re

from perfectplay.errors import ParameterError, brief
from perfectplay.inputs.file_options import FileOptions, require_no_layout
from perfectplay.inputs.rows import is_comment, split_table
from perfectplay.inputs.text_files import with_newlines

_DOUBTFUL = {" ": re.compile(r"[0-9] 0[0-9]{2}\b"), ",": re.compile(r"[0-9],0[0-9]")}
_BRACKETS = {"[": "]", "(": ")", "{": "}"}


def unbracketed(text: str) -> str:
    """Return the text without the pair of brackets that goes round all of it, if there is one."""
    text = text.strip()
    if text[:1] in _BRACKETS and text[-1:] == _BRACKETS[text[0]]:
        depths = [0]
        for character in re.findall(r"[][(){}]", text):
            depths.append(depths[-1] + (character in "[({") - (character in "])}"))
        if 0 not in depths[1:-1]:
            return text[1:-1].strip()
    return text


def split_nested(text: str) -> list[str]:
    """Return the bracketed groups of `[1, 2], [3, 4]`, or the rows of `1,2;3,4`."""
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
    """Return the items of `1,3,4`, `1 3 4` or `[1, 3, 4]`."""
    table = split_table(with_newlines(unbracketed(text)), FileOptions(comments=False))
    for row in table.rows:
        if numeric:
            require_plain_numbers(row.text, table.separator)
        if "" in row.cells:
            raise ParameterError(f"{brief(row.text)} has an empty item")
    return [cell for row in table.rows for cell in row.cells]


def require_plain_numbers(text: str, separator: str, where: str = "") -> None:
    """Refuse numbers whose separators may be marks of thousands or decimals, as a leading zero shows."""
    if separator in _DOUBTFUL and _DOUBTFUL[separator].search(text):
        option = ", or add :decimal=point or :decimal=comma to the file's name" if where else ""
        raise ParameterError(f"{where}{brief(text)} may hold thousands or decimal commas; write 1_000 or 0.05{option}")


def bracketed_in(text: str, options: FileOptions, has_titles: bool) -> str | None:
    """Return what a file holds if that is in brackets, as it would be typed, and otherwise None."""
    if options.text or not any(bracket in text for bracket in _BRACKETS):
        return None
    lines = [line for line in text.split("\n")[options.skip :] if line.strip() and not is_comment(line)]
    titles = 0
    while has_titles and titles < len(lines) and re.fullmatch(r"\s*[^\W\d][^][(){}]*", lines[titles]):
        if len(re.findall(r"[0-9]+", lines[titles])) > 1:
            return None
        titles += 1
    body = "\n".join(lines[titles:]).strip()
    if body[:1] not in _BRACKETS or body.rstrip(",;")[-1] not in _BRACKETS.values():
        return None
    require_no_layout(options, "a list in brackets")
    return body
