"""The recorded commands. Each topic is a function of a scratch folder that yields transcripts."""

import base64
import gzip
import json
import re
from typing import NamedTuple

from recorded.transcripts import command, folded, run


class Kind(NamedTuple):
    """A small game that stands for a kind of game."""

    game: str
    after: str = ""  # Moves that lead to a later position.
    axes: str = ""  # Two fields of the state, for a chart.


KINDS = {
    "turns": Kind("interval values=1,5,2", "1", "left right"),
    "board": Kind("mnk m=2 n=2 k=2", "a1"),
    "cycles and draws": Kind(":Lap", "1", "place player"),
    "chance": Kind("pig goal=3", "", "own points"),
    "chance in floats": Kind("duel accuracies=0.3,0.8 --float", "", "alive shooter"),
    "turns of chance": Kind(":Reroll", "2", "rolls face"),
    "one player": Kind("coin-toss probabilities=0.3,0.6 heads=1", "", "tossed heads"),
    "three players": Kind("duel n=3", "", "alive shooter"),
    "general-sum": Kind(":Centipede", "pass", "size player"),
    "infinite values": Kind(":Swamp", "", "place stuck"),
    "infinite total": Kind(":Farm"),
    "discounted": Kind(":Farm --discount 9/10", "harvest", "growth fenced"),
    "impartial": Kind("divisor n=6", "1"),
    "impartial with cycles": Kind(":Loop", "1"),
    "heap": Kind("subtraction n=5 takes=1,2", "1"),
    "misere": Kind("nim heaps=1,2 misere=true"),
    "sum": Kind("kayles heaps=2,3"),
    "partizan": Kind("toads-and-frogs row=t..f", "1"),
    "partizan sum": Kind("hackenbush stalks=lr,e"),
    "matrix": Kind("matrix"),
    "simultaneous": Kind("oshi-zumo coins=2 size=0", "", "first second"),
    "simultaneous with chance": Kind("goofspiel cards=2"),
    "simultaneous with cycles": Kind(":Standoff", "", "first second"),
    "simultaneous with irrational values": Kind(":Penalties", "", "first second"),
}
KINDS_WITHOUT_FLAGS = [name for name, kind in KINDS.items() if "--" not in kind.game]
# The commands with long outputs run on these kinds only.
MAIN_KINDS = (
    "turns",
    "cycles and draws",
    "chance in floats",
    "turns of chance",
    "three players",
    "infinite values",
    "discounted",
    "impartial with cycles",
    "sum",
    "partizan",
    "simultaneous",
    "simultaneous with cycles",
)
TEXT_AND_JSON, ALL_FORMATS = ("", "--json"), ("", "--csv", "--json")


def _in_formats(line, formats, folder=None):
    """Yield the command in each format. A refusal is the same in all, so it is recorded once."""
    for flags in formats:
        transcript = command(f"{line} {flags}".strip(), folder)
        yield transcript
        if "[status" in transcript and not flags:
            return


def _for_kinds(template, formats, kinds=KINDS):
    for name in kinds:
        yield f"# {name}\n"
        yield from _in_formats(template.format(KINDS[name].game), formats)


def _after_moves(template, formats, kinds=KINDS):
    for name in kinds:
        if KINDS[name].after:
            yield from _in_formats(f"{template.format(KINDS[name].game)} --after {KINDS[name].after}", formats)


def _each(lines, formats=("",), folder=None):
    for line in lines.strip().splitlines():
        yield from _in_formats(line.strip(), formats, folder)


def solve(folder):
    yield from _for_kinds("solve {}", TEXT_AND_JSON)


def solve_options(folder):
    yield from _after_moves("solve {}", TEXT_AND_JSON)
    yield from _each(
        """
        solve interval values=1,5,2 --float
        solve interval values=1,5,2 --discount 1/2 --after 1
        solve interval values=3 --after 3
        solve pig goal=3 --float
        solve duel n=3 --float
        solve :Swamp --float
        solve :Standoff --float
        solve :Penalties --exact
        solve matrix table=1,2;0,3 --float
        solve divisor n=6 --discount 1/2
        solve nim heaps=1000000,77,5
        solve domineering rows=2 columns=3
        solve tic-tac-toe symmetry=true --after "centre,top left,bottom right"
        """,
        TEXT_AND_JSON,
    )


def table(folder):
    yield from _for_kinds("table {}", (*ALL_FORMATS, "--csv --wide"))
    yield from _after_moves("table {} --limit 2", ("", "--json", "--csv --wide"), ["turns", "discounted", "partizan"])


def line(folder):
    yield from _for_kinds("line {}", TEXT_AND_JSON)
    yield from _after_moves("line {} --seed 3", TEXT_AND_JSON, ["turns", "discounted", "partizan"])
    yield from _each("line toads-and-frogs row=t..f --first right\nline goofspiel cards=3 --seed 5", TEXT_AND_JSON)


def stats(folder):
    yield from _for_kinds("stats {}", TEXT_AND_JSON)
    yield from _after_moves("stats {}", TEXT_AND_JSON, ["turns"])


def chart(folder):
    for name in MAIN_KINDS:
        x, y = (KINDS[name].axes or "value_0 remoteness").split()
        yield from _for_kinds(f"chart {{}} -x {x} -y {y}", ("", "--json", "--color value"), [name])
    yield from _each(
        """
        chart pig goal=5 -x own -y points --where player=0,other=0..2
        chart :Lap -x place -y player --color outcome
        chart :Lap -x place -y player --color remoteness
        chart :Lap -x place -y player --color grundy
        chart :Lap -x plaice -y player
        chart interval values=1,5,2 -x left -y right --after 1
        """,
        TEXT_AND_JSON,
    )


def graph(folder):
    yield from _for_kinds("graph {}", [""])
    yield from _each("graph pig goal=3 --depth 1\ngraph interval values=1,5,2 --after 1")
    for game in (":Lap", ":Reroll", "matrix"):
        yield command(f"graph {game} --depth 1 -o TMP/graph.graphml", folder)
        yield "\n".join(re.findall(r"<(?:key|node|edge|data) .*", (folder / "graph.graphml").read_text("utf-8"))) + "\n"


def grundy(folder):
    yield from _each("grundy subtraction takes=1,3,4 --to 15", (*ALL_FORMATS, "--b-file"))
    yield from _each(
        """
        grundy kayles --to 20 --limit 200
        grundy grundys-game --to 20 --limit 50
        grundy nim --to 5
        grundy nim misere=true
        grundy divisor
        grundy hackenbush
        """,
        TEXT_AND_JSON,
    )
    yield command("grundy kayles --explain 5")


def search(folder):
    """The back end is fixed, since the switch to compiled rules goes by the clock and changes the visited states."""
    text_and_json = ("--backend python", "--backend python --json")
    yield from _for_kinds("search {} --backend python", ("", "--json", "--moves --margin"), KINDS_WITHOUT_FLAGS)
    yield from _for_kinds("search {} --moves --margin", text_and_json[1:], ["turns", "impartial with cycles", "sum"])
    yield from _after_moves("search {} --moves --margin", text_and_json, ["turns", "cycles and draws", "partizan"])
    yield from _each(
        """
        search toads-and-frogs row=t..f --first right --moves
        search connect-four width=3 height=3 --moves
        search kalah pits=2 seeds=2 --margin --no-hint
        search interval values=3 --after 3
        """,
        text_and_json,
    )


def formula(folder):
    yield from _each(
        """
        formula coin-toss probabilities=p,1/2 heads=1
        formula duel accuracies=p,1/2
        formula duel accuracies=p,1/2 random first
        formula interval values=x,2,1 --over 0..4
        formula interval values=3,x,2 --over 0..4 --after 3 --discount 1/2
        formula matrix table=x,0;0,1
        formula nim
        """,
        TEXT_AND_JSON,
    )


def sweep(folder):
    yield from _each(
        """
        sweep interval 'values=1,2|1,5,2' --after 1
        sweep :Lap size=6..7
        sweep pig goal=2..3 --float
        sweep duel n=2..3
        sweep :Swamp length=1..2
        sweep :Reroll rolls=1..2 --discount 1/2
        sweep subtraction n=3..4 'misere=false|true'
        sweep domineering rows=1..2 columns=2
        sweep oshi-zumo coins=1..2 size=0
        sweep :Penalties goal=1..1
        sweep divisor n=0..2
        """,
        ALL_FORMATS,
    )


def compare(folder):
    yield from _for_kinds("compare {} optimal random", ALL_FORMATS, MAIN_KINDS)
    yield from _each("compare interval values=1,5,2,4 --after 1", ALL_FORMATS)


def audit(folder):
    yield from _for_kinds("audit {} random", ALL_FORMATS, MAIN_KINDS)
    yield from _each(
        """
        audit :Lap first --seat 2
        audit :Lap optimal
        audit interval values=1,5,233,7 greedy --limit 1 --after 1
        audit pig goal=4 hold-at:2 --limit 2
        audit matrix first --float
        audit :Centipede random
        """,
        TEXT_AND_JSON,
    )


def length(folder):
    yield from _for_kinds("length {}", TEXT_AND_JSON, MAIN_KINDS)
    yield from _each("length :Lap random first\nlength pig goal=3 random random --float", TEXT_AND_JSON)


def distribution(folder):
    yield from _for_kinds("distribution {}", ("", "--json", "--of length", "--of total --json"), MAIN_KINDS)
    yield from _each(
        """
        distribution floors n=3 --steps inf
        distribution floors n=3 --steps 3 --float
        distribution :Swamp random --of length
        distribution interval values=1,5,2 random random --of total --after 1
        """,
        ALL_FORMATS,
    )


def compiled_check(folder):
    yield from _for_kinds("check {}", [""], [name for name in MAIN_KINDS if name in KINDS_WITHOUT_FLAGS])
    yield from _each("check :Farm\ncheck tic-tac-toe --max-states 20")


def faulty_rules(folder):
    for fault in ("probabilities", "turn", "state", "payoffs"):
        yield from _each(f"check :Faulty fault={fault}\nsolve :Faulty fault={fault}")
    yield from _each("solve :Faulty fault=irrational --exact\nsolve :Faulty fault=irrational")


def play(folder):
    typed = ["hint", "nonsense", "[1]", "undo", "[2]", "hint", "[1]", "[1]", "[1]", "quit"]
    for name in (*MAIN_KINDS, "board", "chance"):
        yield f"# {name}\n"
        yield command(f"play {KINDS[name].game} --seed 1", typed=typed)
    yield command("play interval values=1,5,2,4 random --seat 2 --after 1 --seed 2", typed=typed)
    yield command("play toads-and-frogs row=t..f --first right --seed 1", typed=typed)
    yield command("play :Lap search --seed 1", typed=typed)


def page(folder):
    """The documents inside the page that `explore` writes: the heading, and the first positions."""
    games = [KINDS[name].game for name in MAIN_KINDS]
    for game in (
        *games,
        "interval values=1,5,2 greedy --after 1 --json",
        "matrix",
        KINDS["board"].game,
        "domineering rows=2 columns=2",
    ):
        yield (transcript := command(f"explore {game} -o TMP/page.html", folder))
        if "[status" not in transcript:
            html = (folder / "page.html").read_text("utf-8")
            for text in re.findall(r'<script[^>]*type="application/json"[^>]*>(.*?)</script>', html, re.DOTALL):
                yield folded(json.loads(text)) + "\n"
            packed = re.search(r"H4sI[A-Za-z0-9+/=]+", html)[0]  # Gzip's first bytes, in Base64.
            for position in gzip.decompress(base64.b64decode(packed)).splitlines()[:5]:
                yield folded(json.loads(position)) + "\n"


def store(folder):
    kinds = ("turns", "cycles and draws", "chance in floats", "turns of chance", "discounted", "impartial", "sum")
    for number, name in enumerate((*kinds, "partizan", "simultaneous")):
        game = f"{KINDS[name].game} --store TMP/{number}"
        yield f"# {name}\n"
        yield from _each(f"solve {game}\ntable {game} --csv --limit 4", folder=folder)
        yield from _in_formats(f"verify {game.replace(' --float', '')}", TEXT_AND_JSON, folder)
    yield from _each(
        """
        solve interval values=1,5,2 --store TMP/0 --after 1 --json
        line interval values=1,5,2 --store TMP/0
        stats :Lap --store TMP/1
        audit :Lap first --store TMP/1
        table :Reroll --store TMP/3 --csv --wide
        chart :Reroll --store TMP/3 -x rolls -y face
        distribution :Reroll --store TMP/3
        solve interval values=1,5,3 --store TMP/0
        solve :Lap --store TMP/0
        verify :Lap --store TMP/missing
        """,
        folder=folder,
    )


def listing(folder):
    """Some entries of the list, since plugins may add others, and the flags that each command's help names."""
    entries = r"(?m)^(?:duel|graph|kayles|matrix|nim):.*\n(?: .*\n)*|^Strategies:\n|^ +(?:hold-at|optimal|random) .*\n"
    yield "".join(re.findall(entries, command("list")))
    yield from _each("list duel\nlist :Lap", TEXT_AND_JSON)
    names = "solve search table line stats chart explore sweep formula conjecture grundy"
    names += " compare audit length distribution play"
    for name in (*names.split(), "graph", "check", "verify", "list", "new"):
        flags = set(re.findall(r"--[a-z][a-z-]*", run(f"{name} --help")[1]))
        yield f"{name}: {' '.join(sorted(flags))}\n"


def new(folder):
    for name in ("fresh-game", "fresh-game", "nim", "2x"):
        yield command(f"new TMP/{name}", folder)
    yield " ".join(sorted(path.name for path in (folder / "fresh-game").iterdir())) + "\n"
    yield command("solve TMP/fresh-game/perfectplay_fresh_game.py --json", folder)


def refusals(folder):
    yield from _each(
        """
        solve tic-tac-to
        solve duel accuracy=1
        solve duel n=100
        solve duel n=two
        solve duel n=2 n=3
        solve duel 3
        solve duel --exact --float
        solve duel --discount 2
        solve graph
        solve ./missing.py
        solve :Missing
        solve tic-tac-toe --max-states 10
        solve tic-tac-toe --after centre,centre
        solve pig goal=3 --after roll
        solve matrix --after 1
        solve hackenbush --discount 1/2
        table nim --wide
        table nim --csv --json
        table nim --limit -1
        line nim --first right
        search nim --seconds -1
        search nim --memory lots
        graph nim -o TMP/graph.txt
        explore nim -o TMP/page.txt
        explore nim -o TMP/page.html --seconds 1
        audit nim
        audit nim rnadom
        audit nim first --seat 3
        length duel n=3 random first
        distribution floors --steps 2 --of length
        play nim first random first
        """,
        folder=folder,
    )


TOPICS = (
    solve,
    solve_options,
    table,
    line,
    stats,
    chart,
    graph,
    grundy,
    search,
    formula,
    sweep,
    compare,
    audit,
    length,
    distribution,
    faulty_rules,
    play,
    page,
    store,
    listing,
    new,
    refusals,
    compiled_check,
)
