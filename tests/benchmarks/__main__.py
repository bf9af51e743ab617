"""The benchmarks, which print Markdown tables. A wrong answer fails them; a missed target does not."""

import argparse

from benchmarks import (
    closed_forms,
    contests,
    cycles,
    drafts,
    everyday,
    heaps,
    large,
    peers,
    queries,
    questions,
    scaling,
    search,
    simultaneous,
    strategies,
    tables,
)
from benchmarks.measure import compile_bytecode

SUITES = {
    "peers": peers.run,
    "scaling": scaling.run,
    "simultaneous": simultaneous.run,
    "closed-forms": closed_forms.run,
    "everyday": everyday.run,
    "first-run": everyday.run_first,
    "contests": contests.run,
    "drafts": drafts.run,
    "strategies": strategies.run,
    "queries": queries.run,
    "tables": tables.run,
    "questions": questions.run,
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
# The words that choose some of a suite's rows.
CHOICES = {
    "everyday": [*everyday.JOBS, *everyday.ALONE],
    "first-run": [*everyday.FIRST_RUNS],
    "contests": [*contests.GAMES, *contests.SIZES],
    "questions": questions.CHOICES,
}

parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
parser.add_argument(
    "suites",
    nargs="*",
    default=["peers", "scaling", "simultaneous", "closed-forms"],
    help=f"any of {', '.join(SUITES)}. Some rows can be chosen, as in everyday:coins,toss or contests:dice,middle",
)
parser.add_argument("--runs", type=int, default=3, help="how many runs each median is taken over")
options = parser.parse_args()
requests = [request.replace(":", ",").split(",") for request in options.suites]
for suite, *words in requests:
    if suite not in SUITES:
        parser.error(f"unknown suite {suite}")
    if unknown := set(words) - set(CHOICES.get(suite, ())):
        parser.error(f"{suite} has no row {min(unknown)}; its choices are {', '.join(CHOICES.get(suite, ['none']))}")
compile_bytecode()
for suite, *words in requests:
    SUITES[suite](options.runs, *words)
