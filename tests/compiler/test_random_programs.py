"""Random programs give Python's result when they are compiled, or are refused. PROGRAMS sets how many are tried."""

import ast
import os
import random
import runpy
import sys
import warnings
from collections import Counter
from contextlib import suppress

import pytest

from perfectplay.compiler import effects
from perfectplay.compiler.program import COMPILER_FAULT
from perfectplay.compiler.trace import Trace, UntraceableError, Variation
from perfectplay.compiler.types import ints
from perfectplay.errors import NotCompilableError
from support.compiled import Compiled, same
from support.programs import PRELUDE, random_function

BATCH = 30
BATCHES = int(os.environ.get("PROGRAMS", 180)) // BATCH
INPUTS = [(a, b) for a in (-2, 0, 1, 2, 3, 7) for b in (-1, 0, 1, 2, 8)] + [(2**62, 3), (1, -(2**63))]


class TooLongError(BaseException):
    pass


def in_python(function, a, b):
    """The result or the exception; None if it takes too long to tell."""
    steps = iter(range(5000))

    def trace(frame, *_):
        if frame.f_code.co_filename == function.__code__.co_filename:
            sizes = (len(each) for each in frame.f_locals.values() if isinstance(each, list | tuple | str))
            if next(steps, None) is None or max(sizes, default=0) > 80:
                raise TooLongError
            return trace
        return None

    sys.settrace(trace)
    try:
        with warnings.catch_warnings(action="ignore"):
            return [function(a, b)]
    except TooLongError:
        return None
    except Exception as error:
        return error
    finally:
        sys.settrace(None)


def loaded(seed, folder, rewrite=str):
    """None for one that Python cannot read, such as an assignment within a comprehension's iterable."""
    path = folder / f"program_{seed}.py"
    try:
        with warnings.catch_warnings(action="ignore"):
            path.write_text(PRELUDE + rewrite(random_function(seed)))
            return runpy.run_path(str(path), run_name="__main__")["f"]
    except SyntaxError:
        return None


def verdicts(seed, folder):
    """What became of the program on each input."""
    function = loaded(seed, folder)
    return compared(seed, function, lambda: Compiled(function))


def compared(seed, function, make_compiled):
    tally = Counter()
    small = INPUTS if function and "range(" not in random_function(seed) else INPUTS[:-2]
    expected = {pair: in_python(function, *pair) for pair in random.Random(seed).sample(small, 16)} if function else {}
    if None in expected.values() or not any(isinstance(each, list) for each in expected.values()):
        return tally
    if function.__globals__["ROWS"] != [[1, 2], [], [8, 0, 16]]:  # It is not pure.
        return tally
    try:
        compiled = make_compiled()
    except NotCompilableError as error:
        assert COMPILER_FAULT not in str(error), seed
        return Counter(refused=len(expected))
    for pair, result in expected.items():
        try:
            found = compiled(*pair)
        except NotCompilableError as error:
            assert COMPILER_FAULT not in str(error), seed
            tally["refused" if isinstance(result, list) else "raised"] += 1
        else:
            is_right = isinstance(result, list) and same(found, result[0])
            tally["right" if is_right else f"seed {seed}: f{pair} gives {found!r}, and not {result!r}"] += 1
    return tally


@pytest.mark.quick_cases("0")
@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_programs(batch, tmp_path):
    tally = sum((verdicts(seed, tmp_path) for seed in range(batch * BATCH, (batch + 1) * BATCH)), Counter())
    assert tally.keys() <= {"right", "refused", "raised"}
    assert tally["right"] > tally["refused"]


class NumbersAsGlobals(ast.NodeTransformer):
    """Moves the numbers in a program to the globals K0, K1 and so on."""

    def __init__(self):
        self.numbers = []

    def visit_Constant(self, node):
        if type(node.value) not in (int, float):
            return node
        self.numbers.append(node.value)
        return ast.Name(f"K{len(self.numbers) - 1}")

    def visit_MatchValue(self, node):
        return node

    def rewrite(self, source, name):
        body = ast.unparse(self.visit(ast.parse(source))).replace("def f(", f"def {name}(")
        return "".join(f"K{k} = {number!r}\n" for k, number in enumerate(self.numbers)) + f"{body}\nf = {name}\n"


class Everything(set):
    def __contains__(self, item):
        return True


def verdicts_with_parameters(seed, folder):
    """What became of the program with all its numbers and tables read at run time, and again once some had changed."""
    moved, rng, made = NumbersAsGlobals(), random.Random(seed), []
    function = loaded(seed, folder, lambda source: moved.rewrite(source, "rewards" if seed % 2 else "moves"))

    def compiled():
        made.append(Compiled(function, lambda: Trace(function, (), Variation(varying=Everything()), True)))
        return made[0]

    def borrowed():
        with suppress(UntraceableError):
            if made[0].borrow():
                return made[0]
        raise NotCompilableError("the replay differs")

    tally = compared(seed, function, compiled)
    if made and moved.numbers:
        for k in rng.choices(range(len(moved.numbers)), k=3):
            function.__globals__[f"K{k}"] += 1
        function.__globals__["NAMES"]["a"] += 1
        again = compared(seed, function, borrowed)
        tally += again + Counter(reused=again["right"])
    return tally


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(BATCHES // 2))
def test_random_programs_with_parameters(batch, tmp_path):
    seeds = range(batch * BATCH, (batch + 1) * BATCH)
    tally = sum((verdicts_with_parameters(seed, tmp_path) for seed in seeds), Counter())
    assert tally.keys() <= {"right", "refused", "raised", "reused"}
    assert tally["reused"] > 0


def round_towards_zero(monkeypatch):
    right = ints.on_integers
    wrong = lambda code, name, a, b: code.op("srem", a, b) if name == "mod" and b == 3 else right(code, name, a, b)  # noqa: E731
    monkeypatch.setattr(ints, "on_integers", wrong)


def ignore_the_order_of_sets(monkeypatch):
    monkeypatch.setattr(effects.UnorderedLoop, "_analyse", lambda self, events: None)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [round_towards_zero, ignore_the_order_of_sets])
def test_a_fault_in_the_compiler_is_found(fault, monkeypatch, tmp_path):
    fault(monkeypatch)
    assert any(verdicts(seed, tmp_path).keys() - {"right", "refused", "raised"} for seed in range(BATCH * BATCHES))
