"""Keeps a result from being mixed with rules that have changed since it was worked out."""

import math
import time
import warnings

from perfectplay.errors import RulesError
from perfectplay.progress import SlowWorkWarning
from perfectplay.rules import caches
from perfectplay.rules.base import State, defines
from perfectplay.rules.dependencies import PLAY_RULES, Dependencies
from perfectplay.rules.snapshots import Snapshot
from perfectplay.rules.views.base import View

SLOW_SECONDS = 2.0

_FEW_QUERIES = 8
_NOTHING = Snapshot({}, {})


class SolvedRules:
    """The globals, attributes and closures that a view's rules read, as they are when this is made."""

    def __init__(self, view: View, start: State, verb: str = "solve") -> None:
        self._verb = verb
        self._view, self._start, dependencies = view, start, view.dependencies
        written = dependencies.written
        if dependencies.cached_properties:  # They have values now.
            dependencies = Dependencies(view.game, roots=dependencies.roots)
        self._dependencies, self._whole = dependencies, Snapshot.of(dependencies, ignored=written)
        self._parts: dict[tuple[str, ...], Snapshot] = {}
        self._clearings, self._queries, self._seconds = caches.clearings(), 0, 0.0
        view.solved_rules = self

    def __reduce__(self) -> tuple[object, ...]:
        """A copy, as in another process, watches the variables that are there."""
        self.require_unchanged()
        return SolvedRules, (self._view, self._start, self._verb)

    def require_unchanged(self, rules: tuple[str, ...] = PLAY_RULES) -> None:
        """Raise RulesError if anything that these rules read has changed."""
        game = self._view.game
        if (part := self._parts.get(rules)) is None:
            part = self._part_for(rules)
        if part.is_empty:
            return
        if names := self._timed_changes(part) if part.container_names else part.changes():
            changed = " and ".join(f"`{name}`" for name in names)
            raise RulesError(
                f"{changed} has changed since the {self._verb}, and the rules of {type(game).__name__} read it; "
                f"{self._verb} again. "
                "To keep results for several values, make the value a parameter, and make a new game for each"
            )
        if self._clearings != caches.clearings():  # Another solve may have filled them for other values.
            caches.drop_stale_caches(game, self._dependencies)
            self._clearings = caches.clearings()

    def _part_for(self, rules: tuple[str, ...]) -> Snapshot:
        """Finding what just these rules read pays only after several queries, or once something has changed."""
        self._queries += 1
        if self._queries < _FEW_QUERIES and not self._whole.changes():
            return _NOTHING if self._clearings == caches.clearings() else self._whole
        game, roots = self._view.game, [self._start]
        if "moves" in rules:
            reached = Dependencies(game, rules, [*roots, *self._dependencies.roots])
        else:  # The engine skips a default, even if the game is given its own method later.
            own = [rule for rule in rules if defines(game, rule)]
            reached = Dependencies(game if own else None, own, roots)
        return self._parts.setdefault(rules, self._whole.within(reached))

    def _timed_changes(self, part: Snapshot) -> list[str]:
        began = time.monotonic()
        names = part.changes()
        self._seconds += time.monotonic() - began
        if self._seconds > SLOW_SECONDS:
            self._seconds = -math.inf
            message = (
                f"each query checks that {' and '.join(part.container_names)} have not changed, which is slow; "
                "a tuple, a frozenset, a types.MappingProxyType or a read-only array needs no check"
            )
            warnings.warn(message, SlowWorkWarning, stacklevel=5)
        return names
