from math import isqrt

from attrs import frozen

import perfectplay as pp
from perfectplay_games._fields import whole_field


@frozen
class Divisor(pp.ImpartialGame[int, int]):
    """From a heap of k, take a divisor of k that is smaller than k. Whoever cannot move loses.

    A state is the heap; a move is the number taken.
    """

    n: int = whole_field(9, 1, 10**7, "the heap")

    def start(self) -> int:
        return self.n

    def moves(self, heap: int, /) -> list[int]:
        small = [k for k in range(1, isqrt(heap) + 1) if heap % k == 0]
        large = [heap // k for k in reversed(small) if k * k != heap]
        return (small + large)[:-1]

    def play(self, heap: int, taken: int, /) -> int:
        return heap - taken

    def describe(self, heap: int, taken: int, /) -> str:
        return f"take {taken}"
