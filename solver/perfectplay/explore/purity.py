"""Tests that rules give the same result every time."""

import random
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from perfectplay.errors import Error, RulesError, brief
from perfectplay.explore.exploration import expands_as_recorded
from perfectplay.progress import LONG_LIST, pulsing
from perfectplay.rules.base import State
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.equality import identity_hashed
from perfectplay.rules.memos import can_hide_memos, has_doubtful_memos, memos_hidden, note_memos
from perfectplay.rules.snapshots import Snapshot
from perfectplay.rules.views.base import Expansion, View

if TYPE_CHECKING:
    from perfectplay.explore.interpreted import Explorer

_CONTRACT = "rules must give the same result every time, and chance belongs in transitions()"

# Amounts of work, in states and branches. A small game is repeated whole, and a large one in a share of its states.
_SMALL, _SHARE = 50_000, 0.03
_LEAST_IF_WRITING, _LEAST_IF_VARYING = 200, 5_000


class PurityTest:
    """Watches an exploration from its beginning. Only rules that write or may draw are made to repeat themselves."""

    def __init__(self, explorer: "Explorer") -> None:
        self._explorer, self._view = explorer, explorer.view
        self._dependencies = dependencies = explorer.view.dependencies
        self._before = Snapshot.of(dependencies)
        self._generators = _generators_of(dependencies)
        self._drawn_before = self._drawn()
        self._doubts_memos = has_doubtful_memos(explorer.view.game, dependencies)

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
        if not explorer.done or not (dependencies.written or dependencies.may_vary or self._doubts_memos):
            return
        written = " and ".join(f"`{name}`" for name in sorted(set(changed.values()) or dependencies.written))
        cause = f"they change {written} as they run, so keep all that affects play in the state" if written else None
        self._repeat(_LEAST_IF_VARYING if dependencies.may_vary else _LEAST_IF_WRITING, cause or _CONTRACT)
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
            again.run(min(explorer.work, _SMALL) * again.MOST_FORECAST + 1)  # It stops at a forecast, not at the work.
            number = _first_difference(explorer, again)
        if number is not None:
            memos = " or ".join(f"`{name}`" for name in names)
            cause = (
                f"what {memos} holds is from before the rules changed, so empty it, or key it by all that it depends on"
            )
            raise self._fault(number, "give another turn, move, probability or payment without their memo", cause)

    def has_drawn(self) -> bool:
        """Return whether any generator of random numbers has moved since this was last asked."""
        before, self._drawn_before = self._drawn_before, self._drawn()
        return before != self._drawn_before

    def _drawn(self) -> list[object]:
        return list(map(_state_of, self._generators))

    def _require_no_draw(self, number: int) -> None:
        """Rules may seed a generator by the state, or fill a cache from it. Then a second call leaves it as it is."""
        state = self._explorer.states[number]
        for _ in range(2):
            self._view.expand(state)
            if not self.has_drawn():
                return
        raise self._fault(number, "draw a random number", _CONTRACT)

    def _repeat(self, least_work: int, cause: str) -> None:
        explorer, edges, dice = self._explorer, self._explorer.edges, random.Random(0)
        most = max(1, int(explorer.done * min(1, _SMALL / explorer.work + _SHARE)))
        for _ in range(1 + least_work // explorer.work):
            for number in pulsing(dice.sample(range(explorer.done), most)):
                if self._dependencies.written:  # A whole expansion may undo what one move does, as to a turn.
                    self._make_a_move(explorer.states[dice.randrange(explorer.done)])
                if not expands_as_recorded(self._view, edges, explorer.states, number):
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


def _first_difference(one: "Explorer", other: "Explorer") -> int | None:
    """Return the first state that two explorations have both expanded, and in different ways."""

    def expansion(explorer: "Explorer", number: int) -> object:
        edges, numbers = explorer.edges, explorer.view.numbers
        moves = slice(*edges.first_move[number : number + 2])
        branches = (
            slice(edges.first_branch[moves.start], edges.first_branch[moves.stop]) if len(edges.first_branch) else moves
        )
        paid = [numbers.vectors[each] for each in (edges.payoff[number], *edges.reward[branches])]
        return edges.mover[number], edges.target[branches], [numbers.odds[each] for each in edges.odds[moves]], paid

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


def check_repeatable(view: View, state: State, expansion: Expansion) -> None:
    """States that are hashed by identity would never be recognised, and the search would not end."""
    if len(expansion.options) < LONG_LIST:
        again = view.expand(state).options
    else:
        again = [view.option(state, move) for move in view.moves(state)[:LONG_LIST]]
    first, second = (
        [after for option in each for after in option.states] for each in (expansion.options[:LONG_LIST], again)
    )
    if first == second:
        return
    method = "transitions" if view.methods.has_odds else "play" if view.methods.play else "moves"
    culprit = next(filter(None, map(identity_hashed, first)), None)
    problem = f"gave {brief(first)} at first, and then {brief(second)}; "
    if culprit:
        problem += f"{culprit} is hashed by identity, so make it a NamedTuple or a @frozen attrs class"
    else:
        problem += _CONTRACT
    raise view.calls.breach(method, (state,), problem)
