"""Ordinary code that is easy to compile to another result. Each must give Python's, or be refused."""

import bisect
import dataclasses
import enum
import functools
import itertools
import math
from collections import Counter, defaultdict, deque
from typing import NamedTuple

import networkx as nx
import numpy as np
import pytest

import perfectplay as pp
from perfectplay.errors import NotCompilableError
from support.compiled import Compiled, same

RING, WORD, MISSING, ROW = nx.cycle_graph(5), "abba", object(), (1, 2, 3)
SHARED, BYTES = [1, 2], np.array([100, 27], np.int8)


class Side(enum.IntFlag):
    N = 1
    S = 2
    E = 4


class Span(NamedTuple):
    low: int
    high: int

    def __contains__(self, x):
        return self.low <= x <= self.high


def a_collection_with_its_own_contains(n, _):
    return (n, n - 1) in RING.edges


def extend_reads_its_list(n, _):
    seen = []
    seen.extend(x for x in (n, n + 1, n) if x not in seen)
    return seen


def draw(deck):
    return deck.pop()


def an_index_is_evaluated_once(n, _):
    counts, deck = [0, 0, 0], [0, n, 2]
    counts[draw(deck)] += 1
    return counts, deck


def zip_is_lazy(n, _):
    row = [n, 1, 1, 1]
    for i, seeds in zip(range(2, -1, -1), reversed(row), strict=False):
        row[i] += seeds
    return row


def combinations_copies_at_once(n, _):
    row = [n, 2]
    pairs = itertools.combinations(row, 2)
    row.append(3)
    return sum(x * y for x, y in pairs)


def a_stepped_slice_of_text(n, _):
    return WORD[::-1] == WORD, WORD[n::2]


def an_inverted_flag(n, _):
    return int(~(Side.N if n else Side.S))


def the_ceiling_of_a_rational(n, _):
    return int(math.ceil(pp.Rational(n, 7)) / 49 * 49)


def a_sentinel_is_not_none(n, _):
    return (MISSING if n else None) is MISSING


def a_method_is_true(n, _):
    key = ROW.count
    return key(n) if key else 0


def empty_board():
    return [[0] * 2 for _ in range(2)]


def a_helpers_fresh_list_is_changed(a, b):
    first, second = empty_board(), empty_board()
    first[a % 2][b % 2] = 5
    return first, second


def lenient(n):
    try:
        return [[12 // n]]
    except ZeroDivisionError:
        return [[]]


def a_callbacks_result_is_mutated(a, b):
    first = lenient(a)
    first[0].append(b)
    return first, lenient(a)


def the_one_item_of_a_set_that_fits(a, b):
    return next((x for x in {8 * a, 8 * a + 8, 8 * a + 16} if x % 24 == 0), None), sum({a, b, 16}), max({a, b, 8})


def a_closure_sees_later_values(a, b):
    scaled = (x * a for x in (1, b))
    a += 1
    return list(scaled)


def a_large_helper(n):
    return n**40 % 1009


def overflow_inside_a_helper(a, b):
    return a_large_helper(a + b)


def large_collections(a, b):
    """On both sides of the sizes at which a table gets an index, and a sort merges."""
    items = [(37 * k + b) % 101 for k in range((5, 9, 64, 300)[a])]
    left, queue, counts = set(items), deque(items), Counter(items)
    for item in items[::3]:
        left.discard(item)
        left.add(item + 50 * b)
        queue.append(queue.popleft() + (item + 1 in left))
    counts -= Counter(items[::2])
    return sorted(items, key=lambda x: x % 7, reverse=b > 1), sorted(left), list(queue), counts, max(*left, 0)


class Way(tuple, enum.Enum):
    NORTH = (0, 1)


@dataclasses.dataclass
class Health:
    points: int

    def __setattr__(self, name, value):
        object.__setattr__(self, name, max(value, 0))


def health_after(harm):
    return Health(1 - harm).points


@dataclasses.dataclass(frozen=True, slots=True)
class Domino:
    ends: tuple

    def __post_init__(self):
        object.__setattr__(self, "ends", tuple(sorted(self.ends)))


BLANKING = defaultdict(lambda: None, {97: 98})

MUST_COMPILE = [
    lambda a, b: (str(int(BYTES[a % 2] > b)), (BYTES[a % 2] > b).item(), (a, b) == Way.NORTH, health_after(a)),
    lambda a, b: ("ax" * a).translate(BLANKING),
    large_collections,
    lambda a, b: Domino((a, b)),
    lambda a, b: sorted(map(frozenset, [(a, b, 9), [a], [b]])),
    lambda a, b: [(key, len(list(run))) for key, run in itertools.groupby([a, b, 1, 1, a])],
    a_collection_with_its_own_contains,
    extend_reads_its_list,
    an_index_is_evaluated_once,
    zip_is_lazy,
    combinations_copies_at_once,
    a_stepped_slice_of_text,
    an_inverted_flag,
    the_ceiling_of_a_rational,
    a_sentinel_is_not_none,
    a_method_is_true,
    a_helpers_fresh_list_is_changed,
    a_callbacks_result_is_mutated,
    the_one_item_of_a_set_that_fits,
    a_closure_sees_later_values,
    overflow_inside_a_helper,
    lambda a, b: (2**-b, a**0, a * 1.0 // 2, f"{a:03}|{b}", int(f"-{a}")),
]


@pytest.mark.parametrize("function", MUST_COMPILE)
def test_pythons_result(function):
    compiled = Compiled(function)
    for a, b in itertools.product(range(4), repeat=2):
        assert same(compiled(a, b), function(a, b))


@functools.cache
def kept(n):
    return [n]


def changes_a_cached_list(a, b):
    kept(a).append(b)
    return a


def changes_a_global_through_an_alias(a, b):
    row = SHARED if a else []
    row.append(b)
    return a


def fill(row, n):
    try:
        row.append(n)
    finally:
        pass
    return n


def a_helper_outside_the_subset_changes_its_argument(a, b):
    row = [a]
    return fill(row, b) + len(row)


def first_of(items):
    try:
        return next(iter(items))
    except StopIteration:
        return None


def lowest_of(items):
    try:
        return set(items).pop()
    except KeyError:
        return None


def is_full_after(board, cell):
    board[cell] = 1
    return bool(board.all())


def a_helper_changes_a_fresh_array(a, b):
    return is_full_after(np.zeros(2, int), a)


@dataclasses.dataclass
class Tally:
    count: int

    def bumped(self):
        self.count += 1
        return self.count


def a_helper_changes_a_record(a, b):
    tally = Tally(0)
    return tally.bumped() + tally.count + a


def are_one(rows):
    try:
        return rows[0] is rows[1]
    except IndexError:
        return False


def a_helper_is_given_one_list_twice(a, b):
    return are_one([[a]] * 2)


def the_last_of_a_set_wins(a, b):
    for x in {8 * a, 16 * b + 64}:
        last = x
    return last


def zips_two_generators_over_a_list_that_changes(a, b):
    row = [a, b, 1]
    for x, y in zip((x for x in row), reversed(row), strict=False):
        row[0] += x + y
    return row


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda n, _: next([n]), "no iterator"),
        (lambda a, b: a in Span(1, b), "gives a Span"),
        (lambda a, b: [a * 1.0, math.nan][b], "not a number"),
        (lambda a, b: BYTES[a] * 5, "wrap round"),
        (lambda a, b: list({8 * a, 16 + 8 * b}), "order of a set"),
        (lambda a, b: max({8 * a, 16 + 8 * b}, key=lambda x: x % 8), "tie"),
        (lambda a, b: sum(x / 10 for x in {a, b + 5, 8}), "order of a set"),
        (lambda a, b: first_of({8 * a, 16 + 8 * b}), "`try`"),
        (lambda a, b: [{a}, {b}, {a, b}].sort(), "sorting of set"),
        (lambda a, b: lowest_of(frozenset([8 * a, 16 * b]) | {32}), "`try`"),
        (lambda a, b: list(itertools.islice(range(5), a, -b)), "islice"),
        (a_helper_changes_a_fresh_array, "change to an item"),
        (a_helper_changes_a_record, "assignment to `self.count`"),
        (a_helper_is_given_one_list_twice, "two places"),
        (lambda a, b: len(deque([a, b], maxlen=1)), "maxlen"),
        (lambda a, b: (a + 1000) is (b + 1000), "`is`"),
        (the_last_of_a_set_wins, "order of a set"),
        (changes_a_cached_list, "shared"),
        (changes_a_global_through_an_alias, "outlives the call"),
        (a_helper_outside_the_subset_changes_its_argument, "`try`"),
        (zips_two_generators_over_a_list_that_changes, "zip"),
    ],
)
def test_refused(function, reason):
    with pytest.raises(NotCompilableError, match=reason):
        Compiled(function)(1, 1)
    assert SHARED == [1, 2]


@pytest.mark.parametrize("row", [[2, 3, 3, 5, 7], (5, 1, -4, 3), ()])
def test_bisection_is_pythons_even_if_the_items_are_not_sorted(row):
    def places(a, b):
        return bisect.bisect(row, a), bisect.bisect_left(row, a, b), bisect.bisect_left(row, a, key=abs)

    compiled = Compiled(places)
    assert all(compiled(a, b) == places(a, b) for a in range(-5, 9) for b in range(7))
    assert not compiled._workspace.build.callbacks


def test_a_modular_power_is_left_to_the_interpreter_only_if_it_is_unusual():
    def power(a, b):
        return pow(-(10**17) - 3, a, b)

    compiled = Compiled(power)
    assert all(compiled(a, b) == power(a, b) for a in (0, 1, 6, 10**18) for b in (1, 2, 10**9 + 7, 2**31))
    assert not compiled._workspace.build.callbacks
    assert all(compiled(a, b) == power(a, b) for a, b in [(5, 2**61 - 1), (-1, 10**9 + 7), (3, -7)])


def test_a_table_of_texts_keeps_every_code_point():
    rows = [f"{n}\0é\ud800\udc00\U0010ffff"[: n % 9] for n in range(300)]

    def letter(a, b):
        return (len(rows[a]), ord(rows[a][b])) if b < len(rows[a]) else (len(rows[a]), -1)

    compiled = Compiled(letter)
    assert all(compiled(a, b) == letter(a, b) for a in range(0, 300, 7) for b in range(8))
    assert not compiled._workspace.build.callbacks
