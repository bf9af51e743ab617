"""Compiled code gives Python's result or bails out, where sets have an order and where something outlives a call."""

import functools
import heapq
import itertools
import random
from collections import defaultdict
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

import perfectplay as pp
from perfectplay.errors import NotCompilableError
from support.compiled import Compiled

pytestmark = pytest.mark.filterwarnings("ignore::perfectplay.statespace.backends.InterpretedWarning")


def assert_compiles(function, *cases):
    compiled = Compiled(function)
    assert [compiled(*case) for case in cases] == [function(*case) for case in cases]


def assert_refused(function, reason, case=(1, 1)):
    with pytest.raises(NotCompilableError, match=reason):
        Compiled(function)(*case)


# Defaultdicts that outlive a call.


def seen(table):
    try:
        return len(table)
    finally:
        pass


@pytest.mark.parametrize(
    "read",
    [
        lambda table, n: n in table,
        lambda table, n: len(table),
        lambda table, n: table.get(7, -1),
        *(
            pytest.param(read, marks=pytest.mark.slow)
            for read in (
                lambda table, n: bool(table),
                lambda table, n: sum(key for key in table),
                lambda table, n: max(table),
                lambda table, n: len(table.items()),
                lambda table, n: len(dict(table)),
                lambda table, n: table == {5: n},
                lambda table, n: seen(table),
            )
        ),
    ],
)
@pytest.mark.parametrize("is_nested", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_key_that_a_look_up_adds_may_not_be_seen(read, is_nested):
    tables = [defaultdict(int, {5: 1}), defaultdict(int, {5: 2})]
    first = tables[0]
    assert_refused(lambda a, b: ((tables[b] if is_nested else first)[a], read(first, a)), "adds a key|changes", (1, 0))


def test_a_constant_key_may_not_be_seen_either():
    table = defaultdict(int)
    assert_refused(lambda a, b: (table[3] if a else 0) + (b in table), "adds a key")
    assert not table


def test_a_defaultdict_within_a_folded_value():
    tables = [defaultdict(int)]
    assert_refused(lambda a, b: tables[0][a] + sum(map(len, tables)), "adds a key")


@pytest.mark.slow
def test_defaultdicts_that_compile():
    only_indexed, only_tested = defaultdict(list, {1: [2]}), defaultdict(int, {1: 4})
    assert_compiles(lambda a, b: (len(only_indexed[a]), b in only_tested and only_tested[b]), (1, 1), (2, 2))


def test_a_default_that_is_kept_may_not_be_changed():
    table = defaultdict(list)

    def grow(a, b):
        table[a].append(b)
        return len(table[a])

    assert_refused(grow, "outlives the call")


# Searches of a set that stop early.

ROW = (0, 1)


def first_hit(a, b):
    for cell in {a, b}:
        if ROW[cell]:
            return True
    return False


def flags_a_hit(a, b):
    found = False
    for cell in {a, b}:
        if ROW[cell]:
            found = True
            break
    return found


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: any(1 // (cell - 8) for cell in {a, b}),
        first_hit,
        *(
            pytest.param(function, marks=pytest.mark.slow)
            for function in (
                lambda a, b: all(ROW[cell] == 0 for cell in {a, b}),
                lambda a, b: 1 in (ROW[cell] for cell in {a, b}),
                lambda a, b: any(ROW[cell] for cell in list({a, b})),
                lambda a, b: any(ROW[cell] for cell in dict.fromkeys({a, b})),
                lambda a, b: any(ROW[y] for x in {0, a - 1} for y in {a + x, b + x}),
                lambda a, b: {3, 4}.isdisjoint(3 * ROW[cell] for cell in {a, b}),
                flags_a_hit,
            )
        ),
    ],
)
def test_a_search_of_a_set_misses_no_error(function):
    compiled = Compiled(function)
    assert [compiled(1, 0), compiled(0, 0)] == [function(1, 0), function(0, 0)]
    with pytest.raises((ArithmeticError, LookupError, AssertionError)):
        function(1, 8)  # Python meets 8 first.
    with pytest.raises(NotCompilableError):
        compiled(1, 8)


@pytest.mark.slow
def test_the_least_of_a_set_misses_no_pair_that_cannot_be_compared():
    def least(a, b):
        return (
            min((cell % 8, "x" if cell == 8 else cell) for cell in {a, b, 8})[0]
            + min((-(cell % 8), "x" if cell == 8 else cell) for cell in {a, b + 14 * (a == 9), 8})[0]
        )

    compiled = Compiled(least)
    assert compiled(1, 2) == least(1, 2)
    with pytest.raises(NotCompilableError):
        compiled(9, 2)


# Sets that are given to the interpreter.


def second_by_a_key(cells):
    try:
        return sorted(cells, key=lambda cell: cell % 8)[1]
    except IndexError:
        return 0


def second(cells):
    try:
        return sorted(cells)[1] + len(cells) + (3 in cells)
    except IndexError:
        return 0


def in_a_state(state):
    try:
        return list(state[0])[1]
    except IndexError:
        return 0


@functools.cache
def cached_total(cells):
    return sum(cell * cell for cell in cells)


@functools.cache
def cached_middle(cells):
    return list(cells)[1]


@pytest.mark.parametrize("helper", [second_by_a_key, cached_middle, lambda cells: in_a_state((cells, 1))])
@pytest.mark.slow
def test_a_helper_that_may_see_the_order_gets_no_set(helper):
    with pytest.raises(NotCompilableError):
        Compiled(lambda a, b: helper(frozenset([8 * a, 24 * b, 16 * b])))(1, 1)


@pytest.mark.slow
def test_helpers_that_cannot_see_the_order():
    def both(a, b):
        cells = frozenset([8 * a, 24 * b, 16 * b])
        return second(cells), cached_total(cells)

    assert_compiles(both, (1, 1), (0, 0), (5, 2))


# Constants that meet fresh lists and sets.

NEIGHBOURS = [[1, 2], [0], [0, 1]]
NEIGHBOUR_SETS = [set(range(12)), {0}, {0, 1}]


def test_a_fresh_container_may_be_filled_though_it_meets_a_constant():
    def neighbours(a, b):
        return NEIGHBOURS[a] if b else [each for each in NEIGHBOURS[a] if each]

    def others(a, b):
        return sorted(NEIGHBOUR_SETS[a] if b else NEIGHBOUR_SETS[a] - {1})

    for function in (neighbours, others):
        assert_compiles(function, *itertools.product(range(3), range(2)))


def test_the_constant_that_meets_a_fresh_container_may_not_be_changed():
    def grow(a, b):
        row = NEIGHBOURS[a] if b else list(range(a))
        row.append(a)
        return len(row)

    def shrink(a, b):
        cells = NEIGHBOUR_SETS[a] if b else set(range(a))
        cells.discard(3)
        return len(cells)

    for function in (grow, shrink):
        assert_compiles(function, (2, 0))
        assert_refused(function, "outlives the call", (0, 1))


# Helpers that change what outlives the call.

LAST = 0


def remember(n):
    global LAST
    LAST = n
    return 0


def test_a_global_that_a_helper_sets():
    assert_refused(lambda a, b: remember(a + LAST + 1) + LAST, "`LAST`")


def through_an_alias(store, n):
    alias = store
    alias[0] = n
    return 0


def sets_an_attribute(store, n):
    store.last = n
    return 0


class Slotted:
    __slots__ = ("last",)


@attrs.frozen(eq=False)
class Frozen:
    last: int = 0


def forces_an_attribute(store, n):
    object.__setattr__(store, "last", n)
    return 0


class Plain:
    pass


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: [0], through_an_alias),
        (lambda: [0] * 50_000, through_an_alias),
        (dict, through_an_alias),
        (lambda: np.zeros(2), through_an_alias),
        (SimpleNamespace, sets_an_attribute),
        (Plain, sets_an_attribute),
        (Slotted, sets_an_attribute),
        (Frozen, forces_an_attribute),
        (lambda: [3, 4, 5, 6, 7], heapq.heappushpop),
    ],
)
@pytest.mark.parametrize("is_folded", [pytest.param(False, marks=pytest.mark.slow), True])
def test_an_object_that_a_helper_changes(make, change, is_folded):
    store = make()
    assert_refused(lambda a, b: change(store, 9 if is_folded else a), "changes", (9, 9))


def test_one_folded_case_may_undo_anothers_change():
    store = ["o"]
    assert_refused(lambda a, b: through_an_alias(store, "xo"[a] if b else "o") + (store[0] == "x"), "changes", (0, 1))
    assert_refused(lambda a, b: through_an_alias(store, "x" if a else "o") + (store[0] == "x"), "changes")


def test_a_property_that_changes_its_owner():
    class Counting:
        reads = 0

        @property
        def value(self):
            self.reads += 1
            return 0

    counting = Counting()
    assert_refused(lambda a, b: counting.value + counting.reads, "`reads`")


@pytest.mark.slow
def test_a_change_long_after_the_first_calls():
    store = [0] * 50_000

    def rarely(n):
        if n == 77:
            through_an_alias(store, 1)
        return 0

    compiled = Compiled(lambda a, b: rarely(a) + store[b])
    assert [compiled(n, 0) for n in range(77)] == [0] * 77
    with pytest.raises(NotCompilableError, match="changes"):
        compiled(77, 0)


@pytest.mark.parametrize("source", [itertools.count, lambda: random.Random(1)])
@pytest.mark.slow
def test_a_helper_that_seldom_draws(source):
    stream = source()

    def draw(n):
        try:
            return 0 if n else 0 * (stream.randrange(5) if isinstance(stream, random.Random) else next(stream))
        finally:
            pass

    assert_refused(lambda a, b: draw(a), "draw", (0, 0))


@pytest.mark.slow
def test_a_helper_may_change_what_it_makes_and_fill_a_cached_property():
    class Tables:
        @functools.cached_property
        def squares(self):
            return [n * n for n in range(9)]

    tables = Tables()

    def helper(n):
        box = Plain()
        box.last = list(tables.squares)
        box.last[0] = n
        return sum(box.last)

    assert_compiles(lambda a, b: helper(a), (1, 1), (2, 2))


# Whole games, in which the trouble comes long after compiling.

RARE = 150_001


class Tree(pp.Game):
    players = 1

    def start(self):
        return 0

    def moves(self, n):
        return [k for k in (2 * n + 1, 2 * n + 2) if k < 200_000]


class AddsAKey(Tree):
    def __init__(self):
        self.bonus = defaultdict(int, {5: 1})

    def payoffs(self, n):
        return (self.bonus[n] + 100 * (n == RARE) * (n in self.bonus),)


class GivesASet(Tree):
    def payoffs(self, n):
        step = 8 * (n == RARE)
        return (second_by_a_key(frozenset([step, 3 * step, 2 * step])),)


class UsesScratchSpace(Tree):
    def __init__(self):
        self.scratch = [0]

    def payoffs(self, n):
        prize = through_an_alias(self.scratch, 7 * (n == RARE)) + self.scratch[0]
        return (prize + through_an_alias(self.scratch, 0),)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "value"), [(AddsAKey, 100), (GivesASet, second_by_a_key(frozenset([8, 24, 16]))), (UsesScratchSpace, 7)]
)
def test_auto_gives_what_python_gives(game, value):
    assert pp.solve(game()).value() == pp.solve(game(), backend="python").value() == (value,)


@pytest.mark.slow
def test_auto_raises_what_python_raises():
    class Divides(Tree):
        def payoffs(self, n):
            return (int(any(1 // (cell - 8 + (n != RARE)) < 9 for cell in {2 + n // 10**6, 8 + n // 10**6})),)

    with pytest.raises(pp.RulesError, match=rf"payoffs\({RARE}\) raised ZeroDivisionError"):
        pp.solve(Divides())
