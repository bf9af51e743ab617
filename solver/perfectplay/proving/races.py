"""Looks for a short way to settle a test: whether either player can force the end within 1, 2, 3, ... moves."""

from collections.abc import Iterable

from perfectplay.proving.kernel.descent import NEVER
from perfectplay.proving.kernel.words import DEFENDER, NONE, RACER
from perfectplay.proving.team import Answer, Team, Test
from perfectplay.rules.base import State

_LONG = 64  # Moves. To try every length beyond this would take time in the square of the length.


class Races:
    """The mover races to end the game with a margin of at least `goal` units; the other, to end it with less.

    A race that cannot be won in `longest` moves cannot be won at all.
    """

    def __init__(
        self, team: Team, state: State, goal: int, roles: Iterable[int] = (RACER, DEFENDER), longest: int = NEVER
    ) -> None:
        self._team, self._state, self._goal = team, state, goal
        self._lengths = dict.fromkeys(roles, 1)  # By the mover's role: no shorter race can be won.
        self._length = 0  # Of the race that is under way.
        self._shortest: Answer | None = None  # The shortest forced end so far, while a shorter one may exist.
        self._has_one_role = len(self._lengths) == 1
        self._longest = min(longest, NEVER - 1)
        self._role: int | None = None  # In the race that is under way.
        self.escape: Answer | None = None  # The mover's latest way to outlast a race. Whoever takes it clears it.

    @property
    def are_over(self) -> bool:
        """Whether neither player can force it at all."""
        return not self._lengths

    def work(self, most: float, favourite: int = NONE) -> Answer | None:
        """None until a race is won, and then the test's answer. A move that meets the goal is then the quickest."""
        if self._role is None:
            self._role = min(self._lengths, key=self._lengths.__getitem__)
            length = self._length = self._next_length(self._role)
            self._team.favour(favourite)
            # A racer scores minus the race's length, and must finish within it. A defender must outlast it.
            need = -length if self._role == RACER else length + 1
            self._team.begin(Test(self._state, need, self._goal, self._role))
        if (answer := self._team.work(most)) is None:
            return None
        role, self._role, length = self._role, None, abs(answer.bound)
        if length <= self._length:
            self._shortest = answer
        else:
            if role == DEFENDER:
                self.escape = answer
            if length <= self._longest:
                self._lengths[role] = length
            else:
                del self._lengths[role]
        if self._shortest is None or abs(self._shortest.bound) > self._lengths[role]:
            return None
        return self._shortest._replace(bound=self._goal if role == RACER else self._goal - 1)

    def _next_length(self, role: int) -> int:
        """Return the least length that is open. With one role, a long race doubles instead, and then bisects."""
        least = self._lengths[role]
        if self._shortest:
            return (least + abs(self._shortest.bound) - 1) // 2
        return min(2 * least, self._longest) if least > _LONG and self._has_one_role else least
