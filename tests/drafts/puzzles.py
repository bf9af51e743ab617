"""Puzzles for one, as a new user would first write them."""

import copy
from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

import perfectplay as pp


@frozen
class Pegs(pp.Game):
    """Peg solitaire on a triangle. Each jump earns 1."""

    rows: int = 5
    players = 1

    def holes(self):
        return {(r, c) for r in range(self.rows) for c in range(r + 1)}

    def start(self):
        return frozenset(self.holes() - {(0, 0)})

    def moves(self, pegs):
        jumps = []
        for r, c in pegs:
            for dr, dc in [(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1)]:
                over, to = (r + dr, c + dc), (r + 2 * dr, c + 2 * dc)
                if over in pegs and to not in pegs and to in self.holes():
                    jumps.append(((r, c), over, to))
        return jumps

    def play(self, pegs, jump):
        source, over, to = jump
        return pegs - {source, over} | {to}

    def rewards(self, pegs, jump, after):
        return (1,)


class Way(Enum):
    UP = (-1, 0)
    DOWN = (1, 0)
    LEFT = (0, -1)
    RIGHT = (0, 1)


LEVEL = """
######
#    #
# $$ #
#.@ .#
#    #
######""".strip().splitlines()


def cells(mark):
    return frozenset((r, c) for r, row in enumerate(LEVEL) for c, letter in enumerate(row) if letter == mark)


@frozen
class Yard:
    keeper: tuple
    crates: frozenset


class Sokoban(pp.Game):
    """It pays 1 to put every crate on a goal."""

    players = 1

    def start(self):
        return Yard(min(cells("@")), cells("$"))

    def moves(self, yard):
        return [] if yard.crates == cells(".") else [way for way in Way if self.play(yard, way) != yard]

    def play(self, yard, way):
        (r, c), (dr, dc) = yard.keeper, way.value
        step, beyond = (r + dr, c + dc), (r + 2 * dr, c + 2 * dc)
        if LEVEL[step[0]][step[1]] == "#":
            return yard
        if step not in yard.crates:
            return evolve(yard, keeper=step)
        if beyond in yard.crates or LEVEL[beyond[0]][beyond[1]] == "#":
            return yard
        return Yard(step, yard.crates.difference([step]).union([beyond]))

    def payoffs(self, yard):
        return (1,)


@dataclass(frozen=True)
class Slider(pp.Game):
    """The sliding puzzle, at a cost of 1 a move."""

    tiles: str = "412_53"
    width: int = 3
    players = 1

    def start(self):
        return self.tiles

    def moves(self, tiles):
        if tiles == "".join(sorted(tiles)):
            return []
        row, column = divmod(tiles.index("_"), self.width)
        steps = {"up": row > 0, "down": row < len(tiles) // self.width - 1, "left": column > 0}
        return [name for name, allowed in {**steps, "right": column < self.width - 1}.items() if allowed]

    def play(self, tiles, move):
        other = tiles[tiles.find("_") + {"up": -self.width, "down": self.width, "left": -1, "right": 1}[move]]
        return tiles.replace("_", "?").replace(other, "_").replace("?", other)

    def rewards(self, tiles, move, after):
        return [-1]


@frozen
class Hanoi(pp.Game):
    discs: int = 4
    players = 1

    def start(self):
        return tuple(range(self.discs, 0, -1)), (), ()

    def moves(self, pegs):
        if len(pegs[2]) < self.discs:
            for a, source in enumerate(pegs):
                yield from (f"{a}>{b}" for b, to in enumerate(pegs) if source and (not to or to[-1] > source[-1]))

    def play(self, pegs, move):
        a, b = map(int, move.split(">"))
        stacks = copy.deepcopy([list(peg) for peg in pegs])
        stacks[b].append(stacks[a].pop())
        return tuple(tuple(stack) for stack in stacks)

    def rewards(self, pegs, move, after):
        return (-1,)


class Paint(Enum):
    RED = auto()
    GREEN = auto()
    BLUE = auto()


@frozen
class Flood(pp.Game):
    """Recolour the corner's region until the board has one colour."""

    side: int = 5
    players = 1

    def start(self):
        paints = list(Paint)
        return tuple(
            tuple(paints[(r * r + 2 * c + r * c // 2) % 3] for c in range(self.side)) for r in range(self.side)
        )

    def region(self, board):
        seen, queue = {(0, 0)}, deque([(0, 0)])
        while queue:
            r, c = queue.popleft()
            for cell in ((r + 1, c), (r - 1, c), (r, c + 1), (r, c - 1)):
                inside = all(0 <= x < self.side for x in cell)
                if inside and cell not in seen and board[cell[0]][cell[1]] == board[0][0]:
                    seen.add(cell)
                    queue.append(cell)
        return seen

    def moves(self, board):
        return set() if len(self.region(board)) == self.side**2 else set(Paint) - {board[0][0]}

    def play(self, board, paint):
        region = self.region(board)
        return tuple(
            tuple(paint if (r, c) in region else old for c, old in enumerate(row)) for r, row in enumerate(board)
        )

    def rewards(self, board, paint, after):
        return (-1,)


FARES = np.array([[(7 * a + 11 * b + a * b) % 13 + 1 for b in range(9)] for a in range(9)])


class Tour(NamedTuple):
    at: int
    left: frozenset


@dataclass(frozen=True)
class Salesman(pp.Game):
    towns: np.ndarray = field(default_factory=lambda: np.arange(1, 8), compare=False)
    players = 1

    def start(self):
        return Tour(0, frozenset(map(int, self.towns)))

    def moves(self, tour):
        return [town for town in self.towns if town in tour.left]

    def play(self, tour, town):
        return Tour(town, tour.left - {town})

    def rewards(self, tour, town, after):
        return (-FARES[tour.at, town],)

    def payoffs(self, tour):
        return (-FARES[tour.at][0],)
