"""perfectplay beside other solvers and plain scripts."""

from collections.abc import Callable
from fractions import Fraction
from operator import eq, itemgetter
from typing import Any, NamedTuple

from benchmarks.measure import Side, against, cost, in_python, ours, print_heading, print_row, require, side_by_side

PIG_TO_100 = 0.5305927253


class Rival(NamedTuple):
    side: Side
    least_speed: float | None = None  # Its time over ours.
    least_memory: float | None = None  # Its memory over ours.
    agree: Callable[[Any, Any], bool] = eq


def value(report):
    return Fraction(report["value"][0])


def value_and_states(report):
    return value(report), report["states"]


def program(name, line, peer=None):
    return Side(name, line.split(), lambda output: Fraction(output.split()[-1]), peer)


def script(line):
    return Side("cache script", line.split(), lambda output: tuple(map(int, output.split())))


def same_value(our, their):
    return our[0] == their


def pig_agrees(report, their):
    """PAYNT proves no bound, and is off in the fifth place."""
    proved = report["error_bound"] <= 1e-9 and abs(report["approx"][0] - PIG_TO_100) < 1e-10
    return proved and abs(their - PIG_TO_100) < 1e-4


def grundys_game(last):
    return in_python(f"print(pp.nim_values(pp.make('grundys-game'), {last}).sum())", int)


FOUR_SCRIPT = script("script_connect_four.py 5 4")
WORKLOADS = {
    "Connect Four 5x4": (
        ours("connect-four width=5 height=4", value_and_states),
        Rival(FOUR_SCRIPT, 5),
        Rival(program("easyAI, start only", "easyai_games.py connect-four 5 4", "easyai"), agree=same_value),
        Rival(
            program("OpenSpiel alpha-beta, start only", "openspiel_connect_four.py alpha-beta 5 4", "openspiel"),
            agree=same_value,
        ),
    ),
    "Connect Four 5x4, a user's class": (ours("user_games.py:Four", value_and_states), Rival(FOUR_SCRIPT)),
    "Connect Four 4x4": (
        ours("connect-four width=4 height=4", value_and_states),
        Rival(script("script_connect_four.py 4 4")),
        Rival(
            program("OpenSpiel value iteration", "openspiel_connect_four.py value-iteration 4 4", "openspiel"),
            agree=same_value,
        ),
    ),
    "tuple-of-tuples board, interpreted": (
        in_python(
            "import user_games; solved = pp.solve(user_games.Board(), backend='python'); "
            "print(solved.value()[0], len(solved))",
            lambda output: tuple(map(int, output.split())),
        ),
        Rival(script("script_board.py"), round(1 / 1.3, 2), 1),
    ),
    "the same board, compiled": (ours("user_games.py:Board", value_and_states), Rival(script("script_board.py"))),
    "Pig to 100, floats": (
        ours("pig goal=100 --float"),
        Rival(program("PAYNT", "storm_models.py pig 100", "paynt"), 3, 2, pig_agrees),
    ),
    "solitaire Pig to 300, exact": (
        ours("user_games.py:Solitaire goal=300 --exact", lambda report: -value(report)),
        Rival(program("Storm", "storm_models.py solitaire 300", "storm"), 3),
    ),
    "fair walk of 100,001 states, exact": (
        ours("user_games.py:Walk top=100000 --exact", value),
        Rival(program("Storm", "storm_models.py walk 100000", "storm"), 1, 2),
    ),
    "subtraction 10^6, with remoteness": (
        ours("subtraction n=1000000 takes=1,3,4", lambda report: (value(report), report["remoteness"])),
        Rival(
            program("easyAI, no remoteness", "easyai_games.py subtraction 1000000", "easyai"),
            3,
            agree=lambda our, their: our == (their, 571_429),
        ),
    ),
    "Grundy's game to 10^5": (
        grundys_game(10**5),
        Rival(program("compiled mex loop", "mex_loops.py grundy 100000", "numba"), 1),
    ),
    "Grundy's game to 10^4": (grundys_game(10**4), Rival(program("cgt-py", "mex_loops.py cgt 10000", "cgt"))),
    "subtraction n=5": (
        ours("subtraction n=5 takes=1,3,4", itemgetter("best_moves")),
        Rival(
            Side("import numpy", ["-c", "import numpy"], str), round(1 / 3, 2), agree=lambda our, _: our == ["take 3"]
        ),
    ),
}


def run(runs):
    print_heading("workload", "perfectplay", "first run", "baseline", "its cost", "time ratio", "memory ratio")
    for name, (side, *rivals) in WORKLOADS.items():
        our, *others = side_by_side([side, *(rival.side for rival in rivals)], runs, first_run=True)
        lead = [name, cost(our), f"{our.first_seconds:.1f} s"]
        for rival, their in zip(rivals, others, strict=True):
            require(rival.agree(our.answer, their.answer), f"{name}: {rival.side.name} gives another answer")
            speed, memory = their.seconds / our.seconds, their.megabytes / our.megabytes
            ratios = against(speed, least=rival.least_speed), against(memory, least=rival.least_memory)
            print_row(*lead, rival.side.name, cost(their), *ratios)
            lead = [""] * len(lead)
    five_by_five(runs)


def five_by_five(runs):
    both = ours("connect-four width=5 height=5", value_and_states)
    two, one, plain = side_by_side([both, both._replace(one_core=True), FOUR_SCRIPT], 2 * runs + 1)
    require(two.answer == one.answer == (0, 69_763_700), f"Connect Four 5x5 gives {two.answer} and {one.answer}")
    rate = two.answer[1] / two.seconds
    print_heading(
        "Connect Four 5x5", "states a second / the script's at 5x4", "bytes a state", "time on one core / on two"
    )
    print_row(
        cost(two),
        against(rate * plain.seconds / plain.answer[1], least=20),
        against(two.megabytes * 1e6 / two.answer[1], most=16),
        against(one.seconds / two.seconds, least=1.6),
    )
