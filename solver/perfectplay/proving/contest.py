"""A game as search takes it: two players, no chance, and margins that are whole numbers of some unit."""

import math
import threading
from numbers import Real
from typing import NamedTuple

from perfectplay.compiler.code import GREATEST
from perfectplay.compiler.kinds.floats import bits_of
from perfectplay.errors import brief
from perfectplay.proving.kernel.words import MOST_REPLIES, RATING_SHIFT
from perfectplay.proving.kernel.worker import Terms
from perfectplay.rules.base import Move, State
from perfectplay.rules.numbers import Exact, NumberError, fraction, to_float
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import without_turn

MOST_UNITS = 1 << 26  # In one payment. The table has room for a few times as many.
MOST_RATING = 1e300


class Units:
    """Counts payments in units of `1 / scale`. One that does not fit is rounded in a way that keeps its sign."""

    def __init__(self, view: View, scale: int = 1) -> None:
        self._numbers, self.scale = view.numbers, scale
        self.scale_needed: float = scale  # For all that it has counted to fit. It is infinite if none would do.
        self._lock = threading.Lock()  # Every thread of a search may ask.

    @property
    def are_exact(self) -> bool:
        return self.scale_needed == self.scale

    def counted(self, first: object, second: object) -> tuple[int, int]:
        """Player 0's margin, and the two players' total."""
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
        return count if self.scale == 1 else fraction(count, self.scale)


class Successor(NamedTuple):
    """What a move leads to. Its numbers are those of the kernel's `Child`."""

    state: State
    mover: int
    replies: int
    gain: int
    total: int


class Contest(NamedTuple):
    """Its methods are the plain, checked form of what `compiled_look.py` compiles."""

    view: View
    units: Units
    hint: str | None  # The name of the method.

    def terms(self) -> Terms:
        view = self.view
        return Terms(*self._counted(view.endless), view.alternating, view.methods.has_rewards, self.hint is not None)

    def _counted(self, vector: int) -> tuple[int, int]:
        return self.units.counted(*self.view.numbers.vectors[vector])

    def child(self, state: State, mover: int, move: Move) -> Successor:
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

    def rating(self, after: State, mover: int, gain: int) -> int:
        """What the hint makes of a move, with its reward, for whoever makes it."""
        assert self.hint is not None
        hinted = self.view.calls.call(self.hint, without_turn(after), then=_as_float)
        side = -1 if mover or self.view.alternating else 1
        bits = bits_of(side * min(max(hinted, -MOST_RATING), MOST_RATING) + gain / self.units.scale)
        return (bits ^ bits >> 63 & GREATEST) >> RATING_SHIFT


def _as_float(given: object) -> float:
    if not isinstance(given, Real) and not hasattr(given, "__float__"):
        raise NumberError(f"{brief(given)}, but a hint must give a number")
    return to_float(given)
