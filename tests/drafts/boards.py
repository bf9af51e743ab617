"""Games for two, as a new user would first write them."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from enum import IntEnum
from fractions import Fraction
from functools import cache
from itertools import permutations
from typing import NamedTuple

import networkx as nx
from attrs import frozen

import perfectplay as pp
from drafts.g2048 import G2048

WAYS = [(dr, dc) for dr in (-1, 0, 1) for dc in (-1, 0, 1) if dr or dc]


@dataclass(frozen=True)
class Discs:
    rows: tuple[str, ...]
    mover: str = "B"


@frozen
class Reversi(pp.Game):
    height: int = 3

    def start(self):
        return Discs(("....", ".WB.", ".BW.", "....")[: self.height])

    def turn(self, s):
        return 0 if s.mover == "B" else 1

    def flips(self, s, r, c):
        found = []
        for dr, dc in WAYS:
            line, y, x = [], r + dr, c + dc
            while 0 <= y < self.height and 0 <= x < 4 and s.rows[y][x] not in (".", s.mover):
                line.append((y, x))
                y, x = y + dr, x + dc
            if line and 0 <= y < self.height and 0 <= x < 4 and s.rows[y][x] == s.mover:
                found.extend(line)
        return found

    def placements(self, s):
        return [(r, c) for r in range(self.height) for c in range(4) if s.rows[r][c] == "." and self.flips(s, r, c)]

    def moves(self, s):
        return self.placements(s) or (["pass"] if self.placements(self.play(s, "pass")) else [])

    def play(self, s, move):
        other = "W" if s.mover == "B" else "B"
        match move:
            case "pass":
                return replace(s, mover=other)
            case (r, c):
                grid = [list(row) for row in s.rows]
                for y, x in [move, *self.flips(s, r, c)]:
                    grid[y][x] = s.mover
                return Discs(tuple("".join(row) for row in grid), other)

    def payoffs(self, s):
        discs = Counter("".join(s.rows))
        return discs["B"] - discs["W"], discs["W"] - discs["B"]


class Side(IntEnum):
    WHITE = 0
    BLACK = 1

    @property
    def other(self):
        return Side(1 - self)


class Pawn(NamedTuple):
    side: Side
    row: int
    column: int


@frozen
class Hexapawn(pp.Game):
    width: int = 3

    def start(self):
        return frozenset(Pawn(side, 2 * side, c) for side in Side for c in range(self.width)), Side.WHITE

    def turn(self, s):
        return s[1]

    def pawn_at(self, pawns, row, column):
        return next((pawn for pawn in pawns if (pawn.row, pawn.column) == (row, column)), None)

    def moves(self, s):
        pawns, side = s
        if any(pawn.row == 2 * pawn.side.other for pawn in pawns):
            return
        for pawn in pawns:
            if pawn.side is not side:
                continue
            row = pawn.row + (1 if side == Side.WHITE else -1)
            for column in range(max(pawn.column - 1, 0), min(pawn.column + 2, self.width)):
                there = self.pawn_at(pawns, row, column)
                if there is None if column == pawn.column else there is not None and there.side != side:
                    yield pawn, pawn._replace(row=row, column=column)

    def play(self, s, move):
        old, new = move
        kept = {pawn for pawn in s[0] if pawn != old and pawn[1:] != new[1:]}
        return frozenset(kept | {new}), s[1].other

    def payoffs(self, s):
        return (-1, 1) if s[1] is Side.WHITE else (1, -1)


@frozen
class Squava(pp.Game):
    """On one row: three in a line win. The helper's regular expression is left to the interpreter."""

    cells: int = 8

    def start(self):
        return (None,) * self.cells

    def turn(self, board):
        return sum(cell is not None for cell in board) % 2

    def winner(self, board):
        found = re.search(r"XXX|OOO", "".join(cell or "-" for cell in board))
        return found.group()[0] if found else None

    def moves(self, board):
        return [] if self.winner(board) else [i for i, cell in enumerate(board) if cell is None]

    def play(self, board, i):
        cells = list(board)
        cells[i] = "XO"[self.turn(board)]
        return tuple(cells)

    def payoffs(self, board):
        return {"X": (1, -1), "O": (-1, 1), None: (0, 0)}[self.winner(board)]


class Geography(pp.ImpartialGame):
    """Each word begins with the last letter of the one before."""

    def __init__(self):
        self.words = [
            "apple",
            "eagle",
            "echo",
            "orange",
            "olive",
            "emu",
            "umbra",
            "arena",
            "avocado",
            "edge",
            "ukulele",
            "extra",
        ]
        self.starting = defaultdict(list)
        for word in self.words:
            self.starting[word[0]].append(word)

    def start(self):
        return None, frozenset()

    def moves(self, s):
        last, used = s
        return [word for word in (self.words if last is None else self.starting[last[-1]]) if word not in used]

    def play(self, s, word):
        return word, s[1] | {word}


class NodeKayles(pp.ImpartialGame):
    graph = nx.petersen_graph()

    def start(self):
        return frozenset(self.graph)

    def moves(self, nodes):
        return {nodes - {node, *self.graph.neighbors(node)} for node in nodes}


@cache
def points(hand):
    total = sum(10 if card in "TJQK" else 1 if card == "A" else int(card) for card in hand)
    return total + 10 if "A" in hand and total <= 11 else total


@frozen
class Hit(pp.Game):
    """Draw from a short deck, and get as near to 21 as you dare."""

    deck: str = "AA23456789TJK"
    players = 1

    def start(self):
        return (), False

    def moves(self, s):
        hand, stood = s
        return () if stood or points(hand) > 21 else ("hit", "stand")

    def transitions(self, s, move):
        hand, _ = s
        if move == "stand":
            return [(1, (hand, True))]
        left = Counter(self.deck) - Counter(hand)
        return [(Fraction(n, left.total()), (tuple(sorted((*hand, card))), False)) for card, n in left.items()]

    def payoffs(self, s):
        return (points(s[0]) if points(s[0]) <= 21 else 0,)


def partitions(n, largest):
    if n == 0:
        yield ()
    for first in range(min(n, largest), 0, -1):
        for rest in partitions(n - first, first - 1):
            yield (first, *rest)


@frozen
class Crumble(pp.ImpartialGame):
    """Break a heap into two or more heaps that all differ."""

    n: int = 16

    def start(self):
        return (self.n,)

    def moves(self, heaps):
        return sorted({self.broken(heaps, i, p) for i, heap in enumerate(heaps) for p in partitions(heap, heap - 1)})

    def broken(self, heaps, i, parts):
        return tuple(sorted(heaps[:i] + parts + heaps[i + 1 :], reverse=True))


@frozen
class Countdown(pp.Game):
    """Combine two numbers until one is left, as near to the target as can be."""

    numbers: tuple = (2, 3, 7, 10)
    players = 1

    def start(self):
        return tuple(map(Fraction, self.numbers))

    def moves(self, numbers):
        return [(i, j, sign) for i, j in permutations(range(len(numbers)), 2) for sign in "+-*/" if numbers[j]]

    def play(self, numbers, move):
        i, j, sign = move
        a, b = numbers[i], numbers[j]
        result = {"+": a + b, "-": a - b, "*": a * b, "/": a / b}[sign]
        return tuple(sorted([x for k, x in enumerate(numbers) if k not in (i, j)] + [result]))

    def payoffs(self, numbers):
        return (-abs(numbers[0] - 24),)


@frozen
class Symmetric2048(G2048):
    def canonical(self, s):
        board, forms = s[0], []
        for _ in range(4):
            board = tuple(zip(*board[::-1]))
            forms += [board, tuple(row[::-1] for row in board)]
        return min(forms), s[1]
