"""The plain walk over a game's rules, which keeps the moves themselves. The two explorers are its fast form."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from perfectplay.explore.merging import MergeTest
from perfectplay.explore.state_list import StateList
from perfectplay.rules.base import Move, State
from perfectplay.rules.views.base import Expansion, View


class Visit(NamedTuple):
    number: int
    state: State
    expansion: Expansion
    targets: list[list[int]]  # By option and branch: the next state's number.


class Walk:
    """Numbers states as it meets them. If `merged`, those are the canonical states, and otherwise the real ones.

    It raises RulesError if two states compare equal and play differently.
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
        """Every state, breadth first."""
        return map(self.visit, self.numbers())

    def numbers(self) -> Iterator[int]:
        """Each state's number in turn, those that are met meanwhile included."""
        return (number for number, _ in enumerate(self.states))

    def visit(self, number: int) -> Visit:
        """Expands a state, and numbers those that it leads to."""
        state = self.states[number]
        expansion = self._view.expand(state)
        targets = [
            [self._reach(after, (number, option.move)) for after in option.states] for option in expansion.options
        ]
        return Visit(number, state, expansion, targets)

    def depth(self, number: int) -> int:
        return self._depths[number]

    def path_to(self, number: int) -> list[tuple[State, Move]]:
        """The way by which a state was first met. Breadth first, that is a shortest one."""
        steps = []
        while parent := self._parents[number]:
            number, move = parent
            steps.append((self.states[number], move))
        return steps[::-1]

    def _reach(self, state: State, parent: tuple[int, Move] | None) -> int:
        number = self._merges.add(self._view.key(state) if self._merged else state)
        if number == len(self._parents):
            self._parents.append(parent)
            self._depths.append(self._depths[parent[0]] + 1 if parent else 0)
        return number
