"""A series of solves of one class of games, as in a sweep: what they have cost, and when to compile for them all.

This much is loaded for every solve. The machine code and the graphs that a series reuses are in `shared_code`.
"""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakSet

from perfectplay.rules.views.base import View
from perfectplay.runtime.resources import garbage_collection_paused

if TYPE_CHECKING:
    from perfectplay.statespace.shared_code import SharedCode

# Amounts of work, in states and branches. Slow rules count one for each `SECONDS_PER_WORK`, if that is more.
SECONDS_PER_WORK = 3e-6
LEAST_WORK = 1_000  # A game with less is interpreted in about the time that it takes to start machine code for it.
WORTH_SHARING = 150_000  # Interpreting this much, over any number of games, takes about as long as compiling.


class Series:
    """The solves so far of one class of games, through one class of views.

    Threads may race to update its counts, which costs at most a compilation.

    Attributes:
        code: what the series has compiled, or None before it first compiles.
        interpreted: the work that its games have done in the interpreter, since it last tried to compile for them all.
        is_tiny: whether its latest game had less than `least_work`.
        weight: what each state and branch counts for, to judge by the latest game that was interpreted.
        expects_more: whether its class has been swept, so that code for one game is likely to serve others too.
    """

    def __init__(self, expects_more: bool) -> None:
        self.expects_more = expects_more
        self.code: SharedCode | None = None
        self.is_tiny, self.weight = True, 1.0
        self.interpreted = self._vain_attempts = 0

    @property
    def least_work(self) -> int:
        """The work below which interpreting is quicker than kept code, whose replay may read large tables."""
        return max(LEAST_WORK, min(self.code.replay_work, WORTH_SHARING // 2) if self.code else 0)

    @property
    def pays_to_compile(self) -> bool:
        """Whether the games have been interpreted for long enough to compile code for them all.

        It takes two attempts to learn what varies. From then on the price doubles, which bounds what vain ones cost.
        """
        return self.interpreted >= WORTH_SHARING << max(self._vain_attempts - 1, 0)

    def note_interpreted(self, work: int, seconds: float) -> None:
        """Count a game that the interpreter has explored, in this much processor time."""
        weighed = max(work, int(seconds / SECONDS_PER_WORK))
        self.is_tiny, self.weight = weighed < self.least_work, weighed / max(work, 1)
        self.interpreted += 0 if self.is_tiny else min(weighed, WORTH_SHARING)

    def note_compiled_alone(self) -> None:
        """Count a game that was large enough to be compiled for itself."""
        self.note_interpreted(WORTH_SHARING, 0)

    def note_attempt(self) -> None:
        """Count an attempt to compile for the series, which is vain until its code is reused."""
        # The first code is for one game, and only shows what the compiler reads. The next is due at once.
        if self.code:
            self.interpreted, self._vain_attempts = 0, self._vain_attempts + 1

    def note_reuse(self, work: int) -> None:
        """Count a game that ran code which was compiled for another."""
        self.is_tiny, self._vain_attempts = work * self.weight < self.least_work, 0

    @garbage_collection_paused()
    def shared_code(self) -> "SharedCode":
        """Return the series' code, and load the compiler if this is the first call."""
        from perfectplay.statespace.shared_code import SharedCode

        self.code = self.code or SharedCode()
        return self.code


_series: WeakKeyDictionary[type, dict[type, Series]] = WeakKeyDictionary()
_swept: WeakSet[type] = WeakSet()


def expect_many(cls: type) -> None:
    """Note that many games of a class are about to be solved."""
    _swept.add(cls)


def series_of(view: View) -> Series:
    """Return the series that a view belongs to."""
    by_view = _series.get(type(view.game)) or _series.setdefault(type(view.game), {})
    return by_view.get(type(view)) or by_view.setdefault(type(view), Series(type(view.game) in _swept))


def forget_all() -> None:
    """Begin every series anew, and free its machine code and its graphs."""
    for series in [series for by_view in list(_series.values()) for series in by_view.values()]:
        if series.code:
            series.code.forget()
    _series.clear()
    _swept.clear()
