"""Reads a text file as people save it."""

import json
from pathlib import Path

from perfectplay.errors import ParameterError, brief

LARGEST_FILE = 16 << 20
_END_OF_FILE = "\x1a"  # As DOS marked it.


def read_file(path: str) -> str:
    """A text file in UTF-8, UTF-16, UTF-32 or Windows-1252."""
    from bs4 import UnicodeDammit

    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise ParameterError(
            f"the file {brief(str(path))} cannot be read: {getattr(error, 'strerror', error)}"
        ) from None
    if len(data) > LARGEST_FILE:
        raise ParameterError(f"the file {brief(str(path))} is larger than the limit of {LARGEST_FILE >> 20} MB")
    # The encodings are named, since libraries that guess from statistics misread short files. The last takes any
    # bytes, so it means that they are not text.
    decoded = UnicodeDammit(data or b"\n", user_encodings=[json.detect_encoding(data), "cp1252", "latin-1"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text or not encoding.startswith(("utf-", "cp1252")):
        raise ParameterError(f"the file {brief(str(path))} is not text in Unicode or Windows-1252")
    return text.rstrip(_END_OF_FILE)
