"""Solves a sample of the gaps: states that play never reaches, but that lie among the cases and that a rule covers.

A rule that fits every state reached may still fail in a gap, so it is tested there too. Cases with gaps are
thin evidence, so the rule is then also tested a little beyond their ranges.
"""

import dataclasses
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from attrs import evolve

from perfectplay.analysis.conjectures.fields import Path, Row, Table
from perfectplay.errors import Error, LimitError, UnknownStateError
from perfectplay.results.in_memory import Settings
from perfectplay.results.oracle import Oracle
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import as_turn, without_turn
from perfectplay.runtime.introspection import field_names
from perfectplay.runtime.progress import pulsing
from perfectplay.solving import solve_by_states, solve_view

_TRIED = 2_000  # So many states are tried in the lowest corner of the cases' ranges, and as many drawn at random.
_BATCHES = (16, 112, 384)  # The gaps in each solve: the smallest, the next smallest, and a sample of the rest.
_WIDER = 64  # The states in a last solve, which are drawn from ranges that are half as long again.
_MOST_STATES, _MOST_MOVES = 20_000, 150_000  # In one solve.
# The work for all the solves, and what one counts for. A fault in the rules mostly ends it at once.
_BUDGET, _AT_LIMIT, _SOLVED, _FAULTY = 400, 80, 8, 1


def solve_from(view: View, starts: list[Any], settings: Settings) -> Oracle:
    """Solve the cases that these starts lead to."""
    # The canonical forms of a partizan game's parts would not give the outcomes of its whole states.
    return (solve_by_states if view.partizan else solve_view)(view, starts, settings)


def solved_gaps(view: View, cases: Sequence[Any], table: Table, settings: Settings) -> Iterator[Oracle]:
    """Yield solutions from a seeded sample of the gaps, less those at which the rules raise or that lead too far."""
    if view.game_state(start := view.start()) != start:
        return  # A case lacks what a wrapper adds to the state.
    most = min(_MOST_STATES, settings.limits.max_states or _MOST_STATES)
    limits = evolve(settings.limits, max_states=most, max_edges=_MOST_MOVES)
    settings = evolve(settings, backend="python", limits=limits)
    chance = random.Random(0)
    if not (gaps := _gaps(view, cases, table, chance)):
        return
    first, second, third = _BATCHES
    rest = _sample(gaps[first + second :], third, chance)
    wider = _sample(_wider_gaps(view, cases, table, chance), _WIDER, chance)
    pending, work = [wider, rest, gaps[first : first + second], gaps[:first]], 0
    while pending and work < _BUDGET:
        if not (batch := pending.pop()):
            continue
        try:
            oracle = solve_from(view, batch, settings)
        except Error as error:
            work += _AT_LIMIT if isinstance(error, LimitError) else _FAULTY
            if half := len(batch) // 2:
                pending += [batch[half:], batch[:half]]
        else:
            work += _SOLVED
            yield oracle


def _sample(states: list[Any], most: int, chance: random.Random) -> list[Any]:
    """Return a random sample of the states, in their order."""
    return [states[place] for place in sorted(chance.sample(range(len(states)), min(most, len(states))))]


def _wider_gaps(view: View, cases: Sequence[Any], table: Table, chance: random.Random) -> list[Any]:
    """Return some gaps in ranges that are half as long again, or none if the game seems to have a bounded board."""
    ranges = {
        path: range(span.start, span.stop + (span.stop - span.start) // 2) for path, span in table.fields.ranges.items()
    }
    gaps = _gaps(view, cases, table._replace(fields=evolve(table.fields, ranges=ranges)), chance)
    with suppress(Error):
        # A state far off a board has no move that stays on the board.
        if gaps and view.moves(gaps[-1]):
            return gaps
    return []


def _gaps(view: View, cases: Sequence[Any], table: Table, chance: random.Random) -> list[Any]:
    """Return the canonical states of some gaps, smallest first."""
    found: dict[Row, Any] = {}
    for case, ints in pulsing(_candidates(cases, table, chance)):
        with suppress(Exception):  # A state's class may refuse these ints with any error, as may `canonical`.
            state = _with_ints(case, ints)
            state = view.canonical_state(as_turn(state) if view.partizan else state)
            if (row := table.fields.row(without_turn(state))) not in table.values:
                found[row] = state
    return [found[row] for row in sorted(found, key=lambda row: sum(map(abs, row)))]


def _candidates(cases: Sequence[Any], table: Table, chance: random.Random) -> Iterator[tuple[Any, dict[Path, int]]]:
    """Yield cases, each with other ints for the fields that a rule uses, from the ranges that those have."""
    ranges = table.fields.ranges_in(table.fields.example)
    side = int(_TRIED ** (1 / max(len(ranges), 1)))
    for ints in product(*(span[:side] for span in ranges.values())):
        yield table.fields.example, dict(zip(ranges, ints, strict=True))
    longest = max(_TRIED, len(cases))  # Far into a sparse range, just listing a state's moves may never end.
    for case in chance.choices(cases, k=_TRIED):
        with suppress(UnknownStateError):
            ranges = table.fields.ranges_in(case)
            yield case, {path: chance.choice(span[:longest]) for path, span in ranges.items()}


def _with_ints(value: Any, ints: dict[Path, int], path: Path = ()) -> Any:
    """Return a copy of a value, with the int that is given for each path."""
    if path in ints:
        return type(value)(ints[path])
    if names := getattr(value, "_fields", None):
        return value._make(_with_ints(getattr(value, name), ints, (*path, name)) for name in names)
    if names := field_names(type(value), compared=True):
        replace: Any = dataclasses.replace if dataclasses.is_dataclass(value) else evolve
        return replace(value, **{name: _with_ints(getattr(value, name), ints, (*path, name)) for name in names})
    if isinstance(value, tuple | frozenset):
        return type(value)(_with_ints(item, ints, (*path, place)) for place, item in enumerate(value))
    return value
