import json
import shutil
import zipfile
from pathlib import Path

import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.store.identity import require_same_game
from perfectplay.store.manifest import converter, writing
from perfectplay.store.records import Manifest
from support.stored import Motley, Packed, Stacking
from support.tables import table

QUERIES = ("value", "outcome", "remoteness", "grundy", "move_values", "best_moves", "policy")
SMALL = pp.make("connect-four", width=3, height=2)


def assert_same(stored, solved):
    for name in ("exact", "error_bound", "unique"):
        assert getattr(stored, name) == getattr(solved, name)
    assert set(stored.states()) == set(solved.states())
    for state in solved.states()[:: len(solved) // 40 + 1]:
        assert [getattr(stored, query)(state) for query in QUERIES] == [
            getattr(solved, query)(state) for query in QUERIES
        ]


@frozen
class Row(pp.ImpartialGame):
    def start(self):
        return "+++++-++"

    def moves(self, row):
        return [row[:i] + "--" + row[i + 2 :] for i in range(len(row)) if row[i : i + 2] == "++"]

    def parts(self, row):
        return filter(None, row.split("-"))


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    ("game", "backend"),
    [
        (Motley(), "python"),
        (Packed(), "compiled"),
        (Row(), "python"),
        (pp.make("chopsticks"), "compiled"),
        (pp.make("duel", n=4), "python"),
        (pp.make("divisor"), "compiled"),
        (pp.make("kayles", heaps="9,3"), "auto"),
        (pp.make("nim", misere=True), "auto"),
        (pp.make("interval", values="1/3,2,5"), "auto"),
        (pp.make("pig", goal=6), "auto"),
    ],
)
def test_round_trips(game, backend, exact, tmp_path):
    solved = pp.solve(game, exact=exact, backend=backend)
    solved.save(tmp_path / "file")
    assert_same(pp.load(tmp_path / "file", game), solved)
    in_folder = pp.solve(game, exact=exact, backend=backend, store=tmp_path / "folder")
    pp.load(tmp_path / "folder", game).save(tmp_path / "file")
    assert_same(pp.load(tmp_path / "file", game), in_folder)
    assert_same(pp.solve(game, exact=exact, store=tmp_path / "folder"), in_folder)
    with pytest.raises(pp.UnknownStateError):
        pp.load(tmp_path / "file", game).value((99, 99))


def test_mixed_policies_and_infinite_totals_are_kept(tmp_path):
    duel, trap = pp.make("duel", accuracies="1/2,11/20,3/5,4/5,1"), table(1, [[0, 1, 2], [0, (1, (-1,))], (5,)])
    solved = pp.solve(duel, exact=False)
    solved.save(tmp_path / "duel")
    assert all(
        pp.load(tmp_path / "duel", duel).policy((31, archer)) == solved.policy((31, archer)) for archer in range(5)
    )
    pp.solve(trap, store=tmp_path / "trap")
    with pytest.raises(pp.UnsolvableError, match="The cycle: 1"):
        pp.load(tmp_path / "trap", trap).value(1)


@pytest.mark.parametrize(
    ("name", "game"),
    [
        ("motley", Motley()),
        ("stacking", Stacking()),
        ("pig", pp.make("pig", goal=4)),
        ("kayles", pp.make("kayles", heaps=200)),
        ("connect-four", SMALL),
    ],
)
def test_format_1_opens(name, game):
    stored, solved = pp.load(Path(__file__).parent / "format-1" / f"{name}.zip", game), pp.solve(game)
    assert (stored.value(), stored.move_values(), set(stored.states())) == (
        solved.value(),
        solved.move_values(),
        set(solved.states()),
    )
    assert all(stored.value(state) == solved.value(state) for state in solved.states())


@pytest.mark.parametrize(
    ("name", "game", "exact"),
    [
        ("packed", Packed(), True),
        ("stacking", Stacking(), True),
        ("duel", pp.make("duel", accuracies="1/2,11/20,3/5,4/5,1"), False),
    ],
)
def test_format_2_opens(name, game, exact):
    stored, solved = pp.load(Path(__file__).parent / "format-2" / f"{name}.zip", game), pp.solve(game, exact=exact)
    assert set(stored.states()) == set(solved.states())
    for state in solved.states():
        assert stored.value(state) == pytest.approx(solved.value(state), abs=1e-9 * (not exact))
        assert stored.policy(state) == pytest.approx(solved.policy(state), abs=1e-9)


def test_an_unfinished_store_of_format_1_resumes(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "format-1" / "stacking-unfinished", tmp_path / "store")
    kept = (folder / "keys_1_0.bin").read_bytes()
    assert_same(pp.solve(Stacking(), store=folder), pp.solve(Stacking()))
    assert_same(pp.load(folder, Stacking()), pp.solve(Stacking()))
    assert (folder / "keys_1_0.bin").read_bytes() == kept


FINGERPRINTS = json.loads((Path(__file__).parent / "format-1" / "fingerprints.json").read_text())


@pytest.mark.parametrize("typed", FINGERPRINTS)
def test_large_stores_of_bundled_games_are_known_by_their_parameters(typed):
    """These are the manifests of stores that are too large to keep here."""
    name, *settings = typed.split()
    given, manifest = (
        dict(setting.split("=") for setting in settings),
        converter().structure(FINGERPRINTS[typed], Manifest),
    )
    require_same_game(pp.make(name, **given), manifest, typed)
    with pytest.raises(pp.StoreError, match=r"other parameters|holds the game"):
        require_same_game(pp.make(name if given and name != "octal" else "kayles"), manifest, typed)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}


def assert_refused(folder, game, message):
    before = contents(folder)
    with pytest.raises(pp.Error, match=message):
        pp.solve(game, store=folder)
    assert contents(folder) == before


def chain(top, prize):
    class Chain(pp.Game):
        players = 1

        def start(self):
            return 0

        def moves(self, n):
            return [n + 1] * (n < top)

        def payoffs(self, n):
            return (prize,)

    return Chain()


def test_other_games_rules_and_parameters(tmp_path):
    pp.solve(SMALL, store=tmp_path / "a")
    assert_refused(tmp_path / "a", pp.make("connect-four", width=2, height=2), "width was 3, and is now 2")
    assert_refused(tmp_path / "a", pp.make("divisor"), "holds the game ConnectFour")
    for top in (5, 20_000):
        pp.solve(chain(top, 1), store=tmp_path / str(top), backend="python")
        assert pp.load(tmp_path / str(top), chain(top, 1)).value() == (1,)
        assert_refused(tmp_path / str(top), chain(top, 2), "other rules")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("results_2_0.bin", lambda data: data[:-1], "results_2_0.bin is truncated"),
        ("keys_2_0.bin", lambda data: data[:-1] + b"\x01", "keys_2_0.bin is corrupt"),
        ("perfectplay.json", lambda data: data[:50], "truncated or corrupt"),
        ("perfectplay.json", lambda data: data.replace(b'"scale":1', b'"scale":2'), "checksum"),
        ("perfectplay.json", lambda data: json.dumps(json.loads(data) | {"format": 4}).encode(), "newer"),
    ],
)
def test_damage(tmp_path, name, damage, message):
    pp.solve(SMALL, store=tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    assert_refused(tmp_path, SMALL, message)


def test_no_damage_to_a_file_gives_a_wrong_answer(tmp_path):
    game, path = pp.make("divisor"), tmp_path / "file"
    pp.solve(game).save(path)
    assert zipfile.is_zipfile(path)
    data, refused = path.read_bytes(), 0
    for at in range(0, len(data), 3):
        path.write_bytes(data[:at] + bytes([data[at] ^ 0x11]) + data[at + 1 :])
        try:
            assert pp.load(path, game).remoteness() == 6
        except pp.Error:
            refused += 1
    assert refused > len(data) // 6


def test_nothing_else_is_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert_refused(tmp_path, SMALL, r"holds other files \(notes.txt\)")
    with pytest.raises(pp.Error, match="not overwritten"):
        pp.solve(SMALL).save(tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"
    with writing(tmp_path / "busy"):
        assert_refused(tmp_path / "busy", SMALL, "another solve")


def test_commands_use_a_store(cli, tmp_path):
    for line in ("solve", "table --limit 3", "audit first"):
        command, _, rest = line.partition(" ")
        assert cli(f"{command} connect-four width=3 height=2 {rest} --store", tmp_path).status == 0
    assert cli("solve divisor --store", tmp_path).status == 1


@pytest.mark.parametrize("by_parameter", [True, False])
def test_a_change_inside_a_plain_object(tmp_path, by_parameter):
    class Prize:
        def __init__(self, amount):
            self.amount = amount

    def game(amount):
        @frozen
        class Long(type(chain(20_000, 0))):
            given: object = Prize(amount * by_parameter)
            _hidden = Prize(amount * (not by_parameter))

            def payoffs(self, n):
                return (self.given.amount + self._hidden.amount,)

        return Long()

    pp.solve(game(1), store=tmp_path, backend="python")
    assert pp.load(tmp_path, game(1)).value() == (1,)
    assert_refused(tmp_path, game(2), "other")
