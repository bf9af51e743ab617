"""The games of everyday_jobs.py, as a user would write them."""

from fractions import Fraction

from attrs import frozen

import perfectplay as pp


@frozen
class Coins(pp.ImpartialGame):
    """Take 1, 3 or 4 coins."""

    n: int = 100

    def start(self):
        return self.n

    def moves(self, n):
        return [n - k for k in (1, 3, 4) if k <= n]


@frozen
class TwoHeaps(pp.ImpartialGame):
    """Take one from either heap or from both, or two from the first."""

    n: int = 100

    def start(self):
        return self.n, self.n

    def moves(self, heaps):
        a, b = heaps
        return [(a - i, b - j) for i, j in ((1, 0), (0, 1), (1, 1), (2, 0)) if i <= a and j <= b]


@frozen
class Race(pp.Game):
    """A race with safe and bold steps. A state is (mover, their distance, the other's)."""

    n: int = 100
    p: Fraction = Fraction(1, 3)

    def start(self):
        return 0, self.n, self.n

    def turn(self, state):
        return state[0]

    def moves(self, state):
        return ("safe", "bold") if state[2] > 0 else ()

    def transitions(self, state, move):
        mover, own, other = state
        steps = [(0.5, 1), (0.5, 2)] if move == "safe" else [(self.p, 3), (1 - self.p, 1)]
        return [(chance, (1 - mover, other, max(0, own - step))) for chance, step in steps]

    def payoffs(self, state):
        return (1, 0) if state[0] == 1 else (0, 1)


@frozen
class Doubling(pp.Game):
    """Project Euler 232. The second player wins with probability 0.83648556."""

    goal: int = 100

    def start(self):
        return 0, 0, 0

    def turn(self, state):
        return state[2]

    def moves(self, state):
        a, b, mover = state
        if max(a, b) >= self.goal:
            return []
        return range(1, 9) if mover else [1]

    def transitions(self, state, tosses):
        a, b, mover = state
        if mover == 0:
            return [(0.5, (a + 1, b, 1)), (0.5, (a, b, 1))]
        p = 0.5**tosses
        return [(p, (a, b + 2 ** (tosses - 1), 0)), (1 - p, (a, b, 0))]

    def payoffs(self, state):
        return (1, 0) if state[0] >= self.goal else (0, 1)


@frozen
class Stock(pp.Game):
    """Order up to two lots a day. Demand is uniform below k, so a move has k outcomes."""

    k: int = 200
    days: int = 5
    players = 1

    def start(self):
        return 0, 0

    def moves(self, state):
        return range(3) if state[0] < self.days else ()

    def after_order(self, state, lots):
        return min(self.k - 1, state[1] + lots * (self.k // 3))

    def transitions(self, state, lots):
        have = self.after_order(state, lots)
        return [(1 / self.k, (state[0] + 1, max(0, have - demand))) for demand in range(self.k)]

    def rewards(self, state, lots, after):
        return (3 * (self.after_order(state, lots) - after[1]) - lots * (self.k // 3),)
