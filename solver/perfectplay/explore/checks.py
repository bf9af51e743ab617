"""The checks of a game's rules that every question makes. `pp.check` makes them too, in more states.

A test runs only if the rules give cause: a `canonical` that merges states, equal states that differ, a variable that
the rules write, a source of random numbers, or a method that nothing calls.
"""

import random
from contextlib import suppress
from weakref import WeakValueDictionary

from perfectplay.errors import LimitError, RulesError
from perfectplay.explore.endings import check_absorbing, check_missing_play, check_turn_can_change, check_unused_ending
from perfectplay.explore.interpreted import Explorer
from perfectplay.explore.limits import Limits
from perfectplay.explore.merging import SMALL_GAME, MergeTest
from perfectplay.explore.purity import PurityTest
from perfectplay.explore.samples import random_play
from perfectplay.progress import monitoring, pulsing
from perfectplay.rules.base import AnyRules, State, defines
from perfectplay.rules.heaps import HeapGame
from perfectplay.rules.lookalikes import check_unused_values, unused_endings
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import OptionsView

# Amounts of work, in states and branches.
_SAMPLE = 2_000  # For each sample of a large game.
_QUICK_SAMPLE = 300  # For a question that explores nothing itself.
_MOST_FOR_SMALL = 300_000  # A small game's merged states may be many more than its canonical ones.
_LONGEST_LINE = 10  # In samples, for one line of play.

_LEAST_SAMPLE, _SAMPLE_SECONDS = 100, 0.02  # Slow rules get smaller samples.
_MOST_SECONDS = 0.5  # For exploring that is done only to check.
_SMALL_HEAP = 12

# Games that search has found to be large, by id. From another origin, each gets only a quick sample.
_large_games: "WeakValueDictionary[int, AnyRules]" = WeakValueDictionary()


class RuleChecks:
    """Checks what an exploration has met. Make it before exploring begins, and run it at any pause."""

    def __init__(self, explorer: Explorer, sample: int = _SAMPLE) -> None:
        if explorer.view.solved_rules:
            explorer.view.solved_rules.require_unchanged()
        self._explorer, self._view, self._sample = explorer, explorer.view, sample
        self._is_wrapped = hasattr(explorer.view, "inner")  # Random play would leave the strategies' paths.
        self._purity, self._checked = PurityTest(explorer), 0

    def run(self) -> None:
        """Raise RulesError, with the way to a faulty state if that is known."""
        explorer = self._explorer
        if explorer.done == self._checked:
            return
        self._checked = explorer.done
        self._sample = min(self._sample, _LEAST_SAMPLE + int(_SAMPLE_SECONDS / max(explorer.pace(), 1e-9)))
        self._purity.run()
        is_whole = explorer.done == len(explorer.states)
        if not self._is_wrapped:
            self._check_endings(is_whole)
        if _may_merge(self._view) and (explorer.merged or not is_whole):
            test = MergeTest(self._view, explorer.states)
            with suppress(LimitError):  # A state that is too large to test is left to exploring.
                if not (is_whole and explorer.work <= SMALL_GAME and self._tests_every_merge(test)):
                    self._sample_merges(test)

    def _check_endings(self, is_whole: bool) -> None:
        explorer, view = self._explorer, self._view
        check_missing_play(view, explorer.starts[0])
        for method in unused_endings(view.game):
            played = [] if is_whole else self._played()
            check_unused_ending(view, method, pulsing([*explorer.states[:SMALL_GAME], *played]))
        if view.methods.has_odds and defines(view.game, "payoffs"):
            check_turn_can_change(view, explorer.states[:_QUICK_SAMPLE])
            # By layers there is no whole graph, in which `check_endings` would find these.
            if view.methods.has_layers and not is_whole:
                check_absorbing(view, self._played())

    def _played(self) -> list[State]:
        return [] if self._is_wrapped else random_play(self._view, self._explorer.starts[0], self._sample // 2)

    def _tests_every_merge(self, test: MergeTest) -> bool:
        """Test the merged states that were met, and all that they lead to. Return False if those are too many."""
        for state, source in pulsing(self._explorer.merged):
            if test.work > _MOST_FOR_SMALL:
                return False
            self._test_met(test, state, source)
        test.follow(test.work + 2 * SMALL_GAME)  # Each representative is expanded too.
        return not test.waiting

    def _sample_merges(self, test: MergeTest) -> None:
        """Test some of the merged states that were met, some from random play, and some lines of play from those."""
        merged, most_work = self._explorer.merged, test.work + self._sample
        for state, source in random.Random(0).sample(merged, min(len(merged), self._sample)):
            if test.work < most_work:
                self._test_met(test, state, source)
        most_work = test.work + self._sample
        for state in reversed(self._played()):  # Faults show most plainly near the end.
            if test.work < most_work:
                test.require_alike(state)
        test.follow_to_an_end(test.work + _LONGEST_LINE * self._sample)
        test.follow(test.work + self._sample)

    def _test_met(self, test: MergeTest, state: State, source: int) -> None:
        try:
            test.require_alike(state)
        except RulesError as error:
            if test.culprit is not state or any(state is start for start in self._explorer.starts):
                raise
            raise self._explorer.located(error, source, self._view.key(state)) from error.__cause__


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
        check_within(view, _QUICK_SAMPLE)


def check_for_search(view: View) -> None:
    """Check a small game whole, and the beginning of a large one, if the rules give cause."""
    check_unused_values(view.game, view.discount != 1)
    if not (view.dependencies.written or view.dependencies.may_vary or _may_merge(view)):
        check_near_the_start(view)
    elif id(view.game) in _large_games:
        check_within(view, _QUICK_SAMPLE)
    elif not check_within(view, SMALL_GAME):
        with suppress(TypeError):  # It cannot be referred to weakly.
            _large_games[id(view.game)] = view.game


def check_within(view: View, most_work: int) -> bool:
    """Explore this much only in order to check it. Return whether that was the whole game."""
    own = view.for_another_thread()  # Numbers that the question never meets must not count among its own.
    own.dependencies = view.dependencies
    start = (_SMALL_HEAP,) if isinstance(view.game, HeapGame) else own.start()
    with monitoring(None) as monitor, suppress(LimitError):
        explorer = Explorer(own, [start], Limits(None, monitor))
        checks = RuleChecks(explorer, min(most_work, _SAMPLE))
        is_whole = explorer.run(most_work, _MOST_SECONDS)
        checks.run()
        return is_whole
    return False


def _may_be_impure(view: View) -> bool:
    """A list or a dict can be changed under another name, which the code does not show."""
    return bool(view.dependencies.written or view.dependencies.containers) or view.dependencies.may_vary
