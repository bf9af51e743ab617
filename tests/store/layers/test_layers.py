"""Solving by layers, on threads and on Dask, against solving in memory."""

import errno
import json
import os
import random
import signal
import subprocess
import sys
import time

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import perfectplay as pp
from perfectplay import solving
from perfectplay.statespace import expander
from perfectplay.store import storage
from perfectplay.store.layers import forward, schedule, sorting
from support.layered import assert_as_in_memory, layered

FOUR = pp.make("connect-four", width=4, height=4)


@settings(max_examples=settings().max_examples * 3 // 4)
@given(st.integers(0, 2**32), st.integers(1, 3), st.booleans(), st.booleans(), st.booleans())
def test_random_games(tmp_path_factory, seed, players, cycles, chance, exact):
    game = layered(seed, players=players, zero_sum=players == 2, cycles=cycles, chance=chance, rewards=seed % 3 == 0)
    folder = tmp_path_factory.mktemp("store")
    assert_as_in_memory(game, exact, store=folder)
    assert json.loads((folder / "perfectplay.json").read_text())["content"]["shape"] == "int"


@attrs.frozen
class Stairs(pp.ImpartialGame):
    """Its states are too wide to pack into one word, and moves skip layers. With `sideways`, layers have cycles."""

    sideways: bool

    def start(self):
        return (0, 0, 0)

    def layer(self, state):
        return state[0]

    def moves(self, state):
        step, x, _ = state
        onward = [(step + k, y, y << 55) for k in (1, 3) for y in ((3 * x + k) % 97, x // 2) if step + k < 20]
        return onward + [(step, x ^ 1, (x ^ 1) << 55)] * (self.sideways and x % 8 < 2)


@pytest.mark.quick_cases("game2")
@pytest.mark.parametrize(
    ("game", "exact", "every"),
    [
        (Stairs(False), True, 1),
        (Stairs(True), True, 19),
        (pp.make("pig", goal=12), True, 3),
        (pp.make("pig", goal=25), False, 29),
        (pp.make("connect-four", width=4, height=3), True, 31),
    ],
)
def test_many_shards_and_blocks(game, exact, every, tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "SMALLEST_SHARD", 20)
    monkeypatch.setattr(expander, "_BLOCK_WORDS", 32)
    monkeypatch.setattr(forward, "_MOST_UNSORTED", 100)
    assert_as_in_memory(game, exact, every, store=tmp_path)


@given(
    st.lists(st.tuples(*[st.sampled_from([-(2**63), -5, 0, 1, 2, 2**40, 2**61 + 7, 2**63 - 1])] * 2), min_size=1),
    st.integers(1, 2),
)
def test_sorting(rows, width):
    rows = [list(row[:width]) for row in rows]
    distinct, (ordered, order) = sorting.distinct(np.array(rows)), sorting.with_order(np.array(rows))
    assert distinct.tolist() == sorted(map(list, set(map(tuple, rows))))
    assert ordered.tolist() == [rows[index] for index in order] == sorted(rows)
    assert distinct[sorting.ranks(distinct, ordered)].tolist() == sorted(rows)


@pytest.mark.slow
def test_on_dask(client, tmp_path):
    assert_as_in_memory(pp.make("pig", goal=20), False, 17, store=tmp_path / "pig", executor=client)
    for seed in range(8):
        game = layered(seed, players=1 + seed % 2, zero_sum=seed % 2, cycles=seed < 5, chance=seed % 3 > 0)
        assert_as_in_memory(game, True, store=tmp_path / str(seed), executor=client)
    with pytest.raises(pp.ParameterError, match="share their results through files, so give store="):
        pp.solve(FOUR, executor=client)


@pytest.mark.slow
def test_the_command_line_sends_a_loose_file_to_dask(client, cli, tmp_path):
    (tmp_path / "loose.py").write_text("""
import perfectplay as pp
from attrs import frozen
@frozen
class Loose(pp.ImpartialGame):
    n: int = 30
    def start(self): return self.n
    def moves(self, n): return [n - k for k in (1, 2) if k <= n]
    def layer(self, n): return -n
""")
    run = cli(f"solve --json --scheduler {client.scheduler.address} --store", tmp_path / "store", tmp_path / "loose.py")
    assert (run.json["outcome"], run.json["remoteness"], run.err) == ("loss", 20, "")


def results(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.bin")}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    assert len(pp.solve(FOUR, store=folder)) == 161_029
    return results(folder)


@pytest.mark.slow
def test_a_killed_dask_worker(client, tmp_path, undisturbed, monkeypatch):
    victims, commit = list(client.run(os.getpid).values())[:1], schedule.commit

    def kill_midway(folder, manifest):
        if len(manifest.layers) > 5 and victims:
            os.kill(victims.pop(), signal.SIGKILL)
        commit(folder, manifest)

    monkeypatch.setattr(schedule, "commit", kill_midway)
    pp.solve(FOUR, store=tmp_path, executor=client)
    assert not victims
    assert results(tmp_path) == undisturbed


@pytest.mark.slow
def test_kill_9_at_random_moments(tmp_path, undisturbed):
    """The solve is slowed down, so that each kill lands in the middle of it."""
    script = f"""
import os, time, perfectplay as pp
replace = os.replace
os.replace = lambda *names: (print(flush=True), time.sleep(0.004), replace(*names))
pp.solve(pp.make("connect-four", width=4, height=4), store={str(tmp_path)!r})"""
    rng, kills = random.Random(1), 0
    while kills < 40:
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
            for _ in range(rng.randint(10, 30)):
                child.stdout.readline()
            time.sleep(rng.random() / 100)
            child.kill()
        if json.loads((tmp_path / "perfectplay.json").read_text())["content"]["finished"]:
            break
        kills += 1
        with pytest.raises(pp.Error, match="not finished"):
            pp.load(tmp_path, FOUR)
    assert 2 <= kills < 40
    assert results(tmp_path) == undisturbed


@pytest.mark.parametrize("room", [0, 12, 40, 50])
def test_a_full_disk(tmp_path, undisturbed, monkeypatch, room):
    write, left = storage.write_arrays, iter(range(room))

    def write_until_full(*arguments):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(*arguments)

    with monkeypatch.context() as patch, pytest.raises(pp.LimitError, match="disk is full"):
        patch.setattr(storage, "write_arrays", write_until_full)
        pp.solve(FOUR, store=tmp_path)
    pp.solve(FOUR, store=tmp_path)
    assert results(tmp_path) == undisturbed


@pytest.mark.slow_cases("125")
@pytest.mark.parametrize("depth", [5, 125])
def test_a_move_that_lowers_the_layer(tmp_path, depth):
    class Slip(pp.ImpartialGame):
        def start(self):
            return (0, 0)

        def moves(self, state):
            return [(state[0] + 1, (3 * state[1] + k) % 1000) for k in range(3) if state[0] < 130]

        def layer(self, state):
            return state[0] * (state[0] != depth)

    with pytest.raises(pp.RulesError, match="lowers it to 0"):
        pp.solve(Slip(), store=tmp_path)


@attrs.frozen
class Countdown(pp.ImpartialGame):
    n: int

    def start(self):
        return self.n

    def layer(self, n):
        return -n

    def moves(self, n):
        return [n - take for take in (1, 2) if take <= n]


def layers_in(folder):
    return len(json.loads((folder / "perfectplay.json").read_text())["content"]["layers"])


@pytest.mark.parametrize(("n", "huge", "layers"), [(9, 10**6, 10), (10, 10**6, 1), (30, 20, 31)])
def test_many_thin_layers_are_stored_as_one_unless_the_game_is_huge(tmp_path, monkeypatch, n, huge, layers):
    monkeypatch.setattr(solving, "MANY_LAYERS", 10)
    monkeypatch.setattr(solving, "WORTH_LAYERS", 15)
    monkeypatch.setattr(solving, "WORTH_ROUNDS", huge)
    assert_as_in_memory(Countdown(n), True, store=tmp_path)
    assert layers_in(tmp_path) == layers
    pp.load(tmp_path, Countdown(n)).verify()


@pytest.mark.parametrize(("name", "little"), [("MOST_WORK_WITHOUT_LAYERS", 40), ("free_memory", lambda: 4000)])
def test_many_thin_layers_are_kept_if_their_moves_would_take_much_memory(tmp_path, monkeypatch, name, little):
    monkeypatch.setattr(solving, "MANY_LAYERS", 5)
    monkeypatch.setattr(solving, "WORTH_LAYERS", 10)
    monkeypatch.setattr(solving, name, little)
    assert_as_in_memory(Countdown(30), True, store=tmp_path)
    assert layers_in(tmp_path) == 31


@pytest.mark.parametrize(("exact", "layers"), [(True, 13), (False, 1)])
def test_many_thin_layers_are_kept_if_fractions_may_grow(tmp_path, monkeypatch, exact, layers):
    monkeypatch.setattr(solving, "MANY_LAYERS", 5)
    assert_as_in_memory(pp.discounted(Countdown(12), 0.5), exact, store=tmp_path)
    assert layers_in(tmp_path) == layers
