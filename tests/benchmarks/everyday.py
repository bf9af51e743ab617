"""Everyday work beside the scripts that a user would write instead, and the first run after installing."""

import random
import tempfile
from fractions import Fraction
from pathlib import Path

from benchmarks.measure import (
    Side,
    against,
    cost,
    in_python,
    ours,
    print_heading,
    print_row,
    require,
    require_close,
    side_by_side,
)
from benchmarks.programs.everyday_jobs import race_values
from benchmarks.search import searching

# Each has the least ratio that it should reach.
JOBS = {
    "coins": 2,
    "interval": 2,
    "toss": 2,
    "exacttoss": 1 / 5,
    "exactcycles": 1,
    "richchance": 4,
    "small": 1 / 1.5,
    "sweep": 2,
    "matrix": 1 / 1.5,
    "queries": 1,
    "outcomes": 2,
    "table": 1,
    "graph": 1,
    "steps": 1 / 2,
    "endings": 1,
    "compare": 2,
}
# Each has a size that is just large enough to compile, and the number of states that the job has beyond that size.
DENSE = {"coins": (1_000_000, 29_000_000), "interval": (1400, (5000 * 5001 - 1400 * 1401) // 2)}
ALONE = ("duel", "formula")
FIRST_RUNS = ("pig", "connect-four", "matrix", "hex")

DUEL = "print(sum(pp.solve(pp.make('duel', n=12)).value()))"
FORMULA = (
    "import sympy, everyday_games; p = sympy.Symbol('p'); "
    "print(pp.formula(everyday_games.Race(20, p)).value[0].subs(p, pp.Rational(1, 3)))"
)


def job(name, side, *size):
    return Side(side, ["everyday_jobs.py", name, side, *map(str, size)], float)


def run(runs, *chosen):
    chosen = chosen or (*JOBS, *ALONE)
    results = {}
    for name in filter(JOBS.__contains__, chosen):
        if not results:
            print_heading("job", "perfectplay", "script", "time ratio")
        our, their = side_by_side([job(name, "ours"), job(name, "script")], runs)
        require_close(name, our.answer, their.answer)
        print_row(name, cost(our), cost(their), against(their.seconds / our.seconds, least=JOBS[name]))
        results[name] = our
    if dense := {name: results[name] for name in DENSE if name in results}:
        costs_of_a_state(dense, runs)
    if set(ALONE) & set(chosen):
        print_heading("job", "perfectplay", "seconds")
    if "duel" in chosen:
        (our,) = side_by_side([in_python(DUEL, Fraction)], runs)
        require(our.answer == 1, f"the archers' chances add up to {our.answer}")
        print_row("`duel n=12`, exact", cost(our), against(our.seconds))
    if "formula" in chosen:
        (our,) = side_by_side([in_python(FORMULA, Fraction)], runs)
        require(our.answer == race_values(Fraction(1, 3))(20, 20), f"the formula gives {our.answer} at 1/3")
        print_row("the formula of a race to 20", cost(our), against(our.seconds, most=60))


def costs_of_a_state(results, runs):
    """Print what a state costs beyond start-up, from the difference between each job and a smaller one."""
    print_heading("job", "ns a state", "bytes a state")
    for name, large in results.items():
        size, states = DENSE[name]
        (small,) = side_by_side([job(name, "ours", size)], runs)
        seconds, megabytes = large.seconds - small.seconds, large.megabytes - small.megabytes
        print_row(name, against(1e9 * seconds / states, most=30), against(1e6 * megabytes / states, most=16))


def run_first(runs, *chosen):
    print_heading("job", "first run", "later runs", "seconds longer")
    with tempfile.TemporaryDirectory() as folder:
        table, draw = Path(folder, "table.csv"), random.Random(0)
        table.write_text("\n".join(",".join(str(draw.randint(1, 99)) for _ in range(60)) for _ in range(60)))
        hex_search = searching("hex size=4")._replace(read=lambda output: float('"win"' in output))
        jobs = {
            "pig": ("`pig goal=30 --float`", ours("pig goal=30 --float", first_value), 0.56791474),
            "connect-four": ("Connect Four 5x4", ours("connect-four width=5 height=4", first_value), 0),
            "matrix": ("a 60 by 60 matrix", ours(f"matrix table=@{table}", first_value), 49.5389913),
            "hex": ("a search of Hex 4x4", hex_search, 1),
        }
        for title, side, answer in (jobs[name] for name in chosen or FIRST_RUNS):
            (our,) = side_by_side([side], runs, first_run=True)
            require_close(title, our.answer, answer)
            print_row(title, f"{our.first_seconds:.2f} s", cost(our), against(our.first_seconds - our.seconds, most=3))


def first_value(report):
    return report["approx"][0]
