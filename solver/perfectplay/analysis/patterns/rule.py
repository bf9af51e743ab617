"""A rule that the search has found."""

import math
from collections.abc import Sequence

from attrs import frozen

from perfectplay.analysis.patterns import writing
from perfectplay.analysis.patterns.terms import Term, evaluate
from perfectplay.errors import ParameterError


@frozen
class Rule:
    """A term that gives each case's nim-value, or 1 for a win and 0 for a loss. `str` gives it as a sentence.

    It was `fitted` on so many of the smallest cases. `least` is the least number in any case.
    """

    term: Term
    names: tuple[str, ...]
    is_tuple: bool
    is_outcome: bool
    fitted: int
    least: int

    def __call__(self, row: Sequence[int]) -> int:
        try:
            return int(evaluate(self.term, tuple(row)))
        except (ZeroDivisionError, IndexError, ValueError):
            raise ParameterError(
                f"The rule that {self} has no value at {tuple(row)}. Ask about a case like those that it was found on."
            ) from None

    def __str__(self) -> str:
        return writing.sentence(self.term, self.names, self.is_tuple, self.is_outcome)

    @property
    def source(self) -> str:
        """The text of a Python function that says the same."""
        return writing.source(self.term, self.names, self.is_tuple, self.is_outcome)

    @property
    def period(self) -> tuple[int, int] | None:
        """The start and the length of a period, if the rule is about one number and its form shows that it repeats."""
        if len(self.names) > 1 or self.is_tuple:
            return None
        term, start = self.term, self.least
        if term.op == "except":
            term, start = term.args[0], max(number for number, _ in term.data) + 1
        found = _arithmetic_period(term)
        return (start, found[0]) if found and not found[1] else None


def _arithmetic_period(term: Term) -> tuple[int, int] | None:
    """Return a period of a term of one field, and what the term gains in each period, if its form shows them."""
    if term.op in ("field", "constant"):
        return 1, int(term.op == "field")
    found = [period for arg in term.args if (period := _arithmetic_period(arg))]
    if not found or len(found) < len(term.args):
        return None
    length = math.lcm(*(period for period, _ in found))
    gains = [gain * length // period for period, gain in found]
    if not any(gains):
        return length, 0
    if term.op in ("+", "-"):
        return length, gains[0] + (gains[1] if term.op == "+" else -gains[1])
    if term.op in ("even", "odd"):
        return 2 * length, 0
    if term.op in ("%", "//") and term.args[1].op == "constant":
        return length * term.args[1].data, gains[0] if term.op == "//" else 0
    return None
