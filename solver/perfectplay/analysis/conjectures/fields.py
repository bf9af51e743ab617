"""Turns states, or settings of parameters, into the rows of ints among which a rule is looked for.

A rule covers only what is like its cases. So the `Fields` that made the rows also refuse a state of another shape, and
one that differs in a field which the rule never saw vary.
"""

import numbers
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from attrs import frozen

from perfectplay.analysis.conjectures import regions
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
    least: dict[Path, int]  # For each field in the rows, the least int seen, unless that is a start below 0.
    most: dict[Path, int]  # If play only counts up, the int at which each field stops. A larger game has other results.
    used: tuple[Path, ...]
    ranges: dict[Path, range]  # Of the ints seen in each field in the rows.
    names: tuple[str, ...]
    is_tuple: bool  # Whether a row is all of one tuple, which has the only name.
    # The residues that the cases share, by their text. One with a path is that of each item of a tuple of any length.
    residues: dict[str, tuple[Residue, Path | None]]
    conditions: tuple[str, ...]  # What the cases have in common, and a range would not show.
    labels: dict[Path, str]  # What a rule calls each field in the rows.
    relations: dict[str, regions.Order | regions.ConservedSum]  # Among the `_quantities` of the cases, by their text.
    comparisons: dict[Path, str]  # How each item compares with the next, in a tuple of varying length that is sorted.

    def qualified(self, sentence: str) -> str:
        """Return a rule's sentence, limited to the values and residues that its cases have."""
        return f"where {' and '.join(self.conditions)}, {sentence}" if self.conditions else sentence

    def documented(self, source: str) -> str:
        """Return the source of a rule's function, with a docstring that says which cases it covers."""
        kinds = dict(self.shape)
        each = {path: "each of " * (kinds.get(path) is _Ints) + label for path, label in self.labels.items()}
        limits = [f"len({self.names[0]}) == {len(self.used)}"] if self.is_tuple and len(self.used) > 1 else []
        for path, label in each.items():
            if path in self.allowed:
                limits.append(f"{label} is {' or '.join(sorted(map(str, self.allowed[path])))}")
            elif path in self.least:
                limits.append(f"{label} >= {self.least[path]}")
            if path in self.most:
                limits.append(f"{label} <= {self.most[path]}")
        limits += [*self.residues, *self.relations, *map(self._sorting, self.comparisons)]
        # A field's name may be any key of a dict, and must not end the docstring.
        scope = re.sub(r"[^\w %*+\-<=>()\[\],]", "_", ", ".join(limits))
        text = f"Use this only where {f'{scope}, and ' * bool(scope)}all else is as in the cases checked."
        head, body = source.split("\n", 1)
        docstring = textwrap.fill(f'"""{text}"""', 116, break_long_words=False)
        return f"{head}\n{textwrap.indent(docstring, '    ')}\n{body}"

    def _sorting(self, path: Path) -> str:
        return f"each of {self.labels[path]} is {self.comparisons[path]} the next"

    def ranges_in(self, state: object) -> dict[Path, range]:
        """Return the range that the cases have for each int of a state that its row is made from."""
        self.row(state)
        leaves = _spread(_leaves(state), self.lengths)
        ranges: dict[Path, range] = {}
        for path, span in self.ranges.items():
            is_tuple = type(leaves[path]) is _Ints
            ranges |= {(*path, place): span for place in range(len(leaves[path]))} if is_tuple else {path: span}
        return ranges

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
        quantities = _quantities([leaves[path] for path in self.used])
        broken = [text for text, relation in self.relations.items() if not relation.holds(quantities)]
        for path, sign in self.comparisons.items():
            if not regions.is_ordered(leaves[path], sign):
                broken.append(self._sorting(path))
        if broken:
            raise UnknownStateError(
                f"the rule was checked only where {broken[0]}, and not on {brief(state)}; sweep the game's "
                "parameters, or start it from a state like that one"
            )
        return row


class Table(NamedTuple):
    """Distinct rows with their values, and the fields that made them."""

    fields: Fields
    values: dict[Row, int]
    checked: int  # The cases that the rows stand for.
    gaps: dict[Row, int]  # Rows that play does not reach. They can refute a rule, but are no evidence for one.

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
        if any(rule(row) != (int(value != 0) if is_outcome else value) for row, value in pulsing(self.gaps.items())):
            raise NoRuleError(f"a rule fits all {self.checked:,} cases, but fails in states that play does not reach")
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
        unused = [_name(path, whole) for path, seen in allowed.items() if len(seen) > 1]
        if unused:
            raise ParameterError(f"the result depends on {' or '.join(unused)}; make that an int, for a rule to use it")
        raise NoRuleError(f"no short rule fits all {count:,} cases")
    ints = {path: {item for leaf in set(columns[path]) for item in _items(leaf)} for path in used}
    ranges = {path: range(min(seen), max(seen) + 1) for path, seen in ints.items()}
    first = _spread(_leaves(start), lengths) if any(states[place] == start for place in kept) else {}
    # If play counts up from below 0, a larger game starts lower.
    least = {path: span.start for path, span in ranges.items() if span.start >= 0 or first.get(path) != span.start}
    names, is_tuple = _names({path: columns[path][0] for path in used}, lengths, whole)
    varying = {path: columns[path] for path in used}
    residues = _residues(varying, rows, names, is_tuple, whole)
    # The items of a tuple are alike, as heaps are, so each lends the others its range.
    few = {} if is_tuple else _few_values(varying)
    allowed |= {path: frozenset(seen) for path, seen in few.items()}
    gapped = [f"{_name(path, whole)} is {' or '.join(map(str, seen))}" for path, seen in few.items() if _has_gaps(seen)]
    labels = _labels(used, names, is_tuple, lengths, whole)
    tuples = {path: column for path, column in varying.items() if isinstance(column[0], _Ints)}
    fields = Fields(
        example=example,
        shape=shape,
        lengths=lengths,
        allowed=allowed,
        least=least,
        most=_goals(varying, first) if first else {},
        used=tuple(used),
        ranges=ranges,
        names=names,
        is_tuple=is_tuple,
        residues=residues,
        conditions=(*gapped, *residues),
        labels=labels,
        relations=_relations(varying, labels),
        comparisons={path: sign for path, column in tuples.items() if (sign := regions.shared_comparison(column))},
    )
    return Table(fields, by_row, count, {})


def _relations(
    columns: dict[Path, list[Any]], labels: dict[Path, str]
) -> dict[str, regions.Order | regions.ConservedSum]:
    """Return the conserved sums and the orders that the cases share, by their text."""
    names: list[str] = []
    ints = []
    for path, label in labels.items():
        if isinstance(columns[path][0], _Ints):
            names += [f"len({label})", f"sum({label})"]
        else:
            ints.append(len(names))
            names.append(label)
    rows = list(map(_quantities, pulsing(zip(*columns.values(), strict=True))))
    found: list[regions.Order | regions.ConservedSum]
    found = [*regions.conserved_sums(rows), *regions.shared_orders(rows, ints)]
    return {relation.text(names): relation for relation in found}


def _quantities(leaves: Sequence[Any]) -> list[int]:
    """Return the ints of these fields, with its length and its sum in place of each tuple."""
    return [each for leaf in leaves for each in ((len(leaf), sum(leaf)) if type(leaf) is _Ints else (leaf,))]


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
        name = _short_name(path, lengths, whole)
        names += [f"{name}_{summary}" for summary in _SUMMARIES] if isinstance(leaf, _Ints) else [name]
    return tuple(names), False


def _labels(
    used: list[Path], names: tuple[str, ...], is_tuple: bool, lengths: dict[Path, int], whole: str
) -> dict[Path, str]:
    """Return what a rule calls each field that it uses."""
    if len(used) == 1:
        return {used[0]: names[0]}
    return {path: f"{names[0]}[{path[-1]}]" if is_tuple else _short_name(path, lengths, whole) for path in used}


def _short_name(path: Path, lengths: dict[Path, int], whole: str) -> str:
    """Return a field's name. A tuple of one item, such as a single heap, goes by the tuple's name."""
    return _name(path[:-1] if lengths.get(path[:-1]) == 1 else path, whole)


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
