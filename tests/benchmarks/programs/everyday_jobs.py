"""Everyday work, by perfectplay and by the script that a user would write: `everyday_jobs.py JOB SIDE [SIZE]`.

The side is `ours` or `script`. It prints the answer as a float.
"""

import csv
import functools
import heapq
import os
import random
import sys
from collections import defaultdict
from fractions import Fraction


def library():
    """Import perfectplay only on the sides that use it."""
    import everyday_games

    import perfectplay

    return perfectplay, everyday_games


def numbers(count, seed=0):
    draw = random.Random(seed)
    return [draw.randint(1, 99) for _ in range(count)]


def race_moves(value, a, b, p):
    """The mover's chances after a safe step and a bold one."""
    half = type(p)(0.5)
    safe = half * value(b, max(0, a - 1)) + half * value(b, max(0, a - 2))
    bold = p * value(b, max(0, a - 3)) + (1 - p) * value(b, max(0, a - 1))
    return 1 - safe, 1 - bold


def race_values(p):
    value = functools.cache(lambda a, b: 0 if b <= 0 else max(race_moves(value, a, b, p)))
    return value


def two_heap_rows(n):
    """(state, remoteness, nim-value, winning moves) for every state of TwoHeaps."""
    remoteness, nim = {}, {}
    for a in range(n + 1):
        for b in range(n + 1):
            moves = [(a - i, b - j) for i, j in ((1, 0), (0, 1), (1, 1), (2, 0)) if i <= a and j <= b]
            wins = [move for move in moves if nim[move] == 0]
            lengths = [remoteness[move] for move in wins or moves]
            remoteness[a, b] = 1 + (min(lengths) if wins else max(lengths, default=-1))
            nim[a, b] = min(set(range(5)) - {nim[move] for move in moves})
            yield (a, b), remoteness[a, b], nim[a, b], wins


class Coins:
    def ours(n=30_000_000):
        pp, games = library()
        return int(pp.solve(games.Coins(n)).outcome() == "win")

    def script():
        wins = bytearray(b"\1" * 4 + bytes(30_000_001))
        for i in range(4, len(wins)):
            wins[i] = not (wins[i - 1] and wins[i - 3] and wins[i - 4])
        return wins[-1]


class Interval:
    def ours(n=5000):
        pp, _ = library()
        first, second = pp.solve(pp.make("interval", values=numbers(n))).value()
        return first - second

    def script():
        row = numbers(5000)
        lead = [0] * (len(row) + 1)
        for size in range(1, len(row) + 1):
            lead = [max(row[i] - lead[i + 1], row[i + size - 1] - lead[i]) for i in range(len(row) - size + 1)]
        return lead[0]


class Toss:
    def ours():
        pp, _ = library()
        game = pp.make("coin-toss", probabilities=[Fraction(k, 100) for k in numbers(8000)], heads=4000)
        return pp.solve(game, exact=False).value()[0]

    def script():
        chances = [1.0]
        for p in (k / 100 for k in numbers(8000)):
            chances = [tail * (1 - p) + head * p for tail, head in zip(chances + [0], [0] + chances, strict=True)]
        return chances[4000]


class ExactToss:
    def ours():
        pp, _ = library()
        game = pp.make("coin-toss", probabilities=[Fraction(k, 100) for k in numbers(1000)], heads=500)
        return pp.solve(game).value()[0]

    def script():
        counts = [1]
        for k in numbers(1000):
            counts = [tail * (100 - k) + head * k for tail, head in zip(counts + [0], [0] + counts, strict=True)]
        return Fraction(counts[500], 100**1000)


class ExactCycles:
    def ours():
        pp, games = library()
        return pp.solve(games.Doubling()).value()[1]

    def script():
        @functools.cache
        def second(a, b):
            """The second player's chance when it is their turn."""
            options = []
            for tosses in range(1, 9):
                p, score = Fraction(1, 2**tosses), b + 2 ** (tosses - 1)
                passed = (1 - p) * second(a + 1, b) / 2 if a < 99 else 0
                options.append((p * first(a, score) + passed) / (1 - (1 - p) / 2))
            return max(options)

        def first(a, b):
            return 1 if b >= 100 else (second(a, b) + (second(a + 1, b) if a < 99 else 0)) / 2

        return first(0, 0)


class RichChance:
    def ours():
        pp, games = library()
        return pp.solve(games.Stock(2000), exact=False).value()[0]

    def script():
        k = 2000
        after_order = functools.cache(
            lambda day, have: sum(3 * min(have, d) + value(day + 1, max(0, have - d)) for d in range(k)) / k
        )

        @functools.cache
        def value(day, left):
            orders = [lots * (k // 3) for lots in range(3)]
            return max(after_order(day, min(k - 1, left + n)) - n for n in orders) if day < 5 else 0

        return value(0, 0)


class Small:
    """The script is a cached recursion over the very same class, so it pays for the same calls of the rules."""

    def games():
        library()
        from perfectplay_games.interval import Interval

        return [Interval(numbers(20, seed)) for seed in range(2000)]

    def ours():
        pp, _ = library()
        return sum(pp.solve(game).value()[0] for game in Small.games())

    def script():
        def solve(game):
            @functools.cache
            def value(state):
                def worth(move):
                    after = game.play(state, move)
                    return tuple(r + v for r, v in zip(game.rewards(state, move, after), value(after)))  # noqa: B905

                mover = game.turn(state)
                return max(map(worth, game.moves(state)), key=lambda totals: totals[mover], default=(0, 0))

            return value(game.start())

        return sum(solve(game)[0] for game in Small.games())


class Sweep:
    def ours():
        pp, games = library()
        settings = pp.sweep(games.Race, n=100, p=[Fraction(k, 300) for k in range(1, 300)], exact=False)
        return sum(setting.value[0] for setting in settings)

    def script():
        return sum(race_values(k / 300)(100, 100) for k in range(1, 300))


class Matrix:
    def table():
        return [numbers(500, seed) for seed in range(500)]

    def ours():
        pp, _ = library()
        solution = pp.solve(pp.make("matrix", table=Matrix.table()), exact=False)
        solution.policy()
        return solution.value()[0]

    def script():
        import numpy as np
        from scipy.optimize import linprog

        table = np.array(Matrix.table())
        return 1 / linprog(np.ones(500), -table.T, -np.ones(500)).fun


class Queries:
    def ours():
        pp, games = library()
        solution = pp.solve(games.TwoHeaps(1000))
        return sum(a + b for a in range(1001) for b in range(1001) if solution.outcome((a, b)) == "loss")

    def script():
        return sum(sum(state) for state, _, nim, _ in two_heap_rows(1000) if nim == 0)


class Outcomes(Queries):
    def ours():
        pp, games = library()
        states = [(a, b) for a in range(1001) for b in range(1001)]
        outcomes = pp.solve(games.TwoHeaps(1000)).outcomes(states)
        return sum(a + b for (a, b), outcome in zip(states, outcomes, strict=True) if outcome == "loss")


class Table:
    def ours():
        import subprocess

        command = [sys.executable, "-m", "perfectplay", "table", "everyday_games.py:TwoHeaps", "n=700"]
        return subprocess.run([*command, "--csv"], capture_output=True, check=True).stdout.count(b"\n") - 1

    def script():
        with open(os.devnull, "w") as file:
            writer = csv.writer(file)
            return sum(writer.writerow(row) > 0 for row in two_heap_rows(700))


class Graph:
    def ours():
        pp, games = library()
        return pp.solve(games.TwoHeaps(400)).graph().number_of_edges()

    def script():
        import networkx

        graph = networkx.DiGraph()
        for (a, b), remoteness, nim, wins in two_heap_rows(400):
            graph.add_node((a, b), label=str((a, b)), remoteness=remoteness, grundy=nim, best_moves=wins)
            for i, j in ((1, 0), (0, 1), (1, 1), (2, 0)):
                if i <= a and j <= b:
                    after = a - i, b - j
                    graph.add_edge((a, b), after, best=after in wins, labels=[str(after)], moves={after: 1})
        return graph.number_of_edges()


class Steps:
    def ours():
        pp, _ = library()
        return max(pp.distribution(pp.make("floors", n=10_000), steps=10_000, exact=False).values())

    def script():
        import numpy as np
        import scipy.sparse

        up, down = np.full(9999, 0.5), np.full(9999, 0.5)
        up[0] = down[-1] = 1
        step, chances = scipy.sparse.diags([up, down], [-1, 1]).tocsr(), np.eye(1, 10_000)[0]
        for _ in range(10_000):
            chances = step @ chances
        return chances.max()


class Endings:
    def ours():
        pp, games = library()
        ends = pp.distribution(games.Race(500), ["random", "random"], exact=False)
        return sum(chance for state, chance in ends.items() if state[0] == 1)

    def script():
        game = library()[1].Race(500, 1 / 3)
        reach, waiting, won = defaultdict(float, {game.start(): 1.0}), [(0, game.start())], 0
        while waiting:
            state = heapq.heappop(waiting)[1]
            chance, moves = reach.pop(state), game.moves(state)
            won += chance * (not moves and state[0] == 1)
            for move in moves:
                for p, after in game.transitions(state, move):
                    if after not in reach:
                        heapq.heappush(waiting, (-after[1] - after[2], after))
                    reach[after] += chance * p / len(moves)
        return won


class Compare:
    def ours():
        pp, games = library()
        return pp.compare(games.Race(300), ["optimal", "random", "first"], exact=False).values["random", "first"][0]

    def script():
        perfect, found = race_values(1 / 3), {}

        def chosen(name, a, b, worths):
            if name == "optimal":
                safe, bold = race_moves(perfect, a, b, 1 / 3)
                return worths[bold > safe]
            return {"first": worths[0], "random": sum(worths) / 2, "best response": max(worths)}[name]

        def pairing(one, other):
            def seat(name, rival):
                return functools.cache(lambda a, b: b and chosen(name, a, b, race_moves(seats[rival], a, b, 1 / 3)))

            seats = seat(one, 1), seat(other, 0)
            return seats[0](300, 300)

        names = "optimal", "random", "first", "best response"
        for one in names:
            for other in names:
                found[one, other] = pairing(one, other)
        return found["random", "first"]


SOLVES = Coins, Interval, Toss, ExactToss, ExactCycles, RichChance, Small, Sweep, Matrix
QUESTIONS = Queries, Outcomes, Table, Graph, Steps, Endings, Compare

if __name__ == "__main__":
    sys.setrecursionlimit(10**5)
    name, side, *size = sys.argv[1:]
    job = next(job for job in SOLVES + QUESTIONS if job.__name__.lower() == name)
    print(float(getattr(job, side)(*map(int, size))))
