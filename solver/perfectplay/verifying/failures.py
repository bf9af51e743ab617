"""How a check fails, and how that is told."""

from collections.abc import Iterator
from contextlib import contextmanager

from perfectplay.engine.kernels.grundy import NO_VALUE
from perfectplay.errors import Error, RulesError, StoreError, UnknownStateError, brief
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View

STAGE = "verifying"

_LONGEST_SHOWN = 200


class StaleError(Exception):
    """Something that is stored does not follow from the rules. The message says what."""

    @classmethod
    def in_state(cls, view: View, state: State, problem: str) -> "StaleError":
        return cls(f"in the state {shown(view, state)}, {problem}")


class StalePolicyError(StaleError):
    """The values are right, but the stored moves no longer achieve them."""


def missing_start(view: View, start: State) -> StaleError:
    return StaleError(f"the start, {shown(view, start)}, is not stored")


def wrong_nim_value(view: View, state: State, found: int, stored: int) -> StaleError:
    ours, theirs = ("no nim-value" if each == NO_VALUE else f"the nim-value {each}" for each in (found, stored))
    return StaleError.in_state(view, state, f"the moves give {ours}, but it is stored with {theirs}")


def shown(view: View, state: State) -> str:
    """In the game's words, if it still has any for it."""
    try:
        return view.show_in_a_line(state)[:_LONGEST_SHOWN]
    except Error:
        return brief(state)


@contextmanager
def refusing(place: str) -> Iterator[None]:
    """Turns a failed check into the error that users get. Rules that fail in a stored state have changed too."""
    try:
        yield
    except (StaleError, RulesError, UnknownStateError) as error:
        raise StoreError(f"{place} was made with other rules: {error}") from error.__cause__
