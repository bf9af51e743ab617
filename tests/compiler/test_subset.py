"""Compiled code gives Python's result, or bails out. Each function here is run both ways."""

import functools
import itertools
import math
import operator
from fractions import Fraction
from typing import NamedTuple

import pytest
from attrs import frozen
from hypothesis import given, settings
from hypothesis import strategies as st

import perfectplay as pp

TABLE = [(1, 2), (3, 4, 5), ()]
NAMES = {1: 10, 2: 20}


class Point(NamedTuple):
    x: int
    y: int = 4

    @property
    def norm(self):
        return abs(self.x) + abs(self.y)

    def moved(self, by=1):
        return self._replace(x=self.x + by)


def digits(n):
    while n:
        n, digit = divmod(n, 10)
        yield digit


def first_even(items):
    for item in items:
        if item % 2 == 0:
            return item
    return None


def with_lists(a, b):
    items = [a, b] * 2
    alias = items
    alias += [7]
    items[1] -= 3
    items.sort(reverse=True)
    items.remove(7)
    grid = [[0] * 3 for _ in range(2)]
    grid[a % 2][b % 3] = items.pop(0)
    return [*items[::-1], *grid[0], len(alias), grid[1] == [0, 0, 0]]


def with_loops(a, b):
    total = ()
    for i in range(a, b, -2 if b < a else 3):
        if i == 1:
            continue
        if i > 6:
            break
        total += (i,)
    else:
        total += (99,)
    return total


def with_closures(a, b):
    def scaled(x, by=2):
        return x * by + a

    kind = "big" if a > b else "small"
    found = first_even((a, b))
    return [scaled(b), scaled(1, by=b), kind == "big", kind in ("small",), -1 if found is None else found, found or 5]


def with_live_lists(a, b):
    row, seen = [a, b, a + b, 1], []
    for x in reversed(row):
        row[0] += x
    for i, (x, y) in enumerate(zip(row, row[1:], strict=False)):  # noqa: RUF007
        row[i + 1] += x * y % 3
    for x, y in itertools.pairwise(row):
        row[-1] -= x
        seen.insert(a, y)
    first, *middle, last = row
    return [first, last, *middle, *seen]


FUNCTIONS = [
    with_live_lists,
    lambda a, b: [x for column in zip(*[(a, b, 1), (b, 2), (3, a, a)][: a % 4], strict=False) for x in column],
    lambda a, b: max(tuple(zip(*((a, b), (b, 1))[::-1], strict=True)), ((a, 0), (b, 0)))[1],
    lambda a, b: [x * 3 + y for x, y in itertools.product(range(a % 3), repeat=2)],
    lambda a, b: [x - y for x, y in itertools.combinations(itertools.chain((a, b), range(a % 4)), 2)],
    lambda a, b: (NAMES.get(a, b), bin(a).count("1"), max((a, b, b), key=(1, 1, 3).count)),  # noqa: FURB161, RUF100
    with_lists,
    with_loops,
    with_closures,
    lambda a, b: (a + b, a - b, a * b, -a, ~b, a & b, a | b, a ^ b, a // 4, a % 8, abs(a), a**2),
    lambda a, b: (a // b, a % b) if b else (),
    lambda a, b: (a << abs(b), a >> abs(b), a.bit_length(), b.bit_count(), math.gcd(a, b), math.isqrt(abs(a))),
    lambda a, b: (a < b <= 3, not a, a and b, a or b, min(a, b, 0), max((a, b), key=abs), math.comb(abs(a), abs(b))),
    lambda a, b: (a / 4, 1 - b * 0.125, int(a / 3), math.floor(a / 3), math.ceil(b / 3), a / 2 < b, 0.5**a),
    lambda a, b: (Fraction(a, 6) + Fraction(1, 4), 1 - pp.Rational(b, 7), Fraction(a, 3) * b, Fraction(2, 3) ** b),
    lambda a, b: (Point(a).norm, *Point(a, b).moved(2), Point(a) == (a, b), Point(y=a, x=b) < Point(a, b)),
    lambda a, b: (*TABLE[a % 3], NAMES[b % 2 + 1], a in NAMES, sum(digits(abs(a * 137))), b in range(a), b in {1, 5}),
    lambda a, b: tuple(range(9))[a:b] + (1, 2, 3, a)[b:] + tuple(sorted((b, a, 0))),
    lambda a, b: [i * x + y for i, (x, y) in enumerate(zip((a, b, 1), reversed([1, 2, b]), strict=True), 1) if x],
    lambda a, b: (
        any(x > b for x in (a, 1)),
        all(range(a, b)),
        (a, b, a).count(b),
        (1, a, b).index(b),
        len(range(a, b)),
    ),
    lambda a, b: (functools.reduce(operator.xor, (a, b, 5)), *(x * y for x, y in itertools.product((a, 1), (b, 2)))),
]


@frozen
class Probe(pp.Game):
    """The payoff at (a, b, k) is item k of the function's result."""

    function: object
    inputs: tuple
    players = 1

    def start(self):
        return (0, 0, -2)

    def moves(self, state):
        a, b, k = state
        if k == -2:
            for x, y in self.inputs:
                yield (x, y, -1)
        elif k == -1:
            for index in range(len(self.function(a, b))):
                yield (a, b, index)

    def payoffs(self, state):
        a, b, k = state
        return (self.function(a, b)[k] + 0 if k >= 0 else 0,)


def values(game, backend):
    solution = pp.solve(game, backend=backend)
    return {state: solution.value(state) for state in solution.states()}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_small_numbers(function):
    game = Probe(function, tuple(itertools.product(range(-9, 10, 2), range(-6, 12))))
    assert values(game, "compiled") == values(game, "python")


EDGES = [sign * 2**bits + step for sign in (1, -1) for bits in (0, 6, 31, 32, 53, 62, 63) for step in (-1, 0, 1)]
RISKY = [
    lambda a, b: (a + b,),
    lambda a, b: (a * b,),
    lambda a, b: (a << b % 70,),
    lambda a, b: (-a, abs(b), a >> b % 70),
    lambda a, b: (a // (b or 1), a % (b or 1)),
    lambda a, b: (a ** (b % 4),),
    lambda a, b: (a / 1 > b, sum((a, b))),
    lambda a, b: (Fraction(a, 3) - Fraction(1, b or 1),),
]


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 2)
@given(st.sampled_from(RISKY), st.sampled_from(EDGES), st.sampled_from(EDGES))
def test_large_numbers_are_right_or_refused(function, a, b):
    game = Probe(function, ((a, b),))
    try:
        compiled = values(game, "compiled")
    except pp.RulesError as error:
        assert max(abs(a), abs(b)) > 2**30 or "64 bits" in str(error)
        assert "cannot be compiled" in str(error)
    else:
        assert compiled == values(game, "python")


def test_super_and_private_methods():
    class Doubled(Probe):
        def __twice(self, x):
            return 2 * x

        def payoffs(self, state):
            return (self.__twice(super().payoffs(state)[0]),)

    assert pp.solve(Doubled(with_loops, ((1, 2),)), backend="compiled").value() == (198,)
