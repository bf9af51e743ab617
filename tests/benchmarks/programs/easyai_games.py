"""easyAI on two workloads. Arguments: connect-four WIDTH HEIGHT, or subtraction N."""

import sys
import threading

from easyAI import TranspositionTable, TwoPlayerGame, solve_with_depth_first_search


class ConnectFour(TwoPlayerGame):
    def __init__(self, width, height):
        self.height, self.current_player, self.theirs, self.discs = height, 1, 0, 0
        self.feet = [1 << column * (height + 1) for column in range(width)]

    def possible_moves(self):
        return [(self.discs + foot) & ~self.discs for foot in self.feet if not self.discs & foot << self.height - 1]

    def make_move(self, cell):
        self.discs |= cell
        self.theirs ^= self.discs

    def unmake_move(self, cell):
        self.theirs ^= self.discs
        self.discs ^= cell

    def scoring(self):
        for step in (1, self.height, self.height + 1, self.height + 2):
            adjacent = self.theirs & self.theirs >> step
            if adjacent & adjacent >> 2 * step:
                return -1
        return 0

    def is_over(self):
        return self.scoring() or self.discs.bit_count() == len(self.feet) * self.height

    def ttentry(self):
        return self.theirs, self.discs


class Subtraction(TwoPlayerGame):
    def __init__(self, heap):
        self.heap, self.current_player = heap, 1

    def possible_moves(self):
        return [taken for taken in (1, 3, 4) if taken <= self.heap]

    def make_move(self, taken):
        self.heap -= taken

    def unmake_move(self, taken):
        self.heap += taken

    def scoring(self):
        return -1

    def is_over(self):
        return self.heap == 0

    def ttentry(self):
        return self.heap


def main():
    game = {"connect-four": ConnectFour, "subtraction": Subtraction}[sys.argv[1]](*map(int, sys.argv[2:]))
    print(solve_with_depth_first_search(game, win_score=1, maxdepth=10**7, tt=TranspositionTable()))


sys.setrecursionlimit(10**7)
threading.stack_size(1 << 29)
threading.Thread(target=main).start()
