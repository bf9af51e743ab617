"""A strategy's choices in the states of an explored graph, as an array that is filled in as play reaches them.

A choice is a number that stands for some of a state's moves, by their places in its list, with their probabilities.
"""

import functools
import itertools
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from perfectplay.errors import DisagreementError, brief
from perfectplay.rules.base import Move, State
from perfectplay.rules.calls import interpreted, listed
from perfectplay.rules.numbers import Numbers
from perfectplay.rules.views.choices import Strategy, is_pure_choice
from perfectplay.rules.views.strategies import StrategyView
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, Number, fraction
from perfectplay.statespace.backends import CompilePolicy
from perfectplay.statespace.exploration import StateList, States
from perfectplay.statespace.graph import offsets, runs, used_indices
from perfectplay.statespace.hash_table import enlarged

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder
    from perfectplay.compiler.llvm import Word
    from perfectplay.compiler.program import Workspace
    from perfectplay.statespace.compiled import StateRows

UNASKED = -1  # In place of a choice.
# A strategy is compiled once the interpreter has asked it about this many states, or for this long.
WORTH_COMPILING, _SLOW_SECONDS = 4_000, 0.3
_FREE_CALLBACK_SECONDS = 0.1

# The words by which a kernel calls a strategy's machine code. The address of the code is 0 if there is none.
CALL_WORDS = 7
CODE, CONTEXT, OWN_ADDRESS, STATE, ROW, ANSWER, CALLS = range(CALL_WORDS)


class ChoiceArrays(NamedTuple):
    """The moves of each choice, which are `places[start : start + size]`."""

    start: Array
    size: Array
    weights: Array  # Choices have the same number here only if they have the same probabilities.
    places: Array


class ChoiceTable:
    """The distinct choices in a graph whose states have at most `widest` moves.

    The first choices are the single moves, so that such a choice is its move's place. Next come the uniform ones.
    """

    def __init__(self, widest: int, numbers: Numbers) -> None:
        self._widest, self._numbers = widest, numbers
        places, sizes = np.arange(widest, dtype=np.int32), np.arange(widest + 1, dtype=np.int32)
        start, size = np.concatenate([places, 0 * sizes]), np.concatenate([np.ones_like(places), sizes])
        self.arrays = ChoiceArrays(start, size, size.copy(), places)
        self.count, self._places_used = len(start), widest
        self._mixed: dict[tuple[tuple[int, ...], int], int] = {}

    def uniform(self, moves: Array) -> Array:
        """Return the choices that play all the moves alike, in states that have so many."""
        return self._widest + moves

    def probabilities(self, weights: int) -> tuple[Exact, ...]:
        """Return the probabilities that a number in `ChoiceArrays.weights` stands for."""
        if weights > self._widest:
            return self._numbers.probabilities[weights - self._widest]
        return (fraction(1, weights),) * weights

    def moves_of(self, choices: Array) -> tuple[Array, Array, Array, list[Exact]]:
        """Return how many moves each choice plays, all their places, their indices into a list, and that list.

        The list has the moves' probabilities.
        """
        start, size, weights = (each.take(choices) for each in self.arrays[:-1])
        used = used_indices(weights) if len(choices) else []
        listed = list(map(self.probabilities, used))
        first = offsets(np.array(list(map(len, listed)), np.int32)).take(np.searchsorted(used, weights))
        places = self.arrays.places.take(runs(start, start + size))
        return size, places, runs(first, first + size), list(itertools.chain.from_iterable(listed))

    def choice(self, places: tuple[int, ...], probabilities: tuple[Number, ...]) -> int:
        """Return the choice that plays these moves, and add it if it is new. Raise NumberError for a wrong total."""
        numbers = self._numbers
        index = numbers.exact_probabilities_id(numbers.probabilities[numbers.probabilities_id(probabilities)])
        if len(places) == 1:
            return places[0]
        if (choice := self._mixed.setdefault((places, index), self.count)) == self.count:
            first, end = self._places_used, self._places_used + len(places)
            start, size, weights = (enlarged(each, choice, choice + 1) for each in self.arrays[:-1])
            self.arrays = ChoiceArrays(start, size, weights, enlarged(self.arrays.places, first, end))
            start[choice], size[choice], weights[choice] = first, len(places), self._widest + index
            self.arrays.places[first:end] = places
            self.count, self._places_used = choice + 1, end
        return choice


class Chooser:
    """One strategy's choices in a graph's states, and the means to ask it for more: the interpreter, or machine code.

    Attributes:
        choices: By state, or UNASKED.
        workspace: That of the machine code, while there is any. Its argument is the address of `CALL_WORDS` words.
    """

    def __init__(
        self,
        view: StrategyView,
        states: States,
        strategy: Strategy,
        player: int | None,
        table: ChoiceTable,
        choices: Array,
    ) -> None:
        """Take the `player` whose own moves are meant in a simultaneous game, and the choices that are known."""
        self._view, self._states, self._table = view.inner, states, table
        self._strategy, self._player = strategy, player
        self.choices, self.workspace = choices, cast("Workspace | None", None)
        self._policy = CompilePolicy(view, "quiet", WORTH_COMPILING, _FREE_CALLBACK_SECONDS)
        self._policy.may_compile = not isinstance(states, StateList)
        self._asked, self._seconds = 0, 0.0  # In the interpreter.
        self._calls, self._seconds_to_optimise = 0, 0.0  # Of the machine code.

    def ask(self, number: int) -> int:
        """Return the choice in the state with this number, by the interpreter. Raise RulesError if it is faulty."""
        view, state, began = self._view, self._states[number], time.monotonic()
        moves = view.moves(state) if self._player is None else view.listed_moves(state, self._player)
        weights = self._strategy.weights(view.game_state(state), moves, view.numbers) if moves else {}
        self._asked, self._seconds = self._asked + 1, self._seconds + time.monotonic() - began
        if len(weights) <= 1:
            return moves.index(next(iter(weights))) if weights else 0
        place_of = {move: place for place, move in reversed(list(enumerate(moves)))}
        return self._table.choice(tuple(map(place_of.__getitem__, weights)), tuple(weights.values()))

    def compile_if_it_pays(self) -> None:
        """Make the machine code, if the interpreter has had enough work and the strategy compiles."""
        policy = self._policy
        work = max(self._asked, WORTH_COMPILING * self._seconds / _SLOW_SECONDS)
        if policy.pays(work, self._seconds) and self._strategy.gains_by_compiling():
            from perfectplay.compiler.program import Program, Workspace
            from perfectplay.statespace.guards import Sampler

            with policy.attempt(self._seconds):
                program = Program(self._write, policy.limit(self._seconds))
                self.workspace, self._sampler = Workspace(program), Sampler()
                self._seconds_to_optimise = 3 * program.seconds

    def review(self, call: Array, status: int, seconds: float) -> None:
        """Check the machine code after a run of this length, and go on without it if it fails or is slow.

        `call` has the words of its latest call, which ended with this status. Unless that is 0, the choice in that
        state is still to be asked of the interpreter.
        """
        from perfectplay.compiler.llvm import NEW_BRANCH

        workspace, self.workspace, number = self.workspace, None, int(call[STATE])
        assert workspace
        with self._policy.attempt(self._seconds):
            if status == NEW_BRANCH:
                self._require_agreement(number, call[ANSWER])
                workspace.note_checked()
            elif status:
                workspace.recover(status, f"in the state {brief(self._states[number], 60)}")
            else:
                self._sampler.offer(lambda: self._require_agreement(number, call[ANSWER]))
            self._calls += int(call[CALLS])
            self._policy.require_few_callbacks(workspace, self._calls * self._seconds / max(self._asked, 1))
            if 0 <= self._seconds_to_optimise < seconds:
                workspace.program.optimise()
                workspace.switch_to(workspace.program)
            self._seconds_to_optimise -= seconds
            self.workspace = workspace

    def _require_agreement(self, number: int, answer: int) -> None:
        if self.ask(number) != answer:
            state = self._states[number]
            raise DisagreementError(f"it treats the state {brief(state, 60)} otherwise when compiled", state)

    def _write(self, builder: "Builder", call: "Word") -> None:
        from perfectplay.compiler.expansion import RuleCalls, require_compiled
        from perfectplay.compiler.types.layout import RowBits

        layout = cast("StateRows", self._states).layout
        require_compiled(builder, self._view.game, *self._view.methods, self._in_subset.choice)
        state = layout.unpack(builder, RowBits(builder, builder.load(call, ROW), layout.width), 0)
        builder.store(call, ANSWER, builder.integer(RuleCalls(builder, self._in_subset).call("choice", state)))

    @functools.cached_property
    def _in_subset(self) -> "_InSubset":
        methods, own_moves, player = self._view.methods, self._view.game.moves, self._player
        choose, mixed_choice = self._strategy.in_subset, self._table.choice

        def moves_in(state: State) -> Sequence[Move]:
            return listed(methods.moves, state) if player is None else listed(own_moves, state, player)

        def choice(state: State) -> int:
            if not (moves := moves_in(state)):
                return 0
            played = choose(methods.unwrapped(state), moves)
            if is_pure_choice(played):
                return moves.index(played[0][0])
            places, weights = tuple(moves.index(move) for move, _ in played), tuple(weight for _, weight in played)
            return interpreted(mixed_choice, places, weights, like=(0,))

        return _InSubset(choice)


class _InSubset(NamedTuple):
    """The counterpart of `Chooser.ask` in the compiled subset, as a method that `RuleCalls` can call."""

    choice: Callable[[State], int]
