"""Imports a slow module on another core while this one runs LLVM or machine code, neither of which needs the GIL."""

import importlib
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from perfectplay.runtime.resources import garbage_collection_paused, usable_cores

unneeded: set[str] = set()
"""The modules that this program knows that it will not use, and that are never preloaded."""

_importer: ContextVar[threading.Thread | None] = ContextVar("importer", default=None)


@contextmanager
def preloading(module: str) -> Iterator[None]:
    """Import a module that will be wanted after the block, from when the block calls `start_preloading`, if it does.

    The block does not end before the import does, so the caller's own imports and forks never meet a half-made module.
    Another thread's imports could, so nothing is preloaded in a program that runs one.
    """
    if module in sys.modules or module in unneeded or threading.active_count() > 1:
        yield
        return
    importer = threading.Thread(target=_import, args=[module], daemon=True)
    outer = _importer.set(importer)
    try:
        yield
    finally:
        _importer.reset(outer)
        if importer.is_alive():
            importer.join()


def start_preloading() -> None:
    """Start the import of an enclosing `preloading`, since work that leaves the GIL free is about to begin."""
    if (importer := _importer.get()) and importer.ident is None and usable_cores() > 1:
        importer.start()


def await_preloading() -> None:
    """Wait for an import that is under way, before calling a user's code that might import a part of the module."""
    if (importer := _importer.get()) and importer.is_alive():
        importer.join()


@garbage_collection_paused()
def _import(module: str) -> None:
    with suppress(Exception):  # Whoever needs the module imports it again, and gets the error.
        importlib.import_module(module)
