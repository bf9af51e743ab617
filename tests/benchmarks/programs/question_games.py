"""Games of the kinds that no bundled game has in every size."""

from contextlib import nullcontext
from fractions import Fraction
from typing import NamedTuple

from attrs import frozen

import perfectplay as pp


class Places(NamedTuple):
    own: int
    other: int
    mover: int


@frozen
class Dash(pp.Game):
    """A race of `n` squares. A walk goes two squares, and a leap goes four with probability `p`, or else one."""

    n: int
    p: Fraction = Fraction(1, 3)

    def start(self):
        return Places(self.n, self.n, 0)

    def turn(self, places):
        return places.mover

    def moves(self, places):
        return ("walk", "leap") if places.other > 0 else ()

    def transitions(self, places, move):
        own, other, mover = places
        if move == "walk":
            return [(1, Places(other, max(own - 2, 0), 1 - mover))]
        return [(self.p, Places(other, max(own - 4, 0), 1 - mover)), (1 - self.p, Places(other, own - 1, 1 - mover))]

    def payoffs(self, places):
        return (1, 0) if places.mover else (0, 1)


class Row(NamedTuple):
    left: int
    right: int


@frozen
class Three(pp.Game):
    """Three players take numbers from the ends of a row."""

    n: int
    players = 3

    def start(self):
        return Row(0, self.n)

    def turn(self, row):
        return (self.n - row.right + row.left) % 3

    def moves(self, row):
        return ("left", "right") if row.left < row.right else ()

    def play(self, row, end):
        return Row(row.left + 1, row.right) if end == "left" else Row(row.left, row.right - 1)

    def rewards(self, row, end, after):
        taken = (row.left if end == "left" else row.right - 1) ** 2 % 101
        return tuple(taken if player == self.turn(row) else 0 for player in range(3))


@frozen
class King(pp.ImpartialGame):
    """Move a piece one or two squares towards the corner, straight or diagonally."""

    n: int

    def start(self):
        return Row(self.n, self.n)

    def moves(self, at):
        steps = ((1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 2))
        return [Row(at.left - x, at.right - y) for x, y in steps if x <= at.left and y <= at.right]


@frozen
class Uncompiled(King):
    """The same game, with a construct that does not compile."""

    def moves(self, at):
        with nullcontext():
            return King.moves(self, at)


@frozen
class Cubes(pp.HeapGame):
    """Take a cube number of tokens from one of two heaps."""

    n: int

    def start(self):
        return (2, self.n)

    def options(self, heap):
        root = 1
        while root**3 <= heap:
            yield (heap - root**3,)
            root += 1
