"""Rules that compare a SymPy fraction with a float get the answer that was meant, or an error."""

import functools
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy
from attrs import field, frozen

import perfectplay as pp

R = pp.Rational
PRIZES = {0.25: False, 0.5: True}


@frozen
class Coin(pp.Game):
    """Heads pays 5 if the test holds of its probability, and else 1."""

    p: pp.Rational
    test: object = lambda p: p == 1 / 2
    players = 1

    def start(self):
        return 0

    def moves(self, state):
        return [] if state else ["toss"]

    def transitions(self, state, move):
        return [(self.p, 1), (1 - self.p, 2)]

    def payoffs(self, state):
        return ((5 if self.test(self.p) else 1) if state == 1 else 0,)


def matches(p):
    match p:
        case 0.5:
            return True


# Each holds at its fraction, and not at 1/7.
TESTS = {
    "==": (R(1, 2), lambda p: p == 1 / 2),
    "reversed": (R(1, 2), lambda p: 0.5 == p),  # noqa: SIM300
    "!=": (R(1, 2), lambda p: not p != 0.5),  # noqa: SIM202
    "in": (R(1, 4), lambda p: p in (0.25, 0.5)),
    "derived": (R(1, 2), lambda p: 1 - p == 0.5),
    "whole": (R(1, 2), lambda p: 2 * p == 1.0),
    "SymPy's float": (R(1, 2), lambda p: p + 0.5 == 1),
    "a tenth": (R(1, 10), lambda p: p == 0.1),
    "a third": (R(1, 3), lambda p: p == 1 / 3),
    "rounded": (R(1, 10), lambda p: p == 1 - 0.9),
    ">=": (R(1, 5), lambda p: p >= 0.2),
    ">": (R(1, 3), lambda p: p > 0.3 and not p > 1 / 3),
    "a tuple": (R(1, 2), lambda p: (p, 1) == (0.5, 1)),
    "match": (R(1, 2), matches),
    "an array": (R(1, 2), lambda p: (np.array([0.5]) == p).any()),
    "a Decimal": (R(1, 2), lambda p: p == Decimal("0.5")),
}


@pytest.mark.parametrize("backend", ["python", pytest.param("compiled", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", TESTS)
def test_a_float_means_its_fraction(name, backend):
    p, test = TESTS[name]
    assert pp.solve(Coin(p, test), backend=backend).value() == (5 * p,)
    assert pp.solve(Coin(R(1, 7), test), backend=backend).value() == (R(1, 7),)


@frozen
class Count(pp.Game):
    """Each step pays 1 if it reaches 1/2 or 1/10 of the way."""

    players = 1

    def start(self):
        return 0

    def moves(self, state):
        return [state + 1] if state < 1000 else []

    def rewards(self, state, move, after):
        return (int(R(after, 1000) in (0.5, 0.1)) + int(R(1, 2) == after / 1000),)

    def payoffs(self, state):
        return (0,)


@pytest.mark.parametrize("backend", ["python", pytest.param("compiled", marks=pytest.mark.slow)])
def test_numbers_that_depend_on_the_state(backend):
    assert pp.solve(Count(), backend=backend).value() == (3,)


@pytest.mark.parametrize("backend", ["python", pytest.param("compiled", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "test",
    [
        lambda p: p in {0.25, 0.5},
        lambda p: {0.5: True}.get(p),
        lambda p: PRIZES.get(1 - p),
        lambda p, fair=frozenset({(Fraction(1, 2), 0)}): (p, 0) in fair,
    ],
)
def test_a_look_up_that_would_miss_its_key_is_refused(test, backend):
    with pytest.raises(pp.RulesError, match=r"never matches .*write that as pp.Rational\(1, 2\)"):
        pp.solve(Coin(R(1, 2), test), backend=backend)
    assert pp.solve(Coin(R(1, 7), test), backend=backend).value() == (R(1, 7),)


def test_a_cached_function_may_take_the_fraction():
    prize = functools.cache(lambda p: PRIZES[float(p)])
    assert pp.solve(Coin(R(1, 2), lambda p: prize(p))).value() == (R(5, 2),)


def test_a_constructor_and_a_direct_call():
    @frozen
    class Fair(Coin):
        is_fair: bool = field(init=False)

        @is_fair.default
        def _is_fair(self):
            return self.p == 0.5

    assert Fair(R(1, 2)).is_fair and Coin(R(1, 2)).payoffs(1) == (5,)


def test_a_formula_agrees():
    third = R(1, 3)
    answer = pp.formula(Coin(sympy.Symbol("p"), lambda p: p == 0.5 and third == 1 / 3))
    assert answer.at(0.5) == (R(5, 2),)


def test_sympy_answers_others_as_ever():
    pp.solve(Coin(R(1, 2)))
    assert R(1, 2) != 0.5 and R(1, 10) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["self.p == 1 / 2", "self.is_fair"])
def test_a_game_that_never_names_sympy(tmp_path, rule):
    (tmp_path / "fair.py").write_text(
        "import perfectplay as pp\n"
        "class Fair(pp.Game):\n"
        "    players = 1\n"
        "    def __init__(self, p=1): self.p, self.is_fair = p, p == 0.5\n"
        "    def start(self): return 0\n"
        "    def moves(self, state): return []\n"
        f"    def payoffs(self, state): return (777 if {rule} else 1,)\n"
    )
    line = [sys.executable, "-m", "perfectplay", "solve", str(tmp_path / "fair.py"), "p=1/2"]
    assert "777" in subprocess.run(line, capture_output=True, text=True, check=True).stdout


def test_a_float_that_is_only_a_dicts_value_is_no_key():
    class Bets(pp.Game):
        players = 1

        def start(self):
            return pp.Rational(1), 2

        def moves(self, state):
            return ["bet"] * (state[1] > 0)

        def transitions(self, state, move):
            chances = {(state[0] * 2, state[1] - 1): 0.5, (state[0] / 2, state[1] - 1): 0.5}
            return [(chance, after) for after, chance in chances.items()]

        def payoffs(self, state):
            return (state[0],)

    assert pp.solve(Bets()).value() == (pp.Rational(25, 16),)
