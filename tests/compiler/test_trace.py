"""A replay of a trace sees each difference that would change the code, with no help from the guards."""

import abc
import contextlib
import enum
import functools
import math
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field, make_dataclass
from fractions import Fraction
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import perfectplay as pp
from perfectplay.statespace import compiled, guards, shared_code


class Countdown(pp.Game):
    """Each move pays `pay(n, given)`."""

    players = 1

    def __init__(self, pay, given=None):
        self.pay, self.given = pay, given

    def start(self):
        return 9

    def moves(self, n):
        return [n - 1] if n else []

    def rewards(self, n, move, after):
        return (self.pay(n, self.given),)


@pytest.fixture
def compiles_for(monkeypatch):
    """A function that solves a game in machine code, checks its value, and returns whether it was compiled anew."""
    calls, original = [], guards.compile_expansion
    monkeypatch.setattr(guards, "compile_expansion", lambda *given: calls.append(None) or original(*given))
    for module in (compiled, shared_code):
        monkeypatch.setattr(module, "states_to_repeat", lambda *_: set())

    def solve(game):
        calls.clear()
        assert pp.solve(game, backend="compiled").value() == (sum(game.pay(n, game.given) for n in range(1, 10)),)
        return bool(calls)

    return solve


@dataclass(frozen=True)
class Piece(pp.Game):
    """As it is a game, a trace does not read its fields, and compiled code holds it as a symbol."""

    rank: int


PAWN, KING = Piece(0), Piece(1)


def is_listed(n, pairs):
    return int((PAWN if n % 2 else KING, n) in pairs)


@pytest.mark.parametrize("ranks", [[(0,), (0,), (1,)], [(0, 0), (0, 0), (0, 1)]], ids=["one", "two"])
@pytest.mark.quick_cases("one")
def test_objects_are_compared_by_their_own_equality_in_each_game(compiles_for, ranks):
    games = [Countdown(is_listed, {(Piece(rank), 3 + 2 * k) for k, rank in enumerate(each)}) for each in ranks]
    first, alike, other = map(compiles_for, games)
    assert first and other
    assert not alike


class Prices(pp.Game):
    """Another game, of which only an attribute is read."""

    def __init__(self, toll):
        self.toll = toll


USUAL = Prices(1)


class Gate(NamedTuple):
    number: int
    width: int = 1
    prices = USUAL


@dataclass(frozen=True, slots=True)
class Bridge:
    number: int
    prices: object = USUAL


@pytest.mark.parametrize("cls", [Gate, Bridge])
@pytest.mark.quick_cases("Gate")
def test_what_a_class_holds_is_not_taken_for_a_parameter_that_was_the_same_object(compiles_for, monkeypatch, cls):
    def pay(n, prices):
        return 100 * prices.toll + cls(n).prices.toll

    for toll in (1, 2, 3):
        monkeypatch.setattr(USUAL, "toll", toll)
        assert compiles_for(Countdown(pay, USUAL)) == (toll < 3)
    assert compiles_for(Countdown(pay, Prices(4)))


def test_the_defaults_of_a_named_tuple(compiles_for, monkeypatch):
    game = Countdown(lambda n, _: Gate(n).width)
    assert compiles_for(game) and not compiles_for(game)
    monkeypatch.setattr(Gate.__new__, "__defaults__", (2,))
    assert compiles_for(game)


RATE = 1


@functools.wraps(math.floor)
def floor_at_rate(number):
    return math.floor(number * RATE)


def test_a_function_that_has_a_librarys_name(compiles_for, monkeypatch):
    game = Countdown(lambda n, _: n * floor_at_rate(2.5))
    assert compiles_for(game) and not compiles_for(game)
    monkeypatch.setitem(globals(), "RATE", 2)
    assert compiles_for(game)


def test_a_class_that_names_a_library_as_its_module(compiles_for):
    settings = make_dataclass("Settings", [], frozen=True)
    settings.__module__, settings.rate = "types", 1  # Python 3.11 gives it this module.
    game = Countdown(lambda n, _: n * settings.rate)
    assert compiles_for(game) and not compiles_for(game)
    settings.rate = 2
    assert compiles_for(game)


def test_a_replay_adds_no_key_to_a_defaultdict(compiles_for):
    def pay(n, prizes):
        return prizes[3] if n > 100 else int(n in prizes)

    assert [compiles_for(Countdown(pay, {3: k, 4: 1})) for k in (1, 2, 3)] == [True, True, False]
    prizes = defaultdict(int, {4: 1})
    assert pp.solve(Countdown(pay, prizes), backend="compiled").value() == (1,)
    assert prizes == {4: 1}


def at_toll(prices):
    return lambda *_: prices.toll


AT_USUAL_TOLL = at_toll(USUAL)


@dataclass(frozen=True)
class Ferry:
    number: int
    made: int = field(default_factory=AT_USUAL_TOLL)
    tariffs: tuple = (USUAL, None)
    seasons = ((USUAL,),)
    fare = property(AT_USUAL_TOLL)
    quote = staticmethod(AT_USUAL_TOLL)


@pytest.mark.parametrize(
    ("pay", "wrap"),
    [
        pytest.param(lambda n, own: 100 * own.toll + Ferry(n, 0).seasons[0][0].toll, None, id="tuple"),
        pytest.param(lambda n, own: 100 * own.toll + Ferry(n, 0).tariffs[0].toll, None, id="default"),
        pytest.param(lambda n, own: 100 * own(n) + Ferry(n, 0).fare, at_toll, id="property"),
        pytest.param(lambda n, own: 100 * own(n) + Ferry(n, 0).quote(n), at_toll, id="static"),
        pytest.param(lambda n, own: 100 * own(n) + Ferry(n).made, at_toll, id="factory"),
    ],
)
@pytest.mark.quick_cases("tuple")
def test_nor_is_what_a_class_holds_at_any_depth(compiles_for, monkeypatch, pay, wrap):
    for toll in (1, 2, 3):
        monkeypatch.setattr(USUAL, "toll", toll)
        assert compiles_for(Countdown(pay, AT_USUAL_TOLL if wrap else USUAL)) == (toll < 3)
    assert compiles_for(Countdown(pay, wrap(Prices(4)) if wrap else Prices(4)))


@dataclass
class Scoring:
    def score(self, n):
        return n


class ScoringTable(dict):
    score = Scoring.score


class ScoringGame(pp.Game):
    score = Scoring.score


@pytest.mark.parametrize("cls", [Scoring, ScoringTable, ScoringGame])
@pytest.mark.quick_cases("ScoringGame")
def test_an_attribute_that_comes_to_hide_a_method(compiles_for, cls):
    game = Countdown(lambda n, scoring: scoring.score(n), cls())
    game.given.name = "usual"
    assert compiles_for(game) and compiles_for(game) == (cls is not ScoringGame)
    game.given.score = lambda n: 3 * n
    assert compiles_for(game)


@pytest.mark.parametrize(
    ("pay", "scalars"),
    [
        (lambda n, span: n * int(span / np.timedelta64(1, "h")), [np.timedelta64(1, unit) for unit in "Dh"]),
        (lambda n, row: n * int(row["a"]), [np.array([(1, 2)], [(a, int), (b, int)])[0] for a, b in ("ab", "ba")]),
    ],
    ids=["units", "fields"],
)
@pytest.mark.quick_cases("units")
def test_numpy_scalars_that_have_the_same_bytes(compiles_for, pay, scalars):
    assert all(compiles_for(Countdown(pay, scalar)) for scalar in scalars)


def total_of_two(table):
    with contextlib.nullcontext():  # This leaves the helper to the interpreter.
        return sum(table.copy()[key] for key in (1, 2))


def test_a_callback_is_given_a_defaultdict_with_its_own_games_factory(compiles_for):
    def pay(n, factory):
        table = defaultdict(factory)
        table[n] = n
        return total_of_two(table)

    assert all(compiles_for(Countdown(pay, at_toll(Prices(toll)))) for toll in (1, 2, 3))


def test_a_class_that_is_registered_between_solves(compiles_for):
    class Prize(pp.Game, abc.ABC):
        pass

    game = Countdown(lambda n, _: int(isinstance(n, Prize)))
    assert compiles_for(game) and not compiles_for(game)
    Prize.register(int)
    assert compiles_for(game)


@pytest.mark.parametrize(
    ("pay", "usual", "extreme"),
    [
        (lambda n, size: 3**size if n > 100 else n, [1, 2, 3], 10**12),
        (lambda n, size: 1 << size if n > 100 else n, [1, 2, 3], 10**10),
        (lambda n, size: 1 / size if n > 100 else n, list(map(np.float64, (1, 2, 4))), np.float64(0)),
    ],
    ids=["power", "shift", "warning"],
)
@pytest.mark.quick_cases("warning")
def test_an_expression_that_play_never_reaches_does_no_harm(compiles_for, recwarn, pay, usual, extreme):
    assert [compiles_for(Countdown(pay, size)) for size in usual] == [True, True, False]
    assert compiles_for(Countdown(pay, extreme))
    assert not recwarn


class Size(enum.Enum):
    LARGE = 2


class LooseSize(enum.Enum):
    LARGE = 2
    __hash__ = None

    def __eq__(self, other):
        return True


@dataclass(frozen=True)
class Toll:
    value: int


@dataclass
class MutableToll:
    value: int


@dataclass(frozen=True)
class NamedToll:
    value: int
    name: str = field(default="", compare=False)


class Registered(type):
    pass


@dataclass(frozen=True)
class RegisteredToll(metaclass=Registered):
    value: int


def by_item(n, given):
    return n * int(given[1])


def by_value(n, given):
    return n * given.value


def by_number(n, given):
    return n * int(given)


LISTED = {
    "list": (by_item, [1, 2]),
    "deque": (by_item, deque([1, 2])),
    "dict": (by_item, {1: 2}),
    "array": (by_item, np.arange(2.0)),
    "named tuple": (by_item, Gate(1, 2)),
    "record": (by_value, Toll(2)),
    "enum": (by_value, Size.LARGE),
    "fraction": (by_number, Fraction(5, 2)),
    "scalar": (by_number, np.float32(2)),
    "module": (lambda n, module: n * int(module.sqrt(4) + module.sum([1])), np),
}
UNLISTED = {
    "ordered dict": (by_item, OrderedDict({1: 2})),
    "counter": (by_item, Counter({1: 2})),
    "array of objects": (by_item, np.array([1, 2], object)),
    "namespace": (by_value, SimpleNamespace(value=2)),
    "plain object": (by_value, type("Settings", (), {"value": 2})()),
    "plain class": (by_value, type("Settings", (), {"value": 2})),
    "mutable record": (by_value, MutableToll(2)),
    "uncompared field": (by_value, NamedToll(2)),
    "metaclass": (by_value, RegisteredToll(2)),
    "own equality": (by_value, LooseSize.LARGE),
    "time span": (by_number, np.timedelta64(2, "ns")),
    "nested": (lambda n, given: n * given[0].value, [MutableToll(2)]),
}


@pytest.mark.parametrize("sort", LISTED | UNLISTED)
@pytest.mark.quick_cases("record", "plain object")
def test_code_is_kept_only_if_all_that_it_read_is_of_a_listed_sort(compiles_for, sort):
    game = Countdown(*(LISTED | UNLISTED)[sort])
    assert compiles_for(game)
    assert compiles_for(game) == (sort in UNLISTED)


def test_an_object_that_the_rules_do_not_read_may_be_of_any_sort(compiles_for):
    game = Countdown(by_number, 2)
    game.notes = SimpleNamespace()
    assert compiles_for(game) and not compiles_for(game)


@pytest.mark.parametrize("cls", [Toll, Gate])
@pytest.mark.quick_cases("Toll")
def test_a_record_whose_equality_is_replaced_between_solves(compiles_for, monkeypatch, cls):
    game = Countdown(lambda n, _: int(cls(n) == cls(3)))
    assert compiles_for(game) and not compiles_for(game)
    monkeypatch.setattr(cls, "__eq__", lambda a, b: True)
    assert compiles_for(game)
