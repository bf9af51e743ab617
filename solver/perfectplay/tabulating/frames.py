"""A solution as a pandas table."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from perfectplay.answers.oracle import Oracle
from perfectplay.errors import missing_extra
from perfectplay.jit import Array
from perfectplay.memory import require_memory
from perfectplay.progress import Monitor
from perfectplay.tabulating import columns as named
from perfectplay.tabulating.batch import Batch
from perfectplay.tabulating.batches import listed_batches
from perfectplay.tabulating.decoding import Coded, object_array
from perfectplay.tabulating.fields import Columns, joined, joined_columns, narrowed

if TYPE_CHECKING:
    import pandas as pd

_MOVE, _BEST, _FORM = "move", "best", "form"
_BYTES_PER_CELL = 14  # In a lot, and then in the frame.


class _Lot(NamedTuple):
    """The rows that one batch gives. Its arrays are as narrow as the batch's own."""

    size: int
    fields: Columns
    results: Columns
    policies: list[Coded]  # Empty if the rows are moves, whose results have the policy's probabilities.


def frame_of(oracle: Oracle, by_move: bool, monitor: Monitor) -> "pd.DataFrame":
    try:
        import pandas as pd
    except ImportError:
        raise missing_extra("a frame needs pandas", "frames") from None

    lots: list[_Lot] = []
    for batch in listed_batches(oracle, monitor, for_values=by_move):
        lots.append(lot := _lot_of_moves(batch) if by_move else _lot_of_states(batch))
        if len(lots) == 1:
            cells = lot.size * (len(lot.fields) + len(lot.results))
            require_memory(_BYTES_PER_CELL * cells * len(oracle.selection() or oracle.states) / max(len(batch), 1))
    fields = joined_columns([lot.fields for lot in lots], [lot.size for lot in lots])
    kinds = named.result_columns(oracle)
    results = {name: _result_series(kinds.get(name), [lot.results[name] for lot in lots]) for name in lots[0].results}
    for place, name in enumerate([] if by_move else named.policy_names(oracle)):
        results[name] = _series(Coded.joined([lot.policies[place] for lot in lots]).objects())
    columns = {name: _series(column) for name, column in fields.items()}
    frame = pd.DataFrame(columns | {named.beside(fields, name): each for name, each in results.items()}, copy=False)
    frame.attrs["error_bound"] = oracle.float_error
    return frame


def _lot_of_states(batch: Batch) -> _Lot:
    policies = batch.policies  # First, since listing the moves also finds the movers.
    results = {name: column.read(batch) for name, column in named.result_columns(batch.oracle).items()}
    if batch.oracle.view.partizan and batch.oracle.is_perfect_play:
        from perfectplay.sums.partizan import form_of

        results[_FORM] = object_array([form_of(batch.oracle, state) for state in batch.states])
    return _Lot(len(batch), batch.fields, results, policies)


def _lot_of_moves(batch: Batch) -> _Lot:
    rows, has_movers = batch.moves, named.MOVER in named.result_columns(batch.oracle)
    results = {
        **({named.MOVER: batch.movers.take(rows.owner)} if has_movers else {}),
        _MOVE: narrowed(rows.move),
        **dict(zip(named.value_names(rows.value.shape[1]), rows.value.T, strict=True)),
        _BEST: rows.is_best,
        named.POLICY: rows.probability,
    }
    fields = {name: column.take(rows.owner) for name, column in batch.fields.items()}
    return _Lot(len(rows.owner), fields, results, [])


def _result_series(kind: named.Column | None, pieces: list[Array]) -> "pd.Series":
    """`kind` is None for forms, and for what only a row for a move has."""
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
    """Of the array's own type, so that pandas turns no None into NaN."""
    import pandas as pd

    return pd.Series(column, dtype=column.dtype, copy=False)
