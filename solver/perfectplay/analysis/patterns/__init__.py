"""Finds the shortest readable rule that fits a table of cases, and refuses one that could fit by chance.

- `terms.py` is the language of rules, with the functions of `arithmetic.py`. `writing.py` puts a term into words and
  into Python, and `rule.py` is what the search returns.
- `cases.py` orders the cases, holds out the larger half, and samples them. `evidence.py` decides whether they suffice.
- `finding.py` runs the search. It tries the known families first: `sequences.py` has periods and recurrences,
  `quantities.py` the numbers that rules speak of, `conditions.py` the tests of them, and `combining.py` fits both to
  the cases. `enumeration.py` then builds other terms, bottom-up.
"""

from perfectplay.analysis.patterns.cases import Cases
from perfectplay.analysis.patterns.evidence import TooFewCasesError
from perfectplay.analysis.patterns.finding import find_rule
from perfectplay.analysis.patterns.rule import Rule

__all__ = ["Cases", "Rule", "TooFewCasesError", "find_rule"]
