"""Reads a two-player game in Gambit's strategic format, .nfg, in its payoff version or its outcome version."""

import re
from collections.abc import Callable

from perfectplay.errors import ParameterError, brief

_START = re.compile(r"\s*(?:(?:#|```).*\n\s*)*(NFG|EFG)\s+[0-9]+\s+[RD]\b")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{}"]|[^\s,{}"]+', re.DOTALL)


def is_gambit(text: str) -> bool:
    return _START.match(text) is not None


def payoff_pairs(text: str, check_size: Callable[[int], None]) -> list[list[tuple[str, str]]]:
    """Return both players' payoffs, with a row for each strategy of the first. `check_size` is given their count."""
    start = _START.match(text)
    assert start
    if start[1] == "EFG":
        raise ParameterError("the file holds a game in extensive form; export its strategic form from Gambit, as .nfg")
    tokens = _Tokens(text.rstrip().removesuffix("```"), start.end())
    tokens.skip_label()
    if (players := len(tokens.group())) != 2:
        raise ParameterError(f"the .nfg file has {players} players, but a table is for two")
    rows, columns = _strategy_counts(tokens)
    check_size(rows * columns)
    tokens.skip_label()
    if tokens.next == "{":
        pairs = _pairs_by_outcome(tokens, rows * columns)
    else:
        payoffs = tokens.rest(2 * rows * columns, "payoffs")
        pairs = list(zip(payoffs[::2], payoffs[1::2], strict=True))
    return [pairs[row::rows] for row in range(rows)]  # The first player's strategy changes fastest.


class _Tokens:
    """The labels, braces and numbers of a file, with one of them in view. That is empty at the end."""

    def __init__(self, text: str, start: int) -> None:
        self._text, self._matches = text, _TOKEN.finditer(text, start)
        self.next, self._place = "", start
        self.take()

    def take(self, wanted: str | None = None) -> str:
        token = self.next
        if wanted is not None and token != wanted:
            raise self.error(wanted)
        match = next(self._matches, None)
        self.next, self._place = (match[0], match.start()) if match else ("", len(self._text))
        return token

    def skip_label(self) -> None:
        if len(self.next) > 1 and self.next.startswith('"'):
            self.take()

    def until_brace(self) -> list[str]:
        found = []
        while self.next not in ("{", "}", '"', ""):
            found.append(self.take())
        self.take("}")
        return found

    def group(self) -> list[str]:
        self.take("{")
        return self.until_brace()

    def rest(self, count: int, what: str) -> list[str]:
        found = _TOKEN.findall(self._text, self._place)
        if len(found) != count:
            raise ParameterError(
                f"the .nfg file lists {len(found):,} {what}, but its strategies need {count:,}; correct the list, "
                "and write decimals with a point"
            )
        return found

    def error(self, wanted: str) -> ParameterError:
        line = self._text.count("\n", 0, self._place) + 1
        found = brief(self.next, 40) if self.next else "its end"
        return ParameterError(f"on line {line}, the .nfg file has {found} where {wanted} should be")


def _strategy_counts(tokens: _Tokens) -> tuple[int, int]:
    tokens.take("{")
    counts = []
    while tokens.next == "{":
        counts.append(len(tokens.group()))
    counts += [int(each) if re.fullmatch("[0-9]{1,9}", each) else 0 for each in tokens.until_brace()]
    if len(counts) != 2 or 0 in counts:
        raise ParameterError("the .nfg file must count or name the strategies of both players, as in { 2 3 }")
    return counts[0], counts[1]


def _pairs_by_outcome(tokens: _Tokens, count: int) -> list[tuple[str, str]]:
    outcomes = {"0": ("0", "0")}  # The null outcome.
    tokens.take("{")
    while tokens.next == "{":
        payoffs = tokens.group()
        payoffs = payoffs[1:] if payoffs and payoffs[0].startswith('"') else payoffs
        if len(payoffs) != 2:
            raise ParameterError(
                f"outcome {len(outcomes)} of the .nfg file must have 2 payoffs, not {len(payoffs)}; "
                "write decimals with a point"
            )
        outcomes[str(len(outcomes))] = payoffs[0], payoffs[1]
    tokens.take("}")
    numbers = tokens.rest(count, "outcome numbers")
    for number in numbers:
        if number not in outcomes:
            raise ParameterError(f"the .nfg file uses outcome {brief(number)}, but defines 1 to {len(outcomes) - 1}")
    return [outcomes[number] for number in numbers]
