import csv
import io
import os
import signal
import subprocess
import sys
import time

import networkx as nx
import pytest

HOSTILE = '=1+"<b>[red]&amp;\\N$x$\x1b[2J'
GAME = f"""
from attrs import field, frozen
import perfectplay as pp

@frozen
class Mine(pp.ImpartialGame):
    n: int = field(default=3, metadata={{"help": "the heap"}})
    def start(self): return self.n
    def moves(self, heap): return [heap - 1][: heap * (6 // (7 - heap) >= 0)]
    def show(self, heap): return {HOSTILE!r}

def lazy(game, heap): return heap - 1
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(GAME)
    return "./mine.py"


def process(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True, **options).stdout


def test_solve_as_json(cli):
    document = cli("solve subtraction n=5 takes=1,3,4 --json").json
    expected = {"game": "subtraction", "exact": True, "error_bound": 0, "unique": True, "value": ["1", "-1"]}
    expected |= {"approx": [1, -1], "outcome": "win", "remoteness": 3, "grundy": 3, "best_moves": ["take 3"]}
    assert document | expected == document
    assert cli("solve duel n=3 --float --json").json["exact"] is False


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("solve duel n=4", "25853/116480 (0.221952)"),
        ("solve duel accuracies=1/4,1/3,1", "a tie matters in the state: archers 1, 2, 3 alive"),
        ("solve duel accuracies=2/11,3/11,4/11,5/11,7/11,8/11", "second equilibrium"),
        ("solve kayles heaps=10^18,5,7", "The first player wins"),
        ("list", "hold-at"),
        ("list duel", "passing=true"),
        ("table divisor n=4 --csv", "4,1,-1,win,3,2,take 1"),
        ("sweep duel n=2..3 --csv", "3,12,25/63,8/21,2/9,shoot in the air"),
        ("sweep duel n=2..3 --json", '"25/63"'),
        ("grundy kayles", "Period 12 from heap 71 (proved)"),
        ("grundy grundys-game --to 3 --limit 50 --b-file", "0 0\n1 0\n2 0\n3 1\n"),
        ("grundy kayles --explain 5", "G(5) = mex{0, 1, 2, 3} = 4"),
        ("compare interval optimal greedy --csv", "greedy,optimal,12,234"),
        ("compare subtraction n=5 --json", '"ranking"'),
        ("audit duel n=6 parity", "(loses 1/432)"),
        ("audit duel n=6 parity --json", '"count": 4'),
        ("audit duel n=5 parity", "No mistakes"),
        ("length divisor n=4", "is 3."),
        ("distribution floors --steps 2 --csv", "floor 3,1/2"),
        ("check divisor", "no faults in all 9 states"),
        ("graph tic-tac-toe --depth 1", "cut at depth 1"),
    ],
)
def test_what_commands_print(cli, line, words):
    run = cli(line)
    assert run.status == 0
    assert words in run.out


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("solve dule", 2),
        ("solve duel n=1000000", 2),
        ("solve duel 4", 2),
        ("solve duel --exact --float", 2),
        ("solve duel --nonsense", 2),
        ("solve", 2),
        ("audit pig goal=5 parity", 2),
        ("grundy duel", 2),
        ("sweep duel n=3", 2),
        ("compare duel --plot x.bmp", 2),
        ("compare divisor --max-states 3", 1),
        ("length divisor random random --max-states 3", 1),
        ("solve duel n=5 --max-states 10", 1),
    ],
)
def test_errors_are_one_clean_message(cli, line, status):
    run = cli(line)
    assert (run.status, run.out) == (status, "")
    assert run.err.startswith("error: ")


def test_a_users_file(cli, mine):
    assert cli(f"solve {mine}:Mine n=4 --json").json["outcome"] == "loss"
    assert "the heap" in cli(f"list {mine}").out
    assert cli(f"audit {mine} {mine}:lazy --json").json["count"] == 0
    failure = cli(f"solve {mine} n=7")
    assert failure.status == 1
    assert 'mine.py", line 9' in failure.err
    assert "perfectplay/" not in failure.err


def test_users_text_stays_text(cli, mine, tmp_path):
    shown = HOSTILE.replace("\x1b", "\\x1b")
    assert shown in cli(f"solve {mine}").out
    assert list(csv.reader(io.StringIO(cli(f"table {mine} --csv").out)))[1][0] == "'" + shown
    assert r'label="=1+\"<b>[red]&amp;amp;\\N$x$\\x1b[2J"' in cli(f"graph {mine}").out
    assert cli(f"graph {mine} -o g.graphml").status == cli(f"graph {mine} -o g.svg").status == 0
    assert [label for _, label in nx.read_graphml(tmp_path / "g.graphml").nodes(data="label")] == [shown] * 4


def test_numbers_past_pythons_limit_on_digits(cli, tmp_path):
    (tmp_path / "survive.py").write_text("""
import perfectplay as pp
class Survive(pp.Game):
    players = 1
    def start(self): return 6000
    def moves(self, left): return ["roll"] * (left > 0)
    def transitions(self, left, move): return [(5 / 6, left - 1), (1 / 6, -1)]
    def payoffs(self, left): return [left == 0]
""")
    from gmpy2 import mpq

    expected = str(mpq(5, 6) ** 6000)
    assert cli("solve --json", tmp_path / "survive.py").json["value"] == [expected]
    assert f"{expected} (8.17" in cli("solve", tmp_path / "survive.py").out


def test_play(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("9\nundo\n2\nundo\nhint\ntake 1\n3\n"))
    out = cli("play subtraction n=5").out
    assert all(words in out for words in ("not a move", "nothing to undo", "Hint: take 1", "You win."))
    games = []
    for _ in range(2):
        monkeypatch.setattr(sys, "stdin", io.StringIO("1\n" * 200))
        games.append(cli("play pig goal=10 hold-at:5 --seat 2 --seed 4").out)
    assert games[0] == games[1]
    assert "Game over" in games[0]


def test_a_small_game_loads_nothing_heavy():
    script = "import sys; from perfectplay.ui.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    for words in ("solve subtraction", "solve tic-tac-toe", "solve chopsticks", "distribution floors --steps 4"):
        assert not {"llvmlite", "scipy", "matplotlib", "sympy", "networkx"} & set(
            process("-c", script, *words.split()).split()
        )


@pytest.mark.slow
@pytest.mark.parametrize("words", ["list", "--help", "solve tic-tac-toe"])
def test_a_small_job_loads_only_its_own_code(words):
    script = "import sys; from perfectplay.ui.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    others = ("alphabeta", "analysis", "cgt", "store", "compiler.types", "results.plots")
    assert not {"gmpy2", *(f"perfectplay.{name}" for name in others)} & set(
        process("-c", script, *words.split()).split()
    )


@pytest.mark.slow
def test_output_does_not_depend_on_the_hash_seed(tmp_path):
    (tmp_path / "words.py").write_text("""
import perfectplay as pp
class Words(pp.ImpartialGame):
    def start(self): return frozenset("abcd")
    def moves(self, left): return {a + b for a in left for b in left if a <= b}
    def play(self, left, move): return left - set(move)
    def show(self, left): return "".join(sorted(left))
""")
    script = """import perfectplay as pp, words
g = words.Words()
print(pp.compare(g, ["first", "random", "optimal"]), pp.audit(g, "first"), pp.simulate(g, ["random"] * 2, games=50))"""
    assert len({process("-c", script, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "123"}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["python", "compiled"])
def test_ctrl_c_stops_even_a_rule_that_never_returns(backend, tmp_path):
    (tmp_path / "stuck.py").write_text("""
import perfectplay as pp
print("loaded", flush=True)
class Stuck(pp.ImpartialGame):
    def start(self): return 0
    def moves(self, n):
        while n == 5000: pass
        return [n + 1]
""")
    command = [sys.executable, "-m", "perfectplay", "solve", tmp_path / "stuck.py", "--backend", backend]
    listen = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=listen) as child:
        try:
            child.stdout.readline()
            time.sleep(3)
            child.send_signal(signal.SIGINT)
            assert child.wait(120) == 130
        finally:
            child.kill()


@pytest.mark.slow
def test_python_goes_on_after_ctrl_c_in_a_compiled_mex_loop():
    script = """
import signal, time, perfectplay as pp
def arm(stage, done, total):
    if done > 100_000 and not signal.getitimer(signal.ITIMER_REAL)[0]:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    pp.nim_values(pp.make("grundys-game"), 10**6, progress=arm)
except KeyboardInterrupt:
    pass
time.sleep(0.3)
print(pp.nim_values(pp.make("grundys-game"), 3)[3])"""
    assert process("-c", script).strip() == "1"
