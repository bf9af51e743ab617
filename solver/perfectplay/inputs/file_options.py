"""The options that follow a file's name, as in `payoffs.csv:header:labels`, and say how to read it."""

import os
import re
from typing import Any, NamedTuple

from perfectplay.errors import ParameterError, brief, unknown_name


class FileOptions(NamedTuple):
    """What the user has said about a file. None leaves the matter to the rules, which refuse a doubtful file."""

    header: bool | None = None
    labels: bool | None = None
    comments: bool | None = None
    totals: bool | None = None
    directed: bool | None = None
    decimal: str | None = None
    flat: bool = False
    text: bool = False
    skip: int = 0
    columns: tuple[str, ...] = ()


_SWITCHES: dict[str, tuple[str, object]] = {
    "header": ("header", True),
    "no-header": ("header", False),
    "labels": ("labels", True),
    "no-labels": ("labels", False),
    "comments": ("comments", True),
    "no-comments": ("comments", False),
    "no-totals": ("totals", False),
    "directed": ("directed", True),
    "undirected": ("directed", False),
    "decimal=comma": ("decimal", ","),
    "decimal=point": ("decimal", "."),
    "flat": ("flat", True),
    "text": ("text", True),
}


def path_and_options(reference: str) -> tuple[str, FileOptions]:
    """Split a file's name from its options. The name is the longest part that is a file, so it may hold colons."""
    parts = reference.split(":")
    ends = range(min(len(parts), 20), 0, -1)
    end = next((end for end in ends if os.path.isfile(os.path.expanduser(":".join(parts[:end])))), len(parts))
    settings: dict[str, Any] = {}
    for word in parts[end:]:
        name, value = _setting(word)
        if settings.setdefault(name, value) != value:
            raise ParameterError(f"the file option {brief(word)} contradicts an earlier one")
    return ":".join(parts[:end]), FileOptions(**settings)


def _setting(word: str) -> tuple[str, object]:
    if word in _SWITCHES:
        return _SWITCHES[word]
    if match := re.fullmatch(r"skip=([0-9]{1,9})", word):
        return "skip", int(match[1])
    if match := re.fullmatch(r"columns?=(.+)", word):
        return "columns", tuple(name.strip() for name in match[1].split(","))
    raise unknown_name("file option", word, [*_SWITCHES, "skip=N", "columns=A,B"])


def require_no_layout(options: FileOptions, kind: str) -> None:
    """Refuse options about rows and columns for a file that has none, since they would be ignored."""
    if options.header or options.labels or options.columns or options.decimal == ",":
        raise ParameterError(f"{kind} has no header, labels, columns or decimal commas; leave that option out")
