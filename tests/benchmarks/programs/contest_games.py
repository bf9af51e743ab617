"""Games from contests and puzzle columns, as a user would write them: `contest_games.py NAME SIZE`. It prints JSON."""

import json
import math
import sys
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from attrs import frozen
from contest_scripts import ATTACKS, random_board, random_maze, random_numbers

import perfectplay as pp


@frozen
class Squares(pp.ImpartialGame):
    """Take a square number of stones from one of two heaps, or the same square from both."""

    n: int

    def start(self):
        return self.n, self.n

    def moves(self, heaps):
        a, b = heaps
        for root in range(1, math.isqrt(max(a, b)) + 1):
            k = root * root
            if k <= a:
                yield a - k, b
            if k <= b:
                yield a, b - k
            if k <= min(a, b):
                yield a - k, b - k


class Row(NamedTuple):
    left: int
    right: int
    last: int
    mover: int


class Papers(pp.Game):
    """One player takes from the left and one from the right, as many papers as were last taken, or one more."""

    def __init__(self, n):
        self.papers = random_numbers(n)

    def start(self):
        return Row(0, len(self.papers), 1, 0)

    def turn(self, row):
        return row.mover

    def moves(self, row):
        return [k for k in (row.last, row.last + 1) if k <= row.right - row.left]

    def play(self, row, k):
        if row.mover == 0:
            return row._replace(left=row.left + k, last=k, mover=1)
        return row._replace(right=row.right - k, last=k, mover=0)

    def rewards(self, row, k, after):
        lead = sum(self.papers[row.left : after.left]) - sum(self.papers[after.right : row.right])
        return lead, -lead


class Draft(pp.Game):
    """Two captains pick heroes in turn. What a hero is worth depends on when it is picked."""

    def __init__(self, n):
        self.n = n
        self.worth = [random_numbers(n, seed) for seed in range(n)]

    def start(self):
        return 0

    def turn(self, taken):
        return bin(taken).count("1") % 2

    def moves(self, taken):
        return [hero for hero in range(self.n) if not taken & (1 << hero)]

    def play(self, taken, hero):
        return taken | (1 << hero)

    def rewards(self, taken, hero, after):
        worth = self.worth[bin(taken).count("1")][hero]
        return (worth, -worth) if self.turn(taken) == 0 else (-worth, worth)


class Board(pp.Game):
    """Two players push one token down or right. Whoever enters a cell wins a point on "+", and loses one on "-"."""

    def __init__(self, side):
        self.cells = random_board(side)

    def start(self):
        return 0, 0

    def turn(self, token):
        return sum(token) % 2

    def moves(self, token):
        row, column = token
        moves = []
        if row + 1 < len(self.cells):
            moves.append("down")
        if column + 1 < len(self.cells[0]):
            moves.append("right")
        return moves

    def play(self, token, move):
        row, column = token
        return (row + 1, column) if move == "down" else (row, column + 1)

    def rewards(self, token, move, after):
        point = 1 if self.cells[after[0]][after[1]] == "+" else -1
        scores = [-point, -point]
        scores[self.turn(token)] = point
        return scores


@frozen
class Dice(pp.Game):
    """Roll a die up to so many times, and keep the pot. A one halves the pot, and any other face is added to it."""

    rolls: int
    players = 1

    def start(self):
        return self.rolls, 0

    def moves(self, state):
        return ["roll", "stop"] if state[0] > 0 else []

    def transitions(self, state, move):
        left, pot = state
        if move == "stop":
            return [(1.0, (0, pot))]
        return [(1 / 6, (left - 1, pot // 2 if face == 1 else pot + face)) for face in range(1, 7)]

    def payoffs(self, state):
        return [state[1]]


@frozen
class Cards(pp.Game):
    """Draw from a deck for as long as you like. A gold card wins 2, a silver one wins 1, and a black one loses 3."""

    n: int
    players = 1
    prizes = (2, 1, -3)

    def start(self):
        return self.n, self.n, self.n

    def moves(self, deck):
        return ["draw", "stop"] if deck is not None and sum(deck) > 0 else []

    def transitions(self, deck, move):
        if move == "stop":
            yield 1, None
            return
        for colour, count in enumerate(deck):
            if count:
                yield Fraction(count, sum(deck)), deck[:colour] + (count - 1,) + deck[colour + 1 :]

    def rewards(self, deck, move, after):
        if after is None:
            return (0,)
        return (sum(prize * (had - has) for prize, had, has in zip(self.prizes, deck, after, strict=True)),)


@frozen
class Heaps(pp.ImpartialGame):
    """Take one stone from any of five heaps, and two from the same heap or one that was at least as large."""

    n: int

    def start(self):
        return (self.n,) * 5

    def moves(self, heaps):
        found = set()
        for i in range(len(heaps)):
            for j in range(i, len(heaps)):
                after = list(heaps)
                after[i] -= 1
                after[j] -= 2
                if min(after) >= 0:
                    found.add(tuple(sorted(after)))
        return found


class Chase(pp.Game):
    """A mouse runs for its hole in room 0, which the cat may not enter. An endless chase is a draw."""

    def __init__(self, rooms):
        self.doors = dict(enumerate(random_maze(rooms)))

    def start(self):
        return len(self.doors) // 3, 2 * len(self.doors) // 3, "mouse"

    def turn(self, state):
        return 0 if state[2] == "mouse" else 1

    def moves(self, state):
        mouse, cat, mover = state
        if mouse in (0, cat):
            return []
        return self.doors[mouse] if mover == "mouse" else [room for room in self.doors[cat] if room != 0]

    def play(self, state, room):
        mouse, cat, mover = state
        return (room, cat, "cat") if mover == "mouse" else (mouse, room, "mouse")

    def payoffs(self, state):
        return (1, -1) if state[0] == 0 else (-1, 1)


@frozen
class Battle(pp.Game):
    """Two fighters attack in turn until one falls. A harder blow misses more often, and two misses change nothing."""

    health: int

    def start(self):
        return (self.health, self.health), 0

    def turn(self, state):
        return state[1]

    def moves(self, state):
        return list(ATTACKS) if min(state[0]) > 0 else []

    def transitions(self, state, attack):
        health, mover = state
        damage, chance = ATTACKS[attack]
        hurt = list(health)
        hurt[1 - mover] = max(0, hurt[1 - mover] - damage)
        return [(chance, (tuple(hurt), 1 - mover)), (1 - chance, (health, 1 - mover))]

    def payoffs(self, state):
        return (1, 0) if state[0][0] > 0 else (0, 1)


@dataclass(frozen=True)
class Table:
    taken: tuple[int, ...] = (0, 0, 0)

    @property
    def turns(self):
        return sum(self.taken)


class Stacks(pp.Game):
    """Take the top card of any of three stacks until none is left. A card scores its number times that turn's bonus."""

    players = 1

    def __init__(self, n):
        self.stacks = [random_numbers(n, seed) for seed in range(3)]
        self.bonus = random_numbers(3 * n, 3)

    def start(self):
        return Table()

    def moves(self, table):
        return [i for i, stack in enumerate(self.stacks) if table.taken[i] < len(stack)]

    def play(self, table, stack):
        return Table(tuple(count + (i == stack) for i, count in enumerate(table.taken)))

    def rewards(self, table, stack, after):
        return [self.stacks[stack][table.taken[stack]] * self.bonus[table.turns]]


IN_FLOATS, WHO_WINS = (Dice, Battle), (Squares, Heaps, Chase)
SCORES = {"win": 1, "draw": 0, "loss": -1}

if __name__ == "__main__":
    game = globals()[sys.argv[1].title()](int(sys.argv[2]))
    solution = pp.solve(game, exact=not isinstance(game, IN_FLOATS))
    answer = SCORES[solution.outcome()] if isinstance(game, WHO_WINS) else float(solution.value()[0])
    print(json.dumps({"states": len(solution), "answer": answer}))
