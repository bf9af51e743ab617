"""The interpreter's numbering of states, kept small: their memory limits the games that it can solve."""

from collections.abc import Iterable
from operator import is_

import numpy as np

from perfectplay.jit import Array
from perfectplay.rules.base import State

_WORTH_SEALING = 100_000
_MOST_SHARED = 1 << 16


class StateList(list[State]):
    def __init__(self) -> None:
        self.numbers: dict[State, int] = {}
        self._rows: dict[tuple[State, ...], tuple[State, ...]] = {}
        self._sorted: tuple[Array, Array] | None = None  # Hashes in order, and whose each is.

    @classmethod
    def of(cls, states: Iterable[State]) -> "StateList":
        numbered = cls()
        for state in states:
            numbered.add(state)
        numbered.seal()
        return numbered

    def __reduce__(self) -> tuple[object, ...]:
        """Hashes differ from one process to the next, so the numbering is made anew there."""
        return StateList.of, (list(self),)

    def find(self, key: State, /) -> int | None:
        if self._sorted is None:
            return self.numbers.get(key)
        (hashes, owners), wanted = self._sorted, hash(key)
        place = int(hashes.searchsorted(wanted))
        while place < len(hashes) and hashes[place] == wanted:
            if (state := self[owners[place]]) is key or state == key:
                return int(owners[place])
            place += 1
        return None

    def add(self, key: State) -> int:
        number = self.numbers.setdefault(key, len(self))
        if number == len(self):
            self.append(key)
        return number

    def shared(self, state: State) -> State:
        """A tuple of tuples again, with the innermost ones swapped for earlier ones that hold the very same objects."""
        if type(state) is not tuple:
            return state
        parts = []
        for part in state:
            if type(part) is tuple and part:
                if type(part[0]) is tuple:
                    part = self.shared(part)
                elif (known := self._rows.get(part)) is None:
                    if len(self._rows) < _MOST_SHARED:
                        self._rows[part] = part
                elif known is not part and all(map(is_, known, part)):  # Equality would mix up 1, 1.0 and True.
                    part = known
            parts.append(part)
        return tuple(parts)

    def seal(self) -> None:
        """No more states will be added, so a long list can trade its dict for 12 bytes a state."""
        if len(self) >= _WORTH_SEALING:
            self.numbers.clear()
            hashes = np.fromiter(map(hash, self), np.int64, len(self))
            owners = hashes.argsort().astype(np.int32)
            self._sorted = hashes[owners], owners


def is_nested(state: State) -> bool:
    return type(state) is tuple and tuple in map(type, state)
