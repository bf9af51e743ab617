"""Finds functions of the C library that Python itself uses.

A process may hold several C libraries, which round differently, and linking by name may pick any of them.
"""

import ctypes
import functools
import sys


@functools.cache
def address_of(name: str) -> int | None:
    """Return the address of a function of `math.h`, or None if Python's own cannot be found."""
    try:
        if sys.platform != "win32":
            library: ctypes.CDLL = ctypes.pythonapi  # It looks names up as the interpreter's own calls do.
        elif "MSC" in sys.version:
            library = ctypes.CDLL("ucrtbase")
        else:  # MinGW links a copy of its own into the interpreter.
            return None
        return ctypes.cast(library[name], ctypes.c_void_p).value
    except (OSError, AttributeError):
        return None
