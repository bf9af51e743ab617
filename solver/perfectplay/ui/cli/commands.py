"""The table of commands, grouped by the question that they answer. Each group has a file.

A command reads its arguments into a `Request`, makes one call for a `Result`, and emits it. It imports what it needs
when it runs, so that small jobs start quickly. Its docstring and its flags' help are also the manual's reference.
"""

from collections.abc import Callable

from cyclopts import App, Group, Parameter

from perfectplay.ui.cli.authoring import check, list_, new, verify
from perfectplay.ui.cli.perfect_play import chart, explore, graph, line, play, stats, table
from perfectplay.ui.cli.strategies import audit, compare, distribution, length, rule_of_thumb
from perfectplay.ui.cli.who_wins import conjecture, formula, grundy, search, solve, sweep

# In the order of `--help`.
_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Who wins, and by how much?": [solve, search, sweep, formula, conjecture, grundy],
    "What does perfect play look like?": [line, table, stats, chart, graph, explore, play],
    "How good is a strategy, and how does play go?": [compare, audit, rule_of_thumb, length, distribution],
    "Which games are there, and are my rules right?": [list_, new, check, verify],
}

app = App(
    name="perfectplay",
    help="Solve games from their rules. Name a game from `list`, or give the Python file that holds its rules.",
    default_parameter=Parameter(negative=(), show_default=False),
    group_commands=Group("Help", sort_key=1000),
)
for group_place, (question, commands) in enumerate(_COMMANDS.items()):
    group = Group(question, sort_key=group_place)
    for place, command in enumerate(commands):
        app.command(command, group=group, sort_key=place)
