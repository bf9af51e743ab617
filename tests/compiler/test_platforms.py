"""The compiler finds Python's own C library, and source that is not in a file of its own."""

import ctypes
import inspect
import linecache
import math
import re
from types import CodeType, FunctionType, SimpleNamespace

import pytest

from perfectplay.compiler import llvm, source
from perfectplay.errors import NotCompilableError
from support.compiled import Compiled


@pytest.fixture
def platform(monkeypatch):
    def pretend(name, version):
        monkeypatch.setattr(llvm, "sys", SimpleNamespace(platform=name, version=version))
        llvm.address_of.cache_clear()

    yield pretend
    llvm.address_of.cache_clear()


def power(a, b):
    return (a / 10) ** (b / 7)


def test_powers_are_pythons():
    compiled = Compiled(power)
    assert all(compiled(a, b) == power(a, b) for a in range(1, 40) for b in range(-20, 20))


def test_logarithms_are_pythons_and_need_no_callback():
    def logarithms(a, b):
        return math.log(a), math.log(a, b), math.log2(a), math.log10(a), math.log(b / 7), math.exp(-b / 7)

    compiled, numbers = Compiled(logarithms), [*range(1, 130), 243, 1000, 2**53 + 1, 10**18 - 1]
    assert all(compiled(a, b) == logarithms(a, b) for a in numbers for b in (2, 3, 10, 9999))
    assert not compiled._workspace.build.callbacks


def test_windows_takes_pow_from_the_universal_runtime(platform, monkeypatch):
    marked = ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)(lambda x, y: 42.0)
    monkeypatch.setattr(ctypes, "CDLL", {"ucrtbase": {"pow": marked}}.__getitem__)
    platform("win32", "3.13.1 [MSC v.1942 64 bit (AMD64)]")
    assert Compiled(power)(3, 4) == 42


def test_the_interpreter_takes_powers_where_its_library_is_not_found(platform):
    platform("win32", "3.13.1 [GCC 14.2.0 64 bit (AMD64)]")
    assert llvm.address_of("pow") is None
    assert Compiled(power)(3, 4) == power(3, 4)


def test_nothing_is_linked_by_name():
    assert all(name.startswith("llvm.") for name in re.findall(r"@([\w.]+)", llvm.PREAMBLE))


CELL = "STEP = 3\n\ndef scaled(a, b):\n    return a * STEP + b\n"


def run_cell(text, file):
    """Return the function that a cell defines. It is made from its code, as a notebook's kernel would make it."""
    (body,) = (each for each in compile(text, file, "exec").co_consts if isinstance(each, CodeType))
    return FunctionType(body, {"STEP": 3, "__name__": "__main__"})


@pytest.fixture
def show_as(monkeypatch):
    """Return a function that files a text in `linecache`, as a notebook does. No earlier text is remembered."""
    monkeypatch.setattr(source, "known_texts", set())
    return lambda file, text: monkeypatch.setitem(linecache.cache, file, (1, None, text.splitlines(True), file))


def test_source_that_only_inspect_finds(show_as, monkeypatch):
    function = run_cell(CELL, "<python-input-0>")
    with pytest.raises(NotCompilableError, match="cannot be found"):
        Compiled(function)
    monkeypatch.setattr(inspect, "findsource", lambda _: (CELL.splitlines(True), 2))
    assert Compiled(function)(4, 1) == 13


@pytest.mark.parametrize(
    "shown",
    [
        "def _(STEP):\n\n    def scaled(a, b):\n        return a * STEP + b\n    return scaled\n",  # As in marimo.
        "%time STEP = 3\n\ndef scaled(a, b):\n    return a * STEP + b\n!ls\n",  # With IPython's magics.
    ],
)
def test_a_cell_that_is_shown_otherwise_than_it_ran(show_as, shown):
    show_as("<cell>", shown)
    assert Compiled(run_cell(CELL, "<cell>"))(4, 1) == 13


def test_a_cell_that_was_edited_is_not_compiled(show_as):
    show_as("<cell>", CELL.replace("+ b", "- b") + "!ls\n")
    with pytest.raises(NotCompilableError, match="differs from the code"):
        Compiled(run_cell(CELL, "<cell>"))
