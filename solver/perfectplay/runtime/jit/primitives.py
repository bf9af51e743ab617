"""The operations that kernels need and Python lacks, as the interpreter runs them. `calls` has their compiled forms."""

import ctypes
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

PROGRAM = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
"""The signature of a game's machine code."""


def helper(function: F) -> F:
    """Mark a function that kernels call, and that therefore keeps to their subset of Python."""
    vars(function)["is_helper"] = True
    return function


def keeps_gil(function: F) -> F:
    """Mark a kernel that is over at once. To get the GIL back from a busy thread would take it milliseconds."""
    vars(function)["keeps_gil"] = True
    return function


def is_helper(value: object) -> bool:
    """Return whether this is a function that is marked `@helper`."""
    return hasattr(value, "__code__") and hasattr(value, "is_helper")


def outer_scope(function: Any) -> Mapping[str, Any]:
    """Return the names that a function can read besides its own variables. Compiled code takes them for constants."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return ChainMap({name: cell.cell_contents for name, cell in cells}, function.__globals__, function.__builtins__)


def is_compiled() -> bool:
    """Return whether the caller runs as machine code. A branch that this rules out is not translated."""
    return False


def empty_list(example: T) -> list[T]:
    """Return an empty list for numbers, or tuples of numbers, that have the same type as the example."""
    return []


def call_program(address: int, context: int, argument: int) -> int:
    """Call a game's machine code, and return its status."""
    return int(PROGRAM(address)(context, argument))


def prefetch(array: Any, index: int) -> None:
    """Ask the processor to bring an item into its cache."""


def read_shared(words: Any, index: int) -> int:
    """Read a word that other threads write. No other read moves across this one."""
    return int(words[index])


def write_shared(words: Any, index: int, word: int) -> None:
    """Write a word, so that a thread which reads it also sees all that was written before."""
    words[index] = word


def swap_if(words: Any, index: int, expected: int, word: int) -> bool:
    """Compare and swap: write a word unless another thread has changed it. The interpreter has only one thread."""
    words[index] = word
    return True
