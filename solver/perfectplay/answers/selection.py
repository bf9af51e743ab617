"""The states that a solution lists, where its table holds more than play can reach."""

import functools
from typing import TYPE_CHECKING, Protocol

import numpy as np

from perfectplay.explore.exploration import States
from perfectplay.jit import Array
from perfectplay.rules.base import State

if TYPE_CHECKING:
    from perfectplay.answers.oracle import Oracle


class Selection:
    """Some of a table's states, numbered anew. `numbers` has each one's number in the table."""

    def __init__(self, states: States, numbers: Array) -> None:
        self._states, self.numbers = states, numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int, /) -> State:
        return self._states[int(self.numbers[index])]

    def find(self, key: State, /) -> int | None:
        number = self._states.find(key)
        return None if number is None else self.place_of(number)

    def place_of(self, number: int) -> int | None:
        """Return the place here of the table's state with this number, or None if it is not selected."""
        (place,) = self.places_of(np.array([number])) if len(self) else (None,)
        return None if place is None or self.numbers[place] != number else int(place)

    def places_of(self, numbers: Array) -> Array:
        """Return the places here of selected states, which are given by their numbers in the table."""
        return self._by_number.take(self.numbers.searchsorted(numbers, sorter=self._by_number), mode="clip")

    @functools.cached_property
    def _by_number(self) -> Array:
        return np.argsort(self.numbers, kind="stable")


class Reach(Protocol):
    """Finds which of a store's states can be reached from an oracle's starts."""

    stored_starts: list[State]  # Those that the store was solved from.
    has_unreachable_states: bool  # Whether, since the rules changed, even those no longer reach all its states.

    def selection(self, oracle: "Oracle", if_quick: bool = False) -> Selection | None:
        """Return the reachable states. With `if_quick`, return None where finding them is long work."""
