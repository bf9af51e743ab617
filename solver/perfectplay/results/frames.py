"""Statistics of a solution, and a solution as a pandas table. Both read it in batches."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import field, frozen

from perfectplay.errors import missing_extra
from perfectplay.results import batch as named
from perfectplay.results.batch import OUTCOMES, UNKNOWN, WON, Batch
from perfectplay.results.columns import Coded, Columns, joined, joined_columns, narrowed, object_array
from perfectplay.results.oracle import LOSS, WIN, Oracle, Outcome
from perfectplay.results.output import DisplayTable, Document, Request, TabularResult, number_keys, tables_text
from perfectplay.results.reports import SolutionResult
from perfectplay.results.table_batch import batches, listed_batches
from perfectplay.rules.base import State
from perfectplay.rules.views.partizan import turn_note
from perfectplay.runtime.formatting import plural
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number
from perfectplay.runtime.progress import Monitor, monitoring
from perfectplay.runtime.resources import require_memory

if TYPE_CHECKING:
    import pandas as pd

_MOVE, _BEST, _FORM = "move", "best", "form"
_BYTES_PER_CELL = 14  # In a chunk, and then in the frame.
_MOST_LENGTHS_SHOWN = 200


class Extreme(NamedTuple):
    """A state in the game's words, with the figure that makes it extreme."""

    text: str
    figure: Number


@frozen
class Stats(TabularResult):
    """Statistics of the states that were solved, which `Solution.stats` returns.

    `print` and notebooks show it as tables. Where several states are equally extreme, the first in `Solution.states()`
    is given.

    Attributes:
        outcomes: A dict from `"win"`, `"loss"` and `"draw"` to the number of states with that outcome for their mover.
            It is empty unless two players move in turns, with no chance or discount.
        remoteness: A dict `{outcome: {moves: count}}`, for the wins and losses that end.
        longest: A won state of the greatest remoteness, or `None` if there is none.
        lowest: A state in which player 0 has the least finite value.
        highest: A state in which player 0 has the greatest finite value.
        unbounded: The number of states that have no finite total. They are left out of the other attributes.

    Example:
        >>> stats = pp.solve(pp.make("divisor", n=6)).stats()
        >>> stats.outcomes, stats.remoteness["win"], stats.longest
        ({'win': 3, 'loss': 3}, {1: 1, 3: 2}, 6)
    """

    outcomes: dict[Outcome, int]
    remoteness: dict[Outcome, dict[int, int]]
    longest: Any
    lowest: Any
    highest: Any
    unbounded: int
    _extremes: dict[str, Extreme] = field(repr=False, eq=False)

    def _tables(self, request: Request) -> list[DisplayTable]:
        tables = []
        if self.outcomes:
            rows = [[outcome, f"{count:,}"] for outcome, count in self.outcomes.items()]
            tables.append(DisplayTable("Outcomes, for the player to move:", ["outcome", "states"], rows))
        if lengths := sorted({length for counts in self.remoteness.values() for length in counts}):
            wins, losses = (self.remoteness.get(outcome, {}) for outcome in (WIN, LOSS))
            rows = [
                [str(each), f"{wins.get(each, 0):,}", f"{losses.get(each, 0):,}"] for each in lengths[: request.limit]
            ]
            tables.append(DisplayTable("Remoteness:", ["moves", "wins", "losses"], rows, len(lengths) - len(rows)))
        names = {"longest": "longest win, in moves", "lowest": "lowest value", "highest": "highest value"}
        extremes = [[names[name], figure, text] for name, (text, figure) in self._extremes.items()]
        if extremes:
            tables.append(DisplayTable("Extremes (values are the first player's):", ["", "figure", "state"], extremes))
        if self.unbounded:
            tables.append(DisplayTable(f"Left out: {plural(self.unbounded, 'state')} with no finite total."))
        return tables

    def _json(self, request: Request) -> Document:
        remoteness = [
            {"outcome": outcome, "moves": moves, "count": count}
            for outcome, counts in self.remoteness.items()
            for moves, count in counts.items()
        ]
        extremes: Document = dict.fromkeys(("longest", "lowest", "highest"))
        for name, (text, figure) in self._extremes.items():
            keys = {"remoteness": figure} if name == "longest" else number_keys("value", figure)
            extremes[name] = {"state": text, **keys}
        return {"outcomes": self.outcomes, "remoteness": remoteness, **extremes, "unbounded": self.unbounded}


class StatsSummary(SolutionResult):
    """The statistics of a solution, under its heading, as the `stats` command shows them."""

    is_by_state = True

    def __init__(self, oracle: Oracle) -> None:
        super().__init__(oracle)
        with monitoring(True) as monitor:
            self._stats = stats_of(oracle, monitor)

    def _json(self, request: Request) -> Document:
        return {**self._heading(request), "states": len(self.oracle.listed_states), **self._stats._json(request)}

    def _text(self, request: Request) -> Iterator[str]:
        yield f"{self._title(request)}\n"
        if self.oracle.has_forms:
            yield f"Each {self.oracle.unit} counts twice: with Left to move, and with Right.\n"
        yield tables_text(self._stats._tables(request._replace(limit=_MOST_LENGTHS_SHOWN)))

    def _save(self, request: Request, path: Path) -> None:
        from perfectplay.results.plots import remoteness_histogram

        remoteness_histogram(self._stats.remoteness, f"{request.caption()}: states by remoteness", path)


class _Extremum:
    """A record of the first state so far whose figure is the greatest, or with a `sign` of -1 the least.

    `read` gives the figures of a batch's states, and which of them count.
    """

    def __init__(self, read: Callable[[Batch], tuple[Array, Array]], sign: int = 1) -> None:
        self._read, self._sign, self._figure = read, sign, 0
        self.number: int | None = None
        self.is_tied = False

    def offer(self, batch: Batch) -> None:
        """Update the record from a batch."""
        figures, is_counted = self._read(batch)
        if not len(counted := figures[is_counted]):
            return
        figure = counted.item(counted.argmax() if self._sign > 0 else counted.argmin())
        if self.number is None or self._sign * figure > self._sign * self._figure:
            self._figure = figure
            places = np.flatnonzero(is_counted & (figures == figure))
            self.number, self.is_tied = int(batch.numbers[places[0]]), len(places) > 1
        elif figure == self._figure:
            self.is_tied = True

    def break_tie(self, batch: Batch) -> None:
        """Take the first state of a batch that has the extreme figure, if there is one."""
        figures, is_counted = self._read(batch)
        if len(places := np.flatnonzero(is_counted & (figures == self._figure))):
            self.number, self.is_tied = int(batch.numbers[places[0]]), False


def _first_values(batch: Batch) -> tuple[Array, Array]:
    return batch.values.scaled[:, 0], batch.values.is_finite


def _lengths_of_wins(batch: Batch) -> tuple[Array, Array]:
    return batch.remoteness, (batch.outcomes == WON) & (batch.remoteness != UNKNOWN)


def stats_of(oracle: Oracle, monitor: Monitor) -> Stats:
    """Count a solution's states by their results, and find the extreme ones."""
    outcomes: Counter[Outcome] = Counter()
    lengths: dict[Outcome, list[tuple[Array, Array]]] = {WIN: [], LOSS: []}
    records = {"longest": _Extremum(_lengths_of_wins)} if oracle.has_outcomes else {}
    records |= {"lowest": _Extremum(_first_values, sign=-1), "highest": _Extremum(_first_values)}
    unbounded = 0
    for batch in map(_as_queried, batches(oracle, monitor, in_any_order=True)):
        unbounded += len(batch) - int(np.count_nonzero(batch.values.is_finite))
        for record in records.values():
            record.offer(batch)
        for place, outcome in enumerate(OUTCOMES if oracle.has_outcomes else ()):
            has_outcome = batch.outcomes == place
            outcomes[outcome] += int(np.count_nonzero(has_outcome))
            if outcome in lengths:
                ends = has_outcome & (batch.remoteness != UNKNOWN)
                lengths[outcome].append(np.unique(batch.remoteness[ends], return_counts=True))
    if oracle.selection() is not None:
        _break_ties(list(records.values()), oracle, monitor)

    remoteness = {outcome: counts for outcome, each in lengths.items() if each and (counts := _summed(each))}
    states: dict[str, State] = dict.fromkeys(("longest", "lowest", "highest"))
    extremes = {}
    for name, record in records.items():
        if record.number is not None:
            state = oracle.states[record.number]
            value = oracle.shown(oracle.as_users_see(state, oracle.value(state))[0])
            figure = max(remoteness[WIN]) if name == "longest" else value
            states[name] = oracle.view.game_state(state)
            extremes[name] = Extreme(oracle.view.show(state) + turn_note(state), figure)
    return Stats(outcomes=dict(+outcomes), remoteness=remoteness, **states, unbounded=unbounded, extremes=extremes)


def _break_ties(records: list[_Extremum], oracle: Oracle, monitor: Monitor) -> None:
    """Give each record the first listed of its tied states. Putting states in order is slow, so this stops early."""
    listed = map(_as_queried, batches(oracle, monitor))
    while tied := [record for record in records if record.is_tied]:
        batch = next(listed)
        for record in tied:
            record.break_tie(batch)


def _as_queried(batch: Batch) -> Batch:
    """Drop the states that no query reads. A best response in an impartial game may hold one in both seats."""
    oracle = batch.oracle
    if oracle.is_perfect_play:
        return batch
    return batch.only(np.array([oracle.state_for(oracle.view.game_state(each)) == each for each in batch.states], bool))


def _summed(tallies: list[tuple[Array, Array]]) -> dict[int, int]:
    """Return how often each length occurs, in rising order, given the lengths and their counts in each batch."""
    lengths, counts = map(np.concatenate, zip(*tallies, strict=True))
    totals = np.bincount(lengths, counts).astype(np.int64)
    used = np.flatnonzero(totals)
    return dict(zip(used.tolist(), totals[used].tolist(), strict=True))


class _Chunk(NamedTuple):
    """The rows of a frame that one batch gives. Its arrays are as narrow as the batch's own."""

    size: int
    fields: Columns
    results: Columns
    policies: list[Coded]  # Empty if the rows are moves, whose results have the policy's probabilities.


def frame_of(oracle: Oracle, by_move: bool, monitor: Monitor) -> "pd.DataFrame":
    """Return a pandas table with a row for each state, or if `by_move` for each state and move."""
    try:
        import pandas as pd
    except ImportError:
        raise missing_extra("a frame needs pandas", "frames") from None

    chunks: list[_Chunk] = []
    for batch in listed_batches(oracle, monitor, for_values=by_move):
        chunks.append(chunk := _chunk_of_moves(batch) if by_move else _chunk_of_states(batch))
        if len(chunks) == 1:
            cells = chunk.size * (len(chunk.fields) + len(chunk.results))
            require_memory(_BYTES_PER_CELL * cells * len(oracle.selection() or oracle.states) / max(len(batch), 1))
    fields = joined_columns([chunk.fields for chunk in chunks], [chunk.size for chunk in chunks])
    kinds = named.result_columns(oracle)
    results = {
        name: _result_series(kinds.get(name), [chunk.results[name] for chunk in chunks]) for name in chunks[0].results
    }
    for place, name in enumerate([] if by_move else named.policy_names(oracle)):
        results[name] = _series(Coded.joined([chunk.policies[place] for chunk in chunks]).objects())
    columns = {name: _series(column) for name, column in fields.items()}
    frame = pd.DataFrame(columns | {named.beside(fields, name): each for name, each in results.items()}, copy=False)
    frame.attrs["error_bound"] = oracle.float_error
    return frame


def _chunk_of_states(batch: Batch) -> _Chunk:
    policies = batch.policies  # First, since listing the moves also finds the movers.
    results = {name: column.read(batch) for name, column in named.result_columns(batch.oracle).items()}
    if batch.oracle.has_forms:
        forms = map(batch.oracle.described_form, batch.states)
        results[_FORM] = object_array(form and form.for_users() for form in forms)
    return _Chunk(len(batch), batch.fields, results, policies)


def _chunk_of_moves(batch: Batch) -> _Chunk:
    rows, has_movers = batch.moves, named.MOVER in named.result_columns(batch.oracle)
    results = {
        **({named.MOVER: batch.movers.take(rows.owner)} if has_movers else {}),
        _MOVE: narrowed(rows.move),
        **dict(zip(named.value_names(rows.value.shape[1]), rows.value.T, strict=True)),
        _BEST: rows.is_best,
        named.POLICY: rows.probability,
    }
    fields = {name: column.take(rows.owner) for name, column in batch.fields.items()}
    return _Chunk(len(rows.owner), fields, results, [])


def _result_series(kind: named.Column | None, pieces: list[Array]) -> "pd.Series":
    """Return one column of results. `kind` is None for forms, and for the columns that only moves have."""
    import pandas as pd

    if kind is None:
        return _series(joined(pieces))
    if kind.labels:
        return pd.Series(pd.Categorical.from_codes(np.concatenate(pieces), pd.Index(kind.labels)), copy=False)
    is_whole = all(piece.dtype.kind == "i" for piece in pieces)
    column = np.concatenate(pieces, dtype=np.int64 if is_whole else None)  # So that sums do not overflow.
    if kind.gap is None:
        return _series(column)
    return pd.Series(pd.arrays.IntegerArray(column, column == kind.gap), copy=False)


def _series(column: Array) -> "pd.Series":
    """Return a series of the array's own type, so that pandas turns no None into NaN."""
    import pandas as pd

    return pd.Series(column, dtype=column.dtype, copy=False)
