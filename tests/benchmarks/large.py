"""Connect Four solved into a store, opened and verified, against John Tromp's counts and outcomes.

It needs 13 GB of temporary space.
"""

import json
import tempfile
from pathlib import Path

from benchmarks.measure import Side, against, cost, ours, print_heading, print_row, require, run_once

BOARDS = [(4, 4, 161_029, "draw"), (5, 4, 3_945_711, "draw"), (6, 4, 94_910_577, "loss"), (4, 8, 1_104_642_469, "draw")]


def run(_runs):
    """Each board is solved once. The first fills the cache of kernels, and is not printed."""
    columns = ("first player's", "solving", "disk", "ns a state", "opening", "verifying", "solving / verifying")
    print_heading("board", "states", *columns)
    for width, height, states, outcome in BOARDS:
        with tempfile.TemporaryDirectory() as store:
            line = f"connect-four width={width} height={height} --store {store}"
            solved, opened = run_once(ours(line)), run_once(ours(line))
            verified = run_once(Side("verify", ["-m", "perfectplay", "verify", *line.split(), "--json"], json.loads))
            disk = sum(file.stat().st_size for file in Path(store).iterdir())
        found = solved.answer["states"], solved.answer["outcome"]
        require(found == (states, outcome), f"Connect Four {width}x{height} gives {found}")
        require(opened.answer == solved.answer, "the store gives another answer than the solve did")
        if states > 10**6:
            solving = cost(solved), f"{disk / 1e6:,.0f} MB", f"{solved.seconds * 1e9 / states:.0f}"
            ratio = against(solved.seconds / verified.seconds, least=1 if states > 5e7 else None)
            print_row(f"{width}x{height}", f"{states:,}", outcome, *solving, cost(opened), cost(verified), ratio)
