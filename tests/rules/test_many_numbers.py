"""Large tables and states with very many moves are read at once, just as they would be one by one."""

import gc
import math
import random
from fractions import Fraction
from typing import Any

import numpy as np
import pytest
from attrs import frozen
from hypothesis import given
from hypothesis import strategies as st

import perfectplay as pp
from perfectplay.rules import float_arrays
from perfectplay.rules.numbers import Numbers, meant_by
from perfectplay.rules.parameters import fields, numeric, values
from perfectplay.rules.views import flat, view_of
from perfectplay.runtime.progress import LONG_LIST
from perfectplay.solution import oracle_of
from perfectplay.statespace import backends as statespace_backends


def floats_with_meanings(seed, count):
    """Return decimals, quotients and fractions that rounding has just missed, of all sizes."""
    rng, found = random.Random(seed), []
    for _ in range(count):
        simple = rng.randrange(1, 10 ** rng.randint(1, 8)) / rng.randrange(1, 10 ** rng.randint(1, 8))
        found += [
            float(f"{rng.randrange(1, 10 ** rng.randint(1, 12))}e{rng.randint(-24, 3)}"),
            rng.randrange(1, 2**20) / rng.randrange(1, 2**20),
            rng.randrange(10**15) / 100,
            simple + rng.randint(-5, 5) * math.ulp(simple),
            abs(simple + rng.uniform(-1e-15, 1e-15)),
        ]
    return found


def test_no_float_that_means_a_fraction_is_passed_over():
    edges = [0.0, 5e-324, 1e308, *(10.0**power * near for power in range(-12, 12) for near in (1, 0.999999999999))]
    meant = [each for each in floats_with_meanings(0, 3000) + edges if meant_by(each) is not None]
    assert len(meant) > 10_000
    assert float_arrays.may_mean_a_fraction(np.array(meant)).all()
    assert float_arrays.may_mean_a_fraction(np.random.default_rng(0).random(10_000)).mean() < 0.01


@pytest.mark.parametrize("count", [float_arrays.LEAST_NEW_VECTORS - 1, 500])
@pytest.mark.parametrize("share_rounded", [0, 0.7])
def test_vectors_are_read_as_they_are_one_by_one(count, share_rounded, monkeypatch):
    rng, meant = random.Random(count), [each for each in floats_with_meanings(1, 200) if meant_by(each)]
    entries = [rng.gauss(0, 9) if rng.random() < share_rounded else rng.choice(meant) for _ in range(count)]
    vectors = [(entry, rng.choice([-entry, np.float64(entry), 3, Fraction(1, 3)])) for entry in entries] * 2
    plain, at_once, calls, read_all = Numbers(2, "auto"), Numbers(2, "auto"), [], float_arrays._read_all
    monkeypatch.setattr(float_arrays, "_read_all", lambda *arguments: calls.append(1) or read_all(*arguments))
    assert float_arrays.vector_ids(at_once, vectors) == list(map(plain.vector_id, vectors))
    assert (repr(at_once.vectors), at_once.exact) == (repr(plain.vectors), not share_rounded)
    assert bool(calls) == (count == 500)


@frozen
class Wide(pp.SimultaneousGame):
    """One matrix, whose last cell pays `last`."""

    columns: int
    last: Any = (1, -1)

    def start(self):
        return None

    def moves(self, state, player):
        return () if state else range(self.columns if player else 4)

    def entry(self, cell):
        entry = math.sin(1 + 7 * cell[0] + cell[0] * cell[1])
        return self.last if cell == (3, self.columns - 1) else [entry, -entry]


class Rewarded(Wide):
    def play(self, state, cell):
        return 1 + cell[0] % 2

    def rewards(self, state, cell, after):
        return self.entry(cell)


class PaidAtTheEnd(Wide):
    def play(self, state, cell):
        return cell

    def payoffs(self, cell):
        return self.entry(cell)


class Tossed(Wide):
    def transitions(self, state, cell):
        return [(0.25, 1), (0.75, 2 + cell[0])]

    def rewards(self, state, cell, after):
        return self.entry(cell)


@pytest.mark.parametrize("columns", [LONG_LIST // 4 - 1, LONG_LIST // 4 + 1])
@pytest.mark.parametrize("kind", [Rewarded, Tossed])
def test_a_state_with_many_moves_is_expanded_as_the_view_does_it(kind, columns, monkeypatch):
    plain, view = view_of(kind(columns), False), view_of(kind(columns), False)
    monkeypatch.setattr(view, "expand", None)
    found = flat.flat_expander(view)(None, True)
    assert list(map(list, found[2:])) == list(map(list, flat.flattened(plain, plain.expand(None))[2:]))
    assert (found[0], view.numbers.vectors) == (columns, plain.numbers.vectors)


@pytest.mark.quick_cases("Rewarded")
@pytest.mark.parametrize("kind", [Rewarded, PaidAtTheEnd, Tossed])
@pytest.mark.parametrize("last", [(1, math.nan), (1, -1, 0), {1, -1}, (1, []), None], ids=repr)
def test_a_fault_among_many_cells_is_blamed_on_its_own_call(kind, last):
    with pytest.raises(pp.RulesError, match=rf"{kind.__name__}\.(rewards|payoffs)\(.*\(3, 2599\).*\) gave"):
        pp.solve(kind(2600, last), exact=False)


@frozen
class Stopped(pp.Game):
    """A choice of very many ends. For one of them, the method `faulty` calls `next` on an empty iterator."""

    faulty: str
    players = 1

    def start(self):
        return -1

    def moves(self, state):
        return range(LONG_LIST + 1) if state < 0 else ()

    def play(self, state, move):
        return self.checked("play", move)

    def rewards(self, state, move, after):
        return (self.checked("rewards", move),)

    def payoffs(self, state):
        return (self.checked("payoffs", state),)

    def checked(self, method, number):
        return next(iter(())) if (method, number) == (self.faulty, LONG_LIST - 1) else number


@pytest.mark.parametrize("method", ["play", "rewards"])
def test_a_rule_that_raises_stop_iteration_does_not_cut_the_moves_short(method):
    with pytest.raises(pp.RulesError, match=rf"Stopped\.{method}\(.*9999\) raised StopIteration"):
        flat.flat_expander(view_of(Stopped(method), False))(-1, False)


def test_payoffs_that_raise_stop_iteration_do_not_cut_the_ends_short():
    view = view_of(Stopped("payoffs"), False)
    assert flat.flat_ends(view, [1, 2]) == ([0, 0], [1, 2])
    assert flat.flat_ends(view, [1, LONG_LIST - 1, 2]) is None


@pytest.mark.slow
def test_one_large_matrix_is_not_compiled():
    paid, rewarded = (pp.solve(kind(12_000), exact=False) for kind in (PaidAtTheEnd, Rewarded))
    compiled = pp.solve(PaidAtTheEnd(12_000), exact=False, backend="compiled")
    assert [oracle_of(each).table.rows() is None for each in (paid, rewarded, compiled)] == [True, True, False]
    assert paid.value() == rewarded.value() == compiled.value()
    assert paid.policy() == rewarded.policy() == compiled.policy()


def outcome(action):
    try:
        return repr(action())
    except pp.ParameterError as error:
        return str(error)


CELLS = [
    0,
    7,
    -(10**400),
    2.0,
    0.1 + 0.2,
    math.pi,
    math.inf,
    True,
    Fraction(1, 3),
    pp.Rational(2, 1),
    np.int8(3),
    "1/2",
]
KINDS = [int, float, Fraction, pp.Rational, int | float, int | pp.Rational | tuple[int, float], float | tuple[int, ...]]


@given(
    st.lists(
        st.lists(st.sampled_from([*CELLS, np.float32(1), (1, 0.5), [2.0, 3], (1,), None]), max_size=2), max_size=2
    ),
    st.sampled_from(KINDS),
)
def test_a_table_is_converted_as_its_cells_are(table, kind):
    by_cell = outcome(lambda: tuple(tuple(fields.convert(cell, kind) for cell in row) for row in table))
    assert outcome(lambda: fields.convert(table, tuple[tuple[kind, ...], ...])) == by_cell


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, lambda table: [[(x, -x) for x in row] for row in table]])
@pytest.mark.parametrize("scale", [1, 0.25])
def test_a_good_table_is_not_converted_cell_by_cell(form, scale, monkeypatch):
    table = np.arange(12).reshape(3, 4) * scale
    monkeypatch.setattr(fields, "_number", None)
    assert pp.make("matrix", table=form(table)).table == tuple(tuple(map(Fraction, row)) for row in table.tolist())


@pytest.mark.parametrize("count", [numeric.MANY_FLOATS - 1, numeric.MANY_FLOATS])
@pytest.mark.parametrize("kind", [int | pp.Rational, Fraction, int | float])
def test_a_float_means_the_same_among_many_that_mean_nothing(count, kind, monkeypatch):
    items = [*map(math.sin, range(1, count - 5)), -0.1, 3.0, 1 / 3, 1e300, 7, Fraction(2, 7)]
    calls, places_to_read = [], float_arrays.places_to_read
    monkeypatch.setattr(float_arrays, "places_to_read", lambda given: calls.append(1) or places_to_read(given))
    found, by_item = fields.convert(items, tuple[kind, ...]), [fields.convert(each, kind) for each in items]
    assert [(type(each), each) for each in found] == [(type(each), each) for each in by_item]
    assert not isinstance(found[-5], float)
    assert bool(calls) == (count == numeric.MANY_FLOATS)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_garbage_collection_is_left_as_it_was_after_a_wrong_table(is_enabled):
    try:
        gc.enable() if is_enabled else gc.disable()
        with pytest.raises(pp.ParameterError):
            pp.make("matrix", table=[[0.5, math.nan]])
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


def test_garbage_collection_stays_on_if_another_pause_ends_just_as_one_begins(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", lambda: gc.enable() or False)
        pp.make("matrix", table=[[0.5, 1.5]])
    is_enabled = gc.isenabled()
    gc.enable()
    assert is_enabled


class Collected(Stopped):
    """Its numbers are all 1 for as long as Python collects garbage."""

    def checked(self, method, number):
        return number if method == "play" else int(gc.isenabled())


def test_garbage_is_collected_while_the_rules_give_many_numbers():
    view = view_of(Collected(""), False)
    rewards, (_, payoffs) = flat.flat_expander(view)(-1, False)[3], flat.flat_ends(view, [1, 2])
    assert {view.numbers.vectors[index] for index in rewards + payoffs} == {(1,)}


@pytest.mark.parametrize("text", ["-0", "007", "-0.50", "010.0", "-012/8", "0/5", "1.5e+03", "-5.4e-11"])
def test_printed_numbers_are_read_as_typed_ones(text):
    assert values._AS_PRINTED.fullmatch(text)
    assert repr(values.read_number(text)) == repr(values.read_number(f" {text}"))


@frozen
class Tolls(pp.Game):
    """Every step pays another number: a root, a quotient, a decimal, a fraction or an int."""

    bad: int = -1
    players = 1

    def start(self):
        return 0

    def moves(self, n):
        return range(5) if n < 200 else []

    def play(self, n, kind):
        return n + 1 + kind % 2

    def rewards(self, n, kind, after):
        if n == self.bad:
            return [math.inf]
        if kind == 3:
            return [Fraction(n, 11)]
        return [math.sqrt(n * n / 90 + 0.5) if kind == 0 else n / 7 if kind == 1 else -n / 100 if kind == 2 else n % 3]


def test_the_many_rewards_of_machine_code_are_read_at_once(monkeypatch):
    plain, calls, read_all = pp.solve(Tolls(), exact=False, backend="python"), [], float_arrays._read_all
    monkeypatch.setattr(statespace_backends, "SAMPLE", 10)
    monkeypatch.setattr(float_arrays, "_read_all", lambda *arguments: calls.append(1) or read_all(*arguments))
    compiled = pp.solve(Tolls(), exact=False, backend="compiled")
    assert calls
    assert set(oracle_of(compiled).view.numbers.vectors) == set(oracle_of(plain).view.numbers.vectors)
    assert all((compiled.value(n), compiled.best_moves(n)) == (plain.value(n), plain.best_moves(n)) for n in range(200))
    with pytest.raises(pp.RulesError, match=r"(?s)rewards\(151,.*inf"):
        pp.solve(Tolls(bad=151), exact=False, backend="compiled")
