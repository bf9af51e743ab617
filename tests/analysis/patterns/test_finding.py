"""The search for a rule, on tables that a naive solver makes from textbook games."""

import pickle
import random
from functools import cache
from itertools import combinations, count, product
from math import isqrt

import pytest

from perfectplay.analysis.patterns import Cases, TooFewCasesError, find_rule
from perfectplay.runtime.progress import Monitor


def solve(moves, rows, kind):
    """Return the nim-value of each row, or 1 for a win and 0 for a loss."""

    @cache
    def value(row):
        after = {value(move if isinstance(move, tuple) else (move,)) for move in moves(*row)}
        if kind == "value":
            return next(k for k in count() if k not in after)
        return int(0 in after or (kind == "misere" and not after))

    return [value(row) for row in rows]


def line(stop, start=0):
    return [(n,) for n in range(start, stop)]


def grid(stop, width=2, start=0):
    return list(product(range(start, stop), repeat=width))


def ragged(stop):
    return [row for width in range(5) for row in grid(stop, width, 1)]


def strip(stop, coins=4):
    return list(combinations(range(stop), coins))


def subtract(*takes):
    return lambda n: [n - take for take in takes if take <= n]


def up_to_half(n):
    return range(n - n // 2, n)


def divisor(n):
    return [n - k for k in range(1, n) if n % k == 0]


def squares(n):
    return [n - k * k for k in range(1, isqrt(n) + 1)]


def nim(*heaps):
    return [heaps[:i] + (left,) + heaps[i + 1 :] for i, heap in enumerate(heaps) for left in range(heap)]


def moore(*heaps):
    return {second for first in nim(*heaps) for second in [first, *nim(*first)]}


def staircase(*steps):
    return [
        tuple(coins - k * (j == i) + k * (j == i - 1) for j, coins in enumerate(steps))
        for i in range(len(steps))
        for k in range(1, steps[i] + 1)
    ]


def dollar(*coins):
    return [
        coins[:i] + (x,) + coins[i + 1 :] for i, at in enumerate(coins) for x in range(coins[i - 1] + 1 if i else 0, at)
    ]


def queen(a, b):
    return nim(a, b) + [(a - k, b - k) for k in range(1, min(a, b) + 1)]


def king(a, b):
    return [(x, y) for x, y in [(a - 1, b), (a, b - 1), (a - 1, b - 1)] if min(x, y) >= 0]


def knight(a, b):
    return [(x, y) for x, y in [(a - 2, b + 1), (a - 2, b - 1), (a + 1, b - 2), (a - 1, b - 2)] if min(x, y) >= 0]


def euclid(a, b):
    return [(x, b) for x in range(a - b, 0, -b)] + [(a, y) for y in range(b - a, 0, -a)]


def boxes(*chips):
    return [(k, n - k) for n in chips for k in range(1, n)]


def chocolate(a, b):
    return [row for row in nim(a, b) if all(row)]


def bachet(n, k):
    return [(n - take, k) for take in range(1, min(n, k) + 1)]


def up_to_double(n, most):
    return [(n - take, 2 * take) for take in range(1, min(n, most) + 1)]


def divide(n):
    return [k for k in range(1, n) if n % k == 0]


def split_values(stop, options):
    """Return the nim-values of heaps, each of whose options is a list of heaps."""
    values = []
    for n in range(stop):
        after = {values[a] ^ values[b] for a, b in options(n)}
        values.append(next(k for k in count() if k not in after))
    return values


def find(rows, values, kind="outcome", names=None):
    is_tuple = len(rows[-1]) > 3
    names = names or (["heaps"] if is_tuple else "n" if len(rows[0]) == 1 else "abc"[: len(rows[0])])
    rule = find_rule(Cases(names, rows, values, kind != "value", is_tuple), Monitor())
    if rule:
        assert [rule(row) for row in rows] == list(values)
        assert_source_agrees(rule, rows[:200] + [tuple(n * 10**17 + n + 1 for n in row) for row in rows[-3:]])
        assert pickle.loads(pickle.dumps(rule)) == rule
    return rule


def assert_source_agrees(rule, rows):
    scope = {}
    exec(rule.source, scope)
    function = scope["outcome" if rule.is_outcome else "nim_value"]
    for row in rows:
        expected = ("loss", "win")[rule(row)] if rule.is_outcome else rule(row)
        assert (function(row) if rule.is_tuple else function(*row)) == expected


LOSES, VALUE = "the mover loses exactly when ", "the nim-value is "
GAMES = {
    "divisor": (divisor, line(40, 1), "outcome", "the mover wins exactly when n is even"),
    "divisor-value": (divisor, line(100, 1), "value", VALUE + "the exponent of 2 in n"),
    "subtraction": (subtract(1, 3, 4), line(60), "outcome", LOSES + "n % 7 is in {0, 2}"),
    "subtraction-value": (subtract(1, 3, 4), line(60), "value", VALUE + "(0, 1, 0, 1, 2, 3, 2)[n % 7]"),
    "subtraction-misere": (subtract(1, 2, 3), line(60), "misere", LOSES + "n % 4 == 1"),
    "subtraction-long": (subtract(25), line(400), "outcome", LOSES + "n % 50 < 25"),
    "subtraction-spaced": (subtract(1, 30), line(300), "outcome", LOSES + "n % 31 is even and n % 31 < 29"),
    "overshoot": (lambda n: range(n - 3, n) if n > 0 else [], line(101, -2), "outcome", LOSES + "n % 4 == 0 or n <= 0"),
    "half": (up_to_half, line(301, 1), "outcome", LOSES + "n + 1 is a power of 2"),
    "half-value": (up_to_half, line(301, 1), "value", VALUE + "g(n), where g(1) = 0, g(2n) = n and g(2n+1) = g(n)"),
    "half-misere": (up_to_half, line(301, 1), "misere", LOSES + "the odd part of (n + 1) == 3"),
    "most": (lambda n: range(n // 2 + 1) if n else [], line(300), "value", VALUE + "the bit length of n"),
    "any": (range, line(100), "outcome", LOSES + "n == 0"),
    "divide": (divide, line(200, 1), "value", VALUE + "the number of prime factors of n (with repeats)"),
    "bachet": (bachet, list(product(range(60), range(1, 9))), "outcome", LOSES + "a % (b + 1) == 0"),
    "fibonacci": (
        up_to_double,
        grid(60, 2, 1),
        "outcome",
        LOSES + "b < the least term in the Zeckendorf representation of a",
    ),
    "between": (
        lambda n, least, most: [(n - take, least, most) for take in range(least, min(n, most) + 1)],
        list(product(range(50), range(1, 5), range(4, 9))),
        "outcome",
        LOSES + "a % (b + c) < b",
    ),
    "nim": (nim, grid(8, 3), "outcome", LOSES + "a ^ b ^ c == 0"),
    "nim-misere": (
        nim,
        grid(8, 3),
        "misere",
        LOSES + "a ^ b ^ c == 0, except that this is reversed when max(a, b, c) <= 1",
    ),
    "nim-five": (nim, grid(5, 5), "value", VALUE + "the xor of heaps"),
    "nim-ragged": (
        nim,
        ragged(6),
        "misere",
        LOSES + "the xor of heaps == 0, except that this is reversed when the maximum of heaps <= 1",
    ),
    "moore": (
        moore,
        grid(5, 4),
        "outcome",
        LOSES + "the number of 1 bits of heaps in each binary place is a multiple of 3",
    ),
    "staircase": (staircase, grid(4, 4), "value", VALUE + "the xor of heaps[0::2]"),
    "dollar": (dollar, strip(13), "outcome", LOSES + "(heaps[1] - heaps[0] - 1) ^ (heaps[3] - heaps[2] - 1) == 0"),
    "queen": (queen, grid(40), "outcome", LOSES + "min(a, b) == floor(abs(a - b) * the golden ratio)"),
    "queen-misere": (
        queen,
        grid(40),
        "misere",
        LOSES + "min(a, b) == floor(abs(a - b) * the golden ratio), except that the mover loses when (a, b) is in "
        "{(0, 1), (1, 0), (2, 2)} and wins when (a, b) is in {(0, 0), (1, 2), (2, 1)}",
    ),
    "king": (king, grid(16), "outcome", LOSES + "a and b are both even"),
    "king-value": (king, grid(16), "value", VALUE + "2 * (min(a, b) % 2) + (a + b) % 2"),
    "knight": (knight, grid(24), "outcome", LOSES + "a % 4 is in {0, 1} and b % 4 is in {0, 1}"),
    "euclid": (euclid, grid(30, 2, 1), "outcome", LOSES + "max(a, b) < the golden ratio * min(a, b)"),
    "euclid-value": (euclid, grid(30, 2, 1), "value", VALUE + "abs(a - b) * (a + b) // (a * b)"),
    "boxes": (boxes, grid(30, 2, 1), "outcome", LOSES + "a and b are both odd"),
    "boxes-value": (boxes, grid(30, 2, 1), "value", VALUE + "the exponent of 2 in (((a - 1) | (b - 1)) + 1)"),
    "chocolate": (chocolate, grid(16, 2, 1), "value", VALUE + "(a - 1) ^ (b - 1)"),
}


@pytest.mark.quick_cases("divisor", "half", "boxes", "nim-misere")
@pytest.mark.parametrize("name", GAMES)
def test_a_textbook_game_gets_its_rule(name):
    moves, rows, kind, sentence = GAMES[name]
    assert str(find(rows, solve(moves, rows, kind), kind)) == sentence


@pytest.mark.parametrize(("moves", "condition"), [(nim, "s[0] == s[1]"), (king, "s[0] and s[1] are both even")])
def test_the_numbers_of_a_pair_are_named(moves, condition):
    rows = grid(16)
    assert str(find_rule(Cases(["s"], rows, solve(moves, rows, "outcome"), True, True), Monitor())) == LOSES + condition


def test_lasker_has_an_arithmetic_period():
    values = split_values(121, lambda n: [(k, 0) for k in range(n)] + [(k, n - k) for k in range(1, n)])
    rule = find(line(121), values, "value")
    assert (
        str(rule)
        == VALUE + "n - 1 if n % 4 == 0, n + 1 if n % 4 == 3, and otherwise n, except that it is 0 when n == 0"
    )
    assert (rule((10**18,)), rule.period) == (10**18 - 1, None)


def test_no_value_is_made_up_for_a_residue_that_no_case_has():
    rows = [(n,) for n in range(300) if n % 7 != 5]
    assert find(rows, [(0, 1, 0, 1, 2, 3, 2)[n % 7] for (n,) in rows], "value") is None


def test_kayles_has_a_period_with_exceptions():
    values = split_values(400, lambda n: [(k, n - take - k) for take in (1, 2) for k in range(n - take + 1)])
    rule = find(line(200), values[:200], "value")
    assert rule.period == (71, 12)
    assert [rule(row) for row in line(400)] == values


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "rows", "kind"),
    [
        (lambda n: 2 * n + 1 - n.bit_count() % 2, line(64), "value"),  # Mock Turtles.
        (lambda n: n & -n, line(64, 1), "value"),  # Ruler.
        (lambda n: int(n not in (2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610, 987)), line(100, 2), "outcome"),
        (lambda n: int(n < 2 or any(n % k == 0 for k in range(2, n))), line(100), "outcome"),
        (lambda a, b: (a * b + a) % 3, grid(20), "value"),
        (lambda a, b: int((a + b) & a == 0), grid(20), "outcome"),
        (lambda a, b: int((a * a + b) & a == 0), grid(20), "outcome"),
        (lambda a, b: int(a == b or (a % 2 and b % 3 == 0)), grid(20), "outcome"),
        (lambda a, b, c: int(a % 2 or b % 2 or c % 2), grid(8, 3), "outcome"),
        (lambda a, b: (0, 1, 0, 1, 2, 3, 2)[a % 7] ^ (0, 1, 0, 1, 2, 3, 2)[b % 7], grid(40), "value"),
    ],
)
def test_a_rule_holds_at_ten_times_the_size(function, rows, kind):
    rule = find(rows, [function(*row) for row in rows], kind)
    larger = [tuple(10 * n + n % 7 for n in row) for row in rows]
    assert [rule(row) for row in larger] == [function(*row) for row in larger]


@pytest.mark.parametrize("base", [2**31 - 20, 2**63 - 20, 10**30])
def test_large_numbers_do_not_overflow(base):
    rows = [(base + n, k) for n in range(40) for k in range(1, 6)]
    assert str(find(rows, [n % (k + 1) for n, k in rows], "value")) == VALUE + "a % (b + 1)"


@pytest.mark.parametrize(
    "names", [("min", "abs"), ("class", "a b"), ("{0}", "1"), ("a-", "a+"), ("ﬁ", "fi"), ("isqrt", "")]
)
def test_any_names_stay_text_in_the_sentence_and_are_safe_in_the_source(names):
    rows = grid(20)
    rule = find(rows, solve(queen, rows, "outcome"), names=names)
    assert f"min({names[0]}, {names[1]})" in str(rule)


@pytest.mark.slow
def test_taking_squares_has_no_short_rule():
    assert find(line(2001), solve(squares, line(2001), "outcome")) is None


@pytest.mark.parametrize(
    "values",
    [
        [0, 1] * 3,
        [0, 1] * 6,
        [1] * 20,
        [int(n not in (0, 2, 7, 29)) for n in range(300)],  # The losses may only be getting sparse.
        solve(squares, line(25), "outcome"),  # So far, the losses are 0 and 2 modulo 5.
    ],
)
def test_too_few_cases_are_told_from_no_rule(values):
    with pytest.raises(TooFewCasesError, match="too few"):
        find(line(len(values)), values)


def test_cases_that_differ_only_in_an_ignored_field_are_no_more_evidence():
    rows = list(product(range(6), range(50)))
    with pytest.raises(TooFewCasesError):
        find(rows, [a % 2 for a, _ in rows])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_random_outcomes_get_no_rule(seed):
    generator = random.Random(seed)
    rows = generator.choice([line(16), line(30), line(60), line(200), grid(5), grid(8), grid(4, 3)])
    bias = generator.choice([0.5, 0.3, 0.1, 0.85])
    try:
        rule = find(rows, [int(generator.random() < bias) for _ in rows])
    except TooFewCasesError:
        rule = None
    assert rule is None
