"""Every public function and command, on each kind of game at two sizes, as a multiple of the time of that game's solve.

Each case runs once, in a process of its own, and is measured in CPU time. A function is timed with the libraries loaded
already, and one that takes the game cannot reuse an earlier solve. A command is timed as a whole process.
"""

import gc
import http.client
import importlib
import multiprocessing
import os
import pickle
import pkgutil
import re
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import platformdirs

import perfectplay as pp
from benchmarks.measure import PROGRAMS, print_heading, print_row, require
from perfectplay.rules.parameters.fields import build
from perfectplay.rules.registry import find_game
from perfectplay.solution import oracle_of

MOST_SOLVES, LEAST_SECONDS, MOST_BYTES = 15, 8, 6 * 10**9  # A case is stopped at the longer of the two times.
SAMPLED = 300  # The states that a single query is asked about.
LIBRARIES = ("matplotlib.pyplot", "networkx", "pandas", "scipy.sparse.linalg", "scipy.special", "sympy")
SIZES = ("small", "large")
OWN = f"{PROGRAMS}/question_games.py"


class Kind(NamedTuple):
    """A game, and its parameters at two sizes. Sweeps vary the first of those."""

    game: str
    small: dict[str, int]
    large: dict[str, int]
    axes: tuple[str, str]
    exact: bool = True
    is_stored: bool = False


_FOUR = Kind("connect-four", {"width": 3, "height": 3}, {"width": 4, "height": 4}, ("mover", "remoteness"))
KINDS = {
    "turns": _FOUR,
    "chance": Kind(f"{OWN}:Dash", {"n": 24}, {"n": 230}, ("own", "other")),
    "cycles": Kind("pig", {"goal": 10}, {"goal": 46}, ("own", "points"), exact=False),
    "one": Kind(
        f"{PROGRAMS}/user_games.py:Solitaire", {"goal": 45}, {"goal": 450}, ("state_0", "state_1"), exact=False
    ),
    "three": Kind(f"{OWN}:Three", {"n": 44}, {"n": 450}, ("left", "right")),
    "impartial": Kind(f"{OWN}:King", {"n": 31}, {"n": 315}, ("left", "right")),
    "heaps": Kind(f"{OWN}:Cubes", {"n": 300}, {"n": 30_000}, ("state_0", "grundy")),
    "partizan": Kind("domineering", {"rows": 3, "columns": 4}, {"rows": 4, "columns": 5}, ("state", "outcome")),
    "simultaneous": Kind("goofspiel", {"cards": 4}, {"cards": 6}, ("first", "second"), exact=False),
    "interpreted": Kind(f"{OWN}:Uncompiled", {"n": 16}, {"n": 160}, ("left", "right")),
    "store": _FOUR._replace(is_stored=True),
}
# A page in one file has a cap on its states, and a formula's cost soars with its degree. So these get smaller games.
SMALLER = {
    ("explore -o", "turns", "large"): {"width": 4, "height": 3},
    ("explore -o", "chance", "large"): {"n": 80},
    ("explore -o", "cycles", "large"): {"goal": 22},
    ("explore -o", "one", "large"): {"goal": 140},
    ("explore -o", "three", "large"): {"n": 140},
    ("explore -o", "impartial", "large"): {"n": 100},
    ("explore -o", "heaps", "large"): {"n": 1500},
    ("explore -o", "partizan", "large"): {"rows": 4, "columns": 4},
    ("explore -o", "simultaneous", "large"): {"cards": 5},
    ("explore -o", "interpreted", "large"): {"n": 80},
    ("explore -o", "store", "large"): {"width": 4, "height": 3},
    **{(name, "chance", "small"): {"n": 3} for name in ("formula", "formula at")},
    **{(name, "chance", "large"): {"n": 22} for name in ("formula", "formula at")},
}


class Subject:
    """One kind of game at one size, with what the questions about it need."""

    def __init__(self, kind: Kind, parameters: dict[str, int]) -> None:
        self.kind, self.parameters, self.exact = kind, parameters, kind.exact
        self.cls = find_game(kind.game)
        self.game = self.cls(**self.parameters)
        self.lineup = ["random", "optimal", "first"][: getattr(self.game, "players", 2)]
        self.swept, self.extent = next(iter(self.parameters.items()))

    def solve(self):
        return pp.solve(self.game, exact=self.exact, store=tempfile.mkdtemp(dir=".") if self.kind.is_stored else None)

    @cached_property
    def solution(self):
        return self.solve()

    def sample(self):
        states = self.solution.states()
        return states[:: len(states) // SAMPLED + 1]

    def forms(self):
        if self.solution.form() is None:
            raise pp.Error("its states have no forms")
        return [self.solution.form(state) for state in self.sample()]

    def formula(self):
        return pp.formula(build(self.cls, self.parameters | {"p": "p"}, letters=True))

    def saved(self):
        self.solution.save(path := self.new_file())
        return path

    def new_file(self):
        return f"{os.getpid()}.pp"

    def moves_of_a_line(self):
        """Return a whole game of perfect play, as `position` takes it."""
        view, line, items = oracle_of(self.solution).view, self.solution.line(), []
        for (state, move), (after, _) in pairwise(line):
            items += [] if move is None else [move]
            items += [after] if view.methods.has_probabilities and len(set(view.option(state, move).states)) > 1 else []
        return items


class Prepared(NamedTuple):
    """A question whose argument is made before the clock starts."""

    prepare: Callable[[Subject], Any]
    ask: Callable[[Subject, Any], Any]


def _in_sample(query):
    return Prepared(Subject.sample, lambda s, states: [getattr(s.solution, query)(state) for state in states])


def _in_all(query):
    return Prepared(lambda s: list(s.solution.states()), lambda s, states: getattr(s.solution, query)(states))


def _distribution(**options):
    return lambda s: str(pp.distribution(s.game, s.lineup, exact=s.exact, **options))


_QUERIES = ("value", "outcome", "remoteness", "grundy", "form", "move_values", "best_moves", "policy")
_FACTS = ("backend", "deviation_bound", "error_bound", "exact", "methods")
ABOUT_A_GAME = {
    "make": lambda s: pp.make("pig", goal=10),
    "register": lambda s: pp.register(s.cls, "registered"),
    "starting_at and solve": lambda s: pp.solve(pp.starting_at(s.game, s.game.start()), exact=s.exact),
    "discounted and solve": lambda s: pp.solve(pp.discounted(s.game, 0.5), exact=False),
    "check": lambda s: pp.check(s.game),
    "search": lambda s: str(pp.search(s.game)),
    "sweep of 2": lambda s: str(pp.sweep(s.cls, exact=s.exact, **s.parameters | {s.swept: [s.extent - 1, s.extent]})),
    "formula": lambda s: str(s.formula()),
    "formula at": Prepared(Subject.formula, lambda s, formula: formula.at("1/3")),
    "nim_values": lambda s: pp.nim_values(s.game, s.extent),
    "period": lambda s: str(pp.period(s.game, s.extent)),
    "simulate": lambda s: str(pp.simulate(s.game, s.lineup)),
    "simulate optimal": lambda s: str(pp.simulate(s.game)),
    "evaluate": lambda s: pp.evaluate(s.game, s.lineup, exact=s.exact),
    "best_response": lambda s: pp.best_response(s.game, 0, ["random"] * len(s.lineup), exact=s.exact),
    "expected_length": lambda s: pp.expected_length(s.game, s.lineup, exact=s.exact),
    "compare": lambda s: str(pp.compare(s.game, ["optimal", "random"], exact=s.exact)),
    "audit": lambda s: str(pp.audit(s.game, "first", exact=s.exact)),
    "audit pickled": Prepared(lambda s: pp.audit(s.game, "first", exact=s.exact), lambda s, found: pickle.dumps(found)),
    "distribution": _distribution(),
    "distribution steps=10": _distribution(steps=10),
    "distribution of length": _distribution(of="length"),
    "distribution of total": _distribution(of="total"),
}
ABOUT_A_SOLUTION = {
    **{query: _in_sample(query) for query in _QUERIES},
    **{query: _in_all(query) for query in ("values", "outcomes")},
    "form sums and order": Prepared(Subject.forms, lambda s, forms: [(a + b, a <= -b) for a, b in pairwise(forms)]),
    "form temperature": Prepared(Subject.forms, lambda s, forms: [(form.temperature, form.mean) for form in forms]),
    "form as text and back": Prepared(Subject.forms, lambda s, forms: [pp.Form(str(form)) for form in forms]),
    "states": lambda s: list(s.solution.states()),
    "states that lose": lambda s: list(s.solution.states(outcome="loss")),
    "unique": lambda s: s.solution.unique,
    "repr and properties": lambda s: [repr(s.solution), *(getattr(s.solution, fact) for fact in _FACTS)],
    "notebook": lambda s: s.solution._repr_html_(),
    "line": lambda s: s.solution.line(),
    "position": Prepared(Subject.moves_of_a_line, lambda s, moves: pp.position(s.game, moves)),
    "stats": lambda s: str(s.solution.stats()),
    "frame": lambda s: s.solution.frame(),
    "frame of moves": lambda s: s.solution.frame(moves=True),
    "plot": lambda s: s.solution.plot(*s.kind.axes, color="value"),
    "graph": lambda s: s.solution.graph(),
    "save": lambda s: s.solution.save(s.new_file()),
    "save again": Prepared(Subject.saved, lambda s, path: s.solution.save(path)),
    "load": Prepared(Subject.saved, lambda s, path: pp.load(path, s.game).value()),
    "verify": lambda s: s.solution.verify(),
    "pickle": lambda s: pickle.loads(pickle.dumps(s.solution)).best_moves(),
}
# GAME stands for the game and its parameters, FLAGS for `--exact` or `--float`, and STORE for a finished store, if any.
COMMANDS = {
    "list": "list",
    "new": "new my-game",
    "check": "check GAME",
    "search": "search GAME --moves",
    "sweep of 2": "sweep SWEPT FLAGS",
    "formula": "formula GAME p=p",
    "grundy": "grundy GAME --to {extent} --limit {extent}",
    "line": "line GAME FLAGS STORE",
    "table": "table GAME FLAGS STORE",
    "table --json": "table GAME FLAGS STORE --json",
    "table --wide": "table GAME FLAGS STORE --csv --wide",
    "stats": "stats GAME FLAGS STORE",
    "chart": "chart GAME FLAGS STORE -x {x} -y {y} --color value",
    "graph": "graph GAME FLAGS",
    "explore": "explore GAME FLAGS STORE --no-browser",
    "explore -o": "explore GAME FLAGS STORE -o page.html",
    "play": "play GAME FLAGS STORE --seed 1",
    "compare": "compare GAME FLAGS optimal random",
    "audit": "audit GAME FLAGS STORE first",
    "length": "length GAME FLAGS LINEUP",
    "distribution": "distribution GAME FLAGS STORE LINEUP",
    "distribution --steps": "distribution GAME FLAGS STORE LINEUP --steps 10",
    "verify": "verify GAME --store store",
}
TYPED = "hint\n[1]\n" * 10  # What the person types in `play`.
BROWSED = 20  # The most positions that are fetched from a served page, along the first moves.
TABLES = {"python": [*ABOUT_A_GAME, *ABOUT_A_SOLUTION], "commands": [*COMMANDS]}
QUESTIONS = sorted({name.split()[0] for names in TABLES.values() for name in names})
CHOICES = [*TABLES, *SIZES, *KINDS, *QUESTIONS]


def run(runs, *words):
    def chosen(names):
        return [name for name in names if name in words] or list(names)

    kinds, sizes, questions = chosen(KINDS), chosen(SIZES), chosen(QUESTIONS)
    _load_libraries()
    print(f"\nEach cell has {' / '.join(sizes)}. A dash marks what does not apply, and > a case that was stopped.")
    print("The rows of formula and of explore -o are of smaller games, and in solves of those.")
    has_failed = False
    for table in chosen(TABLES):
        if names := [name for name in TABLES[table] if name.split()[0] in questions]:
            jobs = [(table, kind, size, names, runs) for kind in kinds for size in sizes]
            with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
                columns = pool.starmap(_column, jobs, chunksize=1)
            by_kind = [columns[at : at + len(sizes)] for at in range(0, len(jobs), len(sizes))]
            _print_table(table, names, kinds, by_kind)
            has_failed |= any("FAILED" in column.values() for column in columns)
    require(not has_failed, "a case failed")


def _print_table(table, names, kinds, columns_by_kind):
    print_heading(table, *kinds)
    for name in (*(name for name in columns_by_kind[0][0] if name not in names), *names):
        cells = (" / ".join(column.get(name, "-") for column in columns) for columns in columns_by_kind)
        print_row(name, *("-" if set(cell) <= set("- /") else cell for cell in cells))


def _load_libraries():
    os.environ["MPLBACKEND"] = "agg"
    os.environ.setdefault("PERFECTPLAY_CACHE_DIR", platformdirs.user_cache_dir("perfectplay", False))
    ours = [module.name for module in pkgutil.walk_packages(pp.__path__, "perfectplay.")]
    for name in (*LIBRARIES, *(name for name in ours if not name.endswith("__main__"))):
        importlib.import_module(name)
    warnings.simplefilter("ignore", pp.PerfectPlayWarning)
    gc.freeze()


def _column(table, kind, size, names, runs):
    """Return the cells of one kind at one size, by their rows' names."""
    smaller = [name for name in names if (name, kind, size) in SMALLER]
    others = [name for name in names if name not in smaller]
    cells = _cells(table, kind, size, getattr(KINDS[kind], size), others, runs)
    for name in smaller:
        cells[name] = _cells(table, kind, size, SMALLER[name, kind, size], [name], runs)[name]
    return cells


def _cells(table, kind, size, parameters, names, runs):
    """Return the cells of one game by their rows' names. Why a question has no time goes to standard error."""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subject = Subject(KINDS[kind], parameters)
        solve, cases = (_python_cases if table == "python" else _command_cases)(subject, names)
        solves = [_limited(solve, 60) for _ in range(runs)]
        if not all(isinstance(seconds, float) for seconds in solves):
            raise RuntimeError(f"the {size} {kind} game was not solved: {solves}")
        unit = statistics.median(solves)
        cells, most_seconds = {"solve in seconds": f"{unit:.2g}"}, max(round(MOST_SOLVES * unit), LEAST_SECONDS)
        for name, case in cases:
            os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=folder)  # It has no record that a store was verified.
            found = _limited(case, most_seconds)
            if isinstance(found, Exception) and (size == "small" or type(found) is not pp.Error):
                print(f"{name}, {size} {kind}: {str(found).splitlines()[0][:150]}", file=sys.stderr)
            cells[name] = _cell(found, unit, most_seconds)
        return {"states solved": f"{len(subject.solution):,}", **cells} if table == "python" else cells


def _cell(found, unit, most_seconds):
    if found is None:
        return f">{most_seconds / unit:.0f}"
    if isinstance(found, Exception):
        return "limit" if isinstance(found, pp.LimitError) else "-" if isinstance(found, pp.Error) else "FAILED"
    return f"{found / unit:.{0 if found > 9.95 * unit else 1}f}"


def _python_cases(subject, names):
    """Return the solve, and the named cases. The subject is solved only once those about its game have been run."""

    def timed(question):
        arguments = [question.prepare(subject)] if isinstance(question, Prepared) else []
        began = time.process_time()
        (question.ask if isinstance(question, Prepared) else question)(subject, *arguments)
        return time.process_time() - began

    def cases():
        if not subject.kind.is_stored:
            yield from ((name, partial(timed, ABOUT_A_GAME[name])) for name in names if name in ABOUT_A_GAME)
        _ = subject.solution
        yield from ((name, partial(timed, ABOUT_A_SOLUTION[name])) for name in names if name in ABOUT_A_SOLUTION)

    return partial(timed, Subject.solve), cases()


def _command_cases(subject, names):
    """Return the solve, and the named cases. On a store, only the commands that can read one are run."""
    kind, settings = subject.kind, [f"{name}={value}" for name, value in subject.parameters.items()]
    meanings = {
        "GAME": [kind.game, *settings],
        "SWEPT": [kind.game, f"{subject.swept}={subject.extent - 1}..{subject.extent}", *settings[1:]],
        "FLAGS": ["--exact" if kind.exact else "--float"],
        "STORE": ["--store", "store"] if kind.is_stored else [],
        "LINEUP": subject.lineup,
    }

    def timed(line):
        words = line.format(extent=subject.extent, x=kind.axes[0], y=kind.axes[1], new=os.getpid()).split()
        return _seconds_of_command([each for word in words for each in meanings.get(word, [word])])

    def cases():
        if kind.is_stored or "verify" in names:
            _limited(partial(timed, "solve GAME FLAGS --store store"), 60)
        for name in names:
            if not kind.is_stored or "store" in COMMANDS[name].lower():
                yield name, partial(timed, COMMANDS[name])

    return partial(timed, "solve GAME FLAGS" + " --store {new}" * kind.is_stored), cases()


def _seconds_of_command(arguments):
    command = [sys.executable, "-m", "perfectplay", *arguments]
    if "--no-browser" in arguments:
        done = _browsed(command)
    else:
        done = subprocess.run(command, input=TYPED, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode in (-signal.SIGKILL, -signal.SIGXCPU):
        return None
    if done.returncode:
        message = done.stderr.rpartition("error: ")[2] or f"exit status {done.returncode}"
        is_a_crash = done.returncode < 0 or message.split()[0].endswith("Error:")
        raise (RuntimeError if is_a_crash else pp.LimitError if "too large" in message else pp.Error)(message)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _browsed(command):
    """Run a command that serves a page, fetch the page and some positions as a browser would, and stop it."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            if address := re.search(r"http://([\d.:]+)/", server.stdout.readline()):
                connection = http.client.HTTPConnection(address[1])
                for path in ("/", *(f"/position?path={'.'.join(['0-0'] * depth)}" for depth in range(BROWSED))):
                    connection.request("GET", path)
                    response = connection.getresponse()
                    text = response.read().decode()
                    if response.status != 200 and "the game is over" not in text:
                        raise RuntimeError(f"{path} gave {text}")
                connection.close()
            else:
                server.wait()
        finally:
            server.terminate()
        errors = server.communicate()[1]
    return subprocess.CompletedProcess(command, 0 if address else server.returncode, "", errors)


def _limited(function, most_seconds):
    """Call a function in a fork. Return its result, or its exception, or None if it ran out of time."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_CPU, (most_seconds, most_seconds))
            resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
            signal.alarm(30 * most_seconds)  # In case it waits, and so uses no CPU time.
            os.write(writer, pickle.dumps(function()))
        except Exception as error:
            cls = next(cls for cls in (pp.LimitError, pp.Error, Exception) if isinstance(error, cls))
            os.write(writer, pickle.dumps(cls(f"{type(error).__name__}: {error}"[:1000])))
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        written = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status in (-signal.SIGKILL, -signal.SIGALRM):
        return None
    return pickle.loads(written) if written else RuntimeError(f"exit status {status}")
