"""Games as a user would write them, for `perfectplay solve ./user_games.py:Class`."""

from attrs import frozen
from board_rules import Line

import perfectplay as pp


class Board(Line, pp.Game):
    pass


@frozen
class Solitaire(pp.Game):
    """Pig for one. Each turn costs 1."""

    goal: int = 300
    players = 1

    def start(self):
        return (0, 0)

    def moves(self, state):
        score, points = state
        return () if score >= self.goal else ("roll", "hold") if points else ("roll",)

    def transitions(self, state, move):
        score, points = state
        if move == "hold":
            yield 1, (score + points, 0)
            return
        yield 1 / 6, (score, 0)
        for face in range(2, 7):
            yield 1 / 6, (self.goal, 0) if score + points + face >= self.goal else (score, points + face)

    def rewards(self, state, move, after):
        return (0 if state[1] else -1,)


@frozen
class Walk(pp.Game):
    """A fair walk from a quarter of the way up, which pays 1 at the top."""

    top: int = 100_000
    players = 1

    def start(self):
        return self.top // 4

    def moves(self, place):
        return ("step",) if 0 < place < self.top else ()

    def transitions(self, place, move):
        return ((0.5, place - 1), (0.5, place + 1))

    def payoffs(self, place):
        return (int(place == self.top),)


@frozen
class Kayles(pp.HeapGame):
    """Written out, with no octal code declared."""

    def options(self, heap):
        for left in (heap - 1, heap - 2):
            for part in range(left // 2 + 1):
                yield part, left - part


@frozen
class Four(pp.Game):
    """Connect Four on other bitboards than the bundled game's: (the last mover's discs, all discs)."""

    width: int = 5
    height: int = 4

    def start(self):
        return (0, 0)

    def layer(self, state):
        return state[1].bit_count()

    def turn(self, state):
        return self.layer(state) % 2

    def moves(self, state):
        if self.is_won(state[0]):
            return []
        return [c for c in range(self.width) if not state[1] >> (c + 1) * (self.height + 1) - 2 & 1]

    def play(self, state, column):
        last, discs = state
        discs |= discs + (1 << column * (self.height + 1))
        return (last ^ discs, discs)

    def payoffs(self, state):
        return (0, 0) if not self.is_won(state[0]) else (1, -1) if self.turn(state) else (-1, 1)

    def is_won(self, discs):
        for step in (1, self.height, self.height + 1, self.height + 2):
            adjacent = discs & discs >> step
            if adjacent & adjacent >> 2 * step:
                return True
        return False
