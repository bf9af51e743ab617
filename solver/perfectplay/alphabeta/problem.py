"""A game as a search problem, with margins in whole units, and the back end that runs its rules in the interpreter."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple

from perfectplay.alphabeta.kernel import words
from perfectplay.alphabeta.kernel.table import UNBOUNDED
from perfectplay.alphabeta.kernel.words import MOST_REPLIES, RATING_SHIFT, Child, Frame, Words, shape_of
from perfectplay.alphabeta.kernel.worker import GameConstants
from perfectplay.alphabeta.payoff_range import greatest_margin
from perfectplay.compiler.llvm import INT64_MAX, OUT_OF_SPACE
from perfectplay.compiler.types.floats import bits_of
from perfectplay.errors import Error, brief
from perfectplay.rules.base import Move, State
from perfectplay.rules.numbers import NumberError
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import without_turn
from perfectplay.runtime.kernels import Kernel, P, R
from perfectplay.runtime.numbers import Exact, fraction, to_float

MOST_UNITS = 1 << 26  # In one payment. The table has room for a few times as many.
MOST_RATING = 1e300
NO_LARGEST_WINS = UNBOUNDED, UNBOUNDED


class Units:
    """The conversion of payments to whole units of `1 / scale`. One that does not fit is rounded but keeps its sign."""

    def __init__(self, view: View, scale: int = 1) -> None:
        self._numbers, self.scale = view.numbers, scale
        self.scale_needed: float = scale  # For all that it has counted to fit. It is infinite if none would do.
        self._lock = threading.Lock()  # Every thread of a search may ask.

    @property
    def are_exact(self) -> bool:
        return self.scale_needed == self.scale

    def counted(self, first: object, second: object) -> tuple[int, int]:
        """Return player 0's margin and the two players' total, in units, for one payment to each."""
        with self._lock:
            a, b = self._numbers.read(first), self._numbers.read(second)
            return self._count(a - b), self._count(a + b)

    def _count(self, number: Exact) -> int:
        if self.scale_needed < math.inf:
            needed = math.lcm(int(self.scale_needed), int(number.denominator))
            self.scale_needed = needed if needed * max(abs(number), 1) <= MOST_UNITS else math.inf
        size = min(int(-(-abs(number) * self.scale // 1)), MOST_UNITS)
        return size if number > 0 else -size

    def number(self, count: int) -> Exact:
        """Return the exact number that a count of units stands for."""
        return count if self.scale == 1 else fraction(count, self.scale)


class Successor(NamedTuple):
    """What a move leads to, with the numbers that the kernel keeps in a `Child` record."""

    state: State
    mover: int
    replies: int
    gain: int
    total: int


class SearchProblem(NamedTuple):
    """A game's rules as search uses them. These methods are the plain, checked form of `compiled.py`."""

    view: View
    units: Units
    hint: str | None  # The name of the method.

    def constants(self, largest_wins: tuple[int, int]) -> GameConstants:
        view, (margin, total) = self.view, self._counted(self.view.endless)
        flags = view.alternating, view.methods.has_rewards, self.hint is not None, largest_wins != NO_LARGEST_WINS
        return GameConstants(margin, total, *flags, *largest_wins)

    def largest_wins(self) -> tuple[int, int]:
        """Return a positive bound on each player's margin, in units. It is UNBOUNDED if the rules show none."""
        margins = (greatest_margin(self.view, player) * self.units.scale for player in (0, 1))
        first, second = (max(1, int(-(-each // 1))) if each <= MOST_UNITS else UNBOUNDED for each in margins)
        return first, second

    def _counted(self, vector: int) -> tuple[int, int]:
        return self.units.counted(*self.view.numbers.vectors[vector])

    def child(self, state: State, mover: int, move: Move) -> Successor:
        """Return what a move leads to. If it ends the game, its gain and total include the payoffs."""
        view, side = self.view, -1 if mover else 1
        option = view.option(state, move)
        (after,) = option.states
        margin, total = self._counted(option.rewards[0]) if option.rewards else (0, 0)
        if replies := view.count_moves(after, MOST_REPLIES):
            return Successor(after, view.turn(after), replies, side * margin, total)
        final_margin, final_total = self._counted(view.payoff(after))
        return Successor(after, 0, 0, (-1 if view.alternating else side) * (margin + final_margin), total + final_total)

    def children(self, state: State) -> dict[Move, Successor]:
        mover = self.view.turn(state)
        return {move: self.child(state, mover, move) for move in self.view.moves(state)}

    def keeps_turn(self, mover: int, child: Successor) -> bool:
        return not self.view.alternating and child.mover == mover

    def rating(self, after: State, mover: int, gain: int) -> int:
        """Return the heuristic's score of a move for whoever makes it, with its reward, as an int that sorts alike."""
        assert self.hint is not None
        hinted = self.view.calls.call(self.hint, without_turn(after), then=_as_float)
        side = -1 if mover or self.view.alternating else 1
        bits = bits_of(side * min(max(hinted, -MOST_RATING), MOST_RATING) + gain / self.units.scale)
        return (bits ^ bits >> 63 & INT64_MAX) >> RATING_SHIFT


def _as_float(given: object) -> float:
    if not isinstance(given, Real) and not hasattr(given, "__float__"):
        raise NumberError(f"{brief(given)}, but a hint must give a number")
    return to_float(given)


class SampleWalk:
    """A short depth-first walk that looks for signs that a game is not zero-sum, which a proof need not meet."""

    def __init__(self, view: View, origin: State) -> None:
        self._view, self._totals = view, set[Exact | float]()
        self._steps = self._walk(origin)

    @property
    def has_unequal_totals(self) -> bool:
        """Whether two plays pay the two players, together, different amounts."""
        return len(self._totals) > 1

    def go_on(self, moves: int) -> None:
        """Walk on for at most this many moves."""
        with suppress(Error):  # A fault in a state that the proof does not need is no fault in the proof.
            for _ in islice(self._steps, moves):
                pass

    def _total(self, vector: int) -> Exact:
        return sum(self._view.numbers.vectors[vector])

    def _walk(self, origin: State) -> Iterator[None]:
        """Walk depth first, so as to reach some ends soon, and yield after each move."""
        view = self._view
        seen = {root := view.canonical_state(origin)}
        path = {root: (origin, iter(view.moves(origin)), 0)}
        while path:
            state, moves, paid = next(reversed(path.values()))
            for move in moves:
                yield
                option = view.option(state, move)
                (after,), total = option.states, paid + sum(map(self._total, option.rewards))
                if not (replies := view.moves(after)):
                    self._totals.add(total + self._total(view.payoff(after)))
                elif (key := view.canonical_state(after)) not in seen:
                    seen.add(key)
                    path[key] = after, iter(replies), total
                    break
                elif key in path:
                    self._totals.add(math.inf if sum(view.endless_signs) else total + self._total(view.endless))
            else:
                path.popitem()


class InterpretedExpansion:
    """One thread's calls of the interpreted rules. The kernel's `run_expansion` takes its `function` and `context`."""

    context = 0

    def __init__(self, problem: SearchProblem, key: int, stride: int) -> None:
        self._problem, self._key, self._stride = problem, key, stride

    @property
    def function(self) -> Any:
        return self._run

    def _run(self, stack: Words, frame: int) -> int:
        if stack[frame + Frame.TASK] == words.LIST:
            return self._list_children(stack, frame)
        for index in range(stack[frame + Frame.COUNT]):
            record = frame + Frame.CHILDREN + index * self._stride
            if stack[record + Child.REPLIES]:
                after, gain = stack[record + Child.ROW], stack[record + Child.GAIN]
                stack[record + Child.RANK] = self._problem.rating(after, stack[frame + Frame.MOVER], gain)
        return 0

    def _list_children(self, stack: Words, frame: int) -> int:
        view, state = self._problem.view, stack[frame - stack[frame + Frame.ROW_BEHIND]]
        stack[frame + Frame.COUNT] = stack[frame + Frame.FINISHED] = 0
        for move in view.moves(state):
            hashed = hash(move) & words.MOVE_MASK
            if stack[frame + Frame.ONLY] not in (words.NONE, hashed):
                continue
            record = frame + Frame.CHILDREN + stack[frame + Frame.COUNT] * self._stride
            stack[frame + Frame.COUNT] += 1
            if record + self._stride > frame + stack[frame + Frame.CAPACITY]:
                return OUT_OF_SPACE
            child = self._problem.child(state, stack[frame + Frame.MOVER], move)
            stack[record + Child.ROW], *numbers = child
            stack[record + Child.MOVER : record + Child.MOVE + 1] = *numbers, hashed
            if child.replies:
                stack[record + self._key] = view.canonical_state(child.state)
            elif child.gain >= stack[frame + Frame.GOAL]:
                stack[frame + Frame.FINISHED] = 1
                break
        return 0


class InterpretedBackend:
    """The back end that runs the kernel and the rules in Python. Its arrays are lists, and a row is the state."""

    is_compiled = False
    bytes_per_word = 100  # Roughly, with the states that a table's words keep alive.

    def __init__(self, problem: SearchProblem) -> None:
        self.problem, self.shape = problem, shape_of(1, problem.view.methods.canonical is not None)

    def new_expansion(self) -> InterpretedExpansion:
        return InterpretedExpansion(self.problem, self.shape.key, self.shape.stride)

    def zeros(self, count: int, is_short: bool = False) -> Words:
        return [0] * count

    def row_of(self, state: State) -> Sequence[Any]:
        return [state]

    def state_of(self, row: Words) -> State:
        return row[0]  # type: ignore[no-any-return]

    def form_of(self, kernel: Kernel[P, R]) -> Callable[P, R]:
        return kernel.interpreted
