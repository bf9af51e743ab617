"""Tells Python's standard library from other code, wherever the platform keeps it."""

import functools
import os
import sys
import sysconfig
from pathlib import Path

_FOLDERS_OF_PACKAGES = {"site-packages", "dist-packages"}


def is_standard_module(name: str) -> bool:
    """Return whether a module is part of the standard library. A user's file with the name of one is not."""
    package = name.partition(".")[0]
    if package not in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or is_standard_file(file)


@functools.cache
def is_standard_file(file: str) -> bool:
    """Return whether a module's `__file__`, or a code object's `co_filename`, is part of the standard library."""
    if file.startswith("<"):
        return file.startswith("<frozen ")
    # Homebrew links the whole folder, while some package managers link each file in it.
    places = _real(file), _real(os.path.dirname(file))
    return any(
        place.is_relative_to(folder) and _FOLDERS_OF_PACKAGES.isdisjoint(place.relative_to(folder).parts)
        for place in places
        for folder in _folders()
    )


def _folders() -> list[Path]:
    base = {"installed_base": sys.base_prefix, "platbase": sys.base_exec_prefix}  # Not a virtual environment's.
    folders = [sysconfig.get_path(name, vars=dict(base)) for name in ("stdlib", "platstdlib")]
    return [*map(_real, folders), _real(os.path.join(sys.base_exec_prefix, "DLLs"))]


def _real(path: str) -> Path:
    return Path(os.path.realpath(path))
