"""When rules are compiled, and what their author is told when they cannot be."""

import gc
import importlib
import random
import sys
import warnings
import weakref
from contextlib import suppress
from typing import NamedTuple

import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.compiler import llvm
from perfectplay.compiler.unsupported import CompileLimit
from perfectplay.statespace import backends, series

calls = 0


class Awkward(pp.Game):
    players = 1

    def start(self):
        return 30_000

    def moves(self, n):
        try:
            steps = [1] * (n > 0)
        except ValueError:
            steps = []
        return steps

    def play(self, n, step):
        global calls
        calls = n
        with suppress(ValueError):
            return n - step

    def payoffs(self, n):
        return (random.randrange(1),)


def line_of(text):
    with open(__file__) as lines:
        return next(number for number, line in enumerate(lines, 1) if text in line)


def test_every_unsupported_construct_is_named_with_its_line_and_advice():
    with pytest.raises(pp.RulesError) as raised:
        pp.solve(Awkward(), backend="compiled")
    assert [line.split("): ")[0] for line in str(raised.value).splitlines()] == [
        "Awkward cannot be compiled: it uses",
        f"  - a `try` statement (in Awkward.moves, test_fallback.py line {line_of('try:')}",
        "  - an assignment to `calls`, which outlives the call "
        f"(in Awkward.play, test_fallback.py line {line_of('calls = n')}",
        f"  - a `with` statement (in Awkward.play, test_fallback.py line {line_of('with suppress')}",
        f"  - a call of Random.randrange() (in Awkward.payoffs, test_fallback.py line {line_of('random.randrange')}",
    ]
    assert "test with `if` beforehand" in str(raised.value)


@pytest.mark.slow
@pytest.mark.parametrize(("slow", "count"), [(0, 1), (1000, 0)])
def test_only_a_slow_solve_warns(slow, count, monkeypatch):
    monkeypatch.setattr(backends, "SLOW_SECONDS", slow)
    monkeypatch.setattr(backends, "_ALWAYS_WORTH", 1000)
    monkeypatch.setattr(Awkward, "payoffs", lambda self, n: (0,))  # A rule that draws is an error.
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert len(pp.solve(Awkward())) == 30_001
    assert len(caught) == count


@pytest.fixture
def builds(monkeypatch):
    """Weak references to the machine code that is made."""
    made, make = [], llvm.NativeCode.__init__
    monkeypatch.setattr(
        llvm.NativeCode, "__init__", lambda self, *rest: (make(self, *rest), made.append(weakref.ref(self)))[0]
    )
    return made


@frozen
class Tolls(pp.Game):
    tolls: dict
    players = 1

    def start(self):
        return 30_000

    def moves(self, n):
        return [n - 1] if n else []

    def rewards(self, n, move, after):
        return (self.tolls[n % len(self.tolls)][1],)


@pytest.mark.parametrize(("entries", "compiles"), [(100, True), (50_000, False)])
def test_a_large_table_is_laid_out_only_if_that_will_pay(entries, compiles, builds, monkeypatch):
    monkeypatch.setattr(backends, "_ALWAYS_WORTH", 1000)
    monkeypatch.setattr(CompileLimit, "SECONDS_PER_OBJECT", 1)
    game = Tolls({n: (str(n), n % 7) for n in range(entries)})
    assert pp.solve(game).value() == (sum(n % entries % 7 for n in range(1, 30_001)),)
    assert bool(builds) == compiles


def next_of(n):
    with suppress(ValueError):
        return n - 1


@pytest.mark.slow
def test_compiling_is_given_up_if_every_state_needs_a_callback(monkeypatch):
    class CallsBack(pp.ImpartialGame):
        def start(self):
            return 200_000

        def moves(self, n):
            return [next_of(n)] if n else []

    monkeypatch.setattr(backends, "SLOW_SECONDS", 0)
    monkeypatch.setattr(backends, "_ALWAYS_WORTH", 1000)
    with pytest.warns(UserWarning, match=r"runs interpreted.*`with` statement \(in next_of"):
        assert pp.solve(CallsBack()).remoteness() == 200_000


def test_machine_code_is_freed(builds):
    solution = pp.solve(pp.make("chopsticks"), backend="compiled")
    gc.collect()
    assert builds[-1]()  # It is kept for the next game of its class.
    series.forget_all()
    gc.collect()
    assert solution.value() and not any(build() for build in builds)


def test_rules_that_were_edited_and_loaded_again(tmp_path, monkeypatch):
    text = """
import perfectplay as pp
def prize(n):
    if n:
        n += 1
{}n += 10
    return n
class Edited(pp.Game):
    players = 1
    def start(self): return 3
    def moves(self, n): return [n - 1] if n else []
    def rewards(self, n, move, after): return (prize(after),)
"""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "edited.py").write_text(text.format(" " * 8))
    module = importlib.import_module("edited")
    monkeypatch.setitem(sys.modules, "edited", module)
    game, old_prize = module.Edited(), module.prize
    assert pp.solve(game, backend="compiled").value() == (25,)
    (tmp_path / "edited.py").write_text(text.format(" " * 4))
    assert pp.solve(game, backend="compiled").value() == (25,)  # It has not been loaded again yet.
    importlib.reload(module)
    assert pp.solve(module.Edited(), backend="compiled").value() == (35,)
    old_prize.__code__, module.prize = module.prize.__code__, old_prize  # As IPython's autoreload does.
    assert pp.solve(game, backend="compiled").value() == (35,)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are lazy from Python 3.14")
def test_lazy_annotations_are_never_evaluated():
    class Count(NamedTuple):
        left: Later  # noqa: F821

    def less(count: Later) -> Later:  # noqa: F821
        return Count(*(count.left - 1,) * (count.left > 0))

    class Lazy(pp.ImpartialGame):
        def start(self) -> Later:  # noqa: F821
            return Count(4)

        def moves(self, count: Later):  # noqa: F821
            return [less(count)] if count.left else []

    assert pp.solve(Lazy(), backend="compiled").remoteness() == 4


@pytest.mark.slow
def test_a_crash_of_the_compiler_leaves_the_game_to_the_interpreter(monkeypatch):
    monkeypatch.setattr(llvm.NativeCode, "__init__", lambda *_: [][0])
    monkeypatch.setattr(backends, "SLOW_SECONDS", 0)
    monkeypatch.setattr(backends, "_ALWAYS_WORTH", 1000)
    with pytest.warns(UserWarning, match=r"fault in perfectplay's own compiler \(IndexError"):
        assert pp.solve(Tolls({0: ("", 2)})).value() == (60_000,)
