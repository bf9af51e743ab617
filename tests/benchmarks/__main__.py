"""The benchmarks, which print Markdown tables. A wrong answer fails them; a missed target does not."""

import argparse

from benchmarks import (
    closed_forms,
    cycles,
    drafts,
    heaps,
    large,
    peers,
    scaling,
    search,
    simultaneous,
    strategies,
    tables,
)

SUITES = {
    "peers": peers.run,
    "scaling": scaling.run,
    "simultaneous": simultaneous.run,
    "closed-forms": closed_forms.run,
    "drafts": drafts.run,
    "strategies": strategies.run,
    "tables": tables.run,
    "heaps": heaps.run,
    "cycles": cycles.run,
    "search": search.run,
    "search-games": search.run_games,
    "search-boards": search.run_boards,
    "huge": cycles.run_huge,
    "whole-ur": cycles.run_whole_ur,
    "large": large.run,
    "published": heaps.run_published,
}

parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
parser.add_argument(
    "suites",
    nargs="*",
    default=["peers", "scaling", "simultaneous", "closed-forms"],
    help=f"any of {', '.join(SUITES)}",
)
parser.add_argument("--runs", type=int, default=3, help="how many runs each median is taken over")
options = parser.parse_args()
if unknown := set(options.suites) - set(SUITES):
    parser.error(f"unknown suite {min(unknown)}")
for suite in options.suites:
    SUITES[suite](options.runs)
