"""A store is verified whole before it answers, unless the rules are surely the same; and that is done once."""

import shutil
import sys
from pathlib import Path

import pytest

import perfectplay as pp
from perfectplay import solving
from perfectplay.rules.registry import find_game
from perfectplay.runtime import progress
from perfectplay.store import records
from perfectplay.store.layers import forward, schedule
from perfectplay.store.verification import layers, stores, subgraphs
from support.stored import Stacking

pytestmark = pytest.mark.filterwarnings("error")

TREE = """
import functools, os, perfectplay as pp
JACKPOT = {jackpot}
@functools.cache
def jackpot(): return JACKPOT
class Tree(pp.Game):
    players = 1
    def start(self): return 1
    def moves(self, node): return [2 * node, 2 * node + 1] if node < 2**{depth} else []
    def payoffs(self, node): return ({prize} if node == 2**{depth} + 77 else 0,)
    {more}
"""
LAYER = "def layer(self, node): return node.bit_length()"


@pytest.fixture
def write(tmp_path):
    def game_in(text):
        file = tmp_path / f"rules{len(list(tmp_path.glob('*.py')))}.py"
        file.write_text(text)
        return find_game(str(file))()

    return game_in


@pytest.fixture
def tree(write):
    return lambda jackpot=900, more="", depth=8, prize="JACKPOT": write(TREE.format_map(locals()))


@pytest.fixture(autouse=True)
def verifications(monkeypatch, tmp_path):
    """Treat every store as slow to solve and to verify, and list the times that one is verified whole."""
    calls, check_all = [], stores._check_all
    monkeypatch.setattr(stores, "_WORTH_RECORDING", 0)
    monkeypatch.setattr(solving, "_WORTH_A_PROVENANCE", 0)
    monkeypatch.setattr("perfectplay.store.provenance.STEPS_A_SECOND", 10**9)
    monkeypatch.setattr(stores, "records_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(stores, "_check_all", lambda *arguments: (calls.append(1), check_all(*arguments)))
    return calls


def stored(game, place, kind):
    if kind == "file":
        pp.solve(game).save(place)
    else:
        pp.solve(game, store=place)
    return place


def contents(place):
    return [file.read_bytes() for file in (sorted(place.iterdir()) if place.is_dir() else [place])]


@pytest.mark.parametrize("kind", ["file", "folder"])
def test_one_edited_payoff_is_refused_every_time(tree, tmp_path, kind):
    place = stored(tree(), tmp_path / "store", kind)
    for opening in (pp.load, lambda place, game: pp.solve(game, store=place)) * 2:
        with pytest.raises(pp.StoreError, match="in the state 333, the game ends with 9000"):
            opening(place, tree(9000))
    assert pp.load(place, tree()).value() == (900,)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["solve", "table", "stats", "line", "audit first", "distribution", "verify"])
def test_every_command_refuses_it(tree, tmp_path, cli, command):
    place, (name, *words) = stored(tree(), tmp_path / "store", "folder"), command.split()
    run = cli(name, sys.modules[type(tree(9000)).__module__].__file__, *words, "--store", place)
    assert (run.status, run.out, "in the state 333" in run.err) == (1, "", True)


@pytest.mark.parametrize("kind", ["file", "folder", "read-only folder"])
def test_a_harmless_edit_is_verified_once(tree, tmp_path, verifications, monkeypatch, kind):
    place, reports = stored(tree(), tmp_path / "store", kind), []
    before = contents(place)
    if kind == "read-only folder":
        monkeypatch.setattr(stores, "record_verified", lambda *_: None)
    monkeypatch.setattr(progress, "INTERVAL", 0)
    monkeypatch.setattr(progress, "check_free_memory", lambda _: None)
    assert (pp.load(place, tree()).value(), verifications) == ((900,), [])
    for _ in range(3):
        opened = pp.load(place, tree(more="# A remark."), progress=lambda *report: reports.append(report))
        assert (opened.value(), len(opened), verifications) == ((900,), 511, [1])
    assert {("verifying", 0, 511), ("verifying", 500, 511)} <= set(reports)
    assert (contents(place) == before) == (tmp_path / "cache").exists() == (kind != "folder")
    with pytest.raises(pp.StoreError, match="333"):
        pp.load(place, tree(9000, more="# A remark."))


def test_a_record_is_for_one_store(tree, tmp_path):
    pp.load(stored(tree(), tmp_path / "store", "file"), tree(more="# A remark."))
    stored(tree(9000), tmp_path / "other", "file").replace(tmp_path / "store")
    with pytest.raises(pp.StoreError, match="333"):
        pp.load(tmp_path / "store", tree(more="# A remark."))


def test_a_damaged_record_and_a_cache_that_cannot_be_written(tree, tmp_path, verifications):
    place = stored(tree(), tmp_path / "store", "file")
    pp.load(place, tree(more="# A remark."))
    (note,) = (tmp_path / "cache").iterdir()
    note.write_text("{")
    pp.load(place, tree(more="# A remark."))
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").write_text("")
    assert (pp.load(place, tree(more="# A remark.")).value(), len(verifications)) == ((900,), 3)


def test_rules_that_read_the_environment_are_always_verified(tree, tmp_path, monkeypatch):
    monkeypatch.setenv("PRIZE", "900")
    game = tree(prize="int(os.environ['PRIZE'])")
    assert pp.load(stored(game, tmp_path / "store", "folder"), game).value() == (900,)
    monkeypatch.setenv("PRIZE", "9000")
    with pytest.raises(pp.StoreError, match="333"):
        pp.load(tmp_path / "store", game)


def test_a_stale_cache_hides_no_edit(tree, tmp_path):
    place, game = stored(tree(prize="jackpot()"), tmp_path / "store", "folder"), tree(prize="jackpot()")
    module = sys.modules[type(game).__module__]
    module.jackpot()
    module.JACKPOT = 9000
    with pytest.raises(pp.StoreError, match="333"):
        pp.load(place, game)


@pytest.mark.parametrize("seconds", [0, 10**9])
def test_data_that_changes_between_solving_and_saving(tree, tmp_path, monkeypatch, seconds):
    monkeypatch.setattr(solving, "_WORTH_A_PROVENANCE", seconds)
    solution = pp.solve(game := tree())
    sys.modules[type(game).__module__].JACKPOT = 9000
    with pytest.raises(pp.Error):
        solution.save(tmp_path / "store")
        pp.load(tmp_path / "store", game)


def test_a_store_of_another_edition_is_verified_once(tree, tmp_path, verifications, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("perfectplay.store.manifest.EDITION", records.EDITION - 1)
        place = stored(tree(), tmp_path / "store", "folder")
    assert ([pp.load(place, tree()).value() for _ in range(2)], verifications) == ([(900,)] * 2, [1])


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_format_is_verified_once_and_left_alone(tmp_path, verifications, version):
    saved = Path(__file__).parents[1] / f"format-{version}" / "stacking.zip"
    shutil.unpack_archive(saved, folder := tmp_path / "store")
    before = contents(folder)
    assert [pp.load(folder, Stacking()).value() for _ in range(2)] == [pp.solve(Stacking()).value()] * 2
    assert (verifications, contents(folder)) == ([1], before)


def test_the_verify_command_verifies_once_whatever_the_rules(tree, tmp_path, verifications, cli):
    place = stored(tree(), tmp_path / "store", "folder")
    for game in tree(), tree(more="# A remark."):
        assert cli("verify --json --store", place, sys.modules[type(game).__module__].__file__).json["states"] == 511
    assert verifications == [1, 1]


def test_too_little_memory_is_an_error(tree, tmp_path, monkeypatch):
    def refuse(_):
        raise MemoryError

    place = stored(tree(), tmp_path / "store", "folder")
    monkeypatch.setattr("perfectplay.store.verification.subgraphs.require_memory", refuse)
    with pytest.raises(pp.LimitError, match="to verify all 511 stored states"):
        pp.load(place, tree(9000))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["file", "folder"])
def test_a_large_store(tree, tmp_path, verifications, kind):
    place = stored(tree(more=LAYER, depth=22), tmp_path / "store", kind)
    with pytest.raises(pp.StoreError, match="the game ends with 9000"):
        pp.load(place, tree(9000, LAYER, 22))
    for _ in range(2):
        opened = pp.load(place, tree(900, f"{LAYER}  # A remark.", 22))
        assert (opened.value(), len(opened), verifications) == ((900,), 2**23 - 1, [1, 1])


RING = """
import perfectplay as pp
class Ring(pp.Game):
    players = {players}
    def start(self): return 2
    def turn(self, n): return n % {players}
    def moves(self, n): return [] if n == 0 else [(n * 7 + 1) % 2003, (n + 1) % 2003, n // 2][::{order}]
    def payoffs(self, n): return (1, -1)[:{players}]
    def layer(self, n): return 0
    {more}
"""
RINGS = {
    "scores": (2, "def play(self, n, move): return 0 if n == {} else move", (-1, 1002)),
    "costs": (1, "def rewards(self, n, move, after): return (-1 - (n == {}),)", (-1, 777)),
    "floats": (1, "def transitions(self, n, move): return [(0.5, move), (0.5, 0)]\n    "
               "def rewards(self, n, move, after): return (n % 5 + (n == {}),)", (-1, 777)),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("kind", RINGS)
def test_a_large_layer_with_cycles_is_verified_without_its_graph(write, tmp_path, monkeypatch, kind):
    players, more, (nowhere, somewhere) = RINGS[kind]

    def ring(changed, order=1):
        return write(RING.format(players=players, order=order, more=more.format(changed)))

    monkeypatch.setattr(schedule, "CYCLIC_SHARDS", forward.ShardSizes(100, 500, 4))
    monkeypatch.setattr(subgraphs, "QUICK_SECONDS", 0)
    exact = kind != "floats"
    pp.solve(ring(nowhere), exact=exact, store=tmp_path / "store")
    with pytest.raises(pp.StoreError, match="other rules"):
        pp.load(tmp_path / "store", ring(somewhere))
    monkeypatch.setattr(layers, "_check_shard", lambda *_: pytest.fail("the layer was rebuilt as one graph"))
    game = ring(nowhere, order=-1)
    opened, fresh = pp.load(tmp_path / "store", game), pp.solve(game, exact=exact, backend="python")
    assert len(opened) == len(fresh)
    for state in fresh.states():
        assert opened.value(state) == pytest.approx(fresh.value(state), abs=1e-9)
        assert set(opened.policy(state)) <= set(fresh.best_moves(state))
