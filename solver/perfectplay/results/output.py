"""Emits any result as text, CSV or JSON.

A command makes a `Request` from its arguments, computes a `Result`, and passes both to `emit`. The keys of JSON
documents and the headings of CSV are part of the public interface.
"""

import math
import numbers
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

from perfectplay.rules.adjusted import START, adjustments_of
from perfectplay.rules.base import State
from perfectplay.rules.parameters.fields import values_of
from perfectplay.rules.views import view_of
from perfectplay.rules.views.partizan import turn_note
from perfectplay.runtime.formatting import (
    Block,
    Json,
    aligned,
    bound_text,
    clipped,
    csv_text,
    exact_text,
    in_blocks,
    json_float,
    json_value,
    number_text,
    parameter_text,
    printable,
)
from perfectplay.runtime.numbers import Number, UserNumber, Vector, for_users, fraction

Document = dict[str, Json]

_ROWS_IN_PYTHON = 60  # The most rows that `str` and a notebook show.
_LONGEST_FRACTION = 15
_LONGEST_SETTING = 60
_CUT_SHORT = '"error: this table is incomplete'  # Its quotation mark is never closed, so strict readers of CSV fail.


class Opening(NamedTuple):
    """The moves that were played before a game's origin: the state that they lead to, and what they paid."""

    state: State = START
    moves: int = 0  # Chance's turns are not counted.
    paid: Vector = ()  # Empty before the first turn.
    weight: Number = 1  # The discount that applies to whatever is paid next.
    is_exact: bool = True  # False if a float that stands for no fraction has been paid.

    @property
    def changes_totals(self) -> bool:
        """Whether the whole game's totals differ from what is still to come."""
        return any(each != 0 for each in self.paid) or self.weight != 1

    def paid_with(self, rewards: Sequence[Any]) -> Vector:
        """Return what has been paid once these later rewards are added. Fractions stay exact."""
        if not self.paid:
            return tuple(rewards)
        sums = (paid + self.weight * more for paid, more in zip(self.paid, rewards, strict=True))
        # A fraction and a float add up to gmpy2's own kind of float.
        return tuple(float(each) if isinstance(more, float) else each for each, more in zip(sums, rewards, strict=True))

    def totals(self, to_come: Sequence[Any] = ()) -> tuple[Any, ...]:
        """Return the whole game's totals, if `to_come` is paid from here on; by default, nothing is.

        They are floats if anything in them is inexact. Otherwise SymPy's numbers give SymPy's, and ours give ours.
        """
        is_sympy = any(type(each).__module__.startswith("sympy.") for each in to_come)
        own = [_own_number(each) for each in to_come] if is_sympy else to_come
        totals = self.paid_with(own) if own else self.paid
        is_exact = self.is_exact and not any(isinstance(each, float) and math.isfinite(each) for each in to_come)
        return totals if is_exact and not is_sympy else for_users(totals, is_exact)

    def lead(self, player: int) -> Number:
        """Return how much more this player has been paid than the other, in a game of two."""
        return self.paid[player] - self.paid[1 - player] if self.paid else 0

    def paid_text(self) -> str:
        """Return a sentence that says what these moves paid."""
        paid = ", ".join(map(number_text, self.totals()))
        weight = f", and what is still to come counts {number_text(self.weight)} times" if self.weight != 1 else ""
        return f"The moves of --after paid {paid}{weight}."

    def paid_keys(self) -> Document:
        """Return the JSON key `paid`, if these moves change the totals."""
        return {"paid": list(map(exact_text, self.totals()))} if self.changes_totals else {}

    def total_keys(self, to_come: Sequence[Any]) -> Document:
        """Return the JSON key `total`, if the whole game's totals differ from `to_come`."""
        return {"total": value_keys(self.totals(to_come))} if self.changes_totals else {}


def _own_number(number: UserNumber) -> Number:
    if isinstance(number, numbers.Rational):
        return fraction(int(number.numerator), int(number.denominator))
    return float(number)


class Request(NamedTuple):
    """The game that a command was asked about, and the form in which the answer is wanted."""

    name: str = ""  # The game's name or file, as it was typed.
    words: Sequence[str] = ()  # The parameters and strategies that were typed after it.
    strategies: Sequence[str] = ()
    game: Any = None  # The rules, with their discount and origin. None if the answer is not about one game.
    opening: Opening = Opening()
    format: Literal["text", "csv", "json"] = "text"
    limit: int | None = None  # The most rows to show.
    output: Path | None = None  # A file to write as well, which is usually a picture.

    @property
    def has_origin(self) -> bool:
        """Whether the game begins at some other state than its own start."""
        return adjustments_of(self.game).origin is not START

    def title(self, shows_origin: bool = True) -> str:
        """Return the game as it would be typed with all its parameters, followed by its origin if it has one."""
        game, factor, origin = adjustments_of(self.game)
        texts = {
            key: parameter_text(value, _LONGEST_SETTING) for key, value in values_of(game).items() if value is not None
        }
        settings = (f"{key}={clipped(text, _LONGEST_SETTING)}" for key, text in texts.items())
        discount = [f"--discount {exact_text(factor)}"] if factor != 1 else []
        has_origin = shows_origin and origin is not START
        start = [f"(from {view_of(game).show_in_a_line(origin)}{turn_note(origin)})"] if has_origin else []
        return " ".join([self.name, *settings, *discount, *start])

    def as_typed(self) -> str:
        """Return the game's name and the words after it, as they were typed."""
        return " ".join([self.name, *self.words])

    def caption(self, shows_strategies: bool = True) -> str:
        """Return the title of a picture: the game as it was typed, with its class in place of a file's path."""
        name = type(adjustments_of(self.game).game).__name__ if ".py" in self.name else self.name
        return " ".join([name, *(word for word in self.words if shows_strategies or word not in self.strategies)])

    def heading(self) -> Document:
        """Return the keys with which every JSON document about one game begins."""
        game, factor, origin = adjustments_of(self.game)
        discount = {"discount": exact_text(factor)} if factor != 1 else {}
        start = {} if origin is START else {"origin": view_of(game).show(origin)}
        return {"game": self.name, **parameter_keys(values_of(game)), **discount, **start}


class DisplayTable(NamedTuple):
    """A table to show in a terminal or a notebook, or to write as CSV. Its cells are text, numbers or None."""

    caption: str
    columns: Sequence[str] = ()
    rows: Iterable[Sequence[object]] = ()
    omitted: int = 0  # The number of rows that were left out.

    def cells(self, in_full: bool = False) -> Iterator[list[str]]:
        """Yield the heading and then each row, as text. Long fractions are rounded, unless `in_full` is set."""
        for row in chain([self.columns], self.rows):
            yield [cell if type(cell) is str else _cell_text(cell, in_full) for cell in row]

    def footer(self) -> str:
        """Return a line that counts the rows that were left out, or "" if none were."""
        return f"... and {self.omitted:,} more" if self.omitted else ""

    def text(self) -> str:
        """Return the caption, the aligned rows and the footer. A table without rows is only its caption."""
        cells = list(self.cells())
        return "\n".join(filter(None, [printable(self.caption), *(aligned(cells) if cells[1:] else ()), self.footer()]))

    def html(self) -> str:
        """Return the table as HTML, in which a game's text stays text."""
        head, *body = ([_escaped(cell) for cell in row] for row in self.cells())
        heading = "".join(f"<th>{cell}</th>" for cell in head)
        rows = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in body)
        # The classes keep a notebook from reading dollar signs as mathematics.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{_escaped(self.caption)}</caption>'
            f"<thead><tr>{heading}</tr></thead><tbody>{rows}</tbody></table>{self.footer()}"
        )


def _cell_text(cell: object, in_full: bool) -> str:
    if isinstance(cell, numbers.Real) and not isinstance(cell, bool):
        return exact_text(cell) if in_full else number_text(cell, _LONGEST_FRACTION)
    return "" if cell is None else str(cell)


def _escaped(text: str) -> str:
    import html

    escaped = html.escape(printable(text, lines=True))
    return f"<pre>{escaped}</pre>" if "\n" in escaped else escaped


class Result:
    """An answer that `emit` can show.

    A subclass defines the forms that its command offers. The methods are private because users hold some results.
    """

    def _tables(self, request: Request) -> list[DisplayTable]:
        """Return the result as tables."""
        raise NotImplementedError

    def _json(self, request: Request) -> Document:
        """Return the result as a JSON document."""
        raise NotImplementedError

    def _json_text(self, request: Request) -> Iterator[str]:
        """Yield the text of the JSON document, in pieces if it may be too long to hold."""
        yield json_text(self._json(request))

    def _csv(self, request: Request) -> Iterator[Block]:
        """Yield the heading and the rows for CSV, which by default are those of the first table."""
        return in_blocks(self._tables(request)[0].cells(in_full=True))

    def _text(self, request: Request) -> Iterator[str]:
        """Yield the lines for a terminal, which by default are those of the tables."""
        yield tables_text(self._tables(request))

    def _notes(self, request: Request) -> Iterable[str]:
        """Return any remarks for standard error."""
        return ()

    def _save(self, request: Request, path: Path) -> None:
        """Draw the result in a file."""
        raise NotImplementedError


class TabularResult(Result):
    """A result that also shows as its tables in Python: in `str`, and in a notebook."""

    def __str__(self) -> str:
        return tables_text(self._tables(Request(limit=_ROWS_IN_PYTHON)))

    def _repr_html_(self) -> str:
        return "\n".join(table.html() for table in self._tables(Request(limit=_ROWS_IN_PYTHON)))


class Message(Result):
    """A result that is only some text and, if its command offers one, a JSON document."""

    def __init__(self, text: str, document: Document | None = None) -> None:
        self._message, self._document = text, document or {}

    def _json(self, request: Request) -> Document:
        return self._document

    def _text(self, request: Request) -> Iterator[str]:
        yield self._message


def emit(result: Result, request: Request) -> None:
    """Print a result in the requested format, and write the requested file.

    The file comes first, so that a closed pipe cannot lose it. The result is printed even if the file fails.
    """
    try:
        if request.output:
            result._save(request, request.output)
    finally:
        if request.format == "json":
            sys.stdout.writelines(result._json_text(request))
            print()
        elif request.format == "csv":
            _print_csv(result._csv(request))
        else:
            for text in result._text(request):
                say(text)
        sys.stderr.writelines(f"note: {note}\n" for note in result._notes(request))


def _print_csv(blocks: Iterator[Block]) -> None:
    """Print CSV. It has no closing line to be missed, so an error on the way adds a line that says it is cut short."""
    sys.stdout.write(csv_text(next(blocks)))
    try:
        sys.stdout.writelines(map(csv_text, blocks))
    except BaseException:
        with suppress(OSError):
            print(_CUT_SHORT)
        raise


def json_text(value: Json, depth: int = 0) -> str:
    """Return a value as JSON, indented as it is within so many objects and arrays."""
    import json

    return json.dumps(value, indent=2, allow_nan=False).replace("\n", "\n" + "  " * depth)


def say(text: str) -> None:
    """Print some lines, with control characters spelt out so that a game's text cannot steer the terminal."""
    print(printable(text, lines=True))


def tables_text(tables: Iterable[DisplayTable]) -> str:
    """Return some tables as text, with blank lines between them."""
    return "\n\n".join(table.text() for table in tables)


def labelled(label: str, text: str) -> str:
    """Return the text after a label. Text of several lines, such as a board, keeps its columns."""
    return label + text.strip("\n").replace("\n", "\n" + " " * len(label))


def precision_text(exact: bool, bound: float, is_stochastic_game: bool = False) -> str:
    """Return "exact", or else a phrase with the error bound, and the reason if that is larger than usual."""
    if exact:
        return "exact"
    if not bound:
        return "in floats, with no rounding"
    text = f"in floats, proved to within {bound_text(bound)}"
    if bound <= 1e-9:
        return text
    if is_stochastic_game:
        return f"{text} (no mixed strategies were found that come within the usual 1e-9)"
    return f"{text} (rounding rules out the usual 1e-9; --exact avoids it)"


def are_exact(numbers: Iterable[UserNumber]) -> bool:
    """Return whether none of the numbers is a float."""
    return not any(isinstance(number, float) for number in numbers)


def parameter_keys(values: Mapping[str, object]) -> Document:
    """Return the JSON key `parameters`."""
    return {"parameters": {key: json_value(value) for key, value in values.items()}}


def number_keys(key: str, number: Number | UserNumber) -> Document:
    """Return the JSON keys of a number: its full text under `key`, and a float under `approx`."""
    return {key: exact_text(number), "approx": json_float(number)}


def value_keys(value: Sequence[Number | UserNumber]) -> Document:
    """Return the JSON keys of a payoff vector, `value` and `approx`. Both are null if the vector is empty."""
    return {"value": list(map(exact_text, value)) or None, "approx": list(map(json_float, value)) or None}
