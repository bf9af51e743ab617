"""Reads a text file as people save it."""

import re
import unicodedata
from pathlib import Path

from perfectplay.errors import ParameterError, brief

LARGEST_FILE = 16 << 20
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252")
_NOT_TEXT = re.compile("[\0\x80-\x9f]")
# What joining files, pasting text, DOS and a terminal's colours leave behind.
_INVISIBLE = re.compile("[\ufeff\u200b\x1a]|\x1b\\[[0-9;]*m")


def read_file(path: str) -> str:
    """Return the text of a file in UTF-8, UTF-16, UTF-32 or Windows-1252, with each accent spelled in one way."""
    import chardet

    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise ParameterError(
            f"the file {brief(str(path))} cannot be read: {getattr(error, 'strerror', error)}"
        ) from None
    if len(data) > LARGEST_FILE:
        raise ParameterError(f"the file {brief(str(path))} is larger than the limit of {LARGEST_FILE >> 20} MB")
    encoding = chardet.detect(data, max_bytes=LARGEST_FILE, include_encodings=_ENCODINGS)["encoding"]
    try:
        text = data.decode(encoding or "utf-8")  # It names none for a few characters with a control code among them.
    except UnicodeError:
        text = None
    if text is None or _NOT_TEXT.search(text):
        raise ParameterError(
            f"the file {brief(str(path))} is not text in Unicode or Windows-1252; save it as CSV or text, in UTF-8"
        )
    return unicodedata.normalize("NFC", with_newlines(_INVISIBLE.sub("", text)))


def with_newlines(text: str) -> str:
    """Return the text with a newline for every kind of line end, even the doubled one of `csv` on Windows."""
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
