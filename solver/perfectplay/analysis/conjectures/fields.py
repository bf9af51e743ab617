"""Turns states, or settings of parameters, into the rows of ints among which a rule is looked for.

A rule covers only what is like its cases. So the `Fields` that made the rows also refuse a state of another shape, and
one that differs in a field which the rule never saw vary.
"""

import numbers
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from attrs import frozen

from perfectplay.analysis.conjectures.residues import Residue, shared_residues
from perfectplay.analysis.patterns import Cases, Rule, TooFewCasesError, find_rule
from perfectplay.errors import ParameterError, UnknownStateError, brief
from perfectplay.runtime.introspection import field_names
from perfectplay.runtime.progress import Monitor, pulsing
from perfectplay.solvers.sprague_grundy import nim_sum

Row = tuple[int, ...]
Path = tuple[str | int, ...]  # The names and places that lead from a state to one of its fields.

_SUMMARIES: dict[str, Callable[[Row], int]] = {
    "len": len,
    "sum": sum,
    "xor": nim_sum,
    "min": lambda items: min(items, default=0),
    "max": lambda items: max(items, default=0),
}
_FEW_VALUES = 4  # A rule is not carried beyond a field's values if they are so few and have gaps, or are only two.
_USUAL_SHARE = 0.9  # States of other shapes, such as a start that has None for the last move, may be left out.


class NoRuleError(Exception):
    """No rule was found. The message says why."""


class SmallGameError(NoRuleError):
    """No rule was found, but one may be among more cases. The message lacks the advice on how to get them."""


class _Ints(tuple[int, ...]):
    """A field that is a plain tuple or a set of ints, whose length may differ from state to state."""

    __slots__ = ()


@frozen
class Fields:
    """The way in which states of one shape become rows."""

    example: object
    shape: tuple[tuple[Path, type], ...]
    lengths: dict[Path, int]  # Of the tuples that always have the same length. Their items are fields of their own.
    allowed: dict[Path, frozenset[Hashable]]  # The values seen in each field that has few, or is not in the rows.
    least: dict[Path, int]  # For each field in the rows, the least int seen; or none, if some are negative.
    most: dict[Path, int]  # If play only counts up, the int at which each field stops. A larger game has other results.
    used: tuple[Path, ...]
    names: tuple[str, ...]
    is_tuple: bool  # Whether a row is all of one tuple, which has the only name.
    # The residues that the cases share, by their text. One with a path is that of each item of a tuple of any length.
    residues: dict[str, tuple[Residue, Path | None]]
    conditions: tuple[str, ...]  # What the cases have in common, and a range would not show.

    def qualified(self, sentence: str) -> str:
        """Return a rule's sentence, limited to the values and residues that its cases have."""
        return f"where {' and '.join(self.conditions)}, {sentence}" if self.conditions else sentence

    def row(self, state: object) -> Row:
        """Return a state's row, or raise UnknownStateError if the cases had nothing like it."""
        leaves = _leaves(state)
        if _shape(leaves) != self.shape or any(len(leaves[path]) != size for path, size in self.lengths.items()):
            raise UnknownStateError(f"the rule covers cases like {brief(self.example)}, and not {brief(state)}")
        leaves = _spread(leaves, self.lengths)
        for path, values in self.allowed.items():
            if leaves[path] not in values:
                seen = " or ".join(sorted(map(brief, values))[:4])
                raise UnknownStateError(
                    f"the rule was checked only where {_name(path, 'state')} is {seen}, and not {brief(leaves[path])}"
                )
        for path, least in self.least.items():
            if (lowest := min(_items(leaves[path]), default=least)) < least:
                raise UnknownStateError(
                    f"the rule was checked from {least:,} up, and not on the {brief(lowest)} in {brief(state)}"
                )
        for path, most in self.most.items():
            if leaves[path] > most:
                raise UnknownStateError(
                    f"play counts up no further than {most:,}, so the rule does not cover {brief(state)}; for who wins "
                    "with a larger goal, sweep the parameter that sets it"
                )
        row = _row([leaves[path] for path in self.used])
        for text, (residue, items) in self.residues.items():
            if not all(map(residue.holds, [row] if items is None else zip(leaves[items]))):
                raise UnknownStateError(
                    f"the rule was checked only where {text}, and not on {brief(state)}; sweep the game's size in "
                    "steps of 1, or start it from a state like that one"
                )
        return row


class Table(NamedTuple):
    """Distinct rows with their values, and the fields that made them."""

    fields: Fields
    values: dict[Row, int]
    checked: int  # The cases that the rows stand for.

    def rule(self, is_outcome: bool, monitor: Monitor) -> Rule:
        """Return the shortest rule for the values, or for whether they are 0. Raise NoRuleError if there is none."""
        values = [int(value != 0) if is_outcome else value for value in self.values.values()]
        cases = Cases(self.fields.names, list(self.values), values, is_outcome, is_tuple=self.fields.is_tuple)
        try:
            rule = find_rule(cases, monitor)
        except TooFewCasesError as error:
            raise SmallGameError(str(error).rstrip(".")) from None
        if rule is None:
            raise NoRuleError(f"no short rule fits all {self.checked:,} cases")
        return rule


def table_of(states: Sequence[object], values: Sequence[int], whole: str, start: object = None) -> Table:
    """Return the table of some states and their values.

    `whole` is the name for a state that is a plain tuple. `start` is the state from which play reaches all the others.
    """
    every = [_leaves(state) for state in pulsing(states)]
    shapes = list(map(_shape, pulsing(every)))
    ((shape, count),) = Counter(shapes).most_common(1)
    kept = [place for place, each in enumerate(shapes) if each == shape]
    example, values = states[kept[0]], [values[place] for place in kept]
    if all(kind is object for _, kind in shape):
        raise ParameterError(
            f"a rule is made of ints, and {brief(example)} has none; give the state int fields, or sweep an int "
            "parameter, as in n=1..50"
        )
    if count < _USUAL_SHARE * len(states):
        other = next(state for state, each in zip(states, shapes, strict=True) if each != shape)
        raise ParameterError(
            f"a rule needs the same int fields in every case, but {brief(example)} and {brief(other)} differ; give "
            "the states one shape, or sweep an int parameter, as in n=1..50"
        )
    sizes = {path: {len(every[place][path]) for place in kept} for path, kind in shape if kind is _Ints}
    lengths = {path: min(seen) for path, seen in sizes.items() if len(seen) == 1}
    spread = [_spread(every[place], lengths) for place in pulsing(kept)]
    columns = {path: [leaves[path] for leaves in spread] for path in spread[0]}
    used = _telling(columns, values)
    allowed = {path: frozenset(column) for path, column in columns.items() if path not in used}
    if not used:
        raise SmallGameError("there are too few cases to trust any rule, since no int varies")
    rows = list(map(_row, pulsing(zip(*(columns[path] for path in used), strict=True))))
    by_row = dict(zip(rows, values, strict=True))
    if any(by_row[row] != value for row, value in zip(rows, values, strict=True)):
        labels = [_name(path, whole) for path, seen in allowed.items() if len(seen) > 1]
        if labels:
            raise ParameterError(f"the result depends on {' or '.join(labels)}; make that an int, for a rule to use it")
        raise NoRuleError(f"no short rule fits all {count:,} cases")
    lowest = {path: min((item for leaf in set(columns[path]) for item in _items(leaf)), default=0) for path in used}
    least = {path: value for path, value in lowest.items() if value >= 0}
    names, is_tuple = _names({path: columns[path][0] for path in used}, lengths, whole)
    varying = {path: columns[path] for path in used}
    residues = _residues(varying, rows, names, is_tuple, whole)
    # The items of a tuple are alike, as heaps are, so each lends the others its range.
    few = {} if is_tuple else _few_values(varying)
    allowed |= {path: frozenset(seen) for path, seen in few.items()}
    gapped = [f"{_name(path, whole)} is {' or '.join(map(str, seen))}" for path, seen in few.items() if _has_gaps(seen)]
    is_kept = any(states[place] == start for place in kept)
    most = _goals(varying, _spread(_leaves(start), lengths)) if is_kept else {}
    fields = Fields(
        example, shape, lengths, allowed, least, most, tuple(used), names, is_tuple, residues, (*gapped, *residues)
    )
    return Table(fields, by_row, count)


def _residues(
    columns: dict[Path, list[Any]], rows: list[Row], names: tuple[str, ...], is_tuple: bool, whole: str
) -> dict[str, tuple[Residue, Path | None]]:
    """Return the residues that the items of each tuple of varying length share or, if there is none, the rows."""
    if tuples := [path for path, column in columns.items() if isinstance(column[0], _Ints)]:
        return {
            residue.text([f"each of {_name(path, whole)}"]): (residue, path)
            for path in tuples
            for residue in shared_residues([(item,) for item in set().union(*columns[path])])
        }
    labels = [f"{names[0]}[{place}]" for place in range(len(columns))] if is_tuple else names
    return {residue.text(labels): (residue, None) for residue in shared_residues(rows)}


def _few_values(columns: dict[Path, list[Any]]) -> dict[Path, list[int]]:
    """Return the sorted values of each int field that has too few for a rule to be carried beyond them."""
    values = {path: sorted(set(column)) for path, column in columns.items() if isinstance(column[0], int)}
    return {path: seen for path, seen in values.items() if len(seen) <= (_FEW_VALUES if _has_gaps(seen) else 2)}


def _has_gaps(ints: list[int]) -> bool:
    return ints[-1] - ints[0] >= len(ints)


def _goals(columns: dict[Path, list[Any]], start: dict[Path, Any]) -> dict[Path, int]:
    """Return the greatest value of each field with more than two, if they all start at their least, or else none."""
    counters = {path: seen for path, column in columns.items() if len(seen := set(column)) > 2}
    if all(isinstance(start[path], int) and start[path] == min(seen) for path, seen in counters.items()):
        return {path: max(seen) for path, seen in counters.items()}
    return {}


def _telling(columns: dict[Path, list[Any]], values: Sequence[int]) -> list[Path]:
    """Return the fields of ints that vary, less any that just repeats the cases, as the mover often does.

    A repeated case would pass for a further test of a rule.
    """
    kinds = {path: len(set(column)) for path, column in columns.items() if isinstance(column[0], int | _Ints)}
    used = [path for path, count in kinds.items() if count > 1]
    for path in [path for path in used if kinds[path] == 2]:
        if others := [other for other in used if other != path]:
            rests = list(zip(*(columns[other] for other in others), strict=True))
            distinct = len(set(rests))
            if distinct <= 0.75 * len(values) and distinct == len(set(zip(rests, values, strict=True))):
                used = others
    return used


def _names(used: dict[Path, object], lengths: dict[Path, int], whole: str) -> tuple[tuple[str, ...], bool]:
    """Return the names of a row's items, and whether it is instead one tuple with one name."""
    first, *others = used
    if not others and isinstance(used[first], _Ints):
        return (_name(first, whole),), True
    if not others and not any(isinstance(step, str) for step in first):
        return ("n",), False
    if others and list(used) == [(*first[:-1], place) for place in range(lengths.get(first[:-1], 0))]:
        return (_name(first[:-1], whole),), True
    names: list[str] = []
    for path, leaf in used.items():
        # A tuple of one item, such as a single heap, goes by the tuple's name.
        name = _name(path[:-1] if lengths.get(path[:-1]) == 1 else path, whole)
        names += [f"{name}_{summary}" for summary in _SUMMARIES] if isinstance(leaf, _Ints) else [name]
    return tuple(names), False


def _name(path: Path, whole: str) -> str:
    return "_".join(map(str, path if path and isinstance(path[0], str) else (whole, *path)))


def _row(leaves: Sequence[Any]) -> Row:
    """Return the row of these fields. Beside other fields, a tuple of varying length gives only its summaries."""
    if len(leaves) == 1:
        return tuple(_items(leaves[0]))
    row: list[int] = []
    for leaf in leaves:
        row += [summary(leaf) for summary in _SUMMARIES.values()] if type(leaf) is _Ints else [leaf]
    return tuple(row)


def _items(leaf: Any) -> Row:
    return leaf if type(leaf) is _Ints else (leaf,)


def _leaves(value: Any, path: Path = ()) -> dict[Path, Any]:
    """Return the innermost fields of a value: ints, tuples of ints, and whatever else has no fields."""
    if isinstance(value, int | numbers.Integral):
        return {path: int(value)}
    members: Any
    if isinstance(value, dict):
        members = value.items()
    elif names := getattr(value, "_fields", None) or field_names(type(value), compared=True):
        members = [(name, getattr(value, name)) for name in names]
    elif isinstance(value, tuple | list | frozenset) and all(isinstance(x, int | numbers.Integral) for x in value):
        return {path: _Ints(map(int, sorted(value) if isinstance(value, frozenset) else value))}
    elif isinstance(value, tuple | list):
        members = enumerate(value)
    else:
        return {path: value}
    leaves: dict[Path, Any] = {}
    for step, member in members:
        leaves |= _leaves(member, (*path, step))
    return leaves


def _shape(leaves: dict[Path, Any]) -> tuple[tuple[Path, type], ...]:
    return tuple((path, type(leaf) if type(leaf) in (int, _Ints) else object) for path, leaf in leaves.items())


def _spread(leaves: dict[Path, Any], lengths: dict[Path, int]) -> dict[Path, Any]:
    """Return the fields with each tuple of fixed length replaced by its items."""
    spread: dict[Path, Any] = {}
    for path, leaf in leaves.items():
        spread |= {(*path, place): item for place, item in enumerate(leaf)} if path in lengths else {path: leaf}
    return spread
