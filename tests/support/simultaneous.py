"""Simultaneous games whose values are known, and independent solvers to compare with."""

import itertools
import random
from fractions import Fraction

import numpy as np
from attrs import frozen

import perfectplay as pp
from perfectplay.solvers.results import as_fractions
from support.naive import best_deviation, exactly
from support.tables import Table


class Morra(pp.SimultaneousGame):
    def start(self):
        return None

    def moves(self, shown, player):
        return [] if shown else [1, 2]

    def payoffs(self, shown):
        won = sum(shown) * (-1) ** sum(shown)
        return won, -won


class MorraWithGuess(Morra):
    def moves(self, shown, player):
        return [] if shown else list(itertools.product((1, 2), (1, 2)))

    def payoffs(self, shown):
        (first, first_guess), (second, second_guess) = shown
        won = (first + second) * ((first_guess == second) - (second_guess == first))
        return won, -won


@frozen
class Inspection(pp.SimultaneousGame):
    periods: int

    def start(self):
        return self.periods

    def moves(self, left, player):
        if isinstance(left, str):
            return []
        return [True] if left == 1 else [True, False]

    def play(self, left, acts):
        return left - 1 if not any(acts) else "caught" if all(acts) else "free"

    def payoffs(self, end):
        return (1, 0) if end == "free" else (0, 1)


@frozen
class DoubleScissors(pp.SimultaneousGame):
    def start(self):
        return (0, 0)

    def moves(self, score, player):
        return [] if 2 in score else ["R", "P", "S", "D"]

    def play(self, score, throws):
        first, second = throws
        if {first, second} == {"S", "P"}:
            return (2, 0) if first == "S" else (0, 2)
        wins = {"RS", "PR", "DS", "DP", "RD"}
        return score[0] + (first + second in wins), score[1] + (second + first in wins)

    def payoffs(self, score):
        return (1, 0) if score[0] == 2 else (0, 1)

    def endless_payoffs(self):
        return Fraction(1, 2), Fraction(1, 2)


STEPS = {"N": (-1, 0), "S": (1, 0), "E": (0, 1), "W": (0, -1), "stand": (0, 0)}


@frozen
class Soccer(pp.SimultaneousGame):
    """Littman's game. A state is both cells and who has the ball, or else player 0's result."""

    rows: int = 4
    columns: int = 5

    def start(self):
        return (2, 3), (1, 1), 0

    def moves(self, state, player):
        return [] if isinstance(state, int) else list(STEPS)

    def transitions(self, state, joint_move):
        for order in ((0, 1), (1, 0)):
            yield Fraction(1, 2), self.after(state, joint_move, order)

    def after(self, state, joint_move, order):
        cells, ball = list(state[:2]), state[2]
        for player in order:
            down, right = STEPS[joint_move[player]]
            row, column = cells[player][0] + down, cells[player][1] + right
            if player == ball and 0 < row < self.rows - 1 and column in (-1, self.columns):
                return 1 if column < 0 else -1
            if (row, column) == cells[1 - player]:
                ball = 1 - player
            elif 0 <= row < self.rows and 0 <= column < self.columns:
                cells[player] = row, column
        return cells[0], cells[1], ball

    def rewards(self, state, joint_move, after):
        return (after, -after) if isinstance(after, int) else (0, 0)


@frozen
class HideOrRun(pp.SimultaneousGame):
    def start(self):
        return "hidden"

    def moves(self, state, player):
        return [["hide", "run"], ["wait", "throw"]][player] if state == "hidden" else []

    def play(self, state, joint_move):
        return {("hide", "wait"): "hidden", ("run", "throw"): "hit"}.get(joint_move, "home")

    def payoffs(self, state):
        return (1, -1) if state == "home" else (0, 0)


@frozen
class Listed(pp.SimultaneousGame):
    """By state: its rows and columns, its cells' branches as (probability, next state, reward), and its payoff.

    A state with no rows and no columns is chance's if it has a cell. The players' payoffs add up to `total`.
    """

    states: tuple
    endless: int = 0
    total: int = 0

    def start(self):
        return 0

    def is_chance(self, state):
        rows, columns, cells, _ = self.states[state]
        return rows == columns == 0 and len(cells) > 0

    def moves(self, state, player):
        return range(self.states[state][player])

    def branches(self, state, joint_move):
        _, columns, cells, _ = self.states[state]
        if joint_move is None:
            return cells[0]
        return cells[(joint_move[0] or 0) * max(columns, 1) + (joint_move[1] or 0)]

    def transitions(self, state, joint_move):
        return [(chance, after) for chance, after, _ in self.branches(state, joint_move)]

    def rewards(self, state, joint_move, after):
        paid = sum(reward for _, target, reward in self.branches(state, joint_move) if target == after)
        return paid, -paid

    def payoffs(self, state):
        return self.states[state][3], self.total - self.states[state][3]

    def endless_payoffs(self):
        return self.endless, self.total - self.endless


def random_game(seed, size=6, *, cycles=False, rewards=True, widest=4):
    """Small numbers and few next states make many matrices degenerate."""
    source, ends = random.Random(seed), 3

    def cell(state):
        targets = range(0 if cycles else state + 1, size + ends)
        chosen = source.sample(targets, source.choice([1, 1, 1, 2, 3]))
        weights = [source.randint(1, 3) for _ in chosen]
        return tuple(
            (Fraction(weight, sum(weights)), after, source.choice([0, 0, 1, -1, 2]) * rewards)
            for weight, after in zip(weights, chosen, strict=True)
        )

    def inner(state):
        rows, columns = (source.choice([0, 1, 2, 2, *range(2, widest + 1)]) for _ in range(2))
        return rows, columns, tuple(cell(state) for _ in range(max(rows, 1) * max(columns, 1))), 0

    states = [*map(inner, range(size)), *((0, 0, (), source.randint(-2, 2)) for _ in range(ends))]
    return Listed(tuple(states), source.randint(-1, 1), source.choice([0, 0, 1]))


def highs_value(matrix):
    from scipy.optimize import linprog

    # Its tolerances are absolute, so the entries are put between 0 and 1.
    (rows, columns), least, scale = np.shape(matrix), np.min(matrix), np.ptp(matrix) or 1
    found = linprog(
        [0] * rows + [-1],
        A_ub=np.column_stack([(least - np.array(matrix, float).T) / scale, np.ones(columns)]),
        b_ub=np.zeros(columns),
        A_eq=[[1] * rows + [0]],
        b_eq=[1],
        bounds=[(0, None)] * rows + [(None, None)],
        method="highs",
    )
    return least - found.fun * scale


def shapley_value(game, state, value_of, discount=1):
    """Player 0's, by HiGHS, from the values of the next states."""

    def worth(joint_move, factor):
        return sum(
            float(chance) * (float(game.rewards(state, joint_move, after)[0]) + factor * float(value_of(after)))
            for chance, after in game.transitions(state, joint_move)
        )

    if game.is_chance(state):
        return worth(None, 1)
    rows, columns = (list(game.moves(state, player)) for player in (0, 1))
    if not rows and not columns:
        return float(game.payoffs(state)[0])
    return highs_value([[worth((row, column), discount) for column in columns or [None]] for row in rows or [None]])


def gains_against(game, solution, exact="auto"):
    """By seat: how much less than the value the solution's mixed strategy gets against a best response."""
    responses = [pp.best_response(game, 1 - seat, [solution, solution], exact=exact) for seat in (0, 1)]
    return [
        float(solution.value()[seat] - response.value()[seat]) - response.error_bound
        for seat, response in enumerate(responses)
    ]


def guarantees(game, solution, player):
    """For a small `Listed` game: by solved state, the least that the player's mixed strategy gets in any case."""
    known, rival = set(solution.states()), 1 - player

    def options(state):
        if state not in known:
            return ()
        if game.is_chance(state):
            return (
                tuple(
                    (chance, after, game.rewards(state, None, after)) for chance, after in game.transitions(state, None)
                ),
            )
        mixed = {move: exactly(weight) for move, weight in solution.policy(state, player).items()}
        responses = list(game.moves(state, rival)) or [None] * bool(mixed)
        mixed = {move: weight / sum(mixed.values()) for move, weight in mixed.items()} or {None: 1}
        return tuple(
            tuple(
                (weight * chance, after, game.rewards(state, joint_move, after))
                for move, weight in mixed.items()
                for joint_move in [(response, move) if player else (move, response)]
                for chance, after in game.transitions(state, joint_move)
            )
            for response in responses
        )

    states = range(len(game.states))
    fixed = Table(
        2, (rival,) * len(states), tuple(map(options, states)), tuple(map(game.payoffs, states)), game.endless_payoffs()
    )
    best = best_deviation(fixed, {}, rival)
    return {state: game.total - best[state] for state in known}


@frozen
class InTurns(pp.SimultaneousGame):
    """A `Table` for two players, rewritten in this class."""

    table: Table

    def start(self):
        return 0

    def is_chance(self, state):
        return self.table.turn(state) == pp.CHANCE

    def moves(self, state, player):
        return self.table.moves(state) if self.table.turn(state) == player else ()

    def own(self, state, joint_move):
        return None if joint_move is None else joint_move[self.table.turn(state)]

    def transitions(self, state, joint_move):
        return self.table.transitions(state, self.own(state, joint_move))

    def rewards(self, state, joint_move, after):
        return self.table.rewards(state, self.own(state, joint_move), after)

    def payoffs(self, state):
        return self.table.payoffs(state)

    def endless_payoffs(self):
        return self.table.endless_payoffs()


@frozen
class Race(pp.SimultaneousGame):
    """Rock, paper, scissors to `goal` points. A tie is replayed, and rock wins two points with the chance `bonus`.

    A state's third item turns the moves round, which `canonical` undoes.
    """

    goal: int = 3
    bonus: Fraction = Fraction(1, 2)

    def start(self):
        return 0, 0, 1

    def moves(self, state, player):
        return [] if max(state[:2]) >= self.goal else [(move + state[2]) % 3 for move in range(3)]

    def transitions(self, state, joint_move):
        first, second, turned = state
        for chance, more in ((1 - self.bonus, 0), (self.bonus, 1)):
            gains = [
                (1 + more * (joint_move[own] == 0)) * ((joint_move[own] - joint_move[1 - own]) % 3 == 1)
                for own in (0, 1)
            ]
            yield chance, (first + gains[0], second + gains[1], (turned + joint_move[0]) % 3)

    def payoffs(self, state):
        return (1, -1) if state[0] > state[1] else (-1, 1)

    def canonical(self, state):
        return state[0], state[1], 0

    def layer(self, state):
        return state[0] + state[1]


def matrix_of_shape(seed, shape):
    """Return a matrix of floats, of one of eight kinds, most of which are degenerate or ill-conditioned."""
    source, (rows, columns) = np.random.default_rng(seed), shape
    plain, few = source.normal(size=(rows, columns)), source.integers(-1, 2, (rows, columns)).astype(float)
    kinds = [
        plain,
        few,
        few[source.integers(0, rows, rows)][:, source.integers(0, columns, columns)],  # With repeats.
        source.integers(-2, 3, (rows, 2)) @ source.integers(-2, 3, (2, columns)).astype(float),  # Of rank 2.
        few + 1e-12 * plain,
        1e6 + few,
        plain * 10.0 ** source.integers(-8, 9, (rows, columns)),
        1 / (1 + np.add.outer(np.arange(rows), np.arange(columns))) * (-1) ** np.arange(rows)[:, None],
    ]
    return kinds[seed % len(kinds)]


def guaranteed(matrix, profile):
    """Return exactly the least that the first strategy gets, and the most that the second concedes."""
    first, second = profile
    assert sum(first.values()) == sum(second.values()) == 1
    assert min(*first.values(), *second.values()) > 0
    entries = as_fractions(matrix)
    low = min(sum(weight * entries[row] for row, weight in first.items()))
    return low, max(sum(weight * entries[:, column] for column, weight in second.items()))
