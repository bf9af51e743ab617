"""Ten games of the kinds that contests and puzzle columns set, each beside its script, at three sizes."""

import json

from benchmarks.measure import Side, against, cost, print_heading, print_row, require_close, side_by_side

SIZES = ("small", "middle", "large")
# The parameter at each size, which gives ten times as many states as the one before.
GAMES = {
    "squares": (100, 316, 1000),
    "papers": (560, 1650, 5000),
    "draft": (13, 17, 20),
    "board": (317, 1000, 3163),
    "dice": (184, 580, 1830),
    "cards": (21, 46, 99),
    "heaps": (18, 30, 49),
    "chase": (72, 225, 710),
    "battle": (72, 225, 710),
    "stacks": (21, 46, 99),
}
LARGE = 10**6  # From this many states, perfectplay should take half the script's time. Below it, twice, plus start-up.


def solving(name, size):
    return Side("perfectplay", ["contest_games.py", name, str(size)], json.loads)


def run(runs, *chosen):
    names, sizes = ([word for word in words if word in chosen] or words for words in (GAMES, SIZES))
    (idle,) = side_by_side([solving("squares", 1)], runs)
    print_heading("game", "states", "perfectplay", "script", "time ratio")
    print_row("start-up", str(idle.answer["states"]), cost(idle), "", "")
    for name in names:
        for size in (GAMES[name][SIZES.index(word)] for word in sizes):
            script = Side("script", ["contest_scripts.py", name, str(size)], float)
            our, their = side_by_side([solving(name, size), script], runs)
            require_close(f"{name} {size}", our.answer["answer"], their.answer)
            states = our.answer["states"]
            least = 2 if states >= LARGE else their.seconds / (2 * their.seconds + idle.seconds)
            ratio = against(their.seconds / our.seconds, least=least)
            print_row(f"{name} {size}", f"{states:,}", cost(our), cost(their), ratio)
