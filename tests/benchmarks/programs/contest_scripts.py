"""The scripts that a user would write for the games of contest_games.py: `contest_scripts.py NAME SIZE`.

The games take their data from here too.
"""

import random
import sys
from collections import deque
from fractions import Fraction
from functools import cache

ATTACKS = {"jab": (1, 0.9), "swing": (2, 0.5), "lunge": (5, 0.2)}  # Each has its damage, and its chance to hit.


def random_numbers(count, seed=0):
    draw = random.Random(seed)
    return [draw.randint(-50, 99) for _ in range(count)]


def random_board(side):
    draw, signs = random.Random(0), str.maketrans("01", "-+")
    return [f"{draw.getrandbits(side):0{side}b}".translate(signs) for _ in range(side)]


def random_maze(rooms):
    """Return the neighbours of each room of a ring with some short cuts."""
    draw, doors = random.Random(0), [set() for _ in range(rooms)]
    for room in range(rooms):
        for other in ((room + 1) % rooms, draw.randrange(rooms)):
            if other != room:
                doors[room].add(other)
                doors[other].add(room)
    return [sorted(neighbours) for neighbours in doors]


def squares(n):
    takes = [k * k for k in range(1, n + 1) if k * k <= n]
    wins = [[False] * (n + 1) for _ in range(n + 1)]
    for a in range(n + 1):
        for b in range(n + 1):
            for k in takes:
                if k > a and k > b:
                    break
                if (
                    (k <= a and not wins[a - k][b])
                    or (k <= b and not wins[a][b - k])
                    or (k <= a and k <= b and not wins[a - k][b - k])
                ):
                    wins[a][b] = True
                    break
    return 1 if wins[n][n] else -1


def papers(n):
    before = [0]
    for paper in random_numbers(n):
        before.append(before[-1] + paper)

    @cache
    def first(left, right, last):
        takes = [k for k in (last, last + 1) if k <= right - left]
        return max((before[left + k] - before[left] + second(left + k, right, k) for k in takes), default=0)

    @cache
    def second(left, right, last):
        takes = [k for k in (last, last + 1) if k <= right - left]
        return min((before[right - k] - before[right] + first(left, right - k, k) for k in takes), default=0)

    return first(0, n, 1)


def draft(n):
    worth = [random_numbers(n, seed) for seed in range(n)]

    @cache
    def lead(taken):
        pick = taken.bit_count()
        if pick == n:
            return 0
        return max(worth[pick][hero] - lead(taken | 1 << hero) for hero in range(n) if not taken >> hero & 1)

    return lead(0)


def board(side):
    cells = random_board(side)
    lead = [[0] * side for _ in range(side)]
    for row in reversed(range(side)):
        for column in reversed(range(side)):
            options = []
            if row + 1 < side:
                options.append((1 if cells[row + 1][column] == "+" else -1) - lead[row + 1][column])
            if column + 1 < side:
                options.append((1 if cells[row][column + 1] == "+" else -1) - lead[row][column + 1])
            if options:
                lead[row][column] = max(options)
    return lead[0][0]


def dice(rolls):
    worth = list(range(6 * rolls + 1))
    for done in reversed(range(rolls)):
        worth = [max(pot, (worth[pot // 2] + sum(worth[pot + 2 : pot + 7])) / 6) for pot in range(6 * done + 1)]
    return worth[0]


def cards(n):
    @cache
    def worth(gold, silver, black):
        left, drawn = gold + silver + black, 0
        if gold:
            drawn += Fraction(gold, left) * (2 + worth(gold - 1, silver, black))
        if silver:
            drawn += Fraction(silver, left) * (1 + worth(gold, silver - 1, black))
        if black:
            drawn += Fraction(black, left) * (-3 + worth(gold, silver, black - 1))
        return max(drawn, 0)

    return worth(n, n, n)


def heaps(n):
    @cache
    def wins(sizes):
        for i in range(len(sizes)):
            for j in range(i, len(sizes)):
                after = list(sizes)
                after[i] -= 1
                after[j] -= 2
                if min(after) >= 0 and not wins(tuple(sorted(after))):
                    return True
        return False

    return 1 if wins((n,) * 5) else -1


def chase(rooms):
    """Work backwards from the ends. A result is 1 if the mouse wins, and states that get none are drawn."""
    doors, results, open_moves, queue = random_maze(rooms), {}, {}, deque()
    for cat in range(1, rooms):
        for mover in (0, 1):
            results[0, cat, mover], results[cat, cat, mover] = 1, -1
            queue += [(0, cat, mover), (cat, cat, mover)]
    while queue:
        mouse, cat, mover = state = queue.popleft()
        if mover == 1:
            parents = [(room, cat, 0) for room in doors[mouse]]
        else:
            parents = [(mouse, room, 1) for room in doors[cat] if room != 0]
        for parent in parents:
            if parent in results:
                continue
            if parent not in open_moves:
                exits = doors[parent[0]] if mover == 1 else [room for room in doors[parent[1]] if room != 0]
                open_moves[parent] = len(exits)
            open_moves[parent] -= 1
            if results[state] == (1 if mover == 1 else -1) or open_moves[parent] == 0:
                results[parent] = results[state]
                queue.append(parent)
    return results.get((rooms // 3, 2 * rooms // 3, 0), 0)


def battle(health):
    @cache
    def chance(own, other):
        """Return the mover's chance to win. Two misses come back here, so the series is summed."""
        if own <= 0:
            return 0
        hits = [(p, 1 - chance(other - damage, own)) for damage, p in ATTACKS.values()]
        wounds = [(q, chance(own - damage, other)) for damage, q in ATTACKS.values()]
        return max(min((p * hit + (1 - p) * q * hurt) / (p + q - p * q) for q, hurt in wounds) for p, hit in hits)

    return chance(health, health)


def stacks(n):
    piles, bonus = [random_numbers(n, seed) for seed in range(3)], random_numbers(3 * n, 3)

    @cache
    def best(a, b, c):
        turn, options = a + b + c, []
        if a < n:
            options.append(piles[0][a] * bonus[turn] + best(a + 1, b, c))
        if b < n:
            options.append(piles[1][b] * bonus[turn] + best(a, b + 1, c))
        if c < n:
            options.append(piles[2][c] * bonus[turn] + best(a, b, c + 1))
        return max(options, default=0)

    return best(0, 0, 0)


if __name__ == "__main__":
    sys.setrecursionlimit(10**5)
    print(float(globals()[sys.argv[1]](int(sys.argv[2]))))
