"""Single queries beside the game's own rules, and the memory of a streamed table beside that of its solve."""

import json
import statistics

from benchmarks.measure import Side, against, cost, ours, print_heading, print_row, require, run_once, side_by_side

# Each has a title, and the most microseconds that a look-up should take.
CASES = {
    "coins": ("a million coins", 2),
    "heaps": ("two heaps of 1,000", 2),
    "race": ("a race to 500, in floats", 2),
    "board": ("Connect Four 5x4", 2),
    "store": ("the same, from a store", 10),
}
HEAPS = "everyday_games.py:TwoHeaps n=999"


def run(runs):
    print_heading("game", "`value`, µs", "`outcome`, µs", "the rules, µs", "ratio for `policy`", "for `best_moves`")
    for case, (title, most) in CASES.items():
        side = Side(case, ["single_queries.py", case], json.loads)
        _, *answers = (run_once(side).answer for _ in range(runs + 1))  # The first fills the cache of kernels.
        times = {name: statistics.median(answer[name] for answer in answers) for name in answers[0]}
        look_ups = (against(times[name], most=most) if name in times else "" for name in ("value", "outcome"))
        ratios = (against(times["rules"] / times[name], least=0.5) for name in ("policy", "best_moves"))
        print_row(title, *look_ups, against(times["rules"]), *ratios)
    streaming(runs)


def streaming(runs):
    sides = [ours(HEAPS, lambda report: report["states"]), Side("table", ["count_rows.py", *HEAPS.split()], int)]
    solved, tabled = side_by_side(sides, runs)
    require(solved.answer == tabled.answer, f"{solved.answer} states give {tabled.answer} rows")
    print_heading("rows", "`table --json`", "the solve", "MB more")
    print_row(f"{tabled.answer:,}", cost(tabled), cost(solved), against(tabled.megabytes - solved.megabytes, most=100))
