"""Runs an array algorithm, written once, in the interpreter or as machine code. docs/kernels.md is the guide.

Small inputs and arrays of exact numbers are interpreted, so a small game never loads LLVM. The interpreter sees arrays
as memoryviews, which index faster and give Python numbers. So a kernel may only index, slice and measure its array
arguments, and it calls only functions that are marked `@helper`.
"""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from perfectplay.runtime.jit.primitives import helper, keeps_gil
from perfectplay.runtime.progress import INTERVAL, pulse

__all__ = ["WORTH_LOADING", "Array", "Kernel", "helper", "interruptibly", "keeps_gil"]

Array = NDArray[Any]
P = ParamSpec("P")
R = TypeVar("R")

# Amounts of work, roughly in edges visited, which take the interpreter about a microsecond each.
WORTH_LOADING = 40_000  # LLVM. Once that is loaded, a kernel's code takes a sixteenth as long.
WORTH_CALLING = 10  # In one call.
WORTH_A_THREAD = 1_000_000


class Kernel(Generic[P, R]):
    """A decorator for an array algorithm that can be interpreted or compiled. Call `kernel.sized(work)(arguments)`."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._work = 0

    def sized(self, work: int) -> Callable[P, R]:
        """Return the interpreted or the compiled form, whichever is quicker for this much work. Their results agree.

        The kernel's earlier work in this process counts towards loading the code. Work of 0 is always interpreted.
        """
        self._work += work
        least = WORTH_LOADING // 16 if "llvmlite.binding" in sys.modules else WORTH_LOADING
        if work < WORTH_CALLING or self._work < least:
            return self.interpreted
        return self.machine_code(work)

    def machine_code(self, work: int) -> Callable[P, R]:
        """Return the compiled form. For much work, it runs on a thread of its own, so that Ctrl-C is heard."""
        if work < WORTH_A_THREAD:
            return self.compiled
        return lambda *args, **kwargs: interruptibly(lambda: self.compiled(*args, **kwargs))

    def interpreted(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run the algorithm in the interpreter."""
        function: Callable[..., R] = self._function
        return function(*map(_viewed, args), **kwargs)

    @functools.cached_property
    def compiled(self) -> Callable[P, R]:
        """The compiled form, which releases the GIL unless it `keeps_gil`. Its code is loaded or made on first call."""
        from perfectplay.runtime.jit.dispatch import Dispatcher

        return cast("Callable[P, R]", Dispatcher(self._function).call)


def interruptibly(work: Callable[[], R], on_leaving: Callable[[], None] = lambda: None) -> R:
    """Run `work` on another thread and return its result, so that this one still hears Ctrl-C and shows progress.

    `on_leaving` is called if this thread stops waiting because of an exception, while the work goes on.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    results: list[R] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        while thread.is_alive():
            thread.join(INTERVAL)
            if thread.is_alive():
                pulse(may_stop=False)
    except BaseException:
        on_leaving()
        raise
    if errors:
        raise errors.pop()
    return results[0]


def _viewed(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return argument if argument.dtype == object else argument.data
    if isinstance(argument, tuple) and hasattr(argument, "_make"):
        return argument._make(map(_viewed, argument))
    return argument
