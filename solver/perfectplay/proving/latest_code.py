"""Keeps the latest search's machine code, so that a run of searches of one game compiles it once."""

from contextlib import suppress
from types import MemberDescriptorType
from typing import TYPE_CHECKING, NamedTuple, cast

from perfectplay.rules.base import AnyRules
from perfectplay.rules.records import all_cached_properties

if TYPE_CHECKING:
    from perfectplay.proving.compiled import Compiled


def _cached_names(game: AnyRules) -> set[str]:
    """The names of its cached properties that have a value, which may be stale, or have been set by hand."""

    names = set()
    for name in all_cached_properties(cast("type", type(game))):
        slot = getattr(type(game), name, None)
        with suppress(AttributeError, KeyError):  # Asking the game itself would work the value out.
            _ = slot.__get__(game) if isinstance(slot, MemberDescriptorType) else vars(game)[name]
            names.add(name)
    return names


def _stamp(game: AnyRules, hint: str | None, cached_names: set[str]) -> object:
    """It changes with the game, and with all that its rules can reach. None unless that is certain."""
    from perfectplay.store.provenance import STEPS_A_SECOND, strict_provenance_of

    try:
        cached = [getattr(game, name) for name in sorted(cached_names | _cached_names(game))]
    except Exception:  # The search will meet the fault itself, if it matters.
        return None
    provenance = strict_provenance_of(game, STEPS_A_SECOND / 20, [hint] if hint else [], cached)
    return provenance and (hint, provenance)


class _Kept(NamedTuple):
    backend: "Compiled"
    cached_names: set[str]
    stamp: object


class LatestCode:
    def __init__(self) -> None:
        self._kept: _Kept | None = None

    def keep(self, backend: "Compiled") -> None:
        game = backend.contest.view.game
        names = _cached_names(game)
        stamp = _stamp(game, backend.contest.hint, names)
        self._kept = _Kept(backend, names, stamp) if stamp else None

    def find(self, game: AnyRules, hint: str | None) -> "Compiled | None":
        if (kept := self._kept) is None:
            return None
        view, units = kept.backend.contest.view, kept.backend.contest.units
        # If it has met an inexact number, this search might meet none, and must then not be called inexact.
        if type(game) is not type(view.game) or not (units.are_exact and view.numbers.exact):
            return None
        # The code still calls on the game that it was made for, which may have been changed since.
        games = [game] if game is view.game else [game, view.game]
        return kept.backend if all(_stamp(each, hint, kept.cached_names) == kept.stamp for each in games) else None


latest_code = LatestCode()
