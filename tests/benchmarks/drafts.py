"""Games as a new user would first write them, compiled beside interpreted. Each is run once."""

import json

from benchmarks.measure import Side, against, cost, print_heading, print_row, require, run_once

NAMES = ("ur", "yahtzee", "morris", "hex_board", "dots", "g2048", "risk", "domineering")
# Hex's winning openings d1, c2, b3 and a4, from a separate program; the margin in Dots and Boxes, from David Wilson.
SOLVED = {"hex_board": ("Hex 4x4, the winning cells", [3, 6, 9, 12]), "dots": ("Dots and Boxes 3x3, the margin", -3)}


def draft(*arguments):
    return run_once(Side("perfectplay", ["first_drafts.py", *arguments], json.loads))


def run(runs):
    exploring()
    tables(runs)
    print_heading("game", "states", "result", "cost")
    for name, (title, expected) in SOLVED.items():
        solved = draft("solve", name, "compiled")
        require(solved.answer["result"] == expected, f"{name} gives {solved.answer}")
        print_row(title, f"{solved.answer['states']:,}", str(expected), cost(solved))


def exploring():
    """Memory is what a run takes beyond the same back end on a tiny game, which has the fixed costs."""
    print_heading("game", "states", "compiling", "interpreted", "compiled", "time ratio", "memory ratio")
    draft("tiny", "ur", "compiled")  # This fills the cache of kernels.
    for name in NAMES:
        slow, fast = (draft("large", name, backend) for backend in ("python", "compiled"))
        require(slow.answer["states"] == fast.answer["states"], f"the back ends disagree about {name}")
        costs = [
            result._replace(
                seconds=result.answer["seconds"], megabytes=result.megabytes - draft("tiny", name, backend).megabytes
            )
            for result, backend in ((slow, "python"), (fast, "compiled"))
        ]
        has_memory_to_compare = costs[0].megabytes > 10 and costs[1].megabytes > 0
        print_row(
            name,
            f"{fast.answer['states']:,}",
            against(fast.answer["compiling"], most=2),
            *map(cost, costs),
            against(costs[0].seconds / costs[1].seconds, least=10),
            against(costs[0].megabytes / costs[1].megabytes, least=2) if has_memory_to_compare else "too little",
        )
    symmetric = draft("tiny", "symmetric g2048", "compiled").answer
    print_row("g2048, eight symmetries", f"{symmetric['states']:,}", against(symmetric["compiling"], most=2), *[""] * 4)


def tables(runs):
    print_heading("a table of 200,000 entries", "python", "auto", "time ratio")
    for name in ("dict", "tuple"):
        rounds = [[draft("table", name, backend).answer for backend in ("python", "auto")] for _ in range(runs + 1)]
        require(
            len({answer["value"] for each in rounds for answer in each}) == 1,
            f"the back ends disagree about the {name}",
        )
        plain, auto = (
            sorted(answer["seconds"] for answer in each[1:])[runs // 2] for each in zip(*rounds, strict=True)
        )
        print_row(name, f"{plain:.2f} s", f"{auto:.2f} s", against(plain / auto, least=1 / 1.3))
