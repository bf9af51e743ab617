"""Unsupported constructs, and the error that reports them to the author of the rules."""

import math
import os
from collections.abc import Iterable, Sequence
from types import CodeType
from typing import NamedTuple

from perfectplay.errors import NotCompilableError
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.work_limit import WorkLimit

_MOST_LISTED = 20
IN_A_HELPER = "move it into a helper whose arguments and result are plain values"


class UnsupportedError(Exception):
    """An error for a construct outside the compiled subset. `what` follows "it uses" in the message."""

    def __init__(self, what: str, advice: str = IN_A_HELPER) -> None:
        super().__init__(what)
        self.what, self.advice = what, advice


class AlreadyReportedError(Exception):
    """An error for the use of a value that came from an unsupported construct, which is already recorded."""


class Location(NamedTuple):
    """A line of the user's code, and the module-level function or method that it is in."""

    function: CodeType
    line: int

    def __str__(self) -> str:
        name, file = self.function.co_qualname.rpartition(">.")[2], os.path.basename(self.function.co_filename)
        return f"in {name}, {file} line {self.line}"


class UnsupportedConstruct(NamedTuple):
    """A construct that cannot be compiled, with advice on how to avoid it."""

    what: str
    advice: str
    location: Location | None

    def __str__(self) -> str:
        return f"{self.what}{f' ({self.location})' if self.location else ''}{self.advice and f': {self.advice}'}"


def compile_error(unsupported: Iterable[UnsupportedConstruct]) -> NotCompilableError:
    """Return the error that lists these unsupported constructs."""
    lines = list(dict.fromkeys(map(str, unsupported)))
    if len(lines) == 1:
        return NotCompilableError(f"it uses {lines[0]}")
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"and {len(lines) - _MOST_LISTED} more"]
    return NotCompilableError("it uses" + "".join(f"\n  - {line}" for line in lines))


class PostponedError(Exception):
    """A signal that compiling would take about this many seconds, which is more than its limit allows so far."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class CompileLimit(WorkLimit):
    """The seconds that compiling may take."""

    # To infer the type of an object in a constant table, and to lay it out. What it holds is counted in its turn.
    SECONDS_PER_NUMBER, SECONDS_PER_OBJECT = 1e-7, 5e-7

    def __init__(self, seconds: float = math.inf) -> None:
        super().__init__(Monitor(), seconds=seconds)

    def require(self, seconds_ahead: float = 0) -> None:
        """Raise PostponedError unless there is time for a step of this length."""
        if seconds_ahead > self.seconds_left:
            raise PostponedError(self.seconds_used + seconds_ahead)

    def require_for_table(self, objects: Sequence[object]) -> None:
        """Raise PostponedError unless there is time to lay out these objects, which are judged by the first."""
        are_numbers = bool(objects) and isinstance(objects[0], int | float)
        self.require(len(objects) * (self.SECONDS_PER_NUMBER if are_numbers else self.SECONDS_PER_OBJECT))
