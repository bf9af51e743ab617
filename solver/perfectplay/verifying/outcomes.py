"""The ways in which a check can end, besides passing: it fails, or it runs out of time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from perfectplay.engine.kernels.grundy import NO_VALUE
from perfectplay.errors import Error, RulesError, StoreError, UnknownStateError, brief
from perfectplay.progress import INTERVAL, Monitor
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View

STAGE = "verifying"
_LONGEST_SHOWN = 200
_LARGEST_QUICK_CYCLE = 20_000  # With chance. Solving one cannot be stopped midway.


class StaleError(Exception):
    """Something that is stored does not follow from the rules. The message says what."""

    @classmethod
    def in_state(cls, view: View, state: State, problem: str) -> "StaleError":
        return cls(f"in the state {shown(view, state)}, {problem}")


class StalePolicyError(StaleError):
    """The values are right, but the stored moves no longer achieve them."""


class TooSlowError(Exception):
    """To check every state would take longer than opening a store may."""


class Patience:
    """How long a check may go on. Its monitor raises TooSlowError after that.

    It counts reports of progress, and not the clock, so that the first compiling of a kernel is not held against it.
    """

    def __init__(self, monitor: Monitor, seconds: float = math.inf) -> None:
        self.monitor, self._outer, self._reports_left = Monitor(self._report), monitor, seconds / INTERVAL

    @property
    def is_limited(self) -> bool:
        return self._reports_left < math.inf

    def require_unlimited(self) -> None:
        """Before work that is known to be long."""
        if self.is_limited:
            raise TooSlowError

    def require_for_cycle(self, states: int) -> None:
        if states > _LARGEST_QUICK_CYCLE:
            self.require_unlimited()

    def extend(self) -> None:
        """Once a difference is found, it must be settled."""
        self._reports_left = math.inf

    def _report(self, _: str, done: int, total: int | None) -> None:
        self._outer.tick(STAGE, done, total)
        self._reports_left -= 1
        if self._reports_left < 0:
            raise TooSlowError


def missing_start(view: View, start: State) -> StaleError:
    return StaleError(f"the start, {shown(view, start)}, is not stored")


def wrong_nim_value(view: View, state: State, found: int, stored: int) -> StaleError:
    ours, theirs = ("no nim-value" if each == NO_VALUE else f"the nim-value {each}" for each in (found, stored))
    return StaleError.in_state(view, state, f"the moves give {ours}, but it is stored with {theirs}")


def shown(view: View, state: State) -> str:
    """In the game's words, if it still has any for it."""
    try:
        return " / ".join(view.show(state).strip().splitlines())[:_LONGEST_SHOWN]
    except Error:
        return brief(state)


@contextmanager
def refusing(place: str) -> Iterator[None]:
    """Turns a failed check into the error that users get. Rules that fail in a stored state have changed too."""
    try:
        yield
    except (StaleError, RulesError, UnknownStateError) as error:
        raise StoreError(f"{place} was made with other rules: {error}") from error.__cause__
