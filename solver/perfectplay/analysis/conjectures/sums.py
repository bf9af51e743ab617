"""Rules for heap games and other sums, and the theorems that prove some of them.

By the Sprague-Grundy theorem, a rule for the nim-value of one part settles every sum. A rule for who wins one part
does not, so it answers only for a lone part.
"""

import math
import numbers
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from attrs import frozen

from perfectplay.analysis.conjectures.answer import Conjecture
from perfectplay.analysis.conjectures.fields import Fields, NoRuleError, Row, Table, table_of
from perfectplay.analysis.conjectures.scopes import as_kind_of, state_like
from perfectplay.analysis.patterns import Rule
from perfectplay.cgt.nim_sequence import OBSERVED_LIMIT, NimSequence
from perfectplay.cgt.octal_games import Period
from perfectplay.errors import RulesError, UnknownStateError, brief
from perfectplay.results.in_memory import Settings, solve_in_memory
from perfectplay.results.oracle import WIN
from perfectplay.rules.adjusted import START, has_start
from perfectplay.rules.base import State
from perfectplay.rules.heaps import Heaps, is_heaps
from perfectplay.rules.views.impartial import HeapView, ImpartialView, PartsView
from perfectplay.runtime.progress import Monitor
from perfectplay.solvers.sprague_grundy import nim_sum

_GUY_SMITH = "the periodicity theorem of Guy and Smith"
_USUAL_HEAPS = 200  # So many are solved if the game has no start, and no fewer if its rule is declared.
_LONGEST_PERIODIC = 60  # The most values and exceptions that still make a short rule.
_SMALL_HEAP = 12  # Whether moves split heaps is judged up to this size. It only decides how a rule is worded.

_XOR_SOURCE = """

def outcome({part}s):
    total = 0
    for {part} in {part}s:
        total ^= nim_value({argument})
    return "win" if total else "loss"
"""
_NIM_SOURCE = """def {name}(heaps):
    total = 0
    for heap in heaps:
        total ^= heap
{ending}
"""


@frozen
class OverParts:
    """Rules over the parts of a sum: one for a part's nim-value, or one for who wins a lone part, or both."""

    view: ImpartialView
    fields: Fields
    nim_rule: Callable[[Row], int] | None
    lone_rule: Callable[[Row], int] | None

    def value(self, state: State, keywords: Mapping[str, object]) -> int:
        rows = list(map(self.fields.row, self._parts(state_like(self.fields.example, state, keywords))))
        if self.lone_rule and len(rows) == 1:
            return self.lone_rule(rows[0])
        if self.nim_rule:
            return nim_sum(map(self.nim_rule, rows))
        if rows or not self.view.has_nim_values:
            raise UnknownStateError(f"the rule covers a single heap or part, and not {brief(state)}")
        return 0

    def read(self, text: str) -> Any:
        return as_kind_of(() if isinstance(self.view, HeapView) else self.view.start(), text)

    def _parts(self, state: State) -> list[Any]:
        if isinstance(self.view, HeapView):
            return [heap for heap in _heaps_in(state) if heap] or [0]
        try:
            return list(map(self.view.canonical_state, PartsView(self.view).parts(state)))
        except RulesError as error:
            raise UnknownStateError(f"{brief(state)} is not a state of this game: {error}") from error.__cause__


@frozen
class _Bouton:
    """Bouton's rule for Nim, under normal or misere play."""

    is_misere: bool

    def value(self, state: State, keywords: Mapping[str, object]) -> int:
        heaps = _heaps_in(state_like(5, state, keywords))
        return nim_sum(heaps) ^ (self.is_misere and max(heaps, default=0) <= 1)

    def read(self, text: str) -> Any:
        return as_kind_of((), text)


@frozen
class _Periodic:
    """The rule that a proved period gives by itself: a cycle of nim-values, with some exceptions."""

    cycle: tuple[int, ...]
    exceptions: dict[int, int]

    def __call__(self, row: Row) -> int:
        return self.exceptions.get(row[0], self.cycle[row[0] % len(self.cycle)])

    def __str__(self) -> str:
        listed = ", ".join(f"{value} at {heap}" for heap, value in self.exceptions.items())
        return f"the nim-value is {self._usual()}" + (f", but {listed}" if listed else "")

    @property
    def source(self) -> str:
        result = f"{self.exceptions}.get(n, {self._usual()})" if self.exceptions else self._usual()
        return f"def nim_value(n):\n    return {result}\n"

    def _usual(self) -> str:
        return f"{list(self.cycle)}[n % {len(self.cycle)}]"


def _heaps_in(state: Any) -> Heaps:
    heaps = (state,) if isinstance(state, numbers.Integral) else tuple(state) if isinstance(state, list) else state
    if not is_heaps(heaps):
        raise UnknownStateError(f"{brief(state)} is neither a heap nor a tuple of heaps, such as (3, 5)")
    return tuple(map(int, heaps))


def rule_for_nim(view: HeapView, is_outcome: bool, settings: Settings) -> Conjecture:
    """Return Bouton's rule, after checking it on small heaps."""
    scope, solved = _Bouton(bool(view.heap_game.misere)), solve_in_memory(view, [(7, 7, 7)], settings)
    for state in solved.each_state():
        assert (scope.value(state, {}) != 0) == (solved.outcome(state) == WIN)
    sentence, ending = "the mover loses exactly when the heaps xor to 0", '    return "win" if total else "loss"'
    if scope.is_misere:
        sentence += ", but the reverse where no heap is above 1"
        ending = f"    if max(heaps, default=0) <= 1:\n        total ^= 1\n{ending}"
    if not is_outcome:
        sentence, ending = "the nim-value is the xor of the heaps", "    return total"
    source = _NIM_SOURCE.format(name="outcome" if is_outcome else "nim_value", ending=ending)
    count = len(solved.states)
    return Conjecture(scope, is_outcome, sentence, source, count, f"{count} states of small heaps", "Bouton's theorem")


def rule_for_heaps(view: HeapView, is_outcome: bool, settings: Settings) -> Conjecture:
    """Return a rule for a heap game under normal play, from the nim-values of single heaps."""
    start = view.start() if view.origin is not START or has_start(view.game) else (_USUAL_HEAPS,)
    sequence = NimSequence(view, settings.backend, settings.monitor)
    last = min(int(max(start, default=0)), OBSERVED_LIMIT)
    if sequence.declared:
        sequence.period(None)
        period = sequence.proved
        last = max(last, _USUAL_HEAPS, min(6 * (period.preperiod + period.period), OBSERVED_LIMIT) if period else 0)
    sequence.cover(last)
    table = table_of(range(last + 1), sequence.up_to(last).tolist(), "n")
    options = (option for heap in range(1, min(last, _SMALL_HEAP) + 1) for option in view.heap_options(heap))
    is_lone = all(sum(map(bool, heaps)) <= 1 for heaps in (start, *options))
    cases = f"the single heaps n from 0 to {last:,}"
    return rule_for_parts(view, table, is_outcome, cases, settings.monitor, is_lone, sequence)


def rule_for_parts(
    view: ImpartialView,
    table: Table,
    is_outcome: bool,
    cases: str,
    monitor: Monitor,
    is_lone: bool = False,
    sequence: NimSequence | None = None,
) -> Conjecture:
    """Return a rule for a sum, from a table of its parts' nim-values.

    With `is_lone`, play has only one part, so the sentence tells who wins that if it can. If the `sequence` has a
    proved period, only rules that follow from it are used.
    """
    period = sequence.proved if sequence else None

    def rule_of(outcomes: bool) -> Rule | _Periodic:
        if not (sequence and period):
            return table.rule(outcomes, monitor)
        with suppress(NoRuleError):
            if _follows(rule := table.rule(outcomes, monitor), outcomes, sequence, period):
                return rule
        if not outcomes and (periodic := _periodic(sequence, period)):
            return periodic
        raise NoRuleError(
            f"the nim-values have a proved period of {period.period:,} from heap {period.preperiod:,}, which is too "
            "long for a short rule; solve answers at any size"
        )

    nim_rule = lone_rule = None
    try:
        nim_rule = rule_of(outcomes=False)
    except NoRuleError:
        if not is_outcome:
            raise
        lone_rule = rule_of(outcomes=True)
    if is_outcome and is_lone and not lone_rule:
        with suppress(NoRuleError):
            lone_rule = rule_of(outcomes=True)
    noun, rule = "heap" if sequence else "part", lone_rule or nim_rule
    assert rule
    sentence, source = table.fields.qualified(str(rule)), table.fields.documented(rule.source)
    if lone_rule and not is_lone:
        sentence = f"with a single {noun}, {sentence}"
    elif is_outcome and not lone_rule:
        sentence = f"the mover loses exactly when the {noun}s' nim-values xor to 0, and for one {noun}, {sentence}"
        argument = noun if len(table.fields.names) == 1 else f"*{noun}"
        source = source.rstrip() + "\n" + _XOR_SOURCE.format(part=noun, argument=argument)
    scope = OverParts(view, table.fields, nim_rule, lone_rule)
    return Conjecture(scope, is_outcome, sentence, source, table.checked, cases, _GUY_SMITH if period else "")


def _follows(rule: Rule, is_outcome: bool, sequence: NimSequence, period: Period) -> bool:
    """Return whether a rule holds for all heaps, as it does if it is periodic too, and agrees for a common period."""
    if rule.period is None:
        return False
    start, length = rule.period
    values = sequence.up_to(max(start, period.preperiod) + math.lcm(length, period.period)).tolist()
    return all(rule((heap,)) == (value != 0 if is_outcome else value) for heap, value in enumerate(values))


def _periodic(sequence: NimSequence, period: Period) -> _Periodic | None:
    """Return the rule that spells out a proved period, or None if that is not short."""
    first, length = period.preperiod, period.period
    cycle = tuple(sequence.at(first + (residue - first) % length) for residue in range(length))
    exceptions = {heap: sequence.at(heap) for heap in range(first) if sequence.at(heap) != cycle[heap % length]}
    return _Periodic(cycle, exceptions) if length + len(exceptions) <= _LONGEST_PERIODIC else None
