"""Runs programs as whole processes, in turn, and measures their time and peak memory."""

import compileall
import importlib.util
import json
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

PROGRAMS = Path(__file__).parent / "programs"
PEER_ENVIRONMENTS = Path(__file__).parents[2] / ".venv-peers"
PEERS = {
    "bitbully": ["bitbully==0.0.79"],
    "easyai": ["easyAI==2.0.12"],
    "highspy": ["highspy==1.16.1"],
    "numba": ["numba==0.68.1"],
    "openspiel": ["open_spiel==2.0.2", "cvxpy", "ecos"],
    "paynt": ["paynt==0.5.0"],
    "storm": ["stormpy==2.0.0"],
    "cgt": ["cgt-py==0.5.0"],  # Later versions have no mex.
    "cgt-partizan": ["cgt-py==0.11.0", "anywidget"],  # It imports anywidget, but does not ask for it.
}


class Side(NamedTuple):
    """A program. `read` finds the answer in its output, and `peer` names the environment that it runs in."""

    name: str
    arguments: list[str]
    read: Callable[[str], Any] = lambda output: output.split()[-1]
    peer: str | None = None
    one_core: bool = False
    most_seconds: float = 24 * 3600  # Then it is stopped, and its answer is None.


class Result(NamedTuple):
    seconds: float
    megabytes: float
    answer: Any
    first_seconds: float | None = None  # With the cache of kernels empty, as after installing.


def ours(line, read=lambda report: report, **options):
    """The `solve` command. `read` gets its JSON."""
    arguments = ["-m", "perfectplay", "solve", *line.split(), "--json"]
    return Side("perfectplay", arguments, lambda output: read(json.loads(output)), **options)


def in_python(statements, read=str.strip):
    return Side("perfectplay", ["-c", f"import perfectplay as pp; {statements}"], read)


def compile_bytecode():
    """Write the bytecode of what the programs import, as installing does, even if PYTHONDONTWRITEBYTECODE is set."""
    packages = [Path(importlib.util.find_spec(name).origin).parent for name in ("perfectplay", "perfectplay_games")]
    for folder in (*packages, PROGRAMS):
        compileall.compile_dir(folder, quiet=1)


def side_by_side(sides, runs, first_run=False):
    """Medians over the runs. An uncounted run before them fills the caches of those that are not peers."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | ({"PERFECTPLAY_CACHE_DIR": cache, "XDG_CACHE_HOME": cache} if first_run else {})
        firsts = [None if side.peer else run_once(side, environment).seconds for side in sides]
        rounds = [[run_once(side, environment) for side in sides] for _ in range(runs)]
    medians = []
    for first, results in zip(firsts, zip(*rounds, strict=True), strict=True):
        seconds, megabytes, answers, _ = zip(*results, strict=True)
        require(all(answer == answers[0] for answer in answers), f"the answers vary from run to run: {answers}")
        medians.append(Result(*map(statistics.median, (seconds, megabytes)), answers[0], first if first_run else None))
    return medians


def run_once(side, environment=None):
    command = [interpreter(side.peer), *side.arguments]
    pin = (lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])) if side.one_core else None
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, cwd=PROGRAMS, env=environment, preexec_fn=pin)
        timer = threading.Timer(side.most_seconds, os.kill, [process.pid, signal.SIGKILL])
        timer.start()
        try:
            _, process.returncode, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
        seconds, megabytes = time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6
        if seconds >= side.most_seconds:
            return Result(seconds, megabytes, None)
        output.seek(0)
        errors.seek(0)
        require(process.returncode == 0, f"{' '.join(command)} failed:\n{errors.read()}")
        return Result(seconds, megabytes, side.read(output.read()))


def interpreter(peer):
    if peer is None:
        return sys.executable
    folder = PEER_ENVIRONMENTS / peer
    python, stamp = str(folder / "bin" / "python"), folder / "installed"
    if not stamp.exists() or stamp.read_text().split() != PEERS[peer]:
        print(f"installing {' '.join(PEERS[peer])}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEERS[peer]], check=True, stdout=sys.stderr)
        stamp.write_text(" ".join(PEERS[peer]))
    return python


def require(condition, problem):
    """A wrong answer ends the benchmarks."""
    if not condition:
        raise SystemExit(f"error: {problem}")


def require_close(name, our, their):
    """End the benchmarks unless two numbers agree to seven digits."""
    require(math.isclose(our, their, rel_tol=1e-7), f"{name}: the script gives {their}, and perfectplay {our}")


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def cost(result):
    return f"{'stopped at ' if result.answer is None else ''}{result.seconds:,.2f} s, {result.megabytes:,.0f} MB"


def against(figure, least=None, most=None):
    """Return a figure beside its target.

    Every ratio in the benchmarks is the baseline's cost divided by the workload's, so a larger one is always better.
    """
    met = (least is None or figure >= least) and (most is None or figure <= most)
    target = f"at least {least:.3g}" if least else f"at most {most:.3g}" if most else None
    return f"{figure:,.2f}" + (f" ({target}{'' if met else ': MISSED'})" if target else "")
