"""Search: Connect Four beside BitBully, and other games against published results."""

import json

from benchmarks.measure import Side, against, cost, print_heading, print_row, require, run_once, side_by_side

# Each has its outcome, its margin if that is asked for, and the seconds that it should take at most.
GAMES = {
    # A separate solver in C agrees: 30 discs to 1. The figure 28 is also quoted, but Black can force more.
    "othello width=4 height=8 --margin": ("win", "29", 10),
    "hex size=5": ("win", None, 60),
    "kalah pits=6 seeds=4 --margin": ("win", "10", 90),  # Irving, Donkers and Uiterwijk.
    "mnk m=5 n=5 k=4": ("draw", None, None),  # Uiterwijk and van den Herik.
    "../../drafts/domineering.py rows=7 cols=7": ("win", None, None),  # Breuker, Uiterwijk and van den Herik.
}

# John Tromp's results for the first player: by height, and then by width from 4 up.
BOARDS = {
    4: "draw draw loss draw loss loss",
    5: "draw draw draw draw win",
    6: "draw draw loss",
    7: "draw draw",
    8: "draw draw",
}


def searching(line):
    return Side("perfectplay", ["-m", "perfectplay", "search", *line.split(), "--json"], json.loads)


def on_positions(solver, which):
    return Side(solver, ["four_positions.py", solver, which], peer=None if solver == "perfectplay" else solver)


def visited(result):
    return f"{result.answer['visited']:,}"


def run(runs):
    """The empty board is proved once each way."""
    print_heading("Connect Four 7x6", "perfectplay", "states visited", "BitBully", "time ratio")
    for which, label in (("all", "60 positions"), ("distances", "60 positions, with remoteness")):
        our, their = side_by_side([on_positions("perfectplay", which), on_positions("bitbully", which)], runs)
        require(our.answer == their.answer == "60", f"of 60 positions, {our.answer} and {their.answer} are right")
        print_row(label, cost(our), "", cost(their), against(their.seconds / our.seconds, least=0.5))
    their = run_once(on_positions("bitbully", "empty"))
    for options, least in (("", 2), ("mirror=true", 2), ("mirror=true --no-hint", 1 / 3)):
        our = run_once(searching(f"connect-four width=7 height=6 {options}"))
        require(our.answer["outcome"] == their.answer == "win", f"the empty board gives {our.answer['outcome']}")
        ratio = against(their.seconds / our.seconds, least=least)
        print_row(f"the empty board {options}".strip(), cost(our), visited(our), cost(their), ratio)


def run_games(_runs):
    run_once(searching("tic-tac-toe --backend compiled"))  # It fills the cache of kernels.
    print_heading("game, without a hint", "result", "states visited", "cost", "seconds")
    for line, (outcome, margin, most) in GAMES.items():
        result = run_once(searching(f"{line} --no-hint"))
        found = result.answer["outcome"], result.answer["margin"]
        require(found == (outcome, margin), f"{line} gives {found}")
        verdict = f"{outcome} by {margin}" if margin else outcome
        print_row(line.rpartition("/")[2], verdict, visited(result), cost(result), against(result.seconds, most=most))


def run_boards(_runs):
    print_heading("Connect Four, with mirror=true", "first player's", "states visited", "cost")
    for height, outcomes in BOARDS.items():
        for width, outcome in enumerate(outcomes.split(), 4):
            result = run_once(searching(f"connect-four width={width} height={height} mirror=true"))
            require(result.answer["outcome"] == outcome, f"{width}x{height} gives {result.answer['outcome']}")
            print_row(f"{width}x{height}", outcome, visited(result), cost(result))
