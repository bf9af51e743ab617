"""The search for a rule: the known families, then those with a few exceptions, and then enumeration.

All limits are counts, so the same cases always give the same rule.
"""

from collections.abc import Iterable, Iterator

from perfectplay.analysis.patterns.cases import Cases, CaseTable
from perfectplay.analysis.patterns.combining import known_rules
from perfectplay.analysis.patterns.enumeration import enumerated_rules
from perfectplay.analysis.patterns.evidence import MARGIN, TooFewCasesError, evidence, is_supported
from perfectplay.analysis.patterns.rule import Rule
from perfectplay.analysis.patterns.sequences import sequence_rules
from perfectplay.analysis.patterns.terms import HEAPS, Term, each, make
from perfectplay.runtime.progress import Monitor

_FEWEST_CASES = 8
_MOST_EXCEPTIONS = 6
_MOST_CHECKS = 200  # The rules from each source that are checked on the whole table.
_SHORT_RULE = 14  # Bits. If the cases could not support even a rule this short, finding none says nothing.


def find_rule(cases: Cases, monitor: Monitor) -> Rule | None:
    """Return the shortest rule that is found to hold in all the cases, or None if there is none.

    Raise TooFewCasesError if a rule that holds could do so by chance, or if the cases could support no short rule.
    """
    count = len(cases.rows)
    too_few = f"{count:,} {'case is' if count == 1 else 'cases are'} too few to tell a rule from chance"
    if count < _FEWEST_CASES:
        raise TooFewCasesError(f"{too_few}.")
    table = CaseTable(cases)
    search = _RuleSearch(table, monitor)
    search.run()
    if search.best and search.is_done():
        least = min(min(row, default=0) for row in table.rows)
        return Rule(search.best, tuple(cases.names), cases.is_tuple, cases.is_outcome, table.fitted, least)
    if search.best or evidence(table.target) < _SHORT_RULE + MARGIN:
        held_out = table.target[table.fitted :]
        if (held_out == held_out[0]).all():
            too_few += f": the larger half all have the same {'outcome' if cases.is_outcome else 'nim-value'}"
        raise TooFewCasesError(f"{too_few}.")
    return None


class _RuleSearch:
    """Checks the rules that fit a sample against all the cases, and keeps the shortest that holds."""

    def __init__(self, table: CaseTable, monitor: Monitor) -> None:
        self._table, self._monitor = table, monitor
        self.best: Term | None = None
        self._refuted = 0  # The rules that held in the fitted cases, and failed in a held-out one.

    def is_done(self) -> bool:
        """Return whether a rule has been found that the evidence supports."""
        return self.best is not None and is_supported(self.best, self._table, self._refuted + 1)

    def run(self) -> None:
        table = self._table
        self._monitor.tick("trying known rules", 0, 2)
        self._check(sequence_rules(table))
        sample = table.sample(0)
        self._check(known_rules(table, sample))
        self._monitor.tick("trying known rules", 1, 2)
        if skipped := table.fitted // 3:
            self._check(known_rules(table, table.sample(skipped)), skipped)
        if not self.is_done():
            self._check(self._sums_of_heaps())
        if not self.is_done():
            # The very smallest cases are often unlike the rest.
            skipped = min(skipped, 3)
            longest = evidence(table.target) - MARGIN
            self._check(enumerated_rules(table, table.sample(skipped), longest, self._monitor), skipped)

    def _check(self, rules: Iterable[Term], skipped: int = 0) -> None:
        """Keep the shortest rule that holds, given exceptions among the `skipped` smallest cases."""
        table, most = self._table, min(skipped, _MOST_EXCEPTIONS)
        for rule in sorted(dict.fromkeys(rules), key=lambda rule: rule.bits)[:_MOST_CHECKS]:
            if self.best and rule.bits >= self.best.bits:
                return
            try:
                misses = table.misses(rule, most)
            except (ZeroDivisionError, ValueError):
                continue
            if len(misses) <= most and all(place < skipped for place in misses):
                whole = table.with_exceptions(rule, misses)
                if not self.best or whole.bits < self.best.bits:
                    self.best = whole
            elif misses[0] >= table.fitted:
                self._refuted += 1

    def _sums_of_heaps(self) -> Iterator[Term]:
        """Yield the xor of each heap's nim-value, if the cases that have one heap follow a rule."""
        table = self._table
        if table.is_outcome or not (table.is_tuple or len(table.fields) > 1):
            return
        heaps = HEAPS if table.is_tuple else make("tuple", *table.fields)
        alone = {
            (sum(row),): value
            for row, value in zip(table.rows, table.target.tolist(), strict=True)
            if len(row) - row.count(0) <= 1
        }
        if len(alone) >= _FEWEST_CASES:
            search = _RuleSearch(CaseTable(Cases(("h",), list(alone), list(alone.values()), False)), self._monitor)
            search.run()
            if search.best and search.is_done():
                yield make("xor", each(search.best, heaps))
