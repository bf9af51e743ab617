"""What all the functions of one program share while it is translated."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Hashable
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from attrs import Factory, define

from perfectplay.compiler.code import BAILED
from perfectplay.compiler.facts import Facts
from perfectplay.compiler.kinds import register_all
from perfectplay.compiler.memory import Memory
from perfectplay.compiler.obstacles import Budget, Obstacle, Place

if TYPE_CHECKING:
    from perfectplay.compiler.asking import Question
    from perfectplay.compiler.flow import Variable
    from perfectplay.compiler.kinds.base import Kind
    from perfectplay.compiler.routines import Routine
    from perfectplay.compiler.source import Definition

R = TypeVar("R")

PLACE_STEP = 1 << 20  # A status that says why the code bailed out is `BAILED - reason - PLACE_STEP * place`.


class Reason(NamedTuple):
    """Why code bailed out. After a semicolon, `what` may go on with advice."""

    what: str
    place: Place | None

    def as_obstacle(self) -> Obstacle:
        what, _, advice = self.what.partition("; ")
        return Obstacle(what, advice, self.place)


@define
class Lessons:
    """What earlier translations, and runs of their code, have shown. Learning one marks its key among the facts."""

    # The helpers that are left to the interpreter, and why.
    delegated: dict[CodeType, list[Obstacle]] = Factory(dict)
    answers: dict[Hashable, list[Any]] = Factory(dict)  # Samples of what the interpreter answers, by question.
    refuted: set[Reason] = Factory(set)  # Assumptions that proved false.
    branches: dict[str, array[int]] = Factory(dict)  # By a routine's text: a bit for each that has been taken.


class Translation:
    def __init__(self, lessons: Lessons, budget: Budget) -> None:
        register_all()
        self.lessons, self.facts = lessons, Facts(budget)
        self.memory = Memory(self.facts)
        self.routines: dict[Hashable, Routine] = {}
        self.carried: dict[int, dict[Variable, Kind]] = {}  # By loop: a first guess at the variables that it changes.
        self.questions: list[Question] = []
        self.obstacles: dict[Obstacle, CodeType | None] = {}  # With the function that each keeps from compiling.
        # The functions that the engine calls, which cannot be left to the interpreter; and those of them that were met.
        self.rules: set[CodeType] = set()
        self.rule_definitions: set[Definition] = set()
        self.assumptions: set[Reason] = set()
        self.has_unordered_moves = False
        self._reasons: dict[str, int] = {}
        self._places: dict[Place | None, int] = {None: 0}
        self._remembered: dict[Hashable, Any] = {}

    def remember(self, key: Hashable, make: Callable[[], R]) -> R:
        """Makes something once, however often the code that needs it is translated."""
        if key not in self._remembered:
            self._remembered[key] = make()
        return self._remembered[key]  # type: ignore[no-any-return]

    def place_number(self, place: Place | None) -> int:
        return self._places.setdefault(place, len(self._places))

    def status(self, reason: Reason) -> int:
        number = self._reasons.setdefault(reason.what, len(self._reasons))
        return BAILED - number - PLACE_STEP * self.place_number(reason.place)

    def reason(self, status: int) -> Reason:
        place, number = divmod(BAILED - status, PLACE_STEP)
        return Reason(list(self._reasons)[number], list(self._places)[place])
