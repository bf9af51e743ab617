"""The table of every state's value and best moves, as the `table` command prints it.

It is streamed in every format. Each batch of states becomes columns of text, in which a value that recurs is written
only once.
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from json.encoder import encode_basestring_ascii as json_string
from operator import itemgetter

import numpy as np

from perfectplay.errors import LimitError
from perfectplay.results.batch import GRUNDY, MOVER, OUTCOME, OUTCOMES, REMOTENESS, UNKNOWN, Batch, beside
from perfectplay.results.columns import Coded, Numbering, distinct_rows, field_text, fields_of, object_array
from perfectplay.results.conditions import Condition, Filter
from perfectplay.results.oracle import WIN, Oracle
from perfectplay.results.output import Request, json_text
from perfectplay.results.reports import (
    LONGEST_FORM_IN_A_CELL,
    NO_FINITE_TOTAL,
    DescribedStrategy,
    SolutionResult,
    informative_value_columns,
    mover_name,
    size_text,
    strategy_columns,
    strategy_in_words,
    strategy_keys,
    strategy_text,
    value_columns,
)
from perfectplay.results.summary import form_keys, partizan_keys, partizan_moves
from perfectplay.results.table_batch import streamed_batches
from perfectplay.rules.base import CHANCE, State
from perfectplay.rules.views.partizan import without_turn
from perfectplay.runtime.formatting import Block, aligned_blocks, exact_text, json_float, number_text, short_text
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number
from perfectplay.runtime.progress import Monitor

_MOST_MOVE_COLUMNS = 1000
_MOST_WIDE_CELLS = 1 << 18  # In a block.

# What `json_text` would put before a row, before a key of a row, and before an item of that key's array.
_ROW, _KEY, _ITEM = ("\n" + "  " * depth for depth in (2, 3, 4))


def table_of(oracle: Oracle, conditions: Sequence[Condition] = (), is_wide: bool = False) -> "StateTable":
    """Return the table that suits the kind of game, for the states that meet the conditions."""
    return (PartizanTable if oracle.has_forms else WideTable if is_wide else StateTable)(oracle, conditions)


class StateTable(SolutionResult):
    """A row for each state of a solution. People count its players from 1, and programs from 0."""

    is_by_state = True

    def __init__(self, oracle: Oracle, conditions: Sequence[Condition]) -> None:
        super().__init__(oracle)
        self._rows_read, self._lacks_remoteness = 0, False
        self._filter = Filter(oracle, conditions, Monitor()) if conditions else None

    def _batches(self, request: Request) -> Iterator[Batch]:
        """Yield the states that get rows, in no empty batch, and count them."""
        unlimited, self._rows_read = self._unlimited_batches(), 0
        while self._rows_read != request.limit and (batch := next(unlimited, None)):
            if request.limit is not None:
                batch = batch.only(slice(request.limit - self._rows_read))
            self._rows_read += len(batch)
            if self.oracle.is_by_parts and not self.oracle.has_forms:
                self._lacks_remoteness |= UNKNOWN in batch.remoteness
            yield batch

    def _unlimited_batches(self) -> Iterator[Batch]:
        if not self._filter:
            return streamed_batches(self.oracle, Monitor())
        may_be_slow = REMOTENESS if self.oracle.is_by_parts else GRUNDY
        if_quick = may_be_slow not in self._filter.tested
        return self._filter.filtered(streamed_batches(self.oracle, Monitor(), if_quick))

    def _notes(self, request: Request) -> Iterator[str]:
        yield from super()._notes(request)
        if self._lacks_remoteness:
            yield "remoteness is left out where it would take long to find, though play in a sum always ends"
        if not self._filter or request.limit == 0:
            return
        if request.format == "text" and MOVER in self._filter.tested and not self.oracle.has_forms:
            yield "--where counts movers from 0, as CSV and JSON do, but this table counts them from 1"
        if reason := self._filter.why_empty():
            yield reason

    def _text(self, request: Request) -> Iterator[str]:
        yield from map("\n".join, aligned_blocks(self._blocks(request)))
        yield f"\n{self._rows_read:,} of {size_text(self.oracle)}"

    def _csv(self, request: Request) -> Iterator[Block]:
        return self._blocks(request)

    def _blocks(self, request: Request) -> Iterator[Block]:
        return _under(self._headings(request), (self._cells(batch, request) for batch in self._batches(request)))

    def _headings(self, request: Request) -> list[str]:
        oracle, first = self.oracle, _first_player(request)
        movers = [MOVER] if oracle.has_movers else []
        plays = strategy_columns(request, first) if oracle.is_simultaneous else ["best moves"]
        return ["state", *movers, *self._value_headings(request), *self._facts, *plays]

    def _value_headings(self, request: Request) -> list[str]:
        return value_columns(self.view, first=0) if request.format == "csv" else informative_value_columns(self.view)

    @functools.cached_property
    def _facts(self) -> dict[str, Callable[[Batch], Array]]:
        """The results that this solution has besides values and moves, with the ways to read them."""
        facts: dict[str, Callable[[Batch], Array]] = {}
        if self.oracle.has_outcomes:
            facts |= {OUTCOME: lambda batch: batch.outcomes, REMOTENESS: lambda batch: batch.remoteness}
        if self.view.has_nim_values:
            facts[GRUNDY] = lambda batch: batch.nim_values
        return facts

    def _cells(self, batch: Batch, request: Request) -> Block:
        is_csv, first = request.format == "csv", _first_player(request)
        number = exact_text if is_csv else number_text
        # The moves come first, since listing them also finds the movers.
        if self.oracle.is_simultaneous:
            plays = [self._strategies(batch, player, exact_text if is_csv else short_text) for player in (0, 1)]
        else:
            plays = [_joined_by_state(batch, batch.best_moves.owner, batch.described(*batch.best_moves), "; ")]
        columns = [batch.texts]
        if self.oracle.has_movers:
            columns.append(_texts_of(batch.movers, lambda mover: "chance" if mover == CHANCE else str(mover + first)))
        for player in range(len(self._value_headings(request))):
            columns.append(_value_texts(batch, player, number))
        for name, read in self._facts.items():
            columns.append(_texts_of(read(batch), OUTCOMES.__getitem__ if name == OUTCOME else str, unknown=""))
        return [*columns, *(_if_finite(batch, cells, NO_FINITE_TOTAL) for cells in plays)]

    def _strategies(self, batch: Batch, player: int, chance: Callable[[Number], str]) -> list[str]:
        return [strategy_text(each, chance) for each in self._described_strategies(batch, player)]

    def _described_strategies(self, batch: Batch, player: int) -> list[DescribedStrategy]:
        pairs = zip(batch.states, batch.strategies, strict=True)
        return [strategy_in_words(self.oracle, state, strategies[player]) for state, strategies in pairs]

    def _json_text(self, request: Request) -> Iterator[str]:
        opening, closing = json_text({**self._heading(request), "rows": []}).rsplit("[]", 1)
        before = f"{opening}["
        for batch in self._batches(request):
            yield before + _ROW + f",{_ROW}".join(self._json_rows(batch))
            before = ","
        yield f"\n  ]{closing}" if self._rows_read else f"{opening}[]{closing}"

    def _json_rows(self, batch: Batch) -> Iterable[str]:
        """Return the text of what `StateReport.json` gives for each state."""
        oracle, players = self.oracle, range(self.view.players)
        best_moves = _if_finite(batch, self._json_best_moves(batch), json_string(NO_FINITE_TOTAL))
        values = (_value_texts(batch, player, lambda each: f'"{exact_text(each)}"') for player in players)
        floats = (_value_texts(batch, player, _json_approximation) for player in players)
        members = [
            map(f'{{{_KEY}"state": '.__add__, map(json_string, batch.texts)),
            _texts_of(batch.movers, lambda mover: f',{_KEY}"mover": {json_text(mover_name(mover))}'),
            _json_arrays("value", map(f",{_ITEM}".join, zip(*values, strict=True))),
            *(_if_finite(batch, self._json_facts(batch, name), "") for name in (OUTCOME, REMOTENESS, GRUNDY)),
            _json_arrays("best_moves", best_moves),
            _json_arrays("approx", map(f",{_ITEM}".join, zip(*floats, strict=True))),
            *([_if_finite(batch, self._json_strategies(batch), "")] if oracle.is_simultaneous else []),
            [f"{_ROW}}}"] * len(batch),
        ]
        return map("".join, zip(*members, strict=True))

    def _json_facts(self, batch: Batch, name: str) -> list[str]:
        key = f',{_KEY}"{name}": '
        facts = self._facts[name](batch) if name in self._facts else np.full(len(batch), UNKNOWN)
        return _texts_of(
            facts, lambda fact: f'{key}"{OUTCOMES[fact]}"' if name == OUTCOME else f"{key}{fact}", f"{key}null"
        )

    def _json_best_moves(self, batch: Batch) -> list[str]:
        """Return the items of each state's array of best moves, which in a simultaneous game are player 0's."""
        if not self.oracle.is_simultaneous:
            texts = list(map(json_string, batch.described(*batch.best_moves)))
            return _joined_by_state(batch, batch.best_moves.owner, texts, f",{_ITEM}")
        return [
            f",{_ITEM}".join(json_string(self.view.describe_own(state, move)) for move in moves)
            for state, (moves, _) in zip(batch.states, batch.responses, strict=True)
        ]

    def _json_strategies(self, batch: Batch) -> list[str]:
        pairs = zip(self._described_strategies(batch, 0), self._described_strategies(batch, 1), strict=True)
        return [
            "".join(f',{_KEY}"{key}": {json_text(value, depth=3)}' for key, value in strategy_keys(pair).items())
            for pair in pairs
        ]


def _first_player(request: Request) -> int:
    return 0 if request.format == "csv" else 1


def _under(headings: Sequence[str], blocks: Iterator[Block]) -> Iterator[Block]:
    """Yield the headings and the blocks, but only once the first is made, so that an early error prints nothing."""
    first = list(islice(blocks, 1))
    yield from chain([[[heading] for heading in headings]], first, blocks)


def _texts_of(ints: Array, text: Callable[[int], str], unknown: str | None = None) -> list[str]:
    """Return the text of each int. If `unknown` is given, it stands for UNKNOWN."""
    places, codes = distinct_rows(ints[:, None])
    texts = (unknown if each == UNKNOWN and unknown is not None else text(each) for each in ints[places].tolist())
    return Coded(codes, object_array(texts)).tolist()


def _value_texts(batch: Batch, player: int, text: Callable[[Number], str]) -> list[str]:
    return batch.vectors.mapped(itemgetter(player)).mapped(text).tolist()


def _joined_by_state(batch: Batch, owner: Array, texts: list[str], separator: str) -> list[str]:
    """Join the texts that each state of a batch owns."""
    bounds = owner.searchsorted(np.arange(len(batch) + 1)).tolist()
    return [separator.join(texts[first:end]) for first, end in pairwise(bounds)]


def _if_finite(batch: Batch, cells: list[str], otherwise: str) -> list[str]:
    """Put other text in the cells of the states whose totals are not finite, and return the cells."""
    for place in np.flatnonzero(~batch.values.is_finite).tolist():
        cells[place] = otherwise
    return cells


def _json_approximation(number: Number) -> str:
    return "null" if (rounded := json_float(number)) is None else repr(rounded)


def _json_arrays(key: str, contents: Iterable[str]) -> list[str]:
    """Return a member of each row whose value is an array, given the text of its items."""
    start = f',{_KEY}"{key}": ['
    return [f"{start}{_ITEM}{items}{_KEY}]" if items else f"{start}]" for items in contents]


class WideTable(StateTable):
    """The table with more columns: one for each field of the states, and one for each move, with its mover's value."""

    def _blocks(self, request: Request) -> Iterator[Block]:
        fields: dict[str, None] = {}
        moves = Numbering()
        for batch in self._batches(request):
            fields |= dict.fromkeys(batch.fields)
            moves.of(_move_headings(batch))
            if len(moves) > _MOST_MOVE_COLUMNS:
                raise LimitError(
                    f"the game's moves have over {_MOST_MOVE_COLUMNS:,} descriptions, which is too many for a column "
                    "each; use --limit, or Solution.frame(moves=True), which has a row for each"
                )
        usual = self._headings(request)
        names = [beside([*usual, *fields], name) if name in usual else name for name in fields]
        size = _MOST_WIDE_CELLS // (len(fields) + len(moves) + 1) + 1
        pieces = (
            each.only(slice(at, at + size)) for each in self._batches(request) for at in range(0, len(each), size)
        )
        blocks = (
            [*self._cells(batch, request), *(_field_cells(batch, name) for name in fields), *_move_cells(batch, moves)]
            for batch in pieces
        )
        return _under([*usual, *names, *moves], blocks)


def _move_headings(batch: Batch) -> list[str]:
    """Return the heading of each choice's column. Moves of one state that are described alike are numbered."""
    owner, move, _ = batch.choices
    keys = list(zip(owner.tolist(), texts := batch.described(owner, move), strict=True))
    if len(set(keys)) == len(keys):
        return list(map("move: ".__add__, texts))
    seen, headings = Counter[tuple[int, str]](), []
    for key in keys:
        seen[key] += 1
        headings.append(f"move: {key[1]}" if seen[key] == 1 else f"move {seen[key]}: {key[1]}")
    return headings


def _field_cells(batch: Batch, name: str) -> list[str]:
    """Return a field of each state as text, or "" if the state lacks it."""
    if (column := batch.fields.get(name)) is None:
        return [""] * len(batch)
    if column.dtype != object:
        return list(map(str, column.tolist()))
    pairs = zip(column, batch.states, strict=True)
    return [field_text(each) if each is not None or name in fields_of(state) else "" for each, state in pairs]


def _move_cells(batch: Batch, moves: Numbering) -> Block:
    """Return a column for each of these headings of moves, with the value of that move to whoever makes it."""
    owner, vectors, cells = batch.choices.owner, batch.choice_vectors, np.full((len(moves), len(batch)), "", object)
    columns = moves.of(_move_headings(batch))
    seats = batch.movers.take(owner) if batch.oracle.has_movers else np.zeros(len(owner), int)
    for seat in range(batch.oracle.view.players):
        rows = np.flatnonzero((seats == seat) & batch.values.is_finite.take(owner))
        cells[columns[rows], owner[rows]] = vectors.at(rows).mapped(itemgetter(seat)).mapped(exact_text).objects()
    return list(cells.tolist())


class PartizanTable(StateTable):
    """A row for each part of a partizan game, with its canonical form and each player's winning moves."""

    def _unlimited_batches(self) -> Iterator[Batch]:
        """Yield each part once, if it meets the conditions with either player to move. A batch has both its turns."""
        for batch in super()._unlimited_batches():
            yield batch.only(np.diff(batch.numbers // 2, prepend=-1) > 0)

    def _headings(self, request: Request) -> list[str]:
        return ["state", "form", "temperature", "mean", "winner", "Left's winning moves", "Right's winning moves"]

    def _cells(self, batch: Batch, request: Request) -> Block:
        longest = None if request.format == "csv" else LONGEST_FORM_IN_A_CELL

        def results(state: State) -> list[str]:
            by_player = partizan_moves(self.oracle, state)
            wins = ["; ".join(move.text for move in moves if move.outcome == WIN) for moves in by_player]
            return [*form_keys(self.oracle, state, longest).values(), *wins]

        return [batch.texts, *zip(*map(results, map(without_turn, batch.states)), strict=True)]

    def _json_rows(self, batch: Batch) -> Iterable[str]:
        for state, text in zip(map(without_turn, batch.states), batch.texts, strict=True):
            yield json_text({"state": text, **partizan_keys(self.oracle, state, with_moves=False)}, depth=2)
