"""Reads a text file as people save it."""

import codecs
from pathlib import Path

from perfectplay.errors import ParameterError, brief

LARGEST_FILE = 16 << 20
_MARKS = ((codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"))


def read_file(path: str) -> str:
    """A text file in UTF-8, UTF-16 or Windows' Western encoding."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise ParameterError(
            f"the file {brief(str(path))} cannot be read: {getattr(error, 'strerror', error)}"
        ) from None
    if len(data) > LARGEST_FILE:
        raise ParameterError(f"the file {brief(str(path))} is larger than the limit of {LARGEST_FILE >> 20} MB")
    encodings = [name for mark, name in _MARKS if data.startswith(mark)][:1]
    if not encodings and b"\0" in data[:2]:
        encodings = ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    for encoding in encodings or ["utf-8-sig", "cp1252"]:
        try:
            text = data.decode(encoding).rstrip("\x1a")
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise ParameterError(f"the file {brief(str(path))} is not text in UTF-8 or UTF-16")
