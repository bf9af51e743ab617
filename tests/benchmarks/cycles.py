"""Large cycles: textbook models beside Storm's sound mode, the Royal Game of Ur beside a script, and Dobutsu shogi."""

import itertools
import tempfile
import time

import perfectplay as pp
from benchmarks.measure import Side, against, cost, ours, print_heading, print_row, require, run_once, side_by_side
from benchmarks.programs.worlds import Grid, Lake

STORM_PRECISION = 1e-6  # Relative.
# The first player's chance. Olieslagers published that for 7 pieces, and `script_ur.py` gives the others.
UR = {2: 0.5185729075, 3: 0.5162011022, 4: 0.5161592336, 7: 0.515404732509}


def in_floats(line):
    return ours(f"{line} --float", lambda report: (report["approx"][0], report["error_bound"], report["states"]))


def storms_value(output):
    """The last line has the value, and then its bounds."""
    return float(output.splitlines()[-1].split()[0])


def require_proved(name, answer):
    found, bound, _ = answer
    require(bound <= 1e-9 * max(abs(found), 1), f"{name} is only proved to {bound}")


def require_near(name, answer, value, tolerance):
    require_proved(name, answer)
    found, bound, _ = answer
    require(abs(found - value) <= bound + tolerance, f"{name} gives {found}, not {value}")


def print_beside(name, result, rival, its_result, least):
    proved, ratio = f"{result.answer[1]:.0e}", against(its_result.seconds / result.seconds, least=least)
    print_row(name, cost(result), proved, rival, cost(its_result), ratio)


def run(runs):
    print_heading("workload", "perfectplay", "proved to", "baseline", "its cost", "time ratio")
    for line, model, sign in (  # Storm counts costs, where our models have negative rewards.
        ("Grid side=300", "grid 300", -1),
        ("Cube side=50", "cube 50", -1),
        ("Lake side=100 seed=1", "lake 100 1", 1),
    ):
        storm = Side("Storm", ["storm_sound.py", *model.split()], storms_value, "storm", most_seconds=60)
        result, its_result = side_by_side([in_floats(f"./worlds.py:{line}"), storm], runs)
        if its_result.answer is None:
            require_proved(line, result.answer)
        else:
            require_near(line, result.answer, sign * its_result.answer, STORM_PRECISION * its_result.answer)
        print_beside(line, result, "Storm, sound to 1e-6", its_result, least=1)
    ladders = [in_floats(f"./worlds.py:Ladder rungs=1000000 waiting={each}") for each in ("true", "false")]
    waiting, without = side_by_side(ladders, runs)
    require_near("Ladder", waiting.answer, without.answer[0], without.answer[1])
    print_beside("Ladder rungs=1000000", waiting, "the same without waiting", without, least=0.5)
    (tangle,) = side_by_side([in_floats("./worlds.py:Tangle size=100000")], runs)
    require_proved("Tangle", tangle.answer)
    print_row("Tangle size=100000", cost(tangle), f"{tangle.answer[1]:.0e}", "", "", "")
    script = Side("script", ["script_ur.py", "4"], float, "numba")
    result, its_result = side_by_side([in_floats("ur pieces=4"), script], runs)
    require_near("Ur", result.answer, its_result.answer, 1e-10)
    print_beside("ur pieces=4", result, "a script in Numba, with no bound", its_result, least=1)
    print_first_draft_of_ur()
    print_every_size()


def print_first_draft_of_ur():
    print_heading("Ur as a newcomer writes it", "states", "cost", "proved to")
    for pieces in (2, 3, 4):
        result = run_once(in_floats(f"../../drafts/ur.py pieces={pieces}"))
        require_near("Ur", result.answer, UR[pieces], 1e-10)
        print_row(f"{pieces} pieces", f"{result.answer[2]:,}", cost(result), f"{result.answer[1]:.0e}")


def print_every_size():
    """In this process, once the kernels are loaded. Solves that are over in a moment are not compared."""
    print_heading("models", "largest relative bound", "longest solve", "most times the last one's")
    families = {
        "Grid, sides 2 to 120": (list(map(Grid, range(2, 121))), 1e-9),
        "Lake, side 50, 30 seeds": ([Lake(50, seed) for seed in range(30)], 1e-6),
    }
    for name, (games, most) in families.items():
        for game in games[::10]:
            pp.solve(game, exact=False)
        seconds, bounds = zip(*map(time_and_relative_bound, games), strict=True)
        require(max(bounds) <= most, f"{name} is only proved to {max(bounds)}")
        jump = max(later / max(earlier, 0.1) for earlier, later in itertools.pairwise(seconds))
        print_row(name, f"{max(bounds):.0e}", f"{max(seconds):.2f} s", f"{jump:.1f}")


def time_and_relative_bound(game):
    began = time.perf_counter()
    solution = pp.solve(game, exact=False)
    return time.perf_counter() - began, solution.error_bound / abs(solution.value()[0])


def run_huge(_runs):
    """Once each. Tanaka counts one state of Dobutsu shogi fewer: that after a lion's capture."""
    print_heading("game", "states", "result", "cost", "minutes")
    dobutsu = run_once(ours("./dobutsu.py"))
    found = dobutsu.answer["states"], dobutsu.answer["outcome"]
    require(found == (246_803_168, "loss"), f"Dobutsu shogi gives {found}")
    verdict = f"a loss in {dobutsu.answer['remoteness']} moves"
    print_row("Dobutsu shogi", f"{found[0]:,}", verdict, cost(dobutsu), against(dobutsu.seconds / 60, most=10))
    print_ur_on_disk(5)


def run_whole_ur(_runs):
    """It needs about 60 GB of temporary space."""
    print_heading("game", "states", "result", "cost", "minutes")
    require_near("Ur", print_ur_on_disk(7), UR[7], 1e-12)


def print_ur_on_disk(pieces):
    with tempfile.TemporaryDirectory() as store:
        ur = run_once(in_floats(f"ur pieces={pieces} --store {store}"))
    require_proved("Ur", ur.answer)
    value, bound, states = ur.answer
    minutes = against(ur.seconds / 60, most=60)
    print_row(f"ur pieces={pieces}", f"{states:,}", f"{value:.12f}, to {bound:.0e}", cost(ur), minutes)
    return ur.answer
