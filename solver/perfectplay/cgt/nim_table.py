"""The nim-values of single heaps or of int states, as the `grundy` command shows them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from perfectplay.cgt.int_sequence import IntSequence
from perfectplay.cgt.nim_sequence import NimSequence, checked_heap
from perfectplay.errors import LimitError, ParameterError
from perfectplay.results.output import DisplayTable, Document, Message, Request, Result
from perfectplay.runtime.formatting import aligned
from perfectplay.solvers.sprague_grundy import NO_VALUE, nim_sum

_WIDEST_ROW, _PLAIN_ROW, _MOST_LISTED, _MOST_EXPLAINED = 40, 20, 100, 1000
_LINES_AT_ONCE = 10_000


class NimTable(Result):
    """The nim-values of the heaps up to `last`, and the period, which is searched for up to the heap `limit`.

    By default, the values run two periods past the exceptions. With `is_b_file`, the text is an OEIS b-file.
    """

    def __init__(
        self, sequence: NimSequence | IntSequence, last: int | None, limit: int | None, is_b_file: bool
    ) -> None:
        sequence.cover(checked_heap("--to", last or 0))
        self._sequence, self._is_b_file = sequence, is_b_file
        self._period = found = sequence.period(None if limit is None else checked_heap("limit", limit))
        self._noun = "state" if isinstance(sequence, IntSequence) else "heap"
        if last is None and isinstance(sequence, IntSequence) and sequence.natural_last is not None:
            last = min(sequence.natural_last, _MOST_EXPLAINED)
        elif last is None:
            last = 199
            if found and (two_periods_on := found.preperiod + 2 * found.period) <= _MOST_EXPLAINED:
                last = max(two_periods_on // found.period * found.period - 1, 39)
        sequence.cover(last)
        self._values = sequence.up_to(last)

    def _exceptions(self) -> list[int]:
        """Return the heaps whose values differ from those of the eventual cycle."""
        if not (found := self._period):
            return []
        heaps, values = np.arange(found.preperiod), self._sequence.values
        later = values[found.preperiod + (heaps - found.preperiod) % found.period]
        return heaps[values[heaps] != later].tolist()  # type: ignore[no-any-return]

    def _losing_heaps(self) -> list[int]:
        return np.flatnonzero(self._values == 0).tolist()

    def _tables(self, request: Request) -> list[DisplayTable]:
        rows = ((str(heap), _value_text(value, "")) for heap, value in enumerate(self._values.tolist()))
        return [DisplayTable("", ["heap", "nim_value"], rows)]

    def _json(self, request: Request) -> Document:
        return {
            **request.heading(),
            **{key: getattr(self._period, key, None) for key in ("period", "preperiod", "proved")},
            "exceptions": self._exceptions(),
            "losing": self._losing_heaps(),
            "values": [None if value == NO_VALUE else value for value in self._values.tolist()],
        }

    def _text(self, request: Request) -> Iterator[str]:
        if self._is_b_file:
            for first in range(0, len(self._values), _LINES_AT_ONCE):
                rows = enumerate(self._values[first : first + _LINES_AT_ONCE].tolist(), first)
                yield "\n".join(f"{heap} {value}" for heap, value in rows if value != NO_VALUE)
            return
        exceptions, losing = self._exceptions(), self._losing_heaps()
        yield f"{request.as_typed()}: nim-values of {self._noun}s 0 to {len(self._values) - 1:,}"
        yield f"{self._period_text()}\n"
        yield from self._grid(set(exceptions))
        yield ""
        if exceptions:
            yield f"* Exceptions to the period ({len(exceptions):,}): {_listed(exceptions)}"
        if NO_VALUE in self._values:
            yield "- Not a state of the game, or one with no finite nim-value"
        yield f"Losing {self._noun}s ({len(losing):,}): {_listed(losing)}"

    def _grid(self, marked: set[int]) -> Iterator[str]:
        """Yield the values in rows, which are a whole number of periods wide if that fits."""
        values, found = self._values, self._period
        width = found.period * max(1, 10 // found.period) if found and found.period <= _WIDEST_ROW else _PLAIN_ROW
        margin, digits = len(str(len(values))), len(str(max(values.max(), width - 1)))
        yield " " * (margin + 2) + "".join(f"{column:>{digits}}  " for column in range(width)).rstrip()
        for first in range(0, len(values), width):
            row = enumerate(values[first : first + width].tolist(), first)
            cells = "".join(f"{_value_text(value):>{digits}}{'*' if heap in marked else ' '} " for heap, value in row)
            yield f"{first:>{margin}}: {cells}".rstrip()

    def _period_text(self) -> str:
        found, searched = self._period, len(self._sequence.values) - 1
        if isinstance(self._sequence, NimSequence) and self._sequence.view.heap_game.take_any:
            return "A heap's nim-value is its size."
        if not found:
            return f"No period shows up to {self._noun} {searched:,}."
        status = "proved" if found.proved else f"observed up to {self._noun} {searched:,}, not proved"
        return f"Period {found.period:,} from {self._noun} {found.preperiod:,} ({status})."

    def _notes(self, request: Request) -> Iterable[str]:
        if request.format == "text" and not self._is_b_file and self._period_text().startswith("No period"):
            yield "conjecture --of grundy looks for other patterns than a period"

    def _save(self, request: Request, path: Path) -> None:
        from perfectplay.results.plots import nim_scatter

        nim_scatter(self._values, self._exceptions(), f"Nim-values of {request.as_typed()}", self._period_text(), path)


def explanation(sequence: NimSequence | IntSequence, heap: int) -> Message:
    """Return a table of the options of one heap or int state with their nim-values, and the mex that these give."""
    rows, reached = _moves_of(sequence, heap) if isinstance(sequence, IntSequence) else _options_of(sequence, heap)
    value = sequence.at(heap)
    verdict = f"G({heap}) = mex{{{_listed(sorted(reached))}}} = {value}, the least value that no option has."
    if value == NO_VALUE:
        verdict = f"G({heap}) is not finite, since play can go round a cycle."
    return Message("\n".join([*(aligned([["move", "leaves", "nim-value"], *rows]) if rows else ()), "", verdict]))


def _moves_of(sequence: IntSequence, state: int) -> tuple[list[list[str]], set[int]]:
    """Return a row for each move of an int state, and the finite nim-values that they reach."""
    view = sequence.view
    sequence.cover(state)
    if not sequence.holds(state):
        raise ParameterError(f"{state:,} is not a state that play reaches")
    options = view.expand(state).options
    if len(options) > _MOST_EXPLAINED:
        raise LimitError(f"{state:,} has more than {_MOST_EXPLAINED:,} moves, which is too many to explain")
    values = [sequence.at(option.states[0]) for option in options]
    rows = [
        [view.describe(state, option.move), view.show(option.states[0]), _value_text(value)]
        for option, value in zip(options, values, strict=True)
    ]
    return rows, set(values) - {NO_VALUE}


def _options_of(sequence: NimSequence, heap: int) -> tuple[list[list[str]], set[int]]:
    """Return a row for each option of a heap, and the nim-values that they reach."""
    view = sequence.view
    if heap and view.count_options(heap) > _MOST_EXPLAINED:
        raise LimitError(f"a heap of {heap:,} has more than {_MOST_EXPLAINED:,} options, which is too many to explain")
    sequence.cover(heap)
    rows, reached = [], set()
    for option in dict.fromkeys(tuple(filter(None, option)) for option in (view.heap_options(heap) if heap else ())):
        values = [sequence.at(part) for part in option]
        total = nim_sum(values)
        reached.add(total)
        working = f"{' xor '.join(map(str, values))} = " if len(values) > 1 else ""
        rows.append([view.describe((heap,), option), view.show(option), f"{working}{total}"])
    return rows, reached


def _value_text(value: int, if_none: str = "-") -> str:
    return if_none if value == NO_VALUE else str(value)


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join([*map(str, numbers[:_MOST_LISTED]), *(["..."] if len(numbers) > _MOST_LISTED else [])])
