"""Data that compiled code points into: tables of constants, and the interpreter's answers."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain

from perfectplay.compiler.facts import Facts

Columns = list[Sequence[int]]
"""Several objects of one kind: for each of the kind's words, that word of each object."""


class Memory:
    """It must live as long as the code that uses it. `facts` says what the items of each list are."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.words = 0
        self._arrays: list[array[int]] = []

    def place(self, words: Iterable[int]) -> int:
        """The address of a copy of these words. Raises OverflowError if one is too large."""
        self._arrays.append(data := array("q", words))
        self.words += len(data) + 16
        return data.buffer_info()[0]

    def place_rows(self, columns: Columns) -> int:
        """The address of the objects, one after another."""
        return self.place(columns[0] if len(columns) == 1 else chain.from_iterable(zip(*columns, strict=True)))
