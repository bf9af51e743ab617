"""Explores any game in the interpreter: into graph arrays, or by a plain `Walk` that keeps the moves themselves."""

import math
import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, NoReturn, cast

import numpy as np

from perfectplay.errors import Error, LimitError, RulesError, brief
from perfectplay.rules.base import Move, State
from perfectplay.rules.calls import MOST_MOVES, PURITY_CONTRACT
from perfectplay.rules.states import are_identical, identity_hashed
from perfectplay.rules.views.base import Expansion, View
from perfectplay.rules.views.flat import Expand, FlatExpansion, calls_rules_directly, flat_ends, flat_expander
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import LONG_LIST, pulsing
from perfectplay.runtime.resources import require_memory
from perfectplay.statespace.bisimulation import MergeTest
from perfectplay.statespace.exploration import (
    BreadthFirstTree,
    Exploration,
    Limits,
    StateList,
    assemble,
    layer_fault,
    out_of_memory,
    with_path,
)
from perfectplay.statespace.graph import Edges, owners

_FULLY_CHECKED_STATES = 32  # The first states, which are all expanded twice and with every check.
_FEW_STATES = 500  # Limits are checked whenever the states have doubled, from this many on.
_WORTH_SHARING = 20_000  # The states from which nested tuples share their parts.
_MERGES_KEPT, _LATER_SPACING = 100_000, 67  # The first merged states are all kept for testing, and then one in so many.


class InterpretedExplorer:
    """A breadth-first exploration in the interpreter, which can pause and go on."""

    MOST_FORECAST = 4  # The work that it forecasts is at most this many times the work that it has done.

    def __init__(self, view: View, starts: Sequence[State], limits: Limits) -> None:
        self.view, self.starts, self.limits = view, starts, limits
        self.states = StateList()
        # Concrete states that were filed under another one, each with the number of the state that led to it.
        self.merged: list[tuple[State, int]] = []
        self._merges, self._is_typed, self._seconds = 0, view.dependencies.tells_equal_values_apart, 0.0
        self._first_branch = array("i", (0,) if view.methods.may_branch else ())
        self._mover, self._first_move = array("h"), array("i", (0,))
        self._payoff, self._probabilities, self._target, self._reward = (array("i") for _ in range(4))
        self._expand = flat_expander(view)
        for start in starts:
            self._note_merge(start, self.states[self.states.add(view.canonical_state(start))])
        self._roots = len(self.states)

    @property
    def done(self) -> int:
        """The number of states that have been expanded. They are the first ones."""
        return len(self._mover)

    @property
    def edges(self) -> Edges:
        """The edges so far, in arrays that are still growing."""
        moves = (self._first_move, self._first_branch, self._probabilities)
        return Edges(*cast("tuple[Array, ...]", (self._mover, self._payoff, *moves, self._target, self._reward)))

    @property
    def work(self) -> int:
        """The number of states and branches so far."""
        return len(self._mover) + len(self._target)

    def run(self, most_work: int | None = None, most_seconds: float = math.inf) -> bool:
        """Explore until the end, or until the known states are forecast to take this much work or time in all.

        Work is counted in states and branches. Return whether the end was reached.
        """
        states, limits = self.states, self.limits
        try:
            while len(self._mover) < len(states):
                is_enough_work = most_work is not None and self._forecast_work() >= most_work
                try:
                    if not is_enough_work and self.forecast_seconds() < most_seconds:
                        self._visit_many(most_work, most_seconds / 16)
                    elif not self._visit_ends():
                        return False
                except MemoryError:
                    raise
                except (RulesError, LimitError) as error:
                    raise self.located(error, len(self._mover)) from error.__cause__
                limits.check(self.view, states, len(self._target), need=60 * len(states))
        except MemoryError:
            raise out_of_memory(states) from None
        return True

    def _forecast_work(self) -> float:
        """Forecast the work for all known states, as if those that wait had as many edges as those that are done."""
        return self.work * min(len(self.states) / max(self.done, 1), self.MOST_FORECAST)

    def pace(self) -> float:
        """Return the mean seconds that a state or a branch has taken."""
        return self._seconds / max(self.work, 1)

    def forecast_seconds(self) -> float:
        """Forecast the seconds for all the known states, those that are done included."""
        return self._seconds * len(self.states) / max(len(self._mover), 1)

    def finish(self) -> Exploration:
        """Explore to the end, and return the states with their graph."""
        self.run()
        require_memory(32 * len(self.states) + 4 * len(self._target))
        self.states.seal()
        edges = Edges(*map(np.asarray, self.edges))
        if self.view.methods.has_layers:
            self._check_layers(edges)
        return Exploration(assemble(self.view, edges), self.states)

    def _visit_many(self, most_work: int | None, most_seconds: float) -> None:
        """Expand one state with every check, and then more until a limit is due to be checked."""
        view, states, target, expand, clock = self.view, self.states, self._target, self._expand, time.monotonic
        add_state, add_target, add_rewards = states.append, target.append, self._reward.fromlist
        add_mover, add_payoff, add_first_move = self._mover.append, self._payoff.append, self._first_move.append
        canonical, may_branch, is_typed = view.methods.canonical, view.methods.may_branch, self._is_typed
        if canonical and not calls_rules_directly(view):
            canonical = view.canonical_state
        done, count, moves, branches, began = self.done, len(states), self._first_move[-1], len(target), clock()
        is_nested = count >= _WORTH_SHARING and type(states[-1]) is tuple and tuple in map(type, states[-1])
        number_of = states.numbers.get if is_nested else states.numbers.setdefault  # This hashes a new state just once.
        most_states = min(self.limits.max_states or 2**62, max(2 * count, _FEW_STATES))
        most_branches = branches + most_work // 32 if most_work else 2**31 - 2 * MOST_MOVES
        due, last_checked = min(self.limits.monitor.due, began + most_seconds), max(done, _FULLY_CHECKED_STATES - 1)
        while True:
            state, is_careful = states[done], done <= last_checked
            mover, payoff, successors, rewards, sizes, probabilities = expansion = expand(state, is_careful)
            if is_careful:
                expanded = clock()
                check_repeatable(view, state, expansion, expand)
                began += clock() - expanded  # The check is no part of the pace.
            for concrete in successors if len(successors) < LONG_LIST else pulsing(successors):
                try:
                    number = number_of(key := canonical(concrete) if canonical else concrete, count)
                except MemoryError:
                    raise
                except Exception as error:
                    self._blame(state, error)
                if number == count:
                    if is_nested:
                        states.add(states.shared(key))
                    else:
                        add_state(key)
                    count += 1
                if key is not concrete or (is_typed and not are_identical(key, states[number])):
                    self._note_merge(concrete, states[number])
                add_target(number)
            if rewards:
                add_rewards(rewards)
            if may_branch:
                self._probabilities.extend(probabilities)
                for size in sizes:
                    self._first_branch.append(branches := branches + size)
                moves += len(sizes)
            else:
                moves = branches = branches + len(successors)
            add_mover(mover)
            add_payoff(payoff)
            add_first_move(moves)
            done += 1
            if done == count or count > most_states or branches >= most_branches or clock() >= due:
                break
        self._seconds += clock() - began

    def _blame(self, state: State, error: Exception) -> NoReturn:
        """Raise the error of the method that kept one of a state's successors from being numbered."""
        for option in self.view.expand(state).options:
            for after in option.states:
                self.states.find(self.view.canonical_state(after))
        self.view.calls.unrepeated(error)

    def _visit_ends(self) -> bool:
        """Expand the next batch of states if the game is over in them all, and return whether it was.

        They lead to no more work, whatever the forecast. So nothing is compiled for a game of one large matrix.
        """
        began = time.monotonic()
        if (ends := flat_ends(self.view, self.states[self.done : self.done + LONG_LIST])) is None:
            return False
        movers, payoffs = ends
        self._mover.fromlist(movers)
        self._payoff.fromlist(payoffs)
        self._first_move.fromlist([self._first_move[-1]] * len(movers))
        self._seconds += time.monotonic() - began
        return True

    def _note_merge(self, concrete: State, representative: State) -> None:
        """Keep a state for testing, unless it is just like its representative. Of very many, only some are kept."""
        if concrete is representative:
            return
        if concrete == representative and (not self._is_typed or are_identical(concrete, representative)):
            return
        self._merges += 1
        self.states.has_merged = True
        if self._merges < _MERGES_KEPT or self._merges % _LATER_SPACING == 0:
            self.merged.append((concrete, len(self._mover)))

    def _check_layers(self, edges: Edges) -> None:
        require_memory(48 * len(self.states) + 24 * len(edges.target))
        layers = np.array([self.view.layer(state) for state in pulsing(self.states)])
        sources = owners(self._first_edges())
        for index in sources[layers[edges.target] < layers[sources]][:1].tolist():
            if fault := layer_fault(self.view, self.states[index]):
                raise self.located(fault, index)

    def _first_edges(self) -> Array:
        first_move = np.array(self._first_move)
        return np.array(self._first_branch)[first_move] if self._first_branch else first_move

    def located(self, error: Error, index: int, *later: State) -> Error:
        """Return the error again, with the moves that lead to this state, and on to any `later` canonical ones."""
        path = BreadthFirstTree(self._first_edges(), np.array(self._target), self._roots).path_to(index)
        return with_path(error, self.view, self.starts, lambda: [*(self.states[step] for step in path), *later])


def check_repeatable(view: View, state: State, expansion: FlatExpansion, expand: Expand) -> None:
    """Raise RulesError if expanding the state again gives successors that are not equal to these.

    In particular, states that are hashed by identity would never be recognised, and exploring would not end.
    """
    _, _, first, _, sizes, _ = expansion
    if len(sizes or first) < LONG_LIST:
        second = expand(state, False)[2]
    else:
        first = first[: sum(sizes[:LONG_LIST]) if sizes else LONG_LIST]
        second = [after for move in view.moves(state)[:LONG_LIST] for after in view.option(state, move).states]
    if first == second:
        return
    method = "transitions" if view.methods.has_probabilities else "play" if view.methods.play else "moves"
    culprit = next(filter(None, map(identity_hashed, first)), None)
    problem = f"gave {brief(first)} at first, and then {brief(second)}; "
    if culprit:
        problem += f"{culprit} is hashed by identity, so make it a NamedTuple or a @frozen attrs class"
    else:
        problem += PURITY_CONTRACT
    raise view.calls.breach(method, (state,), problem)


class Visit(NamedTuple):
    """A state that a `Walk` has expanded."""

    number: int
    state: State
    expansion: Expansion
    targets: list[list[int]]  # By option and branch: the next state's number.


class Walk:
    """A plain exploration that keeps the moves themselves. The two explorers are its fast forms.

    It numbers canonical states if `merged`, and otherwise concrete ones. It raises RulesError if two states compare
    equal and play differently.
    """

    def __init__(self, view: View, starts: Iterable[State], *, merged: bool) -> None:
        self._view, self._merged = view, merged
        self.states = StateList()
        self._parents: list[tuple[int, Move] | None] = []
        self._depths: list[int] = []
        self._merges = MergeTest(view, self.states)
        for start in starts:
            self._reach(start, None)

    def __iter__(self) -> Iterator[Visit]:
        """Visit every state, breadth first."""
        return map(self.visit, self.numbers())

    def numbers(self) -> Iterator[int]:
        """Yield each state's number in turn, including those of states that are met meanwhile."""
        return (number for number, _ in enumerate(self.states))

    def visit(self, number: int) -> Visit:
        """Expand a state, and number those that it leads to."""
        state = self.states[number]
        expansion = self._view.expand(state)
        targets = [
            [self._reach(after, (number, option.move)) for after in option.states] for option in expansion.options
        ]
        return Visit(number, state, expansion, targets)

    def depth(self, number: int) -> int:
        """Return the number of moves by which a state was first reached."""
        return self._depths[number]

    def path_to(self, number: int) -> list[tuple[State, Move]]:
        """Return the states and moves by which a state was first reached. Breadth first, that is a shortest path."""
        steps = []
        while parent := self._parents[number]:
            number, move = parent
            steps.append((self.states[number], move))
        return steps[::-1]

    def _reach(self, state: State, parent: tuple[int, Move] | None) -> int:
        number = self._merges.add(self._view.canonical_state(state) if self._merged else state)
        if number == len(self._parents):
            self._parents.append(parent)
            self._depths.append(self._depths[parent[0]] + 1 if parent else 0)
        return number
