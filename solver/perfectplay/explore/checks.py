"""The checks of a game's rules that every question makes. `pp.check` makes them too, in more states.

They cost nothing unless the rules give cause: a `canonical` that merges states, equal states that differ, a variable
that the rules write, a source of random numbers, or a method that nothing calls.
"""

import weakref
from collections.abc import Callable
from contextlib import suppress

from perfectplay.errors import LimitError, RulesError
from perfectplay.explore.endings import check_absorbing, check_missing_play, check_turn_can_change, check_unused_ending
from perfectplay.explore.interpreted import Explorer
from perfectplay.explore.limits import Limits
from perfectplay.explore.merging import MergeTest
from perfectplay.explore.purity import PurityTest
from perfectplay.explore.samples import random_play
from perfectplay.progress import monitoring, pulsing
from perfectplay.rules.base import State, defines
from perfectplay.rules.heaps import HeapGame
from perfectplay.rules.lookalikes import check_unused_values, unused_endings
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import OptionsView

# Amounts of work, in states and branches. A game of up to SMALL has every merged state tested.
SMALL = 40_000
_MOST_FOR_SMALL, _BEYOND_EXPLORED = 300_000, 20_000
_SPREAD, _SHARE_OF_LARGE = 2_000, 0.02
_GLANCE, _SMALL_HEAP = 300, 12
_LEAST_SPREAD, _SPREAD_SECONDS = 100, 0.02  # Slow rules get a smaller spread.
_SECONDS_NEAR_THE_START = 0.5

_latest_large: Callable[[], object] = type(None)  # A weak reference to the game last found to be large.


class RuleChecks:
    """Checks what an exploration has met. Make it before exploring begins, and run it at any pause."""

    def __init__(self, explorer: Explorer, spread: int = _SPREAD) -> None:
        if explorer.view.solved_rules:
            explorer.view.solved_rules.require_unchanged()
        self._explorer, self._view, self._spread = explorer, explorer.view, spread
        self._purity, self._checked = PurityTest(explorer), 0

    def run(self) -> None:
        """Raise RulesError, with the way to a faulty state if that is known."""
        explorer, view = self._explorer, self._view
        if explorer.done == self._checked:
            return
        self._checked = explorer.done
        self._purity.run()
        is_whole, is_own = explorer.done == len(explorer.states), not hasattr(view, "inner")
        endings = unused_endings(view.game) if is_own else []
        pays_after_chance = view.methods.has_odds and defines(view.game, "payoffs")
        lacks_a_graph = pays_after_chance and view.methods.has_layers  # `check_endings` may never see its ends.
        wants_spread = is_own and not is_whole and (endings or lacks_a_graph or _may_merge(view))
        self._spread = min(self._spread, _LEAST_SPREAD + int(_SPREAD_SECONDS / max(explorer.pace(), 1e-9)))
        spread = random_play(view, explorer.starts[0], self._spread // 2) if wants_spread else []
        if is_own:
            check_missing_play(view, explorer.starts[0])
        if is_own and pays_after_chance:
            check_turn_can_change(view, explorer.states[:_GLANCE])
        for method in endings:
            check_unused_ending(view, method, pulsing([*explorer.states[:SMALL], *spread]))
        for state in spread if lacks_a_graph else ():
            check_absorbing(view, state)
        if (explorer.merged or spread) and _may_merge(view):
            with suppress(LimitError):  # A state that is too large to test is left to exploring.
                self._check_merges(is_whole and explorer.work <= SMALL, spread)

    def _check_merges(self, is_small: bool, spread: list[State]) -> None:
        explorer, test = self._explorer, MergeTest(self._view, self._explorer.states)
        most_work = _MOST_FOR_SMALL if is_small else self._spread + int(_SHARE_OF_LARGE * explorer.work)
        for state in reversed(spread):  # Faults show most plainly near the end.
            if test.work < most_work:
                test.require_alike(state)
        most_work += test.work
        # In steps of the golden ratio, any first few are spread evenly.
        places = range(len(explorer.merged))
        for place in pulsing(places if is_small else sorted(places, key=lambda place: place * 0.618034 % 1)):
            if test.work >= most_work:
                return
            state, source = explorer.merged[place]
            try:
                test.require_alike(state)
            except RulesError as error:
                if test.culprit is not state or any(state is start for start in explorer.starts):
                    raise
                raise explorer.located(error, source, self._view.key(state)) from error.__cause__
        test.follow(test.work + _SPREAD + min(4 * explorer.work, _BEYOND_EXPLORED) if is_small else most_work)


def _may_merge(view: View) -> bool:
    """Sums are tested by their values instead, and the states of a heap game are the engine's own."""
    if view.methods.parts or isinstance(view, OptionsView) or isinstance(view.game, HeapGame):
        return False
    return bool(view.methods.canonical) or view.dependencies.tells_equal_values_apart


def check_near_the_start(view: View) -> None:
    """Make the checks for a question that may not explore, if the rules give cause."""
    if not isinstance(view.game, HeapGame):
        check_missing_play(view, view.start())
    if _may_be_impure(view) or unused_endings(view.game):
        check_within(view, _GLANCE)


def check_for_search(view: View) -> None:
    """Check a small game whole, if its rules give cause. A large one has that much tried only once."""
    global _latest_large
    check_unused_values(view.game, view.discount != 1)
    if not _may_be_impure(view) and not _may_merge(view):
        check_near_the_start(view)
    elif _latest_large() is view.game:
        check_within(view, _GLANCE)
    elif not check_within(view, SMALL):
        with suppress(TypeError):
            _latest_large = weakref.ref(view.game)


def check_within(view: View, most_work: int) -> bool:
    """Explore this much only in order to check it. Return whether that was the whole game."""
    own = view.for_another_thread()  # Numbers that the question never meets must not count among its own.
    own.dependencies = view.dependencies
    start = (_SMALL_HEAP,) if isinstance(view.game, HeapGame) else own.start()
    with monitoring(None) as monitor, suppress(LimitError):
        explorer = Explorer(own, [start], Limits(None, monitor))
        checks = RuleChecks(explorer, min(most_work, _SPREAD))
        is_whole = explorer.run(most_work, _SECONDS_NEAR_THE_START)
        checks.run()
        return is_whole
    return False


def _may_be_impure(view: View) -> bool:
    return bool(view.dependencies.written) or view.dependencies.may_vary
