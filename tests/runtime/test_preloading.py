"""A module is imported in the background only when asked for, and is whole by the end of the block."""

import sys
import threading
from contextlib import nullcontext

import pytest

import perfectplay as pp
from perfectplay import solving
from perfectplay.runtime import preloading as background
from perfectplay.runtime.preloading import preloading, start_preloading
from perfectplay.runtime.progress import Monitor

NAME = "a_module_to_preload"


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(background, "usable_cores", lambda: 2)
    others = threading.active_count() - 1  # The test runner may have threads of its own.
    monkeypatch.setattr(threading, "active_count", lambda: len(threading.enumerate()) - others)
    path = tmp_path / f"{NAME}.py"
    path.write_text("import threading, time\ntime.sleep(0.05)\nTHREAD = threading.current_thread().name\n")
    yield path
    sys.modules.pop(NAME, None)


def test_the_block_ends_with_the_module_whole(source):
    with preloading(NAME):
        start_preloading()
        start_preloading()
    assert sys.modules[NAME].THREAD != "MainThread"


def test_nothing_is_imported_unless_the_block_starts_it(source):
    with preloading(NAME):
        pass
    start_preloading()
    assert NAME not in sys.modules


@pytest.mark.parametrize(("name", "setting"), [("usable_cores", lambda: 1), ("unneeded", {NAME})])
def test_nothing_is_imported_on_one_core_or_if_it_is_unneeded(name, setting, source, monkeypatch):
    monkeypatch.setattr(background, name, setting)
    with preloading(NAME):
        start_preloading()
    assert NAME not in sys.modules


def test_nothing_is_imported_beside_another_thread(source):
    other = threading.Timer(60, print)
    other.start()
    with preloading(NAME):
        start_preloading()
    other.cancel()
    other.join()
    assert NAME not in sys.modules


def test_a_progress_callback_finds_the_module_whole(source):
    seen = []
    monitor = Monitor(lambda *report: seen.append(hasattr(sys.modules.get(NAME), "THREAD")))
    monitor.due = 0
    with preloading(NAME):
        start_preloading()
        monitor.tick("exploring", 1)
    assert seen == [True]


@pytest.mark.filterwarnings("error")
def test_an_error_is_left_to_the_next_import(source):
    source.write_text("1 / 0")
    with preloading(NAME):
        start_preloading()
    with pytest.raises(ZeroDivisionError):
        __import__(NAME)


class Countdown(pp.Game):
    players = 1

    def start(self):
        return 5

    def moves(self, n):
        return [n - 1] if n else []

    def rewards(self, n, move, after):
        return (1,)


class Importing(Countdown):
    def rewards(self, n, move, after):
        from sympy.ntheory import isprime

        return (int(isprime(n)),)


@pytest.mark.parametrize(("game", "modules"), [(Countdown(), ["sympy"]), (Importing(), [])])
def test_nothing_is_preloaded_for_rules_that_import(game, modules, monkeypatch):
    asked = []
    monkeypatch.setattr(solving, "preloading", lambda module: nullcontext(asked.append(module)))
    pp.solve(game)
    assert asked == modules
