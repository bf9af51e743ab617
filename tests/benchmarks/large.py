"""Connect Four solved into a store, against John Tromp's counts and outcomes. It needs 13 GB of temporary space."""

import tempfile
from pathlib import Path

from benchmarks.measure import cost, ours, print_heading, print_row, require, run_once

BOARDS = [(4, 4, 161_029, "draw"), (5, 4, 3_945_711, "draw"), (6, 4, 94_910_577, "loss"), (4, 8, 1_104_642_469, "draw")]


def run(_runs):
    """Each board is solved once. The first fills Numba's cache, and is not printed."""
    print_heading("board", "states", "first player's", "cost", "disk", "ns a state", "bytes a state on disk")
    for width, height, states, outcome in BOARDS:
        with tempfile.TemporaryDirectory() as store:
            result = run_once(ours(f"connect-four width={width} height={height} --store {store}"))
            disk = sum(file.stat().st_size for file in Path(store).iterdir())
        found = result.answer["states"], result.answer["outcome"]
        require(found == (states, outcome), f"Connect Four {width}x{height} gives {found}")
        if states > 10**6:
            per_state = f"{result.seconds * 1e9 / states:.0f}", f"{disk / states:.1f}"
            print_row(f"{width}x{height}", f"{states:,}", outcome, cost(result), f"{disk / 1e6:,.0f} MB", *per_state)
