"""`stats` and `frame`, beside the solve that they read, in the same process."""

import json
import statistics

from benchmarks.measure import Side, against, print_heading, print_row, require, run_once


def run(runs):
    print_heading("Connect Four 5x4", "time", "the solve", "time ratio")
    wins = set()
    for question in ("stats", "frame"):
        side = Side(question, ["tabulate.py", question], lambda output: list(map(json.loads, output.splitlines())))
        _, *answers = (run_once(side).answer for _ in range(runs + 1))  # The first fills the cache of kernels.
        for when, rounds in zip(("with imports", "again"), zip(*answers, strict=True), strict=True):
            solving, answering, counts = zip(*rounds, strict=True)
            wins.update(counts)
            solve, own = statistics.median(solving), statistics.median(answering)
            print_row(f"`{question}`, {when}", f"{own:.2f} s", f"{solve:.2f} s", against(solve / own, least=1))
    require(len(wins) == 1, f"the counts of wins differ: {wins}")
