"""Backs up one expanded state of a game without chance, in scaled ints, as `backward_induction.back_up` does."""

from perfectplay.compiler.expansion import HEAD
from perfectplay.runtime.kernels import helper
from perfectplay.solvers.dense.forward import GO_ON, TOO_NARROW
from perfectplay.solvers.dense.table import Form, Table
from perfectplay.solvers.results import TIED, compared, delay_of, is_preferred, tie_matters
from perfectplay.solvers.sprague_grundy import mex_of_stamps


@helper
def back_up(form: Form, table: Table, state: int, end: int) -> int:
    """Write a state's results, and return a status. Its records are linked, and end at the index `end`."""
    output, best, length, tied = table.output, HEAD, 0, False
    if end > HEAD:
        best, tied = _best_of_two_players(form, table, end) if form.players == 2 else _best_for_mover(form, table, end)
        length = table.length[output[best + 1]] + 1
    for player in range(form.players):
        value = _worth(form, table, best, player) if end > HEAD else output[HEAD + 2 * player]
        table.value[state * form.players + player] = value
        is_a_copy = form.rewards_at == 0 and end > HEAD
        if not is_a_copy and abs(value) > table.largest:
            return TOO_NARROW
    table.length[state] = length
    if best > HEAD:
        table.choice[state] = (best - HEAD) // form.stride
    if tied:
        table.marks[state] |= TIED
    if form.players == 2 and not form.flip:
        table.movers[state >> 6] |= output[0] << (state & 63)
    if form.has_nim_values:
        at = HEAD
        while at < end:
            table.seen[table.nim[output[at + 1]]] = state
            at += form.stride
        table.nim[state] = mex_of_stamps(table.seen, state, 0)
    return GO_ON


@helper
def _worth(form: Form, table: Table, at: int, player: int) -> int:
    """Return the reward to a player in the record at `at`, plus that player's value in the state that it leads to."""
    after: int = table.value[table.output[at + 1] * form.players + (player ^ form.flip)]
    return after + table.output[at + form.rewards_at + 2 * player] if form.rewards_at else after


@helper
def _best_of_two_players(form: Form, table: Table, end: int) -> tuple[int, bool]:
    """Return the record of the move that the tie rule prefers, and whether a tie matters."""
    mover, best, tied = 0 if form.flip else table.output[0], HEAD, False
    best_own, at = _worth(form, table, HEAD, mover), HEAD + form.stride
    while at < end:
        own = _worth(form, table, at, mover)
        if own > best_own:
            best, best_own, tied = at, own, False
        elif own == best_own:
            rival = -own if form.flip else _worth(form, table, at, 1 - mover)
            for_rival = 0 if form.flip else compared(rival, _worth(form, table, best, 1 - mover))
            longer = table.length[table.output[at + 1]] - table.length[table.output[best + 1]]
            tied = tie_matters(tied, 0, for_rival != 0)
            if is_preferred(0, for_rival, delay_of(own, rival, longer)):
                best = at
        at += form.stride
    return best, tied


@helper
def _best_for_mover(form: Form, table: Table, end: int) -> tuple[int, bool]:
    """Return what `_best_of_two_players` does, for any other number of players."""
    mover, best, tied = table.output[0] if form.players > 1 else 0, HEAD, False
    best_own, at = _worth(form, table, HEAD, mover), HEAD + form.stride
    while at < end:
        own, differs = _worth(form, table, at, mover), False
        for player in range(form.players if own == best_own and form.players > 1 else 0):
            differs |= _worth(form, table, at, player) != _worth(form, table, best, player)
        tied = tie_matters(tied, compared(own, best_own), differs)
        if is_preferred(compared(own, best_own), 0, 0):
            best, best_own = at, own
        at += form.stride
    return best, tied
