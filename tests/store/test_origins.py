"""Stores and origins: what may replace a file, whose value is the default, and which states are listed."""

import pickle

import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.store.layers import schedule
from perfectplay.store.verification import reach, subgraphs


@frozen
class Steps(pp.Game):
    """Take 1 or 2 from a pile. Whoever takes the last one wins."""

    def start(self):
        return (9, 0)

    def turn(self, state):
        return state[1]

    def moves(self, state):
        return [(state[0] - take, 1 - state[1]) for take in (1, 2) if take <= state[0]]

    def payoffs(self, state):
        return (1, -1) if state[1] else (-1, 1)


@frozen
class Row(pp.ImpartialGame):
    def start(self):
        return "+" * 9

    def moves(self, row):
        return [row[:i] + "--" + row[i + 2 :] for i in range(len(row)) if row[i : i + 2] == "++"]

    def parts(self, row):
        return filter(None, row.split("-"))


CASES = {
    "states": (Steps(), (5, 0)),
    "parts": (Row(), "++--+++++"),
    "heaps": (pp.make("kayles", heaps=9), (4, 2)),
    "lone heaps": (pp.make("nim", heaps=9), (4,)),
    "chance": (duel := pp.make("duel", n=3), pp.solve(duel).states()[-3]),
}


@pytest.mark.parametrize("case", CASES)
def test_a_file_is_replaced_only_by_one_that_covers_it(tmp_path, case):
    (game, origin), path = CASES[case], tmp_path / "file"
    whole, part = pp.solve(game), pp.solve(game, origin=origin)
    for solution in (part, part, whole, whole):
        solution.save(path)
    before = path.read_bytes()
    with pytest.raises(pp.StoreError, match=r"holds the game from its start.*not overwritten"):
        part.save(path)
    with pytest.raises(pp.StoreError, match=r"holds exact values.*not overwritten"):
        pp.solve(game, exact=False).save(path)
    assert path.read_bytes() == before
    pp.load(path, game, origin=origin).save(path)
    assert (len(pp.load(path, game)), pp.load(path, game).value()) == (len(whole), whole.value())


def test_further_starts_and_other_origins_are_not_lost(tmp_path):
    pp.solve(Steps(), starts=[(12, 0)]).save(tmp_path / "more")
    with pytest.raises(pp.StoreError, match=r"holds the state \(12, 0\)"):
        pp.solve(Steps()).save(tmp_path / "more")
    pp.solve(Steps(), origin=(5, 0)).save(tmp_path / "part")
    with pytest.raises(pp.StoreError, match=r"holds the state \(5, 0\)"):
        pp.solve(Steps(), origin=(5, 1)).save(tmp_path / "part")


@pytest.mark.parametrize("case", CASES)
def test_an_origins_value_is_never_the_games(tmp_path, case):
    game, origin = CASES[case]
    part = pp.solve(game, origin=origin, store=tmp_path / "folder")
    part.save(tmp_path / "file")
    pp.load(tmp_path / "file", game).save(tmp_path / "copy")
    for name in ("folder", "file", "copy"):
        loaded = pp.load(tmp_path / name, game)
        loaded.verify()
        for query in (loaded.value, loaded.outcome, loaded.best_moves, loaded.policy, loaded.line, loaded.grundy):
            with pytest.raises(pp.StoreError, match=r"another origin.*origin=state"):
                query()
        assert loaded._repr_html_() is None
        assert loaded.value(origin) == pp.load(tmp_path / name, game, origin=origin).value() == part.value()
        with pytest.raises(pp.StoreError, match="another origin"):
            pp.solve(game, store=tmp_path / name)


def test_a_store_from_an_origin_that_holds_the_start(tmp_path):
    pp.solve(Steps(), origin=(10, 1)).save(tmp_path / "file")
    loaded = pp.load(tmp_path / "file", Steps())
    assert (loaded.value(), loaded.value((10, 1))) == ((-1, 1), (-1, 1))
    assert (loaded.outcome(), loaded.outcome((10, 1))) == ("loss", "win")


def assert_lists_alike(opened, fresh):
    assert (len(opened), list(opened.states()), repr(opened)) == (len(fresh), list(fresh.states()), repr(fresh))
    assert opened.stats() == fresh.stats()
    assert opened.frame().equals(fresh.frame())
    assert opened.frame(moves=True).equals(fresh.frame(moves=True))


@pytest.mark.parametrize("few", [pytest.param(0, marks=pytest.mark.slow), reach.FEW_STATES])
@pytest.mark.parametrize("case", [name for name in CASES if name != "chance"])
def test_only_what_the_origin_reaches_is_listed(tmp_path, monkeypatch, case, few):
    monkeypatch.setattr(reach, "FEW_STATES", few)
    game, origin = CASES[case]
    whole, fresh = pp.solve(game, store=tmp_path), pp.solve(game, origin=origin)
    for opened in pp.solve(game, origin=origin, store=tmp_path), pp.load(tmp_path, game, origin=origin):
        assert_lists_alike(opened, fresh)
        assert [state in opened.states() for state in whole.states()] == [s in fresh.states() for s in whole.states()]
        assert set(opened.graph()) == set(fresh.graph())
        opened.verify()
        assert_lists_alike(pickle.loads(pickle.dumps(opened)), fresh)


def test_further_starts_are_listed_only_if_they_are_asked_for(tmp_path):
    more = pp.solve(Steps(), starts=[(12, 0)], store=tmp_path)
    assert_lists_alike(pp.solve(Steps(), store=tmp_path), pp.solve(Steps()))
    assert_lists_alike(pp.solve(Steps(), starts=[(12, 0)], store=tmp_path), more)
    assert len(pp.load(tmp_path, Steps())) == len(more)


def ladder(first=0, shortcut=True, layered=False):
    class Ladder(pp.Game):
        players = 1

        def start(self):
            return first

        def moves(self, rung):
            return [] if rung >= 20 else [rung + 2, *([rung + 1] if shortcut and rung % 2 == 0 else [])]

        def payoffs(self, rung):
            return (int(rung == 20),)

    if layered:
        Ladder.layer = lambda self, rung: rung
    return Ladder()


@pytest.mark.parametrize("change", [{"first": 6}, {"shortcut": False}])
def test_states_that_new_rules_cannot_reach_are_not_listed(tmp_path, monkeypatch, change):
    monkeypatch.setattr("perfectplay.store.verification.stores._WORTH_RECORDING", 0)
    pp.solve(ladder(), store=tmp_path / "folder")
    pp.load(tmp_path / "folder", ladder(**change)).save(tmp_path / "file")
    for name in ("folder", "file"):
        assert_lists_alike(pp.solve(ladder(**change), store=tmp_path / name), pp.solve(ladder(**change)))


@pytest.mark.slow
def test_nor_after_resuming(tmp_path, monkeypatch):
    def commit(self, always=False):
        schedule.commit(tmp_path, self._manifest)
        if len(self._manifest.layers) == 9:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(schedule._Schedule, "_commit", commit)
        pp.solve(ladder(layered=True), store=tmp_path)
    for _ in range(2):
        assert list(pp.solve(ladder(shortcut=False, layered=True), store=tmp_path).states()) == list(range(0, 21, 2))


@pytest.mark.slow
def test_the_commands_print_the_same_with_a_store(cli, tmp_path):
    assert cli("solve tic-tac-toe --json --store", tmp_path).json["states"] == 5478
    assert cli("stats tic-tac-toe --after centre,top --json --store", tmp_path).json["states"] == 627
    for command in ("solve", "solve --json", "stats", "table", "table --limit 3", "table --csv --wide", "line"):
        line = f"{command} tic-tac-toe --after centre,top"
        assert cli(f"{line} --store", tmp_path) == cli(line)
    line = "chart pig goal=8 --json -x points -y own --after roll,6,hold"
    assert cli("solve pig goal=8 --store", tmp_path / "pig").status == 0
    assert cli(f"{line} --store", tmp_path / "pig").json == cli(line).json


@pytest.mark.slow
@pytest.mark.parametrize("by_layers", [True, False])
@pytest.mark.parametrize(
    ("game", "moves"),
    [(pp.make("connect-four", width=4, height=4), "1,2"), (pp.make("pig", goal=30), None)],
)
def test_large_parts_of_a_store(tmp_path, monkeypatch, game, moves, by_layers):
    monkeypatch.setattr(subgraphs, "QUICK_SECONDS", 0)
    monkeypatch.setattr(subgraphs, "LEAST_MEAN_LAYER", 0 if by_layers else 10**9)
    whole = pp.solve(game, exact=False, store=tmp_path)
    origin = pp.position(game, moves) if moves else whole.states()[len(whole) // 12]
    opened, fresh = pp.load(tmp_path, game, origin=origin), pp.solve(game, exact=False, origin=origin)
    assert reach.FEW_STATES < len(fresh) < len(whole)
    with monkeypatch.context() as patch:
        patch.setattr(reach, "QUICK_ROWS", 100)
        assert f"part of a store of {len(whole):,} states" in repr(opened)
    assert sorted(opened.states()) == sorted(fresh.states())
    assert (opened.stats().outcomes, opened.stats().remoteness) == (fresh.stats().outcomes, fresh.stats().remoteness)
    frame = opened.frame()
    assert len(frame) == len(fresh)
    values = next(column for column in frame if str(column).startswith("value"))
    assert list(frame[values]) == pytest.approx([fresh.value(state)[0] for state in opened.states()])
