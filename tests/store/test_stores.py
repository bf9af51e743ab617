import json
import zipfile

import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.store.manifest import writing
from support.stored import Motley, Packed, assert_same
from support.tables import table

SMALL = pp.make("connect-four", width=3, height=2)


@frozen
class Row(pp.ImpartialGame):
    def start(self):
        return "+++++-++"

    def moves(self, row):
        return [row[:i] + "--" + row[i + 2 :] for i in range(len(row)) if row[i : i + 2] == "++"]

    def parts(self, row):
        return filter(None, row.split("-"))


@pytest.mark.slow_cases("compiled-True")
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
