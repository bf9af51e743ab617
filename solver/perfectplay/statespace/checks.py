"""The checks of a game's rules that every question makes. `pp.check` makes them too, in more states.

They test that merged states play alike, that play ends where its author meant it to, and that the rules give the same
result every time. A test runs only if the rules give cause: a `canonical` that merges states, equal states that differ,
a variable that the rules write, a source of random numbers, or a method that nothing calls.
"""

import random
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np

from perfectplay.errors import Error, LimitError, RulesError, brief
from perfectplay.rules.base import CHANCE, AnyRules, State, defines
from perfectplay.rules.calls import PURITY_CONTRACT
from perfectplay.rules.changes import can_hide_memos, has_doubtful_memos, memos_hidden, note_memos
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.heaps import HeapGame
from perfectplay.rules.snapshots import Snapshot
from perfectplay.rules.static_checks import check_unused_values, unused_endings
from perfectplay.rules.views.base import View
from perfectplay.rules.views.flat import flat_expander
from perfectplay.rules.views.partizan import OptionsView, without_turn
from perfectplay.runtime.introspection import count_loads
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import monitoring, pulsing
from perfectplay.statespace.bisimulation import SMALL_GAME, MergeTest
from perfectplay.statespace.exploration import Exploration, Limits, is_as_recorded, random_play
from perfectplay.statespace.graph import first_branches, spans_of
from perfectplay.statespace.interpreted import InterpretedExplorer

_MOST_TRIED = 1000  # The states or moves that a check of endings looks at.

# Amounts of work, in states and branches.
_SAMPLE = 2_000  # For each sample of a large game.
_QUICK_SAMPLE = 300  # For a question that explores nothing itself.
_BRIEF_SAMPLE = 20  # For a game whose code has explored others of its class.
_MOST_FOR_SMALL = 300_000  # A small game's merged states may be many more than its canonical ones.
_LONGEST_LINE = 10  # In samples, for one line of play.
_LEAST_SAMPLE, _SAMPLE_SECONDS = 100, 0.02  # Slow rules get smaller samples.
_MOST_SECONDS = 0.5  # For exploring that is done only to check.
_SMALL_HEAP = 12  # The start of a heap game that is explored only to check.

# The purity test's work, in the same unit. A small game is repeated whole, and a large one in a share of its states.
_REPEATED_WHOLE, _REPEATED_SHARE = 50_000, 0.03
_LEAST_IF_WRITING, _LEAST_IF_VARYING = 200, 5_000

# Games that search has found to be large, by id. From another origin, each gets only a quick sample.
_large_games: "WeakValueDictionary[int, AnyRules]" = WeakValueDictionary()


class RuleChecks:
    """The checks of the states that an exploration meets. Make it before exploring begins, and run it at any pause."""

    def __init__(self, explorer: InterpretedExplorer, sample: int = _SAMPLE) -> None:
        if explorer.view.solved_rules:
            explorer.view.solved_rules.require_unchanged()
        self._explorer, self._view, self._sample = explorer, explorer.view, sample
        self._is_wrapped = hasattr(explorer.view, "inner")  # Random play would leave the strategies' paths.
        self._purity, self._checked = PurityTest(explorer), 0

    @property
    def need_the_interpreter(self) -> bool:
        """Whether the rules may have a fault that neither compiling them nor the guards of their code would show."""
        view = self._view
        merges = view.methods.canonical and not hasattr(view, "strategies")  # Strategies need not be symmetric.
        return bool(merges or unused_endings(view.game)) or self._purity.has_cause

    def run_briefly(self) -> None:
        """Check the states so far, with far fewer from random play, since machine code is about to take over."""
        sample, self._sample = self._sample, _BRIEF_SAMPLE
        try:
            self.run()
        finally:
            self._sample, self._checked = sample, 0

    def run(self) -> None:
        """Check the states so far. Raises RulesError, with the way to a faulty state if that is known."""
        explorer = self._explorer
        if explorer.done == self._checked:
            return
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
        self._checked = explorer.done

    def _check_endings(self, is_whole: bool) -> None:
        explorer, view = self._explorer, self._view
        check_missing_play(view, explorer.starts[0])
        for method in unused_endings(view.game):
            played = [] if is_whole else self._played()
            check_unused_ending(view, method, pulsing([*explorer.states[:SMALL_GAME], *played]))
        if view.methods.has_probabilities and defines(view.game, "payoffs"):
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
            raise self._explorer.located(error, source, self._view.canonical_state(state)) from error.__cause__


def _may_merge(view: View) -> bool:
    """Return whether merged states need testing. Sums are tested by their values, and heaps are merged by our code."""
    if view.methods.parts or isinstance(view, OptionsView) or isinstance(view.game, HeapGame):
        return False
    return bool(view.methods.canonical) or view.dependencies.tells_equal_values_apart


def check_near_the_start(view: View) -> None:
    """Check the rules in a few states if they give cause, for a question that may explore nothing itself."""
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
    """Check the rules in about this many states and branches from the start. Return whether that was the whole game."""
    own = view.for_another_thread()  # Numbers that the question never meets must not count among its own.
    own.dependencies = view.dependencies
    start = (_SMALL_HEAP,) if isinstance(view.game, HeapGame) else own.start()
    with monitoring(None) as monitor, suppress(LimitError):
        explorer = InterpretedExplorer(own, [start], Limits(None, monitor))
        checks = RuleChecks(explorer, min(most_work, _SAMPLE))
        is_whole = explorer.run(most_work, _MOST_SECONDS)
        checks.run()
        return is_whole
    return False


def _may_be_impure(view: View) -> bool:
    """Return whether the rules write, draw, or reach a list or dict, which could be changed under another name."""
    return bool(view.dependencies.written or view.dependencies.containers) or view.dependencies.may_vary


def check_endings(view: View, explored: Exploration) -> Exploration:
    """Return the exploration, unless chance keeps the turn in a state that was meant to be an end."""
    edges = explored.graph.edges
    if view.methods.has_probabilities and defines(view.game, "payoffs"):
        turns = np.flatnonzero(edges.mover == CHANCE)
        absorbing = turns[edges.target[first_branches(edges, edges.first_move[turns])] == turns]
        if len(absorbing):
            check_absorbing(view, [explored.states[number] for number in (*_some(absorbing), *_some(turns))])
        if len(turns) == len(edges.mover):
            _check_marked_ends(view, [explored.states[number] for number in _some(turns)])
    return explored


def check_absorbing(view: View, states: Iterable[State]) -> None:
    """Raise RulesError if chance stays for ever in one of these states, though `moves` marks it as an end.

    Where `moves` is empty on all of chance's turns, it marks nothing, and such a state is a trap that was meant.
    A game without `moves` could never end, so there it is always a slip.
    """
    turns = [state for state in states if view.turn(state) == CHANCE]
    ends = [state for state in turns if _forgoes_a_payoff(view, state) and _has_no_moves(view, state)]
    if ends and (not defines(view.game, "moves") or not all(_has_no_moves(view, state) for state in turns)):
        raise _kept_by_chance(view, ends[0])


def _forgoes_a_payoff(view: View, state: State) -> bool:
    """Return whether chance stays in this state for ever, though ending there would pay something else."""
    own = view.game_state(state)
    pairs = cast("tuple[tuple[object, State], ...]", view.calls.listed("transitions", own, None))
    if any(after != own for _, after in pairs):  # Even an outcome with no chance shows that play was meant to go on.
        return False
    try:
        return view.numbers.vectors[view.payoff(state)] != view.numbers.vectors[view.endless] or any(view.endless_signs)
    except RulesError:  # It has no payoff, so it is no end.
        return False


def _some(numbers: Array) -> list[int]:
    return cast("list[int]", numbers[:: len(numbers) // _MOST_TRIED + 1].tolist())


def _check_marked_ends(view: View, states: list[State]) -> None:
    """Raise RulesError if `moves` marks ends in a game that is all chance, where it can have no other use."""
    ends = [state for state in states if _has_no_moves(view, state)]
    if 0 < len(ends) < len(states):
        raise _kept_by_chance(view, ends[0])


def check_turn_can_change(view: View, states: list[State]) -> None:
    """Raise RulesError if the turn is chance's whatever the state. `states` begin with the start."""
    method = getattr(view.game, "is_chance" if view.simultaneous else "turn")
    code = getattr(method, "__code__", None)
    if code and code.co_argcount == 2 and not count_loads(code, code.co_varnames[1]) and view.turn(states[0]) == CHANCE:
        raise _kept_by_chance(view, next((state for state in states if _has_no_moves(view, state)), states[0]))


def _has_no_moves(view: View, state: State) -> bool:
    try:
        return not view.moves(state)
    except RulesError:  # It need not be defined on chance's turn.
        return not defines(view.game, "moves")


def _kept_by_chance(view: View, state: State) -> RulesError:
    fix = "is_chance() be false" if defines(view.game, "is_chance") else "turn() give a player"
    return RulesError(
        f"{type(view.game).__name__} gives the turn to chance in the state {brief(view.game_state(state))}, so play "
        "does not end there, and payoffs() is never paid; moves() is not asked on chance's turn, so to end the game, "
        f"have {fix} too"
    )


def check_unused_ending(view: View, method: str, states: Iterable[State]) -> None:
    """Raise RulesError if a method such as `is_terminal`, which no rule calls, is true where play goes on."""
    for state in states:
        own, is_over = without_turn(view.game_state(state)), False
        with suppress(RulesError):  # It is not a test of a state.
            is_over = view.calls.call(method, own, then=bool)
        if is_over and view.moves_of(view.turn(state), state):
            problem = (
                "is true, but is never called, so play would go on; a game is over when moves() gives none. "
                "If it is for your own use, begin its name with an underscore"
            )
            raise view.calls.breach(method, (own,), problem)


def check_missing_play(view: View, start: State) -> None:
    """Raise RulesError for moves such as "take 1 or 2" without a `play`, which would be taken for next states.

    The sign is that each leads back to itself and to no other state, though they are worked out and not looked up.
    """
    if type(start) is not int or not view.methods.is_plain or view.methods.play or view.simultaneous:
        return
    if not 1 < view.count_moves(start, _MOST_TRIED) < _MOST_TRIED or start in (moves := set(view.moves(start))):
        return
    if all(move in (later := set(view.moves(move))) and later <= moves for move in moves):
        reached = Dependencies(view.game, ["moves"])
        if not any(usage.looks_up for usage in reached.usages):
            raise RulesError(
                f"{type(view.game).__name__} has no play(), so each move is the next state, and each of "
                f"{brief(sorted(moves, key=repr))} leads back to itself; define play(state, move), or give next states"
            )


class PurityTest:
    """A test that the rules give the same result every time. Make it before exploring begins.

    Only rules that write to a variable, or may draw random numbers, are made to repeat themselves.
    """

    def __init__(self, explorer: InterpretedExplorer) -> None:
        self._explorer, self._view = explorer, explorer.view
        self._dependencies = dependencies = explorer.view.dependencies
        self._before = Snapshot.of(dependencies)
        self._generators = _generators_of(dependencies)
        self._drawn_before = self._drawn()
        self._doubts_memos = has_doubtful_memos(explorer.view.game, dependencies)

    @property
    def has_cause(self) -> bool:
        """Whether the rules are to repeat themselves."""
        return bool(self._dependencies.written) or self._dependencies.may_vary or self._doubts_memos

    def run(self) -> None:
        """Raise RulesError if a state that has been explored expands otherwise now, or draws a random number."""
        explorer, dependencies = self._explorer, self._dependencies
        changed = self._before.changes()
        dependencies.written.update(changed.values())
        dependencies.seen_to_change.update(changed)
        dependencies.settings |= {key: self._before.unchanged_settings(key) for key in changed if isinstance(key, int)}
        note_memos(self._view.game, dependencies, self._before, set(changed))
        if self.has_drawn():
            for number in pulsing(range(explorer.done)):
                self._require_no_draw(number)
        if not explorer.done or not self.has_cause:
            return
        written = " and ".join(f"`{name}`" for name in sorted(set(changed.values()) or dependencies.written))
        cause = f"they change {written} as they run, so keep all that affects play in the state" if written else None
        self._repeat(_LEAST_IF_VARYING if dependencies.may_vary else _LEAST_IF_WRITING, cause or PURITY_CONTRACT)
        if self._doubts_memos:
            self._require_no_stale_memo()

    def _require_no_stale_memo(self) -> None:
        """Explore again without what the memos hold, and compare the graphs."""
        explorer, view, self._doubts_memos = self._explorer, self._view.for_another_thread(), False
        reached, number = Dependencies(view.game, roots=self._dependencies.roots), None
        if not can_hide_memos(view.game, reached):
            return
        with memos_hidden(reached) as names, suppress(Error):  # An error shows only that the rules need what they keep.
            again = type(explorer)(view, explorer.starts, explorer.limits)
            # It stops when the work that it forecasts reaches this, which is sooner than the work that it has done.
            again.run(min(explorer.work, _REPEATED_WHOLE) * again.MOST_FORECAST + 1)
            number = _first_difference(explorer, again)
        if number is not None:
            memos = " or ".join(f"`{name}`" for name in names)
            fix = "empty it, or key it by all that it depends on"
            cause = f"what {memos} holds is from before the rules changed, so {fix}"
            raise self._fault(number, "give another turn, move, probability or payment without their memo", cause)

    def has_drawn(self) -> bool:
        """Return whether any generator of random numbers has moved since this was last asked."""
        before, self._drawn_before = self._drawn_before, self._drawn()
        return before != self._drawn_before

    def _drawn(self) -> list[object]:
        return list(map(_state_of, self._generators))

    def _require_no_draw(self, number: int) -> None:
        """Raise RulesError if expanding a state moves a random generator twice running.

        Rules may seed a generator by the state, or fill a cache from it. Then a second call leaves it as it is.
        """
        state = self._explorer.states[number]
        for _ in range(2):
            self._view.expand(state)
            if not self.has_drawn():
                return
        raise self._fault(number, "draw a random number", PURITY_CONTRACT)

    def _repeat(self, least_work: int, cause: str) -> None:
        explorer, edges, rng = self._explorer, self._explorer.edges, random.Random(0)
        states, expand = explorer.states, flat_expander(self._view)
        most = max(1, int(explorer.done * min(1, _REPEATED_WHOLE / explorer.work + _REPEATED_SHARE)))
        for _ in range(1 + least_work // explorer.work):
            for number in pulsing(rng.sample(range(explorer.done), most)):
                if self._dependencies.written:  # A whole expansion may undo what one move does, as to a turn.
                    self._make_a_move(states[rng.randrange(explorer.done)])
                if not is_as_recorded(expand(states[number], True), self._view, edges, states, number):
                    raise self._fault(number, "give another turn, move, probability or payment when asked again", cause)

    def _make_a_move(self, state: State) -> None:
        view = getattr(self._view, "inner", self._view)
        for move in view.moves_of(view.turn(state), state)[:1]:
            view.option(state, move)

    def _fault(self, number: int, problem: str, cause: str) -> Exception:
        view = self._view
        who = f"the rules of {type(view.game).__name__}" + ", or the strategies," * hasattr(view, "strategies")
        state = view.game_state(self._explorer.states[number])
        return self._explorer.located(RulesError(f"in the state {brief(state)}, {who} {problem}; {cause}"), number)


def _first_difference(one: InterpretedExplorer, other: InterpretedExplorer) -> int | None:
    """Return the first state that two explorations have both expanded, and in different ways."""

    def expansion(explorer: InterpretedExplorer, number: int) -> object:
        edges, numbers = explorer.edges, explorer.view.numbers
        moves, branches = spans_of(edges, number)
        paid = [numbers.vectors[each] for each in (edges.payoff[number], *edges.reward[branches])]
        probabilities = [numbers.probabilities[each] for each in edges.probabilities[moves]]
        return edges.mover[number], edges.target[branches], probabilities, paid

    numbers = range(min(one.done, other.done))
    return next((number for number in numbers if expansion(one, number) != expansion(other, number)), None)


def _generators_of(dependencies: Dependencies) -> Sequence[Any]:
    if not dependencies.may_vary:
        return ()
    shared = [sys.modules[name] for name in ("random", "numpy.random") if name in sys.modules]
    return [*shared, *(each for each in dependencies.generators if not isinstance(each, random.SystemRandom))]


def _state_of(generator: Any) -> object:
    """Read the state of one of Python's generators, or of NumPy's old or new ones."""
    if hasattr(generator, "getstate"):
        return generator.getstate()
    if hasattr(generator, "get_state"):
        state = generator.get_state(legacy=False)
    else:
        state = getattr(getattr(generator, "bit_generator", generator), "state", None)
    if not isinstance(state, dict):
        return None
    parts = [*state.values(), *state["state"].values()]
    return [part.tobytes() if hasattr(part, "tobytes") else part for part in parts if not isinstance(part, dict)]
