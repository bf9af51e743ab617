"""Keeps a result from being mixed with rules that have changed since it was worked out."""

import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

from perfectplay.errors import RulesError
from perfectplay.progress import SlowWorkWarning
from perfectplay.rules import caches
from perfectplay.rules.base import State, defines
from perfectplay.rules.dependencies import PLAY_RULES, Dependencies
from perfectplay.rules.snapshots import Snapshot
from perfectplay.rules.views.base import View

SLOW_SECONDS = 2.0

_FEW_QUERIES = 8
_LARGE = 2_000  # Items in a container. Comparing more takes longer than a query does.


class _Watched(NamedTuple):
    """What some rules read."""

    small: Snapshot
    large: Snapshot


class SolvedRules:
    """The globals, attributes and closures that a view's rules read, as they are when this is made."""

    def __init__(self, view: View, start: State, verb: str = "solve") -> None:
        self._view, self._start, self._verb, self._dependencies = view, start, verb, view.dependencies
        if view.dependencies.cached_properties:  # They have values now.
            self._dependencies = Dependencies(view.game, roots=view.dependencies.roots)
        self._whole = Snapshot.of_inputs(self._dependencies, view.dependencies)
        self._watched: dict[tuple[str, ...], _Watched | None] = {}
        self._times_emptied, self._queries, self._seconds = caches.times_emptied, 0, 0.0
        view.solved_rules = self

    def __reduce__(self) -> tuple[object, ...]:
        """A copy, as in another process, watches the variables that are there."""
        self.require_unchanged()
        return SolvedRules, (self._view, self._start, self._verb)

    def require_unchanged(self, rules: tuple[str, ...] = PLAY_RULES, is_as_solved: Callable[[], bool] = bool) -> None:
        """Raise RulesError if anything that these rules read has changed.

        Large containers are not compared if `is_as_solved` shows that the rules still give what the query needs.
        """
        if rules in self._watched:
            if (watched := self._watched[rules]) is None:
                return
            changes = watched.small.changes()
            if not changes and not watched.large.is_empty and not is_as_solved():
                changes = self._timed_changes(watched.large)
        else:
            # Finding what just these rules read pays only after several queries, or once something has changed.
            self._queries += 1
            if self._queries >= _FEW_QUERIES or (changes := self._whole.changes()):
                self._watched[rules] = self._read_by(rules)
                return self.require_unchanged(rules, is_as_solved)
        if changes:
            names = " and ".join(f"`{name}`" for name in dict.fromkeys(changes.values()))
            unless = " (or call verify(), if play is unchanged)" if self._verb == "solve" else ""
            raise RulesError(
                f"{names} has changed since the {self._verb}, and the rules of {type(self._view.game).__name__} read "
                f"it; {self._verb} again{unless}. To keep results for several values, make the value a parameter"
            )
        if self._times_emptied != caches.times_emptied:
            caches.drop_stale_caches(self._dependencies)
            self._times_emptied = caches.times_emptied

    def _read_by(self, rules: tuple[str, ...]) -> _Watched | None:
        game, roots = self._view.game, [self._start]
        if "moves" in rules:
            reached = Dependencies(game, rules, [*roots, *self._dependencies.roots])
        else:  # The engine skips a default, even if the game is given its own method later.
            own = [rule for rule in rules if defines(game, rule)]
            reached = Dependencies(game if own else None, own, roots)
        part = self._whole.within(reached)
        items = Counter[str]()  # The rows of a table go by its name, and count together.
        for key, size in part.sizes.items():
            items[part.names[key]] += 1 + size
        large = {key for key in part.sizes if items[part.names[key]] > _LARGE}
        return None if part.is_empty else _Watched(part.only(part.names.keys() - large), part.only(large))

    def _timed_changes(self, large: Snapshot) -> dict[Hashable, str]:
        began = time.monotonic()
        changes = large.changes()
        self._seconds += time.monotonic() - began
        if self._seconds > SLOW_SECONDS:
            self._seconds = -math.inf
            message = (
                f"each query checks that {' and '.join(set(large.names.values()))} has not changed, which is slow; "
                "a tuple, a frozenset, a types.MappingProxyType or a read-only array needs no check"
            )
            warnings.warn(message, SlowWorkWarning, stacklevel=5)
        return changes
