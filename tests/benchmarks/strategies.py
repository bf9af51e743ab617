"""Strategies: an audit beside the solve that it needs, a rule of thumb, and compiled Pig beside the interpreter."""

from benchmarks.measure import Side, against, cost, in_python, ours, print_heading, print_row, require, side_by_side

BOARD = "connect-four width=5 height=4"
PIG = [
    ("simulate, 10,000 games", ["simulate", "10000"], 20),
    ("simulate, 50,000 games", ["simulate", "50000"], 20),
    ("best response", ["best_response", "0"], None),
]


def run(runs):
    audits(runs)
    rule_of_thumb(runs)
    print_heading("Pig to 100, plain functions", "compiled", "interpreted", "time ratio")
    for title, arguments, least in PIG:
        sides = [Side(backend, ["pig_strategies.py", *arguments, backend]) for backend in ("auto", "python")]
        fast, slow = side_by_side(sides, runs)
        require(fast.answer == slow.answer, f"{title} gives {fast.answer} and {slow.answer}")
        print_row(title, cost(fast), cost(slow), against(slow.seconds / fast.seconds, least=least))


def rule_of_thumb(runs):
    program = in_python("print(round(0.5 - pp.rule_of_thumb(pp.make('pig'), leaves=8).loss, 5))")
    (found,) = side_by_side([program], runs)
    print_heading("rule of thumb", "wins against optimal", "cost", "a minute over the time")
    wins = f"{found.answer} (at least 0.49{'' if float(found.answer) >= 0.49 else ': MISSED'})"
    print_row("Pig to 100, 8 leaves", wins, cost(found), against(60 / found.seconds, least=1))


def audits(runs):
    command = ["-m", "perfectplay", "audit", *BOARD.split(), "first"]
    sides = [
        ours(BOARD),
        Side("the command", command, lambda output: output.splitlines()[1].split()[0]),
        in_python("print(format(len(pp.audit(pp.make('connect-four', width=5, height=4), 'first')), ','))"),
    ]
    solved, by_command, by_function = side_by_side(sides, runs)
    require(by_command.answer == by_function.answer, "the audits differ")
    print_heading("audit of `first`, Connect Four 5x4", "mistakes", "cost", "the solve", "time ratio")
    for title, result in (("the command", by_command), ("`pp.audit`", by_function)):
        ratio = against(solved.seconds / result.seconds, least=0.2)
        print_row(title, result.answer, cost(result), cost(solved), ratio)
