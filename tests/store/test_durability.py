"""What befalls files and processes: an open solution keeps its answers, and nothing is lost before it is replaced."""

import multiprocessing
import os
import resource
import shutil
import stat
import subprocess
import sys
from collections import namedtuple
from operator import methodcaller
from pathlib import Path

import pytest

import perfectplay as pp
from perfectplay.store import codec, storage
from perfectplay.store.layers import schedule
from support.stored import Stacking

GAME, OTHER = (pp.make("connect-four", width=4, height=height) for height in (3, 2))


@pytest.fixture(scope="module")
def answers():
    solved = pp.solve(GAME)
    return {state: (solved.value(state), solved.remoteness(state)) for state in solved.states()[::97]}


def answers_of(solution, states):
    return {state: (solution.value(state), solution.remoteness(state)) for state in states}


def write(game, path):
    if path.suffix:
        pp.solve(game, backend="compiled").save(path)
    else:
        pp.solve(game, store=path)


@pytest.mark.quick_cases("s.zip-False")
@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("name", ["s.zip", "folder"])
def test_an_open_solution_holds_on(tmp_path, monkeypatch, answers, name, mapped):
    monkeypatch.setattr(storage, "READ_WHOLE", 0 if mapped else storage.READ_WHOLE)
    monkeypatch.setattr(storage, "_FILES_KEPT_OPEN", 1)
    monkeypatch.setattr(storage, "_BYTES_KEPT_OPEN", 0)
    for folder, game in (("here", GAME), ("there", OTHER)):
        (tmp_path / folder).mkdir()
        write(game, tmp_path / folder / name)
    monkeypatch.chdir(tmp_path / "here")
    opened = pp.load(name, GAME)
    monkeypatch.chdir(tmp_path / "there")
    assert answers_of(opened, answers) == answers
    shutil.rmtree(tmp_path / "here")
    shutil.copytree(tmp_path / "there", tmp_path / "here")
    assert answers_of(opened, answers) == answers
    opened.verify()


def test_a_solve_holds_on_to_the_folder_that_it_wrote(tmp_path, answers):
    solved = pp.solve(GAME, store=tmp_path / "store")
    shutil.rmtree(tmp_path / "store")
    assert answers_of(solved, answers) == answers


def test_a_file_that_is_written_over_in_place(tmp_path, monkeypatch, answers):
    write(GAME, path := tmp_path / "s.zip")
    content, copied = path.read_bytes(), pp.load(path, GAME)
    monkeypatch.setattr(storage, "READ_WHOLE", 0)
    mapped = pp.load(path, GAME)
    os.utime(path, (1, 1))
    assert answers_of(mapped, answers) == answers
    for replacement in (bytes(len(content)), b"short"):
        path.write_bytes(replacement)
        assert answers_of(copied, answers) == answers
        with pytest.raises(pp.StoreError, match="damaged"):
            mapped.value()


MANY_LAYERS = """
import resource, sys, perfectplay as pp
from perfectplay.store import storage
storage.WORTH_MAPPING, storage.READ_WHOLE = 1, 0
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
class Exits(pp.Game):
    players = 1
    def start(self): return 0
    def layer(self, n): return n if n >= 0 else 10_000
    def moves(self, n): return [] if n < 0 else [-n - 1, n + 1][: 1 + (n < 1100)]
    def payoffs(self, n): return (-n,)
for _ in range(2):
    assert pp.solve(Exits(), store=sys.argv[1]).value() == (1101,)
"""


@pytest.mark.slow
def test_open_files_are_bounded(tmp_path):
    (tmp_path / "exits.py").write_text(MANY_LAYERS)
    subprocess.run([sys.executable, tmp_path / "exits.py", tmp_path / "store"], check=True)


@pytest.mark.parametrize("name", ["s.zip", "folder"])
def test_nothing_is_replaced_or_deleted_before_the_rest_is_on_the_disk(tmp_path, monkeypatch, name):
    synced, unlisted, steps = set(), set(), []
    fsync, replace, unlink = os.fsync, os.replace, Path.unlink

    def sync(descriptor):
        facts = os.fstat(descriptor)
        synced.add((facts.st_ino, facts.st_size))
        unlisted.intersection_update(() if stat.S_ISDIR(facts.st_mode) else unlisted)
        fsync(descriptor)

    def rename(draft, path):
        if Path(path).is_relative_to(tmp_path):
            assert (os.stat(draft).st_ino, os.stat(draft).st_size) in synced
            assert not (unlisted and Path(path).suffix == ".json")
            unlisted.add(path)
            steps.append("replace")
        replace(draft, path)

    def delete(path, **options):
        if path.suffix == ".bin":
            assert not unlisted
            steps.append("delete")
        unlink(path, **options)

    monkeypatch.setattr(os, "fsync", sync)
    monkeypatch.setattr(os, "replace", rename)
    monkeypatch.setattr(Path, "unlink", delete)
    write(OTHER, tmp_path / name)
    assert set(steps) == ({"replace", "delete"} if name == "folder" else {"replace"})
    assert not unlisted


def test_litter_in_a_folder(tmp_path, monkeypatch):
    def commit(folder, manifest, commit=schedule.commit):
        commit(folder, manifest)
        if manifest.layers:
            raise KeyboardInterrupt

    (tmp_path / "Thumbs.db").write_text("x")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(schedule, "commit", commit)
        pp.solve(Stacking(), store=tmp_path)
    for name in (".nfs0001", "notes.txt"):
        (tmp_path / name).write_text("x")
    assert len(pp.solve(Stacking(), store=tmp_path)) == 51
    assert [(tmp_path / name).read_text() for name in ("Thumbs.db", ".nfs0001", "notes.txt")] == ["x"] * 3


@pytest.mark.parametrize("line", ["graph divisor -o g.dot", "graph divisor -o g.png", "grundy kayles --plot g.svg"])
def test_a_full_disk_keeps_the_old_file(tmp_path, monkeypatch, cli, line):
    if not line.endswith("dot"):
        pytest.importorskip("matplotlib.font_manager")
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / line.split()[-1]).write_text("old")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python would keep a truncated file of bytecode.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        run = cli(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (run.status, "disk is full" in run.err, path.read_text(), os.listdir()) == (1, True, "old", [path.name])
    assert cli(line).status == 0
    assert path.stat().st_size > 200


@pytest.mark.slow
def test_solutions_go_to_another_process(tmp_path):
    solutions = [
        pp.solve(pp.make("duel")),
        pp.solve(GAME, backend="compiled"),
        pp.solve(GAME, store=tmp_path),
        pp.load(tmp_path, GAME),
        pp.solve(pp.make("grundys-game", heaps=300), backend="compiled", progress=lambda *_: None),
    ]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for query in map(methodcaller, ("value", "policy", "move_values")):
            assert pool.map_async(query, solutions).get(120) == list(map(query, solutions))


Box = namedtuple("Box", "content")


@pytest.mark.parametrize("wrap", [lambda inner: (inner,), lambda inner: frozenset([inner]), Box])
def test_deeply_nested_states(tmp_path, wrap):
    def game(depth):
        class Nest(pp.ImpartialGame):
            def start(self):
                state = 0
                for _ in range(depth):
                    state = wrap(state)
                return state

            def moves(self, state):
                return []

        return Nest()

    pp.solve(game(codec.DEEPEST)).save(tmp_path / "file")
    assert len(pp.load(tmp_path / "file", game(codec.DEEPEST))) == 1
    with pytest.raises(pp.StoreError, match="nested more than 350 deep"):
        pp.solve(game(600)).save(tmp_path / "other")
    assert os.listdir(tmp_path) == ["file"]
